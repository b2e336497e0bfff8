"""Moving values from one grid to another: coarser, shared with others, or with no offset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.grids import SMALL_MULTIPLE, WIDE_MULTIPLE, common_steps, integers, power_of_two
from neurohw.netlist import Cell, Join, Quantise, Scale, Select
from neurohw.netlist.values import Array, per_unit

USUAL_DRIFT = 0.25
_FINE_DIVISION = 4096
"""Exact values that share no grid are compared on one that is this much finer than any of theirs."""
_MOST_PRODUCT_BITS = 60
_BITS_BELOW_STEP = 3


def onto(
    circuit: IntegerBuilder,
    x: Coded,
    step: ArrayLike,
    base: ArrayLike,
    name: str,
    limits: tuple[Array | None, Array | None] = (None, None),
    clips: tuple[bool, bool] = (False, False),
    *,
    drift: Array | float = USUAL_DRIFT,
) -> Coded:
    """`x` rounded to the values `step * code + base`, with the code saturated to `limits`.

    The multiplier gets just enough bits to `drift` by no more steps than that over the range of `x`.
    """
    step = np.broadcast_to(step, x.net.size)
    base = np.broadcast_to(base, x.net.size)
    low, high = circuit.range(x)
    ratio = x.scale / step
    is_shift = np.frexp(np.abs(ratio))[0] == 0.5
    drift = np.where(is_shift, 0, drift)
    shift = np.zeros(x.net.size, np.int64)
    while True:
        gain = np.rint(ratio * 2.0**shift)
        is_too_short = np.abs(ratio - gain / 2.0**shift) * (high - low) > drift
        if not is_too_short.any():
            break
        shift += is_too_short
    overflows = np.abs(gain) * np.maximum(high, -low) >= 2.0**_MOST_PRODUCT_BITS
    if overflows.any() and not x.exact:
        # Bits that lie far below the new step make room for the multiplier.
        spare_bits = np.floor(-np.log2(np.abs(ratio), where=overflows, out=np.zeros(x.net.size))) - _BITS_BELOW_STEP
        if (spare_bits > 0).any():
            shorter = _without_low_bits(circuit, x, integers(spare_bits.clip(0)), name)
            return onto(circuit, shorter, step, base, name, limits, clips, drift=drift)
    # The bias makes the multiplier's error zero in the middle of the range.
    bias = np.floor(((x.offset - base) / step + 0.5) * 2.0**shift + (ratio * 2.0**shift - gain) * (low + high) / 2)
    if max(np.abs(gain).max(), np.abs(bias).max()) >= 2.0**_MOST_PRODUCT_BITS:
        raise circuit.builder.driver(x.net).fault("needs more than 62 bits. Use a looser budget or narrower formats.")
    net = circuit.affine(x.net, integers(gain), integers(bias), name)
    if shift.any() or limits[0] is not None or limits[1] is not None:
        net = circuit.narrow(net, shift, *limits, name, clips=clips)
    return Coded(net, step, base, x.exact)


def cheap_step(context: Context, x: Coded, wanted: Array, span: Array) -> Array:
    """A step near `wanted` that a shift of `x` gives, and with which `span` fits the back end's operands."""
    unit = np.ones(x.net.size) if context.settings.binary_steps else np.where(x.scale != 0, np.abs(x.scale), 1)
    least = np.maximum(span / (2**context.settings.cost.max_operand_bits - 2), 1e-300)
    return unit * np.maximum(power_of_two(wanted / unit), 2.0 ** np.ceil(np.log2(least / unit)))


def step_of_sum(context: Context, x: Coded, wanted: Array, span: Array) -> Array:
    """As `cheap_step`, but no finer than the sum's own step if its values lie near enough to that grid."""
    fine = cheap_step(context, x, wanted, span)
    coarse = np.maximum(fine, cheap_step(context, x, np.maximum(np.abs(x.scale), wanted), span))
    is_multiple = np.abs(x.scale) % coarse == 0
    is_near_grid = np.abs(x.offset - np.rint(x.offset / coarse) * coarse) <= fine
    return np.where(is_multiple & is_near_grid, coarse, fine)


def full_limits(low: Array, high: Array, step: Array) -> tuple[Array, Array]:
    """Limits of whole bit fields that hold `low` to `high`, since those saturate most cheaply."""
    least = np.floor(low / step + 0.5)
    most = np.floor(high / step + 0.5)
    size = 2.0 ** np.ceil(np.log2(np.maximum(np.maximum(most + 1, -least), 1)))
    return integers(np.where(least < 0, -size, 0)), integers(size - 1)


