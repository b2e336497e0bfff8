"""Checking the written peripheral with its core inside, by playing a program's accesses into it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import CheckError
from neurohw.hdl.front_ends.processor_buses import find_processor_bus
from neurohw.hdl.front_ends.registers import REGISTER_BITS, WORD_BITS, Control, Register, Status
from neurohw.netlist.values import Array, Value
from neurohw.progress import task
from neurohw.templates import render
from neurohw.verify.contract import Contract
from neurohw.verify.machine import Machine
from neurohw.verify.rtl.design import SourceDesign
from neurohw.verify.rtl.sources import Sources
from neurohw.verify.sim.streams import HandshakeError, run_streams
from neurohw.verify.stimulus.vectors import choose_vectors

_LANES = 4
"""Two random power-up states, one of zeros and one of ones."""
_CYCLES = 20_000
_MOST_STEPS = 8
_CYCLES_PER_WORD = 32
"""More than the processor of the check takes on average to wait for a word and to move it."""
_INTERRUPT = 1 << WORD_BITS
"""In what the processor gives, the level of `irq` lies above the word."""
_IDLE = Status.ROOM | Status.LOADED
_ALL_FLAGS = sum(Status)


class PeripheralCheck(Value):
    """A check that passed on the peripheral for the `bus`."""

    bus: str
    vectors: int
    loaded_bytes: int

    def __str__(self) -> str:
        title = find_processor_bus(self.bus).title
        loading = f", after {self.loaded_bytes:,} bytes of weights" if self.loaded_bytes else ""
        return f"the {title} peripheral gives the same through its registers, on {self.vectors:,} vectors{loading}"


class Operation(IntEnum):
    READ = 0
    WRITE = 1
    WAIT = 2


class _Expectation(NamedTuple):
    """`low` and `high` have the shape (lane, word)."""

    what: str
    low: Array
    high: Array


class _Program:
    """Commands for the processor of `processor.v.jinja`, and what it must read. Arrays have a row for each lane."""

    def __init__(self) -> None:
        self.commands: list[Array] = []
        self.expectations: list[_Expectation] = []

    def _add(self, *commands: ArrayLike) -> None:
        """With several, each is a row of words, and their words alternate."""
        rows = np.broadcast_arrays(np.zeros((_LANES, 1), np.int64), *commands)[1:]
        self.commands.append(np.stack(rows, axis=2).reshape(_LANES, -1))

    def expect(self, what: str, low: ArrayLike, high: ArrayLike | None = None) -> None:
        _, least, most = np.broadcast_arrays(np.zeros((_LANES, 1)), low, low if high is None else high)
        self.expectations.append(_Expectation(what, least, most))

    def read(self, register: Register, when: str, low: int, high: int | None = None) -> None:
        self._add(_command(Operation.READ, register, 0))
        self.expect(f"{register.name} {when}", low, high)

    def write(self, register: Register, word: int) -> None:
        self._add(_command(Operation.WRITE, register, word))

    def wait(self, flag: Status, *, is_high: bool) -> None:
        self._add(_waiting(flag, is_high))

    def send(self, register: Register, words: Array) -> None:
        self._add(_waiting(Status.ROOM, True), _command(Operation.WRITE, register, words))


def _command(operation: Operation, register: Register, data: ArrayLike) -> Array:
    return (operation << REGISTER_BITS | register) << WORD_BITS | np.asarray(data, np.int64)


def _waiting(flag: Status, is_high: bool) -> Array:
    """The low half of the data is a mask, and the high half the levels that are awaited."""
    levels = int(flag) if is_high else 0
    return _command(Operation.WAIT, Register.STATUS, levels << WORD_BITS // 2 | int(flag))


def _load(program: _Program, image: bytes) -> None:
    words = np.frombuffer(image, "<u4")
    program.write(Register.SAMPLE, 0)
    program.read(Register.STATUS, "after a sample that came before the weights", Status.ROOM | Status.ERROR)
    program.send(Register.WEIGHTS, words[:1])
    program.write(Register.CONTROL, Control.UNLOAD | Control.CLEAR_ERROR)
    program.send(Register.WEIGHTS, words[:-1])
    program.wait(Status.ROOM, is_high=True)
    program.read(Register.STATUS, "before the last word of the weights", Status.ROOM)
    program.send(Register.WEIGHTS, words[-1:])
    program.wait(Status.LOADED, is_high=True)


def _misuse(program: _Program) -> None:
    """Refused accesses, with the interrupt that they raise, and a reset in the middle of a sample."""
    program.write(Register.INTERRUPT_ENABLE, _ALL_FLAGS)
    program.read(Register.INTERRUPT_ENABLE, "with all flags enabled", _INTERRUPT | _ALL_FLAGS)
    program.write(Register.INTERRUPT_ENABLE, Status.ERROR)
    program.read(Register.STATUS, "at rest", _IDLE)
    program.write(Register.WEIGHTS, 0)
    program.read(Register.STATUS, "after a stray word of weights", _INTERRUPT | int(_IDLE | Status.ERROR))
    program.write(Register.CONTROL, Control.CLEAR_ERROR)
    program.read(Register.STATUS, "after CLEAR_ERROR", _IDLE)
    program.write(Register.INTERRUPT_ENABLE, 0)
    program.read(Register.RESULT, "with no result", 0)
    program.read(Register.STATUS, "after a read of no result", _IDLE | Status.ERROR)
    program.write(Register.SAMPLE, 1)
    program.write(Register.CONTROL, Control.RESET | Control.CLEAR_ERROR)
    program.read(Register.STATUS, "after RESET", _IDLE)


def _run_samples(program: _Program, contract: Contract, rows: Array, is_timed: bool) -> None:
    """The first sample goes alone, and the others as fast as there is room."""
    results = contract.spec.expected(rows)
    fewest_cycles = contract.latency if is_timed else 1
    most_cycles = contract.latency
    if contract.bus and contract.bus.is_streamed:
        # The count then includes the time that the processor takes to send the sample.
        most_cycles += contract.interval + _CYCLES_PER_WORD * contract.x.beats
    for steps in (slice(0, 1), slice(1, None)):
        program.send(Register.SAMPLE, contract.x.to_beats(rows[:, steps])[..., 0])
        program.wait(Status.BUSY, is_high=False)
        program.expect("a word of a result", contract.y.to_beats(results[:, steps])[..., 0])
        if steps.start == 0:
            program.read(Register.CYCLES, "after a sample", fewest_cycles, most_cycles)
    program.read(Register.STATUS, "after the last result", _IDLE)


def check_peripheral(
    contract: Contract,
    sources: Sources,
    *,
    bus: str,
    identity: int,
    variable_latency: bool,
    image: bytes = b"",
    codes: ArrayLike | None = None,
    seed: int = 0,
) -> PeripheralCheck:
    """Raise `CheckError` unless every register of the peripheral does what it says, and every result is right.

    `contract` is that of the core inside, which first gets its weights from `image` if it is reloadable.
    """
    cycles_per_sample = contract.interval + _CYCLES_PER_WORD * (contract.x.beats + contract.y.beats)
    steps = int(np.clip(_CYCLES // cycles_per_sample, 1, _MOST_STEPS))
    count = _LANES * steps
    chosen = choose_vectors(contract.spec, codes, count, count // 2, np.random.default_rng(seed)).rows
    rows = chosen[np.arange(count) % len(chosen)].reshape(_LANES, steps, -1)

    program = _Program()
    program.read(Register.IDENTITY, "after a reset", identity)
    if image:
        _load(program, image)
    _misuse(program)
    _run_samples(program, contract, rows, is_timed=not variable_latency)
    name = f"{contract.top}_peripheral"
    _judge(name, program, _play(name, bus, sources, program, contract.patience, seed))
    return PeripheralCheck(bus=bus, vectors=count, loaded_bytes=len(image))


def _play(peripheral: str, bus: str, sources: Sources, program: _Program, patience: int, seed: int) -> Array:
    """The words that the processor read, with the shape (lane, word)."""
    name = f"{peripheral}_processor"
    words = {"Operation": Operation, "Register": Register, "Status": Status}
    processor = render("verify/processor.v.jinja", name=name, peripheral=peripheral, bus=bus, **words)
    machine = Machine(SourceDesign(sources, peripheral).flatten_within(processor, name), _LANES, seed=seed)
    machine.reset()
    commands = np.hstack(program.commands)[..., None]
    count = sum(each.low.shape[1] for each in program.expectations)
    with task("Checking the peripheral", count * _LANES) as advance:
        try:
            return run_streams(machine, commands, results=count, patience=patience, advance=advance).y[..., 0]
        except HandshakeError as error:
            cause = "never gave the flag or the answer that was due" if error.has_hung else "gave a word too many"
            raise CheckError(f"{peripheral} {cause}, at access {error.sent + 1:,} of its check.") from None


def _judge(peripheral: str, program: _Program, words: Array) -> None:
    start = 0
    for what, low, high in program.expectations:
        found = words[:, start : start + low.shape[1]]
        start += low.shape[1]
        is_wrong = (found < low) | (found > high)
        if is_wrong.any():
            due = _described(int(high[is_wrong][0]))
            raise CheckError(f"{peripheral} gave {_described(int(found[is_wrong][0]))} for {what}, where {due} is due.")


def _described(word: int) -> str:
    interrupt = " with irq high" if word & _INTERRUPT else ""
    bus_error = " and a bus error" if word >= 2 * _INTERRUPT else ""
    return f"0x{word % _INTERRUPT:08x}{interrupt}{bus_error}"
