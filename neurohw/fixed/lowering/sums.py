"""Lowering the sums that have no weights to learn: of nets, and along an axis."""

from math import prod
from typing import Any

import numpy as np

from neurohw.fixed.lowering.chains import is_only_rounded
from neurohw.fixed.lowering.circuit import Coded, compact
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.grids import LARGE_MULTIPLE, SMALL_MULTIPLE, common_steps, integers, power_of_two
from neurohw.fixed.lowering.macs import lower_mac, padding_code, ready_for_window
from neurohw.fixed.lowering.regrid import operand, trimmed
from neurohw.fixed.rounding import signed_digits
from neurohw.netlist import Add, Mac, Product, Reduce
from neurohw.netlist.values import Array, per_unit

_STEPS_TRIED = 256
_WIDEST_QUANTISED = 16
_LARGEST_ROUNDED_GAIN = 1 << 36
"""Two scales in float32 are such multiples of one step."""
_COST_OF_A_STORED_BIT = 0.1
_COST_OF_A_LOST_TERM = 1e9
_UNSEEN_SPREAD = 1 / 32
"""Of a term's range. A gain must be right for values that the samples lack, too."""


def lower_add(context: Context, cell: Add) -> Coded:
    """Each term gets a whole gain that brings it to the scale of the sum: the exact one, if that is small."""
    terms = [context.values[net] for net in cell.inputs]
    if all(x.exact for x in terms):
        scales = _term_scales(cell, terms)
        needs_only_shifts = (np.abs(np.frexp(scales[scales != 0])[0]) == 0.5).all()
        largest = _LARGEST_ROUNDED_GAIN if _adds_two_quantised_maps(context, cell) else SMALL_MULTIPLE
        steps = common_steps(scales, LARGE_MULTIPLE if needs_only_shifts else largest)
        if steps is not None:
            return _emit(context, cell, terms, scales, steps, exact=True)
    is_shared = context.needs_one_scale(cell.name)
    for whole in dict.fromkeys([_term_to_keep_whole(context, cell), None]):
        terms = [context.values[net] if net == whole else operand(context, net) for net in cell.inputs]
        scales = _term_scales(cell, terms)
        steps = common_steps(scales.reshape(1, -1) if is_shared else scales, context.largest_exact_gain)
        if steps is not None:
            return _emit(context, cell, terms, scales, per_unit(steps, len(scales)), exact=False)
    return _lower_rounded(context, cell, terms, scales)


def _term_to_keep_whole(context: Context, cell: Add) -> str | None:
    """In a loop, a term that only this sum reads is added as it is made, and so needs no rounding of its own.

    Wired products are the exception: their low bits would all need adders.
    """
    if cell.name not in context.repeated:
        return None
    netlist = context.netlist
    own = [net for net in cell.inputs if len(context.readers[net]) == 1 and net not in netlist.outputs]
    kinds = (Mac,) if context.settings.cost.weights.may_be_rewired else (Product, Mac)
    return next((net for kind in kinds for net in own if isinstance(netlist.drivers[net], kind)), None)


def _adds_two_quantised_maps(context: Context, cell: Add) -> bool:
    """Whether it is the sum of a quantised model, whose long gains the rounding after it will shorten."""
    widths = [context.circuit.range(context.values[net]).widths().max() for net in cell.inputs]
    return len(widths) == 2 and max(widths) <= _WIDEST_QUANTISED and is_only_rounded(context, cell.name)


def _term_scales(cell: Add, terms: list[Coded]) -> Array:
    """What one code of each term adds: a column for each term, and a row for each run of units that are alike."""
    scales = np.column_stack([cell.spread(place, x.scale[None])[0] for place, x in enumerate(terms)])
    return compact(scales * per_unit(cell.gains, len(scales)), cell.shape)


def _whole_gains(scales: Array, steps: Array) -> Array:
    return integers(scales / np.where(steps > 0, steps, 1)[..., None])


def _emit(context: Context, cell: Add, terms: list[Coded], scales: Array, steps: Array, *, exact: bool) -> Coded:
    gains = compact(_whole_gains(scales, steps), (len(scales),))
    net = context.circuit.add(Add, *(x.net for x in terms), name=cell.name, shapes=cell.shapes, gains=gains)
    offset = cell.evaluate(*(x.offset[None] for x in terms))[0]
    return Coded(net, per_unit(steps, net.size), offset, exact)


