"""What the open axes of a model's inputs stand for, found by running it: a batch, or time."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from neurohw.errors import InputError
from neurohw.formats.onnx.load import NUMBER_TYPES, opsets_of
from neurohw.formats.onnx.node import attributes_of
from neurohw.formats.onnx.runtime import make_model, start
from neurohw.formats.onnx.standard import standard_graph
from neurohw.netlist.values import MAX_NET_SIZE, Array

LAYERS = ("RNN", "GRU", "LSTM")
RECURRENT, WINDOWED = (*LAYERS, "Loop", "Scan"), ("Conv", "MaxPool", "AveragePool")
LENGTH_GRAIN = 16
"""Trial lengths are multiples of this, so that strides and frames divide them."""
_TRIAL_BATCH = 4

Axes = dict[str, int]
"""An axis for each of some inputs."""


def data_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def lengths_of(value: onnx.ValueInfoProto) -> list[int | None]:
    dims = value.type.tensor_type.shape.dim
    return [axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else None for axis in dims]


def _open_axes(value: onnx.ValueInfoProto) -> list[int]:
    return [axis for axis, length in enumerate(lengths_of(value)) if length is None]


def may_have_time(graph: onnx.GraphProto) -> bool:
    """Whether an open axis is anywhere but first, or is first and may count a recurrent layer's steps."""
    axes = [axis for value in data_inputs(graph) for axis in _open_axes(value)]
    return any(axes) or (bool(axes) and any(node.op_type in RECURRENT for node in graph.node))


def may_slide_along_first(graph: onnx.GraphProto) -> bool:
    return any(map(_open_axes, data_inputs(graph))) and any(node.op_type in WINDOWED for node in graph.node)


