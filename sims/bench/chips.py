"""How small is a network in standard cells, and how near is its estimate?

python sims/bench/chips.py mnist SIZE [SEED...]    the accuracy, and the area as the public leaderboard counts it
python sims/bench/chips.py tiles TILES [SEED...]   the accuracy from raw bytes on Tiny Tapeout
python sims/bench/chips.py kept [CHECKOUT]         three kept networks at 50 MHz, beside another checkout's --liberty
python sims/bench/chips.py estimates               estimated against mapped area, in two libraries
python sims/bench/chips.py others                  students of gates against students of LUTs, on other data

Accuracies are on the test rows, and for MNIST those of the Verilog. Sizes are in gate equivalents.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import timed

import neurohw
from neurohw.fixed.budget import Budget
from neurohw.fixed.quantise import quantise
from neurohw.flow.digital.standard_cells import map_to_cells
from neurohw.hdl.chip.library import read_library
from neurohw.hdl.families import find_family
from neurohw.hdl.families.asic import Asic
from neurohw.hdl.folded import FOLDED_COST, FoldedCore, Folding
from neurohw.hdl.parallel import ParallelCore, parallel_cost
from neurohw.hdl.verilog import emit_verilog
from neurohw.integer.simulate import BitExact
from neurohw.learning import MLPClassifier
from neurohw.networks.memories import Hopfield

SHARED = Path(__file__).resolve().parents[3] / "shared"
SKY130 = SHARED / "public/liberty/sky130hd_tt.lib.gz"
OSU018 = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
NAND_AREA = 3.7536
LEADERBOARD_ROWS = 54_000


def data_of(name):
    data = np.load(SHARED / f"data/{name}.npz")
    return [data[key] for key in ("x_train", "y_train", "x_test", "y_test")]


def gate_area(verilog):
    done = subprocess.run([sys.executable, SHARED / "tools/gate-area", "top", verilog], check=True, capture_output=True)
    return int(done.stdout.split()[-1])


def built_for_mnist(folder, count, seed, **options):
    """The build from that many rows, and a line about it. The other training rows are there to choose on."""
    rows, labels, test_rows, test_labels = data_of("mnist")
    given = {"data": rows[:count].reshape(-1, 28, 28), "labels": labels[:count], "input_format": "u8", "seed": seed}
    model = SHARED / "models/mnist_mlp.onnx"
    seconds, built = timed(lambda: neurohw.build(model, folder / "out", **given, **options))
    accuracy = np.mean(neurohw.run(built, test_rows, engine="verilog").classes == test_labels)
    line = f"seed {seed}: {accuracy:.2%}; mapped {built.report.chip.gates:.0f}"
    line += f", estimated {built.report.size.logic_cells}; {seconds:.0f} s; {built.report.fidelity.network.replacement}"
    if count < len(rows):
        line += f"; {np.mean(neurohw.run(built, rows[count:]).classes == labels[count:]):.2%} on the rows to choose on"
    return built, line


def mnist(folder, size, *seeds):
    for seed in map(int, seeds or range(3)):
        built, line = built_for_mnist(folder, LEADERBOARD_ROWS, seed, family="asic", stages=0, max_logic=int(size))
        print(f"{line}; gate-area {gate_area(built.verilog)}", flush=True)


def tiles(folder, size, *seeds):
    for seed in map(int, seeds or range(3)):
        built, line = built_for_mnist(folder, 60_000, seed, board="tiny-tapeout", tiles=size)
        chip = built.report.chip
        print(f"{line}; slack {chip.slack * 1e9:.1f} ns, {chip.energy.total * 1e9:.1f} nJ", flush=True)


def table(name):
    rows = np.loadtxt(SHARED / f"bench/{name}/train.csv", delimiter=",", skiprows=1)
    return SHARED / f"bench/{name}/model.onnx", rows[:, :-1]


def iris(folder):
    """A 4-12-3 network as scikit-learn exports it, and its rows."""
    from skl2onnx import to_onnx
    from sklearn import datasets, neural_network

    rows, labels = datasets.load_iris(return_X_y=True)
    model = neural_network.MLPClassifier([12], solver="lbfgs", alpha=1, max_iter=2000, random_state=0).fit(rows, labels)
    (folder / "iris.onnx").write_bytes(to_onnx(model, rows[:1].astype(np.float32)).SerializeToString())
    np.save(folder / "iris.npy", rows)
    return folder / "iris.onnx", folder / "iris.npy"


def kept(folder, checkout=None):
    library = folder / "sky130.lib"
    library.write_bytes(gzip.decompress(SKY130.read_bytes()))
    cases = {name: (table(name)[0], SHARED / f"bench/{name}/train.csv") for name in ("wine", "cancer")}
    cases["iris"] = iris(folder)
    for name, (model, data) in cases.items():
        sizes = []
        for root in filter(None, [Path(neurohw.__file__).parents[1], checkout]):
            out = folder / f"{name}{len(sizes)}"
            command = [sys.executable, "-m", "neurohw", "build", model, "--data", data, "-o", out]
            command += ["--liberty", library, "--clock", "50MHz", "--arch", "parallel"]
            subprocess.run(
                command, cwd=root, env=os.environ | {"PYTHONPATH": str(root)}, check=True, capture_output=True
            )
            report = json.loads((out / "report.json").read_text())
            gates = report["cells"]["area"] / NAND_AREA
            estimate = report["size"]["logic_cells"]
            sizes.append(f"{gates:.0f} in {report['timing']['latency']} stages, estimated {estimate}")
        print(f"{name}: {', against '.join(sizes)}", flush=True)


def estimates(folder):
    cost = parallel_cost(find_family("asic"))

    def design(name, own_cost=cost, **budget):
        model, rows = table(name)
        return quantise(neurohw.read_model(model), rows, cost=own_cost, budget=Budget(**budget)).design

    memory = Hopfield.store(np.random.default_rng(1).choice([-1, 1], (2, 16))).netlist()
    logic = neurohw.read_model(SHARED / "public/blif/adder.blif").without_gate_delays()
    parallel = {
        "cancer, pruned": design("cancer", agreement=0.99, keep_network=True),
        "digits, gates": design("digits", max_logic=600),
        "Hopfield": quantise(memory, cost=cost).design,
        "adder.blif": quantise(logic, cost=cost).design,
    }
    folded = design("wine", FOLDED_COST)
    for library in SKY130, OSU018:
        family = Asic(read_library(library))
        period = family.stage_delay_at(50e6)
        cores = {name: ParallelCore(each, family=family, period=period) for name, each in parallel.items()}
        cores["digits, gates, on a bus"] = cores["digits, gates"].on_bus(8)
        cores["wine, folded"] = FoldedCore(folded, Folding(2, multipliers=0), family=family, bus_width=8)
        for name, core in cores.items():
            cells = map_to_cells(emit_verilog(core), "top", family, core.architecture).netlist
            mapped = family.library.in_gates(cells.area)
            estimate = core.resources.logic
            print(f"{family.title}, {name}: {estimate} for {mapped:.0f}, {estimate / mapped - 1:+.1%}", flush=True)


def student(model, data, family, size):
    """The area in sky130 cells and the test accuracy of the best core of that size for a family."""
    rows, labels, test_rows, test_labels = data
    cost = parallel_cost(find_family(family))
    design = quantise(model, rows, cost=cost, budget=Budget(max_logic=int(size)), labels=labels).design
    picks = np.array(design.classes)[BitExact(design).run(design.encode(test_rows))[:, 0]]
    chip = find_family("asic")
    mapped = map_to_cells(emit_verilog(ParallelCore(design, 0, family=chip)), "top", chip, "parallel")
    return chip.library.in_gates(mapped.netlist.area), np.mean(picks == test_labels)


def others(folder):
    """Each student of gates gets the area that the student of LUTs maps to, or half of that."""
    digits = [np.loadtxt(SHARED / f"bench/digits/{part}.csv", delimiter=",", skiprows=1) for part in ("train", "test")]
    digits = [part for each in digits for part in (each[:, :-1], each[:, -1])]
    speech = data_of("spoken_digits")
    speech[0], speech[2] = (part.reshape(len(part), -1) for part in speech[::2])
    speech_model = MLPClassifier(hidden=(64,), epochs=30).fit(*speech[:2]).to_netlist()
    tasks = {
        "satimage": (neurohw.read_model(SHARED / "models/satimage_mlp.onnx"), data_of("satimage"), 200),
        "digits": (neurohw.read_model(table("digits")[0]), digits, 350),
        "spoken digits": (speech_model, speech, 400),
    }
    for name, (model, data, cells) in tasks.items():
        area, accuracy = student(model, data, "ice40", cells)
        gates = [student(model, data, "asic", share * area) for share in (1, 0.5)]
        found = "; ".join(f"{own_accuracy:.1%} in {own_area:.0f}" for own_area, own_accuracy in gates)
        print(f"{name}: LUTs {accuracy:.1%} in {area:.0f}; for a chip {found}", flush=True)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (mnist, tiles, kept, estimates, others)}
    if len(sys.argv) < 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        studies[sys.argv[1]](Path(name), *sys.argv[2:])
