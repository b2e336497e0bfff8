"""Filling a core's writable memories from a stream of bytes: the parameter image.

An image holds the words of each memory in turn, highest byte first, then zeros up to a multiple of four bytes, then a
CRC-32, lowest byte first. That is the usual reflected one (polynomial 0xEDB88320), but its register starts as the
identity of the core's structure and is not inverted at the end. So the register ends at zero on the whole image, and
the image of another structure fails like a damaged one.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Signal, Value

from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, RtlBuilder, Write, resized
from neurohw.netlist.values import Array

CRC_BYTES = 4
VERDICT_CYCLES = 2
"""From the last byte of a right image to `loaded`."""
_ALL_ONES = (1 << 32) - 1


def image_crc(data: bytes, identity: int) -> int:
    """The CRC register after `data`. It is zero after a whole image."""
    return zlib.crc32(data, identity ^ _ALL_ONES) ^ _ALL_ONES


def bits_of(values: Array, width: int) -> Array:
    """The two's complement bits of each value along a new last axis, from the lowest."""
    return (values[..., None] >> np.arange(width) & 1).astype(np.uint8)


class ImagePort(NamedTuple):
    """A `byte` is taken in each cycle in which `valid` is high. After `restart`, the next one is an image's first."""

    restart: Value
    valid: Value
    byte: Value


class SpareWords(NamedTuple):
    """The words of a single-port memory after those of the image, up to `end`, which the core writes once loaded.

    While `enable` is high, the memory's address is that of a write, whose `value` comes a cycle later.
    """

    end: int
    enable: Value
    value: Value


