"""The one interface of the back ends: a core, with its ports, its figures and its datapath."""

from abc import abstractmethod
from typing import Any, Self

from amaranth.hdl import Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from neurohw.errors import InputError
from neurohw.hdl.costs import PartCost
from neurohw.hdl.datapath import Datapath
from neurohw.hdl.family import Family
from neurohw.hdl.layout import BusLayout
from neurohw.hdl.loader import Loader
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder, Write
from neurohw.integer.design import IntegerNetlist

MAX_PORT_WIDTH = (1 << 16) - 1
"""Amaranth's limit on one value."""
IMAGE_PORTS = {"w_restart": In(1), "w": In(8), "w_valid": In(1), "w_loaded": Out(1)}


class Core(wiring.Component):
    """An integer netlist as an Amaranth component in the `sync` domain, built for one `family` of FPGAs.

    A sample moves in a cycle in which `valid` and `ready` are both high. If `y` is always ready, the result of
    a sample taken in cycle `t` is valid in cycle `t + latency`, and the next sample can be taken in cycle
    `t + interval`. With `variable_latency` both figures are upper bounds. A reset drops the samples in flight
    and restores the initial state.

    Ports
    -----
    x : In(stream)
        The input codes, packed as `design.inputs` says.
    y : Out(stream)
        The output codes, packed as `design.outputs` says.
    x_last : In(1), y_last : Out(1)
        Only with a `bus`. Then `x` and `y` carry beats, and these go with them: `y_last` marks the last beat of
        each result, and `x_last` on any beat but the last of a sample drops that sample. The latency counts from
        a sample's last beat to its result's first. `x.ready` is low throughout a reset. If the bus `is_streamed`,
        the latency and the interval count from a sample's first beat.
    x_user : In(1), y_user : Out(1)
        Only for video, where they mark the first pixel of each frame, and `x_last` and `y_last` the last of each line.
    w_restart : In(1), w : In(8), w_valid : In(1), w_loaded : Out(1)
        Only if it `is_reloadable`. After `w_restart` it takes the bytes of an `image`, one in each cycle in which
        `w_valid` is high. Unless `w_loaded` says that a whole, right one is in, the rest is held in reset.

    A core with a latency of 0 is combinational: it has no clock, and `x` and `y` are plain signals.
    """

    architecture: str
    """As `--arch` takes it."""
    is_reloadable = False
    """Whether its parameters come through the ports `w`, as an `image` that bears the `identity` of its structure."""
    identity = 0

    # A core may be built only to ask its size or latency, which Amaranth would warn about.
    _MustUse__silence = True

    def __init__(
        self,
        design: IntegerNetlist,
        family: Family,
        *,
        latency: int,
        interval: int,
        variable_latency: bool = False,
        bus: BusLayout | None = None,
    ) -> None:
        self.design = design
        self.family = family
        self.bus = bus
        self.latency = latency
        self.interval = interval
        self.variable_latency = variable_latency
        # Verilog has no empty port.
        widths = max(design.input_width, 1), max(design.output_width, 1)
        if bus is not None:
            widths = bus.beat_bits(bus.x), bus.beat_bits(bus.y)
        if max(widths) > MAX_PORT_WIDTH:
            raise InputError(
                f"the core would have a port of {max(widths):,} bits, and the limit is {MAX_PORT_WIDTH:,}. "
                "Use --arch folded with a --bus-width, or --arch dataflow with one, or fewer inputs and outputs."
            )
        x, y = widths if self.is_combinational else map(stream.Signature, widths)
        marks = {f"x_{mark}": In(1) for mark in self._marks} | {f"y_{mark}": Out(1) for mark in self._marks}
        super().__init__({"x": In(x), "y": Out(y)} | marks | (IMAGE_PORTS if self.is_reloadable else {}))
        for name, signal in self.verilog_ports().items():
            signal.name = name

    @property
    def is_combinational(self) -> bool:
        return self.latency == 0

    @property
    def _marks(self) -> tuple[str, ...]:
        """The signals that go with each beat."""
        if self.bus is None:
            return ()
        return ("last", "user") if self.bus.is_video else ("last",)

    def verilog_ports(self) -> dict[str, Signal]:
        """The signal behind each Verilog port but `clk` and `rst`."""
        if self.is_combinational:
            return {"x": self.x, "y": self.y}
        ports: dict[str, Any] = {}
        for side in "xy":
            ports |= stream_ports(side, getattr(self, side))
            ports |= {f"{side}_{mark}": getattr(self, f"{side}_{mark}") for mark in self._marks}
        return ports | {name: getattr(self, name) for name in IMAGE_PORTS if self.is_reloadable}

    @abstractmethod
    def on_bus(self, width: int) -> "Core":
        """The same core with ports that carry beats of `width` bits."""

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]:
        """The fields of `interface.json` from which `restore` makes this very core again."""

    @classmethod
    @abstractmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self: ...

    @property
    @abstractmethod
    def resources(self) -> Resources:
        """What the core needs of its family, estimated without synthesis."""

    @property
    @abstractmethod
    def part_costs(self) -> list[PartCost]:
        """The share of `resources`, and of the cycles, that can be booked to each layer or unit."""

    @property
    @abstractmethod
    def memory_bits(self) -> dict[str, int]:
        """The bits in every memory and lookup table, by what they hold."""

    @property
    @abstractmethod
    def stage_delay(self) -> int:
        """The longest delay between registers, in the unit of `Family.stage_delays`."""

    @property
    def folding_figures(self) -> dict[str, Any] | None:
        """The report's `folding`, for a core that shares its arithmetic over time."""
        return None

    @property
    def clock_remedies(self) -> list[str]:
        """The options that would let this core meet a faster clock, as advice."""
        return []

    @abstractmethod
    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, loader: Loader | None) -> Datapath:
        """Build the datapath into a front end's `circuit`. A `loader` makes the memories that a host fills."""

    @property
    def image(self) -> bytes:
        """The parameters of a reloadable core, as `neurohw.hdl.loader` lays them out."""
        return b""

    @property
    def attached_resources(self) -> Resources:
        """What `attach` adds as a module of its own, which the circuit therefore does not count."""
        return Resources()


def stream_ports(name: str, signals: Any) -> dict[str, Signal]:
    """The signals of a stream, by the names of their Verilog ports."""
    return {name: signals.payload, f"{name}_valid": signals.valid, f"{name}_ready": signals.ready}
