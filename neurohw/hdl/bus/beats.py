"""The parts that every core on a bus has: counting beats, and bringing a value into its port's range."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.fixed.integer import Port
from neurohw.hdl.bus.layout import ArrayLayout
from neurohw.hdl.circuit import RtlBuilder, resized


def element_shape(array: ArrayLayout) -> Shape:
    return Shape(array.bits, array.signed)


class Counter:
    """Counts the cycles in which `moves` is high, from 0 to `count - 1` and round again, or back to 0 on `restarts`.

    `is_last` is a register, since a handshake depends on it.
    """

    def __init__(self, circuit: RtlBuilder, name: str, count: int, moves: Value, restarts: Any = 0) -> None:
        self.value: Value = Const(0, 1)
        self.is_last: Value = Const(1)
        self.following: Value = self.value
        """The value after the next move."""
        if count > 1:
            value, is_last = circuit.signal(name, range(count), reset=0), circuit.signal(f"{name}_is_last", reset=0)
            self.following = circuit.wire(f"{name}_following", Mux(is_last | restarts, 0, value + 1), value.shape())
            self.value = circuit.drive(value, self.following, when=moves)
            self.is_last = circuit.drive(is_last, (value == count - 2) & ~Value.cast(restarts), when=moves)


def is_at(index: Value, place: int, group: int) -> Value:
    """Whether `index` modulo `group`, a power of two, is `place`."""
    # Verilog has no value of no bits to compare.
    return resized(index, Shape(group.bit_length() - 1)) == place % group if group > 1 else Const(1)


def magnitude_mask(port: Port) -> int:
    """The bits of the port's largest code."""
    return (1 << max(port.width - port.signed, 0)) - 1


def saturated(circuit: RtlBuilder, name: str, value: Value, mask: Any, is_signed: Any) -> Value:
    """`value` within the range of a port with that `magnitude_mask`, as `run` saturates it. Unused inputs become 0."""
    negative = value[-1] if value.shape().signed else Const(0)
    signs, mask = negative.replicate(len(value)), resized(Value.cast(mask), Shape(len(value)))
    too_low = negative & ~Value.cast(is_signed)
    beyond = circuit.wire(f"{name}_beyond", ((value.as_unsigned() ^ signs) & ~mask).any() | too_low)
    return resized(Mux(beyond, Mux(too_low, 0, mask ^ signs), value.as_unsigned()), value.shape())


def fills(port: Port, array: ArrayLayout) -> bool:
    """Whether every value of the array's type is a code of the port."""
    return (port.width, port.signed) == (array.bits, array.signed)


def as_beats(elements: Sequence[Value], array: ArrayLayout, width: int) -> list[Value]:
    """The array of the elements, cut into beats."""
    wide = [resized(each, element_shape(array)).as_unsigned() for each in elements]
    if array.bits > width:
        return [each[start : start + width] for each in wide for start in range(0, array.bits, width)]
    count = width // array.bits
    return [resized(Cat(wide[start : start + count]), Shape(width)) for start in range(0, len(wide), count)]


def selected(circuit: RtlBuilder, name: str, choices: Sequence[Value], index: Value) -> Value:
    """`choices[index]`, as a tree of multiplexers."""
    for place in range((len(choices) - 1).bit_length()):
        pairs = [choices[start : start + 2] for start in range(0, len(choices), 2)]
        choices = [circuit.wire(name, Mux(index[place], pair[-1], pair[0])) if pair[1:] else pair[0] for pair in pairs]
    return choices[0]
