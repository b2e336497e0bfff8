"""The compiled steps of a local search on a network of two-input gates: an and-inverter graph whose outputs vote.

One gate is improved at a time. Its output is flipped and all that it feeds is simulated again, to tell what the flip
would cost in each sample. One histogram of those costs then rates every signal in every move: in place of a pin, or
joined to a pin by a new AND or OR. The best move is priced again without rounding, and made if it pays for its gates.

Numba's cache does not notice changes to `kernel`, so touch this file after changing that one.
"""

from typing import Any, NamedTuple

import numpy as np

from neurohw.learning.luts.kernel import (
    MOST_AMOUNT,
    WORD,
    add_where_set,
    compiled,
    helper,
    histogram,
    trailing_zeros,
)
from neurohw.netlist.values import Array

NONE = -1
_ONE = np.uint64(1)
_REPLACE, _JOIN_BY_AND, _JOIN_BY_OR, _DROP = range(4)
_LEAST_RATIO = np.float32(1e-6)
_BARRED = np.float32(1e30)


class GateWiring(NamedTuple):
    """Gate i drives the signal `first + i` with the AND of two literals. A literal is twice a signal, plus 1 for NOT.

    The first `len(classes)` gates are the votes. They only pass their first pin on, and nothing reads them.
    The signal before `first` is always 0.
    """

    first: int
    pins: Array
    """The literals of gate i are at 2i and 2i + 1, or `NONE` if it is not in use."""
    classes: Array
    readers: Array
    """How many pins read each signal."""
    first_reader: Array
    next_reader: Array
    """Those pins, as a linked list for each signal."""
    costs: Array
    """Of each signal that is read, in gates."""
    branching: float
    """What a gate's second reader costs: it keeps the gate from merging with the first, and may need an inverter."""
    depths: Array
    """The gates on the longest way to each signal."""


class GateBatch(NamedTuple):
    """Samples, with the softmax of the votes as `powers / totals`. `powers` and `targets` are (class, sample)."""

    columns: Array
    candidates: Array
    """The signals that a move may bring in. `rows` has a bit for each, as it was when the batch was made."""
    rows: Array
    powers: Array
    totals: Array
    targets: Array
    emphasis: Array
    """How many samples each one stands for."""


class GateStep(NamedTuple):
    sharpness: float
    """The logit of one vote."""
    gains: Array
    """By how much of itself a class's power grows with each change in its count. No change is in the middle."""
    price: float
    """What a gate must earn in the loss, while the network is as large as it should be."""
    excess: float
    """By how many gates it is too large."""
    stiffness: float
    """The logarithm of the price rises by this for each of those."""
    shares: Array
    """The share of a feature's cost that a pin pays, by the number of other pins that read it."""
    deepest: int
    """A gate gets no new reader that would put it on a longer path than this."""
    rounding: float
    dither: Array
    """Uniform noise from 0 to 1."""


class _Scratch(NamedTuple):
    cone: Array
    """The signals that depend on the gate at hand, itself first, in an order in which they can be simulated."""
    places: Array
    """Each signal's place in `cone`, or `NONE`."""
    waiting: Array
    flipped: Array
    """The words of the signals in `cone` if the gate is flipped."""
    changes: Array
    """What that costs in each sample."""
    touched: Array
    """A bit for each sample in which it changes a vote."""
    swings: Array
    """How far it moves the count of one class."""
    swung: Array
    growths: Array
    """How far it moves the softmax's total."""
    samples: Array
    ratios: Array
    """A number for each of the listed `samples`."""
    picked: Array
    amounts: Array


@helper
def _mask(literal: int) -> np.uint64:
    return -np.uint64(literal & 1)


@helper
def _link(wiring: Any, pin: int, literal: int) -> None:
    signal = literal >> 1
    wiring.pins[pin] = literal
    wiring.next_reader[pin] = wiring.first_reader[signal]
    wiring.first_reader[signal] = pin
    wiring.readers[signal] += 1


