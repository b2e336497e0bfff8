"""The limits that a design must hold, each as the share of it that the design uses."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from neurohw.fixed.goal import CLASS_FACTOR, DEFAULT_LEAD, Goal
from neurohw.fixed.measures import Outcome, Scales
from neurohw.fixed.trials import STANDARD_ERRORS, Place
from neurohw.netlist.values import Array

_SAMPLES_PER_MISS, _FAR_SAMPLES_PER_MISS = 5, 25
"""A class is judged on made samples only if its limit would allow this many misses among them.

Across the ports no rare class is sought out, and the limit on the lead guards it instead.
"""
_SEARCH_MARGIN = 0.9
"""A longer search would find somewhat worse, so what is found must stay this far within the limit."""
_ROW_MISS = 1.25


class Finding(NamedTuple):
    usage: float
    """The share of the limit that is used; above 1 it is missed."""
    limit: Literal["agreement", "accuracy_drop", "rms", "worst", "lead"]
    place: Place
    text: str
    is_count: bool = False
    """A count of given rows, which says that a limit is missed but not by how much."""


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _class_name(goal: Goal, index: int) -> str:
    names = [
        f"class {label!r}" + f" of {each.name}" * bool(each.name) for each in goal.decisions for label in each.labels
    ]
    return names[index]


def _where(outcome: Outcome) -> str:
    return "on the given rows" if outcome.trial.place == "given rows" else outcome.trial.place


def _of(goal: Goal, decision: int) -> str:
    return f" of {name}" if (name := goal.decisions[decision].name) else ""


def on_samples(goal: Goal, scales: Scales, outcome: Outcome) -> Iterator[Finding]:
    """The limits on averages, which must hold with confidence."""
    limits, place, where = goal.limits, outcome.trial.place, _where(outcome)
    is_far = place == "across the ports"
    if limits.agreement is not None and (limits.classes_across_ports or not is_far):
        allowed, (value, bound) = max(1 - limits.agreement, 1e-12), outcome.disagreement()
        # With no miss seen, the variance is no guide, and one more miss stands in for it.
        unseen = 0 if limits.agreement == 1 or goal.netlist.has_state else 1
        worst = int(bound.argmax())
        text = f"the agreement{_of(goal, worst)} is {_percent(1 - value[worst])} {where}"
        text += f", and may be {_percent(1 - bound[worst])}, against {_percent(limits.agreement)}"
        if outcome.trial.classes is None:
            yield Finding((bound[worst] + unseen / len(outcome.differs)) / allowed, "agreement", place, text)
        shares, allowed = outcome.class_shares(), CLASS_FACTOR * allowed
        for verb, (value, bound) in ("loses", shares.lost), ("wrongly gains", shares.gained):
            usage = (bound + unseen / np.maximum(shares.samples, 1)) / allowed
            usage *= shares.samples >= (_FAR_SAMPLES_PER_MISS if is_far else _SAMPLES_PER_MISS) / allowed
            usage *= True if outcome.trial.classes is None else outcome.trial.classes
            worst = int(usage.argmax())
            text = f"{_class_name(goal, worst)} {verb} {_percent(value[worst])} of its samples {where}"
            text += f", and perhaps {_percent(bound[worst])}, against a limit of {_percent(allowed)}"
            yield Finding(usage[worst], "agreement", place, text)
    if limits.accuracy_drop is not None and not is_far:
        yield from _accuracy(goal, scales, outcome, is_sure=False)
    if scales.rms is not None and not is_far and outcome.trial.classes is None:
        yield _rms(goal, outcome, outcome.rms().bound, scales.rms)


def on_own_rows(goal: Goal, scales: Scales, outcome: Outcome) -> Iterator[Finding]:
    """The RMS error of one part's rows, as an estimate of that of new rows."""
    if scales.rms is not None:
        # Squared errors have a long tail that few rows miss, so these get twice the margin.
        squares = outcome.errors**2
        doubt = squares.std(axis=0) * np.sqrt(outcome.trial.scarcity / len(squares))
        yield _rms(goal, outcome, np.sqrt(squares.mean(axis=0) + 2 * STANDARD_ERRORS * doubt), scales.rms)


