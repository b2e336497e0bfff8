"""Running a model or a build on samples, a chunk at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.fixed.goal import Goal
from neurohw.fixed.integer import IntegerNetlist, Port
from neurohw.fixed.simulate import BitExact
from neurohw.flow.folder import Build, as_build
from neurohw.flow.sources import (
    Header,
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
from neurohw.netlist import Netlist, pick_class
from neurohw.netlist.values import Array
from neurohw.report.text import counted, labelled, percent
from neurohw.sim.golden import Simulator

ENGINES = {"golden": "the float model", "fixed": "the bit-exact model", "verilog": "the Verilog", "board": "the board"}

Evaluate = Callable[[Array], tuple[Array, Array | None]]
"""Takes rows, and gives their output values and, for a classifier, their class indices."""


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
        return labelled(facts)

    def __str__(self) -> str:
        return self.summary


@dataclass
class _Job:
    """One pass over the samples, and its running totals. `reference` has the classes and the input names."""

    reference: Netlist
    evaluate: Evaluate
    value_count: int
    gives_class: bool
    design: IntegerNetlist | None = None
    """The design whose input formats clip."""
    rows: int = 0
    hits: int = 0
    labelled_rows: int = 0
    squared_error: float | None = None
    target_fault: str | None = None
    clipped: dict[str, int] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [f"y{index}" for index in range(self.value_count)] + ["class"] * self.gives_class

    @cached_property
    def goal(self) -> Goal:
        return Goal.with_roles(self.reference, (), "class")

    def results(self, chunks: Iterator[Data]) -> Iterator[list[Array]]:
        for chunk in chunks:
            values, indices = self.evaluate(chunk.rows)
            self.rows += len(chunk.rows)
            self._count_clipping(chunk.rows)
            blocks = [values] if self.value_count else []
            if indices is None:
                self._add_error(values, chunk.targets)
            else:
                self._count_hits(indices, chunk.targets)
                if self.gives_class:
                    blocks.append(np.asarray(self.reference.classes)[indices] if self.reference.classes else indices)
            yield blocks

    def typed(self, blocks: list[Array]) -> list[Array]:
        """Where a build gives decisions beside values, the decisions are written as whole numbers."""
        if self.design is None or not self.value_count or blocks[0].dtype.kind != "f":
            return blocks
        are_whole = list(map(_is_whole, self.design.outputs))
        starts = np.flatnonzero(np.diff(are_whole)) + 1
        parts = zip(np.split(blocks[0], starts, axis=1), [0, *starts], strict=True)
        return [part.astype(np.int64) if are_whole[start] else part for part, start in parts] + blocks[1:]

    def _count_hits(self, indices: Array, labels: Array | None) -> None:
        truth = self.goal.truth(labels, len(indices))
        if truth is not None:
            self.hits += int((indices == truth[:, 0]).sum())
            self.labelled_rows += len(truth)
        elif labels is not None or self.labelled_rows:
            fault = label_fault(self.reference, [""] if labels is None else labels)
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

    def _count_clipping(self, rows: Array) -> None:
        if self.design is None or not self.design.clipped([rows.min(axis=0), rows.max(axis=0)]).any():
            return
        for port, count in zip(self.design.inputs, self.design.clipped(rows).sum(axis=0).tolist(), strict=True):
            if count:
                self.clipped[port.name] = self.clipped.get(port.name, 0) + count


def _is_whole(port: Port) -> bool:
    return port.scale % 1 == 0 == port.offset % 1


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
) -> Run:
    """Run a build or a model on `data`, whose rows are time steps if it has state.

    `engine` is `fixed` (the default for a build), `verilog` or `golden` (the only one for a model). With a serial
    `port`, the board there runs the build. With `output`, a CSV or `.npy` file, the results go there and the memory
    used does not grow with the rows.
    """
    source, data = as_build(source), with_layout(data, header, decimal)
    engine = engine or ("board" if port is not None else "fixed" if isinstance(source, Build) else "golden")
    if engine not in ENGINES:
        raise InputError(f"there is no engine {engine!r}. Use one of {', '.join(ENGINES)}.")
    if (engine == "board") != (port is not None):
        raise InputError("the board, and no other engine, runs on a serial port. Give --port, or another --engine.")
    if not isinstance(source, Build) and engine != "golden":
        raise InputError(f"the {engine} engine needs a build, not a model. Run `neurohw build`, and give its folder.")
    if state and isinstance(source, Build):
        raise InputError("a build's state is already settled. Give --state to `neurohw build`.")
    with ExitStack() as connections:
        model = source if isinstance(source, Build) else load_model(source, state=state)

        def from_reset() -> _Job:
            if isinstance(model, Build):
                return _build_job(model, None if engine == "golden" else _compute(model, engine, port, connections))
            return _model_job(model)

        job = from_reset()
        if (runs := as_runs(data, job.reference, target)) is not None and len(runs) > 1:
            if engine == "board":
                raise InputError(f"the data holds {len(runs)} signals, and a board keeps its state. Run one at a time.")
            job.evaluate = _restarting(job.evaluate, lambda: from_reset().evaluate, runs.shape[1])
            data = runs.reshape(-1, runs.shape[2]) if engine == "verilog" else data
        return _run_job(job, engine, source, data, output, target)


def _restarting(evaluate: Evaluate, from_reset: Callable[[], Evaluate], steps: int) -> Evaluate:
    """Start from the initial state again after every so many rows."""
    done = 0

    def in_runs(rows: Array) -> tuple[Array, Array | None]:
        nonlocal evaluate, done
        results = []
        for part in np.split(rows, range(steps - done % steps, len(rows), steps)):
            evaluate = from_reset() if done and not done % steps else evaluate
            results.append(evaluate(part))
            done += len(part)
        values, classes = zip(*results, strict=True)
        return np.concatenate(values), None if classes[0] is None else np.concatenate(classes)

    return in_runs


def _run_job(
    job: _Job, engine: str, source: Model | Build, data: Samples, output: PathLike | None, target: Target
) -> Run:
    # The Verilog starts from reset in each call, so a design with state needs all its steps at once.
    is_whole = engine == "verilog" and job.reference.has_state
    chunks = (
        iter([load_samples(data, job.reference, target)]) if is_whole else stream_samples(data, job.reference, target)
    )
    values = classes = None
    if output is None:
        blocks = [np.concatenate(parts) for parts in zip(*job.results(chunks), strict=True)]
        values, classes = blocks[0] if job.value_count else None, blocks[-1] if job.gives_class else None
    else:
        write_table(
            output, job.columns, map(job.typed, job.results(chunks)), sources=input_files(data, source, target=target)
        )
    accuracy = job.hits / job.rows if job.labelled_rows == job.rows else None
    target_error = None if job.squared_error is None or job.target_fault else (job.squared_error / job.rows) ** 0.5
    return Run(
        engine, job.rows, values, classes, accuracy, target_error, job.clipped, job.target_fault, job.reference.late
    )


def _golden(netlist: Netlist) -> Evaluate:
    simulator = Simulator(netlist)

    def evaluate(rows: Array) -> tuple[Array, Array | None]:
        nets = simulator.advance(rows[:, None], [*netlist.outputs, netlist.scores or netlist.outputs[0]])
        values = np.concatenate([nets[net][:, 0] for net in netlist.outputs], axis=1)
        return values, pick_class(nets[netlist.scores][:, 0]) if netlist.scores else None

    return evaluate


def _model_job(netlist: Netlist) -> _Job:
    if netlist.is_analog:
        raise InputError("the netlist has analog cells, which have no steps. Run it with `neurohw sim`, or build it.")
    reference = Goal.with_roles(netlist, (), "class" if netlist.scores else "values").netlist
    return _Job(reference, _golden(netlist), netlist.output_size, netlist.scores is not None)


def _build_job(build: Build, compute: Callable[[Array], Array] | None) -> _Job:
    """`compute` works on codes, or is None for the float model. Every engine gives the same columns."""
    design, reference = build.design, build.reference
    value_count = 0 if design.gives_class else len(design.outputs)
    if compute is None:
        return _Job(reference, _golden(reference), value_count, design.gives_class)
    is_whole = all(map(_is_whole, design.outputs))

    def evaluate(rows: Array) -> tuple[Array, Array | None]:
        codes = compute(design.encode(rows))
        values = design.decode(codes)
        return values.astype(np.int64) if is_whole else values, design.class_of(codes) if reference.scores else None

    return _Job(reference, evaluate, value_count, design.gives_class, design)


def _compute(build: Build, engine: str, port: str | None, connections: ExitStack) -> Callable[[Array], Array]:
    if port is not None:
        from neurohw.flow.board import BoardFiles

        return connections.enter_context(BoardFiles(build.folder, build.interface.name).connect(port, build.design)).run
    return BitExact(build.design).run if engine == "fixed" else _verilog(build)


def _verilog(build: Build) -> Callable[[Array], Array]:
    from neurohw.verify.check import run_verilog
    from neurohw.verify.circuit import read_verilog

    circuit = read_verilog(build.verilog, build.interface.name)
    return lambda codes: run_verilog(build.design, circuit, codes, **build.module)
