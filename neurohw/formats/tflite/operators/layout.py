"""Operators that move values, and those that work out shapes."""

from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.tflite.call import Call, moved, onnx, translates
from neurohw.netlist.values import Array


@translates("RESHAPE")
def _reshape(call: Call) -> Any:
    has_shape_input = call.optional(1) is not None and call.constant(1).ndim == 1
    return call.copied(call.inputs[0].reshape(call.integers(1) if has_shape_input else call.option("NewShape", [])))


@translates("SQUEEZE")
def _squeeze(call: Call) -> Any:
    axes = tuple(call.option("SqueezeDims", ())) or None
    return call.copied(moved(call.inputs[0], lambda x: x.squeeze(axes)))


@translates("EXPAND_DIMS", "TRANSPOSE", "REVERSE_V2")
def _along_axes(call: Call) -> Any:
    move: Any = {"EXPAND_DIMS": np.expand_dims, "TRANSPOSE": np.transpose, "REVERSE_V2": np.flip}[call.kind]
    return call.copied(moved(call.inputs[0], lambda x: move(x, call.integers(1))))


@translates("TILE", "BROADCAST_TO")
def _repeat(call: Call) -> Any:
    return call.copied(onnx("Tile" if call.kind == "TILE" else "Expand", call.inputs[0], call.integers(1)))


@translates("CONCATENATION", "PACK")
def _concatenate(call: Call) -> Any:
    axis = call.option("Axis")
    parts = list(call.inputs)
    if call.is_quantised:
        grid = call.output_grid
        parts = [x if call.grid(place) == grid else grid.snapped(x) for place, x in enumerate(parts)]
    if call.kind == "PACK":
        parts = [moved(x, lambda array: np.expand_dims(array, axis)) for x in parts]
    joined = onnx("Concat", *parts, axis=axis)
    return joined if call.is_quantised else call.finished(joined)


@translates("UNPACK")
def _unpack(call: Call) -> list[Any]:
    parts = moved(call.inputs[0], lambda x: np.moveaxis(x, call.option("Axis"), 0))
    return [call.copied(parts[place], place) for place in range(parts.shape[0])]


