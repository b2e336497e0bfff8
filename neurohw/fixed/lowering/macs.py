"""Lowering a weighted sum: exactly if its weights lie on a grid, else by rounding them at the going price."""

from dataclasses import replace
from math import prod

import numpy as np
from scipy import sparse

from neurohw.fixed.lowering.circuit import Coded
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.grids import (
    LARGE_MULTIPLE,
    SMALL_MULTIPLE,
    common_steps,
    has_whole_weights,
    integers,
)
from neurohw.fixed.lowering.refit import Block, neuron_costs, refit, sample_shares, without_idle_neurons
from neurohw.fixed.lowering.regrid import aligned, operand, trimmed, without_offset
from neurohw.fixed.lowering.terms import truncated
from neurohw.fixed.lowering.weights import choose_digits, choose_words
from neurohw.fixed.rounding import signed_digits
from neurohw.netlist import Mac
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array, dense, per_unit

_LEAST_GAIN_TO_LEVEL = 8
_FEWEST_ALIKE = 0.2
_LARGEST_ZERO_POINT = 1 << 16


def lower_mac(context: Context, cell: Mac, *, keeps_ratios: bool = False) -> Coded:
    """If it `keeps_ratios`, weights that are small whole multiples of one step on the input's codes stay so."""
    x = context.values[cell.inputs[0]]
    is_pinned = cell.name in context.settings.pinned or (x.exact and has_whole_weights(cell.weights, x.scale))
    if x.exact or is_pinned or keeps_ratios:
        largest = LARGE_MULTIPLE if is_pinned else SMALL_MULTIPLE if x.exact else context.largest_exact_gain
        x = ready_for_window(context, cell, trimmed(context, cell.inputs[0]))
        weights, bias = _on_codes(cell, x)
        steps = common_steps(weights, largest)
        if steps is not None:
            return _emit(context, cell, x, _divided(weights, steps), steps, bias, x.exact)
        if is_pinned:
            return _lower_pinned(context, cell, x)
        if _adds_equal_votes(context, cell, x):
            return _lower_votes(context, cell, x)
    return _lower_rounded(context, cell, ready_for_window(context, cell, operand(context, cell.inputs[0])))


def _adds_equal_votes(context: Context, cell: Mac, x: Coded) -> bool:
    """Whether the cell adds up a forest's votes for classes, most of which are alike."""
    is_on_bits = x.exact and (context.circuit.range(x).widths() <= 1).all() and not context.circuit.in_loop
    if not (is_on_bits and sparse.issparse(cell.weights) and context.needs_one_scale(cell.name)):
        return False
    sizes = np.abs(sparse.csr_array(cell.weights).data)
    return bool(_FEWEST_ALIKE * len(sizes) < np.unique(sizes, return_counts=True)[1].max(initial=0))


def _lower_votes(context: Context, cell: Mac, x: Coded) -> Coded:
    """Whole votes often tie, and then the first class wins. So they stay whole, and only the others are rounded."""
    scaled, bias = _on_codes(cell, x)
    weights = sparse.csr_array(scaled)
    sizes, counts = np.unique(np.abs(weights.data), return_counts=True)
    vote = sizes[counts.argmax()]
    # With no data this raises the error that asks for some, so it comes before the samples.
    allowance = context.allowance(cell.name).min()
    voters = max(context.circuit.samples[x.net.name].sum(axis=1).mean(), 1)
    wanted = np.sqrt(12 * allowance / voters)
    most_bits = context.settings.cost.max_weight_bits - 2 - np.ceil(np.log2(sizes[-1] / vote))
    bits = min(max(np.ceil(np.log2(vote / wanted)), 0), most_bits)
    steps = np.full(weights.shape[0], vote / 2**bits)
    return _emit(context, cell, x, _divided(weights, steps), steps, np.rint(bias / steps) * steps, False)


