"""What a build made and checked: the content of `report.json`, and its summary in words."""

from collections.abc import Sequence

import numpy as np

from neurohw.fixed.fidelity import Fidelity
from neurohw.hdl.layout import BusLayout
from neurohw.hdl.resources import Resources
from neurohw.integer.design import IntegerNetlist, Port
from neurohw.netlist.values import Document, Value
from neurohw.report.digital.chip import ChipFigures
from neurohw.report.digital.fidelity import describe_function, fidelity_facts
from neurohw.report.digital.hardware import (
    BoardFigures,
    CellFigures,
    FoldedFigures,
    MappedCheck,
    PeripheralFigures,
    Size,
    UntimedClock,
)
from neurohw.report.digital.layers import LayerFigures, layer_facts
from neurohw.report.digital.runtime import RuntimeFigures
from neurohw.report.text import counted, span
from neurohw.verify.contract import Verification


class Timing(Value):
    """In clock cycles. With `variable_latency` both figures are upper bounds."""

    latency: int
    interval: int
    variable_latency: bool


class NetFormat(Value):
    """The narrowest and the widest unit of a net of the integer netlist, in bits."""

    net: str
    kind: str
    units: int
    least_bits: int
    most_bits: int


class BuildReport(Document):
    file_format = "neurohw-report"

    name: str
    source: str
    """The model's file name."""
    model: str
    """Its size and nature, in words."""
    notes: tuple[str, ...] = ()
    """What was done to the model that the user might not expect."""
    runtime: RuntimeFigures | None = None
    """The comparison with the model's own runtime, if it has one."""
    architecture: str
    fidelity: Fidelity
    formats: tuple[NetFormat, ...]
    layers: tuple[LayerFigures, ...] = ()
    size: Size
    timing: Timing
    bus: BusLayout | None = None
    peripheral: PeripheralFigures | None = None
    verified: tuple[Verification, ...]
    folding: FoldedFigures | None = None
    board: BoardFigures | None = None
    cells: CellFigures | None = None
    chip: ChipFigures | None = None
    clock: UntimedClock | None = None
    mapped: MappedCheck | None = None
    """The check after synthesis, for a board, a library or a core that instantiates primitives."""
    synthesised: Resources | None = None
    """Counted in that last netlist."""
    unchecked: str | None = None


def net_formats(design: IntegerNetlist) -> list[NetFormat]:
    widths = {cell: design.ranges[cell].widths() for cell in design.netlist.drivers}
    return [
        NetFormat(
            net=cell.name,
            kind=cell.kind,
            units=len(widths[cell.name]),
            least_bits=widths[cell.name].min(),
            most_bits=widths[cell.name].max(),
        )
        for cell in design.netlist.cells
    ]


def _describe_ports(ports: Sequence[Port], word: str, bus: BusLayout | None) -> str:
    used = [port for port in ports if port.width]
    if not used:
        return "none in use"
    widths = np.array([port.width for port in used])
    if any(port.offset or port.scale <= 0 or np.log2(port.scale) % 1 for port in used):
        meaning = "scaled as interface.json says"
    else:
        meaning = "integer" if all(port.scale == 1 for port in used) else "fixed point"
    unused = f", and {len(ports) - len(used):,} not used" if len(used) < len(ports) else ""
    bits = "bit" if widths.max() == 1 else "bits"
    port = f"{word} has {counted(widths.sum(), 'bit')}"
    if bus is not None:
        array = getattr(bus, word)
        port = f"{bus.describe(array, len(ports))} of {bus.beat_bits(array)} bits"
    is_patch = bus is not None and array.raster is not None and array.raster.size != len(ports)
    return f"{array.raster.size if is_patch else len(used):,} of {span(widths)} {bits}, {meaning}{unused}; {port}"


def _describe_timing(timing: Timing, bus: BusLayout | None) -> str:
    if not timing.latency:
        return "combinational"
    bound = "at most " if timing.variable_latency else ""
    rate = "every cycle" if timing.interval == 1 else f"every {timing.interval:,} cycles"
    start = " from a sample's first beat" if bus and bus.is_streamed else ""
    return f"{bound}{counted(timing.latency, 'cycle')}{start}; a result {bound and 'at least '}{rate}"


def summarise(report: BuildReport, design: IntegerNetlist) -> dict[str, str]:
    """The facts that a user wants first, by label. A value may have several lines."""
    size = report.size
    measured = report.board or report.cells
    checks = [*report.verified, report.mapped, report.peripheral and report.peripheral.check]
    is_patch = report.bus is not None and report.bus.frame(len(design.inputs)) is not None
    function = "a filter of whole frames" if is_patch else describe_function(report.fidelity, design)
    model = f"a patch of it has {report.model}" if is_patch else report.model
    return {
        "built": f"{report.name}, {function} ({report.architecture})",
        "from": ": ".join(filter(None, [report.source, model])),
        **(report.runtime.facts() if report.runtime else {}),
        **({"note": "\n".join(report.notes)} if report.notes else {}),
        "inputs": _describe_ports(design.inputs, "x", report.bus),
        "outputs": _describe_ports(design.outputs, "y", report.bus),
        **fidelity_facts(report.fidelity, design),
        **(report.folding.facts() if report.folding else {}),
        **(measured.facts() if measured else size.facts(report.synthesised)),
        **(report.chip.facts(size.logic_cells) if report.chip else {}),
        **size.memory_facts(),
        **(report.clock.facts() if report.clock else {}),
        **(report.peripheral.facts(size.logic_name) if report.peripheral else {}),
        "latency": _describe_timing(report.timing, report.bus),
        **layer_facts(report.layers, has_link=report.board is not None),
        "verified": "\n".join(map(str, filter(None, checks))),
        **({"not checked": report.unchecked} if report.unchecked else {}),
    }
