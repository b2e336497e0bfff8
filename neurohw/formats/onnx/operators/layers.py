"""Dense layers, convolutions and pooling."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.onnx.node import Node, operator
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.tracer import ZERO
from neurohw.netlist import Extremum, MatMul, Net, Reduce, Window
from neurohw.netlist.values import Array

Labels = Sequence[Hashable]


def dense(x: Signal, weights: Array) -> Signal:
    """`x @ weights.T` along the last axis."""
    units, fan_in = weights.shape
    if x.shape[-1] != fan_in:
        raise InputError(f"has weights for {fan_in} inputs, but is given {x.shape[-1]}. Export the model again.")
    shape = (*x.shape[:-1], units)
    if x.indices.size == fan_in:
        # Reordering the weights undoes a transpose before the layer, such as Keras writes before Flatten.
        x = x.compact()
        return Signal.of(x.tracer.layer("dense", x.net, weights[:, np.argsort(x.indices, axis=None)]), shape)
    channels = x.reshape([-1, fan_in]).swapaxes(0, 1)
    net = x.tracer.layer("dense", channels.as_net(), weights, window=Window(input_shape=channels.shape, kernel=(1,)))
    return Signal.of(net, net.shape).swapaxes(0, 1).reshape(shape)


def matrix_product(a: Any, b: Any) -> Signal:
    if b.ndim == 1:
        return matrix_product(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matrix_product(a[None], b)[..., 0, :]
    if not isinstance(b, Signal) and b.ndim == 2:
        return dense(a, b.T)
    if not isinstance(a, Signal) and a.ndim == 2:
        return dense(b.swapaxes(-1, -2), a).swapaxes(-1, -2)
    if a.shape[-1] != b.shape[-2]:
        raise InputError(f"multiplies matrices of the shapes {a.shape} and {b.shape}. Export the model again.")
    stacks = list(range(2 - max(a.ndim, b.ndim), 0))
    a_labels = [*stacks[len(stacks) + 2 - a.ndim :], "row", "depth"]
    b_labels = [*stacks[len(stacks) + 2 - b.ndim :], "depth", "column"]
    return contract(a, a_labels, b, b_labels, [*stacks, "row", "column"])


def contract(a: Any, a_labels: Labels, b: Any, b_labels: Labels, labels: Labels) -> Signal:
    """The products of `a` and `b`, summed over the axes that both have and the result lacks. One may be a constant.

    The labels name each tensor's axes. One of length 1 is broadcast.
    """
    if not isinstance(a, Signal):
        return contract(b, b_labels, a, a_labels, labels)
    a_lengths, b_lengths = (
        {label: length for label, length in zip(own, x.shape, strict=True) if length > 1}
        for x, own in ((a, a_labels), (b, b_labels))
    )
    lengths = a_lengths | b_lengths
    batch = [label for label in labels if label in a_lengths and label in b_lengths]
    rows = [label for label in labels if label in a_lengths and label not in batch]
    columns = [label for label in labels if label in b_lengths and label not in batch]
    depth = [label for label in lengths if label not in labels]

    def arranged(x: Any, own: Labels, *groups: Labels) -> Any:
        """With one axis for each group of labels."""
        values = x.indices if isinstance(x, Signal) else x
        wanted = [label for group in groups for label in group]
        values = _reordered(values, own, wanted)
        values = np.broadcast_to(values, [lengths[label] for label in wanted])
        values = values.reshape([prod(lengths[label] for label in group) for group in groups])
        return x.view(values) if isinstance(x, Signal) else values

    result = _stacked_product(arranged(a, a_labels, batch, rows, depth), arranged(b, b_labels, batch, depth, columns))
    own = [*batch, *rows, *columns]
    return result.view(_reordered(result.indices.reshape([lengths[label] for label in own]), own, labels))


def _reordered(values: Array, own: Labels, wanted: Labels) -> Array:
    """With the axes that are `wanted`, in that order. Those that come or go have length one."""
    order = sorted(range(len(own)), key=lambda axis: wanted.index(own[axis]) if own[axis] in wanted else -1)
    return values.transpose(order).reshape([values.shape[own.index(label)] if label in own else 1 for label in wanted])


def _stacked_product(a: Signal, b: Any) -> Signal:
    """(batch, rows, depth) times (batch, depth, columns)."""
    batch, rows, depth = a.shape
    columns = b.shape[2]
    if depth == 1:
        return a * b
    if isinstance(b, Signal):
        net = a.tracer.add(MatMul, a.as_net(), b.as_net(), shape=(batch, rows, columns), depth=depth)
        return Signal.of(net, net.shape)
    if batch == 1:
        return dense(a, b[0].T)
    channels = a.swapaxes(1, 2).reshape([batch * depth, rows])
    window = Window(input_shape=channels.shape, kernel=(1,), groups=batch)
    net = a.tracer.layer("dense", channels.as_net(), b.swapaxes(1, 2).reshape(-1, depth), window=window)
    return Signal.of(net, (batch, columns, rows)).swapaxes(1, 2)


@operator("MatMul")
def _matmul(node: Node) -> Signal:
    return matrix_product(*node.inputs)


@operator("Gemm")
def _gemm(node: Node) -> Signal:
    a, b = (
        x.swapaxes(-1, -2) if node.get(f"trans{name}") and x.ndim > 1 else x
        for name, x in zip("AB", node.inputs, strict=False)
    )
    alpha = np.float64(node.get("alpha", 1.0))
    product = matrix_product(a * alpha, b) if isinstance(b, Signal) else matrix_product(a, b * alpha)
    return product + node.optional(2, 0.0) * np.float64(node.get("beta", 1.0))


def window_of(node: Node, kernel: Sequence[int], groups: int) -> Window:
    """The node's window, with `auto_pad` worked out."""
    axes = len(kernel)
    shape = node.x.shape[1:]
    strides = node.get("strides", [1] * axes)
    dilations = node.get("dilations", [1] * axes)
    pads = np.reshape(node.get("pads", [0, 0] * axes), (2, axes))
    sizes = np.array(shape[1:])
    spans = (np.array(kernel) - 1) * dilations + 1
    mode = node.get("auto_pad", "NOTSET")
    if mode.startswith("SAME"):
        needed = np.maximum((sizes - 1) // strides * strides + spans - sizes, 0)
        before = (needed + (mode == "SAME_LOWER")) // 2
        pads = np.array([before, needed - before])
    elif node.get("ceil_mode"):
        # One more position is added for any values left over, unless it would start in the padding.
        last = -(-(sizes + pads.sum(axis=0) - spans) // strides) * strides
        last = np.where(last >= sizes + pads[0], last - strides, last)
        pads[1] = np.maximum(last + spans - sizes - pads[0], 0)
    fields = {"kernel": tuple(kernel), "strides": strides, "dilations": dilations, "pads": pads.ravel().tolist()}
    return Window(input_shape=shape, groups=groups, **fields)


def _absorb_padding(x: Signal, window: Window) -> tuple[Signal, Window]:
    """Move a border of zeros, left by a Pad node, into the window."""
    places = np.nonzero((x.indices != ZERO).any(axis=(0, 1)))
    starts = np.min(places, axis=1)
    stops = np.max(places, axis=1) + 1
    inner = x[(..., *map(slice, starts, stops))]
    pads = np.concatenate([starts, x.shape[2:] - stops]) + window.pads
    return inner, window.replace(input_shape=inner.shape[1:], pads=pads.tolist())


def _channels_first(x: Signal, window: Window) -> tuple[Net, Window]:
    """The net to slide over. Where one sample has several images, they become one more axis of the window."""
    if x.shape[0] == 1:
        return x.as_net(), window
    x = x.swapaxes(0, 1)
    axes = len(window.kernel)
    steps = {name: (1, *getattr(window, name)) for name in ("kernel", "strides", "dilations")}
    return x.as_net(), window.replace(
        input_shape=x.shape, pads=(0, *window.pads[:axes], 0, *window.pads[axes:]), **steps
    )


def _images(net: Net, x: Signal, window: Window) -> Signal:
    return Signal.of(net, (-1, x.shape[0], *window.positions)).swapaxes(0, 1)


def _convolve(stem: str, x: Signal, window: Window, weights: Array, bias: Any = 0.0) -> Signal:
    net, full_window = _channels_first(*_absorb_padding(x, window))
    return _images(x.tracer.layer(stem, net, weights, bias, full_window), x, window)


@operator("Conv")
def _convolution(node: Node) -> Signal:
    kernels = node.constant(1)
    window = window_of(node, kernels.shape[2:], node.get("group", 1))
    return _convolve("conv", node.x, window, kernels.reshape(len(kernels), -1), node.constant(2, default=0.0))


@operator("ConvTranspose")
def _transposed_convolution(node: Node) -> Signal:
    """One convolution with a channel for each phase of the stride, so that no weight meets an inserted zero."""
    x = node.x
    kernels = node.constant(1)
    groups = node.get("group", 1)
    axes = kernels.ndim - 2
    sizes = np.array(x.shape[2:])
    strides, dilations = (np.array(node.get(name, [1] * axes)) for name in ("strides", "dilations"))
    spans = (np.array(kernels.shape[2:]) - 1) * dilations + 1
    starts, lengths = _transposed_extent(node, (sizes - 1) * strides + spans, sizes * strides)
    taps = -(-spans // strides)
    after = np.maximum(-(-(starts + lengths) // strides) - sizes, 0)
    window = Window(
        input_shape=x.shape[1:], kernel=taps.tolist(), pads=[*(taps - 1).tolist(), *after.tolist()], groups=groups
    )
    spread = np.zeros((*kernels.shape[:2], *(taps * strides)))
    places: tuple[Any, ...] = (..., *map(slice, 0 * spans, spans, dilations))
    spread[places] = kernels
    # The axes are (group, input, output, tap, phase, tap, phase, ...).
    spread = spread.reshape(groups, -1, kernels.shape[1], *np.column_stack([taps, strides]).ravel())
    tap_axes = tuple(range(3, spread.ndim, 2))
    phase_axes = range(4, spread.ndim, 2)
    weights = np.flip(spread, tap_axes).transpose(0, 2, *phase_axes, 1, *tap_axes).reshape(-1, window.fan_in)
    bias = np.repeat(node.constant(2, default=np.zeros(groups * kernels.shape[1])), strides.prod())
    phases = _convolve("deconv", x, window, weights, bias).reshape([x.shape[0], -1, *strides, *window.positions])
    woven = phases.indices.transpose(0, 1, *(2 + axis + shift for axis in range(axes) for shift in (axes, 0)))
    whole = phases.view(woven.reshape(*woven.shape[:2], *(strides * window.positions)))
    return whole[(..., *map(slice, starts, starts + lengths))]


def _transposed_extent(node: Node, full: Array, same: Array) -> tuple[Array, Array]:
    """Where the output starts in the `full` result, and its length, for each axis."""
    full = full + node.get("output_padding", 0)
    mode = node.get("auto_pad", "NOTSET")
    if "output_shape" not in node.attributes and not mode.startswith("SAME"):
        pads = np.reshape(node.get("pads", [0, 0] * len(full)), (2, -1))
        return pads[0], full - pads.sum(axis=0)
    lengths = np.array(node.get("output_shape", same))[-len(full) :]
    return (np.maximum(full - lengths, 0) + (mode != "SAME_UPPER")) // 2, lengths


@operator("MaxPool")
def _max_pool(node: Node) -> Signal:
    x = node.x
    window = window_of(node, node.attributes["kernel_shape"], x.shape[1])
    net, full_window = _channels_first(x, window)
    return _images(x.tracer.add(Extremum, net, name="maxpool", window=full_window), x, window)


@operator("AveragePool")
def _average_pool(node: Node) -> Signal:
    x = node.x
    kernel = node.attributes["kernel_shape"]
    window = window_of(node, kernel, x.shape[1])
    net, full_window = _channels_first(*_absorb_padding(x, window))
    means = _images(x.tracer.add(Reduce, net, name="avgpool", window=full_window, mean=True), x, window)
    counted = np.array(x.shape[2:])
    pads = np.reshape(window.pads, (2, -1))
    if node.get("count_include_pad"):
        # The padding that `ceil_mode` adds is never counted.
        stated = np.minimum(pads, np.reshape(node.get("pads", 0 * pads), (2, -1))) if node.get("ceil_mode") else pads
        counted = counted + stated.sum(axis=0)
        pads = pads - stated
    taps = window.replace(input_shape=(1, *counted.tolist()), pads=pads.ravel().tolist(), groups=1).taps
    return means * (prod(kernel) / (taps >= 0).sum(axis=2).reshape(window.positions))


@operator("STFT")
def _short_time_fourier_transform(node: Node) -> Signal:
    """A convolution with a channel for the real part of each frequency, and one for the imaginary part."""
    x = node.x if node.x.ndim == 3 else node.x[..., None]
    taper = node.constant(2)
    length = int(node.constant(3, default=x.shape[1] if taper is None else len(taper)).item())
    bins = length // 2 + 1 if node.get("onesided", 1) else length
    waves = np.fft.fft(np.eye(length))[:bins] * (1 if taper is None else taper)
    # A complex signal has its imaginary part in a second channel.
    kernels = np.hstack([waves, 1j * waves][: x.shape[2]])
    weights = np.stack([kernels.real, kernels.imag], axis=1).reshape(2 * bins, -1)
    weights[np.abs(weights) < 1e-12 * np.abs(weights).max()] = 0
    x = x.swapaxes(1, 2)
    window = Window(input_shape=x.shape[1:], kernel=(length,), strides=(int(node.constant(1).item()),))
    spectra = _convolve("stft", x, window, weights).reshape([x.shape[0], bins, 2, -1])
    return spectra.view(np.moveaxis(spectra.indices, 3, 1))
