"""Fixing a model's open axes."""

import numpy as np
import onnx
import pytest
from onnx import parser

import neurohw
from neurohw.errors import InputError


@pytest.fixture
def image_model(tmp_path):
    text = """<ir_version: 9, opset_import: ["": 17]>
        pooled (float[N, 1, H, W] image, float[N, 1, H, W] dark) => (float[N, 1, h, w] y) {
            light = Sub(image, dark)  y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(light)
        }"""
    onnx.save(parser.parse_model(text), tmp_path / "pooled.onnx")
    return tmp_path / "pooled.onnx"


@pytest.mark.parametrize(
    "shape", ["image=1,1,2,4", ["image=?,1,2,4", "dark=-1x1x2x4"], {"dark": (None, 1, np.int64(2), 4)}]
)
def test_axes_of_one_name_get_one_length(image_model, shape, rng):
    rows = rng.normal(size=(5, 16))
    wanted = (rows[:, :8] - rows[:, 8:]).reshape(5, 2, 2, 2).max(axis=(1, 3))
    assert neurohw.run(image_model, rows, input_shape=shape).values == pytest.approx(wanted)


def test_a_build_is_checked_in_that_shape(image_model, tmp_path, rng):
    rows = rng.normal(size=(50, 8))
    built = neurohw.build(image_model, tmp_path / "out", data=rows, input_shape="image=1,1,2,2", arch="folded")
    assert built.report.runtime.rows == 50


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (None, "no fixed size.*--input-shape"),
        ((1, 1, 2, 2), "'image', 'dark', so --input-shape needs a name"),
        ("picture=1,1,2,2", "no input 'picture'"),
        ("image=1,3,2,2", r"the shape \?,1,\?,\?, which --input-shape 1,3,2,2 contradicts"),
        ("image=2,2", "contradicts"),
        ("image=1,1,2.5,2", "not a list of whole numbers"),
        ("image=1,1,0,2", "no axis can have"),
        ("image=1,1,100000,100000", "the limit is"),
        (["image=1,1,2,2", "image=1,1,2,2"], "twice"),
    ],
)
def test_a_bad_shape_is_refused(image_model, shape, message):
    with pytest.raises(InputError, match=message):
        neurohw.read_model(image_model, input_shape=shape)
