"""Placing and routing with nextpnr, and packing the result into a bitstream."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from neurohw.errors import CheckError
from neurohw.tools.run import Program, ToolError, ToolTimeoutError, yowasp_program

_BUILDS = {"ice40": "ice40", "ecp5": "ecp5", "gowin": "himbaechel_gowin"}
_WRITES_ROUTED = {"ice40": "--asc", "ecp5": "--textcfg", "gowin": "--write"}
_PACKERS = {"ice40": ("icepack", ()), "ecp5": ("ecppack", ("--compress",))}
_ROUTED = "routed.txt"
_REPORT = "nextpnr.json"
_PATIENCE, _PATIENCE_PER_BYTE = 600, 2e-4
"""Seconds, and more for each byte of the netlist: some ten times what routing takes. Its router never gives up."""


class Placement(NamedTuple):
    """The used and the available count of each kind of cell, and the clock in Hz that the design can run at."""

    cells: dict[str, tuple[int, int]]
    fmax: float | None


class OverfullError(CheckError):
    """The packed design needs more cells of some kind than the part has."""


def nextpnr(family: str) -> Program:
    return yowasp_program(f"yowasp_nextpnr_{_BUILDS[family]}", f"nextpnr-{_BUILDS[family].replace('_', '-')}")


def run_nextpnr(family: str, netlist: Path, arguments: Sequence[str], *, pack_only: bool = False) -> Placement:
    """Run in the folder of `netlist`. A missed clock is left for the caller to judge."""
    program, folder = nextpnr(family), netlist.parent
    patience = round(_PATIENCE + _PATIENCE_PER_BYTE * netlist.stat().st_size)
    goal = ["--pack-only"] if pack_only else [_WRITES_ROUTED[family], _ROUTED]
    try:
        log = program.run(
            ["--json", netlist.name, *arguments, *goal, "--timing-allow-fail", "--report", _REPORT],
            folder,
            timeout=patience,
        )
    except ToolTimeoutError as error:
        raise ToolError(f"{error} Try another --seed, a smaller design or a larger --board.") from None
    except ToolError as error:
        counts = _packed_cells(error.log).items()
        if over := [f"{used} {kind} of {most}" for kind, (used, most) in counts if used > most > 0]:
            raise OverfullError(f"the packed design needs {' and '.join(over)}") from None
        raise
    report = json.loads((folder / _REPORT).read_text(encoding="utf-8"))
    fmax = min((clock["achieved"] * 1e6 for clock in report["fmax"].values()), default=None)
    return Placement(_packed_cells(log), fmax)


def _packed_cells(log: str) -> dict[str, tuple[int, int]]:
    """Unlike the final report, the log counts the lookup tables that a Gowin part's adders take up."""
    return {kind: (int(used), int(most)) for kind, used, most in re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", log)}


def pack_bitstream(family: str, die: str, folder: Path) -> bytes:
    """The bitstream of the design that was last routed in `folder`."""
    if family == "gowin":
        packer = Program("gowin_pack", (sys.executable, "-P", "-m", "apycula.gowin_pack"))
        packer.run(["--device", die, "--output", "bitstream", _ROUTED], folder)
    else:
        name, options = _PACKERS[family]
        yowasp_program(f"yowasp_nextpnr_{family}", name).run([*options, _ROUTED, "bitstream"], folder)
    return (folder / "bitstream").read_bytes()
