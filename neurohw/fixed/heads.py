"""A model's outputs by their kind: classes, yes/no labels and values.

A decision is judged on the scores behind it, since a rounded 0 or 1 says nothing of how nearly it flipped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from neurohw.fixed.prepare import sum_name
from neurohw.netlist import (
    Activation,
    ArgMax,
    Cell,
    Choose,
    Constant,
    Gate,
    Join,
    Mac,
    Netlist,
    Quantise,
    Scale,
    Softmax,
    pick_class,
)
from neurohw.netlist.ranking import ranked_alike, restates
from neurohw.netlist.values import Array, Value, dense, per_unit

_INVERSES = {"sigmoid": special.logit, "tanh": np.arctanh}


class Role(Value):
    """What the hardware makes of the model's net `net`: one class, a yes or no for each unit, or its values."""

    net: str
    kind: Literal["class", "labels", "values"]


@dataclass(frozen=True)
class Head:
    """An output of the hardware, which follows from the net `source`: the values themselves, or scores."""

    role: Role
    source: str
    size: int
    levels: Array | None = None
    """For labels, a row of the values that stand for no, and one for yes. Yes is a score above zero."""
    inclusive: Array | None = None
    """For labels, whether a score of exactly zero means yes too."""

    @property
    def kind(self) -> str:
        return self.role.kind

    def decide(self, scores: Array) -> Array:
        """A column with the class's index, or one with 0 or 1 for each label."""
        if self.inclusive is None:
            return pick_class(scores)[..., None]
        return ((scores > 0) | (self.inclusive & (scores == 0))).astype(np.int64)


@dataclass(frozen=True)
class _Comparison:
    """Units that are `levels[1]` where `gain * net + offset >= 0`, and else `levels[0]`."""

    net: str
    gain: Array
    offset: Array
    levels: Array
    passed: tuple[str, ...] = ()
    """The nets between `net` and the comparison, such as probabilities."""
    cells: tuple[Cell, ...] = ()
    """New cells that drive `net`."""


def _as_comparison(netlist: Netlist, net: str) -> _Comparison | None:
    """None unless `net` is a step or a gate, with only scalings after it."""
    size = netlist.size(net)
    cell = netlist.drivers[net]
    gain = np.ones(size)
    offset = np.zeros(size)
    while isinstance(cell, Scale):
        offset = gain * per_unit(cell.offset, size) + offset
        gain = gain * per_unit(cell.gain, size)
        cell = netlist.drivers[cell.inputs[0]]
    if not gain.all():
        return None
    ones = np.ones(size)
    zeros = np.zeros(size)
    if isinstance(cell, Gate) and len(cell.inputs) == 1:
        sums = Mac(name=sum_name(cell), inputs=cell.inputs, weights=cell.weights, bias=-cell.threshold)
        return _Comparison(sums.name, ones, zeros, np.outer([-cell.bipolar, 1], gain) + offset, cells=(sums,))
    if isinstance(cell, Activation) and cell.function in ("step", "sign"):
        levels = np.outer([-(cell.function == "sign"), 1], gain) + offset
        return _moved_back(netlist, _Comparison(cell.inputs[0], ones, zeros, levels))
    return None


def _moved_back(netlist: Netlist, test: _Comparison) -> _Comparison:
    """The same comparison, made before any scalings and squashing functions."""
    cell = netlist.drivers[test.net]
    size = len(test.gain)
    if isinstance(cell, Scale) and cell.gain.all():
        gain = test.gain * per_unit(cell.gain, size)
        offset = test.gain * per_unit(cell.offset, size) + test.offset
    elif isinstance(cell, Activation) and cell.function in _INVERSES:
        with np.errstate(all="ignore"):
            level = _INVERSES[cell.function](-test.offset / test.gain)
        if not np.isfinite(level).all():
            return test
        gain = np.sign(test.gain)
        offset = -np.sign(test.gain) * level
    else:
        return test
    return _moved_back(netlist, _Comparison(cell.inputs[0], gain, offset, test.levels, (*test.passed, cell.name)))


def _is_logic(netlist: Netlist) -> bool:
    """Gates of whole weights on exact inputs are built as they stand."""
    sums = (cell for cell in netlist.cells if isinstance(cell, Mac | Gate))
    return all(cell.format for cell in netlist.inputs) and all(
        cell.weights.dtype.kind == "i" or not (dense(cell.weights) % 1).any() for cell in sums
    )


def _stands_for_class(netlist: Netlist, net: str) -> bool:
    """Whether `net` holds a classifier's class, its scores or their probabilities."""
    if netlist.scores is None:
        return False
    if len(netlist.outputs) == 1 and netlist.class_place is None:
        # Whoever names the scores of a netlist with one output says that this output is what follows from them.
        return net in netlist.outputs and netlist.scores in netlist.cone([net])
    cell = netlist.drivers[net]
    if isinstance(cell, ArgMax):
        return netlist.scores in ranked_alike(netlist, cell.inputs[0])
    return restates(netlist, net, netlist.scores)


def _gives_shares(cell: Cell) -> bool:
    return isinstance(cell, Softmax) and cell.gives_class_shares


def _class_role(netlist: Netlist, cell: Cell) -> Role:
    """The class that an arg max or a softmax stands for."""
    before = netlist.drivers[cell.inputs[0]]
    return Role(net=before.inputs[0] if _gives_shares(before) else before.name, kind="class")


def _is_beside_its_class(netlist: Netlist, net: str) -> bool:
    """Whether `net` holds the scores or the probabilities of a class that the model gives as well."""
    if netlist.class_place is not None and _stands_for_class(netlist, net):
        return True
    cell = netlist.drivers[net]
    outputs = [netlist.drivers[each] for each in netlist.outputs]
    given = [_class_role(netlist, output) for output in outputs if isinstance(output, ArgMax)]
    return _gives_shares(cell) and _class_role(netlist, cell) in given


