"""The operations of the integer cells, on sums of bits."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from neurohw.hdl.parallel import logic
from neurohw.hdl.parallel.graph import FALSE, TRUE, Bit, Graph, Multiplier
from neurohw.hdl.parallel.heap import add_modulo, bit_price, split
from neurohw.hdl.parallel.sums import Sum, csd_digits
from neurohw.hdl.rtl_builder import shape_of
from neurohw.netlist import Rounding
from neurohw.netlist.values import Array

TABLE_BITS = 7
"""A function of this many bits or fewer is also tried as a plain table."""

Function = Callable[[Array], Array]


def _table(graph: Graph, value: Sum, function: Function, width: int) -> list[Bit]:
    address, values, can_occur = value.cases()
    return logic.tabulate(graph, address, function(values), can_occur, width)


def _table_or(graph: Graph, value: Sum, function: Function, width: int, way: Callable[[], list[Bit]]) -> list[Bit]:
    """The low bits of `function(value)`: from `way`, or from a table where that is smaller."""
    if len(value.weights) > TABLE_BITS:
        return way()
    table = partial(_table, graph, value, function, width)
    return table() if len(value.weights) <= graph.lut_inputs else logic.cheapest(graph, table, way)


def to_bits(graph: Graph, value: Sum, offset: int, width: int) -> list[Bit]:
    """The low `width` bits of `value - offset`."""
    if value.word is not None and value.offset == offset:
        return (value.word + [FALSE] * width)[:width]
    value = value.plus(-offset)
    return _table_or(graph, value, lambda values: values, width, lambda: add_modulo(graph, value, width))


def _binary(graph: Graph, value: Sum, alignment: int) -> tuple[list[Bit], int]:
    """The bits of the value less an offset, and that offset, which is a multiple of `2**alignment`."""
    if value.word is not None and value.offset % (1 << alignment) == 0:
        return value.word, value.offset
    # Starting from the heap's own constant saves adding one, unless that costs a bit more.
    offset, tightest = (start >> alignment << alignment for start in (value.heap()[1], value.low))
    width = (value.high - tightest).bit_length()
    if (value.high - offset).bit_length() > width:
        offset = tightest
    return to_bits(graph, value, offset, width), offset


def to_word(graph: Graph, value: Sum, alignment: int = 0) -> Sum:
    """The same value added up, so that its low `alignment` bits can be read off."""
    return Sum.of_word(*_binary(graph, value, alignment), value.bounds)


def take_bits(graph: Graph, value: Sum, start: int, stop: int | None) -> Sum:
    """`value >> start`; with `stop`, only the bits below that place."""
    if stop is not None:
        return Sum.of_word(to_bits(graph, value, value.offset >> stop << stop, stop)[start:])
    bits, offset = _binary(graph, value, start)
    return Sum.of_word(bits[start:], offset >> start, (value.low >> start, value.high >> start))


def _without_low_bits(value: Sum, level: int) -> tuple[Sum, int]:
    """An equal comparison without the low bits that cannot tip it."""
    weights = value.weights
    level = level - value.offset
    low = value.low - value.offset
    high = value.high - value.offset
    while weights and sum(weight & 1 for weight in weights.values()) + level % 2 <= 1:
        weights = {bit: weight >> 1 for bit, weight in weights.items() if weight > 1}
        level = level + 1 >> 1
        low = low >> 1
        high = high >> 1
    return Sum(weights, 0, low, high), level


def at_least(graph: Graph, value: Sum, level: int) -> Bit:
    if not value.low < level <= value.high:
        return TRUE if level <= value.low else FALSE
    value, level = _without_low_bits(value, level)
    lightest = min(value.weights.values())
    if level <= lightest:
        return logic.any_of(graph, value.weights)
    if level > sum(value.weights.values()) - lightest:
        return logic.all_of(graph, value.weights)
    if value.word is not None:
        return logic.reaches(graph, value.word, level)

    def by_adding() -> list[Bit]:
        # With the level moved to a power of two, only the carries out of the low columns matter.
        alignment = max(level - value.heap()[1] - 1, value.high - level).bit_length()
        _, top = split(graph, value.plus(-level), 0, alignment, graph.lut_inputs)
        return [at_least(graph, top, 0)]

    return _table_or(graph, value, lambda values: values >= level, 1, by_adding)[0]


def count_levels(graph: Graph, value: Sum, levels: Array) -> Sum:
    """How many of the rising `levels` the value reaches."""
    least, most = np.searchsorted(levels, value.bounds, side="right").tolist()
    open_levels = levels[least:most].tolist()
    if len(set(open_levels)) <= 1:
        return Sum.of([(at_least(graph, value, level), len(open_levels)) for level in open_levels[:1]], least)
    if len(value.weights) > graph.lut_inputs:
        value = to_word(graph, value)
    # A count from zero suits later shifts and ports, where it is no wider.
    offset = 0 if most.bit_length() == (most - least).bit_length() else least
    width = (most - offset).bit_length()

    def by_comparing() -> list[Bit]:
        # Counting up, a bit flips at each multiple of its weight.
        reached = [TRUE] * (least - offset) + [at_least(graph, value, level) for level in open_levels]
        return [logic.parity(graph, reached[(1 << place) - 1 :: 1 << place]) for place in range(width)]

    ways: list[Callable[[], list[Bit]]] = [by_comparing]
    if 1 << len(value.weights) <= len(open_levels) << TABLE_BITS:
        ways.append(partial(_table, graph, value, lambda x: np.searchsorted(levels, x, side="right") - offset, width))
    return Sum.of_word(logic.cheapest(graph, *ways), offset, (least, most))


def look_up(graph: Graph, value: Sum, table: Array, first: int) -> Sum:
    if len(value.weights) > graph.lut_inputs:
        value = to_word(graph, value)
    needed = (value.high - value.low).bit_length()
    if len(value.weights) > needed + graph.lut_inputs:
        value = Sum.of_word(to_bits(graph, value, value.low, needed), value.low, value.bounds)
    reached = table[value.low - first : value.high - first + 1]
    bounds = int(reached.min()), int(reached.max())
    offset, width = plain_code(*bounds)
    graph.table_bits[graph.cell] += len(reached) * width
    return Sum.of_word(_table(graph, value, lambda values: table[values - first] - offset, width), offset, bounds)


def truth_table(graph: Graph, pins: Sequence[Sum], table: Array) -> Sum:
    address = [at_least(graph, pin, 1) for pin in pins]
    bounds = int(table.min()), int(table.max())
    offset, width = plain_code(*bounds)
    return Sum.of_word(logic.tabulate(graph, address, table - offset, np.ones(len(table), bool), width), offset, bounds)


def plain_code(low: int, high: int) -> tuple[int, int]:
    """The offset and width of the narrowest code for a range: unsigned or two's complement where those fit."""
    width = (high - low).bit_length()
    offsets = 0, -(1 << width >> 1), low
    return next(offset for offset in offsets if offset <= low and high - offset < 1 << width), width


