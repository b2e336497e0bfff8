"""Lowering a chain that ends in a set format, so that every code is the one that the netlist prescribes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neurohw.fixed.cost import CostModel
from neurohw.fixed.lowering.chains import Chain, Clamp
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder, compact
from neurohw.fixed.lowering.functions import as_function, value_range
from neurohw.fixed.lowering.grids import (
    LARGE_MULTIPLE,
    SMALL_MULTIPLE,
    WIDE_MULTIPLE,
    common_steps,
    integers,
    power_of_two,
)
from neurohw.fixed.lowering.multipliers import by_rescaling, nudge_of
from neurohw.fixed.lowering.regrid import USUAL_DRIFT, onto
from neurohw.fixed.lowering.tables import Curve, changing_part, lookup, tabulate
from neurohw.integer.cells import Threshold
from neurohw.integer.ranges import Range
from neurohw.netlist import Cell, Format, Mac, Net, Quantise, Rounding, Scale
from neurohw.netlist.values import Array, per_unit

_FEW_LEVELS = 15
_MOST_LEVELS = 255
_MOST_TABLE_BITS = 12
_MOST_SHARED_TABLE_BITS = 14
_FINE_BITS = 13
_SLIGHT_LEAN = 2.0**-24
_LEAST_DRIFT = 2.0**-16

Codes = Callable[[Array], Array]


def lower_formatted(
    circuit: IntegerBuilder, chain: Chain, x: Coded, format: Format, cost: CostModel | None = None
) -> Coded:
    if format.high - format.low > _FEW_LEVELS or not chain.is_monotonic:
        x = _on_one_scale(circuit, x)
    codes_at = _codes_at(chain, x, format)
    levels = format.high - format.low
    name = chain.name
    quantiser = chain.cells[-1]
    clamp = chain.as_clamp(x.net.size) if isinstance(quantiser, Quantise) else None
    line = None if clamp is None else _in_codes(clamp, x, format)
    rounding = _plain_rounding(quantiser)
    net = None if line is None or rounding is None else _by_shift(circuit, x.net, line, rounding, name)
    if net is None and chain.is_monotonic and levels <= _FEW_LEVELS:
        net = _by_thresholds(circuit, x.net, codes_at, format, name)
    if net is None and line is not None and not x.exact:
        net = _by_multiplier(circuit, x, line, format, name)
    if net is None and line is not None and isinstance(quantiser, Quantise):
        net, is_exact = by_rescaling(circuit, x.net, line, quantiser, stored=cost is not None and not cost.unrolled)
        if not is_exact and quantiser.lean is None and levels <= _MOST_LEVELS:
            # Ties that round both ways defeat every multiplier.
            net = _by_thresholds(circuit, x.net, codes_at, format, name)
    if net is None:
        net = _by_table(circuit, chain, x, format, cost.more_guard_bits if cost else 0)
    return Coded(net, np.full(net.size, format.scale), np.full(net.size, format.offset), True)


def _plain_rounding(cell: Cell) -> Rounding | None:
    """The mode with which a shift would round as the cell does. Codes of a byte are left to the shared multiplier."""
    if not isinstance(cell, Quantise):
        return None
    if cell.lean is None:
        return cell.format.rounding
    moves_only_ties = 0 < cell.lean.min() <= cell.lean.max() < _SLIGHT_LEAN
    is_wide = cell.format.high - cell.format.low > _MOST_LEVELS
    return Rounding.HALF_AWAY if moves_only_ties and is_wide and not cell.format.offset else None


def _in_codes(clamp: Clamp, x: Coded, format: Format) -> Clamp:
    """The clamp as a map from the codes of `x` to unrounded codes of the format."""
    offset = (x.offset * clamp.gain + clamp.offset - format.offset) / format.scale
    return Clamp(x.scale * clamp.gain / format.scale, offset, format.encode(clamp.low), format.encode(clamp.high))


def _by_shift(circuit: IntegerBuilder, x: Net, line: Clamp, rounding: Rounding, name: str) -> Net | None:
    """Possible when the line's coefficients are short binary fractions."""
    steps = common_steps(np.column_stack([line.gain, line.offset, np.ones(x.size)]), LARGE_MULTIPLE)
    if steps is None or (power_of_two(steps) != steps).any() or (np.abs(line.gain) / steps).max() >= 1 << 20:
        return None
    scaled = circuit.affine(x, integers(line.gain / steps), integers(line.offset / steps), name)
    return circuit.narrow(scaled, integers(-np.log2(steps)), line.low, line.high, name, rounding=rounding)


