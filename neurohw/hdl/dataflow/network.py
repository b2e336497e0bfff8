"""All the layers of a dataflow core between two flows of values, with the buffers that join them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from amaranth.hdl import Cat, Value

from neurohw.hdl.dataflow.buffers import READ_CYCLES, Buffer, Results, Stream, capacity_for, is_left, values_of
from neurohw.hdl.dataflow.graphs import GraphLayer
from neurohw.hdl.dataflow.lanes import LaneLayer
from neurohw.hdl.dataflow.layer import Layer, Scan, Source
from neurohw.hdl.dataflow.schedule import Pace, schedule
from neurohw.hdl.dataflow.streams import StreamNetlist
from neurohw.hdl.dataflow.sweep import all_of
from neurohw.hdl.estimate import count_parts
from neurohw.hdl.front_ends.gearbox import Flow
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder, mux_tree
from neurohw.integer.layers import describe_format

Intake = Callable[[RtlBuilder, Value, Sequence[Value]], tuple[Sequence[Value], int]]
"""Makes codes of the values that move in a cycle, and says how many cycles later."""

OUTLET_CYCLES = READ_CYCLES + 1
"""From the start of a pixel's reading to its first values in the flow."""
_QUEUE_WORDS = 4
"""A word of the outlet's queue is on its way for this many cycles, so there must be as many."""


def _as_they_are(circuit: RtlBuilder, moves: Value, values: Sequence[Value]) -> tuple[Sequence[Value], int]:
    return values, 0


def graph_resources(layers: Sequence[Layer]) -> Resources:
    """What the adder graphs take. They are modules of their own, which a circuit does not count."""
    return sum((each.core.resources for each in layers if isinstance(each, GraphLayer) and each.cells), Resources())


def with_blocks(streams: StreamNetlist, layers: Sequence[Layer], most: int) -> list[Layer]:
    """The layers with their share of the DSP blocks that requantisation and adder graphs leave over.

    A block saves most where it holds two products, or a wide one.
    """
    left = most
    if 0 < most < 1 << 16:
        circuit = RtlBuilder(None)
        _trial(circuit, streams, layers)
        left = most - count_parts(circuit, streams.family)[1].dsp - graph_resources(layers).dsp
    if left < 0 or most == 0:
        layers = [replace(each, rescales_in_logic=True) if isinstance(each, LaneLayer) else each for each in layers]
        left = max(most - graph_resources(layers).dsp, 0) if most else 0
    wanting = [each for each in layers if isinstance(each, LaneLayer) and each.wanted_blocks]

    def saving(layer: LaneLayer) -> float:
        kind = layer.sums.multiplication
        return layer.products_per_block * kind.field_bits**2 / kind.blocks

    shares: dict[Layer, Layer] = {}
    for layer in sorted(wanting, key=saving, reverse=True):
        blocks = min(layer.wanted_blocks, left - left % layer.sums.multiplication.blocks)
        shares[layer] = replace(layer, blocks=blocks)
        left -= blocks
    return [shares.get(each, each) for each in layers]


def _trial(circuit: RtlBuilder, streams: StreamNetlist, layers: Sequence[Layer]) -> list[int]:
    """Build the layers with the least buffers, for the cycles that each takes to finish a pixel."""
    made = _Streams(circuit, streams)
    name = streams.netlist.inputs[0].name
    made.add(name).carry(Results(circuit.signal("valid"), [circuit.signal("value")], 0))
    return [made.add_layer(layer, [1] * len(layer.sources)) for layer in layers]


class _Streams:
    """The streams of a circuit under construction."""

    def __init__(self, circuit: RtlBuilder, netlist: StreamNetlist) -> None:
        self._circuit = circuit
        self._netlist = netlist
        self.by_net: dict[str, Stream] = {}

    def add(self, net: str) -> Stream:
        stream = Stream(self._circuit, net, self._netlist.channels(net), self._netlist.shape(net))
        self.by_net[net] = stream
        return stream

    def buffer(self, source: Source, slots: int) -> Buffer:
        return Buffer(self._circuit, self.by_net[source.net], source.width, source.history, slots)

    def add_layer(self, layer: Layer, slots: Sequence[int]) -> int:
        circuit = self._circuit
        netlist = self._netlist
        cell = netlist.own_cell(layer.head)
        with circuit.scope(netlist.layer_name(layer.head), cell=cell) as scope:
            buffers = list(map(self.buffer, layer.sources, slots))
            output = self.add(layer.result)
            results = layer.build(circuit, Scan(circuit, layer, buffers, output), buffers)
            output.carry(results)
        if cell:
            circuit.charge(cell, cycles=layer.sweep.total_cycles)

        def pixel(net: str) -> str:
            return f"{netlist.channels(net):,} x {describe_format(netlist.ranges[net])}"

        scope.comment = (
            f"Layer {scope.name}, as {layer.form}. It takes {layer.sweep.total_cycles:,} cycles for a sample.\n"
            + "".join(f"It reads pixels of {pixel(source.net)}.\n" for source in layer.sources)
            + f"It gives pixels of {pixel(layer.result)}, each {results.cycles:,} cycles after its step."
        )
        return results.cycles


