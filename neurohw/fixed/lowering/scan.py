"""Lowering a scan cell: one format for each value of a slice, and one for the state, serve every pass."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.regrid import onto, operand, shared_grid
from neurohw.fixed.lowering.state import Coding, close_loop
from neurohw.fixed.prepare import pinned_within
from neurohw.fixed.ranges import Range
from neurohw.netlist import Input, Scan


def lower_scan(context: Context, cell: Scan, inputs: list[Coded], lower_cells: Callable[[Context], None]) -> Coded:
    circuit, body, name = context.circuit, cell.body, cell.name
    initial, sequence, *fixed = inputs
    sequence, slice_layout = _in_slices(circuit, sequence, cell.limit, f"{name}_sequence")
    state, *others = (port.name for port in body.inputs)
    given = dict(zip(others, [slice_layout, *(Coding.of(circuit, x) for x in fixed)], strict=True))
    pinned = pinned_within(cell, context.settings.pinned)
    inner = Context(body, replace(context.settings, pinned=pinned, heads=()), IntegerBuilder(in_loop=True))

    def lower_pass(layouts: Mapping[str, Coding]) -> dict[str, Coded]:
        for port, layout in {**layouts, **given}.items():
            net = inner.circuit.add(Input, name=port, codes=layout.codes, shape=body.shapes[port])
            inner.values[port] = layout.on(net)
            inner.record(port, inner.values[port])
        lower_cells(inner)
        return {state: inner.values[body.outputs[0]]}

    layouts, feeds = close_loop(inner, {state: Coding.of(circuit, initial)}, lower_pass)
    layout = layouts[state]
    following = layout.on(layout.receive(inner.circuit, feeds[state], f"{state}_next"))
    collected = [
        following if net == body.outputs[0] else inner.values[net] if inner.values[net].exact else operand(inner, net)
        for net in body.outputs[1:]
    ]
    lowered = inner.circuit.finish([x.net for x in (following, *collected)]).netlist
    start = layout.receive(circuit, initial, f"{name}_start")
    net = circuit.add(Scan, start, sequence.net, *(x.net for x in fixed), name=name, body=lowered, limit=cell.limit)
    parts = [following, *collected * cell.limit]
    scale, offset = np.concatenate([[x.scale, x.offset] for x in parts], axis=1)
    result = Coded(net, scale, offset, all(x.exact for x in parts))
    context.record(name, result)
    return result


def _in_slices(circuit: IntegerBuilder, x: Coded, count: int, name: str) -> tuple[Coded, Coding]:
    """The sequence with all its slices on one grid, and the layout that holds any of them."""
    step, base = shared_grid(x.scale.reshape(count, -1).T, x.offset.reshape(count, -1).T, x.exact)
    x = onto(circuit, x, np.tile(step, count), np.tile(base, count), name)
    low, high = (end.reshape(count, -1) for end in circuit.range(x))
    return x, Coding(step, base, Range(low.min(axis=0), high.max(axis=0)), x.exact)
