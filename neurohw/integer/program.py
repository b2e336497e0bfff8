"""An integer netlist as the tables that the simulation kernel interprets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.integer.cells import MAX_WIDTH, Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.kernel import SUMS_AT_ONCE, Op
from neurohw.integer.ranges import Range, body_ranges
from neurohw.integer.rescale import Rescale
from neurohw.netlist import (
    ArgMax,
    Cell,
    Choose,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    Netlist,
    Product,
    Rounding,
    Scan,
    Select,
    TruthTable,
    Window,
)  # fmt: skip
from neurohw.netlist.values import Array, dense, per_unit

_HALF_BITS = 16
_LEAST_DENSITY = 0.5
"""With fewer weights than this, a MAC is quicker as a list of those that it has."""


class Program(NamedTuple):
    """Banks of like units, in order. The registers have the first rows of memory, and the inputs the next."""

    banks: Array
    """For each bank: its operation, its first unit, its end, and the bank that a repeat goes back to, or
    that follows the repeat whose passes a pick or a place counts. A layer has the place of its layout there."""
    targets: Array
    constants: Array
    starts: Array
    """Where each unit's terms begin in `sources` and `numbers`."""
    sources: Array
    numbers: Array
    tables: Array
    first_input: int
    outputs: Array
    input_low: Array
    input_high: Array
    wide: Array
    """Numbers that need not fit the type of the memory."""

    @property
    def rows(self) -> int:
        return max(int(self.targets.max(initial=0)) + 1, self.first_input + len(self.input_low))


@dataclass
class _Bank:
    op: Op
    targets: Array
    constants: Array
    counts: Array
    sources: Array
    numbers: Array
    back: int = 0


def _nudges(rounding: Rounding, shift: Array, sign_bit: int) -> tuple[Any, Any, Any]:
    """Rounding is adding `nudge + (x >> probe & extra)` before the shift. Gives nudge, probe and extra."""
    mask = (1 << shift) - 1
    half = (mask + 1) >> 1
    under_half = mask >> 1
    return {
        Rounding.FLOOR: (0, 0, 0),
        Rounding.CEILING: (mask, 0, 0),
        Rounding.TOWARD_ZERO: (0, sign_bit, mask),
        Rounding.HALF_UP: (half, 0, 0),
        Rounding.HALF_EVEN: (under_half, shift, half - under_half),
        Rounding.HALF_AWAY: (half, sign_bit, under_half - half),
    }[rounding]


def exact_type(cells: Sequence[Cell], ranges: Mapping[str, Range]) -> np.dtype:
    """The narrowest type that holds every value. Partial sums may wrap, since whole sums fit."""
    dtype = np.dtype(np.int8)
    for cell in cells:
        low, high = ranges[cell.name]
        needed = [low.min(), high.max()]
        if isinstance(cell, Narrow):
            room = 0 if cell.rounding == Rounding.FLOOR else 1 << cell.shift.max()
            needed += [ranges[cell.inputs[0]].high.max() + room, room]
        elif isinstance(cell, Threshold):
            needed.append(ranges[cell.inputs[0]].low.min() - 1)
        elif isinstance(cell, TruthTable):
            needed.append(cell.table.shape[1] - 1)
        elif isinstance(cell, Iterate):
            inner = body_ranges(cell, [ranges[net] for net in cell.inputs])
            dtype = np.promote_types(dtype, exact_type(cell.body.cells, inner))
        dtype = np.promote_types(dtype, np.min_scalar_type(min(min(needed), ~max(needed), -1)))
    return dtype


def clipping_cells(netlist: Netlist, prefix: str = "") -> Iterator[str]:
    """The path of each narrowing at which saturation loses a value. One in a loop's body follows that loop's name."""
    for cell in netlist.cells:
        if isinstance(cell, Narrow) and any(cell.clips):
            yield prefix + cell.name
        elif isinstance(cell, Iterate):
            yield from clipping_cells(cell.body, f"{prefix}{cell.name}/")


def without_clipping(cell: Narrow, size: int) -> Narrow:
    """The narrowing with no limit at the ends where saturation loses a value. A constant unit keeps its limits."""
    _, low, high = cell.parameters(size)
    varies = low < high
    clips_low, clips_high = cell.clips
    far = 1 << MAX_WIDTH
    return cell.replace(
        low=np.where(varies & clips_low, -far, low), high=np.where(varies & clips_high, far, high), clips=(False, False)
    )


