"""The clocked cells that compute: inputs, MACs, gates, activations, distances and delays."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from neurohw.netlist.cell import Cell, ElementwiseCell, LinearCell
from neurohw.netlist.functions import FUNCTIONS
from neurohw.netlist.number_format import Format, Rounding
from neurohw.netlist.values import Array, Matrix, Numbers, Shape, dense, per_unit
from neurohw.netlist.window import Window

_CACHED_TAPS = 1 << 16
"""A window's taps are laid out for about this many at a time, which stay in the processor's cache."""
_MASKED = -1e300
_NUDGE = 1e-4
"""The step of the central difference that gives an activation's slope."""
_PAST_HALF = 0.5 + 2.0**-36
"""A tie goes up, even if float64 has left it a little short."""


class Input(Cell):
    """Columns of the data. With a `format` they are exact: rounded to it, and never narrowed further."""

    kind = "input"
    arity = (0, 0)

    shape: tuple[PositiveInt, ...]
    format: Format | None = None
    columns: tuple[str, ...] | None = None
    stands_for: Format | None = Field(default=None, exclude_if=lambda format: format is None)
    """If the data is the codes of a quantised model's own input, their format in real units."""

    def output_shape(self, *shapes: Shape) -> Shape:
        if self.columns is not None and len(self.columns) != prod(self.shape):
            raise self.fault(f"has {prod(self.shape)} values but {len(self.columns)} names. Name each once.")
        return self.shape

    def evaluate(self, *values: Array) -> Array:
        return self.format.snap(values[0]) if self.format else values[0]


class Constant(Cell):
    kind = "constant"
    arity = (0, 0)

    values: Numbers

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.values.shape


