"""From a model to a folder of verified Verilog."""

import zlib
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurohw.files import PathLike, output_folder, read_text, write_text
from neurohw.fixed.budget import Budget
from neurohw.fixed.goal import Goal
from neurohw.fixed.hand_formats import Formats
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import quantise
from neurohw.fixed.reloadable.search import quantise_reloadable
from neurohw.flow.digital.architecture import ESTIMATE_MARGIN, CoreChoice, choose_architecture
from neurohw.flow.digital.board_fit import FitError
from neurohw.flow.digital.destination import finish
from neurohw.flow.digital.folder import (
    FLOAT_NETLIST,
    INTEGER_NETLIST,
    INTERFACE,
    REPORT,
    REPORT_PAGE,
    Build,
    Interface,
    PeripheralInterface,
    ReloadableInterface,
    open_build,
    stated_ports,
)
from neurohw.flow.digital.integration import write_integration
from neurohw.flow.digital.labels import label_notes
from neurohw.flow.digital.options import check_options, fields_among, refuse_unknown, with_bus_if_needed
from neurohw.flow.digital.patches import Footage, alike_for_all_pixels, frame_notes, read_for, without_student
from neurohw.flow.digital.reloading import check_same_shape, core_as_built, stored_options
from neurohw.flow.digital.target import HardwareTarget
from neurohw.flow.digital.tile_fit import choose_for_tiles
from neurohw.flow.digital.verify import probes_of
from neurohw.flow.exports import exported
from neurohw.flow.sources import (
    Header,
    InputShape,
    Model,
    Samples,
    State,
    Target,
    input_files,
    is_path,
    load_samples,
    with_column_names,
    with_layout,
)
from neurohw.hdl.core import Core
from neurohw.hdl.front_ends.packets import with_ports
from neurohw.hdl.verilog import emit_verilog
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.frames import FrameDesign
from neurohw.netlist import Format, Iterate, Netlist
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.report.cells import describe_netlist, weight_count
from neurohw.report.digital.build import BuildReport, Timing, net_formats
from neurohw.report.digital.hardware import Size
from neurohw.report.digital.layers import layer_figures
from neurohw.tools.run import ToolError
from neurohw.verify.check import check_verilog
from neurohw.verify.testbench import write_testbench

_ROWS_AT_ONCE = 4096


