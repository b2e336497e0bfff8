"""Walking a TFLite graph: each operator becomes nodes of the ONNX importer, and each variable a register."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.input_shape import InputShape, as_text, fixed_lengths
from neurohw.formats.onnx.assemble import assemble_netlist
from neurohw.formats.onnx.load import GraphPort
from neurohw.formats.onnx.names import keras_layer
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.trace import add_input
from neurohw.formats.onnx.tracer import Tracer
from neurohw.formats.onnx.unread_steps import without_unread_steps
from neurohw.formats.tflite.call import TRANSLATORS, Call, along_its_axis
from neurohw.formats.tflite.file import Graph, Operator, Tensor
from neurohw.formats.tflite.operators import elementwise, layers, layout, recurrent  # noqa: F401 (they fill TRANSLATORS)
from neurohw.formats.tflite.rounding import Grid
from neurohw.netlist import Format, Input, Netlist, Quantise
from neurohw.netlist.values import MAX_NET_SIZE, Array, Shape

_OWN_NODES = {
    "CONV_2D": r"/(Conv2D|convolution)\d*$",
    "DEPTHWISE_CONV_2D": r"/depthwise\d*$",
    "FULLY_CONNECTED": r"/MatMul\d*$",
}
_CUSTOM_REMEDIES = {
    "edgetpu.*|ethos-u": "It holds the model compiled for an accelerator. Give the file from before that compiler.",
    "Flex.*": "It runs TensorFlow's own kernel. Convert the model with TFLITE_BUILTINS alone, or export it to ONNX.",
    "TFLite_Detection_PostProcess": "No cell sorts. Convert the model without its post-processing.",
    "Signal.*|Audio.*|Mfcc": "It is part of an audio front end. Compute the features outside the model.",
    ".*": "Only its author's code knows what it computes. Replace the layer, or do that step outside the model.",
}
_REMEDIES = {
    "WHILE|IF": "Convert the model with a fixed batch, so that an LSTM is fused, or export it to ONNX.",
    "TOPK_V2|NON_MAX.*|UNIQUE|WHERE": "No cell sorts. End the model before it.",
    "RANDOM.*|MULTINOMIAL": "Hardware draws no random numbers. Convert the model in its deterministic mode.",
    "HASHTABLE.*|SKIP_GRAM|LSH.*": "Encode text and categories outside the model.",
    "RFFT2D|COMPLEX_ABS|REAL|IMAG": "Compute the spectrum outside the model, or export the model to ONNX.",
    "STABLEHLO.*": "Convert the model to TFLite's own operators, or export it to ONNX.",
    "number .*": "It is newer than the installed tflite package. Export the model to ONNX.",
    ".*": "Replace the layer, or export the model to ONNX. docs/tflite.md lists the operators.",
}


@dataclass
class _Register:
    held: Signal
    following: Any


class Translation:
    """One pass of the model, which is one step of a stream if it has variables."""

    def __init__(self, graphs: Sequence[Graph], name: str) -> None:
        self.graphs = graphs
        self.tracer = Tracer(name)
        self.notes: list[str] = []
        self.initial: dict[Hashable, Array] = {}
        """What each variable holds before the first step."""
        self.is_initialising = False
        self._registers: dict[Hashable, _Register] = {}
        self.approximated: list[str] = []
        """The operators whose integer kernels have arithmetic of their own, which the netlist does not copy."""

    def netlist(self, input_shape: InputShape | None) -> Netlist:
        graph = self.graphs[0]
        _expect_known_operators(graph)
        shapes = input_shapes(graph, input_shape)
        values = {place: self._input(graph.tensors[place], shape) for place, shape in shapes.items()}
        self.walk(graph, values)
        for register in self._registers.values():
            self._feed(register)
        outputs = {}
        for place in graph.outputs:
            tensor = graph.tensors[place]
            name = tensor.name if tensor.name not in outputs else f"{tensor.name}:{place}"
            outputs[name] = self._output(tensor, _value(graph, values, place))
        assembly = assemble_netlist(self.tracer, outputs, list(outputs))
        netlist = without_unread_steps(assembly.netlist.pruned())
        if netlist.scores is not None and self.approximated[-1:] in (["SOFTMAX"], ["LOG_SOFTMAX"]):
            # The hardware ends at the scores.
            self.approximated.pop()
        if self.approximated:
            kinds = ", ".join(dict.fromkeys(self.approximated))
            self.notes.append(f"LiteRT has integer arithmetic of its own for {kinds}, so the last bits may differ")
        return netlist.replace(notes=tuple(dict.fromkeys(self.notes)))

    def walk(self, graph: Graph, values: dict[int, Any]) -> None:
        for number, operator in enumerate(graph.operators):
            try:
                inputs = [None if place < 0 else _value(graph, values, place) for place in operator.inputs]
                with self.tracer.within(_layer_name(graph, operator)):
                    results = TRANSLATORS[operator.kind](Call(operator, graph, inputs, self))
                values.update(zip(operator.outputs, results if isinstance(results, list) else [results], strict=True))
            except InputError as error:
                raise InputError(f"operator {number}, {operator.kind}: {error}") from None
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                # A file can hold any shapes and options at all, and NumPy is the first to notice.
                raise InputError(
                    f"operator {number}, {operator.kind}: has inputs or options that do not fit ({error}). "
                    "Convert the model again."
                ) from error

    def initialise(self, graph: Graph) -> None:
        """Run a graph that gives the variables their first values."""
        if self.is_initialising:
            raise InputError("calls itself. Convert the model again.")
        _expect_known_operators(graph)
        self.is_initialising = True
        self.walk(graph, {})
        self.is_initialising = False

    def read(self, variable: Hashable, shape: Shape) -> Any:
        """A variable's value at this point in the step."""
        if self.is_initialising:
            return self.initial[variable]
        if variable not in self._registers:
            initial = self.initial.get(variable, np.zeros(_within_size(shape, "a variable")))
            held = Signal.of(self.tracer.state(initial.astype(float).ravel(), name="state"), initial.shape)
            self._registers[variable] = _Register(held, held)
        return self._registers[variable].following

    def assign(self, variable: Hashable, value: Any) -> None:
        if self.is_initialising:
            self.initial[variable] = value
        else:
            self.read(variable, value.shape)
            self._registers[variable].following = value

    def _feed(self, register: _Register) -> None:
        following = register.following
        if prod(following.shape) != register.held.net.size:
            raise InputError("a variable changes its size. Give each variable a fixed shape.")
        is_signal = isinstance(following, Signal)
        net = following.reshape([-1]).as_net() if is_signal else self.tracer.constant(following.astype(float).ravel())
        self.tracer.feed(register.held.net, net)

    def _input(self, tensor: Tensor, shape: Shape) -> Signal:
        sample = shape[1:] if shape[:1] == (1,) else shape
        if not tensor.is_quantised:
            return Signal.of(
                add_input(self.tracer, GraphPort(tensor.name, np.dtype(tensor.type), shape, False), sample), shape
            )
        grid = Grid.of(tensor)
        codes = Format(low=grid.low, high=grid.high)
        net = self.tracer.add(Input, name="x", shape=sample or (1,), format=codes, stands_for=grid.format)
        self.notes.append(f"the input {tensor.name!r} takes {_meaning(tensor)}")
        return grid.from_codes(Signal.of(net, shape))

    def _output(self, tensor: Tensor, x: Any) -> Any:
        if not tensor.is_quantised or not isinstance(x, Signal):
            return x
        grid = Grid.of(tensor)
        rounding = self.tracer.driver(x.net)
        is_read = any(x.net.name in self.tracer.driver(net).inputs for net in self.tracer.nets.values())
        if is_read or not isinstance(rounding, Quantise) or rounding.format.scale != grid.scale:
            return grid.to_codes(x)
        # Rounding in steps of 1 gives whole codes, where a scale and its inverse would leave 16.999999999999996.
        steps = self.tracer.scale(self.tracer.source(x.net), np.array([1 / grid.scale]), np.zeros(1))
        format = rounding.format.replace(scale=1.0, offset=float(round(rounding.format.offset / grid.scale)))
        whole = self.tracer.add(Quantise, steps, name="quant", format=format, lean=rounding.lean)
        return Signal(whole, x.indices) + grid.zero


