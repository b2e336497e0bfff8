"""The engine: a sequencer, MAC lanes and a requantisation pipeline, which run the passes of a program."""

from itertools import takewhile

from amaranth.hdl import Const, Mux, Shape, Value

from neurohw.hdl.folded.lanes import SCALAR_LATENCY, MacLanes, scalar_result, with_offset
from neurohw.hdl.folded.microprogram import SIDE_TRACKS, Microprogram, Pass, Reduction, Span, Store
from neurohw.hdl.folded.multipliers import Multipliers
from neurohw.hdl.folded.operands import READ_LATENCY, Operands, Stores, is_outside
from neurohw.hdl.folded.reductions import POOLINGS, REDUCTION_LATENCY, Marks, packed, reduce, tally
from neurohw.hdl.folded.requantise import ADDEND_LEAD, ROW_LEAD, RequantisationPipeline, first_rows
from neurohw.hdl.folded.sequencer import GATHER_LATENCY, Sequencer, Track
from neurohw.hdl.folded.settings import PassSettings
from neurohw.hdl.folded.timing import BETWEEN_PASSES, Latencies, cycles_by_pass, pauses
from neurohw.hdl.folded.weights import WeightLayout
from neurohw.hdl.loader import Loader
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder, Write, first_of, resized, shape_of

_ACCUMULATE = _CAPTURE = 1
"""A product takes a cycle into its accumulator, and the sum another into the queue that leaves the lanes."""


