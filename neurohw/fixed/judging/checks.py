"""The limits that a design must hold, each as the share of it that the design uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurohw.fixed.fidelity import Place
from neurohw.fixed.goal import CLASS_FACTOR, MISSES_PER_DROP
from neurohw.fixed.judging.dataset import Dataset
from neurohw.fixed.judging.measures import Outcome, Scales
from neurohw.fixed.judging.worst_limits import WorstLimit
from neurohw.netlist.values import Array

# A class is judged on made samples only if its limit would allow this many misses among them. Across the ports no rare
# class is sought out, and the limit on the lead guards it instead.
_SAMPLES_PER_MISS = 5
_FAR_SAMPLES_PER_MISS = 25
_SEARCH_MARGIN = 0.9
"""A longer search would find somewhat worse, so what is found must stay this far within the limit."""
_ROW_MISS = 1.25
_TAIL_ALLOWANCE = 1.0
"""Squared errors have a long tail that few rows miss, so the rows alone get this many more standard errors."""
_TIE = 1e-9
"""A lead below this share of the scores' range is decided by the order in which floats are added."""


class Finding(NamedTuple):
    share: float
    """The share of the limit that is used; above 1 it is missed."""
    limit: str
    """The field of `Limits` that it bears on, or `lead`."""
    place: Place
    text: str
    is_count: bool = False
    """A count of given rows, which says that a limit is missed but not by how much."""


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _where(outcome: Outcome) -> str:
    place = outcome.samples.place
    return "on the given rows" if place == "given rows" else place


def _on_sample(outcome: Outcome, sample: int) -> str:
    samples = outcome.samples
    if samples.place == "near the data":
        return "on an input near the data"
    if samples.place == "across the ports":
        return "on an input that the ports can carry"
    row = sample if samples.indices is None else samples.indices[sample]
    return f"on row {row + 1} of the data"


