from pathlib import Path
from typing import Annotated

import typer

from neurohw.cli.options import Data, Decimal, Header, Seed, Target


def update(
    build: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that was built with --reloadable.")],
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model of the same shape, with new weights.")],
    folder: Annotated[Path, typer.Option("--out", "-o", metavar="NEW", help="The new build folder.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    seed: Seed = 0,
) -> None:
    """Give a reloadable core new weights.

    The model is fitted to the core's formats, held to the same budget, and checked in the unchanged Verilog.
    """
    from neurohw.flow.digital.update import update as update_folder

    print(update_folder(build, model, folder, data=data, target=target, header=header, decimal=decimal, seed=seed))
