"""Values that hold for the length of a pass, in tables that spend no logic on the entries that do not matter."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import cache
from typing import Any, Self, TypeVar

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.hdl.folded.microprogram import address_bits
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, first_of, shape_of
from neurohw.netlist.values import Array

Key = TypeVar("Key", bound=Hashable)
_LUT_INPUTS = 4
_FEWEST_BLOCK_WORDS = 256
_MOST_TAIL_WORDS = 96


class PassSettings:
    """Tables with an entry for each pass, read by the program counter. `None` marks an entry that does not matter.

    If passes `overlap`, each stage of the pipeline must read the settings `at` its own time.
    """

    def __init__(self, circuit: RtlBuilder, counter: Value, *, overlap: bool = False) -> None:
        self.circuit = circuit
        self._counters = Delayed(circuit, "pass_counter", counter)
        self._overlap = overlap
        self._time = 0
        self._scope = circuit.scope("settings", "What each pass sets, in tables that the pass counter reads.")
        self._made: dict[tuple[int, tuple[int | None, ...]], dict[str, Value]] = {}
        """Equal tables are built once, and have a wire for each further name."""

    def at(self, time: int) -> Self:
        """The settings for a stage that sees each tap so many cycles later than this one does."""
        later = copy(self)
        later._time += time
        return later

    @property
    def delay(self) -> int:
        """By how many cycles this stage's copy of the program counter is behind. A table takes one more."""
        return max(self._time - 1, 0) if self._overlap else 0

    @property
    def counter(self) -> Value:
        return self._counters[self.delay]

    def value(self, name: str, entries: Sequence[int | None]) -> Value:
        key = self.delay, tuple(None if entry is None else int(entry) for entry in entries)
        by_name = self._made.setdefault(key, {})
        if name not in by_name:
            with self._scope:
                same = next(iter(by_name.values()), None)
                if same is None:
                    by_name[name] = sparse_table(self.circuit, name, key[1], lambda: self.counter)
                else:
                    by_name[name] = same if isinstance(same, Const) else self.circuit.wire(name, same)
        return by_name[name]

    def choice(self, name: str, keys: Sequence[Key | None], make: Callable[[Key], Any]) -> Value:
        """`make(key)` for the key of the pass that is running. Only keys that occur cost any logic."""
        used = list(dict.fromkeys(key for key in keys if key is not None))
        if not used:
            return Const(0)
        cases = [
            (self.value(f"{name}_{place}", [None if each is None else each == key for each in keys]), make(key))
            for place, key in enumerate(used[1:])
        ]
        return first_of(*cases, otherwise=make(used[0]))


def rom(circuit: RtlBuilder, name: str, values: Array, address: Value) -> Value:
    """`values[address]`, `BLOCK_ROM_LATENCY` cycles later.

    A few words beyond a power of two would take a whole further row of blocks, so they are made of logic.
    """
    head_bits = len(values).bit_length() - 1
    head, tail = np.split(values, [1 << head_bits])
    if len(head) < _FEWEST_BLOCK_WORDS or not 0 < len(tail) <= min(len(head) // 6, _MOST_TAIL_WORDS):
        return circuit.table(name, values.tolist(), address, latency=BLOCK_ROM_LATENCY)
    in_block = circuit.table(name, head.tolist(), address[:head_bits], latency=BLOCK_ROM_LATENCY)
    late = Delayed(circuit, f"{name}_row", Cat(address[: address_bits(len(tail))], address[head_bits]))
    in_logic = sparse_table(circuit, f"{name}_tail", tail.tolist(), lambda: late[BLOCK_ROM_LATENCY - 1][:-1])
    chosen = Mux(late[BLOCK_ROM_LATENCY][-1], in_logic, in_block)
    return circuit.wire(f"{name}_entry", chosen, shape_of(values.min(), values.max()))


def sparse_table(
    circuit: RtlBuilder,
    name: str,
    entries: Sequence[int | None],
    address: Callable[[], Value],
    shape: Shape | None = None,
) -> Value:
    """`entries[address]`, a cycle later. An entry of `None` becomes whatever takes the least logic."""
    given = [entry for entry in entries if entry is not None] or [0]
    shape = shape or shape_of(min(given), max(given))
    if len(set(given)) == 1:
        return Const(given[0], shape)
    values, luts = _completed(tuple(entries), shape.width)
    counted = circuit.logic["table"]
    table = circuit.table(name, values, address(), shape)
    circuit.logic["table"] = counted + luts
    return table


@cache
def _completed(entries: tuple[int | None, ...], width: int) -> tuple[list[int], int]:
    """The table with a value in every entry, and about how many LUTs it takes."""
    inputs = address_bits(len(entries))
    places = [(place, entry) for place, entry in enumerate(entries) if entry is not None]
    cares = sum(1 << place for place, _ in places)
    columns = [sum((entry >> bit & 1) << place for place, entry in places) for bit in range(width)]
    columns = [_simplest(cares, column, inputs) for column in columns]
    values = [sum((column >> place & 1) << bit for bit, column in enumerate(columns)) for place in range(1 << inputs)]
    luts = set[tuple[int, int]]()
    for column in columns:
        _collect_luts(column, inputs, luts)
    return values, len(luts)


def _halves(function: int, inputs: int) -> tuple[int, int]:
    """A truth table, with a bit for each address, where its highest input is 0 and where it is 1."""
    half = 1 << inputs - 1
    return function & (1 << half) - 1, function >> half


def _simplest(cares: int, function: int, inputs: int) -> int:
    """A truth table that agrees with `function` at the addresses in `cares`, and ignores each input where it can."""
    if not function:
        return 0
    if function == cares:
        return (1 << (1 << inputs)) - 1
    cares_low, cares_high = _halves(cares, inputs)
    low, high = _halves(function, inputs)
    if (low ^ high) & cares_low & cares_high:
        low = _simplest(cares_low, low, inputs - 1)
        high = _simplest(cares_high, high, inputs - 1)
    else:
        low = high = _simplest(cares_low | cares_high, low | high, inputs - 1)
    return low | high << (1 << inputs - 1)


def _support(function: int, inputs: int) -> int:
    """The number of inputs on which a truth table depends."""
    everywhere = (1 << (1 << inputs)) - 1
    count = 0
    for place in range(inputs):
        where_clear = everywhere // ((1 << (1 << place)) + 1)
        count += bool((function ^ function >> (1 << place)) & where_clear)
    return count


def _collect_luts(function: int, inputs: int, luts: set[tuple[int, int]]) -> None:
    """Add the LUTs of a Shannon expansion: one for each part of few inputs, and one to choose between two parts."""
    support = _support(function, inputs)
    if not support:
        return
    low, high = _halves(function, inputs)
    if low == high:
        _collect_luts(low, inputs - 1, luts)
        return
    luts.add((function, inputs))
    for part in (low, high) if support > _LUT_INPUTS else ():
        if _support(part, inputs - 1) > 2:
            _collect_luts(part, inputs - 1, luts)
