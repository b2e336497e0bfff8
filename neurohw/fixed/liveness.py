"""Which units of an integer netlist can change an output."""

import numpy as np

from neurohw.fixed.integer import IntegerNetlist
from neurohw.netlist import Cell, Extremum, Join, Mac, Select
from neurohw.netlist.values import Array


def live_units(design: IntegerNetlist) -> dict[str, Array]:
    """For each net, whether each unit varies and reaches an output."""
    netlist = design.netlist
    varies = {net: codes.low < codes.high for net, codes in design.ranges.items()}
    live = {cell.name: np.zeros(netlist.size(cell.name), bool) for cell in netlist.cells}
    live |= {net: varies[net].copy() for net in netlist.outputs}
    has_grown = True
    while has_grown:
        has_grown = False
        for cell in reversed(netlist.order):
            sizes = [netlist.size(net) for net in cell.inputs]
            for net, is_read in zip(cell.inputs, _reads(cell, live[cell.name], sizes), strict=True):
                has_grown |= netlist.has_state and bool((is_read & varies[net] & ~live[net]).any())
                live[net] |= is_read & varies[net]
    return live


def _reads(cell: Cell, is_live: Array, sizes: list[int]) -> list[Array]:
    """For each input net, the units that the cell's live units read."""
    if isinstance(cell, Join):
        return np.split(is_live, np.cumsum(sizes)[:-1])
    if isinstance(cell, Mac):
        return [cell.replace(weights=(cell.weights != 0) * 1).backward(1.0 * is_live[None])[0] > 0]
    if isinstance(cell, Select | Extremum):
        members = cell.indices.reshape(-1, 1) if isinstance(cell, Select) else cell.members(sizes[0])
        return [np.bincount(members[is_live].ravel(), minlength=sizes[0]) > 0]
    by_unit = cell.kind in ("narrow", "threshold", "lookup", "product", "choose", "delay")
    return [is_live if by_unit and size == len(is_live) else np.full(size, is_live.any()) for size in sizes]
