"""Gradient descent on the centres and spreads of an RBF network."""

import numpy as np
from scipy import optimize

from neurohw.learning.rbf.centres import radius
from neurohw.learning.rbf.output import design, penalties, trend
from neurohw.learning.scaling import column_ranges
from neurohw.netlist.values import Array
from neurohw.networks.rbf import KERNELS, RadialLayer

_STEPS = 150
_SPREAD_FACTOR = 8


def _normal_matrix(columns: Array, neurons: int, ridge: float) -> tuple[Array, Array]:
    """With the ridge on its diagonal, raised where needed so that it has an inverse; and that ridge."""
    normal = columns.T @ columns
    penalty = penalties(len(normal), neurons, ridge) + 1e-13 * (normal.diagonal().max() or 1)
    return normal + np.diag(penalty), penalty


def prune(layer: RadialLayer, size: int, rows: Array, targets: Array, degree: int, ridge: float) -> RadialLayer:
    """The layer cut down to `size`, each time without the neuron that the others can best make up for."""
    while len(layer) > size:
        columns = design(layer, rows, degree)
        inverse = np.linalg.inv(_normal_matrix(columns, len(layer), ridge)[0])
        weights = inverse @ (columns.T @ targets) / column_ranges(targets)
        losses = (np.square(weights).sum(axis=1) / inverse.diagonal())[-len(layer) :]
        layer = layer[np.arange(len(layer)) != losses.argmin()]
    return layer


def error_and_gradient(
    layer: RadialLayer, rows: Array, targets: Array, degree: int, ridge: float
) -> tuple[float, Array, Array]:
    """The penalised squared error under the best output layer, and its derivatives by centre and by log spread.

    As the output layer is at its optimum, its own change adds nothing to the derivatives.
    """
    kernel = KERNELS[layer.kernel]
    arguments = layer.arguments(rows)
    responses = kernel.apply_in_place(arguments.copy())
    columns = np.hstack([trend(rows, degree), responses])
    normal, penalty = _normal_matrix(columns, len(layer), ridge)
    coefficients = np.linalg.solve(normal, columns.T @ targets)
    errors = columns @ coefficients - targets
    pulls = (2 * errors @ coefficients[-len(layer) :].T) * kernel.slope(arguments, responses)
    totals = pulls.sum(axis=0)
    by_centre = 2 * layer.gains[:, None] * (totals[:, None] * layer.centres - pulls.T @ rows)
    by_spread = -2 * (np.einsum("ij,ij->j", pulls, arguments) - kernel.offset * totals)
    return float(np.vdot(errors, errors) + penalty @ np.square(coefficients).sum(axis=1)), by_centre, by_spread


def descend(
    layer: RadialLayer, rows: Array, targets: Array, degree: int, ridge: float
) -> tuple[RadialLayer, list[float]]:
    """The layer with its centres and spreads moved by L-BFGS, and the RMS error, in ranges, after each step."""
    origin = rows.mean(axis=0)
    unit = radius(rows)
    inputs = (rows - origin) / unit
    outputs = (targets - targets.mean(axis=0) * (degree >= 0)) / column_ranges(targets)
    start = np.column_stack([(layer.centres - origin) / unit, np.log(layer.spreads / unit)])

    def objective(flat: Array) -> tuple[float, Array]:
        table = flat.reshape(start.shape)
        trial = RadialLayer(table[:, :-1], np.exp(table[:, -1]), layer.kernel)
        error, by_centre, by_spread = error_and_gradient(trial, inputs, outputs, degree, ridge)
        # The logarithm keeps the steps in proportion as the error falls by decades.
        error += 1e-12
        return np.log(error), np.column_stack([by_centre, by_spread]).ravel() / error

    # Far centres and extreme spreads would need wide words in hardware.
    margin = np.ptp(inputs, axis=0) / 2
    low = start - np.log(_SPREAD_FACTOR)
    high = start + np.log(_SPREAD_FACTOR)
    low[:, :-1] = inputs.min(axis=0) - margin
    high[:, :-1] = inputs.max(axis=0) + margin
    history: list[float] = []

    def record(intermediate_result: optimize.OptimizeResult) -> None:
        history.append(float(np.sqrt(np.exp(intermediate_result.fun) / outputs.size)))

    found = optimize.minimize(
        objective,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(low.ravel(), high.ravel()),
        callback=record,
        options={"maxiter": _STEPS, "ftol": 1e-5},
    ).x.reshape(start.shape)
    return RadialLayer(found[:, :-1] * unit + origin, np.exp(found[:, -1]) * unit, layer.kernel), history
