"""From a device to a bitstream: synthesis, then placing and routing."""

from pathlib import Path

from amaranth.back import verilog

from neurohw import progress
from neurohw.hdl.boards.catalogue import Board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.link import Link
from neurohw.hdl.boards.resources import Resources
from neurohw.hdl.boards.top import LINK_MODULE, BoardTop
from neurohw.tools.nextpnr import Placement, run_nextpnr
from neurohw.tools.yosys import SYNTHESIS, run_yosys

LINK_FILE, MAPPED_LINK_FILE = "link.v", "link.json"
_CELL_NAMES = {
    "ice40": {"logic": "ICESTORM_LC", "block_ram": "ICESTORM_RAM", "spram": "ICESTORM_SPRAM", "dsp": "ICESTORM_DSP"},
    "ecp5": {"logic": "TRELLIS_COMB", "registers": "TRELLIS_FF", "block_ram": "DP16KD", "dsp": "MULT18X18D"},
    "gowin": {"logic": "LUT4", "registers": "DFF", "block_ram": "BSRAM"},
}
_CONSTRAINTS = {"ice40": "pcf", "ecp5": "lpf", "gowin": "cst"}


def link_verilog(device: Device) -> str:
    """The module `link`. Its ports are those of a core, with a byte of a frame in `x` and in `y`."""
    link = Link(device)
    ports = {"x": link.x.payload, "x_valid": link.x.valid, "x_ready": link.x.ready}
    ports |= {"y": link.y.payload, "y_valid": link.y.valid, "y_ready": link.y.ready}
    return verilog.convert(
        link, name=LINK_MODULE, ports=[(name, signal, None) for name, signal in ports.items()], emit_src=False
    )


def synthesise(board: Board, clock: float | None, folder: Path) -> None:
    """Map `link.v` in `folder` and the top around it, leaving the link's own netlist beside the whole."""
    family = board.part.family
    files = board.platform().prepare(BoardTop(board, clock), "board").files
    for name in ("board.il", f"board.{_CONSTRAINTS[family]}"):
        (folder / name).write_text(files[name], encoding="utf-8")
    synthesis = SYNTHESIS[family] if board.part.resources.dsp else SYNTHESIS[family].removesuffix(" -dsp")
    commands = [
        "read_rtlil board.il",
        f"read_verilog {LINK_FILE}",
        f"setattr -mod -set keep_hierarchy 1 {LINK_MODULE}",
        "scratchpad -set abc9.verify 0",
        f"{synthesis} -top board -run :coarse",
        # Amaranth gives every memory initial contents, and SPRAM can have none.
        "memory_collect",
        "setparam -set INIT 1'bx a:ram_style=huge",
        f"{synthesis} -top board -run coarse:map_ffs",
        # The flip-flops of an iCE40 tile share one reset, so a sum whose bits differ in theirs has its carry chain cut.
        *["dffunmap -srst-only"] * (family == "ice40"),
        f"{synthesis} -top board -run map_ffs:check",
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


def _part_and_pins(board: Board) -> list[str]:
    """As nextpnr takes them."""
    platform, family, option = board.platform(), board.part.family, board.part.option
    kind = _CONSTRAINTS[family]
    if family == "gowin":
        return ["--device", platform.part, "--vopt", f"family={option}", "--vopt", f"{kind}=board.{kind}"]
    package = platform.package.lower() if family == "ice40" else platform.package.replace("BG", "CABGA")
    speed = ["--speed", platform.speed] if family == "ecp5" else []
    return [f"--{option}", "--package", package, *speed, f"--{kind}", f"board.{kind}"]


def place(board: Board, clock: float | None, folder: Path, *, seed: int = 0, pack_only: bool = False) -> Placement:
    arguments = _part_and_pins(board)
    arguments += ["--freq", f"{board.frequency(clock) / 1e6}", "--seed", str(seed % (1 << 30) + 1)]
    with progress.task("Placing and routing"):
        return run_nextpnr(board.part.family, folder / "board.json", arguments, pack_only=pack_only)


def used_resources(board: Board, placement: Placement) -> Resources:
    names = _CELL_NAMES[board.part.family]
    return Resources(**{field: placement.cells.get(name, (0, 0))[0] for field, name in names.items()})
