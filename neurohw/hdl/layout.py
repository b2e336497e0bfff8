"""Where each value of a sample or a result lies: in a packed word, or in an array that crosses a bus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveInt

from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.integer.frames import channel_ports, format_of
from neurohw.netlist.number_format import width_of
from neurohw.netlist.pixels import Frame, Raster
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
        slots = tuple(Slot(lsb, array.bits, array.signed) for lsb in array.lsbs(len(ports)).tolist())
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


def _is_none(value: object) -> bool:
    return value is None


class ArrayLayout(Value):
    """A little-endian array of integers of `bits` bits, padded with zeros to fill its `beats`."""

    bits: Literal[8, 16, 32, 64]
    signed: bool
    beats: PositiveInt
    raster: Raster | None = Field(default=None, exclude_if=_is_none)
    """The order of a dataflow core's values. With none, it is the model's."""
    pixel_bits: PositiveInt | None = Field(default=None, exclude_if=_is_none)
    """In video, each beat has this width and holds one pixel."""

    @classmethod
    def of(cls, ports: Sequence[Port], width: int, raster: Raster | None = None) -> Self:
        """The narrowest type that holds the codes of all the ports. An unused input keeps its place."""
        low, high = port_range(ports)
        least = int(low.min(initial=0))
        most = int(high.max(initial=0))
        bits = max(8, 1 << (width_of(least, most) - 1).bit_length())
        count = raster.size if raster else len(ports)
        return cls(bits=bits, signed=least < 0, beats=max(-(-count * bits // width), 1), raster=raster)

    @classmethod
    def of_video(cls, ports: Sequence[Port], width: int | None, raster: Raster) -> Self:
        array = cls.of(ports, 1, raster)
        needed = raster.channels * array.bits
        if needed > (width or BUS_WIDTHS[-1]):
            wider = [each for each in BUS_WIDTHS if each >= needed]
            remedy = f"Use --bus-width {wider[0]}, or leave it out" if wider else "Use --bus-width in place of --video"
            raise InputError(
                f"a beat of video is one pixel, which takes {needed:,} bits: {raster.channels:,} x {array.c_type}. "
                f"{remedy}."
            )
        return array.replace(beats=raster.pixels, pixel_bits=width or needed)

    @property
    def c_type(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.bits}_t"

    @property
    def pixel_pitch(self) -> int:
        """The bits from one pixel to the next."""
        assert self.raster is not None
        return self.pixel_bits or self.raster.channels * self.bits

    def pixel_ports(self, ports: Sequence[Port]) -> list[Port] | None:
        """The port of each channel, if this is a map whose pixels are all alike. The `ports` may be a patch's."""
        raster = self.raster
        if raster is None or raster.pixels == 1:
            return None
        if raster.size != len(ports):
            return list(channel_ports(ports, raster.channels))
        units = raster.units.tolist()
        if any(len({format_of(ports[index]) for index in channel}) > 1 for channel in units):
            return None
        return [ports[channel[0]] for channel in units]

    def lsbs(self, count: int) -> Array:
        """Where each of so many values begins, in the model's order."""
        if self.raster is None:
            return self.bits * np.arange(count)
        raster = self.raster
        lsbs = np.add.outer(self.bits * np.arange(raster.channels), self.pixel_pitch * np.arange(raster.pixels))
        return raster.as_rows(lsbs.reshape(raster.channels, *raster.grid))


class BusLayout(Value):
    """How a sample `x` and a result `y` cross a bus of `width` bits, as a build folder stores it."""

    width: PositiveInt
    x: ArrayLayout
    y: ArrayLayout
    packets: bool = False
    """Whether `y_last` ends only the result of a sample that `x_last` ended, in place of every result."""

    @classmethod
    def of(cls, design: IntegerNetlist, width: int, x: Raster | None = None, y: Raster | None = None) -> Self:
        check_bus_width(width)
        return cls(width=width, x=ArrayLayout.of(design.inputs, width, x), y=ArrayLayout.of(design.outputs, width, y))

    @classmethod
    def of_video(cls, design: IntegerNetlist, width: int | None, x: Raster, y: Raster) -> Self:
        """With no `width`, each port is as wide as its pixels."""
        check_bus_width(width)
        pixels = ArrayLayout.of_video(design.inputs, width, x)
        return cls(width=pixels.pixel_bits, x=pixels, y=ArrayLayout.of_video(design.outputs, width, y))

    @property
    def is_video(self) -> bool:
        return self.x.pixel_bits is not None

    @property
    def is_streamed(self) -> bool:
        """Whether a result may begin before its sample has ended, so that times count from a sample's first beat."""
        return self.x.raster is not None

    def frame(self, inputs: int) -> Frame | None:
        """The images that cross the bus, if a design of so many inputs is only a patch of them."""
        x = self.x.raster
        y = self.y.raster
        return Frame(x, y) if x and y and x.size != inputs else None

    def beat_bits(self, array: ArrayLayout) -> int:
        return array.pixel_bits or self.width

    def layouts(self, design: IntegerNetlist) -> tuple[Layout, Layout]:
        """Those of the design's samples and of its results."""
        x = Layout.array(design.inputs, self.x, self.beat_bits(self.x))
        return x, Layout.array(design.outputs, self.y, self.beat_bits(self.y))

    def describe(self, array: ArrayLayout, count: int) -> str:
        """As a C declaration, in which a map has its lines, its columns and its channels."""
        raster = array.raster
        lengths = [max(count, 1)] if raster is None or raster.pixels == 1 else [*raster.grid, raster.channels]
        axes = "".join(f"[{length}]" for length in lengths)
        return f"{array.c_type}{axes} in {array.beats:,} {'beat' if array.beats == 1 else 'beats'}"
