"""A board design's Verilog, simulated bit by bit behind a pseudo-terminal."""

import os
import select
import threading
import tty
from collections import deque
from contextlib import contextmanager

import numpy as np
from amaranth.back import verilog

from neurohw.hdl.boards.protocol import BAUD
from neurohw.hdl.boards.top import Shell
from neurohw.verify.circuit import read_verilog
from neurohw.verify.machine import Machine

CYCLES_PER_BIT = 8.4
_IDLE_CYCLES = 2000


def board_circuit(link_path, folder):
    shell = verilog.convert(Shell(CYCLES_PER_BIT * BAUD), name="shell", emit_src=False)
    (folder / "shell.v").write_text(shell)
    return read_verilog([folder / "shell.v", link_path], "shell")


def waveform(data, cycles_per_bit=CYCLES_PER_BIT):
    bits = np.array([[0, *(byte >> place & 1 for place in range(8)), 1] for byte in data], int).ravel()
    return bits[(np.arange(int(len(bits) * cycles_per_bit)) / cycles_per_bit).astype(int)]


def decode(levels):
    """The whole bytes in a recording of a line, and the part of the recording that is left."""
    data, middles = bytearray(), ((np.arange(10) + 0.5) * CYCLES_PER_BIT).astype(int)
    while not levels.all():
        levels = levels[levels.argmin() :]
        if len(levels) <= middles[-1]:
            return bytes(data), levels
        assert levels[middles[-1]] == 1
        data.append(int(levels[middles[1:9]] @ (1 << np.arange(8))))
        levels = levels[middles[-1] :]
    return bytes(data), levels[:0]


def powered_up(circuit):
    machine = Machine(circuit)
    machine.poke("locked", 1)
    machine.poke("rx", 1)
    machine.tick(_IDLE_CYCLES)
    return machine


class Fault:
    """Drops the byte at each of the `lost` places of a stream, and inverts bits of that at each of the `flipped`."""

    def __init__(self, lost=(), flipped=(), bits=0x10):
        self.lost, self.flipped, self.bits, self.count = lost, flipped, bits, 0

    def __call__(self, data):
        places, self.count = range(self.count, self.count + len(data)), self.count + len(data)
        pairs = zip(places, data, strict=True)
        return bytes(byte ^ self.bits * (place in self.flipped) for place, byte in pairs if place not in self.lost)


@contextmanager
def simulated_board(circuit, to_board=bytes, to_host=bytes):
    """Yields the name of the port. Bytes pass through the two functions on their way."""
    machine, stop = powered_up(circuit), threading.Event()
    board, host = os.openpty()
    tty.setraw(host)

    def serve():
        heard, idle = np.zeros(0, int), 0
        while not stop.is_set():
            has_data = select.select([board], [], [], 0.01 * (idle > 10))[0]
            rx = waveform(to_board(os.read(board, 4096))) if has_data else np.ones(_IDLE_CYCLES, int)
            data, heard = decode(np.append(heard, machine.play({"rx": rx}, ["tx"])["tx"][:, 0]))
            idle = 0 if has_data or data else idle + 1
            os.write(board, to_host(data))

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield os.ttyname(host)
    finally:
        stop.set()
        thread.join()
        os.close(board)
        os.close(host)


class TimedLine:
    """Stands for a serial port, in the board's own time. Each byte of a reply is held back for `latency` seconds."""

    port = "simulated"

    def __init__(self, circuit, latency, to_board=bytes):
        self.machine, self.latency, self.to_board, self.seconds = powered_up(circuit), latency, to_board, 0.0
        self._heard, self._held, self._ready = np.zeros(0, int), deque(), b""

    def _play(self, rx):
        data, self._heard = decode(np.append(self._heard, self.machine.play({"rx": rx}, ["tx"])["tx"][:, 0]))
        self.seconds += len(rx) / (CYCLES_PER_BIT * BAUD)
        self._held.append((self.seconds + self.latency, data))
        while self._held and self._held[0][0] <= self.seconds:
            self._ready += self._held.popleft()[1]

    @property
    def in_waiting(self):
        return len(self._ready)

    def write(self, data):
        self._play(waveform(self.to_board(data)))

    def read(self, count):
        """Like pyserial, waits up to 20 ms."""
        start = self.seconds
        while len(self._ready) < count and self.seconds < start + 0.02:
            self._play(np.ones(4 * _IDLE_CYCLES, int))
        data, self._ready = self._ready[:count], self._ready[count:]
        return data