def limits_of(context: Context, net: str, low: Array, high: Array, step: Array) -> tuple[Array, Array]:
    """As `full_limits`. The channels of a stored map lie in words of one width, and so may share their limits."""
    least, most = full_limits(low, high, step)
    if context.settings.cost.weights.pays_for_each_bit or len(context.netlist.shapes[net]) == 1:
        return least, most
    is_signed = least < 0
    if is_signed.all() or not is_signed.any():
        return np.full_like(least, least.min()), np.full_like(most, most.max())
    return least, most


def operand(context: Context, net: str) -> Coded:
    """The value of `net` with no more bits than are worth their cost. Formats that the user set are kept."""
    if net not in context.operands:
        cell = context.netlist.drivers[net]
        x = context.values[net]
        if isinstance(cell, Join):
            x = joined(context.circuit, [operand(context, part) for part in cell.inputs], net)
        elif _is_narrowed_at_its_source(context, cell):
            x = _with_offsets_by_channel(
                context, net, passed_on(context.circuit, cell, operand(context, cell.inputs[0]))
            )
        elif not isinstance(cell, Quantise) and context.circuit.range(x).widths().max() > 2:
            x = _narrowed(context, net, x)
        context.operands[net] = x
    return context.operands[net]


def trimmed(context: Context, net: str) -> Coded:
    """As `operand`, but an exact value keeps all its bits."""
    return context.values[net] if context.values[net].exact else operand(context, net)


def passed_on(circuit: IntegerBuilder, cell: Cell, x: Coded) -> Coded:
    """What a scale or a select cell makes of `x`. Neither changes a code."""
    if isinstance(cell, Scale):
        return x.scaled(per_unit(cell.gain, x.net.size), per_unit(cell.offset, x.net.size))
    assert isinstance(cell, Select)
    units = cell.indices.ravel()
    net = circuit.add(type(cell), x.net, name=cell.name, **cell.parameters_by_name)
    return Coded(net, x.scale[units], x.offset[units], x.exact)


def stored_narrow(context: Context, net: str) -> Coded:
    """The value for a cell that can take all its bits, unless those would have to be stored for it."""
    cell = context.netlist.drivers[net]
    if context.settings.cost.weights.may_be_rewired:
        return context.values[net]
    if isinstance(cell, Join):
        is_stored_wide = any(context.circuit.is_wide(context.values[part].net) for part in cell.inputs)
    else:
        is_shared = len(context.readers[net]) > 1 and context.circuit.is_wide(context.values[net].net)
        is_stored_wide = is_shared or (isinstance(cell, Select) and _is_narrowed_at_its_source(context, cell))
    return trimmed(context, net) if is_stored_wide else context.values[net]


def _is_narrowed_at_its_source(context: Context, cell: Cell) -> bool:
    """Whether the cell only moves or scales wide results, which are best narrowed as they are made.

    Wired units of a plain vector are better off with a format for each reader.
    """
    source = cell
    is_worth_it = len(context.netlist.shapes[cell.name]) > 1
    while isinstance(source, Select | Scale):
        is_worth_it |= isinstance(source, Select) and not context.settings.cost.weights.may_be_rewired
        source = context.netlist.drivers[source.inputs[0]]
        is_worth_it |= len(context.netlist.shapes[source.name]) > 1
    if source is cell or not is_worth_it or isinstance(source, Quantise) or source.name not in context.values:
        return False
    return context.circuit.is_wide(context.values[source.name].net)


def _with_offsets_by_channel(context: Context, net: str, x: Coded) -> Coded:
    """An offset for each place, as a position embedding has, is added once for all that read the net."""
    cell = context.netlist.drivers[net]
    if not isinstance(cell, Scale) or len(cell.offset) <= context.netlist.shapes[net][0] or not x.scale.all():
        return x
    low, high = context.bounds(net)
    step = cheap_step(context, x, np.abs(x.scale), _span_to_fit(context, x, low, high))
    return replace(
        onto(context.circuit, x, step, 0.0, net, limits_of(context, net, low, high, step), (True, True)), exact=False
    )


def _span_to_fit(context: Context, x: Coded, low: Array, high: Array) -> Array:
    """What the bits of an operand must span to hold `x` from `low` to `high`."""
    is_signed = (np.stack(context.circuit.range(x)) * x.scale + x.offset).min() < 0
    return 2 * np.maximum(high, -low) / 2**context.spare_sign_bit if is_signed else high


