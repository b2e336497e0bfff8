"""Where a core goes after its Verilog: to a board, or to the cells of a library."""

from dataclasses import dataclass
from typing import Any, Self

from neurohw.errors import CheckError, InputError
from neurohw.files import PathLike, read_text
from neurohw.flow.architecture import Choice
from neurohw.flow.board import BoardFiles, build_board
from neurohw.flow.folder import Build
from neurohw.flow.standard_cells import map_to_cells, read_liberty
from neurohw.hdl.boards.catalogue import Board, find_board
from neurohw.netlist.quantity import Quantity, parse_quantity
from neurohw.netlist.values import Array
from neurohw.report.hardware import MappedCheck
from neurohw.tools.nextpnr import nextpnr
from neurohw.tools.opensta import opensta
from neurohw.tools.yosys import full_yosys
from neurohw.verify.check import check_verilog


@dataclass(frozen=True)
class Destination:
    """`clock` is in Hz, and `liberty` is the library's text."""

    board: Board | None = None
    clock: float | None = None
    liberty: str | None = None

    @classmethod
    def of(cls, board: str | None, clock: Quantity | None, liberty: PathLike | None) -> Self:
        """Check the options, and that their tools are installed, before any long work."""
        if board is not None and liberty is not None:
            raise InputError("--board is for an FPGA and --liberty for a chip. Give one of them in each build.")
        if clock is not None and board is None and liberty is None:
            raise InputError("a clock needs something to be timed against. Add --board or --liberty.")
        frequency = None if clock is None else parse_quantity(clock, "Hz")
        if frequency is not None and frequency <= 0:
            raise InputError(f"the clock {clock} is not above zero. Write it like 24MHz.")
        if board is None:
            if frequency is not None:
                opensta()
            return cls(None, frequency, None if liberty is None else read_liberty(liberty))
        found = find_board(board)
        full_yosys()
        nextpnr(found.part.family)
        return cls(found, found.frequency(frequency))

    def reach(self, build: Build, choice: Choice, codes: Array | None, seed: int) -> dict[str, Any]:
        """Add the destination's files to the folder, and return its fields of the report."""
        if self.board is not None:
            assert choice.device is not None and choice.needs is not None
            files = BoardFiles(build.folder, build.interface.name)
            figures, check = build_board(files, self.board, self.clock, choice.device, choice.needs, codes, seed)
            return {"board": figures, "mapped": check}
        if self.liberty is None:
            return {}
        name = build.interface.name
        mapped = map_to_cells(read_text(build.verilog), name, self.liberty)
        found = check_verilog(choice.core.design, mapped.circuit, codes=codes, seed=seed, **build.module)
        period = mapped.figures.period
        if self.clock is not None and period is not None and period * self.clock > 1:
            raise CheckError(
                f"the design misses its clock of {self.clock / 1e6:g} MHz: it reaches {1e-6 / period:.1f} MHz. "
                "Use a slower --clock, or give a parallel core more --stages."
            )
        (build.folder / f"{name}_cells.v").write_text(mapped.verilog, encoding="utf-8", newline="\n")
        return {"cells": mapped.figures, "mapped": MappedCheck(netlist="the netlist of cells", vectors=found.vectors)}
