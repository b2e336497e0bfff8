"""How LiteRT's reference kernels round, as the netlist's quantise cells."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.tracer import per_channel
from neurohw.formats.tflite.file import Tensor
from neurohw.netlist import Format, Quantise, Rounding
from neurohw.netlist.values import Array

TIES_AWAY = 2.0**-28
"""A lean that moves nothing but ties."""

_MULTIPLIER_BITS = 31


@dataclass(frozen=True)
class Grid:
    """The values `scale * (code - zero)` of a quantised tensor, for the codes from `low` to `high`."""

    scale: float
    zero: int
    low: int
    high: int

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        if len(tensor.scales) != 1 or not tensor.is_quantised:
            raise InputError(f"needs one scale for all of {tensor.name!r}. Quantise its activations by tensor.")
        limits = ml_dtypes.iinfo(tensor.type)
        if not limits.min <= tensor.zeros[0] <= limits.max:
            raise InputError(f"the zero point of {tensor.name!r} is no {tensor.type}. Convert the model again.")
        return cls(float(tensor.scales[0]), int(tensor.zeros[0]), int(limits.min), int(limits.max))

    @classmethod
    def signed(cls, bits: int, scale: float) -> Self:
        return cls(scale, 0, -(1 << bits - 1), (1 << bits - 1) - 1)

    @property
    def format(self) -> Format:
        return Format(low=self.low, high=self.high, scale=self.scale, offset=0.0 - self.scale * self.zero)

    @property
    def steps(self) -> Array:
        """Every code, less the zero point."""
        return np.arange(self.low, self.high + 1) - self.zero

    def within(self, low: float, high: float) -> Self:
        """The part of the grid that a fused activation with these limits leaves."""
        ends = self.zero + Rounding.HALF_AWAY.round(np.array([low, high], np.float32) / np.float32(self.scale))
        least, most = ends.astype(float).clip(self.low, self.high)
        return replace(self, low=int(least), high=int(most))

    def from_codes(self, codes: Signal) -> Signal:
        return codes.scaled(self.scale, -self.scale * self.zero)

    def to_codes(self, x: Signal) -> Signal:
        return x.scaled(1 / self.scale, self.zero)

    def snapped(self, x: Any, lean: ArrayLike = TIES_AWAY) -> Any:
        """`x` rounded to the grid. Each value first moves `lean` steps away from zero, and then a tie goes up."""
        if not isinstance(x, Signal):
            leans = np.broadcast_to(lean, np.shape(x)).ravel()
            return Quantise(name="constant", format=self.format, lean=leans).evaluate(x.reshape(1, -1)).reshape(x.shape)
        x = x.compact()
        leans = per_channel(x.in_net_order(np.asarray(lean, float)))
        return Signal(x.tracer.add(Quantise, x.net, name="quant", format=self.format, lean=leans), x.indices)


class Multiplier(NamedTuple):
    """What the kernels make of a ratio of scales: the `value` of their integer and shift, and how they round."""

    value: Array
    lean: Array

    @classmethod
    def of(cls, ratio: ArrayLike, bits: int = _MULTIPLIER_BITS) -> Self:
        """A product with an integer of so many bits is rounded to a whole number, and again after its shift."""
        fraction, exponent = np.frexp(np.asarray(ratio, float))
        value = np.ldexp(Rounding.HALF_AWAY.round(np.ldexp(fraction, bits)), exponent - bits)
        _, exponent = np.frexp(value)
        value = np.where(exponent < -_MULTIPLIER_BITS, 0, value)
        return cls(value, np.where(exponent < 0, np.ldexp(0.5, exponent), 0))

    @classmethod
    def rounding_once(cls, ratio: ArrayLike) -> Self:
        """That of the kernels that multiply in floating point."""
        return cls(np.asarray(ratio, float), np.full(np.shape(ratio), TIES_AWAY))

    @classmethod
    def for_wide_sums(cls, ratio: ArrayLike) -> Self:
        """The kernels for int16 keep 15 bits of the multiplier, and round once."""
        fraction, exponent = np.frexp(cls.of(ratio).value)
        short = np.minimum(np.floor(np.ldexp(fraction, 15) + 0.5), (1 << 15) - 1)
        return cls(np.ldexp(short, exponent - 15), np.zeros(np.shape(ratio)))

    def times(self, whole: Array) -> Array:
        """The kernels' result for constants."""
        return np.floor(whole * self.value + np.sign(whole) * self.lean + 0.5)

    def rescaled(self, x: Any, step: float, grid: Grid) -> Any:
        """`x`, which is a whole number of `step`, multiplied into the steps of the grid."""
        return grid.snapped(x * (self.value * grid.scale / step), self.lean)


def fitted_rounding(steps: Array, wanted: Array, grid: Grid) -> tuple[float, float]:
    """An offset and a lean, in steps, with which the unrounded `steps` round to the `wanted` ones, if there are any.

    The kernels round several times on the way to a sum, which now and then tips a near tie.
    """
    wanted = wanted.clip(grid.low - grid.zero, grid.high - grid.zero)
    least = np.where(wanted > grid.low - grid.zero, wanted - 0.5 - steps, -np.inf)
    most = np.where(wanted < grid.high - grid.zero, wanted + 0.5 - steps, np.inf)
    shifts = []
    for side, usual in ((steps > 0, TIES_AWAY), (steps < 0, -TIES_AWAY)):
        low = least[side].max(initial=-0.25)
        high = most[side].min(initial=0.25)
        shifts.append(usual if low < usual < high or low >= high else (low + high) / 2)
    above, below = shifts
    return (above + below) / 2, max(above - below, 0) / 2