class Network:
    """The inputs come at the pace `x`, and the results leave `width` values at a time at the pace `y`."""

    def __init__(self, streams: StreamNetlist, layers: Sequence[Layer], x: Pace, y: Pace, width: int) -> None:
        self.streams = streams
        self.layers = layers
        self._input = streams.netlist.inputs[0].name
        self._outlet = Source(streams.netlist.outputs[0], width)
        delays = _trial(RtlBuilder(None), streams, layers)
        self.timetable = schedule(layers, delays, x, y, (self._input, self._outlet.net))

    @property
    def kept_pixels(self) -> list[dict[str, int]]:
        """For each layer and then the outlet, the size of each buffer, by the net that it holds."""
        readers = [*(layer.sources for layer in self.layers), [self._outlet]]
        kept: list[dict[str, int]] = [{} for _ in readers]
        for own, sources, slots in zip(kept, readers, self.timetable.slots, strict=True):
            for source, count in zip(sources, slots, strict=True):
                own[source.net] = own.get(source.net, 0) + capacity_for(source.history + count)
        return kept

    @property
    def most_samples(self) -> int:
        """A limit on those that can be inside at once."""
        buffers = [(net, count) for own in self.kept_pixels for net, count in own.items()]
        return sum(count // self.streams.pixels(net) + 2 for net, count in buffers) + _QUEUE_WORDS

    def build(self, circuit: RtlBuilder, flow: Flow, intake: Intake = _as_they_are) -> Flow:
        made = _Streams(circuit, self.streams)
        with circuit.scope("intake", "Takes the values of a pixel once the first layers have room for it."):
            self._take(circuit, flow, intake, made.add(self._input))
        *slots, (outlet_slots,) = self.timetable.slots
        for layer, own in zip(self.layers, slots, strict=True):
            made.add_layer(layer, own)
        with circuit.scope("outlet", "Reads the results as fast as they are taken."):
            results = self._give(circuit, made.buffer(self._outlet, outlet_slots))
        for stream in made.by_net.values():
            stream.close()
        return results

    def _take(self, circuit: RtlBuilder, flow: Flow, intake: Intake, stream: Stream) -> None:
        moves = circuit.wire("moves", flow.valid & flow.ready)
        words = stream.channels // len(flow.values)
        if words == 1:
            circuit.connect(flow.ready, stream.has_room)
            circuit.connect(stream.reserves, moves)
        else:
            word = WrappingCounter(circuit, "word", words, moves)
            is_first = circuit.register("is_first_word", word.is_last, when=moves, reset=1)
            circuit.connect(flow.ready, stream.has_room | ~is_first)
            circuit.connect(stream.reserves, moves & is_first)
        values, cycles = intake(circuit, moves, flow.values)
        codes = [circuit.register(f"code{place}", value, stream.shape) for place, value in enumerate(values)]
        stream.carry(Results(Delayed(circuit, "moves", moves, reset=0)[cycles + 1], codes, cycles + 1))

    def _give(self, circuit: RtlBuilder, buffer: Buffer) -> Flow:
        """A read is started only if a short queue will have room for it."""
        y = self.streams.y
        reads = circuit.signal("reads")
        ready = circuit.signal("result_ready")
        gives = circuit.signal("gives")
        has_room = is_left(circuit, "queue_room", _QUEUE_WORDS, _QUEUE_WORDS, adds=gives, uses=reads)
        circuit.connect(reads, buffer.has_pixel & has_room)
        values, ends_pixel = buffer.read_in_turn(reads)
        circuit.connect(buffer.taken, ends_pixel)
        arrives = Delayed(circuit, "reads", reads, reset=0)[READ_CYCLES]
        head = WrappingCounter(circuit, "queue_head", _QUEUE_WORDS, arrives).value
        tail = WrappingCounter(circuit, "queue_tail", _QUEUE_WORDS, gives).value
        word = circuit.wire("word", Cat(values))
        queue = [circuit.register(f"queue{at}", word, when=arrives & (head == at)) for at in range(_QUEUE_WORDS)]
        valid = circuit.wire("result_valid", is_left(circuit, "queued", 0, _QUEUE_WORDS, adds=arrives, uses=gives))
        circuit.connect(gives, all_of(valid, ready))
        last = WrappingCounter(circuit, "result_word", y.size // len(values), gives).is_last
        result = circuit.wire("result", mux_tree(queue, tail))
        return Flow(valid, ready, values_of(result, values[0].shape()), last)
