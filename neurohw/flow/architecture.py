"""Choosing the back end, and how far to fold: the fastest design that fits, by estimates alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import inf, prod
from typing import NamedTuple

from neurohw import progress
from neurohw.errors import BudgetError, CheckError, InputError
from neurohw.fixed.cost import CostModel
from neurohw.fixed.integer import IntegerNetlist
from neurohw.fixed.quantise import Quantised
from neurohw.hdl.boards.catalogue import BOARDS, Board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.estimate import estimate
from neurohw.hdl.boards.resources import RESOURCE_NAMES, Resources
from neurohw.hdl.core import Core
from neurohw.hdl.folded import FOLDED_COST, WIDE_FOLDED_COST, FoldedCore, Folding
from neurohw.hdl.folded.lower import lower
from neurohw.hdl.folded.macs import Limits
from neurohw.hdl.parallel import PARALLEL_COST, ParallelCore
from neurohw.hdl.parallel.graph import CHAIN_DELAY, LUT_DELAY
from neurohw.hdl.parallel.schedule import DEFAULT_PERIOD
from neurohw.netlist import Distance, Gate, Iterate, Mac, Netlist

ARCHITECTURES = ("auto", "parallel", "folded")
MOST_UNROLLED_PRODUCTS = 40_000
"""With no board, `auto` folds a network that has more products than this."""

_PRODUCTS_PER_CELL = 2
"""No network with more products than this for each logic cell has been seen to fit, even after pruning."""
_LOGIC_GATE_FAN_IN = 16
_LANE_COUNTS = (64, 48, 32, 24, 16, 12, 10, 8, 6, 4, 3, 2, 1)
_WORD_BITS = (256, 128, 64, 48, 32, 16)
_PERIODS = (1, DEFAULT_PERIOD), (1.5, CHAIN_DELAY + LUT_DELAY), (inf, CHAIN_DELAY)
"""The delay of a stage, for clocks up to each multiple of the part's `pipelined_clock`."""
_AS_FAST = 1.05
"""A smaller design that is slower by less than this is preferred."""


class FitError(CheckError):
    """The design needs more than the board's FPGA has."""


@dataclass(frozen=True)
class Request:
    """The options that bear on the architecture. `stages` implies a parallel core, and `lanes` a folded one.

    `clock` is the board's, in Hz, if it is not the default one.
    """

    arch: str = "auto"
    board: Board | None = None
    stages: int | None = None
    lanes: int | None = None
    clock: float | None = None

    def __post_init__(self) -> None:
        if self.arch not in ARCHITECTURES:
            raise InputError(f"there is no architecture {self.arch!r}. Use one of {', '.join(ARCHITECTURES)}.")
        if self.stages is not None and (self.arch == "folded" or self.lanes is not None):
            raise InputError("--stages is for a parallel core, and this one is to be folded. Leave it out.")
        if self.lanes is not None and self.arch == "parallel":
            raise InputError("--lanes is for a folded core, and this one is to be parallel. Leave it out.")
        if self.lanes is not None:
            Folding(lanes=self.lanes)

    @property
    def may_fold(self) -> bool:
        return self.arch != "parallel" and self.stages is None

    @property
    def may_unroll(self) -> bool:
        return self.arch != "folded" and self.lanes is None


class Choice(NamedTuple):
    """With a board, also the core as the board holds it and what that is estimated to need."""

    quantised: Quantised
    core: Core
    device: Device | None = None
    needs: Resources | None = None


def count_products(netlist: Netlist) -> int:
    """The constant multiplications of an unrolled core. Gates of few inputs count once, since each is a lookup."""
    total = 0
    for cell in netlist.cells:
        if isinstance(cell, Mac | Gate):
            rows, weights = cell.weights.shape[0], int((cell.weights != 0).sum())
            is_logic = isinstance(cell, Gate) and weights <= _LOGIC_GATE_FAN_IN * rows
            total += 0 if is_logic else weights * netlist.size(cell.name) // rows
        elif isinstance(cell, Distance):
            total += prod(cell.centres.shape)
        elif isinstance(cell, Iterate):
            total += count_products(cell.body)
    return total


def choose_architecture(netlist: Netlist, quantise: Callable[[CostModel], Quantised], request: Request) -> Choice:
    """Quantise for the back end that suits `request`, and make its core. Raises `FitError` if nothing fits."""
    board, products = request.board, count_products(netlist)
    most = MOST_UNROLLED_PRODUCTS if board is None else _PRODUCTS_PER_CELL * board.part.resources.logic
    if board is not None and not request.may_fold and products > 5 * most:
        raise FitError(
            f"the design does not fit {board.name}: a parallel core needs {products:,} products, and the part has "
            f"{board.part.resources.logic:,} logic cells. Use --arch folded."
        )
    if request.may_unroll and (products <= most or not request.may_fold):
        quantised = quantise(PARALLEL_COST)
        core = _unrolled(quantised.design, request)
        if board is None:
            return Choice(quantised, core)
        needs = estimate(device := Device(core), board.part)
        if _fits(needs, board, board.part.comfortable_share if request.may_fold else board.part.routable_share):
            return Choice(quantised, core, device, needs)
        if not request.may_fold:
            slower = ", use a slower --clock" if core.set_stages != request.stages else ""
            raise FitError(f"{_shortfall(needs, board)} Use --arch folded{slower}, or loosen --agreement or --error.")
    try:
        quantised = quantise(FOLDED_COST)
    except BudgetError:
        quantised = quantise(WIDE_FOLDED_COST)
    if board is None:
        return Choice(quantised, FoldedCore(quantised.design, Folding(request.lanes) if request.lanes else None))
    with progress.task("Choosing how far to fold"):
        device, needs = fold_for(quantised.design, board, request.lanes)
    return Choice(quantised, device.core, device, needs)


