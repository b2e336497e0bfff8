"""The built-in simulator, a clock cycle at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.integer.simulate import aligned_zeros
from neurohw.netlist.values import Array
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.sim.bytecode import assemble
from neurohw.verify.sim.kernel import execute, run_cycles
from neurohw.verify.sim.lower import lower
from neurohw.verify.sim.words import WORD, WordOp

_STEPS_PER_CALL = 1 << 26
"""Python gets control back after about this many operations, for progress and for Ctrl-C."""
_LEAST_LANES = 16
"""Fewer lanes than this are hardly any faster."""
# The lanes in which every bit that has no value is 0, as an FPGA powers up, and 1. Chance would never give those.
ZEROS_LANE = -1
ONES_LANE = -2


def to_words(values: Array, width: int) -> Array:
    """Adds a last axis of words. Negative values become two's complement."""
    values = values.astype(object if width >= WORD else np.int64)
    words = [values >> start & (1 << min(WORD, width - start)) - 1 for start in range(0, width, WORD)]
    return np.stack([np.asarray(word, np.int64) for word in words], axis=-1)


def from_words(words: Array) -> Array:
    if words.shape[-1] == 1:
        return words[..., 0]
    return (words.astype(object) << np.arange(words.shape[-1]).astype(object) * WORD).sum(axis=-1)


