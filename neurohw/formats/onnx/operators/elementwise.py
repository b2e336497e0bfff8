"""Operators that treat each value alone: arithmetic, activations, comparisons and casts."""

from functools import reduce
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.onnx.load import NUMBER_TYPES
from neurohw.formats.onnx.node import OPERATORS, Node, operator
from neurohw.formats.onnx.signal import Signal, combine
from neurohw.netlist import Format, Quantise, Rounding, Scale
from neurohw.netlist.values import Array

_UNBOUNDED = 1e30
"""Exporters write a missing limit as the largest float."""

_PLAIN_FUNCTIONS = {
    "Abs": "abs", "Cos": "cos", "Erf": "erf", "Exp": "exp", "HardSwish": "hard_swish", "Log": "log", "Mish": "mish",
    "Reciprocal": "reciprocal", "Relu": "relu", "Sigmoid": "sigmoid", "Sin": "sin", "Softplus": "softplus",
    "Softsign": "softsign", "Sqrt": "sqrt", "Tanh": "tanh",
}  # fmt: skip


@operator(*_PLAIN_FUNCTIONS)
def _function(node: Node) -> Signal:
    return node.x.apply(_PLAIN_FUNCTIONS[node.op])


def at_least(a: Any, b: Any) -> Signal:
    return (a - b).apply("step")


def equal(a: Any, b: Any) -> Signal:
    return (-(a - b).apply("abs")).apply("step")


def where(condition: Any, a: Any, b: Any) -> Signal:
    if not isinstance(condition, Signal) and not np.ptp(1 * condition):
        chosen = a if condition.all() else b
        if isinstance(chosen, Signal) and chosen.shape == np.broadcast_shapes(condition.shape, a.shape, b.shape):
            return chosen
    tracer = next(x.tracer for x in (condition, a, b) if isinstance(x, Signal))
    return combine(tracer.where, condition, a, b)


def rounded(x: Signal, rounding: Rounding) -> Signal:
    return x if x.net.name in x.tracer.whole else x.each(x.tracer.round_to, Format.fixed(32, rounding=rounding))


def _swish(x: Signal, alpha: float) -> Signal:
    return (x * alpha).apply("silu") / alpha


def _celu(x: Signal, alpha: float) -> Signal:
    return (x / alpha).apply("elu") * alpha


OPERATORS.update(
    Add=lambda node: node.inputs[0] + node.inputs[1],
    Sub=lambda node: node.inputs[0] - node.inputs[1],
    Mul=lambda node: node.inputs[0] * node.inputs[1],
    Div=lambda node: node.inputs[0] / node.inputs[1],
    Neg=lambda node: -node.x,
    Sum=lambda node: sum(node.inputs[1:], node.inputs[0]),
    Mean=lambda node: sum(node.inputs[1:], node.inputs[0]) / len(node.inputs),
    LeakyRelu=lambda node: node.x.apply("leaky_relu", node.get("alpha", 0.01)),
    Elu=lambda node: node.x.apply("elu", node.get("alpha", 1.0), 1.0),
    Selu=lambda node: node.x.apply("elu", node.get("alpha", 1.6732632), node.get("gamma", 1.050701)),
    Celu=lambda node: _celu(node.x, node.get("alpha", 1.0)),
    Swish=lambda node: _swish(node.x, node.get("alpha", 1.0)),
    Gelu=lambda node: node.x.apply("gelu_tanh" if node.get("approximate") == "tanh" else "gelu"),
    HardSigmoid=lambda node: node.x.scaled(node.get("alpha", 0.2), node.get("beta", 0.5)).apply("clip"),
    ThresholdedRelu=lambda node: node.x * (1 - at_least(node.get("alpha", 1.0), node.x)),
    # Not an ONNX operator, but tf2onnx writes it for Keras' GELU.
    Erfc=lambda node: 1 - node.x.apply("erf"),
    # Unlike the netlist's own sign, this one gives 0 for 0.
    Sign=lambda node: at_least(node.x, 0) - at_least(0, node.x),
    Floor=lambda node: rounded(node.x, Rounding.FLOOR),
    Ceil=lambda node: rounded(node.x, Rounding.CEILING),
    Round=lambda node: rounded(node.x, Rounding.HALF_EVEN),
    GreaterOrEqual=lambda node: at_least(*node.inputs),
    LessOrEqual=lambda node: at_least(*node.inputs[::-1]),
    Less=lambda node: 1 - at_least(*node.inputs),
    Greater=lambda node: 1 - at_least(*node.inputs[::-1]),
    Equal=lambda node: equal(*node.inputs),
    Not=lambda node: 1 - node.x,
    And=lambda node: node.inputs[0] * node.inputs[1],
    Or=lambda node: at_least(node.inputs[0] + node.inputs[1], 1),
    Xor=lambda node: 1 - equal(*node.inputs),
    Where=lambda node: where(*node.inputs),
)


