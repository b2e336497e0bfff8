"""From an integer netlist to a program. A net is an array of addresses, so selecting and joining cost nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod

import numpy as np

from neurohw.fixed.cells import Lookup, Narrow, Threshold, with_lookups
from neurohw.fixed.integer import IntegerNetlist, port_range
from neurohw.fixed.ranges import body_ranges
from neurohw.hdl.folded import macs
from neurohw.hdl.folded.fusion import Fusion, Interpolation, LiveNetlist, Step, fused_intake
from neurohw.hdl.folded.loops import merged, sweep
from neurohw.hdl.folded.macs import Limits
from neurohw.hdl.folded.microprogram import (
    PACKED_BITS,
    Destination,
    Loop,
    Microprogram,
    Operation,
    Pass,
    Reduction,
    Repeat,
    Requantisation,
    Span,
    address_bits,
)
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
    Product,
    Scan,
    Select,
    Window,
)
from neurohw.netlist.values import Array, dense


def unchanged(span: Span) -> Requantisation:
    return Requantisation({"bias": np.zeros(1, np.int64)}, {"raw": span, "bias": span})


def scalar_pass(
    operation: Operation,
    addresses: Array,
    operands: Span,
    requantisation: Requantisation,
    reduction: Reduction = Reduction.NONE,
    result: Span | None = None,
) -> Pass:
    """A pass without the lanes, over `addresses` of shape (unit, rival, operand)."""
    units, rivals, count = addresses.shape
    run = units // requantisation.rows
    axes = [
        Loop(requantisation.rows, {"row": 1, "target": run}),
        Loop(run, {"target": 1}),
        Loop(rivals, {}),
        Loop(count, {}),
    ]
    (rows, runs, pool, taps), start, gather = sweep(addresses.reshape(requantisation.rows, run, rivals, count), axes)
    return Pass(
        operation,
        taps=merged(taps),
        pool=merged(pool),
        outer=merged(runs + rows),
        starts={"source": start},
        operands=operands,
        requantisation=requantisation,
        result=result or requantisation.result,
        reduction=reduction,
        gather=gather,
    )


def _side_by_side(*operands: Array) -> Array:
    return np.stack(np.broadcast_arrays(*operands), axis=-1)[:, None]


def _copy(addresses: Array, span: Span) -> Pass:
    return scalar_pass(Operation.COPY, _side_by_side(addresses), span, unchanged(span))


def _copy_slice(addresses: Array, span: Span) -> Pass:
    """Copy the next row of `addresses` in each round."""
    made, moves = _copy(addresses[0], span), np.diff(addresses, axis=0)
    stride = int(moves.flat[0]) if moves.size else 0
    if made.gather is not None or (moves != stride).any():
        stride = addresses.shape[1]
        made = replace(_copy(np.arange(stride), span), gather=addresses.ravel())
    return replace(made, rounds=Loop(len(addresses), {"source": stride}))


def constant_pass(values: Array) -> Pass:
    bias = values.ravel()[: 1 if (values == values.flat[0]).all() else None]
    requantisation = Requantisation({"bias": bias}, {"raw": Span(0, 0), "bias": Span.of(bias)})
    return scalar_pass(Operation.ZERO, np.zeros((values.size, 1, 1), np.int64), Span(0, 0), requantisation)


def _words_for(bits: int) -> int:
    return -(-bits // PACKED_BITS)


class _Machine:
    """The passes so far, and the scratch memory, in which every address of a live net is taken."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.passes: list[Pass] = []
        self.live: list[dict[str, Array]] = []
        self.scratch_words = 0

    @contextmanager
    def holding(self, places: dict[str, Array]) -> Iterator[None]:
        self.live.append(places)
        yield
        self.live.pop()

    def allocate(self, words: int) -> Array:
        """The first free run of addresses."""
        taken = np.unique(np.concatenate([[-1], *(each[each >= 0] for held in self.live for each in held.values())]))
        gaps = np.flatnonzero(np.diff(taken) > words)
        start = int(taken[gaps[0] if len(gaps) else -1]) + 1
        self.scratch_words = max(self.scratch_words, start + words)
        return np.arange(start, start + words)

    def write(self, made: Pass, addresses: Array) -> Array:
        self.passes.append(replace(made, target=Destination(int(addresses[0]), len(addresses))))
        return addresses

    def store(self, made: Pass, size: int) -> Array:
        return self.write(made, self.allocate(size))

    def store_packed(self, made: Pass, size: int) -> Array:
        words = self.allocate(_words_for(size))
        self.passes.append(replace(made, target=Destination(int(words[0]) * PACKED_BITS, size, packed=True)))
        return words


