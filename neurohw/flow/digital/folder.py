"""The build folder: its files, and reading them back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.fixed.goal import Goal
from neurohw.flow.sources import is_path
from neurohw.hdl.layout import ArrayLayout, BusLayout
from neurohw.integer.design import IntegerNetlist, Port
from neurohw.integer.frames import FrameDesign
from neurohw.netlist import Netlist
from neurohw.netlist.values import Document, Value
from neurohw.report.digital.build import BuildReport, summarise
from neurohw.report.text import labelled
from neurohw.tools.run import command_line

if TYPE_CHECKING:
    from neurohw.hdl.core import Core
    from neurohw.verify.harness.framing import Bus

INTERFACE = "interface.json"
FLOAT_NETLIST = "netlist.json"
INTEGER_NETLIST = "integer.json"
REPORT = "report.json"
REPORT_PAGE = "report.html"

Other = TypeVar("Other")


class PeripheralInterface(Value):
    """`identity` is what the register of that name holds: the CRC-32 of the core's Verilog."""

    bus: Literal["axi-lite", "wishbone"]
    identity: int = Field(ge=0, lt=1 << 32)


class ReloadableInterface(Value):
    """`identity` stands for the core's structure. `options` are the keywords of `build`, which an update keeps."""

    identity: int = Field(ge=0, lt=1 << 32)
    image_bytes: int = Field(gt=0)
    options: dict[str, Any] = {}


class Interface(Document):
    """All that a user of the core needs to know about it."""

    file_format = "neurohw-interface"

    name: str = Field(pattern=r"^\w+$")
    latency: int = Field(ge=0)
    interval: int = Field(ge=0)
    variable_latency: bool
    family: str = "ice40"
    stages: int | None = None
    """As asked for, or as the clock needed; None leaves the number to the back end."""
    stage_delay: int | None = None
    """For a chip: the longest delay of a stage that its library and its clock allowed."""
    joins: bool | None = None
    """Whether a parallel core's adders share carry chains."""
    folding: dict[Literal["lanes", "word_bits", "multipliers", "banks", "overlaps", "pace"], bool | int] | None = None
    """The limits of a folded or a dataflow core. `pace` is the latter's target interval."""
    bus: BusLayout | None = None
    """With one, the ports carry beats of arrays, and the `lsb` of an input or output says nothing about them."""
    peripheral: PeripheralInterface | None = None
    reloadable: ReloadableInterface | None = None
    classes: tuple[int | float | str, ...] | None
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


@dataclass(frozen=True)
class Build:
    """A build folder. Its files are read when they are first needed; `print` gives the summary."""

    folder: Path
    interface: Interface

    @property
    def verilog(self) -> Path:
        return self.folder / f"{self.interface.name}.v"

    @property
    def weights(self) -> Path:
        """The image of a reloadable core's parameters."""
        return self.folder / f"{self.interface.name}_weights.bin"

    @property
    def c_header(self) -> Path:
        return self.verilog.with_suffix(".h")

    @property
    def peripheral_verilog(self) -> Path:
        return self.folder / f"{self.interface.name}_peripheral.v"

    @property
    def cell_files(self) -> tuple[Path, Path]:
        """For a chip: the netlist of cells, and the models with which it can be simulated."""
        return self.folder / f"{self.interface.name}_cells.v", self.folder / f"{self.interface.name}_cell_models.v"

    @cached_property
    def netlist(self) -> Netlist:
        """The float netlist that was quantised."""
        return Netlist.load(self.folder / FLOAT_NETLIST)

    @cached_property
    def design(self) -> IntegerNetlist:
        """The integer netlist that the Verilog computes."""
        design = IntegerNetlist.load(self.folder / INTEGER_NETLIST)
        if stated_ports(design, self.interface.bus) != (self.interface.inputs, self.interface.outputs):
            raise InputError(f"{self.folder / INTERFACE}: its ports are not those of {INTEGER_NETLIST}. Build again.")
        return design

    @cached_property
    def frames(self) -> FrameDesign | None:
        """What the core makes of whole frames, if `netlist` and `design` are only a patch of them."""
        bus = self.interface.bus
        frame = bus and bus.frame(len(self.design.inputs))
        return FrameDesign(self.design, frame) if frame else None

    @cached_property
    def report(self) -> BuildReport:
        return BuildReport.load(self.folder / REPORT)

    @cached_property
    def reference(self) -> Netlist:
        """The float netlist, ending at the values that the hardware follows: the scores, for a classifier."""
        fidelity = self.report.fidelity
        return Goal.with_roles(self.netlist, fidelity.roles, fidelity.output).reference

    @property
    def module(self) -> dict[str, Any]:
        """The name, the timing and the bus of the module, as the functions of `neurohw.verify` take them."""
        interface = self.interface
        module: dict[str, Any] = {"top": interface.name, "latency": interface.latency, "interval": interface.interval}
        if interface.reloadable is not None:
            if not self.weights.is_file():
                raise InputError(f"{self.weights}: is missing, and the core needs it. Build or update again.")
            module["image"] = self.weights.read_bytes()
        if interface.bus is None:
            return module
        return module | {"bus": framing(interface.bus, self.design)}

    def component(self) -> "Core":
        """The core that was written and checked, as an Amaranth `wiring.Component` for a larger design."""
        from neurohw.hdl.back_ends import BACK_ENDS
        from neurohw.hdl.families import find_family
        from neurohw.hdl.front_ends.packets import with_ports

        back_end = BACK_ENDS[self.report.architecture]
        core = back_end.restore(self.design, find_family(self.interface.family), dict(self.interface))
        bus = self.interface.bus
        return core if bus is None else with_ports(core, bus.width, packets=bus.packets)

    @property
    def summary(self) -> str:
        header = f"{self.c_header.name}, " if self.c_header.is_file() else ""
        files = f"{self.verilog}, with its test bench, {header}{INTERFACE} and {REPORT_PAGE}"
        facts = summarise(self.report, self.design) | {"wrote": files}
        if self.interface.reloadable is not None:
            facts["weights"] = (
                f"{self.weights.name}, {self.interface.reloadable.image_bytes:,} bytes, in {self.design.loadable}; "
                "`neurohw update` fits another model to these"
            )
        board = self.report.board
        if board:
            facts["program"] = f"{board.programmer} {command_line([str(self.folder / board.bitstream)])}"
        return labelled(facts)

    def __str__(self) -> str:
        return self.summary

    def __repr__(self) -> str:
        return f"<Build {str(self.verilog)!r}>"


