"""Writing cells out as plainer ones, for the stages that work on single values."""

from collections.abc import Collection, Iterator
from math import prod

from neurohw.netlist.cell import Cell
from neurohw.netlist.iterate import Iterate
from neurohw.netlist.netlist import Netlist


def expanded(netlist: Netlist, keep: Collection[type[Cell]] = ()) -> Netlist:
    """The same netlist with each cell's `expand` in its place, but for the kinds to `keep`. Nets keep their names."""
    shapes = dict(netlist.shapes)

    def plain(cell: Cell) -> Iterator[Cell]:
        if isinstance(cell, Iterate):
            body = expanded(cell.body, keep)
            yield cell if body is cell.body else cell.replace(body=body)
            return
        parts = [cell] if type(cell) in keep else cell.expand([prod(shapes[net]) for net in cell.inputs])
        if parts[-1] is cell:
            yield cell
            return
        for part in _with_unused_names(parts, shapes):
            shapes[part.name] = part.output_shape(*(shapes[net] for net in part.inputs))
            yield from plain(part)

    cells = [part for cell in netlist.cells for part in plain(cell)]
    is_unchanged = len(cells) == len(netlist.cells) and all(new is netlist.drivers[new.name] for new in cells)
    return netlist if is_unchanged else netlist.replace(cells=cells)


def _with_unused_names(parts: list[Cell], taken: Collection[str]) -> Iterator[Cell]:
    """The last part has the name of the cell that they replace. The others may not have any that is taken."""
    names: dict[str, str] = {}
    for part in parts:
        name = part.name
        while name in taken and part is not parts[-1]:
            name += "_"
        inputs = tuple(names.get(net, net) for net in part.inputs)
        names[part.name] = name
        yield part if (name, inputs) == (part.name, part.inputs) else part.replace(name=name, inputs=inputs)
