"""A core with packed ports, behind a link that moves one value at a time."""

from amaranth.hdl import Cat, Const, Mux, Value

from neurohw.hdl.circuit import RtlBuilder, Write
from neurohw.hdl.core import Core, code_shape, port_code


class PackedPorts:
    """Gathers inputs into the word `x` of a core, and gives out its word `y` one port at a time."""

    intake_cycles = 0

    def __init__(self, circuit: RtlBuilder, core: Core, inputs: Write, start: Value) -> None:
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
