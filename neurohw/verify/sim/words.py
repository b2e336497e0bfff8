"""A graph of a dozen operations on machine words, and arithmetic of any width built from them.

Both the simulator and the prover start from this graph. A signal is a list of bits, each the number
`64 * node + position`, so that slices and concatenations cost nothing until an operation needs them as a word.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

WORD = 63
"""The bits in a word. Its sign bit stays clear, so that comparisons are unsigned."""

Bits = list[int]
"""Bit 0 first. Node 0 is the constant 0b10, which makes the numbers 0 and 1 the constant bits."""
_FIRST_VARIABLE = 2


class WordOp(IntEnum):
    FIELD = 0  # a | (b << setting // 64 >> setting % 64 & mask); the right shift copies the sign
    MUX = 1  # b if c else a
    ADD = 2
    SUB = 3
    MUL = 4
    AND = 5
    OR = 6
    XOR = 7
    EQUAL = 8
    LESS = 9
    LUT = 10  # bit (a + 2b + 4c + 8d) of mask
    ROM = 11  # word a of the memory numbered `setting`
    RAM = 12  # what ROM becomes in the kernel if the memory is also written
    SHIFT = 13  # a >> b
    WRITE = 14  # the bits c of word a become those of b
    COPY = 15
    SKIP = 16  # the next `setting` instructions, if a is zero in all lanes
    CONSTANT = 17  # mask
    SOURCE = 18  # an input, a register or an unknown value


class WordNode(NamedTuple):
    """Its value has no bit set beyond `width`."""

    op: WordOp
    width: int
    operands: tuple[int, ...] = ()
    setting: int = 0
    mask: int = 0


def chunks(bits: Sequence[int], size: int = WORD) -> Iterator[Bits]:
    return (list(bits[start : start + size]) for start in range(0, len(bits), size))


def constant_bits(value: int, width: int) -> Bits:
    return [value >> position & 1 for position in range(width)]


def extend(bits: Bits, width: int, signed: bool = False) -> Bits:
    return bits[:width] + [bits[-1] if signed and bits else 0] * (width - len(bits))


def _fields(bits: Bits) -> tuple[int, dict[tuple[int, int], int]]:
    """The constant ones among `bits`, and a mask of the other places for each source node and FIELD `setting`."""
    ones = 0
    masks: dict[tuple[int, int], int] = {}
    start = 0
    while start < len(bits):
        first = bits[start]
        if first < _FIRST_VARIABLE:
            ones |= first << start
            start += 1
            continue
        # A run of consecutive bits of one node, and then any copies of its top bit, which extend its sign.
        run_end = start + 1
        while run_end < len(bits) and bits[run_end] == bits[run_end - 1] + 1:
            run_end += 1
        top = bits[run_end - 1]
        end = run_end
        while end < len(bits) and bits[end] == top:
            end += 1
        # The top bit is moved up to the word's sign, and from there down to its place.
        left = 63 - top % 64
        right = 64 - run_end
        if end == run_end:
            # Without sign copies only the distance matters, and runs that move as far share one operation.
            common = min(left, right)
            left -= common
            right -= common
        field = first // 64, 64 * left + right
        masks[field] = masks.get(field, 0) | ((1 << end) - (1 << start))
        start = end
    return ones, masks


class Words:
    """Nodes in dependency order. Equal nodes are made once."""

    def __init__(self) -> None:
        self.nodes: list[WordNode] = []
        self._numbers: dict[WordNode, int] = {}
        self._gathered: dict[tuple[int, ...], int] = {}
        self.constant(0b10)

    def node(self, node: WordNode) -> int:
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def constant(self, value: int) -> int:
        return self.node(WordNode(WordOp.CONSTANT, value.bit_length(), mask=value))

    def source(self, width: int) -> int:
        return self.node(WordNode(WordOp.SOURCE, width, setting=len(self.nodes)))

    def bits(self, node: int) -> Bits:
        return list(range(64 * node, 64 * node + self.nodes[node].width))

    def word(self, bits: Bits) -> int:
        """The node whose value is `bits`."""
        key = tuple(bits)
        if key not in self._gathered:
            self._gathered[key] = self._gather(bits)
        return self._gathered[key]

    def _gather(self, bits: Bits) -> int:
        """A constant, with one shifted and masked field ORed in for each source and distance."""
        ones, masks = _fields(bits)
        node = self.constant(ones)
        width = ones.bit_length()
        for (source, shifts), mask in masks.items():
            is_whole_source = not shifts and mask == (1 << self.nodes[source].width) - 1
            is_first = width == 0
            width = max(width, mask.bit_length())
            if is_first and is_whole_source:
                node = source
            else:
                node = self.node(WordNode(WordOp.FIELD, width, (node, source), shifts, mask))
        return node

    def apply(self, op: WordOp, width: int, *operands: Bits) -> Bits:
        node = self.node(WordNode(op, width, tuple(map(self.word, operands)), 0, (1 << width) - 1))
        return list(range(64 * node, 64 * node + width))

    def bitwise(self, op: WordOp, a: Bits, b: Bits) -> Bits:
        return [bit for p, q in zip(chunks(a), chunks(b), strict=True) for bit in self.apply(op, len(p), p, q)]

    def invert(self, a: Bits) -> Bits:
        is_constant = max(a, default=0) < _FIRST_VARIABLE
        if is_constant:
            return [1 - bit for bit in a]
        return self.bitwise(WordOp.XOR, a, [1] * len(a))

    def mux(self, select: int, if_clear: Bits, if_set: Bits) -> Bits:
        if select < _FIRST_VARIABLE or if_clear == if_set:
            return if_set if select else if_clear
        if if_clear == [0] and if_set == [1]:
            return [select]
        pairs = zip(chunks(if_clear), chunks(if_set), strict=True)
        return [bit for p, q in pairs for bit in (p if p == q else self.apply(WordOp.MUX, len(p), p, q, [select]))]

    def lut(self, table: int, inputs: Bits) -> int:
        """Bit `inputs` of `table`."""
        if len(inputs) > 4:
            half_the_rows = 1 << (len(inputs) - 1)
            high, low = divmod(table, 1 << half_the_rows)
            return self.mux(inputs[-1], [self.lut(low, inputs[:-1])], [self.lut(high, inputs[:-1])])[0]
        operands = tuple(self.word([bit]) for bit in extend(inputs, 4))
        return 64 * self.node(WordNode(WordOp.LUT, 1, operands, 0, table))

    def add(self, a: Bits, b: Bits, op: WordOp = WordOp.ADD) -> Bits:
        """The sum, or with `WordOp.SUB` the difference, as wide as the operands."""
        if len(a) <= WORD:
            return self.apply(op, len(a), a, b)
        total: Bits = []
        carry = 0
        for p, q in zip(chunks(a, WORD - 1), chunks(b, WORD - 1), strict=True):
            *part, carry = self.apply(op, len(p) + 1, self.apply(op, len(p) + 1, p, q), [carry])
            total += part
        return total

    def negate_if(self, condition: int, a: Bits) -> Bits:
        return self.mux(condition, a, self.add([0] * len(a), a, WordOp.SUB)) if condition else a

    def multiply(self, a: Bits, b: Bits) -> Bits:
        width = len(a)
        limb = WORD // 2
        if width <= WORD:
            return self.apply(WordOp.MUL, width, a, b)
        total = [0] * width
        for i, p in enumerate(chunks(a, limb)):
            for j, q in enumerate(chunks(b[: width - i * limb], limb)):
                if any(p) and any(q):
                    product = [0] * (limb * (i + j)) + self.apply(WordOp.MUL, 2 * limb, p, q)
                    total = self.add(total, extend(product, width))
        return total

    def divide(self, a: Bits, b: Bits) -> tuple[Bits, Bits]:
        """The unsigned quotient and remainder, by long division."""
        quotient: Bits = []
        remainder = [0] * len(b)
        for bit in reversed(a):
            *reduced, borrow = self.add([bit, *remainder, 0], [*b, 0, 0], WordOp.SUB)
            remainder = self.mux(borrow, reduced[:-1], [bit, *remainder[:-1]])
            quotient.insert(0, borrow)
        return self.invert(quotient), remainder

    def equal(self, a: Bits, b: Bits) -> int:
        if len(a) == 1 and b == [1]:
            return a[0]
        same = [self.apply(WordOp.EQUAL, 1, p, q)[0] for p, q in zip(chunks(a), chunks(b), strict=True)]
        return self.equal(same, [1] * len(same)) if same else 1

    def less(self, a: Bits, b: Bits, signed: bool = False) -> int:
        if signed:
            # Swapping the sign bits orders negative numbers first.
            a, b = [*a[:-1], b[-1]], [*b[:-1], a[-1]]
        if len(a) <= WORD:
            return self.apply(WordOp.LESS, 1, a, b)[0]
        difference = self.add([*a, 0], [*b, 0], WordOp.SUB)
        return difference[-1]

    def any_set(self, a: Bits) -> int:
        distinct = [bit for bit in dict.fromkeys(a) if bit]
        if len(distinct) < 2:
            return distinct[0] if distinct else 0
        return self.less([0] * len(a), a)

    def parity(self, a: Bits) -> int:
        while len(a) > 1:
            half = (len(a) + 1) // 2
            a = self.bitwise(WordOp.XOR, a[:half], extend(a[half:], half))
        return a[0] if a else 0

    def shift_right(self, a: Bits, amount: Bits, fill: Bits) -> Bits:
        """As many bits as `fill` has, from bit `amount` of `a` up; `fill` gives those beyond the end of `a`."""
        width = len(fill)
        stages = len(a).bit_length()
        if max(len(a), len(amount)) <= WORD and not any(fill):
            return extend(self.apply(WordOp.SHIFT, min(width, len(a)), a, amount), width)
        for stage in reversed(range(min(stages, len(amount)))):
            # Later stages shift by less, so they need only this many bits.
            step = 1 << stage
            needed = min(len(a), width + step - 1)
            padded = a + [fill[index % width] for index in range(needed + step - len(a))]
            a = self.mux(amount[stage], padded[:needed], padded[step : step + needed])
        return self.mux(self.any_set(amount[stages:]), (a + fill)[:width], fill)
