from pathlib import Path
from typing import Annotated

import typer

from neurohw.cli.options import DATA_HELP, Decimal, Header, InputShape, State, Target


def run(
    source: Annotated[Path, typer.Argument(metavar="DIR|MODEL", help="A build folder, or a model.")],
    data: Annotated[Path, typer.Option("--data", metavar="DATA", help=DATA_HELP)],
    output: Annotated[Path, typer.Option("--out", "-o", metavar="OUT.csv|OUT.npy", help="The table of results.")],
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="golden|fixed|verilog",
            help="The float model, the bit-exact model (the default for a build) or the Verilog.",
        ),
    ] = None,
    port: Annotated[
        str | None, typer.Option(metavar="SERIAL", help="Run on the board at this serial port, such as /dev/ttyUSB1.")
    ] = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    state: State = None,
    input_shape: InputShape = None,
) -> None:
    """Run a build or a model on data."""
    from neurohw.flow.digital.run import run as run_samples

    print(
        run_samples(
            source,
            data,
            output,
            engine=engine,
            port=port,
            target=target,
            header=header,
            decimal=decimal,
            state=state,
            input_shape=input_shape,
        )
    )
