"""Truth tables as short formulas."""

from collections.abc import Iterator
from functools import cache

Formula = int | tuple
"""The number of an input, or an operator with the formulas that it takes: `&`, `|`, `^`, `?:`, or `~` on an input."""

_MOST_INPUTS = 6
_MOST_TERMS = 8


def short_formula(table: int, count: int) -> Formula | None:
    """A formula of few terms for a table over `count` inputs, the first lowest, if there is one."""
    if count > _MOST_INPUTS or table in (0, (1 << (1 << count)) - 1):
        return None
    formula = _formula(table, tuple(range(count)))
    return formula if formula is not None and _terms(formula) <= _MOST_TERMS else None


def terms_of(formula: Formula) -> Iterator[tuple[int, bool]]:
    """Each input that it names, from left to right, and whether that is inverted."""
    if isinstance(formula, int):
        yield formula, False
    elif formula[0] == "~":
        yield formula[1], True
    else:
        for part in formula[1:]:
            yield from terms_of(part)


def outline(formula: Formula) -> tuple:
    """Its operators alone, with an empty tuple for each term."""
    if isinstance(formula, int) or formula[0] == "~":
        return ()
    return formula[0], *map(outline, formula[1:])


def _terms(formula: Formula) -> int:
    return 1 if isinstance(formula, int) else sum(map(_terms, formula[1:]))


def _halves(table: int, count: int, place: int) -> tuple[int, int]:
    """The tables over the other inputs, with the input at `place` low and with it high."""
    rows = [row for row in range(1 << count) if not row >> place & 1]
    low = sum((table >> row & 1) << index for index, row in enumerate(rows))
    high = sum((table >> (row | 1 << place) & 1) << index for index, row in enumerate(rows))
    return low, high


@cache
def _formula(table: int, inputs: tuple[int, ...]) -> Formula | None:
    """A formula for a truth table that is not constant. Inputs are peeled off by gates, or the last few by a choice."""
    full = (1 << (1 << len(inputs) - 1)) - 1
    splits = []
    for place in reversed(range(len(inputs))):
        own = inputs[place]
        others = inputs[:place] + inputs[place + 1 :]
        low, high = _halves(table, len(inputs), place)
        if low == high:
            return _formula(low, others)
        if {low, high} == {0, full}:
            return own if high else ("~", own)
        gates = (
            (low == 0, "&", own, high),
            (high == 0, "&", ("~", own), low),
            (high == full, "|", own, low),
            (low == full, "|", ("~", own), high),
            (low == high ^ full, "^", own, low),
        )
        for applies, symbol, term, remainder in gates:
            if applies:
                rest = _formula(remainder, others)
                return None if rest is None else (symbol, term, rest)
        splits.append((own, others, low, high))
    if len(inputs) > 4:
        return None
    choices = [("?:", own, _formula(high, others), _formula(low, others)) for own, others, low, high in splits]
    return min(choices, key=_terms)
