"""The quantiser: the cheapest integer netlist that follows a float netlist within a budget."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurohw.errors import BudgetError, InputError
from neurohw.files import PathLike
from neurohw.fixed.budget import Budget as Named
from neurohw.fixed.calibration import Calibration
from neurohw.fixed.cost import CostModel
from neurohw.fixed.distil.search import distil
from neurohw.fixed.fidelity import Fidelity, count_clipping, measure_accuracy
from neurohw.fixed.goal import Goal, class_indices
from neurohw.fixed.hand_formats import Formats, apply_formats
from neurohw.fixed.integer import IntegerNetlist
from neurohw.fixed.judge import Budget, Judge, Verdict
from neurohw.fixed.lowering.context import NeedsDataError, Settings
from neurohw.fixed.lowering.design import Lowered, lower
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.ports import Ports
from neurohw.fixed.prepare import prepare, sum_name
from neurohw.fixed.search import Candidate, search_price
from neurohw.netlist import Format, Gate, Iterate, Netlist, Quantise
from neurohw.netlist.values import Array, dense

_CALIBRATION_SAMPLES = 6000


@dataclass(frozen=True)
class Quantised:
    design: IntegerNetlist
    fidelity: Fidelity


def quantise(
    netlist: Netlist,
    data: ArrayLike | None = None,
    *,
    cost: CostModel,
    budget: Named | None = None,
    ports: Ports | None = None,
    formats: Formats | PathLike | None = None,
    precision: Format | str | int | None = None,
    labels: ArrayLike | None = None,
    seed: int = 0,
) -> Quantised:
    """Choose every format that the netlist and `formats` leave open. A netlist that is exact needs no `data`.

    The options are those of `neurohw build`. Raises `BudgetError` if no design is found that meets the budget.
    """
    budget, ports = budget or Named(), ports or Ports()
    goal = Goal.of(netlist, budget, ports)
    goal = Goal.with_roles(netlist, (), "values") if goal.output == "heads" else goal
    agreement, accuracy_drop, error = budget.agreement, budget.accuracy_drop, budget.rms and budget.rms.amount
    input_format, input_range = ports.inputs, ports.limits
    held_to = Budget(goal.limits.agreement, (error or 0.01) if goal.limits.rms else None, accuracy_drop)
    runs = None if data is None else _as_runs(data, netlist)
    rows = None if runs is None else runs.reshape(-1, runs.shape[-1])
    truth = None if rows is None else class_indices(goal, labels, len(rows))
    if accuracy_drop is not None and truth is None:
        raise InputError("--accuracy-drop needs data whose labels are the model's classes. Name them with --target.")
    formatted, pinned = goal.netlist, frozenset[str]()
    if formats is not None:
        formatted, pinned = apply_formats(goal.netlist, formats, runs)
    policy = InputPolicy.of(netlist.input_size, rows, input_format, input_range)
    job = _Job(prepare(formatted, pinned), _settings(formatted, pinned, goal, cost), policy, goal.output == "class")
    if runs is None or rows is None:
        return Quantised(job.lower().design, Fidelity(output=goal.output, exact=True))

    def judge_of(reference: Netlist, budget: Budget) -> Judge:
        return Judge(reference, runs, budget, policy, np.random.default_rng(seed), truth)

    # With one thread, sums do not depend on the number of cores, and nor does the design.
    with threadpool_limits(1):
        exact = job.lower_if_exact()
        # Formats that the model or the user set answer to no budget, unless the user names one.
        has_no_budget = (agreement, error, accuracy_drop) == (None, None, None)
        is_excused = has_no_budget and (formats is not None or (exact is not None and input_format is None))
        judge = judge_of(goal.netlist, Budget() if is_excused else held_to)
        if exact is not None:
            best = Candidate(exact, judge(exact.design))
        elif is_excused:
            best = job.search(judge_of(formatted, held_to), seed)
            best = Candidate(best.lowered, judge(best.lowered.design)) if best.passes else best
        else:
            best = job.search(judge, seed)
    is_constrained = formats is not None or input_format is not None
    if not best.passes and (exact is None or is_constrained):
        raise _missed(best.verdict, judge, is_constrained=is_constrained)

    held = None if truth is None else judge.held_indices
    fidelity = Fidelity(
        output=goal.output,
        exact=exact is not None,
        method=judge.method,
        rows=judge.row_count,
        samples=judge.sample_count,
        agreement=best.verdict.agreement,
        error=best.verdict.error,
        accuracy_drop=best.verdict.accuracy_drop,
        accuracy=None if truth is None else measure_accuracy(best.lowered, goal.netlist, rows[held], truth[held]),
        clipping=count_clipping(best.lowered, formatted, runs),
    )
    return Quantised(best.lowered.design, fidelity)


@dataclass(frozen=True)
class _Job:
    netlist: Netlist
    settings: Settings
    policy: InputPolicy
    gives_class: bool

    def lower(self, calibration: Calibration | None = None, price: float = 0.0) -> Lowered:
        settings = replace(self.settings, calibration=calibration, price=price)
        return lower(self.netlist, settings, self.policy, gives_class=self.gives_class)

    def lower_if_exact(self) -> Lowered | None:
        try:
            return self.lower()
        except NeedsDataError:
            return None

    def search(self, judge: Judge, seed: int) -> Candidate:
        """The cheaper of the netlist rounded as it stands and a student trained to imitate it."""
        rng, budget, cost = np.random.default_rng([seed, 1]), judge.budget, self.settings.cost
        calibration = Calibration(self.netlist, judge.fitting_runs(_CALIBRATION_SAMPLES), judge.harm, rng)
        slack = max(budget.error or budget.accuracy_drop or 1 - (budget.agreement or 0), 1e-5)
        best = search_price(partial(self.lower, calibration), judge, slack**2 / 1000)
        if not cost.unrolled or self.settings.binary_steps or budget.agreement == 1:
            return best
        size = cost.size(best.lowered.design) if best.passes else np.inf
        student = distil(self.netlist, calibration, judge, self.policy, rng, gives_class=self.gives_class)
        return student if student and cost.size(student.lowered.design) < size else best


def _as_runs(data: ArrayLike, netlist: Netlist) -> Array:
    """The data with the shape (run, step, column)."""
    rows = np.asarray(data, float)
    if rows.ndim not in (2, 3) or rows.shape[-1] != netlist.input_size or not len(rows):
        raise InputError(
            f"the data has the shape {rows.shape}, but the model takes rows of {netlist.input_size} values. "
            "Give one or more samples, one in each row."
        )
    if not np.isfinite(rows).all():
        raise InputError(f"row {np.argwhere(~np.isfinite(rows))[0][-2]} of the data holds NaN or infinity. Remove it.")
    return rows if rows.ndim == 3 and netlist.has_state else rows.reshape(1, -1, rows.shape[-1])


def _settings(netlist: Netlist, pinned: frozenset[str], goal: Goal, cost: CostModel) -> Settings:
    gates = [cell for cell in netlist.cells if isinstance(cell, Gate)]
    pinned |= {
        sum_name(gate) for gate in gates if gate.weights.dtype.kind == "i" or not (dense(gate.weights) % 1).any()
    }
    has_set_grids = bool(pinned) or any(isinstance(cell, Quantise | Iterate) for cell in netlist.cells)
    ranked = netlist.scores if goal.output in ("class", "ranking") else None
    return Settings(cost, pinned, ranked, binary_steps=has_set_grids or netlist.has_state)


def _missed(verdict: Verdict, judge: Judge, *, is_constrained: bool) -> BudgetError:
    measures = {"agreement": verdict.agreement, "error": verdict.error, "accuracy drop": verdict.accuracy_drop}
    reached = " and ".join(
        f"{name} {measure.value:.5g} (at worst {measure.bound:.5g}) against the {measure.asked:g} asked"
        for name, measure in measures.items()
        if measure and measure.asked is not None
    )
    remedy = (
        "Loosen the budget, or widen the formats that you set."
        if is_constrained
        else "Loosen the budget or give more data. If the model has huge weights that cancel, retrain it with "
        "regularisation."
    )
    return BudgetError(
        f"the budget cannot be met: the best design reached {reached}, on {judge.sample_count:,} samples. {remedy}"
    )
