"""Evidence in time, for a netlist with state: its signals, and for a feedback loop the runs that stress it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from neurohw.fixed.calibration import Calibration, Harm
from neurohw.fixed.judging.dataset import FEWEST_ROWS_TO_SPLIT, TIME_BLOCKS, margins
from neurohw.fixed.judging.evidence import Evidence, Examination
from neurohw.fixed.judging.loop_response import LoopResponse, silence_of
from neurohw.fixed.judging.measures import Outcome
from neurohw.fixed.judging.sample_sets import SampleSet, affordable_samples
from neurohw.fixed.judging.sampling import FAR
from neurohw.fixed.judging.stress import excerpts, jumping_runs, stress_run
from neurohw.fixed.judging.worst_limits import WorstLimit
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array

FITTED_SHARE = 0.75
_LENGTHENING = 10
_MOST_STEPS = 1_000_000
_MOST_VALUES = 4e8
_SHORT_STEPS = 1024, 8192
_JUMPING_STEPS = 512
_MOST_JUMPING_RUNS = 16
_STEPS_FOR_CLASSES = 4000
_STEPS_FOR_RANGES = 1000
_SPLICED_STEPS = 4
_NOISE = 0.1
_FADED = 1e-3
_FADED_ACROSS_PORTS = 1e-5
_RUNAWAY = 100
"""An unbounded loop whose outputs grow this many times beyond the data's is not followed there."""
# Nor is a loop that magnifies a nudge, given as a share of its inputs' range, this many times.
_NUDGE = 1e-9
_MOST_GAIN = 1000
_MOST_GAIN_AT_EXTREMES = 5 * FAR
"""Inputs at the ends of the ports seek out a loop's tipping points, so less is asked there. A linear loop has less."""


