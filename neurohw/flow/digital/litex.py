"""A build's peripheral as a part of a LiteX design."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.flow.digital.folder import Build, open_build
from neurohw.hdl.front_ends.processor_buses import AxiLite
from neurohw.hdl.front_ends.registers import REGISTER_BITS, WORD_BITS
from neurohw.hdl.verilog import check_module_name
from neurohw.tools.run import require_package

_REGION_BYTES = 0x1000
"""A page, so that an operating system can map the registers alone."""


def add_to_litex(soc: Any, build: Build | PathLike, *, name: str | None = None, origin: int | None = None) -> Any:
    """Add a build's peripheral to a LiteX `soc`: its Verilog, an uncached region, and an interrupt if the CPU has any.

    Firmware finds them as `NAME_BASE` and `NAME_INTERRUPT` in LiteX's generated headers. `name` is the core's unless
    it is given, and LiteX picks the `origin` likewise. The core runs on the clock `sys`. Returns the new module.
    """
    build = open_build(build)
    peripheral = build.interface.peripheral
    if peripheral is None:
        raise InputError(f"{build.folder}: has no registers for a processor. Build it with --peripheral wishbone.")
    require_package("litex", 'pip install ".[litex]"')
    from litex.gen import LiteXModule
    from litex.soc.integration.soc import SoC, SoCRegion
    from migen import Instance, Signal

    if not isinstance(soc, SoC):
        raise InputError(f"a {type(soc).__name__} is no LiteX design. Give your SoCCore first, and then the build.")
    name = name or build.interface.name
    sources = [build.verilog.resolve(), build.peripheral_verilog.resolve()]
    _check_place(soc, name, sources[0])

    module = LiteXModule()
    module.bus, ports = _axi_lite() if peripheral.bus == AxiLite.name else _wishbone()
    # LiteX looks for an interrupt under this name. The registers do what its event manager would.
    module.ev = SimpleNamespace(irq=Signal(name=f"{name}_irq"))
    module.specials += Instance(build.peripheral_verilog.stem, o_irq=module.ev.irq, **ports)
    soc.bus.add_slave(name, module.bus, SoCRegion(origin=origin, size=_REGION_BYTES, cached=False))
    soc.add_module(name, module)
    if soc.irq.enabled:
        soc.irq.add(name, use_loc_if_exists=True)
    for source in sources:
        soc.platform.add_source(str(source))
    return module


def _check_place(soc: Any, name: str, verilog: Path) -> None:
    check_module_name(name)
    if soc.finalized:
        raise InputError("the LiteX design is finalised, so nothing can be added. Add the core before you build it.")
    if hasattr(soc, name) or name in soc.bus.regions:
        raise InputError(f"the LiteX design already has a part called {name!r}. Give this one another `name`.")
    earlier = [Path(path) for path, *_ in soc.platform.sources]
    if any(path.name == verilog.name and path != verilog for path in earlier):
        raise InputError(f"the LiteX design already has another {verilog.name}. Build this core with another --name.")


def _wishbone() -> tuple[Any, dict[str, Any]]:
    """A LiteX interface, and the keywords that connect an `Instance` to it."""
    from litex.soc.interconnect import wishbone
    from migen import ClockSignal, ResetSignal

    bus = wishbone.Interface(data_width=WORD_BITS, address_width=32, addressing="word")
    return bus, {
        "i_wb_clk_i": ClockSignal(),
        "i_wb_rst_i": ResetSignal(),
        "i_wb_cyc_i": bus.cyc,
        "i_wb_stb_i": bus.stb,
        "i_wb_we_i": bus.we,
        "i_wb_adr_i": bus.adr[:REGISTER_BITS],
        "i_wb_sel_i": bus.sel,
        "i_wb_dat_i": bus.dat_w,
        "o_wb_dat_o": bus.dat_r,
        "o_wb_ack_o": bus.ack,
    }


def _axi_lite() -> tuple[Any, dict[str, Any]]:
    from litex.soc.interconnect import axi
    from migen import ClockSignal, ResetSignal

    bus = axi.AXILiteInterface(data_width=WORD_BITS, address_width=32)
    address_bits = AxiLite.widths["s_axi_awaddr"]
    ports = {
        "i_aclk": ClockSignal(),
        "i_aresetn": ~ResetSignal(),
        "i_s_axi_awaddr": bus.aw.addr[:address_bits],
        "i_s_axi_wdata": bus.w.data,
        "i_s_axi_wstrb": bus.w.strb,
        "o_s_axi_bresp": bus.b.resp,
        "i_s_axi_araddr": bus.ar.addr[:address_bits],
        "o_s_axi_rdata": bus.r.data,
        "o_s_axi_rresp": bus.r.resp,
    }
    for request in ("aw", "w", "ar"):
        ports[f"i_s_axi_{request}valid"] = getattr(bus, request).valid
        ports[f"o_s_axi_{request}ready"] = getattr(bus, request).ready
    for response in ("b", "r"):
        ports[f"o_s_axi_{response}valid"] = getattr(bus, response).valid
        ports[f"i_s_axi_{response}ready"] = getattr(bus, response).ready
    return bus, ports