def first_reaching(codes_at: Codes, reach: Range, levels: Array) -> Array:
    """For each level (a row) and unit, the least input at which a rising function reaches the level."""
    shape = (len(levels), len(reach.low))
    low = np.broadcast_to(reach.low, shape)
    high = np.broadcast_to(reach.high + 1, shape)
    while (is_open := low < high).any():
        middle = (low + high) >> 1
        reaches = codes_at(middle) >= levels[:, None]
        low = np.where(is_open & ~reaches, middle + 1, low)
        high = np.where(is_open & reaches, middle, high)
    return low


def _by_thresholds(
    circuit: IntegerBuilder, x: Net, codes_at: Codes, format: Format, name: str, reach: Range | None = None
) -> Net:
    """Units with the same function share their levels if they are given one `reach`."""
    ends = np.stack(reach or circuit.range(x))
    at_low, at_high = codes_at(ends)
    sign = np.where(at_high < at_low, -1, 1)
    x = circuit.affine(x, sign, 0, name)
    reach = Range(*np.sort(ends * sign, axis=0))
    if len(x.shape) > 1:
        # The edges of a padded map reach less far, which must not give them thresholds of their own.
        reach = Range(np.full(x.size, reach.low.min()), np.full(x.size, reach.high.max()))
    wanted = np.arange(format.low, max(format.high, format.low + 1)) + 1
    levels = first_reaching(lambda codes: codes_at(codes * sign), reach, wanted)
    counts = circuit.add(Threshold, x, name=name, levels=compact(levels.T, x.shape))
    return circuit.affine(counts, 1, format.low, name)


def _by_multiplier(circuit: IntegerBuilder, x: Coded, line: Clamp, format: Format, name: str) -> Net:
    """For values that are not exact themselves."""
    unrounded = Coded(x.net, line.gain, line.offset + nudge_of(format.rounding) - 0.5, False)
    # A code that is one off may be a leap later on, so the multiplier is as precise as the value that it scales.
    drift = np.clip(np.abs(line.gain), _LEAST_DRIFT, USUAL_DRIFT)
    return onto(circuit, unrounded, 1.0, 0.0, name, (line.low, line.high), drift=drift).net


def _codes_at(chain: Chain, x: Coded, format: Format) -> Codes:
    # The chain has already rounded, so its values are on the grid.
    return lambda codes: integers((chain.at_codes(x, codes) - format.offset) / format.scale)


def _window(chain: Chain, x: Coded, reach: Range, format: Format) -> Range:
    """The codes of `x` that a table must tell apart."""
    if not chain.is_monotonic:
        return reach
    low, high = changing_part(_codes_at(chain, x, format), *(end.astype(float) for end in reach))
    return Range(integers(np.floor(low)), integers(np.ceil(high)))


def _entries(window: Range) -> int:
    return int((window.high - window.low).max()) + 1


