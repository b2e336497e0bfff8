"""The student for values: a sum of tables, which grows as the price of a LUT falls."""

from functools import cached_property
from math import inf

import numpy as np

from neurohw.fixed.judging.sample_sets import affordable_samples
from neurohw.fixed.judging.sampling import EDGES, Mixture
from neurohw.fixed.luts.emit import emit
from neurohw.fixed.luts.student import LutStudent
from neurohw.fixed.search.task import Candidate, Task
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.kernel import BLOCK
from neurohw.learning.luts.tables import Backfitting
from neurohw.netlist.values import Array
from neurohw.progress import task as progress
from neurohw.sim.golden import simulate

_PORT_BITS = 8
_MOST_OUTPUTS = 16
_NEARBY = Mixture(0.6, 0.3, 0.2)
_SAMPLES = 96 * BLOCK
_FEWEST_SAMPLES = 16 * BLOCK
_FIRST_PRICE, _FALL, _MOST_SWEEPS = 0.01, 0.72, 50
"""The first price is a share of the outputs' variance."""
_NUDGE, _LAST_SWEEPS = 1.1, 8
"""Once the aim is passed, the price is moved to and fro by this factor, and the best of those fits is kept."""
_TELLING_SHARE, _SAMPLE_PENALTY = 0.15, 1.3
"""From this share of the size to beat, the error is taken to fall at best in proportion to the size."""
_WORTH_SCREENING = 1.2


class TableStudent(LutStudent):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._fit: Backfitting | None = None
        self._price = 0.0

    @staticmethod
    def suits(task: Task) -> bool:
        return task.may_teach and task.goal.output == "values" and task.netlist.output_size <= _MOST_OUTPUTS

    @cached_property
    def _samples(self) -> tuple[Array, Array]:
        goal = self.task.goal
        data = self.task.judge.data
        count = int(np.clip(affordable_samples(goal), _FEWEST_SAMPLES, _SAMPLES)) // BLOCK * BLOCK
        # Only a limit on the worst error makes the edge of the data count for more than the rest.
        has_worst_limit = goal.limits.worst is not None
        chances = data.chances(data.fitting) if has_worst_limit else np.full(len(data.fitting), 1 / len(data.fitting))
        mixture = EDGES if has_worst_limit else _NEARBY
        sampler = self.sampler(chances, np.random.default_rng(self.seed))
        rows = sampler.for_fitting(count, mixture, spans_ports=goal.limits.span_ports, fills_headroom=False).rows
        return rows, simulate(goal.netlist, rows)

    @cached_property
    def _features(self) -> Features:
        return Features.of(self._samples[0], self.port_formats(_PORT_BITS), _PORT_BITS)

    def _start(self) -> Backfitting:
        """An empty fit, whose errors are shares of the budget if there is one."""
        scales = self.task.judge.scales
        allowed = scales.rms
        if allowed is None:
            allowed = np.ones(1) if scales.worst is None else scales.worst / 4
        rng = np.random.default_rng([self.seed, 1])
        fit = Backfitting(self._features, *self._samples, allowed * scales.spans, self.prices, rng)
        self._price = _FIRST_PRICE * fit.errors.max() ** 2
        return fit

    def within(self, size: float) -> Candidate | None:
        if not len(self._features):
            return None
        fit = self._start()
        best = None
        least_error = inf
        sweeps_since_full = 0
        with progress("Fitting tables"):
            for _ in range(_MOST_SWEEPS):
                fit.sweep(self._price, most=1.3 * size / self.lut_size)
                lowered = emit(self.task, fit.model) if fit.model.terms else None
                fits = lowered is None or self.lut_size * fit.model.size < size / 2 or self.task.size(lowered) <= size
                if lowered and fits and fit.errors.max() < least_error:
                    best = lowered, fit.model.describe()
                    least_error = fit.errors.max()
                if sweeps_since_full or not fits:
                    sweeps_since_full += 1
                if sweeps_since_full > _LAST_SWEEPS and best:
                    break
                self._move_price(has_turned=sweeps_since_full > 0, should_grow=fits)
        return best and self.task.screened(*best)

    def propose(self, aim: float, size_to_beat: float) -> Candidate | None:
        if not len(self._features):
            return None
        self._fit = fit = self._fit or self._start()
        size_to_beat = min(size_to_beat, self.largest)
        best = None
        least_size = inf
        sweeps_since_met = 0
        with progress("Fitting tables"):
            for _ in range(_MOST_SWEEPS):
                fit.sweep(self._price)
                size = self.lut_size * fit.model.size
                error = fit.errors.max() / aim / _SAMPLE_PENALTY
                is_hopeless = size > _TELLING_SHARE * size_to_beat and size * max(error, 0.8) > size_to_beat
                if is_hopeless and not best:
                    break
                meets_aim = False
                if fit.model.terms and error < _WORTH_SCREENING:
                    candidate = self.task.screened(emit(self.task, fit.model), fit.model.describe())
                    meets_aim = candidate.verdict.share <= aim
                    if meets_aim and size < least_size:
                        best = candidate
                        least_size = size
                if best:
                    sweeps_since_met += 1
                if sweeps_since_met > _LAST_SWEEPS:
                    break
                self._move_price(has_turned=best is not None, should_grow=not meets_aim)
        return best

    def _move_price(self, *, has_turned: bool, should_grow: bool) -> None:
        if not has_turned:
            self._price *= _FALL
        elif should_grow:
            self._price /= _NUDGE
        else:
            self._price *= _NUDGE**2
