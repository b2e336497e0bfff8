"""A word graph as instructions for the kernel, on as few rows as possible so that they stay in the cache."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from neurohw.netlist.values import Array
from neurohw.verify.sim.lower import Logic, LoweredRegister
from neurohw.verify.sim.words import WordNode, WordOp

_WINDOW = 2048
_FEWEST_SKIPPED = 8
"""Instructions. Fewer do not pay for the test of their enable."""


class Bytecode(NamedTuple):
    """`settle` computes every net from the inputs and the state, and `edge` is a clock edge.

    Both skip the work for registers whose enable is low in every lane.
    `row_of` gives the row of each node, `start_of` the first row of each RAM or the first table entry of each ROM.
    """

    settle: Array
    edge: Array
    rows: int
    row_of: dict[int, int]
    start_of: list[int]


def _observed_nodes(logic: Logic) -> set[int]:
    """Those of the ports, and those by which memories are written."""
    observed = {node for nodes in (*logic.inputs.values(), *logic.outputs.values()) for node in nodes}
    return observed | {node for memory in logic.memories for write in memory.writes for node in write}


def _needed_nodes(nodes: list[WordNode], kept: set[int]) -> list[int]:
    needed = set(kept)
    for number in reversed(range(len(nodes))):
        if number in needed:
            needed.update(nodes[number].operands)
    return sorted(needed)


def _scheduled(nodes: list[WordNode], computed: list[int]) -> list[int]:
    """Independent operations of one kind in a row, which the processor predicts and overlaps.

    They are moved only within a window, so that few rows are in use at once.
    """
    order = []
    for start in range(0, len(computed), _WINDOW):
        depths: dict[int, int] = {}
        for number in computed[start : start + _WINDOW]:
            depths[number] = 1 + max([depths.get(operand, 0) for operand in nodes[number].operands])
        order += [number for _, _, number in sorted((depths[each], nodes[each].op, each) for each in depths)]
    return order


def _enable_of(nodes: list[WordNode], register: LoweredRegister) -> int | None:
    following = nodes[register.following]
    holds = following.op == WordOp.MUX and following.operands[0] == register.node
    return following.operands[2] if holds else None


def _cones_by_enable(logic: Logic, computed: list[int]) -> dict[int, list[int]]:
    """For each enable that is worth testing, the nodes that only its registers need."""
    nodes = logic.nodes
    owners: dict[int, int | None] = dict.fromkeys(_observed_nodes(logic))

    def claim(node: int, owner: int | None) -> None:
        owners[node] = owner if owners.get(node, owner) == owner else None

    for register in logic.registers:
        enable = _enable_of(nodes, register)
        claim(register.following, enable)
        if enable is not None:
            owners[enable] = None
    cones = defaultdict(list)
    for number in reversed(computed):
        owner = owners[number]
        for operand in nodes[number].operands:
            claim(operand, owner)
        if owner is not None:
            cones[owner].append(number)
    return {enable: cone[::-1] for enable, cone in cones.items() if len(cone) >= _FEWEST_SKIPPED}


def _skipping(enable: int, code: list[list[int]]) -> list[list[int]]:
    return [_instruction(WordOp.SKIP, 0, [enable], len(code)), *code]


class _Assembler:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        nodes = logic.nodes
        self.start_of = []
        ends = {WordOp.ROM: 0, WordOp.RAM: 0}
        for memory in logic.memories:
            op = WordOp.RAM if memory.writes else WordOp.ROM
            self.start_of.append(ends[op])
            ends[op] += len(memory.initial) + 1

        kept = _observed_nodes(logic)
        kept.update(node for register in logic.registers for node in (register.node, register.following))
        needed = _needed_nodes(nodes, kept)
        uncomputed = [number for number in needed if nodes[number].op >= WordOp.CONSTANT]
        computed = [number for number in needed if nodes[number].op < WordOp.CONSTANT]
        cones = _cones_by_enable(logic, computed) if logic.registers else {}
        kept.update(uncomputed, cones)
        self._enable_of_node = {number: enable for enable, cone in cones.items() for number in cone}
        self._order = _scheduled(nodes, [number for number in computed if number not in self._enable_of_node])
        self._cones = {enable: _scheduled(nodes, cone) for enable, cone in cones.items()}
        every_node = chain(self._order, *self._cones.values())
        self._last_reader = {each: node for node in every_node for each in nodes[node].operands if each not in kept}
        self.row_of = {number: row for row, number in enumerate(uncomputed, ends[WordOp.RAM])}
        self.rows = ends[WordOp.RAM] + len(uncomputed)
        self._free_rows: list[int] = []

    def _new_row(self) -> int:
        self.rows += 1
        return self.rows - 1

    def settle(self) -> list[list[int]]:
        code = self._computing(self._order)
        for enable, cone in self._cones.items():
            code += _skipping(self.row_of[enable], self._computing(cone))
        return code

    def _computing(self, order: list[int]) -> list[list[int]]:
        nodes = self.logic.nodes
        row_of = self.row_of
        free_rows = self._free_rows
        last_reader = self._last_reader
        code = []
        for number in order:
            op, _, operands, setting, mask = nodes[number]
            if op == WordOp.ROM:
                memory = self.logic.memories[setting]
                op = WordOp.RAM if memory.writes else WordOp.ROM
                setting = self.start_of[setting]
                mask = len(memory.initial)
            # The target is chosen before the operands' rows are freed: a loop whose rows overlap is not vectorised.
            row_of[number] = free_rows.pop() if free_rows else self._new_row()
            code.append(_instruction(op, row_of[number], [row_of[each] for each in operands], setting, mask))
            free_rows += [row_of[each] for each in set(operands) if last_reader.get(each) == number]
        return code

    def edge(self) -> list[list[int]]:
        logic = self.logic
        row_of = self.row_of
        code = [
            _instruction(WordOp.WRITE, 0, [row_of[node] for node in write], start, len(memory.initial))
            for memory, start in zip(logic.memories, self.start_of, strict=True)
            for write in memory.writes
        ]
        loads: dict[int | None, dict[int, int]] = defaultdict(dict)
        for register in logic.registers:
            loads[self._enable_of_node.get(register.following)][row_of[register.node]] = row_of[register.following]
        # An enable may be a register, which this edge changes too.
        held = {enable: self._new_row() for enable in self._cones}
        code += self._loading(loads[None] | {row: row_of[enable] for enable, row in held.items()})
        for enable, row in held.items():
            code += _skipping(row, self._loading(loads[enable]))
        return code

    def _loading(self, sources: dict[int, int]) -> list[list[int]]:
        """Each row takes what its source held before any of them changed, so a shift register moves from its end."""
        sources = dict(sources)
        readers = Counter(sources.values())
        unread = [row for row in sources if not readers[row]]
        code = []
        while sources:
            if not unread:
                # Only rings are left, and a copy opens one.
                row = next(iter(sources))
                spare = self._new_row()
                code.append(_instruction(WordOp.COPY, spare, [sources[row]]))
                unread.append(sources[row])
                sources[row] = spare
            row = unread.pop()
            source = sources.pop(row)
            code.append(_instruction(WordOp.COPY, row, [source]))
            readers[source] -= 1
            if source in sources and not readers[source]:
                unread.append(source)
        return code


@lru_cache(maxsize=4)
def assemble(logic: Logic) -> Bytecode:
    assembler = _Assembler(logic)
    settle = np.array(assembler.settle(), np.int64).reshape(-1, 8)
    edge = np.array(assembler.edge(), np.int64).reshape(-1, 8)
    return Bytecode(settle, edge, assembler.rows, assembler.row_of, assembler.start_of)


def _instruction(op: WordOp, target: int, operands: list[int], setting: int = 0, mask: int = 0) -> list[int]:
    return [op, target, *operands, *[0] * (4 - len(operands)), setting, mask]
