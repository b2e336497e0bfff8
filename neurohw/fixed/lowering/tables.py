"""Any function of one value as a table or as line segments, whichever is smaller."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder, compact
from neurohw.fixed.lowering.grids import integers, power_of_two
from neurohw.fixed.lowering.regrid import onto
from neurohw.integer.cells import Lookup
from neurohw.integer.ranges import Range
from neurohw.integer.segments import Mirror, Segments, floating_code
from neurohw.netlist import Add, Net
from neurohw.netlist.values import Array

Function = Callable[[Array], Array]
"""Gives unrounded output codes for rows of inputs."""

_MOST_ENTRIES = 1024
"""Of a table or of segments. A table that fits saves a folded core a multiplier."""
_FEW_ENTRIES = 512
_BITS_PER_PIECE = 4000
"""What one more pass of a folded core is worth in table memory."""
_MOST_SPLITS = 4
_PIECE_SHARE = 1 / 24
_MOST_BULGE = 1.5
_LEVEL = 0.2
"""A change of less than this many codes counts as none."""
_PROBES = np.linspace(0, 1, 9)[:, None, None]
_TABLE_BITS_PER_CELL, _ENTRIES_PER_CELL = 9, 5
"""Fitted to the parallel back end's tables of tanh, from 4 to 14 bits."""


@dataclass(frozen=True)
class Curve:
    """A function to follow on the real inputs from `low` to `high`, sampled at least every `stride`, and level beyond.

    The arrays have an entry for each unit, or only one if all units are to share a table. No result leaves `limits`.
    Lines stay within `2**-guard_bits` of a code from the function, before their own rounding.
    """

    at: Function
    low: Array
    high: Array
    stride: Array
    limits: Range
    guard_bits: int = 1
    most_stored_entries: int = _MOST_ENTRIES
    """A stored table of fewer is taken as it is, however small segments would be."""
    only_segments: bool = False
    relative_slack: float = 0.0
    """The share of its value by which lines may stray from the function, where the guard bits allow less."""


class _Grid(NamedTuple):
    """An index from `first` to `last` stands for the input `step * index + origin`."""

    step: Array
    origin: Array
    first: Array
    last: Array


class _Lines(NamedTuple):
    """For each segment and unit: its probes as places `along` it, the curve there, and the slope of its chord.

    The `bulges` are the codes by which the curve strays from the best line, scaled down where it has slack.
    """

    along: Array
    values: Array
    slope: Array
    bulges: Array


def lookup(circuit: IntegerBuilder, x: Net, table: Array, name: str, first: Array) -> Net:
    """`table` has a row for each entry and a column for each unit."""
    return circuit.add(Lookup, x, name=name, table=compact(integers(table).T, x.shape), first=compact(first, x.shape))


def changing_part(function: Function, low: Array, high: Array) -> tuple[Array, Array]:
    """The inputs from `low` to `high`, without the ends on which the function is level."""

    def last_level(start: Array, stop: Array) -> Array:
        level = function(start[None])
        units = np.arange(len(start))
        for count in (129, *[17] * 7):
            points = np.linspace(start, stop, count)
            leaves = np.maximum((np.abs(function(points) - level) > _LEVEL).argmax(axis=0), 1)
            start = points[leaves - 1, units]
            stop = points[leaves, units]
        return start

    first = last_level(low, high)
    return first, np.maximum(last_level(high, low), first)


def is_worth_mirroring(function: Function, low: Array, high: Array, slack: float = 2 * _LEVEL) -> bool:
    """Whether the function is odd about its value at zero, and the inputs lie well to both sides of zero."""
    reach = np.maximum(-low, high)
    if reach.sum() > 0.8 * (high - low).sum():
        return False
    points = np.linspace(0, reach, 65)
    sums = function(points) + function(-points)
    return bool((np.abs(sums - sums[0]) <= slack).all())


