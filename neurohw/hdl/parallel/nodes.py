"""The LUTs, adders and multipliers of a plan as Amaranth logic."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial, reduce
from operator import and_, or_, xor
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from neurohw.hdl.formulas import outline, short_formula, terms_of
from neurohw.hdl.parallel.graph import (
    ALL_ROWS,
    FALSE,
    TRUE,
    VARIABLES,
    Bit,
    CarryChain,
    FullAdder,
    LogicNode,
    Lut,
    Multiplier,
    TernaryAdder,
    compose,
    with_inverted_inputs,
)
from neurohw.hdl.parallel.logic import CARRY
from neurohw.hdl.parallel.partition import Partition
from neurohw.hdl.parallel.signals import WireSignals
from neurohw.hdl.primitives import Primitives

Drive = Callable[[Module], None]
"""Adds the logic of a signal that has been declared, once all that it reads has been declared too."""

_GATES = {"&": and_, "|": or_, "^": xor}


class _BitFormula(NamedTuple):
    """A LUT as the `outline` of a formula, and the bits that are its terms."""

    outline: tuple
    terms: list[Bit]

    def conditions(self) -> tuple[Bit, ...]:
        """The terms that make its choices."""
        terms = iter(self.terms)

        def within(part: tuple) -> Iterator[Bit]:
            if not part:
                next(terms)
                return
            operands = part[1:]
            if part[0] == "?:":
                yield next(terms)
                operands = part[2:]
            for operand in operands:
                yield from within(operand)

        return tuple(within(self.outline))


class NodeLogic:
    """Declares the signal of each node, and gives the call that drives it."""

    def __init__(self, partition: Partition, signals: WireSignals, primitives: Primitives) -> None:
        self.partition = partition
        self.plan = partition.plan
        self.signals = signals
        self.primitives = primitives
        self._counts: Counter[str] = Counter()

    def declarations(self) -> Iterator[tuple[LogicNode, Callable[[], tuple[Signal, Drive]]]]:
        """A node of each LUT, adder and multiplier, with the call that declares its signal."""
        plan = self.plan
        paired = {node for pair in plan.lut_pairs for node in pair}
        for chains in plan.adders:
            yield chains[0], partial(self._declare_adder, chains)
        for pair in plan.lut_pairs:
            yield pair[0], partial(self._declare_pair, pair)
        for luts in self._lut_words(paired):
            yield luts[0], partial(self._declare_luts, luts)
        for node in plan.live.nodes:
            if isinstance(node, Multiplier):
                yield node, partial(self._declare_multiplier, node)
            elif isinstance(node, TernaryAdder):
                yield node, partial(self._declare_ternary, node)
            elif isinstance(node, FullAdder):
                yield node, partial(self._declare_full_adder, node)

    def declare(self, node: LogicNode, role: str, wires: Sequence[Bit], *, start: int = 0) -> Signal:
        """A signal that holds `wires` from bit `start`, named after the node's neuron."""
        stem = f"{node.name}_{role}"
        self._counts[stem] += 1
        signal = Signal(start + len(wires), name=f"{stem}{self._counts[stem]}")
        self.signals.record(wires, self.plan.stage(node), signal, start)
        return signal

    def read(self, reader: LogicNode, bits: Sequence[Bit], stage: int | None = None) -> Value:
        """The bits in the reader's stage. Those from another layer come by the name of their neuron."""
        partition = self.partition
        own = partition.of_node(reader)
        is_foreign = [bit > TRUE and partition.of_wire(bit & ~1) is not own for bit in bits]
        return self.signals.read(bits, self.plan.stage(reader) if stage is None else stage, is_foreign)

    def _bit_formula(self, node: Lut) -> _BitFormula | None:
        formula = short_formula(node.table, len(node.inputs))
        if formula is None:
            return None
        terms = [node.inputs[place] ^ is_inverted for place, is_inverted in terms_of(formula)]
        return _BitFormula(outline(formula), terms)

    def _lut_words(self, paired: Container[Lut]) -> Iterator[list[Lut]]:
        """The LUTs in runs that do the same to each bit of a word, as in a choice or a saturation."""
        word: list[Lut] = []
        word_kind = None
        for node in self.plan.live.nodes:
            lut = node if isinstance(node, Lut) and node not in paired else None
            kind = self._kind_of(lut) if lut else None
            reads_the_word = bool(word) and any(word[0].outputs[0] <= wire for wire in node.inputs)
            if word and (kind is None or kind != word_kind or reads_the_word):
                yield word
                word = []
            if lut:
                word.append(lut)
                word_kind = kind
        if word:
            yield word

    def _kind_of(self, node: Lut) -> tuple | None:
        """What the LUTs of one word have in common. A joined chain may lie between two that are not equally deep."""
        formula = self._bit_formula(node)
        if formula is None:
            return None
        stage, time = self.plan.schedule.ready[node]
        return node.name, stage, time if self.plan.joins else 0, formula.outline, formula.conditions()

    def _declare_luts(self, luts: Sequence[Lut]) -> tuple[Signal, Drive]:
        signal = self.declare(luts[0], "logic", [lut.outputs[0] for lut in luts])
        return signal, partial(self._drive_luts, luts, signal)

    def _drive_luts(self, luts: Sequence[Lut], signal: Signal, m: Module) -> None:
        first = luts[0]
        if len(luts) == 1:
            address = self.read(first, [self.signals.as_held(wire) for wire in first.inputs])
            table = with_inverted_inputs(first.table, [wire in self.plan.inverted for wire in first.inputs])
            flips = ALL_ROWS if first.outputs[0] in self.plan.inverted else 0
            rows = 1 << len(address)
            m.d.comb += signal.eq(Const((table ^ flips) % (1 << rows), rows).bit_select(address, 1))
            return
        formulas = [formula for formula in map(self._bit_formula, luts) if formula]
        terms = zip(*(formula.terms for formula in formulas), strict=True)

        def word(part: tuple) -> Value:
            if not part:
                return self.read(first, next(terms))
            if part[0] == "?:":
                return Mux(self.read(first, next(terms)[:1]), word(part[2]), word(part[3]))
            return _GATES[part[0]](word(part[1]), word(part[2]))

        m.d.comb += signal.eq(self._as_held(word(formulas[0].outline), [lut.outputs[0] for lut in luts]))

    def _as_held(self, value: Value, wires: Sequence[Bit], start: int = 0) -> Value:
        """`value`, which has `wires` from bit `start`, with the bits flipped that are held inverted."""
        flips = sum(1 << place for place, wire in enumerate(wires, start) if wire in self.plan.inverted)
        if flips.bit_count() == len(wires):
            return ~value
        return value ^ Const(flips, start + len(wires)) if flips else value

    def _declare_multiplier(self, node: Multiplier) -> tuple[Signal, Drive]:
        product = self.declare(node, "product", node.outputs)
        return product, partial(self._drive_multiplier, node, product)

    def _drive_multiplier(self, node: Multiplier, product: Signal, m: Module) -> None:
        cut = node.shapes[0].width
        factors = (self.read(node, bits) for bits in (node.inputs[:cut], node.inputs[cut:]))
        a, b = (each.as_signed() if shape.signed else each for each, shape in zip(factors, node.shapes, strict=True))
        m.d.comb += product.eq(a * b)

    def _declare_full_adder(self, node: FullAdder) -> tuple[Signal, Drive]:
        """With only its sum or only its carry in use, plain gates are smaller than the cell."""
        wires = [wire for wire in node.outputs if wire in self.plan.live.wires]
        signal = self.declare(node, "sum", wires)

        def drive(m: Module) -> None:
            if len(wires) == 2:
                self.primitives.full_adder(m, signal, self.read(node, node.inputs))
                return
            a, b, c = (self.read(node, [bit]) for bit in node.inputs)
            m.d.comb += signal.eq(a ^ b ^ c if wires[0] == node.outputs[0] else a & b | (a | b) & c)

        return signal, drive

    def _declare_adder(self, chains: Sequence[CarryChain]) -> tuple[Signal, Drive]:
        """A chain's carry is the sum of the column that starts the next. Bit 0 is that column of the first chain."""
        wires = [wire for chain in chains for wire in chain.outputs[: self.plan.columns(chain) + 1]]
        if not self.plan.gives_carry(chains[-1]):
            wires.pop()
        is_one_neuron = chains[0].name == chains[-1].name
        signal = self.declare(chains[0], "sum" if is_one_neuron else f"to_{chains[-1].name}_sum", wires, start=1)
        return signal, partial(self._drive_chains, chains, wires, signal)

    def _drive_chains(self, chains: Sequence[CarryChain], wires: Sequence[Bit], signal: Signal, m: Module) -> None:
        """One `+`. Each chain starts with a column that makes its carry, which also keeps Yosys from merging sums."""
        inputs = [self.plan.live.inputs[chain] for chain in chains]
        left, right = ([bit for bits in inputs for bit in (bits[0], *bits[side::2])] for side in (1, 2))
        # Nothing comes into the first column, so there a one can take the place of the carry's second copy.
        right[0] = min(right[0], TRUE)
        total = self.read(chains[0], left) + self.read(chains[0], right)
        m.d.comb += signal.eq(self._as_held(total, wires, start=1))

    def _pins(self, reader: LogicNode, bits: Sequence[Bit]) -> tuple[list[Value], dict[Bit, int]]:
        """The inputs of a LUT that reads `bits`, and each of those bits as a truth table over them."""
        held = [self.signals.as_held(wire) for wire in dict.fromkeys(bit & ~1 for bit in bits if bit > TRUE)]
        tables = dict(zip([FALSE, *held], [0, *VARIABLES], strict=False))
        inverses = {bit ^ 1: table ^ ALL_ROWS for bit, table in tables.items()}
        return [self.read(reader, [bit]) for bit in held], tables | inverses

    def _drive_dual(self, m: Module, signal: Signal, first: int, second: int, pins: Sequence[Value]) -> None:
        rows = (1 << (1 << len(pins))) - 1
        self.primitives.dual_lut(m, signal, (first & rows, second & rows), Cat(pins))

    def _declare_pair(self, pair: tuple[Lut, Lut]) -> tuple[Signal, Drive]:
        signal = self.declare(pair[0], "logic", [*pair[0].outputs, *pair[1].outputs])
        return signal, partial(self._drive_pair, pair, signal)

    def _drive_pair(self, pair: tuple[Lut, Lut], signal: Signal, m: Module) -> None:
        pins, tables = self._pins(pair[0], [*pair[0].inputs, *pair[1].inputs])
        first, second = (
            compose(node.table, tuple(tables[bit] for bit in node.inputs))
            ^ ALL_ROWS * (node.outputs[0] in self.plan.inverted)
            for node in pair
        )
        self._drive_dual(m, signal, first, second, pins)

    def _declare_ternary(self, node: TernaryAdder) -> tuple[Signal, Drive]:
        """The sums, with the carry as that of one more column, and the two outputs of each column's LUT."""
        count = len(node.columns(self.plan.live.inputs[node]))
        gives_carry = count == len(node.adders) and node.outputs[count] in self.plan.live.wires
        sums = self.declare(node, "sum", node.outputs[: count + gives_carry])
        luts = [Signal(2, name=f"{sums.name}_column{place}") for place in range(count)]
        self.signals.record(node.outputs[len(node.adders) + 1 :], self.plan.stage(node), luts[-1], start=1)
        return sums, partial(self._drive_ternary, node, sums, luts)

    def _drive_ternary(self, node: TernaryAdder, sums: Signal, luts: Sequence[Signal], m: Module) -> None:
        """A LUT's first output is the parity of its column, and its second a majority or a bit for the chain."""
        inputs = self.plan.live.inputs[node]
        columns = node.columns(inputs)
        generate = []
        for place, (bits, lut) in enumerate(zip(columns, luts, strict=True)):
            below = columns[0][:3] if node.is_counter and place == 1 else ()
            pins, tables = self._pins(node, [*bits, *below])
            terms = [tables[bit] for bit in bits]
            if below:
                terms.append(compose(CARRY, tuple(tables[bit] for bit in below)))
            elif place and node.adders[place - 1] == 2:
                terms.append(VARIABLES[len(pins)])
                pins.append(luts[place - 1][1])
            if len(terms) == 2 or (node.is_counter and place == 0):
                second = terms[-1]
                generate.append(lut[1])
            else:
                second = compose(CARRY, tuple(terms[:3]))
                generate.append(self.read(node, bits[3:]) if bits[3:] else pins[-1])
            self._drive_dual(m, lut, reduce(xor, terms), second, pins)
        zero = Const(0, len(sums) - len(luts))
        propagate = Cat(*(lut[0] for lut in luts), zero)
        self.primitives.carry_chain(m, sums, propagate, Cat(*generate, zero), self.read(node, inputs[:1]))
