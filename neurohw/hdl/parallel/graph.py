"""A circuit as the cells of an FPGA see it: four-input tables, carry chains and registers on single bits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

Bit = int
"""Twice the number of a wire, plus one for its inverse. So `bit ^ 1` is a free NOT."""

FALSE, TRUE = 0, 1
LUT_INPUTS = 4
LUT_DELAY, CHAIN_DELAY = 1, 2
"""In units of about a nanosecond on an ECP5, routing included."""

_COLUMNS_PER_DELAY = 32
_ALL = 0xFFFF
_VARIABLES = (0xAAAA, 0xCCCC, 0xF0F0, 0xFF00)


@dataclass(eq=False, slots=True)
class Node:
    """`name` is that of the neuron that the node was built for."""

    name: str
    inputs: list[Bit]
    outputs: Sequence[Bit] = field(init=False)

    @property
    def delay(self) -> int:
        return 0


@dataclass(eq=False, slots=True)
class Source(Node):
    """Input bits. `is_held` promises that they stay steady until the result has been taken."""

    is_held: bool = False


@dataclass(eq=False, slots=True)
class Lut(Node):
    """Gives the bit of `table` that the inputs address, the first input lowest. No input is inverted."""

    table: int

    @property
    def delay(self) -> int:
        return LUT_DELAY


@dataclass(eq=False, slots=True)
class Chain(Node):
    """An adder. It reads a carry and then two bits for each column, and gives each column's sum and a carry."""

    @property
    def columns(self) -> int:
        return len(self.inputs) // 2

    @property
    def delay(self) -> int:
        return CHAIN_DELAY + self.columns // _COLUMNS_PER_DELAY


@dataclass(eq=False, slots=True)
class State(Node):
    """A register that resets to zero. It reads its next bits and then an enable, once for each sample."""


@dataclass(eq=False, slots=True)
class Repeat(Node):
    """An iterate cell. It reads a state and then the fixed bits, and gives the final state and `settled`."""

    body: "Graph"
    limit: int


class NamedValue(NamedTuple):
    """A unit of the netlist whose value is `offset` plus the number that `bits` spell."""

    net: str
    unit: int
    name: str
    bits: tuple[Bit, ...]
    offset: int


AnyNode = TypeVar("AnyNode", bound=Node)


