"""Finding how far a student can be pruned, and then how coarsely its weights can be cut, within the budget.

The two errors add like independent noises: strain² = floor² + noise², where the floor is the strain of the
pruned student while it is still real-valued, and the noise² is proportional to the loss that cutting is allowed.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from neurohw.fixed.calibration import Calibration
from neurohw.fixed.distil.emit import emit
from neurohw.fixed.distil.imitate import ClampNetwork, as_clamps
from neurohw.fixed.distil.lessons import prepare_lessons
from neurohw.fixed.distil.ports import Windows, fix_windows
from neurohw.fixed.distil.shrink import cool, price_for, prune
from neurohw.fixed.distil.student import Student
from neurohw.fixed.distil.terms import fix_all, improve_all
from neurohw.fixed.judge import Judge
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.samples import CLOSE, EDGES, WIDE
from neurohw.fixed.search import Candidate
from neurohw.netlist import Netlist
from neurohw.progress import task

MOST_WEIGHTS = 120_000
_AIM = 0.97
_FIRST_CAUTIONS, _CAUTION_LIMITS = (0.0, 0.8), (-2.5, 4.0)
_FLOOR_AIMS, _HIGHEST_FLOOR = (0.78, 0.64), 0.94
_FLOOR_PER_CAUTION = -0.5
"""About how the floor's logarithm falls with caution."""
_STUBBORN_SHARE = 0.35
"""If pruning leaves more edges than this share of the model's weights, heat may do more harm than good."""
_COPYIST_CAUTION, _COPYIST_PACE = -0.7, 0.15
_FIRST_NOISE = 0.8
"""The strain that cutting usually adds at the lessons' first guess of the loss."""
_PRUNING_ROUNDS, _CUTTING_ROUNDS, _POLISHING_ROUNDS = 3, 3, 2
_RESCUE_FACTORS = 2, 6, 20
_MOST_EDGES_TO_POLISH = 1800

T = TypeVar("T")


@dataclass(frozen=True)
class _Pruned:
    student: Student
    windows: Windows | None
    pupil: int
    caution: float
    floor: float

    @property
    def is_large(self) -> bool:
        """Polishing such a student takes far longer than its few percent are worth."""
        return len(self.student.net.weights) > _MOST_EDGES_TO_POLISH

    def room(self, aim: float) -> float:
        """The squared noise that brings the strain to `aim`."""
        return max(aim**2 - self.floor**2, 0.02)

    @property
    def promise(self) -> float:
        """In proportion to the size that it should finish at."""
        return (len(self.student.net.weights) + 1) * self.room(_AIM) ** -0.25


@dataclass(frozen=True)
class _Cut:
    origin: _Pruned
    student: Student
    price: float
    candidate: Candidate

    @property
    def strain(self) -> float:
        return max(self.candidate.verdict.strain, 0.05)

    @property
    def promise(self) -> float:
        """Its size if it just met the budget."""
        return self.student.size * (self.price / self.price_at(_AIM)) ** 0.25

    def price_at(self, aim: float) -> float:
        noise = max(self.strain**2 - self.origin.floor**2, 0.02)
        return self.price * float(np.clip(self.origin.room(aim) / noise, 0.1, 8))


class _School:
    """Makes jobs. Each forks its student at once, so that the result does not depend on how threads interleave."""

    def __init__(
        self,
        netlist: Netlist,
        start: ClampNetwork,
        judge: Judge,
        policy: InputPolicy,
        rng: np.random.Generator,
        gives_class: bool,
    ) -> None:
        self.netlist, self.judge, self.policy, self.gives_class = netlist, judge, policy, gives_class
        mixtures = [CLOSE, WIDE] if judge.budget.error is None else [EDGES]
        self.pupils = [
            Student(start, prepare_lessons(judge, mixture, rng), rng, shares_grain=netlist.scores is not None)
            for mixture in mixtures
        ]
        self.model_weights = np.count_nonzero(start.weights)

    def add_copyist(self) -> int:
        """A pupil that keeps to the model's own connections and learns slowly, so that it stays near the model."""
        copyist = self.pupils[-1].fork()
        copyist.keep_edges(copyist.net.weights != 0)
        copyist.lessons = replace(copyist.lessons, pace=_COPYIST_PACE * copyist.lessons.pace)
        self.pupils.append(copyist)
        return len(self.pupils) - 1

    def pruning(self, pupil: int, caution: float) -> Callable[[], _Pruned]:
        """More caution means a lower price and learning rate. Later pupils have samples from further afield."""
        caution = float(np.clip(caution, *_CAUTION_LIMITS))
        return partial(self._prune, self.pupils[pupil].fork(), pupil, caution)

    def cutting(self, origin: _Pruned, price: float) -> Callable[[], _Cut]:
        return partial(self._cut, origin, origin.student.fork(), price, is_fresh=True)

    def polishing(self, earlier: _Cut, price: float) -> Callable[[], _Cut]:
        return partial(self._cut, earlier.origin, earlier.student.fork(), price, is_fresh=False)

    def _prune(self, student: Student, pupil: int, caution: float) -> _Pruned:
        loss, heat = student.lessons.loss * 2.5**-caution, min(0.01 * 2**-caution, 0.03)
        prune(student, loss, heat)
        windows = None if self.policy.format == "free" else fix_windows(student, self.policy, covers_whole=pupil > 0)
        cool(student, loss, heat)
        return _Pruned(student, windows, pupil, caution, max(self.judge.strain_of(student.predict), 0.05))

    def _cut(self, origin: _Pruned, student: Student, price: float, *, is_fresh: bool) -> _Cut:
        if is_fresh:
            fix_all(student, price)
        if not origin.is_large:
            improve_all(student, price)
        lowered = emit(student, origin.windows, self.netlist, gives_class=self.gives_class)
        return _Cut(origin, student, price, Candidate(lowered, self.judge(lowered.design)))


