"""The engines of a dataflow core, and the queues between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from amaranth.hdl import Const, Mux, Value, unsigned

from neurohw.hdl.circuit import Delayed, RtlBuilder, Write, first_of, resized, shape_of
from neurohw.hdl.dataflow.schedule import QUEUE_CYCLES, Depths, Timed
from neurohw.hdl.dataflow.stages import Stage
from neurohw.hdl.family import Family
from neurohw.hdl.folded.engine import Engine
from neurohw.hdl.folded.lanes import Lanes, Multipliers
from neurohw.hdl.folded.lower import unchanged
from neurohw.hdl.folded.microprogram import Microprogram, Pass, Span
from neurohw.hdl.folded.sequencer import run_cycles

_NO_WRITE = Write(Const(0), Const(0), Const(0))


class Producer(NamedTuple):
    """It writes `size` values for each sample, and is `done` with a sample in or after the cycle of the last."""

    writes: Write
    done: Value
    size: int


def _moving_base(circuit: RtlBuilder, name: str, depth: int, size: int, done: Value) -> Value:
    """Where the present sample starts in a circular buffer."""
    if size % depth == 0:
        return Const(0)
    base = circuit.signal(f"{name}_base", range(depth), reset=0)
    return circuit.drive(base, base + size % depth, when=done)


class _SeparateLanes:
    """Lanes that each have an operand of their own, and share the queue by which their sums leave."""

    def __init__(self, lanes: Sequence[Lanes]) -> None:
        self._lanes, self.latency = lanes, lanes[0].latency

    def accumulate(self, opens: Value, captures: Value) -> Value:
        behind = None
        for lane in reversed(self._lanes):
            behind = lane.accumulate(opens, captures, behind)
        assert behind is not None
        return behind


class StageEngine(Engine):
    """An engine with one pass, which reads its operands from a circular buffer behind each of its producers."""

    def __init__(
        self,
        circuit: RtlBuilder,
        stage: Stage,
        work: Pass,
        multipliers: Multipliers,
        queues: Sequence[tuple[Producer, int]],
        start: Value,
    ) -> None:
        self.stage, self._queues, self._ended = stage, queues, circuit.signal(f"{stage.name}_done")
        words = len(queues) << stage.region_bits
        program = Microprogram((work,), 0, unchanged(Span(0, 0)), 1, False, input_words=words, scratch_words=0)
        super().__init__(circuit, program, multipliers, _NO_WRITE, start)
        circuit.connect(self._ended, self.done)

    @classmethod
    def depths(cls, stage: Stage, multipliers: Multipliers) -> Depths:
        """Found by building the stage without a module."""
        queues = [(Producer(_NO_WRITE, Const(0), 1), 2 * stage.banks)] * len(stage.sources)
        engine = cls(RtlBuilder(None), stage, stage.work, multipliers, queues, Const(0))
        return Depths(engine._address_time, engine.run_cycles - run_cycles([stage.work], 0))

    def _fetch(self, intake: Write, start: Value) -> tuple[Value, int]:
        circuit, stage, (work,) = self.circuit, self.stage, self.passes
        address, self._address_time = self._source()
        place, shape = resized(address, unsigned(stage.region_bits)), shape_of(*work.operands)
        words = [self._read(producer, depth, place) for producer, depth in self._queues] or [[Const(0)]]
        time = self._address_time + QUEUE_CYCLES + 2
        if len(words) > 1:
            region = Delayed(circuit, "region", address[stage.region_bits : -1])[time - self._address_time]
            words = [[first_of(*((region == k, word) for k, (word,) in enumerate(words[:-1])), otherwise=words[-1][0])]]
        outside = self._is_outside([work.sizes], time)
        self._operands = [
            circuit.register(f"{stage.name}_operand", first_of((outside, work.padding), otherwise=word), shape)
            for word in words[0]
        ]
        return self._operands[0], time + 1

    def _read(self, producer: Producer, depth: int, place: Value) -> list[Value]:
        """A word from each bank of a new queue, two cycles after its address is ready."""
        circuit, name, banks = self.circuit, f"{self.stage.name}_queue", self.stage.banks
        enable, target, value = producer.writes
        head = _moving_base(circuit, f"{name}_head", depth, producer.size, producer.done) + target
        tail = _moving_base(circuit, f"{name}_tail", depth, producer.size, self._ended) + place
        head, tail = (
            circuit.register(f"{name}_{end}", at, range(depth)) for end, at in (("head", head), ("tail", tail))
        )
        enable, value = circuit.register(f"{name}_enable", enable, reset=0), circuit.register(f"{name}_value", value)
        bits, words = banks.bit_length() - 1, list[Value]()
        for bank in range(banks):
            write = Write(enable & (head[:bits] == bank) if bits else enable, head[bits:], value)
            words.append(
                circuit.register(f"{name}_word", circuit.ram(name, depth // banks, value.shape(), tail[bits:], write))
            )
        return words

    def _lanes(self, multipliers: Multipliers, operand: Value, word: Value) -> Any:
        if self.stage.banks == 1:
            return super()._lanes(multipliers, operand, word)
        (work,) = self.passes
        assert work.weights is not None
        one, bits = [replace(work, weights=work.weights[:, :1])], work.weight_bits
        each = multipliers._replace(most=min(multipliers.most, 1))
        return _SeparateLanes(
            [
                Lanes(self.circuit, self._settings, one, each, x, word[k * bits :][:bits])
                for k, x in enumerate(self._operands)
            ]
        )


def _later(circuit: RtlBuilder, pulse: Value, cycles: int, interval: int) -> Value:
    """Pulses that are at least `interval` apart, each so many cycles later."""
    while cycles:
        step = min(cycles, interval)
        if step > 1:
            left = circuit.signal("start_left", range(step), reset=0)
            circuit.drive(left, Mux(pulse, step - 1, Mux(left == 0, 0, left - 1)))
            pulse = left == 1
        pulse, cycles = circuit.register("start", pulse, reset=0), cycles - step
    return pulse


class Pipeline:
    """Builds itself into `circuit`. A run starts when the `inputs` are done, which may be every `interval` cycles."""

    def __init__(
        self,
        circuit: RtlBuilder,
        stages: Sequence[Timed],
        interval: int,
        multipliers: Sequence[int],
        family: Family,
        inputs: Producer,
    ) -> None:
        starts, times = {0: inputs.done}, sorted({0, *(each.start for each in stages)})
        for before, time in zip(times, times[1:], strict=False):
            starts[time] = _later(circuit, starts[before], time - before, interval)
        producers = [inputs]
        for timed, most in zip(stages, multipliers, strict=True):
            queues = [
                (producers[source], depth) for source, depth in zip(timed.stage.sources, timed.queues, strict=True)
            ]
            engine = StageEngine(
                circuit, timed.stage, timed.work, Multipliers(most, family), queues, starts[timed.start]
            )
            producers.append(Producer(engine.outputs, engine.done, timed.work.target.size))
        self.outputs, self.done, _ = producers[-1]
        self.run_cycles = stages[-1].start + stages[-1].cycles


class OneAtATime:
    """A pipeline as a link drives it, which starts a run only after the last one's end."""

    intake_cycles = 0

    def __init__(self, circuit: RtlBuilder, pipeline: Pipeline, start: Value, interval: int) -> None:
        self.outputs, self.run_cycles = pipeline.outputs, max(pipeline.run_cycles, interval)
        self.done = _later(circuit, pipeline.done, self.run_cycles - pipeline.run_cycles, interval)
        idle = circuit.signal("idle", reset=1)
        self.idle = circuit.drive(idle, Mux(idle, ~start, self.done))
