"""The figures of a finished design, from the judge's last verdict."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.fixed.cells import Narrow
from neurohw.fixed.fidelity import Accuracy, ClassFigures, Clipping, Measure, Network, WorstInput
from neurohw.fixed.goal import DEFAULT_LEAD, Goal
from neurohw.fixed.judge import Judge, Verdict
from neurohw.fixed.liveness import live_units
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.measures import Outcome
from neurohw.fixed.optimism import optimism
from neurohw.fixed.search import Candidate
from neurohw.netlist import Iterate, Mac, Netlist, Quantise, Select, TruthTable
from neurohw.netlist.values import Array
from neurohw.proportions import binomial_interval
from neurohw.sim.golden import probe

_MOST_VALUES = 5_000_000
_FEWEST_CLASS_SAMPLES, _FEWEST_DISTINCT_ROWS = 100, 20


def structure(best: Candidate | Lowered, netlist: Netlist, goal: Goal) -> dict[str, Any]:
    """The fields of `Fidelity` that say what is left of the prepared `netlist`."""
    lowered, replacement = (best.lowered, best.replacement) if isinstance(best, Candidate) else (best, None)
    design, live = lowered.design, live_units(lowered.design)
    ignored = np.flatnonzero(~np.concatenate([np.zeros(0, bool), *(live[cell.name] for cell in design.netlist.inputs)]))
    layers, inner = _layers(netlist), _inner_layers(netlist)
    built = (design.netlist.drivers[net] for net, layer in lowered.layers.items() if layer in layers)
    given = [_count(cell.weights) for cell in (*layers.values(), *inner.values())]
    left = [_count(_by_source(cell, design.netlist), live[cell.name]) for cell in built]
    left += [_count(cell.weights) for cell in _inner_layers(design.netlist, inner).values()]
    before, after = (np.sum([(0, 0), *counts], axis=0).tolist() for counts in (given, left))
    if replacement or (isinstance(best, Candidate) and best.is_table):
        has_luts = any(isinstance(cell, TruthTable) for cell in design.netlist.cells)
        fate = "replaced" if replacement else "tabulated"
        network = Network(
            fate=fate, neurons=(before[0], 0), weights=(before[1], 0), replacement=replacement, has_luts=has_luts
        )
    else:
        neurons, weights = ((count, min(count, kept)) for count, kept in zip(before, after, strict=True))
        is_pruned = goal.budget.is_named and weights[1] < weights[0]
        network = Network(fate="pruned" if is_pruned else "kept", neurons=neurons, weights=weights)
    return {"roles": [head.role for head in goal.heads], "network": network, "ignored_inputs": ignored.tolist()}


def _layers(netlist: Netlist) -> dict[str, Mac]:
    """Sums with no weights of their own, such as residual additions, are no layers."""
    return {cell.name: cell for cell in netlist.cells if isinstance(cell, Mac) and _has_weights(cell)}


def _inner_layers(netlist: Netlist, among: Container[str] | None = None) -> dict[str, Mac]:
    """Those in the bodies of its loops, by their paths."""
    loops = [cell for cell in netlist.cells if isinstance(cell, Iterate)]
    found = {f"{loop.name}/{name}": cell for loop in loops for name, cell in _layers(loop.body).items()}
    return {path: cell for path, cell in found.items() if among is None or path in among}


def _has_weights(cell: Mac) -> bool:
    return bool(abs(cell.weights).max() != 1 or abs(cell.weights).sum() != (cell.weights != 0).sum())


def _by_source(cell: Any, netlist: Netlist) -> Any:
    """A layer's weights, with the truncated terms of one input counted as one."""
    terms = netlist.drivers[cell.inputs[0]]
    picked = netlist.drivers[terms.inputs[0]] if isinstance(terms, Narrow) else terms
    if not isinstance(picked, Select) or cell.window is not None:
        return cell.weights
    sources = picked.indices.ravel()
    return abs(cell.weights) @ sparse.csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)))


def _count(weights: Any, is_live: Array | None = None) -> tuple[int, int]:
    """The neurons, or channels, and the weights."""
    rows, is_live = weights.shape[0], np.ones(1, bool) if is_live is None else is_live
    live_rows = np.resize(is_live, max(len(is_live), rows)).reshape(rows, -1).any(axis=1)
    return int(live_rows.sum()), int((weights != 0).sum(axis=1) @ live_rows)


