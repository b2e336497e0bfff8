"""The self-checking test bench, and checks that run it in Icarus or Verilator."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import CheckError, InputError, NeurohwError
from neurohw.files import PathLike, output_file
from neurohw.hdl.verilog import check_module_name
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Mac
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.templates import render
from neurohw.tools.run import ToolError, work_folder
from neurohw.tools.simulators import SIMULATORS
from neurohw.verify.bench import ScoredResults
from neurohw.verify.circuit import read_verilog
from neurohw.verify.contract import Contract
from neurohw.verify.diagnose.mismatch import Mismatch
from neurohw.verify.frames import first_difference, pictures
from neurohw.verify.harness.framing import Bus, Framing
from neurohw.verify.machine import from_words, to_words
from neurohw.verify.rtl.sources import Sources, copy_sources, with_real_names
from neurohw.verify.specification import Exact, ExactFrames
from neurohw.verify.stimulus.edges import EdgeFinder
from neurohw.verify.stimulus.vectors import Vectors, choose_vectors
from neurohw.verify.stimulus.worst_cases import WorstCases
from neurohw.verify.tolerance import Close
from neurohw.verify.verification import Verification

_EFFORT = {"icarus": 1 << 19, "verilator": 1 << 27}
"""In weights visited: some seconds of each simulator."""
_WEIGHTS_PER_CYCLE = 32
_LEAST_VECTORS = 4
_MOST_VECTORS = {"icarus": 1024, "verilator": 100_000}
_DISPLAY_BITS = 4096
"""Verilator refuses to print much wider values."""


def write_testbench(
    design: IntegerNetlist,
    folder: PathLike,
    *,
    top: str = "top",
    latency: int,
    interval: int,
    bus: Bus | None = None,
    image: bytes = b"",
    codes: ArrayLike | None = None,
    vectors: int | None = None,
    seed: int = 0,
) -> list[Path]:
    """Write `top_tb.v`, `top_x.hex` and `top_y.hex` into `folder`, and return their paths.

    By default there are as many vectors as Icarus runs in seconds. Up to half are rows of `codes`.
    """
    check_module_name(top)
    contract = Contract.of_core(design, top, latency, interval, bus, image)
    files = _files(contract, _choose(contract, "icarus", codes, vectors, seed).rows)
    for name, text in files.items():
        with output_file(Path(folder) / name) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\n")
    return [Path(folder) / name for name in files]


def _choose(
    contract: Contract, simulator: str, codes: ArrayLike | None, vectors: int | None, seed: int, aims: bool = False
) -> Vectors:
    spec = contract.spec
    rng = np.random.default_rng(seed)
    if isinstance(spec, ExactFrames):
        return Vectors(np.zeros((0, len(contract.x.slots)), np.int64), pictures(spec.frames, codes, rng)[1:2], False)
    cost = _WEIGHTS_PER_CYCLE * contract.interval
    netlist = spec.netlist
    if netlist:
        sizes = (cell.products if isinstance(cell, Mac) else netlist.size(cell.name) for cell in netlist.cells)
        cost = max(cost, sum(sizes))
    count = vectors or int(np.clip(_EFFORT[simulator] // cost, _LEAST_VECTORS, _MOST_VECTORS[simulator]))
    chosen = choose_vectors(spec, codes, count, count // 2, rng)
    may_miss_edges = not chosen.is_exhaustive and not spec.has_state
    if aims and may_miss_edges and isinstance(spec, Exact):
        finder = EdgeFinder(spec, rng, chosen.data)
        if len(finder.edges):
            aimed = finder.find(lambda: False)[: len(chosen.made) // 2, 0]
            chosen.made[len(chosen.made) - len(aimed) :] = aimed
    return chosen


def hex_beats(codes: Array, framing: Framing) -> list[str]:
    words = framing.to_beats(codes)
    data = from_words(words[:, : words.shape[1] - len(framing.marks)])
    return [f"{value:0{-(-framing.width // 4)}x}" for value in data.tolist()]


def _files(contract: Contract, rows: Array, records: bool = False) -> dict[str, str]:
    """A bench that `records` prints each beat of `y`, and leaves the verdict on its value to the caller."""
    top = contract.top
    width = contract.y.width
    slices = [f"{min(low + _DISPLAY_BITS, width) - 1}:{low}" for low in reversed(range(0, width, _DISPLAY_BITS))]
    bench = render(
        "verify/testbench.v.jinja", top=top, contract=contract, count=len(rows), y_slices=slices, records=records
    )
    files = {f"{top}_tb.v": bench, f"{top}_x.hex": "\n".join([*hex_beats(rows, contract.x), "1\n"])}
    if contract.image:
        files[f"{top}_w.hex"] = contract.image.hex("\n") + "\n"
    if not records:
        files[f"{top}_y.hex"] = "\n".join([*hex_beats(contract.spec.expected(rows), contract.y), "1\n"])
    return files


def check_externally(
    contract: Contract,
    sources: Sources,
    simulator: str,
    codes: ArrayLike | None,
    vectors: int | None,
    aims: bool,
    seed: int,
) -> Verification:
    if simulator not in SIMULATORS:
        raise InputError(f"there is no simulator {simulator!r}. Use builtin, {' or '.join(SIMULATORS)}.")
    check_module_name(contract.top)
    chosen = _choose(contract, simulator, codes, vectors, seed, aims)
    rows = chosen.rows
    bench = f"{contract.top}_tb"
    with task(f"Checking the Verilog in {simulator}"), work_folder(_files(contract, rows, records=True)) as folder:
        copies = copy_sources(sources, folder)
        try:
            log = SIMULATORS[simulator]([*copies, f"{bench}.v"], bench, folder)
        except ToolError as error:
            if "FAIL at vector" not in error.log:
                raise ToolError(with_real_names(str(error), copies), error.log) from None
            log = error.log
    expected = contract.spec.expected(rows)
    results = [_read_results(contract, run) for run in log.split("run starts")[1:]]
    for actual in results:
        wrong = (contract.spec.excess(expected[: len(actual)], actual) > 0).any(axis=1)
        if wrong.any():
            step = int(wrong.argmax())
            if isinstance(contract.spec, ExactFrames):
                raise first_difference(contract, expected[step], actual[step], f"in {simulator}")
            raise _mismatch(contract, sources, rows[: step + 1], actual[step], f" in {simulator}")
    failure = re.search(r"FAIL at vector (\d+): (.*)", log)
    if failure:
        if "unknown result" in failure[2] and not isinstance(contract.spec, ExactFrames):
            raise Mismatch(contract, rows[: int(failure[1]) + 1], None, None, f" in {simulator}")
        raise CheckError(f"{contract.name} fails in {simulator} at vector {failure[1]}: {failure[2]}.")
    if f"PASS: {len(rows)} vectors" not in log or len(results[0]) != len(rows):
        raise CheckError(f"{simulator} ended before the test bench did. Remove any $finish from {contract.name}.")
    worst_cases = WorstCases(contract.spec) if isinstance(contract.spec, Close) else None
    if worst_cases:
        worst_cases.note(
            rows[None],
            ScoredResults(results[0][None], expected[None], contract.spec.excess(expected, results[0])[None]),
        )
    return Verification(
        simulator=simulator,
        vectors=len(rows),
        data_rows=len(chosen.data),
        exhaustive=chosen.is_exhaustive,
        clocked=contract.is_clocked,
        frame=contract.bus.frame.x.grid if contract.bus and contract.bus.frame else None,
        caveats=contract.caveats,
        largest=worst_cases and worst_cases.largest,
    )


def _read_results(contract: Contract, log: str) -> Array:
    framing = Framing(contract.y.slots, contract.y.width)
    beats = [int(digits, 16) for digits in re.findall(r"result beat ([0-9a-f]+)$", log, re.MULTILINE)]
    words = to_words(np.array(beats[: len(beats) - len(beats) % framing.beats], object), framing.width)
    codes = framing.from_beats(words)
    if (framing.to_beats(codes) != words).any():
        raise CheckError(f"{contract.name} set a bit of y that belongs to no number.")
    return codes


def _mismatch(contract: Contract, sources: Sources, history: Array, actual: Array, when: str) -> Mismatch:
    try:
        circuit = None if contract.inner else read_verilog(sources, contract.top)
        return Mismatch(contract, history, actual, circuit, when)
    except NeurohwError:
        # Naming the first net takes the built-in simulator, which may not support what the other one did.
        return Mismatch(contract, history, actual, None, when)
