"""Choosing the back end: the fastest design that fits, by estimates alone."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import ceil, inf
from typing import NamedTuple

from neurohw import progress
from neurohw.errors import CheckError, InputError
from neurohw.fixed.cost import CostModel
from neurohw.fixed.goal import Goal
from neurohw.fixed.quantise import Quantised
from neurohw.flow.digital.board_fit import (
    LANE_COUNTS,
    FitError,
    fits_board,
    fold_for,
    share_lost_to_tables,
    share_of_room,
    shortfall,
    with_link,
)
from neurohw.flow.digital.target import HardwareTarget
from neurohw.hdl.boards.device import Device
from neurohw.hdl.chip.adapter import STORING_GATES
from neurohw.hdl.core import Core
from neurohw.hdl.dataflow import ANY_MULTIPLIERS, DataflowCore, Planner, why_not
from neurohw.hdl.folded import FOLDED_COST, FoldedCore, Folding
from neurohw.hdl.folded.core import MAX_LANES
from neurohw.hdl.layout import BUS_WIDTHS, BusLayout
from neurohw.hdl.parallel import ParallelCore, parallel_cost
from neurohw.hdl.parallel.core import MAX_STAGES, TooLargeError
from neurohw.hdl.parallel.rough import CELLS_PER_PRODUCT, cells_before_quantising
from neurohw.hdl.resources import Resources
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Mac, Netlist

MOST_UNROLLED_CELLS = 100_000
"""With no board, `auto` folds a network that is expected to need more iCE40 logic cells than this."""
ESTIMATE_MARGIN = 1.035
"""--max-logic is a promise, and synthesis may take this much more than was estimated."""
DEFAULT_DATAFLOW_LANES = 64
DEFAULT_VIDEO_LANES = 1024
"""A camera gives a pixel a clock, so video gets that unless it takes more products at once than this."""

_MOST_OVERESTIMATE = 5
"""No network has been seen to come out smaller than expected by more than this."""
_FEWEST_FOLDED_CYCLES = 12
"""No core that shares its lanes is quicker than this, since its pipeline empties for each sample."""
_LOGIC_PER_BLOCK = 100
"""About the logic that a part has for each of its DSP and RAM blocks, which sets what those count in a size."""
_MUCH_FASTER = 2

Quantiser = Callable[[CostModel], Quantised]


class CoreChoice(NamedTuple):
    """A core with its quantisation. With a board, also the core as the board holds it, and what that should need."""

    quantised: Quantised
    core: Core
    device: Device | None = None
    needs: Resources | None = None
    note: str = ""
    """What the summary must say of a limit that the board has set."""
    goal: Goal | None = None
    """In place of the user's, where tiles have set a size."""
    size_limit: int | None = None
    """That size. If synthesis exceeds it, the core is to be made again."""
    fallback: "CoreChoice | None" = None
    """A slower core for the board, in case this one cannot be placed and routed at its clock."""


def expected_cells(goal: Goal) -> float:
    """The size of a parallel core, guessed from the float model in no time."""
    if goal.budget.is_named:
        freedom = "pruned" if goal.budget.keep_network else "retrained"
    else:
        freedom = "keeps values" if len(goal.value_columns) else "keeps classes"
    return cells_before_quantising(goal.netlist, CELLS_PER_PRODUCT[freedom])


def choose_architecture(
    goal: Goal, quantise: Quantiser, target: HardwareTarget, margin: float = ESTIMATE_MARGIN
) -> CoreChoice:
    """Quantise for the back end that suits `target`, and make its core. Raises `FitError` if nothing fits."""
    choice = _choose(goal, quantise, target, margin)
    needed = (choice.needs or _as_built(choice.core, target).resources).dsp if target.max_dsp is not None else 0
    if needed > (target.max_dsp or 0):
        raise FitError(
            f"the {choice.core.architecture} core needs {needed:,} DSP blocks for products that its lanes cannot take "
            f"over, and --max-dsp is {target.max_dsp:,}. Allow that many, or name a slower rate."
        )
    return choice


