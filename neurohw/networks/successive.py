"""The successive-approximation converter: one RC neuron that decides the bits in turn.

Each row of the triangular network is the start of the next, so one neuron can stand for all of them. Its weights are
resistors that flip-flops switch between the reference and ground. Its op-amp amplifies the held input less their
weighted sum, and a comparator gives the sign. Every bit meets the same offsets, which therefore cost no linearity.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from neurohw.netlist import Circuit, Net
from neurohw.netlist.analog_catalogue import PartSet
from neurohw.netlist.quantity import Quantity
from neurohw.netlist.values import Array
from neurohw.networks.buildable import (
    MOST_OHMS,
    ROOM_TEMPERATURE,
    check_rate,
    nearest_e96,
    round_down,
    stock_farads,
    within,
)

DEFAULT_RATE = 100e3
HEADROOM = 1.0
"""The volts by which the op-amp's rails lie outside the range of the input."""
MOST_MISMATCH = 0.1
_STRAY_FARADS, _MOST_HOLD_FARADS = 4.7e-12, 1e-6
_LEAKAGE = 1e-9
_LEAST_GAIN = 3
_DAMPING = 4
"""The loop's time constant over its node's, for critical damping."""
_LAST_SLOT = 0.1
"""The share of a bit's time that is left between the last decision and the sample."""
_MOST_RADIX = 1.9
_ROUND_E96 = (1, 1.3, 1.5, 2, 2.49, 3.01, 4.02, 4.99, 6.04, 7.5)