class _Scope:
    """Lowers one netlist. `places` holds the nets that are still to be read; `outputs` those that leave at once."""

    def __init__(
        self, machine: _Machine, graph: LiveNetlist, places: dict[str, Array], outputs: dict[str, int]
    ) -> None:
        self.machine, self.graph, self.places, self.outputs = machine, graph, places, outputs
        self.packed: set[str] = set()
        self.done: set[str] = set()
        self.last_read = np.zeros(0, np.int64)
        """The addresses that the latest cell with a pass has read."""

    def lower(self) -> None:
        unread = Counter(net for cell in self.graph.cells for net in cell.inputs) + Counter(self.graph.netlist.outputs)
        for cell in self.graph.cells:
            if isinstance(cell, Input | Delay):
                continue
            if cell.name not in self.done:
                self._lower_cell(cell)
            unread.subtract(cell.inputs)
            for net in cell.inputs:
                if not unread[net]:
                    self.places.pop(net, None)

    def wants_packing(self, net: str) -> bool:
        readers = self.graph.readers[net]
        is_inner = readers and net not in self.graph.netlist.outputs
        return bool(is_inner) and all(
            isinstance(each, Mac) and each.window is None and macs.is_binary(each, self.graph) for each in readers
        )

    def _keep(self, made: Pass, fusion: Fusion) -> None:
        net, size = fusion.end, self.graph.netlist.size(fusion.end)
        self.done.update(cell.name for cell in fusion.absorbed)
        in_order = made.reduction is Reduction.NONE and made.lane_stride <= 1
        if net in self.outputs:
            self.machine.passes.append(replace(made, target=Destination(self.outputs[net], size, is_output=True)))
        elif in_order and self.wants_packing(net):
            self.places[net] = self.machine.store_packed(made, size)
            self.packed.add(net)
        else:
            self.places[net] = self.machine.store(made, size)

    def _lower_cell(self, cell: Step) -> None:
        graph, inputs = self.graph, [self.places[net] for net in cell.inputs]
        if not isinstance(cell, Select | Join):
            self.last_read = np.concatenate([np.zeros(0, np.int64), *inputs])
        match cell:
            case Select() | Join():
                self.places[cell.name] = cell.evaluate(*(each[None] for each in inputs))[0]
            case Constant():
                self._keep(constant_pass(cell.values), Fusion(graph, cell.name, cell.name))
            case Mac():
                self._lower_mac(cell, *inputs)
            case Narrow() | Threshold() | Lookup() | Interpolation():
                self._lower_scalar(cell, Operation.COPY, inputs, Fusion.after(graph, cell.inputs[0], first=cell))
            case Product() | Choose():
                operation = Operation.PRODUCT if isinstance(cell, Product) else Operation.CHOOSE
                self._lower_scalar(cell, operation, inputs, Fusion.after(graph, cell.name))
            case Extremum():
                rivals = inputs[0][cell.members(len(inputs[0]))]
                self._lower_reduction(cell, rivals, Reduction.MAX if cell.largest else Reduction.MIN)
            case ArgMax():
                self._lower_reduction(cell, inputs[0][None], Reduction.ARGMAX)
            case Scan():
                self._lower_scan(cell, inputs)
            case Iterate():
                self._lower_iterate(cell, inputs)
            case _:
                raise cell.fault("cannot be part of an integer netlist. Quantise the netlist.")

    def _operands(self, cell: Step) -> Span:
        return Span.covering(map(self.graph.span, cell.inputs))

    def _lower_scalar(self, cell: Step, operation: Operation, inputs: Sequence[Array], fusion: Fusion) -> None:
        requantisation = fusion.requantisation(np.zeros(fusion.rows, np.int64))
        self._keep(scalar_pass(operation, _side_by_side(*inputs), self._operands(cell), requantisation), fusion)

    def _lower_reduction(self, cell: Cell, rivals: Array, reduction: Reduction) -> None:
        span, result = self._operands(cell), self.graph.span(cell.name)
        made = scalar_pass(Operation.COPY, rivals[:, :, None], span, unchanged(span), reduction, result)
        self._keep(made, Fusion(self.graph, cell.name, cell.name))

    def _lower_mac(self, cell: Mac, addresses: Array) -> None:
        machine, fusion = self.machine, Fusion.after(self.graph, cell.name, rows=cell.weights.shape[0])
        window, is_binary = cell.window, macs.is_binary(cell, self.graph)
        if window is not None and is_binary:
            addresses = macs.by_channel_words(addresses, window.input_shape[0]).ravel()
            words = machine.store_packed(_copy(addresses, Span(0, 1)), len(addresses))
            with machine.holding({"operands": words}):
                self._keep_windowed(macs.binary_windowed_pass(cell, window, fusion, words, machine.limits), fusion)
        elif window is not None:
            self._keep_windowed(macs.windowed_pass(cell, window, fusion, addresses, machine.limits), fusion)
        elif is_binary:
            if cell.inputs[0] not in self.packed:
                addresses = machine.store_packed(_copy(addresses, Span(0, 1)), len(addresses))
            with machine.holding({"operands": addresses}):
                self._keep(macs.binary_pass(cell, fusion, addresses, machine.limits), fusion)
        elif (terms := macs.terms_by_channel(cell)) is not None:
            columns, weights, bias = terms
            fusion = Fusion.after(self.graph, cell.name, rows=len(bias))
            self._keep(macs.summing_pass(cell, fusion, addresses[columns], weights, bias), fusion)
        else:
            self._keep(macs.dense_pass(cell, fusion, addresses, machine.limits), fusion)

    def _keep_windowed(self, made: Pass, fusion: Fusion) -> None:
        (self._lower_average if made.reduction is Reduction.SUM else self._keep)(made, fusion)

    def _lower_average(self, summing: Pass, before: Fusion) -> None:
        """Store the sums over the windows of an average pooling, then weigh each sum once."""
        (cell,) = self.graph.readers[before.end]
        assert isinstance(cell, Mac)
        self.done.update(each.name for each in (*before.absorbed, cell))
        shape = self.graph.netlist.shapes[cell.name]
        sums = self.machine.store(summing, prod(shape))
        window = Window(input_shape=shape, kernel=(1,) * (len(shape) - 1), groups=shape[0])
        weigh = cell.replace(weights=dense(cell.weights)[:, :1], window=window)
        fusion = Fusion.after(self.graph, cell.name, rows=shape[0])
        made = replace(macs.windowed_pass(weigh, window, fusion, sums, self.machine.limits), operands=summing.result)
        with self.machine.holding({"sums": sums}):
            self._keep_windowed(made, fusion)

    def _lower_iterate(self, cell: Iterate, inputs: Sequence[Array]) -> None:
        machine, body = self.machine, cell.body
        graph = LiveNetlist(body, body_ranges(cell, [self.graph.ranges[net] for net in cell.inputs]))
        result = self.places[cell.name] = machine.allocate(len(inputs[0]) + 1)
        state, settled = result[:-1], result[-1:]
        machine.write(_copy(inputs[0], self.graph.span(cell.inputs[0])), state)
        first = len(machine.passes)
        places = {port.name: each for port, each in zip(body.inputs, [state, *inputs[1:]], strict=True)}
        with machine.holding(places):
            _Scope(machine, graph, places, {}).lower()
            (following, stop), spans = body.outputs, [graph.span(net) for net in body.outputs]
            for net, span in zip(body.outputs, spans, strict=True):
                if np.isin(places[net], state).any():
                    places[net] = machine.store(_copy(places[net], span), len(places[net]))
            machine.write(_copy(places[following], spans[0]), state)
            plain = unchanged(spans[1])
            above_zero = Requantisation(
                {**plain.columns, "levels": np.array([[1]])}, {**plain.spans, "threshold": Span(0, 1)}
            )
            test = scalar_pass(Operation.COPY, _side_by_side(places[stop]), spans[1], above_zero)
            machine.write(replace(test, repeat=Repeat(len(machine.passes) - first, cell.limit)), settled)

    def _lower_scan(self, cell: Scan, inputs: Sequence[Array]) -> None:
        machine, body, size = self.machine, cell.body, cell.collected_size
        graph = LiveNetlist(body, body_ranges(cell, [self.graph.ranges[net] for net in cell.inputs]))
        result = self.places[cell.name] = machine.allocate(cell.state_size + cell.limit * size)
        state, history = np.split(result, [cell.state_size])
        machine.write(_copy(inputs[0], self.graph.span(cell.inputs[0])), state)
        first, sequence = len(machine.passes), inputs[1].reshape(cell.limit, -1)
        step = machine.store(_copy_slice(sequence, self.graph.span(cell.inputs[1])), sequence.shape[1])
        places = {port.name: each for port, each in zip(body.inputs, [state, step, *inputs[2:]], strict=True)}
        with machine.holding(places):
            scope = _Scope(machine, graph, places, {})
            scope.lower()
            (following, *collected), last = body.outputs, machine.passes[-1]
            # A last pass that makes all of the next state without reading the present one writes it in place.
            is_in_place = (
                np.array_equal(places[following], last.target.start + np.arange(last.target.size))
                and all(np.array_equal(places[net], places[following]) for net in collected)
                and not (last.repeat or last.rounds or last.target.packed or np.isin(scope.last_read, state).any())
            )
            if is_in_place:
                machine.write(machine.passes.pop(), state)
            for net in collected:
                keep = _copy(state if is_in_place else places[net], graph.span(net))
                machine.write(replace(keep, rounds=Loop(cell.limit, {"target": size})), history)
            if not is_in_place:
                if np.isin(places[following], state).any():
                    places[following] = machine.store(_copy(places[following], graph.span(following)), len(state))
                machine.write(_copy(places[following], graph.span(following)), state)
        looped = [replace(each, useful_macs=cell.limit * each.useful_macs) for each in machine.passes[first:]]
        machine.passes[first:] = [*looped[:-1], replace(looped[-1], repeat=Repeat(len(looped) - 1, cell.limit, False))]

    def update_delays(self, delays: Sequence[Delay], states: dict[str, Array]) -> None:
        """A delay whose next value is read from any delay waits in a buffer, since all must change at once."""
        every_state = np.concatenate([np.zeros(0, np.int64), *states.values()])
        updates, buffers = {}, dict[str, Array]()
        with self.machine.holding(buffers):
            for cell in delays:
                x, *enable = inputs = [self.places[net] for net in cell.inputs]
                span, state = self.graph.span(cell.name), states[cell.name]
                update = _copy(x, span)
                if enable:
                    operands = Span.covering([span, self._operands(cell)])
                    update = scalar_pass(
                        Operation.CHOOSE, _side_by_side(enable[0], x, state), operands, unchanged(span)
                    )
                if np.isin(np.concatenate(inputs), every_state).any():
                    buffers[cell.name] = self.machine.store(update, len(state))
                    update = _copy(buffers[cell.name], span)
                updates[cell.name] = update
        for name, update in updates.items():
            self.machine.write(update, states[name])


