"""A circuit as the cells of an FPGA see it: LUTs, carry chains, multipliers and registers on single bits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

from amaranth.hdl import Shape

from neurohw.hdl.chip.prices import ADDER_DELAY
from neurohw.hdl.family import Family

Bit = int
"""Twice the number of a wire, plus one for its inverse. So `bit ^ 1` is a free NOT."""

FALSE = 0
TRUE = 1
LUT_DELAY, CHAIN_DELAY, DSP_DELAY = 1, 2, 4
"""In units of about a nanosecond on an ECP5, routing included."""

_COLUMNS_PER_DELAY = 32
ALL_ROWS = (1 << 64) - 1
VARIABLES = tuple(sum(1 << row for row in range(64) if row >> place & 1) for place in range(6))
"""The truth table of each input of the largest LUT."""


@dataclass(eq=False, slots=True)
class LogicNode:
    """`name` is that of the neuron that the node was built for, and `cell` that of the neuron's cell."""

    name: str
    inputs: list[Bit]
    outputs: Sequence[Bit] = field(init=False)
    cell: str = field(init=False)

    @property
    def delay(self) -> int:
        return 0

    @property
    def cells(self) -> int:
        """About what the node costs."""
        return len(self.outputs)

    def inputs_for(self, output: int) -> int:
        """How many of the inputs, from the first, the output in that place depends on."""
        return len(self.inputs)

    def needs_upright(self, inputs: Sequence[Bit]) -> Sequence[Bit]:
        """Those of its live `inputs` that the node cannot invert for free."""
        return inputs


@dataclass(eq=False, slots=True)
class InputBits(LogicNode):
    """Input bits. `is_held` promises that they stay steady until the result has been taken."""

    is_held: bool = False


@dataclass(eq=False, slots=True)
class Lut(LogicNode):
    """Gives the bit of `table` that the inputs address, the first input lowest. No input is inverted."""

    table: int
    own_delay: int = LUT_DELAY

    @property
    def delay(self) -> int:
        return self.own_delay

    def needs_upright(self, inputs: Sequence[Bit]) -> Sequence[Bit]:
        return ()


@dataclass(eq=False, slots=True)
class CarryChain(LogicNode):
    """An adder. It reads a carry and then two bits for each column, and gives each column's sum and a carry."""

    @property
    def columns(self) -> int:
        return len(self.inputs) // 2

    @property
    def delay(self) -> int:
        return CHAIN_DELAY + self.columns // _COLUMNS_PER_DELAY

    def inputs_for(self, output: int) -> int:
        return 2 * output + 3


@dataclass(eq=False, slots=True)
class FullAdder(LogicNode):
    """A chip's cell, which reads three bits and gives their sum and their carry."""

    own_delay: int = ADDER_DELAY

    @property
    def delay(self) -> int:
        return self.own_delay


@dataclass(eq=False, slots=True)
class TernaryAdder(LogicNode):
    """A carry chain with a dual-output LUT before each column, which together hold one or two full `adders`.

    It reads a carry and then each column's own bits, and gives each column's sum and a carry for each adder of the
    last. In a column of two adders the LUT adds three bits, and sends their majority on to the next column's LUT.
    The fourth bit, which is the majority from below if there is one, goes to the LUT and also past it to the chain.

    A first column that has two adders and a carry that is no constant starts a (1,5;3) counter. The carry takes the
    way past the LUT, so the fourth bit must leave through the LUT, and the next column works the majority out again.
    """

    adders: tuple[int, ...]

    @property
    def is_counter(self) -> bool:
        return self.adders[0] == 2 and self.inputs[0] > TRUE

    def columns(self, inputs: Sequence[Bit]) -> list[Sequence[Bit]]:
        """The bits of each column that `inputs` reach."""
        ends = [1, *map(self.inputs_for, range(len(self.adders)))]
        return [inputs[start:stop] for start, stop in pairwise(ends) if stop <= len(inputs)]

    @property
    def delay(self) -> int:
        return CHAIN_DELAY + LUT_DELAY * (2 in self.adders[self.is_counter :]) + len(self.adders) // _COLUMNS_PER_DELAY

    @property
    def cells(self) -> int:
        return len(self.adders)

    def inputs_for(self, output: int) -> int:
        reached = self.adders[: output + 1]
        return sum(reached) + reached[-1] + len(reached)

    def needs_upright(self, inputs: Sequence[Bit]) -> Sequence[Bit]:
        return [inputs[0], *(bits[3] for bits in self.columns(inputs)[self.is_counter :] if len(bits) == 4)]


