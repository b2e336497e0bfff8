"""The registers through which a processor works a core, whatever its bus."""

from enum import IntEnum, IntFlag
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Mux, ResetSignal, Signal, Value

from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.layout import BusLayout
from neurohw.hdl.rtl_builder import RtlBuilder

WORD_BITS = 32
WORD_BYTES = WORD_BITS // 8
MOST_UNDER_WAY = 8
"""The samples that may wait for their results to be read. A limit keeps their counter small."""


class Register(IntEnum):
    """By the number of their word."""

    IDENTITY = 0
    STATUS = 1
    CONTROL = 2
    INTERRUPT_ENABLE = 3
    SAMPLE = 4
    RESULT = 5
    WEIGHTS = 6
    CYCLES = 7

    @property
    def offset(self) -> int:
        return self * WORD_BYTES


class Status(IntFlag):
    ROOM = 1
    RESULT = 2
    BUSY = 4
    LOADED = 8
    ERROR = 16


class Control(IntFlag):
    RESET = 1
    UNLOAD = 2
    CLEAR_ERROR = 4


MEANINGS = {
    Register.IDENTITY: "read: a checksum of the core's Verilog",
    Register.STATUS: "read: the flags",
    Register.CONTROL: "write: each bit that is set is a command",
    Register.INTERRUPT_ENABLE: "read and write: the flags that raise the interrupt",
    Register.SAMPLE: "write: the next four bytes of a sample, the first lowest",
    Register.RESULT: "read: takes the next four bytes of a result",
    Register.WEIGHTS: "write: the next four bytes of a reloadable core's weights",
    Register.CYCLES: "read: the latency of the latest sample, in clock cycles",
}
FLAG_MEANINGS = {
    Status.ROOM: "SAMPLE or WEIGHTS can take a word",
    Status.RESULT: "a word waits in RESULT",
    Status.BUSY: "a sample has begun whose result has not been read to its end",
    Status.LOADED: "the core has its weights",
    Status.ERROR: "an access was refused, and had no effect",
}
COMMAND_MEANINGS = {
    Control.RESET: "drop all samples and results, and restore the initial state",
    Control.UNLOAD: "the same, and a reloadable core forgets its weights and awaits new ones",
    Control.CLEAR_ERROR: "lower ERROR",
}
REGISTER_BITS = (len(Register) - 1).bit_length()


class Access(NamedTuple):
    """What a bus asks of the registers. `writes` and `reads` are each high for at most one cycle in two.

    A write `is_whole` if it covers the four bytes of one register.
    """

    writes: Value
    write_register: Value
    data: Value
    is_whole: Value
    reads: Value
    read_register: Value


