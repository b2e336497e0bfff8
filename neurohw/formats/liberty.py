"""The syntax of a Liberty file: groups, their attributes, and the Boolean functions of pins."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from neurohw.errors import InputError
from neurohw.files import PathLike, read_text

_MOST_BYTES = 1000 * 10**6
_DEEPEST_FUNCTION = 50
_GAP = r"(?:[\s;\\]++|/\*.*?\*/|//[^\n]*+)*+"
_STATEMENT = re.compile(
    rf"""{_GAP} (?: (?P<close>\}}) | (?P<end>\Z) | (?P<name>[\w.\[\]]++) \s*+ (?:
        : \s*+ (?P<value>"[^"]*+"|[^;\n}}/]*+)
        | \( (?P<arguments>(?:"[^"]*+"|[^")]++)*+) \) {_GAP} (?P<open>\{{)?
    ))""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_FUNCTION_TOKEN = re.compile(r"[\w\[\]]+|\S")


@dataclass(eq=False)
class Group:
    """`kind (name) { ... }`, which takes the characters from `start` to `stop` of its file."""

    kind: str
    name: str
    start: int = 0
    stop: int = 0
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Group"] = field(default_factory=list)

    def groups(self, *kinds: str) -> Iterator["Group"]:
        return (child for child in self.children if child.kind in kinds)

    def numbers(self, attribute: str) -> list[float]:
        return [float(number) for number in _NUMBER.findall(self.attributes.get(attribute, ""))]

    def number(self, attribute: str, default: float = 0.0) -> float:
        return next(iter(self.numbers(attribute)), default)


def read_liberty_text(path: PathLike) -> str:
    """The text of a file, which may be compressed by gzip."""
    if Path(path).suffix.lower() != ".gz":
        return read_text(path)
    try:
        with gzip.open(path) as file:
            packed = file.read(_MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise InputError(f"{path}: cannot be read ({cause}). Check the path, or unpack it.") from None
    if len(packed) > _MOST_BYTES:
        raise InputError(f"{path}: unpacks to more than {_MOST_BYTES // 10**6:,} MB. Check that it is the right file.")
    return packed.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def parse_liberty(text: str) -> Group:
    """The `library` group. Raises `ValueError`, with the cause, if the text is not one."""
    open_groups = [Group("file", "")]
    position = 0
    while True:
        statement = _STATEMENT.match(text, position)
        if statement is None or (statement["close"] and len(open_groups) == 1):
            rest = text[position:]
            line = text.count("\n", 0, len(text) - len(rest.lstrip("; \t\n"))) + 1
            raise ValueError(f"line {line} is not a statement")
        if statement["end"] is not None:
            break
        position = statement.end()
        if statement["close"]:
            open_groups.pop().stop = position
        elif statement["open"]:
            group = Group(statement["name"], statement["arguments"].replace('"', "").strip(), statement.start("name"))
            open_groups[-1].children.append(group)
            open_groups.append(group)
        else:
            value = statement["arguments"] if statement["value"] is None else statement["value"]
            open_groups[-1].attributes[statement["name"]] = value.strip().strip('"')
    if len(open_groups) > 1:
        raise ValueError(f"it ends within the group {open_groups[-1].kind}")
    library = next(open_groups[0].groups("library"), None)
    if library is None:
        raise ValueError("it has no library group")
    return library


def evaluate_function(function: str, variables: Mapping[str, int], true: int) -> int:
    """A pin's function on truth tables, of which `true` is all ones. Raises `ValueError` if it cannot be read."""
    reader = _FunctionReader(function, {"0": 0, "1": true, **variables}, true)
    table = reader.sum(0)
    if reader.tokens:
        raise ValueError(f"the function {function!r} goes on after its end")
    return table


class _FunctionReader:
    """NOT binds tightest, then XOR, then AND, which may be a mere space, and then OR."""

    def __init__(self, function: str, variables: Mapping[str, int], true: int) -> None:
        self.function = function
        self.tokens = _FUNCTION_TOKEN.findall(function.replace("\\", " "))[::-1]
        self.variables = variables
        self.true = true

    def _takes(self, *tokens: str) -> bool:
        is_next = bool(self.tokens) and self.tokens[-1] in tokens
        if is_next:
            self.tokens.pop()
        return is_next

    def sum(self, depth: int) -> int:
        table = self._product(depth)
        while self._takes("+", "|"):
            table |= self._product(depth)
        return table

    def _product(self, depth: int) -> int:
        table = self._parity(depth)
        while self._takes("&", "*") or (self.tokens and self.tokens[-1] not in ("+", "|", ")")):
            table &= self._parity(depth)
        return table

    def _parity(self, depth: int) -> int:
        table = self._factor(depth)
        while self._takes("^"):
            table ^= self._factor(depth)
        return table

    def _factor(self, depth: int) -> int:
        if depth > _DEEPEST_FUNCTION:
            raise ValueError("a function is nested too deeply")
        if self._takes("!"):
            return self._factor(depth + 1) ^ self.true
        if self._takes("("):
            table = self.sum(depth + 1)
            if not self._takes(")"):
                raise ValueError(f"the function {self.function!r} lacks a closing bracket")
        elif self.tokens and self.tokens[-1] in self.variables:
            table = self.variables[self.tokens.pop()]
        else:
            raise ValueError(f"the function {self.function!r} is not one of the cell's inputs")
        while self._takes("'"):
            table ^= self.true
        return table
