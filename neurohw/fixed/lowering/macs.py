"""Lowering a weighted sum: exactly if its weights lie on a grid, else by rounding them at the going price.

The rounding is that of GPTQ, with each weight's price in the objective.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np
from scipy import linalg, sparse

from neurohw.fixed.lowering.circuit import Coded
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.grids import (
    LARGE_MULTIPLE,
    SMALL_MULTIPLE,
    common_steps,
    has_whole_weights,
    integers,
    power_of_two,
)
from neurohw.fixed.lowering.regrid import aligned, operand, without_offset
from neurohw.fixed.lowering.terms import term_cost, truncated
from neurohw.fixed.rounding import cheapest_digits, round_with_feedback, signed_digits
from neurohw.netlist import Activation, ArgMax, Extremum, Mac, Scale
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array, dense, per_unit

_MOST_PATCHES = 20_000
_SCALES_PER_OCTAVE = 6
_LEAST_GAIN_TO_LEVEL = 8
_CLAMP_CELLS, _CURVE_CELLS = 1.5, 6
"""About what an activation costs for each bit of its result."""
_MOST_FEEDBACK = 4096
"""Error feedback costs the cube of the fan-in, so wider sums get it in blocks of this many inputs."""


def lower_mac(context: Context, cell: Mac) -> Coded:
    x = context.values[cell.inputs[0]]
    is_pinned = cell.name in context.settings.pinned or (x.exact and has_whole_weights(cell.weights, x.scale))
    # An average costs least with equal weights, which rounding with error feedback would make unequal.
    is_average = cell.window is not None and not np.ptp(dense(cell.weights), axis=1).any()
    # So does a plain sum of values whose steps are powers of two, which needs only shifts.
    is_sum = context.circuit.in_loop or context.netlist.has_state
    is_sum = is_sum and sparse.issparse(cell.weights) and (abs(cell.weights.data) == 1).all()
    if x.exact or is_pinned or is_average or is_sum:
        x = _window_ready(context, cell, x if x.exact else operand(context, cell.inputs[0]))
        weights, bias = _on_codes(cell, x)
        if (steps := common_steps(weights, LARGE_MULTIPLE if is_pinned else SMALL_MULTIPLE)) is not None:
            return _emit(context, cell, x, _divided(weights, steps), steps, bias, x.exact)
        if is_pinned:
            return _lower_pinned(context, cell, x)
    return _lower_rounded(context, cell, _window_ready(context, cell, operand(context, cell.inputs[0])))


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


def _window_ready(context: Context, cell: Mac, x: Coded) -> Coded:
    """Shared weights need one grid across each channel, and padding needs a code."""
    if cell.window is None:
        return x
    x = aligned(context.circuit, x, cell.window.input_shape[0], cell.name)
    if any(cell.window.pads):
        x = without_offset(context.circuit, x.scaled(1, -cell.padding), cell.name).scaled(1, cell.padding)
    return x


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
    net = context.circuit.mac(x.net, weights, cell.name, window=cell.window)
    return Coded(net, per_unit(steps, net.size), per_unit(bias, net.size), exact)


@dataclass(frozen=True)
class _Block:
    """Rows of a MAC that read the same columns, with their weights refitted to the quantised inputs."""

    rows: Array
    columns: Array
    weights: Array
    is_given: Array
    """Which weights the model has, and not only the refit."""
    covariance: Array
    means: Array
    widths: Array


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
    rows, (low, high) = cell.weights.shape[0], context.circuit.range(x)
    if cell.window is None:
        # An input that never changes goes into the bias, or its weights would set the scale of the others.
        x = replace(x, scale=x.scale * (low < high), offset=x.offset + x.scale * low * (low == high))
    if not context.settings.cost.unrolled and cell.window is None:
        x = _levelled(context, cell, x)
    weights, bias = _on_codes(cell, x)
    allowance = context.allowance(cell.name).reshape(rows, -1)
    # Unrolled weights are paid for at every position; stored ones only once.
    allowance = allowance.mean(axis=1) / (1 if context.settings.cost.unrolled else allowance.shape[1])
    blocks, mean_sums = _refit(context, cell, x, weights, bias)
    if not blocks:
        return _emit(context, cell, x, sparse.csr_array(weights.shape, dtype=np.int64), np.zeros(rows), bias, False)
    if context.settings.cost.unrolled and not context.settings.keeps_neurons and len(blocks) == 1:
        blocks = [_without_idle_neurons(blocks[0], _source_costs(context, cell), allowance)]
    truncates = context.truncates and cell.window is None and not context.circuit.in_loop
    choose = partial(_choose_digits, truncates=truncates) if context.settings.cost.unrolled else _choose_words
    rounded, steps = choose(context, blocks, allowance, _shares_scale(context, cell))

    entries, costs = [], np.zeros(rows)
    for block, part in zip(blocks, rounded, strict=True):
        mean_sums[block.rows] -= steps[block.rows] * (part @ block.means)
        entries.append([a.ravel() for a in np.broadcast_arrays(integers(part), block.rows[:, None], block.columns)])
        costs[block.rows] += signed_digits(part) @ block.widths
    context.unit_costs[cell.name] = costs
    values, *places = np.concatenate(entries, axis=1)
    matrix = sparse.csr_array((values, places), shape=weights.shape)
    matrix.eliminate_zeros()
    if truncates and matrix.nnz:
        shares, samples = _shares(context, cell, len(context.samples(cell.name))), context.circuit.samples
        terms, shortened = truncated(context.circuit, x.net, matrix, steps**2 / allowance, cell.name)
        mean_sums += steps * (matrix @ (shares @ samples[x.net.name]) - shortened @ (shares @ samples[terms.name]))
        x, matrix = replace(x, net=terms), shortened
    return _emit(
        context, cell, x, matrix if sparse.issparse(cell.weights) else matrix.toarray(), steps, mean_sums, False
    )


def _source_costs(context: Context, cell: Mac) -> Array | None:
    """The adder bits that go if a neuron that only this layer reads is pruned; None if it reads no such neurons."""
    source, cells_per_bit = context.netlist.drivers[cell.inputs[0]], 0
    while len(context.readers[source.name]) == 1 and source.name not in context.netlist.outputs and cell.window is None:
        if isinstance(source, Mac) and source.window is None and source.name in context.unit_costs:
            return (
                context.unit_costs[source.name]
                + cells_per_bit * context.circuit.range(operand(context, cell.inputs[0])).widths()
            )
        if not isinstance(source, Activation | Scale):
            break
        if isinstance(source, Activation):
            cells_per_bit += _CLAMP_CELLS if source.function in ("relu", "clip") else _CURVE_CELLS
        source = context.netlist.drivers[source.inputs[0]]
    return None


def _without_idle_neurons(block: _Block, source_costs: Array | None, allowance: Array) -> _Block:
    """Optimal Brain Surgeon on whole columns: drop each neuron whose work the others can do for less than it costs."""
    if source_costs is None:
        return block
    weights, inverse = block.weights.copy(), linalg.inv(block.covariance)
    is_kept, harm_per_variance = np.ones(len(block.columns), bool), 1 / allowance[block.rows]
    while is_kept.sum() > 1:
        harms = harm_per_variance @ weights**2 / np.where(is_kept, np.diag(inverse), 1)
        readers = (harm_per_variance[:, None] * weights**2 * np.diag(block.covariance) > 4 * block.widths).sum(axis=0)
        worths = np.where(is_kept, harms / (source_costs[block.columns] + readers * block.widths + 1), np.inf)
        if worths[column := worths.argmin()] > 1:
            break
        repair = inverse[column] / inverse[column, column]
        weights -= np.outer(weights[:, column], repair)
        inverse -= np.outer(inverse[column], repair)
        is_kept[column] = False
    return _Block(
        block.rows,
        block.columns[is_kept],
        weights[:, is_kept],
        block.is_given[:, is_kept],
        block.covariance[np.ix_(is_kept, is_kept)],
        block.means[is_kept],
        block.widths[is_kept],
    )


def _shares_scale(context: Context, cell: Mac) -> bool:
    """Units that are compared need one scale, and so do stored units that are to share one table."""
    return context.settings.is_compared(cell.name) or any(
        isinstance(reader, ArgMax)
        or (isinstance(reader, Extremum) and reader.window is None)
        or (
            isinstance(reader, Activation)
            and reader.function not in ("relu", "clip")
            and not context.settings.cost.unrolled
        )
        for reader in context.readers[cell.name]
    )


def _problems(context: Context, cell: Mac, x: Coded, weights: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Rows, their columns, sample codes on those columns, and the float netlist's sums."""
    codes, sums = context.circuit.samples[x.net.name], context.samples(cell.name)
    rows = weights.shape[0]
    if cell.window is not None:
        count = max(16, _MOST_PATCHES // prod(cell.window.positions))
        patches = cell.window.gather(codes[:count], 0)
        sums = sums[:count].reshape(len(patches), rows, -1).swapaxes(1, 2).reshape(-1, rows)
        for group, members in enumerate(np.split(np.arange(rows), cell.window.groups)):
            yield members, np.arange(cell.window.fan_in), patches[:, group].reshape(len(sums), -1), sums[:, members]
        return
    matrix = sparse.csr_array(weights)
    matrix.eliminate_zeros()
    if matrix.nnz > rows * len(used := np.unique(matrix.indices)) / 2:
        yield np.arange(rows), used, codes[:, used], sums
        return
    supports: dict[tuple[int, ...], list[int]] = {}
    for row, columns in enumerate(np.split(matrix.indices, matrix.indptr[1:-1])):
        supports.setdefault(tuple(columns), []).append(row)
    for support, sharing in supports.items():
        yield np.array(sharing), np.array(support, int), codes[:, list(support)], sums[:, sharing]


def _shares(context: Context, cell: Mac, count: int) -> Array:
    """How much each of the first `count` samples, or patches of samples, counts."""
    weights = context.sample_weights(cell.name)
    positions = 1 if cell.window is None else prod(cell.window.positions)
    shares = np.ones(count) if weights is None else np.repeat(weights[: count // positions], positions)
    return shares / shares.sum()


def _refit(context: Context, cell: Mac, x: Coded, weights: Array, bias: Array) -> tuple[list[_Block], Array]:
    """Regress the float sums on the quantised inputs, so that this layer repairs the ones before it."""
    widths = context.circuit.range(x).widths()
    if cell.window is not None:
        widths = np.full(cell.window.fan_in, widths.max())
    blocks, mean_sums = [], np.zeros(len(bias))
    for rows, columns, codes, sums in _problems(context, cell, x, weights):
        shares = _shares(context, cell, len(codes))
        given, means = dense(weights[rows][:, columns]), shares @ codes
        # A loop's samples are not those of the closed integer loop, so there the given weights stand.
        misses = np.zeros(sums.shape) if context.circuit.in_loop else sums - codes @ given.T - bias[rows]
        mean_sums[rows] = given @ means + bias[rows] + shares @ misses
        misses = (misses - shares @ misses) * np.sqrt(shares)[:, None]
        for start in range(0, len(columns), _MOST_FEEDBACK):
            part = slice(start, start + _MOST_FEEDBACK)
            centred, bits = (codes[:, part] - means[part]) * np.sqrt(shares)[:, None], widths[columns[part]]
            covariance = centred.T @ centred
            # New data moves in directions that these samples do not, the more so the fewer they are.
            doubt = 0.02 * len(bits) / len(centred)
            variances = np.diag(covariance)
            unseen = np.where(variances > 0, 0, 4.0**bits / 200)
            covariance += np.diag(doubt * (variances + unseen / doubt) + 0.01)
            repair = linalg.solve(covariance, centred.T @ misses, assume_a="pos", check_finite=False)
            misses = misses - centred @ repair
            both = np.stack([given[:, part] + repair.T, given[:, part]])
            if context.is_only_ranked(cell.name) and len(rows) == len(bias) > 1 and context.settings.cost.unrolled:
                # The same amount can come off every score, and the median leaves the most zeros.
                both -= both[:, :1] if len(rows) == 2 else np.quantile(both, 0.5, axis=1, method="lower", keepdims=True)
            blocks.append(
                _Block(rows, columns[part], both[0], both[1] != 0, covariance, means[part], np.maximum(bits, 1))
            )
    return blocks, mean_sums


def _peaks(blocks: list[_Block], rows: int) -> Array:
    peaks = np.full(rows, 1e-30)
    for block in blocks:
        np.maximum.at(peaks, block.rows, np.abs(block.weights).max(axis=1))
    return peaks


def _best_steps(
    blocks: list[_Block], tried: list[Array], steps: Array, objective: Array, shared: bool
) -> tuple[list[Array], Array, float]:
    """Of the candidates along the first axis, the best for each row: its weights, its step and the total."""
    rows = np.arange(steps.shape[1])
    best = np.full(len(rows), objective.sum(axis=1).argmin()) if shared else objective.argmin(axis=0)
    chosen = [each[best[block.rows], np.arange(len(block.rows))] for block, each in zip(blocks, tried, strict=True)]
    return chosen, steps[best, rows], objective[best, rows].sum()


def _in_steps(block: _Block, steps: Array) -> Array:
    return (block.weights / steps[:, block.rows, None]).reshape(-1, len(block.columns))


def _choose_digits(
    context: Context, blocks: list[_Block], allowance: Array, shared: bool, *, truncates: bool
) -> tuple[list[Array], Array]:
    """Weights with few signed digits, for a back end that builds an adder for each."""
    finest = np.sqrt(allowance)
    for block in blocks:
        worth_a_digit = np.sqrt(3 * allowance[block.rows] * (block.widths / np.diag(block.covariance)).min())
        np.minimum.at(finest, block.rows, worth_a_digit / 2)
    coarsest = _peaks(blocks, len(allowance)) / 2 ** (context.settings.cost.max_weight_bits - 2)
    finest = np.full_like(finest, max(finest.min(), coarsest.max())) if shared else np.maximum(finest, coarsest)
    steps = finest * 2 ** (np.arange(_SCALES_PER_OCTAVE) / _SCALES_PER_OCTAVE)[:, None]
    if context.settings.binary_steps:
        steps = power_of_two(steps[:1])

    tried, objective = [], np.zeros(steps.shape)
    for block in blocks:
        harm = (steps**2 / allowance)[:, block.rows].ravel()

        def snap(column: Array, index: int, stiffness: float, harm: Array = harm, block: _Block = block) -> Array:
            is_kept = np.tile(block.is_given[:, index], len(steps)) & context.settings.keeps_neurons
            width = block.widths[index]
            cost = partial(term_cost, widths=width, harm=harm) if truncates else lambda _: width
            return cheapest_digits(column, stiffness * harm, cost, is_kept=is_kept)

        rounded, variance = round_with_feedback(_in_steps(block, steps), block.covariance, snap)
        objective[:, block.rows] += (variance * harm + signed_digits(rounded) @ block.widths).reshape(len(steps), -1)
        tried.append(rounded.reshape(len(steps), len(block.rows), -1))
    return _best_steps(blocks, tried, steps, objective, shared)[:2]


def _choose_words(context: Context, blocks: list[_Block], allowance: Array, shared: bool) -> tuple[list[Array], Array]:
    """Weights of one width, for a back end that stores them."""
    peaks = _peaks(blocks, len(allowance))
    peaks = np.full_like(peaks, peaks.max()) if shared else peaks
    count = sum(block.weights.size for block in blocks)

    def attempt(bits: int) -> tuple[list[Array], Array, float]:
        top = 2 ** (bits - 1) - 1
        steps = peaks / top * np.array([[1.0], [0.8], [0.6]])
        if context.settings.binary_steps:
            steps = 2.0 ** np.ceil(np.log2(steps))
        tried, objective = [], np.zeros(steps.shape)
        for block in blocks:
            rounded, variance = round_with_feedback(
                _in_steps(block, steps), block.covariance, lambda column, *_: np.clip(np.rint(column), -top - 1, top)
            )
            objective[:, block.rows] += variance.reshape(len(steps), -1) * (steps**2 / allowance)[:, block.rows]
            tried.append(rounded.reshape(len(steps), len(block.rows), -1))
        return _best_steps(blocks, tried, steps, objective, shared)

    # Each further bit leaves about a quarter of the harm, so one attempt shows where the best width lies.
    most = context.settings.cost.max_weight_bits
    first = min(5, most)
    results = {first: attempt(first)}
    second = int(np.clip(first + np.floor(np.log(max(3 * results[first][2] / count, 1e-30)) / np.log(4)), 2, most))
    if second != first:
        results[second] = attempt(second)
    return results[min(results, key=lambda bits: results[bits][2] + bits * count)][:2]
