"""The HTML report of a converter, and its plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from neurohw.measure.calibration import CYCLES, Enobs, Trim
from neurohw.measure.converter import Converter
from neurohw.measure.linearity import INL_LIMIT
from neurohw.measure.monte_carlo import ERROR_LIMIT, Yield
from neurohw.measure.performance import Performance, conversions
from neurohw.measure.spectrum import spectrum as spectrum_of
from neurohw.netlist import OpAmp
from neurohw.netlist.quantity import format_quantity
from neurohw.report.analog.adc import ConverterReport, MonteCarlo
from neurohw.report.analog.adc_parts import PAGE_COLUMNS, for_page
from neurohw.report.page import Page
from neurohw.report.plots import COLOURS, MUTED, literal, plot
from neurohw.report.text import percent
from neurohw.sim.energy import Energy

_LANDSCAPE_INPUTS = (0.7, 1.3, 2.2, 2.8)
_MOST_BARS = 10


def converter_page(
    report: ConverterReport,
    converter: Converter,
    performance: Performance,
    parts: Sequence[Sequence[Any]],
    schematic: Figure | None,
    trials: Yield | None = None,
    learning: tuple[Enobs, Trim] | None = None,
) -> Page:
    """`converter` and `performance` are those of the typical part if there are `trials`, and else nominal."""
    page = Page(report.name, "A neural A/D converter, simulated by neurohw")
    page.cards(_cards(report))
    for warning in report.warnings:
        page.warning(warning)
    page.facts({label: text.replace("\n", ";  ") for label, text in report.facts.items()})
    page.section("Assumptions")
    for line in report.assumptions:
        page.text(f"{line[0].upper()}{line[1:]}.")
    if learning:
        page.section("Trim")
        page.plot(
            _calibration_plot(converter.bits, *learning),
            "The spread of all the parts, and then the typical one: its learning, and a ramp and a sine that follow.",
        )
    monte_carlo = report.monte_carlo
    if monte_carlo and trials:
        page.section("Yield")
        page.plot(_spread_plot(trials), "ENOB leaves gain and offset out, and their errors are counted apart.")
        page.plot(
            _yield_plot(monte_carlo, trials),
            "Each trial at its worse temperature, with nothing trimmed. Right: the change of INL if one resistor "
            "alone is at the end of its tolerance.",
        )
    page.section(f"Transfer curve and linearity of {'a typical part' if trials else 'the nominal circuit'}")
    caption = f"INL and DNL are for a rising input, through the end points, to within {report.resolution:.2g} LSB."
    page.plot(_static_plot(converter, performance), caption)
    page.section("Spectrum and settling")
    page.plot(
        _dynamic_plot(converter, performance),
        "Left: a full-scale sine, sampled coherently. Right: when the comparators last changed, for random steps.",
    )
    page.plot(_conversion_plot(converter), "Two conversions on either side of the major carry.")
    if converter.bits == 2 and converter.equations.state_count == len(converter.equations.low) == 2:
        page.section("Energy landscape")
        page.plot(*_landscape_plot(converter))
    if schematic:
        page.section("Schematic")
        page.plot(schematic, "A switch is closed while its control is high. Like names are joined.")
    page.section("Parts")
    page.text("In the column buy, + joins two resistors in series, and || in parallel.")
    page.table(PAGE_COLUMNS, for_page(parts))
    return page


def _cards(report: ConverterReport) -> dict[str, str]:
    cards = {"wrong codes": percent(report.wrong_share), "ENOB": f"{report.enob:.2f}"}
    cards |= {"INL": f"{report.inl_max:.3f} LSB", "DNL": f"{report.dnl_max:.3f} LSB"}
    typical = spread = None
    learnt = report.calibrated
    if learnt:
        typical = learnt.typical_after
        spread = learnt.enob_after
        share = learnt.passed / learnt.trials
    elif report.monte_carlo:
        trials = report.monte_carlo
        typical = trials.typical
        spread = trials.enob
        share = trials.share
    if typical and spread:
        cards = {"typical ENOB": f"{typical.enob:.2f}", "ENOB in 95% of parts": f"{spread.low:.2f}"}
        cards |= {"typical INL": f"{typical.inl_max:.2f} LSB", "yield": f"{share:.1%}"}
    return cards | {"power": format_quantity(sum(report.power.values()), "W", 2)}


def _spread_plot(trials: Yield) -> Figure:
    shown = {"ENOB": trials.enob, "Gain error (%)": 100 * trials.gain_error, "Offset error (LSB)": trials.offset_error}
    with plot(1, 3, size=(9.0, 2.5)) as (figure, panels):
        for axes, (title, values) in zip(panels, shown.items(), strict=True):
            axes.stairs(*np.histogram(values.round(9), 25), fill=True)
            axes.set(title=title)
            axes.locator_params("x", nbins=5)
        panels[0].set_ylabel("trials")
    return figure


def _calibration_plot(bits: int, trials: Enobs, typical: Trim) -> Figure:
    with plot(2, 2, size=(9.0, 5.6)) as (figure, ((spread, learning), (inl, lines))):
        bins = np.arange(min(*trials.before, *trials.after, bits - 1) - 0.1, bits + 0.1, 0.05)
        stages = (
            ("before", trials.before, typical.before, typical.sine_before, COLOURS[1]),
            ("after", trials.after, typical.after, typical.sine_after, COLOURS[0]),
        )
        for label, enobs, static, sine, colour in stages:
            spread.stairs(*np.histogram(enobs, bins), fill=True, color=colour, label=label)
            inl.plot(np.arange(1, 2**bits), static.inl, color=colour, linewidth=0.6)
            levels = spectrum_of(sine, CYCLES).lines[1:]
            lines.plot(np.linspace(0, 0.5, len(levels)), levels, color=colour, linewidth=0.6)
        spread.set(title="ENOB", ylabel="parts")
        spread.legend(loc="upper left")
        blocks = typical.errors.reshape(-1, 32)
        learning.plot(32 * np.arange(len(blocks)), np.sqrt((blocks**2).mean(axis=1)))
        learning.axhline(12**-0.5, color=MUTED, linestyle="--", linewidth=1, label="an ideal converter")
        learning.set(title="RMS error while learning (LSB)", xlabel="known inputs", ylim=(0, None))
        learning.legend(loc="upper right")
        inl.set(title="INL (LSB)", xlabel="code")
        lines.set(title="Spectrum (dBc)", xlabel="frequency over rate", ylim=(-6 * bits - 55, 5))
    return figure


def _static_plot(converter: Converter, performance: Performance) -> Figure:
    ramps = converter.quiet.ramps
    linearity = performance.linearity
    codes = np.arange(1, converter.levels)
    with plot(1, 3, size=(9.0, 2.9)) as (figure, (transfer, inl, dnl)):
        transfer.plot(ramps.inputs, converter.ideal(ramps.inputs), color=MUTED, linewidth=3, alpha=0.5, label="ideal")
        transfer.plot(ramps.inputs, ramps.rising, label="rising")
        transfer.plot(ramps.inputs, ramps.falling, linestyle="--", linewidth=1, label="falling")
        transfer.set(title="Transfer curve", xlabel="input (LSB)", ylabel="code")
        transfer.legend(loc="upper left")
        for axes, title, values in ((inl, "INL", linearity.inl), (dnl, "DNL", linearity.dnl)):
            axes.plot(codes[: len(values)], values, marker="o" if len(codes) < 32 else None)
            reach = max(0.6, 1.1 * np.abs(values).max())
            axes.set(title=f"{title} (LSB)", xlabel="code", ylim=(-reach, reach))
        inl.hlines([-INL_LIMIT, INL_LIMIT], 0, converter.levels, MUTED, "--", linewidth=1)
    return figure


def _dynamic_plot(converter: Converter, performance: Performance) -> Figure:
    lines = performance.spectrum.lines[1:]
    with plot(1, 2, size=(9.0, 2.9), width_ratios=(3, 2)) as (figure, (spectrum, settling)):
        spectrum.plot(np.linspace(0, 0.5 / converter.period, len(lines) + 1)[1:], lines, linewidth=0.6)
        spectrum.set(title="Spectrum (dBc)", xlabel="frequency", ylim=(-6 * converter.bits - 70, 5))
        spectrum.xaxis.set_major_formatter(EngFormatter("Hz"))
        counts, edges = np.histogram(performance.settling.times, 50, (0, converter.period))
        settling.stairs(counts, edges, fill=True)
        settling.set(title="Settling time", xlabel="time into the conversion", ylabel="conversions")
        settling.xaxis.set_major_formatter(EngFormatter("s"))
    return figure


def _conversion_plot(converter: Converter) -> Figure:
    inputs = converter.levels / 2 + np.array([[-0.8, -0.2]])
    waves = conversions(converter, inputs)
    net = converter.sample.inputs[0]
    if converter.has_sequencer:
        net = max(converter.equations.nodes[-1].inputs, key=converter.netlist.size)
    outputs = waves[net][0]
    count = converter.equations.node_count
    with plot(1, 2, size=(9.0, 2.9), sharex=True) as (figure, (nodes, bits)):
        active = converter.equations.active.cells
        in_loops = [cell.name for cell in active if isinstance(cell, OpAmp) and cell.name != net][-1:]
        for name, volts in zip(converter.equations.names, waves.states[0, :, :count].T, strict=False):
            nodes.plot(waves.times, volts, linewidth=1, label=literal(name))
        for name in in_loops:
            nodes.plot(waves.times, waves[name][0], linewidth=0.8, color=MUTED, zorder=1, label=literal(name))
        if count <= 4:
            nodes.legend(loc="upper right", ncols=5, fontsize=7)
        nodes.set(title=f"Nodes, for {inputs[0, 0]:g} and then {inputs[0, 1]:g} LSB", xlabel="time")
        nodes.yaxis.set_major_formatter(EngFormatter("V"))
        nodes.locator_params("x", nbins=4)
        nodes.xaxis.set_major_formatter(EngFormatter("s"))
        lines = np.arange(outputs.shape[1])
        bits.plot(waves.times, lines + 0.75 * (outputs - outputs.min()) / (np.ptp(outputs) or 1), linewidth=1)
        bits.set_yticks(lines, [literal(f"{net}[{bit}]") for bit in lines])
        bits.set(title="Outputs", xlabel="time")
    return figure


def _landscape_plot(converter: Converter) -> tuple[Figure, str]:
    equations = converter.equations
    energy = Energy.of(converter.equations)
    waves = conversions(converter, np.array(_LANDSCAPE_INPUTS)[:, None])
    paths = (waves[converter.sample.inputs[0]] - equations.low) / equations.swing
    last_sources = waves.sources_at(np.array([len(waves.times) - 1]))[:, 0]
    shares = np.stack(np.meshgrid(*[np.linspace(0, 1, 61)] * 2), axis=-1)
    with plot(1, len(paths), size=(9.0, 2.7), sharey=True) as (figure, panels):
        for axes, x, path, sources in zip(panels, _LANDSCAPE_INPUTS, paths, last_sources, strict=True):
            cost = (x - shares @ [1, 2]) ** 2 + shares * (1 - shares) @ [1, 4]
            heights = energy(equations.low + equations.swing * shares, sources) if energy else cost
            axes.contourf(*shares.transpose(2, 0, 1), heights, 16, cmap="Blues_r")
            axes.plot(*path.T, color=COLOURS[1], clip_on=False)
            axes.plot(*path[-1], "o", color=COLOURS[1], markersize=7, clip_on=False)
            axes.set(title=f"{x} LSB", xlabel="bit 0", aspect="equal", xlim=(0, 1), ylim=(0, 1))
            axes.grid(False)
        panels[0].set_ylabel("bit 1")
    caption = (
        "The circuit's energy over its two outputs, lowest where it is dark, and the path from rest to the code."
        if energy
        else "This circuit's feedback is not symmetric, so it has no energy. Its paths to the code are drawn over the "
        "energy of the symmetric converter, (x - 2 v1 - v0)² + v0 (1 - v0) + 4 v1 (1 - v1), lowest where it is dark."
    )
    return figure, caption


def _yield_plot(monte_carlo: MonteCarlo, trials: Yield) -> Figure:
    top = monte_carlo.resistors[:_MOST_BARS][::-1]
    with plot(1, 3, size=(9.0, 2.9)) as (figure, (inl, error, ranking)):
        panels = (inl, "|INL|", trials.inl_max, INL_LIMIT), (error, "error", trials.total_error, ERROR_LIMIT)
        for axes, title, values, limit in panels:
            end = max(1.2 * limit, values.max())
            width = limit / max(1, round(32 * limit / end)) if end < 32 * limit else end / 32
            bins = width * np.arange(2 + end // width)
            axes.stairs(np.histogram(values, bins)[0], bins, fill=True, color=COLOURS[1], label="fail")
            axes.stairs(np.histogram(values[trials.passes], bins)[0], bins, fill=True, color=COLOURS[0], label="pass")
            axes.axvline(limit, color=MUTED, linestyle="--", linewidth=1)
            axes.set(title=f"Largest {title}", xlabel="LSB")
        inl.set_ylabel("trials")
        inl.legend(loc="upper right")
        labels = [literal(f"{entry.resistor}: {entry.source} to {entry.node}") for entry in top]
        ranking.barh(labels, [entry.inl for entry in top])
        ranking.set(title="Critical resistors", xlabel="LSB of INL")
    return figure