def _lower_pinned(context: Context, cell: Mac, x: Coded) -> Coded:
    """The inputs' scales spoil the grid of hand-set weights, so the inputs move to one scale."""
    x = aligned(context.circuit, x, 1, cell.name)
    weights, bias = _on_codes(cell, x)
    steps = common_steps(cell.weights, LARGE_MULTIPLE)
    assert steps is not None
    return _emit(context, cell, x, _divided(weights, steps * x.scale[0]), steps * x.scale[0], bias, x.exact)


def _divided(weights: Array, steps: Array) -> Array:
    quotients = sparse.diags_array(1 / np.where(steps > 0, steps, 1)) @ weights
    return quotients.rint().astype(np.int64) if sparse.issparse(quotients) else integers(quotients)


def ready_for_window(context: Context, cell: Mac, x: Coded) -> Coded:
    """Shared weights need one grid across each channel, and padding needs a code."""
    if cell.window is None:
        return x
    x = aligned(context.circuit, x, cell.window.input_shape[0], cell.name)
    if padding_code(cell, x) is None:
        x = without_offset(context.circuit, x.scaled(1, -cell.padding), cell.name).scaled(1, cell.padding)
    return x


def padding_code(cell: Mac, x: Coded) -> int | None:
    """The code of `x` that stands for the cell's padding in every channel, if there is one: a model's zero point."""
    if cell.window is None or not any(cell.window.pads) or np.allclose(x.offset, cell.padding, rtol=1e-12, atol=0):
        return 0
    if not (x.exact and x.scale.all()) or np.ptp(x.offset):
        return None
    codes = (cell.padding - x.offset) / x.scale
    code = round(codes[0])
    return code if abs(code) <= _LARGEST_ZERO_POINT and np.allclose(codes, code, rtol=0, atol=1e-9) else None


def _by_tap(cell: Mac, by_unit: Array) -> Array:
    """A per-channel quantity of a window's input, laid out like the weights."""
    assert cell.window is not None
    by_channel = by_unit[:: prod(cell.window.input_shape[1:])].reshape(cell.window.groups, -1)
    return per_unit(np.repeat(by_channel, prod(cell.window.kernel), axis=1), cell.weights.shape[0])


def _on_codes(cell: Mac, x: Coded) -> tuple[Array, Array]:
    """The real weights and bias that give the cell's value from the codes of `x`."""
    bias = per_unit(cell.bias, cell.weights.shape[0])
    if cell.window is not None:
        weights = dense(cell.weights)
        return weights * _by_tap(cell, x.scale), bias + (weights * _by_tap(cell, x.offset)).sum(axis=1)
    weights = cell.weights * x.scale
    return weights.tocsr() if sparse.issparse(weights) else weights, bias + cell.weights @ x.offset


def _emit(context: Context, cell: Mac, x: Coded, weights: Array, steps: Array, bias: Array, exact: bool) -> Coded:
    padding = padding_code(cell, x) or 0
    net = context.circuit.mac(x.net, weights, cell.name, window=cell.window, shape=cell.shape, padding=padding)
    return Coded(net, per_unit(steps, net.size), per_unit(bias, net.size), exact)


def _levelled(context: Context, cell: Mac, x: Coded) -> Coded:
    """Stored weights share one width, which the large weights of a coarse input would use up. It is shifted left."""
    widths = np.array([width_of(*ends) for ends in zip(*context.circuit.range(x), strict=True)])
    peaks = dense(abs(_on_codes(cell, x)[0]).max(axis=0)).ravel() * (context.circuit.range(x).widths() > 0)
    level = (peaks / 2.0 ** (widths.max() - widths)).max()
    if peaks.max() <= _LEAST_GAIN_TO_LEVEL * level:
        return x
    gains = 2 ** integers(np.floor(np.log2(np.maximum(peaks / level, 1))))
    return Coded(context.circuit.affine(x.net, gains, 0, f"{cell.name}_input"), x.scale / gains, x.offset, False)


