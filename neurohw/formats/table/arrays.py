"""Reading a `.npy` file in chunks, mapped into memory."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from math import prod
from operator import mul
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.format import open_memmap

from neurohw.errors import InputError
from neurohw.formats.table.columns import ColumnChoice, Wanted
from neurohw.netlist.finite import expect_finite
from neurohw.netlist.values import Array, Shape
from neurohw.progress import task

_CHUNK_VALUES = 1 << 21


def array_chunks(path: Path, wanted: Wanted) -> Iterator[tuple[ColumnChoice, Array, Array]]:
    """The chosen columns, some rows of inputs, and their targets."""
    array = open_array(path)
    if not array.size:
        return
    header = array.dtype.names
    if header:
        array = array.reshape(-1)
    elif not (wanted.targets and array.ndim):
        array = as_samples(array, wanted.shape)
    count = len(header) if header else prod(array.shape[1:])
    choice = wanted.choose(range(count), header)
    if not wanted.targets:
        choice = replace(choice, sample_shape=sample_shape(array))
    step = max(1, _CHUNK_VALUES // count)
    with task(f"Reading {path.name}", len(array)) as advance:
        for start in range(0, len(array), step):
            part = array[start : start + step]
            rows = _columns(part, choice.inputs)
            if rows.dtype.kind not in "biuf":
                raise InputError(f"holds inputs of the type {rows.dtype}. Save real numbers, as with astype(float).")
            if part.ndim > 2 and not choice.targets:
                expect_finite(part, start)
            elif not np.isfinite(rows).all():
                row, column = np.argwhere(~np.isfinite(rows))[0]
                raise InputError(
                    f"row {start + row + 1}, column {choice.inputs[column] + 1} (counted from 1): "
                    f"{rows[row, column]} is not a finite number. Put a number there, or remove the row."
                )
            yield choice, rows.astype(float, order="C"), _columns(part, choice.targets)
            advance(len(part))


def open_array(path: Path) -> Array:
    try:
        return np.asarray(open_memmap(path, mode="r"))
    except (ValueError, SyntaxError, TokenError) as error:
        if "Python objects" in str(error):
            raise InputError(
                "holds pickled objects, which are never loaded. Save it with astype(float) or astype(str)."
            ) from None
        raise InputError("is cut short, or is not a NumPy array. Save it again with numpy.save.") from None


def as_samples(array: Array, shape: Shape | None) -> Array:
    """The array with samples along its first axis. Its other axes must not contradict the model's `shape`."""
    if shape is None:
        return np.atleast_1d(array)
    width = prod(shape)
    is_one_sample = array.size == width and (array.ndim < 2 or len(array) > 1)
    samples = array[None] if is_one_sample or not array.ndim else array
    found, wanted = ([length for length in axes if length > 1] for axes in (samples.shape[1:], shape))
    if prod(found) == width:
        # Axes may be merged, as in (3, 64) for (3, 8, 8). Any other difference scrambles the values.
        ends = [set(accumulate(axes, mul)) for axes in (found, wanted)]
        if ends[0] <= ends[1] or ends[1] <= ends[0]:
            return samples
        order = _transposition(array.shape, wanted, keeps_first=not is_one_sample)
        remedy = f"Use array.transpose{order}." if order else "Give it the model's axes, after one for the samples."
    elif order := _transposition(array.shape, wanted, keeps_first=False):
        remedy = f"If its axis {order[0]} counts the samples, use array.transpose{order}."
    else:
        return samples
    raise InputError(f"has the shape {array.shape}, but the model takes samples of the shape {shape}. {remedy}")


def _transposition(shape: Shape, wanted: list[int], *, keeps_first: bool) -> tuple[int, ...] | None:
    """The order of the axes that ends in the lengths `wanted`, with at most one long axis before them."""
    left = list(range(keeps_first, len(shape)))
    order = []
    for length in wanted:
        axis = next((axis for axis in left if shape[axis] == length), None)
        if axis is None:
            return None
        left.remove(axis)
        order.append(axis)
    left = [0] * keeps_first + sorted(left, key=lambda axis: -shape[axis])
    return (*left, *order) if order and all(shape[axis] == 1 for axis in left[1:]) else None


def sample_shape(samples: Array) -> Shape | None:
    return samples.shape[1:] if samples.ndim > 2 else None


def _columns(part: Array, places: list[int]) -> Array:
    if not places:
        return np.empty((len(part), 0))
    if part.dtype.names:
        return np.column_stack([part[part.dtype.names[place]] for place in places])
    rows = part.reshape(len(part), -1)
    return rows if len(places) == rows.shape[1] else rows.take(places, axis=1)
