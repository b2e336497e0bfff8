"""The kinds of student, and the choice among them: the smallest within a budget, or the best within a size."""

from dataclasses import replace
from functools import cache
from math import ceil, inf
from typing import Protocol

import numpy as np

from neurohw.errors import BudgetError
from neurohw.fixed.budget import Tolerance
from neurohw.fixed.distil.search import distil
from neurohw.fixed.goal import DEFAULT_AGREEMENT, WORST_FACTOR, Limits
from neurohw.fixed.judge import Judge, Verdict
from neurohw.fixed.luts.emit import Trained, with_limits
from neurohw.fixed.luts.sums import TableStudent
from neurohw.fixed.luts.votes import VotingStudent
from neurohw.fixed.search import Candidate, Task, round_network
from neurohw.fixed.through_time import tuned_through_time
from neurohw.netlist import Mac
from neurohw.netlist.values import Shape


class LutStudent(Protocol):
    """A kind of student that any model can teach."""

    largest: int

    def __init__(self, job: Task, sample_shape: Shape | None) -> None: ...

    @staticmethod
    def suits(job: Task) -> bool: ...

    def within(self, size: float) -> Trained | None:
        """Its best design of this size, or its smallest one if that is larger."""

    def smallest(self, below: float) -> Candidate | None:
        """Its smallest design that the judge confirms, if it finds one below this size."""


_LUT_STUDENTS: tuple[type[LutStudent], ...] = VotingStudent, TableStudent

_FIRST_ERROR, _FINEST_ERROR, _FINEST_MISSES, _COARSEST = 0.01, 1e-4, 1e-3, 0.4
_STEPS, _FULL_ENOUGH = 4, 0.85
_GROWTH = 0.4
"""The size of a network of adders rises about with this power of the inverse of its error."""
_ROUNDED_WEIGHT = 8
"""What a weight usually costs in a network that is only rounded, in adder bits."""
_FAITHFULNESS = 0.2
"""With labels, a sample that differs from the model counts this share of a row that is wrong."""
_FEWEST_CLASS_ROWS, _LEAST_KEPT, _MOST_ERROR = 8, 1 / 3, 0.7
_LARGER = 1.15


def lut_student(job: Task, sample_shape: Shape | None) -> LutStudent | None:
    """The kind that suits the outputs, if any does."""
    if job.judge.goal.limits.agreement == 1:
        return None
    return next((kind(job, sample_shape) for kind in _LUT_STUDENTS if kind.suits(job)), None)


def smallest(
    job: Task, student: LutStudent | None, exact: Candidate | None = None, below: float = inf
) -> Candidate | None:
    """The smallest of the students, where the budget allows one, and the network rounded as it stands or `exact`.

    If none is confirmed, the rounded network that came closest; None if that could not have been `below` this size.
    """
    goal, settings, best = job.judge.goal, job.settings, None

    def offer(found: Candidate | None) -> None:
        nonlocal best, below
        if found and found.verdict.passes and (size := job.size(found.lowered)) <= below:
            best, below = found, size

    @cache
    def rounded() -> Candidate | None:
        offer(found := exact or round_network(job, below))
        return found

    def rival() -> float:
        rounded()
        return below

    offer(exact)
    if goal.may_retrain and settings.cost.unrolled and not settings.binary_steps and goal.limits.agreement != 1:
        offer(distil(job, below, rival))
    if goal.may_retrain and settings.cost.unrolled and job.netlist.has_state and not settings.pinned:
        offer(tuned_through_time(job, below))
    if student:
        offer(student.smallest(below))
    closest = rounded()
    return best or closest


def best_within(job: Task, size: int, student: LutStudent | None, exact: Candidate | None) -> Candidate:
    """The most faithful design of at most this size, or the most accurate one if there are labels."""
    judge = job.judge
    if exact and job.size(exact.lowered) <= size:
        return exact
    if (
        not np.ptp(judge.data.picks, axis=0).any()
        and not np.ptp(judge.data.scores[:, judge.goal.value_columns], 0).any()
    ):
        raise BudgetError(
            "the model gives every row of the data the same result, so the best core would be a constant. "
            "Add rows on which it gives others."
        )
    weights = sum(int((cell.weights != 0).sum()) for cell in job.netlist.cells if isinstance(cell, Mac))
    if not exact and _ROUNDED_WEIGHT * job.settings.cost.adder_bit * weights < size:
        faithful = round_network(_held_to(job, 0), size)
        if faithful and faithful.verdict.passes and job.size(faithful.lowered) <= size:
            return _judged(judge, faithful)
    found = list[Candidate]()
    if student and (trained := student.within(size)) and job.size(trained.lowered) <= size:
        found.append(
            Candidate(trained.lowered, judge.confirm(trained.lowered.design, searches=False), trained.description)
        )
    # With a weight for each input and class, not even a linear classifier would fit.
    varying = np.count_nonzero(judge.sampler.spread)
    is_hopeless = isinstance(student, VotingStudent) and varying * job.netlist.output_size > size
    too_large = inf
    if not exact and not is_hopeless:
        adders, too_large = _adders_within(job, size, _distance(found[0].verdict) if found else None)
        found += adders
    if useful := [each for each in found if _is_useful(judge, each.verdict)]:
        return _judged(judge, min(useful, key=lambda each: _loss(each.verdict)))
    raise _too_small(job, size, student, job.size(exact.lowered) if exact else too_large)


