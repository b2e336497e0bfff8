"""The cells of an integer netlist, grouped into the layers that a person would name."""

from dataclasses import dataclass, field

from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import Range
from neurohw.integer.rescale import Rescale
from neurohw.netlist import Cell, Constant, Join, Mac, Select
from neurohw.netlist.number_format import width_of

_FOLLOWERS = Narrow, Rescale, Threshold, Lookup, Select, Join, Constant
"""These belong to the layer that they read. Every other cell begins a layer."""
_JOBS = {
    "input": "inputs",
    "narrow": "requantisation",
    "rescale": "requantisation",
    "threshold": "thresholds",
    "lookup": "a lookup table",
    "truth_table": "truth tables",
    "product": "products",
    "extremum": "a maximum or minimum",
    "argmax": "the index of the largest value",
    "choose": "a choice",
    "delay": "state",
    "iterate": "an iteration",
    "scan": "a loop over steps",
}


@dataclass
class Layer:
    """A cell that combines values, and the cells that then requantise or shape each of its results."""

    name: str
    cells: list[Cell] = field(default_factory=list)

    @property
    def output(self) -> str:
        """The net of the layer's last cell that computes."""
        computing = [cell for cell in self.cells if not isinstance(cell, Select | Join | Constant)]
        return (computing or self.cells)[-1].name


class Layers:
    """The layers of a design, in dependency order."""

    def __init__(self, design: IntegerNetlist) -> None:
        self.design = design
        self._by_cell: dict[str, Layer] = {}
        self._by_name: dict[str, Layer] = {}
        for cell in design.netlist.order:
            if isinstance(cell, _FOLLOWERS) and cell.inputs:
                layer = self._by_cell[cell.inputs[0]]
            else:
                layer = self._by_name.setdefault(cell.name, Layer(cell.name))
            layer.cells.append(cell)
            self._by_cell[cell.name] = layer

    @property
    def all(self) -> list[Layer]:
        return list(self._by_name.values())

    def of(self, cell: str) -> Layer:
        """The layer that holds the cell of that name."""
        return self._by_cell[cell]

    def describe(self, cell: str) -> str:
        """The job and the formats of the layer that holds `cell`, as sentences for a module's comment."""
        layer = self.of(cell)
        netlist = self.design.netlist
        first = layer.cells[0]
        jobs = dict.fromkeys(filter(None, map(_job, layer.cells)))
        sentences = [f"Layer {layer.name}: {', then '.join(jobs) or 'wiring'}."]
        for net in first.inputs:
            sentences.append(f"It reads {netlist.size(net)} x {describe_codes(self.design.ranges[net])}.")
        sentences.append(f"It gives {netlist.size(layer.output)} x {describe_codes(self.design.ranges[layer.output])}.")
        return " ".join(sentences)


def _job(cell: Cell) -> str | None:
    if isinstance(cell, Mac):
        return "a convolution" if cell.window else "weighted sums"
    return _JOBS.get(cell.kind)


def describe_codes(codes: Range) -> str:
    """Such as "6 bits unsigned, 0 to 45", for the widest of some units."""
    low = int(codes.low.min())
    high = int(codes.high.max())
    return f"{width_of(low, high)} bits {'signed' if low < 0 else 'unsigned'}, {low} to {high}"
