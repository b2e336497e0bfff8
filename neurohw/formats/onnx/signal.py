"""Tensors that depend on the model's inputs. Arithmetic on them adds cells; rearranging them does not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from neurohw.formats.onnx.tracer import ZERO, Tracer
from neurohw.netlist import Net
from neurohw.netlist.values import Array, Shape


@dataclass(frozen=True, eq=False)
class Signal:
    """One sample of an ONNX tensor, as a view of a net."""

    net: Net
    indices: Array
    """The unit of the net at each place of the tensor, or `ZERO` for padding."""
    labels: Array | None = None
    """Set when the net is a class index, and the tensor holds that class's label."""

    __array_ufunc__ = None

    @classmethod
    def of(cls, net: Net, shape: Sequence[int]) -> "Signal":
        return cls(net, np.arange(net.size).reshape(shape))

    @property
    def tracer(self) -> Tracer:
        return cast(Tracer, self.net.builder)

    @property
    def shape(self) -> Shape:
        return self.indices.shape

    @property
    def ndim(self) -> int:
        return self.indices.ndim

    @cached_property
    def is_permutation(self) -> bool:
        """Whether the tensor holds each unit of the net exactly once."""
        size = self.net.size
        return self.indices.size == size and np.array_equal(np.sort(self.indices, axis=None), np.arange(size))

    def view(self, indices: Array) -> "Signal":
        return replace(self, indices=np.asarray(indices))

    def reshape(self, shape: Sequence[int]) -> "Signal":
        return self.view(self.indices.reshape(shape))

    def swapaxes(self, first: int, second: int) -> "Signal":
        return self.view(self.indices.swapaxes(first, second))

    def __getitem__(self, key: Any) -> "Signal":
        return self.view(self.indices[key])

    def as_net(self) -> Net:
        """A net that holds the tensor in C order."""
        return self.tracer.select(self.net, self.indices)

    def compact(self) -> "Signal":
        """The same tensor as a permutation of its net, so that work on the net is work on the tensor."""
        return self if self.is_permutation else Signal.of(self.as_net(), self.shape)

    def in_net_order(self, values: Array) -> Array:
        """`values`, which stand beside this permutation's places, in the order of its net."""
        ordered = np.empty(self.net.size, values.dtype)
        ordered[self.indices] = values
        return ordered

    def each(self, operation: Callable[..., Net], *arguments: Any) -> "Signal":
        """Apply an operation of the tracer that treats all units alike."""
        x = self.compact()
        return Signal(operation(x.net, *arguments), x.indices)

    def apply(self, function: str, *parameters: float) -> "Signal":
        return self.each(self.tracer.apply, function, parameters)

    def scaled(self, gain: Any = 1.0, offset: Any = 0.0) -> "Signal":
        gain = np.asarray(gain, float)
        offset = _finite(offset)
        shape = np.broadcast_shapes(self.shape, gain.shape, offset.shape)
        x = self.view(np.broadcast_to(self.indices, shape)).compact()
        return x.each(self.tracer.scale, x.in_net_order(gain), x.in_net_order(offset))

    def __add__(self, other: Any) -> "Signal":
        return _sum(self, other, 1) if isinstance(other, Signal) else self.scaled(1, other)

    def __sub__(self, other: Any) -> "Signal":
        if isinstance(other, Signal):
            return _sum(self, other, -1)
        return self + -np.asarray(other, float)

    def __rsub__(self, other: Any) -> "Signal":
        return self.scaled(-1, other)

    def __neg__(self) -> "Signal":
        return self.scaled(-1)

    def __mul__(self, other: Any) -> "Signal":
        return combine(self.tracer.times, self, other) if isinstance(other, Signal) else self.scaled(other)

    def __truediv__(self, other: Any) -> "Signal":
        return self * (other.apply("reciprocal") if isinstance(other, Signal) else 1 / np.asarray(other, float))

    def __rtruediv__(self, other: Any) -> "Signal":
        return self.apply("reciprocal") * other

    __radd__ = __add__
    __rmul__ = __mul__


def as_signal(tracer: Tracer, x: Any) -> Signal:
    """A constant becomes a net."""
    return x if isinstance(x, Signal) else Signal.of(tracer.constant(_finite(np.ravel(x))), np.shape(x))


def _finite(values: Any) -> Array:
    """Masks are written with minus infinity, which no cell can hold."""
    values = np.asarray(values, float)
    return np.where(np.isneginf(values), np.finfo(np.float32).min, values)


def _signals(operands: Sequence[Any]) -> list[Signal]:
    """The operands, with any constants among them turned into nets."""
    tracer = next(x.tracer for x in operands if isinstance(x, Signal))
    return [as_signal(tracer, x) for x in operands]


def _lined_up(operands: Sequence[Any]) -> tuple[Signal, list[Signal]]:
    """The operand whose net the result is to be laid out like, and all the operands broadcast in that layout."""
    signals = _signals(operands)
    shape = np.broadcast_shapes(*(x.shape for x in signals))
    signals = [x.view(np.broadcast_to(x.indices, shape)) for x in signals]
    whole = [x for x in signals if x.is_permutation]
    lead = max(whole, key=lambda x: x.net.name in x.tracer.maps) if whole else signals[0].compact()
    return lead, [x.view(lead.in_net_order(x.indices).reshape(lead.net.shape)) for x in signals]


def combine(operation: Callable[..., Net], *operands: Any) -> Signal:
    """Broadcast the operands, line their units up, and apply an operation of the tracer to their nets."""
    lead, signals = _lined_up(operands)
    return Signal(operation(*(x.as_net() for x in signals)), lead.indices)


def _sum(a: Signal, b: Signal, sign: int) -> Signal:
    lead, signals = _lined_up([a, b])
    terms = [x.view(_without_repeats(x.indices)) for x in signals]
    if np.broadcast_shapes(*(x.shape for x in terms)) != lead.net.shape:
        terms = signals
    first, second = (x.as_net() for x in terms)
    return Signal(lead.tracer.plus(first, second, [x.shape for x in terms], sign), lead.indices)


def _without_repeats(indices: Array) -> Array:
    """With length one on each axis along which nothing changes."""
    for axis in range(indices.ndim):
        first = indices.take([0], axis)
        if (indices == first).all():
            indices = first
    return indices


def concatenate(operands: Sequence[Any], axis: int) -> Signal:
    """Join signals and constants. Each net keeps its own order, so channels stay first."""
    signals = _signals([x for x in operands if 0 not in x.shape])
    nets = {x.net.name: x.net for x in signals}
    starts = dict(zip(nets, np.cumsum([0, *(net.size for net in nets.values())]), strict=False))
    parts = [np.where(x.indices == ZERO, ZERO, x.indices + starts[x.net.name]) for x in signals]
    return Signal(signals[0].tracer.join(*nets.values()), np.concatenate(parts, axis))
