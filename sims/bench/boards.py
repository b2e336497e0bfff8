"""Do real models reach a bitstream, how fast do they run, and how good was the estimate?

python sims/bench/boards.py [mlp] [mnist-8] [TFC_1W1A] [TFC_2W2A] [mnist-8-gowin] [mlp-traded] [mnist-8-traded]

Each build is one run of the command line, on four fifths of 5,000 MNIST digits. Accuracy is that of the written
Verilog on the other fifth. Each takes about a minute of CPU time.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

import neurohw
from neurohw.tools.run import work_folder

PUBLIC = Path(__file__).resolve().parents[3] / "shared/public"
BUILDS = {
    "mlp": (None, "icebreaker", "36MHz"),
    "mnist-8": (PUBLIC / "onnx/mnist-8.onnx", "icebreaker", "30MHz"),
    "TFC_1W1A": (PUBLIC / "qonnx/TFC_1W1A.onnx", "icebreaker", "36MHz"),
    "TFC_2W2A": (PUBLIC / "qonnx/TFC_2W2A.onnx", "ulx3s", "100MHz"),
    "mnist-8-gowin": (PUBLIC / "onnx/mnist-8.onnx", "tang-nano-9k", "54MHz"),
    "mlp-traded": (None, "icebreaker", "36MHz", "--agreement", 0.99),
    "mnist-8-traded": (PUBLIC / "onnx/mnist-8.onnx", "icebreaker", "30MHz", "--agreement", 0.99),
}


def train_perceptron(rows: np.ndarray, labels: np.ndarray, path: Path) -> Path:
    """A float 784-64-10 ReLU network, as an ONNX file."""
    from skl2onnx import to_onnx
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = MLPClassifier((64,), max_iter=40, random_state=0).fit(rows, labels)
    path.write_bytes(to_onnx(model, rows[:1].astype(np.float32)).SerializeToString())
    return path


def timed_build(arguments: list[object]) -> str:
    """The CPU time of the command and its tools, and the memory of the largest of them."""
    process = subprocess.Popen([sys.executable, "-m", "neurohw", "build", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the build failed")
    return f"{usage.ru_utime + usage.ru_stime:.0f} CPU s, {usage.ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    table = np.loadtxt(PUBLIC / "mnist/mnist_5k.csv.gz", delimiter=",")
    rows, labels, is_test = table[:, :-1] / 255, table[:, -1].astype(int), np.arange(len(table)) % 5 == 0
    for name in sys.argv[1:] or BUILDS:
        model, board, clock, *budget = BUILDS[name]
        with work_folder() as folder:
            model = model or train_perceptron(rows[~is_test], labels[~is_test], folder / "mlp.onnx")
            np.save(folder / "digits.npy", rows[~is_test])
            options = ["--data", folder / "digits.npy", "--output", "class", "--board", board, "--clock", clock]
            cost = timed_build([model, *options, *budget, "-o", folder / "out"])
            built = neurohw.open_build(folder / "out")
            floating, verilog = (
                neurohw.run(built, rows[is_test], engine=each).classes for each in ("golden", "verilog")
            )
            figures, interval = built.report.board, built.interface.interval
        print(
            f"== {name} on {board}: {cost}\n"
            f"   accuracy {np.mean(verilog == labels[is_test]):.1%}, float {np.mean(floating == labels[is_test]):.1%}, "
            f"same class on {np.sum(verilog == floating)} of {len(verilog)}\n"
            f"   Fmax {figures.fmax / 1e6:.1f} MHz / {interval} cycles = {figures.fmax / interval:,.0f} inferences/s\n"
            f"   estimated {figures.estimated}\n   packed    {figures.used} "
            f"(logic {figures.estimated.logic / figures.used.logic - 1:+.1%})\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
