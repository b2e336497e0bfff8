"""A standard cell of a Liberty file, reduced to its function and a few numbers in SI units."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from neurohw.formats.liberty import Group, evaluate_function
from neurohw.netlist.values import Array

_MOST_INPUTS = 6
_SPECIAL_FLAGS = (
    "dont_use", "always_on", "is_isolation_cell", "is_level_shifter", "is_macro_cell", "is_clock_cell", "is_decap_cell",
    "is_filler_cell", "is_tap_cell", "pad_cell",
)  # fmt: skip
_SPECIAL_KINDS = "clock_gating_integrated_cell", "retention_cell", "switch_cell_type", "antenna_diode_type"
_SPECIAL_GROUPS = "latch", "statetable", "test_cell", "ff_bank", "latch_bank", "memory", "bus", "bundle"
_SPECIAL_NAME = re.compile(r"lpflow|probe|spare|dly|delay|clk(buf|inv)|_0$", re.IGNORECASE)
"""Many libraries mark such cells by nothing but their names."""
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_USUAL_SLEW_POINT = 0.3
"""Tables are read this far along their points of input slew."""


@dataclass(frozen=True)
class Units:
    """The units of a library in SI, and the variables of its tables' templates."""

    time: float
    capacitance: float
    power: float
    voltage: float
    templates: dict[str, Group]

    @classmethod
    def of(cls, library: Group) -> Self:
        def unit(attribute: str, letter: str, default: float) -> float:
            found = re.search(rf"([munpf]?){letter}\W*$", library.attributes.get(attribute, ""), re.IGNORECASE)
            return library.number(attribute, 1) * _PREFIXES[found[1].lower()] if found else default

        return cls(
            time=unit("time_unit", "s", 1e-9),
            capacitance=unit("capacitive_load_unit", "f", 1e-12),
            power=unit("leakage_power_unit", "w", 1e-9),
            voltage=unit("voltage_unit", "v", 1.0),
            templates={each.name: each for each in library.groups("lu_table_template", "power_lut_template")},
        )

    def by_load(self, table: Group, loads: Array) -> Array:
        """A table's values at a usual slew, for `loads` in the library's unit. It goes on straight beyond its ends."""
        values = np.array(table.numbers("values") or [0.0])
        template = self.templates.get(table.name, table)
        axes = [axis for axis in "123" if f"variable_{axis}" in template.attributes]
        points = [table.numbers(f"index_{axis}") or template.numbers(f"index_{axis}") for axis in axes]
        is_load = ["capacitance" in template.attributes[f"variable_{axis}"] for axis in axes]
        values = values.reshape([len(each) for each in points])
        places = [
            slice(None) if load else round(_USUAL_SLEW_POINT * (size - 1))
            for load, size in zip(is_load, values.shape, strict=True)
        ]
        curve = values[tuple(places)]
        if curve.ndim != 1 or len(curve) < 2:
            return np.full(len(loads), curve.mean())
        known = np.array(points[is_load.index(True)])
        right = np.searchsorted(known, loads).clip(1, len(known) - 1)
        slopes = (curve[right] - curve[right - 1]) / np.maximum(known[right] - known[right - 1], 1e-30)
        return np.asarray(curve[right] + slopes * (loads - known[right]))


@dataclass(frozen=True)
class StandardCell:
    """A gate, a full adder or a flip-flop that takes the rising edge of its `clock`."""

    name: str
    area: float
    inputs: dict[str, float]
    """The capacitance of each."""
    outputs: dict[str, int]
    """The truth table of each over the inputs, the first lowest. Those of a flip-flop have none."""
    delay: float
    """With no load, for the slowest pin, as the mean of a rise and a fall."""
    resistance: float
    """The further delay for each farad of load."""
    energy: float
    """Spent within the cell when an output changes."""
    leakage: float
    clock: str | None = None
    clock_energy: float = 0.0
    """Spent within the cell in each cycle."""
    setup: float = 0.0