@operator("Pow")
def _power(node: Node) -> Signal:
    exponents = node.constant(1)
    x = node.x.view(np.broadcast_arrays(node.x.indices, exponents)[0])
    exponent = float(exponents.flat[0])
    if (exponents != exponent).any() or exponent not in (-2, -1, -0.5, 0.5, 1, 2, 3, 4):
        raise InputError("needs one exponent of -2, -1, -0.5, 0.5, 1, 2, 3 or 4. Write the power with Exp and Log.")
    if abs(exponent) == 0.5:
        return x.apply("sqrt" if exponent > 0 else "rsqrt")
    power = x if abs(exponent) == 1 else x.apply("square")
    power = power * x if exponent == 3 else power.apply("square") if exponent == 4 else power
    return power if exponent > 0 else power.apply("reciprocal")


@operator("PRelu")
def _parametric_relu(node: Node) -> Signal:
    slopes = node.constant(1).astype(float)
    if np.ptp(slopes) == 0:
        return node.x.apply("leaky_relu", float(slopes.flat[0]))
    return node.x.apply("relu") * (1 - slopes) + node.x * slopes


def _bounded(x: Signal, limit: Any, largest: bool) -> Signal:
    if isinstance(limit, Signal):
        return combine(x.tracer.larger if largest else x.tracer.smaller, x, limit)
    if (np.abs(np.asarray(limit, float)) >= _UNBOUNDED).all():
        return x
    return (x - limit).apply("relu") + limit if largest else limit - (limit - x).apply("relu")


@operator("Max", "Min")
def _extremum(node: Node) -> Signal:
    first, *others = sorted(node.inputs, key=lambda x: not isinstance(x, Signal))
    return reduce(lambda x, limit: _bounded(x, limit, node.op == "Max"), others, first)


@operator("Clip")
def _clip(node: Node) -> Signal:
    low = float(node.constant(1, "min", -np.inf).item())
    high = float(node.constant(2, "max", np.inf).item())
    if max(-low, high) >= _UNBOUNDED:
        return _bounded(_bounded(node.x, low, largest=True), high, largest=False)
    return _narrowed_quantiser(node.x, low, high) or node.x.apply("clip", min(low, high), high)


def _narrowed_quantiser(x: Signal, low: float, high: float) -> Signal | None:
    """Formats of under eight bits are written as QuantizeLinear and then Clip. Make the two one quantiser."""
    tracer = x.tracer
    net = x.net
    gain = 1.0
    offset = 0.0
    scale = tracer.driver(net)
    if isinstance(scale, Scale) and scale.gain.size == scale.offset.size == 1:
        net = tracer.source(net)
        gain = scale.gain[0]
        offset = scale.offset[0]
    cell = tracer.driver(net)
    if not isinstance(cell, Quantise) or gain <= 0 or not x.is_permutation:
        return None
    limits = (np.array([low, high]) - offset) / gain
    if low > high or not np.allclose(cell.format.snap(limits), limits, rtol=1e-12, atol=0):
        return None
    lowest, highest = cell.format.encode(limits).tolist()
    narrow = tracer.round_to(tracer.source(net), cell.format.replace(low=lowest, high=highest))
    return Signal(narrow, x.indices).scaled(gain, offset)


@operator("Cast")
def _cast(node: Node) -> Signal:
    x = node.x
    if x.labels is not None:
        return Signal(x.net, x.indices, node.run(x.labels)[0])
    if node.get("to") not in NUMBER_TYPES:
        raise InputError("casts to a type that is not supported. Use float32, or an ordinary integer type.")
    kind = NUMBER_TYPES[node.get("to")].kind
    if kind == "b":
        return x if x.net.name in x.tracer.bits else 1 - equal(x, 0)
    return x if kind == "f" else rounded(x, Rounding.TOWARD_ZERO)


def along_axis(parameter: Array, axis: int, dimensions: int) -> Array:
    """A parameter with one entry for each place along `axis`, shaped to broadcast."""
    return parameter.reshape(-1, *(1,) * (dimensions - 1 - axis % dimensions))


@operator("BatchNormalization")
def _batch_normalisation(node: Node) -> Signal:
    if node.get("training_mode") or any(node.proto.output[1:]):
        raise InputError("is in training mode. Put the model in evaluation mode, and export it again.")
    gain, offset, mean, variance = (
        along_axis(parameter, 1, node.x.ndim) if parameter.ndim == 1 else parameter
        for parameter in (node.constant(place).astype(float) for place in range(1, 5))
    )
    gain = gain / np.sqrt(variance + node.get("epsilon", 1e-5))
    return node.x.scaled(gain, offset - gain * mean)
