"""The compiled steps of coordinate descent on LUTs.

A signal is held twice: `columns` has a bit for each sample in the signal's words, and `rows` a bit for each signal in
the sample's words. One LUT is improved at a time. Each sample says what a one at its output would change in the
loss; these changes are rounded at random, which leaves most at zero, and summed for each address and each candidate
signal. That one histogram gives the best signal for every pin, and the best table.

Numba's cache only watches this file, so all that the kernels call is defined here.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers

from neurohw.netlist.values import Array

WORD = 64
BLOCK = 1024
"""The number of samples is a multiple of this."""
_BLOCK_WORDS = BLOCK // WORD
_LOOK_AHEAD = 12
MOST_AMOUNT = 1000
_MOST_TALLY = 30_000
_ONE = np.uint64(1)

# Numba's own annotations count the typing context as an argument of the call.
intrinsic: Any = numba.extending.intrinsic
trailing_zeros: Any = numbers.trailing_zeros
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": True, "nogil": True}
compiled = numba.njit(cache=True, **_OPTIONS)
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper = numba.njit(**_HELPER_OPTIONS)


class LutWiring(NamedTuple):
    """LUT i drives the signal `first + i`. The first `hidden` LUTs read inputs and feed the others, which vote."""

    first: int
    hidden: int
    pins: Array
    tables: Array
    classes: Array
    """The class that each LUT votes for; -1 for one that is hidden or unused."""
    readers: Array
    """How many pins of LUTs in use read each signal."""


class Batch(NamedTuple):
    """Samples, with the softmax of the votes as `powers / totals`. `powers` and `targets` are (class, sample)."""

    columns: Array
    rows: Array
    powers: Array
    totals: Array
    targets: Array


class Step(NamedTuple):
    sharpness: float
    """The logit of one vote."""
    reach: float
    """How far towards a changed vote the loss's slope is taken, as a logit. Beyond half a vote, it damps noise."""
    unit: float
    """The change in the loss that is rounded to 1, as a share of `sharpness`."""
    prices: Array
    """What each signal costs a first reader, in those units; and last, the most that dropping a signal can save."""
    moves: int
    """The most pins of a LUT that are rewired."""
    dither: Array
    """Uniform noise from 0 to 1."""


def _address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def add_where_set(typing: Any, array: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add `amount` to those of the 64 elements from `start` on whose bits are set in `word`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(context.get_value_type(array.dtype), WORD)
        pointer = builder.bitcast(_address_of(context, builder, signature, arguments), lanes.as_pointer())
        first = builder.insert_element(lanes(None), arguments[3], cgutils.int32_t(0))
        amounts = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WORD)(None))
        old = builder.load(pointer, align=1)
        mask = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), WORD))
        builder.store(builder.select(mask, builder.add(old, amounts), old), pointer, align=1)

    return types.void(array, types.intp, types.uint64, array.dtype), emit


