import numpy as np
import pytest

import neurohw
from neurohw.errors import CheckError, InputError
from neurohw.flow.digital.folder import framing
from neurohw.hdl.dataflow import DataflowCore
from neurohw.hdl.front_ends.packets import with_ports
from neurohw.hdl.verilog import emit_verilog
from neurohw.netlist import Builder
from neurohw.verify.check import check_verilog
from neurohw.verify.circuit import read_verilog
from neurohw.verify.loading import load
from neurohw.verify.machine import Machine
from tests.hdl.test_axi import stream
from tests.hdl.test_bus import CORES, FEED_FORWARD_CORES, checked, layer
from tests.random_netlists import random_classifier, random_design


@pytest.mark.parametrize("architecture", FEED_FORWARD_CORES)
@pytest.mark.parametrize(("formats", "outputs"), [(["s8"] * 9, 3), (["u3"], 1)])
def test_marks_cross_every_core_and_cost_no_cycle(architecture, formats, outputs, tmp_path):
    checked(with_ports(FEED_FORWARD_CORES[architecture](layer(formats, outputs)), 32, packets=True), tmp_path)


@pytest.mark.parametrize("architecture", CORES)
def test_marks_cross_a_core_that_iterates(architecture, tmp_path):
    checked(with_ports(CORES[architecture](random_design(0, iterate=True)), 8, packets=True), tmp_path)


def test_marks_cross_a_core_with_many_samples_under_way(tmp_path):
    core = DataflowCore(random_classifier([12, 8, 8, 8, 8, 8, 1], 6), 1)
    checked(with_ports(core, 32, packets=True), tmp_path, vectors=200)


def test_the_check_fails_a_core_that_marks_every_result(tmp_path):
    core = CORES["parallel"](layer(["u3"] * 5, 1)).on_bus(32)
    (tmp_path / "top.v").write_text(emit_verilog(core))
    bus = framing(core.bus.replace(packets=True), core.design)
    with pytest.raises(CheckError, match="had y_last high"):
        check_verilog(core.design, tmp_path / "top.v", bus=bus, latency=core.latency, interval=core.interval)


def test_150_samples_come_back_as_one_packet(tmp_path, rng, need_tool):
    need_tool("iverilog")
    builder = Builder()
    model = builder.build(builder.mac(builder.input("x", 8, format="s8"), [[1] * 8]))
    built = neurohw.build(model, tmp_path / "out", bus_width=32, packets=True, axi=True)
    assert emit_verilog(neurohw.open_build(built.folder).component()) == built.verilog.read_text()
    assert neurohw.verify_build(built, simulator="icarus", seconds=0)

    machine = Machine(read_verilog([built.verilog, built.folder / "top_axis.v"], "top_axis"))
    codes = rng.integers(0, 100, (150, 8))
    beats = codes.astype("i1").view("<u4").ravel().tolist()
    packet = [(beat, place == len(beats) - 1) for place, beat in enumerate(beats)]
    results = [(total, place == 149) for place, total in enumerate(codes.sum(axis=1).tolist())]
    cut_short = [(7, True)]
    single = [(1, False), (2, True)]
    received = stream(machine, packet + cut_short + single, 900, np.random.default_rng(1), busy=0.3, reset_cycles=2)
    assert received == [*results, (3, True)]


def test_new_weights_drop_the_marks_of_the_samples_that_they_drop(tmp_path):
    builder = Builder()
    model = builder.build(builder.mac(builder.input("x", 8, format="s8"), [[1] * 8]))
    built = neurohw.build(model, tmp_path / "out", bus_width=32, packets=True, axi=True, reloadable=True)
    machine = Machine(read_verilog([built.verilog, built.folder / "top_axis.v"], "top_axis"))
    image = built.weights.read_bytes()
    rng = np.random.default_rng(0)
    load(machine, image, "top")
    whole_and_half = [(1, False), (1, True), (1, False)]
    assert stream(machine, whole_and_half, built.interface.latency, rng, busy=0, reset_cycles=1) == []
    machine.poke("s_axis_tvalid", 0)
    load(machine, image, "top")
    packet = [(1, False), (2, False), (3, False), (4, True)]
    assert stream(machine, packet, 4 * built.interface.latency, rng, busy=0) == [(3, False), (7, True)]


def test_packets_need_a_bus(tmp_path):
    with pytest.raises(InputError, match="--packets is for a core on a bus. Add .* --bus-width 32"):
        neurohw.build(tmp_path / "missing.onnx", tmp_path / "out", packets=True, axi=True)
