"""The parallel core, and what it costs."""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, Self

from amaranth.hdl import Module, Value

from neurohw import progress
from neurohw.errors import CheckError, InputError
from neurohw.fixed.cost import CostModel
from neurohw.hdl.chip.adapter import ChipAdapter
from neurohw.hdl.core import Core
from neurohw.hdl.costs import PartCost
from neurohw.hdl.datapath import Datapath
from neurohw.hdl.families import find_family
from neurohw.hdl.families.asic import Asic
from neurohw.hdl.family import Family
from neurohw.hdl.front_ends.adapter import BusAdapter
from neurohw.hdl.loader import Loader
from neurohw.hdl.parallel.heap import bit_price
from neurohw.hdl.parallel.lower import lower
from neurohw.hdl.parallel.partition import Partition, Probe
from neurohw.hdl.parallel.pipeline import Handshake, Pipeline
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.parallel.resources import count_by_part, count_resources
from neurohw.hdl.parallel.rough import rough_cells
from neurohw.hdl.parallel.schedule import UNLIMITED, LiveGraph, StageSchedule, balance
from neurohw.hdl.parallel.serial import ParallelDatapath
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder, Write
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.layers import Layers
from neurohw.learning.luts.gate_prices import GatePrices
from neurohw.netlist import Delay, Iterate, Netlist

MAX_STAGES = 256
MAX_CELLS = 300_000
"""Over three times the largest ECP5. Writing that much takes minutes and gigabytes."""

_MOST_CELLS_TO_PLAN = 12_000
"""Beyond this, an estimate from a plan would take seconds."""


class TooLargeError(CheckError):
    """The design is too large to unroll."""


class ParallelCore(Core):
    """Every weight as wiring and every neuron as adders of its own, so a sample can enter in every cycle.

    Parameters
    ----------
    design
        What to compute.
    stages
        The rows of registers from `x` to `y`, placed to balance the delay. By default there are as many as the
        family's `pipelined_clock` takes. With 0 the core is combinational, and the design may hold no state.
    family
        The FPGAs whose LUTs and carry chains the adders are shaped for.
    period
        The longest delay of a stage where `stages` is left out: see `Family.stage_delays`.
    joins
        Whether adders share carry chains, which is smaller and slower. By default, only if there are no stages
        and the family can route such chains.

    A feedback loop that spans several stages raises `interval`. A design with an iterate cell holds one sample at
    a time, and has `variable_latency`.
    """

    architecture = "parallel"

    def __init__(
        self,
        design: IntegerNetlist,
        stages: int | None = None,
        *,
        family: Family | str = "ice40",
        period: int | None = None,
        joins: bool | None = None,
    ) -> None:
        family = find_family(family)
        if joins is None:
            joins = stages == 0 and family.joins_chains
        check_stages(stages)
        if stages == 0:
            _refuse_state(design.netlist)
        cells = rough_cells(design.netlist, design.ranges)
        if cells > MAX_CELLS:
            raise TooLargeError(
                f"a parallel core would take about {cells:,.0f} logic cells, and the limit is {MAX_CELLS:,}. "
                "Use the folded architecture."
            )
        with progress.task("Planning the adders"):
            live = LiveGraph(lower(design, family))
            # A chip's stages are filled to the brim, since each register costs more than an adder.
            self._period = period if family.is_chip else None
            if stages is None and period and period != family.stage_delays[0] and not family.is_chip:
                stages = min(StageSchedule(live, period).stages, MAX_STAGES)
            self.plan = plan = _plan(live, stages, joins, self._period or family.stage_delays[0])
        self.stages = plan.stages
        self.set_stages = stages
        """What gives this timing again as `stages`."""
        super().__init__(design, family, latency=plan.latency, interval=plan.interval, variable_latency=plan.may_settle)

    @property
    def options(self) -> dict[str, Any]:
        return {"stages": self.set_stages, "joins": self.plan.joins, "stage_delay": self._period}

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        return cls(design, options["stages"], family=family, period=options.get("stage_delay"), joins=options["joins"])

    def on_bus(self, width: int) -> Core:
        return ChipAdapter(self, self.plan, width) if self.family.is_chip else BusAdapter(self, width)

    @cached_property
    def resources(self) -> Resources:
        return count_resources(self.plan)

    @property
    def part_costs(self) -> list[PartCost]:
        partition = self.partition
        by_part = count_by_part(self.plan, partition)
        tables = [PartCost("", cell, memory_bits=bits) for cell, bits in self.plan.graph.table_bits.items()]
        return tables + [
            PartCost(layer.name, layer.head.name, by_part[layer], cycles=partition.cycles(layer))
            for layer in partition.module_names
        ]

    @property
    def comment(self) -> str:
        """For its module, where it lies within another."""
        return f"The network, with a module for each layer. Latency: {self.latency} cycles."

    @property
    def memory_bits(self) -> dict[str, int]:
        return {"tables": self.plan.graph.table_bits.total()}

    @property
    def stage_delay(self) -> int:
        return self.plan.longest_delay

    @property
    def clock_remedies(self) -> list[str]:
        return [f"use more than {self.stages} --stages"]

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, loader: Loader | None) -> Datapath:
        is_read = [[bit in self.plan.live.wires for bit in source.outputs] for source in self.plan.graph.sources]
        return ParallelDatapath(circuit, self, inputs, start, is_read)

    @property
    def attached_resources(self) -> Resources:
        return self.resources

    @cached_property
    def partition(self) -> Partition:
        return Partition(self.plan, Layers(self.design))

    @cached_property
    def probes(self) -> dict[tuple[str, int], Probe]:
        """By net and unit, the values that exist in binary. A sum that is only compared or narrowed does not."""
        return {(value.net, value.unit): probe for value, probe in self.partition.probes.items()}

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ports = self.verilog_ports()
        sources = [ports["x"][port.lsb : port.lsb + port.width] for port in self.design.inputs]
        handshake = None if self.is_combinational else Handshake(*(ports[name] for name in Handshake._fields))
        m.d.comb += ports["y"].eq(Pipeline(m, self.partition, sources, handshake, self.family.primitives(platform)).y)
        return m


