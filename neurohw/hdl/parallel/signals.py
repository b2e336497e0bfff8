"""Which signal holds each wire of a logic graph, in each stage."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Value

from neurohw.hdl.parallel.graph import TRUE, Bit

_CONSTANTS = Const(0b10, 2)


class Place(NamedTuple):
    """The bit at `index` of `value` is a wire, or the wire's inverse."""

    value: Value
    index: int  # type: ignore[assignment]
    is_inverse: bool


class WireSignals:
    """The `inverted` wires are held as their inverses. A wire of a neuron's value is also found under that name."""

    def __init__(self, inverted: set[Bit]) -> None:
        self._inverted = inverted
        self._places: dict[tuple[Bit, int], Place] = {}
        self._named_places: dict[tuple[Bit, int], Place] = {}
        self._slices: dict[tuple[int, int, int, bool], Value] = {}
        """By the `id` of a value, since Amaranth's values cannot be keys."""

    def record(self, wires: Iterable[Bit], stage: int, value: Value, start: int = 0) -> None:
        for index, wire in enumerate(wires, start):
            self._places[wire, stage] = Place(value, index, wire in self._inverted)

    def record_name(self, bit: Bit, stage: int, value: Value, index: int) -> None:
        self._named_places.setdefault((bit & ~1, stage), Place(value, index, bool(bit & 1)))

    def as_held(self, wire: Bit) -> Bit:
        return wire | (wire in self._inverted)

    def read(self, bits: Sequence[Bit], stage: int, by_name: Iterable[bool] | None = None) -> Value:
        """The bits as one value. Those that are wanted `by_name` come from a neuron's value if they are part of one."""
        runs: list[list] = []
        for bit, prefers_name in zip(bits, by_name or [False] * len(bits), strict=True):
            value, index, is_flipped = self._locate(bit, stage, prefers_name)
            if runs and runs[-1][0] is value and runs[-1][2:] == [index, is_flipped]:
                runs[-1][2] += 1
            else:
                runs.append([value, index, index + 1, is_flipped])
        parts = [self._slice(*run) for run in runs]
        return parts[0] if len(parts) == 1 else Cat(*parts)

    def _locate(self, bit: Bit, stage: int, prefers_name: bool) -> tuple[Value, int, bool]:
        """A value, an index into it, and whether `bit` is the inverse of what is there."""
        if bit <= TRUE:
            return _CONSTANTS, bit, False
        key = bit & ~1, stage
        place = self._named_places.get(key, self._places[key]) if prefers_name else self._places[key]
        return place.value, place.index, bool(bit & 1) != place.is_inverse

    def _slice(self, value: Value, start: int, stop: int, is_flipped: bool) -> Value:
        """Each slice is made once, since Amaranth's time goes by the number of expressions."""
        key = id(value), start, stop, is_flipped
        if key not in self._slices:
            bits = value if stop - start == len(value) else value[start:stop]
            self._slices[key] = ~bits if is_flipped else bits
        return self._slices[key]
