"""Reading a text table in chunks: with NumPy's C parser where the rows are regular, else cell by cell."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TextIO

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.table.cells import is_number, shows_decimal_comma, shows_decimal_point, to_number
from neurohw.formats.table.columns import ColumnChoice, Wanted
from neurohw.formats.table.layout import SPACES, TableLayout, find_layout, records
from neurohw.netlist.values import Array
from neurohw.progress import task

_CHUNK_CHARACTERS = 1 << 21
_LAYOUT_LINES = 60
_MOST_LINES_IN_A_CELL = 100


def text_chunks(path: Path, wanted: Wanted) -> Iterator[tuple[ColumnChoice, Array, Array]]:
    """The chosen columns, some rows of inputs, and the text of their targets."""
    with path.open("rb") as raw, task(f"Reading {path.name}", path.stat().st_size) as advance:
        file = io.TextIOWrapper(
            gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw, encoding="utf-8-sig"
        )
        lines = _next_lines(file)
        while len(lines) < _LAYOUT_LINES:
            more = _next_lines(file)
            if not more:
                break
            lines += more
        layout = find_layout(lines[:_LAYOUT_LINES], wanted)
        lines = lines[layout.preamble :]
        line = layout.preamble + 1
        done = 0
        if not lines:
            return
        parser = _Parser(layout, wanted.choose(layout.places, layout.header), wanted.decimal)
        while lines:
            yield parser.choice, *parser.parse(lines, line)
            if raw.seekable():
                advance(raw.tell() - done)
                done = raw.tell()
            line = line + len(lines)
            lines = _next_lines(file)


def _next_lines(file: TextIO) -> list[str]:
    """Whole lines, and not ending inside a quoted cell."""
    try:
        lines = file.readlines(_CHUNK_CHARACTERS)
        text = "".join(lines)
        quotes = text.count('"') if '"' in text else 0
        for _ in range(_MOST_LINES_IN_A_CELL):
            is_within_quotes = quotes % 2
            line = file.readline() if is_within_quotes else ""
            if not line:
                break
            lines.append(line)
            quotes += line.count('"')
        return lines
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save the table as CSV UTF-8.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError("is cut short, or is not a gzip file. Compress or copy it again.") from None


class _Parser:
    def __init__(self, layout: TableLayout, choice: ColumnChoice, decimal: str | None) -> None:
        self.layout = layout
        self.choice = choice
        self.decimal = decimal
        self.decimal_comma = decimal == ","
        # Semicolons come from places where 3.000 is three thousand.
        self._points_are_decimal = layout.separator != ";" or decimal is not None
        inputs = set(choice.inputs)
        self._runs = [(numeric, len(list(run))) for numeric, run in groupby(range(layout.count), inputs.__contains__)]
        """Stretches of columns that are inputs, or are not."""
        self._others = [place for place in range(layout.count) if place not in inputs]
        self._margins = [place for place in self._others if place > layout.places[-1]]
        self._order = np.searchsorted(sorted(inputs), choice.inputs)

    def parse(self, lines: list[str], first_line: int) -> tuple[Array, Array]:
        text = "".join(lines)
        if self.decimal is None:
            self.decimal_comma = self.decimal_comma or shows_decimal_comma(text, self.layout.separator)
        if not self._points_are_decimal and "." in text:
            self._points_are_decimal = shows_decimal_point(text)
            self.decimal_comma |= not self._points_are_decimal and bool(re.search(r"\d\.\d", text))
        rows, targets = self._all_at_once(lines, text) or self._cell_by_cell(lines, first_line)
        if self.decimal_comma and targets.size:
            with_points = np.strings.replace(targets, ",", ".")
            targets = np.where(np.vectorize(is_number)(targets), with_points, targets)
        return rows, targets

    def _all_at_once(self, lines: list[str], text: str) -> tuple[Array, Array] | None:
        """The same as `_cell_by_cell`, or None if the rows need a closer look."""
        separator = self.layout.separator
        has_space_before_quote = '"' in text and separator != SPACES and f'{separator} "' in text
        if text.isspace() or has_space_before_quote:
            return None
        if self.decimal_comma and ("." in text or separator == ","):
            return None
        # Whole numbers parse twice as fast.
        is_whole = not self.decimal_comma and not any(mark in text for mark in ".eEnN")
        try:
            with_points = [line.replace(",", ".") for line in lines] if self.decimal_comma else lines
            rows, others = self._load(with_points, np.int64 if is_whole else np.float64)
            if self.decimal_comma and self.choice.targets:
                others = self._load(lines, "U1")[1]
        except ValueError:
            return None
        if len(rows) != len(lines) - lines.count("\n") or not np.isfinite(rows).all():
            return None
        # NumPy before 2.3 turns a whole number that is too large into an end of the range.
        if is_whole and rows.size and max(-int(rows.min()), int(rows.max())) >= 2**63 - 1:
            return None
        if any(others[:, self._others.index(place)].any() for place in self._margins):
            return None
        targets = np.strings.strip(others[:, [self._others.index(place) for place in self.choice.targets]].astype(str))
        is_in_order = np.array_equal(self._order, np.arange(rows.shape[1]))
        return np.ascontiguousarray(rows if is_in_order else rows.take(self._order, axis=1), float), targets

    def _load(self, lines: list[str], kind: type | str) -> tuple[Array, Array]:
        """The input columns as `kind`, and the other columns as text."""
        fields = [(f"f{at}", kind if numeric else object, (count,)) for at, (numeric, count) in enumerate(self._runs)]
        separator = None if self.layout.separator == SPACES else self.layout.separator
        table = np.loadtxt(lines, fields, comments=None, delimiter=separator, quotechar='"', ndmin=1)
        inputs = [table[name] for name, dtype, _ in fields if dtype is not object]
        others = [table[name] for name, dtype, _ in fields if dtype is object]
        rows = inputs[0] if len(inputs) == 1 else np.hstack(inputs)
        return rows, np.hstack([np.empty((len(table), 0), object), *others])

    def _cell_by_cell(self, lines: list[str], first_line: int) -> tuple[Array, Array]:
        layout = self.layout
        choice = self.choice
        needed = layout.places[-1] + 1
        rows = []
        targets = []
        for line, cells in records(lines, layout.separator, first_line):
            # Files that were joined repeat their header.
            is_header = cells == layout.header and not all(map(is_number, cells))
            if is_header or (cells[0].startswith("#") and len(cells) != layout.count):
                continue
            if len(cells) < needed or any(cells[needed:]):
                others = "the header has" if layout.header else "the other rows have"
                found = len(cells) if len(cells) < needed else max(at for at, cell in enumerate(cells, 1) if cell)
                raise InputError(
                    f"line {line}: {others} {needed} cells, but this row has {found}. Correct or remove it."
                )
            rows.append([self._number(cells, line, place) for place in choice.inputs])
            targets.append([cells[place] for place in choice.targets])
        shape = len(rows), len(choice.targets)
        return np.array(rows, float).reshape(len(rows), len(choice.inputs)), np.array(targets, str).reshape(shape)

    def _number(self, cells: list[str], line: int, place: int) -> float:
        try:
            return to_number(cells[place], self.decimal_comma)
        except InputError as error:
            name = f" ({self.layout.header[place]})" if self.layout.header else ""
            may_be_header = not self.layout.header and line == self.layout.preamble + 1
            remedy = " If this row is the header, use --header yes." if may_be_header else ""
            raise InputError(f"line {line}, column {place + 1}{name}: {error}{remedy}") from None
