"""Judging designs against the float model: screening them on one part of the rows, and confirming them on the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurohw.fixed.fidelity import Place
from neurohw.fixed.goal import Answers, Goal
from neurohw.fixed.judging.checks import Checks, Finding
from neurohw.fixed.judging.confidence import CLEAR_MISS
from neurohw.fixed.judging.dataset import Dataset, margins
from neurohw.fixed.judging.evidence import Evidence, Examination, Predict
from neurohw.fixed.judging.measures import Outcome, Scales
from neurohw.fixed.judging.rows import RowEvidence
from neurohw.fixed.judging.sample_sets import SampleSet
from neurohw.fixed.judging.streams import StreamEvidence
from neurohw.fixed.judging.worst_limits import WorstLimit, worst_limits
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Format, Netlist
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

_VALUES_PER_CHUNK = 1 << 18
# A slow netlist is first tried on this many samples, and refused if they use this many times a limit.
_GLANCE = 128
_FAR_OFF = 2
_SEARCHED_PLACES: tuple[Place, ...] = ("near the data", "across the ports")
_AVERAGES = "agreement", "accuracy_drop", "rms"
_WORST_PER_NOISE = 4
"""The worst of many errors is about this many times their RMS."""


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]
    checks: Checks
    outcomes: Examination[Outcome] | None = None
    """Kept only by a confirmation, for the report."""

    @property
    def share(self) -> float:
        """The largest share of any limit that the design uses; above 1 it misses the budget."""
        return max((each.share for each in self.findings), default=0.0)

    @property
    def smooth_share(self) -> float:
        """The same without the counts of given rows, which a row on a boundary makes a matter of luck."""
        return max((each.share for each in self.findings if not each.is_count), default=0.0)

    @property
    def passes(self) -> bool:
        return self.share <= 1


def predictor(goal: Goal, design: IntegerNetlist) -> Predict:
    simulator = BitExact(design)

    def outputs(rows: Array) -> Array:
        simulator.reset()
        # Encoding takes several copies of its rows, so it gets few at a time.
        chunks = np.array_split(rows, 1 + rows.size // _VALUES_PER_CHUNK)
        return design.decode(np.concatenate([simulator.run(design.encode(chunk)) for chunk in chunks]))

    return lambda runs: goal.hardware_answers(np.concatenate([outputs(run) for run in runs]))


def float_predictor(goal: Goal, netlist: Netlist) -> Predict:
    """For a float netlist with the outputs of the goal's."""
    return lambda runs: goal.answers(simulate(netlist, runs).reshape(-1, netlist.output_size))


