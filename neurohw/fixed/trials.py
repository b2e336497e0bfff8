"""Sets of samples on which a design is measured, and how sure a measure on them is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.fixed.dataset import FEWEST_OF_A_CLASS, Dataset
from neurohw.fixed.goal import Answers, Goal
from neurohw.fixed.sampling import EDGES, SHAKEN, Mixture, Sampler, Samples
from neurohw.netlist.values import Array, dense
from neurohw.sim.golden import simulate

STANDARD_ERRORS = 1.28
"""A budget must hold with 90% confidence, one-sided."""
_TIME_BLOCKS = 16
_LABEL_REACH = 0.3
_AFFORDABLE_VALUES = 3e7
_FEWEST_SAMPLES = 1000, 3000
"""For a netlist that takes a millisecond or more for each, and for one that is three times as quick."""
_SEEKING, _MOST_SOUGHT, _UNSEEN_JITTER = Mixture(0.6, 0.6, 0.6, 0.3), 200_000, 0.3

Place = Literal["given rows", "near the data", "across the ports"]


class Estimate(NamedTuple):
    value: Array
    bound: Array
    """The most that the true value is, with 90% confidence."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Inputs of the shape (run, step, column), with the model's `scores` in a row for each sample."""

    place: Place
    runs: Array
    scores: Array
    expected: Answers
    weights: Array
    parents: Array | None = None
    """The rows or the blocks of time behind each sample, since samples of one parent fail together."""
    truth: Array | None = None
    indices: Array | None = None
    """For given rows, their places in the data."""
    scarcity: float = 1.0
    """The uncertainty is to be that of a part with this many times fewer rows."""
    excused: Array | None = None
    """The samples whose errors do not count."""
    classes: Array | None = None
    """If the samples were sought out for some classes and say nothing of the others, a mask of those classes."""

    @classmethod
    def of(cls, goal: Goal, place: Place, runs: Array, scores: Array | None = None, **fields: Any) -> "Trial":
        runs = runs if runs.ndim == 3 else runs[None]
        if scores is None:
            with np.errstate(all="ignore"):
                scores = np.nan_to_num(simulate(goal.netlist, runs), posinf=1e100, neginf=-1e100)
            scores = scores.reshape(-1, scores.shape[-1])
        fields.setdefault("weights", np.ones(len(scores)))
        return cls(place, runs, scores, goal.answers(scores), **fields)

    @property
    def rows(self) -> Array:
        return self.runs.reshape(-1, self.runs.shape[-1])

    @cached_property
    def _by_parent(self) -> Any:
        assert self.parents is not None
        ways, count = self.parents.shape
        return sparse.csr_array((np.tile(self.weights, ways), (self.parents.ravel(), np.tile(np.arange(count), ways))))

    def ratio(self, losses: Any, bases: Any = None) -> Estimate:
        """For each column, the weighted sum of `losses` over that of `bases`, which are ones by default.

        The variance is the cluster-robust one of a ratio: that of the parents, not of the many samples.
        """
        bases = np.ones((len(self.weights), 1)) if bases is None else bases
        totals, squares = self.weights @ bases, self.weights**2
        totals = np.where(totals > 0, totals, np.inf)
        value = self.weights @ losses / totals
        variance = squares @ (losses * losses) - 2 * value * (squares @ (losses * bases))
        variance = np.maximum(variance + value**2 * (squares @ (bases * bases)), 0)
        if self.parents is not None:
            residuals = dense(self._by_parent @ losses) - value * dense(self._by_parent @ bases)
            variance += self.scarcity * np.maximum((residuals**2).sum(axis=0) - len(self.parents) * variance, 0)
        return Estimate(value, value + STANDARD_ERRORS * np.sqrt(variance) / totals)


@dataclass(frozen=True)
class Evidence:
    """What one part of the data can say of a design."""

    rows: Trial
    """The part's own rows."""
    near: list[Trial]
    given: Trial
    """The rows that are checked one by one."""


def affordable_samples(goal: Goal) -> float:
    return _AFFORDABLE_VALUES / goal.netlist.work


def _fewest_samples(goal: Goal) -> float:
    return float(np.clip(5 * affordable_samples(goal), *_FEWEST_SAMPLES))