@dataclass(frozen=True)
class Successive:
    """The design for `bits` and a set of `parts`. With `mismatch` the radix is under two, so that no gap opens between
    the weights when each is out by that share, and the range has a margin at both ends.
    """

    bits: int
    vref: float
    parts: PartSet
    mismatch: float | None = None

    def __post_init__(self) -> None:
        within(self.vref, "V", "the reference", 0.1, 30)
        if self.mismatch is not None:
            within(self.mismatch, "%", "the tolerance that spare bits make up for", 0, MOST_MISMATCH)

    @property
    def ratios(self) -> Array:
        """The conductance of each bit over the lowest one's."""
        if self.mismatch is None:
            return 2.0 ** np.arange(self.bits)
        # Each weight must stay within the sum of those below it. The lowest is under half an LSB.
        most, total = min(_MOST_RADIX, 2 / (1 + self.mismatch) - 0.05), 2.1 * 2**self.bits
        powers = np.arange(math.ceil(math.log(total * (most - 1) + 1, most)))
        return optimize.brentq(lambda radix: (radix**powers).sum() - total, 1, 2) ** powers

    @property
    def _unit_ohms(self) -> float:
        """The lowest bit's resistance. The highest bit's dwarfs the spread of its switch."""
        return min(max(4e3, 800 * self.parts.switch_ohms) * self.ratios[-1], 0.98 * MOST_OHMS)

    @property
    def _node_ohms(self) -> float:
        return self._unit_ohms / (self.ratios.sum() + 1)

    @property
    def _dead_time(self) -> float:
        """What a bit takes apart from the loop's settling."""
        amplifier = self.parts.op_amp
        return amplifier.recovery + (0.75 * self.vref + HEADROOM) / amplifier.slew + 2 * self.parts.comparator.delay

    @property
    def _time_constants(self) -> float:
        """Those of a critically damped loop that bring a full-scale step within a thirtieth of an LSB."""
        return 0.7 * math.log(30 * 2**self.bits)

    @property
    def _slots(self) -> float:
        return len(self.ratios) + 1 + _LAST_SLOT

    def period(self, rate: float | None) -> float:
        """One over `rate`; by default 100 kHz, or what the parts allow."""
        loop = max(
            (_LEAST_GAIN + 1) / (2 * math.pi * self.parts.op_amp.gbw), _DAMPING * _STRAY_FARADS * self._node_ohms
        )
        fastest = 1 / (self._slots * (self._dead_time + self._time_constants * loop))
        # Leakage is not simulated, so it must not move the held voltage by a tenth of an LSB.
        slowest = _LEAKAGE / _MOST_HOLD_FARADS / (0.1 * self.vref / 2**self.bits)
        rate = min(DEFAULT_RATE, round_down(fastest)) if rate is None else rate
        cause = "a capacitor to hold its charge" if rate < slowest else f"these {self.parts.name} parts to settle"
        return check_rate(rate, slowest, fastest, cause)

    def add(
        self, circuit: Circuit, vin: Net, period: float, *, offset: Quantity, noise: bool
    ) -> tuple[Net, Array, float]:
        """Gives the sampled bits, lowest first, and the weights and the bias that make a code of them."""
        parts, ratios, name = self.parts, self.ratios, circuit.fresh_name
        slot, lsb, temperature = period / self._slots, self.vref / 2**self.bits, noise * ROOM_TEMPERATURE
        reference = circuit.dc(self.vref, name=name("vref"))
        hold, share, shift = self._track_and_hold(circuit, vin, reference, slot, period, temperature)

        # The slower the rate, the more gain the loop can have, and the less the comparator's errors count.
        loop = (slot - self._dead_time) / self._time_constants
        gain = 2 * math.pi * parts.op_amp.gbw * loop - 1
        farads = max(_STRAY_FARADS, stock_farads(loop / _DAMPING / self._node_ohms))
        node = circuit.nodes(1, farads, temperature=temperature, name=name("u"))
        high = self.vref + HEADROOM
        figures = {"low": -HEADROOM, "high": high, "offset": offset, "noise": noise * parts.op_amp.noise}
        output = circuit.op_amp(hold, node, parts, name=name("y"), **figures)
        if gain * self._node_ohms <= MOST_OHMS:
            circuit.connect(output, node, round_down(gain * self._node_ohms, _ROUND_E96))
        sign = circuit.comparator(
            output, hold, parts, high=high, noise=noise * parts.comparator.noise, name=name("sign")
        )

        tried = slot * np.arange(len(ratios), 0, -1)
        register = circuit.flip_flops(sign, period, tried + slot, high / 2, clear=0, preset=tried, name=name("q"))
        ohms = self._stocked(self._unit_ohms / ratios - parts.switch_ohms)
        circuit.switch(reference, node, register, parts, ohms=ohms, changeover=True)
        # The resistor to ground scales the sum as the hold scales the input.
        spare = 2**self.bits / share - ratios.sum() if self.mismatch is None else 1
        circuit.connect(None, node, to_ground := self._stocked(self._unit_ohms / spare))
        conductances = 1 / (ohms + parts.switch_ohms)
        weights = conductances / (conductances.sum() + 1 / to_ground) * self.vref / (share * lsb)
        word = circuit.sample(register, period, phase=period, threshold=0.5, name=name("bits"))
        return word, weights, weights[0] / 2 - shift / (share * lsb)

    def _stocked(self, ohms: Array | float) -> Array:
        """Weights that will be learnt need no exact values, and so no pairs of resistors."""
        return np.asarray(ohms) if self.mismatch is None else nearest_e96(ohms)

    def _track_and_hold(
        self, circuit: Circuit, vin: Net, reference: Net, slot: float, period: float, temperature: float
    ) -> tuple[Net, float, float]:
        """A node that holds `share * vin + shift`, with those two.

        A leg from the reference cancels the switches' charge and adds half an LSB, which makes the code round. With
        spare bits, it and a leg from ground give the range its margins.
        """
        parts, ohms = self.parts, max(100.0, 20 * self.parts.switch_ohms)
        farads = min(stock_farads(slot / ohms / math.log(200 * 2**self.bits)), _MOST_HOLD_FARADS)
        kick = (2 if self.mismatch is None else 3) * parts.charge / farads / self.vref
        if self.mismatch is None:
            half = 0.5 / 2**self.bits
            upper, lower = (half - kick) / (1 + half), 0.0
        else:
            lower = min(0.02 + 3 * (parts.offset + parts.comparator_offset) / self.vref + abs(kick), 0.2)
            upper = lower - kick
        upper = float(np.clip(upper, ohms / MOST_OHMS, 0.5))
        hold = circuit.nodes(1, farads, temperature=temperature, name=circuit.fresh_name("hold"))
        track = circuit.pulse(slot, period=period, name=circuit.fresh_name("track"))
        shares, conductances = (1 - upper - lower, upper, lower), np.zeros(3)
        for leg, source in enumerate((vin, reference, None)):
            if shares[leg]:
                leg_ohms = self._stocked((ohms + parts.switch_ohms) * shares[0] / shares[leg] - parts.switch_ohms)
                circuit.switch(source, hold, track, parts, ohms=leg_ohms)
                conductances[leg] = 1 / (leg_ohms + parts.switch_ohms)
        share, upper, _ = conductances / conductances.sum()
        return hold, share, (upper + kick) * self.vref
