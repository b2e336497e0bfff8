"""The cells that keep a tensor's axes: views, sums of nets, sums along an axis and products of two matrices.

Float and integer netlists share them. None holds a matrix of weights or a list of indices.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy import sparse

from neurohw.netlist.cell import Cell, LinearCell
from neurohw.netlist.cells import Mac
from neurohw.netlist.glue import Join, Product, Select, gathered_back
from neurohw.netlist.values import MAX_NET_SIZE, Array, Integers, Numbers, Shape, per_unit
from neurohw.netlist.window import Window

_EXACT_IN_FLOAT = 2.0**53
_NO_BIAS = np.zeros(1, np.int64)


class View(Select):
    """A transpose, a slice or a broadcast: the unit at `place` in `shape` is the input's `start + place · strides`."""

    kind = "view"

    shape: tuple[PositiveInt, ...] = Field(min_length=1)
    strides: tuple[int, ...]
    start: NonNegativeInt = 0
    indices: Integers = Field(default=None, exclude=True, repr=False)
    """What the strides come to, so that a view can stand wherever a select cell does."""

    def __init__(self, /, **fields: Any) -> None:
        fields.pop("indices", None)
        super().__init__(**fields)

    def model_post_init(self, context: Any) -> None:
        if len(self.strides) != len(self.shape):
            raise ValueError("strides needs an entry for each axis of the shape")
        if max(prod(self.shape), self.start, *map(abs, self.strides)) > MAX_NET_SIZE:
            raise ValueError(f"the size, the start and the strides of a view are at most {MAX_NET_SIZE:,}")
        vars(self)["indices"] = strided(self.shape, self.strides, self.start)


