"""What the quantiser needs to know about a back end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Self

from neurohw.integer.design import IntegerNetlist
from neurohw.learning.luts.gate_prices import GatePrices


@dataclass(frozen=True)
class Weights:
    """How a back end holds its weights, as the facts that the quantiser's choices turn on."""

    may_be_rewired: bool
    """Each weight costs adders of its own, so pruning, truncated digits and students pay."""
    pays_for_each_bit: bool
    """A value's bits cost logic in all that read it. Otherwise those that fit an operand are free."""
    shares_tables: bool
    """One table in memory serves a whole layer, whose units then need one scale."""
    address_bit_cost: float
    """About what one more address bit adds to an activation's table."""
    segment_room: float
    """The room above a curve's peak with which the sum of a segment's base and rise needs no clamp."""


WIRED = Weights(
    may_be_rewired=True, pays_for_each_bit=True, shares_tables=False, address_bit_cost=20, segment_room=1.125
)
"""A weight costs its signed digits times the width of its input."""
STORED = Weights(may_be_rewired=False, pays_for_each_bit=False, shares_tables=True, address_bit_cost=2, segment_room=1)
"""A weight is a word in memory: the layers keep their structure, and each gets one weight width."""

_WIDEST = 30, 30
"""The last resort of any back end, since a sum must fit the simulator's 62 bits."""
_MORE_GUARD_BITS = 6


@dataclass(frozen=True)
class CostModel:
    """How a back end pays for a netlist.

    `size` ranks finished candidates, in any unit. Weights have at most `max_weight_bits`, and operands at most
    `max_operand_bits`. `wider` holds further pairs of those widths, which are tried in turn if the budget is missed.

    A function of up to `lut_inputs` bits is one LUT, and costs `lut_size`. A bit that enters a sum costs `adder_bit`.
    """

    size: Callable[[IntegerNetlist], float]
    unrolled: bool = True
    max_weight_bits: int = 24
    max_operand_bits: int = 24
    wider: tuple[tuple[int, int], ...] = ()
    lut_inputs: int = 4
    lut_size: float = 1.0
    adder_bit: float = 1.0
    gates: GatePrices | None = None
    """On a chip, whose logic is priced gate by gate."""
    more_guard_bits: int = 0
    """Further bits below a set format's last, in a curve that is too wide for an exact table."""
    capacity: float = inf
    """The most that the target has room for, in the unit of `size`."""

    @property
    def weights(self) -> Weights:
        return WIRED if self.unrolled else STORED

    @property
    def by_width(self) -> list[Self]:
        """This model, and then one for each pair of wider words."""
        wider = [replace(self, max_weight_bits=weight, max_operand_bits=operand) for weight, operand in self.wider]
        weight, operand = _WIDEST
        widest = replace(self, max_weight_bits=weight, max_operand_bits=operand, more_guard_bits=_MORE_GUARD_BITS)
        return [self, *wider, widest]
