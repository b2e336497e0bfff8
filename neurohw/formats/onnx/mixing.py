"""Whether a graph keeps the places along an axis apart, as it does the samples of a batch.

Only operators and shapes are read, so the answer holds whatever the values are.
"""

from collections.abc import Collection, Mapping, Sequence
from math import prod

import numpy as np
import onnx
from onnx import helper

from neurohw.formats.onnx.load import NUMBER_TYPES, data_inputs
from neurohw.formats.onnx.node import attributes_of
from neurohw.formats.onnx.runtime import Session, make_model
from neurohw.formats.onnx.standard import standard_graph
from neurohw.formats.onnx.subgraphs import needed_nodes, reads
from neurohw.netlist.values import Shape

LAYERS = ("RNN", "GRU", "LSTM")
RECURRENT = (*LAYERS, "Loop", "Scan")
WINDOWED = ("Conv", "MaxPool", "AveragePool")

Shapes = Mapping[str, Shape]
"""The shape of each tensor, by its name."""


def varying_tensors(graph: onnx.GraphProto, inputs: Collection[str]) -> list[str]:
    """The tensors on the way to the outputs that hold values computed from `inputs`, and not just their shapes."""
    nodes, live = needed_nodes(graph.node, [value.name for value in graph.output])
    varying = dict.fromkeys(inputs)
    for node in nodes:
        if node.op_type not in ("Shape", "Size") and any(name in varying for name in reads(node)):
            varying |= dict.fromkeys(name for name in node.output if name and name in live)
    return list(varying)


class ShapeFinder:
    """Finds the shapes of the varying tensors by running the graph on zeros, since stated shapes are often missing."""

    def __init__(self, graph: onnx.GraphProto, opsets: Mapping[str, int]) -> None:
        self._types = {value.name: NUMBER_TYPES[value.type.tensor_type.elem_type] for value in data_inputs(graph)}
        # Codes narrower than a byte have no Shape kernel. They are seen once they are dequantised.
        codes = {name for node in graph.node if node.op_type == "QuantizeLinear" for name in node.output}
        self._tensors = [name for name in varying_tensors(graph, self._types) if name not in codes]
        measured = standard_graph(graph, [f"{name}/measured" for name in self._tensors])
        measured.node.extend(helper.make_node("Shape", [name], [f"{name}/measured"]) for name in self._tensors)
        self._run = Session(make_model(measured, opsets))

    def shapes(self, inputs: Shapes) -> Shapes:
        """Raises `InputError` if the graph cannot run on inputs of these shapes."""
        results = self._run({name: np.zeros(inputs[name], dtype) for name, dtype in self._types.items()})
        return {name: tuple(shape.tolist()) for name, shape in zip(self._tensors, results, strict=True)}


def mixes_along(graph: onnx.GraphProto, short: Shapes, long: Shapes) -> bool:
    """Whether any value depends on another place of the axis along which the `long` inputs are longer."""
    inputs = [value.name for value in data_inputs(graph) if short[value.name] != long[value.name]]
    tensors = [name for name in varying_tensors(graph, inputs) if name in short and name in long]
    fewer = prod(short[inputs[0]])
    more = prod(long[inputs[0]])
    # Whatever sums, slices, pads or strides along the axis gives a tensor that does not grow in proportion.
    if any(prod(long[name]) * fewer != prod(short[name]) * more or not prod(long[name]) for name in tensors):
        return True
    grown = {name: _grown_axes(short[name], long[name]) for name in tensors}
    for node in graph.node:
        if any(name in grown for name in node.output):
            for name, axes in _axes_worked_along(node, graph, long):
                if any(axis % len(long[name]) in grown[name] for axis in axes if name in grown):
                    return True
    return False


def _grown_axes(short: Shape, long: Shape) -> list[int]:
    if len(short) != len(long):
        return []
    return [axis for axis, length in enumerate(short) if long[axis] != length]


def _axes_worked_along(node: onnx.NodeProto, graph: onnx.GraphProto, shapes: Shapes) -> list[tuple[str, Sequence[int]]]:
    """The tensors of a node, and their axes, along which it may combine values and yet keep the length."""
    attributes = attributes_of(node)
    x = node.input[0]
    rank = len(shapes.get(x, ()))
    match node.op_type:
        case "RNN" | "GRU" | "LSTM":
            return [(x, [attributes.get("layout", 0)])]
        case "Loop":
            return [(name, [0]) for name in node.output[len(node.input) - 2 :]]
        case "Scan":
            count = attributes["num_scan_inputs"]
            axes = attributes.get("scan_input_axes", [0] * count)
            return [(name, [axis]) for name, axis in zip(node.input[-count:], axes, strict=False)]
        case "Conv" | "ConvTranspose" | "MaxPool" | "AveragePool" if node.domain in ("", "ai.onnx"):
            kernel = kernel_of(node, graph) or [2] * (rank - 2)
            return [(x, [axis for axis, taps in enumerate(kernel, 2) if taps > 1])]
        case "Softmax" | "LogSoftmax":
            return [(x, [attributes.get("axis", -1)])]
        case "Attention":
            return [(name, [-2]) for name in node.input[1:3]]
        case "Trilu":
            return [(x, [-1, -2])]
        case "LayerNormalization" | "RMSNormalization" if rank:
            return [(x, range(attributes.get("axis", -1) % rank, rank))]
        case "GroupNormalization" | "InstanceNormalization":
            return [(x, range(1, rank))]
        case "ReverseSequence":
            return [(x, [attributes.get("time_axis", 0)])]
    return []


def kernel_of(node: onnx.NodeProto, graph: onnx.GraphProto) -> Sequence[int]:
    """The lengths of a node's window, or none where they are known only once its weights are computed."""
    weights = (tensor.dims[2:] for tensor in graph.initializer if tensor.name in node.input[1:2])
    return attributes_of(node).get("kernel_shape") or next(weights, [])