def stated_ports(design: IntegerNetlist, bus: BusLayout | None) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The inputs and the outputs of an interface. For whole frames, they are those of one pixel."""
    frame = bus and bus.frame(len(design.inputs))
    ports = FrameDesign(design, frame) if frame else design
    return ports.inputs, ports.outputs


def framing(bus: BusLayout, design: IntegerNetlist) -> "Bus":
    """The layout in the checker's terms."""
    from neurohw.verify.harness.framing import Bus, FrameSlot, Framing

    frame = bus.frame(len(design.inputs))

    def side(array: ArrayLayout, count: int) -> Framing:
        raster = array.raster
        table = np.column_stack(np.broadcast_arrays(array.lsbs(count), array.bits, array.signed))
        slots = table if frame else [FrameSlot(lsb, array.bits, array.signed) for lsb in table[:, 0].tolist()]
        line_beats = raster.width if raster and bus.is_video else None
        return Framing(slots, bus.beat_bits(array), has_last=True, line_beats=line_beats)

    return Bus(side(bus.x, len(design.inputs)), side(bus.y, len(design.outputs)), bus.packets, bus.is_streamed, frame)


def _with_joins(interface: Interface, folder: Path) -> Interface:
    """Migrate the interface of a parallel core from before `joins` was stored.

    Chains were then joined as they are now on a board, and without one in every combinational core.
    """
    from neurohw.flow.digital.target import HardwareTarget
    from neurohw.hdl.boards.catalogue import find_board

    placed = BuildReport.load(folder / REPORT).board if (folder / REPORT).is_file() else None
    if placed is None:
        return interface.replace(joins=interface.stages == 0)
    board = find_board(placed.board)
    target = HardwareTarget(family=board.part.family, board=board, clock=placed.clock)
    return interface.replace(joins=target.joins_chains)


def open_build(folder: PathLike | Build) -> Build:
    """The folder that `build` wrote."""
    if isinstance(folder, Build):
        return folder
    if not (Path(folder) / INTERFACE).is_file():
        cause = f"has no {INTERFACE}" if Path(folder).is_dir() else "is not a folder"
        raise InputError(f"{folder}: {cause}. Give the folder that `neurohw build` wrote.")
    interface = Interface.load(Path(folder) / INTERFACE)
    if interface.folding is None and interface.joins is None:
        interface = _with_joins(interface, Path(folder))
    return Build(Path(folder), interface)


def as_build(source: Other | Build) -> Other | Build:
    """A build if `source` names a folder; anything else as it is."""
    if is_path(source) and not Path(source).exists():
        raise InputError(f"{source}: there is no such file or folder. Check the path.")
    return open_build(source) if is_path(source) and Path(source).is_dir() else source
