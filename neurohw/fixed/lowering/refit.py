"""Refitting a layer's weights to its quantised inputs, and pruning the neurons that it can do without."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy import linalg, sparse

from neurohw.fixed.lowering.circuit import Coded
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.regrid import operand
from neurohw.netlist import Activation, Mac, Scale
from neurohw.netlist.values import Array, dense

_FEWEST_PATCHES = 6000
_MOST_PATCHES = 20_000
_PATCHES_PER_TAP = 16
_CLAMP_CELLS, _CURVE_CELLS = 1.5, 6
"""About what an activation costs for each bit of its result."""
_MOST_FEEDBACK = 4096
"""Error feedback costs the cube of the fan-in, so wider sums get it in blocks of this many inputs."""


@dataclass(frozen=True)
class Block:
    """Rows of a MAC that read the same columns, with their weights refitted to the quantised inputs."""

    rows: Array
    columns: Array
    weights: Array
    is_essential: Array
    """The model's own weights that a network must have to count as kept."""
    covariance: Array
    means: Array
    widths: Array


def _problems(
    context: Context, cell: Mac, x: Coded, weights: Array, padding: int
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Rows, their columns, sample codes on those columns, and the float netlist's sums."""
    sums = context.samples(cell.name)
    codes = context.circuit.samples[x.net.name]
    rows = weights.shape[0]
    if cell.window is not None:
        # Some positions of every sample, since neighbours tell little that is new.
        places = prod(cell.window.positions)
        samples = np.arange(len(codes))[:, None]
        wanted = min(max(_PATCHES_PER_TAP * cell.window.fan_in, _FEWEST_PATCHES), _MOST_PATCHES)
        picks = np.random.default_rng(0).random((len(codes), places)).argsort(axis=1)[:, : -(-wanted // len(codes))]
        sums = sums.reshape(len(codes), rows, -1)[samples, :, picks].reshape(-1, rows)
        for group, members in enumerate(np.split(np.arange(rows), cell.window.groups)):
            taps = cell.window.taps[group, picks]
            patches = np.where(taps >= 0, codes[samples[..., None], taps], padding)
            yield members, np.arange(cell.window.fan_in), patches.reshape(len(sums), -1), sums[:, members]
        return
    matrix = sparse.csr_array(weights)
    matrix.eliminate_zeros()
    used = np.unique(matrix.indices)
    if matrix.nnz > rows * len(used) / 2:
        yield np.arange(rows), used, codes[:, used], sums
        return
    supports: dict[tuple[int, ...], list[int]] = {}
    for row, columns in enumerate(np.split(matrix.indices, matrix.indptr[1:-1])):
        supports.setdefault(tuple(columns), []).append(row)
    for support, sharing in supports.items():
        yield np.array(sharing), np.array(support, int), codes[:, list(support)], sums[:, sharing]


def sample_shares(context: Context, cell: Mac, count: int) -> Array:
    """How much each of `count` samples, or patches of samples, counts."""
    weights = context.sample_weights(cell.name)
    shares = np.ones(count) if weights is None else np.repeat(weights, count // len(weights))
    return shares / shares.sum()


def refit(
    context: Context, cell: Mac, x: Coded, weights: Array, bias: Array, padding: int
) -> tuple[list[Block], Array]:
    """Regress the float sums on the quantised inputs, so that this layer repairs the ones before it."""
    widths = context.circuit.range(x).widths()
    if cell.window is not None:
        widths = np.full(cell.window.fan_in, widths.max())
    blocks = []
    mean_sums = np.zeros(len(bias))
    for rows, columns, codes, sums in _problems(context, cell, x, weights, padding):
        shares = sample_shares(context, cell, len(codes))
        given = dense(weights[rows][:, columns])
        means = shares @ codes
        # A loop's samples are not those of the closed integer loop, so there the given weights stand.
        misses = np.zeros(sums.shape) if context.circuit.in_loop else sums - codes @ given.T - bias[rows]
        mean_sums[rows] = given @ means + bias[rows] + shares @ misses
        misses = (misses - shares @ misses) * np.sqrt(shares)[:, None]
        for start in range(0, len(columns), _MOST_FEEDBACK):
            part = slice(start, start + _MOST_FEEDBACK)
            centred = (codes[:, part] - means[part]) * np.sqrt(shares)[:, None]
            bits = widths[columns[part]]
            covariance = centred.T @ centred
            # New data moves in directions that these samples do not, the more so the fewer they are.
            doubt = 0.02 * len(bits) / len(centred)
            variances = np.diag(covariance)
            unseen = np.where(variances > 0, 0, 4.0**bits / 200)
            covariance += np.diag(doubt * (variances + unseen / doubt) + 0.01)
            repair = linalg.cho_solve(linalg.cho_factor(covariance), centred.T @ misses, check_finite=False)
            misses = misses - centred @ repair
            both = np.stack([given[:, part] + repair.T, given[:, part]])
            holds_all_scores = context.is_only_ranked(cell.name) and len(rows) == len(bias) > 1
            if holds_all_scores and context.settings.cost.weights.may_be_rewired:
                # The same amount can come off every score, and the median leaves the most zeros.
                both -= both[:, :1] if len(rows) == 2 else np.quantile(both, 0.5, axis=1, method="lower", keepdims=True)
            blocks.append(
                Block(
                    rows,
                    columns[part],
                    both[0],
                    _is_essential(both[1], covariance),
                    covariance,
                    means[part],
                    np.maximum(bits, 1),
                )
            )
    return blocks, mean_sums


def _is_essential(weights: Array, covariance: Array) -> Array:
    """The weights that rounding to six bits would keep, and the strongest on each input, so that none is cut off."""
    effects = np.abs(weights) * np.sqrt(np.diag(covariance))
    shares = effects / np.maximum(effects.max(axis=1, keepdims=True), 1e-300)
    return (shares > 1 / 64) | ((shares == shares.max(axis=0)) & (shares > 1e-6))


def neuron_costs(context: Context, cell: Mac) -> Array | None:
    """The adder bits that go if a neuron that only this layer reads is pruned; None if it reads no such neurons."""
    source = context.netlist.drivers[cell.inputs[0]]
    cells_per_bit = 0.0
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


def without_idle_neurons(block: Block, source_costs: Array | None, allowance: Array) -> Block:
    """Optimal Brain Surgeon on whole columns: drop each neuron whose work the others can do for less than it costs."""
    if source_costs is None:
        return block
    weights = block.weights.copy()
    inverse = linalg.inv(block.covariance)
    is_kept = np.ones(len(block.columns), bool)
    harm_per_variance = 1 / allowance[block.rows]
    while is_kept.sum() > 1:
        harms = harm_per_variance @ weights**2 / np.where(is_kept, np.diag(inverse), 1)
        readers = (harm_per_variance[:, None] * weights**2 * np.diag(block.covariance) > 4 * block.widths).sum(axis=0)
        worths = np.where(is_kept, harms / (source_costs[block.columns] + readers * block.widths + 1), np.inf)
        column = worths.argmin()
        if worths[column] > 1:
            break
        repair = inverse[column] / inverse[column, column]
        weights -= np.outer(weights[:, column], repair)
        inverse -= np.outer(inverse[column], repair)
        is_kept[column] = False
    return Block(
        block.rows,
        block.columns[is_kept],
        weights[:, is_kept],
        block.is_essential[:, is_kept],
        block.covariance[np.ix_(is_kept, is_kept)],
        block.means[is_kept],
        block.widths[is_kept],
    )
