"""A dense netlist restated as clamp units, each reading any earlier ones: the start of the student."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neurohw.fixed.calibration import Calibration
from neurohw.netlist import Activation, Add, Constant, Input, Join, Mac, Netlist, Reduce, Scale, Select
from neurohw.netlist.values import Array, per_unit

_MOST_UNITS = 2000
_MOST_CLAMPS = 3
_CLAMP_QUANTILE = 0.995
# RMS errors of an activation as a sum of clamps, as a share of its spread.
_CLOSE_FIT = 0.04
_POOR_FIT = 0.2
_KNOTS = np.array([0.002, 0.02, 0.07, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.93, 0.98, 0.998])


@dataclass(frozen=True)
class ClampNetwork:
    """Unit i is `clip(weights[i] @ units + biases[i], 0, 1)`; the outputs, which come last, are not clipped.

    The input units come first. Each is its column, with `low` mapped to 0 and `low + span` to 1.
    """

    low: Array
    span: Array
    weights: Array
    biases: Array
    layers: tuple[tuple[str, int], ...]
    """The name and the size of each layer after the inputs."""


def as_clamps(netlist: Netlist, calibration: Calibration) -> ClampNetwork | None:
    """None unless the netlist is only sums and activations that clamps can follow."""
    if netlist.has_state or netlist.input_size > _MOST_UNITS // 2:
        return None
    rows = np.hstack([calibration.samples(cell) for cell in netlist.inputs])
    low = rows.min(axis=0)
    span = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    # Each net is kept as an affine map of the units so far, with the constant in the last column.
    inputs = np.zeros((len(low), _MOST_UNITS + 1))
    inputs[:, : len(low)] = np.diag(span)
    inputs[:, -1] = low
    maps = {name: columns.T for name, columns in netlist.split_inputs(inputs.T).items()}
    sums = [np.zeros_like(inputs)]
    layers = []
    for cell in netlist.order:
        if netlist.size(cell.name) > _MOST_UNITS:
            return None
        given = [maps[net] for net in cell.inputs]
        if isinstance(cell, Input):
            continue
        if isinstance(cell, Constant):
            result = _shifted(np.zeros((cell.values.size, _MOST_UNITS + 1)), cell.values.ravel())
        elif isinstance(cell, Mac) and cell.window is None:
            result = _shifted(cell.weights @ given[0], cell.bias)
        elif isinstance(cell, Add | Reduce) and getattr(cell, "window", None) is None:
            result = _shifted(cell.replace(bias=0).evaluate(*(each.T for each in given)).T, cell.bias)
        elif isinstance(cell, Scale):
            result = _shifted(given[0] * per_unit(cell.gain, len(given[0]))[:, None], cell.offset)
        elif isinstance(cell, Select | Join):
            result = cell.evaluate(*(each.T for each in given)).T
        elif isinstance(cell, Activation) and cell.function not in ("step", "sign"):
            before = calibration.samples(netlist.drivers[cell.inputs[0]])[:1000]
            fits = [_fit_clamps(cell, column) for column in before.T]
            count = sum(map(len, sums))
            added = sum(len(fit[0]) for fit in fits if fit)
            if not all(fits) or count + added > _MOST_UNITS:
                return None
            result = np.zeros_like(given[0])
            for unit, (knots, heights) in enumerate(filter(None, fits)):
                result[unit, count : count + len(knots)] = heights[:-1]
                result[unit, -1] = heights[-1]
                sums.append(_shifted(np.tile(given[0][unit], (len(knots), 1)), -knots[:, 0]) / np.diff(knots))
                count += len(knots)
            layers.append((cell.name, added))
        else:
            return None
        maps[cell.name] = result
    table = np.vstack([*sums, *(maps[net] for net in netlist.outputs)])
    layers.append((netlist.outputs[0], netlist.output_size))
    return ClampNetwork(low, span, table[:, : len(table) - netlist.output_size], table[:, -1], tuple(layers))


def _shifted(maps: Array, constants: Array) -> Array:
    if len(maps):
        maps[:, -1] += per_unit(constants, len(maps))
    return maps


def _fit_clamps(cell: Activation, x: Array) -> tuple[Array, Array] | None:
    """The two knees of each clamp, and the heights of the clamps and of a constant, that add up to the activation."""
    y = cell.evaluate(x)
    if y.std() <= 1e-9 * np.abs(y).max():
        return np.zeros((0, 2)), y[:1]
    if cell.function in ("relu", "clip"):
        ends = np.array([y.min(), max(np.quantile(y[y > y.min()], _CLAMP_QUANTILE), y.mean())])
        return ends[None], np.array([ends[1] - ends[0], ends[0]])
    knots = np.array(list(combinations(np.unique([*np.quantile(x, _KNOTS), x.min(), x.max()]), 2)))
    clamps = np.clip((x[:, None] - knots[:, 0]) / np.diff(knots)[:, 0], 0, 1)
    centred = clamps - clamps.mean(axis=0)
    chosen = list[int]()
    rest = y - y.mean()
    while len(chosen) < _MOST_CLAMPS and rest.std() > _CLOSE_FIT * y.std():
        chosen.append(int(((rest @ centred) ** 2 / ((centred**2).sum(axis=0) + 1e-9)).argmax()))
        direction = centred[:, chosen[-1]] / np.linalg.norm(centred[:, chosen[-1]])
        rest = rest - direction * (direction @ rest)
        centred = centred - np.outer(direction, direction @ centred)
    heights = np.linalg.lstsq(np.column_stack([clamps[:, chosen], np.ones(len(x))]), y)[0]
    return (knots[chosen], heights) if rest.std() <= _POOR_FIT * y.std() else None
