"""What do dataflow cores take, for video on an ECP5 and for MLPerf Tiny's models on a Zynq-7020?

python sims/bench/dataflow.py [denoiser] [denoiser-fast] [denoiser-360] [denoiser-1080] [keywords] [resnet8]

The denoiser has a register on each port, and its first two runs are routed. The others are built and synthesised,
and their cycles are those that the build's check saw in the Verilog. Each takes a few minutes.
"""

import json
import resource
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from timing import timed

import neurohw
from neurohw.hdl.families import find_family
from neurohw.hdl.resources import Resources
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import initial_values_as_attributes, move_tables_to_files, run_yosys

SHARED = Path(__file__).resolve().parents[3] / "shared"
ZYNQ_DSP_BLOCKS = 220

REGISTERED = """
module registered(input clk, input [{x}+4:0] in, output reg [{y}+3:0] out);
  reg [{x}+4:0] i;
  wire [{y}+3:0] o;
  top core(.clk(clk), .rst(i[0]), .x_valid(i[1]), .x_last(i[2]), .x_user(i[3]), .y_ready(i[4]), .x(i[{x}+4:5]),
    .x_ready(o[0]), .y_valid(o[1]), .y_last(o[2]), .y_user(o[3]), .y(o[{y}+3:4]));
  always @(posedge clk) {{i, out}} <= {{in, o}};
endmodule
"""


def synthesised(built, folder, top="top", more=""):
    """The path of Yosys's netlist."""
    verilog = move_tables_to_files(initial_values_as_attributes(built.verilog.read_text()), "top", folder)
    (folder / "all.v").write_text(verilog + more)
    synthesis = find_family(built.interface.family).synthesis(top)
    run_yosys(["read_verilog all.v", *synthesis, "blackbox =A:whitebox", "write_json mapped.json"], folder, full=True)
    return folder / "mapped.json"


def counted(built, netlist, top="top"):
    cells = json.loads(netlist.read_text())["modules"][top]["cells"].values()
    if built.interface.family == "xilinx":
        return find_family("xilinx").count_cells(list(cells))
    kinds = Counter(cell["type"] for cell in cells)
    logic = kinds["LUT4"] + 2 * kinds["CCU2C"]
    return Resources(logic=logic, registers=kinds["TRELLIS_FF"], block_ram=kinds["DP16KD"], dsp=kinds["MULT18X18D"])


def denoiser(height, width, clock=None, speed=None):
    """With a `speed` grade, it is also routed."""
    options = {"input_shape": (1, 1, height, width), "max_interval": round(1.02 * height * width), "clock": clock}
    model = SHARED / "models/denoiser.onnx"
    with work_folder() as folder:
        build = partial(neurohw.build, data=SHARED / "data/frames.npy", family="ecp5", video=True, **options)
        seconds, built = timed(build, model, folder / "out")
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        bus = built.interface.bus
        netlist = synthesised(built, folder, "registered", REGISTERED.format(x=bus.x.pixel_bits, y=bus.y.pixel_bits))
        used = counted(built, netlist, "registered")
        line = (
            f"{height} by {width}, {built.interface.interval:,} cycles: {used.logic:,} LUTs "
            f"(estimate {built.report.size.logic_cells:,}), {used.registers:,} flip-flops, "
            f"{used.block_ram} block RAMs, {used.dsp} DSP blocks; built in {seconds:.0f} s and {gigabytes:.2f} GB"
        )
        if speed is None:
            return line
        family = find_family("ecp5")
        part = ["--25k", "--package", "CABGA381", "--speed", speed, "--lpf-allow-unconstrained"]
        routing = family.nextpnr.run(netlist, [*part, "--freq", str((clock or 74.25e6) / 1e6)])
        return f"{line}; routed in {family.used(routing).logic:,} LUTs, at {family.fmax(routing) / 1e6:.1f} MHz"


def on_zynq(name, interval):
    with work_folder() as folder:
        options = {"arch": "dataflow", "family": "xilinx", "bus_width": 32, "max_dsp": ZYNQ_DSP_BLOCKS}
        built = neurohw.build(SHARED / f"public/tflite/{name}.tflite", folder / "out", max_interval=interval, **options)
        used = counted(built, synthesised(built, folder))
        (seen,) = built.report.verified
        return (
            f"{built.report.folding.lanes} lanes: {seen.latency:,} cycles from the first beat to the result, "
            f"{seen.interval:,} a sample; {used.logic:,} LUTs (estimate {built.report.size.logic_cells:,}), "
            f"{used.registers:,} flip-flops, {used.dsp} DSP blocks, {used.block_ram} RAMB18"
        )


RUNS = {
    "denoiser": partial(denoiser, 360, 640, speed="6"),
    "denoiser-fast": partial(denoiser, 360, 640, 148.5e6, "8"),
    "denoiser-360": partial(denoiser, 360, 640),
    "denoiser-1080": partial(denoiser, 1080, 1920),
    "keywords": partial(on_zynq, "keywords", 4800),
    "resnet8": partial(on_zynq, "resnet8", 20_000),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        print(f"{name:14} {RUNS[name]()}", flush=True)
