"""The sizes that a project can have on Tiny Tapeout's sky130 shuttles, and how much logic each holds."""

from typing import NamedTuple

from neurohw.errors import InputError

BOARD_NAME = "tiny-tapeout"
FEWEST = "fewest"
"""Stands for the tiles when the user names none."""
BUS_WIDTH = 8
TEMPLATE_CLOCK = 50e6
DENSITY = 0.6
"""The share of the rows that the template's placer fills."""
MARGIN = 0.1
"""The share of that which is left for the clock tree, the hold buffers and the tap cells."""

_SIDE_MARGIN = 6 * 0.46
_END_MARGIN = 2.72
"""The template leaves six sites free at each side, and a row at the top and at the bottom."""
_NAND_AREA = 3.7536


class Tiles(NamedTuple):
    """The lengths are in micrometres."""

    name: str
    width: float
    height: float

    @property
    def capacity(self) -> int:
        """In gate equivalents."""
        rows = (self.width - 2 * _SIDE_MARGIN) * (self.height - 2 * _END_MARGIN)
        return int(rows * DENSITY * (1 - MARGIN) / _NAND_AREA)


SIZES = (
    Tiles("1x1", 161.00, 111.52),
    Tiles("1x2", 161.00, 225.76),
    Tiles("2x2", 334.88, 225.76),
    Tiles("3x2", 508.76, 225.76),
    Tiles("4x2", 682.64, 225.76),
    Tiles("6x2", 1030.40, 225.76),
    Tiles("8x2", 1378.16, 225.76),
)


def find_tiles(name: str) -> Tiles:
    for size in SIZES:
        if size.name == str(name).lower():
            return size
    raise InputError(f"Tiny Tapeout has no size {name!r}. Give --tiles {', '.join(size.name for size in SIZES)}.")


def fewest_tiles(gates: float) -> Tiles | None:
    return next((size for size in SIZES if gates <= size.capacity), None)
