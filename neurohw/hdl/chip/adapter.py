"""Beats in front of a parallel core on a chip, where a flip-flop costs as much as eight gates."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Shape, Value

from neurohw.hdl.chip.area import node_areas
from neurohw.hdl.core import Core
from neurohw.hdl.front_ends.adapter import BusAdapter, arriving_codes
from neurohw.hdl.layout import Layout
from neurohw.hdl.parallel.graph import TRUE, Lut
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.parallel.units import Unit, Units
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder
from neurohw.integer.cells import Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Mac

STORING_GATES = 3
"""The ANDs and the OR before the flip-flop of each stored bit."""


class _Kept(NamedTuple):
    """A bit that is stored: its value in the beat with that number, under a name that equal values share."""

    beat: int
    name: str
    value: Value


def _lone_levels(design: IntegerNetlist) -> dict[int, int]:
    """By port, the level of those inputs of which the design only asks whether they reach it."""
    design = design.expanded
    units = Units(design.netlist, design.ranges)
    numbers = [number for cell in design.netlist.inputs for number in units.numbers[cell.name].tolist()]
    found = {}
    for index, number in enumerate(numbers):
        unit = units.live.get(number)
        levels = unit and _levels_asked(unit, units)
        if unit and levels and len(levels) == 1 and unit.low < min(levels) <= unit.high:
            found[index] = min(levels)
    return found


def _levels_asked(unit: Unit, units: Units) -> set[int] | None:
    """The levels with which a unit is compared, if nothing else is done with it but to scale it first."""
    levels: set[int] = set()
    for reader in map(units.live.get, unit.readers):
        if reader and isinstance(reader.cell, Threshold):
            levels.update(reader.own(reader.cell.levels).tolist())
            continue
        if not (reader and isinstance(reader.cell, Mac) and len(reader.weights) == 1 and reader.weights[0] > 0):
            return None
        scaled = _levels_asked(reader, units)
        if scaled is None:
            return None
        bias = int(reader.cell.unrolled[1][reader.index])
        levels.update(-((bias - level) // reader.weights[0]) for level in scaled)
    return levels


class ChipAdapter(BusAdapter):
    """Keeps only the bits that the core reads. Of an input that is only compared with one level, it keeps the outcome.

    A stored bit has no multiplexer: a sample's first beat clears it, and its own beat may set it.
    """

    def __init__(self, core: Core, plan: Plan, width: int) -> None:
        super().__init__(core, width)
        self._plan = plan
        self._levels = _lone_levels(core.design)

    @cached_property
    def resources(self) -> Resources:
        """Synthesis drops the core's own comparison of an outcome that is stored."""
        sources = self._plan.graph.sources
        port_of = {wire: index for index in self._levels for wire in sources[index].outputs}
        for node in self._plan.live.nodes:
            ports = {port_of.get(bit & ~1) for bit in node.inputs if bit > TRUE}
            if isinstance(node, Lut) and len(ports) == 1 and None not in ports:
                port_of[node.outputs[0]] = port_of[node.inputs[0] & ~1]
        dropped = sum(area for node, area in node_areas(self._plan) if node.outputs and node.outputs[0] in port_of)
        whole = super().resources
        return whole.replace(logic=whole.logic - round(dropped))

    def store(self, circuit: RtlBuilder, beat: Value, layout: Layout, takes: Value, number: Value) -> Value:
        wires = self._plan.live.wires
        kept: dict[int, list[_Kept]] = {}
        read: dict[int, list[int]] = {}
        gates = circuit.logic["gate"]
        arriving = list(arriving_codes(circuit, beat, layout, takes))
        # The limits of a saturation are constants, so synthesis leaves about a gate for each bit of its slot.
        saturations = {
            id(code) for index, _, code in arriving if not layout.slots[index].is_filled_by(layout.ports[index])
        }
        circuit.logic["gate"] = gates + len(saturations) * layout.element.width
        for index, arrival, code in arriving:
            port = layout.ports[index]
            name = f"{code.name}_{'s' if port.signed else 'u'}{port.width}"
            read[index] = [bit for bit, wire in enumerate(self._plan.graph.sources[index].outputs) if wire in wires]
            if index in self._levels and read[index]:
                level = self._levels[index]
                reaches = (code.as_signed() if port.signed else code) >= level
                kept[index] = [_Kept(arrival, f"{name}_reaches_{level}".replace("-", "minus"), reaches)]
            elif read[index]:
                kept[index] = [_Kept(arrival, f"{name}_bit{bit}", code[bit]) for bit in read[index]]

        stored = _SetOnlyStore(circuit, [bit for own in kept.values() for bit in own], takes, number)
        word: list[Value] = [Const(0)] * max(self.design.input_width, 1)
        for index, own in kept.items():
            port = layout.ports[index]
            register = stored.register(f"x{index}", own)
            if index in self._levels:
                bits = dict(enumerate(_stand_in(register, self._levels[index], Shape(port.width, port.signed))))
            else:
                bits = dict(zip(read[index], register, strict=True))
            for place, bit in bits.items():
                word[port.lsb + place] = bit
        return Cat(word)


