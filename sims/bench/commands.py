"""How long does each command take, warm and cold, at a usual size and at ten times that?

    python sims/bench/commands.py [--warm] [COMMAND ...]

Each figure comes from a fresh process, which runs the command and then the same job as a Python call.
`demo` takes over two minutes, and runs only when it is named.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    """`{n}` stands for the scale, 1 or 10, in the command line and in the call."""

    line: str
    call: str
    sizes: str


JOBS = {
    "help": Job("--help", "", ""),
    "demo": Job("demo", "demo()", "64-32-10 digits: two builds, or one in Python"),
    "build": Job(
        "build small{n}.onnx --data small{n}.csv -o out",
        "build('small{n}.onnx', 'out', data='small{n}.csv')",
        "40; 400 weights",
    ),
    "build-folded": Job(
        "build wide{n}.onnx --data wide{n}.csv --arch folded -o out",
        "build('wide{n}.onnx', 'out', data='wide{n}.csv', arch='folded')",
        "1,184; 11,840 weights",
    ),
    "build-logic": Job("build logic{n}.blif -o out", "build('logic{n}.blif', 'out')", "60; 600 tables"),
    "explore": Job(
        "explore small{n}.onnx --data small{n}.csv --arch folded --agreement 0.95,0.99 --workers 1 -o front",
        "explore('small{n}.onnx', 'again', data='small{n}.csv', arch='folded', agreement=[0.95, 0.99], workers=1)",
        "40; 400 weights",
    ),
    "run": Job(
        "run built1 --data rows{n}.csv -o out.csv", "run('built1', 'rows{n}.csv', 'out.csv')", "20,000; 200,000 rows"
    ),
    "verify": Job("verify built{n}", "verify_build('built{n}')", "1,184; 11,840 weights"),
    "show": Job("show logic{n}.blif -o out.svg", "show('logic{n}.blif', 'out.svg')", "60; 600 tables"),
    "fit-mlp": Job(
        "fit mlp --data table{n}.csv -o out.json",
        "fit('mlp', 'table{n}.csv', 'out.json', plot='out.png')",
        "300; 3,000 rows",
    ),
    "fit-rbf": Job(
        "fit rbf --data table{n}.csv -o out.json",
        "fit('rbf', 'table{n}.csv', 'out.json', plot='out.png')",
        "300; 3,000 rows",
    ),
    "sim": Job(
        "sim analog{n}.json --time 20us -o out.csv",
        "record_waves('analog{n}.json', 'out.csv', time='20us')",
        "10; 100 neurons",
    ),
    "sim-clocked": Job(
        "sim counter.json --steps {n}0000 -o out.vcd",
        "record_waves('counter.json', 'out.vcd', steps={n}0000)",
        "10,000; 100,000 steps",
    ),
    "spice": Job(
        "spice analog{n}.json --time 20us -o out.cir",
        "export_spice('analog{n}.json', 'out.cir', time='20us')",
        "10; 100 neurons",
    ),
    "adc": Job(
        "adc --bits 4 --trials {n}000 -o adc", "design_converter('adc', 4, trials={n}000)", "1,000; 10,000 trials"
    ),
}

_MEASURE = """
import json, os, resource, sys

call, sys.argv = sys.argv[1], ["neurohw", *sys.argv[2:]]
import neurohw.cli

try:
    neurohw.cli.main()
except SystemExit as stop:
    if stop.code:
        raise
command, peak = sum(os.times()[:4]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
if call:
    eval("neurohw." + call)
print(json.dumps([command, sum(os.times()[:4]) - command, peak]))
"""


def write_classifier(name, sizes, rng):
    """A random ReLU network as ONNX, and rows for it."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    nodes, tensors, net = [], [], "x"
    for index, shape in enumerate(pairwise(sizes)):
        weights = rng.normal(size=shape) / shape[0] ** 0.5
        tensors.append(numpy_helper.from_array(weights.astype(np.float32), f"w{index}"))
        nodes.append(helper.make_node("MatMul", [net, f"w{index}"], [f"sum{index}"]))
        net = f"layer{index}"
        nodes.append(helper.make_node("Relu" if index < len(sizes) - 2 else "Softmax", [f"sum{index}"], [net]))
    x, y = (helper.make_tensor_value_info(port, 1, [None, size]) for port, size in (("x", sizes[0]), (net, sizes[-1])))
    graph = helper.make_graph(nodes, name, [x], [y], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), f"{name}.onnx")
    centres = rng.integers(-12, 12, (20, sizes[0]))
    np.savetxt(f"{name}.csv", rng.choice(centres, 1000) + rng.integers(-3, 4, (1000, sizes[0])), "%d", ",")


