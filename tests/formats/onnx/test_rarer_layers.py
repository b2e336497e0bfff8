"""Policies, decoders, group normalisation and old opsets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurohw.formats.onnx import convert_onnx
from neurohw.sim.golden import classify, simulate
from tests.onnx_graphs import graph, imported, runtime_outputs


def test_a_discrete_policy_is_a_classifier_of_its_logits(rng):
    nodes = """l = MatMul(x, w)  z = ReduceLogSumExp<axes = [-1]>(l)  n = Sub(l, z)  p = Softmax(n)
        action = ArgMax<axis = 1, keepdims = 0>(p)  value = MatMul(x, v)
        u = Unsqueeze(action, last)  g = GatherElements<axis = -1>(n, u)  log_prob = Squeeze(g, last)"""
    outputs = "int64[N] action, float[N, 1] value, float[N] log_prob"
    model = graph("float[N, 4] x", nodes, outputs=outputs, w=(4, 3), v=(4, 1), last=[-1])
    netlist, x = convert_onnx(model), rng.normal(size=(50, 4)).astype(np.float32)
    action, *values = runtime_outputs(model, x)
    assert netlist.scores == "dense1"
    assert classify(netlist, x).tolist() == action.tolist()
    np.testing.assert_allclose(simulate(netlist, x), np.column_stack(values), atol=1e-5)


def test_same_padding_with_dilations_which_onnxruntime_cannot_run(rng):
    same, padded = (
        graph("float[N, 1, 8] x", f"y = Conv<{padding}, dilations = [2]>(x, k)", k=(2, 1, 3))
        for padding in ('auto_pad = "SAME_UPPER"', "pads = [2, 2]")
    )
    assert convert_onnx(same) == imported(padded)


def test_group_normalisation_as_pytorch_writes_it():
    nodes = """r = Reshape(x, groups)  n = InstanceNormalization(r, ones, zeros)  s = Shape(x)  b = Reshape(n, s)
        y = Mul(b, gain)"""
    constants = {"groups": [0, 2, -1], "ones": np.ones(2, np.float32), "zeros": np.zeros(2, np.float32)}
    imported(graph("float[N, 4, 3, 2] x", nodes, gain=(4, 1, 1), **constants))


@given(
    kernel=st.integers(1, 4), stride=st.integers(1, 3), dilation=st.integers(1, 2), groups=st.integers(1, 2),
    before=st.integers(0, 1), after=st.integers(0, 1), extra=st.integers(0, 2),
)  # fmt: skip
def test_transposed_convolutions(kernel, stride, dilation, groups, before, after, extra):
    settings = f"""strides = [{stride}, 2], dilations = [{dilation}, 1], group = {groups},
        pads = [{before}, 0, {after}, 1], output_padding = [{extra % stride}, 0]"""
    nodes = f"y = ConvTranspose<{settings}>(x, k, b)"
    imported(graph("float[N, 4, 3, 2] x", nodes, k=(4, 3, kernel, 3), b=(3 * groups,)))


@pytest.mark.parametrize("batch", ["N", "4"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing_to_sizes_that_hold_the_batch(mode, batch):
    nodes = f'''s = Shape<end = 2>(x)  t = Concat<axis = 0>(s, size)  y = Resize<mode = "{mode}">(x, "", "", t)'''
    imported(graph(f"float[{batch}, 2, 3, 4] x", nodes, size=[5, 8]))


@pytest.mark.parametrize(
    "opset, old, new",
    [
        (6, "y = Gemm<broadcast = 1>(f, w, b)", "y = Gemm(f, w, b)"),
        (6, "y = Add<broadcast = 1, axis = 1>(x, b)", "u = Unsqueeze<axes = [1]>(b)  y = Add(x, u)"),
        (6, "p = PRelu(x, b)  y = PRelu(p, b)", "u = Unsqueeze<axes = [1]>(b)  p = PRelu(x, u)  y = PRelu(p, u)"),
        (6, "y = BatchNormalization<is_test = 1>(x, b, b, b, v)", "y = BatchNormalization(x, b, b, b, v)"),
        (1, "r = Reshape<shape = [-1, 4]>(x)  y = Relu<consumed_inputs = [0]>(r)", "y = Relu(f)"),
    ],
)
def test_opsets_before_7(opset, old, new, rng):
    old, new = (
        graph("float[N, 2, 2] x", f"f = Flatten(x)  {nodes}", version, w=(4, 2), b=(2,), v=np.float32([1, 2]))
        for nodes, version in ((old, opset), (new, 9))
    )
    x = rng.normal(size=(9, 4))
    np.testing.assert_allclose(simulate(convert_onnx(old), x), simulate(imported(new), x))
