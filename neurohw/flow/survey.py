"""One job of an exploration: a quantisation, and the figures of each core that is made from it."""

from dataclasses import dataclass
from functools import cache

from neurohw.errors import BudgetError, CheckError, InputError
from neurohw.fixed.budget import Budget
from neurohw.fixed.cost import CostModel
from neurohw.fixed.goal import Goal
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import Quantised, quantise
from neurohw.flow.architecture import Choice, Request, choose_architecture
from neurohw.hdl.boards.catalogue import UP5K, find_board
from neurohw.hdl.boards.estimate import estimate_folded
from neurohw.hdl.boards.resources import Resources
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.parallel import ParallelCore
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.parallel.schedule import DEFAULT_PERIOD
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array, Value
from neurohw.report.build import Timing
from neurohw.report.front import Figures, Options

_REGISTER_DELAY = 10 - DEFAULT_PERIOD
"""In nanoseconds, for what the schedule leaves out: its default period is meant for 100 MHz."""


@dataclass(frozen=True)
class Study:
    """What all jobs share."""

    rows: Array | None
    labels: Array | None
    ports: Ports
    seed: int
    keep_network: bool
    board: str | None


@dataclass(frozen=True)
class Job:
    """Each of `forms` holds the options for one core, all of the same architecture."""

    netlist: Netlist
    budget: Options
    forms: list[Options]


class Survey(Value):
    """For each form of a job, its figures or the reason why it has none."""

    outcomes: tuple[Figures | str, ...]


def survey(study: Study, job: Job) -> Survey:
    budget = Budget(**job.budget, keep_network=study.keep_network)

    @cache
    def attempt(cost: CostModel) -> Quantised | BudgetError:
        try:
            return quantise(
                job.netlist,
                study.rows,
                cost=cost,
                budget=budget,
                ports=study.ports,
                labels=study.labels,
                seed=study.seed,
            )
        except BudgetError as error:
            return error

    def quantise_once(cost: CostModel) -> Quantised:
        if isinstance(result := attempt(cost), BudgetError):
            raise result
        return result

    goal = Goal.of(job.netlist, budget, study.ports)
    board = None if study.board is None else find_board(study.board)
    outcomes: list[Figures | str] = []
    for form in job.forms:
        try:
            outcomes.append(_figures(choose_architecture(goal.netlist, quantise_once, Request(board=board, **form))))
        except (CheckError, InputError) as error:
            # Until a quantisation has ended, bad input is the model's or the data's, and no core can do better.
            if isinstance(error, InputError) and not attempt.cache_info().currsize:
                raise
            outcomes.append(str(error))
    return Survey(outcomes=outcomes)


def _figures(choice: Choice) -> Figures:
    core = choice.core
    if isinstance(core, ParallelCore):
        needs = choice.needs or Resources(logic=core.resources.logic_cells)
        own = {"architecture": "parallel", "lanes": None, "period": _longest_delay(core.plan) + _REGISTER_DELAY}
    else:
        assert isinstance(core, FoldedCore)
        needs = choice.needs or estimate_folded(core, UP5K)
        # Its fixed pipeline has no model of delay, and is taken to match a parallel core's default one.
        own = {"architecture": "folded", "lanes": core.lanes, "period": DEFAULT_PERIOD + _REGISTER_DELAY}
    timing = Timing(latency=core.latency, interval=core.interval, variable_latency=core.variable_latency)
    return Figures(fidelity=choice.quantised.fidelity, needs=needs, timing=timing, **own)


def _longest_delay(plan: Plan) -> int:
    return max([1, *(time for _, time in plan.schedule.ready.values()), *map(_longest_delay, plan.bodies.values())])
