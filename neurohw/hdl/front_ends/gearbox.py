"""A stream of so many values at a time as one of more or fewer, at the full rate of the slower side."""

from collections.abc import Sequence
from fractions import Fraction
from math import lcm
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Mux, Signal, Value

from neurohw.hdl.front_ends.parts import WrappingCounter
from neurohw.hdl.rtl_builder import RtlBuilder


class Flow(NamedTuple):
    """Transfers of equally wide `values`, of which the `last` ends a sample. The reader drives `ready`."""

    valid: Value
    ready: Signal
    values: Sequence[Value]
    last: Value


def cut(word: Value, bits: int) -> list[Value]:
    return [word[start : start + bits] for start in range(0, len(word), bits)]


class Gearbox(NamedTuple):
    """Takes a sample of `total` values, `given` at a time, and passes on `wanted` at a time, padded with zeros.

    It gathers a group that both counts divide, and then splits that.
    """

    given: int
    wanted: int
    total: int

    @property
    def group(self) -> int:
        return lcm(self.given, self.wanted)

    @property
    def _has_two_stages(self) -> bool:
        return self.group > max(self.given, self.wanted)

    @property
    def cycles_per_value(self) -> Fraction:
        return Fraction(1, min(self.given, self.wanted))

    @property
    def slack(self) -> int:
        """The most cycles by which a value falls behind that pace."""
        stages = (self.group > self.given) + (self.group > self.wanted)
        return stages + (2 * self.group // min(self.given, self.wanted) if self._has_two_stages else 0)

    @property
    def cycles(self) -> int:
        """Those of a sample. Between two stages, a short last group may take as long as any other."""
        values = -(-self.total // self.group) * self.group if self._has_two_stages else self.total
        return -(-values // min(self.given, self.wanted))

    def build(self, circuit: RtlBuilder, name: str, flow: Flow) -> Flow:
        if self.group > self.given:
            with circuit.scope(f"{name}_gather", f"Gathers {self.group // self.given:,} transfers into one."):
                flow = self._gather(circuit, flow)
        if self.group > self.wanted:
            with circuit.scope(f"{name}_split", f"Splits each transfer into {self.group // self.wanted:,}."):
                flow = self._split(circuit, flow)
        return flow

    def _gather(self, circuit: RtlBuilder, flow: Flow) -> Flow:
        count = self.group // self.given
        transfers = -(-self.total // self.given)
        is_ragged = transfers % count > 0
        valid = circuit.signal("gathered_valid", reset=0)
        ready = circuit.signal("gathered_ready")
        circuit.connect(flow.ready, ~valid | ready)
        takes = circuit.wire("takes", flow.valid & flow.ready)
        part = WrappingCounter(circuit, "part", count, takes, flow.last if is_ragged else 0)
        circuit.drive(valid, flow.valid & (part.is_last | flow.last), when=flow.ready)
        word: Value = circuit.wire("word", Cat(flow.values))
        parts: list[Value] = []
        if is_ragged:
            opens = circuit.wire("opens", part.value == 0)
            parts.append(circuit.register("part0", word, when=takes & opens))
            for place in range(1, min(count, transfers)):
                is_written = takes & (opens | (part.value == place))
                parts.append(circuit.register(f"part{place}", Mux(opens, 0, word), len(word), when=is_written))
            parts += [Const(0, len(word))] * (count - len(parts))
        else:
            for place in reversed(range(count)):
                word = circuit.register(f"part{place}", word, when=takes)
                parts.insert(0, word)
        values = [value for each in parts for value in cut(each, len(flow.values[0]))]
        return Flow(valid, ready, values, circuit.register("gathered_last", flow.last, when=takes))

    def _split(self, circuit: RtlBuilder, flow: Flow) -> Flow:
        transfers = -(-self.total // self.wanted)
        count = min(self.group // self.wanted, transfers)
        valid = circuit.signal("split_valid", reset=0)
        ready = circuit.signal("split_ready")
        last = circuit.signal("split_last")
        gives = circuit.wire("gives", valid & ready)
        part = WrappingCounter(circuit, "part", count, gives, last if transfers % count else 0)
        holds_last = circuit.register("holds_last", flow.last, when=flow.ready)
        circuit.connect(last, holds_last & (part.value == transfers % count - 1 if transfers % count else part.is_last))
        circuit.connect(flow.ready, ~valid | ready & (part.is_last | last))
        circuit.drive(valid, flow.valid, when=flow.ready)
        moves = circuit.wire("moves", ~valid | ready)
        behind: Value | None = None
        for place in reversed(range(count)):
            word = Cat(flow.values[place * self.wanted : (place + 1) * self.wanted])
            following = word if behind is None else Mux(flow.ready, word, behind)
            behind = circuit.register(f"part{place}", following, when=moves)
        assert behind is not None
        return Flow(valid, ready, cut(behind, len(flow.values[0])), last)
