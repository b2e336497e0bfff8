"""A model with an open time axis as a stream: a netlist of one step, whose registers hold all that is earlier.

The model is traced at two fixed lengths, which shows the time axis of every tensor. Each node is then traced again
on tensors of one step. Only nodes that move values along time, and windows, need to know that there are others.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from neurohw.errors import InputError
from neurohw.formats.input_shape import NotAStreamError
from neurohw.formats.onnx.assemble import Assembly, assemble_netlist
from neurohw.formats.onnx.axes import LENGTH_GRAIN
from neurohw.formats.onnx.load import GraphPort
from neurohw.formats.onnx.mixing import LAYERS, WINDOWED
from neurohw.formats.onnx.names import layer_path
from neurohw.formats.onnx.node import Node
from neurohw.formats.onnx.operators.layers import window_of
from neurohw.formats.onnx.signal import Signal, concatenate
from neurohw.formats.onnx.steps import StepTracer
from neurohw.formats.onnx.subgraphs import needed_nodes, reads
from neurohw.formats.onnx.trace import add_input, convert_node, describe
from neurohw.formats.onnx.tracer import ZERO
from neurohw.netlist.values import Array
from neurohw.sim.golden import probe

_MOVES = frozenset({
    "Expand", "Flatten", "Gather", "Identity", "If", "Pad", "Reshape", "ReverseSequence", "Slice", "Split", "Squeeze",
    "Tile", "Transpose", "Unsqueeze",
})  # fmt: skip
_REMEDY = "so the model cannot stream. Fix the length of that axis with --input-shape."
_LOOKS_AT_ALL = f"looks at the whole of the open time axis, {_REMEDY}"
_IS_IRREGULAR = f"looks at the whole of the open time axis, or treats some of its steps unlike the rest, {_REMEDY}"


@dataclass(frozen=True)
class _Timed:
    """One step of a tensor. Its place `p` along the time `axis` comes by in the step `p + late`.

    The first `padding` places are not on the net, and hold `fill`. A tensor with no time axis holds for every step.
    """

    signal: Signal
    axis: int | None
    late: int = 0
    padding: int = 0
    fill: float = 0.0

    @property
    def first(self) -> int:
        """The first step in which the net holds part of the tensor."""
        return self.late + self.padding

    def at(self, late: int) -> Signal:
        """The tensor with that lateness, which must be `first` or more."""
        x = self.signal
        tracer = self.signal.tracer
        assert isinstance(tracer, StepTracer)
        if late == self.late:
            return x
        x = x.compact()
        return replace(x, net=tracer.delayed(x.net, late - self.late, self.fill, self.first if self.padding else 0))

    def shifted(self, places: int, fill: float = 0.0) -> "_Timed":
        """Without its first `places`; or, if they are negative, with so many of `fill` in front."""
        if places < 0 and self.padding and fill != self.fill:
            return _Timed(self.at(self.first), self.axis, self.first).shifted(places, fill)
        padding = max(self.padding - places, 0)
        return _Timed(self.signal, self.axis, self.late + places, padding, fill if places < 0 else self.fill)


class Stream:
    """`short` and `long` hold the tensors of the graph, traced at lengths that differ by `LENGTH_GRAIN`."""

    def __init__(
        self, graph: onnx.GraphProto, opsets: Mapping[str, int], short: Mapping[str, Any], long: Mapping[str, Any]
    ) -> None:
        self.opsets = opsets
        self.short = short
        self.long = long
        self.outputs = [value.name for value in graph.output]
        self.nodes, self.live = needed_nodes(graph.node, self.outputs)
        self.timed: dict[str, _Timed] = {}

    def trace(self, ports: list[GraphPort], name: str) -> Assembly:
        tracer = StepTracer(name)
        for port in ports:
            shape = self._one_step(port.name).shape
            net = add_input(tracer, port, [length for length in shape if length > 1])
            self.timed[port.name] = _Timed(Signal.of(net, shape), self._axis(port.name))
        for proto in self.nodes:
            if any(isinstance(self.long.get(output), Signal) for output in proto.output):
                try:
                    with tracer.within(layer_path(proto)):
                        converted = self._convert(proto, tracer)
                    self.timed |= {name: x for name, x in converted.items() if name in self.live}
                except _StreamError as error:
                    raise NotAStreamError(f"{describe(proto)}: {error}") from None
        results = {name: self.timed[name] for name in self.outputs if name in self.timed}
        late = max((x.first for x in results.values()), default=0)
        self.timed |= {name: _Timed(x.at(late), x.axis, late) for name, x in results.items()}
        tensors = {**self.long, **{name: None for name, x in self.long.items() if isinstance(x, Signal)}}
        assembly = assemble_netlist(tracer, tensors | {name: x.signal for name, x in self.timed.items()}, self.outputs)
        return replace(assembly, netlist=assembly.netlist.replace(late=late))

    def _axis(self, name: str) -> int | None:
        short = np.shape(_values(self.short[name]))
        long = np.shape(_values(self.long[name]))
        growth = np.subtract(long, short) if len(short) == len(long) else np.ones(2)
        if not growth.any():
            return None
        if np.count_nonzero(growth) > 1:
            raise _StreamError(_LOOKS_AT_ALL)
        if growth.sum() != LENGTH_GRAIN:
            raise _StreamError(f"does not give one step for each step of the open time axis, {_REMEDY}")
        return int(growth.argmax())

    def _one_step(self, name: str) -> Any:
        axis = self._axis(name)
        return self.long[name] if axis is None else _first_step(self.long[name], axis)

    def _convert(self, proto: onnx.NodeProto, tracer: StepTracer) -> dict[str, _Timed]:
        """One step of each of the node's outputs."""
        varying = {name: self.timed[name] for name in reads(proto) if name in self.timed}
        wanted = [name for name in proto.output if name in self.live and isinstance(self.long[name], Signal)]
        axes = {name: self._axis(name) for name in wanted}
        reads_time = any(each.axis is not None for each in varying.values())
        if reads_time and None in axes.values():
            raise _StreamError(_LOOKS_AT_ALL)

        source, x = next(iter(varying.items()))
        node = Node(proto, [self.long.get(name) for name in proto.input], self.opsets, 1)
        if x.axis is not None and len(varying) == 1:
            if node.op in _MOVES and (node.op == "If" or proto.input[0] == source):
                return dict(self._moved(node, source, wanted))
            if node.op == "Concat" and node.get("axis") % x.signal.ndim == x.axis:
                return {proto.output[0]: self._lengthened(node, x)}
            if node.op in WINDOWED and x.axis >= 2:
                return {proto.output[0]: self._windowed(node, x)}
            steps_along_time = node.op in LAYERS and x.axis == node.get("layout", 0)
            if steps_along_time and node.get("direction", "forward") != "forward":
                raise _StreamError(f"runs backwards from the end of the open time axis, {_REMEDY}")

        # Any other node treats each step alone, once its inputs are equally late.
        tracer.late = max(each.first for each in varying.values())
        scope = {
            name: varying[name].at(tracer.late) if name in varying else self._one_step(name) for name in reads(proto)
        }
        results = self._run(proto, scope)
        timed = {}
        for name, axis in axes.items():
            result = results[name]
            # Only a tensor that held for every step can have been spread over them.
            if axis is not None and result.shape[axis] > 1 and x.axis is None:
                result = _first_step(result, axis)
            if result.shape != self._one_step(name).shape:
                raise _StreamError(_IS_IRREGULAR)
            timed[name] = _Timed(result, axis, tracer.late)
        return timed

    def _run(self, proto: onnx.NodeProto, scope: dict[str, Any]) -> dict[str, Any]:
        """The node fitted the whole signal, so any misfit now comes from its having only one step."""
        try:
            return convert_node(proto, scope, self.opsets, 1)
        except InputError as error:
            if "stream" in str(error):
                raise
            raise _StreamError(_IS_IRREGULAR) from error

    def _moved(self, node: Node, source: str, wanted: list[str]) -> Iterator[tuple[str, _Timed]]:
        """Move indices that also count the places along time, and see how far they have gone."""
        x = self.timed[source]
        proto = node.proto
        fill = 0.0
        scope = {name: self.long[name] for name in reads(proto)}
        if node.op == "Pad":
            fill = float(node.constant(2, "value", 0).ravel()[0])
            proto = node.without("value").proto
            scope |= {name: np.zeros(()) for name in proto.input[2:3]}
        size = x.signal.indices.size
        length = scope[source].shape[x.axis]
        codes = np.arange(size).reshape(x.signal.shape) + size * _along(np.arange(length), x.axis, x.signal.ndim)
        results = self._run(proto, scope | {source: x.signal.view(codes)})
        for name in wanted:
            axis = self._axis(name)
            assert axis is not None
            found = np.moveaxis(results[name].indices, axis, 0)
            # The first step that is not all padding shows which units move where, and by how many steps.
            is_padding = (found == ZERO).reshape(len(found), -1).all(axis=1)
            place = int(np.argmin(is_padding))
            step = found[place : place + 1]
            shift = int(step.max()) // size - place
            # Every other step must do the same, as far as the signal goes.
            origins = _along(np.arange(len(found)) + shift, 0, found.ndim)
            expected = np.where((step == ZERO) | (origins < 0), ZERO, step % size + size * origins)
            if ((found != expected) & (origins < length)).any():
                raise _StreamError(_IS_IRREGULAR)
            units = np.where(step == ZERO, ZERO, x.signal.indices.ravel()[step % size])
            yield name, replace(x, signal=x.signal.view(np.moveaxis(units, 0, axis)), axis=axis).shifted(shift, fill)

    @staticmethod
    def _lengthened(node: Node, x: _Timed) -> _Timed:
        """Constants joined on in front are padding. Those behind are never reached."""
        place = next(place for place, each in enumerate(node.inputs) if isinstance(each, Signal))
        for constant in reversed(node.inputs[:place]):
            if constant.size:
                x = x.shifted(-constant.shape[x.axis], float(constant.flat[0]))
        return x

    def _windowed(self, node: Node, x: _Timed) -> _Timed:
        """Lay the taps of a delay line side by side, so that the window has one position along time."""
        assert x.axis is not None
        kernel = node.get("kernel_shape") or node.constant(1).shape[2:]
        window = window_of(node, kernel, 1)
        time = x.axis
        axis = time - 2
        pads = list(window.pads)
        dilations = list(window.dilations)
        x = x.shifted(-pads[axis])
        reach = (kernel[axis] - 1) * dilations[axis]
        taps = [x.shifted(offset) for offset in range(0, reach + 1, dilations[axis])]
        late = taps[-1].first
        # All taps share the line of the oldest, whose padding says when it starts to fill.
        line = concatenate([x.at(late - (tap.late - x.late)) for tap in taps], time)
        pads[axis] = pads[len(kernel) + axis] = 0
        dilations[axis] = 1
        proto = node.without("auto_pad").without("pads").without("dilations").proto
        proto.attribute.append(onnx.helper.make_attribute("pads", pads))
        proto.attribute.append(onnx.helper.make_attribute("dilations", dilations))
        scope = {name: self.long[name] for name in reads(proto)} | {proto.input[0]: line}
        return _Timed(self._run(proto, scope)[proto.output[0]], x.axis, late)

    def check(self, stream: Assembly, whole: Assembly, ports: list[GraphPort]) -> None:
        """Compare every tensor with the netlist of the short length, which has been checked against the runtime."""
        rng = np.random.default_rng(0)
        sizes = np.array([0.05, 1, 1, 20])
        feeds = [rng.normal(size=(len(sizes), *self.short[port.name].shape)) for port in ports]
        # Logarithms and roots are defined only on the runs that are all positive.
        feeds = [np.stack([x[0], x[1], np.abs(x[2]), x[3]]) * _along(sizes, 0, x.ndim) for x in feeds]
        steps = [_as_steps(x, self.timed[port.name].axis) for port, x in zip(ports, feeds, strict=True)]
        length = max(x.shape[1] for x in steps)
        steps = [np.broadcast_to(x, (len(x), length, x.shape[2])) for x in steps]
        names = [
            name for proto in self.nodes for name in proto.output if name in stream.places and name in whole.places
        ]
        rows = np.hstack([x.reshape(len(x), -1) for x in feeds])
        expected = probe(whole.netlist, rows, list({whole.places[name][0] for name in names}))
        found = probe(stream.netlist, np.concatenate(steps, axis=2), list({stream.places[name][0] for name in names}))
        for name in names:
            x = self.timed[name]
            net, indices = whole.places[name]
            own_net, own_indices = stream.places[name]
            if x.axis is None:
                continue
            wanted = _as_steps(_pick(expected[net], indices), x.axis)[:, x.padding :]
            given = _pick(found[own_net], own_indices.ravel())[:, x.first :]
            count = min(wanted.shape[1], given.shape[1])
            wanted = wanted[:, :count]
            given = given[:, :count]
            slack = 1e-7 * np.abs(np.nan_to_num(wanted)).max(axis=(1, 2), keepdims=True, initial=1e-30)
            if not count or (np.abs(given - wanted) > slack).any():
                maker = next(proto for proto in self.nodes if name in proto.output)
                raise NotAStreamError(f"{describe(maker)}: {_IS_IRREGULAR}")


class _StreamError(NotAStreamError):
    """Why a node cannot stream, without its name."""


def _values(x: Any) -> Any:
    return x.indices if isinstance(x, Signal) else x


def _first_step(x: Any, axis: int) -> Any:
    return x[(slice(None),) * axis + (slice(1),)]


def _along(values: Array, axis: int | None, dimensions: int) -> Array:
    return values.reshape([-1 if each == axis else 1 for each in range(dimensions)])


def _pick(values: Array, indices: Array) -> Array:
    return np.where(indices == ZERO, 0, values[..., indices])


def _as_steps(tensors: Array, axis: int | None) -> Array:
    """Tensors, one for each run, with the shape (run, step, column)."""
    moved = tensors[:, None] if axis is None else np.moveaxis(tensors, axis + 1, 1)
    return moved.reshape(*moved.shape[:2], -1)
