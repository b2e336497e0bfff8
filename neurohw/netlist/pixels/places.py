"""Where each value of a netlist travels, and the wiring that brings such values together as a map."""

from collections.abc import Collection, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import Constant
from neurohw.netlist.glue import Join, Select
from neurohw.netlist.pixels.netlist import Grid, Reorder
from neurohw.netlist.values import Array

VECTOR: Grid = (1, 1)


class _Stream(NamedTuple):
    net: str
    channels: int
    grid: Grid
    start: int


class Joined(NamedTuple):
    """A net with all the channels of some streams, and the channel and pixel of some places in it."""

    net: str
    size: int
    channels: Array
    pixels: Array
    """-1 for a constant, which every pixel has."""


class Places:
    """The cells of a pixel netlist under construction.

    Each value that a cell computes has a number, its place. Constants have places below zero, so that selecting and
    joining are done on arrays of places, and cost nothing until a cell reads them.
    """

    def __init__(self, taken: Collection[str]) -> None:
        self.cells: list[Cell] = []
        self.grids: dict[str, Grid] = {}
        self._taken = set(taken)
        self._streams: list[_Stream] = []
        self._constants: dict[float, int] = {}
        self._arranged: dict[bytes, str] = {}
        self._count = 0

    def add(self, kind: type[Cell], stem: str, inputs: Sequence[str], grid: Grid | None, /, **fields: Any) -> str:
        """Add a cell that the model does not have, and return its name."""
        name = stem
        while name in self._taken:
            name = f"{stem}{len(self._taken)}"
            stem += "_"
        self._taken.add(name)
        self.cells.append(kind(name=name, inputs=inputs, **fields))
        if grid is not None:
            self.grids[name] = grid
        return name

    def of_stream(self, net: str, channels: int, grid: Grid) -> Array:
        """New places for what a cell computes, with the shape (channel, pixel)."""
        self.grids[net] = grid
        self._streams.append(_Stream(net, channels, grid, self._count))
        places = self._count + np.arange(channels * prod(grid))
        self._count += len(places)
        return places.reshape(-1, channels).T

    def of_constants(self, values: Array) -> Array:
        distinct, which = np.unique(values.ravel(), return_inverse=True)
        numbers = [self._constants.setdefault(value, len(self._constants)) for value in distinct.tolist()]
        return -1 - np.array(numbers)[which]

    def constants_at(self, places: Array) -> Array:
        return np.array(list(self._constants))[-1 - places]

    def _locate(self, places: Array) -> tuple[Array, Array, Array]:
        """The stream, the pixel and the channel of each place. A constant has -1, -1 and its own place."""
        starts = np.array([stream.start for stream in self._streams])
        streams = np.searchsorted(starts, places, side="right") - 1
        widths = np.array([stream.channels for stream in self._streams])
        pixels, channels = np.divmod(places - starts[streams], widths[streams])
        return streams, np.where(places < 0, -1, pixels), np.where(places < 0, places, channels)

    def grids_of(self, places: Array) -> list[Grid]:
        """Those of the streams that hold the places: one for each number of pixels, from the largest."""
        streams = np.unique(self._locate(places[places >= 0])[0])
        by_pixels = {prod(self._streams[number].grid): self._streams[number].grid for number in streams[::-1]}
        return [by_pixels[count] for count in sorted(by_pixels, reverse=True)]

    def is_aligned(self, places: Array) -> bool:
        """Whether the places, of the shape (channel, pixel), are the same channels of each pixel in turn."""
        count = places.shape[1]
        if any(prod(grid) != count for grid in self.grids_of(places)):
            return False
        streams, pixels, channels = self._locate(places)
        are_in_turn = (pixels == np.arange(count)) | (places < 0)
        return bool(are_in_turn.all() and (streams == streams[:, :1]).all() and (channels == channels[:, :1]).all())

    def joined(self, places: Array, stem: str) -> Joined:
        """The streams must have equally many pixels."""
        streams, pixels, channels = self._locate(places)
        numbers = np.unique(streams[places >= 0]).tolist()
        nets = [self._streams[number].net for number in numbers]
        size = 0
        for number in numbers:
            channels[streams == number] += size
            size += self._streams[number].channels
        constants, which = np.unique(places[places < 0], return_inverse=True)
        if len(constants):
            nets.append(self.add(Constant, f"{stem}_constants", [], None, values=self.constants_at(constants)))
            channels[places < 0] = size + which
        grid = self.grids.get(nets[0])
        net = nets[0] if len(nets) == 1 else self.add(Join, f"{stem}_joined", nets, grid)
        return Joined(net, size + len(constants), channels, pixels)

    def arranged(self, places: Array, grid: Grid, stem: str, *, must_travel: bool = False) -> str:
        """A net that holds the places, of the shape (channel, pixel). Constants alone make none that travels."""
        is_idle = must_travel and (places < 0).all()
        key = np.array([*places.shape, is_idle]).tobytes() + places.tobytes()
        if key not in self._arranged:
            is_wired = self.is_aligned(places) and not is_idle
            self._arranged[key] = self._wired(places[:, 0], stem) if is_wired else self._reordered(places, grid, stem)
        return self._arranged[key]

    def _wired(self, places: Array, stem: str) -> str:
        source = self.joined(places, stem)
        if np.array_equal(source.channels, np.arange(source.size)):
            return source.net
        return self.add(Select, f"{stem}_channels", [source.net], self.grids.get(source.net), indices=source.channels)

    def _reordered(self, places: Array, grid: Grid, stem: str) -> str:
        if len(self.grids_of(places)) > 1:
            return self.arranged(self._in_vectors(places, stem), grid, stem)
        # Constants alone are sent once for each sample, which only the input can count.
        pace = [0] if (places < 0).all() else []
        source = self.joined(np.append(places.T.ravel(), np.array(pace, int)), stem)
        indices = source.pixels.clip(0) * source.size + source.channels
        indices = indices[: places.size].reshape(places.shape[::-1])
        return self.add(Reorder, f"{stem}_reorder", [source.net], grid, indices=indices)

    def _in_vectors(self, places: Array, stem: str) -> Array:
        """The same values, with those of each map copied into a vector."""
        streams = self._locate(places)[0]
        places = places.copy()
        for number in np.unique(streams[places >= 0]).tolist():
            if self._streams[number].grid != VECTOR:
                wanted, which = np.unique(places[streams == number], return_inverse=True)
                net = self._reordered(wanted[:, None], VECTOR, stem)
                places[streams == number] = self.of_stream(net, len(wanted), VECTOR)[which, 0]
        return places
