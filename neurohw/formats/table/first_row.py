"""Whether a first row of numbers is a header. A doubt is put to the user, since a wrong guess moves every result."""

from contextlib import suppress

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.table.cells import is_name, is_number, to_number
from neurohw.formats.table.columns import Wanted, loosely
from neurohw.netlist.values import Array


def is_header(cells: list[str], below: list[list[str]], wanted: Wanted) -> bool:
    below = [row for row in below if len(row) == len(cells)]
    words = [place for place, cell in enumerate(cells) if is_name(cell)]
    # A word that comes again in its column is a label.
    if not below or any(row[place] == cells[place] for row in below if row != cells for place in words):
        return False
    numbers = [place for place, cell in enumerate(cells) if is_number(cell)]
    counts = bool(numbers) and all(cells[place] == str(number) for number, place in enumerate(numbers))
    known = {"label", *map(loosely, wanted.targets)}
    named = [place for place in words if loosely(cells[place]) in known]
    # Neither the name of a target above numbers nor the gap above a pandas index can be part of a sample.
    names_a_target = any(counts or is_number(below[0][place]) for place in named)
    heads_an_index = counts and not cells[0] and below[0][0]
    if names_a_target or heads_an_index:
        return True
    has_wanted_names = wanted.names and set(wanted.names) <= set(cells)
    looks_like_names = named or counts or has_wanted_names
    if looks_like_names or _stands_out(cells, below, numbers):
        shown = ", ".join(cells[:4]) + (", ..." if len(cells) > 4 else "")
        raise InputError(f"its first row ({shown}) could be a header or a sample. Add --header yes or --header no.")
    return False


def _stands_out(cells: list[str], below: list[list[str]], places: list[int]) -> bool:
    """Whether the numbers are like names, such as years or wavelengths, and unlike the rows below."""
    table = []
    for row in (cells, *below):
        with suppress(InputError):
            table.append([to_number(row[place], "," in row[place]) for place in places])
    if len(table) < 2 or len(set(table[0])) < max(len(places), 2):
        return False
    first = np.array(table[0])
    rest = np.array(table[1:])
    with np.errstate(all="ignore"):
        is_remote = len(rest) > 2 and (np.abs(first - np.median(rest, axis=0)) > 3 * np.ptp(rest, axis=0)).all()
        is_even = len(first) > 2 and _are_even(first) and not _are_even(rest[0])
        # Six numbers fall in order by chance in one row of 360.
        is_sorted = len(first) > 5 and _are_sorted(first) and np.mean([_are_sorted(row) for row in rest]) < 0.1
    is_whole = all(
        cells[place].isdecimal() and not any(row[place].lstrip("-").isdecimal() for row in below) for place in places
    )
    return bool(is_remote or is_even or is_sorted or (is_whole and _are_sorted(first)))


def _are_even(row: Array) -> bool:
    return row[1] != row[0] and np.allclose(np.diff(row), row[1] - row[0], rtol=1e-6, atol=0)


def _are_sorted(row: Array) -> bool:
    return bool((np.diff(row) > 0).all() or (np.diff(row) < 0).all())
