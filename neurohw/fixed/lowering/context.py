"""The state of one lowering, and the questions that it asks of the calibration data."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.calibration import PROBE_NOISE, Calibration, by_channel
from neurohw.fixed.comparisons import Comparisons, nets_before_jumps
from neurohw.fixed.cost import CostModel
from neurohw.fixed.goal import Output
from neurohw.fixed.heads import Head
from neurohw.fixed.lowering.channels import score_nets, uniform_nets, weight_like_nets
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.grids import SMALL_MULTIPLE
from neurohw.netlist import (
    Activation,
    Add,
    ArgMax,
    Cell,
    Extremum,
    Format,
    Gate,
    Join,
    Mac,
    MatMul,
    Netlist,
    Product,
    Quantise,
    Reduce,
    Rounding,
    Select,
    Softmax,
)
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.values import Array, Shape

HEADROOM = 0.25
"""How far a format reaches beyond the data, as a share of the data's range."""
LOOP_HEADROOM = 1.0
"""More in a loop, where one clipped value spoils all that follow."""
_LOW_BIT_READERS = 0.3
"""The adders for each weight that read the lowest bit of its input, where digits may leave such bits out."""
_PRODUCT_BITS = 8
"""The adder bits that one bit of a factor feeds."""
_ATTENTION_BIT_COST = 0.2
"""Against a weight's. Few of the values of attention are in memory at one time: of its scores, only a row."""
_EXPONENTIAL_TABLE_BITS = 1000
"""About what one more bit of the scores adds to their table."""
_VARIANCE_BIT_COST = 1e-3
"""Variances are few and span decades, and the least of them matter most."""
_LARGEST_PLAIN_GAIN = 127
_CLIPPING_WORTH = 1.5
"""The harm that saturation may do, in multiples of what the lowest bit of the same net costs."""


class NeedsDataError(InputError):
    """A cell cannot be lowered exactly, and there is no data to choose its formats by."""


@dataclass(frozen=True)
class Settings:
    """`price` is the harm, in the calibration's measure, that is worth one unit of hardware cost."""

    cost: CostModel
    heads: tuple[Head, ...] = ()
    """One for each of the netlist's outputs."""
    output: Output = "values"
    pinned: frozenset[str] = frozenset()
    """MACs whose weights are not to be rounded: whole ones of gates, and those that the user has set."""
    comparisons: Comparisons = field(default_factory=Comparisons)
    calibration: Calibration | None = None
    price: float = 0.0
    binary_steps: bool = False
    """Every chosen step is a power of two, so that hand-set weights and loops meet values that they can use."""
    free_outputs: bool = False
    """The outputs may have any scale and offset. Otherwise those that the quantiser chooses are fixed point."""
    keeps_neurons: bool = False
    """Nothing is pruned, and no unit is rounded so coarsely that it stops following its input."""

    @property
    def saturates(self) -> bool:
        """Whether values may be cut short on purpose: only decisions are held, and only near the data."""
        return not self.keeps_neurons and self.output in ("class", "ranking")

    @property
    def prunes(self) -> bool:
        return self.cost.weights.may_be_rewired and not self.keeps_neurons

    def within_loop(self, pinned: frozenset[str] = frozenset()) -> "Settings":
        """The settings for the body of a loop, whose cells have names of their own."""
        return replace(self, pinned=pinned, heads=(), comparisons=Comparisons())

    def is_compared(self, net: str) -> bool:
        """Whether the net holds the scores of a class."""
        return any(head.source == net and head.kind == "class" for head in self.heads)


