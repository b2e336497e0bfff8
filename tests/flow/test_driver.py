import os
import time
from types import SimpleNamespace

import numpy as np
import pytest

from neurohw.errors import CheckError, InputError
from neurohw.flow.digital.bitstream import link_verilog
from neurohw.flow.digital.board_fit import with_link
from neurohw.flow.digital.driver import BoardError, Connection, Driver, connect
from neurohw.flow.digital.link_check import check_link
from neurohw.hdl.boards import protocol
from neurohw.hdl.boards.catalogue import BOARDS
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.protocol import Command
from neurohw.hdl.folded import FoldedCore, Folding
from neurohw.hdl.parallel import ParallelCore
from neurohw.integer.cells import Narrow
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.loadable import LoadableFormats
from neurohw.netlist import Builder, Format
from neurohw.verify.circuit import read_verilog
from tests.folded_designs import accumulator, binary_network, perceptron
from tests.random_netlists import random_codes, random_design
from tests.simulated_board import (
    CYCLES_PER_BIT,
    Fault,
    TimedLine,
    board_circuit,
    decode,
    powered_up,
    simulated_board,
    waveform,
)

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs pseudo-terminals")


def built(device, folder):
    (folder / "link.v").write_text(link_verilog(device))
    design = device.design
    connection = Connection(
        program_command="iceprog top.bin",
        clock=CYCLES_PER_BIT * protocol.BAUD,
        layout=device.layout(),
        test_inputs=random_codes(design, 2),
    )
    circuit = board_circuit(folder / "link.v", folder)
    return SimpleNamespace(design=design, connection=connection, weights=device.weights, circuit=circuit, folder=folder)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, need_package):
    need_package("serial")
    core = FoldedCore(perceptron(12, 7, 3, first_bits=5), Folding(lanes=4))
    return built(Device(core, uses_spram=True), tmp_path_factory.mktemp("loaded"))


@pytest.fixture(scope="module")
def counting(tmp_path_factory, need_package):
    need_package("serial")
    return built(Device(FoldedCore(accumulator())), tmp_path_factory.mktemp("counting"))


def test_the_driver_loads_the_weights_and_runs_samples(loaded):
    codes = random_codes(loaded.design, 70, seed=1)
    with (
        simulated_board(loaded.circuit) as port,
        connect(port, loaded.design, loaded.connection, loaded.weights) as board,
    ):
        assert (board.run(codes) == loaded.design.reference(codes)).all()


def test_lost_and_corrupt_bytes_neither_skip_a_step_nor_repeat_one(counting):
    codes, faults = random_codes(counting.design, 20), (Fault([3, 90], [130, 200]), Fault([100], [30, 170, 250]))
    with (
        simulated_board(counting.circuit, *faults) as port,
        connect(port, counting.design, counting.connection) as board,
    ):
        assert (board.run(codes) == counting.design.reference(codes)).all()
        assert board.repeats >= 3


