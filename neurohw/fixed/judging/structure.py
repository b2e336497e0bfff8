"""What is left of the user's network in a finished design, and where that design saturates on the data."""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurohw.fixed.fidelity import Clipping, Network
from neurohw.fixed.goal import Goal
from neurohw.fixed.lowering.design import Lowered
from neurohw.integer.cells import Narrow
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.liveness import live_units
from neurohw.netlist import Iterate, Mac, Netlist, Quantise, Select, TruthTable
from neurohw.netlist.values import Array
from neurohw.sim.golden import probe

_MOST_VALUES = 5_000_000


class _Count(NamedTuple):
    neurons: int
    """Or channels."""
    weights: int


def structure(
    lowered: Lowered, netlist: Netlist, goal: Goal, replacement: str | None = None, *, is_table: bool = False
) -> dict[str, Any]:
    """The fields of `Fidelity` that say what is left of the prepared `netlist`."""
    design = lowered.design
    live = live_units(design)
    is_read = np.concatenate([np.zeros(0, bool), *(live[cell.name] for cell in design.netlist.inputs)])
    layers = _layers(netlist)
    inner_layers = _inner_layers(netlist)
    before = _total([_count(cell.weights) for cell in (*layers.values(), *inner_layers.values())])
    if replacement or is_table:
        network = Network(
            fate="replaced" if replacement else "tabulated",
            neurons=(before.neurons, 0),
            weights=(before.weights, 0),
            replacement=replacement,
            has_luts=any(isinstance(cell, TruthTable) for cell in design.netlist.cells),
        )
    else:
        built = [design.netlist.drivers[net] for net, layer in lowered.layers.items() if layer in layers]
        counts = [_count(_by_source(cell, design.netlist), live[cell.name]) for cell in built]
        counts += [_count(cell.weights) for cell in _inner_layers(design.netlist, inner_layers).values()]
        after = _total(counts)
        network = Network(
            fate="pruned" if goal.is_traded and after.weights < before.weights else "kept",
            neurons=(before.neurons, min(before.neurons, after.neurons)),
            weights=(before.weights, min(before.weights, after.weights)),
        )
    roles = [head.role for head in goal.heads]
    return {"roles": roles, "network": network, "ignored_inputs": np.flatnonzero(~is_read).tolist()}


def _total(counts: list[_Count]) -> _Count:
    return _Count(sum(each.neurons for each in counts), sum(each.weights for each in counts))


def _layers(netlist: Netlist) -> dict[str, Mac]:
    """Sums with no weights of their own, such as residual additions, are no layers."""
    return {cell.name: cell for cell in netlist.cells if isinstance(cell, Mac) and not cell.only_adds}


def _inner_layers(netlist: Netlist, among: Container[str] | None = None) -> dict[str, Mac]:
    """The layers in the bodies of its loops, by their paths."""
    loops = [cell for cell in netlist.cells if isinstance(cell, Iterate)]
    found = {f"{loop.name}/{name}": cell for loop in loops for name, cell in _layers(loop.body).items()}
    return {path: cell for path, cell in found.items() if among is None or path in among}


def _by_source(cell: Any, netlist: Netlist) -> Any:
    """A layer's weights, with the truncated terms of one input counted as one."""
    terms = netlist.drivers[cell.inputs[0]]
    picked = netlist.drivers[terms.inputs[0]] if isinstance(terms, Narrow) else terms
    if not isinstance(picked, Select) or cell.window is not None:
        return cell.weights
    sources = picked.indices.ravel()
    return abs(cell.weights) @ sparse.csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)))


def _count(weights: Any, is_live: Array | None = None) -> _Count:
    """Of the rows that have a live unit, or of all."""
    rows = weights.shape[0]
    is_live = np.ones(1, bool) if is_live is None else is_live
    live_rows = np.resize(is_live, max(len(is_live), rows)).reshape(rows, -1).any(axis=1)
    return _Count(int(live_rows.sum()), int((weights != 0).sum(axis=1) @ live_rows))


def count_clipping(design: IntegerNetlist, netlist: Netlist, runs: Array, model: Netlist) -> list[Clipping]:
    """Saturation at the ports, in the formats that the quantiser chose, and in those of the float `netlist`.

    That is the `model` in the formats that the user set.
    """
    parts = np.array_split(runs, 1 + runs.size // _MOST_VALUES, axis=1)
    masks = {"inputs": np.concatenate([design.clipped(part) for part in parts], axis=1)}
    runs = runs[:, : max(_MOST_VALUES // netlist.work, 100)]

    narrowings = [cell for cell in design.netlist.cells if isinstance(cell, Narrow) and any(cell.clips)]
    sources = [cell.inputs[0] for cell in narrowings]
    codes = probe(design.netlist, design.encode(runs), sources, dtype=np.int64) if sources else {}
    for cell in narrowings:
        shift, low, high = cell.parameters(design.netlist.size(cell.name))
        shifted = cell.rounding.shift_right(codes[cell.inputs[0]], shift)
        at_low, at_high = cell.clips
        masks[cell.name] = (((shifted < low) & at_low) | ((shifted > high) & at_high)) & (low < high)

    quantisers = [cell for cell in netlist.cells if isinstance(cell, Quantise)]
    own_quantisers = {cell.name for cell in quantisers if model.drivers.get(cell.name) is cell}
    values = probe(netlist, runs, [cell.inputs[0] for cell in quantisers]) if quantisers else {}
    for each in quantisers:
        steps = each.format.rounding.round((values[each.inputs[0]] - each.format.offset) / each.format.scale)
        # A quantised model leaves its ReLU to a format that ends at zero.
        is_relu = each.name in own_quantisers and abs(each.format.low + each.format.offset / each.format.scale) < 0.5
        masks[each.name] = ((steps < each.format.low) & (not is_relu)) | (steps > each.format.high)
    return [Clipping(net=net, clipped=mask.sum(), values=mask.size) for net, mask in masks.items() if mask.any()]
