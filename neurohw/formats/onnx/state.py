"""State that a model takes as an input and gives as an output, and state that a scan cell keeps for nobody."""

from collections.abc import Collection, Mapping
from math import prod

import numpy as np
import onnx
from onnx import numpy_helper

from neurohw.errors import InputError
from neurohw.formats.model import State
from neurohw.formats.onnx.assemble import Assembly
from neurohw.formats.onnx.axes import LAYERS, Axes, data_inputs, lengths_of
from neurohw.formats.onnx.load import NUMBER_TYPES, Port
from neurohw.formats.onnx.subgraphs import needed_nodes
from neurohw.netlist import Cell, Delay, Input, Join, Netlist, Scan, Select
from neurohw.netlist.values import Array


def state_pairs(state: State | None, graph: onnx.GraphProto) -> dict[str, str]:
    if isinstance(state, Mapping):
        pairs = list(state.items())
    else:
        pairs = [text.partition("=")[::2] for text in ([state] if isinstance(state, str) else state or ())]
    inputs, outputs = [value.name for value in data_inputs(graph)], [value.name for value in graph.output]
    for held, following in pairs:
        if held not in inputs or following not in outputs:
            raise InputError(
                f"cannot feed {held!r} from {following!r}. Write --state INPUT=OUTPUT, with one of the inputs "
                f"{', '.join(map(repr, inputs))} and one of the outputs {', '.join(map(repr, outputs))}."
            )
    if len(dict(pairs)) < len(pairs) or len(pairs) == len(inputs):
        raise InputError("--state must name each input at most once, and leave one for the data. Leave one out.")
    return dict(pairs)


def closed(assembly: Assembly, ports: list[Port], pairs: Mapping[str, str]) -> Netlist:
    """The netlist with a register, which starts at zero, from each paired output to its input."""
    netlist, registers = assembly.netlist, dict[str, Cell]()
    for port, cell in zip(ports, netlist.inputs, strict=True):
        if port.name in pairs:
            size, net = netlist.size(cell.name), assembly.places.get(pairs[port.name], (None,))[0]
            if net is None or netlist.size(net) != size:
                raise InputError(
                    f"the output {pairs[port.name]!r} does not fit the {size} values of {port.name!r}. "
                    "Pair the input with its own next value."
                )
            registers[cell.name] = Delay(name=cell.name, inputs=[net], initial=np.zeros(size))
    if not registers:
        return netlist
    # A model that gives nothing but its state keeps it as its output too.
    fed = {register.inputs[0] for register in registers.values()}
    outputs = [net for net in netlist.outputs if net not in fed] or netlist.outputs[:1]
    names = {net: f"state{place}" for place, net in enumerate(registers, 1)}
    if len(left := [cell.name for cell in netlist.inputs if cell.name not in registers]) == 1:
        names[left[0]] = "x"
    cells = [registers.get(cell.name, cell) for cell in netlist.cells]
    return netlist.replace(
        cells=[c.replace(name=names.get(c.name, c.name), inputs=[names.get(x, x) for x in c.inputs]) for c in cells],
        outputs=[names.get(net, net) for net in outputs],
    )


def carried_state(graph: onnx.GraphProto, time: Axes, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, str]:
    """In a stream, pair each input that has no time axis with the next output of its shape that has none and reads it.

    `shapes` holds the outputs that have no time axis.
    """
    pairs: dict[str, str] = {}
    for value in data_inputs(graph):
        shape = tuple(length or 1 for length in lengths_of(value))
        for output in () if value.name in time else shapes:
            is_free = output not in pairs.values() and value.name not in pairs
            if is_free and prod(shapes[output]) == prod(shape) and value.name in needed_nodes(graph.node, [output])[1]:
                pairs[value.name] = output
    return pairs


def final_states(graph: onnx.GraphProto) -> set[str]:
    """The outputs that only repeat the final states of recurrent layers."""
    states = {name for node in graph.node if node.op_type in LAYERS for name in node.output[1:]}
    for node in graph.node:
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        if node.op_type in ("Concat", "Identity", "Reshape", "Squeeze", "Transpose") and states.issuperset(moved):
            states.update(node.output)
    return states & {value.name for value in graph.output}


def from_rest(model: onnx.ModelProto, inputs: Collection[str], outputs: Collection[str]) -> onnx.ModelProto:
    """The model on a whole signal: these inputs are zeros, and these outputs are gone."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    for value in data_inputs(graph):
        if value.name in inputs:
            zeros = np.zeros(
                [length or 1 for length in lengths_of(value)], NUMBER_TYPES[value.type.tensor_type.elem_type]
            )
            graph.initializer.append(numpy_helper.from_array(zeros, value.name))
            graph.input.remove(value)
    for value in [value for value in graph.output if value.name in outputs]:
        graph.output.remove(value)
    return result


def without_unread_steps(netlist: Netlist) -> Netlist:
    """The netlist in which a scan cell collects nothing if only its final state is read."""
    scans = [cell for cell in netlist.cells if isinstance(cell, Scan) and cell.collected_size]
    if not scans:
        return netlist
    roots = [cell for cell in netlist.order if not isinstance(cell, Select | Join)]
    starts = np.cumsum([0, *(netlist.size(cell.name) for cell in roots)])
    units: dict[str, Array] = {cell.name: np.arange(*starts[k : k + 2]) for k, cell in enumerate(roots)}
    for cell in netlist.order:
        if cell.name not in units:
            units[cell.name] = cell.evaluate(*(units[net][None] for net in cell.inputs))[0]
    read = {*netlist.outputs, *filter(None, [netlist.scores]), *(net for cell in roots for net in cell.inputs)}
    used = np.concatenate([units[net] for net in read])
    cells, trimmed = dict(netlist.drivers), set()
    for cell in scans:
        if not np.isin(units[cell.name][cell.state_size :], used).any():
            cells[cell.name] = cell.replace(body=cell.body.replace(outputs=cell.body.outputs[:1]).pruned())
            units[cell.name] = units[cell.name][: cell.state_size]
            trimmed.add(cell.name)
    # Wiring that passed the whole of such a cell along now selects straight from the cells behind it.
    for net in sorted(read - {cell.name for cell in roots}):
        if _wired_to(netlist, net) & trimmed:
            sources = [roots[k].name for k in np.unique(np.searchsorted(starts, units[net], side="right") - 1)]
            indices = np.searchsorted(np.concatenate([units[each] for each in sources]), units[net])
            if len(sources) > 1:
                cells[f"{net}_parts"] = Join(name=f"{net}_parts", inputs=sources)
                sources = [f"{net}_parts"]
            cells[net] = Select(name=net, inputs=sources, indices=indices.reshape(netlist.shapes[net]))
    live, pending = set[str](), list(read)
    while pending:
        if (net := pending.pop()) not in live:
            live.add(net)
            pending += cells[net].inputs
    return netlist.replace(cells=[cell for cell in cells.values() if cell.name in live or isinstance(cell, Input)])


def _wired_to(netlist: Netlist, net: str) -> set[str]:
    cell = netlist.drivers[net]
    return set().union(*(_wired_to(netlist, x) for x in cell.inputs)) if isinstance(cell, Select | Join) else {net}