@helper
def _unlink(wiring: Any, pin: int) -> int:
    """Take the pin off its signal, and return that signal."""
    signal = wiring.pins[pin] >> 1
    following = wiring.next_reader
    if wiring.first_reader[signal] == pin:
        wiring.first_reader[signal] = following[pin]
    else:
        before = wiring.first_reader[signal]
        while following[before] != pin:
            before = following[before]
        following[before] = following[pin]
    wiring.pins[pin] = NONE
    wiring.readers[signal] -= 1
    return signal


@compiled
def rewire(wiring: Any, pin: int, literal: int) -> float:
    """Give the pin another literal, or `NONE`, and free what is no longer read. Returns the growth, in gates."""
    growth = 0.0
    orphans = [_unlink(wiring, pin)] if wiring.pins[pin] != NONE else [wiring.first - 1]
    if literal != NONE:
        if not wiring.readers[literal >> 1] and literal >> 1 != orphans[0]:
            growth += wiring.costs[literal >> 1]
        _link(wiring, pin, literal)
    if wiring.readers[orphans[0]]:
        return growth
    while orphans:
        signal = orphans.pop()
        growth -= wiring.costs[signal]
        if signal >= wiring.first:
            for side in range(2):
                source = _unlink(wiring, 2 * (signal - wiring.first) + side)
                if not wiring.readers[source]:
                    orphans.append(source)
    return growth


@helper
def _pin_price(wiring: Any, signal: int, others: int, shares: Array) -> float:
    """What a pin pays for a signal that `others` read. Readers share a feature, so that one with few loses them all."""
    if signal < wiring.first:
        return wiring.costs[signal] * shares[min(others, len(shares) - 1)]
    if others == 1:
        return wiring.branching
    return 0.0 if others else wiring.costs[signal]


@helper
def _saving(wiring: Any, signal: int, shares: Array, visited: Array) -> float:
    """What would be saved if one pin stopped reading the signal. `visited` is room to work in."""
    saved = 0.0
    visited[0] = signal
    count = 1
    done = 0
    while done < count:
        signal = visited[done]
        done += 1
        wiring.readers[signal] -= 1
        saved += _pin_price(wiring, signal, wiring.readers[signal], shares)
        if signal >= wiring.first and not wiring.readers[signal]:
            for side in range(2):
                visited[count] = wiring.pins[2 * (signal - wiring.first) + side] >> 1
                count += 1
    for place in range(count):
        wiring.readers[visited[place]] += 1
    return saved


@compiled
def in_order(wiring: Any, cone: Array, roots: int, waiting: Array) -> int:
    """Extend the first `roots` signals of `cone` by all that depend on them, each after its pins. Returns how many.

    `waiting` has a zero for each signal, before and after.
    """
    for is_ordering in (False, True):
        count = roots
        done = 0
        while done < count:
            pin = wiring.first_reader[cone[done]]
            done += 1
            while pin != NONE:
                reader = wiring.first + (pin >> 1)
                waiting[reader] += -1 if is_ordering else 1
                if waiting[reader] == (0 if is_ordering else 1):
                    cone[count] = reader
                    count += 1
                pin = wiring.next_reader[pin]
    return count


@helper
def _set_depth(wiring: Any, signal: int) -> None:
    pin = 2 * (signal - wiring.first)
    if wiring.pins[pin] != NONE:
        wiring.depths[signal] = 1 + max(wiring.depths[wiring.pins[pin] >> 1], wiring.depths[wiring.pins[pin + 1] >> 1])


@helper
def _height(wiring: Any, scratch: Any, size: int) -> int:
    """The gates on the longest way through the cone."""
    heights = np.ones(size, np.int64)
    highest = 1
    for place in range(1, size):
        for side in range(2):
            source = scratch.places[wiring.pins[2 * (scratch.cone[place] - wiring.first) + side] >> 1]
            if source != NONE:
                heights[place] = max(heights[place], heights[source] + 1)
        highest = max(highest, heights[place])
    return highest


