"""What a module promises."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from neurohw.errors import CheckError, InputError
from neurohw.hdl.parallel import Probe
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.frames import FrameDesign
from neurohw.netlist import Iterate
from neurohw.verify.harness.framing import Bus, Framing
from neurohw.verify.loading import IMAGE_INPUTS
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.specification import Exact, ExactFrames, Specification
from neurohw.verify.verification import Verification as Verification

Probes = Mapping[tuple[str, int], Probe]
"""The signal in the Verilog for each unit of a net."""

_START_UP_CYCLES = 100_000
"""What a core may spend beyond its latency before it counts as hung, as when it clears memories after a reset."""


@dataclass(frozen=True)
class Contract:
    """The module `top` meets `spec`, on the ports of a core.

    The latency runs from a sample's last beat to its result's first, and the interval from one sample's last beat to
    the next one's, or from its first if the bus is streamed. Each is only an estimate unless it is checked. Without
    `can_wait` the module needs a sample in every cycle, and without `can_stall` it cannot hold a result. Without
    `has_reset` it starts from its initial values.
    """

    spec: Specification
    top: str
    latency: int
    interval: int
    is_clocked: bool
    bus: Bus | None = None
    """None if a sample and a result are one transfer each, packed as the ports of `spec` say."""
    can_wait: bool = True
    can_stall: bool = True
    has_reset: bool = True
    clock_enable: str | None = None
    """The user's port of that role. The further input `pauses` then lets the adapter lower it at random."""
    setup_cycles: int = 0
    """Those after a reset in which the adapter loads the module."""
    checks_latency: bool = True
    checks_interval: bool = True
    rule: str | None = None
    """What has gone wrong if the further output `broken` is high."""
    caveats: tuple[str, ...] = ()
    """What the check assumes, or leaves out."""
    inner: str | None = None
    """The user's module, if `top` is an adapter around it."""
    adapter: str = ""
    """The Verilog of that adapter."""
    image: bytes = b""
    """The parameters that a reloadable core must be given before its first reset."""
    sources: tuple[Path, ...] = ()
    debug: Path | None = None
    """The folder for the files of a failure."""
    find_probes: Callable[[], Probes] = dict
    """Called only after a mismatch, since it may have to make the core again."""

    @classmethod
    def of_core(
        cls, design: IntegerNetlist, top: str, latency: int, interval: int, bus: Bus | None = None, image: bytes = b""
    ) -> Self:
        if latency < 0 or interval < 0:
            raise InputError(f"a core cannot have the latency {latency} and the interval {interval}. Give its own.")
        if bus and bus.frame:
            return cls(ExactFrames(FrameDesign(design, bus.frame)), top, latency, interval, True, bus)
        if bus and (len(bus.x.slots), len(bus.y.slots)) != (len(design.inputs), len(design.outputs)):
            raise InputError("the slots of the bus do not match the netlist's inputs and outputs. Give one for each.")
        is_clocked = latency > 0 or bus is not None
        return cls(
            Exact(design if is_clocked else combinational(design)),
            top,
            latency,
            max(interval, 1),
            is_clocked,
            bus,
            image=image,
        )

    @property
    def name(self) -> str:
        return self.inner or self.top

    @property
    def design(self) -> IntegerNetlist:
        assert isinstance(self.spec, Exact)
        return self.spec.design

    @cached_property
    def x(self) -> Framing:
        return self.bus.x if self.bus else Framing.whole(self.spec.inputs)

    @cached_property
    def y(self) -> Framing:
        return self.bus.y if self.bus else Framing.whole(self.spec.outputs)

    @property
    def timed_beat(self) -> int:
        """The beat of a sample from which the latency and the interval count."""
        return 0 if self.bus and self.bus.is_streamed else self.x.beats - 1

    @property
    def has_exact_latency(self) -> bool:
        """A pipeline's latency is exact. That of a core which works on a sample for many cycles is a bound."""
        cells = self.spec.netlist.cells if self.spec.netlist else ()
        return self.interval == 1 and not any(isinstance(cell, Iterate) for cell in cells)

    @property
    def patience(self) -> int:
        return 2 * (self.latency + self.interval) + self.setup_cycles + _START_UP_CYCLES

    def check_ports(self, circuit: FlatModule) -> None:
        """Further inputs are held at zero."""
        inputs = {"x": self.x.width}
        outputs = {"y": self.y.width}
        if self.is_clocked:
            inputs |= dict.fromkeys(("clk", "rst", "x_valid", "y_ready", *self.x.ports("x")[1:]), 1)
            outputs |= dict.fromkeys(("x_ready", "y_valid", *self.y.ports("y")[1:]), 1)
            if self.image:
                inputs |= IMAGE_INPUTS
                outputs["w_loaded"] = 1
            if self.rule:
                outputs["broken"] = 1
        elif "x_valid" in circuit.inputs:
            raise CheckError(f"{self.top} has handshakes, but a latency of 0 means that it is combinational.")
        for kind, wanted, ports in (("input", inputs, circuit.inputs), ("output", outputs, circuit.outputs)):
            for name, width in wanted.items():
                if len(ports.get(name, ())) != width:
                    has = f"has {len(ports[name])} bits" if name in ports else "is missing"
                    raise CheckError(f"the {kind} {name} of {self.top} {has}, but the netlist needs it with {width}.")
        further = [name for name in circuit.outputs if name not in outputs]
        if further:
            raise CheckError(f"{self.top} has the output {further[0]}, which a core has not, so nothing checks it.")

    def check_timing(self, least_latency: int, latency: int, interval: int) -> None:
        """The figures are those seen with a sample always on offer and the output always ready."""
        is_early = self.has_exact_latency and least_latency < self.latency
        if self.checks_latency and (latency > self.latency or is_early):
            seen = latency if latency > self.latency else least_latency
            raise CheckError(
                f"{self.name} gave a result after {seen} cycles, but its stated latency is {self.latency}."
            )
        if self.checks_interval and interval > self.interval:
            raise CheckError(
                f"{self.name} took samples {interval} cycles apart, but its stated interval is {self.interval}."
            )


def combinational(design: IntegerNetlist) -> IntegerNetlist:
    """What a module with no clock can compute of `design`."""
    if design.netlist.has_state:
        design = design.replace(netlist=design.netlist.without_gate_delays())
        if design.netlist.has_state:
            raise InputError("the netlist has state, which a combinational module cannot hold. Give a clocked one.")
    return design
