"""The sigma-delta modulator: an integrate-and-fire neuron whose rate of firing is the code.

An op-amp integrates the input. At each tick of the clock, if the integrator is above its threshold, the neuron fires: a
switch gives it one pulse of the reference, which takes a fixed charge away. No charge is ever lost, so the pulses' mean
is exact and their errors lie at high frequencies. The second order integrates once more, and the comparator weighs the
two integrators against each other (the feed-forward loop), which needs no second switch.

Each pulse returns to zero. It then has the same two edges whatever its neighbours are, so the switch's unequal rise and
fall cost gain and not linearity.
"""

import math
from dataclasses import dataclass
from typing import Any

from neurohw.errors import InputError
from neurohw.netlist import Circuit, Net, Netlist
from neurohw.netlist.analog_catalogue import PartSet
from neurohw.netlist.quantity import format_quantity
from neurohw.networks.buildable import (
    MOST_FARADS,
    MOST_OHMS,
    ROOM_TEMPERATURE,
    check_rate,
    nearest_e96,
    round_down,
    round_up,
    stock_farads,
    within,
)
from neurohw.networks.decimator import decimator

SIGMA_DELTA = "sigma-delta"
LEAST_BITS = 4
MOST_BITS = 16
# The neuron fires in this share of the ticks at an input of zero, and in so many more at full scale.
DENSITY_AT_ZERO = 5 / 6
DENSITY_SPAN = -2 / 3
_INPUT_RATIO = 3
"""The input's resistance over the pulses'. With pulses of half a period, it gives those densities."""
_DIVIDER_OHMS = 1650.0, 750.0
_MIDDLE = _DIVIDER_OHMS[1] / sum(_DIVIDER_OHMS)
"""The share of the reference at which the summing nodes rest, so that half scale fires every other tick."""
_DIVIDER_PERIODS = 8
"""The divider's time constant. A much longer one would still be settling in the first conversions."""
_PIN_FARADS = 5e-12
_LEAST_PULSE_OHMS = 1e4
_MOST_PULSE_OHMS = 1e6
_LEAST_FARADS = 47e-12
_MOST_SUPPLY = 36.0
_SECOND_PERIODS = 1.5
"""The time constant of the second integrator."""
_PULSES_IN_SWING = {1: 1.6, 2: 3.2}
"""The room that the integrators need on either side, in steps of one pulse, with a margin for the parts' spread."""
_SOURCE_SHARE = 0.1
"""The most of the input's resistance that may be the source's, which is seldom known well."""
_MARGIN_BITS = 1.5
_MOST_BIAS_OFFSET = 0.01
"""The share of full scale by which an op-amp's bias current may move the input, through its resistor."""


