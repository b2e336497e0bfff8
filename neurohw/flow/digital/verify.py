"""Checking a build folder again."""

import math

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.fixed.budget import Tolerance
from neurohw.fixed.goal import Goal
from neurohw.flow.digital.board import BoardFiles
from neurohw.flow.digital.chip import check_cells
from neurohw.flow.digital.folder import Build, open_build
from neurohw.flow.digital.integration import check_built_peripheral
from neurohw.flow.digital.patches import Footage
from neurohw.flow.sources import Header, Samples, Target, load_samples, with_layout
from neurohw.hdl.boards.catalogue import find_board
from neurohw.hdl.core import Core
from neurohw.hdl.families import find_family
from neurohw.hdl.parallel import ParallelCore
from neurohw.netlist.values import Array, Value
from neurohw.sim.golden import simulate
from neurohw.tools.yosys import full_yosys
from neurohw.verify.bound import Claim, prove_bound
from neurohw.verify.bound.prove import DEFAULT_TIME_LIMIT as BOUND_TIME_LIMIT
from neurohw.verify.campaign import DEFAULT_SECONDS
from neurohw.verify.check import check_verilog
from neurohw.verify.contract import Probes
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
    bound: bool = False,
    max_error: float | str | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> list[Value]:
    """Check the folder's Verilog against its integer netlist. Gives the checks that passed, or raises `CheckError`.

    The search for faults takes about `seconds`.
    `synthesized` adds a check of the mapped netlist, `formal` a proof that the two are equal, and `bound` a proved
    limit on the distance from the float model, which must be within `max_error` if that is given: an amount such as
    `"0.5units"` or 0.5, or a share such as `"5%"` of each output's range on `data`. Each proof may take `time_limit`
    seconds.
    """
    data = with_layout(data, header, decimal)
    build = open_build(build)
    if target and data is None:
        raise InputError("a target belongs to data, and there is none. Add --data, or leave the target out.")
    if time_limit is not None and not (formal or bound):
        raise InputError("a time limit is for a proof. Add --formal or --bound, or leave the limit out.")
    if max_error is not None and not bound:
        raise InputError("a largest error is for --bound to prove. Add that, or leave the error out.")
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise InputError(f"nothing can be proved in {time_limit} s. Give a time limit above zero.")
    tolerance = None if max_error is None else _tolerance(max_error, has_data=data is not None)
    if synthesized:
        full_yosys()  # A missing extra is named before any long work.
    design = build.design
    verilog = build.verilog
    rows = codes = None
    if data is not None and build.frames:
        footage = Footage(data, build.netlist, build.frames.tiling.frame)
        rows = footage.patches(seed)
        codes = build.frames.encode(footage.first_and_last())
    elif data is not None:
        rows = load_samples(data, build.netlist, target).rows
        codes = design.encode(rows)
    options = {"codes": codes, "simulator": simulator, "seconds": seconds, "seed": seed, **build.module}
    checks: list[Value] = [check_verilog(design, verilog, find_probes=lambda: probes_of(build.component()), **options)]
    if build.interface.peripheral is not None:
        checks.append(check_built_peripheral(build, codes, seed))
    if synthesized and (board := build.report.board):
        files = BoardFiles(build.folder, build.interface.name)
        checks.append(files.check_synthesised(design, find_board(board.board).part.family, codes, seed))
    elif synthesized and find_family(build.interface.family).is_chip:
        checks.append(check_cells(build, codes, seed)[1])
    elif synthesized:
        family = build.interface.family
        checks.append(check_synthesized(design, verilog, family=family, codes=codes, seed=seed, **build.module))
    if formal:
        limit = DEFAULT_TIME_LIMIT if time_limit is None else time_limit
        checks.append(prove_verilog(design, verilog, time_limit=limit, seed=seed, **build.module))
    if bound:
        goal = Goal.with_roles(build.netlist, build.report.fidelity.roles, build.report.fidelity.output)
        claims = claims_of(goal)
        required = None if tolerance is None else _amounts(tolerance, goal, claims, rows)
        # A folder from before the runtime's figures were stored tells only by its model's name.
        has_runtime = build.report.runtime is not None or build.report.source.lower().endswith(".onnx")
        limit = BOUND_TIME_LIMIT if time_limit is None else time_limit
        checks.append(
            prove_bound(
                design, goal.netlist, claims, required=required, has_runtime=has_runtime, time_limit=limit, seed=seed
            )
        )
    return checks


def probes_of(core: Core) -> Probes:
    """Only a parallel core with its own ports has a signal for each unit."""
    return core.probes if isinstance(core, ParallelCore) else {}


def _tolerance(max_error: float | str, has_data: bool) -> Tolerance:
    """What `build` takes, but that a bare number is an amount."""
    try:
        tolerance = Tolerance(float(max_error), "units")
    except ValueError:
        tolerance = Tolerance.parse(max_error, "--max-error")
    if not 0 <= tolerance.amount < math.inf:
        raise InputError(f"--max-error {max_error} is not an error. Give an amount such as 0.5units, or a share: 5%.")
    if tolerance.unit == "share" and not has_data:
        raise InputError(
            f"--max-error {max_error} is a share of each output's range on the data, which a build folder does not "
            "keep. Add --data, or give an amount such as 0.5units."
        )
    return tolerance


def _amounts(tolerance: Tolerance, goal: Goal, claims: list[Claim], rows: Array | None) -> list[float]:
    """The limit for each claim, in its output's units. An output that is constant takes its size for its range."""
    if tolerance.unit != "share" or rows is None:
        return [tolerance.amount] * len(claims)
    outputs = simulate(goal.netlist, rows).reshape(-1, goal.columns[-1].stop)
    parts = [outputs[:, claim.columns] for claim in claims]
    return [tolerance.amount * float(np.ptp(part) or np.abs(part).max()) for part in parts]


def claims_of(goal: Goal) -> list[Claim]:
    """What the hardware's outputs stand for, head by head."""
    claims = []
    port = 0
    for head, part in zip(goal.heads, goal.columns, strict=True):
        columns = range(part.start, part.stop)
        is_class = head.kind == "class"
        ports = range(port, port + (1 if is_class and not goal.gives_scores else head.size))
        singles = [
            (goal.column_names[c], range(c, c + 1), range(p, p + 1)) for c, p in zip(columns, ports, strict=False)
        ]
        if goal.holds_values(head):
            claims += [Claim(name, "value", column, own) for name, column, own in singles]
        if is_class:
            name = "the class" if len(goal.heads) == 1 else f"the class of {head.role.net}"
            claims.append(Claim(name, "scores" if goal.gives_scores else "index", columns, ports))
        elif head.levels is not None:
            for (name, column, own), middle in zip(singles, head.levels.mean(axis=0), strict=True):
                claims.append(
                    Claim(f"the label {name}", "scores" if goal.gives_scores else "label", column, own, middle)
                )
        port = ports.stop
    return claims
