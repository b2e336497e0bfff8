"""The netlist: cells, how they connect, and which nets are outputs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import prod
from typing import Any, Self

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.sparse import csgraph

from neurohw.errors import InputError
from neurohw.netlist.cell import AnyCell, Cell
from neurohw.netlist.cells import Delay, Input
from neurohw.netlist.glue import Join
from neurohw.netlist.migration import cells_from_version_1
from neurohw.netlist.values import MAX_NET_SIZE, Array, Document, Shape


class Netlist(Document):
    """An immutable network. Each net bears the name of the cell that drives it.

    A data row holds the input cells' values in order, each flattened in C order; an output row holds the
    `outputs` likewise. A classifier names its `scores` net: the class is the index of the largest score, or
    1 where a single score is above zero, and `classes` gives the label of each index. In a stream whose model looks
    ahead, each output row answers to the input row `late` steps before it. If the model gives its class as well
    as the `outputs`, it does so after `class_place` of them. `notes` are what its reader has to tell the user.
    """

    file_format = "neurohw-netlist"
    file_version = 2

    name: str = ""
    cells: tuple[AnyCell, ...]
    outputs: tuple[str, ...] = Field(min_length=1)
    output_columns: tuple[str, ...] | None = None
    scores: str | None = None
    classes: tuple[int | float | str, ...] | None = None
    late: int = Field(default=0, ge=0)
    # A bitstream holds a hash of its netlist, which fields that are not in use must not change.
    class_place: int | None = Field(default=None, ge=0, exclude_if=lambda place: place is None)
    notes: tuple[str, ...] = Field(default=(), exclude_if=lambda notes: not notes)
    aliases: tuple[tuple[str, str], ...] = Field(default=(), exclude_if=lambda aliases: not aliases)
    """For each cell that has the model's own name, its numbered name and then that one: ("dense1", "fc1")."""

    def model_post_init(self, context: Any) -> None:
        self._check_connections()
        for cell in self.cells:
            if cell.holds_state:
                cell.output_shape(*(self.shapes[net] for net in cell.inputs))
        size = self.output_size
        if self.output_columns is not None and len(self.output_columns) != size:
            raise InputError(f"there are {size} outputs but {len(self.output_columns)} names. Name each once.")
        if self.scores and self.classes and len(self.classes) != max(2, self.size(self.scores)):
            raise InputError(
                f"there are {self.size(self.scores)} scores but {len(self.classes)} classes. Label each once."
            )

    def migrated(self, version: int) -> Self:
        return self.replace(cells=cells_from_version_1(self)) if version == 1 else self

    def _check_connections(self) -> None:
        for name, count in Counter(cell.name for cell in self.cells).items():
            if count > 1:
                raise InputError(f"{count} cells are called {name!r}. Give each its own name.")
        for net in (*self.outputs, *([self.scores] if self.scores else [])):
            if net not in self.drivers:
                raise InputError(f"no cell drives the output {net!r}. Name one of the cells.")
        for cell in self.cells:
            least, most = cell.arity
            if len(cell.inputs) < least or (most is not None and len(cell.inputs) > most):
                wanted = least if least == most else f"{least} or more" if most is None else f"{least} to {most}"
                raise cell.fault(f"has {len(cell.inputs)} input nets. Connect {wanted}.")
            for net in cell.inputs:
                if net not in self.drivers:
                    raise cell.fault(f"reads {net!r}, which no cell drives. Name one of the cells.")
                if self.drivers[net].drives_analog != cell.reads_analog:
                    crossing = "a drive" if cell.reads_analog else "a sample"
                    raise cell.fault(f"reads {net!r} across the analog border. Put {crossing} cell between them.")

    @cached_property
    def drivers(self) -> dict[str, Cell]:
        return {cell.name: cell for cell in self.cells}

    @cached_property
    def order(self) -> tuple[Cell, ...]:
        """The cells, each after those that it follows at once. Cells that hold state follow none."""
        follows = {cell.name: () if cell.holds_state else cell.inputs for cell in self.cells}
        try:
            return tuple(self.drivers[name] for name in TopologicalSorter(follows).static_order())
        except CycleError as error:
            loop = " -> ".join(error.args[1])
            raise InputError(f"the loop {loop} has no delay in it. Pass one of its nets through a delay.") from None

    @cached_property
    def groups(self) -> tuple[tuple[Cell, ...], ...]:
        """The cells in dependency order, with each feedback loop as one group and every other cell alone."""
        index = {cell.name: place for place, cell in enumerate(self.order)}
        edges = [(index[net], index[cell.name]) for cell in self.order for net in cell.inputs]
        ends = np.array(edges, int).reshape(-1, 2).T
        graph = sparse.csr_array((np.ones(len(edges)), tuple(ends)), shape=(len(index),) * 2)
        labels = csgraph.connected_components(graph, connection="strong")[1].tolist()
        members: dict[int, list[Cell]] = {}
        for cell, label in zip(self.order, labels, strict=True):
            members.setdefault(label, []).append(cell)
        follows = {
            label: sorted({labels[index[net]] for cell in cells for net in cell.inputs} - {label})
            for label, cells in members.items()
        }
        return tuple(tuple(members[label]) for label in TopologicalSorter(follows).static_order())

    @cached_property
    def looped(self) -> frozenset[str]:
        """The nets that lie on a feedback loop."""
        loops = (group for group in self.groups if len(group) > 1 or group[0].name in group[0].inputs)
        return frozenset(cell.name for group in loops for cell in group)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        shapes: dict[str, Shape] = {}
        for cell in self.order:
            shape = cell.state_shape() if cell.holds_state else cell.output_shape(*map(shapes.__getitem__, cell.inputs))
            if not 1 <= prod(shape) <= MAX_NET_SIZE:
                raise cell.fault(f"has {prod(shape):,} units. A cell can have from 1 to {MAX_NET_SIZE:,}.")
            shapes[cell.name] = shape
        return shapes

    def net_called(self, name: str) -> str:
        """The net of that name or alias. Any other name comes back as it is."""
        return name if name in self.drivers else dict(self.aliases).get(name, name)

    def size(self, net: str) -> int:
        return prod(self.shapes[net])

    @cached_property
    def work(self) -> int:
        """The values that one step computes, with those of every pass of a scan cell."""
        return sum(self.size(cell.name) + cell.inner_work for cell in self.cells)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(cell for cell in self.cells if isinstance(cell, Input))

    @property
    def input_size(self) -> int:
        return sum(self.size(cell.name) for cell in self.inputs)

    @property
    def output_size(self) -> int:
        return sum(self.size(net) for net in self.outputs)

    @property
    def input_columns(self) -> tuple[str, ...] | None:
        """The names of the data columns, if the model knows them all."""
        if not all(cell.columns for cell in self.inputs):
            return None
        return tuple(column for cell in self.inputs for column in cell.columns or ())

    @property
    def has_state(self) -> bool:
        return any(cell.holds_state for cell in self.cells)

    @property
    def is_analog(self) -> bool:
        return any(cell.drives_analog for cell in self.cells)

    def split_inputs(self, rows: Array) -> dict[str, Array]:
        """The columns of `rows` that belong to each input cell."""
        ends = np.cumsum([self.size(cell.name) for cell in self.inputs], dtype=int)
        return {
            cell.name: rows[..., end - self.size(cell.name) : end] for cell, end in zip(self.inputs, ends, strict=True)
        }

    def cone(self, nets: Iterable[str]) -> set[str]:
        """`nets` and every net that they depend on."""
        return cone_of(self.drivers, nets)

    def pruned(self) -> Self:
        """The netlist without the cells that no output depends on. Inputs stay."""
        live = self.cone([*self.outputs, *([self.scores] if self.scores else [])])
        return self.replace(cells=[cell for cell in self.cells if cell.name in live or isinstance(cell, Input)])

    def without_gate_delays(self) -> Self:
        """The netlist with the unit delays of its loop-free gates turned into wires."""

        def is_dropped(cell: Cell) -> bool:
            return isinstance(cell, Delay) and cell.of_gate and len(cell.inputs) == 1 and cell.name not in self.looped

        return self.replace(
            cells=[Join(name=cell.name, inputs=cell.inputs) if is_dropped(cell) else cell for cell in self.cells]
        )

    def __repr__(self) -> str:
        return f"<Netlist {self.name!r}: {self.input_size} inputs, {len(self.cells)} cells, {self.output_size} outputs>"

    __str__ = __repr__


def cone_of(drivers: Mapping[str, Cell], nets: Iterable[str]) -> set[str]:
    """`nets` and every net that they depend on, given the cell that drives each."""
    found = set()
    pending = list(nets)
    while pending:
        net = pending.pop()
        if net not in found:
            found.add(net)
            pending += drivers[net].inputs
    return found


def readers_of(cells: Iterable[Any]) -> dict[str, list[Any]]:
    """For each net, those of the cells that read it, in their order."""
    readers = defaultdict(list)
    for cell in cells:
        for net in cell.inputs:
            readers[net].append(cell)
    return readers


def pick_class(scores: Array) -> Array:
    """The class index of each row of scores."""
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores[..., 0] > 0).astype(np.int64)
