"""Where each value lies among the beats of a bus."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import PositiveInt

from neurohw.errors import InputError
from neurohw.fixed.integer import IntegerNetlist, Port, port_range
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Value

BUS_WIDTHS = tuple(8 << doubling for doubling in range(8))
"""Those of AXI, with which no value lies partly in one beat and partly in another that it does not fill."""


def check_bus_width(width: int | None) -> None:
    if width is not None and (type(width) is not int or width not in BUS_WIDTHS):
        cause = "is narrower than a byte" if type(width) is int and width < BUS_WIDTHS[0] else "is not supported"
        raise InputError(
            f"a bus of {width!r} {'bit' if width == 1 else 'bits'} {cause}. "
            f"Use a --bus-width of {', '.join(map(str, BUS_WIDTHS[:-1]))} or {BUS_WIDTHS[-1]}."
        )


class ArrayLayout(Value):
    """A little-endian array of integers of `bits` bits, padded with zeros to fill its `beats`."""

    bits: Literal[8, 16, 32, 64]
    signed: bool
    beats: PositiveInt

    @classmethod
    def of(cls, ports: Sequence[Port], width: int) -> Self:
        """The narrowest type that holds the codes of all the ports. An unused input keeps its place."""
        low, high = port_range(ports)
        least, most = int(low.min(initial=0)), int(high.max(initial=0))
        bits = max(8, 1 << (width_of(least, most) - 1).bit_length())
        return cls(bits=bits, signed=least < 0, beats=max(-(-len(ports) * bits // width), 1))

    @property
    def c_type(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.bits}_t"


class BusLayout(Value):
    """How a sample `x` and a result `y` cross a bus of `width` bits."""

    width: PositiveInt
    x: ArrayLayout
    y: ArrayLayout

    @classmethod
    def of(cls, design: IntegerNetlist, width: int) -> Self:
        check_bus_width(width)
        return cls(width=width, x=ArrayLayout.of(design.inputs, width), y=ArrayLayout.of(design.outputs, width))

    def values_per_beat(self, array: ArrayLayout) -> int:
        return max(self.width // array.bits, 1)

    def beats_per_value(self, array: ArrayLayout) -> int:
        return max(array.bits // self.width, 1)

    def describe(self, array: ArrayLayout, count: int) -> str:
        return f"{array.c_type}[{max(count, 1)}] in {array.beats:,} {'beat' if array.beats == 1 else 'beats'}"
