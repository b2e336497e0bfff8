"""Running a model or a build on samples, a chunk at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.fixed.goal import Goal
from neurohw.flow.digital.engines import (
    BitExactEngine,
    BoardEngine,
    FloatEngine,
    FrameEngine,
    Results,
    RunEngine,
    VerilogEngine,
    is_whole,
)
from neurohw.flow.digital.folder import Build, as_build
from neurohw.flow.digital.input_rounding import InputRounding
from neurohw.flow.sources import (
    Header,
    InputShape,
    Model,
    Samples,
    State,
    Target,
    as_runs,
    input_files,
    label_fault,
    load_model,
    load_samples,
    stream_samples,
    with_layout,
)
from neurohw.formats.table import Data, write_table
from neurohw.netlist.values import Array
from neurohw.report.text import counted, labelled, listed, percent

ENGINES = {"golden": "the float model", "fixed": "the bit-exact model", "verilog": "the Verilog", "board": "the board"}


@dataclass(frozen=True, eq=False)
class Run:
    """What a run gave. `values` and `classes` are None where they went to a file, or the model has none."""

    engine: str
    rows: int
    values: Array | None
    classes: Array | None
    accuracy: float | None
    """The share of rows that got their label, if the data has labels."""
    target_error: float | None
    """The RMS difference from the data's targets, if it has one for each value."""
    clipped: dict[str, int]
    """How often each input lay outside its format, and was saturated."""
    target_fault: str | None = None
    """Why the data's targets could not be compared with the results."""
    late: int = 0
    """The steps by which the results of a stream follow their rows."""
    saturated: dict[str, int] | None = None
    """The rows in which each net inside the core reached the end of its range; None where that is not counted."""
    rounding: InputRounding | None = None
    """What rounding the inputs to their ports has cost; None where nothing was rounded."""

    @property
    def summary(self) -> str:
        facts = {"ran": f"{counted(self.rows, 'row')} through {ENGINES[self.engine]}"}
        if self.late:
            facts["late"] = f"each result belongs to the row {counted(self.late, 'step')} before its own"
        if self.accuracy is not None:
            facts["accuracy"] = percent(self.accuracy)
        if self.target_error is not None:
            facts["RMS error"] = f"{self.target_error:.4g} against the target"
        if self.target_fault:
            facts["targets"] = f"not compared: {self.target_fault}."
        if self.engine != "golden":
            lines = [f"{name!r} in {counted(count, 'row')}" for name, count in self.clipped.items()]
            remedy = "Free inputs are cut short on purpose; for others, build with wider data or --input-range."
            facts["clipped"] = "\n".join([*lines, remedy]) if lines else "no input"
        if self.saturated:
            worst_first = sorted(self.saturated.items(), key=lambda pair: -pair[1])
            nets = listed([f"{net} in {counted(count, 'row')}" for net, count in worst_first])
            remedy = "Those results are cut short. A traded core may do so on purpose; else build with rows like these."
            facts["saturated"] = f"{nets}\n{remedy}"
        elif self.saturated is not None:
            facts["saturated"] = "nothing inside the core"
        if self.rounding:
            facts["rounding"] = str(self.rounding)
        return labelled(facts)

    def __str__(self) -> str:
        return self.summary


@dataclass
class _Job:
    """One pass over the samples, and its running totals."""

    engine: RunEngine
    build: Build | None
    steps_per_run: int | None = None
    """After so many rows the state is reset, where the data holds several signals."""
    rounding: InputRounding | None = None
    rows: int = 0
    hits: int = 0
    labelled_rows: int = 0
    squared_error: float | None = None
    target_fault: str | None = None
    clipped: dict[str, int] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        names = [f"y{index}" for index in range(self.engine.value_count)]
        return [*names, "class"] if self.engine.gives_class else names

    @cached_property
    def goal(self) -> Goal:
        return Goal.with_roles(self.engine.reference, (), "class")

    def results(self, chunks: Iterator[Data]) -> Iterator[list[Array]]:
        """For each chunk, a block of its values if it has any, and one of its classes if it has those."""
        labels = self.engine.reference.classes
        for chunk in chunks:
            values, indices = self._evaluate(chunk.rows)
            self._watch_ports(chunk.rows)
            blocks = [values] if self.engine.value_count else []
            if indices is None:
                self._add_error(values, chunk.targets)
            else:
                self._count_hits(indices, chunk.targets)
                if self.engine.gives_class:
                    blocks.append(np.asarray(labels)[indices] if labels else indices)
            yield blocks

    def _evaluate(self, rows: Array) -> Results:
        steps = self.steps_per_run
        if steps is None:
            self.rows += len(rows)
            return self.engine.evaluate(rows)
        results = []
        for part in np.split(rows, range(steps - self.rows % steps, len(rows), steps)):
            if self.rows % steps == 0:
                self.engine.reset()
            results.append(self.engine.evaluate(part))
            self.rows += len(part)
        values, classes = zip(*results, strict=True)
        return Results(np.concatenate(values), None if classes[0] is None else np.concatenate(classes))

    def typed(self, blocks: list[Array]) -> list[Array]:
        """Where a build gives decisions beside values, the decisions are written as whole numbers."""
        design = self.engine.design
        if design is None or not self.engine.value_count or blocks[0].dtype.kind != "f":
            return blocks
        are_whole = list(map(is_whole, design.outputs))
        starts = np.flatnonzero(np.diff(are_whole)) + 1
        parts = zip(np.split(blocks[0], starts, axis=1), [0, *starts], strict=True)
        return [part.astype(np.int64) if are_whole[start] else part for part, start in parts] + blocks[1:]

    def _count_hits(self, indices: Array, labels: Array | None) -> None:
        truth = self.goal.truth(labels, len(indices))
        if truth is not None:
            self.hits += int((indices == truth[:, 0]).sum())
            self.labelled_rows += len(truth)
        elif labels is not None or self.labelled_rows:
            fault = label_fault(self.engine.reference, [""] if labels is None else labels)
            self.target_fault = self.target_fault or fault or "a model with state has no accuracy"

    def _add_error(self, values: Array, targets: Array | None) -> None:
        if targets is not None and targets.dtype.kind in "biuf" and targets.size == values.size:
            squares = (values - targets.reshape(values.shape)) ** 2
            self.squared_error = (self.squared_error or 0) + float(squares.mean(axis=1).sum())
        elif targets is not None and targets.dtype.kind in "biuf":
            self.target_fault = (
                f"each row has {counted(targets[0].size, 'target')} and {counted(values.shape[1], 'output')}"
            )
        elif targets is not None:
            self.target_fault = "the model gives numbers, and the targets hold text or gaps"

    def _watch_ports(self, rows: Array) -> None:
        design = self.engine.design
        if design is None or self.build is None:
            return
        self.rounding = self.rounding or InputRounding.sampled(self.build, rows[: self.steps_per_run])
        if not design.clipped([rows.min(axis=0), rows.max(axis=0)]).any():
            return
        for port, count in zip(design.inputs, design.clipped(rows).sum(axis=0).tolist(), strict=True):
            if count:
                self.clipped[port.name] = self.clipped.get(port.name, 0) + count


