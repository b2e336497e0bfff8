"""The quantiser: the cheapest integer netlist that follows a float netlist within a budget."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.fixed import advice
from neurohw.fixed.advice import MissedBudgetError
from neurohw.fixed.budget import Budget, Tolerance
from neurohw.fixed.cost import CostModel
from neurohw.fixed.fidelity import Fidelity
from neurohw.fixed.goal import DEFAULT_AGREEMENT, Goal, Limits
from neurohw.fixed.hand_formats import Formats, Precision
from neurohw.fixed.judging.assessment import measured
from neurohw.fixed.judging.dataset import FEWEST_ROWS_TO_SPLIT, Dataset, as_runs
from neurohw.fixed.judging.judge import Judge
from neurohw.fixed.judging.structure import count_clipping, structure
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.meanings import with_meanings
from neurohw.fixed.ports import Ports
from neurohw.fixed.prepare import without_output_formats
from neurohw.fixed.problem import Problem
from neurohw.fixed.request import Request
from neurohw.fixed.search.driver import smallest, tabulated
from neurohw.fixed.search.methods import methods_for
from neurohw.fixed.search.rounding import RoundedNetwork
from neurohw.fixed.search.task import Candidate, Task
from neurohw.fixed.search.within_size import best_within
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Format, Netlist
from neurohw.netlist.values import Array

_COARSE_INPUTS = Limits(agreement=DEFAULT_AGREEMENT, rms=Tolerance(0.01))
"""With no budget named, an input format that costs more than this on the data is taken for a mistake."""
_AIMS_BESIDE_SET_FORMATS = 1.0, 0.4
"""The error of the open formats adds to that of the set ones, so after a near miss they get less of the budget."""
_MOST_MENDED_SHARE = 1.5


@dataclass(frozen=True)
class Quantised:
    design: IntegerNetlist
    fidelity: Fidelity


def quantise(
    netlist: Netlist,
    data: ArrayLike | None = None,
    *,
    cost: CostModel,
    budget: Budget | None = None,
    ports: Ports | None = None,
    formats: Formats | PathLike | None = None,
    precision: Precision = None,
    labels: ArrayLike | None = None,
    sample_shape: tuple[int, ...] | None = None,
    seed: int = 0,
) -> Quantised:
    """Choose every format that the netlist and the options leave open. A netlist that is exact needs no `data`.

    The options are those of `neurohw build`, and `sample_shape` is that of an image or a signal before it became a row.
    Raises `BudgetError` if no design is found that meets the budget, with advice that has been tried.
    """
    runs = None if data is None else as_runs(data, netlist)
    request = Request(
        netlist, runs, labels, cost, budget or Budget(), ports or Ports(), formats, precision, sample_shape, seed
    )
    # With one thread, sums do not depend on the number of cores, and nor does the design.
    with threadpool_limits(1):
        try:
            return _quantise(request)
        except MissedBudgetError as miss:
            raise advice.refusal(miss, request, _quantise) from None


def _quantise(request: Request) -> Quantised:
    goal = Goal.of(request.netlist, request.budget, request.ports)
    truth = truth_of(request, goal)
    if request.runs is None:
        return _without_data(Problem(request, goal, None))

    data = Dataset(goal, request.runs, truth, np.random.default_rng(request.seed))
    goal = replace(goal, too_few_rows=_too_few_rows(data))
    problem = Problem(request, goal, data.for_goal(goal))
    if problem.size is not None:
        task = problem.task(replace(goal, set_limits=Limits()))
        return reported(problem, task.judge, best_within(task, problem.size))
    # Formats that the model or the user set answer to no budget, unless the user names one.
    has_free_hand = problem.exact is None and (goal.budget.is_named or not problem.by_hand.by_cell)
    if has_free_hand or problem.may_teach:
        task = problem.task(goal)
        return reported(problem, task.judge, _search(task))
    return _in_set_formats(problem)


def truth_of(request: Request, goal: Goal) -> Array | None:
    """As `Goal.truth`, for the request's rows. A budget in accuracy cannot do without it."""
    truth = None if request.runs is None else goal.truth(request.labels, request.runs[..., 0].size)
    if goal.budget.accuracy_drop is not None and truth is None:
        raise InputError("--accuracy-drop needs data whose labels are the model's classes. Name them with --target.")
    return truth


