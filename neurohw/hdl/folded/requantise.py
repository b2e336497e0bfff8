"""The requantisation pipeline, between an accumulator and memory. It holds only the stages that some pass uses."""

from collections.abc import Callable, Sequence

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.hdl.folded.interpolation import interpolate
from neurohw.hdl.folded.microprogram import Factor, Requantisation, Span, Store, shares_levels, stacked
from neurohw.hdl.folded.multipliers import Multipliers, wide_product
from neurohw.hdl.folded.settings import PassSettings, rom
from neurohw.hdl.loader import Loader
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, first_of, is_below, mux_tree, resized, shape_of
from neurohw.netlist.number_format import code_range
from neurohw.netlist.values import Array

ROW_LEAD = BLOCK_ROM_LATENCY
"""A row is known this many cycles before its raw result."""
ADDEND_LEAD = 1
"""An addend is read this many cycles before it is added, in which it is multiplied by its gain."""
_MOST_LISTED_SHIFTS = 4
"""For more, a logarithmic shifter is smaller than a choice among them."""
_FEWEST_ROWS_TO_SPARE = 128

SideReader = Callable[[Store, int], Value]
"""Gives the word of a store for each result, so many cycles after the raw result."""


def first_rows(requantisations: Sequence[Requantisation]) -> list[int]:
    """Where the rows of each begin. Those in which fewest columns vary come last, so that tables can end sooner."""
    starts = [0] * len(requantisations)
    rows = 0
    varying = [0 if each.formats else len(each.varying_columns) for each in requantisations]
    for number in sorted(range(len(starts)), key=lambda number: -varying[number]):
        starts[number] = rows
        rows += requantisations[number].rows
    return starts


