"""The plan of a check on the built-in simulator: which stimulus, in which order, and for how long."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.verify.bench import EFFORT, LEAST_VECTORS, Bench, ScoredResults, Stimulus
from neurohw.verify.coverage import CoverageMonitor
from neurohw.verify.diagnose.failure import explained
from neurohw.verify.machine import Machine
from neurohw.verify.specification import Exact
from neurohw.verify.stimulus import traffic
from neurohw.verify.stimulus.edges import EdgeFinder
from neurohw.verify.stimulus.steering import Steering
from neurohw.verify.stimulus.vectors import (
    MOST_CODES,
    Vectors,
    as_runs,
    choose_vectors,
    every_input,
    make_vectors,
    mutate,
    special_codes,
)
from neurohw.verify.stimulus.worst_cases import WorstCases
from neurohw.verify.stopwatch import Stopwatch
from neurohw.verify.tolerance import Close
from neurohw.verify.verification import Verification

DEFAULT_SECONDS = 3.0
_DATA_EFFORT = 8
"""How many times the work of the made vectors the caller's data may take."""
_MOST_VECTORS = 100_000
_MOST_INPUTS = 1 << 20
_FIRST_VECTORS = 1 << 13
_RUNS = 32
_LONG_RUN = 256
"""Steps of the data that stay in one run, if the effort for data allows."""
_LEAST_TRAFFIC = 1024
# Enough samples, and cycles of one wait, to wrap a 16-bit counter.
_SOAK = 66_000
_SOAK_LANES = 8
_ENUMERATION_SHARE = 4
"""Trying every input may take this many times as long as a search, since it settles the matter."""
_TIMED_BATCHES = 4
_ROUND_CODES = 1 << 16
_MOST_KEPT = 4096


class _Plan(NamedTuple):
    """The runs of a first pass, each of the shape (lane, step, column), and how many `vectors` they stand for."""

    steady: list[Array]
    rough: Array
    vectors: int
    longest_wait: int | None = None


class _Tactic(NamedTuple):
    """One kind of search: a round of it, and whether some of its targets have not been tried yet."""

    play_round: Callable[[], None]
    has_untried: Callable[[], bool] = lambda: False


