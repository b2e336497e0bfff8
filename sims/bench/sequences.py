"""How faithful, small and fast are the cores of recurrent, streaming and convolutional models?

python sims/bench/sequences.py [STUDY ...]

The studies are fidelity, size, clock, spoken_gru, spoken_dscnn, resnet8 and simulation. Builds see the training part of
the data only; every error and accuracy is that of the written Verilog on the test part. Times are CPU time.
"""

import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from timing import timed

import neurohw

SHARED = Path(__file__).resolve().parents[3] / "shared"
AMPLIFIERS = "amplifier_gru", "amplifier_tcn"


def data_of(name):
    return np.load(SHARED / "data" / ("amplifier.npz" if name in AMPLIFIERS else "spoken_digits.npz"))


def session_of(name):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(SHARED / f"models/{name}.onnx", options)


def feed_of(name, session):
    rows, port = data_of(name)["x_test"].astype(np.float32), session.get_inputs()[0]
    return {port.name: rows[None] if name in AMPLIFIERS else rows.reshape(-1, *port.shape[1:])}


def build(name, folder, **options):
    model, rows = SHARED / f"models/{name}.onnx", data_of(name)["x_train"]
    seconds, built = timed(partial(neurohw.build, model, folder / "out", data=rows, **options))
    print(f"{name} {options}: {seconds:.0f} s\n{built}", flush=True)
    return built


def error_in_db(name, built):
    """Against onnxruntime on the whole test signal."""
    session = session_of(name)
    wanted = session.run(None, feed_of(name, session))[0][0]
    found = neurohw.run(built, data_of(name)["x_test"], engine="verilog").values
    return 10 * np.log10(((found - wanted) ** 2).sum() / (wanted**2).sum())


def print_accuracy(name, built):
    rows, labels = data_of(name)["x_test"], data_of(name)["y_test"]
    runs = (neurohw.run(built, rows, engine=engine) for engine in ("verilog", "golden"))
    hardware, model = (np.mean(each.classes == labels) for each in runs)
    print(f"=> the Verilog is right on {hardware:.2%}, and the model on {model:.2%}", flush=True)


def fidelity(folder):
    for name in AMPLIFIERS:
        print(f"=> {error_in_db(name, build(name, folder)):.1f} dB", flush=True)


def size(folder):
    for name in AMPLIFIERS:
        sizes = []
        for options in {"error": "-40dB"}, {"precision": 12}:
            built = build(name, folder, arch="parallel", **options)
            sizes.append(built.report.size.logic_cells)
            print(f"=> {sizes[-1]:,} cells, {error_in_db(name, built):.1f} dB", flush=True)
        print(f"=> {sizes[1] / sizes[0]:.1f} times less logic", flush=True)


def clock(folder):
    built = build("amplifier_tcn", folder, error="-40dB", arch="parallel", board="ulx3s-85f", clock="100MHz")
    print(f"=> {error_in_db('amplifier_tcn', built):.1f} dB", flush=True)


def spoken_gru(folder):
    print_accuracy("spoken_gru", build("spoken_gru", folder, board="icebreaker"))


def spoken_dscnn(folder):
    print_accuracy("spoken_dscnn", build("spoken_dscnn", folder, board="ulx3s-85f", max_interval=21_000))


def resnet8(folder):
    model, rows = SHARED / "public/onnx/resnet8.onnx", np.load(SHARED / "public/onnx/resnet8_rows.npy")[:600]
    seconds, built = timed(partial(neurohw.build, model, folder / "out", data=rows))
    print(f"{built}\n=> {seconds:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB", flush=True)


def simulation(folder):
    for name in "amplifier_gru", "spoken_gru":
        design, session, rows = build(name, folder, arch="folded").design, session_of(name), data_of(name)["x_test"]
        codes, simulator = design.encode(rows.reshape(len(rows), -1)), neurohw.BitExact(design)
        ours = timed(simulator.run, codes, repeats=7)[0]
        theirs = timed(session.run, None, feed_of(name, session), repeats=7)[0]
        print(f"=> {1e3 * ours:.1f} ms; onnxruntime {1e3 * theirs:.1f} ms, {theirs / ours:.1f}x", flush=True)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (fidelity, size, clock, spoken_gru, spoken_dscnn, resnet8, simulation)}
    for chosen in sys.argv[1:] or studies:
        with tempfile.TemporaryDirectory() as scratch:
            studies[chosen](Path(scratch))
