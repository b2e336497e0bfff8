"""A block of registers on a processor's bus, as a module of its own that instantiates the emitted core."""

from collections.abc import Iterator
from typing import Any

from amaranth.hdl import ClockDomain, ClockSignal, Elaboratable, Instance, Module, Signal

from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.family import Family
from neurohw.hdl.front_ends.processor_buses import find_processor_bus
from neurohw.hdl.front_ends.registers import COMMAND_MEANINGS, FLAG_MEANINGS, MEANINGS, WORD_BITS, RegisterBlock
from neurohw.hdl.layout import BusLayout
from neurohw.hdl.printer import convert
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder

_STREAM_INPUTS = {"rst": 1, "x": WORD_BITS, "x_valid": 1, "x_last": 1, "y_ready": 1}
_STREAM_OUTPUTS = {"x_ready": 1, "y": WORD_BITS, "y_valid": 1, "y_last": 1}
_LOADING_INPUTS = {"w": 8, "w_valid": 1, "w_restart": 1}
_LOADING_OUTPUTS = {"w_loaded": 1}


class Peripheral(Elaboratable):
    """The registers of the module `core_name`, which is on a 32-bit bus, as a slave on `bus` with an output `irq`."""

    _MustUse__silence = True

    def __init__(self, bus: str, core_name: str, *, identity: int, layout: BusLayout, is_reloadable: bool) -> None:
        self.bus = find_processor_bus(bus)()
        self.irq = Signal(name="irq")
        self.name = f"{core_name}_peripheral"
        self._core_name = core_name
        self._identity = identity
        self._layout = layout
        self._inputs = _core_ports(_STREAM_INPUTS | (_LOADING_INPUTS if is_reloadable else {}))
        self._outputs = _core_ports(_STREAM_OUTPUTS | (_LOADING_OUTPUTS if is_reloadable else {}))

    def verilog(self, *, for_chip: bool = False) -> str:
        ports = self.bus.ports | {"irq": self.irq}
        return convert(self, self.name, ports, comment="\n".join(self._header()), for_chip=for_chip)

    def resources(self, family: Family) -> Resources:
        """Without the core's."""
        circuit = RtlBuilder(None)
        self._build(circuit)
        return priced(*count_parts(circuit, family), family)

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        domain = ClockDomain("sync")
        module.domains.sync = domain
        module.d.comb += domain.clk.eq(self.bus.clock)
        module.d.comb += domain.rst.eq(self.bus.reset)
        self._build(RtlBuilder(module))
        module.submodules.core = Instance(
            self._core_name,
            ("i", "clk", ClockSignal()),
            *(("i", name, signal) for name, signal in self._inputs.items()),
            *(("o", name, signal) for name, signal in self._outputs.items()),
        )
        return module

    def _build(self, circuit: RtlBuilder) -> None:
        with circuit.scope("bus", f"The {self.bus.title} handshakes. {self.bus.description}"):
            access = self.bus.build(circuit)
        core = self._inputs | self._outputs
        registers = RegisterBlock(circuit, access, core, identity=self._identity, layout=self._layout)
        circuit.connect(self.bus.read_data, registers.answer)
        circuit.connect(self.irq, registers.interrupt)

    def _header(self) -> Iterator[str]:
        core = self._core_name
        yield f"Module {self.name}, written by neurohw: the core {core} behind registers on {self.bus.title}."
        yield f"It needs {core}.v, and {core}.h is its driver."
        yield ""
        yield self.bus.description
        yield "The reset is synchronous. irq is high while STATUS and INTERRUPT_ENABLE have a bit in common."
        yield f"Registers have {WORD_BITS} bits, and are written whole. IDENTITY is 0x{self._identity:08x}."
        yield ""
        yield from (f"byte 0x{each.offset:02x}  {each.name:17}{meaning}" for each, meaning in MEANINGS.items())
        for register, meanings in (("STATUS", FLAG_MEANINGS), ("CONTROL", COMMAND_MEANINGS)):
            yield ""
            for bit, (flag, meaning) in enumerate(meanings.items()):
                yield f"{register} bit {bit}  {flag.name:12}{meaning}"


def _core_ports(widths: dict[str, int]) -> dict[str, Signal]:
    return {name: Signal(width, name=f"core_{name}") for name, width in widths.items()}
