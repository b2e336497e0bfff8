"""Immutable, validated values, and the array types that they hold and store as JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pydantic
import pydantic_core
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator
from scipy import sparse

from neurohw.errors import InputError
from neurohw.files import PathLike, output_file, read_text

Array = NDArray[Any]
Shape = tuple[int, ...]

MAX_NET_SIZE = 1 << 24


def _to_array(value: Any) -> Array:
    """A read-only copy, in int64 if the values are integers and in float64 otherwise."""
    array = np.array(value, ndmin=1)
    if array.dtype.kind not in "biuf":
        raise ValueError("must hold numbers only, each within 64 bits")
    array = array.astype(np.float64 if array.dtype.kind == "f" and array.size else np.int64, order="C")
    if not np.isfinite(array).all():
        raise ValueError("holds NaN or infinity; every value must be finite")
    array.flags.writeable = False
    return array


def _to_integers(value: Any) -> Array:
    array = _to_array(value)
    if array.dtype.kind == "f" and ((array != np.rint(array)) | (np.abs(array) >= 2.0**63)).any():
        raise ValueError("must hold whole numbers")
    return _to_array(array.astype(np.int64))


def _to_matrix(value: Any) -> Any:
    if isinstance(value, dict):
        if set(value) != {"shape", "rows", "columns", "values"}:
            raise ValueError("a sparse matrix has the keys shape, rows, columns and values")
        shape = _to_integers(value["shape"])
        if shape.shape != (2,) or shape.max() > MAX_NET_SIZE:
            raise ValueError(f"a sparse matrix has two dimensions of at most {MAX_NET_SIZE:,}")
        places = _to_integers(value["rows"]), _to_integers(value["columns"])
        value = sparse.coo_array((_to_array(value["values"]), places), shape=tuple(shape))
    if sparse.issparse(value):
        matrix = sparse.csr_array(value, dtype=_to_array(sparse.csr_array(value).data).dtype, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix
    matrix = np.atleast_2d(_to_array(value))
    if matrix.ndim != 2:
        raise ValueError(f"must be a matrix with a row for each unit, but has the shape {matrix.shape}")
    return matrix


def _to_json(array: Any) -> Any:
    if not sparse.issparse(array):
        return array.tolist()
    entries = array.tocoo()
    return {
        "shape": list(array.shape),
        "rows": entries.row.tolist(),
        "columns": entries.col.tolist(),
        "values": entries.data.tolist(),
    }


# Typed as Any so that constructors take lists and scalars too; what is stored is always an array.
Numbers = Annotated[Any, PlainValidator(_to_array), PlainSerializer(_to_json)]
Integers = Annotated[Any, PlainValidator(_to_integers), PlainSerializer(_to_json)]
Matrix = Annotated[Any, PlainValidator(_to_matrix), PlainSerializer(_to_json)]
"""A dense two-dimensional array or a SciPy `csr_array`."""


def dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def run_length(values: Array) -> int:
    """The greatest length of equal runs within each of which all the rows are the same."""
    changes = np.flatnonzero(np.diff(values.reshape(len(values), -1), axis=0).any(axis=1)) + 1
    return int(np.gcd.reduce(changes, initial=len(values)))


def per_unit(parameter: Array, size: int) -> Array:
    """Repeat a parameter given once, once per channel or once per unit, to one row for each unit."""
    return parameter if len(parameter) == size else np.repeat(parameter, size // len(parameter), axis=0)


def _describe(error: pydantic.ValidationError, fields: Iterable[str]) -> str:
    # A misspelt field is both unknown and missing, and the spelling is what helps.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ".".join(str(part) for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        message = "this field is missing. Add it."
    elif first["type"] == "extra_forbidden":
        message = f"there is no such field. Use only {', '.join(fields)}."
    return f"{place}: {message}" if place else message


class Value(pydantic.BaseModel):
    """A frozen record whose constructor raises `InputError`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except pydantic.ValidationError as error:
            name = fields.get("name")
            owner = f"{type(self).__name__} {name!r}: " if isinstance(name, str) and name else ""
            raise InputError(owner + _describe(error, type(self).model_fields)) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    def __eq__(self, other: object) -> bool:
        # The inherited comparison cannot handle arrays.
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class Document(Value):
    """A value with a versioned JSON file of its own."""

    file_format: ClassVar[str]
    file_version: ClassVar[int] = 1

    def save(self, path: PathLike) -> None:
        content = {"format": self.file_format, "version": self.file_version, **self.model_dump(mode="json")}
        with output_file(path) as scratch:
            scratch.write_bytes(_layout(content).encode() + b"\n")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        text = read_text(Path(path))
        try:
            content = pydantic_core.from_json(text)
        except ValueError as error:
            raise InputError(f"{path}: is not valid JSON ({error}). Mend it, or save it again.") from None
        if not isinstance(content, dict) or content.pop("format", None) != cls.file_format:
            raise InputError(f'{path}: lacks "format": "{cls.file_format}". Give a file that neurohw saved.')
        version = content.pop("version", None)
        if not isinstance(version, int | float):
            raise InputError(f'{path}: lacks a version number. Write "version": {cls.file_version}.')
        if version not in range(1, cls.file_version + 1):
            raise InputError(
                f"{path}: has format version {version}, but this neurohw reads version {cls.file_version}. "
                "Upgrade neurohw."
            )
        try:
            return cls(**content).migrated(int(version))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def migrated(self, version: int) -> Self:
        """What a file of that version holds, as today's version would hold it."""
        return self


def _layout(value: Any, indent: str = "") -> str:
    """JSON with a field or a matrix row on each line, so that people can edit and compare it."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{_layout(key)}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return pydantic_core.to_json(value).decode()
