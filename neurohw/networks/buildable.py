"""The values that parts can have, and refusing the rest with the nearest that can be built."""

import math

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.netlist.quantity import Quantity, format_quantity, parse_quantity
from neurohw.netlist.values import Array

LEAST_FARADS = 1e-12
MOST_FARADS = 1e-4
MOST_OHMS = 1e7
ROOM_TEMPERATURE = 300.0
_TWO_DIGITS = tuple(digits / 10 for digits in range(10, 100))


def quantity(value: Quantity, unit: str, what: str) -> float:
    try:
        return parse_quantity(value, unit)
    except InputError as error:
        raise InputError(f"{what} {error}") from None


def positive(value: Quantity, unit: str, what: str) -> float:
    number = quantity(value, unit, f"the {what}")
    if not 1e-18 < number < 1e18:
        raise InputError(f"the {what} cannot be {value}. Give a value above zero that a circuit can have.")
    return number


def within(value: Quantity, unit: str, what: str, least: float, most: float) -> float:
    number = quantity(value, unit, what)
    if not least <= number <= most:
        nearest = format_quantity(min(max(number, least), most), unit)
        raise InputError(f"{what} cannot be {format_quantity(number, unit)}. The nearest that can be is {nearest}.")
    return number


def round_down(value: float, steps: tuple[float, ...] = _TWO_DIGITS) -> float:
    """To one of the `steps` of a decade: by default, to two digits."""
    decade = math.floor(math.log10(value))
    in_decade = [float(f"{step}e{decade}") for step in steps]
    return max((each for each in in_decade if each <= value), default=value)


def round_up(value: float) -> float:
    """To two digits."""
    below = round_down(value * (1 + 1e-12))
    return below if below >= value * (1 - 1e-12) else float(f"{below + 10 ** (math.floor(math.log10(value)) - 1):.2g}")


def stock_farads(farads: float) -> float:
    """The E6 value at or below."""
    return round_down(farads, (1, 1.5, 2.2, 3.3, 4.7, 6.8))


def nearest_e96(ohms: ArrayLike) -> Array:
    """Within 1.5%."""
    return np.vectorize(lambda x: float(f"{10 ** (round(96 * math.log10(x)) / 96):.3g}"))(ohms)


def check_rate(rate: float, slowest: float, fastest: float, cause: str) -> float:
    """The period for a rate within these limits."""
    if not slowest <= rate <= fastest:
        nearest = round_down(fastest if rate > fastest else 1.1 * slowest)
        raise InputError(
            f"a rate of {format_quantity(rate, 'Hz')} is too {'high' if rate > fastest else 'low'} for {cause}. "
            f"The nearest that can be built is {format_quantity(nearest, 'Hz')}."
        )
    return 1 / rate
