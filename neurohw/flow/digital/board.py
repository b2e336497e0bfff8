"""The files that a board adds to a build folder: writing them, checking them again, and connecting with them."""

import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurohw.errors import InputError
from neurohw.flow.digital import bitstream
from neurohw.flow.digital.board_fit import FitError
from neurohw.flow.digital.driver import Connection, Driver, connect
from neurohw.flow.digital.link_check import LANES, check_link
from neurohw.hdl.boards.catalogue import Board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.boards.top import LINK_MODULE
from neurohw.hdl.core import Core
from neurohw.hdl.family import Family
from neurohw.hdl.resources import Resources
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist.values import Array
from neurohw.report.digital.hardware import BoardFigures, MappedCheck
from neurohw.tools.nextpnr import ROUTED, OverfullError
from neurohw.tools.run import work_folder
from neurohw.verify.stimulus.vectors import make_vectors
from neurohw.verify.synthesized import read_mapped

_SELF_TEST_ROWS = 8
_CHECKED_CYCLES, _MOST_ROWS_PER_LANE = 20_000, 16
"""How long each lane of the check after synthesis runs samples for."""


@dataclass(frozen=True)
class BoardFiles:
    """Where the files of the core `name` are in `folder`."""

    folder: Path
    name: str

    @property
    def connection(self) -> Path:
        return self.folder / "board.json"

    @property
    def weights(self) -> Path:
        return self.folder / f"{self.name}_weights.dat"

    @property
    def link(self) -> Path:
        return self.folder / f"{self.name}_link.v"

    @property
    def mapped_link(self) -> Path:
        return self.folder / f"{self.name}_link.json"

    def read(self) -> tuple[Connection, bytes]:
        if not self.connection.is_file():
            raise InputError(f"{self.folder}: was not built for a board. Build again with --board.")
        connection = Connection.load(self.connection)
        if connection.loads_weights and not self.weights.is_file():
            raise InputError(f"{self.weights}: is missing, and the board needs it. Build again.")
        return connection, self.weights.read_bytes() if connection.loads_weights else b""

    def connect(self, port: str, design: IntegerNetlist) -> AbstractContextManager[Driver]:
        return connect(port, design, *self.read())

    def check_synthesised(self, design: IntegerNetlist, family: Family, codes: Array | None, seed: int) -> MappedCheck:
        """Run the netlist that was placed, link included, on the host's frames."""
        connection, weights = self.read()
        per_lane = int(np.clip(_CHECKED_CYCLES // connection.layout.run_cycles, 1, _MOST_ROWS_PER_LANE))
        rows = _test_rows(design, codes, LANES * per_lane, seed)
        check_link(read_mapped(self.mapped_link, LINK_MODULE, family=family), design, connection.layout, weights, rows)
        return MappedCheck(netlist="the synthesised board design, link included,", vectors=len(rows))


def _test_rows(design: IntegerNetlist, codes: Array | None, count: int, seed: int) -> Array:
    """Up to half are rows of the data, and the rest extreme or random."""
    rng = np.random.default_rng(seed)
    data = np.zeros((0, len(design.inputs)), np.int64) if codes is None else rng.permutation(codes)[: count // 2]
    return np.vstack([data, make_vectors(design, count - len(data), rng, codes)])


def build_board(
    files: BoardFiles,
    board: Board,
    clock: float | None,
    device: Device,
    needs: Resources,
    codes: Array | None,
    seed: int,
) -> tuple[BoardFigures, MappedCheck]:
    """Synthesise, check, place and route the board design, and write its bitstream. A missed clock is an error."""
    design = device.design
    frequency = board.frequency(clock)
    family = board.part.family
    name = files.name + family.bitstream_suffix
    Connection(
        program_command=f"{board.programmer} {name}",
        clock=frequency,
        layout=device.layout(),
        loads_weights=device.loads_weights,
        test_inputs=_test_rows(design, codes, _SELF_TEST_ROWS, seed),
    ).save(files.connection)
    # A faster core that did not fit may have left its own.
    files.weights.unlink(missing_ok=True)
    if device.loads_weights:
        files.weights.write_bytes(device.weights)
    link = bitstream.link_verilog(device)
    files.link.write_text(link, encoding="utf-8", newline="\n")
    with work_folder({bitstream.LINK_FILE: link}) as folder:
        bitstream.synthesise(board, clock, folder)
        shutil.copyfile(folder / bitstream.MAPPED_LINK_FILE, files.mapped_link)
        checked = files.check_synthesised(design, family, codes, seed)
        try:
            routing = bitstream.place(board, clock, folder, seed=seed)
        except OverfullError as error:
            raise FitError(
                f"the design does not fit {board.name}: {error}. Use fewer --lanes or a larger --board."
            ) from None
        fmax = family.fmax(routing)
        if fmax < frequency:
            raise _missed_clock(board, device.core, frequency, fmax)
        (files.folder / name).write_bytes(family.pack_bitstream(board.part.die, folder / ROUTED))
    figures = BoardFigures(
        board=board.name,
        part=board.device,
        bitstream=name,
        programmer=board.programmer,
        clock=frequency,
        fmax=fmax,
        timing_margin=family.timing_margin,
        logic_name=family.logic_name,
        note=board.note,
        samples_per_second=frequency / max(device.core.interval, 1),
        estimated=needs,
        used=family.used(routing),
        available=board.part.resources,
        loaded_weight_bytes=len(device.weights),
    )
    return figures, checked


def update_board(
    files: BoardFiles, earlier: BoardFiles, bitstream_name: str, core: Core, codes: Array | None, seed: int
) -> MappedCheck:
    """Copy the `earlier` bitstream, write the core's weights for it, and run those in the netlist that was placed."""
    connection, _ = earlier.read()
    for name in (bitstream_name, earlier.link.name, earlier.mapped_link.name):
        if not (earlier.folder / name).is_file():
            raise InputError(
                f"{earlier.folder / name}: is missing, and an update keeps it. Restore it, or build again."
            )
        shutil.copyfile(earlier.folder / name, files.folder / name)
    # The identity tells which memory holds the weights.
    devices = (Device(core, uses_spram=uses_spram) for uses_spram in (False, True))
    device = next((each for each in devices if each.identity == connection.layout.identity), None)
    if device is None:
        raise InputError(f"{earlier.connection}: is not that of the folder's core. Build again.")
    connection.replace(test_inputs=_test_rows(core.design, codes, _SELF_TEST_ROWS, seed)).save(files.connection)
    files.weights.write_bytes(device.weights)
    return files.check_synthesised(core.design, core.family, codes, seed)


def _missed_clock(board: Board, core: Core, frequency: float, fmax: float) -> FitError:
    # Another clock means another placement, whose Fmax differs by a few per cent.
    slower = max((each for each in board.clocks() if each <= 0.95 * fmax), default=None)
    remedies = [f"use --clock {slower / 1e6:.4g}MHz"] if slower else []
    remedies += [*core.clock_remedies, "try another --seed"]
    return FitError(
        f"the design misses its clock of {frequency / 1e6:.4g} MHz: it reaches {fmax / 1e6:.1f} MHz. "
        f"To meet it, {', or '.join(remedies)}."
    )
