"""Lowering a float netlist to integer cells whose kinds and sizes depend only on its shape, never on its values.

Each net between two layers has one scale, and the codes of the formats. A layer's weights, biases and shifts lead from
the scale of its input to that of its output, and all of those are loaded. So every model is free to choose its scales.
"""

from collections.abc import Sequence
from math import lcm
from typing import Any

import numpy as np

from neurohw.fixed.lowering.circuit import IntegerBuilder
from neurohw.fixed.reloadable.extents import Extents
from neurohw.fixed.reloadable.grid import Grid, OnGrid
from neurohw.integer.cells import Exponentials, Lookup, Narrow
from neurohw.integer.loadable import LoadableFormats
from neurohw.integer.ranges import Range
from neurohw.netlist import (
    Activation,
    Add,
    ArgMax,
    Cell,
    Constant,
    Delay,
    Extremum,
    Input,
    Join,
    Mac,
    MatMul,
    Net,
    Product,
    Reduce,
    Rounding,
    Scale,
    Scan,
    Select,
    Softmax,
)
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.values import Array, Shape, dense, per_unit, run_length

_TINY = 1e-30
_CURVE_POINTS = 4096
_LEAST_LEVELLING = 4
"""A shift of fewer bits is not worth its pass."""


def _one(value: float) -> Array:
    return np.array([value])


def _is_clamp(cell: Cell) -> bool:
    return isinstance(cell, Activation) and cell.function in ("relu", "clip")


def _runs_of(values: Array) -> int:
    """The fewest runs of equal length within each of which the rows are equal."""
    return len(values) // run_length(values)