@dataclass
class Context:
    netlist: Netlist
    settings: Settings
    circuit: IntegerBuilder = field(default_factory=IntegerBuilder)
    values: dict[str, Coded] = field(default_factory=dict)
    input_formats: list[Format] = field(default_factory=list)
    """Those of the ports."""
    operands: dict[str, Coded] = field(default_factory=dict)
    """Narrowed copies of `values`, shared by all that read them."""
    unit_costs: dict[str, Array] = field(default_factory=dict)
    """The adder bits of each row of each MAC that has been rounded."""

    def __post_init__(self) -> None:
        self.repeated: Container[str] = self.netlist.drivers if self.circuit.in_loop else self.netlist.looped
        """The nets of a loop's body, or those on a feedback loop."""

    @cached_property
    def readers(self) -> dict[str, list[Cell]]:
        return readers_of(self.netlist.cells)

    @property
    def truncates(self) -> bool:
        """Whether the digits of a weight may leave out low bits of its input, which is pruning of a fine kind."""
        return self.settings.prunes and not self.netlist.has_state

    @cached_property
    def _uniform_nets(self) -> set[str]:
        return uniform_nets(self.netlist, () if self.settings.cost.weights.may_be_rewired else self.repeated)

    @cached_property
    def _weight_like_nets(self) -> set[str]:
        return weight_like_nets(self.netlist)

    @cached_property
    def _score_nets(self) -> set[str]:
        return score_nets(self.netlist)

    @cached_property
    def _has_attention(self) -> bool:
        return any(isinstance(cell, Softmax) for cell in self.netlist.cells)

    @property
    def only_interpolates(self) -> bool:
        """Attention in wide words has line segments in any case, and a table beside them takes a stage and memory."""
        cost = self.settings.cost
        return self._has_attention and cost.weights.shares_tables and cost.max_operand_bits > 8

    def is_uniform(self, net: str) -> bool:
        """Whether one format serves all the net's units."""
        return net in self._uniform_nets

    def shape(self, net: str) -> Shape:
        """The net's shape as its formats see it: the first axis counts the runs of units that share one."""
        return (1, self.netlist.size(net)) if self.is_uniform(net) else self.netlist.shapes[net]

    def needs_one_scale(self, net: str) -> bool:
        """Units that are compared or meet in a matrix product need one scale, as do those that share one table."""

        def compares(reader: Cell) -> bool:
            if isinstance(reader, Activation):
                return self.settings.cost.weights.shares_tables and reader.function not in ("relu", "clip")
            return isinstance(reader, ArgMax) or (isinstance(reader, Extremum) and reader.window is None)

        return self.settings.is_compared(net) or self.is_uniform(net) or any(map(compares, self.readers[net]))

    @property
    def largest_exact_gain(self) -> int:
        """Up to this, the whole gains that bring terms to one scale are used as they are. A loop is worth more."""
        if self.circuit.in_loop or self.netlist.has_state:
            return SMALL_MULTIPLE
        return min(2 ** (self.settings.cost.max_weight_bits - 1) - 1, _LARGEST_PLAIN_GAIN)

    def _calibration(self, net: str) -> Calibration:
        if self.settings.calibration is None:
            raise NeedsDataError(
                f"{self.netlist.drivers[net].kind} {net!r} has no exact integer form, so its formats must be "
                "chosen from data. Give sample inputs with --data, or set its formats by hand."
            )
        return self.settings.calibration

    def samples(self, net: str) -> Array:
        return self._calibration(net).samples(self.netlist.drivers[net])

    def sample_weights(self, net: str) -> Array | None:
        return self._calibration(net).weights(self.netlist.drivers[net])

    def is_only_ranked(self, net: str) -> bool:
        """Whether nothing matters of the net but the order of its units."""
        is_shared = self.readers[net] or self.netlist.outputs.count(net) > 1
        return self.settings.is_compared(net) and self.settings.output != "scores" and not is_shared

    @cached_property
    def fixed_point_nets(self) -> set[str]:
        """The nets whose steps reach an output, and so are to be powers of two."""
        settings = self.settings
        found = set[str]()
        pending = [head.source for head in settings.heads if head.kind == "values" or settings.output == "scores"]
        while pending and not settings.free_outputs:
            net = pending.pop()
            found.add(net)
            cell = self.netlist.drivers[net]
            is_clamp = isinstance(cell, Activation) and cell.function in ("relu", "clip")
            if is_clamp or isinstance(cell, Quantise | Select | Join | Extremum):
                pending += [source for source in cell.inputs if source not in found]
        return found

    def record(self, net: str, value: Coded, rounding: Rounding = Rounding.HALF_EVEN) -> None:
        """Give sample codes to a value that cannot be evaluated row by row, by rounding the float netlist's."""
        if self.settings.calibration is not None:
            codes = value.nearest_codes(self.samples(net), self.circuit.range(value), rounding)
            self.circuit.samples[value.net.name] = codes

    def allowance(self, net: str) -> Array:
        """The error variance in each unit that is worth one unit of cost."""
        sensitivity = self._calibration(net).sensitivity(self.netlist.drivers[net], self.shape(net))
        allowance = self.settings.price / sensitivity
        if net in self._nets_before_jumps:
            # The chance of crossing a jump falls only with the error, not with its square as the sensitivity assumes.
            probed = (PROBE_NOISE * self._spread(net)) ** 2
            allowance = allowance * np.minimum(allowance / probed, 1)
        return allowance

    @cached_property
    def _nets_before_jumps(self) -> set[str]:
        """Only those whose jumps reach a value count. A changed class costs the same however it comes about."""
        has_values = any(head.kind == "values" for head in self.settings.heads) or self.settings.output == "scores"
        return nets_before_jumps(self.netlist) if has_values else set()

    def _spread(self, net: str) -> Array:
        return self._calibration(net).spread(self.netlist.drivers[net], self.shape(net))

    def step(self, net: str, cost_per_bit: float | None = None) -> Array:
        """The step at which one more bit removes as much harm as it costs."""
        if cost_per_bit is None:
            cost_per_bit = (
                1 + self._fan_out(net) if self.settings.cost.weights.pays_for_each_bit else self._stored_bit_cost(net)
            )
        # Rounding noise is step²/12, and it falls by 2 ln 2 of itself per bit.
        step = np.sqrt(cost_per_bit * self.allowance(net) * 12 / (2 * np.log(2)))
        if self.settings.keeps_neurons:
            apart = self.settings.comparisons.largest_steps.get(net, np.inf)
            step = np.minimum(np.minimum(step, self._spread(net) / 2), apart)
        else:
            step = np.minimum(step, 4 * self._spread(net))
        if net in self._weight_like_nets:
            # The nearest power of two may lie below the step by this factor.
            span = np.sqrt(2) * 2 * np.abs(self.bounds(net)).max()
            step = np.maximum(step, span / (2**self.settings.cost.max_weight_bits - 2))
        return step

    def _stored_bit_cost(self, net: str) -> float:
        cell = self.netlist.drivers[net]
        if isinstance(cell, MatMul) and cell.sums_squares:
            return _VARIANCE_BIT_COST
        if net in self._score_nets:
            return max(_ATTENTION_BIT_COST, _EXPONENTIAL_TABLE_BITS / self.netlist.size(net))
        return _ATTENTION_BIT_COST if self._has_attention and net not in self._weight_like_nets else 1

    @property
    def spare_sign_bit(self) -> int:
        """1 if signed operands may have a bit more, since unsigned ones need that word anyway. A byte stays a byte."""
        cells = self.netlist.cells
        has_unsigned = any(isinstance(cell, Activation) and cell.function in ("relu", "sigmoid") for cell in cells)
        cost = self.settings.cost
        is_wide = cost.max_operand_bits > 8 and not cost.weights.pays_for_each_bit
        return int(self._has_attention or (has_unsigned and is_wide))

    def _fan_out(self, net: str, depth: int = 3) -> float:
        """About how many adder bits each bit of the net feeds."""
        total = 0.0
        for cell in self.readers[net]:
            if isinstance(cell, Mac | Gate):
                uses = self.netlist.size(cell.name) / cell.weights.shape[0] * (cell.weights != 0).sum()
                is_shortened = self.truncates and getattr(cell, "window", None) is None
                total += (_LOW_BIT_READERS if is_shortened else 1.5) * uses / self.netlist.size(cell.inputs[0])
            elif isinstance(cell, Add | Reduce):
                terms = cell.fan_in if isinstance(cell, Reduce) else 1
                total += 1.5 * terms * self.netlist.size(cell.name) / self.netlist.size(net)
            elif isinstance(cell, MatMul):
                total += _PRODUCT_BITS * cell.products / self.netlist.size(net)
            elif isinstance(cell, Product):
                total += _PRODUCT_BITS
            else:
                total += self._fan_out(cell.name, depth - 1) if depth else 1
        return total

    def clipped_bounds(self, net: str) -> tuple[Array, Array]:
        """The range beyond which values are so rare that saturating them does less harm than a bit costs."""
        samples = np.sort(self.samples(net)[:2000], axis=0)
        worth = _CLIPPING_WORTH * (1 + self._fan_out(net)) * self.allowance(net) * len(samples)

        def top(rising: Array) -> Array:
            falling = rising[::-1]
            counts = np.arange(1, len(rising) + 1)[:, None]
            losses = np.cumsum(falling**2, axis=0) - 2 * falling * np.cumsum(falling, axis=0) + counts * falling**2
            clipped = (losses[: len(rising) // 10] <= worth).sum(axis=0).clip(1) - 1
            return falling[clipped, np.arange(len(clipped))]

        return -top(-samples[::-1]), top(samples)

    def bounds(self, net: str) -> tuple[Array, Array]:
        """The values that a format for the net should hold: the data's, with headroom."""
        least, greatest = self._calibration(net).extent(self.netlist.drivers[net])
        low = by_channel(np.min, least, self.shape(net))
        high = by_channel(np.max, greatest, self.shape(net))
        margin = self._headroom(net) * np.maximum(high - low, 4 * self._spread(net))
        return low - margin, high + margin

    def _headroom(self, net: str) -> float:
        if self._calibration(net).has_seen_overload:
            return HEADROOM if self.settings.keeps_neurons else 0.0
        may_surprise = self.netlist.looped or (self.netlist.has_state and self.settings.keeps_neurons)
        return LOOP_HEADROOM if may_surprise else HEADROOM
