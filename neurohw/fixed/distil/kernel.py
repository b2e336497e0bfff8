"""Backpropagation through a sparse network of clamp units, compiled and vectorised across a batch.

Units are numbered inputs first and outputs last. Each edge either reads its source in full, and is trained,
or reads only the source's top bits, and is fixed. The dense layers of `learning.Multilayer` can do neither that nor
skip a layer, and gain no speed from pruning; the tests hold the two to the same gradients.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from neurohw.netlist.values import Array

BATCH = 128
TOP = np.float32(1 - 2**-20)
"""A clamp stops just under 1, so that all its bits are then set."""

f32: Any = np.float32
compiled = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
# A call would reach one copy of the helper when just compiled and another from the cache, and they round differently.
inlined = njit(fastmath=True, error_model="numpy", forceinline=True)


class ClampArrays(NamedTuple):
    input_count: int
    first_output: int
    starts: Array
    """Unit i sums the edges from `starts[i]` up to `starts[i + 1]`."""
    sources: Array
    levels: Array
    """2 to the power of the bits that an edge reads, or 0 for an edge that is still real-valued."""
    weights: Array
    biases: Array
    gains: Array
    """An input unit's gain; for any other unit, the logarithm of the step to which its terms will be cut."""
    means: Array


class Moments(NamedTuple):
    """Adam's two running averages, for each trained array."""

    weights: Array
    biases: Array
    gains: Array


@inlined
def _forward(
    net: ClampArrays, x: Array, noise: Array, offsets: Array, spreads: Array, sums: Array, values: Array
) -> None:
    for unit in range(len(net.biases)):
        total = sums[unit]
        value = values[unit]
        bias = net.biases[unit]
        if unit < net.input_count:
            gain = net.gains[unit]
            given = x[unit]
            for n in range(BATCH):
                total[n] = bias + gain * given[n]
        else:
            spread = spreads[unit]
            shake = noise[offsets[unit] :]
            for n in range(BATCH):
                total[n] = bias + spread * shake[n]
        for edge in range(net.starts[unit], net.starts[unit + 1]):
            source = values[net.sources[edge]]
            weight = net.weights[edge]
            levels = net.levels[edge]
            if levels > 0:
                weight /= levels
                for n in range(BATCH):
                    total[n] += weight * np.floor(source[n] * levels)
            else:
                for n in range(BATCH):
                    total[n] += weight * source[n]
        for n in range(BATCH):
            value[n] = min(max(total[n], f32(0)), TOP)


@inlined
def _backward(net: ClampArrays, sums: Array, values: Array, slopes: Array, sum_slopes: Array, by_weight: Array) -> None:
    """From the outputs' `slopes`, those of every value, sum and weight. Dropped bits pass them straight through."""
    for unit in range(net.first_output):
        slope = slopes[unit]
        for n in range(BATCH):
            slope[n] = 0
    for unit in range(len(net.biases) - 1, -1, -1):
        total = sums[unit]
        slope = slopes[unit]
        inner = sum_slopes[unit]
        is_output = unit >= net.first_output
        for n in range(BATCH):
            inner[n] = slope[n] if is_output | ((total[n] >= 0) & (total[n] <= 1)) else f32(0)
        for edge in range(net.starts[unit], net.starts[unit + 1]):
            index = net.sources[edge]
            source = values[index]
            back = slopes[index]
            weight = net.weights[edge]
            product = f32(0)
            for n in range(BATCH):
                product += inner[n] * source[n]
                back[n] += weight * inner[n]
            by_weight[edge] = product


@inlined
def _softmax(scores: Array, sharpness: float, shares: Array, peak: Array, total: Array) -> None:
    for n in range(BATCH):
        peak[n] = scores[0, n]
        total[n] = 0
    for unit in range(1, len(scores)):
        for n in range(BATCH):
            peak[n] = max(peak[n], scores[unit, n])
    for unit in range(len(scores)):
        for n in range(BATCH):
            # (1 + x/256)^256 is close enough to exp(x), and unlike exp it vectorises.
            power = f32(1) + max((scores[unit, n] - peak[n]) * sharpness, f32(-20)) * f32(1 / 256)
            for _ in range(8):
                power *= power
            shares[unit, n] = power
            total[n] += power
    for unit in range(len(scores)):
        for n in range(BATCH):
            shares[unit, n] /= total[n]


@inlined
def _output_slopes(outputs: Array, targets: Array, sharpness: float, slopes: Array, scratch: Array) -> None:
    """The slopes of half the squared error or, if `sharpness` is set, of the cross-entropy."""
    if sharpness:
        _softmax(outputs, f32(sharpness), slopes, scratch[0], scratch[1])
    for unit in range(len(outputs)):
        given, gain = (slopes[unit], f32(sharpness)) if sharpness else (outputs[unit], f32(1))
        for n in range(BATCH):
            slopes[unit, n] = (given[n] - targets[unit, n]) * gain


