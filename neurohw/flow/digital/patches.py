"""A model of large images and its frames, as a model of one patch and many patches. A build then works on those."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import lcm, prod
from pathlib import Path
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.budget import Budget
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.ports import Ports
from neurohw.flow.digital.target import HardwareTarget
from neurohw.flow.sources import InputShape, Model, Samples, is_path, load_model, stream_samples
from neurohw.formats.table.arrays import open_array
from neurohw.hdl.dataflow import why_not
from neurohw.hdl.dataflow.core import NO_IMAGE
from neurohw.netlist import Format, Netlist
from neurohw.netlist.pixels import Frame, PixelNetlist, Raster, Reorder, Taps, by_pixel
from neurohw.netlist.pixels.patches import as_netlist, frame_netlist, patch_of, patch_raster, patches_in, reach_of
from neurohw.netlist.values import Array

FEWEST_PIXELS_TO_STREAM = 1 << 14
"""With a bus and no architecture named, an image of more goes to a dataflow core."""
MOST_WHOLE_PIXELS = 1 << 18
"""Of an image whose model cannot be cut into patches."""

_USUAL_STRIDE = 32
_FEWEST_PATCHES_IN_A_FRAME = 4
_PATCHES = 1000
_MOST_PATCH_VALUES = 1 << 20
_FEWEST_PATCHES = 200


def read_for(
    target: HardwareTarget, model: Model, input_shape: InputShape | None, reading: Mapping[str, Any], data: Any = None
) -> tuple[Netlist, Frame | None]:
    """The model; or, if the target takes its images as a stream, a patch of it and its frame.

    `reading` holds the other keywords of `load_model`.
    """
    is_onnx = is_path(model) and Path(model).suffix.lower() == ".onnx"
    may_shrink = is_onnx and target.may_take_frames and not any(reading.values())
    found = _at_true_size(model, input_shape, target) if may_shrink else None
    if found and _is_worth_patches(found[1], target):
        return _patch(*found)
    netlist = load_model(model, input_shape=input_shape, data=data, **reading)
    if not (target.may_take_frames or target.video) or netlist.is_analog or why_not(netlist):
        return netlist, None
    pixels = by_pixel(netlist, as_image=target.video)
    if target.video and not pixels.x.is_image:
        raise InputError(NO_IMAGE)
    has_one_format = len({(cell.format, cell.stands_for) for cell in netlist.inputs}) == 1
    if target.may_take_frames and has_one_format and _is_worth_patches(pixels, target):
        return _patch(netlist, pixels)
    return netlist, None


def _at_true_size(
    model: Model, input_shape: InputShape | None, target: HardwareTarget, stride: int = _USUAL_STRIDE
) -> tuple[Netlist, PixelNetlist] | None:
    """An ONNX file as read at a small size, and its layers on the true one, if they take any size."""
    from neurohw.formats.onnx.smaller import read_smaller

    assert is_path(model)
    found = read_smaller(model, input_shape, stride)
    if found is None or why_not(found[0]):
        return None
    netlist, true_lengths = found
    small = by_pixel(netlist, as_image=target.video)
    if not true_lengths.keys() <= set(small.x.grid) or (target.video and not small.x.is_image):
        return None
    height, width = (true_lengths.get(length, length) for length in small.x.grid)
    if not small.is_local:
        if target.arch == "dataflow" and height * width > MOST_WHOLE_PIXELS:
            raise _too_large(model, small, height * width)
        return None
    # Padding that an exporter works out from the size is the same only for sizes a whole stride apart.
    own_stride = lcm(*(reach_of(small, axis).stride for axis in range(2)))
    if stride % own_stride:
        return _at_true_size(model, input_shape, target, own_stride)
    whole = small.on((height, width))
    return None if whole is None else (netlist, whole)


def _too_large(model: Model, pixels: PixelNetlist, count: int) -> InputError:
    spanning: list[Taps | Reorder] = [taps for taps in pixels.windows if taps.sees_whole_map]
    spanning += [cell for cell in pixels.netlist.cells if isinstance(cell, Reorder)]
    layer = f" near {spanning[0].inputs[0]!r}" if spanning else ""
    return InputError(
        f"{model}: its images have {count:,} pixels, and a layer{layer} reorders a map or sums over all of it. Such a "
        f"model is built whole, for up to {MOST_WHOLE_PIXELS:,} pixels. Use a smaller --input-shape, or end the model "
        "before that layer."
    )


def _is_worth_patches(pixels: PixelNetlist, target: HardwareTarget) -> bool:
    is_streamed = target.arch == "dataflow" or pixels.x.pixels > FEWEST_PIXELS_TO_STREAM
    return is_streamed and pixels.is_local and _FEWEST_PATCHES_IN_A_FRAME * patch_of(pixels).x.pixels <= pixels.x.pixels


def _patch(model: Netlist, whole: PixelNetlist) -> tuple[Netlist, Frame]:
    patch = as_netlist(patch_of(whole))
    (own,) = patch.inputs
    given = model.inputs[0].replace(name=own.name, shape=own.shape, columns=None)
    cells = [given if cell is own else cell for cell in patch.cells]
    aliases = [alias for alias in model.aliases if alias[1] in patch.drivers]
    return patch.replace(cells=cells, notes=model.notes, aliases=aliases), Frame(whole.x, whole.y)


class Footage:
    """The user's frames, which are read one at a time. They may have another size than the core's."""

    def __init__(self, data: Samples, patch: Netlist, frame: Frame) -> None:
        self._data = data
        self._patch = patch
        self._x = frame.x
        self.raster = self._own_raster()

    @classmethod
    def of(cls, data: Samples | None, patch: Netlist, frame: Frame, *, has_targets: bool) -> "Footage | None":
        if has_targets:
            raise InputError("a core for whole frames follows its model, and has no use for targets. Leave them out.")
        return None if data is None else cls(data, patch, frame)

    def _own_raster(self) -> Raster:
        """That of the frames in the data, as far as an array's axes tell."""
        x = self._x
        data = self._data
        try:
            is_array_file = is_path(data) and Path(data).suffix.lower() == ".npy"
            shape = open_array(Path(data)).shape if is_array_file else getattr(data, "shape", ())  # type: ignore[arg-type]
        except (InputError, OSError):
            # The reader of tables has the words for these.
            return x
        if len(shape) != 4 or prod(shape[1:]) == x.size:
            return x
        channels, height, width = shape[1:] if x.channels_first else (shape[3], *shape[1:3])
        holds_patch = all(np.greater_equal((height, width), patch_raster(self._patch).grid))
        return x.on((height, width)) if channels == x.channels and holds_patch else x

    def _maps(self) -> Iterator[Array]:
        for chunk in stream_samples(self._data, frame_netlist(self._patch, self.raster)):
            yield from self.raster.as_maps(chunk.rows)

    def frames(self) -> Iterator[Array]:
        """Each as a row of the core's size, to which it is cut, or continued by its mirror image."""
        x = self._x
        for image in self._maps():
            missing = np.subtract(x.grid, image.shape[1:]).clip(0)
            mirrored = np.pad(image, [(0, 0), *((0, count) for count in missing)], mode="symmetric")
            yield x.as_rows(mirrored[:, : x.height, : x.width])

    def first_and_last(self) -> Array:
        """Those of `frames` that go through the Verilog."""
        frames = self.frames()
        return np.stack([next(frames), *deque(frames, maxlen=1)])

    def patches(self, seed: int) -> Array:
        """Rows of patches that do not overlap, drawn evenly from all frames; and two with the extremes of all."""
        rng = np.random.default_rng(seed)
        raster = patch_raster(self._patch)
        most = int(np.clip(_MOST_PATCH_VALUES // raster.size, _FEWEST_PATCHES, _PATCHES))
        kept = np.zeros((0, raster.size))
        lots = np.zeros(0)
        extremes: list[Array] = []
        for image in self._maps():
            rows = patches_in(image, raster.grid).reshape(-1, raster.size)
            lots = np.concatenate([lots, rng.random(len(rows))])
            drawn = lots.argsort()[:most]
            kept = np.concatenate([kept, rows])[drawn]
            lots = lots[drawn]
            for index in (image.argmin(), image.argmax()):
                place = np.minimum(np.unravel_index(index, image.shape)[1:], np.subtract(image.shape[1:], raster.grid))
                extremes.append(image[:, place[0] :, place[1] :][:, : raster.height, : raster.width].ravel())
            extremes = [min(extremes, key=np.min), max(extremes, key=np.max)]
        missing = [each for each in extremes if each.min() < kept.min() or each.max() > kept.max()]
        return np.vstack([kept, *missing])


def frame_notes(patch: Netlist, frame: Frame, footage: Footage | None) -> list[str]:
    notes = [f"frames are {by(frame.x)}; the netlist, and each row below, is a patch of {by(patch_raster(patch))}"]
    if footage and footage.raster.grid != frame.x.grid:
        notes.append(f"the data's frames are {by(footage.raster)}, and were cut or mirrored to size for the checks")
    return notes


def by(raster: Raster) -> str:
    return f"{raster.height:,} by {raster.width:,}"


def without_student(budget: Budget) -> Budget:
    """A student of LUTs would have none of the layers that a dataflow core is made of."""
    return replace(budget, keep_network=True) if budget.is_named else budget


def alike_for_all_pixels(patch: Netlist, rows: Array | None, ports: Ports) -> Ports:
    """The ports with one range for all inputs, so that the quantiser treats every pixel alike."""
    (own,) = patch.inputs
    if rows is None or ports.limits or isinstance(ports.inputs, Format) or own.format:
        return ports
    one_value = frame_netlist(patch, Raster(channels=1))
    policy = InputPolicy.of(one_value, np.array([[rows.min()], [rows.max()]]), ports, may_cut=False)
    return replace(ports, input_range=(float(policy.low[0]), float(policy.high[0])))
