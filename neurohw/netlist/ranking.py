"""Which nets rank the classes as others do. This is read from the cells, so it holds for every input."""

from typing import NamedTuple

import numpy as np

from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import Activation, Mac, Quantise, Scale, Softmax
from neurohw.netlist.glue import Join, Product, Select
from neurohw.netlist.netlist import Netlist
from neurohw.netlist.tensors import Add, Reduce
from neurohw.netlist.values import per_unit

_RISING = frozenset({"sigmoid", "tanh", "softsign", "softplus", "erf", "exp"})
_NEVER_FALLING = _RISING | {"relu", "clip", "log", "sqrt"}
_NEVER_NEGATIVE = frozenset({"abs", "exp", "relu", "sigmoid", "softplus", "sqrt", "square", "step"})


def ranked_alike(netlist: Netlist, net: str, *, ties: bool = False) -> list[str]:
    """`net`, and each net before it whose units are always in the same order, from the latest to the earliest.

    With `ties`, units that differ in an earlier net may be equal in `net`, as quantised probabilities are.
    """
    nets = [net]
    while earlier := _ordered_input(netlist, netlist.drivers[nets[-1]], ties):
        nets.append(earlier)
    return nets


def _ordered_input(netlist: Netlist, cell: Cell, ties: bool) -> str | None:
    """The net whose order the cell keeps, if there is one."""
    match cell:
        case Softmax() if cell.gives_class_shares:
            return cell.inputs[0]
        case Activation():
            is_logarithm_of_shares = cell.function == "log" and isinstance(netlist.drivers[cell.inputs[0]], Softmax)
            if is_logarithm_of_shares or cell.function in (_NEVER_FALLING if ties else _RISING):
                return cell.inputs[0]
        case Quantise() if ties:
            return cell.inputs[0]
        case Scale() if cell.gain.min() > 0 and not np.ptp(cell.gain) and not np.ptp(cell.offset):
            return cell.inputs[0]
        case Add():
            return _shifted_input(netlist, cell)
        case Product():
            for net, factor in (cell.inputs, cell.inputs[::-1]):
                if netlist.size(net) > 1 and _is_one_value(netlist, factor) and _is_never_negative(netlist, factor):
                    return net
    return None


def _shifted_input(netlist: Netlist, cell: Add) -> str | None:
    """`x` in `x - c` or `x + c`, where `c` is one value for all units, as in a log-softmax."""
    if len(cell.inputs) != 2 or len(cell.gains) > 1 or cell.gains[0, 0] <= 0 or np.ptp(cell.bias):
        return None
    net, shift = cell.inputs
    return net if netlist.size(net) == netlist.size(cell.name) > 1 and _is_one_value(netlist, shift) else None


def _is_one_value(netlist: Netlist, net: str) -> bool:
    cell = netlist.drivers[net]
    return netlist.size(net) == 1 or (isinstance(cell, Select) and not np.ptp(cell.indices))


def _is_never_negative(netlist: Netlist, net: str) -> bool:
    cell = netlist.drivers[net]
    match cell:
        case Softmax():
            return True
        case Activation() if cell.function != "reciprocal":
            return cell.function in _NEVER_NEGATIVE
        case Mac() if cell.weights.min() < 0 or cell.bias.min() < 0 or cell.padding < 0:
            return False
        case Scale() if cell.gain.min() < 0 or cell.offset.min() < 0:
            return False
        case Add() if cell.gains.min() < 0 or cell.bias.min() < 0:
            return False
        case Reduce() if cell.bias.min() < 0 or cell.padding < 0:
            return False
        case Activation() | Mac() | Scale() | Select() | Join() | Add() | Reduce():
            return all(_is_never_negative(netlist, each) for each in cell.inputs)
    return False


class _Dependence(NamedTuple):
    """How a unit follows from a net of one value: whether it rises with it, and what it is where that is zero."""

    rises: bool
    at_zero: float
    is_rescaled: bool
    """Whether anything but wiring and a sigmoid lies between them."""


def _dependences(netlist: Netlist, net: str, unit: int) -> dict[str, _Dependence]:
    """Each net of one value of which the unit is a strictly monotonic function, from the latest to the earliest."""
    found = {}
    steps: list[tuple[Scale | Activation, int]] = []
    while True:
        cell = netlist.drivers[net]
        if netlist.size(net) == 1:
            found[net] = _through(netlist, steps)
        if isinstance(cell, Select):
            unit = int(cell.indices.flat[unit])
            net = cell.inputs[0]
        elif isinstance(cell, Join):
            net, unit = _part_with(netlist, cell, unit)
        elif (isinstance(cell, Scale) and cell.gain.all()) or (
            isinstance(cell, Activation) and cell.function in _RISING
        ):
            steps.insert(0, (cell, unit))
            net = cell.inputs[0]
        else:
            return found


def _part_with(netlist: Netlist, join: Join, unit: int) -> tuple[str, int]:
    starts = np.cumsum([0, *map(netlist.size, join.inputs)])
    part = int(np.searchsorted(starts, unit, side="right")) - 1
    return join.inputs[part], unit - int(starts[part])


def _through(netlist: Netlist, steps: list[tuple[Scale | Activation, int]]) -> _Dependence:
    rises = True
    value = 0.0
    for cell, unit in steps:
        size = netlist.size(cell.name)
        value = float(cell.evaluate(np.full((1, size), value))[0, unit])
        if isinstance(cell, Scale) and per_unit(cell.gain, size)[unit] < 0:
            rises = not rises
    return _Dependence(rises, value, is_rescaled=not all(_normalises(cell) for cell, _ in steps))


def single_scores(netlist: Netlist, pair: str, *, exactly: bool = True) -> list[str]:
    """The nets of one value that raise the second unit of `pair` and lower the first, from the latest to the earliest.

    If `exactly`, the two units are equal where that value is zero, so that its sign gives the class.
    """
    if netlist.size(pair) != 2:
        return []
    first, second = (_dependences(netlist, pair, unit) for unit in (0, 1))
    opposed = [net for net in second if net in first and second[net].rises and not first[net].rises]
    return [net for net in opposed if not exactly or first[net].at_zero == second[net].at_zero]


def restates(netlist: Netlist, net: str, scores: str) -> bool:
    """Whether `net` holds the `scores` themselves, or the probabilities that follow from them."""
    if netlist.size(net) == 1:
        dependence = _dependences(netlist, net, 0).get(scores)
        return dependence is not None and not dependence.is_rescaled
    chain = ranked_alike(netlist, net, ties=True)
    if scores not in chain:
        return scores in single_scores(netlist, chain[-1], exactly=False)
    between = [netlist.drivers[each] for each in chain[: chain.index(scores)]]
    return not between or any(map(_normalises, between))


def _normalises(cell: Cell) -> bool:
    return isinstance(cell, Softmax | Add | Product) or (isinstance(cell, Activation) and cell.function == "sigmoid")
