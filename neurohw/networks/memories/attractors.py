"""Where a memory's states end up: fixed points, cycles and their basins."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.netlist.values import Array
from neurohw.networks.memories.hopfield import Hopfield
from neurohw.networks.memories.patterns import as_bipolar
from neurohw.progress import task

MAX_EXHAUSTIVE_NEURONS = 20
MAX_SWEEPS = 10_000
_STATES_PER_CHUNK = 1 << 14


class Attractor(NamedTuple):
    states: Array
    """One row for a fixed point; for a cycle, a row for each sweep."""
    energies: Array
    basin: int
    """How many of the starts end here."""

    @property
    def period(self) -> int:
        return len(self.states)


class Landscape(NamedTuple):
    attractors: list[Attractor]
    """The largest basin first."""
    starts: Array
    ends: Array
    """For each start, the index of its attractor."""


def _all_states(memory: Hopfield) -> tuple[Array, Array]:
    """Every state in counting order, and the index of the one that follows each."""
    if memory.size > MAX_EXHAUSTIVE_NEURONS:
        raise InputError(
            f"{memory.size} neurons have too many states to try them all: the limit is {MAX_EXHAUSTIVE_NEURONS}. "
            "Give the states to start from."
        )
    place_values = 1 << np.arange(memory.size)[::-1]
    numbers = np.arange(1 << memory.size)
    states = np.column_stack([np.where(numbers & value, 1, -1).astype(np.int8) for value in place_values])
    following = []
    with task("Following every state", len(states)) as advance:
        for start in range(0, len(states), _STATES_PER_CHUNK):
            following.append((memory.sweep(states[start : start + _STATES_PER_CHUNK]) > 0) @ place_values)
            advance(len(following[-1]))
    return states, np.concatenate(following)


def _reachable_states(memory: Hopfield, starts: Array) -> tuple[Array, Array]:
    """The starts and all that they lead to, and the index of the state that follows each."""
    states = list(starts)
    following = list[int]()
    index = {state.tobytes(): place for place, state in enumerate(states)}
    with task("Following the starts"):
        for _ in range(MAX_SWEEPS):
            for state in memory.sweep(states[len(following) :]):
                following.append(index.setdefault(state.tobytes(), len(states)))
                if following[-1] == len(states):
                    states.append(state)
            if len(following) == len(states):
                return np.array(states), np.array(following)
    raise InputError(f"a state has not repeated in {MAX_SWEEPS:,} sweeps. Only symmetric weights promise short cycles.")


def find_attractors(memory: Hopfield, starts: ArrayLike | None = None) -> Landscape:
    """The attractors that `starts` lead to; without `starts`, those of every state."""
    if starts is None:
        states, following = _all_states(memory)
        origins = states
    else:
        origins = as_bipolar(starts, "starts", memory.size)
        states, following = _reachable_states(memory, origins)
    # By doubling the stride, `far` comes to lie on each state's cycle, and `lowest` to span a whole cycle.
    far = following
    lowest = np.arange(len(states))
    for _ in range(len(states).bit_length()):
        lowest = np.minimum(lowest, lowest[far])
        far = far[far]
    entries, ends, basins = np.unique(lowest[far[: len(origins)]], return_inverse=True, return_counts=True)
    ranking = np.argsort(-basins, kind="stable")
    energies = memory.energy(states)
    attractors = []
    for entry, basin in zip(entries[ranking].tolist(), basins[ranking].tolist(), strict=True):
        cycle = [entry]
        while following[cycle[-1]] != entry:
            cycle.append(following[cycle[-1]])
        attractors.append(Attractor(states[cycle], energies[cycle], basin))
    return Landscape(attractors, origins, np.argsort(ranking)[ends])
