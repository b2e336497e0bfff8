"""Comparing a design's answers with the model's: overall, class by class and sample by sample."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.fixed.budget import FINEST_SHARE, Tolerance
from neurohw.fixed.comparisons import has_jumps
from neurohw.fixed.goal import DEFAULT_RMS, DEFAULT_WORST, Answers
from neurohw.fixed.judging.confidence import Estimate
from neurohw.fixed.judging.dataset import Dataset, margins
from neurohw.fixed.judging.sample_sets import SampleSet
from neurohw.fixed.judging.sampling import FAR
from neurohw.netlist import Format, Rounding
from neurohw.netlist.values import Array

_EXCUSED_JUMPS = 0.005
_ROUNDS_TO_NEAREST = Rounding.HALF_UP, Rounding.HALF_EVEN, Rounding.HALF_AWAY
_RMS_OF_ROUNDING = 0.7
"""The most that an output's rounding adds to an RMS error, as a share of the most that it adds to one error."""


class Scales:
    """The yardsticks of the errors, from the model's outputs on the ordinary rows, and the limits in those terms.

    `near` holds the outputs on samples near the rows. `formats` has the format that the user set for each output, if
    its rounding is to be allowed for.
    """

    def __init__(self, data: Dataset, near: Array, formats: Sequence[Format | None]) -> None:
        self.goal = goal = data.goal
        scores = data.scores[data.has_result & ~data.is_stray]
        self.score_spans = _spans(scores, data.scores, near)
        self.score_middles = (scores.min(axis=0) + scores.max(axis=0)) / 2
        self.has_jumps = has_jumps(goal.netlist)
        self.is_rare = data.is_rare

        values = scores[:, goal.value_columns]
        self.spans = self.score_spans[goal.value_columns]
        self._power = (values**2).mean(axis=0)
        largest = np.maximum(np.abs(values).max(axis=0), self.spans)
        self.least_sizes = np.where(values != 0, np.abs(values), largest).min(axis=0)
        """The smallest size of each value on the rows, other than zero. A relative error is taken against no less."""
        own_formats = [formats[column] for column in goal.value_columns] if formats else []
        self._formats = {place: format for place, format in enumerate(own_formats) if format}
        self._rounding = np.zeros(len(self.spans))
        for place, format in self._formats.items():
            self._rounding[place] = format.scale / 2 if format.rounding in _ROUNDS_TO_NEAREST else format.scale

        limits = goal.limits
        self.rms = self.worst = None
        if limits.rms is not None:
            self.rms = self._as_share(
                np.hypot(self._in_units(limits.rms, DEFAULT_RMS), _RMS_OF_ROUNDING * self._rounding)
            )
        if limits.worst is not None:
            self.worst = self._as_share(self._in_units(limits.worst, DEFAULT_WORST) + self._rounding)
        self._is_absolute = limits.worst is not None and limits.worst.unit == "units"

    def _in_units(self, tolerance: Tolerance, default: Tolerance) -> Array:
        if tolerance.unit == "dB":
            allowed = np.sqrt(self._power * 10 ** (tolerance.amount / 10))
            # An output that is silent on the data has no power to go by.
            return np.where(self._power > 0, allowed, default.amount * self.spans)
        return tolerance.amount * (self.spans if tolerance.unit == "share" else np.ones_like(self.spans))

    def _as_share(self, amounts: Array) -> Array:
        """A limit far outside these ends is met by any design, or by none."""
        return np.clip(amounts, FINEST_SHARE * self.spans, self.spans / FINEST_SHARE) / self.spans

    def _misses(self, expected: Array, given: Array) -> tuple[Array, Array]:
        """The size of each error, and the expected values as far as the user's formats can hold them."""
        if self._formats:
            expected = expected.copy()
            for place, format in self._formats.items():
                ends = np.array([format.low, format.high]) * format.scale + format.offset
                expected[:, place] = expected[:, place].clip(*ends)
        return np.nan_to_num(np.abs(given - expected), nan=np.inf), expected

    def errors(self, expected: Array, given: Array) -> Array:
        """Each error as a share of its output's range; of a tenth of the value's distance, far from the data."""
        misses, expected = self._misses(expected, given)
        distances = 0 if self._is_absolute else np.abs(expected - self.score_middles[self.goal.value_columns]) / FAR
        return np.minimum(misses / np.maximum(self.spans, distances), 1e30)

    def relative_errors(self, expected: Array, given: Array) -> Array:
        """Each error as a share of its value's own size."""
        misses, expected = self._misses(expected, given)
        return np.minimum(misses / np.maximum(np.abs(expected), self.least_sizes), 1e30)

    def reach(self, scores: Array) -> Array:
        """How far each output is from the middle of its range on the data, in multiples of that range."""
        return np.asarray(np.abs(scores - self.score_middles) / self.score_spans)

    def leads(self, scores: Array, expected: Array, given: Array) -> Array:
        """By how much the model prefers its class to the hardware's, as a share of the scores' range.

        Where they agree it is minus the model's margin, which leads a search to the boundary.
        """
        leads = -margins(self.goal, scores)
        for place, decision in enumerate(self.goal.decisions):
            own = scores[:, decision.columns]
            differs = np.flatnonzero(expected[:, place] != given[:, place])
            if own.shape[1] == 1:
                leads[differs, place] *= -1
            else:
                leads[differs, place] = own[differs].max(axis=1) - own[differs, given[differs, place]]
            distances = np.abs(own - self.score_middles[decision.columns]).max(axis=1) / FAR
            leads[:, place] /= np.maximum(self.score_spans[decision.columns].max(), distances)
        return leads


