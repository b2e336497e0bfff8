"""Cost and error by layer: the figures, and their table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from neurohw.fixed.fidelity import Fidelity
from neurohw.fixed.goal import Goal
from neurohw.fixed.tracing import LayerTrace, error_shares, trace_layers
from neurohw.hdl.core import Core
from neurohw.hdl.costs import PartCost
from neurohw.hdl.resources import Resources
from neurohw.integer.layers import Layer, Layers, describe_format
from neurohw.integer.ranges import Range
from neurohw.netlist import Mac
from neurohw.netlist.layers import INPUTS, layer_names
from neurohw.netlist.values import Array, Value
from neurohw.report.text import aligned, percent

_MOST_ROWS = 256
_FEWEST_ROWS = 8
_MOST_VALUES = 4_000_000
"""That the float model computes in all its passes."""
_LEAST_SHARE_OF_A_UNIT = 0.02
_MOST_LINES = 16
_REST = "other"


class LayerFigures(Value):
    """What one layer takes and loses. One that `is_shared` is a unit that serves all layers, or all the rest."""

    name: str
    job: str = ""
    is_shared: bool = False
    resources: Resources = Resources()
    """Estimated."""
    memory_bits: int = 0
    cycles: int = 0
    weights: str = ""
    format: str = ""
    """That of its widest result."""
    clipped: float | None = None
    """The share of the values on the data that were saturated, in the net where it is largest."""
    error_share: float | None = None


def layer_figures(core: Core, goal: Goal, fidelity: Fidelity, rows: Array | None) -> list[LayerFigures]:
    """Those of each layer, and then of each shared unit. `rows` is the build's data, if it had any."""
    layers = Layers(core.design)
    traces: list[LayerTrace] = []
    shares: dict[str, float] = {}
    if rows is not None:
        rows = some_rows(rows, goal, _MOST_ROWS, passes=len(layers.all))
        traces = trace_layers(core.design, goal, rows)
        is_own_network = fidelity.network is None or fidelity.network.fate in ("kept", "pruned")
        shares = _by_built_layer(error_shares(goal, traces, rows), layers) if is_own_network else {}
    costs: dict[Layer | str, list[PartCost]] = defaultdict(list)
    for cost in core.part_costs:
        costs[cost.name if cost.cell is None else layers.of(cost.cell)].append(cost)
    clipping = _clipping(fidelity, layers, goal)
    formats = {each.name: each.format for each in traces}
    figures = [
        LayerFigures(
            name=layer.name,
            job=layer.job,
            resources=sum((each.resources for each in costs[layer]), Resources()),
            memory_bits=sum(each.memory_bits for each in costs[layer]),
            cycles=sum(each.cycles for each in costs[layer]),
            weights=_weight_format(layer),
            format=formats.get(layer.name) or layers.format_of(layer.result),
            clipped=None if rows is None else clipping.get(layer.name, 0.0),
            error_share=shares.get(layer.name),
        )
        for layer in layers.all
    ]
    units = {name: own for name, own in costs.items() if isinstance(name, str)}
    return [*figures, *_shared_units(core, units, figures)]


