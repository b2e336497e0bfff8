"""Lowering each kind of cell, in dependency order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from neurohw.fixed.lowering.attention import lower_embedding, lower_matmul, lower_softmax_terms
from neurohw.fixed.lowering.chains import Chain, format_of, is_inner
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.context import Context
from neurohw.fixed.lowering.edges import threshold_nudges
from neurohw.fixed.lowering.exact_functions import first_reaching, lower_formatted
from neurohw.fixed.lowering.functions import lower_activation
from neurohw.fixed.lowering.macs import lower_mac
from neurohw.fixed.lowering.regrid import aligned, joined, passed_on, stored_narrow, trimmed, without_offset
from neurohw.fixed.lowering.scan import lower_scan
from neurohw.fixed.lowering.state import Coding, close_body, close_loop
from neurohw.fixed.lowering.sums import lower_add, lower_reduce
from neurohw.integer.cells import Threshold
from neurohw.netlist import (
    BIPOLAR,
    BIT,
    Activation,
    Add,
    ArgMax,
    Cell,
    Choose,
    Constant,
    Delay,
    Embedding,
    Extremum,
    Gate,
    Input,
    Iterate,
    Join,
    Mac,
    MatMul,
    Net,
    Product,
    Quantise,
    Reduce,
    Scale,
    Scan,
    Select,
    Softmax,
    TruthTable,
)  # fmt: skip
from neurohw.netlist.values import Array


def lower_cells(context: Context) -> None:
    """Fill `context.values`, which must already hold the inputs."""
    for group in context.netlist.groups:
        if group[0].name in context.netlist.looped:
            _lower_loop(context, group)
        else:
            _lower_in_turn(context, group)


def _lower_in_turn(context: Context, cells: Sequence[Cell]) -> None:
    for cell in cells:
        if not isinstance(cell, Input) and not is_inner(context, cell):
            settings = context.settings
            if cell.name in context.fixed_point_nets:
                context.settings = replace(settings, binary_steps=True)
            context.values[cell.name] = _lower(context, cell)
            context.settings = settings


def _lower(context: Context, cell: Cell) -> Coded:
    circuit = context.circuit
    name = cell.name
    if isinstance(cell, Activation | Quantise):
        chain = Chain.ending_at(context, cell)
        source = context.values[chain.source]
        format = format_of(cell)
        if format is None:
            return lower_activation(context, chain, stored_narrow(context, chain.source))
        chain = _placed_by_rows(context, chain, source)
        return lower_formatted(circuit, chain, source, format, context.settings.cost)
    inputs = [context.values[net] for net in cell.inputs]
    match cell:
        case Constant():
            return Coding.of_constant(cell.values).on(circuit.constant(np.zeros(cell.values.shape, np.int64), name))
        case Mac():
            return lower_mac(context, cell)
        case Add():
            return lower_add(context, cell)
        case Reduce():
            return lower_reduce(context, cell)
        case MatMul():
            return lower_matmul(context, cell)
        case Softmax(normalises=False):
            return lower_softmax_terms(context, cell, condition(circuit, inputs[1], name) if inputs[1:] else None)
        case Embedding():
            return lower_embedding(context, cell)
        case Gate():
            return _lower_gate(context, cell)
        case TruthTable():
            bits = is_positive(circuit, inputs[0], f"{name}_bits")
            net = circuit.add(TruthTable, bits, name=name, pins=cell.pins, table=cell.table)
            return Coded(net, np.ones(net.size), np.zeros(net.size), True)
        case Scale() | Select():
            return passed_on(circuit, cell, inputs[0])
        case Join():
            return joined(circuit, inputs, name)
        case Product():
            factors = {net: without_offset(circuit, trimmed(context, net), name) for net in cell.inputs}
            a, b = (factors[net] for net in cell.inputs)
            return Coded(
                circuit.add(Product, a.net, b.net, name=name), a.scale * b.scale, 0 * a.offset, a.exact and b.exact
            )
        case Extremum():
            return _lower_extremum(context, cell)
        case ArgMax():
            return winner(circuit, inputs[0], name)
        case Choose():
            options = [trimmed(context, net) for net in cell.inputs[1:]]
            layout = Coding.of(circuit, options[0]).merged(Coding.of(circuit, options[1]))
            nets = [layout._replace(exact=True).receive(circuit, option, name) for option in options]
            return layout.on(circuit.add(Choose, condition(circuit, inputs[0], name), *nets, name=name))
        case Delay():
            # A delay line keeps the format that its first register has.
            is_line = isinstance(context.netlist.drivers[cell.inputs[0]], Delay)
            x = inputs[0] if is_line else trimmed(context, cell.inputs[0])
            layout = Coding.of(circuit, x).merged(Coding.of_constant(cell.initial))
            held = _open_delay(context, cell, layout)
            _feed_delay(context, cell, held, layout._replace(exact=True).receive(circuit, x, name))
            return held
        case Scan():
            return lower_scan(context, cell, [trimmed(context, net) for net in cell.inputs], lower_cells)
        case Iterate():
            return _lower_iterate(context, cell)
    raise cell.fault("has no digital form. Build the netlist's digital twin instead.")


def _placed_by_rows(context: Context, chain: Chain, source: Coded) -> Chain:
    """The chain, with the threshold of a final step where it leaves the given rows on the model's side."""
    *before, last = chain.cells
    nudges = threshold_nudges(context, chain.name, source, Chain(chain.source, tuple(before)).apply)
    if not nudges.any():
        return chain
    return Chain(chain.source, (*before, Scale(name=f"{chain.name}.nudge", inputs=last.inputs, offset=nudges), last))


