"""Line segments as one table of all their results, which is quicker to simulate."""

from collections.abc import Mapping

import numpy as np

from neurohw.integer.cells import Lookup
from neurohw.integer.ranges import Range, body_ranges
from neurohw.integer.segments import Segments
from neurohw.netlist import Cell, Iterate, Netlist

_MOST_TABLE_ENTRIES = 1 << 16


def with_whole_tables(netlist: Netlist, ranges: Mapping[str, Range]) -> Netlist:
    """The same netlist with shared segments as one lookup of all their results."""
    replaced = dict[str, Cell]()
    for cell in netlist.cells:
        if isinstance(cell, Iterate):
            body = with_whole_tables(cell.body, body_ranges(cell, [ranges[net] for net in cell.inputs]))
            if body is not cell.body:
                replaced[cell.name] = cell.replace(body=body)
        elif isinstance(cell, Segments) and cell.is_shared:
            first = ranges[cell.inputs[0]].low.min()
            last = ranges[cell.inputs[0]].high.max()
            if last - first < _MOST_TABLE_ENTRIES:
                table = cell.evaluate(np.arange(first, last + 1)[:, None]).T
                replaced[cell.name] = Lookup(name=cell.name, inputs=cell.inputs, table=table, first=first)
    return netlist.replace(cells=list((netlist.drivers | replaced).values())) if replaced else netlist
