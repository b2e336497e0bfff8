from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.fields import FIELDS, given_options, with_fields
from neurohw.cli.options import Data, Decimal, FanIn, Header, InputShape, MaxWeight, Seed, State, Target


@with_fields(FIELDS.values())
def build(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="An .onnx, .tflite, .blif, .pla or netlist .json file.")
    ],
    folder: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The build folder.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    *,
    axi: Annotated[bool, typer.Option("--axi", help="Also write an AXI4-Stream wrapper.")] = False,
    precision: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="Every weight and value in this format or width, such as s16.12 or 16."),
    ] = None,
    formats: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON file of formats for named cells.")
    ] = None,
    fan_in: FanIn = None,
    max_weight: MaxWeight = None,
    state: State = None,
    input_shape: InputShape = None,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The name of the module and its file.")] = "top",
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Turn a model into verified Verilog.

    With no budget named, the hardware is your network, rounded. A budget, such as --agreement, --error or
    --max-logic, allows pruning and retraining, for a far smaller core.
    """
    keywords = given_options(locals())

    from neurohw.flow.digital.build import build as build_folder

    print(build_folder(**keywords))
