"""Mapping a core's Verilog to the cells of a library, with Yosys and ABC."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from neurohw import progress
from neurohw.hdl.chip.cell_netlist import CellNetlist
from neurohw.hdl.chip.library import CARRY, Library
from neurohw.hdl.families.asic import Asic, full_adder_module
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import run_yosys

LIBERTY = "cells.lib"
CONTROL = "control"
"""The part that stands for the top module's own logic."""

_FOR_AREA = {
    "rewrite.abc": "strash; dc2; dch; amap -m -F 20 -C 5000; topo\n",
    "cover.abc": "strash; amap -m -F 20 -C 5000; topo\n",
}
_FOR_SPEED = {
    "rewrite.abc": "strash; dc2; &get -n; &dch; &nf; &put; topo\n",
    "cover.abc": "strash; &get -n; &nf; &put; topo\n",
}
_ARITHMETIC = "t:$macc* t:$alu t:$mul t:$lcu t:$eq t:$ne"
"""In Verilog one unknown bit makes these unknown, so no rewriting of their gates can make them less known."""
_RIPPLE_CARRY = """\
(* techmap_celltype = "$lcu" *)
module _10_ripple (P, G, CI, CO);
  parameter WIDTH = 1;
  input [WIDTH-1:0] P, G;
  input CI;
  output [WIDTH-1:0] CO;
  wire [WIDTH:0] carries = {CO, CI};
  assign CO = G | P & carries[WIDTH-1:0];
endmodule
"""
_GATE_WEIGHTS = {"t:$_AND_ t:$_OR_ t:$_SDFF*": 1, "t:$_XOR_ t:$_XNOR_ t:$_MUX_ t:$_*DFF*E_*": 3}
"""About the area of Yosys's plain gates, resets and enables, by which the parts share that of the mapped ones."""
_LONGEST_LOAD_DELAY = 4
"""In the unit of a stage's delay."""
_INSTANCE = re.compile(r"(?:^|[.\\])u_(\w+)(?=\.)")


class Mapped(NamedTuple):
    """`models` is Verilog for the cells in use, which Yosys made from the library. `areas` is by layer or unit."""

    netlist: CellNetlist
    models: str
    areas: dict[str, float]


def map_to_cells(verilog: str, name: str, family: Asic, architecture: str, *, for_speed: bool = False) -> Mapped:
    """Map the module `name` for the least area, or else `for_speed`.

    Folded and dataflow cores have counters and sums with no reset, which a multiplexer loads. ABC may rewrite that
    into gates that never lose an unknown value in a simulator. So only their arithmetic is rewritten.
    """
    library = family.library
    files = {"core.v": verilog, LIBERTY: library.text, "adder.v": _adder_map(name, library), "ripple.v": _RIPPLE_CARRY}
    files |= _FOR_SPEED if for_speed else _FOR_AREA
    to_gates = "techmap" if for_speed else "techmap -map ripple.v -map +/techmap.v"
    abc = f"abc -liberty {LIBERTY}"
    if library.full_adder:
        abc += f" -dont_use {library.full_adder.name}"
    marking = []
    mapping = [f"{abc} -script rewrite.abc"]
    if architecture != "parallel":
        marking = [
            f"select -set others {_ARITHMETIC} %% %n",
            f"{to_gates} @others %n",
            "setattr -set arithmetic 1 t:$_*",
        ]
        mapping = [f"{abc} -script rewrite.abc a:arithmetic", f"{abc} -script cover.abc"]
    commands = [
        f"read_liberty -lib {LIBERTY}",
        "read_verilog core.v",
        *(["techmap -map adder.v"] if library.full_adder else []),
        *family.synthesis(name),
        *marking,
        to_gates,
        # Only now, so that the name of each gate tells its module.
        "flatten -noscopeinfo",
        "setundef -zero -undriven",
        "opt -fine -mux_bool -purge",
        *(f"select -write gates{weight}.txt {kinds}" for kinds, weight in _GATE_WEIGHTS.items()),
        f"dfflibmap -liberty {LIBERTY}",
        *mapping,
        "opt_clean -purge",
        "select -assert-none t:$*",
        f"json -o cells.json {name}",
        "design -reset",
        f"read_liberty {LIBERTY}",
        "opt -nodffe -nosdff -purge",
        "write_verilog -noattr models.v",
    ]
    with progress.task("Mapping to standard cells"), work_folder(files) as folder:
        run_yosys(commands, folder, full=True)
        module = json.loads((folder / "cells.json").read_text(encoding="utf-8"))["modules"][name]
        netlist = CellNetlist.from_yosys(name, module, library)
        netlist.add_buffers(_LONGEST_LOAD_DELAY * family.cells.delay_unit)
        models = _models_in_use((folder / "models.v").read_text(encoding="utf-8"), netlist)
        return Mapped(netlist, models, _areas(netlist, _gate_weights(folder)))


def _adder_map(name: str, library: Library) -> str:
    adder = library.full_adder
    if adder is None:
        return ""
    pins = [f".{pin}({port})" for pin, port in zip(adder.inputs, "abc", strict=True)]
    pins += [f".{pin}(total[{int(table == CARRY)}])" for pin, table in adder.outputs.items()]
    return (
        f"module {full_adder_module(name)} (input a, input b, input c, output [1:0] total);\n"
        f"  {adder.name} _TECHMAP_REPLACE_ ({', '.join(pins)});\nendmodule\n"
    )


def _models_in_use(models: str, netlist: CellNetlist) -> str:
    used = {instance.cell.name for instance in netlist.instances}
    modules = re.finditer(r"(?ms)^module (\w+)\(.*?^endmodule\n", models)
    heading = "// What each cell does, by its library's functions, for simulation. It has no delays.\n"
    return "\n".join([heading, *(module[0] for module in modules if module[1] in used)])


def _part(path: str) -> str:
    """The layer or unit that holds a cell of the flattened design. A memory is a part of its own."""
    modules = [module for module in _INSTANCE.findall(path) if module not in ("core", "layers")]
    if not modules:
        return CONTROL
    return modules[-1] if "_memory" in modules[-1] else modules[0]


def _gate_weights(folder: Path) -> Counter[str]:
    weights = Counter[str]()
    for weight in _GATE_WEIGHTS.values():
        for line in (folder / f"gates{weight}.txt").read_text(encoding="utf-8").splitlines():
            weights[_part(line.partition("/")[2])] += weight
    return weights


def _areas(netlist: CellNetlist, gate_weights: Counter[str]) -> dict[str, float]:
    """Flip-flops and full adders keep their names. ABC mixes the other gates, so each part gets its share of those."""
    areas: dict[str, float] = {}
    for instance in netlist.instances:
        if instance.cell.clock or instance.cell is netlist.library.full_adder:
            part = _part(instance.path)
            areas[part] = areas.get(part, 0) + instance.cell.area
    gates = netlist.area - sum(areas.values())
    weights = gate_weights or Counter([CONTROL])
    for part, weight in weights.items():
        areas[part] = areas.get(part, 0) + gates * weight / weights.total()
    return dict(sorted(areas.items(), key=lambda pair: -pair[1]))
