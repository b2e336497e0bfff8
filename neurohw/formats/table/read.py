"""Reading a data file, whole or in chunks."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.table.arrays import array_chunks, open_array
from neurohw.formats.table.cells import is_missing
from neurohw.formats.table.columns import ColumnChoice, Wanted
from neurohw.formats.table.text import text_chunks
from neurohw.netlist.values import Array, Shape

_OTHER_FORMATS = {
    ".arrow", ".feather", ".h5", ".json", ".mat", ".npz", ".ods", ".onnx", ".parquet", ".pickle", ".pkl", ".pt", ".xls",
    ".xlsx", ".zip",
}  # fmt: skip
_ANSWERS = {None: None, True: True, False: False, "yes": True, "no": False}

Target = str | PathLike | Sequence[str] | None
"""The names or numbers of the target columns, or a `.npy` file with a target for each sample."""
Header = bool | str | None
"""Whether a text table has a header: True or "yes", False or "no", or None to refuse where that is in doubt."""


@dataclass(frozen=True, eq=False)
class Data:
    """Samples, and what the file says about them."""

    rows: Array
    """Finite float64 values with the shape (sample, input)."""
    columns: tuple[str, ...] | None = None
    """The name of each input, if the file has a header."""
    targets: Array | None = None
    """Shape (sample,) for one target and (sample, target) for several; int64, float64 or text."""
    target_columns: tuple[str, ...] = ()
    sample_shape: Shape | None = None
    """The axes of one sample, such as (28, 28), if it came from an array that gave it several."""


def read_data(
    path: PathLike,
    *,
    width: int | Shape | None = None,
    columns: Sequence[str] | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
) -> Data:
    """Read a text table or a `.npy` file for a model with `width` inputs (a number or a shape), called `columns`.

    The targets are the columns that `target` names (by number, from 1, if there is no header) and any called `label`;
    or `target` is a `.npy` file of them. `header` and `decimal` settle a table that could be read in two ways.
    """
    names, file = split_target(target)
    choices, rows, targets = zip(*_chunks(Path(path), _wanted(width, columns, names, header, decimal)), strict=True)
    all_targets = np.concatenate(targets)
    if file is None:
        _check_targets(path, choices[0].target_names, all_targets)
    (data,) = with_targets([_data(choices[0], np.concatenate(rows), all_targets)], file)
    return data


def read_chunks(
    path: PathLike,
    *,
    width: int | Shape | None = None,
    columns: Sequence[str] | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
) -> Iterator[Data]:
    """The same as `read_data` in pieces of a few megabytes, except that targets may have gaps."""
    names, file = split_target(target)
    chunks = _chunks(Path(path), _wanted(width, columns, names, header, decimal))
    return with_targets((_data(*chunk) for chunk in chunks), file)


def split_target(target: Target) -> tuple[tuple[str, ...], Path | None]:
    """The target columns, or else the file of targets."""
    given = [target] if isinstance(target, str | os.PathLike) else list(target or ())
    files = [Path(each) for each in given if isinstance(each, os.PathLike) or str(each).lower().endswith(".npy")]
    if files and len(given) > 1:
        raise InputError(f"{files[0]} must hold all the targets. Give --target once.")
    return ((), files[0]) if files else (tuple(map(str, given)), None)


def with_targets(chunks: Iterable[Data], file: Path | None) -> Iterator[Data]:
    """The chunks, with their targets from `file` if there is one."""
    if file is None:
        yield from chunks
        return
    with _named_faults(file):
        targets = np.atleast_1d(open_array(file))
        if targets.dtype.kind not in "biufUS" or not targets.size:
            raise InputError("holds no numbers or text. Save one target for each sample.")
    targets = targets.reshape(len(targets), -1).astype(str if targets.dtype.kind == "S" else targets.dtype)
    names = (file.stem,) if targets.shape[1] == 1 else tuple(f"{file.stem}{at}" for at in range(targets.shape[1]))
    _check_targets(file, names, targets)
    targets = _typed(targets[:, 0] if len(names) == 1 else targets)
    count = 0
    for chunk in chunks:
        count += len(chunk.rows)
        if count <= len(targets):
            yield replace(chunk, targets=targets[count - len(chunk.rows) : count], target_columns=names)
    if count != len(targets):
        raise InputError(f"{file}: has {len(targets):,} targets, but there are {count:,} samples. Give one for each.")


def _wanted(
    width: int | Shape | None,
    columns: Sequence[str] | None,
    targets: tuple[str, ...],
    header: Header,
    decimal: str | None,
) -> Wanted:
    if header not in _ANSWERS:
        raise InputError(f"--header cannot be {header!r}. Use yes or no.")
    if decimal not in (None, ",", "."):
        raise InputError(f"--decimal cannot be {decimal!r}. Use a comma or a point.")
    names = tuple(columns) if columns else None
    if names and not isinstance(width, tuple):
        width = len(names)
    shape = width if width is None or isinstance(width, tuple) else (width,)
    return Wanted(shape, names, targets, _ANSWERS[header], decimal)


@contextmanager
def _named_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _chunks(path: Path, wanted: Wanted) -> Iterator[tuple[ColumnChoice, Array, Array]]:
    with _named_faults(path):
        if path.suffix.lower() in _OTHER_FORMATS:
            raise InputError("is not a kind of table that neurohw reads. Save it as .csv or .npy.")
        is_empty = True
        for chunk in (array_chunks if path.suffix.lower() == ".npy" else text_chunks)(path, wanted):
            if len(chunk[1]):
                is_empty = False
                yield chunk
        if is_empty:
            raise InputError("has no rows of numbers. Give a table with one sample in each row.")


def _is_blank(targets: Array) -> bool:
    return not targets.size or (targets.dtype.kind == "U" and bool((targets == "").all()))


def _check_targets(path: PathLike, names: Sequence[str], targets: Array) -> None:
    """A gap would turn a column of numbers into text, or be taken for a class."""
    if _is_blank(targets):
        return
    for name, column in zip(names, targets.T, strict=True):
        if column.dtype.kind == "U":
            gaps = np.isin(column, [cell for cell in np.unique(column).tolist() if is_missing(cell)])
            # Among words, "none" or "-" may well be a class.
            gaps = gaps if not gaps.all() and _typed(column[~gaps]).dtype.kind != "U" else column == ""
        else:
            gaps = column != column
        if gaps.any():
            raise InputError(
                f"{path}: data row {gaps.argmax() + 1} lacks the target {name!r}. Fill it in, or remove the row."
            )


def _typed(targets: Array) -> Array:
    """Whole numbers, other numbers or text: the first that holds every target."""
    try:
        numbers = targets.astype(float)
    except ValueError:
        return targets.astype(str)
    if not np.isfinite(numbers).all() or (targets.dtype.kind == "U" and (np.strings.find(targets, "_") >= 0).any()):
        return targets
    return numbers.astype(np.int64) if ((numbers % 1 == 0) & (np.abs(numbers) < 2**53)).all() else numbers


def _data(choice: ColumnChoice, rows: Array, targets: Array) -> Data:
    if _is_blank(targets):
        return Data(rows, choice.input_names, sample_shape=choice.sample_shape)
    targets = _typed(targets[:, 0] if targets.shape[1] == 1 else targets)
    return Data(rows, choice.input_names, targets, choice.target_names)
