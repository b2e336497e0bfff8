"""Models in memory, built through the exporters of their own frameworks, and judged by those frameworks."""

import os

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurohw
from neurohw.errors import CheckError, InputError
from neurohw.learning import PerceptronClassifier


@pytest.fixture
def torch(need_package):
    need_package("torch")
    need_package("onnxscript")
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    return torch


@pytest.fixture
def table(rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)) * [1, 50, 0.1], columns=["flow rate", "rpm", "gap"])
    return frame, np.where(frame["flow rate"] + frame.rpm / 50 > 0.3, "worn", "sound")


@pytest.mark.slow
def test_a_pipeline_keeps_its_labels_and_finds_its_columns_by_name(table, tmp_path):
    frame, labels = table
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(frame, labels)
    turned = frame[frame.columns[::-1]]
    built = neurohw.build(model, tmp_path / "out", data=turned, arch="folded")
    assert np.mean(neurohw.run(built, turned).classes == model.predict(frame)) > 0.98
    assert "matches your Pipeline on 200 rows" in built.summary


def test_columns_are_picked_by_name(table):
    frame, _ = table
    picker = make_column_transformer((StandardScaler(), ["gap", "flow rate"]), remainder="passthrough")
    model = make_pipeline(picker, Ridge()).fit(frame, frame.rpm + frame.gap * 100)
    np.testing.assert_allclose(neurohw.run(model, frame).values.ravel(), model.predict(frame), atol=1e-3)


@pytest.mark.parametrize("package", ["xgboost", "lightgbm"])
def test_boosted_trees_go_through_onnxmltools(package, table):
    frame, labels = table
    module = pytest.importorskip(package)
    kind = module.XGBClassifier if package == "xgboost" else module.LGBMClassifier
    model = kind(n_estimators=3, max_depth=2, n_jobs=1).fit(frame, (labels == "worn").astype(int))
    assert np.mean(neurohw.run(model, frame).classes == model.predict(frame)) > 0.99


def test_an_estimator_of_our_own_needs_no_exporter(table):
    frame, labels = table
    model = make_pipeline(StandardScaler(), PerceptronClassifier()).fit(frame, labels)
    assert (neurohw.run(model, frame).classes == model.predict(frame)).all()


def test_what_cannot_be_exported_gets_one_message(table, tmp_path):
    frame, _ = table
    for model, message in [
        (Ridge(), "skl2onnx cannot export this Ridge.*not fitted"),
        (KernelDensity().fit(frame), "cannot export this KernelDensity"),
        (len, "is not a model"),
    ]:
        with pytest.raises(InputError, match=message):
            neurohw.build(model, tmp_path / "out", data=frame)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_pytorch_module_is_built_without_its_dropout_and_left_as_it_was(torch, tmp_path):
    nn = torch.nn
    model = nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(9, 2))
    model[1].eval()
    rows = torch.randn(100, 2, 5)
    built = neurohw.build(model, tmp_path / "out", data=rows, arch="folded")
    assert [layer.training for layer in model] == [True, False, True, True, True, True]
    np.testing.assert_allclose(neurohw.run(built, rows).values, model.eval()(rows).detach(), atol=0.02)
    with pytest.raises(InputError, match="does not know the shape of its input"):
        neurohw.show(model)
    with pytest.raises(InputError, match="cannot export this Sequential.*channels"):
        neurohw.show(model, input_shape=(1, 7, 5))


@pytest.mark.slow
def test_a_module_that_its_export_does_not_follow_is_refused(torch, tmp_path):
    class Drifting(torch.nn.Linear):
        gains = iter(range(1, 1000))

        def forward(self, x):
            return super().forward(x) * next(self.gains)

    with pytest.raises(CheckError, match="gives another .* than the model itself"):
        neurohw.build(Drifting(2, 1), tmp_path / "out", data=torch.randn(50, 2), arch="folded")


@pytest.mark.slow
def test_a_keras_model(torch, need_package, tmp_path, rng):
    need_package("keras")
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((6, 2)), layers.Conv1D(3, 3, activation="relu"), layers.Flatten(), layers.Dense(3, "softmax")]
    )
    rows = rng.normal(size=(100, 6, 2))
    built = neurohw.build(model, tmp_path / "out", data=rows, arch="folded")
    assert np.mean(neurohw.run(built, rows).classes == model.predict(rows, verbose=0).argmax(axis=1)) > 0.97
