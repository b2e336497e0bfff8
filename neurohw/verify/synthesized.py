"""The netlist after FPGA synthesis, with each cell doing what its model says, block RAM and DSP included."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.files import PathLike, read_text
from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.families import find_family
from neurohw.hdl.family import Family
from neurohw.hdl.primitives import NO_PRIMITIVES
from neurohw.hdl.resources import Resources
from neurohw.hdl.verilog import check_module_name
from neurohw.progress import task
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import run_yosys
from neurohw.verify.check import check_verilog
from neurohw.verify.circuit import (
    FlatModule,
    Modules,
    Sources,
    choose_top,
    copy_sources,
    flatten,
    read_command,
    read_modules,
)
from neurohw.verify.contract import Verification
from neurohw.verify.framing import Bus


class MappedVerification(Verification):
    """`cells` counts each kind of cell in the netlist that was run, and `used` what those take, where that is known."""

    family: str
    cells: dict[str, int]
    used: Resources | None = None

    def __str__(self) -> str:
        return (
            f"the {self.family} netlist of {sum(self.cells.values()):,} cells equals the integer netlist "
            f"on {self.vectors:,} vectors"
        )


def check_synthesized(
    design: IntegerNetlist,
    verilog_path: Sources,
    *,
    top: str = "top",
    latency: int,
    interval: int,
    family: Family | str = "ice40",
    bus: Bus | None = None,
    codes: ArrayLike | None = None,
    vectors: int | None = None,
    seed: int = 0,
) -> MappedVerification:
    """Synthesise a core for a family of FPGAs with Yosys, and check the result as `check_verilog` does."""
    family = find_family(family)
    check_module_name(top)
    with task("Synthesising"), work_folder() as folder:
        copies = copy_sources(verilog_path, folder)
        # Here the family's own primitives are wanted, and not the models that stand in for them.
        read = [read_command(name, folder).replace(f"-D{NO_PRIMITIVES} ", "") for name in copies]
        run_yosys([*read, *family.synthesis(top), f"json -o mapped.json {top}"], folder, full=True)
        modules = _load(folder / "mapped.json")
    circuit = _with_models(modules, top, family, copies)
    found = check_verilog(
        design, circuit, top=top, latency=latency, interval=interval, bus=bus, codes=codes, vectors=vectors, seed=seed
    )
    cells = [cell for cell in modules[top]["cells"].values() if not cell["type"].startswith("$")]
    kinds = dict(sorted(Counter(cell["type"] for cell in cells).items()))
    return MappedVerification(**dict(found), family=family.name, cells=kinds, used=family.count_cells(cells))


def read_mapped(path: PathLike, top: str | None = None, *, family: Family | str) -> FlatModule:
    """A module of one family's cells from the JSON file that Yosys wrote."""
    family = find_family(family)
    modules, files = _load(path), {str(path): Path(path)}
    return _with_models(modules, choose_top(modules, top, files), family, files)


def _load(path: PathLike) -> Modules:
    """The design's own modules, without the library's empty ones."""
    text = read_text(path)
    try:
        modules = json.loads(text)["modules"].items()
        return {name: each for name, each in modules if not {"blackbox", "whitebox"} & set(each["attributes"])}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: is not a netlist in Yosys's JSON format. Synthesise the design again.") from None


def _with_models(modules: Modules, top: str, family: Family, sources: Mapping[str, Path]) -> FlatModule:
    check_module_name(top)
    files = {"mapped.json": json.dumps({"modules": modules}), "cells.v": family.cell_models()}
    commands = [
        "read_json mapped.json",
        "read_verilog -defer -sv -icells cells.v",
        f"read_verilog -defer -nooverwrite +/{family.name}/cells_sim.v",
        f"hierarchy -check -top {top}",
        # Only the models are simplified: the netlist runs as it is.
        f"select * {top} %d",
        "proc",
        "opt -nodffe -nosdff -mux_bool",
        "memory_share -nowiden -nosat",
        "opt_clean",
        "select -clear",
    ]
    with task("Reading the mapped netlist"), work_folder(files) as folder:
        return flatten(read_modules(commands, folder, sources, full=True), top, {})
