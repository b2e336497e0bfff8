"""The shortest integer multiply and shift that puts every step of an exact line in its right place."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from neurohw.fixed.lowering.chains import Clamp
from neurohw.fixed.lowering.circuit import IntegerBuilder, compact
from neurohw.fixed.lowering.grids import integers
from neurohw.integer.ranges import Range
from neurohw.integer.rescale import Rescale
from neurohw.netlist import Add, Net, Quantise, Rounding
from neurohw.netlist.number_format import has_true_ties
from neurohw.netlist.values import Array, Shape, per_unit, run_length

_MOST_LEVELS = 1023
"""With more, the steps are not looked at one by one."""
_MOST_PAIRS = 1 << 20
_WIDEST_LANE_GAIN = 127
_TFLITE_BITS = 31
_MOST_BITS = 52
_MOST_TOTAL_BITS = 59
_NEAR_TIE = 1e-10


class Rescaled(NamedTuple):
    net: Net
    is_exact: bool
    """False if some step is out of place, as where ties round both ways."""


def nudge_of(rounding: Rounding) -> float:
    """What to add before a floor, to round like this mode apart from ties and signs."""
    return {Rounding.FLOOR: 0.0, Rounding.TOWARD_ZERO: 0.0, Rounding.CEILING: 1.0}.get(rounding, 0.5)


@dataclass(frozen=True)
class _Lines:
    """For each row, the quantiser's codes of `gains · x + offset`, clipped, for inputs from `least` to `most`.

    Those two and the gains have a column for each input. Points have the shape (point, row, input).
    """

    quantiser: Quantise
    gains: Array
    offset: Array
    lean: Array
    low: Array
    high: Array
    least: Array
    most: Array

    @property
    def zero(self) -> int:
        """The code about which the rounding is symmetrical."""
        format = self.quantiser.format
        if format.rounding is Rounding.HALF_AWAY:
            return 0
        return int(np.clip(np.rint(-format.offset / format.scale), format.low, format.high))

    def _unrounded(self, points: Array) -> Array:
        steps = (points * self.gains).sum(axis=2) + self.offset
        halves = np.rint(2 * steps) / 2
        return np.where(np.abs(steps - halves) < _NEAR_TIE, halves, steps)

    def codes(self, points: Array) -> Array:
        return integers(np.clip(self.quantiser.rounded(self._unrounded(points), self.lean), self.low, self.high))

    def may_go_either_way(self, points: Array) -> Array:
        """Whether each is a tie that no runtime would see, as it is lost in the rounding of a scale's many digits."""
        format = self.quantiser.format
        is_settled = has_true_ties(format.scale) or self.quantiser.lean is not None
        return ((self._unrounded(points) + nudge_of(format.rounding)) % 1 == 0) & (not is_settled)

    def points(self) -> Array:
        """Inputs such that a rising function which is right on them is right on all."""
        if self.gains.shape[1] == 2:
            offsets = np.indices(tuple((self.most - self.least).max(axis=0) + 1)).reshape(2, -1).T
            return np.minimum(self.least + offsets[:, None], self.most)
        format = self.quantiser.format
        borders = np.arange(format.low + 1, format.high + 1)[:, None] - nudge_of(format.rounding)
        rises = borders - np.sign(borders - self.zero) * self.lean - self.offset
        edges = np.rint(np.divide(rises, self.gains.T, out=0.0 * rises, where=self.gains.T != 0))
        neighbours = np.concatenate([edges - 1, edges, edges + 1, self.least.T, self.most.T])
        return integers(np.clip(neighbours[..., None], self.least, self.most))

    @cached_property
    def ends(self) -> Range:
        return Range(*self.codes(np.stack([self.least, self.most])))

    @property
    def is_constant(self) -> Array:
        return self.ends.low == self.ends.high

    @property
    def zeros(self) -> Array:
        """A row that never changes has no gain, and its one code for a zero point."""
        return np.where(self.is_constant, self.ends.low, self.zero)

    def moved(self, whole: Array) -> "_Lines":
        """The same for one input to which `whole` has been added."""
        offset = self.offset - whole * self.gains[:, 0]
        return replace(self, offset=offset, least=self.least + whole[:, None], most=self.most + whole[:, None])


class _Fit(NamedTuple):
    """The fields of a rescale cell, for each row."""

    gain: Array
    shift: Array
    bias: Array
    drop: Array

    def where(self, rows: Array, other: "_Fit") -> "_Fit":
        return _Fit(*(np.where(rows, mine.T, theirs.T).T for mine, theirs in zip(self, other, strict=True)))

    def fields(self, lines: _Lines) -> dict[str, Array]:
        return {**self._asdict(), "zero": lines.zeros, "low": integers(lines.low), "high": integers(lines.high)}


