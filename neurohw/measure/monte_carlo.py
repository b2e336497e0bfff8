"""The yield of a converter, and which of its resistors matter most."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from neurohw.measure.converter import NEGLIGIBLE_MEMORY, Converter, Ramps
from neurohw.measure.linearity import INL_LIMIT, Linearity, linearity
from neurohw.measure.parts import true_resistors
from neurohw.measure.spectrum import full_scale_sine, spectrum
from neurohw.measure.sweep import Sweep
from neurohw.measure.variation import Variation, draw_parts, scale_resistors
from neurohw.measure.variation import vary as vary
from neurohw.measure.workers import Workers
from neurohw.netlist import Netlist
from neurohw.netlist.quantity import Quantity
from neurohw.netlist.values import Array, Value
from neurohw.progress import task
from neurohw.proportions import binomial_interval
from neurohw.sim.equations import Parts

TRIAL_RESOLUTION = 0.004
"""In LSB, of each transition of each trial; with real parts, three times this."""
_TRANSITIONS_AT_ONCE = 1 << 17
_LANDMARKS = 4
_RECORD = 1024
_CYCLES = 127
# In LSB: of each transition from its place, with nothing trimmed; and of the memory of the last sample.
ERROR_LIMIT = 1.0
MEMORY_LIMIT = 0.5
MOST_LEVELS_CONFIRMED = 128
"""A converter with a sequencer and more levels has only its decisive transitions confirmed, and some others."""
_DECISIVE = 6
_AT_RANDOM = 24
_FIT_CODES = 48
_PROBE = 0.25
"""In LSB: what a change of a resistor should move a transition by. More could lose a code."""


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """`slopes[resistor]` is how far each transition moves, in LSB, for a relative change of that resistor.

    `inl` is the largest change of INL in the same terms.
    """

    transitions: Array
    slopes: Array
    inl: Array


def sensitivity(converter: Converter, transitions: Array) -> Sensitivity:
    """Change each resistor in turn, and find the nominal `transitions` again. Switches are left out."""
    converter = converter.quiet
    equations = converter.equations
    resistors = true_resistors(converter.equations)
    slopes = np.zeros((equations.resistor_count, len(transitions)))
    # Small enough to lose no code; a ramp is coarse, and needs a larger change.
    change = min((_PROBE if converter.is_repeatable else 2) / converter.levels, 0.1)
    with task("Changing each resistor"):
        if _is_superposition(converter):
            rough = _slopes_of_bits(converter, transitions, np.full(len(resistors), change))
            changes = _PROBE / np.maximum(np.abs(rough).max(axis=1), _PROBE / 0.1)
            slopes[resistors] = _slopes_of_bits(converter, transitions, changes)
        else:
            changed = _each_changed(converter, np.full(len(resistors), change))
            moved = converter.transitions(changed, transitions, 2 * converter.resolution)
            slopes[resistors] = (moved - transitions) / change
    inl = np.abs(linearity(transitions + change * slopes).inl - linearity(transitions).inl).max(axis=1)
    return Sensitivity(transitions, slopes, inl / change)


def _is_superposition(converter: Converter) -> bool:
    """Whether one divider makes every transition, as the sum of the bits of a binary code."""
    is_binary = converter.sum.weights.shape[1] == converter.bits
    return converter.has_sequencer and is_binary and converter.is_repeatable


def _each_changed(converter: Converter, changes: Array) -> Parts:
    equations = converter.equations
    is_changed = np.arange(equations.resistor_count) == true_resistors(equations)[:, None]
    return scale_resistors(equations, 1 + changes[:, None] * is_changed)


def _slopes_of_bits(converter: Converter, transitions: Array, changes: Array) -> Array:
    """From some transitions, since a resistor moves each by a constant and so much for each bit that is set."""
    codes = np.arange(1, converter.levels)
    basis = np.column_stack([np.ones(len(codes)), codes[:, None] >> np.arange(converter.bits) & 1])
    some = np.random.default_rng(0).permutation(len(codes))[:_FIT_CODES]
    moved = converter.transitions(_each_changed(converter, changes), transitions, converter.resolution, some)
    return (basis @ np.linalg.lstsq(basis[some], (moved - transitions[some]).T)[0]).T / changes[:, None]


@dataclass(frozen=True, eq=False)
class Yield:
    """For each trial: its values and its figures in LSB, at the worse end of the range of temperature.

    It `is_linear` with |INL| under 0.5 LSB and no missing code. It passes if also, with nothing trimmed, its
    `total_error` is under 1 LSB and its `memory` under 0.5. INL, DNL and ENOB leave gain and offset out.
    """

    variation: Variation
    parts: Parts
    inl_max: Array
    dnl_max: Array
    is_linear: Array
    gain_error: Array
    offset_error: Array
    total_error: Array
    memory: Array
    enob: Array

    @property
    def passes(self) -> Array:
        return self.is_linear & (self.total_error < ERROR_LIMIT) & (self.memory < MEMORY_LIMIT)

    @property
    def tolerance(self) -> float:
        return self.variation.resistors

    @property
    def share(self) -> float:
        return float(self.passes.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The exact (Clopper-Pearson) 95% interval of the share."""
        return binomial_interval(int(self.passes.sum()), len(self.passes))


