"""What a crossbar is made of, and how its cells err."""

import hashlib
import re
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from neurohw.errors import InputError
from neurohw.netlist.analog_catalogue import PartSet, part_set
from neurohw.netlist.quantity import Quantity, format_quantity
from neurohw.netlist.values import Array, Value
from neurohw.networks.buildable import round_down, within
from neurohw.networks.crossbar import devices
from neurohw.networks.crossbar.options import OPTIONS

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
# A cell's statistics come from this many draws at each of this many conductances.
_STATES = 33
_DRAWS = 4096
_SLICE_RATIOS = (1, 2, 4, 16, 256)


class Technology(Value):
    """A tile has `rows` inputs and `columns` wires, two for each neuron. Conductances are in siemens.

    `programming_error` and `read_noise` are standard deviations, as shares of each cell's own conductance. `stuck` is
    the share of cells that stay at one end of the range. After `age` seconds a cell has `age ** -exponent` of its
    conductance, where the exponent has the mean `drift` and a third of that as its deviation. A device's name in place
    of a number stands for its measured curve. Each of a weight's `slices` holds up to `slice_ratio` times the next.
    """

    rows: int
    columns: int
    least: float
    most: float
    levels: int
    programming_error: float | Literal["pcm", "rram", "function"]
    stuck: float
    drift: float | Literal["pcm"]
    age: float
    read_noise: float | Literal["pcm"]
    wire: float
    dac_bits: int
    adc_bits: int
    read_voltage: float
    parts: PartSet | None
    compensate: bool = True
    # A stored report may lack the rest, and these defaults are then what it assumed.
    wire_tolerance: float = 0
    slices: int = 1
    slice_ratio: float = 1
    function: Any = Field(default=None, exclude=True)
    function_digest: str | None = None
    """Of what the `function` draws, so that an interrupted study never resumes with another."""

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From the `OPTIONS`, each checked. Those that are `None` keep their defaults."""
        given = {name: value for name, value in given.items() if value is not None}
        device = given.pop("device", None)
        if callable(device) and "programming_error" in given:
            raise InputError("a device's function gives the programming error. Leave programming_error out.")
        fields = {name: _checked(name, option.default) for name, option in OPTIONS.items() if name != "device"}
        fields |= _device_defaults(device)
        fields |= {name: _checked(name, value) for name, value in given.items()}
        fields["rows"], fields["columns"] = _tile(fields.pop("tile"))
        fields["least"], fields["most"] = _range(fields.pop("conductance"))
        fields["parts"] = part_set(fields["parts"])
        technology = cls(**fields)
        technology._check_wires()
        if isinstance(device, str):
            technology._check_range(device)
        digest = hashlib.sha256(technology._samples.tobytes()).hexdigest() if technology.function else None
        return technology.replace(function_digest=digest, slice_ratio=min(_SLICE_RATIOS, key=technology._sliced_error))

    def _check_wires(self) -> None:
        """Beyond this, even cells that are all off leave the far corner under a hundredth of its current."""
        load = self.wire * self.least * ((self.rows + self.columns) / 2) ** 2
        if load > 9:
            raise InputError(
                f"wires of {format_quantity(self.wire, 'ohm')} would starve the far cells of a {self.rows} by "
                f"{self.columns} tile. Give at most {format_quantity(round_down(9 * self.wire / load), 'ohm')}, "
                "a smaller tile or lower conductances."
            )

    def _check_range(self, device: str) -> None:
        least, most = devices.MEASURED_RANGES[device]
        if self.least < least * (1 - 1e-9) or self.most > most * (1 + 1e-9):
            raise InputError(
                f"{device} cells were measured from {format_quantity(least, 'S')} to {format_quantity(most, 'S')}. "
                "Keep --conductance within that."
            )

    def with_only(self, cause: str | None) -> Self:
        return self.replace(**{name: None if name == "parts" else 0 for name in CAUSES if name != cause})

    @property
    def room(self) -> float:
        return self.most - self.least

    @property
    def noise_of_a_reading(self) -> float:
        """The part of the read noise that is drawn afresh for each reading. PCM's is slow, and is drawn once a chip."""
        return 0.0 if isinstance(self.read_noise, str) else self.read_noise

    def made_cells(self, wanted: Array, random: np.random.Generator) -> Array:
        """The conductances of one chip's cells at their `age`."""
        cells = self._working_cells(wanted, random)
        count = random.binomial(cells.size, self.stuck)
        cells.flat[random.choice(cells.size, count, replace=False)] = random.choice([self.least, self.most], count)
        return cells

    def _working_cells(self, wanted: Array, random: np.random.Generator) -> Array:
        def normal() -> Array:
            return random.standard_normal(wanted.shape, np.float32)

        if self.programming_error == "function":
            programmed = self._from_function(wanted, random)
        elif isinstance(self.programming_error, str):
            programmed = wanted + devices.programming_deviation(self.programming_error, wanted) * normal()
        else:
            programmed = wanted * (1 + self.programming_error * normal())
        programmed = np.maximum(programmed, 0)
        if self.drift == "pcm":
            cells = programmed * devices.pcm_retention(wanted, self.age, normal())
        else:
            cells = programmed * np.exp(np.float32(-self.drift * np.log(self.age)) * (1 + normal() / 3))
        if self.read_noise == "pcm":
            cells *= np.maximum(1 + devices.pcm_flicker(programmed, self.age) * normal(), 0)
        return cells

    def _from_function(self, wanted: Array, random: np.random.Generator) -> Array:
        result = np.asarray(self.function(wanted.astype(float).ravel(), self.age, random))
        if result.shape != (wanted.size,) or result.dtype.kind not in "fiu" or not np.isfinite(result).all():
            raise InputError("the device's function must return a finite conductance for each that it is given.")
        return result.reshape(wanted.shape).astype(wanted.dtype)

    @cached_property
    def _samples(self) -> Array:
        """Working cells, with a row for each of some evenly spaced conductances."""
        wanted = np.linspace(self.least, self.most, _STATES)[:, None].repeat(_DRAWS, axis=1)
        return self._working_cells(wanted, np.random.default_rng(0))

    @cached_property
    def drift_factor(self) -> float:
        """What a weight keeps on average. The digital gain makes up for it."""
        if not isinstance(self.drift, str) and self.programming_error != "function":
            return float(self.age**-self.drift)
        wanted = np.linspace(0, self.room, _STATES)
        kept = self._samples.mean(axis=1) - self._samples[0].mean()
        factor = float(kept @ wanted / (wanted @ wanted))
        if not 0.01 < factor < 100:
            raise InputError(
                f"the device's cells keep {factor:.3g} of a weight. Its function must return their siemens."
            )
        return factor

    @cached_property
    def weight_deviations(self) -> Array:
        """The deviation of a pair of cells, for evenly spaced weights from none to the largest, as a share of that."""
        variances = self._samples.var(axis=1) + (self.noise_of_a_reading * self._samples.mean(axis=1)) ** 2
        return np.sqrt(variances + variances[0] + self.stuck * self.room**2) / (self.room * self.drift_factor)

    def slice_shares(self, ratio: float) -> list[float]:
        """The share that each slice takes of what those before it have left."""
        return [1 / sum(ratio**-later for later in range(left)) for left in range(self.slices, 0, -1)]

    def slice_sizes(self, ratio: float) -> Array:
        """The largest value that each slice holds, for weights up to one. Each mends the rounding of the last."""
        half_level = 0.5 / (self.levels - 1) if self.levels else 0
        left = 1.0
        sizes = []
        for share in self.slice_shares(ratio):
            sizes.append(share * left)
            left += sizes[-1] * (half_level - 1)
        return np.array(sizes)

    def _sliced_error(self, ratio: float) -> float:
        """Equal slices average the cells' errors away, and unequal ones add levels."""
        sizes = self.slice_sizes(ratio)
        rounding = (sizes[-1] / (self.levels - 1)) ** 2 / 12 if self.levels else 0
        return float(np.mean(self.weight_deviations**2) * (sizes @ sizes) + rounding)


def _device_defaults(device: str | devices.DeviceFunction | None) -> dict[str, Any]:
    if device is None:
        return {}
    if callable(device):
        return {"function": device, "programming_error": "function", "drift": 0}
    if not isinstance(device, str) or device not in devices.DEVICES:
        raise InputError(f"{device!r} is not a device. Use {' or '.join(devices.DEVICES)}, or in Python a function.")
    return devices.DEVICES[device]


def _checked(name: str, value: Any) -> Any:
    option = OPTIONS[name]
    flag = f"--{name.replace('_', '-')}"
    if option.limits is None:
        return value
    if option.unit is not None:
        return within(value, option.unit, flag, *option.limits)
    least, most = option.limits
    count = int(value) if re.fullmatch(r"\d{1,9}(\.0)?", str(value)) else -1
    has_no_limit = count == 0 and "0: " in option.help
    if not (least <= count <= most or has_no_limit):
        raise InputError(f"{flag} cannot be {value}. Give {least} to {most:,}. {option.help}")
    return count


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
