"""Operator fusion: the cells after a result that are computed in its pass, so that nothing between is stored."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from enum import IntEnum
from math import lcm

import numpy as np

from neurohw.hdl.folded.graph import LiveNetlist, Step
from neurohw.hdl.folded.microprogram import STAGES, Factor, Requantisation, Span, Store
from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import Add, Product, Rounding
from neurohw.netlist.values import Array, per_unit

__all__ = ["Fusion", "LiveNetlist", "fused_intake"]


class _Slot(IntEnum):
    """The parts of the pipeline, in order. Each takes one cell."""

    NONE = 0
    EARLY_ADD = 1
    EARLY_NARROW = 2
    GAIN = 3
    ADD = 4
    NARROW = 5
    THRESHOLD = 6
    LOOKUP = 7
    SEGMENTS = 8


_LAST_SLOTS: dict[type, _Slot] = {Threshold: _Slot.THRESHOLD, Lookup: _Slot.LOOKUP, Segments: _Slot.SEGMENTS}


def _per_row(parameter: Array, rows: int) -> Array:
    return per_unit(parameter if (parameter != parameter[0]).any() else parameter[:1], rows)


@dataclass
class Fusion:
    """The cells `absorbed` after the net `head`, of which `steps` do arithmetic. It ends at the net `end`.

    `sides` has the cells among them that read a second signal, by the store that holds it. If the head `is_addend`,
    its raw results are themselves read from the addends. If it `is_copy`, they are read whole from memory.
    """

    graph: LiveNetlist
    head: str
    end: str
    steps: list[tuple[_Slot, Step]] = field(default_factory=list)
    absorbed: list[Step] = field(default_factory=list)
    sides: dict[Store, Step] = field(default_factory=dict)
    is_addend: bool = False
    is_copy: bool = False

    @classmethod
    def after(
        cls,
        graph: LiveNetlist,
        head: str,
        *,
        first: Step | None = None,
        rows: int | None = None,
        at_hand: Container[str] = (),
        multiplies: bool = True,
        is_addend: bool = False,
    ) -> "Fusion":
        """The longest fusion from `head`, through `first` if given, whose parameters fit in `rows` rows.

        It may read the nets `at_hand` as second signals, and takes a multiplier only if it `multiplies`.
        """
        fusion = cls(graph, head, head, is_addend=is_addend, is_copy=first is not None)
        cell = first or graph.only_reader(head)
        while cell is not None:
            side = graph.side_of(cell)
            slot = fusion._slot_for(cell)
            has_operands = side is None or (side.name in at_hand and cell.inputs[0] == fusion.end)
            is_allowed = has_operands and (multiplies or slot is not _Slot.GAIN)
            if slot is not None and is_allowed and (rows is None or rows % graph.rows_of(cell) == 0):
                fusion.steps.append((slot, cell))
                if side is not None:
                    fusion.sides[side.store] = cell
            elif not graph.is_reshape(cell):
                break
            fusion.absorb(cell)
            cell = graph.only_reader(cell.name)
        return fusion

    @property
    def _reached(self) -> _Slot:
        if not self.steps:
            return _Slot.EARLY_ADD if self.is_addend else _Slot.NONE
        slot, cell = self.steps[-1]
        return _Slot.NARROW if isinstance(cell, Rescale) else slot

    def _slot_for(self, cell: Step) -> _Slot | None:
        reached = self._reached
        if isinstance(cell, Narrow):
            if self.steps and isinstance(self.steps[-1][1], Narrow):
                # Two narrowings are one, if the second only drops more bits and clamps further.
                return reached if cell.rounding is Rounding.FLOOR else None
            slot = _Slot.EARLY_NARROW if reached < _Slot.EARLY_NARROW else _Slot.NARROW
        elif isinstance(cell, Add):
            return self._slot_for_sum(cell)
        elif (
            isinstance(cell, Product)
            and (self.graph.side_of(cell) or len(set(cell.inputs)) == 1)
            or isinstance(cell, Rescale)
            and len(cell.inputs) == 1
        ):
            slot = _Slot.GAIN
        else:
            slot = _LAST_SLOTS.get(type(cell), _Slot.NONE)
        return slot if slot > reached else None

    def _slot_for_sum(self, cell: Add) -> _Slot | None:
        """A constant is not worth the stages that would let it follow a narrowing. A signal is."""
        graph = self.graph
        reached = self._reached
        has_side = graph.side_of(cell) is not None
        if graph.size(cell.inputs[0]) != graph.size(cell.name) or len(cell.inputs) > 1 + has_side:
            return None
        if graph.scales(cell):
            return _Slot.GAIN if reached < _Slot.EARLY_NARROW else None
        if reached is _Slot.NONE:
            return _Slot.EARLY_ADD
        if not has_side:
            return _Slot.ADD if reached is _Slot.GAIN else None
        # A pass reads one addend for each result, which both of its sums may use.
        earlier = self.sides.get(Store.ADDENDS, cell)
        assert isinstance(earlier, Add)
        is_same = earlier.inputs[1] == cell.inputs[1] and earlier.shapes == cell.shapes
        return _Slot.ADD if reached < _Slot.ADD and is_same and not self.is_addend else None

    def absorb(self, cell: Step) -> None:
        self.absorbed.append(cell)
        self.end = cell.name

    def absorb_with_reshapes(self, cell: Step) -> None:
        self.absorb(cell)
        reader = self.graph.only_reader(self.end)
        while reader is not None and self.graph.is_reshape(reader):
            self.absorb(reader)
            reader = self.graph.only_reader(self.end)

    @property
    def rows(self) -> int:
        return lcm(*(self.graph.rows_of(cell) for _, cell in self.steps))

    def requantisation(self, bias: Array) -> Requantisation:
        """The fusion's parameters for results that lack `bias`, with a row for each of its entries."""
        has_late_sum = any(slot in (_Slot.GAIN, _Slot.ADD) for slot, _ in self.steps)
        raw = self.graph.span(self.head) if self.is_copy else self.graph.raw_span(self.head, bias)
        stages = _Stages(self.graph, self.head, raw, bias, is_early=has_late_sum)
        if self.is_addend:
            stages.read_head_as_addend()
        for slot, cell in self.steps:
            if slot >= _Slot.GAIN:
                stages.prefix = ""
            if slot in (_Slot.GAIN, _Slot.ADD):
                stages.open_late_sum()
            stages.add(cell)
        only_copies = self.is_copy and not self.steps
        return stages.finished() if only_copies else self.graph.declare(self.head, stages.finished())