def sample_count(goal: Goal) -> int:
    """Enough to see some hundreds of disagreements, unless the netlist is slow to run."""
    agreement = goal.limits.agreement
    wanted = 20_000 if agreement is None else 400 / max(1 - agreement, 1e-9)
    return int(np.clip(min(max(wanted, 20_000), affordable_samples(goal)), _fewest_samples(goal), 200_000))


def given_rows(data: Dataset, indices: Array | None = None) -> Trial:
    places: Any = slice(None) if indices is None else indices
    truth = None if data.truth is None else data.truth[places]
    runs = data.runs if indices is None else data.rows[indices]
    return Trial.of(data.goal, "given rows", runs, data.scores[places], truth=truth, indices=indices)


def near_rows(data: Dataset, indices: Array, sampler: Sampler, scarcity: float = 1.0) -> list[Trial]:
    """Samples made from these rows of the data, on each set of which the budget must hold."""
    goal, rng, count = data.goal, sampler.rng, sample_count(data.goal)

    def trial(samples: Samples, truth: Array | None = None) -> Trial:
        drawn = Trial.of(goal, "near the data", samples.rows, weights=samples.weights, parents=samples.parents)
        return replace(drawn, truth=truth, scarcity=scarcity)

    labelled = []
    if data.truth is not None and goal.budget.accuracy_drop is not None:
        # These stay near enough to their first row to have its label.
        samples = sampler.mixup(_LABEL_REACH * rng.random(count))
        labelled.append(trial(samples, data.truth[indices][samples.parents[0]]))
        if not data.is_rare.any():
            return labelled
    # The model was probably trained on these rows, and is surer of them than it will be of new ones. Mixups that
    # lean to the middle make up for that. Where classes overlap, and for values, the edge of the data is harder.
    shaken = SHAKEN._replace(stretch=EDGES.stretch * (len(goal.value_columns) > 0))
    near = [trial(sampler.mixup(rng.beta(2, 2, count))), trial(sampler.shaken(count // 2, shaken))]
    if labelled:
        # Too few rows of a rare label are held back to vouch for its recall, so the model's class stands for it too.
        return labelled + [replace(each, truth=each.expected.picks, classes=data.is_rare) for each in near]
    return near


def near_unseen_classes(data: Dataset, sampler: Sampler) -> list[Trial]:
    """Samples of the classes that few rows or none have, if the model gives them anywhere near the data."""
    goal, rng = data.goal, sampler.rng
    if goal.limits.agreement is None or goal.netlist.has_state:
        return []
    counts = data.class_counts
    is_unseen, starts = np.concatenate(counts) < FEWEST_OF_A_CLASS, np.cumsum([0, *map(len, counts)])[:-1]
    if not is_unseen.any():
        return []
    pool = sampler.shaken(
        int(np.clip(affordable_samples(goal), _fewest_samples(goal), _MOST_SOUGHT)), _SEEKING, margin=0.25
    ).rows
    classes = goal.answers(simulate(goal.netlist, pool)).picks + starts
    found = [np.flatnonzero((classes == each).any(axis=1)) for each in np.unique(classes[is_unseen[classes]])]
    if not found:
        return []
    # Noise about what was found reaches both sides of each class's edge.
    rows = pool[np.concatenate([rng.choice(each, max(sample_count(goal) // 4 // len(found), 100)) for each in found])]
    rows += _UNSEEN_JITTER * sampler.spread * rng.standard_normal(rows.shape)
    rows = sampler.as_given(rows.clip(sampler.policy.low, sampler.policy.high))
    return [Trial.of(goal, "near the data", rows, classes=is_unseen)]


def in_time(data: Dataset) -> Evidence:
    """For a netlist with state: the whole of the runs, and apart their last quarter, which no fit has seen."""
    whole = given_rows(data)
    runs, steps, _ = data.runs.shape
    blocks = np.tile(np.arange(steps) * _TIME_BLOCKS // steps, runs)
    whole = replace(whole, parents=blocks[None])
    return Evidence(whole, [whole, replace(whole, weights=1.0 * (blocks >= blocks.max() * 3 // 4))], whole)
