"""Walking a graph: constants are folded, and every other node adds its cells."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from neurohw.errors import InputError
from neurohw.formats.onnx import subgraphs  # noqa: F401 (it fills OPERATORS)
from neurohw.formats.onnx.load import GraphPort
from neurohw.formats.onnx.names import layer_path
from neurohw.formats.onnx.node import CHANNELS_LAST, OPERATORS, Node
from neurohw.formats.onnx.operators import (  # noqa: F401 (they fill OPERATORS)
    attention,
    classical,
    elementwise,
    layers,
    recurrent,
    reductions,
    trees,
)
from neurohw.formats.onnx.operators.layout import KEEP_LABELS
from neurohw.formats.onnx.operators.quantisers import QUANTISERS
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.tracer import Tracer
from neurohw.netlist import BIT, Format, Net

_DOMAINS = {"", "ai.onnx", "ai.onnx.ml", "onnx.brevitas", "qonnx.custom_op.general", "finn.custom_op.general"}
_EXACT_INPUTS = {"bool": BIT, "uint8": Format.parse("u8"), "int8": Format.parse("s8")}
_REMEDIES = {
    "QLinear.*|QGemm|DynamicQuant.*|.*Integer.*": "Give the float model, or quantise it statically in the QDQ format.",
    "SVM.*": "Export a LinearSVC, or train an RBF network on the same data with `neurohw fit rbf`.",
    "Sequence.*|.*Sequence": "Export the steps as an RNN, GRU or LSTM layer, or unrolled.",
    "Random.*|Multinomial|Bernoulli": "Hardware draws no random numbers. Export the model in its deterministic mode.",
    "String.*|TfIdf.*|LabelEncoder|CategoryMapper|DictVectorizer": "Encode text and categories outside the model.",
    "IsInf": "Hardware has no NaN or infinity. Fill in missing values outside the model.",
    "TopK|NonZero|NonMaxSuppression|Unique|Compress": "No cell sorts. End the model before it, or use another kind.",
    "MultiThreshold|XnorPopcountMatMul|Im2Col": "Give the QONNX file from before FINN's transformations.",
}


def describe(node: onnx.NodeProto) -> str:
    """How a message names a node."""
    kind = f"{node.domain}.{node.op_type}" if node.domain not in _DOMAINS else node.op_type
    return f"the {kind} node {node.name!r}" if node.name else f"the {kind} node that gives {''.join(node.output[:1])!r}"


def trace_graph(
    graph: onnx.GraphProto, ports: list[GraphPort], opsets: Mapping[str, int], batch: int, tracer: Tracer
) -> dict[str, Any]:
    """Every tensor of the graph by name, as a `Signal` or a constant array."""
    shapes = [(port.shape[0] // batch, *port.shape[1:]) if port.shape else () for port in ports]
    # skl2onnx gives each column of a data frame an input of its own.
    are_columns = len(ports) > 1 and all(np.prod(shape) == 1 for shape in shapes)
    tensors: dict[str, Any] = {}
    for port, shape in zip(ports, shapes, strict=True):
        net = add_input(tracer, port, shape[1:] if shape[:1] == (1,) else shape, is_column=are_columns)
        tensors[port.name] = Signal.of(net, shape)
    _walk(graph, tensors, opsets, batch)
    return tensors


def add_input(tracer: Tracer, port: GraphPort, shape: Sequence[int], *, is_column: bool = False) -> Net:
    columns = [port.name] if is_column else None
    net = tracer.input("x", shape or 1, format=_EXACT_INPUTS.get(port.dtype.name), columns=columns)
    tracer.is_double |= port.dtype == np.float64
    if port.dtype.kind in "iub":
        tracer.whole.add(net.name)
    if port.dtype.kind == "b":
        tracer.bits.add(net.name)
    return net


def _walk(graph: onnx.GraphProto, tensors: dict[str, Any], opsets: Mapping[str, int], batch: int) -> None:
    for tensor in graph.initializer:
        try:
            tensors[tensor.name] = numpy_helper.to_array(tensor)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the weights {tensor.name!r} are damaged ({error}). Export the model again.") from None
    for proto in graph.node:
        for name in filter(None, proto.input):
            _look_up(graph, tensors, name)
        tracers = [x.tracer for x in map(tensors.get, proto.input) if isinstance(x, Signal)]
        with tracers[0].within(layer_path(proto)) if tracers else nullcontext():
            tensors.update(convert_node(proto, tensors, opsets, batch))
    for output in graph.output:
        _look_up(graph, tensors, output.name)


def convert_node(
    proto: onnx.NodeProto, tensors: dict[str, Any], opsets: Mapping[str, int], batch: int
) -> dict[str, Any]:
    """The node's outputs by name, given the `tensors` that it reads."""
    node = Node(proto, [tensors[name] if name else None for name in proto.input], opsets, batch)
    try:
        if node.op in ("Loop", "Scan") and any(isinstance(tensors.get(x), Signal) for x in subgraphs.reads(proto)):
            repeat = subgraphs.loop if node.op == "Loop" else subgraphs.scan
            results = repeat(node, tensors, partial(_walk, opsets=opsets, batch=batch))
        else:
            results = _branch(node, tensors) if node.op == "If" else _convert(node)
    except InputError as error:
        raise InputError(f"{describe(proto)}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # A file can hold any shapes and attributes at all, and NumPy is the first to notice.
        raise InputError(
            f"{describe(proto)}: has inputs or attributes that do not fit ({error}). Export the model again."
        ) from error
    outputs = zip(proto.output, results if isinstance(results, list) else [results], strict=False)
    return {name: result for name, result in outputs if name}


def _look_up(graph: onnx.GraphProto, tensors: dict[str, Any], name: str) -> Any:
    if name in tensors:
        return tensors[name]
    for node in graph.node:
        if name in node.output[1:]:
            raise InputError(f"{describe(node)}: its output {name!r} is not supported. Use only the first output.")
    raise InputError(f"the tensor {name!r} is read before any node gives it. Export the model again.")


def _branch(node: Node, tensors: dict[str, Any]) -> list[Any]:
    """PyTorch writes an If on a tensor's shape where it cannot tell whether an axis may be squeezed."""
    graph = node.attributes["then_branch" if node.constant(0).item() else "else_branch"]
    scope = dict(tensors)
    _walk(graph, scope, node.opsets, node.batch)
    return [scope[output.name] for output in graph.output]


def _convert(node: Node) -> Any:
    signals = [x for x in node.inputs if isinstance(x, Signal)]
    if node.op == "Constant" and "value" in node.attributes:
        return node.attributes["value"]
    if node.proto.domain == CHANNELS_LAST and node.op in ("Conv", "MaxPool", "BatchNormalization"):
        return _channels_last(node)
    if node.proto.domain not in _DOMAINS or (signals and node.op not in OPERATORS):
        raise InputError(f"this operator is not supported. {_remedy(node)}")
    if not signals and node.op not in QUANTISERS:
        return node.run(*node.inputs)
    if node.op not in KEEP_LABELS and any(x.labels is not None for x in signals):
        raise InputError("computes with a class label. End the model at the label.")
    return OPERATORS[node.op](node)


def _channels_last(node: Node) -> Signal:
    if node.op != "BatchNormalization" and "kernel_shape" not in node.attributes:
        raise InputError("has no kernel_shape. Convert the model to channels last again.")
    inputs = [node.x.view(np.moveaxis(node.x.indices, -1, 1)), *node.inputs[1:]]
    if node.op == "Conv":
        inputs[1] = np.moveaxis(node.constant(1), -1, 1)
    result = OPERATORS[node.op](replace(node, inputs=inputs))
    return result.view(np.moveaxis(result.indices, 1, -1))


def _remedy(node: Node) -> str:
    for pattern, remedy in _REMEDIES.items():
        if re.fullmatch(pattern, node.op):
            return remedy
    if node.proto.domain not in _DOMAINS:
        return "Export the model with standard operators only, before any runtime has optimised it."
    return "Replace the layer, or do that step outside the model. docs/onnx.md lists the operators."
