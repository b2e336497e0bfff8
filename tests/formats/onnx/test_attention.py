"""Attention, masks and embeddings as exporters write them, against onnxruntime."""

import numpy as np
import onnx
import pytest

from neurohw.errors import InputError
from neurohw.formats.onnx import convert_onnx, read_onnx
from neurohw.sim.golden import simulate
from tests.onnx_graphs import graph, imported, runtime_outputs

SCORES = "q = MatMul(x, w)  turned = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(q, turned)"
MIXED = "p = Softmax<axis = -1>(masked)  y = MatMul(p, x)"
LATER = ~np.tri(4, dtype=bool)


def kinds(netlist):
    return [cell.kind for cell in netlist.cells]


def softmax_of(netlist):
    (cell,) = (cell for cell in netlist.cells if cell.kind == "softmax")
    return cell


def test_a_head_holds_no_more_weights_than_its_parameters():
    nodes = f"{SCORES}  p = Softmax(s)  a = MatMul(p, x)  r = Add(a, x)  y = LayerNormalization(r, gain)"
    netlist = imported(graph("float[N, 16, 8] x", nodes, w=(8, 8), gain=(8,)))
    assert [cell.weights.shape for cell in netlist.cells if cell.kind == "mac"] == [(8, 8)]
    assert kinds(netlist).count("matmul") == 3
    assert max(map(netlist.size, netlist.drivers)) == 16 * 16


def test_a_batch_may_lie_inside_another_axis():
    """PyTorch puts the tokens first, and then merges them with the batch."""
    nodes = """t = Transpose<perm = [1, 0, 2]>(x)  rows = Reshape(t, flat)  h = MatMul(rows, w)
        back = Reshape(h, tokens)  y = Transpose<perm = [1, 0, 2]>(back)"""
    imported(graph("float[N, 4, 3] x", nodes, w=(3, 2), flat=[-1, 3], tokens=[4, -1, 2]))


@pytest.mark.parametrize("level", [-np.inf, -1e9, -1e4])
@pytest.mark.parametrize("masking", ["Add(s, added)", "Where(later, level, s)"])
def test_a_constant_mask_becomes_bits(masking, level):
    constants = {"added": np.float32(np.where(LATER, level, 0)), "later": LATER, "level": level}
    netlist = imported(graph("float[N, 4, 3] x", f"{SCORES}  masked = {masking}  {MIXED}", w=(3, 3), **constants))
    mask = netlist.drivers[softmax_of(netlist).inputs[1]]
    assert np.array_equal(mask.values, ~LATER.ravel())


@pytest.mark.parametrize(
    ("dtype", "masking"),
    [
        ("bool", "masked = Where(m, s, huge)"),
        ("bool", "added = Where(m, zero, huge)  masked = Add(s, added)"),
        ("bool", "added = Where(m, zero, huge)  both = Add(added, causal)  masked = Add(s, both)"),
        ("float", "gone = Sub(one, m)  added = Mul(gone, huge)  masked = Add(s, added)"),
        ("int64", "f = Cast<to = 1>(m)  gone = Sub(one, f)  added = Mul(gone, faint)  masked = Add(added, s)"),
    ],
)
def test_a_mask_that_is_an_input_becomes_bits(dtype, masking, rng):
    constants = {
        "zero": 0.0,
        "one": 1.0,
        "huge": -1e9,
        "faint": -1e4,
        "causal": np.float32(np.where(LATER, -np.inf, 0)),
    }
    model = graph(f"float[N, 4, 3] x, {dtype}[N, 1, 4] m", f"{SCORES}  {masking}  {MIXED}", w=(3, 3), **constants)
    netlist = convert_onnx(model)
    x = rng.normal(size=(40, 4, 3)).astype(np.float32) / 2
    mask = rng.random((40, 1, 4)) < 0.5
    mask[:, :, 0] |= "causal" in masking
    (expected,) = runtime_outputs(model, x, mask.astype(dtype.replace("float", "float32")))
    rows = np.hstack([x.reshape(40, -1), mask.reshape(40, -1)])
    np.testing.assert_allclose(simulate(netlist, rows), expected.reshape(40, -1), atol=2e-3)
    assert len(softmax_of(netlist).inputs) == 2
    assert netlist.inputs[1].format.width == 1
    assert "causal" in masking or not mask.any(axis=2).all(), "some rows must be wholly masked"


