"""The boards that neurohw knows, and what their FPGAs hold."""

import difflib
import importlib
import re
from dataclasses import dataclass
from typing import Any

from neurohw.errors import InputError
from neurohw.hdl.boards import pll
from neurohw.hdl.boards.protocol import BAUD
from neurohw.hdl.boards.resources import Resources
from neurohw.hdl.boards.uart import LEAST_CYCLES_PER_BIT
from neurohw.tools.run import INSTALL_FPGA, require_package

_CLOCK_TOLERANCE = 0.01


@dataclass(frozen=True)
class Part:
    """An FPGA. `option` names it to nextpnr, and `clock` is a frequency that its designs meet with room to spare.

    `pipelined_clock` is the highest that a large parallel core is sure to meet with its default stages.
    """

    family: str
    option: str
    resources: Resources
    clock: float
    pipelined_clock: float
    comfortable_share: float = 0.8
    """Of the logic and the registers. A fuller part routes slowly and to a lower clock."""
    routable_share: float = 0.95


def _ecp5(option: str, logic: int, block_ram: int, dsp: int) -> Part:
    return Part("ecp5", option, Resources(logic=logic, registers=logic, block_ram=block_ram, dsp=dsp), 50e6, 80e6)


UP5K = Part("ice40", "up5k", Resources(logic=5280, block_ram=30, spram=4, dsp=8), 24e6, 36e6)
_HX1K = Part("ice40", "hx1k", Resources(logic=1280, block_ram=16), 48e6, 80e6)
_HX8K = Part("ice40", "hx8k", Resources(logic=7680, block_ram=32), 48e6, 80e6)
# nextpnr offers the whole die of the 12F, which is that of the 25F.
_ECP5_12, _ECP5_25 = (_ecp5(option, 24288, 56, 28) for option in ("12k", "25k"))
# Its DSP blocks are left unused: see `neurohw.tools.yosys.SYNTHESIS`. Its placer stalls once it is two thirds full.
_GW1N_9 = Part("gowin", "GW1N-9C", Resources(logic=8640, registers=6480, block_ram=26), 27e6, 70e6, 0.5, 0.65)


@dataclass(frozen=True)
class Board:
    """`definition` is the board's class in amaranth-boards, and `programmer` the command that takes a bitstream."""

    name: str
    definition: str
    part: Part
    programmer: str

    @property
    def bitstream_suffix(self) -> str:
        return {"ice40": ".bin", "ecp5": ".bit", "gowin": ".fs"}[self.part.family]

    @property
    def device(self) -> str:
        """The maker's name for the FPGA."""
        return getattr(self.platform(), "family" if self.part.family == "gowin" else "device")

    def platform(self) -> Any:
        require_package("amaranth_boards", INSTALL_FPGA)
        module, name = self.definition.split(".")
        return getattr(importlib.import_module(f"amaranth_boards.{module}"), name)()

    def clocks(self) -> dict[float, pll.Dividers | None]:
        """Each clock that can run the link, with the PLL's setting for it, or `None` for the oscillator itself."""
        source = self.platform().default_clk_frequency
        settings = pll.DIVIDERS[self.part.family](source)
        usable = {each.frequency: each for each in reversed(settings) if each.frequency >= LEAST_CYCLES_PER_BIT * BAUD}
        return {**usable, source: None}

    def frequency(self, clock: float | None = None) -> float:
        """The clock that the board really gets when `clock` is asked for."""
        wanted = self.part.clock if clock is None else clock
        nearest = min(self.clocks(), key=lambda each: abs(each - wanted))
        if not abs(nearest - wanted) <= _CLOCK_TOLERANCE * nearest:
            raise InputError(
                f"{self.name} cannot run its link at a clock of {wanted:,.0f} Hz. "
                f"The nearest that it can is --clock {nearest / 1e6:.4g}MHz."
            )
        return nearest


_ULX3S = "openFPGALoader -b ulx3s"
BOARDS = {
    board.name: board
    for board in (
        Board("icebreaker", "icebreaker.ICEBreakerPlatform", UP5K, "iceprog"),
        Board("icesugar", "icesugar.ICESugarPlatform", UP5K, "icesprog"),
        Board("icestick", "icestick.ICEStickPlatform", _HX1K, "iceprog"),
        Board("ice40-hx8k-evn", "ice40_hx8k_b_evn.ICE40HX8KBEVNPlatform", _HX8K, "iceprog -S"),
        Board("ulx3s", "ulx3s.ULX3S_12F_Platform", _ECP5_12, _ULX3S),
        Board("ulx3s-25f", "ulx3s.ULX3S_25F_Platform", _ECP5_25, _ULX3S),
        Board("ulx3s-45f", "ulx3s.ULX3S_45F_Platform", _ecp5("45k", 43848, 108, 72), _ULX3S),
        Board("ulx3s-85f", "ulx3s.ULX3S_85F_Platform", _ecp5("85k", 83640, 208, 156), _ULX3S),
        Board(
            "colorlight-5a-75b",
            "colorlight_5a75b_r7_0.Colorlight_5A75B_R70Platform",
            _ECP5_25,
            "openFPGALoader -c ft232",
        ),
        Board("icepi-zero", "icepi_zero.IcepiZero1_3Platform", _ECP5_25, "openFPGALoader -b icepi-zero"),
        Board("icesugar-pro", "icesugar_pro.ICESugarProPlatform", _ECP5_25, "icesprog"),
        Board("ecpix5-45f", "ecpix5.ECPIX545Platform", _ecp5("um5g-45k", 43848, 108, 72), "openFPGALoader -c ft2232"),
        Board("ecpix5-85f", "ecpix5.ECPIX585Platform", _ecp5("um5g-85k", 83640, 208, 156), "openFPGALoader -c ft2232"),
        Board("tang-nano-9k", "tang_nano_9k.TangNano9kPlatform", _GW1N_9, "openFPGALoader -b tangnano9k"),
    )
}


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def find_board(name: str) -> Board:
    key = _bare(name).replace("ulx3s12f", "ulx3s")
    for board in BOARDS.values():
        if _bare(board.name) == key:
            return board
    near = difflib.get_close_matches(key, BOARDS, n=4, cutoff=0.6)
    hint = f"Did you mean {' or '.join(near)}? " if near else ""
    raise InputError(f"no board is called {name!r}. {hint}The boards are {', '.join(BOARDS)}.")
