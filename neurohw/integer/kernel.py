"""The compiled interpreter behind the bit-exact simulator.

Memory has a row for each live value, and a row holds one lane for each sample. Rows are handled as LLVM
vectors, which keeps a sum in registers on any processor. Numba's cache only watches this file, so all that
the kernel calls is defined here.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from neurohw.netlist.values import Array

ROW_BYTES = 256
_TILE = 8
SUMS_AT_ONCE = 4
_PREFETCH_BYTES = 1 << 14

# Numba's own annotation counts the typing context as an argument of the call.
intrinsic: Any = numba.extending.intrinsic


class Op(IntEnum):
    """What the units of a bank do. A unit has a target row, a constant, and terms of a source row and a number."""

    SUM = 0  # constant + number * source + ...
    NARROW = 1  # The numbers are: probe, extra, shift, low, high; the constant is the nudge.
    COUNT = 2  # How many sources exceed their numbers.
    PRODUCT = 3
    MAX = 4
    MIN = 5
    ARGMAX = 6
    CHOOSE = 7
    LOOKUP = 8  # tables[constant + source]
    DELAY = 9  # Lanes are time steps. The sources are the value, the register and perhaps an enable.
    REPEAT = 10  # Go back until the source is set in every lane, for at most `constant` passes.
    PICK = 11  # The source whose place is the number of the pass.
    PLACE = 12  # Copy the first source over the one, among the others, whose place is the number of the pass.
    LAYER = 13  # Sums in runs that read the sources of their first unit, each with its own row of weights in `tables`.
    RESCALE = 14  # In 64 bits. The constant is the place of its parameters in `wide`, in the order of `_rescaled`.
    PAIRED_LAYER = 15  # A layer in which each source and each weight of 32 bits holds two of 16.


class _Lanes(types.Type):
    """One row of memory. A one-dimensional memory has a single lane."""

    def __init__(self, memory: Any) -> None:
        self.element = memory.dtype
        self.count = ROW_BYTES * 8 // self.element.bitwidth if memory.ndim == 2 else 1
        self.llvm = ir.VectorType(ir.IntType(self.element.bitwidth), self.count)
        super().__init__(f"Lanes({self.count} x {self.element})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.llvm)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _Lanes(signature.args[0]).llvm.as_pointer()), [row])


@intrinsic
def _lane_count(typing: Any, memory: Any) -> Any:
    return types.intp(memory), lambda context, *_: context.get_constant(types.intp, _Lanes(memory).count)


@intrinsic
def _load(typing: Any, memory: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=1)

    return _Lanes(memory)(memory, row), emit


@intrinsic
def _store(typing: Any, memory: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=1)

    return types.void(memory, row, value), emit


@intrinsic
def _fill(typing: Any, memory: Any, number: Any) -> Any:
    """`number` in every lane, wrapped to the memory's type."""
    lanes = _Lanes(memory)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.cast(builder, arguments[1], number, lanes.element)
        first = builder.insert_element(lanes.llvm(None), element, cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes.count)(None))

    return lanes(memory, number), emit


def _lanewise(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, arguments: emit(builder, *arguments)

    return operation


_add = _lanewise(ir.IRBuilder.add)
_multiply = _lanewise(ir.IRBuilder.mul)
_and = _lanewise(ir.IRBuilder.and_)
_shift_right = _lanewise(ir.IRBuilder.ashr)
_max = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))
_min = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))


@_lanewise
def _multiply_pairs(builder: Any, a: Any, b: Any) -> Any:
    """The product of the low halves plus that of the high ones, in the form that LLVM makes one instruction of."""
    count = a.type.count
    if a.type.element.width != 32:
        # No program of another type has pairs, but one source serves all types.
        return a
    halves = ir.VectorType(ir.IntType(16), 2 * count)
    products = builder.mul(
        *(builder.sext(builder.bitcast(x, halves), ir.VectorType(a.type.element, 2 * count)) for x in (a, b))
    )
    places = [ir.VectorType(cgutils.int32_t, count)(list(range(first, 2 * count, 2))) for first in (0, 1)]
    return builder.add(*(builder.shuffle_vector(products, products, each) for each in places))


@intrinsic
def _if_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *arguments[:2]), *arguments[2:])

    return a(a, b, then, otherwise), emit


