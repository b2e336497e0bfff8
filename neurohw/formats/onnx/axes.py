"""What the open axes of a model's inputs stand for, read from its graph: a batch, or time."""

from math import prod

import numpy as np
import onnx
from onnx import numpy_helper

from neurohw.errors import InputError
from neurohw.formats.onnx.load import NUMBER_TYPES, data_inputs, lengths_of, open_axes, opsets_of
from neurohw.formats.onnx.mixing import LAYERS, RECURRENT, WINDOWED, ShapeFinder, Shapes, kernel_of, mixes_along
from neurohw.formats.onnx.node import attributes_of
from neurohw.netlist.values import MAX_NET_SIZE

LENGTH_GRAIN = 16
"""Trial lengths are multiples of this, so that strides and frames divide them."""

Axes = dict[str, int]
"""An axis for each of some inputs."""


def may_have_time(graph: onnx.GraphProto) -> bool:
    """Whether an open axis is anywhere but first, or is first and may be the one that a layer steps or slides along."""
    axes = [axis for value in data_inputs(graph) for axis in open_axes(value)]
    return any(axes) or (bool(axes) and any(node.op_type in (*RECURRENT, *WINDOWED) for node in graph.node))


def trial_length(graph: onnx.GraphProto) -> int:
    """A length that outlasts all the windows together."""
    reach = 0
    for node in graph.node:
        if node.op_type in WINDOWED:
            taps = max(kernel_of(node, graph), default=1)
            reach += (taps - 1) * max(attributes_of(node).get("dilations") or [1])
    return LENGTH_GRAIN * (3 + reach * 5 // 4 // LENGTH_GRAIN)


def with_lengths(model: onnx.ModelProto, time: Axes, length: int) -> onnx.ModelProto:
    """The model with `length` steps, and with any other open axis set to one."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    for value in data_inputs(result.graph):
        for axis in open_axes(value):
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
        turn = makers.get(node.input[0], node)
        shape = shapes.get(node.input[0], [])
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
    lead = max(inputs, key=lambda value: len(open_axes(value)))
    refusal = InputError(
        f"the input {lead.name!r} has no fixed size, and hardware needs one. "
        "Fix its axes with --input-shape, all but a batch axis and one time axis."
    )
    is_numeric = all(value.type.tensor_type.elem_type in NUMBER_TYPES for value in inputs)
    if len(open_axes(lead)) > 2 or not is_numeric:
        raise refusal
    # A lone open axis is a batch if it can be; of two, the later is time if it can be.
    choices = [same_axis(lead, axis, inputs) for axis in reversed(open_axes(lead))]
    if len(choices) == 1:
        choices.insert(0, {})
    trial = _Trial(model)
    with_batch_of_one = []
    for time in choices:
        smaller = trial.shapes(time, batch=2)
        larger = trial.shapes(time, batch=3)
        if smaller is None or larger is None or smaller == larger:
            with_batch_of_one.append(time)
        elif not mixes_along(model.graph, smaller, larger):
            return time
    # Some models have no batch axis, and some declare an open one and yet reshape to a batch of one.
    for time in with_batch_of_one:
        if trial.shapes(time, batch=1) is not None:
            return time
    raise refusal


def same_axis(lead: onnx.ValueInfoProto, axis: int, inputs: list[onnx.ValueInfoProto]) -> Axes:
    """The same axis in every input: one of that name, or else the one in that place among as many open axes."""
    name = lead.type.tensor_type.shape.dim[axis].dim_param
    order = open_axes(lead)
    found = {}
    for value in inputs:
        own = open_axes(value)
        named = [each for each in own if name and value.type.tensor_type.shape.dim[each].dim_param == name]
        if len(named) == 1:
            found[value.name] = named[0]
        elif len(own) == len(order):
            found[value.name] = own[order.index(axis)]
    return found


class _Trial:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._inputs = data_inputs(model.graph)
        self._length = trial_length(model.graph)
        self._finder = ShapeFinder(model.graph, opsets_of(model))

    def shapes(self, time: Axes, batch: int) -> Shapes | None:
        """The shape of every tensor where the other open axes hold `batch` samples; None if the model cannot run so."""
        inputs = {}
        for value in self._inputs:
            shape = [batch if length is None else length for length in lengths_of(value)]
            if value.name in time:
                shape[time[value.name]] = self._length
            if prod(shape) > 4 * MAX_NET_SIZE:
                return None
            inputs[value.name] = tuple(shape)
        try:
            return self._finder.shapes(inputs)
        except InputError:
            return None
