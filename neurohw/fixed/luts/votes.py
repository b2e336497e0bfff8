"""The student for a class: a voting network, within a size or as small as a budget allows."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from neurohw.fixed.dataset import margins
from neurohw.fixed.judge import Judge
from neurohw.fixed.luts.emit import Trained, emit, features_of, prices_of, sampler_of, with_limits
from neurohw.fixed.optimism import optimism
from neurohw.fixed.sampling import CLOSE, Mixture
from neurohw.fixed.search import Candidate, Task
from neurohw.fixed.trials import affordable_samples
from neurohw.learning.luts.descent import MOST_LUTS, QUICK, Descent, Effort, Pool
from neurohw.learning.luts.samples import Shifts, fair_chances
from neurohw.netlist.values import Array, Shape
from neurohw.sim.golden import simulate

_PORT_BITS, _RAW_BITS = 6, 4
_NEARBY = Mixture(0.7, 0.25, 0.25)
_SOFT_SHARE = 0.05
"""The teacher's softmax is softened until this share of the samples lie within its temperature of a tie."""
_LABEL_WEIGHT = 0.3
_STRENGTHS, _KEPT_CLASSES = (1.0, 0.5, 0.25), 0.85
"""Shifts are as strong as they can be while the teacher keeps its class on this share of them."""
_TAUGHT_SAMPLES = 100
"""How many times the judge's samples the teacher can label."""
_LUTS_PER_ROW, _LUTS_FOR_ANY_ROWS = 4, 1000

_FIRST_SIZE_PER_CLASS = 30
_DECAY = 0.5
"""At best, the misses fall with this power of the size."""
_QUICK_PENALTY = 1.2
_LOOKS, _CONFIRMATIONS, _CLOSE_ENOUGH, _GROWTHS = 7, 3, 1.15, (1.25, 2)


class _Teacher:
    """Draws samples near the rows that are not held back, with the probabilities to learn."""

    def __init__(self, job: Task, shape: Shape, rng: np.random.Generator) -> None:
        self.data, self.goal, self.rng = job.judge.data, job.judge.goal, rng
        data, limits = self.data, self.goal.limits
        self.indices = np.flatnonzero(~(data.is_split & np.isin(np.arange(len(data.rows)), data.held)))
        self.labels = None if data.truth is None or limits.agreement is not None else data.truth[:, 0]
        self.classes = np.eye(len(self.goal.decisions[0].labels))
        self.chances = fair_chances((data.picks[:, 0] if self.labels is None else self.labels)[self.indices])
        self.low, self.high = job.judge.sampler.low, job.judge.sampler.high
        self.affordable = _TAUGHT_SAMPLES * affordable_samples(self.goal)
        self.shifts, self.strength = self._find_shifts(job, shape)
        # A budget is judged on mixups, so the student must learn those too.
        is_judged = limits.agreement is not None or limits.accuracy_drop is not None
        self.mixture = CLOSE if limits.agreement is not None else _NEARBY
        self.shifted_share = 0 if self.shifts is None else 0.5 if is_judged else 1
        self.sampler = sampler_of(job, fair_chances(data.picks[data.fitting, 0]), rng)
        some = self.sampler.shaken(1024, self.mixture).rows
        leads = margins(self.goal, simulate(self.goal.netlist, some))
        self.temperature = max(np.quantile(leads, _SOFT_SHARE), 0.05 * leads.mean(), 1e-12)

    def _find_shifts(self, job: Task, shape: Shape) -> tuple[Shifts | None, float]:
        data = self.data
        shifts = Shifts.of(job.judge.sampler.rows, shape) if len(shape) > 1 else None
        if shifts is None:
            return None, 0
        some = self.rng.choice(self.indices, 512)
        for strength in _STRENGTHS:
            moved = np.clip(shifts(data.rows[some], self.rng, strength), self.low, self.high)
            if (
                self.goal.answers(simulate(self.goal.netlist, moved)).picks == data.picks[some]
            ).mean() >= _KEPT_CLASSES:
                return shifts, strength
        return None, 0

    def _soft(self, scores: Array) -> Array:
        scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        return special.softmax(scores / self.temperature, axis=1)

    def draw(self, count: int) -> tuple[Array, Array]:
        shifted = int(self.shifted_share * count)
        if shifted in (0, count):
            return (self._shifted if shifted else self._shaken)(count)
        rows, targets = map(np.concatenate, zip(self._shifted(shifted), self._shaken(count - shifted), strict=True))
        return rows, targets

    def _shifted(self, count: int) -> tuple[Array, Array]:
        """A shifted row keeps its label. With none the teacher labels it, or as many as it can afford."""
        assert self.shifts is not None
        picked = self.rng.choice(self.indices, count, p=self.chances)
        rows = self.shifts(self.data.rows[picked], self.rng, self.strength)
        if self.labels is not None:
            return rows, self.classes[self.labels[picked]]
        scores, taught = self.data.scores[picked], int(count * min(self.affordable / 1e6, 1)) + 1
        scores[:taught] = simulate(self.goal.netlist, np.clip(rows[:taught], self.low, self.high))
        return rows, self._soft(scores)

    def _shaken(self, count: int) -> tuple[Array, Array]:
        samples = self.sampler.for_fitting(count, self.mixture, spans_ports=False, fills_headroom=False)
        targets = self._soft(simulate(self.goal.netlist, samples.rows))
        if self.labels is not None:
            first, second = self.classes[self.labels[self.data.fitting][samples.parents[[0, -1]]]]
            labels = first + special.expit(12 * (samples.shares[:, None] - 0.5)) * (second - first)
            targets += _LABEL_WEIGHT * (samples.parents[0, :, None] >= 0) * (labels - targets)
        return samples.rows, targets


