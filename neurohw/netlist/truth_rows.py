"""Sets of rows of a truth table, held as integers with a bit for each row."""

from functools import cache

import numpy as np

from neurohw.netlist.values import Array


@cache
def columns(inputs: int) -> tuple[int, ...]:
    """For each input, the rows in which it is 1. Input `i` is bit `i` of the row number."""
    rows = np.arange(1 << inputs)
    return tuple(pack(rows >> index & 1) for index in range(inputs))


def pack(bits: Array) -> int:
    return int.from_bytes(np.packbits(np.asarray(bits, bool), bitorder="little").tobytes(), "little")


def unpack(rows: int, inputs: int) -> Array:
    octets = np.frombuffer(rows.to_bytes(-(-(1 << inputs) // 8), "little"), np.uint8)
    return np.unpackbits(octets, count=1 << inputs, bitorder="little").astype(bool)
