"""Backpropagation through a whole netlist: through its scans, and through time where it has delays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from neurohw.netlist import (
    Activation,
    Cell,
    Choose,
    Constant,
    Delay,
    Extremum,
    Input,
    Iterate,
    Mac,
    Netlist,
    Quantise,
    Scan,
)
from neurohw.netlist.values import Array
from neurohw.networks.crossbar.sites import Path
from neurohw.sim.golden import Simulator

Values = dict[str, Array]
"""For each net, with the shape (sample, unit)."""


class Learner(Protocol):
    """Computes one cell in training."""

    def forward(self, x: Array) -> tuple[Array, Any]:
        """The outputs, and what `backward` needs of this pass."""

    def backward(self, kept: Any, gradient: Array) -> Array:
        """Adds to its own gradients, and gives that at its input."""


@dataclass
class Tape:
    values: Values
    kept: dict[str, Any] = field(default_factory=dict)


def _is_passable(cell: Cell) -> bool:
    if isinstance(cell, Delay):
        return len(cell.inputs) == 1
    return cell.has_gradient or isinstance(cell, Input | Mac | Scan | Extremum | Choose | Quantise)


def _passed_back(cell: Cell, inputs: list[Array], output: Array, gradient: Array) -> list[Array]:
    if isinstance(cell, Activation) and cell.function == "relu":
        return [gradient * (output > 0)]
    if isinstance(cell, Quantise):
        return [gradient]  # The straight-through estimator.
    if isinstance(cell, Choose):
        return [np.zeros_like(inputs[0]), gradient * (inputs[0] > 0), gradient * (inputs[0] <= 0)]
    if isinstance(cell, Mac) and cell.window is not None:
        return [(cell.unrolled[0].T @ gradient.T).astype(gradient.dtype).T]
    if isinstance(cell, Extremum):
        members = cell.members(inputs[0].shape[1])
        total = np.zeros_like(inputs[0])
        winners = members[np.arange(len(members)), (inputs[0][:, members] == output[..., None]).argmax(axis=2)]
        np.add.at(total, (np.arange(len(total))[:, None], winners), gradient)
        return [total]
    return cell.backward(gradient, inputs)


def _add(gradients: Values, net: str, part: Array) -> None:
    gradients[net] = gradients[net] + part if net in gradients else part


class TrainedGraph:
    """The part of a netlist that its `goals` need. The cells at the paths of `learners` are theirs to compute.

    Raises if no gradient passes a cell between a learner and the goals. A loop's body `follows_learner` as a whole.
    """

    def __init__(
        self, netlist: Netlist, goals: Sequence[str], learners: Mapping[Path, Any], follows_learner: bool = False
    ) -> None:
        needed = netlist.cone(goals)
        self.netlist = netlist
        self.cells = [cell for cell in netlist.order if cell.name in needed]
        self.delays = [cell for cell in self.cells if isinstance(cell, Delay)]
        self.learners: dict[str, Learner] = {path[0]: each for path, each in learners.items() if len(path) == 1}
        starts = {path[0] for path in learners} | {cell.name for cell in netlist.inputs if follows_learner}
        self.trained = {cell.name for cell in self.cells if starts & netlist.cone([cell.name])}
        self.bodies: dict[str, TrainedGraph] = {}
        for cell in self.cells:
            if cell.name in self.trained and not _is_passable(cell):
                raise cell.fault("follows a mapped layer, and no gradient passes it. Leave --fine-tune out.")
            if cell.name in self.trained and isinstance(cell, Scan):
                inside = {path[1:]: each for path, each in learners.items() if path[0] == cell.name}
                self.bodies[cell.name] = TrainedGraph(cell.body, cell.body.outputs, inside, follows_learner=True)

    def forward(self, given: Values) -> Tape:
        """One step, from the values of the inputs and the delays."""
        tape = Tape(dict(given))
        count = len(next(iter(given.values())))
        for cell in self.cells:
            if cell.name in given:
                continue
            inputs = [tape.values[net] for net in cell.inputs]
            if cell.name in self.learners:
                value, tape.kept[cell.name] = self.learners[cell.name].forward(inputs[0])
            elif isinstance(cell, Scan) and cell.name in self.bodies:
                value, tape.kept[cell.name] = self.bodies[cell.name]._scan(cell, *inputs)
            elif isinstance(cell, Iterate):
                value = _run_loop(cell, inputs)
            elif isinstance(cell, Constant):
                value = np.tile(cell.values.ravel().astype(float), (count, 1))
            else:
                value = cell.evaluate(*inputs)
            tape.values[cell.name] = value
        return tape

    def backward(self, tape: Tape, gradients: Values) -> Values:
        """From the `gradients` at some nets, those at the inputs and the delays that any reaches."""
        gradients = dict(gradients)
        for cell in reversed(self.cells):
            if cell.name not in gradients or cell.name not in self.trained or isinstance(cell, Input | Delay):
                continue
            gradient = gradients.pop(cell.name)
            if cell.name in self.learners:
                parts = [self.learners[cell.name].backward(tape.kept[cell.name], gradient)]
            elif isinstance(cell, Scan):
                parts = self.bodies[cell.name]._scan_back(cell, tape.kept[cell.name], gradient)
            else:
                parts = _passed_back(cell, [tape.values[net] for net in cell.inputs], tape.values[cell.name], gradient)
            for net, part in zip(cell.inputs, parts, strict=True):
                _add(gradients, net, part)
        return gradients

    def _scan(self, cell: Scan, state: Array, sequence: Array, *fixed: Array) -> tuple[Array, list[Tape]]:
        names = [each.name for each in cell.body.inputs]
        tapes = []
        for piece in np.split(sequence, cell.limit, axis=1):
            tapes.append(self.forward(dict(zip(names, (state, piece, *fixed), strict=True))))
            state = tapes[-1].values[cell.body.outputs[0]]
        return np.hstack([state, *(tape.values[net] for tape in tapes for net in cell.body.outputs[1:])]), tapes

    def _scan_back(self, cell: Scan, tapes: list[Tape], gradient: Array) -> list[Array]:
        names = [each.name for each in cell.body.inputs]
        passes = []
        by_state = gradient[:, : cell.state_size]
        by_collected = np.split(gradient[:, cell.state_size :], cell.limit, axis=1)
        for tape, collected in zip(tapes[::-1], by_collected[::-1], strict=True):
            later = {cell.body.outputs[0]: by_state}
            for net in cell.body.outputs[1:]:
                _add(later, net, collected)
            reached = self.backward(tape, later)
            passes.append([reached[name] if name in reached else np.zeros_like(tape.values[name]) for name in names])
            by_state = passes[-1][0]
        _, by_piece, *by_fixed = zip(*passes[::-1], strict=True)
        return [by_state, np.hstack(by_piece), *(np.sum(each, axis=0) for each in by_fixed)]

    def forward_in_time(self, steps: Iterator[Values], state: Values) -> list[Tape]:
        """A tape for the inputs of each of the `steps`, with the delays starting from `state`."""
        tapes = []
        for inputs in steps:
            tapes.append(self.forward(inputs | state))
            state = {cell.name: tapes[-1].values[cell.inputs[0]] for cell in self.delays}
        return tapes

    def backward_in_time(self, tapes: list[Tape], gradients: list[Values]) -> None:
        reached: Values = {}
        for tape, own in zip(tapes[::-1], gradients[::-1], strict=True):
            later = dict(own)
            for cell in self.delays:
                if cell.name in reached:
                    _add(later, cell.inputs[0], reached[cell.name])
            reached = self.backward(tape, later)


def _run_loop(cell: Iterate, inputs: list[Array]) -> Array:
    """A loop that nothing trained comes before."""
    sources = [Input(name=f"{cell.name}.{place}", shape=x.shape[1:]) for place, x in enumerate(inputs)]
    alone = Netlist(cells=[*sources, cell.replace(inputs=[each.name for each in sources])], outputs=[cell.name])
    return Simulator(alone).advance(np.hstack(inputs)[:, None], [cell.name])[cell.name][:, 0]
