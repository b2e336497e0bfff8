"""Finding the rows that are not independent of each other: repeats, near repeats and neighbours in time.

A design that was fitted to one row of such a group has as good as seen the others, so a group is held back whole.
"""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from neurohw.netlist.values import Array

_MOST_DIMENSIONS = 24
_PROBES = 128
_MOST_NEIGHBOURS = 2048
_FEWEST_ROWS = 16

_LEAST_GAP = 2.0
"""A row's repeats are at least this many times nearer to it than any other row."""
_LEAST_SURPRISE = 7.0
"""Minus the logarithm of the chance that independent rows leave such a gap."""
# The widest group of repeats, as a share of the distance between two rows. A large group must be the tighter.
_NEAR = 0.3
_VERY_NEAR = 0.05
_LARGE_GROUP = 0.05
"""The share of the rows beyond which a loose group is taken for a cluster of the data, such as a class."""
_LEAST_REPEATED = 0.05
"""The share of the rows that must have near repeats for any to be looked for."""

_CROWDED = 0.9
"""Successive rows are neighbours if they are nearer than this share of the gap between independent rows."""
_FORGOTTEN = 0.8
"""A lag is long enough once the nearest row beyond it is this share as far as the nearest one much later."""
_LAGS_PER_BLOCK = 8


def dependent_groups(rows: Array, classes: int, rng: np.random.Generator) -> Array:
    """The number of each row's group, counted from 0. The rows are in the user's order, and fall into `classes`."""
    points = _standardised(rows, rng)
    groups = np.arange(len(points))
    for merge in (_equal, _nearly_equal, _successive):
        # Each step sees the first row of each group so far, in the user's order.
        leaders, place_of_leader = np.unique(groups, return_inverse=True)
        groups = leaders[merge(points[leaders], classes, rng)][place_of_leader]
    return np.unique(groups, return_inverse=True)[1]


def _standardised(rows: Array, rng: np.random.Generator) -> Array:
    """The rows with each column in its own spread, projected to few dimensions, which keeps their distances."""
    some = rows[:: 1 + len(rows) // 5000]
    spread = some.std(axis=0)
    spread = np.where(spread > 0, spread, np.ptp(rows, axis=0))
    varying = np.flatnonzero(spread > 0)
    if not len(varying):
        return np.zeros((len(rows), 1), np.float32)
    is_wide = len(varying) > _MOST_DIMENSIONS
    directions = rng.standard_normal((len(varying), _MOST_DIMENSIONS)) if is_wide else np.eye(len(varying))
    projection = np.zeros((rows.shape[1], directions.shape[1]))
    projection[varying] = directions / spread[varying, None]
    return np.asarray(rows @ projection - some.mean(axis=0) @ projection, np.float32)


def _equal(points: Array, classes: int, rng: np.random.Generator) -> Array:
    """For each point, the index of the first that equals it."""
    _, first, kind = np.unique(points, axis=0, return_index=True, return_inverse=True)
    return np.asarray(first[kind.ravel()])


def _nearly_equal(points: Array, classes: int, rng: np.random.Generator) -> Array:
    """For each point, the index of the first that it nearly repeats."""
    leaders = np.arange(len(points))
    radius = _radius_of_repeats(points, rng)
    if radius is None:
        return leaders
    tree = cKDTree(points)
    is_placed = np.zeros(len(points), bool)
    for leader in range(len(points)):
        if not is_placed[leader]:
            members = np.array(tree.query_ball_point(points[leader], radius))
            members = members[~is_placed[members]]
            leaders[members] = leader
            is_placed[members] = True
    return leaders


def _radius_of_repeats(points: Array, rng: np.random.Generator) -> float | None:
    """A distance within the gap between a row's repeats and all other rows. None if few rows have such a gap.

    Dense data has near rows too, but no gap behind them: among independent rows in D dimensions, neighbour k + 1 is g
    times as far as neighbour k with the chance g ** (-k D).
    """
    if len(points) < _FEWEST_ROWS:
        return None
    distances = cdist(points[_probes(points, rng)], points)
    typical = np.median(distances)
    count = min(len(points) - 1, _MOST_NEIGHBOURS)
    nearest = np.sort(np.partition(distances, count, axis=1)[:, : count + 1], axis=1)[:, 1:]
    inner = nearest[:, :-1]
    outer = nearest[:, 1:]
    repeats = np.arange(1, count)
    gaps = outer / inner
    widest = np.where(repeats <= _LARGE_GROUP * len(points), _NEAR, _VERY_NEAR) * typical
    is_unlikely = repeats * points.shape[1] * np.log(gaps) > _LEAST_SURPRISE
    is_edge = (gaps > _LEAST_GAP) & is_unlikely & (inner < widest)
    has_repeats = is_edge.any(axis=1)
    if has_repeats.mean() < _LEAST_REPEATED:
        return None
    radii = np.where(is_edge, np.sqrt(inner * outer), 0).max(axis=1)
    return float(np.median(radii[has_repeats]))


def _successive(points: Array, classes: int, rng: np.random.Generator) -> Array:
    """For each point, the index of the first in its block of time. Blocks are single points unless these drift."""
    places = np.arange(len(points))
    return places - places % _block_length(points, classes, rng)


def _block_length(points: Array, classes: int, rng: np.random.Generator) -> int:
    if len(points) < _FEWEST_ROWS:
        return 1
    probes = _probes(points, rng)
    lags = np.abs(probes[:, None] - np.arange(len(points)))

    def nearest_beyond(distances: Array, lag: int) -> float:
        return float(np.median(np.where(lags >= lag, distances, np.inf).min(axis=1)))

    # A sweep or a grid also moves in small steps, but fills its space just as independent rows would.
    axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))[1]
    independent = rng.permuted(points @ axes, axis=0)
    step = np.median(np.linalg.norm(np.diff(points, axis=0), axis=1))
    if step >= _CROWDED * nearest_beyond(cdist(independent[probes], independent), 1):
        return 1
    # Rows that are sorted by class are alike for a long way too, so the lags stay well within one class.
    longest_lag = max(len(points) // (_LAGS_PER_BLOCK * classes), 1)
    distances = cdist(points[probes], points)
    unrelated = nearest_beyond(distances, longest_lag)
    lag = 1
    while nearest_beyond(distances, lag) < _FORGOTTEN * unrelated:
        lag *= 2
    return 1 if lag == 1 else _LAGS_PER_BLOCK * lag


def _probes(points: Array, rng: np.random.Generator) -> Array:
    return rng.choice(len(points), min(len(points), _PROBES), replace=False)
