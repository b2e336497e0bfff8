"""RBF networks as estimators."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from neurohw.errors import InputError
from neurohw.learning.estimator import Classifier, Estimator, Regressor, warn
from neurohw.learning.limits import NOT_NEGATIVE, POSITIVE, SHARE, Limit, one_of, whole
from neurohw.learning.rbf.output import merge_duplicates
from neurohw.learning.rbf.recipe import GROWN, PLACED, Recipe, train
from neurohw.learning.rbf.search import amplification, complete
from neurohw.learning.scaling import Scaling, column_ranges
from neurohw.netlist import Net
from neurohw.netlist.values import Array
from neurohw.networks.rbf import KERNELS

MAX_NEURONS = 5000
_HARMLESS_AMPLIFICATION = 1000
# LMS leaves the directions that it has had no time to learn near zero, much as this ridge would.
_RIDGE_OF_LMS = 0.1


@dataclass(repr=False, eq=False, kw_only=True)
class _RBF(Estimator):
    limits: ClassVar[dict[str, Limit]] = {
        "kernel": one_of(*KERNELS),
        "neurons": whole(1, MAX_NEURONS),
        "spread": Limit(lambda x: POSITIVE.admits(x) or one_of("rule").admits(x), "a distance above zero, or rule"),
        "ridge": NOT_NEGATIVE,
        "goal": NOT_NEGATIVE,
        "training": one_of("solve", "lms", "gradient"),
        "degree": whole(-1, 1),
        "tolerance": SHARE,
    }

    kernel: str = "gaussian"
    centres: Any = "ols"
    neurons: int | None = None
    spread: float | str | None = None
    ridge: float | None = None
    goal: float | None = None
    training: str | None = None
    degree: int | None = None
    tolerance: float = 0.004
    standardise: bool | None = None

    def _check_combination(self, method: str) -> None:
        is_exact = method == "all"
        is_grown = method in GROWN
        for is_wrong, fault in [
            (self.goal is not None and not is_grown, "a goal needs centres that grow: ols or largest_error"),
            (self.spread == "rule" and is_grown, "no rule gives the spread of centres that grow"),
            (self.neurons and method in ("all", "given"), "these centres already set the number of neurons"),
            (is_exact and self.training not in (None, "solve"), "exact interpolation needs no other training"),
            (self.training == "lms" and self.ridge, "LMS has no ridge"),
        ]:
            if is_wrong:
                raise InputError(f"{fault}. Leave one of the two settings out.")

    def _given_centres(self) -> Array | None:
        if isinstance(self.centres, str):
            one_of(*GROWN, *PLACED, "all").check("centres", self.centres)
            return None
        centres = np.asarray(self.centres, float)
        if centres.shape[1:] != (self.n_features_in_,) or not (centres.size and np.isfinite(centres).all()):
            raise InputError(f"the centres must be rows of {self.n_features_in_} finite numbers. Mend them.")
        return self.scaling_.apply(centres)

    def _recipe(self) -> Recipe:
        given = self._given_centres()
        method = self.centres if given is None else "given"
        self._check_combination(method)
        ridge = self.ridge
        leaves_no_ridge_to_choose = method == "all" or self.goal is not None or self.training == "lms"
        if ridge is None and leaves_no_ridge_to_choose:
            ridge = _RIDGE_OF_LMS if self.training == "lms" else 0.0
        may_descend = method == "ols" and self.spread is None and self.goal is None
        return Recipe(
            kernel=self.kernel,
            method=method,
            training=self.training or ("auto" if may_descend else "solve"),
            degree=KERNELS[self.kernel].degree if self.degree is None else self.degree,
            neurons=self.neurons,
            spread=self.spread,
            ridge=ridge,
            goal=self.goal,
            is_classifier=isinstance(self, Classifier),
            given=given,
        )

    def _train(self, rows: Array, targets: Array, rng: np.random.Generator) -> None:
        is_scaled = self.spread is None if self.standardise is None else self.standardise
        self.scaling_ = Scaling.standard(rows) if is_scaled else Scaling.none(rows)
        rows = self.scaling_.apply(rows)
        recipe = self._recipe()
        if recipe.method == "all":
            _check_interpolable(rows, targets, recipe)
        recipe, search_history = complete(recipe, rows, targets, rng, enough=self.tolerance)
        self.network_, history = train(recipe, rows, targets, rng)
        self.history_ = search_history or history
        self.ridge_ = 0.0 if recipe.training == "lms" else recipe.ridge
        self._review(rows, targets)

    def _review(self, rows: Array, targets: Array) -> None:
        """Warn where the network is not what was asked for, or will be hard to build."""
        layer = self.network_.layer
        weights = self.network_.weights
        if self.goal is not None:
            error = np.square(self.network_.evaluate(rows) - targets).sum()
            if error > self.goal + 1e-20 * np.square(targets).sum():
                warn(
                    f"the sum of squared errors is {error:.4g} with {len(layer)} neurons, above the goal of "
                    f"{self.goal:g}. Allow more neurons, or change the spread."
                )
        elif self.neurons and len(layer) < self.neurons:
            reason = "make an even grid" if self.centres == "grid" else "add anything on this data"
            warn(f"only {len(layer)} of the {self.neurons} neurons {reason}, and the rest are left out.")
        gain = amplification(weights.T, layer.respond(rows[:: 1 + len(rows) // 256]), column_ranges(targets))
        if gain > _HARMLESS_AMPLIFICATION:
            warn(
                f"the network is badly conditioned: output weights up to {np.abs(weights).max():.2g} nearly cancel, "
                f"so hardware needs about {np.log2(gain):.0f} more bits in each neuron. "
                "Use a smaller spread, or a ridge such as 1e-4."
            )

    @property
    def centres_(self) -> Array:
        """A row for each neuron, in the data's own units."""
        return self.scaling_.undo(self.network_.layer.centres)

    def _respond(self, rows: Array) -> Array:
        return self.network_.evaluate(self.scaling_.apply(rows))

    def connect(self, x: Net) -> Net:
        return self.network_.connect(self.scaling_.connect(x))

    def describe(self) -> str:
        layer = self.network_.layer
        weights = self.network_.weights
        spreads = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (layer.spreads.min(), layer.spreads.max())))
        units = "" if (self.scaling_.gain == 1).all() else " (standardised)"
        return (
            f"{self.n_features_in_}-{len(layer)}-{len(weights)} {self.kernel} RBF network, spread {spreads}{units}, "
            f"ridge {self.ridge_:.2g}, weights up to {np.abs(weights).max():.3g}"
        )


