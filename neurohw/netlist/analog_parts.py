"""Parts as data sheets describe them: op-amps, comparators and flip-flops."""

from math import prod
from typing import Any

import numpy as np
from pydantic import PositiveInt

from neurohw.netlist.analog import AnalogCell
from neurohw.netlist.analog_values import (
    ONE,
    ZERO,
    Amperes,
    Hertz,
    Instant,
    NoiseDensities,
    Ohms,
    Period,
    Ratios,
    Seconds,
    SlewRates,
    Voltage,
    Volts,
)
from neurohw.netlist.values import Array, Shape, per_unit

_ENDLESS_GAIN = 1e15


class ActivePart(AnalogCell):
    """Amplifies the net `plus` less the net `minus` and its own `offset`; `None` is ground.

    The output swings from `low` to `high` behind `output_ohms`, and starts at `initial` or else midway. `noise` is
    white and referred to the input. `supply` is the quiescent current, which only estimates of power read.
    """

    arity = (0, 2)
    holds_state = True

    size: PositiveInt = 1
    plus: str | None = None
    minus: str | None = None
    offset: Volts = ZERO
    low: Volts = ZERO
    high: Volts = ONE
    output_ohms: Ohms = ZERO
    initial: Volts | None = None
    noise: NoiseDensities = ZERO
    supply: Amperes = ZERO

    def model_post_init(self, context: Any) -> None:
        object.__setattr__(self, "inputs", tuple(dict.fromkeys(net for net in (self.plus, self.minus) if net)))

    def each(self, field: str) -> Array:
        return per_unit(getattr(self, field), self.size).astype(float)

    def state_shape(self) -> Shape:
        self.expect_per_unit(self.size, *(field for field, value in self if isinstance(value, np.ndarray)))
        for field, unit in (("output_ohms", "ohm"), ("noise", "V/rtHz"), ("supply", "A")):
            self.expect_positive(field, unit, or_zero=True)
        if (self.each("high") <= self.each("low")).any():
            raise self.fault("has its rails the wrong way round. Put high above low.")
        return (self.size,)

    def output_shape(self, *shapes: Shape) -> Shape:
        for position, shape in enumerate(shapes):
            if prod(shape) != 1:
                self.expect_size(shape, self.size, position)
        return self.state_shape()

    def dynamics(self) -> tuple[Array, Array, Array, Array]:
        """For each unit: the gain, its product with the bandwidth in rad/s, the slew rate, and the recovery time."""
        raise NotImplementedError


class OpAmp(ActivePart):
    """Single-pole op-amps. The input stage limits the slew rate, and the rails stop the pole's own voltage.

    After an overload the output stays at its rail for `recovery`, or longer if the input is small.
    """

    kind = "op_amp"

    gain: Ratios
    gbw: Hertz
    slew: SlewRates
    recovery: Seconds = ZERO

    def state_shape(self) -> Shape:
        self.expect_positive("gain", "")
        self.expect_positive("gbw", "Hz")
        self.expect_positive("slew", "V/s")
        self.expect_positive("recovery", "s", or_zero=True)
        return super().state_shape()

    def dynamics(self) -> tuple[Array, Array, Array, Array]:
        return self.each("gain"), 2 * np.pi * self.each("gbw"), self.each("slew"), self.each("recovery")


class Comparator(ActivePart):
    """Comparators whose output passes midway `delay` after a large input changes sign, in an edge of length `rise`.

    An input v takes `1 / tanh(v / overdrive)` times as long, so that time and not gain limits what they resolve.
    """

    kind = "comparator"

    delay: Seconds
    rise: Seconds
    overdrive: Volts

    def state_shape(self) -> Shape:
        shape = super().state_shape()
        self.expect_positive("rise", "s")
        self.expect_positive("overdrive", "V")
        if (self.each("delay") < self.each("rise") / 2).any():
            raise self.fault("has a delay of less than half its rise. Lengthen the delay, or shorten the rise.")
        return shape

    def dynamics(self) -> tuple[Array, Array, Array, Array]:
        slew = (self.each("high") - self.each("low")) / self.each("rise")
        recovery = self.each("delay") - self.each("rise") / 2
        return np.full(self.size, _ENDLESS_GAIN), slew / self.each("overdrive"), slew, recovery


class FlipFlop(AnalogCell):
    """D flip-flops that give 0 or 1 V, and so can work switches. They start at 0.

    In every `period`, each takes at its `phase` whether its input is at or above `threshold`. If such times are
    given, all go low at `clear`, and each goes high at its `preset`.
    """

    kind = "flip_flop"

    period: Period
    phase: Seconds
    threshold: Voltage
    clear: Instant | None = None
    preset: Seconds | None = None

    def output_shape(self, *shapes: Shape) -> Shape:
        if self.preset is not None:
            self.expect_per_unit(self.phase.size, "preset")
        if prod(shapes[0]) != 1:
            self.expect_size(shapes[0], self.phase.size)
        times = np.sort(list(self.actions.values()), axis=0)
        if times.min() < 0 or times.max() >= self.period or (np.diff(times, axis=0) < 1e-9 * self.period).any():
            raise self.fault("needs its phase, clear and preset at different times, from 0 to just under its period.")
        return (self.phase.size,)

    @property
    def actions(self) -> dict[str, Array]:
        """The time within a period at which each unit does each thing."""
        given = {field: getattr(self, field) for field in ("phase", "clear", "preset")}
        return {field: per_unit(np.ravel(time), self.phase.size) for field, time in given.items() if time is not None}
