"""Evidence from separate rows: a part that is fitted, a part that is held back, and samples made from each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from neurohw.fixed.calibration import Calibration, Harm
from neurohw.fixed.fidelity import Place
from neurohw.fixed.judging import worst_case
from neurohw.fixed.judging.dataset import FEWEST_OF_A_CLASS, Dataset, closeness_ranks
from neurohw.fixed.judging.evidence import Evidence, Examination, Predict
from neurohw.fixed.judging.measures import Outcome
from neurohw.fixed.judging.sample_sets import MOST_SAMPLES, SampleSet, affordable_samples, sample_count, within_means
from neurohw.fixed.judging.sampling import EDGES, SHAKEN, WIDE, Mixture, Sampler, Samples
from neurohw.fixed.judging.worst_limits import WorstLimit
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Format, Netlist
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

_FEWEST_AFFORDABLE = 500
_FEWEST_TO_SHARPEN = 100
_EFFORT_WHEN_IN_DOUBT = 16
_SAMPLES_WHEN_IN_DOUBT = 7000
_MOST_SCREENED_ROWS = 20_000
_MOST_EVALUATIONS = 20_000
_CALIBRATION_SAMPLES = 6000
_DRAWS_NEAR_BOUNDARY = 8
# Inputs that use more of a limit than this are fed back into the fit.
_HARD_SHARE = 0.6
_MOST_HARD_SAMPLES = 200
_SEEKING = Mixture(0.6, 0.6, 0.6, 0.3)
_UNSEEN_JITTER = 0.3
# The ports' steps are magnified to this share of a column's spread. What that foretells counts this many times.
_MAGNIFIED_STEP = 0.03
_JUMP_ALLOWANCE = 2
_MOST_NAMED_CLASSES = 4


class RowEvidence(Evidence):
    def __init__(
        self, data: Dataset, policy: InputPolicy, rng: np.random.Generator, formats: tuple[Format | None, ...]
    ) -> None:
        super().__init__(data, policy, rng, formats)
        self.method = "held-back rows" if data.is_split else "fresh blends"
        self.unseen_misses = 0 if self.goal.limits.agreement == 1 else 1
        self.is_slow = affordable_samples(self.goal) < _FEWEST_AFFORDABLE
        self._count = sample_count(self.goal)
        self._found: list[SampleSet] = []
        self._unseen = self._near_unseen_classes()
        for samples in self._unseen:
            self.sampler.remember(rng.permutation(samples.rows))

    @property
    def typical(self) -> SampleSet:
        return self._fitted.near[0]

    @cached_property
    def _fitted(self) -> Examination[SampleSet]:
        """Its bounds are as wide as those of the confirmation will be, so what passes here mostly passes there."""
        data = self.data
        some = data.fitting[:_MOST_SCREENED_ROWS]
        own_rows = replace(SampleSet.of_given_rows(data, some), scarcity=len(some) / len(data.held))
        near = self._near(data.fitting, self.sampler, scarcity=len(data.fitting) / len(data.held))
        across = self.across_ports(*self.policy.reach) if self.goal.limits.span_ports else []
        return Examination(own_rows, own_rows, near, [*self._unseen, *across])

    @cached_property
    def _held_back(self) -> Examination[SampleSet]:
        data = self.data
        near = self._near(data.held, self.sampler_of(data.held, data.chances(data.held), self.rng))
        return Examination(SampleSet.of_given_rows(data), SampleSet.of_given_rows(data, data.held), near, self._unseen)

    def screening(self) -> Examination[SampleSet]:
        return replace(self._fitted, found=self._found)

    def confirming(self, *, is_thorough: bool) -> Examination[SampleSet]:
        return self._held_back

    def sharpen(self) -> None:
        """A few thousand samples leave each class so few that a single miss decides, however fine the design."""
        affordable = affordable_samples(self.goal)
        more = int(min(_EFFORT_WHEN_IN_DOUBT * affordable, _SAMPLES_WHEN_IN_DOUBT))
        if self.goal.limits.agreement is not None and affordable >= _FEWEST_TO_SHARPEN and more > self._count:
            self._count = more
            for name in ("_fitted", "_held_back"):
                vars(self).pop(name, None)

    def across_ports(self, low: Array, high: Array) -> list[SampleSet]:
        rows = self.sampler.across(low, high, self._count // 2)
        return [SampleSet.of(self.goal, "across the ports", rows)]

    def _near(self, indices: Array, sampler: Sampler, scarcity: float = 1.0) -> list[SampleSet]:
        """Samples made from these rows of the data, on each set of which the budget must hold."""

        def as_set(samples: Samples) -> SampleSet:
            parents = self.data.groups[indices][samples.parents]
            fields = {"weights": samples.weights, "parents": parents, "scarcity": scarcity}
            return SampleSet.of(self.goal, "near the data", samples.rows, None, **fields)

        # The model was probably trained on these rows, and is surer of them than it will be of new ones. Mixups that
        # lean to the middle make up for that. Where classes overlap, and for values, the edge of the data is harder.
        count = self._count
        mixups = sampler.mixup(self.rng.beta(2, 2, count))
        mixture = SHAKEN._replace(stretch=EDGES.stretch) if len(self.goal.value_columns) else SHAKEN
        return [as_set(mixups), as_set(sampler.shaken(count // 2, mixture))]

    def _near_unseen_classes(self) -> list[SampleSet]:
        """Samples of the classes that few rows or none have, if the model gives them anywhere near the data."""
        goal = self.goal
        if goal.limits.changed_classes is None:
            return []
        counts = self.data.class_counts
        is_unseen = np.concatenate(counts) < FEWEST_OF_A_CLASS
        if not is_unseen.any():
            return []
        pool = self.sampler.shaken(within_means(goal, MOST_SAMPLES), _SEEKING, margin=0.25).rows
        first_classes = np.cumsum([0, *map(len, counts)])[:-1]
        classes = goal.answers(simulate(goal.netlist, pool)).picks + first_classes
        found = [np.flatnonzero((classes == each).any(axis=1)) for each in np.unique(classes[is_unseen[classes]])]
        if not found:
            return []
        per_class = max(sample_count(goal) // 4 // len(found), 100)
        rows = pool[np.concatenate([self.rng.choice(each, per_class) for each in found])]
        # Noise about what was found reaches both sides of each class's edge.
        rows += _UNSEEN_JITTER * self.sampler.spread * self.rng.standard_normal(rows.shape)
        rows = self.sampler.as_given(rows.clip(self.policy.low, self.policy.high))
        return [SampleSet.of(goal, "near the data", rows, classes=is_unseen)]

    def calibrate(self, netlist: Netlist, harm: Harm, *, only_ranks: bool) -> Calibration:
        spans_ports = self.goal.limits.span_ports
        count = _CALIBRATION_SAMPLES // 20 if self.is_slow else _CALIBRATION_SAMPLES
        seeks_boundaries = only_ranks and affordable_samples(self.goal) > 5 * _CALIBRATION_SAMPLES
        drawn = _DRAWS_NEAR_BOUNDARY * count if seeks_boundaries else count
        mixture = EDGES if len(self.goal.value_columns) else WIDE
        rows = self.sampler.for_fitting(drawn, mixture, spans_ports=spans_ports, fills_headroom=False).rows
        if seeks_boundaries:
            # Only near a boundary does an error change a class.
            ranks = closeness_ranks(self.goal, simulate(self.goal.netlist, rows))
            priorities = np.sqrt(self.rng.random(drawn)) / (ranks + drawn / 50)
            rows = rows[np.sort(np.argsort(-priorities)[:count])]
        if self.policy.is_cut_short:
            # Weights that were refitted to make up for clipping at the ports would be wrong within them.
            rows = np.clip(rows, self.policy.low, self.policy.high)
        calibration = Calibration(netlist, rows[:, None], harm, self.rng, self.sampler.nearness(rows) ** 2)
        calibration.widen(self.sampler.hard_rows)
        if spans_ports:
            calibration.widen_to_box(*self.policy.reach)
        return calibration

    def climb(
        self, predict: Predict, limit: WorstLimit, place: Place, starts: list[Outcome], box: tuple[Array, Array]
    ) -> list[Outcome]:
        def outcome_of(rows: Array) -> Outcome:
            samples = SampleSet.of(self.goal, place, rows)
            return Outcome(samples, predict(samples.runs), self.scales)

        def badness(rows: Array) -> Array:
            return np.asarray(limit.shares(outcome_of(rows)).max(axis=1))

        if place == "near the data":
            starts = [each for each in starts if each.samples.place != "across the ports"]
        seeds = worst_case.worst_samples(starts, limit, worst_case.SEEDS)[0]
        low, high = worst_case.neighbourhoods(seeds, self.sampler) if place == "near the data" else box
        fewest = 300 if self.is_slow else 1000
        evaluations = np.clip(affordable_samples(self.goal) / 2, fewest, _MOST_EVALUATIONS)
        seeds = np.clip(seeds, low, high)
        return [outcome_of(worst_case.climb(badness, seeds, low, high, self.policy.whole, evaluations, self.rng))]

    def remember(self, outcomes: list[Outcome], found: list[Outcome], limits: list[WorstLimit]) -> None:
        self._found += [each.samples for each in found]
        for limit in limits:
            held = [each for each in (*outcomes, *found) if limit.holds(each.samples.place)]
            if held:
                rows, shares = worst_case.worst_samples(held, limit, _MOST_HARD_SAMPLES)
                self.sampler.remember(rows[shares > _HARD_SHARE])

    def jump_squares(self, design: IntegerNetlist) -> Array | float:
        """The chance of crossing a jump is proportional to the rounding, so it is measured with far coarser rounding.

        A second difference of the model leaves out what is smooth. A quantiser's jumps are frequent enough for the
        samples to meet, and one at the inputs gives the ports its own format.
        """
        netlist = self.goal.netlist
        is_quantised = any(getattr(cell, "format", None) is not None for cell in netlist.cells)
        if is_quantised or not self.scales.has_jumps or not len(self.goal.value_columns):
            return 0.0
        sampler = self.sampler
        is_rounded = ~self.policy.whole & (sampler.spread > 0) & np.array([port.width > 0 for port in design.inputs])
        if not is_rounded.any():
            return 0.0
        steps = np.where(is_rounded, [port.scale for port in design.inputs], 0)
        magnification = _MAGNIFIED_STEP / (steps[is_rounded] / sampler.spread[is_rounded]).max()
        if magnification <= 1:
            return 0.0
        samples = self._fitted.near[1]
        # Values at an end of the data were clipped to it, and many may rest there without being near a jump.
        is_inside = (samples.rows > sampler.low) & (samples.rows < sampler.high)
        moves = magnification * steps * is_inside * np.random.default_rng(0).uniform(-0.5, 0.5, samples.rows.shape)
        either_side = sum(simulate(netlist, samples.rows + sign * moves) for sign in (1, -1))
        jumps = (either_side - 2 * samples.scores)[:, self.goal.value_columns] / self.scales.spans
        return _JUMP_ALLOWANCE * samples.ratio(jumps**2).value / (2 * magnification)

    def notes(self, given: Outcome, design_states: dict[str, tuple[float, float]]) -> Iterator[str]:
        goal = self.goal
        if goal.limits.span_ports or not goal.decisions:
            return
        unseen = [goal.class_names[index] for index in np.flatnonzero(given.class_counts().samples == 0)]
        if unseen and goal.budget.is_named:
            names = ", ".join(unseen[:_MOST_NAMED_CLASSES])
            if len(unseen) > _MOST_NAMED_CLASSES:
                names += f" and {len(unseen) - _MOST_NAMED_CLASSES:,} more"
            yield f"the model gives no row of the data the class {names}; the hardware may miss it"
