"""The slave's side of each bus on which a processor can reach the registers."""

from abc import ABC, abstractmethod
from typing import ClassVar

from amaranth.hdl import Signal, Value

from neurohw.errors import InputError
from neurohw.hdl.front_ends.registers import REGISTER_BITS, WORD_BITS, WORD_BYTES, Access
from neurohw.hdl.rtl_builder import RtlBuilder

_BYTE_BITS = (WORD_BYTES - 1).bit_length()
_OKAY = 0


class ProcessorBus(ABC):
    """Every access ends in a fixed time and with no bus error, so no mistake in a program can hang or trap."""

    name: ClassVar[str]
    """As `--peripheral` takes it."""
    title: ClassVar[str]
    description: ClassVar[str]
    widths: ClassVar[dict[str, int]]
    """Of its ports, under the names from which tools infer the interface."""

    def __init__(self) -> None:
        self.ports = {name: Signal(width, name=name) for name, width in self.widths.items()}

    @property
    @abstractmethod
    def clock(self) -> Value: ...

    @property
    @abstractmethod
    def reset(self) -> Value:
        """Active high."""

    @property
    @abstractmethod
    def read_data(self) -> Signal: ...

    @abstractmethod
    def build(self, circuit: RtlBuilder) -> Access: ...


class AxiLite(ProcessorBus):
    name = "axi-lite"
    title = "AXI4-Lite"
    description = "Addresses count bytes. The response comes two cycles after the request, and is always OKAY."
    widths = {
        "aclk": 1,
        "aresetn": 1,
        "s_axi_awaddr": REGISTER_BITS + _BYTE_BITS,
        "s_axi_awvalid": 1,
        "s_axi_awready": 1,
        "s_axi_wdata": WORD_BITS,
        "s_axi_wstrb": WORD_BYTES,
        "s_axi_wvalid": 1,
        "s_axi_wready": 1,
        "s_axi_bresp": 2,
        "s_axi_bvalid": 1,
        "s_axi_bready": 1,
        "s_axi_araddr": REGISTER_BITS + _BYTE_BITS,
        "s_axi_arvalid": 1,
        "s_axi_arready": 1,
        "s_axi_rdata": WORD_BITS,
        "s_axi_rresp": 2,
        "s_axi_rvalid": 1,
        "s_axi_rready": 1,
    }

    @property
    def clock(self) -> Value:
        return self.ports["aclk"]

    @property
    def reset(self) -> Value:
        return ~self.ports["aresetn"]

    @property
    def read_data(self) -> Signal:
        return self.ports["s_axi_rdata"]

    def build(self, circuit: RtlBuilder) -> Access:
        port = {name.removeprefix("s_axi_"): signal for name, signal in self.ports.items()}
        circuit.note("The address and the data are taken together. AXI forbids a path from valid to ready.")
        writes = circuit.signal("writes", reset=0)
        circuit.drive(writes, port["awvalid"] & port["wvalid"] & ~writes & ~port["bvalid"])
        circuit.drive(port["bvalid"], writes | port["bvalid"] & ~port["bready"])
        circuit.connect(port["awready"], writes)
        circuit.connect(port["wready"], writes)
        circuit.connect(port["bresp"], _OKAY)

        reads = circuit.signal("reads", reset=0)
        circuit.drive(reads, port["arvalid"] & ~reads & ~port["rvalid"])
        circuit.drive(port["rvalid"], reads | port["rvalid"] & ~port["rready"])
        circuit.connect(port["arready"], reads)
        circuit.connect(port["rresp"], _OKAY)
        return Access(
            writes=writes,
            write_register=circuit.wire("write_register", port["awaddr"][_BYTE_BITS:]),
            data=port["wdata"],
            is_whole=circuit.wire("is_whole", port["wstrb"].all() & (port["awaddr"][:_BYTE_BITS] == 0)),
            reads=reads,
            read_register=circuit.wire("read_register", port["araddr"][_BYTE_BITS:]),
        )


class Wishbone(ProcessorBus):
    name = "wishbone"
    title = "Wishbone"
    description = (
        "B4 classic, not pipelined. Addresses count words. The acknowledgement comes a cycle after the strobe."
    )
    widths = {
        "wb_clk_i": 1,
        "wb_rst_i": 1,
        "wb_cyc_i": 1,
        "wb_stb_i": 1,
        "wb_we_i": 1,
        "wb_adr_i": REGISTER_BITS,
        "wb_sel_i": WORD_BYTES,
        "wb_dat_i": WORD_BITS,
        "wb_dat_o": WORD_BITS,
        "wb_ack_o": 1,
    }

    @property
    def clock(self) -> Value:
        return self.ports["wb_clk_i"]

    @property
    def reset(self) -> Value:
        return self.ports["wb_rst_i"]

    @property
    def read_data(self) -> Signal:
        return self.ports["wb_dat_o"]

    def build(self, circuit: RtlBuilder) -> Access:
        port = self.ports
        is_selected = circuit.wire("is_selected", port["wb_cyc_i"] & port["wb_stb_i"])
        is_answered = circuit.signal("is_answered", reset=0)
        begins = circuit.wire("begins", is_selected & ~is_answered)
        circuit.drive(is_answered, begins)
        circuit.note("A master that gives up must not be acknowledged.")
        circuit.connect(port["wb_ack_o"], is_answered & is_selected)
        return Access(
            writes=circuit.wire("writes", begins & port["wb_we_i"]),
            write_register=port["wb_adr_i"],
            data=port["wb_dat_i"],
            is_whole=circuit.wire("is_whole", port["wb_sel_i"].all()),
            reads=circuit.wire("reads", begins & ~port["wb_we_i"]),
            read_register=port["wb_adr_i"],
        )


PROCESSOR_BUSES: dict[str, type[ProcessorBus]] = {AxiLite.name: AxiLite, Wishbone.name: Wishbone}


def find_processor_bus(name: str) -> type[ProcessorBus]:
    if not isinstance(name, str) or name not in PROCESSOR_BUSES:
        raise InputError(f"there is no peripheral for the bus {name!r}. Use {' or '.join(PROCESSOR_BUSES)}.")
    return PROCESSOR_BUSES[name]
