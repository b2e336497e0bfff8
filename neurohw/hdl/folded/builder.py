"""Which passes each integer cell becomes. A net is an array of places, so views and joins are free."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from neurohw.hdl.folded import macs
from neurohw.hdl.folded.draft import Draft, in_making_order, requantised, table_entries, tally_ranks
from neurohw.hdl.folded.fusion import Fusion
from neurohw.hdl.folded.graph import MOST_ADDENDS, FoldedGraph, Move, Step
from neurohw.hdl.folded.microprogram import (
    PACKED_BITS,
    PACKED_SPAN,
    ZERO_SPAN,
    Factor,
    Operation,
    Pass,
    Reduction,
    Repeat,
    Span,
    Store,
    Tally,
)
from neurohw.hdl.folded.passes import (
    NO_BIAS,
    MapView,
    Sweep,
    blocked_layout,
    copy_pass,
    in_one_round,
    side_by_side,
    single_values,
    unit_sweep,
    window_sweep,
)
from neurohw.hdl.folded.tiles import Tiling, in_tiles
from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import (
    Add,
    ArgMax,
    Choose,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    MatMul,
    Product,
    Reduce,
    Select,
    Window,
)
from neurohw.netlist.values import Array, dense, per_unit

_MOST_LISTED = 128
"""Counters walk a map, or a copy of it, where a table would need more addresses than this."""
_FEWEST_TALLIED = 256
"""A pass of its own over fewer values costs too little to be worth the tally's logic."""
_MOST_BIAS_ROWS = 256
"""More would lengthen the tables of the requantisation, whose biases are as wide as the sums of the lanes."""
_ONES = np.ones((1, 1), np.int64)


