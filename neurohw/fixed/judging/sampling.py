"""More samples from a few rows: mixup and noise near the data, and points across the range of the ports.

Mixup, a point on the line between two rows, reaches the class boundaries that real rows avoid.
"""

from typing import NamedTuple

import numpy as np

from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.netlist.values import Array

FAR = 10
"""Beyond this many times the data's range, errors count relative to the distance, as in floating point."""
_HEADROOM_SHARE = 0.04
_PORT_SHARE = 0.3
_CORNER_SHARE = 0.3
_HARD_SHARE = 0.12
_HARD_JITTER = 0.05
_MOST_STRETCH = 0.4
_MOST_HARD_ROWS = 2000


class Mixture(NamedTuple):
    unmixed: float
    """The share of samples that start from a single row."""
    drift: float
    """The largest move along the difference of two other rows, as a share of it."""
    jitter: float
    """The largest noise in each column by itself, as a share of its spread."""
    stretch: float = 0.0
    """The share of samples that are moved outwards, to where the most extreme new rows will lie."""


SHAKEN = Mixture(1.0, 0.35, 0.1)
CLOSE = Mixture(0.35, 0.25, 0.1)
WIDE = Mixture(0.25, 0.6, 0.2)
EDGES = Mixture(0.6, 0.45, 0.45, 0.1)
"""For values, whose errors are largest at the edge of the data, where mixup never goes."""


class Samples(NamedTuple):
    rows: Array
    parents: Array
    """The row behind each sample; two rows for mixup, each in a row of this array."""
    shares: Array
    """The share of the second parent."""
    weights: Array
    """Importance weights, which undo the uneven chances of the parents."""


class Sampler:
    """Draws samples from `rows`, each of which is a parent with its chance. Raw integer columns stay whole."""

    def __init__(self, rows: Array, chances: Array, policy: InputPolicy, rng: np.random.Generator) -> None:
        self.rows = rows
        self.policy = policy
        self.rng = rng
        self._chances = chances
        self.low = rows.min(axis=0)
        self.high = rows.max(axis=0)
        self.spread = rows.std(axis=0)
        self.hard_rows = rows[:0]
        """Inputs on which a design went wrong, the latest first."""

    def remember(self, rows: Array) -> None:
        self.hard_rows = np.concatenate([rows, self.hard_rows])[:_MOST_HARD_ROWS]

    def as_given(self, samples: Array) -> Array:
        if self.policy.whole.any():
            np.rint(samples, out=samples, where=self.policy.whole)
        return samples

    def _mixed(self, shares: Array) -> Samples:
        parents = self.rng.choice(len(self.rows), size=(2, len(shares)), p=self._chances)
        rows = self.rows[parents[0]]
        if shares.any():
            moves = self.rows[parents[1]]
            moves -= rows
            moves *= shares[:, None]
            rows += moves
        else:
            parents = parents[:1]
        return Samples(rows, parents, shares, (1 / (len(self.rows) * self._chances[parents])).prod(axis=0))

    def mixup(self, shares: Array) -> Samples:
        """For each share, a point that far from one row to another."""
        samples = self._mixed(shares)
        self.as_given(samples.rows)
        return samples

    def shaken(self, count: int, mixture: Mixture, *, margin: float = 0.0) -> Samples:
        """Rows and mixups with noise, which go beyond the rows by at most `margin` of their range."""
        rng = self.rng
        samples = self._mixed(rng.random(count) * (rng.random(count) >= mixture.unmixed))
        rows = samples.rows
        others = rng.integers(len(self.rows), size=(2, count))
        size = rng.random((count, 1))
        rows += mixture.drift * size * (self.rows[others[0]] - self.rows[others[1]])
        rows += mixture.jitter * size * self.spread * rng.standard_normal(rows.shape, np.float32)
        reach = margin * (self.high - self.low)
        np.clip(rows, self.low - reach, self.high + reach, out=rows)
        outer = np.flatnonzero(rng.random(count) < mixture.stretch)
        if len(outer):
            centred = rows[outer] - np.median(self.rows[:_MOST_HARD_ROWS], axis=0)
            stretched = rows[outer] + _MOST_STRETCH * rng.random((len(outer), 1)) * centred
            rows[outer] = stretched.clip(self.policy.low, self.policy.high)
            # They are there for the worst error, and are too rare in real data to count in a mean.
            samples.weights[outer] = 0
        self.as_given(rows)
        return samples

    def across(self, low: Array, high: Array, count: int, *, corners: bool = False) -> Array:
        """Points from `low` to `high`: uniform ones, rows with a few columns moved, and rows moved part of the way."""
        rng = self.rng
        points = rng.random((count, len(low)))
        if corners:
            is_corner = rng.random(count) < _CORNER_SHARE
            points[is_corner] = np.rint(points[is_corner])
        points *= high - low
        points += low

        kind = rng.integers(4, size=count)
        moves_few_columns = np.flatnonzero(kind == 0)
        chances = np.maximum(rng.random((len(moves_few_columns), 1)) ** 2, 1 / len(low))
        is_moved = rng.random((len(chances), len(low)), np.float32) < chances
        points[moves_few_columns] = np.where(is_moved, points[moves_few_columns], self._any_rows(len(chances)))

        moves_part_way = np.flatnonzero(kind == 1)
        # Ports may be thousands of times wider than the data, so the way is drawn on a logarithmic scale.
        least = np.clip(np.median((self.high - self.low) / np.maximum(high - low, 1e-300)) / 4, 1e-9, 0.1)
        way = least ** rng.random((len(moves_part_way), 1))
        rows = self._any_rows(len(way))
        points[moves_part_way] = rows + way * (points[moves_part_way] - rows)
        return self.as_given(np.clip(points, low, high, out=points))

    def _any_rows(self, count: int) -> Array:
        return self.rows[self.rng.integers(len(self.rows), size=count)]

    def for_fitting(self, count: int, mixture: Mixture, *, spans_ports: bool, fills_headroom: bool) -> Samples:
        """Samples to fit a design to, some of them near the hard rows. Only the others have parents."""
        rng = self.rng
        policy = self.policy
        # The fewer the rows, the further new data strays beyond them.
        samples = self.shaken(count, mixture, margin=float(np.clip(8 / len(self.rows), 0.02, 0.1)))
        rows = samples.rows
        kind = rng.random(count)
        if spans_ports:
            rows[kind < _PORT_SHARE] = self.across(*policy.reach, int((kind < _PORT_SHARE).sum()), corners=True)
        elif policy.has_set_range or (fills_headroom and not policy.is_cut_short):
            rows[kind < _HEADROOM_SHARE] = self.across(policy.low, policy.high, int((kind < _HEADROOM_SHARE).sum()))
        if len(self.hard_rows):
            places = np.flatnonzero(kind > 1 - _HARD_SHARE)
            hard = self.hard_rows[rng.integers(len(self.hard_rows), size=len(places))]
            size = _HARD_JITTER * rng.exponential(size=(len(places), 1))
            rows[places] = hard + size * self.spread * rng.standard_normal(hard.shape)
            samples.parents[:, places] = -1
        if not policy.is_cut_short:
            np.clip(rows, *(policy.reach if spans_ports else (policy.low, policy.high)), out=rows)
        self.as_given(rows)
        return samples

    def nearness(self, rows: Array) -> Array:
        """1 for a row within `FAR` ranges of the data, and falling with its distance beyond that."""
        spans = self.high - self.low
        spans = np.where(spans > 0, spans, np.inf)
        return 1 / np.maximum((np.abs(rows - (self.low + self.high) / 2) / spans).max(axis=-1) / FAR, 1)
