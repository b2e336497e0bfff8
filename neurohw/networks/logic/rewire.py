"""Shrinking a gate network: a gate goes when every gate that reads it can be rebuilt from other nodes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from neurohw.networks.logic.catalogue import MAX_INPUTS, catalogue
from neurohw.networks.logic.graph import GateNode, Literal, find_levels
from neurohw.networks.logic.search import HALF, MAX_NODES, find_replacement
from neurohw.progress import task

_LEAVES = 10
_MAX_LEAVES = 12
_MAX_CONE = 14
_MAX_READERS = 8
_READERS_SEEN = 24
_PASSES = 8


class Rewirer:
    """Works on its own copy of the gates. `roots` keep their functions throughout."""

    def __init__(
        self, gates: dict[int, GateNode], roots: Sequence[Literal], fan_in: int, max_weight: int | None
    ) -> None:
        self.gates = {node: gates[node] for node in find_levels(gates, roots)}
        self.roots = list(roots)
        self._pinned = {root >> 1 for root in roots}
        self._fan_in = min(fan_in, MAX_INPUTS)
        self._catalogue = catalogue(self._fan_in, max_weight)
        # Dictionaries stand in for sets, to keep the order, and so the result, the same everywhere.
        self._readers: dict[int, dict[int, None]] = defaultdict(dict)
        for node, gate in self.gates.items():
            for source in gate.sources:
                self._readers[source][node] = None
        self._unsettled = set(self.gates)

    def shrink(self) -> None:
        for _ in range(_PASSES):
            order = list(find_levels(self.gates, self.roots))
            with task("Mapping to threshold gates", len(order)) as advance:
                for node in order:
                    if node in self._unsettled and node in self.gates:
                        self._unsettled.remove(node)
                        self._simplify(node)
                        self._remove(node)
                    advance(1)

    def _simplify(self, node: int) -> None:
        gate = self.gates[node]
        smaller = self._rebuild(node, None, len(gate.sources) - 1) if gate.sources else None
        if smaller:
            self._set(node, smaller)
            self._commit({node: gate})

    def _remove(self, node: int) -> None:
        wire = self.gates[node].as_wire()
        if wire is not None and node in self._pinned:
            self.roots = [wire ^ root & 1 if root >> 1 == node else root for root in self.roots]
            self._pinned.remove(node)
            self._pinned.add(wire >> 1)
        if node in self._pinned or (wire is None and len(self._readers[node]) > _MAX_READERS):
            return
        before: dict[int, GateNode] = {}
        for reader in list(self._readers[node]):
            gate = self._rebuild(reader, node, self._fan_in)
            if gate is None:
                for changed, old in before.items():
                    self._set(changed, old)
                return
            before[reader] = self.gates[reader]
            self._set(reader, gate)
        self._commit(before)
        self._drop_unread([node])

    def _set(self, node: int, gate: GateNode) -> None:
        for source in self.gates[node].sources:
            del self._readers[source][node]
        self.gates[node] = gate
        for source in gate.sources:
            self._readers[source][node] = None

    def _commit(self, before: dict[int, GateNode]) -> None:
        """Mark the gates around a change for another try, and drop those that it left unread."""
        for node, old in before.items():
            self._unsettled.update((node,), old.sources, self.gates[node].sources, self._readers[node])
        self._drop_unread([source for old in before.values() for source in old.sources])

    def _drop_unread(self, pending: list[int]) -> None:
        while pending:
            node = pending.pop()
            if node in self.gates and not self._readers[node] and node not in self._pinned:
                for source in self.gates.pop(node).sources:
                    del self._readers[source][node]
                    self._unsettled.add(source)
                    pending.append(source)

    def _cone(self, node: int, without: int | None) -> tuple[list[int], set[int]]:
        """The leaves of a window below `node`, chosen so that paths reconverge within it, and the gates above them."""
        gates = self.gates
        leaves = list(gates[node].sources)
        inside = set()
        seen = set(leaves)
        opened = without
        while True:
            if opened is not None:
                leaves.remove(opened)
                inside.add(opened)
                leaves += [source for source in gates[opened].sources if source not in seen]
                seen.update(gates[opened].sources)
            opened = None
            fewest = max(_LEAVES - len(leaves), 0) + 2
            for leaf in leaves:
                if leaf in gates:
                    sources = gates[leaf].sources
                    fresh = len(sources) - len(seen.intersection(sources))
                    if fresh < fewest:
                        opened = leaf
                        fewest = fresh
            if opened is None or len(inside) >= _MAX_CONE:
                return leaves, inside

    def _window(self, node: int, leaves: list[int], inside: set[int]) -> list[int]:
        """The leaves, the cone and other gates that read only these, each after its sources, and last `node`."""
        gates = self.gates
        nodes = list(leaves)
        known = set(leaves)
        while inside:
            ready = sorted(each for each in inside if known.issuperset(gates[each].sources))
            nodes += ready
            known.update(ready)
            inside = inside.difference(ready)
        for source in nodes:
            for reader in islice(self._readers[source], _READERS_SEEN):
                if reader not in known and known.issuperset(gates[reader].sources) and reader != node:
                    if len(nodes) == MAX_NODES - 1:
                        return [*nodes, node]
                    nodes.append(reader)
                    known.add(reader)
        return [*nodes, node]

    def _rebuild(self, node: int, without: int | None, fan_in: int) -> GateNode | None:
        """A gate of at most `fan_in` inputs that equals `node` and does not read `without`."""
        leaves, inside = self._cone(node, without)
        if len(leaves) > _MAX_LEAVES:
            return None
        nodes = self._window(node, leaves, inside)
        flat: list[int] = []
        for each in nodes[len(leaves) :]:
            sources, weights, threshold = self.gates[each]
            flat += (len(sources), threshold, *sources, *weights)
        allowed = (1 << len(nodes) - 1) - 1 - (0 if without is None else 1 << nodes.index(without))
        tables, entries, starts = self._catalogue
        picks = np.zeros(MAX_INPUTS, np.int64)
        fan_in = min(fan_in, self._fan_in)
        entry = find_replacement(np.array(nodes), len(leaves), np.array(flat), allowed, fan_in, tables, starts, picks)
        if entry < 0:
            return None
        *factors, threshold = entries[entry].tolist()
        factors = [factor for factor in factors if factor]
        places = [divmod(pick.bit_length() - 1, HALF) for pick in picks[: len(factors)].tolist()]
        return GateNode.of([2 * nodes[place] + inverted for inverted, place in places], factors, threshold)
