"""The methods of the search. A new one is a subclass of `Method` and an entry here."""

from neurohw.fixed.distil.search import AdderStudent
from neurohw.fixed.luts.gates import GateStudent
from neurohw.fixed.luts.sums import TableStudent
from neurohw.fixed.luts.votes import VotingStudent
from neurohw.fixed.search.rounding import AsItIs, RoundedNetwork
from neurohw.fixed.search.task import Method, Task
from neurohw.fixed.search.through_time import TunedThroughTime

# Each is told the size that it has to beat. A student of LUTs would grow for minutes without one, so those come last.
METHODS: tuple[type[Method], ...] = (
    AsItIs,
    AdderStudent,
    TunedThroughTime,
    RoundedNetwork,
    VotingStudent,
    GateStudent,
    TableStudent,
)


def methods_for(task: Task) -> list[Method]:
    return [kind(task) for kind in METHODS if kind.suits(task)]
