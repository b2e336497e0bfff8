"""Lattice iCE40: a logic cell is a four-input LUT, one column of a carry chain and a flip-flop."""

import re
from pathlib import Path
from typing import Any

from amaranth.hdl import Instance, IOValue, Signal, Value

from neurohw.hdl.family import BoardFamily, Dividers, integer_dividers
from neurohw.hdl.resources import Resources
from neurohw.tools.nextpnr import Nextpnr, Routing
from neurohw.tools.sdf import longest_path

_DSP_DELAY = 9e-9
"""From any bit of a factor to any bit of the product. IceStorm's `timings_up5k.txt` has up to 7.7 ns from the upper
byte of a factor, with the block's adder included; the rest is for the lower byte."""


class Ice40(BoardFamily):
    name = "ice40"
    title = "iCE40"
    logic_name = "logic cells"
    cell_names = r"(SB|ICESTORM)_[A-Z0-9_]+"
    registers_take_logic = True
    # nextpnr pairs a first column's carry with its LUT by that wire, and finds only one of the LUTs.
    shared_carry_price = 1
    pipelined_clock = 36e6

    block_shapes = (256, 16), (512, 8), (1024, 4), (2048, 2)
    masked_width = 16
    bank_mux_price = 1 / 128
    dsp_widths = (16, 16)
    least_dsp_product = 11
    prices = {
        "link": 544, "flop": 0, "bare": 1.29, "add": 0.71, "compare": 0, "mux": 0.91, "gate": 0.33, "table": 0.66,
        "bank": 0.88, "word": 3.73, "product": 2.5, "parallel": 0.97,
    }  # fmt: skip

    nextpnr = Nextpnr("ice40", "--asc", writes_delays=True)
    constraints_suffix = ".pcf"
    bitstream_suffix = ".bin"
    # On an UP5K, 773 learned tables in 55% of the cells route in two minutes, which this makes a comfortable fill.
    # 1,600 tables that are wired at random do not route, in only 41% of the cells.
    table_routing_price = 1.7
    placed_cells = {
        "logic": "ICESTORM_LC",
        "block_ram": "ICESTORM_RAM",
        "spram": "ICESTORM_SPRAM",
        "dsp": "ICESTORM_DSP",
    }

    def synthesis(self, top: str, *, dsp: bool = True) -> list[str]:
        command = "synth_ice40 -dsp" if dsp else "synth_ice40"
        steps = f"{command} -top {top} -run"
        return [
            f"{steps} :coarse",
            # Amaranth gives every memory initial contents, and SPRAM can have none.
            "memory_collect",
            "setparam -set INIT 1'bx a:ram_style=huge",
            f"{steps} coarse:map_ffs",
            # The flip-flops of a tile share one reset, so a sum whose bits differ in theirs has its carry chain cut.
            "dffunmap -srst-only",
            f"{steps} map_ffs:check",
        ]

    def pll_settings(self, source: float) -> list[Dividers]:
        found = integer_dividers(source, [2 << power for power in range(6)], (533e6, 1066e6))
        return [each for each in found if 16e6 <= each.frequency <= 275e6]

    def pll(self, source: float, dividers: Dividers, pin: Value, clock: Signal, locked: Signal) -> Instance:
        compared = source / dividers.reference
        on_pad = isinstance(pin, IOValue)
        return Instance(
            "SB_PLL40_PAD" if on_pad else "SB_PLL40_CORE",
            p_FEEDBACK_PATH="SIMPLE",
            p_DIVR=dividers.reference - 1,
            p_DIVF=dividers.feedback - 1,
            p_DIVQ=dividers.output.bit_length() - 1,
            p_FILTER_RANGE=1 + sum(compared >= limit for limit in (17e6, 26e6, 44e6, 66e6, 101e6)),
            i_RESETB=1,
            i_BYPASS=0,
            o_PLLOUTGLOBAL=clock,
            o_LOCK=locked,
            **{"i_PACKAGEPIN" if on_pad else "i_REFERENCECLK": pin},
        )

    def place_arguments(self, platform: Any, die: str, constraints: str) -> list[str]:
        return [f"--{die}", "--package", platform.package.lower(), "--pcf", constraints]

    def pack_bitstream(self, die: str, routed: Path) -> bytes:
        return self.nextpnr.pack("icepack", [], routed)

    def used(self, routing: Routing) -> Resources:
        registers = re.findall(r"(\d+) LCs used as (?:LUT4 and DFF|DFF only)", routing.log)
        return super().used(routing).replace(registers=sum(map(int, registers)))

    def fmax(self, routing: Routing) -> float:
        """nextpnr takes a DSP block for a register with no clock, so it times no path that goes through one."""
        if not self.used(routing).dsp:
            return routing.fmax
        return min(routing.fmax, 1 / longest_path(routing.delays, {"ICESTORM_DSP": _DSP_DELAY}))


FAMILY = ICE40 = Ice40()
