"""What the students made of LUTs share: their samples, their prices and their input bits."""

from abc import abstractmethod

import numpy as np

from neurohw.fixed.judging.sampling import Sampler
from neurohw.fixed.lowering.grids import power_of_two
from neurohw.fixed.search.task import Candidate, Method, Task
from neurohw.learning.luts.descent import MOST_LUTS
from neurohw.learning.luts.voting import Prices
from neurohw.netlist import Format
from neurohw.netlist.values import Array

_SPREADS_IN_BULK = 6


class LutStudent(Method):
    """A student that any model can teach, and that can also be trained to a size."""

    attempts = 3

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.seed = int(task.rng.spawn(1)[0].integers(1 << 62))
        cost = task.settings.cost
        self.lut_size = cost.lut_size
        self.prices = Prices(cost.lut_inputs, cost.adder_bit / cost.lut_size)
        self.largest = MOST_LUTS * cost.lut_size

    @abstractmethod
    def within(self, size: float) -> Candidate | None:
        """Its best design of this size, or its smallest one if that is larger."""

    def sampler(self, chances: Array, rng: np.random.Generator) -> Sampler:
        """Of the fitted rows. Its draws leave the judge's as they would have been."""
        judge = self.task.judge
        return judge.evidence.sampler_of(judge.data.fitting, chances, rng)

    def port_formats(self, bits: int) -> list[Format]:
        """Ports that give the bulk of each column about that many bits, unless the user or the data sets them."""
        policy = self.task.policy
        sampler = self.task.judge.evidence.sampler
        spans = np.minimum(sampler.high - sampler.low, _SPREADS_IN_BULK * sampler.spread)
        steps = power_of_two(np.where(spans > 0, spans, 1) / 2**bits)

        def format_of(column: int) -> Format:
            if policy.format != "free":
                return policy.plain_format(column, steps[column])
            span = policy.high[column] - policy.low[column] or 1
            return Format(low=0, high=2**bits - 1, scale=span / (2**bits - 1), offset=policy.low[column])

        return [own or format_of(column) for column, own in enumerate(policy.set_formats)]
