"""The boards that neurohw knows, and what their FPGAs hold."""

import difflib
import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from neurohw.errors import InputError
from neurohw.hdl.boards.protocol import BAUD
from neurohw.hdl.boards.uart import LEAST_CYCLES_PER_BIT
from neurohw.hdl.families.ecp5 import ECP5
from neurohw.hdl.families.gowin import GOWIN
from neurohw.hdl.families.ice40 import ICE40
from neurohw.hdl.family import BoardFamily, Dividers
from neurohw.hdl.resources import Resources
from neurohw.tools.run import INSTALL_FPGA, require_package

_CLOCK_TOLERANCE = 0.01


class Fill(NamedTuple):
    """Shares of a part's logic and registers. Above `comfortable` it routes slowly, and above `routable` not at all."""

    comfortable: float
    routable: float


@dataclass(frozen=True)
class Part:
    """An FPGA. `die` names it to nextpnr, and `clock` is a frequency that its designs meet with room to spare.

    `pipelined_clock` is the highest that a large parallel core is sure to meet with its default stages.
    """

    family: BoardFamily
    die: str
    resources: Resources
    clock: float
    pipelined_clock: float
    fill: Fill = Fill(0.8, 0.95)


def _hx(die: str, logic: int, block_ram: int) -> Part:
    return Part(ICE40, die, Resources(logic=logic, registers=logic, block_ram=block_ram), 48e6, 80e6)


def _ecp5(die: str, logic: int, block_ram: int, dsp: int) -> Part:
    resources = Resources(logic=logic, registers=logic, block_ram=block_ram, dsp=dsp)
    return Part(ECP5, die, resources, 50e6, ECP5.pipelined_clock)


UP5K = Part(
    ICE40, "up5k", Resources(logic=5280, registers=5280, block_ram=30, spram=4, dsp=8), 24e6, ICE40.pipelined_clock
)
# nextpnr offers the whole die of the 12F, which is that of the 25F.
_ECP5_12, _ECP5_25 = (_ecp5(die, 24288, 56, 28) for die in ("12k", "25k"))
_ECP5_5G_45 = _ecp5("um5g-45k", 43848, 108, 72)
_ECP5_5G_85 = _ecp5("um5g-85k", 83640, 208, 156)
# Its DSP blocks are left unused, and its placer stalls once it is two thirds full.
_GW1N_9 = Part(
    GOWIN, "GW1N-9C", Resources(logic=8640, registers=6480, block_ram=26), 27e6, GOWIN.pipelined_clock, Fill(0.5, 0.65)
)


@dataclass(frozen=True)
class Board:
    """`definition` is the board's class in amaranth-boards, and `programmer` the command that takes a bitstream."""

    name: str
    definition: str
    part: Part
    programmer: str
    pll_takes_pad: bool = False
    """The oscillator is on the PLL's own pad, which an ordinary buffer cannot then share."""
    uart_pins: tuple[str, str] | None = None
    """Receive and transmit, for a revision on which they are not those of the definition."""
    high_pins: tuple[str, ...] = ()
    """Pins that every design must drive high."""
    note: str = ""
    """What a user must know before connecting the board."""

    @property
    def device(self) -> str:
        return self.part.family.device_name(self.platform())

    def platform(self) -> Any:
        require_package("amaranth_boards", INSTALL_FPGA)
        module, name = self.definition.split(".")
        return getattr(importlib.import_module(f"amaranth_boards.{module}"), name)()

    def clocks(self) -> dict[float, Dividers | None]:
        """Each clock that can run the link, with the PLL's setting for it, or `None` for the oscillator itself."""
        source = self.platform().default_clk_frequency
        settings = self.part.family.pll_settings(source)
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


def _ulx3s(name: str, size: str, part: Part) -> Board:
    # While `wifi_gpio0` is low or floats, the ESP32's stock firmware may load a bitstream of its own. That pin is L2
    # up to revision 3.0.x, and F1 on 3.1.x. On the other revision each is harmless when high: `wifi_gpio22`, `wifi_en`.
    return Board(name, f"ulx3s.ULX3S_{size}_Platform", part, "openFPGALoader -b ulx3s", high_pins=("L2", "F1"))


def _colorlight(name: str, revisions: str, uart_pins: tuple[str, str] | None = None) -> Board:
    note = f"{revisions}; the link needs a 3.3 V serial adapter on J19, sending to KEY+ and reading DATA_LED-"
    definition = "colorlight_5a75b_r7_0.Colorlight_5A75B_R70Platform"
    return Board(name, definition, _ECP5_25, "openFPGALoader -c ft232", uart_pins=uart_pins, note=note)


def _ecpix5(size: str, part: Part) -> Iterator[Board]:
    name = f"ecpix5-{size}f"
    definition = f"ecpix5.ECPIX5{size}Platform"
    yield Board(name, definition, part, "openFPGALoader -b ecpix5", note=f"for revision r03, use --board {name}-r03")
    yield Board(f"{name}-r03", definition, part, "openFPGALoader -b ecpix5_r03")


BOARDS = {
    board.name: board
    for board in (
        Board("icebreaker", "icebreaker.ICEBreakerPlatform", UP5K, "iceprog", pll_takes_pad=True),
        Board("icesugar", "icesugar.ICESugarPlatform", UP5K, "icesprog", pll_takes_pad=True),
        Board("icestick", "icestick.ICEStickPlatform", _hx("hx1k", 1280, 16), "iceprog"),
        Board("ice40-hx8k-evn", "ice40_hx8k_b_evn.ICE40HX8KBEVNPlatform", _hx("hx8k", 7680, 32), "iceprog -S"),
        _ulx3s("ulx3s", "12F", _ECP5_12),
        _ulx3s("ulx3s-25f", "25F", _ECP5_25),
        _ulx3s("ulx3s-45f", "45F", _ecp5("45k", 43848, 108, 72)),
        _ulx3s("ulx3s-85f", "85F", _ecp5("85k", 83640, 208, 156)),
        _colorlight("colorlight-5a-75b", "the pins are those of revision 7.0, and 8.x is --board colorlight-5a-75b-v8"),
        _colorlight("colorlight-5a-75b-v8", "the pins are those of revisions 8.0 and 8.2", ("R7", "T6")),
        Board("icepi-zero", "icepi_zero.IcepiZero1_3Platform", _ECP5_25, "openFPGALoader -b icepi-zero"),
        Board("icesugar-pro", "icesugar_pro.ICESugarProPlatform", _ECP5_25, "icesprog"),
        *_ecpix5("45", _ECP5_5G_45),
        *_ecpix5("85", _ECP5_5G_85),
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
    raise InputError(f"no board is called {name!r}. {hint}The boards are {', '.join(BOARDS)} and tiny-tapeout.")