def variable_tables(count: int) -> list[int]:
    """The truth table of each of that many inputs."""
    return [sum(1 << row for row in range(1 << count) if row >> place & 1) for place in range(count)]


def is_special(cell: Group) -> bool:
    """Whether the cell is for power domains, clocks, delays, tests, pads or buses, and not for plain logic."""
    attributes = cell.attributes
    is_marked = any(attributes.get(flag) == "true" for flag in _SPECIAL_FLAGS)
    is_marked |= any(kind in attributes for kind in _SPECIAL_KINDS) or any(cell.groups(*_SPECIAL_GROUPS))
    has_three_states = any("three_state" in pin.attributes for pin in cell.groups("pin"))
    return is_marked or has_three_states or bool(_SPECIAL_NAME.search(cell.name))


def read_cell(cell: Group, units: Units) -> StandardCell | None:
    """None for a cell of any other kind. Raises `ValueError` if a function or a table is faulty."""
    pins = list(cell.groups("pin"))
    inputs = {pin.name: pin for pin in pins if pin.attributes.get("direction") == "input"}
    outputs = {pin.name: pin for pin in pins if pin.attributes.get("direction") == "output"}
    has_plain_names = all(_IDENTIFIER.fullmatch(name) for name in (cell.name, *inputs, *outputs))
    has_functions = bool(outputs) and all("function" in pin.attributes for pin in outputs.values())
    if not (has_plain_names and has_functions and 0 < len(inputs) <= _MOST_INPUTS and 0 < cell.number("area") < np.inf):
        return None
    state = next(cell.groups("ff"), None)
    clock = None
    tables = dict.fromkeys(outputs, 0)
    if state is None:
        variables = dict(zip(inputs, variable_tables(len(inputs)), strict=True))
        true = (1 << (1 << len(inputs))) - 1
        tables = {name: evaluate_function(pin.attributes["function"], variables, true) for name, pin in outputs.items()}
    else:
        clock, data = (state.attributes.get(key, "").strip("() ") for key in ("clocked_on", "next_state"))
        if clock not in inputs or data not in inputs:
            return None

    capacitances = {name: pin.number("capacitance") for name, pin in inputs.items()}
    loads = np.array([1.0, 4.0]) * (fmean(capacitances.values()) or 1e-3)

    def mean_of(groups: Iterable[Group], *kinds: str) -> Array:
        found = [units.by_load(table, loads) for group in groups for table in group.groups(*kinds)]
        return np.mean(found, axis=0) if found else np.zeros(2)

    def energy_of(own: Iterable[Group]) -> float:
        powers = [power for pin in own for power in pin.groups("internal_power")]
        mean = float(mean_of(powers, "rise_power", "fall_power", "power")[0])
        return max(mean, 0) * units.capacitance * units.voltage**2

    arcs = [arc for pin in outputs.values() for arc in pin.groups("timing")]
    arcs = [arc for arc in arcs if clock is None or arc.attributes.get("related_pin") == clock]
    light, heavy = max((mean_of([arc], "cell_rise", "cell_fall") for arc in arcs), key=sum, default=np.zeros(2))
    resistance = max(heavy - light, 0) / (loads[1] - loads[0])
    checks = [arc for pin in inputs.values() for arc in pin.groups("timing")]
    setups = [arc for arc in checks if arc.attributes.get("timing_type") == "setup_rising"]
    return StandardCell(
        name=cell.name,
        area=cell.number("area"),
        inputs={name: value * units.capacitance for name, value in capacitances.items()},
        outputs=tables,
        delay=float(max(light - resistance * loads[0], 0) * units.time),
        resistance=float(resistance * units.time / units.capacitance),
        energy=energy_of(outputs.values()),
        leakage=cell.number("cell_leakage_power") * units.power,
        clock=clock,
        clock_energy=0.0 if clock is None else 2 * energy_of([inputs[clock]]),
        setup=float(max(mean_of(setups, "rise_constraint", "fall_constraint")[0], 0) * units.time),
    )