class PassBuilder:
    """Lowers one netlist. `places` holds the nets that are still to be read; `outputs` those that leave at once."""

    def __init__(
        self,
        draft: Draft,
        graph: FoldedGraph,
        places: dict[str, Array],
        outputs: dict[str, int],
        lower_loop: "Callable[[PassBuilder, Iterate], None]",
    ) -> None:
        self.draft = draft
        self.graph = graph
        self.places = places
        self.outputs = outputs
        self.fused = set[str]()
        """The cells that need no pass of their own."""
        self.packed = set[str]()
        self._lower_loop = lower_loop
        self._unread = Counter(net for cell in graph.cells for net in cell.inputs) + Counter(graph.netlist.outputs)
        self._dying: list[Array] = []
        """The places that nothing reads after the present cell."""
        self._reduced: dict[str, Span] = {}
        """The reductions that an earlier pass has done, but for their bias, and the span of each."""
        self._tiling: Tiling | None = None
        self._queries: Array | None = None
        self._lasting: dict[str, Array] = {}
        self._in_tile: dict[str, Array] = {}

    def lower(self) -> None:
        draft = self.draft
        banks = [self._banks_for(cell) for cell in self.graph.cells]
        draft.alignment = max(draft.alignment, *banks)
        for item in in_tiles(self.graph):
            if isinstance(item, Tiling):
                self._lower_tiling(item)
            else:
                self._lower_and_release(item)

    def _lower_and_release(self, cell: Step) -> None:
        if isinstance(cell, Input | Delay):
            return
        self._unread.subtract(cell.inputs)
        done = {net for net in cell.inputs if not self._unread[net] and net in self.places}
        if cell.name not in self.fused:
            self._dying = [self.places[net] for net in done]
            first = len(self.draft.passes)
            self._lower_cell(cell)
            added = self.draft.passes[first:]
            self.draft.passes[first:] = [each if each.cell else replace(each, cell=cell.name) for each in added]
        for net in done:
            del self.places[net]

    def _lower_tiling(self, tiling: Tiling) -> None:
        """What the rounds read from outside, and what they leave behind, must last through all of them."""
        passes = self.draft.passes
        first = len(passes)
        self._tiling = tiling
        self._lasting = dict(self.places)
        self._in_tile = {}
        self._queries = self._spare_queries(tiling)
        with self.draft.memory.holding(self._lasting):
            for cell in tiling.cells:
                self._lower_and_release(cell)
        self._tiling = None
        passes[-1] = replace(passes[-1], repeat=Repeat(len(passes) - 1 - first, tiling.rounds, tests=False))

    def _spare_queries(self, tiling: Tiling) -> Array | None:
        """The places of the first product's first matrix, if nothing else needs them."""
        memory = self.draft.memory
        net = tiling.cells[0].inputs[0]
        places = self.places[net]
        is_spare = self._unread[net] == 1 and not memory.is_shared(places)
        return places if is_spare and memory.lies_in(Store.SCRATCH, places).all() else None

    def _lower_cell(self, cell: Step) -> None:
        graph = self.graph
        if cell.name in self._reduced:
            assert isinstance(cell, Extremum | Reduce)
            self._finish_reduction(cell)
            return
        inputs = [self.places[net] for net in cell.inputs]
        match cell:
            case Select() | Join():
                self.places[cell.name] = cell.evaluate(*(each[None] for each in inputs))[0]
            case Move():
                self._lower_move(cell, inputs[0])
            case Constant():
                self._lower_units(cell, Pass(Operation.ZERO, ZERO_SPAN), None, self._fusion(cell), cell.values.ravel())
            case Mac(window=Window() as window):
                self._lower_convolution(cell, window, inputs[0])
            case Mac():
                self._lower_dense(cell, inputs[0])
            case MatMul():
                self._lower_matrix_product(cell, inputs)
            case Add() if not graph.side_of(cell) and (len(inputs) > 1 or graph.scales(cell)):
                self._lower_sum(cell, inputs)
            case Add() if self._has_long_bias(cell):
                self._lower_offsets(cell, inputs[0])
            case Add() | Product() | Rescale() | Narrow() | Threshold() | Lookup() | Segments():
                self._lower_step(cell, inputs[0])
            case Choose():
                made = Pass(Operation.CHOOSE, self._operand_span(cell))
                self._lower_units(cell, made, side_by_side(*inputs), self._fusion(cell))
            case Reduce() | Extremum() | ArgMax():
                self._lower_reduction(cell, inputs[0])
            case Iterate():
                self._lower_loop(self, cell)
            case _:
                raise cell.unknown_to("the pass builder")

    def _fusion(self, cell: Step, rows: int | None = None) -> Fusion:
        return Fusion.after(self.graph, cell.name, rows=rows, at_hand=self.places)

    def _operand_span(self, cell: Step) -> Span:
        return Span.covering(map(self.graph.span, cell.inputs))

    def _banks_for(self, cell: Step) -> int:
        return self.draft.limits.banks_for(cell, self.graph.weight_bits(cell)) if isinstance(cell, Mac) else 1

    def wants_packing(self, net: str) -> bool:
        """Whether only dense binary layers read the net."""
        readers = self.graph.readers[net]
        if not readers or net in self.graph.netlist.outputs:
            return False
        return all(
            isinstance(each, Mac) and each.window is None and macs.is_binary(each, self.graph) for each in readers
        )

    def _keep(self, sweep: Sweep, fusion: Fusion, *, as_sums: Reduce | None = None) -> None:
        """Add the sweep's pass, and note where the fusion's end lies, or else the sums that the pass makes of it."""
        graph = self.graph
        net = as_sums.name if as_sums else fusion.end
        size = graph.size(net)
        self.fused.update(cell.name for cell in fusion.absorbed)
        made = sweep.made
        if "row" not in sweep.nest.starts:
            made = replace(made, requantisation=requantised(sweep, fusion, self.places, self.draft.memory.bases))
        made = replace(made, result=self._reduced[net] if as_sums else graph.span(net))
        if "weight" in sweep.nest.gathers:
            assert made.weights is not None
            made = replace(made, weights=made.weights[sweep.nest.gathers.pop("weight")])
        is_kept = sweep.results >= 0
        store = Store.SCRATCH if as_sums else graph.home(net)
        if net in self.outputs and not as_sums:
            sweep.nest.follow("target", self.outputs[net] + sweep.results, is_kept)
            self.draft.write(sweep.nest.around(made), Store.OUTPUTS)
            return
        is_whole = self._tiling is None or net in self._tiling.whole
        layout = sweep.layout
        if layout is None:
            layout = in_making_order(sweep.results, size, is_by_round=not is_whole)
        sweep.nest.follow("target", layout[sweep.results], is_kept)
        is_in_order = made.reduction is Reduction.NONE and (layout == np.arange(size)).all()
        if is_in_order and self._tiling is None and self.wants_packing(net):
            self.places[net] = self.draft.write_packed(sweep.nest.around(made), size)
            self.packed.add(net)
            return
        if made.reduction is Reduction.NONE and store is not Store.ADDENDS:
            made = self._with_tally(sweep, made, net)
        else:
            made = sweep.nest.around(made)
        spent = self._over_queries(net, layout) if is_whole and store is Store.SCRATCH else None
        if spent is not None:
            self.draft.write(made.moved("target", spent))
            self.places[net] = spent + layout
            self._note_in_tile(net)
            return
        # Later rounds of a tiling write again all that the earlier passes of this one have written.
        with self.draft.memory.holding(self._in_tile if is_whole and self._tiling else {}):
            dying = [] if is_whole and self._tiling else self._dying
            self.places[net] = self.draft.write_anywhere(made, store, int(layout.max()) + 1, dying) + layout
        self._note_in_tile(net)

    def _over_queries(self, net: str, layout: Array) -> int | None:
        """The first place of the tiling's queries, if the net can take them over round by round."""
        queries = self._queries
        if self._tiling is None or queries is None or not self._tiling.replaces_queries(net, layout, queries):
            return None
        self._queries = None
        return int(queries.min())

    def _note_in_tile(self, net: str) -> None:
        if self._tiling is not None:
            self._in_tile[net] = self.places[net]
            if net in self._tiling.whole:
                self._lasting[net] = self.places[net]

    def _with_tally(self, sweep: Sweep, made: Pass, net: str) -> Pass:
        """The finished pass, which also does a reduction that reads its results, if their order allows."""
        graph = self.graph
        size = graph.size(net)
        for cell in graph.readers[net] if size >= _FEWEST_TALLIED and len(graph.readers[net]) > 1 else ():
            if not isinstance(cell, Extremum | Reduce) or cell.window is not None:
                continue
            is_alongside = self._tiling is None or cell.name in self._tiling.rounds_of
            words = graph.size(cell.name) // len(sweep.results)
            if not is_alongside or words > MOST_ADDENDS:
                continue
            ranks = tally_ranks(sweep, cell.operands([size])[0])
            if ranks is not None:
                first = self.draft.memory.allocate(Store.ADDENDS, words)
                self.places[cell.name] = self._in_tile[f"{cell.name} tally"] = first + ranks
                self._reduced[cell.name] = self._span_of_reduction(cell, made.result)
                made = replace(made, tally=Tally(Reduction.of(cell), self._reduced[cell.name]))
                return sweep.nest.around(made).moved("tally", first - self.draft.memory.bases[Store.ADDENDS])
        return sweep.nest.around(made)

    def _span_of_reduction(self, cell: Extremum | Reduce, members: Span) -> Span:
        """It holds the results and all that leads up to them, without any bias."""
        if isinstance(cell, Extremum):
            return members
        if cell.window is not None and any(cell.window.pads):
            members = Span.covering([members, Span(int(cell.padding), int(cell.padding))])
        return members.times(Span(1, cell.fan_in))

    def _finish_reduction(self, cell: Extremum | Reduce) -> None:
        """Take the results of a tally, or the sums of a fused pooling, through what follows them."""
        memory = self.draft.memory
        places = self.places[cell.name]
        is_tallied = bool(memory.lies_in(Store.ADDENDS, places).all())
        is_whole = self._tiling is not None and cell.name in self._tiling.whole
        if isinstance(cell, Extremum) and self.graph.home(cell.name) is Store.ADDENDS and not is_whole:
            return
        bias = cell.bias if isinstance(cell, Reduce) else NO_BIAS
        del self.places[cell.name]
        self._dying = []
        with memory.holding({"reduced": places}):
            if is_tallied:
                fusion = Fusion.after(self.graph, cell.name, at_hand=self.places, is_addend=True)
                order = self._orders(cell.name, places)[0]
                sweep = unit_sweep(Pass(Operation.ZERO, ZERO_SPAN), None, order, bias)
                sweep.follow("addend", places - memory.bases[Store.ADDENDS])
                self._keep(sweep, fusion)
            else:
                made = Pass(Operation.COPY, self._reduced[cell.name])
                self._lower_units(cell, made, side_by_side(places), self._fusion(cell), bias)

    def _orders(self, net: str, places: Array | None) -> list[Array]:
        """Orders in which to make the net's units: as `places` lie in memory, and as the units are numbered."""
        size = self.graph.size(net)
        keys = [np.arange(size)] if places is None else [places, np.arange(size)]
        if self._tiling is None:
            return [np.argsort(key, kind="stable")[None] for key in keys]
        return [np.lexsort((key, self._tiling.rounds_of[net])).reshape(self._tiling.rounds, -1) for key in keys]

    def _lower_units(
        self,
        cell: Step,
        made: Pass,
        sources: Array | None,
        fusion: Fusion,
        bias: Array = NO_BIAS,
        words: Array | None = None,
    ) -> None:
        """A pass that makes a unit at a time, in the order that needs the fewest tables of addresses.

        `words` has the address of the weight for each unit and tap.
        """
        leading = None if sources is None or self.wants_packing(fusion.end) else sources[:, 0, -1]
        if sources is not None and isinstance(cell, Add):
            leading = max(sources[:, 0].T, key=lambda places: len(np.unique(places)))
        sweeps = []
        for order in self._orders(cell.name, leading):
            sweep = unit_sweep(made, sources, order, bias)
            if words is not None:
                sweep.nest.follow("weight", words[order][:, :, None, :, None])
            requantisation = requantised(sweep, fusion, self.places, self.draft.memory.bases)
            sweep.made = replace(made, requantisation=requantisation)
            sweeps.append(sweep)
            if not table_entries(sweep) and fusion.end not in self.outputs:
                break
        self._keep(min(reversed(sweeps), key=table_entries), fusion)

    def _lower_step(self, cell: Step, places: Array) -> None:
        """A cell that the pipeline computes, on values that are copied into it."""
        graph = self.graph
        source = cell.inputs[0]
        fusion = Fusion.after(graph, source, first=cell, at_hand=self.places)
        self._lower_units(cell, Pass(Operation.COPY, graph.span(source)), side_by_side(places), fusion)

    def _has_long_bias(self, cell: Add) -> bool:
        return self.graph.is_one_to_one(cell) and len(cell.bias) > _MOST_BIAS_ROWS and not self.graph.is_reloadable

    def _lower_offsets(self, cell: Add, places: Array) -> None:
        """A bias for each place, as a position embedding has, lies among the weights."""
        span = self.graph.span(cell.inputs[0])
        made = Pass(Operation.OFFSET, span, weights=cell.bias[:, None], weight_bits=Span.of(cell.bias).signed_bits)
        words = per_unit(np.arange(len(cell.bias)), len(places))[:, None]
        self._lower_units(cell, made, side_by_side(places), self._fusion(cell), words=words)

    def _lower_sum(self, cell: Add, inputs: Sequence[Array]) -> None:
        """One lane, with the gains for its weights."""
        size = self.graph.size(cell.name)
        terms = [cell.spread(place, each[None])[0] for place, each in enumerate(inputs)]
        copies = self._alike_copies(cell, terms) if size > _MOST_LISTED and self._tiling is None else {}
        sources = side_by_side(*(copies.get(f"term {place}", each) for place, each in enumerate(terms)))
        is_uniform = (cell.gains == cell.gains[0]).all() and not self.graph.is_reloadable
        gains = cell.gains[:1] if is_uniform else cell.gains
        made = Pass(
            Operation.MAC,
            self._operand_span(cell),
            weights=gains.reshape(-1, 1),
            weight_bits=self.graph.weight_bits(cell),
            useful_macs=sources.size,
        )
        words = per_unit(np.arange(gains.size).reshape(gains.shape), size)
        self._dying += copies.values()
        with self.draft.memory.holding(copies):
            self._lower_units(cell, made, sources, self._fusion(cell), cell.bias, words)

    def _alike_copies(self, cell: Add, terms: Sequence[Array]) -> dict[str, Array]:
        """Copies of the terms that do not lie as the largest does, since one stride leads from each tap to the next."""
        largest = max(terms, key=lambda places: len(np.unique(places)))
        layout = largest - largest.min()
        order = np.argsort(layout)
        copies: dict[str, Array] = {}
        if len(np.unique(layout)) < len(layout) or layout.max() > 2 * len(layout):
            return copies
        with self.draft.memory.holding(copies):
            for place, term in enumerate(terms):
                if np.ptp(term - layout):
                    targets = self.draft.memory.allocate(Store.SCRATCH, int(layout.max()) + 1) + layout
                    self.draft.copy(term[order], targets[order], self.graph.span(cell.inputs[place]))
                    copies[f"term {place}"] = targets
        return copies

    def _lower_reduction(self, cell: Reduce | Extremum | ArgMax, places: Array) -> None:
        """A sum takes one lane, and its members are taps. Those of any other reduction are rivals."""
        graph = self.graph
        span = self._operand_span(cell)
        members = cell.operands([len(places)])[0]
        window = None if isinstance(cell, ArgMax) else cell.window
        is_padded = window is not None and window.taps.min() < 0
        if isinstance(cell, Reduce):
            made = Pass(Operation.MAC, span, weights=_ONES, weight_bits=2, useful_macs=members.size)
            if not is_padded:
                self._lower_units(cell, made, places[members][:, None], self._fusion(cell), cell.bias)
                return
            assert window is not None
            padding = int(cell.padding)
            made = replace(made, operands=Span.covering([span, Span(padding, padding)]), padding=padding)
            shape = (window.groups, *window.positions)
            by_channel = np.zeros(window.groups, np.int64)
            sweep = window_sweep(made, window, single_values(shape), MapView.of(places, window), by_channel)
            self._keep(replace(sweep, bias=cell.bias), self._fusion(cell))
            return
        # The pipeline comes before the reduction, so it leaves the rivals as they are.
        made = Pass(Operation.COPY, span, reduction=Reduction.of(cell))
        fusion = Fusion(graph, cell.inputs[0], cell.name, is_copy=True)
        if is_padded and members.size > _MOST_LISTED:
            assert isinstance(cell, Extremum) and window is not None
            made = replace(made, pool_padding=macs.Pooling(cell, window).padding(span))
            plain = single_values(window.input_shape).replace(groups=window.groups)
            if window.groups == window.input_shape[0]:
                sweep = window_sweep(made, plain, window, MapView.of(places, plain), np.zeros(window.groups, np.int64))
                self._keep(replace(sweep, bias=NO_BIAS), fusion)
                return
        self._lower_units(cell, made, places[members][:, :, None], fusion)

    def _lower_move(self, cell: Move, places: Array) -> None:
        draft = self.draft
        span = self.graph.span(cell.name)
        if cell.reader is not None:
            lanes = draft.limits.lanes_for_factors(cell.reader)
            layout = macs.factor_layout(cell.reader, lanes)
            # A word is written whole, so no other matrix may share one.
            banks = 1 << draft.limits.lanes.bit_length() - 1
            words = int(layout.max()) + 1
            first = draft.memory.allocate(cell.store, words + -words % banks, banks)
            draft.copy(places, first + layout, span, cell.store)
            self.places[cell.name] = first + layout
        elif draft.memory.lies_in(cell.store, places).all():
            self.places[cell.name] = places
        else:
            self._copy_beside(cell, places)

    def _copy_beside(self, cell: Move, places: Array) -> None:
        """Each value is copied once, however often a view repeats it."""
        span = self.graph.span(cell.name)
        if self._tiling is None:
            sources, layout = np.unique(places, return_inverse=True)
            order = in_one_round(len(sources))
        else:
            order = self._orders(cell.name, places)[0]
            sources = places
            layout = in_making_order(order, len(places), is_by_round=cell.name not in self._tiling.whole)
        with self.draft.memory.holding(self._in_tile):
            first = self.draft.memory.allocate(cell.store, int(layout.max()) + 1)
        targets = order if self._tiling is None else layout[order]
        self.draft.write(copy_pass(sources[order], first + targets, span), cell.store)
        self.places[cell.name] = first + layout
        self._note_in_tile(cell.name)

    def _lower_matrix_product(self, cell: MatMul, inputs: Sequence[Array]) -> None:
        span = self.graph.span(cell.inputs[0])
        if cell.sums_squares:
            made = Pass(Operation.MAC, span, factor=Factor.SAME, useful_macs=cell.products)
            self._lower_units(cell, made, inputs[0].reshape(-1, 1, cell.depth), self._fusion(cell), cell.bias)
            return
        factors = inputs[1] - self.draft.memory.bases[Store.FACTORS]
        lanes = self.draft.limits.lanes_for_factors(cell)
        rounds = self._tiling.rounds if self._tiling else 1
        self._keep(macs.matrix_sweep(cell, span, inputs[0], factors, lanes, rounds), self._fusion(cell))

    def _packed(self, places: Array) -> Array:
        return self.draft.write_packed(copy_pass(places, np.arange(len(places)), Span(0, 1)), len(places))

    def _lower_dense(self, cell: Mac, places: Array) -> None:
        limits = self.draft.limits
        fusion = self._fusion(cell, rows=cell.weights.shape[0])
        if not macs.is_binary(cell, self.graph):
            self._keep(macs.dense_sweep(cell, fusion, places, limits, self.graph.weight_bits(cell)), fusion)
            return
        words = places if cell.inputs[0] in self.packed else self._packed(places)
        with self.draft.memory.holding({"operands": words}):
            self._keep(macs.binary_sweep(cell, fusion, words, limits), fusion)

    def _lower_convolution(self, cell: Mac, window: Window, places: Array) -> None:
        span = self.graph.span(cell.inputs[0])
        made = Pass(Operation.MAC, span, weight_bits=self.graph.weight_bits(cell))
        banks = self._banks_for(cell)
        if macs.is_binary(cell, self.graph):
            places = self._packed(macs.by_channel_words(places, window.input_shape[0]).ravel())
            cell, window = macs.on_packed_channels(cell, window)
            made = Pass(Operation.XNOR, PACKED_SPAN, weight_bits=PACKED_BITS)
            banks = 1
        elif self._gains_from_copy(MapView.of(places, window), window, banks):
            by_place = np.arange(len(places)).reshape(window.input_shape[0], -1).T.ravel()
            copies = self.draft.copied(places[by_place], span, self.graph.origins(cell.inputs[0])[by_place])
            places = copies[np.argsort(by_place)]
        view = MapView.of(places, window)
        is_in_scratch = self.draft.memory.lies_in(Store.SCRATCH, places).all()
        if banks > 1 and is_in_scratch and view.suits_banks(banks):
            made = replace(made, lanes=banks, is_banked=True)
        else:
            rows, fan_in = cell.weights.shape
            evenly = window.groups > 1
            lanes = self.draft.limits.lanes_for(rows // window.groups, fan_in, made.weight_bits, evenly=evenly)
            made = replace(made, lanes=lanes)
        is_copy = places is not self.places[cell.inputs[0]]
        with self.draft.memory.holding({"operands": places} if is_copy else {}):
            self._slide(cell, window, view, made)

    def _gains_from_copy(self, view: MapView, window: Window, banks: int) -> bool:
        """Whether to lay a map out afresh, place by place: to spare a large table, or to read it through banks."""
        size = prod(window.input_shape)
        if view.gather is not None and size > _MOST_LISTED:
            return True
        products = window.groups * window.fan_in * prod(window.positions)
        return banks > 1 and not view.suits_banks(banks) and products - products // banks > 2 * size

    def _slide(self, cell: Mac, window: Window, view: MapView, made: Pass) -> None:
        """A convolution's pass, with any pooling that follows it."""
        rows, fan_in = cell.weights.shape
        shape = (rows, *window.positions)
        fusion = self._fusion(cell, rows=rows)
        pooling = macs.following_pooling(fusion, shape)
        # Sums are wider than their members, so they are stored only to spare a map that there is no room for.
        if pooling and isinstance(pooling.cell, Reduce) and prod(shape) <= self.draft.memory.words[Store.SCRATCH]:
            pooling = None
        pool = pooling.window if pooling else single_values(shape)
        members = self.graph.span(fusion.end)
        padding = int(cell.padding)
        if any(window.pads):
            made = replace(made, operands=Span.covering([made.operands, Span(padding, padding)]), padding=padding)
        places_seen = int((pool.taps[0] >= 0).sum()) if pooling else prod(window.positions)
        products = rows * fan_in * places_seen * (PACKED_BITS if made.operation is Operation.XNOR else 1)
        made = replace(made, weights=macs.as_words(dense(cell.weights), made.lanes), useful_macs=products)
        sums = None
        if pooling:
            made = replace(made, reduction=Reduction.of(pooling.cell), pool_padding=pooling.padding(members))
            if isinstance(pooling.cell, Reduce):
                sums = pooling.cell
                self._reduced[sums.name] = self._span_of_reduction(sums, members)
            else:
                fusion.absorb_with_reshapes(pooling.cell)
        sweep = window_sweep(made, window, pool, view, per_unit(cell.bias, rows))
        if self._lies_in_blocks(fusion.end, made.lanes, rows, view) and prod(pool.positions) > 1:
            sweep.layout = blocked_layout(rows, prod(pool.positions), made.lanes)
        self._keep(sweep, fusion, as_sums=sums)

    def _lies_in_blocks(self, net: str, lanes: int, channels: int, source: MapView) -> bool:
        """A depthwise layer can write a map over itself with least to spare if that lies a block at a time."""
        readers = self.graph.final_readers(net)
        is_banked = any(each is not None and self._banks_for(each) > 1 for each in readers)
        has_blocks = 1 < lanes < channels and channels % lanes == 0 and lanes.bit_count() == 1
        return has_blocks and (is_banked or (source.is_blocked and self.draft.alignment > 1))
