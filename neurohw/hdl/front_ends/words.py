"""Packed words as the source and the sink of a datapath. A whole sample or result is held in flip-flops."""

from typing import Any

from amaranth.hdl import Cat, Mux, Value

from neurohw.hdl.core import MAX_PORT_WIDTH
from neurohw.hdl.datapath import Datapath, code_shape, port_code
from neurohw.hdl.rtl_builder import RtlBuilder, Write, resized
from neurohw.integer.design import Port

_FEWEST_RESTING_CODES = 64
"""So long a queue gets an enable, with which simulators skip it for most of a run."""


class WordSource:
    """A `SampleSource` that takes a word from the stream `x`, and writes one of its codes in each following cycle.

    A long queue rests between samples if flip-flops `have_enables` at no cost.
    """

    description = "Takes the packed word x, and shifts its codes out, one in each cycle."
    filling_cycles = 0

    def __init__(
        self,
        circuit: RtlBuilder,
        is_open: Value,
        may_end: Value,
        *,
        x: Any,
        ports: tuple[Port, ...],
        have_enables: bool,
    ) -> None:
        self.cycles = max(len(ports), 1)
        self.ended = circuit.wire("takes", x.valid & x.ready)
        index = circuit.signal("input_index", range(max(self.cycles, 2)))
        sending = circuit.signal("sending", reset=0)
        self.sent = circuit.wire("sent", sending & (index == self.cycles - 1))
        circuit.drive(index, Mux(sending, index + 1, 0))
        circuit.drive(sending, Mux(sending, ~self.sent, self.ended))
        circuit.connect(x.ready, is_open & may_end)
        rests = have_enables and len(ports) >= _FEWEST_RESTING_CODES
        shifts = circuit.wire("queue_moves", sending | self.ended) if rests else None
        self.inputs = Write(sending, index, _shifted_out(circuit, x.payload, ports, self.ended, shifts))


def _shifted_out(
    circuit: RtlBuilder, word: Value, ports: tuple[Port, ...], loads: Value, shifts: Value | None
) -> Value:
    """The codes of the word that was loaded, one in each following cycle."""
    shape = code_shape(ports)
    per_register = MAX_PORT_WIDTH // shape.width
    behind = Cat()
    for first in reversed(range(0, len(ports), per_register)):
        part = ports[first : first + per_register]
        codes = word[part[0].lsb : part[-1].lsb + part[-1].width]
        if len(codes) != len(part) * shape.width:
            codes = Cat(resized(port_code(word, port), shape) for port in part)
        queue = circuit.signal("input_queue", len(codes))
        circuit.drive(queue, Mux(loads, codes, Cat(queue[shape.width :], behind)), when=shifts)
        behind = queue[: shape.width]
    return resized(behind, shape)


class WordSink:
    """A `ResultSink` that gathers a run's outputs into a word on the stream `y`."""

    description = "Gathers the outputs of a run into the packed word y, and holds that until it is taken."
    cycles = 1
    emptying_cycles = 0

    def __init__(
        self, circuit: RtlBuilder, datapath: Datapath, start: Value, *, y: Any, ports: tuple[Port, ...]
    ) -> None:
        # The run writes straight into `y`, so it starts only once the last result has gone.
        self.has_room = ~y.valid | y.ready
        circuit.drive(y.valid, Mux(y.valid, ~y.ready, datapath.done))
        circuit.connect(y.payload, _gathered(circuit, datapath.outputs, ports))


def _gathered(circuit: RtlBuilder, outputs: Write, ports: tuple[Port, ...]) -> Value:
    """The packed word of the codes that were written last."""
    codes = {}
    for place, port in enumerate(ports):
        is_written = outputs.enable & (outputs.address == place)
        codes[port.lsb, place] = circuit.register(f"y{place}", outputs.value, port.width, when=is_written)
    return Cat(codes[key] for key in sorted(codes))
