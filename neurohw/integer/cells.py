"""The cells that only an integer netlist has. Each parameter has one row, one per channel or one per unit."""

from collections.abc import Collection, Sequence
from math import prod

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from neurohw.netlist import Add, Cell, Extremum, Iterate, Mac, Netlist, Rounding, TruthTable
from neurohw.netlist.cell import ElementwiseCell
from neurohw.netlist.expand import expanded
from neurohw.netlist.values import Array, Integers, Shape, per_unit

MAX_WIDTH = 62
"""The widest value in an integer netlist, so that simulation in int64 is exact."""


class Narrow(ElementwiseCell):
    """Drops `shift` low bits with the named rounding, then saturates to `low` and `high`."""

    kind = "narrow"

    shift: Integers = np.zeros(1, np.int64)
    low: Integers
    high: Integers
    rounding: Rounding = Rounding.FLOOR
    clips: tuple[bool, bool] = Field(default=(False, False), exclude_if=lambda ends: not any(ends))
    """Whether saturation at the low end, and at the high end, loses a value. At a ReLU's zero it does not."""

    def output_shape(self, *shapes: Shape) -> Shape:
        size = prod(shapes[0])
        self.expect_per_unit(size, "shift", "low", "high")
        shift, low, high = self.parameters(size)
        if shift.min() < 0 or shift.max() >= MAX_WIDTH or (low > high).any():
            raise self.fault(f"needs shifts from 0 to {MAX_WIDTH - 1}, and no low above its high.")
        return shapes[0]

    def parameters(self, size: int) -> tuple[Array, Array, Array]:
        """Shift, low and high for each unit."""
        return per_unit(self.shift, size), per_unit(self.low, size), per_unit(self.high, size)

    def evaluate(self, *values: Array) -> Array:
        shift, low, high = self.parameters(values[0].shape[1])
        return np.clip(self.rounding.shift_right(values[0], shift), low, high)


class Threshold(ElementwiseCell):
    """How many of the unit's `levels` its input reaches. One level makes a McCulloch-Pitts gate."""

    kind = "threshold"

    levels: Integers

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_per_unit(prod(shapes[0]), "levels", dimensions=2)
        if (np.diff(self.levels) < 0).any():
            raise self.fault("needs each row of levels in rising order.")
        return shapes[0]

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        counts = np.zeros_like(x)
        for level in per_unit(self.levels, x.shape[1]).T:
            counts += x >= level
        return counts


class Lookup(ElementwiseCell):
    """`table[x - first]`, with a row of `table` for the unit. The input's range must lie within the table."""

    kind = "lookup"

    table: Integers
    first: Integers = np.zeros(1, np.int64)

    def output_shape(self, *shapes: Shape) -> Shape:
        self.expect_per_unit(prod(shapes[0]), "table", dimensions=2)
        self.expect_per_unit(prod(shapes[0]), "first")
        return shapes[0]

    def table_rows(self, size: int) -> Array:
        """The row of `table` that each unit uses."""
        return per_unit(np.arange(len(self.table)), size)

    def evaluate(self, *values: Array) -> Array:
        (x,) = values
        return self.table[self.table_rows(x.shape[1]), x - per_unit(self.first, x.shape[1])]


class Exponentials(Cell):
    """The terms of a softmax in each run of `span` units: `table[largest - x]`, with the last entry beyond its end."""

    kind = "exponentials"

    span: PositiveInt
    table: Integers

    def output_shape(self, *shapes: Shape) -> Shape:
        if prod(shapes[0]) % self.span or self.table.ndim != 1 or not self.table.size:
            raise self.fault(f"needs one row of entries, and a span that divides its {prod(shapes[0])} inputs.")
        return shapes[0]

    def evaluate(self, *values: Array) -> Array:
        runs = values[0].reshape(-1, self.span)
        gaps = runs.max(axis=1, keepdims=True) - runs
        return self.table.take(gaps, mode="clip").reshape(values[0].shape)

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [np.arange(sizes[0]).reshape(-1, self.span).repeat(self.span, axis=0)]

    def reads(self, wanted: Array, sizes: Sequence[int]) -> list[Array]:
        return [wanted.reshape(-1, self.span).any(axis=1).repeat(self.span)]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [slopes]

    def expand(self, sizes: Sequence[int]) -> list[Cell]:
        runs = sizes[0] // self.span
        largest = Extremum(name=f"{self.name}.largest", inputs=self.inputs, span=self.span)
        shapes = [(runs, 1), (runs, self.span)]
        gap = Add(name=f"{self.name}.gap", inputs=[largest.name, *self.inputs], shapes=shapes, gains=[[1, -1]])
        index = Narrow(name=f"{self.name}.index", inputs=[gap.name], low=0, high=len(self.table) - 1)
        return [largest, gap, index, Lookup(name=self.name, inputs=[index.name], table=self.table[None])]


def with_lookups(netlist: Netlist, keep: Collection[type[Cell]] = ()) -> Netlist:
    """The same integer netlist with each truth table as a sum that spells its address, and a lookup.

    Every other cell that has an expansion is written out too, but for the kinds to `keep`.
    """
    netlist = expanded(netlist, keep)
    cells: list[Cell] = []
    for cell in netlist.cells:
        if isinstance(cell, TruthTable):
            units, count = cell.pins.shape
            size = netlist.size(cell.inputs[0])
            places = np.tile(1 << np.arange(count), units), (np.repeat(np.arange(units), count), cell.pins.ravel())
            bits = Threshold(name=_unused(f"{cell.name}.bits", netlist), inputs=cell.inputs, levels=[[1]])
            weights = sparse.csr_array(places, shape=(units, size))
            address = Mac(name=_unused(f"{cell.name}.address", netlist), inputs=[bits.name], weights=weights)
            cells += [bits, address, Lookup(name=cell.name, inputs=[address.name], table=cell.table)]
        else:
            cells.append(cell.replace(body=with_lookups(cell.body, keep)) if isinstance(cell, Iterate) else cell)
    return netlist.replace(cells=cells)


def _unused(name: str, netlist: Netlist) -> str:
    return _unused(f"{name}_", netlist) if name in netlist.drivers else name
