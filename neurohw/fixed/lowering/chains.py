"""Runs of scalings and activations, which are lowered as one function of one value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurohw.fixed.lowering.circuit import Coded
from neurohw.fixed.lowering.context import Context
from neurohw.netlist import BIPOLAR, BIT, Activation, Cell, Format, Quantise, Scale
from neurohw.netlist.values import Array, per_unit

_RISING = {
    "relu", "clip", "step", "sign", "sigmoid", "tanh", "softsign", "softplus", "erf", "exp", "log", "sqrt",
}  # fmt: skip


def format_of(cell: Cell) -> Format | None:
    """The format to which the cell rounds, if it does."""
    if isinstance(cell, Quantise):
        return cell.format
    return {"step": BIT, "sign": BIPOLAR}.get(cell.function) if isinstance(cell, Activation) else None


def is_inner(context: Context, cell: Cell) -> bool:
    """Whether the cell's value is only ever needed as part of a longer chain."""
    if not isinstance(cell, Scale | Activation) or format_of(cell) or cell.name in context.netlist.outputs:
        return False
    readers = context.readers[cell.name]
    return all(isinstance(reader, Activation | Quantise) or is_inner(context, reader) for reader in readers)


def is_only_rounded(context: Context, net: str) -> bool:
    """Whether all that read the net are chains which end in a quantise cell."""
    return net not in context.netlist.outputs and all(
        isinstance(reader, Quantise) or (is_inner(context, reader) and is_only_rounded(context, reader.name))
        for reader in context.readers[net]
    )


class Clamp(NamedTuple):
    """`clip(gain * x + offset, low, high)`"""

    gain: Array
    offset: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Chain:
    """`cells` applied in turn to the net `source`."""

    source: str
    cells: tuple[Cell, ...]

    @classmethod
    def ending_at(cls, context: Context, cell: Cell) -> "Chain":
        cells = [cell]
        while is_inner(context, before := context.netlist.drivers[cells[0].inputs[0]]):
            cells.insert(0, before)
        return cls(before.name, tuple(cells))

    @property
    def name(self) -> str:
        return self.cells[-1].name

    @property
    def is_monotonic(self) -> bool:
        return all(cell.function in _RISING for cell in self.cells if isinstance(cell, Activation))

    def apply(self, values: Array) -> Array:
        for cell in self.cells:
            values = cell.evaluate(values)
        return values

    def at_codes(self, x: Coded, codes: Array) -> Array:
        """The chain's values for rows of codes of its source."""
        return self.apply(codes * x.scale + x.offset)

    def as_clamp(self, size: int) -> Clamp | None:
        """The chain, apart from a final quantise cell, as a clipped line if it is one."""
        gain = np.ones(size)
        offset = np.zeros(size)
        low = np.full(size, -np.inf)
        high = np.full(size, np.inf)
        for cell in self.cells:
            if isinstance(cell, Scale):
                factor = per_unit(cell.gain, size)
                term = per_unit(cell.offset, size)
                ends = np.where(factor == 0, 0, np.stack([low, high])) * factor + term
                gain = gain * factor
                offset = offset * factor + term
                low = ends.min(axis=0)
                high = ends.max(axis=0)
            elif isinstance(cell, Activation):
                if cell.function not in ("relu", "clip"):
                    return None
                low, high = cell.evaluate(np.stack([low, high]))
        return Clamp(gain, offset, low, high)
