"""Cutting a graph into pipeline stages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from neurohw.errors import InputError
from neurohw.hdl.chip.prices import MAJORITY_DELAY
from neurohw.hdl.parallel.graph import TRUE, CarryChain, FullAdder, Graph, LogicNode, LoopNode, Lut, State, TernaryAdder

UNLIMITED = 1 << 30
_WORTH_MOVING = 4
"""In stages. Moving a LUT a short way saves little, and parts it from the register that shares its logic cell."""


class LiveGraph:
    """The part of a graph that its outputs depend on."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.wires = graph.cone(graph.outputs)
        used = {graph.drivers[wire] for wire in self.wires}
        self.nodes = [node for node in graph.nodes if node in used]
        self.inputs = {node: self._inputs(node) for node in self.nodes}
        for node in self.nodes:
            if isinstance(node, FullAdder) and node.outputs[0] not in self.wires:
                node.own_delay = MAJORITY_DELAY
        self.bodies = {node: LiveGraph(node.body) for node in self.nodes if isinstance(node, LoopNode)}

    def _inputs(self, node: LogicNode) -> list[int]:
        """A chain stops at its last sum that is read; a register drops the bits that are not."""
        if isinstance(node, CarryChain | TernaryAdder):
            last = max(place for place, wire in enumerate(node.outputs) if wire in self.wires)
            return node.inputs[: node.inputs_for(last)]
        if isinstance(node, State):
            kept = [bit for bit, wire in zip(node.inputs, node.outputs, strict=False) if wire in self.wires]
            return [*kept, node.inputs[-1]]
        return node.inputs

    @cached_property
    def feeders(self) -> dict[LogicNode, set[LogicNode]]:
        drivers = self.graph.drivers
        return {node: {drivers[bit & ~1] for bit in bits if bit > TRUE} for node, bits in self.inputs.items()}

    @cached_property
    def groups(self) -> list[list[LogicNode]]:
        """The nodes in dependency order, with each feedback loop as one group and every other node alone."""
        if not any(isinstance(node, State) for node in self.nodes):
            return [[node] for node in self.nodes]
        index = {node: place for place, node in enumerate(self.nodes)}
        edges = np.array([(index[feeder], index[node]) for node in self.nodes for feeder in self.feeders[node]], int)
        matrix = sparse.csr_array((np.ones(len(edges)), tuple(edges.reshape(-1, 2).T)), shape=(len(index),) * 2)
        labels = csgraph.connected_components(matrix, connection="strong")[1].tolist()
        members: dict[int, list[LogicNode]] = {}
        follows: dict[int, set[int]] = {}
        for node, label in zip(self.nodes, labels, strict=True):
            members.setdefault(label, []).append(node)
            follows.setdefault(label, set()).update({labels[index[feeder]] for feeder in self.feeders[node]} - {label})
        return [members[label] for label in TopologicalSorter(follows).static_order()]


class StageSchedule:
    """Each node as early as it can be, in stages whose delay is at most `period`.

    Stage 0 reads `x`, and every stage ends in registers. A `State` is read in its stage and written in `written`.
    """

    def __init__(self, live: LiveGraph, period: int) -> None:
        self.live = live
        self.period = period
        self.ready: dict[LogicNode, tuple[int, int]] = {}
        """The stage of each node, and the delay within it after which its outputs are steady."""
        self.written: dict[LogicNode, int] = {}
        self.spacing = 1
        """The stages between samples that the longest loop needs."""
        for group in live.groups:
            self._place_group(group)
        self.stages = 1 + max([stage for stage, _ in self.ready.values()], default=0)

    def postpone_luts(self) -> None:
        """Move LUTs towards their readers where that saves registers.

        In deep logic, each function of early values would otherwise be carried through every stage to its reader.
        """
        live = self.live
        readers: dict[int, list[LogicNode]] = defaultdict(list)
        for node, bits in live.inputs.items():
            for wire in {bit & ~1 for bit in bits if bit > TRUE}:
                readers[wire].append(node)
        results = {bit & ~1 for bit in live.graph.outputs}

        def stages(wire: int) -> list[int]:
            read = [self.written.get(node, self.ready[node][0]) for node in readers[wire]]
            return [*read, self.stages] if wire in results else read

        carried = {wire: max(stages(wire)) for wire in list(readers)}
        for node in reversed([group[0] for group in live.groups if len(group) == 1 and isinstance(group[0], Lut)]):
            outputs = [wire for wire in node.outputs if wire in live.wires]
            inputs = {bit & ~1 for bit in live.inputs[node] if bit > TRUE}
            # It can go as far as its inputs do anyway, and one input further for each register that it frees.
            limits = sorted(carried[wire] for wire in inputs)[len(outputs) : len(outputs) + 1]
            stage = min([*limits, *(min(stages(wire)) - 1 for wire in outputs)])
            if stage >= self.ready[node][0] + _WORTH_MOVING:
                self.ready[node] = stage, node.delay
                carried.update({wire: max(carried[wire], stage) for wire in inputs})

    def _inputs_ready(self, node: LogicNode) -> tuple[int, int]:
        return max([self.ready[feeder] for feeder in self.live.feeders[node]], default=(0, 0))

    def _place(self, node: LogicNode) -> None:
        stage, time = self._inputs_ready(node)
        if isinstance(node, LoopNode):
            self.ready[node] = stage + 1, 0
        elif time and time + node.delay > self.period:
            self.ready[node] = stage + 1, node.delay
        else:
            self.ready[node] = stage, time + node.delay

    def _place_group(self, group: Sequence[LogicNode]) -> None:
        if len(group) == 1 and not isinstance(group[0], State):
            self._place(group[0])
            return
        outside = {feeder for node in group for feeder in self.live.feeders[node]}.difference(group)
        first = max([self.ready[feeder][0] for feeder in outside], default=0)
        # Inputs that come late in their stage can stretch a loop, which then starts better in the next one.
        spacing = self._place_loop(group, first)
        if spacing > self.spacing and self._place_loop(group, first + 1) >= spacing:
            self._place_loop(group, first)
        self.spacing = max(self.spacing, *(self.written[node] - self.ready[node][0] + 1 for node in _states(group)))

    def _place_loop(self, group: Sequence[LogicNode], stage: int) -> int:
        """Read the loop's state in `stage`, and return the number of stages until it is written."""
        self.ready.update(dict.fromkeys(_states(group), (stage, 0)))
        for node in group:
            if not isinstance(node, State):
                self._place(node)
        self.written.update({node: max(stage, self._inputs_ready(node)[0]) for node in _states(group)})
        return max(self.written[node] for node in _states(group)) - stage + 1


def _states(nodes: Sequence[LogicNode]) -> Iterator[State]:
    return (node for node in nodes if isinstance(node, State))


def balance(live: LiveGraph, stages: int) -> StageSchedule:
    """The schedule with the shortest period that fits in `stages`."""
    best = StageSchedule(live, UNLIMITED)
    if best.stages > stages:
        raise InputError(
            f"each iterate cell starts a stage of its own, so {stages} is too few. Use {best.stages} or more stages."
        )
    too_short = 0
    enough = max([live.graph.family.stage_delays[0], *(time for _, time in best.ready.values())])
    best = StageSchedule(live, enough)
    while enough - too_short > 1:
        trial = StageSchedule(live, (too_short + enough) // 2)
        if trial.stages <= stages:
            best = trial
            enough = trial.period
        else:
            too_short = trial.period
    return best