def measured(judge: Judge, verdict: Verdict) -> dict[str, Any]:
    """The fields of `Fidelity` that compare the design with the model."""
    goal, data = judge.goal, judge.data
    rows, given, *others = verdict.outcomes
    has_state = goal.netlist.has_state
    near = [each for each in others if each.trial.parents is not None and each.trial.classes is None]
    across = next((each for each in others if each.trial.place == "across the ports"), None)
    fields: dict[str, Any] = {
        "method": "later steps" if has_state else "held-back rows" if data.is_split else "fresh blends",
        "rows": len(rows.errors),
        "samples": len(rows.errors) + (0 if has_state else sum(len(each.errors) for each in near)),
        "given_rows": len(given.errors),
        "worst": list(_worst_inputs(judge, [given, *others])),
        "notes": list(_notes(judge, given)),
    }
    if goal.decisions:
        fields |= {
            "agreement": _agreement(goal, rows, given, near, across),
            "classes": _classes(goal, rows, given, near),
        }
    if len(goal.value_columns):
        fields["error"] = _error(judge, rows, given, near, across)
    if goal.limits.accuracy_drop is not None:
        fields["accuracy_drop"] = _accuracy_drop(goal, rows, given, near)
    if (truth := rows.trial.truth) is not None:
        hardware, model = (np.mean(each.picks == truth) for each in (rows.given, rows.trial.expected))
        fields["accuracy"] = Accuracy(hardware=hardware, model=model, rows=len(truth))
    return fields


def _pooled(estimates: list[Any]) -> tuple[Array, Array]:
    """The mean of the trials' values, and the highest of their bounds."""
    return np.mean([each.value for each in estimates], axis=0), np.max([each.bound for each in estimates], axis=0)


def _agreement(goal: Goal, rows: Outcome, given: Outcome, near: list[Outcome], across: Outcome | None) -> Measure:
    value, bound = _pooled([each.disagreement() for each in near])
    worst, count = int(bound.argmax()), len(rows.differs)
    hits = count - int(rows.differs[:, worst].sum())
    return Measure(
        asked=goal.limits.agreement,
        value=1 - value[worst],
        bound=max(1 - bound[worst], 0),
        rows=hits / count,
        rows_interval=binomial_interval(hits, count),
        given=1 - given.differs.mean(axis=0).max(),
        across_ports=across and 1 - across.differs.mean(axis=0).max(),
    )


def _error(judge: Judge, rows: Outcome, given: Outcome, near: list[Outcome], across: Outcome | None) -> Measure:
    value, bound = _pooled([each.rms() for each in near])
    limits = judge.scales.rms
    worst = int((bound if limits is None else bound / limits).argmax())
    squares = rows.errors[:, worst] ** 2
    doubt = 1.96 * squares.std() / np.sqrt(len(squares))
    return Measure(
        asked=None if limits is None else limits[worst],
        value=value[worst],
        bound=bound[worst],
        rows=np.sqrt(squares.mean()),
        rows_interval=np.sqrt(np.maximum(squares.mean() + np.array([-doubt, doubt]), 0)).tolist(),
        given=given.rms().value.max(),
        across_ports=across and np.sqrt((across.errors**2).mean(axis=0).max()),
    )


def _accuracy_drop(goal: Goal, rows: Outcome, given: Outcome, near: list[Outcome]) -> Measure:
    value, bound = _pooled([each.accuracy_drop() for each in near])
    worst, own = int(bound.argmax()), rows.accuracy_drop()
    doubt = 1.96 * max((own.bound - own.value)[worst] / 1.28, 1 / len(rows.differs))
    return Measure(
        asked=goal.limits.accuracy_drop,
        value=value[worst],
        bound=bound[worst],
        rows=own.value[worst],
        rows_interval=(own.value[worst] - doubt, own.value[worst] + doubt),
        given=given.accuracy_drop().value.max(),
    )


def _classes(goal: Goal, rows: Outcome, given: Outcome, near: list[Outcome]) -> list[ClassFigures]:
    shares = [each.class_shares() for each in near]
    is_seen = np.array([each.samples >= _FEWEST_CLASS_SAMPLES for each in shares])
    lost, gained = (
        np.where(is_seen, [getattr(each, side).value for each in shares], 0).max(axis=0) for side in ("lost", "gained")
    )
    drops = None if given.trial.truth is None else given.recall_drops()[0].value
    recalls = [
        _recall(rows, place, index) for place, each in enumerate(goal.decisions) for index in range(len(each.labels))
    ]
    names = [(each.name, label) for each in goal.decisions for label in each.labels]
    return [
        ClassFigures(
            decision=decision,
            label=label,
            rows=counts[0],
            lost=counts[1],
            gained=counts[2],
            lost_share=lost[index] if is_seen[:, index].any() else None,
            gained_share=gained[index] if is_seen[:, index].any() else None,
            recall_drop=None if drops is None else drops[index],
            recall=recalls[index],
        )
        for index, ((decision, label), counts) in enumerate(zip(names, given.class_counts().T.tolist(), strict=True))
    ]


