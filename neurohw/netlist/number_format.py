"""Number formats and rounding modes."""

import re
from enum import StrEnum
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from neurohw.errors import InputError
from neurohw.netlist.values import Array, Value

MAX_FORMAT_WIDTH = 48
"""Codes pass through float64 on their way in and out, so they must stay well inside its 53 bits."""
_ROUND_SCALE_BITS = 12


class Rounding(StrEnum):
    FLOOR = "floor"
    CEILING = "ceiling"
    TOWARD_ZERO = "toward_zero"
    HALF_UP = "half_up"
    HALF_EVEN = "half_even"
    HALF_AWAY = "half_away"

    def round(self, values: Array) -> Array:
        """Whole numbers, still as floats."""
        match self:
            case Rounding.FLOOR:
                return np.floor(values)
            case Rounding.CEILING:
                return np.ceil(values)
            case Rounding.TOWARD_ZERO:
                return np.trunc(values)
            case Rounding.HALF_UP:
                return np.floor(values + 0.5)
            case Rounding.HALF_EVEN:
                return np.rint(values)
            case Rounding.HALF_AWAY:
                return np.trunc(values + np.copysign(0.5, values))

    def shift_right(self, codes: Array, shift: Array) -> Array:
        """`codes / 2**shift`, rounded exactly."""
        mask = (1 << shift) - 1
        half = (mask + 1) >> 1
        match self:
            case Rounding.FLOOR:
                return codes >> shift
            case Rounding.CEILING:
                nudge = mask
            case Rounding.TOWARD_ZERO:
                nudge = np.where(codes < 0, mask, 0)
            case Rounding.HALF_UP:
                nudge = half
            case Rounding.HALF_EVEN:
                nudge = np.where((codes >> shift) & 1, half, mask >> 1)
            case Rounding.HALF_AWAY:
                nudge = np.where(codes < 0, mask >> 1, half)
        return (codes + nudge) >> shift


def width_of(low: int, high: int) -> int:
    """The bits that hold every integer from `low` to `high`; two's complement if `low` is negative."""
    low = int(low)
    high = int(high)
    return max(high, ~low).bit_length() + 1 if low < 0 else high.bit_length()


def code_range(width: int, signed: bool) -> tuple[int, int]:
    if signed and width:
        return -(1 << width - 1), (1 << width - 1) - 1
    return 0, (1 << width) - 1


def has_true_ties(scale: Array | float) -> bool:
    """Whether a value can lie just midway between two steps of that size. With many digits, float32 rounds it aside."""
    return bool((np.ldexp(np.frexp(scale)[0], _ROUND_SCALE_BITS) % 1 == 0).any())


class Format(Value):
    """The values `scale * code + offset` for the codes from `low` to `high`.

    Text such as `"s8.4:half_even"` is accepted wherever a format is: see `parse`.
    """

    low: int = Field(ge=-(1 << MAX_FORMAT_WIDTH))
    high: int = Field(le=1 << MAX_FORMAT_WIDTH)
    scale: float = Field(default=1.0, gt=0)
    offset: float = 0.0
    rounding: Rounding = Rounding.HALF_UP

    @model_validator(mode="wrap")
    @classmethod
    def _from_text(cls, value: Any, handler: Any) -> Any:
        return cls.parse(value) if isinstance(value, str) else handler(value)

    def model_post_init(self, context: Any) -> None:
        if self.low > self.high:
            raise ValueError(f"the lowest code, {self.low}, is above the highest, {self.high}")

    @classmethod
    def fixed(cls, width: int, fraction: int = 0, *, signed: bool = True, rounding: str = Rounding.HALF_UP) -> Self:
        """Fixed point with `width` bits in all, `fraction` of them after the binary point."""
        if not 1 <= width <= MAX_FORMAT_WIDTH or abs(fraction) > 128:
            raise InputError(
                f"a format cannot have {width} bits with {fraction} after the point. "
                f"Use a width from 1 to {MAX_FORMAT_WIDTH} and a fraction from -128 to 128."
            )
        low, high = code_range(width, signed)
        return cls(low=low, high=high, scale=2.0**-fraction, rounding=rounding)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `u8`, `s12.4` (signed, 12 bits, 4 after the point) or `s12.4:half_even`."""
        match = re.fullmatch(r"([su])(\d{1,4})(?:\.(-?\d{1,4}))?(?:\s*:\s*([\w-]+))?", text.strip().lower())
        if not match:
            raise InputError(f"{text!r} is not a number format. Write it as u8, s12.4 or s12.4:half_even.")
        rounding = (match[4] or Rounding.HALF_UP).replace("-", "_")
        if rounding not in list(Rounding):
            raise InputError(f"{text!r} has an unknown rounding mode. Use one of {', '.join(Rounding)}.")
        return cls.fixed(int(match[2]), int(match[3] or 0), signed=match[1] == "s", rounding=rounding)

    @property
    def width(self) -> int:
        return width_of(self.low, self.high)

    def encode(self, values: Array) -> Array:
        """The rounded and saturated codes of `values`."""
        codes = self.rounding.round((values - self.offset) / self.scale)
        return np.clip(codes, self.low, self.high).astype(np.int64)

    def snap(self, values: Array) -> Array:
        """`values`, rounded and saturated to what the format can hold."""
        return self.encode(values) * self.scale + self.offset


BIT = Format(low=0, high=1)
BIPOLAR = Format(low=0, high=1, scale=2.0, offset=-1.0)
