"""Models that are already quantised keep their own arithmetic."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from neurohw import build, run
from neurohw.errors import InputError
from neurohw.formats.onnx import convert_onnx, read_onnx
from neurohw.formats.table import read_data
from neurohw.sim.golden import simulate
from tests.fixed.costs import STORED, quantise
from tests.onnx_graphs import graph, imported, names, runtime_outputs

TIES = np.array([-9, -2.5, -1.5, -0.5, -0.25, 0, 0.5, 1.5, 2.5, 9])


def quant(attributes, width=3.0, scale=1.0, zero=0.0):
    nodes = f"y = qonnx.custom_op.general.Quant<{attributes}>(x, s, z, b)"
    return convert_onnx(graph("float[N, 10] x", nodes, 9, s=scale, z=zero, b=width))


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("ROUND", [-4, -2, -2, 0, 0, 0, 0, 2, 2, 3]),
        ("HALF_UP", [-4, -3, -2, -1, 0, 0, 1, 2, 3, 3]),
        ("FLOOR", [-4, -3, -2, -1, -1, 0, 0, 1, 2, 3]),
        ("CEIL", [-4, -2, -1, 0, 0, 0, 1, 2, 3, 3]),
        ("DOWN", [-4, -2, -1, 0, 0, 0, 0, 1, 2, 3]),
    ],
)
def test_qonnx_ties(mode, expected):
    netlist = quant(f'signed = 1, narrow = 0, rounding_mode = "{mode}"', scale=0.25)
    assert names(netlist) == "x quant1"
    assert (simulate(netlist, TIES / 4) * 4).tolist() == expected


@pytest.mark.parametrize(
    "signed, narrow, width, ends",
    [(1, 1, 3.0, [-3, 3]), (0, 0, 3.0, [0, 7]), (0, 1, 3.0, [0, 6]), (1, 0, 1.0, [-1, 1]), (0, 0, 1.0, [0, 1])],
)
def test_qonnx_ranges(signed, narrow, width, ends):
    assert simulate(quant(f"signed = {signed}, narrow = {narrow}", width), TIES)[[0, -1]].tolist() == ends


def test_qonnx_is_not_narrow_unless_it_says_so():
    assert simulate(quant("signed = 1"), TIES)[[0, -1]].tolist() == [-4, 3]


@pytest.mark.parametrize(
    "inputs, expected",
    [("x, s, z, b8, b6", [-1.5, -0.5, 0, 0, 0.5, 12.5]), ("x, s, z, b8, out, b3", [-6, -2, 0, 0, 2, 6])],
    ids=["version 1", "version 2"],
)
def test_qonnx_trunc(inputs, expected):
    constants = {"s": 0.5, "z": 0.0, "b8": 8.0, "b6": 6.0, "b3": 3.0, "out": 2.0}
    netlist = convert_onnx(graph("float[N, 6] x", f"y = qonnx.custom_op.general.Trunc({inputs})", 11, **constants))
    assert simulate(netlist, [-4.5, -0.5, -0.2, 1.7, 1.8, 50]).tolist() == expected


def test_qonnx_channels_last(rng):
    constants = {"k": (3, 2, 2, 2), "b": (3,), "g": (3,), "v": np.float32([1, 2, 3])}
    layers = """c = {0}Conv<kernel_shape = [2, 2], pads = [1, 0, 0, 0]>(i, w, b)
        n = {0}BatchNormalization(c, g, b, g, v)  p = {0}MaxPool<kernel_shape = [2, 1]>(n)"""
    first = "i = Transpose<perm = [0, 3, 1, 2]>(x)  w = Transpose<perm = [0, 3, 1, 2]>(k)  {}"
    first = first.format(layers.format("")) + "  y = Transpose<perm = [0, 2, 3, 1]>(p)"
    last = f"i = Identity(x)  w = Identity(k)  {layers.format('qonnx.custom_op.channels_last.')}  y = Identity(p)"
    x = rng.normal(size=(5, 4, 5, 2)).astype(np.float32)
    (expected,) = runtime_outputs(graph("float[N, 4, 5, 2] x", first, **constants), x)
    netlist = convert_onnx(graph("float[N, 4, 5, 2] x", last, **constants))
    np.testing.assert_allclose(simulate(netlist, x.reshape(5, -1)), expected.reshape(5, -1), atol=1e-4)


def test_qonnx_adds_the_zero_point_before_rounding():
    assert simulate(quant("signed = 0, narrow = 0", zero=3.0), TIES).tolist() == [-3, -3, -1, -1, 0, 0, 1, 1, 3, 4]


def test_qonnx_scale_for_each_unit():
    scales = np.float32(2.0 ** np.arange(10))
    assert simulate(quant("narrow = 0", scale=scales), TIES * scales)[[0, 1, -1]].tolist() == [-4, -4, 3 * 512]


def test_unknown_rounding_is_refused():
    with pytest.raises(InputError, match="rounding mode HALF_DOWN. Use one of ROUND"):
        quant('rounding_mode = "HALF_DOWN"')


@pytest.mark.parametrize("zero", [np.uint8(3), np.int8(-126), np.int8(np.arange(10))])
def test_linear_pair_adds_the_zero_point_after_rounding(zero):
    nodes = "q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z)"
    model = graph("float[N, 10] x", nodes, s=np.full(zero.shape, 0.5, np.float32), z=zero)
    rows = np.float32([TIES / 2, TIES * 100])
    np.testing.assert_array_equal(simulate(convert_onnx(model), rows), runtime_outputs(model, rows)[0])


def test_clip_between_a_pair_narrows_the_format():
    nodes = "q = QuantizeLinear(x, s, z)  c = Clip(q, low, high)  y = DequantizeLinear(c, s, z)"
    netlist = imported(graph("float[N, 9] x", nodes, s=0.3, z=np.int8(1), low=np.int8(-4), high=np.int8(3)))
    assert names(netlist) == "x quant1"
    assert (netlist.cells[1].format.low, netlist.cells[1].format.high) == (-4, 3)


def test_weights_are_integers_times_their_scale_in_float64(rng):
    codes, scales = rng.integers(-127, 128, (3, 4), np.int8), np.float32([0.1, 0.013, 0.7])
    nodes = "w = DequantizeLinear<axis = 0>(codes, scales)  t = Transpose(w)  y = MatMul(x, t)"
    netlist = imported(graph("float[N, 4] x", nodes, codes=codes, scales=scales))
    np.testing.assert_array_equal(netlist.drivers["dense1"].weights, codes * scales.astype(float)[:, None])


@pytest.mark.parametrize("per_channel", [False, True])
def test_model_from_onnxruntimes_quantiser(per_channel, tmp_path, rng):
    nodes = """
        c = Conv<pads = [1, 1, 1, 1]>(x, k, b)  r = Relu(c)  p = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        d = Conv(p, j, b)  m = MaxPool<kernel_shape = [2, 2]>(d)  f = Flatten(m)  g = Gemm(f, w)  y = Softmax(g)
    """
    model = graph("float[N, 1, 16, 16] x", nodes, k=(8, 1, 3, 3), j=(8, 8, 3, 3), b=(8,), w=(200, 4))
    x = rng.normal(size=(50, 1, 16, 16)).astype(np.float32)
    batches = iter([{"x": x}])
    reader = type("Reader", (), {"get_next": lambda self: next(batches, None)})()
    quantization.quantize_static(model, tmp_path / "q.onnx", reader, per_channel=per_channel)
    netlist = read_onnx(tmp_path / "q.onnx")
    assert "scale" not in names(netlist)
    assert netlist.drivers[netlist.scores].kind == "quantise"
    expected = runtime_outputs(onnx.load(tmp_path / "q.onnx"), x)[0]
    assert (simulate(netlist, x.reshape(50, -1)).argmax(axis=1) == expected.argmax(axis=1)).mean() > 0.9


@pytest.mark.parametrize("name, levels", [("TFC_1W1A", [-1, 1]), ("TFC_2W2A", [-1, 0, 1])])
def test_public_models(name, levels, shared):
    netlist = read_onnx(shared / f"public/qonnx/{name}.onnx")
    data = read_data(shared / "public/mnist/mnist_5k.csv.gz", width=784, target="785")
    assert np.unique(netlist.drivers["dense2"].weights).tolist() == levels
    assert (simulate(netlist, data.rows[::5] / 255).argmax(axis=1) == data.targets[::5]).mean() > 0.9


def int8_convolution(rng):
    """With a Pad between two equal pairs, and with biases in steps that float32 has rounded, as quantisers write it."""
    nodes = """
        d = DequantizeLinear(x, s, z)  p = Pad(d, pads)  q = QuantizeLinear(p, s, z)  e = DequantizeLinear(q, s, z)
        w = DequantizeLinear<axis = 0>(codes, scales)  b = DequantizeLinear<axis = 0>(biases, steps)
        c = Conv(e, w, b)  r = QuantizeLinear(c, t, u)  y = DequantizeLinear(r, t, u)
    """
    scales = rng.uniform(0.002, 0.004, 6).astype(np.float32)
    constants = {
        "s": np.float32(0.031),
        "z": np.int8(-17),
        "t": np.float32(0.043),
        "u": np.int8(5),
        "pads": np.int64([0, 0, 1, 0, 0, 1]),
        "codes": np.hstack([np.full((6, 1, 3), 127), rng.integers(-127, 128, (6, 1, 3))]).astype(np.int8),
        "scales": scales,
        "biases": rng.integers(-9000, 9000, 6, np.int32),
        "steps": scales * np.float32(0.031),
    }
    return graph("int8[N, 2, 5] x", nodes, **constants)


def test_an_int8_convolution_is_one_mac_on_its_own_codes_and_one_multiplier(rng):
    model = int8_convolution(rng)
    design = quantise(convert_onnx(model), cost=STORED).design
    _, mac, rescale = design.netlist.order
    assert (mac.padding, mac.window.pads) == (-17, (1, 1))
    assert (rescale.bias.tolist(), rescale.zero.tolist()) == ([0], [5])
    codes = rng.integers(-128, 128, (300, 2, 5), np.int8)
    errors = design.decode(design.reference(codes.reshape(300, -1))) - runtime_outputs(model, codes)[0].reshape(300, -1)
    assert np.abs(errors).mean() < 1e-4


def test_real_numbers_are_not_taken_for_the_codes_of_an_int8_input(rng):
    with pytest.raises(InputError, match=r"takes whole codes from -128 to 127.*x / 0.03\d+ - 17"):
        run(convert_onnx(int8_convolution(rng)), rng.normal(size=(3, 10)))


@pytest.mark.slow
def test_a_quantised_sigmoid_says_yes_above_one_half(tmp_path, rng):
    nodes = "m = MatMul(x, w)  p = Sigmoid(m)  q = QuantizeLinear(p, s, z)  y = DequantizeLinear(q, s, z)"
    model = graph("float[N, 3] x", nodes, w=(3, 1), s=1 / 256, z=np.uint8(0))
    onnx.save(model, tmp_path / "m.onnx")
    rows = rng.normal(size=(200, 3)).astype(np.float32)
    built = build(tmp_path / "m.onnx", tmp_path / "out", data=rows, output="class", arch="folded")
    assert np.mean(run(built, rows).classes == (runtime_outputs(model, rows)[0].ravel() > 0.5)) > 0.97
