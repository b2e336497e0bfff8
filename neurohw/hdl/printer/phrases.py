"""Words as Verilog expressions, and long lines broken where they read best."""

import re
from collections.abc import Callable
from itertools import groupby

from neurohw.hdl.printer.names import LINE_WIDTH
from neurohw.hdl.printer.operations import COMPARISONS
from neurohw.hdl.printer.words import Array, Net, Operation, Run, Word, width_of

_LEAST_HEXADECIMAL = 1 << 10
_BREAKS = re.compile(r"[({\[]|[)}\]]| [-+*&|^?:] |, ")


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
    """A statement on as many lines as it takes. It is broken before an outer operator if it can be, else in a list."""
    if len(line) <= LINE_WIDTH:
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    breaks = []
    depth = 0
    for found in _BREAKS.finditer(line):
        if found[0] in "({[":
            depth += 1
        elif found[0] in ")}]":
            depth -= 1
        elif found[0] == ", ":
            breaks.append((found.end(), depth))
        elif depth or not line[: found.start()].endswith("="):
            breaks.append((found.start() + 1, depth))
    lines: list[str] = []
    start = 0
    first = 0
    while len(line) - start > (room := LINE_WIDTH - (len(indent) if lines else 0)) and first < len(breaks):
        last = first + 1
        while last < len(breaks) and breaks[last][0] <= start + room + 1:
            last += 1
        # An outer break is worth a shorter line, but not one that is nearly empty.
        candidates = [index for index in range(first, last) if breaks[index][0] >= start + room // 2] or [last - 1]
        chosen = min(reversed(candidates), key=lambda index: breaks[index][1])
        lines.append((indent if lines else "") + line[start : breaks[chosen][0]].rstrip())
        start = breaks[chosen][0]
        first = chosen + 1
    return [*lines, (indent if lines else "") + line[start:]]
