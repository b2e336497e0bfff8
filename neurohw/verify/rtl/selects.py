"""Which wires a bit-select, a part-select, an array's index or a struct's member stands for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pyslang import ast

from neurohw.verify.rtl.cells import CellMaker
from neurohw.verify.rtl.constants import default_bit, from_int, resized, to_int, type_width
from neurohw.verify.rtl.flat import Wire, Wires


class PartSelect(NamedTuple):
    """`width` wires, which start at the element `direction * (selector + shift)` of `stride` wires each."""

    selector: Wires
    is_signed: bool
    direction: int
    shift: int
    stride: int
    width: int

    @classmethod
    def of(cls, expression: Any, selector: Wires, is_signed: bool) -> "PartSelect":
        """`selector` is the value of `index_of(expression)`."""
        whole = expression.value.type
        declared = whole.fixedRange
        stride = type_width(whole) // declared.width
        width = type_width(expression.type)
        is_descending = declared.left >= declared.right
        shift = -declared.right
        if type(expression) is ast.RangeSelectExpression:
            further = width // stride - 1
            if expression.selectionKind == ast.RangeSelectionKind.IndexedUp and not is_descending:
                shift += further
            elif expression.selectionKind == ast.RangeSelectionKind.IndexedDown and is_descending:
                shift -= further
        return cls(selector, is_signed, 1 if is_descending else -1, shift, stride, width)

    @property
    def start(self) -> int | None:
        """The first wire, or None if the index is a signal."""
        index = to_int(self.selector, self.is_signed)
        return None if index is None else self.direction * (index + self.shift) * self.stride

    def possible_starts(self, cells: CellMaker, total: int) -> Iterator[tuple[Wire, int]]:
        """Each first wire that reaches into `total` wires, with the condition under which the index gives it."""
        for start in range(self.stride - self.width, total, self.stride):
            index = self.direction * (start // self.stride) - self.shift
            code = from_int(index, len(self.selector))
            if to_int(code, self.is_signed) == index:
                yield cells.matches(self.selector, code), start

    def read(self, cells: CellMaker, whole: Wires, whole_type: Any) -> Wires:
        """For an index that is a signal."""
        fill = default_bit(whole_type)
        count = len(whole) // self.stride
        if self.width == self.stride > 1:
            words = [whole[start : start + self.stride] for start in range(0, len(whole), self.stride)]
            lowest_index = whole_type.fixedRange.lower
            address = address_from(cells, self.selector, self.is_signed, lowest_index, count)
            return cells.select(address, words[:: self.direction], fill)
        is_plain_index = not self.is_signed and self.direction > 0 and not self.shift
        if self.width == 1 and is_plain_index and count >> len(self.selector):
            # The index cannot leave the vector, as in a truth table.
            return cells.add("$shr", {"A": whole, "B": self.selector}, 1)
        element = cells.plus_constant(self.selector, self.is_signed, self.shift)
        if self.direction < 0:
            element = cells.negate(element)
        if self.stride > 1:
            width = len(element) + self.stride.bit_length()
            element = cells.binary("$mul", resized(element, width, True), from_int(self.stride, width), width)
        kind = "$shiftx" if fill == "x" else "$shift"
        return cells.add(kind, {"A": whole, "B": element}, self.width, {"B_SIGNED": "1"})


def index_of(expression: Any) -> Any:
    if type(expression) is ast.ElementSelectExpression:
        return expression.selector
    return expression.right if expression.selectionKind == ast.RangeSelectionKind.Simple else expression.left


def address_from(cells: CellMaker, index: Wires, is_signed: bool, lowest: int, count: int) -> Wires:
    """`index - lowest` as an unsigned number, which is `count` or more if the index is too low."""
    if not lowest and not is_signed:
        return index
    return cells.plus_constant(index, is_signed, -lowest, count.bit_length())


def member_start(expression: Any) -> int:
    whole = expression.value.type.canonicalType
    if not whole.isUnpackedStruct:
        return expression.member.bitOffset
    later = list(whole)[expression.member.fieldIndex + 1 :]
    return sum(type_width(member.type) for member in later)
