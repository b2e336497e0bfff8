"""A build against its runtime on fresh rows, by the promises of the manual. Nothing of neurohw's reads the model."""

import math

import numpy as np
import onnxruntime

from tests.random_builds.graphs import sample_shape
from tests.tflite_models import litert_outputs

DEFAULT_RMS, DEFAULT_WORST, DEFAULT_AGREEMENT, WORST_FACTOR = 0.001, 0.01, 0.99, 5
"""As docs/budgets.md gives them."""
SAMPLING = 1.6
"""A few hundred rows may show an error this many times its limit, by chance."""
MOST_BESIDE_JUMPS = 0.02
"""Rounding may move this share of the rows across a jump of the model."""


class WrongResult(Exception):
    """A finished build does not do what the manual says."""


def runtime_results(g, model, rows):
    """A table for each head of the model, but for its state."""
    if isinstance(model, bytes):
        return {g.heads[0]: litert_outputs(model, rows, resets=g.time_axis is None)}
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    names = [head.tensor for head in g.heads]
    state = {value.name: np.zeros(sample_shape(value), np.float32) for value in g.inputs if value.name in g.state}

    def run(part):
        return dict(zip(names, session.run(names, _feeds(g, part) | state), strict=True))

    if g.state and g.time_axis is None:
        steps = []
        for row in rows:
            steps.append(run(row[None]))
            state = {held: steps[-1][following] for held, following in g.state.items()}
        results = {name: np.stack([step[name] for step in steps]) for name in names}
    else:
        results = run(rows)
    return {head: results[head.tensor].reshape(len(rows), -1) for head in g.heads if head.kind != "state"}


def _feeds(g, rows):
    shapes = {value.name: sample_shape(value) for value in g.data_inputs}
    parts = np.split(rows, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1], axis=1)
    return {
        name: np.concatenate([row.reshape(shape) for row in part], axis=g.time_axis or 0)
        for (name, shape), part in zip(shapes.items(), parts, strict=True)
    }


def expected_columns(g, model, rows, options):
    """The columns that the manual promises, and whether each is a decision."""
    columns, decisions = [], []
    for head, table in runtime_results(g, model, rows).items():
        kind = options["output"] if head.kind == "scores" else head.kind
        if kind == "probabilities" and not options.keys() & {"error", "max_error"}:
            continue
        if table.dtype.kind == "f" and kind == "class":
            table = table.argmax(axis=1, keepdims=True)
        elif table.dtype.kind == "f" and kind == "labels":
            table = table > 0
        columns.append(table.astype(float))
        decisions += [kind in ("class", "labels")] * table.shape[1]
    return np.hstack(columns), np.array(decisions)


def judge_fidelity(case, given, late, report):
    """Raise `WrongResult` unless the hardware's columns on the fresh rows are close enough, and else say how close.

    The figures of the build's `report` are all that is promised of a set size or format.
    """
    g, options = case.graph, case.options
    expected, decides = expected_columns(g, case.model, case.fresh, options)
    if given.shape != expected.shape:
        raise WrongResult(f"{given.shape[1]} output columns, where {expected.shape[1]} are expected")
    if case.takes_codes and not case.kind.startswith("tflite_sequence") and "output_format" not in options:
        return _judge_codes(case, given)
    given = given[late:]
    expected = expected[: len(given)]
    if options.get("output") == "scores" and "agreement" in options:
        # Only the ranking is held.
        given, expected = (each.argmax(axis=1, keepdims=True) for each in (given, expected))
        decides = np.array([True])
    notes = []
    if decides.any():
        notes.append(_judge_decisions(case, given[:, decides], expected[:, decides], report))
    if not decides.all():
        on_data = expected_columns(g, case.model, case.data, options)[0][:, ~decides]
        notes.append(_judge_values(case, given[:, ~decides], expected[:, ~decides], on_data, report))
    return " ".join(notes)


