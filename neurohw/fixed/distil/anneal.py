"""Least squares with coefficients that are zero or a signed power of two, by simulated annealing."""

import numpy as np

from neurohw.fixed.distil.kernel import compiled, f32, inlined
from neurohw.netlist.values import Array

_MOST_REPAIRS = 4


@inlined
def _assign(gram: Array, costs: Array, values: Array, pull: Array, index: int, value: float) -> float:
    """Set one coefficient, and give the change in the objective."""
    change = f32(value) - values[index]
    row = gram[index]
    gain = change * (f32(0.5) * change * row[index] - pull[index]) + costs[index] * (
        int(value != 0) - int(values[index] != 0)
    )
    values[index] = value
    for other in range(len(pull)):
        pull[other] -= change * row[other]
    return gain


@inlined
def _best_move(curvature: Array, costs: Array, values: Array, pull: Array, held: int, work: Array) -> tuple[int, float]:
    """The coefficient other than `held` whose change helps most, or -1, and its new value."""
    wanted = work[0]
    gains = work[1]
    bits = wanted.view(np.int32)
    gain_bits = gains.view(np.int32)
    for index in range(len(pull)):
        wanted[index] = values[index] + pull[index] / curvature[index]
    for index in range(len(pull)):
        # Rounds a float to the nearest power of two.
        bits[index] = (bits[index] + 0x400000) & -0x800000
    for index in range(len(pull)):
        old = values[index]
        half = f32(0.5) * curvature[index]
        change = wanted[index] - old
        paid = costs[index] if old != 0 else f32(0)
        to_power = change * (pull[index] - half * change) - costs[index] + paid
        to_zero = -old * (pull[index] + half * old) + paid
        wanted[index] = wanted[index] if to_power > to_zero else f32(0)
        gains[index] = max(to_power, to_zero, f32(0))
    if held >= 0:
        gains[held] = 0
    # Positive floats order as their bits do, and an integer maximum vectorises.
    top = np.int32(0)
    for index in range(len(pull)):
        top = max(top, gain_bits[index])
    for index in range(len(pull)):
        if gain_bits[index] == top:
            return (index if gains[index] > 1e-3 else -1), wanted[index]
    return -1, f32(0)


@compiled
def anneal(gram: Array, pull: Array, costs: Array, values: Array, chances: Array, temperature: float) -> float:
    """Lower `d @ gram @ d / 2 - pull @ d + costs @ (values != 0)`, where d is the change in `values`.

    Each row of `chances` is three random numbers, and drives one attempt: disturb a term, repair greedily.
    Gives the change in the objective.
    """
    size = len(pull)
    work = np.zeros((6, size), f32)
    curvature = work[2]
    best = work[3]
    saved = work[4]
    saved_pull = work[5]
    for index in range(size):
        curvature[index] = gram[index, index]
        best[index] = values[index]
    objective = lowest = 0.0
    for attempt in range(len(chances)):
        count = 0
        for index in range(size):
            saved[index] = values[index]
            saved_pull[index] = pull[index]
            count += values[index] != 0
        change = 0.0
        held = -1
        skip = int(chances[attempt, 0] * count)
        if attempt > count // 2:
            for index in range(size):
                skip -= values[index] != 0
                if skip < 0:
                    held = index
                    kind = chances[attempt, 1]
                    if kind < 0.6:
                        factor = 0.0
                    elif kind < 0.8:
                        factor = 0.5
                    else:
                        factor = 2.0
                    change = _assign(gram, costs, values, pull, held, f32(values[held] * factor))
                    break
        for _ in range(_MOST_REPAIRS):
            index, value = _best_move(curvature, costs, values, pull, held, work)
            if index < 0:
                break
            change += _assign(gram, costs, values, pull, index, value)
        if change < -temperature * (1 - attempt / len(chances)) * np.log(chances[attempt, 2]):
            objective += change
            if objective < lowest:
                lowest = objective
                for index in range(size):
                    best[index] = values[index]
        else:
            for index in range(size):
                values[index] = saved[index]
                pull[index] = saved_pull[index]
    for index in range(size):
        values[index] = best[index]
    return lowest
