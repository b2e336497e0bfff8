"""Each TFLite operator against LiteRT's reference kernels: as a netlist, and as the integers of the hardware."""

import numpy as np
import pytest

from neurohw import read_model, simulate
from neurohw.fixed.quantise import quantise
from neurohw.integer.simulate import BitExact
from tests.fixed.costs import STORED
from tests.tflite_models import RELU, RELU6, RELU_N1_TO_1, VALID, Writer, litert_outputs, schema


def image(w, channels=4):
    return w.input(1, 6, 5, channels)


def transposed(w, lengths, **options):
    x = w.input(1, 3, 3, 2)
    weights = w.weights((3, 3, 2, 2), 0)
    return w.op("TRANSPOSE_CONV", [1, *lengths, 3], weights, x, w.bias(x, weights, 3), strideH=2, strideW=2, **options)


def dilated(w):
    phases = w.op("SPACE_TO_BATCH_ND", image(w), [2, 1], [[2, 2], [0, 0]])
    return w.op("BATCH_TO_SPACE_ND", w.conv(phases, 3, (3, 1), padding=VALID), [2, 1], [[0, 1], [1, 0]])


def flattened_by_its_shape(w):
    x = image(w)
    shape = w.op("SHAPE", x, dtype="int32", outType=2)
    batch = w.op("STRIDED_SLICE", shape, [0], [1], [1], dtype="int32", shrinkAxisMask=1)
    rest = w.tensor([], "int32", data=np.array(-1))
    return w.op("RESHAPE", x, w.op("PACK", batch, rest, dtype="int32", valuesCount=2))


def with_twin(w, kind, **options):
    x = w.input(1, 3, 4)
    return w.op(kind, x, w.input(1, 3, 4, grid=w.grid(x)), **options)


def unary(kind, **options):
    return lambda w: w.op(kind, w.input(1, 40), **options)


def binary(kind, shape=(1, 40), **options):
    return lambda w: w.op(kind, w.input(1, 40), w.input(*shape), **options)


def filled(w):
    x = image(w)
    return w.op("PADV2", x, [[0, 0], [1, 0], [0, 2], [0, 0]], w.constant([0.7], w.grid(x)))


def positive(w):
    return w.op("ADD", w.op("ABS", w.input(1, 9)), w.constant([0.5]))


def logic(w):
    x = w.input(1, 9)
    a, b, c, d = (
        w.op(kind, w.op("CEIL", x), w.constant([level]), dtype="bool")
        for kind, level in (("NOT_EQUAL", 0), ("GREATER", -1), ("LESS_EQUAL", 1), ("EQUAL", 2))
    )
    either = w.op(
        "LOGICAL_OR", w.op("LOGICAL_AND", a, b, dtype="bool"), w.op("LOGICAL_NOT", c, dtype="bool"), dtype="bool"
    )
    return [w.op("CAST", either), w.op("SELECT", d, x, w.op("ZEROS_LIKE", x))]


def embedding(w):
    index = w.op("CAST", w.op("MINIMUM", w.op("ABS", w.input(1, 3)), w.constant([2.0])), dtype="int32")
    return w.op("EMBEDDING_LOOKUP", w.op("RESHAPE", index, [3], dtype="int32"), w.weights((3, 4)))


def float_at_both_ends(w):
    x = w.input(1, 9)
    w.dtype = "int8"
    y = w.op("DEQUANTIZE", w.dense(w.op("QUANTIZE", x), 5), dtype="float32")
    w.dtype = "float32"
    return y


def four_bit_weights(w):
    x = w.input(1, 9)
    codes = w.rng.integers(-7, 8, 28)
    packed = np.uint8(codes[::2] & 15 | (codes[1::2] & 15) << 4)
    weights = w.tensor((3, 9), "uint8", (0.05, 0), packed)
    w.graph.tensors[weights].type = schema.TensorType.INT4
    return w.op("FULLY_CONNECTED", x, weights, w.bias(x, weights, 3))


