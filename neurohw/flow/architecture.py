"""Choosing the back end: the fastest design that fits, by estimates alone."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import ceil, inf, prod
from typing import NamedTuple

import numpy as np

from neurohw import progress
from neurohw.errors import CheckError, InputError
from neurohw.fixed.cost import CostModel
from neurohw.fixed.goal import Goal
from neurohw.fixed.integer import IntegerNetlist
from neurohw.fixed.quantise import Quantised
from neurohw.flow.board_fit import LANE_COUNTS, FitError, fits_board, fold_for, shortfall, with_link
from neurohw.flow.target import HardwareTarget
from neurohw.hdl.boards.device import Device
from neurohw.hdl.core import Core
from neurohw.hdl.dataflow import ANY_MULTIPLIERS, DataflowCore, Sizes, why_not
from neurohw.hdl.folded import FOLDED_COST, FoldedCore, Folding
from neurohw.hdl.folded.core import MAX_LANES
from neurohw.hdl.parallel import ParallelCore, parallel_cost
from neurohw.hdl.parallel.core import MAX_STAGES, TooLargeError
from neurohw.hdl.resources import Resources
from neurohw.netlist import Distance, Gate, Iterate, Mac, Netlist
from neurohw.netlist.values import dense

MOST_UNROLLED_CELLS = 100_000
"""With no board, `auto` folds a network that is expected to need more iCE40 logic cells than this."""
ESTIMATE_MARGIN = 1.035
"""--max-logic is a promise, and synthesis may take this much more than was estimated."""

_RETRAINED, _PRUNED, _KEPT_CLASSES, _KEPT_VALUES = 2.5, 6, 20, 50
"""The logic cells that a product usually takes, by how much the quantiser may change."""
_LUCK = 5
"""No network has been seen to come out smaller than expected by more than this."""
_FEW_MAGNITUDES = 8
_LOGIC_GATE_FAN_IN = 16
DEFAULT_DATAFLOW_LANES = 64
_FEWEST_FOLDED_CYCLES = 12
"""No core that shares its lanes is quicker than this, since its pipeline empties for each sample."""
_LOGIC_PER_BLOCK = 100
"""About the logic that a part has for each of its DSP and RAM blocks, which sets what those count in a size."""
_MUCH_FASTER = 2


class Choice(NamedTuple):
    """With a board, also the core as the board holds it and what that is estimated to need."""

    quantised: Quantised
    core: Core
    device: Device | None = None
    needs: Resources | None = None


def expected_cells(goal: Goal) -> float:
    """The size of a parallel core, guessed from the float model in no time."""
    if goal.budget.is_named:
        return _expected_cells(goal.netlist, _PRUNED if goal.budget.keep_network else _RETRAINED)
    return _expected_cells(goal.netlist, _KEPT_VALUES if len(goal.value_columns) else _KEPT_CLASSES)


def _expected_cells(netlist: Netlist, per_product: float) -> float:
    """A gate of few inputs is just a LUT, and a layer whose weights are quantised already is as cheap as any."""
    total = 0.0
    for cell in netlist.cells:
        if isinstance(cell, Mac | Gate):
            rows, weights = cell.weights.shape[0], int((cell.weights != 0).sum())
            if isinstance(cell, Mac) or weights > _LOGIC_GATE_FAN_IN * rows:
                is_coarse = len(np.unique(abs(dense(cell.weights[:1])))) <= _FEW_MAGNITUDES
                total += weights * netlist.size(cell.name) // rows * (_RETRAINED if is_coarse else per_product)
        elif isinstance(cell, Distance):
            total += prod(cell.centres.shape) * per_product
        elif isinstance(cell, Iterate):
            total += _expected_cells(cell.body, per_product)
    return total


def choose_architecture(
    goal: Goal, quantise: Callable[[CostModel], Quantised], target: HardwareTarget, margin: float = ESTIMATE_MARGIN
) -> Choice:
    """Quantise for the back end that suits `target`, and make its core. Raises `FitError` if nothing fits."""
    if target.arch == "dataflow" and (reason := why_not(goal.netlist)):
        raise InputError(f"{reason}. Use --arch folded or --arch parallel.")
    if goal.budget.max_logic is not None:
        return _in_time(_choose_within(goal.budget.max_logic, margin, quantise, target), target)
    board, expected = target.board, expected_cells(goal)
    most = MOST_UNROLLED_CELLS if board is None else _LUCK * board.part.resources.logic
    trade = "loosen the budget" if goal.budget.is_named else "name a budget, such as --agreement 0.99 or --error 0.01"
    if board is not None and not target.may_fold and expected > _LUCK * most:
        raise FitError(
            f"the design does not fit {board.name}: a parallel core needs some {expected:,.0f} logic cells, and the "
            f"part has {board.part.resources.logic:,}. Use --arch folded."
        )
    may_unroll = target.may_unroll and (expected <= most or not target.may_fold)
    if target.max_interval is not None:
        return _smallest_in_time(quantise, target, trade, expected if may_unroll else None)
    if may_unroll:
        try:
            return _unroll(quantise(parallel_cost(target.family)), target, trade)
        except (FitError, TooLargeError):
            if not target.may_fold:
                raise
    choice = _fold(quantise(FOLDED_COST), target, trade)
    if board is not None and target.arch == "auto" and target.lanes is None and suits_dataflow(goal.netlist):
        with suppress(FitError):
            spread = _spread(choice.quantised, target, trade)
            return spread if _MUCH_FASTER * spread.core.interval < choice.core.interval else choice
    return choice


def suits_dataflow(netlist: Netlist) -> bool:
    """Only layers that go through a map place by place can work on one sample together."""
    maps = [cell for cell in netlist.cells if isinstance(cell, Mac) and netlist.size(cell.name) > cell.weights.shape[0]]
    return len(maps) > 1 and why_not(netlist) is None


def _interval(core: Core, target: HardwareTarget) -> int:
    return (core if target.bus_width is None else core.on_bus(target.bus_width)).interval


def _in_time(choice: Choice, target: HardwareTarget) -> Choice:
    if target.max_interval is not None and (interval := _interval(choice.core, target)) > target.max_interval:
        raise FitError(
            f"no core was found that takes a sample every {target.max_interval:,} cycles. With these options the "
            f"quickest is {choice.core.architecture}, with --max-interval {interval}."
        )
    return choice


def _bulk(choice: Choice) -> float:
    needs = choice.needs or choice.core.resources
    return needs.logic + _LOGIC_PER_BLOCK * (needs.dsp + needs.block_ram)


def _smallest_in_time(
    quantise: Callable[[CostModel], Quantised], target: HardwareTarget, trade: str, expected: float | None
) -> Choice:
    """Of the forms that `target` allows. `expected` is the size of a parallel core, if there may be one."""
    most, found, refusals = target.max_interval or 1, list[Choice](), list[CheckError]()

    def attempt(make: Callable[..., Choice], *arguments: object) -> None:
        try:
            found.append(make(*arguments, trade))
        except (FitError, TooLargeError) as refusal:
            refusals.append(refusal)

    def quick_enough() -> list[Choice]:
        return [each for each in found if _interval(each.core, target) <= most]

    if target.may_fold and (most >= _FEWEST_FOLDED_CYCLES or expected is None):
        quantised = quantise(FOLDED_COST)
        if target.arch != "dataflow":
            attempt(_fold, quantised, replace(target, lanes=_fewest_lanes(quantised.design, target)))
        if target.arch != "folded" and why_not(quantised.design.netlist) is None:
            attempt(_spread, quantised, target)
    if expected is not None and all(expected < _LUCK * _bulk(each) for each in quick_enough()):
        quantised = quantise(parallel_cost(target.family))
        attempt(_unroll, quantised, target)
        if not quick_enough() and target.stages is None and quantised.design.netlist.looped:
            # A loop that spans fewer stages takes fewer cycles, on a slower clock.
            attempt(_unroll, quantised, replace(target, stages=min(most, MAX_STAGES)))
    if not found:
        raise refusals[0]
    quickest = min(found, key=lambda each: _interval(each.core, target))
    return _in_time(min(quick_enough(), key=_bulk, default=quickest), target)


def _fewest_lanes(design: IntegerNetlist, target: HardwareTarget) -> int:
    """With which a folded core keeps the target's interval; the most allowed if none does."""

    def is_quick_enough(lanes: int) -> bool:
        core = FoldedCore(design, Folding(lanes), family=target.family, bus_width=target.bus_width)
        return core.interval <= (target.max_interval or 1)

    return 1 + bisect_left(range(1, target.lanes or MAX_LANES), True, key=is_quick_enough)


