"""The dataflow core: a network of layers between its ports."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Self

from amaranth.hdl import Cat, Module, ResetInserter, Shape, Value

from neurohw.errors import InputError
from neurohw.hdl.core import Core
from neurohw.hdl.costs import PartCost, scope_costs
from neurohw.hdl.dataflow.datapath import DataflowDatapath
from neurohw.hdl.dataflow.graphs import GraphLayer
from neurohw.hdl.dataflow.lanes import LaneLayer, divisors
from neurohw.hdl.dataflow.network import OUTLET_CYCLES, Network, graph_resources, with_blocks
from neurohw.hdl.dataflow.planner import Planner
from neurohw.hdl.dataflow.schedule import Pace
from neurohw.hdl.datapath import Datapath, code_shape, port_code
from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.families import find_family
from neurohw.hdl.family import Family
from neurohw.hdl.front_ends.adapter import BusAdapter
from neurohw.hdl.front_ends.gearbox import Gearbox
from neurohw.hdl.front_ends.parts import Beats
from neurohw.hdl.front_ends.raster import BeatPorts, Crossing, within_ports, word_flow
from neurohw.hdl.layout import BUS_WIDTHS, BusLayout
from neurohw.hdl.loader import Loader
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, RtlBuilder, Write, resized
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist.pixels import Raster

ANY_MULTIPLIERS = 1 << 20
NO_IMAGE = (
    "--video is for a model that takes an image, and this one takes a row of values. Leave it out, and give "
    "--bus-width for a stream of samples."
)

_INTAKE_CYCLES = 3 + BLOCK_ROM_LATENCY
"""A value passes the port's register, its format's table, its own register and its buffer's."""
_ENDING_CYCLES = 3
"""From a sample's last beat to the cycle in which its result's last may show."""


def _pace(raster: Raster, gearbox: Gearbox, slack: int) -> Pace:
    cycles = gearbox.total * gearbox.cycles_per_value / raster.pixels
    return Pace(raster.pixels, cycles, gearbox.slack + slack, gearbox.cycles)


def _fewest_values(raster: Raster, gearbox: Callable[[int], Gearbox], interval: int) -> int:
    """Those of a pixel that must move in one cycle for a port to keep the interval, or to come closest."""
    return min(divisors(raster.channels), key=lambda width: max(gearbox(width).cycles, interval))


