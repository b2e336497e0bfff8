"""The integer netlist as gates, written straight from its cells' definitions and sharing nothing with a back end."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import Range, body_ranges
from neurohw.netlist import (
    ArgMax,
    Cell,
    Choose,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    Netlist,
    Product,
    Rounding,
    Scan,
    Select,
    TruthTable,
)
from neurohw.netlist.number_format import code_range, width_of
from neurohw.netlist.values import per_unit
from neurohw.verify.formal.aig import FALSE, TRUE, Vector, weighted
from neurohw.verify.formal.solver import Solver
from neurohw.verify.harness.framing import packed_width
from neurohw.verify.sim.words import constant_bits, extend

Match = Callable[[int], int]
"""May swap a literal for an equal one."""


class Number(NamedTuple):
    bits: Vector
    signed: bool

    @classmethod
    def of(cls, value: int) -> "Number":
        return cls(constant_bits(value, width_of(value, value)), value < 0)

    def resized(self, width: int) -> Vector:
        return extend(self.bits, width, self.signed)

    def terms(self, factor: int = 1) -> list[tuple[int, int]]:
        terms = weighted(self.bits, factor)
        return [*terms[:-1], (self.bits[-1], -terms[-1][1])] if self.signed and terms else terms


def _bounds(ranges: Range) -> Iterator[tuple[int, int]]:
    return zip(ranges.low.tolist(), ranges.high.tolist(), strict=True)


def _fitted(number: Number, low: int, high: int) -> Number:
    return Number(number.resized(width_of(low, high)), low < 0)


class Reference:
    """One step of a design. Its state is the bits of every delay's units, in two's complement."""

    def __init__(self, design: IntegerNetlist, solver: Solver) -> None:
        design = design.expanded
        self.design = design
        self.solver = solver
        self.aig = solver.aig
        self.netlist = design.netlist.pruned()
        self.delays = [cell for cell in self.netlist.cells if isinstance(cell, Delay)]
        self.initial = self._state_bits(
            {cell.name: list(map(Number.of, cell.initial.ravel().tolist())) for cell in self.delays}
        )

    def _state_bits(self, held: Mapping[str, Sequence[Number]]) -> Vector:
        pairs = (zip(held[cell.name], _bounds(self.design.ranges[cell.name]), strict=True) for cell in self.delays)
        return [bit for units in pairs for number, bounds in units for bit in _fitted(number, *bounds).bits]

    def _held(self, state: Vector) -> dict[str, list[Number]]:
        bits = iter(state)
        return {
            cell.name: [
                Number([next(bits) for _ in range(width_of(low, high))], low < 0)
                for low, high in _bounds(self.design.ranges[cell.name])
            ]
            for cell in self.delays
        }

    def within_ranges(self, state: Vector) -> Vector:
        """`state`, with each unit clamped to the range that it never leaves."""
        held = self._held(state)
        for name, units in held.items():
            units[:] = (
                self._clamp(u, *bounds) for u, bounds in zip(units, _bounds(self.design.ranges[name]), strict=True)
            )
        return self._state_bits(held)

    def spellings(self, state: Vector) -> Vector:
        """The bits that a register might hold: those of `state`, then those of each unit counted from its least."""
        bits = list(state)
        for name, units in self._held(state).items():
            for unit, (low, high) in zip(units, _bounds(self.design.ranges[name]), strict=True):
                bits += self.aig.total(unit.terms(), -low, (high - low).bit_length()) if low else []
        return bits

    def step(self, x: Vector, state: Vector, match: Match | None = None) -> tuple[Vector, Vector]:
        """The bits of `y`, and the next state."""
        design = self.design
        netlist = self.netlist
        codes = iter(Number(x[port.lsb : port.lsb + port.width], port.signed) for port in design.inputs)
        values = {cell.name: [next(codes) for _ in range(netlist.size(cell.name))] for cell in netlist.inputs}
        values = self._evaluate(netlist, design.ranges, values | self._held(state), match)
        y = [FALSE] * packed_width(design.outputs)
        for port, number in zip(design.outputs, (unit for net in netlist.outputs for unit in values[net]), strict=True):
            y[port.lsb : port.lsb + port.width] = number.resized(port.width)
        following = {}
        for cell in self.delays:
            fed, *enable = (values[net] for net in cell.inputs)
            following[cell.name] = self._choose_each(enable[0], fed, values[cell.name]) if enable else fed
        state = self._state_bits(following)
        return (list(map(match, y)), list(map(match, state))) if match else (y, state)

    def _evaluate(
        self, netlist: Netlist, ranges: Mapping[str, Range], values: dict[str, list[Number]], match: Match | None
    ) -> dict[str, list[Number]]:
        for cell in netlist.order:
            if isinstance(cell, Input | Delay):
                continue
            units = values[cell.name] = []
            numbers = self._units(cell, [values[net] for net in cell.inputs], ranges)
            for number, (low, high) in zip(numbers, _bounds(ranges[cell.name]), strict=True):
                self.solver.check_time()
                unit = Number.of(low) if low == high else _fitted(number, low, high)
                # A sum seldom exists in the circuit as it does here, and a search for it would be wasted.
                is_sought = match and not isinstance(cell, Mac | Select | Join)
                units.append(Number(list(map(match, unit.bits)), unit.signed) if match and is_sought else unit)
        return values

    def _units(self, cell: Cell, inputs: list[list[Number]], ranges: Mapping[str, Range]) -> Iterator[Number]:
        x = inputs[0] if inputs else []
        bounds = _bounds(ranges[cell.name])
        match cell:
            case Mac():
                matrix, bias = cell.unrolled
                starts = matrix.indptr.tolist()
                columns = matrix.indices.tolist()
                weights = matrix.data.tolist()
                for unit, (low, high) in enumerate(bounds):
                    terms = [term for i in range(*starts[unit : unit + 2]) for term in x[columns[i]].terms(weights[i])]
                    yield Number(self.aig.total(terms, int(bias[unit]), width_of(low, high)), low < 0)
            case Product():
                for a, b, (low, high) in zip(x, inputs[1], bounds, strict=True):
                    terms = [(self.aig.both(p, q), v * w) for p, v in a.terms() for q, w in b.terms()]
                    yield Number(self.aig.total(terms, 0, width_of(low, high)), low < 0)
            case Narrow():
                for number, shift, low, high in zip(
                    x, *(each.tolist() for each in cell.parameters(len(x))), strict=True
                ):
                    yield self._clamp(self._shift_right(number, shift, cell.rounding), low, high)
            case Threshold():
                for number, levels in zip(x, per_unit(cell.levels, len(x)).tolist(), strict=True):
                    reached = [(self._less(number, Number.of(level)) ^ 1, 1) for level in levels]
                    yield Number(self.aig.total(reached, 0, len(levels).bit_length()), False)
            case Lookup():
                for number, row, first in zip(x, cell.table_rows(len(x)), per_unit(cell.first, len(x)), strict=True):
                    yield self._look_up(number, cell.table[row].tolist(), int(first))
            case TruthTable():
                bits = [self._less(Number.of(0), number) for number in x]
                for pins, row in zip(cell.pins.tolist(), cell.table_rows, strict=True):
                    yield self._look_up(Number([bits[pin] for pin in pins], False), cell.table[row].tolist(), 0)
            case Extremum():
                yield from (self._best([x[i] for i in group], cell.largest)[0] for group in cell.members(len(x)))
            case ArgMax():
                yield self._best(x, largest=True)[1]
            case Select():
                yield from (x[index] for index in cell.indices.ravel().tolist())
            case Join():
                yield from (number for net in inputs for number in net)
            case Choose():
                yield from self._choose_each(*inputs)
            case Scan():
                yield from self._scan(cell, inputs, body_ranges(cell, [ranges[net] for net in cell.inputs]))
            case Iterate():
                yield from self._iterate(cell, inputs, body_ranges(cell, [ranges[net] for net in cell.inputs]))
            case Constant():
                yield from map(Number.of, cell.values.ravel().astype(np.int64).tolist())
            case _:
                raise cell.unknown_to("the prover")

    def _less(self, a: Number, b: Number) -> int:
        width = max(len(a.bits), len(b.bits)) + 1
        *p, p_sign = a.resized(width)
        *q, q_sign = b.resized(width)
        return self.aig.less([*p, p_sign ^ 1], [*q, q_sign ^ 1])

    def _choose(self, condition: int, if_true: Number, if_false: Number) -> Number:
        signed = if_true.signed or if_false.signed
        width = max(len(each.bits) + (signed and not each.signed) for each in (if_true, if_false))
        return Number(self.aig.choose(condition, if_false.resized(width), if_true.resized(width)), signed)

    def _choose_each(self, conditions: list[Number], if_true: list[Number], if_false: list[Number]) -> list[Number]:
        holds = per_unit(np.array([self._less(Number.of(0), each) for each in conditions]), len(if_true)).tolist()
        return list(map(self._choose, holds, if_true, if_false))

    def _clamp(self, number: Number, low: int, high: int) -> Number:
        least, most = code_range(len(number.bits), number.signed)
        is_below = self._less(number, Number.of(low)) if least < low else FALSE
        is_above = self._less(Number.of(high), number) if most > high else FALSE
        return self._choose(is_above, Number.of(high), self._choose(is_below, Number.of(low), number))

    def _shift_right(self, number: Number, shift: int, rounding: Rounding) -> Number:
        bits = number.resized(max(len(number.bits), shift) + 2)
        kept = Number(bits[shift:], True)
        is_negative = bits[-1]
        half = bits[shift - 1] if shift else FALSE
        beyond_half = self.aig.any_of(bits[: max(shift - 1, 0)])
        both = self.aig.both
        either = self.aig.either
        rounds_up = {
            Rounding.FLOOR: FALSE,
            Rounding.CEILING: either(half, beyond_half),
            Rounding.TOWARD_ZERO: both(is_negative, either(half, beyond_half)),
            Rounding.HALF_UP: half,
            Rounding.HALF_EVEN: both(half, either(beyond_half, kept.bits[0])),
            Rounding.HALF_AWAY: both(half, either(beyond_half, is_negative ^ 1)),
        }[rounding]
        return Number(self.aig.total([*kept.terms(), (rounds_up, 1)], 0, len(kept.bits)), True)

    def _look_up(self, number: Number, table: list[int], first: int) -> Number:
        address = self.aig.total(number.terms(), -first, (len(table) - 1).bit_length())
        columns = ([entry >> place & 1 for entry in table] for place in range(width_of(min(table), max(table))))
        return Number([self.aig.select(address, each.__getitem__, len(table) - 1) for each in columns], min(table) < 0)

    def _best(self, rivals: list[Number], largest: bool) -> tuple[Number, Number]:
        """The extreme value, and the lowest index that has it."""
        best = rivals[0]
        index = Number.of(0)
        for place, rival in enumerate(rivals[1:], 1):
            wins = self._less(best, rival) if largest else self._less(rival, best)
            best = self._choose(wins, rival, best)
            index = self._choose(wins, Number.of(place), index)
        return best, index

    def _scan(self, cell: Scan, inputs: list[list[Number]], ranges: Mapping[str, Range]) -> list[Number]:
        state, sequence, *fixed = inputs
        history = list[Number]()
        names = [port.name for port in cell.body.inputs]
        size = len(sequence) // cell.limit
        for start in range(0, len(sequence), size):
            given = dict(zip(names, [state, sequence[start : start + size], *fixed], strict=True))
            values = self._evaluate(cell.body, ranges, given, None)
            state = values[cell.body.outputs[0]]
            history += [number for net in cell.body.outputs[1:] for number in values[net]]
        return [*state, *history]

    def _iterate(self, cell: Iterate, inputs: list[list[Number]], ranges: Mapping[str, Range]) -> list[Number]:
        state = inputs[0]
        running = TRUE
        names = [port.name for port in cell.body.inputs]
        for _ in range(cell.limit):
            values = self._evaluate(cell.body, ranges, dict(zip(names, [state, *inputs[1:]], strict=True)), None)
            following, (stop,) = (values[net] for net in cell.body.outputs)
            state = [self._choose(running, new, old) for new, old in zip(following, state, strict=True)]
            running = self.aig.both(running, self._less(Number.of(0), stop) ^ 1)
        return [*state, Number([running ^ 1], False)]
