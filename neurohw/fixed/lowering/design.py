"""Lowering a whole netlist: its input ports, its cells and its output ports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neurohw.fixed.heads import Head
from neurohw.fixed.lowering.cells import is_positive, lower_cells, winner
from neurohw.fixed.lowering.chains import Chain
from neurohw.fixed.lowering.circuit import Coded, HeldValue, IntegerBuilder
from neurohw.fixed.lowering.context import Context, Settings
from neurohw.fixed.lowering.exact_functions import lower_formatted
from neurohw.fixed.lowering.functions import value_range
from neurohw.fixed.lowering.grids import integers, power_of_two
from neurohw.fixed.lowering.inputs import InputPolicy, input_formats
from neurohw.fixed.lowering.regrid import aligned, cheap_step, full_limits, onto, passed_on, without_offset
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import Range
from neurohw.netlist import Delay, Format, Input, Net, Netlist, Quantise, Select
from neurohw.netlist.expand import expanded
from neurohw.netlist.number_format import code_range
from neurohw.netlist.values import Array

_PLATEAU_SHARE = 0.002
_OUTPUT_BIT_COST = 0.25


@dataclass(frozen=True)
class Lowered:
    design: IntegerNetlist
    layers: dict[str, str] = field(default_factory=dict)
    """As in `Finished`."""
    state_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The values that each state in a feedback loop can hold, if the quantiser chose them."""
    wishes: dict[str, str] = field(default_factory=dict)
    held: dict[str, HeldValue] = field(default_factory=dict)
    """As in `Finished`, with the nets of the float netlist as the values."""


def lower(netlist: Netlist, settings: Settings, policy: InputPolicy) -> Lowered:
    """The integer form of a prepared netlist, whose outputs are the sources of the heads in `settings`."""
    context = Context(netlist, settings)
    formats = list[Format]()
    for cell in netlist.inputs:
        chosen, exact = input_formats(context, cell, policy, len(formats) + np.arange(netlist.size(cell.name)))
        context.values[cell.name] = _add_input(context.circuit, cell, chosen, exact)
        context.record(cell.name, context.values[cell.name], chosen[0].rounding)
        formats += chosen
    context.input_formats = formats
    lower_cells(context)
    sources = [
        _output(context, head.source) if head.kind == "values" else _scores(context, head) for head in settings.heads
    ]
    values = context.values | {head.source: x for head, x in zip(settings.heads, sources, strict=True)}
    lowered = finish(context.circuit, netlist, settings, formats, sources, values)
    return replace(lowered, state_ranges=_state_ranges(context))


def _state_ranges(context: Context) -> dict[str, tuple[float, float]]:
    """The part of the range that all of a state's units have."""
    found = {}
    for cell in context.netlist.cells:
        if isinstance(cell, Delay) and cell.name in context.netlist.looped and not context.values[cell.name].exact:
            low, high = value_range(context.circuit, context.values[cell.name])
            found[cell.name] = float(low.max()), float(high.min())
    return found


def add_ports(
    circuit: IntegerBuilder, netlist: Netlist, formats: Sequence[Format], has_port: Array
) -> tuple[Net, list[Format]]:
    """A student's inputs as one net of codes, and their formats. An input with no port gets one of no bits."""
    formats = [format if is_kept else Format(low=0, high=0) for format, is_kept in zip(formats, has_port, strict=True)]
    columns = netlist.split_inputs(np.arange(netlist.input_size))
    ports = [_add_input(circuit, cell, [formats[i] for i in columns[cell.name]], False).net for cell in netlist.inputs]
    return circuit.join(ports, "inputs"), formats


def in_set_format(circuit: IntegerBuilder, netlist: Netlist, head: Head, x: Coded) -> Coded:
    """A student's output `x`, in the format that the user set for this head, if any."""
    cell = netlist.drivers[head.source]
    if not isinstance(cell, Quantise):
        return x
    return lower_formatted(circuit, Chain(cell.inputs[0], (cell,)), x, cell.format)


def _add_input(circuit: IntegerBuilder, cell: Input, formats: Sequence[Format], exact: bool) -> Coded:
    """A port's bits can spell more codes than its format has, and the core must be right for them too."""
    codes = Range(*np.array([code_range(each.width, each.low < 0) for each in formats]).T)
    net = circuit.add(Input, name=cell.name, codes=codes, shape=cell.shape, columns=cell.columns)
    scale, offset, low, high = (
        np.array([getattr(each, key) for each in formats]) for key in ("scale", "offset", "low", "high")
    )
    return Coded(circuit.narrow(net, 0, low, high, f"{cell.name}_limited"), scale, offset, exact)