@dataclass(frozen=True)
class SigmaDelta:
    """The design for inputs from 0 to `vref` behind `source` ohms, on one `supply`. `kelvin` sets the noise."""

    bits: int
    order: int
    vref: float
    supply: float
    source: float
    parts: PartSet
    kelvin: float = ROOM_TEMPERATURE

    def __post_init__(self) -> None:
        if self.bits not in range(LEAST_BITS, MOST_BITS + 1):
            raise InputError(
                f"a {SIGMA_DELTA} converter cannot have {self.bits} bits. Give {LEAST_BITS} to {MOST_BITS}."
            )
        if self.order not in _PULSES_IN_SWING:
            raise InputError(f"a {SIGMA_DELTA} converter cannot have the order {self.order}. Give 1 or 2.")
        within(self.vref, "V", "the reference", round_up(3 * self.parts.headroom / _MIDDLE), 30)
        within(self.source, "ohm", "the source's resistance", 0, MOST_OHMS)
        # The switch passes the reference itself, and so needs it within the rails.
        least = max(self.vref, self.parts.least_supply)
        if self.supply < least:
            given = format_quantity(self.supply, "V")
            reference = format_quantity(self.vref, "V")
            cause = f"hold a reference of {reference}" if least == self.vref else f"run {self.parts.name} parts"
            raise InputError(
                f"a supply of {given} cannot {cause}. The nearest supply that works is {format_quantity(least, 'V')}."
            )
        within(self.supply, "V", "the supply", 0, _MOST_SUPPLY)

    @property
    def ratio(self) -> int:
        """The ticks in one conversion: the least power of two that leaves the shaped noise well under the rounding."""
        bits_at_ratio_one = {1: -1.7, 2: -3.7}[self.order]
        return 2 ** math.ceil((self.bits + _MARGIN_BITS - bits_at_ratio_one) / (self.order + 0.5))

    @property
    def stages(self) -> int:
        return self.order + 1

    @property
    def filter(self) -> Netlist:
        gain = 2**self.bits / DENSITY_SPAN
        return decimator(self.stages, self.ratio, self.bits, round(gain), round(-DENSITY_AT_ZERO * gain))

    @property
    def _pulse_volts(self) -> float:
        """The most by which one pulse may move the first integrator."""
        return (_MIDDLE * self.vref - self.parts.headroom) / _PULSES_IN_SWING[self.order]

    @property
    def _least_pulse_ohms(self) -> float:
        return max(_LEAST_PULSE_OHMS, 1000 * self.parts.switch_ohms)

    @property
    def _pulse_ohms(self) -> float:
        return float(nearest_e96(max(self._least_pulse_ohms, self.source / _SOURCE_SHARE / _INPUT_RATIO)))

    @property
    def input_ohms(self) -> float:
        """With the source's own."""
        return _INPUT_RATIO * (self._pulse_ohms + self.parts.switch_ohms)

    @property
    def _shortest_time_constant(self) -> float:
        """Of the first integrator with the pulses' resistor, in periods."""
        return self.vref / (2 * self._pulse_volts)

    def period(self, rate: float | None) -> float:
        """That of the clock, for `rate` conversions a second: by default, as many as the parts and the source allow."""
        amplifier = self.parts.op_amp
        clocks = amplifier.gbw / 10, 0.1 / self.parts.comparator.delay, 0.05 * amplifier.slew / self._pulse_volts
        # The integrator's capacitor must dwarf the strays, which limits the clock where the resistors are large.
        ohms_by_rate = self._shortest_time_constant / (_LEAST_FARADS * self.ratio)
        fastest = min(min(clocks) / self.ratio, ohms_by_rate / self._least_pulse_ohms)
        slowest = self._shortest_time_constant / (self._pulse_ohms * MOST_FARADS / 10 * self.ratio)
        if rate is not None:
            cause = "a capacitor that can be bought" if rate < slowest else f"these {self.parts.name} parts"
            check_rate(rate, slowest, fastest, f"{cause} at {self.ratio:,} ticks a conversion")
        by_bias = _MOST_BIAS_OFFSET * self.vref / (_INPUT_RATIO * self.parts.bias)
        at_any_rate = min(max(by_bias, self._least_pulse_ohms), _MOST_PULSE_OHMS)
        most_ohms = min(ohms_by_rate / rate if rate else math.inf, at_any_rate)
        if self._pulse_ohms > 1.02 * most_ohms:
            weakest = round_down(most_ohms * _INPUT_RATIO * _SOURCE_SHARE)
            slower = round_down(ohms_by_rate / self._pulse_ohms)
            other = f", or --rate {format_quantity(slower, 'Hz')}" if self._pulse_ohms <= at_any_rate else ""
            raise InputError(
                f"a source of {format_quantity(self.source, 'ohm')} is too weak for this converter. "
                f"The nearest that works is --source {format_quantity(weakest, 'ohm')}{other}."
            )
        return 1 / (
            rate * self.ratio if rate else round_down(min(fastest, ohms_by_rate / self._pulse_ohms) * self.ratio)
        )

    def most_jitter(self, period: float) -> float:
        """The RMS jitter of a pulse's width that adds a tenth of an LSB of noise."""
        # Under two thirds of the ticks' white noise, over their number, passes either filter.
        share_of_scale = math.sqrt(DENSITY_AT_ZERO * 2 / 3 / self.ratio) / abs(DENSITY_SPAN)
        return round_down(0.1 / 2**self.bits / share_of_scale * period / 2)

    def netlist(self, period: float) -> Netlist:
        """Its input is in volts, and its output is 1 in each period in which the neuron fires."""
        parts = self.parts
        circuit = Circuit(f"{self.bits}-bit {SIGMA_DELTA} converter of order {self.order}")
        vin = circuit.drive(circuit.input("volts", columns=["volts"]), period, span=(0, self.vref), name="vin")
        reference = circuit.dc(self.vref, name="vref")
        rest = _MIDDLE * self.vref
        steadying = min(stock_farads(_DIVIDER_PERIODS * period / (_MIDDLE * _DIVIDER_OHMS[0])), MOST_FARADS)
        middle = circuit.nodes(1, steadying, initial=rest, temperature=self.kelvin, name="middle")
        circuit.connect(reference, middle, _DIVIDER_OHMS[0])
        circuit.connect(None, middle, _DIVIDER_OHMS[1])
        rails: dict[str, Any] = {"low": 0, "high": self.supply, "headroom": parts.headroom}
        inputs = {"input_capacitance": parts.input_capacitance, "clamp": parts.clamp}

        def integrator(name: str, source: Net, ohms: float, farads: float, source_ohms: float = 0) -> tuple[Net, Net]:
            node = circuit.nodes(1, _PIN_FARADS, initial=rest, temperature=self.kelvin, name=f"{name}_sum")
            output = circuit.op_amp(
                middle, node, parts, name=name, noise=parts.op_amp.noise, initial=rest, **rails, **inputs
            )
            circuit.connect(source, node, ohms, source_ohms=source_ohms)
            circuit.capacitor(output, node, farads)
            return node, output

        farads = _stock_farads_above(self._shortest_time_constant * period / self._pulse_ohms)
        node, first = integrator("first", vin, self.input_ohms - self.source, farads, self.source)
        threshold = middle
        if self.order == 2:
            farads = max(stock_farads(_SECOND_PERIODS * period / _LEAST_PULSE_OHMS), _LEAST_FARADS)
            threshold = integrator("second", first, float(nearest_e96(_SECOND_PERIODS * period / farads)), farads)[1]
        is_above = circuit.comparator(first, threshold, parts, noise=parts.comparator.noise, name="above", **rails)
        spike = circuit.flip_flops(is_above, period, period / 2, self.supply / 2, clear=0, name="spike")
        circuit.switch(reference, node, spike, parts, ohms=self._pulse_ohms, changeover=True)
        pulse = circuit.sample(spike, period, phase=period, threshold=0.5, name="pulse")
        return circuit.build(pulse, columns=["pulse"])


def _stock_farads_above(farads: float) -> float:
    # No step of the E6 series is over 1.5.
    return stock_farads(1.5 * farads)
