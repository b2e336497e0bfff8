"""A folded core whose parameters can be replaced: the spans that its formats declare, and its structure's identity."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, replace
from math import prod

import numpy as np

from neurohw.errors import InputError
from neurohw.hdl.folded.graph import FoldedGraph
from neurohw.hdl.folded.microprogram import STAGES, Microprogram, Pass, Requantisation, Span
from neurohw.integer.cells import MAX_WIDTH, Exponentials, Lookup, Narrow, Threshold
from neurohw.integer.loadable import LoadableFormats
from neurohw.integer.ranges import Range, body_ranges
from neurohw.integer.rescale import Rescale
from neurohw.netlist import (
    Add,
    ArgMax,
    Cell,
    Choose,
    Constant,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    MatMul,
    Netlist,
    Product,
    Reduce,
    Select,
)
from neurohw.netlist.number_format import code_range
from neurohw.netlist.values import Array

_INT8_GAINS = Span(0, (1 << 31) - 1)
"""The multipliers of a model that is already quantised."""


class FormatError(InputError):
    """A parameter of the `cell` is beyond what the formats hold."""

    def __init__(self, cell: str, what: str) -> None:
        self.cell = cell
        self.what = what
        super().__init__(f"{cell!r} has {what} that a reloadable core cannot hold. Build it without --reloadable.")


def _words(bits: int) -> Span:
    return Span(*code_range(bits, signed=True))


def _size(span: Span) -> int:
    return max(-span.low, span.high)


def _below(limit: int) -> Span:
    return Span(1 - limit, limit - 1)


class ReloadableGraph(FoldedGraph):
    """The range of each net is all that any parameters in the `formats` could give. `ranges` are this model's own."""

    is_reloadable = True

    def __init__(
        self,
        netlist: Netlist,
        ranges: Mapping[str, Range],
        formats: LoadableFormats,
        inputs: Mapping[str, Span] | None = None,
    ) -> None:
        self.formats = formats
        self._own_ranges = ranges
        self._inputs = inputs or {}
        self._raw: dict[str, Span] = {}
        super().__init__(netlist, {})

    def _note(self, cell: Cell) -> None:
        if cell.name not in self.shapes:
            self.shapes[cell.name] = cell.output_shape(*(self.shapes[net] for net in cell.inputs))
        if cell.name in self.ranges:
            return
        span = self._declared(cell)
        own = self._own_ranges.get(cell.name)
        if own is not None and not span.covers(Span.of(own)):
            raise FormatError(cell.name, "values")
        self.ranges[cell.name] = Range(*(np.full(prod(self.shapes[cell.name]), end) for end in span))

    def _format_for(self, values: Range | Array) -> Span:
        """That of the values between layers, or for a port that is wider, the format of its own."""
        span = Span.of(values)
        usual = Span(*self.formats.codes)
        return usual if usual.covers(span) else Span(*code_range(span.bits, signed=span.low < 0))

    def _declared(self, cell: Cell) -> Span:
        if cell.holds_state or isinstance(cell, Iterate):
            return self._format_for(self._own_ranges[cell.name])
        inputs = [self.span(net) for net in cell.inputs]
        match cell:
            case Input():
                return self._inputs.get(cell.name) or Span.of(self._own_ranges[cell.name])
            case Constant():
                self._raw[cell.name] = Span(0, 0)
                return self._format_for(cell.values)
            case Narrow() | Rescale():
                return self._format_for(np.append(cell.low, cell.high))
            case Lookup() | Exponentials():
                return self._format_for(cell.table)
            case Threshold():
                return Span(0, cell.levels.shape[1])
            case ArgMax():
                return Span(0, self.size(cell.inputs[0]) - 1)
            case Select() | Join() | Extremum():
                return Span.covering(inputs)
            case Choose():
                return Span.covering(inputs[1:])
            case Product():
                return inputs[0].times(inputs[1])
            case Mac() | Add() | Reduce() | MatMul():
                raw = self._raw[cell.name] = self._declared_sum(cell, Span.covering(inputs))
                return raw.plus(self._bias_format(raw))
        return self._format_for(self._own_ranges[cell.name])

    def _declared_sum(self, cell: Mac | Add | Reduce | MatMul, operands: Span) -> Span:
        operand = max(_size(operands), 1 << self.formats.value_bits - 1)
        if isinstance(cell, Mac | Reduce) and abs(cell.padding) > operand:
            raise FormatError(cell.name, "a padding")
        if isinstance(cell, Reduce):
            return Span(-operand * cell.fan_in, operand * cell.fan_in)
        if isinstance(cell, MatMul):
            return Span(-(operand**2) * cell.depth, operand**2 * cell.depth)
        weights = cell.weights if isinstance(cell, Mac) else cell.gains
        bits = self.weight_bits(cell)
        if not _words(bits).covers(Span(int(weights.min()), int(weights.max()))):
            raise FormatError(cell.name, "weights")
        limit = weights.shape[1] * operand << bits - 1
        if abs(weights).sum(axis=1).max() * operand >= limit or limit >= 1 << MAX_WIDTH - 2:
            raise FormatError(cell.name, "sums")
        return _below(limit)

    def _bias_format(self, before: Span) -> Span:
        return _words(max(_size(before).bit_length() + 1, self.formats.value_bits))

    def weight_bits(self, cell: Mac | Add) -> int:
        """The gains with which an int8 model adds two maps are as wide as its multipliers."""
        is_int8_sum = isinstance(cell, Add) and super().weight_bits(cell) > self.formats.weight_bits
        return _INT8_GAINS.bits + 1 if is_int8_sum else self.formats.weight_bits

    def scales(self, cell: Add | Rescale) -> bool:
        return self.side_of(cell) is None if isinstance(cell, Add) else super().scales(cell)

    def raw_span(self, net: str, bias: Array) -> Span:
        return self._raw.get(net, self.span(net))

    def _new_body(self, cell: Iterate) -> FoldedGraph:
        own = body_ranges(cell, [self._own_ranges[net] for net in cell.inputs])
        given = {port.name: self.span(net) for port, net in zip(cell.body.inputs, cell.inputs, strict=True)}
        state = cell.body.inputs[0].name
        given[state] = Span.covering([given[state], self.span(cell.name)])
        return ReloadableGraph(cell.body, own, self.formats, given)

    def declare(self, cell: str, made: Requantisation) -> Requantisation:
        """The same stages, with spans that hold for any parameters, and a format for each column that is loaded."""
        spans = {"raw": made.spans["raw"]}
        formats: dict[str, Span] = {}
        before = spans["raw"]
        for stage in STAGES[1:]:
            if stage in made.spans:
                spans[stage] = before = self._declare_stage(made, stage, before, formats)
        for name, span in formats.items():
            values = made.table if name == "table" else made.columns[name]
            assert values is not None
            if not span.covers(Span.of(values)):
                raise FormatError(cell, f"a {name.removeprefix('early_').removeprefix('late_')}")
        multiplicand = replace(made, spans=spans).span_before("gain")
        return replace(made, spans=spans, formats=formats, multiplicand=multiplicand)

    def _declare_stage(self, made: Requantisation, stage: str, before: Span, formats: dict[str, Span]) -> Span:
        """The span after a stage. The `formats` of its columns are added."""
        prefix = "early_" if stage.startswith("early_") else ""
        is_int8 = "after" in made.columns
        match stage.removeprefix(prefix):
            case "late_bias" if is_int8 and not made.columns[stage].any():
                return before
            case "bias" | "late_bias":
                formats[stage] = self._bias_format(before)
                return before.plus(formats[stage])
            case "addend":
                return before.plus(_below(_size(made.spans[stage]) + 1))
            case "gain" if "gain" in made.columns:
                formats[stage] = _INT8_GAINS if is_int8 else _words(self.formats.weight_bits)
                return before.times(formats[stage])
            case "gain":
                return before.plus(before).times(_words(self.formats.value_bits)).plus(made.spans[stage])
            case "round":
                nudges = _below(1 << _size(before).bit_length())
                formats[f"{prefix}nudge_if_set"] = nudges
                if not is_int8:
                    formats[f"{prefix}nudge_if_clear"] = formats[f"{prefix}probe"] = _words(nudges.bits + 1)
                return before.plus(nudges)
            case "narrow":
                result = made.spans[stage]
                # A port that is wider than a value has more bits at either end, so its shift may be as long.
                kept_bits = min(result.bits, self.formats.value_bits)
                spare_bits = max(before.bits - kept_bits, 1) + self.formats.value_bits - self.formats.table_bits
                formats[f"{prefix}shift"] = Span(0, (1 << spare_bits.bit_length()) - 1)
                formats[f"{prefix}low"] = formats[f"{prefix}high"] = result
                if is_int8 and not prefix:
                    formats["after"] = _words(result.bits + 2)
            case "threshold":
                formats["levels"] = Span(before.low, before.high + 1)
            case "lookup":
                assert made.table is not None
                formats["table"] = self._format_for(made.table)
                return formats["table"]
        return made.spans[stage]


