"""The parallel core, and what it costs."""

from functools import cached_property
from typing import Any

from amaranth.hdl import Module

from neurohw import progress
from neurohw.errors import CheckError, InputError
from neurohw.fixed.cost import CostModel
from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.core import Core
from neurohw.hdl.parallel.circuit import Circuit, Handshake, Probe, find_probes
from neurohw.hdl.parallel.lower import lower
from neurohw.hdl.parallel.plan import Plan
from neurohw.hdl.parallel.resources import Resources, count_resources
from neurohw.hdl.parallel.rough import rough_cells
from neurohw.hdl.parallel.schedule import DEFAULT_PERIOD, UNLIMITED, LiveGraph, Schedule, balance
from neurohw.netlist import Delay, Iterate, Netlist

MAX_STAGES = 256
MAX_CELLS = 300_000
"""Over three times the largest ECP5. Writing that much takes minutes and gigabytes."""

_MOST_CELLS_TO_PLAN = 12_000
"""Beyond this, an estimate from a plan would take seconds."""


class ParallelCore(Core):
    """Every weight as wiring and every neuron as adders of its own, so a sample can enter in every cycle.

    Parameters
    ----------
    design
        What to compute.
    stages
        The rows of registers from `x` to `y`, placed to balance the delay. By default there are as many as
        100 MHz takes on an ECP5. With 0 the core is combinational, and the design may hold no state.
    period
        The longest delay of a stage where `stages` is left out: 1 for each table, and 2 for each adder.
    joins
        Whether adders share carry chains, which is smaller and slower. nextpnr-ice40 may never finish routing them.

    A feedback loop that spans several stages raises `interval`. A design with an iterate cell holds one sample at
    a time, and has `variable_latency`.
    """

    def __init__(
        self,
        design: IntegerNetlist,
        stages: int | None = None,
        *,
        period: int = DEFAULT_PERIOD,
        joins: bool = False,
    ) -> None:
        if stages is not None and not 0 <= stages <= MAX_STAGES:
            raise InputError(f"a core cannot have {stages} stages. Use from 0 to {MAX_STAGES}.")
        if stages == 0:
            _refuse_state(design.netlist)
        if (cells := rough_cells(design.netlist, design.ranges)) > MAX_CELLS:
            raise CheckError(
                f"a parallel core would take about {cells:,.0f} logic cells, and the limit is {MAX_CELLS:,}. "
                "Use the folded architecture."
            )
        with progress.task("Planning the adders"):
            live = LiveGraph(lower(design))
            if stages is None and period != DEFAULT_PERIOD:
                stages = min(Schedule(live, period).stages, MAX_STAGES)
            self.plan = plan = _plan(live, stages, joins)
        self.stages = plan.stages
        self.set_stages = stages
        """What gives this timing again as `stages`."""
        super().__init__(design, latency=plan.latency, interval=plan.interval, variable_latency=bool(plan.bodies))

    @cached_property
    def resources(self) -> Resources:
        return count_resources(self.plan)

    @cached_property
    def probes(self) -> dict[tuple[str, int], Probe]:
        """By net and unit, the values that exist in binary. A sum that is only compared or narrowed does not."""
        return {(value.net, value.unit): probe for value, probe in find_probes(self.plan).items()}

    def elaborate(self, platform: Any) -> Module:
        m, ports = Module(), self.verilog_ports()
        sources = [ports["x"][port.lsb : port.lsb + port.width] for port in self.design.inputs]
        handshake = None if self.is_combinational else Handshake(*(ports[name] for name in Handshake._fields))
        m.d.comb += ports["y"].eq(Circuit(m, self.plan, sources, handshake).y)
        return m


def _refuse_state(netlist: Netlist) -> None:
    live = netlist.cone(netlist.outputs)
    for cell in netlist.cells:
        if cell.name in live and isinstance(cell, Delay | Iterate):
            raise cell.fault(
                "holds state, so the core needs a clock and cannot have 0 stages. "
                "Leave the number of stages out, or use 1 or more."
            )


def _plan(live: LiveGraph, stages: int | None, joins: bool) -> Plan:
    if stages is None:
        schedule = Schedule(live, DEFAULT_PERIOD)
        return Plan(schedule, schedule.stages, joins=joins)
    if stages:
        return Plan(balance(live, stages), stages, joins=joins)
    return Plan(Schedule(live, UNLIMITED), 0, joins=joins)


def estimate_cells(design: IntegerNetlist) -> float:
    """The iCE40 logic cells of the design's logic and state, without pipeline registers."""
    if (cells := rough_cells(design.netlist, design.ranges)) > _MOST_CELLS_TO_PLAN:
        return cells
    schedule = Schedule(LiveGraph(lower(design)), UNLIMITED)
    return count_resources(Plan(schedule, schedule.stages - 1)).logic_cells


PARALLEL_COST = CostModel(size=estimate_cells)