@dataclass(frozen=True, eq=False)
class _Bench:
    """What a worker needs to set up the converter again."""

    netlist: Netlist
    seed: int
    ramps: Ramps
    memory: float
    guide: Sensitivity
    are_only_resistors_drawn: bool
    is_static: bool
    threads: int = field(compare=False)


class _Trials(Value):
    inl_max: list[float]
    dnl_max: list[float]
    is_linear: list[bool]
    gain_error: list[float]
    offset_error: list[float]
    total_error: list[float]
    memory: list[float]
    enob: list[float]


def _codes_from(transitions: Array, inputs: Array) -> Array:
    return np.searchsorted(np.sort(transitions), inputs, "right")


def _is_static(converter: Converter, transitions: Array) -> bool:
    """Whether the transitions alone give the codes of a fast sine, as they do without memory, lag or noise."""
    if converter.has_sequencer:
        return converter.own_memory < NEGLIGIBLE_MEMORY and converter.quiet is converter
    sine = full_scale_sine(converter.bits, _RECORD, _CYCLES)
    return bool(np.mean(converter.convert_record(sine) != _codes_from(transitions, sine)) < 0.01)


def _enobs(converter: Converter, parts: Parts, found: Linearity, is_static: bool) -> list[float]:
    if is_static:
        sines = found.untrimmed(full_scale_sine(converter.bits))
        return [spectrum(_codes_from(*each)).enob for each in zip(found.transitions, sines, strict=True)]
    raw = converter.raw_records(found.untrimmed(full_scale_sine(converter.bits, _RECORD, _CYCLES)), parts)
    return [spectrum(codes, _CYCLES).enob for codes in converter.decode(raw)]


