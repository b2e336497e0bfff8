"""Where in its memory each result lies. A pass writes over those of its operands that it has finished with."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np

from neurohw.hdl.folded.loops import addresses_at, backwards, has_result
from neurohw.hdl.folded.microprogram import Pass, Store
from neurohw.netlist.values import Array

NO_PLACES = np.zeros(0, np.int64)
_STORE_SIZE = 1 << 32
_NEVER = 1 << 60
_MOST_TRIES = 64


class Allocator:
    """A *place* is an address plus the base of its store. Every place in a dictionary that is being held is taken.

    Those of the inputs and of the wide store are negative, and with those of the scratch memory they are the very
    addresses that a pass reads its operands at.
    """

    def __init__(self, input_bits: int) -> None:
        self.bases = {store: (store.value - Store.SCRATCH.value) * _STORE_SIZE for store in Store}
        self.bases[Store.WIDE] = -2 << input_bits
        self.wide_capacity = 1 << input_bits
        self.words: Counter[Store] = Counter()
        self._held: list[dict[str, Array]] = []

    @contextmanager
    def holding(self, places: dict[str, Array]) -> Iterator[None]:
        self._held.append(places)
        yield
        self._held.pop()

    def lies_in(self, store: Store, places: Array) -> Array:
        addresses = places - self.bases[store]
        return (addresses >= 0) & (addresses < (self.wide_capacity if store is Store.WIDE else _STORE_SIZE))

    def _taken(self, store: Store, spared: Collection[Array] = ()) -> Array:
        """The addresses that are held. Each array in `spared` is let off once."""
        let_off = Counter(map(id, spared))
        kept = [NO_PLACES]
        for held in reversed(self._held):
            for places in held.values():
                if let_off[id(places)]:
                    let_off[id(places)] -= 1
                else:
                    kept.append(places[self.lies_in(store, places)])
        return np.concatenate(kept) - self.bases[store]

    def is_shared(self, places: Array) -> bool:
        """Whether any of these places of the scratch memory, which are being held, is also held for another net."""
        return bool(np.isin(places - self.bases[Store.SCRATCH], self._taken(Store.SCRATCH, [places])).any())

    def first_free(self, store: Store, words: int, alignment: int = 1) -> int:
        """The lowest address at which so many words are free."""
        taken = np.zeros(self.words[store] + alignment + words, np.int64)
        taken[self._taken(store)] = 1
        before = np.concatenate([[0], np.cumsum(taken)])
        is_free = before[words:] == before[:-words]
        return int(is_free[::alignment].argmax()) * alignment

    def take(self, store: Store, start: int, words: int) -> int:
        """Note that the store reaches so far, and return the place of `start`."""
        self.words[store] = max(self.words[store], start + words)
        return self.bases[store] + start

    def allocate(self, store: Store, words: int, alignment: int = 1) -> int:
        """The first place of a free run."""
        return self.take(store, self.first_free(store, words, alignment), words)

    def fit_over(self, made: Pass, words: int, alignment: int, dying: Collection[Array]) -> tuple[Pass, int]:
        """The lowest address in the scratch memory for the results of a pass, whose target starts at zero.

        They may lie over the `dying` places, which nothing reads after this pass. For that it may run backwards.
        """
        best = made
        start = self.first_free(Store.SCRATCH, words, alignment)
        if not dying or not start:
            return best, start
        lasting = self._taken(Store.SCRATCH, dying)
        may_be_read = self._taken(Store.SCRATCH)
        # A small overlap only leaves gaps that nothing fits.
        end = start - min(words, len(may_be_read) - len(lasting)) // 2
        for variant in [made] if made.tally else [made, backwards(made)]:
            free_after = np.full(self.words[Store.SCRATCH] + alignment + words, -1)
            free_after[may_be_read] = _last_reads(variant, len(free_after))[may_be_read]
            free_after[lasting] = _NEVER
            found = _lowest_start(variant, free_after, np.arange(0, min(start, end + 1), alignment))
            if found is not None:
                best = variant
                start = found
        return best, start


def may_overwrite_operands(made: Pass, addresses: Array) -> bool:
    """Whether the pass writes just these addresses of the scratch memory, and reads none after it has written it."""
    targets, times = _first_writes(made)
    if not np.array_equal(np.sort(targets), addresses):
        return False
    return bool((_last_reads(made, int(targets.max()) + 1)[targets] <= times).all())


def _lowest_start(made: Pass, free_after: Array, starts: Array) -> int | None:
    """The result that comes most too early at one start usually rules out most of the others too."""
    offsets, times = _first_writes(made)
    for _ in range(_MOST_TRIES):
        if not len(starts):
            break
        earliness = free_after[starts[0] + offsets] - times
        worst = earliness.argmax()
        if earliness[worst] <= 0:
            return int(starts[0])
        starts = starts[free_after[starts + offsets[worst]] <= times[worst]]
    return None


def _first_writes(made: Pass) -> tuple[Array, Array]:
    """The target of each result in the first round, and the tap after which it is first written."""
    taps_per_target = made.taps_per_result * int(np.prod([loop.count for loop in made.pool]))
    taps = np.arange(made.taps_per_result - 1, made.cycles, taps_per_target)
    is_kept = has_result(made, taps)
    times = np.broadcast_to(taps[:, None], is_kept.shape)
    return addresses_at(made, "target", taps)[0][is_kept], times[is_kept]


def _last_reads(made: Pass, words: int) -> Array:
    """The last tap of the first round that reads each of so many words of the scratch memory, or -1."""
    last = np.full(words, -1)
    if "source" not in made.starts:
        return last
    # The taps of a loop nest are far more than its addresses, so the times are spread one loop after another.
    first = made.starts["source"]
    times = np.zeros(made.lanes if made.is_banked else 1, np.int64)
    period = 1
    for loop in made.loops:
        stride = loop.strides.get("source", 0)
        times = _spread(times, loop.count, stride, period)
        first += min(stride, 0) * (loop.count - 1)
        period *= loop.count
    addresses = first + np.arange(len(times))
    if "source" in made.gathers:
        addresses = made.gathers["source"].take(addresses, mode="clip")
    is_inside = (addresses >= 0) & (addresses < words)
    np.maximum.at(last, addresses[is_inside], times[is_inside])
    return last


def _spread(times: Array, count: int, stride: int, period: int) -> Array:
    """The latest of `count` copies of `times`, each `stride` further on and `period` later than the one before."""
    done = 1
    while done < count:
        turns = min(done, count - done)
        gap = np.full(turns * abs(stride), -_NEVER)
        later = times + turns * period
        if stride >= 0:
            times = np.maximum(np.concatenate([times, gap]), np.concatenate([gap, later]))
        else:
            times = np.maximum(np.concatenate([gap, times]), np.concatenate([later, gap]))
        done += turns
    return times