def _choose(goal: Goal, quantise: Quantiser, target: HardwareTarget, margin: float) -> CoreChoice:
    if target.arch == "dataflow" and (reason := why_not(goal.netlist)):
        raise InputError(f"{reason}. Use --arch folded or --arch parallel.")
    if goal.budget.max_logic is not None:
        return _check_interval(_choose_within(goal.budget.max_logic, margin, quantise, target), target)
    board = target.board
    expected = expected_cells(goal)
    most = MOST_UNROLLED_CELLS if board is None else _MOST_OVERESTIMATE * board.part.resources.logic
    advice = "loosen the budget" if goal.budget.is_named else "name a budget: --agreement, --error or --accuracy-drop"
    if board is not None and not target.may_fold and expected > _MOST_OVERESTIMATE * most:
        raise FitError(
            f"the design does not fit {board.name}: a parallel core needs some {expected:,.0f} logic cells, and the "
            f"part has {board.part.resources.logic:,}. Use --arch folded."
        )
    may_unroll = target.may_unroll and (expected <= most or not target.may_fold)
    if target.arch == "dataflow":
        return _check_interval(_dataflow_of_either_weights(quantise, target, advice), target)
    if target.max_interval is not None:
        return _smallest_for_interval(quantise, target, advice, expected if may_unroll else None)
    if may_unroll:
        try:
            return _parallel(quantise(_parallel_cost(target)), target, advice)
        except (FitError, TooLargeError):
            if not target.may_fold:
                raise
    choice = _folded(quantise(FOLDED_COST), target, advice)
    is_left_to_us = target.arch == "auto" and target.lanes is None
    if board is not None and is_left_to_us and suits_dataflow(goal.netlist):
        with suppress(FitError):
            dataflow = _dataflow(choice.quantised, target, advice)
            if _MUCH_FASTER * dataflow.core.interval < choice.core.interval:
                return dataflow
    return choice


def suits_dataflow(netlist: Netlist) -> bool:
    """Only layers that go through a map place by place can work on one sample together."""
    maps = [cell for cell in netlist.cells if isinstance(cell, Mac) and netlist.size(cell.name) > cell.weights.shape[0]]
    return len(maps) > 1 and why_not(netlist) is None


def _as_built(core: Core, target: HardwareTarget) -> Core:
    return core if target.bus_width is None else core.on_bus(target.bus_width)


def _parallel_cost(target: HardwareTarget) -> CostModel:
    """On a chip, a bus adapter keeps only the input bits that are read, so a student pays for each."""
    cost = parallel_cost(target.family)
    if cost.gates is None or target.bus_width is None:
        return cost
    stored_bit = target.family.prices["flop"] + STORING_GATES * cost.gates.gate
    return replace(cost, gates=replace(cost.gates, stored_bit=stored_bit))


def _interval(choice: CoreChoice, target: HardwareTarget) -> int:
    return _as_built(choice.core, target).interval


def _check_interval(choice: CoreChoice, target: HardwareTarget) -> CoreChoice:
    if target.max_interval is not None and _interval(choice, target) > target.max_interval:
        _check_bus_rate(_as_built(choice.core, target).bus, choice.core.design, target.max_interval)
        raise FitError(
            f"no core was found that takes a sample every {target.max_interval:,} cycles. With these options the "
            f"quickest is {choice.core.architecture}, with --max-interval {_interval(choice, target)}."
        )
    return choice


def _check_bus_rate(bus: BusLayout | None, design: IntegerNetlist, interval: int) -> None:
    """A port moves at most a beat in each cycle."""
    if bus is None or max(bus.x.beats, bus.y.beats) <= interval:
        return
    subject, beats = ("sample", bus.x.beats) if bus.x.beats > interval else ("result", bus.y.beats)
    if bus.is_video:
        raise FitError(
            f"video moves one pixel a cycle, and a {subject} has {beats:,}, so no core takes one every {interval:,} "
            "cycles. Allow a --max-interval a little above that, or use a smaller frame."
        )
    wider = (BusLayout.of(design, width, bus.x.raster, bus.y.raster) for width in BUS_WIDTHS)
    enough = next((each.width for each in wider if max(each.x.beats, each.y.beats) <= interval), None)
    remedy = f"Use --bus-width {enough}" if enough else "No bus is wide enough: leave --bus-width out"
    raise FitError(
        f"a {subject} takes {beats:,} beats on a bus of {bus.width} bits, which cannot carry one every {interval:,} "
        f"cycles. {remedy}, or allow --max-interval {max(bus.x.beats, bus.y.beats)} or more."
    )


def _area(choice: CoreChoice) -> float:
    needs = choice.needs or choice.core.resources
    return needs.logic + _LOGIC_PER_BLOCK * (needs.dsp + needs.block_ram)