def _with_landmarks(converter: Converter, parts: Parts, guess: Array, resolution: float) -> Array:
    """A better guess. Offsets and the reference move all the transitions together, which a few of them show."""
    every = np.arange(converter.levels - 1)
    if not _is_superposition(converter):
        some = np.unique(np.linspace(0, every[-1], _LANDMARKS).round().astype(int))
        misses = converter.transitions(parts, guess, resolution, some) - guess[:, some]
        return guess + [np.interp(every, some, miss) for miss in misses]
    # The hold droops until a transition is decided, which is by the lowest bit that its code has set.
    decided_by = np.log2((every + 1) & -(every + 1))
    basis = np.column_stack([np.ones(len(every)), every, decided_by])
    some = np.unique([0, converter.levels // 4 - 1, *(converter.levels // 2 - np.arange(2)), every[-1]])
    misses = converter.transitions(parts, guess, resolution, some) - guess[:, some]
    return guess + np.einsum("ts,ks->tk", misses, basis @ np.linalg.pinv(basis[some]))


def _spot_checked(converter: Converter, parts: Parts, guess: Array, resolution: float) -> Array:
    """The `guess`, with the transitions simulated that decide each figure, and some others.

    Where one of those is not as guessed, so are all the others of that part.
    """
    guessed = linearity(guess)
    count = guess.shape[1]

    def largest(values: Array) -> Array:
        return np.argpartition(-values, _DECISIVE, axis=1)[:, :_DECISIVE]

    narrowest = largest(-guessed.dnl)
    error = guess - np.arange(count) - 0.5
    others = np.append([0, count - 1], np.random.default_rng(converter.seed).integers(0, count, _AT_RANDOM))
    columns = np.hstack(
        [largest(abs(guessed.inl)), largest(abs(error)), narrowest, narrowest + 1, np.tile(others, (len(guess), 1))]
    )
    expected = np.take_along_axis(guess, columns, axis=1)
    simulated = converter.find(converter.simulator(parts), expected, columns, resolution)
    found = guess.copy()
    np.put_along_axis(found, columns, simulated, axis=1)
    # A part that has been seen to fail needs no closer look.
    has_failed = np.abs(simulated - columns - 0.5).max(axis=1) > ERROR_LIMIT
    is_doubtful = np.abs(simulated - expected).max(axis=1) > 3 * resolution
    doubtful = np.flatnonzero(is_doubtful & ~has_failed)
    if len(doubtful):
        found[doubtful] = converter.transitions(parts.of(doubtful), found[doubtful], resolution)
    return found


def _run_trials(bench: _Bench, parts: Parts) -> _Trials:
    converter = Converter(bench.netlist, threads=bench.threads, seed=bench.seed)
    quiet = converter.quiet
    equations = converter.equations
    quiet.ramps = bench.ramps
    converter.own_memory = quiet.own_memory = bench.memory
    resolution = TRIAL_RESOLUTION * (3 if equations.has_real_parts else 1)
    changes = (equations.parts.conductance / parts.conductance)[:, : equations.resistor_count] - 1
    # Unlike a matrix product, this sums in the same order with any number of threads.
    guess = bench.guide.transitions + np.einsum("tr,rk->tk", changes, bench.guide.slopes)
    if quiet.is_repeatable and not bench.are_only_resistors_drawn:
        guess = _with_landmarks(quiet, parts, guess, resolution / 4)
    if is_spot_checked(quiet):
        found = linearity(_spot_checked(quiet, parts, guess, resolution))
    else:
        found = linearity(quiet.transitions(parts, guess, resolution))
    return _Trials(
        inl_max=found.inl_max.tolist(),
        dnl_max=found.dnl_max.tolist(),
        is_linear=found.passes.tolist(),
        gain_error=(found.gain - 1).tolist(),
        offset_error=found.offset.tolist(),
        total_error=found.total_error.tolist(),
        memory=quiet.memory(parts, found.transitions, NEGLIGIBLE_MEMORY).tolist(),
        enob=_enobs(converter, parts, found, bench.is_static),
    )


def is_spot_checked(converter: Converter) -> bool:
    return converter.levels > MOST_LEVELS_CONFIRMED and _is_superposition(converter.quiet)


def _at_worse_end(ends: list[Yield]) -> Yield:
    """Each trial where it fails, or else where it comes nearer to a limit."""
    nearness = [np.maximum(end.inl_max / INL_LIMIT, end.total_error / ERROR_LIMIT) for end in ends]
    ranks = [
        np.where(end.passes, near, np.where(end.is_linear, 1e9, 2e9)) for end, near in zip(ends, nearness, strict=True)
    ]
    worse = np.argmax(ranks, axis=0)
    trials = np.arange(len(ends[0].enob))

    def chosen(values: Iterable[Array]) -> Array:
        stacked = np.array(list(values))
        return stacked[0] if stacked.shape[1] != len(trials) else stacked[worse, trials]

    parts = Parts(*map(chosen, zip(*(end.parts for end in ends), strict=True)))
    figures = {name: chosen(getattr(end, name) for end in ends) for name in _Trials.model_fields}
    return Yield(ends[0].variation, parts, **figures)


def converter_yield(
    converter: Converter, tolerance: Variation | Quantity, trials: int, guide: Sensitivity, sweep: Sweep | None = None
) -> Yield:
    """Simulate `trials` converters, at both ends of the range of temperature. A plain `tolerance` is the resistors'.

    The `guide` says where to look first, and a conversion on either side confirms a transition.
    """
    sweep = sweep or Sweep(Workers(converter.threads))
    variation = tolerance if isinstance(tolerance, Variation) else Variation(resistors=tolerance)
    celsius = sorted(set(variation.celsius))
    drawn = [draw_parts(converter.equations, trials, variation, converter.seed, end) for end in celsius]
    simulated = MOST_LEVELS_CONFIRMED * 4 if is_spot_checked(converter) else converter.levels
    jobs = [job for parts in drawn for job in parts.batches(max(64, _TRANSITIONS_AT_ONCE // simulated))]
    how = variation.is_of_resistors_alone, _is_static(converter, guide.transitions), sweep.threads_for(len(jobs))
    bench = _Bench(converter.netlist, converter.seed, converter.quiet.ramps, converter.own_memory, guide, *how)
    results = sweep.run(f"Monte Carlo, {trials:,} trials", _run_trials, bench, jobs, _Trials, in_threads=True)
    columns = {name: np.concatenate([getattr(each, name) for each in results]) for name in _Trials.model_fields}
    return _at_worse_end(
        [
            Yield(variation, parts, **{name: values.reshape(-1, trials)[end] for name, values in columns.items()})
            for end, parts in enumerate(drawn)
        ]
    )