def resized(kind, **options):
    return lambda w: w.op(f"RESIZE_{kind}", image(w, 2), [9, 10], **options)


LAYERS = {
    "conv": lambda w: w.conv(image(w), 5),
    "conv relu stride": lambda w: w.conv(image(w), 3, (2, 3), (2, 2), RELU),
    "conv dilated": lambda w: w.conv(image(w), 3, (2, 2), activation=RELU6, dilationHFactor=2, padding=VALID),
    "depthwise": lambda w: w.conv(image(w), 8, (3, 2), (1, 2), RELU_N1_TO_1, depthwise=True),
    "transposed": lambda w: transposed(w, [6, 6]),
    "transposed valid": lambda w: transposed(w, [8, 7], padding=VALID),
    "dense": lambda w: w.dense(image(w), 20),
    "dense along an axis": lambda w: w.dense(w.input(1, 7, 9), 6, RELU, keepNumDims=True),
    "max pool": lambda w: w.pool("MAX", image(w), (3, 2), fusedActivationFunction=RELU_N1_TO_1),
    "average pool": lambda w: w.pool("AVERAGE", image(w), padding=VALID),
    "average pool same": lambda w: w.pool("AVERAGE", image(w), (3, 3), (1, 2)),
    "mean": lambda w: w.op("MEAN", image(w), [1, 2]),
    "mean kept": lambda w: w.op("MEAN", image(w), [-2], keepDims=True),
    "sum": lambda w: w.op("SUM", w.input(1, 3, 9), [1]),
    "max": lambda w: w.op("REDUCE_MAX", image(w), [1]),
    "add": binary("ADD"),
    "add relu": binary("ADD", fusedActivationFunction=RELU),
    "add with ties": lambda w: w.op(
        "ADD", *(w.input(1, 40, grid=w.grid_for(-2, 3)) for _ in "ab"), grid=w.grid_for(-4, 6)
    ),
    "add constant": lambda w: w.op("ADD", image(w), w.constant(w.rng.normal(size=4))),
    "sub": binary("SUB"),
    "mul": binary("MUL"),
    "mul broadcast": binary("MUL", (1, 1)),
    "mul constant": lambda w: w.op("MUL", image(w), w.constant(w.rng.normal(size=4))),
    "maximum": lambda w: with_twin(w, "MAXIMUM"),
    "minimum": lambda w: with_twin(w, "MINIMUM"),
    "min": lambda w: w.op("REDUCE_MIN", image(w), [2, 3]),
    "relu to one": unary("RELU_0_TO_1"),
    "relu": unary("RELU"),
    "relu6": unary("RELU6"),
    "leaky relu": unary("LEAKY_RELU", alpha=0.2),
    "hard swish": unary("HARD_SWISH"),
    "logistic": unary("LOGISTIC"),
    "tanh": unary("TANH"),
}
LAYOUT = {
    "shape": flattened_by_its_shape,
    "squeeze": lambda w: w.op("SQUEEZE", w.op("EXPAND_DIMS", image(w), [-1]), squeezeDims=[4]),
    "transpose": lambda w: w.op("TRANSPOSE", image(w), [0, 3, 1, 2]),
    "reverse": lambda w: w.op("REVERSE_V2", image(w), [1]),
    "tile": lambda w: w.op("TILE", w.input(1, 2, 3), [1, 2, 2]),
    "broadcast": lambda w: w.op("BROADCAST_TO", w.input(1, 1, 3), [1, 4, 3]),
    "concatenation": lambda w: with_twin(w, "CONCATENATION", axis=-1),
    "pack": lambda w: with_twin(w, "PACK", axis=2, valuesCount=2),
    "unpack": lambda w: w.op("UNPACK", image(w), count=4, num=4, axis=-1)[::-1],
    "split": lambda w: w.op("SPLIT", [1], image(w), count=3, numSplits=3)[1:],
    "split by sizes": lambda w: w.op("SPLIT_V", image(w), [1, -1, 2], [2], count=3, numSplits=3)[1],
    "strided slice": lambda w: w.op(
        "STRIDED_SLICE", image(w), [0, -1, 1, 2], [0, 0, 5, 3], [1, -2, 2, 1], endMask=3, shrinkAxisMask=8
    ),
    "ellipsis": lambda w: w.op(
        "STRIDED_SLICE", image(w), [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsisMask=1, newAxisMask=2
    ),
    "gather": lambda w: w.op("GATHER", image(w), [3, 0, 3], axis=2),
    "pad": lambda w: w.conv(w.op("PAD", image(w), [[0, 0], [1, 0], [0, 2], [0, 0]]), 2, padding=VALID),
    "pad with a value": filled,
    "mirror": lambda w: w.op("MIRROR_PAD", image(w), [[0, 0], [2, 1], [0, 2], [0, 0]], mode=1),
    "depth to space": lambda w: w.op("DEPTH_TO_SPACE", image(w, 8), blockSize=2),
    "space to depth": lambda w: w.op("SPACE_TO_DEPTH", w.input(1, 4, 6, 2), blockSize=2),
    "space to batch": dilated,
    "nearest": resized("NEAREST_NEIGHBOR"),
    "nearest by centres": resized("NEAREST_NEIGHBOR", halfPixelCenters=True),
    "nearest by corners": resized("NEAREST_NEIGHBOR", alignCorners=True),
}
NOT_FOR_UINT8 = {
    "dense by channel": lambda w: w.dense(image(w), 20, by_channel=True),
    "conv groups": lambda w: w.conv(image(w), 6, groups=2),
    "matmul": lambda w: w.op("BATCH_MATMUL", w.input(1, 3, 4), w.input(1, 5, 4), adjY=True),
    "elu": unary("ELU"),
    "exp": unary("EXP"),
    "gelu": unary("GELU", approximate=True),
    "variable": lambda w: w.conv(w.delay_line(w.input(1, 2, 1, 3), 3), 4, (5, 1), padding=VALID),
    "svdf": lambda w: w.svdf(w.input(1, 6), 5, 2, 4),
}
WITHIN_A_CODE = {
    "softmax": lambda w: w.op("SOFTMAX", w.input(1, 3, 7), beta=0.7),
    "prelu": lambda w: w.op("PRELU", image(w), w.constant(w.rng.uniform(size=(1, 1, 4)))),
    "abs": unary("ABS"),
    "squared difference": binary("SQUARED_DIFFERENCE"),
    "norm": unary("L2_NORMALIZATION"),
    "bilinear": resized("BILINEAR", halfPixelCenters=True),
    "lstm": lambda w: w.lstm(w.input(1, 5, 3), 4, cellClip=1.5),
    "lstm coupled": lambda w: w.lstm(w.input(5, 1, 3), 4, coupled=True, timeMajor=True),
    "lstm as a stream": lambda w: w.lstm(w.input(1, 1, 3), 4, cellClip=10.0),
}
FLOAT_ONLY = {
    **{kind.lower(): unary(kind) for kind in ("NEG", "SIN", "COS", "SIGN", "SQUARE", "FLOOR", "ROUND", "LOG_SOFTMAX")},
    "sqrt": lambda w: w.op("SQRT", w.op("EXP", w.input(1, 9))),
    "div": lambda w: w.op("DIV", w.input(1, 9), w.op("EXP", w.input(1, 9))),
    "log": lambda w: w.op("LOG", positive(w)),
    "rsqrt": lambda w: w.op("RSQRT", positive(w)),
    "pow": lambda w: w.op("POW", w.input(1, 9), w.constant([3.0])),
    "product": lambda w: w.op("REDUCE_PROD", w.input(1, 3, 4), [1]),
    "fill": lambda w: w.op("ADD", w.input(1, 4), w.op("FILL", [1, 4], w.constant(0.3))),
    "logic": logic,
    "embedding": embedding,
    "float at both ends": float_at_both_ends,
    "arg min": lambda w: w.op("ARG_MIN", w.input(1, 3, 4), [-1], dtype="int32", outputType=2),
    "add n": lambda w: w.op("ADD_N", *(w.input(1, 9) for _ in range(3))),
    "select": lambda w: w.op("SELECT_V2", with_twin(w, "LESS", dtype="bool"), w.input(1, 3, 4), w.constant([2.0])),
    "arg max": lambda w: w.op("ARG_MAX", w.input(1, 9), [1], dtype="int32", outputType=2),
    "half weights": lambda w: w.op(
        "FULLY_CONNECTED", w.input(1, 9), w.op("DEQUANTIZE", w.weights((4, 9), dtype="float16")), -1
    ),
    "lstm with peepholes": lambda w: w.lstm(w.input(1, 5, 3), 4, peepholes=True, projection=2, projClip=0.5),
}
INT8_ONLY = {
    "requantise": unary("QUANTIZE"),
    "requantise finely": lambda w: w.op("QUANTIZE", w.input(1, 40), grid=(0.11, 7)),
    "to uint8": lambda w: w.op("QUANTIZE", w.input(1, 40, grid=(0.02, -3)), dtype="uint8", grid=(0.02, 125)),
    "log of codes": lambda w: w.op("LOG", w.input(1, 40, grid=(0.02, -128))),
    "four-bit weights": four_bit_weights,
    "dense with ties": lambda w: w.op(
        "FULLY_CONNECTED",
        w.input(1, 2, grid=(0.75, 3)),
        w.tensor((3, 2), "int8", (0.25, 0), np.arange(6) - 2),
        -1,
        grid=(0.75, -9),
    ),
    "conv with ties": lambda w: w.op(
        "CONV_2D",
        w.input(1, 4, 1, 2, grid=(0.03, 3)),
        w.tensor((3, 1, 1, 2), "int8", (0.125, 0), np.arange(6) - 2),
        w.tensor([3], "int32", (0.00375, 0), np.arange(3)),
        grid=(0.03, -9),
        strideH=1,
        strideW=1,
    ),
}
EXACT = LAYERS | LAYOUT | NOT_FOR_UINT8 | INT8_ONLY
CASES = EXACT | WITHIN_A_CODE | FLOAT_ONLY


def written(name, dtype, tmp_path):
    """The netlist of the case, rows for it, and LiteRT's results."""
    writer = Writer(sum(name.encode()), dtype)
    path = writer.save(tmp_path / "model.tflite", *np.ravel(CASES[name](writer)).tolist())
    rows = writer.rows(150)
    netlist = read_model(path)
    return netlist, rows, litert_outputs(path.read_bytes(), rows, resets=not netlist.has_state)


@pytest.mark.parametrize("name", [name for name in CASES if name not in INT8_ONLY])
def test_float(name, tmp_path):
    netlist, rows, wanted = written(name, "float32", tmp_path)
    assert netlist.has_state == (name in ("variable", "svdf", "lstm as a stream"))
    np.testing.assert_allclose(simulate(netlist, rows), wanted, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "int8") for name in EXACT),
        *((name, "uint8") for name in ("conv", "depthwise", "dense", "average pool", "add", "mul", "logistic")),
        *((name, "int16") for name in ("conv", "depthwise", "dense", "max pool", "mul")),
    ],
)
def test_quantised_to_the_last_bit(name, dtype, tmp_path):
    netlist, rows, wanted = written(name, dtype, tmp_path)
    np.testing.assert_allclose(simulate(netlist, rows), wanted, rtol=0, atol=1e-9)
    design = quantise(netlist, cost=STORED).design
    np.testing.assert_array_equal(BitExact(design).run(rows.astype(int)), wanted)


@pytest.mark.parametrize("name", WITHIN_A_CODE)
def test_quantised_within_a_code(name, tmp_path):
    netlist, rows, wanted = written(name, "int8", tmp_path)
    errors = np.abs(simulate(netlist, rows) - wanted)
    assert errors.max() < 1.01
    assert errors.mean() < 0.1
    assert any("arithmetic of" in note for note in netlist.notes)
