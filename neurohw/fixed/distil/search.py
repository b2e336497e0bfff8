"""Knowledge distillation: how far a student can be pruned, and then how coarsely its weights can be cut.

A usage is a share of the budget. The two errors add like independent noises: usage² = float usage² + noise², where the
first is that of the pruned student while it is still real-valued, and the noise² is proportional to the loss that
cutting is allowed.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from neurohw.fixed.calibration import Calibration
from neurohw.fixed.distil import tuning
from neurohw.fixed.distil.emit import emit
from neurohw.fixed.distil.imitate import ClampNetwork, as_clamps
from neurohw.fixed.distil.ports import Windows, fix_windows
from neurohw.fixed.distil.samples import distillation_set, is_ranking, labelled_samples
from neurohw.fixed.distil.shrink import cool, price_for, prune
from neurohw.fixed.distil.student import Student
from neurohw.fixed.distil.terms import fix_all, improve_all
from neurohw.fixed.goal import Answers
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.prepare import without_output_formats
from neurohw.fixed.sampling import CLOSE, EDGES, WIDE
from neurohw.fixed.search import Candidate, Task, tightened
from neurohw.netlist.values import Array
from neurohw.progress import task

MOST_WEIGHTS = 120_000
_STARTING_SAMPLES = 4000

T = TypeVar("T")


class _Runner(Protocol):
    def __call__(self, jobs: Iterable[Callable[[], T]]) -> list[T]: ...


@dataclass(frozen=True)
class _Pruned:
    student: Student
    windows: Windows | None
    start: int
    regularisation: float
    usage: float

    @property
    def edges(self) -> int:
        return len(self.student.net.weights)

    @property
    def is_large(self) -> bool:
        """Polishing such a student takes far longer than its few percent are worth."""
        return self.edges > tuning.FULL_EFFORT_EDGES

    def room(self, aim: float) -> float:
        """The squared noise that brings the usage to `aim`."""
        return max(aim**2 - self.usage**2, 0.02 * aim**2)

    def predicted_size(self, aim: float) -> float:
        """Up to a factor that all students share."""
        return (self.edges + 1) * self.room(aim) ** -0.25


@dataclass(frozen=True, eq=False)
class _Cut:
    origin: _Pruned
    student: Student
    price: float
    lowered: Lowered
    usage: float

    def predicted_size(self, aim: float) -> float:
        return self.student.size * (self.price / self.price_at(aim)) ** 0.25

    def price_at(self, aim: float) -> float:
        noise = max(self.usage**2 - self.origin.usage**2, 0.02 * aim**2)
        return self.price * float(np.clip(self.origin.room(aim) / noise, 0.1, 8))


class _Search:
    """Each job forks its student at once, so that the result does not depend on how threads interleave.

    `limit` is the highest usage in screening that is likely to be confirmed.
    """

    def __init__(self, job: Task, copy: ClampNetwork, run: _Runner) -> None:
        self.job, self.judge, self.copy, self.run = job, job.judge, copy, run
        self.limit = 1.0
        self.starts = self._untrained()
        self.pruned: list[_Pruned] = []
        self.cuts: list[_Cut] = []

    def _untrained(self) -> list[Student]:
        """Copies of the model, each with a distillation set from further afield than the last."""
        goal, settings = self.judge.goal, self.job.settings
        is_ranked = is_ranking(self.judge)
        return [
            Student(
                self.copy,
                distillation_set(self.judge, mixture),
                self.job.rng,
                shares_grain=bool(goal.decisions),
                has_free_grain=is_ranked or settings.free_outputs or not len(goal.value_columns),
            )
            for mixture in ([CLOSE, WIDE] if is_ranked else [EDGES])
        ]

    def _add_fine_tuning_start(self) -> int:
        """A student that keeps to the model's own connections and learns slowly, so that it stays near the model."""
        student = self.starts[-1].fork()
        student.keep_edges(student.net.weights != 0)
        student.samples = replace(student.samples, rate_factor=tuning.FINE_TUNING_RATE * student.samples.rate_factor)
        self.starts.append(student)
        return len(self.starts) - 1

    def _pruning(self, start: int, regularisation: float) -> Callable[[], _Pruned]:
        """More regularisation means a higher price and learning rate."""
        regularisation = float(np.clip(regularisation, *tuning.REGULARISATION_LIMITS))
        return partial(self._prune, self.starts[start].fork(), start, regularisation)

    def _prune(self, student: Student, start: int, regularisation: float) -> _Pruned:
        loss, policy = student.samples.loss * 2.5**regularisation, self.job.policy
        rate = min(tuning.LEARNING_RATE * 2**regularisation, tuning.MOST_LEARNING_RATE)
        prune(student, loss, rate)
        spans_ports = self.judge.goal.limits.span_ports
        is_free = policy.is_cut_short and not policy.is_set.any()
        windows = None if is_free else fix_windows(student, policy, covers_whole=start > 0, spans_ports=spans_ports)
        cool(student, loss, rate)
        usage = self.judge.screen(partial(self._answers, student)).usage
        return _Pruned(student, windows, start, regularisation, max(usage, 0.05))

    def _answers(self, student: Student, runs: Array) -> Answers:
        scores, goal = student.predict(runs[0]), self.judge.goal
        # A single score is trained as a pair.
        return goal.answers(scores if scores.shape[1] == goal.netlist.output_size else np.diff(scores))

    def _cutting(self, origin: _Pruned, price: float) -> Callable[[], _Cut]:
        return partial(self._cut, origin, origin.student.fork(), price, is_fresh=True)

    def _polishing(self, earlier: _Cut, price: float) -> Callable[[], _Cut]:
        return partial(self._cut, earlier.origin, earlier.student.fork(), price, is_fresh=False)

    def _cut(self, origin: _Pruned, student: Student, price: float, *, is_fresh: bool) -> _Cut:
        if is_fresh:
            fix_all(student, price)
        if not origin.is_large:
            improve_all(student, price)
        lowered = emit(student, origin.windows, self.job.netlist, self.job.settings)
        return _Cut(origin, student, price, lowered, max(self.judge.screen(lowered.design).usage, 0.05))

    def _next_regularisation(self, start: int, aim: float) -> float:
        """What should give a student from this start the float usage `aim`."""
        own = [each for each in self.pruned if each.start == start]
        bold = min((each for each in own if each.usage > aim), key=lambda each: each.regularisation, default=None)
        safe = max((each for each in own if each.usage <= aim), key=lambda each: each.regularisation, default=None)
        if bold and safe:
            share = np.log(aim / bold.usage) / np.log(safe.usage / bold.usage)
            return float(bold.regularisation + share * (safe.regularisation - bold.regularisation))
        nearest = bold or safe or own[0]
        step = np.log(aim / nearest.usage) / tuning.LOG_USAGE_PER_REGULARISATION
        return nearest.regularisation + float(np.clip(step, -2, 2))

    def _rank(self, each: _Pruned) -> tuple[float, float]:
        return max(each.usage / self.limit, tuning.MOST_FLOAT_USAGE), each.predicted_size(tuning.AIM * self.limit)

    def _prune_again(self, starts: Iterable[int]) -> None:
        aims = zip(starts, tuning.FLOAT_USAGE_AIMS, strict=True)
        self.pruned += self.run(self._pruning(at, self._next_regularisation(at, aim * self.limit)) for at, aim in aims)

    def _learn_from_worst_inputs(self) -> None:
        """Values are limited at their worst, so the next students also learn where the best one so far is worst."""
        if self.judge.goal.limits.worst is not None:
            self.judge.seek(partial(self._answers, min(self.pruned, key=self._rank).student))
            self.starts[:1] = self._untrained()

    def prune(self, smaller_than: float) -> bool:
        """False if the first round shows that no student can be that small."""
        starts = 0, len(self.starts) - 1
        self.pruned = self.run(map(self._pruning, starts, tuning.FIRST_REGULARISATIONS))
        edges = min(each.edges * min(each.usage, 2) for each in self.pruned)
        if edges * tuning.LEAST_ADDER_BITS_PER_EDGE * self.job.settings.cost.adder_bit > smaller_than:
            return False
        for done in range(1, tuning.PRUNING_ROUNDS):
            best = min(self.pruned, key=self._rank)
            if done == 1 and best.edges > tuning.STUBBORN_SHARE * np.count_nonzero(self.copy.weights) > 300:
                again = self._pruning(best.start, self._next_regularisation(best.start, tuning.FLOAT_USAGE_AIMS[0]))
                slow = self._pruning(self._add_fine_tuning_start(), tuning.FINE_TUNING_REGULARISATION)
                self.pruned += self.run([again, slow])
                continue
            low, high = tuning.GOOD_FLOAT_USAGES
            # A small student is quick to train and varies much by chance, so it gets every round.
            if done > 1 and (best.usage > 4 or (low < best.usage < high and best.edges > 300)):
                break
            self._learn_from_worst_inputs()
            self._prune_again(starts if done == 1 else (best.start, best.start))
        return True

    def _hopeful(self) -> list[_Pruned]:
        """The students that leave room for cutting, the most promising first."""
        return sorted(
            (each for each in self.pruned if each.usage < tuning.MOST_FLOAT_USAGE * self.limit), key=self._rank
        )

    def _first_price(self, origin: _Pruned) -> float:
        loss = origin.student.samples.loss * origin.room(tuning.AIM * self.limit) / tuning.FIRST_NOISE**2
        return price_for(origin.student, loss)

    def cut(self, cutting_rounds: int, polishing_rounds: int) -> None:
        """Add cuts whose usage is near the limit."""
        limit, aim, hopeful = self.limit, tuning.AIM * self.limit, self._hopeful()

        def usable() -> list[_Cut]:
            return [each for each in self.cuts if any(each.origin is origin for origin in hopeful)]

        if uncut := [origin for origin in hopeful[:2] if all(each.origin is not origin for each in self.cuts)]:
            self.cuts += self.run(self._cutting(origin, self._first_price(origin)) for origin in uncut)
        for _ in range(cutting_rounds * bool(hopeful)):
            best = min(usable(), key=lambda each: each.predicted_size(aim))
            if 0.92 < best.usage / limit <= (1 if best.origin.is_large else 1.03):
                break
            self.cuts += self.run(self._cutting(best.origin, best.price_at(each)) for each in (0.91 * limit, aim))
        for _ in range(polishing_rounds * bool(hopeful)):
            near = min(usable(), key=lambda each: each.predicted_size(aim) * max(each.usage / aim, aim / each.usage))
            if not near.origin.is_large:
                self.cuts += self.run(self._polishing(near, near.price_at(each * limit)) for each in (0.9, 1.02))

    def confirmed(self, rival: Callable[[], float]) -> Candidate | None:
        """The smallest cut that the judge confirms. Each failure lowers the limit, and more cuts are made for it."""
        for attempt in range(tuning.CONFIRMATIONS):
            if attempt:
                # A retreat only makes students larger.
                if min((self.job.size(each.lowered) for each in self.cuts), default=0) > rival():
                    break
                low, high = (self.limit * each for each in tuning.GOOD_FLOAT_USAGES)
                if self.judge.goal.limits.worst or not any(low < each.usage < high for each in self.pruned):
                    self._learn_from_worst_inputs()
                    self._prune_again((min(self.pruned, key=self._rank).start, len(self.starts) - 1))
                self.cut(1, 1)
            for best in sorted(self.cuts, key=lambda each: each.student.size):
                if best.usage <= self.limit:
                    verdict = self.judge.confirm(best.lowered.design)
                    if verdict.passes:
                        return Candidate(best.lowered, verdict, best.student.description)
                    self.cuts.remove(best)
                    if verdict.smooth_usage > 1:
                        self.limit = tightened(self.limit, best.usage, verdict.smooth_usage)
            if min(each.usage for each in self.pruned) > 1.5 * self.limit:
                break
            self.limit *= tuning.RETREAT
        return None


