from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.build import Family, KeepNetwork
from neurohw.cli.options import Data, Decimal, Header, Scheduler, Seed, Target, WorkerCount
from neurohw.errors import InputError


def _text(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def explore(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Any model that build takes.")],
    folder: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the table and the page.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    agreement: Annotated[
        list[str] | None, _text("SHARES", "Budgets for a class. Default: 0.95,0.98,0.99,0.995.")
    ] = None,
    error: Annotated[list[str] | None, _text("SHARES", "Budgets for values. Default: 0.05,0.02,0.01,0.005.")] = None,
    accuracy_drop: Annotated[list[str] | None, _text("SHARES", "Budgets in accuracy lost, on labelled data.")] = None,
    max_logic: Annotated[list[str] | None, _text("SIZES", "Sizes to find the best core within.")] = None,
    keep_network: KeepNetwork = False,
    output: Annotated[str | None, _text("class|labels|scores", "As for build.")] = None,
    input_format: Annotated[str | None, _text("FORMAT", "As for build, such as u8, s12.4 or free.")] = None,
    input_range: Annotated[str | None, _text("LOW:HIGH", "As for build.")] = None,
    arch: Annotated[str, _text("auto|parallel|folded", "auto tries both, unless the model is huge.")] = "auto",
    stages: Annotated[list[str] | None, _text("COUNTS", "Stages of the parallel cores. Default: auto,0,2.")] = None,
    lanes: Annotated[list[str] | None, _text("COUNTS", "The most lanes of the folded cores. Default: 1,4,16.")] = None,
    family: Family = None,
    board: Annotated[str | None, _text("NAME", "Give sizes on this board, and only cores that fit it.")] = None,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the front of size, speed and fidelity over budgets and architectures."""
    options: dict[str, Any] = {
        "agreement": _parse_list("--agreement", agreement, float, "0.95,0.99"),
        "error": _parse_list("--error", error, float, "0.05,0.01"),
        "accuracy_drop": _parse_list("--accuracy-drop", accuracy_drop, float, "0.02,0.01"),
        "max_logic": _parse_list("--max-logic", max_logic, int, "200,500,1000"),
        "stages": _parse_list("--stages", stages, lambda word: None if word == "auto" else int(word), "0,2,auto"),
        "lanes": _parse_list("--lanes", lanes, int, "1,4,16"),
        "input_range": input_range,
        "keep_network": keep_network,
        "family": family,
        "header": header,
        "decimal": decimal,
    }
    options |= {"data": data, "target": target, "output": output, "input_format": input_format, "arch": arch}

    from neurohw.flow.explore import FRONT, POINTS, REPORT_PAGE
    from neurohw.flow.explore import explore as find_front

    print(find_front(model, folder, board=board, seed=seed, workers=workers, scheduler=scheduler, **options))
    print(f"\nEvery point is in {folder / REPORT_PAGE}, {POINTS} and {FRONT}.")


def _parse_list(option: str, texts: list[str] | None, parse: Callable[[str], Any], example: str) -> list[Any]:
    """The values of an option that may be repeated, and may hold several with commas between."""
    try:
        return [parse(word.strip()) for text in texts or () for word in text.split(",")]
    except ValueError:
        given = ",".join(texts or ())
        raise InputError(f"{option} {given!r} is not a list of such numbers. Write it like {example}.") from None
