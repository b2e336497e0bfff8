"""Attention a few rows at a time: the cells from a product of two matrices on, which run in rounds.

Each round takes one tile of rows through all of them, so the square of scores is never stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from neurohw.hdl.folded.graph import FoldedGraph, Move, Step
from neurohw.hdl.folded.microprogram import Store
from neurohw.netlist import Add, Delay, Extremum, Join, MatMul, Reduce, Select
from neurohw.netlist.cell import ElementwiseCell
from neurohw.netlist.values import Array

_FEWEST_SCORES = 256
"""A tile of fewer would leave most of a block of RAM empty, while its passes waited for each other's results."""
_MOST_SCORES = 1024


@dataclass(frozen=True)
class Tiling:
    """`rounds_of` has, for each net of the `cells`, the round in which each unit is computed.

    The nets that are `whole` are read afterwards. The others keep only one round's units.
    """

    cells: list[Step]
    rounds: int
    rounds_of: Mapping[str, Array]
    whole: frozenset[str]

    def replaces_queries(self, net: str, layout: Array, queries: Array) -> bool:
        """Whether each round writes its part of the net over just those rows of the first matrix that it has read.

        The net's `layout` counts from the first of that matrix's places, the `queries`.
        """
        if not np.array_equal(np.sort(queries - queries.min()), np.sort(layout)):
            return False
        scores = self.cells[0]
        assert isinstance(scores, MatMul)
        read_in = _by_row((*scores.shape[:2], scores.depth), self.rounds)
        return np.array_equal(self.rounds_of[net][np.argsort(layout)], read_in[np.argsort(queries)])


def in_tiles(graph: FoldedGraph) -> list[Step | Tiling]:
    """The graph's cells in an order in which they can run, with those of each tiling as one item."""
    done: list[Step | Tiling] = []
    waiting = list(graph.cells)
    while waiting:
        cell = waiting[0]
        found = _tiling_from(graph, cell, waiting[1:]) if isinstance(cell, MatMul) else None
        if found is None:
            done.append(waiting.pop(0))
            continue
        tiling, needed, waiting = found
        done += [*needed, tiling]
    return done


def _rows_in_a_tile(cell: MatMul) -> int:
    batch, rows, columns = cell.shape
    counts = [count for count in range(1, rows + 1) if rows % count == 0]
    within = [count for count in counts if count * batch * columns <= _MOST_SCORES] or [1]
    return next((count for count in within if count * batch * columns >= _FEWEST_SCORES), within[-1])


def _by_row(shape: tuple[int, int, int], rounds: int) -> Array:
    """The round of each unit of a batch of matrices."""
    return np.broadcast_to((np.arange(shape[1]) * rounds // shape[1])[:, None], shape).ravel()


def _tiling_from(graph: FoldedGraph, scores: MatMul, later: list[Step]) -> tuple[Tiling, list[Step], list[Step]] | None:
    """The tiling, and those of the `later` cells that must run before it and that can run after it."""
    rounds = scores.shape[1] // _rows_in_a_tile(scores)
    if rounds == 1 or scores.shape[2] == 1:
        return None
    rounds_of = {scores.name: _by_row(scores.shape, rounds)}
    cells: list[Step] = [scores]
    afterwards = set[str]()
    for cell in later:
        if isinstance(cell, Delay):
            continue
        if not afterwards.isdisjoint(cell.inputs):
            afterwards.add(cell.name)
        elif not rounds_of.keys().isdisjoint(cell.inputs):
            # A residual sum comes after the attention, and gains nothing from its tiles.
            is_residual = isinstance(cell, Add) and not rounds_of.keys() >= set(cell.inputs)
            is_residual = is_residual and graph.size(cell.name) < graph.size(scores.name)
            own = None if is_residual else _rounds_of(graph, cell, rounds_of, rounds)
            if own is None or np.ptp(np.bincount(own, minlength=rounds)):
                afterwards.add(cell.name)
            else:
                rounds_of[cell.name] = own
                cells.append(cell)
    whole = frozenset(cell.name for cell in cells if _is_read_afterwards(graph, cell.name, rounds_of))
    if any(graph.size(net) >= graph.size(scores.name) for net in whole):
        return None
    needed = {net for cell in cells for net in cell.inputs}
    others = [cell for cell in later if cell.name not in rounds_of]
    for cell in reversed(others):
        if cell.name in needed and not isinstance(cell, Delay):
            needed.update(cell.inputs)
    before = [cell for cell in others if cell.name in needed]
    return Tiling(cells, rounds, rounds_of, whole), before, [cell for cell in others if cell.name not in needed]


def _is_read_afterwards(graph: FoldedGraph, net: str, members: Mapping[str, Array]) -> bool:
    if net in graph.netlist.outputs:
        return True
    for cell in graph.readers[net]:
        is_alias = isinstance(cell, Select | Join | Move)
        if cell.name not in members or (is_alias and _is_read_afterwards(graph, cell.name, members)):
            return True
    return False


def _rounds_of(graph: FoldedGraph, cell: Step, known: Mapping[str, Array], rounds: int) -> Array | None:
    """The round of each of the cell's units, if each reads the values of only one."""
    inner = {position: known[net] for position, net in enumerate(cell.inputs) if net in known}
    match cell:
        case Select() | Join() if len(inner) == len(cell.inputs):
            return cell.evaluate(*(each[None] for each in inner.values()))[0]
        case MatMul() if inner.keys() == {0} and cell.shape[1] % rounds == 0:
            is_by_row = np.array_equal(inner[0], _by_row((*cell.shape[:2], cell.depth), rounds))
            return _by_row(cell.shape, rounds) if is_by_row else None
        case Extremum(window=None) | Reduce(window=None) | Add():
            operands = cell.operands([graph.size(net) for net in cell.inputs])
            read = np.hstack([each[operands[position]] for position, each in inner.items()])
        case ElementwiseCell() | Move(store=Store.GAINS | Store.ADDENDS):
            if any(len(each) != graph.size(cell.name) for each in inner.values()):
                return None
            read = np.column_stack(list(inner.values()))
        case _:
            return None
    return read[:, 0] if (read == read[:, :1]).all() else None
