"""Keeping the samples on which a module is furthest from a float model, for the report and to breed from."""

import numpy as np

from neurohw.netlist.values import Array
from neurohw.verify.bench import ScoredResults
from neurohw.verify.tolerance import Close, SameClass
from neurohw.verify.verification import LargestError

_BREEDERS = 256
_PER_BATCH = 32
_STEPS_WITH_STATE = 64


class WorstCases:
    """`cases` has the shape (case, step, column), and ends at the sample that was far off."""

    def __init__(self, spec: Close) -> None:
        self.spec = spec
        self.steps = _STEPS_WITH_STATE if spec.has_state else 1
        self.cases = np.zeros((0, self.steps, len(spec.inputs)), np.int64)
        self.excess = np.zeros(0)
        self.largest: LargestError | None = None
        self._record = -np.inf

    def note(self, runs: Array, outcome: ScoredResults, breeds: bool = True) -> None:
        excess = outcome.excess
        spec = self.spec
        lane, step, column = np.unravel_index(excess.argmax(), excess.shape)
        if excess[lane, step, column] > self._record:
            self._record = excess[lane, step, column]
            expected = outcome.expected[lane, step]
            actual = outcome.actual[lane, step]
            self.largest = LargestError(
                error=max(spec.errors(expected, actual)[column], 0),
                allowed=spec.allowed(expected)[column],
                by_class=isinstance(spec, SameClass),
                input=spec.input_values(runs[lane, step]).tolist(),
                expected=expected.tolist(),
                actual=[spec.classes(actual)] if isinstance(spec, SameClass) else spec.decode(actual).tolist(),
            )
        if breeds:
            best = np.argpartition(-excess.ravel(), min(_PER_BATCH, excess.size - 1))[:_PER_BATCH]
            lanes, steps, _ = np.unravel_index(best, excess.shape)
            cases = runs[lanes[:, None], (steps[:, None] - np.arange(self.steps)[::-1]).clip(0)]
            # Equal errors are mostly copies of one sample, which would crowd out the others.
            self.excess, kept = np.unique(np.append(self.excess, excess.ravel()[best]), return_index=True)
            self.excess = self.excess[-_BREEDERS:]
            self.cases = np.concatenate([self.cases, cases])[kept[-_BREEDERS:]]
