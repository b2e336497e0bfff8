"""Wiring a module's own ports to the packed words `x` and `y` of a design."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from neurohw.errors import InputError
from neurohw.fixed.integer import IntegerNetlist, Port
from neurohw.verify.circuit import FlatModule, Wire

HANDSHAKE = ("x_valid", "x_ready", "y_valid", "y_ready")
_CONTROLS = ("clk", "rst", *HANDSHAKE)


class Field(NamedTuple):
    """Where a module has one of the design's numbers."""

    port: str
    lsb: int
    width: int


class Wiring(NamedTuple):
    """`design` has its outputs widened to the module's. `connections` gives each port a Verilog expression."""

    design: IntegerNetlist
    connections: dict[str, str]
    wires: dict[str, int]
    y: str


def find_controls(circuit: FlatModule, renamed: Mapping[str, str]) -> dict[str, str]:
    """For each control port of a core that the module has, its name there; `!` marks an active-low reset."""
    controls = {name: name for name in _CONTROLS if name in circuit.inputs | circuit.outputs} | dict(renamed)
    for name, own in controls.items():
        if name not in _CONTROLS:
            raise InputError(f"{name!r} is not a control port of a core. Use {', '.join(_CONTROLS)}.")
        ports = circuit.outputs if name in ("x_ready", "y_valid") else circuit.inputs
        if len(ports.get(own.removeprefix("!") if name == "rst" else own, ())) != 1:
            raise InputError(f"{circuit.name} has no one-bit port {own!r} to be its {name}. Correct `controls`.")
    missing = [name for name in ("clk", *HANDSHAKE) if name not in controls]
    if missing and controls.keys() & set(HANDSHAKE):
        raise InputError(f"{circuit.name} has part of a handshake, but no {missing[0]}. Name it in `controls`.")
    return controls


def _fields(
    word: str,
    names: Sequence[str] | None,
    ports: Sequence[Port],
    nets: Mapping[str, int],
    own: Mapping[str, list[Wire]],
) -> list[Field]:
    """`names` has a port of the module for each number, for each net, or one for all."""
    side = "input" if word == "x" else "output"
    groupings = [
        ([port.name for port in ports], [1] * len(ports)),
        (list(nets), list(nets.values())),
        ([word], [len(ports)]),
    ]
    if names is None:
        only = list(own) if len(own) == 1 else None
        names = next((default for default, _ in groupings if set(default) <= own.keys()), only)
    names = [names] if isinstance(names, str) else names
    sizes = next((sizes for _, sizes in groupings if names is not None and len(sizes) == len(names)), None)
    if names is None or sizes is None or not set(names) <= own.keys():
        raise InputError(
            f"the netlist's {side}s, {', '.join(nets)}, do not match the module's: {', '.join(own)}. "
            f"List in `{side}s` one port for each net, one for each number, or one for all."
        )
    fields: list[Field] = []
    for name, size in zip(names, sizes, strict=True):
        widths, total = [port.width for port in ports[len(fields) : len(fields) + size]], len(own[name])
        if sum(widths) != total:
            if total % size:
                raise InputError(f"the {total} bits of {name} cannot hold {size} numbers of one width. Resize it.")
            widths = [total // size] * size
        fields += [Field(name, sum(widths[:index]), width) for index, width in enumerate(widths)]
    return fields


def _resized(signal: str, lsb: int, width: int, signed: bool, wanted: int) -> list[str]:
    """The parts of a concatenation, lowest first."""
    fill = f"{signal}[{lsb + width - 1}]" if signed and width else "1'b0"
    return [f"{signal}[{lsb + width - 1}:{lsb}]"] * (width > 0) + [f"{{{wanted - width}{{{fill}}}}}"] * (wanted > width)


def _joined(parts: list[str]) -> str:
    return "{" + ", ".join(reversed(parts)) + "}"


def connect(
    design: IntegerNetlist,
    circuit: FlatModule,
    inputs: Sequence[str] | None,
    outputs: Sequence[str] | None,
    controls: Mapping[str, str],
    tied: Mapping[str, int],
) -> Wiring:
    netlist = design.netlist
    connections = {own.removeprefix("!"): "!" * own.startswith("!") + name for name, own in controls.items()}
    for name, value in tied.items():
        if name not in circuit.inputs or not 0 <= value < 1 << len(circuit.inputs[name]):
            raise InputError(f"{circuit.name} has no input {name!r} that can hold {value}. Correct `tied`.")
        connections[name] = f"{len(circuit.inputs[name])}'d{int(value)}"
    free_inputs, free_outputs = (
        {name: wires for name, wires in ports.items() if name not in connections}
        for ports in (circuit.inputs, circuit.outputs)
    )
    parts: dict[str, list[str]] = {}
    nets = {cell.name: netlist.size(cell.name) for cell in netlist.inputs}
    for port, field in zip(design.inputs, _fields("x", inputs, design.inputs, nets, free_inputs), strict=True):
        if field.width < port.width:
            raise InputError(
                f"{field.port} has {field.width} bits for {port.name}, which needs {port.width}. Widen it."
            )
        parts.setdefault(field.port, []).extend(_resized("x", port.lsb, port.width, port.signed, field.width))
    if loose := [name for name in free_inputs if name not in parts]:
        raise InputError(f"nothing drives the input {loose[0]} of {circuit.name}. Name it in `controls` or `tied`.")
    connections |= {name: _joined(each) for name, each in parts.items()}

    nets = {net: netlist.size(net) for net in netlist.outputs}
    widened: list[Port] = []
    y: list[str] = []
    wires: dict[str, int] = {}
    for port, field in zip(design.outputs, _fields("y", outputs, design.outputs, nets, free_outputs), strict=True):
        wire = connections.setdefault(field.port, f"result{len(wires)}")
        wires[wire] = len(circuit.outputs[field.port])
        lsb = widened[-1].lsb + widened[-1].width if widened else 0
        widened.append(port.replace(lsb=lsb, width=max(port.width, field.width)))
        y += _resized(wire, field.lsb, field.width, port.signed, widened[-1].width)
    return Wiring(design.replace(outputs=widened), connections, wires, _joined(y))