def _least_code(circuit: IntegerBuilder, x: Coded, *, above: bool) -> Array:
    """The least code whose value is at or `above` zero. The scale must not be negative."""
    compare = np.greater if above else np.greater_equal
    return first_reaching(lambda codes: compare(codes * x.scale + x.offset, 0), circuit.range(x), np.ones(1))[0]


def _with_positive_scale(circuit: IntegerBuilder, x: Coded, name: str) -> Coded:
    return replace(x, net=circuit.affine(x.net, np.where(x.scale < 0, -1, 1), 0, name), scale=np.abs(x.scale))


def is_positive(circuit: IntegerBuilder, x: Coded, name: str, inclusive: Array | None = None) -> Net:
    """1 where `x` is above zero, or at zero in the units that are `inclusive`; else 0."""
    x = _with_positive_scale(circuit, x, name)
    levels = _least_code(circuit, x, above=True)
    codes = circuit.range(x)
    if inclusive is not None:
        levels = np.where(inclusive, _least_code(circuit, x, above=False), levels)
    if (levels == 1).all() and (codes.low >= 0).all() and (codes.high <= 1).all():
        return x.net
    return circuit.add(Threshold, x.net, name=name, levels=levels[:, None])


def condition(circuit: IntegerBuilder, x: Coded, name: str) -> Net:
    return is_positive(circuit, x, f"{name}_condition")


def winner(circuit: IntegerBuilder, x: Coded, name: str) -> Coded:
    net = circuit.add(ArgMax, aligned(circuit, x, 1, name).net, name=name)
    return Coded(net, np.ones(1), np.zeros(1), True)


def _lower_gate(context: Context, cell: Gate) -> Coded:
    """`prepare` has moved the gate's weights and threshold into the MAC before it."""
    circuit = context.circuit
    name = cell.name
    sums = context.values[cell.inputs[0]]
    sums = _with_positive_scale(circuit, sums.scaled(1, threshold_nudges(context, name, sums)), name)
    net = sums.net
    levels = _least_code(circuit, sums, above=False)
    if len(cell.inputs) == 2:
        # Where a sum can equal its threshold, the held state adds the 1 that tips it over.
        at_zero = levels
        levels = _least_code(circuit, sums, above=True)
        held = condition(circuit, context.values[cell.inputs[1]], name)
        mac = circuit.builder.driver(net)
        assert isinstance(mac, Mac)
        weights = sparse.hstack([sparse.csr_array(mac.weights), sparse.diags_array(levels - at_zero, dtype=np.int64)])
        terms = circuit.join([*circuit.sources(net), held], f"{name}_terms")
        net = circuit.add(Mac, terms, name=f"{name}_sum", weights=weights, bias=mac.bias)
    fires = circuit.add(Threshold, net, name=name, levels=levels[:, None])
    format = BIPOLAR if cell.bipolar else BIT
    return Coded(fires, np.full(net.size, format.scale), np.full(net.size, format.offset), True)


