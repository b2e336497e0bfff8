"""A classifier in which each class counts the ones of its own LUTs, as in a weightless neural network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.learning.luts import kernel
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.kernel import WORD, LutWiring
from neurohw.netlist import Join, Mac, Net, TruthTable
from neurohw.netlist.values import Array

_HIDDEN_PINS = 1.5
"""There is room for this many pins of hidden LUTs for each unit of size."""
_SHARPNESS = 2.0
"""The logit of a vote, times the root of the votes of a class. So soft a loss widens the margins."""
_COUNTED_BIT, _COMPARED_BIT = 1.3, 3.0
"""In adder bits: a vote with its share of the carry chains' ends, and each bit of each count in the arg max."""
_LEAST_RECALL = 0.7
"""The biases are set to give no class less than this, if they can."""


@dataclass(frozen=True)
class Prices:
    """A LUT of `pins` inputs costs 1, and a full adder `adder_bit`."""

    pins: int
    adder_bit: float = 1.0

    @property
    def vote(self) -> float:
        return 1 + _COUNTED_BIT * self.adder_bit

    @property
    def table_bit(self) -> float:
        """Wide terms make long carry chains, whose ends cost little."""
        return 1 + 1.1 * self.adder_bit


class Evaluation(NamedTuple):
    columns: Array
    """The words of every signal."""
    votes: Array
    """As (class, sample)."""


