"""Reading TFLite models, float or quantised, without TensorFlow."""

from pathlib import Path

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.input_shape import InputShape
from neurohw.formats.tflite.file import load_graphs
from neurohw.formats.tflite.translate import Translation
from neurohw.netlist import Netlist
from neurohw.progress import task

__all__ = ["read_tflite"]


def read_tflite(path: PathLike, *, input_shape: InputShape | None = None) -> Netlist:
    """The netlist of a TFLite file. Its quantised inputs and outputs are codes, and its variables are state."""
    try:
        with task("Reading the model"), np.errstate(all="ignore"):
            return Translation(load_graphs(Path(path)), Path(path).stem).netlist(input_shape)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
