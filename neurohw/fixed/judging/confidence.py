"""How sure a figure is, when one design after another is tried on the same held-back rows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from neurohw.netlist.values import Array

RISK = 0.1
"""The chance, over all looks together, that a stated bound is wrong."""
CLEAR_MISS = 2.0
"""A design misses clearly if its estimate lies this many standard errors beyond the limit."""
_COST_OF_CLEAR_MISS = 0.1


class Estimate(NamedTuple):
    value: Array
    standard_error: Array

    def bound(self, standard_errors: float) -> Array:
        return self.value + standard_errors * self.standard_error

    def score_bound(self, standard_errors: float, count: float) -> Array:
        """Wilson's bound on a mean of `count` losses of at most 1. It allows for losses too rare to have been seen."""
        unseen = standard_errors**2 / (2 * count)
        half_width = np.hypot(standard_errors * self.standard_error, unseen)
        return np.asarray(self.value + unseen + np.sign(standard_errors) * half_width)


class Looks:
    """Spends `RISK` on the designs that see the held-back rows (alpha spending).

    Each look may use half of what is left, so the bound holds for whichever design the search ends with.
    `independent_rows` sets the degrees of freedom of Student's t.
    """

    def __init__(self, independent_rows: float) -> None:
        self.risk_left = RISK
        self._degrees_of_freedom = max(independent_rows - 1, 4)

    @property
    def standard_errors(self) -> float:
        """How far above its estimate the bound of the next look lies."""
        return float(special.stdtrit(self._degrees_of_freedom, 1 - self.risk_left / 2))

    def pay(self, *, is_clear_miss: bool) -> None:
        """A design that misses clearly had next to no chance of passing by luck, so its look costs little.

        Tian and Ramdas's ADDIS-spending discards such tests altogether.
        """
        self.risk_left -= self.risk_left / 2 * (_COST_OF_CLEAR_MISS if is_clear_miss else 1)
