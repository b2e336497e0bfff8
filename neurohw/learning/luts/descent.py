"""Training a voting network to a size, by coordinate descent on ever more samples.

A LUT that is fitted to few samples is fitted to their noise too, which serves as the temperature of an annealing.
The network starts too large. Its weakest votes are pruned, and what they are worth sets the price of every other LUT.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np

from neurohw.learning.luts import kernel
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.kernel import BLOCK, WORD, Batch, Step
from neurohw.learning.luts.voting import Ballot, Evaluation, Prices, VotingNetwork
from neurohw.netlist.values import Array
from neurohw.progress import task

MOST_LUTS = 20_000

_OVERSIZE, _PRUNED_BY, _SETTLED_FROM = 1.3, 0.65, 0.88
"""The size at the start; and the shares of the sweeps by which it is right, and after which no signal is added."""
_FREE_SWEEPS = 2
"""These rewire every pin, at no price."""
_PRICE_SHARE = 0.5
"""A LUT must earn this share of what the weaker votes earn for their cost."""
_BIRTHS = 0.1
_LAST_CUT = 0.02
_REACH = 0.8
_ROUNDING = 1.2
"""The unit to which changes are rounded, as a multiple of that at which rounding doubles their noise."""
APPRAISED_SAMPLES = 64 * BLOCK
_TUNING_WORK = 200_000_000
_BARRED = 1e9

_SWEEPS = 40
_GROWTH = 16
_SAMPLES_PER_LUT = 500
_SAMPLES_PER_ROW = 40
_FEWEST_SAMPLES = 32 * BLOCK
_MOST_SAMPLES = 1024 * BLOCK
_MOST_WORK = 1.6e9
_MOST_TARGETS = 16_000_000


class Effort(NamedTuple):
    """The number of samples in a sweep rises from `first` to `last`."""

    sweeps: int
    first: int
    last: int

    @classmethod
    def of(cls, size: float, rows: int, classes: int) -> Self:
        """Enough samples that the noise is small beside what a network of this size can learn from these rows."""
        most = min(_SAMPLES_PER_LUT * size, _SAMPLES_PER_ROW * rows, _MOST_SAMPLES, _MOST_WORK / size)
        last = int(max(min(most, _MOST_TARGETS / classes), _FEWEST_SAMPLES))
        return cls(_SWEEPS, max(last // _GROWTH, _FEWEST_SAMPLES // 4), last)

    @property
    def samples(self) -> int:
        """How many a pool should hold, so that the last sweeps do not all see the same."""
        return self.last * 3 // 2


QUICK = Effort(10, 4 * BLOCK, 16 * BLOCK)


class Pool:
    """Samples in no order, as the columns of their features, with the (class, sample) probabilities to learn.

    `draw` gives that many rows, and a row of probabilities for each.
    """

    def __init__(self, features: Features, draw: Callable[[int], tuple[Array, Array]]) -> None:
        self.features = features
        self._draw = draw
        self.columns, self.targets = self._block()

    def _block(self) -> tuple[Array, Array]:
        rows, targets = self._draw(2 * BLOCK)
        return self.features.pack(rows), targets.T.astype(np.float32)

    @property
    def size(self) -> int:
        return self.targets.shape[1]

    def fill(self, size: int) -> None:
        if size <= self.size:
            return
        blocks = [(self.columns, self.targets)]
        count = -(-(size - self.size) // (2 * BLOCK))
        with task("Making samples", count) as advance:
            for _ in range(count):
                blocks.append(self._block())
                advance(1)
        self.columns, self.targets = (np.hstack(each) for each in zip(*blocks, strict=True))

    def stretch(self, samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """About that many samples from a random place."""
        words = min(-(-samples // BLOCK) * BLOCK, self.size) // WORD
        start = int(rng.integers(self.size // WORD - words + 1))
        targets = self.targets[:, start * WORD : (start + words) * WORD]
        return self.columns[:, start : start + words], np.ascontiguousarray(targets)

    def tune_biases(self, network: Ballot, samples: int, rng: np.random.Generator) -> None:
        affordable = min(2 * APPRAISED_SAMPLES, _TUNING_WORK // len(network.bias) ** 2 + 1)
        network.tune_biases(*self.stretch(min(samples, affordable), rng))


class Learner(Protocol):
    def run(self, effort: Effort, measure: Callable[[Ballot], float] | None = None) -> Ballot:
        """The trained network. It is within its size by `measure`, unless one vote for each class is too much."""


class Descent:
    """`losses` is the learning curve."""

    def __init__(self, pool: Pool, prices: Prices, size: float, rng: np.random.Generator) -> None:
        self.pool = pool
        self.size = size
        self.rng = rng
        self.network = VotingNetwork(pool.features, len(pool.targets), prices, _OVERSIZE * size, rng)
        self.losses: list[float] = []
        self._worth, self._means = np.zeros((2, len(self.network.wiring.pins)))
        self._dither = rng.random(16 * BLOCK, np.float32)
        self._is_settling = False

    def run(self, effort: Effort, measure: Callable[[Ballot], float] | None = None) -> VotingNetwork:
        network = self.network
        aim = self.size
        start = 0.0
        ratios = []
        measure = measure or (lambda _: network.size)
        settled_from = min(int(_SETTLED_FROM * effort.sweeps), effort.sweeps - 2)
        with task("Training LUTs", effort.sweeps) as advance:
            for done in range(effort.sweeps):
                progress = done / (effort.sweeps - 1)
                self._is_settling = done >= settled_from
                samples = int(effort.first * (effort.last / effort.first) ** progress)
                if done in (effort.sweeps // 2, settled_from - 1, effort.sweeps - 2):
                    ratios.append(network.size / max(measure(network), 1))
                    aim = self.size * float(np.mean(ratios[-2:]))
                if done < _FREE_SWEEPS:
                    self._sweep(samples, None)
                    start = network.size
                else:
                    self._sweep(samples, aim * max(start / aim, 1) ** max(1 - progress / _PRUNED_BY, 0))
                advance(1)
        self.pool.tune_biases(network, effort.last, self.rng)
        while (excess := 1 - self.size / max(measure(network), 1)) > 0 and network.counts.max() > 1:
            # A pipeline's registers come and go in leaps, so a few votes may remove a large excess.
            self._sweep(effort.last, network.size * (1 - min(excess, _LAST_CUT)), rewires=False)
            self.pool.tune_biases(network, effort.last, self.rng)
        return network

    def _sweep(self, samples: int, size: float | None, *, rewires: bool = True) -> None:
        """Grow or prune to `size`, and improve every LUT once."""
        network = self.network
        wiring = self.network.wiring
        rng = self.rng
        if size is not None and not self._is_settling:
            self._add_hidden()
        features, targets = self.pool.stretch(samples, rng)
        columns, votes = evaluation = network.evaluate(features)
        unit = self._appraise(columns, votes[:, :APPRAISED_SAMPLES], targets[:, :APPRAISED_SAMPLES])
        price = 0.0
        if size is not None:
            self._resize(size, evaluation, may_grow=rewires)
            price = _PRICE_SHARE * max(np.quantile(self._worth[network.votes], 0.2), 0) / network.prices.vote
        if not rewires:
            return
        powers = network.powers(votes)
        sharpness = network.sharpness
        rows = np.empty((votes.shape[1], len(network.costs) // WORD), np.uint64)
        batch = Batch(columns, rows, powers, powers.sum(axis=0), targets)
        prices = network.costs * price * len(rows) / (unit * sharpness)
        signals = np.arange(len(network.costs))
        for luts, first, last in (network.hidden, 0, wiring.first), (network.votes, wiring.first, len(signals)):
            kernel.transpose(columns, rows, first // WORD, last // WORD)
            is_barred = (wiring.readers == 0) & ((signals >= len(features)) | (network.costs > 0) & self._is_settling)
            asked = np.append(np.where(is_barred, _BARRED, prices), prices.max()).astype(np.float32)
            moves = network.prices.pins if size is None else 1
            step = Step(sharpness, _REACH * sharpness, unit, asked, moves, self._dither)
            kernel.improve(wiring, batch, rng.permutation(luts), step, rng.integers(1 << 31, size=len(wiring.pins)))
        network.count_readers()

    def _appraise(self, columns: Array, votes: Array, targets: Array) -> float:
        """Find what the loss would gain without each vote, move the biases, and give the unit for rounding changes."""
        network = self.network
        shares = network.powers(votes)
        luts = network.votes
        sharpness = network.sharpness
        shares /= shares.sum(axis=0)
        self.losses.append(float(-(targets * np.log(shares)).sum(axis=0).mean()))
        slopes = shares - targets
        curvatures = shares * (1 - shares)
        slope = slopes.sum(axis=1)
        curvature = curvatures.sum(axis=1) + 1e-6
        signals = network.wiring.first + luts
        labels = network.wiring.classes[luts]
        own_slope, own_curvature = (kernel.masked_sums(columns, signals, labels, each) for each in (slopes, curvatures))
        # To second order, with the vote's mean left in the bias.
        self._means[luts] = means = own_curvature / curvature[labels]
        worth = sharpness**2 / 2 * own_curvature * (1 - means) - sharpness * (own_slope - means * slope[labels])
        self._worth[luts] = worth / votes.shape[1]
        if self._is_settling:
            network.bias = np.rint(network.bias - network.bias[0])
        else:
            network.bias -= np.clip(0.5 * slope / curvature, -1, 1) / sharpness
        return max(_ROUNDING * float((slopes**2).sum() / (np.abs(slopes).sum() + 1e-9)), 1e-3)

    def _resize(self, size: float, evaluation: Evaluation, *, may_grow: bool) -> None:
        network = self.network
        wiring = self.network.wiring
        worth = self._worth.copy()
        while network.size > size and network.counts.max() > 1:
            spared = network.votes[network.counts[wiring.classes[network.votes]] > 1]
            lut = spared[worth[spared].argmin()]
            label = wiring.classes[lut]
            wiring.classes[lut] = -1
            ones = np.unpackbits(evaluation.columns[wiring.first + lut].view(np.uint8), bitorder="little")
            evaluation.votes[label] -= ones
            network.bias[label] += np.rint(self._means[lut]) if self._is_settling else self._means[lut]
            # Those that are left now matter more.
            worth[wiring.classes == label] *= 1 + 1.5 / (1 + network.counts[label])
            network.count_readers()
        spare = wiring.hidden + np.flatnonzero(wiring.classes[wiring.hidden :] < 0)
        for lut in spare[: may_grow * max(int((size - network.size) / network.prices.vote), 0)]:
            # A new vote starts silent, on the pins of one that is worth much.
            chances = np.maximum(worth[network.votes], 1e-12) ** 2
            model = self.rng.choice(network.votes, p=chances / chances.sum())
            wiring.classes[lut], wiring.pins[lut], wiring.tables[lut] = wiring.classes[model], wiring.pins[model], 0
            evaluation.columns[wiring.first + lut] = worth[lut] = 0
        network.count_readers()

    def _add_hidden(self) -> None:
        """Put LUTs that only pass a feature on between it and half of its readers. Those that learn too little die."""
        wiring = self.network.wiring
        rng = self.rng
        votes = self.network.votes
        spare = np.flatnonzero(wiring.readers[wiring.first :] == 0)
        for lut in spare[: int(np.ceil(_BIRTHS * min(wiring.hidden, len(votes) * 3 / wiring.pins.shape[1])))]:
            pins = wiring.pins[votes]
            direct = pins[pins < wiring.first]
            if not direct.size:
                break
            feature = rng.choice(direct)
            wiring.pins[lut], wiring.tables[lut] = feature, np.arange(wiring.tables.shape[1]) & 1
            is_moved = (pins == feature) & (rng.random((len(votes), 1)) < 0.5)
            wiring.pins[votes] = np.where(is_moved, wiring.first + lut, pins)
        self.network.count_readers()
