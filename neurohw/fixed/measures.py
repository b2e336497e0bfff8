"""Comparing a design's answers with the model's: overall, class by class and at worst."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.fixed.budget import Tolerance
from neurohw.fixed.dataset import Dataset, margins
from neurohw.fixed.goal import Answers
from neurohw.fixed.sampling import FAR
from neurohw.fixed.trials import Estimate, Trial
from neurohw.netlist import Activation, ArgMax, Choose, Format, Gate, Iterate, Netlist, Quantise, Rounding, Scan
from neurohw.netlist.values import Array

_EXCUSED_JUMPS = 0.005
_ROUNDS_TO_NEAREST = Rounding.HALF_UP, Rounding.HALF_EVEN, Rounding.HALF_AWAY


def has_jumps(netlist: Netlist) -> bool:
    """Whether the outputs can leap, so that the least rounding is far off on some input."""
    return any(
        has_jumps(cell.body)
        if isinstance(cell, Scan)
        else isinstance(cell, Gate | Quantise | ArgMax | Choose | Iterate)
        or (isinstance(cell, Activation) and cell.function in ("step", "sign"))
        for cell in netlist.cells
    )


class Scales:
    """The yardsticks of the errors, from the model's outputs on the ordinary rows.

    `formats` has the format that the user set for each output, if its rounding is to be allowed for.
    """

    def __init__(self, data: Dataset, near: Array, formats: Sequence[Format | None]) -> None:
        goal = self.goal = data.goal
        scores = data.scores[~data.is_stray]
        spans, sizes = np.ptp(scores, axis=0), np.abs(scores).max(axis=0)
        # An output that the rows do not move takes its scale from the strays, the samples, or its own size.
        for other in (np.ptp(data.scores, axis=0), np.ptp(near, axis=0), sizes, np.ones_like(sizes)):
            spans = np.where(spans > 1e-12 * sizes, spans, other)
        self.score_spans, self.score_middles = spans, (scores.min(axis=0) + scores.max(axis=0)) / 2
        columns = goal.value_columns
        self.spans, self._power = spans[columns], (scores[:, columns] ** 2).mean(axis=0)
        self._formats = {place: each for place, column in enumerate(columns) if formats and (each := formats[column])}
        rounding = np.zeros(len(columns))
        for place, each in self._formats.items():
            rounding[place] = each.scale / (2 if each.rounding in _ROUNDS_TO_NEAREST else 1)
        limits = goal.limits
        self.rms = None if limits.rms is None else np.hypot(self._in_units(limits.rms), 0.7 * rounding) / self.spans
        self.worst = None if limits.worst is None else (self._in_units(limits.worst) + rounding) / self.spans
        self._is_absolute = limits.worst is not None and limits.worst.unit == "units"
        self.has_jumps = has_jumps(goal.netlist)
        self.is_rare = data.is_rare if goal.decisions else np.zeros(0, bool)

    def _in_units(self, tolerance: Tolerance) -> Array:
        if tolerance.unit == "dB":
            return np.sqrt(np.where(self._power > 0, self._power, self.spans**2) * 10 ** (tolerance.amount / 10))
        return tolerance.amount * (self.spans if tolerance.unit == "share" else np.ones_like(self.spans))

    def errors(self, expected: Array, given: Array) -> Array:
        """Each error as a share of its output's range; of a tenth of the value's distance, far from the data."""
        if self._formats:
            expected = expected.copy()
            for place, each in self._formats.items():
                ends = np.array([each.low, each.high]) * each.scale + each.offset
                expected[:, place] = expected[:, place].clip(*ends)
        distances = 0 if self._is_absolute else np.abs(expected - self.score_middles[self.goal.value_columns]) / FAR
        return np.nan_to_num(np.abs(given - expected) / np.maximum(self.spans, distances), nan=1e30).clip(0, 1e30)

    def leads(self, scores: Array, expected: Array, given: Array) -> Array:
        """By how much the model prefers its class to the hardware's, as a share of the scores' range.

        Where they agree it is minus the model's margin, which leads a search to the boundary.
        """
        leads = -margins(self.goal, scores)
        for place, decision in enumerate(self.goal.decisions):
            own, differs = scores[:, decision.columns], np.flatnonzero(expected[:, place] != given[:, place])
            if own.shape[1] == 1:
                leads[differs, place] *= -1
            else:
                leads[differs, place] = own[differs].max(axis=1) - own[differs, given[differs, place]]
            distances = np.abs(own - self.score_middles[decision.columns]).max(axis=1) / FAR
            leads[:, place] /= np.maximum(self.score_spans[decision.columns].max(), distances)
        return leads


class ClassShares(NamedTuple):
    """For each class of each decision in turn, as shares of the class's own samples."""

    lost: Estimate
    gained: Estimate
    samples: Array


