"""Lowering delays and feedback loops. A loop's state needs its format before the loop is lowered."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.context import Context, NeedsDataError
from neurohw.fixed.lowering.grids import power_of_two
from neurohw.fixed.lowering.regrid import full_limits, onto, shared_grid, stored_narrow
from neurohw.integer.ranges import Range
from neurohw.netlist import Input, Join, Net
from neurohw.netlist.values import Array

_MOST_STATE_BITS = 40


class Coding(NamedTuple):
    """How a net's values are coded, apart from any net."""

    scale: Array
    offset: Array
    codes: Range
    exact: bool

    @classmethod
    def of(cls, circuit: IntegerBuilder, x: Coded) -> "Coding":
        return cls(x.scale, x.offset, circuit.range(x), x.exact)

    @classmethod
    def of_constant(cls, values: Array) -> "Coding":
        zeros = np.zeros(values.size, np.int64)
        return cls(zeros.astype(float), values.ravel().astype(float), Range(zeros, zeros), True)

    def on(self, net: Net) -> Coded:
        return Coded(net, self.scale, self.offset, self.exact)

    def merged(self, other: "Coding") -> "Coding":
        """A layout that holds the values of both."""
        exact = self.exact and other.exact
        scales = np.column_stack([self.scale, other.scale])
        offsets = np.column_stack([self.offset, other.offset])
        step, base = shared_grid(scales, offsets, exact)
        ends = np.concatenate([np.stack(each.codes) * each.scale + each.offset for each in (self, other)])
        codes = np.rint((ends - base) / step).astype(np.int64)
        # A unit that is still one constant stays free to take the grid of whatever reaches it later.
        is_constant = ~scales.any(axis=1) & (self.offset == other.offset)
        return Coding(np.where(is_constant, 0, step), base, Range(codes.min(axis=0), codes.max(axis=0)), exact)

    def equals(self, other: "Coding") -> bool:
        same_grid = np.array_equal(self.scale, other.scale) and np.array_equal(self.offset, other.offset)
        return same_grid and self.codes.covers(other.codes)

    def receive(self, circuit: IntegerBuilder, x: Coded, name: str) -> Net:
        """The codes of `x` in this layout, saturated if the quantiser chose it."""
        limits = (None, None) if self.exact else self.codes
        if not (self.exact or x.scale.any() or circuit.in_loop):
            return circuit.constant(self.on(x.net).nearest_codes(x.offset, self.codes), name)
        return onto(circuit, x, np.where(self.scale != 0, self.scale, 1), self.offset, name, limits, (True, True)).net


def _chosen_layout(context: Context, state: str, result: str | None, finest: float = 0.0) -> Coding:
    """A layout that holds a state, and the `result` that feeds it. With one step, values move freely between units.

    A stored state of several parts, as an LSTM has, gets a step for each, since all must fit one word.
    """
    joined = None if result is None else context.netlist.drivers[result]
    if isinstance(joined, Join) and not context.settings.cost.weights.pays_for_each_bit:
        sizes = [context.netlist.size(net) for net in joined.inputs]
        held = np.split(context.samples(state), np.cumsum(sizes)[:-1], axis=1)
        parts = []
        for net, samples in zip(joined.inputs, held, strict=True):
            low, high = context.bounds(net)
            ends = np.minimum(low, samples.min(axis=0)), np.maximum(high, samples.max(axis=0))
            parts.append(_on_one_step(context, *ends, max(finest, context.step(net).min())))
        steps, least, most = map(np.concatenate, zip(*parts, strict=True))
    else:
        nets = [state] if result is None else [state, result]
        lows, highs = zip(*map(context.bounds, nets), strict=True)
        wanted = max(finest, min(context.step(net).min() for net in nets))
        steps, least, most = _on_one_step(context, np.min(lows, axis=0), np.max(highs, axis=0), wanted)
    return Coding(steps, np.zeros(len(steps)), Range(least, most), False)


