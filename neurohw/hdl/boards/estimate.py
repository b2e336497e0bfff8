"""What a board design will need of its FPGA, from a count of its parts and without synthesis."""

from collections import Counter

from neurohw.hdl.boards.catalogue import Part
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.resources import Resources
from neurohw.hdl.circuit import Block, Circuit
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.folded.lanes import LEAST_DSP_PRODUCT
from neurohw.hdl.parallel import PARALLEL_COST, ParallelCore

_18_KBIT_SHAPES = [(512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)]
_BLOCK_SHAPES = {
    "ice40": [(256, 16), (512, 8), (1024, 4), (2048, 2)],
    "ecp5": _18_KBIT_SHAPES,
    "gowin": _18_KBIT_SHAPES,
}
_SPRAM_DEPTH, _SPRAM_WIDTH = 16384, 16
_DSP_WIDTH = {"ice40": 16, "ecp5": 18}
_LEAST_DSP_PRODUCT = {"ice40": LEAST_DSP_PRODUCT, "ecp5": 4}
_BANK_MUX_COST = 0.004
"""In blocks, for each bit that must be picked from another bank."""

LOGIC_PRICES = {
    "ice40": {
        "link": 550, "flop": 0.56, "bare": 0.29, "add": 0.53, "compare": 0.8, "mux": 0.54, "gate": 0, "table": 0.86,
        "bank": 0.62, "word": 1.29, "product": 2.5, "unrolled": 1.05,
    },
    "ecp5": {
        "link": 492, "flop": 0, "bare": 0, "add": 1.27, "compare": 0, "mux": 1.1, "gate": 0.25, "table": 0.5,
        "bank": 1, "word": 0, "product": 2.5, "unrolled": 1.55,
    },
    "gowin": {
        "link": 492, "flop": 0, "bare": 0, "add": 1.27, "compare": 0, "mux": 1.1, "gate": 0.25, "table": 0.5,
        "bank": 1, "word": 0, "product": 2.5, "unrolled": 1.55,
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
        kept = _up(read_bits, width) if banks == 1 else blocks
        choices.append((blocks + _BANK_MUX_COST * mux_bits, kept, (banks - 1) * read_bits))
    return min(choices)[1:]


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
    if isinstance(core := device.core, ParallelCore):
        # A register costs an iCE40 a logic cell, while the others have them apart from their lookup tables.
        is_ice40 = part.family == "ice40"
        logic["unrolled"] = core.resources.logic_cells if is_ice40 else round(PARALLEL_COST.size(core.design))
    return logic, others


def _priced(logic: Counter[str], others: Resources, part: Part) -> Resources:
    return others.replace(logic=round(sum(LOGIC_PRICES[part.family][name] * count for name, count in logic.items())))


def estimate(device: Device, part: Part) -> Resources:
    return _priced(*count_parts(device, part), part)


def estimate_folded(core: FoldedCore, part: Part) -> Resources:
    """The core by itself, with its packed ports."""
    return _priced(*_count(core.counted, part), part)