class StreamEvidence(Evidence):
    """Designs are fitted to the first three quarters of each signal."""

    method = "later steps"
    unseen_misses = 0

    @cached_property
    def typical(self) -> SampleSet:
        return SampleSet.of_given_rows(self.data)

    @cached_property
    def _unfitted(self) -> SampleSet:
        steps = self.data.runs.shape[1]
        is_late = np.arange(len(self.data.rows)) % steps >= FITTED_SHARE * (steps - 1)
        return replace(self.typical, weights=is_late.astype(float))

    @cached_property
    def _hard_runs(self) -> list[SampleSet]:
        """Those on which a design has failed."""
        return []

    @cached_property
    def _noisy_copies(self) -> list[SampleSet]:
        """The classes of a short signal may all agree by luck, so copies of it with a little noise add steps."""
        copies = _STEPS_FOR_CLASSES // len(self.data.rows)
        if not copies or not self.goal.decisions or self.goal.limits.span_ports:
            return []
        sampler = self.sampler
        rows = np.tile(self.data.rows, (copies, 1))
        rows += _NOISE * sampler.spread * self.rng.standard_normal(rows.shape)
        runs = sampler.as_given(rows.clip(sampler.low, sampler.high)).reshape(-1, *self.data.runs.shape[1:])
        return [replace(each, place="near the data") for each in self._followed(runs, _MOST_GAIN)]

    def screening(self) -> Examination[SampleSet]:
        harder = [self._unfitted, *self._noisy_copies, *self.short_stress, *self._screened_across, *self._hard_runs]
        return Examination(self.typical, self.typical, [self.typical], harder)

    def confirming(self, *, is_thorough: bool) -> Examination[SampleSet]:
        harder = [self._unfitted, *self._long_stress] if is_thorough else [self._unfitted]
        return Examination(self.typical, self.typical, [self.typical], harder)

    @cached_property
    def _response(self) -> LoopResponse | None:
        """A traded core answers for inputs like the data's, and any other for all that its ports can carry."""
        if not self.goal.netlist.looped:
            return None
        box = self.policy.reach if self.goal.limits.span_ports else (self.sampler.low, self.sampler.high)
        return LoopResponse(self.goal.netlist, silence_of(self.data.runs), *box)

    @property
    def _is_bounded(self) -> bool:
        return self._response is None or not self._response.unbounded_states

    @cached_property
    def _screened_across(self) -> list[SampleSet]:
        return self.across_ports(*self.policy.reach) if self.goal.limits.span_ports else []

    def across_ports(self, low: Array, high: Array) -> list[SampleSet]:
        runs = self._jumping_runs(low, high)
        if self._response is None:
            return [SampleSet.of(self.goal, "across the ports", runs)]
        found = self._followed(runs, _MOST_GAIN)
        if self._is_bounded and self.goal.limits.span_ports:
            found += self._followed_extremes
        return found

    @cached_property
    def _followed_extremes(self) -> list[SampleSet]:
        assert self._response is not None
        return self._followed(self._response.extreme_runs, _MOST_GAIN_AT_EXTREMES)

    def _jumping_runs(self, low: Array, high: Array) -> Array:
        count = int(np.clip(affordable_samples(self.goal) / (8 * _JUMPING_STEPS), 1, _MOST_JUMPING_RUNS))
        return jumping_runs(self.sampler, low, high, count, _JUMPING_STEPS)

    def _followed(self, runs: Array, most_gain: float) -> list[SampleSet]:
        """Those runs on which the model stays in bounds, and does not hang on the last digits of its inputs."""
        if self.scales.has_jumps:
            return []
        low, high = self.policy.reach
        nudged = runs + _NUDGE * (high - low) * self.rng.random(runs.shape)
        both = SampleSet.of(self.goal, "across the ports", np.concatenate([runs, nudged]))
        scores, nudged_scores = both.scores.reshape(2, *runs.shape[:2], -1)
        reach = self.scales.reach(scores).max(axis=(1, 2))
        changes = (np.abs(nudged_scores - scores) / self.scales.score_spans).max(axis=(1, 2))
        is_followed = changes / np.maximum(reach / FAR, 1) < most_gain * _NUDGE
        if not self._is_bounded:
            is_followed &= reach < _RUNAWAY
        if not is_followed.any():
            return []
        followed = SampleSet.of(self.goal, "across the ports", runs[is_followed], scores[is_followed])
        return [self._without_ties(followed, _FADED_ACROSS_PORTS)]

    @cached_property
    def short_stress(self) -> list[SampleSet]:
        """The stress run for fitting and screening. Empty with no loop, or if the model cannot be followed there."""
        if self._response is None:
            return []
        sets = self._stress(int(np.clip(self.data.runs.shape[1], *_SHORT_STEPS)))
        return sets if self._followed(sets[0].runs, _MOST_GAIN) else []

    @cached_property
    def _long_stress(self) -> list[SampleSet]:
        if not self.short_stress:
            return []
        steps = min(_LENGTHENING * self.data.runs.shape[1], _MOST_STEPS, _MOST_VALUES / self.goal.netlist.work)
        sets = self._stress(max(int(steps), _SHORT_STEPS[0]))
        # A nudge would show here too what the short run has shown, unless the model is slowly running away.
        return sets if self._is_bounded or self.scales.reach(sets[0].scores).max() < _RUNAWAY else []

    def _stress(self, steps: int) -> list[SampleSet]:
        """One run, on which the budget must hold as a whole, in its last tenth, and in and after its pauses."""
        assert self._response is not None
        run = stress_run(self.data.runs, steps, self._response.memory, self.policy.reach, self.rng)
        places = np.arange(len(run.rows))
        whole = SampleSet.of(
            self.goal,
            "near the data",
            run.rows,
            weights=(~run.is_overloaded).astype(float),
            parents=places[None] * 2 * TIME_BLOCKS // len(places),
            excused=run.is_overloaded,
        )
        whole = self._without_ties(whole, _FADED)
        parts = [places >= 0.9 * len(places), run.is_quiet]
        return [whole, *(replace(whole, weights=whole.weights * part) for part in parts)]

    def _without_ties(self, samples: SampleSet, least_margin: float) -> SampleSet:
        """In silence, or behind a shut gate, the scores may fade to a tie. The model's class then hangs on last digits.

        Such steps count in no average. `least_margin` is a share of the scores' range.
        """
        if not self.goal.decisions:
            return samples
        is_decided = margins(self.goal, samples.scores).min(axis=1) > least_margin * self.scales.score_spans.max()
        return replace(samples, weights=samples.weights * is_decided)

    def calibrate(self, netlist: Netlist, harm: Harm, *, only_ranks: bool) -> Calibration:
        runs = self.data.runs
        steps = runs.shape[1]
        fitted = [runs[:, : max(int(FITTED_SHARE * steps), min(steps, FEWEST_ROWS_TO_SPLIT))]]
        if self.goal.limits.span_ports:
            jumping = SampleSet.of(self.goal, "across the ports", self._jumping_runs(*self.policy.reach))
            if self._is_bounded or self.scales.reach(jumping.scores).max() < _RUNAWAY:
                fitted.append(jumping.runs)
        calibration = Calibration(netlist, excerpts(fitted, self.rng), harm, self.rng)
        covered = [*self.short_stress[:1], *self._screened_across[:1], *self._hard_runs]
        for signals in [runs, *fitted[1:], *self._spliced(), *(each.runs for each in covered)]:
            calibration.widen(signals)
        if self._response is not None and self._is_bounded:
            calibration.widen(self._response.extreme_runs)
        calibration.has_seen_overload = bool(self.short_stress) and self._is_bounded
        return calibration

    def _spliced(self) -> list[Array]:
        """A short signal shows few of the ways in which steps can meet, so formats also hold it cut and shuffled."""
        rows = self.data.rows
        if len(rows) >= _STEPS_FOR_RANGES or self._response is not None or self.goal.limits.span_ports:
            return []
        # A generator of its own leaves the other samples as they are.
        starts = np.random.default_rng(0).integers(len(rows), size=_STEPS_FOR_RANGES)
        return [rows[(starts[:, None] + np.arange(_SPLICED_STEPS)).ravel() % len(rows)][None]]

    def remember(self, outcomes: list[Outcome], found: list[Outcome], limits: list[WorstLimit]) -> None:
        known = {id(each.runs) for each in self.screening().every_set}
        for outcome in outcomes:
            held = [limit for limit in limits if limit.holds(outcome.samples.place)]
            if id(outcome.samples.runs) not in known and any(limit.shares(outcome).max() > 0.8 for limit in held):
                known.add(id(outcome.samples.runs))
                self._hard_runs.append(outcome.samples)

    def notes(self, given: Outcome, design_states: dict[str, tuple[float, float]]) -> Iterator[str]:
        if self._response is None:
            return
        for state in self._response.unbounded_states:
            if state in design_states:
                low, high = design_states[state]
                yield (
                    f"no bound was found on the state {state}; the core holds it from {low:.4g} to {high:.4g}, and "
                    "`neurohw run` counts the steps at which it saturates"
                )
        if not self.scales.has_jumps and not self._long_stress:
            yield "nothing was held on longer runs, or after silence and overload: the model is unstable there"
