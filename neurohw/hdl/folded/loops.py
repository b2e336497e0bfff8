"""Loop nests: the counters that walk arrays of addresses, and the addresses that a pass's counters reach."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf

import numpy as np

from neurohw.hdl.folded.microprogram import Loop, Pass
from neurohw.netlist.values import Array

_MOST_LOOPS = 8
"""A deeper nest costs more in counters than a table of addresses does."""


def cuts_of(offsets: Array) -> set[int] | None:
    """The turns after which each of the nested loops that visit `offsets` ends, or None if no loops do."""
    cuts = {1}
    offsets = offsets - offsets[0]
    while len(offsets) > 1:
        breaks = np.flatnonzero(offsets != offsets[1] * np.arange(len(offsets)))
        count = int(breaks[0]) if len(breaks) else len(offsets)
        if len(offsets) % count or (offsets.reshape(-1, count) - offsets[::count, None] != offsets[:count]).any():
            return None
        cuts.add(max(cuts) * count)
        offsets = offsets[::count]
    return cuts


def edges_of(values: Array) -> list[Array]:
    """How the values change along each axis, from the first one."""
    corner = (0,) * (values.ndim - 1)
    return [np.moveaxis(values, axis, -1)[corner] - values.flat[0] for axis in range(values.ndim)]


class Nest:
    """A pass's loops in the making. Its axes are the rounds, `outer`, `pool`, `taps` and the lanes, outermost first.

    An axis may come with strides of its own, and is cut into further loops as the tracks that it follows need.
    """

    def __init__(
        self,
        outer: Sequence[Loop],
        pool: Sequence[Loop] = (),
        taps: Sequence[Loop] = (),
        *,
        rounds: int = 1,
        lanes: int = 1,
    ) -> None:
        self._axes = [Loop(rounds, {}), *outer, *pool, *taps, Loop(lanes, {})]
        self._first_pool = 1 + len(outer)
        self._first_tap = self._first_pool + len(pool)
        self._cuts = [{1, axis.count} for axis in self._axes]
        self._edges: dict[str, list[Array]] = {}
        self.starts: dict[str, int] = {}
        self.gathers: dict[str, Array] = {}

    def try_to_follow(self, track: str, values: Array, is_used: Array | None = None, most: float = _MOST_LOOPS) -> bool:
        """Let counters give a track these values, if a nest of at `most` so many loops can.

        `values` has an axis for each of the nest's, of length one where they do not change.
        """
        start = int(values.flat[0])
        edges = edges_of(values)
        is_wrong = start + sum(np.ix_(*edges)) != values
        if np.any(is_wrong if is_used is None else is_wrong & is_used):
            return False
        joined = []
        for known, edge in zip(self._cuts, edges, strict=True):
            cuts = cuts_of(edge)
            if cuts is None or any(outer % inner for inner, outer in pairwise(sorted(known | cuts))):
                return False
            joined.append(known | cuts)
        cuts_rounds_or_lanes = len(joined[0]) > 2 or len(joined[-1]) > 2
        is_too_deep = joined != self._cuts and sum(len(cuts) - 1 for cuts in joined[1:-1]) > most
        if cuts_rounds_or_lanes or is_too_deep:
            return False
        self._cuts = joined
        self._edges[track] = edges
        self.starts[track] = self.starts.get(track, 0) + start
        return True

    def follow(self, track: str, values: Array, is_used: Array | None = None) -> None:
        """Give a track these values: by counters if they can, and else through a table."""
        if not self.try_to_follow(track, values, is_used):
            self.gathers[track] = values.ravel()
            self.try_to_follow(track, np.arange(values.size).reshape(values.shape), most=inf)

    def _loops(self, axis: int) -> list[Loop]:
        """Those of one axis, from the innermost."""
        loops = []
        for inner, outer in pairwise(sorted(self._cuts[axis])):
            strides = {track: stride * inner for track, stride in self._axes[axis].strides.items()}
            for track, edges in self._edges.items():
                if len(edges[axis]) > 1:
                    strides[track] = strides.get(track, 0) + int(edges[axis][inner])
            loops.append(Loop(outer // inner, {track: stride for track, stride in strides.items() if stride}))
        return loops

    def _merged(self, first: int, end: int) -> tuple[Loop, ...]:
        """The loops of some axes from the innermost, with neighbours joined where one continues the other."""
        kept: list[Loop] = []
        for axis in reversed(range(first, end)):
            for loop in self._loops(axis):
                inner = kept[-1] if kept else None
                if inner and loop.strides == {track: stride * inner.count for track, stride in inner.strides.items()}:
                    kept[-1] = Loop(inner.count * loop.count, inner.strides)
                else:
                    kept.append(loop)
        return tuple(kept)

    def around(self, made: Pass) -> Pass:
        """The pass with these loops and tracks."""
        lane_axis = len(self._axes) - 1
        rounds = self._loops(0)
        lanes = self._loops(lane_axis)
        return replace(
            made,
            taps=self._merged(self._first_tap, lane_axis),
            pool=self._merged(self._first_pool, self._first_tap),
            outer=self._merged(1, self._first_pool),
            rounds=rounds[0] if rounds else None,
            lanes=self._axes[lane_axis].count,
            lane_strides=lanes[0].strides if lanes else {},
            starts=dict(self.starts),
            gathers=dict(self.gathers),
        )


def backwards(made: Pass) -> Pass:
    """The pass that makes the same results, beginning with the last."""
    starts = dict(made.starts)
    loops = []
    for loop in made.outer:
        for track, stride in loop.strides.items():
            starts[track] += (loop.count - 1) * stride
        loops.append(Loop(loop.count, {track: -stride for track, stride in loop.strides.items()}))
    return replace(made, outer=tuple(loops), starts=starts)


def track_at(made: Pass, track: str, taps: Array) -> Array:
    """Where a track stands for the taps of these numbers, in the first round and the first lane."""
    places = np.full(len(taps), made.starts[track])
    for loop in made.loops:
        taps, turns = np.divmod(taps, loop.count)
        places += turns * loop.strides.get(track, 0)
    return places


def addresses_at(made: Pass, track: str, taps: Array) -> Array:
    """The addresses that a track gives for the taps of these numbers, with the shape (round, tap, lane)."""
    stride = made.rounds.strides.get(track, 0) if made.rounds else 0
    rounds = np.arange(made.rounds.count if made.rounds and stride else 1) * stride
    lanes = np.arange(made.lanes) * made.lane_strides.get(track, 0)
    places = rounds[:, None, None] + track_at(made, track, taps)[:, None] + lanes
    return made.gathers[track].take(places, mode="clip") if track in made.gathers else places


def has_result(made: Pass, taps: Array) -> Array:
    """For each of the taps of these numbers, whether each lane is in use."""
    if made.last_block is None:
        return np.ones((len(taps), made.lanes), bool)
    is_full = track_at(made, "block", taps) != made.last_block.number
    return is_full[:, None] | (np.arange(made.lanes) < made.last_block.lanes)
