"""Random TFLite models. Each kind fills a `Writer`, and tells the `Graph` what the options must know."""

import math

from tests.random_builds.graphs import Head
from tests.tflite_models import NONE, RELU, RELU6, SAME, VALID, Writer


def _activated(g, w, layer):
    """`layer` takes the fused activation."""
    function = g.pick(NONE, RELU, RELU, RELU6, "TANH", "LOGISTIC", "LEAKY_RELU", "HARD_SWISH")
    if not isinstance(function, str):
        return layer(function)
    if w.dtype == "int16":
        return layer(RELU)
    return w.op(function, layer(NONE), **({"alpha": 0.2} if function == "LEAKY_RELU" else {}))


def _dense(g, w, x, units):
    by_channel = w.dtype != "uint8" and g.chance(0.3)
    return _activated(g, w, lambda function: w.dense(x, units, function, by_channel))


def _convolution(g, w, x, *, keeps_shape=False):
    _, height, width, channels = w.shape(x)
    depthwise = g.chance(0.4)
    outputs = channels if keeps_shape else channels * g.between(1, 2) if depthwise else g.between(1, 4)
    kernel = g.between(1, min(height, 3)), g.between(1, min(width, 3))
    strides = (1, 1) if keeps_shape else (g.between(1, 2), g.between(1, 2))
    options = {"depthwise": depthwise, "padding": SAME if keeps_shape else g.pick(SAME, VALID)}
    return _activated(g, w, lambda function: w.conv(x, outputs, kernel, strides, function, **options))


def tflite_perceptron(g, w):
    x = w.input(1, g.pick(1, 1, 3, 6))
    for _ in range(g.between(1, 2)):
        x = _dense(g, w, x, g.between(2, 6))
    return x


def tflite_convolutions(g, w):
    x = _convolution(g, w, w.input(1, g.between(2, 6), g.between(1, 4), g.between(1, 3)))
    for _ in range(g.between(0, 2)):
        step = g.pick("convolution", "MAX", "AVERAGE", "ADD", "ADD", "SUB", "MUL", "PAD")
        if step == "convolution":
            x = _convolution(g, w, x)
        elif step in ("MAX", "AVERAGE"):
            x = w.pool(step, x, (2, g.between(1, 2)), (g.between(1, 2), 1))
        elif step == "PAD":
            x = w.op("PAD", x, [[0, 0], [1, 0], [0, 1], [0, 0]])
        elif w.dtype != "int16":
            x = w.op(step, x, _convolution(g, w, x, keeps_shape=True), fusedActivationFunction=g.pick(NONE, RELU))
    return w.op("MEAN", x, [1, 2]) if math.prod(w.shape(x)) > 24 else x


def tflite_stream(g, w):
    g.time_axis = 0
    x = w.input(1, g.between(1, 2), 1, g.between(1, 3))
    for _ in range(g.between(1, 2)):
        line = w.delay_line(x, g.between(1, 3))
        kernel = w.shape(line)[1], 1
        depthwise = g.chance(0.5)
        outputs = w.shape(x)[-1] if depthwise else g.between(1, 3)
        x = w.conv(line, outputs, kernel, activation=g.pick(NONE, RELU), depthwise=depthwise, padding=VALID)
    if g.chance(0.4):
        x = w.svdf(w.op("RESHAPE", x, [1, -1]), g.between(1, 3), g.between(1, 2), g.between(2, 4))
    return x


def tflite_sequence(g, w):
    g.op("LSTM")  # The options look for recurrent layers among the graph's nodes.
    return w.lstm(w.input(1, g.between(2, 4), g.between(1, 3)), g.between(1, 3), cellClip=g.pick(0.0, 10.0))


TFLITE_KINDS = {tflite_perceptron: 2, tflite_convolutions: 5, tflite_stream: 3, tflite_sequence: 1}


def tflite_model(g):
    """The kind of model, its writer and its file."""
    fill = g.pick(*(kind for kind, times in TFLITE_KINDS.items() for _ in range(times)))
    other_types = ("uint8", "int16") if fill in (tflite_perceptron, tflite_convolutions) else ()
    w = Writer(g.rng.integers(1 << 30), g.pick("int8", "int8", "int8", "float32", *other_types))
    g.style = "normal"
    g.is_quantised = g.has_jumps = w.is_quantised
    x = fill(g, w)
    if g.chance(0.5) and w.dtype != "int16":
        output = w.op("SOFTMAX", w.dense(x, g.between(2, 4)), beta=1.0)
        g.heads.append(Head("output", "class"))
    else:
        output = w.dense(x, g.between(1, 3))
        g.heads.append(Head("output", "values"))
    return fill.__name__, w, w.content(output)
