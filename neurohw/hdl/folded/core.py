"""The folded engine behind the ports that every core has."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from amaranth.hdl import Cat, Module, Mux, Value

from neurohw.errors import InputError
from neurohw.fixed.cost import CostModel
from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.bus.layout import BusLayout
from neurohw.hdl.bus.serial import Packer, Unpacker
from neurohw.hdl.circuit import Delayed, RtlBuilder, Write, resized
from neurohw.hdl.core import MAX_PORT_WIDTH, Core, WeightMemory, code_shape, port_code
from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.families import find_family
from neurohw.hdl.family import Family
from neurohw.hdl.folded.engine import Engine
from neurohw.hdl.folded.lanes import Multipliers
from neurohw.hdl.folded.lower import lower
from neurohw.hdl.folded.macs import Limits
from neurohw.hdl.folded.microprogram import PACKED_BITS, Operation
from neurohw.hdl.resources import Resources

MAX_LANES, MAX_WORD_BITS = 256, 4096


@dataclass(frozen=True)
class Folding:
    """The most MAC `lanes`, the most bits of weights read in a cycle, and the most lanes that get a DSP block."""

    lanes: int = 8
    word_bits: int = MAX_WORD_BITS
    multipliers: int = MAX_LANES

    def __post_init__(self) -> None:
        limits = {"lanes": (1, MAX_LANES), "word_bits": (1, MAX_WORD_BITS), "multipliers": (0, MAX_LANES)}
        for name, (least, most) in limits.items():
            if not least <= (count := getattr(self, name)) <= most:
                raise InputError(f"a core cannot have {count} {name}. Use {least} to {most} {name}.")


class EngineCore(Core):
    """A core made of folded engines. Its size is counted by building it without a module."""

    counted: RtlBuilder

    @cached_property
    def resources(self) -> Resources:
        return priced(*count_parts(self.counted, self.family), self.family)

    @property
    def memory_bits(self) -> dict[str, int]:
        counts = self.counted.memory_bits
        named = {name: counts[name] for name in ("weights", "activations")}
        return named | {"tables": counts.total() - sum(named.values())}

    @property
    def stage_delay(self) -> int:
        """The fixed pipeline has no model of delay, and is taken to match a parallel core's default one."""
        return self.family.stage_delays[0]

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        self._build(RtlBuilder(module))
        return module

    def _build(self, circuit: RtlBuilder) -> Any:
        raise NotImplementedError


class FoldedCore(EngineCore):
    """An integer netlist on a few MAC lanes that are shared over time, with weights and activations in memory.

    A sample is moved into memory, one value a cycle, while the one before it is being computed. With a
    `bus_width` its beats go straight there, and results wait in memory too; with none, both are held in flip-flops.
    """

    architecture = "folded"

    def __init__(
        self,
        design: IntegerNetlist,
        folding: Folding | None = None,
        *,
        family: Family | str = "ice40",
        bus_width: int | None = None,
    ) -> None:
        self.folding = folding or Folding()
        self.program = lower(design, Limits(self.folding.lanes, self.folding.word_bits))
        iterates = any(each.repeat and each.repeat.tests for each in self.program.passes)
        bus = None if bus_width is None else BusLayout.of(design, bus_width)
        super().__init__(design, find_family(family), latency=1, interval=1, variable_latency=iterates, bus=bus)
        self.counted = RtlBuilder(None)
        self.latency, self.interval = self._build(self.counted)

    @property
    def lanes(self) -> int:
        return self.program.lanes

    @property
    def utilisation(self) -> float:
        """The share of the lanes' cycles that do the netlist's own work when samples come back to back."""
        busy = sum(
            each.useful_macs / (PACKED_BITS if each.operation is Operation.XNOR else 1) for each in self.program.passes
        )
        return busy / (max(self.lanes, 1) * self.interval)

    @property
    def options(self) -> dict[str, Any]:
        return {"folding": asdict(self.folding)}

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        bus = options.get("bus")
        return cls(design, Folding(**options["folding"]), family=family, bus_width=bus and bus.width)

    def on_bus(self, width: int) -> Core:
        if self.bus is not None and self.bus.width == width:
            return self
        return FoldedCore(self.design, self.folding, family=self.family, bus_width=width)

    @property
    def folding_figures(self) -> dict[str, Any]:
        program = self.program
        return {
            "lanes": self.lanes,
            "passes": len(program.passes) - program.entry,
            "weight_bits": program.weight_words * program.word_bits,
            "utilisation": self.utilisation,
        }

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, weights: Write | None) -> Engine:
        return Engine(circuit, self.program, Multipliers(self.folding.multipliers, self.family), inputs, start, weights)

    @property
    def weight_memory(self) -> WeightMemory:
        program = self.program
        return WeightMemory(program.weight_words, program.word_bits, program.weight_image[:, ::-1].tobytes())

    def _build(self, circuit: RtlBuilder) -> tuple[int, int]:
        """Returns the latency and the interval."""
        return self._build_for_words(circuit) if self.bus is None else self._build_for_beats(circuit, self.bus)

    def _build_for_beats(self, circuit: RtlBuilder, bus: BusLayout) -> tuple[int, int]:
        start, full, may_end = circuit.signal("start"), circuit.signal("full", reset=0), circuit.signal("may_end")
        source = Unpacker(circuit, self, bus, ~full, may_end)
        engine = self.attach(circuit, source.inputs, start, None)
        sink = Packer(circuit, self, bus, engine.outputs, engine.done)
        circuit.drive(full, Mux(full, ~start, source.ended))
        circuit.connect(start, _is_loaded(circuit, engine, source.sent, start) & engine.idle & sink.has_room)

        loading = source.cycles + engine.intake_cycles + 1
        wait = max(max(engine.run_cycles, sink.emptying_cycles) - loading, 0)
        circuit.connect(may_end, self._has_waited(circuit, engine, start, wait))
        # A run that ends early may find the result before it still on its way out.
        backlog = 2 * sink.emptying_cycles * self.variable_latency
        latency = loading + engine.run_cycles + sink.cycles + backlog
        return latency, loading + 1 + max(wait, source.filling_cycles) + backlog

    def _has_waited(self, circuit: RtlBuilder, engine: Engine, start: Value, wait: int) -> Value:
        """A sample ends only when it will find the engine free, which keeps the latency the same under any load."""
        left = circuit.signal("wait_left", range(max(wait, engine.reset_cycles, 1) + 1), reset=engine.reset_cycles)
        circuit.drive(left, Mux(start, wait, Mux((left == 0) | (engine.idle & self.variable_latency), 0, left - 1)))
        return left == 0

    def _build_for_words(self, circuit: RtlBuilder) -> tuple[int, int]:
        count, x, y = max(len(self.design.inputs), 1), self.x, self.y
        takes = circuit.wire("takes", x.valid & x.ready)
        inputs, sent = codes_in_turn(circuit, self, takes)
        start = circuit.signal("start")
        engine = self.attach(circuit, inputs, start, None)

        # The engine writes straight into `y`, so a run starts only once the last result has gone.
        circuit.connect(start, _is_loaded(circuit, engine, sent, start) & engine.idle & (~y.valid | y.ready))
        circuit.drive(y.valid, Mux(y.valid, ~y.ready, engine.done))
        for place, port in enumerate(self.design.outputs):
            written = engine.outputs.enable & (engine.outputs.address == place)
            code = circuit.register(f"y{place}", engine.outputs.value, port.width, when=written)
            circuit.connect(y.payload[port.lsb : port.lsb + port.width], code)

        loading, running = count + engine.intake_cycles + 1, engine.run_cycles + 1
        wait, full = max(running - loading - 1, 0), circuit.signal("full", reset=0)
        circuit.drive(full, Mux(full, ~start, takes))
        circuit.connect(x.ready, ~full & self._has_waited(circuit, engine, start, wait))
        return loading + running, loading + wait + 1


