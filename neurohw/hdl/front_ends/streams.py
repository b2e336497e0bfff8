"""A datapath between a source of samples and a sink of results, and the control that starts its runs."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

from amaranth.hdl import Module, Mux, ResetInserter, Value

from neurohw.hdl.core import Core
from neurohw.hdl.costs import PartCost, scope_costs
from neurohw.hdl.datapath import Datapath
from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.family import Family
from neurohw.hdl.front_ends.beats import BeatSink, BeatSource
from neurohw.hdl.front_ends.parts import Beats
from neurohw.hdl.front_ends.words import WordSink, WordSource
from neurohw.hdl.layout import BusLayout
from neurohw.hdl.loader import ImagePort, Loader
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder, Write
from neurohw.integer.design import IntegerNetlist


class SampleSource(Protocol):
    """Writes each sample to `inputs`. It is made from the circuit and two signals, `is_open` and `may_end`.

    It takes transfers while `is_open`, but the last of a sample only if `may_end` too. `ended` marks that transfer,
    and `sent` the last write, `cycles` later. Back to back, the last transfer comes `filling_cycles` after the first.
    """

    description: str
    inputs: Write
    ended: Value
    sent: Value
    cycles: int
    filling_cycles: int


class ResultSink(Protocol):
    """Sends each result on. It is made from the circuit, the datapath and its `start`.

    A run may start while the sink `has_room`. A result shows `cycles` after the run is done, and keeps the sink from
    sending another for `emptying_cycles`.
    """

    description: str
    has_room: Value
    cycles: int
    emptying_cycles: int


class StreamTiming(NamedTuple):
    latency: int
    interval: int


def connect_streams(
    circuit: RtlBuilder,
    core: Core,
    make_source: Callable[[RtlBuilder, Value, Value], SampleSource],
    make_sink: Callable[[RtlBuilder, Datapath, Value], ResultSink],
    loader: Loader | None = None,
) -> StreamTiming:
    """Build the core's datapath between a source and a sink. A sample is loaded while the one before it runs."""
    start = circuit.signal("start")
    full = circuit.signal("full", reset=0)
    may_end = circuit.signal("may_end")
    with circuit.scope("receiver") as receiver:
        source = make_source(circuit, ~full if loader is None else ~full & loader.loaded, may_end)
    receiver.comment = f"{source.description} Cycles from the last transfer to the last write: {source.cycles}."
    datapath = core.attach(circuit, source.inputs, start, loader)
    with circuit.scope("sender") as sender:
        sink = make_sink(circuit, datapath, start)
    sender.comment = f"{sink.description} Cycles from the end of a run to its result: {sink.cycles}."

    loading = source.cycles + datapath.intake_cycles + 1
    shortest_interval = max(datapath.interval, sink.emptying_cycles + 1)
    wait = max(shortest_interval - loading - 1, 0)
    with circuit.scope("control", "Starts a run when a whole sample is in, and there is room for its result."):
        loaded = circuit.signal("loaded", reset=0)
        arrives = Delayed(circuit, "sent", source.sent, reset=0)[datapath.intake_cycles]
        circuit.drive(full, Mux(full, ~start, source.ended))
        circuit.drive(loaded, Mux(loaded, ~start, arrives))
        circuit.connect(start, loaded & sink.has_room & datapath.idle)

        left = circuit.signal("wait_left", range(max(wait, datapath.reset_cycles, 1) + 1), reset=datapath.reset_cycles)
        is_over = (left == 0) | datapath.idle if core.variable_latency else left == 0
        circuit.note(
            "A sample ends only when it will find the datapath free, so the latency is the same under any load."
        )
        circuit.drive(left, Mux(start, wait, Mux(is_over, 0, left - 1)))
        circuit.connect(may_end, left == 0)

    # A run that ends early may find the result before it still on its way out.
    backlog = 2 * sink.emptying_cycles if core.variable_latency else 0
    return StreamTiming(
        latency=loading + datapath.run_cycles + sink.cycles + backlog,
        interval=loading + 1 + max(wait, source.filling_cycles) + backlog,
    )


class SerialCore(Core):
    """A core that is nothing but its datapath and a front end: packed words, or with a `bus_width`, beats.

    Its timing and its size are found by building it without a module.
    """

    def __init__(
        self, design: IntegerNetlist, family: Family, bus_width: int | None, *, variable_latency: bool = False
    ) -> None:
        bus = None if bus_width is None else BusLayout.of(design, bus_width)
        super().__init__(design, family, latency=1, interval=1, variable_latency=variable_latency, bus=bus)
        self.counted = RtlBuilder(None)
        self.latency, self.interval = self._build(self.counted)

    def has_bus_of(self, width: int) -> bool:
        return self.bus is not None and self.bus.width == width

    @cached_property
    def resources(self) -> Resources:
        return priced(*count_parts(self.counted, self.family), self.family)

    @property
    def part_costs(self) -> list[PartCost]:
        return scope_costs(self.counted, self.family)

    @property
    def memory_bits(self) -> dict[str, int]:
        counts = self.counted.memory_bits
        named = {name: counts[name] for name in ("weights", "activations")}
        return named | {"tables": counts.total() - sum(named.values())}

    @property
    def stage_delay(self) -> int:
        """The fixed pipeline has no model of delay, and is taken to match a parallel core's default one."""
        return self.family.stage_delays[0]

    @cached_property
    def image(self) -> bytes:
        return b"" if self._loader is None else self._loader.image(self.identity)

    def elaborate(self, platform: Any) -> Any:
        module = Module()
        self._build(RtlBuilder(module))
        return ResetInserter(~self.w_loaded)(module) if self.is_reloadable else module

    def _build(self, circuit: RtlBuilder) -> StreamTiming:
        port = ImagePort(self.w_restart, self.w_valid, self.w) if self.is_reloadable else None
        self._loader = port and Loader(circuit, port, self.identity)
        timing = self._connect(circuit)
        if self._loader is not None:
            self._loader.close()
            circuit.connect(self.w_loaded, self._loader.loaded)
        return timing

    def _connect(self, circuit: RtlBuilder) -> StreamTiming:
        if self.bus is None:
            word_source = partial(WordSource, x=self.x, ports=self.design.inputs, have_enables=not self.family.is_chip)
            word_sink = partial(WordSink, y=self.y, ports=self.design.outputs)
            return connect_streams(circuit, self, word_source, word_sink, self._loader)
        x_layout, y_layout = self.bus.layouts(self.design)
        beat_source = partial(BeatSource, x=Beats.of(self.x, self.x_last), layout=x_layout)
        beat_sink = partial(BeatSink, y=Beats.of(self.y, self.y_last), layout=y_layout)
        return connect_streams(circuit, self, beat_source, beat_sink, self._loader)
