"""Real exports of scikit-learn models, against the models themselves."""

import numpy as np
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn import compose, datasets, decomposition, impute, linear_model, neural_network, preprocessing, svm
from sklearn.pipeline import make_pipeline

from neurohw.formats.onnx import convert_onnx
from neurohw.sim.golden import classify, simulate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, NUMBERS = datasets.load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolour", "virginica"])[NUMBERS]
BINARY = np.where(NUMBERS == 2, "yes", "no")


def mlp(kind=neural_network.MLPClassifier, **options):
    return kind(hidden_layer_sizes=(6, 5), solver="lbfgs", max_iter=20, random_state=0, **options)


CLASSIFIERS = {
    "mlp": make_pipeline(preprocessing.MinMaxScaler(), mlp(activation="tanh")),
    "pca": make_pipeline(
        preprocessing.StandardScaler(), decomposition.PCA(3, whiten=True), linear_model.LogisticRegression()
    ),
    "polynomial": make_pipeline(preprocessing.PolynomialFeatures(), preprocessing.RobustScaler(), mlp()),
    "sgd": make_pipeline(preprocessing.StandardScaler(), linear_model.SGDClassifier(loss="log_loss", random_state=0)),
    "perceptron": linear_model.Perceptron(),
    "ridge": linear_model.RidgeClassifier(),
    "svc": svm.LinearSVC(),
}

REGRESSORS = {
    "mlp": make_pipeline(preprocessing.Normalizer(), mlp(neural_network.MLPRegressor, activation="logistic")),
    "linear": make_pipeline(impute.SimpleImputer(), preprocessing.MaxAbsScaler(), linear_model.LinearRegression()),
    "imputed": make_pipeline(impute.SimpleImputer(missing_values=3.0), linear_model.Ridge()),
    "one hot": make_pipeline(
        compose.make_column_transformer(
            (make_pipeline(preprocessing.Binarizer(threshold=5), preprocessing.OneHotEncoder()), [0]),
            remainder="passthrough",
        ),
        linear_model.Ridge(),
    ),
    "columns": make_pipeline(
        compose.make_column_transformer(
            (preprocessing.StandardScaler(), [3, 1]), (preprocessing.Binarizer(threshold=5), [0])
        ),
        linear_model.Ridge(),
    ),
}


@pytest.mark.parametrize("labels", [NAMES, BINARY, 10 * NUMBERS - 5], ids=["names", "binary", "numbers"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, labels):
    model = CLASSIFIERS[name].fit(X, labels)
    netlist = convert_onnx(to_onnx(model, X[:1].astype(np.float32)))
    assert netlist.classes == tuple(model.classes_)
    assert netlist.drivers[netlist.scores].kind == "mac"
    assert netlist.size(netlist.scores) == (1 if labels is BINARY else 3)
    np.testing.assert_array_equal(classify(netlist, X), model.predict(X))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(simulate(netlist, X), model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("targets", [X[:, 0] ** 2, X[:, :2] ** 2], ids=["one", "two"])
@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name, targets):
    model = REGRESSORS[name].fit(X, targets)
    netlist = convert_onnx(to_onnx(model, X[:1].astype(np.float32)))
    assert netlist.scores is None
    np.testing.assert_allclose(simulate(netlist, X), model.predict(X).reshape(len(X), -1), atol=1e-3)


@pytest.mark.parametrize("options", [{"zipmap": False}, {"zipmap": False, "output_class_labels": True}, {}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_export_options(options, dtype):
    model = linear_model.LogisticRegression().fit(X, NAMES)
    netlist = convert_onnx(to_onnx(model, X[:1].astype(dtype), options=options))
    np.testing.assert_array_equal(classify(netlist, X), model.predict(X))


def test_an_input_for_each_column_names_the_columns():
    columns = ("sepal_length", "sepal_width", "petal_length", "petal_width")
    scaler = compose.make_column_transformer((preprocessing.StandardScaler(), [0, 1, 2, 3]))
    model = make_pipeline(scaler, linear_model.LogisticRegression()).fit(X, NAMES)
    netlist = convert_onnx(to_onnx(model, initial_types=[(name, FloatTensorType([None, 1])) for name in columns]))
    assert netlist.input_columns == columns
    np.testing.assert_array_equal(classify(netlist, X), model.predict(X))
