"""A bus on a datapath that takes and gives one value a cycle, so that no sample or result is held in flip-flops."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.fixed.integer import Port
from neurohw.hdl.bus.beats import Counter, as_beats, element_shape, fills, is_at, magnitude_mask, saturated, selected
from neurohw.hdl.bus.layout import BusLayout
from neurohw.hdl.circuit import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, Write, resized
from neurohw.hdl.core import Core, code_shape


class Unpacker:
    """Turns the beats of `core.x` into `inputs`, one value a cycle.

    Beats are taken while `is_open`, but the last of a sample only if `may_end` too. `ended` marks that beat, and
    `sent` the last write, `cycles` later. Back to back, the last beat comes `filling_cycles` after the first.
    """

    def __init__(self, circuit: RtlBuilder, core: Core, bus: BusLayout, is_open: Value, may_end: Value) -> None:
        x, ports, count = core.x, core.design.inputs, max(len(core.design.inputs), 1)
        per_beat, parts = bus.values_per_beat(bus.x), bus.beats_per_value(bus.x)
        takes = circuit.wire("takes", x.valid & x.ready)
        beat = Counter(circuit, "x_beat", bus.x.beats, takes, core.x_last)
        self.ended = circuit.wire("sample_ended", takes & beat.is_last)

        held = circuit.signal("held_beat", bus.x.bits * min(per_beat, count))
        if parts > 1:
            circuit.drive(held, Cat(held[bus.width :], x.payload), when=takes)
        else:
            circuit.drive(held, Mux(takes, x.payload[: len(held)], held[bus.x.bits :]))
        index, busy = circuit.signal("input_index", range(count + 1)), circuit.signal("unpacking", reset=0)
        empties = circuit.wire("beat_empties", is_at(index, -1, per_beat))
        is_final = circuit.wire("final_input", index == count - 1)
        circuit.drive(index, Mux(takes & (beat.value == 0), 0, index + busy))
        circuit.drive(busy, takes & is_at(beat.value, -1, parts) | busy & ~empties & ~is_final)
        circuit.connect(x.ready, is_open & (~busy | empties) & (may_end | ~beat.is_last))

        value, delay = self._in_range(circuit, bus, ports, resized(held, element_shape(bus.x)), index)
        self.inputs = Write(
            Delayed(circuit, "unpacked", busy, reset=0)[delay],
            Delayed(circuit, "unpacked_index", resized(index, Shape.cast(range(max(count, 2)))))[delay],
            value,
        )
        self.sent = Delayed(circuit, "unpacked_all", busy & is_final, reset=0)[delay]
        self.cycles = (count - 1) % per_beat + 1 + delay
        self.filling_cycles = (bus.x.beats - 1) * per_beat

    @staticmethod
    def _in_range(
        circuit: RtlBuilder, bus: BusLayout, ports: Sequence[Port], value: Value, index: Value
    ) -> tuple[Value, int]:
        """The value saturated to the range of the port `index`, and the cycles that this takes."""
        shape = code_shape(tuple(ports))
        if all(fills(port, bus.x) for port in ports):
            return resized(value, shape), 0
        formats = [magnitude_mask(port) << 1 | (port.signed and port.width > 0) for port in ports]
        address = resized(index, Shape.cast(range(len(ports))))
        format = circuit.table("input_format", formats, address, 1 + bus.x.bits, latency=BLOCK_ROM_LATENCY)
        delay = 0 if isinstance(format, Const) else BLOCK_ROM_LATENCY
        value = saturated(circuit, "input", Delayed(circuit, "unsaturated", value)[delay], format[1:], format[0])
        return circuit.register("input_value", value, shape), delay + 1


class Packer:
    """Keeps the `outputs` of two runs in memory, and sends each run's on `core.y` once it is `done`.

    A run may start while there `has_room`. Its first beat is shown `cycles` after `done`, and its values take
    `emptying_cycles` to leave.
    """

    def __init__(self, circuit: RtlBuilder, core: Core, bus: BusLayout, outputs: Write, done: Value) -> None:
        y, count, shape = core.y, len(core.design.outputs), code_shape(core.design.outputs)
        per_beat, parts = bus.values_per_beat(bus.y), bus.beats_per_value(bus.y)
        part = Counter(circuit, "y_part", parts, y.valid & y.ready)
        has_value = circuit.signal("has_value", reset=0)
        is_free = circuit.wire("beat_is_free", ~y.valid | y.ready & part.is_last)
        moves = circuit.wire("value_moves", has_value & is_free)
        index = Counter(circuit, "output_index", count, moves)
        finishes = circuit.wire("result_read", moves & index.is_last)

        filling, emptying = circuit.signal("filling_bank", reset=0), circuit.signal("emptying_bank", reset=0)
        unsent = circuit.signal("unsent_results", 2, reset=0)
        circuit.drive(filling, filling ^ done)
        circuit.drive(emptying, emptying ^ finishes)
        circuit.drive(unsent, unsent + done - finishes)
        circuit.drive(has_value, unsent[1] | unsent[0] & ~finishes)
        self.has_room = ~unsent[1]

        # The memory is given the address of the next cycle, so that its output is always the value at `index`.
        place = Shape((count - 1).bit_length())
        address = Cat(emptying ^ finishes, resized(Mux(moves, index.following, index.value), place))
        write = Write(outputs.enable, Cat(filling, resized(outputs.address, place)), resized(outputs.value, shape))
        value = circuit.ram("results", 2 * count, shape, address, write)

        opens = circuit.wire("beat_opens", is_at(index.value, 0, per_beat))
        elements = [circuit.register("y_value0", value, when=moves & opens)]
        for slot in range(1, min(per_beat, count)):
            is_written = moves & (opens | is_at(index.value, slot, per_beat))
            elements.append(circuit.register(f"y_value{slot}", Mux(opens, 0, value), shape, when=is_written))
        circuit.drive(y.valid, moves & (is_at(index.value, -1, per_beat) | index.is_last), when=is_free)
        circuit.connect(y.payload, selected(circuit, "y_beat", as_beats(elements, bus.y, bus.width), part.value))
        circuit.connect(core.y_last, circuit.register("holds_last", index.is_last, when=moves) & part.is_last)
        self.cycles, self.emptying_cycles = 2 + min(per_beat, count), count * parts
