"""The keywords of `build` and `explore` that are fields of `Budget`, `Ports` or `HardwareTarget`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from neurohw.errors import InputError
from neurohw.flow.digital.target import HardwareTarget
from neurohw.hdl.core import MAX_PORT_WIDTH
from neurohw.hdl.verilog import check_module_name
from neurohw.netlist import Netlist

_USUAL_BUS_WIDTH = 32


def field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def fields_among(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The options that are fields of the dataclass `kind`."""
    return {name: options[name] for name in field_names(kind) if name in options}


def refuse_unknown(call: str, options: Mapping[str, Any], kinds: Sequence[type]) -> None:
    """Raise `TypeError`, as Python does, for a keyword that is a field of none of `kinds`."""
    known = [name for kind in kinds for name in field_names(kind)]
    for name in options:
        if name not in known:
            advice = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, n=1))
            raise TypeError(f"{call}() got an unexpected keyword argument {name!r}.{advice}")


def with_bus_if_needed(hardware: HardwareTarget, netlist: Netlist) -> tuple[HardwareTarget, list[str]]:
    """The target with a bus, and a note of that, if the model's own input codes are too many for one port."""
    bits = sum(cell.format.width * netlist.size(cell.name) for cell in netlist.inputs if cell.format)
    if bits <= MAX_PORT_WIDTH or hardware.bus_width is not None:
        return hardware, []
    note = f"a sample's {bits:,} bits are too many for one port, so they come in beats; --bus-width sets their size"
    return replace(hardware, bus_width=_USUAL_BUS_WIDTH), [note]


def check_options(name: str, seed: int, *, has_targets: bool, has_data: bool) -> None:
    check_module_name(name)
    if seed < 0:
        raise InputError(f"the seed {seed} is negative. Use 0 or more.")
    if has_targets and not has_data:
        raise InputError("a target belongs to data, and there is none. Add --data, or leave the target out.")
