"""The MLPerf Tiny models: the bit-exact simulator against LiteRT, in speed on one thread and in its results.

python sims/bench/tflite_models.py FOLDER

The folder has the four .tflite files. A model's rows are in
NAME_rows.npy beside it; without that file they are random.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from timing import timed

from neurohw import read_model
from neurohw.fixed.cost import CostModel
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import quantise
from neurohw.integer.simulate import BitExact

MODELS = "anomaly", "keywords", "resnet8", "person"
ROWS = 256
STORED = CostModel(size=lambda design: 0, unrolled=False)


def litert(path: Path, rows: np.ndarray, kernels: OpResolverType, *, scores: bool = False) -> Callable[[], np.ndarray]:
    """A run that gives the model's output, or the `scores` before its last operator."""
    options = {"experimental_op_resolver_type": kernels, "experimental_preserve_all_tensors": scores}
    interpreter = Interpreter(str(path), num_threads=1, **options)
    interpreter.allocate_tensors()
    (port,) = interpreter.get_input_details()
    output = interpreter._get_ops_details()[-1]["inputs"][0] if scores else interpreter.get_output_details()[0]["index"]

    def run() -> np.ndarray:
        results = []
        for row in rows.reshape(-1, *port["shape"]):
            interpreter.set_tensor(port["index"], row)
            interpreter.invoke()
            results.append(interpreter.get_tensor(output).ravel())
        return np.array(results)

    return run


def main(folder: Path) -> None:
    print("model       neurohw µs  reference µs  optimised µs  neurohw differs  optimised differs")
    for name in MODELS:
        path = folder / f"{name}.tflite"
        netlist = read_model(path)
        data = folder / f"{name}_rows.npy"
        random_rows = np.random.default_rng(0).integers(-128, 128, (ROWS, netlist.input_size), np.int8)
        rows = np.load(data)[:ROWS].reshape(ROWS, -1) if data.exists() else random_rows
        has_scores = netlist.scores is not None
        simulator = BitExact(
            quantise(netlist, cost=STORED, ports=Ports(output="scores" if has_scores else None)).design
        )
        ours, codes = timed(simulator.run, rows, repeats=5)
        reference, outputs = timed(litert(path, rows, OpResolverType.BUILTIN_REF))
        optimised, others = timed(litert(path, rows, OpResolverType.AUTO), repeats=5)
        wanted = litert(path, rows, OpResolverType.BUILTIN_REF, scores=True)() if has_scores else outputs
        times = "".join(f"{1e6 * seconds / ROWS:14.1f}" for seconds in (ours, reference, optimised))
        print(f"{name:9}{times}{np.mean(codes != wanted):16.2%}{np.mean(others != outputs):18.2%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
