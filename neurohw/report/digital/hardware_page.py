"""The parts of a build's page about its size, and its board or its chip."""

from typing import Any

from neurohw.hdl.resources import RESOURCE_NAMES
from neurohw.report.digital.build import BuildReport
from neurohw.report.digital.chip import ChipFigures, joules
from neurohw.report.digital.hardware import BoardFigures
from neurohw.report.page import Page


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def size_headlines(report: BuildReport) -> dict[str, Any]:
    board = report.board
    if board:
        return {_capital(board.logic_name): board.used.logic, "Fmax": f"{board.fmax / 1e6:.1f} MHz"}
    if report.chip:
        energy = {"Energy for each inference": joules(report.chip.energy.total)} if report.chip.energy else {}
        return {"Gate equivalents": round(report.chip.gates), **energy}
    if report.cells:
        return {"Standard cells": report.cells.cells}
    return {f"{_capital(report.size.logic_name)}, estimated": report.size.logic_cells}


def board_section(page: Page, board: BoardFigures) -> None:
    page.section(f"On the {board.board}")
    counts = board.estimated, board.used, board.available
    page.table(
        ["resource", "estimated", "used", "in the part"],
        [
            [label, *(getattr(each, name) for each in counts)]
            for name, label in (RESOURCE_NAMES | {"logic": board.logic_name}).items()
            if getattr(board.available, name)
        ],
    )
    page.facts({"Program it with": f"{board.programmer} {board.bitstream}"})


def chip_section(page: Page, chip: ChipFigures) -> None:
    page.section("In standard cells, before layout")
    page.text(
        "Flip-flops and full adders are counted where they lie. Mapping mixes the other gates, so each part has the "
        "share of those that it had before."
    )
    parts = chip.gates_by_part.items()
    page.table(
        ["layer or unit", "gate equivalents", "share"],
        [[name, round(gates), f"{gates / chip.gates:.0%}"] for name, gates in parts if chip.gates],
    )
    energy = chip.energy
    if energy:
        uses = {"nets that change": energy.switching, "clock pins": energy.clocking, "leakage": energy.leakage}
        page.table(["energy for each inference", "amount"], [[name, joules(each)] for name, each in uses.items()])
