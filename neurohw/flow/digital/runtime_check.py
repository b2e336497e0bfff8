"""The last word on a build: the hardware against the user's own file, in its runtime, on the user's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from neurohw.errors import CheckError, InputError
from neurohw.files import PathLike
from neurohw.fixed.fidelity import Fidelity
from neurohw.fixed.goal import Goal
from neurohw.fixed.quantise import Quantised
from neurohw.flow.digital.pairing import Group, Pair, Reading, pairings, ways_to_read
from neurohw.flow.exports import ExportedModel
from neurohw.formats.input_shape import InputShape
from neurohw.formats.onnx.reference import Output, Results, RuntimeReference
from neurohw.formats.state import State
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.simulate import BitExact
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.report.digital.runtime import OutputFigures, RuntimeFigures
from neurohw.report.text import counted, listed, percent

_RMS, _WORST, _DISAGREEMENT = 0.001, 0.01, 0.01
"""What the manual allows where no budget is named. A model that is built exactly may differ by as much."""
_LEEWAY = 1.25
"""The quantiser takes its ranges from its own float64 results, which differ a little from the runtime's."""
_OWN_ROUNDING = 3
"""The hardware may differ by this many times what a nudge of the runtime's rounding changes."""
_RANDOM_VALUES = 1 << 18
_RANDOM_ROWS = (16, 1000)
_VALUES_AT_ONCE = 1 << 20


class Reference(Protocol):
    """A model's file in its own runtime, as `RuntimeReference` describes it."""

    outputs: list[Output]
    constant_outputs: list[str]
    fed_back: set[str]
    runtime: str

    def held_steady(self, runs: Array) -> Array: ...

    def run(self, runs: Array, *, is_signal: bool, with_sources: bool = False, nudge: int = 0) -> Results: ...


def reference_for(path: PathLike, width: int, state: State | None, input_shape: InputShape | None) -> Reference:
    if Path(path).suffix.lower() != ".tflite":
        return RuntimeReference(path, width, state, input_shape)
    from neurohw.formats.tflite.reference import LiteRtReference

    return LiteRtReference(path, input_shape)


@dataclass(frozen=True)
class Allowed:
    """What the budget, the formats that the user set and the quantiser's own figures explain."""

    rms: float
    worst: float
    disagreement: float
    relative: float = np.inf

    @classmethod
    def of(cls, fidelity: Fidelity, goal: Goal, *, has_set_formats: bool) -> "Allowed":
        if has_set_formats and not fidelity.method:
            # Without data, nothing has been said of what these formats cost.
            return cls(np.inf, np.inf, np.inf)
        rms = [_RMS]
        disagreement = [_DISAGREEMENT]
        if fidelity.error:
            rms += [fidelity.error.asked or 0, fidelity.error.given or 0]
        if fidelity.agreement:
            shares = fidelity.agreement.asked, fidelity.agreement.given
            disagreement += [1 - share for share in shares if share is not None]
        stated = [each.share for each in fidelity.worst if each.is_value and each.place == "given rows"]
        worst = np.inf if goal.budget.is_named or has_set_formats else max([_WORST, *stated])
        relative = np.inf if has_set_formats else goal.budget.relative or np.inf
        return cls(_LEEWAY * max(rms), _LEEWAY * worst, _LEEWAY * max(disagreement), _LEEWAY * relative)

    def excess(self, found: OutputFigures) -> float:
        """By how much the figures lie beyond these; they are within them up to zero."""
        if found.kind == "values":
            return max(found.error - self.rms, found.worst - self.worst, (found.relative or 0) - self.relative)
        return found.error - self.disagreement


def check_against_runtime(
    path: PathLike,
    quantised: Quantised,
    goal: Goal,
    rows: Array | None,
    *,
    state: State | None = None,
    input_shape: InputShape | None = None,
    has_set_formats: bool = False,
    seed: int = 0,
) -> RuntimeFigures:
    """Compare every output of the file with the design's, and raise `CheckError` if the difference is unexplained.

    `rows` may have the shape (run, step, column). Without them, random rows within the ports are compared.
    """
    design = quantised.design
    fidelity = quantised.fidelity
    is_signal = design.netlist.has_state or goal.netlist.has_state
    given = _random_rows(design, seed) if rows is None else rows
    with task("Comparing with the model's own runtime"), np.errstate(all="ignore"):
        reference = reference_for(path, given.shape[-1], state, input_shape)
        given = given.reshape(-1, *given.shape[-2:])
        runs = reference.held_steady(given) if is_signal else given
        comparison = _Comparison(reference, design, goal, runs, is_signal)
        found = comparison.figures()
        allowed = Allowed.of(fidelity, goal, has_set_formats=has_set_formats)
        notes = list(comparison.notes())
        if rows is not None and runs is not given and not np.array_equal(runs, given):
            notes.append("an input with no time axis was held at its first value, as the file takes no other")
        if isinstance(path, ExportedModel) and not is_signal:
            notes.append(path.check(runs[0], input_shape))
        if any(allowed.excess(output) > 0 for output in found):
            own = comparison.own_rounding()
            for output, noise in zip(found, own, strict=True):
                if allowed.excess(less_rounding(output, noise)) > 0:
                    raise missed(path, output, allowed, reference.runtime, notes)
            most = max(noise.error for noise in own)
            notes.append(f"the runtime's own rounding moves its results by up to {percent(most)}, in the same measure")
    return RuntimeFigures(
        runtime=reference.runtime,
        rows=runs.shape[0] * runs.shape[1],
        data="random rows" if rows is None else "signal" if is_signal else "rows",
        outputs=found,
        left_out=comparison.left_out,
        notes=notes,
    )


