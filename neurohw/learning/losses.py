"""The losses of backpropagation. The first axis of the sums and the targets runs over the units."""

from collections.abc import Callable

import numpy as np
from scipy import special

from neurohw.netlist.values import Array

Loss = Callable[[Array, Array], tuple[float, Array]]
"""From the last layer's sums and the targets to the summed loss, and its derivative by those sums."""


def squared_error(sums: Array, targets: Array) -> tuple[float, Array]:
    errors = sums - targets
    return 0.5 * float(np.vdot(errors, errors)), errors


def cross_entropy(sums: Array, targets: Array) -> tuple[float, Array]:
    """Of a softmax; of a sigmoid, where there is one sum."""
    if len(sums) == 1:
        return float(np.logaddexp(0, sums).sum() - np.vdot(sums, targets)), special.expit(sums) - targets
    sums = sums - sums.max(axis=0)
    shares = np.exp(sums)
    totals = shares.sum(axis=0)
    shares /= totals
    shares -= targets
    return float(np.log(totals).sum() - np.vdot(sums, targets)), shares