@inlined
def _adam(moments: Array, index: int, slope: float) -> tuple[float, float]:
    """The smoothed slope, and the factor that normalises it."""
    moments[index, 0] += f32(0.1) * (f32(slope) - moments[index, 0])
    moments[index, 1] += f32(0.01) * (f32(slope) ** 2 - moments[index, 1])
    return moments[index, 0], f32(1) / (np.sqrt(moments[index, 1]) + f32(1e-12))


@compiled
def train(
    net: ClampArrays,
    moments: Moments,
    inputs: Array,
    targets: Array,
    batches: Array,
    noise: Array,
    offsets: Array,
    sharpness: float,
    rate: float,
    input_rate: float,
    price: float,
    knee: float,
    edge_noise: float,
) -> None:
    """One step of Adam for each of `batches`.

    A real-valued weight of u steps is charged `price * log(1 + u / knee)`, since its bits grow so, and adds
    the noise that cutting it to that step will cause.
    """
    units = len(net.biases)
    work = np.zeros((5, units, BATCH), f32)
    sums = work[0]
    values = work[1]
    slopes = work[2]
    sum_slopes = work[3]
    scratch = work[4]
    by_weight = np.zeros(len(net.weights), f32)
    spreads = np.zeros(units, f32)
    shares = np.zeros(units, f32)
    first = net.first_output
    mean = f32(1 / BATCH)
    for step in range(len(batches)):
        x = inputs[batches[step]]
        shifted = offsets[step:]
        for unit in range(net.input_count, units):
            cut = np.exp(net.gains[unit])
            share = f32(0)
            for edge in range(net.starts[unit], net.starts[unit + 1]):
                size = abs(net.weights[edge]) if net.levels[edge] == 0 else f32(0)
                share += size / (size + f32(knee) * cut)
            shares[unit] = share
            spreads[unit] = cut * np.sqrt(f32(edge_noise) * share)
        _forward(net, x, noise, shifted, spreads, sums, values)
        _output_slopes(sums[first:units], targets[batches[step]], sharpness, slopes[first:units], scratch)
        _backward(net, sums, values, slopes, sum_slopes, by_weight)

        for unit in range(units):
            is_input = unit < net.input_count
            inner = sum_slopes[unit]
            value = values[unit]
            partner = x[unit] if is_input else noise[shifted[unit] :]
            by_bias = f32(0)
            by_gain = f32(0)
            level = f32(0)
            for n in range(BATCH):
                by_bias += inner[n]
                by_gain += inner[n] * partner[n]
                level += value[n]
            net.means[unit] += f32(0.05) * (level * mean - net.means[unit])
            own_rate = f32(input_rate if is_input else rate)
            slope, norm = _adam(moments.biases, unit, by_bias * mean)
            net.biases[unit] -= own_rate * slope * norm
            if is_input:
                slope, norm = _adam(moments.gains, unit, by_gain * mean)
                net.gains[unit] = max(net.gains[unit] - own_rate * slope * norm, min(net.gains[unit], f32(0.1)))
                continue
            if shares[unit] > 0:
                slope, norm = _adam(moments.gains, unit, by_gain * mean * spreads[unit] - price * shares[unit])
                net.gains[unit] = min(net.gains[unit] - 3 * own_rate * slope * norm, 0)
            bend = f32(knee) * np.exp(net.gains[unit])
            moved = f32(0)
            for edge in range(net.starts[unit], net.starts[unit + 1]):
                if net.levels[edge] == 0:
                    # Weights move about their source's mean, so that they and the bias do not fight.
                    centre = net.means[net.sources[edge]]
                    old = net.weights[edge]
                    slope, norm = _adam(moments.weights, edge, (by_weight[edge] - centre * by_bias) * mean)
                    new = old - own_rate * slope * norm
                    shrink = own_rate * min(norm * f32(price) / (abs(old) + bend), f32(2))
                    net.weights[edge] = np.copysign(max(abs(new) - shrink, f32(0)), new)
                    moved += (net.weights[edge] - old) * centre
            net.biases[unit] -= moved


@compiled
def forward(net: ClampArrays, inputs: Array, sums: Array) -> None:
    """Fill `sums`, of shape (batch, unit, sample), with no noise."""
    units = len(net.biases)
    values = np.zeros((units, BATCH), f32)
    zeros = np.zeros(units + BATCH, f32)
    offsets = np.zeros(units, np.int64)
    for batch in range(len(inputs)):
        _forward(net, inputs[batch], zeros, offsets, zeros, sums[batch], values)


@compiled
def backward(net: ClampArrays, sums: Array, slopes: Array) -> None:
    """Fill the `slopes` of every unit's value from those of the outputs. Both are shaped as in `forward`."""
    work = np.zeros((2, len(net.biases), BATCH), f32)
    by_weight = np.zeros(len(net.weights), f32)
    for batch in range(len(sums)):
        _backward(net, sums[batch], work[0], slopes[batch], work[1], by_weight)
