"""A block memory as a module of its own, which a chip flow can replace by a macro."""

from typing import Any

from amaranth.hdl import Elaboratable, Module
from amaranth.lib.memory import Memory

from neurohw.hdl.scope import Commented


class ReplaceableMemory(Elaboratable):
    """On an FPGA it is just `memory`, which synthesis puts in block RAM."""

    _MustUse__silence = True

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def elaborate(self, platform: Any) -> Elaboratable:
        if not getattr(platform, "is_chip", False):
            return self.memory
        # A copy lies within the module, and the signals of the first one's ports become the module's.
        outer = self.memory
        outer._MustUse__used = True
        module = Module()
        module.submodules.words = inner = Memory(shape=outer.shape, depth=outer.depth, init=list(outer.init))
        (reading,) = outer.read_ports
        reader = inner.read_port()
        module.d.comb += [reader.addr.eq(reading.addr), reader.en.eq(reading.en), reading.data.eq(reader.data)]
        for writing in outer.write_ports:
            writer = inner.write_port()
            module.d.comb += [writer.addr.eq(writing.addr), writer.en.eq(writing.en), writer.data.eq(writing.data)]
        for role, ports in (("read", outer.read_ports), ("write", outer.write_ports)):
            for port in ports:
                port.addr.name = f"{role}_address"
                port.data.name = f"{role}_data"
                port.en.name = f"{role}_enable"
        return Commented(module, self._describe())

    def _describe(self) -> str:
        memory = self.memory
        size = f"{memory.depth:,} words of {len(memory.read_ports[0].data)} bits"
        lines = [
            f"A {'RAM' if memory.write_ports else 'ROM'} of {size}, which a macro with these ports can replace.",
            "read_data holds the word at read_address from the next rising edge of clk.",
        ]
        if memory.write_ports:
            lines.append("That edge also writes, if write_enable is high. A word that it writes may read as anything.")
        return "\n".join(lines)