@intrinsic
def _rescaled(typing: Any, a: Any, b: Any, wide: Any, place: Any) -> Any:
    """What a rescale cell makes of two rows. Its nudge holds the zero point, and the half for rounding."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(64), a.count)
        data = builder.gep(context.make_array(wide)(context, builder, arguments[2]).data, [arguments[3]])

        def parameter(index: int) -> Any:
            number = builder.load(builder.gep(data, [cgutils.int32_t(index)]))
            first = builder.insert_element(vector(None), number, cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, a.count)(None))

        def resized(cast: Callable[..., Any], value: Any, kind: Any) -> Any:
            return value if value.type == kind else cast(value, kind)

        gain_a, gain_b, total, drop, nudge, shift, low, high = map(parameter, range(8))
        for row, gain in zip(arguments, (gain_a, gain_b), strict=False):
            total = builder.add(total, builder.mul(resized(builder.sext, row, vector), gain))
        nudge = builder.select(builder.icmp_signed("<", total, vector(None)), builder.sub(nudge, drop), nudge)
        result = builder.ashr(builder.add(total, nudge), shift)
        result = builder.select(builder.icmp_signed("<", result, low), low, result)
        result = builder.select(builder.icmp_signed(">", result, high), high, result)
        return resized(builder.trunc, result, a.llvm)

    return a(a, b, wide, types.int64), emit


def _prefetch(builder: Any, pointer: Any) -> None:
    """Ask for later codes to be brought into the second-level cache. An address past the end is harmless."""
    word = cgutils.int32_t
    address = cgutils.voidptr_t
    kind = ir.FunctionType(ir.VoidType(), [address, word, word, word])
    ahead = builder.gep(builder.bitcast(pointer, address), [word(_PREFETCH_BYTES)])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [ahead, *map(word, (0, 2, 1))]
    )


@intrinsic
def _copy_tile(typing: Any, source: Any, target: Any, low: Any, high: Any) -> Any:
    """Copy a square of codes with its rows turned into columns, and give non-zero if one is out of range.

    A port's range is a power of two in size, so one comparison serves a whole column.
    Each argument is an array, the place of the first element, and the elements from one line to the next.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lines(place: int) -> Iterator[Any]:
            array, start, stride = cgutils.unpack_tuple(builder, arguments[place])
            data = context.make_array(signature.args[place][0])(context, builder, array).data
            for line in range(_TILE):
                pointer = builder.gep(data, [builder.add(start, builder.mul(stride, stride.type(line)))])
                yield builder.bitcast(pointer, ir.VectorType(data.type.pointee, _TILE).as_pointer())

        def shuffle(a: Any, b: Any, order: range) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(order))(list(order)))

        rows = [builder.load(pointer, align=1) for pointer in lines(0)]
        for pointer in lines(0):
            _prefetch(builder, pointer)
        least, most = (builder.load(next(lines(place)), align=1) for place in (2, 3))
        parts = [builder.trunc(row, ir.VectorType(ir.IntType(target[0].dtype.bitwidth), _TILE)) for row in rows]
        while len(parts) > 1:
            parts = [shuffle(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        for column, pointer in enumerate(lines(1)):
            builder.store(shuffle(parts[0], parts[0], range(column, _TILE**2, _TILE)), pointer, align=1)
        bits = reduce(builder.or_, (builder.sub(row, least) for row in rows))
        span = builder.sub(most, least)
        return builder.bitcast(builder.icmp_unsigned(">", bits, span), ir.IntType(_TILE))

    return types.uint8(source, target, low, high), emit


# Nothing here allocates, so reference counts on the arrays would only cost time in every step.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_helper = numba.njit(**_OPTIONS, **_INLINED)


@_helper
def _read_codes(program: Any, memory: Array, flat: Array, codes: Array, base: int, used: int, step: int) -> bool:
    """Put `used` samples from `base` on into the input rows. Gives false if a code is out of range."""
    first_input, _, low, high = program[7:11]
    lanes = _lane_count(memory)
    steps = codes.shape[1]
    columns = codes.shape[2]
    outside = 0
    tiled = used - used % _TILE if columns >= _TILE else 0
    for lane in range(0, tiled, _TILE):
        for column in range(0, columns, _TILE):
            left = min(column, columns - _TILE)
            square = codes, ((base + lane) * steps + step) * columns + left, steps * columns
            rows = flat, (first_input + left) * lanes + lane, lanes
            outside |= _copy_tile(square, rows, (low, left, lanes), (high, left, lanes))
    for column in range(columns if tiled < lanes else 0):
        for lane in range(tiled, lanes):
            # Spare lanes repeat the last sample, so that every value stays in its range.
            code = codes[numba.uint64(base + min(lane, used - 1)), step, column]
            outside |= (code < low[column]) | (code > high[column])
            flat[numba.uint64((first_input + column) * lanes + lane)] = code
    return not outside


@_helper
def _run_vector_bank(program: Any, memory: Array, op: int, first: int, last: int) -> None:
    """The operations that treat all lanes alike."""
    _, targets, constants, starts, sources, numbers = program[:6]
    zero = _fill(memory, 0)
    if op == Op.SUM.value:
        for unit in range(first, last):
            value = _fill(memory, constants[unit])
            for term in range(starts[unit], starts[unit + 1]):
                value = _add(value, _multiply(_load(memory, sources[term]), _fill(memory, numbers[term])))
            _store(memory, targets[unit], value)
        return
    for unit in range(first, last):
        start = starts[unit]
        end = starts[unit + 1]
        value = _load(memory, sources[start])
        if op == Op.NARROW.value:
            probed = _shift_right(value, _fill(memory, numbers[start]))
            nudge = _add(_and(probed, _fill(memory, numbers[start + 1])), _fill(memory, constants[unit]))
            value = _shift_right(_add(value, nudge), _fill(memory, numbers[start + 2]))
            value = _min(_max(value, _fill(memory, numbers[start + 3])), _fill(memory, numbers[start + 4]))
        elif op == Op.COUNT.value:
            x = value
            value = zero
            for term in range(start, end):
                value = _if_above(x, _fill(memory, numbers[term]), _add(value, _fill(memory, 1)), value)
        elif op == Op.PRODUCT.value:
            value = _multiply(value, _load(memory, sources[start + 1]))
        elif op == Op.MAX.value:
            for term in range(start + 1, end):
                value = _max(value, _load(memory, sources[term]))
        elif op == Op.MIN.value:
            for term in range(start + 1, end):
                value = _min(value, _load(memory, sources[term]))
        elif op == Op.ARGMAX.value:
            best = value
            value = zero
            for term in range(start + 1, end):
                rival = _load(memory, sources[term])
                value = _if_above(rival, best, _fill(memory, term - start), value)
                best = _max(best, rival)
        else:
            value = _if_above(value, zero, _load(memory, sources[start + 1]), _load(memory, sources[start + 2]))
        _store(memory, targets[unit], value)


@_helper
def _with_term(memory: Array, total: Any, x: Any, weight: int, is_paired: bool) -> Any:
    weights = _fill(memory, weight)
    return _add(total, _multiply_pairs(x, weights) if is_paired else _multiply(x, weights))


@_helper
def _run_layer_bank(program: Any, memory: Array, first: int, last: int, layout: int, is_paired: bool) -> None:
    """From `layout` on, `wide` gives the start and the end of the weights, and the units in each run."""
    _, targets, constants, starts, sources, _, tables = program[:7]
    wide = program[11]
    row = wide[layout]
    run = wide[layout + 2]
    for leader in range(first, last, run):
        start = numba.uint64(starts[leader])
        taps = numba.uint64(starts[leader + 1]) - start
        unit = leader
        while unit + SUMS_AT_ONCE <= leader + run:
            # Each source is loaded once for all four.
            a = _fill(memory, constants[unit])
            b = _fill(memory, constants[unit + 1])
            c = _fill(memory, constants[unit + 2])
            d = _fill(memory, constants[unit + 3])
            for tap in range(taps):
                x = _load(memory, sources[start + tap])
                place = numba.uint64(row) + tap
                a = _with_term(memory, a, x, tables[place], is_paired)
                b = _with_term(memory, b, x, tables[place + taps], is_paired)
                c = _with_term(memory, c, x, tables[place + taps + taps], is_paired)
                d = _with_term(memory, d, x, tables[place + taps + taps + taps], is_paired)
            _store(memory, targets[unit], a)
            _store(memory, targets[unit + 1], b)
            _store(memory, targets[unit + 2], c)
            _store(memory, targets[unit + 3], d)
            unit += SUMS_AT_ONCE
            row += SUMS_AT_ONCE * numba.int64(taps)
        while unit < leader + run:
            a = _fill(memory, constants[unit])
            for tap in range(taps):
                x = _load(memory, sources[start + tap])
                a = _with_term(memory, a, x, tables[numba.uint64(row) + tap], is_paired)
            _store(memory, targets[unit], a)
            unit += 1
            row += numba.int64(taps)
        if row == wide[layout + 1]:
            row = wide[layout]


@_helper
def _run_rescale_bank(program: Any, memory: Array, first: int, last: int) -> None:
    _, targets, constants, starts, sources = program[:5]
    for unit in range(first, last):
        a = _load(memory, sources[starts[unit]])
        b = _load(memory, sources[starts[unit + 1] - 1])
        _store(memory, targets[unit], _rescaled(a, b, program[11], constants[unit]))


@_helper
def _run_lane_bank(program: Any, memory: Array, flat: Array, op: int, first: int, last: int, used: int) -> None:
    """The operations that take one lane at a time."""
    _, targets, constants, starts, sources, _, tables = program[:7]
    lanes = _lane_count(memory)
    for unit in range(first, last):
        start = starts[unit]
        end = starts[unit + 1]
        source = sources[start] * lanes
        target = targets[unit] * lanes
        if op == Op.LOOKUP.value:
            offset = constants[unit]
            for lane in range(lanes):
                flat[target + lane] = tables[numba.uint64(offset + flat[source + lane])]
            continue
        register = sources[start + 1] * lanes
        enable = sources[end - 1] * lanes
        kept = flat[register]
        if end - start == 2:
            for lane in range(lanes - 1):
                flat[target + lane + 1] = flat[source + lane]
            flat[target], kept = kept, flat[source + used - 1]
        else:
            for lane in range(lanes):
                flat[target + lane] = kept
                if lane < used and flat[enable + lane] > 0:
                    kept = flat[source + lane]
        flat[register] = kept


@_helper
def _run_scan_bank(program: Any, memory: Array, op: int, first: int, last: int, done: int) -> None:
    """The operations that read or write another row in each pass, of which so many are `done`."""
    _, targets, _, starts, sources = program[:5]
    for unit in range(first, last):
        if op == Op.PICK.value:
            _store(memory, targets[unit], _load(memory, sources[starts[unit] + done]))
        else:
            _store(memory, sources[starts[unit] + 1 + done], _load(memory, sources[starts[unit]]))


@numba.njit(cache=True, nogil=True, **_OPTIONS)
def execute(
    program: Any, memory: Array, flat: Array, state: Array, codes: Array, results: Array, passes: Array
) -> bool:
    """Fill `results` from `codes`, both (lane, step, column). Gives false at a code that is out of range.

    `flat` is `memory` in one dimension. `state` is (block of lanes, register and lane); if it has one block, every
    block of lanes carries on from the one before. `passes` counts for each repeat, and starts and ends at zero.
    """
    banks, _, constants, starts, sources = program[:5]
    lanes = _lane_count(memory)
    outputs = program[8]
    for base in range(0, len(codes), lanes):
        used = min(lanes, len(codes) - base)
        held = state[min(base // lanes, len(state) - 1)]
        for place in range(len(held)):
            flat[place] = held[place]
        for step in range(codes.shape[1]):
            if not _read_codes(program, memory, flat, codes, base, used, step):
                return False
            bank = 0
            while bank < len(banks):
                op = banks[bank, 0]
                first = banks[bank, 1]
                last = banks[bank, 2]
                back = banks[bank, 3]
                bank += 1
                if op < Op.LOOKUP.value:
                    _run_vector_bank(program, memory, op, first, last)
                elif op < Op.REPEAT.value:
                    _run_lane_bank(program, memory, flat, op, first, last, used)
                elif op == Op.LAYER.value:
                    _run_layer_bank(program, memory, numba.int64(first), numba.int64(last), back, False)
                elif op == Op.PAIRED_LAYER.value:
                    _run_layer_bank(program, memory, numba.int64(first), numba.int64(last), back, True)
                elif op == Op.RESCALE.value:
                    _run_rescale_bank(program, memory, first, last)
                elif op > Op.REPEAT.value:
                    _run_scan_bank(program, memory, op, first, last, passes[back])
                else:
                    settled = True
                    for lane in range(lanes):
                        settled &= flat[sources[starts[first]] * lanes + lane] > 0
                    passes[bank] += 1
                    if settled or passes[bank] == constants[first]:
                        passes[bank] = 0
                    else:
                        bank = back
            for lane in range(used):
                for column in range(len(outputs)):
                    results[numba.uint64(base + lane), step, column] = flat[outputs[column] * lanes + lane]
        for place in range(len(held)):
            held[place] = flat[place]
    return True
