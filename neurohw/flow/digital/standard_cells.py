"""A core for a chip: its mapping to the cells of a Liberty file."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from neurohw import progress
from neurohw.errors import InputError
from neurohw.files import PathLike, read_text
from neurohw.report.digital.hardware import CellFigures
from neurohw.tools.opensta import has_opensta, longest_path
from neurohw.tools.run import ToolError, work_folder
from neurohw.tools.yosys import run_yosys
from neurohw.verify.circuit import FlatModule, read_verilog

_LIBERTY = "cells.lib"
_ABC_SCRIPT = "strash; dch; map; topo; buffer; upsize; dnsize\n"


class Mapped(NamedTuple):
    """The structural Verilog, the same with the cells' functions in place for simulation, and its figures."""

    verilog: str
    circuit: FlatModule
    figures: CellFigures


def read_liberty(path: PathLike) -> str:
    """The text of a Liberty file that Yosys can read."""
    text = read_text(path)
    if not re.search(r"\bcell\s*\(", text):
        raise InputError(f"{path}: holds no cells. Give a Liberty (.lib) file, unpacked if it was compressed.")
    with work_folder({_LIBERTY: text}) as folder:
        _run([f"read_liberty -lib {_LIBERTY}"], folder, f"{path}: cannot be read as a Liberty file")
    return text


def _run(commands: list[str], folder: Path, fault: str) -> None:
    """Run commands whose failure lies with the library."""
    try:
        run_yosys(commands, folder, full=True)
    except ToolError as error:
        cause = next((line for line in error.log.splitlines() if "ERROR" in line), "Yosys stopped")
        raise InputError(f"{fault} ({cause.strip()}). Give a whole library, with gates and a D flip-flop.") from None


def map_to_cells(verilog: str, name: str, liberty: str) -> Mapped:
    """Map the module `name` to the library whose text is `liberty`, and time it if OpenSTA is installed."""
    files = {"core.v": verilog, _LIBERTY: liberty, "map.abc": _ABC_SCRIPT}
    with progress.task("Mapping to standard cells"), work_folder(files) as folder:
        commands = [
            "read_verilog core.v",
            f"synth -flatten -noabc -nofsm -top {name}",
            f"dfflibmap -liberty {_LIBERTY}",
            f"abc -liberty {_LIBERTY} -script map.abc",
            "delete t:$scopeinfo",
            "splitnets",
            "opt_clean -purge",
            "select -assert-none t:$*",
            f"tee -o figures.json stat -json -liberty {_LIBERTY}",
            "write_verilog -noattr -noexpr -simple-lhs cells.v",
            # What is simulated is the written file, with each cell doing what the library says.
            "design -reset",
            f"read_liberty -ignore_miss_func {_LIBERTY}",
            "read_verilog cells.v",
            f"hierarchy -check -top {name}",
            "flatten -noscopeinfo",
            "opt -nodffe -nosdff -keepdc -purge",
            "write_verilog -noattr functions.v",
        ]
        _run(commands, folder, "the core cannot be mapped to the library")
        total = json.loads((folder / "figures.json").read_text(encoding="utf-8"))["design"]
        circuit = read_verilog(folder / "functions.v", name)
        clock = "clk" if "clk" in circuit.inputs else None
        library = re.search(r'\blibrary\s*\(\s*"?([^")\s]+)', liberty)
        figures = CellFigures(
            library=library[1] if library else "",
            cells=total["num_cells"],
            area=total.get("area", 0.0),
            period=longest_path(folder, _LIBERTY, "cells.v", name, clock=clock) if has_opensta() else None,
        )
        return Mapped((folder / "cells.v").read_text(encoding="utf-8"), circuit, figures)
