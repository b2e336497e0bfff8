"""What the judge asks of its evidence, whether that is separate rows or signals in time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from neurohw.fixed.calibration import Calibration, Harm
from neurohw.fixed.fidelity import Place
from neurohw.fixed.goal import Answers
from neurohw.fixed.judging.dataset import Dataset
from neurohw.fixed.judging.measures import Outcome, Scales
from neurohw.fixed.judging.sample_sets import SampleSet
from neurohw.fixed.judging.sampling import Sampler
from neurohw.fixed.judging.worst_limits import WorstLimit
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Format, Netlist
from neurohw.netlist.values import Array

Predict = Callable[[Array], Answers]
"""From inputs of the shape (run, step, column) to a row of answers for each sample."""

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Examination(Generic[T]):
    """The sets of samples on which a design is judged, by their roles; or what the design gave on each."""

    given: T
    """The rows that are checked one by one."""
    own_rows: T
    """The rows of one part, as a sample of new rows."""
    near: list[T]
    """The samples that the stated figures are of."""
    harder: list[T] = field(default_factory=list)
    """Further samples, on each set of which the limits must hold too."""
    found: list[T] = field(default_factory=list)
    """What searches found, which says nothing of averages."""

    def map(self, function: Callable[[T], U]) -> "Examination[U]":
        near, harder, found = ([function(each) for each in sets] for sets in (self.near, self.harder, self.found))
        return Examination(function(self.given), function(self.own_rows), near, harder, found)

    @property
    def sampled(self) -> list[T]:
        return [*self.near, *self.harder]

    @property
    def every_set(self) -> list[T]:
        return [self.given, *self.sampled, *self.found]


class Evidence(ABC):
    """Makes the samples that designs are fitted to, screened on and confirmed on. `formats` is as for `Scales`."""

    method: str
    """What the report says that the figures were measured on."""
    unseen_misses: int
    """As for `Checks`."""
    is_slow = False
    """Every sample takes so long, as in a large convolution, that the search must be frugal."""

    def __init__(
        self, data: Dataset, policy: InputPolicy, rng: np.random.Generator, formats: tuple[Format | None, ...]
    ) -> None:
        self.data = data
        self.goal = data.goal
        self.policy = policy
        self.rng = rng
        self._formats = formats
        self.sampler = self.sampler_of(data.fitting, data.chances(data.fitting), rng)

    def sampler_of(self, indices: Array, chances: Array, rng: np.random.Generator) -> Sampler:
        sampler = Sampler(self.data.rows[indices], chances, self.policy, rng)
        sampler.remember(self.data.rows[self.data.is_stray])
        return sampler

    @cached_property
    def scales(self) -> Scales:
        return Scales(self.data, self.typical.scores, self._formats)

    @property
    @abstractmethod
    def typical(self) -> SampleSet:
        """Samples like the fitted rows."""

    @abstractmethod
    def screening(self) -> Examination[SampleSet]:
        """Samples that tell nothing of the held-back rows, so any number of designs may see them."""

    @abstractmethod
    def confirming(self, *, is_thorough: bool) -> Examination[SampleSet]:
        """Samples that the figures are stated on, but for those across the ports."""

    @abstractmethod
    def across_ports(self, low: Array, high: Array) -> list[SampleSet]:
        """Fresh samples from all that the ports can carry, if the model can be followed there."""

    @abstractmethod
    def calibrate(self, netlist: Netlist, harm: Harm, *, only_ranks: bool) -> Calibration:
        """Fresh samples of every net of this prepared `netlist`, which cover what has been remembered."""

    @abstractmethod
    def remember(self, outcomes: list[Outcome], found: list[Outcome], limits: list[WorstLimit]) -> None:
        """Let later designs be fitted to the samples that came near a limit, and screened on what was `found`."""

    @abstractmethod
    def notes(self, given: Outcome, design_states: dict[str, tuple[float, float]]) -> Iterator[str]:
        """What this evidence leaves unchecked, for a design whose states have these ranges."""

    def sharpen(self) -> None:  # noqa: B027
        """Draw more samples from now on, if that is affordable, since a design has missed only narrowly."""

    def climb(
        self, predict: Predict, limit: WorstLimit, place: Place, starts: list[Outcome], box: tuple[Array, Array]
    ) -> list[Outcome]:
        """What a search from the worst of `starts` finds in that place, if this evidence can be searched."""
        return []

    def jump_squares(self, design: IntegerNetlist) -> Array | float:
        """As for `Outcome`."""
        return 0.0
