"""The student for values: a sum of tables, which grows as the price of a LUT falls."""

from functools import cached_property

import numpy as np

from neurohw.fixed.luts.emit import Trained, emit, features_of, prices_of, sampler_of
from neurohw.fixed.sampling import EDGES, Mixture
from neurohw.fixed.search import Candidate, Task, tightened
from neurohw.fixed.trials import affordable_samples
from neurohw.learning.luts.descent import MOST_LUTS
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.kernel import BLOCK
from neurohw.learning.luts.tables import Backfitting
from neurohw.netlist.values import Array, Shape
from neurohw.progress import task
from neurohw.sim.golden import simulate

_PORT_BITS, _MOST_OUTPUTS = 8, 16
_NEARBY = Mixture(0.6, 0.3, 0.2)
_SAMPLES, _FEWEST_SAMPLES = 96 * BLOCK, 16 * BLOCK
_FIRST_PRICE, _FALL, _MOST_SWEEPS = 0.01, 0.72, 50
"""The first price is a share of the outputs' variance."""
_NUDGE, _LAST_SWEEPS = 1.1, 8
"""Once the aim is passed, the price is moved to and fro by this factor, and the best of those fits is kept."""
_TELLING_SHARE, _SAMPLE_PENALTY = 0.15, 1.3
"""From this share of the size to beat, the error is taken to fall at best in proportion to the size."""
_CONFIRMATIONS = 3


class TableStudent:
    largest = MOST_LUTS

    def __init__(self, job: Task, sample_shape: Shape | None) -> None:
        self.job, self._seed = job, int(job.rng.spawn(1)[0].integers(1 << 62))

    @staticmethod
    def suits(job: Task) -> bool:
        return job.judge.goal.output == "values" and job.netlist.output_size <= _MOST_OUTPUTS

    @cached_property
    def _samples(self) -> tuple[Array, Array]:
        judge = self.job.judge
        count = int(np.clip(affordable_samples(judge.goal), _FEWEST_SAMPLES, _SAMPLES)) // BLOCK * BLOCK
        limits, fitting = judge.goal.limits, judge.data.fitting
        # Only a limit on the worst error makes the edge of the data count for more than the rest.
        chances = judge.data.chances(fitting) if limits.worst else np.full(len(fitting), 1 / len(fitting))
        sampler = sampler_of(self.job, chances, np.random.default_rng(self._seed))
        mixture = EDGES if limits.worst else _NEARBY
        rows = sampler.for_fitting(count, mixture, spans_ports=limits.span_ports, fills_headroom=False).rows
        return rows, simulate(judge.goal.netlist, rows)

    @cached_property
    def _features(self) -> Features:
        return features_of(self.job, self._samples[0], _PORT_BITS, _PORT_BITS)

    def _start(self) -> tuple[Backfitting, float]:
        """An empty fit, whose errors are shares of the budget if there is one, and the first price."""
        scales = self.job.judge.scales
        allowed = scales.rms if scales.rms is not None else 1 if scales.worst is None else scales.worst / 4
        rng = np.random.default_rng([self._seed, 1])
        fit = Backfitting(self._features, *self._samples, allowed * scales.spans, prices_of(self.job), rng)
        return fit, _FIRST_PRICE * fit.errors.max() ** 2

    def _emit(self, fit: Backfitting) -> Trained:
        return Trained(emit(self.job, fit.model), fit.model.describe())

    def within(self, size: float) -> Trained | None:
        if not len(self._features):
            return None
        (fit, price), best, least, turns = self._start(), None, np.inf, 0
        with task("Fitting tables"):
            for _ in range(_MOST_SWEEPS):
                fit.sweep(price, most=1.3 * size)
                trained = self._emit(fit) if fit.model.terms else None
                fits = trained is None or fit.model.size < size / 2 or self.job.size(trained.lowered) <= size
                if trained and fits and fit.errors.max() < least:
                    best, least = trained, fit.errors.max()
                turns += bool(turns or not fits)
                if turns > _LAST_SWEEPS and best:
                    break
                price *= _FALL if not turns else 1 / _NUDGE if fits else _NUDGE**2
        return best

    def smallest(self, below: float) -> Candidate | None:
        judge, below = self.job.judge, min(below, self.largest)
        if not len(self._features):
            return None
        (fit, price), aim = self._start(), 1.0
        with task("Fitting tables"):
            for _ in range(_CONFIRMATIONS):
                found, price = self._meet(fit, price, aim, below)
                if found is None:
                    break
                usage, (lowered, description) = found
                if (verdict := judge.confirm(lowered.design)).passes:
                    return Candidate(lowered, verdict, description)
                aim = tightened(aim, usage, verdict.usage)
        return None

    def _meet(
        self, fit: Backfitting, price: float, aim: float, below: float
    ) -> tuple[tuple[float, Trained] | None, float]:
        """The smallest fit that uses at most `aim` of the budget in screening, with that usage; and the last price."""
        best, least, turns = None, np.inf, 0
        for _ in range(_MOST_SWEEPS):
            fit.sweep(price)
            size, error = fit.model.size, fit.errors.max() / aim / _SAMPLE_PENALTY
            if not best and size > _TELLING_SHARE * below and size * max(error, 0.8) > below:
                break
            trained = self._emit(fit) if fit.model.terms and error < 1.2 else None
            usage = self.job.judge.screen(trained.lowered.design).usage if trained else np.inf
            if trained and usage <= aim and size < least:
                best, least = (usage, trained), size
            if (turns := turns + bool(best)) > _LAST_SWEEPS:
                break
            price *= _FALL if not best else _NUDGE**2 if usage <= aim else 1 / _NUDGE
        return best, price
