"""Lowering an activation whose format is the quantiser's to choose: as a clamp, a table or segments."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neurohw.fixed.calibration import by_channel
from neurohw.fixed.lowering.chains import Chain, Clamp
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.grids import WIDE_MULTIPLE, common_steps, integers, power_of_two
from neurohw.fixed.lowering.regrid import cheap_step, full_limits, limits_of, onto, step_of_sum, trimmed
from neurohw.fixed.lowering.tables import (
    Curve,
    Function,
    changing_part,
    is_worth_mirroring,
    tabulate_by_octave,
    tabulate_in_pieces,
    tabulate_power,
)
from neurohw.integer.ranges import Range
from neurohw.netlist import Activation, Scale
from neurohw.netlist.values import Array, per_unit

_MOST_PLAIN_BITS = 7
"""Wider results come from segments."""
_TOKEN_BIT_COST = 10
"""There are few tokens, so most of what a bit of their factors costs is a longer table."""


def lower_activation(context: Context, chain: Chain, x: Coded) -> Coded:
    clamp = chain.as_clamp(x.net.size)
    if clamp is None:
        return _lower_curve(context, chain, x)
    x = x.scaled(clamp.gain, clamp.offset)
    return (_exact_clamp(context, chain.name, x, clamp) if x.exact else None) or _rounded_clamp(
        context, chain.name, x, clamp
    )


def _exact_clamp(context: Context, name: str, x: Coded, clamp: Clamp) -> Coded | None:
    ends = np.stack([clamp.low, clamp.high])
    finite_ends = np.where(np.isfinite(ends), ends, 0)
    step = common_steps(np.column_stack([x.scale, x.offset, *finite_ends]), WIDE_MULTIPLE)
    if step is None or (np.abs(x.scale) > step * (1 << 16)).any():
        return None
    step = np.where(step > 0, step, 1.0)
    x = onto(context.circuit, x, step, 0.0, name)
    least, most = integers(np.clip(np.stack(context.circuit.range(x)), *np.rint(ends / step)))
    return replace(x, net=context.circuit.narrow(x.net, 0, least, most, name))


def _rounded_clamp(context: Context, name: str, x: Coded, clamp: Clamp) -> Coded:
    low, high = np.clip(context.bounds(name), clamp.low, clamp.high)
    choose_step = step_of_sum if context.circuit.is_sum(x.net) else cheap_step
    step = choose_step(context, x, context.step(name), np.where(low < 0, 2, 1) * np.maximum(high, -low))
    filled = np.stack(limits_of(context, name, low, high, step))
    least, most = integers(np.clip(filled, np.rint(clamp.low / step), np.rint(clamp.high / step)))
    clips = bool(np.isinf(clamp.low).all()), bool(np.isinf(clamp.high).all())
    return replace(onto(context.circuit, x, step, 0.0, name, (least, most), clips), exact=False)


def as_function(chain: Chain, x: Coded, *, shared: bool) -> tuple[Coded, Function, int]:
    """The chain as a function of values `x` that take in its leading scalings, and the columns of that function.

    There is one column if it is to be `shared` and is the same for all units, else one for each.
    """
    cells = list(chain.cells)
    size = x.net.size
    while cells and isinstance(cells[0], Scale):
        x = x.scaled(per_unit(cells[0].gain, size), per_unit(cells[0].offset, size))
        del cells[0]
    differs = any(len(cell.gain) > 1 or len(cell.offset) > 1 for cell in cells if isinstance(cell, Scale))
    return x, Chain(chain.source, tuple(cells)).apply, 1 if shared and not differs else size


def value_range(circuit: IntegerBuilder, x: Coded) -> Array:
    """The least and the greatest value of each unit, as two rows."""
    return np.sort(np.stack(circuit.range(x)) * x.scale + x.offset, axis=0)


def _normalises_tokens(context: Context, chain: Chain) -> bool:
    """Whether the chain gives the factor of each row of a softmax or a layer norm, from its total or its variance."""
    functions = {cell.function for cell in chain.cells if isinstance(cell, Activation)}
    return context.is_uniform(chain.source) and bool(functions & {"reciprocal", "rsqrt"})


def _lower_curve(context: Context, chain: Chain, source: Coded) -> Coded:
    circuit = context.circuit
    name = chain.name
    size = source.net.size
    weights = context.settings.cost.weights
    normalises_tokens = weights.shares_tables and _normalises_tokens(context, chain)
    if normalises_tokens:
        source = trimmed(context, chain.source)
    x, function, columns = as_function(chain, source, shared=weights.shares_tables)

    def pooled(reduce: Callable[..., Array], values: Array) -> Array:
        return by_channel(reduce, values, context.shape(name) if columns == size else (1,))[:columns]

    ends = source.nearest_codes(np.stack(context.bounds(chain.source)), circuit.range(x)) * x.scale + x.offset
    low = pooled(np.min, ends.min(axis=0))
    high = pooled(np.max, ends.max(axis=0))
    wanted = pooled(np.min, context.step(name, _TOKEN_BIT_COST if normalises_tokens else None))
    is_odd = is_worth_mirroring(lambda inputs: function(inputs) / wanted, low, high)
    if is_odd:
        low, high = np.minimum(low, -high), np.maximum(high, -low)

    # Where the function soars just beyond the data, as at a pole, it must not set the output's width.
    values = function(np.linspace(low, high, 257))
    least, most = context.bounds(name)
    least = pooled(np.min, least)
    most = pooled(np.max, most)
    floor = np.where(values.min(axis=0) < 2 * least - most, least, -np.inf)
    ceiling = np.where(values.max(axis=0) > 2 * most - least, most, np.inf)
    inputs = circuit.samples[x.net.name] * x.scale + x.offset
    seen = function(inputs)
    least = np.maximum(np.minimum(values.min(axis=0), pooled(np.min, seen.min(axis=0))), floor)
    most = np.minimum(np.maximum(values.max(axis=0), pooled(np.max, seen.max(axis=0))), ceiling)
    step = _output_step(context, name, wanted, least, most, function(0 * low[None])[0] if is_odd else 0 * low)

    def codes(inputs: Array) -> Array:
        return np.clip(function(inputs), floor, ceiling) / step

    low, high = changing_part(codes, low, high)
    # The address is as fine as is worth it where the data lies, and no coarser than a quarter of the window.
    quartiles = np.quantile(inputs[:1000], [0.25, 0.75], axis=0)
    nudge = np.minimum((high - low) / 128, pooled(np.max, quartiles[1] - quartiles[0]) / 4)
    nudge = np.maximum(nudge, pooled(np.max, np.abs(x.scale))) + 1e-300
    slope = (codes(inputs + nudge) - codes(inputs - nudge)) * step / (2 * nudge)
    typical_slope = np.sqrt(by_channel(np.mean, (slope**2).mean(axis=0), context.shape(name)))
    stride = np.sqrt(2) * context.step(name, weights.address_bit_cost) / np.maximum(typical_slope, 1e-30)
    curve = Curve(
        codes,
        low,
        high,
        np.minimum(pooled(np.min, stride), np.maximum((high - low) / 4, nudge)),
        Range(*full_limits(least, most, step)),
        only_segments=context.only_interpolates,
    )
    if normalises_tokens and columns == 1 and 0 < low[0] < high[0]:
        # A rare token of little variance lies where the curve is far steeper than on average.
        finest = 0 * low if context.settings.keeps_neurons else curve.stride
        curve = replace(curve, stride=finest)
        if context.only_interpolates:
            # A factor's harm goes with its relative error, which may be what rounding makes it for most tokens.
            slack = 0.5 / max(float(np.median(seen / step)), 1)
            net = tabulate_by_octave(circuit, x, replace(curve, relative_slack=slack), name)
        else:
            net = tabulate_power(circuit, x, curve, name)
    else:
        net = tabulate_in_pieces(circuit, x, curve, name, stored=weights.shares_tables)
    return Coded(net, per_unit(step, size), np.zeros(size), False)


def _output_step(context: Context, name: str, wanted: Array, least: Array, most: Array, middle: Array) -> Array:
    """A step near `wanted` with which the values fill their bits, and of which twice `middle` is a multiple."""
    settings = context.settings
    peak = np.maximum(np.maximum(most, -least), wanted / 2)
    most_bits = settings.cost.max_operand_bits - (least < -wanted / 2)
    if settings.binary_steps or name in context.netlist.outputs:
        return np.maximum(power_of_two(wanted), 2.0 ** np.ceil(np.log2(peak / (2.0**most_bits - 1))))
    bits = np.clip(np.rint(np.log2(peak / wanted + 1)), 1, most_bits)
    step = peak * np.where(bits > _MOST_PLAIN_BITS, settings.cost.weights.segment_room, 1) / (2**bits - 1)
    multiples = np.floor(2 * np.abs(middle) / step)
    return np.where(multiples >= 1, 2 * np.abs(middle) / np.maximum(multiples, 1), step)
