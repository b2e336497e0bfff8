"""Operators that move values. Most are run on the indices of a signal, and so cost no cell."""

from functools import reduce
from math import prod

import numpy as np
from scipy import sparse

from neurohw.errors import InputError
from neurohw.formats.onnx.node import Node, operator
from neurohw.formats.onnx.operators.elementwise import equal
from neurohw.formats.onnx.operators.reductions import total
from neurohw.formats.onnx.signal import Signal, concatenate
from neurohw.formats.onnx.tracer import ZERO
from neurohw.netlist import ArgMax, Format
from neurohw.netlist.values import Array

KEEP_LABELS = frozenset({"Cast", "Flatten", "Identity", "Reshape", "Shape", "Squeeze", "Unsqueeze"})
"""The operators that may read a class label."""


def _moved(node: Node, x: Signal, *settings: Array | None) -> list[Signal]:
    # Every operator has a float32 kernel, which holds each index exactly. Padding comes back as ZERO.
    moved = node.run((x.indices - ZERO).astype(np.float32), *settings)
    return [x.view(indices.astype(np.int64) + ZERO) for indices in moved]


@operator("DepthToSpace", "Expand", "Flatten", "GatherND", "Slice", "SpaceToDepth", "Split")
@operator("Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze")
def _move(node: Node) -> list[Signal]:
    return _moved(node, node.x, *map(node.constant, range(1, len(node.inputs))))


@operator("Identity", "ZipMap")
def _identity(node: Node) -> Signal:
    return node.x


@operator("Dropout")
def _dropout(node: Node) -> list[Signal | Array]:
    if node.constant(2, default=False) and node.constant(1, default=0.5):
        raise InputError("is in training mode. Put the model in evaluation mode, and export it again.")
    return [node.x, np.ones(node.x.shape, bool)]


@operator("Shape")
def _shape(node: Node) -> Array:
    shape = np.array(node.x.shape, np.int64)
    shape[:1] *= node.batch
    return shape[node.get("start", 0) : node.get("end")]


@operator("Reshape")
def _reshape(node: Node) -> list[Signal]:
    shape = node.constant(1).copy()
    if shape.size and shape[0] > 0:
        if shape[0] % node.batch:
            raise InputError("mixes the samples of a batch. Export the model with a batch of one.")
        shape[0] //= node.batch
    return _moved(node, node.x, shape)


@operator("Gather", "ArrayFeatureExtractor")
def _gather(node: Node) -> Signal | list[Signal]:
    table, index = node.inputs
    if isinstance(table, Signal):
        return _move(node)
    if table.ndim == 1 and isinstance(index.tracer.driver(index.net), ArgMax):
        return Signal(index.net, index.indices, labels=table)
    return _embedded(table, index, node.get("axis", 0) % table.ndim if node.op == "Gather" else table.ndim - 1)


def _embedded(table: Array, index: Signal, axis: int) -> Signal:
    """The slices of the table along an axis that the indices name."""
    tracer = index.tracer
    entries = table.shape[axis]
    if index.is_permutation:
        tracer.restrict(index.net, Format(low=0, high=entries - 1))
    rows = np.moveaxis(table, axis, 0).reshape(entries, -1).astype(float)
    net = tracer.embedding(index.as_net(), rows, name="embedding")
    if table.dtype.kind in "iub":
        tracer.whole.add(net.name)
    units = np.arange(net.size).reshape(*table.shape[:axis], *table.shape[axis + 1 :], *index.shape)
    return Signal(net, np.moveaxis(units, range(-index.ndim, 0), range(axis, axis + index.ndim)))


@operator("ScatterND", "ScatterElements")
def _scatter(node: Node) -> Signal:
    """PyTorch writes an assignment to a slice so. The operator is run on the indices of the old and new values."""
    if node.get("reduction", "none") != "none":
        raise InputError("combines its updates with the old values. Write that with Add or Mul, and then assign.")
    data, _, updates = node.inputs
    both = concatenate([data.reshape([-1]), updates.reshape([-1])], axis=0)
    old, new = np.split(np.arange(both.indices.size, dtype=np.float32), [prod(data.shape)])
    (places,) = node.run(old.reshape(data.shape), node.constant(1), new.reshape(updates.shape))
    return both[places.astype(np.int64)]


@operator("GatherElements")
def _gather_elements(node: Node) -> Signal | list[Signal]:
    table, index = node.inputs
    if not isinstance(index, Signal):
        return _move(node)
    axis = node.get("axis", 0) % table.ndim
    length = table.shape[axis]
    table = table[tuple(slice(None if at == axis else size) for at, size in enumerate(index.shape))]
    places = np.arange(length)
    is_picked = equal(index[..., None], places)
    if not isinstance(index.tracer.driver(index.net), ArgMax):
        is_picked = is_picked + equal(index[..., None], places - length)
    return total(is_picked * table[..., None].swapaxes(axis, -1), (index.ndim,))[..., 0]


@operator("Resize", "Upsample")
def _resize(node: Node) -> Signal:
    if node.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise InputError("crops as it resizes. Crop with Slice first.")
    x = node.x
    settings = [node.constant(place) for place in range(1, len(node.inputs))]
    if len(settings) == 3 and settings[2] is not None and len(settings[2]) == x.ndim:
        settings[2] = settings[2] // np.where(np.equal(node.get("axes", range(x.ndim)), 0), node.batch, 1)
    if node.get("mode", "nearest") == "nearest":
        return _moved(node, x, *settings)[0]

    def along(axis: int, line: Array) -> Array:
        """What becomes of values that vary along one axis only."""
        tensor = np.broadcast_to(line.reshape(-1, *(1,) * (x.ndim - 1 - axis)), x.shape).astype(np.float32)
        return np.moveaxis(node.run(tensor, *settings)[0], axis, -1)[(0,) * (x.ndim - 1)]

    # Interpolation is linear and treats each axis alone, so the runtime can be asked for its weights.
    factors = []
    for axis, length in enumerate(x.shape):
        ramp = np.arange(length) ** 2.0
        result = along(axis, ramp)
        is_kept = len(result) == length and np.allclose(result, ramp)
        weights = np.eye(length) if is_kept else np.column_stack([along(axis, line) for line in np.eye(length)])
        factors.append(sparse.csr_array(weights.astype(float)))
    matrix = reduce(lambda a, b: sparse.kron(a, b, format="csr"), factors)
    return Signal.of(x.tracer.mac(x.as_net(), matrix, name="resize"), [factor.shape[0] for factor in factors])


@operator("Concat")
def _concatenate(node: Node) -> Signal:
    return concatenate(node.inputs, node.attributes["axis"])


@operator("Pad")
def _pad(node: Node) -> Signal:
    value = node.constant(2, "value", 0).ravel()
    is_filled = node.get("mode", "constant") == "constant" and value.any()
    settings = [node.constant(1), None, node.constant(3)][: len(node.inputs) - 1]
    x = node.x.compact() if is_filled else node.x
    (padded,) = _moved(node.without("value"), x, *settings)
    if not is_filled:
        return padded
    # The value to pad with is given the index after the last.
    return concatenate([Signal.of(x.net, [-1]), value], axis=0).view(padded.indices % (x.net.size + 1))