def _check_interpolable(rows: Array, targets: Array, recipe: Recipe) -> None:
    distinct, _, clashes = merge_duplicates(rows, targets)
    if len(distinct) > MAX_NEURONS:
        raise InputError(
            f"exact interpolation of {len(distinct):,} rows needs more than {MAX_NEURONS:,} neurons. "
            "Use centres that grow."
        )
    if len(clashes) and not recipe.ridge:
        twins = np.flatnonzero((rows == rows[clashes[0]]).all(axis=1))
        other = twins[(targets[twins] != targets[twins[0]]).any(axis=1)][0]
        raise InputError(
            f"samples {twins[0] + 1} and {other + 1} are duplicate centres with different targets, so no network "
            "passes through both. Remove one, or give a ridge above 0 to use their mean."
        )


class RBFRegressor(Regressor, _RBF):
    """A radial basis function network. The spread, size and ridge that are left out are chosen by validation.

    Parameters
    ----------
    kernel
        "gaussian", "inverse_multiquadric", "thin_plate_spline" or "cauchy".
    centres
        Grown by "ols" (orthogonal least squares) or "largest_error"; placed as "random" rows, on a "grid" or by
        "cluster"; on "all" rows, for exact interpolation; or an array.
    neurons
        How many; with a `goal`, at most how many.
    spread
        The distance at which a Gaussian or Cauchy kernel falls to one half, or "rule" for the classical rule.
    ridge
        The penalty on the squared output weights. With a `goal` or exact interpolation it defaults to 0.
    goal
        The sum of squared errors at which growth stops.
    training
        "solve" (the pseudo-inverse), "lms", or "gradient", which moves centres and spreads too.
    degree
        Of the added polynomial: -1 for none, 0 for a bias, 1 for a linear term as well.
    tolerance
        The validation RMS error, as a share of the range, that needs no more neurons.
    standardise
        Whether the inputs are brought to a like size first. By default they are, unless a spread is given.
    """

    def _learn_values(self, rows: Array, targets: Array, rng: np.random.Generator) -> None:
        self._train(rows, targets, rng)


class RBFClassifier(Classifier, _RBF):
    """An RBF network fitted to +1 for a row's class and -1 for the others, with the settings of `RBFRegressor`."""

    def _learn_classes(self, rows: Array, labels: Array, rng: np.random.Generator) -> None:
        self._train(rows, self._desired(labels), rng)
