"""The user's rows with the model's answers: which are strays, which are held back, and which deserve more samples."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.fixed.goal import CLASS_FACTOR, Goal
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

FEWEST_ROWS_TO_SPLIT = 40
FEWEST_OF_A_CLASS = 8
"""A class with fewer rows stands in both parts, since neither could do without it."""
_HELD_BACK_SHARE, _MOST_HELD_BACK, _MOST_FITTED = 0.25, 5000, 50_000
_LARGEST_VALUE = 1e100
_FENCES = {0.01: 8, 0.1: 64}
"""With this share cut from each end of a column, a stray lies beyond the rest by this many times their range."""
_MOST_STRAYS, _FEWEST_PIXELS = 0.25, 48
_ROWS_FOR_QUANTILES = 20_000


class Stray(NamedTuple):
    """A cell of the data that lies far outside the others of its column, which run from `low` to `high`."""

    row: int
    column: int
    value: float
    low: float
    high: float

    def describe(self, names: tuple[str, ...] | None) -> str:
        column = repr(names[self.column]) if names else self.column + 1
        return (
            f"input {column} of the data's row {self.row + 1} is {self.value:g}, where ordinary rows run from "
            f"{self.low:.4g} to {self.high:.4g}"
        )


def as_runs(data: ArrayLike, netlist: Netlist) -> Array:
    """The data with the shape (run, step, column)."""
    rows = np.asarray(data, float)
    if rows.ndim not in (2, 3) or rows.shape[-1] != netlist.input_size or not len(rows):
        raise InputError(
            f"the data has the shape {rows.shape}, but the model takes rows of {netlist.input_size} values. "
            "Give one or more samples, one in each row."
        )
    if not np.isfinite(rows).all():
        raise InputError(f"row {np.argwhere(~np.isfinite(rows))[0][-2]} of the data holds NaN or infinity. Remove it.")
    if max(rows.max(initial=0), -rows.min(initial=0)) > _LARGEST_VALUE:
        *_, row, column = np.argwhere(np.abs(rows) > _LARGEST_VALUE)[0]
        raise InputError(
            f"input {column + 1} of the data's row {row + 1} is beyond ±{_LARGEST_VALUE:g}. Correct or drop the row."
        )
    return rows if rows.ndim == 3 and netlist.has_state else rows.reshape(1, -1, rows.shape[-1])


def find_strays(rows: Array) -> tuple[Array, Stray | None]:
    """Which rows hold a stray value, and the furthest such value."""
    if len(rows) < 10:
        return np.zeros(len(rows), bool), None
    some = np.sort(rows[:: 1 + len(rows) // _ROWS_FOR_QUANTILES], axis=0)
    low, high = np.full(rows.shape[1], -np.inf), np.full(rows.shape[1], np.inf)
    # A pixel that is nearly always dark is no stray when it is as bright as many others often are.
    least_margin = np.quantile(np.ptp(some, axis=0), 0.5) * (rows.shape[1] >= _FEWEST_PIXELS)
    for share, reach in _FENCES.items():
        cut = int(np.ceil(share * len(some)))
        spread = some[-1 - cut] - some[cut]
        margin = np.where(spread > 0, np.maximum(reach * spread, least_margin), np.inf)
        low, high = np.maximum(low, some[cut] - margin), np.minimum(high, some[-1 - cut] + margin)
    is_stray = np.asarray(((rows < low) | (rows > high)).any(axis=1))
    if not is_stray.any() or is_stray.mean() > _MOST_STRAYS:
        return np.zeros(len(rows), bool), None
    strays, ordinary = rows[is_stray], rows[~is_stray]
    beyond = np.maximum(low - strays, strays - high).clip(0) / np.maximum(np.ptp(ordinary, axis=0), 1e-300)
    row, column = divmod(int(beyond.argmax()), rows.shape[1])
    ends = ordinary[:, column].min(), ordinary[:, column].max()
    return is_stray, Stray(int(np.flatnonzero(is_stray)[row]), column, strays[row, column], *ends)


def margins(goal: Goal, scores: Array) -> Array:
    """By how much the winner of each decision leads."""
    parts = [scores[:, each.columns] for each in goal.decisions]
    return np.hstack([np.diff(np.partition(x, -2, axis=1)[:, -2:]) if x.shape[1] > 1 else np.abs(x) for x in parts])


class Dataset:
    """`fitting` and `held` index the rows. Designs are fitted and chosen on the first, and confirmed on the second.

    Strays are in neither, so that they set no scale; like every row, they are checked at the end.
    The rows of a netlist with state are time steps, and are not split.
    """

    def __init__(self, goal: Goal, runs: Array, truth: Array | None, rng: np.random.Generator) -> None:
        self.goal, self.runs, self.truth = goal, runs, truth
        self.rows = runs.reshape(-1, runs.shape[-1])
        self.scores = simulate(goal.netlist, runs).reshape(len(self.rows), -1)
        if not np.isfinite(self.scores).all():
            row = np.argwhere(~np.isfinite(self.scores))[0][0]
            raise InputError(f"the model overflows on row {row + 1} of the data. Correct or drop the row.")
        self.picks = goal.answers(self.scores).picks
        self.is_stray, self.stray = find_strays(self.rows)
        self.is_split = not goal.netlist.has_state and (~self.is_stray).sum() >= FEWEST_ROWS_TO_SPLIT
        ordinary = rng.permutation(np.flatnonzero(~self.is_stray))
        self.fitting, self.held = self._split(ordinary) if self.is_split else (ordinary, ordinary)

    @cached_property
    def class_counts(self) -> list[Array]:
        """For each decision, the rows of each class, or of each label if the budget is in those."""
        return [
            np.bincount(column, minlength=len(each.labels))
            for each, column in zip(self.goal.decisions, self._classes.T, strict=True)
        ]

    @property
    def is_rare(self) -> Array:
        """For each of those classes, whether its share is so small that a limit on the average would not guard it."""
        return np.concatenate([CLASS_FACTOR * len(counts) * counts < counts.sum() for counts in self.class_counts])

    @property
    def _classes(self) -> Array:
        return self.picks if self.goal.budget.accuracy_drop is None or self.truth is None else self.truth

    def _class_sizes(self, indices: Array) -> Array:
        """For each row and decision, how many of these rows have its class."""
        sizes = [np.bincount(column)[column] for column in self._classes[indices].T]
        return np.column_stack(sizes or [np.full(len(indices), len(indices))])

    def _split(self, indices: Array) -> tuple[Array, Array]:
        """Each class is split by itself, so that a rare one is in both parts."""
        rarest = self._class_sizes(indices).min(axis=1)
        first_pick = self.picks[indices, 0] if self.picks.shape[1] else np.zeros(len(indices), int)
        strata = rarest * (first_pick.max() + 1) + first_pick
        order = np.argsort(strata, kind="stable")
        is_held = np.zeros(len(indices), bool)
        is_held[order[1 :: round(1 / _HELD_BACK_SHARE)]] = True
        is_shared = rarest < FEWEST_OF_A_CLASS

        def thinned(is_in: Array, most: int) -> Array:
            # Thinning spares the rare classes, whose share of the part then errs on the high side.
            return indices[is_in & ((np.cumsum(is_in) <= most) | (rarest < most / 20))]

        return thinned(~is_held | is_shared, _MOST_FITTED), thinned(is_held | is_shared, _MOST_HELD_BACK)

    def chances(self, indices: Array) -> Array:
        """How often to draw each of these rows: half evenly, and half by what an average would hide."""
        scores, emphases = self.scores[indices], []
        if self.goal.decisions:
            ranks = margins(self.goal, scores).argsort(axis=0).argsort(axis=0).min(axis=1)
            emphases += [(1 / self._class_sizes(indices)).sum(axis=1), 1 / (ranks + len(indices) / 10)]
        if len(self.goal.value_columns):
            emphases += [_remoteness(self.rows[indices]) ** 4, _remoteness(scores[:, self.goal.value_columns]) ** 2]
        return (1 / len(indices) + np.mean([each / each.sum() for each in emphases], axis=0)) / 2


def _remoteness(rows: Array) -> Array:
    """How far each row is from the middle, in its furthest column, as a share of that column's range."""
    spans = np.ptp(rows, axis=0)
    return (np.abs(rows - np.median(rows, axis=0)) / np.where(spans > 0, spans, 1)).max(axis=1) + 1e-3