class VotingStudent:
    """Trains at any size. The result depends only on that size and the seed, if sizes are asked in rising order."""

    def __init__(self, job: Task, sample_shape: Shape | None) -> None:
        self.job, self._seed = job, int(job.rng.spawn(1)[0].integers(1 << 62))
        self._shape = sample_shape or (job.netlist.inputs[0].shape if len(job.netlist.inputs) == 1 else ())
        self._features = features_of(job, job.judge.sampler.rows, _PORT_BITS, _RAW_BITS)
        self.largest = min(max(_LUTS_PER_ROW * len(job.judge.data.rows), _LUTS_FOR_ANY_ROWS), MOST_LUTS)

    @staticmethod
    def suits(job: Task) -> bool:
        goal = job.judge.goal
        return goal.output in ("class", "ranking") and [head.kind for head in goal.heads] == ["class"]

    @cached_property
    def _teacher(self) -> _Teacher:
        return _Teacher(self.job, self._shape, np.random.default_rng(self._seed))

    @cached_property
    def _pool(self) -> Pool:
        return Pool(self._features, self._teacher.draw)

    def _train(self, size: float, effort: Effort | None = None) -> Trained:
        job, teacher = self.job, self._teacher
        effort = effort or Effort.of(size, len(teacher.indices), len(teacher.classes))
        self._pool.fill(effort.samples if teacher.shifted_share == 1 else int(min(effort.samples, teacher.affordable)))
        descent = Descent(self._pool, prices_of(job), size, np.random.default_rng([self._seed, int(size)]))
        network = descent.run(effort, None if effort is QUICK else lambda network: job.size(emit(job, network)))
        return Trained(emit(job, network), network.describe())

    def within(self, size: float) -> Trained | None:
        return self._train(min(size, self.largest)) if len(self._features) else None

    def smallest(self, below: float) -> Candidate | None:
        judge, below = self.job.judge, min(below, self.largest)
        if not len(self._features) or below < len(self._teacher.classes):
            return None
        size = min(_FIRST_SIZE_PER_CLASS * len(self._teacher.classes), below / 2)
        if (drop := judge.goal.limits.accuracy_drop) is not None:
            # The rows that it learns its labels from say nothing of its accuracy, so screening is no guide.
            # Nor does it inherit what the model learnt by heart of the others.
            limits = replace(judge.goal.limits, accuracy_drop=drop + optimism(judge.data))
            return self._grown(with_limits(self.job, limits).judge, size, None, below, _LOOKS)
        found = self._screened(size, below)
        return found and self._grown(judge, *found, below, _CONFIRMATIONS)

    def _screened(self, size: float, below: float) -> tuple[float, Trained] | None:
        """About the least size that passes. Quick, small networks come first, lest much be spent where votes lose."""
        judge = self.job.judge
        while True:
            usage = judge.screen(self._train(size, QUICK).lowered.design).usage / _QUICK_PENALTY
            hoped = size * max(usage, 0.3) ** (1 / _DECAY)
            if hoped > below:
                return None
            if hoped < 3 * size:
                break
            size *= 3
        size, failing, found = hoped, 0.0, None
        for _ in range(_LOOKS):
            trained = self._train(size)
            if (usage := judge.screen(trained.lowered.design).usage) <= 1:
                found = size, trained
            else:
                failing = size
            size *= float(np.clip(usage / 0.95, 0.7, 2)) ** (1 / _DECAY)
            size = np.sqrt(failing * found[0]) if failing and found else size
            if size > below or (found and found[0] < _CLOSE_ENOUGH * failing):
                break
        return found

    def _grown(self, judge: Judge, size: float, trained: Trained | None, below: float, looks: int) -> Candidate | None:
        """The first of ever larger networks that is confirmed."""
        for _ in range(looks):
            lowered, description = trained or self._train(size)
            if (verdict := judge.confirm(lowered.design)).passes:
                return Candidate(lowered, verdict, description)
            if size * verdict.usage > below:
                break
            trained, size = None, size * float(np.clip(verdict.usage, *_GROWTHS))
        return None
