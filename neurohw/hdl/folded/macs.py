"""The passes that use the lanes: dense, sparse, binary and windowed MACs."""

from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.hdl.folded.fusion import Fusion, LiveNetlist, Step
from neurohw.hdl.folded.loops import merged, sweep
from neurohw.hdl.folded.microprogram import PACKED_BITS, PACKED_SPAN, Loop, Operation, Pass, Reduction, Span
from neurohw.netlist import ArgMax, Cell, Extremum, Mac, Window
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array, dense, per_unit


class Limits(NamedTuple):
    """The most lanes, and the most bits of weights that are read in one cycle."""

    lanes: int
    word_bits: int

    def lanes_for(self, rows: int, taps: int, weight_bits: int, *, evenly: bool = False) -> int:
        """The fewest lanes that take the fewest rounds. Results leave one a cycle, so lanes never outnumber taps."""
        most = max(1, min(self.lanes, self.word_bits // weight_bits, taps, rows))
        if evenly:
            return max(count for count in range(1, most + 1) if rows % count == 0)
        return _rounds(rows, _rounds(rows, most))


def _rounds(count: int, at_once: int) -> int:
    return -(-count // at_once)


def weight_bits(cell: Mac) -> int:
    return width_of(min(cell.weights.min(), -2), cell.weights.max())


def is_binary(cell: Cell, graph: LiveNetlist) -> bool:
    """Whether XNOR and a count of ones can stand in for the products. A window packs its channels into words."""
    if not isinstance(cell, Mac) or cell.weights.shape[1] < 2 * PACKED_BITS:
        return False
    low, high = graph.span(cell.inputs[0])
    if (window := cell.window) is not None:
        if window.input_shape[0] // window.groups % PACKED_BITS:
            return False
        if any(window.pads):
            low, high = min(low, int(cell.padding)), max(high, int(cell.padding))
    return low >= 0 and high <= 1 and (abs(cell.weights) == 1).sum() == prod(cell.weights.shape)


def in_blocks(weights: Array, lanes: int) -> Array:
    """Words of shape (block and tap, lane). Spare lanes repeat the last row, so that they never win an arg max."""
    rows = np.minimum(np.arange(_rounds(len(weights), lanes) * lanes), len(weights) - 1)
    return weights[rows].reshape(-1, lanes, weights.shape[1]).swapaxes(1, 2).reshape(-1, lanes)


def _without_zero_columns(weights: Any, lanes: int) -> tuple[Array, Array] | None:
    """For each block of rows its own columns and their words, if that at least halves the work."""
    rows, fan_in = weights.shape
    if 2 * (weights != 0).sum() > rows * fan_in:
        return None
    matrix = sparse.csr_array(weights)
    blocks = [matrix[np.minimum(np.arange(start, start + lanes), rows - 1)] for start in range(0, rows, lanes)]
    used = [np.unique(block.indices) for block in blocks]
    taps = max(lanes, *map(len, used))
    if 2 * taps > fan_in:
        return None
    columns, words = np.zeros((len(blocks), taps), np.int64), np.zeros((len(blocks), taps, lanes), np.int64)
    for index, (block, own) in enumerate(zip(blocks, used, strict=True)):
        columns[index, : len(own)], words[index, : len(own)] = own, block[:, own].toarray().T
    return columns, words.reshape(-1, lanes)


def _dense_pass(
    fusion: Fusion, operation: Operation, addresses: Array, words: Array, bits: int, bias: Array, useful_macs: int
) -> Pass:
    """`addresses` has the shape (block, tap), or (1, tap) if all blocks read the same."""
    taps, lanes = addresses.shape[1], words.shape[1]
    blocks = len(words) // taps
    requantisation = fusion.requantisation(bias, blocks * lanes - len(bias))
    reader = fusion.graph.only_reader(fusion.end)
    if picks_class := isinstance(reader, ArgMax):
        fusion.absorb_with_reshapes(reader)
    block = Loop(blocks, {"weight": taps, "row": lanes, "target": 0 if picks_class else lanes})
    (around, inside), start, gather = sweep(addresses, [block, Loop(taps, {"weight": 1})])
    return Pass(
        operation,
        taps=merged(inside),
        pool=merged(around) if picks_class else (),
        outer=() if picks_class else merged(around),
        starts={"source": start},
        operands=fusion.graph.span(fusion.graph.netlist.drivers[fusion.head].inputs[0]),
        requantisation=requantisation,
        result=fusion.graph.span(fusion.end),
        reduction=Reduction.ARGMAX if picks_class else Reduction.NONE,
        gather=gather,
        weights=words,
        weight_bits=bits,
        lane_stride=0 if picks_class else 1,
        useful_macs=useful_macs,
    )


def dense_pass(cell: Mac, fusion: Fusion, addresses: Array, limits: Limits) -> Pass:
    rows, fan_in = cell.weights.shape
    bits = weight_bits(cell)
    lanes = limits.lanes_for(rows, fan_in, bits)
    if (thinned := _without_zero_columns(cell.weights, lanes)) is not None:
        columns, words = thinned
        useful_macs = int((cell.weights != 0).sum())
    else:
        columns, words, useful_macs = np.arange(fan_in)[None], in_blocks(dense(cell.weights), lanes), rows * fan_in
    return _dense_pass(fusion, Operation.MAC, addresses[columns], words, bits, per_unit(cell.bias, rows), useful_macs)


def terms_by_channel(cell: Mac) -> tuple[Array, Array, Array] | None:
    """For a sum of maps, such as a residual: the columns of each unit, and the weights and the bias of each channel."""
    if cell.shape is None or not sparse.issparse(cell.weights):
        return None
    matrix, channels = sparse.csr_array(cell.weights).sorted_indices(), cell.shape[0]
    counts = np.diff(matrix.indptr)
    if not counts.all() or np.ptp(counts):
        return None
    weights, bias = matrix.data.reshape(channels, -1, counts[0]), per_unit(cell.bias, len(counts)).reshape(channels, -1)
    if np.ptp(weights, axis=1).any() or np.ptp(bias, axis=1).any():
        return None
    return matrix.indices.reshape(len(counts), -1), weights[:, 0], bias[:, 0]


def summing_pass(cell: Mac, fusion: Fusion, addresses: Array, weights: Array, bias: Array) -> Pass:
    """A sum of maps on one lane, which stores each channel's weights once. `addresses` has the shape (unit, term)."""
    channels, taps = weights.shape
    places, requantisation = len(addresses) // channels, fusion.requantisation(bias)
    axes = [
        Loop(channels, {"weight": taps, "row": 1, "target": places}),
        Loop(places, {"target": 1}),
        Loop(taps, {"weight": 1}),
    ]
    (each, positions, inner), start, gather = sweep(addresses.reshape(channels, places, taps), axes)
    return Pass(
        Operation.MAC,
        taps=merged(inner),
        pool=(),
        outer=merged(positions + each),
        starts={"source": start},
        operands=fusion.graph.span(cell.inputs[0]),
        requantisation=requantisation,
        result=requantisation.result,
        gather=gather,
        weights=weights.reshape(-1, 1),
        weight_bits=weight_bits(cell),
        useful_macs=addresses.size,
    )


def _as_matches(cell: Mac) -> tuple[Array, Array]:
    """With bits x and signs w, the sum of w x is the count of places where x = [w > 0], less that of negative w."""
    signs = dense(cell.weights) > 0
    return signs, per_unit(cell.bias, len(signs)) - (~signs).sum(axis=1)


def binary_pass(cell: Mac, fusion: Fusion, words: Array, limits: Limits) -> Pass:
    signs, bias = _as_matches(cell)
    # The spare bits of the last operand word are zero, so ones in the weights keep them from counting.
    padded = np.pad(signs, [(0, 0), (0, -signs.shape[1] % PACKED_BITS)], constant_values=True)
    weights = padded.reshape(len(signs), -1, PACKED_BITS) @ (1 << np.arange(PACKED_BITS))
    lanes = limits.lanes_for(len(weights), weights.shape[1], PACKED_BITS)
    made = _dense_pass(fusion, Operation.XNOR, words[None], in_blocks(weights, lanes), PACKED_BITS, bias, signs.size)
    return replace(made, operands=PACKED_SPAN)


def by_channel_words(values: Array, channels: int) -> Array:
    """Maps of `channels` along the last axis, as (..., word, place, bit) with a channel in each bit."""
    return values.reshape(*values.shape[:-1], channels // PACKED_BITS, PACKED_BITS, -1).swapaxes(-1, -2)


def binary_windowed_pass(cell: Mac, window: Window, fusion: Fusion, words: Array, limits: Limits) -> Pass:
    """A convolution of words, which are laid out as `by_channel_words` has them."""
    (signs, bias), (channels, *places) = _as_matches(cell), window.input_shape
    weights = by_channel_words(signs, channels // window.groups) @ (1 << np.arange(PACKED_BITS))
    window = window.replace(input_shape=(channels // PACKED_BITS, *places))
    padding = PACKED_SPAN.high * (cell.padding > 0)
    packed = cell.replace(weights=weights.reshape(len(signs), -1), bias=bias, window=window, padding=padding)
    made = windowed_pass(packed, window, fusion, words, limits, bits=PACKED_BITS)
    return replace(made, operation=Operation.XNOR, operands=PACKED_SPAN, useful_macs=PACKED_BITS * made.useful_macs)


def is_average(cell: Step | None) -> bool:
    """Whether the cell weighs all the values in a window of each channel alike."""
    if not isinstance(cell, Mac) or cell.window is None or cell.window.fan_in == 1:
        return False
    kernels = dense(cell.weights)
    return len(kernels) == cell.window.groups == cell.window.input_shape[0] and bool((kernels == kernels[:, :1]).all())


def _is_worth_fusing(pool: Window) -> bool:
    """Windows that overlap repeat the convolution's work, which does not pay if padding keeps the map as large."""
    return bool(pool.taps.min() >= 0) or prod(pool.positions) < prod(pool.input_shape[1:])


def _pool_padding(fusion: Fusion, reduction: Reduction, members: Span) -> int:
    """What a pooling takes for a place beyond the edge: an average's own padding, or a value that never wins."""
    if reduction is Reduction.SUM and isinstance(average := fusion.graph.only_reader(fusion.end), Mac):
        return int(average.padding)
    return members.low if reduction is Reduction.MAX else members.high


def _pooling(fusion: Fusion, shape: tuple[int, ...]) -> tuple[Window, Reduction]:
    """The pooling that reads a convolution's results, or one of single values. The fusion absorbs an extremum."""
    cell = fusion.graph.only_reader(fusion.end)
    window = getattr(cell, "window", None)
    if isinstance(cell, Extremum) and cell.span == prod(shape[1:]):
        window = Window(input_shape=shape, kernel=shape[1:], groups=shape[0])
    if window is not None and (window.input_shape, window.groups) == (shape, shape[0]) and _is_worth_fusing(window):
        if isinstance(cell, Extremum):
            fusion.absorb_with_reshapes(cell)
            return window, Reduction.MAX if cell.largest else Reduction.MIN
        if is_average(cell):
            return window, Reduction.SUM
    return Window(input_shape=shape, kernel=(1,) * (len(shape) - 1), groups=shape[0]), Reduction.NONE


def along(moves: dict[str, int], count: int, step: int, **others: int) -> Loop:
    return Loop(count, {track: step * move for track, move in moves.items()} | others)


def windowed_pass(cell: Mac, window: Window, fusion: Fusion, addresses: Array, limits: Limits, bits: int = 0) -> Pass:
    """Lanes are output channels. With an average pooling, the pass gives the sums over its windows."""
    rows, fan_in = cell.weights.shape
    bits, group_rows = bits or weight_bits(cell), rows // window.groups
    lanes = limits.lanes_for(group_rows, fan_in, bits, evenly=window.groups > 1)
    blocks = _rounds(group_rows, lanes)
    requantisation = fusion.requantisation(per_unit(cell.bias, rows), blocks * lanes - group_rows)
    pool, reduction = _pooling(fusion, (rows, *window.positions))
    result, is_padded = fusion.graph.span(fusion.end), bool(pool.taps.min() < 0)
    pool_padding = _pool_padding(fusion, reduction, requantisation.result)
    if reduction is Reduction.SUM:
        result = Span.covering([result, *[Span(pool_padding, pool_padding)] * is_padded])
        result = Span(result.low * pool.fan_in, result.high * pool.fan_in)

    # A view of the input that is not one run of addresses needs a table.
    is_run = np.array_equal(addresses, addresses[0] + np.arange(len(addresses)))
    starts, sizes, pool_sizes = {"source": int(addresses[0]) if is_run else 0}, {}, {}
    axes = len(window.kernel)
    taps, members, positions = [], [], []
    for axis in reversed(range(axes)):
        pitch = prod(window.input_shape[axis + 2 :])
        moves, stride = {"source": pitch}, window.strides[axis]
        margin = window.pads[axis] + pool.pads[axis] * stride
        starts["source"] -= margin * pitch
        if window.pads[axis] or window.pads[axes + axis]:
            name = f"axis{axes - 1 - axis}"
            moves[name], starts[name], sizes[name] = 1, -margin, window.input_shape[axis + 1]
        pool_moves = {track: stride * move for track, move in moves.items()}
        if is_padded and (pool.pads[axis] or pool.pads[axes + axis]):
            name = f"pool{axes - 1 - axis}"
            pool_moves[name], starts[name], pool_sizes[name] = 1, -pool.pads[axis], window.positions[axis]
        taps.append(along(moves, window.kernel[axis], window.dilations[axis], weight=prod(window.kernel[axis + 1 :])))
        members.append(along(pool_moves, pool.kernel[axis], pool.dilations[axis]))
        positions.append(
            along(pool_moves, pool.positions[axis], pool.strides[axis], target=prod(pool.positions[axis + 1 :]))
        )
    plane, channels, area = prod(window.input_shape[1:]), window.input_shape[0] // window.groups, prod(pool.positions)
    block = {"weight": fan_in, "row": lanes, "target": lanes * area}
    group = {track: blocks * stride for track, stride in block.items()} | {"source": channels * plane}
    return Pass(
        Operation.MAC,
        taps=merged([*taps, Loop(channels, {"source": plane, "weight": prod(window.kernel)})]),
        pool=merged(members),
        outer=merged([*positions, Loop(blocks, block), Loop(window.groups, group)]),
        starts=starts,
        operands=Span.covering([fusion.graph.span(cell.inputs[0]), *[Span(int(cell.padding), 0)] * bool(sizes)]),
        requantisation=requantisation,
        result=result,
        reduction=reduction,
        gather=None if is_run else addresses,
        sizes=sizes,
        padding=int(cell.padding),
        pool_sizes=pool_sizes,
        pool_padding=pool_padding,
        weights=in_blocks(dense(cell.weights), lanes),
        weight_bits=bits,
        lane_stride=area,
        useful_macs=rows * fan_in * int((pool.taps[0] >= 0).sum()),
    )