class Machine:
    """`lanes` independent copies of a circuit, in two-state logic.

    Inputs start at zero. Registers and memories with no initial value, and every x, get random bits from `seed`,
    different in each lane, so that a design which relies on them is caught. Of three or more lanes, the last gets zeros
    and the one before it ones. Inputs take effect, an asynchronous reset included, for whole cycles. Only the outputs
    and the nets in `watch` can be read. Values are unsigned: int64 up to 63 bits, and Python integers beyond.
    """

    def __init__(
        self,
        circuit: FlatModule,
        lanes: int = 1,
        *,
        watch: Sequence[str] = (),
        seed: int = 0,
        inverts_noise: bool = False,
        tracked: str | None = None,
    ) -> None:
        if lanes < 1:
            raise InputError(f"{lanes} lanes cannot be simulated. Ask for one or more.")
        self.logic = lower(circuit, tuple(watch))
        self.lanes = lanes
        self._program = assemble(self.logic)
        scales = np.array([1, *[lanes] * 5, 1, 1])
        self.settle_code = self._program.settle * scales
        self.edge_code = self._program.edge * scales
        self.tracked = tracked
        words = len(self.logic.outputs[tracked]) if tracked else 0
        self.values = aligned_zeros((self._program.rows + 2 * words) * lanes, np.dtype(np.int64))
        self._grid = self.values.reshape(-1, lanes)
        ports = self.logic.outputs | self.logic.inputs
        self._rows = {name: np.array([self._program.row_of[node] for node in ports[name]], int) for name in ports}
        self.tables = self._power_up(np.random.default_rng(seed), inverts_noise)
        self.is_settled = False
        self.cycles = 0
        self.traced = np.zeros(0, np.int64)
        self.trace = np.zeros((0, 0, 0), np.int64)
        self._levels = self._grid[self._program.rows :].reshape(2, words, lanes)
        if tracked:
            # After every cycle each word is ANDed into one spare row, and ORed into another.
            code = np.zeros((2, words, 8), np.int64)
            code[..., 0] = [[WordOp.AND], [WordOp.OR]]
            code[..., 3] = self.output_rows(tracked)
            code[..., 1] = code[..., 2] = (self._program.rows + np.arange(2 * words).reshape(2, words)) * lanes
            self.settle_code = np.vstack([self.settle_code, *code])
            self._forget_levels()

    def _forget_levels(self) -> None:
        self._levels[0] = -1
        self._levels[1] = 0

    def levels_seen(self) -> Array:
        """The bits of each word of the net `tracked` that have been 0 in any lane, and those that have been 1."""
        return np.stack([~np.bitwise_and.reduce(self._levels[0], 1), np.bitwise_or.reduce(self._levels[1], 1)])

    def record(self, nets: Sequence[str], cycles: int, lane: int | None = None) -> Array:
        """A ring of the shape (cycle, lane, word) for the last `cycles` of some nets, in all lanes or one."""
        self.traced = self.rows_of(nets) + (lane or 0)
        self.trace = np.zeros((cycles, self.lanes if lane is None else 1, len(self.traced)), np.int64)
        return self.trace

    def _power_up(self, rng: np.random.Generator, inverts_noise: bool) -> Array:
        """Fill the rows, and return the contents of the ROMs."""
        logic = self.logic
        row_of = self._program.row_of
        grid = self._grid

        def noise(rows: int, lanes: int) -> Array:
            words = rng.integers(1 << WORD, size=(rows, lanes))
            if lanes > 2:
                words[:, ZEROS_LANE] = 0
                words[:, ONES_LANE] = -1
            return ~words if inverts_noise else words

        uncomputed = [number for number in row_of if logic.nodes[number].op >= WordOp.CONSTANT]
        nodes = [logic.nodes[number] for number in uncomputed]
        free_bits = np.array([(1 << node.width) - 1 if node.op == WordOp.SOURCE else 0 for node in nodes], np.int64)
        constants = np.array([node.mask for node in nodes], np.int64)
        rows = [row_of[number] for number in uncomputed]
        grid[rows] = noise(len(rows), self.lanes) & free_bits[:, None] | constants[:, None]
        for register in logic.registers:
            row = row_of[register.node]
            grid[row] = grid[row] & ~register.known | register.initial
        for name in logic.inputs:
            grid[self._rows[name]] = 0
        tables = [np.zeros(0, np.int64)]
        for memory, start in zip(logic.memories, self._program.start_of, strict=True):
            # One more word, of no set value, answers the addresses beyond the last.
            free_bits = ~np.append(memory.known, 0)[:, None] & (1 << memory.width) - 1
            contents = noise(len(free_bits), self.lanes if memory.writes else 1) & free_bits
            contents[:-1] |= memory.initial[:, None]
            if memory.writes:
                grid[start : start + len(contents)] = contents
            else:
                tables.append(contents.ravel())
        return np.concatenate(tables)

    @property
    def cycles_per_call(self) -> int:
        operations = len(self.settle_code) + len(self.edge_code) + 1
        return max(1, _STEPS_PER_CALL // (operations * max(self.lanes, _LEAST_LANES)))

    def input_rows(self, name: str) -> Array:
        """Where each word of an input starts in `values`."""
        if name not in self.logic.inputs or name == self.logic.clock:
            inputs = ", ".join(each for each in self.logic.inputs if each != self.logic.clock)
            raise InputError(f"{name!r} is not an input of {self.logic.name} that can be set. Use one of {inputs}.")
        return self._rows[name] * self.lanes

    def output_rows(self, name: str) -> Array:
        if name not in self._rows:
            raise InputError(f"{name!r} is not a port of {self.logic.name}. To read an inner net, list it in `watch`.")
        return self._rows[name] * self.lanes

    def rows_of(self, names: Sequence[str]) -> Array:
        return np.concatenate([np.zeros(0, int), *map(self.output_rows, names)])

    def _to_words(self, name: str, value: Any) -> Array:
        width = self.logic.widths[name]
        # NumPy would turn a list of very long integers into floats.
        value = np.asarray(value, None if isinstance(value, np.ndarray) else object)
        with np.errstate(invalid="ignore"):
            is_whole = value.dtype.kind in "biu" or np.all(value % 1 == 0)
        if not is_whole:
            raise InputError(f"{name} was given a value that is no whole number. Give it codes.")
        if value.size and not -(1 << width - 1) <= int(value.min()) <= int(value.max()) < 1 << width:
            raise InputError(f"{name} has {width} bits, too few for a value that it was given. Give a smaller one.")
        return to_words(value, width)

    def poke(self, name: str, value: Any) -> None:
        """Set an input to one integer, or to one for each lane."""
        rows = self.input_rows(name) // self.lanes
        self._grid[rows] = np.atleast_2d(self._to_words(name, value)).T
        self.is_settled = False

    def peek(self, name: str) -> Array:
        """The value in each lane."""
        rows = self.output_rows(name) // self.lanes
        self._settle()
        return from_words(self._grid[rows].T)

    def _settle(self) -> None:
        if not self.is_settled:
            execute(self.settle_code, self.values, self.tables, self.lanes)
            self.is_settled = True

    def tick(self, cycles: int = 1) -> None:
        """Rising clock edges, with the inputs held."""
        if cycles == 1 and not len(self.traced):
            self.cycles += 1
            self._settle()
            execute(self.edge_code, self.values, self.tables, self.lanes)
            self.is_settled = False
        else:
            self.play_words({}, [], cycles)

    def reset(self) -> None:
        """One cycle with `rst` high."""
        self.poke("rst", 1)
        self.tick()
        self.poke("rst", 0)
        if self.cycles == 1:
            self._forget_levels()  # Those of the random power-up state.

    def play(self, inputs: Mapping[str, Any], watch: Sequence[str]) -> dict[str, Array]:
        """Run a cycle for each entry of the `inputs`, which have the shape (cycle,) or (cycle, lane).

        Returns the values in `watch` just before each clock edge, with the shape (cycle, lane).
        """
        lengths = {len(value) for value in inputs.values()}
        if len(lengths) != 1:
            raise InputError("the inputs differ in length, or there are none. Give each a value for every cycle.")
        for name in inputs:
            self.input_rows(name)
        words = {name: self._to_words(name, value) for name, value in inputs.items()}
        by_lane = {name: part if part.ndim == 3 else part[:, None] for name, part in words.items()}
        seen = self.play_words(by_lane, watch, lengths.pop())
        return {name: from_words(part) for name, part in zip(watch, seen, strict=True)}

    def play_words(self, inputs: Mapping[str, Array], watch: Sequence[str], cycles: int) -> list[Array]:
        """`play` on arrays of the shape (cycle, lane, word)."""
        driven = np.concatenate([np.zeros(0, int), *map(self.input_rows, inputs)])
        watched = self.rows_of(watch)
        shape = cycles, self.lanes
        parts = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in inputs.values()]
        given = parts[0] if len(parts) == 1 else np.concatenate([np.zeros((*shape, 0), np.int64), *parts], axis=2)
        given = np.array(given, np.int64, order="C")
        seen = np.empty((*shape, len(watched)), np.int64)
        code = self.settle_code, self.edge_code, self.values, self.tables, self.lanes
        for start in range(0, cycles, self.cycles_per_call):
            part = slice(start, start + self.cycles_per_call)
            run_cycles(*code, driven, given[part], watched, seen[part], self.traced, self.trace, self.cycles + start)
        self.cycles += cycles
        self.is_settled = False
        ends = np.cumsum([len(self._rows[name]) for name in watch], dtype=int)
        return np.split(seen, ends, axis=2)[:-1]
