"""Operators that treat each value alone: arithmetic, activations, comparisons and changes of type."""

from typing import Any

import numpy as np
from onnx import helper

from neurohw.errors import InputError
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.tflite.call import LIMITS, Call, activated, onnx, translates
from neurohw.formats.tflite.rounding import Grid, Multiplier, fitted_rounding
from neurohw.netlist import Rounding
from neurohw.netlist.values import Array

_TABULATED = {"LOGISTIC": "Sigmoid", "TANH": "Tanh", "ELU": "Elu", "EXP": "Exp", "LOG": "Log"}
"""For eight bits, the kernels of these look up the rounded function."""
_OTHERS = {
    "ABS": "Abs", "NEG": "Neg", "SQRT": "Sqrt", "SIN": "Sin", "COS": "Cos", "SIGN": "Sign", "FLOOR": "Floor",
    "CEIL": "Ceil", "ROUND": "Round", "DIV": "Div", "POW": "Pow", "ADD_N": "Sum", "EQUAL": "Equal",
    "GREATER": "Greater", "GREATER_EQUAL": "GreaterOrEqual", "LESS": "Less", "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "And", "LOGICAL_OR": "Or", "LOGICAL_NOT": "Not", "SELECT_V2": "Where",
}  # fmt: skip
_ADDED_BITS = 20
"""The kernel of a sum shifts each eight-bit input this far to the left, before it brings both to one scale."""


@translates(*_TABULATED, "GELU")
def _tabulated(call: Call) -> Any:
    if call.kind == "GELU":
        result = onnx("Gelu", call.inputs[0], approximate="tanh" if call.option("Approximate") else "none")
    else:
        result = onnx(_TABULATED[call.kind], call.inputs[0])
    return call.approximated(result) if call.output.type == "int16" else call.finished(result)


@translates(*_OTHERS)
def _other(call: Call) -> Any:
    return call.approximated(onnx(_OTHERS[call.kind], *call.inputs))


@translates("SQUARE", "RSQRT", "SQUARED_DIFFERENCE")
def _power(call: Call) -> Any:
    x = call.inputs[0] - call.inputs[1] if call.kind == "SQUARED_DIFFERENCE" else call.inputs[0]
    return call.approximated(onnx("Pow", x, -0.5 if call.kind == "RSQRT" else 2.0))


@translates("NOT_EQUAL")
def _not_equal(call: Call) -> Any:
    return onnx("Not", onnx("Equal", *call.inputs))


@translates("SELECT")
def _select(call: Call) -> Any:
    """A condition of fewer axes stands for the first ones."""
    condition, a, b = call.inputs
    return onnx("Where", condition.reshape([*condition.shape, *(1,) * (a.ndim - condition.ndim)]), a, b)


@translates("MAXIMUM", "MINIMUM")
def _extremum(call: Call) -> Any:
    return call.finished(onnx(call.kind[:3].title(), *call.inputs))


@translates("CAST")
def _cast(call: Call) -> Any:
    if call.tensor(0).is_quantised or call.is_quantised:
        raise InputError("casts a quantised tensor. Use QUANTIZE or DEQUANTIZE.")
    kind = np.dtype(call.output.type).kind
    return onnx(
        "Cast", call.inputs[0], to=helper.np_dtype_to_tensor_dtype(np.dtype({"b": "?", "f": "f8"}.get(kind, "i8")))
    )


@translates("DEQUANTIZE")
def _dequantise(call: Call) -> Any:
    return call.inputs[0]


@translates("QUANTIZE")
def _quantise(call: Call) -> Any:
    x = call.inputs[0]
    grid = call.output_grid
    if call.tensor(0).is_quantised:
        return _requantised(x, call.grid(0), grid)
    if not isinstance(x, Signal):
        return grid.snapped(x)
    # A format with no lean can be that of a port. Only ties below zero then differ, if there is a zero point.
    rounding = Rounding.HALF_UP if grid.zero else Rounding.HALF_AWAY
    return x.each(x.tracer.round_to, grid.format.replace(rounding=rounding))


