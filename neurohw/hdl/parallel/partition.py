"""Which layer each node and register of a plan belongs to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from neurohw.hdl.parallel.graph import TRUE, Bit, InputBits, LogicNode, NamedValue
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.printer.linking import instance_name
from neurohw.hdl.printer.names import Namespace, identifier
from neurohw.integer.layers import Layer, Layers

Part = Layer | None
"""`None` is the top module, with the inputs and the handshake."""


class Probe(NamedTuple):
    """Where a unit of the netlist can be watched: its value is `offset` plus the unsigned signal at the path `name`.

    The signal holds a sample's value while that sample is in `stage`; stage 0 is the cycle in which it is taken.
    """

    name: str
    width: int
    offset: int
    stage: int


class Partition:
    """A node belongs to the layer that it was built for. With no `layers`, everything is one part.

    A value waits for a later layer in that layer's registers, so only finished values pass between layers.
    """

    def __init__(self, plan: Plan, layers: Layers | None) -> None:
        self.plan = plan
        self.layers = layers
        self._layer_of: Callable[[str], Part] = cache(lambda cell: layers.of(cell) if layers and cell else None)
        self._last_own_stage: dict[Bit, int] = {}
        self._last_reader: dict[Bit, tuple[int, Part]] = {}
        for bit, stage, reader in plan.readings():
            wire = bit & ~1
            self._note_reading(wire, stage, self.of_node(reader) if reader else self.of_wire(wire))
        for value, stage in self.value_stages.items():
            for bit in value.bits:
                if bit > TRUE and self._layer_of(value.net) is self.of_wire(bit & ~1):
                    self._note_reading(bit & ~1, stage, self.of_wire(bit & ~1))

    def _note_reading(self, wire: Bit, stage: int, reader: Part) -> None:
        if reader is self.of_wire(wire):
            self._last_own_stage[wire] = max(self._last_own_stage.get(wire, 0), stage)
        if stage > self._last_reader.get(wire, (-1, None))[0]:
            self._last_reader[wire] = stage, reader

    def of_node(self, node: LogicNode | None) -> Part:
        return self._layer_of(node.cell) if node else None

    def of_wire(self, wire: Bit) -> Part:
        return self.of_node(self.plan.graph.drivers[wire])

    def of_register(self, wire: Bit, stage: int) -> Part:
        """For the register that takes `wire` out of `stage`."""
        return self.of_wire(wire) if stage < self._last_own_stage.get(wire, 0) else self._last_reader[wire][1]

    def register_counts(self, wire: Bit, stages: range) -> Iterable[tuple[Part, int]]:
        """How many of the registers that take `wire` out of these stages each part has."""
        return Counter(self.of_register(wire, stage) for stage in stages).items()

    def of_value(self, value: NamedValue) -> Part:
        """A layer with no logic has no module."""
        layer = self._layer_of(value.net)
        return layer if layer in self.module_names else None

    def registers(self) -> Iterator[tuple[Bit, int]]:
        """Each pipeline register, as a wire and the stage that it leaves."""
        plan = self.plan
        for wire, last in sorted(plan.last_stage.items()):
            for stage in range(plan.stage(plan.graph.drivers[wire]), last):
                yield wire, stage

    @cached_property
    def value_stages(self) -> dict[NamedValue, int]:
        """For each value whose bits all exist in one stage, the first such. Mere rewirings of another are left out."""
        plan = self.plan
        stages = {}
        named: set[Bit] = set()
        for value in plan.graph.named:
            wires = [bit & ~1 for bit in value.bits if bit > TRUE]
            if named.issuperset(wires) or not all(wire in plan.last_stage for wire in wires):
                continue
            stage = max(plan.stage(plan.graph.drivers[wire]) for wire in wires)
            if all(plan.last_stage[wire] >= stage for wire in wires):
                stages[value] = stage
                named.update(wires)
        return stages

    @cached_property
    def stages(self) -> dict[Part, range]:
        """The stages in which each part has logic."""
        found: dict[Part, set[int]] = {}
        for node in self.plan.live.nodes:
            if not isinstance(node, InputBits):
                found.setdefault(self.of_node(node), set()).add(self.plan.stage(node))
        return {part: range(min(own), max(own) + 1) for part, own in found.items()}

    def cycles(self, layer: Layer) -> int:
        """The stages that the layer spans, and the rounds of its loops. Neighbouring layers share some stages."""
        loops = (node.limit * body.latency for node, body in self.plan.bodies.items() if self.of_node(node) is layer)
        return len(self.stages[layer]) + sum(loops) if self.plan.stages else 0

    @cached_property
    def module_names(self) -> dict[Layer, str]:
        """A different identifier for each layer that has logic, in dependency order."""
        names = Namespace()
        layers = self.layers.all if self.layers else []
        return {layer: names.take(identifier(layer.name)) for layer in layers if layer in self.stages}

    @cached_property
    def probes(self) -> dict[NamedValue, Probe]:
        probes = {}
        for value, stage in self.value_stages.items():
            layer = self.of_value(value)
            path = "" if layer is None else f"{instance_name(self.module_names[layer])}."
            probes[value] = Probe(path + identifier(value.name), len(value.bits), value.offset, stage)
        return probes
