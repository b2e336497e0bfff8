"""The passes that use all the lanes: dense, sparse, binary and windowed MACs, and products of two matrices."""

from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.hdl.folded.fusion import Fusion
from neurohw.hdl.folded.graph import LiveNetlist, Step
from neurohw.hdl.folded.loops import Nest, cuts_of
from neurohw.hdl.folded.microprogram import PACKED_BITS, PACKED_SPAN, Factor, Loop, Operation, Pass, Reduction, Span
from neurohw.hdl.folded.passes import Sweep, in_blocks, with_strides
from neurohw.netlist import ArgMax, Extremum, Mac, MatMul, Reduce, Window
from neurohw.netlist.values import Array, dense, per_unit

_FEWEST_BANKED_PRODUCTS = 128
"""A smaller depthwise layer is not worth a memory for each lane."""


class LaneLimits(NamedTuple):
    """The most lanes, the most bits of weights that are read in one cycle, and the most banks of scratch memory."""

    lanes: int
    word_bits: int
    banks: int = 256

    def lanes_for(self, rows: int, taps: int, weight_bits: int, *, evenly: bool = False) -> int:
        """The fewest lanes that take the fewest rounds. Results leave one a cycle, so lanes never outnumber taps."""
        most = max(1, min(self.lanes, self.word_bits // weight_bits, taps, rows))
        if evenly:
            return max(count for count in range(1, most + 1) if rows % count == 0)
        return _rounds(rows, _rounds(rows, most))

    def banks_for(self, cell: Step, weight_bits: int) -> int:
        """The lanes of a depthwise layer that each have a bank to read from, or 1 for any other cell."""
        if not isinstance(cell, Mac) or cell.window is None:
            return 1
        rows, taps = cell.weights.shape
        is_depthwise = rows == cell.window.groups == cell.window.input_shape[0]
        if not is_depthwise or rows * taps * prod(cell.window.positions) < _FEWEST_BANKED_PRODUCTS:
            return 1
        most = max(1, min(self.lanes, self.word_bits // weight_bits, self.banks, taps))
        return min(_power_of_two_within(most), rows & -rows)

    def lanes_for_factors(self, cell: MatMul) -> int:
        """A power of two, since the low bits of a factor's address pick its bank."""
        columns = cell.shape[2]
        return _power_of_two_within(min(self.lanes, cell.depth, 2 * columns - 1))


def _rounds(count: int, at_once: int) -> int:
    return -(-count // at_once)


def _power_of_two_within(most: int) -> int:
    return 1 << most.bit_length() - 1


def is_binary(cell: Step, graph: LiveNetlist) -> bool:
    """Whether XNOR and a count of ones can stand in for the products. A window packs its channels into words."""
    if not isinstance(cell, Mac) or cell.weights.shape[1] < 2 * PACKED_BITS or graph.is_reloadable:
        return False
    low, high = graph.span(cell.inputs[0])
    window = cell.window
    if window is not None:
        if window.input_shape[0] // window.groups % PACKED_BITS:
            return False
        if any(window.pads):
            low = min(low, int(cell.padding))
            high = max(high, int(cell.padding))
    return low >= 0 and high <= 1 and (abs(cell.weights) == 1).sum() == prod(cell.weights.shape)


def as_words(weights: Array, lanes: int) -> Array:
    """Words of shape (block and tap, lane). Spare lanes have zeros."""
    padded = np.pad(weights, [(0, -len(weights) % lanes), (0, 0)])
    return padded.reshape(-1, lanes, weights.shape[1]).swapaxes(1, 2).reshape(-1, lanes)


def _without_zero_columns(weights: Any, lanes: int) -> tuple[Array, Array] | None:
    """For each block of rows its own columns and their words, if that at least halves the work."""
    rows, fan_in = weights.shape
    if 2 * (weights != 0).sum() > rows * fan_in:
        return None
    matrix = sparse.csr_array(weights)
    blocks = [matrix[start : start + lanes] for start in range(0, rows, lanes)]
    used = [np.unique(block.indices) for block in blocks]
    taps = max(lanes, *map(len, used))
    if 2 * taps > fan_in:
        return None
    columns = np.zeros((len(blocks), taps), np.int64)
    words = np.zeros((len(blocks), taps, lanes), np.int64)
    for index, (block, own) in enumerate(zip(blocks, used, strict=True)):
        columns[index, : len(own)] = own
        words[index, : len(own), : block.shape[0]] = block[:, own].toarray().T
    return columns, words.reshape(-1, lanes)


def _dense_sweep(made: Pass, fusion: Fusion, sources: Array, bias: Array) -> Sweep:
    """`sources` has the shape (block, tap), or (1, tap) if all blocks read the same. It takes in an arg max."""
    taps = sources.shape[1]
    units, by_block, last_block = in_blocks(len(bias), made.lanes)
    units = units[None, :, None, :]
    reader = fusion.graph.only_reader(fusion.end)
    blocks = [with_strides(by_block, weight=taps)]
    by_tap = [Loop(taps, {"weight": 1})]
    if isinstance(reader, ArgMax):
        fusion.absorb_with_reshapes(reader)
        made = replace(made, reduction=Reduction.ARGMAX)
        nest = Nest([], blocks, by_tap, lanes=made.lanes)
        results = np.zeros((1, 1, 1, 1), np.int64)
    else:
        nest = Nest(blocks, [], by_tap, lanes=made.lanes)
        results = units
    nest.starts.update({"weight": 0, "block": 0} if last_block else {"weight": 0})
    nest.follow("source", sources[None, :, :, None])
    return Sweep(nest, replace(made, last_block=last_block), units, results, bias)


def _reading_order(places: Array) -> Array:
    """The columns as they are numbered, or as they lie in memory if that takes fewer loops."""
    orders = [np.arange(len(places)), np.argsort(places, kind="stable")]
    return min(orders, key=lambda order: len(cuts_of(places[order]) or places))


def dense_sweep(cell: Mac, fusion: Fusion, places: Array, limits: LaneLimits, bits: int) -> Sweep:
    rows, fan_in = cell.weights.shape
    lanes = limits.lanes_for(rows, fan_in, bits)
    thinned = None if fusion.graph.is_reloadable else _without_zero_columns(cell.weights, lanes)
    if thinned is None:
        columns = _reading_order(places)[None]
        words = as_words(dense(cell.weights)[:, columns[0]], lanes)
        useful_macs = rows * fan_in
    else:
        columns, words = thinned
        useful_macs = cell.products
    operands = fusion.graph.span(cell.inputs[0])
    made = Pass(Operation.MAC, operands, lanes=lanes, weights=words, weight_bits=bits, useful_macs=useful_macs)
    return _dense_sweep(made, fusion, places[columns], per_unit(cell.bias, rows))


def _as_matches(cell: Mac) -> tuple[Array, Array]:
    """With bits x and signs w, the sum of w x is the count of places where x = [w > 0], less that of negative w."""
    signs = dense(cell.weights) > 0
    return signs, per_unit(cell.bias, len(signs)) - (~signs).sum(axis=1)


def binary_sweep(cell: Mac, fusion: Fusion, words: Array, limits: LaneLimits) -> Sweep:
    signs, bias = _as_matches(cell)
    # The spare bits of the last operand word are zero, so ones in the weights keep them from counting.
    padded = np.pad(signs, [(0, 0), (0, -signs.shape[1] % PACKED_BITS)], constant_values=True)
    weights = padded.reshape(len(signs), -1, PACKED_BITS) @ (1 << np.arange(PACKED_BITS))
    lanes = limits.lanes_for(len(weights), weights.shape[1], PACKED_BITS)
    made = Pass(
        Operation.XNOR,
        PACKED_SPAN,
        lanes=lanes,
        weights=as_words(weights, lanes),
        weight_bits=PACKED_BITS,
        useful_macs=signs.size,
    )
    return _dense_sweep(made, fusion, words[None], bias)


def by_channel_words(values: Array, channels: int) -> Array:
    """Maps of `channels` along the last axis, as (..., word, place, bit) with a channel in each bit."""
    return values.reshape(*values.shape[:-1], channels // PACKED_BITS, PACKED_BITS, -1).swapaxes(-1, -2)


def on_packed_channels(cell: Mac, window: Window) -> tuple[Mac, Window]:
    """A binary convolution as one that counts matches in words, which are laid out as `by_channel_words` has them."""
    signs, bias = _as_matches(cell)
    channels, *places = window.input_shape
    weights = by_channel_words(signs, channels // window.groups) @ (1 << np.arange(PACKED_BITS))
    window = window.replace(input_shape=(channels // PACKED_BITS, *places))
    padding = PACKED_SPAN.high if cell.padding > 0 else 0
    return cell.replace(weights=weights.reshape(len(signs), -1), bias=bias, window=window, padding=padding), window


class Pooling(NamedTuple):
    """What the `cell` does to a convolution's results as they leave the lanes."""

    cell: Extremum | Reduce
    window: Window

    def padding(self, members: Span) -> int:
        """What stands for a result beyond the edge of the map."""
        if isinstance(self.cell, Reduce):
            return int(self.cell.padding)
        return members.low if self.cell.largest else members.high


def following_pooling(fusion: Fusion, shape: tuple[int, ...]) -> Pooling | None:
    """The pooling that reads a convolution's results, if it can join their pass."""
    cell = fusion.graph.only_reader(fusion.end)
    if not isinstance(cell, Extremum | Reduce) or fusion.sides:
        return None
    window = cell.window
    if window is None:
        members = cell.members(prod(shape)) if isinstance(cell, Extremum) else cell.members()
        is_global = np.array_equal(members, np.arange(prod(shape)).reshape(shape[0], -1))
        window = Window(input_shape=shape, kernel=shape[1:], groups=shape[0]) if is_global else None
    if window is None or (window.input_shape, window.groups) != (shape, shape[0]):
        return None
    # Windows that overlap repeat the convolution's work, which does not pay if padding keeps the map as large.
    is_worth_it = window.taps.min() >= 0 or prod(window.positions) < prod(shape[1:])
    return Pooling(cell, window) if is_worth_it else None


def factor_layout(cell: MatMul, lanes: int) -> Array:
    """Where each unit of the second matrix lies: a row in whole words, with a column in each lane."""
    batch, depth, columns = cell.shapes[1]
    pitch = _rounds(columns, lanes) * lanes
    return np.add.outer(np.arange(batch * depth) * pitch, np.arange(columns)).ravel()


def matrix_sweep(cell: MatMul, operands: Span, places: Array, factors: Array, lanes: int, rounds: int) -> Sweep:
    """The lanes are columns, with the second matrix for their weights. Each of the `rounds` takes some of the rows."""
    batch, rows, columns = cell.shape
    in_row, by_block, last_block = in_blocks(columns, lanes)
    outer = [Loop(rows // rounds, {}), Loop(batch, {}), by_block]
    nest = Nest(outer, [], [Loop(cell.depth, {})], rounds=rounds, lanes=lanes)
    if last_block:
        nest.starts["block"] = 0
    words = factors.reshape(batch, cell.depth, columns)[:, :, ::lanes].swapaxes(1, 2)
    nest.follow("factor", words[None, None, :, :, :, None])
    nest.follow("source", np.moveaxis(places.reshape(batch, rounds, -1, 1, cell.depth, 1), 0, 2))
    row_numbers = np.moveaxis(np.arange(batch * rows).reshape(batch, rounds, -1, 1, 1, 1), 0, 2)
    units = np.where(in_row[:, None] < 0, -1, row_numbers * columns + in_row[:, None])
    made = Pass(
        Operation.MAC,
        operands,
        lanes=lanes,
        last_block=last_block,
        factor=Factor.SIGNAL,
        useful_macs=cell.products,
    )
    return Sweep(nest, made, units, units, cell.bias)
