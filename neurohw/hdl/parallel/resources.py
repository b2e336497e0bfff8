"""The size of a planned circuit, in its family's units."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from neurohw.hdl.chip.area import chip_resources
from neurohw.hdl.parallel.graph import Bit, CarryChain, LogicNode, Lut, Multiplier, State, TernaryAdder
from neurohw.hdl.parallel.partition import Part, Partition
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.resources import Resources

_CONSTANT_DRIVERS = 2
_STALL_CONTROL = 2
_ITERATE_CONTROL = 6

Readers = dict[Bit, list[tuple[int, LogicNode | None]]]
"""For each wire, the stage and the node of each use."""


class _OnePart:
    """Stands for a partition where only the total is wanted, as in the quantiser's many estimates."""

    def of_node(self, node: LogicNode | None) -> Part:
        return None

    def register_counts(self, wire: Bit, stages: range) -> Iterable[tuple[Part, int]]:
        return ((None, len(stages)),)


def count_resources(plan: Plan) -> Resources:
    """An estimate of the logic after packing, and the exact number of flip-flops before synthesis."""
    return count_by_part(plan, _OnePart())[None]


def count_by_part(plan: Plan, partition: Partition | _OnePart) -> dict[Part, Resources]:
    family = plan.graph.family
    if family.is_chip:
        return chip_resources(plan, partition.of_node)
    chains = Counter(partition.of_node(adder[0]) for adder in plan.adders)
    found: dict[Part, Resources] = defaultdict(Resources)
    for part, counts in _count(plan, partition).items():
        logic = round(family.logic_per_lut * counts["logic"] + family.logic_per_chain * chains[part])
        if part is None and family.registers_take_logic:
            logic += _CONSTANT_DRIVERS
        found[part] = Resources(logic=logic, registers=counts["registers"], dsp=counts["dsp"])
    return found


def _count(plan: Plan, partition: Partition | _OnePart) -> dict[Part, Counter[str]]:
    """The `logic`, `registers` and `dsp` of each part."""
    family = plan.graph.family
    readers: Readers = {}
    for bit, stage, reader in plan.readings():
        readers.setdefault(bit & ~1, []).append((stage, reader))
    parts: dict[Part, Counter[str]] = defaultdict(Counter)
    for node, cells in (*_adder_cells(plan), *_lut_cells(plan, readers), *_inverters(plan, readers)):
        parts[partition.of_node(node)]["logic"] += cells
    for part, total, unpaired in _registers(plan, partition, readers):
        parts[part]["registers"] += total
        if family.registers_take_logic:
            parts[part]["logic"] += unpaired
    valid_bits = plan.stages
    control = (_STALL_CONTROL if plan.stages else 0) + (valid_bits if family.registers_take_logic else 0)
    parts[None].update(logic=control, registers=valid_bits)
    for node in plan.live.nodes:
        if isinstance(node, Multiplier):
            parts[partition.of_node(node)]["dsp"] += family.dsp_blocks(*(shape.width for shape in node.shapes))
    for node, body in plan.bodies.items():
        counter = (node.limit - 1).bit_length()
        logic = len(body.graph.outputs) + node.queued_bits + counter + _ITERATE_CONTROL
        own = parts[partition.of_node(node)]
        own.update(_count(body, _OnePart())[None])
        own.update(logic=logic, registers=node.queued_bits + counter + 1)
    return parts


def _adder_cells(plan: Plan) -> Iterator[tuple[LogicNode, int]]:
    for node, bits in plan.live.inputs.items():
        if isinstance(node, TernaryAdder):
            yield node, len(node.columns(bits))
    carries = set()
    for adder in plan.adders:
        first = adder[0]
        if plan.takes_carry(first):
            carry = first.inputs[0], plan.stage(first)
            yield first, 1 + (plan.graph.family.shared_carry_price if carry in carries else 0)
            carries.add(carry)
        for chain in adder:
            yield chain, plan.columns(chain) + plan.gives_carry(chain)


def _lut_cells(plan: Plan, readers: Readers) -> Iterator[tuple[LogicNode, int]]:
    """A sum's own LUT has one input to spare, so a function of that sum and one more bit is free."""

    def is_only_reader_of_a_sum(node: Lut, wire: Bit) -> bool:
        driver = plan.graph.drivers[wire]
        return isinstance(driver, CarryChain) and readers[wire] == [(plan.stage(driver), node)]

    def is_absorbed(node: Lut) -> bool:
        return len(node.inputs) == 2 and any(is_only_reader_of_a_sum(node, wire) for wire in node.inputs)

    yield from ((node, 1) for node in plan.live.nodes if isinstance(node, Lut) and not is_absorbed(node))
    yield from ((second, -1) for _, second in plan.lut_pairs)


def _inverters(plan: Plan, readers: Readers) -> Iterator[tuple[LogicNode | None, int]]:
    """Those before a column whose sum is not read fit into that column's idle LUT."""
    needed = {(bit, stage) for bit, stage in plan.upright_readings() if (bit & 1) != (bit & ~1 in plan.inverted)}
    for adder in plan.adders:
        for chain in adder:
            for place, wire in enumerate(chain.outputs[: plan.columns(chain)]):
                if wire not in plan.live.wires:
                    pair = [(bit, plan.stage(chain)) for bit in chain.inputs[2 * place + 1 : 2 * place + 3]]
                    needed.difference_update([key for key in pair if key in needed][:1])
    for bit, stage in needed:
        yield next(reader for own_stage, reader in readers[bit & ~1] if own_stage == stage), 1


def _registers(plan: Plan, partition: Partition | _OnePart, readers: Readers) -> Iterator[tuple[Part, int, int]]:
    """A part, some of its flip-flops, and how many of those take a cell of their own as no LUT feeds them alone."""
    total: Counter[Part] = Counter()
    paired: Counter[Part] = Counter()
    for wire, last in plan.last_stage.items():
        driver = plan.graph.drivers[wire]
        own_stage = plan.stage(driver)
        for part, count in partition.register_counts(wire, range(own_stage, last)):
            total[part] += count
        if isinstance(driver, State):
            total[partition.of_node(driver)] += 1
        direct = [reader for stage, reader in readers[wire] if stage == own_stage]
        feeds_one_register = len(direct) + (last > own_stage) == 1 and all(isinstance(node, State) for node in direct)
        # The cell that lets a carry out is added after flip-flops have been packed.
        is_sum = isinstance(driver, CarryChain) and wire != driver.outputs[-1]
        if (is_sum or isinstance(driver, Lut)) and feeds_one_register:
            paired[partition.of_node(driver)] += 1
    for part in dict.fromkeys([*total, *paired]):
        yield part, total[part], total[part] - paired[part]
