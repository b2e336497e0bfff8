"""Operators that combine the values along some axes: sums, extrema, softmax, arg max and normalisation."""

from collections.abc import Callable, Iterable
from functools import reduce
from math import gcd, prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from neurohw.formats.onnx.masks import both, split_mask
from neurohw.formats.onnx.node import Node, operator
from neurohw.formats.onnx.signal import Signal, as_signal, concatenate
from neurohw.netlist import Activation, Extremum, MatMul, Net, Reduce, Softmax, Window
from neurohw.netlist.values import Array, Shape

Axes = tuple[int, ...]


def _axes(x: Signal, axes: Iterable[int]) -> Axes:
    return tuple(sorted(normalize_axis_tuple([int(axis) for axis in axes], x.ndim)))


def _rows(x: Signal, axes: Axes) -> Signal:
    """A row for each result, with the values that go into it."""
    moved = np.moveaxis(x.indices, axes, range(-len(axes), 0))
    return x.view(moved.reshape(-1, prod(x.shape[axis] for axis in axes)))


def _kept_shape(x: Signal, axes: Axes) -> Shape:
    return tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))


def total(x: Signal, axes: Axes, *, mean: bool = False) -> Signal:
    """The sums or the means. The axes stay, with length one."""
    rows = np.sort(_rows(x, axes).indices, axis=1)
    count, length = rows.shape
    if length == 1:
        return x
    order = np.argsort(rows[:, 0])
    layout = _axis_of_net(x.net, rows[order])
    if layout is None:
        order = np.arange(count)
    input_shape, axis = layout or (((length,), 0) if count == 1 else ((count, length), 1))
    source = x.net if layout else x.view(rows).as_net()
    net = x.tracer.add(Reduce, source, name="avgpool" if mean else "sum", input_shape=input_shape, axis=axis, mean=mean)
    return Signal(net, np.argsort(order).reshape(_kept_shape(x, axes)))