def strided(shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Array:
    steps = [stride * np.arange(length) for length, stride in zip(shape, strides, strict=True)]
    return np.asarray(start + sum(np.ix_(*steps)))


def picking(indices: Array) -> tuple[type[Select], dict[str, Any]]:
    """The kind and the fields of the cell that picks these units: a view if strides reach them, else a select."""
    indices = np.atleast_1d(indices)
    if indices.size:
        start = int(indices.flat[0])
        strides = [
            int(indices.take(min(1, length - 1), axis).flat[0]) - start for axis, length in enumerate(indices.shape)
        ]
        if np.array_equal(indices, strided(indices.shape, strides, start)):
            return View, {"shape": indices.shape, "strides": strides, "start": start}
    return Select, {"indices": indices}


class Add(LinearCell):
    """`gains[0] * x0 + gains[1] * x1 + ... + bias`, with NumPy's broadcasting. One input makes it a scaling.

    `shapes` says how each input's units are laid out, with length one on an axis along which it is repeated.
    `gains` has a column for each input, and like `bias` one row, one for each channel or one for each unit.
    """

    kind = "add"
    arity = (1, None)

    shapes: tuple[tuple[PositiveInt, ...], ...] = Field(min_length=1)
    gains: Numbers
    bias: Numbers = _NO_BIAS

    @property
    def shape(self) -> Shape:
        return np.broadcast_shapes(*self.shapes)

    def output_shape(self, *shapes: Shape) -> Shape:
        if len(self.shapes) != len(shapes) or self.gains.shape[1:] != (len(shapes),):
            raise self.fault(f"reads {len(shapes)} nets. Give a shape and a column of gains for each.")
        for position, (given, own) in enumerate(zip(shapes, self.shapes, strict=True)):
            self.expect_size(given, prod(own), position)
        try:
            shape = self.shape
        except ValueError:
            raise self.fault(f"has the shapes {self.shapes}, which do not broadcast. Make them agree.") from None
        self.expect_per_unit(prod(shape), "gains", dimensions=2)
        self.expect_per_unit(prod(shape), "bias")
        return shape or (1,)

    def spread(self, position: int, values: Array) -> Array:
        """Rows of values of one input, as rows with a value for each of the cell's units."""
        shape = self.shape
        own = self.shapes[position]
        if prod(own) == prod(shape):
            return values
        laid_out = values.reshape(len(values), *(1,) * (len(shape) - len(own)), *own)
        return np.broadcast_to(laid_out, (len(values), *shape)).reshape(len(values), prod(shape))

    def evaluate(self, *values: Array) -> Array:
        size = prod(self.shape)
        total = per_unit(self.bias, size)
        for position, (x, gain) in enumerate(zip(values, self.gains.T, strict=True)):
            term = self.spread(position, x)
            total = total + (term if (gain == 1).all() else term * per_unit(gain, size))
        return total

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [self.spread(position, np.arange(size)[None]).T for position, size in enumerate(sizes)]

    def reads(self, wanted: Array, sizes: Sequence[int]) -> list[Array]:
        connections = self.replace(gains=self.gains != 0)
        return [each[0] > 0 for each in connections.linear_backward(wanted[None].astype(float), sizes)]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        shape = self.shape
        parts = []
        for own, gain, size in zip(self.shapes, per_unit(self.gains, prod(shape)).T, sizes, strict=True):
            lengths = (1,) * (len(shape) - len(own)) + own
            repeated = tuple(axis for axis, length in enumerate(lengths, 1) if length == 1)
            parts.append((slopes * gain).reshape(len(slopes), *shape).sum(axis=repeated).reshape(len(slopes), size))
        return parts

    def expand(self, sizes: Sequence[int]) -> list[Cell]:
        shape = self.shape
        units = prod(shape)
        starts = np.cumsum([0, *sizes])
        columns = np.hstack(self.operands(sizes)) + starts[:-1]
        entries = per_unit(self.gains, units).ravel(), (np.arange(units).repeat(len(sizes)), columns.ravel())
        weights = sparse.csr_array(entries, shape=(units, starts[-1]))
        joins = [Join(name=f"{self.name}.terms", inputs=self.inputs)] if len(sizes) > 1 else []
        inputs = [join.name for join in joins] or self.inputs
        map_shape = shape if len(shape) > 1 else None
        return [*joins, Mac(name=self.name, inputs=inputs, weights=weights, bias=self.bias, shape=map_shape)]


class Reduce(LinearCell):
    """The sums along one `axis` of a net laid out as `input_shape`, or those in each place of a `window`, plus `bias`.

    The axis stays, with length one. Taps outside the input read `padding`. A `mean` divides each sum by its taps.
    """

    kind = "reduce"

    input_shape: tuple[PositiveInt, ...] | None = None
    axis: NonNegativeInt = 0
    window: Window | None = None
    padding: int | float = 0
    mean: bool = False
    bias: Numbers = _NO_BIAS

    @property
    def as_window(self) -> Window:
        """The window that sums the same values, which has a group for each place before the axis."""
        if self.window is not None:
            return self.window
        before, length, after = self._lengths
        if after == 1:
            return Window(input_shape=(before, length), kernel=(length,), groups=before)
        return Window(input_shape=(before * length, after), kernel=(1,), groups=before)

    @property
    def _lengths(self) -> tuple[int, int, int]:
        assert self.input_shape is not None
        shape = self.input_shape
        return prod(shape[: self.axis]), shape[self.axis], prod(shape[self.axis + 1 :])

    @property
    def fan_in(self) -> int:
        return self._lengths[1] if self.window is None else self.window.fan_in

    def output_shape(self, *shapes: Shape) -> Shape:
        if self.window is not None and self.input_shape is None:
            self.expect_size(shapes[0], prod(self.window.input_shape))
            shape = (self.window.groups, *self.window.positions)
        elif self.window is None and self.input_shape is not None and self.axis < len(self.input_shape):
            self.expect_size(shapes[0], prod(self.input_shape))
            shape = (*self.input_shape[: self.axis], 1, *self.input_shape[self.axis + 1 :])
        else:
            raise self.fault("needs either a window, or an input shape and one of its axes.")
        self.expect_per_unit(prod(shape), "bias")
        return shape

    def members(self) -> Array:
        """For each output, the input indices that it sums, with -1 for padding."""
        return self.as_window.taps.reshape(-1, self.fan_in)

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        if self.window is None:
            sums = x.reshape(len(x), *self._lengths).sum(axis=2)
        else:
            sums = self.window.gather(x, self.padding).sum(axis=3)
        size = prod(sums.shape[1:])
        sums = sums.reshape(len(x), size)
        return (sums / self.fan_in if self.mean else sums) + per_unit(self.bias, size)

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        """A real tap stands in for padding."""
        members = self.members()
        return [np.where(members < 0, members.max(axis=1, keepdims=True).clip(0), members)]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        shares = slopes / self.fan_in if self.mean else slopes
        if self.window is not None:
            return [gathered_back(shares, self.members() + 1, sizes[0] + 1)[:, 1:]]
        before, length, after = self._lengths
        return [shares.reshape(len(slopes), before, 1, after).repeat(length, axis=2).reshape(len(slopes), sizes[0])]

    def expand(self, sizes: Sequence[int]) -> list[Cell]:
        window = self.as_window
        units = window.groups * prod(window.positions)
        weights = np.full((window.groups, window.fan_in), 1 / window.fan_in if self.mean else 1)
        has_bias_by_group = window.groups % len(self.bias) == 0
        total = Mac(
            name=self.name if has_bias_by_group else f"{self.name}.sums",
            inputs=self.inputs,
            weights=weights,
            bias=self.bias if has_bias_by_group else 0,
            window=None if units == 1 and self.window is None else window,
            padding=self.padding,
        )
        if has_bias_by_group:
            return [total]
        return [total, Add(name=self.name, inputs=[total.name], shapes=[(units,)], gains=[[1]], bias=self.bias)]


class MatMul(Cell):
    """`a @ b + bias` of two nets: (batch, rows, depth) times (batch, depth, columns) gives `shape`."""

    kind = "matmul"
    arity = (2, 2)

    shape: tuple[PositiveInt, PositiveInt, PositiveInt]
    """The batch, the rows and the columns."""
    depth: PositiveInt
    bias: Numbers = _NO_BIAS

    @property
    def shapes(self) -> tuple[Shape, Shape]:
        """How the units of the two inputs are laid out."""
        batch, rows, columns = self.shape
        return (batch, rows, self.depth), (batch, self.depth, columns)

    @property
    def products(self) -> int:
        return prod(self.shape) * self.depth

    @property
    def sums_squares(self) -> bool:
        """Whether each result is the product of a vector with itself."""
        return self.inputs[0] == self.inputs[1] and self.shape[1:] == (1, 1)

    def output_shape(self, *shapes: Shape) -> Shape:
        for position, (given, own) in enumerate(zip(shapes, self.shapes, strict=True)):
            self.expect_size(given, prod(own), position)
        self.expect_per_unit(prod(self.shape), "bias")
        return self.shape

    def _matrices(self, values: Sequence[Array]) -> list[Array]:
        return [x.reshape(len(x), *own) for x, own in zip(values, self.shapes, strict=True)]

    def evaluate(self, *values: Array) -> Array:
        a, b = self._matrices(values)
        dtype = np.result_type(a, b)
        if dtype.kind == "i" and a.size and self.depth * _largest(a) * _largest(b) < _EXACT_IN_FLOAT:
            # NumPy multiplies floats many times faster, and sums this small stay exact.
            a = a.astype(float)
            b = b.astype(float)
        size = prod(self.shape)
        return (a @ b).astype(dtype, copy=False).reshape(len(a), size) + per_unit(self.bias, size)

    def _factors(self) -> list[Array]:
        """The units of each input, with the shape (batch, row, column, depth)."""
        a, b = (np.arange(prod(own)).reshape(own) for own in self.shapes)
        return list(np.broadcast_arrays(a[:, :, None], b.swapaxes(1, 2)[:, None]))

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [units.reshape(-1, self.depth) for units in self._factors()]

    def reads(self, wanted: Array, sizes: Sequence[int]) -> list[Array]:
        ones = [np.ones((1, size)) for size in sizes]
        return [each[0] > 0 for each in self.backward(wanted[None].astype(float), ones)]

    @property
    def has_gradient(self) -> bool:
        return True

    def backward(self, gradient: Array, inputs: Sequence[Array]) -> list[Array]:
        a, b = self._matrices(inputs)
        slopes = gradient.reshape(len(gradient), *self.shape)
        parts = slopes @ b.swapaxes(2, 3), a.swapaxes(2, 3) @ slopes
        return [part.reshape(x.shape) for part, x in zip(parts, inputs, strict=True)]

    def expand(self, sizes: Sequence[int]) -> list[Cell]:
        if self.products > MAX_NET_SIZE:
            raise self.fault(f"has {self.products:,} products, and at most {MAX_NET_SIZE:,} can be written out.")
        views: list[Cell] = []
        if not self.sums_squares:
            for side, net, units in zip(("left", "right"), self.inputs, self._factors(), strict=True):
                kind, fields = picking(units)
                views.append(kind(name=f"{self.name}.{side}", inputs=[net], **fields))
        terms = Product(name=f"{self.name}.terms", inputs=[view.name for view in views] or self.inputs)
        total = Reduce(
            name=self.name, inputs=[terms.name], input_shape=(*self.shape, self.depth), axis=3, bias=self.bias
        )
        return [*views, terms, total]


def _largest(values: Array) -> float:
    return max(-float(values.min()), float(values.max()))
