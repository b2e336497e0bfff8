"""Counts of what an FPGA has, or a design needs."""

from neurohw.netlist.values import Value

RESOURCE_NAMES = {
    "logic": "logic cells",
    "registers": "flip-flops",
    "block_ram": "block RAMs",
    "spram": "SPRAMs",
    "dsp": "DSP blocks",
    "slices": "slices or more",
}


class Resources(Value):
    """`logic` is in its family's unit: LUTs, or on an iCE40 logic cells, each a LUT, a carry and a flip-flop."""

    logic: int = 0
    registers: int = 0
    block_ram: int = 0
    spram: int = 0
    dsp: int = 0
    slices: int = 0
    """The fewest that could hold the logic. Only the synthesis of an AMD core counts them."""

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(**{name: count + getattr(other, name) for name, count in self})