def _spread(quantised: Quantised, target: HardwareTarget, trade: str) -> Choice:
    """A dataflow core: the smallest for the target's interval, or else the quickest that its lanes or board allow."""
    design, board, sizes = quantised.design, target.board, Sizes(quantised.design)
    lanes = target.lanes or (inf if board or target.max_interval else DEFAULT_DATAFLOW_LANES)
    paces = [pace for pace in sizes.lanes if pace >= sizes.interval_for(lanes)]
    has = board.part.resources.dsp if board else ANY_MULTIPLIERS * bool(target.family.dsp_widths)

    def made(pace: int) -> Choice:
        core = DataflowCore(design, pace, has, family=target.family)
        if board is None:
            return Choice(quantised, core)
        # Products and line segments take DSP blocks too.
        if 0 < (excess := core.resources.dsp - has) <= has:
            core = DataflowCore(design, pace, has - excess, family=target.family)
        return Choice(quantised, core, *with_link(core, board))

    def fits(choice: Choice, share: str = "comfortable_share") -> bool:
        return board is None or fits_board(choice.needs or Resources(), board, getattr(board.part, share))

    with progress.task("Sharing the lanes among the layers"):
        if target.max_interval is not None:
            # The paces are close but not exact, so the next quicker ones may be needed.
            for pace in reversed(paces[: max(bisect_right(paces, target.max_interval), 1)]):
                if _interval((choice := made(pace)).core, target) <= target.max_interval:
                    break
        else:
            choice = made(paces[bisect_left(paces[:-1], True, key=lambda pace: fits(made(pace)))])
    if board is not None and not fits(choice, "routable_share"):
        slower = "allow a longer --max-interval" if target.max_interval else "use --arch folded"
        raise FitError(f"{shortfall(choice.needs or Resources(), board)} To make it fit, {slower}, or {trade}.")
    return choice


