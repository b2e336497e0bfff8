"""From a number of bits to a measured converter, its parts and its yield."""

import shutil
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from neurohw.errors import CheckError, InputError, MissingToolError
from neurohw.files import PathLike
from neurohw.flow.analog.adc_limits import IDEAL, ConverterLimits, Temperatures, chosen_parts
from neurohw.flow.analog.adc_sequencer import build_sequencer
from neurohw.flow.analog.adc_trials import study_calibration, study_yield
from neurohw.flow.analog.sigma_delta import design_sigma_delta
from neurohw.flow.sources import Model, is_path, load_model
from neurohw.formats.table import write_table
from neurohw.measure.converter import Converter
from neurohw.measure.e_series import PreferredValue, buyable
from neurohw.measure.monte_carlo import sensitivity
from neurohw.measure.parts import parts_list, resistors_to_buy
from neurohw.measure.performance import RANDOM_INPUTS, Performance, code_errors, conversions, measure, static_linearity
from neurohw.measure.pins import Pins, pin_stress
from neurohw.measure.power import mean_power
from neurohw.measure.spice_check import (
    MARGIN,
    agreement_on_drawn_parts,
    agrees_nearly,
    converter_deck,
    deck_inputs,
    ngspice_codes,
)
from neurohw.measure.store import resumable_folder
from neurohw.measure.sweep import Sweep
from neurohw.measure.variation import check_trials
from neurohw.measure.workers import Workers
from neurohw.netlist import Netlist
from neurohw.netlist.analog_catalogue import PartSet
from neurohw.netlist.quantity import Quantity
from neurohw.networks.converters import SUCCESSIVE
from neurohw.networks.converters import converter as converter_netlist
from neurohw.networks.sigma_delta import SIGMA_DELTA
from neurohw.progress import task
from neurohw.report.analog.adc import Bought, ConverterReport, SpiceCheck
from neurohw.report.analog.adc_assumptions import assumptions
from neurohw.report.analog.adc_parts import COLUMNS, with_needs
from neurohw.report.analog.sigma_delta import SigmaDeltaReport
from neurohw.sim.equations import Parts
from neurohw.sim.timeline import is_noisy
from neurohw.tools.run import ToolError

_DEFAULT_SERIES = "E96"
_ERROR_PER_RESISTOR = 0.002
"""In LSB: a single resistor that is further out than this gives way to a pair."""
_CALIBRATED_TRIALS = 100
_SEQUENCED_TRIALS = 400
_DRAWN_PARTS = 20


