"""Files and data that a TFLite model is refused for."""

import numpy as np
import pytest

import neurohw
from neurohw.errors import InputError
from tests.tflite_models import VALID, Writer, litert_outputs


@pytest.fixture
def small(tmp_path):
    w = Writer()
    x = w.conv(w.delay_line(w.input(1, 1, 1, 2, grid=(0.05, -3)), 2), 2, (3, 1), padding=VALID)
    return w.save(tmp_path / "small.tflite", w.dense(x, 2))


def with_operators(path, *operators):
    w = Writer()
    x = w.input(1, 4)
    for kind, name in operators:
        result = w.tensor((1, 4), "int8", w.any_grid())
        w.add(kind, [x], [result], custom=name)
        x = result
    return w.save(path, x)


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("CUSTOM", "edgetpu-custom-op", "custom operator 'edgetpu-custom-op' .* from before that compiler"),
        ("CUSTOM", "FlexErf", "'FlexErf' .* TFLITE_BUILTINS alone"),
        ("CUSTOM", "SignalRfft", "'SignalRfft' .* features outside the model"),
        ("CUSTOM", "Mine\n", r"'Mine\\n' .* Only its author's code"),
        ("WHILE", None, "operator WHILE .* fixed batch"),
        ("CUMSUM", None, "operator CUMSUM .* docs/tflite.md lists"),
    ],
)
def test_an_operator_is_named_with_advice_that_fits(kind, name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        neurohw.read_model(with_operators(tmp_path / "m.tflite", (kind, name)))


def test_all_unknown_operators_are_named_at_once_and_each_once(tmp_path):
    path = with_operators(tmp_path / "m.tflite", ("TOPK_V2", None), ("RELU", None), ("CUSTOM", "A"), ("TOPK_V2", None))
    with pytest.raises(InputError) as refusal:
        neurohw.read_model(path)
    assert [line.count("TOPK_V2") for line in str(refusal.value).splitlines()] == [1, 0]


def test_a_file_that_is_cut_short_gets_one_message(small):
    content = small.read_bytes()
    for length in [*range(12), *range(12, len(content) - 8, 37)]:
        small.write_bytes(content[:length])
        with pytest.raises(InputError, match="small.tflite: is cut short or damaged, or is not a TFLite model"):
            neurohw.read_model(small)


def test_damage_gives_a_netlist_or_a_message(small, rng):
    content = np.frombuffer(small.read_bytes(), np.uint8)
    refused = 0
    for _ in range(150):
        damaged = content.copy()
        damaged[rng.integers(len(content), size=2)] = rng.choice([0, 1, 2, 9, 127, 255], 2)
        small.write_bytes(damaged.tobytes())
        try:
            neurohw.read_model(small)
        except InputError:
            refused += 1
    assert 30 < refused < 150


@pytest.mark.parametrize("value", [0.25, 200])
def test_real_numbers_are_not_taken_for_codes(small, value, tmp_path):
    rows = np.zeros((30, 2))
    rows[20, 1] = value
    np.save(tmp_path / "rows.npy", rows)
    message = rf"holds {value} in row 21, .* np.clip\(np.round\(x / 0.05\d* - 3\), -128, 127\)"
    with pytest.raises(InputError, match=f"rows.npy: {message}"):
        neurohw.build(small, tmp_path / "out", data=tmp_path / "rows.npy")
    with pytest.raises(InputError, match=f"the data {message}"):
        neurohw.run(small, rows)
    assert not (tmp_path / "out").exists()


def test_open_axes_need_a_shape(tmp_path):
    w = Writer()
    path = w.save(tmp_path / "m.tflite", w.conv(w.input(1, 1, 1, 2, shapeSignature=[-1, -1, -1, 2]), 2))
    with pytest.raises(InputError, match=r"the shape \?,\?,\?,2, .* --input-shape"):
        neurohw.read_model(path)
    w.graph.tensors[0].shape = [1, 3, 4, 2]
    rows = w.rows(20)
    wanted = litert_outputs(w.content(*w.graph.outputs), rows)
    np.testing.assert_allclose(neurohw.run(path, rows, input_shape="1,3,4,2").values, wanted, atol=1e-9)
