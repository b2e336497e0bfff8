"""What the float netlist does on sample data: each net's values, and how much an error in it matters."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from scipy import linalg

from neurohw.netlist import Activation, Add, Cell, Mac, Netlist, Reduce
from neurohw.netlist.values import Array, Shape
from neurohw.sim.golden import probe, simulate

_MOST_VALUES = 10_000_000
_MOST_FITTED_INPUTS = 4096
_LARGEST_VALUE = 1e120
"""Beyond this, the squares in a fit overflow."""
_POLE = 1e5
"""A reciprocal of this many times its usual size is taken for a division by zero."""
PROBE_NOISE = 0.02
"""The noise with which a net's sensitivity is measured, as a share of its spread."""
_PROBE_RUNS = 32
_PROBE_STEPS = 512
_FEWEST_ROWS = 64
_ROWS_FOR_EXTENTS = 256
_MOST_STEPS = 8000


Harm = Callable[[Array, Array], Array]
"""From the model's outputs and the same with errors, one squared error for each sample."""


def by_channel(reduce: Callable[..., Array], values: Array, shape: Shape) -> Array:
    """One value for each unit, equal within each channel of a net that has positions."""
    return np.repeat(reduce(values.reshape(shape[0], -1), axis=1), values.size // shape[0])


def _pole_sizes(netlist: Netlist, runs: Array) -> dict[str, float]:
    """For each reciprocal that may meet its pole, the size beyond which it has. A softmax's total never does."""
    cells = [cell for cell in netlist.cells if isinstance(cell, Activation) and cell.function == "reciprocal"]
    totals = {
        cell.name
        for cell in netlist.cells
        if isinstance(cell, Reduce) and netlist.drivers[cell.inputs[0]].kind == "softmax"
    }
    counted = [cell.name for cell in cells if cell.inputs[0] not in totals]
    if not counted or netlist.has_state:
        return {}
    with np.errstate(all="ignore"):
        values = probe(netlist, runs, counted)
    return {net: _POLE * np.median(np.abs(each).reshape(len(runs), -1).max(axis=1)) for net, each in values.items()}


class Calibration:
    """Samples of every net, those inside iterate cells too, and their sensitivities.

    `runs` has the shape (run, step, column). `weights` says how much each run counts, in a netlist with no state.
    """

    def __init__(
        self,
        netlist: Netlist,
        runs: Array,
        harm: Harm,
        rng: np.random.Generator,
        weights: Array | None = None,
    ) -> None:
        self._netlist = netlist
        self._harm = harm
        self._rng = rng
        count = max(_MOST_VALUES // (runs.shape[1] * netlist.work), 1 if netlist.has_state else _FEWEST_ROWS)
        self._pole_sizes = _pole_sizes(netlist, runs[:count])
        is_regular = self._is_regular(runs[: max(count, _ROWS_FOR_EXTENTS)])
        runs = runs[: len(is_regular)][is_regular]
        weights = None if weights is None else weights[: len(is_regular)][is_regular]
        runs, others = runs[:count], runs[count:_ROWS_FOR_EXTENTS]
        self.has_seen_overload = False
        """Whether the extents cover a loop that is driven as hard as the ports allow."""
        self._weights = None if weights is None or (weights == 1).all() else weights[: len(runs)]
        # Cells are told apart by identity, since an iterate's body has names of its own.
        seen: dict[int, list[Array]] = defaultdict(list)
        with np.errstate(all="ignore"):
            simulate(netlist, runs, watcher=lambda cell, value: seen[id(cell)].append(value))
        self._outer = {id(cell) for cell in netlist.cells}
        self._samples = {key: np.concatenate(parts) for key, parts in seen.items()}
        self._extents = {key: (each.min(axis=0), each.max(axis=0)) for key, each in self._samples.items()}
        for cell in netlist.cells:
            if not np.abs(self._extents[id(cell)]).max() < _LARGEST_VALUE:
                raise cell.fault(f"goes beyond ±{_LARGEST_VALUE:g} within the inputs' range. Narrow that range.")
        for key in self._samples.keys() - (set() if netlist.has_state else self._outer):
            # Nets with as many samples keep the same ones.
            count = len(self._samples[key])
            self._samples[key] = self._samples[key][np.random.default_rng(count).permutation(count)[:_MOST_STEPS]]
        if netlist.has_state:
            runs = np.resize(runs[:, :_PROBE_STEPS], (_PROBE_RUNS, *runs[:, :_PROBE_STEPS].shape[1:]))
        self._probe_runs = runs[: max(_PROBE_RUNS, len(runs) // 2)]
        self._clean = simulate(netlist, self._probe_runs)
        self._sensitivities: dict[int, Array] = {}
        self._spreads: dict[int, Array] = {}
        self.widen(others)

    def _is_regular(self, rows: Array) -> Array:
        """Which rows divide by more than next to nothing. A masked mean does not where all is masked.

        Their quotients are 0 times a huge number, which no format needs to hold.
        """
        is_regular = np.ones(len(rows), bool)
        if self._pole_sizes:
            with np.errstate(all="ignore"):
                values = probe(self._netlist, rows, list(self._pole_sizes))
            for net, size in self._pole_sizes.items():
                is_regular &= np.abs(values[net]).reshape(len(rows), -1).max(axis=1) <= size
        return is_regular

    def samples(self, cell: Cell) -> Array:
        return self._samples[id(cell)]

    def weights(self, cell: Cell) -> Array | None:
        """How much each of the cell's samples counts; None if all count alike."""
        return self._weights if id(cell) in self._outer else None

    def extent(self, cell: Cell) -> tuple[Array, Array]:
        """The least and the greatest value that each unit has been seen to take."""
        return self._extents[id(cell)]

    def widen(self, rows: Array) -> None:
        """Let the extents cover what these rows give, without fitting anything to them."""

        def record(cell: Cell, value: Array) -> None:
            low, high = self._extents[id(cell)]
            self._extents[id(cell)] = np.fmin(low, value.min(axis=0)), np.fmax(high, value.max(axis=0))

        rows = rows[self._is_regular(rows)] if rows.size else rows
        if rows.size:
            with np.errstate(all="ignore"):
                simulate(self._netlist, rows, watcher=record)

    def widen_to_box(self, low: Array, high: Array) -> None:
        """Cover the corners of the box of inputs that drive each sum furthest, which random points would never reach.

        They follow from the signs of a linear fit, and so are exact in the first layer.
        """
        netlist = self._netlist
        sums = [cell.name for cell in netlist.cells if isinstance(cell, Mac | Add | Reduce)]
        affordable = max(_MOST_VALUES // netlist.work, 64)
        signs = self._rng.choice([-1.0, 1.0], (min(max(4 * len(low), 1024), affordable), len(low)))
        corners = np.where(signs > 0, high, low)
        self.widen(corners)
        if not sums or len(low) > _MOST_FITTED_INPUTS:
            return
        with np.errstate(all="ignore"):
            values = probe(netlist, corners, sums)
        # The middle of a map stands for its channel.
        picks = [values[net].reshape(len(signs), netlist.shapes[net][0], -1) for net in sums]
        targets = np.nan_to_num(np.hstack([each[..., each.shape[2] * 4 // 9] for each in picks]), posinf=0, neginf=0)
        targets = targets[:, :: 1 + 2 * targets.shape[1] // affordable]
        signs -= signs.mean(axis=0)
        # Ridge regression, solved among the samples or among the inputs, whichever are fewer.
        if len(signs) < len(low):
            slopes = linalg.solve(signs @ signs.T + np.eye(len(signs)), targets, assume_a="pos").T @ signs
        else:
            slopes = linalg.solve(signs.T @ signs + np.eye(len(low)), signs.T @ targets, assume_a="pos").T
        self.widen(np.where(np.vstack([slopes > 0, slopes < 0]), high, low))

    def spread(self, cell: Cell, shape: Shape) -> Array:
        """Each unit's standard deviation; never zero."""
        if id(cell) not in self._spreads:
            samples = self.samples(cell)
            weights = self.weights(cell)
            squares = (samples - np.average(samples, axis=0, weights=weights)) ** 2
            spread = np.sqrt(by_channel(np.mean, np.average(squares, axis=0, weights=weights), shape))
            typical = np.median(spread[spread > 0]) if spread.any() else max(np.abs(samples).max(), 1e-3)
            self._spreads[id(cell)] = np.where(spread > 1e-9 * np.abs(samples).max(axis=0), spread, typical)
        return self._spreads[id(cell)]

    def sensitivity(self, cell: Cell, shape: Shape) -> Array:
        """The harm done per unit of error variance in each unit."""
        if id(cell) not in self._sensitivities:
            self._sensitivities[id(cell)] = self._probe(cell, shape)
        return self._sensitivities[id(cell)]

    def _probe(self, target: Cell, shape: Shape) -> Array:
        """Add noise to one channel in each run. Unlike a gradient, this sees through gates and loops."""
        spread = self.spread(target, shape)
        runs = len(self._probe_runs)
        most_groups = runs if self._netlist.has_state else max(1, runs // 16)
        groups = min(shape[0], most_groups) if id(target) in self._outer else 1
        group_of_unit = np.arange(len(spread)) // (len(spread) // shape[0]) % groups
        rows_done = 0

        def disturb(cell: Cell, value: Array) -> Array:
            nonlocal rows_done
            if cell is not target:
                return value
            group_of_row = (rows_done + np.arange(len(value))) % runs % groups
            rows_done += len(value)
            noise = self._rng.uniform(-(3**0.5), 3**0.5, value.shape) * (group_of_row[:, None] == group_of_unit)
            return value + PROBE_NOISE * spread * noise

        harm = self._harm(self._clean, simulate(self._netlist, self._probe_runs, observer=disturb)).mean(axis=1)
        group_of_run = np.arange(runs) % groups
        by_group = np.bincount(group_of_run, harm) / np.bincount(group_of_run) / np.bincount(group_of_unit)
        relative = np.nan_to_num(by_group[group_of_unit], nan=1e30, posinf=1e30) / PROBE_NOISE**2
        # A unit that happened to do no harm may still do some on other data.
        return (relative + 0.05 * relative.mean() + 1e-4 / len(spread)) / spread**2