def _axis_of_net(net: Net, rows: Array) -> tuple[Shape, int] | None:
    """A shape of the net and an axis of it, if each row holds the units along that axis. Channels stay first."""
    length = rows.shape[1]
    after = int(rows[0, 1] - rows[0, 0])
    if rows.size != net.size or after < 1 or net.size % (length * after):
        return None
    before = net.size // (length * after)
    if not np.array_equal(rows, np.arange(net.size).reshape(before, length, after).swapaxes(1, 2).reshape(rows.shape)):
        return None
    channels = gcd(net.shape[0], before)
    leading = [each for each in (channels, before // channels) if each > 1]
    return (*leading, length, *([after] if after > 1 else [])), len(leading)


def mean_square(x: Signal, axes: Axes) -> Signal:
    """With a row for each of many tokens it is a product of matrices, so that no square is rounded or stored."""
    rows = _rows(x, axes)
    count, length = rows.shape
    if count == 1 or length == 1:
        return total(x.apply("square"), axes, mean=True)
    net = rows.as_net()
    squares = x.tracer.add(MatMul, net, net, name="squares", shape=(count, 1, 1), depth=length)
    return Signal.of(squares, _kept_shape(x, axes)) / length


def _mean(x: Signal, axes: Axes) -> Signal:
    """Keras, and PyTorch before opset 17, write a layer norm's variance as the mean of squares."""
    cell = x.tracer.driver(x.net)
    if isinstance(cell, Activation) and cell.function == "square":
        return mean_square(Signal(x.tracer.source(x.net), x.indices), axes)
    return total(x, axes, mean=True)


def extremum(x: Signal, axes: Axes, *, largest: bool = True) -> Signal:
    """A window covers each channel whole. The axes stay, with length one."""
    rows = _rows(x, axes)
    count, length = rows.shape
    if length == 1:
        return x
    net = rows.view(np.sort(rows.indices, axis=1)).as_net()
    stem = "max" if largest else "min"
    if count == 1:
        result = x.tracer.add(Extremum, net, name=stem, largest=largest, span=length)
    else:
        shape = net.shape if len(net.shape) > 1 and net.shape[0] == count else (count, length)
        window = Window(input_shape=shape, kernel=shape[1:], groups=count)
        result = x.tracer.add(Extremum, net, name=f"{stem}pool", largest=largest, window=window)
    return Signal.of(result, _kept_shape(x, axes))


def _product(x: Signal, axes: Axes) -> Signal:
    rows = _rows(x, axes)
    return reduce(Signal.__mul__, (rows[:, column] for column in range(rows.shape[1]))).reshape(_kept_shape(x, axes))


def _log_sum_exp(x: Signal, axes: Axes) -> Signal:
    if len(_rows(x, axes).indices) == 1:
        # Taking this from each value is a log-softmax, as PyTorch's Categorical writes it.
        x.tracer.logits.append(x.as_net())
    largest = extremum(x, axes)
    return largest + total((x - largest).apply("exp"), axes).apply("log")


REDUCTIONS: dict[str, Callable[[Signal, Axes], Signal]] = {
    "ReduceSum": total,
    "ReduceMean": _mean,
    "ReduceMax": extremum,
    "ReduceMin": lambda x, axes: extremum(x, axes, largest=False),
    "ReduceProd": _product,
    "ReduceL1": lambda x, axes: total(x.apply("abs"), axes),
    "ReduceL2": lambda x, axes: total(x.apply("square"), axes).apply("sqrt"),
    "ReduceLogSum": lambda x, axes: total(x, axes).apply("log"),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceSumSquare": lambda x, axes: total(x.apply("square"), axes),
}


def _drop_axes(node: Node, result: Signal, axes: Axes) -> Signal:
    return result if node.get("keepdims", 1) else result.view(result.indices.squeeze(axes))


@operator(*REDUCTIONS)
def _reduce(node: Node) -> Signal:
    axes = _axes(node.x, node.constant(1, "axes", []).ravel())
    if not axes and not node.get("noop_with_empty_axes"):
        axes = tuple(range(node.x.ndim))
    return _drop_axes(node, REDUCTIONS[node.op](node.x, axes), axes)


@operator("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: Node) -> Signal:
    return REDUCTIONS["ReduceMax" if node.op == "GlobalMaxPool" else "ReduceMean"](node.x, tuple(range(2, node.x.ndim)))


def arg_max(x: Signal, axis: int) -> Signal:
    axes = _axes(x, [axis])
    winners = [Signal.of(x.tracer.argmax(x.view(row).as_net()), [1]) for row in _rows(x, axes).indices]
    return concatenate(winners, axis=0).reshape(_kept_shape(x, axes))


@operator("ArgMax", "ArgMin")
def _arg_extremum(node: Node) -> Signal:
    x = node.x if node.op == "ArgMax" else -node.x
    axis = node.get("axis", 0)
    if node.get("select_last_index"):
        index = x.shape[axis] - 1 - arg_max(x.view(np.flip(x.indices, axis)), axis)
    else:
        index = arg_max(x, axis)
    return _drop_axes(node, index, (axis,))


def softmax(x: Signal, axes: Axes, *, logarithm: bool = False, allowed: Any = True) -> Signal:
    """`allowed` is 1 at the scores that count, besides any that a mask in `x` leaves out."""
    if len(_rows(x, axes).indices) == 1 and allowed is True:
        x = Signal.of(x.as_net(), x.shape)
        x.tracer.logits.append(x.net)
        if not logarithm:
            return _of_one_row(x, axes)
    if logarithm:
        shifted = x - extremum(x, axes)
        return shifted - total(shifted.apply("exp"), axes).apply("log")
    return _by_row(x, axes, allowed)


def _of_one_row(x: Signal, axes: Axes) -> Signal:
    """With a mask it is attention that pools a set, unless it turns out to end the model, as a class."""
    plain = x.each(x.tracer.softmax)
    if x.tracer.behind_views(x.net)[0].name not in x.tracer.masked or split_mask(x).allowed is True:
        return plain
    masked = _by_row(x, axes, True)
    x.tracer.as_outputs[masked.net.name] = plain.net
    return masked


def _by_row(x: Signal, axes: Axes, allowed: Any) -> Signal:
    split = split_mask(x)
    allowed = both(allowed, split.allowed)
    if split.is_faint:
        # A mask that float32 does not swamp the scores with leaves a wholly masked row as it was.
        allowed = _allowing_empty_rows(allowed, axes, x.shape)
    scores = split.scores if isinstance(split.scores, Signal) else x
    rows = _rows(scores.view(np.broadcast_to(scores.indices, x.shape)), axes)
    masks = []
    if isinstance(allowed, Signal) or not np.all(allowed):
        mask = as_signal(x.tracer, allowed)
        masks.append(_rows(mask.view(np.broadcast_to(mask.indices, x.shape)), axes).as_net())
    net = x.tracer.add(Softmax, rows.as_net(), *masks, span=rows.shape[1])
    places = _rows(Signal(net, np.arange(net.size).reshape(x.shape)), axes).indices
    return Signal(net, np.argsort(places, axis=None).reshape(x.shape))


def _allowing_empty_rows(allowed: Any, axes: Axes, shape: Shape) -> Any:
    if isinstance(allowed, Signal):
        allowed = allowed.view(np.broadcast_to(allowed.indices, shape))
        return (allowed - extremum(allowed, axes)).apply("step")
    allowed = np.broadcast_to(allowed, shape)
    return allowed >= allowed.max(axis=axes, keepdims=True)


@operator("Softmax", "LogSoftmax")
def _softmax(node: Node) -> Signal:
    x = node.x
    # Before opset 13 the operator takes all the axes from `axis` on as one.
    axes = [node.get("axis", -1)] if node.opset >= 13 else range(node.get("axis", 1) % x.ndim, x.ndim)
    return softmax(x, _axes(x, axes), logarithm=node.op == "LogSoftmax")


def _inverse_rms(node: Node, x: Signal, axes: Axes) -> Signal:
    return (mean_square(x, axes) + node.get("epsilon", 1e-5)).apply("rsqrt")


def _standardised(node: Node, x: Signal, axes: Axes) -> tuple[Signal, Signal, Signal]:
    """`x` with no mean and unit variance along `axes`; then that mean, and the gain."""
    mean = total(x, axes, mean=True)
    centred = x - mean
    gain = _inverse_rms(node, centred, axes)
    return centred * gain, mean, gain


def _last_axes(node: Node) -> Axes:
    return tuple(range(node.get("axis", -1) % node.x.ndim, node.x.ndim))


@operator("LayerNormalization")
def _layer_normalisation(node: Node) -> list[Signal]:
    x, mean, gain = _standardised(node, node.x, _last_axes(node))
    return [x.scaled(node.constant(1), node.constant(2, default=0)), mean, gain]


@operator("RMSNormalization")
def _rms_normalisation(node: Node) -> Signal:
    return (node.x * _inverse_rms(node, node.x, _last_axes(node))).scaled(node.constant(1))


@operator("GroupNormalization", "InstanceNormalization")
def _group_normalisation(node: Node) -> Signal:
    x = node.x
    groups = x.reshape([x.shape[0], node.get("num_groups", x.shape[1]), -1])
    # Before opset 21 there is one gain for each group, and from then on one for each channel.
    gain = node.constant(1)[:, None]
    offset = node.constant(2)[:, None]
    return (
        _standardised(node, groups, (2,))[0].reshape([x.shape[0], len(gain), -1]).scaled(gain, offset).reshape(x.shape)
    )