def _stand_in(is_reached: Value, level: int, shape: Shape) -> list[Value]:
    """The bits of the level if it was reached, and else of the least code. They are mere wires."""
    least = -(1 << shape.width - 1) if shape.signed else 0
    choices = {(0, 0): Const(0), (0, 1): is_reached, (1, 0): ~is_reached, (1, 1): Const(1)}
    return [choices[least >> place & 1, level >> place & 1] for place in range(shape.width)]


class _SetOnlyStore:
    """Bits in a grid by the number of their beat. A row's line carries the data too, so each bit needs one AND-OR."""

    def __init__(self, circuit: RtlBuilder, bits: Sequence[_Kept], takes: Value, number: Value) -> None:
        self._circuit = circuit
        self._takes = takes
        self._number = number
        self._lines: dict[tuple[object, ...], Value] = {}

        def lines(column_bits: int) -> int:
            columns = {bit.beat % (1 << column_bits) for bit in bits}
            rows = {bit.beat >> column_bits for bit in bits}
            return len(columns) + len(rows) + len({(bit.beat >> column_bits, bit.name) for bit in bits})

        self._column_bits = min(range(len(number) + 1), key=lines)
        self._keeps = circuit.wire("keeps", ~(takes & self._decoded(0, len(number), 0)))

    def _decoded(self, start: int, stop: int, beat: int) -> Value:
        """Whether those bits of the beat's number are as in `beat`. The halves are shared with other lines."""
        pattern = beat % (1 << stop) >> start
        if stop == start:
            return Const(1)
        if stop == start + 1:
            return self._number[start] if pattern else ~self._number[start]
        key = start, stop, pattern
        if key not in self._lines:
            middle = (start + stop) // 2
            both = self._decoded(start, middle, beat) & self._decoded(middle, stop, beat)
            self._lines[key] = self._circuit.wire(f"beat_bits{stop - 1}to{start}_are{pattern}", both)
        return self._lines[key]

    def _row(self, bit: _Kept) -> Value:
        row = bit.beat >> self._column_bits
        if (bit.name,) not in self._lines:
            self._lines[bit.name,] = self._circuit.wire(f"takes_{bit.name}", self._takes & bit.value)
        if (row, bit.name) not in self._lines:
            is_set = self._decoded(self._column_bits, len(self._number), bit.beat) & self._lines[bit.name,]
            self._lines[row, bit.name] = self._circuit.wire(f"row{row}_{bit.name}", is_set)
        return self._lines[row, bit.name]

    def register(self, name: str, bits: Sequence[_Kept]) -> Value:
        register = self._circuit.signal(name, len(bits))
        column = self._decoded(0, self._column_bits, bits[0].beat).replicate(len(bits))
        arriving = Cat(self._row(bit) for bit in bits) & column
        return self._circuit.drive(register, register & self._keeps.replicate(len(bits)) | arriving)
