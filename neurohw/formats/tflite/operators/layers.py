"""Convolutions, dense layers, pooling and reductions. TFLite keeps the channels last."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import tflite

from neurohw.errors import InputError
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.tflite.call import Call, moved, onnx, translates
from neurohw.formats.tflite.rounding import Grid, Multiplier
from neurohw.netlist.values import Array

Layer = Callable[[Array, Array], Signal]
"""The sums for given weights and biases, with the channels last."""


def _channels_first(x: Any) -> Any:
    return moved(x, lambda array: np.moveaxis(array, -1, 1))


def _channels_last(x: Any) -> Any:
    return moved(x, lambda array: np.moveaxis(array, 1, -1))


def _is_padded(call: Call) -> bool:
    return call.option("Padding") == tflite.Padding.SAME


def _window(call: Call) -> dict[str, Any]:
    return {
        "strides": [call.option("StrideH"), call.option("StrideW")],
        "auto_pad": "SAME_UPPER" if _is_padded(call) else "VALID",
    }


def _weighted(call: Call, layer: Layer, *, data: int = 0, bias: int = 2, axis: int = 0) -> Signal:
    """The output of a layer whose second input is its weights, with their channels along `axis`."""
    weights = call.constant(1)
    channels = weights.shape[axis]
    has_bias = call.optional(bias) is not None
    if not call.is_quantised:
        note_dynamic_range(call, 1)
        return call.finished(layer(weights, call.constant(bias).ravel() if has_bias else np.zeros(channels)))
    grid = call.output_grid
    multiplier = _multiplier(call, data, bias if has_bias else None)
    # The weights take up what the kernel loses when it rounds its multiplier.
    step = np.broadcast_to(multiplier.value * grid.scale, channels)
    by_channel = step.reshape(-1, *(1,) * (weights.ndim - 1 - axis))
    biases = call.codes(bias).ravel() if has_bias else 0
    return grid.snapped(layer(call.codes(1) * by_channel / call.grid(data).scale, biases * step), multiplier.lean)


def note_dynamic_range(call: Call, weights: int) -> None:
    """A float operator with integer weights, which LiteRT runs by quantising each input afresh."""
    if call.tensor(weights).is_quantised:
        call.translation.approximated.append(call.kind)
        call.translation.notes.append("the weights alone are quantised, so the model is built as a float one")


def _multiplier(call: Call, data: int, bias: int | None) -> Multiplier:
    if not call.tensor(1).is_quantised:
        raise InputError("has a quantised output, but float weights. Convert the model again.")
    ratio = call.grid(data).scale * call.tensor(1).scales.astype(float) / call.output_grid.scale
    if call.kind == "FULLY_CONNECTED":
        return Multiplier.rounding_once(ratio)
    has_wide_sums = call.output.type == "int16" and (bias is None or call.tensor(bias).type == "int64")
    return Multiplier.for_wide_sums(ratio) if has_wide_sums else Multiplier.of(ratio)


@translates("CONV_2D", "DEPTHWISE_CONV_2D")
def _convolution(call: Call) -> Signal:
    x = _channels_first(call.inputs[0])
    is_depthwise = call.kind == "DEPTHWISE_CONV_2D"
    dilations = [call.option("DilationHFactor", 1), call.option("DilationWFactor", 1)]

    def layer(weights: Array, bias: Array) -> Signal:
        kernels = weights.transpose((3, 0, 1, 2) if is_depthwise else (0, 3, 1, 2))
        groups = x.shape[1] // kernels.shape[1]
        return _channels_last(onnx("Conv", x, kernels, bias, group=groups, dilations=dilations, **_window(call)))

    return _weighted(call, layer, axis=3 if is_depthwise else 0)


@translates("TRANSPOSE_CONV")
def _transposed_convolution(call: Call) -> Signal:
    x = _channels_first(call.inputs[2])
    strides = np.array(_window(call)["strides"])
    lengths = np.array(call.integers(0)[1:3])
    kernel = np.array(call.constant(1).shape[1:3])
    # The padding is that of the convolution which leads from the output back to the input.
    positions = (lengths - 1) // strides + 1 if _is_padded(call) else (lengths - kernel) // strides + 1
    before = np.maximum((positions - 1) * strides + kernel - lengths, 0) // 2
    after = (np.array(x.shape[2:]) - 1) * strides + kernel - before - lengths
    extent = {"pads": [*before.tolist(), *after.clip(0).tolist()], "output_padding": (-after).clip(0).tolist()}

    def layer(weights: Array, bias: Array) -> Signal:
        kernels = weights.transpose(3, 0, 1, 2)
        return _channels_last(onnx("ConvTranspose", x, kernels, bias, strides=strides.tolist(), **extent))

    return _weighted(call, layer, data=2, bias=3)


@translates("FULLY_CONNECTED")
def _fully_connected(call: Call) -> Signal:
    x = call.inputs[0]
    if call.option("WeightsFormat"):
        raise InputError("has shuffled weights. Convert the model with the default format for weights.")
    if not call.option("KeepNumDims"):
        x = x.reshape([-1, call.inputs[1].shape[1]])
    if isinstance(call.inputs[1], Signal) and not call.is_quantised:
        bias = call.optional(2)
        return call.finished(onnx("MatMul", x, call.inputs[1].swapaxes(0, 1)) + (0 if bias is None else bias))
    return _weighted(call, lambda weights, bias: onnx("MatMul", x, weights.T) + bias)


@translates("BATCH_MATMUL")
def _matrix_product(call: Call) -> Any:
    a, b = (x.swapaxes(-1, -2) if call.option(f"Adj{name}") else x for name, x in zip("XY", call.inputs, strict=True))
    product = onnx("MatMul", a, b)
    if not call.is_quantised:
        note_dynamic_range(call, 1)
        return product
    step = call.grid(0).scale * call.grid(1).scale
    ratio = step / call.output_grid.scale
    multiplier = Multiplier.for_wide_sums(ratio) if call.output.type == "int16" else Multiplier.of(ratio)
    return multiplier.rescaled(product, step, call.output_grid)


@translates("MAX_POOL_2D", "AVERAGE_POOL_2D")
def _pool(call: Call) -> Signal:
    op = "MaxPool" if call.kind == "MAX_POOL_2D" else "AveragePool"
    kernel = [call.option("FilterHeight"), call.option("FilterWidth")]
    pooled = _channels_last(onnx(op, _channels_first(call.inputs[0]), kernel_shape=kernel, **_window(call)))
    if not call.is_quantised:
        return call.finished(pooled)
    if op == "MaxPool":
        return call.copied(pooled)
    # The kernel averages the codes themselves, so a tie goes away from the code 0, and not from the value 0.
    grid = call.output_grid
    return grid.from_codes(Grid(1.0, 0, grid.low, grid.high).snapped(call.grid(0).to_codes(pooled)))


def _reduced(call: Call, op: str) -> Any:
    axes = sorted({axis % call.inputs[0].ndim for axis in call.integers(1)})
    options = {"keepdims": int(call.option("KeepDims")), "noop_with_empty_axes": 1}
    return onnx(op, call.inputs[0], np.array(axes, np.int64), **options)


@translates("REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
def _extremum(call: Call) -> Any:
    result = _reduced(call, call.kind.title().replace("_", ""))
    return call.approximated(result) if call.kind == "REDUCE_PROD" else call.copied(result)


@translates("MEAN", "SUM")
def _sum(call: Call) -> Any:
    if not call.is_quantised:
        return _reduced(call, f"Reduce{call.kind.title()}")
    sums = _reduced(call, "ReduceSum")
    step = call.grid(0).scale
    multiplier = Multiplier.of(step / call.output_grid.scale)
    if call.kind == "MEAN":
        multiplier = _divided(multiplier, prod(call.inputs[0].shape) // prod(sums.shape))
    return multiplier.rescaled(sums, step, call.output_grid)


def _divided(multiplier: Multiplier, count: int) -> Multiplier:
    """The kernel divides the multiplier's integer by the count, after as many places to the left as that has."""
    fraction, exponent = np.frexp(multiplier.value)
    places = min(count.bit_length() - 1, 31 + int(exponent))
    whole = (int(np.ldexp(fraction, 31)) << places) // count
    exponent = exponent - places
    return Multiplier(np.ldexp(float(whole), exponent - 31), np.where(exponent < 0, np.ldexp(0.5, exponent), 0))


@translates("SOFTMAX", "LOG_SOFTMAX")
def _softmax(call: Call) -> Signal:
    if call.kind == "LOG_SOFTMAX":
        return call.approximated(onnx("LogSoftmax", call.inputs[0], axis=-1))
    return call.approximated(onnx("Softmax", call.inputs[0] * call.option("Beta", 1.0), axis=-1))


@translates("ARG_MAX", "ARG_MIN")
def _arg_extremum(call: Call) -> Any:
    (axis,) = call.integers(1)
    return onnx(call.kind.title().replace("_", ""), call.inputs[0], axis=axis, keepdims=0)


@translates("L2_NORMALIZATION")
def _normalisation(call: Call) -> Signal:
    x = call.inputs[0]
    # The kernel divides by no norm below a millionth.
    return call.approximated(x * (onnx("ReduceSumSquare", x, [-1]) + 1e-12).apply("rsqrt"))
