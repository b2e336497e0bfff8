"""The steps in which a layer goes over a map and its padding, and the counters that take them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.rtl_builder import RtlBuilder, first_of
from neurohw.netlist.pixels import Taps
from neurohw.netlist.values import Array


class Axis(NamedTuple):
    """After `lead` steps come the map's `size`. Every `stride` steps from `first_result`, one gives a result."""

    size: int
    results: int
    lead: int = 0
    first_result: int = 0
    stride: int = 1

    @property
    def last_result(self) -> int:
        return self.first_result + (self.results - 1) * self.stride

    @property
    def steps(self) -> int:
        return max(self.lead + self.size, self.last_result + 1)

    @property
    def inside(self) -> Array:
        return self.lead + np.arange(self.size)

    @property
    def giving(self) -> Array:
        return self.first_result + self.stride * np.arange(self.results)


class Sweep(NamedTuple):
    """A step inside the map takes a pixel. One that gives a result lasts `cycles`, and any other one cycle.

    In a sweep that `accumulates`, every step lasts that long.
    """

    lines: Axis
    columns: Axis
    cycles: int = 1
    accumulates: bool = False

    @classmethod
    def of_pixels(cls, pixels: int, cycles: int = 1) -> Self:
        """A result for each pixel."""
        return cls(Axis(1, 1), Axis(pixels, pixels), cycles)

    @classmethod
    def of_whole_map(cls, pixels: int, cycles: int) -> Self:
        return cls(Axis(1, 1), Axis(pixels, 1, first_result=pixels - 1), cycles, accumulates=True)

    @classmethod
    def of_window(cls, taps: Taps, cycles: int = 1, *, shifts_padding: bool = False) -> Self:
        """A step stands at the window's last tap. A window in registers `shifts_padding` in before each line."""
        axes = []
        for axis, span in enumerate(taps.spans):
            before = taps.before[axis]
            lead = before if shifts_padding and axis == 1 else max(before - span + 1, 0)
            first_result = lead - before + span - 1
            axes.append(Axis(taps.grid[axis], taps.positions[axis], lead, first_result, taps.strides[axis]))
        return cls(axes[0], axes[1], cycles)

    @property
    def steps(self) -> int:
        return self.lines.steps * self.columns.steps

    @property
    def jobs(self) -> int:
        return self.steps if self.accumulates else self.lines.results * self.columns.results

    @property
    def total_cycles(self) -> int:
        return self.steps + self.jobs * (self.cycles - 1)

    @property
    def taking(self) -> Array:
        """The number of the step that takes each pixel."""
        return np.add.outer(self.lines.inside * self.columns.steps, self.columns.inside).ravel()

    @property
    def giving(self) -> Array:
        return np.add.outer(self.lines.giving * self.columns.steps, self.columns.giving).ravel()

    @property
    def starts_in_padding(self) -> bool:
        """Whether a result may come before the first pixel. The first step then waits for that pixel all the same."""
        return any(axis.first_result < axis.lead for axis in (self.lines, self.columns))


def all_of(*conditions: Value | int) -> Value:
    """Their AND, without those that always hold."""
    values = [Value.cast(each) for each in conditions]
    open_ones = [each for each in values if not (isinstance(each, Const) and each.value)]
    if len(open_ones) < 2:
        return open_ones[0] if open_ones else Const(1)
    return Cat(open_ones).all()


class AxisCounter:
    """The place along an axis, which `moves` on. Each flag is a register, and is built only if it is asked for."""

    def __init__(self, circuit: RtlBuilder, name: str, axis: Axis, moves: Value) -> None:
        self._circuit = circuit
        self._scope = circuit.current
        self._name = name
        self._moves = moves
        self._flags: dict[tuple[int, int], Value] = {}
        self.axis = axis

    @cached_property
    def value(self) -> Value:
        if self.axis.steps == 1:
            return Const(0, 1)
        # `is_last` reads this register in turn.
        place = self.__dict__["value"] = self._circuit.signal(self._name, range(self.axis.steps), reset=0)
        with self._scope:
            return self._circuit.drive(place, Mux(self.is_last, 0, place + 1), when=self._moves)

    @property
    def is_last(self) -> Value:
        return self.within(self.axis.steps - 1, self.axis.steps - 1)

    def within(self, first: int, last: int) -> Value:
        """Whether the place is one of those from `first` to `last`."""
        steps = self.axis.steps
        first = max(first, 0)
        last = min(last, steps - 1)
        if first > last or last - first == steps - 1:
            return Const(first <= last, 1)
        if (first, last) not in self._flags:
            span = f"{first}" if first == last else f"{first}_to_{last}"
            flag = self._flags[first, last] = self._circuit.signal(f"{self._name}_is_{span}", reset=int(first == 0))
            enters = self.value == (first - 1) % steps
            following = enters if first == last else enters | flag & (self.value != last)
            with self._scope:
                self._circuit.drive(flag, following, when=self._moves)
        return self._flags[first, last]

    def is_inside(self, steps_back: int = 0) -> Value:
        """Whether the place of so many steps ago lies in the map."""
        first = self.axis.lead + steps_back
        return self.within(first, first + self.axis.size - 1)

    @cached_property
    def gives(self) -> Value:
        axis = self.axis
        is_in_range = self.within(axis.first_result, axis.last_result)
        if axis.stride == 1 or axis.results == 1:
            return is_in_range
        circuit = self._circuit
        first_phase = -axis.first_result % axis.stride
        with self._scope:
            phase = circuit.signal(f"{self._name}_phase", range(axis.stride), reset=first_phase)
            following = first_of((self.is_last, first_phase), (phase == axis.stride - 1, 0), otherwise=phase + 1)
            circuit.drive(phase, following, when=self._moves)
        return is_in_range & (phase == 0)


class LoopNest:
    """Nested loops, given from the innermost, that run once for each pulse on `starts`, from the next cycle on."""

    def __init__(self, circuit: RtlBuilder, counts: Mapping[str, int], starts: Value) -> None:
        self._circuit = circuit
        self._counts = counts
        self.running = circuit.signal("running", reset=0)
        self._counters: list[WrappingCounter] = []
        for name, count in counts.items():
            moves = all_of(self.running, self.are_last(len(self._counters)))
            self._counters.append(WrappingCounter(circuit, name, count, moves))
        is_last = self.are_last(len(counts))
        self.is_free: Value = Const(1)
        """Whether a pulse may come."""
        if isinstance(is_last, Const):
            circuit.drive(self.running, starts)
        else:
            self.is_free = circuit.wire("is_free", ~self.running | is_last)
            circuit.drive(self.running, starts | ~self.is_free)

    def are_last(self, loops: int) -> Value:
        """Whether so many of the inner loops are all in their last turn."""
        return all_of(*(counter.is_last for counter in self._counters[:loops]))

    def track(self, name: str, start: int, strides: Mapping[str, int], shape: Shape) -> Value:
        """`start`, plus the turn of each loop times its stride."""
        cases = []
        travelled = 0
        for (loop, count), counter in zip(self._counts.items(), self._counters, strict=True):
            if count > 1:
                cases.append((~counter.is_last, strides.get(loop, 0) - travelled))
                travelled += (count - 1) * strides.get(loop, 0)
        if not any(jump for _, jump in cases):
            return Const(start, shape)
        jumps: Sequence[tuple[Value, Value]] = [(is_on, Const(jump, shape)) for is_on, jump in cases]
        place = self._circuit.signal(name, shape, reset=Const(start, shape).value)
        jump = first_of(*jumps, otherwise=Const(-travelled, shape))
        return self._circuit.drive(place, place + jump, when=self.running)