def design_converter(
    folder: PathLike,
    bits: int | None = None,
    *,
    topology: str | None = None,
    order: int | None = None,
    parts: str | None = None,
    tolerance: Quantity | None = None,
    trials: int | None = None,
    series: str | None = None,
    vref: Quantity | None = None,
    rate: Quantity | None = None,
    gain: Quantity | None = None,
    gbw: Quantity | None = None,
    offset: Quantity | None = None,
    supply: Quantity | None = None,
    source: Quantity | None = None,
    temperature: Temperatures | None = None,
    tempco: Quantity | None = None,
    switch_ohms: Quantity | None = None,
    noise: bool = False,
    calibrate: bool = False,
    netlist: Model | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> ConverterReport | SigmaDeltaReport:
    """Design a converter, or take an edited `netlist`; measure it, and write its files into `folder`.

    The options are those of `neurohw adc`. If anything fails, the folder stays as it was, and the same call later
    goes on from the trials that finished.
    """
    where = Workers(workers, scheduler)
    chosen = chosen_parts(parts, offset, switch_ohms)
    limits = ConverterLimits.of(chosen, tolerance, tempco, offset, temperature, calibrate)
    if topology == SIGMA_DELTA:
        if calibrate or netlist is not None:
            raise InputError(f"the {SIGMA_DELTA} converter takes neither --calibrate nor --netlist. Leave them out.")
        figures = {"vref": vref, "rate": rate, "supply": supply, "source": source, "gain": gain, "gbw": gbw}
        return design_sigma_delta(
            folder, bits, limits, where, order=order, series=series, trials=trials, seed=seed, **figures
        )
    if order is not None:
        raise InputError(f"only the {SIGMA_DELTA} converter has an order. Add that --topology, or leave --order out.")
    design = {"topology": topology, "vref": vref, "rate": rate, "gain": gain, "gbw": gbw, "noise": noise or None}
    design |= {"supply": supply, "source": source}
    if netlist is None:
        circuit = _designed(bits, design | {"drift": limits.drift}, chosen, limits.tolerance if calibrate else None)
    else:
        circuit = _edited(netlist, design | {"switch-ohms": switch_ohms})
    exact = Converter(circuit, threads=workers, seed=seed)
    if bits not in (None, exact.bits):
        raise InputError(f"the netlist converts to {exact.bits} bits, not {bits}. Leave --bits out.")
    if netlist is not None and not parts and not exact.equations.has_real_parts:
        # A netlist of ideal parts comes with no figures of their spread.
        limits = replace(limits, parts=None)
    trials = _default_trials(exact, calibrate) if trials is None else trials
    if trials or tolerance is not None or calibrate:
        check_trials(exact.equations, trials)
    stocked, choices = buyable(exact.netlist, series or _DEFAULT_SERIES, _ERROR_PER_RESISTOR / exact.levels)
    bought = Converter(stocked, threads=workers, seed=seed)
    # A converter that is designed to be built is measured as it will be.
    nominal = bought if series or (netlist is None and exact.has_sequencer) else exact
    with resumable_folder(folder, "adc", sources=[netlist] if series else []) as (fresh, store):
        if is_path(netlist) and not series:
            shutil.copyfile(netlist, fresh / "netlist.json")
        else:
            nominal.netlist.save(fresh / "netlist.json")
        with task("Measuring"):
            performance = measure(nominal)
        guide = None
        needs_guide = trials or limits.tolerance is None or nominal.has_sequencer
        if needs_guide and not calibrate:
            guide = sensitivity(nominal, performance.linearity.transitions)
        variation, tightened = limits.variation(nominal, guide)
        logic = build_sequencer(nominal, fresh) if nominal.has_sequencer else None
        sweep = Sweep(where, store, meanwhile=lambda: import_module("neurohw.report.analog.adc_page"))
        learnt = study_calibration(nominal, variation, trials, sweep, fresh) if calibrate else None
        drawn = study_yield(nominal, guide, variation, trials, sweep) if trials and guide else None
        deck = converter_deck(nominal)
        pins = _pins(nominal, limits.parts)
        rows = with_needs(parts_list(exact.equations, choices), exact.equations, variation, pins, exact.lsb)
        report = _report(
            nominal,
            performance,
            monte_carlo=drawn and drawn.figures,
            calibrated=learnt and learnt.figures,
            bought=_as_bought(exact, bought, choices, series, performance, is_nominal=nominal is bought),
            ngspice=_check_deck(nominal, deck, performance, drawn.trials.parts if drawn else None),
            variation=variation if trials else None,
            assumptions=assumptions(nominal, variation if trials else None, calibrate),
            pins=pins,
            logic=logic,
            tightened=tightened,
        )
        with task("Writing the report"):
            from neurohw.report.analog.adc_page import converter_page
            from neurohw.report.analog.circuit_diagram import MOST_RESISTORS, circuit_diagram
            from neurohw.report.analog.successive_diagram import successive_diagram
            from neurohw.report.plots import save_figure

            (fresh / "adc.cir").write_text(deck, encoding="ascii", newline="\n")
            write_table(fresh / "parts.csv", COLUMNS, [list(map(np.array, zip(*rows, strict=True)))])
            report.save(fresh / "report.json")
            schematic = successive_diagram(nominal.equations)
            if not schematic and exact.equations.resistor_count <= MOST_RESISTORS:
                schematic = circuit_diagram(nominal.equations)
            if schematic:
                save_figure(schematic, fresh / "schematic.svg")
            shown = (drawn.typical, drawn.performance) if drawn else (nominal, performance)
            studies = drawn.trials if drawn else None, (learnt.trials, learnt.typical) if learnt else None
            converter_page(report, *shown, rows, schematic, *studies).save(fresh / "report.html")
    return report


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
    if converter.has_sequencer and 4 < converter.bits <= 10:
        return _SEQUENCED_TRIALS
    # Open-loop op-amps remember their past, so that every trial takes a whole ramp.
    if equations.active.count and not equations.active.is_comparator.any():
        return 32
    return min(1000, max(32, (1 << (14 if equations.has_rivals else 18)) // converter.levels))


def _pins(converter: Converter, parts: PartSet | None) -> Pins | None:
    """In steps between the ends and the middle of the range. The classical topologies state no supply."""
    if parts is None or not converter.equations.active.is_comparator.any():
        return None
    ends = np.array([0, converter.levels / 2, converter.levels])
    steps = np.stack(np.meshgrid(ends, ends), axis=-1).reshape(-1, 2)
    return pin_stress(conversions(converter, steps), parts)


def _as_bought(
    exact: Converter,
    bought: Converter,
    choices: dict[float, PreferredValue],
    series: str | None,
    nominal: Performance,
    *,
    is_nominal: bool,
) -> Bought:
    wrong_share = nominal.wrong_share
    linearity = nominal.linearity
    if not is_nominal and bought.netlist != exact.netlist:
        with task("Measuring with values that can be bought"):
            wrong_share = float(np.mean(code_errors(bought) != 0))
            linearity = static_linearity(bought)
    return Bought(
        series=(series or _DEFAULT_SERIES).upper(),
        is_nominal=is_nominal or (exact.equations.has_real_parts and bought.netlist == exact.netlist),
        resistors=resistors_to_buy(exact.equations, choices),
        wrong_share=wrong_share,
        inl_max=linearity.inl_max,
        dnl_max=linearity.dnl_max,
    )


def _check_deck(converter: Converter, deck: str, nominal: Performance, drawn: Parts | None) -> SpiceCheck | None:
    """Raises `CheckError` if ngspice gives a code that we do not, even a margin away."""
    quiet = converter.quiet
    inputs = deck_inputs(converter)
    agrees = np.empty(0, bool)
    try:
        theirs = ngspice_codes(deck)
        if drawn and quiet.equations.has_real_parts and quiet.is_repeatable:
            agrees = agreement_on_drawn_parts(quiet, drawn.batches(_DRAWN_PARTS)[0], nominal.linearity.transitions)
    except MissingToolError:
        return None
    except ToolError as error:
        return SpiceCheck(conversions=len(inputs), agreed=0, failure=str(error))
    if len(theirs) != len(inputs):
        return SpiceCheck(conversions=len(inputs), agreed=0, failure=f"ngspice gave {len(theirs)} codes only.")
    remedy = "so the figures cannot be trusted, and nothing was written. Lower the rate, so that the circuit settles."
    for step in np.flatnonzero(~agrees_nearly(quiet, inputs, theirs))[:1]:
        ours = quiet.convert(inputs[None])[0, step]
        raise CheckError(
            f"ngspice reads an input of {inputs[step]:g} LSB as {theirs[step]}, and we as {ours}; {remedy}"
        )
    if not agrees.all():
        raise CheckError(
            f"ngspice gives other codes than we do in {np.count_nonzero(~agrees)} of {len(agrees)} drawn parts, "
            f"{MARGIN} LSB from a transition; {remedy}"
        )
    return SpiceCheck(conversions=len(inputs), agreed=len(inputs), drawn_parts=len(agrees), drawn_agreed=len(agrees))


def _report(converter: Converter, performance: Performance, **parts: Any) -> ConverterReport:
    linearity = performance.linearity
    spectrum = performance.spectrum
    settling = performance.settling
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
        memory=performance.memory,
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
