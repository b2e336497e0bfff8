"""The places in a model whose weights can lie on a crossbar: dense layers and convolutions, inside loops too."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.netlist import Cell, Distance, Gate, Iterate, Mac, MatMul, Netlist, Product, Reduce
from neurohw.netlist.values import Array, Shape
from neurohw.sim.golden import probe

MAX_WEIGHTS = 1 << 21
_MOST_ROWS = 10_000
_MOST_VALUES_COMPUTED = 1 << 26
_LEAST_ROWS = 16
_LANES = 64
_MOST_VALUES_AT_ONCE = 1 << 24

Path = tuple[str, ...]
"""The names of the loops that hold a cell, and then its own."""


@dataclass(frozen=True, eq=False)
class Site:
    """A cell of the model, which runs `passes` times for each sample.

    A convolution's kernels are stored once and read at each position. Each of its groups has rows of its own.
    """

    path: Path
    cell: Any
    passes: int
    size: int

    @property
    def name(self) -> str:
        return "/".join(self.path)

    @property
    def groups(self) -> int:
        return self.cell.window.groups if self.cell.window else 1

    @property
    def rows_per_channel(self) -> int:
        return math.prod(self.cell.window.kernel) if self.cell.window else 1

    @property
    def readings(self) -> int:
        """How often its arrays are read for one sample."""
        return self.passes * self.size // self.cell.weights.shape[0]

    @property
    def is_mapped(self) -> bool:
        return isinstance(self.cell, Mac) and not self.cell.only_adds

    @property
    def products(self) -> int:
        """Those by weights and those of two values, in one sample."""
        cell = self.cell
        if isinstance(cell, Mac):
            is_plain_sum = cell.only_adds and abs(cell.weights).max() == 1
            return 0 if is_plain_sum else self.passes * cell.products
        if isinstance(cell, MatMul):
            return self.passes * cell.products
        if isinstance(cell, Reduce):
            return self.passes * self.size * cell.fan_in if cell.mean else 0
        if isinstance(cell, Gate):
            return self.passes * int((cell.weights != 0).sum())
        if isinstance(cell, Distance):
            return self.passes * math.prod(cell.centres.shape)
        return self.passes * self.size if isinstance(cell, Product) else 0


def _sites(netlist: Netlist, loops: Path = (), passes: int = 1) -> Iterator[Site]:
    for cell in netlist.pruned().order:
        if isinstance(cell, Iterate):
            yield from _sites(cell.body, (*loops, cell.name), passes * cell.limit)
        else:
            yield Site((*loops, cell.name), cell, passes, netlist.size(cell.name))


def digital_sites(netlist: Netlist) -> list[Site]:
    """The cells that multiply and stay digital, with the busiest first."""
    others = [site for site in _sites(netlist) if site.products and not site.is_mapped]
    return sorted(others, key=lambda site: -site.products)


def described(site: Site) -> str:
    natures: dict[type, str] = {
        Mac: "an average",
        Reduce: "an average",
        MatMul: "a product of two matrices",
        Gate: "threshold gates",
        Distance: "distances",
        Product: "products of two values",
    }
    return f"{site.name!r} ({natures[type(site.cell)]})"


def find_layers(netlist: Netlist) -> list[Site]:
    if netlist.is_analog:
        raise InputError("the model is already an analog circuit. Give a trained network, such as an ONNX file.")
    layers = [site for site in _sites(netlist) if site.is_mapped]
    if not layers:
        others = ", ".join(map(described, digital_sites(netlist)[:4]))
        remedy = f"Only those can be mapped, not {others}." if others else "Give a trained network."
        raise InputError(f"the model has no dense layer or convolution. {remedy}")
    weights = {site.name: math.prod(site.cell.weights.shape) for site in layers}
    if sum(weights.values()) > MAX_WEIGHTS:
        largest = max(weights, key=weights.__getitem__)
        raise InputError(
            f"the layers have {sum(weights.values()):,} weights, most of all {largest!r}; "
            f"the limit is {MAX_WEIGHTS:,}. Use a smaller model."
        )
    return layers


def with_cells(netlist: Netlist, cells: Mapping[Path, Cell]) -> Netlist:
    """The netlist with other cells at these paths."""

    def changed(cell: Cell) -> Cell:
        inside = {path[1:]: new for path, new in cells.items() if len(path) > 1 and path[0] == cell.name}
        if isinstance(cell, Iterate) and inside:
            return cell.replace(body=with_cells(cell.body, inside))
        return cells.get((cell.name,), cell)

    return netlist.replace(cells=[changed(cell) for cell in netlist.cells])


class _StandIn(Cell):
    """Takes a MAC's place in the golden simulator."""

    mac: Any
    compute: Any

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.mac.output_shape(*shapes)

    def evaluate(self, *values: Array) -> Array:
        return self.compute(values[0])


# Set afterwards, so that it is not among the kinds that a file can hold.
_StandIn.kind = "stand-in"


def with_functions(netlist: Netlist, functions: Mapping[Site, Any]) -> Netlist:
    """The netlist for `simulate`, in which a function of its input computes each of these layers."""
    return with_cells(
        netlist,
        {
            site.path: _StandIn(name=site.cell.name, inputs=site.cell.inputs, mac=site.cell, compute=compute)
            for site, compute in functions.items()
        },
    )


class _Recorder:
    """Computes a layer exactly, and keeps a random `share` of its readings' inputs."""

    def __init__(self, cell: Mac, share: float) -> None:
        self.cell = cell
        self.share = share
        self.random = np.random.default_rng(0)
        self.kept: list[Array] = []

    def __call__(self, x: Array) -> Array:
        window = self.cell.window
        is_kept = self.random.random((len(x), math.prod(window.positions) if window else 1)) < self.share
        is_kept[0, 0] |= not self.kept
        samples, positions = np.nonzero(is_kept)
        if window is None:
            self.kept.append(x[samples])
        else:
            taps = window.taps.swapaxes(0, 1)[positions].reshape(len(positions), window.groups * window.fan_in)
            self.kept.append(np.where(taps < 0, self.cell.padding, x[samples[:, None], taps]).astype(np.float32))
        return self.cell.evaluate(x)


def samples_at_once(netlist: Netlist) -> int:
    """Enough to fill the vector instructions of a layer's sums, or fewer if their values would fill the memory."""
    return int(np.clip(_MOST_VALUES_AT_ONCE // netlist.work, 1, _LANES))


def layer_inputs(netlist: Netlist, rows: Array) -> dict[str, Array]:
    """What lies on each layer's rows in some of its readings, with the shape (reading, row)."""
    most = int(np.clip(_MOST_VALUES_COMPUTED // netlist.work, _LEAST_ROWS, _MOST_ROWS))
    if len(rows) > most:
        # A random choice, since a fixed stride can fall in step with the order of the classes.
        chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:most])
        rows = rows[:most] if netlist.has_state else rows[chosen]
    count = math.prod(rows.shape[:-1])
    recorders = {site: _Recorder(site.cell, _MOST_ROWS / (count * site.readings)) for site in find_layers(netlist)}
    recording = with_functions(netlist, recorders).pruned()
    probe(recording, rows, recording.outputs)
    return {site.name: np.concatenate(recorder.kept) for site, recorder in recorders.items()}
