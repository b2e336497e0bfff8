"""Both netlists as one list of nonlinear units, each of which reads affine functions of the units before it.

All the integer cells that follow from one rounded sum, such as those of a table or of line segments, become a single
staircase, whatever their structure.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.fixed.prepare import prepare
from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.netlist import (
    Activation,
    ArgMax,
    Cell,
    Choose,
    Constant,
    Extremum,
    Format,
    Gate,
    Input,
    Join,
    Mac,
    Netlist,
    Product,
    Quantise,
    Rounding,
    Scale,
    Select,
)
from neurohw.netlist.expand import expanded
from neurohw.netlist.values import Array, per_unit
from neurohw.verify.bound.shapes import SLACK, RangeTable, Shape, Unsupported, follow

_COLUMNS = 1 << 16
_MOST_STEPS = 1 << 18
_MOST_ENTRIES = 1 << 27
_EXACT = 2.0**52
_TIE_SLACK = 2.0**-35
"""A quantiser with a lean also sends up what falls just short of a tie."""
_ROUNDING_ERRORS = {Rounding.FLOOR: (-1, 0), Rounding.CEILING: (0, 1), Rounding.TOWARD_ZERO: (-1, 1)}


@dataclass(frozen=True, eq=False)
class AffineSignal:
    """Some values, as `weights` on the units; unit 0 is the constant 1.

    `gross` is what the weights would be if nothing had cancelled, which bounds their rounding. `samples` holds each
    value at some inputs, and `low` and `high` bound it at all.
    """

    weights: Any
    gross: Any
    samples: Array
    low: Array
    high: Array

    def __getitem__(self, rows: Any) -> "AffineSignal":
        rows = np.atleast_1d(rows)
        return AffineSignal(*(part[rows] for part in vars(self).values()))

    @property
    def size(self) -> int:
        return len(self.low)

    def mapped(self, matrix: Any, bias: Array | float = 0) -> "AffineSignal":
        matrix, bias = sparse.csr_array(matrix).astype(float), np.broadcast_to(bias, matrix.shape[0]).astype(float)
        constant = sparse.csr_array((bias, (np.arange(len(bias)), np.zeros(len(bias), int))), (len(bias), _COLUMNS))
        middle = matrix @ (self.low + self.high) / 2 + bias
        reach = abs(matrix) @ (self.high - self.low) / 2
        reach += SLACK * self.size * (abs(matrix) @ np.maximum(-self.low, self.high) + np.abs(bias))
        return AffineSignal(
            matrix @ self.weights + constant,
            abs(matrix) @ self.gross + abs(constant),
            matrix @ self.samples + bias[:, None],
            middle - reach,
            middle + reach,
        )

    def scaled(self, gain: Array | float, offset: Array | float = 0) -> "AffineSignal":
        return self.mapped(sparse.diags_array(np.broadcast_to(gain, self.size).astype(float)), offset)

    def plus(self, other: "AffineSignal", gain: float = 1) -> "AffineSignal":
        identity = sparse.eye_array(self.size)
        return joined([self, other]).mapped(sparse.hstack([identity, gain * identity]))


def joined(signals: Sequence[AffineSignal]) -> AffineSignal:
    weights, gross, *arrays = zip(*(vars(each).values() for each in signals), strict=True)
    return AffineSignal(sparse.vstack(weights, "csr"), sparse.vstack(gross, "csr"), *map(np.concatenate, arrays))


@dataclass(eq=False)
class Steps:
    """Runs of the values of `x`, each from an entry of `starts` up to the next."""

    x: AffineSignal
    starts: Array


@dataclass(eq=False)
class Staircase:
    steps: Steps
    values: Array


@dataclass(eq=False)
class RoundingUnit:
    """`clip(x, low, high)` with any error within `errors`: a rounding with too many steps to list."""

    x: AffineSignal
    low: float
    high: float
    errors: tuple[float, float]
    is_hardware: bool


@dataclass(eq=False)
class ActivationUnit:
    """An activation of the model, which lies within `strays` of each line of its shape."""

    x: AffineSignal
    shape: Shape
    strays: RangeTable


@dataclass(eq=False)
class ProductUnit:
    a: AffineSignal
    b: AffineSignal


@dataclass(eq=False)
class ArgMaxUnit:
    """The index of the largest score."""

    scores: AffineSignal


Unit = Staircase | RoundingUnit | ActivationUnit | ProductUnit | ArgMaxUnit | None


class PairedGraph:
    """`model` and `hardware` are the outputs of the two netlists, the second in codes.

    `codes` are sample inputs, and `margins` are those of `ties.tie_margins`.
    """

    def __init__(self, design: IntegerNetlist, reference: Netlist, codes: Array, margins: Mapping[str, float]) -> None:
        design = design.expanded
        self._margins = margins
        self.units: list[Unit] = [None]
        self._entries = 0
        self._count = len(codes)
        low, high = (end.astype(float) for end in port_range(design.inputs))
        ports = self._add([None] * len(low), codes.T.astype(float), low, high)
        values = ports.scaled(*np.array([(port.scale, port.offset) for port in design.inputs]).T)
        self.design = design
        self.model = self._trace(expanded(prepare(reference)), values, self._float_cell)
        self.first_of_hardware = len(self.units)
        self.hardware = self._trace(design.netlist, ports, self._integer_cell)

    def _add(self, units: Sequence[Unit], samples: Array, low: Array, high: Array) -> AffineSignal:
        count = len(units)
        first = len(self.units)
        if first + count > _COLUMNS or self._entries > _MOST_ENTRIES:
            raise Unsupported("a network of this size")
        self.units += units
        weights = sparse.csr_array(
            (np.ones(count), np.arange(first, first + count), np.arange(count + 1)), (count, _COLUMNS)
        )
        return AffineSignal(weights, weights, samples, np.asarray(low, float), np.asarray(high, float))

    def _trace(
        self, netlist: Netlist, inputs: AffineSignal, other: Callable[[Cell, list[AffineSignal]], AffineSignal]
    ) -> AffineSignal:
        columns = netlist.split_inputs(np.arange(inputs.size))
        nets: dict[str, AffineSignal] = {}
        is_hardware = netlist is self.design.netlist
        # A table or segments may read a sum or a port with no rounding before them, which then needs steps of its own.
        tabled = {cell.inputs[0] for cell in netlist.cells if isinstance(cell, Lookup)}
        tabled |= {net for cell in netlist.cells if isinstance(cell, Choose) for net in cell.inputs[1:]}
        for cell in netlist.pruned().order:
            given = [nets[net] for net in cell.inputs]
            match cell:
                case Input():
                    value = inputs[columns[cell.name]]
                    if cell.format and not is_hardware and not self._is_on_grid(cell.format, columns[cell.name]):
                        value = self._quantised(value, cell.format, cell)
                case Constant():
                    value = inputs[[0]].mapped(np.zeros((cell.values.size, 1)), cell.values.ravel())
                case Mac():
                    value = given[0].mapped(*cell.unrolled)
                case Select():
                    value = given[0][cell.indices.ravel()]
                case Join():
                    value = joined(given)
                case Extremum():
                    value = self._extremum(cell, given[0], is_hardware)
                case _:
                    value = other(cell, given)
            if is_hardware:
                low, high = (end.astype(float) for end in self.design.ranges[cell.name])
                if max(-low.min(), high.max(), value.gross.max()) >= _EXACT:
                    raise Unsupported("values of more than 52 bits")
                value = replace(value, low=low, high=high)
                if cell.name in tabled and isinstance(cell, Input | Mac):
                    value = self._narrowed(value, np.zeros(value.size, int), low, high, Rounding.FLOOR)
            nets[cell.name] = value
        return joined([nets[net] for net in netlist.outputs])

    def _is_on_grid(self, format: Format, columns: Array) -> bool:
        ports = [self.design.inputs[column] for column in columns]
        low, high = port_range(ports)
        is_same = all((port.scale, port.offset) == (format.scale, format.offset) for port in ports)
        is_stable = format.rounding.startswith("half") or (np.frexp(format.scale)[0] == 0.5 and not format.offset)
        return is_same and is_stable and low.min() >= format.low and high.max() <= format.high

    def _extremum(self, cell: Extremum, x: AffineSignal, is_hardware: bool) -> AffineSignal:
        """max(a, b) is a + relu(b - a)."""
        sign = 1 if cell.largest else -1
        first, *others = cell.members(x.size).T
        best = x[first].scaled(sign)
        for rivals in others:
            rival = x[rivals].scaled(sign)
            lead = rival.plus(best, -1)
            if is_hardware:
                lead = replace(lead, low=np.floor(lead.low), high=np.ceil(lead.high))
                gain = self._narrowed(lead, np.zeros(lead.size, int), 0 * lead.low, lead.high.clip(0), Rounding.FLOOR)
            else:
                gain = self._curved(Activation(name="lead", function="relu"), lead)
            best = replace(best.plus(gain), low=np.maximum(best.low, rival.low), high=np.maximum(best.high, rival.high))
        return best.scaled(sign)

    def _product(self, a: AffineSignal, b: AffineSignal, is_square: bool = False) -> AffineSignal:
        corners = np.array([p * q for p in (a.low, a.high) for q in (b.low, b.high)])
        room = SLACK * np.abs(corners).max(axis=0)
        low = (corners.min(axis=0) - room).clip(0 if is_square else -np.inf)
        return self._add(
            [ProductUnit(a[u], b[u]) for u in range(a.size)], a.samples * b.samples, low, corners.max(axis=0) + room
        )

    def _choice(self, is_first: AffineSignal, a: AffineSignal, b: AffineSignal) -> AffineSignal:
        chosen = b.plus(self._product(is_first[np.arange(a.size) % is_first.size], a.plus(b, -1)))
        return replace(chosen, low=np.minimum(a.low, b.low), high=np.maximum(a.high, b.high))

    def _float_cell(self, cell: Cell, given: list[AffineSignal]) -> AffineSignal:
        x = given[0]
        match cell:
            case Scale():
                return x.scaled(per_unit(cell.gain, x.size), per_unit(cell.offset, x.size))
            case Activation(function="step" | "sign"):
                return self._step(x).scaled(*((2, -1) if cell.function == "sign" else (1, 0)))
            case Gate() if len(given) == 1:
                return self._step(x).scaled(*((2, -1) if cell.bipolar else (1, 0)))
            case Activation():
                return self._curved(cell, x)
            case Quantise():
                return self._quantised(x, cell.format, cell)
            case Product():
                return self._product(x, given[1], cell.inputs[0] == cell.inputs[1])
            case Choose():
                return self._choice(self._step(x), *given[1:])
        raise Unsupported(f"the model's {cell.kind} cells")

    def _step(self, x: AffineSignal) -> AffineSignal:
        """At zero itself either level is allowed."""
        x = replace(x, low=x.low - SLACK * (1 + x.high - x.low))
        steps = [Steps(x[u], np.array([min(x.low[u], 0) - 1, 0])) for u in range(x.size)]
        units = [Staircase(each, np.array([0, 1])) for each in steps]
        return self._add(units, 1.0 * (x.samples >= 0), np.zeros(x.size), np.ones(x.size))

    def _curved(self, cell: Activation, x: AffineSignal) -> AffineSignal:
        shape, strays = follow(cell, x.low.min(), x.high.max())
        first, last = (np.searchsorted(shape.xs, end).clip(1, len(shape.xs) - 1) for end in (x.low, x.high))
        low, high = RangeTable(shape.ys[None], shape.ys[None]).over(0, first - 1, last)
        if len(shape.xs) < 100:
            low, high = shape.residual(x.low, x.high, 0)
        room = strays.over(0, *shape.lines(x.low, x.high))[1]
        low = (low - room).clip(0 if cell.function in ("exp", "relu", "sqrt", "sigmoid") else -np.inf)
        return self._add(
            [ActivationUnit(x[u], shape, strays) for u in range(x.size)], shape(x.samples), low, high + room
        )

    def _quantised(self, x: AffineSignal, format: Format, cell: Cell) -> AffineSignal:
        steps = x.scaled(1 / format.scale, -format.offset / format.scale)
        margin = self._margins.get(cell.name, 0) / format.scale
        if isinstance(cell, Quantise) and cell.lean is not None:
            margin += cell.lean.max() + _TIE_SLACK
        least, most = _ROUNDING_ERRORS.get(format.rounding, (-0.5, 0.5))
        errors = least - margin, most + margin
        units = [RoundingUnit(steps[u], format.low, format.high, errors, False) for u in range(x.size)]
        low, high = (np.clip(end, format.low, format.high) for end in (steps.low - 1 - margin, steps.high + 1 + margin))
        codes = np.rint((cell.evaluate(x.samples.T).T - format.offset) / format.scale)
        return self._add(units, codes, low, high).scaled(format.scale, format.offset)

    def _integer_cell(self, cell: Cell, given: list[AffineSignal]) -> AffineSignal:
        if not isinstance(cell, ArgMax | Narrow | Threshold | Lookup | Product | Choose):
            raise Unsupported(f"the hardware's {cell.kind} cells")
        x = given[0]
        samples = cell.evaluate(*(np.rint(each.samples.T).astype(np.int64) for each in given)).T
        if isinstance(cell, ArgMax):
            return self._add([ArgMaxUnit(x)], samples * 1.0, np.zeros(1), np.full(1, x.size - 1))
        if isinstance(cell, Narrow):
            return self._narrowed(x, *cell.parameters(x.size), cell.rounding)
        parts = []
        for unit in range(len(samples)):
            operands = [each[unit % each.size] for each in given]
            found = self._on_common_steps(operands)
            if found:
                parts.append(self._staircase(found[0], _for_unit(cell, unit, len(samples))(*found[1])))
            elif isinstance(cell, Product):
                parts.append(self._product(operands[0], operands[1]))
            elif isinstance(cell, Choose):
                parts.append(self._choice(self._listed(operands[0], np.ones(1), lambda x: 1 * (x > 0)), *operands[1:]))
            else:
                (value,) = operands
                if isinstance(cell, Threshold):
                    starts = per_unit(cell.levels, x.size)[unit]
                else:
                    starts = np.arange(value.low[0], value.high[0] + 1)
                parts.append(self._listed(value, starts, _for_unit(cell, unit, x.size)))
        return joined(parts)

    def _on_common_steps(self, operands: Sequence[AffineSignal]) -> tuple[Steps, list[Array]] | None:
        """The values of the operands on each step, if all follow from the same one."""
        columns = {column for each in operands for column in each.weights.indices.tolist()} - {0}
        stairs = {column: unit for column in columns if isinstance(unit := self.units[column], Staircase)}
        if len(stairs) < len(columns) or len({id(each.steps) for each in stairs.values()}) != 1:
            return None
        steps = stairs[min(columns)].steps

        def terms(operand: AffineSignal) -> Iterator[Array]:
            for column, weight in zip(operand.weights.indices, operand.weights.data.astype(np.int64), strict=True):
                yield weight * stairs[column].values if column else weight

        return steps, [sum(terms(each), np.zeros(len(steps.starts), np.int64)) for each in operands]

    def _staircase(self, steps: Steps, values: Array) -> AffineSignal:
        self._entries += len(values)
        samples = values[np.searchsorted(steps.starts, steps.x.samples + 0.25, "right") - 1]
        return self._add(
            [Staircase(steps, values)], samples * 1.0, values.min(keepdims=True), values.max(keepdims=True)
        )

    def _listed(self, x: AffineSignal, changes: Array, function: Callable[[Array], Array]) -> AffineSignal:
        """`function` of a whole number, which changes only on reaching one of `changes`."""
        low = int(np.ceil(x.low[0]))
        high = int(x.high[0] // 1)
        starts = np.unique(np.append(low, changes.clip(low, high)).astype(np.int64))
        return self._staircase(Steps(x, starts), function(starts))

    def _narrowed(self, x: AffineSignal, shifts: Array, lows: Array, highs: Array, rounding: Rounding) -> AffineSignal:
        parts = []
        for unit, (shift, low, high) in enumerate(np.column_stack([shifts, lows, highs]).astype(np.int64)):
            value = x[unit]

            def narrow(sums: Array, shift: Array = shift, low: int = low, high: int = high) -> Array:
                return np.clip(rounding.shift_right(sums, shift), low, high)

            first, last = narrow(np.array([value.low[0], value.high[0]]).astype(np.int64))
            found = self._on_common_steps([value])
            if found:
                parts.append(self._staircase(found[0], narrow(found[1][0])))
            elif last - first < _MOST_STEPS:
                # Bisect for the least sum that reaches each code.
                codes = np.arange(first + 1, last + 1)
                starts = codes << shift
                for bit in reversed(range(shift)):
                    starts -= (narrow(starts - (1 << bit)) >= codes) << bit
                parts.append(self._listed(value, starts, narrow))
            else:
                errors = _ROUNDING_ERRORS.get(rounding, (-0.5, 0.5)) if shift else (0, 0)
                rounded = RoundingUnit(value.scaled(0.5**shift), first, last, errors, True)
                samples = narrow(np.rint(value.samples).astype(np.int64)) * 1.0
                parts.append(self._add([rounded], samples, first[None], last[None]))
        return joined(parts)


def _for_unit(cell: Cell, unit: int, size: int) -> Callable[..., Any]:
    """What one unit of a cell computes."""
    match cell:
        case Threshold():
            return lambda x: np.searchsorted(per_unit(cell.levels, size)[unit], x, "right")
        case Lookup():
            return lambda x: cell.table[cell.table_rows(size)[unit], x - per_unit(cell.first, size)[unit]]
    return lambda *values: cell.evaluate(*(value[:, None] for value in values))[:, 0]