def _too_few_rows(data: Dataset) -> str | None:
    """Why the rows cannot vouch for a network that is pruned or retrained, if the budget would allow one."""
    goal = data.goal
    if not goal.budget.is_named or goal.netlist.has_state:
        return None
    rows = f"{data.independent_rows:,} independent row{'' if data.independent_rows == 1 else 's'}"
    if data.independent_rows < data.used_rows:
        rows += f" (the other {data.used_rows - data.independent_rows:,} repeat these, or follow them closely in time)"
    if not data.is_split:
        return f"the data has {rows}, and it takes {FEWEST_ROWS_TO_SPLIT} or more to hold some back"
    drop = goal.budget.accuracy_drop
    if drop is None:
        return None
    # Even a design that is never wrong where the model is right would get this bound from the labels.
    least_bound = data.looks.standard_errors**2 / data.independent_held_rows
    if least_bound <= drop:
        return None
    needed = float(f"{1.1 * data.independent_rows * least_bound / drop:.2g}")
    return f"the data has {rows}, and it takes about {needed:,.0f} to show a drop of no more than {drop:g}"


def _without_data(problem: Problem) -> Quantised:
    # Only a lowering that fails says which cell needs the data.
    lowered = problem.exact_table or problem.exact or problem.lower_exactly()
    notes = ["with no data, the formats were not compared with the float model"] if problem.by_hand.by_cell else []
    fields = structure(lowered, problem.prepared, problem.goal, is_table=lowered is problem.exact_table)
    return Quantised(
        with_meanings(lowered, problem.goal.netlist),
        Fidelity(output=problem.goal.output, exact=True, notes=notes, **fields),
    )


def _search(task: Task, aim: float = 1.0) -> Candidate:
    """The smallest design that is confirmed. Raises `MissedBudgetError` with the one that came closest."""
    methods = methods_for(task)
    try:
        result = smallest(task, methods, aim=aim)
    except InputError as overflow:
        raise MissedBudgetError(task.judge, overflow) from None
    if result.best is not None:
        return result.best if task.settings.binary_steps else tabulated(task, result.best)
    unscreened = [method.closest for method in methods if isinstance(method, RoundedNetwork) and method.closest]
    raise MissedBudgetError(task.judge, min([*result.misses, *unscreened], key=lambda each: each.verdict.share))


def _in_set_formats(problem: Problem) -> Quantised:
    """The model as it is in the formats that are set, measured against the float model."""
    is_held_to_budget = problem.goal.budget.is_named and bool(problem.by_hand.by_cell)
    task = problem.task(problem.goal if is_held_to_budget else _excused(problem))
    for aim in _AIMS_BESIDE_SET_FORMATS:
        lowered = problem.exact_table or problem.exact or _following_set_formats(problem, aim)
        verdict = task.judge.confirm(lowered.design, is_thorough=bool(problem.by_hand.by_cell))
        candidate = Candidate(lowered, verdict, problem.request.cost, is_table=lowered is problem.exact_table)
        if verdict.passes:
            return reported(problem, task.judge, candidate)
        if problem.exact is not None or verdict.share > _MOST_MENDED_SHARE:
            break
    raise MissedBudgetError(task.judge, candidate)


def _following_set_formats(problem: Problem, aim: float) -> Lowered:
    """The formats that are left open are chosen so as to follow the model in those that are set."""
    unrounded, output_formats = without_output_formats(problem.formatted)
    try:
        return _search(problem.task(problem.goal.ending_as(unrounded), output_formats), aim).lowered
    except MissedBudgetError as miss:
        # One code's difference before a coarse format is a leap after it, which no budget was named to forbid.
        if (problem.request.sets_inner_formats or problem.is_quantised) and isinstance(miss.closest, Candidate):
            return miss.closest.lowered
        raise


def _excused(problem: Problem) -> Goal:
    """The goal by which a design in set formats is measured against the float model."""
    request = problem.request
    limits = problem.goal.limits
    sets_only_inputs = isinstance(request.ports.inputs, Format) and not (
        request.sets_inner_formats or isinstance(request.ports.outputs, Format)
    )
    if not sets_only_inputs:
        return replace(problem.goal, set_limits=Limits())
    agreement = _COARSE_INPUTS.agreement if limits.agreement else None
    rms = _COARSE_INPUTS.rms if limits.rms else None
    return replace(problem.goal, set_limits=Limits(agreement=agreement, rms=rms))


def reported(problem: Problem, judge: Judge, best: Candidate) -> Quantised:
    fidelity = Fidelity(
        output=problem.goal.output,
        exact=best.lowered is problem.exact or best.lowered is problem.exact_table,
        max_logic=problem.size,
        whole_inputs=problem.policy.whole_ports(best.lowered.design),
        clipping=count_clipping(best.lowered.design, problem.formatted, judge.data.runs, problem.goal.netlist),
        **structure(best.lowered, problem.prepared, problem.goal, best.replacement, is_table=best.is_table),
        **measured(judge, best.verdict, best.lowered.state_ranges),
    )
    return Quantised(with_meanings(best.lowered, problem.goal.netlist), fidelity)
