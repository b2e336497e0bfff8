"""The kinds of random model. To add one, write a function that fills a `Graph`, and list it in `KINDS`."""

import math

import numpy as np

from tests.random_builds.graphs import Head
from tests.random_builds.layers import activation, add_heads, convolution, dense, forest, pool, recurrent


def perceptron(g):
    x = g.input("N", g.between(1, 6))
    for _ in range(g.between(0, 2)):
        x = activation(g, dense(g, x, g.between(1, 5)))
    add_heads(g, x)


def teacher(g):
    """A network that is far wider than its task needs, so that a budget replaces it with a student."""
    g.needs_student = True
    x = g.op("Relu", dense(g, g.input("N", g.between(2, 4)), g.between(24, 40)))
    if g.chance(0.5):
        g.heads.append(Head(dense(g, x, 1), "values"))
    else:
        g.heads.append(Head(g.op("Softmax", dense(g, x, g.between(2, 3)), axis=-1), "class"))


def branches(g):
    parts = [g.input("N", g.between(1, 4)) for _ in range(g.between(1, 3))]
    x = g.op("Concat", *(activation(g, dense(g, part, 2)) if g.chance(0.5) else part for part in parts), axis=1)
    for _ in range(g.between(1, 2)):
        (width,) = g.shape(x)
        join = g.pick("Add", "Add", "Sub", "Mul", "Max", "Min", "Concat", "Gather")
        if join == "Gather":
            x = g.op(join, x, g.constant(g.rng.integers(0, width, g.between(1, 5)), np.int64), axis=1)
        elif join == "Concat":
            x = g.op(join, activation(g, dense(g, x, 2)), x, axis=1)
        else:
            x = g.op(join, x, activation(g, dense(g, x, width)))
    add_heads(g, x)
    if g.chance(0.2) and g.heads[0].kind != "scores":
        g.heads.append(Head(x, "values"))


def convolutions(g):
    size = [g.between(3, 9)] if g.chance(0.5) else [g.between(2, 5), g.between(2, 4)]
    x = activation(g, convolution(g, g.input("N", g.between(1, 3), *size)))
    for _ in range(g.between(0, 2)):
        step = g.pick("convolution", "pool", "pool", "pool", "residual", "residual", "concat", "slice")
        if step == "residual":
            x = activation(g, g.op("Add", x, convolution(g, x, keeps_shape=True)))
        elif step == "concat" and math.prod(g.shape(x)) < 30:
            x = g.op("Concat", x, activation(g, convolution(g, x, keeps_shape=True)), axis=1)
        elif step == "slice":
            start_end_axis_step = g.pick((0, 99, 2, 2), (99, -99, 2, -1), (-1, 99, 2, 1))
            x = g.op("Slice", x, *map(g.ints, start_end_axis_step))
        elif step == "pool":
            x = pool(g, x)
        else:
            x = activation(g, convolution(g, x))
    if math.prod(g.shape(x)) > 24:
        x = g.op("GlobalAveragePool", x)
    elif g.chance(0.25):
        g.heads.append(Head(x, "values"))
        return
    if g.chance(0.3):
        x = g.op("Transpose", x, perm=[0, *range(2, len(g.shape(x)) + 1), 1])
    add_heads(g, g.op("Flatten", x))


def quantised(g):
    """A model in the QDQ format, with int8 weights and values."""
    g.is_quantised = True
    g.has_jumps = True
    g.pick(perceptron, perceptron, convolutions)(g)


def sequence(g):
    steps = g.between(1, 4)
    width = g.between(1, 3)
    x = g.op("Transpose", g.input("N", steps, width), perm=[1, 0, 2])
    for _ in range(g.pick(1, 1, 1, 2)):
        x, last, width = recurrent(g, x, width, g.pick("forward", "forward", "reverse", "bidirectional"))
    x = g.op("Transpose", x, perm=[1, 0, 2])
    match g.pick("last", "last", "all", "mean"):
        case "last":
            add_heads(g, last, width)
        case "all":
            add_heads(g, g.op("Flatten", x), width * steps)
        case "mean":
            add_heads(g, g.op("ReduceMean", x, g.ints(1), keepdims=0), width)


