"""Training a network of gates to a size, by local search on ever more samples.

The network grows from nothing to more than its size, and is then pressed back. A price on each gate holds it to that
course. As for LUTs, the noise of few samples serves as the temperature of an annealing.
"""

from collections.abc import Callable

import numpy as np

from neurohw.learning.luts import gate_kernel, kernel
from neurohw.learning.luts.descent import Effort, Pool
from neurohw.learning.luts.gate_kernel import GateBatch, GateStep
from neurohw.learning.luts.gate_prices import GatePrices
from neurohw.learning.luts.gates import GateNetwork
from neurohw.learning.luts.kernel import BLOCK, WORD
from neurohw.learning.luts.voting import Ballot
from neurohw.netlist.values import Array
from neurohw.progress import task

MOST_GATES = 25_000
QUICK = Effort(14, 8 * BLOCK, 24 * BLOCK)

_COUNTING_SHARE = 0.25
"""The share of the size that goes to the adders of the votes."""
_SPARE_VOTES = 1.4
_OVERSIZE = 1.3
# The shares of the sweeps by which the network is largest, by which it has its size, and after which biases are whole.
_GROWN_BY = 0.15
_PRUNED_BY = 0.7
_SETTLED_FROM = 0.85
_DEEPEST = 14
"""With no such limit the paths grow to hundreds of gates, and the network is both slower and less accurate."""
_ROUNDING = 0.5
"""The unit to which costs are rounded, as a multiple of that at which rounding doubles their noise."""
_STIFFNESS = 12
"""The logarithm of the price rises by this if the network is twice its size."""
_SHARING = 1.5
"""A pin pays the cost of its feature over this power of the pins that read it."""
_CANDIDATE_GATES = 768
_KEPT_SHARE = 0.2
"""Of the samples of a sweep, this share is drawn, mostly from those that are in doubt."""
_LEAST_CHANCE = 0.06
_FIRST_PRICE = 1e-3
_LEAST_PRICE = 1e-7
_LAST_CUT = 0.004
_MOST_LAST_SWEEPS = 12

_SWEEPS = 40
_GROWTH = 5
_SAMPLES_PER_GATE = 150
_SAMPLES_PER_ROW = 40
_FEWEST_SAMPLES = 48 * BLOCK
_MOST_SAMPLES = 400 * BLOCK
_MOST_WORK = 4e9
_MOST_TARGETS = 16_000_000


