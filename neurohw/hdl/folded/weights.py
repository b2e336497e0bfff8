"""The weight memory. A word is as wide as the widest pass's, but a column only as deep as the passes that use it.

The widest passes lie first. So a narrow one costs no padding, and no multiplexer either.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Value, unsigned

from neurohw.hdl.estimate import count_parts
from neurohw.hdl.family import Family
from neurohw.hdl.folded.microprogram import Pass
from neurohw.hdl.folded.sequencer import Sequencer, Track
from neurohw.hdl.loader import Loader, bits_of
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, resized, shape_of
from neurohw.hdl.scope import BlockMemory, Tally
from neurohw.netlist.values import Array

_MOST_WORDS_IN_LOGIC = 32
_BLOCK_BITS = 16
"""The width of a block of RAM or ROM is taken to be a multiple of this."""
_MOST_LOADED_BITS = 32
"""The loader gathers each word in flip-flops, so it fills a wide memory column by column."""
_COLUMN_PRICE = 512
"""In bits: what a further column must save, where it saves no block."""


class Column(NamedTuple):
    """The bits from `low` up to `high` of the first `depth` words."""

    low: int
    high: int
    depth: int

    @property
    def width(self) -> int:
        return self.high - self.low


class WeightLayout:
    """`bases` has the first word of each pass that has weights. The `columns` take the fewest blocks, then bits."""

    def __init__(self, passes: Sequence[Pass], family: Family, loader: Loader | None) -> None:
        self._passes = passes
        self._family = family
        self._loader = loader
        self.bases: list[int | None] = [None] * len(passes)
        self._depths: dict[int, int] = {}
        """For each width, the words that are at least so wide."""
        self.depth = 0
        for number in sorted(range(len(passes)), key=lambda number: -passes[number].word_bits):
            weights = passes[number].weights
            if weights is not None:
                self.bases[number] = self.depth
                self.depth += len(weights)
                self._depths[passes[number].word_bits] = self.depth
        self.width = max(self._depths, default=0)
        self.is_in_logic = loader is None and self.depth <= _MOST_WORDS_IN_LOGIC
        self.columns = [Column(0, self.width, self.depth)] if self.is_in_logic else self._cheapest_columns()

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
        for each, base in zip(self._passes, self.bases, strict=True):
            if each.weights is not None and base is not None and each.word_bits > column.low:
                part = bits_of(each.weights, each.weight_bits).reshape(len(each.weights), -1)[
                    :, column.low : column.high
                ]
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
