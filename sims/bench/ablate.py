"""What is each rescue path and special case of the quantiser worth?

python sims/bench/ablate.py [--seeds 2] [SWITCH ...]

Each task is quantised as it is, and then again without each path that it reached. A line gives the ratio of the sizes
without and with the path, as a geometric mean over the seeds, for each task on which that is not 1.
"""

import argparse
import time
import warnings
from contextlib import ExitStack
from pkgutil import resolve_name
from statistics import geometric_mean
from unittest import mock

import hiding_networks
import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import neurohw
from neurohw.fixed.budget import Budget
from neurohw.fixed.lowering import macs, tables
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import quantise
from neurohw.formats.onnx import convert_onnx
from neurohw.hdl.folded import FOLDED_COST
from neurohw.hdl.parallel import PARALLEL_COST
from neurohw.netlist import Window

SWITCHES = {
    "plateau": ("lowering.design._lift_on_plateau", lambda scores, *_: np.zeros(scores.shape[1])),
    "levelled": ("lowering.macs._levelled", lambda context, cell, x: x),
    "equal votes": ("lowering.macs._lower_votes", macs._lower_rounded),
    "idle neurons": ("lowering.macs.without_idle_neurons", lambda block, *_: block),
    "one scale": ("lowering.exact_functions._on_one_scale", lambda circuit, x: x),
    "pieces": ("lowering.functions.tabulate_in_pieces", tables.tabulate),
    "box corners": ("calibration.Calibration.widen_to_box", lambda *_: None),
    "near boundaries": ("judging.rows.closeness_ranks", lambda goal, scores: np.zeros(len(scores))),
    "whole table": ("search.driver.as_one_function", lambda *_, **__: []),
    "worst inputs": ("distil.search.AdderStudent._learn_from_worst_inputs", lambda student: None),
}
"""The function that is each path, and what stands in for it when it is off."""
STUDENT_SWITCHES = ("worst inputs",)


def dense(builder, x, size, rng):
    return builder.mac(x, rng.normal(size=(size, x.size)) / np.sqrt(x.size), rng.normal(size=size) / 4)


def trained(estimator, rows, labels):
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(rows, labels)
    return convert_onnx(to_onnx(estimator, rows[:1].astype(np.float32), options={"zipmap": False})), rows


def hiding(name):
    model, draw = hiding_networks.make(name)
    return lambda rng: (model, draw(rng, 2000))


def wine(rng):
    rows, labels = load_wine(return_X_y=True)
    return trained(MLPClassifier(hidden_layer_sizes=(12,), random_state=0), (rows - rows.mean(0)) / rows.std(0), labels)


def small_digits(rng):
    """Whole pixels from 0 to 16."""
    rows, labels = load_digits(n_class=4, return_X_y=True)
    return trained(MLPClassifier(hidden_layer_sizes=(12,), max_iter=60, random_state=0), rows, labels)


def deep(rng):
    builder = neurohw.Builder()
    x = builder.input("x", 20)
    for _ in range(2):
        x = builder.activation(1.4 * dense(builder, x, 20, rng), "relu")
    return builder.build(builder.softmax(dense(builder, x, 6, rng))), rng.normal(size=(3000, 20))


def forest(rng):
    rows = rng.normal(size=(800, 5))
    labels = np.digitize(rows[:150, 0], [-0.5, 0.5])
    model, _ = trained(RandomForestClassifier(8, random_state=0), rows[:150], labels)
    return model, rows


def mixed_forest(rng):
    """Some of its leaves hold several classes, so its votes are not all whole."""
    rows = rng.normal(size=(1000, 5))
    labels = np.digitize(rows[:, 0] + rows[:, 1] * rows[:, 2], [-0.5, 0.5])
    return trained(RandomForestClassifier(8, max_depth=6, random_state=0), rows, labels)


def no_biases(rng):
    """All its scores are zero where every ReLU is off."""
    builder = neurohw.Builder()
    hidden = builder.activation(rng.normal(size=(3, 4)) @ builder.input("x", 4), "relu")
    return builder.build(builder.softmax(rng.normal(size=(6, 3)) @ hidden)), rng.normal(size=(800, 4))


def pole(rng):
    builder = neurohw.Builder()
    model = builder.build(
        builder.activation(1 + 40 * builder.distance(builder.input("x", 2), [[0.2, 0]]), "reciprocal")
    )
    return model, rng.uniform(-5, 5, (1000, 2)) * rng.random((1000, 1)) ** 2


def thermistor(rng):
    builder = neurohw.Builder()
    hidden = builder.activation(dense(builder, builder.input("x"), 8, rng), "tanh")
    return builder.build(dense(builder, hidden, 1, rng)), rng.uniform(-3, 3, (500, 1))


def flag_and_readings(rng):
    builder = neurohw.Builder()
    hidden = builder.activation(dense(builder, builder.input("x", 4), 8, rng), "tanh")
    return builder.build(dense(builder, hidden, 2, rng)), np.c_[rng.integers(2, size=600), rng.random((600, 3))]


