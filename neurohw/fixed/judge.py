"""Judging designs against the float model: screening them on one part of the rows, and confirming them on the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurohw.fixed import checks, worst_case
from neurohw.fixed.checks import Finding
from neurohw.fixed.dataset import Dataset, margins
from neurohw.fixed.goal import Answers, Goal
from neurohw.fixed.in_time import Endurance
from neurohw.fixed.integer import IntegerNetlist, port_range
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.measures import Outcome, Scales
from neurohw.fixed.sampling import Sampler
from neurohw.fixed.simulate import BitExact
from neurohw.fixed.trials import (
    Evidence,
    Place,
    Trial,
    affordable_samples,
    given_rows,
    in_time,
    near_rows,
    near_unseen_classes,
    sample_count,
)
from neurohw.netlist import Format
from neurohw.netlist.values import Array

Predict = Callable[[Array], Answers]
"""From inputs of the shape (run, step, column) to a row of answers for each sample."""

_VALUES_PER_CHUNK = 1 << 20
_MOST_SCREENED_ROWS, _MOST_EVALUATIONS = 20_000, 40_000
_MOST_STEPS_ACROSS = 16_384
_FEWEST_AFFORDABLE, _GLANCE = 500, 128
_HARD_USAGE, _MOST_HARD_SAMPLES = 0.6, 200
"""Inputs that use more of a limit than this are fed back into the fit."""


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]
    outcomes: tuple[Outcome, ...] = ()
    """After a confirmation: the held-back rows, all the given rows, and then the samples of every kind."""

    @property
    def usage(self) -> float:
        """The largest share of any limit that the design uses; above 1 it misses the budget."""
        return max((each.usage for each in self.findings), default=0.0)

    @property
    def smooth_usage(self) -> float:
        """The usage without the counts of given rows, which a row on a boundary makes a matter of luck."""
        return max((each.usage for each in self.findings if not each.is_count), default=0.0)

    @property
    def passes(self) -> bool:
        return self.usage <= 1


def predictor(goal: Goal, design: IntegerNetlist) -> Predict:
    simulator = BitExact(design)

    def outputs(rows: Array) -> Array:
        simulator.reset()
        # Encoding takes several copies of its rows, so it gets few at a time.
        chunks = np.array_split(rows, 1 + rows.size // _VALUES_PER_CHUNK)
        return design.decode(np.concatenate([simulator.run(design.encode(chunk)) for chunk in chunks]))

    return lambda runs: goal.hardware_answers(np.concatenate([outputs(run) for run in runs]))


class Judge:
    """`screen` may be asked about any number of designs, since it sees only the rows that they are fitted to.

    `confirm` states the confidence on the held-back rows, checks every given row and searches for the worst input.
    What it finds goes to `sampler`, for the next fit. `formats` is as for `Scales`.
    """

    def __init__(
        self, data: Dataset, policy: InputPolicy, rng: np.random.Generator, formats: tuple[Format | None, ...] = ()
    ) -> None:
        self.data, self.goal, self._policy, self._rng = data, data.goal, policy, rng
        self.sampler = self._sampler_of(data.fitting)
        self.sampler.remember(data.rows[data.is_stray])
        self._formats = formats
        self._found: list[Trial] = []
        self.has_run_long = False
        """Whether a design has been tried on the long run in time, which the next fit should then cover."""
        self._unseen = near_unseen_classes(data, self.sampler)
        for trial in self._unseen:
            self.sampler.remember(rng.permutation(trial.rows))

    def _sampler_of(self, indices: Array) -> Sampler:
        return Sampler(self.data.rows[indices], self.data.chances(indices), self._policy, self._rng)

    @cached_property
    def _screening(self) -> Evidence:
        data = self.data
        if self.goal.netlist.has_state:
            return in_time(data)
        # The bounds are as wide as those of the confirmation will be, so that what passes here mostly passes there.
        some = data.fitting[:_MOST_SCREENED_ROWS]
        rows = replace(given_rows(data, some), scarcity=len(some) / len(data.held))
        near = near_rows(data, data.fitting, self.sampler, len(data.fitting) / len(data.held))
        return Evidence(rows, near, rows)

    @cached_property
    def _confirming(self) -> Evidence:
        data = self.data
        if self.goal.netlist.has_state:
            return self._screening
        return Evidence(
            given_rows(data, data.held), near_rows(data, data.held, self._sampler_of(data.held)), given_rows(data)
        )

    @cached_property
    def scales(self) -> Scales:
        return Scales(self.data, self._confirming.near[0].scores, self._formats)

    @cached_property
    def _across_ports(self) -> list[Trial]:
        """The trial on which designs are screened across the ports, if a limit holds there."""
        if not self.goal.limits.span_ports:
            return []
        trial = self._trial_across(*self._policy.reach)
        return [trial] * (not self.goal.netlist.looped or self._endurance.can_follow(trial))

    @cached_property
    def _endurance(self) -> Endurance:
        return Endurance(self.data, self.scales, *self._policy.reach, self._rng)

    def trials_in_time(self, *, is_long: bool = False) -> list[Trial]:
        """For a netlist with a loop, a run with silence and overload in it, unless the model cannot be followed."""
        if not self.goal.netlist.looped:
            return []
        self.has_run_long |= is_long
        return self._endurance.long if is_long else self._endurance.short

    def runs_across(self, low: Array, high: Array) -> Array:
        """For a netlist with state, a run that jumps about the ports, with pauses."""
        steps = min(self.data.runs.shape[1], _MOST_STEPS_ACROSS)
        dwells = np.cumsum(
            self._rng.random(steps) < 0.3 ** self._rng.integers(3, size=steps // 32 + 1).repeat(32)[:steps]
        )
        return self.sampler.across(low, high, steps + 1, corners=True)[dwells][None]

    def reach_of(self, runs: Array) -> float:
        """How far the model's outputs go on these inputs, in multiples of their range on the data."""
        scores = Trial.of(self.goal, "across the ports", runs).scores
        return float((np.abs(scores - self.scales.score_middles) / self.scales.score_spans).max())

    def _trial_across(self, low: Array, high: Array) -> Trial:
        if self.goal.netlist.has_state:
            return Trial.of(self.goal, "across the ports", self.runs_across(low, high))
        return Trial.of(self.goal, "across the ports", self.sampler.across(low, high, sample_count(self.goal) // 2))

    @cached_property
    def noise(self) -> Array:
        """For each output of the float netlist, about the RMS error that fills the budget."""
        goal, scales, limits = self.goal, self.scales, self.goal.limits
        noise = np.full(goal.netlist.output_size, np.inf)
        if (allowed := limits.accuracy_drop or (limits.agreement and max(1 - limits.agreement, 1e-5))) is not None:
            # Noise of σ in a margin changes 0.4 σ of the classes, times the density of the margins near zero.
            share = min(10 * allowed, 0.4)
            close = np.quantile(margins(goal, self._screening.near[0].scores), share, axis=0)
            for decision, margin in zip(goal.decisions, close, strict=True):
                span = scales.score_spans[decision.columns].max()
                noise[decision.columns] = np.clip(2 * margin * allowed / share, 1e-6 * span, allowed * span)
        if scales.worst is not None:
            shares = scales.worst / 5 if scales.rms is None else np.minimum(scales.rms, scales.worst / 4)
            noise[goal.value_columns] = np.minimum(noise[goal.value_columns], shares * scales.spans)
        return noise

    @property
    def slack(self) -> float:
        """The least of `noise`, as a share of its output's range."""
        return float((self.noise / self.scales.score_spans).min())

    def harm(self, errors: Array) -> Array:
        """One squared error for each sample, in which the outputs count as the budget counts them."""
        errors = errors * (self.slack / self.noise)
        for head, columns in zip(self.goal.heads, self.goal.columns, strict=True):
            if head.kind == "class" and head.size > 1 and not self.goal.holds_values(head):
                errors[..., columns] -= errors[..., columns].mean(axis=-1, keepdims=True)
        return (errors**2).mean(axis=-1)

    def _outcomes(self, predict: Predict, trials: list[Trial]) -> list[Outcome]:
        answers = {id(trial.runs): trial.runs for trial in trials}
        given = {key: predict(runs) for key, runs in answers.items()}
        return [Outcome(trial, given[id(trial.runs)], self.scales) for trial in trials]

    def _findings(self, rows: Outcome, given: Outcome, samples: list[Outcome], found: list[Outcome]) -> list[Finding]:
        goal, scales = self.goal, self.scales
        findings = [*checks.on_given_rows(goal, scales, given)]
        if self.data.is_split:
            findings += checks.on_own_rows(goal, scales, rows)
        for outcome in samples:
            findings += checks.on_samples(goal, scales, outcome)
        for outcome in (given, *samples, *found):
            findings += checks.at_worst(goal, scales, outcome)
        return findings

    def _screened(self, predict: Predict) -> tuple[Outcome, list[Outcome], list[Outcome]]:
        samples = [*self._screening.near, *self._unseen, *self.trials_in_time(), *self._across_ports]
        rows, *others = self._outcomes(predict, [self._screening.rows, *samples, *self._found])
        return rows, others[: len(samples)], others[len(samples) :]

    def prepare(self) -> None:
        """Draw the samples for screening now, so that threads may then screen at once."""
        _ = self._screening, self._across_ports, self.scales

    def screen(self, design: IntegerNetlist | Predict) -> Verdict:
        predict = self._as_predictor(design)
        if (verdict := self._at_a_glance(predict)) is not None:
            return verdict
        rows, samples, found = self._screened(predict)
        return Verdict(tuple(each for each in self._findings(rows, rows, samples, found) if not each.is_count))

    @property
    def is_slow(self) -> bool:
        """Whether every sample takes so long, as in a large convolution, that the search must be frugal."""
        return not self.goal.netlist.has_state and affordable_samples(self.goal) < _FEWEST_AFFORDABLE

    def _at_a_glance(self, predict: Predict) -> Verdict | None:
        """The verdict on a few samples, if the netlist is slow and they show the design to be far off."""
        if not self.is_slow:
            return None
        goal, trial = self.goal, self._screening.near[0]
        (outcome,) = self._outcomes(
            predict, [Trial.of(goal, trial.place, trial.rows[:_GLANCE], trial.scores[:_GLANCE])]
        )
        findings = [each for each in checks.at_worst(goal, self.scales, outcome) if each.usage > 2]
        if (least := goal.limits.agreement) and outcome.differs.sum(axis=0).max() >= 4 * max((1 - least) * _GLANCE, 1):
            findings += [each for each in checks.on_samples(goal, self.scales, outcome) if each.usage > 1]
        return Verdict(tuple(findings)) if findings else None

    def _as_predictor(self, design: IntegerNetlist | Predict) -> Predict:
        return predictor(self.goal, design) if isinstance(design, IntegerNetlist) else design

    def seek(self, design: IntegerNetlist | Predict) -> None:
        """Search for inputs that strain a limit, from the fitting rows alone, and keep them for the next fit."""
        predict = self._as_predictor(design)
        rows, samples, _ = self._screened(predict)
        found = self._search(predict, [rows, *samples], *self._policy.reach, is_held=True)
        self._keep([rows, *samples], found)

    def confirm(self, design: IntegerNetlist, *, searches: bool = True) -> Verdict:
        """A design that passes is also searched where no limit holds it, for the report."""
        predict, evidence, netlist = self._as_predictor(design), self._confirming, self.goal.netlist
        low, high = self._port_range(design)
        trials = [evidence.rows, evidence.given, *evidence.near, *self._unseen]
        trials += self.trials_in_time(is_long=True) if searches else []
        rows, given, *samples = self._outcomes(predict, trials)
        if (
            not (verdict := Verdict(tuple(self._findings(rows, given, samples, [])))).passes
            and verdict.smooth_usage <= 1
        ):
            return verdict
        across = self._outcomes(predict, [self._trial_across(low, high)]) if searches else []
        found = self._search(predict, [given, *samples, *across], low, high, is_held=True) if searches else []
        # A loop that runs away on inputs unlike the data, in the model too, is only reported there.
        is_held = not netlist.looped or bool(self._across_ports)
        findings = tuple(self._findings(rows, given, samples + across * is_held, found))
        samples += across
        if not Verdict(findings).passes:
            self._keep([given, *across], found)
        elif searches:
            found += self._search(predict, [given, *samples], low, high, is_held=False)
        return Verdict(findings, (rows, given, *samples, *found))

    def _port_range(self, design: IntegerNetlist) -> tuple[Array, Array]:
        """What the ports can carry. An input that has no port can be anything that one would have held."""
        ends = np.array([[port.scale, port.offset, port.width] for port in design.inputs]).T
        low, high = np.stack(port_range(design.inputs)) * ends[0] + ends[1]
        least, most = self._policy.reach
        low, high = np.where(ends[2] > 0, low, least), np.where(ends[2] > 0, high, most)
        # Bits may spell codes that a format lacks, and the core treats those as the nearest that it has.
        return np.where(self._policy.is_set, least, low), np.where(self._policy.is_set, most, high)

    def is_held(self, place: Place, of_values: bool) -> bool:
        """Whether a limit applies there to the worst error, or else to the clearest change of class."""
        limits = self.goal.limits
        if not of_values:
            return limits.classes_across_ports
        return limits.worst is not None and (limits.worst_across_ports or place != "across the ports")

    def is_smooth(self, place: Place) -> bool:
        """Beside a jump the worst error is the jump, however fine the formats; and a loop may run away."""
        return not self.scales.has_jumps and not (
            self.goal.netlist.looped and place == "across the ports" and not self._across_ports
        )

    @property
    def kinds(self) -> list[bool]:
        """True if there are values, and False if there are decisions."""
        return [True] * (len(self.goal.value_columns) > 0) + [False] * bool(self.goal.decisions)

    def _search(
        self, predict: Predict, starts: list[Outcome], low: Array, high: Array, *, is_held: bool
    ) -> list[Outcome]:
        """Climb from the worst samples, in each place that a limit holds, or else in each of the others."""
        if self.goal.netlist.has_state:
            return []

        def outcome_of(place: Place, rows: Array) -> Outcome:
            return self._outcomes(predict, [Trial.of(self.goal, place, rows)])[0]

        found, sampler = [], self.sampler
        evaluations = np.clip(affordable_samples(self.goal) / 2, 300 if self.is_slow else 1000, _MOST_EVALUATIONS)
        for place in ("near the data", "across the ports"):
            for of_values in self.kinds:
                if (self.is_held(place, of_values) and self.is_smooth(place)) != is_held:
                    continue
                own = [each for each in starts if place == "across the ports" or each.trial.place != "across the ports"]
                seeds = worst_case.worst_samples(own, of_values, worst_case.SEEDS)[0]
                if place == "near the data":
                    least, most = worst_case.neighbourhoods(seeds, sampler)
                else:
                    seeds, least, most = np.clip(seeds, low, high), low, high

                def badness(rows: Array, place: Place = place, of_values: bool = of_values) -> Array:
                    return worst_case.badness_of(outcome_of(place, rows), of_values)

                rows = worst_case.climb(badness, seeds, least, most, self._policy.whole, evaluations, self._rng)
                found.append(outcome_of(place, rows))
        return found

    def _keep(self, outcomes: list[Outcome], found: list[Outcome]) -> None:
        """Later designs are screened on what the search found, and fitted to all that came near a limit."""
        if self.goal.netlist.has_state:
            return
        self._found += [each.trial for each in found]
        for of_values in self.kinds:
            if held := [each for each in (*outcomes, *found) if self.is_held(each.trial.place, of_values)]:
                rows, badness = worst_case.worst_samples(held, of_values, _MOST_HARD_SAMPLES)
                self.sampler.remember(rows[badness > _HARD_USAGE])
