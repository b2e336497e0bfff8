"""The ports of a dataflow core: beats go straight into its layers, and results leave as they are made."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Signal, Value

from neurohw.hdl.front_ends.gearbox import Flow, Gearbox, cut
from neurohw.hdl.front_ends.parts import Beats, WrappingCounter, connect_ready, magnitude_mask, saturated
from neurohw.hdl.layout import ArrayLayout
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, first_of, resized
from neurohw.integer.design import Port
from neurohw.netlist.pixels import Raster


class Crossing(NamedTuple):
    """How a map crosses a port: `per_beat` parts at a time, where a value has so many `parts` of `part_bits`."""

    raster: Raster
    shape: Shape
    per_beat: int
    parts: int = 1

    @classmethod
    def of_array(cls, array: ArrayLayout, beat_bits: int) -> Self:
        raster = array.raster
        assert raster is not None
        per_beat = raster.channels if array.pixel_bits else min(max(beat_bits // array.bits, 1), raster.size)
        return cls(raster, Shape(array.bits, array.signed), per_beat, max(array.bits // beat_bits, 1))

    @property
    def part_bits(self) -> int:
        return self.shape.width // self.parts

    def inward(self, width: int) -> Gearbox:
        """From beats to `width` values at a time."""
        return Gearbox(self.per_beat, width * self.parts, self.raster.size * self.parts)

    def outward(self, width: int) -> Gearbox:
        return Gearbox(width * self.parts, self.per_beat, self.raster.size * self.parts)

    def as_values(self, flow: Flow) -> Flow:
        starts = range(0, len(flow.values), self.parts)
        return flow._replace(values=[resized(Cat(flow.values[at : at + self.parts]), self.shape) for at in starts])

    def as_parts(self, flow: Flow) -> Flow:
        parts = [part for value in flow.values for part in cut(resized(value, self.shape), self.part_bits)]
        return flow._replace(values=parts)


def paced(circuit: RtlBuilder, starts: Value, interval: int, clears: Value | int = 0) -> Value:
    """Low for the rest of the `interval` after each start. The latency then does not depend on the load."""
    left = circuit.signal("wait_left", Shape((interval - 1).bit_length() + 1, signed=True), reset=-1)
    following = first_of((starts, interval - 2), (clears, -1), otherwise=left - 1)
    circuit.drive(left, following, when=starts | ~left[-1])
    return circuit.wire("may_start", left[-1])


def within_ports(
    circuit: RtlBuilder, moves: Value, values: Sequence[Value], *, ports: Sequence[Port], channels: int
) -> tuple[Sequence[Value], int]:
    """Each value saturated to its port, and the cycles that this takes. The `ports` are in the order of travel."""
    shape = values[0].shape()
    if all((port.width, port.signed) == (shape.width, shape.signed) for port in ports):
        return values, 0
    formats = np.array([magnitude_mask(port) << 1 | (port.signed and port.width > 0) for port in ports], np.uint64)
    periods = (len(values), channels, len(ports))
    period = next(each for each in periods if (formats.reshape(-1, each) == formats[:each]).all())
    index = WrappingCounter(circuit, "format_index", period // len(values), moves).value
    cycles = BLOCK_ROM_LATENCY if period > len(values) else 0
    codes = []
    for place, value in enumerate(values):
        own = formats[place : period : len(values)].tolist()
        format = circuit.table(f"format{place}", own, index, 1 + shape.width, latency=BLOCK_ROM_LATENCY)
        given = Delayed(circuit, f"value{place}", value)[cycles]
        codes.append(saturated(circuit, f"value{place}", given, format[1:], format[0]))
    return codes, cycles


def _beats(circuit: RtlBuilder, name: str, bits: int) -> Beats:
    valid = circuit.signal(f"{name}_valid", reset=0)
    return Beats(circuit.signal(name, bits), valid, circuit.signal(f"{name}_ready"), circuit.signal(f"{name}_last"))


class BeatPorts:
    """The registers at `x` and `y`, and the framing of their beats. Video has a `user` signal on both.

    A broken sample is given up: once the whole samples before it have left, a pulse on `flush` must reset all that
    lies between `receive` and `send`, and these two themselves.
    """

    def __init__(self, circuit: RtlBuilder, x: Beats, y: Beats, user: tuple[Signal, Signal] | None) -> None:
        self._circuit = circuit
        self._x = x
        self._y = y
        self._user = user
        self.flush = circuit.signal("flush", reset=0)
        self._held = _beats(circuit, "beat", len(x.payload))
        self._held_user = circuit.signal("beat_user")
        self._expects_first = circuit.signal("expects_first")
        self._sample_ends = circuit.signal("sample_ends")
        self._result = _beats(circuit, "result_beat", len(y.payload))
        self._result_user = circuit.signal("result_beat_user")
        self._result_may_end = circuit.signal("result_may_end")
        self._is_broken = circuit.signal("is_broken", reset=0)

    def build_registers(self, interval: int) -> None:
        """These outlast a flush: `x` may hold the first beat of the next frame, and `y` one that has been offered."""
        circuit = self._circuit
        x = self._x
        y = self._y
        held = self._held
        result = self._result
        with circuit.scope("x_port", f"Holds one beat. A sample may start every {interval:,} cycles."):
            takes = circuit.wire("takes", x.valid & x.ready)
            starts = takes & self._expects_first & (self._user[0] if self._user else 1)
            may_start = paced(circuit, circuit.wire("starts", starts), interval, self.flush)
            is_free = circuit.wire("is_free", ~held.valid | held.ready)
            connect_ready(circuit, x, is_free & (may_start | ~self._expects_first))
            circuit.drive(held.valid, takes, when=is_free)
            circuit.drive(held.payload, x.payload, when=is_free)
            circuit.drive(held.last, x.last, when=is_free)
            if self._user:
                circuit.drive(self._held_user, self._user[0], when=is_free)
        with circuit.scope("y_port", "Holds one beat. After a flush, zeros end what had begun."):
            is_free = circuit.wire("is_free", ~y.valid | y.ready)
            was_flushed = circuit.signal("was_flushed", reset=0)
            is_open = circuit.signal("is_open", reset=0)
            goes_on = circuit.signal("goes_on", reset=0)
            circuit.note("A broken result must not end where a whole one would, so there it takes one beat more.")
            circuit.drive(goes_on, self.flush & self._result_may_end | goes_on & ~is_free)
            loads = circuit.wire("loads", Mux(was_flushed, is_open, result.valid))
            ends = circuit.wire("ends", Mux(was_flushed, ~goes_on, result.last))
            circuit.connect(result.ready, is_free & ~was_flushed)
            circuit.drive(was_flushed, self.flush | was_flushed & (~is_free | goes_on))
            circuit.drive(is_open, ~ends, when=is_free & loads)
            circuit.drive(y.valid, loads, when=is_free)
            circuit.connect(y.payload, circuit.register("y_beat", Mux(was_flushed, 0, result.payload), when=is_free))
            circuit.connect(y.last, circuit.register("y_is_last", ends, when=is_free))
            if self._user:
                is_first = circuit.register("y_is_first", ~was_flushed & self._result_user, when=is_free)
                circuit.connect(self._user[1], is_first)

    def receive(self, crossing: Crossing, beats: int) -> Flow:
        """The beats of whole samples, and of a broken one as far as it goes."""
        circuit = self._circuit
        held = self._held
        job = "Checks that each frame starts with x_user, and each line ends with x_last." if self._user else ""
        with circuit.scope("framing", job or "Counts the beats of a sample, which an early x_last breaks."):
            ready = circuit.signal("passing_ready")
            moves = circuit.signal("moves")
            width = crossing.raster.width if self._user else beats
            column = WrappingCounter(circuit, "column", width, moves)
            line = WrappingCounter(circuit, "line", beats // width, moves & column.is_last)
            is_last = circuit.wire("is_last_beat", column.is_last & line.is_last)
            is_first = circuit.register("is_first_beat", is_last, when=moves, reset=1)
            is_stray: Value = Const(0)
            restarts: Value = Const(0)
            is_wrong = held.last & ~is_last
            if self._user:
                is_stray = circuit.wire("is_between_frames", is_first & ~self._held_user)
                restarts = circuit.wire("starts_another", ~is_first & self._held_user)
                is_wrong = (held.last ^ column.is_last) & ~is_stray
            breaks = circuit.wire("breaks", is_wrong | restarts)
            is_live = circuit.wire("is_live", held.valid & ~self._is_broken)
            valid = circuit.wire("passing", is_live & ~breaks & ~is_stray)
            circuit.connect(moves, valid & ready)
            circuit.note("A beat that starts another frame is kept for after the flush.")
            circuit.connect(held.ready, ~self._is_broken & ~restarts & (is_wrong | is_stray | ready))
            circuit.drive(self._is_broken, self._is_broken | is_live & breaks)
            circuit.connect(self._expects_first, Mux(held.valid & ~is_stray, is_last, is_first))
            circuit.connect(self._sample_ends, moves & is_last)
        return Flow(valid, ready, cut(held.payload, crossing.part_bits)[: crossing.per_beat], is_last)

    def send(self, crossing: Crossing, flow: Flow, beats: int, most_samples: int) -> None:
        """A result's last beat waits for its sample's, so a broken sample never gives a whole result."""
        circuit = self._circuit
        result = self._result
        with circuit.scope("marking", "Marks the beats of results, and counts the whole samples that have none yet."):
            moves = circuit.wire("moves", result.valid & result.ready)
            waiting = circuit.signal("waiting_less_one", Shape(most_samples.bit_length() + 1, signed=True), reset=-1)
            ended = circuit.register("sample_ended", self._sample_ends, reset=0)
            circuit.drive(waiting, waiting + Cat(1, ~ended).as_signed(), when=ended ^ (moves & flow.last))
            may_leave = circuit.wire("may_leave", (~flow.last | ~waiting[-1]) & ~self.flush)
            circuit.connect(result.valid, flow.valid & may_leave)
            circuit.connect(flow.ready, result.ready & may_leave)
            circuit.connect(result.payload, Cat(flow.values))
            ends_line = flow.last
            if self._user:
                ends_line = WrappingCounter(circuit, "column", crossing.raster.width, moves).is_last
                circuit.connect(self._result_user, circuit.register("is_first", flow.last, when=moves, reset=1))
            circuit.connect(result.last, ends_line)
            may_end = Const(0) if self._user or beats == 1 else WrappingCounter(circuit, "beat", beats, moves).is_last
            circuit.connect(self._result_may_end, may_end)
            is_drained = circuit.wire("is_drained", self._is_broken & waiting[-1] & ~ended)
            circuit.drive(self.flush, is_drained)


def word_flow(circuit: RtlBuilder, x: Any, values: Sequence[Value], interval: int) -> Flow:
    """The `values` of each packed word on the stream `x`, at most one word in each `interval`."""
    with circuit.scope("x_port", f"Takes a sample at most every {interval:,} cycles."):
        may_start = paced(circuit, x.valid & x.ready, interval)
        ready = circuit.signal("sample_ready")
        circuit.connect(x.ready, ready & may_start)
        return Flow(circuit.wire("sample_valid", x.valid & may_start), ready, values, Const(1))