def stream(g):
    """Convolutions along an open time axis, a recurrent layer, or both."""
    width = g.between(1, 3)
    recurs = g.chance(0.5)
    shows_state = recurs and g.chance(0.3)
    batch = 1 if shows_state else g.pick(1, "N")
    g.time_axis = g.between(0, 2)
    shape, to_channels_first = [
        (("T", batch, width), [1, 2, 0]),
        ((batch, "T", width), [0, 2, 1]),
        ((batch, width, "T"), [0, 1, 2]),
    ][g.time_axis]
    x = g.op("Transpose", g.input(*shape), perm=to_channels_first)
    for _ in range(g.between(0, 1) if recurs else g.between(1, 2)):
        x, width = _along_time(g, x, width)
    if recurs:
        x, _, width = recurrent(g, g.op("Transpose", x, perm=[2, 0, 1]), width, shows_state=shows_state)
    add_heads(g, g.op("Transpose", x, perm=[1, 0, 2] if recurs else [0, 2, 1]), width)


def _along_time(g, x, width):
    taps = g.between(1, 3)
    dilation = g.between(1, 3)
    outputs = g.pick(width, g.between(1, 3))
    reach = (taps - 1) * dilation
    ahead = g.between(0, reach) if g.chance(0.3) else 0
    parameters = g.weights(outputs, width, taps, fan_in=width * taps), g.weights(outputs, fan_in=9)
    y = activation(g, g.op("Conv", x, *parameters, dilations=[dilation], pads=[reach - ahead, ahead]))
    if outputs == width and g.chance(0.5):
        y = g.op("Add", x, y)
    return y, outputs


def cell(g):
    """One step, whose state `--state` closes into a loop."""
    width = g.between(1, 3)
    if g.chance(0.4):
        _, x, width = recurrent(g, g.input(1, 1, width), width, shows_state=True)
        add_heads(g, x, width)
        return
    batch = g.pick(1, "N")
    units = g.between(1, 3)
    drive = dense(g, g.input(batch, width), units)
    held = g.raw_input(batch, units)
    recalled = g.op("MatMul", held, g.constant(g.rng.uniform(-0.8, 0.8, (units, units)) / units))
    following = g.op(g.pick("Identity", "Relu", "Tanh"), g.op("Add", drive, recalled))
    g.state[held] = following
    add_heads(g, following, units)


def trees(g):
    g.has_jumps = True
    x = g.input("N", g.between(1, 5), normalised=False)
    g.heads += forest(g, x, g.rows(40), classes=g.pick(0, 0, 2, 3, 4))


def image_filter(g):
    """Half are large enough to be built from a patch."""
    size = [g.between(32, 35), g.between(32, 40)] if g.chance(0.5) else [g.between(6, 10), g.between(6, 12)]
    x = convolution(g, g.input("N", g.between(1, 2), *size), keeps_shape=g.chance(0.5))
    for _ in range(g.between(0, 2)):
        x = activation(g, x)
        step = g.pick("convolution", "residual", "pool")
        if step == "residual":
            x = g.op("Add", x, convolution(g, x, keeps_shape=True))
        elif step == "pool" and min(g.shape(x)[1:]) > 3:
            x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[g.between(1, 2)] * 2)
        else:
            x = convolution(g, x, keeps_shape=True)
    g.heads.append(Head(x, "values"))


KINDS = {perceptron: 3, branches: 3, convolutions: 5, quantised: 3, sequence: 1, stream: 3, cell: 2, trees: 2}
"""Each kind, with how often it is drawn. A `teacher` is slow to build, and comes at fixed seeds."""
