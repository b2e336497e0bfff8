"""From an integer netlist to a graph of LUTs, carry chains and registers."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from neurohw.hdl.family import Family
from neurohw.hdl.parallel import arithmetic
from neurohw.hdl.parallel.forms import Forms
from neurohw.hdl.parallel.graph import FALSE, TRUE, Bit, Graph, InputBits, LoopNode, NamedValue, State
from neurohw.hdl.parallel.heap import add_for_sharing
from neurohw.hdl.parallel.sums import Sum
from neurohw.hdl.parallel.units import Unit, Units
from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist, Port
from neurohw.integer.ranges import Range, body_ranges
from neurohw.netlist import ArgMax, Choose, Delay, Extremum, Input, Iterate, Mac, Netlist, Product, Scan, TruthTable

Code = tuple[int, int]
"""The offset and the width with which bits stand for a value."""

_SETTLED: Code = 0, 1
_MAX_STEM = 60


def lower(design: IntegerNetlist, family: Family) -> Graph:
    """The design as a graph, with `InputBits` for each input port and the bits of `y` as its outputs."""
    design = design.expanded
    graph = Graph(family)
    inputs = [_read_port(graph, port, index) for index, port in enumerate(design.inputs)]
    lowering = _UnitLowering(graph, design.netlist, design.ranges)
    for port, number in sorted(zip(design.outputs, lowering.run(inputs), strict=True), key=lambda pair: pair[0].lsb):
        graph.outputs += lowering.output_bits(number, 0, port.width, signed=port.signed)
    lowering.record_names()
    return graph


def _read_port(graph: Graph, port: Port, index: int) -> Sum:
    bits = graph.add(InputBits(f"x_{index}", []), port.width).outputs
    signs = [1] * (port.width - 1) + [-1 if port.signed else 1]
    return Sum.of(((bit, signs[place] << place) for place, bit in enumerate(bits)), 0)


def _stems(netlist: Netlist) -> dict[str, str]:
    """A distinct Verilog identifier for each net."""
    stems: dict[str, str] = {}
    taken = set()
    for cell in netlist.cells:
        stem = re.sub(r"\W+", "_", cell.name, flags=re.ASCII).strip("_")[:_MAX_STEM]
        stem = stem if stem[:1].isalpha() else f"n{stem}"
        while stem in taken:
            stem += f"_net{len(stems)}"
        stems[cell.name] = stem
        taken.add(stem)
    return stems


class _UnitLowering:
    def __init__(self, graph: Graph, netlist: Netlist, ranges: Mapping[str, Range]) -> None:
        self.graph = graph
        self.netlist = netlist
        self.ranges = ranges
        self.units = Units(netlist, ranges)
        self.stems = _stems(netlist)
        self.live = self.units.live
        self.values: dict[int, Sum] = {}
        self.forms = Forms(self.live, graph.family)
        self._states: list[tuple[Unit, State, int, int]] = []
        self._looped: dict[str, list[Sum]] = {}

    def run(self, inputs: Sequence[Sum]) -> list[int]:
        """Lower every live unit, and return the numbers of the outputs."""
        numbers = (number for cell in self.netlist.inputs for number in self.units.numbers[cell.name].tolist())
        given = dict(zip(numbers, inputs, strict=True))
        for number, unit in self.live.items():
            self._enter(unit)
            value = given[number] if isinstance(unit.cell, Input) else self._lower(number, unit)
            self.values[number] = self._settle(number, unit, value.within(unit.low, unit.high))
        for state in self._states:
            self._feed(*state)
        return self.units.outputs

    def _enter(self, unit: Unit) -> None:
        self.graph.name = f"{self.stems[unit.cell.name]}_{unit.index}"
        self.graph.cell = unit.cell.name

    def _settle(self, number: int, unit: Unit, value: Sum) -> Sum:
        """A sum with one reader joins that reader's heap. One with several is added up here, once."""
        if number in self.forms.last_cuts:
            return arithmetic.to_word(self.graph, value, self.forms.last_cuts[number])
        others = [reader for reader in unit.readers if reader not in self.forms.terms]
        if value.word is not None or len(others) + self.forms.uses[number] <= 1:
            return value
        if not self.forms.uses[number] and len(value.weights) <= self.graph.lut_inputs:
            return value
        # Shifts, ports and comparisons with zero are free on two's complement.
        return arithmetic.to_word(self.graph, value, max(unit.width - 1, 0) if others else 0)

    def _lower(self, number: int, unit: Unit) -> Sum:
        graph = self.graph
        cell = unit.cell
        if unit.is_constant:
            return Sum.constant(unit.low)
        if isinstance(cell, Delay):
            return self._open_state(unit, int(cell.initial.flat[unit.index]))
        if isinstance(cell, Mac):
            return self._add(number, int(cell.unrolled[1][unit.index]))
        operands = [self.values[operand] for operand in unit.operands]
        match cell:
            case Narrow():
                shift, low, high = (int(unit.own(parameter)) for parameter in (cell.shift, cell.low, cell.high))
                return arithmetic.narrow(graph, operands[0], shift, low, high, cell.rounding)
            case Threshold():
                return arithmetic.count_levels(graph, operands[0], unit.own(cell.levels))
            case Lookup():
                return arithmetic.look_up(graph, operands[0], unit.own(cell.table), int(unit.own(cell.first)))
            case TruthTable():
                return arithmetic.truth_table(graph, operands, unit.own(cell.table))
            case Product():
                return arithmetic.multiply(graph, *operands)
            case Extremum(largest=True) | ArgMax():
                return arithmetic.largest(graph, operands, wants_index=isinstance(cell, ArgMax))
            case Extremum():
                negated = [Sum.combine([(operand, -1)]) for operand in operands]
                return Sum.combine([(arithmetic.largest(graph, negated, wants_index=False), -1)])
            case Choose():
                return arithmetic.choose(graph, arithmetic.at_least(graph, operands[0], 1), *operands[1:])
            case Iterate():
                if cell.name not in self._looped:
                    self._looped[cell.name] = self._loop(cell, operands)
                return self._looped[cell.name][unit.index]
        raise cell.unknown_to("the parallel back end")

    def _add(self, number: int, bias: int = 0) -> Sum:
        return Sum.combine([(self._term(value), weight) for value, weight in self.forms.terms[number]], bias)

    def _term(self, number: int) -> Sum:
        """Slices and shared sums are built when the first MAC reads them."""
        if number not in self.values and number in self.forms.slices:
            unit, start, stop = self.forms.slices[number]
            self.values[number] = arithmetic.take_bits(self.graph, self.values[unit], start, stop)
        elif number not in self.values:
            reader = self.graph.name
            self.graph.name = f"shared{number - self.forms.first_shared}"
            self.graph.shared_sums.add(self.graph.name)
            self.values[number] = add_for_sharing(self.graph, self._add(number), self.forms.uses[number])
            self.graph.name = reader
        return self.values[number]

    def _open_state(self, unit: Unit, initial: int) -> Sum:
        """The register holds the difference in bits from its initial code, since FPGA registers start at zero."""
        offset, width = arithmetic.plain_code(unit.low, unit.high)
        node = self.graph.add(State(self.graph.name, []), width)
        self._states.append((unit, node, offset, initial - offset))
        return Sum.of_word(_flipped(node.outputs, initial - offset), offset)

    def _feed(self, unit: Unit, node: State, offset: int, initial: int) -> None:
        self._enter(unit)
        value, *enable = (self.values[operand] for operand in unit.operands)
        node.inputs = _flipped(arithmetic.to_bits(self.graph, value, offset, len(node.outputs)), initial)
        node.inputs.append(arithmetic.at_least(self.graph, enable[0], 1) if enable else TRUE)

    def _loop(self, cell: Iterate, operands: Sequence[Sum]) -> list[Sum]:
        """The units of an iterate or a scan cell. Its body is a graph of its own, which one node runs in rounds."""
        ranges = body_ranges(cell, [self.ranges[net] for net in cell.inputs])
        is_scan = isinstance(cell, Scan)
        ports = [port.name for port in cell.body.inputs]
        state = _codes(ranges, ports[:1])
        step = _codes(ranges, ports[1:2]) if is_scan else []
        fixed = _codes(ranges, ports[2:] if is_scan else ports[1:])
        collected = _codes(ranges, cell.body.outputs[1:]) if is_scan else []
        pairs = zip(operands, state + step * cell.limit + fixed, strict=True)
        inputs = [bit for operand, code in pairs for bit in arithmetic.to_bits(self.graph, operand, *code)]

        body = Graph(self.graph.family)
        sources = [InputBits("state", []), InputBits("slice", []), InputBits("fixed", [], is_held=True)]
        words = []
        for source, codes in zip(sources, (state, step, fixed), strict=True):
            words += _words(body.add(source, _total_width(codes)).outputs, codes)
        inner = _UnitLowering(body, cell.body, ranges)
        results = inner.run(words)
        for number, code in zip(results, state + collected, strict=False):
            body.outputs += inner.output_bits(number, *code)
        body.outputs.append(FALSE if is_scan else arithmetic.at_least(body, inner.values[results[-1]], 1))
        self.graph.table_bits += body.table_bits

        sliced = sources[1] if is_scan else None
        node = LoopNode(self.stems[cell.name], inputs, body, cell.limit, sliced, _total_width(collected))
        given = [*state, *collected * cell.limit, _SETTLED]
        return _words(self.graph.add(node, _total_width(given)).outputs, given)

    def output_bits(self, number: int, offset: int, width: int, *, signed: bool = False) -> list[Bit]:
        """The low bits of a unit less `offset`. They become the unit's value, so that it gets its name."""
        self._enter(self.live[number])
        value = self.values[number]
        bits = arithmetic.to_bits(self.graph, value, offset, width)
        if value.word is None:
            sign = signed << width - 1
            self.values[number] = Sum.of_word(_flipped(bits, sign), offset - sign, value.bounds)
        return bits

    def record_names(self) -> None:
        for number, unit in self.live.items():
            word = self.values[number].word
            if word:
                self._enter(unit)
                named = NamedValue(unit.cell.name, unit.index, self.graph.name, tuple(word), self.values[number].offset)
                self.graph.named.append(named)


def _codes(ranges: Mapping[str, Range], nets: Sequence[str]) -> list[Code]:
    """The code of each unit of the nets."""
    return [arithmetic.plain_code(*bounds) for net in nets for bounds in np.transpose(ranges[net]).tolist()]


def _total_width(codes: Sequence[Code]) -> int:
    return sum(width for _, width in codes)


def _words(bits: Sequence[Bit], codes: Sequence[Code]) -> list[Sum]:
    """The numbers that consecutive bits spell, given the offset and the width of each."""
    rest = iter(bits)
    return [Sum.of_word([next(rest) for _ in range(width)], offset) for offset, width in codes]


def _flipped(bits: Sequence[Bit], mask: int) -> list[Bit]:
    return [bit ^ (mask >> place & 1) for place, bit in enumerate(bits)]
