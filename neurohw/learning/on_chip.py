"""Layers that learn on the chip: their weights are registers, and a learning rule is part of the circuit."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.learning.limits import POSITIVE, whole
from neurohw.learning.rules import Rule, as_problem, find_rule
from neurohw.netlist import BIT, Builder, Format, Net, Netlist
from neurohw.netlist.values import Array
from neurohw.networks.perceptrons import Neuron

MAX_WEIGHTS = 4096
_RATE_BITS = 8


def _as_format(value: Format | str) -> Format:
    return Format.parse(value) if isinstance(value, str) else value


def _read(address: Net, words: Net) -> Net:
    """`words[address]`, by a tree of multiplexers. An address beyond the end reads the last word."""
    builder = address.builder
    span = 1
    while words.size > 1:
        paired = words.size // 2 * 2
        is_upper = builder.gate(address, np.ones((paired // 2, 1), int), np.arange(1, paired, 2) * span, delay=False)
        chosen = builder.choose(is_upper, words[1:paired:2], words[0:paired:2])
        words = chosen if paired == words.size else builder.join(chosen, words[paired:])
        span = 2 * span
    return words


def _write_enables(address: Net, load: Net, count: int) -> Net:
    """For each of `count` words, `load and address == index`."""
    builder = address.builder
    indices = np.arange(count)
    bounds = builder.gate(address, np.repeat([[1], [-1]], count, axis=0), [*indices, *-indices], delay=False)
    return builder.gate([bounds, load], np.hstack([np.eye(count), np.eye(count), np.ones((count, 1))]), 3, delay=False)


class OnChipLayer:
    """A layer that applies `rule` to each sample of a stream, in fixed point.

    The netlist's inputs are `x0`, ...; `target0`, ... if the rule has a teacher; then `learn`, `load`, `address`
    and `value`. Its outputs are `y0`, ..., from the weights before this sample's change, and `weight`, the one at
    `address`; weights are numbered row by row. With `learn` set, the sample changes the weights. With `load` set,
    `value` is written at `address` and the sample is otherwise ignored.

    Parameters
    ----------
    weights
        The weights after reset, with a row for each neuron.
    rate
        Rounded to 8 significant bits. A power of two costs nothing.
    threshold
        Whether the last weight is a threshold, whose input is fixed at -1.
    delay_line
        Whether there is one input, whose latest values the weights apply to: an adaptive filter.
    data_format, signal_format, weight_format
        Of inputs and targets; of sums, outputs and the learning signal; of the weights. All saturate.
    """

    def __init__(
        self,
        rule: Rule | str,
        weights: ArrayLike,
        *,
        rate: float,
        neuron: Neuron | str | None = None,
        threshold: bool = False,
        delay_line: bool = False,
        data_format: Format | str = "s8.5",
        signal_format: Format | str = "s12.8",
        weight_format: Format | str = "s16.12",
    ) -> None:
        self.rule = find_rule(rule, neuron)
        self.threshold = threshold
        self.delay_line = delay_line
        self.data_format = _as_format(data_format)
        self.signal_format = _as_format(signal_format)
        self.weight_format = _as_format(weight_format)
        self.initial = self._held(np.array(weights, float, ndmin=2))
        whole(1, MAX_WEIGHTS).check("the number of weights", self.initial.size)
        if self.initial.ndim != 2 or self.initial.shape[1] <= threshold:
            raise InputError(f"the weights have the shape {self.initial.shape}. Give a row for each neuron.")
        self.inputs = 1 if delay_line else self.initial.shape[1] - threshold
        POSITIVE.check("rate", rate)
        fraction, exponent = np.frexp(rate)
        self.rate = float(np.ldexp(np.rint(fraction * 2**_RATE_BITS), exponent - _RATE_BITS))
        largest = [each.scale * max(each.high, -each.low) for each in (self.data_format, self.signal_format)]
        if self.rate * np.prod(largest) < self.weight_format.scale / 2:
            raise InputError(f"at a rate of {rate:g} every change rounds to zero. Give the weights more bits.")

    def _held(self, weights: Array) -> Array:
        held = self.weight_format.snap(np.nan_to_num(weights))
        if not (np.abs(held - weights) <= self.weight_format.scale).all():
            raise InputError("a weight lies outside the weights' format. Widen the format.")
        return held

    def _port(self, builder: Builder, name: str, size: int) -> Net:
        return builder.input(name, size, format=self.data_format, columns=[f"{name}{index}" for index in range(size)])

    def _operands(self, x: Net, load: Net) -> Net:
        """What the weights multiply."""
        builder = x.builder
        taps = self.initial.shape[1] - self.threshold
        if self.delay_line and taps > 1:
            past = builder.state(np.zeros(taps - 1), name="past")
            x = builder.join(x, past)
            builder.feed(past, builder.quantise(x[:-1], self.data_format), enable=1 - load)
        return builder.join(x, builder.constant([-1])) if self.threshold else x

    def _respond(self, net: Net) -> Net:
        builder = net.builder
        neuron = self.rule.neuron
        if neuron.is_discrete:
            return neuron.respond(net)
        rounded = builder.quantise(net, self.signal_format)
        output = neuron.respond(rounded)
        return rounded if output is rounded else builder.quantise(output, self.signal_format)

    @cached_property
    def netlist(self) -> Netlist:
        builder = Builder("on-chip learning")
        neurons = len(self.initial)
        x = self._port(builder, "x", self.inputs)
        target = self._port(builder, "target", neurons) if self.rule.is_supervised else None
        columns = [*(f"y{index}" for index in range(neurons)), "weight"]
        return builder.build(*self.connect(x, target), columns=columns).pruned()

    def connect(self, x: Net, target: Net | None) -> tuple[Net, Net]:
        """Add the layer and its four control inputs to the builder of `x`. Gives the outputs and the weight read."""
        builder = x.builder
        neurons = len(self.initial)
        addresses = Format.fixed(max(1, (self.initial.size - 1).bit_length()), signed=False)
        learn, load, address, value = (
            builder.input(name, format=format, columns=[name])
            for name, format in {"learn": BIT, "load": BIT, "address": addresses, "value": self.weight_format}.items()
        )
        weights = builder.state(self.initial.ravel(), name="weights")
        x = self._operands(x, load)
        net = weights @ x
        output = self._respond(net)
        signal = builder.quantise(self.rule.signal(net, output, target, self.rule.neuron), self.signal_format)
        change = ((signal * self.rate).reshape(neurons, 1) * x).reshape(weights.size)
        learnt = builder.quantise(weights + change, self.weight_format)
        # One gate for each weight: it is being loaded, or the layer learns and nothing is being loaded.
        is_loaded = _write_enables(address, load, weights.size)
        votes = np.hstack([2 * np.eye(weights.size), np.tile([1, -1], (weights.size, 1))])
        enables = builder.gate([is_loaded, learn, load], votes, 1, delay=False)
        builder.feed(weights, builder.choose(load, value.broadcast_to(weights.shape), learnt), enable=enables)
        return output, _read(address, weights)

    def _idle(self, count: int) -> Array:
        return np.zeros((count, self.netlist.input_size))

    def training(self, rows: ArrayLike, targets: ArrayLike | None = None) -> Array:
        """Input rows that present each sample for learning."""
        samples = np.reshape(rows, (-1, 1)) if self.inputs == 1 else rows
        _, inputs, desired = as_problem(self.rule, np.zeros((len(self.initial), self.inputs)), samples, targets)
        stream = self._idle(len(inputs))
        stream[:, :-4] = np.hstack([inputs, desired]) if self.rule.is_supervised else inputs
        stream[:, -4] = 1
        return stream

    def reading(self) -> Array:
        """Input rows that bring each weight in turn to the last output, and change none."""
        stream = self._idle(self.initial.size)
        stream[:, -2] = np.arange(len(stream))
        return stream

    def loading(self, weights: ArrayLike) -> Array:
        """Input rows that write `weights`."""
        if np.size(weights) != self.initial.size:
            raise InputError(f"the layer has {self.initial.size} weights, not {np.size(weights)}. Give one for each.")
        stream = self.reading()
        stream[:, -3] = 1
        stream[:, -1] = self._held(np.ravel(weights))
        return stream


def lms_filter(taps: int, *, rate: float = 2**-4, **formats: Format | str) -> OnChipLayer:
    """An adaptive FIR filter that starts from zero and follows its target by the Widrow-Hoff rule."""
    whole(1, MAX_WEIGHTS).check("taps", taps)
    options: dict = {"rate": rate, "delay_line": True, **formats}
    return OnChipLayer("widrow_hoff", np.zeros(taps), **options)
