"""Amaranth's expressions as words. The widths and the signs are those that Amaranth's language guide gives."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from amaranth.hdl import ClockSignal, Const, ResetSignal, Signal, _ast

from neurohw.hdl.printer.operations import COMPARISONS, FALSE, TRUE, Operations
from neurohw.hdl.printer.words import Word, constant_of, cut, inverted, joined, literal, resized, width_of

_SIGNALS = Signal, ClockSignal, ResetSignal
_REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}


class Number(NamedTuple):
    word: Word
    signed: bool = False

    @property
    def width(self) -> int:
        return width_of(self.word)

    def at(self, width: int) -> Word:
        return resized(self.word, width, self.signed)


def _common_shape(numbers: Sequence[Number]) -> tuple[int, bool]:
    signed = any(number.signed for number in numbers)
    return max((number.width + (signed and not number.signed) for number in numbers), default=0), signed


class Expressions:
    """Reads the expressions of one module. `read_signal` gives the word of a signal, a clock or a reset."""

    def __init__(self, operations: Operations, read_signal: Callable[[Any], Word]) -> None:
        self.operations = operations
        self._read_signal = read_signal
        self._known: dict[int, Number] = {}
        """By the `id` of a value, which the design keeps alive. Amaranth's values cannot be keys."""

    def number(self, value: Any) -> Number:
        if type(value) in _SIGNALS:
            return Number(self._read_signal(value), value.shape().signed)
        known = self._known.get(id(value))
        if known is None:
            known = self._known[id(value)] = self._read(value)
        return known

    def _read(self, value: Any) -> Number:
        if isinstance(value, _ast.Slice):
            return Number(cut(self.number(value.value).word, value.start, value.stop))
        if isinstance(value, Const):
            return Number(literal(value.value, len(value)), value.shape().signed)
        if isinstance(value, _ast.Concat):
            return Number(joined(run for part in value.parts for run in self.number(part).word))
        if isinstance(value, _ast.Operator):
            operands = [self.number(operand) for operand in value.operands]
            if len(operands) == 1:
                return self._unary(value.operator, *operands)
            return self._binary(value.operator, *operands)
        if isinstance(value, _ast.SwitchValue):
            return self._switch(value)
        if isinstance(value, _ast.Part):
            return self._part(value)
        raise NotImplementedError(f"{value!r} cannot be written as Verilog")

    def _unary(self, symbol: str, a: Number) -> Number:
        if symbol in ("u", "s"):
            return Number(a.word, symbol == "s")
        if symbol == "~":
            return Number(inverted(a.word), a.signed)
        if symbol != "-":
            return Number(self.operations.reduce(_REDUCTIONS[symbol], a.word))
        width = a.width + 1
        value = constant_of(a.at(width))
        word = self.operations.make("-", [a.at(width)], width) if value is None else literal(-value, width)
        return Number(word, True)

    def _binary(self, symbol: str, a: Number, b: Number) -> Number:
        operations = self.operations
        width, signed = _common_shape([a, b])
        if symbol in ("&", "|", "^"):
            return Number(operations.binary(symbol, a.at(width), b.at(width)), signed)
        if symbol in ("+", "-"):
            return Number(operations.binary(symbol, a.at(width + 1), b.at(width + 1)), signed or symbol == "-")
        if symbol in COMPARISONS:
            return Number(operations.compare(symbol, a.at(width), b.at(width), signed))
        if symbol == "*":
            return self._product(a, b)
        if symbol == ">>":
            return Number(self._shift_right(a, b.word), a.signed)
        if symbol == "<<":
            width = a.width + (1 << b.width) - 1
            amount = constant_of(b.word)
            if amount is not None:
                return Number(joined((*literal(0, amount), *a.at(width - amount))), a.signed)
            return Number(operations.make("<<", [a.at(width), b.word], width), a.signed)
        raise NotImplementedError(f"the operator {symbol} cannot be written as Verilog. Use a shift or a table")

    def _product(self, a: Number, b: Number) -> Number:
        width = a.width + b.width
        signed = a.signed or b.signed
        left = constant_of(a.at(width))
        right = constant_of(b.at(width))
        if left == 0 or right == 0:
            return Number(literal(0, width), signed)
        if left is not None and right is not None:
            return Number(literal(left * right, width), signed)
        factors = [each.at(each.width + (signed and not each.signed)) for each in (a, b)]
        return Number(self.operations.make("*", factors, width, signed), signed)

    def _shift_right(self, a: Number, amount: Word) -> Word:
        fixed = constant_of(amount)
        if fixed is not None:
            fixed = min(fixed, a.width)
            return cut(a.at(a.width + fixed), fixed, a.width + fixed)
        return self.operations.make(">>", [a.word, amount], a.width, a.signed)

    def _part(self, value: Any) -> Number:
        source = self.number(value.value)
        offset = self.number(value.offset)
        table = constant_of(source.word)
        if table is not None and value.width == value.stride == 1 and source.width == 1 << offset.width:
            return Number(self.operations.look_up(table, offset.word))
        if value.stride.bit_count() == 1:
            amount = joined((*literal(0, value.stride.bit_length() - 1), *offset.word))
        else:
            amount = self._product(offset, Number(literal(value.stride, value.stride.bit_length()))).word
        wide_enough = Number(source.at(max(source.width, value.width)), source.signed)
        return Number(cut(self._shift_right(wide_enough, amount), 0, value.width))

    def _switch(self, value: Any) -> Number:
        test = self.number(value.test).word
        choices = [self.number(choice) for _, choice in value.cases]
        width, signed = _common_shape(choices)
        words = [choice.at(width) for choice in choices]
        patterns = [own for own, _ in value.cases]
        is_mux = patterns == [("0" * width_of(test),), None]
        if is_mux:
            return Number(self.operations.choose(self.operations.reduce("|", test), words[1], words[0]), signed)
        result = literal(0, width)
        for own, word in zip(reversed(patterns), reversed(words), strict=True):
            result = self.operations.choose(self.matches(test, own), word, result)
        return Number(result, signed)

    def matches(self, test: Word, patterns: Sequence[str] | None) -> Word:
        """Whether `test` fits any of the patterns, in which `-` is any bit. `None` is the default case."""
        if patterns is None:
            return TRUE
        hits = []
        for pattern in patterns:
            places = [place for place, digit in enumerate(reversed(pattern)) if digit != "-"]
            tested = joined(run for place in places for run in cut(test, place, place + 1))
            wanted = literal(int(pattern.replace("-", "") or "0", 2), len(places))
            hits.append(self.operations.compare("==", tested, wanted, False))
        return reduce(lambda a, b: self.operations.binary("|", a, b), hits, FALSE)
