"""Models and samples, given as files or as Python objects."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.flow.exports import ExportedModel, example_of, exported
from neurohw.formats.input_shape import NotAStreamError
from neurohw.formats.model import InputShape, State, read_model
from neurohw.formats.table import Data, read_chunks, read_data
from neurohw.formats.table.arrays import as_samples, open_array, sample_shape
from neurohw.formats.table.columns import Wanted
from neurohw.formats.table.read import Header, Target, split_target, with_targets
from neurohw.netlist import Input, Netlist
from neurohw.netlist.finite import expect_finite
from neurohw.netlist.values import Array, Shape
from neurohw.report.text import counted, listed

Model = Netlist | PathLike | object
"""A netlist, a file, or a PyTorch module, a Keras model or a scikit-learn estimator."""
Samples = Data | PathLike | ArrayLike
"""A CSV or `.npy` file, an array with a sample in each row, or a data frame."""

_VALUES_PER_CHUNK = 1 << 18


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


@dataclass(frozen=True)
class TableFile:
    """The path of a table, with what the user has said about its layout."""

    path: PathLike
    header: Header
    decimal: str | None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def with_layout(samples: Any, header: Header, decimal: str | None) -> Any:
    """The samples, such that whatever reads them follows `--header` and `--decimal`."""
    if header is None and decimal is None:
        return samples
    if not is_path(samples):
        raise InputError("--header and --decimal describe a data file, and there is none. Give one, or leave them out.")
    return TableFile(samples, header, decimal)


def layout_options(samples: object) -> dict[str, Any]:
    """The keywords of `read_data` that `with_layout` attached."""
    return {"header": samples.header, "decimal": samples.decimal} if isinstance(samples, TableFile) else {}


def input_files(*sources: object, target: Target = None) -> list[PathLike]:
    """The files that a command reads, and so must not replace."""
    return [source for source in (*sources, split_target(target)[1]) if is_path(source)]


def load_model(
    model: Model,
    *,
    fan_in: int | None = None,
    max_weight: int | None = None,
    state: State | None = None,
    input_shape: InputShape | None = None,
    data: Samples | None = None,
    target: Target = None,
) -> Netlist:
    """`data` and `target` give a PyTorch module the shape of its input, and a sequence model its length."""
    with exported(model, data, target, input_shape) as source:
        try:
            netlist = _netlist_of(source, fan_in, max_weight, state, input_shape)
        except NotAStreamError as refusal:
            netlist = _on_whole_sequences(source, state, None if input_shape else data, refusal)
    columns = source.original.columns if isinstance(source, ExportedModel) else None
    return with_column_names(netlist, columns) if columns and len(columns) == netlist.input_size else netlist


def _on_whole_sequences(model: Any, state: State | None, data: Samples | None, refusal: InputError) -> Netlist:
    """A model that reads all of its open time axis, with that axis as long as each sample of the data."""
    try:
        samples = example_of(data, None)
        if samples is None or samples.ndim < 3:
            raise refusal
        netlist = read_model(model, state=state, input_shape=[None, *samples.shape[1:]])
    except InputError:
        raise refusal from None
    sizes = " by ".join(map(str, samples.shape[1:]))
    note = f"the model reads the whole of its open time axis, so the core takes samples of {sizes}, as the data has"
    return netlist.replace(notes=(*netlist.notes, note))


def _netlist_of(
    model: Model, fan_in: int | None, max_weight: int | None, state: State | None, input_shape: InputShape | None
) -> Netlist:
    if isinstance(model, Netlist):
        if state:
            raise InputError("a netlist's state is already settled. Give `state` to read_model.")
        if input_shape is not None:
            raise InputError("a netlist's shapes are already settled. Give `input_shape` to read_model.")
        if fan_in is not None or max_weight is not None:
            raise InputError("a netlist's gates are already mapped. Give the limits to read_model or synthesise.")
        return model
    if not is_path(model):
        raise InputError(
            f"a {type(model).__name__} is not a model. Give a file, a Netlist, a PyTorch module, a Keras model or a "
            "scikit-learn estimator."
        )
    return read_model(model, fan_in=fan_in, max_weight=max_weight, state=state, input_shape=input_shape)


def as_runs(samples: Samples, netlist: Netlist, target: Target = None) -> Array | None:
    """An array of several signals, or of one in a batch, with the shape (run, step, column). None for other data."""
    is_array = is_path(samples) and Path(samples).suffix.lower() == ".npy"
    if not netlist.has_state or split_target(target)[0] or not (is_array or isinstance(samples, np.ndarray)):
        return None
    try:
        array = open_array(Path(samples)) if is_path(samples) else np.asarray(samples)
    except (InputError, OSError):
        # The reader of tables has the words for these.
        return None
    shape = _input_shape(netlist)
    width = netlist.input_size
    steps = [(width,), shape, ()] if width == 1 else [(width,), shape]
    is_one_step = array.size == width
    has_step_in_each_row = array.ndim > 0 and len(array) > 1 and array.squeeze().shape[1:] in steps[:2]
    if array.dtype.names or not array.size or is_one_step or has_step_in_each_row:
        return None
    if array.ndim >= 3 and array.shape[2:] in steps and array.shape[1] > 1:
        expect_finite(array)
        return array.reshape(*array.shape[:2], width)
    if array.ndim and prod(array.shape[1:]) == width:
        return None
    if width == 1 and array.size == max(array.shape):
        return array.reshape(1, -1, 1)
    axes = ", ".join(map(str, shape))
    is_turned = array.ndim in (2, 3) and array.shape[-2] == width
    subject = f"{samples!s}: has" if is_array else "the data has"
    remedy = ", as with array.swapaxes(-1, -2)" if is_turned else ""
    raise InputError(
        f"{subject} the shape {array.shape}, but the model takes "
        f"{counted(width, 'value')} in each time step. Give the shape (steps, {axes}), or (runs, steps, {axes}) for "
        f"several signals{remedy}."
    )


def load_samples(samples: Samples, netlist: Netlist, target: Target = None) -> Data:
    """All the samples, with their columns in the order of the netlist's inputs.

    For a netlist with state, an array of the shape (run, step, column) keeps that shape.
    """
    runs = as_runs(samples, netlist, target)
    if runs is not None:
        steps = load_samples(runs.reshape(-1, netlist.input_size), netlist, target)
        return steps if len(runs) == 1 else Data(steps.rows.reshape(runs.shape))
    if is_path(samples):
        data = read_data(samples, target=target, **_table_options(samples, netlist))
    else:
        data = _from_memory(samples, netlist, target)
        data = replace(data, rows=_finite(data, slice(0, None)))
    _expect_codes(samples, data.rows, netlist)
    return data


def stream_samples(samples: Samples, netlist: Netlist, target: Target = None) -> Iterator[Data]:
    """The samples as `load_samples` gives them, a few megabytes at a time, and one run after another."""
    first_row = 0
    for chunk in _chunks(samples, netlist, target):
        _expect_codes(samples, chunk.rows, netlist, first_row)
        first_row += len(chunk.rows)
        yield chunk


def _expect_codes(samples: Samples, rows: Array, netlist: Netlist, first_row: int = 0) -> None:
    """Real numbers that were rounded to codes would give a result, and a wrong one."""
    for cell, values in zip(netlist.inputs, netlist.split_inputs(rows).values(), strict=True):
        real = cell.stands_for
        if real is None:
            continue
        is_no_code = (values != np.rint(values)) | (values < real.low) | (values > real.high)
        if is_no_code.any():
            row, column = np.argwhere(is_no_code)[0]
            zero = f"{'-' if real.offset > 0 else '+'} {abs(round(real.offset / real.scale))}"
            subject = f"{samples!s}: holds" if is_path(samples) else "the data holds"
            raise InputError(
                f"{subject} {values[row, column]:g} in row {first_row + row + 1}, but the model is quantised, and "
                f"takes whole codes from {real.low} to {real.high}. Turn each real value x into its code with "
                f"np.clip(np.round(x / {real.scale:.8g} {zero}), {real.low}, {real.high})."
            )


def _chunks(samples: Samples, netlist: Netlist, target: Target) -> Iterator[Data]:
    runs = as_runs(samples, netlist, target)
    if runs is not None:
        samples = runs.reshape(-1, netlist.input_size)
    if is_path(samples):
        yield from read_chunks(samples, target=target, **_table_options(samples, netlist))
        return
    data = _from_memory(samples, netlist, target)
    size = max(1, _VALUES_PER_CHUNK // max(netlist.input_size, 1))
    for start in range(0, len(data.rows), size):
        targets = None if data.targets is None else data.targets[start : start + size]
        yield replace(data, rows=_finite(data, slice(start, start + size)), targets=targets)


def _input_shape(netlist: Netlist) -> Shape:
    return netlist.inputs[0].shape if len(netlist.inputs) == 1 else (netlist.input_size,)


def _table_options(path: PathLike, netlist: Netlist) -> dict[str, Any]:
    return {"width": _input_shape(netlist), "columns": netlist.input_columns, **layout_options(path)}


def _from_memory(samples: Any, netlist: Netlist, target: Target) -> Data:
    names, file = split_target(target)
    if hasattr(samples, "iloc") and hasattr(samples, "columns"):
        data = _from_frame(samples, netlist, names)
    elif names:
        raise InputError(f"the samples have no column names, so {target!r} cannot be found. Give a file or a frame.")
    else:
        data = samples if isinstance(samples, Data) else Data(samples)
    try:
        rows = np.asarray(data.rows)
    except ValueError:
        raise InputError("the rows of the data differ in length. Give every sample the same inputs.") from None
    width = netlist.input_size
    wanted = netlist.input_columns
    if not rows.ndim or not len(rows) or (width and not rows.size):
        raise InputError("the data has no rows. Give one sample in each row.")
    if wanted and data.columns:
        missing = [name for name in wanted if name not in data.columns]
        if missing:
            raise InputError(f"the data has no column {missing[0]!r}, which the model reads. Add it.")
        places = {name: place for place, name in enumerate(data.columns)}
        rows = np.atleast_2d(rows)[:, [places[name] for name in wanted]]
    elif data.sample_shape:
        rows = rows.reshape(len(rows), *data.sample_shape)
    try:
        # A matrix is always rows, unless it is just what the model takes.
        is_rows = rows.ndim == 2 and rows.size == width and rows.shape != _input_shape(netlist)[-2:]
        rows = rows if is_rows else as_samples(rows, _input_shape(netlist))
    except InputError as error:
        raise InputError(f"the data {error}") from None
    if rows[0].size != width:
        raise InputError(
            f"the data has the shape {rows.shape}, but the model takes {width} values. Give one sample in each row."
        )
    flat = rows.reshape(len(rows), width)
    (data,) = with_targets(
        [replace(data, rows=flat, columns=wanted or data.columns, sample_shape=sample_shape(rows))], file
    )
    return data


def _from_frame(frame: Any, netlist: Netlist, targets: tuple[str, ...]) -> Data:
    """Columns are chosen as in a file."""
    names = list(frame.columns)
    wanted = Wanted((netlist.input_size,), netlist.input_columns, targets)
    has_header = any(isinstance(name, str) for name in names)
    try:
        choice = wanted.choose(range(len(names)), [str(name) for name in names] if has_header else None)
    except InputError as error:
        raise InputError(f"the data {error}") from None
    inputs, values = (
        frame[[names[place] for place in places]].to_numpy() for places in (choice.inputs, choice.targets)
    )
    labels = np.array((values[:, 0] if len(choice.targets) == 1 else values).tolist()) if choice.targets else None
    return Data(inputs, choice.input_names, labels, choice.target_names)


def _finite(data: Data, part: slice) -> Any:
    """Some of the rows as floats. A value that is none is refused at its place in the array that the user gave."""
    rows = data.rows[part]
    try:
        numbers = rows.astype(np.float64, casting="unsafe" if rows.dtype == object else "same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError("the data holds something other than real numbers. Give numbers only.") from None
    has_own_shape = data.sample_shape is not None and prod(data.sample_shape) == numbers.shape[1]
    expect_finite(numbers.reshape(-1, *data.sample_shape or ()) if has_own_shape else numbers, part.start)
    return numbers


def label_fault(netlist: Netlist, labels: ArrayLike | None) -> str | None:
    """Why the labels cannot be compared with the classes of `netlist`, which ends at its scores; or None."""
    if labels is None:
        return None
    if np.ndim(labels) > 1 and np.shape(labels)[1] > 1:
        return f"there are {np.shape(labels)[1]} targets in each row, and a class is one. Give one column of labels"
    classes = [_as_text(each) for each in netlist.classes or range(max(netlist.output_size, 2))]
    unknown = [text for text in map(_as_text, np.unique(labels).tolist()) if text not in classes]
    if "" in unknown:
        return "some rows have no label"
    if not unknown:
        return None
    are = "is" if len(unknown) == 1 else "are"
    return f"the labels hold {listed(unknown)}, which {are} not among the model's classes ({listed(classes)})"


def _as_text(label: object) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)


def with_column_names(netlist: Netlist, columns: Sequence[str]) -> Netlist:
    """The netlist with its inputs named, so that later tables are matched by name."""
    names = netlist.split_inputs(np.array(columns, object))
    return netlist.replace(
        cells=[
            cell.replace(columns=names[cell.name].tolist()) if isinstance(cell, Input) else cell
            for cell in netlist.cells
        ]
    )
