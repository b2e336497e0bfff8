"""Whether a core fits a board by its estimate, and the fastest folding that does."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

from neurohw.errors import CheckError
from neurohw.hdl.boards.catalogue import BOARDS, Board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.core import Core
from neurohw.hdl.estimate import SPRAM_WIDTH
from neurohw.hdl.folded import FoldedCore, Folding
from neurohw.hdl.folded.graph import FoldedGraph
from neurohw.hdl.folded.lower import graph_of, lower
from neurohw.hdl.folded.microprogram import Microprogram
from neurohw.hdl.folded.timing import typical_cycles
from neurohw.hdl.resources import RESOURCE_NAMES, Resources
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import TruthTable

LANE_COUNTS = (64, 48, 32, 24, 16, 12, 10, 8, 6, 4, 3, 2, 1)
_WORD_BITS = (256, 128, 64, 48, 32, 16)
_FABRIC = ("logic", "registers")
_AS_FAST = 1.05
"""A smaller design that is slower by less than this is preferred."""
_WORTH_CROWDING = 1.4
"""A design that is so much faster is tried first, even if it fills the part beyond comfort."""
_MOST_SAVED_BY_WAITING = 0.1
"""Of the part's logic, where passes wait for each other."""


class FitError(CheckError):
    """The design needs more than the board's FPGA has, or misses its clock there."""


class Fit(NamedTuple):
    """A folded design with what it needs, and a slower one that is surer to place and route, if this one is crowded."""

    device: Device
    needs: Resources
    fallback: "Fit | None" = None


def with_link(core: Core, board: Board, clock: float = 0, *, uses_spram: bool = False) -> tuple[Device, Resources]:
    """The link has its buffer, unless that is too slow for the clock or takes one block RAM too many."""
    device = Device(core, uses_spram=uses_spram, buffered=clock <= board.part.family.block_ram_clock)
    needs = device.estimate(board.part)
    if needs.block_ram == board.part.resources.block_ram + 1:
        device = Device(core, uses_spram=uses_spram, buffered=False)
        needs = device.estimate(board.part)
    return device, needs


def share_lost_to_tables(design: IntegerNetlist, board: Board) -> float:
    """The share of the part that must stay empty, for the truth tables of a parallel core to be routed."""
    tables = sum(len(cell.pins) for cell in design.netlist.cells if isinstance(cell, TruthTable))
    return board.part.family.table_routing_price * tables / board.part.resources.logic


def share_of_room(core: Core, board: Board, clock: float) -> float:
    """How much a parallel core and its link take of what the board routes comfortably."""
    _, needs = with_link(core, board, clock)
    fill = max(getattr(needs, name) / getattr(board.part.resources, name) for name in _FABRIC)
    return (fill + share_lost_to_tables(core.design, board)) / board.part.fill.comfortable


def _overused(needs: Resources, board: Board, share: float) -> list[str]:
    """The resources that the board is short of. Only `share` of its fabric may be filled."""
    limits = {name: most * share if name in _FABRIC else most for name, most in board.part.resources}
    return [name for name, most in limits.items() if getattr(needs, name) > most]


def fits_board(needs: Resources, board: Board, share: float) -> bool:
    return not _overused(needs, board, share)


def shortfall(needs: Resources, board: Board, share: float) -> str:
    """Says what the board is short of, if `share` of its fabric may be filled."""
    titles = RESOURCE_NAMES | {"logic": board.part.family.logic_name}
    lacks = []
    for name in _overused(needs, board, share):
        needed = getattr(needs, name)
        available = getattr(board.part.resources, name)
        lack = f"about {needed:,} {titles[name]} where the part has {available:,}"
        lacks.append(lack if needed > available else f"{lack} and can be filled to {share:.0%}")
    return f"the design does not fit {board.name}: it needs {', and '.join(lacks)}."


def _foldings(design: IntegerNetlist, graph: FoldedGraph, board: Board, lanes: int | None) -> list[Folding]:
    """One folding for each different program, the quickest first."""
    available = board.part.resources
    block_depth, block_width = board.part.family.block_shapes[0]
    programs: dict[Folding, Microprogram] = {}

    def add(folding: Folding) -> Microprogram:
        for known, program in programs.items():
            # Limits that are tighter than those of a known program give the same one, if it keeps within them.
            needs = (program.lanes, program.word_bits, program.scratch_banks)
            if all(need <= own <= other for need, own, other in zip(needs, folding.limits, known.limits, strict=True)):
                return program
        programs[folding] = lower(design, folding.limits, graph)
        return programs[folding]

    narrowest = add(Folding(1, min(_WORD_BITS), available.dsp))
    needs_spram = available.spram and narrowest.parameter_bits > available.block_ram * block_depth * block_width
    widths = [bits for bits in _WORD_BITS if not needs_spram or bits <= available.spram * SPRAM_WIDTH]
    if lanes and lanes > 1:
        programs.clear()
    for count in [lanes] if lanes else LANE_COUNTS:
        for bits in widths:
            folding = Folding(count, bits, available.dsp)
            if add(folding).scratch_banks > 1:
                add(replace(folding, banks=1))
    return sorted(programs, key=lambda folding: typical_cycles(programs[folding]))


