"""The files that put a core into a larger design: its wrappers, its C header and its FuseSoC file."""

from pathlib import Path
from typing import Any

from neurohw.files import write_text
from neurohw.flow.digital.c_header import c_header
from neurohw.flow.digital.folder import Build
from neurohw.hdl.core import Core
from neurohw.hdl.front_ends.axi import emit_axi_wrapper
from neurohw.hdl.front_ends.peripheral import Peripheral
from neurohw.netlist.values import Array
from neurohw.report.digital.hardware import PeripheralFigures
from neurohw.templates import render
from neurohw.verify.contract import Contract
from neurohw.verify.peripheral import PeripheralCheck, check_peripheral


def write_integration(
    build: Build, core: Core, codes: Array | None, seed: int, *, axi: bool, gives_scores: bool
) -> dict[str, Any]:
    """Add the files to a folder that holds the core and its test bench. Returns their fields of the report."""
    name = build.interface.name
    sources = [build.verilog]
    fields = {}
    write_text(build.c_header, c_header(core.design, build.interface, codes, seed, gives_scores=gives_scores))
    if axi:
        sources.append(build.folder / f"{name}_axis.v")
        write_text(sources[-1], emit_axi_wrapper(core, name))
    if build.interface.peripheral is not None:
        sources.append(build.peripheral_verilog)
        fields["peripheral"] = _write_peripheral(build, core, codes, seed)
    write_text(build.folder / f"{name}.core", _fusesoc_core(build, sources))
    return fields


def _write_peripheral(build: Build, core: Core, codes: Array | None, seed: int) -> PeripheralFigures:
    described = build.interface.peripheral
    assert described is not None and core.bus is not None
    peripheral = Peripheral(
        described.bus,
        build.interface.name,
        identity=described.identity,
        layout=core.bus,
        is_reloadable=core.is_reloadable,
    )
    write_text(build.peripheral_verilog, peripheral.verilog(for_chip=core.family.is_chip))
    return PeripheralFigures(
        title=peripheral.bus.title,
        file=build.peripheral_verilog.name,
        identity=described.identity,
        size=peripheral.resources(core.family),
        check=check_built_peripheral(build, codes, seed),
    )


def check_built_peripheral(build: Build, codes: Array | None, seed: int) -> PeripheralCheck:
    """Check the folder's peripheral, with the folder's core inside it."""
    interface = build.interface
    assert interface.peripheral is not None
    module = build.module
    contract = Contract.of_core(build.design, interface.name, interface.latency, interface.interval, module["bus"])
    return check_peripheral(
        contract,
        [build.verilog, build.peripheral_verilog],
        bus=interface.peripheral.bus,
        identity=interface.peripheral.identity,
        variable_latency=interface.variable_latency,
        image=module.get("image", b""),
        codes=codes,
        seed=seed,
    )


def _fusesoc_core(build: Build, sources: list[Path]) -> str:
    """The last of the `sources` holds the module that a design would instantiate."""
    name = build.interface.name
    return render(
        "flow/digital/fusesoc.core.jinja",
        name=name,
        toplevel=sources[-1].stem,
        sources=[path.name for path in sources],
        software=[path.name for path in (build.c_header, build.weights) if path.exists()],
        vectors=sorted(path.name for path in build.folder.glob(f"{name}_*.hex")),
    )