class Graph:
    """Nodes in dependency order, but for the inputs of `State`. New nodes are called `name`."""

    def __init__(self) -> None:
        self.name = ""
        self.nodes: list[Node] = []
        self.outputs: list[Bit] = []
        self.named: list[NamedValue] = []
        self.drivers: dict[Bit, Node] = {}
        """By the bit that is not inverted."""
        self._depths = [-1]
        self._luts: dict[tuple[int, ...], Bit] = {}
        self._wired: set[Bit] = set()

    def add(self, node: AnyNode, width: int) -> AnyNode:
        first = 2 * len(self._depths)
        node.outputs = range(first, first + 2 * width, 2)
        self._depths += [max(map(self.depth, node.inputs), default=0) + node.delay] * width
        self.drivers.update(dict.fromkeys(node.outputs, node))
        self.nodes.append(node)
        if not isinstance(node, Lut | Chain):
            self._wired.update(node.outputs)
        return node

    def depth(self, bit: Bit) -> int:
        return self._depths[bit >> 1]

    def needs_inverter(self, bit: Bit) -> bool:
        """A chain cannot invert what it reads. A table can give either polarity, so its first reader chooses."""
        return bit ^ 1 in self._wired and bit not in self._wired

    def chain(self, inputs: list[Bit]) -> Sequence[Bit]:
        """The sums and the carry of an adder: see `Chain`."""
        if len(inputs) == 1:
            return inputs
        # A column that adds a wire to itself only hands both carries on, and nextpnr-ice40 can hang on routing it.
        for place in range(1, len(inputs), 2):
            if inputs[place] == inputs[place + 1] > TRUE:
                return [*self.chain(inputs[:place]), *self.chain(inputs[place + 1 :])]
        self._wired.update(bit for bit in inputs if bit > TRUE)
        return self.add(Chain(self.name, inputs), len(inputs) // 2 + 1).outputs

    def lut(self, table: int, *inputs: Bit) -> Bit:
        """A function of up to four bits. It swallows the tables before it where they fit, and is built only once."""
        leaves = {bit & ~1 for bit in inputs if bit > TRUE}
        for leaf in sorted(leaves, reverse=True):
            driver = self.drivers[leaf]
            if isinstance(driver, Lut) and len(merged := leaves.union(driver.inputs) - {leaf}) <= LUT_INPUTS:
                leaves = merged
        order = sorted(leaves)
        patterns = {FALSE: 0, **dict(zip(order, _VARIABLES, strict=False))}
        used, table, inverted = _normalise(_compose(table, tuple(self._pattern(bit, patterns) for bit in inputs)))
        kept = [order[place] for place in used]
        if len(kept) < 2:
            return (kept[0] if kept else FALSE) ^ inverted
        if (key := (table, *kept)) not in self._luts:
            self._luts[key] = self.add(Lut(self.name, kept, table), 1).outputs[0]
        return self._luts[key] ^ inverted

    def _pattern(self, bit: Bit, patterns: dict[Bit, int]) -> int:
        """The truth table of `bit` over the leaves in `patterns`."""
        if (pattern := patterns.get(bit & ~1)) is None:
            driver = self.drivers[bit & ~1]
            assert isinstance(driver, Lut)
            pattern = _compose(driver.table, tuple(self._pattern(inner, patterns) for inner in driver.inputs))
        return pattern ^ _ALL * (bit & 1)

    def cone(self, bits: Sequence[Bit], first: Bit = TRUE + 1) -> set[Bit]:
        """The wires that `bits` depend on, themselves included, from the wire `first` on."""
        found: set[Bit] = set()
        expanded: dict[Node, int] = {}
        pending = list(bits)
        while pending:
            bit = pending.pop() & ~1
            if bit < first or bit in found:
                continue
            found.add(bit)
            node = self.drivers[bit]
            if isinstance(node, State):
                pending += node.inputs[node.outputs.index(bit)], node.inputs[-1]
                continue
            needed = 2 * node.outputs.index(bit) + 3 if isinstance(node, Chain) else len(node.inputs)
            if needed > (done := expanded.get(node, 0)):
                pending += node.inputs[done:needed]
                expanded[node] = needed
        return found

    @property
    def sources(self) -> list[Source]:
        return [node for node in self.nodes if isinstance(node, Source)]

    @property
    def next_wire(self) -> Bit:
        return 2 * len(self._depths)


@lru_cache(maxsize=1 << 16)
def _compose(table: int, patterns: tuple[int, ...]) -> int:
    """The 16-row truth table of `table` applied to inputs with the given truth tables."""
    if not patterns:
        return _ALL * (table & 1)
    half, last = 1 << len(patterns) - 1, patterns[-1]
    low, high = _compose(table & (1 << half) - 1, patterns[:-1]), _compose(table >> half, patterns[:-1])
    return high & last | low & ~last


@lru_cache(maxsize=1 << 16)
def _normalise(pattern: int) -> tuple[tuple[int, ...], int, int]:
    """The variables that matter, the table over them with a zero in its first row, and whether that inverted it."""
    used = tuple(place for place, ones in enumerate(_VARIABLES) if (pattern & ones) >> (1 << place) != pattern & ~ones)
    inverted = pattern & 1
    rows = (sum((row >> index & 1) << place for index, place in enumerate(used)) for row in range(1 << len(used)))
    return used, sum((pattern >> source & 1 ^ inverted) << row for row, source in enumerate(rows)), inverted


def with_inverted_inputs(table: int, inversions: Sequence[int]) -> int:
    """The table that gives the same output when the marked inputs arrive inverted."""
    patterns = tuple(ones ^ _ALL * flag for ones, flag in zip(_VARIABLES, inversions, strict=False))
    return _compose(table, patterns) & (1 << (1 << len(inversions))) - 1