def whole_words(count: int) -> int:
    return -(-count // WORD) * WORD


class Ballot(ABC):
    """A network whose outputs vote. The class with most votes and bias wins."""

    features: Features
    bias: Array

    @staticmethod
    def first_classes(votes: int, classes: int) -> Array:
        """The class of each vote at the start. Two classes need only the difference of their votes."""
        return np.arange(votes) % classes if classes > 2 else np.ones(votes, np.int64)

    @property
    @abstractmethod
    def sharpness(self) -> float:
        """The logit of one vote."""

    @property
    @abstractmethod
    def inputs(self) -> Array:
        """The features that are read."""

    @abstractmethod
    def evaluate(self, features: Array) -> Evaluation:
        """From the columns of the features."""

    @abstractmethod
    def connect(self, add: Callable[..., Net], bits: Net, places: Array) -> Net:
        """The scores, by `Builder.add` or its like. Unit i of `bits` is the feature `places[i]`.

        Two classes get one score, which is above zero for the second.
        """

    @abstractmethod
    def describe(self) -> str: ...

    def count(self, features: Array) -> Array:
        """The (class, sample) votes alone."""
        return self.evaluate(features).votes

    def scores(self, rows: Array) -> Array:
        """A row for each of `rows`."""
        return self.count(self.features.pack(rows)).T[: len(rows)] + self.bias

    def powers(self, votes: Array) -> Array:
        """The softmax of (class, sample) votes, before it is divided by its sum."""
        # The lowest class wins a tie.
        bias = self.bias - np.arange(len(self.bias)) / len(self.bias)
        logits = votes + bias.astype(np.float32)[:, None]
        logits -= logits.max(axis=0)
        logits *= np.float32(self.sharpness)
        return np.exp(np.maximum(logits, -40, out=logits), out=logits)

    def add_counts(self, add: Callable[..., Net], votes: Net, classes: Array) -> Net:
        """The scores, from the class of each unit of `votes`."""
        bias = np.rint(self.bias).astype(int)
        entries = np.ones(votes.size, np.int64), (classes, np.arange(votes.size))
        matrix: Any = sparse.csr_array(entries, shape=(len(bias), votes.size))
        if len(bias) == 2:
            return add(Mac, votes, name="counts", weights=matrix[1:], bias=bias[1:] - bias[0])
        return add(Mac, votes, name="counts", weights=matrix, bias=bias - bias.min())

    def tune_biases(self, features: Array, targets: Array) -> None:
        """Whole biases for the best accuracy. A low recall counts against them, however rare its class."""
        votes = self.count(features).T.copy()
        wanted = targets.argmax(axis=0)
        sizes = np.bincount(wanted, minlength=len(targets))
        samples_in_turn = np.arange(len(wanted))

        def merit(bias: Array) -> float:
            picks = (votes + bias).argmax(axis=1)
            recalls = np.bincount(wanted, picks == wanted, len(targets))[sizes > 0] / sizes[sizes > 0]
            return targets[picks, samples_in_turn].mean() - (np.maximum(_LEAST_RECALL - recalls, 0) ** 2).sum()

        bias = np.rint(self.bias - self.bias[0]).astype(np.int16)
        best = merit(bias)
        for move in np.eye(len(bias), dtype=np.int16):
            for step in move, -move:
                while (tried := merit(bias + step)) > best:
                    bias = bias + step
                    best = tried
        self.bias = bias.astype(float)


class VotingNetwork(Ballot):
    """Votes read features and hidden LUTs, and hidden LUTs read features.

    It starts at random, with about `size` of votes and no hidden LUT in use.
    """

    def __init__(self, features: Features, classes: int, prices: Prices, size: float, rng: np.random.Generator) -> None:
        self.features = features
        self.prices = prices
        first = whole_words(len(features))
        hidden = whole_words(int(_HIDDEN_PINS * size / prices.pins))
        votes = max(int(size / prices.vote), classes)
        self.costs = np.zeros(first + hidden)
        """Of each signal that a LUT may read."""
        self.costs[: len(features)] = features.costs(prices.pins)
        self.costs[first:] = 1
        voted = self.first_classes(votes, classes)
        self.wiring = LutWiring(
            first,
            hidden,
            rng.integers(len(features), size=(hidden + votes, prices.pins)),
            rng.integers(2, size=(hidden + votes, 1 << prices.pins), dtype=np.uint8),
            np.append(np.full(hidden, -1), voted),
            np.zeros(first + hidden, np.int64),
        )
        self.bias = -np.bincount(voted, minlength=classes) / 2
        self.count_readers()

    @property
    def votes(self) -> Array:
        return np.flatnonzero(self.wiring.classes >= 0)

    @property
    def hidden(self) -> Array:
        return np.flatnonzero(self.wiring.readers[self.wiring.first :])

    @property
    def inputs(self) -> Array:
        return np.flatnonzero(self.wiring.readers[: self.wiring.first])

    @property
    def counts(self) -> Array:
        return np.bincount(self.wiring.classes[self.votes], minlength=len(self.bias))

    @property
    def sharpness(self) -> float:
        return _SHARPNESS / np.sqrt(max(len(self.votes) / len(self.bias), 1))

    @property
    def size(self) -> float:
        """An estimate, with the comparators and the arg max."""
        votes = len(self.votes)
        classes = len(self.bias)
        choice = _COMPARED_BIT * self.prices.adder_bit * (classes - 1) * np.log2(1 + votes / classes) * (classes > 2)
        return float(votes * self.prices.vote + self.costs[self.wiring.readers > 0].sum() + choice)

    def count_readers(self) -> None:
        pins = self.wiring.pins
        readers = self.wiring.readers
        readers[:] = np.bincount(pins[self.votes].ravel(), minlength=len(readers))
        readers += np.bincount(pins[self.hidden].ravel(), minlength=len(readers))

    def evaluate(self, features: Array) -> Evaluation:
        columns = np.zeros((self.wiring.first + len(self.wiring.pins), features.shape[1]), np.uint64)
        columns[: len(features)] = features
        votes = np.zeros((len(self.bias), features.shape[1] * WORD), np.int16)
        kernel.count_votes(self.wiring, columns, votes)
        return Evaluation(columns, votes)

    def connect(self, add: Callable[..., Net], bits: Net, places: Array) -> Net:
        wiring = self.wiring
        unit_of = np.zeros(len(self.costs), np.int64)
        unit_of[places], unit_of[wiring.first + self.hidden] = (
            np.arange(bits.size),
            bits.size + np.arange(len(self.hidden)),
        )

        def layer(x: Net, luts: Array, name: str) -> Net:
            return add(TruthTable, x, name=name, pins=unit_of[wiring.pins[luts]], table=wiring.tables[luts])

        if len(self.hidden):
            bits = add(Join, bits, layer(bits, self.hidden, "hidden"), name="signals")
        votes = self.votes[np.argsort(wiring.classes[self.votes], kind="stable")]
        return self.add_counts(add, layer(bits, votes, "votes"), wiring.classes[votes])

    def describe(self) -> str:
        hidden = f" over {len(self.hidden):,} hidden ones" if len(self.hidden) else ""
        return (
            f"{len(self.votes):,} voting LUTs of {self.prices.pins} inputs{hidden}, on {len(self.inputs):,} input bits"
        )
