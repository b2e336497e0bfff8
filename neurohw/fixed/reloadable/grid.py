"""What the codes on a net of a reloadable core stand for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurohw.fixed.lowering.circuit import Coded
from neurohw.netlist import Net
from neurohw.netlist.values import Array, per_unit


@dataclass(frozen=True, eq=False)
class Grid:
    """Codes from `low` to `high` that stand for `scale * code + offset`. One of each serves all units, or each its own.

    The limits are None for a sum that is not narrowed, and where units of several grids have been joined or scaled.
    """

    scale: Array
    offset: Array
    low: Array | None = None
    high: Array | None = None

    @property
    def is_uniform(self) -> bool:
        return len(self.scale) == len(self.offset) == 1 and self.scale[0] > 0

    @property
    def limits(self) -> tuple[int, int] | None:
        """The least and the greatest code of any unit."""
        return None if self.low is None or self.high is None else (int(self.low.min()), int(self.high.max()))

    def code_of(self, value: float | Array) -> Array:
        """The nearest code, within the limits if there are any."""
        codes = np.rint((value - self.offset) / self.scale)
        if self.low is not None:
            codes = np.clip(codes, self.low, self.high)
        return np.asarray(codes, np.int64)


class OnGrid(NamedTuple):
    net: Net
    grid: Grid

    @property
    def scales(self) -> Array:
        return per_unit(self.grid.scale, self.net.size)

    @property
    def offsets(self) -> Array:
        return per_unit(self.grid.offset, self.net.size)

    @property
    def coded(self) -> Coded:
        return Coded(self.net, self.scales, self.offsets, False)
