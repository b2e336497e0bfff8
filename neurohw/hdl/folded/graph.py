"""The cells that an engine computes, in the forms that its passes take and in the order in which they run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import lcm, prod

import numpy as np

from neurohw.hdl.folded.microprogram import SIDE_TRACKS, Requantisation, Span, Store
from neurohw.integer.cells import Exponentials, Lookup, Narrow
from neurohw.integer.ranges import Range, body_ranges, cell_range
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments, floating_code
from neurohw.netlist import (
    Add,
    Cell,
    Delay,
    Extremum,
    Input,
    Iterate,
    Join,
    Mac,
    MatMul,
    Netlist,
    Product,
    Reduce,
    Select,
)
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array

WHOLE_KINDS = (Add, Reduce, MatMul, Exponentials, Segments, Rescale)
"""The cells that have an expansion, but that the folded core takes as they are."""
MOST_ADDENDS = 256
"""As many as one block of RAM holds. A larger term is read as a tap, like the others."""
_FEWEST_SUMS = 16
"""Fewer do not pay for the memory of addends."""


@dataclass(frozen=True)
class Move:
    """Stands for its input once that lies in `store`. For the factors, `reader` is the cell that multiplies by them."""

    name: str
    inputs: tuple[str]
    store: Store
    reader: MatMul | None = None


Step = Cell | Move


class LiveNetlist:
    """The live cells of a netlist, with the shape, the range and the readers of each net.

    Line segments that one stage of the pipeline cannot compute are written out.
    """

    is_reloadable = False
    """Whether the parameters may be replaced, so that no choice may turn on their values."""

    def __init__(self, netlist: Netlist, ranges: Mapping[str, Range]) -> None:
        self.netlist = netlist
        self.ranges = dict(ranges)
        self.shapes = dict(netlist.shapes)
        live = netlist.cone(netlist.outputs)
        cells: list[Step] = []
        for cell in netlist.order:
            if cell.name in live:
                self._note(cell)
                is_unfit = isinstance(cell, Segments) and not self._fits_a_stage(cell)
                cells += self._parts(cell.expand([self.size(cell.name)])) if is_unfit else [cell]
        self._set_cells(cells)

    def _set_cells(self, cells: list[Step]) -> None:
        self.cells = cells
        self.drivers = {cell.name: cell for cell in cells}
        self.readers = readers_of(cells)

    def _note(self, cell: Cell) -> None:
        if cell.name not in self.shapes:
            self.shapes[cell.name] = cell.output_shape(*(self.shapes[net] for net in cell.inputs))
        if cell.name not in self.ranges:
            self.ranges[cell.name] = cell_range(cell, [self.ranges[net] for net in cell.inputs])

    def _unused(self, name: str) -> str:
        while name in self.shapes:
            name += "_"
        return name

    def _parts(self, parts: Sequence[Cell]) -> list[Cell]:
        """Cells that take the place of one, whose name the last of them has. The others get names that are free."""
        names: dict[str, str] = {}
        renamed = []
        for part in parts:
            inputs = [names.get(net, net) for net in part.inputs]
            names[part.name] = part.name if part is parts[-1] else self._unused(part.name)
            renamed.append(part.replace(name=names[part.name], inputs=inputs))
            self._note(renamed[-1])
        return renamed

    def _fits_a_stage(self, segments: Segments) -> bool:
        """The stage has one set of parameters, and clamps nothing but its result."""
        if not segments.is_shared or segments.slope is None:
            return False
        low, high = self.span(segments.inputs[0])
        if segments.mirror is not None:
            high = max(high, -1 - low)
            low = 0
            if high > segments.mirror.top[0]:
                return False
        if segments.mantissa_bits is not None:
            if low < 1 or high >> segments.mantissa_bits > 1:
                return False
            low, high = floating_code(np.array([low, high]), segments.mantissa_bits)
        along_bits = segments.along_bits[0]
        return bool(segments.first[0] <= low >> along_bits and high >> along_bits <= segments.last[0])

    def size(self, net: str) -> int:
        return prod(self.shapes[net])

    def span(self, net: str) -> Span:
        low, high = self.ranges[net]
        return Span(int(low.min()), int(high.max()))

    def raw_span(self, net: str, bias: Array) -> Span:
        """That of the net without a bias, which has an entry for each run of its units."""
        low, high = (end.reshape(len(bias), -1) for end in self.ranges[net])
        return Span(int((low.min(axis=1) - bias).min()), int((high.max(axis=1) - bias).max()))

    def declare(self, cell: str, made: Requantisation) -> Requantisation:
        """The requantisation after a cell, with the formats of any parameters that are loaded."""
        return made

    def only_reader(self, net: str) -> Step | None:
        readers = self.readers[net]
        is_alone = len({cell.name for cell in readers}) == 1
        return readers[0] if is_alone and net not in self.netlist.outputs else None

    def is_reshape(self, cell: Step) -> bool:
        if isinstance(cell, Select):
            return np.array_equal(cell.indices.ravel(), np.arange(self.size(cell.inputs[0])))
        return isinstance(cell, Join) and len(cell.inputs) == 1

    def is_one_to_one(self, cell: Add) -> bool:
        """Whether the sum has one term, which it does not broadcast."""
        return len(cell.inputs) == 1 and self.size(cell.inputs[0]) == self.size(cell.name)

    def side_of(self, cell: Step) -> Move | None:
        """The second signal of a sum or a product, if it comes from a memory beside the pipeline."""
        source = self.drivers[cell.inputs[-1]] if isinstance(cell, Add | Product) else None
        return source if isinstance(source, Move) else None

    def scales(self, cell: Add | Rescale) -> bool:
        """Whether the cell multiplies its first input."""
        gains = cell.gains if isinstance(cell, Add) else cell.gain
        return bool((gains[:, 0] != 1).any())

    def rows_of(self, cell: Step) -> int:
        """The fewest runs of units that each share the cell's parameters."""
        parameters = [each for each in vars(cell).values() if isinstance(each, np.ndarray)]
        return lcm(*(len(each) for each in parameters if self.is_reloadable or (each != each[0]).any()))


