"""The area of a planned circuit in standard cells, estimated without synthesis."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from neurohw.hdl.chip.library import CARRY, SUM
from neurohw.hdl.chip.prices import CellPrices
from neurohw.hdl.families.asic import Asic
from neurohw.hdl.parallel.graph import Bit, FullAdder, LogicNode, LoopNode, Lut, State
from neurohw.hdl.parallel.partition import Part
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.resources import Resources

_LOOP_CONTROL_GATES = 12
_KEPT_SHARE = 0.7
"""The share of an XOR, a multiplexer or a majority that is left once ABC has merged it with its neighbours."""
_INVERTED_SHARE = 0.43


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
    for node, area in node_areas(plan):
        areas[part_of(node)] += area
    for node, count in _registers(plan):
        registers[part_of(node)] += count
    found = {part: Resources(logic=round(area), registers=registers[part]) for part, area in areas.items()}
    return defaultdict(Resources, found)


def _whole(plan: Plan) -> Resources:
    return chip_resources(plan, lambda node: None)[None]


def node_areas(plan: Plan) -> Iterator[tuple[LogicNode, float]]:
    """The nodes with what they cost, some in several parts. Each pays for the inverters and the registers after it."""
    prices = cell_prices(plan)
    for node in plan.live.nodes:
        if isinstance(node, Lut):
            area = prices.table(node.table, len(node.inputs))
            yield node, area if area <= prices.gate else _KEPT_SHARE * area
        elif _is_whole_adder(node, plan):
            yield node, prices.adder
        elif isinstance(node, FullAdder):
            yield node, _KEPT_SHARE * prices.table(SUM if node.outputs[0] in plan.live.wires else CARRY, 3)
        elif isinstance(node, LoopNode):
            yield node, _loop_area(plan, node)
    for wire, count in _inverters(plan):
        yield plan.graph.drivers[wire], count * prices.inverter
    for node, count in _own_registers(plan):
        reset = prices.gate if isinstance(node, State) else 0
        yield node, count * (prices.flip_flop + prices.mux) + reset


def _is_whole_adder(node: LogicNode | None, plan: Plan) -> bool:
    return isinstance(node, FullAdder) and all(wire in plan.live.wires for wire in node.outputs)


def _inverters(plan: Plan) -> Iterator[tuple[Bit, float]]:
    """An adder's cell may need one for certain. A wire that several gates read needs one now and then."""
    readers = Counter[tuple[Bit, int]]()
    needed = set()
    for bit, stage, reader in plan.readings():
        wire = bit & ~1
        driver = plan.graph.drivers[wire]
        is_from_gate = isinstance(driver, Lut) and stage == plan.stage(driver)
        if is_from_gate or not (reader is None or _is_whole_adder(reader, plan)):
            readers[wire, stage] += 1
        elif bool(bit & 1) != (wire in plan.inverted):
            needed.add((wire, stage))
    yield from ((wire, 1) for wire, _ in needed)
    for (wire, stage), count in readers.items():
        if count > 1 and (wire, stage) not in needed:
            yield wire, _INVERTED_SHARE


def _loop_area(plan: Plan, node: LoopNode) -> float:
    """The body, the multiplexers that send its result round, and the count of the rounds."""
    prices = cell_prices(plan)
    body = plan.bodies[node]
    counter = (node.limit - 1).bit_length()
    flip_flops = node.queued_bits + counter + 1
    muxes = 2 * node.queued_bits + 2 * counter
    # The way round is one more input of the multiplexer that enables a register, and so costs a single gate.
    gates = len(body.graph.outputs) + _LOOP_CONTROL_GATES
    return flip_flops * prices.flip_flop + muxes * prices.mux + gates * prices.gate + _whole(body).logic


def _own_registers(plan: Plan) -> Iterator[tuple[LogicNode, int]]:
    """For each wire, its driver and its flip-flops."""
    for wire, last in plan.last_stage.items():
        driver = plan.graph.drivers[wire]
        yield driver, last - plan.stage(driver) + isinstance(driver, State)


def _registers(plan: Plan) -> Iterator[tuple[LogicNode, int]]:
    yield from _own_registers(plan)
    for node, body in plan.bodies.items():
        yield node, _whole(body).registers + node.queued_bits + (node.limit - 1).bit_length() + 1
