"""A netlist of standard cells: its loads, the buffers that those need, and its Verilog."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from neurohw.hdl.chip.cells import StandardCell
from neurohw.hdl.chip.library import Library

Net = int | str
"""A number, or a constant: "0", "1" or "x"."""

_CLOCK = "clk"
_LEAST_FAN_OUT = 4
_NAMES_PER_LINE = 14


@dataclass(eq=False)
class CellInstance:
    """`path` is the name that synthesis gave it, which for a flip-flop or a full adder tells its module."""

    cell: StandardCell
    pins: dict[str, Net]
    path: str = ""

    @property
    def driven(self) -> list[Net]:
        return [self.pins[pin] for pin in self.cell.outputs if pin in self.pins]


@dataclass(eq=False)
class CellNetlist:
    name: str
    library: Library
    inputs: dict[str, list[Net]]
    outputs: dict[str, list[Net]]
    port_order: list[str]
    instances: list[CellInstance]

    @classmethod
    def from_yosys(cls, name: str, module: dict[str, Any], library: Library) -> Self:
        """From a module in Yosys's JSON format."""
        ports = module["ports"]
        inputs = {port: each["bits"] for port, each in ports.items() if each["direction"] == "input"}
        outputs = {port: each["bits"] for port, each in ports.items() if each["direction"] == "output"}
        instances = []
        for path, cell in module["cells"].items():
            pins = {pin: bits[0] for pin, bits in cell["connections"].items() if bits}
            instances.append(CellInstance(library.cells[cell["type"]], pins, path))
        return cls(name, library, inputs, outputs, list(ports), instances)

    @property
    def area(self) -> float:
        return sum(each.cell.area for each in self.instances)

    @property
    def flip_flops(self) -> list[CellInstance]:
        return [each for each in self.instances if each.cell.clock]

    def readers(self) -> dict[Net, list[tuple[CellInstance, str]]]:
        """The pins on each net, but for those on the clock and on constants."""
        clock = self.inputs.get(_CLOCK, [])
        found: dict[Net, list[tuple[CellInstance, str]]] = defaultdict(list)
        for instance in self.instances:
            for pin in instance.cell.inputs:
                net = instance.pins.get(pin, "x")
                if isinstance(net, int) and net not in clock:
                    found[net].append((instance, pin))
        return found

    @staticmethod
    def load(readers: list[tuple[CellInstance, str]]) -> float:
        return sum(instance.cell.inputs[pin] for instance, pin in readers)

    def add_buffers(self, longest_delay: float) -> None:
        """Put a tree of buffers on each net whose load delays it by more than that."""
        buffer = self.library.buffer
        (buffer_input,) = buffer.inputs
        (buffer_output,) = buffer.outputs
        resistances = {net: each.cell.resistance for each in self.instances for net in each.driven}
        nets = [*resistances, *(net for bits in self.inputs.values() for net in bits)]
        fresh = count(1 + max((net for net in nets if isinstance(net, int)), default=0))
        for net, readers in self.readers().items():
            resistance = resistances.get(net, buffer.resistance)
            while len(readers) > _LEAST_FAN_OUT and resistance * self.load(readers) > longest_delay:
                groups = int(buffer.resistance * self.load(readers) / longest_delay) + 1
                size = max(-(-len(readers) // groups), _LEAST_FAN_OUT)
                buffers = []
                for start in range(0, len(readers), size):
                    branch = next(fresh)
                    for instance, pin in readers[start : start + size]:
                        instance.pins[pin] = branch
                    buffers.append(CellInstance(buffer, {buffer_input: net, buffer_output: branch}))
                self.instances += buffers
                readers = [(each, buffer_input) for each in buffers]

    def net_names(self) -> dict[Net, str]:
        names: dict[Net, str] = {"0": "1'b0", "1": "1'b1", "x": "1'b0", "z": "1'b0"}
        for port, bits in self.inputs.items():
            names |= {net: f"{port}[{place}]" if len(bits) > 1 else port for place, net in enumerate(bits)}
        driven = (net for instance in self.instances for net in instance.driven)
        return names | {net: f"n{number}" for number, net in enumerate(driven)}

    def verilog(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        names = defaultdict(lambda: "1'b0", self.net_names())
        yield f"// Module {self.name} in the cells of its library, written by neurohw. The clock has no tree yet."
        yield f"module {self.name} ({', '.join(self.port_order)});"
        for direction, ports in (("input", self.inputs), ("output", self.outputs)):
            for port, bits in ports.items():
                yield f"  {direction} {f'[{len(bits) - 1}:0] ' if len(bits) > 1 else ''}{port};"
        wires = [names[net] for instance in self.instances for net in instance.driven]
        for start in range(0, len(wires), _NAMES_PER_LINE):
            yield f"  wire {', '.join(wires[start : start + _NAMES_PER_LINE])};"
        for number, instance in enumerate(self.instances):
            pins = ", ".join(f".{pin}({names[net]})" for pin, net in instance.pins.items())
            yield f"  {instance.cell.name} cell{number} ({pins});"
        for port, bits in self.outputs.items():
            for place, net in enumerate(bits):
                yield f"  assign {f'{port}[{place}]' if len(bits) > 1 else port} = {names[net]};"
        yield "endmodule"
