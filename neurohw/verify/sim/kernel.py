"""The compiled loops of the built-in simulator. One compilation serves every design.

`values` has a row for each word of the circuit, and in that row a lane for each independent copy. An instruction
is applied to all lanes before the next is decoded, so the lanes fill the processor's vector units.
"""

from numba import njit, uint64

from neurohw.netlist.values import Array

# Numba's cache does not notice changes to other files, so `words.WordOp` is repeated here. A test compares the two.
FIELD, MUX, ADD, SUB, MUL, AND, OR, XOR, EQUAL, LESS, LUT, ROM, RAM, SHIFT, WRITE, COPY, SKIP = range(17)

RUNNING, FINISHED, UNASKED, WITHDRAWN, SILENT = range(5)
"""What has become of a lane's stream."""

STATUS, SENT, RECEIVED, GAP_LEFT, STALLED, QUIET, ENDED_AT, LANE_FIELDS = range(8)
"""The columns in which `run_streams` keeps each lane's place."""

_ROWS_IN_CACHE = 32


@njit(cache=True, nogil=True)
def execute(code: Array, values: Array, tables: Array, lanes: int) -> None:
    """An instruction is (operation, target, a, b, c, d, setting, mask), with rows given by their first index."""
    v = values
    n = uint64(lanes)
    following = 0
    while following < len(code):
        i = uint64(following)
        following += 1
        op = code[i, 0]
        setting = code[i, 6]
        mask = code[i, 7]
        to = uint64(code[i, 1])
        a = uint64(code[i, 2])
        b = uint64(code[i, 3])
        c = uint64(code[i, 4])
        if op == FIELD:
            left = setting >> 6 & 63
            right = setting & 63
            for k in range(n):
                v[to + k] = v[a + k] | (v[b + k] << left >> right & mask)
        elif op == MUX:
            for k in range(n):
                v[to + k] = v[a + k] ^ ((v[a + k] ^ v[b + k]) & -v[c + k])
        elif op == COPY:
            for k in range(n):
                v[to + k] = v[a + k]
        elif op == ADD:
            for k in range(n):
                v[to + k] = v[a + k] + v[b + k] & mask
        elif op == SUB:
            for k in range(n):
                v[to + k] = v[a + k] - v[b + k] & mask
        elif op == MUL:
            for k in range(n):
                v[to + k] = v[a + k] * v[b + k] & mask
        elif op == AND:
            for k in range(n):
                v[to + k] = v[a + k] & v[b + k]
        elif op == OR:
            for k in range(n):
                v[to + k] = v[a + k] | v[b + k]
        elif op == XOR:
            for k in range(n):
                v[to + k] = v[a + k] ^ v[b + k]
        elif op == EQUAL:
            for k in range(n):
                v[to + k] = v[a + k] == v[b + k]
        elif op == LESS:
            for k in range(n):
                v[to + k] = v[a + k] < v[b + k]
        elif op == SHIFT:
            for k in range(n):
                v[to + k] = v[a + k] >> min(v[b + k], 63) & mask
        elif op == LUT:
            d = uint64(code[i, 5])
            for k in range(n):
                v[to + k] = mask >> (v[a + k] + 2 * v[b + k] + 4 * v[c + k] + 8 * v[d + k]) & 1
        # A memory starts at `setting` and has `mask` words. One more, of no set value, answers other addresses.
        elif op == ROM:
            for k in range(n):
                v[to + k] = tables[uint64(setting + min(v[a + k], mask))]
        elif op == RAM:
            for k in range(n):
                v[to + k] = v[uint64(setting + min(v[a + k], mask)) * n + k]
        elif op == WRITE:
            for k in range(n):
                if v[c + k] != 0 and v[a + k] < mask:
                    word = uint64(setting + v[a + k]) * n + k
                    v[word] ^= (v[word] ^ v[b + k]) & v[c + k]
        elif op == SKIP:
            enables = 0
            for k in range(n):
                enables |= v[a + k]
            if not enables:
                following += setting


@njit(cache=True, nogil=True)
def pack(codes: Array, pieces: Array, words: Array) -> None:
    for first in range(0, len(codes), _ROWS_IN_CACHE):
        for i in range(len(pieces)):
            column = pieces[i, 0]
            done = pieces[i, 1]
            word = pieces[i, 2]
            place = pieces[i, 3]
            mask = pieces[i, 4]
            for row in range(first, min(first + _ROWS_IN_CACHE, len(codes))):
                words[uint64(row), uint64(word)] |= (codes[uint64(row), uint64(column)] >> done & mask) << place


@njit(cache=True, nogil=True)
def unpack(words: Array, pieces: Array, signs: Array, codes: Array) -> None:
    for first in range(0, len(codes), _ROWS_IN_CACHE):
        for i in range(len(pieces)):
            column = pieces[i, 0]
            done = pieces[i, 1]
            word = pieces[i, 2]
            place = pieces[i, 3]
            mask = pieces[i, 4]
            sign = signs[column]
            for row in range(first, min(first + _ROWS_IN_CACHE, len(codes))):
                bits = (words[uint64(row), uint64(word)] >> place & mask) << done
                codes[uint64(row), uint64(column)] += bits - 2 * (bits & sign)


