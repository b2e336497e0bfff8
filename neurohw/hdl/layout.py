"""Where each value of a sample or a result lies: in a packed word, or in an array that crosses a bus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pydantic import PositiveInt

from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array, Value

BUS_WIDTHS = tuple(8 << doubling for doubling in range(8))
"""Those of AXI, with which no value lies partly in one beat and partly in another that it does not fill."""


def check_bus_width(width: int | None) -> None:
    if width is not None and (type(width) is not int or width not in BUS_WIDTHS):
        cause = "is narrower than a byte" if type(width) is int and width < BUS_WIDTHS[0] else "is not supported"
        raise InputError(
            f"a bus of {width!r} {'bit' if width == 1 else 'bits'} {cause}. "
            f"Use a --bus-width of {', '.join(map(str, BUS_WIDTHS[:-1]))} or {BUS_WIDTHS[-1]}."
        )


class Slot(NamedTuple):
    """The bits that hold one code, counted on through the beats. A narrower code is sign-extended if `signed`."""

    lsb: int
    width: int
    signed: bool

    @property
    def stop(self) -> int:
        return self.lsb + self.width

    def is_filled_by(self, port: Port) -> bool:
        """Whether every value of the slot is a code of the port."""
        return (port.width, port.signed) == (self.width, self.signed)


@dataclass(frozen=True)
class Layout:
    """A slot for each of the ports, in beats of `beat_bits`, lowest bits first. The last beat is padded with zeros.

    The front ends, the C header and the checker's framing are all made from this.
    """

    ports: tuple[Port, ...]
    slots: tuple[Slot, ...]
    beat_bits: int
    element: Slot = Slot(0, 1, False)
    """In an array, the first slot. Every other is like it."""

    @classmethod
    def packed(cls, ports: tuple[Port, ...], beat_bits: int) -> Self:
        """The core's own word, with no gaps."""
        return cls(ports, tuple(Slot(port.lsb, port.width, port.signed) for port in ports), beat_bits)

    @classmethod
    def array(cls, ports: tuple[Port, ...], array: "ArrayLayout", beat_bits: int) -> Self:
        slots = tuple(Slot(index * array.bits, array.bits, array.signed) for index in range(len(ports)))
        return cls(ports, slots, beat_bits, Slot(0, array.bits, array.signed))

    @property
    def bits(self) -> int:
        """The bits before the padding. Verilog has no empty port, so there is at least one."""
        return max([1, *(slot.stop for slot in self.slots)])

    @property
    def beats(self) -> int:
        return -(-self.bits // self.beat_bits)

    @property
    def byte_count(self) -> int:
        return self.beats * self.beat_bits // 8

    @property
    def is_dense(self) -> bool:
        """Whether the slots are just the ports, so that the beats spell the packed word."""
        pairs = zip(self.ports, self.slots, strict=True)
        return all(slot.lsb == port.lsb and slot.is_filled_by(port) for port, slot in pairs)

    @property
    def values_per_beat(self) -> int:
        return max(self.beat_bits // self.element.width, 1)

    @property
    def beats_per_value(self) -> int:
        return max(self.element.width // self.beat_bits, 1)

    def describe(self, subject: str) -> str:
        """A sentence about an array, for a comment in the Verilog."""
        values = f"{len(self.ports):,} x {self.element.width} bits"
        return f"{subject} is {values}, in {self.beats:,} {'beat' if self.beats == 1 else 'beats'} of {self.beat_bits}."

    def to_bytes(self, codes: Array) -> bytes:
        """One sample or result, as a host holds it."""
        pairs = zip(codes.tolist(), self.slots, strict=True)
        return sum(code % (1 << slot.width) << slot.lsb for code, slot in pairs).to_bytes(self.byte_count, "little")


class ArrayLayout(Value):
    """A little-endian array of integers of `bits` bits, padded with zeros to fill its `beats`."""

    bits: Literal[8, 16, 32, 64]
    signed: bool
    beats: PositiveInt

    @classmethod
    def of(cls, ports: Sequence[Port], width: int) -> Self:
        """The narrowest type that holds the codes of all the ports. An unused input keeps its place."""
        low, high = port_range(ports)
        least = int(low.min(initial=0))
        most = int(high.max(initial=0))
        bits = max(8, 1 << (width_of(least, most) - 1).bit_length())
        return cls(bits=bits, signed=least < 0, beats=max(-(-len(ports) * bits // width), 1))

    @property
    def c_type(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.bits}_t"


class BusLayout(Value):
    """How a sample `x` and a result `y` cross a bus of `width` bits, as a build folder stores it."""

    width: PositiveInt
    x: ArrayLayout
    y: ArrayLayout
    packets: bool = False
    """Whether `y_last` ends only the result of a sample that `x_last` ended, in place of every result."""

    @classmethod
    def of(cls, design: IntegerNetlist, width: int) -> Self:
        check_bus_width(width)
        return cls(width=width, x=ArrayLayout.of(design.inputs, width), y=ArrayLayout.of(design.outputs, width))

    def layouts(self, design: IntegerNetlist) -> tuple[Layout, Layout]:
        """Those of the design's samples and of its results."""
        return Layout.array(design.inputs, self.x, self.width), Layout.array(design.outputs, self.y, self.width)

    def describe(self, array: ArrayLayout, count: int) -> str:
        return f"{array.c_type}[{max(count, 1)}] in {array.beats:,} {'beat' if array.beats == 1 else 'beats'}"
