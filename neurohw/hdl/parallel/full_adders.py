"""A compressor tree of single full adders, for a chip, which has no carry chains.

Each adder takes the three earliest bits of its column, which keeps the tree shallow. A full adder is self-dual: three
inverted bits give the inverted sum and carry. So bits of one polarity are put together, and need no inverters.
"""

from collections.abc import Sequence
from heapq import heappop, heappush, nsmallest

from neurohw.hdl.parallel import logic
from neurohw.hdl.parallel.graph import TRUE, Bit, FullAdder, Graph

_UPRIGHT, _INVERTED, _EITHER = range(3)
_WORTH_AN_INVERTER = 8
"""The delay that is accepted to save one."""


class _Column:
    """The bits that wait in one column, by the polarity in which they are there, the earliest first."""

    def __init__(self, graph: Graph, bits: Sequence[Bit]) -> None:
        self.graph = graph
        self.queues: list[list[tuple[int, Bit]]] = [[], [], []]
        for bit in bits:
            self.put(bit)

    def put(self, bit: Bit) -> None:
        kind = _EITHER
        if self.graph.needs_inverter(bit):
            kind = _INVERTED
        elif self.graph.needs_inverter(bit ^ 1):
            kind = _UPRIGHT
        heappush(self.queues[kind], (self.graph.depth(bit), bit))

    def take_three(self) -> tuple[list[Bit], int]:
        """The bits for one adder, and 1 if it is to add their inverses."""
        heads = [(*entry, kind) for kind, queue in enumerate(self.queues) for entry in sorted(nsmallest(3, queue))]
        options = []
        for inverted in _UPRIGHT, _INVERTED:
            ranked = sorted((depth + _WORTH_AN_INVERTER * (kind == 1 - inverted), kind) for depth, _, kind in heads)
            options.append((sum(lateness for lateness, _ in ranked[:3]), inverted, [kind for _, kind in ranked[:3]]))
        _, inverted, kinds = min(options)
        return [heappop(self.queues[kind])[1] for kind in kinds], inverted


def add_up(graph: Graph, columns: Sequence[Sequence[Bit]], adders: Sequence[int]) -> list[list[Bit]]:
    """The bits that are left in each column once `adders[place]` full adders have been applied to it."""
    pools = [_Column(graph, column) for column in columns]
    for place, count in enumerate(adders):
        for _ in range(count):
            total, carry = _add(graph, *pools[place].take_three())
            pools[place].put(total)
            pools[place + 1].put(carry)
    return [[bit for queue in pool.queues for _, bit in queue] for pool in pools]


def _add(graph: Graph, bits: list[Bit], inverted: int) -> tuple[Bit, Bit]:
    """With a constant or a repeated wire among the bits, a few gates do."""
    if len({bit >> 1 for bit in bits if bit > TRUE}) < 3:
        return logic.full_adder(graph, *bits)
    inputs = [bit ^ inverted for bit in bits]
    graph.note_wired(inputs)
    total, carry = graph.add(FullAdder(graph.name, inputs), 2).outputs
    return total ^ inverted, carry ^ inverted
