"""The exact range of every value in an integer netlist. All widths follow from these."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from neurohw.errors import InputError
from neurohw.integer.cells import MAX_WIDTH, Exponentials, Lookup, Narrow, Threshold
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import (
    Add,
    ArgMax,
    Cell,
    Choose,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    MatMul,
    Netlist,
    Product,
    Reduce,
    Scan,
    Select,
    TruthTable,
)  # fmt: skip
from neurohw.netlist.values import Array, per_unit


class Range(NamedTuple):
    """The least and the greatest value that each unit of a net can take, for any input."""

    low: Array
    high: Array

    def __or__(self, other: "Range") -> "Range":
        return Range(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def covers(self, other: "Range") -> bool:
        return bool((self.low <= other.low).all() and (self.high >= other.high).all())

    def widths(self) -> Array:
        """The bits of each unit once its `low` is subtracted."""
        spans, span_of = np.unique(self.high - self.low, return_inverse=True)
        return np.array([span.bit_length() for span in spans.tolist()], np.int64)[span_of]


def _check_magnitude(cell: Cell, magnitude: Array) -> None:
    """`magnitude` is in floating point, so that it can exceed what int64 holds."""
    if magnitude.max() >= 2.0 ** (MAX_WIDTH - 1):
        raise cell.fault(
            f"can reach values of more than {MAX_WIDTH} bits. Use narrower formats before it, "
            "and make sure that every feedback loop is narrowed."
        )


def _magnitude(value: Range) -> Array:
    return np.maximum(np.abs(value.low), np.abs(value.high)).astype(float)


def _expect_integers(cell: Cell, *arrays: Array) -> None:
    if any(array.dtype.kind != "i" for array in arrays):
        raise cell.fault("holds fractions, so it cannot be part of an integer netlist. Quantise the netlist.")


def _mac_range(cell: Mac, x: Range) -> Range:
    _expect_integers(cell, cell.weights, cell.bias, np.asarray(cell.padding))
    sizes = cell.replace(weights=abs(cell.weights), bias=np.abs(cell.bias), padding=abs(cell.padding))
    _check_magnitude(cell, sizes.evaluate(_magnitude(x)[None]))
    # With every input at its low end, a sum can rise through its positive weights and fall through the others.
    start = cell.evaluate(x.low[None])[0]
    spans = (x.high - x.low)[None]
    net, total = (each.replace(bias=0, padding=0).evaluate(spans)[0] for each in (cell, sizes))
    return Range(start - (total - net) // 2, start + (total + net) // 2)


def _add_range(cell: Add, inputs: Sequence[Range]) -> Range:
    _expect_integers(cell, cell.gains, cell.bias)
    sizes = cell.replace(gains=np.abs(cell.gains), bias=np.abs(cell.bias))
    _check_magnitude(cell, sizes.evaluate(*(_magnitude(x)[None] for x in inputs)))
    gains = per_unit(cell.gains, prod(cell.shape)).T
    terms = [np.sort(cell.spread(place, np.stack(x)) * gains[place], axis=0) for place, x in enumerate(inputs)]
    return Range(*np.sum(terms, axis=0) + per_unit(cell.bias, prod(cell.shape)))


def _reduce_range(cell: Reduce, x: Range) -> Range:
    _expect_integers(cell, cell.bias, np.asarray(cell.padding), np.asarray(1 / cell.fan_in if cell.mean else 1))
    sizes = cell.replace(bias=np.abs(cell.bias), padding=abs(cell.padding))
    _check_magnitude(cell, sizes.evaluate(_magnitude(x)[None]))
    return Range(*cell.evaluate(np.stack(x)))


def _matmul_range(cell: MatMul, a: Range, b: Range) -> Range:
    _expect_integers(cell, cell.bias)
    _check_magnitude(cell, cell.replace(bias=np.abs(cell.bias)).evaluate(_magnitude(a)[None], _magnitude(b)[None]))
    if cell.sums_squares:
        ends = np.stack([np.clip(0, a.low, a.high), np.maximum(-a.low, a.high)])
        return Range(*cell.evaluate(ends, ends))
    left = np.stack(a).reshape(2, 1, *cell.shapes[0], 1)
    right = np.stack(b).reshape(1, 2, cell.shape[0], 1, *cell.shapes[1][1:])
    # Rows or columns that all have the same ranges, as tokens do, are worked out once.
    if (left == left[:, :, :, :1]).all():
        left = left[:, :, :, :1]
    if (right == right[..., :1]).all():
        right = right[..., :1]
    ends = np.zeros((2, cell.shape[0], left.shape[3], right.shape[5]), np.int64)
    for term in range(cell.depth):
        corners = left[..., term, :] * right[..., term, :]
        ends += corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    return Range(*np.broadcast_to(ends, (2, *cell.shape)).reshape(2, -1) + per_unit(cell.bias, prod(cell.shape)))


def _segments_range(cell: Segments, x: Range, range_of: Callable[[Cell, Sequence[Range]], Range]) -> Range:
    """That of its expansion, which is worked out for one unit of each run that has the same parameters and input."""
    changes = np.flatnonzero(np.diff(x.low) | np.diff(x.high)) + 1
    run = int(np.gcd.reduce(changes, initial=len(x.low) // cell.rows))
    ranges = {cell.inputs[0]: Range(x.low[::run], x.high[::run])}
    for part in cell.expand([len(x.low) // run]):
        ranges[part.name] = range_of(part, [ranges[net] for net in part.inputs])
    return Range(*(end.repeat(run) for end in ranges[cell.name]))


def _product_range(cell: Product, a: Range, b: Range) -> Range:
    _check_magnitude(cell, _magnitude(a) * _magnitude(b))
    if cell.inputs[0] == cell.inputs[1]:
        return Range(np.clip(0, a.low, a.high) ** 2, np.maximum(a.low**2, a.high**2))
    corners = np.array([p * q for p in a for q in b])
    return Range(corners.min(axis=0), corners.max(axis=0))


def _lookup_range(cell: Lookup, x: Range) -> Range:
    size = len(x.low)
    entries = cell.table.shape[1]
    first = per_unit(cell.first, size)
    if (x.low < first).any() or (x.high - first >= entries).any():
        raise cell.fault("can be addressed outside its table. Narrow its input to the table's range.")
    cases, case_of = np.unique([cell.table_rows(size), x.low - first, x.high - first], axis=1, return_inverse=True)
    reached = [cell.table[row, start : stop + 1] for row, start, stop in cases.T]
    return Range(*(np.array([pick(part) for part in reached])[case_of.ravel()] for pick in (np.min, np.max)))


def cell_range(cell: Cell, inputs: Sequence[Range]) -> Range:
    """The range of a cell's output, from those of its inputs."""
    match cell:
        case Constant():
            _expect_integers(cell, cell.values)
            return Range(cell.values.ravel(), cell.values.ravel())
        case Mac():
            return _mac_range(cell, *inputs)
        case Add():
            return _add_range(cell, inputs)
        case Reduce():
            return _reduce_range(cell, *inputs)
        case MatMul():
            return _matmul_range(cell, *inputs)
        case Segments():
            return _segments_range(cell, inputs[0], cell_range)
        case Exponentials():
            _check_magnitude(cell, 2 * _magnitude(inputs[0]))
            return Range(*(np.full(len(inputs[0].low), end) for end in (cell.table.min(), cell.table.max())))
        case Product():
            return _product_range(cell, *inputs)
        case Lookup():
            return _lookup_range(cell, *inputs)
        case TruthTable():
            _check_magnitude(cell, np.abs(cell.table.astype(float)))
            return Range(cell.table.min(axis=1)[cell.table_rows], cell.table.max(axis=1)[cell.table_rows])
        case ArgMax():
            return Range(np.array([0]), np.array([len(inputs[0].low) - 1]))
        case Choose():
            return inputs[1] | inputs[2]
        case Delay():
            return inputs[0] | _initial_range(cell)
        case Scan():
            inner = body_ranges(cell, inputs)
            parts = [inner[cell.body.inputs[0].name], *(inner[net] for net in cell.body.outputs[1:] * cell.limit)]
            return Range(*np.concatenate(parts, axis=1))
        case Iterate():
            state = body_ranges(cell, inputs)[cell.body.inputs[0].name]
            return Range(np.append(state.low, 0), np.append(state.high, 1))
        case Rescale():
            _check_magnitude(cell, cell.magnitude(*map(_magnitude, inputs)))
            return Range(*cell.evaluate(*(np.stack(value) for value in inputs)))
        case Narrow() | Threshold() | Extremum() | Select() | Join():
            # None of these can fall when an input rises.
            return Range(*cell.evaluate(*(np.stack(value) for value in inputs)))
    raise cell.fault("cannot be part of an integer netlist. Quantise the netlist.")


