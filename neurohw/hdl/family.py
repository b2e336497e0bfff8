"""A family of FPGAs, or a library of standard cells. Each module in `neurohw.hdl.families` describes one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from amaranth.hdl import Instance, Signal, Value

from neurohw.hdl.primitives import Primitives
from neurohw.hdl.resources import Resources
from neurohw.templates import render
from neurohw.tools.nextpnr import Nextpnr, Routing

SHAPES_OF_18_KBIT = (512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)


class Family(ABC):
    """The fabric that a core is built for, its prices, its synthesis script and its cell models."""

    name: str
    """As `--family` takes it, and as Yosys names its library."""
    title: str
    cell_names: str
    """A regular expression for the cells that synthesis maps to. A core cannot take the name of one."""

    is_chip = False
    """Whether it is a library of standard cells, whose registers and memories power up with no set value."""
    logic_name = "LUTs"
    lut_inputs = 4
    lut_size = 1.0
    """What the work of a LUT of four inputs takes, in the family's unit."""
    has_dual_luts = False
    """Whether a LUT can give two functions of five inputs, as ternary adders need. It must then have `primitives`."""
    joins_chains = False
    """Whether independent adders may share a carry chain: see `Plan.adders`."""
    registers_take_logic = False
    """Whether a flip-flop uses up a unit of logic, unless it follows a LUT that feeds nothing else."""
    shared_carry_price = 0
    """What each further chain pays that takes its carry from the same wire."""
    logic_per_lut, logic_per_chain = 1.0, 0.0
    """What synthesis makes of each LUT or carry column of a parallel core, and of the ends of each chain."""

    stage_delays: Sequence[int] = 5, 3, 2
    """The delay of a pipeline stage for clocks up to `pipelined_clock`, up to 1.5 times that, and above.

    A LUT counts 1, an adder 2 and a ternary adder 3.
    """
    pipelined_clock: float
    """The highest clock that a large parallel core is sure to meet with its default stages, on a slow part."""

    block_ram_clock = inf
    """The highest clock that a read of block RAM is sure to meet, where a deep pipeline could go faster."""
    block_shapes: Sequence[tuple[int, int]] = SHAPES_OF_18_KBIT
    """The depths and widths that one block RAM can take."""
    masked_width: int | None = None
    """The width at which a block RAM has a write enable for each bit."""
    bank_mux_price = 1 / 256
    """What Yosys charges, in blocks, for each bit that must be picked from another bank."""
    dsp_widths: tuple[int, int] | None = None
    """The factors of one DSP block, if synthesis uses them."""
    dsp_sign_bits = 0
    """What each of those widths gains where the factor is signed."""
    least_dsp_product = 0
    """Synthesis gives no DSP block to a product of fewer bits."""
    dsp_accumulates = False
    """Whether synthesis moves an accumulator into the DSP block of its product."""
    dsp_price = inf
    """A parallel core takes a DSP block where that saves this much logic."""
    prices: Mapping[str, float]
    """Logic for each thing that `RtlBuilder` counts: a fit, which `sims/bench/board_estimates.py` repeats."""

    @abstractmethod
    def synthesis(self, top: str, *, dsp: bool = True) -> list[str]:
        """The Yosys commands that map the module `top` to this family's cells."""

    def cell_models(self) -> str:
        """Verilog that takes the place of Yosys's models, where those are missing or too slow."""
        return render(f"hdl/families/{self.name}.v.jinja")

    def primitives(self, platform: Any) -> Primitives:
        """The cells that a core instantiates when it is elaborated for `platform`."""
        return Primitives()

    def count_cells(self, cells: Sequence[Mapping[str, Any]]) -> Resources | None:
        """What the cells of Yosys's JSON netlist take, where that can be told without packing them."""
        return None

    def project_files(self, name: str, clock: float, *, is_clocked: bool) -> dict[str, str]:
        """Scripts and constraints for the maker's tools, by file name."""
        return {}

    def lut_delay(self, table: int, inputs: int) -> int:
        """In the unit of `stage_delays`."""
        return 1

    def dsp_blocks(self, a: int, b: int) -> int:
        """The blocks that synthesis gives a product of `a` by `b` bits."""
        if self.dsp_widths is None or a + b < self.least_dsp_product:
            return 0
        long, short = self.dsp_widths
        return -(-max(a, b) // long) * -(-min(a, b) // short)

    def fits_one_dsp_block(self, a: int, b: int) -> bool:
        """Whether one block takes signed factors of `a` and `b` bits."""
        return self.dsp_blocks(a - self.dsp_sign_bits, b - self.dsp_sign_bits) == 1

    def __repr__(self) -> str:
        return f"<Family {self.name}>"


class Dividers(NamedTuple):
    """A PLL's oscillator runs at the input divided by `reference` and times `feedback`; `output` divides that."""

    frequency: float
    reference: int
    feedback: int
    output: int


def integer_dividers(source: float, outputs: Sequence[int], vco: tuple[float, float]) -> Iterator[Dividers]:
    """The settings of a Lattice PLL that keep its phase detector at 10 MHz or more, and its oscillator in `vco`."""
    for reference, feedback in product(range(1, 17), range(1, 129)):
        if source / reference >= 10e6 and vco[0] <= source / reference * feedback <= vco[1]:
            for output in outputs:
                yield Dividers(source / reference * feedback / output, reference, feedback, output)


class BoardFamily(Family):
    """A family that open tools take all the way to a bitstream.

    `platform` is a board's definition from amaranth-boards, and `die` is nextpnr's name for its FPGA.
    """

    nextpnr: Nextpnr
    constraints_suffix: str
    bitstream_suffix: str
    placed_cells: Mapping[str, str]
    """nextpnr's kind of cell for each field of `Resources`."""
    table_routing_price = 0.0
    """The further cells whose routing a truth table uses up, since learned tables are wired irregularly."""
    timing_margin = 1.0
    """nextpnr's Fmax is divided by this."""

    @abstractmethod
    def pll_settings(self, source: float) -> list[Dividers]:
        """Every clock that the PLL can make from `source`."""

    @abstractmethod
    def pll(self, source: float, dividers: Dividers, pin: Value, clock: Signal, locked: Signal) -> Instance:
        """`pin` is a value, or the pad itself where the PLL takes that over."""

    @abstractmethod
    def place_arguments(self, platform: Any, die: str, constraints: str) -> list[str]:
        """The part and its pins, as nextpnr takes them."""

    @abstractmethod
    def pack_bitstream(self, die: str, routed: Path) -> bytes: ...

    def device_name(self, platform: Any) -> str:
        """The maker's name for the FPGA."""
        return platform.device

    def used(self, routing: Routing) -> Resources:
        return Resources(**{field: routing.cells.get(kind, 0) for field, kind in self.placed_cells.items()})

    def fmax(self, routing: Routing) -> float:
        """The highest clock of a routed design, in Hz."""
        return routing.fmax / self.timing_margin