def trial_length(graph: onnx.GraphProto) -> int:
    """A length that outlasts all the windows together."""
    kernels = {tensor.name: tensor.dims[2:] for tensor in graph.initializer}
    reach = 0
    for node in graph.node:
        if node.op_type in WINDOWED:
            attributes = attributes_of(node)
            kernel = attributes.get("kernel_shape") or kernels.get("".join(node.input[1:2])) or [1]
            reach += (max(kernel) - 1) * max(attributes.get("dilations") or [1])
    return LENGTH_GRAIN * (3 + reach * 5 // 4 // LENGTH_GRAIN)


def with_lengths(model: onnx.ModelProto, time: Axes, length: int) -> onnx.ModelProto:
    """The model with `length` steps, and with any other open axis set to one."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    for value in data_inputs(result.graph):
        for axis in _open_axes(value):
            value.type.tensor_type.shape.dim[axis].dim_value = length if time.get(value.name) == axis else 1
    return result


def loosened(model: onnx.ModelProto) -> onnx.ModelProto:
    """PyTorch's newer exporter writes the example's length and batch into the Reshape after a recurrent layer."""
    if not any(node.op_type in LAYERS for node in model.graph.node):
        return model
    result = onnx.shape_inference.infer_shapes(model)
    graph = result.graph
    makers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    shapes = {value.name: lengths_of(value) for value in graph.value_info}
    for node in graph.node:
        if node.op_type != "Reshape" or len(node.input) != 2 or node.input[1] not in constants:
            continue
        turn, shape = makers.get(node.input[0], node), shapes.get(node.input[0], [])
        if turn.op_type != "Transpose" or makers.get(turn.input[0], node).op_type not in LAYERS or len(shape) != 4:
            continue
        _, batch, directions, size = shape
        if (
            directions
            and size
            and numpy_helper.to_array(constants[node.input[1]]).tolist()[1:] == [batch, directions * size]
        ):
            node.input[1] = f"{node.output[0]}/shape"
            graph.initializer.append(numpy_helper.from_array(np.array([0, 0, -1], np.int64), node.input[1]))
            del node.attribute[:]
    return result


def find_time(model: onnx.ModelProto) -> Axes:
    """The time axis of each input that has one. Any other open axis is a batch, whose samples do not meet."""
    inputs = data_inputs(model.graph)
    lead = max(inputs, key=lambda value: len(_open_axes(value)))
    refusal = InputError(
        f"the input {lead.name!r} has no fixed size, and hardware needs one. "
        "Export the model with only the batch axis and one time axis left open."
    )
    is_numeric = all(value.type.tensor_type.elem_type in NUMBER_TYPES for value in inputs)
    if len(open_axes := _open_axes(lead)) > 2 or not is_numeric:
        raise refusal
    trial = _Trial(model)
    # A lone open axis is a batch if it can be; of two, the later is time if it can be.
    choices = [_like(lead, axis, inputs) for axis in reversed(open_axes)]
    choices = [{}, *choices] if len(open_axes) == 1 else choices
    verdicts = [trial.is_batched(time) for time in choices]
    for wanted in (True, None):
        for time, verdict in zip(choices, verdicts, strict=True):
            if verdict is wanted and (verdict or trial.runs(time)):
                return time
    raise refusal


def _like(lead: onnx.ValueInfoProto, axis: int, inputs: list[onnx.ValueInfoProto]) -> Axes:
    """The same axis in every input: one of that name, or else the one in that place among as many open axes."""
    name, order, found = lead.type.tensor_type.shape.dim[axis].dim_param, _open_axes(lead), {}
    for value in inputs:
        own = _open_axes(value)
        named = [each for each in own if name and value.type.tensor_type.shape.dim[each].dim_param == name]
        if len(named) == 1:
            found[value.name] = named[0]
        elif len(own) == len(order):
            found[value.name] = own[order.index(axis)]
    return found


class _Trial:
    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        self.inputs, self.length = data_inputs(graph), trial_length(graph)
        # A class, or a saturated output, could hide that samples meet.
        watched = [value.name for value in graph.output]
        watched += [node.output[0] for node in graph.node if node.op_type in (*LAYERS, *WINDOWED) and node.output[0]]
        watched += [node.input[0] for node in graph.node if node.op_type == "ArgMax"]
        self.run: Callable[[dict[str, Array]], list[Any]]
        self.run = start(make_model(standard_graph(graph, dict.fromkeys(watched)), opsets_of(model)))

    def _feeds(self, time: Axes, batch: int) -> dict[str, Array]:
        feeds, rng = {}, np.random.default_rng(0)
        for value in self.inputs:
            shape = [
                (self.length if time.get(value.name) == axis else batch) if length is None else length
                for axis, length in enumerate(lengths_of(value))
            ]
            if np.prod(shape, dtype=float) > MAX_NET_SIZE:
                raise InputError("is too large to try")
            dtype = NUMBER_TYPES[value.type.tensor_type.elem_type]
            feeds[value.name] = (rng.normal(size=shape) if dtype.kind == "f" else rng.integers(2, size=shape)).astype(
                dtype
            )
        return feeds

    def runs(self, time: Axes) -> bool:
        with suppress(InputError):
            return bool(self.run(self._feeds(time, 1)))
        return False

    def is_batched(self, time: Axes) -> bool | None:
        """Whether the samples along the other open axes are computed apart; None if there can be only one."""
        batch = {v.name: axis for v in self.inputs for axis in _open_axes(v) if time.get(v.name) != axis}
        if not batch:
            return None
        try:
            feeds = self._feeds(time, _TRIAL_BATCH)
            together = self.run(feeds)
        except InputError:
            return None
        try:
            apart = [self.run(_sample(feeds, batch, index)) for index in range(_TRIAL_BATCH)]
        except InputError:
            return False
        return all(_is_stacked(whole, parts) for whole, *parts in zip(together, *apart, strict=True))


def _sample(feeds: Mapping[str, Array], batch: Axes, index: int) -> dict[str, Array]:
    return {name: x.take([index], batch[name]) if name in batch else x for name, x in feeds.items()}


def _is_stacked(whole: Any, parts: list[Any]) -> bool:
    whole, shape = np.asarray(whole), np.shape(parts[0])
    longer = np.flatnonzero(whole.ndim == len(shape) and np.not_equal(whole.shape, shape))
    if len(longer) != 1 or whole.size != len(parts) * np.size(parts[0]):
        return False
    if whole.dtype.kind != "f":
        return True
    tolerance = 1e-2 if whole.dtype == np.float16 else 1e-4
    misses = np.abs(whole - np.concatenate(parts, longer[0])) > tolerance * np.abs(whole).max()
    # A runtime rounds differently in another batch, which a quantiser can turn into a whole step.
    return bool(misses.mean() < 0.02)
