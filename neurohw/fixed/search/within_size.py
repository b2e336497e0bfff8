"""The best design within a size: the most faithful one, or the most accurate if there are labels."""

from dataclasses import replace
from math import ceil, inf

import numpy as np

from neurohw.errors import BudgetError
from neurohw.fixed.budget import Tolerance
from neurohw.fixed.goal import DEFAULT_AGREEMENT, WORST_FACTOR, Limits
from neurohw.fixed.judging.dataset import FEWEST_OF_A_CLASS
from neurohw.fixed.judging.evidence import Examination
from neurohw.fixed.judging.measures import Outcome
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.luts.student import LutStudent
from neurohw.fixed.search.driver import smallest
from neurohw.fixed.search.methods import methods_for
from neurohw.fixed.search.rounding import RoundedNetwork
from neurohw.fixed.search.task import Candidate, Task
from neurohw.netlist import Mac

_FIRST_ERROR = 0.01
_FINEST_ERROR = 1e-4
_FINEST_MISSES = 1e-3
_COARSEST = 0.4
_STEPS = 4
_FULL_ENOUGH = 0.85
_GROWTH = 0.4
"""The size of a network of adders rises about with this power of the inverse of its error."""
_ROUNDED_WEIGHT = 8
"""What a weight usually costs in a network that is only rounded, in adder bits."""
_FAITHFULNESS = 0.2
"""With labels, a sample that differs from the model counts this share of a row that is wrong."""
_LEAST_KEPT = 1 / 3
_MOST_ERROR = 0.7
_LARGER = 1.15


def best_within(task: Task, size: int) -> Candidate:
    """The task has no limits of its own. Raises `BudgetError` if nothing useful fits."""
    exact_size = task.size(task.exact) if task.exact else inf
    if task.exact and exact_size <= size:
        return task.confirmed(task.screened(task.exact))
    _expect_varied_results(task)
    faithful = None if task.exact else _faithful_within(task, size)
    if faithful:
        return task.confirmed(faithful)

    student = next((method for method in methods_for(task) if isinstance(method, LutStudent)), None)
    found = []
    learned = student.within(size) if student else None
    if learned and learned.size <= size:
        found.append(task.confirmed(learned, is_thorough=False))
    too_large = exact_size
    if not task.exact and not _is_too_small_for_adders(task, size, student):
        rival = _distance(found[0]) if found else None
        adders, too_large = _adders_within(task, size, rival)
        found += [task.confirmed(each, is_thorough=False) for each in adders]
    useful = [each for each in found if _is_useful(task, each.lowered)]
    if not useful:
        raise _too_small(task, size, student, too_large)
    best = min(useful, key=_loss)
    return replace(best, verdict=task.judge.confirm(best.lowered.design, paid=best.verdict.checks))


def _expect_varied_results(task: Task) -> None:
    data = task.judge.data
    results = np.hstack([data.picks, data.scores[:, task.goal.value_columns]])
    if not np.ptp(results, axis=0).any():
        raise BudgetError(
            "the model gives every row of the data the same result, so the best core would be a constant. "
            "Add rows on which it gives others."
        )


def _faithful_within(task: Task, size: int) -> Candidate | None:
    """The network itself, finely rounded, if there is room for it."""
    weights = sum(int((cell.weights != 0).sum()) for cell in task.netlist.cells if isinstance(cell, Mac))
    if _ROUNDED_WEIGHT * task.settings.cost.adder_bit * weights >= size:
        return None
    finest = _held_to(task, 0)
    return smallest(finest, [RoundedNetwork(finest)], below=size, confirms=False).best


def _is_too_small_for_adders(task: Task, size: int, student: LutStudent | None) -> bool:
    """With a weight for each input and class, not even a linear classifier would fit."""
    varying_inputs = int(np.count_nonzero(task.judge.evidence.sampler.spread))
    least = varying_inputs * task.netlist.output_size * task.settings.cost.lut_size
    return student is not None and bool(task.goal.decisions) and least > size