def build(
    model: Model,
    folder: PathLike,
    *,
    data: Samples | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    labels: ArrayLike | None = None,
    precision: Format | str | int | None = None,
    formats: Formats | PathLike | None = None,
    fan_in: int | None = None,
    max_weight: int | None = None,
    state: State | None = None,
    input_shape: InputShape | None = None,
    axi: bool = False,
    name: str = "top",
    seed: int = 0,
    **options: Any,
) -> Build:
    """Quantise `model`, write it as Verilog into `folder`, and check that Verilog against the bit-exact model.

    `model` is a file, a netlist, a PyTorch module, a Keras model or a scikit-learn estimator.
    The bit-exact model of an ONNX or a TFLite file is checked in turn against its runtime, on all of `data`.

    The keywords are the options of `neurohw build`; `labels` stands for the target column where `data` is an array.
    `options` holds any fields of `Budget` (such as `agreement` or `error`), of `Ports` (such as `input_format`) and
    of `HardwareTarget` (such as `arch` or `board`). If anything fails, the folder stays as it was.
    """
    # An update gives the build whose hardware it keeps.
    earlier = options["reloadable"] if isinstance(options.get("reloadable"), Build) else None
    kept_options = stored_options(options | {"state": state, "input_shape": input_shape, "axi": axi})
    refuse_unknown("build", options, [Budget, Ports, HardwareTarget])
    check_options(name, seed, has_targets=bool(target) or labels is not None, has_data=data is not None)
    data = with_layout(data, header, decimal)
    budget = Budget(**fields_among(options, Budget))
    ports = Ports(**fields_among(options, Ports))
    hardware = HardwareTarget.of(**fields_among(options, HardwareTarget))
    hardware.check_tools()
    hardware.check_name(name)
    sources = input_files(model, data, formats, options.get("liberty"), target=target)
    with (
        output_folder(folder, "build", sources=[*sources, earlier and earlier.verilog]) as fresh,
        exported(model, data, target, input_shape) as model,
    ):
        reading = {"fan_in": fan_in, "max_weight": max_weight, "state": state}
        original, frame = read_for(hardware, model, input_shape, reading, data)
        netlist, notes = clocked_form(original, hardware.stages)
        footage = None
        if frame is not None:
            hardware = hardware.for_frame(frame)
            footage = Footage.of(data, netlist, frame, has_targets=bool(target) or labels is not None)
            data = footage.patches(seed) if footage else None
            ports = alike_for_all_pixels(netlist, data, ports)
            notes += frame_notes(netlist, frame, footage)
        if hardware.arch == "dataflow":
            budget = without_student(budget)
        hardware, bus_notes = with_bus_if_needed(hardware, netlist)
        notes += bus_notes
        if earlier is not None:
            check_same_shape(netlist, earlier)
        goal = Goal.of(netlist, budget, ports)
        samples = None if data is None else load_samples(data, netlist, target)
        rows = None if samples is None else samples.rows
        if samples and labels is None:
            labels = samples.targets
        notes += label_notes(goal, labels)
        if samples and samples.columns and not netlist.input_columns:
            netlist = with_column_names(netlist, samples.columns)
        netlist.save(fresh / FLOAT_NETLIST)
        suffix = Path(model).suffix.lower() if is_path(model) else ""
        has_runtime = suffix == ".onnx" or (suffix == ".tflite" and find_spec("ai_edge_litert") is not None)
        if suffix == ".tflite" and not has_runtime:
            notes.append('the hardware was not compared with LiteRT. For that check: pip install ".[tflite]"')

        quantise_for = partial(
            partial(quantise_reloadable, earlier=earlier and earlier.design) if hardware.reloadable else quantise,
            netlist,
            rows,
            ports=ports,
            formats=formats,
            precision=precision,
            labels=labels,
            sample_shape=samples.sample_shape if samples else None,
            seed=seed,
        )
        has_set_formats = formats is not None or precision is not None or isinstance(ports.outputs, Format)
        # The test bench and the page show one signal.
        first_run = rows[0] if rows is not None and rows.ndim == 3 else rows
        frames = footage.first_and_last() if footage else None

        def write(choice: CoreChoice) -> BuildReport:
            runtime = None
            if has_runtime and frame is not None:
                from neurohw.flow.digital.frame_runtime import check_frames_against_runtime

                runtime = check_frames_against_runtime(
                    model,
                    choice.quantised,
                    choice.goal or goal,
                    FrameDesign(choice.core.design, frame),
                    footage.frames() if footage else None,
                    input_shape=input_shape,
                    has_set_formats=has_set_formats,
                    seed=seed,
                )
            elif has_runtime:
                from neurohw.flow.digital.runtime_check import check_against_runtime

                runtime = check_against_runtime(
                    model,
                    choice.quantised,
                    choice.goal or goal,
                    rows,
                    state=state,
                    input_shape=input_shape,
                    has_set_formats=has_set_formats,
                    seed=seed,
                )
            return BuildReport(
                name=name,
                source=Path(model).name if is_path(model) else original.name,
                model=describe_netlist(original),
                notes=[*original.notes, *notes],
                runtime=runtime,
                **_write_hardware(
                    choice,
                    goal,
                    hardware,
                    first_run,
                    fresh,
                    name=name,
                    axi=axi,
                    seed=seed,
                    options=kept_options,
                    earlier=earlier,
                    frames=frames,
                ),
            )

        def choose(margin: float) -> CoreChoice:
            if earlier is not None:
                return core_as_built(earlier, lambda cost: quantise_for(budget=budget, cost=cost))
            if hardware.tiles is None:
                return choose_architecture(goal, lambda cost: quantise_for(budget=budget, cost=cost), hardware, margin)
            return choose_for_tiles(goal, quantise_for, hardware, margin, has_data=rows is not None)

        margin = ESTIMATE_MARGIN
        while True:
            choice = choose(margin)
            try:
                report = write(choice)
            except (FitError, ToolError):
                if choice.fallback is None:
                    raise
                choice = choice.fallback
                report = write(choice)
            limit = choice.size_limit or budget.max_logic
            if limit is None or report.synthesised is None or report.synthesised.logic <= limit:
                break
            # The size is a promise, so an estimate that synthesis belies is made again with more to spare.
            margin = max(margin, report.synthesised.logic / report.size.logic_cells) * 1.01
        report.save(fresh / REPORT)
        with task("Writing the report"):
            from neurohw.report.digital.build_page import build_page

            build_page(report, choice.core.design, choice.goal or goal, first_run).save(fresh / REPORT_PAGE)
    return open_build(folder)


