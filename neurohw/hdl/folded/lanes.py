"""The MAC lanes, and the scalar unit for the passes that multiply nothing."""

from collections.abc import Sequence
from functools import partial

from amaranth.hdl import Const, Mux, Shape, Value, signed

from neurohw.hdl.family import Family
from neurohw.hdl.folded.microprogram import PACKED_BITS, Factor, Operation, Pass, Span
from neurohw.hdl.folded.multipliers import Multipliers, adder_tree, wide_product
from neurohw.hdl.folded.settings import PassSettings
from neurohw.hdl.folded.weights import Slot
from neurohw.hdl.rtl_builder import Delayed, first_of, resized, shape_of

SCALAR_LATENCY = 3
LEAST_DSP_PRODUCT = 11
"""Yosys gives no DSP block to a narrower product."""
_MOST_SLICES = 3


def _covering(spans: Sequence[Span]) -> Shape:
    return shape_of(*Span.covering(spans))


class MacLanes:
    """`products[lane]`, one for each slice of the operand, follow the `operands` by `latency` cycles.

    A lane multiplies the first operand, or in a banked pass its own, by its slot in the `word` of weights, by its
    entry in `factors` or by itself. `settings` are those for the time of the operands.

    The first `multipliers` lanes that would gain from a DSP block use `*`; the others are pipelined adder trees.
    Where the family's block has an accumulator and every lane has blocks, the sums are kept in the blocks too. An
    operand that is too wide for one is then cut into slices, each with a block and a sum of its own.
    """

    def __init__(
        self,
        settings: PassSettings,
        passes: Sequence[Pass],
        multipliers: Multipliers,
        operands: Sequence[Value],
        word: Value,
        slots: Sequence[Slot | None],
        factors: Sequence[Value],
    ) -> None:
        self.circuit = settings.circuit
        self.settings = settings
        self.passes = passes
        self._multipliers = multipliers
        self._sources = operands
        self._word = word
        self._slots = slots
        self._factors = factors
        self._registers: dict[tuple[int, Shape, bool], Value] = {}
        count = max(each.lanes for each in passes if each.uses_lanes)
        weights = {lane: self._weight(lane) for lane in range(count) if self._users(lane, Operation.MAC)}
        gaining = [lane for lane, weight in weights.items() if self._gains_from_dsp(lane, weight)]
        on_dsp = gaining[: multipliers.most]
        is_binary = any(each.operation is Operation.XNOR for each in passes)
        self._slice_bits = 0
        if multipliers.family.dsp_accumulates and not is_binary and len(on_dsp) == count:
            self._slice_bits = self._widest_slice(multipliers.family, max(map(len, weights.values())))
        if self._slice_bits:
            self.latency = 2
            self.products = [self._multiply_slices(lane, weight) for lane, weight in weights.items()]
            return
        made: list[dict[Operation, tuple[Value, int]]] = [{} for _ in range(count)]
        for lane, own in enumerate(made):
            if lane in weights:
                own[Operation.MAC] = self._multiply(lane, weights[lane], has_block=lane in on_dsp)
            if self._users(lane, Operation.XNOR):
                own[Operation.XNOR] = self._count_matches(lane, word[lane * PACKED_BITS :][:PACKED_BITS])
        self.latency = max(time + (len(own) > 1) for own in made for _, time in own.values())
        self.products = [[self._aligned(lane, own)] for lane, own in enumerate(made)]

    def _users(self, lane: int, operation: Operation) -> list[Pass]:
        return [each for each in self.passes if each.operation is operation and lane < each.lanes]

    def _operand(self, lane: int, *, negated: bool = False) -> Value:
        """The lane's operand, a cycle late. Lanes that take the same one share its register."""
        users = self._users(lane, Operation.MAC)
        shape = _covering([each.operands for each in users])
        bank = lane if any(each.is_banked for each in users) else 0
        if (bank, shape, negated) not in self._registers:
            banks = [(lane if each.is_banked else 0) if self._uses(each, lane) else None for each in self.passes]
            source = self.settings.choice("own_bank", banks, self._sources.__getitem__) if bank else self._sources[0]
            value = -resized(source, shape) if negated else resized(source, shape)
            name = f"lane{lane}_{'negated' if negated else 'operand'}"
            self._registers[bank, shape, negated] = self.circuit.register(name, value)
        return self._registers[bank, shape, negated]

    def _uses(self, each: Pass, lane: int) -> bool:
        return each.operation is Operation.MAC and lane < each.lanes

    def _gains_from_dsp(self, lane: int, weight: Value) -> bool:
        return len(weight) > 2 and len(weight) + len(self._operand(lane)) >= LEAST_DSP_PRODUCT

    def _weight(self, lane: int) -> Value:
        """A word is cut into as many weights as the pass's width allows, so a narrow layer gets more lanes."""
        pairs = zip(self.passes, self._slots, strict=True)
        kinds = [(slot or each.factor) if self._uses(each, lane) else None for each, slot in pairs]
        weight = self.settings.choice("weight_kind", kinds, partial(self._weight_of_kind, lane))
        return self.circuit.register(f"lane{lane}_weight", weight)

    def _weight_of_kind(self, lane: int, kind: Slot | Factor) -> Value:
        if isinstance(kind, Slot):
            return kind.weight(self._word, lane)
        if kind is Factor.SIGNAL:
            return self._factors[lane]
        return resized(self._sources[0], _covering([each.operands for each in self.passes if each.factor is kind]))

    def _multiply(self, lane: int, weight: Value, *, has_block: bool) -> tuple[Value, int]:
        x = self._operand(lane)
        if has_block:
            product, cycles = wide_product(self.circuit, f"lane{lane}_product", weight, x, self._multipliers)
        else:
            product, cycles = adder_tree(self.circuit, f"lane{lane}", weight, x, self._operand(lane, negated=True))
        return product, 1 + cycles

    def _widest_slice(self, family: Family, weight_bits: int) -> int:
        """The bits of the fewest equal slices of the operand that each fit one DSP block, or 0 if none do."""
        widths = (-(-len(self._operand(0)) // count) for count in range(1, _MOST_SLICES + 1))
        return next((bits for bits in widths if family.dsp_blocks(weight_bits, bits) == 1), 0)

    def _multiply_slices(self, lane: int, weight: Value) -> list[Value]:
        circuit = self.circuit
        x = self._operand(lane)
        bits = self._slice_bits
        top = (len(x) - 1) // bits * bits
        slices = [*(x[start : start + bits] for start in range(0, top, bits)), x.shift_right(top)]
        circuit.logic["flop"] -= len(weight)  # A block has registers for its factors too.
        with circuit.within_dsp_block():
            return [circuit.register(f"lane{lane}_product", weight * each) for each in slices]

    def _sum_slices(self, lane: int, products: Sequence[Value], opens: Value, shape: Shape) -> Value:
        """The lane's sum, from accumulators in the form that synthesis moves into DSP blocks."""
        growth = (max(each.taps_per_result for each in self._users(lane, Operation.MAC)) - 1).bit_length()
        parts = []
        for place, product in enumerate(products):
            shift = place * self._slice_bits
            needed = len(product) + growth + (not product.shape().signed)
            part = self.circuit.signal(f"lane{lane}_total", signed(max(min(needed, shape.width - shift), 1)))
            with self.circuit.within_dsp_block():
                self.circuit.drive(part, Mux(opens, Const(0, part.shape()), part) + product)
            parts.append(part.shift_left(shift))
        return resized(sum(parts[1:], parts[0]), shape)

    def _count_matches(self, lane: int, signs: Value) -> tuple[Value, int]:
        operand = resized(self._sources[0], signs.shape())
        matches = self.circuit.register(f"lane{lane}_matches", ~(signs ^ operand))
        ones = [count.bit_count() for count in range(1 << PACKED_BITS // 2)]
        halves = matches[: PACKED_BITS // 2], matches[PACKED_BITS // 2 :]
        low, high = (self.circuit.table(f"lane{lane}_ones", ones, half) for half in halves)
        return self.circuit.register(f"lane{lane}_count", low + high), 3

    def _aligned(self, lane: int, own: dict[Operation, tuple[Value, int]]) -> Value:
        ready = self.latency - (len(own) > 1)
        values = {
            key: Delayed(self.circuit, f"lane{lane}_late", value)[ready - time] for key, (value, time) in own.items()
        }
        keys = [each.operation if each.operation in own else None for each in self.passes]
        chosen = self.settings.at(ready).choice("lane_operation", keys, values.__getitem__)
        return chosen if len(own) == 1 else self.circuit.register(f"lane{lane}_term", chosen)

    def accumulate(self, opens: Value, captures: Value) -> Value:
        """Sum the products, from each one that `opens` a sum.

        In the cycle after a sum's last product, `captures` moves all sums into a queue. Its head is returned.
        """
        circuit = self.circuit
        behind: Value | None = None
        for lane, products in reversed(list(enumerate(self.products))):
            users = self._users(lane, Operation.MAC) + self._users(lane, Operation.XNOR)
            # Partial sums may wrap, since only the whole sum is used.
            shape = _covering([each.requantisation.spans["raw"] for each in users])
            if self._slice_bits:
                total = self._sum_slices(lane, products, opens, shape)
            else:
                # In this form the choice shares the adder's LUTs.
                register = circuit.signal(f"lane{lane}_total", shape)
                total = circuit.drive(register, Mux(opens, products[0], register + products[0]))
            behind = circuit.register(
                f"lane{lane}_held", total if behind is None else Mux(captures, total, behind), total.shape()
            )
        assert behind is not None
        return behind


def with_offset(
    settings: PassSettings, passes: Sequence[Pass], operand: Value, word: Value, slots: Sequence[Slot | None]
) -> Value:
    """The operand of each tap, plus its weight in the passes that add one."""
    adds = [each.operation is Operation.OFFSET for each in passes]
    if not any(adds):
        return operand
    own_slots = [slot if is_added else None for slot, is_added in zip(slots, adds, strict=True)]
    weight = settings.choice("offset_kind", own_slots, lambda slot: slot.weight(word, 0))
    scalar = [each for each in passes if not each.uses_lanes]
    shape = _covering([span for each in scalar for span in (each.operands, each.requantisation.spans["raw"])])
    total = operand + first_of((settings.value("adds_offset", adds), weight), otherwise=0)
    return resized(total, shape)


def scalar_result(settings: PassSettings, passes: Sequence[Pass], operand: Value) -> Value:
    """The result of a pass without lanes, `SCALAR_LATENCY` cycles after its last operand, the time of `settings`."""
    circuit = settings.circuit
    shape = _covering([each.requantisation.spans["raw"] for each in passes if not each.uses_lanes])
    past = Delayed(circuit, "operand", operand)

    def result(operation: Operation) -> Value:
        if operation is Operation.CHOOSE:
            return circuit.register("chosen", Mux(circuit.register("condition", past[2] > 0), past[2], past[1]), shape)
        return Const(0) if operation is Operation.ZERO else past[SCALAR_LATENCY - 1]

    # An offset has been added by now.
    alike = {Operation.OFFSET: Operation.COPY}
    operations = [None if each.uses_lanes else alike.get(each.operation, each.operation) for each in passes]
    return circuit.register("scalar", settings.at(SCALAR_LATENCY - 1).choice("operation", operations, result), shape)
