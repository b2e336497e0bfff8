"""Packing rows of codes into the words of a port, and cutting them into the beats of a bus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from neurohw.errors import InputError
from neurohw.integer.design import Port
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
    """

    slots: Sequence[FrameSlot | Port]
    width: int
    has_last: bool = False

    def __post_init__(self) -> None:
        if self.width < 1 or any(slot.width > 64 for slot in self.slots):
            raise InputError("a beat needs one bit or more, and a number can have at most 64. Correct the widths.")

    @classmethod
    def whole(cls, slots: Sequence[FrameSlot | Port]) -> Self:
        """One beat for a row."""
        return cls(slots, packed_width(slots))

    @cached_property
    def beats(self) -> int:
        return -(-packed_width(self.slots) // self.width)

    @cached_property
    def masks(self) -> Array:
        """The bits of each word of a beat. `last` is a word of its own, after the data."""
        widths = [min(WORD, self.width - start) for start in range(0, self.width, WORD)]
        if self.has_last:
            widths.append(1)
        return np.array([(1 << width) - 1 for width in widths], np.int64)

    def ports(self, data: str) -> list[str]:
        return [data, f"{data}_last"] if self.has_last else [data]

    @cached_property
    def _pieces(self) -> Array:
        """For each part of a slot that lies in one word: column, place in the number, word, place there, mask."""
        pieces = []
        for column, slot in enumerate(self.slots):
            done = 0
            while done < slot.width:
                beat, bit = divmod(slot.lsb + done, self.width)
                word, place = divmod(bit, WORD)
                size = min(slot.width - done, WORD - place, self.width - bit)
                pieces.append((column, done, beat * len(self.masks) + word, place, (1 << size) - 1))
                done += size
        return np.array(pieces, np.int64).reshape(-1, 5)

    @cached_property
    def _signs(self) -> Array:
        return np.array([1 << each.width >> 1 if each.signed and each.width < 64 else 0 for each in self.slots], int)

    def to_beats(self, codes: Array) -> Array:
        """From the shape (..., row, column) to (..., beat, word)."""
        rows = np.require(codes.reshape(int(np.prod(codes.shape[:-1])), len(self.slots)), np.int64, ["C", "A", "W"])
        words = np.zeros((len(rows), self.beats * len(self.masks)), np.int64)
        kernel.pack(rows, self._pieces, words)
        if self.has_last:
            words[:, -1] = 1
        return words.reshape(*codes.shape[:-2], codes.shape[-2] * self.beats, len(self.masks))

    def from_beats(self, words: Array) -> Array:
        rows = np.require(words.reshape(-1, self.beats * len(self.masks)), np.int64, ["C", "A", "W"])
        codes = np.zeros((len(rows), len(self.slots)), np.int64)
        kernel.unpack(rows, self._pieces, self._signs, codes)
        return codes.reshape(*words.shape[:-2], words.shape[-2] // self.beats, len(self.slots))

    @cached_property
    def is_all_data(self) -> bool:
        return not self.has_last and sum(slot.width for slot in self.slots) == self.beats * self.width


class Bus(NamedTuple):
    """How samples and results move."""

    x: Framing
    y: Framing
    packets: bool = False
    """Whether `y_last` ends only the result of a sample that `x_last` ended."""


def pack(codes: Array, ports: Sequence[FrameSlot | Port]) -> Array:
    """Codes of the shape (..., port) as the words of the packed value, with the shape (..., word)."""
    return Framing.whole(ports).to_beats(codes[..., None, :])[..., 0, :]


def unpack(words: Array, ports: Sequence[FrameSlot | Port]) -> Array:
    return Framing.whole(ports).from_beats(words[..., None, :])[..., 0, :]
