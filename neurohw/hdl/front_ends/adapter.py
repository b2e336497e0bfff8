"""Beats in front of a core that takes a whole sample at once. A beat moves in every cycle."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from amaranth.hdl import Cat, Mux, Shape, Signal, Value
from amaranth.lib import stream

from neurohw.hdl.core import Core
from neurohw.hdl.datapath import port_code
from neurohw.hdl.front_ends.parts import Beats, WrappingCounter, as_beats, connect_ready, magnitude_mask, saturated
from neurohw.hdl.front_ends.wrapped import WrappedCore
from neurohw.hdl.layout import BusLayout, Layout
from neurohw.hdl.rtl_builder import RtlBuilder, mux_tree, resized

Store = Callable[[RtlBuilder, Value, Layout, Value, Value], Value]
"""Gives the packed word, from a beat, the layout, whether the beat is taken, and its number in the sample."""


def stored_word(circuit: RtlBuilder, beat: Value, layout: Layout, takes: Value, number: Value) -> Value:
    """The `Store` with a register for every bit."""
    if layout.is_dense:
        return _shifted_in(circuit, beat, layout, takes)

    @cache
    def takes_beat(place: int) -> Value:
        return circuit.wire(f"takes{place}", takes & (number == place))

    codes = {
        layout.ports[index].lsb: circuit.register(f"x{index}", code, when=takes_beat(arrival))
        for index, arrival, code in arriving_codes(circuit, beat, layout, takes)
    }
    return Cat(codes[lsb] for lsb in sorted(codes))


def beats_to_words(
    circuit: RtlBuilder, x: Beats, layout: Layout, words: Any, interval: int = 1, store: Store = stored_word
) -> None:
    """Gather the beats of each sample into a packed word on the stream `words`, at most one in each `interval`."""
    full = circuit.signal("has_sample", reset=0)
    is_free = circuit.wire("sample_is_free", ~full | words.ready)
    takes = circuit.wire("takes", x.valid & x.ready)
    beat = WrappingCounter(circuit, "x_beat", layout.beats, takes, x.last)
    ends = circuit.wire("sample_ended", takes & beat.is_last)
    circuit.drive(full, ends, when=is_free)
    circuit.connect(words.valid, full)

    has_room: Value = is_free
    if interval > layout.beats:
        left = circuit.signal("wait_left", range(interval), reset=0)
        circuit.drive(left, Mux(ends, interval - 1, left - (left != 0)))
        has_room = is_free & ((left == 0) | ~beat.is_last)
    connect_ready(circuit, x, has_room)
    circuit.connect(words.payload, store(circuit, x.payload, layout, takes, beat.value))


def _shifted_in(circuit: RtlBuilder, beat: Value, layout: Layout, takes: Value) -> Value:
    """The last beats that were taken, which are the packed word itself if every slot is just its port."""
    if layout.beats == 1:
        return circuit.register("sample", beat[: layout.bits], when=takes)
    earlier = circuit.signal("earlier_beats", (layout.beats - 1) * layout.beat_bits)
    latest = circuit.register("latest_beat", beat, when=takes)
    circuit.drive(earlier, Cat(earlier[layout.beat_bits :], latest), when=takes)
    return Cat(earlier, latest[: layout.bits - len(earlier)])


def arriving_codes(circuit: RtlBuilder, beat: Value, layout: Layout, takes: Value) -> Iterator[tuple[int, int, Signal]]:
    """For each port of an array that is in use: its index, the beat that completes it, and then its saturated code."""
    element = Shape(layout.element.width, layout.element.signed)
    bits = beat
    if layout.beats_per_value > 1:
        earlier = circuit.signal("earlier_beats", element.width - layout.beat_bits)
        bits = Cat(earlier, beat)
        circuit.drive(earlier, bits[layout.beat_bits :], when=takes)

    # Ports of one format share the logic that saturates each place in a beat.
    values: dict[tuple[int, int, bool], Signal] = {}
    for index, (port, slot) in enumerate(zip(layout.ports, layout.slots, strict=True)):
        if not port.width:
            continue
        place = index % layout.values_per_beat
        key = place, port.width, port.signed
        if key not in values:
            value = resized(bits[place * element.width :], element)
            if not slot.is_filled_by(port):
                value = saturated(circuit, f"slot{place}", value, magnitude_mask(port), port.signed)
            values[key] = circuit.wire(f"slot{place}", value, port.width)
        yield index, (slot.stop - 1) // layout.beat_bits, values[key]


def words_to_beats(circuit: RtlBuilder, words: Any, layout: Layout, y: Beats) -> None:
    """Send each packed word of the stream `words` on `y`. One that takes several beats waits in a register."""
    beat = WrappingCounter(circuit, "y_beat", layout.beats, y.valid & y.ready)
    circuit.connect(y.last, beat.is_last)
    result = words.payload
    if layout.beats == 1:
        circuit.connect(y.valid, words.valid)
        circuit.connect(words.ready, y.ready)
    else:
        circuit.connect(words.ready, ~y.valid | y.ready & beat.is_last)
        circuit.drive(y.valid, words.valid, when=words.ready)
        result = circuit.signal("result", len(result))
        if layout.is_dense:
            following = Mux(words.ready, words.payload, result[layout.beat_bits :])
            circuit.drive(result, following, when=~y.valid | y.ready)
            circuit.connect(y.payload, result[: layout.beat_bits])
            return
        circuit.drive(result, words.payload, when=words.ready)
    beats = as_beats([port_code(result, port) for port in layout.ports], layout.slots, layout.beat_bits)
    circuit.connect(y.payload, mux_tree(beats, beat.value))


def _as_streams(circuit: RtlBuilder, core: Core) -> tuple[Any, Any]:
    """The core's `x` and `y`. A combinational core gets a handshake, which passes straight by it."""
    if not core.is_combinational:
        return core.x, core.y
    x = stream.Signature(len(core.x)).create(path=("sample",))
    y = stream.Signature(len(core.y)).create(path=("answer",))
    circuit.connect(core.x, x.payload)
    circuit.connect(y.payload, core.y)
    circuit.connect(y.valid, x.valid)
    circuit.connect(x.ready, y.ready)
    return x, y


class BusAdapter(WrappedCore):
    """`core` between a register that gathers a sample and, if a result takes several beats, one that holds it."""

    def __init__(self, core: Core, width: int) -> None:
        bus = BusLayout.of(core.design, width)
        self._layouts = bus.layouts(core.design)
        # Samples come no faster than results can leave, so that the pipeline never stalls and the latency is fixed.
        self._shortest_interval = max(bus.y.beats, 1 if core.variable_latency else core.interval)
        interval = max(bus.x.beats, self._shortest_interval)
        latency = 1 + core.latency + (bus.y.beats > 1)
        if core.variable_latency:
            interval += core.interval
            latency += interval
        super().__init__(core, bus, latency=latency, interval=interval)

    def store(self, circuit: RtlBuilder, beat: Value, layout: Layout, takes: Value, number: Value) -> Value:
        return stored_word(circuit, beat, layout, takes, number)

    def _build(self, circuit: RtlBuilder) -> None:
        samples, results = _as_streams(circuit, self.core)
        x_layout, y_layout = self._layouts
        with circuit.scope("gather", f"Gathers each sample into the core's word. {x_layout.describe('A sample')}"):
            x = Beats.of(self.x, self.x_last)
            beats_to_words(circuit, x, x_layout, samples, self._shortest_interval, self.store)
        with circuit.scope("send", f"Sends each of the core's results. {y_layout.describe('A result')}"):
            words_to_beats(circuit, results, y_layout, Beats.of(self.y, self.y_last))
