"""Builds of streams, of sequences and of dataflow cores, as a user makes them."""

import numpy as np
import onnx
import pytest

import neurohw
from neurohw.errors import CheckError, InputError
from neurohw.formats.onnx import convert_onnx
from neurohw.integer.simulate import BitExact
from tests.fixed.costs import STORED, quantise
from tests.formats.onnx.test_recurrent import layer
from tests.onnx_graphs import graph


def share_of_range(found, expected):
    return np.abs(found - expected).max() / np.ptp(expected)


@pytest.mark.slow
def test_an_lstm_stream_keeps_to_its_model_long_after_its_data_and_after_silence_and_overload(rng):
    model = convert_onnx(layer("LSTM", length="T"))
    design = quantise(model, rng.uniform(-1, 1, (600, 3)), cost=STORED).design
    signal = rng.uniform(-1, 1, (30_000, 3))
    signal[5000:15_000], signal[20_000:21_000] = 0, 1.99
    found, expected = design.decode(BitExact(design).run(design.encode(signal))), neurohw.simulate(model, signal)
    assert share_of_range(found, expected) < 0.01 and (found - expected).std() < 0.001 * np.ptp(expected)


def test_a_slow_state_is_wide_enough_for_a_level_that_its_data_never_reaches(rng):
    builder = neurohw.Builder()
    held = builder.state([0.0])
    builder.feed(held, level := builder.mac([held, builder.input("x")], [[0.9971, 0.0113]]))
    model, noise = builder.build(level), rng.uniform(-0.9, 0.9, (2000, 1))
    design = quantise(model, noise, cost=STORED, error=0.01).design
    # After a burst of one sign the state is several times what the data gave; in silence it must die away.
    signal = np.concatenate([np.full((40, 1), 0.9), np.zeros((5000, 1))])
    found, expected = design.decode(BitExact(design).run(design.encode(signal))), neurohw.simulate(model, signal)
    assert np.abs(found - expected)[-2000:].max() < 0.02 * np.ptp(neurohw.simulate(model, noise))


def test_a_chaotic_loop_is_not_held_where_no_precision_would_do(rng):
    builder = neurohw.Builder()
    x, held = builder.input("x"), builder.state([0.3])
    # It forgets while the input is near one, and is the logistic map in silence.
    builder.feed(held, following := (3.9 - 3 * x) * held * (1 - held) + 0.1 * x)
    data = np.append(rng.uniform(0.8, 1, 400), 0)[:, None]
    assert "unstable" in " ".join(quantise(builder.build(following), data, cost=STORED, error=0.01).fidelity.notes)


@pytest.mark.parametrize("options", [{"lanes": 2}, {"arch": "parallel", "precision": 8}])
@pytest.mark.slow
def test_a_sequence_is_one_copy_of_the_weights(options, tmp_path, rng):
    model, rows = convert_onnx(layer("RNN", ', direction="bidirectional"', 4, 2)), rng.normal(size=(200, 4, 3))
    built = neurohw.build(model, tmp_path / "out", data=rows, **options)
    assert not built.interface.variable_latency
    assert built.report.fidelity.network.neurons == (8, 8)
    found = neurohw.run(built, rows[:8], engine="verilog").values
    assert share_of_range(found, neurohw.simulate(model, rows[:8].reshape(8, -1))) < (
        0.01 if "lanes" in options else 0.1
    )


@pytest.fixture(scope="module")
def images():
    nodes = """a = Conv<pads=[1, 1, 1, 1]>(x, A)  b = Relu(a)  c = Conv<group=4, pads=[1, 1, 1, 1]>(b, D)  d = Add(b, c)
        e = Relu(d)  y = GlobalAveragePool(e)"""
    model = convert_onnx(graph("float[N, 1, 6, 4] x", nodes, A=(4, 1, 3, 3), D=(4, 1, 3, 3)))
    return model, np.random.default_rng(0).normal(size=(100, 24))


@pytest.mark.slow
def test_the_smallest_core_for_an_interval(images, tmp_path):
    model, rows = images
    slow, quick = (
        neurohw.build(model, tmp_path / str(most), data=rows, error=0.02, max_interval=most, bus_width=bus)
        for most, bus in ((5000, None), (300, 32))
    )
    assert (slow.report.architecture, slow.report.folding.lanes) == ("folded", 1)
    assert quick.report.architecture == "dataflow" and quick.interface.interval <= 300
    assert "layers at once" in str(quick) and quick.component().interval == quick.interface.interval
    with pytest.raises(CheckError, match=r"the quickest is dataflow, with --max-interval \d+"):
        neurohw.build(model, tmp_path / "out", data=rows, error=0.02, arch="dataflow", max_interval=20)


def test_a_dataflow_core_holds_no_state(tmp_path):
    with pytest.raises(InputError, match=r"delay 'state1' holds state.*Use --arch folded"):
        neurohw.build(convert_onnx(layer("GRU", length="T")), tmp_path / "out", data=np.ones((9, 3)), arch="dataflow")


def test_a_model_that_gives_its_last_step_takes_its_length_from_the_data(tmp_path, rng):
    nodes = "h = MatMul(x, w)  y = Gather<axis = 1>(h, last)"
    onnx.save(graph("float[N, T, 2] x", nodes, w=(2, 1), last=np.int64(-1)), tmp_path / "last.onnx")
    built = neurohw.build(tmp_path / "last.onnx", tmp_path / "out", data=rng.normal(size=(200, 3, 2)))
    assert built.netlist.input_size == 6
    assert "takes samples of 3 by 2" in built.summary
    assert "on all 200 given rows" in built.summary
    with pytest.raises(InputError, match="cannot stream.*--input-shape"):
        neurohw.build(tmp_path / "last.onnx", tmp_path / "refused", data=rng.normal(size=(200, 2)))
