"""The files of a submission to Tiny Tapeout, which go on top of a copy of its Verilog template for sky130."""

import json
import re
from typing import Any

from neurohw.files import read_text, write_text
from neurohw.flow.digital.architecture import CoreChoice
from neurohw.flow.digital.folder import Build
from neurohw.flow.digital.tile_fit import too_large
from neurohw.hdl.chip.library import SKY130
from neurohw.hdl.chip.tiles import BOARD_NAME, FEWEST, SIZES, TEMPLATE_CLOCK, fewest_tiles, find_tiles
from neurohw.integer.design import port_range
from neurohw.integer.simulate import BitExact
from neurohw.netlist.values import Array
from neurohw.report.digital.chip import ChipFigures, TileFigures, joules
from neurohw.report.digital.fidelity import describe_function
from neurohw.templates import render

_SWITCH = f"SCL_{SKY130}"
"""LibreLane defines this macro, and no simulator does."""
_TEST_CYCLES = 10_000
_FEWEST_SAMPLES = 4
_MOST_SAMPLES = 64
_MOST_PORTS_LISTED = 40
_TEMPLATES = "info.yaml", "docs/info.md", "test/Makefile", "test/tb.v", "test/test.py"


def write_submission(build: Build, tiles: str, choice: CoreChoice, figures: ChipFigures, codes: Array) -> TileFigures:
    """Raises `FitError` if the core is too large, unless the caller will make a smaller one."""
    size = (fewest_tiles(figures.gates) or SIZES[-1]) if tiles == FEWEST else find_tiles(tiles)
    if figures.gates > size.capacity and choice.size_limit is None:
        raise too_large(figures.gates, size)
    name = build.interface.name
    module = f"tt_um_{name}"
    to_do = ["put your name in info.yaml, and run `make` in test/, which needs cocotb"]
    if figures.clock != TEMPLATE_CLOCK:
        to_do.append(f"set CLOCK_PERIOD to {1e9 / figures.clock:.4g} in the template's src/config.json")

    values = _template_values(build, choice, figures) | {"module": module, "tiles": size.name}
    cells, models = build.cell_files
    files = {path: _render(path.rpartition("/")[2], values) for path in _TEMPLATES}
    files |= {
        f"src/{module}.v": _render("project.v", values),
        f"src/{build.verilog.name}": f"`ifndef {_SWITCH}\n{read_text(build.verilog)}`endif\n",
        f"src/{cells.name}": f"`ifdef {_SWITCH}\n{read_text(cells)}`endif\n",
        "test/cell_models.v": read_text(models),
        "test/vectors.json": json.dumps(_vectors(build, codes), indent=1) + "\n",
    }
    for path, text in files.items():
        file = build.folder / BOARD_NAME / path
        file.parent.mkdir(parents=True, exist_ok=True)
        write_text(file, text)
    return TileFigures(tiles=size.name, capacity=size.capacity, module=module, folder=BOARD_NAME, to_do=tuple(to_do))


def _render(file: str, values: dict[str, Any]) -> str:
    return render(f"flow/digital/tiny_tapeout_files/{file}.jinja", **values)


def _plain(text: object) -> str:
    """A user's name or label, as mere text on one line of Markdown."""
    return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", " ".join(str(text).split()))


def _template_values(build: Build, choice: CoreChoice, figures: ChipFigures) -> dict[str, Any]:
    design = build.design
    interface = build.interface
    assert interface.bus is not None

    def rows(ports: Any) -> list[dict[str, Any]]:
        ranges = zip(ports, *(ends.tolist() for ends in port_range(ports)), strict=True)
        return [{"port": port, "name": _plain(port.name), "low": low, "high": high} for port, low, high in ranges]

    function = describe_function(choice.quantised.fidelity, design)
    return {
        "name": interface.name,
        "switch": _SWITCH,
        "interface": interface,
        "description": json.dumps(f"A neural network, written by neurohw: {function}"),
        "function": _plain(function),
        "replacement": choice.quantised.fidelity.network and choice.quantised.fidelity.network.replacement,
        "has_state": design.netlist.has_state,
        "inputs": rows(design.inputs),
        "outputs": rows(design.outputs),
        "most_ports": _MOST_PORTS_LISTED,
        "gives_class": design.gives_class,
        "classes": list(map(_plain, design.classes)) if design.gives_class and design.classes else [],
        "figures": figures,
        "energy": figures.energy and joules(figures.energy.total),
    }


def _vectors(build: Build, codes: Array) -> list[dict[str, str]]:
    """The first rows and their results, as bytes in hexadecimal."""
    assert build.interface.bus is not None
    count = min(max(_TEST_CYCLES // max(build.interface.interval, 1), _FEWEST_SAMPLES), _MOST_SAMPLES)
    x, y = build.interface.bus.layouts(build.design)
    pairs = zip(codes[:count], BitExact(build.design).run(codes[:count]), strict=True)
    return [{"sample": x.to_bytes(row).hex(), "result": y.to_bytes(result).hex()} for row, result in pairs]
