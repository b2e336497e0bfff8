"""One tile of a crossbar as a SPICE deck, with every cell and every segment of wire."""

import numpy as np

from neurohw.formats.spice import number
from neurohw.netlist.values import Array


def tile_deck(conductances: Array, wire_ohms: float, volts: Array) -> str:
    """An operating point, at which `ngspice -b` prints the current `i(vc<column>)` out of each column."""
    rows, columns = conductances.shape

    def on_row(row: int, column: int) -> str:
        return f"r{row}_{column}" if wire_ohms and column >= 0 else f"in{row}"

    def on_column(row: int, column: int) -> str:
        return f"c{row}_{column}" if wire_ohms and row < rows else f"out{column}"

    lines = [f"* a crossbar tile of {rows} by {columns}, written by neurohw"]
    lines += [f"Vr{row} in{row} 0 DC {number(level)}" for row, level in enumerate(volts)]
    lines += [f"Vc{column} out{column} 0 DC 0" for column in range(columns)]
    for (row, column), siemens in np.ndenumerate(conductances):
        if siemens:
            lines.append(f"Rg{row}_{column} {on_row(row, column)} {on_column(row, column)} {number(1 / siemens)}")
        if wire_ohms:
            lines.append(f"Rr{row}_{column} {on_row(row, column - 1)} {on_row(row, column)} {number(wire_ohms)}")
            lines.append(f"Rc{row}_{column} {on_column(row, column)} {on_column(row + 1, column)} {number(wire_ohms)}")
    printed = (f"print i(vc{column})" for column in range(columns))
    return "\n".join([*lines, ".op", ".control", "set numdgt=12", "run", *printed, "quit", ".endc", ".end", ""])
