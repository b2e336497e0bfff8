"""What all cores share that are another core behind some more logic at its ports."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Self

from amaranth.hdl import Module, Value
from amaranth.lib.wiring import In

from neurohw.hdl.core import IMAGE_PORTS, Core
from neurohw.hdl.costs import PartCost, scope_costs
from neurohw.hdl.datapath import Datapath
from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.family import Family
from neurohw.hdl.layout import BusLayout
from neurohw.hdl.loader import Loader
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder, Write
from neurohw.integer.design import IntegerNetlist


class WrappedCore(Core):
    """`core` as a submodule, and the logic of `_build` between its ports and these."""

    def __init__(self, core: Core, bus: BusLayout, *, latency: int, interval: int) -> None:
        self.core = core
        self.architecture = core.architecture
        self.is_reloadable = core.is_reloadable
        self.identity = core.identity
        super().__init__(
            core.design,
            core.family,
            latency=latency,
            interval=interval,
            variable_latency=core.variable_latency,
            bus=bus,
        )

    @abstractmethod
    def _build(self, circuit: RtlBuilder) -> None: ...

    @property
    def options(self) -> dict[str, Any]:
        return self.core.options

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        raise TypeError("restore the core itself, and put it on its bus again")

    def on_bus(self, width: int) -> Core:
        return self.core.on_bus(width)

    @cached_property
    def counted(self) -> RtlBuilder:
        return RtlBuilder.counting(self._build)

    @cached_property
    def resources(self) -> Resources:
        return self.core.resources + priced(*count_parts(self.counted, self.family), self.family)

    @property
    def part_costs(self) -> list[PartCost]:
        return [*self.core.part_costs, *scope_costs(self.counted, self.family)]

    @property
    def memory_bits(self) -> dict[str, int]:
        return self.core.memory_bits

    @property
    def image(self) -> bytes:
        return self.core.image

    @property
    def stage_delay(self) -> int:
        return self.core.stage_delay

    @property
    def folding_figures(self) -> dict[str, Any] | None:
        return self.core.folding_figures

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, loader: Loader | None) -> Datapath:
        return self.core.attach(circuit, inputs, start, loader)

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        module.submodules.core = self.core
        self._build(RtlBuilder(module))
        if self.is_reloadable:
            for name, port in IMAGE_PORTS.items():
                outer = getattr(self, name)
                inner = getattr(self.core, name)
                module.d.comb += inner.eq(outer) if port.flow == In else outer.eq(inner)
        return module
