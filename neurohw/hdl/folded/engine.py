"""The folded engine: inputs are written into it one at a time, and it writes its outputs likewise."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Value, signed, unsigned

from neurohw.hdl.circuit import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, Write, first_of, resized, shape_of
from neurohw.hdl.folded.lanes import SCALAR_LATENCY, Lanes, Multipliers, scalar_result
from neurohw.hdl.folded.microprogram import Microprogram, Operation, Reduction, Span, address_bits
from neurohw.hdl.folded.requantise import ROW_LEAD, RequantisationPipeline, packed, reduce
from neurohw.hdl.folded.sequencer import Sequencer, Track, run_cycles
from neurohw.hdl.folded.settings import Settings

_ACCUMULATE = _CAPTURE = 1


class Engine:
    """Builds itself into `circuit`.

    `inputs` are written in rising order of address, at most one in each cycle, into the bank that is not being
    read. `intake_cycles` after the last, and while the engine is `idle`, `start` swaps the banks and begins a run.
    The run writes `outputs` in any order, some more than once, and `done` is high `run_cycles` after `start`,
    or sooner if an iteration settles. With `weights`, the weight memory is written there while the engine is idle,
    and each value must stay for a cycle after its `enable`.

    A tap's result is written `depth` cycles after the tap is issued, and every pass waits for its last result:

        depth      = address (1, or 4 through a table) + fetch (3) + multiply + accumulate (1) + capture (1)
                     + choice of lanes or scalar unit (0 or 1) + requantisation stages
                     + pooling (0 to 3) + write (1, or 2 for packed bits)
        run_cycles = the sum over the passes of (taps + depth + lanes + 2)
    """

    def __init__(
        self,
        circuit: RtlBuilder,
        program: Microprogram,
        multipliers: Multipliers,
        inputs: Write,
        start: Value,
        weights: Write | None = None,
    ) -> None:
        self.circuit, self.program, self.passes = circuit, program, program.passes
        self._sequencer = Sequencer(circuit, program)
        self._settings = self._sequencer.settings
        self._scratch = Write(
            circuit.signal("scratch_enable"),
            circuit.signal("scratch_address", max(address_bits(program.scratch_words), 1)),
            circuit.signal("scratch_value", shape_of(*program.stored)),
        )
        operand, time = self._fetch(self._take_in(inputs), start)
        raw, captures, time = self._compute(operand, time, multipliers, weights)
        result, depth = self._requantise(raw, captures, time)
        self.idle, self.done = self._sequencer.close(start, result, depth)
        self.run_cycles = run_cycles(self.passes[program.entry :], depth)
        self.reset_cycles = run_cycles(self.passes[: program.entry], depth)

    def _take_in(self, inputs: Write) -> Write:
        circuit, program = self.circuit, self.program
        row, lead = inputs.address, ROW_LEAD
        if program.intake.rows == 1:
            row, lead = Const(0, 0), 0
        elif program.inputs_per_row > 1:
            rows = (np.arange(program.intake.rows * program.inputs_per_row) // program.inputs_per_row).tolist()
            row = circuit.table("intake_row", rows, inputs.address, latency=BLOCK_ROM_LATENCY)
            lead += BLOCK_ROM_LATENCY
        raw = Delayed(circuit, "intake_raw", inputs.value)[lead]
        pipeline = RequantisationPipeline(Settings(circuit, Const(0, 0)), "intake", [program.intake], row, raw)
        self.intake_cycles = lead + pipeline.time
        write = Write(
            Delayed(circuit, "intake_enable", inputs.enable, reset=0)[self.intake_cycles],
            Delayed(circuit, "intake_address", inputs.address)[self.intake_cycles],
            resized(pipeline.value, shape_of(*program.intake.result)),
        )
        if program.packs_inputs:
            self.intake_cycles += 1
            return packed(circuit, "intake", write, Const(1))
        return write

    def _source(self) -> tuple[Value, int]:
        """The address of each tap's operand, and its time."""
        circuit, program, passes = self.circuit, self.program, self.passes
        gathers = [each.gather for each in passes]
        bases = list(accumulate((0 if gather is None else len(gather) for gather in gathers), initial=0))
        starts = [
            None if each.operation is Operation.ZERO else each.starts["source"] + (0 if each.gather is None else base)
            for each, base in zip(passes, bases, strict=False)
        ]
        shape = signed(1 + address_bits(max(program.input_words, program.scratch_words)))
        source = self._sequencer.follow(Track("source", starts), 1, signed(max(shape.width, address_bits(bases[-1]))))
        if not bases[-1]:
            return source, 1
        entries = np.concatenate([gather for gather in gathers if gather is not None]).tolist()
        gathered = circuit.table("gather", entries, source[: address_bits(len(entries))], latency=BLOCK_ROM_LATENCY)
        direct = Delayed(circuit, "source", resized(source, shape))[BLOCK_ROM_LATENCY]
        uses_table = self._settings.value("gathers", [gather is not None for gather in gathers])
        return circuit.register(
            "address", first_of((uses_table, gathered), otherwise=direct), shape
        ), 2 + BLOCK_ROM_LATENCY

    def _is_outside(self, bounds: Sequence[Mapping[str, int]], time: int) -> Value:
        """High if the tap of time `time` lies beyond the sizes that `bounds` gives the axes of its pass."""
        outside = []
        for axis in sorted({axis for each in bounds for axis in each}):
            track = Track(axis, [each.starts.get(axis, 0) for each in self.passes])
            # A negative place wraps to one that is too large.
            reach = track.reach(self.passes)
            sizes = [each.get(axis, 1) for each in bounds]
            place = self._sequencer.follow(track, time - 1, shape_of(0, max(reach.high, *sizes) - min(reach.low, 0)))
            outside.append(
                self.circuit.register(f"{axis}_outside", place >= self._settings.value(f"{axis}_size", sizes))
            )
        return Cat(*outside).any() if outside else Const(0)

    def _fetch(self, intake: Write, start: Value) -> tuple[Value, int]:
        circuit, program = self.circuit, self.program
        address, time = self._source()
        bank = circuit.signal("bank", reset=0)
        circuit.drive(bank, ~bank, when=start)
        bits = unsigned(address_bits(program.input_words))
        write = intake._replace(address=Cat(~bank, resized(intake.address, bits)))
        read = circuit.ram(
            "inputs", 2 * max(program.input_words, 1), intake.value.shape(), Cat(bank, resized(address, bits)), write
        )
        word: Value = circuit.register("input_word", read)
        if program.scratch_words:
            place = resized(address, self._scratch.address.shape())
            read = circuit.ram("scratch", program.scratch_words, self._scratch.value.shape(), place, self._scratch)
            word = Mux(Delayed(circuit, "is_input", address[-1])[2], word, circuit.register("scratch_word", read))
        padding = self._settings.value("padding", [each.padding if each.sizes else None for each in self.passes])
        outside = self._is_outside([each.sizes for each in self.passes], time + 2)
        operand = first_of((outside, padding), otherwise=word)
        return circuit.register(
            "operand", operand, shape_of(*Span.covering(each.operands for each in self.passes))
        ), time + 3

    def _weight_word(self, time: int, weights: Write | None) -> Value:
        circuit, program = self.circuit, self.program
        counts = [0 if each.weights is None else len(each.weights) for each in self.passes]
        starts = [base if count else None for count, base in zip(counts, accumulate(counts, initial=0), strict=False)]
        depth, shape = program.weight_words, unsigned(program.word_bits)
        lead = BLOCK_ROM_LATENCY + (weights is not None)
        address = self._sequencer.follow(Track("weight", starts), time - lead, shape_of(0, depth - 1))
        if weights is not None:
            write = Write(
                circuit.register("weights_enable", weights.enable, reset=0),
                circuit.register("weights_address", Mux(weights.enable, weights.address, address), address.shape()),
                weights.value,
            )
            return circuit.register("weights", circuit.ram("weights", depth, shape, write.address, write, huge=True))

        def words() -> list[int]:
            return [int.from_bytes(row.tobytes(), "little") for row in program.weight_image]

        if depth <= 32:
            return circuit.table("weights", words(), address, shape, latency=BLOCK_ROM_LATENCY)
        return circuit.block_rom("weights", depth, shape, words, address)

    def _lanes(self, multipliers: Multipliers, operand: Value, word: Value) -> Lanes:
        return Lanes(self.circuit, self._settings, self.passes, multipliers, operand, word)

    def _compute(
        self, operand: Value, time: int, multipliers: Multipliers, weights: Write | None
    ) -> tuple[Value, "_Captures", int]:
        """The raw results, one after another from the time that is returned, which is that of their last tap."""
        circuit, settings, sequencer, passes = self.circuit, self._settings, self._sequencer, self.passes
        lanes, results = None, {}
        if self.program.lanes:
            lanes = self._lanes(multipliers, operand, self._weight_word(time, weights))
        # A product takes a cycle into its accumulator, and the sum another into the queue that leaves the lanes.
        ready = time + (SCALAR_LATENCY if lanes is None else lanes.latency + _ACCUMULATE + _CAPTURE)
        # The end of a sum is needed early enough to capture it, and to read its channel's parameters before that.
        warning = ready - _CAPTURE - ROW_LEAD
        ends = Delayed(circuit, "ends_sum", sequencer.ends("ends_sum", [len(each.taps) for each in passes], warning))
        early = circuit.wire("captures", ends[0] & sequencer.valid[warning])
        captures = Delayed(circuit, "captures", early, reset=0)
        if lanes is not None:
            # A sum opens with the product after the last one's end, which is then two cycles short of ready.
            results[True] = lanes.accumulate(ends[ROW_LEAD], captures[ROW_LEAD])
        if any(each.weights is None for each in passes):
            scalar = scalar_result(circuit, settings, passes, operand)
            results[False] = Delayed(circuit, "scalar", scalar)[ready - time - SCALAR_LATENCY]
        raw = settings.choice("uses_lanes", [each.weights is not None for each in passes], results.__getitem__)
        if len(results) > 1:
            return circuit.register("raw", raw), _Captures(captures, warning), ready + 1
        return raw, _Captures(captures, warning), ready

    def _by_lane(self, track: Track, strides: Sequence[int], captures: "_Captures", time: int, shape: Shape) -> Value:
        """A track for the results of time `time`, which moves on by `strides` from each lane to the next."""
        first = self._sequencer.follow(track, time - 1, shape)
        if self.program.lanes <= 1:
            return Delayed(self.circuit, track.name, first)[1]
        stride = self._settings.value(f"{track.name}_stride", strides)
        place = self.circuit.signal(f"lane_{track.name}", shape)
        return self.circuit.drive(place, Mux(captures.at(time - 1), first, place + stride))

    def _requantise(self, raw: Value, captures: "_Captures", time: int) -> tuple[Value, int]:
        circuit, settings, passes = self.circuit, self._settings, self.passes
        rows = list(accumulate((each.requantisation.rows for each in passes), initial=0))
        row = self._by_lane(
            Track("row", rows[:-1]), [1] * len(passes), captures, time - ROW_LEAD, shape_of(0, rows[-1] - 1)
        )
        pipeline = RequantisationPipeline(settings, "requant", [each.requantisation for each in passes], row, raw)
        value, time = pipeline.value, time + pipeline.time
        if any(each.pool_sizes for each in passes):
            value, time = self._pad_pool(value, captures, time), time + 1

        pending = circuit.signal("pending_lanes", max(self.program.lanes, 1), reset=0)
        in_use = settings.value("lanes_in_use", [(1 << each.lanes) - 1 for each in passes])
        valid = Delayed(
            circuit, "result_valid", circuit.drive(pending, Mux(captures.at(time - 1), in_use, pending[1:]))[0], reset=0
        )
        first = time
        if any(each.reduction is not Reduction.NONE for each in passes):
            ends = self._sequencer.ends("ends_pool", [len(each.taps + each.pool) for each in passes], time - 1)
            ended = circuit.register("pool_ended", ends, when=captures.at(time - 1), reset=1)
            opens = circuit.register("opens_pool", ended, when=captures.at(time - 1))
            value, time = reduce(settings, passes, value, valid[0], opens, captures.at(time)), time + 2
        return self._write(value, valid[time - first], captures, time)

    def _pad_pool(self, value: Value, captures: "_Captures", time: int) -> Value:
        """The results a cycle later, with the padding of their pooling for those made beyond the edge of the map."""
        circuit, passes = self.circuit, self.passes
        outside = self._is_outside([each.pool_sizes for each in passes], time - 1)
        held = circuit.register("pool_outside", outside, when=captures.at(time - 1))
        padding = self._settings.value(
            "pool_padding", [each.pool_padding if each.pool_sizes else None for each in passes]
        )
        return circuit.register("pool_member", Mux(held, padding, value))

    def _write(self, value: Value, valid: Value, captures: "_Captures", time: int) -> tuple[Value, int]:
        circuit, settings, passes = self.circuit, self._settings, self.passes
        track = Track("target", [each.target.start for each in passes])
        reach = max(track.reach(passes).high + (each.lanes - 1) * each.lane_stride for each in passes)
        target = self._by_lane(track, [each.lane_stride for each in passes], captures, time, shape_of(0, reach))
        # Spare lanes would write beyond the end.
        last = settings.value("last_target", [each.target.start + each.target.size - 1 for each in passes])
        write = Write(
            circuit.register("write_enable", valid & (target <= last), reset=0),
            circuit.register("write_address", target),
            circuit.register("write_value", value, shape_of(*Span.covering(each.result for each in passes))),
        )
        time += 1
        if any(each.target.packed for each in passes):
            write, time = (
                packed(circuit, "packed", write, settings.value("packs", [each.target.packed for each in passes])),
                time + 1,
            )
        is_output = settings.value("is_output", [each.target.is_output for each in passes])
        for wire, source in zip(self._scratch, write._replace(enable=write.enable & ~is_output), strict=True):
            circuit.connect(wire, source)
        self.outputs = write._replace(enable=circuit.wire("output_enable", write.enable & is_output))
        return write.value, time


class _Captures(NamedTuple):
    """High for the last tap of each result; `line` begins at the time `first`."""

    line: Delayed
    first: int

    def at(self, time: int) -> Value:
        return self.line[time - self.first]