def _layer_name(graph: Graph, operator: Operator) -> str | None:
    """The converter names a tensor after all the nodes that it fused, and some that merely shared a constant."""
    places = [place for place in (*operator.inputs[1:2], *operator.outputs[:1]) if place >= 0]
    nodes = [node for place in places for node in graph.tensors[place].name.split(";")]
    pattern = _OWN_NODES.get(operator.kind, r"/(?!ReadVariableOp|resource)\w+$")
    own = [node for node in nodes if node.endswith("/BiasAdd")] or [node for node in nodes if re.search(pattern, node)]
    return keras_layer(own[-1]) if own else None


def _meaning(tensor: Tensor) -> str:
    grid = Grid.of(tensor)
    sign = "+" if grid.zero < 0 else "-"
    return f"{tensor.type} codes, which stand for {grid.scale:.7g} * (code {sign} {abs(grid.zero)})"


def _value(graph: Graph, values: dict[int, Any], place: int) -> Any:
    if place in values:
        return values[place]
    tensor = graph.tensors[place]
    if tensor.is_variable:
        return None
    if tensor.data is None and 0 not in tensor.shape:
        raise InputError(f"the tensor {tensor.name!r} is read before any operator gives it. Convert the model again.")
    data = np.zeros(tensor.shape, np.int64) if tensor.data is None else tensor.data
    if tensor.is_quantised:
        return (data - along_its_axis(tensor, tensor.zeros)) * along_its_axis(tensor, tensor.scales)
    return data.astype(np.int64 if "int" in tensor.type else bool if tensor.type == "bool" else float)


