"""The search's one loop: each method proposes a screened design, the smallest is confirmed, and a miss retreats.

Only a design that would win is shown to the held-back rows, since every look at them is paid for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from neurohw.fixed.judging.judge import Verdict
from neurohw.fixed.lowering.whole_function import as_one_function
from neurohw.fixed.search.task import Candidate, Method, Task

_LEAST_RETREAT = 1.06
_MOST_RETREAT = 3.0
_BAD_LUCK = 1.3
"""Up to this factor, half of a miss is taken for that design's own bad luck, which the next will not share."""
_WORTH_ASKING_AGAIN = 1.2
"""A method that yielded to a rival is asked again once the best design has grown by this factor."""


@dataclass
class _Entrant:
    method: Method
    aim: float = 1.0
    misses: int = 0
    proposal: Candidate | None = None
    yielded_to: float = 0.0
    """The size that it last could not beat; infinite once it has nothing more to offer."""

    def ask(self, size_to_beat: float) -> None:
        self.proposal = self.method.propose(self.aim, size_to_beat)
        self.yielded_to = size_to_beat

    def retreat(self, confirmed: Verdict) -> None:
        """Aim lower, after the proposal used more of the budget in its confirmation than in screening."""
        assert self.proposal is not None
        miss = max(confirmed.smooth_share, 1)
        step = np.clip(1.03 * miss / min(miss, _BAD_LUCK) ** 0.5, _LEAST_RETREAT, _MOST_RETREAT)
        self.aim = float(np.clip(self.proposal.verdict.share, self.aim / 2, self.aim) / step)
        self.misses += 1
        self.proposal = None
        self.yielded_to = inf if self.misses >= self.method.attempts else 0.0


@dataclass(frozen=True)
class Result:
    best: Candidate | None
    """The smallest design that passed."""
    misses: list[Candidate]
    """Those that were proposed and failed their confirmation."""


def smallest(
    task: Task, methods: Sequence[Method], *, below: float = inf, confirms: bool = True, aim: float = 1.0
) -> Result:
    """Search for the smallest design under the size `below`, from the share `aim` of the budget down.

    Unless it `confirms`, passing the screening is enough.
    """
    entrants = [_Entrant(method, aim) for method in methods]
    misses = list[Candidate]()
    while True:
        leader = _leader(entrants, below)
        if leader is None or leader.proposal is None:
            return Result(None, misses)
        if not confirms:
            return Result(leader.proposal, misses)
        candidate = task.confirmed(leader.proposal)
        if candidate.verdict.passes:
            return Result(candidate, misses)
        misses.append(candidate)
        leader.retreat(candidate.verdict)


def _leader(entrants: list[_Entrant], below: float) -> _Entrant | None:
    """The entrant with the smallest proposal, once all that might beat it have been asked."""

    def size_of(entrant: _Entrant) -> float:
        return inf if entrant.proposal is None else entrant.proposal.size

    for entrant in entrants:
        if entrant.proposal is None and entrant.yielded_to < inf:
            size_to_beat = min(below, *map(size_of, entrants))
            if size_to_beat > _WORTH_ASKING_AGAIN * entrant.yielded_to:
                entrant.ask(size_to_beat)
    proposers = [entrant for entrant in entrants if entrant.proposal is not None]
    if len(proposers) == 1 and below == inf:
        return proposers[0]
    return min((entrant for entrant in proposers if size_of(entrant) <= below), key=size_of, default=None)


def tabulated(task: Task, best: Candidate) -> Candidate:
    """`best` or, for few input bits, a table of the model's results with the same ports, if that is smaller."""
    shares_tables = task.settings.cost.weights.shares_tables
    tables = as_one_function(task.goal.reference, best.lowered, task.judge.data.rows, stored=shares_tables)
    for table in sorted(map(task.screened, tables), key=lambda each: each.size):
        if table.verdict.passes and table.size < best.size:
            table = task.confirmed(replace(table, is_table=True))
            if table.verdict.passes:
                return table
    return best
