"""Packing rows of codes into the words of a port, and cutting them into the beats of a bus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from neurohw.errors import InputError
from neurohw.integer.design import Port
from neurohw.netlist.pixels import Frame
from neurohw.netlist.values import Array
from neurohw.verify.sim import kernel
from neurohw.verify.sim.words import WORD


class FrameSlot(NamedTuple):
    """The bits that hold one number, counted on through the beats. It is sign-extended if `signed`."""

    lsb: int
    width: int
    signed: bool


def packed_width(slots: Sequence[FrameSlot | Port]) -> int:
    """Verilog has no empty port."""
    return max([1, *(slot.lsb + slot.width for slot in slots)])


@dataclass(frozen=True)
class Framing:
    """A row crosses a stream in beats of `width` bits, lowest bits first. Bits in no slot are zero.

    With `has_last` the stream has a port `x_last` or `y_last`, which is high on the last beat of each row.
    Video has it on the last of each `line_beats`, and `x_user` or `y_user` on the first of each row. For a frame, the
    `slots` may be an array with a row for each.
    """

    slots: Sequence[FrameSlot | Port] | Array
    width: int
    has_last: bool = False
    line_beats: int | None = None

    def __post_init__(self) -> None:
        if self.width < 1 or (self._table[1] > 64).any():
            raise InputError("a beat needs one bit or more, and a number can have at most 64. Correct the widths.")

    @classmethod
    def whole(cls, slots: Sequence[FrameSlot | Port]) -> Self:
        """One beat for a row."""
        return cls(slots, packed_width(slots))

    @cached_property
    def _table(self) -> Array:
        """The slots as three rows: their first bits, their widths and whether they are signed."""
        if isinstance(self.slots, np.ndarray):
            return self.slots.T
        return np.array([(slot.lsb, slot.width, slot.signed) for slot in self.slots], np.int64).reshape(-1, 3).T

    @cached_property
    def beats(self) -> int:
        return -(-int(self._table[:2].sum(axis=0).max(initial=1)) // self.width)

    @property
    def marks(self) -> list[str]:
        """The signals that go with a beat."""
        return ["last", "user"][: self.has_last + (self.line_beats is not None)]

    @cached_property
    def masks(self) -> Array:
        """The bits of each word of a beat. Each mark is a word of its own, after the data."""
        widths = [min(WORD, self.width - start) for start in range(0, self.width, WORD)]
        widths += [1] * len(self.marks)
        return np.array([(1 << width) - 1 for width in widths], np.int64)

    def ports(self, data: str) -> list[str]:
        return [data, *(f"{data}_{mark}" for mark in self.marks)]

    @cached_property
    def _pieces(self) -> Array:
        """For each part of a slot that lies in one word: column, place in the number, word, place there, mask."""
        lsbs, widths, _ = self._table
        pieces = [np.zeros((0, 5), np.int64)]
        done = np.zeros_like(widths)
        while len(columns := np.flatnonzero(done < widths)):
            beat, bit = np.divmod(lsbs[columns] + done[columns], self.width)
            word, place = np.divmod(bit, WORD)
            size = np.min([widths[columns] - done[columns], WORD - place, self.width - bit], axis=0)
            pieces.append(
                np.column_stack([columns, done[columns], beat * len(self.masks) + word, place, ~(-1 << size)])
            )
            done[columns] += size
        return np.concatenate(pieces)

    @cached_property
    def _signs(self) -> Array:
        _, widths, are_signed = self._table
        return np.where((are_signed > 0) & (widths > 0) & (widths < 64), 1 << (widths - 1).clip(0, 62), 0)

    def to_beats(self, codes: Array) -> Array:
        """From the shape (..., row, column) to (..., beat, word)."""
        rows = np.require(codes.reshape(int(np.prod(codes.shape[:-1])), len(self.slots)), np.int64, ["C", "A", "W"])
        words = np.zeros((len(rows), self.beats * len(self.masks)), np.int64)
        kernel.pack(rows, self._pieces, words)
        if self.line_beats is not None:
            by_beat = words.reshape(len(rows), self.beats, len(self.masks))
            by_beat[:, self.line_beats - 1 :: self.line_beats, -2] = 1
            by_beat[:, 0, -1] = 1
        elif self.has_last:
            words[:, -1] = 1
        return words.reshape(*codes.shape[:-2], codes.shape[-2] * self.beats, len(self.masks))

    def from_beats(self, words: Array) -> Array:
        rows = np.require(words.reshape(-1, self.beats * len(self.masks)), np.int64, ["C", "A", "W"])
        codes = np.zeros((len(rows), len(self.slots)), np.int64)
        kernel.unpack(rows, self._pieces, self._signs, codes)
        return codes.reshape(*words.shape[:-2], words.shape[-2] // self.beats, len(self.slots))

    @cached_property
    def is_all_data(self) -> bool:
        return not self.has_last and int(self._table[1].sum()) == self.beats * self.width


class Bus(NamedTuple):
    """How samples and results move."""

    x: Framing
    y: Framing
    packets: bool = False
    """Whether `y_last` ends only the result of a sample that `x_last` ended."""
    is_streamed: bool = False
    """Whether the latency and the interval count from a sample's first beat, and not from its last."""
    frame: Frame | None = None
    """The images that move, if the design is only a patch of them."""


def pack(codes: Array, ports: Sequence[FrameSlot | Port]) -> Array:
    """Codes of the shape (..., port) as the words of the packed value, with the shape (..., word)."""
    return Framing.whole(ports).to_beats(codes[..., None, :])[..., 0, :]


def unpack(words: Array, ports: Sequence[FrameSlot | Port]) -> Array:
    return Framing.whole(ports).from_beats(words[..., None, :])[..., 0, :]