def on_given_rows(goal: Goal, scales: Scales, outcome: Outcome) -> Iterator[Finding]:
    """The same limits on the rows as they are, which are counted and not estimated."""
    limits = goal.limits
    if limits.agreement is not None:
        allowed, misses = 1 - limits.agreement + 1e-12, outcome.differs.sum(axis=0)
        if misses.max() > allowed * len(outcome.differs):
            text = f"the class{_of(goal, int(misses.argmax()))} differs on {misses.max():,} of {len(outcome.differs):,}"
            yield Finding(_ROW_MISS, "agreement", "given rows", f"{text} given rows", is_count=True)
        rows, *changes = outcome.class_counts()
        for verb, counts in zip(("loses", "wrongly gains"), changes, strict=True):
            if (excess := counts - CLASS_FACTOR * allowed * rows).max() > 0:
                worst = int(excess.argmax())
                text = f"{_class_name(goal, worst)} {verb} {counts[worst]:,} of the given rows, and has {rows[worst]:,}"
                yield Finding(_ROW_MISS, "agreement", "given rows", text, is_count=True)
    if limits.accuracy_drop is not None:
        findings = _accuracy(goal, scales, outcome, is_sure=True)
        yield from (each._replace(usage=_ROW_MISS, is_count=True) for each in findings if each.usage > 1 + 1e-9)
    if scales.rms is not None:
        yield _rms(goal, outcome, outcome.rms().value, scales.rms)


def at_worst(goal: Goal, scales: Scales, outcome: Outcome) -> Iterator[Finding]:
    """The limits that each sample must hold by itself."""
    place = outcome.trial.place
    margin = 1 if place == "given rows" else _SEARCH_MARGIN
    if scales.worst is not None and (goal.limits.worst_across_ports or place != "across the ports"):
        sample, column = divmod(int((outcome.held_errors / scales.worst).argmax()), len(scales.worst))
        share, limit = outcome.held_errors[sample, column], scales.worst[column]
        text = f"{goal.column_names[goal.value_columns[column]]} is off by {_percent(share)} of its range"
        text += f" {_at(outcome, sample)}, against a limit of {_percent(limit)}"
        yield Finding(share / limit / margin, "worst", place, text)
    if goal.limits.classes_across_ports and not scales.has_jumps:
        sample, decision = divmod(int(outcome.leads.argmax()), len(goal.decisions))
        lead = max(outcome.leads[sample, decision], 0)
        text = f"the class{_of(goal, decision)} differs {_at(outcome, sample)}, though the model's winner leads by "
        yield Finding(lead / DEFAULT_LEAD / margin, "lead", place, f"{text}{_percent(lead)} of the scores' range")


def _at(outcome: Outcome, sample: int) -> str:
    trial = outcome.trial
    if trial.place != "given rows":
        return f"on an input {'near the data' if trial.place == 'near the data' else 'that the ports can carry'}"
    return f"on row {(sample if trial.indices is None else trial.indices[sample]) + 1} of the data"


def _rms(goal: Goal, outcome: Outcome, errors: Array, limits: Array) -> Finding:
    worst = int((errors / limits).argmax())
    text = f"the RMS error of {goal.column_names[goal.value_columns[worst]]} may be {_percent(errors[worst])}"
    text += f" of its range {_where(outcome)}, against a limit of {_percent(limits[worst])}"
    return Finding(errors[worst] / limits[worst], "rms", outcome.trial.place, text)


def _accuracy(goal: Goal, scales: Scales, outcome: Outcome, *, is_sure: bool) -> Iterator[Finding]:
    place, where, allowed = outcome.trial.place, _where(outcome), goal.limits.accuracy_drop
    assert allowed is not None
    if outcome.trial.classes is None:
        drops = outcome.accuracy_drop()[not is_sure]
        text = f"the accuracy{_of(goal, int(drops.argmax()))} may drop by {_percent(drops.max())} {where}"
        yield Finding(drops.max() / allowed, "accuracy_drop", place, f"{text}, against a limit of {_percent(allowed)}")
    estimate, samples = outcome.recall_drops()
    allowed *= CLASS_FACTOR
    drops = estimate.value
    if not is_sure:
        # One held-back row of a class may be worth more than its limit. The overall limit guards a common label, so
        # only a sure loss counts there; a rare one must be shown to be kept.
        drops = np.where(scales.is_rare, estimate.bound, 2 * drops - estimate.bound)
        drops *= samples >= _SAMPLES_PER_MISS / allowed
        drops *= True if outcome.trial.classes is None else outcome.trial.classes
    text = f"the recall of {_class_name(goal, int(drops.argmax()))} may drop by {_percent(drops.max())} {where}"
    yield Finding(drops.max() / allowed, "accuracy_drop", place, f"{text}, against a limit of {_percent(allowed)}")
