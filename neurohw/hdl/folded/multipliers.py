"""Products on DSP blocks, as pipelined trees of adders, or partly each."""

from typing import NamedTuple

from amaranth.hdl import Cat, Mux, Shape, Value

from neurohw.hdl.family import Family
from neurohw.hdl.rtl_builder import MULTIPLY_LATENCY, Delayed, RtlBuilder, resized

_MOST_BITS_BESIDE_BLOCKS = 5
"""So few bits of a factor cost less as adders than as a further row of DSP blocks."""


class Multipliers(NamedTuple):
    """The most lanes that get a DSP block, and the family whose blocks those are."""

    most: int
    family: Family


def adder_tree(circuit: RtlBuilder, name: str, factor: Value, x: Value, negated: Value) -> tuple[Value, int]:
    """`factor * x` with an adder for each bit of the factor, and the cycles that it takes. `negated` is `-x`."""
    is_signed = factor.shape().signed
    rows = [negated if is_signed and bit == len(factor) - 1 else x for bit in range(len(factor))]
    terms = []
    for bit in range(0, len(factor), 2):
        term = circuit.wire(f"{name}_row{bit}", Mux(factor[bit], rows[bit], 0))
        if bit + 1 < len(factor):
            # The choice after the sum shares each lookup table with the adder.
            upper = Mux(factor[bit + 1], term.shift_right(1) + rows[bit + 1], term.shift_right(1))
            term = Cat(term[0], upper).as_signed() if upper.shape().signed else Cat(term[0], upper)
        terms.append(circuit.register(f"{name}_term{bit}", term))
    step = 2
    time = 1
    most = len(factor) + len(x)
    while len(terms) > 1:
        sums = [low + high.shift_left(step) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        sums += terms[len(sums) * 2 :]
        shapes = [Shape(min(len(each), most), each.shape().signed) for each in sums]
        terms = [circuit.register(f"{name}_sum{time}", *each) for each in zip(sums, shapes, strict=True)]
        step *= 2
        time += 1
    return terms[0], time


def wide_product(circuit: RtlBuilder, name: str, a: Value, b: Value, blocks: Multipliers | None) -> tuple[Value, int]:
    """`a * b` on as few DSP blocks as is worth while, and the cycles that it takes."""
    if blocks is None:
        return circuit.multiply(name, a, b), MULTIPLY_LATENCY
    widths = blocks.family.dsp_widths
    short, long = sorted((a, b), key=len)
    if widths is None or not blocks.most:
        return adder_tree(circuit, name, short, long, -long)
    for factor, other, width in ((short, long, min(widths)), (long, short, max(widths))):
        # The low bits of a factor have no sign, so they fill a block only beside another factor that has none.
        low_bits = width - other.shape().signed
        if width < len(factor) <= low_bits + _MOST_BITS_BESIDE_BLOCKS:
            return _with_top_bits_as_adders(circuit, name, factor, other, low_bits)
    return circuit.multiply(name, a, b), MULTIPLY_LATENCY


def _with_top_bits_as_adders(circuit: RtlBuilder, name: str, a: Value, b: Value, low_bits: int) -> tuple[Value, int]:
    low = circuit.multiply(f"{name}_low", a[:low_bits], b)
    high, cycles = adder_tree(circuit, f"{name}_high", a.shift_right(low_bits), b, -b)
    time = max(cycles, MULTIPLY_LATENCY)
    low = Delayed(circuit, f"{name}_low", low)[time - MULTIPLY_LATENCY]
    high = Delayed(circuit, f"{name}_high", high)[time - cycles]
    upper = low.shift_right(low_bits) + high
    return circuit.register(name, resized(Cat(low[:low_bits], upper), (a * b).shape())), time + 1
