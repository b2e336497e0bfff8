"""Static timing of a standard-cell netlist with OpenSTA."""

import re
import shutil
from pathlib import Path

from neurohw.tools.run import ExternalTool, ToolError, system_program


def opensta() -> ExternalTool:
    return system_program("sta", "apt install opensta")


def has_opensta() -> bool:
    return shutil.which("sta") is not None


def worst_slack(folder: Path, liberty: str, netlist: str, constraints: str, top: str) -> float | None:
    """The worst setup slack in seconds, with an ideal clock; `None` if there is no path. The files lie in `folder`."""
    commands = [
        f"read_liberty {liberty}",
        f"read_verilog {netlist}",
        f"link_design {top}",
        f"read_sdc {constraints}",
        "set_cmd_units -time ns",
        "report_checks -path_delay max -digits 4",
    ]
    (folder / "timing.tcl").write_text("".join(f"{command}\n" for command in commands), encoding="utf-8", newline="\n")
    log = opensta().run(["-no_init", "-no_splash", "-exit", "timing.tcl"], folder)
    slacks = re.findall(r"(-?[\d.]+)\s+slack", log)
    if "Error" in log or not (slacks or "No paths found" in log):
        raise ToolError(f"OpenSTA reported no timing:\n{log.strip()[-500:]}", log)
    return min(map(float, slacks)) * 1e-9 if slacks else None
