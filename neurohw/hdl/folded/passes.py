"""The loop nests of the passes that make one unit at a time, and of those that slide a window over a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from typing import NamedTuple

import numpy as np

from neurohw.hdl.folded.loops import Nest, cuts_of, edges_of
from neurohw.hdl.folded.microprogram import LastBlock, Loop, Operation, Pass, Requantisation, Span, unchanged
from neurohw.netlist import Window
from neurohw.netlist.values import Array

NO_BIAS = np.zeros(1, np.int64)


@dataclass
class Sweep:
    """A pass whose loops and taps are settled, but not yet what becomes of its results.

    `units` gives, along the axes of the nest, the unit of the cell that each raw result belongs to, and `results` the
    unit of the net that is written. Both are -1 for a spare lane. Raw results lack the `bias`. `layout` says where
    each unit that is written is to lie, if not in the order of their making.
    """

    nest: Nest
    made: Pass
    units: Array
    results: Array
    bias: Array
    layout: Array | None = None

    def follow(self, track: str, by_unit: Array) -> None:
        """Let a track of the raw results take the value of each one's unit."""
        self.nest.follow(track, by_unit[self.units], self.units >= 0)


def in_one_round(count: int) -> Array:
    """The `order` of a pass that makes so many units as they are numbered."""
    return np.arange(count)[None]


def unit_sweep(made: Pass, sources: Array | None, order: Array, bias: Array = NO_BIAS) -> Sweep:
    """One unit at a time, from `sources` of shape (unit, rival, tap). `order` has a row of units for each round."""
    rounds, count = order.shape
    rivals, taps = (1, 1) if sources is None else sources.shape[1:]
    nest = Nest([Loop(count, {})], [Loop(rivals, {})], [Loop(taps, {})], rounds=rounds)
    if sources is not None:
        nest.follow("source", sources[order][..., None])
    units = order[:, :, None, None, None]
    return Sweep(nest, made, units, units, bias)


def side_by_side(*operands: Array) -> Array:
    """The places of each unit's operands, in the shape that `unit_sweep` takes."""
    return np.stack(np.broadcast_arrays(*operands), axis=-1)[:, None]


def plain_pass(
    operation: Operation, sources: Array | None, targets: Array, requantisation: Requantisation, operands: Span
) -> Pass:
    """A pass that belongs to no cell. `targets` has the shape (round, unit), and `sources` a further axis of taps."""
    order = np.arange(targets.size).reshape(targets.shape)
    made = Pass(operation, operands, requantisation=requantisation, result=requantisation.result)
    sweep = unit_sweep(made, None if sources is None else sources.reshape(targets.size, 1, -1), order)
    sweep.follow("target", targets.ravel())
    sweep.follow("row", order.ravel() % requantisation.rows)
    return sweep.nest.around(made)


def copy_pass(sources: Array, targets: Array, span: Span) -> Pass:
    return plain_pass(Operation.COPY, sources, np.atleast_2d(targets), unchanged(span), span)


def constant_pass(values: Array, targets: Array, *, keeps_rows: bool) -> Pass:
    """Equal values take one row of the requantisation, unless the pass `keeps_rows`."""
    bias = values.ravel()
    if (bias == bias[0]).all() and not keeps_rows:
        bias = bias[:1]
    requantisation = Requantisation({"bias": bias}, {"raw": Span(0, 0), "bias": Span.of(bias)})
    return plain_pass(Operation.ZERO, None, targets[None], requantisation, Span(0, 0))