def write_logic(path, tables, rng):
    """Ten layers of random three-input tables."""
    width = tables // 10
    nets = [[f"n{layer}_{index}" for index in range(width)] for layer in range(11)]
    lines = [".model logic", f".inputs {' '.join(nets[0])}", f".outputs {' '.join(nets[-1])}"]
    for sources, layer in pairwise(nets):
        for net in layer:
            lines.append(f".names {' '.join(rng.choice(sources, 3, replace=False))} {net}")
            lines += [f"{row:03b} 1" for row in rng.choice(8, 4, replace=False)]
    path.write_text("\n".join([*lines, ".end\n"]))


def write_inputs(names):
    import numpy as np

    import neurohw
    from neurohw.formats.table import write_table
    from neurohw.networks.logic import counter

    builder = neurohw.Builder()
    builder.build(counter(builder.input("x", format="u1"), 8)).save("counter.json")
    for n in (1, 10):
        rng = np.random.default_rng(n)
        write_classifier(f"small{n}", (6, 4 * n, 4), rng)
        write_classifier(f"wide{n}", (64, 16 * n, 10), rng)
        write_logic(Path(f"logic{n}.blif"), 60 * n, rng)
        rows = rng.normal(size=(300 * n, 6))
        labels = (np.sin(2 * rows[:, 0]) + rows[:, 1] * rows[:, 2] > 0).astype(int)
        write_table(f"table{n}.csv", [*"abcdef", "label"], [[rows, labels]])
        circuit = neurohw.Circuit()
        nodes = circuit.nodes(10 * n, "100pF", initial=rng.normal(0, 0.05, 10 * n))
        outputs = circuit.amplifier(nodes, gain=20, low=-1, high=1)
        signs = np.triu(rng.choice([-1, 1], (10 * n, 10 * n)), 1)
        circuit.connect(outputs, nodes, 200e3 * n * (signs + signs.T))
        circuit.build(outputs).save(f"analog{n}.json")
        if "run" in names:
            write_table(f"rows{n}.csv", [f"x{i}" for i in range(64)], [[rng.integers(-12, 12, (20_000 * n, 64))]])
        if "verify" in names or ("run" in names and n == 1):
            neurohw.build(f"wide{n}.onnx", f"built{n}", data=f"wide{n}.csv", arch="folded")


def measure(job, scale, *, is_cold=False):
    """CPU seconds of the command and of the call, and the command's peak megabytes."""
    # An installed package has its byte code, and a sweep must not resume from an earlier run.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for entry in Path().iterdir():
            Path(folder, entry.name).symlink_to(entry.resolve())
        if is_cold:
            environment["NUMBA_CACHE_DIR"] = str(Path(folder, "empty").resolve())
        words = ["" if is_cold else job.call.format(n=scale), *job.line.format(n=scale).split()]
        printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *words], cwd=folder, env=environment)
    return json.loads(printed.splitlines()[-1])


def table_row(name, *, with_cold):
    job = JOBS[name]
    runs = [measure(job, scale) for scale in ((1, 10) if "{n}" in job.line else (1,))]
    commands, calls, peaks = zip(*runs, strict=True)
    cells = [
        f"`{name}`",
        job.sizes,
        "; ".join(f"{seconds:.1f}" for seconds in commands),
        "; ".join(f"{seconds:.2f}" for seconds in calls if job.call),
        "; ".join(f"{peak:,.0f}" for peak in peaks),
        f"{measure(job, 1, is_cold=True)[0]:.1f}" if with_cold else "",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commands", nargs="*", help=f"{', '.join(JOBS)}; `fit` stands for both of its rows")
    parser.add_argument("--warm", action="store_true", help="leave out the cold runs")
    options = parser.parse_args()
    wanted = set(options.commands or JOBS.keys() - {"demo"})
    names = [name for name in JOBS if {name, name.split("-")[0]} & wanted]
    if not names:
        parser.error(f"choose from {', '.join(JOBS)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, names).result()
        print("| Job | Sizes | Command, s | Python call, s | Peak, MB | Cold command, s |\n" + "| --- " * 6 + "|")
        for name in names:
            print(table_row(name, with_cold=not options.warm), flush=True)


if __name__ == "__main__":
    main()