def _on_one_step(context: Context, low: Array, high: Array, wanted: float) -> tuple[Array, Array, Array]:
    """The step of each unit, near the one that is `wanted`, and its least and greatest code."""
    step = max(wanted, np.maximum(high, -low).max() / 2 ** (_MOST_STATE_BITS - 1))
    steps = power_of_two(np.full(len(low), step))
    cost = context.settings.cost
    if not cost.weights.pays_for_each_bit:
        # Whatever reads a stored state would drop the bits that do not fit an operand.
        span = np.where(low < 0, 2 / 2**context.spare_sign_bit, 1) * np.maximum(high, -low)
        steps = np.maximum(steps, 2.0 ** np.ceil(np.log2(span.max() / (2**cost.max_operand_bits - 2))))
    return steps, *full_limits(low, high, steps)


def close_loop(
    context: Context,
    starts: Mapping[str, Coding],
    lower_pass: Callable[[Mapping[str, Coding]], Mapping[str, Coded]],
    result: str | None = None,
) -> tuple[Mapping[str, Coding], Mapping[str, Coded]]:
    """Find a layout for each state in `starts` that holds what the loop feeds it, and lower the loop with it.

    `lower_pass` lowers the loop once for some layouts, and gives the value that feeds each state. A loop that ends
    names its `result`, the net that feeds its one state, since no pass reads that net's last value as the state.
    """
    circuit = context.circuit
    snapshot = circuit.snapshot()
    operands = dict(context.operands)

    def attempt(layouts: Mapping[str, Coding]) -> Mapping[str, Coded]:
        circuit.restore(snapshot)
        context.operands = dict(operands)
        return lower_pass(layouts)

    def chosen_layout(net: str, finest: float = 0.0) -> Coding:
        return _chosen_layout(context, net, result, finest)

    layouts = dict(starts)
    chosen = set[str]()
    coarsened = set[str]()
    # A change moves on by at least one register in each pass, so one that goes on longer never ends.
    patience = sum(len(layout.scale) for layout in starts.values()) + 4
    while True:
        patience -= 1
        open_states = [net for net in starts if net not in chosen]
        try:
            feeds = attempt(layouts)
        except InputError as error:
            # An exact state may have grown until it overflows.
            if isinstance(error, NeedsDataError) or not open_states:
                raise
            layouts |= {net: chosen_layout(net) for net in open_states}
            chosen.update(open_states)
            continue
        merged = {net: layouts[net].merged(Coding.of(circuit, feeds[net])) for net in open_states}
        changed = {net: layout for net, layout in merged.items() if not (layouts[net].equals(layout) and layout.exact)}
        for net, layout in changed.items():
            may_stay_exact = layout.exact and patience >= 0 and layout.codes.widths().max() <= _MOST_STATE_BITS
            layouts[net] = layout if may_stay_exact else chosen_layout(net)
            if not may_stay_exact:
                chosen.add(net)
        if changed:
            continue
        # Bits below those that the loop computes would only ever hold zeros.
        finest = {net: np.abs(feeds[net].scale).min() for net in sorted(chosen - coarsened)}
        coarser = {net: step for net, step in finest.items() if step >= 2 * layouts[net].scale.min()}
        if not coarser:
            return layouts, feeds
        layouts |= {net: chosen_layout(net, step) for net, step in coarser.items()}
        coarsened |= coarser.keys()


def close_body(
    inner: Context, initial: Coding, others: Sequence[Coding], lower_cells: Callable[[Context], None]
) -> tuple[Coding, Coded]:
    """Lower the body of a scan or an iterate cell, whose inputs after the state have the layouts `others`.

    Gives the state's layout, and the next state in it.
    """
    body = inner.netlist
    state, *other_ports = (port.name for port in body.inputs)

    def lower_pass(layouts: Mapping[str, Coding]) -> dict[str, Coded]:
        for port, layout in (*layouts.items(), *zip(other_ports, others, strict=True)):
            net = inner.circuit.add(Input, name=port, codes=layout.codes, shape=body.shapes[port])
            inner.values[port] = layout.on(net)
            inner.record(port, inner.values[port])
        lower_cells(inner)
        return {state: stored_narrow(inner, body.outputs[0])}

    layouts, feeds = close_loop(inner, {state: initial}, lower_pass, body.outputs[0])
    layout = layouts[state]
    return layout, layout.on(layout.receive(inner.circuit, feeds[state], f"{state}_next"))