def in_blocks(count: int, lanes: int) -> tuple[Array, Loop, LastBlock | None]:
    """So many channels in the shape (block, lane), with -1 for a spare lane; the loop over the blocks; and its end."""
    blocks = -(-count // lanes)
    channels = np.arange(blocks * lanes).reshape(blocks, lanes)
    if count % lanes == 0:
        return channels, Loop(blocks, {}), None
    return np.where(channels < count, channels, -1), Loop(blocks, {"block": 1}), LastBlock(blocks - 1, count % lanes)


def with_strides(loop: Loop, **strides: int) -> Loop:
    return Loop(loop.count, {**loop.strides, **strides})


class MapView(NamedTuple):
    """Where a map lies: the first place of each channel, and the pitch of each further axis.

    With `gather`, those count entries of that table of places.
    """

    channels: Array
    pitches: Sequence[int]
    gather: Array | None = None

    @classmethod
    def of(cls, places: Array, window: Window) -> "MapView":
        """A view that counters can walk if there is one, and else one through a table."""
        shape = window.input_shape
        grid = places.reshape(window.groups, -1, *shape[1:])
        edges = edges_of(grid)
        pitches = [int(edge[1]) if len(edge) > 1 else 0 for edge in edges[2:]]
        straight = [pitch * np.arange(size) for pitch, size in zip(pitches, shape[1:], strict=True)]
        is_walkable = all(cuts_of(edge) for edge in edges[:2])
        if is_walkable and np.array_equal(grid, grid.flat[0] + sum(np.ix_(*edges[:2], *straight))):
            return cls(places[:: prod(shape[1:])], pitches)
        pitches = [prod(shape[axis + 1 :]) for axis in range(1, len(shape))]
        return cls(np.arange(shape[0]) * prod(shape[1:]), pitches, places)

    def suits_banks(self, lanes: int) -> bool:
        """Whether each block of so many channels lies in one word of as many banks."""
        blocks = self.channels.reshape(-1, lanes)
        are_neighbours = (blocks - blocks[:, :1] == np.arange(lanes)).all()
        is_aligned = not (np.append(blocks[:, 0], self.pitches) % lanes).any()
        return bool(self.gather is None and are_neighbours and is_aligned and blocks.min() >= 0)

    @property
    def is_blocked(self) -> bool:
        """Whether the map lies a few channels at a time, each such block place by place."""
        steps = np.diff(self.channels)
        return bool(self.gather is None and len(steps) and steps[0] == 1 and (steps != 1).any())


def blocked_layout(channels: int, positions: int, lanes: int) -> Array:
    """A map a block of channels at a time. The next layer can then write it one place further on, over itself.

    That takes a spare place after each block.
    """
    block, lane = np.divmod(np.arange(channels), lanes)
    return np.add.outer(block * (positions + 1) * lanes + lane, np.arange(positions) * lanes).ravel()


def single_values(shape: Sequence[int]) -> Window:
    """The window that leaves a map as it is."""
    return Window(input_shape=tuple(shape), kernel=(1,) * (len(shape) - 1), groups=shape[0])


class _Walk(NamedTuple):
    """The loops that slide a window over a map: over the pooled positions, the members of a pooling, and the taps."""

    positions: list[Loop]
    members: list[Loop]
    taps: list[Loop]
    starts: dict[str, int]
    sizes: dict[str, int]
    pool_sizes: dict[str, int]


def _times(moves: dict[str, int], steps: int) -> dict[str, int]:
    return {track: steps * move for track, move in moves.items()}


def _walk(window: Window, pool: Window, pitches: Sequence[int]) -> _Walk:
    """`pool` is a window over the results."""
    axes = len(window.kernel)
    reaches_pool_padding = any(pool.pads) and pool.taps.min() < 0
    walk = _Walk([], [], [], {"source": 0}, {}, {})
    for axis, pitch in enumerate(pitches):
        stride = window.strides[axis]
        margin = window.pads[axis] + pool.pads[axis] * stride
        walk.starts["source"] -= margin * pitch
        # How each track moves for a step along the input, and for one along the results.
        moves = {"source": pitch}
        if window.pads[axis] or window.pads[axes + axis]:
            track = f"axis{axes - 1 - axis}"
            moves[track] = 1
            walk.starts[track] = -margin
            walk.sizes[track] = window.input_shape[axis + 1]
        pool_moves = _times(moves, stride)
        if reaches_pool_padding and (pool.pads[axis] or pool.pads[axes + axis]):
            track = f"pool{axes - 1 - axis}"
            pool_moves[track] = 1
            walk.starts[track] = -pool.pads[axis]
            walk.pool_sizes[track] = window.positions[axis]
        walk.taps.append(Loop(window.kernel[axis], _times(moves, window.dilations[axis])))
        walk.members.append(Loop(pool.kernel[axis], _times(pool_moves, pool.dilations[axis])))
        walk.positions.append(Loop(pool.positions[axis], _times(pool_moves, pool.strides[axis])))
    return walk


def window_sweep(made: Pass, window: Window, pool: Window, view: MapView, bias: Array) -> Sweep:
    """A window with a row of `bias` for each output channel, and the `pool` over its results.

    The lanes are output channels of one group, or if the pass is banked, the neighbouring channels of a depthwise
    layer. All channels of a place are made before the next place, unless banks read a map that lies in blocks.
    """
    rows = len(bias)
    lanes = made.lanes
    groups = 1 if made.is_banked else window.groups
    group_channels = window.input_shape[0] // window.groups
    walk = _walk(window, pool, view.pitches)
    in_group, by_block, last_block = in_blocks(rows // groups, lanes)
    channel_axes = [Loop(groups, {}), by_block]
    blocks_first = made.is_banked and view.is_blocked
    outer = [*channel_axes, *walk.positions] if blocks_first else [*walk.positions, *channel_axes]
    taps = [Loop(group_channels, {}), *walk.taps]
    nest = Nest(outer, walk.members, taps, lanes=lanes)
    nest.starts.update(walk.starts)
    if last_block:
        nest.starts["block"] = 0

    axes = len(window.kernel)
    first_channel_axis = 1 if blocks_first else 1 + axes
    first_tap_axis = 3 + 2 * axes

    def along(values: Array, *places: int) -> Array:
        """The values with their axes at these places among those of the nest."""
        shape = np.ones(first_tap_axis + axes + 2, int)
        shape[list(places)] = values.shape
        return values.reshape(shape)

    if made.is_banked:
        sources = along(view.channels[::lanes], first_channel_axis + 1)
    else:
        sources = along(view.channels.reshape(groups, -1), first_channel_axis, first_tap_axis)
    nest.try_to_follow("source", sources, most=inf)
    if view.gather is not None:
        nest.gathers["source"] = view.gather
    if made.weights is not None and len(made.weights) > 1:
        words = np.arange(len(made.weights)).reshape(groups, by_block.count, group_channels, *window.kernel)
        tap_axes = range(first_tap_axis, first_tap_axis + axes + 1)
        nest.try_to_follow("weight", along(words, first_channel_axis, first_channel_axis + 1, *tap_axes), most=inf)

    channels = np.where(in_group < 0, -1, np.arange(groups)[:, None, None] * (rows // groups) + in_group)
    channels = along(channels, first_channel_axis, first_channel_axis + 1, -1)
    first_position_axis = 3 if blocks_first else 1
    positions = np.arange(prod(pool.positions)).reshape(pool.positions)
    positions = along(positions, *range(first_position_axis, first_position_axis + axes))
    results = np.where(channels < 0, -1, channels * positions.size + positions)
    # Before a pooling, only the channel of a result matters.
    is_pooled = pool.fan_in > 1 or pool.positions != window.positions or bool(walk.pool_sizes)
    units = np.where(channels < 0, -1, channels * prod(window.positions)) if is_pooled else results
    made = replace(made, sizes=walk.sizes, pool_sizes=walk.pool_sizes, last_block=last_block)
    return Sweep(nest, made, units, results, bias)
