from pathlib import Path
from typing import Annotated

import typer

from neurohw.cli.options import FanIn, InputShape, MaxWeight, State


def show(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="An .onnx, .tflite, .blif, .pla or netlist .json file, or a build folder."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="SCHEMATIC.svg", help="Also draw the schematic.")
    ] = None,
    fan_in: FanIn = None,
    max_weight: MaxWeight = None,
    state: State = None,
    input_shape: InputShape = None,
) -> None:
    """List the cells of a model, or draw it."""
    from neurohw.flow.show import show as describe

    print(describe(model, output, fan_in=fan_in, max_weight=max_weight, state=state, input_shape=input_shape))
