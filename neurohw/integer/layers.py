"""The cells of an integer netlist, grouped into the layers that a person would name."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import Range
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import ArgMax, Cell, Constant, Extremum, Input, Iterate, Join, Mac, Netlist, Select
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.number_format import width_of

_WIRING = Select, Join, Constant
_FINISHING = Narrow, Rescale, Threshold, Lookup, Segments, ArgMax
"""These finish the results of the layer that they read. Any other cell that computes begins a layer."""
_JOBS = {
    "input": "the inputs",
    "narrow": "rounding and saturation",
    "rescale": "requantisation",
    "threshold": "thresholds",
    "lookup": "a lookup table",
    "segments": "a curve of line segments",
    "truth_table": "truth tables",
    "product": "products",
    "matmul": "a product of two matrices",
    "add": "sums of tensors",
    "reduce": "sums along an axis",
    "exponentials": "the exponentials of a softmax",
    "argmax": "the index of the largest",
    "choose": "a choice",
    "delay": "state",
    "iterate": "an iteration",
    "scan": "a loop over steps",
}


@dataclass(eq=False)
class Layer:
    """A `head` that combines values, with the cells that pick its operands and those that finish its results."""

    head: Cell
    cells: list[Cell] = field(default_factory=list)

    @property
    def name(self) -> str:
        """That of the head, without what the quantiser adds to a cell that it takes apart."""
        return self.head.name.removesuffix(".full")

    @property
    def computing(self) -> list[Cell]:
        """The head, and the cells after it that change its values."""
        after = self.cells[[cell.name for cell in self.cells].index(self.head.name) + 1 :]
        return [self.head, *(cell for cell in after if not isinstance(cell, _WIRING))]

    @property
    def job(self) -> str:
        return ", then ".join(dict.fromkeys(map(_job, self.computing)))


class Layers:
    """The layers of a design. `all` has them in dependency order."""

    def __init__(self, design: IntegerNetlist) -> None:
        self.design = design
        self._by_cell: dict[str, Layer] = {}
        order = design.netlist.order
        heads = _heads(design.netlist)
        layers = {cell.name: Layer(cell) for cell in order if heads[cell.name] is cell}
        self.all = list(layers.values())
        for cell in order:
            layer = layers[heads[cell.name].name]
            layer.cells.append(cell)
            self._by_cell[cell.name] = layer
        for cell in order:
            for inner in _inner_cells(cell):
                self._by_cell.setdefault(inner.name, self._by_cell[cell.name])

    def of(self, cell: str) -> Layer:
        """The layer that holds the cell of that name. A part of an expanded cell has a name that begins with its."""
        starts = (cell[:length] for length in range(len(cell), 0, -1))
        return self._by_cell[next((start for start in starts if start in self._by_cell), cell)]

    def describe(self, cell: str) -> str:
        """The job and the formats of the layer that holds `cell`, as lines for a module's comment."""
        layer = self.of(cell)
        lines = [f"Layer {layer.name}: {layer.job}."]
        lines += [f"Reads {self._describe_net(net)}." for net in dict.fromkeys(layer.head.inputs)]
        lines += [f"Gives {self._describe_net(each.name)}." for each in layer.computing]
        return "\n".join(lines)

    def _describe_net(self, net: str) -> str:
        return f"{net}: {self.design.netlist.size(net)} x {describe_codes(self.design.ranges[net])}"


def _heads(netlist: Netlist) -> dict[str, Cell]:
    """For each cell, the head of its layer."""
    readers = readers_of(netlist.order)
    preparing = _preparing_cells(netlist)
    heads: dict[str, Cell] = {}
    for cell in netlist.order:
        if cell.name not in preparing:
            sources = (heads[net] for net in cell.inputs if net in heads)
            heads[cell.name] = next(sources, cell) if isinstance(cell, (*_WIRING, *_FINISHING)) else cell
    for cell in reversed(netlist.order):
        if cell.name in preparing:
            heads[cell.name] = heads[readers[cell.name][0].name]
    return heads


def _preparing_cells(netlist: Netlist) -> set[str]:
    """The cells that pick and trim finished values as the operands of a later layer."""
    found = set()
    for cell in netlist.order:
        sources = [netlist.drivers[net] for net in cell.inputs]
        reads_finished = all(isinstance(source, (Input, Constant, *_FINISHING)) for source in sources)
        picks = isinstance(cell, _WIRING) and reads_finished
        goes_on = isinstance(cell, (*_WIRING, *_FINISHING)) and found.issuperset(cell.inputs)
        if picks or goes_on:
            found.add(cell.name)
    readers = readers_of(netlist.order)
    for cell in reversed(netlist.order):
        leads_to_a_layer = any(
            reader.name in found or not isinstance(reader, (*_WIRING, *_FINISHING)) for reader in readers[cell.name][:1]
        )
        if not leads_to_a_layer:
            found.discard(cell.name)
    return found


def _inner_cells(cell: Cell) -> Iterator[Cell]:
    if isinstance(cell, Iterate):
        for inner in cell.body.cells:
            yield inner
            yield from _inner_cells(inner)


def _job(cell: Cell) -> str:
    if isinstance(cell, Mac):
        return "a convolution" if cell.window else "weighted sums"
    if isinstance(cell, Extremum):
        return "maxima" if cell.largest else "minima"
    return _JOBS.get(cell.kind, cell.kind)


def describe_codes(codes: Range) -> str:
    """Such as "6 bits unsigned, 0 to 45", for the widest of some units."""
    low = int(codes.low.min())
    high = int(codes.high.max())
    return f"{width_of(low, high)} bits {'signed' if low < 0 else 'unsigned'}, {low} to {high}"
