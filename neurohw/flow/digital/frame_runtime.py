"""A core for whole frames against the user's own file, at the true size, on every frame of the data."""

from collections.abc import Iterable

import numpy as np

from neurohw.errors import CheckError
from neurohw.files import PathLike
from neurohw.fixed.goal import Goal
from neurohw.fixed.quantise import Quantised
from neurohw.flow.digital.runtime_check import Allowed, less_rounding, missed, reference_for
from neurohw.formats.input_shape import InputShape
from neurohw.integer.design import port_range
from neurohw.integer.frames import FrameDesign
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.report.digital.runtime import OutputFigures, RuntimeFigures
from neurohw.report.text import counted, percent


class _Differences:
    """Running totals for each channel, whose pixels are the rows of an ordinary comparison."""

    def __init__(self) -> None:
        self._totals: list[Array] = []
        self.unknown = 0
        """The values for which the runtime gives NaN or infinity, which are left out."""

    def add(self, expected: Array, given: Array) -> None:
        """Both have the shape (channel, line, column)."""
        expected = expected.reshape(len(expected), -1).astype(float)
        given = given.reshape(expected.shape)
        is_known = np.isfinite(expected) & np.isfinite(given)
        self.unknown += int((~is_known).sum())
        errors = np.where(is_known, np.abs(given - expected), 0)
        # Each stands in as its channel's mean, which lies within the channel's range.
        centres = np.where(is_known, expected, 0).sum(axis=1) / is_known.sum(axis=1).clip(1)
        expected = np.where(is_known, expected, centres[:, None])
        sizes = np.abs(expected)
        relative = errors / np.maximum(sizes, np.where(sizes > 0, sizes, np.inf).min(axis=1, keepdims=True))
        means = [np.mean(errors**2, axis=1), np.mean(errors > 0, axis=1)]
        self._totals.append(np.array([*means, *(each.max(axis=1) for each in (errors, relative, expected, -expected))]))

    def figures(self, name: str, goal: Goal) -> OutputFigures:
        totals = np.array(self._totals)
        squares, differing = totals[:, :2].mean(axis=0)
        worst, relative, highest, negated_lowest = totals[:, 2:].max(axis=0)
        ports = 0, len(worst)
        if goal.heads[0].kind == "labels":
            return OutputFigures(name=name, kind="labels", ports=ports, error=differing.max())
        spans = highest + negated_lowest
        spans = np.where(spans > 0, spans, np.maximum(np.abs(highest), 1))
        return OutputFigures(
            name=name,
            kind="values",
            ports=ports,
            error=(np.sqrt(squares) / spans).max(),
            worst=(worst / spans).max(),
            relative=None if goal.budget.relative is None else relative.max(),
        )


def check_frames_against_runtime(
    path: PathLike,
    quantised: Quantised,
    goal: Goal,
    design: FrameDesign,
    frames: Iterable[Array] | None,
    *,
    input_shape: InputShape | None,
    has_set_formats: bool,
    seed: int,
) -> RuntimeFigures:
    """As `check_against_runtime`. With no `frames`, one of noise is compared."""
    reference = reference_for(path, design.x.size, None, input_shape)
    names = [output.name for output in reference.outputs]
    allowed = Allowed.of(quantised.fidelity, goal, has_set_formats=has_set_formats)
    hardware = _Differences()
    rounding = _Differences()

    def expected(frame: Array, nudge: int = 0) -> Array:
        results = reference.run(frame[None, None], is_signal=False, nudge=nudge)
        row = np.concatenate([results[name].ravel() for name in names])
        if row.size != design.y.size:
            raise CheckError(
                f"{path}: gives {row.size:,} values for a frame, and the hardware {design.y.size:,}. Its layers depend "
                "on the size of the image in a way that neurohw misreads: export it for one size."
            )
        return design.y.as_maps(row)

    count = 0
    with task("Comparing with the model's own runtime"), np.errstate(all="ignore"):
        for frame in [_noise(design, seed)] if frames is None else frames:
            count += 1
            hardware.add(expected(frame), design.y.as_maps(design.decode(design.run(design.encode(frame[None])))[0]))
            found = hardware.figures(", ".join(names), goal)
            if allowed.excess(found) > 0:
                rounding.add(expected(frame, -1), expected(frame, 1))
    notes = []
    if goal.gives_scores and goal.heads[0].kind == "labels":
        notes.append("the file gives labels and the core their scores, which were not compared")
        return RuntimeFigures(runtime=reference.runtime, rows=count, data="frames", outputs=(), notes=notes)
    if hardware.unknown:
        values = counted(hardware.unknown, "value")
        notes.append(f"the runtime gives NaN or infinity for {values}, where the hardware gives a number")
    if allowed.excess(found) > 0:
        noise = rounding.figures(found.name, goal)
        if allowed.excess(less_rounding(found, noise)) > 0:
            raise missed(path, found, allowed, reference.runtime, notes)
        notes.append(f"the runtime's own rounding moves its results by up to {percent(noise.error)}")
    data = "random frames" if frames is None else "frames"
    return RuntimeFigures(runtime=reference.runtime, rows=count, data=data, outputs=[found], notes=notes)


def _noise(design: FrameDesign, seed: int) -> Array:
    low, high = (end[:, None, None] for end in port_range(design.inputs))
    codes = np.random.default_rng(seed).integers(low, high, (design.x.channels, *design.x.grid), endpoint=True)
    return design.decode_inputs(design.x.as_rows(codes)[None])[0]
