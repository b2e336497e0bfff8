"""The area of a planned circuit in standard cells, estimated without synthesis."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from neurohw.hdl.chip.library import CARRY, SUM
from neurohw.hdl.chip.prices import CellPrices
from neurohw.hdl.families.asic import Asic
from neurohw.hdl.parallel.graph import TRUE, FullAdder, LogicNode, LoopNode, Lut, State
from neurohw.hdl.parallel.partition import Part
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.resources import Resources

_LOOP_CONTROL_GATES = 12


def cell_prices(plan: Plan) -> CellPrices:
    family = plan.graph.family
    assert isinstance(family, Asic)
    return family.cells


def chip_resources(plan: Plan, part_of: Callable[[LogicNode], Part]) -> dict[Part, Resources]:
    """By part. The logic is in gate equivalents, and includes the registers."""
    prices = cell_prices(plan)
    areas: dict[Part, float] = defaultdict(float)
    registers = Counter[Part]()
    areas[None] = plan.stages * (prices.flip_flop + prices.mux + prices.gate)
    registers[None] = plan.stages
    for node, _, area in node_areas(plan):
        areas[part_of(node)] += area
    for node, count in _registers(plan):
        registers[part_of(node)] += count
    found = {part: Resources(logic=round(area), registers=registers[part]) for part, area in areas.items()}
    return defaultdict(Resources, found)


def _whole(plan: Plan) -> Resources:
    return chip_resources(plan, lambda node: None)[None]


def node_areas(plan: Plan) -> Iterator[tuple[LogicNode, str, float]]:
    """The nodes with what they cost, by kind. Each pays for the inverters and the registers after it."""
    prices = cell_prices(plan)
    live = plan.live
    drivers = plan.graph.drivers
    for node in live.nodes:
        if isinstance(node, Lut):
            yield (
                node,
                f"lut{plan.graph.family.lut_delay(node.table, len(node.inputs))}",
                prices.table(node.table, len(node.inputs)),
            )
        elif isinstance(node, FullAdder):
            gives_sum, gives_carry = (wire in live.wires for wire in node.outputs)
            if gives_sum and gives_carry:
                yield node, "adder", prices.adder
            else:
                yield node, "half", prices.table(SUM if gives_sum else CARRY, 3)
        elif isinstance(node, LoopNode):
            yield node, "loop", _loop_area(plan, node)

    inverted = set()
    read_by_gates = set()
    for bit, stage, reader in plan.readings():
        wire = bit & ~1
        is_from_gate = isinstance(drivers[wire], Lut) and stage == plan.stage(drivers[wire])
        is_adder = isinstance(reader, FullAdder) and all(each in live.wires for each in reader.outputs)
        if is_from_gate:
            continue
        if not is_adder and reader is not None:
            read_by_gates.add((wire, stage))
        elif bit > TRUE and bool(bit & 1) != (wire in plan.inverted):
            inverted.add((wire, stage))
    for wire, _ in inverted:
        yield drivers[wire], "inverter", prices.inverter
    for wire, _ in read_by_gates - inverted:
        yield drivers[wire], "read", 0.5 * prices.inverter

    register = prices.flip_flop + prices.mux
    for wire, last in plan.last_stage.items():
        driver = drivers[wire]
        yield (
            driver,
            "register",
            (last - plan.stage(driver)) * register + isinstance(driver, State) * (register + prices.gate),
        )


def _loop_area(plan: Plan, node: LoopNode) -> float:
    """The body, the multiplexers that send its result round, and the count of the rounds."""
    prices = cell_prices(plan)
    body = plan.bodies[node]
    counter = (node.limit - 1).bit_length()
    muxes = len(body.graph.outputs) + 2 * node.queued_bits + 2 * counter
    own = (node.queued_bits + counter + 1) * prices.flip_flop + muxes * prices.mux + _LOOP_CONTROL_GATES * prices.gate
    return own + _whole(body).logic


def _registers(plan: Plan) -> Iterator[tuple[LogicNode, int]]:
    for wire, last in plan.last_stage.items():
        driver = plan.graph.drivers[wire]
        yield driver, last - plan.stage(driver) + isinstance(driver, State)
    for node, body in plan.bodies.items():
        yield node, _whole(body).registers + node.queued_bits + (node.limit - 1).bit_length() + 1
