"""A request made ready for the search: the model in the user's formats, the ports' ranges, and what may be changed."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from neurohw.fixed.comparisons import Comparisons
from neurohw.fixed.goal import Goal
from neurohw.fixed.hand_formats import HandFormats
from neurohw.fixed.judging.dataset import Dataset
from neurohw.fixed.judging.judge import Judge
from neurohw.fixed.judging.loop_response import LoopResponse, silence_of
from neurohw.fixed.judging.sampling import Sampler
from neurohw.fixed.lowering.context import NeedsDataError, Settings
from neurohw.fixed.lowering.design import Lowered, lower
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.lowering.whole_function import as_exact_table
from neurohw.fixed.prepare import prepare, sum_name, without_output_formats
from neurohw.fixed.request import Request
from neurohw.fixed.search.task import Task
from neurohw.netlist import Choose, Constant, Format, Gate, Input, Iterate, Join, Quantise, Select, TruthTable
from neurohw.netlist.values import Array, dense

_LOGIC = Input, Constant, Gate, TruthTable, Select, Join, Choose
_FAR_ROWS = 2000


class Problem:
    """`formatted` is the goal's netlist in the formats that the user set, and `prepared` its form for lowering."""

    def __init__(self, request: Request, goal: Goal, data: Dataset | None) -> None:
        self.request = request
        self.goal = goal
        self.data = data
        self.by_hand = HandFormats.of(goal, request.ports, request.formats, request.precision)
        self.formatted, self._pinned = self.by_hand.apply(goal.netlist, request.runs)
        may_cut = not goal.limits.span_ports and not len(goal.value_columns)
        self.policy = InputPolicy.of(
            self.formatted, None if data is None else data.rows, request.ports, may_cut=may_cut
        )
        if data is not None and self.by_hand.has_bare_widths and goal.limits.span_ports:
            self.formatted, self._pinned = self.by_hand.apply(goal.netlist, request.runs, self._far_inputs(data))
        self.prepared = prepare(self.formatted, self._pinned)
        if self.policy.format == "free" and self.settings.binary_steps:
            self.policy = self.policy.with_binary_spans()

    def _far_inputs(self, data: Dataset) -> Array | None:
        """Inputs from all that the ports can carry, for which a bare width leaves room."""
        netlist = self.goal.netlist
        low, high = self.policy.reach
        if not isinstance(self.request.ports.inputs, Format):
            # All columns share one binary point. A small sensor gets room for what a port of its own would carry.
            own_low, own_high = InputPolicy.of(netlist, data.rows, self.request.ports, may_cut=False).reach
            low = np.clip(own_low, low, high)
            high = np.clip(own_high, low, high)
        if netlist.looped:
            response = LoopResponse(netlist, silence_of(data.runs), low, high)
            return None if response.unbounded_states else response.extreme_runs
        chances = np.full(len(data.rows), 1 / len(data.rows))
        sampler = Sampler(data.rows, chances, self.policy, np.random.default_rng(self.request.seed))
        return sampler.across(low, high, _FAR_ROWS, corners=True)

    @cached_property
    def settings(self) -> Settings:
        model = self.request.netlist
        pinned = set(self._pinned)
        for cell in model.cells:
            gate = self.formatted.drivers.get(cell.name, cell)
            if isinstance(gate, Gate) and (gate.name in pinned or not (dense(gate.weights) % 1).any()):
                pinned.add(sum_name(gate))
        inner_cells = without_output_formats(self.formatted)[0].cells
        has_set_grids = bool(pinned) or any(isinstance(cell, Quantise | Iterate) for cell in inner_cells)
        return Settings(
            self.request.cost,
            self.goal.heads,
            self.goal.output,
            frozenset(pinned),
            binary_steps=has_set_grids or model.has_state,
            free_outputs=self.request.ports.outputs == "free",
            keeps_neurons=not self.goal.is_traded,
        )

    def lower_exactly(self) -> Lowered:
        """Raises `NeedsDataError` if some format is left to choose."""
        return lower(self.prepared, self.settings, self.policy)

    @cached_property
    def exact(self) -> Lowered | None:
        try:
            return self.lower_exactly()
        except NeedsDataError:
            return None

    @property
    def is_quantised(self) -> bool:
        """Whether the model rounds values itself."""
        return any(isinstance(cell, Quantise) for cell in self.goal.netlist.cells)

    @cached_property
    def exact_table(self) -> Lowered | None:
        """For a quantised model of few input bits, one table of its results, if that is smaller than its layers."""
        if not self.is_quantised or self.request.sets_inner_formats or self.exact is None:
            return None
        table = as_exact_table(self.exact.design)
        size = self.request.cost.size
        return table if table is not None and size(table.design) < size(self.exact.design) else None

    @property
    def size(self) -> int | None:
        """The size within which the best design is sought, if that is all the budget and the back end can use it."""
        budget = self.goal.budget
        cost = self.request.cost
        if budget.max_logic is None or not budget.is_size_alone or not cost.weights.may_be_rewired:
            return None
        return int(min(budget.max_logic, cost.capacity))

    @cached_property
    def may_teach(self) -> bool:
        """Whether any student may replace the model. Logic and a model's own formats stay exact; a tree is neither."""
        model = self.goal.netlist
        is_allowed = self.goal.may_retrain and self.request.cost.weights.may_be_rewired
        is_logic = all(isinstance(cell, _LOGIC) for cell in model.cells)
        has_own_formats = any(cell.format for cell in model.inputs)
        has_own_formats |= any(isinstance(cell, Quantise | Iterate) for cell in model.cells)
        has_formats = has_own_formats or self.request.sets_inner_formats
        return is_allowed and not (is_logic or has_formats or model.has_state)

    def task(self, goal: Goal, output_formats: tuple[Format | None, ...] = ()) -> Task:
        """The search's task under this form of the goal. `output_formats` is as for `Scales`."""
        assert self.data is not None
        seed = self.request.seed
        judge = Judge(self.data.for_goal(goal), self.policy, np.random.default_rng([seed, 2]), output_formats)
        settings = self.settings
        if self.exact is None:
            settings = replace(settings, comparisons=Comparisons.of(self.prepared, self.data.rows))
        rng = np.random.default_rng([seed, 1])
        return Task(self.prepared, settings, judge, rng, self.exact, self.may_teach, self.request.sample_shape)
