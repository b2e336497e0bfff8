"""How the user fixes the axes that a model leaves open."""

import operator
from collections.abc import Mapping, Sequence

from neurohw.errors import InputError

InputShape = Mapping[str, Sequence[int | None] | str] | Sequence[int | None] | Sequence[str] | str
"""The shape of a model's one input, or shapes by name: as a mapping, or as texts `NAME=1,3,32,32`.

An axis of None, `?` or -1 stays open.
"""

Lengths = tuple[int | None, ...]

_EXAMPLE = "Write it like 1,1,360,640, or NAME=1,1,360,640 for one input of several."


class NotAStreamError(InputError):
    """A model's time axis is open, but it cannot give a result for each step."""


def fixed_lengths(given: InputShape | None, declared: Mapping[str, Lengths | None]) -> dict[str, Lengths]:
    """The lengths of each input that the user names. `declared` has the file's own, or None where it states none."""
    result = {}
    for name, lengths in given_lengths(given):
        if name is None:
            name = _only_open_input(declared)
        if name not in declared:
            raise InputError(f"has no input {name!r} for --input-shape. Use one of {', '.join(map(repr, declared))}.")
        if name in result:
            raise InputError(f"--input-shape gives the input {name!r} twice. Give it once.")
        result[name] = _merged(name, lengths, declared[name])
    return result


def given_lengths(given: InputShape | None) -> list[tuple[str | None, Lengths]]:
    """Each shape that the user gave, with its input's name if it has one."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [(name, _lengths(shape)) for name, shape in given.items()]
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        return [(None, _lengths(given))]
    # A name may hold any character, and a shape holds no equals sign.
    parts = [str(text).rpartition("=") for text in texts]
    return [(name if has_name else None, _lengths(shape)) for name, has_name, shape in parts]


def _lengths(shape: Sequence[object] | str) -> Lengths:
    try:
        words = shape.strip("()[] ").lower().replace("x", ",").split(",") if isinstance(shape, str) else shape
        lengths = tuple(map(_length, words))
    except (TypeError, ValueError):
        raise InputError(f"--input-shape {shape!r} is not a list of whole numbers. {_EXAMPLE}") from None
    if any(length is not None and not 0 < length < 1 << 31 for length in lengths):
        raise InputError(f"--input-shape {shape!r} has a length that no axis can have. {_EXAMPLE}")
    return lengths


def _length(word: object) -> int | None:
    if word is None or str(word).strip() in ("?", "-1"):
        return None
    return int(word) if isinstance(word, str) else operator.index(word)  # type: ignore[arg-type]


def _only_open_input(declared: Mapping[str, Lengths | None]) -> str:
    names = [name for name, lengths in declared.items() if lengths is None or None in lengths] or list(declared)
    if len(names) != 1:
        raise InputError(
            f"has the inputs {', '.join(map(repr, names))}, so --input-shape needs a name. Give NAME=SHAPE for each."
        )
    return names[0]


def _merged(name: str, given: Lengths, own: Lengths | None) -> Lengths:
    if own is None:
        return given
    pairs = list(zip(own, given, strict=False))
    if len(own) != len(given) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
        raise InputError(
            f"its input {name!r} has the shape {as_text(own)}, which --input-shape {as_text(given)} contradicts. "
            "Give every axis, and change only those marked ?."
        )
    return tuple(fixed or wanted for fixed, wanted in pairs)


def as_text(lengths: Lengths) -> str:
    return ",".join("?" if length is None else str(length) for length in lengths)