@intrinsic
def _where_not_zero(typing: Any, array: Any, start: Any) -> Any:
    """A word with a bit for each of the 64 elements from `start` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(context.get_value_type(array.dtype), WORD)
        pointer = builder.bitcast(_address_of(context, builder, signature, arguments), lanes.as_pointer())
        return builder.bitcast(builder.icmp_signed("!=", builder.load(pointer, align=1), lanes(None)), ir.IntType(WORD))

    return types.uint64(array, types.intp), emit


@intrinsic
def _prefetch(typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = cgutils.int32_t
        address = cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [address, word, word, word])
        pointer = builder.bitcast(_address_of(context, builder, signature, arguments), address)
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [pointer, word(0), word(3), word(1)])

    return types.void(array, types.intp), emit


@compiled
def transpose(columns: Array, rows: Array, first: int, last: int) -> None:
    """Fill the words `first` to `last` of each row, from squares of 64 by 64 bits."""
    squares = np.empty((WORD, _BLOCK_WORDS), np.uint64)
    for start in range(0, columns.shape[1], _BLOCK_WORDS):
        for word in range(first, last):
            for line in range(WORD):
                source = columns[word * WORD + line, start : start + _BLOCK_WORDS]
                for lane in range(_BLOCK_WORDS):
                    squares[line, lane] = source[lane]
            half = 32
            mask = np.uint64(0xFFFFFFFF)
            while half:
                shift = np.uint64(half)
                for line in range(WORD):
                    if not line & half:
                        upper = squares[line]
                        lower = squares[line + half]
                        for lane in range(len(upper)):
                            swapped = (upper[lane] >> shift ^ lower[lane]) & mask
                            upper[lane] ^= swapped << shift
                            lower[lane] ^= swapped
                half >>= 1
                mask ^= mask << np.uint64(half)
            for lane in range(_BLOCK_WORDS):
                for line in range(WORD):
                    rows[(start + lane) * WORD + line, word] = squares[line, lane]


@helper
def _look_up(columns: Array, pins: Array, table: Array, result: Array) -> None:
    """A tree of multiplexers, on many words at once."""
    span = min(len(result), 8 * _BLOCK_WORDS)
    level = np.empty((len(table) // 2, span), np.uint64)
    for start in range(0, len(result), span):
        count = min(span, len(result) - start)
        select = columns[pins[0], start : start + count]
        for place in range(len(level)):
            low = -np.uint64(table[2 * place])
            high = -np.uint64(table[2 * place + 1])
            made = level[place]
            for lane in range(count):
                made[lane] = low ^ (low ^ high) & select[lane]
        for pin in range(1, len(pins)):
            select = columns[pins[pin], start : start + count]
            half = 1 << pin - 1
            for place in range(0, len(level), 2 * half):
                made = level[place]
                other = level[place + half]
                for lane in range(count):
                    made[lane] ^= (made[lane] ^ other[lane]) & select[lane]
        part = result[start : start + count]
        for lane in range(count):
            part[lane] = level[0, lane]


@compiled
def count_votes(wiring: Any, columns: Array, votes: Array) -> None:
    """Fill in the signal of every LUT in use, and add the votes to `votes`, which is (class, sample)."""
    for lut in range(len(wiring.pins)):
        signal = columns[wiring.first + lut]
        label = wiring.classes[lut]
        if label >= 0 or lut < wiring.hidden:
            _look_up(columns, wiring.pins[lut], wiring.tables[lut], signal)
        if label >= 0:
            own = votes[label]
            for word in range(len(signal)):
                add_where_set(own, word * WORD, signal[word], 1)


@helper
def _add_changes(batch: Any, label: int, vote: Array, rises: Array, falls: Array, step: Any, changes: Array) -> None:
    """Add what a one at `vote` does to the loss where `rises` is set, and take it off where `falls` is."""
    up = np.float32(np.exp(step.reach))
    down = np.float32(np.exp(-step.reach))
    gain = np.float32(1 / step.unit)
    flags = np.empty(BLOCK, np.int8)
    for start in range(0, len(changes), BLOCK):
        flags[:] = 0
        for word in range(_BLOCK_WORDS):
            place = start // WORD + word
            add_where_set(flags, word * WORD, vote[place], 1)
            add_where_set(flags, word * WORD, rises[place], 2)
            add_where_set(flags, word * WORD, falls[place], -2)
        part = slice(start, start + BLOCK)
        powers = batch.powers[label][part]
        totals = batch.totals[part]
        targets = batch.targets[label][part]
        sums = changes[part]
        for sample in range(len(sums)):
            midway = powers[sample] * (down if flags[sample] & 1 else up)
            slope = midway / (max(totals[sample] - powers[sample], np.float32(1e-30)) + midway) - targets[sample]
            sums[sample] += gain * np.float32(flags[sample] >> 1) * slope


@helper
def _round_changes(changes: Array, dither: Array, seed: int, picked: Array, amounts: Array) -> int:
    """List the samples whose change does not round to zero, and clear `changes`."""
    rounded = np.empty(BLOCK, np.int16)
    count = 0
    for start in range(0, len(changes), BLOCK):
        part = changes[start : start + BLOCK]
        noise = dither[(seed + 37 * start // BLOCK) % (len(dither) - BLOCK) :]
        for sample in range(len(part)):
            bounded = min(max(part[sample], np.float32(-MOST_AMOUNT)), np.float32(MOST_AMOUNT))
            rounded[sample] = np.int32(np.floor(bounded + noise[sample]))
            part[sample] = 0
        for word in range(0, BLOCK, WORD):
            left = _where_not_zero(rounded, word)
            while left:
                place = word + np.int64(trailing_zeros(left))
                picked[count], amounts[count] = start + place, rounded[place]
                count += 1
                left &= left - _ONE
    return count


@compiled
def histogram(
    columns: Array, rows: Array, pins: Array, picked: Array, amounts: Array, words: int
) -> tuple[Array, Array]:
    """For each address, the sum of the amounts; and for each address and signal, that sum where the signal is set."""
    addresses = np.zeros(len(picked), np.uint16)
    ends = np.zeros((1 << len(pins)) + 1, np.int64)
    for pin in range(len(pins)):
        column = columns[pins[pin]]
        for place in range(len(picked)):
            addresses[place] |= (column[picked[place] >> np.uint32(6)] >> np.uint64(picked[place] & 63) & _ONE) << pin
    for own_address in addresses:
        ends[own_address + 1] += 1
    ends = np.cumsum(ends)
    samples = np.zeros(len(picked) + _LOOK_AHEAD, np.uint32)
    weights = np.empty_like(amounts)
    for place in range(len(picked)):
        slot = np.uint64(ends[addresses[place]])
        samples[slot], weights[slot] = picked[place], amounts[place]
        ends[addresses[place]] += 1

    totals = np.zeros(1 << len(pins), np.int32)
    sums = np.zeros((1 << len(pins), words * WORD), np.int32)
    tally = np.zeros(words * WORD, np.int16)
    flat = rows.ravel()
    stride = rows.shape[1]
    place = 0
    for address in range(len(totals)):
        while place < ends[address]:
            reach = 0
            while place < ends[address] and reach < _MOST_TALLY:
                coming = samples[place + _LOOK_AHEAD] * stride
                row = samples[place] * stride
                weight = weights[place]
                for word in range(0, words + 7, 8):
                    _prefetch(flat, coming + min(word, words - 1))
                for word in range(words):
                    add_where_set(tally, word * WORD, flat[np.uint64(row + word)], weight)
                totals[address] += weight
                reach += abs(weight)
                place += 1
            own = sums[address]
            for signal in range(len(tally)):
                own[signal] += tally[signal]
                tally[signal] = 0
    return totals, sums


@helper
def _best_move(pins: Array, totals: Array, sums: Array, readers: Array, prices: Array) -> tuple[int, int]:
    """The pin and the signal that lower the loss and the price most, with the best table; -1 if none does."""
    best = np.float32(0.5)
    best_pin = -1
    best_signal = 0
    losses = np.empty(sums.shape[1], np.int32)
    # Readers share a signal's price, so that one with few loses them all and one with many is free.
    shares = np.empty(len(losses), np.float32)
    for signal in range(len(losses)):
        shares[signal] = _share(prices[signal], readers[signal])
    for pin in range(len(pins)):
        losses[:] = 0
        for address in range(len(totals)):
            if not address >> pin & 1:
                low = sums[address]
                high = sums[address | 1 << pin]
                total = totals[address] + totals[address | 1 << pin]
                for signal in range(len(losses)):
                    where_set = np.int32(low[signal] + high[signal])
                    losses[signal] += min(where_set, np.int32(0)) + min(np.int32(total - where_set), np.int32(0))
        old = pins[pin]
        now = losses[old]
        saved = _share(min(prices[old], prices[-1]), readers[old] - 1)
        for signal in range(len(losses)):
            gain = np.float32(now - losses[signal]) + saved - shares[signal]
            if gain > best and signal != old:
                best = gain
                best_pin = pin
                best_signal = signal
    return best_pin, best_signal


@helper
def _share(price: float, others: int) -> np.float32:
    return np.float32(price / ((1 + others) * np.sqrt(np.float32(1 + others))))


@helper
def _improve(wiring: Any, batch: Any, lut: int, picked: Array, amounts: Array, step: Any) -> None:
    pins = wiring.pins[lut]
    table = wiring.tables[lut]
    readers = wiring.readers
    words = (wiring.first + (wiring.hidden if lut >= wiring.hidden else 0)) // WORD
    for _ in range(step.moves):
        totals, sums = histogram(batch.columns, batch.rows, pins, picked, amounts, words)
        pin, signal = _best_move(pins, totals, sums, readers, step.prices)
        if pin < 0:
            break
        readers[pins[pin]] -= 1
        readers[signal] += 1
        pins[pin] = signal
        for low in range(len(table)):
            if not low >> pin & 1:
                high = low | 1 << pin
                where_set = sums[low, signal] + sums[high, signal]
                totals[low] = totals[low] + totals[high] - where_set
                totals[high] = where_set
    _fill_table(table, totals)


@helper
def _fill_table(table: Array, totals: Array) -> None:
    """An address that no sample decides follows those that differ from it in one pin."""
    for address in range(len(table)):
        leaning = totals[address]
        pin = 1
        while not totals[address] and pin < len(table):
            leaning += np.sign(totals[address ^ pin])
            pin *= 2
        if leaning:
            table[address] = leaning < 0


@helper
def _recount(wiring: Any, batch: Any, lut: int, sharpness: float, fresh: Array) -> None:
    """Evaluate a vote again, and move the softmax where it has changed."""
    _look_up(batch.columns, wiring.pins[lut], wiring.tables[lut], fresh)
    vote = batch.columns[wiring.first + lut]
    powers = batch.powers[wiring.classes[lut]]
    totals = batch.totals
    factors = np.exp(np.array([-sharpness, sharpness])).astype(np.float32)
    for word in range(len(vote)):
        left = vote[word] ^ fresh[word]
        vote[word] = fresh[word]
        while left:
            place = trailing_zeros(left)
            sample = np.uint64(word * WORD) + place
            power = powers[sample] * factors[fresh[word] >> place & _ONE]
            totals[sample] += power - powers[sample]
            powers[sample] = power
            left &= left - _ONE


@compiled
def improve(wiring: Any, batch: Any, order: Array, step: Any, seeds: Array) -> None:
    """Improve the LUTs in `order`, one at a time. `batch.rows` does not follow the hidden ones that change."""
    samples = len(batch.totals)
    words = batch.columns.shape[1]
    columns = batch.columns
    changes = np.zeros(samples, np.float32)
    picked = np.empty(samples, np.uint32)
    amounts = np.empty(samples, np.int16)
    if_zero = np.zeros(words, np.uint64)
    if_one = np.zeros(words, np.uint64)
    everywhere = ~if_zero
    nowhere = if_zero.copy()
    voters = np.empty(len(wiring.pins), np.int64)
    for lut in order:
        signal = wiring.first + lut
        count = 0
        if lut >= wiring.hidden:
            _add_changes(batch, wiring.classes[lut], columns[signal], everywhere, nowhere, step, changes)
            voters[0] = lut
            count = 1
        for voter in range(wiring.hidden, len(wiring.pins) if lut < wiring.hidden else 0):
            pins = wiring.pins[voter]
            mask = 0
            for pin in range(len(pins)):
                mask |= (pins[pin] == signal) << pin
            if mask and wiring.classes[voter] >= 0:
                table = wiring.tables[voter]
                addresses = np.arange(wiring.tables.shape[1])
                _look_up(columns, pins, table[addresses & ~mask], if_zero)
                _look_up(columns, pins, table[addresses | mask], if_one)
                vote = columns[wiring.first + voter]
                _add_changes(batch, wiring.classes[voter], vote, if_one, if_zero, step, changes)
                voters[count] = voter
                count += 1
        if not count:
            continue
        kept = _round_changes(changes, step.dither, seeds[lut], picked, amounts)
        _improve(wiring, batch, lut, picked[:kept], amounts[:kept], step)
        if lut < wiring.hidden:
            _look_up(columns, wiring.pins[lut], wiring.tables[lut], columns[signal])
        for voter in voters[:count]:
            _recount(wiring, batch, voter, step.sharpness, if_one)


@compiled
def masked_sums(columns: Array, signals: Array, labels: Array, values: Array) -> Array:
    """For each signal, the sum of its class's row of `values` over the samples in which it is set."""
    sums = np.zeros(len(signals))
    flags = np.empty(BLOCK, np.int8)
    for start in range(0, values.shape[1], BLOCK):
        for place in range(len(signals)):
            flags[:] = 0
            for word in range(_BLOCK_WORDS):
                add_where_set(flags, word * WORD, columns[signals[place], start // WORD + word], 1)
            part = values[labels[place]][start : start + BLOCK]
            total = np.float32(0)
            for sample in range(len(part)):
                total += np.float32(flags[sample]) * part[sample]
            sums[place] += total
    return sums


@compiled
def compare(codes: Array, sources: Array, masks: Array, levels: Array, columns: Array) -> None:
    """Fill each signal's column with `codes[source] & mask >= level`. `codes` is (input, sample)."""
    flags = np.empty(codes.shape[1], np.int8)
    for signal in range(len(sources)):
        own = codes[sources[signal]]
        mask = masks[signal]
        level = levels[signal]
        for sample in range(len(flags)):
            flags[sample] = own[sample] & mask >= level
        for word in range(len(flags) // WORD):
            columns[signal, word] = _where_not_zero(flags, word * WORD)


@compiled
def encode(rows: Array, gains: Array, offsets: Array, low: Array, high: Array, origins: Array) -> Array:
    """The nearest codes, saturated and less their origins, as (input, sample)."""
    codes = np.empty(rows.shape[::-1], np.int64)
    for start in range(0, len(rows), WORD):
        part = rows[start : start + WORD]
        for column in range(len(codes)):
            own = codes[column, start : start + WORD]
            gain = gains[column]
            offset = offsets[column]
            least = low[column]
            most = high[column]
            origin = origins[column]
            for sample in range(len(part)):
                code = np.floor((part[sample, column] - offset) * gain + 0.5)
                own[sample] = np.int64(min(max(code, least), most)) - origin
    return codes