def tabulate(circuit: IntegerBuilder, x: Coded, curve: Curve, name: str, *, stored: bool) -> Net:
    """The curve of the values `x`, in the form with the fewest logic cells, or the fewest bits if it is `stored`."""
    grid, form = min(_forms(x, curve, stored), key=lambda each: _size(each[1], stored))
    return _add_form(circuit, x, grid, form, name, stored=stored)


def _add_form(circuit: IntegerBuilder, x: Coded, grid: _Grid, form: Segments, name: str, *, stored: bool) -> Net:
    size = x.net.size
    shape = x.net.shape
    limits: tuple[Array | None, Array | None] = grid.first, grid.last
    if form.mirror is not None:
        # In logic, the one clamp of the magnitude serves both ends.
        limits = (-1 - grid.last, grid.last) if stored else (None, None)
    ratios = np.abs(x.scale[x.scale != 0] / np.broadcast_to(grid.step, size)[x.scale != 0])
    if (power_of_two(ratios) != ratios).any():
        x = _shortened(circuit, x, grid, f"{name}_input")
    low, high = (None if end is None else np.broadcast_to(end, size) for end in limits)
    index = onto(circuit, x, grid.step, grid.origin, f"{name}_index", (low, high)).net
    form = _compacted(form, shape)
    if form.slope is None and form.mirror is None:
        net = circuit.add(Lookup, index, name=name, table=form.base, first=form.first)
    else:
        net = circuit.add(Segments, index, name=name, **form.parameters_by_name)
    return replace(net, shape=shape)


def tabulate_in_pieces(circuit: IntegerBuilder, x: Coded, curve: Curve, name: str, *, stored: bool) -> Net:
    """As `tabulate`, but where the curve bends too sharply for equal segments, as near a pole, that part gets its own.

    Each piece is level beyond its ends, so the curve is their sum.
    """
    return _sum_of_pieces(circuit, x, curve, list(_pieces(x, curve, _MOST_SPLITS)), name, stored=stored)


def tabulate_power(circuit: IntegerBuilder, x: Coded, curve: Curve, name: str) -> Net:
    """A stored curve of positive values that bends ever less, as 1/x does. Its pieces each span one ratio."""

    def in_pieces(count: int) -> list[Curve]:
        ends = np.geomspace(curve.low, curve.high, count + 1)
        strides = _strides_of_power(curve, ends)
        return [replace(curve, low=ends[place], high=ends[place + 1], stride=strides[place]) for place in range(count)]

    def bits(pieces: list[Curve]) -> float:
        return sum(_BITS_PER_PIECE + min(_size(form, True) for _, form in _forms(x, each, True)) for each in pieces)

    curve = replace(curve, most_stored_entries=_FEW_ENTRIES)
    choices = [in_pieces(count) for count in range(1, _MOST_SPLITS + 2)]
    faithful = [pieces for pieces in choices if all(_bulges(x, each)[2].max() <= _MOST_BULGE for each in pieces)]
    pieces = min(faithful, key=bits, default=choices[-1])
    return _sum_of_pieces(circuit, x, curve, pieces, name, stored=True)


def tabulate_by_octave(circuit: IntegerBuilder, x: Coded, curve: Curve, name: str) -> Net:
    """A curve as for `tabulate_power`, in as many segments for each doubling of its input."""
    grid = _grid(x, replace(curve, stride=_strides_of_power(curve, curve.low)), mirrored=False)
    lift = np.maximum(1 - grid.first, 0)
    grid = _Grid(grid.step, grid.origin - lift * grid.step, grid.first + lift, np.maximum(grid.last + lift, 2))
    mantissa_bits = int(grid.last[0]).bit_length() - 1

    def at_codes(codes: Array) -> Array:
        """Straight from each index to the next, since the codes between them do not occur."""
        octaves, fractions = np.divmod(codes / 2**mantissa_bits, 1)
        indices, between = np.divmod(2**octaves * (1 + fractions), 1)
        return (1 - between) * _at_index(curve, grid, indices) + between * _at_index(curve, grid, indices + 1)

    first, last = (floating_code(end, mantissa_bits) for end in (grid.first, grid.last))
    of_codes = _Grid(np.ones(1), np.zeros(1), first, last)
    form = _segments(replace(curve, at=at_codes), of_codes, stored=True, most_along_bits=mantissa_bits)
    return _add_form(circuit, x, grid, form.replace(mantissa_bits=mantissa_bits), name, stored=True)


