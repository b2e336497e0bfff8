"""The cells of a float netlist, grouped into the layers that a person would name."""

from collections.abc import Mapping

from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import Activation, Constant, Delay, Input, Quantise, Scale
from neurohw.netlist.glue import ArgMax, Join, Select
from neurohw.netlist.netlist import Netlist, readers_of

INPUTS = "inputs"
"""The layer of the input cells, with any scaling of them."""


def begins_layer(cell: Cell) -> bool:
    """Whether the cell combines values. Any other only shapes, rounds, scales, moves or holds them."""
    return not isinstance(cell, Input | Constant | Scale | Activation | Quantise | Select | Join | ArgMax | Delay)


def layer_names(netlist: Netlist) -> dict[str, str]:
    """The name of each cell's layer. A cell follows the layer that it reads; a delay, the one that reads it.

    The cells `rnn.dense1` and `rnn.add1`, whose aliases are `dense1` and `add1`, share the layer `rnn`.
    """
    aliases = {name: alias for alias, name in netlist.aliases}
    layers: dict[str, str] = {}
    for cell in netlist.order:
        sources = [] if cell.holds_state else [layers[net] for net in cell.inputs if net in layers]
        treats_inputs = isinstance(cell, Activation | Quantise) and sources[:1] in ([INPUTS], [])
        if isinstance(cell, Input):
            layers[cell.name] = INPUTS
        elif begins_layer(cell) or treats_inputs:
            layers[cell.name] = cell.name.removesuffix(f".{aliases.get(cell.name)}")
        elif sources:
            layers[cell.name] = sources[0]
    readers = readers_of(netlist.order)
    waiting = [cell for cell in netlist.order if cell.name not in layers]
    return layers | {cell.name: _layer_of_reader(cell, readers, layers) for cell in waiting}


def _layer_of_reader(cell: Cell, readers: Mapping[str, list[Cell]], layers: Mapping[str, str]) -> str:
    """That of the nearest cell after it that begins a layer, or else of what it reads."""
    pending = [cell]
    seen = {cell.name}
    for each in pending:
        if begins_layer(each):
            return layers[each.name]
        pending += [reader for reader in readers[each.name] if reader.name not in seen]
        seen.update(reader.name for reader in readers[each.name])
    return next((layers[net] for net in cell.inputs if net in layers), cell.name)
