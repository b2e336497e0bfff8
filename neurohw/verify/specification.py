"""What a module must compute, and how far its results may be from that."""

from functools import cached_property

import numpy as np

from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.integer.frames import FrameDesign
from neurohw.integer.ranges import Range
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array


class Specification:
    """A reference model and a scoreboard in one. Codes are rows, or runs of the shape (run, step, column)."""

    name: str
    """What messages call the reference."""
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    has_state: bool
    netlist: Netlist | None

    @cached_property
    def box(self) -> Range:
        """The input codes that may be sent."""
        return port_range(self.inputs)

    @cached_property
    def input_count(self) -> int:
        """How many different samples there are."""
        count = 1
        for size in (self.box.high - self.box.low + 1).tolist():
            count *= size
        return count

    @cached_property
    def output_box(self) -> Range:
        return port_range(self.outputs)

    @cached_property
    def _grids(self) -> list[Array]:
        return [
            np.array([(port.scale, port.offset) for port in ports]).reshape(-1, 2).T.copy()
            for ports in (self.inputs, self.outputs)
        ]

    @property
    def steps(self) -> Array:
        """The worth of each output's lowest bit."""
        return self._grids[1][0]

    def input_values(self, codes: Array) -> Array:
        return _on_grid(codes, *self._grids[0])

    def decode(self, codes: Array) -> Array:
        """The numbers that output codes stand for."""
        return _on_grid(codes, *self._grids[1])

    def expected(self, codes: Array) -> Array:
        raise NotImplementedError

    def excess(self, expected: Array, actual: Array) -> Array:
        """By how much the output codes `actual` miss, along a last axis of any length. Above zero is wrong."""
        raise NotImplementedError

    def values(self, expected: Array) -> Array:
        """`expected` in real units."""
        return expected

    def condition(self, expected: Array, results: list[str]) -> str:
        """A Verilog expression that is true if the signed `results` are right for one row of `expected`."""
        raise NotImplementedError


class Exact(Specification):
    """Every bit is that of an integer netlist."""

    name = "the netlist"
    netlist: Netlist

    def __init__(self, design: IntegerNetlist) -> None:
        self.design = design
        self.netlist = design.netlist
        self.inputs = design.inputs
        self.outputs = design.outputs
        self.has_state = design.netlist.has_state

    @cached_property
    def _stateless(self) -> BitExact:
        return BitExact(self.design)

    def expected(self, codes: Array) -> Array:
        simulator = BitExact(self.design, len(codes) if codes.ndim == 3 else 1) if self.has_state else self._stateless
        return simulator.run(codes)

    def excess(self, expected: Array, actual: Array) -> Array:
        return expected != actual

    def values(self, expected: Array) -> Array:
        return self.decode(expected)

    def condition(self, expected: Array, results: list[str]) -> str:
        pairs = zip(results, expected.tolist(), strict=True)
        return " && ".join(f"{result} == {literal(code)}" for result, code in pairs)


class ExactFrames(Specification):
    """Every bit is that of a design on each patch of a frame. The ports are those of one pixel."""

    name = "the netlist"
    has_state = False
    netlist = None

    def __init__(self, frames: FrameDesign) -> None:
        self.frames = frames
        self.inputs = frames.inputs
        self.outputs = frames.outputs

    def expected(self, codes: Array) -> Array:
        return self.frames.run(codes)

    def excess(self, expected: Array, actual: Array) -> Array:
        return expected != actual


def _on_grid(codes: Array, scales: Array, offsets: Array) -> Array:
    # NumPy is slow over a short last axis, and most ports share one scale.
    values = codes * (scales[0] if len(set(scales.tolist())) == 1 else scales)
    return values + offsets if offsets.any() else values


def literal(code: int) -> str:
    sign = "-" if code < 0 else ""
    return f"{sign}64'sd{abs(code)}"
