"""A core as one self-contained Verilog-2005 file."""

import gc
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, Fragment

from neurohw import progress
from neurohw.errors import InputError
from neurohw.hdl.core import Core
from neurohw.hdl.family import Family
from neurohw.integer.design import Port
from neurohw.netlist.number_format import code_range
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import run_yosys

MAX_NAME_LENGTH = 100

_KEYWORD_TEXT = """
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind
    bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config
    const constraint context continue cover covergroup coverpoint cross deassign default defparam design disable
    dist do edge else end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup
    endinterface endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask
    enum event eventually expect export extends extern final first_match for force foreach forever fork forkjoin
    function generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import
    incdir include initial inout input inside instance int integer interconnect interface intersect join join_any
    join_none large let liblist library local localparam logic longint macromodule matches medium modport module
    nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed
    parameter pmos posedge primitive priority program property protected pull0 pull1 pulldown pullup
    pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg
    reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime
    s_until s_until_with scalared sequence shortint shortreal showcancelled signed small soft solve specify
    specparam static string strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on
    table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior
    trireg type typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void
    wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
    bool wone wreal
"""
KEYWORDS = frozenset(_KEYWORD_TEXT.split())
"""The reserved words of SystemVerilog, which include Verilog's, and three more that Icarus reserves."""

_PORT_NAMES = "clk", "rst", "x", "x_valid", "x_ready", "y", "y_valid", "y_ready", "x_last", "y_last"
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com[1-9]|lpt[1-9]", re.IGNORECASE)
_WAIVED = "WIDTH", "UNUSED", "DECLFILENAME"
"""Yosys leaves widening to Verilog's own rules. Low sum bits, and signals that only name a neuron, are not read.
One file holds all the modules."""

_INTERNAL_ATTRIBUTES = "-remove generator -remove top -remove src -remove amaranth.hierarchy -remove amaranth.decoding"


