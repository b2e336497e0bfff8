"""Sums of products whose weights change in every cycle: two to a DSP block where they fit, or else in adder trees."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Shape, Value, signed

from neurohw.hdl.family import Family
from neurohw.hdl.folded.microprogram import Span
from neurohw.hdl.parallel.sums import csd_digits
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, mux_tree, resized, shape_of
from neurohw.netlist.values import Array

_LEAST_DSP_PRODUCT = 11
"""Yosys gives no DSP block to a narrower product."""
_LEAST_DSP_WEIGHT = 3
_CHOICE_INPUTS = 5
_FACTORS_TIME = 1
_PRODUCT_TIME = 3


class Term(NamedTuple):
    """`value << shift`, `time` cycles after the operands. `span` is that of the value."""

    value: Value
    span: Span
    time: int
    shift: int = 0


def _times(span: Span, factors: Array | Sequence[int]) -> Span:
    corners = [int(factor) * end for factor in (np.min(factors), np.max(factors)) for end in span]
    return Span(min(corners), max(corners))


class Multiplication(NamedTuple):
    """What the products of one layer take of a family's DSP blocks. A pair shares its operand."""

    weights: Span
    operands: Span
    family: Family

    @property
    def field_bits(self) -> int:
        """Those of one product."""
        low, high = _times(self.operands, self.weights)
        return shape_of(min(low, -1), high).width

    @property
    def weight_shape(self) -> Shape:
        return shape_of(*self.weights)

    @property
    def upper_shape(self) -> Shape:
        """The upper weight of a pair lends one to a lower weight that is below zero."""
        return shape_of(self.weights.low - (self.weights.low < 0), self.weights.high)

    @property
    def blocks(self) -> int:
        """Those of one product, or 0 if adders serve as well."""
        weight_bits = self.weight_shape.width
        operand_bits = shape_of(*self.operands).width
        if weight_bits < _LEAST_DSP_WEIGHT or weight_bits + operand_bits < _LEAST_DSP_PRODUCT:
            return 0
        return self.family.dsp_blocks(weight_bits, operand_bits)

    @property
    def fits_pairs(self) -> bool:
        ends = [(end << self.field_bits) + end for end in self.weights]
        factor_bits = shape_of(min(ends[0], -1), ends[1]).width
        operand_bits = shape_of(min(self.operands.low, -1), self.operands.high).width
        return self.blocks == 1 and self.family.fits_one_dsp_block(factor_bits, operand_bits)


class _Operand:
    """An operand, and the multiples of it that adder trees choose among. Each is one cycle behind `value`."""

    def __init__(self, circuit: RtlBuilder, name: str, value: Value, span: Span) -> None:
        self._circuit = circuit
        self._scope = circuit.current
        self._name = name
        self._value = resized(value, shape_of(*span))
        self.span = span

    def _register(self, suffix: str, value: Value, factor: int) -> Value:
        with self._scope:
            return self._circuit.register(self._name + suffix, value, shape_of(*_times(self.span, [factor])))

    @cached_property
    def plain(self) -> Value:
        return self._register("", self._value, 1)

    @cached_property
    def negated(self) -> Value:
        return self._register("_negated", -self._value, -1)

    @cached_property
    def tripled(self) -> Value:
        return self._register("_tripled", self._value + self._value.shift_left(1), 3)

    def times(self, factor: int) -> Value:
        if factor == 0:
            return Const(0)
        if factor == 3:
            return self.tripled
        return (self.plain if factor > 0 else self.negated).shift_left(abs(factor) - 1)


