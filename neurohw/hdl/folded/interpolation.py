"""The pipeline stage for line segments: `base + slope * along`, on one multiplier and one table for all neurons."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Value, unsigned

from neurohw.hdl.folded.microprogram import Requantisation, Span, stacked
from neurohw.hdl.folded.settings import PassSettings, rom
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, MULTIPLY_LATENCY, Delayed, first_of, is_below, resized, shape_of
from neurohw.integer.segments import Segments

_FLOATING_LATENCY = 2


def _floating_code(
    settings: PassSettings, name: str, floats: Sequence[int | None], index: Value, mantissa_bits: int
) -> Value:
    """The index as a floating code, `_FLOATING_LATENCY` cycles later. It stays as it is unless its pass `floats`."""
    circuit = settings.circuit
    bits = resized(index, unsigned(mantissa_bits + 1))
    leading = [(bits[mantissa_bits - zeros], zeros) for zeros in range(mantissa_bits)]
    is_plain = ~settings.value(f"{name}_floats", floats)
    zeros = circuit.register(
        f"{name}_zeros", first_of((is_plain, 0), *leading, otherwise=mantissa_bits), range(mantissa_bits + 1)
    )
    late = circuit.register(f"{name}_unfloated", index)
    mantissa = resized(late, unsigned(mantissa_bits))
    for bit in range(len(zeros)):
        moved = resized(mantissa.shift_left(1 << bit), mantissa.shape())
        mantissa = circuit.wire(f"{name}_mantissa_by{1 << bit}", Mux(zeros[bit], moved, mantissa))
    octave = resized(mantissa_bits - zeros, zeros.shape())
    top = first_of((settings.at(1).value(f"{name}_floats", floats), octave), otherwise=late.shift_right(mantissa_bits))
    code = Cat(mantissa, top)
    return circuit.register(f"{name}_code", code.as_signed() if top.shape().signed else code)


def interpolate(
    settings: PassSettings, name: str, requantisations: Sequence[Requantisation], index: Value
) -> tuple[Value, int]:
    """The value of each pass's segments at `index`, and the cycles that it takes. `settings` are for its time."""
    circuit = settings.circuit
    forms = [each.segments for each in requantisations]
    users = [each for each in requantisations if each.segments is not None]

    def of_each(parameter: Callable[[Segments], Any]) -> list[int | None]:
        return [None if form is None else int(parameter(form)) for form in forms]

    index = resized(index, shape_of(*Span.covering(each.span_after("lookup") for each in users)))
    time = 0
    mirrors = index.shape().signed and any(form.mirror for form in forms if form)
    if mirrors:
        flips = index[-1] & settings.value(f"{name}_mirrors", of_each(lambda form: form.mirror is not None))
        flipped = Delayed(circuit, f"{name}_flipped", flips)
        index = circuit.register(f"{name}_magnitude", index ^ flips.replicate(len(index)), index.shape())
        time += 1

    mantissa_bits = max((form.mantissa_bits or 0) for form in forms if form)
    if mantissa_bits:
        floats = of_each(lambda form: form.mantissa_bits is not None)
        index = _floating_code(settings.at(time), name, floats, index, mantissa_bits)
        time += _FLOATING_LATENCY

    lines, starts = stacked([each.lines for each in requantisations])
    offsets = [None if form is None else int(start - form.first[0]) for form, start in zip(forms, starts, strict=True)]
    bits = of_each(lambda form: form.along_bits[0] + mantissa_bits - (form.mantissa_bits or mantissa_bits))
    longest = max(each for each in bits if each is not None)
    segment = settings.at(time).choice(f"{name}_segment", bits, index.shift_right)
    entry = circuit.register(
        f"{name}_line", segment + settings.at(time).value(f"{name}_first_line", offsets), shape_of(0, len(lines) - 1)
    )
    # Shorter segments are stretched to the longest, so that one shift serves all.
    along = settings.at(time).choice(
        f"{name}_along", bits, lambda count: Cat(Const(0, longest - count), resized(index, unsigned(count)))
    )
    base_shape, slope_shape = (shape_of(*Span.of(column)) for column in lines.T)
    words = [
        base % (1 << base_shape.width) | slope % (1 << slope_shape.width) << base_shape.width
        for base, slope in lines.tolist()
    ]
    word = rom(circuit, f"{name}_lines", np.array(words, object), entry)
    word = resized(word, unsigned(base_shape.width + slope_shape.width))
    along = Delayed(circuit, f"{name}_along", along)[1 + BLOCK_ROM_LATENCY]
    climb = circuit.multiply(f"{name}_climb", resized(word[base_shape.width :], slope_shape), along)
    base = Delayed(circuit, f"{name}_base", resized(word, base_shape))[MULTIPLY_LATENCY]
    total = circuit.register(f"{name}_on_line", base + climb.shift_right(longest - 1))
    time += 1 + BLOCK_ROM_LATENCY + MULTIPLY_LATENCY + 1

    value = settings.at(time).choice(f"{name}_guard", of_each(lambda form: form.guard_bits), total.shift_right)
    low = settings.at(time).value(f"{name}_least", of_each(lambda form: form.low[0]))
    high = settings.at(time).value(f"{name}_most", of_each(lambda form: form.high[0]))
    below = circuit.register(f"{name}_under", is_below(value, low))
    above = circuit.register(f"{name}_over", is_below(high, value))
    shape = shape_of(*Span.covering(each.result for each in users))
    value = circuit.register(f"{name}_unlimited", value, shape)
    low = settings.at(time + 1).value(f"{name}_least", of_each(lambda form: form.low[0]))
    high = settings.at(time + 1).value(f"{name}_most", of_each(lambda form: form.high[0]))
    value = circuit.register(f"{name}_limited", Mux(below, low, Mux(above, high, value)), shape)
    time += 2
    if not mirrors:
        return value, time
    totals = of_each(lambda form: form.mirror.total[0] if form.mirror else 0)
    sums = settings.at(time).value(f"{name}_mirror_total", totals)
    return circuit.register(f"{name}_unfolded", Mux(flipped[time], sums - value, value), shape), time + 1
