"""One long run of a feedback loop, computed as many short runs side by side.

A loop that forgets comes to the same state wherever it started. So each piece starts from a guess, made on the steps
just before it, and counts only once that guess has proved to be the state in which the piece before it ended.
"""

from collections.abc import Callable

import numpy as np

from neurohw.netlist.values import Array

Advance = Callable[[Array, Array], tuple[Array, Array]]
"""From states (run, register) and inputs (run, step, column) to results (run, step, output) and the last states."""

_ROUNDING = 1e-12
_FEW_PIECES = 8


def run_in_pieces(advance: Advance, state: Array, rows: Array, length: int) -> tuple[Array, Array]:
    """The results for as many of the first rows as pieces of this length can settle, and the state after those."""
    pieces = rows[: len(rows) // length * length].reshape(-1, length, rows.shape[1])
    starts = np.tile(state, (len(pieces), 1))
    starts[1:] = advance(starts[1:], pieces[:-1, -length // 4 :])[1]
    results, ends = advance(starts, pieces)
    before = np.inf
    while True:
        wrong = 1 + np.flatnonzero(_differ(starts[1:], ends[:-1]))
        if not len(wrong):
            break
        # A loop that never forgets would settle only one more piece in each round.
        if len(wrong) > max(0.75 * before, _FEW_PIECES):
            results = results[: wrong[0]]
            ends = ends[: wrong[0]]
            break
        before = len(wrong)
        starts[wrong] = ends[wrong - 1]
        results[wrong], ends[wrong] = advance(starts[wrong], pieces[wrong])
    return results.reshape(-1, results.shape[2]), ends[-1]


def _differ(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        same = np.isclose(a, b, rtol=_ROUNDING, atol=_ROUNDING * np.median(np.abs(b), axis=0), equal_nan=True)
    else:
        same = a == b
    return np.logical_not(same.all(axis=1))