class DotProducts:
    """For each group and each of its rows, the sum of its operands times that row's weights, after `time` cycles.

    `weights` has the shape (cycle, group, row, operand), and `address` counts its cycles, `BLOCK_ROM_LATENCY` less
    one before the operands. The first products get the DSP `blocks`.
    """

    def __init__(
        self,
        circuit: RtlBuilder,
        kind: Multiplication,
        weights: Array,
        address: Value,
        operands: Sequence[Sequence[Value]],
        blocks: int,
    ) -> None:
        self._circuit = circuit
        self._kind = kind
        self._address = address
        self._blocks_left = blocks
        totals: list[Term] = []
        for group, values in enumerate(operands):
            first = group * len(values)
            own = [_Operand(circuit, f"x{place}", x, kind.operands) for place, x in enumerate(values, first)]
            step = 2 if kind.fits_pairs else 1
            for row in range(0, weights.shape[2], step):
                number = len(totals)
                terms = self._multiply(number, weights[:, group, row : row + step], own)
                totals += [self._add_up(f"row{place}", each) for place, each in enumerate(terms, number)]
        self.time = max(term.time for term in totals)
        self.spans = [Span(term.span.low << term.shift, term.span.high << term.shift) for term in totals]
        self.values = [
            Delayed(circuit, f"row{number}_late", term.value)[self.time - term.time].shift_left(term.shift)
            for number, term in enumerate(totals)
        ]

    def _multiply(self, number: int, weights: Array, operands: Sequence[_Operand]) -> list[list[Term]]:
        """The terms of one row, or of two that may share their DSP blocks."""
        kind = self._kind
        varies = np.ptp(weights, axis=0) > 0
        on_dsp = [self._takes_blocks(column) for column in varies.T]
        is_pair = np.array(on_dsp) & (weights.shape[1] == 2)
        stored = weights.copy()
        stored[:, -1] -= is_pair & (weights[:, 0] < 0)
        shapes = [[kind.weight_shape] * len(operands) for _ in varies]
        shapes[-1] = [kind.upper_shape if each else kind.weight_shape for each in is_pair]
        words = [self._weights(f"row{number + row}", stored[:, row], own) for row, own in enumerate(shapes)]
        terms: list[list[Term]] = [[] for _ in words]
        for place, x in enumerate(operands):
            name = f"row{number}_product{place}"
            factors = [word[place] for word in words]
            if on_dsp[place]:
                products = self._in_block(name, factors, x)
                for row, product in enumerate(products):
                    span = _times(x.span, weights[:, row, place])
                    terms[row].append(Term(resized(product, shape_of(*span)), span, _PRODUCT_TIME))
            else:
                for row, factor in enumerate(factors):
                    terms[row] += _digit_terms(
                        self._circuit, f"row{number + row}_product{place}", factor, x, kind.family
                    )
        return terms

    def _takes_blocks(self, varies: Array) -> bool:
        """A weight that never changes is only wiring."""
        if not varies.all() or not 0 < self._kind.blocks <= self._blocks_left:
            return False
        self._blocks_left -= self._kind.blocks
        return True

    def _weights(self, name: str, weights: Array, shapes: Sequence[Shape]) -> list[Value]:
        """A row's weights, of the shape (cycle, operand), at the time of the factors."""
        varying = np.flatnonzero(np.ptp(weights, axis=0)).tolist()
        values: list[Value] = [Const(weight) for weight in weights[0].tolist()]
        if not varying:
            return values
        starts = np.cumsum([0, *(shapes[place].width for place in varying)]).tolist()
        fields = list(zip(varying, starts, strict=False))
        parts = [weights[:, place].astype(object) % (1 << shapes[place].width) << start for place, start in fields]
        words = np.sum(parts, axis=0).tolist()
        # A LUT holds one bit of so few words, which is less than they would take of a block RAM's width.
        is_shallow = len(weights) <= 2 << self._kind.family.lut_inputs
        circuit = self._circuit
        address = self._late_address if is_shallow else self._address
        latency = 1 if is_shallow else BLOCK_ROM_LATENCY
        word = circuit.table("weights", words, address, Shape(starts[-1]), latency=latency)
        word = circuit.wire(f"{name}_weights", word)
        for place, start in fields:
            values[place] = resized(word[start:], shapes[place])
        return values

    @cached_property
    def _late_address(self) -> Value:
        return self._circuit.register("weight_address", self._address)

    def _in_block(self, name: str, weights: Sequence[Value], x: _Operand) -> Sequence[Value]:
        """Two weights side by side give their products side by side. Half the lower field keeps that from borrowing."""
        circuit = self._circuit
        operand = x.plain
        if len(weights) == 1:
            with circuit.within_dsp_block():
                return [circuit.multiply(name, weights[0], operand)]
        lower, upper = weights
        bits = self._kind.field_bits
        ends = [(end << bits) + end for end in self._kind.weights]
        side_by_side = resized(Cat(resized(lower, Shape(bits)), upper), Shape(bits + len(upper), upper.shape().signed))
        factor = resized(side_by_side, shape_of(*ends))
        with circuit.within_dsp_block():
            product = circuit.register(name, factor * operand)
            # The reset keeps Yosys from moving two registers into an iCE40's block, which it then drops.
            both = circuit.register(f"{name}_pair", product + (1 << bits - 1), signed(2 * bits), reset=0)
        # The count knows widths alone, by which the pair might seem too wide.
        circuit.multipliers[-1] = len(lower), len(operand)
        return [Cat(both[: bits - 1], ~both[bits - 1]).as_signed(), both[bits:].as_signed()]

    def _add_up(self, name: str, terms: Sequence[Term]) -> Term:
        """A tree with a register after each adder. Terms of equal shifts are added first, which is narrowest."""
        if not terms:
            return Term(Const(0), Span(0, 0), _FACTORS_TIME)
        waiting = list(terms)
        time = min(term.time for term in waiting)
        while len(waiting) > 1 or time == _FACTORS_TIME:
            ready = sorted((term for term in waiting if term.time == time), key=lambda term: term.shift)
            waiting = [term for term in waiting if term.time > time]
            time += 1
            for index in range(0, len(ready), 2):
                low, *others = ready[index : index + 2]
                value = low.value
                span = low.span
                for high in others:
                    gap = high.shift - low.shift
                    value += high.value.shift_left(gap)
                    span = Span(span.low + (high.span.low << gap), span.high + (high.span.high << gap))
                total = self._circuit.register(f"{name}_sum{time}_{index // 2}", value, shape_of(*span))
                waiting.append(Term(total, span, time, low.shift))
        return waiting[0]


def _digit_terms(circuit: RtlBuilder, name: str, weight: Value, x: _Operand, family: Family) -> list[Term]:
    """Each two bits of the weight choose a multiple of the operand. The top bit of a signed weight counts negative."""
    if isinstance(weight, Const):
        digits = [(place, -1 if is_negative else 1) for place, is_negative in csd_digits(weight.value)]
        return [Term(x.times(sign), _times(x.span, [sign]), _FACTORS_TIME, place) for place, sign in digits]
    terms = []
    for place in range(0, len(weight), 2):
        digit = weight[place : place + 2]
        shape = Shape(len(digit), weight.shape().signed and place + 2 >= len(weight))
        factors = [Const(code, shape).value for code in range(1 << len(digit))]
        span = _times(x.span, factors)
        multiples = [resized(x.times(factor), shape_of(*span)) for factor in factors]
        chosen = circuit.wire(f"{name}_digit{place // 2}", mux_tree(multiples, digit))
        if len(digit) == 2:
            # The count sees three choices between two, where one LUT of five inputs makes them all.
            circuit.logic["gate"] -= len(chosen)
            circuit.logic["mux"] -= len(chosen) if family.lut_inputs >= _CHOICE_INPUTS else 0
        terms.append(Term(chosen, span, _FACTORS_TIME, place))
    return terms