def check_stages(stages: int | None) -> None:
    if stages is not None and not 0 <= stages <= MAX_STAGES:
        raise InputError(f"a core cannot have {stages} stages. Use from 0 to {MAX_STAGES}.")


def _refuse_state(netlist: Netlist) -> None:
    live = netlist.cone(netlist.outputs)
    for cell in netlist.cells:
        if cell.name in live and isinstance(cell, Delay | Iterate):
            raise cell.fault(
                "holds state, so the core needs a clock and cannot have 0 stages. "
                "Leave the number of stages out, or use 1 or more."
            )


def _plan(live: LiveGraph, stages: int | None, joins: bool, period: int) -> Plan:
    if stages is None:
        schedule = StageSchedule(live, period)
        return Plan(schedule, schedule.stages, joins=joins)
    if stages:
        return Plan(balance(live, stages), stages, joins=joins)
    return Plan(StageSchedule(live, UNLIMITED), 0, joins=joins)


def estimate_logic(design: IntegerNetlist, family: Family) -> float:
    """The design's logic and state in the family's unit, without pipeline registers. DSP blocks count by price."""
    cells = rough_cells(design.netlist, design.ranges)
    if cells > _MOST_CELLS_TO_PLAN * (2 if family.is_chip else 1):
        return cells * family.logic_per_lut * _adder_bit(family)
    schedule = StageSchedule(LiveGraph(lower(design, family)), UNLIMITED)
    needs = count_resources(Plan(schedule, schedule.stages - 1, joins=family.joins_chains))
    # The price is infinite in a family whose parallel cores take no blocks.
    return needs.logic + needs.dsp * family.dsp_price if needs.dsp else needs.logic


def _adder_bit(family: Family) -> float:
    return family.lut_size * bit_price(family.has_dual_luts) / bit_price(False)


@cache
def parallel_cost(family: Family) -> CostModel:
    """What the quantiser pays for a parallel core in that family."""
    cost = CostModel(size=partial(estimate_logic, family=family), adder_bit=_adder_bit(family))
    if isinstance(family, Asic):
        return replace(cost, lut_size=family.lut_size, gates=GatePrices(family.cells.gate, family.cells.adder))
    return replace(cost, lut_inputs=family.lut_inputs)


PARALLEL_COST = parallel_cost(find_family("ice40"))
