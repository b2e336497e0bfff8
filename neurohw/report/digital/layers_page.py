"""The part of a build's page that goes layer by layer."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from neurohw.fixed.goal import Goal
from neurohw.fixed.tracing import LayerTrace, trace_layers
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist.values import Array
from neurohw.report.digital.build import BuildReport
from neurohw.report.digital.layers import layer_table, some_rows
from neurohw.report.page import Page
from neurohw.report.plots import COLOURS, literal, plot
from neurohw.report.text import counted

_MOST_LAYERS_PLOTTED = 60
_MOST_ROWS = 2000
_FORMAT_COLOUR = "#d5dae1"


def layers_section(page: Page, report: BuildReport, design: IntegerNetlist, goal: Goal, rows: Array | None) -> None:
    """`rows` is the build's data, if it had any."""
    page.section("Layer by layer")
    page.text(
        f"Logic is an estimate, in {report.size.logic_name}. A name in brackets is a unit that all layers share. "
        "A format such as s8.4 has 8 signed bits, 4 of them after the point; it is that of the layer's widest value. "
        "A layer's share of the error is how far the outputs move when it too takes the hardware's values."
    )
    header, *lines = layer_table(report.layers)
    page.table(header, lines)
    traces = [] if rows is None else trace_layers(design, goal, some_rows(rows, goal, _MOST_ROWS))
    plotted = [each for each in traces if each.float[:, each.is_used].any()][:_MOST_LAYERS_PLOTTED]
    if plotted:
        page.plot(
            _range_plot(plotted),
            f"The size of each layer's values on {counted(len(plotted[0].float), 'given row')}, without zeros, "
            "against its format. Values left of the bar are less than one step, and any right of it are clipped. "
            "Where units have formats of their own, the bar runs from the finest step to the largest value of any.",
        )


def _range_plot(traces: Sequence[LayerTrace]) -> Figure:
    sizes = [np.abs(each.float[:, each.is_used]) for each in traces]
    quantiles = np.log2([np.quantile(each[each > 0], [0.01, 0.25, 0.5, 0.75, 1]) for each in sizes]).T
    finest = np.log2([np.abs(each.step[each.is_used]).min() for each in traces])
    largest = np.log2([np.abs(each.limits[:, each.is_used]).max() for each in traces])
    places = np.arange(len(traces))
    colour = COLOURS[0]
    with plot(size=(9, 1.1 + 0.3 * len(traces))) as (figure, axes):
        # A format of one bit would have no length.
        lengths = np.maximum(largest - finest, 0.1)
        axes.barh(places, lengths, 0.7, finest, color=_FORMAT_COLOUR, label="format: one step to its largest value")
        axes.hlines(places, quantiles[0], quantiles[4], colour, linewidth=1, label="float model: 1% to its largest")
        axes.hlines(places, quantiles[1], quantiles[3], colour, linewidth=6, label="middle half")
        axes.plot(quantiles[4], places, "|", color=colour, markersize=8)
        axes.plot(quantiles[2], places, "|", color="white", markersize=6)
        axes.set_yticks(places, [f"{literal(each.name[-32:])}  {each.format}" for each in traces])
        axes.set(xlabel="magnitude, as a power of two", ylim=(len(traces) - 0.5, -0.5))
        axes.use_sticky_edges = False
        axes.locator_params("x", integer=True)
        axes.grid(False, axis="y")
        figure.legend(loc="outside upper center", ncols=3)
    return figure
