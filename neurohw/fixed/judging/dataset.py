"""The user's rows with the model's answers: which are fitted, which are held back, and which deserve more samples."""

from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.fixed.goal import CLASS_FACTOR, Goal
from neurohw.fixed.judging.confidence import Looks
from neurohw.fixed.judging.groups import dependent_groups
from neurohw.fixed.judging.strays import find_strays
from neurohw.fixed.ports import LARGEST_INPUT
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

FEWEST_ROWS_TO_SPLIT = 40
FEWEST_OF_A_CLASS = 8
"""A class with fewer rows has none to spare, so they are all fitted."""
TIME_BLOCKS = 16
"""A stream's errors are taken to be independent from one such part of its length to the next."""
# Labels say far less of a design than made samples do, so a budget in accuracy holds back more rows.
_ONE_HELD_BACK_IN = 4
_ONE_LABEL_HELD_BACK_IN = 2
# Of more rows than can be split, a random part is used, and every row of a class that has few.
_MOST_HELD_BACK = 5000
_MOST_SPLIT = 80_000
_ALWAYS_KEPT = 2500
_LARGEST_HELD_GROUP = 0.05
"""A group with more than this share of the rows would drown the other held-back rows, so it is fitted."""


def as_runs(data: ArrayLike, netlist: Netlist) -> Array:
    """The data with the shape (run, step, column)."""
    rows = np.asarray(data, float)
    if rows.ndim not in (2, 3) or rows.shape[-1] != netlist.input_size or not rows.size:
        raise InputError(
            f"the data has the shape {rows.shape}, but the model takes rows of {netlist.input_size} values. "
            "Give one or more samples, one in each row."
        )
    if not np.isfinite(rows).all():
        row = np.argwhere(~np.isfinite(rows))[0][-2]
        raise InputError(f"row {row + 1} of the data holds NaN or infinity. Remove it.")
    if max(rows.max(), -rows.min()) > LARGEST_INPUT:
        *_, row, column = np.argwhere(np.abs(rows) > LARGEST_INPUT)[0]
        raise InputError(
            f"input {column + 1} of the data's row {row + 1} is beyond ±{LARGEST_INPUT:g}. Correct or drop the row."
        )
    return rows if rows.ndim == 3 and netlist.has_state else rows.reshape(1, -1, rows.shape[-1])


def margins(goal: Goal, scores: Array) -> Array:
    """By how much the winner of each decision leads."""

    def lead(own: Array) -> Array:
        return np.diff(np.partition(own, -2, axis=1)[:, -2:]) if own.shape[1] > 1 else np.abs(own)

    return np.hstack([lead(scores[:, decision.columns]) for decision in goal.decisions])


def closeness_ranks(goal: Goal, scores: Array) -> Array:
    """For each sample, how many others lie nearer to the boundary of its closest decision."""
    return np.asarray(margins(goal, scores).argsort(axis=0).argsort(axis=0).min(axis=1))


