"""The yield of a converter, and which of its resistors matter most."""

from dataclasses import dataclass, field

import numpy as np

from neurohw.measure.converter import Converter, Ramps
from neurohw.measure.linearity import Linearity, linearity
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
_RECORD, _CYCLES = 1024, 127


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
    equations, resistors = converter.equations, true_resistors(converter.equations)
    # Small enough to lose no code; a ramp is coarse, and needs a larger change.
    change = min((0.25 if converter.is_repeatable else 2) / converter.levels, 0.1)
    factors = 1 + change * (np.arange(equations.resistor_count) == resistors[:, None])
    moved = np.tile(transitions, (equations.resistor_count, 1))
    with task("Changing each resistor"):
        moved[resistors] = converter.transitions(
            scale_resistors(equations, factors), transitions, 2 * converter.resolution
        )
    inl = np.abs(linearity(moved).inl - linearity(transitions).inl).max(axis=1)
    return Sensitivity(transitions, (moved - transitions) / change, inl / change)


@dataclass(frozen=True, eq=False)
class Yield:
    """For each trial: its values, and its figures in LSB. It passes with |INL| under 0.5 LSB and no missing code.

    INL, DNL and ENOB are with gain and offset trimmed; `total_error` is with nothing trimmed.
    """

    variation: Variation
    parts: Parts
    inl_max: Array
    dnl_max: Array
    passes: Array
    gain_error: Array
    offset_error: Array
    total_error: Array
    enob: Array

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
    guide: Sensitivity
    are_only_resistors_drawn: bool
    is_static: bool
    threads: int = field(compare=False)


class _Trials(Value):
    inl_max: list[float]
    dnl_max: list[float]
    passes: list[bool]
    gain_error: list[float]
    offset_error: list[float]
    total_error: list[float]
    enob: list[float]


def _codes_from(transitions: Array, inputs: Array) -> Array:
    return np.searchsorted(np.sort(transitions), inputs, "right")


def _is_static(converter: Converter, transitions: Array) -> bool:
    """Whether the transitions alone give the codes of a fast sine, as they do without memory, lag or noise."""
    sine = full_scale_sine(converter.bits, _RECORD, _CYCLES)
    return bool(np.mean(converter.convert_record(sine) != _codes_from(transitions, sine)) < 0.01)


def _enobs(converter: Converter, parts: Parts, found: Linearity, is_static: bool) -> list[float]:
    if is_static:
        sines = found.untrimmed(full_scale_sine(converter.bits))
        return [spectrum(_codes_from(*each)).enob for each in zip(found.transitions, sines, strict=True)]
    raw = converter.raw_records(found.untrimmed(full_scale_sine(converter.bits, _RECORD, _CYCLES)), parts)
    return [spectrum(codes, _CYCLES).enob for codes in converter.decode(raw)]


def _run_trials(bench: _Bench, parts: Parts) -> _Trials:
    converter = Converter(bench.netlist, threads=bench.threads, seed=bench.seed)
    quiet, equations = converter.quiet, converter.equations
    quiet.ramps = bench.ramps
    resolution = TRIAL_RESOLUTION * (3 if equations.has_real_parts else 1)
    changes = (equations.parts.conductance / parts.conductance)[:, : equations.resistor_count] - 1
    # Unlike a matrix product, this sums in the same order with any number of threads.
    guess = bench.guide.transitions + np.einsum("tr,rk->tk", changes, bench.guide.slopes)
    if quiet.is_repeatable and not bench.are_only_resistors_drawn:
        # Offsets and the reference move all the transitions together, which a few of them show.
        every = np.arange(converter.levels - 1)
        some = np.unique(np.linspace(0, every[-1], _LANDMARKS).round().astype(int))
        misses = quiet.transitions(parts, guess, resolution / 4, some) - guess[:, some]
        guess = guess + [np.interp(every, some, miss) for miss in misses]
    found = linearity(quiet.transitions(parts, guess, resolution))
    figures = {name: getattr(found, name).tolist() for name in ("inl_max", "dnl_max", "passes", "total_error")}
    errors = {"gain_error": (found.gain - 1).tolist(), "offset_error": found.offset.tolist()}
    return _Trials(enob=_enobs(converter, parts, found, bench.is_static), **figures, **errors)


def converter_yield(
    converter: Converter, tolerance: Variation | Quantity, trials: int, guide: Sensitivity, sweep: Sweep | None = None
) -> Yield:
    """Simulate every transition of `trials` converters. A plain `tolerance` is that of the resistors alone.

    The `guide` only says where to look first: each transition is confirmed by a conversion on either side.
    """
    sweep = sweep or Sweep(Workers(converter.threads))
    variation = tolerance if isinstance(tolerance, Variation) else Variation(resistors=tolerance)
    parts = draw_parts(converter.equations, trials, variation, converter.seed)
    jobs = parts.batches(max(64, _TRANSITIONS_AT_ONCE // converter.levels))
    how = variation.is_of_resistors_alone, _is_static(converter, guide.transitions), sweep.threads_for(len(jobs))
    bench = _Bench(converter.netlist, converter.seed, converter.quiet.ramps, guide, *how)
    results = sweep.run(f"Monte Carlo, {trials:,} trials", _run_trials, bench, jobs, _Trials, in_threads=True)
    columns = {name: np.concatenate([getattr(each, name) for each in results]) for name in _Trials.model_fields}
    return Yield(variation, parts, **columns)
