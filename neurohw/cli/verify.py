from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.options import Data, Decimal, Header, InputShape, Seed, Target
from neurohw.errors import InputError

Simulator = Annotated[str, typer.Option(metavar="builtin|icarus|verilator", help="What runs the Verilog.")]
Seconds = Annotated[float, typer.Option(metavar="S", help="About how long to search for faults.")]


def _pairs(option: str, entries: list[str] | None, example: str) -> dict[str, str]:
    pairs = [entry.partition("=")[::2] for entry in entries or ()]
    if not all(name and value for name, value in pairs) or len(dict(pairs)) < len(pairs):
        raise InputError(f"{option} takes a name and a value, each name once. Write it as {option} {example}.")
    return dict(pairs)


def _counts(option: str, entries: list[str] | None, example: str) -> dict[str, int]:
    try:
        return {name: int(value, 0) for name, value in _pairs(option, entries, example).items()}
    except ValueError:
        raise InputError(f"{option} takes a name and a whole number. Write it as {option} {example}.") from None


def _code_lists(option: str, entries: list[str] | None, example: str) -> dict[str, list[int]]:
    pairs = _pairs(option, entries, example)
    try:
        return {name: [int(code, 0) for code in codes.split(",")] for name, codes in pairs.items()}
    except ValueError:
        raise InputError(f"{option} takes a name and whole numbers. Write it as {option} {example}.") from None


def _repeated(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


def compare(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The float model: an ONNX, TFLite or netlist file.")],
    verilog: Annotated[list[Path], typer.Argument(metavar="VERILOG...", help="The module's .v or .sv files.")],
    inputs: Annotated[
        list[str] | None, _repeated("--input", "PORT=FORMAT", "Such as x=s8.7, for each data port in column order.")
    ] = None,
    outputs: Annotated[list[str] | None, _repeated("--output", "PORT=FORMAT", "As --input.")] = None,
    atol: Annotated[
        float | None, typer.Option(metavar="X", help="The error allowed, in real units. Default: one output step.")
    ] = None,
    rtol: Annotated[float, typer.Option(metavar="X", help="And this share of the model's value.")] = 0,
    by_class: Annotated[
        bool | None,
        typer.Option("--by-class/--by-value", help="Compare classes. Default: if the module gives a class's index."),
    ] = None,
    saturate: Annotated[
        bool, typer.Option("--saturate", help="Expect the format's limit where the model goes beyond it.")
    ] = False,
    top: Annotated[str | None, typer.Option(metavar="MODULE", help="The module, if there are several.")] = None,
    controls: Annotated[
        list[str] | None, _repeated("--control", "ROLE=PORT", "A control port with an unusual name: rst=clear.")
    ] = None,
    tied: Annotated[list[str] | None, _repeated("--tie", "PORT=N", "A constant for another input.")] = None,
    unchecked: Annotated[list[str] | None, _repeated("--unchecked", "PORT", "An output that is not checked.")] = None,
    setup: Annotated[
        list[str] | None, _repeated("--setup", "PORT=N,N,...", "An input's codes in the cycles after each reset.")
    ] = None,
    beats: Annotated[
        list[str] | None, _repeated("--beats", "PORT=N", "Beats a sample or result. Default: the fewest.")
    ] = None,
    latency: Annotated[int | None, typer.Option(metavar="N", help="Cycles from a sample to its result.")] = None,
    interval: Annotated[int | None, typer.Option(metavar="N", help="Cycles from a sample to the next.")] = None,
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    input_shape: InputShape = None,
    simulator: Simulator = "builtin",
    seconds: Seconds = 3,
    debug: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For a failure's waveform and test bench. Default: temporary.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Test any Verilog module against a float model, within a tolerance."""
    from neurohw.flow.sources import load_samples, with_layout
    from neurohw.formats.model import read_model
    from neurohw.verify.closeness import assert_close

    netlist = read_model(model, input_shape=input_shape)
    samples = with_layout(data, header, decimal)
    if target and samples is None:
        raise InputError("a target belongs to data, and there is none. Add --data, or leave the target out.")
    found = assert_close(
        netlist,
        verilog,
        inputs=_pairs("--input", inputs, "x=s8.7") or None,
        outputs=_pairs("--output", outputs, "y=u8.5") or None,
        atol=atol,
        rtol=rtol,
        by_class=by_class,
        saturate=saturate,
        top=top,
        controls=_pairs("--control", controls, "rst=clear"),
        tied=_counts("--tie", tied, "enable=1"),
        unchecked=unchecked or (),
        setup=_code_lists("--setup", setup, "tap=3,-5,2"),
        beats=_counts("--beats", beats, "x=4"),
        latency=latency,
        interval=interval,
        data=None if samples is None else load_samples(samples, netlist, target).rows,
        seconds=seconds,
        simulator=simulator,
        debug=debug,
        seed=seed,
    )
    print(f"passed: {found}")


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A build folder.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    simulator: Simulator = "builtin",
    seconds: Seconds = 3,
    synthesized: Annotated[bool, typer.Option("--synthesized", help="Also check the netlist after synthesis.")] = False,
    formal: Annotated[
        bool, typer.Option("--formal", help="Also prove that the two are equal for every input.")
    ] = False,
    bound: Annotated[
        bool, typer.Option("--bound", help="Also prove a limit on the distance from the float model.")
    ] = False,
    max_error: Annotated[
        str | None,
        typer.Option(
            metavar="X",
            help="Fail unless --bound proves this limit: 0.5units, or 5% of the range on --data. "
            "A bare number is in units.",
        ),
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For each proof. Default: 120, and 60 for --bound.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Check a build's Verilog against its bit-exact model."""
    from neurohw.flow.digital.verify import verify_build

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
        bound=bound,
        max_error=max_error,
        time_limit=time_limit,
        seed=seed,
    )
    for check in checks:
        # A limit that nobody asked for is a finding, not a verdict.
        print(f"{'proved' if check is checks[-1] and bound and max_error is None else 'passed'}: {check}")