def _spans(ordinary: Array, given: Array, near: Array) -> Array:
    """The range of each output. One that the ordinary rows do not move takes it from others, or from its own size."""
    spans = np.ptp(ordinary, axis=0)
    sizes = np.abs(ordinary).max(axis=0)
    for other in (np.ptp(given, axis=0), np.ptp(near, axis=0), sizes, np.ones_like(sizes)):
        spans = np.where(spans > 1e-12 * sizes, spans, other)
    return spans


class ClassShares(NamedTuple):
    """For each class of each decision in turn, as shares of the class's own samples."""

    lost: Estimate
    gained: Estimate
    samples: Array


class ClassCounts(NamedTuple):
    """For each class of each decision in turn, the samples that it has, loses and wrongly gains."""

    samples: Array
    lost: Array
    gained: Array


class Outcome:
    """What a design gave on a set of samples.

    `jump_squares` is the mean squared error that is expected from inputs that round to the wrong side of a jump.
    """

    def __init__(self, samples: SampleSet, given: Answers, scales: Scales, jump_squares: Array | float = 0.0) -> None:
        self.samples = samples
        self.given = given
        self.scales = scales
        self._jump_squares = jump_squares

    def _counted(self, errors: Array) -> Array:
        return errors if self.samples.excused is None else errors * ~self.samples.excused[:, None]

    @cached_property
    def errors(self) -> Array:
        return self._counted(self.scales.errors(self.samples.expected.values, self.given.values))

    @cached_property
    def relative_errors(self) -> Array:
        return self._counted(self.scales.relative_errors(self.samples.expected.values, self.given.values))

    @cached_property
    def leads(self) -> Array:
        return self.scales.leads(self.samples.scores, self.samples.expected.picks, self.given.picks)

    @cached_property
    def differs(self) -> Array:
        return self.given.picks != self.samples.expected.picks

    def but_for_jumps(self, errors: Array) -> Array:
        """The errors, capped for the few made samples that may lie on the wrong side of a jump."""
        if not self.scales.has_jumps or self.samples.place == "given rows":
            return errors
        return np.minimum(errors, np.quantile(errors, 1 - _EXCUSED_JUMPS, axis=0))

    @cached_property
    def _mean_squares(self) -> Estimate:
        return self.samples.ratio(self.errors**2)

    def rms(self) -> Array:
        return np.sqrt(self._mean_squares.value)

    def rms_bound(self, standard_errors: float) -> Array:
        """Jumps may be too rare for any sample to meet one, and still be most of the error."""
        squares = self._mean_squares.bound(standard_errors)
        if np.any(self._jump_squares):
            between_jumps = self.samples.ratio(self.but_for_jumps(self.errors) ** 2).bound(standard_errors)
            squares = np.maximum(squares, between_jumps + self._jump_squares)
        return np.sqrt(np.maximum(squares, 0))

    @cached_property
    def disagreement(self) -> Estimate:
        return self.samples.ratio(self.differs.astype(float))

    def _by_class(self, classes: Array, values: Array | float = 1.0) -> Any:
        """A column for each class of each decision, which holds `values` in the rows of that class."""
        starts = np.cumsum([0, *(len(each.labels) for each in self.scales.goal.decisions)])
        values = np.broadcast_to(values, classes.shape).astype(float)
        samples, decisions = np.nonzero(values)
        columns = classes[samples, decisions] + starts[decisions]
        return sparse.csr_array((values[samples, decisions], (samples, columns)), shape=(len(classes), starts[-1]))

    def _class_tables(self) -> tuple[Any, Any, Any]:
        """Which samples each class has, loses and wrongly gains."""
        expected = self.samples.expected.picks
        lost = self._by_class(expected, self.differs)
        gained = self._by_class(self.given.picks, self.differs)
        return self._by_class(expected), lost, gained

    @cached_property
    def class_shares(self) -> ClassShares:
        own, lost, gained = self._class_tables()
        return ClassShares(self.samples.ratio(lost, own), self.samples.ratio(gained, own), own.sum(axis=0))

    def class_counts(self) -> ClassCounts:
        return ClassCounts(*(table.sum(axis=0).astype(np.int64) for table in self._class_tables()))

    @cached_property
    def _drops(self) -> Array:
        """1 where only the model is right, and -1 where only the hardware is."""
        truth = self.samples.truth
        return (self.samples.expected.picks == truth).astype(float) - (self.given.picks == truth)

    def accuracy_drop(self) -> Estimate:
        return self.samples.ratio(self._drops)

    def recall_drops(self) -> Array:
        """For each label, the share of its rows that the hardware gets right less often than the model."""
        truth = self.samples.truth
        assert truth is not None
        return self.samples.ratio(self._by_class(truth, self._drops), self._by_class(truth)).value
