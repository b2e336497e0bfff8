"""From a model to the front of size, speed and fidelity."""

import os
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import product
from math import prod
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import CheckError, InputError
from neurohw.files import PathLike
from neurohw.fixed.budget import Budget
from neurohw.fixed.goal import Goal
from neurohw.fixed.ports import Ports
from neurohw.flow.digital.architecture import MOST_UNROLLED_CELLS, expected_cells, suits_dataflow
from neurohw.flow.digital.build import clocked_form
from neurohw.flow.digital.exploration_job import Job, JobResult, Study, run_job
from neurohw.flow.digital.folder import REPORT_PAGE
from neurohw.flow.digital.labels import label_notes
from neurohw.flow.digital.options import check_options, fields_among, refuse_unknown
from neurohw.flow.digital.target import HardwareTarget
from neurohw.flow.sources import (
    Header,
    InputShape,
    Model,
    Samples,
    Target,
    input_files,
    is_path,
    load_model,
    load_samples,
    with_layout,
)
from neurohw.formats.table import write_table
from neurohw.measure.store import resumable_folder
from neurohw.measure.sweep import Sweep
from neurohw.measure.workers import Workers
from neurohw.netlist import Iterate, Netlist
from neurohw.progress import task
from neurohw.report.cells import describe_netlist
from neurohw.report.digital.front import MEASURES, Exploration, Figures, Miss, Options, Point, as_flags, on_front
from neurohw.tools.run import command_line

FRONT = "front.json"
POINTS = "points.csv"
MOST_POINTS = 10_000
DEFAULT_AGREEMENTS = (0.95, 0.98, 0.99, 0.995)
DEFAULT_ERRORS = (0.05, 0.02, 0.01, 0.005)
DEFAULT_DATAFLOW_LANES = 16, 64, 256
DEFAULT_LANES = (1, 4, 16)


