"""What every estimator promises."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from neurohw import learning
from neurohw.errors import InputError
from neurohw.sim.golden import classify, simulate

pytestmark = pytest.mark.filterwarnings("ignore::neurohw.learning.FitWarning")

ROWS, LABELS = load_iris(return_X_y=True)
QUICK = [
    learning.PerceptronClassifier(epochs=5),
    learning.LinearRegressor(epochs=10),
    learning.HebbianNeuron(epochs=3),
    learning.MLPClassifier(hidden=8, epochs=40, decay=0.01),
    learning.MLPRegressor(hidden=8, epochs=40, decay=0.01),
    learning.RBFClassifier(neurons=8, spread=2.0, ridge=1e-3, standardise=True),
    learning.RBFRegressor(neurons=15, spread=6.0, ridge=1e-3, standardise=True),
    learning.WinnerTakeAll(neurons=3),
    learning.KohonenMap(shape=3),
    learning.FuzzyClassifier(similarity=0.8),
    learning.LutClassifier(luts=60, epochs=5),
    learning.GeneticClassifier(population=60, generations=25),
]
each_estimator = pytest.mark.parametrize("estimator", QUICK, ids=lambda each: type(each).__name__)


def netlist_predictions(netlist, estimator, rows):
    return simulate(netlist, rows)[:, 0] if is_regressor(estimator) else classify(netlist, rows)


@each_estimator
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator, on_skip=None)


@each_estimator
def test_the_netlist_predicts_the_same_and_ignores_a_constant_column(estimator):
    rows = np.column_stack([ROWS, np.full(len(ROWS), 7)])
    targets = np.array(["setosa", "versicolor", "virginica"])[LABELS] if is_classifier(estimator) else LABELS
    model = clone(estimator).fit(rows, targets)
    netlist = model.to_netlist(list("abcde"))
    assert netlist.input_columns == tuple("abcde")
    assert netlist_predictions(netlist, model, rows).tolist() == pytest.approx(model.predict(rows).tolist())
    if is_classifier(model) or is_regressor(model):
        assert model.score(rows, targets) > 0.8


@each_estimator
def test_a_seed_repeats_the_netlist(estimator):
    first, second = (clone(estimator).set_params(random_state=5).fit(ROWS, LABELS).to_netlist() for _ in range(2))
    assert first == second


@pytest.mark.parametrize("estimator", list(filter(is_classifier, QUICK)), ids=lambda each: type(each).__name__)
def test_one_class_is_refused(estimator):
    with pytest.raises(InputError, match="one class only, 0"):
        clone(estimator).fit(ROWS[:50], LABELS[:50])


def test_a_searched_pipeline_becomes_one_netlist():
    pipeline = make_pipeline(MinMaxScaler(), StandardScaler(), PCA(3), learning.RBFClassifier(neurons=6, ridge=1e-3))
    search = GridSearchCV(pipeline, {"rbfclassifier__spread": [0.01, 2]}, cv=3).fit(ROWS, LABELS)
    assert search.best_params_ == {"rbfclassifier__spread": 2}
    assert (classify(learning.to_netlist(search.best_estimator_), ROWS) == search.predict(ROWS)).all()


def test_a_step_with_no_netlist_is_named():
    pipeline = make_pipeline(PolynomialFeatures(), learning.LinearRegressor(epochs=1)).fit(ROWS, LABELS)
    with pytest.raises(InputError, match="PolynomialFeatures.*has no netlist"):
        learning.to_netlist(pipeline)