@dataclass(frozen=True)
class Checks:
    """The limits of one goal, with bounds that lie `standard_errors` above their estimates.

    `unseen_misses` are added to those that are counted, since with none seen the variance is no guide.
    """

    data: Dataset
    scales: Scales
    standard_errors: float
    unseen_misses: int

    def disagreement_bound(self, outcome: Outcome) -> Array:
        return outcome.disagreement.bound(self.standard_errors) + self.unseen_misses / len(outcome.differs)

    def own_rms_bound(self, outcome: Outcome) -> Array:
        """The RMS error of new rows, from that of one part's rows."""
        return outcome.rms_bound(self.standard_errors + _TAIL_ALLOWANCE)

    def drop_by_labels(self, own_rows: Outcome) -> Array:
        """The most that the accuracy of each decision drops on new rows, by the labels of one part's rows."""
        return own_rows.accuracy_drop().score_bound(self.standard_errors, self.data.independent_held_rows)

    def drop_by_agreement(self, near: list[Outcome]) -> Array:
        """The same with no labels: the accuracy cannot drop by more than the share of the classes that change."""
        return np.max([self.disagreement_bound(outcome) for outcome in near], axis=0)

    def on_samples(self, outcome: Outcome) -> Iterator[Finding]:
        """The limits on averages, which must hold with confidence."""
        limits = self.data.goal.limits
        is_far = outcome.samples.place == "across the ports"
        is_unbiased = outcome.samples.classes is None
        if limits.agreement is not None and (limits.classes_across_ports or not is_far):
            if is_unbiased:
                yield self._agreement(outcome, limits.agreement)
            yield from self._classes(outcome, 1 - limits.agreement)
        if limits.accuracy_drop is not None and not is_far:
            yield from self._rare_labels(outcome, limits.accuracy_drop)
        if self.scales.rms is not None and is_unbiased and not is_far:
            yield self._rms(outcome, outcome.rms_bound(self.standard_errors))

    def _agreement(self, outcome: Outcome, least: float) -> Finding:
        bounds = self.disagreement_bound(outcome)
        worst = int(bounds.argmax())
        subject = self.data.goal.decisions[worst].of("the agreement")
        text = (
            f"{subject} is {percent(1 - outcome.disagreement.value[worst])} {_where(outcome)}, and may be "
            f"{percent(1 - bounds[worst])}, against {percent(least)}"
        )
        return Finding(bounds[worst] / max(1 - least, 1e-12), "agreement", outcome.samples.place, text)

    def _classes(self, outcome: Outcome, allowed: float) -> Iterator[Finding]:
        every_class = np.ones(len(self.scales.is_rare), bool)
        for verb, side in (("loses", "lost"), ("wrongly gains", "gained")):
            yield self._worst_class(outcome, side, verb, every_class, allowed, "agreement")

    def _rare_labels(self, outcome: Outcome, allowed: float) -> Iterator[Finding]:
        """Too few rows of a rare label are held back to vouch for its recall, so the model's class stands for it."""
        if self.scales.is_rare.any():
            yield self._worst_class(outcome, "lost", "loses", self.scales.is_rare, allowed, "accuracy_drop")

    def _worst_class(self, outcome: Outcome, side: str, verb: str, among: Array, overall: float, limit: str) -> Finding:
        samples = outcome.samples
        allowed = CLASS_FACTOR * max(overall, 1e-12)
        counts = outcome.class_shares.samples
        estimate = getattr(outcome.class_shares, side)
        bounds = estimate.bound(self.standard_errors) + self.unseen_misses / np.maximum(counts, 1)
        per_miss = _FAR_SAMPLES_PER_MISS if samples.place == "across the ports" else _SAMPLES_PER_MISS
        is_judged = among & (counts >= per_miss / allowed)
        if samples.classes is not None:
            is_judged &= samples.classes
        shares = np.where(is_judged, bounds / allowed, 0)
        worst = int(shares.argmax())
        text = (
            f"class {self.data.goal.class_names[worst]} {verb} {percent(estimate.value[worst])} of its samples "
            f"{_where(outcome)}, and perhaps {percent(bounds[worst])}, against a limit of {percent(allowed)}"
        )
        return Finding(shares[worst], limit, samples.place, text)

    def on_own_rows(self, own_rows: Outcome, near: list[Outcome], *, is_screening: bool) -> Iterator[Finding]:
        """The limits that one part's rows vouch for, as a sample of new rows."""
        if self.scales.rms is not None:
            yield self._rms(own_rows, self.own_rms_bound(own_rows))
        allowed = self.data.goal.limits.accuracy_drop
        if allowed is None:
            return
        by_labels = self.drop_by_labels(own_rows)
        by_agreement = self.drop_by_agreement(near)
        if is_screening:
            # The labels of fitted rows can refuse a design, but not rank those that learnt them. Agreement does that.
            by_labels = np.maximum(np.where(by_labels > allowed, by_labels, 0), by_agreement / MISSES_PER_DROP)
        drops = np.minimum(by_labels, by_agreement)
        subject = self.data.goal.decisions[int(drops.argmax())].of("the accuracy")
        text = f"{subject} may drop by {percent(drops.max())} on new rows, against a limit of {percent(allowed)}"
        yield Finding(drops.max() / allowed, "accuracy_drop", "near the data", text)

    def on_given_rows(self, outcome: Outcome) -> Iterator[Finding]:
        """The same limits on the rows as they are, which are counted and not estimated."""
        limits = self.data.goal.limits
        if limits.agreement is not None:
            for text in self._changed_rows(outcome, 1 - limits.agreement + 1e-12):
                yield Finding(_ROW_MISS, "agreement", "given rows", text, is_count=True)
        if limits.accuracy_drop is not None:
            for text in self._wrong_rows(outcome, limits.accuracy_drop + 1e-12):
                yield Finding(_ROW_MISS, "accuracy_drop", "given rows", text, is_count=True)
        if limits.decides_every_row:
            misses = int((outcome.leads > _TIE).any(axis=1).sum())
            text = f"the class differs on {misses:,} of {len(outcome.differs):,} given rows"
            yield Finding(_ROW_MISS * misses, "agreement", "given rows", text, is_count=True)
        if self.scales.rms is not None:
            yield self._rms(outcome, outcome.rms())

    def _changed_rows(self, outcome: Outcome, allowed: float) -> Iterator[str]:
        goal = self.data.goal
        misses = outcome.differs.sum(axis=0)
        if misses.max() > allowed * len(outcome.differs):
            subject = goal.decisions[int(misses.argmax())].of("the class")
            yield f"{subject} differs on {misses.max():,} of {len(outcome.differs):,} given rows"
        counts = outcome.class_counts()
        for verb, changes in (("loses", counts.lost), ("wrongly gains", counts.gained)):
            excess = changes - CLASS_FACTOR * allowed * counts.samples
            worst = int(excess.argmax())
            if excess[worst] > 0:
                name = goal.class_names[worst]
                yield f"class {name} {verb} {changes[worst]:,} of the given rows, and has {counts.samples[worst]:,}"

    def _wrong_rows(self, outcome: Outcome, allowed: float) -> Iterator[str]:
        goal = self.data.goal
        drops = outcome.accuracy_drop().value
        if drops.max() > allowed:
            subject = goal.decisions[int(drops.argmax())].of("the accuracy")
            yield f"{subject} drops by {percent(drops.max())} on the given rows, against a limit of {percent(allowed)}"
        drops = outcome.recall_drops()
        if drops.max() > CLASS_FACTOR * allowed:
            yield (
                f"the recall of class {goal.class_names[int(drops.argmax())]} drops by {percent(drops.max())} on the "
                f"given rows, against a limit of {percent(CLASS_FACTOR * allowed)}"
            )

    def at_worst(self, outcome: Outcome, limit: WorstLimit) -> Iterator[Finding]:
        place = outcome.samples.place
        if not limit.holds(place):
            return
        shares = outcome.but_for_jumps(limit.shares(outcome))
        sample, column = divmod(int(shares.argmax()), shares.shape[1])
        share = max(shares[sample, column], 0)
        text = limit.describe(column, percent(share * limit.limits[column]), _on_sample(outcome, sample))
        margin = 1 if place == "given rows" else _SEARCH_MARGIN
        yield Finding(share / margin, limit.name, place, f"{text}, against a limit of {percent(limit.limits[column])}")

    def _rms(self, outcome: Outcome, errors: Array) -> Finding:
        goal = self.data.goal
        limits = self.scales.rms
        assert limits is not None
        worst = int((errors / limits).argmax())
        text = (
            f"the RMS error of {goal.column_names[goal.value_columns[worst]]} may be {percent(errors[worst])} of its "
            f"range {_where(outcome)}, against a limit of {percent(limits[worst])}"
        )
        return Finding(errors[worst] / limits[worst], "rms", outcome.samples.place, text)
