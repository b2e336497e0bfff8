"""A compressor tree: adding up a heap of bits, in columns, on as few and as long carry chains as possible.

A column of a chain is one logic cell and removes one bit, and a chain pays one more cell to let its carry out.
The parity of each column fixes how many adders it needs. Chain number n then runs wherever at least n are needed,
which gives the fewest chains; building the shortest first makes a tree of them.

Where LUTs have two outputs, `ternary` builds the same full adders two to a LUT. A chip has no chains,
and gets its tree from `full_adders`.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import groupby
from math import inf

from neurohw.hdl.parallel import full_adders, ternary
from neurohw.hdl.parallel.graph import FALSE, TRUE, Bit, CarryChain, Graph
from neurohw.hdl.parallel.logic import full_adder, parity
from neurohw.hdl.parallel.polarity import EITHER, FIXED, FLIPPABLE, choose_polarities
from neurohw.hdl.parallel.sums import Sum

Columns = list[list[Bit]]


def bit_price(is_ternary: bool) -> float:
    """The logic that one more bit costs in a heap, with its share of a chain's ends."""
    return 0.6 if is_ternary else 1.2


class _ColumnQueues:
    """The bits that wait in one column: for each kind in a `Stock`, a queue with the earliest first."""

    def __init__(self, graph: Graph, bits: Sequence[Bit]) -> None:
        self.graph = graph
        self.queues: list[list[tuple[int, Bit]]] = [[] for _ in range(EITHER + 1)]
        for bit in bits:
            self.put(bit)

    def put(self, bit: Bit) -> None:
        graph = self.graph
        if graph.needs_inverter(bit) or graph.needs_inverter(bit ^ 1):
            kind = FIXED + graph.needs_inverter(bit)
        elif isinstance(graph.drivers.get(bit & ~1), CarryChain):
            kind = FLIPPABLE + (bit & 1)
        else:
            kind = EITHER
        heappush(self.queues[kind], (graph.depth(bit), bit))

    def take(self, inverted: int) -> Bit:
        """The earliest bit, give or take a handicap for its kind."""
        handicaps = zip(self.queues, _HANDICAPS[inverted], strict=True)
        _, _, queue = min((queue[0][0] + handicap, queue[0][1], queue) for queue, handicap in handicaps if queue)
        return heappop(queue)[1]

    def take_constant(self) -> Bit | None:
        queue = self.queues[EITHER]
        return heappop(queue)[1] if queue and queue[0][1] <= TRUE else None

    def drain(self) -> list[Bit]:
        bits = [bit for queue in self.queues for _, bit in queue]
        for queue in self.queues:
            queue.clear()
        return bits


_HANDICAPS = (-4, inf, 0, 1.5, 0), (inf, -4, 1.5, 0, 0)
"""By polarity and kind, in units of delay. Bits that suit any chain are kept for later chains, with less choice."""


def _runs(adders: Sequence[int]) -> Iterator[range]:
    """The columns of each chain, in an order in which no chain reads a later one."""
    for row in range(max(adders, default=0), 0, -1):
        for is_needed, run in groupby(range(len(adders)), key=lambda place: adders[place] >= row):  # noqa: B023
            if is_needed:
                places = list(run)
                yield range(places[0], places[-1] + 1)


def _add_run(
    graph: Graph, pools: Sequence[_ColumnQueues], above: _ColumnQueues, carry: Bit | None, inverted: int, is_top: bool
) -> None:
    """One chain over `pools`. With `is_top`, no carry leaves `above`, so the chain's end adds that column too."""
    inputs = [pools[0].take(inverted) if carry is None else carry]
    inputs += [pool.take(inverted) for pool in pools for _ in range(2)]
    if len(pools) == 1:
        for pool, bit in zip((pools[0], above), full_adder(graph, *inputs), strict=True):
            pool.put(bit)
        return
    inputs = [bit ^ inverted for bit in inputs]
    flip = 0
    rest = above.drain() if is_top else []
    if rest:
        for bit in (rest[0], parity(graph, rest[1:])):
            flipped = bit == TRUE or graph.needs_inverter(bit)
            inputs.append(bit ^ flipped)
            flip ^= flipped
    outputs = graph.chain(inputs)
    for pool, bit in zip(pools, outputs, strict=False):
        pool.put(bit ^ inverted)
    above.put(outputs[len(pools)] ^ inverted ^ flip)


def _add_up(graph: Graph, columns: Columns, adders: Sequence[int]) -> Columns:
    """Apply `adders[place]` full adders to each column. If they reach the last column, no carry leaves that."""
    if graph.family.is_chip:
        result = full_adders.add_up(graph, columns, adders)
    elif graph.family.has_dual_luts:
        result = ternary.add_up(graph, columns, adders)
    else:
        result = _add_up_in_pairs(graph, columns, adders)
    if len(adders) == len(columns) - 1:
        result[-1] = [parity(graph, result[-1])]
    return result


