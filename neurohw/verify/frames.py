"""Whole frames through the Verilog of a core whose netlist is only a patch."""

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import CheckError
from neurohw.integer.design import port_range
from neurohw.integer.frames import FrameDesign
from neurohw.netlist.pixels import Raster
from neurohw.netlist.pixels.patches import reach_of
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.verify.contract import Contract
from neurohw.verify.harness.framing import Bus
from neurohw.verify.machine import Machine
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.sim.streams import Traffic, run_streams
from neurohw.verify.specification import ExactFrames
from neurohw.verify.verification import Verification

_STEADY_LANE = 0
_WAITS_AT_BORDERS, _WAITS_INSIDE = 0.3, 0.01
"""The chance that a beat is held up for a cycle."""
_NEXT_LINES = 4
"""Those of the next frame that follow a whole one, beyond what the latency spans."""
_MOST_BEATS_AT_ONCE = 1 << 22
_MOST_LANES = 16


def _borders(raster: Raster, depths: tuple[int, int]) -> Array:
    """For each line and column, whether it is so near an edge."""
    lines, columns = (np.minimum(np.arange(size), np.arange(size)[::-1]) for size in raster.grid)
    is_near = (lines < depths[0]) & (raster.height > 1)
    return is_near[:, None] | (columns < depths[1])


def _depths(frames: FrameDesign) -> tuple[int, int]:
    """How far into a frame its edges are felt, and a pixel more."""
    lines, columns = (reach_of(frames.tiling.patch, axis) for axis in range(2))
    return tuple(reach.stride * (max(reach.before, reach.after) + 1) for reach in (lines, columns))  # type: ignore[return-value]


def pictures(frames: FrameDesign, codes: ArrayLike | None, rng: np.random.Generator) -> Array:
    """Three frames: the first of `codes`, the last with the extremes of the ports at its borders, and noise."""
    x = frames.x
    low, high = (end[:, None, None] for end in port_range(frames.inputs))
    shape = x.channels, *x.grid

    def noise() -> Array:
        return rng.integers(low, high, shape, endpoint=True)

    given = [noise(), noise()] if codes is None else x.as_maps(np.asarray(codes)[[0, -1]])
    framed = np.where(_borders(x, _depths(frames)), np.where(rng.integers(2, size=shape), low, high), given[1])
    return x.as_rows(np.stack([given[0], framed, noise()]))


def first_difference(contract: Contract, expected: Array, actual: Array, when: str) -> CheckError:
    """The error for two rows of output codes, which names the first pixel that differs."""
    assert contract.bus and contract.bus.frame
    y = contract.bus.frame.y
    wanted, given = (np.moveaxis(y.as_maps(row), 0, -1) for row in (expected, actual))
    line, column, channel = place = tuple(np.argwhere(wanted != given)[0].tolist())
    return CheckError(
        f"{contract.name} differs from the netlist {when}: channel {channel} of line {line:,}, column {column:,} is "
        f"{given[place]}, and should be {wanted[place]}. In all, {int((wanted != given).sum()):,} values differ."
    )


