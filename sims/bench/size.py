"""How many iCE40 logic cells does a build take, against the peers at the same measured agreement?

python sims/bench/size.py shared [NAME ...]     the networks of ../shared/bench, against their recorded peers
python sims/bench/size.py kept [NAME ...]       the same with --keep-network
python sims/bench/size.py default [NAME ...]    the same with no options but --stages 0
python sims/bench/size.py unseen [NAME ...]     networks trained here, against a peer front measured in this run,
                                                retrained and then with --keep-network
python sims/bench/size.py accuracy              digits with --accuracy-drop

Agreement is measured by running the written Verilog on blends of test rows.
"""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from peers import SHARED, alkaid_cells, logic_cells
from post_training import front
from unseen_networks import NETWORKS, train

import neurohw
from neurohw.netlist import pick_class

TRADED = [{"agreement": 0.97}, {"agreement": 0.99}]
KEPT = [each | {"keep_network": True} for each in TRADED]
BUDGETS = {"shared": TRADED, "kept": KEPT, "default": [{}], "unseen": TRADED + KEPT}
SHARED_NETWORKS = "wine", "cancer", "digits"


def lower_hull(points):
    """The vertices of the lower convex hull of log(cells) against agreement. Points start with those two."""
    hull = []
    for point in sorted(points, key=lambda each: each[:2]):
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) >= _slope(hull[-1], point):
            hull.pop()
        hull.append(point)
    return hull


def _slope(first, second):
    return np.log(second[1] / first[1]) / max(second[0] - first[0], 1e-9)


def peer_cells(points, agreement):
    """Beyond the peer's best point, its size there, which favours the peer."""
    agreements, cells = zip(*(each[:2] for each in lower_hull(points)), strict=True)
    return float(np.exp(np.interp(agreement, agreements, np.log(cells))))


def measure(model, rows, tests, **options):
    """Logic cells, the Verilog's classes on each of `tests`, and the build's CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        # The peers' sizes are of scores from scaled inputs, so a traded core has the same ports.
        ports = {"input_format": "free", "output": "scores"} if options else {}
        neurohw.build(model, folder, data=rows, stages=0, **ports, **options)
        seconds = time.process_time() - start
        runs = [neurohw.run(folder, each, engine="verilog") for each in tests]
        classes = [pick_class(each.values) if options else each.classes for each in runs]
        return logic_cells([Path(folder) / "top.v"]), classes, seconds


def compare(name, model, rows, test_rows, probe, peer_at, budgets=TRADED):
    """Print a line for each budget. Gives the measured agreement, the cells and the gain of each."""
    rng = np.random.default_rng(0)
    noisy = np.tile(test_rows, (20, 1))
    noisy = np.clip(noisy + 0.1 * rows.std(axis=0) * rng.normal(size=noisy.shape), test_rows.min(0), test_rows.max(0))
    results = []
    for budget in budgets:
        cells, classes, seconds = measure(model, rows, [probe, noisy], **budget)
        on_probe, on_noisy = (
            np.mean(a == neurohw.classify(model, x)) for a, x in zip(classes, (probe, noisy), strict=True)
        )
        peer = peer_at(on_probe)
        print(
            f"{name:10} {budget.get('agreement', 'none'):5} {'kept' * ('keep_network' in budget):4}",
            f"{on_probe:7.4f} {on_noisy:7.4f}",
            f"{cells:7,} {peer:7,.0f} {peer / cells:6.1f}x {seconds:5.0f} s",
            flush=True,
        )
        results.append((on_probe, cells, peer / cells))
    return results


def read_shared(name):
    folder = SHARED / "bench" / name
    return neurohw.read_model(folder / "model.onnx"), *(
        neurohw.read_data(folder / f"{part}.csv") for part in ("train", "test", "probe")
    )


def shared(name, budgets):
    model, training, test, probe = read_shared(name)
    recorded = json.loads((SHARED / "bench" / name / "peer.json").read_text())
    points = [(each["agreement"], each["logic_cells"]) for method in recorded.values() for each in method]
    results = compare(name, model, training.rows, test.rows, probe.rows, lambda at: peer_cells(points, at), budgets)
    if budgets is TRADED and (path := SHARED / "bench" / name / "hgq2.json").exists():
        points = [
            (each["agreement"] / 100, each["lc"])
            for each in json.loads(path.read_text())
            if each["mode"] == "distilled"
        ]
        print(f"{'':10} against HGQ2:", ", ".join(f"{peer_cells(points, at) / cells:.1f}x" for at, cells, _ in results))
    return results


def unseen(name, budgets):
    model, rows, test_rows = train(name)
    rng = np.random.default_rng(1)
    shares, (first, second) = rng.random((8000, 1)), test_rows[rng.integers(len(test_rows), size=(2, 8000))]
    probe = shares * first + (1 - shares) * second
    hull, counted = lower_hull(front(model, rows, probe)), {}

    def peer_at(agreement):
        """The hull is drawn on estimates, and only the two points around our agreement are synthesised."""
        above = min(np.searchsorted([each[0] for each in hull], agreement), len(hull) - 1)
        for at, _, design in hull[max(above - 1, 0) : above + 1]:
            counted[at] = counted.get(at) or alkaid_cells(design)
        return peer_cells(counted.items(), agreement)

    return compare(name, model, rows, test_rows, probe, peer_at, budgets)


def accuracy():
    model, training, test, _ = read_shared("digits")
    print(f"float model: {np.mean(neurohw.classify(model, test.rows) == test.targets.ravel()):.2%}")
    for drop in (0.01, 0.02, 0.04):
        cells, (classes,), seconds = measure(
            model, training.rows, [test.rows], labels=training.targets, accuracy_drop=drop
        )
        print(f"drop {drop}: {np.mean(classes == test.targets.ravel()):.2%} right, {cells:,} cells, {seconds:.0f} s")


def main(kind="shared", *names):
    if kind == "accuracy":
        accuracy()
        return
    is_unseen = kind == "unseen"
    run = partial(unseen if is_unseen else shared, budgets=BUDGETS[kind])
    every = NETWORKS if is_unseen else SHARED_NETWORKS
    print(f"{'network':10} asked        probe   noisy   cells    peer    gain   build")
    gains = {"kept": [], "retrained": []}
    for name in names or every:
        for budget, (_, _, gain) in zip(BUDGETS[kind], run(name), strict=True):
            gains["retrained" if budget in TRADED else "kept"].append(gain)
    for fate, own in gains.items():
        if own:
            print(f"{fate}, geometric mean: {geometric_mean(own):.1f}x; least: {min(own):.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
