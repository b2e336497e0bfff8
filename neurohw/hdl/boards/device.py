"""What sits behind the link: the folded engine, or any other core with registers around its packed ports."""

import hashlib
from typing import Protocol

from amaranth.hdl import Cat, Const, Mux, Value

from neurohw.hdl.boards.protocol import IDENTITY_BYTES, Layout, bytes_for
from neurohw.hdl.circuit import Circuit, Write
from neurohw.hdl.core import Core
from neurohw.hdl.folded.core import FoldedCore, code_shape, port_code
from neurohw.hdl.folded.engine import Engine


class Machine(Protocol):
    """The signals of an `Engine`, with their meaning there."""

    idle: Value
    done: Value
    outputs: Write
    intake_cycles: int
    run_cycles: int


class _Packed:
    """Gathers inputs into the word `x` of a core, and gives out its word `y` one port at a time."""

    intake_cycles = 0

    def __init__(self, circuit: Circuit, core: Core, inputs: Write, start: Value) -> None:
        design, count = core.design, len(core.design.outputs)
        x = Cat(
            circuit.register(f"x{place}", inputs.value, port.width, when=inputs.enable & (inputs.address == place))
            for place, port in enumerate(design.inputs)
            if port.width
        )
        busy, index = circuit.signal("busy", reset=0), circuit.signal("output_index", range(max(count, 2)), reset=0)
        if circuit.module is not None:
            circuit.module.submodules.core = core
        if core.is_combinational:
            circuit.connect(core.x, x)
            y, valid = circuit.register("y", core.y), circuit.register("y_valid", busy & ~(index == count - 1), reset=0)
        else:
            y, valid = core.y.payload, core.y.valid
            circuit.connect(core.x.payload, x)
            circuit.drive(core.x.valid, Mux(core.x.valid, ~core.x.ready, start))
        last = circuit.wire("last_output", valid & (index == count - 1))
        if not core.is_combinational:
            # A single output never waits, and synthesis then drops the enable of every pipeline register.
            circuit.connect(core.y.ready, Const(1) if count == 1 else index == count - 1)
        circuit.drive(index, Mux(last, 0, index + 1), when=valid)
        circuit.drive(busy, Mux(busy, ~last, start))
        codes = [port_code(y, port) for port in design.outputs]
        for bit in index:
            pairs = [codes[first : first + 2] for first in range(0, len(codes), 2)]
            codes = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
        self.outputs = Write(
            circuit.register("output_enable", valid, reset=0),
            circuit.register("output_address", index),
            circuit.register("output_value", codes[0], code_shape(design.outputs)),
        )
        self.idle, self.done = ~busy, circuit.register("done", last, reset=0)
        self.run_cycles = core.interval + core.latency + count + 2


class Device:
    """A core as a board holds it. With `loads_weights`, a folded core's weights come over the link."""

    def __init__(self, core: Core, *, loads_weights: bool = False) -> None:
        self.core, self.design, self.loads_weights = core, core.design, loads_weights
        self.input_shape, self.output_shape = code_shape(self.design.inputs), code_shape(self.design.outputs)
        self.weight_words = self.word_bits = 0
        if loads_weights:
            assert isinstance(core, FoldedCore)
            self.weight_words, self.word_bits = core.program.weight_words, core.program.word_bits

    @property
    def weights(self) -> bytes:
        """The payload of a `LOAD` frame; empty if the weights are in the bitstream."""
        if not (self.loads_weights and isinstance(self.core, FoldedCore)):
            return b""
        return self.core.program.weight_image[:, ::-1].tobytes()

    def build(self, circuit: Circuit, inputs: Write, start: Value, weights: Write) -> Machine:
        if isinstance(self.core, FoldedCore):
            multipliers = self.core.folding.multipliers
            return Engine(
                circuit, self.core.program, multipliers, inputs, start, weights if self.loads_weights else None
            )
        return _Packed(circuit, self.core, inputs, start)

    def count(self) -> tuple[Circuit, Machine]:
        """The device's own logic and memories. An unrolled core is not among them."""
        circuit = Circuit(None)
        inputs = Write(
            circuit.signal("enable"),
            circuit.signal("address", range(max(len(self.design.inputs), 2))),
            circuit.signal("value", self.input_shape),
        )
        weights = Write(
            inputs.enable,
            circuit.signal("address", range(max(self.weight_words, 2))),
            circuit.signal("word", self.word_bits),
        )
        machine = self.build(circuit, inputs, inputs.enable, weights)
        circuit.ram("results", len(self.design.outputs), self.output_shape, machine.outputs.address, machine.outputs)
        return circuit, machine

    def layout(self) -> Layout:
        digest = hashlib.sha256(self.design.model_dump_json().encode() + self.weights).digest()
        return Layout(
            identity=int.from_bytes(digest[:IDENTITY_BYTES]),
            input_bytes=bytes_for(self.input_shape.width),
            output_bytes=bytes_for(self.output_shape.width),
            signed_outputs=self.output_shape.signed,
            run_cycles=self.count()[1].run_cycles,
        )
