"""The integer netlist: what hardware computes, and how its bits stand for numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from neurohw.errors import InputError
from neurohw.integer.cells import MAX_WIDTH
from neurohw.integer.loadable import LoadableFormats
from neurohw.integer.ranges import Range, find_ranges
from neurohw.netlist import Format, Netlist, Rounding, pick_class
from neurohw.netlist.expand import expanded
from neurohw.netlist.finite import expect_finite
from neurohw.netlist.number_format import code_range, width_of
from neurohw.netlist.values import Array, Document, Numbers, Value
from neurohw.sim.golden import simulate


class Port(Value):
    """One number within the packed word `x` or `y`. Its code stands for `scale * code + offset`."""

    name: str
    lsb: int = Field(ge=0)
    width: int = Field(ge=0, le=MAX_WIDTH)
    signed: bool
    scale: float
    offset: float
    rounding: Rounding = Rounding.HALF_UP
    """How the host turns an input into its code."""


class Meaning(Value):
    """The float model's net `source` is `scale * code + offset` of the codes on `net`, unit by unit."""

    source: str
    net: str
    scale: Numbers
    offset: Numbers
    """Each has one entry, one for each channel or one for each unit."""


def port_range(ports: Sequence[Port]) -> Range:
    """Every code that the ports' bits can spell."""
    return Range(*np.array([code_range(port.width, port.signed) for port in ports], np.int64).reshape(-1, 2).T)


def _pack(names: Sequence[str], codes: Range, scales: ArrayLike, offsets: ArrayLike) -> list[Port]:
    ports = []
    lsb = 0
    for name, low, high, scale, offset in zip(names, *np.broadcast_arrays(*codes, scales, offsets), strict=True):
        width = width_of(low, high)
        ports.append(Port(name=name, lsb=lsb, width=width, signed=bool(low < 0), scale=scale, offset=offset))
        lsb += width
    return ports


