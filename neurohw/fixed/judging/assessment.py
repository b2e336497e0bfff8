"""The figures of a finished design against the model, from the judge's last verdict."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neurohw.fixed.fidelity import Accuracy, ClassFigures, Measure, WorstInput
from neurohw.fixed.judging.checks import Checks, percent
from neurohw.fixed.judging.evidence import Examination
from neurohw.fixed.judging.judge import Judge, Verdict
from neurohw.fixed.judging.measures import Outcome
from neurohw.proportions import binomial_interval

_FEWEST_CLASS_SAMPLES = 100
_TWO_SIDED_95 = 1.96
_USUAL_ZEROS = 0.01
"""An output that passes through zero has about this share of its values rounded to zero, at the most."""

Outcomes = Examination[Outcome]


def measured(judge: Judge, verdict: Verdict, state_ranges: dict[str, tuple[float, float]]) -> dict[str, Any]:
    """The fields of `Fidelity` that compare the design with the model."""
    goal = judge.goal
    outcomes = verdict.outcomes
    assert outcomes is not None
    rows = outcomes.own_rows
    made = [each for each in outcomes.near if each.samples is not rows.samples]
    fields: dict[str, Any] = {
        "method": judge.evidence.method,
        "rows": len(rows.differs),
        "independent_rows": len(np.unique(judge.data.groups[judge.data.held])) if judge.data.is_split else 0,
        "samples": sum(len(each.differs) for each in (rows, *made)),
        "given_rows": len(outcomes.given.differs),
        "worst": list(_worst_inputs(judge, outcomes)),
        "notes": [*_notes(judge, outcomes.given), *judge.evidence.notes(outcomes.given, state_ranges)],
    }
    if goal.decisions:
        fields["agreement"] = _agreement(verdict.checks, outcomes)
        fields["classes"] = _classes(judge, outcomes)
    if len(goal.value_columns):
        fields["error"] = _error(verdict.checks, outcomes)
    if goal.limits.accuracy_drop is not None:
        fields["accuracy_drop"] = _accuracy_drop(verdict.checks, outcomes)
    truth = rows.samples.truth
    if truth is not None:
        hardware = np.mean(rows.given.picks == truth)
        model = np.mean(rows.samples.expected.picks == truth)
        fields["accuracy"] = Accuracy(hardware=hardware, model=model, rows=len(truth))
    return fields


def _across_ports(outcomes: Outcomes) -> Outcome | None:
    return next((each for each in outcomes.harder if each.samples.place == "across the ports"), None)


def _shares_of_samples(outcomes: list[Outcome]) -> list[int]:
    return [len(each.differs) for each in outcomes]


def _agreement(checks: Checks, outcomes: Outcomes) -> Measure:
    near = outcomes.near
    misses = np.average([each.disagreement.value for each in near], axis=0, weights=_shares_of_samples(near))
    bounds = checks.drop_by_agreement(near)
    worst = int(bounds.argmax())
    count = len(outcomes.own_rows.differs)
    hits = count - int(outcomes.own_rows.differs[:, worst].sum())
    across = _across_ports(outcomes)
    return Measure(
        asked=checks.data.goal.limits.agreement,
        value=1 - misses[worst],
        bound=max(1 - bounds[worst], 0),
        rows=hits / count,
        rows_interval=binomial_interval(hits, count),
        given=1 - outcomes.given.differs.mean(axis=0).max(),
        across_ports=across and 1 - across.differs.mean(axis=0).max(),
    )


def _error(checks: Checks, outcomes: Outcomes) -> Measure:
    near = outcomes.near
    squares = np.average([each.rms() ** 2 for each in near], axis=0, weights=_shares_of_samples(near))
    bounds = [each.rms_bound(checks.standard_errors) for each in near]
    if checks.data.is_split:
        bounds.append(checks.own_rms_bound(outcomes.own_rows))
    bound = np.max(bounds, axis=0)
    limits = checks.scales.rms
    worst = int((bound if limits is None else bound / limits).argmax())
    on_rows = outcomes.own_rows.samples.ratio(outcomes.own_rows.errors[:, [worst]] ** 2)
    interval = [on_rows.bound(side * _TWO_SIDED_95)[0] for side in (-1, 1)]
    across = _across_ports(outcomes)
    return Measure(
        asked=None if limits is None else limits[worst],
        value=np.sqrt(squares[worst]),
        bound=bound[worst],
        rows=np.sqrt(on_rows.value[0]),
        rows_interval=np.sqrt(np.maximum(interval, 0)).tolist(),
        given=outcomes.given.rms().max(),
        across_ports=across and across.rms().max(),
    )


def _accuracy_drop(checks: Checks, outcomes: Outcomes) -> Measure:
    rows = outcomes.own_rows
    bounds = np.minimum(checks.drop_by_labels(rows), checks.drop_by_agreement(outcomes.near))
    worst = int(bounds.argmax())
    drop = rows.accuracy_drop()
    value = drop.value[worst]
    doubt = _TWO_SIDED_95 * max(drop.standard_error[worst], 1 / checks.data.independent_held_rows)
    return Measure(
        asked=checks.data.goal.limits.accuracy_drop,
        value=value,
        bound=bounds[worst],
        rows=value,
        rows_interval=(value - doubt, value + doubt),
        given=outcomes.given.accuracy_drop().value.max(),
    )


def _classes(judge: Judge, outcomes: Outcomes) -> list[ClassFigures]:
    shares = [each.class_shares for each in outcomes.near]
    is_seen = np.array([each.samples >= _FEWEST_CLASS_SAMPLES for each in shares])
    lost = np.where(is_seen, [each.lost.value for each in shares], 0).max(axis=0)
    gained = np.where(is_seen, [each.gained.value for each in shares], 0).max(axis=0)
    counts = outcomes.given.class_counts()
    drops = None if judge.data.truth is None else outcomes.given.recall_drops()
    found = list[ClassFigures]()
    for place, decision in enumerate(judge.goal.decisions):
        for pick, label in enumerate(decision.labels):
            index = len(found)
            has_samples = is_seen[:, index].any()
            figures = ClassFigures(
                decision=decision.name,
                label=label,
                rows=int(counts.samples[index]),
                lost=int(counts.lost[index]),
                gained=int(counts.gained[index]),
                lost_share=lost[index] if has_samples else None,
                gained_share=gained[index] if has_samples else None,
                recall_drop=None if drops is None else drops[index],
                recall=_recall(outcomes.own_rows, place, pick),
            )
            found.append(figures)
    return found


def _recall(rows: Outcome, decision: int, label: int) -> float | None:
    if rows.samples.truth is None:
        return None
    picks = rows.given.picks[rows.samples.truth[:, decision] == label, decision]
    return float((picks == label).mean()) if len(picks) else None


def _worst_inputs(judge: Judge, outcomes: Outcomes) -> Iterator[WorstInput]:
    every_set = outcomes.every_set
    for limit in judge.worst_limits:
        for place in dict.fromkeys(each.samples.place for each in every_set):
            own = [each for each in every_set if each.samples.place == place]
            worst = limit.worst_input(own, is_held=judge.is_enforced(limit, place))
            if worst is not None:
                yield worst


def _notes(judge: Judge, given: Outcome) -> Iterator[str]:
    goal = judge.goal
    data = judge.data
    if goal.too_few_rows:
        outcome = "no smaller network was trained" if goal.is_traded else "your network was kept, and only rounded"
        yield f"{outcome}: {goal.too_few_rows}"
    if data.stray:
        text = data.stray.describe(goal.netlist.input_columns)
        others = int(data.is_stray.sum()) - 1
        if others:
            text += f", and {others:,} more rows are as far out"
        yield f"{text}; if that is a fault, mend it for a smaller core"
    yield from _lost_to_zero(judge, given)


def _lost_to_zero(judge: Judge, given: Outcome) -> Iterator[str]:
    """An error that is small beside the range can still be all of a small value."""
    goal = judge.goal
    expected = given.samples.expected.values
    if not expected.size:
        return
    # What floats leave of an exact zero is no value.
    is_value = np.abs(expected) > 1e-12 * judge.scales.spans
    is_lost = np.abs(given.given.values - expected) >= np.abs(expected)
    shares = (is_value & is_lost).mean(axis=0)
    zero_shares = (is_value & (given.given.values == 0)).mean(axis=0)
    is_never_zero = (expected > 0).all(axis=0) | (expected < 0).all(axis=0)
    zero_shares = np.where(is_never_zero | (zero_shares > _USUAL_ZEROS), zero_shares, 0)
    shares = np.where(is_never_zero, shares, 0)
    advice = "if small values matter, name --relative-error"
    if zero_shares.any():
        name = goal.column_names[goal.value_columns[zero_shares.argmax()]]
        yield f"{name} is zero on {percent(zero_shares.max())} of the given rows where the model's is not; {advice}"
    elif shares.any():
        name = goal.column_names[goal.value_columns[shares.argmax()]]
        yield f"{name} is off by its own size or more on {percent(shares.max())} of the given rows; {advice}"
