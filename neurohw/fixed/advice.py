"""Why a budget was missed, and what would really mend it."""

import numpy as np

from neurohw.errors import BudgetError
from neurohw.fixed.budget import Tolerance
from neurohw.fixed.goal import Answers
from neurohw.fixed.judge import Judge, Verdict
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.netlist import Format
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

_SPARE = 1.3
"""A budget that is offered in place of the missed one leaves this much room above what was reached."""
_LARGE_OFFSET = 200


def missed(verdict: Verdict, judge: Judge, policy: InputPolicy, *, has_set_formats: bool) -> BudgetError:
    worst = max(verdict.findings, key=lambda each: each.usage)
    remedies = _remedies(judge, policy, has_set_formats) + _budget_reached(verdict, judge)
    advice = ", or ".join(remedies) or "if the model has huge weights that cancel, retrain it with regularisation"
    return BudgetError(f"the budget cannot be met: in the best design, {worst.text}. {advice[0].upper()}{advice[1:]}.")


def _remedies(judge: Judge, policy: InputPolicy, has_set_formats: bool) -> list[str]:
    data, sampler = judge.data, judge.sampler
    if data.stray:
        return [f"{data.stray.describe(judge.goal.netlist.input_columns)}: correct or drop that row"]
    if isinstance(policy.format, Format) and not _suffices(judge, policy.format):
        return [f"leave out --input-format, which by itself loses too much{_better_format(judge)}"]
    if has_set_formats:
        return ["widen the formats that you set"]
    spans = sampler.high - sampler.low
    if policy.format is None and ((np.maximum(sampler.low, -sampler.high) > _LARGE_OFFSET * spans) & (spans > 0)).any():
        return ["use --input-format free, so that the host takes away the large offset of the inputs"]
    return []


def _suffices(judge: Judge, format: Format, usage: float = 1.0) -> bool:
    """Whether the float model itself meets the budget on inputs in this format."""

    def predict(runs: Array) -> Answers:
        scores = simulate(judge.goal.netlist, format.snap(runs))
        return judge.goal.answers(scores.reshape(-1, scores.shape[-1]))

    return judge.screen(predict).usage <= usage


def _better_format(judge: Judge) -> str:
    rows = judge.data.rows
    signed, whole_bits = bool(rows.min() < 0), int(np.frexp(max(rows.max(), -rows.min()))[1])
    for width in range(4, 33, 2):
        if _suffices(judge, Format.fixed(width, fraction := width - signed - whole_bits, signed=signed), 0.5):
            return f", or use {'us'[signed]}{width}.{fraction}"
    return ""


def _budget_reached(verdict: Verdict, judge: Judge) -> list[str]:
    """Options that the best design meets. They name a budget, so only --max-error still holds across the ports."""
    limits, budget = judge.goal.limits, judge.goal.budget

    def factor(*kinds: str, near: bool = True) -> float:
        own = (
            each for each in verdict.findings if each.limit in kinds and not (near and each.place == "across the ports")
        )
        return usage * _SPARE if (usage := max((each.usage for each in own), default=0)) > 1 else 1

    options, tolerances = [], list[Tolerance]()
    if limits.agreement is not None:
        misses = max(1 - limits.agreement, 1e-4 * (factor("agreement") > 1)) * factor("agreement")
        tolerances.append(Tolerance(2 * misses))
        options.append(f"--agreement {1 - float(f'{misses:.2g}'):.6g}")
    if limits.accuracy_drop is not None:
        tolerances.append(Tolerance(limits.accuracy_drop * factor("accuracy_drop")))
        options.append(f"--accuracy-drop {tolerances[-1]}")
    if limits.rms is not None:
        # With no --max-error, the limit on a row follows from the RMS one.
        by_rows = 1 if budget.worst else factor("worst") * (1 if budget.rms else 2)
        tolerances.append(limits.rms.times(max(factor("rms"), by_rows)))
        options.append(f"--error {tolerances[-1]}")
    if budget.worst is not None:
        tolerances.append(budget.worst.times(factor("worst", near=False)))
        options.append(f"--max-error {tolerances[-1]}")
    if any({"share": each.amount >= 0.5, "dB": each.amount > -6}.get(each.unit) for each in tolerances):
        return []
    keeps = ["--keep-network"] * (not budget.is_named)
    return [f"ask for what it reaches, with {' '.join([*options, *keeps])}"]
