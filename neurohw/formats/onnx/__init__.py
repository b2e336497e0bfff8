"""Reading ONNX models as their exporters write them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.input_shape import InputShape
from neurohw.formats.onnx import axes
from neurohw.formats.onnx.assemble import Assembly, assemble_netlist
from neurohw.formats.onnx.check import check_netlist
from neurohw.formats.onnx.input_shapes import with_input_shapes
from neurohw.formats.onnx.load import (
    GraphPort,
    data_inputs,
    fixed_batch,
    in_order,
    load_model,
    open_axes,
    opsets_of,
    ports_of,
)
from neurohw.formats.onnx.mixing import ShapeFinder, mixes_along
from neurohw.formats.onnx.operators.legacy import upgraded
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.state import (
    carried_state,
    closed,
    final_states,
    from_rest,
    one_step_notes,
    state_pairs,
)
from neurohw.formats.onnx.stream import Stream
from neurohw.formats.onnx.trace import trace_graph
from neurohw.formats.onnx.tracer import Tracer
from neurohw.formats.onnx.unread_steps import without_unread_steps
from neurohw.formats.state import State
from neurohw.netlist import Netlist
from neurohw.progress import task

__all__ = ["convert_onnx", "read_onnx"]


def read_onnx(path: PathLike, *, state: State | None = None, input_shape: InputShape | None = None) -> Netlist:
    """The netlist of an ONNX file, checked layer by layer against onnxruntime."""
    try:
        with task("Reading the model"):
            model = with_input_shapes(load_model(Path(path)), input_shape)
            return convert_onnx(model, name=Path(path).stem, state=state)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def convert_onnx(
    model: onnx.ModelProto, *, name: str = "", batched: bool | None = None, state: State | None = None
) -> Netlist:
    """The checked netlist of a model in memory. If it has an open time axis, the netlist is one step of a stream.

    `batched` says whether a first axis of fixed length counts samples. By default it does, unless the model turns
    out to mix values along it; then all of the input is one sample. `state` names inputs to feed from outputs.
    """
    model = axes.loosened(upgraded(in_order(model)))
    pairs = state_pairs(state, model.graph)
    # Probes may overflow or leave a function's domain; the check sets those rows aside.
    with np.errstate(all="ignore"):
        time = axes.find_time(model) if axes.may_have_time(model.graph) else {}
        if time:
            return _as_stream(model, time, name, pairs)
        has_later_batch = any(axis > 0 for value in data_inputs(model.graph) for axis in open_axes(value))
        return _as_samples(axes.with_lengths(model, {}, 1) if has_later_batch else model, name, batched, pairs)


def _trace(model: onnx.ModelProto, name: str, batch: int) -> tuple[dict[str, Any], Assembly]:
    tracer = Tracer(name)
    tensors = trace_graph(model.graph, ports_of(model.graph), opsets_of(model), batch, tracer)
    return tensors, assemble_netlist(tracer, tensors, [output.name for output in model.graph.output])


def _as_samples(model: onnx.ModelProto, name: str, batched: bool | None, pairs: dict[str, str]) -> Netlist:
    ports = ports_of(model.graph)
    batch = 1 if batched is False else fixed_batch(ports)
    try:
        tensors, assembly = _trace(model, name, batch)
        if batch > 1 and _mixes_samples(model, ports, tensors):
            raise InputError("mixes the samples of a batch. Export the model with a batch of one.")
        check_netlist(assembly, model.graph, ports, opsets_of(model), batch)
    except InputError:
        if batch == 1 or batched:
            raise
        return _as_samples(model, name, False, pairs)
    netlist = without_unread_steps(closed(assembly, ports, pairs).pruned())
    notes = one_step_notes(model.graph, tensors, pairs)
    return netlist.replace(notes=notes) if notes else netlist


def _mixes_samples(model: onnx.ModelProto, ports: list[GraphPort], tensors: dict[str, Any]) -> bool:
    """Whether the model works along its fixed first axis, given the `tensors` of one place on that axis."""
    one = {name: x.shape for name, x in tensors.items() if isinstance(x, Signal)}
    whole = ShapeFinder(model.graph, opsets_of(model)).shapes({port.name: port.shape for port in ports})
    return mixes_along(model.graph, one, whole)


def _as_stream(model: onnx.ModelProto, time: axes.Axes, name: str, pairs: dict[str, str]) -> Netlist:
    """One step of the model. It is traced at two lengths, which shows the time axis of every tensor."""
    length = axes.trial_length(model.graph)
    shorter = axes.with_lengths(model, time, length)
    longer = axes.with_lengths(model, time, length + axes.LENGTH_GRAIN)
    ports = ports_of(shorter.graph)
    is_time_first = 0 in time.values()
    batch = 1 if is_time_first else fixed_batch(ports)
    short, whole = _trace(shorter, name, batch)
    long, _ = _trace(longer, name, batch)

    outputs = [value.name for value in model.graph.output if isinstance(short[value.name], Signal)]
    timeless = {output: short[output].shape for output in outputs if short[output].shape == long[output].shape}
    pairs = pairs or carried_state(model.graph, time, timeless)
    states = {*pairs.values(), *(final_states(model.graph) & timeless.keys())}
    gives_more_than_state = len(states) < len(model.graph.output)
    if states and gives_more_than_state:
        # A stream never ends, and its state stays in the core.
        return _as_stream(from_rest(model, pairs, states), time, name, {})

    stream = Stream(model.graph, opsets_of(model), short, long)
    assembly = stream.trace(ports, name)
    check_netlist(whole, shorter.graph, ports, opsets_of(model), batch)
    stream.check(assembly, whole, ports)
    return without_unread_steps(assembly.netlist.pruned())
