"""Quantised models from the file to checked Verilog."""

import numpy as np
import pytest

import neurohw
from neurohw.errors import CheckError
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import quantise
from neurohw.formats.tflite.call import TRANSLATORS
from neurohw.integer.rescale import Rescale
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Mac
from neurohw.netlist.number_format import width_of
from tests.fixed.costs import STORED
from tests.tflite_models import RELU, Writer, litert_outputs


def residual_network(w):
    x = w.conv(w.input(1, 4, 3, 2), 3, activation=RELU)
    x = w.op("ADD", x, w.conv(x, 3, depthwise=True), fusedActivationFunction=RELU)
    return w.dense(w.pool("AVERAGE", x, (4, 3), (4, 3)), 3)


def test_an_int8_model_stays_int8(tmp_path):
    w = Writer()
    design = quantise(neurohw.read_model(w.save(tmp_path / "m.tflite", residual_network(w))), cost=STORED).design
    cells = [cell for cell in design.netlist.order if cell.kind != "view"]
    assert [cell.kind for cell in cells] == [
        "input",
        "mac",
        "rescale",
        "mac",
        "rescale",
        "rescale",
        "reduce",
        "rescale",
        "mac",
        "rescale",
    ]
    assert {(port.width, port.signed, port.scale, port.offset) for port in design.inputs + design.outputs} == {
        (8, True, 1, 0)
    }
    for cell in cells:
        if isinstance(cell, Mac):
            assert np.abs(cell.weights).max() <= 127
        if isinstance(cell, Rescale):
            assert width_of(cell.low.min(), cell.high.max()) == 8
            assert cell.gain.max() < 1 << 31
            assert len(cell.bias) == len(cell.drop) == 1


def test_a_model_of_one_byte_becomes_a_table(tmp_path):
    w = Writer()
    path = w.save(tmp_path / "m.tflite", w.dense(w.dense(w.input(1, 1), 8, RELU), 1))
    built = neurohw.build(path, tmp_path / "out")
    codes = np.arange(-128, 128)[:, None]
    assert built.report.fidelity.network.fate == "tabulated"
    assert built.report.fidelity.exact
    assert (neurohw.run(built, codes, engine="verilog").values == litert_outputs(path.read_bytes(), codes)).all()


@pytest.mark.slow
def test_a_misread_operator_fails_the_build(tmp_path, monkeypatch):
    w = Writer()
    path = w.save(tmp_path / "m.tflite", residual_network(w))
    monkeypatch.setitem(TRANSLATORS, "ADD", lambda call: call.finished(call.inputs[0] + 1.05 * call.inputs[1]))
    with pytest.raises(CheckError, match="not this model. Against the reference kernels of LiteRT"):
        neurohw.build(path, tmp_path / "out", data=w.rows(100), arch="folded")


@pytest.mark.slow
def test_scores_are_compared_before_the_softmax(tmp_path):
    w = Writer()
    path = w.save(tmp_path / "m.tflite", w.op("SOFTMAX", w.dense(w.input(1, 3), 3), beta=1.0))
    built = neurohw.build(path, tmp_path / "out", data=w.rows(50), output="scores", arch="folded")
    assert [(each.kind, each.error) for each in built.report.runtime.outputs] == [("class", 0), ("values", 0)]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "output", "units"), [("uint8", "class", 1), ("float32", "labels", 2)])
def test_a_quantised_probability_says_yes_above_one_half(dtype, output, units, tmp_path):
    w = Writer()
    shares = w.op("LOGISTIC", w.dense(w.input(1, 3), units))
    grid = (1 / 256, 0) if dtype == "uint8" else None
    path = w.save(tmp_path / "m.tflite", w.op("QUANTIZE" if grid else "DEQUANTIZE", shares, dtype=dtype, grid=grid))
    rows = w.rows(100)
    result = neurohw.run(neurohw.build(path, tmp_path / "out", data=rows, output=output, arch="folded"), rows)
    wanted = litert_outputs(path.read_bytes(), rows) > (128 if grid else 0.5)
    assert 0.1 < wanted.mean() < 0.9
    assert ((result.classes if output == "class" else result.values).reshape(wanted.shape) == wanted).all()


def test_without_litert_the_summary_says_what_was_not_checked(tmp_path, monkeypatch):
    w = Writer()
    path = w.save(tmp_path / "m.tflite", w.dense(w.input(1, 1), 1))
    monkeypatch.setattr("neurohw.flow.digital.build.find_spec", lambda name: None)
    assert "not compared with LiteRT. For that check: pip install" in neurohw.build(path, tmp_path / "out").summary


@pytest.mark.slow
def test_weights_alone_may_be_quantised(tmp_path):
    w = Writer(dtype="float32")
    x = w.input(1, 16)
    weights = w.weights((4, 16), dtype="int8")
    path = w.save(tmp_path / "m.tflite", w.op("FULLY_CONNECTED", x, weights, w.bias(x, weights, 4)))
    built = neurohw.build(path, tmp_path / "out", data=w.rows(100), arch="folded")
    assert "built as a float one" in built.summary
    assert 0.0005 < built.report.runtime.outputs[0].error < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["anomaly", "hello_world_int8", "keywords", "micro_speech_quantized", "okay_nabu", "person", "resnet8"]
)
def test_public_models_are_litert_to_the_last_bit(name, shared, rng):
    path = shared / f"public/tflite/{name}.tflite"
    netlist = neurohw.read_model(path)
    rows = rng.integers(-128, 128, (40 if netlist.has_state else 6, netlist.input_size))
    wanted = litert_outputs(path.read_bytes(), rows)
    design = quantise(netlist, cost=STORED, ports=Ports(output="scores" if netlist.scores else None)).design
    given = design.decode(BitExact(design).run(rows))
    if netlist.scores:
        assert np.abs(neurohw.simulate(netlist, rows) - wanted).max() < 1.01
        wanted = neurohw.simulate(netlist.replace(outputs=[netlist.scores]), rows)
    np.testing.assert_allclose(given, wanted, atol=1e-9)