class DataflowCore(Core):
    """Each layer has the cheapest form that keeps the `target_interval`, and all work at once on a stream of pixels.

    At most `multipliers` DSP blocks are used, unless requantisation alone needs more. On a bus, a map travels line by
    line with its channels innermost, and `latency` and `interval` count from a sample's first beat. With `video`, a
    beat is a pixel, and the ports `x_user` and `y_user` mark the first of each frame. Both figures are upper limits.

    A `planner` of the same design stands for the `family`, and may make the core one for whole frames.
    """

    architecture = "dataflow"

    def __init__(
        self,
        design: IntegerNetlist,
        target_interval: int,
        multipliers: int = ANY_MULTIPLIERS,
        *,
        family: Family | str = "ice40",
        bus_width: int | None = None,
        video: bool = False,
        planner: Planner | None = None,
    ) -> None:
        self._planner = planner or Planner(design, find_family(family), as_image=video)
        self.streams = streams = self._planner.streams
        self.target_interval = target_interval
        self.multipliers = multipliers
        self.keeps_model_order = False
        """On a bus, as the cores of the first release did. It then gathers whole samples."""
        bus = self.layout_for(self._planner, bus_width, video=video)
        if bus is None:
            self._x = Crossing(streams.x, code_shape(design.inputs), streams.x.size)
            self._y = Crossing(streams.y, code_shape(design.outputs), streams.y.size)
        else:
            self._x, self._y = (Crossing.of_array(array, bus.beat_bits(array)) for array in (bus.x, bus.y))
        interval = max(target_interval, self._planner.interval_for(), *([bus.x.beats, bus.y.beats] if bus else []))
        self.layers = with_blocks(streams, self._planner.layers(interval), multipliers)
        self._inward = self._x.inward(_fewest_values(streams.x, self._x.inward, interval))
        leaving = _fewest_values(streams.y, self._y.outward, interval)
        self._outward = self._y.outward(leaving)
        paces = _pace(streams.x, self._inward, _INTAKE_CYCLES), _pace(streams.y, self._outward, 0)
        self.network = Network(streams, self.layers, *paces, leaving)
        timing = {"latency": self._latency(bus), "interval": self.network.timetable.interval}
        super().__init__(design, streams.family, **timing, variable_latency=True, bus=bus)

    @staticmethod
    def layout_for(planner: Planner, bus_width: int | None, *, video: bool) -> BusLayout | None:
        streams = planner.streams
        if video and not streams.x.is_image:
            raise InputError(NO_IMAGE)
        if video:
            return BusLayout.of_video(streams.design, bus_width, streams.x, streams.y)
        return None if bus_width is None else BusLayout.of(streams.design, bus_width, streams.x, streams.y)

    def _latency(self, bus: BusLayout | None) -> int:
        timetable = self.network.timetable
        gearbox = self._outward
        per_pixel = gearbox.total // self.streams.y.pixels
        pixel, part = divmod(min(gearbox.group, gearbox.total) - 1, per_pixel)
        first_beat = int(timetable.outputs[pixel]) + part // gearbox.given + OUTLET_CYCLES + gearbox.slack
        if bus is None:
            return first_beat
        return max(first_beat + 1, timetable.last_input + _ENDING_CYCLES if bus.y.beats == 1 else 0)

    @property
    def lanes(self) -> int:
        return sum(layer.lanes for layer in self.layers)

    @property
    def options(self) -> dict[str, Any]:
        limits = {"pace": self.target_interval, "multipliers": self.multipliers}
        return {"folding": limits, "stage_delay": self.streams.stage_delay}

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        folding = options["folding"]
        bus: BusLayout | None = options.get("bus")
        raster = bus and bus.x.raster
        video = bus is not None and bus.is_video
        frame = bus.frame(len(design.inputs)) if bus else None
        planner = Planner(design, family, stage_delay=options.get("stage_delay"), frame=frame, as_image=video)
        has_one_width = bus is not None and bus.beat_bits(bus.y) == bus.width and bus.width in BUS_WIDTHS
        width = bus.width if bus and raster and has_one_width else None
        core = cls(design, folding["pace"], folding["multipliers"], bus_width=width, video=video, planner=planner)
        core.keeps_model_order = bus is not None and raster is None
        return core

    def on_bus(self, width: int) -> Core:
        if self.keeps_model_order:
            return BusAdapter(self, width)
        if self.bus is not None and self.bus.width == width:
            return self
        video = self.bus is not None and self.bus.is_video
        limits = self.target_interval, self.multipliers
        return DataflowCore(self.design, *limits, bus_width=width, video=video, planner=self._planner)

    @cached_property
    def counted(self) -> RtlBuilder:
        return RtlBuilder.counting(self._build)

    @property
    def _graphs(self) -> list[GraphLayer]:
        return [layer for layer in self.layers if isinstance(layer, GraphLayer) and layer.cells]

    @cached_property
    def resources(self) -> Resources:
        return priced(*count_parts(self.counted, self.family), self.family) + self.attached_resources

    @property
    def attached_resources(self) -> Resources:
        return graph_resources(self.layers)

    @property
    def part_costs(self) -> list[PartCost]:
        costs = scope_costs(self.counted, self.family)
        for layer in self._graphs:
            parts = layer.core.part_costs
            costs += [part._replace(cell=self.streams.own_cell(part.cell or layer.head), cycles=0) for part in parts]
        return costs

    @property
    def memory_bits(self) -> dict[str, int]:
        counts = self.counted.memory_bits
        named = {name: counts[name] for name in ("weights", "activations")}
        in_graphs = sum(sum(layer.core.memory_bits.values()) for layer in self._graphs)
        return named | {"tables": counts.total() - sum(named.values()) + in_graphs}

    @property
    def stage_delay(self) -> int:
        """The lanes and the control have no model of delay, and are taken to match a default adder graph."""
        has_lanes = any(isinstance(layer, LaneLayer) for layer in self.layers)
        fixed = self.family.stage_delays[0 if has_lanes else 1]
        return max([fixed, *(layer.core.stage_delay for layer in self._graphs)])

    @property
    def folding_figures(self) -> dict[str, Any]:
        streams = self.streams
        kept = [sum(count * streams.channels(net) for net, count in own.items()) for own in self.network.kept_pixels]
        useful = sum(layer.useful_products for layer in self.layers if isinstance(layer, LaneLayer))
        return {
            "lanes": self.lanes,
            "passes": len(self.layers),
            "weight_bits": self.counted.memory_bits["weights"],
            "utilisation": useful / (max(self.lanes, 1) * self.interval),
            "layers": [
                (streams.layer_name(layer.head), layer.lanes, values + layer.values_in_lines)
                for layer, values in zip(self.layers, kept, strict=False)
            ],
            "forms": [layer.form for layer in self.layers],
        }

    @cached_property
    def _serial_network(self) -> Network:
        """One value a cycle in and out."""
        x, y = (
            Pace(raster.pixels, Fraction(raster.channels), slack, raster.size)
            for raster, slack in ((self.streams.x, _INTAKE_CYCLES), (self.streams.y, 0))
        )
        return Network(self.streams, self.layers, x, y, 1)

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, loader: Loader | None) -> Datapath:
        return DataflowDatapath(circuit, self._serial_network, inputs, start)

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        self._build(RtlBuilder(module))
        return module

    def _build(self, circuit: RtlBuilder) -> None:
        if self.bus is None:
            self._between_words(circuit)
        else:
            self._between_beats(circuit, self.bus)

    def _between_words(self, circuit: RtlBuilder) -> None:
        inputs = [self.design.inputs[index] for index in self.streams.x.order]
        codes = [resized(port_code(self.x.payload, port), self._x.shape) for port in inputs]
        flow = self._inward.build(circuit, "sample", word_flow(circuit, self.x, codes, self.interval))
        flow = self.network.build(circuit, self._x.as_values(flow))
        flow = self._outward.build(circuit, "result", self._y.as_parts(flow))
        outputs = [self.design.outputs[index] for index in self.streams.y.order]
        pairs = sorted(zip(outputs, flow.values, strict=True), key=lambda pair: pair[0].lsb)
        circuit.connect(self.y.payload, Cat(resized(value, Shape(port.width)) for port, value in pairs))
        circuit.connect(self.y.valid, flow.valid)
        circuit.connect(flow.ready, self.y.ready)

    def _between_beats(self, circuit: RtlBuilder, bus: BusLayout) -> None:
        user = (self.x_user, self.y_user) if bus.is_video else None
        ports = BeatPorts(circuit, Beats.of(self.x, self.x_last), Beats.of(self.y, self.y_last), user)
        ports.build_registers(self.interval)
        inputs = [self.design.inputs[index] for index in self.streams.patch.x.order]
        intake = partial(within_ports, ports=inputs, channels=self.streams.x.channels)
        with circuit.scope("layers", "All that holds a part of a sample. A broken sample resets it.") as scope:
            flow = self._inward.build(circuit, "sample", ports.receive(self._x, bus.x.beats))
            flow = self.network.build(circuit, self._x.as_values(flow), intake)
            flow = self._outward.build(circuit, "result", self._y.as_parts(flow))
            ports.send(self._y, flow, bus.y.beats, self.network.most_samples)
        if scope.module is not None:
            scope.module = ResetInserter(ports.flush)(scope.module)