def _initial_range(cell: Delay) -> Range:
    _expect_integers(cell, cell.initial)
    return Range(cell.initial.ravel(), cell.initial.ravel())


def loop_range(cell: Cell, inputs: Sequence[Range]) -> Range:
    """In a loop a narrowing is taken to reach its limits, or a counter would need a pass for each count."""
    size = len(inputs[0].low) if inputs else 0
    if isinstance(cell, Narrow):
        return Range(*cell.parameters(size)[1:])
    if isinstance(cell, Rescale):
        _check_magnitude(cell, cell.magnitude(*map(_magnitude, inputs)))
        return Range(per_unit(cell.low, size), per_unit(cell.high, size))
    if isinstance(cell, Threshold):
        return Range(np.zeros(size, np.int64), np.full(size, cell.levels.shape[1]))
    if isinstance(cell, Segments):
        return _segments_range(cell, inputs[0], loop_range)
    if isinstance(cell, Lookup):
        _lookup_range(cell, *inputs)
        return Range(per_unit(cell.table.min(axis=1), size), per_unit(cell.table.max(axis=1), size))
    return cell_range(cell, inputs)


def _close_loop(cells: Sequence[Cell], feeds: Mapping[str, str], ranges: dict[str, Range]) -> None:
    """Widen each state in `feeds` until it covers the net that feeds it."""
    # A range moves on by at least one register in each pass.
    for _ in range(sum(len(ranges[state].low) for state in feeds) + 2):
        for cell in cells:
            ranges[cell.name] = loop_range(cell, [ranges[net] for net in cell.inputs])
        if all(ranges[state].covers(ranges[source]) for state, source in feeds.items()):
            return
        ranges.update({state: ranges[state] | ranges[source] for state, source in feeds.items()})
    raise InputError(f"the loop through {', '.join(feeds)} can grow without limit. Put a narrowing in it.")