def residual_cnn(rng):
    builder = neurohw.Builder()
    maps = builder.input("x", (3, 5, 5))
    for _ in range(2):
        window = Window(input_shape=maps.shape, kernel=(3, 3), pads=(1, 1, 1, 1))
        maps = builder.activation(maps + builder.mac(maps, rng.normal(size=(3, 27)) / 5, window=window), "relu")
    return builder.build(builder.softmax(dense(builder, maps, 3, rng))), rng.random((400, 75))


def few_bit_weights(rng):
    """Exact sums, some of whose rows have a common factor."""
    builder = neurohw.Builder()
    sums = builder.mac(
        builder.input("x", 3, format="u4"), rng.integers(-2, 3, (8, 3)) * rng.integers(1, 3, (8, 1)) / 16
    )
    hidden = builder.quantise(builder.activation(sums, "tanh"), "s6.5")
    return builder.build(builder.mac(hidden, rng.integers(-3, 4, (2, 8)))), rng.integers(16, size=(300, 3))


def gated_stream(rng):
    builder = neurohw.Builder()
    x = builder.input("x", 2)
    held = builder.state(np.zeros(3))
    gate = builder.activation(dense(builder, builder.join(x, held), 3, rng), "sigmoid")
    builder.feed(held, gate * held + builder.activation(dense(builder, x, 3, rng), "tanh") * 0.3)
    return builder.build(dense(builder, held, 1, rng)), rng.normal(size=(1000, 2))


KEPT = {"agreement": 0.98, "keep_network": True}
TASKS = {
    "rare cluster": (hiding("rare_cluster0"), PARALLEL_COST, {}),
    "rare cluster, pruned": (hiding("rare_cluster1"), PARALLEL_COST, KEPT),
    "controller": (hiding("unvisited_corners0"), PARALLEL_COST, {}),
    "heavy tails, pruned": (hiding("heavy_tails0"), PARALLEL_COST, {"error": 0.01, "keep_network": True}),
    "wine, pruned": (wine, PARALLEL_COST, KEPT),
    "digits, pruned": (small_digits, PARALLEL_COST, KEPT),
    "forest": (forest, PARALLEL_COST, {}),
    "forest, pruned": (forest, PARALLEL_COST, KEPT),
    "mixed forest": (mixed_forest, PARALLEL_COST, {}),
    "no biases": (no_biases, PARALLEL_COST, {}),
    "pole": (pole, PARALLEL_COST, {}),
    "thermistor": (thermistor, PARALLEL_COST, {}),
    "stream": (gated_stream, PARALLEL_COST, {}),
    "flag, folded": (flag_and_readings, FOLDED_COST, {}),
    "residual CNN, folded": (residual_cnn, FOLDED_COST, {}),
    "few bits, folded": (few_bit_weights, FOLDED_COST, {}),
    "wine, student": (wine, PARALLEL_COST, {"agreement": 0.98}),
    "digits, student": (small_digits, PARALLEL_COST, {"agreement": 0.99}),
    "deep, student": (deep, PARALLEL_COST, {"agreement": 0.95}),
    "peak, student": (hiding("rare_peak0"), PARALLEL_COST, {"error": 0.01}),
    "controller, student": (hiding("unvisited_corners0"), PARALLEL_COST, {"error": 0.01}),
}


def size_of(task, seed):
    """In logic cells, or bits of memory for a folded core; infinite for a refusal."""
    make, cost, budget = TASKS[task]
    model, rows = make(np.random.default_rng(0))
    try:
        return cost.size(quantise(model, rows, cost=cost, budget=Budget(**budget), ports=Ports(), seed=seed).design)
    except neurohw.NeurohwError:
        return np.inf


def patched(switch, function):
    return mock.patch(f"neurohw.fixed.{SWITCHES[switch][0]}", function)


def with_every_path(task, seed, switches):
    """The size, and the switches whose paths were reached and had something to say."""
    reached = set()

    def watched(switch):
        function = resolve_name(f"neurohw.fixed.{SWITCHES[switch][0]}")

        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            if result is not False:
                reached.add(switch)
            return result

        return call

    with ExitStack() as stack:
        for switch in switches:
            stack.enter_context(patched(switch, watched(switch)))
        return size_of(task, seed), reached


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("switches", nargs="*", default=list(SWITCHES))
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    ratios = {switch: {} for switch in options.switches}
    for task in TASKS:
        start = time.process_time()
        is_student = task.endswith("student")
        switches = [each for each in options.switches if (each in STUDENT_SWITCHES) == is_student]
        for seed in range(options.seeds if switches else 0):
            size, reached = with_every_path(task, seed, switches)
            for switch in reached:
                with patched(switch, SWITCHES[switch][1]):
                    ratios[switch].setdefault(task, []).append(size_of(task, seed) / size)
        print(f"{task}: {time.process_time() - start:.0f} s", flush=True)
    for switch, by_task in ratios.items():
        means = {task: geometric_mean(own) for task, own in by_task.items()}
        changed = [f"{task} {mean:.2f}" for task, mean in means.items() if abs(mean - 1) > 0.005]
        print(f"{switch:18} reached by {len(means):2}: {'; '.join(changed) or 'no change'}")


if __name__ == "__main__":
    main()
