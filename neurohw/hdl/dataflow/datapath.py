"""A dataflow core as a datapath, for a front end that writes a whole sample and then starts a run."""

from amaranth.hdl import Const, Mux, Value

from neurohw.hdl.dataflow.network import OUTLET_CYCLES, Network
from neurohw.hdl.front_ends.gearbox import Flow
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.rtl_builder import RtlBuilder, Write, first_of, resized
from neurohw.netlist.pixels import Raster

_STARTING_CYCLES = 2


class _Addresses:
    """The model's index of each value of a map, in the order of travel."""

    def __init__(self, circuit: RtlBuilder, raster: Raster, moves: Value) -> None:
        self.is_last = WrappingCounter(circuit, "count", raster.size, moves).is_last
        self.value = circuit.signal("address", range(max(raster.size, 2)), reset=0)
        following = self.value + 1
        if raster.channels_first and min(raster.channels, raster.pixels) > 1:
            ends_pixel = WrappingCounter(circuit, "channel", raster.channels, moves).is_last
            following = self.value + Mux(ends_pixel, 1 + raster.pixels - raster.size, raster.pixels)
        self.following = circuit.wire("following", first_of((self.is_last, 0), otherwise=following), self.value.shape())
        circuit.drive(self.value, self.following, when=moves)


class DataflowDatapath:
    """A `Datapath` that keeps the sample in memory, since such a front end may write it again before the run."""

    intake_cycles = 0
    reset_cycles = 0

    def __init__(self, circuit: RtlBuilder, network: Network, inputs: Write, start: Value) -> None:
        streams = network.streams
        with circuit.scope("sample", "Holds a sample, and reads it line by line with its channels innermost."):
            is_reading = circuit.signal("is_reading", reset=0)
            ready = circuit.signal("value_ready")
            moves = circuit.wire("moves", is_reading & ready)
            address = _Addresses(circuit, streams.x, moves)
            circuit.drive(is_reading, start | is_reading & ~(ready & address.is_last))
            shape = streams.shape(streams.netlist.inputs[0].name)
            write = inputs._replace(value=resized(inputs.value, shape))
            value = circuit.ram("sample", streams.x.size, shape, Mux(moves, address.following, address.value), write)
        results = network.build(circuit, Flow(is_reading, ready, [value], address.is_last))
        with circuit.scope("results", "Gives each result its place in the model's order."):
            circuit.connect(results.ready, Const(1))
            self.outputs = Write(
                circuit.register("output_enable", results.valid, reset=0),
                circuit.register("output_address", _Addresses(circuit, streams.y, results.valid).value),
                circuit.register("output_value", results.values[0]),
            )
            is_busy = circuit.signal("is_busy", reset=0)
            has_result = circuit.signal("has_result", reset=0)
            self.done = circuit.wire("done", has_result & ~is_reading)
            circuit.drive(has_result, results.valid & results.last | has_result & is_reading)
            circuit.drive(is_busy, start | is_busy & ~self.done)
            self.idle = ~is_busy
        timetable = network.timetable
        last_output = int(timetable.outputs[-1]) + streams.y.channels + OUTLET_CYCLES
        self.run_cycles = max(last_output, timetable.last_input, timetable.interval) + _STARTING_CYCLES
        self.interval = self.run_cycles + 1
