"""One run of a mixed-signal netlist: an ODE solver and the golden simulator, taking turns at the clock's edges."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.netlist import Cell, ClockedGates, Delay, Drive, FlipFlop, Input, Netlist, Register, Sample
from neurohw.netlist.analog import SWITCH_THRESHOLD, Crossing
from neurohw.netlist.quantity import Quantity, format_quantity, parse_quantity
from neurohw.netlist.values import Array
from neurohw.sim.equations import Equations, Parts
from neurohw.sim.golden import Simulator
from neurohw.sim.held import GateBank, Held
from neurohw.sim.timeline import Timeline, TimeSegments, check_fits, is_noisy, noise_levels
from neurohw.sim.waveforms import Waveforms

_NOISE_VALUES_AT_ONCE = 1 << 22


class Stretch(NamedTuple):
    """Consecutive segments for a solver, which moves `state` (run, state) across them. See `sim.floating`.

    It writes the state at each of `times` into `recorded` (run, time, state); `time_edge` is the edge at or after
    each time. `held` (run, row, source) has the drives' and flip-flops' voltages, and
    `noise` (run, segment, unit) may be empty.
    """

    segments: TimeSegments
    held: Array
    noise: Array
    state: Array
    times: Array
    time_edge: Array
    recorded: Array


def clock_period(netlist: Netlist) -> float | None:
    """The period that all samples and drives share."""
    crossings = [cell for cell in netlist.cells if isinstance(cell, Crossing)]
    for cell in crossings:
        if not math.isclose(cell.period, crossings[0].period, rel_tol=1e-13):
            raise cell.fault(
                f"has the period {format_quantity(cell.period, 's', 14)}, but {crossings[0].name!r} has "
                f"{format_quantity(crossings[0].period, 's', 14)}. Give all one period, and divide it in logic."
            )
    return crossings[0].period if crossings else None


def plan_run(netlist: Netlist, time: Quantity | None, rows: ArrayLike | None) -> tuple[float, Array]:
    """The duration of a run, and its data with the shape (run, step, column)."""
    period = clock_period(netlist)
    if period is None and rows is not None:
        raise InputError("the netlist has no clock, so it takes no data. Give it a time alone.")
    if rows is None and netlist.input_size:
        raise InputError(f"the netlist has {netlist.input_size} inputs. Give it a row of data for each step.")
    data = np.zeros((0, 0)) if rows is None else np.asarray(rows, float)
    data = data[:, None] if data.ndim == 1 and netlist.input_size == 1 else data
    if data.ndim not in (2, 3) or data.shape[-1] != netlist.input_size or not np.isfinite(data).all():
        raise InputError(f"the data has the shape {data.shape}. Give {netlist.input_size} finite values in each row.")
    duration = data.shape[-2] * (period or 0) if time is None else parse_quantity(time, "s")
    if duration <= 0:
        raise InputError("the run has no length. Give a time above zero, such as 20us, or rows of data.")
    steps = math.ceil(duration / period * (1 - 1e-13)) if period else 0
    if not netlist.input_size:
        check_fits(steps, f"the clock ticks {steps:.3g} times", "Simulate a shorter time.")
        data = np.zeros((*data.shape[:-2], steps, 0))
    if data.shape[-2] < steps:
        raise InputError(f"{time} is {steps:,} steps, but the data has {data.shape[-2]:,} rows. Shorten the time.")
    return duration, (data if data.ndim == 3 else data[None])[:, :steps]


class ClockedPart:
    """The clocked cells of a mixed netlist, as a netlist whose last inputs are the samples."""

    def __init__(self, netlist: Netlist) -> None:
        self.samples = [cell for cell in netlist.cells if isinstance(cell, Sample)]
        self.drives = [cell for cell in netlist.cells if isinstance(cell, Drive)]
        cells = [cell for cell in netlist.cells if not cell.reads_analog and not cell.drives_analog]
        cells += [Input(name=cell.name, shape=netlist.shapes[cell.name]) for cell in self.samples]
        self.netlist = Netlist(cells=cells, outputs=[cell.name for cell in cells]) if cells else None
        if cells and not self.samples and not self.drives:
            raise cells[0].fault(
                "is clocked, but nothing sets a clock. Join it to the circuit with a sample or a drive."
            )
        sampled = {cell.name for cell in self.samples}
        self.is_closed_loop = any(sampled & netlist.cone(cell.inputs) for cell in self.drives)
        for drive in self.drives:
            for cell in _read_in_the_same_step(netlist, drive):
                if isinstance(cell, Sample) and cell.phase > drive.phase:
                    raise drive.fault(f"acts before {cell.name!r} is sampled. Give it a later phase, or add a delay.")


def _read_in_the_same_step(netlist: Netlist, drive: Drive) -> Iterator[Cell]:
    needed = set(drive.inputs)
    for cell in reversed(netlist.order):
        if cell.name in needed:
            needed.update(() if isinstance(cell, Delay | Sample) else cell.inputs)
            yield cell


class MixedRun:
    """Several runs of one netlist, each with its row of `parts` and its data. `solve` does the work."""

    def __init__(
        self, equations: Equations, clocked: ClockedPart, timeline: Timeline, parts: Parts, rows: Array, times: Array
    ) -> None:
        self.equations = equations
        self.clocked = clocked
        self.timeline = timeline
        self.parts = parts
        self.rows = rows
        self.runs, self.steps = rows.shape[:2]
        self.ticks = {cell.name: timeline.ticks(cell) for cell in clocked.samples}
        self.times = timeline.merged(times, *self.ticks.values())
        self._check_size()
        self.time_edge = timeline.edge_at(self.times)
        self._factors = equations.floating.factors(parts)
        initial = np.broadcast_to(parts.initial[:, None], (self.runs, 1, equations.state_count))
        at_start = (parts.level + equations.at_start())[:, None]
        self.state = np.array(equations.floating.to_states(initial, at_start, self._factors)[:, 0], order="C")
        self.states = np.zeros((self.runs, len(self.times), equations.state_count))
        self.states[:, 0] = self.state
        self.held = Held(equations, timeline, self.runs, self.steps)
        held = [equations.columns(net) for net in self.held.history]
        self._unheld = np.setdiff1d(np.arange(equations.source_count), np.concatenate([[], *held]))
        self._gates = {c.name: GateBank(equations, c) for c in equations.sources if isinstance(c, ClockedGates)}
        self._edge = 0
        self._clocked_at: dict[int, list[tuple[Register, int, int]]] = {}
        """At each edge, the registers that take their input, each with its unit and its row of `held`."""
        for bank in (cell for cell in equations.sources if isinstance(cell, Register)):
            times, fields = timeline.actions(bank)
            edges = timeline.edge_at(times)
            # Gates all act together.
            takes_input = (fields == "phase")[:, : 1 if isinstance(bank, ClockedGates) else None]
            for row, unit in np.argwhere(takes_input).tolist():
                self._clocked_at.setdefault(int(edges[row, unit]), []).append((bank, unit, row + 1))
        self._injecting_at = self._edges_of_injection()
        self._stops = np.array(sorted({*self._clocked_at, *self._injecting_at, len(timeline)}))

    def _edges_of_injection(self) -> set[int]:
        """Those at which a switch with a charge may move."""
        edges, level, slope, held_row = self.timeline.segments
        controls = np.unique(self.equations.branches.switch[self.equations.injecting])
        is_high = level[:, controls] + slope[:, controls] * np.diff(edges)[:, None] / 2 > SWITCH_THRESHOLD
        moves = np.diff(is_high, axis=0) | (np.diff(held_row[:, controls], axis=0) != 0)
        return set((1 + np.flatnonzero(moves.any(axis=1))).tolist())

    def _check_size(self) -> None:
        netlist = self.equations.netlist
        widest = max(self.equations.places, key=netlist.size)
        cause = f"{self.runs:,} runs of {len(self.times):,} times keep {netlist.size(widest):,} values of {widest!r}"
        values = self.runs * len(self.times) * max(self.equations.state_count, self.equations.source_count)
        check_fits(values, cause + " and the rest", "Ask for fewer runs, steps or times.")

    def solve(self, solver: Callable[[Stretch], None], seed: int | np.random.Generator) -> Waveforms:
        self._solver = solver
        self._random = np.random.default_rng(seed)
        clocked: dict[str, Array] = {}
        if self.clocked.netlist is not None:
            self._logic = Simulator(self.clocked.netlist, self.runs)
            self._nets = self.clocked.netlist.outputs
            clocked = self._step_by_step() if self.clocked.is_closed_loop else self._all_steps_at_once()
        self._advance(len(self.timeline))
        values = {net: value[: self._steps_known(net)].swapaxes(0, 1) for net, value in clocked.items()}
        period = clock_period(self.equations.netlist)
        volts = self.states
        if self.equations.floating.count:
            volts = self.equations.floating.to_volts(volts, self._sources(np.arange(len(self.times))), self._factors)
        return Waveforms(self.equations, self.parts, self.times, volts, self._sources, period, values)

    def _steps_known(self, net: str) -> int:
        """A run that ends within a step lacks that step's later samples, and all that follows from them."""
        end = self.timeline.duration + 2 * self.timeline.resolution
        untaken = {sample for sample, ticks in self.ticks.items() if ticks[-1] > end}
        return self.steps - bool(untaken and untaken & self._logic.netlist.cone([net]))

    def _all_steps_at_once(self) -> dict[str, Array]:
        self._drive(self.clocked.drives, slice(0, self.steps), ())
        self._advance(len(self.timeline))
        return self._logic.advance(self._inputs(slice(0, self.steps), self.clocked.samples), self._nets)

    def _step_by_step(self) -> dict[str, Array]:
        drives = sorted(self.clocked.drives, key=lambda cell: cell.phase)
        history = []
        for step in range(self.steps):
            now = slice(step, step + 1)
            for drive in drives:
                self._advance_to(step * drive.period + drive.phase)
                self._drive([drive], now, [cell for cell in self.clocked.samples if cell.phase <= drive.phase])
            self._advance_to((step + 1) * drives[0].period)
            history.append(self._logic.advance(self._inputs(now, self.clocked.samples), self._nets))
        return {net: np.concatenate([values[net] for values in history]) for net in self._nets}

    def _drive(self, drives: Sequence[Drive], steps: slice, taken: Sequence[Sample]) -> None:
        """Set the drives from a trial step of the logic, which is undone, since later samples are still missing."""
        before = dict(self._logic.state)
        values = self._logic.advance(self._inputs(steps, taken), [cell.inputs[0] for cell in drives])
        self._logic.state = before
        for cell in drives:
            gain, offset = (self.equations.gather([cell], field) for field in ("gain", "offset"))
            volts = gain * values[cell.inputs[0]] + offset
            self.held.history[cell.name][steps.start + 1 : steps.stop + 1] = volts.swapaxes(1, 2)

    def _inputs(self, steps: slice, taken: Sequence[Sample]) -> Array:
        """Rows for the logic, with the shape (step, run, column). Samples not yet `taken` are zero."""
        rows = self.rows[:, steps]
        columns = [rows]
        for cell in self.clocked.samples:
            if any(cell is other for other in taken):
                at = np.searchsorted(self.times, self.ticks[cell.name][steps] - 2 * self.timeline.resolution)
                at = np.minimum(at, len(self.times) - 1)
                volts = self._read(cell.inputs[0], self.states[:, at], self._sources(at))
                columns.append(cell.evaluate(volts))
            else:
                columns.append(np.zeros((*rows.shape[:2], self.equations.netlist.size(cell.name))))
        return np.concatenate(columns, axis=2).swapaxes(0, 1)

    def _read(self, net: str, states: Array, sources: Array) -> Array:
        volts = self.equations.floating.to_volts(states, sources, self._factors)
        return self.equations.read(net, volts, sources, self.parts)

    def _sources(self, at: Array) -> Array:
        """The sources just before the times numbered `at`, with the shape (run, time, source)."""
        return self._sources_before(self.time_edge[at], self.times[at], self.states[:, at])

    def _sources_before(self, edges: Array, times: Array, states: Array) -> Array:
        sources = self._lines(np.maximum(edges - 1, 0), times)
        if self.equations.amplitude.any():
            sources += self.equations.sines(times)
        return self.equations.with_latches(sources, states)

    def _lines(self, segment: Array, times: Array) -> Array:
        edges, level, slope, held_row = self.timeline.segments
        lines = (level[segment] + slope[segment] * (times - edges[segment])[:, None])[:, self._unheld]
        sources = self.held.at(held_row[segment])
        lines = lines + self.parts.level[:, None, self._unheld]
        sources[..., self._unheld] += lines
        return sources

    def _advance_to(self, time: float) -> None:
        self._advance(min(int(self.timeline.edge_at(np.array(time))), len(self.timeline)))

    def _advance(self, goal: int) -> None:
        noisy = is_noisy(self.equations)
        most = max(1, _NOISE_VALUES_AT_ONCE // (self.runs * self.equations.first_source)) if noisy else goal
        edges, level, slope, held_row = self.timeline.segments
        while self._edge < goal:
            first = self._edge
            self._act_at(first)
            self._edge = last = min(goal, first + most, int(self._stops[np.searchsorted(self._stops, first, "right")]))
            held, rows = self.held.over(held_row[first:last])
            segments = TimeSegments(edges[first : last + 1], level[first:last], slope[first:last], rows)
            at = slice(*np.searchsorted(self.time_edge, [first, last], "right"))
            noise = self._noise(first, last) if noisy else np.empty((self.runs, 0, 0))
            timing = self.times[at], self.time_edge[at] - first
            self._solver(Stretch(segments, held, noise, self.state, *timing, self.states[:, at]))

    def _act_at(self, edge: int) -> None:
        """Clock the flip-flops, then inject the charge of the switches that have moved."""
        equations = self.equations
        if edge in self._clocked_at:
            self._clock(edge)
        if edge in self._injecting_at:
            closed = equations.is_closed(self._in_middles(edge - 1, edge + 1), equations.injecting).astype(float)
            self.state += equations.kicks(self.parts, closed[:, :1] - closed[:, 1:], self._factors)[:, 0]

    def _clock(self, edge: int) -> None:
        """Each register writes its next row, so all read the values from before the edge."""
        states = self.state[:, None]
        segments = self.timeline.segments
        before = cache(lambda: self._sources_before(np.array([edge]), segments.edges[[edge]], states))
        read = cache(lambda net: self._read(net, states, before())[:, 0].T)
        for cell, unit, row in self._clocked_at[edge]:
            taken = self.held.history[cell.name][row]
            if isinstance(cell, FlipFlop):
                volts = read(cell.inputs[0])
                taken[unit] = volts[unit % len(volts)] >= cell.threshold
            else:
                taken[:] = self._gates[cell.name].fire(self.held, segments.held_row[max(edge - 1, 0)], read)

    def _in_middles(self, first: int, last: int) -> Array:
        """The sources, without their sines, halfway through some segments."""
        edges = self.timeline.segments.edges[first : last + 1]
        return self._lines(np.arange(first, last), (edges[:-1] + edges[1:]) / 2)

    def _noise(self, first: int, last: int) -> Array:
        sources = self._in_middles(first, last)
        controls = self.equations.controls
        distinct = sources[:1] if (sources[..., controls] == sources[:1, :, controls]).all() else sources
        levels = noise_levels(self.equations, distinct, np.diff(self.timeline.segments.edges[first : last + 1]))
        return levels * self._random.standard_normal((self.runs, last - first, self.equations.first_source))