def _requantised(x: Any, before: Grid, after: Grid) -> Any:
    keeps_every_value = before.scale == after.scale and np.isin(before.steps, after.steps).all()
    return x if keeps_every_value else Multiplier.of(before.scale / after.scale).rescaled(x, before.scale, after)


@translates("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def _clip(call: Call) -> Any:
    if not call.is_quantised:
        return activated(call.inputs[0], call.kind)
    grid = call.output_grid.within(*LIMITS[call.kind])
    return _requantised(call.inputs[0], call.grid(0), grid)


def _from_table(call: Call, steps: Array) -> Signal:
    """The output that is so many `steps` for each code of the input, in order."""
    points = np.column_stack([call.grid(0).steps * call.grid(0).scale, steps * call.output_grid.scale])
    return call.output_grid.snapped(call.inputs[0].apply("piecewise", *points.ravel().tolist()))


@translates("LEAKY_RELU")
def _leaky_relu(call: Call) -> Signal:
    slope = call.option("Alpha")
    if call.output.type not in ("int8", "uint8"):
        return call.approximated(onnx("LeakyRelu", call.inputs[0], alpha=slope))
    source = call.grid(0)
    above = Multiplier.of(source.scale / call.output_grid.scale)
    below = Multiplier.of(source.scale * abs(slope) / call.output_grid.scale)
    falls = np.sign(slope) * below.times(source.steps)
    return _from_table(call, np.where(source.steps >= 0, above.times(source.steps), falls))


@translates("PRELU")
def _parametric_relu(call: Call) -> Signal:
    return call.approximated(onnx("PRelu", *call.inputs))


@translates("HARD_SWISH")
def _hard_swish(call: Call) -> Signal:
    """The integer kernel works in 16 bits, and its last product is cut short, so it is often a code off."""
    if not call.is_quantised:
        return onnx("HardSwish", call.inputs[0])
    fine_step = np.float32(call.grid(0).scale / 128)
    fine = call.grid(0).steps * 128

    def short(ratio: Any) -> tuple[float, int]:
        fraction, exponent = np.frexp(Multiplier.for_wide_sums(ratio).value)
        return float(fraction), int(exponent)

    def int16(values: Array) -> Array:
        return values.clip(-(1 << 15), (1 << 15) - 1)

    fraction, exponent = short(fine_step / np.float32(3 / 32768))
    gate = np.floor(int16(fine * 2.0 ** max(exponent - 1, 0)) * fraction + 0.5)
    gate = int16(2 * gate) if exponent > 0 else Rounding.HALF_AWAY.round(gate * 2.0**exponent)
    share = np.floor((gate + (1 << 15)) / 2) / (1 << 15)
    fraction, exponent = short(fine_step / np.float32(call.output_grid.scale))
    product = np.trunc(share * np.floor(fine * fraction + 0.5))
    return _from_table(call, Rounding.HALF_AWAY.round(product * 2.0**exponent))


@translates("MUL")
def _product(call: Call) -> Any:
    product = call.inputs[0] * call.inputs[1]
    if not call.is_quantised:
        return call.finished(product)
    step = call.grid(0).scale * call.grid(1).scale
    return Multiplier.of(step / call.output_grid.scale).rescaled(product, step, call.output_grid)


@translates("ADD", "SUB")
def _sum(call: Call) -> Any:
    sign = 1 if call.kind == "ADD" else -1
    total = call.inputs[0] + call.inputs[1] if sign > 0 else call.inputs[0] - call.inputs[1]
    if call.output.type not in ("int8", "uint8"):
        return call.approximated(total)
    grid = call.output_grid
    a = call.grid(0)
    b = call.grid(1)
    common = 2 * max(a.scale, b.scale)
    terms = [Multiplier.of(each.scale / common).times(each.steps << _ADDED_BITS) for each in (a, b)]
    wanted = Multiplier.of(common / (grid.scale * (1 << _ADDED_BITS))).times(np.add.outer(terms[0], sign * terms[1]))
    exact = np.add.outer(a.steps * a.scale, sign * b.steps * b.scale) / grid.scale
    offset, lean = fitted_rounding(exact, wanted, grid)
    return grid.snapped(total + offset * grid.scale, lean)