@dataclass(eq=False, slots=True)
class Multiplier(LogicNode):
    """A product for DSP blocks. It reads the bits of two factors of these `shapes`, and gives two's complement."""

    shapes: tuple[Shape, Shape]

    @property
    def delay(self) -> int:
        return DSP_DELAY


@dataclass(eq=False, slots=True)
class State(LogicNode):
    """A register that resets to zero. It reads its next bits and then an enable, once for each sample."""


@dataclass(eq=False, slots=True)
class LoopNode(LogicNode):
    """An iterate cell. It reads a state and then the fixed bits, and gives the final state and `settled`.

    In a scan cell the source `sliced` takes the next of `limit` slices in each pass, and the body's last `collected`
    bits before its stop bit are given for every pass.
    """

    body: "Graph"
    limit: int
    sliced: InputBits | None = None
    collected: int = 0

    @property
    def queued_bits(self) -> int:
        """The registers that hold the slices to come and what has been collected."""
        return (self.limit - 1) * (self.collected + (len(self.sliced.outputs) if self.sliced else 0))


class NamedValue(NamedTuple):
    """A unit of the netlist whose value is `offset` plus the number that `bits` spell."""

    net: str
    unit: int
    name: str
    bits: tuple[Bit, ...]
    offset: int


AnyNode = TypeVar("AnyNode", bound=LogicNode)


