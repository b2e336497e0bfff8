"""A converter netlist on the test bench: applying inputs, and finding where its codes change."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.netlist import ClockedGates, Drive, Format, Mac, Netlist, Quantise, Sample
from neurohw.netlist.values import Array, dense
from neurohw.networks.converters import MAX_BITS, MIN_BITS
from neurohw.sim.batch import BatchSimulator
from neurohw.sim.equations import UNITY, Equations, Parts
from neurohw.sim.timeline import is_noisy, without_noise

_CONVERSIONS_AT_ONCE = 1 << 16
_RUN_LENGTH = 64
_LEAD_INS = (4, 64)
_PIECE = 32
_PIECE_LEAD = 2
# Each tick of a sequencer has a fixed cost, which many short runs share better than a few long ones.
_SEQUENCED_RUN_LENGTH = 16
_SEQUENCED_LEAD_INS = (1, 4, 64)
_SEQUENCED_RUNS_AT_ONCE = 2048
_MOST_STEP_ERROR = 1e-3
"""In volts. A comparator's state spans only 20 mV, however coarse the codes."""
NEGLIGIBLE_MEMORY = 0.05
"""In LSB."""
_MOST_REPEATS = 8


@dataclass(frozen=True, eq=False)
class Ramps:
    """The codes for a slowly rising and a slowly falling input, both listed by rising `inputs`."""

    inputs: Array
    rising: Array
    falling: Array