def _recall(rows: Outcome, decision: int, label: int) -> float | None:
    picks = (
        rows.given.picks[:0] if rows.trial.truth is None else rows.given.picks[rows.trial.truth[:, decision] == label]
    )
    return float((picks[:, decision] == label).mean()) if len(picks) else None


def _worst_inputs(judge: Judge, outcomes: list[Outcome]) -> Iterator[WorstInput]:
    goal, limits = judge.goal, judge.scales.worst
    for is_value in judge.kinds:
        for place in dict.fromkeys(each.trial.place for each in outcomes):
            own = [each for each in outcomes if each.trial.place == place]
            tables = [(each.errors / (1 if limits is None else limits)) if is_value else each.leads for each in own]
            outcome, table = max(zip(own, tables, strict=True), key=lambda pair: pair[1].max())
            sample, column = divmod(int(table.argmax()), table.shape[1])
            both = outcome.trial.expected, outcome.given
            if is_value:
                name, share = goal.column_names[goal.value_columns[column]], outcome.errors[sample, column]
                model, hardware = (float(each.values[sample, column]) for each in both)
                limit = None if limits is None else limits[column]
            elif outcome.differs[sample, column]:
                decision, share, limit = goal.decisions[column], table[sample, column], DEFAULT_LEAD
                name = decision.name
                model, hardware = (decision.labels[each.picks[sample, column]] for each in both)
            else:
                continue
            is_held = judge.is_held(place, is_value) and (is_value and place == "given rows" or judge.is_smooth(place))
            yield WorstInput(
                place=place,
                row=sample if place == "given rows" else None,
                inputs=outcome.trial.rows[sample].tolist(),
                output=name,
                is_value=is_value,
                model=model,
                hardware=hardware,
                share=share,
                limit=limit if is_held else None,
            )


def _notes(judge: Judge, given: Outcome) -> Iterator[str]:
    goal, data = judge.goal, judge.data
    if goal.limits.accuracy_drop is not None and (excess := optimism(data)):
        yield (
            f"the model seems to have been trained on these rows, and to be at least {100 * excess:.2g}% less accurate "
            "on new ones; a student of LUTs may drop that much more here"
        )
    if data.stray:
        others = int(data.is_stray.sum()) - 1
        also = f", and {others:,} more rows are as far out" * (others > 0)
        yield f"{data.stray.describe(goal.netlist.input_columns)}{also}; if that is a fault, mend it for a smaller core"
    if goal.netlist.looped and not judge.scales.has_jumps and not judge.trials_in_time(is_long=True):
        yield "nothing was held on longer runs, or after silence and overload: the model's own state is unstable there"
    if goal.netlist.has_state or goal.limits.span_ports or not goal.budget.is_named:
        return
    if (count := len(np.unique(data.rows[: 50 * _FEWEST_DISTINCT_ROWS], axis=0))) < _FEWEST_DISTINCT_ROWS:
        rows = "row" if count == 1 else "rows"
        yield f"the data has only {count} distinct {rows}; the hardware may be wrong away from them"
    names = [f"{label!r}{f' of {each.name}' * bool(each.name)}" for each in goal.decisions for label in each.labels]
    if goal.decisions and (unseen := np.flatnonzero(given.class_counts()[0] == 0).tolist()):
        more = f" and {len(unseen) - 4:,} more" * (len(unseen) > 4)
        unseen_names = ", ".join(names[index] for index in unseen[:4])
        yield f"the model gives no row of the data the class {unseen_names}{more}; the hardware may miss it"


def count_clipping(lowered: Lowered, netlist: Netlist, runs: Array) -> list[Clipping]:
    """Saturation at the ports, in the formats that the quantiser chose, and in those of the float `netlist`."""
    design = lowered.design
    masks = {
        "inputs": np.concatenate(list(map(design.clipped, np.array_split(runs, 1 + runs.size // _MOST_VALUES, 1))), 1)
    }
    runs = runs[:, : max(_MOST_VALUES // netlist.work, 100)]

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
