"""The weight memory. A word is as wide as the widest pass's, but a column only as deep as the passes that use it.

The widest passes lie first. So a narrow one costs no padding, and no multiplexer either. Single-port RAM has room to
spare, which is spent on saving logic and block RAM.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Mux, Value, unsigned

from neurohw.hdl.estimate import SPRAM_DEPTH, SPRAM_WIDTH, count_parts
from neurohw.hdl.family import Family
from neurohw.hdl.folded.microprogram import Factor, Microprogram, Operation, Pass, Store, address_bits
from neurohw.hdl.folded.sequencer import Sequencer, Track
from neurohw.hdl.loader import Loader, SpareWords, bits_of
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Write, resized, shape_of
from neurohw.hdl.scope import BlockMemory, Tally
from neurohw.netlist.values import Array

_MOST_WORDS_IN_LOGIC = 32
_BLOCK_BITS = 16
"""The width of a block of RAM or ROM is taken to be a multiple of this."""
_MOST_LOADED_BITS = 32
"""The loader gathers each word in flip-flops, so it fills a wide memory column by column."""
_COLUMN_PRICE = 512
"""In bits: what a further column must save, where it saves no block."""
_SPRAM_BLOCKS = 4


class Slot(NamedTuple):
    """Where a pass has its weights in a word: each takes so many `bits`, and they begin a `pitch` apart."""

    pitch: int
    bits: int

    def weight(self, word: Value, lane: int) -> Value:
        return word[lane * self.pitch :][: self.bits].as_signed()


class Column(NamedTuple):
    """The bits from `low` up to `high` of the first `depth` words."""

    low: int
    high: int
    depth: int

    @property
    def width(self) -> int:
        return self.high - self.low


class WeightLayout:
    """`bases` has the first word of each pass that has weights, and `slots` how each pass that reads a word cuts it.

    The `columns` take the fewest blocks, then bits. A memory that `holds_factors` has one for each lane instead, and
    the second matrices of products lie in its upper half.
    """

    def __init__(self, program: Microprogram, family: Family, loader: Loader | None) -> None:
        passes = program.passes
        self._program = program
        self._passes = passes
        self._family = family
        self._loader = loader
        self.depth = sum(len(each.weights) for each in passes if each.weights is not None)
        has_room = loader is not None and loader.has_spram and self.depth <= SPRAM_DEPTH
        self._half_bits = address_bits(max(self.depth, program.factor_depth))
        self._factor_bits = program.stored(Store.FACTORS).signed_bits
        self.holds_factors = has_room and self.depth > 0 and self._can_hold_factors()
        self.slots = [self._slot(each, has_room=has_room) for each in passes]
        self.bases: list[int | None] = [None] * len(passes)
        self._depths: dict[int, int] = {}
        """For each width, the words that are at least so wide."""
        words = 0
        for number in sorted(range(len(passes)), key=self._word_bits, reverse=True):
            weights = passes[number].weights
            if weights is not None:
                self.bases[number] = words
                words += len(weights)
                self._depths[self._word_bits(number)] = words
        self.width = max(self._depths, default=0)
        self.is_in_logic = loader is None and self.depth <= _MOST_WORDS_IN_LOGIC
        if self.holds_factors:
            starts = range(0, program.lanes * SPRAM_WIDTH, SPRAM_WIDTH)
            self.columns = [Column(low, low + SPRAM_WIDTH, self.depth) for low in starts]
        else:
            self.columns = [Column(0, self.width, self.depth)] if self.is_in_logic else self._cheapest_columns()

    def _can_hold_factors(self) -> bool:
        """Each lane needs a block of its own, in which it finds the factors of every product."""
        program = self._program
        lanes_of_products = {each.lanes for each in program.lane_passes if each.factor is Factor.SIGNAL}
        only_multiplies = all(each.operation is Operation.MAC for each in program.lane_passes)
        widest = max(self._factor_bits, *(each.weight_bits for each in self._passes))
        fits = program.lanes <= _SPRAM_BLOCKS and widest <= SPRAM_WIDTH and 2 << self._half_bits <= SPRAM_DEPTH
        return len(lanes_of_products) == 1 and only_multiplies and fits

    def _slot(self, made: Pass, *, has_room: bool) -> Slot | None:
        """Given room, a pass takes the widest weights that its lanes leave space for, since each width costs logic."""
        widths = [each.weight_bits for each in self._passes if each.operation is not Operation.XNOR]
        if self.holds_factors and (made.weights is not None or made.factor is Factor.SIGNAL):
            return Slot(SPRAM_WIDTH, max(self._factor_bits, *widths))
        if made.weights is None:
            return None
        bits = made.weight_bits
        if has_room and made.operation is not Operation.XNOR:
            word_bits = _SPRAM_BLOCKS * SPRAM_WIDTH
            bits = max([bits, *(width for width in widths if width <= min(word_bits // made.lanes, SPRAM_WIDTH))])
        return Slot(bits, bits)

    def _word_bits(self, number: int) -> int:
        slot = self.slots[number]
        return 0 if slot is None else self._passes[number].lanes * slot.pitch

    def _price(self, column: Column) -> Array:
        tally = Tally()
        if self._loader is None:
            spare_bits = -column.width % _BLOCK_BITS
            tally.blocks.append(BlockMemory(column.depth, column.width + spare_bits, spare_bits=spare_bits))
        else:
            tally.blocks.append(BlockMemory(column.depth, column.width, writable=True, huge=self._loader.has_spram))
        _, needs = count_parts(tally, self._family)
        return np.array([needs.block_ram + needs.spram, column.depth * column.width + _COLUMN_PRICE])

    def _cheapest_columns(self) -> list[Column]:
        rounded_up = {min(width + -width % _BLOCK_BITS, self.width) for width in self._depths}
        best: dict[int, tuple[list[int], list[Column]]] = {0: ([0, 0], [])}
        widest = self.width if self._loader is None else _MOST_LOADED_BITS
        for high in sorted({*self._depths, *rounded_up, *range(widest, self.width, widest)}):
            choices = []
            for low, (price, columns) in best.items():
                if high - low > widest:
                    continue
                column = Column(low, high, max(depth for width, depth in self._depths.items() if width > low))
                choices.append(((price + self._price(column)).tolist(), [*columns, column]))
            best[high] = min(choices)
        return best[self.width][1]

    def bits(self, column: Column) -> Array:
        """A row for each word of the column, with its lowest bit first."""
        image = np.zeros((column.depth, column.width), np.uint8)
        for each, base, slot in zip(self._passes, self.bases, self.slots, strict=True):
            if each.weights is not None and base is not None and slot is not None:
                words = bits_of(each.weights, slot.pitch).reshape(len(each.weights), -1)
                part = words[:, column.low : column.high]
                if part.size:
                    image[base : base + len(part), : part.shape[1]] = part
        return image

    def _words(self, column: Column) -> list[int]:
        return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(self.bits(column), 1, "little")]

    def read(self, sequencer: Sequencer, time: int) -> Value:
        """The weights of all the lanes, side by side, `time` cycles after their tap."""
        circuit = sequencer.circuit
        loader = self._loader
        lead = BLOCK_ROM_LATENCY if loader is None else loader.latency(is_single_port=loader.has_spram)
        track = Track.of("weight", self._passes, self.bases)
        address = sequencer.follow(track, time - lead, shape_of(0, self.depth - 1))
        parts = []
        for column in self.columns:
            shape = unsigned(column.width)
            own = resized(address, shape_of(0, column.depth - 1))
            if loader is not None:
                bits = partial(self.bits, column)
                parts.append(loader.memory("weights", column.depth, shape, bits, own, is_single_port=loader.has_spram))
            elif self.is_in_logic:
                parts.append(circuit.table("weights", self._words(column), own, shape, latency=lead))
            else:
                parts.append(circuit.block_rom("weights", column.depth, shape, partial(self._words, column), own))
        return Cat(parts)

    def read_with_factors(self, sequencer: Sequencer, time: int, factors: Write) -> Value:
        """As `read`, for a memory that `holds_factors`. No pass may read it in a cycle in which they are written."""
        circuit = sequencer.circuit
        loader = self._loader
        assert loader is not None
        issued = time - loader.latency(is_single_port=True)
        bank_bits = address_bits(self._program.factor_banks)
        half = unsigned(self._half_bits)
        of_weights = sequencer.follow(Track.of("weight", self._passes, self.bases), issued, half)
        of_factors = sequencer.follow(Track.of("factor", self._passes), issued, factors.address.shape())
        pairs = zip(self._passes, self.slots, strict=True)
        signals = [None if slot is None else each.factor is Factor.SIGNAL for each, slot in pairs]
        reads_factors = sequencer.settings.at(issued).value("reads_factors", signals)
        factor = Mux(factors.enable, factors.address, of_factors).shift_right(bank_bits)
        is_factor = circuit.wire("is_factor", factors.enable | reads_factors)
        address = circuit.wire("word_address", Cat(Mux(is_factor, resized(factor, half), of_weights), is_factor))
        value = circuit.register("new_factor", factors.value)
        parts = []
        for lane, column in enumerate(self.columns):
            is_own = resized(factors.address, unsigned(bank_bits)) == lane if bank_bits else lane == 0
            spare = SpareWords(2 << self._half_bits, factors.enable & is_own, value)
            bits = partial(self.bits, column)
            shape = unsigned(column.width)
            parts.append(loader.memory("weights", column.depth, shape, bits, address, is_single_port=True, spare=spare))
        return Cat(parts)
