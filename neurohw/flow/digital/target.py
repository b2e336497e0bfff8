"""The hardware that a build is for: the family, the board or library, the clock and the architecture."""

import re
from dataclasses import dataclass
from typing import Any, Self

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.hdl.back_ends import BACK_ENDS
from neurohw.hdl.boards.catalogue import Board, find_board
from neurohw.hdl.chip import tiles as tiny_tapeout
from neurohw.hdl.chip.library import SKY130, read_library
from neurohw.hdl.families import find_family
from neurohw.hdl.families.asic import Asic
from neurohw.hdl.family import Family
from neurohw.hdl.folded import Folding
from neurohw.hdl.front_ends.processor_buses import find_processor_bus
from neurohw.hdl.front_ends.registers import WORD_BITS
from neurohw.hdl.layout import check_bus_width
from neurohw.hdl.parallel.core import check_stages
from neurohw.hdl.verilog import check_core_name
from neurohw.netlist.pixels import Frame
from neurohw.netlist.quantity import Quantity, parse_quantity
from neurohw.tools.opensta import opensta
from neurohw.tools.yosys import full_yosys

ARCHITECTURES = ("auto", *BACK_ENDS)
DEFAULT_FAMILY = find_family("ice40")

_SHARING = "folded", "dataflow"
_SLOWEST_CLOCK = 1
_FASTEST = 2.5
"""As a multiple of `pipelined_clock`: more than even a stage of one adder has been seen to reach."""


