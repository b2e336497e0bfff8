"""From a number of bits to a measured converter, its parts and its yield."""

import shutil
from importlib import import_module
from typing import Any

import numpy as np

from neurohw.errors import InputError, MissingToolError
from neurohw.files import PathLike
from neurohw.flow.adc_trials import study_calibration, study_yield
from neurohw.flow.sources import Model, is_path, load_model
from neurohw.formats.table import write_table
from neurohw.measure.converter import Converter
from neurohw.measure.e_series import Choice, buyable
from neurohw.measure.parts import PARTS_COLUMNS, parts_list, resistors_to_buy
from neurohw.measure.performance import RANDOM_INPUTS, Performance, code_errors, conversions, measure, static_linearity
from neurohw.measure.power import mean_power
from neurohw.measure.spice_check import agreement_on_drawn_parts, converter_deck, deck_inputs, ngspice_codes
from neurohw.measure.store import resumable_folder
from neurohw.measure.sweep import Sweep
from neurohw.measure.variation import Variation, check_trials, parse_tolerance
from neurohw.measure.workers import Workers
from neurohw.netlist import Netlist
from neurohw.netlist.analog_catalogue import DEFAULT_PARTS, PART_SETS, PartSet
from neurohw.netlist.quantity import Quantity
from neurohw.networks.buildable import quantity, within
from neurohw.networks.converters import SUCCESSIVE
from neurohw.networks.converters import converter as converter_netlist
from neurohw.progress import task
from neurohw.report.adc import Bought, ConverterReport, SpiceCheck
from neurohw.report.adc_assumptions import assumptions
from neurohw.sim.equations import Parts
from neurohw.sim.timeline import is_noisy
from neurohw.tools.run import ToolError

IDEAL = "ideal"
_GRADES = (0.05, 0.02, 0.01, 0.005, 0.0025, 0.001, 0.0005, 0.0002, 0.0001, 0.00005)
_DEFAULT_SERIES = "E96"
_ERROR_PER_RESISTOR = 0.002
"""In LSB: a single resistor that is further out than this gives way to a pair."""
_CALIBRATED_TOLERANCE, _CALIBRATED_TRIALS = 0.01, 100
_DRAWN_PARTS = 20


