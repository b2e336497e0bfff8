"""Searching for the inputs on which a design is furthest from its model, by a (1+λ) evolution strategy.

The hardware has no gradient, but it runs millions of samples a second.
"""

from collections.abc import Callable

import numpy as np

from neurohw.fixed.goal import DEFAULT_LEAD
from neurohw.fixed.measures import Outcome
from neurohw.fixed.sampling import Sampler
from neurohw.netlist.values import Array

SEEDS = 48
_ROUNDS, _HALVINGS = 18, (6, 12)
_NEAR = 0.1
"""How far the search near the data may leave a sample, as a share of each column's spread."""


def badness_of(outcome: Outcome, of_values: bool) -> Array:
    """For each sample, its worst error or lead as a share of the limit, or of the range where there is none."""
    if of_values:
        return (outcome.errors / (1 if outcome.scales.worst is None else outcome.scales.worst)).max(axis=1)
    return outcome.leads.max(axis=1) / DEFAULT_LEAD


def worst_samples(outcomes: list[Outcome], of_values: bool, count: int) -> tuple[Array, Array]:
    """The inputs and their badness."""
    rows, scores = [], []
    for outcome in outcomes:
        badness = badness_of(outcome, of_values)
        top = np.argpartition(-badness, min(count, len(badness) - 1))[:count]
        rows.append(outcome.trial.rows[top])
        scores.append(badness[top])
    top = np.argsort(-np.concatenate(scores), kind="stable")[:count]
    return np.concatenate(rows)[top], np.concatenate(scores)[top]


def neighbourhoods(seeds: Array, sampler: Sampler) -> tuple[Array, Array]:
    """A box about each seed, which reaches no further beyond the data than the seed does."""
    low, high, reach = np.minimum(sampler.low, seeds), np.maximum(sampler.high, seeds), _NEAR * sampler.spread
    return np.clip(seeds - reach, low, high), np.clip(seeds + reach, low, high)


def climb(
    badness: Callable[[Array], Array],
    seeds: Array,
    low: Array,
    high: Array,
    whole: Array,
    evaluations: float,
    rng: np.random.Generator,
) -> Array:
    """The worst input found from each seed. `low` and `high` bound them all, or have a row for each seed."""
    points, columns = seeds.copy(), seeds.shape[1]
    low, high = np.broadcast_to(low, seeds.shape), np.broadcast_to(high, seeds.shape)
    scores, climbing = badness(points), np.arange(len(points))
    for done in range(_ROUNDS):
        if done in _HALVINGS:
            climbing = climbing[np.argsort(-scores[climbing])[: -(-len(climbing) // 2)]]
        shape = len(climbing), max(int(evaluations / _ROUNDS / len(climbing)), 2), columns
        each = (*shape[:2], 1)
        least, most = low[climbing, None], high[climbing, None]
        # Steps of every size: small ones find the rounding's worst phase, and large ones end on a face of the box.
        steps = 10 ** rng.uniform(-3, 0.3, each) * (most - least) * rng.standard_normal(shape, np.float32)
        is_moved = rng.random(shape, np.float32) < columns ** -rng.random(each)
        children = np.clip(points[climbing, None] + steps * is_moved, least, most)
        children[..., whole] = np.rint(children[..., whole])
        tried = badness(children.reshape(-1, columns)).reshape(shape[:2])
        best = tried.argmax(axis=1)
        gains = np.flatnonzero(tried.max(axis=1) > scores[climbing])
        points[climbing[gains]], scores[climbing[gains]] = children[gains, best[gains]], tried[gains, best[gains]]
    return points