@dataclass(frozen=True)
class HardwareTarget:
    """`stages` implies a parallel core, and `lanes` a folded one. `clock` is in Hz.

    The `family` holds the cells of the file `liberty`. There are `tiles` for Tiny Tapeout, and then no `board`.
    """

    arch: str = "auto"
    stages: int | None = None
    lanes: int | None = None
    family: Family = DEFAULT_FAMILY
    board: Board | None = None
    clock: float | None = None
    liberty: PathLike | None = None
    tiles: str | None = None
    bus_width: int | None = None
    packets: bool = False
    peripheral: str | None = None
    video: bool = False
    max_interval: int | None = None
    max_dsp: int | None = None
    reloadable: bool = False

    def __post_init__(self) -> None:
        if self.arch not in ARCHITECTURES:
            raise InputError(f"there is no architecture {self.arch!r}. Use one of {', '.join(ARCHITECTURES)}.")
        if self.video:
            self._fit_video()
        if self.stages is not None and (self.arch in _SHARING or self.lanes is not None):
            raise InputError("--stages is for a parallel core, and this one is to be folded. Leave it out.")
        if self.lanes is not None and self.arch == "parallel":
            raise InputError("--lanes is for a folded core, and this one is to be parallel. Leave it out.")
        if self.reloadable:
            self._fold_for_reloading()
        check_stages(self.stages)
        check_bus_width(self.bus_width)
        if self.peripheral is not None:
            self._fit_peripheral(self.peripheral)
        if isinstance(self.family, Asic) and (self.stages != 0 or self.bus_width is not None):
            self.family.library.require_flip_flop()
        if self.packets and self.bus_width is None:
            raise InputError("--packets is for a core on a bus. Add the width of your stream, such as --bus-width 32.")
        if self.lanes is not None:
            # A dataflow core counts the lanes of all its layers, and so has no upper limit.
            Folding(lanes=min(self.lanes, 1) if self.arch == "dataflow" else self.lanes)
        if self.max_interval is not None and self.max_interval < 1:
            raise InputError(f"no core takes {self.max_interval} cycles a sample. Give --max-interval 1 or more.")
        if self.max_dsp is not None and self.max_dsp < 0:
            raise InputError(f"no core takes {self.max_dsp} DSP blocks. Give --max-dsp 0 or more.")

    def _fit_video(self) -> None:
        """Only a dataflow core takes a frame as it comes."""
        conflicts = {
            f"--arch {self.arch}": self.arch not in ("auto", "dataflow"),
            "--stages": self.stages is not None,
            "--packets": self.packets,
            "--peripheral": self.peripheral is not None,
            "--tiles": self.tiles is not None,
        }
        for option, is_given in conflicts.items():
            if is_given:
                raise InputError(
                    f"--video is a dataflow core's stream of pixels, which has no use for {option}. Leave one out."
                )
        object.__setattr__(self, "arch", "dataflow")

    def _fold_for_reloading(self) -> None:
        if self.arch in ("parallel", "dataflow") or self.stages is not None:
            kind, cause = (
                ("dataflow", "wires many weights into its logic, and has a memory for each layer")
                if self.arch == "dataflow"
                else ("parallel", "has no memory of weights: each one is a few adders, wired for its value")
            )
            raise InputError(f"--reloadable cannot go with a {kind} core, which {cause}. Use --arch folded.")
        if self.tiles is not None:
            raise InputError("Tiny Tapeout's pins leave none to load weights through. Leave out --reloadable.")
        object.__setattr__(self, "arch", "folded")

    def _fit_peripheral(self, bus: str) -> None:
        """A peripheral moves the core's beats through its registers, so it sets their width."""
        find_processor_bus(bus)
        if self.bus_width not in (None, WORD_BITS):
            raise InputError(
                f"a peripheral has registers of {WORD_BITS} bits, which cannot carry beats of {self.bus_width}. "
                "Leave --bus-width out; for a stream of that width, use --axi in place of --peripheral."
            )
        object.__setattr__(self, "bus_width", WORD_BITS)

    @classmethod
    def of(
        cls,
        *,
        family: str | None = None,
        board: str | None = None,
        clock: Quantity | None = None,
        liberty: PathLike | None = None,
        tiles: str | None = None,
        **form: Any,
    ) -> Self:
        """From the options of `build`. `form` holds the architecture, the stages, the lanes and the bus width."""
        frequency = None if clock is None else parse_quantity(clock, "Hz")
        if frequency is not None and frequency < _SLOWEST_CLOCK:
            cause = "is not above zero" if frequency <= 0 else f"is below {_SLOWEST_CLOCK} Hz"
            raise InputError(f"the clock {clock} {cause}. Write it like 24MHz.")
        named = DEFAULT_FAMILY if family is None else find_family(family)
        is_shuttle = board is not None and re.fullmatch(r"tiny[-_ ]?tapeout", board.lower()) is not None
        if tiles is not None and not is_shuttle:
            raise InputError(f"--tiles is for Tiny Tapeout. Add --board {tiny_tapeout.BOARD_NAME}, or leave it out.")
        if liberty is not None or is_shuttle:
            chip = "--liberty" if liberty is not None else f"--board {board}"
            if (family is not None and not named.is_chip) or (board is not None and not is_shuttle):
                fpga = f"--family {family}" if board is None or is_shuttle else f"--board {board}"
                raise InputError(f"{fpga} is for an FPGA and {chip} for a chip. Give one of them in each build.")
            asic = find_family("asic") if liberty is None else Asic(read_library(liberty))
            if is_shuttle:
                form = _on_tiles(form, tiles, asic)
            return cls(**form, family=asic, clock=frequency, liberty=liberty)
        if board is None:
            return cls(**form, family=named, clock=frequency)
        found = find_board(board)
        if family is not None and named is not found.part.family:
            raise InputError(
                f"--board {found.name} has a part of the {found.part.family.name} family, not of {named.name}. "
                "Leave out --family, or the board."
            )
        return cls(
            **form, family=found.part.family, board=found, clock=None if clock is None else found.frequency(frequency)
        )

    def check_name(self, name: str) -> None:
        """Refuse a name that the core's module or its files cannot have, before any long work."""
        check_core_name(name, self.family)

    def check_tools(self) -> None:
        """Name a missing tool before any long work."""
        if self.board is not None:
            full_yosys()
            self.board.part.family.nextpnr.program()
        elif self.liberty is not None or self.tiles is not None:
            full_yosys()
        if self.liberty is not None and self.clock is not None:
            opensta()

    @property
    def frame(self) -> Frame | None:
        """The images that the core is to take and give, if the netlist is only a patch of them."""
        return None

    @property
    def may_take_frames(self) -> bool:
        """Whether the core may be one that streams images too large to hold. A link or a processor's port holds one."""
        has_stream = self.video or (self.bus_width is not None and self.peripheral is None)
        is_left_open = self.arch == "auto" and self.stages is None and self.lanes is None
        return has_stream and (self.arch == "dataflow" or is_left_open) and not (self.board or self.family.is_chip)

    def for_frame(self, frame: Frame) -> "HardwareTarget":
        fields: dict[str, Any] = vars(self) | {"arch": "dataflow"}
        return _FrameTarget(**fields, whole=frame)

    @property
    def may_fold(self) -> bool:
        return self.arch != "parallel" and self.stages is None

    @property
    def may_unroll(self) -> bool:
        return self.arch not in _SHARING and self.lanes is None

    @property
    def _clock_ratio(self) -> float:
        """The clock, as a multiple of that which the default pipeline meets."""
        if self.board is not None:
            return max((self.clock or self.board.part.clock) / self.board.part.pipelined_clock, 1)
        if self.clock is None or self.family.is_chip:
            return 1
        return self.clock / self.family.pipelined_clock

    @property
    def stage_delay(self) -> int:
        """The longest delay that a pipeline stage may have."""
        if isinstance(self.family, Asic):
            return self.family.stage_delay_at(self.clock or self.family.pipelined_clock)
        default, short, shortest = self.family.stage_delays
        if self._clock_ratio <= 1:
            return int(default / self._clock_ratio)
        return short if self._clock_ratio <= 1.5 else shortest

    @property
    def joins_chains(self) -> bool:
        """Joined chains are smaller but slower, so they are for boards, which time them, and for unclocked cores."""
        if self.board is None:
            return self.family.joins_chains and self.stages == 0
        return self.family.joins_chains and self.stage_delay > self.family.stage_delays[-1]

    @property
    def clock_is_likely_missed(self) -> bool:
        return self._clock_ratio > _FASTEST


def _on_tiles(form: dict[str, Any], tiles: str | None, family: Family) -> dict[str, Any]:
    """The fields for Tiny Tapeout, whose pins carry a byte each way."""
    if not family.title.startswith(SKY130):
        raise InputError(f"Tiny Tapeout's tiles hold {SKY130}, not {family.title}. Leave --liberty out.")
    if form.get("bus_width") not in (None, tiny_tapeout.BUS_WIDTH) or form.get("peripheral") is not None:
        option = "--bus-width" if form.get("peripheral") is None else "--peripheral"
        raise InputError(f"Tiny Tapeout's pins carry a byte at a time. Leave {option} out.")
    size = tiny_tapeout.FEWEST if tiles is None else tiny_tapeout.find_tiles(tiles).name
    return form | {"bus_width": tiny_tapeout.BUS_WIDTH, "tiles": size}


@dataclass(frozen=True)
class _FrameTarget(HardwareTarget):
    """The frame comes from the model, and so is no field of the options."""

    whole: Frame | None = None

    @property
    def frame(self) -> Frame | None:
        return self.whole
