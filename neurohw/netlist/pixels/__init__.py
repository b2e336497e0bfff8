"""A netlist as work on streams of pixels, which does not depend on the size of the image."""

from neurohw.netlist.pixels.netlist import Frame, Grid, PixelNetlist, Raster, Reorder, Taps, groups_of
from neurohw.netlist.pixels.read import by_pixel

__all__ = ["Frame", "Grid", "PixelNetlist", "Raster", "Reorder", "Taps", "by_pixel", "groups_of"]