def design_converter(
    folder: PathLike,
    bits: int | None = None,
    *,
    topology: str | None = None,
    parts: str | None = None,
    tolerance: Quantity | None = None,
    trials: int | None = None,
    series: str | None = None,
    vref: Quantity | None = None,
    rate: Quantity | None = None,
    gain: Quantity | None = None,
    gbw: Quantity | None = None,
    offset: Quantity | None = None,
    noise: bool = False,
    calibrate: bool = False,
    netlist: Model | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> ConverterReport:
    """Design a converter, or take an edited `netlist`; measure it, and write its files into `folder`.

    The options are those of `neurohw adc`. If anything fails, the folder stays as it was, and the same call later
    goes on from the trials that finished.
    """
    where, limits = Workers(workers, scheduler), _part_set(parts, offset)
    share = _tolerance(tolerance, calibrate)
    design = {"topology": topology, "vref": vref, "rate": rate, "gain": gain, "gbw": gbw, "noise": noise or None}
    mismatch = share if calibrate else None
    circuit = _edited(netlist, design) if netlist is not None else _designed(bits, design, limits, mismatch)
    exact = Converter(circuit, threads=workers, seed=seed)
    if bits not in (None, exact.bits):
        raise InputError(f"the netlist converts to {exact.bits} bits, not {bits}. Leave --bits out.")
    share = _worst_case_grade(exact.levels) if share is None else share
    # A netlist of ideal parts comes with no figures of their spread.
    is_real = parts or netlist is None or exact.equations.has_real_parts
    variation = Variation.of(limits, share) if limits and is_real else Variation(resistors=share, offset=offset or 0)
    trials = _default_trials(exact, calibrate) if trials is None else trials
    if trials or tolerance is not None or calibrate:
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
        learnt = study_calibration(nominal, variation, trials, sweep, fresh) if calibrate else None
        drawn = study_yield(nominal, performance, variation, trials, sweep) if trials and not calibrate else None
        deck, rows = converter_deck(nominal), parts_list(exact.equations, choices)
        report = _report(
            nominal,
            performance,
            monte_carlo=drawn and drawn.figures,
            calibrated=learnt and learnt.figures,
            bought=_as_bought(exact, bought, choices, series, performance),
            ngspice=_check_deck(nominal, deck, performance, drawn.trials.parts if drawn else None),
            variation=variation if trials else None,
            assumptions=assumptions(nominal, variation if trials else None, calibrate),
        )
        with task("Writing the report"):
            from neurohw.report.adc_page import converter_page
            from neurohw.report.circuit_diagram import MOST_RESISTORS, circuit_diagram
            from neurohw.report.plots import save_figure

            (fresh / "adc.cir").write_text(deck, encoding="ascii", newline="\n")
            write_table(fresh / "parts.csv", PARTS_COLUMNS, [list(map(np.array, zip(*rows, strict=True)))])
            report.save(fresh / "report.json")
            schematic = circuit_diagram(nominal.equations) if exact.equations.resistor_count <= MOST_RESISTORS else None
            if schematic:
                save_figure(schematic, fresh / "schematic.svg")
            shown = (drawn.typical, drawn.performance) if drawn else (nominal, performance)
            studies = drawn.trials if drawn else None, (learnt.trials, learnt.typical) if learnt else None
            converter_page(report, *shown, rows, schematic, *studies).save(fresh / "report.html")
    return report


def _part_set(name: str | None, offset: Quantity | None) -> PartSet | None:
    if name not in (None, IDEAL, *PART_SETS):
        raise InputError(f"{name!r} is not a set of parts. Use one of {', '.join(PART_SETS)} or {IDEAL}.")
    limit = None if offset is None else within(abs(quantity(offset, "V", "the offset")), "V", "an offset", 0, 0.1)
    if name == IDEAL:
        return None
    parts = PART_SETS[name or DEFAULT_PARTS]
    return parts if limit is None else parts.replace(offset=limit, comparator_offset=limit)


def _tolerance(tolerance: Quantity | None, calibrate: bool) -> float | None:
    if tolerance is None:
        return _CALIBRATED_TOLERANCE if calibrate else None
    share = parse_tolerance(tolerance)
    return share and within(share, "%", "a resistor's tolerance", 1e-5, 1)


def _edited(netlist: Model, design: dict[str, Any]) -> Netlist:
    for option in (option for option, value in design.items() if value is not None):
        raise InputError(f"--{option} cannot change a netlist that you bring. Edit the netlist instead.")
    return load_model(netlist)


def _designed(bits: int | None, design: dict[str, Any], parts: PartSet | None, mismatch: float | None) -> Netlist:
    given: dict[str, Any] = {"topology": SUCCESSIVE if parts else "staged"} | {
        key: x for key, x in design.items() if x is not None
    }
    if bits is None and given["topology"] != "textbook":
        raise InputError("there is no converter to measure. Give --bits, or an edited netlist with --netlist.")
    if parts is None and (given["topology"] == SUCCESSIVE or mismatch is not None):
        raise InputError(f"the {SUCCESSIVE} converter is made of real parts only. Leave --parts {IDEAL} out.")
    return converter_netlist(2 if bits is None else bits, parts=parts, mismatch=mismatch, **given)


def _default_trials(converter: Converter, calibrate: bool) -> int:
    """A thousand, or as many as take about as long as those of the 8-bit converter."""
    equations = converter.equations
    if is_noisy(equations):
        return 32
    if calibrate:
        return _CALIBRATED_TRIALS
    # Open-loop op-amps remember their past, so that every trial takes a whole ramp.
    if equations.active.count and not equations.active.is_comparator.any():
        return 32
    return min(1000, max(32, (1 << (14 if equations.has_rivals else 18)) // converter.levels))


def _worst_case_grade(levels: int) -> float:
    """The loosest grade of resistor near a quarter of an LSB over the full scale."""
    return next(grade for grade in _GRADES if grade <= 0.26 / levels)


def _as_bought(
    exact: Converter, bought: Converter, choices: dict[float, Choice], series: str | None, nominal: Performance
) -> Bought:
    wrong_share, linearity = nominal.wrong_share, nominal.linearity
    if not series and bought.netlist != exact.netlist:
        with task("Measuring with values that can be bought"):
            wrong_share, linearity = float(np.mean(code_errors(bought) != 0)), static_linearity(bought)
    return Bought(
        series=(series or _DEFAULT_SERIES).upper(),
        is_nominal=bool(series) or (exact.equations.has_real_parts and bought.netlist == exact.netlist),
        resistors=resistors_to_buy(exact.equations, choices),
        wrong_share=wrong_share,
        inl_max=linearity.inl_max,
        dnl_max=linearity.dnl_max,
    )


def _check_deck(converter: Converter, deck: str, nominal: Performance, drawn: Parts | None) -> SpiceCheck | None:
    quiet, agrees = converter.quiet, np.empty(0, bool)
    ours = quiet.convert(deck_inputs(converter)[None])[0]
    try:
        theirs = ngspice_codes(deck)
        if drawn and quiet.equations.has_real_parts and quiet.is_repeatable:
            agrees = agreement_on_drawn_parts(quiet, drawn.batches(_DRAWN_PARTS)[0], nominal.linearity.transitions)
    except MissingToolError:
        return None
    except ToolError as error:
        return SpiceCheck(conversions=len(ours), agreed=0, failure=str(error))
    agreed = int((ours[: len(theirs)] == theirs).sum())
    return SpiceCheck(conversions=len(ours), agreed=agreed, drawn_parts=len(agrees), drawn_agreed=int(agrees.sum()))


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
        has_real_parts=converter.equations.has_real_parts,
        power=mean_power(conversions(converter, deck_inputs(converter)[:, None].repeat(2, axis=1))),
        **parts,
    )