class RegisterBlock:
    """Builds itself between `access` and the ports of a `core` on a 32-bit bus, which are given by their names.

    `answer` holds the word that was read, from the cycle after. No access ever waits for the core.
    """

    def __init__(
        self, circuit: RtlBuilder, access: Access, core: dict[str, Signal], *, identity: int, layout: BusLayout
    ) -> None:
        self._circuit = circuit
        self._core = core
        self._access = access
        self._loaded: Value = core.get("w_loaded", Const(1))
        self._has_room = circuit.signal("has_room")
        with circuit.scope("decoder", "Which register is written or read, and whether that is allowed now."):
            self._decode()
        with circuit.scope("feeder", "Holds a word of a sample or of the weights until the core has taken it."):
            is_holding = self._feed()
        with circuit.scope("monitor", "Counts the samples under way, and the cycles that the latest took."):
            is_busy, cycles = self._monitor(is_holding, layout)
        with circuit.scope("readout", "The flags, the interrupt, and the word that a read gives a cycle later."):
            self._read_out(identity, is_busy, cycles)

    def _decode(self) -> None:
        circuit = self._circuit
        access = self._access

        def writes(register: Register, is_allowed: Value | None = None) -> Value:
            is_asked = access.writes & access.is_whole & (access.write_register == register)
            return circuit.wire(
                f"writes_{register.name.lower()}", is_asked if is_allowed is None else is_asked & is_allowed
            )

        writes_control = writes(Register.CONTROL)
        self._writes_enable = writes(Register.INTERRUPT_ENABLE)
        self._writes_sample = writes(Register.SAMPLE, self._has_room & self._loaded)
        accepted = [writes_control, self._writes_enable, self._writes_sample]
        commands = {command: writes_control & access.data[place] for place, command in enumerate(Control)}
        self._restarts = circuit.register("restarts", commands[Control.RESET] | commands[Control.UNLOAD], reset=0)
        circuit.connect(self._core["rst"], ResetSignal() | self._restarts)
        if "w" in self._core:
            circuit.note("A stray write must not spoil weights that are in use.")
            self._writes_weights = writes(Register.WEIGHTS, self._has_room & ~self._loaded)
            accepted.append(self._writes_weights)
            self._unloads = circuit.register("unloads", commands[Control.UNLOAD], reset=0)
            circuit.connect(self._core["w_restart"], ResetSignal() | self._unloads)

        reads_result = circuit.wire("reads_result", access.reads & (access.read_register == Register.RESULT))
        circuit.note("A cycle after the read, which keeps the bus off the core's longest paths.")
        circuit.connect(self._core["y_ready"], circuit.register("pops", reads_result & self._core["y_valid"], reset=0))

        write_fails = circuit.wire("write_fails", access.writes & ~Cat(accepted).any())
        read_fails = circuit.wire("read_fails", reads_result & ~self._core["y_valid"])
        self._error = circuit.signal("error", reset=0)
        circuit.drive(self._error, write_fails | read_fails | self._error & ~commands[Control.CLEAR_ERROR])

    def _feed(self) -> Value:
        """Returns whether the word is still held."""
        circuit = self._circuit
        core = self._core
        word = circuit.signal("word", WORD_BITS)
        has_sample = circuit.signal("has_sample_word", reset=0)
        circuit.drive(has_sample, self._writes_sample | has_sample & ~core["x_ready"] & ~self._restarts)
        circuit.connect(core["x"], word)
        circuit.connect(core["x_valid"], has_sample)
        if "w" not in core:
            circuit.drive(word, self._access.data, when=self._writes_sample)
            return has_sample

        bytes_left = circuit.signal("bytes_left", WORD_BYTES, reset=0)
        circuit.note("A bit for each byte of weights that the word still holds.")
        circuit.drive(
            bytes_left, Mux(self._writes_weights, (1 << WORD_BYTES) - 1, Mux(self._unloads, 0, bytes_left[1:]))
        )
        is_written = self._writes_sample | self._writes_weights
        circuit.drive(word, Mux(bytes_left[0], word[8:], self._access.data), when=is_written | bytes_left[0])
        circuit.connect(core["w"], word[:8])
        circuit.connect(core["w_valid"], bytes_left[0] & ~core["w_restart"])
        return circuit.wire("is_holding", has_sample | bytes_left[0])

    def _monitor(self, is_holding: Value, layout: BusLayout) -> tuple[Value, Value]:
        """Returns the flag `BUSY` and the register `CYCLES`."""
        circuit = self._circuit
        core = self._core
        takes = circuit.wire("takes", core["x_valid"] & core["x_ready"])
        place = WrappingCounter(circuit, "sample_word", layout.x.beats, takes | self._restarts, self._restarts)
        circuit.connect(core["x_last"], place.is_last)
        sample_ends = circuit.wire("sample_ends", takes & place.is_last)
        result_ends = circuit.wire("result_ends", core["y_ready"] & core["y_last"])

        under_way = circuit.signal("under_way", range(MOST_UNDER_WAY + 1), reset=0)
        circuit.drive(under_way, Mux(self._restarts, 0, under_way + sample_ends - result_ends))
        circuit.connect(self._has_room, ~is_holding & (under_way != MOST_UNDER_WAY))
        is_busy = circuit.wire("is_busy", core["x_valid"] | place.value.any() | under_way.any())

        # As its stated latency does, the count of a core that streams begins with a sample's first word.
        timing_starts = circuit.wire("sample_begins", takes & (place.value == 0)) if layout.is_streamed else sample_ends
        is_timing = circuit.signal("is_timing", reset=0)
        circuit.drive(is_timing, timing_starts | is_timing & ~core["y_valid"] & ~self._restarts)
        cycles = circuit.signal("cycles", WORD_BITS, reset=0)
        circuit.drive(cycles, Mux(timing_starts, 0, cycles + is_timing))
        return is_busy, cycles

    def _read_out(self, identity: int, is_busy: Value, cycles: Value) -> None:
        circuit = self._circuit
        has_result = self._core["y_valid"]
        flags = {
            Status.ROOM: self._has_room,
            Status.RESULT: has_result,
            Status.BUSY: is_busy,
            Status.LOADED: self._loaded,
            Status.ERROR: self._error,
        }
        status = circuit.wire("status", Cat(flags[flag] for flag in Status))
        enabled = circuit.register("enabled", self._access.data[: len(status)], when=self._writes_enable, reset=0)
        self.interrupt = circuit.register("interrupt", (status & enabled).any(), reset=0)

        readable = {
            Register.IDENTITY: Const(identity, WORD_BITS),
            Register.STATUS: status,
            Register.INTERRUPT_ENABLE: enabled,
            Register.RESULT: Mux(has_result, self._core["y"], 0),
            Register.CYCLES: cycles,
        }
        chosen: Value = Const(0)
        for register, value in reversed(readable.items()):
            chosen = Mux(self._access.read_register == register, value, chosen)
        self.answer = circuit.register("answer", chosen, WORD_BITS, when=self._access.reads, reset=0)
