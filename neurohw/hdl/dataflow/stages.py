"""An integer netlist as stages of one pass each. They go through a map place by place, with its channels innermost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.cells import with_lookups
from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.folded import macs
from neurohw.hdl.folded.core import MAX_LANES, MAX_WORD_BITS
from neurohw.hdl.folded.fusion import Fusion, LiveNetlist, Step
from neurohw.hdl.folded.loops import merged, sweep
from neurohw.hdl.folded.lower import constant_pass, scalar_pass, unchanged
from neurohw.hdl.folded.microprogram import Destination, Loop, Operation, Pass, Reduction, Span, address_bits
from neurohw.netlist import (
    ArgMax,
    Choose,
    Constant,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    Netlist,
    Product,
    Select,
    Window,
)
from neurohw.netlist.values import Array, dense, per_unit

_PRODUCER_BITS = 32
"""A value's place is the number of its producer above these bits, and its number among that one's results below."""
_FLUSH_CYCLES = 24
"""About what a pass takes beyond its taps and its lanes."""


@dataclass(frozen=True)
class Stage:
    """`work` reads the producers in `sources`: 0 is the core's input, and each stage is one more than its place.

    An address holds a place in `sources` above its `region_bits`. With `banks`, each lane reads an operand of its
    own, the next after that of the lane before. `choices` gives the cycles for each number of lanes that it can have.
    """

    name: str
    work: Pass
    sources: tuple[int, ...]
    region_bits: int
    is_map: bool
    banks: int = 1
    choices: tuple[tuple[int, int], ...] = ()

    @property
    def lanes(self) -> int:
        return 0 if self.work.weights is None else self.work.lanes


def why_not(netlist: Netlist) -> str | None:
    """What keeps the netlist from a dataflow core, if anything does."""
    for cell in netlist.pruned().cells:
        if cell.holds_state or isinstance(cell, Iterate):
            return f"{cell.kind} {cell.name!r} holds state, and the layers of a dataflow core only feed forward"
    return None


def _channels_last(shape: Sequence[int]) -> Array:
    """For each unit of a map in C order, when it comes if the channels are innermost."""
    return np.arange(prod(shape)).reshape(-1, shape[0]).T.ravel()


def _divisors(count: int, most: int) -> list[int]:
    return [each for each in range(1, min(count, most, MAX_LANES) + 1) if count % each == 0]


def lower(design: IntegerNetlist, interval: float) -> list[Stage]:
    """Each stage has the fewest lanes with which it takes about `interval` cycles. The last gives the outputs."""
    if reason := why_not(design.netlist):
        raise InputError(f"{reason}. Use --arch folded or --arch parallel.")
    design = design.replace(netlist=with_lookups(design.netlist))
    return _Lowering(LiveNetlist(design.netlist, design.ranges), interval).run()


class _Lowering:
    def __init__(self, graph: LiveNetlist, interval: float) -> None:
        self.graph, self.interval, netlist = graph, interval, graph.netlist
        self.stages: list[Stage] = []
        self.sizes = [netlist.input_size]
        self.places = netlist.split_inputs(np.arange(netlist.input_size))
        self.done: set[str] = set()

    def run(self) -> list[Stage]:
        graph = self.graph
        for cell in graph.cells:
            if not isinstance(cell, Input) and cell.name not in self.done:
                self._lower(cell, [self.places[net] for net in cell.inputs])
        outputs = np.concatenate([self.places[net] for net in graph.netlist.outputs])
        if not self.stages or not np.array_equal(outputs, self._results(len(self.stages))):
            self._copy("outputs", outputs, Span.covering(map(graph.span, graph.netlist.outputs)), (len(outputs),))
        return self.stages

    def _results(self, producer: int) -> Array:
        return (producer << _PRODUCER_BITS) + np.arange(self.sizes[producer])

    def _local(self, places: Array) -> tuple[Array, dict[str, Any]]:
        """The addresses of these places within a stage that reads them, and the fields that say so."""
        sources, rank = np.unique(places >> _PRODUCER_BITS, return_inverse=True)
        bits = address_bits(max(self.sizes[source] for source in sources))
        addresses = rank.reshape(places.shape) << bits | places % (1 << _PRODUCER_BITS)
        return addresses, {"sources": tuple(sources.tolist()), "region_bits": bits}

    def _add(self, name: str, work: Pass, shape: Sequence[int], **fields: Any) -> Array:
        """The places of the stage's results, which it gives with the channels of `shape` innermost."""
        self.stages.append(
            Stage(
                name,
                replace(work, target=Destination(0, prod(shape), is_output=True)),
                is_map=prod(shape) > shape[0],
                **fields,
            )
        )
        self.sizes.append(prod(shape))
        return self._results(len(self.stages))[_channels_last(shape)]

    def _keep(self, fusion: Fusion, work: Pass, shape: Sequence[int], **fields: Any) -> None:
        self.done.update(cell.name for cell in fusion.absorbed)
        self.places[fusion.end] = self._add(fusion.head, work, shape, **fields)

    def _lower(self, cell: Step, inputs: list[Array]) -> None:
        graph, alone = self.graph, Fusion(self.graph, cell.name, cell.name)
        shape, span = graph.netlist.shapes[cell.name], Span.covering(map(graph.span, cell.inputs))
        match cell:
            case Select() | Join():
                self.places[cell.name] = cell.evaluate(*(each[None] for each in inputs))[0]
            case Constant():
                self._keep(alone, constant_pass(cell.values), (prod(shape),), sources=(), region_bits=0)
            case Mac(window=Window() as window):
                self._convolve(cell, window, inputs[0])
            case Mac():
                self._weigh(cell, inputs[0])
            case Extremum(window=Window() as window):
                self._pool(cell, window, inputs[0])
            case Extremum() | ArgMax():
                rivals = inputs[0][None] if isinstance(cell, ArgMax) else inputs[0][cell.members(len(inputs[0]))]
                addresses, fields = self._local(rivals[:, :, None])
                work = scalar_pass(
                    Operation.COPY, addresses, span, unchanged(span), _reduction(cell), graph.span(cell.name)
                )
                self._keep(alone, work, (len(rivals),), **fields)
            case Product() | Choose():
                operation = Operation.PRODUCT if isinstance(cell, Product) else Operation.CHOOSE
                self._unit_by_unit(operation, inputs, span, Fusion.after(graph, cell.name), shape)
            case _:
                self._unit_by_unit(Operation.COPY, inputs, span, Fusion.after(graph, cell.inputs[0], first=cell), shape)

    def _sweep(self, places: Array, channels: int, rows: int, **work: Any) -> tuple[Pass, dict[str, Any]]:
        """A pass over `places` of shape (unit, tap), with a row of parameters for each channel or for each unit."""
        units, taps = places.shape
        addresses, fields = self._local(places.reshape(channels, -1, taps).swapaxes(0, 1))
        axes = [
            Loop(units // channels, {"target": channels, "row": int(rows > channels)}),
            Loop(channels, {"target": 1, "row": rows // channels, "weight": taps}),
            Loop(taps, {"weight": 1}),
        ]
        (positions, each, inner), start, gather = sweep(addresses, axes)
        work |= {"taps": merged(inner), "pool": (), "outer": merged(each + positions), "gather": gather}
        return Pass(starts={"source": start}, result=work["requantisation"].result, **work), fields

    def _unit_by_unit(
        self, operation: Operation, inputs: list[Array], span: Span, fusion: Fusion, shape: Sequence[int]
    ) -> None:
        rows = prod(shape) if shape[0] % fusion.rows else shape[0]
        requantisation = fusion.requantisation(np.zeros(rows, np.int64))
        operands = np.stack(np.broadcast_arrays(*inputs), axis=1)
        work, fields = self._sweep(
            operands, shape[0], rows, operation=operation, operands=span, requantisation=requantisation
        )
        self._keep(fusion, work, shape, **fields)

    def _copy(self, name: str, places: Array, span: Span, shape: Sequence[int]) -> Array:
        work, fields = self._sweep(
            places[:, None], shape[0], 0, operation=Operation.COPY, operands=span, requantisation=unchanged(span)
        )
        return self._add(name, work, shape, **fields)

    def _choose(self, cycles: dict[int, int]) -> tuple[int, tuple[tuple[int, int], ...]]:
        """The fewest lanes that keep the interval, or else the quickest; and all the choices."""
        choices = tuple((lanes, taps + lanes + _FLUSH_CYCLES) for lanes, taps in cycles.items())
        return min(choices, key=lambda each: (max(each[1], self.interval), each[0]))[0], choices

    def _weigh(self, cell: Mac, places: Array) -> None:
        (rows, fan_in), bits = cell.weights.shape, macs.weight_bits(cell)
        if (terms := macs.terms_by_channel(cell)) is not None:
            columns, weights, bias = terms
            fusion = Fusion.after(self.graph, cell.name, rows=len(bias))
            work, fields = self._sweep(
                places[columns],
                len(bias),
                len(bias),
                operation=Operation.MAC,
                operands=self.graph.span(cell.inputs[0]),
                requantisation=fusion.requantisation(bias),
                weights=weights.reshape(-1, 1),
                weight_bits=bits,
                useful_macs=columns.size,
            )
            self._keep(fusion, work, cell.shape or (), **fields)
            return
        # Taps in the order of their arrival let the sums start before the last operand has come.
        order = np.argsort(places, kind="stable")
        (addresses, fields), reordered = self._local(places[order]), cell.replace(weights=cell.weights[:, order])

        def made(lanes: int) -> tuple[Pass, Fusion]:
            # The pass takes an arg max into its fusion, so each needs its own.
            fusion = Fusion.after(self.graph, cell.name, rows=rows)
            return macs.dense_pass(reordered, fusion, addresses, macs.Limits(lanes, MAX_WORD_BITS)), fusion

        most = max(min(rows, fan_in, MAX_LANES, MAX_WORD_BITS // bits), 1)
        if 2 * cell.products > rows * fan_in:
            cycles = {lanes: -(-rows // lanes) * fan_in for lanes in range(1, most + 1)}
        else:
            # A sparse pass skips the operands that no lane of a block reads, so its cycles must be counted.
            cycles = {1 << power: made(1 << power)[0].cycles for power in range(most.bit_length())}
        lanes, choices = self._choose(cycles)
        work, fusion = made(lanes)
        self._keep(fusion, work, (self.graph.netlist.size(fusion.end),), choices=choices, **fields)

    def _slide(
        self, cell: Mac | Extremum, window: Window, places: Array, *, wants_banks: bool
    ) -> tuple[list[Loop], list[Loop], int, dict[str, Any], dict[str, Any]]:
        """The loops over a window's taps and positions, the distance between channels, and the fields that follow.

        A view that counters cannot walk, or whose channels are not side by side where that is wanted, is copied first.
        """
        shape, axes = window.input_shape, len(window.kernel)
        addresses, fields = self._local(places)
        grid = addresses.reshape(shape)
        pitches = [
            int(np.moveaxis(grid, axis, 0)[min(1, size - 1)].flat[0] - grid.flat[0]) for axis, size in enumerate(shape)
        ]
        is_regular = np.array_equal(grid, grid.flat[0] + np.tensordot(pitches, np.indices(shape), 1))
        is_whole = self.sizes[fields["sources"][0]] == len(places) and np.array_equal(addresses, _channels_last(shape))
        if len(fields["sources"]) > 1 or not is_regular or (wants_banks and not is_whole):
            copied = self._copy(cell.inputs[0], places, self.graph.span(cell.inputs[0]), shape)
            return self._slide(cell, window, copied, wants_banks=False)
        starts, sizes, taps, positions = {"source": int(grid.flat[0])}, {}, [], []
        channels = self.graph.netlist.shapes[cell.name][0]
        for axis in reversed(range(axes)):
            moves = {"source": pitches[axis + 1]}
            starts["source"] -= window.pads[axis] * pitches[axis + 1]
            if window.pads[axis] or window.pads[axes + axis]:
                name = f"axis{axes - 1 - axis}"
                moves[name], starts[name], sizes[name] = 1, -window.pads[axis], shape[axis + 1]
            weight, target = prod(window.kernel[axis + 1 :]), channels * prod(window.positions[axis + 1 :])
            taps.append(macs.along(moves, window.kernel[axis], window.dilations[axis], weight=weight))
            positions.append(macs.along(moves, window.positions[axis], window.strides[axis], target=target))
        taps.append(Loop(shape[0] // window.groups, {"source": pitches[0], "weight": prod(window.kernel)}))
        return taps, positions, pitches[0], {"starts": starts, "sizes": sizes}, fields

    def _convolve(self, cell: Mac, window: Window, places: Array) -> None:
        """Lanes are output channels. In a depthwise layer each has its own input channel too."""
        (rows, fan_in), bits = cell.weights.shape, macs.weight_bits(cell)
        is_depthwise = 1 < rows == window.groups == window.input_shape[0]
        shared = rows if is_depthwise else rows // window.groups
        counts = _divisors(shared, min(fan_in, MAX_WORD_BITS // bits))
        counts = [count for count in counts if not is_depthwise or count.bit_count() == 1]
        products = rows * fan_in * prod(window.positions)
        lanes, choices = self._choose({count: products // count for count in counts})
        banks = lanes if is_depthwise else 1
        taps, positions, pitch, frame, fields = self._slide(cell, window, places, wants_banks=banks > 1)
        block = {"weight": fan_in, "row": lanes, "target": lanes, "source": lanes * pitch * is_depthwise}
        group = {track: shared // lanes * stride for track, stride in block.items()} | {
            "source": taps[-1].count * pitch
        }
        fusion = Fusion.after(self.graph, cell.name, rows=rows)
        requantisation, padding = fusion.requantisation(per_unit(cell.bias, rows)), int(cell.padding)
        work = Pass(
            Operation.MAC,
            taps=merged(taps),
            pool=(),
            outer=merged([Loop(shared // lanes, block), Loop(rows // shared, group), *positions]),
            operands=Span.covering([self.graph.span(cell.inputs[0]), *[Span(padding, padding)] * any(window.pads)]),
            requantisation=requantisation,
            result=self.graph.span(fusion.end),
            padding=padding,
            weights=macs.in_blocks(dense(cell.weights), lanes),
            weight_bits=bits,
            lane_stride=1,
            useful_macs=products,
            **frame,
        )
        self._keep(fusion, work, (rows, *window.positions), banks=banks, choices=choices, **fields)

    def _pool(self, cell: Extremum, window: Window, places: Array) -> None:
        members, positions, pitch, frame, fields = self._slide(cell, window, places, wants_banks=False)
        span = self.graph.span(cell.inputs[0])
        work = Pass(
            Operation.COPY,
            taps=(),
            pool=merged(members),
            outer=merged([Loop(window.groups, {"source": members[-1].count * pitch, "target": 1}), *positions]),
            operands=span,
            requantisation=unchanged(span),
            result=self.graph.span(cell.name),
            reduction=_reduction(cell),
            padding=span.low if cell.largest else span.high,
            **frame,
        )
        self._keep(Fusion(self.graph, cell.name, cell.name), work, (window.groups, *window.positions), **fields)


def _reduction(cell: Extremum | ArgMax) -> Reduction:
    return Reduction.ARGMAX if isinstance(cell, ArgMax) else Reduction.MAX if cell.largest else Reduction.MIN


class Sizes:
    """How the lanes of a design's dataflow core trade against its interval. The cycles are close, not exact."""

    def __init__(self, design: IntegerNetlist) -> None:
        stages = lower(design, inf)
        choices = [stage.choices or ((stage.lanes, stage.work.cycles + _FLUSH_CYCLES),) for stage in stages]
        self.quickest = max(len(design.inputs), *(min(cycles for _, cycles in each) for each in choices))
        steps = {self.quickest, *(cycles for each in choices for _, cycles in each if cycles > self.quickest)}
        self.lanes = {
            interval: sum(min(lanes for lanes, cycles in each if cycles <= interval) for each in choices)
            for interval in sorted(steps)
        }
        """For each interval at which some layer can do with fewer, from the shortest, the lanes of all layers."""

    def interval_for(self, lanes: float) -> int:
        """The shortest interval with at most so many lanes, or else that of the fewest."""
        fewest = max(lanes, min(self.lanes.values()))
        return min(interval for interval, needed in self.lanes.items() if needed <= fewest)
