"""A model in memory as the ONNX file that its framework writes, and the check that the file is still that model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from neurohw.errors import CheckError
from neurohw.formats.frameworks import InMemory
from neurohw.formats.input_shape import InputShape
from neurohw.formats.table import Data, read_data
from neurohw.formats.table.arrays import open_array
from neurohw.formats.table.read import Target, split_target
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.report.text import percent

_CHECKED_ROWS = 200
_TOLERANCE = 1e-3
"""As a share of an output's largest value."""
_MOST_ON_A_BORDER = 0.02
"""The file computes in float32, which may move so many of the rows across a threshold."""


@dataclass(frozen=True)
class ExportedModel:
    """The path of the file. A message calls it by the model's class."""

    path: Path
    original: InMemory

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return f"the {self.original.name}, as {self.original.exporter} writes it"

    def check(self, rows: Array, input_shape: InputShape | None) -> str:
        """Raise `CheckError` unless the file gives what the model in memory gives. Returns what was compared."""
        from neurohw.formats.onnx.reference import RuntimeReference

        rows = rows[:: -(-len(rows) // _CHECKED_ROWS)].astype(np.float32)
        reference = RuntimeReference(self.path, rows.shape[1], input_shape=input_shape)
        exported = reference.run(rows[None], is_signal=False)
        own = self.original.results(rows, reference.sample_shapes)
        for name, wanted in zip(reference.output_names, own, strict=False):
            share = _differing(exported[name][0], wanted.reshape(len(rows), -1)) if name in exported else 0
            if share > _MOST_ON_A_BORDER:
                raise CheckError(
                    f"{self}, gives another {name!r} than the model itself on {percent(share)} of the rows. "
                    "Make the model deterministic, with no Python branch on the data, or export it yourself."
                )
        return f"that file is from {self.original.exporter}, and matches your {self.original.name} on {len(rows)} rows"


def _differing(given: Array, wanted: Array) -> float:
    """The share of the rows."""
    if given.shape != wanted.shape:
        return 1.0
    if wanted.dtype.kind != "f":
        return float((given.astype(wanted.dtype) != wanted).any(axis=1).mean())
    slack = _TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return float(1 - np.isclose(given, wanted, rtol=0, atol=slack, equal_nan=True).all(axis=1).mean())


@contextmanager
def exported(
    model: Any, data: Any = None, target: Target = None, input_shape: InputShape | None = None
) -> Iterator[Any]:
    """The model as a file that lasts for this block, or as a netlist, if it is a framework's. Any other is left."""
    original = InMemory.of(model)
    if original is None:
        yield model
        return
    from neurohw.learning.estimator import Estimator, to_netlist

    if isinstance(model.steps[-1][1] if original.name == "Pipeline" else model, Estimator):
        yield to_netlist(model)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{original.name}.onnx")
        with task("Exporting the model"):
            original.export(path, input_shape, lambda: example_of(data, target))
        yield ExportedModel(path, original)


def example_of(data: Any, target: Target) -> Array | None:
    """The samples in their own shape, read with no model to say what that should be."""
    if data is None:
        return None
    if isinstance(data, str | os.PathLike):
        if Path(data).suffix.lower() == ".npy":
            return open_array(Path(data))
        layout = {name: getattr(data, name, None) for name in ("header", "decimal")}
        return read_data(data, target=target, **layout).rows
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        targets = {*split_target(target)[0], "label"}
        return data[[name for name in data.columns if name not in targets]].to_numpy()
    return np.asarray(data.rows if isinstance(data, Data) else data)