class Mac(LinearCell):
    """`weights @ x + bias`, with a row of weights for each unit.

    With a `window` it is a convolution: a row is one output channel, shared by all positions, and taps
    outside the input read `padding`. Without one, `shape` may lay the units out as channels with positions.
    """

    kind = "mac"

    weights: Matrix
    bias: Numbers = np.zeros(1, np.int64)
    window: Window | None = None
    padding: int | float = 0
    shape: tuple[PositiveInt, ...] | None = None

    def output_shape(self, *shapes: Shape) -> Shape:
        rows, fan_in = self.weights.shape
        self.expect_per_unit(rows, "bias")
        if self.shape is not None and (self.window is not None or prod(self.shape) != rows):
            raise self.fault(f"has {rows} rows, which need a shape of that size and no window. Leave the shape out.")
        if self.window is None:
            self.expect_size(shapes[0], fan_in)
            return self.shape or (rows,)
        self.expect_size(shapes[0], prod(self.window.input_shape))
        if fan_in != self.window.fan_in or rows % self.window.groups:
            raise self.fault(
                f"has weights of shape {self.weights.shape}. Its window needs {self.window.fan_in} columns "
                f"and a multiple of {self.window.groups} rows."
            )
        return (rows, *self.window.positions)

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        bias = per_unit(self.bias, self.weights.shape[0])
        if self.window is None:
            return x @ self.weights.T + bias
        window = self.window
        dtype = np.result_type(x, self.weights.dtype, bias)
        kernels = dense(self.weights).reshape(window.groups, -1, window.fan_in)
        working = self._exact_float(x, kernels) if dtype.kind == "i" and x.size else None
        working = dtype if working is None else working
        kernels = kernels.astype(working)
        sums = np.empty((len(x), *kernels.shape[:2], prod(window.positions)), dtype)
        at_once = max(_CACHED_TAPS // (window.groups * window.fan_in * sums.shape[-1]), 1)
        for start in range(0, len(x), at_once):
            taps = window.gather(x[start : start + at_once].astype(working, copy=False), self.padding)
            sums[start : start + at_once] = kernels @ taps.swapaxes(2, 3)
        sums += bias.reshape(window.groups, -1, 1)
        return sums.reshape(len(x), prod(sums.shape[1:]))

    def _exact_float(self, x: Array, kernels: Array) -> np.dtype | None:
        """A float type in which these whole sums stay exact, since NumPy multiplies floats many times faster."""
        largest_input = max(-float(x.min()), float(x.max()), abs(self.padding))
        reach = largest_input * np.abs(kernels, dtype=float).sum(axis=2).max()
        if reach < 2**24:
            return np.dtype(np.float32)
        return np.dtype(np.float64) if reach < 2**53 else None

    @property
    def only_adds(self) -> bool:
        """Whether it is a plain sum or an average, and so no layer. Stored netlists may hold those as weights."""
        values = sparse.csr_array(self.weights).data
        values = values[values != 0]
        if self.window is not None:
            return len(np.unique(values)) <= 1
        rows, columns = self.weights.shape
        is_sparse = values.size <= max(2 * rows, columns)
        return is_sparse and len(np.unique(np.abs(values))) <= 1

    @property
    def has_gradient(self) -> bool:
        """Training leaves convolutions alone."""
        return self.window is None

    def reads(self, wanted: Array, sizes: Sequence[int]) -> list[Array]:
        connections = self.replace(weights=(self.weights != 0).astype(int))
        return [connections.transposed(wanted[None].astype(float))[0] > 0]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [self.transposed(slopes)]

    def transposed(self, values: Array) -> Array:
        """`values @ weights`, as if no weight were shared: from (sample, unit) to (sample, input)."""
        window = self.window
        if window is None:
            return values @ self.weights
        kernels = dense(self.weights).reshape(window.groups, -1, window.fan_in).astype(float)
        by_row = (row.reshape(*kernels.shape[:2], -1).swapaxes(1, 2) @ kernels for row in values)
        size = prod(window.input_shape)
        sums = [np.bincount(window.taps.ravel() + 1, each.ravel(), size + 1)[1:] for each in by_row]
        return np.reshape(sums, (len(values), size))

    @property
    def products(self) -> int:
        """The multiplications by a weight other than zero in one step, those with padding included."""
        return int((self.weights != 0).sum()) * (prod(self.window.positions) if self.window else 1)

    @cached_property
    def unrolled(self) -> tuple[Any, Array]:
        """The same map with nothing shared: a `csr_array` and a bias, each with a row for every unit."""
        bias = per_unit(self.bias, self.weights.shape[0])
        if self.window is None:
            return sparse.csr_array(self.weights), bias
        window = self.window
        kernels = dense(self.weights).reshape(window.groups, -1, 1, window.fan_in)
        weights, taps = (a.reshape(-1, window.fan_in) for a in np.broadcast_arrays(kernels, window.taps[:, None]))
        units, places = np.nonzero((taps >= 0) & (weights != 0))
        entries = weights[units, places], (units, taps[units, places])
        matrix = sparse.csr_array(entries, shape=(len(weights), prod(window.input_shape)))
        return matrix, per_unit(bias, len(weights)) + self.padding * (weights * (taps < 0)).sum(axis=1)


class Gate(Cell):
    """McCulloch-Pitts gates, `weights @ x >= threshold`, giving 0 or 1; -1 or +1 if `bipolar`.

    A second input is what each gate gives when its sum equals its threshold: its own state, in a
    feedback network. The classical unit delay is a `Delay` with `of_gate` set.
    """

    kind = "gate"
    arity = (1, 2)

    weights: Matrix
    threshold: Numbers
    bipolar: bool = False

    def output_shape(self, *shapes: Shape) -> Shape:
        units, fan_in = self.weights.shape
        self.expect_size(shapes[0], fan_in)
        self.expect_per_unit(units, "threshold")
        if len(shapes) == 2:
            self.expect_size(shapes[1], units, position=1)
        return (units,)

    def evaluate(self, *values: Array) -> Array:
        sums = values[0] @ self.weights.T
        threshold = per_unit(self.threshold, self.weights.shape[0])
        fires = sums >= threshold
        if len(values) == 2:
            fires &= (sums > threshold) | (values[1] > 0)
        levels = fires.astype(values[0].dtype)
        return 2 * levels - 1 if self.bipolar else levels

    @property
    def has_jumps(self) -> bool:
        return True


class Scale(LinearCell, ElementwiseCell):
    """`gain * x + offset`, unit by unit."""

    kind = "scale"

    gain: Numbers = np.ones(1, np.int64)
    offset: Numbers = np.zeros(1, np.int64)

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_per_unit(prod(shapes[0]), "gain", "offset")
        return shapes[0]

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        return x * per_unit(self.gain, x.shape[1]) + per_unit(self.offset, x.shape[1])

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [slopes * per_unit(self.gain, sizes[0])]


class Activation(ElementwiseCell):
    """A function from `FUNCTIONS`, applied to each unit."""

    kind = "activation"

    function: str
    parameters: tuple[float, ...] = ()

    def model_post_init(self, context: Any) -> None:
        if self.function not in FUNCTIONS:
            raise ValueError(f"{self.function!r} is not a known function. Use one of {', '.join(FUNCTIONS)}.")
        count = len(self.parameters)
        most = len(FUNCTIONS[self.function].defaults)
        if self.function == "piecewise":
            if count < 4 or count % 2 or (np.diff(self.parameters[::2]) <= 0).any():
                raise ValueError("piecewise takes x0, y0, x1, y1, ...: two or more points with rising x")
        elif count > most:
            raise ValueError(f"{self.function} takes at most {most} parameters, not {count}")

    @property
    def arguments(self) -> tuple[float, ...]:
        """The parameters, completed with the function's defaults."""
        return self.parameters + FUNCTIONS[self.function].defaults[len(self.parameters) :]

    def evaluate(self, *values: Array) -> Array:
        return FUNCTIONS[self.function].apply(values[0], *self.arguments)

    @property
    def has_jumps(self) -> bool:
        return self.function in ("step", "sign")

    @property
    def has_gradient(self) -> bool:
        return True

    def backward(self, gradient: Array, inputs: Sequence[Array]) -> list[Array]:
        x = inputs[0].astype(float)
        rise = self.evaluate(x + _NUDGE) - self.evaluate(x - _NUDGE)
        return [gradient * rise / (2 * _NUDGE)]


class Quantise(ElementwiseCell):
    """Rounds and saturates to a format. Hardware gets exactly this format."""

    kind = "quantise"

    format: Format
    lean: Numbers | None = Field(default=None, exclude_if=lambda lean: lean is None)
    """The steps by which each value moves away from zero before a tie is sent up. That is what rounding twice comes
    to, as TFLite's kernels do. It has one entry, one for each channel or one for each unit."""

    def output_shape(self, *shapes: Shape) -> Shape:
        if self.lean is not None:
            self.expect_per_unit(prod(shapes[0]), "lean")
            if self.format.rounding is not Rounding.HALF_UP or not 0 <= self.lean.min() <= self.lean.max() < 0.5:
                raise self.fault("needs a lean from 0 to below half a step, and the rounding half_up.")
        return shapes[0]

    def rounded(self, steps: Array, lean: Array) -> Array:
        """The codes, still as floats and not saturated, of values given in steps from the format's offset."""
        if self.lean is None:
            return self.format.rounding.round(steps)
        return np.floor(steps + np.copysign(lean, steps + self.format.offset / self.format.scale) + _PAST_HALF)

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        format = self.format
        if self.lean is None:
            return format.snap(x)
        codes = self.rounded((x - format.offset) / format.scale, per_unit(self.lean, x.shape[1]))
        return codes.clip(format.low, format.high) * format.scale + format.offset

    @property
    def has_jumps(self) -> bool:
        return True


class Distance(Cell):
    """The squared Euclidean distance from the input to each row of `centres`."""

    kind = "distance"

    centres: Matrix

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_size(shapes[0], self.centres.shape[1])
        return (self.centres.shape[0],)

    def evaluate(self, *values: Array) -> Array:
        from scipy.spatial.distance import cdist

        return cdist(values[0], dense(self.centres), "sqeuclidean")


class Softmax(Cell):
    """The softmax of all the units, or of each run of `span`. Unless it `normalises`, it is `exp(x - largest)`.

    A second input is a mask: a unit where that is not above zero gives 0. In a run with no other, all are equal.
    """

    kind = "softmax"
    arity = (1, 2)

    span: PositiveInt | None = Field(default=None, exclude_if=lambda span: span is None)
    normalises: bool = Field(default=True, exclude_if=bool)

    @property
    def gives_class_shares(self) -> bool:
        """Whether it is the plain softmax of one set of scores, which it keeps in their order."""
        return self.span is None and len(self.inputs) == 1

    def output_shape(self, *shapes: Shape) -> Shape:
        size = prod(shapes[0])
        if size % (self.span or size):
            raise self.fault(f"needs a span that divides its {size} inputs.")
        if len(shapes) == 2:
            self.expect_size(shapes[1], size, position=1)
        return shapes[0]

    def runs(self, values: Array) -> Array:
        """The rows of `values`, each cut into its runs."""
        span = self.span or values.shape[1]
        return values.reshape(len(values), values.shape[1] // span, span)

    def evaluate(self, *values: Array) -> Array:
        scores = self.runs(np.where(values[1] > 0, values[0], _MASKED) if len(values) == 2 else values[0])
        terms = np.exp(scores - scores.max(axis=2, keepdims=True))
        if self.normalises:
            terms /= terms.sum(axis=2, keepdims=True)
        return terms.reshape(values[0].shape)

    @property
    def has_gradient(self) -> bool:
        return True

    def backward(self, gradient: Array, inputs: Sequence[Array]) -> list[Array]:
        shares = self.runs(self.evaluate(*inputs))
        slopes = self.runs(gradient) * shares
        # What all the units of a run lose goes to each by its share, or without normalising to the largest.
        takers = shares if self.normalises else np.arange(shares.shape[2]) == shares.argmax(axis=2, keepdims=True)
        slopes = (slopes - takers * slopes.sum(axis=2, keepdims=True)).reshape(gradient.shape)
        return [slopes] if len(inputs) == 1 else [slopes * (inputs[1] > 0), np.zeros_like(slopes)]


class Embedding(Cell):
    """The row of `table` that each input names, with a channel for each column. Below zero it counts from the end."""

    kind = "embedding"

    table: Numbers

    def output_shape(self, *shapes: Shape) -> Shape:
        if self.table.ndim != 2:
            raise self.fault(f"has a table of shape {self.table.shape}. Give a row for each index.")
        return (self.table.shape[1], prod(shapes[0]))

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        entries, channels = self.table.shape
        indices = np.clip(np.floor(x + 0.5), -entries, entries - 1).astype(np.int64)
        return self.table[indices].swapaxes(1, 2).reshape(len(x), channels * x.shape[1]).astype(float)

    @property
    def has_jumps(self) -> bool:
        return True

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [np.tile(np.arange(sizes[0]), self.table.shape[1])[:, None]]


class Delay(ElementwiseCell):
    """A register: gives its input one step later, and `initial` before that.

    A second input, of one value or one for each unit, enables it: where that is not above zero, the register
    keeps its value. `of_gate` marks the unit delay of a gate, which a combinational core may drop.
    """

    kind = "delay"
    arity = (1, 2)
    holds_state = True

    initial: Numbers
    of_gate: bool = False

    @property
    def has_jumps(self) -> bool:
        return len(self.inputs) == 2

    def state_shape(self) -> Shape:
        return self.initial.shape

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_size(shapes[0], self.initial.size)
        if len(shapes) == 2 and prod(shapes[1]) != 1:
            self.expect_size(shapes[1], self.initial.size, position=1)
        return self.initial.shape
