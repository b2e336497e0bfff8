"""Line segments as one table of all their results, which is quicker to simulate."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.integer.cells import Lookup
from neurohw.integer.ranges import Range, body_ranges
from neurohw.integer.segments import Mirror, Segments
from neurohw.netlist import Cell, Choose, Iterate, Mac, Netlist, Product
from neurohw.netlist.netlist import readers_of

_MOST_TABLE_ENTRIES = 1 << 16


def find_segments(
    netlist: Netlist, readers: Mapping[str, Sequence[Cell]], climb: Product
) -> tuple[Segments, dict[str, str]] | None:
    """The segments whose multiplier is `climb`, if it is one, and the net that has each role in `Segments.cells`."""

    def before(cell: Any, place: int = 0) -> Any:
        return netlist.drivers[cell.inputs[place]]

    def after(cell: Any) -> Any:
        return readers[cell.name][0]

    # The parameters are read on trust from where they would stand. Comparing the cells that they give is the test.
    try:
        slope = before(climb)
        base = before(after(climb), 1)
        value = after(after(after(climb)))
        segment = before(slope)
        end = value
        mirror = None
        last: Any = readers[value.name]
        if len(last) == 2 and isinstance(last[0], Mac) and isinstance(last[1], Choose):
            mirrored, end = last
            mirror = Mirror(top=before(segment).high, total=mirrored.bias)
        guard_bits = int(value.shift[0] - segment.shift[0] + 1)
        found = Segments(
            name=end.name,
            base=base.table,
            slope=slope.table,
            first=segment.low,
            last=segment.high,
            along_bits=segment.shift,
            guard_bits=max(guard_bits, 0),
            low=value.low,
            high=value.high,
            mirror=mirror,
        )
    except (AttributeError, IndexError, KeyError):
        return None
    if min(found.along_bits.min(), guard_bits) < 1 or len({netlist.size(each.name) for each in (segment, end)}) > 1:
        return None
    expected = found.cells(netlist.size(end.name))
    nets = {expected[-1].name: end.name}
    for cell in reversed(expected):
        actual = netlist.drivers[nets[cell.name]]
        if not _computes_alike(cell, actual):
            return None
        if any(nets.setdefault(role, net) != net for role, net in zip(cell.inputs, actual.inputs, strict=True)):
            return None
    inner = {nets[cell.name] for cell in expected[:-1]}
    seen_outside = {reader.name for net in inner for reader in readers[net]} - inner - {end.name}
    return None if seen_outside or inner & set(netlist.outputs) else (found, nets)


def with_whole_tables(netlist: Netlist, ranges: Mapping[str, Range]) -> Netlist:
    """The same netlist with shared segments as one lookup of all their results, which is quicker to simulate."""
    readers = readers_of(netlist.cells)
    replaced = dict[str, Cell | None]()
    for cell in netlist.cells:
        if isinstance(cell, Iterate):
            inner = body_ranges(cell, [ranges[net] for net in cell.inputs])
            body = with_whole_tables(cell.body, inner)
            if body is not cell.body:
                replaced[cell.name] = cell.replace(body=body)
        elif isinstance(cell, Product) and (found := find_segments(netlist, readers, cell)) and found[0].is_shared:
            segments, nets = found
            index = found[1].pop("index")
            first = ranges[index].low.min()
            last = ranges[index].high.max()
            if last - first < _MOST_TABLE_ENTRIES:
                values = {"index": np.arange(first, last + 1)[:, None]}
                for step in segments.cells(1):
                    values[step.name] = step.evaluate(*(values[net] for net in step.inputs))
                table = Lookup(name=nets[step.name], inputs=[index], table=values[step.name].T, first=first)
                replaced |= dict.fromkeys(nets.values()) | {table.name: table}
    cells = [kept for cell in netlist.cells if (kept := replaced.get(cell.name, cell)) is not None]
    return netlist.replace(cells=cells) if replaced else netlist


def _computes_alike(a: Cell, b: Cell) -> bool:
    def same(p: Any, q: Any) -> bool:
        if sparse.issparse(p):
            return p.shape == q.shape and not (p != sparse.csr_array(q)).nnz
        return np.array_equal(p, q)

    parameters = type(a).model_fields.keys() - {"name", "inputs"}
    is_kin = type(a) is type(b) and len(a.inputs) == len(b.inputs)
    return is_kin and all(same(getattr(a, name), getattr(b, name)) for name in parameters)
