"""From an integer netlist to the program of a folded core: its inputs and outputs, its state and its loops."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurohw.hdl.folded.allocation import may_overwrite_operands
from neurohw.hdl.folded.builder import PassBuilder
from neurohw.hdl.folded.draft import Draft, joined
from neurohw.hdl.folded.fusion import fused_intake
from neurohw.hdl.folded.graph import WHOLE_KINDS, FoldedGraph
from neurohw.hdl.folded.macs import LaneLimits
from neurohw.hdl.folded.microprogram import (
    PACKED_BITS,
    Microprogram,
    Operation,
    Pass,
    Repeat,
    Requantisation,
    Span,
    Store,
    address_bits,
    unchanged,
)
from neurohw.hdl.folded.passes import constant_pass, copy_pass, plain_pass, side_by_side
from neurohw.hdl.folded.reloadable import ReloadableGraph
from neurohw.hdl.folded.timing import typical_cycles
from neurohw.integer.cells import with_lookups
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.netlist import Delay, Iterate, Scan
from neurohw.netlist.values import Array

_WIDE_ADDRESS_BITS = 9
_LEAST_SAVING_IN_BITS = 4096
"""The block of RAM that the wide store takes."""
_LEAST_GAIN_FROM_OVERLAP = 1.02
"""Passes that overlap need a copy of the program counter at each stage of the pipeline."""


def graph_of(design: IntegerNetlist) -> FoldedGraph:
    netlist = with_lookups(design.netlist, keep=WHOLE_KINDS)
    if design.loadable is None:
        return FoldedGraph(netlist, design.ranges)
    return ReloadableGraph(netlist, design.ranges, design.loadable)


def lower(design: IntegerNetlist, limits: LaneLimits, graph: FoldedGraph | None = None) -> Microprogram:
    """`graph` is that of the design, if it has been made already."""
    graph = graph or graph_of(design)
    program = _lower(design, graph, limits, None)
    narrower = _narrower_scratch(program)
    if narrower is not None:
        program = min(program, _lower(design, graph, limits, narrower), key=lambda each: each.value_bits)
    overlapping = replace(program, overlaps=True)
    return overlapping if typical_cycles(overlapping) * _LEAST_GAIN_FROM_OVERLAP < typical_cycles(program) else program


def _narrower_scratch(program: Microprogram) -> int | None:
    """The width that the large nets need, if a few small ones make the scratch memory much wider than that."""
    in_scratch = [each for each in program.passes if each.store is Store.SCRATCH]
    most_results = 1 << _WIDE_ADDRESS_BITS - 1
    large = [each for each in in_scratch if np.prod([loop.count for loop in each.outer]) * each.lanes > most_results]
    bits = max((each.result.bits for each in large), default=program.scratch_bits)
    return bits if (program.scratch_bits - bits) * program.scratch_words >= _LEAST_SAVING_IN_BITS else None


def _lower(design: IntegerNetlist, graph: FoldedGraph, limits: LaneLimits, scratch_bits: int | None) -> Microprogram:
    netlist = graph.netlist
    output_starts = np.cumsum([0, *map(netlist.size, netlist.outputs)]).tolist()[:-1]
    # The passes of the outputs that nothing else needs send them out without storing them.
    pairs = zip(netlist.outputs, output_starts, strict=True)
    direct = {net: start for net, start in pairs if not graph.readers[net] and netlist.outputs.count(net) == 1}
    input_bits = max(address_bits(netlist.input_size), _WIDE_ADDRESS_BITS if scratch_bits else 0)
    draft = Draft(limits, input_bits, scratch_bits)
    builder = PassBuilder(draft, graph, {}, direct, _lower_loop)

    input_words = netlist.input_size
    packs_inputs = False
    if len(netlist.inputs) == 1:
        fusion, intake = fused_intake(graph, netlist.inputs[0].name)
        packs_inputs = builder.wants_packing(fusion.end)
        if packs_inputs:
            input_words = -(-input_words // PACKED_BITS)
            builder.packed.add(fusion.end)
        builder.places[fusion.end] = np.arange(input_words) - (1 << input_bits)
        builder.fused.update(cell.name for cell in fusion.absorbed)
    else:
        intake = unchanged(Span.of(np.append(port_range(design.inputs), 0)))
        builder.places.update(netlist.split_inputs(np.arange(input_words) - (1 << input_bits)))

    delays = [cell for cell in graph.cells if isinstance(cell, Delay)]
    states: dict[str, Array] = {}
    with draft.memory.holding(states), draft.memory.holding(builder.places):
        entry = _set_initial_state(draft, graph, delays, states)
        builder.places.update(states)
        builder.lower()
        for net, start in zip(netlist.outputs, output_starts, strict=True):
            if net in builder.places:
                targets = start + np.arange(netlist.size(net))
                draft.copy(builder.places[net], targets, graph.span(net), Store.OUTPUTS, graph.origins(net))
        _update_delays(builder, delays, states)
    return Microprogram(
        passes=tuple(draft.passes),
        entry=entry,
        intake=intake,
        inputs_per_row=max(netlist.input_size // intake.rows, 1),
        packs_inputs=packs_inputs,
        input_words=input_words,
        input_bits=input_bits,
        words={store: draft.memory.words[store] for store in Store if store is not Store.OUTPUTS},
        is_reloadable=graph.is_reloadable,
    )


def _set_initial_state(draft: Draft, graph: FoldedGraph, delays: Sequence[Delay], states: dict[str, Array]) -> int:
    """Place the delays, and return the number of passes that fill them. Neighbours of one value share a pass."""
    fills: list[tuple[str, Array, Array]] = []
    for cell in delays:
        values = cell.initial.ravel()
        states[cell.name] = draft.memory.allocate(Store.SCRATCH, values.size) + np.arange(values.size)
        if fills and not np.ptp(np.append(fills[-1][1], values)) and not graph.is_reloadable:
            name, earlier_values, earlier_places = fills.pop()
            fills.append((name, np.append(earlier_values, values), np.append(earlier_places, states[cell.name])))
        else:
            fills.append((cell.name, values, states[cell.name]))
    for name, values, places in fills:
        made = constant_pass(values, places, keeps_rows=graph.is_reloadable)
        requantisation = graph.declare("the initial state", made.requantisation)
        result = graph.span(name) if graph.is_reloadable else made.result
        draft.write(replace(made, requantisation=requantisation, result=result))
    return len(draft.passes)


def _shifts_in_place(sources: Array, state: Array) -> bool:
    """Whether a copy from first to last reads each word of the state before it writes it."""
    is_own = np.isin(sources, state)
    return bool((sources[is_own] >= state[is_own]).all())


def _update_delays(builder: PassBuilder, delays: Sequence[Delay], states: dict[str, Array]) -> None:
    """A delay whose next value is read from another delay waits in a buffer, since all must change at once."""
    draft = builder.draft
    graph = builder.graph
    every_state = joined(list(states.values()))
    buffers: dict[str, Array] = {}
    with draft.memory.holding(buffers):
        for cell in delays:
            state = states[cell.name]
            reads = joined([builder.places[net] for net in cell.inputs])
            reads_others = np.isin(np.setdiff1d(reads, state), every_state).any()
            is_plain_shift = len(cell.inputs) == 1 and _shifts_in_place(reads, state)
            if reads_others or (np.isin(reads, state).any() and not is_plain_shift):
                buffers[cell.name] = draft.memory.allocate(Store.SCRATCH, len(state)) + np.arange(len(state))
                _write_next_value(builder, cell, state, buffers[cell.name])
        for cell in delays:
            if cell.name in buffers:
                draft.copy(buffers[cell.name], states[cell.name], graph.span(cell.name))
            else:
                _write_next_value(builder, cell, states[cell.name], states[cell.name])


def _write_next_value(builder: PassBuilder, cell: Delay, state: Array, targets: Array) -> None:
    graph = builder.graph
    x, *enable = (builder.places[net] for net in cell.inputs)
    span = graph.span(cell.name)
    if enable:
        operands = Span.covering([span, *map(graph.span, cell.inputs)])
        sources = side_by_side(enable[0], x, state)
        builder.draft.write(plain_pass(Operation.CHOOSE, sources, targets[None], unchanged(span), operands))
        return
    origins = graph.origins(cell.inputs[0])
    # The pieces are copied in the order of their first units, and the state's own must be read before any is written.
    is_own = np.isin(x, state)
    may_split = not is_own.any() or (origins[is_own] == origins[0]).all()
    builder.draft.copy(x, targets, span, origins=origins if may_split else None)


def _lower_loop(outer: PassBuilder, cell: Iterate) -> None:
    """The state lies at the start of the cell's result, and the body's passes are repeated."""
    draft = outer.draft
    graph = outer.graph
    inputs = [outer.places[net] for net in cell.inputs]
    size = graph.size(cell.name)
    result = draft.memory.allocate(Store.SCRATCH, size) + np.arange(size)
    outer.places[cell.name] = result
    state, rest = np.split(result, [len(inputs[0])])
    draft.copy(inputs[0], state, graph.span(cell.inputs[0]))
    first = len(draft.passes)
    given = [state, *inputs[1:]]
    if isinstance(cell, Scan):
        slices = inputs[1].reshape(cell.limit, -1)
        given[1] = draft.memory.allocate(Store.SCRATCH, slices.shape[1]) + np.arange(slices.shape[1])
        draft.copy(slices, np.broadcast_to(given[1], slices.shape), graph.span(cell.inputs[1]))
    places = {port.name: each for port, each in zip(cell.body.inputs, given, strict=True)}
    body = PassBuilder(draft, graph.body_of(cell), places, {}, _lower_loop)
    with draft.memory.holding(places):
        body.lower()
        if isinstance(cell, Scan):
            _end_scan_round(body, cell, state, history=rest)
        else:
            _end_iteration_round(body, state, settled=rest)
    rounds = [replace(each, cell=cell.name) for each in draft.passes[first:]]
    if isinstance(cell, Scan):
        rounds = [replace(each, useful_macs=cell.limit * each.useful_macs) for each in rounds]
    repeat = Repeat(len(rounds) - 1, cell.limit, tests=not isinstance(cell, Scan))
    draft.passes[first:] = [*rounds[:-1], replace(rounds[-1], repeat=repeat)]


def _apart_from(state: Array, body: PassBuilder, net: str) -> Array:
    """The places of a net. One that is a view of the state needs a copy of its own before the state changes."""
    if np.isin(body.places[net], state).any():
        body.places[net] = body.draft.copied(body.places[net], body.graph.span(net))
    return body.places[net]


def _end_iteration_round(body: PassBuilder, state: Array, settled: Array) -> None:
    """Replace the state. The last pass tests whether the body has stopped."""
    graph = body.graph
    following, stop = graph.netlist.outputs
    next_state = _apart_from(state, body, following)
    stops = _apart_from(state, body, stop)
    body.draft.copy(next_state, state, graph.span(following))
    plain = unchanged(graph.span(stop))
    above_zero = Requantisation({**plain.columns, "levels": np.array([[1]])}, {**plain.spans, "threshold": Span(0, 1)})
    body.draft.write(plain_pass(Operation.COPY, stops, settled[None], above_zero, graph.span(stop)))


def _end_scan_round(body: PassBuilder, cell: Scan, state: Array, history: Array) -> None:
    """Add what the body collects to the history, and replace the state."""
    draft = body.draft
    graph = body.graph
    following, *collected = graph.netlist.outputs
    in_place = _writing_the_state(draft.passes[-1], [body.places[net] for net in graph.netlist.outputs], state)
    if in_place is not None:
        draft.passes[-1] = in_place
    for net in collected:
        sources = np.tile(body.places[net] if in_place is None else state, cell.limit)
        draft.write(copy_pass(sources, history.reshape(cell.limit, -1), graph.span(net)))
    if in_place is None:
        origins = graph.origins(following)
        draft.copy(_apart_from(state, body, following), state, graph.span(following), origins=origins)


def _writing_the_state(last: Pass, outputs: Sequence[Array], state: Array) -> Pass | None:
    """The last pass with the state for its target, if it makes all the body's outputs and may overwrite the state."""
    is_plain = last.store is Store.SCRATCH and not (
        last.repeat or last.rounds or last.packs or "target" in last.gathers
    )
    if not is_plain or not all(np.array_equal(each, outputs[0][0] + np.arange(len(state))) for each in outputs):
        return None
    moved = last.moved("target", int(state[0] - outputs[0][0]))
    return moved if may_overwrite_operands(moved, state) else None
