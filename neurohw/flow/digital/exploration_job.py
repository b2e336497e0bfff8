"""One job of an exploration: a quantisation, and the figures of each core that is made from it."""

from dataclasses import dataclass
from functools import cache

from neurohw.errors import BudgetError, CheckError, InputError
from neurohw.fixed.budget import Budget
from neurohw.fixed.cost import CostModel
from neurohw.fixed.goal import Goal
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import Quantised, quantise
from neurohw.flow.digital.architecture import CoreChoice, choose_architecture
from neurohw.flow.digital.target import HardwareTarget
from neurohw.hdl.core import Core
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array, Shape, Value
from neurohw.report.digital.build import Timing
from neurohw.report.digital.front import Figures, Options

_DEFAULT_PERIOD = 10
"""In nanoseconds: a default stage is meant for 100 MHz. Its LUTs and adders take about one for each unit of delay."""


@dataclass(frozen=True)
class Study:
    """What all jobs share."""

    rows: Array | None
    sample_shape: Shape | None
    labels: Array | None
    ports: Ports
    seed: int
    keep_network: bool
    family: str | None
    board: str | None


@dataclass(frozen=True)
class Job:
    """Each of `forms` holds the options for one core, all of the same architecture."""

    netlist: Netlist
    budget: Options
    forms: list[Options]


class JobResult(Value):
    """For each form of a job, its figures or the reason why it has none."""

    outcomes: tuple[Figures | str, ...]


def run_job(study: Study, job: Job) -> JobResult:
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
                sample_shape=study.sample_shape,
                seed=study.seed,
            )
        except BudgetError as error:
            return error

    def quantise_once(cost: CostModel) -> Quantised:
        result = attempt(cost)
        if isinstance(result, BudgetError):
            raise result
        return result

    goal = Goal.of(job.netlist, budget, study.ports)
    outcomes: list[Figures | str] = []
    for form in job.forms:
        try:
            target = HardwareTarget.of(family=study.family, board=study.board, **form)
            outcomes.append(_figures(choose_architecture(goal, quantise_once, target)))
        except (CheckError, InputError) as error:
            # Until a quantisation has ended, bad input is the model's or the data's, and no core can do better.
            if isinstance(error, InputError) and not attempt.cache_info().currsize:
                raise
            outcomes.append(str(error))
    return JobResult(outcomes=outcomes)


def _figures(choice: CoreChoice) -> Figures:
    core = choice.core
    return Figures(
        architecture=core.architecture,
        lanes=core.folding_figures and core.folding_figures["lanes"],
        fidelity=choice.quantised.fidelity,
        needs=choice.needs or core.resources,
        timing=Timing(latency=core.latency, interval=core.interval, variable_latency=core.variable_latency),
        period=_period(core),
    )


def _period(core: Core) -> int:
    """In nanoseconds, roughly. A chip's unit of delay is far finer than an FPGA's."""
    usual_delay = core.family.stage_delays[0]
    if core.family.is_chip:
        return max(round(1e9 / core.family.pipelined_clock * core.stage_delay / usual_delay), 1)
    return _DEFAULT_PERIOD + core.stage_delay - usual_delay
