"""Many runs of one circuit at once, for sweeps and Monte Carlo: compiled, vectorised and threaded."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurohw.errors import CheckError, InputError
from neurohw.netlist import ClockedGates, Drive, Netlist, Register
from neurohw.netlist.quantity import Quantity, format_quantity
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.sim import kernel
from neurohw.sim.active import chatter_error
from neurohw.sim.equations import UNITY, Equations, Parts
from neurohw.sim.kernel_data import Values, Wiring, Work, allocate
from neurohw.sim.mixed import ClockedPart, MixedRun, Stretch, plan_run
from neurohw.sim.timeline import Timeline, output_times
from neurohw.sim.waveforms import Waveforms

MOST_LANES = 128
"""Runs that go through the vector units together."""
_VALUES_IN_CACHE = 1 << 16
_MOST_BLOCKS_PER_JOB = 16
_FEW_RUNS = 4
_SINGLE_PRECISION = 2.0**-24
_DENSE_FROM_BRANCHES = 10_000


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class BatchSimulator:
    """Simulates copies of a netlist whose element values are the rows of `parts`, or else the netlist's own.

    Each run has its own step sizes, so no result depends on the other runs or on `threads` (by default, all cores).
    `atol` is in volts: one value, or one for each state of the equations.
    """

    def __init__(
        self,
        netlist: Netlist | Equations,
        parts: Parts | None = None,
        *,
        rtol: float = 1e-5,
        atol: ArrayLike = 1e-8,
        threads: int | None = None,
    ) -> None:
        has_tolerances = rtol >= 0 and np.all(np.greater(atol, 0))
        has_threads = threads is None or threads >= 1
        if not (has_tolerances and has_threads):
            raise InputError(f"rtol={rtol}, atol={atol!r} and threads={threads} must each be above zero.")
        self.equations = netlist if isinstance(netlist, Equations) else Equations(netlist)
        self.parts = parts or self.equations.parts
        for name, given, nominal in zip(Parts._fields, self.parts, self.equations.parts, strict=True):
            if given.shape not in [(rows, nominal.shape[1]) for rows in (1, self.parts.copies)]:
                raise InputError(f"parts.{name} has the shape {given.shape}. Give each copy {nominal.shape[1]} values.")
            if not np.isfinite(given).all() or (name in ("capacitance", "floating") and (given <= 0).any()):
                raise InputError(f"parts.{name} holds a value that no such element can have. Check the variation.")
        self.threads = threads or available_cores()
        self._clocked = ClockedPart(self.equations.netlist)
        volts = np.ravel(atol).astype(float)
        if len(volts) not in (1, self.equations.state_count):
            raise InputError(f"atol has {len(volts)} values. Give one, or {self.equations.state_count}: one a state.")
        self._arranged = cache(partial(_arrange, self.equations, self.parts, rtol, volts))

    def run(
        self,
        time: Quantity | None = None,
        rows: ArrayLike | None = None,
        *,
        copies: ArrayLike | None = None,
        times: ArrayLike = (),
        seed: int | np.random.Generator = 0,
    ) -> Waveforms:
        """Simulate for `time`, or for a step per row. `rows` are (step, column), or (run, step, column).

        `copies` says which copy each run uses; by default run k uses copy k. The waveforms are kept at `times`, at
        each sample and at both ends.
        """
        duration, data = plan_run(self.equations.netlist, time, rows)
        chosen = np.arange(self.parts.copies) if copies is None else np.ravel(copies).astype(np.int64)
        runs = max(len(data), len(chosen))
        if {len(data), len(chosen)} - {1, runs} or chosen.min() < 0 or chosen.max() >= self.parts.copies:
            raise InputError(
                f"{len(data)} runs of data do not go with {len(chosen)} choices of {self.parts.copies} copies. "
                "Name a copy for each run."
            )
        kept = output_times(times, duration)
        timeline = Timeline(self.equations, duration, kept)
        parts = self.parts if copies is None else self.parts.of(chosen)
        data = np.broadcast_to(data, (runs, *data.shape[1:]))
        run = MixedRun(self.equations, self._clocked, timeline, parts, data, kept)
        with task("Simulating", runs * len(timeline)) as advance, ThreadPoolExecutor(self.threads) as pool:
            return run.solve(partial(self._solve, np.resize(chosen, runs), pool, threading.local(), advance), seed)

    def _solve(
        self,
        copies: Array,
        pool: ThreadPoolExecutor,
        own: threading.local,
        advance: Callable[[float], None],
        job: Stretch,
    ) -> None:
        wiring, values = self._arranged(len(copies) < _FEW_RUNS)
        lanes = _lanes(wiring, values, len(copies))
        size = lanes * min(_MOST_BLOCKS_PER_JOB, math.ceil(len(copies) / (min(8, self.threads**2) * lanes)))

        def integrate(first: int) -> int:
            # A dense product keeps a history in its work arrays, on which no run may depend.
            if len(wiring.matrix) or not hasattr(own, "work"):
                own.work = allocate(wiring, values, lanes)
            runs = slice(first, first + size)
            work = own.work
            recorded = np.empty(job.recorded[runs].shape)
            held = np.ascontiguousarray(job.held[runs].transpose(1, 2, 0))
            arguments = job.segments, held, job.noise[runs], job.state[runs], job.time_edge, recorded
            failed = kernel.integrate(wiring, values, work, copies[runs], *arguments)
            if failed >= 0:
                raise self._failure(work, job.segments.edges[failed])
            job.recorded[runs] = recorded
            return len(recorded)

        firsts = range(0, len(copies), size)
        for runs in (pool.map if len(firsts) > 1 and self.threads > 1 else map)(integrate, firsts):
            advance(runs * len(job.segments.level))

    def _failure(self, work: Work, time: float) -> CheckError:
        equations = self.equations
        latches = [equations.names[pin] for pin in equations.pins[equations.active.latched]]
        if work.chatter[0] >= 0:
            return chatter_error(latches[int(work.chatter[0])], work.chatter[1])
        cause = "feedback at high gain makes the circuit too stiff for it. Use `transient`, or lower the gain."
        if latches:
            busiest = latches[work.flipped_at.max(axis=1).argmax()]
            cause += f" Or the loop through the comparator {busiest!r} flips too often: give it more hysteresis."
        return CheckError(f"the batched solver gave up after {format_quantity(time, 's')}: {cause}")


def _lanes(wiring: Wiring, values: Values, runs: int) -> int:
    if len(wiring.matrix) or runs < _FEW_RUNS:
        return 1
    per_run = 16 * values.bias.shape[1] + (values.inner_weight.shape[1] if len(values.inner_weight) > 1 else 0)
    fitting = min(MOST_LANES, _VALUES_IN_CACHE // max(per_run, 1), runs // 2)
    return max(1, fitting // kernel.VECTOR) * kernel.VECTOR


def _in_fours(node: Array, signal: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Branches in groups of four into one node: the node of each group, and the padded signals and weights."""
    order = np.argsort(node, kind="stable")
    counts = np.bincount(node)
    padding = -counts % 4
    places = np.arange(len(node)) + (np.cumsum(padding) - padding)[node[order]]
    signals = np.zeros(len(node) + padding.sum(), np.int64)
    weights = np.zeros((len(weight), len(node) + padding.sum()))
    signals[places] = signal[order]
    weights[:, places] = weight[:, order]
    return np.repeat(np.arange(len(counts)), (counts + padding) // 4), signals, weights


def _arrange(equations: Equations, parts: Parts, rtol: float, atol: Array, are_runs_few: bool) -> tuple[Wiring, Values]:
    node, signal, switch, _ = equations.branches
    factors = equations.floating.factors(parts)
    weight = parts.conductance / factors.pivot[:, node]
    inner = (switch == UNITY) & (signal < equations.first_source)
    inner_node = node[inner]
    inner_signal = signal[inner]
    inner_weight = weight[:, inner]
    states = equations.state_count
    count = len(inner_node)
    onto_nodes = sparse.csr_array((np.ones(count), inner_node, np.arange(count + 1)), (count, states))
    inner_decay = np.abs(inner_weight) @ onto_nodes
    matrix = np.empty((0, states), np.float32)
    matrix_signal = np.empty(0, np.int64)
    # Few runs cannot fill the vector units side by side, so a dense matrix pays even if it is mostly zeros.
    if len(weight) == 1 and count > max(_DENSE_FROM_BRANCHES, states**2 / (30 if are_runs_few else 3)):
        matrix_signal = np.arange(inner_signal.min(), inner_signal.max() + 1)
        places = inner_signal - matrix_signal[0], inner_node
        exact = sparse.coo_array((inner_weight[0], places), shape=(len(matrix_signal), states)).toarray()
        # Single precision halves the memory traffic. A tight tolerance adds the remainders as further rows.
        matrix = exact.astype(np.float32)
        if atol.min() < _SINGLE_PRECISION * equations.swing.max(initial=1):
            matrix = np.vstack([matrix, exact - matrix], dtype=np.float32)
            matrix_signal = np.tile(matrix_signal, 2)
        inner_node = inner_node[:0]
        inner_signal = inner_signal[:0]
        inner_weight = inner_weight[:, :0]
    inner_node, inner_signal, inner_weight = _in_fours(inner_node, inner_signal, inner_weight)
    is_driven = np.zeros(equations.source_count, bool)
    for cell in equations.sources:
        is_driven[equations.columns(cell.name)] = isinstance(cell, Drive | Register)
    longest_step = 1 / (8 * equations.frequency.max()) if equations.frequency.any() else 1e30
    active = equations.active
    links = equations.floating.link_node, equations.floating.link_signal
    linked = np.union1d(links[0], links[1][links[1] < equations.node_count])
    diode_ends = np.column_stack([active.plus, active.minus])[active.clamped].ravel()
    is_on_node = diode_ends < equations.node_count
    is_follower = active.minus == np.arange(active.outputs.start, active.outputs.stop)
    followers = np.flatnonzero(is_follower & ~active.is_comparator)
    adapted = np.union1d(diode_ends[diode_ends < states], active.states.start + followers)
    first_step = min(0.02 * equations.time_constants.min(initial=1e30), longest_step)
    if any(isinstance(cell, ClockedGates) for cell in equations.sources):
        first_step = longest_step  # Most ticks move no switch, and then one step does.
    wiring = Wiring(
        inner_node, inner_signal, matrix, matrix_signal, node[~inner], signal[~inner], switch[~inner],
        equations.is_grounding[~inner], active.plus, active.minus, active.load_unit, active.load_node,
        switch[active.loads], *links, linked, active.clamped, active.each("clamp")[active.clamped], followers, adapted,
        active.latched, equations.latches, active.hysteresis[active.latched], active.can_chatter,
        equations.amplifier_node, equations.schedule, equations.low, equations.swing,
        is_driven, equations.amplitude, 2 * np.pi * equations.frequency, equations.phase,
        rtol=float(rtol), atol=float(atol.max()), state_atol=np.append(np.resize(atol, states), atol.min()),
        first_step=first_step, longest_step=longest_step,
    )  # fmt: skip
    steepness = 4 * parts.gain / equations.swing
    bias = parts.bias / factors.pivot
    values = inner_weight, inner_decay, weight[:, ~inner], bias, steepness, parts.offset, parts.level
    coefficients = np.stack(np.broadcast_arrays(*active.coefficients(parts)), axis=-1)
    of_active = coefficients.reshape(len(coefficients), -1), active.load_ratios(parts)
    diode_siemens = is_on_node / active.each("clamp_ohms")[active.clamped].repeat(2)
    diode_weight = diode_siemens / factors.pivot[:, diode_ends * is_on_node]
    kicks = equations.latch_kicks(parts, factors)
    others = factors.share, factors.back, diode_weight, kicks.reshape(len(kicks), -1)
    return wiring, Values(*(np.array(rows, float, order="C") for rows in (*values, *of_active, *others)))


def sweep(netlists: Sequence[Netlist], **options: float) -> BatchSimulator:
    """A simulator with a copy for each netlist. They may differ in resistors, capacitors, gains, offsets, poles,
    bias currents, initial voltages and constant sources, but not in their wiring or their waveforms.
    """
    systems = [Equations(netlist) for netlist in netlists]
    for number, system in enumerate(systems):
        if _structure(system) != _structure(systems[0]):
            raise InputError(
                f"netlist {number} differs from the first in more than element values. Simulate the two apart."
            )
    parts = Parts(*map(np.concatenate, zip(*(system.parts for system in systems), strict=True)))
    return BatchSimulator(systems[0], parts, **options)  # type: ignore[arg-type]


def _structure(equations: Equations) -> list:
    swept = {"resistors", "capacitance", "leak", "bias", "initial", "gain", "offset", "pole", "level"}
    swept |= {"gbw", "slew", "recovery", "output_ohms", "capacitors", "input_bias", "input_capacitance"}
    cells = [
        cell.model_dump(exclude=swept if cell.reads_analog and cell.drives_analog else None)
        for cell in equations.netlist.cells
    ]
    wiring = *equations.branches, equations.injecting, equations.floating.node, equations.floating.signal
    return [cells, [values.tobytes() for values in wiring]]
