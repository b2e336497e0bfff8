"""Each layer's values in the float model and in the hardware, and its share of the error at the outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurohw.fixed.goal import Goal
from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.integer.layers import describe_format
from neurohw.integer.ranges import Range
from neurohw.netlist import Constant, Delay, Input, Join, Netlist, Select
from neurohw.netlist.layers import INPUTS, layer_names
from neurohw.netlist.values import Array, per_unit
from neurohw.sim.golden import probe, simulate

_FLOAT_NOISE = 1e-20
"""A mean square below this is the rounding of floats."""


@dataclass(frozen=True, eq=False)
class LayerTrace:
    """A layer's results, with a row for each sample and a column for each unit. `fixed` is `step * codes + offset`.

    Of scores that only pick a class, the hardware may drop what a row has in common. That is added back to `fixed`.
    """

    name: str
    nets: tuple[str, ...]
    """The nets of the float model whose values these are."""
    float: Array
    fixed: Array
    codes: Array
    step: Array
    offset: Array
    code_range: Range
    """The least and the greatest code that each unit can have."""

    @property
    def format(self) -> str:
        return describe_format(self.code_range, self.step, self.offset)

    @property
    def is_used(self) -> Array:
        """For each unit, whether the hardware computes it. The quantiser drops those that make no difference."""
        return (self.code_range.low < self.code_range.high) & (self.step != 0)

    @property
    def limits(self) -> Array:
        """Two rows: the least and the greatest value that each unit can have."""
        return np.sort(np.stack(self.code_range) * self.step + self.offset, axis=0)


class _Source(NamedTuple):
    """Where the values of some float nets lie among the codes of the design."""

    nets: tuple[str, ...]
    codes: Array
    step: Array
    offset: Array
    code_range: Range


def trace_layers(design: IntegerNetlist, goal: Goal, rows: Array) -> list[LayerTrace]:
    """The layers of the model whose results the design holds, in order. Those of a retrained network it does not."""
    model = goal.netlist.pruned()
    sources = dict(_sources(design, goal, model, design.encode(rows)))
    values = probe(model, rows, [net for source in sources.values() for net in source.nets])
    ranked = {head.source for head in goal.heads if head.kind == "class" and head.size > 1 and goal.output != "scores"}
    traces = []
    for name, source in sources.items():
        exact = np.concatenate([values[net] for net in source.nets], axis=-1)
        fixed = source.codes * source.step + source.offset
        if source.nets[0] in ranked:
            fixed += (exact - fixed).mean(axis=-1, keepdims=True)
        traces.append(LayerTrace(name, source.nets, exact, fixed, *source[1:]))
    return traces


def _sources(design: IntegerNetlist, goal: Goal, model: Netlist, codes: Array) -> Iterator[tuple[str, _Source]]:
    """For each layer, the last of its nets that the design holds."""
    layers = layer_names(model)
    meanings = {each.source: each for each in design.meanings if each.net in design.netlist.drivers}
    gives_numbers = goal.output in ("values", "scores")
    at_ports = {head.source: own for head, own in zip(goal.heads, goal.columns, strict=True) if gives_numbers}
    last: dict[str, str] = {}
    for cell in model.order:
        computes = not isinstance(cell, Select | Join | Delay | Constant) and cell.name in meanings
        if (computes or cell.name in at_ports) and layers[cell.name] != INPUTS:
            last.pop(layers[cell.name], None)
            last[layers[cell.name]] = cell.name
    inner = [meanings[net].net for net in last.values() if net not in at_ports]
    found = probe(design.netlist, codes, [*inner, *design.netlist.outputs], dtype=np.int64)
    outputs = np.concatenate([found[net] for net in design.netlist.outputs], axis=-1)

    yield INPUTS, _at_ports(tuple(cell.name for cell in model.inputs), codes, design.inputs)
    for layer, net in last.items():
        if net in at_ports:
            yield layer, _at_ports((net,), outputs[..., at_ports[net]], design.outputs[at_ports[net]])
            continue
        meaning = meanings[net]
        step = per_unit(meaning.scale, model.size(net))
        offset = per_unit(meaning.offset, model.size(net))
        yield layer, _Source((net,), found[meaning.net], step, offset, design.ranges[meaning.net])


def _at_ports(nets: tuple[str, ...], codes: Array, ports: Sequence[Port]) -> _Source:
    steps = np.array([port.scale for port in ports])
    return _Source(nets, codes, steps, np.array([port.offset for port in ports]), port_range(ports))


def error_shares(goal: Goal, traces: Sequence[LayerTrace], rows: Array) -> dict[str, float]:
    """How the error at the outputs divides among the layers. It is empty if there is no error.

    The hardware's values take the place of the float model's, one more layer at a time. A layer's part is the mean
    square by which that moves the outputs.
    """
    model = goal.netlist.pruned()
    exact = simulate(model, rows)
    known: dict[str, Array] = {}
    before = exact
    squares = {}
    for layer in traces:
        ends = np.cumsum([model.size(net) for net in layer.nets])
        known.update(zip(layer.nets, np.split(layer.fixed, ends[:-1], axis=-1), strict=True))
        after = _outputs_from(model, known, len(rows))
        squares[layer.name] = _mean_square(goal, after - before, exact)
        before = after
    total = sum(squares.values())
    return {name: square / total for name, square in squares.items()} if total > _FLOAT_NOISE else {}


def _outputs_from(model: Netlist, known: Mapping[str, Array], count: int) -> Array:
    """The model's outputs when the `known` nets, which include its inputs, have these values."""
    cells = [
        Input(name=cell.name, shape=model.shapes[cell.name]) if cell.name in known else cell for cell in model.cells
    ]
    rest = model.replace(cells=cells, scores=None).pruned()
    with np.errstate(all="ignore"):
        return simulate(rest, np.hstack([np.zeros((count, 0)), *(known[cell.name] for cell in rest.inputs)]))


def _mean_square(goal: Goal, change: Array, exact: Array) -> float:
    """Each value counts by its own range on the rows. Of a class's scores only the differences count."""
    total = 0.0
    for head, columns in zip(goal.heads, goal.columns, strict=True):
        own = np.nan_to_num(change[:, columns], posinf=0, neginf=0)
        are_scores = head.kind == "class" and head.size > 1
        spans = np.ptp(exact[:, columns], axis=None if are_scores else 0)
        if are_scores:
            own = own - own.mean(axis=1, keepdims=True)
        total += float(np.mean((own / np.where(spans > 0, spans, 1)) ** 2))
    return total
