"""Running the written Verilog, and checking it against the integer netlist."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist.values import Array
from neurohw.verify.bench import Bench
from neurohw.verify.campaign import Campaign
from neurohw.verify.circuit import read_verilog
from neurohw.verify.contract import Contract, Probes
from neurohw.verify.frames import FrameCheck
from neurohw.verify.harness.framing import Bus
from neurohw.verify.loading import check_refusals
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.rtl.sources import Sources, source_paths
from neurohw.verify.specification import ExactFrames
from neurohw.verify.stimulus.vectors import checked_codes
from neurohw.verify.testbench import check_externally
from neurohw.verify.verification import Verification


def check_verilog(
    design: IntegerNetlist,
    verilog_path: Sources | FlatModule,
    *,
    top: str = "top",
    latency: int,
    interval: int,
    bus: Bus | None = None,
    image: bytes = b"",
    codes: ArrayLike | None = None,
    simulator: str = "builtin",
    vectors: int | None = None,
    seconds: float = 0,
    seed: int = 0,
    find_probes: Callable[[], Probes] = dict,
) -> Verification:
    """Check every output bit, the handshake, reset, `latency` and `interval` of a core; raise `CheckError` if wrong.

    The vectors are rows of input `codes` plus extreme and random ones, or every input where that is few. Their
    number follows from the work that a sample takes, unless `vectors` sets it. With `seconds` the check goes on for
    about that long, with long runs, long stalls and vectors aimed at the netlist's edge cases. A core whose samples
    move in beats needs its `bus`, and a reloadable one its `image`.
    `simulator` is `builtin`, `icarus` or `verilator`; the first also takes a
    `FlatModule` that has been read already. With `find_probes`, a mismatch names the first net that differs.

    If the `bus` has a frame, the design is a patch of it, `codes` are whole frames, and `vectors` counts beats.
    """
    contract = replace(Contract.of_core(design, top, latency, interval, bus, image), find_probes=find_probes)
    return check_contract(contract, verilog_path, codes, simulator, vectors, seconds, seed)


def check_contract(
    contract: Contract,
    verilog: Sources | FlatModule,
    codes: ArrayLike | None,
    simulator: str,
    vectors: int | None,
    seconds: float,
    seed: int,
) -> Verification:
    if vectors is not None and not (isinstance(vectors, Integral) and vectors >= 2):
        raise InputError(f"{vectors} vectors are too few for a check. Ask for a whole number, two or more.")
    if not 0 <= seconds < np.inf:
        raise InputError(f"a search cannot take {seconds} s. Give a time of zero or more.")
    if not contract.sources and not isinstance(verilog, FlatModule):
        contract = replace(contract, sources=tuple(source_paths(verilog)))
    if simulator == "builtin" and isinstance(contract.spec, ExactFrames):
        return FrameCheck(contract, as_circuit(verilog, contract.top), seed).run(codes, vectors)
    if simulator == "builtin":
        bench = Bench(contract, as_circuit(verilog, contract.top), seed)
        if contract.image:
            check_refusals(bench.circuit, contract.image, seed)
        return Campaign(bench, seconds).run(codes, vectors)
    if isinstance(verilog, FlatModule):
        raise InputError(f"{simulator} needs Verilog files. Give their paths, or use the builtin simulator.")
    return check_externally(contract, verilog, simulator, codes, vectors, seconds > 0, seed)


def run_verilog(
    design: IntegerNetlist,
    verilog_path: Sources | FlatModule,
    codes: ArrayLike,
    *,
    top: str = "top",
    latency: int,
    interval: int,
    bus: Bus | None = None,
    image: bytes = b"",
) -> Array:
    """The core's row of output codes for each row of input `codes`, which are time steps if it has state."""
    contract = Contract.of_core(design, top, latency, interval, bus, image)
    if isinstance(contract.spec, ExactFrames):
        return FrameCheck(contract, as_circuit(verilog_path, top)).results(np.asarray(codes))
    rows = checked_codes(design, codes)
    bench = Bench(contract, as_circuit(verilog_path, top))
    return bench.run(rows) if len(rows) else np.zeros((0, len(design.outputs)), np.int64)


def as_circuit(verilog: Sources | FlatModule, top: str) -> FlatModule:
    return verilog if isinstance(verilog, FlatModule) else read_verilog(verilog, top)
