"""What does a reloadable core cost in logic, and how many retrained models fit one?

python sims/bench/reloadable.py [logic] [retrained]

`logic` synthesises and packs fixed and reloadable cores of 8 lanes on a 32-bit bus for the iCE40, each with no budget.
`retrained` builds one 36-16-6 classifier of the satellite data, and fits 30 more to its formats. Each is trained from a
seed of its own on its own half of the rows. A model counts if it meets the default budget and its image, loaded into
the first model's Verilog, gives its own integer netlist's results.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurohw
from neurohw.fixed.budget import Budget
from neurohw.fixed.ports import Ports
from neurohw.fixed.reloadable.search import quantise_reloadable
from neurohw.hdl.families.ice40 import ICE40
from neurohw.hdl.folded import FOLDED_COST, FoldedCore
from neurohw.hdl.resources import Resources
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import move_tables_to_files, run_yosys
from neurohw.verify.check import check_verilog
from neurohw.verify.circuit import read_verilog

SHARED = Path(__file__).resolve().parents[3] / "shared"
DATA = np.load(SHARED / "data/satimage.npz")
MODELS = 30


def trained(seed: int, folder: Path) -> tuple[Path, np.ndarray]:
    """A model file, and the rows that trained it."""
    chosen = np.random.default_rng(seed).permutation(len(DATA["x_train"]))[::2]
    rows = DATA["x_train"][chosen].astype(np.float32)
    model = make_pipeline(
        StandardScaler(), MLPClassifier((16,), max_iter=30, learning_rate_init=0.01, random_state=seed)
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(rows, DATA["y_train"][chosen])
    path = folder / f"model{seed}.onnx"
    path.write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    return path, rows


def packed(verilog: Path) -> Resources:
    """What nextpnr packs a core into."""
    with work_folder() as folder:
        (folder / "top.v").write_text(move_tables_to_files(verilog.read_text(encoding="utf-8"), "top", folder))
        run_yosys(
            ["read_verilog top.v", *ICE40.synthesis("top"), "blackbox =A:whitebox", "write_json top.json"],
            folder,
            full=True,
        )
        return ICE40.used(ICE40.nextpnr.run(folder / "top.json", ["--up5k", "--package", "sg48"], pack_only=True))


def logic(folder: Path) -> None:
    for model, rows in [(SHARED / "models/satimage_mlp.onnx", DATA["x_train"]), trained(0, folder)]:
        sizes = []
        for reloadable in (False, True):
            built = neurohw.build(model, folder / "out", data=rows, lanes=8, bus_width=32, reloadable=reloadable)
            used = packed(built.verilog)
            sizes.append(used.logic)
            print(f"{model.stem}, {built.design.loadable or 'fixed'}: {used}", flush=True)
        print(f"{model.stem}: {sizes[1] / sizes[0]:.2f} times the logic", flush=True)


def retrained(folder: Path) -> None:
    model, rows = trained(0, folder)
    first = neurohw.build(model, folder / "first", data=rows, reloadable=True, bus_width=32)
    circuit = read_verilog(first.verilog, "top")
    fitting = 0
    for seed in range(1, 1 + MODELS):
        model, rows = trained(seed, folder)
        options = {"cost": FOLDED_COST, "budget": Budget(), "ports": Ports(), "earlier": first.design}
        try:
            design = quantise_reloadable(neurohw.read_model(model), rows, **options).design
            image = FoldedCore(design, bus_width=32).image
            check_verilog(
                design, circuit, codes=design.encode(rows[:16]), vectors=32, **first.module | {"image": image}
            )
        except neurohw.NeurohwError as error:
            print(f"seed {seed}: {error}", flush=True)
        else:
            fitting += 1
    print(f"{fitting} of {MODELS} models fit a core of {first.design.loadable}")


if __name__ == "__main__":
    with work_folder() as scratch:
        for name in sys.argv[1:] or ("logic", "retrained"):
            {"logic": logic, "retrained": retrained}[name](scratch)
