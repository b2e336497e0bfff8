"""How many flip-flops do large folded cores take on a 32-bit bus, and how many with whole words for ports?

python sims/bench/bus.py [mnist] [autoencoder] [--synthesise]

The counts are the summary's, for --family xilinx. With --synthesise, Yosys counts too, which takes many minutes.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import neurohw
from neurohw.hdl.folded import FoldedCore, Folding
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import run_yosys

SHARED = Path(__file__).resolve().parents[3] / "shared"
BUILDS = {
    "mnist": (
        "models/mnist_mlp.onnx",
        lambda: np.load(SHARED / "data/mnist.npz")["x_train"][:3000].reshape(-1, 784),
        8,
    ),
    "autoencoder": ("public/onnx/ad01.onnx", lambda: np.load(SHARED / "public/onnx/ad01_rows.npy"), 64),
}


def synthesised(core: FoldedCore, folder: Path) -> Counter[str]:
    run_yosys(["read_verilog top.v", *core.family.synthesis("top"), "json -o mapped.json top"], folder, full=True)
    cells = json.loads((folder / "mapped.json").read_text())["modules"]["top"]["cells"].values()
    kinds = {
        "FD": "flip-flops",
        "LUT": "LUTs",
        "INV": "LUTs",
        "DSP": "DSP blocks",
        "RAMB18": "RAMB18",
        "RAMB36": "RAMB36",
    }
    return Counter(kind for cell in cells for prefix, kind in kinds.items() if cell["type"].startswith(prefix))


def main() -> None:
    for name in [each for each in sys.argv[1:] if each in BUILDS] or BUILDS:
        model, rows, lanes = BUILDS[name]
        with work_folder() as folder:
            built = neurohw.build(
                SHARED / model, folder / "out", data=rows(), lanes=lanes, bus_width=32, family="xilinx"
            )
            words = FoldedCore(built.design, Folding(lanes), family="xilinx")
            print(built, f"with no bus: {words.resources.registers:,} flip-flops, {words.interval:,} cycles", sep="\n")
            if "--synthesise" in sys.argv:
                print("Yosys:", dict(synthesised(words, built.folder)))


if __name__ == "__main__":
    main()
