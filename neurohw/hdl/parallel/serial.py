"""A parallel core as a datapath, for a front end that moves one value at a time."""

from collections.abc import Sequence
from functools import cache

from amaranth.hdl import Cat, Const, Mux, Value

from neurohw.hdl.core import Core
from neurohw.hdl.datapath import code_shape, port_code
from neurohw.hdl.rtl_builder import RtlBuilder, Write, mux_tree

_FEWEST_BITS_TO_ENABLE = 4
"""The eight cells of an iCE40 tile share one clock enable, so many narrow registers with their own would not place."""


def _gathered(circuit: RtlBuilder, inputs: Write, is_read: Sequence[Sequence[bool]]) -> Value:
    """The word `x`, with a flip-flop for each bit that is read. Ports share a decoder of rows and one of columns."""
    low_bits = len(inputs.address) // 2

    @cache
    def row(index: int) -> Value:
        return circuit.wire(f"x_row{index}", inputs.enable & (inputs.address[low_bits:] == index))

    @cache
    def column(index: int) -> Value:
        return circuit.wire(f"x_column{index}", inputs.address[:low_bits] == index)

    bits: list[Value] = []
    for place, own in enumerate(is_read):
        value = Cat(inputs.value[bit] for bit, is_kept in enumerate(own) if is_kept)
        kept = circuit.signal(f"x{place}", len(value))
        if len(kept):
            is_written = row(place >> low_bits) & column(place % (1 << low_bits))
            if len(kept) >= _FEWEST_BITS_TO_ENABLE:
                circuit.drive(kept, value, when=is_written)
            else:
                circuit.drive_through_luts(kept, value, is_written)
        bits += [kept[sum(own[:bit])] if is_kept else Const(0) for bit, is_kept in enumerate(own)]
    return Cat(bits)


class ParallelDatapath:
    """A `Datapath` that gathers inputs into the word `x` of a core, and gives out its word `y` one port at a time.

    `is_read` says for each bit of each input port whether the core reads it. The word has no second bank, so the
    next sample must not be written before a run is done.
    """

    intake_cycles = 0
    reset_cycles = 0

    def __init__(
        self, circuit: RtlBuilder, core: Core, inputs: Write, start: Value, is_read: Sequence[Sequence[bool]]
    ) -> None:
        ports = core.design.outputs
        x = _gathered(circuit, inputs, is_read)
        busy = circuit.signal("busy", reset=0)
        index = circuit.signal("output_index", range(max(len(ports), 2)), reset=0)
        is_at_last = index == len(ports) - 1
        if circuit.module is not None:
            circuit.module.submodules.core = core
        if core.is_combinational:
            circuit.connect(core.x, x)
            y = circuit.register("y", core.y)
            valid = circuit.register("y_valid", busy & ~is_at_last, reset=0)
        else:
            y = core.y.payload
            valid = core.y.valid
            circuit.connect(core.x.payload, x)
            circuit.drive(core.x.valid, Mux(core.x.valid, ~core.x.ready, start))
            # A single output never waits, and synthesis then drops the enable of every pipeline register.
            circuit.connect(core.y.ready, Const(1) if len(ports) == 1 else is_at_last)
        last = circuit.wire("last_output", valid & is_at_last)
        circuit.drive(index, Mux(last, 0, index + 1), when=valid)
        circuit.drive(busy, Mux(busy, ~last, start))
        code = mux_tree([port_code(y, port) for port in ports], index)
        self.outputs = Write(
            circuit.register("output_enable", valid, reset=0),
            circuit.register("output_address", index),
            circuit.register("output_value", code, code_shape(ports)),
        )
        self.idle = ~busy
        self.done = circuit.register("done", last, reset=0)
        self.run_cycles = core.interval + core.latency + len(ports) + 2
        self.interval = self.run_cycles
