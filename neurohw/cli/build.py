from pathlib import Path
from typing import Annotated

import typer

from neurohw.cli.options import Data, Decimal, FanIn, Header, MaxWeight, Seed, State, Target

Family = Annotated[
    str | None,
    typer.Option(
        metavar="ice40|ecp5|gowin|xilinx", help="The FPGAs to build and price for. Default: the board's, or ice40."
    ),
]
KeepNetwork = Annotated[bool, typer.Option("--keep-network", help="Meet a budget by rounding and pruning alone.")]


def build(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An .onnx, .blif, .pla or netlist .json file.")],
    folder: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The build folder.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    agreement: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Trade fidelity for size, down to this share of the model's classes."),
    ] = None,
    error: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Trade up to this RMS error: 0.01 of each output's range, 0.5units or -40dB."
        ),
    ] = None,
    max_error: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Trade up to this worst error, on any input: 0.05 of the range or 2units."),
    ] = None,
    accuracy_drop: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Retrain on the labels, and lose at most this much accuracy."),
    ] = None,
    max_logic: Annotated[
        int | None, typer.Option(metavar="N", help="The best core of at most N logic cells or LUTs, by the family.")
    ] = None,
    keep_network: KeepNetwork = False,
    output: Annotated[
        str | None, typer.Option(metavar="class|labels|scores", help="What a classifier gives. Default: class.")
    ] = None,
    input_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="One for all inputs, such as u8 or s12.4; or free, for any scale and offset."
        ),
    ] = None,
    input_range: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="The values that every input must be able to take.")
    ] = None,
    output_format: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="One for all outputs, such as s16.12; or free, for any scale.")
    ] = None,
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
    arch: Annotated[
        str,
        typer.Option(
            metavar="auto|parallel|folded|dataflow",
            help="Weights as wiring, in memory for one set of lanes, or for a set in each layer; auto picks what fits.",
        ),
    ] = "auto",
    stages: Annotated[
        int | None, typer.Option(metavar="N", help="Pipeline stages; 0 makes the core combinational.")
    ] = None,
    lanes: Annotated[
        int | None, typer.Option(metavar="N", help="The most MAC lanes of a folded or dataflow core.")
    ] = None,
    max_interval: Annotated[
        int | None, typer.Option(metavar="N", help="The smallest core that takes a sample every N cycles.")
    ] = None,
    family: Family = None,
    board: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also make a bitstream, for icebreaker, ulx3s or another board.")
    ] = None,
    clock: Annotated[
        str | None, typer.Option(metavar="24MHz", help="The clock to pipeline for; a board or a library must meet it.")
    ] = None,
    liberty: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also map to this standard-cell library.")
    ] = None,
    bus_width: Annotated[
        int | None,
        typer.Option(metavar="N", help="Move samples and results as C arrays, in beats of N bits, such as 32."),
    ] = None,
    axi: Annotated[bool, typer.Option("--axi", help="Also write an AXI4-Stream wrapper.")] = False,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The name of the module and its file.")] = "top",
    seed: Seed = 0,
) -> None:
    """Turn a model into verified Verilog.

    With no budget named, the hardware is your network, rounded. --agreement, --error, --max-error,
    --accuracy-drop and --max-logic allow pruning and retraining, for a far smaller core.
    """
    from neurohw.flow.build import build as build_folder

    print(
        build_folder(
            model,
            folder,
            data=data,
            target=target,
            header=header,
            decimal=decimal,
            agreement=agreement,
            error=error,
            max_error=max_error,
            accuracy_drop=accuracy_drop,
            max_logic=max_logic,
            keep_network=keep_network,
            output=output,
            input_format=input_format,
            input_range=input_range,
            output_format=output_format,
            precision=precision,
            formats=formats,
            fan_in=fan_in,
            max_weight=max_weight,
            state=state,
            arch=arch,
            stages=stages,
            lanes=lanes,
            max_interval=max_interval,
            family=family,
            board=board,
            clock=clock,
            liberty=liberty,
            bus_width=bus_width,
            axi=axi,
            name=name,
            seed=seed,
        )
    )