def effort_for(gates: float, rows: int, classes: int) -> Effort:
    """Enough samples that the noise is small beside what that many gates can learn from these rows."""
    most = min(_SAMPLES_PER_GATE * gates, _SAMPLES_PER_ROW * rows, _MOST_SAMPLES, _MOST_WORK / gates)
    last = int(max(min(most, _MOST_TARGETS / classes), _FEWEST_SAMPLES))
    return Effort(_SWEEPS, last // _GROWTH, last)


class GateDescent:
    """`losses` is the learning curve."""

    def __init__(self, pool: Pool, prices: GatePrices, size: float, rng: np.random.Generator) -> None:
        self.pool = pool
        self.size = size
        self.rng = rng
        classes = len(pool.targets)
        self._votes = max(int(_COUNTING_SHARE * size / (prices.adder + prices.stored_bit / 4)), classes)
        self.network = GateNetwork(pool.features, classes, prices, size, int(_SPARE_VOTES * self._votes), rng)
        self.losses: list[float] = []
        self._price = _FIRST_PRICE
        self._shares = (1 + np.arange(64.0)) ** -_SHARING
        self._is_settling = False

    def run(self, effort: Effort, measure: Callable[[Ballot], float] | None = None) -> GateNetwork:
        network = self.network
        measure = measure or (lambda _: network.size)
        aim = self.size
        start = min(network.size, aim)
        first_votes = len(network.votes)
        course = [0, _GROWN_BY, _PRUNED_BY]
        with task("Training gates", effort.sweeps) as advance:
            for done in range(effort.sweeps):
                progress = done / (effort.sweeps - 1)
                self._is_settling = progress >= _SETTLED_FROM
                if done in (effort.sweeps // 2, effort.sweeps * 3 // 4, effort.sweeps - 3):
                    aim = (1 - _LAST_CUT) * self.size * network.size / max(measure(network), 1)
                samples = int(effort.first * (effort.last / effort.first) ** progress)
                size = np.interp(progress, course, [start, _OVERSIZE * aim, aim])
                votes = np.interp(progress, course, [first_votes, first_votes, self._votes])
                self._sweep(samples, float(size), round(votes))
                advance(1)
        self.pool.tune_biases(network, effort.last, self.rng)
        for extra in range(1, _MOST_LAST_SWEEPS + 1):
            excess = 1 - self.size / max(measure(network), 1)
            if excess <= 0:
                break
            # Gates go first, and votes only if that has not been enough.
            dropped = int(np.ceil(excess * len(network.votes))) if extra > 2 else 0
            self._sweep(effort.last, network.size * (1 - excess - extra * _LAST_CUT), len(network.votes) - dropped)
            self.pool.tune_biases(network, effort.last, self.rng)
        return network

    def _telling_samples(self, samples: int) -> tuple[Array, Array, Array]:
        """Features, targets and emphasis. Most samples are easy, so few of those are drawn, to count for more."""
        network = self.network
        features, targets = self.pool.stretch(samples, self.rng)
        shares = network.powers(network.count(features))
        shares /= shares.sum(axis=0)
        self.losses.append(float(-(targets * np.log(shares)).sum(axis=0).mean()))
        slopes = shares - targets
        curvatures = shares * (1 - shares)
        if self._is_settling:
            network.bias = np.rint(network.bias - network.bias[0])
        else:
            newton_step = slopes.sum(axis=1) / (curvatures.sum(axis=1) + 1e-6)
            network.bias -= np.clip(0.5 * newton_step, -1, 1) / network.sharpness

        doubt = np.abs(slopes).sum(axis=0) + curvatures.sum(axis=0) + 1e-9
        count = -(-int(_KEPT_SHARE * len(doubt)) // BLOCK) * BLOCK
        chances = np.clip(doubt * (count / doubt.sum()), _LEAST_CHANCE, 1)
        # Systematic sampling gives exactly `count` samples.
        ends = np.cumsum(chances, dtype=float)
        spacing = ends[-1] / count
        picked = np.searchsorted(ends, (np.arange(count) + self.rng.random()) * spacing).clip(max=len(ends) - 1)
        emphasis = (spacing / chances[picked] / len(doubt)).astype(np.float32)
        return _of_samples(features, picked), np.ascontiguousarray(targets[:, picked]), emphasis

    def _sweep(self, samples: int, size: float, votes: int) -> None:
        """Prune to `votes`, and improve every gate once at a price that leads to `size`."""
        network = self.network
        wiring = network.wiring
        rng = self.rng
        features, targets, emphasis = self._telling_samples(samples)
        columns, counts = network.evaluate(features)
        while len(network.votes) > votes and network.counts.max() > 1:
            self._remove_weakest(columns, counts, targets, emphasis)
        powers = network.powers(counts)

        gates = rng.permutation(network.gates)[:_CANDIDATE_GATES]
        candidates = np.concatenate([np.arange(len(network.features)), wiring.first + gates])
        candidates = np.append(candidates, np.full(-len(candidates) % WORD, wiring.first - 1))
        rows = np.empty((len(emphasis), len(candidates) // WORD), np.uint64)
        kernel.transpose(columns[candidates], rows, 0, rows.shape[1])
        batch = GateBatch(columns, candidates, rows, powers, powers.sum(axis=0), targets, emphasis)
        most = len(wiring.classes)
        step = GateStep(
            sharpness=network.sharpness,
            gains=np.expm1((network.sharpness * np.arange(-most, most + 1)).clip(max=30)).astype(np.float32),
            price=self._price,
            excess=(network.size - size) / network.prices.gate,
            stiffness=_STIFFNESS * network.prices.gate / size,
            shares=self._shares,
            deepest=_DEEPEST,
            rounding=_ROUNDING,
            dither=rng.random(len(emphasis) + 4 * BLOCK, np.float32),
        )
        order = rng.permutation(np.flatnonzero(network.in_use))
        spares = len(wiring.classes) + np.flatnonzero(~network.in_use[len(wiring.classes) :])
        pressure = gate_kernel.improve(wiring, batch, order, spares, np.empty_like(columns), step)
        self._price = max(self._price * float(np.exp(0.5 * pressure)), _LEAST_PRICE)

    def _remove_weakest(self, columns: Array, counts: Array, targets: Array, emphasis: Array) -> None:
        """Remove the vote without which the loss would rise least, to second order. Its mean stays in the bias."""
        network = self.network
        wiring = network.wiring
        shares = network.powers(counts)
        shares /= shares.sum(axis=0)
        votes = network.votes[network.counts[wiring.classes[network.votes]] > 1]
        logit = network.sharpness
        slopes = (shares - targets) * emphasis
        curvatures = shares * (1 - shares) * emphasis
        labels = wiring.classes[votes]
        own_slope = kernel.masked_sums(columns, wiring.first + votes, labels, slopes)
        own_curvature = kernel.masked_sums(columns, wiring.first + votes, labels, curvatures)
        means = own_curvature / (curvatures.sum(axis=1)[labels] + 1e-12)
        worth = logit**2 / 2 * own_curvature * (1 - means) - logit * (own_slope - means * slopes.sum(axis=1)[labels])
        weakest = worth.argmin()
        vote = votes[weakest]
        ones = np.unpackbits(columns[wiring.first + vote].view(np.uint8), bitorder="little")
        counts[labels[weakest]] -= ones
        network.bias[labels[weakest]] += means[weakest]
        network.remove_vote(vote)


def _of_samples(columns: Array, picked: Array) -> Array:
    """The columns with only the picked samples, by way of rows."""
    words = -(-len(columns) // WORD)
    padded = np.zeros((words * WORD, columns.shape[1]), np.uint64)
    padded[: len(columns)] = columns
    rows = np.zeros((columns.shape[1] * WORD, -(-len(columns) // BLOCK) * BLOCK // WORD), np.uint64)
    kernel.transpose(padded, rows, 0, words)
    result = np.empty((rows.shape[1] * WORD, len(picked) // WORD), np.uint64)
    kernel.transpose(rows[picked], result, 0, result.shape[1])
    return result[: len(columns)]
