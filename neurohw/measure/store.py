"""The results of a sweep's jobs on disk, each under a digest of all that it depends on."""

import dataclasses
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np
import pydantic

from neurohw.files import PathLike, output_file, output_folder

Result = TypeVar("Result", bound=pydantic.BaseModel)

KEPT_RESULTS = "sweep"
_NUMERIC_LIBRARIES = ("numba", "numpy", "scipy")


def _as_bytes(value: object) -> bytes:
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump_json().encode()
    if isinstance(value, np.ndarray):
        content = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        return f"{value.dtype}{value.shape}".encode() + content
    if dataclasses.is_dataclass(value):
        return digest(*(getattr(value, field.name) for field in dataclasses.fields(value) if field.compare)).encode()
    if isinstance(value, dict | list | tuple):
        return digest(*(value.items() if isinstance(value, dict) else value)).encode()
    if value is None or isinstance(value, str | int | float | range | np.generic):
        return repr(value).encode()
    raise TypeError(f"a {type(value).__name__} cannot be the input of a sweep. Use arrays, records and plain values.")


def digest(*values: object) -> str:
    """The same text for equal content, in any process. A dataclass field with `compare=False` does not count."""
    parts = (hashlib.sha256(type(value).__name__.encode() + b":" + _as_bytes(value)).digest() for value in values)
    return hashlib.sha256(b"".join(parts)).hexdigest()


@cache
def code_digest() -> str:
    """Stands for the package's own source, which a version number does not in a checkout."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return digest(*(path.read_text(encoding="utf-8") for path in paths))


def software_digest() -> str:
    return digest(code_digest(), *map(version, _NUMERIC_LIBRARIES))


@dataclasses.dataclass(frozen=True)
class Store:
    """Looks for results in the folders `sources`, and saves them in each of `destinations`. By default, nowhere."""

    sources: tuple[Path, ...] = ()
    destinations: tuple[Path, ...] = ()

    def load(self, key: str, kind: type[Result]) -> Result | None:
        for folder in self.sources:
            try:
                return kind.model_validate_json((folder / f"{key}.json").read_bytes())
            except (OSError, ValueError):
                continue  # A damaged result is as good as none: its job runs again.
        return None

    def save(self, key: str, result: pydantic.BaseModel) -> None:
        for folder in self.destinations:
            with output_file(folder / f"{key}.json") as scratch:
                scratch.write_text(result.model_dump_json(), encoding="utf-8", newline="\n")


@contextmanager
def resumable_folder(
    path: PathLike, command: str | None = None, *, sources: Iterable[object] = (), keep_results: bool = False
) -> Iterator[tuple[Path, Store]]:
    """`output_folder`, with a store that outlives a failure: it lies beside `path` until the block succeeds.

    With `keep_results` the output holds the results too, so that a later, wider sweep runs only its new jobs.
    """
    target = Path(path).resolve()
    is_parent_closed = target.exists() and not os.access(target.parent, os.W_OK)
    unfinished = (target if is_parent_closed else target.parent) / f".{target.name}.neurohw-sweep"
    with output_folder(path, command, sources=sources) as fresh:
        if keep_results:
            yield fresh, Store((unfinished, target / KEPT_RESULTS), (unfinished, fresh / KEPT_RESULTS))
        else:
            yield fresh, Store((unfinished,), (unfinished,))
    shutil.rmtree(unfinished, ignore_errors=True)
