"""What becomes of finished results on their way to memory: pooling, the arg max, a tally, and packing into words."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Mux, Shape, Value

from neurohw.hdl.folded.microprogram import PACKED_BITS, Pass, Reduction, Span
from neurohw.hdl.folded.settings import PassSettings
from neurohw.hdl.rtl_builder import RtlBuilder, Write, first_of, resized, shape_of

POOLINGS = (Reduction.MAX, Reduction.MIN, Reduction.SUM)
REDUCTION_LATENCY = 2


class Marks(NamedTuple):
    """Signals that go with each result. A spare lane takes its `turn`, but only the others are `valid`.

    `opens` marks results with no earlier rival in their lane, and `leads` those from lane 0.
    """

    turn: Value
    valid: Value
    opens: Value
    leads: Value


def _combined(mode: Reduction, opens: Value, x: Value, rival: Value) -> Value:
    if mode is Reduction.SUM:
        return Mux(opens, x, x + rival)
    return Mux(opens | (x > rival if mode is Reduction.MAX else x < rival), x, rival)


def reduce(settings: PassSettings, passes: Sequence[Pass], value: Value, marks: Marks) -> Value:
    """What each result and its rivals so far come to, `REDUCTION_LATENCY` cycles later."""
    circuit = settings.circuit
    modes = [each.reduction for each in passes]
    plain = circuit.register("unreduced", value, shape_of(*Span.covering(each.result for each in passes)))
    results = dict.fromkeys(modes, plain)
    pools = [each for each in passes if each.reduction in POOLINGS]
    if pools:
        # The lanes take turns, so a result's rival is the one that was made `lanes` results ago.
        spans = [span for each in pools for span in (each.result, each.requantisation.result)]
        shape = shape_of(*Span.covering(spans))
        history = [circuit.signal(f"pooled{age}", shape) for age in range(max(each.lanes for each in pools))]
        ages = [each.lanes - 1 if each.reduction in POOLINGS else None for each in passes]
        rival = circuit.wire("rival", settings.choice("pool_lanes", ages, history.__getitem__))
        x = resized(value, shape)
        poolings = [mode if mode in POOLINGS else None for mode in modes]
        newest = settings.choice("pooling", poolings, lambda mode: _combined(mode, marks.opens, x, rival))
        for register, source in zip(history, [newest, *history], strict=False):
            circuit.drive(register, source, when=marks.turn)
        results |= dict.fromkeys(POOLINGS, history[0])
    picks = [each for each in passes if each.reduction is Reduction.ARGMAX]
    if picks:
        results[Reduction.ARGMAX] = _arg_max(circuit, picks, value, marks.valid, marks.opens & marks.leads)
    return circuit.register("reduced", settings.at(1).choice("reduction", modes, results.__getitem__), plain.shape())


def _arg_max(circuit: RtlBuilder, passes: Sequence[Pass], value: Value, valid: Value, first: Value) -> Value:
    best = circuit.signal("best", shape_of(*Span.covering(each.requantisation.result for each in passes)))
    x = resized(value, best.shape())
    wins = circuit.wire("wins", valid & (first | (x > best)))
    circuit.drive(best, x, when=wins)
    seen = circuit.signal("rivals_seen", shape_of(0, max(each.result.high for each in passes)))
    circuit.drive(seen, Mux(first, 1, seen + 1), when=valid)
    return circuit.register("winner", Mux(first, 0, seen), seen.shape(), when=wins)


def tally(settings: PassSettings, passes: Sequence[Pass], value: Value, valid: Value, first: Value) -> Value:
    """What the results since the `first` of their run come to, across the lanes, a cycle later."""
    circuit = settings.circuit
    total = circuit.signal("tally", shape_of(*Span.covering(each.tally.result for each in passes if each.tally)))
    x = resized(value, total.shape())
    modes = [each.tally and each.tally.reduction for each in passes]
    return circuit.drive(
        total, settings.choice("tally", modes, lambda mode: _combined(mode, first, x, total)), when=valid
    )


def packed(circuit: RtlBuilder, name: str, write: Write, packs: Value) -> Write:
    """`write`, one cycle later. Where it `packs`, addresses count bits, and each write gives the word so far."""
    place_bits = PACKED_BITS.bit_length() - 1
    place = resized(write.address, Shape(place_bits))
    value = circuit.signal(f"{name}_word", Mux(0, write.value, Const(0, PACKED_BITS)).shape())
    bits = Cat(Mux(place == bit, write.value[0], value[bit] & (place != 0)) for bit in range(PACKED_BITS))
    circuit.drive(value, first_of((packs, bits), otherwise=write.value), when=write.enable)
    address = circuit.register(
        f"{name}_address", first_of((packs, write.address[place_bits:]), otherwise=write.address)
    )
    return Write(circuit.register(f"{name}_enable", write.enable, reset=0), address, value)
