"""The parts that front ends share: counters, and bringing a value into its port's range."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth.hdl import Cat, Const, Mux, ResetSignal, Shape, Signal, Value

from neurohw.hdl.layout import Slot
from neurohw.hdl.rtl_builder import RtlBuilder, resized
from neurohw.integer.design import Port


class Beats(NamedTuple):
    """The signals of a stream whose transfers are the beats of a bus."""

    payload: Signal
    valid: Signal
    ready: Signal
    last: Signal

    @classmethod
    def of(cls, stream: Any, last: Signal) -> "Beats":
        return cls(stream.payload, stream.valid, stream.ready, last)


def connect_ready(circuit: RtlBuilder, x: Beats, has_room: Value) -> None:
    """A sender may leave its reset before the core does, so no beat is taken during the core's."""
    circuit.connect(x.ready, has_room & ~ResetSignal(allow_reset_less=True))


class WrappingCounter:
    """Counts the cycles in which `moves` is high, from 0 to `count - 1` and round again, or back to 0 on `restarts`.

    `is_last` is a register, since a handshake depends on it.
    """

    def __init__(self, circuit: RtlBuilder, name: str, count: int, moves: Value, restarts: Any = 0) -> None:
        self.value: Value = Const(0, 1)
        self.is_last: Value = Const(1)
        self.following: Value = self.value
        """The value after the next move."""
        if count > 1:
            value = circuit.signal(name, range(count), reset=0)
            is_last = circuit.signal(f"{name}_is_last", reset=0)
            self.following = circuit.wire(f"{name}_following", Mux(is_last | restarts, 0, value + 1), value.shape())
            self.value = circuit.drive(value, self.following, when=moves)
            self.is_last = circuit.drive(is_last, (value == count - 2) & ~Value.cast(restarts), when=moves)


def is_at(index: Value, place: int, group: int) -> Value:
    """Whether `index` modulo `group`, a power of two, is `place`."""
    if group == 1:
        # Verilog has no value of no bits to compare.
        return Const(1)
    return resized(index, Shape(group.bit_length() - 1)) == place % group


def magnitude_mask(port: Port) -> int:
    """The bits of the port's largest code."""
    return (1 << max(port.width - port.signed, 0)) - 1


def saturated(circuit: RtlBuilder, name: str, value: Value, mask: Any, is_signed: Any) -> Value:
    """`value` within the range of a port with that `magnitude_mask`, as `run` saturates it. Unused inputs become 0."""
    is_negative = value[-1] if value.shape().signed else Const(0)
    signs = is_negative.replicate(len(value))
    mask = resized(Value.cast(mask), Shape(len(value)))
    is_too_low = is_negative & ~Value.cast(is_signed)
    is_too_wide = ((value.as_unsigned() ^ signs) & ~mask).any()
    is_beyond = circuit.wire(f"{name}_beyond", is_too_wide | is_too_low)
    nearest_end = Mux(is_too_low, 0, mask ^ signs)
    return resized(Mux(is_beyond, nearest_end, value.as_unsigned()), value.shape())


def as_beats(codes: Sequence[Value], slots: Sequence[Slot], beat_bits: int) -> list[Value]:
    """Each code in its slot, cut into as many beats as those slots reach. The slots follow each other."""
    beats: list[list[Value]] = [[] for _ in range(-(-slots[-1].stop // beat_bits))]
    for code, slot in zip(codes, slots, strict=True):
        bits = resized(code, Shape(slot.width, slot.signed)).as_unsigned()
        for beat in range(slot.lsb // beat_bits, -(-slot.stop // beat_bits)):
            start = beat * beat_bits - slot.lsb
            beats[beat].append(bits[max(start, 0) : start + beat_bits])
    return [resized(Cat(parts), Shape(beat_bits)) for parts in beats]
