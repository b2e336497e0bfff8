"""A layer that only moves values, one in each cycle, in an order that a table gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from amaranth.hdl import Value

from neurohw.hdl.dataflow.buffers import READ_CYCLES, Buffer, Results
from neurohw.hdl.dataflow.layer import Layer, Scan, Source
from neurohw.hdl.dataflow.streams import StreamNetlist
from neurohw.hdl.dataflow.sweep import Axis, LoopNest, Sweep
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, mux_tree, resized, shape_of
from neurohw.netlist import Constant, Join, Select
from neurohw.netlist.pixels import Reorder
from neurohw.netlist.values import Array

_CONTROL_LOGIC = 150
_TABLE_BITS_PER_LOGIC = 16
_CONSTANT = -1


@dataclass(frozen=True, eq=False)
class ShuffleLayer(Layer):
    """The net `result` is wiring within each pixel, or else a reordering, which waits for the whole of a map."""

    streams: StreamNetlist
    result: str

    @property
    def head(self) -> str:  # type: ignore[override]
        return self.result

    @property
    def form(self) -> str:
        return "a reordering"

    @cached_property
    def _picks(self) -> tuple[list[str], Array]:
        """The nets that are read, and for each value in turn its net, its channel or constant, and its pixel."""
        netlist = self.streams.netlist
        nets: list[str] = []

        def origins(net: str) -> Array:
            cell = netlist.drivers[net]
            if isinstance(cell, Select | Join):
                return cell.evaluate(*map(origins, cell.inputs))
            if isinstance(cell, Constant):
                return np.stack([np.full(cell.values.size, _CONSTANT), cell.values.ravel()])
            if net not in nets:
                nets.append(net)
            return np.stack([np.full(netlist.size(net), nets.index(net)), np.arange(netlist.size(net))])

        cell = netlist.drivers[self.result]
        if not isinstance(cell, Reorder):
            return nets, np.vstack([origins(self.result), np.zeros(netlist.size(self.result), np.int64)])
        pixels, channels = np.divmod(cell.indices.ravel(), netlist.size(cell.inputs[0]))
        return nets, np.vstack([origins(cell.inputs[0])[:, channels], pixels])

    @property
    def _kept_pixels(self) -> int:
        is_reordering = isinstance(self.streams.netlist.drivers[self.result], Reorder)
        return self.streams.pixels(self._picks[0][0]) if is_reordering else 1

    @cached_property
    def sources(self) -> tuple[Source, ...]:  # type: ignore[override]
        return tuple(Source(net, 1, self._kept_pixels) for net in self._picks[0])

    @cached_property
    def sweep(self) -> Sweep:  # type: ignore[override]
        channels = self.streams.channels(self.result)
        results = self.streams.pixels(self.result)
        if not isinstance(self.streams.netlist.drivers[self.result], Reorder):
            return Sweep.of_pixels(results, channels)
        return Sweep(Axis(1, 1), Axis(self._kept_pixels, results, first_result=self._kept_pixels - 1), channels)

    @property
    def cost(self) -> float:
        values = self._picks[1].shape[1]
        return _CONTROL_LOGIC + values * values.bit_length() / _TABLE_BITS_PER_LOGIC

    def build(self, circuit: RtlBuilder, scan: Scan, buffers: Sequence[Buffer]) -> Results:
        nets, channels, pixels = self._picks[1]
        is_constant = nets == _CONSTANT
        shape = self.streams.shape(self.result)
        nest = LoopNest(circuit, {"channel": self.sweep.cycles}, scan.gives)
        circuit.connect(scan.is_free, nest.is_free)
        index = Delayed(circuit, "index", WrappingCounter(circuit, "index", len(nets), nest.running).value)

        def entry(name: str, values: Array, time: int) -> Value:
            return circuit.table(name, values.tolist(), index[time - BLOCK_ROM_LATENCY], latency=BLOCK_ROM_LATENCY)

        # Each result has a step of its own, and the first is that of the map's last pixel.
        steps_back = self._kept_pixels - 1 - pixels + np.arange(len(nets)) // self.sweep.cycles
        place = Delayed(circuit, "place", scan.place(buffers))[BLOCK_ROM_LATENCY]
        place -= entry("steps_back", steps_back % (1 << len(place)), BLOCK_ROM_LATENCY)
        channel = entry("channel", np.where(is_constant, 0, channels), BLOCK_ROM_LATENCY)
        time = BLOCK_ROM_LATENCY + 1 + READ_CYCLES
        choices = [buffer.read_at(place, channel)[0] for buffer in buffers]
        if is_constant.any():
            choices.append(entry("constant", np.where(is_constant, channels, 0), time))
        choice = resized(entry("choice", np.where(is_constant, len(buffers), nets), time), shape_of(0, len(choices)))
        value = circuit.register("value", mux_tree([resized(each, shape) for each in choices], choice), shape)
        valid = Delayed(circuit, "running", nest.running, reset=0)[time + 1]
        return Results(valid, [value], self.sweep.cycles + time + 1)
