"""The cells of a library that a core may use: the smallest of each function, a strong buffer and a flip-flop."""

import csv
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from statistics import fmean

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.liberty import Group, parse_liberty, read_liberty_text
from neurohw.hdl.chip.cells import StandardCell, Units, is_special, read_cell
from neurohw.templates import render

SKY130 = "sky130_fd_sc_hd"
INVERTER, BUFFER = 0b01, 0b10
NAND, NOR, AND, OR = 0b0111, 0b0001, 0b1000, 0b1110
SUM, CARRY = 0b10010110, 0b11101000

_LARGEST_BUFFER = 2.01
"""As a multiple of the smallest."""
_USUAL_FAN_OUT = 2.5


@dataclass(frozen=True, eq=False)
class Library:
    """`text` is the Liberty file with only these `cells`. `source` names it; the built-in table has none."""

    name: str
    source: str | None
    text: str
    cells: dict[str, StandardCell]
    voltage: float
    time_unit: float

    def gates(self, inputs: int, *tables: int) -> list[StandardCell]:
        """The cells of that many inputs and one output, the smallest first. With `tables`, only those functions."""
        found = [
            cell
            for cell in self.cells.values()
            if cell.clock is None and len(cell.inputs) == inputs and len(cell.outputs) == 1
        ]
        return sorted((cell for cell in found if not tables or {*cell.outputs.values()} <= {*tables}), key=_rank)

    @cached_property
    def inverter(self) -> StandardCell:
        return self.gates(1, INVERTER)[0]

    @cached_property
    def buffer(self) -> StandardCell:
        return min(self.gates(1, BUFFER), key=lambda cell: cell.resistance)

    @cached_property
    def unit_gate(self) -> StandardCell:
        """The smallest NAND of two inputs, whose area is one gate equivalent; failing that, the nearest thing."""
        return (self.gates(2, NAND) or self.gates(2, NOR, AND, OR))[0]

    @cached_property
    def flip_flop(self) -> StandardCell | None:
        return next((cell for cell in self.cells.values() if cell.clock), None)

    @cached_property
    def full_adder(self) -> StandardCell | None:
        return next((cell for cell in self.cells.values() if _is_full_adder(cell)), None)

    def in_gates(self, area: float) -> float:
        return area / self.unit_gate.area

    def usual_delay(self, cell: StandardCell) -> float:
        """Into a few cells of its own kind."""
        return cell.delay + cell.resistance * _USUAL_FAN_OUT * fmean(cell.inputs.values())

    def require_flip_flop(self) -> None:
        if self.flip_flop is None:
            raise _lacks(
                self.source, "a D flip-flop for the rising edge", ", or make the core combinational: --stages 0"
            )


def _rank(cell: StandardCell) -> tuple[float, float]:
    """Of equal areas, the stronger cell is better."""
    return round(cell.area, 6), cell.resistance


def _is_full_adder(cell: StandardCell) -> bool:
    return len(cell.inputs) == 3 and sorted(cell.outputs.values()) == [SUM, CARRY]


def _lacks(source: str | None, cell: str, alternative: str = "") -> InputError:
    return InputError(f"{source}: lacks {cell}, among the cells for general use. Give a whole library{alternative}.")


def read_library(path: PathLike) -> Library:
    """Raises `InputError` if the file is no Liberty file, or lacks a cell that every core needs."""
    text = read_liberty_text(path)
    if "cell" not in text:
        raise InputError(f"{path}: holds no cells. Give a Liberty (.lib) file.")
    try:
        library = _library_of(text, str(path))
    except ValueError as error:
        raise InputError(f"{path}: cannot be read as a Liberty file: {error}. Give a whole library.") from None
    needed = {
        "an inverter": library.gates(1, INVERTER),
        "a buffer": library.gates(1, BUFFER),
        "a NAND, NOR, AND or OR of two inputs": library.gates(2, NAND, NOR, AND, OR),
    }
    missing = [name for name, found in needed.items() if not found]
    if missing:
        raise _lacks(str(path), ", and ".join(missing))
    return library


@cache
def sky130_table() -> Library:
    """SkyWater's high-density cells at the typical corner, each with a delay that is linear in its load."""
    lines = files(__package__).joinpath("sky130.csv").read_text(encoding="utf-8").splitlines()
    rows = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    return _library_of(render("hdl/chip/sky130.lib.jinja", library=SKY130, cells=rows), None)


def _library_of(text: str, source: str | None) -> Library:
    library = parse_liberty(text)
    units = Units.of(library)
    groups = list(library.groups("cell"))
    usable = [read_cell(group, units) for group in groups if not is_special(group)]
    cells = _best_cells(sorted(filter(None, usable), key=_rank))
    voltage = library.number("nom_voltage") * units.voltage
    return Library(library.name, source, _with_only(text, groups, cells), cells, voltage, units.time)


def _best_cells(cells: list[StandardCell]) -> dict[str, StandardCell]:
    """Of `cells`, which come with the smallest first. Layout tools change the sizes anyway."""
    best: dict[object, StandardCell] = {}
    for cell in cells:
        function = len(cell.inputs), *cell.outputs.values()
        if cell.clock is not None:
            best.setdefault("flip-flop", cell)
        elif _is_full_adder(cell):
            best.setdefault("full adder", cell)
        elif len(cell.outputs) == 1:
            best.setdefault(function, cell)
            is_small_buffer = function == (1, BUFFER) and cell.area <= _LARGEST_BUFFER * best[function].area
            if is_small_buffer and cell.resistance <= best.get("strong buffer", cell).resistance:
                best["strong buffer"] = cell
    return {cell.name: cell for cell in best.values()}


def _with_only(text: str, groups: list[Group], kept: dict[str, StandardCell]) -> str:
    parts = []
    position = 0
    for group in groups:
        if group.name not in kept:
            parts.append(text[position : group.start])
            position = group.stop
    return "".join([*parts, text[position:]])
