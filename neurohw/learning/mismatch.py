"""Fine-tuning a network to bear the errors of a crossbar's cells: noise-aware training, by knowledge distillation.

The network learns to give its own original outputs while each dense layer's sums get the noise that its cells would
add. That noise is drawn for each sum and not for each weight (the local reparameterisation trick), and the gradient
passes through its size too. Weights are clipped, since a column's largest one sets the errors of all.
"""

import numpy as np
from scipy import special

from neurohw.errors import InputError
from neurohw.learning.gradients import back_through, passes_gradient
from neurohw.netlist import Cell, Mac, Netlist
from neurohw.netlist.values import Array, dense, per_unit
from neurohw.networks.crossbar.mapping import choose_dacs, even_spans, find_layers
from neurohw.networks.crossbar.technology import Technology
from neurohw.progress import task
from neurohw.sim.golden import probe

_STEPS, _BATCH, _MOST_ROWS = 1500, 128, 20_000
_STEPS_BETWEEN_LIMITS = 50
_LEARNING_RATE = 0.005
"""As a share of each weight's limit."""
_CLIP = 3.0
"""The limit of a column's weights, in their root mean squares."""


class _Adam:
    def __init__(self, values: Array, size: Array) -> None:
        self.values, self.size = values.astype(np.float32), size.astype(np.float32)
        self.mean, self.square = np.zeros_like(self.values), np.zeros_like(self.values)

    def step(self, gradient: Array, rate: float, count: int) -> None:
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient**2 - self.square)
        unbiased = rate * (1 - 0.99**count) ** 0.5 / (1 - 0.9**count)
        self.values -= unbiased * self.size * self.mean / (np.sqrt(self.square) + 1e-20)


class _NoisyLayer:
    def __init__(self, cell: Mac, x: Array, technology: Technology) -> None:
        self.dacs, self.technology, weights = choose_dacs(x, technology), technology, dense(cell.weights).astype(float)
        self.zero = self.dacs.zero
        drift = technology.drift * float(np.log(technology.age)) / 3
        self.relative = technology.programming_error**2 + technology.read_noise**2 + drift**2
        self._set_limits(weights)
        self.weights = _Adam(weights.clip(-self.limit, self.limit), self.limit)
        self.bias = _Adam(per_unit(cell.bias, len(weights)) + weights @ self.zero, (x @ weights.T).std(axis=0))

    def _set_limits(self, weights: Array) -> None:
        """A little above each column's largest weight, so that the limit can move either way."""
        made, per_volt, limit = self.technology, np.abs(weights / self.dacs.volts_per_unit), np.empty(weights.shape)
        for span in even_spans(weights.shape[1], made.rows):
            part = per_volt[:, span]
            limit[:, span] = np.minimum(1.02 * part.max(axis=1), _CLIP * np.sqrt((part**2).mean(axis=1)))[:, None]
        self.limit = (limit * self.dacs.volts_per_unit).astype(np.float32)
        self.floor = self.limit * (made.least / (made.most - made.least))
        rounding = 1 / (12 * (made.levels - 1) ** 2) if made.levels else 0
        self.steady = self.relative * self.floor**2 + (made.stuck + rounding) * self.limit**2

    def forward(self, x: Array, random: np.random.Generator) -> Array:
        self.x, weights = (x - self.zero).astype(np.float32), self.weights.values
        self.cell = self.floor + np.abs(weights)
        self.variance = self.relative * self.cell**2 + self.steady
        deviation = np.sqrt(self.x**2 @ self.variance.T) + 1e-20
        draw = random.standard_normal(deviation.shape, np.float32)
        self.by_variance = draw / deviation
        return self.x @ weights.T + self.bias.values + deviation * draw

    def backward(self, gradient: Array, rate: float, count: int) -> Array:
        gradient, weights = gradient.astype(np.float32), self.weights.values
        through_noise = gradient * self.by_variance
        by_input = gradient @ weights + self.x * (through_noise @ self.variance)
        by_weight = gradient.T @ self.x + (through_noise.T @ self.x**2) * np.copysign(
            self.relative * self.cell, weights
        )
        self.weights.step(by_weight, rate, count)
        self.bias.step(gradient.sum(axis=0), rate, count)
        if not count % _STEPS_BETWEEN_LIMITS:
            self._set_limits(weights)
        np.clip(weights, -self.limit, self.limit, out=weights)
        return by_input

    def tuned(self, cell: Mac) -> Mac:
        weights = self.weights.values.astype(float)
        return cell.replace(weights=weights, bias=self.bias.values - weights @ self.zero)