class Campaign:
    """With no `seconds` it makes one quick pass of a fixed size. Otherwise it goes on to search for about that long."""

    def __init__(self, bench: Bench, seconds: float = 0) -> None:
        self.bench = bench
        self.contract = bench.contract
        self.spec = bench.spec
        self.rng = bench.rng
        self.seconds = seconds
        self.vectors = self.longest_run = self.longest_stall = 0
        self.is_exhaustive = False
        self.data = np.zeros((0, len(self.spec.inputs)), np.int64)
        self.kept = self.data
        """Samples that met a rare condition, from which others are bred."""
        self.edges: EdgeFinder | None = None
        self.monitor = CoverageMonitor(bench.circuit, bench.logic) if self.contract.inner and seconds else None
        self.worst_cases = WorstCases(self.spec) if isinstance(self.spec, Close) else None
        self.round = max(min(bench.affordable // 16, _ROUND_CODES * 2 // (len(self.spec.inputs) + 1)), LEAST_VECTORS)

    def run(self, codes: ArrayLike | None, vectors: int | None) -> Verification:
        bench = self.bench
        is_thorough = self.seconds > 0 and vectors is None
        with explained(bench, thorough=self.seconds > 0):
            self._first_pass(codes, vectors)
            if is_thorough:
                with task("Searching for faults"):
                    self._search()
        if bench.latencies:
            self.contract.check_timing(min(bench.latencies), max(bench.latencies), max(bench.intervals))
        edges = self.edges
        return Verification(
            simulator="builtin",
            vectors=self.vectors,
            data_rows=len(self.data),
            exhaustive=self.is_exhaustive,
            samples=self.spec.input_count if self.is_exhaustive else None,
            clocked=self.contract.is_clocked,
            latency=max(bench.latencies, default=0),
            interval=max(bench.intervals),
            longest_run=self.longest_run if is_thorough and self.contract.is_clocked else None,
            longest_stall=self.longest_stall if is_thorough else None,
            edges=(int(edges.is_met.sum()), len(edges.edges)) if edges and len(edges.edges) else None,
            caveats=self.contract.caveats,
            coverage=self.monitor and self.monitor.report(),
            largest=self.worst_cases and self.worst_cases.largest,
        )

    def start(self, lanes: int, seed: int | None = None) -> Machine:
        seed = int(self.rng.integers(1 << 31)) if seed is None else seed
        return self.monitor.start(lanes, seed) if self.monitor and self.monitor.open else self.bench.start(lanes, seed)

    def check(self, stimulus: Stimulus, machine: Machine | None = None, breeds: bool = True) -> ScoredResults:
        lanes, steps, _ = stimulus.rows.shape
        machine = machine or self.start(lanes)
        outcome = self.bench.check(stimulus, machine)
        if self.monitor:
            self.monitor.note(machine)
        if self.worst_cases:
            self.worst_cases.note(stimulus.rows, outcome, breeds)
        self.vectors += lanes * steps
        self.longest_run = max(self.longest_run, steps)
        if stimulus.stalls is not None:
            self.longest_stall = max(self.longest_stall, int(stimulus.stalls.max()))
        return outcome

    def _first_pass(self, codes: ArrayLike | None, vectors: int | None) -> None:
        """Half of the vectors go in steady traffic, and half with gaps, stalls and a reset."""
        bench = self.bench
        is_quick = not self.seconds and vectors is None
        sample_takes_seconds = bench.operations * self.contract.interval * LEAST_VECTORS > 2 * EFFORT
        is_huge = is_quick and sample_takes_seconds and not self.spec.has_state
        most_data = LEAST_VECTORS if is_huge else vectors or _DATA_EFFORT * bench.affordable
        chosen = choose_vectors(self.spec, codes, vectors or self._default_count(), most_data, self.rng)
        self.data = chosen.data
        self.is_exhaustive = chosen.is_exhaustive
        if self.spec.has_state:
            plan = self._plan_in_time(chosen)
        elif is_huge:
            plan = self._plan_for_huge_core(chosen)
        else:
            plan = self._plan_side_by_side(chosen)
        with task("Checking the Verilog", plan.vectors) as advance:
            bench.advance = advance
            for runs in plan.steady:
                self.check(Stimulus(runs))
            rough = traffic.rough(self.contract, plan.rough, self.rng, most=plan.longest_wait)
            self.check(rough._replace(linger=plan.longest_wait))
        bench.advance = lambda results: None
        # Rows that only filled a lane up do not count.
        self.vectors = plan.vectors

    def _default_count(self) -> int:
        """Every input if those are few. A search tries more later, so its first pass is short."""
        affordable = self.bench.affordable
        most_inputs = _FIRST_VECTORS if self.seconds else _MOST_INPUTS
        if not self.spec.has_state and self.spec.input_count <= min(affordable, most_inputs):
            return self.spec.input_count
        return min(affordable, _FIRST_VECTORS if self.seconds else _MOST_VECTORS)

    def _plan_in_time(self, chosen: Vectors) -> _Plan:
        data = chosen.data
        runs = as_runs(chosen.made, int(np.clip(len(chosen.made) // 8, 1, _RUNS)), self.rng)
        half = (len(runs) + 1) // 2
        steady = [runs[:half]]
        if len(data):
            # One lane costs as much as many, so data that would take long as a single run is cut into several.
            affordable_steps = self.bench.affordable / _RUNS
            steps = np.clip(_LONG_RUN, affordable_steps, _DATA_EFFORT * affordable_steps)
            pieces = int(np.clip(len(data) // steps, 1, _RUNS))
            steady.insert(0, np.resize(data, (pieces, math.ceil(len(data) / pieces), data.shape[1])))
        return _Plan(steady, runs[-half:], runs.shape[0] * runs.shape[1] + len(data))

    def _plan_side_by_side(self, chosen: Vectors) -> _Plan:
        rows = chosen.rows
        least = min(self.bench.affordable, _LEAST_TRAFFIC)
        if len(rows) < least:
            # However few the inputs are, the handshake needs some traffic.
            rows = np.resize(rows, (least, rows.shape[1]))
        return _Plan([self.bench.in_lanes(rows[::2])], self.bench.in_lanes(rows[1::2]), len(chosen.rows))

    def _plan_for_huge_core(self, chosen: Vectors) -> _Plan:
        """Each lane runs two steady samples and one rough one, and no wait is as long as a sample."""
        rows = np.resize(chosen.rows, (max(len(chosen.rows), LEAST_VECTORS), len(self.spec.inputs)))
        is_rough = np.arange(len(rows)) % 3 == 0
        longest_wait = EFFORT // (8 * LEAST_VECTORS * self.bench.operations)
        return _Plan([self.bench.in_lanes(rows[~is_rough])], rows[is_rough, None], len(chosen.rows), longest_wait)

    def _search(self) -> None:
        clock = Stopwatch()
        if self.contract.is_clocked:
            self._soak()
        if not self.spec.has_state:
            self._enumerate()
        if self.is_exhaustive and not self.contract.is_clocked:
            return
        # After every sample, only their order is left to try.
        seconds = self.seconds / 3 if self.is_exhaustive else self.seconds
        deadline = max(seconds, clock.seconds + seconds / 2)

        def is_late() -> bool:
            return clock.seconds > 2 * deadline

        # The tactics share the time equally. One that has not been through its targets may take as long again.
        spent = dict.fromkeys(self._tactics(is_late), 0.0)
        while True:
            started = clock.seconds
            due = [tactic for tactic in spent if started < deadline or tactic.has_untried()]
            if not due:
                break
            tactic = min(due, key=spent.__getitem__)
            tactic.play_round()
            spent[tactic] += clock.seconds - started
            if is_late():
                break

    def _tactics(self, is_late: Callable[[], bool]) -> list[_Tactic]:
        tactics = [_Tactic(self._breed)]
        if self.is_exhaustive:
            return tactics
        if isinstance(self.spec, Exact):
            edges = self.edges = EdgeFinder(self.spec, self.rng, self.data)
            if len(edges.edges):
                tactics.append(_Tactic(lambda: self.send_cases(edges.find(is_late)), lambda: not edges.tries.all()))
        if self.monitor and self.spec.inputs:
            steering = Steering(self.bench, self.monitor, self.check)
            if steering.goals:
                tactics.append(_Tactic(lambda: self.send_cases(steering.pursue(is_late)), steering.has_untried))
        if self.worst_cases:
            tactics.append(_Tactic(self._climb))
        return tactics

    def _enumerate(self) -> None:
        """Try every sample, if the speed of the first ones says that it will not take long."""
        bench = self.bench
        total = self.spec.input_count
        allowed_seconds = self.seconds * _ENUMERATION_SHARE
        # `affordable` is about a second's work, and may be several times too low.
        if total > min(4 * bench.affordable * allowed_seconds, 1 << 40):
            return
        batch = self.round // 128 * 128 or self.round
        tries_both_ways = bench.logic.has_unknowns and not self.contract.is_clocked
        clock = Stopwatch()
        for start in range(0, total, batch):
            if start == _TIMED_BATCHES * batch and clock.seconds / start * total > allowed_seconds:
                return
            stimulus = Stimulus(bench.in_lanes(every_input(self.spec, start, start + batch)))
            lanes = len(stimulus.rows)
            results = self.check(stimulus, self.start(lanes, start), breeds=False)
            # An x could be right by luck, but not both ways.
            for inverts in (False, True) if tries_both_ways else ():
                if (bench.apply(stimulus, bench.start(lanes, start, inverts)) != results.actual).any():
                    self.check(stimulus, bench.start(lanes, start, inverts), breeds=False)
        self.is_exhaustive = True

    def _soak(self) -> None:
        """Long runs with long waits, cut to what the time allows."""
        interval = self.contract.interval
        columns = len(self.spec.inputs) + len(self.spec.outputs)
        # A cycle of few lanes costs as much as one of 16, and has an overhead of about 64 operations.
        cycles = int(self.seconds * EFFORT / 16 / (self.bench.operations + 64))
        even_share = cycles // (interval + 1)
        steps = max(min(_SOAK, even_share, MOST_CODES // columns), 2)
        longest_wait = min(_SOAK, max(even_share, cycles - steps * interval, 2))
        lanes = int(np.clip(MOST_CODES // (columns * steps), 2, _SOAK_LANES))
        pool = make_vectors(self.spec, min(lanes * steps, self.round), self.rng, self.data)
        rows = pool[self.rng.integers(len(pool), size=lanes * steps)]
        runs = as_runs(rows, lanes, self.rng) if self.spec.has_state else rows.reshape(lanes, steps, -1)
        self.check(traffic.soak(self.contract, runs, longest_wait, self.rng))

    def send(self, rows: Array) -> tuple[Stimulus, ScoredResults]:
        """Run samples in any order, in one of several kinds of traffic."""
        contract = self.contract
        rng = self.rng
        if self.spec.has_state or (contract.is_clocked and rng.random() < 0.3):
            lanes = min(self.bench.most_lanes >> int(rng.integers(4)), math.isqrt(len(rows)))
            runs = as_runs(rows, max(lanes, 1), rng)
        else:
            runs = self.bench.in_lanes(rows)
        is_rough = rng.random() < 0.6
        stimulus = traffic.rough(contract, runs, rng, runs.shape[1] * contract.interval) if is_rough else Stimulus(runs)
        return stimulus, self.check(stimulus)

    def send_cases(self, cases: Array) -> None:
        """Run each case from a reset if there is state, and go on until its last sample has had its effect."""
        count, steps, columns = cases.shape
        kept = np.vstack([cases[:, -1], self.kept])
        self.kept = kept if len(kept) <= _MOST_KEPT else self.rng.permutation(kept)[:_MOST_KEPT]
        if not self.spec.has_state:
            self.check(Stimulus(self.bench.in_lanes(cases.reshape(count * steps, columns))))
            return
        tail = make_vectors(self.spec, count * steps, self.rng)
        self.check(Stimulus(np.hstack([cases, self.rng.permutation(tail).reshape(cases.shape)])))

    def _breed(self) -> None:
        spec = self.spec
        rng = self.rng
        share = max(self.round // 8, 1)
        parts = [make_vectors(spec, 6 * share, rng, self.data), special_codes(spec, share, rng)]
        if spec.inputs:
            parents = self.kept if len(self.kept) else parts[0]
            parts.append(mutate(spec, parents[rng.integers(len(parents), size=share)], rng))
        rows = np.vstack(parts)
        self.send(rows[rng.permutation(len(rows))] if self.contract.is_clocked else rows)

    def _climb(self) -> None:
        """Vary the samples with the largest errors so far, and cross them."""
        assert self.worst_cases is not None
        rng = self.rng
        worst_first = self.worst_cases.cases[::-1]
        _, steps, columns = worst_first.shape
        count = max(self.round // 8 // steps, 8)
        ranks = (len(worst_first) * rng.random((2, count)) ** 2).astype(int)
        parents, mates = worst_first[ranks]
        mutants = mutate(self.spec, parents.reshape(-1, columns), rng).reshape(parents.shape)
        # A child has anything from one of its steps changed to all of them.
        chances = (1 / steps) ** rng.random((count, 1, 1))
        children = np.where(rng.random((count, steps, 1)) < chances, mutants, parents)
        crossed = np.where(rng.random(parents.shape) < 0.5, parents, mates)
        children[: count // 8] = crossed[: count // 8]
        self.check(Stimulus(children if self.spec.has_state else self.bench.in_lanes(children[:, 0])))
