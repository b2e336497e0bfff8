from pathlib import Path
from typing import Annotated

import typer

from neurohw.cli.options import Data, Decimal, Header, Seed, Target


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A build folder.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    simulator: Annotated[
        str, typer.Option(metavar="builtin|icarus|verilator", help="What runs the Verilog.")
    ] = "builtin",
    seconds: Annotated[float, typer.Option(metavar="S", help="About how long to search for faults.")] = 3,
    synthesized: Annotated[bool, typer.Option("--synthesized", help="Also check the netlist after synthesis.")] = False,
    formal: Annotated[
        bool, typer.Option("--formal", help="Also prove that the two are equal for every input.")
    ] = False,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="For the proof. Default: 120.")] = None,
    seed: Seed = 0,
) -> None:
    """Check a build's Verilog against its bit-exact model."""
    from neurohw.flow.verify import verify_build

    checks = verify_build(
        folder,
        data=data,
        target=target,
        header=header,
        decimal=decimal,
        simulator=simulator,
        seconds=seconds,
        synthesized=synthesized,
        formal=formal,
        time_limit=time_limit,
        seed=seed,
    )
    for check in checks:
        print(f"passed: {check}")
