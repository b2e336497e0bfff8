"""What every core gives a front end: a datapath that takes and gives one value a cycle."""

from typing import Protocol

from amaranth.hdl import Shape, Value

from neurohw.hdl.rtl_builder import Write, shape_of
from neurohw.integer.design import Port, port_range


class Datapath(Protocol):
    """The arithmetic of a core, as `Core.attach` builds it around a front end's `inputs` and `start`.

    The front end writes a sample's codes in rising order of address, at most one in each cycle, and may begin the
    sample again. `intake_cycles` after the last write, a pulse on `start` begins a run. The run writes `outputs` in
    any order, some more than once, and `done` is high `run_cycles` after `start`, or sooner if an iteration settles.
    Meanwhile the datapath of a `SerialCore` takes the next sample.

    A run may start while the datapath is `idle`, which it is again within `interval`. It is first idle `reset_cycles`
    after a reset.
    """

    outputs: Write
    done: Value
    intake_cycles: int
    run_cycles: int
    interval: int
    reset_cycles: int

    @property
    def idle(self) -> Value: ...


def code_shape(ports: tuple[Port, ...]) -> Shape:
    """The shape that holds the code of any of the ports."""
    low, high = port_range(ports)
    return shape_of(low.min(), high.max()) if ports else shape_of(0, 0)


def port_code(word: Value, port: Port) -> Value:
    """The code of one port within a packed word."""
    bits = word[port.lsb : port.lsb + port.width]
    return bits.as_signed() if port.signed and port.width else bits