class Graph:
    """Nodes in dependency order, but for the inputs of `State`. New nodes get its `name` and `cell`."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.lut_inputs = family.lut_inputs
        self.name = ""
        self.cell = ""
        self.nodes: list[LogicNode] = []
        self.outputs: list[Bit] = []
        self.named: list[NamedValue] = []
        self.shared_sums: set[str] = set()
        """The names of the partial sums that several neurons read."""
        self.table_bits: Counter[str] = Counter()
        """By each lookup cell that was built, with each neuron's copy counted."""
        self.drivers: dict[Bit, LogicNode] = {}
        """By the bit that is not inverted."""
        self._depths = [-1]
        self._luts: dict[tuple[int, ...], Bit] = {}
        self._chains: dict[tuple[Bit, ...], Sequence[Bit]] = {}
        self._wired: set[Bit] = set()
        self._carries: set[Bit] = set()

    def add(self, node: AnyNode, width: int) -> AnyNode:
        first = 2 * len(self._depths)
        node.cell = self.cell
        node.outputs = range(first, first + 2 * width, 2)
        self._depths += [max(map(self.depth, node.inputs), default=0) + node.delay] * width
        self.drivers.update(dict.fromkeys(node.outputs, node))
        self.nodes.append(node)
        if not isinstance(node, Lut | CarryChain):
            self._wired.update(node.outputs)
        return node

    def depth(self, bit: Bit) -> int:
        return self._depths[bit >> 1]

    def needs_inverter(self, bit: Bit) -> bool:
        """A chain cannot invert what it reads. A LUT can give either polarity, so its first reader chooses."""
        return bit ^ 1 in self._wired and bit not in self._wired

    def note_wired(self, bits: Sequence[Bit]) -> None:
        """These bits now exist in their own polarity."""
        self._wired.update(bit for bit in bits if bit > TRUE)

    def chain(self, inputs: list[Bit]) -> Sequence[Bit]:
        """The sums and the carry of an adder: see `CarryChain`."""
        if len(inputs) == 1:
            return inputs
        # A column that adds a wire to itself only hands both carries on, and nextpnr-ice40 can hang on routing it.
        for place in range(1, len(inputs), 2):
            if inputs[place] == inputs[place + 1] > TRUE:
                return [*self.chain(inputs[:place]), *self.chain(inputs[place + 1 :])]
        # Synthesis would merge equal adders, and so could make such a column itself.
        key = tuple(inputs)
        if key not in self._chains:
            self.note_wired(inputs)
            chain = CarryChain(self.name, self._with_own_carry(inputs))
            self._chains[key] = self.add(chain, len(inputs) // 2 + 1).outputs
        return self._chains[key]

    def _with_own_carry(self, inputs: list[Bit]) -> list[Bit]:
        """Any bit of the first column can be its carry, so it takes one that no other chain has, if that pays."""
        first = inputs[:3]
        if not self.family.shared_carry_price or min(first) <= TRUE or len(set(first)) < 3:
            return inputs
        first.sort(key=self._carries.__contains__)
        self._carries.add(first[0])
        return [*first, *inputs[3:]]

    def lut(self, table: int, *inputs: Bit, spare: int = 0) -> Bit:
        """A function of a few bits, built only once. It swallows the LUTs before it where they fit.

        Where LUTs have two outputs, it leaves `spare` inputs free, so that it can share a LUT with its neighbour.
        """
        most = self.lut_inputs - spare if self.family.has_dual_luts else self.lut_inputs
        leaves = {bit & ~1 for bit in inputs if bit > TRUE}
        for leaf in sorted(leaves, reverse=True):
            driver = self.drivers[leaf]
            if isinstance(driver, Lut):
                merged = leaves.union(driver.inputs) - {leaf}
                if len(merged) <= most:
                    leaves = merged
        order = sorted(leaves)
        patterns = {FALSE: 0, **dict(zip(order, VARIABLES, strict=False))}
        used, table, inverted = _normalise(compose(table, tuple(self._pattern(bit, patterns) for bit in inputs)))
        kept = [order[place] for place in used]
        if len(kept) < 2:
            return (kept[0] if kept else FALSE) ^ inverted
        key = (table, *kept)
        if key not in self._luts:
            node = Lut(self.name, kept, table, self.family.lut_delay(table, len(kept)))
            self._luts[key] = self.add(node, 1).outputs[0]
        return self._luts[key] ^ inverted

    def _pattern(self, bit: Bit, patterns: dict[Bit, int]) -> int:
        """The truth table of `bit` over the leaves in `patterns`."""
        pattern = patterns.get(bit & ~1)
        if pattern is None:
            driver = self.drivers[bit & ~1]
            assert isinstance(driver, Lut)
            pattern = compose(driver.table, tuple(self._pattern(inner, patterns) for inner in driver.inputs))
        return pattern ^ ALL_ROWS * (bit & 1)

    def cone(self, bits: Sequence[Bit], first: Bit = TRUE + 1) -> set[Bit]:
        """The wires that `bits` depend on, themselves included, from the wire `first` on."""
        found: set[Bit] = set()
        expanded: dict[LogicNode, int] = {}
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
            needed = node.inputs_for(node.outputs.index(bit))
            done = expanded.get(node, 0)
            if needed > done:
                pending += node.inputs[done:needed]
                expanded[node] = needed
        return found

    @property
    def sources(self) -> list[InputBits]:
        return [node for node in self.nodes if isinstance(node, InputBits)]

    @property
    def next_wire(self) -> Bit:
        return 2 * len(self._depths)


@lru_cache(maxsize=1 << 16)
def compose(table: int, patterns: tuple[int, ...]) -> int:
    """The 64-row truth table of `table` applied to inputs with the given truth tables."""
    if not patterns:
        return ALL_ROWS * (table & 1)
    half = 1 << len(patterns) - 1
    last = patterns[-1]
    low = compose(table & (1 << half) - 1, patterns[:-1])
    high = compose(table >> half, patterns[:-1])
    return high & last | low & ~last


@lru_cache(maxsize=1 << 16)
def _normalise(pattern: int) -> tuple[tuple[int, ...], int, int]:
    """The variables that matter, the table over them with a zero in its first row, and whether that inverted it."""
    used = tuple(place for place, ones in enumerate(VARIABLES) if (pattern & ones) >> (1 << place) != pattern & ~ones)
    inverted = pattern & 1
    rows = (sum((row >> index & 1) << place for index, place in enumerate(used)) for row in range(1 << len(used)))
    return used, sum((pattern >> source & 1 ^ inverted) << row for row, source in enumerate(rows)), inverted


def with_inverted_inputs(table: int, inversions: Sequence[int]) -> int:
    """The table that gives the same output when the marked inputs arrive inverted."""
    patterns = tuple(ones ^ ALL_ROWS * flag for ones, flag in zip(VARIABLES, inversions, strict=False))
    return compose(table, patterns) & (1 << (1 << len(inversions))) - 1
