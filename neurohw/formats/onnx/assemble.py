"""From traced tensors to a finished netlist: outputs, class scores, merged scales and short names."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from neurohw.errors import InputError
from neurohw.formats.onnx.names import own_names
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.tracer import Tracer, compose
from neurohw.netlist import Activation, ArgMax, Cell, Input, Mac, Netlist, Scale
from neurohw.netlist.ranking import ranked_alike, single_scores
from neurohw.netlist.values import Array, per_unit


@dataclass(frozen=True)
class Assembly:
    """A netlist, and where the graph's tensors are to be found in it."""

    netlist: Netlist
    places: dict[str, tuple[str, Array]]
    """For each tensor that the netlist still computes, its net and its indices there."""
    label: str | None
    """The output tensor that holds the class."""
    ranked: str | None
    """The net of which that class is the arg max."""
    outputs: tuple[str, ...]
    """The tensor that each of the netlist's outputs holds."""


def assemble_netlist(tracer: Tracer, tensors: dict[str, Any], outputs: list[str]) -> Assembly:
    """The netlist of the traced `outputs`. A class beside other outputs is left to follow from the scores."""
    results = {name: tensors[name] for name in outputs if isinstance(tensors[name], Signal)}
    results = {name: replace(x, net=tracer.as_outputs.get(x.net.name, x.net)) for name, x in results.items()}
    if not results:
        raise InputError("no output depends on the inputs. Export the model again.")
    for name, x in results.items():
        if not x.indices.size:
            raise InputError(f"the output {name!r} has no values. Export the model without it.")
    decisions = [name for name, x in results.items() if isinstance(tracer.driver(x.net), ArgMax)]
    label = decisions[0] if len(decisions) == 1 else None
    if any(x.labels is not None for name, x in results.items() if name != label):
        raise InputError("gives more than one class label. Export one classifier at a time.")

    kept = [name for name in results if name != label] or list(results)
    values = {name: Signal.of(results[name].as_net(), results[name].shape) for name in kept}
    draft = tracer.build(*(x.net for x in values.values()))
    logits = {net.name for net in tracer.logits}
    if label is None:
        ranked = None
        draft = draft.replace(scores=_scores_of_outputs(draft, logits))
    else:
        ranked = tracer.source(results[label].net).name
        labels = results[label].labels
        draft = draft.replace(
            scores=_scores_of_label(draft, ranked, logits),
            classes=None if labels is None else labels.tolist(),
            class_place=None if label in kept else list(results).index(label),
        )

    netlist, names = tidied(draft, [ranked] if ranked else [], tracer.layer_paths)
    places = {
        name: (names[x.net.name], x.indices)
        for name, x in (tensors | values).items()
        if isinstance(x, Signal) and x.labels is None and x.net.name in names
    }
    return Assembly(netlist, places, label, names[ranked] if ranked else None, tuple(kept))


def _scores_of_label(draft: Netlist, ranked: str, logits: set[str]) -> str:
    """The net that settles the arg max of `ranked` most cheaply: one score, or those before a softmax or a sigmoid."""
    chain = ranked_alike(draft, ranked)
    squashed = {cell.inputs[0] for cell in draft.cells if isinstance(cell, Activation) and cell.function == "sigmoid"}
    candidates = [
        *single_scores(draft, chain[-1]),
        *(net for net in reversed(chain) if net in logits),
        *(net for net in chain if net in squashed),
    ]
    return candidates[0] if candidates else ranked


def _scores_of_outputs(draft: Netlist, logits: set[str]) -> str | None:
    """The net before the softmax of a model that gives no class, if it has just one such head."""
    heads = set()
    for output in draft.outputs:
        found = [net for net in ranked_alike(draft, output, ties=True)[1:] if net in logits and draft.size(net) > 1]
        # Of several nets that settle one output, the earliest costs least.
        heads.update(found[-1:])
    return heads.pop() if len(heads) == 1 else None


def _merged(before: Cell, scale: Scale) -> Cell | None:
    """One cell that does the work of `before` and then `scale`: a longer scaling, or a layer with its bias."""
    if isinstance(before, Scale):
        gain, offset = compose(before, scale.gain, scale.offset)
        return before.replace(gain=gain, offset=offset)
    if isinstance(before, Mac) and (scale.gain == 1).all():
        rows = before.weights.shape[0]
        if rows % len(scale.offset) == 0:
            return before.replace(bias=per_unit(before.bias, rows) + per_unit(scale.offset, rows))
    return None


def tidied(draft: Netlist, kept: list[str], layer_paths: Mapping[str, str]) -> tuple[Netlist, dict[str, str]]:
    """The netlist with scales merged and cells named, and the new name of each net that is left."""
    roots = [*draft.outputs, *([draft.scores] if draft.scores else []), *kept]
    live = draft.cone(roots)
    cells = {cell.name: cell for cell in draft.cells if cell.name in live or isinstance(cell, Input)}
    readers = Counter([*roots, *(net for cell in cells.values() for net in cell.inputs)])
    for name, cell in list(cells.items()):
        if not isinstance(cell, Scale) or readers[cell.inputs[0]] > 1:
            continue
        both = _merged(cells[cell.inputs[0]], cell)
        if both:
            cells[name] = both
            del cells[cell.inputs[0]]

    names = {}
    counts = Counter[str]()
    for net, cell in cells.items():
        stem = re.sub(r"_\d+$", "", cell.name)
        counts[stem] += 1
        names[net] = "x" if stem == "x" and len(draft.inputs) == 1 else f"{stem}{counts[stem]}"
    paths = {names[net]: layer_paths[cell.name] for net, cell in cells.items() if cell.name in layer_paths}
    renamed = own_names({names[net]: cell for net, cell in cells.items()}, paths)
    names = {net: renamed.get(numbered, numbered) for net, numbered in names.items()}
    netlist = draft.replace(
        aliases=tuple(renamed.items()),
        cells=[cell.replace(name=names[net], inputs=[names[x] for x in cell.inputs]) for net, cell in cells.items()],
        outputs=[names[net] for net in draft.outputs],
        scores=draft.scores and names[draft.scores],
    )
    return netlist, names
