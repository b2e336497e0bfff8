"""Piecewise-linear interpolation: the segments cell of an integer netlist."""

from collections.abc import Sequence
from math import lcm, prod
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from scipy import sparse

from neurohw.integer.cells import MAX_WIDTH, Lookup, Narrow, Threshold
from neurohw.netlist import Cell, Choose, Join, Mac, Product
from neurohw.netlist.cell import ElementwiseCell
from neurohw.netlist.values import Array, Integers, Shape, Value, per_unit


class Mirror(Value):
    """Odd symmetry: an index `i` below zero gives `total` less the value of `-1 - i`, which is at most `top`."""

    top: Integers
    total: Integers


def floating_code(index: Array, mantissa_bits: int) -> Array:
    """The place of the leading one, above the bits after it, which are moved up to fill the mantissa."""
    index = np.clip(index, 1, (2 << mantissa_bits) - 1)
    octave = np.searchsorted(2 << np.arange(mantissa_bits), index, side="right")
    return (index << mantissa_bits - octave) + (octave - 1 << mantissa_bits)


class Segments(ElementwiseCell):
    """The high bits of the input pick a line, and its low `along_bits` move along it:

        clip(((base[segment] << along_bits - 1) + slope[segment] * along) >> along_bits - 1 + guard_bits, low, high)

    The segments run from `first` to `last`, and are level beyond. With no `slope`, `base` is a plain table of results.
    With `mantissa_bits`, the input is first made a `floating_code`, so that each of its octaves has as many lines.
    """

    kind = "segments"

    base: Integers
    slope: Integers | None
    first: Integers
    last: Integers
    along_bits: Integers
    guard_bits: NonNegativeInt
    low: Integers
    high: Integers
    mirror: Mirror | None = None
    mantissa_bits: PositiveInt | None = None

    @property
    def rows(self) -> int:
        """The fewest runs of units that each share all parameters."""
        parameters = [*vars(self).values(), *(vars(self.mirror).values() if self.mirror else ())]
        return lcm(*(len(each) for each in parameters if isinstance(each, np.ndarray)))

    @property
    def is_shared(self) -> bool:
        return self.rows == 1

    def output_shape(self, *shapes: Shape) -> Shape:
        size = prod(shapes[0])
        self.expect_per_unit(size, "base", dimensions=2)
        self.expect_per_unit(size, "first", "last", "along_bits", "low", "high")
        mirrored = [self.mirror.top, self.mirror.total] if self.mirror else []
        if any(each.ndim != 1 or not each.size or size % len(each) for each in mirrored):
            raise self.fault("needs a top and a total in its mirror: one, one for each channel or one for each unit.")
        if self.slope is not None:
            self.expect_per_unit(size, "slope", dimensions=2)
            if self.along_bits.min() < 1 or self.along_bits.max() + self.guard_bits >= MAX_WIDTH:
                raise self.fault(f"needs from 1 to {MAX_WIDTH - 1} bits along a line, its guard bits included.")
        if self.mantissa_bits is not None and (self.mirror or 2 * self.mantissa_bits >= MAX_WIDTH - 1):
            raise self.fault(f"can have a mantissa only with no mirror, and of under {MAX_WIDTH // 2} bits.")
        return shapes[0]

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        if self.mantissa_bits is not None:
            return self._on_lines(floating_code(x, self.mantissa_bits))
        if self.mirror is None:
            return self._on_lines(x)
        is_negative = x < 0
        value = self._on_lines(np.minimum(np.where(is_negative, ~x, x), per_unit(self.mirror.top, x.shape[1])))
        return np.where(is_negative, per_unit(self.mirror.total, x.shape[1]) - value, value)

    def _on_lines(self, index: Array) -> Array:
        size = index.shape[1]
        first, last, bits, low, high = (
            per_unit(each, size) for each in (self.first, self.last, self.along_bits, self.low, self.high)
        )

        def entry(table: Array, segment: Array) -> Array:
            return table[per_unit(np.arange(len(table)), size), segment - first]

        if self.slope is None:
            return entry(self.base, index)
        segment = np.clip(index >> bits, first, last)
        along = np.clip(index - (segment << bits), 0, (1 << bits) - 1)
        height = (entry(self.base, segment) << bits - 1) + entry(self.slope, segment) * along
        return np.clip(height >> bits - 1 + self.guard_bits, low, high)

    def expand(self, sizes: Sequence[int]) -> list[Cell]:
        cells = self._by_role(sizes[0])
        names = {cell.name: f"{self.name}_{cell.name}" for cell in cells}
        names |= {"index": self.inputs[0], cells[-1].name: self.name}
        return [cell.replace(name=names[cell.name], inputs=[names[net] for net in cell.inputs]) for cell in cells]

    def _by_role(self, size: int) -> list[Cell]:
        """Cells that read the net `index`, in order. The last gives the result."""
        if self.mantissa_bits is not None:
            return [*_floating_code_cells(self.mantissa_bits, size), *self._lines("code", size)]
        if self.mirror is None:
            return self._lines("index", size)
        negate = -sparse.eye_array(size, dtype=np.int64)
        return [
            Threshold(name="sign", inputs=["index"], levels=[[0]]),
            Mac(name="inverted", inputs=["index"], weights=negate, bias=-1),
            Choose(name="folded", inputs=["sign", "index", "inverted"]),
            Narrow(name="magnitude", inputs=["folded"], low=0, high=self.mirror.top),
            *self._lines("magnitude", size),
            Mac(name="mirrored", inputs=["value"], weights=negate, bias=self.mirror.total),
            Choose(name="unfolded", inputs=["sign", "value", "mirrored"]),
        ]

    def _lines(self, index: str, size: int) -> list[Cell]:
        if self.slope is None:
            return [Lookup(name="value", inputs=[index], table=self.base, first=self.first)]
        bits = self.along_bits
        length = 1 << self.along_bits
        return [
            Narrow(name="segment", inputs=[index], shift=bits, low=self.first, high=self.last),
            Join(name="rest_terms", inputs=[index, "segment"]),
            Mac(name="rest", inputs=["rest_terms"], weights=_plus(-length, size)),
            Narrow(name="along", inputs=["rest"], low=0, high=length - 1),
            Lookup(name="slope", inputs=["segment"], table=self.slope, first=self.first),
            Lookup(name="base", inputs=["segment"], table=self.base, first=self.first),
            Product(name="climb", inputs=["slope", "along"]),
            Join(name="sum_terms", inputs=["climb", "base"]),
            Mac(name="sum", inputs=["sum_terms"], weights=_plus(length >> 1, size)),
            Narrow(name="value", inputs=["sum"], shift=bits - 1 + self.guard_bits, low=self.low, high=self.high),
        ]


def _plus(gain: Array, size: int) -> Any:
    """Weights for the first `size` units of a net, plus `gain` times the others."""
    parts = [sparse.diags_array(per_unit(each, size), dtype=np.int64) for each in (np.ones(1, np.int64), gain)]
    return sparse.hstack(parts)


def _floating_code_cells(mantissa_bits: int, size: int) -> list[Cell]:
    """Cells that make the net `code` of the net `index`."""
    one = 1 << mantissa_bits
    return [
        Narrow(name="positive", inputs=["index"], low=1, high=2 * one - 1),
        Threshold(name="octave", inputs=["positive"], levels=[2 << np.arange(mantissa_bits)]),
        Lookup(name="stretch", inputs=["octave"], table=[one >> np.arange(mantissa_bits + 1)]),
        Product(name="stretched", inputs=["positive", "stretch"]),
        Narrow(name="mantissa", inputs=["stretched"], low=one, high=2 * one - 1),
        Join(name="code_terms", inputs=["mantissa", "octave"]),
        Mac(name="code", inputs=["code_terms"], weights=_plus(np.array([one]), size), bias=-one),
    ]
