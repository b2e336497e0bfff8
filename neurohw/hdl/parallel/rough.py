"""Rough sizes of a parallel core in iCE40 logic cells, for where a plan would take too long or cannot be made yet."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from neurohw.fixed.rounding import signed_digits
from neurohw.integer.cells import Exponentials, Lookup, Narrow, Threshold
from neurohw.integer.ranges import Range, body_ranges, cell_range
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import (
    Add,
    ArgMax,
    Cell,
    Choose,
    Constant,
    Delay,
    Distance,
    Extremum,
    Gate,
    Input,
    Iterate,
    Join,
    Mac,
    MatMul,
    Netlist,
    Product,
    Reduce,
    Select,
    Softmax,
    TruthTable,
)
from neurohw.netlist.values import Array, dense, per_unit

CELLS_PER_PRODUCT = {"retrained": 2.5, "pruned": 6, "keeps classes": 20, "keeps values": 50}
"""What a product of the float model usually takes, by how much the quantiser may change."""

_SIGNAL_PRODUCT = 4
"""A product of two signals costs about as much as this many by a constant."""
_SOFTMAX_TERM = 40
"""And a term of a softmax along rows, which needs a table of its own, as much as this many."""
_CELLS_PER_ADDED_BIT = 0.85
_BITS_PER_CHAIN_END = 0.7
_CELLS_PER_COMPARED_BIT = 2.0
"""A bit of a comparator, and one of the multiplexer that it steers."""
_TABLE_BITS_PER_CELL = 12
_LEVEL_BITS_PER_CELL = 3
_LUT_INPUTS = 4
_FEW_MAGNITUDES = 8
_LOGIC_GATE_FAN_IN = 16


def cells_before_quantising(netlist: Netlist, per_product: float) -> float:
    """A guess from the products of a float netlist, which outweigh all its other cells."""
    total = 0.0
    for cell in netlist.cells:
        if isinstance(cell, Mac | Gate):
            total += _weighted_sum_cells(cell, netlist.size(cell.name), per_product)
        elif isinstance(cell, MatMul):
            total += cell.products * per_product * _SIGNAL_PRODUCT
        elif isinstance(cell, Softmax) and cell.span:
            total += netlist.size(cell.name) * per_product * _SOFTMAX_TERM
        elif isinstance(cell, Distance):
            total += prod(cell.centres.shape) * per_product
        elif isinstance(cell, Iterate):
            total += cells_before_quantising(cell.body, per_product)
    return total


def _weighted_sum_cells(cell: Mac | Gate, units: int, per_product: float) -> float:
    """A gate of few inputs is just a LUT, and a layer whose weights are quantised already is as cheap as any."""
    rows = cell.weights.shape[0]
    weights = int((cell.weights != 0).sum())
    if isinstance(cell, Gate) and weights <= _LOGIC_GATE_FAN_IN * rows:
        return 0.0
    is_quantised = len(np.unique(abs(dense(cell.weights[:1])))) <= _FEW_MAGNITUDES
    return weights * units // rows * (CELLS_PER_PRODUCT["retrained"] if is_quantised else per_product)


def rough_cells(netlist: Netlist, ranges: Mapping[str, Range]) -> float:
    """The size of an integer netlist, from its ranges alone."""
    return sum(_rough_cells(netlist.drivers[net], ranges) for net in sorted(netlist.cone(netlist.outputs)))


def _rough_cells(cell: Cell, ranges: Mapping[str, Range]) -> float:
    widths = ranges[cell.name].widths()
    bits = float(widths.sum())
    inputs = [ranges[net] for net in cell.inputs]
    match cell:
        case Input() | Constant() | Select() | Join():
            return 0.0
        case Mac():
            return _mac_cells(cell.unrolled[0], inputs[0].widths(), widths)
        case Product():
            partial_products = float(inputs[0].widths() @ inputs[1].widths())
            is_square = cell.inputs[0] == cell.inputs[1]
            return partial_products if is_square else 2 * partial_products
        case Lookup():
            entries = inputs[0].high - inputs[0].low + 1
            return float(entries @ widths) / _TABLE_BITS_PER_CELL
        case TruthTable():
            return bits * max(1, cell.table.shape[1] // _TABLE_BITS_PER_CELL)
        case Threshold():
            return float(cell.levels.shape[1] * inputs[0].widths().sum()) / _LEVEL_BITS_PER_CELL
        case Extremum():
            comparisons = cell.members(len(inputs[0].low)).shape[1] - 1
            return _CELLS_PER_COMPARED_BIT * comparisons * bits
        case ArgMax():
            return _CELLS_PER_COMPARED_BIT * float(inputs[0].widths().sum())
        case Narrow():
            unclamped = cell.rounding.shift_right(np.stack(inputs[0]), cell.parameters(len(widths))[0])
            clamps = (unclamped != np.stack(ranges[cell.name])).any(axis=0)
            return float(widths @ clamps)
        case Rescale():
            digits = per_unit(signed_digits(cell.gain), len(widths))
            added_bits = (digits * np.column_stack([each.widths() for each in inputs])).sum()
            return _CELLS_PER_ADDED_BIT * float(added_bits) + bits
        case Choose() | Delay():
            return bits
        case Iterate():
            return rough_cells(cell.body, body_ranges(cell, inputs)) + 2 * bits
        case Add() | Reduce() | MatMul() | Exponentials() | Segments():
            inner = dict(zip(cell.inputs, inputs, strict=True))
            parts = cell.expand([len(each.low) for each in inputs])
            for part in parts:
                inner[part.name] = cell_range(part, [inner[net] for net in part.inputs])
            return sum(_rough_cells(part, inner) for part in parts)
    raise cell.unknown_to("the size estimate of a parallel core")


def _mac_cells(weights: Any, input_widths: Array, widths: Array) -> float:
    """A sum of very few bits disappears into the tables that read it."""
    digits = weights.copy()
    digits.data = signed_digits(digits.data)
    entering = digits @ (input_widths + _BITS_PER_CHAIN_END * (input_widths > 0))
    needs_adders = (weights != 0) @ input_widths > _LUT_INPUTS
    return _CELLS_PER_ADDED_BIT * float((entering - widths).clip(0)[needs_adders].sum())
