"""Why a model does not fit the formats of a core that exists, and which option would have left room."""

import numpy as np

from neurohw.fixed.goal import Goal
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.meanings import with_meanings
from neurohw.fixed.reloadable.extents import Extents
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.netlist import Netlist
from neurohw.netlist.layers import layer_names
from neurohw.netlist.values import Array, per_unit
from neurohw.sim.golden import Simulator

_MOST_SAMPLES = 512


def beyond_the_ports(core: IntegerNetlist, goal: Goal, extents: Extents, runs: Array) -> str | None:
    """What to tell the user if the data, or the model's outputs, go beyond what the core's ports carry."""
    rows = runs.reshape(-1, runs.shape[-1])
    is_clipped = core.clipped(rows).any(axis=0)
    if is_clipped.any():
        column = int(is_clipped.argmax())
        low, high = core.decode_inputs(np.stack(port_range(core.inputs)))[:, column]
        return (
            f"The input {core.inputs[column].name!r} runs from {rows[:, column].min():g} to {rows[:, column].max():g} "
            f"in the data, and its port from {low:g} to {high:g}. A core that is built with "
            f"--input-range {np.floor(rows.min()):g}:{np.ceil(rows.max()):g} has room for it."
        )
    netlist = extents.netlist
    if netlist.output_size != len(core.outputs) or core.gives_class:
        return None
    ends = np.hstack([extents.ends[net] for net in netlist.outputs])
    carried = core.decode(np.stack(port_range(core.outputs)))
    is_beyond = (ends[0] < carried[0]) | (ends[1] > carried[1])
    if not is_beyond.any():
        return None
    column = int(is_beyond.argmax())
    net = np.repeat(netlist.outputs, [netlist.size(each) for each in netlist.outputs])[column]
    layer = layer_names(goal.netlist).get(net, net)
    fraction = int(-np.floor(np.log2(min(port.scale for port in core.outputs))))
    width = fraction + int(np.ceil(np.log2(np.abs(ends).max()))) + 2
    return (
        f"The layer {layer!r} gives {ends[0, column]:.3g} to {ends[1, column]:.3g}, and the port "
        f"{core.outputs[column].name!r} carries {carried[0, column]:.3g} to {carried[1, column]:.3g}. "
        f"A core that is built with --output-format s{width}.{fraction} has room for it."
    )


def roughest_layer(lowered: Lowered, model: Netlist, prepared: Netlist, runs: Array) -> str:
    """The layer in which the error, as a share of the values' own spread, grows most."""
    design = with_meanings(lowered, model)
    steps = runs[: max(_MOST_SAMPLES // runs.shape[1], 1), :_MOST_SAMPLES].swapaxes(0, 1)
    held = {each.source: each for each in design.meanings if each.source in prepared.drivers}
    exact = Simulator(prepared, steps.shape[1]).advance(steps, list(held))
    codes = Simulator(design.netlist, steps.shape[1], dtype=np.int64).advance(
        design.encode(steps), [each.net for each in held.values()]
    )
    layers = layer_names(model)
    errors: dict[str, float] = {}
    for cell in prepared.order:
        if cell.name in held and cell.inputs:
            meaning = held[cell.name]
            size = prepared.size(cell.name)
            values = codes[meaning.net] * per_unit(meaning.scale, size) + per_unit(meaning.offset, size)
            spread = np.sqrt(exact[cell.name].var(axis=(0, 1)).mean()) or 1
            # A layer's last net counts, since a sum may saturate where its activation levels out.
            errors[layers[cell.name]] = float(np.sqrt(np.mean((values - exact[cell.name]) ** 2)) / spread)
    growth = dict(zip(errors, np.diff(list(errors.values()), prepend=0), strict=True))
    ports = {layers[cell.name] for cell in model.inputs}
    return max(growth, key=lambda layer: (layer not in ports, growth[layer]))
