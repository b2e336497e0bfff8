"""From a device to a bitstream: synthesis, then placing and routing."""

from pathlib import Path

from neurohw import progress
from neurohw.hdl.boards.catalogue import Board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.link import Link
from neurohw.hdl.boards.top import LINK_MODULE, BoardTop
from neurohw.hdl.core import stream_ports
from neurohw.hdl.printer import convert
from neurohw.tools.nextpnr import Routing
from neurohw.tools.yosys import move_tables_to_files, run_yosys

LINK_FILE = "link.v"
MAPPED_LINK_FILE = "link.json"


def link_verilog(device: Device) -> str:
    """The module `link`. Its ports are those of a core, with a byte of a frame in `x` and in `y`."""
    link = Link(device)
    ports = stream_ports("x", link.x) | stream_ports("y", link.y)
    return convert(link, LINK_MODULE, ports, comment="A core behind the frames of the serial protocol.")


def _constraints(board: Board) -> str:
    return "board" + board.part.family.constraints_suffix


def synthesise(board: Board, clock: float | None, folder: Path) -> None:
    """Map `link.v` in `folder` and the top around it, leaving the link's own netlist beside the whole."""
    files = board.platform().prepare(BoardTop(board, clock), "board").files
    for name in ("board.il", _constraints(board)):
        (folder / name).write_text(files[name], encoding="utf-8", newline="\n")
    link = folder / LINK_FILE
    link.write_text(move_tables_to_files(link.read_text(encoding="utf-8"), link.stem, folder), "utf-8", newline="\n")
    commands = [
        "read_rtlil board.il",
        f"read_verilog {LINK_FILE}",
        f"setattr -mod -set keep_hierarchy 1 {LINK_MODULE}",
        *board.part.family.synthesis("board", dsp=bool(board.part.resources.dsp)),
        "blackbox =A:whitebox",
        f"json -o {MAPPED_LINK_FILE} {LINK_MODULE}",
        f"setattr -mod -unset keep_hierarchy {LINK_MODULE}",
        "flatten",
        "hierarchy -top board",
        "opt_clean",
        "write_json board.json",
    ]
    with progress.task("Synthesising"):
        run_yosys(commands, folder, full=True)


def place(board: Board, clock: float | None, folder: Path, *, seed: int = 0, pack_only: bool = False) -> Routing:
    family = board.part.family
    arguments = family.place_arguments(board.platform(), board.part.die, _constraints(board))
    megahertz = board.frequency(clock) * family.timing_margin / 1e6
    arguments += ["--freq", str(megahertz), "--seed", str(seed % (1 << 30) + 1)]
    with progress.task("Placing and routing"):
        return family.nextpnr.run(folder / "board.json", arguments, pack_only=pack_only)
