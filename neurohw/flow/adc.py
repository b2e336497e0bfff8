"""From a number of bits to a measured converter, its parts and its yield."""

import shutil
from importlib import import_module
from typing import Any

import numpy as np

from neurohw.errors import InputError, MissingToolError
from neurohw.files import PathLike
from neurohw.flow.sources import Model, is_path, load_model
from neurohw.formats.table import write_table
from neurohw.measure.converter import Converter
from neurohw.measure.e_series import Choice, buyable
from neurohw.measure.monte_carlo import Yield, check_trials, converter_yield, parse_tolerance, sensitivity
from neurohw.measure.parts import PARTS_COLUMNS, parts_list, resistance, resistors_to_buy
from neurohw.measure.performance import RANDOM_INPUTS, Performance, code_errors, measure, static_linearity
from neurohw.measure.spice_check import converter_deck, deck_inputs, ngspice_codes
from neurohw.measure.store import resumable_folder
from neurohw.measure.sweep import Sweep
from neurohw.measure.workers import Workers
from neurohw.netlist import Netlist
from neurohw.netlist.quantity import Quantity
from neurohw.networks.converters import converter as converter_netlist
from neurohw.progress import task
from neurohw.report.adc import Bought, ConverterReport, Influence, MonteCarlo, SpiceCheck
from neurohw.tools.run import ToolError

_GRADES = (0.05, 0.02, 0.01, 0.005, 0.0025, 0.001, 0.0005, 0.0002, 0.0001, 0.00005)
_DEFAULT_SERIES = "E96"
_ERROR_PER_RESISTOR = 0.002
"""In LSB: a single resistor that is further out than this gives way to a pair."""