class RequantisationPipeline:
    """`value` follows the raw result by `time` cycles. `row` counts through the rows, as `first_rows` has them.

    `settings` are those for the time of the raw results. The `loader` fills the columns that have formats.
    """

    def __init__(
        self,
        settings: PassSettings,
        name: str,
        requantisations: Sequence[Requantisation],
        row: Value,
        raw: Value,
        *,
        read_side: SideReader | None = None,
        multipliers: Multipliers | None = None,
        loader: Loader | None = None,
    ) -> None:
        self.circuit = settings.circuit
        self.name = name
        self.requantisations = requantisations
        self.value = raw
        self.time = 0
        self._settings = settings
        self._rows = Delayed(self.circuit, f"{name}_row", row)
        self._first_rows = first_rows(requantisations)
        self._read_side = read_side
        self._multipliers = multipliers
        self._loader = loader
        self._addends: tuple[Delayed, int] | None = None
        stages = {stage for each in requantisations for stage in each.spans}
        self._add_column("bias")
        self._add_and_narrow("early_", stages)
        if "gain" in stages:
            self._multiply()
        self._add_column("late_bias")
        self._add_and_narrow("", stages)
        if "threshold" in stages:
            self._threshold()
        if "lookup" in stages:
            self._look_up()
        if "segments" in stages:
            self._interpolate()

    def _add_and_narrow(self, prefix: str, stages: set[str]) -> None:
        if f"{prefix}addend" in stages:
            self._add_signal(f"{prefix}addend")
        if f"{prefix}round" in stages:
            self._round(prefix)
        if f"{prefix}narrow" in stages:
            self._shift(prefix)
            self._clamp(prefix)

    @property
    def settings(self) -> PassSettings:
        """Those for the present stage."""
        return self._settings.at(self.time)

    def _shape(self, stage: str) -> Shape:
        return shape_of(*Span.covering(each.span_after(stage) for each in self.requantisations))

    def _advance(self, name: str, value: Value, shape: Shape | None = None) -> None:
        """A stage that holds `value` in `shape`, or in its own if that is narrower."""
        if shape is None or len(value) < shape.width:
            shape = value.shape()
        self.value = self.circuit.register(f"{self.name}_{name}", value, shape)
        self.time += 1

    def _format(self, name: str) -> Span | None:
        """The values that a column which is loaded must hold."""
        spans = [each.formats[name] for each in self.requantisations if name in each.formats]
        return Span.covering(spans) if spans else None

    def _in_rows(self, columns: Sequence[Array | None], end: int) -> Array:
        """The columns of all passes as one, up to the row `end`."""
        spare = next(column for column in columns if column is not None)[:1]
        table = spare.repeat(end, axis=0)
        for first, column in zip(self._first_rows, columns, strict=True):
            if column is not None and first < end:
                table[first : first + len(column)] = column
        return table.ravel()

    def _per_row(
        self, name: str, columns: Sequence[Array | None], within: Value | None = None, loaded: Span | None = None
    ) -> Value:
        """The entry for the value of this time. `within`, from `ROW_LEAD` cycles earlier, picks one of a row's.

        A column that is `loaded` holds any value in that span.
        """
        name = f"{self.name}_{name}"
        pairs = zip(self._first_rows, columns, strict=True)
        given = [(first + len(column), column) for first, column in pairs if column is not None]
        end = max(end for end, _ in given)
        varying_end = max((end for end, column in given if (column != column[0]).any()), default=0)
        firsts = [None if column is None else column.flat[0] for column in columns]
        if within is None and loaded is None and not varying_end:
            return self.settings.value(name, firsts)
        address = self._rows[self.time] if within is None else Cat(within, self._rows[self.time])
        if loaded is not None:
            assert self._loader is not None
            return self._loader.table(name, self._in_rows(columns, end), shape_of(*loaded), address)
        if within is not None or end - varying_end < _FEWEST_ROWS_TO_SPARE:
            return rom(self.circuit, name, self._in_rows(columns, end), address)
        table = rom(self.circuit, name, self._in_rows(columns, varying_end), address)
        is_listed = [first < varying_end for first in self._first_rows]
        others = [None if listed else first for listed, first in zip(is_listed, firsts, strict=True)]
        return Mux(self.settings.value(f"{name}_is_listed", is_listed), table, self.settings.value(name, others))

    def _column(self, name: str, otherwise: int | None = 0) -> Value:
        """The passes that lack the column get `otherwise`."""
        columns = [
            each.columns.get(name, None if otherwise is None else np.full(each.rows, otherwise))
            for each in self.requantisations
        ]
        loaded = self._format(name)
        if loaded is not None and otherwise is not None:
            loaded = Span.covering([loaded, Span(otherwise, otherwise)])
        return self._per_row(name, columns, loaded=loaded)

    def _uses(self, stage: str) -> Value:
        return self.settings.value(f"{self.name}_uses_{stage}", [stage in each.spans for each in self.requantisations])

    def _add_column(self, name: str) -> None:
        if self._format(name) or any(
            name in each.columns and each.columns[name].any() for each in self.requantisations
        ):
            self._advance(f"with_{name}", self.value + self._column(name), self._shape(name))

    def _add_signal(self, stage: str) -> None:
        """A pass reads one addend for each result. The later of the two stages takes it from the earlier."""
        assert self._read_side is not None
        time = self.time - ADDEND_LEAD
        if self._addends is None:
            self._addends = Delayed(self.circuit, f"{self.name}_addend", self._read_side(Store.ADDENDS, time)), time
        line, first = self._addends
        addend = line[time - first]
        gains = [each.addend_gains.get(stage, 0) for each in self.requantisations]
        settings = self._settings.at(time)
        shifts = [abs(gain).bit_length() - 1 if gain else None for gain in gains]
        shifted = settings.choice(f"{self.name}_{stage}_shift", shifts, addend.shift_left)
        subtracts = settings.value(f"{self.name}_{stage}_subtracts", [gain < 0 if gain else None for gain in gains])
        is_used = settings.value(f"{self.name}_uses_{stage}", [gain != 0 for gain in gains])
        term = first_of((is_used, first_of((subtracts, -shifted), otherwise=shifted)), otherwise=0)
        self._advance(
            f"with_{stage}", self.value + self.circuit.register(f"{self.name}_{stage}", term), self._shape(stage)
        )

    def _multiply(self) -> None:
        """The passes that multiply nothing go round the multiplier, unless their values fit it: they then take 1."""
        circuit = self.circuit
        requantisations = self.requantisations
        shape = shape_of(*Span.covering(each.multiplicand for each in requantisations if each.gain))
        room = Span(*code_range(shape.width, shape.signed))
        goes_round = not all(each.gain or room.covers(each.span_before("gain")) for each in requantisations)
        before = Delayed(circuit, f"{self.name}_unmultiplied", self.value)
        start = self.time
        x = resized(self.value, shape)

        def factor(kind: Factor) -> Value:
            if kind is Factor.SIGNAL:
                assert self._read_side is not None
                return self._read_side(Store.GAINS, start)
            return (
                resized(self.value, shape) if kind is Factor.SAME else self._column("gain", None if goes_round else 1)
            )

        kinds = [each.gain or (None if goes_round else Factor.PARAMETER) for each in requantisations]
        gain = circuit.register(f"{self.name}_factor", self.settings.choice(f"{self.name}_factor", kinds, factor))
        if not all(room.covers(each.span_before("gain")) for each in requantisations if each.gain):
            limit = Mux(is_below(self.value, Const(0)), room.low, room.high)
            x = resized(Mux(x == self.value, x, limit), shape)
        x = circuit.register(f"{self.name}_multiplicand", x)
        product, cycles = wide_product(circuit, f"{self.name}_product", x, gain, self._multipliers)
        self.time += 1 + cycles
        needed = self._shape("gain")
        self.value = product if len(product) < needed.width else resized(product, needed)
        if goes_round:
            self._bypass("gain", self.value, before, start)

    def _round(self, prefix: str) -> None:
        probes = [each.columns[f"{prefix}probe"] for each in self.requantisations if f"{prefix}round" in each.spans]
        if all((probe < 0).all() for probe in probes):
            is_set = self.value[-1] if self.value.shape().signed else Const(0)
        else:
            is_set = self.circuit.register(f"{self.name}_probed", (self.value & self._column(f"{prefix}probe")).any())
            self._advance(f"{prefix}unrounded", self.value)
        nudge = Mux(is_set, self._column(f"{prefix}nudge_if_set"), self._column(f"{prefix}nudge_if_clear"))
        self._advance(f"{prefix}rounded", self.value + nudge, self._shape(f"{prefix}round"))

    def _shift(self, prefix: str) -> None:
        """Where any pass adds something `after` its shift, all keep one more bit until then."""
        requantisations = self.requantisations
        name = f"{prefix}shift"
        halves = any(f"{prefix}after" in each.columns for each in requantisations)
        value = self.value.shift_left(1) if halves else self.value
        shifts = [each.columns.get(name, np.zeros(each.rows, np.int64)) for each in requantisations]
        ranges = [each.formats.get(name, Span.of(shift)) for each, shift in zip(requantisations, shifts, strict=True)]
        least, most = Span.covering(ranges)
        spans = [Span(0, 0)]
        for each, own in zip(requantisations, ranges, strict=True):
            spans.append(Span(*(end << halves >> own.low for end in each.span_after(f"{prefix}round"))))
        shape = shape_of(*Span.covering(spans))
        if len(value.shift_right(least)) < shape.width:
            shape = Shape(max(len(value) - least, 1), value.shape().signed)
        amounts = np.unique(np.concatenate(shifts)).tolist()
        is_loaded = self._format(name) is not None
        if least == most:
            self.value = resized(value.shift_right(least), shape)
        elif len(amounts) <= _MOST_LISTED_SHIFTS and not is_loaded:
            picks = self._per_row(name, [np.searchsorted(amounts, shift) for shift in shifts])
            choices = [resized(value.shift_right(amount), shape) for amount in amounts]
            self._advance(f"{prefix}shifted", resized(mux_tree(choices, picks), shape))
        else:
            loaded = Span(0, most - least) if is_loaded else None
            amount = self._per_row(name, [shift - least for shift in shifts], loaded=loaded)
            self._advance(f"{prefix}shifted", self._shifted(name, value.shift_right(least), amount, shape))
        if halves:
            self._advance(f"{prefix}with_after", (self.value + self._column(f"{prefix}after")).shift_right(1))

    def _shifted(self, name: str, value: Value, amount: Value, shape: Shape) -> Value:
        """A logarithmic shifter. The longest steps come first, so each keeps fewer bits than the one before."""
        for bit in reversed(range(len(amount))):
            kept = Shape(max(min(shape.width + (1 << bit) - 1, len(value)), 1), value.shape().signed)
            moved = Mux(amount[bit], resized(value.shift_right(1 << bit), kept), resized(value, kept))
            value = self.circuit.wire(f"{self.name}_{name}_by{1 << bit}", moved)
        return resized(value, shape)

    def _clamp(self, prefix: str) -> None:
        name = f"{self.name}_{prefix}"
        low, high = (self._column(prefix + end, None) for end in ("low", "high"))
        narrows = self._uses(f"{prefix}narrow")
        below = self.circuit.register(f"{name}below", is_below(self.value, low) & narrows)
        above = self.circuit.register(f"{name}above", is_below(high, self.value) & narrows)
        low = Delayed(self.circuit, f"{name}low", low)[1]
        high = Delayed(self.circuit, f"{name}high", high)[1]
        shape = self._shape(f"{prefix}narrow")
        self._advance(f"{prefix}unclamped", self.value, shape)
        self._advance(f"{prefix}narrowed", Mux(below, low, Mux(above, high, self.value)), shape)

    def _threshold(self) -> None:
        """A binary search among the levels, which finds one bit of the count in each stage."""
        levels = [each.columns.get("levels") for each in self.requantisations]
        bits = max(each.shape[1] for each in levels if each is not None).bit_length()
        never = max(each.span_after("narrow").high for each in self.requantisations if "threshold" in each.spans) + 1
        padded = [
            None
            if each is None
            else np.pad(each, [(0, 0), (0, (1 << bits) - 1 - each.shape[1])], constant_values=never)
            for each in levels
        ]
        x = Delayed(self.circuit, f"{self.name}_compared", self.value)
        start = self.time
        count: Value | None = None
        for bit in reversed(range(bits)):
            found = None if count is None else Delayed(self.circuit, f"{self.name}_count", count)[ROW_LEAD]
            self.time += 0 if count is None else ROW_LEAD
            rivals = [None if each is None else each[:, (1 << bit) - 1 :: 2 << bit] for each in padded]
            reached = x[self.time - start] >= self._level(f"level{bit}", rivals, count)
            count = self.circuit.register(f"{self.name}_count", reached if found is None else Cat(reached, found))
            self.time += 1
        self._bypass("threshold", count, x, start)

    def _level(self, name: str, rivals: Sequence[Array | None], count: Value | None) -> Value:
        """The level that comes next in the search. Channels with the same levels have one copy of them."""
        if count is None or not shares_levels(self.requantisations):
            return self._per_row(name, rivals, count, self._format("levels"))
        memory, starts = stacked([None if each is None else each[:1] for each in rivals])
        address = Cat(count, self.settings.at(-ROW_LEAD).value(f"{self.name}_{name}_set", starts))
        return self.circuit.table(f"{self.name}_{name}", memory.ravel().tolist(), address, latency=ROW_LEAD)

    def _look_up(self) -> None:
        name = f"{self.name}_lookup"
        loaded = self._format("table")
        memory, starts = stacked([each.table for each in self.requantisations], shares=loaded is None)
        offsets = [
            None if start is None else each.columns["offset"] + start
            for each, start in zip(self.requantisations, starts, strict=True)
        ]
        x = Delayed(self.circuit, f"{self.name}_unlooked", self.value)
        start = self.time
        entry = self.value + self._per_row("offset", offsets)
        self._advance("entry", resized(entry, shape_of(0, len(memory) - 1)))
        if loaded is None:
            found = rom(self.circuit, name, memory, self.value)
        else:
            assert self._loader is not None
            found = self._loader.table(name, memory, shape_of(*loaded), self.value)
        self.time += BLOCK_ROM_LATENCY
        self._bypass("lookup", found, x, start)

    def _interpolate(self) -> None:
        x = Delayed(self.circuit, f"{self.name}_unbent", self.value)
        start = self.time
        result, cycles = interpolate(self.settings, self.name, self.requantisations, self.value)
        self.time += cycles
        self._bypass("segments", result, x, start)

    def _bypass(self, stage: str, result: Value, before: Delayed, start: int) -> None:
        self.value = result
        if not all(stage in each.spans for each in self.requantisations):
            self._advance(stage, Mux(self._uses(stage), result, before[self.time - start]), self._shape(stage))