class Lowering:
    """Fills `values` for the netlist of `extents`, whose inputs must be there already.

    Each grid reaches `headroom` times as far as the samples. A net in `targets` is to end on that grid.
    """

    def __init__(self, extents: Extents, formats: LoadableFormats, headroom: float, circuit: IntegerBuilder) -> None:
        self.netlist = extents.netlist
        self.extents = extents
        self.formats = formats
        self.headroom = headroom
        self.circuit = circuit
        self.values: dict[str, OnGrid] = {}
        self.targets: dict[str, Grid] = {}
        self._readers = readers_of(self.netlist.cells)
        # The codes of a factor must stand for multiples of its scale.
        self._is_symmetric = any(isinstance(cell, Product | MatMul | Scan) for cell in self.netlist.cells)

    def lower_cells(self) -> None:
        delays = [cell for cell in self.netlist.cells if isinstance(cell, Delay)]
        for cell in delays:
            if len(cell.inputs) > 1:
                raise cell.fault("has an enable, which --reloadable does not cover. Build without it.")
            grid = self.targets.setdefault(
                cell.inputs[0], self._grid_for(*self.extents.span(cell.name, cell.inputs[0]))
            )
            initial = self._codes(cell.initial, grid)
            net = self.circuit.add(Delay, name=cell.name, codes=self._limits(grid, initial.size), initial=initial)
            self.values[cell.name] = OnGrid(net, grid)
        for other in self.netlist.order:
            if not isinstance(other, Input | Delay):
                self.values[other.name] = self._lowered(other, [self.values[net] for net in other.inputs])
        for cell in delays:
            held = self.values[cell.name]
            self.circuit.builder.feed(held.net, self.onto(self.values[cell.inputs[0]], held.grid, cell.name).net)

    def _limits(self, grid: Grid, size: int) -> Range:
        assert grid.low is not None and grid.high is not None
        return Range(per_unit(grid.low, size), per_unit(grid.high, size))

    def _codes(self, values: Array, grid: Grid) -> Array:
        return grid.code_of(values.ravel()).reshape(values.shape)

    def _value_grid(self, scale: Array, offset: Array | float = 0.0) -> Grid:
        """One with all the codes of a value."""
        least, most = self.formats.codes
        return Grid(scale, np.atleast_1d(offset), _one(least), _one(most))

    def _grid_for(self, low: float, high: float, *, from_zero: bool = False) -> Grid:
        """One that is symmetric about zero, or whose least code stands for zero."""
        least, most = self.formats.codes
        reach = max(-low, high, _TINY) * self.headroom
        scale = reach / (most - least if from_zero else most)
        return self._value_grid(_one(scale), -least * scale if from_zero else 0.0)

    def _only_reader(self, net: str) -> Cell | None:
        readers = self._readers[net]
        return readers[0] if len(readers) == 1 and net not in self.netlist.outputs else None

    def _span_that_matters(self, net: str) -> tuple[float, float]:
        """Beyond where its only reader levels out, a net may saturate."""
        low, high = self.extents.span(net)
        reader = self._only_reader(net)
        if not isinstance(reader, Activation):
            return low, high
        if _is_clamp(reader):
            return self.extents.span(reader.name)
        points = np.linspace(low, high, _CURVE_POINTS)
        curve = reader.evaluate(points[None])[0]
        least_change = np.ptp(curve) / (4 << self.formats.value_bits)
        first = np.argmax(np.abs(curve - curve[0]) > least_change)
        last = np.argmax(np.abs(curve[::-1] - curve[-1]) > least_change)
        return points[first], points[-1 - last]

    def target_of(self, net: str) -> Grid:
        reader = self._only_reader(net)
        if net not in self.targets:
            is_clamped = reader is not None and _is_clamp(reader)
            if reader is not None and is_clamped and reader.name in self.targets:
                return self.targets[reader.name]
            is_relu = isinstance(reader, Activation) and reader.function == "relu"
            return self._grid_for(*self._span_that_matters(net), from_zero=is_relu and not self._is_symmetric)
        return self.targets[net]

    def _lowered(self, cell: Cell, inputs: list[OnGrid]) -> OnGrid:
        name = cell.name
        circuit = self.circuit
        match cell:
            case Constant():
                grid = self.target_of(name)
                return OnGrid(circuit.constant(self._codes(cell.values, grid), name), grid)
            case Scale():
                (x,) = inputs
                rows = lcm(len(x.grid.scale), len(x.grid.offset), len(cell.gain), len(cell.offset))
                gain, offset, scale, base = (
                    per_unit(each, rows) for each in (cell.gain, cell.offset, x.grid.scale, x.grid.offset)
                )
                return OnGrid(x.net, Grid(scale * gain, base * gain + offset))
            case Select():
                (x,) = inputs
                units = cell.indices.ravel()
                grid = x.grid if x.grid.is_uniform else Grid(x.scales[units], x.offsets[units])
                return OnGrid(self._same_kind(cell, x), grid)
            case Join():
                inputs = [self._levelled(x, name) for x in inputs]
                scales, offsets = np.hstack([[x.scales, x.offsets] for x in inputs])
                is_one_grid = all(x.grid is inputs[0].grid and x.grid.is_uniform for x in inputs)
                return OnGrid(self._same_kind(cell, *inputs), inputs[0].grid if is_one_grid else Grid(scales, offsets))
            case Mac():
                return self._weighted_sums(cell, inputs[0])
            case Add():
                inputs = [self._levelled(x, name) for x in inputs]
                return self._sum(name, inputs, cell.shapes, cell.gains, cell.bias, self.target_of(name))
            case Activation():
                return self._activation(cell, self.uniform(cell.inputs[0]))
            case Extremum():
                x = self.uniform(cell.inputs[0])
                return OnGrid(self._same_kind(cell, x), x.grid)
            case ArgMax():
                return OnGrid(self._same_kind(cell, self.uniform(cell.inputs[0])), Grid(_one(1.0), _one(0.0)))
            case Reduce():
                return self._reduction(cell, self.uniform(cell.inputs[0]))
            case Product() | MatMul():
                return self._product(cell)
            case Softmax(normalises=False, inputs=(_,)):
                return self._softmax_terms(cell)
            case Scan():
                return self._scan(cell, inputs)
        raise cell.fault("has no reloadable form beside layers that are not quantised. Build without --reloadable.")

    def _same_kind(self, cell: Cell, *inputs: OnGrid, **changes: Any) -> Net:
        fields = {key: getattr(cell, key) for key in type(cell).model_fields if key not in ("name", "inputs")}
        return self.circuit.add(type(cell), *(x.net for x in inputs), name=cell.name, **fields | changes)

    def _levelled(self, x: OnGrid, name: str) -> OnGrid:
        """A short port, shifted left. Beside values, its large weights would leave theirs no bits."""
        source = x.net
        while isinstance(self.circuit.builder.driver(source), Select):
            (source,) = self.circuit.sources(source)
        if not isinstance(self.circuit.builder.driver(source), Input):
            return x
        spare_bits = self.formats.value_bits - 1 - int(self.circuit.range(source).widths().max())
        shift = min(spare_bits, self.formats.weight_bits - 2)
        if shift < _LEAST_LEVELLING:
            return x
        return self.onto(x, self._value_grid(x.grid.scale / 2**shift, x.grid.offset), f"{name}_input")

    def uniform(self, net: str, *, without_offset: bool = False) -> OnGrid:
        """The net with one scale and one offset for all its units."""
        x = self.values[net]
        if x.grid.is_uniform and not (without_offset and x.grid.offset.any()):
            return x
        return self.onto(x, self._grid_for(*self._span_that_matters(net)), net)

    def onto(self, x: OnGrid, grid: Grid, name: str) -> OnGrid:
        return x if x.grid is grid else self._sum(name, [x], [x.net.shape], np.ones((1, 1)), _one(0.0), grid)

    def _rounded(
        self, weights: Array, bias: Array, grid: Grid, usual: Array | float = 0.0
    ) -> tuple[Array, Array, Array, Grid]:
        """Real weights on codes as whole ones, with the biases and the shifts that take their sums on to a grid.

        Each row gets the longest shift with which it fits. The sums for a grid with no limits share one step instead.
        The biases take up the weights' errors at the `usual` codes.
        """
        formats = self.formats
        rows, terms = weights.shape
        top = (1 << formats.weight_bits - 1) - 1
        limit = formats.sum_limit(terms) - 1
        peaks = np.maximum(np.abs(weights).max(axis=1), _TINY)
        if grid.low is None:
            grid = Grid(_one(max(peaks.max() / top, np.abs(bias).max() / limit)), _one(0.0))
            shift = np.zeros(rows, np.int64)
        else:
            # Half a step makes the floor that follows a rounding.
            bias = bias - per_unit(grid.offset - grid.scale / 2, rows)
            room = np.minimum(top / peaks, limit / np.maximum(np.abs(bias), _TINY)) * per_unit(grid.scale, rows)
            longest = formats.weight_bits + terms.bit_length() - 1
            shift = np.clip(np.floor(np.log2(room)), 0, longest).astype(np.int64)
        steps = per_unit(grid.scale, rows) / 2.0**shift
        exact = weights / steps[:, None]
        whole = np.clip(np.rint(exact), -top, top)
        bias = bias / steps + ((exact - whole) * usual).sum(axis=1) - (0 if grid.low is None else 0.5)
        return whole.astype(np.int64), np.clip(np.rint(bias), -limit, limit).astype(np.int64), shift, grid

    def _narrowed(self, name: str, sums: Net, shift: Array, grid: Grid, rounding: Rounding = Rounding.FLOOR) -> OnGrid:
        if grid.low is None:
            return OnGrid(sums, grid)
        reader = self._only_reader(name)
        # Saturation loses nothing where an activation levels out, but a ReLU does so only below.
        loses_low = not isinstance(reader, Activation)
        loses_high = loses_low or (reader is not None and _is_clamp(reader))
        limits: dict[str, Any] = {"low": grid.low, "high": grid.high, "clips": (loses_low, loses_high)}
        net = self.circuit.add(Narrow, sums, name=f"{name}_narrow", shift=shift, rounding=rounding, **limits)
        return OnGrid(net, grid)

    def _weighted_sums(self, cell: Mac, x: OnGrid) -> OnGrid:
        weights = dense(cell.weights)
        window = cell.window
        scales = x.scales[None]
        offsets = x.offsets[None]
        if window is not None:
            channels = window.input_shape[0]
            is_by_channel = channels % _runs_of(np.column_stack([x.scales, x.offsets])) == 0
            if any(window.pads) or not is_by_channel:
                x = self.uniform(cell.inputs[0], without_offset=x.grid.low is None)
            scales = self._by_tap(cell, x.scales)
            offsets = self._by_tap(cell, x.offsets)
        padding = int(self._codes(_one(cell.padding), x.grid)[0]) if window and any(window.pads) else 0
        real_bias = per_unit(cell.bias, len(weights)) + (weights * offsets).sum(axis=1)
        # A code of zero may lie far from the usual values, at which the weights' errors are to cancel.
        usual = np.broadcast_to(self.extents.means[cell.inputs[0]], x.net.size)
        if self._may_tie(cell):
            usual = np.zeros(x.net.size)
        usual = (self._by_tap(cell, usual) if window else usual) - offsets
        usual = np.divide(usual, scales, out=np.zeros(usual.shape), where=scales != 0)
        whole, bias, shift, grid = self._rounded(weights * scales, real_bias, self.target_of(cell.name), usual)
        fields = {"bias": bias, "window": window, "padding": padding, "shape": cell.shape}
        sums = self.circuit.whole_mac(x.net, whole, cell.name, **fields)
        return self._narrowed(cell.name, sums, shift, grid)

    def _may_tie(self, cell: Mac) -> bool:
        """Whether its sums are only compared, and are all equal wherever its inputs are zero, as after a ReLU."""
        return self.target_of(cell.name).low is None and not np.ptp(cell.bias)

    def _by_tap(self, cell: Mac, by_unit: Array) -> Array:
        """The mean of each channel of a window's input, laid out like the weights."""
        assert cell.window is not None
        by_channel = by_unit.reshape(cell.window.input_shape[0], -1).mean(axis=1)
        by_group = by_channel.repeat(np.prod(cell.window.kernel)).reshape(cell.window.groups, -1)
        return per_unit(by_group, cell.weights.shape[0])

    def _sum(
        self, name: str, terms: list[OnGrid], shapes: Sequence[Shape], gains: Array, bias: Array, grid: Grid
    ) -> OnGrid:
        plain = Add(name=name, inputs=[x.net.name for x in terms], shapes=shapes, gains=gains, bias=bias)
        size = int(np.prod(plain.shape))
        scales = np.column_stack([plain.spread(place, x.scales[None])[0] for place, x in enumerate(terms)])
        weights = per_unit(gains, size) * scales
        real_bias = plain.evaluate(*(x.offsets[None] for x in terms))[0]
        rows = lcm(_runs_of(np.column_stack([weights, real_bias])), len(gains), len(bias), len(grid.scale))
        whole, whole_bias, shift, grid = self._rounded(weights[:: size // rows], real_bias[:: size // rows], grid)
        sums = self.circuit.add(Add, *(x.net for x in terms), name=name, shapes=shapes, gains=whole, bias=whole_bias)
        return self._narrowed(name, sums, shift, grid)

    def _shifted(self, name: str, sums: Net, step: float, offset: float, longest: int) -> OnGrid:
        """Sums with no weights of their own to scale them, shifted as little as lets them fit."""
        _, most = self.formats.codes
        reach = max(abs(end - offset) for end in self._span_that_matters(name)) * self.headroom
        shift = int(np.clip(np.ceil(np.log2(max(reach, _TINY) / (step * most))), 0, longest))
        grid = self._value_grid(_one(step * 2.0**shift), offset)
        return self._narrowed(name, sums, _one(shift), grid, Rounding.HALF_UP)

    def _reduction(self, cell: Reduce, x: OnGrid) -> OnGrid:
        share = 1 / cell.fan_in if cell.mean else 1
        step = x.grid.scale[0] * share
        is_padded = cell.window is not None and any(cell.window.pads)
        padding = int(self._codes(_one(cell.padding), x.grid)[0]) if is_padded else 0
        bias = np.rint(cell.bias / step).astype(np.int64)
        sums = self._same_kind(cell, x, mean=False, padding=padding, bias=bias)
        return self._shifted(cell.name, sums, step, x.grid.offset[0] * cell.fan_in * share, cell.fan_in.bit_length())

    def _product(self, cell: Product | MatMul) -> OnGrid:
        factors = {net: self.uniform(net, without_offset=True) for net in dict.fromkeys(cell.inputs)}
        a, b = (factors[net] for net in cell.inputs)
        step = a.grid.scale[0] * b.grid.scale[0]
        longest = self.formats.value_bits - 1
        if isinstance(cell, Product):
            return self._shifted(cell.name, self._same_kind(cell, a, b), step, 0.0, longest)
        sums = self._same_kind(cell, a, b, bias=np.rint(cell.bias / step).astype(np.int64))
        return self._shifted(cell.name, sums, step, 0.0, longest + cell.depth.bit_length())

    def _on_value_codes(self, net: str) -> OnGrid:
        x = self.uniform(net)
        if x.grid.limits == self.formats.codes:
            return x
        return self.onto(x, self._grid_for(*self._span_that_matters(net)), net)

    def _table_index(self, name: str, x: OnGrid) -> tuple[OnGrid, Array]:
        """The top bits of `x`, and the value in the middle of what each of their codes stands for."""
        shift = self.formats.value_bits - self.formats.table_bits
        low, high = (end >> shift for end in self.formats.codes)
        index = self.circuit.add(Narrow, x.net, name=f"{name}_index", shift=shift, low=low, high=high)
        grid = Grid(x.grid.scale * 2**shift, x.grid.offset + x.grid.scale * (2**shift - 1) / 2)
        return OnGrid(index, grid), np.arange(low, high + 1) * grid.scale + grid.offset

    def _looked_up(self, name: str, index: OnGrid, values: Array, grid: Grid) -> OnGrid:
        table = self._codes(values, grid)
        return OnGrid(self.circuit.add(Lookup, index.net, name=name, table=table, first=-(values.size // 2)), grid)

    def _activation(self, cell: Activation, x: OnGrid) -> OnGrid:
        if _is_clamp(cell) and x.grid.limits is not None:
            limits = cell.evaluate(np.array([[-1e300, 1e300]]))[0]
            reach = np.array(x.grid.limits) * x.grid.scale + x.grid.offset
            low, high = x.grid.code_of(np.clip(limits, *reach))
            return OnGrid(self.circuit.add(Narrow, x.net, name=cell.name, low=low, high=high), x.grid)
        x = self._on_value_codes(cell.inputs[0])
        grid = self.target_of(cell.name)
        if not grid.is_uniform or grid.low is None:
            grid = self._grid_for(*self.extents.span(cell.name))
        if self.formats.interpolates:
            return self._interpolated(cell, x, grid)
        index, points = self._table_index(cell.name, x)
        return self._looked_up(cell.name, index, cell.evaluate(points[None]), grid)

    def _interpolated(self, cell: Activation, x: OnGrid, grid: Grid) -> OnGrid:
        """A table of the function, and one of its rise within each entry."""
        name = cell.name
        least, most = self.formats.codes
        index, points = self._table_index(name, x)
        first, last = (cell.evaluate((points + side * index.grid.scale / 2)[None]) for side in (-1, 1))
        changes = self._value_grid(grid.scale)
        middle = self._looked_up(f"{name}_middle", index, cell.evaluate(points[None]), grid)
        rise = self._looked_up(f"{name}_rise", index, last - first, changes)

        shapes = [x.net.shape] * 2
        distances = self._value_grid(x.grid.scale)
        distance = self._sum(f"{name}_distance", [x, index], shapes, np.array([[1, -1]]), _one(0.0), distances)
        product = self.circuit.add(Product, rise.net, distance.net, name=f"{name}_change")
        shift = self.formats.value_bits - self.formats.table_bits
        limits: dict[str, Any] = {"shift": shift, "low": least, "high": most, "rounding": Rounding.HALF_UP}
        change = OnGrid(self.circuit.add(Narrow, product, name=f"{name}_change_narrow", **limits), changes)
        return self._sum(name, [middle, change], shapes, np.ones((1, 2)), _one(0.0), grid)

    def _softmax_terms(self, cell: Softmax) -> OnGrid:
        index, points = self._table_index(cell.name, self._on_value_codes(cell.inputs[0]))
        _, most = self.formats.codes
        table = np.rint(most * np.exp(points[0] - points)).astype(np.int64)
        net = self.circuit.add(Exponentials, index.net, name=cell.name, span=cell.span or index.net.size, table=table)
        return OnGrid(net, self._value_grid(_one(1 / most)))

    def _scan(self, cell: Scan, inputs: list[OnGrid]) -> OnGrid:
        """The state has one grid in all rounds, and so has each value of a slice."""
        body = Lowering(self.extents.bodies[cell.name], self.formats, self.headroom, IntegerBuilder(in_loop=True))
        body._is_symmetric = True
        ports = cell.body.inputs
        following, *collected = cell.body.outputs
        state_grid = body.targets[following] = self._grid_for(*body.extents.span(ports[0].name, following))
        start, sequence, *fixed = inputs
        codings = np.stack([sequence.scales, sequence.offsets]).reshape(2, cell.limit, -1)
        if (codings != codings[:, :1]).any():
            sequence = self.uniform(cell.inputs[1])
        first_slice = slice(sequence.net.size // cell.limit)
        slice_grid = sequence.grid if sequence.grid.is_uniform else Grid(*codings[:, 0])
        given = [self.onto(start, state_grid, f"{cell.name}_start"), sequence, *fixed]
        low, high = (end.reshape(cell.limit, -1) for end in self.circuit.range(sequence.net))
        ranges = [
            self._limits(state_grid, cell.state_size),
            Range(low.min(axis=0)[first_slice], high.max(axis=0)[first_slice]),
            *(self.circuit.range(x.net) for x in fixed),
        ]
        for port, grid, codes in zip(ports, [state_grid, slice_grid, *(x.grid for x in fixed)], ranges, strict=True):
            body.values[port.name] = OnGrid(
                body.circuit.add(Input, name=port.name, codes=codes, shape=port.shape), grid
            )
        body.lower_cells()
        state = body.onto(body.values[following], state_grid, following)
        outputs = [state, *(state if net == following else body.values[net] for net in collected)]
        lowered = body.circuit.finish([x.net for x in outputs]).netlist
        net = self.circuit.add(Scan, *(x.net for x in given), name=cell.name, body=lowered, limit=cell.limit)
        if all(x.grid is state_grid for x in outputs):
            return OnGrid(net, state_grid)
        return OnGrid(net, Grid(*np.hstack([[x.scales, x.offsets] for x in [state, *outputs[1:] * cell.limit]])))