class _Stages:
    """A `Requantisation` under construction. `prefix` says which of the two addends and narrowings comes next."""

    def __init__(self, graph: LiveNetlist, head: str, raw: Span, bias: Array, *, is_early: bool) -> None:
        self.graph = graph
        self.rows = len(bias)
        self.prefix = "early_" if is_early else ""
        self.columns = {"bias": bias}
        self.spans = {"raw": raw, "bias": graph.span(head)}
        self._made = Requantisation(self.columns, self.spans)
        self._sum = "bias"
        """The stage that takes any further constant."""

    def finished(self) -> Requantisation:
        return self._made

    def _set(self, **fields: object) -> None:
        self._made = replace(self._made, **fields)  # type: ignore[arg-type]

    def _column(self, parameter: Array) -> Array:
        return _per_row(parameter, self.rows)

    def _add_constant(self, values: Array) -> None:
        self.columns[self._sum] = self.columns[self._sum] + values
        self.spans[self._sum] = self._made.span_after(self._sum)
        for stage in STAGES[STAGES.index(self._sum) :]:
            if stage in self.spans and not self.graph.is_reloadable:
                self.spans[stage] = self.spans[stage].plus(Span.of(values))

    def _add_signal(self, gain: int, result: Span) -> None:
        stage = f"{self.prefix}addend"
        self._set(addend_gains={**self._made.addend_gains, stage: gain})
        self.spans[stage] = result

    def read_head_as_addend(self) -> None:
        self._add_signal(1, self.spans["bias"])
        self.spans.update(raw=Span(0, 0), bias=Span.of(self.columns["bias"]))

    def open_late_sum(self) -> None:
        self._sum = "late_bias"
        self.columns.setdefault("late_bias", np.zeros(self.rows, np.int64))

    def add(self, cell: Step) -> None:
        result = self.graph.span(cell.name)
        match cell:
            case Add():
                self._add_sum(cell, result)
            case Product():
                gain = Factor.SIGNAL if self.graph.side_of(cell) else Factor.SAME
                self._set(gain=gain, multiplicand=self._made.result)
                self.spans["gain"] = result
            case Rescale():
                self._add_rescaling(cell, result)
            case Narrow() if f"{self.prefix}narrow" in self.spans:
                self._narrow_further(cell, result)
            case Narrow():
                self._add_narrowing(cell, result)
            case Threshold():
                self._add_threshold(cell)
            case Lookup():
                self._add_lookup(cell)
            case Segments():
                self._set(segments=cell)
                self.spans["segments"] = result

    def _multiply(self, net: str, gain: Array, multiplicand: Span) -> None:
        products = np.stack(self.graph.ranges[net]).reshape(2, self.rows, -1) * gain[:, None]
        self._set(gain=Factor.PARAMETER, multiplicand=multiplicand)
        self.columns["gain"] = gain
        self.spans["gain"] = Span.of(products)

    def _add_sum(self, cell: Add, result: Span) -> None:
        if self.graph.scales(cell):
            self._multiply(cell.inputs[0], self._column(cell.gains)[:, 0], self._made.result)
        self._add_constant(self._column(cell.bias))
        if self.graph.side_of(cell):
            self._add_signal(int(cell.gains[0, 1]), result)
        else:
            self.spans[self._sum] = result

    def _add_rescaling(self, cell: Rescale, result: Span) -> None:
        """Half a step and the zero point are added after the shift, where they are few bits for a whole layer."""
        if self.graph.scales(cell):
            window = Span.of(np.clip(cell.window(), *self._made.result))
            self._multiply(cell.inputs[0], self._column(cell.gain)[:, 0], window)
        self._add_constant(self._column(cell.bias))
        drop = self._column(cell.drop)
        if drop.any() or self.graph.is_reloadable:
            self._add_rounding(self._sign_probe(), -drop, 0 * drop)
        self.columns["after"] = 2 * self._column(cell.zero) + 1
        self._add_shift(self._column(cell.shift), cell, result)

    def _sign_probe(self) -> Array:
        before = self._made.result
        return np.full(self.rows, -1 << max(before.high, ~before.low).bit_length())

    def _add_rounding(self, probe: Array, if_set: Array, if_clear: Array) -> None:
        """A nudge that depends on whether any of the bits in `probe` is set."""
        self.spans[f"{self.prefix}round"] = self._made.result.plus(Span.of(np.stack([if_set, if_clear])))
        for name, column in (("probe", probe), ("nudge_if_set", if_set), ("nudge_if_clear", if_clear)):
            self.columns[self.prefix + name] = column

    def _add_shift(self, shift: Array, cell: Narrow | Rescale, result: Span) -> None:
        self.spans[f"{self.prefix}narrow"] = result
        self.columns[f"{self.prefix}shift"] = shift
        self.columns[f"{self.prefix}low"] = np.clip(self._column(cell.low), *result)
        self.columns[f"{self.prefix}high"] = np.clip(self._column(cell.high), *result)

    def _add_narrowing(self, cell: Narrow, result: Span) -> None:
        """Rounding is a nudge before a floor. A fixed nudge joins the bias."""
        before = self._made.result
        # Any longer shift gives the same results.
        shift = np.minimum(self._column(cell.shift), max(before.high, ~before.low).bit_length() + 2)
        mask = (1 << shift) - 1
        half = (mask + 1) >> 1
        varying = {
            Rounding.TOWARD_ZERO: (self._sign_probe(), mask, 0 * mask),
            Rounding.HALF_EVEN: (1 << shift, half, mask >> 1),
            Rounding.HALF_AWAY: (self._sign_probe(), mask >> 1, half),
        }
        if cell.rounding in varying:
            self._add_rounding(*varying[cell.rounding])
        else:
            self._add_constant(
                {Rounding.FLOOR: 0 * mask, Rounding.CEILING: mask, Rounding.HALF_UP: half}[cell.rounding]
            )
        self._add_shift(shift, cell, result)

    def _narrow_further(self, cell: Narrow, result: Span) -> None:
        shift, low, high = map(self._column, (cell.shift, cell.low, cell.high))
        columns = self.columns
        columns[f"{self.prefix}shift"] = columns[f"{self.prefix}shift"] + shift
        self.spans[f"{self.prefix}narrow"] = result
        for end in (f"{self.prefix}low", f"{self.prefix}high"):
            columns[end] = np.clip(np.clip(columns[end] >> shift, low, high), *result)

    def _add_threshold(self, cell: Threshold) -> None:
        before = self._made.result
        levels = np.clip(self._column(cell.levels), before.low, before.high + 1)
        # Levels take up the bias, unless the channels could then no longer share them.
        are_shared = levels.shape[1] > 1 and (levels == levels[0]).all()
        if self.spans.keys() == {"raw", "bias"} and not (are_shared or self.graph.is_reloadable):
            levels = levels - self.columns["bias"][:, None]
            self.columns["bias"] = np.zeros(self.rows, np.int64)
            self.spans["bias"] = self.spans["raw"]
        self.columns["levels"] = levels
        self.spans["threshold"] = Span(0, levels.shape[1])

    def _add_lookup(self, cell: Lookup) -> None:
        if self.graph.is_reloadable:
            tables = cell.table
            table_of = per_unit(np.arange(len(tables)), self.rows)
        else:
            tables, row_of = np.unique(cell.table, axis=0, return_inverse=True)
            table_of = self._column(row_of.ravel())
        self.columns["offset"] = table_of * tables.shape[1] - self._column(cell.first)
        self.spans["lookup"] = Span.of(tables)
        self._set(table=tables.ravel())


