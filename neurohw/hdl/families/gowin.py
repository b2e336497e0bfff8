"""Gowin GW1N: four-input LUTs, each of which can be a column of a carry chain instead."""

import sys
from itertools import product
from pathlib import Path
from typing import Any

from amaranth.hdl import Const, Instance, Signal, Value

from neurohw.hdl.family import BoardFamily, Dividers
from neurohw.tools.nextpnr import Nextpnr
from neurohw.tools.run import ExternalTool


class Gowin(BoardFamily):
    name = "gowin"
    title = "Gowin"
    cell_names = (
        r"LUT[1-4]|MUX2(_LUT\d)?|ALU|DFFN?[CPRS]?E?|DLN?[CP]?E?|(SP|DP|SDP)(X9)?B?|RAM16S(DP)?\d|GND|VCC|GSR|rPLL|PLLVR"
        r"|(I|O|IO|T|[ET]LVDS_O)BUF|[IO]DDRC?|(IDES|OSER)\d+(_MEM)?|[IO]VIDEO|OSC[FHOWZ]?|DQS|EMCU|BANDGAP"
    )
    joins_chains = True
    logic_per_lut = 1.26
    logic_per_chain = 1.6
    pipelined_clock = 58e6

    prices = {
        "link": 401, "flop": 0, "bare": 0.24, "add": 0.72, "compare": 1.53, "mux": 1.29, "gate": 0.13, "table": 0.43,
        "bank": 2.82, "word": 1.86, "product": 2.05, "parallel": 1,
    }  # fmt: skip

    nextpnr = Nextpnr("himbaechel_gowin", "--write")
    constraints_suffix = ".cst"
    bitstream_suffix = ".fs"
    placed_cells = {"logic": "LUT4", "registers": "DFF", "block_ram": "BSRAM"}
    timing_margin = 1.2
    """nextpnr's model of these parts is young, and has been reported to be about a fifth too hopeful."""

    def synthesis(self, top: str, *, dsp: bool = True) -> list[str]:
        """Never with DSP blocks, whose use Yosys's makers call experimental."""
        return [f"synth_gowin -nodsp -nowidelut -top {top} -run :check"]

    def pll_settings(self, source: float) -> list[Dividers]:
        """The loop is closed after the output divider, so `feedback` is a multiple of `output`."""
        return [
            Dividers(source * factor / reference, reference, factor * output, output)
            for reference, factor, output in product(range(1, 65), range(1, 65), (2, 4, 8, *range(16, 129, 16)))
            if source / reference >= 3e6 and 400e6 < source * factor * output / reference < 1200e6
        ]

    def pll(self, source: float, dividers: Dividers, pin: Value, clock: Signal, locked: Signal) -> Instance:
        unused = {
            "RESET": 1,
            "RESET_P": 1,
            "CLKFB": 1,
            "FBDSEL": 6,
            "IDSEL": 6,
            "ODSEL": 6,
            "PSDA": 4,
            "DUTYDA": 4,
            "FDLY": 4,
        }
        return Instance(
            "rPLL",
            p_DEVICE="GW1NR-9C",
            p_FCLKIN=f"{source / 1e6:g}",
            p_IDIV_SEL=dividers.reference - 1,
            p_FBDIV_SEL=dividers.feedback // dividers.output - 1,
            p_ODIV_SEL=dividers.output,
            i_CLKIN=pin,
            o_CLKOUT=clock,
            o_LOCK=locked,
            **{f"i_{name}": Const(0, width) for name, width in unused.items()},
        )

    def place_arguments(self, platform: Any, die: str, constraints: str) -> list[str]:
        return ["--device", platform.part, "--vopt", f"family={die}", "--vopt", f"cst={constraints}"]

    def pack_bitstream(self, die: str, routed: Path) -> bytes:
        packer = ExternalTool("gowin_pack", (sys.executable, "-P", "-m", "apycula.gowin_pack"))
        packer.run(["--device", die, "--output", "bitstream", routed.name], routed.parent)
        return routed.with_name("bitstream").read_bytes()

    def device_name(self, platform: Any) -> str:
        return platform.family


FAMILY = GOWIN = Gowin()
