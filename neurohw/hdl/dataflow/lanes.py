"""A layer whose products take turns on some lanes, from one lane to all that a tap of its window can use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Value
from scipy import sparse

from neurohw.hdl.dataflow.buffers import MOST_REGISTER_WORDS, READ_CYCLES, Buffer, Results, values_of
from neurohw.hdl.dataflow.layer import Layer, Scan, Source
from neurohw.hdl.dataflow.products import DotProducts, Multiplication
from neurohw.hdl.dataflow.streams import StreamNetlist
from neurohw.hdl.dataflow.sweep import AxisCounter, LoopNest, Sweep, all_of
from neurohw.hdl.folded.fusion import Fusion
from neurohw.hdl.folded.microprogram import Requantisation, Span
from neurohw.hdl.folded.multipliers import Multipliers
from neurohw.hdl.folded.requantise import ROW_LEAD, RequantisationPipeline
from neurohw.hdl.folded.settings import PassSettings
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, Write, first_of, resized, shape_of
from neurohw.integer.rescale import Rescale
from neurohw.netlist.pixels import Taps
from neurohw.netlist.values import Array

_OPERAND_TIME = READ_CYCLES + 2
"""From a turn of the loops: its address, the read, and the choice of padding."""
_SUM_LOOPS = 3
"""The inner loops, which go through the terms of one sum."""

_CONTROL_LOGIC = 150
_LOGIC_PER_BIT_PRODUCT = 1.4
_LOGIC_PER_BLOCK = 100
_LOGIC_PER_BUFFER_BIT = 3
_WEIGHT_BITS_PER_LOGIC = 180
_REQUANTISER_LOGIC = 100
_RESCALER_LOGIC = 500


def divisors(count: int) -> list[int]:
    candidates = np.arange(1, count + 1)
    return candidates[count % candidates == 0].tolist()


@dataclass(frozen=True, eq=False)
class Sums:
    """The work of a layer: its rows fall into `groups`, each of which reads its own channels of the `nets`.

    `weights` has a row for each result, and its columns go by net, by channel and then by tap of the `window`.
    With none, each result is the largest of its operands, or the smallest.
    """

    streams: StreamNetlist
    head: str
    nets: tuple[str, ...]
    window: Taps | None
    groups: int
    weights: Any
    bias: Array
    fusion: Fusion
    largest: bool = True

    @property
    def group_rows(self) -> int:
        return len(self.bias) // self.groups

    @property
    def group_channels(self) -> int:
        return self.streams.channels(self.nets[0]) // self.groups

    @property
    def kernel(self) -> tuple[int, int]:
        return self.window.kernel if self.window else (1, 1)

    @property
    def sees_whole_map(self) -> bool:
        return self.window is not None and self.window.sees_whole_map

    @cached_property
    def multiplication(self) -> Multiplication:
        nets = [self.window.name] if self.window else self.nets
        weights = Span(0, 1) if self.weights is None else Span(int(self.weights.min()), int(self.weights.max()))
        return Multiplication(weights, Span.covering(map(self.streams.span, nets)), self.streams.family)

    @cached_property
    def requantisation(self) -> Requantisation:
        return self.fusion.requantisation(self.bias)

    def by_group(self) -> Array:
        """The weights, with the shape (group, row, net, channel, tap)."""
        entries = sparse.coo_array(self.weights)
        taps = prod(self.kernel)
        net, _, channel, tap = np.unravel_index(entries.col, (len(self.nets), self.groups, self.group_channels, taps))
        weights = np.zeros((len(self.bias), len(self.nets), self.group_channels, taps), np.int64)
        weights[entries.row, net, channel, tap] = entries.data
        return weights.reshape(self.groups, -1, *weights.shape[1:])

    def layers(self) -> Iterator["LaneLayer"]:
        """Lanes cover the rows and the channels of a group, and only once those are full, several groups."""
        channel_counts = [1] if self.weights is None else divisors(self.group_channels)
        for rows, channels in product(divisors(self.group_rows), channel_counts):
            yield LaneLayer(self, Spread(1, rows, channels))
        if self.group_channels in channel_counts:
            for groups in divisors(self.groups)[1:]:
                yield LaneLayer(self, Spread(groups, self.group_rows, self.group_channels))


class Spread(NamedTuple):
    """What the lanes cover at once."""

    groups: int
    rows: int
    channels: int


@dataclass(frozen=True, eq=False)
class LaneLayer(Layer):
    """For each result, loops read the window from the buffers a tap at a time. The first products get DSP `blocks`.

    A window as large as the map is not kept: each pixel is added to the sums as it comes.
    """

    sums: Sums
    spread: Spread
    blocks: int = 0
    rescales_in_logic: bool = False

    @property
    def head(self) -> str:  # type: ignore[override]
        return self.sums.head

    @property
    def result(self) -> str:  # type: ignore[override]
        return self.sums.fusion.end

    @property
    def _sliding(self) -> Taps | None:
        return None if self.sums.sees_whole_map else self.sums.window

    @cached_property
    def _loops(self) -> dict[str, int]:
        height, width = self._sliding.kernel if self._sliding else (1, 1)
        return {
            "channel": self.sums.group_channels // self.spread.channels,
            "tap_column": width,
            "tap_line": height,
            "row": self.sums.group_rows // self.spread.rows,
            "group": self.sums.groups // self.spread.groups,
        }

    @property
    def _terms(self) -> int:
        """The cycles of one sum."""
        return prod(list(self._loops.values())[:_SUM_LOOPS])

    @property
    def _totals(self) -> int:
        return self.spread.groups * self.spread.rows

    @cached_property
    def _leaving(self) -> int:
        """The results that leave in one cycle: the fewest with which all are gone before the next are ready."""
        return next(count for count in divisors(self._totals) if self._totals <= count * self._terms)

    @cached_property
    def sweep(self) -> Sweep:  # type: ignore[override]
        cycles = prod(self._loops.values())
        if self._sliding:
            return Sweep.of_window(self._sliding, cycles)
        pixels = self.sums.streams.pixels(self.sums.nets[0])
        return (Sweep.of_whole_map if self.sums.sees_whole_map else Sweep.of_pixels)(pixels, cycles)

    @property
    def _reach(self) -> int:
        """The pixels from the window's first tap to its last."""
        taps = self._sliding
        return (taps.spans[0] - 1) * taps.grid[1] + taps.spans[1] - 1 if taps else 0

    @cached_property
    def sources(self) -> tuple[Source, ...]:  # type: ignore[override]
        return tuple(Source(net, self.spread.groups * self.spread.channels, self._reach + 1) for net in self.sums.nets)

    @property
    def _operands(self) -> int:
        return prod(self.spread) * len(self.sums.nets)

    @property
    def lanes(self) -> int:  # type: ignore[override]
        weights = self.sums.multiplication.weights
        return self._operands if self.sums.weights is not None and weights.low != weights.high else 0

    @property
    def products(self) -> int:  # type: ignore[override]
        return self.lanes

    @property
    def useful_products(self) -> int:
        """Those of a sample whose weight is not zero."""
        return int((self.sums.weights != 0).sum()) * self.sums.streams.pixels(self.result) if self.lanes else 0

    @property
    def products_per_block(self) -> int:
        return 2 if self.spread.rows > 1 and self.sums.multiplication.fits_pairs else 1

    @property
    def wanted_blocks(self) -> int:
        rows = -(-self.spread.rows // self.products_per_block)
        return self.lanes // self.spread.rows * rows * self.sums.multiplication.blocks

    @property
    def form(self) -> str:
        if not self.lanes:
            return f"{self._operands} {'value' if self._operands == 1 else 'values'} a cycle"
        return f"{self.lanes} {'lane' if self.lanes == 1 else 'lanes'}"

    @property
    def cost(self) -> float:
        sums = self.sums
        kind = sums.multiplication
        operand_bits = shape_of(*kind.operands).width
        multiplying = self.lanes * kind.weight_shape.width * operand_bits * _LOGIC_PER_BIT_PRODUCT
        if self.wanted_blocks:
            multiplying = min(multiplying, self.wanted_blocks * _LOGIC_PER_BLOCK)
        adding = (self._operands + self._totals) * kind.field_bits
        has_multiplier = any(isinstance(cell, Rescale) for cell in sums.fusion.absorbed)
        leaving = self._leaving * (_RESCALER_LOGIC if has_multiplier else _REQUANTISER_LOGIC)
        reading = sum(source.width for source in self.sources) * operand_bits * _LOGIC_PER_BUFFER_BIT
        weights = self.lanes * self.sweep.cycles * (self.sweep.steps if sums.sees_whole_map else 1)
        storing = weights * kind.weight_shape.width / _WEIGHT_BITS_PER_LOGIC
        return _CONTROL_LOGIC + multiplying + adding + leaving + reading + storing

    def build(self, circuit: RtlBuilder, scan: Scan, buffers: Sequence[Buffer]) -> Results:
        with circuit.scope("operands", f"Reads the operands of a result in {self.sweep.cycles:,} cycles."):
            nest = LoopNest(circuit, self._loops, scan.steps if self.sweep.accumulates else scan.gives)
            circuit.connect(scan.is_free, nest.is_free)
            operands = self._read(circuit, scan, nest, buffers)
            is_last_term = circuit.wire("is_last_term", nest.are_last(_SUM_LOOPS) & nest.running)
        ends_sum = Delayed(circuit, "ends_sum", is_last_term, reset=0)
        running = Delayed(circuit, "running", nest.running, reset=0)
        with circuit.scope("lanes", f"{self.form.capitalize()}, and the {self._totals} sums that they feed."):
            terms, spans, time = self._multiply(circuit, running, operands)
            if self._terms > 1:
                opens = circuit.register("opens_sum", ends_sum[time] | ~running[time])
                pairs = enumerate(zip(terms, spans, strict=True))
                terms = [self._accumulate(circuit, f"total{row}", *pair, opens) for row, pair in pairs]
                time += 1
            raw, is_leaving, time = self._in_turn(circuit, terms, ends_sum, time)
        turns = self._totals // self._leaving
        with circuit.scope("requantise", f"Finishes {self._leaving} of the sums in each cycle."):
            words = len(self.sums.bias) // self._leaving
            row: Value = WrappingCounter(circuit, "result_row", words, is_leaving[0]).value
            valid = is_leaving[ROW_LEAD]
            if self.sweep.accumulates:
                raw, valid = self._over_the_map(circuit, raw, is_leaving, row)
                row = Delayed(circuit, "result_row", row)[1]
                time += 1
            values, cycles = self._requantise(circuit, raw, row)
            valid = Delayed(circuit, "is_result", valid, reset=0)[cycles]
        return Results(valid, values, self.sweep.cycles + time + turns - 1 + cycles)

    def _read(self, circuit: RtlBuilder, scan: Scan, nest: LoopNest, buffers: Sequence[Buffer]) -> list[list[Value]]:
        """The operands of each group, `_OPERAND_TIME` after the turn of the loops."""
        taps = self._sliding
        place = scan.place(buffers)
        is_inside: Value = Const(1)
        if taps:
            strides = {"tap_column": taps.dilations[1], "tap_line": taps.dilations[0] * taps.grid[1]}
            place += nest.track("tap_offset", -self._reach, strides, place.shape())
            counters = scan.line, scan.column
            checks = [_is_inside(circuit, scan, nest, taps, axis, counter) for axis, counter in enumerate(counters)]
            is_inside = Delayed(circuit, "is_inside", all_of(*checks))[_OPERAND_TIME - 2]
        reads = self._loops["channel"]
        shape = shape_of(0, reads * self._loops["group"] - 1)
        index = nest.track("channel_index", 0, {"channel": 1, "group": reads}, shape)
        operand_shape = shape_of(*self.sums.multiplication.operands)
        padding = int(taps.padding or 0) if taps else 0
        by_net = []
        for number, buffer in enumerate(buffers):
            word = Cat(resized(value, operand_shape) for value in buffer.read_at(place, index))
            paddings = Const.cast(Const(padding, operand_shape).replicate(len(word) // operand_shape.width))
            padded = circuit.register(f"operands{number}", first_of((is_inside, word), otherwise=paddings))
            by_net.append(values_of(padded, operand_shape))
        channels = self.spread.channels
        starts = range(0, len(by_net[0]), channels)
        return [[value for values in by_net for value in values[start : start + channels]] for start in starts]

    def _multiply(
        self, circuit: RtlBuilder, running: Delayed, operands: list[list[Value]]
    ) -> tuple[Sequence[Value], Sequence[Span], int]:
        """A term of each sum, with their spans and their time."""
        sums = self.sums
        kind = sums.multiplication
        if sums.weights is None:
            return [value for (value,) in operands], [kind.operands] * len(operands), _OPERAND_TIME
        groups, rows, channels = self.spread
        loops = self._loops
        shape = loops["group"], groups, loops["row"], rows, len(sums.nets), loops["channel"], channels, -1
        in_time = (7, 0, 2, 5) if sums.sees_whole_map else (0, 2, 7, 5)
        in_order = sums.by_group().reshape(shape).transpose(*in_time, 1, 3, 4, 6)
        weights = in_order.reshape(-1, groups, rows, len(operands[0]))
        address: Value = Const(0)
        if np.ptp(weights, axis=0).any():
            moves = running[_OPERAND_TIME + 1 - BLOCK_ROM_LATENCY]
            address = WrappingCounter(circuit, "weight_index", len(weights), moves).value
        products = DotProducts(circuit, kind, weights, address, operands, self.blocks)
        return products.values, products.spans, _OPERAND_TIME + products.time

    @property
    def _raw_shape(self) -> Shape:
        return shape_of(*self.sums.requantisation.spans["raw"])

    def _combined(self, opens: Value, earlier: Value, value: Value) -> Value:
        if self.sums.weights is not None:
            # In this form the choice shares the adder's LUTs.
            return Mux(opens, value, earlier + value)
        return Mux(opens | (value > earlier if self.sums.largest else value < earlier), value, earlier)

    def _running_shape(self, span: Span, terms: int) -> Shape:
        """A sum may wrap on its way, since only the whole of it is used."""
        if self.sums.weights is None:
            return shape_of(*span)
        shape = shape_of(min(span.low, 0) * terms, max(span.high, 0) * terms)
        return self._raw_shape if shape.width >= self._raw_shape.width else shape

    def _accumulate(self, circuit: RtlBuilder, name: str, term: Value, span: Span, opens: Value) -> Value:
        total = circuit.signal(name, self._running_shape(span, self._terms))
        return circuit.drive(total, self._combined(opens, total, term))

    @property
    def _total_shape(self) -> Shape:
        return shape_of(*self.sums.multiplication.operands) if self.sums.weights is None else self._raw_shape

    def _in_turn(
        self, circuit: RtlBuilder, totals: Sequence[Value], ends_sum: Delayed, time: int
    ) -> tuple[list[Value], Delayed, int]:
        """The sums, some at a time; a line that marks them, from `ROW_LEAD` cycles before; and the first one's time."""
        shape = self._total_shape
        totals = [resized(each, shape) for each in totals]
        turns = len(totals) // self._leaving
        if turns == 1:
            return list(totals), Delayed(circuit, "is_leaving", ends_sum[time - ROW_LEAD], reset=0), time
        behind: Value | None = None
        for turn in reversed(range(turns)):
            word = Cat(totals[turn * self._leaving :][: self._leaving])
            behind = circuit.register(f"leaving{turn}", word if behind is None else Mux(ends_sum[time], word, behind))
        assert behind is not None
        is_leaving = circuit.signal("is_leaving", reset=0)
        is_last = WrappingCounter(circuit, "leaving_turn", turns, is_leaving).is_last
        circuit.drive(is_leaving, ends_sum[time - ROW_LEAD] | is_leaving & ~is_last)
        return values_of(behind, shape), Delayed(circuit, "is_leaving", is_leaving, reset=0), time + 1

    def _over_the_map(
        self, circuit: RtlBuilder, parts: list[Value], is_leaving: Delayed, row: Value
    ) -> tuple[list[Value], Value]:
        """Each pixel's `parts` joined to those of the pixels before it, a cycle later; and when that is the last."""
        shape = self._total_shape
        words = len(self.sums.bias) // len(parts)
        moves = is_leaving[ROW_LEAD]
        ends_pixel = all_of(moves, WrappingCounter(circuit, "sum_row", words, moves).is_last)
        pixel = WrappingCounter(circuit, "sum_pixel", self.sweep.steps, ends_pixel)
        opens = circuit.register("is_first_pixel", pixel.is_last, when=ends_pixel, reset=1)
        totals = circuit.signal("totals", shape.width * len(parts))
        earlier: Value = totals
        if words > MOST_REGISTER_WORDS:
            write = Write(is_leaving[ROW_LEAD + 1], Delayed(circuit, "stored_row", row)[ROW_LEAD + 1], totals)
            read = circuit.ram("totals", words, totals.shape(), row, write)
            earlier = Delayed(circuit, "earlier_totals", read)[ROW_LEAD - 1]
        else:
            for age in range(1, words):
                earlier = circuit.register(f"totals_{age}", earlier, when=moves)
        pairs = zip(values_of(earlier, shape), parts, strict=True)
        circuit.drive(totals, Cat(resized(self._combined(opens, *pair), shape) for pair in pairs), when=moves)
        return values_of(totals, shape), circuit.register("is_whole", moves & pixel.is_last, reset=0)

    def _requantise(self, circuit: RtlBuilder, raw: Sequence[Value], row: Value) -> tuple[list[Value], int]:
        """A pipeline for each of the results that leave together, which holds the parameters of its own channels."""
        whole = self.sums.requantisation
        settings = PassSettings(circuit, Const(0, 0))
        blocks = Multipliers(int(not self.rescales_in_logic), self.sums.streams.family)
        pipelines = []
        for lane, value in enumerate(raw):
            own = whole.with_rows(np.arange(lane, len(self.sums.bias), len(raw)))
            value = resized(value, self._raw_shape)
            pipelines.append(RequantisationPipeline(settings, f"result{lane}", [own], row, value, multipliers=blocks))
        cycles = max(each.time for each in pipelines)
        return [Delayed(circuit, f"{each.name}_late", each.value)[cycles - each.time] for each in pipelines], cycles


def _is_inside(circuit: RtlBuilder, scan: Scan, nest: LoopNest, taps: Taps, axis: int, counter: AxisCounter) -> Value:
    """Whether the tap lies in the map along one axis, a cycle after its turn."""
    if not (taps.before[axis] or taps.after[axis]):
        return Const(1)
    name = ("tap_line", "tap_column")[axis]
    first = 1 - taps.spans[axis] - counter.axis.lead
    shape = shape_of(min(first, -1), counter.axis.steps)
    step = circuit.register(f"{name}_of_step", counter.value, when=scan.steps)
    offset = nest.track(f"{name}_offset", first, {name: taps.dilations[axis]}, shape)
    place = circuit.register(f"{name}_place", step + offset, shape)
    # Below zero, the sign bit makes it too large as well.
    return place.as_unsigned() < taps.grid[axis]