def check_module_name(name: str) -> None:
    """Raise `InputError` unless every Verilog and SystemVerilog tool takes `name` for a module."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"the module name {name!r} is not a Verilog identifier. Use up to {MAX_NAME_LENGTH} letters, digits "
            "and underscores, with no digit first."
        )
    if name in KEYWORDS:
        raise InputError(f"the module name {name!r} is a Verilog keyword. Choose another, such as '{name}_core'.")
    if name in _PORT_NAMES:
        raise InputError(f"the module name {name!r} is also the name of a port. Choose another, such as '{name}_core'.")


def check_core_name(name: str, family: Family) -> None:
    """Raise `InputError` unless a core for `family`, and its files on any system, can be called `name`."""
    check_module_name(name)
    remedy = f"Choose another, such as '{name}_core'."
    if _WINDOWS_DEVICES.fullmatch(name):
        raise InputError(f"the module name {name!r} would give the file {name}.v, which Windows cannot hold. {remedy}")
    if re.fullmatch(family.cell_names, name):
        raise InputError(f"the module name {name!r} is that of a cell in the {family.title} library. {remedy}")


class _OneFile:
    """Stands for Amaranth's platform, and collects the modules that a family's primitives add."""

    def __init__(self, module_prefix: str) -> None:
        self.module_prefix = module_prefix
        self.files: dict[str, str] = {}

    def add_file(self, name: str, text: str) -> None:
        self.files[name] = text


def emit_verilog(core: Core, name: str = "top") -> str:
    """The text of the module `name`, under a header that documents its ports. Equal cores give equal bytes."""
    check_core_name(name, core.family)
    header = "".join(f"// {line}".rstrip() + "\n" for line in _header(core, name))
    with progress.task("Writing Verilog"):
        return f"{header}\n{_with_lint_waivers(_convert(core, name))}"


def _convert(core: Core, name: str) -> str:
    """The Verilog module of the core, and those that it instantiates."""
    platform = _OneFile(name)
    with work_folder({"core.il": _to_rtlil(core, name, platform)}) as folder:
        # Amaranth's own conversion would prefer a system Yosys, whose version changes the text.
        commands = [
            "read_rtlil core.il",
            # Multiplexers in place of `always @*` blocks, which some simulators do not run at time zero.
            "proc -norom -noopt",
            "memory_collect",
            f"attrmap {_INTERNAL_ATTRIBUTES}",
            f"attrmap -modattr {_INTERNAL_ATTRIBUTES}",
            "write_verilog core.v",
        ]
        run_yosys(commands, folder)
        modules = (folder / "core.v").read_text(encoding="utf-8")
    # Yosys's banner holds a path, and it lists the ports in no useful order.
    modules = modules.partition("*/")[2].lstrip()
    clocking = [] if core.is_combinational else ["clk", "rst"]
    ports = ", ".join([*clocking, *core.verilog_ports()])
    modules = re.sub(rf"(?m)^module {name}\([^)]*\)", f"module {name}({ports})", modules)
    return "\n".join([modules, *(text for _, text in sorted(platform.files.items()))])


def _with_lint_waivers(modules: str) -> str:
    waive = "".join(f"/* verilator lint_off {kind} */\n" for kind in _WAIVED)
    restore = "".join(f"/* verilator lint_on {kind} */\n" for kind in _WAIVED)
    return f"{waive}{modules}{restore}"


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Amaranth makes millions of objects that all stay alive, so looking for cycles only wastes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_garbage_collection()
def _to_rtlil(core: Core, name: str, platform: _OneFile) -> str:
    ports = [(port, signal, None) for port, signal in core.verilog_ports().items()]
    fragment = Fragment.get(core, platform)
    if not core.is_combinational:
        domain = ClockDomain("sync")
        fragment.add_domains(domain)
        ports = [("clk", domain.clk, None), ("rst", domain.rst, None), *ports]
    return rtlil.convert_fragment(fragment, ports, name, emit_src=False)[0]


def _quoted(text: object) -> str:
    """One line of ASCII. The quotes also keep a tool from reading a comment as a directive."""
    return json.dumps(text).replace("`", r"\u0060").replace("/*", r"/\u002a").replace("*/", r"\u002a/")


def _header(core: Core, name: str) -> Iterator[str]:
    design = core.design
    yield f"Module {name}, written by neurohw" + (
        f" from {_quoted(design.netlist.name)}." if design.netlist.name else "."
    )
    yield ""
    yield from ["Combinational: y follows x."] if core.is_combinational else _describe_streams(core)
    yield ""
    yield "A code stands for scale * code + offset. Signed codes are in two's complement."
    for word, ports in (("x", design.inputs), ("y", design.outputs)):
        yield ""
        yield from _describe_word(word, ports, as_array=core.bus is not None)
    if design.gives_class and design.classes:
        yield ""
        yield from (f"y = {index} means class {_quoted(label)}" for index, label in enumerate(design.classes))


def _describe_streams(core: Core) -> Iterator[str]:
    bound = "at most " if core.variable_latency else ""
    yield "clk                  the clock; everything happens on its rising edge"
    yield "rst                  synchronous, active high; drops samples in flight and restores the initial state"
    bus = core.bus
    if bus is None:
        yield "x, x_valid, x_ready  the input: a sample is taken when x_valid and x_ready are both high"
        yield "y, y_valid, y_ready  the output: a result is held until y_valid and y_ready are both high"
    else:
        yield "x, x_valid, x_ready  the input: a beat is taken when x_valid and x_ready are both high"
        yield "x_ready              is low throughout a reset"
        x_last = "ends a packet" if bus.packets else "may be tied low"
        yield f"x_last               {x_last}; on any beat but a sample's last, it drops that part of a sample"
        yield "y, y_valid, y_ready  the output: a beat is held until y_valid and y_ready are both high"
        marked = "the result of each sample that x_last ended" if bus.packets else "each result"
        yield f"y_last               high on the last beat of {marked}"
        yield ""
        yield f"Beats have {bus.width} bits, and carry a little-endian array of codes, padded to whole beats."
        yield f"A sample is {bus.describe(bus.x, len(core.design.inputs))}. A code beyond its range is saturated."
        yield f"A result is {bus.describe(bus.y, len(core.design.outputs))}."
        yield "The latency counts from a sample's last beat to its result's first."
    yield ""
    yield f"Clock cycles from a sample to its result (latency): {bound}{core.latency}"
    yield f"Clock cycles from a sample to the next (interval): {bound}{core.interval}"


def _describe_word(word: str, ports: Sequence[Port], *, as_array: bool) -> Iterator[str]:
    for index, port in enumerate(ports):
        bits = f"{word}[{port.lsb + port.width - 1}:{port.lsb}]" if port.width else "no bits"
        sign = "signed" if port.signed else "unsigned"
        if as_array:
            low, high = code_range(port.width, port.signed)
            bits = f"{'sample' if word == 'x' else 'result'}[{index}]"
            sign = f"{low} to {high}, "
        meaning = f"{sign:9}scale {port.scale!r}, offset {port.offset!r}" if port.width else "not used"
        yield f"{bits:12} {_quoted(port.name):16} {meaning}"
