"""Do random models with random options build, and is the result right? onnxruntime, Icarus and gcc are the judges.

python sims/bench/random_builds.py FIRST END [--folder random_builds] [--keep]

Each seed from FIRST up to END adds a line to `results.txt` in the folder. Seeds that are there already are skipped, so
a run can be stopped and taken up again. A case that does not build rightly stays in the folder, with its command.
tests/random_builds/ makes and judges the cases. Seeds from 500000 on build for a chip, whose cells Icarus runs too.
Seeds from 1000000 on make TFLite models, which LiteRT judges.
"""

import argparse
import multiprocessing
import resource
import shutil
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from timing import cpu_seconds

import neurohw
from neurohw.verify.diagnose.mismatch import Failure
from neurohw.verify.sim.streams import HandshakeError

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.random_builds.case import Case  # noqa: E402
from tests.random_builds.fidelity import WrongResult  # noqa: E402

MOST_SECONDS = 90
"""Of CPU time for one build, after which its worker is ended."""
OUTCOMES = {
    "built": "built, and right",
    "unmeetable": "rightly refused",
    "REFUSED": "needlessly refused",
    "WRONG": "wrong",
    "UNJUDGED": "built, but too slow for Icarus",
    "TRACEBACK": "ended in a traceback",
    "DIED": f"killed their process, or took over {MOST_SECONDS} s",
}


def attempt(case, folder):
    """The outcome of one case, and a remark."""
    try:
        return "built", case.build_and_judge(folder)
    except WrongResult as error:
        return "WRONG", error
    except subprocess.TimeoutExpired as error:
        return "UNJUDGED", error
    except neurohw.NeurohwError as error:
        if case.is_rightly_refused(error):
            return "unmeetable", error
        # A build that fails its own checks has made something wrong, though it did not hand it over.
        is_caught = type(error) is neurohw.CheckError or isinstance(error, Failure | HandshakeError)
        return "WRONG" if is_caught else "REFUSED", error
    except Exception as error:
        (folder / "traceback.txt").write_text(traceback.format_exc(), encoding="utf-8")
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return "TRACEBACK", f"{error!r:.200} at {Path(frame.filename).name}:{frame.lineno}"


def work(seeds, arguments, pipe):
    """Build seed after seed in one process, whose kernels are then loaded once."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    warnings.filterwarnings("ignore", ".* created but never used")
    for seed in seeds:
        # This limit also ends a loop in compiled code, which no handler in Python can.
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + MOST_SECONDS, resource.RLIM_INFINITY))
        start = cpu_seconds()
        case = Case.of(seed)
        folder = arguments.folder / str(seed)
        shutil.rmtree(folder, ignore_errors=True)
        outcome, remark = attempt(case, folder)
        if outcome in ("built", "unmeetable") and not arguments.keep:
            shutil.rmtree(folder)
        pipe.send(f"{outcome} {cpu_seconds() - start:.1f} s {case} | {' '.join(str(remark).split())}")


def lines_for(seeds, arguments):
    """A line for each seed. A worker that dies is followed by a new one."""
    done = 0
    while done < len(seeds):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.Process(target=work, args=(seeds[done:], arguments, sender), daemon=True)
        worker.start()
        sender.close()
        for seed in seeds[done:]:
            done += 1
            try:
                yield seed, receiver.recv()
            except EOFError:
                worker.join()
                yield seed, f"DIED 0 s {Case.of(seed)} | status {worker.exitcode}"
                break


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--folder", type=Path, default=Path("random_builds"))
    parser.add_argument("--keep", action="store_true", help="keep the cases that build rightly too")
    arguments = parser.parse_args()
    # Being terminated then ends the worker too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    seeds = range(arguments.first, arguments.end)

    with (arguments.folder / "results.txt").open("a+", encoding="utf-8") as results:
        results.seek(0)
        lines = {int(seed): line for seed, line in (line.split(" ", 1) for line in results)}
        for seed, line in lines_for([seed for seed in seeds if seed not in lines], arguments):
            lines[seed] = line
            print(seed, line, file=results, flush=True)
            print(seed, line, flush=True)

    tally = Counter(lines[seed].split()[0] for seed in seeds)
    seconds = sum(float(lines[seed].split()[1]) for seed in seeds)
    print(f"Of {len(seeds):,} builds, in {seconds:,.0f} CPU s:")
    for outcome, words in OUTCOMES.items():
        print(f"{tally[outcome]:6,} {words}")
    sys.exit(1 if tally.keys() - {"built", "unmeetable"} else 0)


if __name__ == "__main__":
    main()
