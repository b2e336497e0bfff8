"""An integer netlist of one patch, as the definition of what a core makes of whole frames."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from neurohw.errors import InputError
from neurohw.integer.cells import with_lookups
from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Add, Reduce
from neurohw.netlist.number_format import width_of
from neurohw.netlist.pixels import Frame, Raster, by_pixel
from neurohw.netlist.pixels.patches import NOT_A_PATCH, Tiling, patch_raster
from neurohw.netlist.values import Array


def format_of(port: Port) -> tuple[object, ...]:
    """All but its name and its place."""
    return port.width, port.signed, port.scale, port.offset, port.rounding


def channel_ports(ports: Sequence[Port], channels: int) -> tuple[Port, ...]:
    """For each channel of a patch, a port that holds any of its pixels. Those at a border may have fewer bits."""
    pixels = len(ports) // channels
    found = []
    for start in range(0, len(ports), pixels):
        own = ports[start : start + pixels]
        if len({(port.scale, port.offset, port.rounding) for port in own}) > 1:
            raise InputError(NOT_A_PATCH)
        low, high = port_range(own)
        found.append(own[0].replace(width=width_of(low.min(), high.max()), signed=bool(low.min() < 0)))
    return tuple(found)


def with_stream_cells(design: IntegerNetlist) -> IntegerNetlist:
    """The design in the cells that `by_pixel` and a dataflow core take whole."""
    return design.replace(netlist=with_lookups(design.netlist, keep=(Add, Reduce, Rescale, Segments)))


class FrameDesign:
    """Rows are whole frames in the model's order. `inputs` and `outputs` are the ports of one pixel."""

    def __init__(self, design: IntegerNetlist, frame: Frame) -> None:
        self.design = design
        self.x, self.y = frame
        patch = by_pixel(with_stream_cells(design).netlist, x=patch_raster(design.netlist))
        self.tiling = Tiling(patch, frame)
        self.inputs = channel_ports(design.inputs, self.x.channels)
        self.outputs = channel_ports(design.outputs, self.y.channels)
        if any(port.width != self.inputs[index // patch.x.pixels].width for index, port in enumerate(design.inputs)):
            raise InputError(NOT_A_PATCH)

    @cached_property
    def _simulator(self) -> BitExact:
        return BitExact(self.design)

    def run(self, codes: Array) -> Array:
        """The output codes, from the bit-exact simulator on overlapping patches."""
        return self.tiling.apply(self._simulator.run, codes)

    def encode(self, rows: Array) -> Array:
        return _by_value(self.design.encode, rows, self.x, self.tiling.patch.x)

    def clipped(self, rows: Array) -> Array:
        return _by_value(self.design.clipped, rows, self.x, self.tiling.patch.x)

    def decode_inputs(self, codes: Array) -> Array:
        return _by_value(self.design.decode_inputs, codes, self.x, self.tiling.patch.x)

    def decode(self, codes: Array) -> Array:
        return _by_value(self.design.decode, codes, self.y, self.tiling.patch.y)


def _by_value(convert: Callable[[Array], Array], rows: Array, whole: Raster, patch: Raster) -> Array:
    """All the pixels of a patch have the same ports, so any pixels can take their places."""

    def converted(row: Array) -> Array:
        channels = whole.as_maps(row).reshape(whole.channels, -1)
        padded = np.pad(channels, [(0, 0), (0, -whole.pixels % patch.pixels)], mode="edge")
        patches = padded.reshape(whole.channels, -1, patch.pixels).swapaxes(0, 1)
        results = convert(patches.reshape(len(patches), -1)).reshape(patches.shape).swapaxes(0, 1)
        return whole.as_rows(results.reshape(whole.channels, -1)[:, : whole.pixels].reshape(-1, *whole.grid))

    return np.stack([converted(row) for row in rows])