def _smallest_for_interval(
    quantise: Quantiser, target: HardwareTarget, advice: str, expected: float | None
) -> CoreChoice:
    """The smallest core that keeps the target's interval. `expected` is a parallel one's size, if there may be one."""
    most = target.max_interval or 1
    found: list[CoreChoice] = []
    refusals: list[CheckError] = []

    def attempt(make: Callable[..., CoreChoice], quantised: Quantised, own_target: HardwareTarget) -> None:
        try:
            found.append(make(quantised, own_target, advice))
        except (FitError, TooLargeError) as refusal:
            refusals.append(refusal)

    def quick_enough() -> list[CoreChoice]:
        return [each for each in found if _interval(each, target) <= most]

    if target.may_fold and (most >= _FEWEST_FOLDED_CYCLES or expected is None):
        quantised = quantise(FOLDED_COST)
        attempt(_folded, quantised, replace(target, lanes=_fewest_lanes(quantised.design, target)))
        if target.arch != "folded" and why_not(quantised.design.netlist) is None:
            attempt(_dataflow, quantised, target)
    if expected is not None and all(expected < _MOST_OVERESTIMATE * _area(each) for each in quick_enough()):
        quantised = quantise(_parallel_cost(target))
        attempt(_parallel, quantised, target)
        if not quick_enough() and target.stages is None and quantised.design.netlist.looped:
            # A loop that spans fewer stages takes fewer cycles, on a slower clock.
            attempt(_parallel, quantised, replace(target, stages=min(most, MAX_STAGES)))
    if not found:
        raise refusals[0]
    quickest = min(found, key=lambda each: _interval(each, target))
    return _check_interval(min(quick_enough(), key=_area, default=quickest), target)


def _fewest_lanes(design: IntegerNetlist, target: HardwareTarget) -> int:
    """The fewest lanes with which a folded core keeps the target's interval, or the most allowed if none does."""

    def is_quick_enough(lanes: int) -> bool:
        core = FoldedCore(design, Folding(lanes), family=target.family, bus_width=target.bus_width)
        return core.interval <= (target.max_interval or 1)

    return 1 + bisect_left(range(1, target.lanes or MAX_LANES), True, key=is_quick_enough)


def _dsp_blocks(target: HardwareTarget) -> int:
    """The most that a core may take."""
    blocks = ANY_MULTIPLIERS if target.family.dsp_widths else 0
    if target.board is not None:
        blocks = target.board.part.resources.dsp
    return blocks if target.max_dsp is None else min(blocks, target.max_dsp)


def _dataflow_of_either_weights(quantise: Quantiser, target: HardwareTarget, advice: str) -> CoreChoice:
    """Lanes want weights of one width, and adder graphs want few digits. Whichever hold most products decide."""
    pixels = target.frame.x.pixels if target.frame else 0
    has_time_for_lanes = (target.max_interval or (0 if target.video and not target.lanes else inf)) >= 2 * pixels
    found = []
    if has_time_for_lanes:
        found.append(_dataflow(quantise(FOLDED_COST), target, advice))
        if found[0].quantised.fidelity.exact or not _is_mostly_wired(found[0]):
            return found[0]
    with suppress(*([FitError, TooLargeError] if found else [])):
        found.append(_dataflow(quantise(parallel_cost(target.family)), target, advice))
    if not has_time_for_lanes and not _is_mostly_wired(found[0]):
        found.append(_dataflow(quantise(FOLDED_COST), target, advice))
    return min(found, key=lambda each: (max(_interval(each, target), target.max_interval or 0), _area(each)))


def _is_mostly_wired(choice: CoreChoice) -> bool:
    assert isinstance(choice.core, DataflowCore)
    return sum(layer.products for layer in choice.core.layers) > 2 * choice.core.lanes


def _dataflow(quantised: Quantised, target: HardwareTarget, advice: str) -> CoreChoice:
    """A dataflow core: the smallest for the target's interval, or else the quickest that its lanes or board allow."""
    design = quantised.design
    board = target.board
    planner = Planner(design, target.family, stage_delay=target.stage_delay, frame=target.frame, as_image=target.video)
    default_lanes = DEFAULT_VIDEO_LANES if target.video else DEFAULT_DATAFLOW_LANES
    shortest = planner.interval_for(target.lanes or (inf if board or target.max_interval else default_lanes))
    intervals = [interval for interval in planner.products if interval >= shortest]

    def made(interval: int) -> CoreChoice:
        ports = {"bus_width": target.bus_width, "video": target.video}
        core = DataflowCore(design, interval, _dsp_blocks(target), **ports, planner=planner)  # type: ignore[arg-type]
        return CoreChoice(quantised, core, *with_link(core, board)) if board else CoreChoice(quantised, core)

    def is_comfortable(interval: int) -> bool:
        return board is None or fits_board(made(interval).needs or Resources(), board, board.part.fill.comfortable)

    with progress.task("Sharing the lanes among the layers"):
        if target.max_interval is not None:
            choice = made(max(target.max_interval, shortest))
        else:
            choice = made(intervals[bisect_left(intervals[:-1], True, key=is_comfortable)])
    if board is not None and choice.needs and not fits_board(choice.needs, board, board.part.fill.routable):
        slower = "allow a longer --max-interval" if target.max_interval else "use --arch folded"
        cause = shortfall(choice.needs, board, board.part.fill.routable)
        raise FitError(f"{cause} To make it fit, {slower}, or {advice}.")
    return choice


