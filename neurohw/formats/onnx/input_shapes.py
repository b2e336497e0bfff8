"""Fixing the open axes of a model's inputs, as the user says."""

import onnx

from neurohw.errors import InputError
from neurohw.formats.input_shape import InputShape, fixed_lengths
from neurohw.formats.onnx.load import data_inputs, lengths_of


def with_input_shapes(model: onnx.ModelProto, input_shape: InputShape | None) -> onnx.ModelProto:
    """The model with those lengths. An axis that has a name gets its length in the other inputs too."""
    if input_shape is None:
        return model
    result = onnx.ModelProto()
    result.CopyFrom(model)
    inputs = {value.name: value for value in data_inputs(result.graph)}
    shapes = {name: value.type.tensor_type.shape for name, value in inputs.items()}
    declared = {
        name: tuple(lengths_of(value)) if value.type.tensor_type.HasField("shape") else None
        for name, value in inputs.items()
    }
    fixed = fixed_lengths(input_shape, declared)
    by_axis_name: dict[str, set[int]] = {}
    for name, lengths in fixed.items():
        if declared[name] is None:
            shapes[name].dim.extend(onnx.TensorShapeProto.Dimension() for _ in lengths)
        for axis, length in zip(shapes[name].dim, lengths, strict=True):
            if length is not None:
                by_axis_name.setdefault(axis.dim_param, set()).add(length)
                axis.dim_value = length
    for name in inputs.keys() - fixed.keys():
        for axis in shapes[name].dim:
            lengths_given = by_axis_name.get(axis.dim_param, set()) if axis.dim_param else set()
            if len(lengths_given) > 1:
                raise InputError(f"--input-shape gives the axis {axis.dim_param!r} several lengths. Give {name!r} too.")
            if lengths_given:
                axis.dim_value = min(lengths_given)
    return result
