"""Lowering the cells of attention: products of two matrices, the terms of a softmax, and embeddings."""

from dataclasses import replace

import numpy as np

from neurohw.fixed.lowering.circuit import Coded
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.grids import integers, power_of_two
from neurohw.fixed.lowering.regrid import aligned, full_limits, onto, operand, without_offset
from neurohw.fixed.lowering.tables import Curve, tabulate
from neurohw.integer.cells import Exponentials, Lookup
from neurohw.integer.ranges import Range
from neurohw.netlist import Add, Choose, Embedding, Extremum, MatMul, Net, Softmax, View
from neurohw.netlist.values import per_unit

_MOST_ENTRIES = 1024
"""A longer table of exponentials gives way to line segments."""
_FEWEST_BITS = 3
_TERM_GUARD_BITS = 3
"""Most terms of a row are small, and the errors of the line that they share add up."""
_MOST_EXACT_BITS = 24
"""A wider factor is rounded even if it is exact, since a sum of such products would not fit."""


def _in_one_format(context: Context, net: str) -> Coded:
    """The net's value with one positive scale and no offset. Most come so from the cell that makes them."""
    circuit = context.circuit
    x = context.values[net]
    if not x.exact or circuit.range(x).widths().max() > _MOST_EXACT_BITS:
        x = operand(context, net)
    if x.exact:
        return aligned(circuit, without_offset(circuit, x, net), 1, net)
    if not np.ptp(x.scale) and x.scale[0] > 0 and not x.offset.any():
        return x
    low, high = (
        np.full(x.net.size, pick(end)) for pick, end in zip((np.min, np.max), context.bounds(net), strict=True)
    )
    least_step = 2 * np.maximum(high, -low) / (2**context.settings.cost.max_operand_bits - 2)
    step = np.maximum(context.step(net).min(), least_step)
    if context.settings.binary_steps:
        step = 2.0 ** np.ceil(np.log2(step))
    return onto(circuit, x, step, 0.0, f"{net}_aligned", full_limits(low, high, step), (True, True))


def lower_matmul(context: Context, cell: MatMul) -> Coded:
    factors = {net: _in_one_format(context, net) for net in dict.fromkeys(cell.inputs)}
    a, b = (factors[net] for net in cell.inputs)
    net = context.circuit.add(MatMul, a.net, b.net, name=cell.name, shape=cell.shape, depth=cell.depth)
    scale = np.full(net.size, a.scale[0] * b.scale[0])
    return Coded(net, scale, per_unit(cell.bias, net.size).astype(float), a.exact and b.exact)


def lower_softmax_terms(context: Context, cell: Softmax, mask: Net | None) -> Coded:
    """`exp(x - largest)`, which is 1 at most. A score that the `mask` leaves out is made too low to count."""
    circuit = context.circuit
    cost = context.settings.cost
    name = cell.name
    x = _in_one_format(context, cell.inputs[0])
    bits = int(np.clip(np.rint(-np.log2(context.step(name).min())), _FEWEST_BITS, cost.max_operand_bits))
    top = 2 ** (bits - 1) if context.settings.binary_steps else 2**bits - 1
    # From this gap on, a term rounds to zero.
    widest_gap = np.log(4 * top)
    entries = int(np.ceil(widest_gap / x.scale[0])) + 1
    scores = x.net
    if mask is not None:
        lowest = circuit.constant(np.array([circuit.range(x).low.min() - entries]), f"{name}_masked")
        spread = circuit.add(View, lowest, name=f"{name}_masked", shape=scores.shape, strides=[0] * len(scores.shape))
        scores = circuit.add(Choose, mask, scores, spread, name=f"{name}_scores")
    span = cell.span or scores.size
    if cost.weights.shares_tables and entries <= _MOST_ENTRIES and not context.only_interpolates:
        table = integers(top * np.exp(-x.scale[0] * np.arange(entries)))
        net = circuit.add(Exponentials, scores, name=name, span=span, table=table[: np.count_nonzero(table) + 1])
    else:
        runs = scores.size // span
        largest = circuit.add(Extremum, scores, name=f"{name}_largest", span=span)
        gaps = circuit.add(Add, largest, scores, name=f"{name}_gap", shapes=[(runs, 1), (runs, span)], gains=[[1, -1]])
        limits = Range(np.array([0]), np.array([top]))
        curve = Curve(lambda gap: top * np.exp(-gap.clip(0)), np.zeros(1), np.array([widest_gap]), x.scale[:1], limits)
        if cost.weights.shares_tables:
            curve = replace(curve, guard_bits=_TERM_GUARD_BITS, relative_slack=0.5 / top, only_segments=True)
        net = tabulate(circuit, replace(x, net=gaps), curve, name, stored=cost.weights.shares_tables)
    return Coded(replace(net, shape=x.net.shape), np.full(net.size, 1 / top), np.zeros(net.size), False)


def lower_embedding(context: Context, cell: Embedding) -> Coded:
    """A table for each channel, which all the places share."""
    circuit = context.circuit
    name = cell.name
    entries, channels = cell.table.shape
    x = context.values[cell.inputs[0]]
    places = x.net.size
    index = onto(circuit, x, 1.0, 0.0, f"{name}_index", (np.full(places, -entries), np.full(places, entries - 1))).net
    first = int(circuit.range(index).low.min())
    rows = cell.table[np.arange(first, circuit.range(index).high.max() + 1)].T
    least_step = np.abs(rows).max(axis=1) / (2 ** (context.settings.cost.max_operand_bits - 1) - 1)
    step = np.maximum(context.step(name)[::places], least_step)
    if context.needs_one_scale(name):
        step = np.full(channels, step.max())
    if context.settings.binary_steps or name in context.netlist.outputs:
        step = np.maximum(power_of_two(step), 2.0 ** np.ceil(np.log2(np.maximum(least_step, step / 2))))
    spread = circuit.add(View, index, name=f"{name}_places", shape=(channels, places), strides=(0, 1))
    net = circuit.add(Lookup, spread, name=name, table=integers(rows / step[:, None]), first=first)
    return Coded(net, per_unit(step, net.size), np.zeros(net.size), False)
