"""The small clocked cells that combine and route values. Float and integer netlists share them."""

from collections.abc import Sequence
from math import prod

import numpy as np
from pydantic import PositiveInt

from neurohw.netlist.cell import Cell, ElementwiseCell, LinearCell
from neurohw.netlist.values import Array, Integers, Shape, per_unit
from neurohw.netlist.window import Window

MAX_PINS = 12


def gathered_back(slopes: Array, indices: Array, size: int) -> Array:
    """Each unit's slope, added to all the `size` inputs that its row of `indices` names."""
    total = np.zeros((size, len(slopes)))
    np.add.at(total, indices, slopes.T[:, None])
    return total.T


class Product(ElementwiseCell):
    """Two nets of one size, multiplied unit by unit."""

    kind = "product"
    arity = (2, 2)

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_size(shapes[1], prod(shapes[0]), position=1)
        return shapes[0]

    def evaluate(self, *values: Array) -> Array:
        return values[0] * values[1]

    @property
    def has_gradient(self) -> bool:
        return True

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        """The sign of each factor's effect depends on the other, so neither is followed."""
        return [np.zeros(slopes.shape), np.zeros(slopes.shape)]

    def backward(self, gradient: Array, inputs: Sequence[Array]) -> list[Array]:
        return [gradient * inputs[1], gradient * inputs[0]]


class Extremum(Cell):
    """The largest or smallest value in each run of `span` units, or in each place of a `window`."""

    kind = "extremum"

    largest: bool = True
    span: PositiveInt | None = None
    window: Window | None = None

    def output_shape(self, *shapes: Shape) -> Shape:
        size = prod(shapes[0])
        if self.window is not None and self.span is None:
            self.expect_size(shapes[0], prod(self.window.input_shape))
            if (self.window.taps.max(axis=2) < 0).any():
                raise self.fault("has a window that sees only padding. Make the padding smaller.")
            return (self.window.groups, *self.window.positions)
        if self.window is not None or self.span is None or size % self.span:
            raise self.fault(f"needs either a window or a span that divides its {size} inputs.")
        return (size // self.span,)

    def members(self, size: int) -> Array:
        """For each output, the input indices that compete. A real tap stands in for padding."""
        if self.window is None:
            return np.arange(size).reshape(-1, self.span or 1)
        taps = self.window.taps.reshape(-1, self.window.fan_in)
        return np.where(taps < 0, taps.max(axis=1, keepdims=True), taps)

    def evaluate(self, *values: Array) -> Array:
        rivals = np.take(values[0], self.members(values[0].shape[1]).T, axis=1)
        return rivals.max(axis=1) if self.largest else rivals.min(axis=1)

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [self.members(sizes[0])]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [gathered_back(slopes, self.members(sizes[0]), sizes[0])]


class ArgMax(Cell):
    """The index of the largest value; the lowest such index in a tie."""

    kind = "argmax"

    def output_shape(self, *shapes: Shape) -> Shape:
        return (1,)

    def evaluate(self, *values: Array) -> Array:
        return values[0].argmax(axis=1, keepdims=True).astype(values[0].dtype)

    @property
    def has_jumps(self) -> bool:
        return True


class TruthTable(Cell):
    """Any function of a few bits: the general form of a McCulloch-Pitts gate, and an FPGA's LUT.

    A unit reads the inputs that its row of `pins` names, each as 1 if it is above zero. They spell an address, the
    first pin lowest, in the unit's row of `table`. The entries are whole numbers.
    """

    kind = "truth_table"

    pins: Integers
    table: Integers

    def output_shape(self, *shapes: Shape) -> Shape:
        size = prod(shapes[0])
        if self.pins.ndim != 2 or not self.pins.size or self.pins.shape[1] > MAX_PINS:
            raise self.fault(f"has pins of shape {self.pins.shape}. Give a row of 1 to {MAX_PINS} for each unit.")
        if self.pins.min() < 0 or self.pins.max() >= size:
            raise self.fault(f"needs pins from 0 to {size - 1}, for {self.inputs[0]!r}.")
        units, count = self.pins.shape
        self.expect_per_unit(units, "table", dimensions=2)
        if self.table.shape[1] != 1 << count:
            raise self.fault(f"has {count} pins but {self.table.shape[1]} entries in a row. Give {1 << count}.")
        return (units,)

    @property
    def table_rows(self) -> Array:
        """The row of `table` that each unit uses."""
        return per_unit(np.arange(len(self.table)), len(self.pins))

    def evaluate(self, *values: Array) -> Array:
        bits = values[0] > 0
        address = np.zeros((len(values[0]), len(self.pins)), np.uint16)
        for place, pins in enumerate(self.pins.T):
            address |= np.take(bits, pins, axis=1).astype(np.uint16) << place
        return self.table[self.table_rows, address].astype(values[0].dtype)

    @property
    def has_jumps(self) -> bool:
        return True

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [self.pins]


class Select(LinearCell):
    """Units of the input by flat index. The output has the shape of `indices`."""

    kind = "select"

    indices: Integers

    def output_shape(self, *shapes: Shape) -> Shape:
        size = prod(shapes[0])
        if not self.indices.size or self.indices.min() < 0 or self.indices.max() >= size:
            raise self.fault(f"needs one or more indices from 0 to {size - 1}, for {self.inputs[0]!r}.")
        return self.indices.shape

    def evaluate(self, *values: Array) -> Array:
        return np.take(values[0], self.indices.ravel(), axis=1)

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [self.indices.reshape(-1, 1)]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [gathered_back(slopes, self.indices.reshape(-1, 1), sizes[0])]


class Join(LinearCell):
    """The inputs, one after another."""

    kind = "join"
    arity = (1, None)

    def output_shape(self, *shapes: Shape) -> Shape:
        return (sum(prod(shape) for shape in shapes),)

    def evaluate(self, *values: Array) -> Array:
        return np.concatenate(values, axis=1)

    def reads(self, wanted: Array, sizes: Sequence[int]) -> list[Array]:
        return np.split(wanted, np.cumsum(sizes)[:-1])

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return np.split(slopes, np.cumsum(sizes)[:-1], axis=1)


class Choose(ElementwiseCell):
    """The second input where the first is above zero, else the third. One condition may serve all units."""

    kind = "choose"
    arity = (3, 3)

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_size(shapes[2], prod(shapes[1]), position=2)
        if prod(shapes[0]) != 1:
            self.expect_size(shapes[0], prod(shapes[1]))
        return shapes[1]

    def evaluate(self, *values: Array) -> Array:
        return np.where(values[0] > 0, values[1], values[2])

    @property
    def has_jumps(self) -> bool:
        return True

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [np.zeros((len(slopes), sizes[0])), slopes, slopes]