def _devices(design: IntegerNetlist, graph: FoldedGraph, board: Board, folding: Folding) -> Iterator[Fit]:
    """The folding with its weights in block RAM, and if need be in SPRAM, or with passes that do not overlap."""
    available = board.part.resources
    core = FoldedCore(design, folding, family=board.part.family, graph=graph)
    while core.resources.dsp > available.dsp > 0 and core.folding.multipliers:
        # A lane that is wider than a block frees two.
        excess = -((available.dsp - core.resources.dsp) // 2)
        fewer = replace(folding, multipliers=max(min(core.lanes, core.folding.multipliers) - excess, 0))
        core = FoldedCore(design, fewer, family=core.family, graph=graph)
    fit = Fit(*with_link(core, board))
    yield fit
    if available.spram and core.program.word_bits and fit.needs.block_ram > available.block_ram:
        fit = Fit(*with_link(core, board, uses_spram=True))
        yield fit
    fill = board.part.fill
    is_crowded = not fits_board(fit.needs, board, fill.comfortable)
    if core.program.overlaps and is_crowded and fits_board(fit.needs, board, fill.routable + _MOST_SAVED_BY_WAITING):
        core = FoldedCore(design, replace(core.folding, overlaps=False), family=core.family, graph=graph)
        yield Fit(*with_link(core, board, uses_spram=fit.device.uses_spram))


def fold_for(
    design: IntegerNetlist,
    board: Board,
    lanes: int | None = None,
    advice: str = "loosen the budget",
    graph: FoldedGraph | None = None,
) -> Fit:
    """The fastest folded design that fits `board`, with at most `lanes`."""
    graph = graph or graph_of(design)
    fill = board.part.fill
    # Whoever names the lanes wants them fed, and would rather wait longer for the router.
    preferred_share = fill.routable if lanes else fill.comfortable
    options: list[Fit] = []
    quickest = inf
    for folding in _foldings(design, graph, board, lanes):
        own = list(_devices(design, graph, board, folding))
        options += own
        interval = own[0].device.core.interval
        comfortable = [each for each in own if fits_board(each.needs, board, preferred_share)]
        quickest = min([quickest, *(each.device.core.interval for each in comfortable)])
        if interval > _AS_FAST * quickest:
            break
    sure = _fastest(options, board, preferred_share)
    crowded = _fastest(options, board, fill.routable)
    if sure and crowded and sure.device.core.interval < _WORTH_CROWDING * crowded.device.core.interval:
        return sure
    if crowded:
        return crowded._replace(fallback=sure)

    def overuse(needs: Resources) -> float:
        return sum(max(getattr(needs, name) / max(most, 1), 1) for name, most in board.part.resources)

    smallest = min((each.needs for each in options), key=overuse)
    larger = _smallest_other_board(design, graph, board)
    remedies = [advice] if larger is None else [f"use --board {larger.name}", advice]
    if lanes:
        remedies.append("use fewer --lanes")
    raise FitError(f"{shortfall(smallest, board, fill.routable)} To make it fit, {', or '.join(remedies)}.")


def _fastest(options: list[Fit], board: Board, share: float) -> Fit | None:
    """Of those that fit in the `share` of the fabric."""
    fitting = [each for each in options if fits_board(each.needs, board, share)]
    shortest = min((each.device.core.interval for each in fitting), default=0)
    fast = [each for each in fitting if each.device.core.interval <= _AS_FAST * shortest]
    return min(fast, key=_drawbacks, default=None)


def _drawbacks(fit: Fit) -> tuple[bool, bool, int]:
    return fit.device.uses_spram, not fit.device.buffered, fit.needs.logic


def _smallest_other_board(design: IntegerNetlist, graph: FoldedGraph, board: Board) -> Board | None:
    """The board with the smallest other part that holds a folded core of the design."""
    # One lane needs the least logic, but its bytes fill only half of each row of block RAM.
    narrow = [Device(FoldedCore(design, Folding(count, multipliers=0), graph=graph)) for count in (1, 2)]
    others = [other for other in BOARDS.values() if other.part != board.part]
    for other in sorted(others, key=lambda each: each.part.resources.logic):
        if any(fits_board(each.estimate(other.part), other, other.part.fill.routable) for each in narrow):
            return other
    return None