def _direct_outputs(graph: LiveNetlist, starts: Sequence[int]) -> dict[str, int]:
    """The outputs that nothing else needs, which their passes can send out without storing them."""
    outputs = graph.netlist.outputs
    pairs = zip(outputs, starts, strict=True)
    return {net: start for net, start in pairs if not graph.readers[net] and outputs.count(net) == 1}


def lower(design: IntegerNetlist, limits: Limits) -> Microprogram:
    design = design.replace(netlist=with_lookups(design.netlist))
    netlist = design.netlist
    graph, machine = LiveNetlist(netlist, design.ranges), _Machine(limits)
    starts = np.cumsum([0, *map(netlist.size, netlist.outputs)]).tolist()[:-1]
    scope = _Scope(machine, graph, {}, _direct_outputs(graph, starts))

    size, packs = netlist.input_size, False
    if len(netlist.inputs) == 1:
        fusion, intake = fused_intake(graph, netlist.inputs[0].name)
        packs = scope.wants_packing(fusion.end)
        words = _words_for(size) if packs else size
        scope.places[fusion.end] = np.arange(words) - (1 << address_bits(words))
        scope.done.update(cell.name for cell in fusion.absorbed)
        scope.packed.update([fusion.end] * packs)
    else:
        intake, words = unchanged(Span.of(np.append(port_range(design.inputs), 0))), size
        scope.places.update(netlist.split_inputs(np.arange(size) - (1 << address_bits(size))))

    delays, states = [cell for cell in graph.cells if isinstance(cell, Delay)], dict[str, Array]()
    with machine.holding(states), machine.holding(scope.places):
        for cell in delays:
            states[cell.name] = scope.places[cell.name] = machine.store(constant_pass(cell.initial), cell.initial.size)
        entry = len(machine.passes)
        scope.lower()
        for net, start in zip(netlist.outputs, starts, strict=True):
            if net in scope.places:
                target = Destination(start, netlist.size(net), is_output=True)
                machine.passes.append(replace(_copy(scope.places[net], graph.span(net)), target=target))
        scope.update_delays(delays, states)
    return Microprogram(
        tuple(machine.passes), entry, intake, max(size // intake.rows, 1), packs, words, machine.scratch_words
    )
