"""Where a core goes after its Verilog: to a board, to the cells of a library, or to its maker's tools."""

from typing import Any

from neurohw.errors import MissingToolError
from neurohw.files import read_text
from neurohw.flow.digital.architecture import CoreChoice
from neurohw.flow.digital.board import BoardFiles, build_board, update_board
from neurohw.flow.digital.chip import finish_chip
from neurohw.flow.digital.folder import Build
from neurohw.flow.digital.target import HardwareTarget
from neurohw.hdl.primitives import NO_PRIMITIVES
from neurohw.netlist.values import Array
from neurohw.report.digital.hardware import MappedCheck, UntimedClock
from neurohw.verify.synthesized import check_synthesized

_MOST_LOGIC_TO_SYNTHESISE = 10_000
_VECTORS = 4096


def finish(
    target: HardwareTarget, build: Build, choice: CoreChoice, codes: Array | None, seed: int, earlier: Build | None
) -> dict[str, Any]:
    """Add the target's files to the folder, and return its fields of the report. An `earlier` bitstream is kept."""
    if earlier is not None and earlier.report.board is not None:
        files = BoardFiles(build.folder, build.interface.name)
        figures = earlier.report.board
        check = update_board(files, BoardFiles(earlier.folder, files.name), figures.bitstream, choice.core, codes, seed)
        return {"board": figures, "mapped": check}
    if target.board is not None:
        assert choice.device is not None and choice.needs is not None
        files = BoardFiles(build.folder, build.interface.name)
        figures, check = build_board(files, target.board, target.clock, choice.device, choice.needs, codes, seed)
        note = "\n".join(line for line in (figures.note, choice.note) if line)
        return {"board": figures.replace(note=note), "mapped": check}
    if target.family.is_chip:
        return finish_chip(target, build, choice, codes, seed)
    return _hand_over(target, build, choice) | _check_primitives(target, build, choice, codes, seed)


def _hand_over(target: HardwareTarget, build: Build, choice: CoreChoice) -> dict[str, Any]:
    family = target.family
    core = choice.core
    clock = target.clock or target.family.pipelined_clock
    files = family.project_files(build.interface.name, clock, is_clocked=build.interface.latency > 0)
    for name, text in files.items():
        (build.folder / name).write_text(text, encoding="utf-8", newline="\n")
    if target.clock is None and not files:
        return {}
    is_in_reach = core.stage_delay <= target.stage_delay and not target.clock_is_likely_missed
    return {"clock": UntimedClock(frequency=clock, is_in_reach=is_in_reach, script=next(iter(files), None))}


def _check_primitives(
    target: HardwareTarget, build: Build, choice: CoreChoice, codes: Array | None, seed: int
) -> dict[str, Any]:
    """A simulator runs models in place of a family's own cells, so only synthesis shows that those are wired right."""
    if NO_PRIMITIVES not in read_text(build.verilog):
        return {}
    unchecked = "the primitives ran only as the file's own models; `neurohw verify --synthesized` checks them"
    if choice.core.resources.logic > _MOST_LOGIC_TO_SYNTHESISE:
        return {"unchecked": f"{unchecked}, which takes minutes at this size"}
    try:
        found = check_synthesized(
            build.design, build.verilog, family=target.family, codes=codes, vectors=_VECTORS, seed=seed, **build.module
        )
    except MissingToolError:
        return {"unchecked": f"{unchecked}, with the fpga extra"}
    return {"mapped": MappedCheck(netlist="the synthesised netlist", vectors=found.vectors), "synthesised": found.used}
