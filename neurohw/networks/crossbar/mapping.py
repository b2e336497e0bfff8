"""Choosing the conductances, the input voltages and the amplifiers' gains for each dense layer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neurohw.errors import InputError
from neurohw.netlist import Distance, Gate, Iterate, Mac, Netlist
from neurohw.netlist.values import Array, dense, per_unit
from neurohw.networks.buildable import MOST_OHMS
from neurohw.networks.crossbar.technology import Technology
from neurohw.sim.golden import probe
from neurohw.sim.wires import transfer_matrix

MAX_WEIGHTS = 1 << 21
FULL_SCALE = 0.5
"""An ADC reads the difference of two op-amps' outputs within plus or minus this many volts."""
_SWING = 4.0
"""What each op-amp's own output is kept within."""
_HEADROOM = 1.25
_MOST_NOISE_GAIN = 100
"""It sets the settling time, so a column that is hardly used does not get more."""
_MOST_ROWS = 10_000
_COMPENSATION_ROUNDS, _COMPENSATED = 12, 1e-4


@dataclass(frozen=True, eq=False)
class Dacs:
    """An input x becomes `volts_per_unit * (x - zero)` volts, once rounded to a code, from `low` in `step`s."""

    low: Array
    step: Array
    zero: Array
    volts_per_unit: Array
    top: int
    """The highest code; 0 if inputs are neither rounded nor clipped."""

    def clipped_share(self, x: Array) -> float:
        codes = (x - self.low) / self.step
        return float(np.mean((codes < -0.5) | (codes > self.top + 0.5))) if self.top else 0.0

    def volts(self, x: Array) -> Array:
        held = self.low + self.step * np.clip(np.rint((x - self.low) / self.step), 0, self.top) if self.top else x
        return (held - self.zero) * self.volts_per_unit


@dataclass(frozen=True, eq=False)
class Strip:
    """The tiles that share the same `inputs`, side by side. Columns 2k and 2k + 1 add to and take from neuron k.

    `edges` are the columns at which tiles begin and end. `feedback` is the ohms across both op-amps of a neuron, and
    `gain` takes the difference of their volts to the layer's units. `peak` is the most volts on either op-amp.
    """

    inputs: range
    edges: tuple[int, ...]
    conductances: Array
    feedback: Array
    gain: Array
    peak: Array

    def transfer(self, wire: float, conductances: Array | None = None) -> Array:
        cells = self.conductances if conductances is None else conductances
        return np.hstack([transfer_matrix(cells[:, first:last], wire) for first, last in pairwise(self.edges)])


@dataclass(frozen=True, eq=False)
class Layer:
    """The MAC called `name`. The strips' results and the `bias` are added digitally."""

    name: str
    dacs: Dacs
    strips: tuple[Strip, ...]
    bias: Array
    mean_squares: Array
    """Of each input's volts, over the data."""


def _is_adder(cell: Mac) -> bool:
    """A sum of nets or an average, as glue between layers is: no trained weights."""
    values = cell.weights.data if hasattr(cell.weights, "nnz") else cell.weights[cell.weights != 0]
    is_sparse = values.size <= max(2 * cell.weights.shape[0], cell.weights.shape[1])
    return is_sparse and len(np.unique(np.abs(values))) <= 1


def find_layers(netlist: Netlist) -> tuple[list[Mac], list[str]]:
    """The dense layers, and words for each other cell with weights, which stays digital."""
    if netlist.is_analog:
        raise InputError("the model is already an analog circuit. Give a trained network, such as an ONNX file.")
    layers, others = [], []
    for cell in netlist.pruned().order:
        if isinstance(cell, Mac) and cell.window is None and not _is_adder(cell):
            layers.append(cell)
        elif isinstance(cell, Mac) and cell.window is not None and np.ptp(dense(cell.weights)):
            others.append(f"{cell.name!r} (a convolution)")
        elif isinstance(cell, Gate | Distance | Iterate):
            nature = {Gate: "threshold gates", Distance: "distances", Iterate: "a loop"}[type(cell)]
            others.append(f"{cell.name!r} ({nature})")
    if not layers:
        found = (
            f"Only dense layers can be mapped, not {', '.join(others[:4])}." if others else "Give a trained network."
        )
        raise InputError(f"the model has no dense layer. {found}")
    if (count := sum(math.prod(cell.weights.shape) for cell in layers)) > MAX_WEIGHTS:
        largest = max(layers, key=lambda cell: math.prod(cell.weights.shape))
        raise InputError(
            f"the dense layers have {count:,} weights, most of all {largest.name!r}; the limit is {MAX_WEIGHTS:,}. "
            "Use a smaller model."
        )
    return layers, others


def layer_inputs(netlist: Netlist, rows: Array) -> dict[str, Array]:
    """What each dense layer reads, for some of the rows."""
    layers = find_layers(netlist)[0]
    some = rows[:_MOST_ROWS] if netlist.has_state else rows[:: math.ceil(len(rows) / _MOST_ROWS)]
    values = probe(netlist, some, [cell.inputs[0] for cell in layers])
    return {cell.name: values[cell.inputs[0]].reshape(-1, cell.weights.shape[1]) for cell in layers}