def some_rows(rows: Array, goal: Goal, most: int, *, passes: int = 1) -> Array:
    """The first steps of a signal, or rows from all over the data: few enough for so many quick passes of the model."""
    count = int(np.clip(_MOST_VALUES // (goal.netlist.work * passes), _FEWEST_ROWS, most))
    if goal.netlist.has_state:
        return rows[:count]
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]


def _by_built_layer(shares: Mapping[str, float], layers: Layers) -> dict[str, float]:
    """A layer with no cells of its own, such as a quantiser that the ports carry out, counts with the one before it."""
    built = {layer.name for layer in layers.all}
    merged: dict[str, float] = defaultdict(float)
    owner = INPUTS
    for name, share in shares.items():
        owner = name if name in built else owner
        merged[owner] += share
    return dict(merged)


def _clipping(fidelity: Fidelity, layers: Layers, goal: Goal) -> dict[str, float]:
    in_model = layer_names(goal.netlist) | {INPUTS: INPUTS}
    shares: dict[str, float] = defaultdict(float)
    for each in fidelity.clipping:
        is_built = each.net in layers.design.netlist.drivers
        name = layers.of(each.net).name if is_built else in_model.get(each.net, "")
        shares[name] = max(shares[name], each.clipped / each.values)
    return shares


def _weight_format(layer: Layer) -> str:
    weights = [cell.weights for cell in layer.cells if isinstance(cell, Mac) and cell.weights.shape[1]]
    if not weights or layer.name == INPUTS:
        return ""
    low = min(0, *(int(each.min()) for each in weights))
    high = max(0, *(int(each.max()) for each in weights))
    return describe_format(Range(np.array([low]), np.array([high])))


def _shared_units(
    core: Core, units: Mapping[str, Sequence[PartCost]], layers: Sequence[LayerFigures]
) -> Iterator[LayerFigures]:
    """Each unit of any size, and then all that is left of the core."""
    whole = core.resources
    booked = sum((each.resources for each in layers), Resources())
    for name, costs in units.items():
        own = sum((each.resources for each in costs), Resources())
        if own.logic >= _LEAST_SHARE_OF_A_UNIT * whole.logic or own.block_ram or own.spram or own.dsp:
            booked += own
            yield LayerFigures(name=name, is_shared=True, resources=own)
    rest = Resources(**{name: max(count - getattr(booked, name), 0) for name, count in whole})
    memory_bits = max(sum(core.memory_bits.values()) - sum(each.memory_bits for each in layers), 0)
    if rest != Resources() or memory_bits:
        yield LayerFigures(name=_REST, is_shared=True, resources=rest, memory_bits=memory_bits)


def layer_table(layers: Sequence[LayerFigures]) -> list[list[str]]:
    """A header and a row for each layer. A column that would be empty is left out."""

    def count(value: int) -> str:
        return f"{value:,}" if value else ""

    columns = {
        "layer": [f"({each.name})" if each.is_shared else each.name for each in layers],
        "logic": [count(each.resources.logic) for each in layers],
        "DSP": [count(each.resources.dsp) for each in layers],
        "RAMs": [count(each.resources.block_ram + each.resources.spram) for each in layers],
        "memory bits": [count(each.memory_bits) for each in layers],
        "cycles": [count(each.cycles) for each in layers],
        "weights": [each.weights for each in layers],
        "results": [each.format for each in layers],
        "clipped": [percent(each.clipped) if each.clipped else "" for each in layers],
        "share of error": ["" if each.error_share is None else f"{each.error_share:.0%}" for each in layers],
    }
    filled = [[title, *texts] for title, texts in columns.items() if any(texts)]
    return [list(row) for row in zip(*filled, strict=True)]


def layer_facts(layers: Sequence[LayerFigures], *, has_link: bool = False) -> dict[str, str]:
    """The table for the summary, of the layers that weigh most if there are many. One layer needs none."""
    if sum(not each.is_shared and each.name != INPUTS for each in layers) < 2:
        return {}
    heaviest = np.sort(np.argsort(-_weights(layers), kind="stable")[:_MOST_LINES])
    table = aligned(layer_table([layers[place] for place in heaviest]))
    if len(layers) > _MOST_LINES:
        table += f"\nand {len(layers) - _MOST_LINES:,} more in report.html"
    if has_link:
        table += "\nthis is the core with its own ports; on the board, the link takes the place of their units"
    return {"layers": table}


def _weights(layers: Sequence[LayerFigures]) -> Array:
    """Each layer's largest share of the logic, the memory, the cycles or the error."""
    figures = np.array(
        [[each.resources.logic, each.memory_bits, each.cycles, each.error_share or 0] for each in layers]
    )
    totals = figures.sum(axis=0)
    return (figures / np.where(totals > 0, totals, 1)).max(axis=1)
