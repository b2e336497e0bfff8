"""Beats as the source and the sink of a datapath. No sample or result is held in flip-flops."""

from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.hdl.datapath import Datapath, code_shape
from neurohw.hdl.front_ends.parts import (
    Beats,
    WrappingCounter,
    as_beats,
    connect_ready,
    is_at,
    magnitude_mask,
    saturated,
)
from neurohw.hdl.layout import Layout
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, Write, mux_tree, resized

_BANKS = 2
"""One result is sent while the next is computed."""


class BeatSource:
    """A `SampleSource` that unpacks the beats of an array, and saturates each value to its port."""

    def __init__(self, circuit: RtlBuilder, is_open: Value, may_end: Value, *, x: Beats, layout: Layout) -> None:
        self.description = f"Unpacks one value a cycle, and saturates it to its input. {layout.describe('A sample')}"
        count = max(len(layout.ports), 1)
        element = layout.element
        per_beat = layout.values_per_beat
        takes = circuit.wire("takes", x.valid & x.ready)
        beat = WrappingCounter(circuit, "x_beat", layout.beats, takes, x.last)
        self.ended = circuit.wire("sample_ended", takes & beat.is_last)

        held = circuit.signal("held_beat", element.width * min(per_beat, count))
        if layout.beats_per_value > 1:
            circuit.drive(held, Cat(held[layout.beat_bits :], x.payload), when=takes)
        else:
            circuit.drive(held, Mux(takes, x.payload[: len(held)], held[element.width :]))

        index = circuit.signal("input_index", range(count + 1))
        busy = circuit.signal("unpacking", reset=0)
        empties = circuit.wire("beat_empties", is_at(index, -1, per_beat))
        is_final = circuit.wire("final_input", index == count - 1)
        completes_value = takes & is_at(beat.value, -1, layout.beats_per_value)
        circuit.drive(index, Mux(takes & (beat.value == 0), 0, index + busy))
        circuit.drive(busy, completes_value | busy & ~empties & ~is_final)
        connect_ready(circuit, x, is_open & (~busy | empties) & (may_end | ~beat.is_last))

        value, delay = _in_range(circuit, layout, resized(held, Shape(element.width, element.signed)), index)
        self.inputs = Write(
            Delayed(circuit, "unpacked", busy, reset=0)[delay],
            Delayed(circuit, "unpacked_index", resized(index, Shape.cast(range(max(count, 2)))))[delay],
            value,
        )
        self.sent = Delayed(circuit, "unpacked_all", busy & is_final, reset=0)[delay]
        self.cycles = (count - 1) % per_beat + 1 + delay
        self.filling_cycles = (layout.beats - 1) * per_beat


def _in_range(circuit: RtlBuilder, layout: Layout, value: Value, index: Value) -> tuple[Value, int]:
    """The value saturated to the range of the port `index`, and the cycles that this takes."""
    ports = layout.ports
    shape = code_shape(ports)
    if layout.is_dense:
        return resized(value, shape), 0
    formats = [magnitude_mask(port) << 1 | (port.signed and port.width > 0) for port in ports]
    address = resized(index, Shape.cast(range(len(ports))))
    format = circuit.table("input_format", formats, address, 1 + len(value), latency=BLOCK_ROM_LATENCY)
    delay = 0 if isinstance(format, Const) else BLOCK_ROM_LATENCY
    value = saturated(circuit, "input", Delayed(circuit, "unsaturated", value)[delay], format[1:], format[0])
    return circuit.register("input_value", value, shape), delay + 1


class BeatSink:
    """A `ResultSink` that keeps each run's outputs in a bank of memory, and sends them as the beats of an array."""

    def __init__(self, circuit: RtlBuilder, datapath: Datapath, start: Value, *, y: Beats, layout: Layout) -> None:
        self._circuit = circuit
        self._layout = layout
        self.description = f"Keeps each run's outputs in memory, and sends them. {layout.describe('A result')}"
        count = len(layout.ports)
        self.cycles = 2 + min(layout.values_per_beat, count)
        self.emptying_cycles = count * layout.beats_per_value

        part = WrappingCounter(circuit, "y_part", layout.beats_per_value, y.valid & y.ready)
        has_value = circuit.signal("has_value", reset=0)
        is_free = circuit.wire("beat_is_free", ~y.valid | y.ready & part.is_last)
        moves = circuit.wire("value_moves", has_value & is_free)
        index = WrappingCounter(circuit, "output_index", count, moves)
        finishes = circuit.wire("result_read", moves & index.is_last)

        unsent = circuit.signal("unsent_results", range(_BANKS + 1), reset=0)
        circuit.drive(unsent, unsent + datapath.done - finishes)
        several_wait = unsent[1]
        circuit.drive(has_value, several_wait | unsent[0] & ~finishes)
        self.has_room = ~several_wait

        value = self._buffered(datapath, Mux(moves, index.following, index.value), finishes)
        fills_beat = is_at(index.value, -1, layout.values_per_beat) | index.is_last
        circuit.drive(y.valid, moves & fills_beat, when=is_free)
        circuit.connect(y.payload, mux_tree(self._gathered(value, index.value, moves), part.value))
        circuit.connect(y.last, circuit.register("holds_last", index.is_last, when=moves) & part.is_last)

    def _buffered(self, datapath: Datapath, next_index: Value, finishes: Value) -> Value:
        """The output that is to be sent now. The memory is given the address of the next cycle."""
        circuit = self._circuit
        count = len(self._layout.ports)
        shape = code_shape(self._layout.ports)
        place = Shape((count - 1).bit_length())
        filling = circuit.signal("filling_bank", range(_BANKS), reset=0)
        emptying = circuit.signal("emptying_bank", range(_BANKS), reset=0)
        next_bank = circuit.wire("next_bank", emptying ^ finishes, emptying.shape())
        circuit.drive(filling, filling ^ datapath.done)
        circuit.drive(emptying, next_bank)
        outputs = datapath.outputs
        write = Write(outputs.enable, Cat(filling, resized(outputs.address, place)), resized(outputs.value, shape))
        return circuit.ram("results", _BANKS * count, shape, Cat(next_bank, resized(next_index, place)), write)

    def _gathered(self, value: Value, index: Value, moves: Value) -> list[Value]:
        """The beat that the values fill as they move, or the beats of one value that is wider than the bus."""
        circuit = self._circuit
        per_beat = self._layout.values_per_beat
        slots = self._layout.slots[:per_beat]
        opens = circuit.wire("beat_opens", is_at(index, 0, per_beat))
        codes = [circuit.register("y_value0", value, when=moves & opens)]
        for place in range(1, len(slots)):
            is_written = moves & (opens | is_at(index, place, per_beat))
            codes.append(circuit.register(f"y_value{place}", Mux(opens, 0, value), value.shape(), when=is_written))
        return as_beats(codes, slots, self._layout.beat_bits)
