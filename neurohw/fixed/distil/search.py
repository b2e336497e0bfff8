"""Knowledge distillation: how far a student can be pruned, and then how coarsely its weights can be cut.

Errors are shares of the budget. The two add like independent noises: share² = float share² + noise², where the first is
that of the pruned student while it is still real-valued, and the noise² is proportional to the loss that cutting is
allowed.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from neurohw.fixed.calibration import Calibration
from neurohw.fixed.distil import tuning
from neurohw.fixed.distil.emit import emit
from neurohw.fixed.distil.imitate import ClampNetwork, as_clamps
from neurohw.fixed.distil.ports import Windows, fix_windows
from neurohw.fixed.distil.samples import distillation_set, fitting_samples, is_ranking
from neurohw.fixed.distil.shrink import cool, price_for, prune
from neurohw.fixed.distil.student import Student
from neurohw.fixed.distil.terms import fix_all, improve_all
from neurohw.fixed.goal import Answers
from neurohw.fixed.judging.sampling import CLOSE, EDGES, WIDE
from neurohw.fixed.prepare import without_output_formats
from neurohw.fixed.search.task import Candidate, Method, Task
from neurohw.netlist.values import Array
from neurohw.progress import task as progress

MOST_WEIGHTS = 120_000
_STARTING_SAMPLES = 4000
_LEAST_SHARE = 0.05
"""Below this share of the budget, what is measured is mostly chance."""

T = TypeVar("T")


def _run(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Always two at a time, however many cores there are, so that the result depends only on the seed."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda job: job(), list(jobs)))


@dataclass(frozen=True, eq=False)
class _Pruned:
    student: Student
    windows: Windows | None
    start: int
    regularisation: float
    share: float

    @property
    def edges(self) -> int:
        return len(self.student.net.weights)

    @property
    def is_large(self) -> bool:
        """Improving the terms of such a student takes far longer than its few percent are worth."""
        return self.edges > tuning.FULL_EFFORT_EDGES

    def room(self, aim: float) -> float:
        """The squared noise that brings the share to `aim`."""
        return max(aim**2 - self.share**2, 0.02 * aim**2)

    def predicted_size(self, aim: float) -> float:
        """Up to a factor that all students share."""
        return (self.edges + 1) * self.room(aim) ** -0.25


@dataclass(frozen=True, eq=False)
class _Cut:
    origin: _Pruned
    student: Student
    price: float
    candidate: Candidate

    @property
    def share(self) -> float:
        return max(self.candidate.verdict.share, _LEAST_SHARE)

    def predicted_size(self, aim: float) -> float:
        return self.student.size * (self.price / self.price_at(aim)) ** 0.25

    def price_at(self, aim: float) -> float:
        noise = max(self.share**2 - self.origin.share**2, 0.02 * aim**2)
        return self.price * float(np.clip(self.origin.room(aim) / noise, 0.1, 8))


class AdderStudent(Method):
    """A sparse network of clamps whose weights are shifts, for a model that is a dense network.

    Each job forks its student at once, so that the result does not depend on how threads interleave.
    """

    attempts = 5

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._judge = task.judge
        self._limit = 1.0
        """The share that students are trained and cut for. Each retreat takes it further below the aim."""
        self._starts: list[Student] = []
        self._pruned: list[_Pruned] = []
        self._cuts: list[_Cut] = []
        self._offered: list[_Cut] = []

    @staticmethod
    def suits(task: Task) -> bool:
        is_allowed = task.goal.may_retrain and task.settings.cost.weights.may_be_rewired
        return is_allowed and not task.settings.binary_steps and task.goal.limits.agreement != 1

    @cached_property
    def _copy(self) -> ClampNetwork | None:
        teacher = without_output_formats(self.task.netlist)[0]
        mixture = WIDE if is_ranking(self._judge) else EDGES
        rows = fitting_samples(self._judge, mixture, _STARTING_SAMPLES).rows
        copy = as_clamps(teacher, Calibration(teacher, rows[:, None], self._judge.harm, self.task.rng))
        return None if copy is None or np.count_nonzero(copy.weights) > MOST_WEIGHTS else copy

    def propose(self, aim: float, size_to_beat: float) -> Candidate | None:
        if self._copy is None:
            return None
        self._limit = aim
        with progress("Training a smaller network"):
            if not self._pruned:
                self._judge.prepare()
                self._prune_first()
            if self._least_size() > size_to_beat:
                return None
            if not self._cuts:
                self._prune_further()
                self._cut(tuning.CUTTING_ROUNDS)
            for _ in range(tuning.RETREATS):
                best = self._take_smallest(aim)
                if best is not None or not self._is_worth_retreating(size_to_beat):
                    return best
                self._retreat()
            return self._take_smallest(aim)

    def _least_size(self) -> float:
        edges = min(each.edges * min(each.share, 2) for each in self._pruned)
        return edges * tuning.LEAST_ADDER_BITS_PER_EDGE * self.task.settings.cost.adder_bit

    def _take_smallest(self, aim: float) -> Candidate | None:
        """The smallest cut that meets the aim, which is then offered no more."""
        for cut in sorted(self._cuts, key=lambda each: each.student.size):
            if cut.share <= aim and cut not in self._offered:
                self._offered.append(cut)
                # The judge may have found harder inputs since, and asks for more after each look.
                candidate = self.task.screened(cut.candidate.lowered, cut.candidate.replacement)
                if candidate.verdict.passes:
                    return candidate
        return None

    def _is_worth_retreating(self, size_to_beat: float) -> bool:
        """A retreat only makes students larger."""
        is_near = min(each.share for each in self._pruned) <= tuning.HOPELESS_SHARE * self._limit
        smallest = min(self._cuts, key=lambda each: each.student.size, default=None)
        return is_near and (smallest is None or smallest.candidate.size < size_to_beat)

    def _retreat(self) -> None:
        self._limit *= tuning.RETREAT
        has_good_start = any(self._is_good(each) for each in self._pruned)
        if self._judge.goal.limits.worst or not has_good_start:
            self._learn_from_worst_inputs()
            self._prune_again((self._best_pruned().start, len(self._starts) - 1))
        self._cut(1)

    def _untrained(self) -> list[Student]:
        """Copies of the model, each with a distillation set from further afield than the last."""
        assert self._copy is not None
        goal = self._judge.goal
        is_ranked = is_ranking(self._judge)
        return [
            Student(
                self._copy,
                distillation_set(self._judge, mixture),
                self.task.rng,
                shares_grain=bool(goal.decisions),
                has_free_grain=is_ranked or self.task.settings.free_outputs or not len(goal.value_columns),
            )
            for mixture in ([CLOSE, WIDE] if is_ranked else [EDGES])
        ]

    def _prune_first(self) -> None:
        self._starts = self._untrained()
        starts = 0, len(self._starts) - 1
        self._pruned = _run(map(self._pruning, starts, tuning.FIRST_REGULARISATIONS))

    def _prune_further(self) -> None:
        """Two more rounds, whose regularisation aims at a float share that leaves room for cutting."""
        self._learn_from_worst_inputs()
        self._prune_again((0, len(self._starts) - 1))
        best = self._best_pruned()
        # A small student is quick to train and varies much by chance, so it gets the last round even if it is good.
        is_good_enough = self._is_good(best) and best.edges > tuning.FEW_EDGES
        if not is_good_enough and best.share <= tuning.FAR_OFF_SHARE:
            self._learn_from_worst_inputs()
            self._prune_again((best.start, best.start))

    def _is_good(self, pruned: _Pruned) -> bool:
        least, most = tuning.GOOD_FLOAT_SHARES
        return least < pruned.share / self._limit < most

    def _pruning(self, start: int, regularisation: float) -> Callable[[], _Pruned]:
        """More regularisation means a higher price and learning rate."""
        regularisation = float(np.clip(regularisation, *tuning.REGULARISATION_LIMITS))
        return partial(self._prune, self._starts[start].fork(), start, regularisation)

    def _prune(self, student: Student, start: int, regularisation: float) -> _Pruned:
        policy = self.task.policy
        loss = student.samples.loss * 2.5**regularisation
        rate = min(tuning.LEARNING_RATE * 2**regularisation, tuning.MOST_LEARNING_RATE)
        prune(student, loss, rate)
        windows = None
        has_free_ports = policy.is_cut_short and not policy.is_set.any()
        if not has_free_ports:
            spans_ports = self._judge.goal.limits.span_ports
            windows = fix_windows(student, policy, spans_ports=spans_ports)
        cool(student, loss, rate)
        share = self._judge.screen(partial(self._answers, student)).share
        return _Pruned(student, windows, start, regularisation, max(share, _LEAST_SHARE))

    def _answers(self, student: Student, runs: Array) -> Answers:
        goal = self._judge.goal
        scores = student.predict(runs[0])
        # A single score is trained as a pair.
        return goal.answers(scores if scores.shape[1] == goal.netlist.output_size else np.diff(scores))

    def _next_regularisation(self, start: int, aim: float) -> float:
        """What should give a student from this start the float share `aim`."""
        own = sorted((each for each in self._pruned if each.start == start), key=lambda each: each.regularisation)
        bold = next((each for each in own if each.share > aim), None)
        safe = next((each for each in reversed(own) if each.share <= aim), None)
        if bold and safe:
            way = np.log(aim / bold.share) / np.log(safe.share / bold.share)
            return float(bold.regularisation + way * (safe.regularisation - bold.regularisation))
        nearest = bold or safe or own[0]
        step = np.log(aim / nearest.share) / tuning.LOG_SHARE_PER_REGULARISATION
        return nearest.regularisation + float(np.clip(step, -2, 2))

    def _rank(self, pruned: _Pruned) -> tuple[float, float]:
        """Those that leave room for cutting come first, by their size; then the others, by their error."""
        excess = max(pruned.share / self._limit, tuning.MOST_FLOAT_SHARE)
        return excess, pruned.predicted_size(tuning.AIM * self._limit)

    def _best_pruned(self) -> _Pruned:
        return min(self._pruned, key=self._rank)

    def _prune_again(self, starts: Iterable[int]) -> None:
        jobs = []
        for start, aim in zip(starts, tuning.FLOAT_SHARE_AIMS, strict=True):
            jobs.append(self._pruning(start, self._next_regularisation(start, aim * self._limit)))
        self._pruned += _run(jobs)

    def _learn_from_worst_inputs(self) -> None:
        """Values are limited at their worst, so the next students also learn where the best one so far is worst."""
        if self._judge.goal.limits.worst is not None:
            self._judge.seek(partial(self._answers, self._best_pruned().student))
            self._starts[:1] = self._untrained()

    def _add_cuts(self, prices: Iterable[tuple[_Pruned, float]]) -> None:
        cuts = _run(partial(self._make_cut, origin, origin.student.fork(), price) for origin, price in prices)
        self._cuts += [each for each in cuts if each is not None]

    def _make_cut(self, origin: _Pruned, student: Student, price: float) -> _Cut | None:
        """None if the fit of the terms diverges, as it can in single precision at a very low price."""
        most_weight = tuning.MOST_WEIGHT_GROWTH * np.abs(student.net.weights).max(initial=1)
        fix_all(student, price)
        if not (np.abs(student.net.weights) <= most_weight).all():
            return None
        if not origin.is_large:
            improve_all(student, price)
        lowered = emit(student, origin.windows, self.task.netlist, self.task.settings)
        return _Cut(origin, student, price, self.task.screened(lowered, student.description))

    def _cut(self, rounds: int) -> None:
        """Add cuts whose share is near the limit."""
        limit = self._limit
        aim = tuning.AIM * limit
        hopeful = [each for each in self._pruned if each.share < tuning.MOST_FLOAT_SHARE * limit]
        hopeful.sort(key=self._rank)
        if not hopeful:
            return

        def first_price(origin: _Pruned) -> float:
            loss = origin.student.samples.loss * origin.room(aim) / tuning.FIRST_NOISE**2
            return price_for(origin.student, loss)

        def usable() -> list[_Cut]:
            return [each for each in self._cuts if each.origin in hopeful]

        uncut = [origin for origin in hopeful[:2] if all(each.origin is not origin for each in self._cuts)]
        self._add_cuts((origin, first_price(origin)) for origin in uncut)
        if not usable():
            return
        for _ in range(rounds):
            best = min(usable(), key=lambda each: each.predicted_size(aim))
            if 0.92 < best.share / limit <= 1 and best not in self._offered:
                break
            self._add_cuts((best.origin, best.price_at(each)) for each in (0.91 * limit, aim))
