from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.fields import BUDGET, FIELDS, PORTS, Field, given_options, with_fields
from neurohw.cli.options import Data, Decimal, Header, InputShape, Scheduler, Seed, Target, WorkerCount
from neurohw.errors import InputError

_SWEPT = [field for field in BUDGET if field.kind is not bool]
_DEFAULTS = {
    "agreement": " Default for a class: 0.95,0.98,0.99,0.995.",
    "error": " Default for values: 0.05,0.02,0.01,0.005.",
}


def _as_list(field: Field) -> Field:
    text = f"The values of build's {field.flag} to try.{_DEFAULTS.get(field.name, '')}"
    return Field(field.name, list[str], "SIZES" if field.kind is int else "SHARES", text)


@with_fields(
    [
        *(_as_list(field) if field in _SWEPT else field for field in BUDGET),
        *PORTS,
        Field("arch", str, FIELDS["arch"].metavar, "Default: auto, which tries each that suits the model."),
        Field("stages", list[str], "COUNTS", "Stages of the parallel cores. Default: auto,0,2."),
        Field("lanes", list[str], "COUNTS", "The most lanes of the folded cores. Default: 1,4,16."),
        FIELDS["family"],
        Field("board", str, "NAME", "Give sizes on this board, and only cores that fit it."),
    ]
)
def explore(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Any model that build takes.")],
    folder: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the table and the page.")],
    data: Data = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    *,
    input_shape: InputShape = None,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Find the front of size, speed and fidelity over budgets and architectures."""
    keywords = given_options(locals())
    for field in _SWEPT:
        parse, example = (int, "200,500,1000") if field.kind is int else (float, "0.95,0.99 or 0.05,0.01")
        keywords[field.name] = _parse_list(field.flag, options[field.name], parse, example)
    keywords["stages"] = _parse_list("--stages", options["stages"], _parse_stages, "0,2,auto")
    keywords["lanes"] = _parse_list("--lanes", options["lanes"], int, "1,4,16")

    from neurohw.flow.digital.explore import FRONT, POINTS, REPORT_PAGE
    from neurohw.flow.digital.explore import explore as find_front

    print(find_front(**keywords))
    print(f"\nEvery point is in {folder / REPORT_PAGE}, {POINTS} and {FRONT}.")


def _parse_stages(word: str) -> int | None:
    return None if word == "auto" else int(word)


def _parse_list(option: str, texts: list[str] | None, parse: Callable[[str], Any], example: str) -> list[Any]:
    """The values of an option that may be repeated, and may hold several with commas between."""
    try:
        return [parse(word.strip()) for text in texts or () for word in text.split(",")]
    except ValueError:
        given = ",".join(texts or ())
        raise InputError(f"{option} {given!r} is not a list of such numbers. Write it like {example}.") from None
