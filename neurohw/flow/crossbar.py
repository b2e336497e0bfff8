"""From a trained network to resistor arrays, judged over many chips."""

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.flow.crossbar_files import write_decks, write_tables
from neurohw.flow.sources import (
    Header,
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
from neurohw.learning.mismatch import fine_tune as tuned_against_mismatch
from neurohw.learning.mismatch import trained_cells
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
from neurohw.networks.crossbar.circuit import Schedule, crossbar_netlist, energy, plan
from neurohw.networks.crossbar.mapping import find_layers, layer_inputs, map_layers
from neurohw.networks.crossbar.technology import CAUSES, Technology
from neurohw.progress import task
from neurohw.report.crossbar import ClassFigures, CrossbarReport, Effect, MappedLayer, OutputFigures, Tuning
from neurohw.report.spread import Spread

MAX_CHIPS = 100_000
_FEW_ROWS = 2000
_CELLS_FOR_A_CAUSE = 1_000_000
"""In all its chips. A small model gets more chips, since one stuck cell in a few of them makes its error."""
_RANDOM_CAUSES = ("programming_error", "stuck", "drift", "parts")
_TUNING_CHIPS, _LEAST_ROWS_TO_TUNE = 20, 20
_SAMPLES_IN_TIME = 3
_USUAL_CLIPPING = 0.005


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
    tile: int | str | None = None,
    conductance: str | tuple[Quantity, Quantity] | None = None,
    levels: int | None = None,
    programming_error: Quantity | None = None,
    stuck: Quantity | None = None,
    drift: float | None = None,
    age: Quantity | None = None,
    read_noise: Quantity | None = None,
    wire: Quantity | None = None,
    dac_bits: int | None = None,
    adc_bits: int | None = None,
    read_voltage: Quantity | None = None,
    parts: str | None = None,
    rate: Quantity | None = None,
    fine_tune: bool = False,
    chips: int = 100,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> CrossbarReport:
    """Map the dense layers of `model` on to crossbars, judge many chips, and write the design into `folder`.

    The options are those of `neurohw crossbar`. `target` and `labels` go with the rows that are judged: `test`, or
    else `data`. If anything fails, the folder stays as it was, and the same call later goes on where it stopped.
    """
    cells = {"levels": levels, "programming_error": programming_error, "stuck": stuck, "drift": drift, "age": age}
    reading = {"read_noise": read_noise, "wire": wire, "dac_bits": dac_bits, "adc_bits": adc_bits}
    technology = Technology.of(tile, conductance, parts, read_voltage=read_voltage, **cells, **reading)
    hertz, where = None if rate is None else within(rate, "Hz", "--rate", 1e3, 1e9), Workers(workers, scheduler)
    if not 1 <= chips <= MAX_CHIPS:
        raise InputError(f"there cannot be {chips} chips. Ask for 1 to {MAX_CHIPS:,}.")
    netlist = load_model(model)
    digital = find_layers(netlist)[1]
    if fine_tune:
        trained_cells(netlist, judged_nets(netlist))
    sources = input_files(model, data, test, target=target)
    # One thread for each job, so that no result depends on the number of cores.
    with resumable_folder(folder, "crossbar", sources=sources) as (fresh, store), threadpool_limits(1):
        netlist, rows, tests, notes = _read(netlist, data, test, target, labels, header, decimal)
        if fine_tune and test is None:
            rows, tests = _set_aside(tests)
        sweep, tuning = Sweep(where, store), None
        design = _mapped(netlist, rows, technology)
        schedule = plan(netlist, design.layers, technology, hertz)
        if fine_tune:
            design, tuning = _tuned(design, rows, seed, sweep)
            schedule = plan(design.netlist, design.layers, technology, hertz)
            if tuning.is_kept:
                design.netlist.save(fresh / "tuned.json")
        made = run_chips(f"{chips:,} chips", design, tests, chips, seed, sweep)
        effects = _effects(design, rows, tests, seed, sweep)
        with task("Simulating the circuit"):
            circuit = crossbar_netlist(design.netlist, design.layers, technology, schedule)
            shown = tests.rows.reshape(-1, netlist.input_size)[:_SAMPLES_IN_TIME]
            run = simulate_circuit(circuit, design, schedule, shown)
        with task("Writing the files"):
            from neurohw.report.crossbar_page import crossbar_page

            circuit.save(fresh / "netlist.json")
            write_tables(fresh, design.layers)
            each_chip = _each_chip(tests, made)
            report = CrossbarReport(
                name=circuit.name,
                technology=technology,
                layers=_layer_figures(design, schedule, run),
                digital=digital,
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
                check=write_decks(fresh, circuit, design, shown, run, tests.deviation),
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
    own_target = target if test is None else columns if is_path(data) or hasattr(data, "iloc") else None
    judged = samples = load_samples(with_layout(data, header, decimal), netlist, own_target)
    if samples.columns and not netlist.input_columns:
        netlist = with_column_names(netlist, samples.columns)
    if test is not None:
        judged = load_samples(with_layout(test, header, decimal), netlist, target)
    expected, given = judged_values(netlist, judged.rows), judged.targets if labels is None else np.asarray(labels)
    if not np.isfinite(expected).all():
        raise InputError("the model's outputs overflow on this data. Check that the data is in the model's own units.")
    indices, notes = None, []
    if netlist.scores and given is not None:
        if len(given) != len(expected):
            raise InputError(f"there are {len(given):,} labels for {len(expected):,} rows. Give one for each.")
        if fault := label_fault(netlist.replace(outputs=[netlist.scores], output_columns=None), given):
            notes.append(f"there is no accuracy, as {fault}.")
        else:
            names, places = np.unique(given, return_inverse=True)
            indices = np.array([_class_names(netlist).index(_as_text(name)) for name in names.tolist()])[places.ravel()]
    return netlist, samples.rows, TestSet(judged.rows, expected, indices, netlist.scores is not None), notes


def _as_text(label: object) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)


def _class_names(netlist: Netlist) -> list[str]:
    return list(map(_as_text, netlist.classes or range(max(2, netlist.size(netlist.scores or "")))))


def _set_aside(tests: TestSet) -> tuple[Array, TestSet]:
    """Rows to learn from, and a random quarter to judge on."""
    if len(tests.rows) < _LEAST_ROWS_TO_TUNE:
        raise InputError(f"{len(tests.rows)} rows are too few to fine-tune on. Give more, or leave --fine-tune out.")
    aside, kept = np.split(np.random.default_rng(0).permutation(len(tests.rows)), [len(tests.rows) // 4])
    return tests.rows[kept], tests.select(aside)


def _mapped(netlist: Netlist, rows: Array, technology: Technology) -> Design:
    with task("Choosing conductances"):
        return Design(netlist, map_layers(netlist, layer_inputs(netlist, rows), technology), technology)


def _tuned(design: Design, rows: Array, seed: int, sweep: Sweep) -> tuple[Design, Tuning]:
    """Whether to keep it is decided on rows and chips of its own, so that the final figures stay unbiased."""
    netlist = design.netlist
    learnt_from, trial = _set_aside(TestSet(rows, judged_values(netlist, rows), None, netlist.scores is not None))
    trial = trial.select(slice(_FEW_ROWS))
    tuned = tuned_against_mismatch(netlist, judged_nets(netlist), learnt_from, design.technology, seed)
    rivals = design, _mapped(tuned, rows, design.technology)
    figure = agreements if trial.is_classifier else relative_errors
    before, after = (
        figure(trial, run_chips("Judging the tuning", rival, trial, _TUNING_CHIPS, seed + 1, sweep)).mean()
        for rival in rivals
    )
    is_kept = bool(after > before if trial.is_classifier else after < before)
    return rivals[is_kept], Tuning(before=before, after=after, is_kept=is_kept)


def _effects(design: Design, rows: Array, tests: TestSet, seed: int, sweep: Sweep) -> list[Effect]:
    netlist, technology = design.netlist, design.technology
    stride = 1 if netlist.has_state else -(-len(tests.rows) // _FEW_ROWS)
    part = tests if tests.rows.ndim > 2 else tests.select(slice(None, stride * _FEW_ROWS, stride))
    inputs = layer_inputs(netlist, rows)
    studies = [
        (words, technology.with_only(cause), cause) for cause, words in CAUSES.items() if getattr(technology, cause)
    ]
    if technology.wire:
        studies.append(("wires, if not made up for", technology.with_only("wire").replace(compensate=False), "wire"))
    # The cells' and the op-amps' errors change nothing in the mapping.
    plain, effects = map_layers(netlist, inputs, technology.with_only(None)), []
    cells = sum(strip.conductances.size for layer in plain for strip in layer.strips)
    few = int(np.clip(_CELLS_FOR_A_CAUSE // cells, 10, 100))
    for words, alone, cause in studies:
        layers = map_layers(netlist, inputs, alone) if cause in ("levels", "wire", "dac_bits") else plain
        count = few if cause in _RANDOM_CAUSES else 1
        made = run_chips(words.capitalize(), Design(netlist, layers, alone), part, count, seed, sweep)
        agreement = agreements(part, made).mean() if tests.is_classifier else None
        error = np.sqrt(np.mean(relative_errors(part, made) ** 2))
        effects.append(Effect(cause=words, error=error, agreement=agreement))
    return sorted(effects, key=lambda effect: ("not made up" in effect.cause, -effect.error))


def _clipping(design: Design, tests: TestSet) -> list[str]:
    inputs = layer_inputs(design.netlist, tests.rows)
    return [
        f"{share:.1%} of the inputs of {layer.name!r} lie outside its DACs' range. Give --data that is like the test."
        for layer in design.layers
        if (share := layer.dacs.clipped_share(inputs[layer.name])) > _USUAL_CLIPPING
    ]


def _each_chip(tests: TestSet, made: list[Chip]) -> dict[str, Array | None]:
    return {
        "accuracy": None if tests.labels is None else np.sum([chip.right for chip in made], axis=1) / len(tests.labels),
        "agreement": agreements(tests, made) if tests.is_classifier else None,
        "error": relative_errors(tests, made),
    }


def _layer_figures(design: Design, schedule: Schedule, run: Transient) -> list[MappedLayer]:
    return [
        MappedLayer(
            name=layer.name,
            inputs=len(layer.dacs.low),
            neurons=len(layer.bias),
            tiles=sum(len(strip.edges) - 1 for strip in layer.strips),
            settling=run.settling[layer.name],
            slot=np.ptp(schedule.slots[layer.name]),
        )
        for layer in design.layers
    ]


def _class_figures(netlist: Netlist, tests: TestSet, made: list[Chip]) -> list[ClassFigures]:
    counts, has_labels = tests.counts(np.ones(len(tests.expected), bool)), tests.labels is not None
    agreed, right = np.array([chip.agreed for chip in made]), np.array([chip.right for chip in made])
    by_model = tests.counts(pick_class(tests.expected) == tests.groups)
    return [
        ClassFigures(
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


def _output_figures(netlist: Netlist, tests: TestSet, made: list[Chip]) -> list[OutputFigures]:
    names = netlist.output_columns or [f"y{index}" for index in range(netlist.output_size)]
    rms = np.sqrt(np.mean([chip.mean_squares for chip in made], axis=0))
    figures = zip(names, tests.expected.std(axis=0), rms, np.max([chip.worst for chip in made], axis=0), strict=True)
    return [
        OutputFigures(name=name, deviation=size, rms_error=error, worst_error=worst)
        for name, size, error, worst in figures
    ]
