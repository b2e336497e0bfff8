"""A size in iCE40 logic cells from the netlist alone, for designs that are too large to plan in a moment."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurohw.fixed.cells import Lookup, Narrow, Threshold
from neurohw.fixed.ranges import Range, body_ranges
from neurohw.fixed.rounding import signed_digits
from neurohw.netlist import ArgMax, Cell, Choose, Delay, Extremum, Iterate, Mac, Netlist, Product, TruthTable
from neurohw.netlist.values import Array

_CELLS_PER_ADDED_BIT, _CHAIN_END = 0.85, 0.7
_TABLE_BITS_PER_CELL, _LUT_INPUTS = 12, 4


def rough_cells(netlist: Netlist, ranges: Mapping[str, Range]) -> float:
    return sum(_rough_cells(netlist.drivers[net], ranges) for net in sorted(netlist.cone(netlist.outputs)))


def _rough_cells(cell: Cell, ranges: Mapping[str, Range]) -> float:
    widths, inputs = ranges[cell.name].widths(), [ranges[net] for net in cell.inputs]
    match cell:
        case Mac():
            return _mac_cells(cell.unrolled[0], inputs[0].widths(), widths)
        case Product():
            return float(inputs[0].widths() @ inputs[1].widths()) * (1 if cell.inputs[0] == cell.inputs[1] else 2)
        case Lookup():
            return float((inputs[0].high - inputs[0].low + 1) @ widths) / _TABLE_BITS_PER_CELL
        case TruthTable():
            return float(widths.sum()) * max(1, cell.table.shape[1] / _TABLE_BITS_PER_CELL // 1)
        case Threshold():
            return float(cell.levels.shape[1] * inputs[0].widths().sum()) / 3
        case Extremum():
            return 2.0 * (cell.members(len(inputs[0].low)).shape[1] - 1) * float(widths.sum())
        case ArgMax():
            return 2.0 * float(inputs[0].widths().sum())
        case Narrow():
            reach = cell.rounding.shift_right(np.stack(inputs[0]), cell.parameters(len(widths))[0])
            return float(widths @ (reach != np.stack(ranges[cell.name])).any(axis=0))
        case Choose() | Delay():
            return float(widths.sum())
        case Iterate():
            return rough_cells(cell.body, body_ranges(cell, inputs)) + 2.0 * float(widths.sum())
    return 0.0


def _mac_cells(weights: Any, bits: Array, widths: Array) -> float:
    """A sum of very few bits disappears into the tables that read it."""
    digits = weights.copy()
    digits.data = signed_digits(digits.data)
    added = (digits @ (bits + _CHAIN_END * (bits > 0)) - widths).clip(0)
    return _CELLS_PER_ADDED_BIT * float(added[(weights != 0) @ bits > _LUT_INPUTS].sum())
