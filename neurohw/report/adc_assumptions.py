"""What a converter's figures take for granted, in words."""

from neurohw.measure.converter import Converter
from neurohw.measure.variation import Variation
from neurohw.netlist import Comparator, OpAmp
from neurohw.netlist.quantity import format_quantity
from neurohw.sim.timeline import is_noisy


def _varied(converter: Converter, variation: Variation) -> str:
    equations, active = converter.equations, converter.equations.active
    has_amplifiers = bool(len(equations.low) or (~active.is_comparator).any())
    is_present = {
        "resistors": ("resistors", True),
        "capacitors": ("capacitors", True),
        "offset": ("amplifier offsets", has_amplifiers),
        "comparator_offset": ("comparator offsets", active.is_comparator.any()),
        "gain": ("gains", True),
        "speed": ("speeds", active.count),
        "rails": ("rails", active.count),
        "output_ohms": ("output resistances", active.count),
        "switch_ohms": ("switches", len(equations.controls)),
        "charge": ("their charge", len(equations.injecting)),
        "sources": ("the reference", True),
    }
    limits = (
        f"{words} {format_quantity(limit, 'V' if field.endswith('offset') else '%')}"
        for field, (words, applies) in is_present.items()
        if applies and (limit := getattr(variation, field))
    )
    return f"each part is uniform within +-: {', '.join(limits) or 'nothing'}; nothing else varies"


def assumptions(converter: Converter, variation: Variation | None, is_calibrated: bool) -> list[str]:
    equations, found = converter.equations, []
    for cell in equations.active.cells:
        if isinstance(cell, OpAmp):
            speed = f"{format_quantity(cell.gbw[0], 'Hz')}, {cell.slew[0] / 1e6:g} V/us"
            found.append(f"op-amps have one pole: gain {cell.gain[0]:g}, {speed}, {cell.output_ohms[0]:g} ohm")
        elif isinstance(cell, Comparator):
            found.append(f"comparators take {format_quantity(cell.delay[0], 's')}, and have no hysteresis")
    if len(equations.low):
        found.append("the amplifiers are ideal sigmoids with exact rails: real ones do worse")
    if (equations.parts.conductance < 0).any():
        found.append("the inverters are ideal")
    found.append(_varied(converter, variation) if variation else "no part varies, so there is no yield")
    if is_calibrated:
        found.append("the inputs that it learns from are known to a sixteenth of an LSB, and nothing drifts afterwards")
    found.append("the input, the reference and the clocks are ideal sources")
    left_out = "bias and leakage currents, common-mode error, drift and layout"
    noise = "1/f noise, " if is_noisy(equations) else "noise (see --noise), "
    return [*found, f"left out: {noise}{left_out}"]