def _output(context: Context, net: str) -> Coded:
    """The value as the plainest numbers that cost nothing more."""
    circuit = context.circuit
    x = context.values[net]
    codes = circuit.range(x)
    if isinstance(context.netlist.drivers[net], Quantise) or not (x.exact or x.scale.any()):
        return x
    if x.exact:
        x = replace(
            x, scale=_whole_if_nearly(x.scale), offset=_whole_if_nearly(x.offset, 1e-12 * np.abs(x.scale).max())
        )
        is_whole = (x.scale == np.rint(x.scale)).all() and (x.offset == np.rint(x.offset)).all()
        is_bipolar = ((codes.high - codes.low <= 1) & (x.scale > 1)).any()
        if is_whole and not is_bipolar:
            return onto(circuit, x, 1.0, 0.0, net)
        return onto(circuit, x, np.where(x.scale != 0, np.abs(x.scale), 1), x.offset, net)
    cell = context.netlist.drivers[net]
    if isinstance(cell, Select) and len(context.readers[cell.inputs[0]]) == 1:
        # The spare bits of a map go before it is turned, while its channels are still apart.
        source = context.values[cell.inputs[0]].net
        if circuit.is_wide(source) and len(source.shape) > 1:
            return passed_on(circuit, cell, _output(context, cell.inputs[0]))
    if not circuit.is_wide(x.net):
        is_free = context.settings.free_outputs
        return onto(circuit, x, np.where(x.scale != 0, np.abs(x.scale), 1), x.offset, net) if is_free else x
    scale = np.where(x.scale != 0, np.abs(x.scale), power_of_two(context.step(net)))
    shift = np.maximum(integers(np.floor(np.log2(context.step(net, _OUTPUT_BIT_COST) / scale))), 0)
    return without_offset(circuit, onto(circuit, x, scale * 2.0**shift, 0.0, f"{net}_out"), net)


def _whole_if_nearly(values: Array, tolerance: float = 0.0) -> Array:
    """A scale and its inverse, as between a quantiser and an int8 output, may not multiply to quite 1."""
    return np.where(np.isclose(values, np.rint(values), rtol=1e-12, atol=tolerance), np.rint(values), values)


def _scores(context: Context, head: Head) -> Coded:
    """Scores rest on one value when all their ReLUs are off. If that is near a tie, they move to the model's side."""
    x = context.values[head.source]
    if x.exact or context.settings.output == "scores":
        return x
    if context.only_interpolates and head.kind == "class" and head.size > 1:
        x = _without_idle_bits(context, head.source)
    given = context.circuit.samples[x.net.name] * x.scale + x.offset
    expected = head.decide(context.samples(head.source))
    step = np.abs(x.scale)
    if head.kind == "class" and head.size > 1:
        return replace(x, offset=x.offset + _lift_on_plateau(given, expected[:, 0], step.max()))
    # A single score competes with zero.
    rivals = np.stack([np.zeros_like(given), given], axis=-1)
    lifts = [_lift_on_plateau(rivals[:, unit], expected[:, unit] > 0, step[unit] / 2) for unit in range(head.size)]
    return replace(x, offset=x.offset + np.diff(lifts).ravel())


def _without_idle_bits(context: Context, net: str) -> Coded:
    """Scores that are whole sums would widen every later stage of a folded core's pipeline."""
    circuit = context.circuit
    x = context.values[net]
    if not circuit.is_sum(x.net) or np.ptp(x.scale) or not x.scale.all():
        return x
    reach = np.full(x.net.size, np.abs(context.bounds(net)).max())
    wanted = np.maximum(np.abs(x.scale), context.step(net, _OUTPUT_BIT_COST).min())
    step = cheap_step(context, x, wanted, reach)
    return onto(circuit, x, step, 0.0, f"{net}_narrow", full_limits(-reach, reach, step), (True, True))