class FrameCheck:
    def __init__(self, contract: Contract, circuit: FlatModule, seed: int = 0) -> None:
        assert isinstance(contract.spec, ExactFrames)
        contract.check_ports(circuit)
        self._contract = contract
        self._circuit = circuit
        self._frames = contract.spec.frames
        self._rng = np.random.default_rng(seed)

    def _machine(self, lanes: int) -> Machine:
        machine = Machine(self._circuit, lanes, seed=int(self._rng.integers(1 << 31)))
        machine.reset()
        return machine

    def results(self, codes: Array) -> Array:
        """The output codes of each frame, as many side by side as fit in memory."""
        contract = self._contract
        at_once = int(np.clip(_MOST_BEATS_AT_ONCE // contract.x.beats, 1, _MOST_LANES))
        results = []
        with task("Running the Verilog", len(codes)) as advance:
            for start in range(0, len(codes), at_once):
                x = contract.x.to_beats(codes[start : start + at_once, None])
                bus = Bus(contract.x, contract.y)
                traffic = run_streams(self._machine(len(x)), x, bus=bus, patience=contract.patience, advance=advance)
                results.append(contract.y.from_beats(traffic.y)[:, 0])
        return np.concatenate(results)

    def run(self, codes: ArrayLike | None, most_beats: int | None = None) -> Verification:
        """Each of the `pictures` in a lane of its own, and then the first lines of another.

        The first lane never waits, and shows the timing. The others have gaps and stalls, most of them at the borders.
        All follow a reset in mid-frame. With `most_beats` the run ends after about so many results.
        """
        contract = self._contract
        frames = self._frames
        rows = pictures(frames, codes, self._rng)
        next_share = min(contract.latency / contract.interval + _NEXT_LINES / max(frames.y.grid[0], 64), 1)
        x = _followed(contract.x.to_beats(rows[:, None]), next_share)
        expected = frames.run(rows)
        y = _followed(contract.y.to_beats(expected[:, None]), 1 if next_share > 0.25 else 4 * next_share)
        gaps = self._waits(frames.x, contract.x.beats, x.shape[1])
        stalls = self._waits(frames.y, contract.y.beats, y.shape[1])
        is_whole = most_beats is None or most_beats >= contract.y.beats
        due = contract.y.beats if is_whole else most_beats or 0
        waited = int((gaps[:, : contract.x.beats].sum(axis=1) + stalls[:, : contract.y.beats].sum(axis=1)).max())
        cycles = 2 * contract.latency + (contract.interval + waited) * due // contract.y.beats
        cycles += int(is_whole * next_share * contract.interval)

        machine = self._machine(len(rows))
        stream = {"bus": Bus(contract.x, contract.y), "patience": contract.patience}
        with task("Checking the Verilog on whole frames", len(rows)) as advance:
            head = min(contract.latency + frames.x.width, contract.x.beats)
            run_streams(machine, x[::-1, :head], results=y.shape[1], cycles=head, **stream)  # type: ignore[arg-type]
            machine.reset()
            waits = {"gaps": gaps, "stalls": stalls, "advance": advance}
            traffic = run_streams(machine, x, results=y.shape[1], cycles=cycles, **waits, **stream)  # type: ignore[arg-type]
        self._compare(traffic, y, expected, contract.y.beats if is_whole else 1)
        latency = int(traffic.shown_at[_STEADY_LANE, 0] - traffic.taken_at[_STEADY_LANE, 0])
        interval = int(traffic.taken_at[_STEADY_LANE, contract.x.beats] - traffic.taken_at[_STEADY_LANE, 0])
        contract.check_timing(latency, latency, contract.interval + 1 if is_whole and interval < 0 else interval)
        if not is_whole:
            return Verification(
                simulator="builtin", vectors=(traffic.shown_at >= 0).sum(), data_rows=0, exhaustive=False
            )
        return Verification(
            simulator="builtin",
            vectors=len(rows),
            data_rows=0 if codes is None else min(len(np.asarray(codes)), 2),
            exhaustive=False,
            latency=latency,
            interval=interval,
            clocked=True,
            frame=frames.x.grid,
        )

    def _waits(self, raster: Raster, beats: int, count: int) -> Array:
        """For each lane and each of so many beats. One wait is long enough for the core to fill, or to drain."""
        rng = self._rng
        at_border = _borders(raster, _depths(self._frames)).ravel()[np.arange(beats) * raster.pixels // beats]
        chances = np.resize(np.where(at_border, _WAITS_AT_BORDERS, _WAITS_INSIDE).astype(np.float32), count)
        waits = np.zeros((3, count), np.int64)
        for lane in range(_STEADY_LANE + 1, len(waits)):
            waits[lane] = rng.random(count, np.float32) < chances
            waits[lane, rng.integers(beats)] = waits[lane, beats - lane] = 2 * self._contract.latency
        return waits

    def _compare(self, traffic: Traffic, beats: Array, expected: Array, least_beats: int) -> None:
        contract = self._contract
        count = contract.y.beats
        for lane, (given, wanted, shown_at) in enumerate(zip(traffic.y, beats, traffic.shown_at, strict=True)):
            when = "in steady traffic" if lane == _STEADY_LANE else "with gaps and stalls"
            received = int((shown_at >= 0).sum())
            wrong = np.flatnonzero((given[:received] != wanted[:received]).any(axis=1))
            if len(wrong):
                is_next = int(wrong[0] >= count)
                row = expected[(lane + is_next) % len(expected)]
                frame = contract.y.to_beats(row[None])
                part = given[is_next * count : received][:count]
                frame[: len(part)] = part
                actual = contract.y.from_beats(frame)[0]
                if (actual != row).any():
                    raise first_difference(contract, row, actual, when)
                raise CheckError(f"{contract.name} has a wrong mark or spare bit on beat {wrong[0] % count:,}, {when}.")
            if received < least_beats:
                raise CheckError(
                    f"{contract.name} gave only {received:,} of a frame's {count:,} beats in time, {when}."
                )


def _followed(beats: Array, share: float) -> Array:
    """Each lane's beats, and then that share of the next lane's."""
    count = max(int(share * beats.shape[1]), 1)
    return np.concatenate([beats, np.roll(beats[:, :count], -1, axis=0)], axis=1)
