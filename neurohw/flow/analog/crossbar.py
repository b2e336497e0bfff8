"""From a trained network to resistor arrays, judged over many chips."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.flow.analog.crossbar_files import write_decks, write_tables
from neurohw.flow.sources import (
    Header,
    InputShape,
    Model,
    Samples,
    Target,
    input_files,
    is_path,
    label_fault,
    load_model,
    load_samples,
    with_column_names,
    with_layout,
)
from neurohw.formats.table.read import split_target
from neurohw.learning.mismatch import check_tunable
from neurohw.learning.mismatch import fine_tune as tuned_against_mismatch
from neurohw.measure.crossbar import (
    Chip,
    Design,
    TestSet,
    agreements,
    judged_nets,
    judged_values,
    relative_errors,
    run_chips,
)
from neurohw.measure.crossbar_circuit import Transient, simulate_circuit
from neurohw.measure.store import resumable_folder
from neurohw.measure.sweep import Sweep
from neurohw.measure.workers import Workers
from neurohw.netlist import Netlist, pick_class
from neurohw.netlist.quantity import Quantity
from neurohw.netlist.values import Array
from neurohw.networks.buildable import within
from neurohw.networks.crossbar.circuit import Schedule, crossbar_netlist, energy, plan, single_readings
from neurohw.networks.crossbar.mapping import map_layers
from neurohw.networks.crossbar.options import OPTIONS
from neurohw.networks.crossbar.sites import described, digital_sites, find_layers, layer_inputs
from neurohw.networks.crossbar.technology import CAUSES, Technology
from neurohw.progress import task
from neurohw.report.analog.crossbar import ChipClasses, ChipOutputs, CrossbarReport, Effect, MappedLayer, Tuning
from neurohw.report.spread import Spread

MAX_CHIPS = 100_000
_FEW_ROWS = 2000
_FEWEST_ROWS = 128
_PRODUCTS_IN_FEW_ROWS = 300_000_000
# In all its chips. A small model gets more chips, since one stuck cell in a few of them makes its error.
_CELLS_FOR_A_CAUSE = 1_000_000
_PRODUCTS_FOR_A_CAUSE = 3_000_000_000
_RANDOM_CAUSES = ("programming_error", "stuck", "drift", "parts")
_TUNING_CHIPS = 20
_LEAST_ROWS_TO_TUNE = 20
_SAMPLES_IN_TIME = 3
_READINGS_FOR_SPREAD = 300
_USUAL_CLIPPING = 0.005

Inputs = dict[str, Array]
"""From `layer_inputs`."""
Drawing = tuple[Design, Schedule, Array, Array | float]
"""What the circuit is drawn of, its timing, the rows that it is simulated on, and the deviation of its values."""


def design_crossbar(
    model: Model,
    folder: PathLike,
    *,
    data: Samples,
    test: Samples | None = None,
    target: Target = None,
    labels: ArrayLike | None = None,
    header: Header = None,
    decimal: str | None = None,
    rate: Quantity | None = None,
    fine_tune: bool = False,
    chips: int = 100,
    input_shape: InputShape | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **made_of: Any,
) -> CrossbarReport:
    """Map the layers of `model` on to crossbars, judge many chips, and write the design into `folder`.

    The options are those of `neurohw crossbar`; `made_of` takes those of the cells, the tiles and the converters.
    `device` may also be a function of the cells' siemens, their age and a NumPy generator, which gives the siemens
    that they really have. `target` and `labels` go with the rows that are judged: `test`, or else `data`. If anything
    fails, the folder stays as it was, and the same call later goes on where it stopped.
    """
    for name in made_of.keys() - OPTIONS.keys():
        raise TypeError(f"design_crossbar() got an unexpected keyword argument {name!r}")
    technology = Technology.of(**made_of)
    hertz = None if rate is None else within(rate, "Hz", "--rate", 1e-3, 1e9)
    where = Workers(workers, scheduler)
    if not 1 <= chips <= MAX_CHIPS:
        raise InputError(f"there cannot be {chips} chips. Ask for 1 to {MAX_CHIPS:,}.")
    netlist = load_model(model, input_shape=input_shape, data=with_layout(data, header, decimal), target=target)
    find_layers(netlist)
    if fine_tune:
        check_tunable(netlist, judged_nets(netlist))
    sources = input_files(model, data, test, target=target)
    # One thread for each job, so that no result depends on the number of cores.
    with resumable_folder(folder, "crossbar", sources=sources) as (fresh, store), threadpool_limits(1):
        netlist, rows, tests, notes = _read(netlist, data, test, target, labels, header, decimal)
        if fine_tune and test is None:
            rows, tests = _set_aside(netlist, tests)
        sweep = Sweep(where, store)
        tuning = None
        design, inputs = _mapped(netlist, rows, technology)
        schedule = plan(netlist, design.layers, technology, hertz)
        if fine_tune:
            tuned, tuned_inputs, tuning = _tuned(design, rows, seed, sweep)
            if tuning.is_kept:
                design = tuned
                inputs = tuned_inputs
                schedule = plan(design.netlist, design.layers, technology, hertz)
                design.netlist.save(fresh / "tuned.json")
        made = run_chips(f"{chips:,} chips", design, tests, chips, seed, sweep)
        effects = _effects(design, inputs, tests, seed, sweep)
        with task("Simulating the circuit"):
            is_whole = all(layer.site.readings == 1 and len(layer.site.path) == 1 for layer in design.layers)
            drawn, timing, shown, spread = (_whole if is_whole else _single_readings)(design, schedule, tests, inputs)
            circuit = crossbar_netlist(drawn.netlist, drawn.layers, technology, timing)
            run = simulate_circuit(circuit, drawn, timing, shown, spread)
        with task("Writing the files"):
            from neurohw.report.analog.crossbar_page import crossbar_page

            circuit.save(fresh / "netlist.json")
            write_tables(fresh, design.layers)
            each_chip = _each_chip(tests, made)
            digital = digital_sites(netlist)
            report = CrossbarReport(
                name=f"{netlist.name or 'network'} as a crossbar",
                technology=technology,
                layers=_layer_figures(netlist, design, schedule, run),
                digital=list(map(described, digital)),
                digital_products=sum(site.products for site in digital),
                chips=chips,
                rows=len(tests.expected),
                is_held_out=fine_tune or test is not None,
                seed=seed,
                **{name: None if values is None else Spread.of(values) for name, values in each_chip.items()},
                model_accuracy=None if tests.labels is None else np.mean(pick_class(tests.expected) == tests.labels),
                classes=_class_figures(netlist, tests, made) if tests.is_classifier else (),
                outputs=() if tests.is_classifier else _output_figures(netlist, tests, made),
                effects=effects,
                tuning=tuning,
                rate=1 / schedule.period,
                energy=energy(design.layers, technology, schedule),
                check=write_decks(fresh, circuit, drawn, shown, run).replace(is_whole=is_whole),
                notes=[*notes, *_clipping(design, tests)],
            )
            report.save(fresh / "report.json")
            headline = next(values for values in each_chip.values() if values is not None)
            crossbar_page(report, design, headline, run.waves).save(fresh / "report.html")
    return report


def _read(
    netlist: Netlist,
    data: Samples,
    test: Samples | None,
    target: Target,
    labels: ArrayLike | None,
    header: Header,
    decimal: str | None,
) -> tuple[Netlist, Array, TestSet, list[str]]:
    """The netlist with its columns named, the rows to design with, those to judge on, and what is amiss with labels."""
    # A column is a target in both tables, but an array of labels belongs to one.
    columns = split_target(target)[0]
    own_target = target
    if test is not None:
        has_named_columns = is_path(data) or hasattr(data, "iloc")
        own_target = columns if has_named_columns else None
    judged = samples = load_samples(with_layout(data, header, decimal), netlist, own_target)
    if samples.columns and not netlist.input_columns:
        netlist = with_column_names(netlist, samples.columns)
    if test is not None:
        judged = load_samples(with_layout(test, header, decimal), netlist, target)
    expected = judged_values(netlist, judged.rows)
    given = judged.targets if labels is None else np.asarray(labels)
    if not np.isfinite(expected).all():
        raise InputError("the model's outputs overflow on this data. Check that the data is in the model's own units.")
    indices = None
    notes = []
    if netlist.scores and given is not None:
        if len(given) != len(expected):
            raise InputError(f"there are {len(given):,} labels for {len(expected):,} rows. Give one for each.")
        fault = label_fault(netlist.replace(outputs=[netlist.scores], output_columns=None), given)
        if fault:
            notes.append(f"there is no accuracy, as {fault}.")
        else:
            names, places = np.unique(given, return_inverse=True)
            indices = np.array([_class_names(netlist).index(_as_text(name)) for name in names.tolist()])[places.ravel()]
    return netlist, samples.rows, TestSet(judged.rows, expected, indices, netlist.scores is not None), notes


def _as_text(label: object) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)


def _class_names(netlist: Netlist) -> list[str]:
    return list(map(_as_text, netlist.classes or range(max(2, netlist.size(netlist.scores or "")))))


def _set_aside(netlist: Netlist, tests: TestSet) -> tuple[Array, TestSet]:
    """Rows to learn from, and a quarter to judge on: a random one, or the end of a stream."""
    if len(tests.expected) < _LEAST_ROWS_TO_TUNE:
        raise InputError(
            f"{len(tests.expected)} rows are too few to fine-tune on. Give more, or leave --fine-tune out."
        )
    if not netlist.has_state or (tests.rows.ndim > 2 and len(tests.rows) >= 4):
        aside, kept = np.split(np.random.default_rng(0).permutation(len(tests.rows)), [len(tests.rows) // 4])
        return tests.rows[kept], tests.select(aside)
    steps = tests.rows.shape[-2]
    kept, aside = np.split(tests.rows, [steps * 3 // 4], axis=-2)
    labels = None if tests.labels is None else tests.labels.reshape(-1, steps)[:, steps * 3 // 4 :].ravel()
    return kept, TestSet(aside, judged_values(netlist, aside), labels, tests.is_classifier)


def _some_of(netlist: Netlist, tests: TestSet) -> TestSet:
    """Enough to compare designs on."""
    products = sum(site.products for site in find_layers(netlist))
    most = int(np.clip(_PRODUCTS_IN_FEW_ROWS // products, _FEWEST_ROWS, _FEW_ROWS))
    if netlist.has_state:
        return tests.select(slice(max(1, most // (len(tests.expected) // len(tests.rows)))))
    return tests.select(np.sort(np.random.default_rng(0).permutation(len(tests.rows))[:most]))


def _mapped(netlist: Netlist, rows: Array, technology: Technology) -> tuple[Design, Inputs]:
    with task("Choosing conductances"):
        inputs = layer_inputs(netlist, rows)
        return Design(netlist, map_layers(netlist, inputs, technology), technology), inputs


def _tuned(design: Design, rows: Array, seed: int, sweep: Sweep) -> tuple[Design, Inputs, Tuning]:
    """Whether to keep it is decided on rows and chips of its own, so that the final figures stay unbiased."""
    netlist = design.netlist
    every = TestSet(rows, judged_values(netlist, rows), None, netlist.scores is not None)
    learnt_from, trial = _set_aside(netlist, every)
    trial = _some_of(netlist, trial)
    changed = tuned_against_mismatch(netlist, judged_nets(netlist), learnt_from, design.technology, seed)
    tuned, inputs = _mapped(changed, rows, design.technology)
    figure = agreements if trial.is_classifier else relative_errors
    before, after = (
        figure(trial, run_chips("Judging the tuning", rival, trial, _TUNING_CHIPS, seed + 1, sweep)).mean()
        for rival in (design, tuned)
    )
    is_kept = bool(after > before if trial.is_classifier else after < before)
    return tuned, inputs, Tuning(before=before, after=after, is_kept=is_kept)


def _whole(design: Design, schedule: Schedule, tests: TestSet, inputs: Inputs) -> Drawing:
    return design, schedule, tests.rows.reshape(-1, design.netlist.input_size)[:_SAMPLES_IN_TIME], tests.deviation


def _single_readings(design: Design, schedule: Schedule, tests: TestSet, inputs: Inputs) -> Drawing:
    netlist, layers, timing = single_readings(design.layers, schedule)
    some = np.hstack([x[np.linspace(0, len(x) - 1, _READINGS_FOR_SPREAD).astype(int)] for x in inputs.values()])
    by_layer = np.split(judged_values(netlist, some), np.cumsum([len(layer.bias) for layer in layers])[:-1], axis=1)
    spread = np.concatenate([np.full(sums.shape[1], np.sqrt(sums.var(axis=0).mean()) or 1) for sums in by_layer])
    shown = some[:: _READINGS_FOR_SPREAD // _SAMPLES_IN_TIME]
    return Design(netlist, layers, design.technology), timing, shown, spread


def _effects(design: Design, inputs: Inputs, tests: TestSet, seed: int, sweep: Sweep) -> list[Effect]:
    netlist = design.netlist
    technology = design.technology
    # Against the mapped model itself, so that what fine-tuning changed counts for no cause.
    part = _some_of(netlist, tests)
    part = replace(part, expected=judged_values(netlist, part.rows))
    studies = [
        (words, technology.with_only(cause), cause) for cause, words in CAUSES.items() if getattr(technology, cause)
    ]
    if technology.wire:
        bare = technology.with_only("wire").replace(compensate=False, wire_tolerance=0)
        studies.append(("wires, if not made up for", bare, "wire"))
    # The cells' and the op-amps' errors change nothing in the mapping.
    plain = map_layers(netlist, inputs, technology.with_only(None))
    effects = []
    cells = sum(strip.conductances.size for layer in plain for strip in layer.strips)
    products = len(part.expected) * sum(layer.site.products for layer in plain)
    few = int(np.clip(min(_CELLS_FOR_A_CAUSE // cells, _PRODUCTS_FOR_A_CAUSE // products), 10, 100))
    for words, alone, cause in studies:
        layers = map_layers(netlist, inputs, alone) if cause in ("levels", "wire", "dac_bits") else plain
        is_random = cause in _RANDOM_CAUSES or isinstance(getattr(alone, cause), str)
        count = few if is_random or (cause == "wire" and alone.wire_tolerance) else 1
        made = run_chips(words.capitalize(), Design(netlist, layers, alone), part, count, seed, sweep)
        agreement = agreements(part, made).mean() if tests.is_classifier else None
        error = np.sqrt(np.mean(relative_errors(part, made) ** 2))
        effects.append(Effect(cause=words, error=error, agreement=agreement))
    return sorted(effects, key=lambda effect: ("not made up" in effect.cause, -effect.error))


def _clipping(design: Design, tests: TestSet) -> list[str]:
    inputs = layer_inputs(design.netlist, tests.rows)
    shares = {layer.name: layer.dacs.clipped_share(inputs[layer.name]) for layer in design.layers}
    return [
        f"{share:.1%} of the inputs of {name!r} lie outside its DACs' range. Give --data that is like the test."
        for name, share in shares.items()
        if share > _USUAL_CLIPPING
    ]


def _each_chip(tests: TestSet, made: list[Chip]) -> dict[str, Array | None]:
    return {
        "accuracy": None if tests.labels is None else np.sum([chip.right for chip in made], axis=1) / len(tests.labels),
        "agreement": agreements(tests, made) if tests.is_classifier else None,
        "error": relative_errors(tests, made),
    }


def _layer_figures(model: Netlist, design: Design, schedule: Schedule, run: Transient) -> list[MappedLayer]:
    products = {site.name: site.products for site in find_layers(model)}
    return [
        MappedLayer(
            name=layer.name,
            inputs=len(layer.dacs.low),
            neurons=len(layer.bias),
            tiles=sum(len(strip.edges) - 1 for strip in layer.strips),
            cells=sum(strip.conductances.size for strip in layer.strips),
            readings=layer.site.readings,
            products=products[layer.name],
            settling=run.settling[layer.name],
            slot=np.ptp(schedule.slots[layer.name]),
        )
        for layer in design.layers
    ]


def _class_figures(netlist: Netlist, tests: TestSet, made: list[Chip]) -> list[ChipClasses]:
    counts = tests.counts(np.ones(len(tests.expected), bool))
    has_labels = tests.labels is not None
    agreed = np.array([chip.agreed for chip in made])
    right = np.array([chip.right for chip in made])
    by_model = tests.counts(pick_class(tests.expected) == tests.groups)
    return [
        ChipClasses(
            label=label,
            rows=count,
            agreement=agreed[:, index].mean() / count,
            worst_agreement=agreed[:, index].min() / count,
            accuracy=right[:, index].mean() / count if has_labels else None,
            model_accuracy=by_model[index] / count if has_labels else None,
        )
        for index, (label, count) in enumerate(zip(_class_names(netlist), counts, strict=True))
        if count
    ]


def _output_figures(netlist: Netlist, tests: TestSet, made: list[Chip]) -> list[ChipOutputs]:
    names = netlist.output_columns or [f"y{index}" for index in range(netlist.output_size)]
    rms = np.sqrt(np.mean([chip.mean_squares for chip in made], axis=0))
    figures = zip(names, tests.expected.std(axis=0), rms, np.max([chip.worst for chip in made], axis=0), strict=True)
    return [
        ChipOutputs(name=name, deviation=size, rms_error=error, worst_error=worst)
        for name, size, error, worst in figures
    ]