def _nudged(graph: Graph, value: Sum, shift: int, rounding: Rounding) -> Sum:
    """The value plus what turns the rounding into a floor."""
    step = 1 << shift
    if not shift or rounding is Rounding.FLOOR:
        return value
    if rounding is Rounding.HALF_EVEN:
        value = to_word(graph, value, shift + 1)
        is_odd = to_bits(graph, value, 0, shift + 1)[shift]
        return Sum.combine([(value, 1), (Sum.of_word([is_odd]), 1)], step // 2 - 1)
    # The other modes add one constant to negative values and one to the rest.
    below, above = {
        Rounding.CEILING: (step - 1, step - 1),
        Rounding.HALF_UP: (step // 2, step // 2),
        Rounding.TOWARD_ZERO: (step - 1, 0),
        Rounding.HALF_AWAY: (step // 2 - 1, step // 2),
    }[rounding]
    if below == above or value.high < 0 or value.low >= 0:
        return value.plus(below if value.high < 0 else above)
    value = to_word(graph, value, (value.high - value.low).bit_length() - 1)
    return Sum.combine([(value, 1), (Sum.of_word([at_least(graph, value, 0)]), above - below)], below)


def narrow(graph: Graph, value: Sum, shift: int, low: int, high: int, rounding: Rounding) -> Sum:
    def rounded(values: Array) -> Array:
        return rounding.shift_right(values, np.array(shift))

    least, most = rounded(np.array(value.bounds)).tolist()
    bounds = min(max(least, low), high), min(max(most, low), high)
    if bounds[0] == bounds[1]:
        return Sum.constant(bounds[0])
    if low <= least and most <= high and not shift:
        return value
    if low <= least and most <= high:
        return take_bits(graph, _nudged(graph, value, shift, rounding), shift, None).within(*bounds)
    offset, width = plain_code(*bounds)
    if value.word is not None and rounding is Rounding.FLOOR:
        offset = _nearest_offset(value.offset >> shift, *bounds, offset)

    def by_clamping() -> list[Bit]:
        return _clamp(graph, _nudged(graph, value, shift, rounding), shift, bounds, offset, width)

    bits = _table_or(graph, value, lambda values: rounded(values).clip(*bounds) - offset, width, by_clamping)
    return Sum.of_word(bits, offset, bounds)


def _nearest_offset(origin: int, low: int, high: int, preferred: int) -> int:
    """The offset for a range that shares most low bits with `origin`: those need no adder."""
    width = (high - low).bit_length()
    for place in range(width, 0, -1):
        offset = low - (low - origin) % (1 << place)
        if (preferred - origin) % (1 << place) == 0:
            break
        if high - offset < 1 << width:
            return offset
    return preferred


def _clamp(graph: Graph, value: Sum, shift: int, bounds: tuple[int, int], offset: int, width: int) -> list[Bit]:
    """The bits of `value >> shift`, held within `bounds`, less `offset`."""
    low, high = (bound - offset for bound in bounds)
    # Each output bit is then one LUT of a sum bit and the two bits left above.
    bits, top = split(graph, value.plus(-offset << shift), shift + width, shift + width, loose=2)
    bits = bits[shift:]

    def reaches(level: int) -> Bit:
        if not value.low < level + offset << shift <= value.high:
            return TRUE if level + offset << shift <= value.low else FALSE
        if level in (0, 1 << width):
            return at_least(graph, top, level >> width)
        return logic.mux(graph, logic.reaches(graph, bits, level), at_least(graph, top, 0), at_least(graph, top, 1))

    flags = reaches(low), reaches(high + 1)
    return [
        graph.lut(_CLAMPS[low >> place & 1][high >> place & 1], bit, *flags, spare=2) for place, bit in enumerate(bits)
    ]


_CLAMPS = [[0b1000 | 0b11 * low | 0xF0 * high for high in (0, 1)] for low in (0, 1)]
"""By the bit of the low limit and of the high limit: the table of (bit, not too low, too high)."""


def multiply(graph: Graph, a: Sum, b: Sum) -> Sum:
    """A square needs half the products, as equal ones are built once and their weights add up."""
    if not a.weights or not b.weights:
        return Sum.combine([(a, b.offset) if a.weights else (b, a.offset)])
    if _pays_for_dsp(graph, a, b):
        return _multiply_in_dsp(graph, a, b)
    first = _factor(graph, a)
    second = first if b is a else _factor(graph, b)
    return Sum.of(((logic.both(graph, p, q), v * w) for p, v in first for q, w in second), 0)


def _pays_for_dsp(graph: Graph, a: Sum, b: Sum) -> bool:
    """In logic, each pair of bits costs an AND and a bit in a heap. A block's product still has its own bits."""
    family = graph.family
    m, n = ((each.high - each.low).bit_length() for each in (a, b))
    blocks = family.dsp_blocks(shape_of(*a.bounds).width, shape_of(*b.bounds).width)
    saved = bit_price(family.has_dual_luts) * (m * n * (1 if b is a else 2) - m - n)
    return blocks > 0 and saved >= blocks * family.dsp_price


def _multiply_in_dsp(graph: Graph, a: Sum, b: Sum) -> Sum:
    shapes = (shape_of(*a.bounds), shape_of(*b.bounds))
    corners = [p * q for p in a.bounds for q in b.bounds]
    first = to_bits(graph, a, 0, shapes[0].width)
    second = first if b is a else to_bits(graph, b, 0, shapes[1].width)
    shape = shape_of(min(corners), max(corners))
    *bits, top = graph.add(Multiplier(graph.name, first + second, shapes), shape.width).outputs
    return Sum.of_word([*bits, top ^ shape.signed], -shape.signed << len(bits), (min(corners), max(corners)))


def _factor(graph: Graph, value: Sum) -> list[tuple[Bit, int]]:
    """Terms that add up to the value. Its offset is one of them, made short by a negative top bit where that helps."""
    value = to_word(graph, value)
    if len(csd_digits(value.offset)) > 1:
        value = to_word(graph, value, (value.high - value.low).bit_length() - 1)
    *terms, (top, weight) = sorted(value.weights.items(), key=lambda term: term[1]) or [(FALSE, 0)]
    if len(csd_digits(value.offset + weight)) < len(csd_digits(value.offset)):
        return [*terms, (top ^ 1, -weight), (TRUE, value.offset + weight)]
    return [*terms, (top, weight), (TRUE, value.offset)]


def _common_code(graph: Graph, values: Sequence[Sum]) -> list[Sum]:
    """The values as words with one offset."""
    low = min(value.low for value in values)
    high = max(value.high for value in values)
    offset, width = _shared_offset(values, low, high)
    return [Sum.of_word(to_bits(graph, value, offset, width), offset, value.bounds) for value in values]


def _shared_offset(values: Sequence[Sum], low: int, high: int) -> tuple[int, int]:
    """An offset and a width for the range; the offset of one of `values` if that is no wider."""
    offset, width = plain_code(low, high)
    own = (value.offset for value in values if value.weights and value.word is not None)
    return next((start for start in own if start <= low and high - start < 1 << width), offset), width


def choose(graph: Graph, condition: Bit, if_true: Sum, if_false: Sum) -> Sum:
    if condition <= TRUE:
        return if_true if condition else if_false
    bounds = min(if_true.low, if_false.low), max(if_true.high, if_false.high)
    offset, width = _shared_offset((if_true, if_false), *bounds)
    pairs = zip(to_bits(graph, if_true, offset, width), to_bits(graph, if_false, offset, width), strict=True)
    return Sum.of_word([logic.mux(graph, condition, *pair) for pair in pairs], offset, bounds)


def largest(graph: Graph, values: Sequence[Sum], *, wants_index: bool) -> Sum:
    """The largest value or its lowest index, by a comparator tree. Values that can never win do not enter."""
    floor = max(value.low for value in values)
    sure = next(index for index, value in enumerate(values) if value.low == floor)
    # A tie goes to the lowest index, so a value up to the sure one need only reach its floor.
    indices = [index for index, value in enumerate(values) if value.high >= (floor if index <= sure else floor + 1)]
    rivals = [values[index] for index in indices]
    # Two sums are compared in one heap, with no need for either in binary.
    if len(rivals) > (2 if wants_index else 1):
        rivals = _common_code(graph, rivals)
    width = indices[-1].bit_length()
    field = [
        (rival, [index >> place & 1 for place in range(width)]) for rival, index in zip(rivals, indices, strict=True)
    ]
    while len(field) > 1:
        needs_value = len(field) > 2 or not wants_index
        matches = [_match(graph, *pair, needs_value) for pair in zip(field[::2], field[1::2], strict=False)]
        field = matches + field[2 * len(matches) :]
    value, index_bits = field[0]
    return Sum.of_word(index_bits) if wants_index else value


_Entrant = tuple[Sum, list[Bit]]


def _match(graph: Graph, first: _Entrant, second: _Entrant, needs_value: bool) -> _Entrant:
    a, a_index = first
    b, b_index = second
    keeps = at_least(graph, Sum.combine([(a, 1), (b, -1)]), 0)
    index = [logic.mux(graph, keeps, *pair) for pair in zip(a_index, b_index, strict=True)]
    if not needs_value:
        return a, index
    winner = choose(graph, keeps, a, b)
    return winner.within(max(a.low, b.low), winner.high), index