def by_rescaling(circuit: IntegerBuilder, x: Net, line: Clamp, quantiser: Quantise, *, stored: bool) -> Rescaled:
    """The quantiser's codes for a `line` through the exact codes `x`.

    With `stored` weights the channels differ only in their gains and shifts, if that is possible.
    """
    inputs, lines = _as_lines(circuit, x, line, quantiser)
    if len(inputs) == 1 and circuit.is_sum(inputs[0]) and x.shape[0] % len(lines.offset) == 0:
        whole = _whole_bias(lines)
        inputs = [circuit.affine(inputs[0], 1, per_unit(whole, x.size), quantiser.name)]
        lines = lines.moved(whole)
    if _is_wide(quantiser):
        fit = _shortened(_nearest(lines, _MOST_BITS if quantiser.lean is None else _TFLITE_BITS))
        is_exact = True
    else:
        fit, is_exact = _Search(lines).shortest(stored=stored)
    fields: dict[str, Any] = {name: compact(each, (len(each),)) for name, each in fit.fields(lines).items()}
    shape = x.shape if len(x.shape) > 1 else None
    return Rescaled(circuit.add(Rescale, *inputs, name=quantiser.name, shape=shape, **fields), is_exact)


def _is_wide(quantiser: Quantise) -> bool:
    return quantiser.format.high - quantiser.format.low > _MOST_LEVELS


def _as_lines(circuit: IntegerBuilder, x: Net, line: Clamp, quantiser: Quantise) -> tuple[list[Net], _Lines]:
    """The nets to read, with no gain below zero. A sum of two maps with long gains is read as its two terms."""
    inputs = [x]
    gains = line.gain[:, None]
    offset = line.offset
    total = circuit.builder.driver(x)
    if isinstance(total, Add) and _has_two_short_terms(circuit, x, total, quantiser):
        inputs = circuit.sources(x)
        gains = gains * per_unit(total.gains, x.size)
        offset = offset + line.gain * per_unit(total.bias, x.size)
    signs = np.where(gains < 0, -1, 1)
    inputs = [circuit.affine(net, sign, 0, quantiser.name) for net, sign in zip(inputs, signs.T, strict=True)]
    lean = per_unit(np.zeros(1) if quantiser.lean is None else quantiser.lean, x.size)
    columns = _by_row([gains * signs, offset, lean, line.low, line.high], x.shape)
    low, high = np.stack([circuit.range(net) for net in inputs], axis=-1).reshape(2, len(columns[0]), -1, len(inputs))
    return inputs, _Lines(quantiser, *columns, low.min(axis=1), high.max(axis=1))  # type: ignore[call-arg]


def _by_row(parameters: list[Array], shape: Shape) -> list[Array]:
    """Parameters of each unit, for as few rows as all of them allow."""
    table = np.column_stack(parameters)
    run = run_length(table)
    channel = len(table) // shape[0]
    if len(shape) > 1 and run < len(table) and run % channel == 0:
        run = channel
    return [each[::run] for each in parameters]


def _has_two_short_terms(circuit: IntegerBuilder, x: Net, total: Add, quantiser: Quantise) -> bool:
    terms = circuit.sources(x)
    if [term.size for term in terms] != [x.size] * 2 or np.abs(total.gains).max() <= _WIDEST_LANE_GAIN:
        return False
    counts = [float(np.ptp(circuit.range(term))) + 1 for term in terms]
    return _is_wide(quantiser) or counts[0] * counts[1] * len(total.gains) <= _MOST_PAIRS


def _whole_bias(lines: _Lines) -> Array:
    """The part of each offset that the sum can take, which is the bias in the model's file."""
    gain = lines.gains[:, 0]
    bias = np.divide(lines.offset - lines.zero, gain, out=0.0 * gain, where=~lines.is_constant)
    return integers(np.where(np.abs(bias) < 2.0**_TFLITE_BITS, bias, 0))


def _nearest(lines: _Lines, bits: int) -> _Fit:
    """The lines themselves, with gains of so many bits."""
    gains = lines.gains * ~lines.is_constant[:, None]
    nudge = nudge_of(lines.quantiser.format.rounding)
    offset = np.where(lines.is_constant, 0.5, lines.offset - lines.zero + nudge + lines.lean)
    largest = (gains * np.maximum(lines.most, -lines.least)).sum(axis=1) + np.abs(offset) + np.abs(lines.zeros) + 2
    longest = np.clip(_MOST_TOTAL_BITS - np.log2(largest), 0, _MOST_BITS).astype(np.int64)
    shift = bits - np.frexp(gains.max(axis=1))[1].astype(np.int64)
    shift = np.where(lines.is_constant, max(shift[~lines.is_constant].max(initial=0), bits + 1), shift).clip(0, longest)
    bias = integers(np.ldexp(offset, shift)) - ((1 << shift) >> 1)
    drop = integers(np.ldexp(2 * lines.lean, shift)) * (lines.low < lines.zero)
    return _Fit(integers(np.ldexp(gains, shift[:, None])), shift, bias, drop)


