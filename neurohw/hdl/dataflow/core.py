"""The dataflow pipeline behind the ports that every core has."""

from functools import cached_property
from typing import Any, Self

from amaranth.hdl import Cat, Mux, Value

from neurohw.fixed.integer import IntegerNetlist
from neurohw.hdl.bus.adapter import BusAdapter
from neurohw.hdl.circuit import RtlBuilder, Write
from neurohw.hdl.core import Core
from neurohw.hdl.dataflow.datapath import OneAtATime, Pipeline, Producer, StageEngine
from neurohw.hdl.dataflow.schedule import schedule
from neurohw.hdl.dataflow.stages import lower
from neurohw.hdl.families import find_family
from neurohw.hdl.family import Family
from neurohw.hdl.folded.core import EngineCore, codes_in_turn
from neurohw.hdl.folded.lanes import Multipliers

ANY_MULTIPLIERS = 1 << 20


class DataflowCore(EngineCore):
    """Each layer has the fewest lanes that keep it near the `pace`, in cycles a sample, and all work at once.

    At most `multipliers` lanes get a DSP block. Several samples are under way, and a queue has room for the result
    of each, so a stalled `y` holds back only `x`.
    """

    architecture = "dataflow"

    def __init__(
        self, design: IntegerNetlist, pace: int, multipliers: int = ANY_MULTIPLIERS, *, family: Family | str = "ice40"
    ) -> None:
        self.pace, self.multipliers, family = pace, multipliers, find_family(family)
        stages = lower(design, pace)
        self._multipliers, left = [0] * len(stages), multipliers
        # Wide products gain most from a block, and the lanes of a depthwise layer must all take equally long.
        for place in sorted(range(len(stages)), key=lambda k: (stages[k].banks > 1, -stages[k].work.weight_bits)):
            self._multipliers[place] = min(stages[place].lanes, left) * (left >= stages[place].banks)
            left -= self._multipliers[place]
        pairs = zip(stages, self._multipliers, strict=True)
        depths = [StageEngine.depths(stage, Multipliers(most, family)) for stage, most in pairs]
        self._inputs = max(len(design.inputs), 1)
        self.stages, interval = schedule(stages, depths, self._inputs)
        # A cycle to start, one to queue the result, and one to show it.
        latency = self._inputs + self.stages[-1].start + self.stages[-1].cycles + 3
        super().__init__(design, family, latency=latency, interval=interval)

    @property
    def lanes(self) -> int:
        return sum(each.stage.lanes for each in self.stages)

    @property
    def options(self) -> dict[str, Any]:
        return {"folding": {"pace": self.pace, "multipliers": self.multipliers}}

    @classmethod
    def restore(cls, design: IntegerNetlist, family: Family, options: dict[str, Any]) -> Self:
        return cls(design, **options["folding"], family=family)

    def on_bus(self, width: int) -> Core:
        return BusAdapter(self, width)

    @cached_property
    def counted(self) -> RtlBuilder:  # type: ignore[override]  # Many are made in a search, and few are counted.
        self._build(circuit := RtlBuilder(None))
        return circuit

    @property
    def folding_figures(self) -> dict[str, Any]:
        works = [each.stage.work for each in self.stages]
        return {
            "lanes": self.lanes,
            "passes": len(works),
            "weight_bits": sum(work.weights.size * work.weight_bits for work in works if work.weights is not None),
            "utilisation": sum(work.useful_macs for work in works) / (max(self.lanes, 1) * self.interval),
            "layers": [(each.stage.name, each.stage.lanes, sum(each.queues)) for each in self.stages],
        }

    def _pipeline(self, circuit: RtlBuilder, inputs: Write, start: Value) -> Pipeline:
        source = Producer(inputs, start, self._inputs)
        return Pipeline(circuit, self.stages, self.interval, self._multipliers, self.family, source)

    def attach(self, circuit: RtlBuilder, inputs: Write, start: Value, weights: Write | None) -> OneAtATime:
        return OneAtATime(circuit, self._pipeline(circuit, inputs, start), start, self.interval)

    def _build(self, circuit: RtlBuilder) -> None:
        x, y, room = self.x, self.y, self.latency // self.interval + 1
        takes, gives = circuit.wire("takes", x.valid & x.ready), circuit.wire("gives", y.valid & y.ready)
        inputs, sent = codes_in_turn(circuit, self, takes)
        pipeline = self._pipeline(circuit, inputs, circuit.register("start", sent, reset=0))

        left = circuit.signal("wait_left", range(self.interval), reset=0)
        under_way = circuit.signal("under_way", range(room + 1), reset=0)
        circuit.drive(left, Mux(takes, self.interval - 1, Mux(left == 0, 0, left - 1)))
        circuit.drive(under_way, under_way + takes - gives)
        circuit.connect(x.ready, (left == 0) & (under_way != room))

        enable, address, value = pipeline.outputs
        codes = [
            (port.lsb, circuit.register(f"y{place}", value, port.width, when=enable & (address == place)))
            for place, port in enumerate(self.design.outputs)
        ]
        result = Cat(code for _, code in sorted(codes, key=lambda pair: pair[0]))
        ended, held = (
            circuit.register("ended", pipeline.done, reset=0),
            circuit.signal("held", range(room + 1), reset=0),
        )
        circuit.drive(held, held + ended - gives)
        behind: Value = result
        for place in reversed(range(room)):
            is_free = circuit.wire(f"result{place}_free", held <= place + gives)
            entry = circuit.signal(f"result{place}", len(result))
            behind = circuit.drive(entry, Mux(is_free, result, behind), when=is_free | gives)
        circuit.connect(y.payload, behind)
        circuit.connect(y.valid, held != 0)