class Engine:
    """A `Datapath` that builds itself into `circuit`, with its inputs and its activations in memory.

    The `loader` fills the weights, and all the other parameters of a program that is reloadable. A tap's result is
    written `depth` cycles after the tap is issued:

        depth      = address (1, or 4 through a table) + fetch (3) + multiply + accumulate (1) + capture (1)
                     + choice of lanes or scalar unit (0 or 1) + requantisation stages
                     + pooling (0 to 3) + write (1, or 2 for packed bits)
        run_cycles = the sum over the passes of (taps + pause + 3)

    The pause is `depth + lanes - 1` where a pass waits for the last result, and as little as 1 where passes overlap.
    """

    def __init__(
        self,
        circuit: RtlBuilder,
        program: Microprogram,
        multipliers: Multipliers,
        inputs: Write,
        start: Value,
        loader: Loader | None,
    ) -> None:
        self._circuit = circuit
        self._program = program
        self._passes = program.passes
        self._multipliers = multipliers
        self._loader = loader
        self._layout = WeightLayout(program, multipliers.family, loader)
        self._stores = Stores(circuit, program, inputs, start, loader)
        self._sequencer = Sequencer(circuit, program)
        with circuit.scope("operands") as scope:
            operands = self._stores.fetch(self._sequencer)
        scope.comment = (
            f"Holds two samples and {program.scratch_words} activations (banks: {program.scratch_banks}), and reads "
            f"each tap's operand, or the padding. Latency: {operands.time} cycles from the tap."
        )
        raw, time = self._compute(operands)
        value, time = self._requantise(raw, time)
        with circuit.scope("results") as scope:
            written, self.depth = self._deliver(value, time)
        scope.comment = (
            f"Pools or ranks the results, and writes each to its memory. Latency: {self.depth - time} cycles."
        )

        waits = pauses(program, Latencies(self.depth, self._stores.read_times))
        self.idle, self.done = self._sequencer.close(start, waits, written, self.depth)
        cycles = cycles_by_pass(self._passes, waits)
        self.intake_cycles = self._stores.intake_cycles
        self.reset_cycles = sum(cycles[: program.entry])
        self.run_cycles = sum(cycles[program.entry :])
        self.interval = self.run_cycles + 1
        self._account_for(cycles)

    def _account_for(self, cycles: list[int]) -> None:
        lines = [
            f"Runs the passes in turn, a tap in every cycle. A result is written {self.depth} cycles after its tap."
        ]
        for number, (each, count) in enumerate(zip(self._passes, cycles, strict=True)):
            is_reset = number < self._program.entry
            job = "initial state" if is_reset else each.cell or "outputs and state"
            lines.append(f"Pass {number}: {job}, {each.operation.name}. Lanes: {each.lanes}. Cycles: {count}.")
            if each.cell and not is_reset:
                weights = 0 if each.weights is None else each.weights.size * each.weight_bits
                self._circuit.charge(each.cell, cycles=count, memory_bits=weights)
        self._sequencer.scope.comment = "\n".join(lines)

    def _settings_for_results(self, time: int) -> PassSettings:
        """The counter changes some cycles before a pass's first tap, in which earlier results may still be leaving."""
        return self._sequencer.settings.at(time + BETWEEN_PASSES)

    def _captures(self, time: int) -> Value:
        """High for the last tap of each result."""
        return self._capture_line[time - self._first_capture]

    def _weight_word(self, time: int) -> Value:
        circuit = self._circuit
        layout = self._layout
        if not layout.depth:
            return Const(0, 0)
        columns = ", ".join(f"{each.depth} x {each.width}" for each in layout.columns)
        comment = f"Gives each tap a word of weights, one for each lane. Columns of words x bits: {columns}."
        if not layout.holds_factors:
            with circuit.scope("weights", comment):
                return circuit.wire("weight_word", layout.read(self._sequencer, time))
        with circuit.scope("weights", f"{comment} Above them lies the second matrix of a product of two signals."):
            word = layout.read_with_factors(self._sequencer, time, self._stores.factor_writes(time))
            return circuit.wire("weight_word", word)

    def _lanes(self, operands: Operands, word: Value) -> MacLanes:
        circuit = self._circuit
        program = self._program
        layout = self._layout
        factors: list[Value] = []
        if program.words[Store.FACTORS] and not layout.holds_factors:
            comment = "Holds the second matrix of a product of two signals, and gives each lane a column of it."
            with circuit.scope("factors", comment):
                factors = self._stores.factors(self._sequencer, operands.time)
        with circuit.scope("lanes") as self._lane_scope:
            settings = self._sequencer.settings.at(operands.time)
            lanes = MacLanes(settings, self._passes, self._multipliers, operands.values, word, layout.slots, factors)
        self._lane_scope.comment = (
            f"Multiply-accumulate lanes: {program.lanes}. Their sums are captured together, and leave one a cycle. "
            f"Latency: {lanes.latency + _ACCUMULATE + _CAPTURE} cycles from the last operand to the first sum."
        )
        return lanes

    def _result_lead(self) -> int:
        """How long before a raw result its first address is needed: that of its row, or of a second signal."""
        leads = [ROW_LEAD]
        for track in SIDE_TRACKS.values():
            if any(track in each.starts for each in self._passes):
                leads.append(READ_LATENCY + ADDEND_LEAD + (GATHER_LATENCY if self._sequencer.table_of(track) else 0))
        return max(leads)

    def _compute(self, operands: Operands) -> tuple[Value, int]:
        """The raw results, one after another from the time that is returned, which is that of their last tap."""
        circuit = self._circuit
        sequencer = self._sequencer
        passes = self._passes
        lead = self._result_lead()
        word = self._weight_word(operands.time)
        lanes = self._lanes(operands, word) if self._program.lanes else None
        ready = max(operands.time + SCALAR_LATENCY, lead + _CAPTURE + 1)
        if lanes is not None:
            ready = operands.time + lanes.latency + _ACCUMULATE + _CAPTURE

        self._first_capture = ready - _CAPTURE - lead
        with sequencer.scope:
            ends_sum = sequencer.ends("ends_sum", [len(each.taps) for each in passes], self._first_capture)
            ends = Delayed(circuit, "ends_sum", ends_sum)
            captures = circuit.wire("captures", ends_sum & sequencer.valid[self._first_capture])
            self._capture_line = Delayed(circuit, "captures", captures, reset=0)

        by_use_of_lanes = {}
        if lanes is not None:
            with self._lane_scope:
                # A sum opens with the product after the last one's end, which is then two cycles short of ready.
                by_use_of_lanes[True] = lanes.accumulate(ends[lead], self._captures(ready - _CAPTURE))
        if all(each.uses_lanes for each in passes):
            return by_use_of_lanes[True], ready
        with circuit.scope("scalar", "Copies, offsets or chooses one value a cycle, in the passes that need no lanes."):
            settings = sequencer.settings.at(operands.time)
            operand = with_offset(settings, passes, operands.values[0], word, self._layout.slots)
            scalar = scalar_result(settings, passes, operand)
            by_use_of_lanes[False] = Delayed(circuit, "scalar", scalar)[ready - operands.time - SCALAR_LATENCY]
            if lanes is None:
                return by_use_of_lanes[False], ready
            uses_lanes = [each.uses_lanes for each in passes]
            raw = self._settings_for_results(ready).choice("uses_lanes", uses_lanes, by_use_of_lanes.__getitem__)
            return circuit.register("raw", raw), ready + 1

    def _by_lane(self, track: Track, time: int, shape: Shape) -> Value:
        """A track for the results of time `time`, which moves on from each lane to the next."""
        first = self._sequencer.follow(track, time - 1, shape)
        pairs = zip(self._passes, track.starts, strict=True)
        strides = [
            None if start is None or each.lanes == 1 else each.lane_strides.get(track.name, 0) for each, start in pairs
        ]
        if all(stride is None for stride in strides):
            return Delayed(self._circuit, track.name, first)[1]
        stride = self._settings_for_results(time - 1).value(f"{track.name}_stride", strides)
        place = self._circuit.signal(f"lane_{track.name}", shape)
        return self._circuit.drive(place, Mux(self._captures(time - 1), first, place + stride))

    def _result_address(self, name: str, time: int, shape: Shape) -> Value:
        sequencer = self._sequencer
        track = Track.of(name, self._passes)
        if not sequencer.table_of(name):
            return self._by_lane(track, time, shape)
        earlier = time - GATHER_LATENCY
        index = self._by_lane(track, earlier, sequencer.index_shape(name, shape))
        return sequencer.gathered(name, index, self._settings_for_results(earlier), shape)

    def _requantise(self, raw: Value, time: int) -> tuple[Value, int]:
        circuit = self._circuit
        requantisations = [each.requantisation for each in self._passes]

        def read_side(store: Store, after: int) -> Value:
            read_at = time + after - READ_LATENCY
            comment = f"Holds the {store.name.lower()}: signals of which the pipeline takes one for each result."
            with circuit.scope(store.name.lower(), comment):
                address = self._result_address(SIDE_TRACKS[store], read_at, self._stores.address_shape(store))
                return self._stores.read(store, address, read_at)

        with circuit.scope("requantise") as scope:
            track = Track.of("row", self._passes, first_rows(requantisations))
            row = self._by_lane(track, time - ROW_LEAD, shape_of(0, sum(each.rows for each in requantisations) - 1))
            pipeline = RequantisationPipeline(
                self._settings_for_results(time),
                "requant",
                requantisations,
                row,
                raw,
                read_side=read_side,
                multipliers=self._multipliers,
                loader=self._loader,
            )
        stages = dict.fromkeys(stage for each in requantisations for stage in each.spans if stage != "raw")
        scope.comment = (
            f"Turns one sum of {len(raw)} bits a cycle into one of {len(pipeline.value)} bits, with each channel's "
            f"own parameters. Stages: {', '.join(stages)}. Latency: {pipeline.time} cycles."
        )
        return pipeline.value, time + pipeline.time

    def _lanes_in_turn(self, name: str, lanes: Value, time: int) -> Value:
        """High in the turns of the lanes whose bits are set in `lanes` when their sums are captured."""
        pending = self._circuit.signal(name, max(self._program.lanes, 1), reset=0)
        self._circuit.drive(pending, Mux(self._captures(time - 1), lanes, pending[1:]))
        return pending[0]

    def _lanes_with_results(self, time: int) -> Value:
        """A bit for each lane that has a result from the tap of time `time`."""
        sequencer = self._sequencer
        passes = self._passes
        settings = sequencer.settings.at(time)
        in_use = settings.value("lanes_in_use", [(1 << each.lanes) - 1 for each in passes])
        lasts = [each.last_block for each in passes]
        if not any(lasts):
            return in_use
        track = Track.of("block", passes)
        block = sequencer.follow(track, time - 1, shape_of(0, track.reach(passes).high))
        last = sequencer.settings.at(time - 1).value("last_block", [each and each.number for each in lasts])
        in_last = [(1 << (last or each).lanes) - 1 for last, each in zip(lasts, passes, strict=True)]
        is_last = self._circuit.register("in_last_block", block == last)
        return Mux(is_last, settings.value("lanes_in_last_block", in_last), in_use)

    def _opens(self, name: str, inner_loops: list[int], time: int) -> Value:
        """High for the results that are the first in their lane since the `inner_loops` began."""
        captured = self._captures(time - 1)
        ends = self._sequencer.ends(f"ends_{name}", inner_loops, time - 1)
        ended = self._circuit.register(f"{name}_ended", ends, when=captured, reset=1)
        return self._circuit.register(f"opens_{name}", ended, when=captured)

    def _deliver(self, value: Value, time: int) -> tuple[Value, int]:
        """Reduce the results and write them. Returns them as they are written, and the time of that."""
        passes = self._passes
        if any(each.pool_sizes for each in passes):
            value = self._pad_pool(value, time)
            time += 1
        valid = self._lanes_in_turn("pending_results", self._lanes_with_results(time - 1), time)
        if all(each.reduction is Reduction.NONE for each in passes):
            return self._write(value, valid, time)
        turn = valid
        if any(each.last_block and each.reduction in POOLINGS for each in passes):
            all_lanes = self._sequencer.settings.at(time - 1).value(
                "lanes_in_use", [(1 << each.lanes) - 1 for each in passes]
            )
            turn = self._lanes_in_turn("pending_turns", all_lanes, time)
        opens = self._opens("pool", [len(each.taps + each.pool) for each in passes], time)
        value = reduce(self._settings_for_results(time), passes, value, Marks(turn, valid, opens, self._captures(time)))
        valid = Delayed(self._circuit, "result_valid", valid, reset=0)[REDUCTION_LATENCY]
        return self._write(value, valid, time + REDUCTION_LATENCY)

    def _pad_pool(self, value: Value, time: int) -> Value:
        """The results a cycle later, with the padding of their pooling for those made beyond the edge of the map."""
        outside = is_outside(self._sequencer, [each.pool_sizes for each in self._passes], time - 1)
        held = self._circuit.register("pool_outside", outside, when=self._captures(time - 1))
        paddings = [each.pool_padding if each.pool_sizes else None for each in self._passes]
        padding = self._settings_for_results(time).value("pool_padding", paddings)
        return self._circuit.register("pool_member", Mux(held, padding, value))

    def _write(self, value: Value, valid: Value, time: int) -> tuple[Value, int]:
        circuit = self._circuit
        passes = self._passes
        settings = self._settings_for_results(time)
        target = self._result_address("target", time, shape_of(0, max(map(_last_target, passes))))
        address = circuit.register("write_address", target)
        written = circuit.register("write_value", value, shape_of(*Span.covering(each.result for each in passes)))
        writes = {}
        for store in dict.fromkeys([Store.OUTPUTS, *self._stores.writes]):
            name = store.name.lower()
            is_target = settings.value(f"writes_{name}", [each.store is store for each in passes])
            writes[store] = Write(circuit.register(f"write_{name}", valid & is_target, reset=0), address, written)
        if any(each.tally for each in passes):
            writes[Store.ADDENDS] = self._with_tally(writes[Store.ADDENDS], value, valid, time)
        time += 1
        if any(each.packs for each in passes):
            packs = settings.at(1).value("packs", [each.packs for each in passes])
            writes[Store.SCRATCH] = packed(circuit, "packed", writes[Store.SCRATCH], packs)
        self.outputs = writes.pop(Store.OUTPUTS)
        for store, write in writes.items():
            for wire, source in zip(self._stores.writes[store], write, strict=True):
                circuit.connect(wire, source)
        if Store.SCRATCH in writes and any(each.packs for each in passes):
            return writes[Store.SCRATCH].value, time + 1
        return written, time

    def _with_tally(self, write: Write, value: Value, valid: Value, time: int) -> Write:
        """The writes to the addends, with those of the tallies. A run's word is written again after each result."""
        circuit = self._circuit
        passes = self._passes
        settings = self._settings_for_results(time)
        inner_loops = [
            sum(1 for _ in takewhile(lambda loop: "tally" not in loop.strides, each.loops)) for each in passes
        ]
        first = self._opens("tally", inner_loops, time) & self._captures(time)
        total = tally(settings, passes, value, valid, first)
        has_tally = settings.value("has_tally", [each.tally is not None for each in passes])
        is_due = circuit.register("write_tally", valid & has_tally, reset=0)
        shape = self._stores.address_shape(Store.ADDENDS)
        address = circuit.register("tally_address", self._result_address("tally", time, shape))
        if not any(each.store is Store.ADDENDS for each in passes):
            return Write(is_due, address, total)
        return Write(
            write.enable | is_due,
            first_of((is_due, address), otherwise=resized(write.address, shape)),
            first_of((is_due, total), otherwise=write.value),
        )


def _last_target(made: Pass) -> int:
    if "target" in made.gathers:
        return int(made.gathers["target"].max())
    lanes = (made.lanes - 1) * made.lane_strides.get("target", 0)
    return Track.of("target", [made]).reach([made]).high + max(lanes, 0)
