"""A timetable for samples that come back to back, and the room in each buffer with which the layers can keep it.

The hardware does not follow the timetable: each layer steps as soon as it can. But with this much room no step is
later than here, so the interval and the latency are limits. And since the order of events does not depend on their
timing, one timetable that works shows that no stall can lock the layers up.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil
from typing import NamedTuple

import numpy as np

from neurohw.hdl.dataflow.layer import Layer, Source
from neurohw.hdl.dataflow.sweep import Sweep
from neurohw.netlist.values import Array

_NEVER = 1 << 60
_FREEING_CYCLES = 2
"""From the step that takes a pixel to the cycle in which its place can be reserved again."""


class Pace(NamedTuple):
    """A port moves `pixels` for a sample, each in `cycles`, and may fall behind that by `slack`."""

    pixels: int
    cycles: Fraction
    slack: int
    least_interval: int

    @property
    def starts(self) -> Array:
        return -(-np.arange(self.pixels) * self.cycles.numerator // self.cycles.denominator)

    @property
    def delay(self) -> int:
        """The most cycles from the start of a pixel to its end."""
        return ceil(self.cycles) + self.slack


class Timetable(NamedTuple):
    """In cycles from the start of a sample. `slots` has a list for each layer's sources, and last the output's."""

    interval: int
    last_input: int
    outputs: Array
    """When each pixel of the result starts to leave."""
    slots: list[list[int]]


def _offsets(sweep: Sweep) -> Array:
    """The cycle of each step in a sweep that never waits."""
    lengths = np.full(sweep.steps, sweep.cycles if sweep.accumulates else 1)
    lengths[sweep.giving] = sweep.cycles
    return np.cumsum(lengths) - lengths


def _earliest(offsets: Array, allowed: Array, busy: int, interval: int) -> Array:
    """Each step as soon as it is `allowed`, and as the steps before it are done, also those of the sample before."""
    waits = np.maximum.accumulate(allowed - offsets)
    return offsets + np.maximum(waits, waits[-1] + busy - interval)


def _latest(offsets: Array, due: Array) -> Array:
    return offsets + np.minimum.accumulate((due - offsets)[::-1])[::-1]


def _steps_reading(sweep: Sweep, source: Source) -> Array:
    return sweep.giving if source.beside else sweep.taking


def _slots(reserved: Array, taken: Array, interval: int) -> int:
    """The most pixels that have been reserved and are not yet free, over all the samples."""
    freed = taken + _FREEING_CYCLES
    samples, within = np.divmod(reserved - freed[0], interval)
    free = samples * len(freed) + np.searchsorted(freed - freed[0], within, side="right")
    return max(int((np.arange(1, len(freed) + 1) - free).max()), 1)


class _Passes:
    def __init__(self, layers: Sequence[Layer], delays: Sequence[int], x: Pace, y: Pace, nets: tuple[str, str]) -> None:
        self.layers = layers
        self.delays = delays
        self.x = x
        self.y = y
        self.input, self.output = nets
        self.interval = max(2, x.least_interval, y.least_interval, *(each.sweep.total_cycles for each in layers))

    def forward(self, inputs: Array, *, counts_slots: bool) -> Timetable:
        """Every step as early as it can be, if buffers have no end."""
        reserved = {self.input: inputs}
        delays = {self.input: self.x.delay}
        slots = []
        for layer, delay in zip(self.layers, self.delays, strict=True):
            sweep = layer.sweep
            allowed = np.zeros(sweep.steps, np.int64)
            reading = [(_steps_reading(sweep, source), source.net) for source in layer.sources]
            for steps, net in reading:
                allowed[steps] = np.maximum(allowed[steps], reserved[net] + delays[net])
            if sweep.starts_in_padding:
                allowed[0] = allowed[sweep.taking[0]]
            times = _earliest(_offsets(sweep), allowed, sweep.total_cycles, self.interval)
            if counts_slots:
                slots.append([_slots(reserved[net], times[steps], self.interval) for steps, net in reading])
            reserved[layer.result] = times[sweep.giving]
            delays[layer.result] = delay + 1
        arrivals = reserved[self.output] + delays[self.output]
        outputs = _earliest(self.y.starts, arrivals, self.y.least_interval, self.interval)
        if counts_slots:
            slots.append([_slots(reserved[self.output], outputs + self.y.delay, self.interval)])
        return Timetable(self.interval, int(inputs[-1]) + self.x.delay, outputs, slots)

    def backward(self, outputs: Array) -> Array:
        """The latest start of each input with which no output is delayed."""
        due = {self.output: outputs}
        for layer, delay in zip(self.layers[::-1], self.delays[::-1], strict=True):
            sweep = layer.sweep
            deadlines = np.full(sweep.steps, _NEVER)
            deadlines[sweep.giving] = due.pop(layer.result) - delay - 1
            times = _latest(_offsets(sweep), deadlines)
            if sweep.starts_in_padding:
                times[sweep.taking[0]] = times[0]
            for source in layer.sources:
                due[source.net] = np.minimum(due.get(source.net, _NEVER), times[_steps_reading(sweep, source)])
        return due[self.input] - self.x.delay


def schedule(layers: Sequence[Layer], delays: Sequence[int], x: Pace, y: Pace, nets: tuple[str, str]) -> Timetable:
    """`delays` are the cycles from each layer's step to the end of its pixel, and `nets` the input and the output.

    The inputs come evenly over the interval, which needs the least room, except where the result would then be later.
    """
    passes = _Passes(layers, delays, x, y, nets)
    soonest = x.starts
    needed = passes.backward(passes.forward(soonest, counts_slots=False).outputs)
    even = soonest + np.arange(x.pixels) * (passes.interval - x.least_interval) // x.pixels
    inputs = np.maximum(_latest(soonest, np.minimum(needed, even)), soonest)
    return passes.forward(inputs, counts_slots=True)