def design_converter(
    folder: PathLike,
    bits: int | None = None,
    *,
    topology: str | None = None,
    tolerance: Quantity | None = None,
    trials: int | None = None,
    series: str | None = None,
    vref: Quantity | None = None,
    rate: Quantity | None = None,
    gain: Quantity | None = None,
    gbw: Quantity | None = None,
    offset: Quantity | None = None,
    netlist: Model | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> ConverterReport:
    """Design a converter, or take an edited `netlist`; measure it, and write its files into `folder`.

    The options are those of `neurohw adc`. If anything fails, the folder stays as it was, and the same call later
    goes on from the trials that finished.
    """
    where = Workers(workers, scheduler)
    design = {"topology": topology, "vref": vref, "rate": rate, "gain": gain, "gbw": gbw, "offset": offset}
    exact = Converter(_netlist(bits, netlist, design), threads=workers, seed=seed)
    if bits not in (None, exact.bits):
        raise InputError(f"the netlist converts to {exact.bits} bits, not {bits}. Leave --bits out.")
    share = _worst_case_grade(exact.levels) if tolerance is None else parse_tolerance(tolerance)
    trials = _default_trials(exact) if trials is None else trials
    if trials or tolerance is not None:
        check_trials(exact.equations, trials)
    stocked, choices = buyable(exact.netlist, series or _DEFAULT_SERIES, _ERROR_PER_RESISTOR / exact.levels)
    bought = Converter(stocked, threads=workers, seed=seed)
    nominal = bought if series else exact
    with resumable_folder(folder, "adc", sources=[netlist] if series else []) as (fresh, store):
        if is_path(netlist) and not series:
            shutil.copyfile(netlist, fresh / "netlist.json")
        else:
            nominal.netlist.save(fresh / "netlist.json")
        with task("Measuring"):
            performance = measure(nominal)
        sweep = Sweep(where, store, meanwhile=lambda: import_module("neurohw.report.adc_page"))
        monte_carlo, outcomes = _monte_carlo(nominal, performance, share, trials, sweep) if trials else (None, None)
        deck, parts = converter_deck(nominal), parts_list(exact.equations, choices)
        report = _report(
            nominal,
            performance,
            monte_carlo=monte_carlo,
            bought=_as_bought(exact, bought, choices, series),
            ngspice=_check_deck(nominal, deck),
        )
        with task("Writing the report"):
            from neurohw.report.adc_page import converter_page

            (fresh / "adc.cir").write_text(deck, encoding="ascii", newline="\n")
            write_table(fresh / "parts.csv", PARTS_COLUMNS, [list(map(np.array, zip(*parts, strict=True)))])
            report.save(fresh / "report.json")
            converter_page(report, nominal, performance, outcomes, parts).save(fresh / "report.html")
    return report


def _netlist(bits: int | None, edited: Model | None, design: dict[str, Any]) -> Netlist:
    given = {option: value for option, value in design.items() if value is not None}
    if edited is not None:
        if given:
            raise InputError(f"--{next(iter(given))} cannot change a netlist that you bring. Edit the netlist instead.")
        return load_model(edited)
    if bits is None and given.get("topology") != "textbook":
        raise InputError("there is no converter to measure. Give --bits, or an edited netlist with --netlist.")
    return converter_netlist(2 if bits is None else bits, **given)


def _default_trials(converter: Converter) -> int:
    """A thousand, or as many as take about as long as those of the 8-bit staged converter."""
    transitions = 1 << (14 if converter.equations.has_rivals else 18)
    return min(1000, max(32, transitions // converter.levels))


def _worst_case_grade(levels: int) -> float:
    """The loosest grade of resistor near a quarter of an LSB over the full scale."""
    return next(grade for grade in _GRADES if grade <= 0.26 / levels)


def _monte_carlo(
    converter: Converter, nominal: Performance, tolerance: float, trials: int, sweep: Sweep
) -> tuple[MonteCarlo, Yield]:
    equations, guide = converter.equations, sensitivity(converter, nominal.linearity.transitions)
    outcomes = converter_yield(converter, tolerance, trials, guide, sweep)
    influences = []
    for number in np.argsort(-guide.inl, kind="stable")[: np.count_nonzero(guide.inl)].tolist():
        (source, node), ohms = equations.resistor_ends(number), resistance(equations, number)
        inl = tolerance * guide.inl[number]
        influences.append(Influence(resistor=f"R{number + 1}", source=source, node=node, ohms=ohms, inl=inl))
    counts = {"trials": trials, "passed": int(outcomes.passes.sum()), "share": outcomes.share}
    return MonteCarlo(tolerance=tolerance, interval=outcomes.interval, resistors=influences, **counts), outcomes


def _as_bought(exact: Converter, bought: Converter, choices: dict[float, Choice], series: str | None) -> Bought:
    with task("Measuring with values that can be bought"):
        errors, linearity = code_errors(bought), static_linearity(bought)
    return Bought(
        series=(series or _DEFAULT_SERIES).upper(),
        is_nominal=bool(series),
        resistors=resistors_to_buy(exact.equations, choices),
        wrong_share=np.mean(errors != 0),
        inl_max=linearity.inl_max,
        dnl_max=linearity.dnl_max,
    )


def _check_deck(converter: Converter, deck: str) -> SpiceCheck | None:
    ours = converter.convert(deck_inputs(converter)[None])[0]
    try:
        theirs = ngspice_codes(deck)
    except MissingToolError:
        return None
    except ToolError as error:
        return SpiceCheck(conversions=len(ours), agreed=0, failure=str(error))
    return SpiceCheck(conversions=len(ours), agreed=int((ours[: len(theirs)] == theirs).sum()))


def _report(converter: Converter, performance: Performance, **parts: Any) -> ConverterReport:
    linearity, spectrum, settling = performance.linearity, performance.spectrum, performance.settling
    return ConverterReport(
        name=converter.netlist.name or "converter",
        bits=converter.bits,
        full_scale=converter.lsb * converter.levels,
        rate=1 / converter.period,
        seed=converter.seed,
        random_inputs=RANDOM_INPUTS,
        wrong_share=performance.wrong_share,
        largest_error=performance.largest_error,
        inl_max=linearity.inl_max,
        dnl_max=linearity.dnl_max,
        gain_error=linearity.gain - 1,
        offset_error=linearity.offset,
        missing_codes=(1 + np.flatnonzero(linearity.is_missing)).tolist(),
        monotonic=performance.is_monotonic,
        hysteresis=performance.hysteresis,
        resolution=performance.resolution,
        enob=spectrum.enob,
        sndr=spectrum.sndr,
        sfdr=spectrum.sfdr,
        thd=spectrum.thd,
        settling_median=np.median(settling.times),
        settling_max=settling.times.max(),
        unsettled_share=settling.unsettled_share,
        glitch_max=int(settling.glitches.max()),
        **parts,
    )
