"""A build's `report.html`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurohw.fixed.goal import Goal
from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.netlist import Mac
from neurohw.netlist.values import Array
from neurohw.report.cells import cell_table
from neurohw.report.digital.build import BuildReport, summarise
from neurohw.report.digital.fidelity_page import fidelity_section
from neurohw.report.digital.hardware_page import board_section, chip_section, size_headlines
from neurohw.report.digital.layers_page import layers_section
from neurohw.report.page import Page
from neurohw.report.plots import plot
from neurohw.report.text import counted, percent


def build_page(report: BuildReport, design: IntegerNetlist, goal: Goal, rows: Array | None) -> Page:
    """`rows` is the build's data, if it had any."""
    page = Page(f"{report.name}.v", f"Built by neurohw from {report.source or 'a netlist'}")
    page.cards(_headlines(report))
    facts = summarise(report, design)
    page.facts({label[0].upper() + label[1:]: text for label, text in facts.items() if label != "layers"})
    if report.layers:
        layers_section(page, report, design, goal, rows)
    if report.board:
        board_section(page, report.board)
    if report.chip:
        chip_section(page, report.chip)
    if rows is not None:
        fidelity_section(page, report.fidelity, design, goal, rows)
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
        page.table(
            ["name", "bits", "signed", "scale", "offset", "least", "greatest"],
            _port_rows(word, ports, on_bus=report.bus is not None),
        )
    if design.classes and design.classes != tuple(range(len(design.classes))):
        page.facts({f"Class {index}": str(label) for index, label in enumerate(design.classes)})
    return page


def _headlines(report: BuildReport) -> dict[str, Any]:
    fidelity = report.fidelity
    timing = report.timing
    measures = {"Agreement": fidelity.agreement, "RMS error": fidelity.error, "Accuracy drop": fidelity.accuracy_drop}
    return {
        **(report.runtime.headlines() if report.runtime else {}),
        **{label: percent(measure.value) for label, measure in measures.items() if measure},
        **size_headlines(report),
        "Latency": counted(timing.latency, "cycle") if timing.latency else "no clock",
        "Vectors checked": sum(check.vectors for check in report.verified),
    }


def _port_rows(word: str, ports: Sequence[Port], *, on_bus: bool) -> list[list[Any]]:
    rows: list[list[Any]] = []
    for index, (port, *codes) in enumerate(zip(ports, *port_range(ports), strict=True)):
        ends = sorted(port.scale * code + port.offset for code in codes)
        bits = f"{port.width} in element {index}" if on_bus else f"{word}[{port.lsb + port.width - 1}:{port.lsb}]"
        rows.append(
            [
                port.name,
                *([bits, port.signed, port.scale, port.offset, *ends] if port.width else ["not used", *[None] * 5]),
            ]
        )
    return rows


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
