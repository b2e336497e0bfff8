"""Streams of pixels between layers, and the circular buffer in which each reader keeps the latest of them.

A producer reserves room in all of its readers' buffers before it starts on a pixel. So no pipeline ever has to
stop, and a stalled output only keeps new pixels from being started.
"""

from collections.abc import Sequence
from math import lcm
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Shape, Value, signed

from neurohw.hdl.dataflow.sweep import all_of
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder, Write, mux_tree, resized

READ_CYCLES = 2
"""Block RAM answers late in its cycle, so a register follows it."""
MOST_REGISTER_WORDS = 4
"""A memory of no more words is cheaper in flip-flops, however wide it is."""


class Results(NamedTuple):
    """The next channels of a pixel, in each cycle in which `valid` is high. A pixel ends `cycles` after its step."""

    valid: Value
    values: Sequence[Value]
    cycles: int


class Stream:
    """Pixels of `channels` values of one `shape`. Its producer `reserves` a place for each while there `has_room`."""

    def __init__(self, circuit: RtlBuilder, name: str, channels: int, shape: Shape) -> None:
        self._circuit = circuit
        self._scope = circuit.current
        self.name = name
        self.channels = channels
        self.shape = shape
        self.reserves = circuit.signal(f"{name}_reserves")
        self.has_room = circuit.signal(f"{name}_has_room")
        self.rooms: list[Value] = []
        self.valid: Value = Const(0)
        self.word: Value = Cat()

    def carry(self, results: Results) -> None:
        self.valid = self._circuit.wire(f"{self.name}_valid", results.valid)
        self.word = self._circuit.wire(f"{self.name}_values", Cat(resized(each, self.shape) for each in results.values))

    def close(self) -> None:
        """Call this once all the readers are there."""
        with self._scope:
            self._circuit.connect(self.has_room, all_of(*self.rooms))


def is_left(circuit: RtlBuilder, name: str, start: int, most: int, *, adds: Value, uses: Value) -> Value:
    """Whether a count is above zero. `uses` may come late in its cycle, since it reaches no adder."""
    less_one = circuit.signal(f"{name}_less_one", signed((most - 1).bit_length() + 1), reset=start - 1)
    circuit.drive(less_one, less_one + Cat(1, ~adds).as_signed(), when=adds ^ uses)
    return ~less_one[-1]


def values_of(word: Value, shape: Shape) -> list[Value]:
    return [resized(word[start : start + shape.width], shape) for start in range(0, len(word), shape.width)]


def capacity_for(pixels: int) -> int:
    return 1 << (max(pixels, 2) - 1).bit_length()


class Buffer:
    """Keeps the `history` pixels that were taken last, and at least `slots` more that are yet to be `taken`.

    A read gives `width` channels. A word of memory holds a whole number of reads, and of the producer's writes.
    """

    def __init__(self, circuit: RtlBuilder, stream: Stream, width: int, history: int, slots: int) -> None:
        self._circuit = circuit
        self._stream = stream
        self._width = width
        self.capacity = capacity_for(history + slots)
        self.place_shape = Shape.cast(range(self.capacity))
        written = len(stream.word) // stream.shape.width
        per_word = lcm(written, width)
        self._parts = per_word // width
        self._words = stream.channels // per_word
        self.taken = circuit.signal(f"takes_{stream.name}")
        kept = f"{self.capacity:,} pixels of {stream.channels:,} x {stream.shape.width} bits"
        self._scope = circuit.scope(f"{stream.name}_buffer", f"The latest {kept}. A read takes {READ_CYCLES} cycles.")
        with self._scope:
            self._write, arrives = self._gather(per_word // written)
            slots = self.capacity - history
            freed = circuit.register("freed", self.taken, reset=0)
            room = is_left(circuit, "room", slots, slots, adds=freed, uses=stream.reserves)
            stream.rooms.append(circuit.wire(f"room_for_{stream.name}", room))
            waiting = is_left(circuit, "waiting", 0, slots, adds=arrives, uses=self.taken)
            self.has_pixel = circuit.wire(f"has_{stream.name}", waiting)

    def _gather(self, writes_per_word: int) -> tuple[Write, Value]:
        """The writes to memory, and the one of them that completes a pixel."""
        circuit = self._circuit
        stream = self._stream
        part = WrappingCounter(circuit, "written_part", writes_per_word, stream.valid)
        word = stream.word
        if writes_per_word > 1:
            earlier = circuit.signal("earlier_parts", len(word) * (writes_per_word - 1))
            circuit.drive(earlier, Cat(earlier[len(word) :], word), when=stream.valid)
            word = Cat(earlier, word)
        writes = circuit.wire("writes", all_of(stream.valid, part.is_last))
        place = WrappingCounter(circuit, "written_word", self._words, writes)
        arrives = circuit.wire("arrives", all_of(writes, place.is_last))
        head = self._pointer("head", arrives)
        return Write(writes, self._address(head, place.value), word), arrives

    def _pointer(self, name: str, moves: Value) -> Value:
        pointer = self._circuit.signal(name, self.place_shape, reset=0)
        return self._circuit.drive(pointer, pointer + 1, when=moves)

    def _address(self, place: Value, word: Value) -> Value:
        """The places are a power of two, so they wrap by themselves, and the words need not be."""
        place = resized(place, self.place_shape)
        return place if self._words == 1 else Cat(place, resized(word, Shape.cast(range(self._words))))

    def _read(self, place: Value, word: Value, part: Value) -> list[Value]:
        circuit = self._circuit
        write = self._write
        depth = self.capacity * self._words
        address = self._address(place, word)
        if depth > MOST_REGISTER_WORDS:
            read = circuit.ram("pixels", depth, Shape(len(write.value)), address, write)
        else:
            enables = [write.enable & (write.address == index) for index in range(depth)]
            held = [circuit.register(f"word{index}", write.value, when=each) for index, each in enumerate(enables)]
            circuit.memory_bits["activations"] += depth * len(write.value)
            read = mux_tree(held, circuit.register("read_address", address))
        whole = circuit.register("read_word", read)
        parts = values_of(whole, Shape(len(whole) // self._parts))
        chosen = mux_tree(parts, Delayed(circuit, "part", part)[READ_CYCLES])
        return values_of(circuit.wire(f"{self._stream.name}_read", chosen), self._stream.shape)

    def read_in_turn(self, moves: Value) -> tuple[list[Value], Value]:
        """The next channels, `READ_CYCLES` after each cycle that `moves`; and whether that cycle ends a pixel."""
        circuit = self._circuit
        with self._scope:
            part = WrappingCounter(circuit, "read_part", self._parts, moves)
            word = WrappingCounter(circuit, "read_place", self._words, all_of(moves, part.is_last))
            ends_pixel = all_of(moves, part.is_last, word.is_last)
            return self._read(self._pointer("tail", ends_pixel), word.value, part.value), ends_pixel

    def read_at(self, place: Value, index: Value) -> list[Value]:
        """The read numbered `index` of the pixel at `place`, one cycle more than `READ_CYCLES` later."""
        circuit = self._circuit
        with self._scope:
            word: Value = Const(0)
            part: Value = Const(0)
            reads = range(self._parts * self._words)
            if self._words > 1 and self._parts.bit_count() > 1:
                word = circuit.table("word_of_read", [each // self._parts for each in reads], index)
                part = circuit.table("part_of_read", [each % self._parts for each in reads], index)
            elif len(reads) > 1:
                part = circuit.register("read_index", index, range(len(reads)))
                word = part[(self._parts - 1).bit_length() :]
            return self._read(circuit.register("read_place", place, self.place_shape), word, part)
