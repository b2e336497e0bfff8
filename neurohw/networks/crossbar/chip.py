"""One made chip: its own cells and amplifiers, and its settled outputs, without simulating the way there."""

from functools import cache
from typing import Any

import numpy as np
from numba import njit

from neurohw.netlist import Cell, Netlist
from neurohw.netlist.values import Array, Shape
from neurohw.networks.crossbar.mapping import Layer, Strip, adc_step
from neurohw.networks.crossbar.technology import Technology

FEEDBACK_TOLERANCE = 0.001
_NOISE_POOL = 1 << 18
_ROWS_AT_ONCE = 256


@cache
def _noise_pool() -> Array:
    """Each reading takes its noise from a random place in these, since fresh numbers would cost more than the rest."""
    return np.random.default_rng(0).standard_normal(_NOISE_POOL, np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _through_dacs(x: Array, low: Array, per_step: Array, top: int, gain: Array, offset: Array, out: Array) -> None:
    """The volts and their squares."""
    for row in range(len(x)):
        values, volts, squares = x[row], out[0, row], out[1, row]
        for unit in range(len(low)):
            code = (values[unit] - low[unit]) * per_step[unit]
            code = min(max(np.rint(code), 0.0), top) if top else code
            volts[unit] = code * gain[unit] + offset[unit]
        for unit in range(len(low)):
            squares[unit] = volts[unit] * volts[unit]


@njit(cache=True, nogil=True, fastmath=True)
def _through_adcs(
    means: Array, variances: Array, pool: Array, places: Array, offset: Array, top: int, gain: Array, total: Array
) -> None:
    """Add one strip's readings, which are in steps of the ADC, to the layer's `total`."""
    limit = np.float32(top)
    for row in range(len(means)):
        mean, variance, sums, noise = means[row], variances[row], total[row], pool[places[row] :]
        for unit in range(len(gain)):
            reading = mean[unit] + offset[unit] + np.sqrt(variance[unit]) * noise[unit]
            sums[unit] += gain[unit] * (min(max(np.rint(reading), -limit), limit - np.float32(1)) if top else reading)


def _made_cells(strip: Strip, technology: Technology, random: np.random.Generator) -> Array:
    shape = strip.conductances.shape
    errors, exponents = random.standard_normal((2, *shape), np.float32)
    cells = strip.conductances * (1 + technology.programming_error * errors).clip(min=0)
    cells *= np.exp(np.float32(-technology.drift * np.log(technology.age)) * (1 + exponents / 3))
    count = random.binomial(cells.size, technology.stuck)
    cells.flat[random.choice(cells.size, count, replace=False)] = random.choice(
        [technology.least, technology.most], count
    )
    return cells


class _MadeStrip:
    def __init__(self, strip: Strip, technology: Technology, random: np.random.Generator) -> None:
        self.inputs = slice(strip.inputs.start, strip.inputs.stop)
        transfer = strip.transfer(technology.wire, _made_cells(strip, technology, random))
        ohms, offsets, step = strip.feedback.repeat(2), np.zeros(transfer.shape[1]), adc_step(technology)
        if parts := technology.parts:
            ohms = ohms * (1 + FEEDBACK_TOLERANCE * random.uniform(-1, 1, len(ohms)))
            noise_gain = 1 + ohms * transfer.sum(axis=0)
            offsets = noise_gain * parts.offset * random.uniform(-1, 1, len(ohms))
            ohms = ohms / (1 + noise_gain / parts.op_amp.gain)
        steps = transfer * (ohms / step)
        self.means = (steps[:, 0::2] - steps[:, 1::2]).astype(np.float32)
        self.variances = (technology.read_noise**2 * (steps[:, 0::2] ** 2 + steps[:, 1::2] ** 2)).astype(np.float32)
        self.offset = ((offsets[0::2] - offsets[1::2]) / step).astype(np.float32)
        self.gain = strip.gain * step / technology.drift_factor


class _MadeLayer:
    def __init__(self, layer: Layer, technology: Technology, random: np.random.Generator) -> None:
        self.layer, self.random = layer, random
        self.strips = [_MadeStrip(strip, technology, random) for strip in layer.strips]
        self.top = technology.adc_bits and 2 ** (technology.adc_bits - 1)
        self.pool = np.resize(_noise_pool(), _NOISE_POOL + len(layer.bias))

    def __call__(self, x: Array) -> Array:
        dacs, total = self.layer.dacs, np.tile(self.layer.bias, (len(x), 1))
        coding = dacs.low, 1 / dacs.step, dacs.top, dacs.step * dacs.volts_per_unit, dacs.volts(dacs.low)
        for first in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            volts = np.empty((2, *x[rows].shape), np.float32)
            _through_dacs(np.ascontiguousarray(x[rows], float), *coding, volts)
            for strip in self.strips:
                means, variances = volts[0, :, strip.inputs] @ strip.means, volts[1, :, strip.inputs] @ strip.variances
                places = self.random.integers(_NOISE_POOL, size=len(means))
                _through_adcs(means, variances, self.pool, places, strip.offset, self.top, strip.gain, total[rows])
        return total


class _OnChip(Cell):
    """Stands for a MAC in the golden simulator. It has no kind, and so no place in a file."""

    made: Any

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.made.layer.bias.shape

    def evaluate(self, *values: Array) -> Array:
        return self.made(values[0])


def make_chip(netlist: Netlist, layers: tuple[Layer, ...], technology: Technology, seed: Any) -> Netlist:
    """The netlist for `simulate`, with each mapped layer as one random chip computes it."""
    random = np.random.default_rng(seed)
    made = {layer.name: _MadeLayer(layer, technology, random) for layer in layers}
    cells = [_OnChip(name=c.name, inputs=c.inputs, made=made[c.name]) if c.name in made else c for c in netlist.cells]
    return netlist.replace(cells=cells)
