"""A build's `report.html`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurohw.fixed.goal import Goal
from neurohw.fixed.integer import IntegerNetlist, Port, port_range
from neurohw.fixed.judge import class_of
from neurohw.fixed.simulate import BitExact
from neurohw.hdl.boards.resources import RESOURCE_NAMES
from neurohw.netlist import Mac, Netlist, pick_class
from neurohw.netlist.values import Array
from neurohw.report.build import BuildReport, summarise
from neurohw.report.cells import cell_table
from neurohw.report.hardware import BoardFigures
from neurohw.report.page import Page
from neurohw.report.plots import COLOURS, literal, plot
from neurohw.report.text import counted, percent
from neurohw.sim.golden import simulate

_MOST_ROWS, _MOST_CURVES, _MOST_STEPS = 2000, 4, 300


def build_page(report: BuildReport, design: IntegerNetlist, goal: Goal, rows: Array | None) -> Page:
    """`rows` is the build's data, if it had any."""
    page = Page(f"{report.name}.v", f"Built by neurohw from {report.source or 'a netlist'}")
    page.cards(_headlines(report))
    page.facts({label[0].upper() + label[1:]: text for label, text in summarise(report, design).items()})
    if report.board:
        _board_section(page, report.board)
    if rows is not None:
        page.section("Against the float model")
        page.plot(*_fidelity_plot(design, goal.netlist, rows))
    if report.fidelity.clipping:
        page.section("Clipping")
        page.text("Values on the data that reached the end of their format, and were saturated.")
        page.table(
            ["net", "clipped", "values", "share"],
            [
                [each.net, each.clipped, each.values, percent(each.clipped / each.values)]
                for each in report.fidelity.clipping
            ],
        )
    page.section("Integer netlist")
    page.plot(_format_plot(design), "The width of each input, and the weights that are not zero.")
    page.table(*cell_table(design.netlist, design.ranges))
    for heading, word, ports in (("Inputs", "x", design.inputs), ("Outputs", "y", design.outputs)):
        page.section(heading)
        page.text("A code stands for scale × code + offset.")
        page.table(["name", "bits", "signed", "scale", "offset", "least", "greatest"], _port_rows(word, ports))
    if design.classes and design.classes != tuple(range(len(design.classes))):
        page.facts({f"Class {index}": str(label) for index, label in enumerate(design.classes)})
    return page


def _headlines(report: BuildReport) -> dict[str, Any]:
    fidelity, timing = report.fidelity, report.timing
    measures = {"Agreement": fidelity.agreement, "RMS error": fidelity.error, "Accuracy drop": fidelity.accuracy_drop}
    return {
        **{label: percent(measure.value) for label, measure in measures.items() if measure},
        **_size_headlines(report),
        "Latency": counted(timing.latency, "cycle") if timing.latency else "no clock",
        "Vectors checked": sum(check.vectors for check in report.verified),
    }


def _size_headlines(report: BuildReport) -> dict[str, Any]:
    if report.board:
        return {"Logic cells": report.board.used.logic, "Fmax": f"{report.board.fmax / 1e6:.1f} MHz"}
    if report.cells:
        return {"Standard cells": report.cells.cells}
    return {"Logic cells, estimated": report.size.logic_cells}


def _board_section(page: Page, board: BoardFigures) -> None:
    page.section(f"On the {board.board}")
    counts = board.estimated, board.used, board.available
    page.table(
        ["resource", "estimated", "used", "in the part"],
        [
            [label, *(getattr(each, name) for each in counts)]
            for name, label in RESOURCE_NAMES.items()
            if getattr(board.available, name)
        ],
    )
    page.facts({"Program it with": f"{board.programmer} {board.bitstream}"})


def _port_rows(word: str, ports: Sequence[Port]) -> list[list[Any]]:
    rows: list[list[Any]] = []
    for port, *codes in zip(ports, *port_range(ports), strict=True):
        ends = sorted(port.scale * code + port.offset for code in codes)
        bits = f"{word}[{port.lsb + port.width - 1}:{port.lsb}]"
        rows.append(
            [
                port.name,
                *([bits, port.signed, port.scale, port.offset, *ends] if port.width else ["not used", *[None] * 5]),
            ]
        )
    return rows


def _fidelity_plot(design: IntegerNetlist, reference: Netlist, rows: Array) -> tuple[Figure, str]:
    is_timed = reference.has_state
    rows = rows[:_MOST_STEPS] if is_timed else rows[:: -(-len(rows) // _MOST_ROWS)]
    expected, codes = simulate(reference, rows), BitExact(design).run(design.encode(rows))
    used = f"the first {counted(len(rows), 'step')}" if is_timed else counted(len(rows), "row")
    with plot() as (figure, axes):
        if reference.scores is not None:
            _draw_margins(axes, expected, class_of(design, codes) != pick_class(expected))
            return (
                figure,
                f"How clearly the float model decides, on {used} of the data, those used in fitting included.",
            )
        names = [literal(port.name) for port in design.outputs[:_MOST_CURVES]]
        for name, wanted, actual, colour in zip(names, expected.T, design.decode(codes).T, COLOURS, strict=False):
            if is_timed:
                axes.plot(wanted, color=colour, alpha=0.3, linewidth=4)
                axes.plot(actual, color=colour, linewidth=1, label=name)
            else:
                axes.plot(wanted, actual - wanted, ".", color=colour, alpha=0.6, label=name)
        axes.set_xlabel("time step" if is_timed else "float model")
        axes.set_ylabel("hardware (thin) and float model (wide)" if is_timed else "hardware less float model")
        figure.legend(axes.lines[1::2] if is_timed else axes.lines, names, loc="outside right upper")
        return figure, f"{len(names)} of {counted(len(design.outputs), 'output')}, on {used} of the data."


def _draw_margins(axes: Any, scores: Array, differs: Array) -> None:
    margins = np.abs(scores[:, 0]) if scores.shape[1] == 1 else np.diff(np.sort(scores)[:, -2:])[:, 0]
    labels = [f"hardware picks another class ({differs.sum():,})", f"the same class ({(~differs).sum():,})"]
    bins = np.linspace(0, margins.max() or 1, 51)
    axes.hist([margins[differs], margins[~differs]], bins, stacked=True, color=COLOURS[1::-1], label=labels, rwidth=0.9)
    axes.set(xlabel="lead of the winning score in the float model", ylabel="rows")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _format_plot(design: IntegerNetlist) -> Figure:
    macs = [cell.weights for cell in design.netlist.cells if isinstance(cell, Mac)]
    weights = np.concatenate([np.zeros(0, np.int64), *(np.ravel(each[each != 0]) for each in macs if each.size)])
    counts = {
        ("bits", "inputs"): np.array([port.width for port in design.inputs], np.int64),
        ("bits of the magnitude", "weights"): np.frexp(np.abs(weights))[1],
    }
    with plot(columns=2, size=(9, 2.4)) as (figure, panels):
        for axes, ((across, up), values) in zip(panels, counts.items(), strict=True):
            bits, heights = np.unique(values, return_counts=True)
            axes.bar(
                bits,
                heights,
            )
            axes.set(xlabel=across, ylabel=up, xlim=(-0.6, bits.max(initial=3) + 0.6))
            axes.grid(False, axis="x")
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_locator(MaxNLocator(6, integer=True))
    return figure
