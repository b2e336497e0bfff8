"""An integer netlist as streams of pixels, with the range of each channel."""

from math import prod

import numpy as np
from amaranth.hdl import Shape

from neurohw.hdl.family import Family
from neurohw.hdl.folded.microprogram import Span
from neurohw.hdl.rtl_builder import shape_of
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.frames import with_stream_cells
from neurohw.integer.layers import Layers
from neurohw.integer.ranges import Range, cell_range
from neurohw.netlist import Cell, Extremum, Input
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.pixels import Frame, Reorder, Taps, by_pixel
from neurohw.netlist.pixels.patches import Tiling, patch_raster


class StreamNetlist:
    """What the layers of one core share. With a `frame`, the design is a patch of an image of that size."""

    def __init__(
        self, design: IntegerNetlist, family: Family, stage_delay: int, frame: Frame | None, *, as_image: bool
    ) -> None:
        self.design = design
        self.family = family
        self._layers = Layers(design)
        self.stage_delay = stage_delay
        self._plain = with_stream_cells(design)
        self.patch = pixels = by_pixel(self._plain.netlist, as_image=as_image, x=frame and patch_raster(design.netlist))
        self.x, self.y = frame or (pixels.x, pixels.y)
        if frame is not None:
            pixels = Tiling(pixels, frame).whole
        self._grids = pixels.grids
        self.ranges: dict[str, Range] = {}
        self._readers = readers_of(pixels.netlist.cells)
        self.netlist = pixels.netlist.replace(cells=list(map(self._measured, pixels.netlist.order)))

    def _measured(self, cell: Cell) -> Cell:
        """Note the cell's range. A window of a pooling gets a padding that never wins."""
        inputs = [self.ranges[net] for net in cell.inputs]
        if isinstance(cell, Taps):
            low, high = (end.repeat(prod(cell.kernel)) for end in inputs[0])
            if cell.padding is None:
                (pooling,) = self._readers[cell.name]
                assert isinstance(pooling, Extremum)
                cell = cell.replace(padding=int(low.min() if pooling.largest else high.max()))
            bounds = Range(low, high)
            if isinstance(cell, Taps) and cell.is_padded:
                bounds |= Range(*np.full((2, len(low)), cell.padding))
        elif isinstance(cell, Reorder):
            channels = cell.indices % len(inputs[0].low)
            bounds = Range(inputs[0].low[channels].min(axis=0), inputs[0].high[channels].max(axis=0))
        elif cell.name in self.patch.units:
            low, high = port_range(self.design.inputs) if isinstance(cell, Input) else self._plain.ranges[cell.name]
            units = self.patch.units[cell.name]
            bounds = Range(low[units].min(axis=1), high[units].max(axis=1))
        else:
            bounds = cell_range(cell, inputs)
        self.ranges[cell.name] = bounds
        return cell

    def own_cell(self, net: str) -> str | None:
        """The cell of the design that a net comes from, or for which it is wired. Its name begins the net's."""
        starts = (net[:length] for length in range(len(net), 0, -1))
        return next((start for start in starts if start in self.design.netlist.drivers), None)

    def layer_name(self, net: str) -> str:
        cell = self.own_cell(net)
        return net if cell is None else self._layers.of(cell).name

    def channels(self, net: str) -> int:
        return self.netlist.size(net)

    def pixels(self, net: str) -> int:
        return prod(self._grids[net])

    def span(self, net: str) -> Span:
        return Span.of(self.ranges[net])

    def shape(self, net: str) -> Shape:
        return shape_of(*self.span(net))
