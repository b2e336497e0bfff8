"""A program in the making, and how a sweep becomes one of its passes: its requantisation, its tally and its target."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from math import lcm

import numpy as np

from neurohw.hdl.folded.allocation import NO_PLACES, Allocator
from neurohw.hdl.folded.fusion import Fusion
from neurohw.hdl.folded.graph import LiveNetlist
from neurohw.hdl.folded.macs import LaneLimits
from neurohw.hdl.folded.microprogram import PACKED_BITS, SIDE_TRACKS, Pass, Requantisation, Span, Store
from neurohw.hdl.folded.passes import Sweep, copy_pass
from neurohw.netlist import Add
from neurohw.netlist.values import Array, per_unit

_FEWEST_TO_SPLIT = 64
"""A table of so many addresses costs about as much as one more pass."""
_MOST_PIECES = 4


class Draft:
    """The passes so far, and their memories. Small nets of more than `scratch_bits` go to the wide store."""

    def __init__(self, limits: LaneLimits, input_bits: int, scratch_bits: int | None) -> None:
        self.limits = limits
        self.memory = Allocator(input_bits)
        self.scratch_bits = scratch_bits
        self.passes: list[Pass] = []
        self.alignment = 1
        """Maps begin at a multiple of the banks through which any is read."""

    def store_for(self, span: Span, words: int) -> Store:
        """Where to keep values that are to be read as operands."""
        if self.scratch_bits is None or span.bits <= self.scratch_bits:
            return Store.SCRATCH
        has_room = self.memory.first_free(Store.WIDE, words) + words <= self.memory.wide_capacity
        return Store.WIDE if has_room else Store.SCRATCH

    def write(self, made: Pass, store: Store = Store.SCRATCH) -> None:
        """Add a pass whose targets are places of that store."""
        base = 0 if store is Store.OUTPUTS else self.memory.bases[store]
        self.passes.append(replace(made.moved("target", -base), store=store))

    def copy(
        self, sources: Array, targets: Array, span: Span, store: Store = Store.SCRATCH, origins: Array | None = None
    ) -> None:
        """Copy in one pass, or in one for each of the `origins` if that spares a large table of addresses."""
        passes = [copy_pass(sources, targets, span)]
        if passes[0].gathers and origins is not None and sources.size > _FEWEST_TO_SPLIT:
            _, firsts = np.unique(origins, return_index=True)
            masks = [origins == origins[first] for first in sorted(firsts)]
            pieces = [copy_pass(sources[mask], targets[mask], span) for mask in masks[:_MOST_PIECES]]
            if len(masks) <= _MOST_PIECES and not any(each.gathers for each in pieces):
                passes = pieces
        for each in passes:
            self.write(each, store)

    def copied(self, sources: Array, span: Span, origins: Array | None = None) -> Array:
        """The places of a fresh copy in the scratch memory."""
        targets = self.memory.allocate(Store.SCRATCH, len(sources), self.alignment) + np.arange(len(sources))
        self.copy(sources, targets, span, origins=origins)
        return targets

    def write_packed(self, made: Pass, bits: int) -> Array:
        """Add a pass whose targets count bits from zero, and return the places of their words."""
        count = -(-bits // PACKED_BITS)
        start = self.memory.allocate(Store.SCRATCH, count)
        self.write(replace(made.moved("target", start * PACKED_BITS), packs=True))
        return start + np.arange(count)

    def write_anywhere(self, made: Pass, store: Store, words: int, dying: Sequence[Array]) -> int:
        """Add a pass whose targets count from zero, and return the place of that zero."""
        if store is Store.SCRATCH:
            store = self.store_for(made.result, words)
        if store is Store.SCRATCH:
            made, start = self.memory.fit_over(made, words, self.alignment, dying)
            first = self.memory.take(store, start, words)
        else:
            first = self.memory.allocate(store, words)
        self.write(made.moved("target", first), store)
        return first


def requantised(
    sweep: Sweep, fusion: Fusion, places: Mapping[str, Array], bases: Mapping[Store, int]
) -> Requantisation:
    """The fusion's parameters. The sweep follows their rows, and the second signals, from now on."""
    graph: LiveNetlist = fusion.graph
    size = graph.size(fusion.head)
    requantisation = fusion.requantisation(per_unit(sweep.bias, lcm(len(sweep.bias), fusion.rows)))
    if not requantisation.varying_columns and not graph.is_reloadable:
        requantisation = requantisation.with_rows(np.zeros(1, np.int64))
    if requantisation.rows == 1:
        sweep.nest.starts["row"] = 0
    else:
        sweep.follow("row", np.arange(size) // (size // requantisation.rows))
    for store, cell in fusion.sides.items():
        addresses = places[cell.inputs[1]] - bases[store]
        sweep.follow(SIDE_TRACKS[store], cell.spread(1, addresses[None])[0] if isinstance(cell, Add) else addresses)
    if "row" in sweep.nest.gathers:
        return requantisation.with_rows(sweep.nest.gathers.pop("row"))
    return requantisation


def table_entries(sweep: Sweep) -> int:
    return sum(len(table) for table in sweep.nest.gathers.values())


def in_making_order(results: Array, size: int, *, is_by_round: bool) -> Array:
    """For each unit, how many are made before it: in all, or within its round."""
    order = results[results >= 0]
    ranks = np.empty(size, np.int64)
    ranks[order] = np.arange(size) % (size // len(results) if is_by_round else size)
    return ranks


def tally_ranks(sweep: Sweep, members: Array) -> Array | None:
    """If the sweep can reduce its results over each row of `members` as it goes, the rank of each in its round.

    The sweep then follows those ranks on its track `tally`.
    """
    results = sweep.results
    is_kept = results >= 0
    run_of = np.empty(members.size, np.int64)
    run_of[members] = np.arange(len(members))[:, None]
    runs = run_of[results[is_kept]].reshape(-1, members.shape[1])
    if (runs != runs[:, :1]).any() or len(runs) % len(results):
        return None
    ranks = np.empty(len(members), np.int64)
    ranks[runs[:, 0]] = np.arange(len(runs)) % (len(runs) // len(results))
    by_result = ranks[run_of[results]]
    nest = deepcopy(sweep.nest)
    lanes_agree = ((by_result == by_result[..., :1]) | ~is_kept).all()
    if not lanes_agree or not nest.try_to_follow("tally", by_result[..., :1]):
        return None
    sweep.nest = nest
    return ranks


def joined(places: Sequence[Array]) -> Array:
    return np.concatenate([NO_PLACES, *places])