class _Section(NamedTuple):
    """The part of the image for one memory. `bits` gives a row of them for each word, from the lowest."""

    name: str
    depth: int
    width: int
    bits: Callable[[], Array]
    write: Write
    is_single_port: bool

    @property
    def word_bytes(self) -> int:
        return -(-self.width // 8)


class Loader:
    """Makes the memories that an image fills. `close` then builds the logic that does so, and that drives `loaded`.

    None of that logic obeys the reset. With `has_spram`, weights go into single-port RAM.
    """

    def __init__(self, circuit: RtlBuilder, port: ImagePort, identity: int, *, has_spram: bool = False) -> None:
        self._circuit = circuit
        self._port = port
        self._sections: list[_Section] = []
        self._identity = identity
        self.has_spram = has_spram
        self.loaded = circuit.signal("image_loaded")

    def latency(self, *, is_single_port: bool) -> int:
        """The cycles from an address to its word."""
        return BLOCK_ROM_LATENCY + is_single_port

    def memory(
        self,
        name: str,
        depth: int,
        shape: Shape,
        bits: Callable[[], Array],
        address: Value,
        *,
        is_single_port: bool = False,
        spare: SpareWords | None = None,
    ) -> Value:
        """The word at `address`, `latency` cycles later. `bits` is called only to make the image."""
        circuit = self._circuit
        words = depth if spare is None else spare.end
        places = Shape.cast(range(max(words, 2)))
        address = resized(address, places)
        write = Write(
            circuit.signal(f"{name}_load"),
            circuit.signal(f"{name}_load_address", places),
            circuit.signal(f"{name}_load_word", shape),
        )
        self._sections.append(_Section(name, depth, shape.width, bits, write, is_single_port))
        if is_single_port:
            address = circuit.register(f"{name}_address", Mux(write.enable, write.address, address))
            if spare is None:
                write = Write(circuit.register(f"{name}_writes", write.enable), address, write.value)
            else:
                writes = circuit.register(f"{name}_writes", write.enable | spare.enable)
                write = Write(writes, address, Mux(self.loaded, resized(spare.value, shape), write.value))
        activations = circuit.memory_bits["activations"]
        read = circuit.ram(name, words, shape, address, write, huge=is_single_port)
        circuit.memory_bits["activations"] = activations
        circuit.memory_bits[name] += depth * shape.width
        return circuit.register(name, read)

    def table(self, name: str, values: Array, shape: Shape, address: Value) -> Value:
        return self.memory(name, len(values), shape, lambda: bits_of(values, shape.width), address)

    @property
    def _payload_bytes(self) -> int:
        return sum(each.depth * each.word_bytes for each in self._sections)

    @property
    def image_bytes(self) -> int:
        return self._payload_bytes + -self._payload_bytes % CRC_BYTES + CRC_BYTES

    def image(self, identity: int) -> bytes:
        words = [np.packbits(each.bits(), axis=1, bitorder="little")[:, ::-1] for each in self._sections]
        payload = b"".join(each.tobytes() for each in words).ljust(self.image_bytes - CRC_BYTES, b"\0")
        return payload + image_crc(payload, identity).to_bytes(CRC_BYTES, "little")

    def close(self) -> None:
        contents = ", ".join(f"{each.name} ({each.depth} x {each.width} bits)" for each in self._sections)
        comment = (
            f"Fills memories from an image of {self.image_bytes} bytes, one a cycle: {contents or 'none'}, then a "
            f"CRC-32. Its verdict follows the last byte by {VERDICT_CYCLES} cycles. The reset leaves it alone."
        )
        with self._circuit.scope("loader", comment):
            is_complete = self._distribute()
            is_sound = self._checksum() == 0
            self._circuit.drive(self.loaded, is_complete & is_sound & ~self._port.restart)

    def _distribute(self) -> Value:
        """Write each word as its last byte comes. Returns whether just as many bytes have come as an image has."""
        circuit = self._circuit
        restart, valid, byte = self._port
        sizes = [(each.depth, each.word_bytes) for each in self._sections]
        sizes.append((self.image_bytes - self._payload_bytes, 1))
        circuit.note("One-hot: a bit for each memory, one for the checksum, and one for the end of the image.")
        section = circuit.signal("section", len(sizes) + 1)
        part = circuit.signal("byte_in_word", range(max(2, *(count for _, count in sizes))))
        index = circuit.signal("word_index", range(max(depth for depth, _ in sizes)))
        at_last_byte = [section[place] & (part == count - 1) for place, (_, count) in enumerate(sizes)]
        at_last_word = [section[place] & (index == depth - 1) for place, (depth, _) in enumerate(sizes)]
        ends_word = circuit.wire("ends_word", valid & Cat(at_last_byte).any())
        ends_section = circuit.wire("ends_section", ends_word & Cat(at_last_word).any())
        circuit.drive(part, Mux(restart | ends_word, 0, part + 1), when=restart | valid)
        circuit.drive(index, Mux(restart | ends_section, 0, index + 1), when=restart | ends_word)
        moves_on = restart | ends_section | (valid & section[-1])
        circuit.drive(section, Mux(restart, 1, section.shift_left(1)), when=moves_on)

        # A single-port memory is written a cycle later, when the last byte has been shifted in too.
        held_bits = max((each.width - (0 if each.is_single_port else 8) for each in self._sections), default=0)
        held: Value = Const(0, 0)
        if held_bits > 0:
            held = circuit.signal("earlier_bytes", held_bits)
            assert isinstance(held, Signal)
            circuit.drive(held, Cat(byte, held), when=valid)
        for each, is_due in zip(self._sections, at_last_byte, strict=False):
            circuit.connect(each.write.enable, valid & is_due)
            circuit.connect(each.write.address, index)
            circuit.connect(each.write.value, held if each.is_single_port else Cat(byte, held))
        return section[-1]

    def _checksum(self) -> Value:
        circuit = self._circuit
        restart, valid, byte = self._port
        crc = circuit.signal("crc", 32)
        mixed = circuit.wire("crc_mixed", crc[:8] ^ byte)
        # The CRC is linear, so each bit of the mixed byte adds a constant of its own.
        added = [image_crc(bytes([1 << bit]), 0) for bit in range(8)]
        terms = [[mixed[bit] for bit in range(8) if added[bit] >> place & 1] for place in range(32)]
        following = Cat(Cat(own).xor() for own in terms) ^ crc.shift_right(8)
        return circuit.drive(crc, Mux(restart, self._identity, following), when=restart | valid)
