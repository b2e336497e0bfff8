"""How much faster is a sweep on two cores than on one? Needs Linux, and two cores with no other work.

Each command runs whole, start-up included, in a process that may use only those cores. Runs on one core and on two take
turns, and the median of each is given.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODELS = Path(__file__).resolve().parents[3] / "shared/bench"
CANCER, DIGITS = (
    ["explore", MODELS / name / "model.onnx", "--data", MODELS / name / "train.csv"] for name in ("cancer", "digits")
)
WARM_UP = [*CANCER, "--agreement", "0.95"]
ADC = ["adc", "--bits", "8"]
SWEEPS = {
    "cancer": (CANCER, WARM_UP, "front.json"),
    "digits": (DIGITS, WARM_UP, "front.json"),
    "adc": ([*ADC, "--trials", "8192"], ADC, "report.json"),
}
"""The command, a short one that compiles its kernels, and the file of its results."""
REPEATS = 3


def timed(arguments, cores, result):
    """The seconds of a command in an empty folder, and the results that it wrote."""
    os.sched_setaffinity(0, cores)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "neurohw", *arguments, "-o", "out"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, Path(folder, "out", result).read_bytes()


def main(names):
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("This needs two cores.")
    print(f"load average at the start: {os.getloadavg()[0]:.1f}")
    for name in names:
        arguments, warm_up, result = SWEEPS[name]
        timed(warm_up, cores, result)
        seconds, results = zip(*(timed(arguments, cores[:count], result) for count in (1, 2) * REPEATS), strict=True)
        if len(set(results)) > 1:
            sys.exit(f"{name}: the results depend on the number of cores.")
        one, two = statistics.median(seconds[::2]), statistics.median(seconds[1::2])
        gains = ", ".join(f"{a / b:.2f}" for a, b in zip(seconds[::2], seconds[1::2], strict=True))
        print(f"{name:8} one core {one:.1f} s, two cores {two:.1f} s: {one / two:.2f}x ({gains})", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or SWEEPS)
