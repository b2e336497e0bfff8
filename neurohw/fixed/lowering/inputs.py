"""Choosing the format of each input port."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.calibration import by_channel
from neurohw.fixed.comparisons import has_jumps
from neurohw.fixed.lowering.chains import Chain, format_of, is_inner
from neurohw.fixed.lowering.context import HEADROOM, Context
from neurohw.fixed.lowering.grids import power_of_two
from neurohw.fixed.ports import PortFormat, Ports
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Format, Input, Mac, Netlist, Scale, Scan, Select
from neurohw.netlist.number_format import MAX_FORMAT_WIDTH, code_range, width_of
from neurohw.netlist.values import Array

_MOST_WHOLE = 2.0**31
_CAST_WIDTH = 32
_FEWEST_PIXELS = 16
_OFFSETS_PER_SPAN = 16
_MOST_UNLIKE = 256
_TAIL_ROWS = 10
_TAIL_REACH = 8
_MOST_SORTED_VALUES = 20_000_000


@dataclass(frozen=True)
class InputPolicy:
    """What the user and the data say about the input columns."""

    format: PortFormat
    low: Array
    high: Array
    """The values that each port must hold; NaN where nothing is known."""
    whole: Array
    """Which columns are given as raw integers."""
    set_formats: tuple[Format | None, ...]
    """For each column, the format that the model or the user gave it."""
    has_set_range: bool
    is_cut_short: bool
    """The ports may leave out some of the data's range, where that pays."""

    @classmethod
    def of(cls, netlist: Netlist, rows: Array | None, ports: Ports, *, may_cut: bool) -> "InputPolicy":
        """The inputs of `netlist` have any format that the user set."""
        chosen = ports.inputs
        limits = ports.limits
        size = netlist.input_size
        formats = tuple(cell.format for cell in netlist.inputs for _ in range(netlist.size(cell.name)))
        low = np.full(size, np.nan)
        high = np.full(size, np.nan)
        whole = np.zeros(size, bool)
        if rows is not None:
            low = rows.min(axis=0)
            high = rows.max(axis=0)
            # Whole numbers may lie right on the model's jumps, and a free port would round some of them across.
            must_hold_jumps = has_jumps(netlist) and not may_cut
            if chosen != "free" or must_hold_jumps:
                whole = (rows == np.rint(rows)).all(axis=0) & (np.maximum(high, -low) < _MOST_WHOLE)
                # A column that never changes says nothing about itself, so it follows the others.
                # Nor does a pixel that happened to be only ever black or white.
                whole &= ((low < high) & ~_share_one_range(low, high)) | whole[low < high].all()
                whole &= [each is None or (each.scale, each.offset % 1) == (1, 0) for each in formats]
        is_cut_short = chosen == "free" and may_cut and limits is None
        if limits is not None:
            _check_limits(limits, low, high)
            low = np.full(size, limits[0])
            high = np.full(size, limits[1])
        elif rows is not None and not is_cut_short:
            least, most = _with_headroom(low, high, whole, _tail_lengths(rows))
            # A set format has no headroom beyond its own ends.
            first, last = _ends_of(formats)
            low = np.minimum(low, np.fmax(least, first))
            high = np.maximum(high, np.fmin(most, last))
        return cls(chosen, low, high, whole, formats, limits is not None, is_cut_short)

    @cached_property
    def is_set(self) -> Array:
        return np.array([each is not None for each in self.set_formats], bool)

    @cached_property
    def _fixed_point_ends(self) -> tuple[Array, Array]:
        """A fixed-point port runs from zero, or minus a power of two, to just below that power."""
        tops = 2.0 ** np.ceil(np.log2(np.maximum(np.maximum(np.nextafter(self.high, np.inf), -self.low), 1e-300)))
        tops = np.where(self.whole, np.maximum(tops, 2 - (self.low < 0)), tops)
        return np.where(self.low < 0, -tops, 0), tops

    @cached_property
    def reach(self) -> tuple[Array, Array]:
        """All that the ports will be able to carry."""
        low, high = self._fixed_point_ends
        low, high = (self.low, self.high) if self.format == "free" else (low, high - self.whole)
        first, last = _ends_of(self.set_formats)
        return np.where(self.is_set, first, low), np.where(self.is_set, last, high)

    def with_binary_spans(self) -> "InputPolicy":
        """For free ports whose steps must be powers of two: a range as wide as one, from a round offset."""
        grain = _binary_span(self.high - self.low) / _OFFSETS_PER_SPAN
        low = np.floor(self.low / grain) * grain
        return replace(self, low=low, high=low + _binary_span(self.high - low))

    def whole_ports(self, design: IntegerNetlist) -> list[int]:
        """The ports of the design that take whole numbers because the data has no others."""
        is_used = np.array([port.width > 0 for port in design.inputs], bool)
        return np.flatnonzero(self.whole & ~self.is_set & is_used).tolist()

    def plain_format(self, column: int, step: float) -> Format:
        """An ordinary integer or fixed-point port. `step` is a power of two."""
        low, top = (end[column] for end in self._fixed_point_ends)
        step = 1.0 if self.whole[column] else float(np.clip(step, top * 2.0 ** (2 - MAX_FORMAT_WIDTH), (top - low) / 2))
        return Format(low=round(low / step), high=round(top / step) - 1, scale=step)


