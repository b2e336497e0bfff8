"""The PLLs of each family of FPGAs: which clocks they can make, and their instances."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from amaranth.hdl import Const, Instance, Signal, Value


class Dividers(NamedTuple):
    """The oscillator runs at the input divided by `reference` and multiplied by `feedback`; `output` divides that."""

    frequency: float
    reference: int
    feedback: int
    output: int


def _dividers(
    source: float, references: range, feedbacks: range, outputs: list[int], vco: tuple[float, float]
) -> Iterator[Dividers]:
    for reference, feedback in product(references, feedbacks):
        if source / reference >= 10e6 and vco[0] <= source / reference * feedback <= vco[1]:
            for output in outputs:
                yield Dividers(source / reference * feedback / output, reference, feedback, output)


def ice40_dividers(source: float) -> list[Dividers]:
    found = _dividers(source, range(1, 17), range(1, 129), [2 << power for power in range(6)], (533e6, 1066e6))
    return [each for each in found if 16e6 <= each.frequency <= 275e6]


def ecp5_dividers(source: float) -> list[Dividers]:
    found = _dividers(source, range(1, 17), range(1, 129), list(range(2, 129)), (400e6, 800e6))
    return [each for each in found if each.frequency <= 400e6]


def gowin_dividers(source: float) -> list[Dividers]:
    """The loop is closed after the output divider, so `feedback` is a multiple of `output`."""
    return [
        Dividers(source * factor / reference, reference, factor * output, output)
        for reference, factor, output in product(range(1, 65), range(1, 65), (2, 4, 8, *range(16, 129, 16)))
        if source / reference >= 3e6 and 400e6 < source * factor * output / reference < 1200e6
    ]


DIVIDERS = {"ice40": ice40_dividers, "ecp5": ecp5_dividers, "gowin": gowin_dividers}


def ice40_pll(
    source: float, dividers: Dividers, pin: Value, clock: Signal, locked: Signal, *, on_pad: bool = False
) -> Instance:
    """`on_pad` is for a clock pin that the PLL takes over, which is then an I/O value."""
    compared = source / dividers.reference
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


def ecp5_pll(source: float, dividers: Dividers, pin: Value, clock: Signal, locked: Signal) -> Instance:
    """The primary output only closes the loop, so that the secondary can divide the oscillator freely."""
    feedback = Signal()
    return Instance(
        "EHXPLLL",
        a_FREQUENCY_PIN_CLKI=f"{source / 1e6:g}",
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKI_DIV=dividers.reference,
        p_CLKFB_DIV=1,
        p_CLKOP_ENABLE="ENABLED",
        p_CLKOP_DIV=dividers.feedback,
        p_CLKOP_CPHASE=dividers.feedback - 1,
        p_CLKOS_ENABLE="ENABLED",
        p_CLKOS_DIV=dividers.output,
        p_CLKOS_CPHASE=dividers.output - 1,
        i_CLKI=pin,
        i_CLKFB=feedback,
        i_RST=0,
        i_STDBY=0,
        o_CLKOP=feedback,
        o_CLKOS=clock,
        o_LOCK=locked,
    )


def gowin_pll(source: float, dividers: Dividers, pin: Value, clock: Signal, locked: Signal) -> Instance:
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


INSTANCES: dict[str, Callable[[float, Dividers, Value, Signal, Signal], Instance]] = {
    "ice40": ice40_pll,
    "ecp5": ecp5_pll,
    "gowin": gowin_pll,
}
