"""Driving a machine through the handshakes of `x` and `y`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import CheckError
from neurohw.netlist.values import Array
from neurohw.verify.harness.framing import Bus, Framing
from neurohw.verify.machine import Machine
from neurohw.verify.sim import kernel


class Traffic(NamedTuple):
    """For each lane: the beats of `y` as words, and the cycle in which each beat was taken, or first shown."""

    y: Array
    taken_at: Array
    shown_at: Array


class HandshakeError(CheckError):
    """`lane` broke the rule `cause` in `cycle`, after it had taken `sent` beats and given `received`."""

    def __init__(self, name: str, cause: str, lane: int, place: Array) -> None:
        self.cause = cause
        self.lane = lane
        self.has_hung = place[kernel.STATUS] == kernel.SILENT
        self.cycle, self.sent, self.received = place[[kernel.ENDED_AT, kernel.SENT, kernel.RECEIVED]].tolist()
        super().__init__(
            f"{name} {cause}: in cycle {self.cycle:,}, after {self.sent:,} transfers in and {self.received:,} out."
        )


def run_streams(
    machine: Machine,
    x: Array,
    *,
    patience: int,
    bus: Bus | None = None,
    results: int | None = None,
    gaps: ArrayLike = 0,
    stalls: ArrayLike = 0,
    linger: int = 0,
    cycles: int | None = None,
    advance: Callable[[float], None] = lambda results: None,
) -> Traffic:
    """Send `x`, of the shape (lane, beat, word), and collect a result for each sample, or else `results` beats.

    Beat `i` of `x` is offered after `gaps[lane, i]` idle cycles, and beat `i` of `y` is taken after `stalls[lane, i]`.
    A broken handshake raises `HandshakeError`, as do `patience` cycles with no transfer and a further result within
    `linger` cycles of the last. With `cycles`, the run is cut short after that many.
    """
    lanes, beats, _ = x.shape
    widths = machine.logic.widths
    bus = bus or Bus(Framing((), widths.get("x", 1)), Framing((), widths.get("y", 1)))
    shape = lanes, beats // bus.x.beats * bus.y.beats if results is None else results
    x_rows = np.concatenate(list(map(machine.input_rows, bus.x.ports("x"))))
    y_rows = machine.rows_of(bus.y.ports("y"))
    traffic = Traffic(np.zeros((*shape, len(y_rows)), np.int64), np.full((lanes, beats), -1), np.full(shape, -1))
    gaps, stalls = (
        np.array(np.broadcast_to(*each), np.int64, order="C") for each in ((gaps, x.shape[:2]), (stalls, shape))
    )
    places = np.zeros((lanes, kernel.LANE_FIELDS), np.int64)
    places[:, kernel.GAP_LEFT] = gaps[:, :1].sum(axis=1)
    handshake = machine.input_rows("x_valid"), machine.rows_of(["x_ready", "y_valid"]), machine.input_rows("y_ready")
    # With a count of results, any of them is due from the start.
    due = (bus.x.beats, bus.y.beats) if results is None else (0, 0)
    arguments = (
        machine.settle_code, machine.edge_code, machine.values, machine.tables,
        np.concatenate(handshake), x_rows, y_rows,
        np.require(x, np.int64, ["C", "A", "W"]), bus.x.masks, gaps, traffic.taken_at,
        traffic.y, stalls, traffic.shown_at,
        machine.traced, machine.trace, machine.cycles, places,
        *due, patience, linger,
    )  # fmt: skip
    elapsed = machine.cycles
    cycle = 0
    limit = np.iinfo(np.int64).max if cycles is None else cycles
    while cycle < limit and (places[:, kernel.STATUS] == kernel.RUNNING).any():
        before = places[:, kernel.RECEIVED].sum()
        cycle = kernel.run_streams(*arguments, cycle, min(cycle + machine.cycles_per_call, limit))
        machine.is_settled = False
        machine.cycles = elapsed + cycle
        advance((places[:, kernel.RECEIVED].sum() - before) / bus.y.beats)
        _raise_fault(machine, places, patience)
    return traffic


def _raise_fault(machine: Machine, places: Array, patience: int) -> None:
    broken = np.flatnonzero(places[:, kernel.STATUS] > kernel.FINISHED)
    if len(broken):
        lane = broken[places[broken, kernel.ENDED_AT].argmin()]
        cause = {
            kernel.UNASKED: "raised y_valid with no result due",
            kernel.WITHDRAWN: "changed y or dropped y_valid while y_ready was low",
            kernel.SILENT: f"took no sample and gave no result for {patience:,} cycles",
        }[places[lane, kernel.STATUS]]
        raise HandshakeError(machine.logic.name, cause, int(lane), places[lane])