def _lower_extremum(context: Context, cell: Extremum) -> Coded:
    x = trimmed(context, cell.inputs[0])
    x = aligned(context.circuit, x, context.netlist.shapes[cell.name][0], cell.name)
    net = context.circuit.add(Extremum, x.net, name=cell.name, largest=cell.largest, span=cell.span, window=cell.window)
    first = cell.members(x.net.size)[:, 0]
    return Coded(net, x.scale[first], x.offset[first], x.exact)


def _open_delay(context: Context, cell: Delay, layout: Coding) -> Coded:
    steps = np.divide(cell.initial.ravel() - layout.offset, layout.scale, out=0 * layout.scale, where=layout.scale != 0)
    initial = np.clip(np.rint(steps), *layout.codes).astype(np.int64).reshape(cell.initial.shape)
    held = layout.on(
        context.circuit.add(Delay, name=cell.name, codes=layout.codes, initial=initial, of_gate=cell.of_gate)
    )
    context.record(cell.name, held)
    return held


def _feed_delay(context: Context, cell: Delay, held: Coded, codes: Net) -> None:
    enable = [condition(context.circuit, context.values[net], cell.name) for net in cell.inputs[1:]]
    context.circuit.builder.feed(held.net, codes, *enable)


def _lower_loop(context: Context, group: Sequence[Cell]) -> None:
    circuit = context.circuit
    delays = [cell for cell in group if isinstance(cell, Delay)]

    def lower_pass(layouts: Mapping[str, Coding]) -> dict[str, Coded]:
        context.values |= {cell.name: _open_delay(context, cell, layouts[cell.name]) for cell in delays}
        circuit.in_loop = True
        _lower_in_turn(context, [cell for cell in group if not isinstance(cell, Delay)])
        return {cell.name: context.values[cell.inputs[0]] for cell in delays}

    layouts, feeds = close_loop(context, {cell.name: Coding.of_constant(cell.initial) for cell in delays}, lower_pass)
    for cell in delays:
        codes = layouts[cell.name].receive(circuit, feeds[cell.name], f"{cell.name}_next")
        _feed_delay(context, cell, context.values[cell.name], codes)
        fed = cell.inputs[0]
        if not layouts[cell.name].exact and isinstance(context.netlist.drivers[fed], Mac):
            # What reads the next state after the loop shares its rounding.
            context.values[fed] = layouts[cell.name].on(codes)
            context.operands.pop(fed, None)
    circuit.in_loop = False


def _lower_iterate(context: Context, cell: Iterate) -> Coded:
    circuit = context.circuit
    body = cell.body
    name = cell.name
    initial, *fixed = (trimmed(context, net) for net in cell.inputs)
    inner = Context(body, context.settings.within_loop(), IntegerBuilder(in_loop=True))
    others = [Coding.of(circuit, x) for x in fixed]
    layout, following = close_body(inner, Coding.of(circuit, initial), others, lower_cells)
    stop = condition(inner.circuit, inner.values[body.outputs[1]], name)
    lowered = inner.circuit.finish([following.net, stop]).netlist
    start = layout.receive(circuit, initial, f"{name}_start")
    net = circuit.add(Iterate, start, *(x.net for x in fixed), name=name, body=lowered, limit=cell.limit)
    result = Coded(net, np.append(layout.scale, 1), np.append(layout.offset, 0), layout.exact)
    context.record(name, result)
    return result
