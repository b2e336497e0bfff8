"""What a crossbar is made of."""

import re
from typing import Any, Self

from neurohw.errors import InputError
from neurohw.netlist.analog_catalogue import PartSet, part_set
from neurohw.netlist.quantity import Quantity, format_quantity
from neurohw.netlist.values import Value
from neurohw.networks.buildable import round_down, within

MAX_TILE = 1024
CAUSES = {
    "levels": "levels",
    "programming_error": "programming error",
    "stuck": "stuck cells",
    "drift": "drift",
    "read_noise": "read noise",
    "wire": "wires",
    "dac_bits": "DACs",
    "adc_bits": "ADCs",
    "parts": "op-amps",
}
"""The fields that each stand for one cause of error, which is absent when the field is zero or `None`."""
_LEAST_ON_OFF = 1.2


class Technology(Value):
    """A tile has `rows` inputs and `columns` wires, two for each neuron. Conductances are in siemens.

    `programming_error` and `read_noise` are standard deviations, as shares of each cell's own conductance. `stuck` is
    the share of cells that stay at one end of the range. After `age` seconds a cell has `age ** -exponent` of its
    conductance, where the exponent has the mean `drift` and a third of that as its deviation.
    """

    rows: int = 128
    columns: int = 128
    least: float = 10e-6
    most: float = 100e-6
    levels: int = 64
    programming_error: float = 0.05
    stuck: float = 0.001
    drift: float = 0.005
    age: float = 86_400
    read_noise: float = 0.01
    wire: float = 1.0
    dac_bits: int = 8
    adc_bits: int = 8
    read_voltage: float = 0.2
    parts: PartSet | None = part_set("precision")
    compensate: bool = True

    @classmethod
    def of(cls, tile: int | str | None = None, conductance: Any = None, parts: str | None = None, **given: Any) -> Self:
        """From the options of `neurohw crossbar`, each checked. Those that are `None` keep their defaults."""
        limits = {
            "programming_error": ("%", 0, 0.5),
            "stuck": ("%", 0, 0.5),
            "read_noise": ("%", 0, 0.5),
            "drift": ("", 0, 0.2),
            "age": ("s", 1, 1e10),
            "wire": ("ohm", 0, 1e3),
            "read_voltage": ("V", 1e-3, 3),
        }
        counts = {"levels": (2, 1 << 16), "dac_bits": (1, 16), "adc_bits": (2, 16)}
        fields = {name: value for name, value in given.items() if value is not None}
        for name in fields.keys() & limits:
            fields[name] = within(fields[name], limits[name][0], _option(name), *limits[name][1:])
        for name in fields.keys() & counts:
            least, most = counts[name]
            if fields[name] and not least <= fields[name] <= most:
                raise InputError(
                    f"{_option(name)} cannot be {fields[name]}. Give {least} to {most:,}, or 0 for no limit."
                )
        if tile is not None:
            fields["rows"], fields["columns"] = _tile(tile)
        if conductance is not None:
            fields["least"], fields["most"] = _range(conductance)
        technology = cls(**fields, **({"parts": part_set(parts)} if parts else {}))
        technology._check_wires()
        return technology

    def _check_wires(self) -> None:
        """Beyond this, even cells that are all off leave the far corner under a hundredth of its current."""
        if (load := self.wire * self.least * ((self.rows + self.columns) / 2) ** 2) > 9:
            raise InputError(
                f"wires of {format_quantity(self.wire, 'ohm')} would starve the far cells of a {self.rows} by "
                f"{self.columns} tile. Give at most {format_quantity(round_down(9 * self.wire / load), 'ohm')}, "
                "a smaller tile or lower conductances."
            )

    def with_only(self, cause: str | None) -> Self:
        return self.replace(**{name: None if name == "parts" else 0 for name in CAUSES if name != cause})

    @property
    def drift_factor(self) -> float:
        """What a cell with the mean exponent keeps. The digital gain makes up for it."""
        return float(self.age**-self.drift)


def _option(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _tile(tile: int | str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?:\s*[xX×]\s*(\d{1,9}))?", str(tile).strip())
    rows, columns = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not (1 <= rows <= MAX_TILE and 2 <= columns <= MAX_TILE):
        raise InputError(
            f"a tile cannot be {tile}. Give a size from 2 to {MAX_TILE:,}, such as 128, or rows and columns, as 128x64."
        )
    return rows, columns


def _range(conductance: str | tuple[Quantity, Quantity]) -> tuple[float, float]:
    ends = re.split(r":|\.\.| to ", conductance) if isinstance(conductance, str) else conductance
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise InputError(f"{conductance!r} is not a range of conductance. Give both ends, such as 10uS:100uS.")
    least = within(ends[0], "S", "the least conductance", 0, 0.1)
    most = within(ends[1], "S", "the greatest conductance", 1e-9, 0.1)
    if most < _LEAST_ON_OFF * least:
        raise InputError(
            f"cells from {format_quantity(least, 'S')} to {format_quantity(most, 'S')} cannot hold weights. "
            f"Put the least first, and make the greatest at least {_LEAST_ON_OFF} times as large."
        )
    return least, most
