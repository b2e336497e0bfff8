"""The bit-exact simulator: what the hardware computes, at compiled speed."""

from contextlib import nullcontext
from copy import copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.integer.cells import Narrow
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.kernel import ROW_BYTES, execute
from neurohw.integer.program import clipping_cells, exact_type, lower, without_clipping
from neurohw.integer.rescale import Rescale
from neurohw.integer.whole_tables import with_whole_tables
from neurohw.netlist import Delay, MatMul
from neurohw.netlist.expand import expanded
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.sim.golden import probe
from neurohw.sim.pieces import run_in_pieces

_TERMS_PER_CALL = 1 << 24
"""Python gets control back after about this much work, for progress and for Ctrl-C."""
_CODES_PER_CALL = 1 << 20
_FEWEST_ROWS_AT_ONCE = 16
_QUIET_CALLS = 16
_CACHE_LINE = 64
_MOST_SHARED_PRODUCTS = 1 << 21
_PIECE_STEPS = (256, 1024)
_FEWEST_PIECES = 16


class BitExact:
    """Steps `runs` independent copies of an integer netlist, keeping their state between calls.

    The results equal `design.reference`. One compiled kernel serves every design, and works on up to 256
    samples at a time in the narrowest integer type that the design's ranges allow.
    """

    def __init__(self, design: IntegerNetlist, runs: int = 1, *, counts_saturation: bool = False) -> None:
        if runs < 1:
            raise InputError(f"{runs} runs cannot be simulated. Ask for one or more.")
        netlist = design.netlist
        self.design = design
        self.runs = runs
        self.saturated = dict.fromkeys(clipping_cells(netlist), 0) if counts_saturation else {}
        """If saturation is counted: for each net that can lose a value to it, the rows so far in which it has."""
        # NumPy beats the kernel on large products of two nets, each term of which it would have to spell out.
        shared = sum(cell.products for cell in netlist.cells if isinstance(cell, MatMul))
        watches_loops = not self.saturated.keys() <= netlist.drivers.keys()
        self._is_by_definition = shared > _MOST_SHARED_PRODUCTS and not netlist.has_state and not watches_loops
        if self._is_by_definition:
            return
        plain = expanded(with_whole_tables(netlist, design.ranges), keep=[Rescale])
        design = design if plain is netlist else design.replace(netlist=plain)
        netlist = plain
        self._lanes_are_steps = not netlist.has_state or (runs == 1 and not netlist.looped)
        is_scalar = runs == 1 and not self._lanes_are_steps
        self.dtype = np.dtype(np.int64) if is_scalar else exact_type(netlist.cells, design.ranges)
        self._lanes = 1 if is_scalar else ROW_BYTES // self.dtype.itemsize
        self._program = lower(design, self.dtype, lanes_are_steps=self._lanes_are_steps, watched=list(self.saturated))
        self._flat = aligned_zeros(self._program.rows * self._lanes, self.dtype)
        self._memory = self._flat if is_scalar else self._flat.reshape(-1, self._lanes)
        self._passes = np.zeros(len(self._program.banks) + 1, np.int64)
        self.reset()

    def reset(self) -> None:
        """Put every register back to its initial value."""
        if self._is_by_definition:
            return
        initial = [cell.initial.ravel() for cell in self.design.netlist.cells if isinstance(cell, Delay)]
        block = np.repeat(np.concatenate([np.zeros(0, np.int64), *initial]), self._lanes).astype(self.dtype)
        self._state = np.tile(block, (-(-self.runs // self._lanes), 1))

    def run(self, codes: ArrayLike) -> Array:
        """A row of output codes for each row of input codes.

        The rows of a design with state are time steps; several runs have the shape (run, step, column).
        """
        codes = self._checked(np.asarray(codes))
        if self._is_by_definition:
            self._expect_in_range(codes)
            return self._run_by_definition(codes)
        results = self._run_any_length(codes)
        outputs = len(self.design.outputs)
        for place, net in enumerate(self.saturated):
            losses = results[..., outputs + 2 * place :][..., :2]
            self.saturated[net] += int(losses.any(axis=-1).sum())
        return results[..., :outputs]

    def _run_by_definition(self, codes: Array) -> Array:
        netlist = self.design.netlist
        watched = [cell for cell in netlist.cells if isinstance(cell, Narrow) and cell.name in self.saturated]
        nets = {*netlist.outputs, *(cell.inputs[0] for cell in watched)}
        rows = codes.reshape(-1, codes.shape[-1])
        at_once = max(_CODES_PER_CALL // sum(map(netlist.size, nets)), _FEWEST_ROWS_AT_ONCE)
        results = []
        for part in np.split(rows, range(at_once, len(rows), at_once)):
            values = probe(netlist, part, list(nets), dtype=np.int64)
            results.append(np.hstack([values[net] for net in netlist.outputs]))
            for cell in watched:
                x = values[cell.inputs[0]]
                is_lost = without_clipping(cell, x.shape[1]).evaluate(x) != cell.evaluate(x)
                self.saturated[cell.name] += int(is_lost.any(axis=1).sum())
        return np.concatenate(results).reshape(*codes.shape[:-1], netlist.output_size)

    def _run_any_length(self, codes: Array) -> Array:
        steps = codes.reshape(-1, codes.shape[-1]) if codes.size else codes.ravel()
        if self._memory.ndim > 1 or len(steps) < _FEWEST_PIECES * _PIECE_STEPS[0]:
            return self._run(codes)
        # A single run of a loop would fill one lane of the kernel's vectors.
        length = int(np.clip(-(-len(steps) // self._side_by_side._lanes) - 1, *_PIECE_STEPS))
        first, self._state[0] = run_in_pieces(self._side_by_side._run_from, self._state[0], steps, length)
        return np.concatenate([first, self._run(steps[len(first) :])]).reshape(*codes.shape[:-1], -1)

    @cached_property
    def _side_by_side(self) -> "BitExact":
        return BitExact(self.design, _FEWEST_PIECES, counts_saturation=bool(self.saturated))

    def _run_from(self, states: Array, codes: Array) -> tuple[Array, Array]:
        """The results of a run from each of the `states`, and the states in which they end."""
        many = copy(self)
        runs, registers = states.shape
        blocks = np.resize(states, (-(-runs // self._lanes), self._lanes, registers))
        many.runs = runs
        many._state = blocks.swapaxes(1, 2).astype(self.dtype).reshape(len(blocks), -1)
        results = many._run(codes)
        ends = many._state.reshape(len(blocks), registers, -1).swapaxes(1, 2).reshape(-1, registers)
        return results, ends[:runs].astype(np.int64)

    def _run(self, codes: Array) -> Array:
        *leading, columns = codes.shape
        outputs = len(self._program.outputs)
        runs = 1 if self._lanes_are_steps else self.runs
        steps = int(np.prod(leading)) // runs
        codes = codes.reshape(runs, steps, columns)
        results = np.empty((runs, steps, outputs), np.int64)
        size = self._steps_per_call(runs * max(columns, 1))
        is_long = steps > _QUIET_CALLS * size
        with task("Simulating", steps) if is_long else nullcontext(lambda amount: None) as advance:
            for start in range(0, steps, size):
                part = slice(start, start + size)
                self._execute(np.require(codes[:, part], np.int64, ["C", "A", "W"]), results[:, part])
                advance(size)
        return results.reshape(*leading, outputs)

    def _checked(self, codes: Array) -> Array:
        columns = len(self.design.inputs)
        if codes.dtype.kind not in "biu" and codes.size:
            raise InputError(f"input codes are integers, not {codes.dtype}. Turn numbers into codes with `encode`.")
        if codes.ndim not in (1, 2, 3) or codes.shape[-1] != columns:
            raise InputError(
                f"the codes have the shape {codes.shape}, but the design takes rows of {columns}. "
                "Give one sample in each row."
            )
        given = len(codes) if codes.ndim == 3 else 1
        if self.design.netlist.has_state and given != self.runs:
            raise InputError(f"the simulator holds the state of {self.runs} runs, not {given}. Pass runs={given}.")
        return codes

    def _steps_per_call(self, codes_per_step: int) -> int:
        blocks = max(1, _TERMS_PER_CALL // (len(self._program.sources) + len(self._program.targets)))
        together = self._lanes if self._lanes_are_steps else 1
        return together * max(1, min(blocks // len(self._state), _CODES_PER_CALL // (codes_per_step * together)))

    def _execute(self, codes: Array, results: Array) -> None:
        if self._lanes_are_steps:
            codes = codes.swapaxes(0, 1)
            results = results.swapaxes(0, 1)
        filled = np.ascontiguousarray(results)
        program = tuple(self._program)
        if not execute(program, self._memory, self._flat, self._state, codes, filled, self._passes):
            self._expect_in_range(codes)
        if filled is not results:
            results[:] = filled

    def _expect_in_range(self, codes: Array) -> None:
        low, high = port_range(self.design.inputs)
        for *row, column in np.argwhere((codes < low) | (codes > high))[:1]:
            raise InputError(
                f"the input {self.design.inputs[column].name!r} takes codes from {low[column]} to {high[column]}, "
                f"not {codes[(*row, column)]}. Turn numbers into codes with `encode`, which saturates."
            )


def aligned_zeros(size: int, dtype: np.dtype) -> Array:
    spare = np.zeros(size + _CACHE_LINE, dtype)
    start = -spare.ctypes.data % _CACHE_LINE // dtype.itemsize
    return spare[start : start + size]