@helper
def _and(result: Array, a: Array, a_literal: int, b: Array, b_literal: int) -> None:
    a_mask = _mask(a_literal)
    b_mask = _mask(b_literal)
    for word in range(len(result)):
        result[word] = (a[word] ^ a_mask) & (b[word] ^ b_mask)


@helper
def _simulate(wiring: Any, columns: Array, signal: int) -> None:
    a = wiring.pins[2 * (signal - wiring.first)]
    b = wiring.pins[2 * (signal - wiring.first) + 1]
    _and(columns[signal], columns[a >> 1], a, columns[b >> 1], b)


@compiled
def count_votes(wiring: Any, order: Array, columns: Array, votes: Array) -> None:
    """Fill in the signals in `order`, and add the votes to `votes`, which is (class, sample)."""
    for signal in order:
        _simulate(wiring, columns, signal)
        gate = signal - wiring.first
        if gate < len(wiring.classes):
            own = votes[wiring.classes[gate]]
            column = columns[signal]
            for word in range(len(column)):
                add_where_set(own, word * WORD, column[word], 1)


@helper
def _flip(wiring: Any, columns: Array, scratch: Any, size: int) -> None:
    """Simulate the cone with its first gate flipped, but not where both its pins are low, which no move changes."""
    for place in range(size):
        signal = scratch.cone[place]
        a = wiring.pins[2 * (signal - wiring.first)]
        b = wiring.pins[2 * (signal - wiring.first) + 1]
        a_words = columns[a >> 1] if scratch.places[a >> 1] == NONE else scratch.flipped[scratch.places[a >> 1]]
        b_words = columns[b >> 1] if scratch.places[b >> 1] == NONE else scratch.flipped[scratch.places[b >> 1]]
        result = scratch.flipped[place]
        if place:
            _and(result, a_words, a, b_words, b)
        else:
            inversion = _mask(a ^ b)
            for word in range(len(result)):
                result[word] = a_words[word] ^ b_words[word] ^ inversion
        scratch.places[signal] = place