def _ends_of(formats: tuple[Format | None, ...]) -> tuple[Array, Array]:
    """The least and the largest value of each format; NaN where there is none."""
    first = [np.nan if each is None else each.low * each.scale + each.offset for each in formats]
    last = [np.nan if each is None else each.high * each.scale + each.offset for each in formats]
    return np.array(first), np.array(last)


def _binary_span(span: Array) -> Array:
    return 2.0 ** np.ceil(np.log2(np.where(span > 0, span, 1)))


def _check_limits(limits: tuple[float, float], low: Array, high: Array) -> None:
    outside = (low < limits[0]) | (high > limits[1])
    if outside.any():
        column = int(outside.argmax())
        raise InputError(
            f"input {column} runs from {low[column]:g} to {high[column]:g} in the data, outside the input range "
            f"{limits[0]:g}:{limits[1]:g}. Widen the range, or clip the data."
        )


def _share_one_range(low: Array, high: Array) -> np.bool:
    """Whether there are many columns, most of which span much of the same range, as pixels do."""
    return (len(low) >= _FEWEST_PIXELS) & (np.median(high - low) >= np.ptp([low, high]) / 2)


def _tail_lengths(rows: Array) -> Array:
    """The mean excess of each column's most extreme values: the scale of its tail, if that is exponential."""
    if len(rows) <= 2 * _TAIL_ROWS:
        return np.zeros(rows.shape[1])
    ends = np.partition(rows[:: 1 + rows.size // _MOST_SORTED_VALUES], [_TAIL_ROWS, -_TAIL_ROWS - 1], axis=0)
    below = ends[_TAIL_ROWS] - ends[:_TAIL_ROWS]
    above = ends[-_TAIL_ROWS:] - ends[-_TAIL_ROWS - 1]
    return np.maximum(below.mean(axis=0), above.mean(axis=0))


def _with_headroom(low: Array, high: Array, whole: Array, tails: Array) -> tuple[Array, Array]:
    span = high - low
    if _share_one_range(low, high):
        # Pixels and the like: one that stayed dark in the samples can still be as bright as the others.
        low = np.full_like(low, low.min())
        high = np.full_like(high, high.max())
        span = high - low
        tails = 0 * tails
    margin = HEADROOM * np.where(span > 0, span, np.maximum(np.abs(high), 1))
    # A heavy tail goes on well beyond the largest value seen.
    margin = np.maximum(margin, np.minimum(_TAIL_REACH * tails, 3 * span))
    # Integers that end at 1, 127 or 255 are taken to fill their type.
    fills_type = whole & (np.frexp(high + 1)[0] == 0.5) & (high > 0) & (low >= -high - 1)
    margin = np.where(fills_type, 0, margin)
    return np.where(low >= 0, np.maximum(low - margin, 0), low - margin), high + margin


def input_formats(context: Context, cell: Input, policy: InputPolicy, columns: Array) -> tuple[list[Format], bool]:
    """The format of each of the cell's columns, and whether the codes are the model's exact inputs."""
    if cell.format is not None:
        return [cell.format] * len(columns), True
    if policy.whole[columns].all():
        return [policy.plain_format(column, 1.0) for column in columns], True
    own = _own_format(context, cell)
    if own is not None:
        low, high = (end[columns] for end in policy.reach)
        return list(map(_cut_to_range, own, low, high)), True

    low = policy.low[columns]
    high = policy.high[columns]
    steps = _wanted_steps(context, cell, np.maximum(high - low, 1e-30))
    is_stored_image = not context.settings.cost.weights.pays_for_each_bit and not np.ptp([low, high], axis=1).any()
    is_convolved = any(isinstance(each, Mac) and each.window for each in context.netlist.cells)
    # Sensors in their own units would leave each other no codes on one grid.
    has_like_columns = high.max() - low.min() <= _MOST_UNLIKE * (high - low).min()
    if is_stored_image or (is_convolved and has_like_columns):
        steps = np.full_like(steps, np.sqrt(1 / np.mean(steps**-2.0)))
        steps = np.maximum(steps, _finest_steps(context, cell, np.ptp(policy.reach, axis=0)[columns]))
        low = np.full_like(low, low.min())
        high = np.full_like(high, high.max())
    if policy.format != "free":
        return [policy.plain_format(*pair) for pair in zip(columns, power_of_two(steps), strict=True)], False
    if policy.is_cut_short and context.truncates and len(cell.shape) == 1:
        least, most = context.clipped_bounds(cell.name)
        low = np.where(least < most, least, low)
        high = np.where(least < most, most, high)
    return _free_formats(context, low, high, steps), False


def _finest_steps(context: Context, cell: Input, spans: Array) -> Array:
    """The step with which all the ports of each of the first layer's channels fit an operand."""
    readers = context.readers[cell.name]
    units = np.arange(len(spans))
    while len(readers) == 1 and isinstance(readers[0], Scale | Select):
        units = units[readers[0].indices.ravel()] if isinstance(readers[0], Select) else units
        readers = context.readers[readers[0].name]
    windows = [each.window for each in readers if isinstance(each, Mac) and each.window]
    widest = np.full_like(spans, spans.max())
    if windows:
        widest[units] = by_channel(np.max, spans[units], windows[0].input_shape)
    return widest / 2**context.settings.cost.max_operand_bits


def _wanted_steps(context: Context, cell: Input, spans: Array) -> Array:
    """For each column, the step that is worth its cost and with which the port fits an operand."""
    most_codes = 2 ** (context.settings.cost.max_operand_bits - 1)
    steps = np.maximum(context.step(cell.name), spans / most_codes)
    lengths = {each.limit for each in context.netlist.cells if isinstance(each, Scan)}
    time_axes = [axis for axis, length in enumerate(cell.shape) if length in lengths]
    if not time_axes:
        return steps
    # One step serves a value in all the slices of a sequence, as it must within the scan cell.
    finest = np.sqrt(1 / np.mean(steps.reshape(cell.shape) ** -2.0, axis=time_axes[0], keepdims=True))
    widest = spans.reshape(cell.shape).max(axis=time_axes[0], keepdims=True)
    return np.broadcast_to(np.maximum(finest, widest / most_codes), cell.shape).ravel()


def _free_formats(context: Context, low: Array, high: Array, steps: Array) -> list[Format]:
    """Unsigned ports whose codes all lie from `low` to `high`."""
    spans = np.where(high > low, high - low, 1.0)
    tops = 2 ** np.clip(np.rint(np.log2(spans / steps + 1)), 1, context.settings.cost.max_operand_bits) - 1
    scales = _binary_span(spans) / (tops + 1) if context.settings.binary_steps else spans / tops
    return [
        Format(low=0, high=top, scale=scale, offset=start) for top, scale, start in zip(tops, scales, low, strict=True)
    ]


def _cut_to_range(format: Format, low: float, high: float) -> Format:
    """A cast to an integer type sets a grid, but says nothing of the range, which the data then gives."""
    if format.width < _CAST_WIDTH or np.isnan(low):
        return format
    first, last = format.encode(np.array([low, high])).tolist()
    first, last = code_range(max(width_of(first, last), 1), first < 0)
    return format.replace(low=first, high=last)


def _own_format(context: Context, cell: Input) -> list[Format] | None:
    """A model that starts by quantising its input gets that format on its ports, which loses nothing."""
    net = cell.name
    while len(readers := context.readers[net]) == 1 and net not in context.netlist.outputs:
        format = format_of(readers[0])
        if format is not None:
            scalings = Chain(cell.name, Chain.ending_at(context, readers[0]).cells[:-1])
            line = scalings.as_clamp(context.netlist.size(cell.name))
            if line is None or (line.gain <= 0).any():
                return None
            # A step changes at 0, which is midway between its two codes only if they stand for -1 and +1.
            base, scale = (format.offset, format.scale) if readers[0].kind == "quantise" else (-1.0, 2.0)
            return [
                format.replace(scale=scale / gain, offset=(base - offset) / gain)
                for gain, offset in zip(line.gain, line.offset, strict=True)
            ]
        if not (isinstance(readers[0], Scale) and is_inner(context, readers[0])):
            break
        net = readers[0].name
    return None
