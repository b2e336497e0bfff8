"""Taking the mask out of attention scores.

Exporters leave a score out by adding a huge negative number to it, or by putting one in its place. No number format
could hold both that and the scores, so the softmax cell gets the plain scores and a bit for each.
"""

from typing import Any, NamedTuple

import numpy as np

from neurohw.formats.onnx.signal import Signal, combine
from neurohw.formats.onnx.tracer import FAINTEST_MASK, ZERO, Tracer
from neurohw.netlist import BIT, Add, Choose, Constant, Net, Scale, Select
from neurohw.netlist.values import Array, per_unit

_SWAMPING = 1e8
"""From this size on, float32 keeps nothing of a score that is added."""


class Masked(NamedTuple):
    """`scores` where `allowed` is 1, and else far below any score. Each is a signal or a constant."""

    scores: Any
    allowed: Any = True
    is_faint: bool = False
    """Whether the masked scores still keep their differences."""


def split_mask(x: Signal) -> Masked:
    if (x.indices == ZERO).any():
        return Masked(x)
    return _picked(_Splitter(x.tracer).split(x.net), x.indices)


def both(a: Any, b: Any) -> Any:
    """Of two masks."""
    if a is True or b is True:
        return b if a is True else a
    return a * b


def _picked(masked: Masked, indices: Array) -> Masked:
    def pick(part: Any) -> Any:
        return part if part is True else part[indices]

    return masked._replace(scores=pick(masked.scores), allowed=pick(masked.allowed))


def _of_constants(values: Array) -> Masked:
    is_masked = values < -FAINTEST_MASK
    if not is_masked.any():
        return Masked(values)
    return Masked(np.where(is_masked, 0, values), 1.0 * ~is_masked, bool(values[is_masked].max() > -_SWAMPING))


def _either(condition: Signal, a: Any, b: Any) -> Any:
    """`a` where the condition is 1 and `b` where it is 0, with no choose cell between two constants."""
    if isinstance(a, Signal) or isinstance(b, Signal):
        return combine(condition.tracer.where, condition, a, b)
    a, b = (np.broadcast_to(np.asarray(each, float), condition.shape) for each in (a, b))
    constants = condition.tracer.constant_values(condition.net)
    if constants is not None:
        return np.where(constants[condition.indices] > 0, a, b)
    return a if np.array_equal(a, b) else condition.scaled(a - b, b)


def _allows_none(masked: Masked) -> bool:
    return not isinstance(masked.allowed, Signal) and not np.any(masked.allowed)


class _Splitter:
    """Splits nets, each into parts with a value for each of its units."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._known: dict[str, Masked] = {}

    def split(self, net: Net) -> Masked:
        if net.name not in self._known:
            masked = self._split(net)
            is_plain = masked is None or (masked.allowed is True and isinstance(masked.scores, Signal))
            self._known[net.name] = Masked(Signal.of(net, [-1])) if masked is None or is_plain else masked
        return self._known[net.name]

    def _split(self, net: Net) -> Masked | None:
        cell = self._tracer.driver(net)
        if isinstance(cell, Constant):
            return _of_constants(cell.values.ravel())
        if net.name not in self._tracer.masked and not isinstance(cell, Select):
            return None
        inputs = [self._tracer.nets[name] for name in cell.inputs]
        match cell:
            case Select():
                return _picked(self.split(inputs[0]), cell.indices.ravel())
            case Scale():
                return self._scaled(inputs[0], per_unit(cell.gain, net.size), per_unit(cell.offset, net.size))
            case Add() if (cell.gains == 1).all():
                return self._sum(cell, inputs)
            case Choose():
                return self._chosen(Signal.of(inputs[0], [-1]), self.split(inputs[1]), self.split(inputs[2]))
        return None

    def _scaled(self, source: Net, gain: Array, offset: Array) -> Masked | None:
        if np.abs(gain).max() > FAINTEST_MASK:
            if not self._holds_bits(source):
                return None
            ends = _of_constants(gain + offset), _of_constants(offset)
            return self._chosen(Signal.of(source, [-1]), *ends)
        inner = self.split(source)
        if inner.allowed is not True and gain.min() <= 0:
            return None
        added = _of_constants(offset)
        scores = inner.scores * gain + added.scores
        return Masked(scores, both(inner.allowed, added.allowed), inner.is_faint or added.is_faint)

    def _sum(self, cell: Add, inputs: list[Net]) -> Masked:
        units = cell.operands([net.size for net in inputs])
        a, b = (_picked(self.split(net), own.ravel()) for net, own in zip(inputs, units, strict=True))
        return Masked(a.scores + b.scores, both(a.allowed, b.allowed), a.is_faint or b.is_faint)

    @staticmethod
    def _chosen(condition: Signal, a: Masked, b: Masked) -> Masked | None:
        if a.allowed is True and b.allowed is True:
            return None
        if _allows_none(a) or _allows_none(b):
            scores = b.scores if _allows_none(a) else a.scores
        else:
            scores = _either(condition, a.scores, b.scores)
        # A number that takes a score's place leaves no differences, however small it is.
        keeps_differences = not isinstance(scores, Signal)
        return Masked(
            scores, _either(condition, a.allowed, b.allowed), keeps_differences and (a.is_faint or b.is_faint)
        )

    def _holds_bits(self, net: Net) -> bool:
        """Whether each unit is 0 or 1. An input that is scaled into a mask is taken to be, and gets that format."""
        tracer = self._tracer
        if net.name in tracer.bits:
            return True
        source, _ = tracer.behind_views(net)
        cell = tracer.driver(source)
        if isinstance(cell, Scale) and np.isin(cell.evaluate(np.outer([0, 1], np.ones(source.size))), [0, 1]).all():
            return self._holds_bits(tracer.source(source))
        tracer.restrict(source, BIT)
        return getattr(tracer.driver(source), "format", None) == BIT