def _lower_rounded(context: Context, cell: Mac, x: Coded) -> Coded:
    rows = cell.weights.shape[0]
    is_wired = context.settings.cost.weights.may_be_rewired
    if cell.window is None:
        # An input that never changes goes into the bias, or its weights would set the scale of the others.
        low, high = context.circuit.range(x)
        x = replace(x, scale=x.scale * (low < high), offset=x.offset + x.scale * low * (low == high))
        x = x if is_wired else _levelled(context, cell, x)
    weights, bias = _on_codes(cell, x)
    blocks, mean_sums = refit(context, cell, x, weights, bias, padding_code(cell, x) or 0)
    if not blocks:
        return _emit(context, cell, x, sparse.csr_array(weights.shape, dtype=np.int64), np.zeros(rows), bias, False)
    round_weights = _as_digits if is_wired else _as_words
    x, matrix, steps = round_weights(context, cell, x, blocks, mean_sums)
    return _emit(
        context, cell, x, matrix if sparse.issparse(cell.weights) else matrix.toarray(), steps, mean_sums, False
    )


def _as_words(
    context: Context, cell: Mac, x: Coded, blocks: list[Block], bias: Array
) -> tuple[Coded, sparse.csr_array, Array]:
    """The operands, weights and steps of a layer whose weights are stored. `bias` takes up their mean error."""
    allowance = context.allowance(cell.name).reshape(len(bias), -1)
    # A stored weight is paid for once, however many positions it serves.
    allowance = allowance.mean(axis=1) / allowance.shape[1]
    rounded, steps = choose_words(context, blocks, allowance, context.needs_one_scale(cell.name))
    return x, _assembled(cell, blocks, rounded, steps, bias), steps


def _as_digits(
    context: Context, cell: Mac, x: Coded, blocks: list[Block], bias: Array
) -> tuple[Coded, sparse.csr_array, Array]:
    """The same for a layer whose weights are wired, where neurons are pruned and digits truncated if that pays."""
    allowance = context.allowance(cell.name).reshape(len(bias), -1).mean(axis=1)
    if context.settings.prunes and len(blocks) == 1:
        blocks = [without_idle_neurons(blocks[0], neuron_costs(context, cell), allowance)]
    truncates = context.truncates and cell.window is None and not context.circuit.in_loop
    rounded, steps = choose_digits(context, blocks, allowance, context.needs_one_scale(cell.name), truncates=truncates)
    costs = context.unit_costs[cell.name] = np.zeros(len(bias))
    for block, part in zip(blocks, rounded, strict=True):
        costs[block.rows] += signed_digits(part) @ block.widths
    matrix = _assembled(cell, blocks, rounded, steps, bias)
    if not truncates or not matrix.nnz:
        return x, matrix, steps
    terms, shortened = truncated(context.circuit, x.net, matrix, steps**2 / allowance, cell.name)
    shares = sample_shares(context, cell, len(context.samples(cell.name)))
    samples = context.circuit.samples
    bias += steps * (matrix @ (shares @ samples[x.net.name]) - shortened @ (shares @ samples[terms.name]))
    return replace(x, net=terms), shortened, steps


def _assembled(cell: Mac, blocks: list[Block], rounded: list[Array], steps: Array, bias: Array) -> sparse.csr_array:
    """The blocks' rounded weights as one matrix. What they give on average is taken out of `bias`."""
    entries = []
    for block, part in zip(blocks, rounded, strict=True):
        bias[block.rows] -= steps[block.rows] * (part @ block.means)
        entries.append([a.ravel() for a in np.broadcast_arrays(integers(part), block.rows[:, None], block.columns)])
    values, rows, columns = np.concatenate(entries, axis=1)
    matrix = sparse.csr_array((values, (rows, columns)), shape=cell.weights.shape)
    matrix.eliminate_zeros()
    return matrix