def _write_hardware(
    choice: CoreChoice,
    goal: Goal,
    hardware: HardwareTarget,
    rows: Array | None,
    folder: Path,
    *,
    name: str,
    axi: bool,
    seed: int,
    frames: Array | None,
    options: dict[str, Any],
    earlier: Build | None,
) -> dict[str, Any]:
    """Write the core with all that goes with it, check it, and give the fields of `BuildReport` that describe it."""
    core = with_ports(choice.core, hardware.bus_width, packets=hardware.packets)
    design = core.design
    fidelity = choice.quantised.fidelity
    codes: Array | None
    if hardware.frame is not None and frames is not None:
        codes = FrameDesign(design, hardware.frame).encode(frames)
    else:
        codes = None if rows is None else _encode(design, rows)
    written = _write_core(core, folder, name, hardware.peripheral, options, earlier)
    write_testbench(design, folder, codes=codes, seed=seed, **written.module)
    verified = check_verilog(
        design, written.verilog, codes=codes, seed=seed, find_probes=lambda: probes_of(core), **written.module
    )

    is_classifier = [role.kind for role in fidelity.roles] == ["class"]
    gives_scores = is_classifier and fidelity.output in ("scores", "ranking")
    return {
        "fidelity": fidelity,
        "formats": net_formats(design),
        "layers": layer_figures(core, goal, fidelity, rows),
        "timing": Timing(latency=core.latency, interval=core.interval, variable_latency=core.variable_latency),
        "bus": core.bus,
        "verified": [verified],
        "architecture": core.architecture,
        "size": _size(core),
        "folding": core.folding_figures,
        **write_integration(written, core, codes, seed, axi=axi, gives_scores=gives_scores),
        **finish(hardware, written, choice, codes, seed, earlier),
    }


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


def _encode(design: IntegerNetlist, rows: Array) -> Array:
    """Encoding takes several copies of its rows, so it gets few at a time."""
    codes = np.empty(rows.shape, np.int64)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        codes[start : start + _ROWS_AT_ONCE] = design.encode(rows[start : start + _ROWS_AT_ONCE])
    return codes


def _size(core: Core) -> Size:
    needs = core.resources
    return Size(
        family=core.family.title,
        logic_name=core.family.logic_name,
        logic_cells=needs.logic,
        registers=needs.registers,
        block_ram=needs.block_ram,
        dsp=needs.dsp,
        memory_bits=core.memory_bits,
        weights=weight_count(core.design.netlist),
    )


def _write_core(
    core: Core, folder: Path, name: str, peripheral: str | None, options: dict[str, Any], earlier: Build | None
) -> Build:
    """Write the core with its interface and its integer netlist. An `earlier` build has the Verilog already."""
    design = core.design
    verilog = emit_verilog(core, name) if earlier is None else read_text(earlier.verilog)
    image = core.image
    inputs, outputs = stated_ports(design, core.bus)
    interface = Interface(
        name=name,
        latency=core.latency,
        interval=core.interval,
        variable_latency=core.variable_latency,
        family=core.family.name,
        **core.options,
        bus=core.bus,
        peripheral=peripheral and PeripheralInterface(bus=peripheral, identity=zlib.crc32(verilog.encode())),
        reloadable=ReloadableInterface(identity=core.identity, image_bytes=len(image), options=options)
        if image
        else None,
        classes=design.classes,
        inputs=inputs,
        outputs=outputs,
    )
    interface.save(folder / INTERFACE)
    design.save(folder / INTEGER_NETLIST)
    written = Build(folder, interface)
    write_text(written.verilog, verilog)
    if image:
        written.weights.write_bytes(image)
    return written
