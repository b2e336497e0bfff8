"""Choosing an RBF network's spread, size and ridge by cross-validation.

A candidate is charged for its error on unseen rows and for the rounding noise that its weights would amplify
in fixed point. The smallest one that is close to the best, or simply good enough, wins.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neurohw.errors import InputError
from neurohw.learning.estimator import History
from neurohw.learning.rbf import output
from neurohw.learning.rbf.centres import grid_side, radius
from neurohw.learning.rbf.descent import descend, prune
from neurohw.learning.rbf.recipe import GROWN, PLACED, USUAL_LIMIT, Recipe
from neurohw.learning.scaling import column_ranges
from neurohw.netlist.values import Array
from neurohw.networks.rbf import RadialLayer
from neurohw.progress import task

ROUNDING_NOISE = 2.0**-12
"""About the RMS error of a response that is held in ten bits."""

_RIDGES = (1e-6, 1e-3, 1e-1)
_SPREADS_IN_RADII = 2.0 ** np.arange(-5, 3)
_SPREADS_IN_RULES = 2.0 ** np.arange(-1, 3)
_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 37, 46, 58, 72, 90, 113, 141, 176, USUAL_LIMIT)
_DESCENT_SIZES = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64)
_CLOSE = 1.02
# Classes come out right long before their scores are accurate.
_CLOSE_FOR_CLASSES = 1.1
_SEARCH_ROWS = 2000
_CANDIDATES = 500
_FOLDS = 5
_ENOUGH_UNSEEN = 240


class _Fold(NamedTuple):
    rows: Array
    targets: Array
    unseen_rows: Array
    unseen_targets: Array


class _Choice(NamedTuple):
    size: int
    spread: float | str
    ridge: float
    descent_from: str | None = None


def amplification(weights: Array, responses: Array, ranges: Array) -> float:
    """By how much the output layer magnifies errors in the responses, relative to the outputs' `ranges`.

    `weights` has a row for each neuron.
    """
    reach = np.maximum(np.abs(responses).max(axis=0), 1)
    return float(np.sqrt(np.square(reach) @ np.square(weights / ranges)).max())


class _Search:
    def __init__(self, recipe: Recipe, rows: Array, targets: Array, rng: np.random.Generator) -> None:
        self.recipe = recipe
        self.rng = rng
        self.ranges = column_ranges(targets)
        self.count = len(rows)
        sample = rng.permutation(len(rows))[: max(_SEARCH_ROWS, 2 * (recipe.neurons or 0))]
        parts = np.array_split(sample, min(_FOLDS, len(sample)))
        self.folds = []
        for index in range(min(len(parts), -(-_ENOUGH_UNSEEN // len(parts[0])))):
            # A handful of rows cannot spare any.
            known = np.concatenate(parts[:index] + parts[index + 1 :]) if len(sample) > _FOLDS else sample
            self.folds.append(_Fold(rows[known], targets[known], rows[parts[index]], targets[parts[index]]))
        self.ridges = _RIDGES if recipe.ridge is None else (recipe.ridge,)
        self._costs: dict[_Choice, list[float]] = defaultdict(list)
        self._centres: dict[tuple[int, int | None], Array] = {}
        self._grown: dict[tuple[int, float | str, float], RadialLayer] = {}
        self.descended: dict[_Choice, list[RadialLayer]] = defaultdict(list)

    def _charge(self, choice: _Choice, fold: _Fold, columns: Array, coefficients: Array, neurons: int) -> None:
        columns = columns[:, : len(coefficients)]
        outputs = np.clip(columns @ coefficients, -1, 1) if self.recipe.is_classifier else columns @ coefficients
        errors = (outputs - fold.unseen_targets) / self.ranges
        noise = ROUNDING_NOISE * amplification(coefficients[-neurons:], columns[:, -neurons:], self.ranges)
        self._costs[choice].append(np.vdot(errors, errors) / errors.size + noise**2)

    def costs(self) -> dict[_Choice, float]:
        whole = {choice: costs for choice, costs in self._costs.items() if len(costs) == len(self.folds)}
        return {choice: (sum(costs) / len(costs)) ** 0.5 for choice, costs in whole.items()}

    def try_spread(self, spread: float | str) -> None:
        recipe = replace(self.recipe, spread=spread)
        for index, fold in enumerate(self.folds):
            if recipe.method == "all":
                self._try_interpolation(recipe, fold)
            elif recipe.method in GROWN:
                for ridge in self.ridges:
                    self._try_growth(replace(recipe, ridge=ridge), ridge, index, fold)
            else:
                for size in self._placed_sizes(fold):
                    self._try_layer(self._placed_layer(recipe, index, size), size, spread, fold)

    def _try_interpolation(self, recipe: Recipe, fold: _Fold) -> None:
        rows, targets, _ = output.merge_duplicates(fold.rows, fold.targets)
        layer = recipe.layer(rows, rows)
        ridge = self.ridges[0]
        try:
            coefficients = output.interpolate(layer, targets, recipe.degree, ridge)
        except InputError:
            return
        columns = output.design(layer, fold.unseen_rows, recipe.degree)
        self._charge(_Choice(0, recipe.spread, ridge), fold, columns, coefficients, len(layer))

    def _try_growth(self, recipe: Recipe, ridge: float, index: int, fold: _Fold) -> None:
        sizes = [recipe.neurons or USUAL_LIMIT]
        if recipe.neurons is None and recipe.goal is None:
            sizes = [size for size in _SIZES if size <= max(30, self.count // 3)]
        recipe = replace(recipe, neurons=sizes[-1])
        candidates = max(_CANDIDATES, sizes[-1]) if recipe.method == "ols" else len(fold.rows)
        layer, _ = recipe.grow(fold.rows, fold.targets, candidates, goal=recipe.goal_for(len(fold.rows) / self.count))
        self._grown[index, recipe.spread, ridge] = layer
        reached = [min(size, len(layer)) for size in sizes]
        columns = output.design(layer, fold.unseen_rows, recipe.degree)
        solutions = output.LeastSquares(layer, fold.rows, fold.targets, recipe.degree).nested(ridge, reached)
        for size, neurons, coefficients in zip(sizes, reached, solutions, strict=True):
            self._charge(_Choice(size, recipe.spread, ridge), fold, columns, coefficients, neurons)

    def _placed_sizes(self, fold: _Fold) -> Iterator[int]:
        if self.recipe.neurons or self.recipe.method not in PLACED:
            yield self.recipe.neurons or 0
        elif self.recipe.method == "grid":
            sizes = {grid_side(fold.rows, size): size for size in reversed(_SIZES)}
            yield from [size for side, size in sizes.items() if side > 1] or [USUAL_LIMIT]
        else:
            yield from (size for size in _SIZES[1::2] if size < 2 * len(fold.rows) + 1)

    def _placed_layer(self, recipe: Recipe, index: int, size: int) -> RadialLayer:
        rows = self.folds[index].rows
        if (index, size) not in self._centres:
            self._centres[index, size] = replace(recipe, neurons=size).place(rows, self.rng)
        return recipe.layer(self._centres[index, size], rows)

    def _try_layer(self, layer: RadialLayer, size: int, spread: float | str, fold: _Fold) -> None:
        problem = output.LeastSquares(layer, fold.rows, fold.targets, self.recipe.degree)
        columns = output.design(layer, fold.unseen_rows, self.recipe.degree)
        for ridge in self.ridges:
            (coefficients,) = problem.nested(ridge, [len(layer)])
            self._charge(_Choice(size, spread, ridge), fold, columns, coefficients, len(layer))

    def try_descent(self, size: int) -> float:
        """Move the centres of the best grown network of about this size; gives the cost of the result."""
        costs = {choice: cost for choice, cost in self.costs().items() if not choice.descent_from}
        nearest = min(choice.size for choice in costs if choice.size >= size)
        seed = min((choice for choice in costs if choice.size == nearest), key=costs.__getitem__)
        # This ridge stands for the rounding noise, so that descent pays for large weights as the search does.
        ridge = max(seed.ridge, self.count * (4 * ROUNDING_NOISE) ** 2) if self.recipe.ridge is None else seed.ridge
        starts = [self._grown[index, seed.spread, seed.ridge][:size] for index in range(len(self.folds))]
        return self._descend(_Choice(size, seed.spread, ridge, "grown"), starts)

    def try_pruning(self, choice: _Choice) -> _Choice:
        """Take some neurons from a descended network, and move the rest to close the gaps."""
        size = choice.size - 1 - choice.size // 8
        starts = [
            prune(layer, size, fold.rows, fold.targets, self.recipe.degree, choice.ridge)
            for layer, fold in zip(self.descended[choice], self.folds, strict=True)
        ]
        smaller = choice._replace(size=size, descent_from="pruned")
        self._descend(smaller, starts)
        return smaller

    def _descend(self, choice: _Choice, starts: list[RadialLayer]) -> float:
        ridge = choice.ridge
        for start, fold in zip(starts, self.folds, strict=True):
            layer, _ = descend(start, fold.rows, fold.targets, self.recipe.degree, ridge)
            self.descended[choice].append(layer)
            coefficients = output.LeastSquares(layer, fold.rows, fold.targets, self.recipe.degree).solve(ridge)
            columns = output.design(layer, fold.unseen_rows, self.recipe.degree)
            self._charge(choice, fold, columns, coefficients, len(layer))
        return self.costs()[choice]

    def cheapest(self) -> _Choice:
        costs = self.costs()
        if not costs:
            raise InputError("no spread gives a solvable network: some rows are nearly equal. Give a ridge above 0.")
        return min(costs, key=costs.__getitem__)

    def history(self) -> History | None:
        """The least cost up to each size, if sizes were compared."""
        least = {choice.size: cost for choice, cost in sorted(self.costs().items(), key=lambda pair: -pair[1])}
        sizes = sorted(least)
        costs = np.minimum.accumulate([least[size] for size in sizes])
        return (
            History("at most this many neurons", "validation error, as a share of the range", costs, sizes)
            if sizes[1:]
            else None
        )

    def bar(self, enough: float) -> float:
        closeness = _CLOSE_FOR_CLASSES if self.recipe.is_classifier else _CLOSE
        return max(closeness * self.costs()[self.cheapest()], enough)

    def winner(self, enough: float) -> _Choice:
        costs = self.costs()
        bar = self.bar(enough)
        return min((choice for choice in costs if costs[choice] <= bar), key=lambda each: (each.size, costs[each]))


def _search_spreads(search: _Search, rows: Array) -> None:
    recipe = search.recipe
    if recipe.spread is not None:
        search.try_spread(recipe.spread)
        return
    spreads = _SPREADS_IN_RULES if recipe.is_relative else _SPREADS_IN_RADII * radius(rows)
    with task("Choosing the spread", len(spreads) + 2) as advance:
        for spread in spreads:
            search.try_spread(float(spread))
            advance(1)
        best = float(search.cheapest().spread)
        for spread in (best * 2**-0.5, best * 2**0.5):
            search.try_spread(spread)
            advance(1)


def _search_descent(search: _Search, enough: float) -> None:
    """Try ever larger networks with moved centres, until one is good enough or they stop improving; then prune."""
    largest = search.winner(enough).size
    sizes = [largest] if search.recipe.neurons else [size for size in _DESCENT_SIZES if size <= largest]
    costs: list[float] = []
    with task("Moving the centres", len(sizes)) as advance:
        for size in sizes:
            costs.append(search.try_descent(size))
            if costs[-1] <= enough or (len(costs) > 3 and min(costs[-3:]) * _CLOSE > min(costs[:-3])):
                break
            advance(1)
    if search.recipe.neurons:
        return
    # A small network easily sticks in a poor valley; one cut from a larger network starts in a good one.
    choice = min(search.descended, key=search.costs().__getitem__)
    misses = 0
    with task("Pruning"):
        while choice.size > 1 and misses < 2:
            choice = search.try_pruning(choice)
            misses += search.costs()[choice] > search.bar(enough)


def complete(
    recipe: Recipe, rows: Array, targets: Array, rng: np.random.Generator, *, enough: float
) -> tuple[Recipe, History | None]:
    """The recipe with every open setting chosen, and the curve that chose its size.

    An error of `enough`, in ranges, needs no more neurons.
    """
    has_size = recipe.neurons or recipe.goal is not None or recipe.method not in GROWN + PLACED
    has_settings = recipe.spread is not None and recipe.ridge is not None and recipe.training != "auto"
    if has_size and has_settings:
        return recipe, None
    recipe = replace(recipe, is_relative=recipe.method == "cluster" and recipe.spread is None)
    search = _Search(recipe, rows, targets, rng)
    _search_spreads(search, rows)
    if recipe.training == "auto":
        _search_descent(search, enough)
    choice = search.winner(enough)
    recipe = replace(recipe, neurons=choice.size or None, spread=choice.spread, ridge=choice.ridge)
    if choice.descent_from:
        recipe = replace(recipe, training="gradient", start=search.descended[choice][0])
    elif recipe.training == "auto":
        recipe = replace(recipe, training="solve")
    return recipe, search.history()