@helper
def _add_class(wiring: Any, batch: Any, label: int, scratch: Any, votes: Array, step: Any) -> None:
    """Follow the flip through those of the `votes` that are for one class, to the softmax's total and its logit."""
    swings = scratch.swings
    swung = scratch.swung
    for vote in votes:
        if wiring.classes[vote] == label:
            old = batch.columns[wiring.first + vote]
            new = scratch.flipped[scratch.places[wiring.first + vote]]
            for word in range(len(old)):
                swung[word] |= old[word] ^ new[word]
                add_where_set(swings, word * WORD, new[word] & ~old[word], 1)
                add_where_set(swings, word * WORD, old[word] & ~new[word], -1)
    powers = batch.powers[label]
    targets = batch.targets[label]
    growths = scratch.growths
    changes = scratch.changes
    gains = step.gains
    sharpness = np.float32(step.sharpness)
    for word in range(len(swung)):
        left = swung[word]
        scratch.touched[word] |= left
        swung[word] = 0
        while left:
            sample = np.uint64(word * WORD) + trailing_zeros(left)
            swing = swings[sample]
            swings[sample] = 0
            growths[sample] += powers[sample] * gains[np.uint64(swing + len(gains) // 2)]
            changes[sample] -= targets[sample] * sharpness * np.float32(swing)
            left &= left - _ONE


@helper
def _logarithm(x: np.float32) -> np.float32:
    """By the series of the inverse hyperbolic tangent, which the compiler can run on many samples at once."""
    root = np.sqrt(np.sqrt(np.sqrt(x)))
    z = (root - np.float32(1)) / (root + np.float32(1))
    square = z * z
    return z * (np.float32(16) + square * (np.float32(16 / 3) + square * np.float32(16 / 5)))


@helper
def _price_flip(wiring: Any, batch: Any, scratch: Any, size: int, step: Any) -> tuple[int, Any]:
    """List the samples that the flip touches, with its cost in the cross-entropy of each.

    Returns their number, and the unit at which rounding those costs doubles their noise.
    """
    votes = np.empty(size, np.int64)
    is_touched = np.zeros(len(batch.powers), np.bool_)
    count = 0
    for place in range(size):
        gate = scratch.cone[place] - wiring.first
        if gate < len(wiring.classes):
            votes[count] = gate
            is_touched[wiring.classes[gate]] = True
            count += 1
    for label in range(len(is_touched)):
        if is_touched[label]:
            _add_class(wiring, batch, label, scratch, votes[:count], step)

    changes = scratch.changes
    growths = scratch.growths
    samples = scratch.samples
    ratios = scratch.ratios
    count = 0
    for word in range(len(scratch.touched)):
        left = scratch.touched[word]
        while left:
            sample = np.uint64(word * WORD) + trailing_zeros(left)
            samples[np.uint64(count)] = sample
            ratios[np.uint64(count)] = growths[sample] / batch.totals[sample]
            growths[sample] = 0
            count += 1
            left &= left - _ONE
    for place in range(count):
        ratios[place] = _logarithm(max(np.float32(1) + ratios[place], _LEAST_RATIO))
    magnitudes = np.float32(1e-9)
    squares = np.float32(1e-15)
    for place in range(count):
        change = (changes[samples[place]] + ratios[place]) * batch.emphasis[samples[place]]
        changes[samples[place]] = change
        ratios[place] = change
        magnitudes += abs(change)
        squares += change * change
    return count, squares / magnitudes


@helper
def _pick(scratch: Any, count: int, unit: float, noise: Array) -> np.int64:
    """Round the listed costs at random, and list the samples that are left."""
    gain = np.float32(1 / unit)
    most = np.float32(MOST_AMOUNT)
    costs = scratch.ratios
    samples = scratch.samples
    picked = scratch.picked
    amounts = scratch.amounts
    for place in range(count):
        amounts[place] = np.int32(np.floor(min(max(costs[place] * gain, -most), most) + noise[place]))
    kept = np.uint64(0)
    for place in range(count):
        amount = amounts[place]
        picked[kept] = samples[place]
        amounts[kept] = amount
        kept += np.uint64(amount != 0)
    return np.int64(kept)


@helper
def _best_literal(upright: Array, total: float, prices: Array) -> tuple[Any, int]:
    """The least cost, with twice the candidate's place plus its inversion.

    A candidate costs `upright` as it is, and the rest of `total` if it is inverted.
    """
    whole = np.float32(total)
    best = _BARRED
    best_place = 0
    for place in range(len(prices)):
        cost = min(upright[place], whole - upright[place]) + prices[place]
        if cost < best:
            best = cost
            best_place = place
    return best, 2 * best_place + (whole - upright[best_place] < upright[best_place])


@helper
def _best_move(
    wiring: Any, batch: Any, gate: int, step: Any, scratch: Any, size: int, kept: Any, price: float
) -> tuple[int, int, int]:
    """The kind, the side and the literal of the move that looks best. `price` is in the unit of the amounts."""
    pins = wiring.pins[2 * gate : 2 * gate + 2]
    words = len(batch.candidates) // WORD
    totals, sums = histogram(batch.columns, batch.rows, pins >> 1, scratch.picked[:kept], scratch.amounts[:kept], words)
    prices = np.empty(len(batch.candidates), np.float32)
    deepest = max(step.deepest - _height(wiring, scratch, size), 0)
    for place, signal in enumerate(batch.candidates):
        others = wiring.readers[signal]
        is_gone = signal >= wiring.first and not others
        is_out_of_reach = wiring.depths[signal] > deepest or scratch.places[signal] != NONE
        is_barred = is_gone or is_out_of_reach or signal == wiring.first - 1
        is_pin = signal == pins[0] >> 1 or signal == pins[1] >> 1
        prices[place] = _BARRED if is_barred or is_pin else price * _pin_price(wiring, signal, others, step.shares)

    is_vote = gate < len(wiring.classes)
    both_high = (~pins[0] & 1) | (~pins[1] & 1) << 1
    upright = np.empty(len(prices), np.float32)
    best = np.inf
    move = (NONE, 0, 0)
    for side in range(1 if is_vote else 2):
        # A literal turns the gate off where it is low and both pins are high, and on where only this pin is low.
        only_low = both_high ^ 1 << side
        saved = price * _saving(wiring, pins[side] >> 1, step.shares, scratch.waiting[len(wiring.readers) :])
        if not is_vote and totals[only_low] - saved - price < best:
            best = totals[only_low] - saved - price
            move = (_DROP, side, 0)
        for kind in (_REPLACE, _JOIN_BY_AND, _JOIN_BY_OR):
            if kind == _JOIN_BY_AND and side:
                continue
            turns_off = np.int32(kind != _JOIN_BY_OR)
            turns_on = np.int32(kind != _JOIN_BY_AND)
            high = sums[both_high]
            low = sums[only_low]
            all_high = totals[both_high]
            for place in range(len(upright)):
                upright[place] = np.int32(turns_off * (all_high - high[place]) + turns_on * low[place])
            cost, found = _best_literal(upright, turns_off * all_high + turns_on * totals[only_low], prices)
            cost += -saved if kind == _REPLACE else price
            if cost < min(best, _BARRED / 2):
                best = cost
                move = (kind, side, 2 * batch.candidates[found >> 1] + (found & 1))
    return move


@helper
def _differences(wiring: Any, columns: Array, gate: int, kind: int, side: int, literal: int, result: Array) -> None:
    """The samples in which a move changes the gate."""
    own = wiring.pins[2 * gate + side]
    other = wiring.pins[2 * gate + 1 - side]
    own_words = columns[own >> 1]
    other_words = columns[other >> 1]
    new_words = columns[literal >> 1]
    turns_off = -np.uint64(kind in (_REPLACE, _JOIN_BY_AND))
    turns_on = -np.uint64(kind != _JOIN_BY_AND)
    is_dropped = -np.uint64(kind == _DROP)
    for word in range(len(result)):
        old = own_words[word] ^ _mask(own)
        new = new_words[word] ^ _mask(literal) | is_dropped
        result[word] = (other_words[word] ^ _mask(other)) & (old & ~new & turns_off | ~old & new & turns_on)


@helper
def _exact_change(scratch: Any, differences: Array) -> float:
    changes = scratch.changes
    total = 0.0
    for word in range(len(differences)):
        left = differences[word] & scratch.touched[word]
        while left:
            total += changes[np.uint64(word * WORD) + trailing_zeros(left)]
            left &= left - _ONE
    return total


@helper
def _move_price(wiring: Any, gate: int, kind: int, side: int, literal: int, shares: Array, room: Array) -> float:
    """What a move costs, in gates."""
    old = wiring.pins[2 * gate + side] >> 1
    if kind == _DROP:
        return -1 - _saving(wiring, old, shares, room)
    signal = literal >> 1
    price = _pin_price(wiring, signal, wiring.readers[signal], shares)
    if kind != _REPLACE:
        return price + 1
    # The new signal may be among those that only the old one reads.
    wiring.readers[signal] += 1
    price -= _saving(wiring, old, shares, room)
    wiring.readers[signal] -= 1
    return price


@helper
def _follow(wiring: Any, batch: Any, scratch: Any, size: int, differences: Array, sharpness: float) -> None:
    """Give the cone its flipped values in some samples, and move the softmax where a vote changes."""
    totals = batch.totals
    factors = np.array([np.exp(sharpness), np.exp(-sharpness)], np.float32)
    for place in range(size):
        column = batch.columns[scratch.cone[place]]
        flipped = scratch.flipped[place]
        gate = scratch.cone[place] - wiring.first
        if gate < len(wiring.classes):
            powers = batch.powers[wiring.classes[gate]]
            for word in range(len(column)):
                left = (column[word] ^ flipped[word]) & differences[word]
                while left:
                    bit = trailing_zeros(left)
                    sample = np.uint64(word * WORD) + bit
                    power = powers[sample] * factors[column[word] >> bit & _ONE]
                    totals[sample] += power - powers[sample]
                    powers[sample] = power
                    left &= left - _ONE
        for word in range(len(column)):
            column[word] ^= (column[word] ^ flipped[word]) & differences[word]


@helper
def _make_move(wiring: Any, columns: Array, gate: int, kind: int, side: int, literal: int, spare: int) -> float:
    """Returns the growth, in gates. A new gate takes the place `spare`."""
    pin = 2 * gate + side
    if kind == _REPLACE:
        return rewire(wiring, pin, literal)
    if kind == _DROP:
        growth = 0.0
        kept = wiring.pins[pin ^ 1]
        while wiring.readers[wiring.first + gate]:
            reader = wiring.first_reader[wiring.first + gate]
            growth += rewire(wiring, reader, kept ^ (wiring.pins[reader] & 1))
        return growth
    inversion = np.int64(kind == _JOIN_BY_OR)
    growth = rewire(wiring, 2 * spare, wiring.pins[pin] ^ inversion)
    growth += rewire(wiring, 2 * spare + 1, literal ^ inversion)
    _simulate(wiring, columns, wiring.first + spare)
    _set_depth(wiring, wiring.first + spare)
    return growth + rewire(wiring, pin, 2 * (wiring.first + spare) + inversion)


@compiled
def improve(wiring: Any, batch: Any, order: Array, spares: Array, flipped: Array, step: Any) -> float:
    """Improve the gates in `order`, one at a time. Returns the mean logarithm of the factor on the price.

    New gates take the places in `spares`. `flipped` is room to work in, with the shape of `batch.columns`.
    """
    signals = len(wiring.readers)
    samples = len(batch.totals)
    scratch = _Scratch(
        np.empty(signals, np.int64),
        np.full(signals, NONE, np.int64),
        np.zeros(3 * signals, np.int64),
        flipped,
        np.zeros(samples, np.float32),
        np.zeros(samples // WORD, np.uint64),
        np.zeros(samples, np.int16),
        np.zeros(samples // WORD, np.uint64),
        np.zeros(samples, np.float32),
        np.empty(samples, np.uint32),
        np.empty(samples, np.float32),
        np.empty(samples + 1, np.uint32),
        np.empty(samples + 1, np.int16),
    )
    differences = np.empty(samples // WORD, np.uint64)
    excess = step.excess
    pressures = 0.0
    used = 0
    for turn, gate in enumerate(order):
        pressure = min(max(step.stiffness * excess, -2.0), 2.0)
        pressures += pressure
        if wiring.pins[2 * gate] == NONE:
            continue
        scratch.cone[0] = wiring.first + gate
        size = in_order(wiring, scratch.cone, 1, scratch.waiting)
        _flip(wiring, batch.columns, scratch, size)
        count, unit = _price_flip(wiring, batch, scratch, size, step)
        unit *= step.rounding
        kept = _pick(scratch, count, unit, step.dither[37 * turn % (len(step.dither) - samples) :])

        price = step.price * np.exp(pressure)
        kind, side, literal = _best_move(wiring, batch, gate, step, scratch, size, kept, price / unit)
        needs_gate = kind in (_JOIN_BY_AND, _JOIN_BY_OR)
        if kind != NONE and (used < len(spares) or not needs_gate):
            _differences(wiring, batch.columns, gate, kind, side, literal, differences)
            cost = _move_price(wiring, gate, kind, side, literal, step.shares, scratch.waiting[signals:])
            if _exact_change(scratch, differences) + price * cost < 0:
                _follow(wiring, batch, scratch, size, differences, step.sharpness)
                if kind == _JOIN_BY_AND and gate >= len(wiring.classes):
                    side = turn & 1
                spare = spares[used] if needs_gate else NONE
                excess += _make_move(wiring, batch.columns, gate, kind, side, literal, spare)
                used += needs_gate
                for place in range(size):
                    _set_depth(wiring, scratch.cone[place])

        for place in range(size):
            scratch.places[scratch.cone[place]] = NONE
        for place in range(count):
            scratch.changes[scratch.samples[place]] = 0
        scratch.touched[:] = 0
    return pressures / max(len(order), 1)
