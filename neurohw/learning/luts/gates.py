"""A classifier for a chip: each class counts votes that come from one deep, shared network of two-input gates."""

from collections.abc import Callable

import numpy as np

from neurohw.learning.luts import gate_kernel
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.gate_kernel import NONE, GateWiring
from neurohw.learning.luts.gate_prices import GatePrices
from neurohw.learning.luts.kernel import BLOCK, WORD
from neurohw.learning.luts.voting import Ballot, Evaluation, whole_words
from neurohw.netlist import Join, Net, TruthTable
from neurohw.netlist.values import Array

_SHARPNESS = 2.3
"""The logit of a vote, times the root of the votes of a class."""
_BRANCHING = 0.55
"""In gates: see `GateWiring.branching`."""
_ROOM = 2.0
"""There are places for this many times the gates that the network is to end with."""
_COMPARED_BIT = 1.1
"""In full adders: each bit of each count in the arg max."""
_WORDS_AT_ONCE = 8 * BLOCK // WORD


def _feature_prices(features: Features, prices: GatePrices) -> Array:
    """A feature needs its comparison, and as a rule an inverter. Where it is stored, one comparison serves all."""
    comparisons = features.costs(pins=2) * prices.gate
    if not prices.stored_bit:
        return prices.gate + comparisons
    # An input with many levels is stored as its own bits, which they all share.
    of_same_input = np.bincount(features.sources)[features.sources]
    return prices.gate + np.where(of_same_input > 1, comparisons, 0) + prices.stored_bit / np.sqrt(of_same_input)


class GateNetwork(Ballot):
    """It starts with each vote on a random feature, and with no gates."""

    def __init__(
        self,
        features: Features,
        classes: int,
        prices: GatePrices,
        size: float,
        votes: int,
        rng: np.random.Generator,
    ) -> None:
        self.features = features
        self.prices = prices
        first = whole_words(len(features) + 1)
        places = votes + int(_ROOM * size / prices.gate)
        costs = np.ones(first + places)
        costs[:first] = 0
        costs[: len(features)] = _feature_prices(features, prices) / prices.gate
        self.wiring = GateWiring(
            first,
            np.full(2 * places, NONE),
            self.first_classes(votes, classes),
            np.zeros(first + places, np.int64),
            np.full(first + places, NONE),
            np.full(2 * places, NONE),
            costs,
            _BRANCHING,
            np.zeros(first + places, np.int64),
        )
        always = 2 * (first - 1) + 1
        for vote, literal in enumerate(rng.integers(2 * len(features), size=votes)):
            gate_kernel.rewire(self.wiring, 2 * vote, literal)
            gate_kernel.rewire(self.wiring, 2 * vote + 1, always)
        self.bias = -np.bincount(self.wiring.classes, minlength=classes) / 2

    @property
    def in_use(self) -> Array:
        """For each place, whether it holds a vote or a gate."""
        return self.wiring.pins[::2] != NONE

    @property
    def votes(self) -> Array:
        return np.flatnonzero(self.in_use[: len(self.wiring.classes)])

    @property
    def gates(self) -> Array:
        return np.flatnonzero(self.wiring.readers[self.wiring.first :])

    @property
    def inputs(self) -> Array:
        """The features that are read."""
        return np.flatnonzero(self.wiring.readers[: len(self.features)])

    @property
    def counts(self) -> Array:
        return np.bincount(self.wiring.classes[self.votes], minlength=len(self.bias))

    @property
    def sharpness(self) -> float:
        return _SHARPNESS / np.sqrt(max(len(self.votes) / len(self.bias), 1))

    @property
    def size(self) -> float:
        """An estimate, with the input bits, the counting and the arg max."""
        classes = len(self.bias)
        count_bits = np.log2(1 + len(self.votes) / classes)
        adders = len(self.votes) + _COMPARED_BIT * (classes - 1) * count_bits * (classes > 2)
        wiring = self.wiring
        gates = wiring.costs[wiring.readers > 0].sum() + wiring.branching * np.count_nonzero(
            wiring.readers[wiring.first :] > 1
        )
        return float(adders * self.prices.adder + gates * self.prices.gate)

    def remove_vote(self, vote: int) -> None:
        for pin in 2 * vote, 2 * vote + 1:
            gate_kernel.rewire(self.wiring, pin, NONE)

    def _order(self) -> Array:
        """The signals of the gates and the votes, each after those that it reads."""
        wiring = self.wiring
        signals = np.arange(len(wiring.readers))
        count = gate_kernel.in_order(wiring, signals, wiring.first, np.zeros_like(signals))
        return signals[wiring.first : count]

    def evaluate(self, features: Array) -> Evaluation:
        columns = np.zeros((len(self.wiring.readers), features.shape[1]), np.uint64)
        columns[: len(features)] = features
        votes = np.zeros((len(self.bias), features.shape[1] * WORD), np.int16)
        gate_kernel.count_votes(self.wiring, self._order(), columns, votes)
        return Evaluation(columns, votes)

    def count(self, features: Array) -> Array:
        """A few words at a time, so that the signals stay in the processor's cache."""
        order = self._order()
        columns = np.zeros((len(self.wiring.readers), _WORDS_AT_ONCE), np.uint64)
        parts = []
        for start in range(0, features.shape[1], _WORDS_AT_ONCE):
            part = features[:, start : start + _WORDS_AT_ONCE]
            columns[: len(part), : part.shape[1]] = part
            votes = np.zeros((len(self.bias), _WORDS_AT_ONCE * WORD), np.int16)
            gate_kernel.count_votes(self.wiring, order, columns, votes)
            parts.append(votes[:, : part.shape[1] * WORD])
        return np.hstack(parts)

    @property
    def depth(self) -> int:
        return int(self.wiring.depths[self.wiring.first + self.gates].max(initial=0))

    def connect(self, add: Callable[..., Net], bits: Net, places: Array) -> Net:
        wiring = self.wiring
        pins = wiring.pins.reshape(-1, 2)
        unit_of = np.zeros(len(wiring.readers), np.int64)
        unit_of[places] = np.arange(bits.size)
        for depth in range(1, self.depth + 1):
            gates = self.gates[wiring.depths[wiring.first + self.gates] == depth]
            true_row = (~pins[gates, 0] & 1) + 2 * (~pins[gates, 1] & 1)
            tables = np.eye(4, dtype=np.uint8)[true_row]
            # The first cell gives the whole layer its name.
            name = "gates" if depth == 1 else f"gates{depth}"
            layer = add(TruthTable, bits, name=name, pins=unit_of[pins[gates] >> 1], table=tables)
            unit_of[wiring.first + gates] = bits.size + np.arange(len(gates))
            bits = add(Join, bits, layer, name=f"signals{depth}")
        literals = pins[self.votes, 0]
        tables = np.eye(2, dtype=np.uint8)[~literals & 1]
        votes = add(TruthTable, bits, name="votes", pins=unit_of[literals >> 1, None], table=tables)
        return self.add_counts(add, votes, wiring.classes[self.votes])

    def describe(self) -> str:
        return (
            f"{len(self.votes):,} votes from {len(self.gates):,} gates of two inputs, up to {self.depth} "
            f"deep, on {len(self.inputs):,} input bits"
        )
