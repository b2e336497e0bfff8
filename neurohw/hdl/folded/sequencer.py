"""Steps through the passes and their loops, and follows the addresses that the loops move.

Nothing stalls: a pass issues a tap in every cycle, and a pause of a fixed length follows it. Times count cycles from
the one in which a tap appears on `valid`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Signal, Value, unsigned

from neurohw.hdl.folded.microprogram import Microprogram, Pass, Span, address_bits
from neurohw.hdl.folded.settings import PassSettings, sparse_table
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, first_of, resized

GATHER_LATENCY = BLOCK_ROM_LATENCY + 1
"""The cycles from an index to the address that a table has for it."""


class Track(NamedTuple):
    """The name of a track in the loops, and where it starts in each pass that uses it."""

    name: str
    starts: Sequence[int | None]

    @classmethod
    def of(cls, name: str, passes: Sequence[Pass], bases: Sequence[int | None] | None = None) -> "Track":
        """Each pass's addresses count from its entry in `bases`, and its indices from where its table begins."""
        starts: list[int | None] = []
        entries = 0
        for each, base in zip(passes, bases or [0] * len(passes), strict=True):
            first = entries if name in each.gathers else base
            starts.append(None if first is None else first + each.starts.get(name, 0))
            if bases is None and name not in each.starts:
                starts[-1] = None
            entries += len(each.gathers.get(name, ()))
        return cls(name, starts)

    def reach(self, passes: Sequence[Pass]) -> Span:
        """Of the first lane."""
        spans = []
        for each, start in zip(passes, self.starts, strict=True):
            if start is not None:
                loops = [*each.loops, *filter(None, [each.rounds])]
                moves = [(loop.count - 1) * loop.strides.get(self.name, 0) for loop in loops]
                backwards = sum(move for move in moves if move < 0)
                forwards = sum(move for move in moves if move > 0)
                spans.append(Span(start + backwards, start + forwards))
        return Span.covering(spans)


class _Offset(NamedTuple):
    """How far the earlier rounds have `moved` a track in the pass of that number, for the stage of that `time`."""

    number: int
    moved: Signal
    stride: int
    time: int


