"""The golden simulator: a netlist in discrete time, in float64."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurohw.errors import InputError
from neurohw.netlist import (
    Activation,
    Cell,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Mac,
    Netlist,
    Scale,
    Scan,
    pick_class,
)
from neurohw.netlist.finite import expect_finite
from neurohw.netlist.functions import FUNCTIONS
from neurohw.netlist.values import Array, dense, per_unit
from neurohw.progress import task
from neurohw.sim.pieces import run_in_pieces

_VALUES_PER_CHUNK = 1 << 18
_QUIET_VALUES = 1 << 26
_SHORTEST_PIECE = 256
_LONGEST_PIECE = 1024
_FEWEST_PIECES = 6
_INTEGER_KINDS = "narrow", "lookup", "threshold"
_MOST_DENSE_WEIGHTS = 1 << 16
"""Up to this size, a dense product with a few rows is quicker than a sparse one's checks."""

Observer = Callable[[Cell, Array], Array]
"""Sees each value as it is computed, with the shape (sample, unit), and returns the value to go on with."""
Watcher = Callable[[Cell, Array], None]
"""Sees the values afterwards, many steps at once. It may also see some that come of a guess at the state."""


class Simulator:
    """Steps `runs` independent copies of a netlist, keeping their state between calls.

    Only the cells on a feedback loop are evaluated one step at a time; all others take every step at once.
    With `dtype=np.int64` it is the exact definition of what an integer netlist computes.
    """

    def __init__(
        self,
        netlist: Netlist,
        runs: int = 1,
        *,
        dtype: DTypeLike = np.float64,
        observer: Observer | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        if netlist.is_analog:
            raise InputError("the netlist has analog cells, which have no steps. Simulate it in time instead.")
        self.netlist = netlist
        self.runs = runs
        self.dtype = dtype
        self._observer = observer
        self._watcher = watcher
        self.state = {
            cell.name: np.tile(cell.initial.ravel().astype(dtype), (runs, 1))
            for cell in netlist.cells
            if isinstance(cell, Delay)
        }

    def advance(self, rows: Array, nets: Sequence[str]) -> dict[str, Array]:
        """The values of `nets` for inputs of shape (step, run, column), each with the shape (step, run, unit)."""
        is_long_run = self.runs == 1 and len(rows) >= _FEWEST_PIECES * _SHORTEST_PIECE
        if is_long_run and self.netlist.looped and not self._observer:
            first = self._advance_in_pieces(np.asarray(rows[:, 0], self.dtype), nets)
            rest = self._advance_in_chunks(rows[len(first[nets[0]]) :], nets)
            return {net: np.concatenate([first[net], rest[net]]) for net in nets}
        return self._advance_in_chunks(rows, nets)

    def _advance_in_pieces(self, rows: Array, nets: Sequence[str]) -> dict[str, Array]:
        def unpacked(values: Array, names: Sequence[str]) -> dict[str, Array]:
            ends = np.cumsum([self.netlist.size(name) for name in names])
            return dict(zip(names, np.split(values, ends[:-1], axis=-1), strict=True))

        def advance(states: Array, pieces: Array) -> tuple[Array, Array]:
            many = Simulator(self.netlist, len(states), dtype=self.dtype, watcher=self._watcher)
            many.state = unpacked(states, list(self.state))
            values = many._advance_in_chunks(pieces.swapaxes(0, 1), nets)
            return np.dstack([values[net] for net in nets]).swapaxes(0, 1), np.hstack(list(many.state.values()))

        length = int(np.clip(len(rows) // 32, _SHORTEST_PIECE, _LONGEST_PIECE))
        results, state = run_in_pieces(advance, np.hstack(list(self.state.values()))[0], rows, length)
        self.state = unpacked(state[None], list(self.state))
        return unpacked(results[:, None], nets)

    def _advance_in_chunks(self, rows: Array, nets: Sequence[str]) -> dict[str, Array]:
        netlist = self.netlist
        widest = max(_working_size(cell, netlist) for cell in netlist.cells)
        total = sum(netlist.size(cell.name) for cell in netlist.cells)
        chunk = max(1, _VALUES_PER_CHUNK // (max(widest, total // 8) * max(self.runs, 1)))
        results = {net: np.empty((len(rows), self.runs, netlist.size(net)), self.dtype) for net in nets}
        is_long = len(rows) * self.runs * netlist.work > _QUIET_VALUES
        with task("Running the model", len(rows)) if is_long else nullcontext(lambda amount: None) as advance:
            for start in range(0, len(rows), chunk):
                part = np.asarray(rows[start : start + chunk], self.dtype)
                values = self._evaluate(part.reshape(len(part) * self.runs, part.shape[-1]))
                for net, result in results.items():
                    result[start : start + chunk] = values[net].reshape(len(part), self.runs, result.shape[-1])
                advance(len(part))
        return results

    def _evaluate(self, rows: Array) -> dict[str, Array]:
        columns = self.netlist.split_inputs(rows)
        values: dict[str, Array] = {}
        for group in self.netlist.groups:
            cell = group[0]
            if cell.name in self.netlist.looped:
                self._step_loop(group, values, len(rows))
            elif isinstance(cell, Input):
                values[cell.name] = self._compute(cell, [columns[cell.name]], len(rows))
            else:
                values[cell.name] = self._compute(cell, [values[net] for net in cell.inputs], len(rows))
        if self._watcher:
            for net, value in values.items():
                self._watcher(self.netlist.drivers[net], value)
        return values

    def _compute(self, cell: Cell, inputs: list[Array], count: int) -> Array:
        if isinstance(cell, Constant):
            value = np.broadcast_to(cell.values.ravel().astype(self.dtype), (count, cell.values.size))
        elif isinstance(cell, Delay):
            value = self._delay_all_steps(cell, *inputs)
        elif isinstance(cell, Scan):
            value = self.scan(cell, *inputs)
        elif isinstance(cell, Iterate):
            value = self._iterate(cell, *inputs)
        else:
            value = cell.evaluate(*inputs)
        return self._observer(cell, value) if self._observer else value

    def _delay_all_steps(self, cell: Delay, x: Array, enable: Array | None = None) -> Array:
        history = np.concatenate([self.state[cell.name], x]).reshape(-1, self.runs, x.shape[1])
        if enable is not None:
            steps = np.arange(1, len(history))[:, None, None]
            last_load = np.maximum.accumulate(steps * (enable.reshape(len(steps), self.runs, -1) > 0))
            history[1:] = np.take_along_axis(history, np.broadcast_to(last_load, history[1:].shape), axis=0)
        self.state[cell.name] = history[-1].copy()
        return history[:-1].reshape(x.shape)

    def _step_loop(self, group: Sequence[Cell], values: dict[str, Array], count: int) -> None:
        outside = {net for cell in group for net in cell.inputs if net in values}
        delays = [cell for cell in group if isinstance(cell, Delay)]
        steps = [(cell.name, cell.inputs, self._step_of(cell)) for cell in group if not isinstance(cell, Delay)]
        history: dict[str, list[Array]] = {cell.name: [] for cell in group}
        for start in range(0, count, self.runs):
            now = {net: values[net][start : start + self.runs] for net in outside}
            for cell in delays:
                held = self.state[cell.name]
                now[cell.name] = self._observer(cell, held) if self._observer else held
            for name, inputs, step in steps:
                now[name] = step(*[now[net] for net in inputs])
            for name, past in history.items():
                past.append(now[name])
            for cell in delays:
                following, *enable = [now[net] for net in cell.inputs]
                if enable:
                    following = np.where(enable[0] > 0, following, self.state[cell.name])
                self.state[cell.name] = following
        for name, past in history.items():
            values[name] = np.concatenate(past).astype(self.dtype, copy=False)

    def _step_of(self, cell: Cell) -> Callable[..., Array]:
        """The function that computes one step of a cell in a loop, where the time goes on calls and not on numbers."""
        if isinstance(cell, Iterate):
            return lambda *inputs: self._compute(cell, list(inputs), self.runs)
        step = _with_ready_parameters(cell, self.netlist.size(cell.name))
        observer = self._observer
        if observer is None:
            return step
        return lambda *inputs: observer(cell, step(*inputs))

    def _inside(self, cell: Iterate) -> "Simulator":
        return Simulator(cell.body, dtype=self.dtype, observer=self._observer, watcher=self._watcher)

    def _iterate(self, cell: Iterate, initial: Array, *fixed: Array) -> Array:
        body = self._inside(cell)
        result = np.concatenate([initial, np.zeros((len(initial), 1), self.dtype)], axis=1)
        running = np.arange(len(initial))
        for _ in range(cell.limit):
            values = body._evaluate(np.concatenate([result[running, :-1], *(x[running] for x in fixed)], axis=1))
            following, stop = (values[net] for net in cell.body.outputs)
            result[running, :-1] = following
            result[running, -1] = stop[:, 0] > 0
            running = running[stop[:, 0] <= 0]
            if not len(running):
                break
        return result

    def scan(self, cell: Scan, state: Array, sequence: Array, *fixed: Array) -> Array:
        """The outputs of a scan cell, with the shape (sample, unit)."""
        body = self._inside(cell)
        collected = []
        for step in np.split(sequence, cell.limit, axis=1):
            values = body._evaluate(np.concatenate([state, step, *fixed], axis=1))
            state = values[cell.body.outputs[0]]
            collected += [values[net] for net in cell.body.outputs[1:]]
        return np.concatenate([state, *collected], axis=1)


def _with_ready_parameters(cell: Cell, size: int) -> Callable[..., Array]:
    """The cell's `evaluate`, with the parameters of a small sum or a scaling laid out once."""
    if isinstance(cell, Mac) and cell.window is None and prod(cell.weights.shape) <= _MOST_DENSE_WEIGHTS:
        weights = np.ascontiguousarray(dense(cell.weights).T)
        bias = per_unit(cell.bias, size)
        return lambda x: x.dot(weights) + bias
    if isinstance(cell, Scale):
        gain = per_unit(cell.gain, size)
        offset = per_unit(cell.offset, size)
        return lambda x: x * gain + offset
    if isinstance(cell, Activation):
        function = FUNCTIONS[cell.function].apply
        arguments = cell.arguments
        return lambda x: function(x, *arguments)
    return cell.evaluate


def _working_size(cell: Cell, netlist: Netlist) -> int:
    """The most values that one sample needs inside the cell."""
    if isinstance(cell, Scan):
        return netlist.size(cell.name) + 4 * cell.body.work
    window = cell.window if isinstance(cell, Extremum) else None
    return max(netlist.size(cell.name), window.taps.size if window else 0)


def probe(netlist: Netlist, rows: ArrayLike, nets: Sequence[str], **options: Any) -> dict[str, Array]:
    """The values of any `nets`, for rows as `simulate` takes them. `options` go to `Simulator`."""
    if not isinstance(netlist, Netlist):
        raise InputError(
            f"a {type(netlist).__name__} is not a netlist. Simulate an integer netlist with BitExact, or give its "
            "`netlist` to see the nets inside."
        )
    if any(cell.kind in _INTEGER_KINDS for cell in netlist.cells):
        options.setdefault("dtype", np.int64)
    data = np.asarray(rows)
    if data.ndim not in (1, 2, 3) or data.shape[-1] != netlist.input_size:
        raise InputError(
            f"the data has the shape {data.shape}, but the netlist takes rows of {netlist.input_size} values. "
            "Give one sample in each row."
        )
    # Infinity has a meaning in floats, as in a mask before a softmax. NaN has none, and would pick a class unseen.
    if data.dtype.kind == "f" and np.isnan(data).any():
        expect_finite(data)
    if any(netlist.net_called(net) != net for net in nets):
        found = probe(netlist, data, list(map(netlist.net_called, nets)), **options)
        return {net: found[netlist.net_called(net)] for net in nets}
    for net in nets:
        if net not in netlist.drivers:
            raise InputError(f"no net is called {net!r}. Use one of {', '.join(netlist.drivers)}.")
    runs = data.reshape((1,) * (3 - data.ndim) + data.shape)
    if not netlist.has_state and options.get("observer") is None:
        # Samples that do not meet can be taken a few at a time, which keeps them in the processor's cache.
        runs = runs.reshape(1, len(runs) * runs.shape[1], runs.shape[2])
    if not all(runs.shape[:2]):
        return {net: np.zeros((*data.shape[:-1], netlist.size(net)), options.get("dtype", float)) for net in nets}
    values = Simulator(netlist, len(runs), **options).advance(runs.swapaxes(0, 1), nets)
    return {net: value.swapaxes(0, 1).reshape(*data.shape[:-1], value.shape[-1]) for net, value in values.items()}


def simulate(netlist: Netlist, rows: ArrayLike, **options: Any) -> Array:
    """An output row for each input row.

    The rows of a netlist with state are time steps. A three-dimensional array is a batch of such runs,
    with the shape (run, step, column).
    """
    values = probe(netlist, rows, netlist.outputs, **options)
    parts = [values[net] for net in netlist.outputs]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def classify(netlist: Netlist, rows: ArrayLike) -> Array:
    """The class label of each row."""
    if netlist.scores is None:
        raise InputError("the netlist is not a classifier. End it in a softmax or an arg max, or name its scores.")
    indices = pick_class(probe(netlist, rows, [netlist.scores])[netlist.scores])
    return np.asarray(netlist.classes)[indices] if netlist.classes else indices
