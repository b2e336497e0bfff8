"""The recurrent layers RNN, GRU and LSTM, each as one step in the netlist's ordinary cells."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import helper
from scipy import sparse

from neurohw.errors import InputError
from neurohw.formats.onnx.node import OPERATORS, Node, operator
from neurohw.formats.onnx.operators.layers import dense
from neurohw.formats.onnx.recurrence import recur
from neurohw.formats.onnx.signal import Signal, concatenate
from neurohw.formats.onnx.steps import StepTracer
from neurohw.netlist.values import Array

Function = Callable[[Signal], Signal]

_DEFAULT_FUNCTIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_PARAMETER_COUNTS = {
    "Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1,
    "HardSigmoid": 2, "Affine": 2, "ScaledTanh": 2,
}  # fmt: skip


class _Layer(NamedTuple):
    """One direction of a layer. Weights and biases have a first axis of gates, in ONNX's order."""

    node: Node
    inputs: Array
    recurrent: Array
    input_bias: Array
    recurrent_bias: Array
    peepholes: Array
    functions: list[Function]

    def sums(self, stem: str, gates: slice, x: Signal, h: Signal, *others: tuple[Signal, Any]) -> Signal:
        """The sums of some gates, side by side."""
        weights = (each[gates].reshape(-1, each.shape[-1]) for each in (self.inputs, self.recurrent))
        bias = (self.input_bias + self.recurrent_bias)[gates].ravel()
        return weighted(stem, bias, *zip((x, h), weights, strict=True), *others)

    def activate(self, function: int, sums: Signal) -> Signal:
        limit = self.node.get("clip")
        return self.functions[function](sums if limit is None else sums.apply("clip", -limit, limit))


def weighted(stem: str, bias: Array, *terms: tuple[Signal, Any]) -> Signal:
    """The sum of `x @ weights.T` over the terms, as one cell. Each `x` has a row for each sequence."""
    x = concatenate([_alone(x) for x, _ in terms], axis=1)
    weights = sparse.hstack([sparse.csr_array(weights) for _, weights in terms], format="csr")
    if len(x.indices) > 1:
        return dense(x, weights.toarray()) + bias
    is_dense = not any(sparse.issparse(weights) for _, weights in terms)
    return Signal.of(x.tracer.mac(x.as_net(), weights.toarray() if is_dense else weights, bias, name=stem), (1, -1))


def _alone(x: Signal) -> Signal:
    """The tensor on a net of its own, which is then quantised once for all its readers."""
    return Signal.of(x.as_net(), x.shape)


def _rnn(layer: _Layer, x: Signal, h: Signal) -> list[Signal]:
    return [layer.activate(0, layer.sums("dense", slice(None), x, h))]


def _gru(layer: _Layer, x: Signal, h: Signal) -> list[Signal]:
    size = h.shape[1]
    gates = layer.activate(0, layer.sums("gates", slice(2), x, h))
    update = gates[:, :size]
    reset = gates[:, size:]
    if layer.node.get("linear_before_reset"):
        recalled = reset * weighted("recall", layer.recurrent_bias[2], (h, layer.recurrent[2]))
        sums = weighted("candidate", layer.input_bias[2], (x, layer.inputs[2])) + recalled
    else:
        sums = layer.sums("candidate", slice(2, 3), x, reset * h)
    candidate = layer.activate(1, sums)
    return [candidate + update * (h - candidate)]


def _lstm(layer: _Layer, x: Signal, h: Signal, c: Signal) -> list[Signal]:
    size = h.shape[1]
    is_coupled = layer.node.get("input_forget")

    def peeping(gate: int, state: Signal) -> Signal:
        peephole = state, sparse.diags_array(layer.peepholes[gate])
        return layer.activate(0, layer.sums("gates", slice(gate, gate + 1), x, h, peephole))

    if layer.peepholes.any():
        admit = peeping(0, c)
        forget = peeping(2, c)
        emit = None
    else:
        gates = layer.activate(0, layer.sums("gates", slice(2 if is_coupled else 3), x, h))
        admit = gates[:, :size]
        emit = gates[:, size : 2 * size]
        forget = gates[:, 2 * size :]
    candidate = layer.activate(1, layer.sums("candidate", slice(3, 4), x, h))
    c = c + admit * (candidate - c) if is_coupled else forget * c + admit * candidate
    return [(emit or peeping(1, c)) * layer.functions[2](c), c]


_CELLS: dict[str, Callable[..., list[Signal]]] = {"RNN": _rnn, "GRU": _gru, "LSTM": _lstm}


