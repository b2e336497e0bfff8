"""The layers of a dataflow core: for each, the cheapest form that keeps a given interval."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from math import inf

import numpy as np
from scipy import sparse

from neurohw.errors import InputError
from neurohw.hdl.dataflow.graphs import GraphLayer
from neurohw.hdl.dataflow.lanes import LaneLayer, Sums, divisors
from neurohw.hdl.dataflow.layer import Layer
from neurohw.hdl.dataflow.shuffle import ShuffleLayer
from neurohw.hdl.dataflow.streams import StreamNetlist
from neurohw.hdl.family import Family
from neurohw.hdl.folded.fusion import Fusion, LiveNetlist
from neurohw.hdl.folded.graph import Step
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Add, Cell, Constant, Extremum, Input, Iterate, Join, Mac, Netlist, Select
from neurohw.netlist.cell import ElementwiseCell
from neurohw.netlist.pixels import Frame, Reorder, Taps, groups_of
from neurohw.netlist.pixels.read import with_parameters
from neurohw.netlist.values import Array, per_unit

_WIRING = Select, Join, Constant
_MOST_WIRED_WEIGHTS = 20_000
"""A layer of more is not offered as an adder graph while it has lanes, since planning one would take minutes."""
_SLIGHT_SHARE = 0.001
_HASTE = 16


def why_not(netlist: Netlist) -> str | None:
    """What keeps the netlist from a dataflow core, if anything does."""
    for cell in netlist.pruned().cells:
        if cell.holds_state or isinstance(cell, Iterate):
            return f"{cell.kind} {cell.name!r} holds state, and the layers of a dataflow core only feed forward"
    return None if netlist.inputs else "the model has no input, and a dataflow core works on a stream of them"


class _OwnCells(LiveNetlist):
    """A requantisation stops before line segments that are written out, since their parts are in no stream."""

    def only_reader(self, net: str) -> Step | None:
        reader = super().only_reader(net)
        return reader if reader is not None and reader.name in self.netlist.drivers else None


class Planner:
    """With a `frame`, the design is a patch, and the layers are for an image of that size.

    `stage_delay` is the longest in a stage of an adder graph. `as_image` keeps the input a map where a vector would do.
    """

    def __init__(
        self,
        design: IntegerNetlist,
        family: Family,
        *,
        stage_delay: int | None = None,
        frame: Frame | None = None,
        as_image: bool = False,
    ) -> None:
        reason = why_not(design.netlist)
        if reason:
            raise InputError(f"{reason}. Use --arch folded or --arch parallel.")
        self.frame = frame
        self.streams = StreamNetlist(design, family, stage_delay or family.stage_delays[0], frame, as_image=as_image)
        self._netlist = self.streams.netlist
        self._chains = self._find_chains()
        self._forms = cache(self._find_forms)

    def _find_chains(self) -> dict[str, tuple[Cell, Fusion]]:
        """Each cell that computes, with the requantisation that follows it, by the net at which that ends."""
        graph = _OwnCells(self._netlist, self.streams.ranges)
        chains = {}
        absorbed: set[str] = set()
        for cell in self._netlist.order:
            if cell.name in absorbed or isinstance(cell, (Input, Taps, Reorder, *_WIRING)):
                continue
            rows = self._netlist.size(cell.name)
            fusion = Fusion.after(graph, cell.name, rows=rows)
            if (
                isinstance(cell, ElementwiseCell)
                and len(cell.inputs) == 1
                and any(cell is each for each in graph.cells)
            ):
                whole = Fusion.after(graph, cell.inputs[0], first=cell, rows=rows)
                fusion = whole if whole.steps else fusion
            absorbed.update(each.name for each in fusion.absorbed)
            chains[fusion.end] = cell, fusion
        return chains

    def _find_forms(self, net: str) -> list[Layer]:
        """Every layer that could give the net."""
        cell = self._netlist.drivers[net]
        if isinstance(cell, Reorder):
            return [ShuffleLayer(self.streams, net)]
        if net not in self._chains:
            wired = self._graph(net, net)
            return [wired] if isinstance(cell, Taps) else [wired, ShuffleLayer(self.streams, net)]
        head, fusion = self._chains[net]
        graph = self._graph(head.name, net)
        lanes = [layer for sums in self._sums(head, fusion) for layer in sums.layers()]
        graphs = [] if lanes and graph.products > _MOST_WIRED_WEIGHTS else [graph]
        return [*graphs, *self._in_turns(graph, head), *lanes]

    def _graph(self, head: str, result: str) -> GraphLayer:
        """All the cells that lie between the result and other streams."""
        cells: dict[str, Cell] = {}
        others: list[str] = []
        windows: list[Taps] = []

        def visit(net: str) -> None:
            cell = self._netlist.drivers[net]
            if isinstance(cell, Taps):
                windows.append(cell)
            elif net != result and (net in self._chains or isinstance(cell, Input | Reorder)):
                others.append(net)
            elif net not in cells:
                cells[net] = cell
                for source in cell.inputs:
                    visit(source)

        visit(result)
        window = windows[0] if windows else None
        return GraphLayer(self.streams, head, result, tuple(cells.values()), tuple(dict.fromkeys(others)), window)

    def _in_turns(self, graph: GraphLayer, head: Cell) -> Iterator[GraphLayer]:
        """The same graph for fewer channels, if it treats them all alike."""
        computing = [cell for cell in graph.cells if not isinstance(cell, _WIRING)]
        inner = {cell.name for cell in computing}
        inputs = dict.fromkeys(net for cell in computing for net in cell.inputs if net not in inner)
        are_streams = all(self._is_stream(net) for net in inputs) and graph.result in inner
        if are_streams and all(map(_treats_channels_alike, computing)):
            for turns in divisors(self._netlist.size(graph.result))[1:]:
                yield GraphLayer(self.streams, head.name, graph.result, tuple(computing), tuple(inputs), turns=turns)

    def _is_stream(self, net: str) -> bool:
        """Constants alone are none, since nothing says when they come."""
        return self._netlist.inputs[0].name in self._netlist.cone([net])

    def _sums(self, head: Cell, fusion: Fusion) -> Iterator[Sums]:
        """The cell as work for lanes: on the pixels of its window in turn, or on all of them behind a sliding one."""
        rows = self._netlist.size(head.name)
        if not all(map(self._is_stream, head.inputs)):
            return
        no_bias = np.zeros(rows, np.int64)
        if isinstance(head, Add):
            weights = sparse.hstack([sparse.diags_array(each, dtype=np.int64) for each in per_unit(head.gains, rows).T])
            bias = per_unit(head.bias, rows)
            yield Sums(self.streams, head.name, head.inputs, None, rows, weights.tocsr(), bias, fusion)
        elif fusion.head != head.name:
            identity = sparse.eye_array(rows, dtype=np.int64, format="csr")
            yield Sums(self.streams, head.name, head.inputs, None, rows, identity, no_bias, fusion)
        elif isinstance(head, Mac | Extremum):
            taps = self._netlist.drivers[head.inputs[0]]
            views: list[tuple[tuple[str, ...], Taps | None]] = [(head.inputs, None)]
            if isinstance(taps, Taps):
                views = [(taps.inputs, taps), *([] if taps.sees_whole_map else views)]
            for nets, window in views:
                channels = self._netlist.size(nets[0])
                if isinstance(head, Mac):
                    groups = groups_of(head.weights, channels)
                    bias = per_unit(head.bias, rows)
                    yield Sums(self.streams, head.name, nets, window, groups, head.weights, bias, fusion)
                elif channels % rows == 0:
                    yield Sums(self.streams, head.name, nets, window, rows, None, no_bias, fusion, head.largest)

    def _with_window(self, layer: Layer) -> list[Layer]:
        """The layer, and the sliding window that it reads if that is a layer of its own."""
        nets = [source.net for source in layer.sources if isinstance(self._netlist.drivers[source.net], Taps)]
        return [layer, *(self._forms(net)[0] for net in nets)]

    def _cycles(self, layer: Layer) -> int:
        """The shortest interval that the layer is to serve."""
        cycles = max(each.sweep.total_cycles for each in self._with_window(layer))
        return cycles * _HASTE if layer.head in self._slight_ends else cycles

    @cached_property
    def _slight_ends(self) -> set[str]:
        """The small dense layers after the last map. All their time adds to the latency, and more lanes cost little."""
        macs = [cell for cell in self._netlist.cells if isinstance(cell, Mac)]
        work = {cell.name: (cell.weights != 0).sum() * self.streams.pixels(cell.name) for cell in macs}
        most = _SLIGHT_SHARE * sum(work.values())
        return {net for net, products in work.items() if self.streams.pixels(net) == 1 and products < most}

    def _cost(self, layer: Layer) -> float:
        return sum(each.cost for each in self._with_window(layer))

    def _cheapest(self, net: str, interval: float) -> Layer:
        """Of the forms that keep the interval, or else of the quickest."""
        forms = self._forms(net)
        allowed = max(interval, min(map(self._cycles, forms)))
        forms = [each for each in forms if self._cycles(each) <= allowed]
        fewest_lanes = min((each.lanes for each in forms if isinstance(each, LaneLayer)), default=0)
        graphs = sorted((each for each in forms if isinstance(each, GraphLayer)), key=lambda each: -each.turns)
        others = [each for each in forms if not isinstance(each, GraphLayer) and each.lanes <= fewest_lanes]
        if not others:
            return graphs[0]
        best = min(others, key=self._cost)
        if graphs and graphs[0].may_cost_under(self._cost(best)) and graphs[0].cost < self._cost(best):
            return graphs[0]
        return best

    def layers(self, interval: float) -> list[Layer]:
        """Each after those that it reads. The last gives the outputs; with none, those are the inputs."""
        chosen: dict[str, Layer] = {}
        wanted = list(self._netlist.outputs)
        while wanted:
            net = wanted.pop()
            if net not in chosen and not isinstance(self._netlist.drivers[net], Input):
                chosen[net] = self._cheapest(net, interval)
                wanted += [source.net for source in chosen[net].sources]
        return _merged([chosen[cell.name] for cell in self._netlist.order if cell.name in chosen])

    @cached_property
    def products(self) -> dict[int, int]:
        """For each interval at which some layer can do with fewer, from the shortest, the products of all layers."""
        nets = [*self._chains, *(cell.name for cell in self._netlist.cells if isinstance(cell, Reorder))]
        choices = [np.array([(self._cycles(each), each.products) for each in self._forms(net)]) for net in nets]
        quickest = max([self.streams.x.pixels, self.streams.y.pixels, *(int(each[:, 0].min()) for each in choices)])
        steps = sorted({quickest, *(int(cycles) for each in choices for cycles in each[:, 0] if cycles > quickest)})
        return {step: sum(int(each[each[:, 0] <= step, 1].min()) for each in choices) for step in steps}

    def interval_for(self, lanes: float = inf) -> int:
        """The shortest interval with at most so many products at once, or else that of the fewest."""
        allowed = max(lanes, min(self.products.values()))
        return min(interval for interval, needed in self.products.items() if needed <= allowed)


def _treats_channels_alike(cell: Cell) -> bool:
    lengths: set[int] = set()

    def noted(parameter: Array) -> Array:
        lengths.add(len(parameter))
        return parameter

    return isinstance(cell, ElementwiseCell | Add) and bool(with_parameters(cell, noted)) and lengths <= {1}


def _merged(layers: Sequence[Layer]) -> list[Layer]:
    """An adder graph needs no buffer before another that alone reads it, and has no window."""
    merged: list[Layer] = []
    for layer in layers:
        for earlier in reversed(merged.copy()):
            readers = [each for each in layers if any(source.net == earlier.result for source in each.sources)]
            if not (isinstance(layer, GraphLayer) and isinstance(earlier, GraphLayer)):
                continue
            is_only_reader = len(readers) == 1 and earlier.result in layer.others
            if is_only_reader and layer.window is None and layer.turns == earlier.turns == 1:
                merged.remove(earlier)
                layer = earlier.then(layer)
        merged.append(layer)
    return merged
