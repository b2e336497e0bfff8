"""The size of a planned circuit in iCE40 logic cells, each a four-input table, a carry and a register."""

from typing import NamedTuple

from neurohw.hdl.parallel.graph import Bit, Chain, Lut, Node, State
from neurohw.hdl.parallel.plan import Plan

_CONSTANT_DRIVERS = 2
_ITERATE_CONTROL = 6


class Resources(NamedTuple):
    """An estimate of the logic cells after packing, and the exact number of flip-flops before synthesis."""

    logic_cells: int
    registers: int


def count_resources(plan: Plan) -> Resources:
    cells, registers = _count(plan)
    return Resources(cells + _CONSTANT_DRIVERS, registers)


def count_logic(plan: Plan) -> int:
    """The cells that would be left if no register needed one of its own."""
    return _count(plan, registers_take_cells=False).logic_cells


def _count(plan: Plan, *, registers_take_cells: bool = True) -> Resources:
    readers: dict[Bit, list[tuple[int, Node | None]]] = {}
    for bit, stage, reader in plan.readings():
        readers.setdefault(bit & ~1, []).append((stage, reader))
    registers, unpaired = _registers(plan, readers)
    cells = _adder_cells(plan) + _table_cells(plan, readers) + _inverters(plan) + unpaired * registers_take_cells
    # The valid bits, and the logic that stalls them.
    cells, registers = cells + plan.stages + 2 * bool(plan.stages), registers + plan.stages
    for node, body in plan.bodies.items():
        inner, counter = _count(body, registers_take_cells=registers_take_cells), (node.limit - 1).bit_length()
        cells += inner.logic_cells + len(node.outputs) + counter + _ITERATE_CONTROL
        registers += inner.registers + counter + 1
    return Resources(cells, registers)


def _adder_cells(plan: Plan) -> int:
    return sum(
        plan.takes_carry(adder[0]) + sum(plan.columns(chain) + plan.gives_carry(chain) for chain in adder)
        for adder in plan.adders
    )


def _table_cells(plan: Plan, readers: dict[Bit, list[tuple[int, Node | None]]]) -> int:
    """A sum's own table has one input to spare, so a function of that sum and one more bit is free."""

    def is_absorbed(node: Lut) -> bool:
        return len(node.inputs) == 2 and any(
            isinstance(driver := plan.graph.drivers[wire], Chain) and readers[wire] == [(plan.stage(driver), node)]
            for wire in node.inputs
        )

    return sum(not is_absorbed(node) for node in plan.live.nodes if isinstance(node, Lut))


def _inverters(plan: Plan) -> int:
    """Those before a column whose sum is not read fit into that column's idle table."""
    needed = set()
    for bit, stage, reader in plan.readings():
        if not isinstance(reader, Lut) and (bit & 1) != (bit & ~1 in plan.inverted):
            needed.add((bit, stage))
    for adder in plan.adders:
        for chain in adder:
            for place, wire in enumerate(chain.outputs[: plan.columns(chain)]):
                if wire not in plan.live.wires:
                    pair = [(bit, plan.stage(chain)) for bit in chain.inputs[2 * place + 1 : 2 * place + 3]]
                    needed.difference_update([key for key in pair if key in needed][:1])
    return len(needed)


def _registers(plan: Plan, readers: dict[Bit, list[tuple[int, Node | None]]]) -> tuple[int, int]:
    """All flip-flops, and those that take a cell of their own because no table feeds them alone."""
    total = paired = 0
    for wire, last in plan.last_stage.items():
        driver = plan.graph.drivers[wire]
        own_stage = plan.stage(driver)
        total += last - own_stage + isinstance(driver, State)
        direct = [reader for stage, reader in readers[wire] if stage == own_stage]
        feeds_one_register = len(direct) + (last > own_stage) == 1 and all(isinstance(node, State) for node in direct)
        paired += isinstance(driver, Lut | Chain) and feeds_one_register
    return total, total - paired