class FoldedGraph(LiveNetlist):
    """Each second signal comes through a `Move`, and is computed before the pass in which it is needed."""

    def __init__(self, netlist: Netlist, ranges: Mapping[str, Range]) -> None:
        super().__init__(netlist, ranges)
        self._bodies: dict[str, FoldedGraph] = {}
        self._moves: dict[tuple[str, Store], Move] = {}
        self._ranks = {cell.name: rank for rank, cell in enumerate(self.cells)}
        cells = [part for cell in self.cells for part in self._rewritten(cell)]
        self._set_cells([*cells, *self._moves.values()])
        self._set_cells(list(self._depth_first()))

    def _rewritten(self, cell: Step) -> Sequence[Step]:
        match cell:
            case Exponentials():
                return self._softmax_terms(cell)
            case Rescale() if len(cell.inputs) > 1:
                shapes = [(self.size(cell.name),)] * len(cell.inputs)
                total = Add(name=f"{cell.name}.sum", inputs=cell.inputs, shapes=shapes, gains=cell.gain)
                return self._parts([total, cell.replace(inputs=[total.name], gain=[[1]])])
            case Product() if len(set(cell.inputs)) > 1:
                side, main = sorted(cell.inputs, key=self._claim_to_lead)
                return [cell.replace(inputs=[main, self._moved(side, Store.GAINS)])]
            case Add():
                return self._with_addend(cell)
            case MatMul() if not cell.sums_squares:
                move = self._new_move(cell.inputs[1], Store.FACTORS, cell)
                return [move, cell.replace(inputs=[cell.inputs[0], move.name])]
        return [cell]

    def _new_move(self, net: str, store: Store, reader: MatMul | None = None) -> Move:
        move = Move(self._unused(f"{net}.{store.name.lower()}"), (net,), store, reader)
        self.shapes[move.name] = self.shapes[net]
        self.ranges[move.name] = self.ranges[net]
        return move

    def _moved(self, net: str, store: Store) -> str:
        if (net, store) not in self._moves:
            self._moves[net, store] = self._new_move(net, store)
        return self._moves[net, store].name

    def _softmax_terms(self, cell: Exponentials) -> list[Cell]:
        """The largest value is taken from each, and not each from it, so the table is turned round."""
        (x,) = cell.inputs
        runs = self.size(x) // cell.span
        first = 1 - len(cell.table)
        largest = Extremum(name=self._unused(f"{cell.name}.largest"), inputs=[x], span=cell.span)
        self._note(largest)
        terms = [x, self._moved(largest.name, Store.ADDENDS)]
        gap = Add(name=f"{cell.name}.gap", inputs=terms, shapes=[(runs, cell.span), (runs, 1)], gains=[[1, -1]])
        index = Narrow(name=f"{cell.name}.index", inputs=[gap.name], low=first, high=0)
        lookup = Lookup(name=cell.name, inputs=[index.name], table=cell.table[None, ::-1], first=first)
        return [largest, *self._parts([gap, index, lookup])]

    def _source(self, net: str) -> Step:
        """The cell whose results the net is a view of."""
        cell = self.drivers[net]
        while isinstance(cell, Select):
            cell = self.drivers[cell.inputs[0]]
        return cell

    def _distinct_values(self, net: str) -> int:
        cell = self.drivers[net]
        return len(np.unique(cell.indices)) if isinstance(cell, Select) else self.size(net)

    def _is_in_scratch(self, net: str) -> bool:
        """Whether the net lies among the operands in any case, so that a move would take a pass."""
        return isinstance(self._source(net), Input | Delay | Join)

    def _claim_to_lead(self, net: str) -> tuple[int, bool, bool, int]:
        """Of two signals, the one with the greater claim goes through the pipeline, and the other joins it there."""
        cell: Step = self.drivers[net]
        ends_a_pass = self.only_reader(net) is not None
        while ends_a_pass and self.is_reshape(cell):
            cell = self.drivers[cell.inputs[0]]
            ends_a_pass = self.only_reader(cell.name) is not None
        ends_a_pass = ends_a_pass and not isinstance(cell, Select | Join | Input | Delay)
        return self._distinct_values(net), self._is_in_scratch(net), ends_a_pass, self._ranks[net]

    def _may_be_addend(self, cell: Add, position: int) -> bool:
        net = cell.inputs[position]
        gains = cell.gains[:, position]
        is_shift = (gains == gains[0]).all() and int(abs(gains[0])).bit_count() == 1
        count = self._distinct_values(net)
        saves_reads = count < self.size(cell.name) or not self._is_in_scratch(net)
        return bool(is_shift) and count <= MOST_ADDENDS and saves_reads and cell.inputs.count(net) == 1

    def _with_addend(self, cell: Add) -> list[Cell]:
        """The sum as one that adds a signal to the sum of the other terms, if one of them suits."""
        *candidates, _ = sorted(range(len(cell.inputs)), key=lambda place: self._claim_to_lead(cell.inputs[place]))
        suited = [place for place in candidates if self._may_be_addend(cell, place)]
        if not suited or self.size(cell.name) < _FEWEST_SUMS or self.is_reloadable:
            return [cell]
        side = suited[0]
        others = [place for place in range(len(cell.inputs)) if place != side]
        shapes = [cell.shapes[place] for place in others]
        if np.broadcast_shapes(*shapes) != cell.shape:
            return [cell]
        inputs = [cell.inputs[place] for place in others]
        rest = Add(name=f"{cell.name}.rest", inputs=inputs, shapes=shapes, gains=cell.gains[:, others])
        is_plain = len(others) == 1 and not self.scales(rest)
        total = cell.replace(
            inputs=[inputs[0] if is_plain else rest.name, self._moved(cell.inputs[side], Store.ADDENDS)],
            shapes=[cell.shape, cell.shapes[side]],
            gains=[[1, cell.gains[0, side]]],
        )
        return [total] if is_plain else self._parts([rest, total])

    def _depth_first(self) -> Iterator[Step]:
        """Each net comes just before its first reader, which keeps few alive, and a second signal before the first."""
        delays = [cell for cell in self.cells if isinstance(cell, Delay)]
        roots = [*self.netlist.outputs, *(net for cell in delays for net in cell.inputs)]
        pending = roots[::-1]
        done = set[str]()
        while pending:
            cell = self.drivers[pending[-1]]
            missing = [] if isinstance(cell, Delay) else [net for net in cell.inputs if net not in done]
            if missing:
                missing.sort(key=lambda net: not isinstance(self.drivers[net], Move))
                pending += reversed(missing)
            elif pending.pop() not in done:
                done.add(cell.name)
                yield cell

    def final_readers(self, net: str) -> list[Step | None]:
        """The cells that read the net or views of it, with None for an output."""
        found: list[Step | None] = [None] if net in self.netlist.outputs else []
        for cell in self.readers[net]:
            found += self.final_readers(cell.name) if isinstance(cell, Select) else [cell]
        return found

    def home(self, net: str) -> Store:
        """The store to write the net to: one beside the pipeline if it is only ever read from there."""
        stores = {cell.store if isinstance(cell, Move) else Store.SCRATCH for cell in self.final_readers(net)}
        return stores.pop() if len(stores) == 1 and stores <= SIDE_TRACKS.keys() else Store.SCRATCH

    def weight_bits(self, cell: Mac | Add) -> int:
        """The width of a signed word for each of the cell's weights, or of its gains."""
        weights = cell.weights if isinstance(cell, Mac) else cell.gains
        return width_of(min(weights.min(), -2), weights.max())

    def _new_body(self, cell: Iterate) -> "FoldedGraph":
        return FoldedGraph(cell.body, body_ranges(cell, [self.ranges[net] for net in cell.inputs]))

    def body_of(self, cell: Iterate) -> "FoldedGraph":
        if cell.name not in self._bodies:
            self._bodies[cell.name] = self._new_body(cell)
        return self._bodies[cell.name]

    def origins(self, net: str) -> Array:
        """For each unit, a number that stands for the cell that has computed it."""
        cell = self.drivers[net]
        if isinstance(cell, Select | Join):
            return cell.evaluate(*(self.origins(each)[None] for each in cell.inputs))[0]
        return np.full(self.size(net), list(self.drivers).index(net))
