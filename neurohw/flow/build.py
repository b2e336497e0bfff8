"""From a model to a folder of verified Verilog."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.files import PathLike, output_folder
from neurohw.fixed.budget import Budget
from neurohw.fixed.goal import Goal
from neurohw.fixed.hand_formats import Formats
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import quantise
from neurohw.flow.architecture import Request, choose_architecture
from neurohw.flow.coverage import label_notes
from neurohw.flow.destination import Destination
from neurohw.flow.folder import (
    FLOAT_NETLIST,
    INTEGER_NETLIST,
    INTERFACE,
    REPORT,
    REPORT_PAGE,
    Build,
    Interface,
    open_build,
)
from neurohw.flow.sources import (
    Header,
    Model,
    Samples,
    Target,
    input_files,
    is_path,
    load_model,
    load_samples,
    with_column_names,
    with_layout,
)
from neurohw.flow.standard_cells import with_full_reset
from neurohw.hdl.axi import emit_axi_wrapper
from neurohw.hdl.boards.catalogue import UP5K
from neurohw.hdl.boards.estimate import estimate_folded
from neurohw.hdl.core import Core
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.parallel import ParallelCore
from neurohw.hdl.parallel.core import MAX_STAGES
from neurohw.hdl.verilog import check_module_name, emit_verilog
from neurohw.netlist import Format, Iterate, Netlist
from neurohw.netlist.quantity import Quantity
from neurohw.progress import task
from neurohw.report.build import BuildReport, Size, Timing, net_formats
from neurohw.report.cells import describe_netlist, weight_count
from neurohw.report.hardware import FoldedFigures
from neurohw.verify.check import check_verilog
from neurohw.verify.testbench import write_testbench


def build(
    model: Model,
    folder: PathLike,
    *,
    data: Samples | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    labels: ArrayLike | None = None,
    agreement: float | None = None,
    error: float | str | None = None,
    max_error: float | str | None = None,
    accuracy_drop: float | None = None,
    keep_network: bool = False,
    output: str | None = None,
    input_format: Format | str | None = None,
    input_range: tuple[float, float] | str | None = None,
    output_format: Format | str | None = None,
    precision: Format | str | int | None = None,
    formats: Formats | PathLike | None = None,
    fan_in: int | None = None,
    max_weight: int | None = None,
    arch: str = "auto",
    stages: int | None = None,
    lanes: int | None = None,
    board: str | None = None,
    clock: Quantity | None = None,
    liberty: PathLike | None = None,
    axi: bool = False,
    name: str = "top",
    seed: int = 0,
) -> Build:
    """Quantise `model`, write it as Verilog into `folder`, and check that Verilog against the bit-exact model.

    The options are those of `neurohw build`; `labels` stands for the target column where `data` is an array.
    If anything fails, the folder stays as it was.
    """
    check_options(name, stages, seed, has_targets=bool(target) or labels is not None, has_data=data is not None)
    data = with_layout(data, header, decimal)
    budget = Budget(agreement, error, max_error, accuracy_drop, keep_network)
    ports = Ports(output, input_format, input_range, output_format)
    destination = Destination.of(board, clock, liberty)
    request = Request(arch, destination.board, stages, lanes, destination.clock)
    with output_folder(folder, "build", sources=input_files(model, data, formats, liberty, target=target)) as fresh:
        original = load_model(model, fan_in=fan_in, max_weight=max_weight)
        netlist, notes = clocked_form(original, stages)
        goal = Goal.of(netlist, budget, ports)
        samples = None if data is None else load_samples(data, netlist, target)
        truth = samples.targets if samples and labels is None else labels
        notes += label_notes(goal, truth)
        if samples and samples.columns and not netlist.input_columns:
            netlist = with_column_names(netlist, samples.columns)
        quantise_for = partial(
            quantise,
            netlist,
            samples.rows if samples else None,
            budget=budget,
            ports=ports,
            formats=formats,
            precision=precision,
            labels=truth,
            seed=seed,
        )
        choice = choose_architecture(goal.netlist, lambda cost: quantise_for(cost=cost), request)
        core, design = choice.core, choice.core.design
        rows = None if samples is None else samples.rows if samples.rows.ndim == 2 else samples.rows[0]
        codes = None if rows is None else design.encode(rows)
        netlist.save(fresh / FLOAT_NETLIST)
        written = _write_core(core, fresh, name, resets_all=liberty is not None)
        write_testbench(design, fresh, codes=codes, seed=seed, **written.module)
        verified = [check_verilog(design, written.verilog, codes=codes, seed=seed, **written.module)]
        if axi:
            (fresh / f"{name}_axis.v").write_text(emit_axi_wrapper(core, name), encoding="utf-8", newline="\n")
        report = BuildReport(
            name=name,
            source=Path(model).name if is_path(model) else original.name,
            model=describe_netlist(original),
            notes=notes,
            fidelity=choice.quantised.fidelity,
            formats=net_formats(design),
            timing=Timing(latency=core.latency, interval=core.interval, variable_latency=core.variable_latency),
            verified=verified,
            **_core_figures(core),
            **destination.reach(written, choice, codes, seed),
        )
        report.save(fresh / REPORT)
        with task("Writing the report"):
            from neurohw.report.build_page import build_page

            build_page(report, design, goal, rows).save(fresh / REPORT_PAGE)
    return open_build(folder)


def check_options(name: str, stages: int | None, seed: int, *, has_targets: bool, has_data: bool) -> None:
    check_module_name(name)
    if stages is not None and not 0 <= stages <= MAX_STAGES:
        raise InputError(f"a core cannot have {stages} stages. Use from 0 to {MAX_STAGES}.")
    if seed < 0:
        raise InputError(f"the seed {seed} is negative. Use 0 or more.")
    if has_targets and not has_data:
        raise InputError("a target belongs to data, and there is none. Add --data, or leave the target out.")


def clocked_form(netlist: Netlist, stages: int | None) -> tuple[Netlist, list[str]]:
    """The netlist that the core is to follow, and a note on each change."""
    notes = []
    if netlist.is_analog:
        from neurohw.sim.twin import Twin

        twin = Twin(netlist)
        netlist = twin.netlist
        notes.append(f"this is the digital twin: {twin.description}")
    if stages == 0:
        if netlist.has_state:
            netlist = netlist.without_gate_delays()
            notes.append("the unit delays of the gates are dropped")
        for cell in netlist.pruned().cells:
            if cell.holds_state or isinstance(cell, Iterate):
                raise cell.fault("holds state, so the core needs a clock. Leave --stages out, or use 1 or more.")
    return netlist, notes


def _core_figures(core: Core) -> dict[str, Any]:
    """The fields of the report that depend on the back end."""
    weights = weight_count(core.design.netlist)
    if isinstance(core, ParallelCore):
        return {"architecture": "parallel", "size": Size(**core.resources._asdict(), weights=weights)}
    assert isinstance(core, FoldedCore)
    program, needs = core.program, estimate_folded(core, UP5K)
    return {
        "architecture": "folded",
        "size": Size(logic_cells=needs.logic, registers=core.counted.logic["flop"], weights=weights),
        "folding": FoldedFigures(
            lanes=core.lanes,
            passes=len(program.passes) - program.entry,
            weight_bits=program.weight_words * program.word_bits,
            utilisation=core.utilisation,
        ),
    }


def _write_core(core: Core, folder: Path, name: str, *, resets_all: bool) -> Build:
    """Write the core with its interface and its integer netlist."""
    design = core.design
    interface = Interface(
        name=name,
        latency=core.latency,
        interval=core.interval,
        variable_latency=core.variable_latency,
        stages=core.set_stages if isinstance(core, ParallelCore) else None,
        folding=asdict(core.folding) if isinstance(core, FoldedCore) else None,
        classes=design.classes,
        inputs=design.inputs,
        outputs=design.outputs,
    )
    interface.save(folder / INTERFACE)
    design.save(folder / INTEGER_NETLIST)
    written = Build(folder, interface)
    verilog = emit_verilog(core, name)
    written.verilog.write_text(
        with_full_reset(verilog, name) if resets_all else verilog, encoding="utf-8", newline="\n"
    )
    return written
