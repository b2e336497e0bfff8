"""Lowering delays and feedback loops. A loop's state needs its format before the loop is lowered."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.context import Context, NeedsDataError
from neurohw.fixed.lowering.grids import power_of_two
from neurohw.fixed.lowering.regrid import full_limits, onto, shared_grid
from neurohw.fixed.ranges import Range
from neurohw.netlist import Net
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
        scales, offsets = np.column_stack([self.scale, other.scale]), np.column_stack([self.offset, other.offset])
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


def _chosen_layout(context: Context, net: str, finest: float = 0.0) -> Coding:
    """One step for all units, so that values can move between them without rounding again."""
    low, high = context.bounds(net)
    step = max(finest, context.step(net).min(), np.maximum(high, -low).max() / 2 ** (_MOST_STATE_BITS - 1))
    steps = power_of_two(np.full(len(low), step))
    return Coding(steps, np.zeros(len(low)), Range(*full_limits(low, high, steps)), False)


def close_loop(
    context: Context, starts: Mapping[str, Coding], lower_pass: Callable[[Mapping[str, Coding]], Mapping[str, Coded]]
) -> tuple[Mapping[str, Coding], Mapping[str, Coded]]:
    """Find a layout for each state in `starts` that holds what the loop feeds it, and lower the loop with it.

    `lower_pass` lowers the loop once for some layouts, and gives the value that feeds each state.
    """
    circuit = context.circuit
    snapshot, operands = circuit.snapshot(), dict(context.operands)

    def attempt(layouts: Mapping[str, Coding]) -> Mapping[str, Coded]:
        circuit.restore(snapshot)
        context.operands = dict(operands)
        return lower_pass(layouts)

    layouts, chosen, coarsened = dict(starts), set[str](), set[str]()
    # A change moves on by at least one register in each pass, so one that goes on longer never ends.
    patience = sum(len(layout.scale) for layout in starts.values()) + 4
    while True:
        try:
            feeds = attempt(layouts)
        except NeedsDataError:
            raise
        except InputError:
            if chosen == set(starts):
                raise
            changed = dict.fromkeys(starts.keys() - chosen)
        else:
            merged = {net: layouts[net].merged(Coding.of(circuit, feeds[net])) for net in starts if net not in chosen}
            changed = {
                net: layout for net, layout in merged.items() if not (layouts[net].equals(layout) and layout.exact)
            }
            if not changed:
                # Bits below those that the loop computes would only ever hold zeros.
                finest = {net: np.abs(feeds[net].scale).min() for net in chosen - coarsened}
                if not (coarser := {net: step for net, step in finest.items() if step >= 2 * layouts[net].scale[0]}):
                    return layouts, feeds
                layouts |= {net: _chosen_layout(context, net, step) for net, step in coarser.items()}
                coarsened |= coarser.keys()
        patience -= 1
        for net, layout in changed.items():
            if layout is None or patience < 0 or not layout.exact or layout.codes.widths().max() > _MOST_STATE_BITS:
                layout = _chosen_layout(context, net)
                chosen.add(net)
            layouts[net] = layout
