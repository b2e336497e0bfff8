"""A LiteX design with a VexRiscv, whose firmware is compiled by GCC and run in Verilator."""

import subprocess
from contextlib import chdir
from pathlib import Path

import litex.soc
import numpy as np
from litex.build.generic_platform import Pins
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.gen import LiteXModule
from litex.soc.integration import export
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import Display, Finish, If

FIRMWARE = Path(__file__).with_name("firmware")
LITEX = Path(litex.soc.__file__).parent
COMPILER = "riscv64-unknown-elf-gcc"
_MOST_SECONDS = 900
_CLOCK = """
#include "Vboard.h"
int main() {
    Vboard board;
    for (long edges = 0; edges < 2 * %dL && !Verilated::gotFinish(); edges++) {
        board.sys_clk = edges %% 2;
        board.eval();
    }
    return !Verilated::gotFinish();
}
"""


class Probe(LiteXModule):
    """Lets the firmware print, read the time and end the simulation."""

    def __init__(self):
        self.letter = CSRStorage(8, name="letter")
        self.finish = CSRStorage(1, name="finish")
        self.cycles = CSRStatus(32, name="cycles")
        self.sync += self.cycles.status.eq(self.cycles.status + 1)
        self.sync += If(self.letter.re, Display("letter %d", self.letter.storage))
        self.sync += If(self.finish.storage, Finish())


def make_soc(**options):
    """With the standard VexRiscv: RV32IM, and 4 KB of cache each for instructions and data."""
    platform = SimPlatform("SIM", [("sys_clk", 0, Pins(1))])
    memories = {"integrated_rom_size": 0x20000, "integrated_rom_init": [0], "integrated_sram_size": 0x4000}
    soc = SoCCore(platform, 100e6, cpu_type="vexriscv", with_uart=False, **memories, **options)
    soc.crg = CRG(platform.request("sys_clk"))
    soc.probe = Probe()
    return soc


def c_array(name, content):
    return f"static const uint8_t {name}[] = {{{', '.join(map(str, content))}}};\n"


def _run(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=_MOST_SECONDS)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


def _write_headers(soc, folder):
    texts = {
        "mem.h": export.get_mem_header(soc.mem_regions),
        "soc.h": export.get_soc_header(soc.constants),
        "csr.h": export.get_csr_header(soc.csr_regions, soc.constants, soc.mem_regions["csr"].origin),
        "regions.ld": export.get_linker_regions(soc.mem_regions),
    }
    (folder / "generated").mkdir()
    for name, text in texts.items():
        (folder / "generated" / name).write_text(text)


def _compile(soc, folder, program, headers):
    """The words of the ROM."""
    cpu = LITEX / "cores/cpu/vexriscv"
    (folder / "main.c").write_text(program)
    includes = [f"-I{each}" for each in (folder, FIRMWARE, cpu, LITEX / "software/include", headers)]
    flags = ["-march=rv32im", "-misa-spec=2.2", "-mabi=ilp32", "-O2", "-Wall", "-Werror", "-ffreestanding"]
    _run(folder, COMPILER, *flags, "-c", cpu / "crt0.S")
    sources = ["crt0.o", "main.c", FIRMWARE / "board.c", "-lgcc"]
    _run(
        folder, COMPILER, *flags, *includes, "-nostdlib", "-L.", "-T", FIRMWARE / "memory.ld", *sources, "-o", "rom.elf"
    )
    _run(folder, COMPILER.replace("gcc", "objcopy"), "-O", "binary", "rom.elf", "rom.bin")
    return np.fromfile(folder / "rom.bin", "<u4")


def run_firmware(soc, program, headers, folder, *, most_cycles, optimise=False):
    """The lines that the C `program` prints before it calls `finish`. `headers` is the folder of its core's header."""
    folder.mkdir()
    soc.finalize()
    fragment = soc.get_fragment()
    soc.platform.finalize(fragment)
    with chdir(folder):
        soc.platform.get_verilog(fragment, name="board").write("board.v")
    _write_headers(soc, folder)
    words = _compile(soc, folder, program, headers)
    (folder / "board_rom.init").write_text("".join(f"{word:08x}\n" for word in words))

    (folder / "clock.cpp").write_text(_CLOCK % most_cycles)
    sources = ["board.v", *(path for path, *_ in soc.platform.sources), folder / "clock.cpp"]
    level = "-O1" if optimise else "-O0"
    speed = ["-MAKEFLAGS", f"OPT_FAST={level} OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0"]
    _run(folder, "verilator", "--cc", "--exe", "--build", "-Wno-fatal", "--top-module", "board", *speed, *sources)
    log = _run(folder, folder / "obj_dir/Vboard").splitlines()
    return bytes(int(line.split()[1]) for line in log if line.startswith("letter")).decode().splitlines()