def _judged(judge: Judge, chosen: Candidate) -> Candidate:
    return replace(chosen, verdict=judge.confirm(chosen.lowered.design))


def _held_to(job: Task, distance: float) -> Task:
    """The task with a budget of that share of changed classes, and that RMS error."""
    goal = job.judge.goal
    rms = Tolerance(max(distance, _FINEST_ERROR)) if len(goal.value_columns) else None
    agreement = 1 - max(distance, _FINEST_MISSES) if goal.decisions else None
    return with_limits(job, Limits(agreement, None, rms, rms and rms.times(2 * WORST_FACTOR)))


def _adders_within(job: Task, size: int, rival: float | None) -> tuple[list[Candidate], float]:
    """Designs from budgets that close in on the size from a `rival`'s, and the least size that was too large."""
    found, too_large = list[Candidate](), inf
    distance = 1.2 * rival if rival else _FIRST_ERROR if len(job.judge.goal.value_columns) else 1 - DEFAULT_AGREEMENT
    for _ in range(_STEPS):
        distance = min(distance, _COARSEST)
        candidate = smallest(_held_to(job, distance), None, below=size if rival or found else inf)
        own = job.size(candidate.lowered) if candidate else inf
        if candidate and own <= size:
            found.append(replace(candidate, verdict=job.judge.confirm(candidate.lowered.design, searches=False)))
            if own > _FULL_ENOUGH * size or distance <= _FINEST_ERROR or not candidate.verdict.passes:
                break
        elif rival or found:
            break
        elif candidate and _is_useful(job.judge, job.judge.confirm(candidate.lowered.design, searches=False)):
            too_large = min(too_large, own)
        distance *= float(np.clip(own / (0.93 * size), 0.4, 3)) ** (1 / _GROWTH)
    return found, too_large


def _distance(verdict: Verdict) -> float:
    """How far a design is from the model near the held-back rows, as a share of classes or of an output's range."""
    near = [each for each in verdict.outcomes if each.trial.parents is not None]
    parts = [[*each.disagreement().value, *each.rms().value] for each in near]
    return float(np.mean(parts, axis=0).max())


def _loss(verdict: Verdict) -> float:
    rows = verdict.outcomes[0]
    if rows.trial.truth is None:
        return _distance(verdict)
    return float((rows.given.picks != rows.trial.truth).mean() + _FAITHFULNESS * _distance(verdict))


def _is_useful(judge: Judge, verdict: Verdict) -> bool:
    """No class is given up, and the design is at least halfway from a guess to the model."""
    given = verdict.outcomes[1]
    spreads = given.trial.expected.values.std(axis=0) / judge.scales.spans
    if (given.rms().value > _MOST_ERROR * spreads + _FINEST_ERROR).any():
        return False
    if not judge.goal.decisions:
        return True
    rows, lost, _ = given.class_counts()
    kept = 1 - lost[rows > 0] / rows[rows > 0]
    is_given_up = (kept < _LEAST_KEPT) & (rows[rows > 0] >= _FEWEST_CLASS_ROWS)
    guess = len(judge.goal.decisions) / len(kept)
    return not is_given_up.any() and bool(kept.mean() >= (1 + guess) / 2)


def _too_small(job: Task, size: int, student: LutStudent | None, works: float) -> BudgetError:
    """`works` is the least size that is known to be enough."""
    tried = size
    while student and (tried := ceil(_LARGER * tried)) < min(works, student.largest):
        if trained := student.within(tried):
            if (own := job.size(trained.lowered)) > tried:
                tried = max(tried, int(own / _LARGER))
            elif _is_useful(job.judge, job.judge.confirm(trained.lowered.design, searches=False)):
                works = tried
    lacks = "tell the model's classes apart" if job.judge.goal.decisions else "follow the model"
    remedy = f"The smallest size found that works is --max-logic {ceil(works)}" if works < inf else "Give a larger size"
    return BudgetError(f"nothing useful fits in --max-logic {size}: no core that small can {lacks}. {remedy}.")
