"""Growing an RBF network one neuron at a time."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from neurohw.learning.rbf.output import trend
from neurohw.learning.scaling import column_ranges
from neurohw.netlist.values import Array
from neurohw.networks.rbf import RadialLayer

# Below this share of its squared length, what is left of a column is rounding noise.
_DEPENDENT = 1e-14
_ROWS_IN_CACHE = 64


class _Candidates:
    """The response of each candidate neuron to every row. Candidate `k` is centred on row `k`."""

    def __init__(self, layer: RadialLayer, rows: Array) -> None:
        self.responses = np.empty((len(rows), len(layer)))
        self.lengths = np.zeros(len(layer))
        for start in range(0, len(rows), _ROWS_IN_CACHE):
            block = slice(start, start + _ROWS_IN_CACHE)
            part = layer.respond(rows[block], self.responses[block])
            self.lengths += np.einsum("ij,ij->j", part, part)
        self._is_symmetric = len(layer) == len(rows)

    def project(self, direction: Array) -> Array:
        # The product is bound by memory, and the symmetric one reads half as much.
        return blas.dsymv(1.0, self.responses.T, direction) if self._is_symmetric else direction @ self.responses


class _Fit:
    """The least-squares fit to a growing set of columns, by Gram-Schmidt.

    A ridge is an extra row for each column. The polynomial's columns are carried along beside the targets
    and refitted at each step, so that they take no part in choosing by orthogonal least squares.
    """

    def __init__(self, targets: Array, polynomial: Array, limit: int, ridge: float) -> None:
        self._count = len(targets)
        self._outputs = targets.shape[1]
        self._ridge = ridge
        self.size = 0
        self._basis = np.zeros((limit, len(targets) + limit))
        self._left = np.pad(np.hstack([targets, polynomial]), [(0, limit), (0, 0)])

    def add(self, column: Array) -> tuple[Array, Array] | None:
        """The new unit direction and the targets' parts along it; None if the column adds nothing."""
        direction = self._basis[self.size]
        earlier = self._basis[: self.size]
        direction[:] = 0
        direction[: self._count] = column
        direction[self._count + self.size] = np.sqrt(self._ridge)
        length = direction @ direction
        for _ in range(2):
            direction -= (earlier @ direction) @ earlier
        if direction @ direction <= _DEPENDENT * length and self.size:
            return None
        direction /= np.linalg.norm(direction) or 1
        parts = direction @ self._left
        self._left -= np.outer(direction, parts)
        self.size += 1
        return direction[: self._count], parts[: self._outputs]

    def errors(self) -> Array:
        targets = self._left[:, : self._outputs]
        polynomial = self._left[:, self._outputs :]
        return (targets - polynomial @ np.linalg.lstsq(polynomial, targets)[0])[: self._count]


def grow(
    candidates: RadialLayer,
    rows: Array,
    targets: Array,
    *,
    is_orthogonal: bool,
    limit: int,
    goal: float | None,
    ridge: float,
    degree: int,
    advance: Callable[[float], None] = lambda amount: None,
) -> tuple[RadialLayer, list[float]]:
    """The neurons in the order of their choice, and the summed squared error after each.

    The `candidates` are centred on the first rows and share one spread. The next neuron is the one that
    explains most of what the others leave if `is_orthogonal`, and else the one on the row with the largest error.
    """
    ranges = column_ranges(targets)
    mean = targets.mean(axis=0)
    if degree >= 0:
        # Neurons would otherwise be spent on an offset that the bias gives for nothing.
        targets = targets - np.where(np.abs(mean) > np.ptp(targets, axis=0), mean, 0)
    limit = min(limit, len(candidates))
    importance = ranges**-2.0
    fit = _Fit(targets, trend(rows, degree), limit, ridge)
    if is_orthogonal:
        pool = _Candidates(candidates, rows)
        lengths = pool.lengths + ridge
        overlaps = pool.responses.T @ targets
    is_open = np.ones(len(candidates), bool)
    errors = fit.errors()
    chosen: list[int] = []
    history: list[float] = []
    while fit.size < limit and is_open.any():
        if history and goal is not None and history[-1] <= goal:
            break
        if is_orthogonal:
            merits = np.square(overlaps) @ importance / np.maximum(lengths, _DEPENDENT * pool.lengths + 1e-300)
        else:
            merits = np.square(errors[: len(candidates)]) @ importance
        best = int(np.where(is_open, merits, -1).argmax())
        is_open &= (candidates.centres != candidates.centres[best]).any(axis=1)
        added = fit.add(pool.responses[:, best] if is_orthogonal else candidates[best : best + 1].respond(rows)[:, 0])
        if added is None:
            continue
        if is_orthogonal:
            along = pool.project(added[0])
            lengths -= np.square(along)
            overlaps -= np.outer(along, added[1])
            is_open &= lengths > _DEPENDENT * pool.lengths
        errors = fit.errors()
        chosen.append(best)
        history.append(float(np.vdot(errors, errors)))
        advance(1)
    return candidates[np.array(chosen)], history