class IntegerNetlist(Document):
    """A netlist on integer codes, with a port for each input column and each output.

    Its plain cells are input, constant, mac, narrow, threshold, lookup, truth_table, product, extremum, argmax, select,
    view, join, choose, delay, iterate and scan. Those can express its add, reduce, matmul, rescale, exponentials and
    segments cells. All parameters are integers. `ranges` holds for every bit pattern on the inputs.
    If `gives_class`, the only output is an index into `classes`, or the class itself where there are none.
    """

    file_format = "neurohw-integer-netlist"

    netlist: Netlist
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    gives_class: bool = False
    classes: tuple[int | float | str, ...] | None = None
    # A bitstream holds a hash of its design, which fields that are not in use must not change.
    layer_names: tuple[tuple[str, str], ...] = Field(default=(), exclude_if=lambda names: not names)
    """Cells, each with the layer of the model that it serves. Like `meanings`, it changes no result."""
    meanings: tuple[Meaning, ...] = Field(default=(), exclude_if=lambda meanings: not meanings)
    loadable: LoadableFormats | None = Field(default=None, exclude_if=lambda formats: formats is None)
    """With these, a folded core holds every parameter in writable memory, and can take those of other designs."""

    def model_post_init(self, context: Any) -> None:
        if (len(self.inputs), len(self.outputs)) != (self.netlist.input_size, self.netlist.output_size):
            raise InputError("the ports do not match the netlist's inputs and outputs. Give one for each.")
        if not port_range(self.outputs).covers(_output_range(self.netlist, self.ranges)):
            raise InputError("an output port is too narrow for its values. Widen it.")

    @classmethod
    def assemble(
        cls,
        netlist: Netlist,
        input_formats: Sequence[Format],
        *,
        output_scales: ArrayLike = 1.0,
        output_offsets: ArrayLike = 0.0,
        output_formats: Sequence[Format | None] = (),
        **fields: Any,
    ) -> Self:
        """Pack the ports from bit 0 up. An output is as wide as its range, or as its entry in `output_formats`."""
        inputs = _pack(
            netlist.input_columns or [f"x{index}" for index in range(len(input_formats))],
            Range(*(np.array([getattr(each, end) for each in input_formats], np.int64) for end in Range._fields)),
            [each.scale for each in input_formats],
            [each.offset for each in input_formats],
        )
        inputs = [port.replace(rounding=each.rounding) for port, each in zip(inputs, input_formats, strict=True)]
        codes = _output_range(netlist, find_ranges(netlist, port_range(inputs)))
        for index, each in enumerate(output_formats):
            if each is not None:
                codes.low[index] = each.low
                codes.high[index] = each.high
        # An output that is always zero keeps a bit, as Verilog has no empty port.
        codes.high[(codes.low == 0) & (codes.high == 0)] = 1
        names = netlist.output_columns or [f"y{index}" for index in range(netlist.output_size)]
        return cls(
            netlist=netlist,
            inputs=inputs,
            outputs=_pack(names, codes, output_scales, output_offsets),
            **fields,
        )

    @cached_property
    def ranges(self) -> dict[str, Range]:
        return find_ranges(self.netlist, port_range(self.inputs))

    @cached_property
    def expanded(self) -> Self:
        """The same design in plain cells. Every net is still there, and its range is no wider."""
        netlist = expanded(self.netlist)
        return self if netlist is self.netlist else self.replace(netlist=netlist)

    @property
    def input_width(self) -> int:
        return sum(port.width for port in self.inputs)

    @property
    def output_width(self) -> int:
        return sum(port.width for port in self.outputs)

    @cached_property
    def _input_grid(self) -> tuple[Array, Array, Array, Array]:
        return *_scales_and_offsets(self.inputs), *port_range(self.inputs)

    def _nearest_codes(self, rows: ArrayLike) -> Array:
        scales, offsets, _, _ = self._input_grid
        rows = np.asarray(rows, float)
        expect_finite(rows)
        steps = (rows - offsets) / scales
        codes = Rounding.HALF_UP.round(steps)
        for rounding in {port.rounding for port in self.inputs} - {Rounding.HALF_UP}:
            codes = np.where([port.rounding == rounding for port in self.inputs], rounding.round(steps), codes)
        return codes

    def encode(self, rows: ArrayLike) -> Array:
        """The nearest input codes, saturated."""
        _, _, low, high = self._input_grid
        return np.clip(self._nearest_codes(rows), low, high).astype(np.int64)

    def clipped(self, rows: ArrayLike) -> Array:
        """True for each value that `encode` saturates. Unused inputs never count."""
        _, _, low, high = self._input_grid
        codes = self._nearest_codes(rows)
        return ((codes < low) | (codes > high)) & (low < high)

    def decode_inputs(self, codes: Array) -> Array:
        """The numbers that input codes stand for."""
        scales, offsets, _, _ = self._input_grid
        return codes * scales + offsets

    def decode(self, codes: Array) -> Array:
        """The numbers that output codes stand for."""
        scales, offsets = _scales_and_offsets(self.outputs)
        return codes * scales + offsets

    def class_of(self, codes: Array) -> Array:
        """The class index for each row of a classifier's output codes."""
        return codes[..., 0] if self.gives_class else pick_class(self.decode(codes))

    def reference(self, codes: ArrayLike) -> Array:
        """The output codes by the cells' own definitions: exact, but slower than the compiled simulator."""
        return simulate(self.netlist, codes, dtype=np.int64)

    def __repr__(self) -> str:
        return f"<IntegerNetlist {self.netlist.name!r}: {self.input_width} bits in, {self.output_width} bits out>"

    __str__ = __repr__


def _scales_and_offsets(ports: Sequence[Port]) -> tuple[Array, Array]:
    return np.array([port.scale for port in ports]), np.array([port.offset for port in ports])


def _output_range(netlist: Netlist, ranges: dict[str, Range]) -> Range:
    return Range(*np.concatenate([ranges[net] for net in netlist.outputs], axis=1))
