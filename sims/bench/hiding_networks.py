"""Networks that are made to hide something from an average. Each maker gives a model and a function that draws rows."""

import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

import neurohw


def _dense(builder, x, size, rng, gain=1.0):
    return builder.mac(x, gain * rng.normal(size=(size, x.size)) / np.sqrt(x.size), rng.normal(size=size) / 4)


def _hidden(builder, x, sizes, function, rng):
    for size in sizes:
        x = builder.activation(_dense(builder, x, size, rng, 1.4), function)
    return x


def _trained(estimator, rows, targets):
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(rows, targets)
    builder = neurohw.Builder()
    x = builder.input("x", rows.shape[1])
    for layer, (weights, bias) in enumerate(zip(estimator.coefs_, estimator.intercepts_, strict=True)):
        x = builder.mac(builder.activation(x, estimator.activation) if layer else x, weights.T, bias)
    return builder.build(x, scores=x if isinstance(estimator, MLPClassifier) else None)


def _normal(size):
    return lambda rng, count: rng.normal(size=(count, size))


def _above_quantiles(builder, scores, draw, shares, rng):
    """The scores, moved so that each is above zero on its share of the rows."""
    values = neurohw.simulate(builder.build(scores), draw(rng, 100_000))
    return scores - np.array([np.quantile(column, 1 - share) for column, share in zip(values.T, shares, strict=True)])


def rare_cluster(rng, variant):
    """A trained detector of a small cluster beside the bulk."""
    size, share = (6, 12, 20, 8, 10)[variant], (0.01, 0.02, 0.01, 0.004, 0.005)[variant]
    centres = rng.normal(size=(3, size))
    centres *= 4.2 / np.linalg.norm(centres, axis=1, keepdims=True)

    def labelled(rng, count, share):
        labels = (rng.random(count) < share) * rng.integers(1, 2 + 2 * (variant == 4), count)
        return rng.normal(size=(count, size)) + centres[labels - 1] * (labels > 0)[:, None], labels

    estimator = MLPClassifier(hidden_layer_sizes=(16, 8), max_iter=40, random_state=variant, learning_rate_init=0.005)
    return _trained(estimator, *labelled(rng, 6000, 4 * share)), lambda rng, count: labelled(rng, count, share)[0]


def rare_tail(rng, variant):
    """A class that is only the far tail of a score, with no gap before it."""
    builder, draw = neurohw.Builder(), _normal(5 + variant)
    hidden = _hidden(builder, builder.input("x", 5 + variant), [12], ("relu", "tanh")[variant % 2], rng)
    score = _above_quantiles(builder, _dense(builder, hidden, 1, rng), draw, [(0.02, 0.01, 0.005, 0.003)[variant]], rng)
    return builder.build(score, scores=score), draw


def small_correction(rng, variant):
    """Its input, plus a few per cent of a network."""
    builder = neurohw.Builder()
    x = builder.input("x", 4)
    hidden = _hidden(builder, x, [12, 8][: 1 + variant % 2], ("tanh", "relu")[variant // 2 % 2], rng)
    return builder.build(x[:2] + (0.1, 0.05, 0.03, 0.08, 0.02)[variant] * _dense(builder, hidden, 2, rng)), _normal(4)


def unvisited_corners(rng, variant):
    """A controller whose rows were logged near rest, with a few excursions."""
    builder, size = neurohw.Builder(), 3 + variant
    hidden = _hidden(builder, builder.input("x", size), [16, 12], ("tanh", "relu")[variant % 2], rng)

    def draw(rng, count):
        return np.where(
            rng.random((count, 1)) < 0.01, rng.uniform(-2, 2, (count, size)), 0.15 * _normal(size)(rng, count)
        )

    return builder.build(_dense(builder, hidden, 1 + variant % 2, rng)), draw


def heavy_tails(rng, variant):
    """Log-normal or Student's t inputs, into values or classes."""
    builder = neurohw.Builder()
    hidden = _hidden(builder, builder.input("x", 5), [12], "relu", rng)
    outputs = _dense(builder, hidden, 3, rng)

    def draw(rng, count):
        return rng.lognormal(0, 0.8, (count, 5)) if variant % 2 else rng.standard_t(4, (count, 5))

    return builder.build(builder.softmax(outputs) if variant > 2 else outputs), draw


def one_hot(rng, variant):
    """A category of which the rarest levels have an effect of their own."""
    levels = 8 + 2 * variant
    chances, effects = 0.55 ** np.arange(levels) + 0.003, 2 * rng.normal(size=levels)

    def draw(rng, count):
        category = rng.choice(levels, count, p=chances / chances.sum())
        return np.hstack([rng.normal(size=(count, 3)), np.eye(levels)[category]])

    rows = np.hstack([rng.normal(size=(4000, 3)), np.eye(levels)[rng.integers(levels, size=4000)]])
    targets = rows[:, 3:] @ effects + rows[:, 0] * rows[:, 1] / 2 + rows[:, 2]
    kind, targets = (MLPClassifier, np.digitize(targets, [-1, 2])) if variant % 2 else (MLPRegressor, targets)
    return _trained(
        kind(hidden_layer_sizes=(16,), max_iter=40, random_state=variant, learning_rate_init=0.01), rows, targets
    ), draw


def rare_peak(rng, variant):
    """A gentle slope, with a ridge that one row in some hundreds reaches."""
    builder, draw = neurohw.Builder(), lambda rng, count: rng.uniform(-1, 1, (count, 4))
    x = builder.input("x", 4)
    ridge = _above_quantiles(builder, _dense(builder, x, 1, rng), draw, [(0.002, 0.005, 0.003)[variant]], rng)
    return builder.build(20 * builder.activation(ridge, "relu") + 0.1 * _dense(builder, x, 1, rng)), draw


def rare_labels(rng, variant):
    """Independent labels, one of them rare; in the last variant with a class and a value beside them."""
    builder, draw = neurohw.Builder(), _normal(6)
    hidden = _hidden(builder, builder.input("x", 6), [12], "relu", rng)
    scores = _above_quantiles(
        builder, _dense(builder, hidden, 3, rng), draw, [0.4, 0.1, (0.02, 0.005, 0.01)[variant]], rng
    )
    others = [builder.argmax(_dense(builder, hidden, 3, rng)), _dense(builder, hidden, 1, rng)] * (variant == 2)
    return builder.build(builder.activation(scores, "step"), *others), draw


_VARIANTS = {rare_cluster: 5, rare_tail: 4, small_correction: 5, unvisited_corners: 5, heavy_tails: 5, one_hot: 4}
_VARIANTS |= {rare_peak: 3, rare_labels: 3}
NETWORKS = {
    f"{make.__name__}{variant}": (make, variant) for make, count in _VARIANTS.items() for variant in range(count)
}


def make(name, draw=0):
    maker, variant = NETWORKS[name]
    return maker(np.random.default_rng([draw, *name.encode()]), variant)