def _structure_of(made: Requantisation) -> list[object]:
    fixed = {name: column.tolist() for name, column in made.columns.items() if name not in made.formats}
    table = None if made.table is None else len(made.table)
    segments = made.segments and made.segments.model_dump_json(exclude={"name", "inputs"})
    return [made.rows, fixed, table, segments, made.spans, made.formats, made.gain, made.addend_gains]


def _structure_of_pass(made: Pass) -> list[object]:
    values = {"cell", "weights", "padding", "requantisation", "gathers", "useful_macs"}
    settings = [getattr(made, each.name) for each in fields(made) if each.name not in values]
    tables = {track: table.tolist() for track, table in made.gathers.items()}
    words = None if made.weights is None else made.weights.shape
    return [settings, tables, words, _structure_of(made.requantisation)]


def structure_digest(program: Microprogram, *others: object) -> int:
    """32 bits that stand for all of a program that is not loaded, and for the `others`."""
    described = [*map(_structure_of_pass, program.passes), _structure_of(program.intake), program.words, *others]
    return int.from_bytes(hashlib.sha256(repr(described).encode()).digest()[:4])


def first_difference(program: Microprogram, other: Microprogram) -> str | None:
    """The cell of the first pass of `program` whose structure is not that of the other's."""
    for own, theirs in zip(program.passes, other.passes, strict=False):
        if _structure_of_pass(own) != _structure_of_pass(theirs):
            return own.cell or None
    return None
