"""The text of one cell as a number."""

import math
import re

from neurohw.errors import InputError

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?")
_TRUTH = {"true": 1.0, "false": 0.0}
_MISSING = {"", "nan", "-nan", "inf", "-inf", "infinity", "-infinity", "na", "n/a", "#n/a", "null", "none", "?", "-"}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in _TRUTH


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_name(cell: str) -> bool:
    """Whether a cell could not be a value, not even a badly written one."""
    return not (is_number(cell) or is_missing(cell) or _GROUPED.fullmatch(cell))


def shows_decimal_comma(text: str, separator: str) -> bool:
    """Whether some cell in `text` is a number with a comma that cannot be a thousands separator."""
    if ('"' if separator == "," else ",") not in text:
        return False
    edge = '"' if separator == "," else rf'[\s"{re.escape(separator)}]'
    return bool(re.search(rf"{edge}[-+]?(?![1-9]\d{{0,2}},\d{{3}}{edge})\d+,\d+([eE][-+]?\d+)?{edge}", f"\n{text}\n"))


def shows_decimal_point(text: str) -> bool:
    """Whether some number in `text` has a point that cannot be a thousands separator."""
    return bool(re.search(r"\.(?!\d{3}(?![\deE]))\d|(?<![\d.])(0|\d{4,})?\.\d", text))


def to_number(cell: str, decimal_comma: bool) -> float:
    if cell.lower() in _TRUTH:
        return _TRUTH[cell.lower()]
    if _NUMBER.fullmatch(cell) and ("." if decimal_comma else ",") not in cell:
        number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if math.isfinite(number):
            return number
    raise InputError(_fault(cell, decimal_comma))


def _fault(cell: str, decimal_comma: bool) -> str:
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "...")
    if not cell:
        return "the cell is empty. Fill it in, or remove the row."
    mark = "." if decimal_comma else ","
    if _NUMBER.fullmatch(cell) and mark in cell:
        if _GROUPED.fullmatch(cell):
            return f"{shown} may have a thousands separator. Remove those, or if it has none, use --decimal {mark}"
        this, other = ("point", "comma") if decimal_comma else ("comma", "point")
        return f"{shown} has a decimal {this}, but the table is read with a decimal {other}. Use one throughout."
    if _GROUPED.fullmatch(cell) and not _NUMBER.fullmatch(cell):
        return f"{shown} has a thousands separator. Save the numbers without those."
    if is_missing(cell) or is_number(cell):
        return f"{shown} is not a finite number. Put a number there, or remove the row."
    return f"{shown} is not a number. Correct it, remove the column, or name it with --target."
