"""Packets of many samples, whose results come back as one packet."""

from amaranth.hdl import Cat, Const, Mux

from neurohw.hdl.core import Core
from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.front_ends.wrapped import WrappedCore
from neurohw.hdl.rtl_builder import RtlBuilder, mux_tree

_SPARE_MARKS = 4
"""For the samples that are on their way in or out, beyond those that the latency spans."""


def with_ports(core: Core, bus_width: int | None, *, packets: bool) -> Core:
    """The core with the ports that a build gives it."""
    if bus_width is None:
        return core
    core = core.on_bus(bus_width)
    return PacketCore(core) if packets else core


class PacketCore(WrappedCore):
    """A core on a bus, whose `y_last` ends the result of the sample that `x_last` ended, and no other.

    Each sample's mark waits in a queue beside the core, which adds no cycle.
    """

    def __init__(self, core: Core) -> None:
        assert core.bus is not None
        self._sample_beats = core.bus.x.beats
        self._counted_result_beats = core.bus.y.beats if core.bus.is_streamed else 1
        self._places = core.latency // core.interval + _SPARE_MARKS
        super().__init__(core, core.bus.replace(packets=True), latency=core.latency, interval=core.interval)

    def _build(self, circuit: RtlBuilder) -> None:
        comment = f"Carries x_last past the core, for up to {self._places} samples at once. It adds no cycle."
        with circuit.scope("packets", comment):
            self._carry_marks(circuit)
        circuit.connect(self.core.x.payload, self.x.payload)
        circuit.connect(self.core.x_last, self.x_last)
        circuit.connect(self.core.y.ready, self.y.ready)
        circuit.connect(self.y.payload, self.core.y.payload)
        circuit.connect(self.y.valid, self.core.y.valid)

    def _carry_marks(self, circuit: RtlBuilder) -> None:
        core = self.core
        # A core that loses its weights drops its samples, whose marks must go too.
        clears = ~core.w_loaded if core.is_reloadable else Const(0)
        takes = circuit.wire("takes", self.x.valid & self.x.ready)
        beat = WrappingCounter(circuit, "x_beat", self._sample_beats, takes | clears, self.x_last | clears)
        sample_ends = circuit.wire("sample_ends", takes & beat.is_last)
        gives = circuit.wire("gives", core.y.valid & self.y.ready)
        # A core that streams may have begun the result of a sample that is then dropped. That has no mark.
        is_whole = WrappingCounter(circuit, "y_beat", self._counted_result_beats, gives, core.y_last).is_last
        result_ends = circuit.wire("result_ends", gives & core.y_last & is_whole)

        waiting = circuit.signal("waiting_marks", range(self._places + 1), reset=0)
        circuit.drive(waiting, Mux(clears, 0, waiting + sample_ends - result_ends))
        marks = circuit.signal("marks", self._places)
        circuit.note("The newest mark is the lowest.")
        circuit.drive(marks, Cat(self.x_last, marks[:-1]), when=sample_ends)
        oldest = circuit.wire("oldest_mark", mux_tree([Const(0), *marks], waiting))
        circuit.connect(self.y_last, core.y_last & (oldest | ~is_whole))

        circuit.note("Only a stalled output can fill the queue.")
        has_room = circuit.wire("has_room", (waiting != self._places) | ~beat.is_last)
        circuit.connect(core.x.valid, self.x.valid & has_room)
        circuit.connect(self.x.ready, core.x.ready & has_room)
