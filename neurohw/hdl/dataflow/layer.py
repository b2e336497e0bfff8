"""What every form of layer has in common: its sweep, its buffers, and the control that takes its steps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Const, Shape, Value

from neurohw.hdl.dataflow.buffers import Buffer, Results, Stream
from neurohw.hdl.dataflow.sweep import AxisCounter, Sweep, all_of
from neurohw.hdl.rtl_builder import RtlBuilder, first_of


class Source(NamedTuple):
    """A stream that a layer reads, `width` channels at a time, and of which it needs the last `history` pixels.

    One that is `beside` a window gives a pixel for each result, and any other one for each step inside the map.
    """

    net: str
    width: int
    history: int = 0
    beside: bool = False


class Scan:
    """The control of a layer. It `steps` on when the pixel is there, the result has room and the layer `is_free`."""

    def __init__(self, circuit: RtlBuilder, layer: "Layer", buffers: Sequence[Buffer], output: Stream) -> None:
        self._circuit = circuit
        self.sweep = sweep = layer.sweep
        self.steps = circuit.signal("steps")
        self.is_free = circuit.signal("is_free")
        self._scope = circuit.scope("scan", f"Takes {sweep.steps:,} steps for a sample, each as soon as it can.")
        with self._scope:
            self.column = AxisCounter(circuit, "column", sweep.columns, self.steps)
            ends_line = all_of(self.steps, self.column.is_last) if sweep.lines.steps > 1 else Const(0)
            self.line = AxisCounter(circuit, "line", sweep.lines, ends_line)
            is_inside = all_of(self.line.is_inside(), self.column.is_inside())
            is_giving = all_of(self.line.gives, self.column.gives)
            waits = is_inside
            if sweep.starts_in_padding:
                waits |= self.line.within(0, 0) & self.column.within(0, 0)
            self.takes = circuit.wire("takes", all_of(self.steps, is_inside))
            self.gives = circuit.wire("gives", all_of(self.steps, is_giving))
            to_take: list[Value] = []
            to_give: list[Value] = [output.has_room]
            for source, buffer in zip(layer.sources, buffers, strict=True):
                (to_give if source.beside else to_take).append(buffer.has_pixel)
                circuit.connect(buffer.taken, self.gives if source.beside else self.takes)
            may_take = first_of((waits, all_of(*to_take)), otherwise=1)
            may_give = first_of((is_giving, all_of(*to_give)), otherwise=1)
            circuit.connect(self.steps, self.is_free & may_take & may_give)
            circuit.connect(output.reserves, self.gives)

    def place(self, buffers: Sequence[Buffer]) -> Value:
        """Where in the buffers the latest step stands. In the padding, that is where a pixel would lie."""
        circuit = self._circuit
        shape = Shape(max(buffer.place_shape.width for buffer in buffers))
        lines, columns = self.sweep.lines, self.sweep.columns
        line_jump = 1 + columns.size - columns.steps
        frame_jump = line_jump + (lines.size - lines.steps) * columns.size
        cases = []
        if frame_jump != line_jump:
            cases.append((all_of(self.column.is_last, self.line.is_last), Const(frame_jump, shape)))
        if line_jump != 1:
            cases.append((self.column.is_last, Const(line_jump, shape)))
        with self._scope:
            start = Const(-lines.lead * columns.size - columns.lead, shape).value
            following = circuit.signal("next_place", shape, reset=start)
            circuit.drive(following, following + first_of(*cases, otherwise=Const(1, shape)), when=self.steps)
            return circuit.register("place", following, when=self.steps)


class Layer(ABC):
    """Hardware that makes the stream `result`. `head` names its main cell."""

    head: str
    result: str
    sources: tuple[Source, ...]
    sweep: Sweep
    lanes = 0
    """Its multipliers, of either kind, whose weights change from cycle to cycle."""
    products = 0
    """What it multiplies at once: its lanes, or the weights of an adder graph."""
    values_in_lines = 0
    """What it keeps beside its buffers."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """About its size in logic, by which forms are compared."""

    @property
    @abstractmethod
    def form(self) -> str:
        """In a few words, such as "16 lanes"."""

    @abstractmethod
    def build(self, circuit: RtlBuilder, scan: Scan, buffers: Sequence[Buffer]) -> Results:
        """Build what follows the buffers, and drive `scan.is_free`."""