def _choose_within(size: int, margin: float, quantise: Quantiser, target: HardwareTarget) -> CoreChoice:
    """A parallel core unless it is to be folded, since a folded one spends memory and DSP blocks in place of logic."""
    advice = "lower --max-logic"

    def promised(core: Core) -> int:
        return ceil(margin * _as_built(core, target).resources.logic)

    if target.may_unroll:
        choice = _parallel_within(size, promised, quantise, target, advice)
    else:
        quantised = quantise(FOLDED_COST)
        for lanes in [target.lanes] if target.lanes else LANE_COUNTS:
            choice = _folded(quantised, replace(target, lanes=lanes), advice)
            if promised(choice.core) <= size:
                break
    needed = promised(choice.core)
    if needed > size:
        raise FitError(
            f"the core does not fit in --max-logic {size}. The smallest size found that works is --max-logic {needed}.",
            size_needed=needed,
        )
    return choice


def _parallel_within(
    size: int, promised: Callable[[Core], int], quantise: Quantiser, target: HardwareTarget, advice: str
) -> CoreChoice:
    """The best parallel core that is within `size`, and on a board also leaves room to route."""
    cost = _parallel_cost(target)
    board = target.board
    capacity = inf
    if board is not None:
        capacity = board.part.fill.comfortable * board.part.resources.logic - board.part.family.prices["link"]
    limit = int(min(size, capacity))

    def on_board(core: Core) -> float:
        """To the quantiser, a core that takes all the room on the board is as large as it may be."""
        return 0 if board is None else limit * share_of_room(core, board, target.clock or 0)

    def pipelined_size(design: IntegerNetlist) -> float:
        bare = cost.size(design)
        if bare > _MOST_OVERESTIMATE * limit:
            return bare
        core = _parallel_core(design, target)
        return max(promised(core), on_board(core))

    choice = _parallel(quantise(replace(cost, size=pipelined_size, capacity=capacity)), target, advice)
    if board is not None and (limit < size or on_board(choice.core) > promised(choice.core)):
        return choice._replace(note=f"to leave room to route, the core was given less than --max-logic {size}")
    return choice


def _folded(quantised: Quantised, target: HardwareTarget, advice: str) -> CoreChoice:
    if target.arch == "dataflow":
        return _dataflow(quantised, target, advice)
    if target.board is not None:
        with progress.task("Choosing how far to fold"):
            device, needs, slower = fold_for(quantised.design, target.board, target.lanes, advice)
        fallback = None
        if slower is not None:
            note = f"a faster core of {device.core.interval:,} cycles could not be placed and routed at this clock"
            fallback = CoreChoice(quantised, slower.device.core, slower.device, slower.needs, note)
        return CoreChoice(quantised, device.core, device, needs, fallback=fallback)
    folding = Folding(target.lanes) if target.lanes else Folding()
    folding = replace(folding, multipliers=min(folding.multipliers, _dsp_blocks(target)))
    return CoreChoice(
        quantised, FoldedCore(quantised.design, folding, family=target.family, bus_width=target.bus_width)
    )


def _parallel_core(design: IntegerNetlist, target: HardwareTarget) -> ParallelCore:
    """A core with as many stages as the clock takes."""
    return ParallelCore(
        design, target.stages, family=target.family, period=target.stage_delay, joins=target.joins_chains
    )


def _parallel(quantised: Quantised, target: HardwareTarget, advice: str) -> CoreChoice:
    core = _parallel_core(quantised.design, target)
    board = target.board
    if board is None:
        # A chip's adapter may be larger than its core.
        needs = _as_built(core, target).resources if target.family.is_chip else None
        return CoreChoice(quantised, core, needs=needs)
    device, needs = with_link(core, board, target.clock or 0)
    share = board.part.fill.comfortable if target.may_fold else board.part.fill.routable
    share = max(share - share_lost_to_tables(core.design, board), 0)
    if not fits_board(needs, board, share):
        slower = ", use a slower --clock" if core.set_stages != target.stages else ""
        raise FitError(f"{shortfall(needs, board, share)} Use --arch folded{slower}, or {advice}.")
    return CoreChoice(quantised, core, device, needs)
