"""A model of large images as the same model of a small patch, and whole frames from overlapping patches."""

from collections.abc import Callable, Iterator
from itertools import count, product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurohw.errors import InputError
from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import Constant, Input, Mac
from neurohw.netlist.glue import Extremum, Join, Select
from neurohw.netlist.netlist import Netlist
from neurohw.netlist.pixels.netlist import Frame, Grid, PixelNetlist, Raster, Taps, groups_of
from neurohw.netlist.pixels.read import with_shape
from neurohw.netlist.tensors import picking
from neurohw.netlist.values import Array, Shape, dense
from neurohw.netlist.window import Window

NOT_A_PATCH = (
    "the netlist does not treat all pixels alike, so it is no patch of a frame. Build it again, with one "
    "--input-format and one --output-format."
)

_LEAST_SIDE = 16
_LEAST_SIGNAL = 64
"""The least length of a patch that has only one axis."""
_FEWEST_INNER_RESULTS = 4
_VALUES_AT_ONCE = 1 << 18


class Reach(NamedTuple):
    """Along one axis: the input pixels for each result, and the results at either end that see any padding."""

    stride: int = 1
    before: int = 0
    after: int = 0


def reach_of(pixels: PixelNetlist, axis: int) -> Reach:
    reaches: dict[str, Reach] = {}
    for cell in pixels.netlist.order:
        reach = Reach(*np.max([Reach(), *(reaches[net] for net in cell.inputs)], axis=0).tolist())
        if isinstance(cell, Taps):
            stride = cell.strides[axis]
            first_inner = -(-(reach.before + cell.before[axis]) // stride)
            last_inner = (cell.grid[axis] - reach.after + cell.before[axis] - cell.spans[axis]) // stride
            reach = Reach(reach.stride * stride, first_inner, max(cell.positions[axis] - 1 - last_inner, 0))
        reaches[cell.name] = reach
    return reaches[pixels.netlist.outputs[0]]


def patch_of(whole: PixelNetlist) -> PixelNetlist:
    """A local netlist on the smallest patch that has its frame's borders, and enough results that see none."""
    grid = list(whole.x.grid)
    for axis, size in enumerate(whole.x.grid):
        stride, before, after = reach_of(whole, axis)
        least_side = _LEAST_SIDE if whole.x.is_image else _LEAST_SIGNAL
        fewest_results = before + after + max(_FEWEST_INNER_RESULTS, (before + after) // 2)
        spare_strides = min((size - least_side) // stride, whole.y.grid[axis] - fewest_results)
        grid[axis] = size - max(spare_strides, 0) * stride
    return whole.on((grid[0], grid[1])) or whole


def patch_raster(netlist: Netlist) -> Raster:
    """That of the input of `as_netlist`."""
    channels, height, width = netlist.inputs[0].shape
    return Raster(channels=channels, height=height, width=width, channels_first=True)


def frame_netlist(patch: Netlist, raster: Raster) -> Netlist:
    """A netlist that takes a frame, and does nothing. The readers of data go by it."""
    whole = patch.inputs[0].replace(shape=raster.shape)
    return Netlist(cells=[whole], outputs=[whole.name])


def as_netlist(pixels: PixelNetlist) -> Netlist:
    """A local netlist as an ordinary one, in which every net has the shape (channel, line, column)."""
    netlist = pixels.netlist
    grids = dict(pixels.grids)
    for cell in reversed(netlist.order):
        grids |= {net: grids[cell.name] for net in cell.inputs if net not in grids}
    shapes: dict[str, Shape] = {net: (netlist.size(net), *grids[net]) for net in netlist.drivers}
    taken = set(netlist.drivers)
    cells = [each for cell in netlist.order for each in _on_maps(cell, netlist, shapes, taken)]
    return Netlist(name=netlist.name, cells=cells, outputs=netlist.outputs)


def _on_maps(cell: Cell, netlist: Netlist, shapes: dict[str, Shape], taken: set[str]) -> Iterator[Cell]:
    shape = shapes[cell.name]
    match cell:
        case Taps():
            return
        case Input():
            yield cell.replace(shape=shape)
        case Constant():
            yield cell.replace(values=np.broadcast_to(cell.values[:, None, None], shape))
        case Select():
            units = np.arange(prod(shapes[cell.inputs[0]])).reshape(-1, *shape[1:])
            kind, fields = picking(units[cell.indices])
            yield kind(name=cell.name, inputs=cell.inputs, **fields)
        case Join():
            flat = next(name for number in count() if (name := f"{cell.name}_flat{number}") not in taken)
            kind, fields = picking(np.arange(prod(shape)).reshape(shape))
            yield cell.replace(name=flat)
            yield kind(name=cell.name, inputs=[flat], **fields)
        case Mac() | Extremum():
            yield _with_window(cell, netlist.drivers[cell.inputs[0]], shapes)
        case _:
            yield with_shape(cell, shape)


def _with_window(cell: Mac | Extremum, source: Cell, shapes: dict[str, Shape]) -> Cell:
    net = source.inputs[0] if isinstance(source, Taps) else source.name
    taps = source if isinstance(source, Taps) else Taps(name=net, kernel=(1, 1), grid=shapes[net][1:])
    groups = groups_of(cell.weights, shapes[net][0]) if isinstance(cell, Mac) else shapes[cell.name][0]
    steps = {"kernel": taps.kernel, "strides": taps.strides, "dilations": taps.dilations}
    window = Window(input_shape=shapes[net], pads=taps.before + taps.after, groups=groups, **steps)
    if isinstance(cell, Extremum):
        return cell.replace(inputs=[net], span=None, window=window)
    rows = cell.weights.shape[0]
    matrix = sparse.csr_array(cell.weights)
    blocks = zip(np.split(np.arange(rows), groups), np.split(np.arange(matrix.shape[1]), groups), strict=True)
    weights = np.vstack([dense(matrix[own_rows][:, columns]) for own_rows, columns in blocks])
    return cell.replace(inputs=[net], weights=weights, window=window, padding=taps.padding)


class _Tile(NamedTuple):
    """Along one axis: the pixels that a patch covers, those of its results that are right, and where they belong."""

    covers: slice
    kept: slice
    results: slice


class Tiling:
    """Patches that cover a frame. Those at its edges have its padding, and the others overlap so that none shows."""

    def __init__(self, patch: PixelNetlist, frame: Frame) -> None:
        whole = patch.on(frame.x.grid) if patch.is_local else None
        shapes = whole and [(each.channels, each.grid) for each in (whole.x, whole.y)]
        if whole is None or shapes != [(each.channels, each.grid) for each in frame]:
            raise InputError(NOT_A_PATCH)
        self.patch = patch
        self.frame = frame
        self.whole = whole

    def _tiles(self, axis: int) -> list[_Tile]:
        stride, before, after = reach_of(self.patch, axis)
        size = self.patch.x.grid[axis]
        results = self.patch.y.grid[axis]
        last = (self.frame.x.grid[axis] - size) // stride
        tiles = []
        for first in [*range(0, last, max(results - before - after, 1)), last]:
            kept = slice(before if first else 0, results - after if first < last else results)
            covers = slice(first * stride, first * stride + size)
            tiles.append(_Tile(covers, kept, slice(first + kept.start, first + kept.stop)))
        return tiles

    def apply(self, function: Callable[[Array], Array], rows: Array) -> Array:
        """What a `function` of rows of patches makes of whole frames. Both are rows in the model's order."""
        return np.stack([self._apply_once(function, self.frame.x.as_maps(row)) for row in rows])

    def _apply_once(self, function: Callable[[Array], Array], image: Array) -> Array:
        tiles = list(product(self._tiles(0), self._tiles(1)))
        at_once = max(_VALUES_AT_ONCE // self.patch.x.size, 1)
        result = None
        for start in range(0, len(tiles), at_once):
            own = tiles[start : start + at_once]
            patches = np.stack([image[:, lines.covers, columns.covers] for lines, columns in own])
            given = self.patch.y.as_maps(function(self.patch.x.as_rows(patches)))
            if result is None:
                result = np.zeros((self.frame.y.channels, *self.frame.y.grid), given.dtype)
            for (lines, columns), each in zip(own, given, strict=True):
                result[:, lines.results, columns.results] = each[:, lines.kept, columns.kept]
        assert result is not None
        return self.frame.y.as_rows(result)


def patches_in(image: Array, grid: Grid) -> Array:
    """A view of all the patches that lie side by side in a map, with the shape (line, column, *patch)."""
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(image, grid, (1, 2))[:, :: grid[0], :: grid[1]], 0, 2)
