"""Builds for video and for whole frames, which are quantised on patches, as a user makes them."""

import json
import subprocess
from functools import partialmethod

import numpy as np
import onnx
import pytest

import neurohw
from neurohw.errors import CheckError, InputError
from neurohw.formats.onnx.reference import RuntimeReference
from neurohw.hdl.verilog import emit_verilog
from tests.onnx_graphs import graph, runtime_outputs

HEIGHT, WIDTH = 36, 130
FILTER = """s = Mul(x, K)  a = Conv<pads=[1, 1, 1, 1]>(s, A)  b = Relu(a)
    c = Conv<strides=[2, 2], auto_pad="SAME_UPPER">(b, B)"""
CHANNELS_LAST = """t = Transpose<perm=[0, 3, 1, 2]>(x)  c = Conv<pads=[0, 1, 0, 1]>(t, A)
    y = Transpose<perm=[0, 2, 3, 1]>(c)"""
HOST = """#include <stdio.h>
#include <string.h>
#include "top.h"
static double inputs[TOP_INPUTS], outputs[TOP_OUTPUTS];
static uint8_t sample[TOP_SAMPLE_BYTES], result[TOP_RESULT_BYTES];
static void through_pipes(const uint8_t *given, uint8_t *answer, void *context) {
    (void)context;
    fwrite(given, 1, TOP_SAMPLE_BYTES, stdout);
    fflush(stdout);
    if (!fread(answer, TOP_RESULT_BYTES, 1, stdin)) puts("no answer");
}
int main(void) {
    if (!fread(inputs, sizeof inputs, 1, stdin)) return 2;
    top_pack(inputs, sample);
    through_pipes(sample, result, NULL);
    top_unpack(result, outputs);
    fwrite(outputs, sizeof outputs, 1, stdout);
    return top_self_test(through_pipes, NULL);
}
"""


def saved(folder, model):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def filter_model(axes="N, 2, H, W"):
    return graph(f"float[{axes}] x", FILTER.replace("c = ", "y = "), K=1 / 128, A=(2, 2, 3, 3), B=(3, 2, 3, 3))


@pytest.fixture(scope="module")
def frames():
    return np.random.default_rng(0).integers(256, size=(8, 2, HEIGHT, WIDTH)).astype(np.uint8)


@pytest.fixture(scope="module")
def built(tmp_path_factory, frames):
    folder = tmp_path_factory.mktemp("video")
    options = {"input_shape": (1, 2, HEIGHT, WIDTH), "input_format": "u8", "precision": 10, "video": True, "axi": True}
    return neurohw.build(saved(folder, filter_model()), folder / "out", data=frames, **options)


@pytest.mark.slow
def test_a_filter_for_video_is_its_model_in_every_engine(built, frames):
    assert built.netlist.input_size < frames[0].size / 4 and len(built.interface.inputs) == 2
    assert built.interface.interval < 1.1 * HEIGHT * WIDTH and built.interface.latency < 4 * WIDTH
    assert f"3 whole frames of {HEIGHT} by {WIDTH}" in built.summary and "all 8 given frames" in built.summary
    fresh = 255 - frames[:2]
    expected = runtime_outputs(filter_model(), fresh.astype(np.float32))[0].reshape(2, -1)
    golden, fixed, verilog = (neurohw.run(built, fresh, engine=name).values for name in ("golden", "fixed", "verilog"))
    np.testing.assert_allclose(golden, expected, atol=1e-4)
    assert np.array_equal(fixed, verilog) and np.std(fixed - expected) < 0.01 * np.ptp(expected)
    assert neurohw.run(built, frames[:2] + np.array([0.0, 300])[:, None, None]).clipped == {"channel 1": 2}
    assert emit_verilog(neurohw.open_build(built.folder).component()) == built.verilog.read_text()
    assert "s_axis_tuser" in (built.folder / "top_axis.v").read_text()


@pytest.mark.slow
def test_the_check_names_a_wrong_pixel_at_the_border(built, tmp_path):
    verilog = built.verilog.read_text()
    assert "line2_is_inside_2 ?" in verilog
    for file in built.folder.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "top.v").write_text(verilog.replace("line0_is_inside_2 ?", "line1_is_inside_2 ?"))
    with pytest.raises(CheckError, match="differs from the netlist in steady traffic: channel . of line 0, column"):
        neurohw.verify_build(tmp_path)


