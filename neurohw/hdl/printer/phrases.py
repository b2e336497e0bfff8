"""Words as Verilog expressions, and long lines broken where they read best."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from neurohw.hdl.printer.operations import COMPARISONS
from neurohw.hdl.printer.words import Array, Net, Operation, Run, Word, width_of

_LEAST_HEXADECIMAL = 1 << 10
_WIDEST_STATEMENT = 160
_WIDEST_OPERAND = 240
"""A row of an adder is easier to follow on one long line than on several."""
_BREAKS = re.compile(r"[({\[]|[)}\]]| [-+*&|?:] | \^ (?!\d)|, ")


def number(value: int, width: int) -> str:
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < _LEAST_HEXADECIMAL else f"{width}'h{value:x}"


def bit_range(start: int, width: int) -> str:
    return f"[{start}]" if width == 1 else f"[{start + width - 1}:{start}]"


def _in_place(word: Word) -> Operation | None:
    """The operation that the word is written as, if it is just one."""
    source = word[0].source
    is_one = len(word) == 1 and not word[0].inverted
    return source if is_one and isinstance(source, Operation) and source.net is None else None


def _is_signed(word: Word) -> bool:
    """Whether Verilog takes the word's text for a signed number."""
    source = word[0].source
    if len(word) > 1 or isinstance(source, int):
        return False
    if isinstance(source, Net):
        return source.signed and word[0].width == source.width
    if source.net is not None or source.operator in ("[]", *COMPARISONS):
        return False
    if source.operator in ("<<", ">>"):
        return _is_signed(source.operands[0])
    if len(source.operands) == 1 and source.operator != "-":
        return False
    return all(map(_is_signed, source.operands[-2:]))


class Phrases:
    """Writes the expressions of one module. `name` gives the name of a net, an array or an operation's wire."""

    def __init__(self, name: Callable[[Net | Array | Operation], str], has_functions: bool) -> None:
        self._name = name
        self._has_functions = has_functions
        """Whether each ROM is a function."""

    def value(self, word: Word) -> str:
        """An expression that stands alone."""
        operation = _in_place(word)
        return self.term(word) if operation is None else self.operation(operation)

    def term(self, word: Word) -> str:
        """An expression that any operator can take."""
        if len(word) == 1:
            return self._run(word[0])
        parts = []
        for run, copies in groupby(reversed(word)):
            count = len(list(copies))
            parts.append(self._run(run) if count == 1 else f"{{{count}{{{self._run(run)}}}}}")
        return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"

    def _run(self, run: Run) -> str:
        source = run.source
        if isinstance(source, int):
            return number(source, run.width)
        if isinstance(source, Operation) and source.net is None:
            text = self.operation(source)
            text = text if source.operator == "[]" else f"({text})"
        elif run.width == source.width:
            text = self._name(source)
        else:
            text = self._name(source) + bit_range(run.start, run.width)
        return f"~{text}" if run.inverted else text

    def _signed(self, word: Word) -> str:
        value = word[0].source
        width = width_of(word)
        if len(word) > 1 or not isinstance(value, int):
            return self.term(word) if _is_signed(word) else f"$signed({self.value(word)})"
        is_negative = value >> width - 1
        return f"{width}'sh{value:x}" if is_negative else f"{width}'sd{value}"

    def _unsigned(self, word: Word) -> str:
        return f"$unsigned({self.value(word)})" if _is_signed(word) else self.term(word)

    def entry(self, table: Array | Net, address: Word) -> str:
        index = self._unsigned(address) if address else "1'b0"
        is_function = self._has_functions and isinstance(table, Array) and not table.is_written
        return f"{self._name(table)}({index})" if is_function else f"{self._name(table)}[{index}]"

    def operation(self, operation: Operation) -> str:
        symbol = operation.operator
        operands = operation.operands
        if operation.table is not None:
            return self.entry(operation.table, operands[0])
        if len(operands) == 1:
            inner = self.term(operands[0])
            return f"{symbol}({inner})" if inner.startswith("~") else f"{symbol}{inner}"
        if symbol == "?:":
            condition = self._bare_if(operands[0], *COMPARISONS)
            return f"{condition} ? {self.term(operands[1])} : {self._bare_if(operands[2], '?:')}"
        a, b = operands
        if symbol == ">>" and operation.signed:
            return f"{self._signed(a)} >>> {self.term(b)}"
        if symbol in ("*", "<", "<=", ">", ">="):
            write = self._signed if operation.signed else self._unsigned
            return f"{self._factor(a, write)} {symbol} {self._factor(b, write)}"
        if symbol in ("&", "|", "^"):
            return f"{self._bare_if(a, symbol)} {symbol} {self._bare_if(b, symbol)}"
        left = self._bare_if(a, "+", "-") if symbol in ("+", "-") else self.term(a)
        return f"{left} {symbol} {self.term(b)}"

    @staticmethod
    def _factor(word: Word, write: Callable[[Word], str]) -> str:
        """Braces keep an inversion at its own width, where a product would widen it first."""
        text = write(word)
        if not text.startswith("~"):
            return text
        return f"$signed({text})" if _is_signed(word) else f"{{{text}}}"

    def _bare_if(self, word: Word, *symbols: str) -> str:
        """An operand, with no brackets if it is one of these binary operators."""
        operation = _in_place(word)
        if operation is not None and operation.operator in symbols and len(operation.operands) > 1:
            return self.operation(operation)
        return self.term(word)


def wrapped(line: str) -> list[str]:
    """A statement on as many lines as it takes.

    It is broken before its outermost operators, so that each operand has a line. A very long operand is broken too.
    """
    if len(line) <= _WIDEST_STATEMENT:
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    operators = []
    places = []
    depth = 0
    for found in _BREAKS.finditer(line):
        if found[0] in "({[":
            depth += 1
        elif found[0] in ")}]":
            depth -= 1
        elif found[0] == ", ":
            places.append(found.end())
        else:
            places.append(found.start() + 1)
            operators.append((depth, found.start() + 1))
    shallowest = min((depth for depth, _ in operators), default=0)
    outer = [place for depth, place in operators if depth == shallowest]
    lines = []
    for start, stop in pairwise(_cuts(0, len(line), outer, _WIDEST_STATEMENT, len(indent))):
        inner = places[bisect_right(places, start) : bisect_left(places, stop)]
        for low, high in pairwise(_cuts(start, stop, inner, _WIDEST_OPERAND, len(indent))):
            lines.append((indent if low else "") + line[low:high].rstrip())
    return lines


def _cuts(start: int, stop: int, places: Sequence[int], width: int, indent: int) -> list[int]:
    """`start`, the fewest of the `places` that leave no line wider than `width` where that can be, and `stop`."""
    cuts = [start]
    for place, following in pairwise([*places, stop]):
        if following - cuts[-1] + (indent if cuts[-1] else 0) > width:
            cuts.append(place)
    return [*cuts, stop]