class Judge:
    """`screen` may be asked about any number of designs, since it sees only the rows that they are fitted to.

    `confirm` pays for a look at the held-back rows, checks every given row and searches for the worst input. What it
    finds goes to the evidence, for the next fit. `formats` is as for `Scales`.
    """

    def __init__(
        self, data: Dataset, policy: InputPolicy, rng: np.random.Generator, formats: tuple[Format | None, ...] = ()
    ) -> None:
        self.data = data
        self.goal = data.goal
        self.policy = policy
        kind = StreamEvidence if self.goal.netlist.has_state else RowEvidence
        self.evidence: Evidence = kind(data, policy, rng, formats)
        self._screens_every_row = self.goal.limits.decides_every_row
        """Set once a network that is kept has missed on a given row, for which finer formats are the only cure."""

    @property
    def scales(self) -> Scales:
        return self.evidence.scales

    @cached_property
    def worst_limits(self) -> list[WorstLimit]:
        return worst_limits(self.scales)

    @cached_property
    def noise(self) -> Array:
        """For each output of the float netlist, about the RMS error that fills the budget."""
        goal = self.goal
        scales = self.scales
        noise = np.full(goal.netlist.output_size, np.inf)
        if goal.limits.changed_classes is not None:
            allowed = max(goal.limits.changed_classes, 1e-5)
            # Noise of σ in a margin changes 0.4 σ of the classes, times the density of the margins near zero.
            close_share = min(10 * allowed, 0.4)
            for decision, own in zip(goal.decisions, margins(goal, self.evidence.typical.scores).T, strict=True):
                span = scales.score_spans[decision.columns].max()
                # Exact ties lie on a plateau, which no precision would settle.
                margin = np.quantile(own[own > 0], close_share) if own.any() else span
                noise[decision.columns] = np.clip(2 * margin * allowed / close_share, 1e-6 * span, allowed * span)
        worst_errors = [each for each in (scales.worst, goal.limits.relative) if each is not None]
        shares = [each / _WORST_PER_NOISE for each in worst_errors]
        for share in shares if scales.rms is None else [*shares, scales.rms]:
            noise[goal.value_columns] = np.minimum(noise[goal.value_columns], np.minimum(share, 1) * scales.spans)
        return noise

    @property
    def slack(self) -> float:
        """The least of `noise`, as a share of its output's range."""
        return float((self.noise / self.scales.score_spans).min())

    def harm(self, outputs: Array, disturbed: Array) -> Array:
        """One squared error for each sample, in which the outputs count as the budget counts them."""
        goal = self.goal
        noise = self.noise
        if goal.limits.relative is not None:
            sizes = np.maximum(np.abs(outputs[..., goal.value_columns]), self.scales.least_sizes)
            noise = np.broadcast_to(noise, outputs.shape).copy()
            relative = goal.limits.relative / _WORST_PER_NOISE * sizes
            noise[..., goal.value_columns] = np.minimum(noise[..., goal.value_columns], relative)
        errors = (disturbed - outputs) * (self.slack / noise)
        for head, columns in zip(goal.heads, goal.columns, strict=True):
            is_only_ranked = head.kind == "class" and head.size > 1 and not goal.holds_values(head)
            if is_only_ranked:
                errors[..., columns] -= errors[..., columns].mean(axis=-1, keepdims=True)
        return (errors**2).mean(axis=-1)

    def prepare(self) -> None:
        """Draw the samples for screening now, so that threads may then screen at once."""
        self.evidence.screening()
        _ = self.worst_limits

    def checks(self) -> Checks:
        """The limits, with the margin that the next look at the held-back rows must leave."""
        return Checks(self.data, self.scales, self.data.looks.standard_errors, self.evidence.unseen_misses)

    def screen(self, design: IntegerNetlist | Predict) -> Verdict:
        predict = self._as_predictor(design)
        checks = self.checks()
        findings = self._at_a_glance(predict, checks) if self.evidence.is_slow else []
        if findings:
            return Verdict(tuple(findings), checks)
        sets = self.evidence.screening()
        if self._screens_every_row:
            sets = replace(sets, given=self.evidence.confirming(is_thorough=False).given)
        found = self._findings(self._examine(predict, sets, design), checks, is_screening=True)
        return Verdict(tuple(each for each in found if self._screens_every_row or not each.is_count), checks)

    def on_fitted_rows(self, design: IntegerNetlist) -> Outcome:
        samples = self.evidence.screening().own_rows
        return Outcome(samples, predictor(self.goal, design)(samples.runs), self.scales)

    def _at_a_glance(self, predict: Predict, checks: Checks) -> list[Finding]:
        """The limits that a few samples show to be missed by far."""
        typical = self.evidence.typical
        few = SampleSet.of(self.goal, typical.place, typical.rows[:_GLANCE], typical.scores[:_GLANCE])
        outcome = Outcome(few, predict(few.runs), self.scales)
        findings = [finding for limit in self.worst_limits for finding in checks.at_worst(outcome, limit)]
        findings = [each for each in findings if each.share > _FAR_OFF]
        least = self.goal.limits.agreement
        if least and outcome.differs.sum(axis=0).max() >= 2 * _FAR_OFF * max((1 - least) * _GLANCE, 1):
            findings += [each for each in checks.on_samples(outcome) if each.share > 1]
        return findings

    def seek(self, design: IntegerNetlist | Predict) -> None:
        """Search for inputs that strain a limit, from the fitted rows alone, and keep them for the next fit."""
        predict = self._as_predictor(design)
        outcomes = self._examine(predict, self.evidence.screening(), design)
        starts = [outcomes.given, *outcomes.sampled]
        found = self._search(predict, starts, self.policy.reach, where_held=True)
        self.evidence.remember(starts, found, self.worst_limits)

    def confirm(self, design: IntegerNetlist, *, is_thorough: bool = True, paid: Checks | None = None) -> Verdict:
        """A thorough confirmation also goes across the ports, and searches even where no limit holds.

        `paid` holds the checks of an earlier confirmation of the same design, after which a second look is free.
        """
        verdict = self._confirm(design, paid or self.checks(), is_thorough=is_thorough)
        if paid is None:
            is_clear_miss = self._is_clear_miss(verdict)
            self.data.looks.pay(is_clear_miss=is_clear_miss)
            if verdict.smooth_share > 1 and not is_clear_miss:
                self.evidence.sharpen()
        return verdict

    def _is_clear_miss(self, verdict: Verdict) -> bool:
        """Whether even the lower bound of an average misses, or a limit that owes nothing to the held-back rows."""
        if verdict.passes or verdict.outcomes is None:
            return False
        lower_bounds = replace(verdict.checks, standard_errors=-CLEAR_MISS, unseen_misses=0)
        for finding in self._findings(verdict.outcomes, lower_bounds, is_screening=False):
            is_estimate = finding.place == "near the data" and finding.limit in _AVERAGES
            if finding.share > 1 and (is_estimate or finding.place == "across the ports"):
                return True
        return False

    def _confirm(self, design: IntegerNetlist, checks: Checks, *, is_thorough: bool) -> Verdict:
        predict = predictor(self.goal, design)
        outcomes = self._examine(predict, self.evidence.confirming(is_thorough=is_thorough), design)
        verdict = self._verdict(outcomes, checks)
        misses_given_rows = any(each.share > 1 and each.place == "given rows" for each in verdict.findings)
        self._screens_every_row |= misses_given_rows and not self.goal.is_traded
        fails_by_a_count = not verdict.passes and verdict.smooth_share <= 1
        if fails_by_a_count or not is_thorough:
            return verdict

        box = self._port_range(design)
        across = [Outcome(each, predict(each.runs), self.scales) for each in self.evidence.across_ports(*box)]
        outcomes = replace(outcomes, harder=[*outcomes.harder, *across])
        starts = outcomes.every_set
        outcomes = replace(outcomes, found=self._search(predict, starts, box, where_held=True))
        verdict = self._verdict(outcomes, checks)
        if not verdict.passes:
            self.evidence.remember([outcomes.given, *outcomes.harder], outcomes.found, self.worst_limits)
            return verdict
        reported = self._search(predict, starts, box, where_held=False)
        return replace(verdict, outcomes=replace(outcomes, found=[*outcomes.found, *reported]))

    def _as_predictor(self, design: IntegerNetlist | Predict) -> Predict:
        return predictor(self.goal, design) if isinstance(design, IntegerNetlist) else design

    def _examine(
        self, predict: Predict, sets: Examination[SampleSet], design: IntegerNetlist | Predict
    ) -> Examination[Outcome]:
        jump_squares = self.evidence.jump_squares(design) if isinstance(design, IntegerNetlist) else 0.0
        answers: dict[int, Answers] = {}

        def outcome_of(samples: SampleSet) -> Outcome:
            # Several sets may weigh the same inputs differently.
            if id(samples.runs) not in answers:
                answers[id(samples.runs)] = predict(samples.runs)
            is_near = samples.place == "near the data"
            return Outcome(samples, answers[id(samples.runs)], self.scales, jump_squares if is_near else 0.0)

        return sets.map(outcome_of)

    def _verdict(self, outcomes: Examination[Outcome], checks: Checks) -> Verdict:
        return Verdict(tuple(self._findings(outcomes, checks, is_screening=False)), checks, outcomes)

    def _findings(self, outcomes: Examination[Outcome], checks: Checks, *, is_screening: bool) -> Iterator[Finding]:
        yield from checks.on_given_rows(outcomes.given)
        if self.data.is_split:
            yield from checks.on_own_rows(outcomes.own_rows, outcomes.near, is_screening=is_screening)
        for outcome in outcomes.sampled:
            yield from checks.on_samples(outcome)
        for outcome in outcomes.every_set:
            for limit in self.worst_limits:
                yield from checks.at_worst(outcome, limit)

    def _port_range(self, design: IntegerNetlist) -> tuple[Array, Array]:
        """What the ports can carry."""
        scales = np.array([port.scale for port in design.inputs])
        offsets = np.array([port.offset for port in design.inputs])
        carried = np.stack(port_range(design.inputs)) * scales + offsets
        # An input that has no port can be anything that one would have held. The bits of a set format may spell codes
        # that it lacks, and the core treats those as the nearest that it has.
        is_own = np.array([port.width > 0 for port in design.inputs]) & ~self.policy.is_set
        low, high = np.where(is_own, carried, np.stack(self.policy.reach))
        return low, high

    def is_enforced(self, limit: WorstLimit, place: Place) -> bool:
        """Beside a jump the worst error is the jump, however fine the formats, so only the given rows are held."""
        return limit.holds(place) and (place == "given rows" or not self.scales.has_jumps)

    def _search(
        self, predict: Predict, starts: list[Outcome], box: tuple[Array, Array], *, where_held: bool
    ) -> list[Outcome]:
        """Climb from the worst samples, in each place where a limit is enforced, or else in each of the others."""
        found = []
        for place in _SEARCHED_PLACES:
            for limit in self.worst_limits:
                if self.is_enforced(limit, place) == where_held:
                    found += self.evidence.climb(predict, limit, place, starts, box)
        return found
