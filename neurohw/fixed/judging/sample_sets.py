"""Sets of samples on which a design is measured, and how sure a measure on them is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from neurohw.fixed.fidelity import Place
from neurohw.fixed.goal import Answers, Goal, Limits
from neurohw.fixed.judging.confidence import Estimate
from neurohw.fixed.judging.dataset import Dataset
from neurohw.netlist.values import Array, dense
from neurohw.sim.golden import simulate

_AFFORDABLE_VALUES = 3e7
_FEWEST_SAMPLES = 1000, 3000
"""For a netlist that takes a millisecond or more for each, and for one that is three times as quick."""
_FEWEST_UNJUDGED = 40
"""Where no limit is held, as for a model that is built exactly, the samples serve only the report."""
_USUAL_SAMPLES = 20_000
MOST_SAMPLES = 200_000
_WANTED_MISSES = 400


@dataclass(frozen=True, eq=False)
class SampleSet:
    """Inputs of the shape (run, step, column), with the model's `scores` in a row for each sample."""

    place: Place
    runs: Array
    scores: Array
    expected: Answers
    weights: Array
    parents: Array | None = None
    """The group of rows behind each sample, or two for a mixup, since samples of one parent fail together."""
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
    def of(cls, goal: Goal, place: Place, runs: Array, scores: Array | None = None, **fields: Any) -> Self:
        runs = runs if runs.ndim == 3 else runs[None]
        if scores is None:
            with np.errstate(all="ignore"):
                scores = np.nan_to_num(simulate(goal.netlist, runs), posinf=1e100, neginf=-1e100)
        scores = scores.reshape(-1, scores.shape[-1])
        fields.setdefault("weights", np.ones(len(scores)))
        return cls(place, runs, scores, goal.answers(scores), **fields)

    @classmethod
    def of_given_rows(cls, data: Dataset, indices: Array | None = None) -> Self:
        """These rows of the data, or all of them."""
        places: Any = slice(None) if indices is None else indices
        return cls.of(
            data.goal,
            "given rows",
            data.runs if indices is None else data.rows[indices],
            data.scores[places],
            truth=None if data.truth is None else data.truth[places],
            indices=indices,
            weights=data.has_result[places].astype(float),
            parents=data.groups[None, places],
        )

    @property
    def rows(self) -> Array:
        return self.runs.reshape(-1, self.runs.shape[-1])

    @cached_property
    def _by_parent(self) -> Any:
        assert self.parents is not None
        ways, count = self.parents.shape
        samples = np.tile(np.arange(count), ways)
        return sparse.csr_array((np.tile(self.weights, ways), (self.parents.ravel(), samples)))

    def ratio(self, losses: Any, bases: Any = None) -> Estimate:
        """For each column, the weighted sum of `losses` over that of `bases`, which are ones by default.

        The variance is the cluster-robust one of a ratio: that of the parents, not of the many samples.
        """
        bases = np.ones((len(self.weights), 1)) if bases is None else bases
        totals = self.weights @ bases
        totals = np.where(totals > 0, totals, np.inf)
        value = self.weights @ losses / totals
        squares = self.weights**2
        of_samples = squares @ (losses * losses) - 2 * value * (squares @ (losses * bases))
        of_samples = np.maximum(of_samples + value**2 * (squares @ (bases * bases)), 0)
        of_parents = 0.0
        if self.parents is not None:
            residuals = dense(self._by_parent @ losses) - value * dense(self._by_parent @ bases)
            of_parents = np.maximum((residuals**2).sum(axis=0) - len(self.parents) * of_samples, 0)
        if self.place == "given rows":
            # A smaller part would have fewer of these, where it would have as many made samples.
            of_samples = self.scarcity * of_samples
        return Estimate(value, np.sqrt(of_samples + self.scarcity * of_parents) / totals)


def affordable_samples(goal: Goal) -> float:
    """How many samples the float model computes in about a second."""
    return _AFFORDABLE_VALUES / goal.netlist.work


def within_means(goal: Goal, wanted: float) -> int:
    """That many samples, or fewer if the netlist is slow to run."""
    affordable = affordable_samples(goal)
    fewest = _FEWEST_UNJUDGED if goal.limits == Limits() else np.clip(5 * affordable, *_FEWEST_SAMPLES)
    return int(np.clip(min(wanted, affordable), fewest, MOST_SAMPLES))


def sample_count(goal: Goal) -> int:
    """Enough samples to see some hundreds of disagreements."""
    allowed = goal.limits.changed_classes
    wanted = _USUAL_SAMPLES if allowed is None else max(_WANTED_MISSES / max(allowed, 1e-9), _USUAL_SAMPLES)
    return within_means(goal, wanted)