def body_ranges(cell: Iterate, inputs: Sequence[Range]) -> dict[str, Range]:
    """The ranges inside an iterate cell, over all its passes."""
    body = cell.body
    if isinstance(cell, Scan):
        low, high = (end.reshape(cell.limit, -1) for end in inputs[1])
        inputs = [inputs[0], Range(low.min(axis=0), high.max(axis=0)), *inputs[2:]]
    ranges = {port.name: value for port, value in zip(body.inputs, inputs, strict=True)}
    cells = [inner for inner in body.order if not isinstance(inner, Input)]
    _close_loop(cells, {body.inputs[0].name: body.outputs[0]}, ranges)
    return ranges


def find_ranges(netlist: Netlist, inputs: Range) -> dict[str, Range]:
    """The range of every net, given the range of each input column."""
    ranges = {name: Range(*bounds) for name, bounds in netlist.split_inputs(np.stack(inputs)).items()}
    for group in netlist.groups:
        first = group[0]
        if first.name in netlist.looped:
            delays = [cell for cell in group if isinstance(cell, Delay)]
            ranges |= {cell.name: _initial_range(cell) for cell in delays}
            others = [cell for cell in group if not isinstance(cell, Delay)]
            _close_loop(others, {cell.name: cell.inputs[0] for cell in delays}, ranges)
        elif not isinstance(first, Input):
            ranges[first.name] = cell_range(first, [ranges[net] for net in first.inputs])
    return ranges