def _strides_of_power(curve: Curve, inputs: Array) -> Array:
    """The steps of its input that the curve needs from these on."""
    slopes = np.abs(curve.at(1.01 * inputs) - curve.at(inputs)) / (0.01 * inputs)
    return np.maximum(curve.stride, np.minimum(0.5 / np.maximum(slopes, 1e-300), inputs / 8))


def _sum_of_pieces(
    circuit: IntegerBuilder, x: Coded, curve: Curve, pieces: list[Curve], name: str, *, stored: bool
) -> Net:
    if len(pieces) == 1:
        return tabulate(circuit, x, curve, name, stored=stored)
    nets = list[Net]()
    joint = curve.low
    for piece in pieces:
        # A piece stays level from its last index on, so the next one takes over just there, with an index before it.
        grid = _grid(x, piece, mirrored=False)
        end = np.maximum(grid.last * grid.step + grid.origin, joint)
        piece = replace(piece, low=joint - grid.step / 2) if nets else piece
        start = np.rint(_held(curve, joint[None])[0]) if nets else 0 * joint

        def rise(inputs: Array, ends: tuple[Array, Array] = (joint, end), start: Array = start) -> Array:
            return _held(curve, np.clip(inputs, *ends)) - start

        joint = end
        values = rise(np.linspace(piece.low, end, 1025))
        limits = Range(integers(values.min(axis=0)) - 1, integers(values.max(axis=0)) + 1)
        nets.append(tabulate(circuit, x, replace(piece, at=rise, limits=limits), f"{name}_piece", stored=stored))
    total = circuit.add(Add, *nets, name=f"{name}_sum", shapes=[x.net.shape] * len(nets), gains=[[1] * len(nets)])
    low, high = (np.broadcast_to(end, x.net.size) for end in curve.limits)
    return replace(circuit.narrow(total, 0, low, high, name), shape=x.net.shape)


def _held(curve: Curve, inputs: Array) -> Array:
    return np.clip(curve.at(inputs), *curve.limits)


