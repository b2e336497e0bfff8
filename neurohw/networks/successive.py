"""The successive-approximation converter: one RC neuron that decides the bits in turn.

Each row of the triangular network is the start of the next, so one neuron can stand for all of them. Its weights are
resistors that the sequencer switches between the reference and ground. Its op-amp amplifies the input less their
weighted sum, and a comparator gives the sign. Every bit meets the same offsets, which therefore cost no linearity.

The input is held on a capacitor, whose foot is then lifted, since no op-amp on one supply reaches 0 V. A follower
keeps the neuron's input diodes and capacitance off that charge, and a divider brings it back under the reference.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from neurohw.errors import InputError
from neurohw.netlist import Circuit, Net
from neurohw.netlist.analog_catalogue import PartSet
from neurohw.netlist.quantity import Quantity, format_quantity
from neurohw.netlist.values import Array
from neurohw.networks.buildable import (
    MOST_OHMS,
    ROOM_TEMPERATURE,
    check_rate,
    nearest_e96,
    round_down,
    round_up,
    stock_farads,
    within,
)
from neurohw.networks.sequencer import LEAST_COUNTER, add_sequencer, ticks_of_tracking, ticks_per_conversion

DEFAULT_RATE = 100e3
DEFAULT_SUPPLY = 5.0
DEFAULT_SOURCE = 50.0
MOST_MISMATCH = 0.1
_MOST_SUPPLY = 36.0
_MOST_COUNTER = 16
# The top bits are made of equal legs, among which the switches' resistance cancels and tolerances average out.
_SPLIT_BITS = 3
_MOST_SPLIT_BITS = 7
_STRAY_FARADS = 4.7e-12
_PIN_FARADS = 10e-12
_LEAST_HOLD_FARADS = 220e-12
_MOST_HOLD_FARADS = 1e-6
_SERIES_OHMS = 100.0
"""Limits the surge into the hold."""
_TOP_BIT_OHMS = 10.1e3
_USUAL_BANDWIDTH = 10e6
_MOST_ROOM = 0.3
_LEAKAGE = 1e-9
"""The least that the hold can be expected to lose."""
_SWITCH_SPREAD = 0.4
"""Of its resistance, from part to part and with temperature."""
_LEAST_GAIN = 3
_DAMPING = 4
"""The loop's time constant over its node's, for critical damping."""
_MOST_RADIX = 1.9
_ROUND_E96 = (1, 1.3, 1.5, 2, 2.49, 3.01, 4.02, 4.99, 6.04, 7.5)


@dataclass(frozen=True)
class Successive:
    """The design for `bits` and a set of `parts`, on one `supply`, behind a `source` of at most that many ohms.

    With `mismatch` the radix is under two, so that no gap opens between the weights when each is out by that share,
    and the range has a margin at both ends. `drift` is the share by which each resistor may move with temperature.
    """

    bits: int
    vref: float
    parts: PartSet
    mismatch: float | None = None
    supply: float | None = None
    source: float = DEFAULT_SOURCE
    drift: float = 0.0

    def __post_init__(self) -> None:
        within(self.vref, "V", "the reference", 0.1, 30)
        within(self.source, "ohm", "the source's resistance", 0, 1e6)
        if self.mismatch is not None:
            within(self.mismatch, "%", "the tolerance that spare bits make up for", 0, MOST_MISMATCH)
        if self.supply is not None:
            self._check_supply(self.supply)

    def _check_supply(self, supply: float) -> None:
        given = format_quantity(supply, "V")
        least = format_quantity(self._least_supply, "V")
        if supply < self.parts.least_supply and self._least_supply == self.parts.least_supply:
            raise InputError(
                f"{self.parts.name} parts do not run from {given}. The nearest supply that works is {least}."
            )
        if supply < self._least_supply:
            most = supply - (self._least_supply - self.vref)
            other = f"; or give --vref {round_down(most):g}V" if supply >= self.parts.least_supply else ""
            raise InputError(
                f"a supply of {given} cannot hold a reference of {format_quantity(self.vref, 'V')}, with room for the "
                f"op-amps' outputs. The nearest supply that works is {least}{other}."
            )
        within(supply, "V", "the supply", 0, _MOST_SUPPLY)

    @property
    def _lsb(self) -> float:
        return self.vref / 2**self.bits

    @property
    def _margin(self) -> float:
        """The share of the reference that stays unused at the top of the range; with spare bits, at either end."""
        if self.mismatch is None:
            return 0.02
        return min(0.02 + 3 * (self.parts.offset + self.parts.comparator_offset) / self.vref, 0.1)

    @property
    def _headroom(self) -> float:
        return min(self.parts.headroom, self.vref / 4)

    @property
    def _lift(self) -> float:
        """The volts by which the held input is raised."""
        if self.mismatch is None:
            return 2 * self._headroom + self._lsb / 2
        return max(2 * self._headroom, self._margin * self.vref)

    @property
    def _room(self) -> float:
        """The volts by which the neuron's output can swing beyond either end of its input's range."""
        return min(_MOST_ROOM, 0.2 * self.vref)

    @property
    def _least_supply(self) -> float:
        above_reference = self._headroom + max(self._lift + self._headroom, self._room)
        return max(round_up(self.vref + above_reference), self.parts.least_supply)

    @property
    def rail(self) -> float:
        return self.supply or max(DEFAULT_SUPPLY, math.ceil(self._least_supply))

    @property
    def ratios(self) -> Array:
        """The conductance of each bit over the lowest one's."""
        if self.mismatch is None:
            return 2.0 ** np.arange(self.bits)
        # Each weight must stay within the sum of those below it. The lowest is under half an LSB.
        most = min(_MOST_RADIX, 2 / (1 + self.mismatch) - 0.05)
        used = 1 - self._margin - (self._headroom + self._room) / self.vref
        total = 2 * 2**self.bits / used
        powers = np.arange(math.ceil(math.log(total * (most - 1) + 1, most)))
        return optimize.brentq(lambda radix: (radix**powers).sum() - total, 1, 2) ** powers

    @property
    def _legs(self) -> Array:
        """How many equal resistors make up each bit."""
        if self.mismatch is not None:
            return np.ones(len(self.ratios), int)
        # Few bits leave room for any switch.
        split = int(np.clip(self.bits - 6, 1, _SPLIT_BITS))
        # With n legs, 97% of the parts drift by less INL than this over the root of n.
        drift_of_one = 1.5 * self.drift / math.sqrt(3) * 2**self.bits
        while drift_of_one / math.sqrt(2**split) > 0.4 and split < min(self.bits, _MOST_SPLIT_BITS):
            split += 1
        return 2 ** np.maximum(np.arange(self.bits) - (self.bits - split), 0)

    @property
    def _unit_ohms(self) -> float:
        """The lowest bit's resistance, switch included. The highest bit's legs are stock values."""
        strongest = self.ratios[-1] / self._legs[-1]
        if self.mismatch is None:
            # The legs dwarf a switch of any common kind, unless that would hold back a fast op-amp.
            for_speed = _TOP_BIT_OHMS * self._legs[-1] * np.clip(_USUAL_BANDWIDTH / self.parts.op_amp.gbw, 1 / 8, 1)
            wanted = max(for_speed, _SWITCH_SPREAD * self.parts.switch_ohms * strongest / 0.05)
        else:
            wanted = max(4e3, 800 * self.parts.switch_ohms)
        leg = round_down(min(wanted, 0.98 * MOST_OHMS / strongest), _ROUND_E96)
        return (leg + self.parts.switch_ohms) * strongest

    @property
    def _node_ohms(self) -> float:
        return self._unit_ohms / (self.ratios.sum() + 1)

    @property
    def _divider_ohms(self) -> float:
        """After the follower, whose output resistance it dwarfs."""
        return float(nearest_e96(max(400, 40 * self.parts.op_amp.output_ohms)))

    @property
    def _lift_ohms(self) -> tuple[float, float]:
        """From the reference to the hold's foot, and from there to ground. The switch moves the lift by 0.1 LSB."""
        ratio = self.vref / self._lift - 1
        upper = _SWITCH_SPREAD * self.parts.switch_ohms * self._lift / (0.1 * self._lsb)
        lower = float(nearest_e96(max(301, upper / ratio if self.mismatch is None else 0)))
        return float(nearest_e96(ratio * lower)), lower

    @property
    def _dead_time(self) -> float:
        """What a bit takes apart from the loop's settling."""
        amplifier = self.parts.op_amp
        return amplifier.recovery + self.rail / amplifier.slew + 2 * self.parts.comparator.delay

    @property
    def _time_constants(self) -> float:
        """Those of a critically damped loop that bring a full-scale step within a thirtieth of an LSB.

        At the ends of the range the steps are small, but little is left to drive the op-amp out of its overload.
        """
        overload = self.parts.op_amp.recovery * self.parts.op_amp.slew / self._room
        return max(0.7 * math.log(30 * 2**self.bits), overload + 0.7 * math.log(30 * self._room / self._lsb + 1))

    @property
    def _shortest_tick(self) -> float:
        node = (_STRAY_FARADS + self.parts.input_capacitance) * self._node_ohms
        loop = max((_LEAST_GAIN + 1) / (2 * math.pi * self.parts.op_amp.gbw), _DAMPING * node)
        return self._dead_time + self._time_constants * loop

    def _droop_farads(self, tick: float) -> float:
        """The hold that the follower's bias moves by an eighth of an LSB in a conversion."""
        return self.parts.bias * (len(self.ratios) + 1) * tick / (self._lsb / 8)

    @property
    def _least_farads(self) -> float:
        """The hold that the doubt in the switch's charge moves by 0.15 LSB; up to twice that, against bias."""
        for_charge = abs(self.parts.charge) / 2 / (0.15 * self._lsb)
        if self.mismatch is not None:
            for_charge /= 4  # An offset is learnt.
        for_bias = min(self._droop_farads(self._shortest_tick), 2 * for_charge)
        return min(stock_farads(1.4 * max(for_charge, for_bias, _LEAST_HOLD_FARADS)), _MOST_HOLD_FARADS)

    def _track_time(self, farads: float, source: float) -> float:
        """After it, a full-scale step has left a fiftieth of an LSB."""
        ohms = source + _SERIES_OHMS + (1 + _SWITCH_SPREAD) * self.parts.switch_ohms + self._lift_ohms[1]
        # Until the follower has caught up, its input diodes load the hold.
        slewing = self.vref / self.parts.op_amp.slew
        return slewing + ohms * (farads + _PIN_FARADS) * math.log(50 * 2**self.bits)

    def _shortest_periods(self, source: float) -> dict[int, float]:
        """For each length of the sequencer's counter."""
        track = self._track_time(self._least_farads, source)
        return {
            counter: ticks_per_conversion(len(self.ratios), counter)
            * max(self._shortest_tick, track / ticks_of_tracking(counter))
            for counter in range(LEAST_COUNTER, _MOST_COUNTER + 1)
        }

    def _fastest(self, source: float) -> float:
        return 1 / min(self._shortest_periods(source).values())

    def period(self, rate: float | None) -> float:
        """One over `rate`; by default 100 kHz, or what the parts and the source allow."""
        fastest = self._fastest(self.source)
        slowest = min(_LEAKAGE / _MOST_HOLD_FARADS / (0.1 * self._lsb), fastest / 2)
        rate = min(DEFAULT_RATE, round_down(fastest)) if rate is None else rate
        if fastest < rate < self._fastest(1):
            weakest = round_down(optimize.brentq(lambda ohms: self._fastest(ohms) - rate, 1, self.source))
            raise InputError(
                f"a source of {format_quantity(self.source, 'ohm')} is too weak to charge the hold at "
                f"{format_quantity(rate, 'Hz')}. The nearest source that works is {format_quantity(weakest, 'ohm')}; "
                f"with this one, the nearest rate that can be built is {format_quantity(round_down(fastest), 'Hz')}."
            )
        cause = f"these {self.parts.name} parts to settle, behind a source of {format_quantity(self.source, 'ohm')}"
        return check_rate(rate, slowest, fastest, "a capacitor to hold its charge" if rate < slowest else cause)

    def add(
        self, circuit: Circuit, vin: Net, period: float, *, offset: Quantity, noise: bool
    ) -> tuple[Net, Array, float]:
        """Gives the sampled bits, lowest first, and the weights and the bias that make a code of them."""
        parts = self.parts
        name = circuit.fresh_name
        periods = self._shortest_periods(self.source)
        counter = min(counter for counter in periods if periods[counter] <= period * (1 + 1e-9))
        tick = period / ticks_per_conversion(len(self.ratios), counter)
        thermal = {"temperature": ROOM_TEMPERATURE if noise else 0}
        on_supply = {"low": 0, "high": self.rail, "headroom": self._headroom}
        figures = on_supply | {"offset": offset, "noise": parts.op_amp.noise if noise else 0, "clamp": parts.clamp}

        # The slower the rate, the more gain the loop can have, and the less the comparator's errors count.
        loop = (tick - self._dead_time) / self._time_constants
        gain = 2 * math.pi * parts.op_amp.gbw * loop - 1
        node_farads = max(_STRAY_FARADS, loop / _DAMPING / self._node_ohms - parts.input_capacitance)
        upper, lower = self._lift_ohms

        reference = circuit.dc(self.vref, name=name("vref"))
        hold = circuit.nodes(1, _PIN_FARADS, name=name("hold"), **thermal)
        # The lift has two ticks to settle in.
        foot = circuit.nodes(1, stock_farads(tick / 6 / lower), name=name("foot"), **thermal)
        follower = name("copy")
        copy = circuit.op_amp(hold, follower, parts, name=follower, **figures)
        scaled = circuit.nodes(
            1, max(_STRAY_FARADS, stock_farads(tick / 40 / self._divider_ohms)), name=name("x"), **thermal
        )
        node = circuit.nodes(1, stock_farads(node_farads), name=name("u"), **thermal)
        output = circuit.op_amp(
            scaled, node, parts, input_capacitance=parts.input_capacitance, name=name("y"), **figures
        )
        comparator_noise = parts.comparator.noise if noise else 0
        above = circuit.comparator(output, scaled, parts, noise=comparator_noise, name=name("above"), **on_supply)
        logic = add_sequencer(circuit, above, self.rail / 2, tick, len(self.ratios), counter)

        hold_farads = self._hold_farads(tick, counter)
        circuit.switch(vin, hold, logic.track, parts, ohms=_SERIES_OHMS, source_ohms=self.source)
        circuit.capacitor(foot, hold, hold_farads)
        circuit.switch(reference, foot, logic.lift, parts, ohms=upper, changeover=True)
        circuit.connect(None, foot, lower)
        lift = self.vref * lower / (lower + upper + parts.switch_ohms)
        shift = (lift * hold_farads + parts.charge) / (hold_farads + _PIN_FARADS)

        share, raised = self._add_divider(circuit, copy, reference, scaled, shift)
        # Each op-amp's finite gain pulls its minus input towards the middle of the supply.
        pull = 1 / parts.op_amp.gain
        at_zero = share * (shift + pull * (self.rail / 2 - shift)) + raised
        at_zero += pull * (self.rail / 2 - at_zero)
        share *= (1 - pull) ** 2
        shift = at_zero / share
        if gain * self._node_ohms <= MOST_OHMS:
            circuit.connect(output, node, round_down(gain * self._node_ohms, _ROUND_E96))
        shares = self._add_weights(circuit, reference, node, logic.q, share, shift)
        weights = shares * self.vref / (share * self._lsb)
        word = circuit.sample(logic.result, period, phase=period, threshold=0.5, name=name("bits"))
        return word, weights, 0.0 if self.mismatch is None else weights[0] / 2 - shift / self._lsb

    def _hold_farads(self, tick: float, counter: int) -> float:
        """Larger than the least where the bias calls for it, and tracking has time to spare."""
        trackable = (
            self._least_farads * ticks_of_tracking(counter) * tick / self._track_time(self._least_farads, self.source)
        )
        useful = min(1.4 * self._droop_farads(tick), 0.95 * trackable, _MOST_HOLD_FARADS)
        return max(self._least_farads, stock_farads(useful)) if useful else self._least_farads

    def _add_divider(
        self, circuit: Circuit, copy: Net, reference: Net, scaled: Net, shift: float
    ) -> tuple[float, float]:
        """Fit the range between the neuron's room and the margin. Gives the `share` and `raised` of what results:
        `share * copy + raised`.
        """
        bottom = self._headroom + self._room
        top = (1 - self._margin) * self.vref
        share = (top - bottom) / self.vref
        of_reference = (bottom - share * shift) / self.vref
        if of_reference < 1e-3:
            share = top / (self.vref + shift)
            of_reference = 0
        legs = [(copy, share), (reference, of_reference), (None, 1 - share - of_reference)]
        siemens = np.zeros(len(legs))
        for leg, (source, part) in enumerate(legs):
            if part:
                ohms = float(nearest_e96(self._divider_ohms * share / part))
                circuit.connect(source, scaled, ohms)
                siemens[leg] = 1 / ohms
        return siemens[0] / siemens.sum(), self.vref * siemens[1] / siemens.sum()

    def _add_weights(self, circuit: Circuit, reference: Net, node: Net, q: Net, share: float, shift: float) -> Array:
        """The divider that stands against `share * (input + shift)`. Gives each bit's share of the reference."""
        legs = self._legs
        contact = self.parts.switch_ohms
        exact = self._unit_ohms / self.ratios * legs - contact
        stocked = nearest_e96(exact)
        # Weights that will be learnt need no exact values, nor do those that a stock value moves by next to nothing.
        is_near = np.abs(stocked / exact - 1) * self.ratios < 0.02
        ohms = np.where(is_near | (self.mismatch is not None), stocked, exact)
        for leg in range(legs.max()):
            circuit.switch(reference, node, q, self.parts, ohms=ohms * (leg < legs), changeover=True)
        siemens = legs / (ohms + contact)
        if self.mismatch is not None:
            to_ground = float(nearest_e96(self._unit_ohms))
            circuit.connect(None, node, to_ground)
            return siemens / (siemens.sum() + 1 / to_ground)
        # Two fixed legs give the sum the input's scale and shift, less the half LSB that makes the code round.
        total = siemens.sum() / (share * (1 - 2.0**-self.bits))
        from_reference = total * share * (shift - self._lsb / 2) / self.vref
        circuit.connect(reference, node, 1 / from_reference)
        circuit.connect(None, node, 1 / (total - siemens.sum() - from_reference))
        return siemens / total