def _choose_within(
    size: int, margin: float, quantise: Callable[[CostModel], Quantised], target: HardwareTarget
) -> Choice:
    """A parallel core unless it is to be folded, since a folded one spends memory and DSP blocks in place of logic."""
    cost, trade = parallel_cost(target.family), "lower --max-logic"

    def promised(core: Core) -> int:
        core = core if target.bus_width is None else core.on_bus(target.bus_width)
        return ceil(margin * core.resources.logic)

    def pipelined_size(design: IntegerNetlist) -> float:
        return bare if (bare := cost.size(design)) > _LUCK * size else promised(_parallel_core(design, target))

    if target.may_unroll:
        choice = _unroll(quantise(replace(cost, size=pipelined_size)), target, trade)
    else:
        quantised = quantise(FOLDED_COST)
        for lanes in [target.lanes] if target.lanes else LANE_COUNTS:
            if promised((choice := _fold(quantised, replace(target, lanes=lanes), trade)).core) <= size:
                break
    if (needed := promised(choice.core)) > size:
        raise FitError(
            f"the core does not fit in --max-logic {size}. The smallest size found that works is --max-logic {needed}."
        )
    return choice


def _fold(quantised: Quantised, target: HardwareTarget, trade: str) -> Choice:
    if target.arch == "dataflow":
        return _spread(quantised, target, trade)
    if (board := target.board) is None:
        folding = Folding(target.lanes) if target.lanes else Folding()
        folding = folding if target.family.dsp_widths else replace(folding, multipliers=0)
        return Choice(
            quantised, FoldedCore(quantised.design, folding, family=target.family, bus_width=target.bus_width)
        )
    with progress.task("Choosing how far to fold"):
        device, needs = fold_for(quantised.design, board, target.lanes, trade)
    return Choice(quantised, device.core, device, needs)


def _parallel_core(design: IntegerNetlist, target: HardwareTarget) -> ParallelCore:
    """With as many stages as the clock takes."""
    return ParallelCore(
        design, target.stages, family=target.family, period=target.stage_delay, joins=target.joins_chains
    )


def _unroll(quantised: Quantised, target: HardwareTarget, trade: str) -> Choice:
    core = _parallel_core(quantised.design, target)
    if (board := target.board) is None:
        return Choice(quantised, core)
    device, needs = with_link(core, board, target.clock or 0)
    if not fits_board(needs, board, board.part.comfortable_share if target.may_fold else board.part.routable_share):
        slower = ", use a slower --clock" if core.set_stages != target.stages else ""
        raise FitError(f"{shortfall(needs, board)} Use --arch folded{slower}, or {trade}.")
    return Choice(quantised, core, device, needs)
