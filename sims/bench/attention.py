"""What the quantiser makes of attention for a folded core of 8 lanes: its time, its words and its tables.

python sims/bench/attention.py

The accuracy is that of the bit-exact model on the test part. Times are CPU time. No Verilog is written.
"""

from pathlib import Path

import numpy as np
from timing import timed

import neurohw
from neurohw.fixed.budget import Budget
from neurohw.fixed.quantise import quantise
from neurohw.hdl.folded import FOLDED_COST, FoldedCore
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist.number_format import width_of

SHARED = Path(__file__).resolve().parents[3] / "shared"


def quantised(name: str, model: neurohw.Netlist, rows: np.ndarray, **options: object) -> IntegerNetlist:
    seconds, result = timed(lambda: quantise(model, rows.reshape(len(rows), -1), cost=FOLDED_COST, **options))
    design = result.design
    core = FoldedCore(design)
    cells = design.netlist.cells
    weight_bits = [width_of(cell.weights.min(), cell.weights.max()) for cell in cells if cell.kind == "mac"]
    value_bits = max(design.ranges[cell.name].widths().max() for cell in cells if cell.kind == "narrow")
    memory = ", ".join(f"{bits:,} bits of {part}" for part, bits in core.memory_bits.items())
    print(
        f"{name}: {seconds:.0f} s, weights of {min(weight_bits)} to {max(weight_bits)} bits, values of up to "
        f"{value_bits}; {core.interval:,} cycles; {memory}",
        flush=True,
    )
    return design


def main() -> None:
    one_head = neurohw.read_model(SHARED / "cases/large/one_head.onnx")
    quantised("one_head", one_head, np.random.default_rng(0).normal(size=(1000, 16, 16)), budget=Budget(error=0.05))
    data = np.load(SHARED / "data/spoken_digits.npz")
    model = neurohw.read_model(SHARED / "models/spoken_transformer.onnx")
    tests = data["x_test"].reshape(len(data["x_test"]), -1)
    print(f"spoken_transformer is right on {np.mean(neurohw.classify(model, tests) == data['y_test']):.1%}")
    for name, budget in (("no budget", Budget()), ("--accuracy-drop 0.01", Budget(accuracy_drop=0.01))):
        design = quantised(name, model, data["x_train"], budget=budget, labels=data["y_train"])
        classes = design.class_of(neurohw.BitExact(design).run(design.encode(tests)))
        print(f"  right on {np.mean(classes == data['y_test']):.1%}", flush=True)


if __name__ == "__main__":
    main()
