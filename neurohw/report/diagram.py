"""What a schematic shows: boxes and wires. Cells that only route values become the wires."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from neurohw.netlist import Cell, Choose, Constant, Delay, Gate, Input, Iterate, Join, Netlist, Select, TruthTable
from neurohw.netlist.truth_rows import pack
from neurohw.netlist.values import Array, per_unit
from neurohw.report.cells import cell_table, weight_count

MAX_UNITS = 120
MAX_WEIGHTS = 320
"""A network with more units or weights than these is drawn cell by cell."""

Style = Literal["input", "output", "gate", "state", "analog", "cell"]

_ROLES: dict[type[Cell], tuple[str, ...]] = {Gate: ("", "tie"), Delay: ("", "enable"), Choose: ("if", "then", "else")}


class Wire(NamedTuple):
    source: int
    label: str = ""
    inhibits: bool = False
    returns: bool = False
    """It closes a loop, and is drawn from right to left."""


@dataclass
class Box:
    style: Style
    lines: list[str]
    wires: list[Wire] = field(default_factory=list)
    holds_state: bool = False


def _is_small_gate_network(netlist: Netlist) -> bool:
    units = netlist.output_size
    for cell in netlist.cells:
        if not isinstance(cell, Input | Constant | Gate | TruthTable | Delay | Choose | Select | Join | Iterate):
            return False
        if isinstance(cell, Iterate) and not _is_small_gate_network(cell.body):
            return False
        units += 0 if isinstance(cell, Select | Join) else netlist.size(cell.name)
    return units <= MAX_UNITS and weight_count(netlist) <= MAX_WEIGHTS


def _style_of(cell: Cell) -> Style:
    if isinstance(cell, Input):
        return "input"
    if cell.drives_analog or cell.reads_analog:
        return "analog"
    if cell.holds_state or isinstance(cell, Iterate):
        return "state"
    return "gate" if isinstance(cell, Gate | TruthTable) else "cell"


def _unit_names(name: str, size: int, columns: Sequence[str] | None) -> list[str]:
    if columns:
        return list(columns)
    return [name] if size == 1 else [f"{name}[{unit}]" for unit in range(size)]


class _Tracer:
    """Gives each net an array that holds, for each of its units, the box that drives it."""

    def __init__(self, netlist: Netlist) -> None:
        self.boxes: list[Box] = []
        self._by_unit = _is_small_gate_network(netlist)
        self._facts = {name: (shape, details) for name, _, shape, _, details in cell_table(netlist)[1]}
        drivers = self._trace(netlist, {}, "")
        ends = np.concatenate([drivers[net] for net in netlist.outputs])
        names = netlist.output_columns or [f"y{index}" for index in range(len(ends))]
        if self._by_unit or len(ends) <= 4:
            self.boxes += [Box("output", [name], [Wire(end)]) for name, end in zip(names, ends.tolist(), strict=True)]
        else:
            self.boxes.append(Box("output", [f"{len(ends):,} outputs", f"{names[0]} to {names[-1]}"], _wires(ends)))

    def _trace(self, netlist: Netlist, given: Mapping[str, Array], prefix: str) -> dict[str, Array]:
        drivers = dict(given)
        for cell in netlist.order:
            if isinstance(cell, Select | Join):
                drivers[cell.name] = cell.evaluate(*(drivers[net][None] for net in cell.inputs))[0]
            elif cell.name not in given:
                drivers[cell.name] = self._add_boxes(cell, netlist.size(cell.name), prefix)
        for cell in netlist.order:
            if not isinstance(cell, Select | Join) and cell.name not in given:
                self._connect(cell, drivers[cell.name], [drivers[net] for net in cell.inputs], prefix)
        return drivers

    def _add_boxes(self, cell: Cell, size: int, prefix: str) -> Array:
        first = len(self.boxes)
        style = _style_of(cell)
        if self._by_unit:
            self.boxes += [Box(style, lines, holds_state=cell.holds_state) for lines in _unit_lines(cell, size)]
            return np.arange(first, first + size)
        shape, details = self._facts[prefix + cell.name]
        lines = [cell.name, f"{cell.kind.replace('_', ' ')}, {shape}", *filter(None, details.split(", "))]
        self.boxes.append(Box(style, lines, holds_state=cell.holds_state))
        return np.full(size, first)

    def _connect(self, cell: Cell, own: Array, inputs: list[Array], prefix: str) -> None:
        roles: Sequence[str] = _ROLES.get(type(cell), [""] * len(inputs))
        if isinstance(cell, Iterate):
            ports = dict(zip((port.name for port in cell.body.inputs), [own[:-1], *inputs[1:]], strict=True))
            inner = self._trace(cell.body, ports, f"{prefix}{cell.name}/")
            following, stop = (inner[net] for net in cell.body.outputs)
            self._attach(own[:-1], inputs[0], "start")
            self._attach(own[:-1], following, "next", returns=True)
            self._attach(own[-1:], stop, "stop", returns=not self._by_unit)
            return
        if isinstance(cell, TruthTable) and self._by_unit:
            for place, pins in enumerate(cell.pins.T):
                self._attach(own, inputs[0][pins], f"I{place}")
            return
        if isinstance(cell, Gate) and self._by_unit:
            weights = sparse.coo_array(cell.weights)
            for unit, column, weight in zip(weights.row, weights.col, weights.data, strict=True):
                self.boxes[own[unit]].wires.append(Wire(int(inputs[0][column]), f"{weight:+.4g}", bool(weight < 0)))
            inputs = inputs[1:]
            roles = roles[1:]
        for sources, role in zip(inputs, roles, strict=False):
            self._attach(own, sources, role)

    def _attach(self, own: Array, sources: Array, label: str, *, returns: bool = False) -> None:
        if not self._by_unit:
            self.boxes[own[0]].wires += _wires(sources, label, returns)
            return
        for box, source in zip(own, np.broadcast_to(sources, own.shape).tolist(), strict=True):
            self.boxes[box].wires.append(Wire(source, label, returns=returns))


def _wires(sources: Array, label: str = "", returns: bool = False) -> list[Wire]:
    return [Wire(source, label, returns=returns) for source in np.unique(sources).tolist()]


def _unit_lines(cell: Cell, size: int) -> list[list[str]]:
    match cell:
        case Input():
            return [[name] for name in _unit_names(cell.name, size, cell.columns)]
        case Constant():
            return [[f"{value:.4g}"] for value in cell.values.ravel()]
        case Gate():
            return [[f"≥ {value:.6g}", *["±1"] * cell.bipolar] for value in per_unit(cell.threshold, size)]
        case TruthTable():
            return [[f"LUT{cell.pins.shape[1]}", _contents(cell.table[row])] for row in cell.table_rows]
        case Delay():
            return [["delay", f"from {value:.4g}"] if value else ["delay"] for value in cell.initial.ravel()]
        case Iterate():
            return [*([f"state {unit}"] for unit in range(size - 1)), ["stopped", f"within {cell.limit:,}"]]
    return [[cell.kind] for _ in range(size)]


def _contents(table: Array) -> str:
    """A table of bits as an FPGA's tools write it, the last entry first; any other as a list."""
    if np.isin(table, (0, 1)).all():
        return f"{len(table)}'h{pack(table):0{-(-len(table) // 4)}x}"
    return " ".join(map(str, table.tolist()))


def _mark_loops(boxes: list[Box]) -> None:
    """Every loop passes through a cell that holds state. It is cut after a register, and before a capacitor node."""
    ends = [(wire.source, place) for place, box in enumerate(boxes) for wire in box.wires if not wire.returns]
    graph = sparse.coo_array((np.ones(len(ends)), tuple(np.reshape(ends, (-1, 2)).T.astype(int))), (len(boxes),) * 2)
    loops = csgraph.connected_components(graph, connection="strong")[1]
    for place, box in enumerate(boxes):
        for number, wire in enumerate(box.wires):
            source = boxes[wire.source]
            is_cut = (source.holds_state and source.style != "analog") or (box.holds_state and box.style == "analog")
            if is_cut and loops[wire.source] == loops[place]:
                box.wires[number] = wire._replace(returns=True)


def make_diagram(netlist: Netlist) -> list[Box]:
    boxes = _Tracer(netlist).boxes
    _mark_loops(boxes)
    return boxes