def _held_to(task: Task, distance: float) -> Task:
    """The task with a budget of that share of changed classes, and that RMS error, and no students of LUTs."""
    limits = Limits()
    if len(task.goal.value_columns):
        rms = Tolerance(max(distance, _FINEST_ERROR))
        limits = replace(limits, rms=rms, worst=rms.times(2 * WORST_FACTOR))
    if task.goal.decisions:
        limits = replace(limits, agreement=1 - max(distance, _FINEST_MISSES))
    return replace(task.with_limits(limits), may_teach=False)


def _adders_within(task: Task, size: int, rival: float | None) -> tuple[list[Candidate], float]:
    """Designs that close in on the size from a `rival`'s distance, and the least size that was too large."""
    found = list[Candidate]()
    too_large = inf
    distance = _FIRST_ERROR if len(task.goal.value_columns) else 1 - DEFAULT_AGREEMENT
    if rival:
        distance = 1.2 * rival
    for _ in range(_STEPS):
        distance = min(distance, _COARSEST)
        has_fallback = bool(rival or found)
        held = _held_to(task, distance)
        candidate = smallest(held, methods_for(held), below=size if has_fallback else inf, confirms=False).best
        own_size = candidate.size if candidate else inf
        if candidate and own_size <= size:
            found.append(candidate)
            if own_size > _FULL_ENOUGH * size or distance <= _FINEST_ERROR:
                break
        elif has_fallback:
            break
        elif candidate and _is_useful(task, candidate.lowered):
            too_large = min(too_large, own_size)
        distance *= float(np.clip(own_size / (0.93 * size), 0.4, 3)) ** (1 / _GROWTH)
    return found, too_large


def _outcomes(candidate: Candidate) -> Examination[Outcome]:
    assert candidate.verdict.outcomes is not None
    return candidate.verdict.outcomes


def _distance(candidate: Candidate) -> float:
    """How far a design is from the model near the held-back rows, as a share of classes or of an output's range."""
    by_set = [[*each.disagreement.value, *each.rms()] for each in _outcomes(candidate).near]
    return float(np.mean(by_set, axis=0).max())


def _loss(candidate: Candidate) -> float:
    rows = _outcomes(candidate).own_rows
    if rows.samples.truth is None:
        return _distance(candidate)
    return float((rows.given.picks != rows.samples.truth).mean() + _FAITHFULNESS * _distance(candidate))


def _is_useful(task: Task, lowered: Lowered) -> bool:
    """No class is given up, and the design is at least halfway from a guess to the model."""
    rows = task.judge.on_fitted_rows(lowered.design)
    spreads = rows.samples.expected.values.std(axis=0) / task.judge.scales.spans
    if (rows.rms() > _MOST_ERROR * spreads + _FINEST_ERROR).any():
        return False
    if not task.goal.decisions:
        return True
    counts = rows.class_counts()
    sizes = counts.samples[counts.samples > 0]
    kept = 1 - counts.lost[counts.samples > 0] / sizes
    is_given_up = (kept < _LEAST_KEPT) & (sizes >= FEWEST_OF_A_CLASS)
    kept_by_a_guess = len(task.goal.decisions) / len(kept)
    return not is_given_up.any() and bool(kept.mean() >= (1 + kept_by_a_guess) / 2)


def _too_small(task: Task, size: int, student: LutStudent | None, enough: float) -> BudgetError:
    """`enough` is the least size that is known to work."""
    tried = ceil(_LARGER * size)
    while student and tried < min(enough, student.largest):
        learned = student.within(tried)
        if learned and learned.size > tried:
            tried = max(tried, int(learned.size / _LARGER))
        elif learned and _is_useful(task, learned.lowered):
            enough = tried
        tried = ceil(_LARGER * tried)
    lacks = "tell the model's classes apart" if task.goal.decisions else "follow the model"
    remedy = "Give a larger size"
    if enough < inf:
        remedy = f"The smallest size found that works is --max-logic {ceil(enough)}"
    if task.goal.too_few_rows:
        remedy += f". No smaller network was trained, since {task.goal.too_few_rows}"
    return BudgetError(
        f"nothing useful fits in --max-logic {size}: no core that small can {lacks}. {remedy}.",
        size_needed=enough if enough < inf else None,
    )