@pytest.mark.slow
def test_the_header_packs_pixels_and_knows_an_answer(built, frames, tmp_path, need_tool):
    need_tool("gcc")
    (tmp_path / "host.c").write_text(HOST)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{built.folder}"]
    subprocess.run(["gcc", *flags, "-o", "host", "host.c"], cwd=tmp_path, check=True)
    described = json.loads((built.folder / "interface.json").read_text())
    scales = np.array([port["scale"] for port in described["outputs"]])[:, None, None]

    with subprocess.Popen([tmp_path / "host"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:

        def answer():
            sample = np.frombuffer(host.stdout.read(frames[0].size), np.uint8).reshape(HEIGHT, WIDTH, 2)
            values = neurohw.run(built, sample.transpose(2, 0, 1)[None]).values.reshape(3, HEIGHT // 2, -1)
            host.stdin.write(
                (values / scales).transpose(1, 2, 0).astype(f"<i{built.interface.bus.y.bits // 8}").tobytes()
            )
            host.stdin.flush()
            return sample, values

        host.stdin.write(frames[0].astype(float).tobytes())
        host.stdin.flush()
        sample, values = answer()
        assert np.array_equal(sample, frames[0].transpose(1, 2, 0))
        assert np.array_equal(np.frombuffer(host.stdout.read(8 * values.size)), values.ravel())
        answer()
    assert host.returncode == 0


@pytest.mark.slow
def test_channels_last_on_a_bus_from_smaller_frames(tmp_path, rng):
    model = graph("float[1, 40, 140, 3] x", CHANNELS_LAST, A=(2, 3, 2, 3))
    options = {"arch": "dataflow", "bus_width": 32, "max_interval": 40 * 140 * 8, "precision": 10}
    built = neurohw.build(saved(tmp_path, model), tmp_path / "out", data=rng.random((30, 32, 48, 3)), **options)
    assert "the data's frames are 32 by 48" in built.summary and built.interface.interval <= options["max_interval"]
    fresh = rng.random((1, 40, 140, 3), np.float32)
    expected = runtime_outputs(model, fresh)[0].ravel()
    assert np.abs(neurohw.run(built, fresh, engine="verilog").values - expected).max() < 0.05 * np.ptp(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arch": "folded"}, "has no use for --arch folded"),
        ({"packets": True, "bus_width": 32}, "has no use for --packets"),
        ({"max_dsp": -1}, "Give --max-dsp 0 or more"),
        ({"labels": [0] * 8}, "has no use for targets"),
        ({"data": np.zeros((2, 3, HEIGHT, WIDTH))}, "the model takes samples of the shape"),
    ],
)
def test_bad_options_for_video(options, message, frames, tmp_path):
    model = saved(tmp_path, filter_model(f"1, 2, {HEIGHT}, {WIDTH}"))
    with pytest.raises(InputError, match=message):
        neurohw.build(model, tmp_path / "out", **{"video": True, "data": frames} | options)
    assert not (tmp_path / "out").exists()


def test_video_needs_an_image(tmp_path, rng):
    for axes, nodes, weights in (("N, 6", "y = MatMul(x, A)", (6, 2)), ("N, 2, 9", "y = Conv(x, A)", (1, 2, 3))):
        model = saved(tmp_path, graph(f"float[{axes}] x", nodes, A=weights))
        with pytest.raises(InputError, match="--video is for a model that takes an image"):
            neurohw.build(model, tmp_path / "out", video=True)


def test_a_large_image_that_cannot_be_cut_is_refused_at_once(tmp_path):
    model = graph("float[N, 1, H, W] x", "c = Conv(x, A)  y = GlobalAveragePool(c)", A=(2, 1, 3, 3))
    with pytest.raises(InputError, match="2,073,600 pixels, and a layer near 'conv1' reorders a map or sums"):
        neurohw.build(saved(tmp_path, model), tmp_path / "out", input_shape="1,1,1080,1920", video=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bus_width": 8, "max_interval": 40}, "a sample takes 108 beats on a bus of 8 bits.*Use --bus-width 32"),
        ({"video": True, "max_interval": 30}, "one pixel a cycle, and a sample has 36"),
        ({"video": True, "bus_width": 16}, "takes 24 bits: 3 x uint8_t. Use --bus-width 32"),
    ],
)
def test_a_rate_that_the_bus_cannot_carry(options, message, tmp_path):
    model = saved(tmp_path, graph("float[N, 3, 6, 6] x", "y = Conv(x, A)", A=np.ones((1, 3, 3, 3), np.float32)))
    with pytest.raises(neurohw.NeurohwError, match=message):
        neurohw.build(model, tmp_path / "out", arch="dataflow", input_format="u8", **options)


@pytest.mark.slow
def test_a_nan_from_the_runtime_hides_no_difference(tmp_path, frames, monkeypatch):
    honest = RuntimeReference.run

    def with_a_nan(*arguments, factor, **options):
        results = {name: factor * values for name, values in honest(*arguments, **options).items()}
        results["y"].flat[0] = np.nan
        return results

    options = {"data": frames[:2], "input_shape": (1, 2, HEIGHT, WIDTH), "precision": 10, "video": True}
    model = saved(tmp_path, filter_model())
    monkeypatch.setattr(RuntimeReference, "run", partialmethod(with_a_nan, factor=1))
    assert "NaN or infinity for 2 values" in neurohw.build(model, tmp_path / "right", **options).summary
    monkeypatch.setattr(RuntimeReference, "run", partialmethod(with_a_nan, factor=2))
    with pytest.raises(CheckError, match="is not this model"):
        neurohw.build(model, tmp_path / "wrong", **options)