def distil(job: Task, smaller_than: float, rival: Callable[[], float]) -> Candidate | None:
    """A sparse network of clamps whose weights are shifts; None unless the netlist is a dense network.

    `rival` gives the size to beat. It takes time, so it is asked only once the first students have failed.
    """
    judge, teacher = job.judge, without_output_formats(job.netlist)[0]
    rows = labelled_samples(judge, WIDE if is_ranking(judge) else EDGES, _STARTING_SAMPLES)[0]
    copy = as_clamps(teacher, Calibration(teacher, rows[:, None], judge.harm, job.rng))
    if copy is None or np.count_nonzero(copy.weights) > MOST_WEIGHTS:
        return None
    rounds = tuning.PRUNING_ROUNDS + tuning.CUTTING_ROUNDS + tuning.POLISHING_ROUNDS
    # Always two at a time, however many cores there are, so that the result depends only on the seed.
    with task("Training a smaller network", rounds) as advance, ThreadPoolExecutor(2) as pool:

        def run(jobs: Iterable[Callable[[], T]]) -> list[T]:
            results = list(pool.map(lambda each: each(), list(jobs)))
            advance(1)
            return results

        judge.prepare()
        search = _Search(job, copy, run)
        if not search.prune(smaller_than):
            return None
        search.cut(tuning.CUTTING_ROUNDS - 1, tuning.POLISHING_ROUNDS)
        return search.confirmed(rival)