def trained_cells(netlist: Netlist, goals: list[str]) -> list[Cell]:
    """Those from the first dense layers on to the `goals`, in order. Raises if a gradient cannot pass them."""
    after, needed = {cell.name for cell in find_layers(netlist)[0]}, netlist.cone(goals)
    cells: list[Cell] = []
    if netlist.has_state:
        raise InputError("a model with state cannot be fine-tuned. Leave --fine-tune out.")
    for cell in netlist.order:
        if cell.name in needed and (cell.name in after or after.intersection(cell.inputs)):
            if not passes_gradient(cell):
                raise cell.fault("follows a dense layer, and no gradient passes it. Leave --fine-tune out.")
            after.add(cell.name)
            cells.append(cell)
    return cells


def _probabilities(scores: Array) -> Array:
    return special.softmax(scores, axis=1) if scores.shape[1] > 1 else special.expit(scores)


def fine_tune(netlist: Netlist, goals: list[str], rows: Array, technology: Technology, seed: int) -> Netlist:
    """`goals` are the nets to keep: a classifier's scores, or else the outputs."""
    cells, random = trained_cells(netlist, goals), np.random.default_rng(seed)
    own, dense_layers = {cell.name for cell in cells}, find_layers(netlist)[0]
    dense_layers = [cell for cell in dense_layers if cell.name in own]
    given = list({net: None for cell in cells for net in cell.inputs if net not in own})
    some = rows[random.permutation(len(rows))[:_MOST_ROWS]]
    # Few rows are made up to many by mixup, which also visits the boundaries between classes.
    first, second = some[random.integers(len(some), size=(2, _MOST_ROWS - len(some)))]
    some = np.vstack([some, first + random.uniform(0, 0.5, (len(first), 1)) * (second - first)])
    teacher = probe(netlist, some, [*given, *goals, *(cell.inputs[0] for cell in dense_layers)])
    layers = {cell.name: _NoisyLayer(cell, teacher[cell.inputs[0]], technology) for cell in dense_layers}
    goals, link = [net for net in goals if net in own], _probabilities if netlist.scores else np.asarray
    with task("Fine-tuning", _STEPS) as advance:
        for step in range(_STEPS):
            batch = random.integers(len(some), size=_BATCH)
            values = {net: teacher[net][batch] for net in given}
            for cell in cells:
                inputs = [values[net] for net in cell.inputs]
                layer = layers.get(cell.name)
                values[cell.name] = layer.forward(inputs[0], random) if layer else cell.evaluate(*inputs)
            gradients = {net: link(values[net]) - link(teacher[net][batch]) for net in goals}
            rate = _LEARNING_RATE * min((step + 1) / 50, 1 - step / _STEPS)
            for cell in reversed(cells):
                gradient, inputs, layer = (
                    gradients[cell.name],
                    [values[net] for net in cell.inputs],
                    layers.get(cell.name),
                )
                passed = [layer.backward(gradient, rate, step + 1)] if layer else back_through(cell, inputs, gradient)
                for net, part in zip(cell.inputs, passed, strict=True):
                    gradients[net] = gradients.get(net, 0) + part
            advance(1)
    tuned = {cell.name: layers[cell.name].tuned(cell) for cell in dense_layers}
    return netlist.replace(cells=[tuned.get(cell.name, cell) for cell in netlist.cells])
