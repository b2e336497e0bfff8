"""A node of the graph with its inputs at hand, and the table of operators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from neurohw.errors import InputError
from neurohw.formats.onnx.runtime import run_node
from neurohw.formats.onnx.signal import Signal
from neurohw.netlist.values import Array

Handler = Callable[["Node"], Any]
"""Gives a node's output, or a list of them. Each is a `Signal` or a constant array."""

OPERATORS: dict[str, Handler] = {}

CHANNELS_LAST = "qonnx.custom_op.channels_last"
"""The domain of QONNX's Conv, MaxPool and BatchNormalization for hls4ml."""


def operator(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        OPERATORS.update(dict.fromkeys(names, handler))
        return handler

    return register


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: _plain(helper.get_attribute_value(attribute)) for attribute in node.attribute}


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    inputs: Sequence[Any]
    """Each is a `Signal`, a constant array, or None where it is left out."""
    opsets: Mapping[str, int]
    batch: int
    """The number of samples in the shapes that the file states. A `Signal` holds one."""

    @property
    def op(self) -> str:
        return self.proto.op_type

    @property
    def opset(self) -> int:
        return self.opsets[""]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return attributes_of(self.proto)

    @property
    def x(self) -> Signal:
        """The first input."""
        if not isinstance(self.inputs[0], Signal):
            raise InputError("has a constant first input and a varying later one, which is not supported.")
        return self.inputs[0]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def optional(self, place: int, default: Any = None) -> Any:
        return self.inputs[place] if place < len(self.inputs) and self.inputs[place] is not None else default

    def constant(self, place: int, attribute: str = "", default: Any = None) -> Any:
        """An input that must not vary. Older opsets give some of these as an `attribute`."""
        value = self.optional(place, self.get(attribute, default))
        if isinstance(value, Signal):
            raise InputError(f"reads {self.proto.input[place]!r}, which varies with the data. Make it a constant.")
        return None if value is None else np.asarray(value)

    def without(self, attribute: str) -> "Node":
        proto = helper.make_node(self.op, self.proto.input, self.proto.output, domain=self.proto.domain)
        proto.attribute.extend(entry for entry in self.proto.attribute if entry.name != attribute)
        return replace(self, proto=proto)

    def run(self, *inputs: Array | None) -> list[Array]:
        """What the operator gives for constant inputs."""
        return run_node(self.proto, inputs, self.opsets)
