"""The header's driver, compiled for this machine, on the peripheral's Verilog in the built-in simulator."""

import ctypes
import subprocess

import numpy as np
import pytest

from neurohw.verify.circuit import read_verilog
from neurohw.verify.machine import Machine
from tests.flow.test_c_header import STRICT

EXPORTS = """
#include <stdint.h>
uint32_t (*bus)(int writes, uintptr_t address, uint32_t word);
#define NET_READ(base, offset) bus(0, (base) + (offset), 0)
#define NET_WRITE(base, offset, word) bus(1, (base) + (offset), word)
#include "net.h"
static net_device device;
int open_at(int base) { return net_open(&device, (uintptr_t)base); }
int run(const uint8_t *sample, uint8_t *result) { return net_run(&device, sample, result); }
int start(const uint8_t *sample, uint8_t *result) { return net_start(&device, sample, result); }
int service(void) { return net_service(&device); }
int outcome(void) { return net_outcome(&device); }
void reset(void) { net_reset(&device); }
int check(void) { return net_check(&device); }
uint32_t cycles(void) { return net_cycles(&device); }
const char *text(int error) { return net_error_text(error); }
#ifdef NET_WEIGHTS_BYTES
int load(const uint8_t *image, uint32_t size) { return net_load(&device, image, size); }
#endif
"""
OK, PENDING, WRONG_IDENTITY, BUSY, REFUSED, TIMEOUT, NO_WEIGHTS, WRONG_IMAGE = 0, 1, -1, -2, -3, -4, -5, -6
BASE = 0x4000
SAMPLE, RESULT, WEIGHTS = 16, 20, 24
BusFunction = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_int, ctypes.c_size_t, ctypes.c_uint32)