@njit(cache=True, nogil=True, inline="always")
def record(values: Array, traced: Array, trace: Array, cycle: int) -> None:
    """`trace` is a ring, of the shape (cycle, lane, word)."""
    for word in range(len(traced)):
        place = cycle % len(trace)
        for lane in range(trace.shape[1]):
            trace[place, lane, word] = values[traced[word] + lane]


@njit(cache=True, nogil=True)
def run_cycles(
    settle: Array, edge: Array, values: Array, tables: Array, lanes: int,
    driven: Array, inputs: Array, watched: Array, outputs: Array, traced: Array, trace: Array, elapsed: int,
) -> None:  # fmt: skip
    """Each cycle takes the rows `driven` from `inputs`, and gives the rows `watched` before its clock edge."""
    for cycle in range(len(inputs)):
        for word in range(len(driven)):
            for lane in range(lanes):
                values[driven[word] + lane] = inputs[cycle, lane, word]
        execute(settle, values, tables, lanes)
        for word in range(len(watched)):
            for lane in range(lanes):
                outputs[cycle, lane, word] = values[watched[word] + lane]
        record(values, traced, trace, elapsed + cycle)
        execute(edge, values, tables, lanes)


@njit(cache=True, nogil=True)
def run_streams(
    settle: Array, edge: Array, values: Array, tables: Array, handshake: Array, x_rows: Array, y_rows: Array,
    x: Array, x_masks: Array, gaps: Array, taken_at: Array, y: Array, stalls: Array, shown_at: Array,
    traced: Array, trace: Array, elapsed: int, places: Array, x_beats: int, y_beats: int, patience: int,
    linger: int, first_cycle: int, last_cycle: int,
) -> int:  # fmt: skip
    """Offer `x[lane]` and collect `y[lane]` until every lane has ended; returns the next cycle.

    A beat waits for its gap before it is offered, and for its stall before it is taken. A result's `y_beats` are due
    once the first of its sample's `x_beats` is in.
    """
    lanes = x.shape[0]
    samples = x.shape[1]
    results = y.shape[1]
    x_valid = handshake[0]
    x_ready = handshake[1]
    y_valid = handshake[2]
    y_ready = handshake[3]
    for cycle in range(first_cycle, last_cycle):
        for lane in range(lanes):
            sent = places[lane, SENT]
            received = places[lane, RECEIVED]
            offers = sent < samples and places[lane, GAP_LEFT] == 0
            if samples and (offers != values[x_valid + lane] or places[lane, QUIET] == 0):
                # Between beats `x` shows the inverse of the next, which the core must ignore.
                for word in range(len(x_rows)):
                    beat = x[lane, min(sent, samples - 1), word]
                    values[x_rows[word] + lane] = beat if offers else beat ^ x_masks[word]
            values[x_valid + lane] = offers
            values[y_ready + lane] = received >= results or places[lane, STALLED] >= stalls[lane, received]
        execute(settle, values, tables, lanes)
        record(values, traced, trace, elapsed + cycle)
        running = 0
        for lane in range(lanes):
            if places[lane, STATUS] != RUNNING:
                continue
            status = RUNNING
            sent = places[lane, SENT]
            received = places[lane, RECEIVED]
            places[lane, QUIET] += 1
            if places[lane, GAP_LEFT]:
                places[lane, GAP_LEFT] -= 1
                places[lane, QUIET] = 1
            elif values[x_valid + lane] and values[x_ready + lane]:
                taken_at[lane, sent] = cycle
                sent += 1
                places[lane, SENT] = sent
                places[lane, QUIET] = 0
                places[lane, GAP_LEFT] = gaps[lane, sent] if sent < samples else 0
            if not values[y_valid + lane]:
                if places[lane, STALLED]:
                    status = WITHDRAWN
            elif received >= results or (y_beats and sent <= received // y_beats * x_beats):
                status = UNASKED
            else:
                for word in range(len(y_rows)):
                    if places[lane, STALLED] and y[lane, received, word] != values[y_rows[word] + lane]:
                        status = WITHDRAWN
                    y[lane, received, word] = values[y_rows[word] + lane]
                if not places[lane, STALLED]:
                    shown_at[lane, received] = cycle
                places[lane, STALLED] = 0 if values[y_ready + lane] else places[lane, STALLED] + 1
                places[lane, RECEIVED] = received = received + values[y_ready + lane]
                places[lane, QUIET] = min(places[lane, QUIET], 1)
            is_done = sent == samples and received == results
            if status == RUNNING and places[lane, QUIET] > (linger if is_done else patience):
                status = FINISHED if is_done else SILENT
            places[lane, STATUS] = status
            places[lane, ENDED_AT] = cycle
            running += status == RUNNING
        execute(edge, values, tables, lanes)
        if not running:
            return cycle + 1
    return last_cycle
