"""The netlist after FPGA synthesis, with each cell doing what its model says, block RAM and DSP included."""

import json
from collections import Counter
from pathlib import Path

from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.files import PathLike, read_text
from neurohw.hdl.families import find_family
from neurohw.hdl.family import Family
from neurohw.hdl.resources import Resources
from neurohw.hdl.verilog import check_module_name
from neurohw.integer.design import IntegerNetlist
from neurohw.progress import task
from neurohw.tools.run import ToolError, work_folder
from neurohw.tools.yosys import initial_values_as_attributes, move_tables_to_files, run_yosys
from neurohw.verify.check import check_verilog
from neurohw.verify.harness.framing import Bus
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.rtl.sources import Sources, copy_sources
from neurohw.verify.rtl.yosys_json import Modules, flatten
from neurohw.verify.verification import Verification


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
    image: bytes = b"",
    codes: ArrayLike | None = None,
    vectors: int | None = None,
    seed: int = 0,
) -> MappedVerification:
    """Synthesise a core for a family of FPGAs with Yosys, and check the result as `check_verilog` does."""
    family = find_family(family)
    check_module_name(top)
    with task("Synthesising"), work_folder() as folder:
        read = [_read_command(name, folder) for name in copy_sources(verilog_path, folder)]
        run_yosys([*read, *family.synthesis(top), f"json -o mapped.json {top}"], folder, full=True)
        modules = _load(folder / "mapped.json")
    circuit = _with_models(modules, top, family, "the synthesised netlist")
    found = check_verilog(
        design,
        circuit,
        top=top,
        latency=latency,
        interval=interval,
        bus=bus,
        image=image,
        codes=codes,
        vectors=vectors,
        seed=seed,
    )
    cells = [cell for cell in modules[top]["cells"].values() if not cell["type"].startswith("$")]
    kinds = dict(sorted(Counter(cell["type"] for cell in cells).items()))
    return MappedVerification(**dict(found), family=family.name, cells=kinds, used=family.count_cells(cells))


def read_mapped(path: PathLike, top: str | None = None, *, family: Family | str) -> FlatModule:
    """A module of one family's cells from the JSON file that Yosys wrote."""
    family = find_family(family)
    modules = _load(path)
    used = {cell["type"] for module in modules.values() for cell in module["cells"].values()}
    roots = [name for name in modules if name not in used and not name.startswith("$")]
    if top not in modules and (top is not None or len(roots) != 1):
        wanted = "no single top module" if top is None else f"no module {top!r}"
        raise InputError(f"{path}: holds {wanted}. Name one of its modules: {', '.join(modules) or 'it has none'}.")
    return _with_models(modules, top or roots[0], family, str(path))


def _read_command(name: str, folder: Path) -> str:
    """Ready a copied source for Yosys, and return the command that reads it."""
    verilog = initial_values_as_attributes((folder / name).read_text(encoding="latin-1"))
    (folder / name).write_text(move_tables_to_files(verilog, Path(name).stem, folder), "latin-1", newline="\n")
    return f"read_verilog -sv {name}" if name.endswith(".sv") else f"read_verilog {name}"


def _load(path: PathLike) -> Modules:
    """The design's own modules, without the library's empty ones."""
    text = read_text(path)
    try:
        modules = json.loads(text)["modules"].items()
        return {name: each for name, each in modules if not {"blackbox", "whitebox"} & set(each["attributes"])}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: is not a netlist in Yosys's JSON format. Synthesise the design again.") from None


def _with_models(modules: Modules, top: str, family: Family, source: str) -> FlatModule:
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
        "opt_expr -keepdc t:$meminit*",
        "memory_collect",
        "write_json modules.json",
    ]
    with task("Reading the mapped netlist"), work_folder(files) as folder:
        try:
            run_yosys(commands, folder, full=True)
        except ToolError as error:
            causes = [line for line in error.log.splitlines() if "ERROR" in line]
            if not causes:
                raise
            raise InputError(f"Yosys cannot read {source}: {causes[0]}") from None
        text = (folder / "modules.json").read_text(encoding="utf-8", errors="replace")
    return flatten(json.loads(text)["modules"], top)