@translates("SPLIT", "SPLIT_V")
def _split(call: Call) -> list[Any]:
    if call.kind == "SPLIT":
        (axis,) = call.integers(0)
        x = call.inputs[1]
        count = len(call.operator.outputs)
        sizes = np.full(count, x.shape[axis] // count)
    else:
        (axis,) = call.integers(2)
        x = call.inputs[0]
        sizes = np.array(call.integers(1))
        sizes[sizes < 0] = x.shape[axis] - sizes[sizes > 0].sum()
    if sizes.sum() != x.shape[axis]:
        raise ValueError(f"parts of {sizes.tolist()} do not make {x.shape[axis]}")
    before = (slice(None),) * (axis % x.ndim)
    ends = np.cumsum(sizes)
    return [call.copied(x[*before, end - size : end], k) for k, (size, end) in enumerate(zip(sizes, ends, strict=True))]


@translates("SLICE")
def _slice(call: Call) -> Any:
    spans = zip(call.integers(1), call.integers(2), strict=True)
    return call.copied(call.inputs[0][*(slice(start, None if size < 0 else start + size) for start, size in spans)])


@translates("STRIDED_SLICE")
def _strided_slice(call: Call) -> Any:
    key: list[Any] = []
    for axis, (start, stop, stride) in enumerate(zip(*map(call.integers, (1, 2, 3)), strict=True)):
        masks = {
            name
            for name in ("Begin", "End", "Ellipsis", "NewAxis", "ShrinkAxis")
            if call.option(f"{name}Mask") >> axis & 1
        }
        if "Ellipsis" in masks:
            key.append(...)
        elif "NewAxis" in masks:
            key.append(None)
        elif "ShrinkAxis" in masks:
            key.append(0 if "Begin" in masks else start)
        else:
            stop += start if call.option("Offset") else 0
            key.append(slice(None if "Begin" in masks else start, None if "End" in masks else stop, stride))
    return call.copied(moved(call.inputs[0], lambda x: x[tuple(key)]))


@translates("GATHER", "EMBEDDING_LOOKUP")
def _gather(call: Call) -> Any:
    table, index = call.inputs if call.kind == "GATHER" else call.inputs[::-1]
    if call.option("BatchDims"):
        raise InputError("gathers within a batch. Use one list of indices for all of the tensor.")
    return onnx("Gather", table, index, axis=call.option("Axis"))


def _padded(x: Any, pads: Array, value: Any = None, mode: str = "constant") -> Any:
    return onnx("Pad", x, pads.astype(np.int64).T.ravel(), value, mode=mode)


@translates("PAD", "PADV2")
def _pad(call: Call) -> Any:
    value = None if call.optional(2) is None else call.constant(2).reshape(())
    return call.copied(_padded(call.inputs[0], call.constant(1), value))


@translates("MIRROR_PAD")
def _mirror(call: Call) -> Any:
    x = call.inputs[0]
    pads = call.constant(1)
    if (pads.max(axis=1) > x.shape).any():
        raise ValueError("the padding is longer than its axis")
    return call.copied(moved(x, lambda array: np.pad(array, pads, "symmetric" if call.option("Mode") else "reflect")))


@translates("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(call: Call) -> Any:
    op = call.kind.title().replace("_", "")
    return call.copied(_with_channels_first(op, call.inputs[0], blocksize=call.option("BlockSize")))


def _with_channels_first(op: str, x: Any, *inputs: Any, **attributes: Any) -> Any:
    result = onnx(op, moved(x, lambda array: np.moveaxis(array, -1, 1)), *inputs, **attributes)
    return moved(result, lambda array: np.moveaxis(array, 1, -1))


@translates("SPACE_TO_BATCH_ND")
def _space_to_batch(call: Call) -> Any:
    """Keras writes a dilated convolution as this, a plain convolution, and its inverse."""
    blocks = call.integers(1)
    x = _padded(call.inputs[0], np.pad(call.constant(2), [(1, call.inputs[0].ndim - 1 - len(blocks)), (0, 0)]))
    lengths = np.array(x.shape[1 : 1 + len(blocks)]) // blocks
    rest = x.shape[1 + len(blocks) :]
    split = x.reshape([x.shape[0], *np.column_stack([lengths, blocks]).ravel(), *rest])
    phases = moved(split, lambda array: np.moveaxis(array, range(2, 2 * len(blocks) + 1, 2), range(len(blocks))))
    return call.copied(phases.reshape([-1, *lengths, *rest]))


@translates("BATCH_TO_SPACE_ND")
def _batch_to_space(call: Call) -> Any:
    x = call.inputs[0]
    blocks = call.integers(1)
    lengths = np.array(x.shape[1 : 1 + len(blocks)]) * blocks
    phases = x.reshape([*blocks, -1, *x.shape[1:]])
    woven = moved(phases, lambda array: np.moveaxis(array, range(len(blocks)), range(2, 2 * len(blocks) + 1, 2)))
    whole = woven.reshape([-1, *lengths, *x.shape[1 + len(blocks) :]])
    kept = [slice(before, length - after) for length, (before, after) in zip(lengths, call.constant(2), strict=True)]
    return call.copied(whole[:, *kept])


@translates("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
def _resize(call: Call) -> Any:
    x = call.inputs[0]
    sizes = [*x.shape[:1], *x.shape[3:], *call.integers(1)]
    is_nearest = call.kind == "RESIZE_NEAREST_NEIGHBOR"
    places = "asymmetric"
    if call.option("AlignCorners"):
        places = "align_corners"
    elif call.option("HalfPixelCenters"):
        places = "half_pixel"
    options = {
        "mode": "nearest" if is_nearest else "linear",
        "coordinate_transformation_mode": places,
        "nearest_mode": "floor" if places == "asymmetric" else "round_prefer_ceil",
    }
    resized = _with_channels_first("Resize", x, None, None, sizes, **options)
    return call.copied(resized) if is_nearest else call.approximated(resized)


@translates("SHAPE")
def _shape(call: Call) -> Array:
    return np.array(call.inputs[0].shape, np.int64)


@translates("FILL")
def _fill(call: Call) -> Any:
    return onnx("Expand", call.inputs[1], call.integers(0))


@translates("ZEROS_LIKE")
def _zeros(call: Call) -> Array:
    x = call.inputs[0]
    return np.zeros(x.shape, float if isinstance(x, Signal) else x.dtype)
