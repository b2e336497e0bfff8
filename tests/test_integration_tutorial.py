"""The tutorial's Verilog and C, against the core that its Python builds."""

import re
import subprocess
from pathlib import Path

import pytest

import neurohw

PAGE = Path(__file__).resolve().parents[1] / "docs/tutorials/integration.md"
BENCH = """
#include <cstring>
#include "Viris_axis.h"
#include "host.c"

static void tick(Viris_axis &core) { core.aclk = 1; core.eval(); core.aclk = 0; core.eval(); }

void exchange(const uint8_t *sample, uint8_t *result, void *dma) {
    Viris_axis &core = *static_cast<Viris_axis *>(dma);
    for (int sent = 0, received = 0; received < IRIS_RESULT_BEATS; tick(core)) {
        core.s_axis_tvalid = sent < IRIS_SAMPLE_BEATS;
        core.s_axis_tlast = sent == IRIS_SAMPLE_BEATS - 1;
        if (core.s_axis_tvalid) memcpy(&core.s_axis_tdata, sample + 4 * sent, 4);
        core.m_axis_tready = 1;
        core.eval();
        sent += core.s_axis_tvalid && core.s_axis_tready;
        if (core.m_axis_tvalid) memcpy(result + 4 * received++, &core.m_axis_tdata, 4);
    }
}

int main() {
    Viris_axis core;
    core.aclk = core.aresetn = core.s_axis_tvalid = 0;
    core.eval();
    tick(core);
    core.aresetn = 1;
    return classify(&core);
}
"""


FIRMWARE = """
#include <irq.h>

static volatile uint32_t interrupts;

void isr(void)
{
    if (irq_pending() & 1 << IRIS_INTERRUPT) iris_service(&device);
    interrupts++;
}

static void classify_under_interrupts(const double *lengths)
{
    uint8_t sample[IRIS_SAMPLE_BYTES], result[IRIS_RESULT_BYTES];
    irq_setmask(1 << IRIS_INTERRUPT);
    irq_setie(1);
    iris_pack(lengths, sample);
    report(iris_start(&device, sample, result));
    while (iris_outcome(&device) == IRIS_PENDING) continue;
    if (report(iris_outcome(&device)) == IRIS_OK) puts(iris_class_name(iris_class(result)));
    puts(interrupts >= 1 && interrupts <= 4 ? "a few interrupts" : "a storm of interrupts, or none");
}

int main(void)
{
    static const double flower[] = {5.7, 2.5, 5.0, 2.0};
    start_up();
    classify(flower);
    install(first, sizeof first);
    print_number("wrong answers", (uint32_t)iris_check(&device));
    classify(flower);
    install(damaged, sizeof damaged);
    classify(flower);
    install(second, sizeof second);
    classify(flower);
    print_number("cycles", iris_cycles(&device));
    classify_under_interrupts(flower);
    finish();
}
"""


def blocks_in(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
def test_the_verilog_and_the_c_give_the_class_that_the_page_says(tmp_path, monkeypatch, need_tool):
    need_tool("iverilog")
    need_tool("verilator")
    monkeypatch.chdir(tmp_path)
    exec(blocks_in("python")[0], {})
    files = {"example.v": blocks_in("verilog")[0], "out/host.c": blocks_in("c")[0], "out/bench.cpp": BENCH}
    for name, text in files.items():
        Path(name).write_text(text)

    def output(command):
        return subprocess.run(command.split(), check=True, capture_output=True, text=True, timeout=600).stdout

    output("iverilog -o example example.v out/iris.v")
    assert output("vvp example").startswith("class 1\n")
    output(f"verilator --cc --exe --build --top-module iris_axis out/iris_axis.v out/iris.v {tmp_path}/out/bench.cpp")
    assert output("obj_dir/Viris_axis") == "versicolor\n"


@pytest.mark.slow
def test_the_firmware_loads_two_models_in_turn_on_a_vexriscv(tmp_path, monkeypatch, need_tool, need_package):
    need_tool("verilator")
    need_tool("riscv64-unknown-elf-gcc")
    need_package("litex")
    from tests.processor.litex_board import c_array, make_soc, run_firmware

    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec("\n".join(blocks_in("python")), names)
    v1 = names["v1"]
    second = names["v2"].weights.read_bytes()
    images = {"first": v1.weights.read_bytes(), "second": second, "damaged": bytes([second[0] ^ 4]) + second[1:]}
    program = blocks_in("c")[1] + "".join(c_array(*each) for each in images.items()) + FIRMWARE
    soc = make_soc()
    neurohw.add_to_litex(soc, v1)
    lines = run_firmware(soc, program, tmp_path / "v1", tmp_path / "board", most_cycles=1_000_000)
    assert [line.partition(":")[0] for line in lines] == [
        "the core has no weights",
        "wrong answers 0",
        "versicolor",
        "the weights are damaged, or for another core",
        "versicolor",
        "virginica",
        f"cycles {v1.interface.latency}",
        "virginica",
        "a few interrupts",
    ]
