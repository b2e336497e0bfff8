"""The parts that synthesis does not infer well: a LUT with two outputs, a bare carry chain, and a full adder."""

from amaranth.hdl import Cat, Const, Module, Signal, Value

NO_PRIMITIVES = "NEUROHW_NO_PRIMITIVES"
"""With this macro defined, synthesis too gets plain logic in place of a family's cells."""


class Primitives:
    """Each as plain logic, which any tool can simulate. A family's subclass instantiates its own cells instead."""

    def dual_lut(self, m: Module, outputs: Signal, tables: tuple[int, int], inputs: Value) -> None:
        """Each of the two `outputs` is the bit of its truth table that up to five `inputs` address."""
        m.d.comb += outputs.eq(Cat(Const(table, 1 << len(inputs)).bit_select(inputs, 1) for table in tables))

    def full_adder(self, m: Module, total: Signal, bits: Value) -> None:
        """The two bits of `total` count the three `bits`."""
        m.d.comb += total.eq(bits[0] + bits[1] + bits[2])

    def carry_chain(self, m: Module, sums: Signal, propagate: Value, generate: Value, carry: Value) -> None:
        """A column passes the carry on if its `propagate` is set, and else gives its `generate` as the carry.

        Its sum is the XOR of `propagate` and the carry that came in.
        """
        m.d.comb += sums.eq((propagate | generate) + (~propagate & generate) + carry)
