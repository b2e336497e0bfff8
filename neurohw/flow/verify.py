"""Checking a build folder again."""

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.flow.board import BoardFiles
from neurohw.flow.folder import Build, open_build
from neurohw.flow.sources import Header, Samples, Target, load_samples, with_layout
from neurohw.hdl.boards.catalogue import find_board
from neurohw.netlist.values import Value
from neurohw.tools.yosys import full_yosys
from neurohw.verify.campaign import DEFAULT_SECONDS
from neurohw.verify.check import check_verilog
from neurohw.verify.formal.prove import DEFAULT_TIME_LIMIT, prove_verilog
from neurohw.verify.synthesized import check_synthesized


def verify_build(
    build: Build | PathLike,
    *,
    data: Samples | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    simulator: str = "builtin",
    seconds: float = DEFAULT_SECONDS,
    synthesized: bool = False,
    formal: bool = False,
    time_limit: float | None = None,
    seed: int = 0,
) -> list[Value]:
    """Check the folder's Verilog against its integer netlist. Gives the checks that passed, or raises `CheckError`.

    The search for faults takes about `seconds`.
    `synthesized` adds a check of the mapped netlist, and `formal` a proof, which may take `time_limit` seconds.
    """
    data = with_layout(data, header, decimal)
    build = open_build(build)
    if target and data is None:
        raise InputError("a target belongs to data, and there is none. Add --data, or leave the target out.")
    if time_limit is not None and not formal:
        raise InputError("a time limit is for a proof. Add --formal, or leave the limit out.")
    if synthesized:
        full_yosys()  # A missing extra is named before any long work.
    design, verilog = build.design, build.verilog
    codes = None if data is None else design.encode(load_samples(data, build.netlist, target).rows)
    checks: list[Value] = [
        check_verilog(design, verilog, codes=codes, simulator=simulator, seconds=seconds, seed=seed, **build.module)
    ]
    if synthesized and (board := build.report.board):
        files = BoardFiles(build.folder, build.interface.name)
        checks.append(files.check_synthesised(design, find_board(board.board).part.family, codes, seed))
    elif synthesized:
        family = build.interface.family
        checks.append(check_synthesized(design, verilog, family=family, codes=codes, seed=seed, **build.module))
    if formal:
        limit = DEFAULT_TIME_LIMIT if time_limit is None else time_limit
        checks.append(prove_verilog(design, verilog, time_limit=limit, seed=seed, **build.module))
    return checks