def codes_in_turn(circuit: RtlBuilder, core: Core, takes: Value) -> tuple[Write, Value]:
    """The sample that the core `takes`, as a write in each following cycle; and a pulse with the last of them."""
    count = max(len(core.design.inputs), 1)
    index, sending = circuit.signal("input_index", range(max(count, 2))), circuit.signal("sending", reset=0)
    sent = circuit.wire("sent", sending & (index == count - 1))
    circuit.drive(index, Mux(sending, index + 1, 0))
    circuit.drive(sending, Mux(sending, ~sent, takes))
    return Write(sending, index, _queue(circuit, core, takes)), sent


def _queue(circuit: RtlBuilder, core: Core, takes: Value) -> Value:
    """The codes of the sample that was taken, one in each following cycle."""
    ports, shape = core.design.inputs, code_shape(core.design.inputs)
    at_once, behind = MAX_PORT_WIDTH // shape.width, Cat()
    for first in reversed(range(0, len(ports), at_once)):
        part = ports[first : first + at_once]
        codes = core.x.payload[part[0].lsb : part[-1].lsb + part[-1].width]
        if len(codes) != len(part) * shape.width:
            codes = Cat(resized(port_code(core.x.payload, port), shape) for port in part)
        queue = circuit.signal("input_queue", len(codes))
        circuit.drive(queue, Mux(takes, codes, Cat(queue[shape.width :], behind)))
        behind = queue[: shape.width]
    return resized(behind, shape)


def _is_loaded(circuit: RtlBuilder, engine: Engine, sent: Value, start: Value) -> Value:
    """High from when the last value that was `sent` is in memory, until the run starts."""
    loaded = circuit.signal("loaded", reset=0)
    return circuit.drive(loaded, Mux(loaded, ~start, Delayed(circuit, "sent", sent, reset=0)[engine.intake_cycles]))


def memory_bits(design: IntegerNetlist) -> float:
    """The bits of weights, tables and activations that the netlist needs, however it is folded."""
    program = lower(design, Limits(lanes=1, word_bits=1))
    bits = sum(len(each.weights) * each.weight_bits for each in program.passes if each.weights is not None)
    return bits + program.table_bits + program.value_bits


FOLDED_COST = CostModel(
    size=memory_bits, unrolled=False, max_weight_bits=8, max_operand_bits=8, wider=((8, 15), (16, 15), (24, 24))
)
"""Bytes keep the lanes and the activation memory narrow, and up to 16 by 15 bits a product fits any DSP block."""
