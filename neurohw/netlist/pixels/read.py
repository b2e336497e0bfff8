"""Finding, for each cell of a netlist, what it does to one pixel."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.netlist.cell import Cell, ElementwiseCell
from neurohw.netlist.cells import Constant, Input, Mac
from neurohw.netlist.glue import Extremum, Join, Select
from neurohw.netlist.netlist import Netlist
from neurohw.netlist.pixels.netlist import Grid, PixelNetlist, Raster, Reorder, Taps
from neurohw.netlist.pixels.places import VECTOR, Places
from neurohw.netlist.tensors import Add, Reduce
from neurohw.netlist.values import Array, Shape, Value, dense, per_unit
from neurohw.netlist.window import Window

_MOST_CHANNELS_LAST = 4
"""Where nothing else tells, an image whose last axis is no longer than this has its channels there."""


def by_pixel(netlist: Netlist, *, as_image: bool = False, x: Raster | None = None) -> PixelNetlist:
    """A netlist that feeds forward, with its input in the order that leaves the least to be reordered.

    A cell that does not treat all pixels alike takes its map as one long vector. So does the input, where that is
    no worse, unless it is wanted `as_image` or its order `x` is known.
    """
    netlist = netlist.pruned()
    rasters = [x] if x else list(dict.fromkeys([Raster(channels=netlist.input_size), *_input_rasters(netlist)]))
    is_signal = {len(window.kernel) for window in filter(None, map(_window_of, netlist.cells))} == {1}
    images = [raster for raster in rasters if as_image and raster.is_image and not is_signal]
    return min((_PixelReader(netlist, raster).read() for raster in images or rasters), key=_burden)


def _burden(pixels: PixelNetlist) -> int:
    """The values of all nets, where one that waits for a whole map counts double."""
    netlist = pixels.netlist
    reordered = sum(cell.indices.size for cell in netlist.cells if isinstance(cell, Reorder))
    return 2 * reordered + sum(netlist.size(cell.name) for cell in netlist.cells)


def _window_of(cell: Cell) -> Window | None:
    return cell.window if isinstance(cell, Mac | Extremum | Reduce) else None


def _as_grid(lengths: Sequence[int]) -> Grid:
    return prod(lengths[:-1]), lengths[-1]


def _input_rasters(netlist: Netlist) -> Iterator[Raster]:
    """The ways in which the input could be a map: as the first window sees it, or by its own axes."""
    windows = list(filter(None, map(_window_of, netlist.order)))
    shape = netlist.inputs[0].shape
    guesses = [(_as_grid(window.input_shape[1:]), is_first) for window in windows[:1] for is_first in (True, False)]
    if len(shape) == 2:
        guesses.append((_as_grid(shape), True))
    if len(shape) > 1:
        by_axes = [(_as_grid(shape[1:]), True), (_as_grid(shape[:-1]), False)]
        guesses += by_axes[::-1] if shape[-1] <= _MOST_CHANNELS_LAST < shape[0] else by_axes
    for (height, width), is_first in guesses:
        channels, rest = divmod(netlist.input_size, height * width)
        if not rest and height * width > 1:
            yield Raster(channels=channels, height=height, width=width, channels_first=is_first or channels == 1)


def _rasters(size: int, grids: Sequence[Grid]) -> Iterator[Raster]:
    """The ways in which so many units could lie on one of the grids."""
    for height, width in grids:
        if size % (height * width) == 0 and height * width > 1:
            for is_first in (True, False):
                yield Raster(channels=size // (height * width), height=height, width=width, channels_first=is_first)


def with_parameters(value: Any, change: Callable[[Array], Array], **fields: Any) -> Any:
    """An elementwise cell with each of its arrays changed."""
    for name in type(value).model_fields:
        part = getattr(value, name)
        if isinstance(part, np.ndarray):
            fields[name] = change(part)
        elif isinstance(part, Value):
            fields[name] = with_parameters(part, change)
    return value.replace(**fields)


def with_shape(cell: Cell, shape: Shape, **fields: Any) -> Cell:
    """An elementwise cell for nets that all have this shape."""
    if isinstance(cell, Add):
        fields["shapes"] = [shape] * len(cell.inputs)
    elif "shape" in type(cell).model_fields:
        fields["shape"] = shape
    return cell.replace(**fields)


class _VariesByPixel(Exception):
    pass


def _by_channel(parameter: Array, units: Array) -> Array:
    """The parameter's row for each channel of `units`, which have the shape (channel, pixel)."""
    if (parameter == parameter[0]).all():
        return parameter[:1]
    if units.shape[1] == 1:
        return parameter
    rows = units // (units.size // len(parameter))
    kinds = np.unique(parameter, axis=0, return_inverse=True)[1].ravel()[rows]
    if (kinds != kinds[:, :1]).any():
        raise _VariesByPixel
    return parameter[rows[:, 0]]