class Computer:
    """`c` has the driver's calls. Beyond the peripheral, the bus reads as zeros."""

    def __init__(self, built, folder):
        self.built = built
        self.writes = 0
        self.machine = Machine(read_verilog([built.verilog, built.peripheral_verilog], "net_peripheral"))
        self.machine.poke("wb_sel_i", 15)
        self.machine.poke("wb_rst_i", 1)
        self.machine.tick()
        self.machine.poke("wb_rst_i", 0)
        (folder / "host.c").write_text(EXPORTS)
        flags = ["-std=c99", *STRICT, f"-I{built.folder}", "-shared", "-fPIC", "-nostdlib"]
        subprocess.run(["cc", *flags, "host.c", "-o", "host.so"], cwd=folder, check=True)
        self.c = ctypes.CDLL(str(folder / "host.so"))
        self.c.text.restype = ctypes.c_char_p
        self.connect(self.access)

    def connect(self, access):
        self._function = BusFunction(access)
        ctypes.c_void_p.in_dll(self.c, "bus").value = ctypes.cast(self._function, ctypes.c_void_p).value

    def access(self, writes, address, word):
        self.writes += writes
        if not BASE <= address < BASE + 32:
            return 0
        inputs = {"wb_cyc_i": 1, "wb_stb_i": 1, "wb_we_i": writes, "wb_adr_i": address % 32 // 4, "wb_dat_i": word}
        for name, value in inputs.items():
            self.machine.poke(name, value)
        self.machine.tick()
        answer = int(self.machine.peek("wb_dat_o")[0])
        self.machine.tick()
        self.machine.poke("wb_cyc_i", 0)
        return answer

    def job(self, seed):
        """A sample, a buffer for its result, and the bytes that this must get."""
        codes = np.random.default_rng(seed).integers(-128, 128, 7)
        result = np.append(self.built.design.reference(codes[None])[0], 0).astype("<i2").tobytes()
        return np.append(codes, 0).astype("i1").tobytes(), ctypes.create_string_buffer(8), result


@pytest.fixture
def computer(built_for, tmp_path, need_tool):
    need_tool("cc")
    computer = Computer(built_for("wishbone", lanes=2), tmp_path)
    assert computer.c.open_at(BASE) == OK
    return computer


def test_a_run_gives_its_result_and_its_cycles(computer):
    sample, result, expected = computer.job(0)
    computer.access(0, BASE + RESULT, 0)  # As a debugger might.
    assert computer.c.run(sample, result) == OK and result.raw == expected
    assert computer.c.cycles() == computer.built.interface.latency
    assert computer.c.check() == 0


def test_a_run_under_interrupts_needs_the_handler_only_a_few_times(computer):
    sample, result, expected = computer.job(1)
    assert computer.c.start(sample, result) == OK
    assert (computer.c.outcome(), computer.c.start(sample, result), computer.c.run(sample, result)) == (
        PENDING,
        BUSY,
        BUSY,
    )
    calls = 0
    for _ in range(3 * computer.built.interface.latency):
        computer.machine.tick()
        if computer.machine.peek("irq")[0]:
            computer.c.service()
            calls += 1
    assert computer.c.outcome() == OK and result.raw == expected
    assert 2 <= calls <= 4 and not computer.machine.peek("irq")[0]


def test_nothing_is_written_to_another_core(computer):
    sample, result, _ = computer.job(0)
    computer.writes = 0
    assert computer.c.open_at(2 * BASE) == WRONG_IDENTITY
    computer.c.reset()
    assert [computer.c.run(sample, result), computer.c.start(sample, result), computer.c.service()] == [
        WRONG_IDENTITY
    ] * 3
    assert computer.c.check() > 0 and computer.writes == 0
    assert b"another core" in computer.c.text(WRONG_IDENTITY)


def test_a_stray_access_is_an_error_and_never_a_wrong_result(computer):
    sample, result, expected = computer.job(2)
    computer.access(1, BASE + SAMPLE, 7)
    assert computer.c.run(sample, result) == BUSY
    computer.c.reset()
    assert computer.c.start(sample, result) == OK
    computer.access(0, BASE + RESULT, 0)
    assert computer.c.service() == computer.c.outcome() == REFUSED
    computer.c.reset()
    assert computer.c.run(sample, result) == OK and result.raw == expected


def test_a_core_that_never_answers_is_a_timeout(computer):
    room_and_loaded = 9
    computer.connect(lambda writes, address, word: room_and_loaded)
    assert computer.c.run(*computer.job(0)[:2]) == TIMEOUT


def test_the_header_is_also_c_plus_plus(built_for, need_tool):
    need_tool("g++")
    header = built_for("wishbone", lanes=2).c_header
    subprocess.run(["g++", "-x", "c++", "-std=c++20", *STRICT, "-fsyntax-only", header], check=True)


def test_a_bad_image_leaves_the_old_weights_running(built_for, tmp_path, need_tool):
    need_tool("cc")
    computer = Computer(built_for("wishbone", lanes=2, reloadable=True), tmp_path)
    image = computer.built.weights.read_bytes()
    sample, result, expected = computer.job(3)
    assert computer.c.open_at(BASE) == OK
    assert computer.c.run(sample, result) == NO_WEIGHTS
    assert computer.c.load(image, len(image)) == OK
    for bad in (b"", image[:-4], image + bytes(4), bytes(len(image)), bytes([image[0] ^ 1]) + image[1:]):
        assert computer.c.load(bad, len(bad)) == WRONG_IMAGE
    assert computer.c.open_at(BASE) == OK
    assert computer.c.run(sample, result) == OK and result.raw == expected

    # A word that is damaged on the bus passes the driver's own test, but not the core's.
    computer.connect(lambda writes, address, word: computer.access(writes, address, word ^ (address == BASE + WEIGHTS)))
    assert computer.c.load(image, len(image)) == computer.c.run(sample, result) == NO_WEIGHTS
    computer.connect(computer.access)
    assert computer.c.load(image, len(image)) == OK and computer.c.check() == 0