def _next_caution(pruned: list[_Pruned], pupil: int, aim: float) -> float:
    """The caution that should give this pupil the floor `aim`."""
    own = [each for each in pruned if each.pupil == pupil]
    bold = max((each for each in own if each.floor > aim), key=lambda each: each.caution, default=None)
    safe = min((each for each in own if each.floor <= aim), key=lambda each: each.caution, default=None)
    if bold and safe:
        share = np.log(aim / bold.floor) / np.log(safe.floor / bold.floor)
        return float(bold.caution + share * (safe.caution - bold.caution))
    nearest = bold or safe or own[0]
    return nearest.caution + float(np.clip(np.log(aim / nearest.floor) / _FLOOR_PER_CAUTION, -2, 2))


def _prune_to_floor(school: _School, run: Callable[[Iterable[Callable[[], _Pruned]]], list[_Pruned]]) -> list[_Pruned]:
    """The students that leave room for cutting, the most promising first."""

    def rank(each: _Pruned) -> tuple[float, float]:
        return max(each.floor, _HIGHEST_FLOOR), each.promise

    pupils = 0, len(school.pupils) - 1
    pruned = run(map(school.pruning, pupils, _FIRST_CAUTIONS))
    for done in range(1, _PRUNING_ROUNDS):
        best = min(pruned, key=rank)
        if done == 1 and len(best.student.net.weights) > _STUBBORN_SHARE * school.model_weights > 300:
            hot = school.pruning(best.pupil, _next_caution(pruned, best.pupil, _FLOOR_AIMS[0]))
            pruned += run([hot, school.pruning(school.add_copyist(), _COPYIST_CAUTION)])
            continue
        # A small student is quick to train and varies much by chance, so it gets every round.
        if best.floor > 4 or (done > 1 and 0.55 < best.floor < 0.85 and len(best.student.net.weights) > 300):
            break
        pupils = pupils if done == 1 else (best.pupil, best.pupil)
        aims = zip(pupils, _FLOOR_AIMS, strict=True)
        pruned += run([school.pruning(pupil, _next_caution(pruned, pupil, aim)) for pupil, aim in aims])
    return sorted((each for each in pruned if each.floor < _HIGHEST_FLOOR), key=rank)


def distil(
    netlist: Netlist,
    calibration: Calibration,
    judge: Judge,
    policy: InputPolicy,
    rng: np.random.Generator,
    *,
    gives_class: bool,
) -> Candidate | None:
    """The smallest student that meets the budget; None if none does, or the netlist is not a dense network."""
    start = as_clamps(netlist, calibration)
    if start is None or np.count_nonzero(start.weights) > MOST_WEIGHTS:
        return None
    rounds = _PRUNING_ROUNDS + _CUTTING_ROUNDS + _POLISHING_ROUNDS
    # Always two at a time, however many cores there are, so that the result depends only on the seed.
    with task("Training a smaller network", rounds) as advance, ThreadPoolExecutor(2) as pool:

        def run(jobs: Iterable[Callable[[], T]]) -> list[T]:
            results = list(pool.map(lambda job: job(), list(jobs)))
            advance(1)
            return results

        school = _School(netlist, start, judge, policy, rng, gives_class)
        hopeful = _prune_to_floor(school, run)
        return _cut_to_budget(school, hopeful, run) if hopeful else None


def _cut_to_budget(
    school: _School, hopeful: list[_Pruned], run: Callable[[Iterable[Callable[[], _Cut]]], list[_Cut]]
) -> Candidate | None:
    def first_price(origin: _Pruned) -> float:
        return price_for(origin.student, origin.student.lessons.loss * origin.room(_AIM) / _FIRST_NOISE**2)

    made = run(school.cutting(origin, first_price(origin)) for origin in hopeful[:2])
    for _ in range(_CUTTING_ROUNDS - 1):
        best = min(made, key=lambda each: each.promise)
        if 0.92 < best.strain <= (1 if best.origin.is_large else 1.03):
            break
        made += run(school.cutting(best.origin, best.price_at(aim)) for aim in (0.91, _AIM))

    def polish(near: _Cut) -> list[_Cut]:
        return [] if near.origin.is_large else run(school.polishing(near, near.price_at(aim)) for aim in (0.9, 1.02))

    def smallest() -> _Cut | None:
        return min((each for each in made if each.candidate.passes), key=lambda each: each.student.size, default=None)

    for _ in range(_POLISHING_ROUNDS):
        made += polish(min(made, key=lambda each: each.promise * max(each.strain / _AIM, _AIM / each.strain)))
    # Rounding the model may be ten times larger, so a miss is worth more tries, on the safest student too.
    safest = min(hopeful, key=lambda each: each.floor)
    for factor in _RESCUE_FACTORS:
        if smallest():
            break
        nearest = min(made, key=lambda each: each.strain)
        tries = (nearest.origin, nearest.price / factor), (safest, first_price(safest) / factor)
        made += run(school.cutting(*each) for each in tries)
        made += polish(rescued) if (rescued := smallest()) else []
    return chosen.candidate if (chosen := smallest()) else None
