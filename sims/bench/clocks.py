"""Does every board get a bitstream, and how fast can a parallel core be clocked?

python sims/bench/clocks.py [boards] [ulx3s]

`boards` builds the breast-cancer classifier for each board at its default clock. `ulx3s` builds the digit
classifier as a parallel core at rising clocks. Each takes about five minutes.
"""

import sys
from pathlib import Path

import neurohw
from neurohw.hdl.boards.catalogue import BOARDS
from neurohw.tools.run import work_folder

MODELS = Path(__file__).resolve().parents[3] / "shared/bench"
BUILDS = {
    "boards": [("cancer", {"board": name}) for name in BOARDS],
    "ulx3s": [("digits", {"board": "ulx3s", "arch": "parallel", "clock": f"{each}MHz"}) for each in (50, 100, 150)],
}


def outcome(model: str, options: dict[str, str]) -> str:
    with work_folder() as folder:
        try:
            built = neurohw.build(
                MODELS / model / "model.onnx",
                folder / "out",
                data=MODELS / model / "train.csv",
                agreement=0.97,
                **options,
            )
        except neurohw.CheckError as error:
            return str(error)
        report, figures = built.report, built.report.board
    return (
        f"{report.architecture}, latency {report.timing.latency}, clock {figures.clock / 1e6:.0f} MHz, "
        f"Fmax {figures.fmax / 1e6:.0f} MHz, logic {figures.used.logic:,} "
        f"(estimate {figures.estimated.logic / figures.used.logic - 1:+.1%}), flip-flops {figures.used.registers:,}"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or BUILDS:
        for model, options in BUILDS[name]:
            print(f"{options['board']:18} {outcome(model, options)}", flush=True)
