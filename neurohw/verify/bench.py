"""Applying stimulus to a module on the built-in simulator, and judging what comes out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from neurohw.errors import CheckError
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.verify.contract import Contract
from neurohw.verify.harness.framing import Bus, Framing
from neurohw.verify.loading import load
from neurohw.verify.machine import Machine
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.sim.bytecode import assemble
from neurohw.verify.sim.lower import lower
from neurohw.verify.sim.streams import HandshakeError, Traffic, run_streams

EFFORT = 1 << 31
"""The operations on one lane that take about a second."""
LEAST_VECTORS = 16
_LEAST_LANES = 16
_MOST_LANES = 128
_LINGER = 6
"""Cycles beyond the latency for which a module must stay quiet after its last result."""
_CACHED_WORDS = 1 << 17


class Stimulus(NamedTuple):
    """For each lane, what happens after a reset. `rows` has the shape (lane, step, column).

    `gaps` and `stalls`, of the shape (lane, beat), are the cycles for which each beat of `x` and of `y` is held up.
    An `earlier` stimulus runs first, and a reset cuts it off after `cut` cycles.
    """

    rows: Array
    gaps: Array | None = None
    stalls: Array | None = None
    earlier: "Stimulus | None" = None
    cut: int = 0
    linger: int | None = None
    """The cycles for which no further result may come after a rough run, if not a whole latency."""

    @property
    def is_rough(self) -> bool:
        """Rough traffic also has pauses of any clock enable."""
        return self.gaps is not None or self.stalls is not None

    def lanes(self, chosen: Sequence[int]) -> Self:
        rows = self.rows[list(chosen)]
        gaps, stalls = (None if waits is None else waits[list(chosen)] for waits in (self.gaps, self.stalls))
        return self._replace(rows=rows, gaps=gaps, stalls=stalls, earlier=self.earlier and self.earlier.lanes(chosen))

    def repeated(self, lanes: int) -> Self:
        """The first lane in several, each with its own power-up state."""
        return self.lanes([0] * lanes)

    def steps(self, chosen: Array) -> Self:
        def pick(waits: Array | None) -> Array | None:
            return None if waits is None else waits.reshape(*self.rows.shape[:2], -1)[:, chosen].reshape(len(waits), -1)

        return self._replace(rows=self.rows[:, chosen], gaps=pick(self.gaps), stalls=pick(self.stalls))


class Fault(Exception):
    """`lane` of `stimulus` went wrong at the result numbered `step`: it gave the codes `actual`, or did `cause`."""

    def __init__(
        self,
        stimulus: Stimulus,
        lane: int,
        step: int,
        actual: Array | None = None,
        cause: str | None = None,
        cycle: int = 0,
    ) -> None:
        self.cycle = cycle
        self.stimulus = stimulus
        self.lane = lane
        self.step = step
        self.actual = actual
        self.cause = cause


class ScoredResults(NamedTuple):
    """Each has the shape (lane, step, ...). See `Specification`."""

    actual: Array
    expected: Array
    excess: Array


class Bench:
    def __init__(self, contract: Contract, circuit: FlatModule, seed: int = 0) -> None:
        contract.check_ports(circuit)
        self.contract = contract
        self.circuit = circuit
        self.spec = contract.spec
        self.rng = np.random.default_rng(seed)
        self.logic = logic = lower(circuit, ())
        if logic.clock not in (None, "clk" if contract.is_clocked else None):
            raise CheckError(f"{contract.name} has registers on the clock {logic.clock}, which is not driven.")
        code = assemble(logic)
        self.operations = len(code.settle) + len(code.edge) + 1
        self.affordable = max(EFFORT // (self.operations * contract.interval), LEAST_VECTORS)
        busy_rows = code.rows - sum(len(memory.initial) for memory in logic.memories if memory.writes)
        self.most_lanes = int(np.clip(_CACHED_WORDS // busy_rows // 16 * 16, _LEAST_LANES, _MOST_LANES))
        self.latencies: list[int] = []
        self.intervals = [1]
        self.advance: Callable[[float], None] = lambda results: None

    def in_lanes(self, rows: Array) -> Array:
        """Samples side by side, at least two to a lane. The first rows fill the last lane up."""
        lanes = min(self.most_lanes, max(len(rows) // 2, 1))
        lanes -= lanes % 8 if lanes > 8 else 0
        steps = max(-(-len(rows) // lanes), 2)
        whole = rows if lanes * steps == len(rows) else rows[np.arange(lanes * steps) % len(rows)]
        return whole.reshape(lanes, steps, rows.shape[1])

    def run(self, rows: Array) -> Array:
        """The circuit's output codes for `rows`."""
        runs = rows[None] if self.spec.has_state else self.in_lanes(rows)
        with task("Running the Verilog", len(rows)) as self.advance:
            try:
                codes = self.apply(Stimulus(runs))
            except Fault as fault:
                raise CheckError(f"{self.contract.name} {fault.cause}, at result {fault.step:,}.") from None
        return codes.reshape(-1, codes.shape[-1])[: len(rows)]

    def start(self, lanes: int, seed: int | None = None, inverts_noise: bool = False) -> Machine:
        seed = int(self.rng.integers(1 << 31)) if seed is None else seed
        return Machine(self.circuit, lanes, seed=seed, inverts_noise=inverts_noise)

    def check(self, stimulus: Stimulus, machine: Machine | None = None) -> ScoredResults:
        """Raises `Fault` for the earliest result that is wrong."""
        actual = self.apply(stimulus, machine)
        expected = self.spec.expected(stimulus.rows)
        excess = self.spec.excess(expected, actual)
        if excess.max() > 0:
            step, lane = np.argwhere((excess > 0).any(axis=2).T)[0].tolist()
            raise Fault(stimulus, lane, step, actual[lane, step])
        return ScoredResults(actual, expected, excess)

    def apply(self, stimulus: Stimulus, machine: Machine | None = None) -> Array:
        """The output codes, with the shape (lane, step, column). Raises `Fault` if the protocol is broken."""
        contract = self.contract
        lanes, steps, _ = stimulus.rows.shape
        machine = machine or self.start(lanes)
        if not contract.is_clocked:
            # No sample affects another, so they may take any lane, and need no transposing.
            x = contract.x.to_beats(stimulus.rows).reshape(steps, lanes, -1)
            (y,) = machine.play_words({"x": x}, ["y"], steps)
            self.advance(lanes * steps)
            return contract.y.from_beats(y.reshape(lanes, steps, -1))
        traffic = self.stream(machine, stimulus)
        codes = contract.y.from_beats(traffic.y)
        if not contract.y.is_all_data:
            self._check_framing(stimulus, traffic.y, codes)
        if contract.rule and machine.peek("broken").any():
            broken = machine.peek("broken")
            raise Fault(stimulus, int(broken.argmax()), steps - 1, cause=contract.rule)
        if not stimulus.is_rough:
            self._note_timing(traffic)
        return codes

    def stream(
        self,
        machine: Machine,
        stimulus: Stimulus,
        *,
        cycles: int | None = None,
    ) -> Traffic:
        """A reset, and then the stimulus."""
        contract = self.contract
        if contract.image and not machine.cycles:
            load(machine, contract.image, contract.name)
        if stimulus.earlier:
            self.stream(machine, stimulus.earlier, cycles=stimulus.cut)
        if contract.clock_enable:
            machine.poke("pauses", int(stimulus.is_rough))
        if contract.has_reset:
            machine.reset()
        try:
            return run_streams(
                machine,
                self._marked_beats(contract.x, stimulus.rows, stimulus.rows),
                bus=Bus(contract.x, contract.y),
                patience=contract.patience,
                gaps=0 if stimulus.gaps is None else stimulus.gaps,
                stalls=0 if stimulus.stalls is None else stimulus.stalls,
                linger=0 if stimulus.gaps is None else (stimulus.linger or contract.latency) + _LINGER,
                cycles=cycles,
                advance=self.advance,
            )
        except HandshakeError as error:
            step = min(error.received // contract.y.beats, stimulus.rows.shape[1] - 1)
            cycle = error.cycle - error.has_hung * (contract.patience - 2 * (contract.latency + contract.interval) - 8)
            raise Fault(stimulus, error.lane, step, cause=error.cause, cycle=cycle) from None

    def _marked_beats(self, framing: Framing, codes: Array, samples: Array) -> Array:
        """With packets, about a third of the `samples` end one. Their values say which, so that a fault repeats."""
        beats = framing.to_beats(codes)
        if self.contract.bus and self.contract.bus.packets:
            beats[:, framing.beats - 1 :: framing.beats, -1] = samples.sum(axis=2) % 3 == 0
        return beats

    def _check_framing(self, stimulus: Stimulus, beats: Array, codes: Array) -> None:
        framing = self.contract.y
        wrong = beats != self._marked_beats(framing, codes, stimulus.rows)
        if wrong.any():
            beat, lane, word = np.argwhere(wrong.swapaxes(0, 1))[0].tolist()
            cause = "set a bit of y that belongs to no number"
            if word >= beats.shape[2] - len(framing.marks):
                mark = framing.marks[word - beats.shape[2]]
                level = "high" if beats[lane, beat, word] else "low"
                cause = f"had y_{mark} {level} on beat {beat % framing.beats + 1} of a result's {framing.beats}"
            raise Fault(stimulus, lane, beat // framing.beats, cause=cause)

    def _note_timing(self, traffic: Traffic) -> None:
        x_beats = self.contract.x.beats
        taken_at = traffic.taken_at[:, self.contract.timed_beat :: x_beats]
        latencies = (traffic.shown_at[:, :: self.contract.y.beats] - taken_at).clip(0)
        self.latencies += [int(latencies.min()), int(latencies.max())]
        self.intervals.append(int(np.diff(taken_at).max(initial=1)))
