"""Counts of what an FPGA has, or a design needs."""

from neurohw.netlist.values import Value

RESOURCE_NAMES = {
    "logic": "logic cells",
    "registers": "flip-flops",
    "block_ram": "block RAMs",
    "spram": "SPRAMs",
    "dsp": "DSP blocks",
}


class Resources(Value):
    """`logic` counts logic cells on an iCE40, each of which has a flip-flop, and four-input lookups on the others.

    Only those others count their `registers` apart.
    """

    logic: int = 0
    registers: int = 0
    block_ram: int = 0
    spram: int = 0
    dsp: int = 0
