import numpy as np
import onnx
import pytest

from neurohw.errors import InputError
from neurohw.formats.onnx import convert_onnx, load, read_onnx
from tests.onnx_graphs import graph


@pytest.fixture
def model():
    nodes = "c = Conv<pads = [1, 1]>(x, k)  p = MaxPool<kernel_shape = [2]>(c)  f = Reshape(p, s)  y = Gemm(f, w, b)"
    return graph("float[N, 1, 4] x", nodes, k=(2, 1, 3), s=[-1, 6], w=(6, 2), b=(2,))


@pytest.mark.parametrize(
    "inputs, nodes, message",
    [
        ("float[N, 2] x", "[turn] y = Tan(x)", "the Tan node 'turn': this operator is not supported. Replace.{,99}$"),
        ("float[N, 2] x", "y = RandomNormalLike(x)", "deterministic mode"),
        ("float[N, 2] x", "y = ai.onnx.ml.SVMRegressor(x)", "neurohw fit rbf"),
        ("float[N, 2] x", "y = vendor.Relu(x)", "the vendor.Relu node that gives 'y': .*standard operators only"),
        ("float[N, 2] x", "y, a, b = DynamicQuantizeLinear(x)", "statically in the QDQ format"),
        ("float[N, 1, H, W] x", "y = Relu(x)", "the input 'x' has no fixed size"),
        ("string[N, 1] x", "y = Identity(x)", "the input 'x' is not a tensor of ordinary numbers"),
        ("float[N, 9999, 9999] x", "y = Relu(x)", "the limit is 16,777,216"),
        ("float[N, 3] x", "y = MatMul(x, w)", "has weights for 2 inputs, but is given 3"),
        ("float[N, 2] x", "y = MatMul(x, broken)", "NaN or infinity"),
        ("float[N, 2] x", "y = Add(x, nowhere)", "'nowhere' is read before any node gives it"),
        ("float[N, 2] x", "y = Neg(w)", "no output depends on the inputs"),
        ("float[N, 2] x", "y = Add(x, z)\n z = Relu(y)", "is computed from itself"),
        ("float[N, 2] x", "y = IsNaN(x)", "Hardware has no NaN"),
        ("float[N, 2] x", "y = Expand(x, huge)", "the limit is 134,217,728"),
    ],
)
def test_refusals_name_the_cause(inputs, nodes, message):
    with pytest.raises(InputError, match=message):
        convert_onnx(graph(inputs, nodes, w=(2, 2), broken=np.full((2, 2), np.nan, np.float32), huge=[10**6, 10**6, 2]))


@pytest.mark.parametrize("opset, remedy", [(0, "Export it again"), (999, "Upgrade the onnx package")])
def test_opsets_out_of_range(opset, remedy):
    with pytest.raises(InputError, match=f"uses opset {opset}.*{remedy}"):
        convert_onnx(graph("float[N, 2] x", "y = Add(x, x)", opset))


def test_keras_normalisation_without_its_statistics():
    model = graph("float[N, 2] x, float[1, 2] m", "y = Sub(x, m)")
    model.graph.input[1].name = model.graph.node[0].input[1] = "sequential/normalization/Sub/y:0"
    with pytest.raises(InputError, match="Replace that layer with Rescaling"):
        convert_onnx(model)


def test_every_truncation_is_refused(model, tmp_path):
    content, path = model.SerializeToString(), tmp_path / "cut.onnx"
    # The last opset entry is one that the model does not use.
    for length in range(len(content) - 20):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="cut.onnx: .*cut short"):
            read_onnx(path)


def test_damaged_bytes_give_a_netlist_or_a_message(model, tmp_path, rng):
    refused = 0
    for place in range(model.ByteSize()):
        content = bytearray(model.SerializeToString())
        content[place] ^= 1 << rng.integers(8)
        (tmp_path / "damaged.onnx").write_bytes(content)
        try:
            assert read_onnx(tmp_path / "damaged.onnx").output_size
        except InputError as error:
            refused += "damaged.onnx: " in str(error)
    assert refused > 100


def test_missing_or_short_side_file(model, tmp_path):
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    (tmp_path / "m.data").write_bytes(bytes(10))
    with pytest.raises(InputError, match="m.onnx: .*weights"):
        read_onnx(tmp_path / "m.onnx")
    (tmp_path / "m.data").unlink()
    with pytest.raises(InputError, match="keeps its weights in m.data, which is missing"):
        read_onnx(tmp_path / "m.onnx")


def test_size_limit(model, tmp_path, monkeypatch):
    onnx.save(model, tmp_path / "m.onnx")
    monkeypatch.setattr(load, "MAX_MODEL_BYTES", 100)
    with pytest.raises(InputError, match="the limit is"):
        read_onnx(tmp_path / "m.onnx")
