"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DATA_HELP = "A CSV table or .npy array with one sample in each row, in the model's own units."

Data = Annotated[Path | None, typer.Option("--data", metavar="DATA", help=DATA_HELP, show_default=False)]
Target = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="COLUMN|LABELS.npy",
        help="A column that is no input, or an array of targets. A column called label always is the target.",
    ),
]
Header = Annotated[
    str | None,
    typer.Option("--header", metavar="yes|no", help="Whether the table has a header, where that is in doubt."),
]
Decimal = Annotated[
    str | None, typer.Option("--decimal", metavar=",|.", help="The table's decimal mark, where that is in doubt.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Seeds every random choice.")]
FanIn = Annotated[int | None, typer.Option(metavar="N", help="The most inputs of a gate in a logic file. Default: 6.")]
MaxWeight = Annotated[
    int | None, typer.Option(metavar="N", help="The largest weight of such a gate; 1 gives the classical +1 and -1.")
]
State = Annotated[
    list[str] | None,
    typer.Option(metavar="INPUT=OUTPUT", help="Feed this input of an ONNX model from that output, one step later."),
]
InputShape = Annotated[
    list[str] | None,
    typer.Option(
        "--input-shape", metavar="[NAME=]1,3,32,32", help="Fix the axes that the model leaves open; ? keeps one open."
    ),
]
WorkerCount = Annotated[
    int | None, typer.Option("--workers", min=1, metavar="N", help="Jobs to run at once. Default: one for each core.")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster instead.")
]