def _apply(node: Node, name: str, parameters: dict[str, Any], x: Signal) -> Signal:
    alpha = parameters.get("alpha", 1.0)
    beta = parameters.get("beta", float(name == "ScaledTanh"))
    if name == "Affine":
        return x.scaled(alpha, beta)
    if name == "ScaledTanh":
        return (x * beta).apply("tanh") * alpha
    return OPERATORS[name](Node(helper.make_node(name, ["x"], ["y"], **parameters), [x], node.opsets, node.batch))


def _functions(node: Node, directions: int) -> list[Function]:
    """The activations of all directions. Each takes its parameters from the front of the node's lists."""
    lists = {"alpha": list(node.get("activation_alpha", [])), "beta": list(node.get("activation_beta", []))}
    known = {name.lower(): name for name in _PARAMETER_COUNTS}
    functions = list[Function]()
    for given in node.get("activations") or _DEFAULT_FUNCTIONS[node.op] * directions:
        name = known.get(given.lower())
        if name is None:
            raise InputError(f"has the activation {given!r}. Use one of {', '.join(_PARAMETER_COUNTS)}.")
        taken = {key: lists[key].pop(0) for key in list(lists)[: _PARAMETER_COUNTS[name]] if lists[key]}
        functions.append(partial(_apply, node, name, taken))
    return functions


def _layers(node: Node) -> list[_Layer]:
    inputs = node.constant(1).astype(float)
    recurrent = node.constant(2).astype(float)
    directions, rows, size = recurrent.shape
    biases = node.constant(3, default=np.zeros((directions, 2 * rows))).astype(float)
    peepholes = node.constant(7, default=np.zeros((directions, 3 * size))).astype(float)
    functions = _functions(node, directions)
    count = len(_DEFAULT_FUNCTIONS[node.op])
    return [
        _Layer(
            node,
            inputs[way].reshape(rows // size, size, -1),
            recurrent[way].reshape(-1, size, size),
            biases[way, :rows].reshape(-1, size),
            biases[way, rows:].reshape(-1, size),
            peepholes[way].reshape(3, size),
            functions[way * count :][:count],
        )
        for way in range(directions)
    ]


def _expect_whole_sequences(node: Node, place: int, length: int) -> None:
    lengths = node.constant(place)
    tracer = node.x.tracer
    is_stream = isinstance(tracer, StepTracer) and tracer.is_streaming
    if lengths is not None and not is_stream and (lengths != length).any():
        raise InputError(f"stops short of its {length} steps. Export it without sequence lengths or packing.")


def _run(layer: _Layer, x: Signal, states: list[Any], is_backward: bool) -> list[Signal]:
    """All the hidden states, and then the final value of each state."""

    def step(held: list[Signal], slices: list[Signal], fixed: list[Signal]) -> tuple[list[Signal], list[Signal]]:
        following = _CELLS[layer.node.op](layer, *slices, *held)
        return following, following[:1]

    order = slice(None, None, -1 if is_backward else 1)
    finals, (history,) = recur(layer.node.op.lower(), step, states, [x[order]])
    return [history[order], *finals]


@operator(*_CELLS)
def _recurrent(node: Node) -> list[Signal]:
    is_batch_first = node.get("layout", 0)
    x = node.x.swapaxes(0, 1) if is_batch_first else node.x
    length, batch, _ = x.shape
    layers = _layers(node)
    _expect_whole_sequences(node, 4, length)
    zeros = np.zeros((len(layers), batch, layers[0].recurrent.shape[-1]))
    given = [node.optional(place) for place in ((5, 6) if node.op == "LSTM" else (5,))]
    starts = [zeros if each is None else each.swapaxes(0, 1) if is_batch_first else each for each in given]
    backward = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[node.get("direction", "forward")]
    runs = [
        _run(layer, x, [start[way, :batch] for start in starts], is_backward)
        for way, (layer, is_backward) in enumerate(zip(layers, backward, strict=True))
    ]
    # The axis of directions stands before the last two.
    history, *finals = (concatenate([run[..., None, :, :] for run in each], -3) for each in zip(*runs, strict=True))
    if is_batch_first:
        return [history.view(np.moveaxis(history.indices, 2, 0)), *(each.swapaxes(0, 1) for each in finals)]
    return [history, *finals]


@operator("ReverseSequence")
def _reverse_sequence(node: Node) -> Signal:
    axis = node.get("time_axis", 0)
    _expect_whole_sequences(node, 1, node.x.shape[axis])
    return node.x.view(np.flip(node.x.indices, axis))
