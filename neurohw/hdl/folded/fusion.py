"""Operator fusion: the cells after a result that are computed in its pass, so that nothing between is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import lcm

import numpy as np

from neurohw.hdl.folded.microprogram import Requantisation, Span
from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.ranges import Range
from neurohw.integer.segments import Segments
from neurohw.integer.whole_tables import find_segments
from neurohw.netlist import Cell, Join, Mac, Netlist, Product, Rounding, Select
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.values import Array, per_unit


@dataclass(frozen=True)
class Interpolation:
    """Stands for all the cells of line segments that every unit shares, which one stage of the pipeline computes."""

    name: str
    inputs: tuple[str]
    segments: Segments


Step = Cell | Interpolation
_ORDER = (Narrow, Threshold, Lookup, Interpolation)


class LiveNetlist:
    """The live cells of a netlist, with the range and the readers of each net."""

    def __init__(self, netlist: Netlist, ranges: Mapping[str, Range]) -> None:
        self.netlist = netlist
        self.ranges = ranges
        live = netlist.cone(netlist.outputs)
        self.cells: list[Step] = [cell for cell in netlist.order if cell.name in live]
        self.readers = readers_of(self.cells)
        for product in [cell for cell in self.cells if isinstance(cell, Product)]:
            found = find_segments(netlist, self.readers, product)
            if found and self._fits_a_stage(*found):
                self._replace_with_interpolation(*found)
        self.readers = readers_of(self.cells)

    def _replace_with_interpolation(self, segments: Segments, nets: Mapping[str, str]) -> None:
        """`nets` names the cells of the line segments by their roles. All go but the index, which they read."""
        end = nets.get("unfolded", nets["value"])
        step = Interpolation(end, (nets["index"],), segments)
        inner = {net for role, net in nets.items() if role != "index"} - {end}
        self.cells = [step if cell.name == end else cell for cell in self.cells if cell.name not in inner]

    def _fits_a_stage(self, segments: Segments, nets: Mapping[str, str]) -> bool:
        """The stage has one set of parameters, and clamps nothing but its result."""
        if not segments.is_shared:
            return False
        low, high = self.span(nets["index"])
        if segments.mirror is not None:
            low, high = 0, max(high, -1 - low)
            if high > segments.mirror.top[0]:
                return False
        along_bits = segments.along_bits[0]
        return bool(segments.first[0] <= low >> along_bits and high >> along_bits <= segments.last[0])

    def span(self, net: str) -> Span:
        return Span.of(self.ranges[net])

    def only_reader(self, net: str) -> Step | None:
        readers = self.readers[net]
        return readers[0] if len(readers) == 1 and net not in self.netlist.outputs else None

    def is_reshape(self, cell: Step) -> bool:
        if isinstance(cell, Select):
            return np.array_equal(cell.indices.ravel(), np.arange(self.netlist.size(cell.inputs[0])))
        return isinstance(cell, Join) and len(cell.inputs) == 1


def _rows_of(cell: Step) -> int:
    """The fewest runs of units that each share the cell's parameters."""
    rows = 1
    for parameter in vars(cell).values():
        if isinstance(parameter, np.ndarray) and (parameter != parameter[0]).any():
            rows = lcm(rows, len(parameter))
    return rows


def _per_row(parameter: Array, rows: int) -> Array:
    return per_unit(parameter if (parameter != parameter[0]).any() else parameter[:1], rows)


@dataclass
class Fusion:
    """The cells `absorbed` after the net `head`, of which `steps` do arithmetic. It ends at the net `end`."""

    graph: LiveNetlist
    head: str
    end: str
    steps: list[Step] = field(default_factory=list)
    absorbed: list[Step] = field(default_factory=list)

    @classmethod
    def after(cls, graph: LiveNetlist, head: str, *, first: Step | None = None, rows: int | None = None) -> "Fusion":
        """The longest fusion from `head`, through `first` if given, whose parameters fit in `rows` rows."""
        fusion = cls(graph, head, head)
        cell = first or graph.only_reader(head)
        while cell is not None:
            if isinstance(cell, _ORDER) and fusion._may_append(cell, rows):
                fusion.steps.append(cell)
            elif not graph.is_reshape(cell):
                break
            fusion.absorb(cell)
            cell = graph.only_reader(cell.name)
        return fusion

    def _may_append(self, cell: Step, rows: int | None) -> bool:
        in_order = not self.steps or _ORDER.index(type(cell)) > _ORDER.index(type(self.steps[-1]))
        # Two narrowings are one, if the second only drops more bits and clamps further.
        in_order |= isinstance(cell, Narrow) and cell.rounding is Rounding.FLOOR and self._ends_in_narrowing
        return in_order and (rows is None or rows % _rows_of(cell) == 0)

    @property
    def _ends_in_narrowing(self) -> bool:
        return bool(self.steps) and isinstance(self.steps[-1], Narrow)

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
        return lcm(*map(_rows_of, self.steps))

    def requantisation(self, bias: Array, spare_rows: int = 0) -> Requantisation:
        """The fusion's parameters for results that lack `bias`. The last row is repeated for lanes with no channel."""
        rows = len(bias)
        low, high = (end.reshape(rows, -1) for end in self.graph.ranges[self.head])
        raw = Span(int((low.min(axis=1) - bias).min()), int((high.max(axis=1) - bias).max()))
        span = self.graph.span(self.head)
        columns = {"bias": bias}
        spans = {"raw": raw, "bias": span}
        table = None
        segments = None
        for cell in self.steps:
            if isinstance(cell, Narrow) and "narrow" in spans:
                _narrow_further(cell, self.graph.span(cell.name), columns, spans)
            elif isinstance(cell, Narrow):
                _add_narrowing(cell, self.graph.span(cell.name), columns, spans)
            elif isinstance(cell, Threshold):
                levels = np.clip(_per_row(cell.levels, rows), span.low, span.high + 1)
                # Levels take up the bias, unless the channels could then no longer share them.
                are_shared = levels.shape[1] > 1 and (levels == levels[0]).all()
                if cell is self.steps[0] and not are_shared:
                    levels = levels - bias[:, None]
                    columns["bias"] = 0 * bias
                    spans["bias"] = raw
                columns["levels"] = levels
                spans["threshold"] = Span(0, levels.shape[1])
            elif isinstance(cell, Lookup):
                tables, row_of = np.unique(cell.table, axis=0, return_inverse=True)
                offsets = _per_row(row_of.ravel(), rows) * tables.shape[1] - _per_row(cell.first, rows)
                columns["offset"] = offsets
                spans["lookup"] = Span.of(tables)
                table = tables.ravel()
            elif isinstance(cell, Interpolation):
                segments = cell.segments
                spans["segments"] = self.graph.span(cell.name)
            span = self.graph.span(cell.name)
        kept = np.minimum(np.arange(rows + spare_rows), rows - 1)
        return Requantisation({name: column[kept] for name, column in columns.items()}, spans, table, segments)


