"""The student for a class: a voting network, within a size or as small as a budget allows."""

from functools import cached_property
from math import log

import numpy as np

from neurohw.fixed.luts.emit import emit
from neurohw.fixed.luts.student import LutStudent
from neurohw.fixed.luts.teacher import Teacher
from neurohw.fixed.search.task import Candidate, Task
from neurohw.learning.luts.descent import QUICK, Descent, Effort, Learner, Pool
from neurohw.learning.luts.recipe import VotingRecipe, choose_recipe
from neurohw.learning.luts.samples import Shifts, fair_chances
from neurohw.netlist.values import Array

_PORT_BITS = 6
_LUTS_PER_ROW = 4
_LUTS_FOR_ANY_ROWS = 1000
_FIRST_SIZE_PER_CLASS = 30
_DECAY = 0.5
"""At best, the misses fall with this power of the size."""
_QUICK_PENALTY = 1.2
_SIZES_TRIED = 7
_CLOSE_ENOUGH = 1.15
_LEAST_GROWTH = 1.25
_MOST_GROWTH = 2
_SIZES_PER_RECIPE = 4


def may_vote(task: Task) -> bool:
    goal = task.goal
    is_one_class = goal.output in ("class", "ranking") and [head.kind for head in goal.heads] == ["class"]
    return task.may_teach and is_one_class and goal.limits.agreement != 1


class VotingStudent(LutStudent):
    """The result depends only on the size and the seed, if sizes are asked in rising order."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._data = task.judge.data
        self._classes = len(task.goal.decisions[0].labels)
        self._formats = self.port_formats(_PORT_BITS)
        self._recipes: dict[float, VotingRecipe] = {}
        self._pools: dict[VotingRecipe, tuple[Pool, Teacher]] = {}
        self._last: tuple[float, float] | None = None
        """The size of the latest proposal, and the aim that it was made for."""
        self.largest = min(max(_LUTS_PER_ROW * len(self._data.rows), _LUTS_FOR_ANY_ROWS) * self.lut_size, self.largest)

    @staticmethod
    def suits(task: Task) -> bool:
        return may_vote(task) and task.settings.cost.gates is None

    @cached_property
    def _has_features(self) -> bool:
        return len(VotingRecipe().features(self._data.rows[self._data.fitting], self._formats)) > 0

    def _pool_of(self, indices: Array, recipe: VotingRecipe) -> tuple[Pool, Teacher]:
        chances = fair_chances(self._data.picks[indices, 0])
        sampler = self.task.judge.evidence.sampler_of(indices, chances, np.random.default_rng(self.seed))
        teacher = Teacher(self._data, indices, sampler, recipe.shifts)
        return Pool(recipe.features(sampler.rows, self._formats), teacher.draw), teacher

    def _recipe(self, size: float) -> VotingRecipe:
        """It is chosen among the fitted rows, so it costs no look at the held-back ones. Like sizes share one."""
        typical_size = _SIZES_PER_RECIPE ** round(log(self.as_luts(size), _SIZES_PER_RECIPE))
        if typical_size not in self._recipes:
            self._recipes[typical_size] = self._choose_recipe(typical_size)
        return self._recipes[typical_size]

    def _choose_recipe(self, size: float) -> VotingRecipe:
        data = self._data
        inputs = self.task.netlist.inputs
        shape = self.task.sample_shape or (inputs[0].shape if len(inputs) == 1 else ())
        rows = data.rows[data.fitting]
        learns_labels = data.truth is not None and self.task.goal.limits.agreement is None
        labels = data.truth if data.truth is not None and learns_labels else data.picks
        return choose_recipe(
            rows,
            labels[data.fitting, 0],
            data.groups[data.fitting],
            Shifts.of(rows, shape) if len(shape) > 1 else None,
            lambda places, recipe: self._pool_of(data.fitting[places], recipe)[0],
            self.prices,
            size,
            np.random.default_rng([self.seed, 2]),
        )

    def as_luts(self, size: float) -> float:
        """The size of a network of LUTs that can learn as much, with which recipes are tried."""
        return size

    def effort(self, size: float, *, is_quick: bool) -> Effort:
        return QUICK if is_quick else Effort.of(size, len(self._data.fitting), self._classes)

    def learner(self, pool: Pool, size: float, rng: np.random.Generator) -> Learner:
        return Descent(pool, self.prices, size, rng)

    def _train(self, size: float, *, is_quick: bool = False) -> Candidate:
        recipe = VotingRecipe() if is_quick else self._recipe(size)
        if recipe not in self._pools:
            self._pools[recipe] = self._pool_of(self._data.fitting, recipe)
        pool, teacher = self._pools[recipe]
        effort = self.effort(size, is_quick=is_quick)
        pool.fill(teacher.most_samples(effort.samples))
        descent = self.learner(pool, size, np.random.default_rng([self.seed, int(size)]))
        measure = None if is_quick else lambda network: self.task.size(emit(self.task, network))
        network = descent.run(effort, measure)
        return self.task.screened(emit(self.task, network), network.describe())

    def within(self, size: float) -> Candidate | None:
        return self._train(min(size, self.largest)) if self._has_features else None

    def _share(self, candidate: Candidate) -> float:
        """It learns the labels and may be right where the model is wrong, so agreement says little of its accuracy."""
        allowed = self.task.goal.limits.accuracy_drop
        if allowed is None:
            return candidate.verdict.share
        fitted_rows = self.task.judge.on_fitted_rows(candidate.lowered.design)
        return float(candidate.verdict.checks.drop_by_labels(fitted_rows).max() / allowed)

    def propose(self, aim: float, size_to_beat: float) -> Candidate | None:
        size_to_beat = min(size_to_beat, self.largest)
        if not self._has_features or size_to_beat < self._classes * self.lut_size:
            return None
        if self._last is None:
            size = self._hoped_size(size_to_beat)
            least = 0.0
        else:
            last_size, last_aim = self._last
            size = least = last_size * float(np.clip((last_aim / aim) ** (1 / _DECAY), _LEAST_GROWTH, _MOST_GROWTH))
        found = self._smallest_passing(size, least, size_to_beat)
        if found is None:
            return None
        self._last = found[0], aim
        return found[1]

    def _hoped_size(self, size_to_beat: float) -> float:
        """From quick, small networks, lest much be spent where votes lose."""
        size = min(_FIRST_SIZE_PER_CLASS * self._classes * self.lut_size, size_to_beat / 2)
        while True:
            share = self._share(self._train(size, is_quick=True)) / _QUICK_PENALTY
            hoped = size * max(share, 0.3) ** (1 / _DECAY)
            if hoped < 3 * size or hoped > size_to_beat:
                return hoped
            size *= 3

    def _smallest_passing(self, size: float, least: float, most: float) -> tuple[float, Candidate] | None:
        """About the least size from `least` to `most` that passes the screening, starting at `size`."""
        too_small = least / _LEAST_GROWTH
        found = None
        for _ in range(_SIZES_TRIED):
            if size > most:
                break
            candidate = self._train(size)
            share = self._share(candidate)
            if share <= 1:
                found = size, candidate
            else:
                too_small = size
            if found and (found[0] <= least or found[0] < _CLOSE_ENOUGH * too_small):
                break
            if found and too_small:
                size = float(np.sqrt(too_small * found[0]))
            else:
                size *= float(np.clip(share / 0.95, 0.7, _MOST_GROWTH)) ** (1 / _DECAY)
        return found
