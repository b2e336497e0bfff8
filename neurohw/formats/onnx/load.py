"""Loading an ONNX file, and deciding what one sample of its inputs is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper

from neurohw.errors import InputError
from neurohw.formats.onnx.operators.legacy import OLDEST_OPSET
from neurohw.formats.onnx.subgraphs import reads
from neurohw.netlist.values import MAX_NET_SIZE, Shape

MAX_MODEL_BYTES = 1 << 29

NUMBER_TYPES: dict[int, np.dtype[Any]] = {
    helper.np_dtype_to_tensor_dtype(np.dtype(code)): np.dtype(code)
    for code in ("?", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
}
"""The element types that data may have, by their numbers in ONNX."""


def load_model(path: Path) -> onnx.ModelProto:
    """The model with its external weights read and its own functions written out."""
    try:
        size = within_limit(path.stat().st_size)
        model = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    except DecodeError:
        raise InputError("is cut short, or is not an ONNX model. Export or copy it again.") from None
    if not model.graph.output or not model.opset_import:
        raise InputError("is empty or cut short: it lacks a graph or an opset. Export or copy it again.")
    if not all(isinstance(name, str) for name in _names(model)):
        raise InputError("is damaged: a name in it is not text. Export or copy it again.")
    side_files = {
        external_data_helper.ExternalDataInfo(tensor).location
        for tensor in model.graph.initializer
        if external_data_helper.uses_external_data(tensor)
    }
    for name in sorted(side_files):
        if not (path.parent / name).is_file():
            raise InputError(f"keeps its weights in {name}, which is missing. Put that file beside the model.")
        size = within_limit(size + (path.parent / name).stat().st_size)
    try:
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"its weights cannot be read ({error}). Copy {', '.join(sorted(side_files))} again.") from None
    return in_order(onnx.inliner.inline_local_functions(model) if model.functions else model)


def in_order(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with each node after those that it reads. ONNX asks for that order, but runtimes take any."""
    nodes = model.graph.node
    makers = {name: place for place, node in enumerate(nodes) for name in node.output}
    earlier = {place: [makers[name] for name in reads(node) if name in makers] for place, node in enumerate(nodes)}
    if all(maker < place for place, own in earlier.items() for maker in own):
        return model
    try:
        order = list(TopologicalSorter(earlier).static_order())
    except CycleError as error:
        name = nodes[error.args[1][0]].output[0]
        raise InputError(f"the tensor {name!r} is computed from itself. Export the model again.") from None
    result = onnx.ModelProto()
    result.CopyFrom(model)
    del result.graph.node[:]
    result.graph.node.extend(nodes[place] for place in order)
    return result


def _names(model: onnx.ModelProto) -> Iterator[str | bytes]:
    """Protocol Buffers gives a name as bytes where it is not UTF-8."""
    graph = model.graph
    yield from (value.name for values in (graph.input, graph.output, graph.initializer) for value in values)
    yield from (entry.domain for entry in model.opset_import)
    for node in graph.node:
        yield from (node.op_type, node.domain, *node.input, *node.output, *(entry.name for entry in node.attribute))


def within_limit(size: int) -> int:
    if size > MAX_MODEL_BYTES:
        raise InputError(f"takes {size >> 20:,} MB, and the limit is {MAX_MODEL_BYTES >> 20} MB. Use a smaller model.")
    return size


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    opsets = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in model.opset_import}
    newest = onnx.defs.onnx_opset_version()
    version = opsets.setdefault("", OLDEST_OPSET)
    if not OLDEST_OPSET <= version <= newest:
        remedy = "Upgrade the onnx package." if version > newest else "Export it again with a newer opset."
        raise InputError(f"uses opset {version}, and neurohw reads opsets 1 to {newest}. {remedy}")
    return opsets


@dataclass(frozen=True)
class GraphPort:
    """An input of the graph."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    """With an open first axis counted as 1."""
    is_open: bool
    """Whether the file leaves the length of the first axis open."""


def data_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def lengths_of(value: onnx.ValueInfoProto) -> list[int | None]:
    """The length of each axis, or None where it is open."""
    dims = value.type.tensor_type.shape.dim
    return [axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else None for axis in dims]


def open_axes(value: onnx.ValueInfoProto) -> list[int]:
    return [axis for axis, length in enumerate(lengths_of(value)) if length is None]


def ports_of(graph: onnx.GraphProto) -> list[GraphPort]:
    ports = [_port(value) for value in data_inputs(graph)]
    if not ports:
        raise InputError("has no inputs. Export it with an example input.")
    return ports


def _port(value: onnx.ValueInfoProto) -> GraphPort:
    name = value.name
    tensor = value.type.tensor_type
    if re.search(r"normalization\w*/(sub/y|sqrt/x):0$", name, re.IGNORECASE):
        raise InputError(
            f"lacks the statistics of a Keras Normalization layer: the exporter left {name!r} as an input. "
            "Replace that layer with Rescaling(1 / deviation, -mean / deviation), and export again."
        )
    if tensor.elem_type not in NUMBER_TYPES:
        raise InputError(
            f"the input {name!r} is not a tensor of ordinary numbers. Encode text outside the model, and use float32."
        )
    lengths = lengths_of(value)
    if not tensor.HasField("shape") or 0 in lengths or None in lengths[1:]:
        raise InputError(
            f"the input {name!r} has no fixed size, and hardware needs one. "
            "Fix its axes with --input-shape, all but a batch axis and one time axis."
        )
    shape = tuple(length or 1 for length in lengths)
    if prod(shape) > MAX_NET_SIZE:
        raise InputError(
            f"the input {name!r} has {prod(shape):,} values, and the limit is {MAX_NET_SIZE:,}. Use a smaller input."
        )
    return GraphPort(name, NUMBER_TYPES[tensor.elem_type], shape, lengths[:1] == [None])


def fixed_batch(ports: list[GraphPort]) -> int:
    """How many samples the file's shapes hold, if their first axis is a batch."""
    lengths = {port.shape[0] if len(port.shape) > 1 else 1 for port in ports}
    return lengths.pop() if len(lengths) == 1 else 1
