"""Each TFLite file in a folder through `neurohw build`, with no option: its time, and its match with LiteRT.

python sims/bench/tflite_builds.py FOLDER [NAME ...]

A model's rows are in NAME_rows.npy beside it. Without that file it gets 200 random ones: codes, or floats from 0 to 1.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import neurohw

ROWS = 200


def rows_for(path, scratch):
    own = path.with_name(f"{path.stem}_rows.npy")
    if own.exists():
        return own
    (port,) = neurohw.read_model(path).inputs
    rng = np.random.default_rng(0)
    shape = ROWS, *port.shape
    rows = rng.random(shape) if port.format is None else rng.integers(port.format.low, port.format.high + 1, shape)
    np.save(scratch / "rows.npy", rows.astype(np.float32))
    return scratch / "rows.npy"


def measure(path, scratch):
    command = [sys.executable, "-m", "neurohw", "build", path, "--data", rows_for(path, scratch), "-o", scratch / "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        return "failed"
    report = neurohw.open_build(scratch / "out").report
    (output,) = report.runtime.outputs
    seconds = usage.ru_utime + usage.ru_stime
    return f"{seconds:6.1f}  {usage.ru_maxrss / 1e6:8.2f}  {report.architecture:9} {output.describe()}"


def main(folder, names):
    print("model                    CPU s  peak, GB  core      against LiteRT's reference kernels")
    for path in sorted(folder.glob("*.tflite")):
        if path.stem in names or not names:
            with TemporaryDirectory() as scratch:
                print(f"{path.stem:23} {measure(path, Path(scratch))}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