def _lift_on_plateau(scores: Array, expected: Array, lead: float) -> Array:
    """What to add to the scores so that the expected class wins by `lead` on the largest plateau where it does not."""
    expected = expected.astype(np.int64)
    lift = np.zeros(scores.shape[1])
    is_own = np.arange(scores.shape[1]) == expected[:, None]
    shortfalls = np.where(is_own, -np.inf, scores).max(axis=1) + lead - scores[is_own]
    cases = np.column_stack([expected, shortfalls, scores])[shortfalls > 0]
    plateaus, counts = np.unique(cases, axis=0, return_counts=True)
    if counts.max(initial=0) <= _PLATEAU_SHARE * len(scores):
        return lift
    own, shortfall = plateaus[counts.argmax(), :2]
    lift[int(own)] = shortfall
    return lift * (((scores + lift).argmax(axis=1) != expected).sum() < (shortfalls > 0).sum())


def finish(
    circuit: IntegerBuilder,
    netlist: Netlist,
    settings: Settings,
    formats: Sequence[Format],
    sources: Sequence[Coded],
    values: Mapping[str, Coded] | None = None,
) -> Lowered:
    """The design whose ports have these input `formats`, and give each head from its entry in `sources`."""
    outputs = []
    output_formats = list[Format | None]()
    for head, x in zip(settings.heads, sources, strict=True):
        cell = netlist.drivers[head.source]
        if head.kind != "values" and settings.output not in ("scores", "ranking"):
            outputs.append(_decision(circuit, head, x, "class" if settings.output == "class" else head.role.net))
            output_formats += [None] * outputs[-1].net.size
        elif isinstance(cell, Quantise):
            outputs.append(x)
            output_formats += [cell.format] * head.size
        else:
            outputs.append(_numbers(circuit, head, x, settings))
            output_formats += [None] * head.size
    columns = output_columns(netlist, settings.heads, settings.output, [x.net.size for x in outputs])
    finished = circuit.finish([x.net for x in outputs], values, name=netlist.name, output_columns=columns)
    design = IntegerNetlist.assemble(
        # Wired hardware is built value by value, and gains nothing from the axes.
        expanded(finished.netlist) if settings.cost.weights.may_be_rewired else finished.netlist,
        formats,
        output_scales=np.concatenate([x.scale for x in outputs]),
        output_offsets=np.concatenate([x.offset for x in outputs]),
        output_formats=output_formats,
        gives_class=settings.output == "class",
        classes=netlist.classes,
    )
    return Lowered(design, finished.layers, wishes=finished.wishes, held=finished.held)


def output_columns(
    netlist: Netlist, heads: Sequence[Head], output: str, sizes: Sequence[int]
) -> tuple[str, ...] | None:
    """The names of the output ports, where each head gives so many."""
    columns = netlist.output_columns
    has_own_names = output not in ("class", "heads") or (columns and len(columns) == sum(sizes))
    return columns if has_own_names else _column_names(heads, sizes)


def _column_names(heads: Sequence[Head], sizes: Sequence[int]) -> tuple[str, ...]:
    """A class's port is called class, and any other after its place."""
    kinds = np.repeat([head.kind for head in heads], sizes).tolist()
    is_alone = kinds.count("class") == 1
    return tuple(
        f"y{place}" if kind != "class" else f"class{'' if is_alone else place}" for place, kind in enumerate(kinds)
    )


def _decision(circuit: IntegerBuilder, head: Head, x: Coded, name: str) -> Coded:
    if head.kind == "class" and x.net.size > 1:
        return winner(circuit, x, name)
    no, yes = np.array([[0.0], [1.0]]) if head.levels is None else head.levels
    return Coded(is_positive(circuit, x, name, head.inclusive), yes - no, no, True)


def _numbers(circuit: IntegerBuilder, head: Head, x: Coded, settings: Settings) -> Coded:
    """Values or scores, as fixed point unless they are exact or may be free."""
    name = head.source if head.kind == "values" else "scores"
    if head.kind == "class":
        x = aligned(circuit, x, 1, name)
    if head.kind == "labels" or (head.kind == "class" and x.net.size == 1):
        # With no offset, the sign of a score's code is its decision.
        x = without_offset(circuit, onto(circuit, x, np.where(x.scale != 0, np.abs(x.scale), 1), x.offset, name), name)
    if x.exact or settings.free_outputs:
        return x
    # A constant has no scale of its own, so it takes one that leaves it a dozen bits.
    scale = np.where(x.scale != 0, np.abs(x.scale), np.maximum(np.abs(x.offset), 1e-30) / 4096)
    if settings.output == "ranking" and head.kind != "values":
        return replace(x, scale=power_of_two(scale), offset=0 * x.offset)
    if (power_of_two(scale) != x.scale).any():
        x = onto(circuit, x, 2.0 ** np.floor(np.log2(scale)), 0.0, name)
    return without_offset(circuit, x, name)
