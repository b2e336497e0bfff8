"""The cells of an integer netlist, grouped into the layers that a person would name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import Range
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import (
    ArgMax,
    Cell,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    Netlist,
    Select,
    TruthTable,
)
from neurohw.netlist.layers import INPUTS
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.values import Array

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
    """The cells that compute one layer of the model, with those that pick its operands, in dependency order."""

    name: str
    cells: list[Cell] = field(default_factory=list)

    @property
    def head(self) -> Cell:
        """The first cell that combines values, if there is one."""
        combining = (cell for cell in self.cells if not isinstance(cell, (*_WIRING, *_FINISHING, Delay)))
        return next(combining, self.cells[0])

    @property
    def computing(self) -> list[Cell]:
        """The head, and the cells after it that change values."""
        after = self.cells[[cell.name for cell in self.cells].index(self.head.name) + 1 :]
        return [self.head, *(cell for cell in after if not isinstance(cell, _WIRING))]

    @property
    def result(self) -> str:
        return self.computing[-1].name

    @property
    def job(self) -> str:
        return ", then ".join(dict.fromkeys(map(_job, self.computing)))


class Layers:
    """The layers of a design, in `all`. Where the design does not name a cell's layer, its place decides."""

    def __init__(self, design: IntegerNetlist) -> None:
        self.design = design
        self._meanings = {each.net: each for each in reversed(design.meanings)}
        order = design.netlist.order
        named = dict(design.layer_names) | {cell.name: INPUTS for cell in design.netlist.inputs}
        heads = _heads(design.netlist)
        layers: dict[str, Layer] = {}
        self._by_cell: dict[str, Layer] = {}
        for cell in order:
            head = heads[cell.name].name
            # What the quantiser adds after a layer of the model, as to align its scores, is part of that layer.
            sources = [net for net in cell.inputs[:1] if named.get(net, INPUTS) != INPUTS]
            if sources and cell.name not in named and head not in named:
                named[cell.name] = named[sources[0]]
            name = named.get(cell.name) or named.get(head, head)
            self._by_cell[cell.name] = layers.setdefault(name, Layer(name))
            layers[name].cells.append(cell)
        places = {cell.name: place for place, cell in enumerate(order)}
        self.all = sorted(layers.values(), key=lambda layer: (layer.name != INPUTS, places[layer.head.name]))
        for cell in order:
            for inner in _inner_cells(cell):
                self._by_cell.setdefault(inner.name, self._by_cell[cell.name])

    def of(self, cell: str) -> Layer:
        """The layer that holds the cell of that name. A part of an expanded cell has a name that begins with its."""
        starts = (cell[:length] for length in range(len(cell), 0, -1))
        return self._by_cell[next((start for start in starts if start in self._by_cell), cell)]

    def format_of(self, net: str) -> str:
        meaning = self._meanings.get(net)
        coding = (meaning.scale, meaning.offset) if meaning else ()
        return describe_format(self.design.ranges[net], *coding)

    def describe(self, cell: str) -> str:
        """The job and the formats of the layer that holds `cell`, as lines for a module's comment."""
        layer = self.of(cell)
        netlist = self.design.netlist
        computing = [other for other in netlist.cells if not isinstance(other, _WIRING)]
        read = self._behind(net for own in computing if self._by_cell[own.name] is layer for net in own.inputs)
        others = (net for other in computing if self._by_cell[other.name] is not layer for net in other.inputs)
        given = self._behind([*others, *netlist.outputs])
        lines = [f"Layer {layer.name}: {layer.job}."]
        lines += [f"Reads {self._describe_net(net)}." for net in read if self._by_cell[net] is not layer]
        lines += [f"Gives {self._describe_net(net)}." for net in given if self._by_cell[net] is layer]
        return "\n".join(lines)

    def _behind(self, nets: Iterable[str]) -> list[str]:
        """The nets that are computed, and then only wired to these."""
        drivers = self.design.netlist.drivers
        found = list(dict.fromkeys(nets))
        for net in found:
            if isinstance(drivers[net], _WIRING):
                found += [source for source in drivers[net].inputs if source not in found]
        return [net for net in found if not isinstance(drivers[net], _WIRING)]

    def _describe_net(self, net: str) -> str:
        codes = self.design.ranges[net]
        count = len(codes.low)
        text = f"{net}, {count} x {describe_format(codes)}, with codes from {codes.low.min()} to {codes.high.max()}"
        meaning = self._meanings.get(net)
        if meaning is None or np.isin(meaning.scale, (0, 1)).all():
            return text
        steps = np.abs(meaning.scale[meaning.scale != 0])
        step = f"{steps.min():.6g}" if steps.min() == steps.max() else f"{steps.min():.3g} to {steps.max():.3g}"
        return f"{text} in steps of {step}"


def _heads(netlist: Netlist) -> dict[str, Cell]:
    """For each cell, the head of its layer."""
    readers = readers_of(netlist.order)
    preparing = _preparing_cells(netlist)
    heads: dict[str, Cell] = {}
    for cell in netlist.order:
        if cell.name not in preparing:
            sources = (heads[net] for net in cell.inputs if net in heads)
            heads[cell.name] = next(sources, cell) if isinstance(cell, (*_WIRING, *_FINISHING)) else cell
            earlier_table = next(_joined_tables(netlist, cell), None) if isinstance(cell, TruthTable) else None
            if earlier_table:
                # In a network of gates, each level reads all the levels before it. Together they are one layer.
                heads[cell.name] = heads[earlier_table.name]
    for cell in reversed(netlist.order):
        if cell.name in preparing:
            heads[cell.name] = heads[readers[cell.name][0].name]
    return heads


def _joined_tables(netlist: Netlist, cell: Cell) -> Iterator[Cell]:
    """The truth tables that reach the cell through joins."""
    for source in map(netlist.drivers.__getitem__, cell.inputs):
        if isinstance(source, TruthTable) and isinstance(cell, Join):
            yield source
        elif isinstance(source, Join):
            yield from _joined_tables(netlist, source)


def _preparing_cells(netlist: Netlist) -> set[str]:
    """The cells that pick and trim finished values as the operands of a later layer."""
    found: set[str] = set()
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


def describe_format(codes: Range, step: Array | None = None, offset: Array | None = None) -> str:
    """That of the widest unit, such as s8. Where all units are plain fixed point, it has their fraction bits: s8.4."""
    text = f"{'s' if (codes.low < 0).any() else 'u'}{codes.widths().max()}"
    if step is None or offset is None or offset.any():
        return text
    steps = np.unique(step[step != 0])
    if len(steps) != 1 or steps[0] < 0 or steps[0] == 1 or np.log2(steps[0]) % 1:
        return text
    return f"{text}.{-int(np.log2(steps[0]))}"
