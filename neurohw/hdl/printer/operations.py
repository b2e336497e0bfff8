"""Making operations on words. One that constants settle is left out, since lint tools warn of it."""

import operator
from collections.abc import Sequence

from neurohw.hdl.formulas import Formula, short_formula
from neurohw.hdl.printer.words import (
    Array,
    Driver,
    Net,
    Operation,
    Unit,
    Word,
    constant_of,
    cut,
    inverted,
    literal,
    whole,
    width_of,
)

FALSE = literal(0, 1)
TRUE = literal(1, 1)
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "&": operator.and_, "|": operator.or_, "^": operator.xor}


class Operations:
    """Makes the operations of one module."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._constants: dict[tuple[str, int, int], Net] = {}

    def make(
        self, symbol: str, operands: Sequence[Word], width: int, signed: bool = False, table: Array | Net | None = None
    ) -> Word:
        operation = Operation(symbol, list(operands), width, signed, table)
        self._unit.operations.append(operation)
        return whole(operation)

    def constant(self, name: str, value: int, width: int) -> Net:
        key = name, value, width
        if key not in self._constants:
            self._constants[key] = Net(name, width, initial=value, driver=Driver.CONSTANT, unit=self._unit)
        return self._constants[key]

    def binary(self, symbol: str, a: Word, b: Word) -> Word:
        """A sum, a difference or a bitwise operation, on words of its own width."""
        width = width_of(a)
        left = constant_of(a)
        right = constant_of(b)
        if left is not None and right is not None:
            return literal(_ARITHMETIC[symbol](left, right), width)
        if left is not None and symbol != "-":
            fixed: int | None = left
            other = b
        else:
            fixed = right
            other = a
        if fixed == 0:
            return literal(0, width) if symbol == "&" else other
        if fixed == (1 << width) - 1 and symbol in "&|^":
            return {"&": other, "|": literal(-1, width), "^": inverted(other)}[symbol]
        return self.make(symbol, [a, b], width)

    def compare(self, symbol: str, a: Word, b: Word, signed: bool) -> Word:
        a_low, a_high = _bounds(a, signed)
        b_low, b_high = _bounds(b, signed)
        holds = COMPARISONS[symbol]
        is_equality = symbol in ("==", "!=")
        if is_equality:
            is_settled = a_high < b_low or b_high < a_low or a_low == a_high == b_low == b_high
        else:
            is_settled = holds(a_low, b_high) == holds(a_high, b_low)
        if is_settled:
            return literal(holds(a_low, b_high), 1)
        if is_equality and width_of(a) == 1 and b_low == b_high:
            return a if holds(1, abs(b_low)) else inverted(a)
        return self.make(symbol, [a, b], 1, signed and not is_equality)

    def reduce(self, symbol: str, word: Word) -> Word:
        """The AND, the OR or the parity of all bits."""
        value = constant_of(word)
        width = width_of(word)
        if value is not None:
            return literal({"&": value == (1 << width) - 1, "|": value != 0, "^": value.bit_count()}[symbol], 1)
        neutral = {"&": -1, "|": 0, "^": 0}[symbol]
        kept = tuple(run for run in word if (run,) != literal(neutral, run.width))
        return kept if width_of(kept) == 1 else self.make(symbol, [kept], 1)

    def choose(self, condition: Word, if_true: Word, if_false: Word) -> Word:
        value = constant_of(condition)
        if value is not None:
            return if_true if value else if_false
        if if_true == if_false:
            return if_true
        return self.make("?:", [condition, if_true, if_false], width_of(if_true))

    def choose_by_gates(self, condition: Word, if_true: Word, if_false: Word) -> Word:
        """As `choose`, but a choice between one bit and a constant is an AND or an OR."""
        for selects, chosen, other in ((condition, if_true, if_false), (inverted(condition), if_false, if_true)):
            if chosen == TRUE:
                return self.binary("|", selects, other)
            if other == FALSE:
                return self.binary("&", selects, chosen)
        return self.choose(condition, if_true, if_false)

    def look_up(self, table: int, address: Word) -> Word:
        """The bit of `table` at `address`: as a formula where that is short, and else from a named constant."""
        count = width_of(address)
        rows = 1 << count
        if table in (0, (1 << rows) - 1):
            return literal(table, 1)
        formula = short_formula(table, count)
        if formula is not None:
            return self._evaluate(formula, address)
        return self.make("[]", [address], 1, table=self.constant("TABLE", table, rows))

    def _evaluate(self, formula: Formula, address: Word) -> Word:
        if isinstance(formula, int):
            return cut(address, formula, formula + 1)
        symbol, *parts = formula
        operands = [self._evaluate(part, address) for part in parts]
        if symbol == "~":
            return inverted(operands[0])
        return self.choose(*operands) if symbol == "?:" else self.binary(symbol, *operands)


def _bounds(word: Word, signed: bool) -> tuple[int, int]:
    """The least and the greatest number that a word can be."""
    low = 0
    high = 0
    position = 0
    for run in word:
        is_fixed = isinstance(run.source, int)
        low |= (run.source if is_fixed else 0) << position  # type: ignore[operator]
        high |= (run.source if is_fixed else (1 << run.width) - 1) << position  # type: ignore[operator]
        position += run.width
    if not signed or not position:
        return low, high
    sign = 1 << position - 1
    return (low & ~sign) - (high & sign), (high & ~sign) - (low & sign)
