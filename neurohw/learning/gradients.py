"""Gradients that pass back through the cells of a netlist, for tuning a network that has been trained elsewhere."""

import numpy as np

from neurohw.netlist import Activation, Cell, Join, Mac, Product, Scale, Select
from neurohw.netlist.values import Array

_NUDGE = 1e-4


def passes_gradient(cell: Cell) -> bool:
    return isinstance(cell, Mac | Scale | Activation | Product | Select | Join) and not getattr(cell, "window", None)


def back_through(cell: Cell, inputs: list[Array], gradient: Array) -> list[Array]:
    """The gradient at each of the cell's inputs, from that at its output. All have a row for each sample."""
    if isinstance(cell, Join):
        return np.split(gradient, np.cumsum([x.shape[1] for x in inputs])[:-1], axis=1)
    if isinstance(cell, Mac):
        return [gradient @ cell.weights]
    if isinstance(cell, Select):
        total = np.zeros(inputs[0].shape)
        np.add.at(total.T, cell.indices.ravel(), gradient.T)
        return [total]
    if isinstance(cell, Product):
        # A factor of one value is shared by all the units.
        pairs = zip(inputs, inputs[::-1], strict=True)
        return [(gradient * other).reshape(len(x), x.shape[1], -1).sum(axis=2) for x, other in pairs]
    x = inputs[0].astype(float)
    return [gradient * (cell.evaluate(x + _NUDGE) - cell.evaluate(x - _NUDGE)) / (2 * _NUDGE)]