def less_rounding(found: OutputFigures, noise: OutputFigures) -> OutputFigures:
    """What is left of the figures once the runtime's own rounding is excused."""
    names = ["error", "worst"] if found.relative is None else ["error", "worst", "relative"]
    return found.replace(**{name: getattr(found, name) - _OWN_ROUNDING * getattr(noise, name) for name in names})


def missed(path: PathLike, found: OutputFigures, allowed: Allowed, runtime: str, notes: list[str]) -> CheckError:
    if found.kind == "values":
        explained = f"{percent(allowed.rms)} RMS"
        explained += f" and {percent(allowed.worst)} at worst" if np.isfinite(allowed.worst) else ""
        explained += f" and {percent(allowed.relative)} of its own size" if np.isfinite(allowed.relative) else ""
    else:
        explained = f"a difference on {percent(allowed.disagreement)}"
    return CheckError(
        f"{path}: the hardware is not this model. Against {runtime}, the output {found.name!r} has {found.describe()}, "
        f"and the budget and the formats explain {explained}{''.join(f'; {note}' for note in notes)}. Check that the "
        "data has the model's shape, type and units. If it has, neurohw misreads the file: export it another way."
    )


def _random_rows(design: IntegerNetlist, seed: int) -> Array:
    count = int(np.clip(_RANDOM_VALUES // len(design.inputs), *_RANDOM_ROWS))
    low, high = port_range(design.inputs)
    return design.decode_inputs(np.random.default_rng(seed).integers(low, high + 1, (count, len(low))))


def _groups(goal: Goal) -> Iterator[Group]:
    """What the build says that its ports are."""
    first = 0
    for head in goal.heads:
        gives_scores = goal.gives_scores and head.kind != "values"
        width = 1 if head.kind == "class" and not gives_scores else head.size
        yield Group(head.role.kind, head.size, slice(first, first + width), gives_scores, head.levels)
        first += width


def _hardware_results(design: IntegerNetlist, runs: Array) -> Array:
    simulator = BitExact(design, len(runs))
    parts = np.array_split(runs, min(1 + runs.size // _VALUES_AT_ONCE, runs.shape[1]), axis=1)
    return np.concatenate([design.decode(simulator.run(design.encode(part))) for part in parts], axis=1)


class _Comparison:
    """The results of both sides on the same runs, lined up row by row and output by output."""

    def __init__(self, reference: Reference, design: IntegerNetlist, goal: Goal, runs: Array, is_signal: bool) -> None:
        self._reference = reference
        self._design = design
        self._goal = goal
        self._runs = runs
        self._is_signal = is_signal
        self._groups = list(_groups(goal))

        results = self._run_reference(nudge=0)
        hardware = _hardware_results(design, runs)[:, goal.netlist.late :]
        outputs = [output for output in reference.outputs if output.name in results]
        outputs = [output for output in outputs if output.name not in reference.fed_back] or outputs[:1]
        self._steps = min(hardware.shape[1], *(results[output.name].shape[1] for output in outputs))
        if not self._steps:
            raise InputError("the signal ends before the model's first result. Give a longer one.")
        self._hardware = self._as_table(hardware)
        self._tables = {name: self._as_table(each) for name, each in results.items()}

        choices = list(pairings(outputs, self._tables, self._groups))
        if not choices:
            given = listed([f"{each.name!r} of {self._tables[each.name].shape[1]}" for each in outputs], 8)
            raise CheckError(
                f"the hardware's {counted(len(design.outputs), 'output')} cannot be the file's, which are {given}. "
                "neurohw misreads the file: export it with one output at a time."
            )
        self._pairs = min(choices, key=lambda pairs: sum(each.error for each in self._figures(pairs)))
        paired = {span.output for pair in self._pairs for span in pair.spans}
        self.left_out = [output.name for output in reference.outputs if output not in paired]
        self.left_out += reference.constant_outputs

    def _run_reference(self, nudge: int) -> dict[str, Array]:
        with_sources = any(group.gives_scores or group.kind == "labels" for group in self._groups)
        if any(group.kind == "class" for group in self._groups):
            with_sources |= any(output.is_rounded_sigmoid for output in self._reference.outputs)
        return self._reference.run(self._runs, is_signal=self._is_signal, with_sources=with_sources, nudge=nudge)

    def _as_table(self, results: Array) -> Array:
        return results[:, : self._steps].reshape(-1, results.shape[2])

    def figures(self) -> list[OutputFigures]:
        return self._figures(self._pairs)

    def own_rounding(self) -> list[OutputFigures]:
        """For each of `figures`, how far the runtime's results move when its rounding is nudged either way."""
        lower, upper = (
            {name: self._as_table(each) for name, each in self._run_reference(nudge).items()} for nudge in (-1, 1)
        )
        return [
            self._measure(reading, reading.expected(lower), reading.expected(upper))
            for reading in self._readings(self._pairs)
        ]

    def notes(self) -> Iterator[str]:
        readings = self._readings(self._pairs)
        for pair in self._pairs:
            kinds = [reading.kind for reading in readings if reading.pair is pair]
            if not kinds:
                yield f"{pair.name!r} was not compared, as the file has no tensor for its scores"
            elif self._goal.output == "scores" and "values" not in kinds:
                yield f"the scores of {pair.name!r} are in no tensor of the file, so only their order was compared"
        expected = [reading.expected(self._tables) for reading in readings if reading.kind == "values"]
        if expected and (count := int((~np.isfinite(np.hstack(expected))).any(axis=1).sum())):
            yield f"the runtime gives NaN or infinity on {counted(count, 'row')}, where the hardware gives a number"

    def _figures(self, pairs: Sequence[Pair]) -> list[OutputFigures]:
        return [self._compare(reading) for reading in self._readings(pairs)]

    def _compare(self, reading: Reading) -> OutputFigures:
        return self._measure(reading, reading.expected(self._tables), reading.given(self._hardware))

    def _readings(self, pairs: Sequence[Pair]) -> list[Reading]:
        """What to compare for each pair. Where its scores may lie in several tensors, it is the closest of those."""
        holds_scores = self._goal.output == "scores"
        readings = []
        for pair in pairs:
            for choices in ways_to_read(pair, self._tables, self._design.classes, holds_scores=holds_scores):
                if choices:
                    readings.append(min(choices, key=lambda reading: self._compare(reading).error))
        return readings

    def _measure(self, reading: Reading, expected: Array, given: Array) -> OutputFigures:
        ports = reading.pair.group.ports
        worst = 0.0
        relative = None
        if reading.kind == "values":
            errors = _errors(expected, given, _port_spans(self._design)[ports])
            error = np.sqrt(np.mean(errors**2, axis=0)).max()
            worst = errors.max()
            if self._goal.budget.relative is not None:
                relative = _relative_errors(expected, given).max()
        elif reading.kind == "class":
            # Each side marks its winners, so that either of two tied classes is right.
            error = 1 - (expected & given).any(axis=1).mean()
        else:
            error = (expected != given).mean(axis=0).max()
        name = reading.source or reading.pair.name
        return OutputFigures(
            name=name, kind=reading.kind, ports=(ports.start, ports.stop), error=error, worst=worst, relative=relative
        )


def _port_spans(design: IntegerNetlist) -> Array:
    low, high = port_range(design.outputs)
    return np.abs(design.decode(high) - design.decode(low))


def _errors(expected: Array, given: Array, port_spans: Array) -> Array:
    """Each error beyond the runtime's last place, as a share of its column's range.

    A column that the rows do not move takes its own size for its range, or that of its port.
    """
    precision = 2 * float(np.finfo(expected.dtype).eps) if expected.dtype.kind == "f" else 0.0
    is_known = np.isfinite(expected) & np.isfinite(given)
    values = np.where(is_known, expected, np.nan).astype(float)
    sizes = np.nan_to_num(np.fmax.reduce(np.abs(values)))
    spans = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))
    spans = np.where(spans > 8 * precision * sizes, spans, np.maximum(sizes, port_spans))
    distances = (np.abs(given - values) - precision * np.abs(values)).clip(0)
    return np.where(is_known, distances / np.where(spans > 0, spans, 1), 0)


def _relative_errors(expected: Array, given: Array) -> Array:
    """Each error as a share of its value's size. A zero is taken for the least size in its column."""
    sizes = np.abs(expected.astype(float))
    least = np.where(sizes > 0, sizes, np.inf).min(axis=0)
    return np.nan_to_num(np.abs(given - expected) / np.maximum(sizes, least), posinf=0)
