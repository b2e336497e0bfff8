"""The host's end of the serial link."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from neurohw import progress
from neurohw.errors import CheckError, InputError
from neurohw.hdl.boards import protocol
from neurohw.hdl.boards.protocol import BAUD, END, SEQUENCE_BITS, Command, FrameLayout, Reply
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist.values import Array, Document, Integers
from neurohw.tools.run import INSTALL_FPGA, require_package
from neurohw.verify.stimulus.vectors import checked_codes

_ATTEMPTS = 6
_BITS_PER_BYTE = 10
_POLL_SECONDS = 0.02
_WRITE_SECONDS = 10
_BATCH_BYTES = 40_000
"""Sent before waiting for their replies: 0.4 s of the line, beside which a USB bridge's 16 ms hardly count."""
_CHUNK_BYTES = 512
"""Written between two reads, so that replies never overflow the system's buffer."""
_REPLY_OVERHEAD = 12
"""Two `END`s, the header, the status, the identity and the CRC."""
_LINK_CYCLES = 64
_CYCLES_PER_BUFFERED_BYTE = 3
_PACE_MARGIN = 1.02
"""For a board whose baud rate is a little below the host's."""
TIMEOUT = 0.4
"""Seconds to wait for a reply, beyond what the line and the core need. USB adapters hold bytes back for a while."""


class BoardError(CheckError):
    """The board does not answer, holds another design or gives wrong results."""


class Connection(Document):
    """What the driver needs to know of a bitstream. `test_inputs` are codes for the self-test."""

    file_format = "neurohw-board"

    program_command: str
    clock: float = Field(gt=0)
    layout: FrameLayout
    loads_weights: bool = False
    test_inputs: Integers


