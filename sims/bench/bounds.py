"""How far above the worst input found is the proved limit, for default builds?

python sims/bench/bounds.py MODEL.onnx DATA [MODEL.onnx DATA ...] [--time-limit SECONDS]
"""

import argparse
import tempfile
from pathlib import Path

from timing import cpu_seconds

import neurohw

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--time-limit", type=float, default=60)
    options = parser.parse_args()
    for model, data in zip(options.files[::2], options.files[1::2], strict=True):
        with tempfile.TemporaryDirectory() as folder:
            built = neurohw.build(model, Path(folder) / "out", data=data)
            start = cpu_seconds()
            checks = neurohw.verify_build(built, seconds=0, bound=True, time_limit=options.time_limit)
        print(f"{model}, in {cpu_seconds() - start:.0f} s with the check of the Verilog: {checks[-1]}")
        print(
            "  proved over found:",
            *(f"{each.proved / each.found:.2f}" for each in checks[-1].limits if each.found),
            flush=True,
        )