class Outcome:
    """What a design gave on a trial."""

    def __init__(self, trial: Trial, given: Answers, scales: Scales) -> None:
        self.trial, self.given, self.scales = trial, given, scales

    @cached_property
    def errors(self) -> Array:
        errors = self.scales.errors(self.trial.expected.values, self.given.values)
        return errors if self.trial.excused is None else errors * ~self.trial.excused[:, None]

    @cached_property
    def leads(self) -> Array:
        return self.scales.leads(self.trial.scores, self.trial.expected.picks, self.given.picks)

    @cached_property
    def differs(self) -> Array:
        return self.given.picks != self.trial.expected.picks

    @cached_property
    def held_errors(self) -> Array:
        """The errors that the limits apply to. Of made samples, a few may lie on the wrong side of a jump."""
        if not self.scales.has_jumps or self.trial.place == "given rows":
            return self.errors
        return np.minimum(self.errors, np.quantile(self.errors, 1 - _EXCUSED_JUMPS, axis=0))

    def rms(self) -> Estimate:
        return Estimate(*np.sqrt(self.trial.ratio(self.held_errors**2)))

    def disagreement(self) -> Estimate:
        return self.trial.ratio(self.differs.astype(float))

    def _by_class(self, classes: Array, values: Array | float = 1.0) -> Any:
        """A column for each class of each decision, which holds `values` in the rows of that class."""
        starts = np.cumsum([0, *(len(each.labels) for each in self.scales.goal.decisions)])
        values = np.broadcast_to(values, classes.shape).astype(float)
        samples, decisions = np.nonzero(values)
        entries = values[samples, decisions], (samples, classes[samples, decisions] + starts[decisions])
        return sparse.csr_array(entries, shape=(len(classes), starts[-1]))

    def class_shares(self) -> ClassShares:
        expected, ratio = self.trial.expected.picks, self.trial.ratio
        own = self._by_class(expected)
        lost, gained = (ratio(self._by_class(each, self.differs), own) for each in (expected, self.given.picks))
        return ClassShares(lost, gained, own.sum(axis=0))

    def class_counts(self) -> Array:
        """Rows of how many samples each class has, loses and wrongly gains."""
        expected = self.trial.expected.picks
        parts = (expected, 1.0), (expected, self.differs), (self.given.picks, self.differs)
        return np.array([self._by_class(*each).sum(axis=0) for each in parts], np.int64)

    @cached_property
    def _drops(self) -> Array:
        """1 where only the model is right, and -1 where only the hardware is."""
        truth = self.trial.truth
        return (self.trial.expected.picks == truth).astype(float) - (self.given.picks == truth)

    def accuracy_drop(self) -> Estimate:
        return self.trial.ratio(self._drops)

    def recall_drops(self) -> tuple[Estimate, Array]:
        """For each label, with its number of samples."""
        assert self.trial.truth is not None
        own = self._by_class(self.trial.truth)
        return self.trial.ratio(self._by_class(self.trial.truth, self._drops), own), own.sum(axis=0)
