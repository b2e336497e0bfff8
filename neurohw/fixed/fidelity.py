"""How closely an integer netlist follows its float netlist, as the report gives it."""

import numpy as np

from neurohw.fixed.cells import Narrow
from neurohw.fixed.goal import Output
from neurohw.fixed.heads import Role
from neurohw.fixed.judge import Measure, class_of, run_in_chunks
from neurohw.fixed.lowering.design import Lowered
from neurohw.netlist import Netlist, Quantise, pick_class
from neurohw.netlist.values import Array, Value
from neurohw.sim.golden import probe, simulate

_MOST_VALUES = 5_000_000


class Clipping(Value):
    """How many of a net's values on the data were saturated."""

    net: str
    clipped: int
    values: int


class Accuracy(Value):
    """The share of labelled rows that get their label."""

    hardware: float
    model: float
    rows: int


class Fidelity(Value):
    output: Output
    roles: tuple[Role, ...] = ()
    exact: bool
    """No format was the quantiser's choice."""
    method: str | None = None
    """What was judged on: held-back rows, fresh blends of too few rows to split, or the later steps of a run."""
    rows: int = 0
    samples: int = 0
    """The rows that were judged on, and their number with the blends."""
    agreement: Measure | None = None
    error: Measure | None = None
    accuracy_drop: Measure | None = None
    accuracy: Accuracy | None = None
    clipping: tuple[Clipping, ...] = ()


def count_clipping(lowered: Lowered, netlist: Netlist, runs: Array) -> list[Clipping]:
    """Saturation at the ports, in the formats that the quantiser chose, and in those of the float `netlist`."""
    design = lowered.design
    masks = {"inputs": design.clipped(runs)}
    runs = runs[:, : max(_MOST_VALUES // sum(netlist.size(cell.name) for cell in netlist.cells), 100)]

    narrowings = [
        cell for cell in design.netlist.cells if isinstance(cell, Narrow) and cell.name in lowered.clipping_sides
    ]
    sources = [cell.inputs[0] for cell in narrowings]
    codes = probe(design.netlist, design.encode(runs), sources, dtype=np.int64) if sources else {}
    for cell in narrowings:
        shift, low, high = cell.parameters(design.netlist.size(cell.name))
        shifted = cell.rounding.shift_right(codes[cell.inputs[0]], shift)
        at_low, at_high = lowered.clipping_sides[cell.name]
        masks[cell.name] = (((shifted < low) & at_low) | ((shifted > high) & at_high)) & (low < high)

    quantisers = [cell for cell in netlist.cells if isinstance(cell, Quantise)]
    values = probe(netlist, runs, [cell.inputs[0] for cell in quantisers]) if quantisers else {}
    for each in quantisers:
        steps = each.format.rounding.round((values[each.inputs[0]] - each.format.offset) / each.format.scale)
        masks[each.name] = (steps < each.format.low) | (steps > each.format.high)
    return [Clipping(net=net, clipped=mask.sum(), values=mask.size) for net, mask in masks.items() if mask.any()]


def measure_accuracy(lowered: Lowered, reference: Netlist, rows: Array, truth: Array) -> Accuracy:
    design = lowered.design
    hardware = class_of(design, run_in_chunks(design, rows))
    model = pick_class(simulate(reference, rows))
    return Accuracy(hardware=np.mean(hardware == truth), model=np.mean(model == truth), rows=len(truth))