def _add_up_in_pairs(graph: Graph, columns: Sequence[Sequence[Bit]], adders: Sequence[int]) -> Columns:
    pools = [_ColumnQueues(graph, column) for column in columns]
    runs = list(_runs(adders))
    polarities = choose_polarities([[len(queue) for queue in pool.queues] for pool in pools], runs)
    # A constant carry needs no cell to bring it in. It goes to the latest chain, which has the fewest to join.
    latest = {run.start: run for run in runs if len(run) > 1}
    carries = {run: pools[run.start].take_constant() for run in latest.values()}
    for run, inverted in zip(runs, polarities, strict=True):
        is_top = run is runs[-1] and run.stop == len(columns) - 1
        carry = carries[run] if latest.get(run.start) is run else None
        _add_run(graph, pools[run.start : run.stop], pools[run.stop], carry, inverted, is_top)
    return [pool.drain() for pool in pools]


def _fit(columns: Columns, width: int) -> Columns:
    return columns[:width] + [[] for _ in range(width - len(columns))]


def _plan(columns: Columns, constant: int, exact: int, loose: int) -> list[int]:
    """Put `constant` into the columns, and count the adders that leave one bit in each.

    From the column `exact` on it stops once `loose` bits or fewer are left, and adds no more of the constant.
    """
    adders: list[int] = []
    for place, column in enumerate(columns[:-1]):
        count = len(column) + (adders[-1] if adders else 0)
        if place >= exact and count + sum(map(len, columns[place + 1 :])) <= loose:
            return adders
        is_set = constant >> place & 1
        if count % 2 == 0:
            column.append(is_set)
        elif is_set and column:
            # b + 1 is NOT b with a carry of b, which needs no adder.
            columns[place + 1].append(column[0])
            column[0] ^= 1
        elif is_set:
            column += [TRUE, FALSE]
            count += 2
        adders.append(count // 2)
    if constant >> len(adders) & 1:
        columns[-1].append(TRUE)
    return adders


def _terms(columns: Columns) -> Iterator[tuple[Bit, int]]:
    return ((bit, 1 << place) for place, column in enumerate(columns) for bit in column)


def add_modulo(graph: Graph, value: Sum, width: int) -> list[Bit]:
    """The low `width` bits of the value, in two's complement."""
    if not width:
        return []
    columns, offset = value.heap()
    columns = _fit(columns, width)
    return [bit for (bit,) in _add_up(graph, columns, _plan(columns, offset, width, 0))]


def split(graph: Graph, value: Sum, least: int, most: int, loose: int) -> tuple[list[Bit], Sum]:
    """From `least` to `most` low bits of the value, and the value shifted right past them.

    Adding stops once `loose` bits or fewer are left above, as one LUT can take those.
    """
    columns, offset = value.heap()
    constant = offset % (1 << most)
    columns = _fit(columns, max(1, (value.high - offset + constant).bit_length()))
    adders = _plan(columns, constant, least, loose)
    shift = min(len(adders), most) if len(adders) < len(columns) - 1 else most
    columns = _add_up(graph, columns, adders) + [[FALSE]] * (shift - len(columns))
    rest = Sum.of(_terms(columns[shift:]), offset >> shift, (value.low >> shift, value.high >> shift))
    return [bit for (bit,) in columns[:shift]], rest


def add_for_sharing(graph: Graph, value: Sum, readers: int) -> Sum:
    """The same value in fewer bits, as far as that pays when `readers` heaps are to take them."""
    if not value.weights:
        return value
    columns, offset = value.heap()
    columns = _fit(columns, (value.high - offset).bit_length())
    _, adders = _plan_shared(tuple(map(len, columns)), 0, readers, graph.family.has_dual_luts)
    for column, count, carries in zip(columns, adders, (0, *adders), strict=False):
        if count and 2 * count == len(column) + carries:
            column.append(FALSE)
    return Sum.of(_terms(_add_up(graph, columns, adders)), offset, value.bounds)


@lru_cache(maxsize=1 << 16)
def _plan_shared(
    heights: tuple[int, ...], carries: int, readers: int, is_ternary: bool
) -> tuple[float, tuple[int, ...]]:
    """The least cost, and its adders. A half adder removes no bit, so it must earn its cell further up."""
    count = heights[0] + carries
    price = readers * bit_price(is_ternary)
    if len(heights) == 1:
        return (count - 1) // 3 + price * min(count, 1), ()
    options = []
    for adders in {count // 2, max(0, count - 1) // 2}:
        left = max(count - 2 * adders, min(count, 1))
        cost, rest = _plan_shared(heights[1:], adders, readers, is_ternary)
        own = ternary.luts_for(adders, (carries + 1) // 2) if is_ternary else adders + max(0, adders - carries)
        options.append((cost + own + price * left, (adders, *rest)))
    return min(options)
