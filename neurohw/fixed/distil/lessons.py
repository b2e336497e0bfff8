"""The samples that the student learns from, with the float netlist's answers."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neurohw.fixed.distil.kernel import BATCH
from neurohw.fixed.judge import Judge
from neurohw.fixed.samples import Mixture
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

_MOST_SAMPLES, _MOST_VALUES = 49_152, 12_000_000
_CHUNKS_IF_ALL_KEPT, _MOST_CHUNKS = 3, 24
_SOFT_SHARE = 10
"""The softmax is softened until this many times the allowed share of misses lie within its temperature."""
_EASY_SHARE = 0.04
_MISSES_PER_DROP = 6
"""Most changes of class on blends do not turn a right answer on a real row into a wrong one."""
_LABEL_WEIGHT = 0.5


def batched(rows: Array) -> Array:
    """Rows as the kernels take them: (batch, column, sample)."""
    return np.ascontiguousarray(rows.reshape(-1, BATCH, rows.shape[1]).swapaxes(1, 2), np.float32)


@dataclass(frozen=True)
class Lessons:
    """The student's outputs stand for `scale * output + offset`.

    For a ranking, `targets` are class probabilities, which the student matches by `softmax(sharpness * output)`;
    otherwise `sharpness` is 0 and they are the outputs themselves.
    """

    rows: Array
    targets: Array
    sharpness: float
    scale: Array
    offset: Array
    loss: float
    """A first guess at the loss, beyond that of a perfect student, that fills the budget."""
    pace: float
    """A factor on learning rates. Finer budgets need smaller ones, as Adam's steps are a noise of their own."""


def prepare_lessons(judge: Judge, mixture: Mixture, rng: np.random.Generator) -> Lessons:
    count = min(_MOST_SAMPLES, _MOST_VALUES // judge.reference.input_size) // BATCH * BATCH
    error = judge.budget.error
    if error is None:
        return _for_ranking(judge, mixture, count, rng)
    rows = judge.labelled_samples(count, mixture, fills_ports=True)[0]
    outputs = simulate(judge.reference, rows)
    scale = judge.spans if judge.reference.scores is None else np.full_like(judge.spans, judge.spans.min())
    offset = outputs.mean(axis=0)
    targets = batched((outputs - offset) / scale)
    return Lessons(rows, targets, 0.0, scale, offset, error**2 * len(scale) / 3, (30 * error) ** 0.5)


def _for_ranking(judge: Judge, mixture: Mixture, count: int, rng: np.random.Generator) -> Lessons:
    """Only samples near a boundary teach anything, so most of the others are left out."""
    budget, chunk = judge.budget, count // _CHUNKS_IF_ALL_KEPT
    allowed = min(1 - (budget.agreement or 0), _MISSES_PER_DROP * (budget.accuracy_drop or 1))
    kept_rows, kept_targets, temperature, scale = list[Array](), list[Array](), 0.0, 0.0
    while sum(map(len, kept_rows)) < count and len(kept_rows) < _MOST_CHUNKS:
        rows, labels = judge.labelled_samples(chunk, mixture)
        scores = simulate(judge.reference, rows)
        scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        margins = np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
        if not temperature:
            temperature = max(
                np.quantile(margins, np.clip(_SOFT_SHARE * allowed, 0.005, 0.4)), 1e-3 * margins.mean(), 1e-9
            )
            scale = 2 * np.sqrt((scores - scores.mean(axis=1, keepdims=True)).var(axis=0).mean()) + temperature
        targets = special.softmax(scores / temperature, axis=1)
        if labels is not None:
            targets += _LABEL_WEIGHT * (labels - targets)
        is_kept = rng.random(len(rows)) < _EASY_SHARE + np.exp(-((margins / (3 * temperature)) ** 2))
        kept_rows.append(rows[is_kept].astype(np.float32))
        kept_targets.append(targets[is_kept])
    kept = sum(map(len, kept_rows))
    count, classes = min(count, kept // BATCH * BATCH), scores.shape[1]
    # Near a boundary, noise of σ in a margin costs a loss of σ²/(4 T) and changes 0.4 σ of the classes, per density.
    loss = 1.56 * allowed**2 / np.clip(_SOFT_SHARE * allowed, 0.005, 0.4) * len(kept_rows) * chunk / kept
    rows, targets = np.concatenate(kept_rows)[:count], batched(np.concatenate(kept_targets)[:count])
    sharpness = scale / temperature
    return Lessons(
        rows, targets, sharpness, np.full(classes, scale), np.zeros(classes), loss / 2, (10 / sharpness) ** 0.5
    )