class Driver:
    """Runs samples on a board over an open serial `line`.

    They go in batches, back to back, with just enough padding for the board to keep up. After a damaged frame the
    batches shrink, down to one frame, which can safely be sent again.
    """

    def __init__(
        self, line: Any, design: IntegerNetlist, connection: Connection, weights: bytes, timeout: float
    ) -> None:
        self._line = line
        self._weights = weights
        self._has_loaded = False
        self._timeout = timeout
        self.design = design
        self.connection = connection
        self.layout = connection.layout
        self._sequence = 0
        self._batch_bytes = _BATCH_BYTES
        self._unread = b""
        self._plain_reply = _REPLY_OVERHEAD + len(design.outputs) * self.layout.output_bytes
        self._mean_reply = float(self._plain_reply)
        self._history: list[bytes] = []
        """The samples that have brought a network with state to where it is."""
        self.repeats = 0
        """How many times a frame or a batch had to be sent again."""

    def reset(self) -> None:
        """Restore the initial state."""
        self._history = []
        has_weights = self._ask(self._next_header(Command.RESET)).has_weights
        # A reloadable core may hold the weights of another build, which it cannot tell from these.
        if self._weights and not (has_weights and self._has_loaded):
            self._load()

    def _load(self) -> None:
        for _ in range(_ATTEMPTS):
            self._has_loaded = self._ask(protocol.header(Command.LOAD), self._weights).has_weights
            if self._has_loaded:
                return
        raise BoardError(
            f"the board on {self._line.port} refuses the weights, whose checksum is not its design's. Build again."
        )

    def self_test(self) -> None:
        """Check the board's answers to known inputs, from a reset; then reset it again."""
        inputs = self.connection.test_inputs
        self.reset()
        wrong = (self.run(inputs) != self.design.reference(inputs)).any(axis=1)
        if wrong.any():
            raise BoardError(
                f"the board on {self._line.port} failed its self-test: {wrong.sum()} of {len(wrong)} known answers are "
                "wrong. Check its power supply, or build again with a slower --clock."
            )
        self.reset()

    def run(self, codes: ArrayLike) -> Array:
        """A row of output codes for each row of input codes. State carries over from call to call."""
        rows = checked_codes(self.design, codes)
        wanted = [self.layout.pack(row) for row in rows]
        with progress.task("Running on the board", len(rows)) as advance:
            payloads = self._run_all(wanted, advance)
        return np.array([self.layout.unpack(each) for each in payloads], np.int64).reshape(
            len(rows), len(self.design.outputs)
        )

    def _run_all(self, wanted: list[bytes], advance: Callable[[float], None]) -> list[bytes]:
        payloads: list[bytes] = []
        while len(payloads) < len(wanted):
            done = len(payloads)
            count = max(self._batch_bytes // len(self._padded(protocol.frame(0, wanted[done]))), 1)
            batch = wanted[done : done + count]
            answered = self._run_batch(batch) if batch[1:] else [self._run_one(batch[0])]
            payloads += answered
            advance(len(answered))
            if self.design.netlist.has_state:
                self._history += batch[: len(answered)]
            elif len(answered) == count:
                self._batch_bytes = min(2 * self._batch_bytes + 1, _BATCH_BYTES)
            if len(answered) < len(batch):
                self._recover(len(batch) / count)
        return payloads

    def _recover(self, share: float) -> None:
        """After a batch that was `share` of a full one. Later frames may have run, so the state is made again."""
        self._batch_bytes = int(self._batch_bytes * share / 8)
        self.repeats += 1
        # The line keeps its order, so once the reset is answered no reply to the batch can still come.
        self._repeat_history()

    def _repeat_history(self) -> None:
        history = self._history
        self.reset()
        self._run_all(history, lambda count: None)

    def _padded(self, request: bytes) -> bytes:
        """With enough `END`s after it that the next frame loses nothing while the board deals with this one."""
        buffer = self.layout.buffer_bytes
        bytes_per_cycle = BAUD / _BITS_PER_BYTE / self.connection.clock
        cycles = self.layout.run_cycles + _LINK_CYCLES + _CYCLES_PER_BUFFERED_BYTE * min(len(request), buffer)
        # A buffer evens out the replies that are long for their escapes.
        busy = _PACE_MARGIN * (cycles * bytes_per_cycle + (self._mean_reply if buffer else 2 * self._plain_reply))
        return request + bytes([END]) * ceil(max(busy - min(len(request), 0.9 * buffer), 0))

    def _run_batch(self, samples: Sequence[bytes]) -> list[bytes]:
        """The outputs for the samples up to the first whose frame or reply was lost."""
        headers = [self._next_header(Command.RUN) for _ in samples]
        requests = b"".join(self._padded(protocol.frame(*each)) for each in zip(headers, samples, strict=True))
        replies = list(islice(self._replies(requests, self._timeout), len(samples)))
        if replies:
            self._mean_reply = sum(reply.line_bytes for reply in replies) / len(replies)
        # Sequence numbers wrap, so they place a reply only if few have been lost.
        if len(samples) - len(replies) >= 1 << SEQUENCE_BITS - 1:
            return []
        pairs = zip(replies, headers, strict=False)
        return [reply.payload for reply, _ in takewhile(lambda pair: pair[0][:2] == (pair[1], True), pairs)]

    def _run_one(self, sample: bytes) -> bytes:
        for _ in range(_ATTEMPTS):
            reply = self._ask(self._next_header(Command.RUN), sample)
            if reply.has_weights:
                return reply.payload
            # A damaged header has been taken for a load, which also restores the initial state.
            self._repeat_history()
        raise BoardError(f"the board on {self._line.port} keeps losing its weights. Check the cable, and run again.")

    def _next_header(self, command: Command) -> int:
        self._sequence += 1
        return protocol.header(command, self._sequence)

    def _ask(self, header: int, payload: bytes = b"") -> Reply:
        request = protocol.frame(header, payload)
        seconds = self._timeout + 2 * self._plain_reply * _BITS_PER_BYTE / BAUD
        if header >> SEQUENCE_BITS == Command.RUN:
            seconds += self.layout.run_cycles / self.connection.clock
        for attempt in range(_ATTEMPTS):
            self.repeats += attempt > 0
            # Late replies to earlier requests are passed over.
            for reply in self._replies(request, seconds):
                if reply.header == header:
                    return reply
        raise BoardError(
            f"no board answers on {self._line.port} after {_ATTEMPTS} tries. Check the port (an iCEBreaker's is the "
            f"second of its two) and the cable, and program the board with: {self.connection.program_command}"
        )

    def _replies(self, requests: bytes, patience: float) -> Iterator[Reply]:
        """Send `requests`, and yield each sound reply until there has been none for `patience` seconds."""
        line = self._line
        deadline = time.monotonic() + len(requests) * _BITS_PER_BYTE / BAUD + patience
        found: list[Reply] = []
        try:
            for start in range(0, len(requests), _CHUNK_BYTES):
                line.write(requests[start : start + _CHUNK_BYTES])
                found += self._parse(line.read(line.in_waiting))
            deadline = max(deadline, time.monotonic() + patience)
            while found or time.monotonic() < deadline:
                yield from found
                found = self._parse(line.read(max(line.in_waiting, 1)))
                if found:
                    deadline = max(deadline, time.monotonic() + patience)
        except OSError as error:
            raise BoardError(
                f"the connection on {line.port} failed ({error}). Check the cable, and run again."
            ) from None

    def _parse(self, received: bytes) -> list[Reply]:
        *frames, self._unread = (self._unread + received).split(bytes([END]))
        replies = [reply for reply in map(protocol.parse_reply, frames) if reply is not None]
        for reply in replies:
            if reply.identity != self.layout.identity:
                raise BoardError(
                    f"the board on {self._line.port} holds design {reply.identity:08x}, but this build is "
                    f"{self.layout.identity:08x}. Program it with: {self.connection.program_command}"
                )
        return replies


@contextmanager
def connect(
    port: str, design: IntegerNetlist, connection: Connection, weights: bytes = b"", *, timeout: float = TIMEOUT
) -> Iterator[Driver]:
    """A driver for a board that holds this design, has its weights and has passed the self-test."""
    require_package("serial", INSTALL_FPGA)
    import serial
    from serial.tools.list_ports import comports

    try:
        line = serial.Serial(port, BAUD, timeout=_POLL_SECONDS, write_timeout=_WRITE_SECONDS, exclusive=True)
    except (OSError, ValueError) as error:
        found = ", ".join(each.device for each in comports()) or "none"
        raise InputError(
            f"{port}: cannot be opened as a serial port ({getattr(error, 'strerror', None) or error}). Check its "
            f"name, your permission to use it, and that no other program holds it. Ports found: {found}."
        ) from None
    with line:
        driver = Driver(line, design, connection, weights, timeout)
        driver.self_test()
        yield driver
