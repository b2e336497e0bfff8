"""What a board design will need of its FPGA, from a count of its parts and without synthesis."""

from collections import Counter

from neurohw.hdl.boards.catalogue import Part
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.resources import Resources
from neurohw.hdl.circuit import Block, Circuit
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.folded.lanes import LEAST_DSP_PRODUCT
from neurohw.hdl.parallel import ParallelCore
from neurohw.hdl.parallel.resources import count_logic

_18_KBIT_SHAPES = [(512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)]
_BLOCK_SHAPES = {
    "ice40": [(256, 16), (512, 8), (1024, 4), (2048, 2)],
    "ecp5": _18_KBIT_SHAPES,
    "gowin": _18_KBIT_SHAPES,
}
_SPRAM_DEPTH, _SPRAM_WIDTH = 16384, 16
_DSP_WIDTH = {"ice40": 16, "ecp5": 18}
_LEAST_DSP_PRODUCT = {"ice40": LEAST_DSP_PRODUCT, "ecp5": 4}
_LINK_REGISTERS = 200
_BANK_MUX_COST = {"ice40": 1 / 128, "ecp5": 1 / 256, "gowin": 1 / 256}
"""What Yosys charges, in blocks, for each bit that must be picked from another bank."""

LOGIC_PRICES = {
    "ice40": {
        "link": 550, "flop": 0.56, "bare": 0.29, "add": 0.53, "compare": 0.8, "mux": 0.54, "gate": 0, "table": 0.86,
        "bank": 0.62, "word": 1.29, "product": 2.5, "unrolled": 1.05, "chain": 0,
    },
    "ecp5": {
        "link": 392, "flop": 0, "bare": 0, "add": 0.67, "compare": 0, "mux": 1.64, "gate": 0.39, "table": 0.47,
        "bank": 2.65, "word": 0.31, "product": 2.5, "unrolled": 1.3, "chain": 3.57,
    },
    "gowin": {
        "link": 349, "flop": 0, "bare": 0.35, "add": 0.9, "compare": 1, "mux": 1.19, "gate": 0.36, "table": 0.38,
        "bank": 1.66, "word": 2.07, "product": 2.05, "unrolled": 1.26, "chain": 1.6,
    },
}  # fmt: skip
"""Logic for each thing counted: a fit to packed designs, which `sims/bench/board_estimates.py` repeats."""


def _up(count: int, unit: int) -> int:
    return -(-count // unit)


def _block_rams(block: Block, family: str) -> tuple[int, int]:
    """The blocks that a memory takes, and the bits of multiplexer that join its banks."""
    choices = []
    for depth, width in _BLOCK_SHAPES[family]:
        banks = _up(block.depth, depth)
        # Banks can share the width of a block, unless each needs a write enable of its own.
        shares = not block.writable or (family, width) == ("ice40", 16)
        blocks = _up(block.width * banks, width) if shares else _up(block.width, width) * banks
        mux_bits, read_bits = (banks - 1) * block.width, block.width - block.spare_bits
        # Blocks that hold only spare bits are dropped after the shape has been chosen.
        kept = min(blocks, _up(read_bits, width) * banks)
        choices.append((blocks + _BANK_MUX_COST[family] * mux_bits, banks, kept, (banks - 1) * read_bits))
    return min(choices)[2:]


def _count(circuit: Circuit, part: Part) -> tuple[Counter[str], Resources]:
    logic, block_ram, spram, dsp, family = circuit.logic.copy(), 0, 0, 0, part.family
    for block in circuit.blocks:
        if block.huge:
            spram += _up(block.width, _SPRAM_WIDTH) * _up(block.depth, _SPRAM_DEPTH)
            logic["bank"] += (_up(block.depth, _SPRAM_DEPTH) - 1) * block.width
        else:
            blocks, mux_bits = _block_rams(block, family)
            block_ram, logic["bank"] = block_ram + blocks, logic["bank"] + mux_bits
    for a, b in circuit.multipliers:
        if part.resources.dsp and a + b >= _LEAST_DSP_PRODUCT[family]:
            dsp += _up(a, _DSP_WIDTH[family]) * _up(b, _DSP_WIDTH[family])
        else:
            logic["product"] += a * b
    return logic, Resources(block_ram=block_ram, spram=spram, dsp=dsp)


def count_parts(device: Device, part: Part) -> tuple[Counter[str], Resources]:
    """The things that cost logic, and the other resources."""
    logic, others = _count(device.count()[0], part)
    logic.update(link=1, word=max(device.word_bits, device.input_shape.width) + device.output_shape.width)
    registers = _LINK_REGISTERS + logic["flop"]
    if isinstance(core := device.core, ParallelCore):
        registers, logic["chain"] = registers + core.resources.registers, len(core.plan.adders)
        # A register costs an iCE40 a logic cell, while the others have them apart from their lookup tables.
        logic["unrolled"] = count_logic(core.plan) if part.resources.registers else core.resources.logic_cells
    return logic, others.replace(registers=registers if part.resources.registers else 0)


def _priced(logic: Counter[str], others: Resources, part: Part) -> Resources:
    return others.replace(logic=round(sum(LOGIC_PRICES[part.family][name] * count for name, count in logic.items())))


def estimate(device: Device, part: Part) -> Resources:
    return _priced(*count_parts(device, part), part)


def estimate_folded(core: FoldedCore, part: Part) -> Resources:
    """The core by itself, with its packed ports."""
    return _priced(*_count(core.counted, part), part)
