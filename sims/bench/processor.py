"""How many cycles does the C driver add to a core's own, on a VexRiscv in a simulated LiteX design?

python sims/bench/processor.py [--peripheral wishbone] [--lanes N] [--arch folded] [--max-interval N]

The model is MLPerf Tiny's keyword spotter, and the samples are its int8 codes in the processor's ROM. The firmware
reads a cycle counter before and after each call of `top_run`. The first call finds both caches cold. The core's own
cycles are the latency that the build's check saw, with no processor to wait for.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import neurohw

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.processor.litex_board import c_array, make_soc, run_firmware  # noqa: E402

MODELS = Path(__file__).resolve().parents[3] / "shared/public/tflite"
SAMPLES = 2
PROGRAM = """
#include <generated/mem.h>
#include "board.h"
#include "top.h"
%s
void isr(void) {}

int main(void)
{
    top_device device;
    uint8_t result[TOP_RESULT_BYTES];
    int error = top_open(&device, TOP_BASE);
    for (unsigned index = 0; !error && index < sizeof samples / TOP_SAMPLE_BYTES; index++) {
        uint32_t start = now();
        error = top_run(&device, samples + index * TOP_SAMPLE_BYTES, result);
        print_number("call", now() - start);
        for (unsigned place = 0; place < TOP_RESULT_BYTES; place++) print_number("byte", result[place]);
    }
    if (error) puts(top_error_text(error));
    finish();
}
"""


def measure(built, rows, folder):
    """For each row, the cycles of the call. The results must be right."""
    design = built.design
    sample_layout, result_layout = built.interface.bus.layouts(design)
    codes = design.encode(rows.reshape(len(rows), -1))
    program = PROGRAM % c_array("samples", b"".join(map(sample_layout.to_bytes, codes)))
    soc = make_soc()
    neurohw.add_to_litex(soc, built)
    most_cycles = 2 * len(rows) * (built.interface.latency + built.interface.interval) + 200_000
    lines = run_firmware(soc, program, built.folder, folder, most_cycles=most_cycles, optimise=True)

    def numbers(label):
        return [int(line.split()[1]) for line in lines if line.startswith(f"{label} ")]

    assert bytes(numbers("byte")) == b"".join(map(result_layout.to_bytes, design.reference(codes))), lines
    return numbers("call")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peripheral", default="wishbone")
    parser.add_argument("--arch", default="auto")
    parser.add_argument("--lanes", type=int)
    parser.add_argument("--max-interval", type=int)
    options = vars(parser.parse_args())
    logging.disable(logging.INFO)
    rows = np.load(MODELS / "keywords_rows.npy")
    with tempfile.TemporaryDirectory() as scratch:
        built = neurohw.build(MODELS / "keywords.tflite", Path(scratch) / "out", data=rows, family="xilinx", **options)
        print(built)
        core = built.report.verified[0].latency
        for call in measure(built, rows[:SAMPLES], Path(scratch) / "board"):
            print(f"the call took {call:,} cycles and the core {core:,}: {call / core:.3f} times as many")


if __name__ == "__main__":
    main()
