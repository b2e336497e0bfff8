"""A core as one self-contained Verilog-2005 file."""

import gc
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from neurohw import progress
from neurohw.errors import InputError
from neurohw.hdl.core import Core
from neurohw.hdl.family import Family
from neurohw.hdl.layout import ArrayLayout
from neurohw.hdl.printer import convert
from neurohw.hdl.printer.names import KEYWORDS
from neurohw.integer.design import Port
from neurohw.netlist.number_format import code_range

MAX_NAME_LENGTH = 100

_PORT_NAMES = "clk", "rst", "x", "x_valid", "x_ready", "y", "y_valid", "y_ready", "x_last", "y_last", "x_user", "y_user"
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com[1-9]|lpt[1-9]", re.IGNORECASE)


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


def emit_verilog(core: Core, name: str = "top") -> str:
    """The text of the module `name`, under a header that documents its ports. Equal cores give equal bytes.

    A core for a chip has no initial values.
    """
    check_core_name(name, core.family)
    with progress.task("Writing Verilog"), _no_garbage_collection():
        comment = "\n".join(_header(core, name))
        return convert(core, name, core.verilog_ports(), comment=comment, for_chip=core.family.is_chip)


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


def _quoted(text: object) -> str:
    """A user's name or label on one line."""
    return json.dumps(text)


def _header(core: Core, name: str) -> Iterator[str]:
    design = core.design
    yield f"Module {name}, written by neurohw" + (
        f" from {_quoted(design.netlist.name)}." if design.netlist.name else "."
    )
    yield ""
    yield from ["Combinational: y follows x."] if core.is_combinational else _describe_streams(core)
    yield ""
    if core.is_reloadable:
        image = f"the {len(core.image):,} bytes of {name}_weights.bin"
        yield f"Its parameters are loaded. After a cycle of w_restart, give {image}"
        yield "on w, one in each cycle in which w_valid is high. Until w_loaded says that they are whole and right,"
        yield f"the core is held in reset. rst keeps them. The identity of its structure is {core.identity:08x}."
        yield ""
    yield "A code stands for scale * code + offset. Signed codes are in two's complement."
    for word, ports in (("x", design.inputs), ("y", design.outputs)):
        yield ""
        array = core.bus and getattr(core.bus, word)
        yield from _describe_array(word, ports, array) if array else _describe_word(ports, word)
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
    elif bus.is_video:
        yield "x, x_valid, x_ready  the input: a pixel is taken when x_valid and x_ready are both high"
        yield "x_ready              is low throughout a reset"
        yield "y, y_valid, y_ready  the output: a pixel is held until y_valid and y_ready are both high"
        yield "x_user, y_user       high on the first pixel of a frame"
        yield "x_last, y_last       high on the last pixel of a line"
        yield ""
        yield "A beat is one pixel, with its first channel in the lowest bits. A code beyond its range is saturated."
        yield f"A frame is {bus.describe(bus.x, len(core.design.inputs))}."
        yield f"A result is {bus.describe(bus.y, len(core.design.outputs))}."
        yield "A frame whose marks are wrong is given up, and its result is cut short. The next x_user starts anew."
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
    if bus is not None:
        yield f"The latency counts from a sample's {'first' if bus.is_streamed else 'last'} beat to its result's first."
    yield ""
    yield f"Clock cycles from a sample to its result (latency): {bound}{core.latency}"
    yield f"Clock cycles from a sample to the next (interval): {bound}{core.interval}"


def _describe_port(place: str, name: str, codes: str, port: Port) -> str:
    meaning = f"{codes:9}scale {port.scale!r}, offset {port.offset!r}" if port.width else "not used"
    return f"{place:12} {name:16} {meaning}"


def _describe_word(ports: Sequence[Port], word: str) -> Iterator[str]:
    for port in ports:
        bits = f"{word}[{port.lsb + port.width - 1}:{port.lsb}]" if port.width else "no bits"
        yield _describe_port(bits, _quoted(port.name), "signed" if port.signed else "unsigned", port)


def _describe_array(word: str, ports: Sequence[Port], array: ArrayLayout) -> Iterator[str]:
    """A map whose pixels are all alike has a line for each channel."""
    name = "sample" if word == "x" else "result"
    if pixel := array.pixel_ports(ports):
        places = [(f"{name}[][][{channel}]", "", port) for channel, port in enumerate(pixel)]
    else:
        order = array.lsbs(len(ports)).argsort().tolist()
        places = [(f"{name}[{place}]", _quoted(ports[index].name), ports[index]) for place, index in enumerate(order)]
    for place, label, port in places:
        low, high = code_range(port.width, port.signed)
        yield _describe_port(place, label, f"{low} to {high}, ", port)
