"""The student for a class on a chip: votes from a network of gates."""

import numpy as np

from neurohw.fixed.luts.votes import VotingStudent, may_vote
from neurohw.fixed.search.task import Task
from neurohw.learning.luts.descent import Effort, Learner, Pool
from neurohw.learning.luts.gate_descent import MOST_GATES, QUICK, GateDescent, effort_for

_GATES_PER_LUT = 3


class GateStudent(VotingStudent):
    """Its samples, its recipe and its search for a size are those of a student of LUTs."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert task.settings.cost.gates is not None
        self._gate_prices = task.settings.cost.gates
        self.largest = min(self.largest, MOST_GATES * self._gate_prices.gate)

    @staticmethod
    def suits(task: Task) -> bool:
        return may_vote(task) and task.settings.cost.gates is not None

    def as_luts(self, size: float) -> float:
        return size / (_GATES_PER_LUT * self._gate_prices.gate)

    def effort(self, size: float, *, is_quick: bool) -> Effort:
        gates = size / self._gate_prices.gate
        return QUICK if is_quick else effort_for(gates, len(self._data.fitting), self._classes)

    def learner(self, pool: Pool, size: float, rng: np.random.Generator) -> Learner:
        return GateDescent(pool, self._gate_prices, size, rng)