def _lower_rounded(context: Context, cell: Add, terms: list[Coded], scales: Array) -> Coded:
    """Of many steps for each row, the one whose gains do the least harm for their cost."""
    circuit = context.circuit
    settings = context.settings
    rows = len(scales)
    allowance = context.allowance(cell.name).reshape(rows, -1).min(axis=1)

    def by_row(values: list[Array]) -> Array:
        """From a value for each unit of each term, the shape (row, unit in the row, term)."""
        columns = [cell.spread(place, each[None])[0] for place, each in enumerate(values)]
        return np.column_stack(columns).reshape(rows, -1, len(terms))

    samples = [circuit.samples[x.net.name] for x in terms]
    means = by_row([each.mean(axis=0) for each in samples])
    spans = by_row([np.ptp(circuit.range(x), axis=0) for x in terms]).max(axis=1)
    variances = by_row([each.var(axis=0) for each in samples]).mean(axis=1) + means.var(axis=1)
    variances += (_UNSEEN_SPREAD * spans) ** 2

    is_shared = context.needs_one_scale(cell.name)
    steps = _steps_to_try(context, np.abs(scales).max(axis=1), is_shared)
    gains = _whole_gains(scales, steps)
    objective = ((scales - gains * steps[..., None]) ** 2 * variances).sum(axis=2) / allowance
    if settings.cost.weights.may_be_rewired:
        objective += (signed_digits(gains) * np.log2(spans + 1)).sum(axis=2)
    else:
        objective += _COST_OF_A_STORED_BIT * np.log2(np.abs(gains).max(axis=2) + 1)
    if settings.keeps_neurons:
        objective += _COST_OF_A_LOST_TERM * ((gains == 0) & (scales != 0)).sum(axis=2)
    best = np.full(rows, objective.sum(axis=1).argmin()) if is_shared else objective.argmin(axis=0)
    chosen = steps[best, np.arange(rows)]

    result = _emit(context, cell, terms, scales, chosen, exact=False)
    mean_errors = ((scales - _whole_gains(scales, chosen) * chosen[:, None]) * means.mean(axis=1)).sum(axis=1)
    return result.scaled(1, per_unit(mean_errors, result.net.size))


def _steps_to_try(context: Context, peaks: Array, is_shared: bool) -> Array:
    """Rows of steps, from those that make each row's largest gain 1 to those that make it the widest allowed."""
    bits = context.settings.cost.max_weight_bits - 1
    tops = np.unique([*np.geomspace(1, 2**bits - 1, _STEPS_TRIED).round(), *2.0 ** np.arange(bits)])
    peaks = np.where((peaks == 0) | is_shared, peaks.max(), peaks)
    steps = peaks / tops[:, None]
    if context.settings.binary_steps:
        return np.unique(power_of_two(steps * np.sqrt(2)), axis=0)[::-1]
    return steps


def lower_reduce(context: Context, cell: Reduce) -> Coded:
    """A plain sum if all that it adds have one scale. Otherwise their scales become the weights of a MAC."""
    x = trimmed(context, cell.inputs[0])
    as_mac = cell.expand([x.net.size])[0]
    assert isinstance(as_mac, Mac)
    members = cell.operands([x.net.size])[0]
    if any(cell.as_window.pads) or np.ptp(x.scale[members], axis=1).any():
        x = ready_for_window(context, as_mac, x)
    if np.ptp(x.scale[members], axis=1).any():
        total = lower_mac(context, as_mac.replace(name=cell.name, bias=0), keeps_ratios=True)
        return total.scaled(1, per_unit(cell.bias, prod(context.netlist.shapes[cell.name])))
    layout: dict[str, Any] = {"input_shape": cell.input_shape, "axis": cell.axis, "window": cell.window}
    padding = padding_code(as_mac, x) or 0
    net = context.circuit.add(Reduce, x.net, name=cell.name, padding=padding, **layout)
    scale = x.scale[members[:, 0]] / (cell.fan_in if cell.mean else 1)
    # A zero point in the padding has the same offset as any other code.
    on_offsets = cell.replace(padding=float(x.offset[0])) if padding else cell
    return Coded(net, scale, on_offsets.evaluate(x.offset[None])[0], x.exact)