def input_shapes(graph: Graph, input_shape: InputShape | None) -> dict[int, Shape]:
    """The shape of each input, by its place among the tensors. An open first axis is a batch of one."""
    tensors = {place: graph.tensors[place] for place in graph.inputs}
    if not tensors:
        raise InputError("has no inputs. Convert it with an input signature.")
    declared = {tensor.name: tensor.signature for tensor in tensors.values()}
    fixed = fixed_lengths(input_shape, declared)
    shapes = {}
    for place, tensor in tensors.items():
        lengths = fixed.get(tensor.name, tensor.signature)
        if not tensor.holds_numbers or tensor.type in ("int4", "bfloat16"):
            raise InputError(f"the input {tensor.name!r} holds {tensor.type}. Encode it outside the model, as float32.")
        if None in lengths[1:] or 0 in lengths:
            raise InputError(
                f"the input {tensor.name!r} has the shape {as_text(lengths)}, and hardware needs a fixed size. "
                "Fix its axes with --input-shape."
            )
        shapes[place] = _within_size(tuple(length or 1 for length in lengths), f"the input {tensor.name!r}")
    return shapes


def _within_size(shape: Shape, subject: str) -> Shape:
    if prod(shape) > MAX_NET_SIZE:
        raise InputError(
            f"{subject} has {prod(shape):,} values, and the limit is {MAX_NET_SIZE:,}. Use a smaller model."
        )
    return shape


def _expect_known_operators(graph: Graph) -> None:
    """All that are not known are named at once, so that one conversion can mend them."""
    unknown = dict.fromkeys(_refusal(operator) for operator in graph.operators if operator.kind not in TRANSLATORS)
    if unknown:
        raise InputError("\n".join(unknown))


def _refusal(operator: Operator) -> str:
    is_custom = operator.kind == "CUSTOM"
    name = operator.custom_name if is_custom else operator.kind
    remedies = _CUSTOM_REMEDIES if is_custom else _REMEDIES
    remedy = next(remedy for pattern, remedy in remedies.items() if re.fullmatch(pattern, name, re.DOTALL))
    return f"the {f'custom operator {name!r}' if is_custom else f'operator {name}'} is not supported. {remedy}"
