from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.fields import Field, given_options, with_fields
from neurohw.cli.option import option
from neurohw.cli.options import DATA_HELP, Decimal, Header, InputShape, Scheduler, Seed, Target, WorkerCount
from neurohw.networks.crossbar.options import OPTIONS


@with_fields(Field(name, str, each.default or "NAME", each.help) for name, each in OPTIONS.items())
def crossbar(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An .onnx or .tflite file, or a netlist .json.")],
    output: Annotated[Path, option("DIR", "The folder to write.", "--out", "-o")],
    data: Annotated[Path, option("DATA", f"{DATA_HELP} It sets the converters' ranges.", "--data")],
    test: Annotated[Path | None, option("DATA", "Other samples, to judge the chips on.", "--test")] = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    *,
    rate: Annotated[str | None, option("100kHz", "Samples a second. By default, as many as settle.")] = None,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Retrain the weights to bear the errors.")] = False,
    chips: Annotated[int, option("100", "How many chips to draw.")] = 100,
    input_shape: InputShape = None,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Map a trained network on to resistor arrays, and judge it over many chips."""
    keywords = given_options(locals())
    folder = keywords.pop("output")

    from neurohw.flow.analog.crossbar import design_crossbar

    print(design_crossbar(folder=folder, **keywords))
    print(f"wrote      {output / 'report.html'}, with the conductances, the netlist and the decks")