def fused_intake(graph: LiveNetlist, net: str) -> tuple[Fusion, Requantisation]:
    """What is done to the input `net` on its way into memory, which has no multiplier.

    That includes a gain of zero for an input that is ignored, if a narrowing follows: it is clamped to the one value
    that it gives.
    """
    plain = replace(Fusion.after(graph, net, multiplies=False), is_copy=True)
    reader = graph.only_reader(plain.end)
    if not plain.steps and isinstance(reader, Add) and _only_ignores_inputs(graph, reader):
        fusion = Fusion.after(graph, reader.name, multiplies=False)
        if fusion.steps and isinstance(fusion.steps[0][1], Narrow):
            fusion.absorbed += [*plain.absorbed, reader]
            return fusion, _with_ignored_inputs_clamped(fusion, reader)
    return plain, plain.requantisation(np.zeros(plain.rows, np.int64))


def _only_ignores_inputs(graph: LiveNetlist, cell: Add) -> bool:
    return graph.is_one_to_one(cell) and bool(np.isin(cell.gains, (0, 1)).all()) and not graph.is_reloadable


def _with_ignored_inputs_clamped(fusion: Fusion, cell: Add) -> Requantisation:
    size = fusion.graph.size(cell.name)
    is_read = per_unit(cell.gains, size)[:, 0] == 1
    requantisation = fusion.requantisation(per_unit(cell.bias, size))
    last_narrowing = [step for _, step in fusion.steps if isinstance(step, Narrow)][-1]
    constants = fusion.graph.ranges[last_narrowing.name].low
    limits = {end: np.where(is_read, requantisation.columns[end], constants) for end in ("low", "high")}
    return replace(requantisation, columns={**requantisation.columns, **limits})
