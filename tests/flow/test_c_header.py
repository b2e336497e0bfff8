import ctypes
import subprocess

import numpy as np
import pytest

import neurohw
from neurohw.errors import InputError
from neurohw.hdl.verilog import emit_verilog
from neurohw.netlist import Builder, Format, Rounding
from neurohw.verify.circuit import read_verilog
from neurohw.verify.machine import Machine
from tests.hdl.test_axi import stream

EXPORTS = """
#include "net.h"
#include "net.h"
int sizes[] = {NET_INPUTS, NET_OUTPUTS, NET_SAMPLE_BYTES, NET_RESULT_BYTES};
int pack(const double *inputs, uint8_t *sample) { return net_pack(inputs, sample); }
void unpack(const uint8_t *result, double *outputs) { net_unpack(result, outputs); }
int self_test(void (*exchange)(const uint8_t *, uint8_t *, void *)) { return net_self_test(exchange, 0); }
#ifdef NET_CLASSES
const char *class_name(const uint8_t *result) { return net_class_name(net_class(result)); }
#endif
"""
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror", "-O1"]
CLASSES = ['a "b" \\', "*/ ??/ %s\n", "größe"]


class Host:
    """The compiled header, wired to the Verilog's AXI ports."""

    def __init__(self, built):
        self.built, folder = built, built.folder
        (folder / "host.c").write_text(EXPORTS)
        subprocess.run(
            ["cc", "-std=c99", *STRICT, "-shared", "-fPIC", "-nostdlib", "host.c", "-o", "host.so"],
            cwd=folder,
            check=True,
        )
        self.c = ctypes.CDLL(str(folder / "host.so"))
        self.inputs, self.outputs, self.sample_bytes, self.result_bytes = (ctypes.c_int * 4).in_dll(self.c, "sizes")
        self.machine = Machine(read_verilog([folder / "net.v", folder / "net_axis.v"], "net_axis"))
        self.reset()

    def reset(self):
        self.machine.poke("aresetn", 0)
        self.machine.tick()
        self.machine.poke("aresetn", 1)

    def pack(self, row):
        sample = ctypes.create_string_buffer(b"\xff" * self.sample_bytes, self.sample_bytes)
        return self.c.pack((ctypes.c_double * self.inputs)(*row), sample), sample.raw

    def exchange(self, sample):
        beats = [(int(beat), False) for beat in np.frombuffer(sample, "<u4")]
        cycles = self.built.interface.latency + self.built.interface.interval + len(beats) + 12
        received = stream(self.machine, beats, cycles, np.random.default_rng(0), busy=0)
        return np.array([beat for beat, _ in received], "<u4").tobytes()

    def unpack(self, result):
        self.c.unpack(result, outputs := (ctypes.c_double * self.outputs)())
        return list(outputs)

    def self_test(self, exchange):
        self.buffers = set()

        @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
        def call(sample, result, context):
            self.buffers |= {sample, result}
            answer = exchange(ctypes.string_at(sample, self.sample_bytes))
            ctypes.memmove(result, answer, min(len(answer), self.result_bytes))

        self.reset()
        return self.c.self_test(call)


@pytest.fixture
def host(tmp_path, need_tool):
    need_tool("cc")
    return lambda model, **options: Host(neurohw.build(model, tmp_path / "out", name="net", axi=True, **options))


@pytest.mark.parametrize("bus_width", [None, 32])
def test_c_and_verilog_together_give_what_run_gives(bus_width, host, rng):
    b = Builder()
    formats = [f"s6.2:{each}" for each in Rounding] + ["u1", "s19.3", Format(low=0, high=31, scale=0.3, offset=-1.7)]
    x = b.join(*(b.input(f"x{index}", format=format) for index, format in enumerate(formats)))
    host = host(b.build(b.mac(x[:8], rng.integers(-9, 9, (2, 8))), x[8] * 0.5 + 1, x[6]), bus_width=bus_width)
    rows = np.concatenate(
        [rng.integers(-80, 80, (40, 9)) / 8, rng.normal(size=(10, 9)), np.full((2, 9), 1e300) * [[1], [-1]]]
    )
    saturated, samples = zip(*map(host.pack, rows), strict=True)
    np.testing.assert_array_equal(
        [host.unpack(host.exchange(each)) for each in samples], neurohw.run(host.built, rows).values
    )
    np.testing.assert_array_equal(saturated, host.built.design.clipped(rows).sum(axis=1))
    assert host.pack([np.nan] + [0] * 8)[0] == 1
    assert host.self_test(host.exchange) == 0
    assert host.self_test(lambda sample: host.exchange(samples[0])) > 8
    assert host.self_test(lambda sample: b"") == 16
    assert [address % 64 for address in host.buffers] == [0, 0]


@pytest.mark.parametrize("output", ["class", "scores"])
def test_class_names_stay_text(output, host, rng):
    b = Builder()
    scores = b.mac(b.input("x", 3, format="s4"), np.eye(3, dtype=int) * 3 - 1)
    host = host(b.build(scores, scores=scores, classes=CLASSES), bus_width=32, lanes=2, output=output)
    rows, host.c.class_name.restype = np.eye(3) * 5, ctypes.c_char_p
    assert [host.c.class_name(host.exchange(host.pack(row)[1])).decode() for row in rows] == CLASSES
    assert host.self_test(host.exchange) == 0


def test_scores_beside_another_output_are_not_taken_for_classes(tmp_path):
    b = Builder()
    x = b.input("x", 3, format="s4")
    scores = b.mac(x, np.eye(3, dtype=int))
    built = neurohw.build(b.build(scores, x[0] * 9, scores=scores), tmp_path / "out", output="scores")
    assert "TOP_OUTPUTS 4" in (text := built.c_header.read_text()) and "top_class" not in text


def test_logits_that_are_built_as_scores_have_a_class(host):
    b = Builder()
    logits = b.mac(b.input("x", 3, format="s4"), np.eye(3, dtype=int))
    host = host(b.build(logits), bus_width=32, output="scores")
    host.c.class_name.restype = ctypes.c_char_p
    assert host.c.class_name(host.exchange(host.pack([1, 5, 2])[1])) == b"1"


def test_a_core_with_state_passes_its_self_test_after_a_reset(host):
    b = Builder()
    x = b.input("x", format="s8")
    host = host(b.build(x + 3 * b.delay(b.delay(x))), bus_width=32)
    assert host.self_test(host.exchange) == 0


@pytest.mark.parametrize("options", [{"lanes": 2}, {"stages": 2}])
def test_a_build_on_a_bus_opens_runs_and_verifies(options, tmp_path):
    b = Builder()
    built = neurohw.build(
        b.build(b.mac(b.input("x", 3, format="u4"), [[1, -2, 3]] * 2)), tmp_path / "out", bus_width=16, **options
    )
    assert "uint8_t[3] in 2 beats of 16 bits" in built.summary and "top.h" in built.summary
    assert neurohw.run(built, [[1, 2, 3]], engine="verilog").values.tolist() == [[6, 6]]
    assert emit_verilog(neurohw.open_build(built.folder).component()) == built.verilog.read_text()


def test_a_bad_bus_width_is_named_before_the_model_is_read(tmp_path):
    with pytest.raises(InputError, match="a bus of 4 bits is narrower than a byte"):
        neurohw.build(tmp_path / "missing.onnx", tmp_path / "out", bus_width=4)
