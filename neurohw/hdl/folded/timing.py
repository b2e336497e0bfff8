"""How soon each pass may follow the one before it.

Nothing stalls, so the cycle of every read and write is known. A pass begins as soon as none of its reads would come
before the write that it needs, and the results of the two cannot meet in the pipeline.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from neurohw.hdl.folded.loops import addresses_at
from neurohw.hdl.folded.microprogram import PACKED_BITS, SIDE_TRACKS, Microprogram, Pass, Store
from neurohw.netlist.values import Array

BETWEEN_PASSES = 3
"""Cycles to move the program counter on and load the new settings."""
_TO_DECIDE = 2
"""Cycles from the last result of an iteration to the choice of the next pass."""
_READ_TRACKS = {Store.SCRATCH: "source", Store.FACTORS: "factor", **SIDE_TRACKS}


class Latencies(NamedTuple):
    """The cycles from a tap to the writing of its result, and to its reading of each store."""

    depth: int
    reads: Mapping[Store, int]


class _Accesses(NamedTuple):
    addresses: Array
    times: Array


def pauses(program: Microprogram, latencies: Latencies) -> list[int]:
    """The cycles for which the sequencer waits after each pass, beyond `BETWEEN_PASSES`."""
    passes = program.passes
    waits = []
    for index, each in enumerate(passes):
        decides = each.repeat is not None and each.repeat.tests
        rests = index + 1 in (program.entry, len(passes))
        # Factors may share the one port of the weight memory.
        blocks_weights = each.store is Store.FACTORS
        if decides or rests or blocks_weights or not program.overlaps:
            waits.append(latencies.depth + each.lanes - 1 + (_TO_DECIDE if decides else 0))
        else:
            # The lanes give up their sums one a cycle.
            waits.append(max(each.lanes - 1 - BETWEEN_PASSES, 1))
    if program.overlaps:
        _wait_for_writes(program, latencies, waits)
    return waits


def cycles_by_pass(passes: Sequence[Pass], waits: Sequence[int]) -> list[int]:
    """The most cycles that each pass takes in a run, over all its rounds."""
    taken: list[int] = []
    for index, (each, wait) in enumerate(zip(passes, waits, strict=True)):
        taken.append(each.cycles + wait + BETWEEN_PASSES)
        if each.repeat is not None:
            first = index - each.repeat.passes
            taken[first:] = [each.repeat.limit * cycles for cycles in taken[first:]]
    return taken


def typical_cycles(program: Microprogram) -> int:
    """About the cycles of a run, found without building the pipeline."""
    latencies = Latencies(20, {Store.SCRATCH: 1, Store.FACTORS: 1, Store.GAINS: 12, Store.ADDENDS: 8})
    return sum(cycles_by_pass(program.passes, pauses(program, latencies))[program.entry :])


def _running_order(passes: Sequence[Pass]) -> list[int]:
    """The passes as they run, but with no more than two rounds of each repeat."""
    order: list[int] = []
    for index, each in enumerate(passes):
        order.append(index)
        if each.repeat is not None and each.repeat.limit > 1:
            order += order[order.index(index - each.repeat.passes) :]
    return order


def _wait_for_writes(program: Microprogram, latencies: Latencies, waits: list[int]) -> None:
    passes = program.passes
    reach = latencies.depth + max(program.lanes, 1) + 1
    writes = [_last_writes(program, each, latencies.depth, reach) for each in passes]
    reads = [_first_reads(program, each, latencies.reads, reach) for each in passes]

    @cache
    def least_distance(writer: int, reader: int) -> int:
        stores = writes[writer].keys() & reads[reader].keys()
        return max((_least_distance(writes[writer][store], reads[reader][store]) for store in stores), default=0)

    order = _running_order(passes)
    for place, reader in enumerate(order):
        distance = 0
        for writer in reversed(order[:place]):
            distance += waits[writer] + BETWEEN_PASSES
            shortfall = max(least_distance(writer, reader) - distance, 0)
            waits[order[place - 1]] += shortfall
            distance += shortfall + passes[writer].cycles
            if distance > reach:
                break


def _least_distance(writes: _Accesses, reads: _Accesses) -> int:
    """The cycles that must lie between the writer's last tap and the reader's first."""
    addresses, which = np.unique(writes.addresses, return_inverse=True)
    ready = np.full(len(addresses), writes.times.min())
    np.maximum.at(ready, which, writes.times)
    found = np.searchsorted(addresses, reads.addresses).clip(max=len(addresses) - 1)
    is_written = addresses[found] == reads.addresses
    return int((ready[found] - reads.times)[is_written].max(initial=0))


def _accesses(addresses: Array, times: Array) -> _Accesses:
    return _Accesses(addresses.ravel(), np.broadcast_to(times, addresses.shape).ravel())


def _last_writes(program: Microprogram, made: Pass, depth: int, reach: int) -> dict[Store, _Accesses]:
    """When the last results of any round can be read, counted from the cycle after the last tap."""
    taps = np.arange(made.cycles - 1, max(made.cycles - 1 - reach, -1), -made.taps_per_result)
    times = taps[:, None] + np.arange(made.lanes) + depth + 1 - made.cycles
    addresses = addresses_at(made, "target", taps)
    store = made.store
    if made.packs:
        addresses = addresses // PACKED_BITS
    elif store is Store.FACTORS:
        addresses = addresses // program.factor_banks
    elif store is Store.WIDE:
        addresses = addresses - (2 << program.input_bits)
        store = Store.SCRATCH
    writes = {store: _accesses(addresses, times)}
    if made.tally:
        writes[Store.ADDENDS] = _accesses(addresses_at(made, "tally", taps), times)
    return writes


def _first_reads(program: Microprogram, made: Pass, delays: Mapping[Store, int], reach: int) -> dict[Store, _Accesses]:
    """When the first operands of any round are read, counted from the first tap."""
    reads = {}
    for store, track in _READ_TRACKS.items():
        if track not in made.starts:
            continue
        taps = np.arange(min(made.cycles, reach))
        lanes = np.arange(made.lanes)
        if store in SIDE_TRACKS:
            taps = np.arange(made.taps_per_result - 1, made.cycles, made.taps_per_result)[:reach]
        addresses = addresses_at(made, track, taps)
        times = taps[:, None] + delays[store] + (lanes if store in SIDE_TRACKS else 0)
        if store is Store.FACTORS:
            addresses = addresses // program.factor_banks
        elif store is Store.SCRATCH and made.is_banked:
            addresses = addresses + lanes
        reads[store] = _accesses(addresses, times)
    return reads