class Dataset:
    """`fitting` and `held` index the rows. Designs are fitted and chosen on the first, and confirmed on the second.

    Rows that depend on each other have one number in `groups`, and lie in one part. Strays are in neither, so that
    they set no scale; like every row, they are checked at the end. Too few rows, and time steps, are not split.
    """

    def __init__(self, goal: Goal, runs: Array, truth: Array | None, rng: np.random.Generator) -> None:
        self.runs = runs
        self.truth = truth
        self.rows = runs.reshape(-1, runs.shape[-1])
        self._answer(goal)
        steps = runs.shape[1]
        self.has_result = np.arange(len(self.rows)) % steps >= min(goal.netlist.late, steps - 1)
        """A model whose results come late has none for the first steps of a signal."""
        self.is_stray, self.stray = find_strays(self.rows)
        used = self._used_rows(rng)
        self.groups = np.zeros(len(self.rows), np.int64)
        self.groups[used] = self._groups_of(used, rng)
        self.used_rows = len(used)
        self.independent_rows = len(np.unique(self.groups[used]))
        self.fitting = self.held = rng.permutation(used)
        self.is_split = False
        if self.independent_rows >= FEWEST_ROWS_TO_SPLIT:
            self._split(rng)
        sizes = np.bincount(self.groups[self.held])
        self.independent_held_rows = float(sizes.sum() ** 2 / (sizes**2).sum())
        """Kish's effective number, which is lower where the groups differ in size."""
        self.looks = Looks(self.independent_held_rows)

    def _answer(self, goal: Goal) -> None:
        self.goal = goal
        self.scores = simulate(goal.netlist, self.runs).reshape(len(self.rows), -1)
        if not np.isfinite(self.scores).all():
            row = np.argwhere(~np.isfinite(self.scores))[0][0]
            raise InputError(f"the model overflows on row {row + 1} of the data. Correct or drop the row.")
        self.picks = goal.answers(self.scores).picks

    def for_goal(self, goal: Goal) -> "Dataset":
        """The same parts of the same rows, with one count of the looks at them, under another goal."""
        other = copy(self)
        other.goal = goal
        if goal.netlist is not self.goal.netlist:
            other._answer(goal)
            vars(other).pop("class_counts", None)
        return other

    @cached_property
    def class_counts(self) -> list[Array]:
        """For each decision, the number of rows that the model gives each class."""
        pairs = zip(self.goal.decisions, self.picks.T, strict=True)
        return [np.bincount(picks, minlength=len(decision.labels)) for decision, picks in pairs]

    @property
    def is_rare(self) -> Array:
        """For each of those classes, whether its share is so small that a limit on the average would not guard it."""
        is_rare = [CLASS_FACTOR * len(counts) * counts < counts.sum() for counts in self.class_counts]
        return np.concatenate([np.zeros(0, bool), *is_rare])

    def _class_sizes(self, indices: Array) -> Array:
        """For each row and decision, how many of these rows have its class."""
        sizes = [np.bincount(column)[column] for column in self.picks[indices].T]
        return np.column_stack(sizes or [np.full(len(indices), len(indices))])

    def _used_rows(self, rng: np.random.Generator) -> Array:
        ordinary = np.flatnonzero(~self.is_stray)
        if len(ordinary) <= _MOST_SPLIT:
            return ordinary
        is_drawn = rng.random(len(ordinary)) < _MOST_SPLIT / len(ordinary)
        is_scarce = self._class_sizes(ordinary).min(axis=1) < _ALWAYS_KEPT
        return np.asarray(ordinary[is_drawn | is_scarce])

    def _groups_of(self, indices: Array, rng: np.random.Generator) -> Array:
        if self.goal.netlist.has_state:
            steps = self.runs.shape[1]
            return np.asarray(indices % steps * TIME_BLOCKS // steps)
        classes = len(np.unique(self.picks[indices, :1])) if self.goal.decisions else 1
        return dependent_groups(self.rows[indices], classes, rng)

    def _split(self, rng: np.random.Generator) -> None:
        """Hold back the same share of the groups of each class, so that a rare class is in both parts."""
        indices = self.fitting
        groups = self.groups[indices]
        rarest = np.full(self.independent_rows, len(indices))
        np.minimum.at(rarest, groups, self._class_sizes(indices).min(axis=1))
        first_pick = np.zeros(self.independent_rows, np.int64)
        if self.goal.decisions:
            first_pick[groups] = self.picks[indices, 0]
        sizes = np.bincount(groups)
        may_be_held = (rarest >= FEWEST_OF_A_CLASS) & (sizes <= _LARGEST_HELD_GROUP * len(indices))
        if 2 * may_be_held.sum() < FEWEST_ROWS_TO_SPLIT:
            return
        shuffled = rng.permutation(np.flatnonzero(may_be_held))
        by_class = shuffled[np.lexsort((first_pick[shuffled], rarest[shuffled]))]
        is_held = np.zeros(self.independent_rows, bool)
        stride = _ONE_HELD_BACK_IN if self.goal.budget.accuracy_drop is None else _ONE_LABEL_HELD_BACK_IN
        is_held[by_class[1::stride]] = True
        # Groups beyond the limit go back to the fit, but for those of a class that has few rows.
        in_turn = shuffled[is_held[shuffled]]
        is_spare = np.cumsum(sizes[in_turn]) > _MOST_HELD_BACK
        is_spare &= (rarest[in_turn] > _MOST_HELD_BACK / 20) & (np.arange(len(in_turn)) >= FEWEST_ROWS_TO_SPLIT)
        is_held[in_turn[is_spare]] = False
        self.fitting = indices[~is_held[groups]]
        self.held = indices[is_held[groups]]
        self.is_split = True

    def chances(self, indices: Array) -> Array:
        """How often to draw each of these rows: half evenly, and half by what an average would hide."""
        scores = self.scores[indices]
        emphases = []
        if self.goal.decisions:
            emphases.append((1 / self._class_sizes(indices)).sum(axis=1))
            emphases.append(1 / (closeness_ranks(self.goal, scores) + len(indices) / 10))
        if len(self.goal.value_columns):
            emphases.append(_remoteness(self.rows[indices]) ** 4)
            emphases.append(_remoteness(scores[:, self.goal.value_columns]) ** 2)
        return (1 / len(indices) + np.mean([each / each.sum() for each in emphases], axis=0)) / 2


def _remoteness(rows: Array) -> Array:
    """How far each row is from the middle, in its furthest column, as a share of that column's range."""
    spans = np.ptp(rows, axis=0)
    return (np.abs(rows - np.median(rows, axis=0)) / np.where(spans > 0, spans, 1)).max(axis=1) + 1e-3