class _PixelReader:
    def __init__(self, netlist: Netlist, x: Raster) -> None:
        self.netlist = netlist
        self.x = x
        self.made = Places(netlist.drivers.keys() - {netlist.inputs[0].name})
        self.units: dict[str, Array] = {}
        name = self.made.add(Input, netlist.inputs[0].name, [], x.grid, shape=(x.channels,))
        self.places = netlist.split_inputs(self._results(name, x.units, x.grid))

    def read(self) -> PixelNetlist:
        for cell in self.netlist.order:
            if not isinstance(cell, Input):
                self.places[cell.name] = self._read(cell, [self.places[net] for net in cell.inputs])
        places = np.concatenate([self.places[net] for net in self.netlist.outputs])
        maps = _rasters(len(places), self.made.grids_of(places))
        y = next((each for each in maps if self.made.is_aligned(places[each.units])), Raster(channels=len(places)))
        output = self.made.arranged(places[y.units], y.grid, "outputs", must_travel=True)
        netlist = Netlist(name=self.netlist.name, cells=self.made.cells, outputs=[output]).pruned()
        return PixelNetlist(netlist, self.made.grids, self.units, self.x, y)

    def _results(self, net: str, units: Array, grid: Grid) -> Array:
        """New places for a net's units, in the model's order."""
        self.units[net] = units
        places = np.empty(units.size, np.int64)
        places[units] = self.made.of_stream(net, len(units), grid)
        return places

    def _computed(self, cell: Cell, units: Array, grid: Grid) -> Array:
        self.made.cells.append(cell)
        return self._results(cell.name, units, grid)

    def _as_vector(self, cell: Cell) -> Array:
        return self._computed(cell, np.arange(self.netlist.size(cell.name))[:, None], VECTOR)

    def _read(self, cell: Cell, inputs: list[Array]) -> Array:
        if isinstance(cell, Constant):
            return self.made.of_constants(cell.values)
        if isinstance(cell, Select | Join):
            return cell.evaluate(*(each[None] for each in inputs))[0]
        if all((each < 0).all() for each in inputs):
            return self.made.of_constants(cell.evaluate(*(self.made.constants_at(each)[None] for each in inputs)))
        window = _window_of(cell)
        if isinstance(cell, Reduce) and window and window.groups % len(cell.bias) == 0:
            (cell,) = cell.expand([len(inputs[0])])
        if isinstance(cell, Mac | Extremum) and window and len(window.kernel) <= 2:
            return self._slide(cell, window, inputs[0])
        match cell:
            case Mac():
                return self._sum(cell.name, *cell.unrolled, inputs[0])
            case Reduce():
                as_mac = cell.replace(bias=0).expand([len(inputs[0])])[0]
                assert isinstance(as_mac, Mac)
                weights, bias = as_mac.unrolled
                return self._sum(cell.name, weights, bias + per_unit(cell.bias, len(bias)), inputs[0])
            case Extremum():
                return self._compare(cell, inputs[0][cell.members(len(inputs[0]))])
            case ElementwiseCell() | Add():
                return self._each(cell, inputs)
        return self._as_vector(cell.replace(inputs=[self._vector(each, cell.name) for each in inputs]))

    def _vector(self, places: Array, stem: str) -> str:
        return self.made.arranged(places.reshape(-1, 1), VECTOR, stem)

    def _each(self, cell: Cell, inputs: list[Array]) -> Array:
        size = self.netlist.size(cell.name)
        indices = cell.operands([len(each) for each in inputs])
        operands = [np.broadcast_to(each[own[:, 0]], size) for each, own in zip(inputs, indices, strict=True)]
        maps = _rasters(size, self.made.grids_of(np.concatenate(operands)))
        is_led = (each for each in maps if any(self._travels_as(places, each) for places in operands))
        for raster in (*is_led, Raster(channels=size)):
            units = raster.units
            try:
                alike = with_parameters(cell, lambda parameter, units=units: _by_channel(parameter, units))  # type: ignore[misc]
            except _VariesByPixel:
                continue
            nets = [self.made.arranged(places[units], raster.grid, cell.name) for places in operands]
            return self._computed(with_shape(alike, (raster.channels,), inputs=nets), units, raster.grid)
        raise AssertionError("a vector has only one pixel")

    def _travels_as(self, places: Array, raster: Raster) -> bool:
        return bool((places >= 0).any()) and self.made.is_aligned(places[raster.units])

    def _taps(self, net: str, stem: str, **fields: Any) -> str:
        name = self.made.add(Taps, f"{stem}_taps", [net], None, **fields)
        taps = self.made.cells[-1]
        assert isinstance(taps, Taps)
        self.made.grids[name] = taps.positions
        return name

    def _slide(self, cell: Mac | Extremum, window: Window, places: Array) -> Array:
        axes = len(window.kernel)
        grid = _as_grid(window.input_shape[1:])
        net = self.made.arranged(places.reshape(window.input_shape[0], -1), grid, cell.name, must_travel=True)
        if max(window.kernel + window.strides) > 1 or any(window.pads):
            fields = {name: (1, *getattr(window, name))[-2:] for name in ("kernel", "strides", "dilations")}
            fields |= {"before": (0, *window.pads[:axes])[-2:], "after": (0, *window.pads[axes:])[-2:]}
            net = self._taps(net, cell.name, grid=grid, padding=getattr(cell, "padding", None), **fields)
        if isinstance(cell, Mac):
            blocks = np.split(dense(cell.weights), window.groups)
            weights = blocks[0] if window.groups == 1 else sparse.block_diag(blocks, "csr")
            own: Cell = Mac(name=cell.name, inputs=[net], weights=weights, bias=cell.bias)
        else:
            own = Extremum(name=cell.name, inputs=[net], largest=cell.largest, span=window.fan_in)
        channels = cell.output_shape(window.input_shape)[0]
        units = np.arange(channels * prod(window.positions)).reshape(channels, -1)
        return self._computed(own, units, _as_grid(window.positions))

    def _sum(self, name: str, weights: Any, bias: Array, places: Array) -> Array:
        """A layer without a window: the same sums of each pixel, or else sums over whole maps."""
        grids = self.made.grids_of(places)
        if len(grids) > 1:
            return self._as_vector(Mac(name=name, inputs=[self._vector(places, name)], weights=weights, bias=bias))
        (grid,) = grids
        source = self.made.joined(places, name)
        entries = sparse.coo_array(weights)
        rows = len(bias)
        channels = source.channels[entries.col]
        pixels = source.pixels[entries.col]
        on_channels = sparse.csr_array((entries.data, (entries.row, channels)), shape=(rows, source.size))
        for raster in _rasters(rows, grids):
            units = raster.units
            pixel_of, first_of = np.empty((2, rows), np.int64)
            pixel_of[units] = np.arange(raster.pixels)
            first_of[units] = units[:, :1]
            is_local = ((pixels == pixel_of[entries.row]) | (pixels < 0)).all()
            if is_local and not (on_channels != on_channels[first_of]).nnz and (bias == bias[first_of]).all():
                own = Mac(name=name, inputs=[source.net], weights=on_channels[units[:, 0]], bias=bias[units[:, 0]])
                return self._computed(own, units, grid)
        count = prod(grid)
        net = source.net if count == 1 else self._taps(source.net, name, grid=grid, kernel=grid)
        columns = channels * count + pixels.clip(0)
        on_taps = sparse.csr_array((entries.data, (entries.row, columns)), shape=(rows, source.size * count))
        return self._as_vector(Mac(name=name, inputs=[net], weights=on_taps, bias=bias))

    def _compare(self, cell: Extremum, rivals: Array) -> Array:
        """`rivals` has a row of places for each unit: channels of its pixel, a whole channel, or any others."""
        count, span = rivals.shape
        grids = self.made.grids_of(rivals)

        def reading(net: str) -> Cell:
            return Extremum(name=cell.name, inputs=[net], largest=cell.largest, span=span)

        for raster in _rasters(count, grids):
            places = rivals[raster.units].swapaxes(1, 2).reshape(-1, raster.pixels)
            if self.made.is_aligned(places):
                net = self.made.arranged(places, raster.grid, cell.name)
                return self._computed(reading(net), raster.units, raster.grid)
        if span > 1 and grids and self.made.is_aligned(rivals):
            net = self.made.arranged(rivals, grids[0], cell.name)
            return self._as_vector(reading(self._taps(net, cell.name, grid=grids[0], kernel=grids[0], padding=None)))
        return self._as_vector(reading(self.made.arranged(rivals.reshape(-1, 1), VECTOR, cell.name, must_travel=True)))