def _judge_codes(case, given):
    """A quantised TFLite model is LiteRT's to the last bit. Its rounded probabilities may tie."""
    ((head, table),) = runtime_results(case.graph, case.model, case.fresh).items()
    if head.kind == "class":
        is_right = np.take_along_axis(table, given.astype(int), axis=1) == table.max(axis=1, keepdims=True)
    else:
        is_right = given == table
    if not is_right.all():
        raise WrongResult(f"{1 - is_right.mean():.2%} of the results are not LiteRT's")
    return "bit-exact"


def _is_unpromised(options):
    is_output_rounded = options.get("output_format", "free") != "free"
    is_input_rounded = options.get("input_format", "free") != "free"
    return is_output_rounded or is_input_rounded or bool(options.keys() & {"precision", "formats", "max_logic"})


def _judge_decisions(case, given, expected, report):
    missed = (given != expected).mean(axis=0).max()
    limit = 1 - case.options.get("agreement", DEFAULT_AGREEMENT)
    if _is_unpromised(case.options) or case.graph.is_quantised:
        stated = [output.error for output in report.runtime.outputs if output.kind != "values"]
        limit += 2 * max(*stated, 1 - report.fidelity.agreement.bound)
    limit += 4 * math.sqrt(limit / len(given))
    if missed > limit:
        raise WrongResult(f"decisions differ on {missed:.1%} of the fresh rows, and {limit:.1%} are allowed")
    return f"missed {missed:.3f}"


def _judge_values(case, given, expected, on_data, report):
    options = case.options
    seen = np.vstack([on_data, expected])
    sizes = np.abs(seen).max(axis=0)
    # An output that is constant on the data takes its own size for its range.
    spans = np.where(np.ptp(on_data, axis=0) > 1e-6 * sizes, np.ptp(seen, axis=0), np.where(sizes > 0, sizes, 1))
    if case.kind == "image_filter":
        # All the pixels of a channel are computed alike, and share its range.
        channels = case.graph.shape(case.graph.heads[0].tensor)[0]
        spans = np.ptp(seen.reshape(len(seen), channels, -1), axis=(0, 2)).repeat(len(spans) // channels)
        spans = np.where(spans > 0, spans, 1)
    # The runtime's own results are no finer than float32.
    errors = (np.abs(given - expected) - 4e-7 * sizes).clip(0) / spans

    if "relative_error" in options and not _is_unpromised(options) and not case.graph.has_jumps:
        relative = (np.abs(given - expected) / np.maximum(np.abs(expected), np.abs(on_data).min(axis=0))).max()
        if relative > SAMPLING * options["relative_error"]:
            raise WrongResult(f"a value is off by {relative:.1%} of its own size, on the fresh rows")

    rms_limit = options.get("error", DEFAULT_RMS)
    if rms_limit == "-30dB":
        rms_limit = np.maximum(10 ** (-30 / 20) * np.sqrt((on_data**2).mean(axis=0)) / spans, DEFAULT_RMS)
    worst_limit = WORST_FACTOR * rms_limit if "error" in options else DEFAULT_WORST
    if "max_error" in options:
        rms_limit = worst_limit = options["max_error"]
    if _is_unpromised(options) or case.graph.is_quantised:
        values = [output for output in report.runtime.outputs if output.kind == "values"]
        # Of a constant output, the quantiser's figure is a share of its size, and the runtime's of its port.
        bound = report.fidelity.error.bound if report.fidelity.error else 0
        rms_limit += 2 * max(bound, *(output.error for output in values))
        worst_limit += 4 * max(bound, *(output.worst for output in values))

    is_far_off = (errors > SAMPLING * worst_limit).any(axis=1)
    if case.graph.has_jumps and is_far_off.mean() <= MOST_BESIDE_JUMPS:
        errors = errors[~is_far_off]
    rms = np.sqrt((errors**2).mean(axis=0))
    if (rms > SAMPLING * rms_limit).any() or (errors > SAMPLING * worst_limit).any():
        raise WrongResult(f"the RMS error is {rms.max():.2%} and the worst {errors.max():.2%}, on the fresh rows")
    return f"rms {rms.max():.4f} worst {errors.max():.3f}"
