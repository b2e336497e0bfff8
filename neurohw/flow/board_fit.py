"""Whether a core fits a board by its estimate, and the fastest folding that does."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from neurohw.errors import CheckError
from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.boards.catalogue import BOARDS, Board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.core import Core
from neurohw.hdl.folded import FoldedCore, Folding
from neurohw.hdl.folded.lower import lower
from neurohw.hdl.folded.macs import Limits
from neurohw.hdl.resources import RESOURCE_NAMES, Resources

LANE_COUNTS = (64, 48, 32, 24, 16, 12, 10, 8, 6, 4, 3, 2, 1)
_WORD_BITS = (256, 128, 64, 48, 32, 16)
_AS_FAST = 1.05
"""A smaller design that is slower by less than this is preferred."""


class FitError(CheckError):
    """The design needs more than the board's FPGA has."""


def with_link(core: Core, board: Board, clock: float = 0, *, loads_weights: bool = False) -> tuple[Device, Resources]:
    """The link has its buffer, unless that is too slow for the clock or takes one block RAM too many."""
    device = Device(core, loads_weights=loads_weights, buffered=clock <= board.part.family.block_ram_clock)
    if (needs := device.estimate(board.part)).block_ram == board.part.resources.block_ram + 1:
        device = Device(core, loads_weights=loads_weights, buffered=False)
        needs = device.estimate(board.part)
    return device, needs


def _overused(needs: Resources, board: Board, share: float) -> list[str]:
    """The resources that the board is short of. Only `share` of its fabric may be filled."""
    limits = {name: most * (share if name in ("logic", "registers") else 1) for name, most in board.part.resources}
    return [name for name, most in limits.items() if getattr(needs, name) > most]


def fits_board(needs: Resources, board: Board, share: float) -> bool:
    return not _overused(needs, board, share)


def shortfall(needs: Resources, board: Board) -> str:
    has, names = board.part.resources, RESOURCE_NAMES | {"logic": board.part.family.logic_name}
    counts = [
        f"about {getattr(needs, name):,} {names[name]} where the part has {getattr(has, name):,}"
        + f" and can be filled to {board.part.routable_share:.0%}" * (getattr(needs, name) <= getattr(has, name))
        for name in _overused(needs, board, board.part.routable_share)
    ]
    return f"the design does not fit {board.name}: it needs {', and '.join(counts)}."


def _foldings(design: IntegerNetlist, board: Board, lanes: int | None) -> list[Folding]:
    """One folding for each different program, those with the fewest taps first."""
    found = {}
    for limits in map(Limits._make, product([lanes] if lanes else LANE_COUNTS, _WORD_BITS)):
        passes = lower(design, limits).passes
        found[tuple(each.lanes for each in passes)] = sum(each.cycles for each in passes), limits
    return [Folding(*limits, board.part.resources.dsp) for _, limits in sorted(found.values())]


def _devices(design: IntegerNetlist, board: Board, folding: Folding) -> Iterator[tuple[Device, Resources]]:
    """The folding with its weights in the bitstream, and in SPRAM where there is any."""
    core, has = FoldedCore(design, folding, family=board.part.family), board.part.resources
    device, needs = with_link(core, board)
    while needs.dsp > has.dsp and core.folding.multipliers:
        fewer = replace(folding, multipliers=min(core.lanes, core.folding.multipliers) - 1)
        device, needs = with_link(core := FoldedCore(design, fewer, family=core.family), board)
    yield device, needs
    if has.spram and core.lanes and needs.block_ram > has.block_ram:
        yield with_link(core, board, loads_weights=True)


def fold_for(
    design: IntegerNetlist, board: Board, lanes: int | None = None, trade: str = "loosen the budget"
) -> tuple[Device, Resources]:
    """The fastest folded design that fits `board`, with at most `lanes`, and what it needs. `trade` is advice."""
    options = [option for folding in _foldings(design, board, lanes) for option in _devices(design, board, folding)]
    for share in (board.part.comfortable_share, board.part.routable_share):
        if fitting := [(device, needs) for device, needs in options if fits_board(needs, board, share)]:
            least = min(device.core.interval for device, _ in fitting)
            fast = [(device, needs) for device, needs in fitting if device.core.interval <= _AS_FAST * least]
            return min(fast, key=lambda option: (option[0].loads_weights, not option[0].buffered, option[1].logic))

    def overuse(needs: Resources) -> float:
        return sum(max(getattr(needs, name) / max(most, 1), 1) for name, most in board.part.resources)

    smallest = min((needs for _, needs in options), key=overuse)
    remedies = [trade, *["use fewer --lanes"] * bool(lanes)]
    # One lane needs the least logic, but its bytes fill only half of each row of block RAM.
    narrow = [Device(FoldedCore(design, Folding(count, multipliers=0))) for count in (1, 2)]
    for other in sorted(BOARDS.values(), key=lambda each: each.part.resources.logic):
        if other.part != board.part and any(
            fits_board(each.estimate(other.part), other, other.part.routable_share) for each in narrow
        ):
            remedies.insert(0, f"use --board {other.name}")
            break
    raise FitError(f"{shortfall(smallest, board)} To make it fit, {', or '.join(remedies)}.")