class Converter:
    """A netlist with one input, held by a drive whose span is the full scale, and one output: a MAC that gives the
    bits of a comparator sample their binary weights, or any weights if it is then rounded to an unsigned format.

    `parts` gives the values of one drawn part, in place of the netlist's. All inputs here are in LSB.
    """

    def __init__(
        self, netlist: Netlist, *, threads: int | None = None, seed: int = 0, parts: Parts | None = None
    ) -> None:
        self.netlist = netlist
        self.threads = threads
        self.seed = seed
        self.equations = Equations(netlist)
        self.parts = parts or self.equations.parts
        self.drive = _find_drive(netlist)
        self.sample, self.sum, self.bits = _find_code(netlist)
        self.levels = 2**self.bits
        span: tuple[float, float] = self.drive.span or (0, 1)
        self.zero, top = span
        self.lsb = (top - self.zero) / self.levels
        self.period = self.drive.period
        margin = 1 + self.levels // 8
        self.reach = -margin, self.levels - 1 + margin
        """The inputs within which transitions are sought."""
        self.has_sequencer = any(isinstance(cell, ClockedGates) for cell in netlist.cells)
        self.nominal = self.simulator(self.parts)
        self.resolution = 2e-3 if self.equations.has_real_parts else 1e-4
        """In LSB: how closely it is worth seeking a transition."""

    def with_parts(self, parts: Parts) -> "Converter":
        return Converter(self.netlist, threads=self.threads, seed=self.seed, parts=parts)

    @cached_property
    def quiet(self) -> "Converter":
        """The converter for static figures. With real parts it has no noise, which would only blur the transitions."""
        if not (self.equations.has_real_parts and is_noisy(self.equations)):
            return self
        return Converter(without_noise(self.netlist), threads=self.threads, seed=self.seed, parts=self.parts)

    def simulator(self, parts: Parts | None = None) -> BatchSimulator:
        """A simulator whose error in a step is a small share of what 1 LSB makes at a node.

        Where nodes race each other, the code turns on the whole path, and the share is far smaller.
        """
        if self.has_sequencer:
            return BatchSimulator(self.equations, parts, rtol=0, atol=self.step_errors, threads=self.threads)
        if self.equations.has_real_parts:
            share = 2e-4 if self.equations.has_rivals else 5e-3
            return BatchSimulator(self.equations, parts, rtol=0, atol=share * self.lsb, threads=self.threads)
        at_node = self.equations.swing.min(initial=self.lsb * self.levels) / (2 * self.levels)
        share = 1e-5 if self.equations.has_rivals else 1e-3
        return BatchSimulator(self.equations, parts, rtol=share, atol=share * at_node, threads=self.threads)

    @property
    def step_errors(self) -> Array:
        """With a sequencer, the volts that a step may be out by in each state.

        Only a hold keeps such an error. The others have settled anew before each decision.
        """
        equations = self.equations
        is_fed = np.isin(np.arange(equations.state_count), equations.branches.node[equations.branches.switch == UNITY])
        holds = ~is_fed & (np.arange(equations.state_count) < equations.node_count)
        return np.minimum(np.where(holds, 1e-3, 0.25) * self.lsb, np.where(holds, 0.1, 1) * _MOST_STEP_ERROR)

    def volts(self, inputs: ArrayLike) -> Array:
        return self.zero + self.lsb * np.asarray(inputs, float)

    def ideal(self, inputs: ArrayLike) -> Array:
        return np.clip(np.floor(np.asarray(inputs) + 0.5), 0, self.levels - 1).astype(np.int64)

    def decode(self, raw: Array) -> Array:
        """The codes for sampled bits, which lie along the last axis."""
        return self.ideal(raw @ dense(self.sum.weights)[0] + self.sum.bias[0])

    def convert(self, inputs: Array, simulator: BatchSimulator | None = None, copies: Array | None = None) -> Array:
        """The codes for inputs of the shape (run, step). Each run starts from rest, on its one of the `copies`."""
        return self._run(self.netlist.outputs[0], inputs, simulator, copies)[..., 0].astype(np.int64)

    def _run(self, net: str, inputs: Array, simulator: BatchSimulator | None, copies: Array | None) -> Array:
        simulator = simulator or self.nominal
        random = np.random.default_rng(self.seed)
        values = np.empty((*inputs.shape, self.netlist.size(net)), np.int16)
        size = max(64, _CONVERSIONS_AT_ONCE // inputs.shape[1])
        if self.has_sequencer:
            size = min(size, _SEQUENCED_RUNS_AT_ONCE * simulator.threads)
        for first in range(0, len(inputs), size):
            runs = slice(first, first + size)
            chosen = None if copies is None else copies[runs]
            values[runs] = simulator.run(rows=self.volts(inputs[runs])[..., None], copies=chosen, seed=random)[net]
        return values

    def raw_records(self, inputs: Array, parts: Parts | None = None) -> Array:
        """The sampled bits (copy, step, bit) for one record, or for a record for each copy in `parts`.

        Short pieces run side by side, each led in by the two samples before it.
        """
        simulator = self.nominal if parts is None else self.simulator(parts)
        length = inputs.shape[-1]
        count = simulator.parts.copies
        places = np.clip(np.arange(0, length, _PIECE)[:, None] + np.arange(-_PIECE_LEAD, _PIECE), 0, length - 1)
        pieces = np.broadcast_to(inputs, (count, length))[:, places].reshape(-1, places.shape[1])
        raw = self._run(self.sample.name, pieces, simulator, np.repeat(np.arange(count), len(places)))
        return raw[:, _PIECE_LEAD:].reshape(count, -1, raw.shape[-1])[:, :length]

    def convert_record(self, inputs: ArrayLike) -> Array:
        """The codes for one long record, starting from rest.

        Pieces of it run side by side, each led in by the samples before it. If a piece then does not go on from the
        code at which the one before it ended, the converter remembers too much, and the record runs whole.
        """
        record = np.ravel(inputs)
        length = _SEQUENCED_RUN_LENGTH if self.has_sequencer else _RUN_LENGTH
        for lead in _SEQUENCED_LEAD_INS if self.has_sequencer else _LEAD_INS:
            places = np.arange(0, len(record), length)[:, None] + np.arange(-lead, length)
            codes = self.convert(record[np.clip(places, 0, len(record) - 1)])
            goes_on = np.array_equal(codes[1:, lead - 1], codes[:-1, -1])
            # The trace of an earlier sample can tip a code that lies on a transition, and is gone one sample later.
            has_long_lead = self.has_sequencer and lead >= self.repeats
            if goes_on or is_noisy(self.equations) or has_long_lead:
                return codes[:, lead:].ravel()[: len(record)]
        return self.convert(record[None])[0]

    @cached_property
    def ramp(self) -> Array:
        """Rising inputs that lie on both sides of every ideal transition, and never on one."""
        per_lsb = int(np.clip(4096 // self.levels, 4, 32))
        return (np.arange(self.reach[0] * per_lsb, self.reach[1] * per_lsb) + 0.5) / per_lsb

    @cached_property
    def ramps(self) -> Ramps:
        return Ramps(self.ramp, self.convert_record(self.ramp), self.convert_record(self.ramp[::-1])[::-1])

    @property
    def is_repeatable(self) -> bool:
        """Whether the code follows from the input alone, with no memory of earlier ones and no noise."""
        # With real parts, a point of the ramp may happen to lie within the solver's error of a transition.
        blurred = np.abs(self.ramps.rising - self.ramps.falling).sum() * (self.ramp[1] - self.ramp[0]) / self.levels
        return bool(blurred <= (self.resolution if self.equations.has_real_parts else 0))

    def transitions_on_ramp(self, codes: Array) -> Array:
        """Where each code begins, from how much of the ramp gives a lower one."""
        below = np.cumsum(np.bincount(codes, minlength=self.levels))[:-1]
        return self.reach[0] + below * (self.ramp[1] - self.ramp[0])

    def transitions(self, parts: Parts, guess: Array, resolution: float, only: Array | None = None) -> Array:
        """Where each code begins for each copy in `parts`, with the shape (copy, code - 1); or `only` some columns.

        A repeatable converter is probed on both sides of each `guess`, and further only where that proves wrong by
        more than `resolution`. Any other is swept by the rising ramp.
        """
        simulator = self.simulator(parts)
        count = parts.copies
        columns = np.arange(self.levels - 1) if only is None else only
        if not self.is_repeatable:
            codes = self.convert(np.broadcast_to(self.ramp, (count, len(self.ramp))), simulator, np.arange(count))
            return np.array([self.transitions_on_ramp(row)[columns] for row in codes])
        start = np.broadcast_to(guess, (count, self.levels - 1))[:, columns]
        return self.find(simulator, start, np.broadcast_to(columns, start.shape), resolution)

    def find(
        self, simulator: BatchSimulator, start: Array, columns: Array, resolution: float, after: float | None = None
    ) -> Array:
        """The transitions `columns` (copy, any) of a simulator's copies, sought from `start`.

        The input is steady, or else comes one sample `after` that one.
        """
        # With the copies of one transition side by side, the runs in a vector take much the same steps.
        found = self._search(simulator, np.clip(start.T.ravel(), *self.reach), columns.T.ravel(), resolution, after)
        return found.reshape(-1, len(start)).T

    @property
    def step_columns(self) -> Array:
        """The transitions at which memory is tested: the lowest, the major carry and the highest."""
        return np.array([0, self.levels // 2 - 1, self.levels - 2])

    def memory(self, parts: Parts, guess: Array, resolution: float) -> Array:
        """For each copy: how far a transition moves as the last sample goes from one end of the range to the other."""
        start = np.broadcast_to(guess, (parts.copies, self.levels - 1))[:, self.step_columns]
        simulator = self.simulator(parts)
        columns = np.broadcast_to(self.step_columns, start.shape)
        after_lowest = self.find(simulator, start, columns, resolution, after=0)
        after_highest = self.find(simulator, after_lowest, columns, resolution, after=self.levels - 1)
        return np.abs(after_highest - after_lowest).max(axis=1)

    @cached_property
    def own_memory(self) -> float:
        return float(self.quiet.memory(self.parts, np.arange(self.levels - 1) + 0.5, self.resolution)[0])

    @cached_property
    def repeats(self) -> int:
        """The conversions after which a steady input has left no trace of the rest from which a run starts."""
        if self.own_memory < NEGLIGIBLE_MEMORY:
            return 1
        kept = min(self.own_memory / self.levels, 0.9)
        return min(math.ceil(math.log(NEGLIGIBLE_MEMORY / self.levels, kept)), _MOST_REPEATS)

    def _search(
        self, simulator: BatchSimulator, start: Array, code: Array, resolution: float, after: float | None
    ) -> Array:
        """Bracket each transition in growing strides, then bisect."""
        copy = np.arange(len(start)) % simulator.parts.copies

        def has_passed(inputs: Array, which: Array) -> Array:
            samples = [inputs] * self.repeats if after is None else [np.full(len(inputs), after), inputs]
            return self.convert(np.column_stack(samples), simulator, copy[which])[:, -1] > code[which]

        low = start - resolution
        high = start + resolution
        for near, far, direction, limit in ((low, high, -1, self.reach[0]), (high, low, 1, self.reach[1])):
            pending = np.flatnonzero(high - low < 2.1 * resolution)
            stride = 2 * resolution
            while len(pending):
                is_short = has_passed(near[pending], pending) == (direction < 0)
                pending = pending[is_short & (direction * (limit - near[pending]) > 0)]
                stride = 8 * stride
                far[pending] = near[pending]
                near[pending] += direction * stride
        while (high - low > 2.1 * resolution).any():
            pending = np.flatnonzero(high - low > 2.1 * resolution)
            middle = (low[pending] + high[pending]) / 2
            passed = has_passed(middle, pending)
            high[pending[passed]] = middle[passed]
            low[pending[~passed]] = middle[~passed]
        return np.clip((low + high) / 2, *self.reach)


_REMEDY = "Start from the netlist.json that `neurohw adc` writes, and keep its input, its drive and its code."


def _find_drive(netlist: Netlist) -> Drive:
    if netlist.input_size == 1:
        for cell in netlist.cells:
            if isinstance(cell, Drive) and cell.span and cell.inputs[0] == netlist.inputs[0].name:
                return cell
    raise InputError(f"a converter has one input, read by a drive that has a span. {_REMEDY}")


def _find_code(netlist: Netlist) -> tuple[Sample, Mac, int]:
    """The sample, the MAC that weights it, and the bits of the code."""
    last = netlist.drivers[netlist.outputs[0]]
    total = netlist.drivers[last.inputs[0]] if isinstance(last, Quantise) else last
    if netlist.output_size == 1 and isinstance(total, Mac):
        sample = netlist.drivers[total.inputs[0]]
        weights = dense(total.weights)[0]
        if isinstance(last, Quantise):
            bits = last.format.width
            is_code = last.format == Format.fixed(bits, signed=False)
        else:
            bits = len(weights)
            is_code = (
                np.array_equal(abs(weights), 2.0 ** np.arange(bits)) and total.bias[0] == -weights[weights < 0].sum()
            )
        is_converter_code = is_code and MIN_BITS <= bits <= MAX_BITS
        if isinstance(sample, Sample) and sample.threshold is not None and is_converter_code:
            return sample, total, bits
    raise InputError(
        f"a converter's one output weights {MIN_BITS} to {MAX_BITS} sampled bits by 1, 2, 4 and so on. {_REMEDY}"
    )