def _add_narrowing(cell: Narrow, result: Span, columns: dict[str, Array], spans: dict[str, Span]) -> None:
    """Rounding is a nudge before a floor. A fixed nudge joins the bias; any other depends on the bits in `probe`."""
    rows = len(columns["bias"])
    before = spans["bias"]
    bits = max(before.high, ~before.low).bit_length()
    # Any longer shift gives the same results.
    shift = np.minimum(_per_row(cell.shift, rows), bits + 2)
    mask = (1 << shift) - 1
    half = (mask + 1) >> 1
    sign = np.full(rows, -1 << bits)
    varying = {
        Rounding.TOWARD_ZERO: (sign, mask, 0 * mask),
        Rounding.HALF_EVEN: (1 << shift, half, mask >> 1),
        Rounding.HALF_AWAY: (sign, mask >> 1, half),
    }
    if cell.rounding in varying:
        columns["probe"], columns["nudge_if_set"], columns["nudge_if_clear"] = varying[cell.rounding]
        spans["round"] = Span(before.low, before.high + int(mask.max()))
    else:
        nudge = {Rounding.FLOOR: 0 * mask, Rounding.CEILING: mask, Rounding.HALF_UP: half}[cell.rounding]
        columns["bias"] = columns["bias"] + nudge
        spans["bias"] = Span(before.low, before.high + int(nudge.max()))
    columns["shift"] = shift
    spans["narrow"] = result
    columns["low"], columns["high"] = (np.clip(_per_row(end, rows), *result) for end in (cell.low, cell.high))


def _narrow_further(cell: Narrow, result: Span, columns: dict[str, Array], spans: dict[str, Span]) -> None:
    shift, low, high = (_per_row(each, len(columns["bias"])) for each in (cell.shift, cell.low, cell.high))
    columns["shift"] = columns["shift"] + shift
    spans["narrow"] = result
    for end in ("low", "high"):
        columns[end] = np.clip(np.clip(columns[end] >> shift, low, high), *result)


def fused_intake(graph: LiveNetlist, net: str) -> tuple[Fusion, Requantisation]:
    """What is done to the input `net` on its way into memory.

    That includes a MAC which only adds a bias to each input or ignores it, if a narrowing follows: an ignored
    input is clamped to the one value that it gives.
    """
    plain = Fusion.after(graph, net)
    mac = graph.only_reader(plain.end)
    if not plain.steps and isinstance(mac, Mac) and _only_adds_biases(mac):
        fusion = Fusion.after(graph, mac.name)
        if fusion.steps and isinstance(fusion.steps[0], Narrow):
            fusion.absorbed += [*plain.absorbed, mac]
            return fusion, _with_ignored_inputs_clamped(fusion, mac)
    return plain, plain.requantisation(np.zeros(plain.rows, np.int64))


def _only_adds_biases(mac: Mac) -> bool:
    """Whether each unit is its own input plus a bias, or only a bias."""
    rows, columns = mac.weights.shape
    return mac.window is None and rows == columns and mac.products == (mac.weights.diagonal() == 1).sum()


def _with_ignored_inputs_clamped(fusion: Fusion, mac: Mac) -> Requantisation:
    is_read = mac.weights.diagonal() == 1
    requantisation = fusion.requantisation(per_unit(mac.bias, len(is_read)))
    last_narrowing = [step for step in fusion.steps if isinstance(step, Narrow)][-1]
    constants = fusion.graph.ranges[last_narrowing.name].low
    limits = {end: np.where(is_read, requantisation.columns[end], constants) for end in ("low", "high")}
    return replace(requantisation, columns={**requantisation.columns, **limits})