def _narrowed(context: Context, net: str, x: Coded) -> Coded:
    circuit = context.circuit
    name = f"{net}_narrow"
    codes = circuit.range(x)
    scale = np.abs(x.scale)
    span = scale * (codes.high - codes.low)
    low, high = context.bounds(net)
    is_stored = not context.settings.cost.weights.pays_for_each_bit
    most_bits = context.settings.cost.max_operand_bits + np.where(codes.low < 0, context.spare_sign_bit, 0)
    is_loose_product = circuit.is_wide(x.net) and (is_stored or (span > 8 * (high - low)).any())
    if circuit.is_sum(x.net) or is_loose_product:
        # The exact range of a sum or a product is far wider than the data's, so saturating it saves bits.
        step = step_of_sum(context, x, context.step(net), _span_to_fit(context, x, low, high))
        return replace(
            onto(circuit, x, step, 0.0, name, limits_of(context, net, low, high, step), (True, True)), exact=False
        )
    # Bits that fit a stored operand cost nothing.
    may_drop_bits = (span > 0) & context.settings.cost.weights.pays_for_each_bit
    ratio = np.divide(context.step(net), scale, out=np.ones_like(scale), where=may_drop_bits)
    shift = np.maximum(np.floor(np.log2(ratio) + 0.25), np.maximum(codes.widths() - most_bits, 0)).astype(np.int64)
    return _without_low_bits(circuit, x, shift, name) if shift.any() else x


def _without_low_bits(circuit: IntegerBuilder, x: Coded, shift: Array, name: str) -> Coded:
    """Dropping bits costs nothing, and the offset takes up what they held on average."""
    offset = x.offset + x.scale * (2.0**shift - 1) / 2
    return Coded(circuit.narrow(x.net, shift, None, None, name), x.scale * 2.0**shift, offset, False)


def joined(circuit: IntegerBuilder, parts: Sequence[Coded], name: str) -> Coded:
    return Coded(
        circuit.join([part.net for part in parts], name),
        np.concatenate([part.scale for part in parts]),
        np.concatenate([part.offset for part in parts]),
        all(part.exact for part in parts),
    )


def shared_grid(scales: Array, offsets: Array, exact: bool) -> tuple[Array, Array]:
    """A step and a base for each row of scales and offsets, on which the row's values can be compared."""
    scales = np.abs(scales)
    base = offsets[np.arange(len(offsets)), scales.argmax(axis=1)]
    steps = common_steps(np.hstack([scales, offsets - base[:, None]]), SMALL_MULTIPLE if exact else 1)
    if steps is None and exact:
        steps = common_steps(np.hstack([scales, offsets]), WIDE_MULTIPLE)
    if steps is None:
        steps = _near_steps(scales, offsets, exact)
    return np.where(steps > 0, steps, 1.0), base


def _near_steps(scales: Array, offsets: Array, exact: bool) -> Array:
    """For rows with no common grid, a step on which rounding does little harm."""
    finest = np.where(scales > 0, scales, np.inf).min(axis=1)
    finest = np.where(np.isfinite(finest), finest, np.ptp(offsets, axis=1) / 256)
    ratios = np.divide(scales, finest[:, None], out=np.ones_like(scales), where=scales > 0)
    needs_only_shifts = (power_of_two(ratios) == ratios).all(axis=1)
    return finest / (_FINE_DIVISION if exact else np.where(needs_only_shifts, 1, 4))


def aligned(circuit: IntegerBuilder, x: Coded, groups: int, name: str) -> Coded:
    """`x` with one positive scale and one offset in each of `groups` equal runs of units."""
    step, base = shared_grid(x.scale.reshape(groups, -1), x.offset.reshape(groups, -1), x.exact)
    return onto(circuit, x, np.repeat(step, x.net.size // groups), np.repeat(base, x.net.size // groups), name)


def without_offset(circuit: IntegerBuilder, x: Coded, name: str) -> Coded:
    """`x` with the code 0 standing for the value 0."""
    if not x.offset.any():
        return x
    zeros = np.zeros_like(x.scale)
    step, _ = shared_grid(np.column_stack([x.scale, zeros]), np.column_stack([x.offset, zeros]), x.exact)
    return onto(circuit, x, step, 0.0, name)