def run(
    source: Model | Build,
    data: Samples,
    output: PathLike | None = None,
    *,
    engine: str | None = None,
    port: str | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    state: State | None = None,
    input_shape: InputShape | None = None,
) -> Run:
    """Run a build or a model on `data`, whose rows are time steps if it has state.

    `engine` is `fixed` (the default for a build), `verilog` or `golden` (the only one for a model). With a serial
    `port`, the board there runs the build. With `output`, a CSV or `.npy` file, the results go there and the memory
    used does not grow with the rows.
    """
    source = as_build(source)
    data = with_layout(data, header, decimal)
    engine = engine or ("board" if port is not None else "fixed" if isinstance(source, Build) else "golden")
    if engine not in ENGINES:
        raise InputError(f"there is no engine {engine!r}. Use one of {', '.join(ENGINES)}.")
    if (engine == "board") != (port is not None):
        raise InputError("the board, and no other engine, runs on a serial port. Give --port, or another --engine.")
    if not isinstance(source, Build) and engine != "golden":
        raise InputError(f"the {engine} engine needs a build, not a model. Run `neurohw build`, and give its folder.")
    if state and isinstance(source, Build):
        raise InputError("a build's state is already settled. Give --state to `neurohw build`.")
    if input_shape is not None and isinstance(source, Build):
        raise InputError("a build's shapes are already settled. Give --input-shape to `neurohw build`.")
    with ExitStack() as connections:
        if isinstance(source, Build):
            job = _Job(_engine_of(source, engine, port, connections), source)
        else:
            job = _Job(
                FloatEngine.of_model(
                    load_model(source, state=state, input_shape=input_shape, data=data, target=target)
                ),
                None,
            )
        reference = job.engine.reference
        runs = as_runs(data, reference, target)
        if runs is not None and len(runs) > 1:
            if engine == "board":
                raise InputError(f"the data holds {len(runs)} signals, and a board keeps its state. Run one at a time.")
            job.steps_per_run = runs.shape[1]
        if job.engine.takes_whole_runs:
            whole = load_samples(data, reference, target)
            chunks = iter([replace(whole, rows=whole.rows.reshape(-1, reference.input_size))])
        else:
            chunks = stream_samples(data, reference, target)

        values = classes = None
        if output is None:
            blocks = [np.concatenate(parts) for parts in zip(*job.results(chunks), strict=True)]
            values = blocks[0] if job.engine.value_count else None
            classes = blocks[-1] if job.engine.gives_class else None
        else:
            sources = input_files(data, source, target=target)
            write_table(output, job.columns, map(job.typed, job.results(chunks)), sources=sources)
    has_error = job.squared_error is not None and not job.target_fault
    return Run(
        engine,
        job.rows,
        values,
        classes,
        accuracy=job.hits / job.rows if job.labelled_rows == job.rows else None,
        target_error=((job.squared_error or 0) / job.rows) ** 0.5 if has_error else None,
        clipped=job.clipped | job.engine.clipped,
        target_fault=job.target_fault,
        late=reference.late,
        saturated=job.engine.saturated,
        rounding=job.rounding,
    )


def _engine_of(build: Build, name: str, port: str | None, connections: ExitStack) -> RunEngine:
    if port is not None:
        from neurohw.flow.digital.board import BoardFiles

        board = BoardFiles(build.folder, build.interface.name).connect(port, build.design)
        return BoardEngine(build, connections.enter_context(board).run)
    if build.frames:
        return FrameEngine(build, build.frames, name)
    if name == "golden":
        return FloatEngine.of_build(build)
    return BitExactEngine(build) if name == "fixed" else VerilogEngine(build)