class Sequencer:
    """The loop counters are built at once, and the rest by `close`, when the pauses between the passes are known."""

    def __init__(self, circuit: RtlBuilder, program: Microprogram) -> None:
        self.circuit = circuit
        self.program = program
        self.passes = program.passes
        self.levels = max(len(each.loops) for each in self.passes)
        self._offsets: list[_Offset] = []
        with circuit.scope("sequencer") as self.scope:
            self.counter = circuit.signal("pass_counter", range(max(len(self.passes), 2)), reset=0)
            self.settings = PassSettings(circuit, self.counter, overlap=program.overlaps)
            self._running = circuit.signal("running", reset=0)
            ends = self._count_loops()
            self._last_tap = circuit.wire("last_tap", Cat(self._running, *ends).all())
            unfinished = [(~is_at_end, level) for level, is_at_end in enumerate(ends)]
            moving = first_of((~self._running, self.levels), *unfinished, otherwise=self.levels)
            circuit.note("The loop that moves on after a tap. After the last tap, it is one beyond the outermost.")
            self._moving = Delayed(
                circuit, "moving", circuit.register("moving", moving, range(max(self.levels + 1, 2)))
            )
            self.valid = Delayed(circuit, "valid", circuit.register("valid", self._running, reset=0), reset=0)

    def _count_loops(self) -> list[Value]:
        circuit = self.circuit
        ends = list[Value]()
        for level in range(self.levels):
            counts = [each.loops[level].count if level < len(each.loops) else 1 for each in self.passes]
            left = circuit.signal(f"loop{level}_left", range(max(counts)))
            at_end = circuit.signal(f"loop{level}_end")
            moves = circuit.wire(f"loop{level}_moves", ~self._running | Cat(1, *ends).all())
            reloads = circuit.wire(f"loop{level}_reloads", ~self._running | at_end)
            turns = self.settings.value(f"loop{level}_turns", [count - 1 if count > 1 else None for count in counts])
            is_single = self.settings.value(f"loop{level}_single", [count == 1 for count in counts])
            circuit.drive(left, Mux(reloads, turns, left - 1), when=moves)
            circuit.drive(at_end, Mux(reloads, is_single, left == 1), when=moves)
            ends.append(at_end)
        return ends

    def _by_loop(self, name: str, rows: Sequence[Sequence[int] | None], time: int, shape: Shape) -> Value:
        """The pass's entry for the loop that moves on after the tap of time `time`.

        A row has an entry for each of the pass's loops, and a last one for its end.
        """
        by_level: list[list[int | None]] = [[None] * (1 << len(self.counter)) for _ in range(self.levels + 1)]
        for number, row in enumerate(rows):
            if row is not None:
                for level, entry in zip([*range(len(row) - 1), self.levels], row, strict=True):
                    by_level[level][number] = entry
        given = [{entry for entry in entries if entry is not None} for entries in by_level]
        if all(len(each) <= 1 for each in given):
            shared = [min(each, default=None) for each in given]
            return sparse_table(self.circuit, name, shared, lambda: self._moving[time - 1], shape)
        entries = [entry for level in by_level for entry in level]
        counter = self.settings.at(time).counter
        return sparse_table(self.circuit, name, entries, lambda: Cat(counter, self._moving[time - 1]), shape)

    def ends(self, name: str, inner_loops: Sequence[int], time: int) -> Value:
        """High for a tap that is the last of the pass's `inner_loops`, and between passes."""
        pairs = zip(self.passes, inner_loops, strict=True)
        rows = [[int(level >= count) for level in range(len(each.loops) + 1)] for each, count in pairs]
        return self._by_loop(name, rows, time, unsigned(1))

    def follow(self, track: Track, time: int, shape: Shape) -> Value:
        """Where a track stands for the tap of time `time`, which is 1 or more."""
        reach = track.reach(self.passes)
        if reach.low == reach.high:
            return Const(reach.low, shape)
        rows: list[list[int] | None] = []
        for each, start in zip(self.passes, track.starts, strict=True):
            steps = []
            rewound = 0
            for loop in each.loops:
                steps.append(loop.strides.get(track.name, 0) - rewound)
                rewound += (loop.count - 1) * loop.strides.get(track.name, 0)
            rows.append(None if start is None else [*steps, start])
        step = self._by_loop(f"{track.name}_step", rows, time, shape)
        place = self.circuit.signal(track.name, shape)
        # A pass starts where the table's last entry says, which is read while no tap is valid.
        offset = self._offset(track, time, shape)
        if offset is not None:
            return self.circuit.drive(place, Mux(self.valid[time], place, offset) + step)
        return self.circuit.drive(place, Mux(self.valid[time], place + step, step))

    def table_of(self, track: str) -> list[int]:
        """The addresses of all the passes that index a table with this track."""
        return np.concatenate([[], *(each.gathers.get(track, ()) for each in self.passes)]).astype(np.int64).tolist()

    def index_shape(self, track: str, shape: Shape) -> Shape:
        """That of a track whose addresses have `shape`."""
        return Shape(max(shape.width, address_bits(len(self.table_of(track)))), shape.signed)

    def gathered(self, track: str, index: Value, settings: PassSettings, shape: Shape) -> Value:
        """The track's address, `GATHER_LATENCY` cycles after its `index`, which comes at the time of `settings`."""
        circuit = self.circuit
        table = self.table_of(track)
        entry = index[: address_bits(len(table))]
        listed = circuit.table(f"{track}_table", table, entry, shape, latency=BLOCK_ROM_LATENCY)
        uses = [track in each.gathers if track in each.starts else None for each in self.passes]
        is_listed = settings.at(BLOCK_ROM_LATENCY).value(f"{track}_is_listed", uses)
        direct = Delayed(circuit, track, resized(index, shape))[BLOCK_ROM_LATENCY] if False in uses else listed
        return circuit.register(f"{track}_address", first_of((is_listed, listed), otherwise=direct), shape)

    def _offset(self, track: Track, time: int, shape: Shape) -> Value | None:
        """How far the earlier rounds have moved the start of the track in the pass that is running."""
        cases = []
        for number, each in enumerate(self.passes):
            stride = 0 if each.rounds is None else each.rounds.strides.get(track.name, 0)
            if stride:
                moved = self.circuit.signal(f"{track.name}_moved{number}", shape, reset=0)
                self._offsets.append(_Offset(number, moved, stride, time))
                cases.append((self._is_at(number, time), moved))
        return self.circuit.register(f"{track.name}_offset", first_of(*cases, otherwise=0), shape) if cases else None

    def _is_at(self, number: int, time: int = 0) -> Value:
        return self.settings.at(time).value(f"at_pass{number}", [place == number for place in range(len(self.passes))])

    def close(self, start: Value, pauses: Sequence[int], result: Value, depth: int) -> tuple[Value, Value]:
        """Build the program counter, given the results and the time at which they are written.

        Returns `idle`, during which `start` begins a run, and `done`, which is high in the last cycle of a run.
        """
        circuit = self.circuit
        settings = self.settings
        entry = self.program.entry
        count = len(self.passes)
        with self.scope:
            pause = settings.value("pause", [cycles - 1 for cycles in pauses])
            left = circuit.signal("pause_left", len(pause))
            pausing = circuit.signal("pausing", reset=0)
            circuit.drive(left, Mux(pausing, left - 1, pause))
            circuit.drive(pausing, Mux(pausing, left != 0, self._last_tap))
            advance = circuit.register("advance", pausing & (left == 0), reset=0)

            following = settings.value("following", [*range(1, count), entry])
            rests = settings.value("rests", [number + 1 in (entry, count) for number in range(count)])
            again = self._repeats(advance, result, depth)
            firsts = [each.repeat and number - each.repeat.passes for number, each in enumerate(self.passes)]
            back = settings.value("back", firsts)
            circuit.drive(self.counter, first_of((again, back), otherwise=following), when=advance)

            idle = circuit.signal("idle", reset=int(entry == 0))
            stops = circuit.wire("stops", advance & rests & ~again)
            circuit.drive(idle, Mux(idle, ~start, stops))
            launch = circuit.register("launch", Mux(idle, start, advance & ~stops), reset=int(entry > 0))
            launched = circuit.register("launched", launch, reset=0)
            circuit.drive(self._running, Mux(self._running, ~self._last_tap, launched))
            is_last = settings.value("is_last", [number + 1 == count for number in range(count)])
            return idle, circuit.wire("done", stops & is_last)

    def _repeats(self, advance: Signal, result: Value, depth: int) -> Value:
        """High if the pass that is ending closes a repeat that must go round again."""
        circuit = self.circuit
        repeats = {number: each.repeat for number, each in enumerate(self.passes) if each.repeat is not None}
        if not repeats:
            return Const(0)
        again = circuit.signal("again")
        wanted = list[Value]()
        for number, repeat in repeats.items():
            here = self._is_at(number)
            left = circuit.signal(f"rounds{number}_left", range(max(repeat.limit, 2)), reset=repeat.limit - 1)
            circuit.drive(left, Mux(again, left - 1, repeat.limit - 1), when=advance & here)
            wanted.append(here & (left != 0))
        advances = Delayed(circuit, "advance", advance, reset=0)
        agains = Delayed(circuit, "again", again)
        for offset in self._offsets:
            closing = min(end for end, repeat in repeats.items() if end - repeat.passes <= offset.number <= end)
            delay = self.settings.at(offset.time).delay
            ends_round = advances[delay] & self._is_at(closing, offset.time)
            circuit.drive(offset.moved, Mux(agains[delay], offset.moved + offset.stride, 0), when=ends_round)
        goes_on = Cat(*wanted).any()
        if any(repeat.tests for repeat in repeats.values()):
            tests = self.settings.value("tests", [each.repeat and each.repeat.tests for each in self.passes])
            stop = circuit.register("stop", result[0], when=self.valid[depth])
            goes_on &= ~(stop & tests)
        return circuit.drive(again, goes_on)
