"""Reading a model of large images at a small size, which shows its layers in no time."""

from pathlib import Path

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.input_shape import InputShape
from neurohw.formats.onnx import convert_onnx
from neurohw.formats.onnx.input_shapes import with_input_shapes
from neurohw.formats.onnx.load import data_inputs, lengths_of, load_model
from neurohw.netlist import Netlist
from neurohw.progress import task

_SHORTEST = 32
_LONG = 128


def read_smaller(path: PathLike, input_shape: InputShape | None, stride: int) -> tuple[Netlist, dict[int, int]] | None:
    """The netlist with the long axes of its inputs cut by a multiple of `stride`, and their true lengths by the new.

    None if there are no such axes, or if the model takes no other size. Any fault is left to the ordinary reading.
    """
    try:
        model = with_input_shapes(load_model(Path(path)), input_shape)
    except InputError:
        return None
    inputs = data_inputs(model.graph)
    lengths = {length for value in inputs for length in lengths_of(value)[1:]}
    if None in lengths or any(len(lengths_of(value)) < 3 for value in inputs):
        return None
    true_lengths: dict[int, int] = {}
    for length in sorted(filter(None, lengths)):
        shorter = _SHORTEST + (length - _SHORTEST) % stride
        while shorter in lengths or shorter in true_lengths:
            shorter += stride
        if length >= max(_LONG, shorter):
            true_lengths[shorter] = length
    if not true_lengths:
        return None
    for shorter, length in true_lengths.items():
        for axis in (axis for value in inputs for axis in value.type.tensor_type.shape.dim[1:]):
            if axis.dim_value == length:
                axis.dim_value = shorter
    del model.graph.value_info[:]
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    try:
        with task("Reading the model"):
            return convert_onnx(model, name=Path(path).stem), true_lengths
    except InputError:
        return None
