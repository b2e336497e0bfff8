"""What the parts of a network of gates cost. The cost model holds this, so it loads no compiled code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GatePrices:
    """In the unit of size: a gate of two inputs among others, a full adder, and keeping a bit of the input."""

    gate: float
    adder: float
    stored_bit: float = 0.0