def test_one_masked_row_is_attention_within_a_model_and_a_class_at_its_end():
    nodes = "s = MatMul(x, w)  masked = Add(s, added)"
    constants = {"w": (4, 4), "added": np.float32([0, 0, -1e9, 0])}
    pooling = imported(graph("float[N, 4] x", f"{nodes}  p = Softmax(masked)  y = Mul(p, x)", **constants))
    assert len(softmax_of(pooling).inputs) == 2
    assert imported(graph("float[N, 4] x", f"{nodes}  y = Softmax(masked)", **constants)).scores


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("abc,cde->abde", [(3, 2, 2)]),
        ("btc,tcd->btd", [(4, 3, 2)]),
        ("bic,bjc->bij", ["x"]),
        ("...c,dc", [(2, 3)]),
        ("bic,cd,bjd->bi", [(3, 3), "x"]),
        ("btc->bc", []),
    ],
)
def test_einsum(equation, shapes):
    operands = ", ".join(["x", *(each if each == "x" else "w" for each in shapes)])
    weights = {} if shapes[:1] in ([], ["x"]) else {"w": shapes[0]}
    imported(graph("float[N, 4, 3] x", f'y = Einsum<equation = "{equation}">({operands})', **weights))


def test_a_matrix_for_each_place_is_stored_once():
    netlist = imported(graph("float[N, 2, 5, 3] x", "y = MatMul(x, w)", w=(2, 3, 4)))
    assert [cell.weights.shape for cell in netlist.cells if cell.kind == "mac"] == [(8, 3)]


def test_an_embedding_gives_its_input_the_format_of_its_rows(rng):
    model = graph("int64[N, 5] x", "y = Gather(table, x)", table=(11, 3))
    netlist = convert_onnx(model)
    indices = rng.integers(11, size=(20, 5))
    np.testing.assert_allclose(simulate(netlist, indices), runtime_outputs(model, indices)[0].reshape(20, -1))
    assert (netlist.inputs[0].format.low, netlist.inputs[0].format.high) == (0, 10)


def test_a_layer_norm_in_plain_operators_squares_nothing_by_itself():
    nodes = """mean = ReduceMean<axes = [-1]>(x)  d = Sub(x, mean)  squares = Mul(d, d)
        variance = ReduceMean<axes = [-1]>(squares)  v = Add(variance, epsilon)  root = Sqrt(v)  y = Div(d, root)"""
    assert kinds(imported(graph("float[N, 5, 4] x", nodes, epsilon=1e-3))).count("matmul") == 1


def test_attention_along_an_open_time_axis_is_no_stream():
    nodes = "y = Attention<q_num_heads = 1, kv_num_heads = 1>(x, x, x)"
    with pytest.raises(InputError, match="cannot stream.*--input-shape"):
        convert_onnx(graph("float[N, T, 2] x", nodes, opset=23))


def test_nodes_may_come_in_any_order():
    imported(graph("float[N, 2] x", "y = Add(h, r)  r = Relu(h)  h = MatMul(x, w)", w=(2, 3)))


@pytest.mark.parametrize(
    ("name", "shape"),
    [("einsum", (1, 4, 3)), ("attention23", (1, 4, 3)), ("slice_assign", (1, 4, 3)), ("stft", (1, 256))],
)
def test_pytorch_exports(name, shape, shared, rng):
    path = shared / f"cases/refused/{name}.onnx"
    x = rng.normal(size=shape).astype(np.float32)
    expected = runtime_outputs(onnx.load(path), x)[0]
    np.testing.assert_allclose(simulate(read_onnx(path), x.ravel()), expected.ravel(), atol=1e-4)
