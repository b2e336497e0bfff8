"""How one figure varies over the trials of a Monte Carlo study."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurohw.netlist.values import Value


class Spread(Value):
    """`low` and `high` are the 5th and the 95th percentiles."""

    least: float
    low: float
    median: float
    high: float
    most: float
    mean: float

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        figures = [*np.percentile(np.asarray(values), [0, 5, 50, 95, 100]), np.mean(np.asarray(values))]
        return cls(**dict(zip(cls.model_fields, figures, strict=True)))
