"""A TFLite flatbuffer as plain values. All of it is read at once, so that damage shows here and nowhere later."""

import inspect
import struct
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import tflite

from neurohw.errors import InputError
from neurohw.formats.input_shape import Lengths
from neurohw.formats.onnx.load import within_limit
from neurohw.netlist.values import Array, Shape

_SCHEMA_VERSION = 3


def names_of(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


_OPERATORS = names_of(tflite.BuiltinOperator)
_OPTIONS = names_of(tflite.BuiltinOptions)
_TYPES = {number: name.lower() for number, name in names_of(tflite.TensorType).items()}
_NOT_NUMBERS = ("string", "resource", "variant", "complex64", "complex128", "unknown")


@dataclass(frozen=True)
class Tensor:
    name: str
    type: str
    """Such as `int8` or `float32`."""
    shape: Shape
    signature: Lengths
    """The shape, with None for each axis that is open."""
    scales: Array
    zeros: Array
    """There is no scale or zero point, or one, or one for each place along `axis`."""
    axis: int
    data: Array | None
    is_variable: bool

    @property
    def is_quantised(self) -> bool:
        return "int" in self.type and bool(self.scales.any())

    @property
    def holds_numbers(self) -> bool:
        return self.type not in _NOT_NUMBERS


@dataclass(frozen=True)
class Operator:
    kind: str
    """The name of a builtin operator, such as `CONV_2D`, or else `CUSTOM`."""
    custom_name: str
    inputs: tuple[int, ...]
    """Places among the graph's tensors, with -1 for an input that is left out."""
    outputs: tuple[int, ...]
    intermediates: tuple[int, ...]
    options: dict[str, Any]
    """By their names in the schema's Python form, such as `StrideW`."""


@dataclass(frozen=True)
class Graph:
    tensors: tuple[Tensor, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: tuple[Operator, ...]


def load_graphs(path: Path) -> list[Graph]:
    """The graphs of the file. The first is the model, and may call the others."""
    try:
        within_limit(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    try:
        model = tflite.Model.GetRootAs(content)
        if not tflite.Model.ModelBufferHasIdentifier(content, 0) or model.Version() != _SCHEMA_VERSION:
            raise ValueError("not this schema")
        graphs = [_graph(model, graph, content) for graph in _tables(model, "Subgraphs")]
        kinds = [_kind(code) for code in _tables(model, "OperatorCodes")]
        if not graphs[0].outputs or (graphs[0].operators and not kinds):
            raise ValueError("no model")
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError, struct.error):
        raise InputError("is cut short or damaged, or is not a TFLite model. Export or copy it again.") from None
    return graphs


def _tables(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(place) for place in range(getattr(table, f"{field}Length")())]


def _vector(table: Any, field: str) -> Array:
    is_absent = table is None or getattr(table, f"{field}IsNone")()
    return np.zeros(0, np.uint8) if is_absent else getattr(table, f"{field}AsNumpy")()


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def _entry(table: Any, field: str, place: int) -> Any:
    """A flatbuffer does not check an index itself."""
    return getattr(table, field)(range(getattr(table, f"{field}Length")())[place])


def _graph(model: Any, graph: Any, content: bytes) -> Graph:
    tensors = tuple(_tensor(model, tensor, content) for tensor in _tables(graph, "Tensors"))

    def places(table: Any, field: str, least: int = 0) -> tuple[int, ...]:
        found = tuple(_vector(table, field).tolist())
        if not all(least <= place < len(tensors) for place in found):
            raise ValueError("no such tensor")
        return found

    operators = []
    for operator in _tables(graph, "Operators"):
        code = _entry(model, "OperatorCodes", operator.OpcodeIndex())
        wiring = places(operator, "Inputs", least=-1), places(operator, "Outputs"), places(operator, "Intermediates")
        operators.append(Operator(_kind(code), _text(code.CustomCode()), *wiring, _options(operator)))
    return Graph(tensors, places(graph, "Inputs"), places(graph, "Outputs"), tuple(operators))


def _kind(code: Any) -> str:
    # Old files have only the first field, which is too narrow for newer operators.
    number = max(code.DeprecatedBuiltinCode(), code.BuiltinCode())
    return _OPERATORS.get(number, f"number {number}")


def _options(operator: Any) -> dict[str, Any]:
    table = operator.BuiltinOptions()
    kind = getattr(tflite, _OPTIONS.get(operator.BuiltinOptionsType(), ""), None)
    if table is None or kind is None:
        return {}
    options = kind()
    options.Init(table.Bytes, table.Pos)
    found = {}
    for name, getter in vars(kind).items():
        if name.endswith("AsNumpy"):
            field = name.removesuffix("AsNumpy")
            found[field] = _vector(options, field).tolist()
        elif inspect.isfunction(getter) and getter.__code__.co_argcount == 1:
            found[name] = getter(options)
    return found


def _tensor(model: Any, tensor: Any, content: bytes) -> Tensor:
    name = _text(tensor.Name())
    if tensor.Sparsity() is not None:
        raise InputError(f"stores {name!r} as a sparse tensor. Convert the model without EXPERIMENTAL_SPARSITY.")
    quantisation = tensor.Quantization()
    if quantisation is not None and quantisation.DetailsType():
        raise InputError(f"quantises {name!r} in blocks, or in a way of its own. Quantise it by tensor or by channel.")
    shape = tuple(_vector(tensor, "Shape").tolist())
    signature = tuple(_vector(tensor, "ShapeSignature").tolist()) or shape
    scales = _vector(quantisation, "Scale").astype(np.float32)
    if min(shape, default=0) < 0 or not (np.isfinite(scales) & (scales >= 0)).all():
        raise ValueError("no such shape or scale")
    kind = _TYPES.get(tensor.Type(), "unknown")
    buffer = _entry(model, "Buffers", tensor.Buffer())
    # A large model keeps its weights after the flatbuffer.
    is_outside = buffer.Offset() > 1
    raw = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset()) if is_outside else _vector(buffer, "Data")
    return Tensor(
        name=name,
        type=kind,
        shape=shape,
        signature=tuple(None if length < 0 else length for length in signature),
        scales=scales,
        zeros=np.resize(_vector(quantisation, "ZeroPoint").astype(np.int64), len(scales)),
        axis=quantisation.QuantizedDimension() if len(scales) > 1 and len(shape) > 1 else 0,
        data=_numbers(raw, kind, shape) if raw.size and kind not in _NOT_NUMBERS else None,
        is_variable=bool(tensor.IsVariable()),
    )


def _numbers(raw: Array, kind: str, shape: Shape) -> Array:
    if kind == "int4":
        # Each byte holds two, with the first in its low half.
        halves = np.column_stack([raw << 4, raw]).view(np.int8) >> 4
        return halves.ravel()[: prod(shape)].reshape(shape)
    return raw.view(ml_dtypes.bfloat16 if kind == "bfloat16" else kind).reshape(shape)