def _on_one_scale(circuit: IntegerBuilder, x: Coded) -> Coded:
    """A sum whose rows were each divided by their common factor gets it back, if the weights grow no wider."""
    mac = circuit.builder.driver(x.net)
    scales = np.abs(x.scale)
    step = common_steps(scales[None], SMALL_MULTIPLE)
    if not isinstance(mac, Mac) or step is None or not np.ptp(scales):
        return x
    rows = mac.weights.shape[0]
    gains = integers(scales / step[0])[:: x.net.size // rows]
    weights = mac.weights * gains[:, None]
    if abs(weights).max() > 2 * abs(mac.weights).max() or not np.allclose(
        per_unit(gains, x.net.size) * step, scales, atol=0
    ):
        return x
    (source,) = circuit.sources(x.net)
    bias = gains * per_unit(mac.bias, rows)
    net = circuit.add(Mac, source, name=mac.name, weights=weights, bias=bias, window=mac.window, padding=mac.padding)
    return replace(x, net=replace(net, shape=x.net.shape), scale=np.where(x.scale < 0, -step, step))


def _on_one_grid(circuit: IntegerBuilder, x: Coded, name: str) -> Coded | None:
    """`x` with one scale and no offset but a common one, if that changes no exact value and takes few more bits."""
    scales = np.abs(x.scale)
    if not scales.any():
        return None
    if not x.exact:
        return None if np.ptp(scales) else onto(circuit, x, scales, 0.0, name)
    if not np.ptp(x.scale) and not np.ptp(x.offset) and x.scale[0] > 0 and not circuit.is_sum(x.net):
        return x
    step = common_steps(np.append(scales, x.offset - x.offset[0])[None], WIDE_MULTIPLE)
    if step is None or scales.max() > step[0] * x.net.size:
        return None
    return onto(circuit, x, step[0], x.offset[0] % step[0], name)


def _by_table(circuit: IntegerBuilder, chain: Chain, x: Coded, format: Format, more_guard_bits: int) -> Net:
    name = chain.name
    reach = circuit.range(x)
    window = _window(chain, x, reach, format)
    fits = _entries(window) <= 1 << _MOST_TABLE_BITS
    if not fits and not (chain.is_monotonic and format.high - format.low <= _MOST_LEVELS):
        return _by_segments(circuit, chain, x, format, more_guard_bits)

    is_alike = all(len(cell.gain) == len(cell.offset) == 1 for cell in chain.cells if isinstance(cell, Scale))
    common = _on_one_grid(circuit, x, f"{name}_input") if is_alike and x.net.size > 1 else None
    if common is not None:
        low, high = circuit.range(common)
        whole = Range(np.full_like(low, low.min()), np.full_like(high, high.max()))
        shared = _window(chain, common, whole, format)
        if not fits or _entries(shared) <= min(x.net.size * _entries(window), 1 << _MOST_SHARED_TABLE_BITS):
            x = common
            reach = whole
            window = shared
    codes_at = _codes_at(chain, x, format)
    if not fits:
        return _by_thresholds(circuit, x.net, codes_at, format, name, reach)
    inputs = np.minimum(window.low + np.arange(_entries(window))[:, None], window.high)
    return lookup(circuit, circuit.narrow(x.net, 0, *window, f"{name}_index"), codes_at(inputs), name, window.low)


def _by_segments(circuit: IntegerBuilder, chain: Chain, x: Coded, format: Format, more_guard_bits: int) -> Net:
    """No table or comparator bank of a sane size is exact here. One set of segments serves all the units."""
    x, function, columns = as_function(Chain(chain.source, chain.cells[:-1]), x, shared=True)

    def codes(inputs: Array) -> Array:
        steps = (function(inputs) - format.offset) / format.scale + nudge_of(format.rounding) - 0.5
        return np.clip(steps, format.low, format.high)

    low, high = value_range(circuit, x).reshape(2, columns, -1)
    low = low.min(axis=1)
    high = high.max(axis=1)
    if chain.is_monotonic:
        # Layers that all but saturate get the window in which the function does, and so the very same table.
        reach = np.maximum(-low, high)
        own = changing_part(codes, low, high)
        whole = changing_part(codes, -16 * reach, 16 * reach)
        low, high = np.where(whole[1] - whole[0] <= 2 * (own[1] - own[0]), whole, own)
    points = np.linspace(low, high, 1025)
    steepest = np.abs(np.diff(codes(points), axis=0)).max(axis=0) / np.maximum(points[1] - points[0], 1e-30)
    # In a narrow format a wrong code matters, so guard bits make it rare.
    guard_bits = 1 + int(np.clip(_FINE_BITS - format.width, 0, 3)) + more_guard_bits
    stride = np.minimum(2.0**-guard_bits / np.maximum(steepest, 1e-30), np.maximum(high - low, np.abs(x.scale).max()))
    limits = Range(np.full(columns, format.low), np.full(columns, format.high))
    return tabulate(circuit, x, Curve(codes, low, high, stride, limits, guard_bits), chain.name, stored=True)
