import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import train_test_split

from neurohw.errors import InputError
from neurohw.learning import MLPClassifier, MLPRegressor
from neurohw.learning.backpropagation import Multilayer
from neurohw.learning.examples import wave_surface
from neurohw.learning.losses import cross_entropy, squared_error
from neurohw.networks.perceptrons import Neuron


@pytest.mark.parametrize("activation", ["relu", "tanh", "bipolar", "unipolar"])
@pytest.mark.parametrize(("loss", "outputs"), [(squared_error, 2), (cross_entropy, 1), (cross_entropy, 3)])
def test_the_gradient_matches_finite_differences(activation, loss, outputs, rng):
    network = Multilayer([3, 5, 4, outputs], Neuron(activation), rng, np.float64)
    problem = np.vstack([rng.normal(size=(3, 7)), np.ones(7)]), np.eye(3)[:outputs, rng.integers(3, size=7)], loss
    nudge = 1e-7 * rng.normal(size=network.values.shape)
    before = network.backpropagate(*problem)
    expected = network.gradient @ nudge
    network.values += nudge
    assert network.backpropagate(*problem) - before == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("optimiser", ["adam", "momentum"])
def test_digits_and_exclusive_or(optimiser):
    rows, unseen, labels, answers = train_test_split(*load_digits(return_X_y=True), random_state=1)
    assert MLPClassifier(optimiser=optimiser).fit(rows, labels).score(unseen, answers) > 0.96
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert MLPClassifier(optimiser=optimiser).fit(corners, [0, 1, 1, 0]).predict(corners).tolist() == [0, 1, 1, 0]


def test_the_decay_suits_clean_and_noisy_data():
    assert MLPRegressor().fit(*wave_surface()).score(*wave_surface(seed=1)) > 0.99
    rows, unseen, targets, answers = train_test_split(*load_diabetes(return_X_y=True), random_state=1)
    assert MLPRegressor().fit(rows, targets).score(unseen, answers) > 0.3


@pytest.mark.parametrize("optimiser", ["adam", "momentum"])
@pytest.mark.parametrize("rate", [30, 1e30])
def test_a_diverging_rate_is_named(optimiser, rate):
    with pytest.raises(InputError, match="diverged: the learning rate"):
        MLPRegressor(optimiser=optimiser, rate=rate).fit(*wave_surface())


def test_a_huge_network_is_refused_at_once():
    with pytest.raises(InputError, match="weights, above 10,000,000"):
        MLPRegressor(hidden=(10_000, 10_000)).fit(*wave_surface())