def choose_dacs(x: Array, technology: Technology) -> Dacs:
    """Each input has its own range, which reaches beyond the data's where other inputs show that it may."""
    low, high = x.min(axis=0), x.max(axis=0)
    widths = high - low
    widths = np.where(widths > 0, widths, np.median(widths[widths > 0]) if widths.any() else 1)
    low, high = np.maximum(low - widths / 2, low.min()), np.minimum(high + widths / 2, high.max())
    top = 2**technology.dac_bits - 1
    step = np.where(high > low, high - low, widths) / (top or 1)
    # Volts about the mean carry the least current, and so the least of the cells' errors.
    zero = x.mean(axis=0)
    reach = np.maximum(zero - low, low + step * (top or 1) - zero)
    return Dacs(low, step, zero, technology.read_voltage / reach, top)


def even_spans(count: int, most: int) -> Iterator[range]:
    """As few as can be, and as short."""
    edges = np.linspace(0, count, math.ceil(count / most) + 1).round().astype(int).tolist()
    return (range(first, last) for first, last in pairwise(edges))


def _pairs(differences: Array, least: float) -> Array:
    """One cell of each pair stays at the least conductance, where it errs least and loads the wires least."""
    return least + np.stack([differences, -differences], axis=-1).clip(min=0).reshape(len(differences), -1)


def _program_tile(weights: Array, technology: Technology) -> tuple[Array, Array]:
    """The conductances for `weights` (input, neuron), and each neuron's siemens for a weight of one.

    The wires are made up for by a Newton iteration, in which each cell's own attenuation stands for the Jacobian.
    """
    room, sizes = technology.most - technology.least, np.abs(weights)
    is_used = sizes.any(axis=0)
    scale = room / np.where(is_used, sizes.max(axis=0), 1)
    differences = weights * scale
    best = math.inf, differences, scale
    for _ in range(_COMPENSATION_ROUNDS if technology.wire and technology.compensate else 0):
        cells = _pairs(differences, technology.least)
        transfer = transfer_matrix(cells, technology.wire)
        reached = transfer[:, 0::2] - transfer[:, 1::2]
        error = float(np.linalg.norm(reached / scale - weights))
        best = min(best, (error, differences, scale), key=lambda each: each[0])
        if error <= _COMPENSATED * np.linalg.norm(weights):
            break
        floor = 0.01 * room
        passed = (transfer[:, 0::2] + transfer[:, 1::2] + floor * transfer.sum() / cells.sum()) / (
            cells[:, 0::2] + cells[:, 1::2] + floor
        )
        base = differences - reached / passed
        limits = (room - np.sign(weights) * base).clip(min=floor) * passed / np.maximum(sizes, 1e-300)
        scale = np.where(is_used, limits.min(axis=0), scale)
        differences = np.clip(base + scale * weights / passed, -room, room)
    _, differences, scale = best
    if technology.levels:
        step = room / (technology.levels - 1)
        differences = np.rint(differences / step) * step
    return _pairs(differences, technology.least), scale


def _map_strip(weights: Array, volts: Array, inputs: range, technology: Technology) -> Strip:
    spans = list(even_spans(weights.shape[1], technology.columns // 2))
    tiles, scales = zip(*(_program_tile(weights[:, span], technology) for span in spans), strict=True)
    transfer = np.hstack([transfer_matrix(tile, technology.wire) for tile in tiles])
    currents = volts @ transfer.astype(volts.dtype)
    single = np.abs(currents).max(axis=0).reshape(-1, 2).max(axis=1).astype(float)
    difference = np.abs(currents[:, 0::2] - currents[:, 1::2]).max(axis=0)
    load = transfer.sum(axis=0).reshape(-1, 2).max(axis=1)
    least_siemens = [_HEADROOM * difference / FULL_SCALE, _HEADROOM * single / _SWING, load / _MOST_NOISE_GAIN]
    feedback = 1 / np.maximum(np.max(least_siemens, axis=0), 1 / MOST_OHMS)
    edges = (0, *(2 * span.stop for span in spans))
    return Strip(inputs, edges, np.hstack(tiles), feedback, 1 / (feedback * np.concatenate(scales)), feedback * single)


def map_layers(netlist: Netlist, inputs: dict[str, Array], technology: Technology) -> tuple[Layer, ...]:
    """`inputs` are from `layer_inputs`."""
    layers = []
    for cell in find_layers(netlist)[0]:
        weights, dacs = dense(cell.weights).astype(float), choose_dacs(inputs[cell.name], technology)
        volts, per_volt = dacs.volts(inputs[cell.name]).astype(np.float32), (weights / dacs.volts_per_unit).T
        strips = tuple(
            _map_strip(per_volt[span], volts[:, span.start : span.stop], span, technology)
            for span in even_spans(len(per_volt), technology.rows)
        )
        bias = per_unit(cell.bias, len(weights)) + weights @ dacs.zero
        layers.append(Layer(cell.name, dacs, strips, bias, np.square(volts).mean(axis=0, dtype=float)))
    return tuple(layers)


def adc_step(technology: Technology) -> float:
    """In volts."""
    return FULL_SCALE / 2 ** ((technology.adc_bits or 16) - 1)