class _Lowering:
    """Gives every unit a value number, so that selecting and joining cost nothing."""

    def __init__(self, dtype: np.dtype, ranges: Mapping[str, Range]) -> None:
        self.ranges = ranges
        self.limits = np.iinfo(dtype)
        self.banks: list[_Bank] = []
        self.tables = [np.zeros(0, np.int64)]
        self.wide = [np.zeros(0, np.int64)]
        self.count = 0
        self.losses: dict[str, Array] = {}
        """For each narrowing that is watched, by its path: the least and the most that saturation took off a unit."""
        self._prefix = ""

    def fresh(self, size: int) -> Array:
        self.count += size
        return np.arange(self.count - size, self.count)

    def emit(
        self, op: Op, sources: Array, numbers: ArrayLike = 0, constants: ArrayLike = 0, into: Array | None = None
    ) -> Array:
        """Add a bank with a row of `sources` for each unit."""
        units, terms = sources.shape
        targets = self.fresh(units) if into is None else into
        numbers = np.broadcast_to(numbers, sources.shape).ravel()
        constants = np.broadcast_to(constants, units)
        self.banks.append(_Bank(op, targets, constants, np.full(units, terms), sources.ravel(), numbers))
        return targets

    def constant(self, values: Array) -> Array:
        return self.emit(Op.SUM, np.zeros((values.size, 0), np.int64), constants=values.ravel())

    def copy(self, x: Array, into: Array | None = None) -> Array:
        return self.emit(Op.SUM, x[:, None], 1, into=into)

    def choose(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        return self.emit(Op.CHOOSE, _columns(condition, if_true, if_false))

    def cell(self, cell: Cell, inputs: Sequence[Array]) -> Array:
        """The value numbers of a cell without state."""
        if isinstance(cell, Constant):
            return self.constant(cell.values)
        x = inputs[0]
        match cell:
            case Mac() if _is_layer(cell):
                return self._paired_layer(cell, x) if self._fits_pairs(cell) else self._layer(Op.LAYER, cell, x)
            case Rescale():
                return self._rescale(cell, inputs)
            case Mac():
                weights, bias = cell.unrolled
                targets = self.fresh(len(bias))
                self.banks.append(
                    _Bank(Op.SUM, targets, bias, np.diff(weights.indptr), x[weights.indices], weights.data)
                )
                return targets
            case Narrow():
                narrowed = self._narrow(cell, x)
                if self._prefix + cell.name in self.losses:
                    self._watch(cell, x, narrowed)
                return narrowed
            case Threshold():
                below = self._fitted(per_unit(cell.levels, len(x)) - 1)
                return self.emit(Op.COUNT, np.broadcast_to(x[:, None], below.shape), below)
            case Lookup():
                return self._look_up(x, cell.table, cell.table_rows(len(x)), per_unit(cell.first, len(x)))
            case TruthTable():
                read, pins = np.unique(x[cell.pins], return_inverse=True)
                bits = self.emit(Op.COUNT, read[:, None])[pins.reshape(cell.pins.shape)]
                address = self.emit(Op.SUM, bits, 1 << np.arange(bits.shape[1]))
                return self._look_up(address, cell.table, cell.table_rows)
            case Product():
                return self.emit(Op.PRODUCT, _columns(*inputs))
            case Extremum():
                return self.emit(Op.MAX if cell.largest else Op.MIN, x[cell.members(len(x))])
            case ArgMax():
                return self.emit(Op.ARGMAX, x[None])
            case Choose():
                return self.choose(*inputs)
            case Scan():
                return self._scan(cell, *inputs)
            case Iterate():
                return self._iterate(cell, *inputs)
            case Select() | Join():
                # These only move values, so they can move their numbers.
                return cell.evaluate(*(each[None] for each in inputs))[0]
        raise cell.unknown_to("the bit-exact simulator")

    def _operand_span(self, cell: Mac) -> tuple[int, int]:
        low, high = self.ranges[cell.inputs[0]]
        return min(int(low.min()), int(cell.padding)), max(int(high.max()), int(cell.padding))

    def _fits_pairs(self, cell: Mac) -> bool:
        """Whether the operands and the weights fit half a lane, and enough sums share them to pay for the packing."""
        if self.limits.bits != 2 * _HALF_BITS or self._prefix:
            return False
        groups = cell.window.groups if cell.window else 1
        channels = cell.window.input_shape[0] // groups if cell.window else cell.weights.shape[1]
        low, high = self._operand_span(cell)
        is_short = max(high - low, abs(cell.weights).max()) < 1 << _HALF_BITS - 1
        return is_short and channels > 1 and cell.weights.shape[0] // groups >= 2 * SUMS_AT_ONCE

    def _paired_layer(self, cell: Mac, x: Array) -> Array:
        """Two channels share a lane, as processors multiply both halves and add them in one step.

        The operands are raised so that none is negative, and then a low half borrows nothing from a high one.
        """
        rows, fan_in = cell.weights.shape
        window = cell.window or Window(input_shape=(fan_in, 1), kernel=(1,))
        channels = window.input_shape[0] // window.groups
        spare = [(0, 0), (0, channels % 2), (0, 0)]
        low, _ = self._operand_span(cell)
        both_halves = (1 << _HALF_BITS) + 1

        maps = np.pad(x.reshape(window.groups, channels, -1), spare, mode="edge")
        pairs = maps.reshape(-1, 2, maps.shape[2]).transpose(2, 0, 1)
        packed = self.emit(Op.SUM, pairs.reshape(-1, 2), [1, 1 << _HALF_BITS], -low * both_halves)

        weights = dense(cell.weights)
        kernels = np.pad(weights.reshape(rows, channels, -1), spare)
        halves = kernels[:, ::2] % (1 << _HALF_BITS) + (kernels[:, 1::2] << _HALF_BITS)
        paired = cell.replace(
            weights=halves.reshape(rows, -1),
            bias=per_unit(cell.bias, rows) + low * weights.sum(axis=1),
            window=window.replace(input_shape=(pairs.shape[1], *window.input_shape[1:])),
            padding=(int(cell.padding) - low) * both_halves,
        )
        return self._layer(Op.PAIRED_LAYER, paired, packed.reshape(pairs.shape[:2]).T.ravel())

    def _layer(self, op: Op, cell: Mac, x: Array) -> Array:
        """The channels of each position are computed together, and so lie together in memory."""
        rows, fan_in = cell.weights.shape
        taps = x[None, None]
        if cell.window is not None:
            padded = np.append(x, self.constant(np.array([int(cell.padding)])))
            taps = padded[cell.window.taps.swapaxes(0, 1)]
        positions, groups, _ = taps.shape
        targets = self.fresh(positions * rows)
        counts = np.zeros((positions * groups, rows // groups), np.int64)
        counts[:, 0] = fan_in
        first = _append(self.tables, dense(cell.weights))
        layout = _append(self.wide, np.array([first, first + rows * fan_in, rows // groups]))
        biases = np.tile(per_unit(cell.bias, rows), positions)
        unused = np.zeros(taps.size, np.int8)
        self.banks.append(_Bank(op, targets, biases, counts.ravel(), taps.ravel(), unused, layout))
        return targets.reshape(positions, rows).T.ravel()

    def _rescale(self, cell: Rescale, inputs: Sequence[Array]) -> Array:
        bias, drop, shift, zero, low, high = map(cell.column, ("bias", "drop", "shift", "zero", "low", "high"))
        gains = np.pad(cell.column("gain"), [(0, 0), (0, 2 - len(inputs))])
        parameters = np.column_stack([gains, bias, drop, ((1 << shift) >> 1) + (zero << shift), shift, low, high])
        places = _append(self.wide, parameters) + parameters.shape[1] * np.arange(cell.rows)
        order = np.argsort(inputs[0], kind="stable")
        targets = np.empty_like(order)
        targets[order] = self.emit(Op.RESCALE, _columns(*inputs)[order], constants=per_unit(places, len(order))[order])
        return targets

    def _narrow(self, cell: Narrow, x: Array) -> Array:
        shift, low, high = cell.parameters(len(x))
        sign_bit = self.limits.bits - 1
        nudge, probe, extra = _nudges(cell.rounding, shift, sign_bit)
        numbers = _columns(probe, extra, np.minimum(shift, sign_bit), low, high)
        return self.emit(Op.NARROW, _columns(*[x] * 5), self._fitted(numbers), nudge)

    def _watch(self, cell: Narrow, x: Array, narrowed: Array) -> None:
        """A difference that wraps round is still not zero, so the type need not be wider for this."""
        whole = self._narrow(without_clipping(cell, len(x)), x)
        lost = self.emit(Op.SUM, _columns(whole, narrowed), [1, -1])
        least, most = np.split(self.losses[self._prefix + cell.name], 2)
        self.emit(Op.MIN, np.concatenate([least, lost])[None], into=least)
        self.emit(Op.MAX, np.concatenate([most, lost])[None], into=most)

    def _look_up(self, address: Array, table: Array, rows: Array, first: Array | int = 0) -> Array:
        starts = _append(self.tables, table) + rows * table.shape[1]
        return self.emit(Op.LOOKUP, address[:, None], constants=starts - first)

    def _fitted(self, bounds: Array) -> Array:
        """Bounds that no value reaches, moved to the end of the type."""
        return np.clip(bounds, self.limits.min, self.limits.max)

    def _body(self, cell: Iterate, *inputs: Array) -> list[Array]:
        values = {port.name: x for port, x in zip(cell.body.inputs, inputs, strict=True)}
        outer = self._prefix
        self._prefix = f"{outer}{cell.name}/"
        for inner in cell.body.order:
            if not isinstance(inner, Input):
                values[inner.name] = self.cell(inner, [values[net] for net in inner.inputs])
        self._prefix = outer
        return [values[net] for net in cell.body.outputs]

    def _scan(self, cell: Scan, initial: Array, sequence: Array, *fixed: Array) -> Array:
        state = self.copy(initial)
        never = self.constant(np.zeros(1, np.int64))
        history = self.constant(np.zeros(cell.limit * cell.collected_size, np.int64))
        back = len(self.banks)
        step = self.emit(Op.PICK, sequence.reshape(cell.limit, -1).T)
        counting = [self.banks[-1]]
        following, *collected = self._body(cell, state, step, *fixed)
        if collected:
            self.emit(Op.PLACE, np.column_stack([*collected, history.reshape(cell.limit, -1).T]))
            counting.append(self.banks[-1])
        self.copy(self.copy(following) if np.isin(following, state).any() else following, into=state)
        self.emit(Op.REPEAT, never[None], constants=cell.limit)
        self.banks[-1].back = back
        for bank in counting:
            bank.back = len(self.banks)
        return np.concatenate([state, history])

    def _iterate(self, cell: Iterate, initial: Array, *fixed: Array) -> Array:
        """Lanes that have stopped keep their state while the others go on."""
        state = self.copy(initial)
        settled = self.constant(np.zeros(1, np.int64))
        back = len(self.banks)
        following, stop = self._body(cell, state, *fixed)
        result = np.concatenate([state, settled])
        updated = np.concatenate([following, self.emit(Op.COUNT, stop[None])])
        self.copy(self.choose(settled, result, updated), into=result)
        self.emit(Op.REPEAT, settled[None], constants=cell.limit)
        self.banks[-1].back = back
        return result

    def clock(self, delays: Sequence[Delay], values: Mapping[str, Array]) -> None:
        """Load all the registers at once."""
        following = []
        for cell in delays:
            x, *enable = (values[net] for net in cell.inputs)
            following.append(self.choose(enable[0], x, values[cell.name]) if enable else x)
        loaded = np.concatenate(following)
        held = np.concatenate([values[cell.name] for cell in delays])
        self.copy(self.copy(loaded) if np.isin(loaded, held).any() else loaded, into=held)


def _is_layer(cell: Mac) -> bool:
    """Whether the kernel had best keep the weights as a matrix, which all the positions of a window share."""
    rows, fan_in = cell.weights.shape
    is_dense = (cell.weights != 0).sum() >= _LEAST_DENSITY * rows * fan_in
    return fan_in > 0 and (cell.window is not None or (is_dense and rows >= SUMS_AT_ONCE))


def _append(parts: list[Array], numbers: Array) -> int:
    """Gives the place at which the numbers will start, once all the parts are joined."""
    parts.append(numbers.ravel())
    return sum(map(len, parts[:-1]))


def _columns(*columns: ArrayLike) -> Array:
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def _assign_rows(banks: Sequence[_Bank], count: int, fixed: int, registers: int, outputs: Array) -> Array:
    """A memory row for each value. The first `fixed` values keep their numbers as rows.

    A row is used again after its value's last reader, which keeps a deep network in the processor's cache.
    """
    born = np.full(count, -1)
    last_read = np.zeros(count, np.int64)
    for place, bank in reversed(list(enumerate(banks))):
        born[bank.targets] = place
    born[:fixed] = -1
    for place, bank in enumerate(banks):
        last_read[bank.sources] = last_read[bank.targets] = place
        if bank.op == Op.REPEAT:
            last_read[(born < bank.back) & (last_read >= bank.back)] = place
    last_read[:registers] = last_read[outputs] = len(banks)
    by_death = np.argsort(last_read, kind="stable")
    dying = np.split(by_death, np.searchsorted(last_read[by_death], np.arange(1, len(banks) + 1)))
    rows = np.arange(count)
    top = fixed
    free: list[int] = []
    for place, bank in enumerate(banks):
        new = bank.targets[born[bank.targets] == place]
        reused = free[len(free) - min(len(new), len(free)) :]
        del free[len(free) - len(reused) :]
        rows[new] = [*reused, *range(top, top + len(new) - len(reused))]
        top += len(new) - len(reused)
        free += rows[dying[place]].tolist()
    return rows


def lower(design: IntegerNetlist, dtype: np.dtype, *, lanes_are_steps: bool, watched: Sequence[str] = ()) -> Program:
    """The program for one step. If `lanes_are_steps`, which needs a netlist without loops, it takes many.

    Each of the `watched` narrowings adds two outputs, which are both zero unless it has saturated in that step.
    """
    netlist = design.netlist
    lowering = _Lowering(dtype, design.ranges)
    delays = [cell for cell in netlist.cells if isinstance(cell, Delay)]
    registers = {cell.name: lowering.fresh(cell.initial.size) for cell in delays}
    first_input = lowering.count
    values = netlist.split_inputs(lowering.fresh(netlist.input_size))
    fixed = lowering.count
    lowering.losses = {path: lowering.constant(np.zeros(2, np.int64)) for path in watched}
    for cell in [group[0] for group in netlist.groups] if lanes_are_steps else netlist.order:
        if isinstance(cell, Delay) and lanes_are_steps:
            x, *enable = (values[net] for net in cell.inputs)
            values[cell.name] = lowering.emit(Op.DELAY, _columns(x, registers[cell.name], *enable))
        elif isinstance(cell, Delay):
            values[cell.name] = registers[cell.name]
        elif not isinstance(cell, Input):
            values[cell.name] = lowering.cell(cell, [values[net] for net in cell.inputs])
    # The copy keeps an output that is a register from changing with the clock.
    outputs = lowering.copy(np.concatenate([*(values[net] for net in netlist.outputs), *lowering.losses.values()]))
    if delays and not lanes_are_steps:
        lowering.clock(delays, values)

    banks = lowering.banks
    rows = _assign_rows(banks, lowering.count, fixed, first_input, outputs).astype(np.uint32)
    ends = np.cumsum([len(bank.targets) for bank in banks])

    def joined(field: str) -> Array:
        return np.concatenate([getattr(bank, field) for bank in banks])

    low, high = port_range(design.inputs)
    return Program(
        banks=_columns([bank.op for bank in banks], [0, *ends[:-1]], ends, [bank.back for bank in banks]).astype(
            np.uint32
        ),
        targets=rows[joined("targets")],
        constants=joined("constants").astype(np.int64),
        starts=np.append(0, np.cumsum(joined("counts"))).astype(np.uint32),
        sources=rows[joined("sources")],
        numbers=joined("numbers").astype(dtype),
        tables=np.concatenate(lowering.tables).astype(dtype),
        first_input=first_input,
        outputs=rows[outputs],
        input_low=low.copy(),
        input_high=high.copy(),
        wide=np.concatenate(lowering.wide),
    )
