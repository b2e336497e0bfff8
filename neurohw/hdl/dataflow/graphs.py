"""The quickest form of a layer: the parallel core's adder graph for one pixel, behind a sliding window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, prod
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Shape, Value
from pydantic import Field

from neurohw.hdl.dataflow.buffers import MOST_REGISTER_WORDS, READ_CYCLES, Buffer, Results
from neurohw.hdl.dataflow.layer import Layer, Scan, Source
from neurohw.hdl.dataflow.streams import StreamNetlist
from neurohw.hdl.dataflow.sweep import LoopNest, Sweep, all_of
from neurohw.hdl.datapath import port_code
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.parallel.core import MAX_CELLS, ParallelCore, estimate_logic
from neurohw.hdl.parallel.rough import rough_cells
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder, Write, first_of, resized, shape_of
from neurohw.integer.design import IntegerNetlist, Port
from neurohw.integer.ranges import Range, cell_range
from neurohw.netlist import Add, Cell, Input, Mac, Netlist
from neurohw.netlist.pixels import Taps
from neurohw.netlist.pixels.read import with_shape
from neurohw.netlist.values import per_unit

_CONTROL_LOGIC = 60
_LOGIC_PER_PORT_BIT = 2
"""A bit of a pixel needs a register on its way in or out, and a bit of width in a buffer."""
_LEAST_SHARE_OF_ROUGH = 0.3
"""No adder graph has been seen to come out smaller than this share of its rough size."""


class PixelDesign(IntegerNetlist):
    """A part of a design. Its nets keep the `bounds` that they have in the whole, which its ports alone would widen."""

    bounds: Any = Field(exclude=True)

    @cached_property
    def ranges(self) -> dict[str, Range]:
        ranges: dict[str, Range] = {}
        for cell in self.netlist.order:
            ranges[cell.name] = self.bounds.get(cell.name) or cell_range(cell, [ranges[net] for net in cell.inputs])
        return ranges


def _ports(stem: str, bounds: Sequence[Range]) -> Iterator[Port]:
    lsb = 0
    for index, ends in enumerate(np.hstack(bounds).T.tolist()):
        shape = shape_of(*ends)
        yield Port(name=f"{stem}{index}", lsb=lsb, width=shape.width, signed=shape.signed, scale=1, offset=0)
        lsb += shape.width


@dataclass(frozen=True, eq=False)
class GraphLayer(Layer):
    """`cells` turn what the `window` sees, and a pixel of each of the `others`, into a pixel of the `result`.

    Cells that treat all channels alike may be built for only a part of them, which then take so many `turns`.
    """

    streams: StreamNetlist
    head: str
    result: str
    cells: tuple[Cell, ...]
    others: tuple[str, ...]
    window: Taps | None = None
    turns: int = 1

    @cached_property
    def sources(self) -> tuple[Source, ...]:  # type: ignore[override]
        size = self.streams.channels
        has_window = self.window is not None
        others = [Source(net, size(net) // self.turns, int(self.turns > 1), has_window) for net in self.others]
        slid = [Source(net, size(net)) for net in (self.window.inputs if self.window else ())]
        return (*slid, *others)

    @cached_property
    def sweep(self) -> Sweep:  # type: ignore[override]
        if self.window:
            return Sweep.of_window(self.window, shifts_padding=True)
        return Sweep.of_pixels(self.streams.pixels(self.result), self.turns)

    @cached_property
    def products(self) -> int:  # type: ignore[override]
        weights = sum(cell.products for cell in self.cells if isinstance(cell, Mac))
        gains = [per_unit(cell.gains, prod(cell.shape)) for cell in self.cells if isinstance(cell, Add)]
        return weights + sum(int((np.abs(each) > 1).sum()) for each in gains) // self.turns

    @property
    def values_in_lines(self) -> int:  # type: ignore[override]
        taps = self.window
        return (taps.spans[0] - 1) * taps.grid[1] * self.sources[0].width if taps else 0

    @property
    def form(self) -> str:
        return "an adder graph" if self.turns == 1 else f"an adder graph in {self.turns} turns"

    def then(self, reader: "GraphLayer") -> "GraphLayer":
        """One layer in place of this and its only reader, which has no window."""
        cells = {cell.name: cell for cell in (*self.cells, *reader.cells)}
        others = dict.fromkeys(net for net in (*self.others, *reader.others) if net != self.result)
        return replace(self, result=reader.result, cells=tuple(cells.values()), others=tuple(others))

    @cached_property
    def design(self) -> PixelDesign:
        nets = [*([self.window.name] if self.window else []), *self.others]
        bounds: Mapping[str, Range] = self.streams.ranges
        cells = self.cells
        if self.turns > 1:
            width = self.sources[0].width
            cells = tuple(with_shape(cell, (width,)) for cell in cells)
            spans = {net: self.streams.span(net) for net in (*nets, *(cell.name for cell in cells))}
            bounds = {net: Range(np.full(width, low), np.full(width, high)) for net, (low, high) in spans.items()}
        inputs = [Input(name=net, shape=(len(bounds[net].low),)) for net in nets]
        return PixelDesign(
            netlist=Netlist(name=self.head, cells=[*inputs, *cells], outputs=[self.result]),
            inputs=list(_ports("x", [bounds[net] for net in nets])),
            outputs=list(_ports("y", [bounds[self.result]])),
            bounds={cell.name: bounds[cell.name] for cell in (*inputs, *cells)},
        )

    @cached_property
    def core(self) -> ParallelCore:
        return ParallelCore(self.design, family=self.streams.family, period=self.streams.stage_delay)

    @property
    def _cost_around(self) -> float:
        nets = [self.result, *self.others, *([self.window.name] if self.window else [])]
        bits = sum(self.streams.channels(net) * self.streams.shape(net).width for net in nets)
        return _CONTROL_LOGIC + _LOGIC_PER_PORT_BIT * bits / self.turns

    @cached_property
    def _rough_cells(self) -> float:
        return rough_cells(self.design.netlist, self.design.ranges)

    def may_cost_under(self, cost: float) -> bool:
        """Two quick tests, since the cost itself takes a plan of the adders. Each weight needs at least a LUT."""
        room = cost - self._cost_around
        return self.products < room and _LEAST_SHARE_OF_ROUGH * self._rough_cells < room

    @cached_property
    def cost(self) -> float:
        if self._rough_cells > MAX_CELLS:
            return inf
        return self._cost_around + estimate_logic(self.design, self.streams.family)

    def build(self, circuit: RtlBuilder, scan: Scan, buffers: Sequence[Buffer]) -> Results:
        operands: list[Value] = []
        moves: Value = scan.gives
        is_free: Value = Const(1)
        time = 0
        if self.window:
            slid, *buffers = buffers
            operands = self._slide(circuit, self.window, scan, slid)
            moves = circuit.register("has_window", scan.gives, reset=0)
            time = 1
        elif self.turns > 1:
            nest = LoopNest(circuit, {"turn": self.turns}, scan.gives)
            moves = nest.running
            is_free = nest.is_free
            time = self.turns
        circuit.connect(scan.is_free, is_free)
        for buffer in buffers:
            operands += buffer.read_in_turn(moves)[0]
        valid = Delayed(circuit, "has_operands", moves, reset=0)[READ_CYCLES]
        if not self.cells:
            return Results(valid, operands, time + READ_CYCLES)
        core = self.core
        if circuit.module is not None:
            circuit.current.add_submodule("adders", core)
        pairs = zip(operands, core.design.inputs, strict=True)
        circuit.connect(core.x.payload, Cat(resized(value, Shape(port.width)) for value, port in pairs))
        circuit.connect(core.x.valid, valid)
        circuit.connect(core.y.ready, Const(1))
        values = [port_code(core.y.payload, port) for port in core.design.outputs]
        return Results(core.y.valid, values, time + READ_CYCLES + core.latency)

    def _slide(self, circuit: RtlBuilder, taps: Taps, scan: Scan, buffer: Buffer) -> list[Value]:
        """The value of each tap, one cycle more than `READ_CYCLES` after the step."""
        bounds = self.streams.ranges[taps.name]
        shapes = [shape_of(*ends) for ends in np.transpose(bounds)[:: prod(taps.kernel)].tolist()]
        height, width = taps.kernel
        values = buffer.read_in_turn(scan.takes)[0]
        with circuit.scope("window", f"The last {height} lines, and a window of {height} x {width} pixels on them."):
            pixel = circuit.wire("pixel", Cat(map(resized, values, shapes)))
            padding = Const.cast(Cat(Const(int(taps.padding or 0), shape) for shape in shapes))
            lines = _with_earlier_lines(circuit, scan, pixel, taps.spans[0] - 1)[:: taps.dilations[0]]
            shifts = Delayed(circuit, "shifts", scan.steps)[READ_CYCLES]
            seen: list[Value] = []
            for line, entering in enumerate(lines):
                lines_back = (height - 1 - line) * taps.dilations[0]
                is_above_or_below = taps.before[0] or taps.after[0]
                line_is_inside = scan.line.is_inside(lines_back) if is_above_or_below else 1
                is_inside = Delayed(circuit, f"line{line}_is_inside", all_of(line_is_inside, scan.column.is_inside()))
                latest = first_of((is_inside[READ_CYCLES], entering), otherwise=padding)
                columns: list[Value] = []
                for column in reversed(range(taps.spans[1])):
                    latest = circuit.register(f"line{line}_column{column}", latest, len(pixel), when=shifts)
                    columns.insert(0, latest)
                seen += columns[:: taps.dilations[1]]
        starts = np.cumsum([0, *(shape.width for shape in shapes)]).tolist()
        return [resized(tap[start:], shape) for start, shape in zip(starts, shapes, strict=False) for tap in seen]


def _with_earlier_lines(circuit: RtlBuilder, scan: Scan, pixel: Value, count: int) -> list[Value]:
    """The pixels above this one in so many lines, from the top, and then itself."""
    if not count:
        return [pixel]
    width = scan.sweep.columns.size
    moves = circuit.wire("in_line", all_of(scan.steps, scan.column.is_inside()))
    writes = Delayed(circuit, "in_line", moves, reset=0)[READ_CYCLES]
    above = circuit.signal("above", count * len(pixel))
    column = circuit.wire("column", Cat(above, pixel))
    kept: Value = column[len(pixel) :]
    if width > MOST_REGISTER_WORDS:
        place = WrappingCounter(circuit, "line_place", width, moves).value
        write = Write(writes, Delayed(circuit, "line_place", place)[READ_CYCLES], kept)
        circuit.drive(above, circuit.ram("lines", width, above.shape(), place, write))
    else:
        for place_in_line in range(1, width):
            kept = circuit.register(f"lines_{place_in_line}", kept, when=writes)
        circuit.drive(above, kept, when=writes)
    return [column[start : start + len(pixel)] for start in range(0, len(column), len(pixel))]