def _bulges(x: Coded, curve: Curve) -> tuple[_Grid, Array, Array]:
    """With the most segments allowed: their grid, the bits along each, and how far the curve strays from each."""
    grid = _grid(x, curve, mirrored=False)
    along_bits = np.maximum(np.frexp((grid.last - grid.first) // _MOST_ENTRIES)[1], 1).astype(np.int64)
    return grid, along_bits, _lines(curve, grid, along_bits).bulges


def _pieces(x: Coded, curve: Curve, splits: int) -> Iterator[Curve]:
    """The curve on adjoining ranges, from left to right, on each of which the most segments can follow it."""
    grid, along_bits, bulges = _bulges(x, curve)
    if not splits or bulges.max() <= _MOST_BULGE:
        yield curve
        return
    sharpest = (((grid.first >> along_bits) + bulges.argmax(axis=0) + 0.5) * 2.0**along_bits) * grid.step + grid.origin
    reach = (curve.high - curve.low) * _PIECE_SHARE
    left, right = (np.clip(sharpest + side * reach, curve.low, curve.high) for side in (-1, 1))
    if (left > curve.low).any():
        yield replace(curve, high=left)
    yield from _pieces(x, replace(curve, low=left, high=right), splits - 1)
    if (right < curve.high).any():
        yield replace(curve, low=right)


def _shortened(circuit: IntegerBuilder, x: Coded, grid: _Grid, name: str) -> Coded:
    """`x` with only the bits that the grid can tell apart, for a multiplier that brings it onto the grid."""
    unit = np.where(x.scale != 0, np.abs(x.scale), grid.step)
    step = unit * np.maximum(power_of_two(grid.step / unit / 8), 1)
    reach = (np.maximum(-grid.first, grid.last) + 2) * grid.step + np.abs(grid.origin)
    base = x.offset - np.rint(x.offset / unit) * unit
    return onto(circuit, x, step, base, name, (integers(-reach / step - 1), integers(reach / step + 1)))


def _compacted(form: Segments, shape: tuple[int, ...]) -> Segments:
    def shortest(holder: Segments | Mirror) -> dict[str, Array]:
        arrays = {key: value for key, value in vars(holder).items() if isinstance(value, np.ndarray)}
        return {key: compact(value, shape) if len(value) > 1 else value for key, value in arrays.items()}

    return form.replace(**shortest(form), mirror=form.mirror and Mirror(**shortest(form.mirror)))


def _forms(x: Coded, curve: Curve, stored: bool) -> Iterator[tuple[_Grid, Segments]]:
    """A table and segments, each whole and, for an odd function, as the half above zero."""
    whole = _grid(x, curve, mirrored=False)
    if (whole.last - whole.first).max() < _MOST_ENTRIES and not curve.only_segments:
        yield whole, _table(curve, whole)
        if stored and (whole.last - whole.first).max() < curve.most_stored_entries:
            return
    yield whole, _segments(curve, whole, stored)
    # Saturating two's complement leaves one code more below zero than above, which a mirror does without.
    ends = curve.at(np.stack([curve.low, curve.high]))
    saturates = ((ends.min(axis=0) <= curve.limits.low) & (ends.max(axis=0) >= curve.limits.high)).all()
    total = 2 * curve.at(0 * curve.low[None])[0]
    if np.abs(total - np.rint(total)).max() <= _LEVEL and is_worth_mirroring(
        curve.at, curve.low, curve.high, 2 * _LEVEL + saturates
    ):
        half = _grid(x, curve, mirrored=True)
        low, high = curve.limits
        if stored and (half.step < whole.step).any():
            return  # Scaling a coarse input up would take a pass of a folded core.
        mirror = Mirror(top=half.last, total=integers(total))
        curve = replace(curve, limits=Range(np.maximum(low, mirror.total - high), np.minimum(high, mirror.total - low)))
        if not stored and half.last.max() < _MOST_ENTRIES:
            yield half, _table(curve, half).replace(mirror=mirror)
        yield half, _segments(curve, half, stored).replace(mirror=mirror)


def _grid(x: Coded, curve: Curve, *, mirrored: bool) -> _Grid:
    """Steps that a shift of `x` gives. They count from zero, where many functions have a corner."""
    unit = np.abs(x.scale)
    offset = x.offset
    unit = np.where(unit > 0, unit, unit.max() or 1)
    is_on_grid = not mirrored
    if len(curve.low) < len(unit):
        phases = (offset - offset[0]) / unit
        is_on_grid &= np.ptp(unit) == 0 and np.allclose(phases, np.rint(phases), rtol=0, atol=1e-6)
        unit = unit[:1]
        offset = offset[:1]
    stride = np.maximum(curve.stride, (curve.high - curve.low) / 2**30)
    step = unit * 2.0 ** np.floor(np.log2(stride / unit))
    origin = step / 2
    if is_on_grid:
        step = np.maximum(step, unit)
        origin = offset + np.ceil(-offset / unit - 1e-6) * unit + (step - unit) / 2
    if mirrored:
        last = integers(np.floor(np.maximum(-curve.low, curve.high) / step))
        return _Grid(step, origin, 0 * last, last)
    return _Grid(step, origin, *(integers((end - origin) / step) for end in (curve.low, curve.high)))


def _at_index(curve: Curve, grid: _Grid, indices: Array) -> Array:
    inputs = (indices * grid.step + grid.origin).reshape(-1, len(grid.step))
    return _held(curve, inputs).reshape(indices.shape)


def _rows(first: Array, last: Array) -> Array:
    """Each unit's numbers from `first` to `last` in a column, in which the last is repeated to fill it."""
    return np.minimum(first + np.arange((last - first).max() + 1)[:, None], last)


def _table(curve: Curve, grid: _Grid) -> Segments:
    values = integers(_at_index(curve, grid, _rows(grid.first, grid.last)))
    return Segments(
        name="table",
        base=values.T,
        slope=None,
        first=grid.first,
        last=grid.last,
        along_bits=0 * grid.first,
        guard_bits=0,
        low=curve.limits.low,
        high=curve.limits.high,
    )


def _lines(curve: Curve, grid: _Grid, along_bits: Array) -> _Lines:
    starts = _rows(grid.first >> along_bits, grid.last >> along_bits) << along_bits
    first = np.maximum(starts, grid.first)
    last = np.minimum(starts + (1 << along_bits) - 1, grid.last)
    probes = np.rint(first + _PROBES * (last - first))
    values = _at_index(curve, grid, probes)
    along = probes - starts
    slope = (values[-1] - values[0]) / np.maximum(last - first, 1)
    bulges = np.ptp(values - slope * along, axis=0) / 2
    slack = curve.relative_slack * np.abs(values).min(axis=0)
    return _Lines(along, values, slope, bulges / np.maximum(slack * 2**curve.guard_bits, 1))


def _segments(curve: Curve, grid: _Grid, stored: bool, most_along_bits: int | None = None) -> Segments:
    """The longest lines that follow the curve, each moved to the middle of its errors (a minimax fit)."""
    along_bits = np.clip(Range(grid.first, grid.last).widths(), 1, most_along_bits)
    while True:
        along, values, slope, bulges = _lines(curve, grid, along_bits)
        strays = bulges.max(axis=0) > 2.0**-curve.guard_bits
        strays &= (along_bits > 1) & (grid.last - grid.first >> along_bits - 1 < _MOST_ENTRIES)
        if not strays.any():
            break
        along_bits = along_bits - strays
    fineness = 2**curve.guard_bits
    slope_unit = 2 / fineness / 2.0**along_bits
    slopes = integers(slope / slope_unit)
    rests = values - slopes * slope_unit * along
    # The half turns the floor of the last shift into rounding.
    bases = integers(((rests.min(axis=0) + rests.max(axis=0)) / 2 + 0.5) * fineness)
    low, high = curve.limits
    if stored:
        low = integers(values.min(axis=(0, 1)))
        high = integers(values.max(axis=(0, 1)))
    first = grid.first >> along_bits
    last = grid.last >> along_bits
    return Segments(
        name="segments",
        base=bases.T,
        slope=slopes.T,
        first=first,
        last=last,
        along_bits=along_bits,
        guard_bits=curve.guard_bits,
        low=low,
        high=high,
    )


def _size(form: Segments, stored: bool) -> float:
    """Bits of memory, or about how many logic cells the form takes."""
    tables = [form.base] if form.slope is None else [form.base, form.slope]
    widths = [Range(table.min(axis=1), table.max(axis=1)).widths() for table in tables]
    if stored:
        return float(form.base.shape[1] * sum(width.sum() for width in widths))
    # Only the bits that change from one entry to the next need logic of their own.
    changes = [np.abs(np.diff(table)) for table in tables]
    cells = sum((np.log2(1 + change) + 2 * (change > 0)).sum() for change in changes) / _TABLE_BITS_PER_CELL
    cells += (form.last - form.first).sum() / _ENTRIES_PER_CELL
    if form.slope is not None:
        cells += (2 * form.along_bits * widths[1] + widths[0]).sum()
    if form.mirror is not None:
        cells += (Range(0 * form.last, form.mirror.top).widths() + 2 * widths[0]).sum()
    return float(cells)