def explore(
    model: Model,
    folder: PathLike,
    *,
    data: Samples | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    labels: ArrayLike | None = None,
    arch: str = "auto",
    stages: int | Sequence[int | None] | None = None,
    lanes: int | Sequence[int] | None = None,
    family: str | None = None,
    board: str | None = None,
    input_shape: InputShape | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Exploration:
    """Try every budget with every form of core, and write the table and the page into `folder`.

    The keywords are the options of `neurohw explore`; among `stages`, None stands for `auto`. `options` holds any
    fields of `Ports`, and of `Budget`, whose limits may be lists. If anything fails, the folder stays as it was, and
    the same call later goes on from the jobs that finished.
    """
    refuse_unknown("explore", options, [Budget, Ports])
    data = with_layout(data, header, decimal)
    ports = Ports(**fields_among(options, Ports))
    limits = fields_among(options, Budget)
    keep_network = limits.pop("keep_network", False)
    stage_counts = _counts(stages, "--stages")
    lane_counts = _counts(lanes, "--lanes")
    check_options("top", seed, has_targets=bool(target) or labels is not None, has_data=data is not None)
    hardware = HardwareTarget.of(arch=arch, family=family, board=board)
    for count in stage_counts:
        HardwareTarget(arch, stages=1 if count is None else count)
    for count in lane_counts:
        HardwareTarget(arch, lanes=count)
    where = Workers(workers, scheduler)
    board = hardware.board.name if hardware.board else None
    shares = {name: _distinct(given) for name, given in limits.items() if _distinct(given)}
    sources = input_files(model, data, target=target)
    with (
        resumable_folder(folder, "explore", sources=sources, keep_results=True) as (fresh, store),
        where.started(run_job, _most_jobs(shares, has_data=data is not None)) as where,
    ):
        original = load_model(model, input_shape=input_shape, data=data, target=target)
        netlist, _ = clocked_form(original, None)
        budgets = _budgets(netlist, shares, ports, has_data=data is not None)
        goal = Goal.of(netlist, Budget(**budgets[0], keep_network=keep_network), ports)
        forms = _forms(goal, arch, stage_counts, lane_counts, has_board=board is not None)
        count = len(budgets) * len(forms)
        if count > MOST_POINTS:
            raise InputError(f"that makes {count:,} points, and the limit is {MOST_POINTS:,}. Give shorter lists.")
        jobs = list(_jobs(netlist, budgets, forms))

        samples = None if data is None else load_samples(data, netlist, target)
        if samples and labels is None:
            labels = samples.targets
        truth = None if labels is None else np.asarray(labels)
        label_notes(goal, truth)
        study = Study(
            samples.rows if samples else None,
            samples.sample_shape if samples else None,
            truth,
            ports,
            seed,
            keep_network,
            family,
            board,
        )
        sweep = Sweep(where, store, meanwhile=lambda: import_module("neurohw.report.digital.front_page"))
        results = sweep.run(
            "Quantising for each budget and architecture", run_job, study, jobs, JobResult, length=_length
        )

        cores, misses = _gather(jobs, results)
        common = _given(
            **_data_options(target, header, decimal),
            family=family,
            board=board,
            **fields_among(options, Ports) | {"input_range": ports.limits},
            keep_network=keep_network or None,
            seed=seed or None,
        )
        measures = _measures(budgets[0], goal)
        found = Exploration(
            source=Path(model).name if is_path(model) else original.name,
            model=describe_netlist(original),
            board=board,
            family=hardware.family.title,
            logic_name=hardware.family.logic_name,
            measures=measures,
            points=list(_points(cores, measures, common, _sources(model, data), Path(folder))),
            misses=misses,
        )
        _write(found, fresh)
    return found


def _given(**options: Any) -> Options:
    return {name: value for name, value in options.items() if value is not None}


def _data_options(target: Target, header: Header, decimal: str | None) -> Options:
    """As a command takes them."""
    targets = [target] if isinstance(target, str | os.PathLike) else target or ()
    if isinstance(header, bool):
        header = "yes" if header else "no"
    return {"target": [os.fspath(each) for each in targets] or None, "header": header, "decimal": decimal}


def _measures(budget: Options, goal: Goal) -> list[str]:
    """The figures to rank the points by: those of the budget, or where it has none, one for each kind of output."""
    named = [name for name in budget if name in MEASURES]
    if named or not budget:
        return named
    is_measured = {"agreement": bool(goal.decisions), "error": len(goal.value_columns) > 0}
    return [name for name in is_measured if is_measured[name]]


def _distinct(given: Any) -> list[Any]:
    return [] if given is None else list(dict.fromkeys(np.ravel(given).tolist()))


def _counts(given: Any, option: str) -> list[int | None]:
    counts = _distinct(given)
    if not all(count is None or isinstance(count, Integral) for count in counts):
        raise InputError(f"{option} cannot be {given!r}. Give whole numbers.")
    return counts


def _budgets(netlist: Netlist, shares: dict[str, list[float]], ports: Ports, *, has_data: bool) -> list[Options]:
    """Each combination of the shares asked for, or else a few around the default budget of a build."""
    if shares and not has_data:
        raise InputError("a budget is judged on data, and there is none. Add --data.")
    if not shares and has_data:
        gives_class = not len(Goal.of(netlist, ports=ports).value_columns)
        shares = {"agreement": list(DEFAULT_AGREEMENTS)} if gives_class else {"error": list(DEFAULT_ERRORS)}
    budgets: list[Options] = [dict(zip(shares, values, strict=True)) for values in product(*shares.values())]
    for budget in budgets:
        Goal.of(netlist, Budget(**budget), ports)
    return budgets


def _forms(goal: Goal, arch: str, stages: list[Any], lanes: list[Any], *, has_board: bool) -> list[Options]:
    """The options of each core to try. Naming the stages or the lanes alone leaves out the other architecture."""
    netlist = goal.netlist
    if not (stages or lanes) and goal.budget.max_logic is not None:
        # The size covers the registers, so each number of stages is a search of its own.
        return [{"arch": "parallel" if arch == "auto" else arch}]
    spread = []
    if not (stages or lanes):
        if arch == "dataflow" or (arch == "auto" and suits_dataflow(netlist)):
            spread = [_given(arch="dataflow", lanes=count) for count in DEFAULT_DATAFLOW_LANES]
        if arch == "parallel" or (arch == "auto" and expected_cells(goal) <= MOST_UNROLLED_CELLS):
            needs_clock = netlist.has_state or any(isinstance(cell, Iterate) for cell in netlist.cells)
            # A board fixes the clock, which fewer stages are likely to miss.
            stages = [None] if has_board else [None, 1 if needs_clock else 0, 2]
        lanes = [] if arch in ("parallel", "dataflow") else list(DEFAULT_LANES)
    parallel = [_given(arch="parallel", stages=count) for count in stages]
    folded = [_given(arch="folded", lanes=count) for count in lanes if arch != "dataflow"]
    dataflow = [_given(arch="dataflow", lanes=count) for count in lanes if arch == "dataflow"]
    return parallel + folded + dataflow + spread


def _jobs(netlist: Netlist, budgets: list[Options], forms: list[Options]) -> Iterator[Job]:
    """One for each quantisation."""
    groups: dict[tuple[bool, bool], list[Options]] = {}
    for form in forms:
        drops_delays = form.get("stages") == 0 and netlist.has_state
        groups.setdefault((form["arch"] == "parallel", drops_delays), []).append(form)
    for group in groups.values():
        clocked, _ = clocked_form(netlist, group[0].get("stages"))
        yield from (Job(clocked, budget, group) for budget in budgets)


def _most_jobs(shares: dict[str, list[float]], *, has_data: bool) -> int:
    """A job for each budget and architecture, as far as that is known before the model is read."""
    return 2 * (prod(map(len, shares.values())) if shares or not has_data else len(DEFAULT_AGREEMENTS))


def _length(job: Job) -> tuple[bool, float]:
    """Jobs for parallel cores take longest, and the longer the tighter their budget is."""
    slacks = {"agreement": lambda share: 1 - share, "max_logic": lambda size: 1 / size}
    slack = min((slacks.get(name, float)(share) for name, share in job.budget.items()), default=0)
    return job.forms[0]["arch"] == "parallel", -slack


def _gather(jobs: list[Job], results: list[JobResult]) -> tuple[dict[Figures, Options], list[Miss]]:
    """Each different core with the first options that gave it, and the options that gave none."""
    cores: dict[tuple[Any, ...], tuple[Figures, Options]] = {}
    misses = []
    for job, result in zip(jobs, results, strict=True):
        for form, outcome in zip(job.forms, result.outcomes, strict=True):
            if isinstance(outcome, str):
                misses.append(Miss(options=job.budget | form, reason=outcome))
            else:
                cores.setdefault(outcome.identity, (outcome, job.budget | form))
    if not cores:
        raise CheckError(f"no point gave a core. With {' '.join(as_flags(misses[0].options))}, {misses[0].reason}")
    return dict(cores.values()), misses


def _sources(model: Model, data: Samples | None) -> list[str]:
    """The words that name the model and the data. One that is no file gets a placeholder."""
    model_word = os.fspath(model) if is_path(model) else "MODEL"
    words = [os.path.join(os.curdir, model_word) if model_word.startswith("-") else model_word]
    return words if data is None else [*words, "--data", os.fspath(data) if is_path(data) else "DATA"]


def _points(
    cores: dict[Figures, Options], measures: list[str], common: Options, sources: list[str], folder: Path
) -> Iterator[Point]:
    ranked = sorted(cores, key=lambda figures: (figures.needs.logic, figures.sample_time))
    for number, (figures, is_on_front) in enumerate(zip(ranked, on_front(ranked, measures), strict=True), 1):
        options = common | cores[figures]
        command = command_line(["neurohw", "build", *sources, *as_flags(options), "-o", str(folder / f"point{number}")])
        yield Point(**dict(figures), number=number, is_on_front=is_on_front, options=options, command=command)


def _write(found: Exploration, folder: Path) -> None:
    with task("Writing the report"):
        from neurohw.report.digital.front_page import front_page

        found.save(folder / FRONT)
        records = found.records()
        columns = [np.array([record[name] for record in records]) for name in records[0]]
        write_table(folder / POINTS, list(records[0]), [columns])
        front_page(found).save(folder / REPORT_PAGE)
