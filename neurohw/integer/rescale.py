"""The requantisation of an int8 model: one integer multiply and shift for each channel."""

from collections.abc import Sequence
from math import lcm, prod

import numpy as np
from pydantic import PositiveInt

from neurohw.integer.cells import MAX_WIDTH, Narrow, Threshold
from neurohw.netlist import Add, Cell
from neurohw.netlist.cell import ElementwiseCell
from neurohw.netlist.values import Array, Integers, Shape, per_unit

_PER_ROW = ("bias", "drop", "shift", "zero", "low", "high")


class Rescale(ElementwiseCell):
    """Multiplies by `gain`, drops `shift` bits with rounding, adds the zero point and saturates:

        total = gain * x + bias
        clip(zero + (total - drop * (total < 0) + 2 ** shift // 2 >> shift), low, high)

    `gain` has a column for each input. Two inputs make the sum of two maps of different scales. A `drop` of 1 sends
    ties away from zero, and a larger one gives the double rounding of TFLite. No result falls when an input rises.
    """

    kind = "rescale"
    arity = (1, 2)

    gain: Integers
    bias: Integers = np.zeros(1, np.int64)
    drop: Integers = np.zeros(1, np.int64)
    shift: Integers
    zero: Integers = np.zeros(1, np.int64)
    low: Integers
    high: Integers
    shape: tuple[PositiveInt, ...] | None = None
    """That of a map, with its channels first."""

    def output_shape(self, *shapes: Shape) -> Shape:
        shape = self.shape or (prod(shapes[0]),)
        size = prod(shape)
        for position, given in enumerate(shapes):
            self.expect_size(given, size, position)
        self.expect_per_unit(size, "gain", dimensions=2)
        self.expect_per_unit(size, *_PER_ROW)
        if self.gain.shape[1] != len(shapes) or min(self.gain.min(), self.drop.min()) < 0:
            raise self.fault("needs a column of gains for each input, and no gain or drop below zero.")
        if self.shift.min() < 0 or self.shift.max() >= MAX_WIDTH or (self.column("low") > self.column("high")).any():
            raise self.fault(f"needs shifts from 0 to {MAX_WIDTH - 1}, and no low above its high.")
        return shape

    @property
    def rows(self) -> int:
        """The fewest runs of units that each share all the parameters."""
        return lcm(len(self.gain), *(len(getattr(self, name)) for name in _PER_ROW))

    def column(self, name: str) -> Array:
        """The parameter of that name, for each of the `rows`."""
        return per_unit(getattr(self, name), self.rows)

    def evaluate(self, *values: Array) -> Array:
        bias, drop, shift, zero, low, high = (self.column(name)[:, None] for name in _PER_ROW)
        total = bias
        for x, gain in zip(values, self.column("gain").T, strict=True):
            total = total + x.reshape(len(x), self.rows, x.shape[1] // self.rows) * gain[:, None]
        rounded = (total - drop * (total < 0) + ((1 << shift) >> 1)) >> shift
        return np.clip(zero + rounded, low, high).reshape(values[0].shape)

    def magnitude(self, *sizes: Array) -> Array:
        """A limit on each unit's total before the shift, in floating point, from those on the sizes of its inputs."""
        fixed = np.abs(self.column("bias")) + self.column("drop")
        fixed = fixed + (np.abs(self.column("zero")) + 1) * 2.0 ** self.column("shift")
        size = len(sizes[0])
        return per_unit(fixed, size) + (per_unit(self.gain, size) * np.column_stack(sizes)).sum(axis=1)

    def window(self) -> tuple[Array, Array]:
        """For each row of a cell with one input, limits to which that input may be clamped with no change of result."""
        gain = np.maximum(self.column("gain")[:, 0], 1).astype(object)
        # Limits that no input reaches may pass 64 bits once they are shifted, so these are Python's integers.
        bias, drop, shift, zero, low, high = (self.column(name).astype(object) for name in _PER_ROW)
        least = (((low - zero) << shift) - bias) // gain
        most = -((bias - drop - ((high - zero) << shift)) // gain)
        is_read = self.column("gain")[:, 0] > 0
        ends = (np.stack([least, most]) * is_read).clip(-(1 << MAX_WIDTH), 1 << MAX_WIDTH).astype(np.int64)
        return ends[0], ends[1]

    def expand(self, sizes: Sequence[int]) -> list[Cell]:
        bias, drop, shift, zero = map(self.column, ("bias", "drop", "shift", "zero"))
        shape = self.shape or (sizes[0],)
        nudge = ((1 << shift) >> 1) + (zero << shift) - drop
        shapes = [shape] * len(sizes)
        cells: list[Cell] = [
            Add(name=f"{self.name}.product", inputs=self.inputs, shapes=shapes, gains=self.gain, bias=bias + nudge)
        ]
        if drop.any():
            product = cells[0].name
            sign = Threshold(name=f"{self.name}.sign", inputs=[product], levels=nudge[:, None])
            gains = np.column_stack([np.ones_like(drop), drop])
            nudged = Add(name=f"{self.name}.nudged", inputs=[product, sign.name], shapes=[shape] * 2, gains=gains)
            cells += [sign, nudged]
        return [*cells, Narrow(name=self.name, inputs=[cells[-1].name], shift=shift, low=self.low, high=self.high)]
