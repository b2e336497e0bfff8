"""What logic costs in a library, in gate equivalents, and how long it takes."""

from functools import cached_property
from itertools import permutations, product
from statistics import fmean

import numpy as np

from neurohw.hdl.chip.cells import variable_tables
from neurohw.hdl.chip.library import CARRY, Library
from neurohw.netlist.values import Array

ADDER_DELAY = 5
"""In the unit of a stage's delay, in which an AND among other gates takes 1, an XOR 2 and any other table 3."""
MAJORITY_DELAY = 3
"""That of an adder whose sum is not read, as in a comparison."""

_FUNCTIONS = 256
_TRUE = _FUNCTIONS - 1
_LITERALS = [table ^ inversion for table in variable_tables(3) for inversion in (0, _TRUE)]
_XOR, _XNOR = 0b0110, 0b1001
_MUX = 0b11001010
_MERGED_SHARE = 0.6
"""The share of ANDs and ORs that end up in a cell with another."""
_ROUNDS = 3
_GATES_PER_CELL = 1.5
"""On a path, after mapping."""


def _applied(table: int, operands: tuple[int, ...]) -> int:
    """A function of some literals, as a truth table of three inputs."""
    rows = (sum((operand >> row & 1) << place for place, operand in enumerate(operands)) for row in range(8))
    return sum((table >> address & 1) << row for row, address in enumerate(rows))


class CellPrices:
    """Inversions are taken to be free here, since mapping hides most of them in its choice of cells."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.inverter = library.in_gates(library.inverter.area)
        self.flip_flop = library.in_gates(library.flip_flop.area) if library.flip_flop else 0.0
        pairs = [library.in_gates(cell.area) / 2 for cell in library.gates(3)[:2]]
        self.gate = 1 - _MERGED_SHARE * (1 - min(fmean(pairs or [1]), 1))
        """An AND or an OR of two inputs, among others."""
        self.mux = self.table(_MUX, 3)
        self.adder = 2 * self.table(_XOR, 2) + self.table(CARRY, 3) / 2
        """Made of gates, its carry shares the first XOR."""
        if library.full_adder is not None:
            self.adder = library.in_gates(library.full_adder.area)

    def table(self, table: int, inputs: int) -> float:
        """Any function of up to three inputs, from its cheapest cells."""
        rows = 1 << inputs
        return float(self._tables[sum(table << start for start in range(0, 8, rows))])

    @cached_property
    def _tables(self) -> Array:
        library = self._library
        prices = np.full(_FUNCTIONS, np.inf)
        prices[[0, _TRUE, *_LITERALS]] = 0
        for inputs in 2, 3:
            for cell in library.gates(inputs):
                (table,) = cell.outputs.values()
                for variables, inversions in product(permutations(variable_tables(3), inputs), range(1 << inputs)):
                    literals = tuple(each ^ _TRUE * (inversions >> place & 1) for place, each in enumerate(variables))
                    function = _applied(table, literals)
                    prices[function] = min(prices[function], library.in_gates(cell.area))
        xors = library.gates(2, _XOR, _XNOR)
        xor = library.in_gates(xors[0].area) if xors else np.inf
        first, second = np.indices((_FUNCTIONS, _FUNCTIONS)).reshape(2, -1)
        for _ in range(_ROUNDS):
            prices = np.minimum(prices, prices[::-1])
            operands = prices[first] + prices[second]
            np.minimum.at(prices, first & second, operands + self.gate)
            np.minimum.at(prices, first ^ second, operands + xor)
        return np.minimum(prices, prices[::-1])

    @cached_property
    def delay_unit(self) -> float:
        """In seconds: long enough for the full adder, and for a usual gate."""
        library = self._library
        gates = [library.unit_gate, *library.gates(3)[:3]]
        gate = fmean(map(library.usual_delay, gates)) / _GATES_PER_CELL
        adder = 4 * gate * _GATES_PER_CELL if library.full_adder is None else library.usual_delay(library.full_adder)
        return max(gate, adder / ADDER_DELAY)