@pytest.mark.parametrize(("inputs", "buffered", "least"), [(30, True, 0.9), (200, False, 0.75)])
@pytest.mark.slow
def test_the_line_is_kept_full_although_each_reply_is_16_ms_late(inputs, buffered, least, tmp_path):
    """A link with no buffer is that of the first release."""
    board = built(Device(FoldedCore(perceptron(inputs, 2, 2), Folding(lanes=2)), buffered=buffered), tmp_path)
    line, codes = TimedLine(board.circuit, 0.016), random_codes(board.design, 24_000 // inputs)
    driver = Driver(line, board.design, board.connection, b"", timeout=60)
    assert (driver.run(codes) == board.design.reference(codes)).all()
    sent = sum(len(protocol.frame(0, board.connection.layout.pack(row))) for row in codes)
    assert sent * 10 / protocol.BAUD / line.seconds > least and not driver.repeats


@pytest.mark.parametrize("frames", [1, 64])
def test_frames_lost_from_a_batch_put_no_result_in_the_wrong_row(frames, counting, loaded):
    """64 frames bring the sequence number round again."""
    for board in (counting, loaded):
        codes, count = random_codes(board.design, 90), iter(range(10**6))

        def lose(data, count=count):
            parts = data.split(b"\xc0")
            return b"\xc0".join(b"" if part and 12 <= next(count) < 12 + frames else part for part in parts)

        driver = Driver(TimedLine(board.circuit, 0, lose), board.design, board.connection, board.weights, timeout=0.3)
        driver.reset()
        results = np.vstack([driver.run(codes[:5]), driver.run(codes[5:])])
        assert (results == board.design.reference(codes)).all() and driver.repeats


def test_a_corrupt_byte_among_the_weights_is_sent_again(loaded):
    with (
        simulated_board(loaded.circuit, Fault(flipped=[60])) as port,
        connect(port, loaded.design, loaded.connection, loaded.weights) as board,
    ):
        assert board.repeats >= 1


def test_other_weights_give_no_result_even_in_a_sound_frame(loaded):
    weights = bytes([loaded.weights[0] ^ 1]) + loaded.weights[1:]
    with (
        simulated_board(loaded.circuit) as port,
        pytest.raises(BoardError, match="refuses the weights"),
        connect(port, loaded.design, loaded.connection, weights),
    ):
        pass


def test_a_reloadable_core_takes_the_weights_of_each_build_that_connects(tmp_path, need_package):
    need_package("serial")
    formats = LoadableFormats(weight_bits=8, value_bits=8)
    ports = {"input_formats": [Format.parse("s8")] * 12, "output_formats": [Format.parse("s24")] * 3}
    netlists = [perceptron(12, 7, 3, seed=seed).netlist for seed in (0, 1)]
    designs = [IntegerNetlist.assemble(netlist, loadable=formats, **ports) for netlist in netlists]
    first, second = (Device(FoldedCore(design, Folding(lanes=4))) for design in designs)
    board = built(first, tmp_path)
    codes = random_codes(first.design, 20)
    assert (designs[0].reference(codes) != designs[1].reference(codes)).any()
    with simulated_board(board.circuit) as port:
        for device in (first, second):
            with connect(
                port, device.design, board.connection.replace(layout=device.layout()), device.weights
            ) as driver:
                assert (driver.run(codes) == device.design.reference(codes)).all()


def test_a_board_with_another_design_is_named_with_the_command_that_programs_it(loaded, counting):
    with (
        simulated_board(counting.circuit) as port,
        pytest.raises(BoardError, match=r"holds design [0-9a-f]{8}, but .* iceprog top.bin"),
        connect(port, loaded.design, loaded.connection, loaded.weights),
    ):
        pass


def test_wrong_answers_fail_the_self_test(loaded):
    other = perceptron(12, 7, 3, first_bits=5, seed=1)
    with (
        simulated_board(loaded.circuit) as port,
        pytest.raises(BoardError, match="failed its self-test: 2 of 2"),
        connect(port, other, loaded.connection, loaded.weights),
    ):
        pass


def test_a_silent_board_gives_a_message_within_seconds(counting):
    start, ends = time.monotonic(), os.openpty()
    with (
        pytest.raises(BoardError, match="no board answers"),
        connect(os.ttyname(ends[1]), counting.design, counting.connection),
    ):
        pass
    assert time.monotonic() - start < 10
    for end in ends:
        os.close(end)


def test_a_port_that_is_not_there_or_is_a_plain_file_is_bad_input(counting, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for name in ("missing", "notes"):
        with (
            pytest.raises(InputError, match="cannot be opened as a serial port"),
            connect(str(tmp_path / name), counting.design, counting.connection),
        ):
            pass
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("rate", [0.98, 1.02])
def test_the_uart_takes_a_baud_rate_that_is_a_little_off(counting, rate):
    request = protocol.frame(protocol.header(Command.RESET, 21))
    rx = np.append(waveform(request, rate * CYCLES_PER_BIT), np.ones(2000, int))
    data, _ = decode(powered_up(counting.circuit).play({"rx": rx}, ["tx"])["tx"][:, 0])
    assert protocol.parse_reply(data.strip(b"\xc0")) == (21, True, counting.connection.layout.identity, b"")


def reader_of_high_bits(inputs=70):
    """The sum of the top two bits of every third byte."""
    b = Builder()
    high = b.add(Narrow, b.input("x", inputs), shift=6, low=0, high=3)
    netlist = b.build(b.mac(high, 1 * (np.arange(inputs)[None] % 3 == 0)))
    return IntegerNetlist.assemble(netlist, [Format.parse("u8")] * inputs)


def test_a_link_has_no_buffer_at_a_clock_that_block_ram_cannot_meet():
    core = ParallelCore(reader_of_high_bits(), family="ecp5")
    assert [with_link(core, BOARDS["ulx3s"], clock)[1].block_ram for clock in (100e6, 150e6)] == [1, 0]


def test_a_link_keeps_only_the_bits_that_a_parallel_core_reads():
    def registers(inputs):
        core = ParallelCore(reader_of_high_bits(inputs), stages=0)
        return Device(core).estimate(BOARDS["icebreaker"].part).registers

    assert 2 * 100 <= registers(600) - registers(300) < 2 * 100 + 10


@pytest.mark.parametrize(
    "make",
    [
        lambda: ParallelCore(reader_of_high_bits()),
        lambda: FoldedCore(binary_network()),
        lambda: ParallelCore(random_design(1, state=True, iterate=True)),
        lambda: ParallelCore(random_design(2), stages=0),
    ],
)
def test_every_kind_of_core_works_behind_the_link(make, tmp_path):
    device = Device(make())
    (tmp_path / "link.v").write_text(link_verilog(device))
    codes = random_codes(device.design, 50)
    check_link(read_verilog(tmp_path / "link.v", "link"), device.design, device.layout(), b"", codes)


def test_the_link_check_catches_a_wrong_result(loaded):
    circuit, layout = read_verilog(loaded.folder / "link.v", "link"), loaded.connection.layout
    codes = random_codes(loaded.design, 20)
    check_link(circuit, loaded.design, layout, loaded.weights, codes)
    with pytest.raises(CheckError, match="wrong reply"):
        check_link(circuit, perceptron(12, 7, 3, first_bits=5, seed=1), layout, loaded.weights, codes)
