"""Reading a model of any supported format."""

from pathlib import Path

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.input_shape import InputShape as InputShape
from neurohw.formats.state import State as State
from neurohw.netlist import Netlist


def read_model(
    path: PathLike,
    *,
    fan_in: int | None = None,
    max_weight: int | None = None,
    state: State | None = None,
    input_shape: InputShape | None = None,
) -> Netlist:
    """The netlist in a `.onnx`, `.tflite`, `.blif`, `.pla` or netlist `.json` file.

    The limits are for a logic file's gates.
    """
    suffix = Path(path).suffix.lower()
    limits = {name: limit for name, limit in {"fan_in": fan_in, "max_weight": max_weight}.items() if limit is not None}
    if limits and suffix not in (".blif", ".pla"):
        raise InputError(f"{path}: limits on fan-in and weight apply only to .blif and .pla files. Leave them out.")
    if state and suffix != ".onnx":
        raise InputError(f"{path}: --state applies only to .onnx files. Leave it out.")
    if input_shape is not None and suffix not in (".onnx", ".tflite"):
        raise InputError(f"{path}: --input-shape applies only to .onnx and .tflite files. Leave it out.")
    match suffix:
        case ".onnx":
            from neurohw.formats.onnx import read_onnx

            return read_onnx(path, state=state, input_shape=input_shape)
        case ".tflite":
            from neurohw.formats.tflite import read_tflite

            return read_tflite(path, input_shape=input_shape)
        case ".blif":
            from neurohw.formats.blif import read_blif

            return read_blif(path, **limits)
        case ".pla":
            from neurohw.formats.pla import read_pla

            return read_pla(path, **limits)
        case ".json":
            return Netlist.load(path)
        case ".pt" | ".pth" | ".ckpt" | ".safetensors":
            remedy = "Export the model with torch.onnx.export, and give the .onnx file."
        case ".keras" | ".h5" | ".pb":
            remedy = "Convert the model to .tflite, or to .onnx with tf2onnx, and give that file."
        case ".pkl" | ".pickle" | ".joblib":
            remedy = "Convert the model with skl2onnx.to_onnx, and give the .onnx file."
        case _:
            remedy = "Give a file that ends in .onnx, .tflite, .blif, .pla or .json."
    raise InputError(f"{path}: is not in a model format that neurohw reads. {remedy}")