def _shortened(fit: _Fit) -> _Fit:
    """Without the low bits that are zero in every number."""
    ones = int(np.bitwise_or.reduce(np.concatenate([fit.gain.ravel(), fit.bias, fit.drop, (1 << fit.shift) >> 1])))
    spare = min(max((ones & -ones).bit_length() - 1, 0), int(fit.shift.min()))
    return _Fit(fit.gain >> spare, fit.shift - spare, fit.bias >> spare, fit.drop >> spare)


class _Search:
    """For gains of a given length, the biases that put every step in its place form an interval."""

    def __init__(self, lines: _Lines) -> None:
        self._lines = lines
        self._points = lines.points()
        self._wanted = lines.codes(self._points)
        self._is_free = lines.may_go_either_way(self._points)
        self._has_floor = (self._wanted > lines.low) & ~self._is_free
        self._has_ceiling = (self._wanted < lines.high) & ~self._is_free

    def shortest(self, *, stored: bool) -> tuple[_Fit, bool]:
        """The fit, and whether it is exact."""
        for bits in range(1, _TFLITE_BITS + 1) if stored else ():
            for fit in (self._fit(bits, is_shared=True), self._fit_of_gains(bits)):
                if fit is not None and self._are_exact(fit).all():
                    return fit, True
        best = _nearest(self._lines, _TFLITE_BITS)
        is_open = np.ones(len(best.shift), bool)
        for bits in range(1, _MOST_BITS + 1):
            fit = self._fit(bits, is_shared=False)
            if fit is not None:
                is_new = is_open & self._are_exact(fit)
                best = fit.where(is_new, best)
                is_open &= ~is_new
            if not is_open.any():
                break
        return best, not is_open.any()

    def _fit(self, bits: int, *, is_shared: bool) -> _Fit | None:
        """None if it is plain that it cannot serve. With `is_shared`, all the rows have one bias and one drop."""
        lines = self._lines
        fit = _nearest(lines, bits)
        step = 1 << fit.shift
        levels = self._wanted - lines.zeros
        least, most = self._room(fit)

        def interval(floors: Array, ceilings: Array) -> Range:
            low = np.where(self._has_floor & floors, least, fit.bias - step).max(axis=0)
            high = np.where(self._has_ceiling & ceilings, most, fit.bias + step).min(axis=0)
            return (
                Range(np.full_like(low, low.max()), np.full_like(high, high.min())) if is_shared else Range(low, high)
            )

        above = interval(levels > 0, levels >= 0)
        below = interval(levels <= 0, levels < 0)
        if ((above.low > above.high) | (below.low > below.high)).all():
            return None
        both = Range(np.maximum(above.low, below.low), np.minimum(above.high, below.high))
        needs_drop = both.low > both.high
        bias = np.where(needs_drop, _roundest(above), _roundest(both))
        drop = _roundest(Range(bias - below.high, bias - below.low)).clip(0)
        return fit._replace(bias=bias, drop=np.where(needs_drop, drop, 0))

    def _fit_of_gains(self, bits: int) -> _Fit | None:
        """A fit with no bias, for which the gains make up. An ONNX file's biases are whole only within float32."""
        lines = self._lines
        if lines.gains.shape[1] > 1 or lines.quantiser.lean is not None:
            return None
        fit = _nearest(lines, bits)
        x = self._points[..., 0]
        least, most = self._room(fit)
        sizes = np.maximum(np.abs(x), 1)
        has_floor = np.where(x > 0, self._has_floor, self._has_ceiling) & (x != 0)
        has_ceiling = np.where(x > 0, self._has_ceiling, self._has_floor) & (x != 0)
        low = np.where(has_floor, -(np.where(x > 0, -least, most) // sizes), -fit.gain.T).max(axis=0)
        high = np.where(has_ceiling, np.where(x > 0, most, -least) // sizes, 1 << bits).min(axis=0)
        if (low > high).any():
            return None
        gain = (fit.gain + np.clip(0, low, high)[:, None]).clip(0)
        return fit._replace(gain=gain, bias=0 * fit.bias)

    def _room(self, fit: _Fit) -> Range:
        """For each point, the least and the most that may be added to its product."""
        step = 1 << fit.shift
        least = (self._wanted - self._lines.zeros) * step - (step >> 1) - (self._points * fit.gain).sum(axis=2)
        return Range(least, least + step - 1)

    def _are_exact(self, fit: _Fit) -> Array:
        """For each row, whether the cell itself gives every wanted code."""
        cell = Rescale(name="trial", **fit.fields(self._lines))
        given = cell.evaluate(*np.moveaxis(self._points, 2, 0))
        is_near = np.abs(given - self._wanted) <= self._is_free
        return is_near.all(axis=0)


def _roundest(interval: Range) -> Array:
    """The number within each interval that ends in the most zero bits."""
    is_negative = interval.high < 0
    low = np.where(is_negative, -interval.high, interval.low)
    high = np.where(is_negative, -interval.low, interval.high)
    spare = np.frexp(((low - 1) ^ high).clip(1).astype(float))[1].astype(np.int64) - 1
    size = np.where(low <= 0, 0, np.maximum(high >> spare << spare, low))
    return np.where(is_negative, -size, size)
