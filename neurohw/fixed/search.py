"""Searching for the cheapest design that the judge confirms: what every search shares, and the search by rounding."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.calibration import Calibration
from neurohw.fixed.cost import CostModel
from neurohw.fixed.dataset import FEWEST_ROWS_TO_SPLIT, margins
from neurohw.fixed.in_time import excerpts
from neurohw.fixed.judge import Judge, Verdict
from neurohw.fixed.lowering.context import Settings
from neurohw.fixed.lowering.design import Lowered, lower
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.lowering.whole_function import as_one_function
from neurohw.fixed.sampling import EDGES, WIDE
from neurohw.fixed.trials import affordable_samples
from neurohw.netlist import Netlist
from neurohw.progress import task
from neurohw.sim.golden import simulate

_CALIBRATION_SAMPLES, _DRAWS_NEAR_BOUNDARY = 6000, 8
_ATTEMPTS, _CONFIRMATIONS = 10, 9
_CLOSE_ENOUGH, _CLOSE_ENOUGH_UNASKED = 0.93, 0.7
_RUNAWAY = 100
"""A loop whose outputs grow this many times beyond the data's on inputs across the ports is not fitted to those."""


@dataclass(frozen=True)
class Task:
    """`netlist` is prepared, and has the formats that the user set."""

    netlist: Netlist
    settings: Settings
    policy: InputPolicy
    judge: Judge
    rng: np.random.Generator

    def size(self, lowered: Lowered) -> float:
        return self.settings.cost.size(lowered.design)

    def calibrate(self) -> Calibration:
        """On fresh samples, which include the hard inputs that the judge has found so far."""
        judge, goal = self.judge, self.judge.goal
        spans_ports = goal.limits.span_ports
        if self.netlist.has_state:
            return self._calibrate_in_time()
        mixture, sampler = EDGES if len(goal.value_columns) else WIDE, judge.sampler
        draws = _DRAWS_NEAR_BOUNDARY if self.settings.saturates and affordable_samples(goal) > 30_000 else 1
        count = draws * _CALIBRATION_SAMPLES // (20 if judge.is_slow else 1)
        rows = sampler.for_fitting(count, mixture, spans_ports=spans_ports, fills_headroom=False).rows
        if draws > 1:
            # Only near a boundary does an error change a class.
            ranks = margins(goal, simulate(goal.netlist, rows)).argsort(axis=0).argsort(axis=0).min(axis=1)
            priorities = np.sqrt(self.rng.random(count)) / (ranks + count / 50)
            rows = rows[np.sort(np.argsort(-priorities)[:_CALIBRATION_SAMPLES])]
        if self.policy.is_cut_short:
            # Weights that were refitted to make up for clipping at the ports would be wrong within them.
            rows = np.clip(rows, self.policy.low, self.policy.high)
        calibration = Calibration(self.netlist, rows[:, None], judge.harm, self.rng, sampler.nearness(rows) ** 2)
        calibration.widen(sampler.hard_rows)
        if spans_ports:
            calibration.widen_to_box(*self.policy.reach)
        return calibration

    def _calibrate_in_time(self) -> Calibration:
        judge, runs = self.judge, self.judge.data.runs
        runs = runs[:, : max(runs.shape[1] * 3 // 4, min(runs.shape[1], FEWEST_ROWS_TO_SPLIT))]
        fitted = [runs]
        if judge.goal.limits.span_ports:
            across = judge.runs_across(*self.policy.reach)
            if judge.reach_of(across) < _RUNAWAY:
                fitted.append(across)
        calibration = Calibration(self.netlist, excerpts(fitted, self.rng), judge.harm, self.rng)
        hard = judge.trials_in_time(is_long=judge.has_run_long)[:1]
        for each in (*fitted, *(trial.runs for trial in hard)):
            calibration.widen(each)
        calibration.has_seen_overload = bool(hard)
        return calibration


@dataclass(frozen=True)
class Candidate:
    lowered: Lowered
    verdict: Verdict
    replacement: str | None = None
    """The student that stands in for the user's network, in words."""
    is_table: bool = False
    """The design looks up what the user's network gives, and does not compute it."""


def tightened(aim: float, screened: float, confirmed: float) -> float:
    """The usage to aim for in screening, after a design that used `screened` there used `confirmed` in the end."""
    # Much of a miss is that design's own bad luck, so the aim moves only part of the way.
    return min(aim, max(screened, aim / 2)) / float(np.clip(1.03 * confirmed**0.5, 1.06, 2))


def tabulate(job: Task, best: Candidate) -> Candidate:
    """`best` or, for few input bits, a table of the model's results with the same ports, if that is smaller."""
    goal, rows = job.judge.goal, job.judge.data.rows
    if not best.verdict.passes:
        return best
    tables = as_one_function(goal.reference, best.lowered, rows, stored=not job.settings.cost.unrolled)
    for lowered in sorted(tables, key=job.size):
        if job.size(lowered) < job.size(best.lowered) and (verdict := job.judge.confirm(lowered.design)).passes:
            return Candidate(lowered, verdict, is_table=True)
    return best


def round_network(job: Task, smaller_than: float = inf) -> Candidate | None:
    """The network rounded as it stands, in wider words if need be. If none is confirmed, the one that came closest."""
    cost, closest = job.settings.cost, list[Candidate]()
    for weight_bits, operand_bits in [(cost.max_weight_bits, cost.max_operand_bits), *cost.wider]:
        try:
            best = _round_in(
                job, replace(cost, max_weight_bits=weight_bits, max_operand_bits=operand_bits), smaller_than
            )
        except InputError:
            # Words this wide overflow the integer netlist.
            if not closest:
                raise
            break
        if best is None or best.verdict.passes:
            return best
        closest.append(best)
    return min(closest, key=lambda each: each.verdict.usage)


def _round_in(job: Task, cost: CostModel, smaller_than: float) -> Candidate | None:
    judge, price, aim, tried = job.judge, job.judge.slack**2 / 1000, 1.0, list[Candidate]()
    for _ in range(_CONFIRMATIONS):
        settings = replace(job.settings, cost=cost, calibration=job.calibrate())
        found = _search_price(job, settings, price, aim, smaller_than, may_rise=not tried)
        if found is None:
            return None
        price, screened = found
        usage = screened.verdict.usage
        verdict = screened.verdict if judge.is_slow and usage > 2 else judge.confirm(screened.lowered.design)
        tried.append(Candidate(screened.lowered, verdict))
        if verdict.passes or usage > (2 if len(tried) == 1 else 1):
            break
        lower_aim = tightened(aim, usage, verdict.smooth_usage) if verdict.smooth_usage > 1 else aim
        # Each further miss takes a longer step, so that a row on a boundary is served in the end.
        price, aim = price * min(lower_aim / max(usage, 1e-3), 0.85 ** len(tried)) ** 2, lower_aim
    return min(tried, key=lambda each: each.verdict.usage)


def _is_level(price_ratio: float, usage_ratio: float) -> bool:
    return (price_ratio > 1000 and usage_ratio < 1.1) or (price_ratio > 5 and abs(usage_ratio - 1) < 0.002)


def _search_price(
    job: Task, settings: Settings, price: float, aim: float, smaller_than: float, *, may_rise: bool
) -> tuple[float, Candidate] | None:
    """The highest price whose design uses at most `aim` of the budget, or else the one that comes closest.

    A higher price gives coarser formats, and the usage grows about as its square root. None if no design can be
    `smaller_than` that.
    """
    tried: dict[float, Candidate] = {}
    close_enough = _CLOSE_ENOUGH if job.judge.goal.budget.is_named else _CLOSE_ENOUGH_UNASKED
    if job.judge.is_slow:
        close_enough **= 4

    def usage(at: float) -> float:
        return max(tried[at].verdict.usage / aim, 1e-3)

    with task("Choosing formats", _ATTEMPTS) as advance:
        for _ in range(_ATTEMPTS):
            try:
                lowered = lower(job.netlist, replace(settings, price=price), job.policy)
            except InputError:
                # Formats this fine overflow the integer netlist, so nothing finer can be tried.
                if not tried:
                    raise
                break
            tried[price] = Candidate(lowered, job.judge.screen(lowered.design))
            advance(1)
            if smaller_than < inf and job.size(lowered) * min(usage(price), 1) > smaller_than:
                return None
            passing = max((each for each in tried if usage(each) <= 1), default=0.0)
            failing = min((each for each in tried if each > passing), default=inf)
            if (
                usage(price) <= 1 and (usage(price) > close_enough or not may_rise)
            ) or failing * close_enough**2 < passing:
                break
            if not passing and any(_is_level(each / price, usage(each) / usage(price)) for each in tried):
                # The back end's widest words have been reached.
                break
            guess = price * np.clip(((1 + close_enough) / 2 / usage(price)) ** 2, 1e-3, 30)
            if not passing and len(tried) > 1:
                guess = min(guess, price / 3 ** (len(tried) - 1))
            if passing and failing < inf:
                middle, reach = np.sqrt(passing * failing), (failing / passing) ** 0.3
                guess = np.clip(guess, middle / reach, middle * reach)
            price = float(guess)
    best = max((each for each in tried if usage(each) <= 1), default=None) or min(tried, key=usage)
    return best, tried[best]