def _unrolled(design: IntegerNetlist, request: Request) -> ParallelCore:
    """On a board, with as many stages as its clock takes."""
    if request.board is None:
        return ParallelCore(design, request.stages)
    part = request.board.part
    haste = (request.clock or part.clock) / part.pipelined_clock
    period = next(period for most, period in _PERIODS if haste <= most)
    # The router for iCE40 parts can loop for ever on joined chains: see `Plan.adders`.
    return ParallelCore(design, request.stages, period=period, joins=part.family != "ice40" and period > CHAIN_DELAY)


def _overused(needs: Resources, board: Board, share: float) -> list[str]:
    """The resources that the board is short of. Only `share` of its fabric may be filled."""
    limits = {name: most * (share if name in ("logic", "registers") else 1) for name, most in board.part.resources}
    return [name for name, most in limits.items() if getattr(needs, name) > most]


def _fits(needs: Resources, board: Board, share: float) -> bool:
    return not _overused(needs, board, share)


def _shortfall(needs: Resources, board: Board) -> str:
    has = board.part.resources
    counts = [
        f"about {getattr(needs, name):,} {RESOURCE_NAMES[name]} where the part has {getattr(has, name):,}"
        + f" and can be filled to {board.part.routable_share:.0%}" * (getattr(needs, name) <= getattr(has, name))
        for name in _overused(needs, board, board.part.routable_share)
    ]
    return f"the design does not fit {board.name}: it needs {', and '.join(counts)}."


def _foldings(design: IntegerNetlist, board: Board, lanes: int | None) -> list[Folding]:
    """One folding for each different program, those with the fewest taps first."""
    found = {}
    for limits in map(Limits._make, product([lanes] if lanes else _LANE_COUNTS, _WORD_BITS)):
        passes = lower(design, limits).passes
        found[tuple(each.lanes for each in passes)] = sum(each.cycles for each in passes), limits
    return [Folding(*limits, board.part.resources.dsp) for _, limits in sorted(found.values())]


def _devices(design: IntegerNetlist, board: Board, folding: Folding) -> Iterator[tuple[Device, Resources]]:
    """The folding with its weights in the bitstream, and in SPRAM where there is any."""
    core, has = FoldedCore(design, folding), board.part.resources
    needs = estimate(Device(core), board.part)
    while needs.dsp > has.dsp and core.folding.multipliers:
        core = FoldedCore(design, replace(folding, multipliers=min(core.lanes, core.folding.multipliers) - 1))
        needs = estimate(Device(core), board.part)
    yield Device(core), needs
    if has.spram and core.lanes and needs.block_ram > has.block_ram:
        device = Device(core, loads_weights=True)
        yield device, estimate(device, board.part)


def fold_for(design: IntegerNetlist, board: Board, lanes: int | None = None) -> tuple[Device, Resources]:
    """The fastest folded design that fits `board`, with at most `lanes`, and what it needs."""
    options = [option for folding in _foldings(design, board, lanes) for option in _devices(design, board, folding)]
    for share in (board.part.comfortable_share, board.part.routable_share):
        if fitting := [(device, needs) for device, needs in options if _fits(needs, board, share)]:
            least = min(device.core.interval for device, _ in fitting)
            fast = [(device, needs) for device, needs in fitting if device.core.interval <= _AS_FAST * least]
            return min(fast, key=lambda option: (option[0].loads_weights, option[1].logic))

    def overuse(needs: Resources) -> float:
        return sum(max(getattr(needs, name) / max(most, 1), 1) for name, most in board.part.resources)

    smallest = min((needs for _, needs in options), key=overuse)
    remedies = ["loosen --agreement or --error", *["use fewer --lanes"] * bool(lanes)]
    # One lane needs the least logic, but its bytes fill only half of each row of block RAM.
    narrow = [Device(FoldedCore(design, Folding(count, multipliers=0))) for count in (1, 2)]
    for other in sorted(BOARDS.values(), key=lambda each: each.part.resources.logic):
        if other.part != board.part and any(
            _fits(estimate(each, other.part), other, other.part.routable_share) for each in narrow
        ):
            remedies.insert(0, f"use --board {other.name}")
            break
    raise FitError(f"{_shortfall(smallest, board)} To make it fit, {', or '.join(remedies)}.")
