"""The distillation set: the samples that the student learns from, with the float netlist's answers."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neurohw.fixed.distil import tuning
from neurohw.fixed.distil.kernel import BATCH
from neurohw.fixed.judge import Judge
from neurohw.fixed.lowering.grids import power_of_two
from neurohw.fixed.sampling import Mixture
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate


def batched(rows: Array) -> Array:
    """Rows as the kernels take them: (batch, column, sample)."""
    return np.ascontiguousarray(rows.reshape(-1, BATCH, rows.shape[1]).swapaxes(1, 2), np.float32)


@dataclass(frozen=True)
class DistillationSet:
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
    rate_factor: float
    """A factor on learning rates. Finer budgets need smaller ones, as Adam's steps are a noise of their own."""


def distillation_set(judge: Judge, mixture: Mixture) -> DistillationSet:
    goal = judge.goal
    count = min(tuning.MOST_SAMPLES, tuning.MOST_VALUES // goal.netlist.input_size) // BATCH * BATCH
    if is_ranking(judge):
        return _for_ranking(judge, mixture, count)
    rows = labelled_samples(judge, mixture, count)[0]
    outputs, error = simulate(goal.netlist, rows), judge.slack
    # Powers of two make the outputs fixed point. The scores of a class need one scale.
    scale = judge.noise / error
    for head, columns in zip(goal.heads, goal.columns, strict=True):
        scale[columns] = scale[columns].min() if head.kind == "class" else scale[columns]
    scale, offset = power_of_two(scale), outputs.mean(axis=0)
    error = float((judge.noise / scale).min())
    targets = batched((outputs - offset) / scale)
    return DistillationSet(rows, targets, 0.0, scale, offset, error**2 * len(scale) / 3, (30 * error) ** 0.5)


def is_ranking(judge: Judge) -> bool:
    """Whether one decision is all that is held."""
    return len(judge.goal.decisions) == 1 and not len(judge.goal.value_columns)


def labelled_samples(judge: Judge, mixture: Mixture, count: int) -> tuple[Array, Array | None]:
    """Rows to learn from and, if the budget is in accuracy, the share of each class in each; NaN where unknown."""
    goal, data, sampler = judge.goal, judge.data, judge.sampler
    samples = sampler.for_fitting(
        count, mixture, spans_ports=goal.limits.span_ports, fills_headroom=len(goal.value_columns) > 0
    )
    # The few rows that are far beyond the others would set the student's scales.
    is_far = (sampler.nearness(samples.rows) < 1) & (not goal.limits.span_ports)
    samples.rows[is_far], samples.parents[:, is_far] = sampler.rows[0], -1
    if goal.limits.accuracy_drop is None or data.truth is None:
        return samples.rows, None
    first, second = np.eye(len(goal.decisions[0].labels))[data.truth[data.fitting, 0][samples.parents[[0, -1]]]]
    shares = first + special.expit(12 * (samples.shares[:, None] - 0.5)) * (second - first)
    return samples.rows, np.where(samples.parents[0, :, None] < 0, np.nan, shares)


def _for_ranking(judge: Judge, mixture: Mixture, count: int) -> DistillationSet:
    """Only samples near a boundary teach anything, so most of the others are left out."""
    limits, chunk, rng = judge.goal.limits, count // tuning.CHUNKS_IF_ALL_KEPT, judge.sampler.rng
    allowed = min(1 - (limits.agreement or 0), tuning.MISSES_PER_DROP * (limits.accuracy_drop or 1))
    soft_share = np.clip(tuning.SOFT_SHARE * allowed, 0.005, 0.4)
    kept_rows, kept_targets, temperature, scale = list[Array](), list[Array](), 0.0, 0.0
    while sum(map(len, kept_rows)) < count and len(kept_rows) < tuning.MOST_CHUNKS:
        rows, labels = labelled_samples(judge, mixture, chunk)
        scores = simulate(judge.goal.netlist, rows)
        picks = judge.goal.answers(scores).picks
        scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        margins = np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]
        if not temperature:
            temperature = max(np.quantile(margins, soft_share), 1e-3 * margins.mean(), 1e-9)
            scale = 2 * np.sqrt((scores - scores.mean(axis=1, keepdims=True)).var(axis=0).mean()) + temperature
        # A plateau of ties belongs to the class that wins them.
        scores[margins == 0, picks[margins == 0, 0]] += temperature
        targets = special.softmax(scores / temperature, axis=1)
        if labels is not None:
            targets += tuning.LABEL_WEIGHT * np.nan_to_num(labels - targets)
        is_kept = rng.random(len(rows)) < tuning.EASY_SHARE + np.exp(-((margins / (3 * temperature)) ** 2))
        kept_rows.append(rows[is_kept].astype(np.float32))
        kept_targets.append(targets[is_kept])
    kept = sum(map(len, kept_rows))
    count, classes = min(count, kept // BATCH * BATCH), scores.shape[1]
    # Near a boundary, noise of σ in a margin costs a loss of σ²/(4 T) and changes 0.4 σ of the classes, per density.
    loss = 1.56 * allowed**2 / soft_share * len(kept_rows) * chunk / kept
    rows, targets = np.concatenate(kept_rows)[:count], batched(np.concatenate(kept_targets)[:count])
    sharpness = scale / temperature
    return DistillationSet(
        rows, targets, sharpness, np.full(classes, scale), np.zeros(classes), loss / 2, (10 / sharpness) ** 0.5
    )
