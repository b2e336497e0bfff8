"""A bus on a core that takes a whole sample at once. A beat moves in every cycle."""

from functools import cached_property
from typing import Any, Self

from amaranth.hdl import Cat, Const, Module, Mux, Value

from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.bus.beats import Counter, as_beats, element_shape, fills, magnitude_mask, saturated, selected
from neurohw.hdl.bus.layout import BusLayout
from neurohw.hdl.circuit import RtlBuilder, Write, resized
from neurohw.hdl.core import Core, Datapath, port_code
from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.family import Family
from neurohw.hdl.resources import Resources


class BusAdapter(Core):
    """`core` between a register that gathers a sample and, if a result takes several beats, one that holds it."""

    def __init__(self, core: Core, width: int) -> None:
        self.core, self.architecture = core, core.architecture
        self._layout = bus = BusLayout.of(core.design, width)
        # Samples come no faster than results can leave, so that the pipeline never stalls and the latency is fixed.
        self._pace = max(bus.y.beats, 1 if core.variable_latency else core.interval)
        interval = max(bus.x.beats, self._pace)
        latency = 1 + core.latency + (bus.y.beats > 1)
        if core.variable_latency:
            interval += core.interval
            latency += interval
        super().__init__(
            core.design,
            core.family,
            latency=latency,
            interval=interval,
            variable_latency=core.variable_latency,
            bus=bus,
        )

    @property
    def options(self) -> dict[str, Any]:
        return self.core.options

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        raise TypeError("restore the core itself, and put it on its bus again")

    def on_bus(self, width: int) -> Core:
        return self.core.on_bus(width)

    @cached_property
    def resources(self) -> Resources:
        self._build(circuit := RtlBuilder(None))
        return self.core.resources + priced(*count_parts(circuit, self.family), self.family)

    @property
    def memory_bits(self) -> dict[str, int]:
        return self.core.memory_bits

    @property
    def stage_delay(self) -> int:
        return self.core.stage_delay

    @property
    def folding_figures(self) -> dict[str, Any] | None:
        return self.core.folding_figures

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, weights: Write | None) -> Datapath:
        return self.core.attach(circuit, inputs, start, weights)

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        module.submodules.core = self.core
        self._build(RtlBuilder(module))
        return module

    def _build(self, circuit: RtlBuilder) -> None:
        inner, full = self.core.verilog_ports(), circuit.signal("has_sample", reset=0)
        if self.core.is_combinational:
            is_taken = self._send(circuit, inner["y"], full)
        else:
            circuit.connect(inner["x_valid"], full)
            circuit.connect(inner["y_ready"], self._send(circuit, inner["y"], inner["y_valid"]))
            is_taken = inner["x_ready"]
        is_free = circuit.wire("sample_is_free", ~full | is_taken)
        circuit.drive(full, self._gather(circuit, inner["x"], is_free), when=is_free)

    def _gather(self, circuit: RtlBuilder, sample: Value, is_free: Value) -> Value:
        """Fill `sample` from the beats. Returns the signal that its last beat is being taken."""
        bus, x = self._layout, self.x
        per_beat, parts = bus.values_per_beat(bus.x), bus.beats_per_value(bus.x)
        takes = circuit.wire("takes", x.valid & x.ready)
        beat = Counter(circuit, "x_beat", bus.x.beats, takes, self.x_last)
        ends, may_end = circuit.wire("sample_ended", takes & beat.is_last), Value.cast(Const(1))
        if self._pace > bus.x.beats:
            left = circuit.signal("wait_left", range(self._pace), reset=0)
            may_end = left == 0
            circuit.drive(left, Mux(ends, self._pace - 1, left - ~may_end))
        circuit.connect(x.ready, is_free & (may_end | ~beat.is_last))

        bits = x.payload
        if parts > 1:
            earlier = circuit.signal("earlier_beats", bus.x.bits - bus.width)
            bits = Cat(earlier, x.payload)
            circuit.drive(earlier, bits[bus.width :], when=takes)
        values: dict[tuple[int, int, bool], Value] = {}
        enables: dict[int, Value] = {}
        for index, port in enumerate(self.design.inputs):
            if not port.width:
                continue
            group, slot = divmod(index, per_beat)
            if (key := (slot, port.width, port.signed)) not in values:
                value = resized(bits[slot * bus.x.bits :], element_shape(bus.x))
                if not fills(port, bus.x):
                    value = saturated(circuit, f"slot{slot}", value, magnitude_mask(port), port.signed)
                values[key] = circuit.wire(f"slot{slot}", value, port.width)
            if group not in enables:
                enables[group] = circuit.wire(f"takes{group}", takes & (beat.value == (group + 1) * parts - 1))
            code = circuit.register(f"x{index}", values[key], when=enables[group])
            circuit.connect(sample[port.lsb : port.lsb + port.width], code)
        return ends

    def _send(self, circuit: RtlBuilder, result: Value, is_valid: Value) -> Value:
        """Put `result` on `y`. Returns the signal that it is taken."""
        bus, y = self._layout, self.y
        beat = Counter(circuit, "y_beat", bus.y.beats, y.valid & y.ready)
        if bus.y.beats == 1:
            is_taken = y.ready
            circuit.connect(y.valid, is_valid)
        else:
            is_taken = circuit.wire("result_is_free", ~y.valid | y.ready & beat.is_last)
            result = circuit.register("result", result, when=is_taken)
            circuit.drive(y.valid, is_valid, when=is_taken)
        beats = as_beats([port_code(result, port) for port in self.design.outputs], bus.y, bus.width)
        circuit.connect(y.payload, selected(circuit, "y_choice", beats, beat.value))
        circuit.connect(self.y_last, beat.is_last)
        return is_taken
