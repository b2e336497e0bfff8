"""Choosing the core for Tiny Tapeout: the user's network if it fits its tiles, and else the best that does."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from neurohw.errors import CheckError
from neurohw.fixed.goal import Goal
from neurohw.fixed.quantise import Quantised
from neurohw.flow.digital.architecture import CoreChoice, choose_architecture
from neurohw.flow.digital.board_fit import FitError
from neurohw.flow.digital.target import HardwareTarget
from neurohw.hdl.chip.tiles import FEWEST, SIZES, Tiles, fewest_tiles, find_tiles
from neurohw.report.cells import weight_count

_ANY_INTERVAL = 1 << 40
_LEAST_GATES_PER_WEIGHT = 0.5
"""Even in a ROM."""
_WORTH_MAPPING = 1.25
"""A core that is estimated at more than this many times the largest size is refused at once."""


def too_large(gates: float, tiles: Tiles, *, is_least: bool = False) -> FitError:
    """The refusal of a core of that many gate equivalents, with the size that would do."""
    enough = fewest_tiles(gates)
    need = f"{'at least' if is_least else 'about'} {gates:,.0f} gate equivalents"
    cause = f"the core does not fit {tiles.name} tiles: it needs {need}, and they hold {tiles.capacity:,}."
    if enough is not None:
        return FitError(f"{cause} It fits in --tiles {enough.name}.")
    return FitError(
        f"{cause} That would take {gates / SIZES[-1].capacity:.1f} times the largest size, {SIZES[-1].name}. "
        "Use a smaller network; or, for one that may be retrained, give --data and --tiles with no other budget."
    )


def choose_for_tiles(
    goal: Goal,
    quantise: Callable[..., Quantised],
    target: HardwareTarget,
    margin: float,
    *,
    has_data: bool,
) -> CoreChoice:
    """`quantise` takes a `budget` and a `cost`. The choice has its own `goal` if the network was traded."""
    tiles = SIZES[-1] if target.tiles == FEWEST else find_tiles(target.tiles or "")
    budget = goal.budget
    if budget.max_logic is not None:
        return _best_within(goal, quantise, target, margin, tiles)
    may_trade = target.tiles != FEWEST and has_data and not budget.is_named
    least = 0.0 if budget.is_named else _LEAST_GATES_PER_WEIGHT * weight_count(goal.netlist)
    if may_trade and least > tiles.capacity:
        try:
            return _best_within(goal, quantise, target, margin, tiles)
        except FitError:
            # The network itself, folded, may need fewer tiles than any that was traded.
            if least > SIZES[-1].capacity:
                raise
            may_trade = False
    if least > SIZES[-1].capacity:
        raise too_large(least, tiles, is_least=True)

    unhurried = replace(target, max_interval=target.max_interval or _ANY_INTERVAL)
    own = choose_architecture(goal, lambda cost: quantise(budget=budget, cost=cost), unhurried, margin)
    gates = (own.needs or own.core.resources).logic
    if may_trade and not own.quantised.fidelity.exact:
        if margin * gates <= tiles.capacity:
            return own._replace(size_limit=tiles.capacity)
        return _best_within(goal, quantise, target, margin, tiles, enough=margin * gates)
    if gates > _WORTH_MAPPING * SIZES[-1].capacity:
        raise too_large(gates, tiles)
    return own


def _best_within(
    goal: Goal,
    quantise: Callable[..., Quantised],
    target: HardwareTarget,
    margin: float,
    tiles: Tiles,
    enough: float = inf,
) -> CoreChoice:
    """`enough` is a size that is known to work."""
    is_users_limit = goal.budget.max_logic is not None and goal.budget.max_logic < tiles.capacity
    budget = goal.budget if is_users_limit else replace(goal.budget, max_logic=tiles.capacity)
    traded = replace(goal, budget=budget)
    try:
        choice = choose_architecture(traded, lambda cost: quantise(budget=budget, cost=cost), target, margin)
    except CheckError as error:
        if is_users_limit or f"--max-logic {tiles.capacity}" not in str(error):
            raise
        enough = min(enough, error.size_needed or inf)
        if enough == inf:
            raise FitError(str(error).replace(f"--max-logic {tiles.capacity}", f"--tiles {tiles.name}")) from None
        raise too_large(enough, tiles) from None
    return choice._replace(goal=traded, size_limit=budget.max_logic)
