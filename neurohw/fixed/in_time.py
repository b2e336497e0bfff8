"""Runs that try a netlist with a feedback loop harder than its data does: longer, and with silence and overload."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from neurohw.fixed.dataset import Dataset
from neurohw.fixed.measures import Scales
from neurohw.fixed.trials import Trial
from neurohw.netlist.values import Array

LENGTHENING = 10
_MOST_STEPS, _MOST_VALUES = 1_000_000, 4e8
_SHORT_STEPS = 1024, 8192
_LONGEST_PAUSE, _RECOVERY, _OVERLOAD_GAIN, _BLOCKS = 4096, 64, 8, 32
_RUNAWAY = 100
"""A loop whose outputs grow this many times beyond the data's is not followed there."""
_NUDGE, _MOST_GAIN = 1e-9, 1000
"""Nor is one that magnifies a nudge, given as a share of its inputs' range, this many times."""
_EXCERPTS, _EXCERPT_STEPS = 24, 512


def excerpts(signals: list[Array], rng: np.random.Generator) -> Array:
    """Short runs from all over the signals, which have the shape (run, step, column). Most are from the first."""
    steps, parts = min(_EXCERPT_STEPS, *(each.shape[1] for each in signals)), []
    for place, runs in enumerate(signals):
        count = _EXCERPTS // 3 if place else _EXCERPTS
        starts = np.linspace(0, runs.shape[1] - steps, count).astype(int)
        parts.append(runs[np.resize(rng.permutation(len(runs)), count)[:, None], starts[:, None] + np.arange(steps)])
    return rng.permutation(np.concatenate(parts))


class Endurance:
    """`low` and `high` are what the ports can carry."""

    def __init__(self, data: Dataset, scales: Scales, low: Array, high: Array, rng: np.random.Generator) -> None:
        self._data, self._scales, self._low, self._high, self._rng = data, scales, low, high, rng

    @cached_property
    def short(self) -> list[Trial]:
        """For fitting and screening. Empty if the model itself cannot be followed there."""
        trials = self._trials(int(np.clip(self._data.runs.shape[1], *_SHORT_STEPS)))
        return trials if self.can_follow(trials[0]) else []

    @cached_property
    def long(self) -> list[Trial]:
        """For confirming."""
        most = min(_MOST_STEPS, _MOST_VALUES / self._data.goal.netlist.work)
        steps = max(min(LENGTHENING * self._data.runs.shape[1], int(most)), _SHORT_STEPS[0])
        trials = self._trials(steps) if self.short else []
        # A nudge would show here too what the short run has shown, unless the model is slowly running away.
        return trials if trials and self._reach(trials[0]) < _RUNAWAY else []

    def can_follow(self, trial: Trial) -> bool:
        """Whether the model stays in bounds on these inputs, and does not hang on their last digits."""
        if self._scales.has_jumps or not self._reach(trial) < _RUNAWAY:
            return False
        nudges = _NUDGE * (self._high - self._low) * self._rng.random(trial.runs.shape)
        nudged = Trial.of(self._data.goal, trial.place, trial.runs + nudges)
        return bool((np.abs(nudged.scores - trial.scores) / self._scales.score_spans).max() < _MOST_GAIN * _NUDGE)

    def _reach(self, trial: Trial) -> float:
        return float((np.abs(trial.scores - self._scales.score_middles) / self._scales.score_spans).max())

    def _trials(self, steps: int) -> list[Trial]:
        """One run, on which the budget must hold as a whole, in its last tenth, and in and after its pauses."""
        rows, weights, is_quiet = self._run(steps)
        blocks = np.arange(steps) * _BLOCKS // steps
        whole = Trial.of(
            self._data.goal, "near the data", rows, weights=weights, parents=blocks[None], excused=weights == 0
        )
        return [
            whole,
            *(replace(whole, weights=weights * part) for part in (np.arange(steps) >= 0.9 * steps, is_quiet)),
        ]

    def _run(self, steps: int) -> tuple[Array, Array, Array]:
        """Stretches of the data, with silence and overload by turns between them. Overload has no weight, nor has its
        first wake."""
        runs, rng = self._data.runs, self._rng
        stretch = min(runs.shape[1], steps // 8)
        pause = min(steps // 16, _LONGEST_PAUSE, max(stretch, 16))
        # Silence is as near to zero as the data comes.
        silence = np.clip(0, runs.min(axis=(0, 1)), runs.max(axis=(0, 1)))
        rows, weights, is_quiet = (
            np.empty((steps + stretch + pause, runs.shape[2])),
            np.ones(steps),
            np.zeros(steps, bool),
        )
        start, turn = 0, 0
        while start < steps:
            first = rng.integers(runs.shape[1] - stretch + 1)
            rows[start : start + stretch] = signal = runs[rng.integers(len(runs)), first : first + stretch]
            start += stretch
            length = min(pause // 4, stretch) if turn % 2 else pause
            if turn % 2:
                loud = silence + _OVERLOAD_GAIN * (signal[:length] - silence)
                rows[start : start + length] = np.clip(loud, self._low, self._high)
                weights[start : start + length + min(length, _RECOVERY // 2)] = 0
            else:
                rows[start : start + length] = silence
            is_quiet[start : start + length + _RECOVERY] = True
            start, turn = start + length, turn + 1
        return rows[:steps], weights, is_quiet
