"""A netlist whose nets each hold the channels of one pixel, and the two cells that reach across pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import PositiveInt
from scipy import sparse

from neurohw.netlist.cell import Cell
from neurohw.netlist.netlist import Netlist
from neurohw.netlist.values import Array, Integers, Shape, Value

Grid = tuple[int, int]
"""The height and the width of a map. A vector is a map of one pixel."""


class Raster(Value):
    """A map that travels line by line, with its channels innermost. The model may have its `channels_first`."""

    channels: PositiveInt
    height: PositiveInt = 1
    width: PositiveInt = 1
    channels_first: bool = False

    @property
    def grid(self) -> Grid:
        return self.height, self.width

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def is_image(self) -> bool:
        return min(self.grid) > 1

    @property
    def size(self) -> int:
        return self.channels * self.pixels

    @property
    def shape(self) -> Shape:
        """The axes in the model's order."""
        return (self.channels, *self.grid) if self.channels_first else (*self.grid, self.channels)

    @property
    def units(self) -> Array:
        """The model's index of each value, with the shape (channel, pixel)."""
        return self.as_maps(np.arange(self.size)).reshape(self.channels, self.pixels)

    @property
    def order(self) -> Array:
        """The model's index of each value, in the order of travel."""
        return self.units.T.ravel()

    def as_maps(self, rows: Array) -> Array:
        """Rows in the model's order, as a view with the shape (..., channel, line, column)."""
        laid_out = rows.reshape(*rows.shape[:-1], *self.shape)
        return laid_out if self.channels_first else np.moveaxis(laid_out, -1, -3)

    def as_rows(self, maps: Array) -> Array:
        """The inverse of `as_maps`."""
        laid_out = maps if self.channels_first else np.moveaxis(maps, -3, -1)
        return laid_out.reshape(*maps.shape[:-3], self.size)

    def on(self, grid: Grid) -> Self:
        return self.replace(height=grid[0], width=grid[1])


class Frame(NamedTuple):
    """The whole image that a model takes, and the one that it gives."""

    x: Raster
    y: Raster


class Taps(Cell):
    """What a window sees of a map: each channel's values in turn, line by line.

    `before` and `after` are the padding of the two axes. With no `padding`, that is a value which never wins.
    """

    kernel: Grid
    strides: Grid = (1, 1)
    dilations: Grid = (1, 1)
    before: Grid = (0, 0)
    after: Grid = (0, 0)
    padding: int | float | None = 0
    grid: Grid
    """That of the map."""

    def output_shape(self, *shapes: Shape) -> Shape:
        return (shapes[0][0] * prod(self.kernel),)

    @property
    def spans(self) -> Grid:
        """The lines and the columns from the window's first tap to its last."""
        height, width = ((taps - 1) * step + 1 for taps, step in zip(self.kernel, self.dilations, strict=True))
        return height, width

    @property
    def positions(self) -> Grid:
        room = np.add(self.grid, self.before) + self.after - self.spans
        height, width = (room // self.strides + 1).tolist()
        return height, width

    @property
    def is_padded(self) -> bool:
        return any(self.before + self.after)

    @property
    def sees_whole_map(self) -> bool:
        return self.kernel == self.grid and not self.is_padded


class Reorder(Cell):
    """Any values of a map as another map. `indices`, of the shape (pixel, channel), count in the order of travel."""

    indices: Integers

    def output_shape(self, *shapes: Shape) -> Shape:
        return (self.indices.shape[1],)


@dataclass(frozen=True)
class PixelNetlist:
    """`netlist` has one input and one output, and is computed once for each pixel of a net's grid.

    A cell that computes keeps its name, and `units` gives the model's index of each of its values, by channel and
    pixel. The input's count in the model's whole row.
    """

    netlist: Netlist
    grids: Mapping[str, Grid]
    units: Mapping[str, Array]
    x: Raster
    y: Raster

    @property
    def windows(self) -> list[Taps]:
        return [cell for cell in self.netlist.cells if isinstance(cell, Taps)]

    @property
    def is_local(self) -> bool:
        """Whether it turns an image into an image through windows alone, and so takes images of any size."""
        are_sliding = all(taps.grid == self.grids[taps.inputs[0]] and not taps.sees_whole_map for taps in self.windows)
        reorders = any(isinstance(cell, Reorder) for cell in self.netlist.cells)
        return are_sliding and not reorders and min(self.x.pixels, self.y.pixels) > 1

    def on(self, grid: Grid) -> Self | None:
        """A local netlist for an input of another size. None if its maps then vanish, or no longer meet."""
        grids: dict[str, Grid] = {self.netlist.inputs[0].name: grid}
        cells = []
        for cell in self.netlist.order:
            own = {grids[net] for net in cell.inputs if net in grids}
            if len(own) > 1:
                return None
            if isinstance(cell, Taps):
                cell = cell.replace(grid=own.pop())
                own = {cell.positions}
            if own:
                grids[cell.name] = own.pop()
            cells.append(cell)
        if min(map(min, grids.values())) < 1:
            return None
        y = self.y.on(grids[self.netlist.outputs[0]])
        return replace(self, netlist=self.netlist.replace(cells=cells), grids=grids, x=self.x.on(grid), y=y)


def groups_of(weights: Any, channels: int) -> int:
    """The most equal groups into which the rows and the `channels` fall, such that each reads only its own."""
    entries = sparse.coo_array(weights)
    rows, columns = entries.shape
    most = gcd(rows, channels)
    for groups in (count for count in range(most, 1, -1) if most % count == 0):
        if (entries.row // (rows // groups) == entries.col // (columns // groups)).all():
            return groups
    return 1
