"""What a counted circuit will need of an FPGA, without synthesis."""

from collections import Counter

from neurohw.hdl.family import Family
from neurohw.hdl.resources import Resources
from neurohw.hdl.scope import BlockMemory, Tally

SPRAM_DEPTH = 16384
SPRAM_WIDTH = 16


def _up(count: int, unit: int) -> int:
    return -(-count // unit)


def _block_rams(block: BlockMemory, family: Family) -> tuple[int, int]:
    """The blocks that a memory takes, and the bits of multiplexer that join its banks."""
    choices = []
    for depth, width in family.block_shapes:
        banks = _up(block.depth, depth)
        # Banks can share the width of a block, unless each needs a write enable of its own.
        shares = not block.writable or width == family.masked_width
        blocks = _up(block.width * banks, width) if shares else _up(block.width, width) * banks
        mux_bits = (banks - 1) * block.width
        read_bits = block.width - block.spare_bits
        # Blocks that hold only spare bits are dropped after the shape has been chosen.
        kept = min(blocks, _up(read_bits, width) * banks)
        choices.append((blocks + family.bank_mux_price * mux_bits, banks, kept, (banks - 1) * read_bits))
    return min(choices)[2:]


def count_parts(circuit: Tally, family: Family, *, has_dsp: bool = True) -> tuple[Counter[str], Resources]:
    """The things that cost logic, by their names in `family.prices`, and the other resources."""
    logic = circuit.logic.copy()
    if family.is_chip:
        return _chip_parts(circuit, logic), Resources(registers=logic["flop"])
    # An FPGA's flip-flops have these built in.
    del logic["enable"], logic["reset"]
    block_ram = 0
    spram = 0
    dsp = 0
    for block in circuit.blocks:
        if block.huge:
            spram += _up(block.width, SPRAM_WIDTH) * _up(block.depth, SPRAM_DEPTH)
            logic["bank"] += (_up(block.depth, SPRAM_DEPTH) - 1) * block.width
        else:
            blocks, mux_bits = _block_rams(block, family)
            block_ram = block_ram + blocks
            logic["bank"] = logic["bank"] + mux_bits
    for a, b in circuit.multipliers:
        blocks = family.dsp_blocks(a, b) if has_dsp else 0
        if blocks:
            dsp += blocks
        else:
            logic["product"] += a * b
    return logic, Resources(registers=logic["flop"], block_ram=block_ram, spram=spram, dsp=dsp)


def _chip_parts(circuit: Tally, logic: Counter[str]) -> Counter[str]:
    """Memories are counted as the flip-flops and the gates that they become unless a macro replaces them."""
    for block in circuit.blocks:
        width = block.width - block.spare_bits
        logic["ram_bit" if block.writable else "rom_bit"] += block.depth * width
        logic["flop"] += width
    logic["product"] += sum(a * b for a, b in circuit.multipliers)
    return logic


def priced(logic: Counter[str], others: Resources, family: Family) -> Resources:
    return others.replace(logic=round(sum(family.prices[name] * count for name, count in logic.items())))
