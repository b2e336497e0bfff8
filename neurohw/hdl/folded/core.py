"""The folded core, and what it costs."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from amaranth.hdl import Value

from neurohw.errors import InputError
from neurohw.fixed.cost import CostModel
from neurohw.hdl.core import Core
from neurohw.hdl.datapath import Datapath
from neurohw.hdl.families import find_family
from neurohw.hdl.family import Family
from neurohw.hdl.folded.engine import Engine
from neurohw.hdl.folded.graph import FoldedGraph
from neurohw.hdl.folded.lower import graph_of, lower
from neurohw.hdl.folded.macs import LaneLimits
from neurohw.hdl.folded.microprogram import PACKED_BITS, Operation
from neurohw.hdl.folded.multipliers import Multipliers
from neurohw.hdl.folded.reloadable import structure_digest
from neurohw.hdl.front_ends.streams import SerialCore
from neurohw.hdl.loader import Loader
from neurohw.hdl.rtl_builder import RtlBuilder, Write
from neurohw.integer.design import IntegerNetlist

MAX_LANES = 256
MAX_WORD_BITS = 4096


@dataclass(frozen=True)
class Folding:
    """The most MAC `lanes`, the most bits of weights read in a cycle, and the most lanes that get a DSP block.

    Scratch memory has at most so many `banks`, and a depthwise layer at most so many lanes. A pass may begin before the
    last has ended if the core `overlaps` them, which takes logic.
    """

    lanes: int = 8
    word_bits: int = MAX_WORD_BITS
    multipliers: int = MAX_LANES
    banks: int = MAX_LANES
    overlaps: bool = True

    def __post_init__(self) -> None:
        limits = {
            "lanes": (1, MAX_LANES),
            "word_bits": (1, MAX_WORD_BITS),
            "multipliers": (0, MAX_LANES),
            "banks": (1, MAX_LANES),
        }
        for name, (least, most) in limits.items():
            count = getattr(self, name)
            if not least <= count <= most:
                raise InputError(f"a core cannot have {count} {name}. Use {least} to {most} {name}.")

    @property
    def limits(self) -> LaneLimits:
        return LaneLimits(self.lanes, self.word_bits, self.banks)


class FoldedCore(SerialCore):
    """An integer netlist on a few MAC lanes that are shared over time, with weights and activations in memory.

    A sample is moved into memory, one value a cycle, while the one before it is being computed. With a
    `bus_width` its beats go straight there, and results wait in memory too; with none, both are held in flip-flops.
    A design that has `loadable` formats makes a reloadable core.
    `graph` is the design's, if another core has made it already.
    """

    architecture = "folded"

    def __init__(
        self,
        design: IntegerNetlist,
        folding: Folding | None = None,
        *,
        family: Family | str = "ice40",
        bus_width: int | None = None,
        graph: FoldedGraph | None = None,
    ) -> None:
        self.folding = folding or Folding()
        self.graph = graph or graph_of(design)
        self.program = lower(design, self.folding.limits, self.graph)
        if not self.folding.overlaps:
            self.program = replace(self.program, overlaps=False)
        iterates = any(each.repeat and each.repeat.tests for each in self.program.passes)
        self.is_reloadable = self.program.is_reloadable
        if self.is_reloadable:
            ports = [(port.width, port.signed, port.scale, port.offset) for port in (*design.inputs, *design.outputs)]
            self.identity = structure_digest(self.program, ports, find_family(family).name)
        super().__init__(design, find_family(family), bus_width, variable_latency=iterates)

    @property
    def lanes(self) -> int:
        return self.program.lanes

    @property
    def utilisation(self) -> float:
        """The share of the lanes' cycles that do the netlist's own work when samples come back to back."""
        busy = sum(
            each.useful_macs / (PACKED_BITS if each.operation is Operation.XNOR else 1) for each in self.program.passes
        )
        return busy / (max(self.lanes, 1) * self.interval)

    @property
    def options(self) -> dict[str, Any]:
        return {"folding": asdict(self.folding)}

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        bus = options.get("bus")
        return cls(design, Folding(**options["folding"]), family=family, bus_width=bus and bus.width)

    def on_bus(self, width: int) -> Core:
        if self.has_bus_of(width):
            return self
        return FoldedCore(self.design, self.folding, family=self.family, bus_width=width, graph=self.graph)

    @property
    def folding_figures(self) -> dict[str, Any]:
        program = self.program
        return {
            "lanes": self.lanes,
            "passes": len(program.passes) - program.entry,
            "weight_bits": self.memory_bits["weights"],
            "utilisation": self.utilisation,
        }

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, loader: Loader | None) -> Datapath:
        multipliers = Multipliers(self.folding.multipliers, self.family)
        return Engine(circuit, self.program, multipliers, inputs, start, loader)


def memory_bits(design: IntegerNetlist) -> float:
    """The bits of weights, tables and activations that the netlist needs, however it is folded."""
    program = lower(design, LaneLimits(lanes=1, word_bits=1))
    return program.parameter_bits + program.table_bits + program.value_bits


FOLDED_COST = CostModel(
    size=memory_bits, unrolled=False, max_weight_bits=8, max_operand_bits=8, wider=((8, 15), (16, 15), (24, 24))
)
"""Bytes keep the lanes and the activation memory narrow, and up to 16 by 15 bits a product fits any DSP block."""