def _roles_of(netlist: Netlist, net: str) -> list[Role]:
    """The roles of one output, which has several if it joins a decision to something else."""
    cell = netlist.drivers[net]
    values = [Role(net=net, kind="values")]
    if _is_logic(netlist):
        return values
    if isinstance(cell, ArgMax) or _gives_shares(cell):
        return [_class_role(netlist, cell)]
    if _as_comparison(netlist, net):
        return [Role(net=net, kind="labels")]
    if isinstance(cell, Join):
        parts = [role for part in cell.inputs for role in _roles_of(netlist, part)]
        if any(part.kind != "values" for part in parts):
            return parts
    return values


def find_roles(netlist: Netlist, *, keeps_probabilities: bool) -> list[Role]:
    """The role of each output, in the model's order.

    Probabilities beside their class or labels are left out, unless they are to be kept as values.
    """
    own_class = [] if netlist.scores is None else [Role(net=netlist.scores, kind="class")]
    by_output = []
    for net in netlist.outputs:
        if _is_beside_its_class(netlist, net):
            by_output.append([Role(net=net, kind="values")] if keeps_probabilities else [])
        elif _stands_for_class(netlist, net):
            by_output.append(own_class)
        else:
            by_output.append(_roles_of(netlist, net))
    if own_class and not any(own_class[0] in roles for roles in by_output):
        by_output.insert(netlist.class_place or 0, own_class)
    roles = [role for roles in by_output for role in roles]

    comparisons = [_as_comparison(netlist, role.net) for role in roles if role.kind == "labels"]
    probabilities = {net for each in comparisons if each for net in each.passed if is_sigmoid(netlist.drivers[net])}
    kept: list[Role] = []
    for role in roles:
        is_repeated = role.kind == "class" and role in kept
        is_decided = role.kind == "values" and role.net in probabilities and not keeps_probabilities
        if not (is_repeated or is_decided):
            kept.append(role)
    return kept


def before_squashing(netlist: Netlist, net: str) -> str:
    """The logits of `net`, if it holds probabilities, or a quantised model's codes of them."""
    last = netlist.drivers[net]
    cell = last
    is_rounded = False
    while isinstance(cell, Quantise) or (isinstance(cell, Scale) and cell.gain.min() > 0):
        is_rounded |= isinstance(cell, Quantise)
        cell = netlist.drivers[cell.inputs[0]]
    cell = cell if is_rounded and is_sigmoid(cell) else last
    return cell.inputs[0] if _gives_shares(cell) or is_sigmoid(cell) else net


def is_sigmoid(cell: Cell) -> bool:
    return isinstance(cell, Activation) and cell.function == "sigmoid"


def make_heads(netlist: Netlist, roles: Sequence[Role]) -> tuple[list[Head], Netlist]:
    """The heads, and the netlist whose outputs are their sources."""
    heads = []
    added = dict[str, Cell]()
    for role in roles:
        size = netlist.size(role.net)
        if role.kind != "labels":
            heads.append(Head(role, role.net, size))
            continue
        test = _as_comparison(netlist, role.net)
        if test is None:
            # A score says yes above zero, as a single one does in a classifier.
            heads.append(Head(role, role.net, size, np.outer([0, 1], np.ones(size)), np.zeros(size, bool)))
            continue
        # The score is turned so that yes is the higher of the two levels.
        rises = test.levels[1] > test.levels[0]
        gain, offset = (np.where(rises, each, -each) / np.abs(test.gain) for each in (test.gain, test.offset))
        cells = list(test.cells)
        if (gain != 1).any() or offset.any():
            cells.append(Scale(name=f"{role.net}.score", inputs=[test.net], gain=gain, offset=offset))
        added |= {cell.name: cell for cell in cells}
        heads.append(Head(role, cells[-1].name if cells else test.net, size, np.sort(test.levels, axis=0), rises))

    is_classifier = [role.kind for role in roles] == ["class"]
    is_unchanged = tuple(role.net for role in roles if role.kind != "class") == netlist.outputs
    scored = netlist.replace(
        cells=[*netlist.cells, *added.values()],
        outputs=[head.source for head in heads],
        scores=heads[0].source if is_classifier else None,
        class_place=None,
        notes=(),
        output_columns=netlist.output_columns if is_unchanged and len(roles) == len(netlist.outputs) else None,
    )
    return heads, scored.pruned()


def with_decisions(scored: Netlist, heads: Sequence[Head]) -> Netlist:
    """The netlist that gives what the hardware does: a class as its index, and labels as their levels."""
    cells = list(scored.cells)
    outputs = list[str]()

    def add(kind: type[Cell], part: str, *inputs: str, **fields: object) -> str:
        cells.append(kind(name=f"head{len(outputs)}.{part}", inputs=inputs, **fields))
        return cells[-1].name

    for head in heads:
        if head.kind == "values":
            net = head.source
        elif head.kind == "class" and head.size > 1:
            net = add(ArgMax, "class", head.source)
        else:
            no, yes = np.array([[0], [1]]) if head.levels is None else head.levels
            # A score that says yes at zero too says no where its negative is above zero.
            flips = np.zeros(head.size, bool) if head.inclusive is None else head.inclusive
            score = add(Scale, "score", head.source, gain=np.where(flips, -1, 1))
            above = add(Constant, "above", values=np.where(flips, no, yes))
            net = add(Choose, "label", score, above, add(Constant, "below", values=np.where(flips, yes, no)))
        outputs.append(net)
    return scored.replace(cells=cells, outputs=outputs, scores=None, classes=None)
