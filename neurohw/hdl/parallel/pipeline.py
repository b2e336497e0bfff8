"""A plan as Amaranth logic: a module for each layer, stage by stage, and the control that moves the stages."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from neurohw.hdl.parallel.graph import TRUE, Bit, InputBits, LogicNode, LoopNode, NamedValue, State
from neurohw.hdl.parallel.nodes import Drive, NodeLogic
from neurohw.hdl.parallel.partition import Part, Partition
from neurohw.hdl.parallel.signals import WireSignals
from neurohw.hdl.primitives import Primitives
from neurohw.hdl.scope import Commented
from neurohw.integer.layers import Layer

_SHARED_REGISTER_BITS = 48
"""A simulator holds this many in one machine word."""

Declaration = Callable[[], tuple[Signal, Drive]]


class Handshake(NamedTuple):
    x_valid: Value
    x_ready: Signal
    y_valid: Signal
    y_ready: Value


class Pipeline:
    """Adds a plan's logic to a module. `sources` has a value for each `InputBits`; `y` is the result.

    All stages move together, and only when the last can hand its result on.
    """

    def __init__(
        self,
        m: Module,
        partition: Partition,
        sources: Sequence[Value],
        handshake: Handshake | None,
        primitives: Primitives,
    ) -> None:
        self.partition = partition
        self.plan = plan = partition.plan
        self.primitives = primitives
        self.signals = WireSignals(plan.inverted)
        self.logic = NodeLogic(partition, self.signals, primitives)
        self.advance = Signal(name="advance", attrs={"comment": "All stages move on together, unless a result waits."})
        self.valid = [Signal(name=f"valid_stage{stage}") for stage in range(plan.stages + 1)]
        self._waits = {node: Signal(name=f"{node.name}_is_running") for node in plan.bodies}
        if handshake:
            self._control(m, handshake)
        for source, value in zip(plan.graph.sources, sources, strict=True):
            for stage in range(plan.stages + 1 if source.is_held else 1):
                self.signals.record(source.outputs, stage, value)

        modules: dict[Part, Module] = {None: m}
        for layer, name in partition.module_names.items():
            modules[layer] = Module()
            m.submodules[name] = Commented(modules[layer], self._describe(layer))
        # Feedback reads signals that come later, so all are declared before any is driven.
        declarations = self._declarations()
        drives = [(module, self._declare_stages(declarations[part])) for part, module in modules.items()]
        for module, own in drives:
            for drive in own:
                drive(module)
        self.y = self.signals.read(plan.graph.outputs, plan.stages, [True] * len(plan.graph.outputs))

    def _describe(self, layer: Layer) -> str:
        assert self.partition.layers is not None
        stages = self.partition.stages[layer]
        if not self.plan.stages:
            timing = "Combinational."
        elif len(stages) == 1:
            timing = f"Cycles of latency: {self.partition.cycles(layer)}, in stage {stages[0]}."
        else:
            timing = f"Cycles of latency: {self.partition.cycles(layer)}, in stages {stages[0]} to {stages[-1]}."
        return f"{self.partition.layers.describe(layer.head.name)}\n{timing}"

    def _declarations(self) -> dict[Part, dict[int, list[Declaration]]]:
        """For each part and stage: its logic in dependency order, the values that it finishes, and its registers."""
        plan = self.plan
        partition = self.partition
        found: dict[Part, dict[int, list[Declaration]]] = defaultdict(lambda: defaultdict(list))
        logic = list(self.logic.declarations())
        for node in plan.live.nodes:
            if isinstance(node, State):
                logic.append((node, partial(self._declare_state, node)))
            elif isinstance(node, LoopNode):
                logic.append((node, partial(self._declare_loop, node)))
        for node, declare in sorted(logic, key=lambda entry: self._rank(entry[0])):
            found[partition.of_node(node)][plan.stage(node)].append(declare)
        for value, stage in partition.value_stages.items():
            found[partition.of_value(value)][stage].append(partial(self._declare_value, value, stage))
        for part, stage, name, wires in self._register_banks():
            found[part][stage].append(partial(self._declare_register, name, wires, stage))
        return found

    def _rank(self, node: LogicNode) -> int:
        """Neuron by neuron, as they were built. A joined chain serves several, and follows all that it reads."""
        if isinstance(node, State):
            return self.plan.graph.next_wire
        return self.plan.schedule.ready[node][1] - node.delay if self.plan.joins else node.outputs[0]

    def _declare_stages(self, by_stage: dict[int, list[Declaration]]) -> list[Drive]:
        drives = []
        for stage, declarations in sorted(by_stage.items()):
            declared = [declare() for declare in declarations]
            if self.plan.stages:
                declared[0][0].attrs["comment"] = f"Stage {stage}"
            drives += [drive for _, drive in declared]
        return drives

    def _declare_value(self, value: NamedValue, stage: int) -> tuple[Signal, Drive]:
        signal = Signal(len(value.bits), name=value.name)
        part = self.partition.of_value(value)
        for index, bit in enumerate(value.bits):
            if bit > TRUE and self.partition.of_wire(bit & ~1) is part:
                self.signals.record_name(bit, stage, signal, index)

        def drive(m: Module) -> None:
            is_foreign = [bit > TRUE and self.partition.of_wire(bit & ~1) is not part for bit in value.bits]
            m.d.comb += signal.eq(self.signals.read(value.bits, stage, is_foreign))

        return signal, drive

    def _register_banks(self) -> Iterator[tuple[Part, int, str, list[Bit]]]:
        """The part of each register, the stage that it follows, its name and its wires.

        In each stage a neuron has one for its value, and one for its partial sums. Shared sums belong to no neuron,
        and are many. Packing them together saves a quarter of a large file.
        """
        graph = self.plan.graph
        in_values: dict[Bit, tuple[str, int, int]] = {}
        for value, stage in self.partition.value_stages.items():
            for index, bit in enumerate(value.bits):
                in_values.setdefault(bit & ~1, (value.name, stage, index))
        banks: dict[tuple[Part, int, str], list[tuple[int, Bit]]] = defaultdict(list)
        for wire, stage in self.partition.registers():
            driver = graph.drivers[wire]
            name, first_stage, index = in_values.get(wire, ("", stage + 1, 0))
            if stage < first_stage:
                index = wire
                name = driver.name if isinstance(driver, InputBits) else f"{driver.name}_partial"
                name = "" if driver.name in graph.shared_sums else name
            banks[self.partition.of_register(wire, stage), stage, name].append((index, wire))
        for (part, stage, name), members in banks.items():
            wires = [wire for _, wire in sorted(members)]
            if name:
                yield part, stage, f"{name}_stage{stage + 1}", wires
                continue
            for number, start in enumerate(range(0, len(wires), _SHARED_REGISTER_BITS)):
                packed = wires[start : start + _SHARED_REGISTER_BITS]
                yield part, stage, f"sums{number}_stage{stage + 1}", packed

    def _declare_register(self, name: str, wires: Sequence[Bit], stage: int) -> tuple[Signal, Drive]:
        """A reset need not clear it, as it clears the valid bits."""
        register = Signal(len(wires), name=name, reset_less=True)
        self.signals.record(wires, stage + 1, register)

        def drive(m: Module) -> None:
            held = [self.signals.as_held(wire) for wire in wires]
            m.d.sync += register.eq(Mux(self.advance, self.signals.read(held, stage, [True] * len(held)), register))

        return register, drive

    def _declare_state(self, node: State) -> tuple[Signal, Drive]:
        register = self.logic.declare(node, "state", [wire for wire in node.outputs if wire in self.plan.live.wires])

        def drive(m: Module) -> None:
            stage = self.plan.schedule.written[node]
            *bits, enable = self.plan.live.inputs[node]
            loads = self.advance & self.valid[stage] & self.logic.read(node, [enable], stage)
            m.d.sync += register.eq(Mux(loads, self.logic.read(node, bits, stage), register))

        return register, drive

    def _declare_loop(self, node: LoopNode) -> tuple[Signal, Drive]:
        result = self.logic.declare(node, "result", node.outputs)
        return result, partial(self._drive_loop, node, result)

    def _drive_loop(self, node: LoopNode, result: Signal, m: Module) -> None:
        """The body is a pipeline whose result goes back to its input."""
        plan = self.plan.bodies[node]
        is_here = self.valid[self.plan.stage(node)]
        busy = Signal(name="busy")
        passes = Signal(range(node.limit), name="passes")
        x_valid, x_ready, y_valid, y_ready = (Signal(name=f"round_{name}") for name in Handshake._fields)
        sources = list(self._body_inputs(m, node, result, busy, x_valid))
        inner = Module()
        comment = f"One round of {node.cell}, of at most {node.limit}.\nLatency: {plan.latency} cycles."
        m.submodules[f"{node.name}_round"] = Commented(inner, comment)
        handshake = Handshake(x_valid, x_ready, y_valid, y_ready)
        body = Pipeline(inner, Partition(plan, None), sources, handshake, self.primitives)
        given: Value = Signal(len(body.y), name="round_y")
        inner.d.comb += given.eq(body.y)
        is_last = _wire(m, "is_last_round", result[-1] | (passes == node.limit - 1))
        goes_round = _wire(m, "goes_round", y_valid & ~is_last)
        if node.collected and node.limit > 1:
            history = Signal(node.collected * (node.limit - 1), name="history", reset_less=True)
            latest = len(given) - 1 - node.collected
            m.d.sync += history.eq(Mux(goes_round, Cat(history[node.collected :], given[latest:-1]), history))
            given = Cat(given[:latest], history, given[latest:])
        m.d.comb += [
            result.eq(given),
            x_valid.eq(is_here & ~busy | goes_round),
            y_ready.eq(goes_round | self.advance),
            self._waits[node].eq(is_here & ~(y_valid & is_last)),
        ]
        m.d.sync += busy.eq(is_here & ~self.advance)
        m.d.sync += passes.eq(Mux(busy, passes + goes_round, 0))

    def _body_inputs(self, m: Module, node: LoopNode, result: Signal, busy: Value, steps: Value) -> Iterator[Value]:
        """What each source of a loop's body reads: the node's own inputs in the first round, while not `busy`."""
        start = 0
        for source in node.body.sources:
            width = len(source.outputs)
            is_sliced = source is node.sliced
            stop = start + (node.limit * width if is_sliced else width)
            value = self.logic.read(node, node.inputs[start:stop])
            if is_sliced and len(value) > width:
                queue = Signal(len(value) - width, name="queue", reset_less=True)
                m.d.sync += queue.eq(Mux(busy, Mux(steps, queue[width:], queue), value[width:]))
                value = Mux(busy, queue[:width], value[:width])
            elif not is_sliced and not source.is_held:
                value = Mux(busy, result[start:stop], value)
            yield _wire(m, f"round_{source.name}", value)
            start = stop

    def _control(self, m: Module, handshake: Handshake) -> None:
        valid = self.valid
        can_move = ~valid[-1] | handshake.y_ready
        is_clear = ~Cat(valid[1 : self.plan.spacing]).any()
        m.d.comb += [
            self.advance.eq(can_move & ~Cat(*self._waits.values()).any()),
            valid[0].eq(handshake.x_valid & is_clear),
            handshake.x_ready.eq(self.advance & is_clear),
            handshake.y_valid.eq(valid[-1]),
        ]
        m.d.sync += [later.eq(Mux(self.advance, earlier, later)) for earlier, later in pairwise(valid)]


def _wire(m: Module, name: str, value: Value) -> Signal:
    signal = Signal(len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal
