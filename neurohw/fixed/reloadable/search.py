"""Choosing the formats of a reloadable core, and fitting a later model to those of one that exists."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurohw.errors import BudgetError, InputError
from neurohw.files import PathLike
from neurohw.fixed.budget import Budget
from neurohw.fixed.cost import CostModel
from neurohw.fixed.goal import Goal
from neurohw.fixed.hand_formats import Formats, Precision
from neurohw.fixed.judging.dataset import Dataset, as_runs
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.ports import Ports
from neurohw.fixed.prepare import without_output_formats
from neurohw.fixed.problem import Problem
from neurohw.fixed.quantise import Quantised, quantise, reported, truth_of
from neurohw.fixed.reloadable.design import PortFormats, by_port, input_formats, lower
from neurohw.fixed.reloadable.extents import Extents
from neurohw.fixed.reloadable.misfit import beyond_the_ports, roughest_layer
from neurohw.fixed.request import Request
from neurohw.fixed.search.driver import smallest
from neurohw.fixed.search.task import Candidate, Method, Task
from neurohw.integer.cells import Narrow, with_lookups
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.loadable import LoadableFormats
from neurohw.integer.rescale import Rescale
from neurohw.netlist import Add, Cell, Format, Iterate, Mac, Netlist
from neurohw.netlist.number_format import width_of

_WIDTHS = (8, 10, 12, 14, 16, 20, 24)
_FIRST_SHARE = 0.5
"""The first model may use only so much of the budget, since later ones must meet it in the same formats."""
_FIRST_SHARE_FOR_VALUES = 0.25
"""An error counts against the range of its output, which may well be half as wide in the next model."""
_HEADROOMS = (1.1, 1.5, 2.5)
"""How far beyond the samples the values of a net may reach. Each is tried if an input is found that needs more."""
_LOOP_HEADROOMS = (2, 4, 16)
"""A state that saturates spoils all that follows, and other signals may drive it much further."""


def quantise_reloadable(
    netlist: Netlist,
    data: ArrayLike | None = None,
    *,
    cost: CostModel,
    budget: Budget,
    ports: Ports,
    earlier: IntegerNetlist | None = None,
    formats: Formats | PathLike | None = None,
    precision: Precision = None,
    labels: ArrayLike | None = None,
    sample_shape: tuple[int, ...] | None = None,
    seed: int = 0,
) -> Quantised:
    """As `quantise`, for a design that has `loadable` formats: those and the ports of an `earlier` one, if given."""
    if formats is not None or not (precision is None or str(precision).isdigit()):
        raise InputError(
            "a reloadable core sets the scales of each model anew, so it takes only a width. "
            "Give that as --precision 12, and leave out --formats."
        )
    if "free" in (ports.inputs, ports.outputs):
        raise InputError("the ports of a reloadable core serve many models, so they cannot be free. Leave that out.")
    runs = None if data is None else as_runs(data, netlist)
    request = Request(netlist, runs, labels, cost, budget, ports, None, None, sample_shape, seed)
    goal = Goal.of(netlist, budget, ports)
    if runs is None or Problem(request, goal, None).exact is not None:
        exact = quantise(netlist, data, cost=cost, budget=budget, ports=ports, labels=labels, seed=seed)
        own = earlier.loadable if earlier else _own_formats(exact.design.netlist)
        return replace(exact, design=exact.design.model_copy(update={"loadable": own}))
    truth = truth_of(request, goal)
    with threadpool_limits(1):
        fitter = _Fitter(Problem(request, goal, Dataset(goal, runs, truth, np.random.default_rng(seed))), earlier)
        if earlier is not None:
            return fitter.into_earlier(earlier)
        return fitter.narrowest(_WIDTHS if precision is None else (int(str(precision)),))


def _all_cells(netlist: Netlist) -> Iterator[Cell]:
    for cell in netlist.cells:
        yield cell
        if isinstance(cell, Iterate):
            yield from _all_cells(cell.body)


def _own_formats(netlist: Netlist) -> LoadableFormats:
    """Those of a model that is already quantised: at least bytes, which a model that is trained again will fill."""
    cells = list(_all_cells(with_lookups(netlist, keep=(Add, Rescale))))
    weights = [width_of(min(cell.weights.min(), -1), cell.weights.max()) for cell in cells if isinstance(cell, Mac)]
    limits = [cell for cell in cells if isinstance(cell, Narrow | Rescale)]
    values = [width_of(min(cell.low.min(), -1), cell.high.max()) for cell in limits]
    return LoadableFormats(weight_bits=max([8, *weights]), value_bits=min(max([8, *values]), 16))


class _InFormats(Method):
    """The widths are set, so a retreat can only take the next of `designs`, whose values reach further."""

    def __init__(self, task: Task, designs: Iterator[Lowered], attempts: int, most_share: float) -> None:
        super().__init__(task)
        self.attempts = attempts
        self.too_coarse: list[Candidate] = []
        self._designs = designs
        self._most_share = most_share

    @staticmethod
    def suits(task: Task) -> bool:
        return True

    def propose(self, aim: float, size_to_beat: float) -> Candidate | None:
        candidate = self.task.screened(next(self._designs))
        if candidate.verdict.share > self._most_share:
            self.too_coarse.append(candidate)
            return None
        return candidate


class _Fitter:
    def __init__(self, problem: Problem, earlier: IntegerNetlist | None) -> None:
        self.problem = problem
        self.ports = None if earlier is None else PortFormats.of(earlier)
        if self.ports is not None:
            problem.policy = replace(problem.policy, set_formats=tuple(self.ports.inputs))
        self.task = problem.task(problem.goal)
        self.netlist, column_formats = without_output_formats(problem.prepared)
        self.output_formats = by_port(problem.goal, column_formats)
        self._headrooms = _LOOP_HEADROOMS if self.netlist.looped else _HEADROOMS
        self._first_share = _FIRST_SHARE_FOR_VALUES if len(problem.goal.value_columns) else _FIRST_SHARE
        self.extents = Extents(self.netlist)
        self._widen_extents()
        if problem.goal.limits.span_ports:
            for samples in self.task.judge.evidence.across_ports(*problem.policy.reach):
                self.extents.widen(samples.runs)

    def _widen_extents(self) -> None:
        """Take in the samples for screening, which come to hold the worst inputs that confirmations have found."""
        sets = self.task.judge.evidence.screening().every_set
        for runs in {id(each.runs): each.runs for each in sets}.values():
            self.extents.widen(runs)

    def _lowered(self, formats: LoadableFormats, headroom: float, ports: PortFormats | None) -> Lowered:
        inputs = input_formats(self.netlist, self.problem.policy, formats.value_bits)
        ports = ports or PortFormats(inputs, self.output_formats)
        lowered = lower(self.extents, self.problem.goal, formats, ports, headroom)
        return replace(lowered, design=lowered.design.model_copy(update={"loadable": formats}))

    def _best(self, formats: LoadableFormats, ports: PortFormats | None, most_share: float = 1) -> Candidate:
        """One that is confirmed within that share of the budget, or else the one that came closest."""
        method = _InFormats(self.task, self._with_more_headroom(formats, ports), len(self._headrooms), most_share)
        result = smallest(self.task, [method])
        return result.best or min([*result.misses, *method.too_coarse], key=lambda each: each.verdict.share)

    def _with_more_headroom(self, formats: LoadableFormats, ports: PortFormats | None) -> Iterator[Lowered]:
        for headroom in self._headrooms:
            yield self._lowered(formats, headroom, ports)
            self._widen_extents()

    def _is_confirmed(self, candidate: Candidate) -> bool:
        return candidate.verdict.passes and candidate.verdict.outcomes is not None

    def narrowest(self, widths: tuple[int, ...]) -> Quantised:
        """The first width that leaves later models room, or else the one that comes closest to that."""
        missed: dict[int, Candidate] = {}
        for bits in widths:
            best = self._best(LoadableFormats(weight_bits=bits, value_bits=bits), None, self._first_share)
            if self._is_confirmed(best):
                return reported(self.problem, self.task.judge, self._trimmed(best) if len(widths) > 1 else best)
            missed[bits] = best
        bits = min(missed, key=lambda each: missed[each].verdict.share)
        best = self._best(LoadableFormats(weight_bits=bits, value_bits=bits), None)
        if self._is_confirmed(best):
            return reported(self.problem, self.task.judge, best)
        remedy = "Give a larger --precision" if len(widths) == 1 else "Name a budget that allows that"
        raise BudgetError(f"no reloadable core meets the budget: with {bits} bits, {_worst(best)}. {remedy}.")

    def _trimmed(self, confirmed: Candidate) -> Candidate:
        """The same with any bits less, of the values and then of the weights, that leave the budget its room."""
        formats = confirmed.lowered.design.loadable
        assert formats is not None
        narrower = formats
        for part in ("value_bits", "weight_bits"):
            for bits in reversed(range(min(_WIDTHS), getattr(formats, part))):
                tried = narrower.replace(**{part: bits})
                if self.task.screened(self._lowered(tried, self._headrooms[0], None)).verdict.share > self._first_share:
                    break
                narrower = tried
        if narrower == formats:
            return confirmed
        trimmed = self._best(narrower, None, self._first_share)
        return trimmed if self._is_confirmed(trimmed) else confirmed

    def into_earlier(self, earlier: IntegerNetlist) -> Quantised:
        formats = earlier.loadable
        assert formats is not None
        best = self._best(formats, self.ports)
        if self._is_confirmed(best):
            return reported(self.problem, self.task.judge, best)
        runs = self.task.judge.data.runs
        misfit = beyond_the_ports(earlier, self.problem.goal, self.extents, runs) or self._too_coarse(best, formats)
        raise BudgetError(f"the model does not fit the core's formats: {_worst(best)}. {misfit}")

    def _too_coarse(self, closest: Candidate, formats: LoadableFormats) -> str:
        """Names the layer, and a width that has been tried."""
        layer = roughest_layer(closest.lowered, self.problem.goal.netlist, self.netlist, self.task.judge.data.runs)
        cause = f"The layer {layer!r} loses most to {formats}."
        inputs = self.ports.inputs if self.ports else ()
        for bits in (bits for bits in _WIDTHS if bits > max(formats.value_bits, formats.weight_bits)):
            finer = [_with_more_bits(each, bits - formats.value_bits) for each in inputs]
            if self._is_confirmed(
                self._best(LoadableFormats(weight_bits=bits, value_bits=bits), PortFormats(finer, ()))
            ):
                return f"{cause} A core that is built with --precision {bits} has room for it."
        return f"{cause} Build a new core from this model, or name a looser budget for that."


def _with_more_bits(port: Format, bits: int) -> Format:
    return port.replace(low=port.low << bits, high=(port.high + 1 << bits) - 1, scale=port.scale / 2**bits)


def _worst(candidate: Candidate) -> str:
    return max(candidate.verdict.findings).text
