"""The mapped network as an ordinary mixed-signal netlist.

Between ideal drivers and virtual grounds, a tile with its wires is exactly one resistor from each row to each column:
its transfer matrix. Those are the netlist's resistors. Layers settle in turn within one clock period.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from neurohw.netlist import Circuit, Delay, Join, Net, Netlist
from neurohw.netlist.analog_catalogue import PartSet
from neurohw.netlist.values import Array
from neurohw.networks.buildable import check_rate, round_down
from neurohw.networks.crossbar.mapping import Layer, Strip, adc_step
from neurohw.networks.crossbar.technology import Technology

RAIL = 5.0
_INPUT_FARADS, _CELL_FARADS = 2e-12, 2e-15
_JOULES_PER_STEP = 50e-15
"""Walden's figure of merit for the DACs and the ADCs."""


def _farads(strip: Strip) -> float:
    return _INPUT_FARADS + _CELL_FARADS * len(strip.inputs)


def _time_to_settle(strip: Strip, technology: Technology, parts: PartSet) -> float:
    """From one extreme to within a quarter of the ADC's step: slewing, and then the slower of the loop's two poles."""
    load, ohms = strip.transfer(technology.wire).sum(axis=0), strip.feedback.repeat(2) + parts.op_amp.output_ohms
    loop, node = (1 + ohms * load) / (2 * math.pi * parts.op_amp.gbw), _farads(strip) / (load + 1 / ohms)
    decay = (1 - np.sqrt((1 - 4 * node / loop).clip(min=0))) / (2 * node)
    swing = 2 * strip.peak.repeat(2) + adc_step(technology)
    return float((swing / parts.op_amp.slew + np.log(8 * swing / adc_step(technology)) / decay).max())


@dataclass(frozen=True, eq=False)
class Schedule:
    """When each layer's DACs act and its ADCs read, within the `period`."""

    period: float
    slots: dict[str, tuple[float, float]]


def plan(netlist: Netlist, layers: tuple[Layer, ...], technology: Technology, rate: float | None) -> Schedule:
    """Each layer starts when those that it reads have settled. A lower `rate` stretches all alike."""
    assert technology.parts
    needs = {each.name: max(_time_to_settle(s, technology, technology.parts) for s in each.strips) for each in layers}
    ready: dict[str, float] = {}
    slots = {}
    for cell in netlist.order:
        start = 0.0 if isinstance(cell, Delay) else max((ready[net] for net in cell.inputs), default=0.0)
        ready[cell.name] = start + needs.get(cell.name, 0)
        if cell.name in needs:
            slots[cell.name] = start, ready[cell.name]
    length = max(ready.values())
    period = check_rate(
        rate or round_down(1 / length), 0, 1 / length, f"these {technology.parts.name} op-amps to settle"
    )
    return Schedule(period, {name: (a / length * period, b / length * period) for name, (a, b) in slots.items()})


def _add_strip(circuit: Circuit, x: Net, layer: Layer, number: int, technology: Technology, schedule: Schedule) -> Net:
    """Gives the ADCs' readings, in volts over their step."""
    assert technology.parts
    strip, dacs, (start, end) = layer.strips[number], layer.dacs, schedule.slots[layer.name]
    span = np.array(strip.inputs)

    def name(what: str) -> str:
        return circuit.fresh_name(f"{layer.name}.{what}{number + 1}")

    codes = (x.reshape(-1)[span] - dacs.low[span]) / dacs.step[span]
    codes = circuit.quantise(codes, f"u{technology.dac_bits}") if technology.dac_bits else codes
    coding = {"gain": (dacs.step * dacs.volts_per_unit)[span], "offset": dacs.volts(dacs.low)[span]}
    rows = circuit.drive(codes, schedule.period, phase=start, name=name("rows"), **coding)
    columns = circuit.nodes(strip.conductances.shape[1], _farads(strip), name=name("columns"))
    transfer = strip.transfer(technology.wire).T
    circuit.connect(rows, columns, siemens=transfer * (transfer > 1e-15))
    outputs = circuit.op_amp(None, columns, technology.parts, low=-RAIL, high=RAIL, name=name("neurons"))
    circuit.connect(outputs, columns, strip.feedback.repeat(2))
    # The op-amps invert, so the second of a pair gives the more for a positive weight.
    differences = sparse.kron(sparse.eye_array(len(strip.gain)), [[-1, 1]]) / adc_step(technology)
    readings = circuit.mac(circuit.sample(outputs, schedule.period, phase=end, name=name("read")), differences)
    return circuit.quantise(readings, f"s{technology.adc_bits}") if technology.adc_bits else readings


def crossbar_netlist(
    netlist: Netlist, layers: tuple[Layer, ...], technology: Technology, schedule: Schedule
) -> Netlist:
    """A chip as it is meant to be: with levels, wires, op-amps and converters, but nothing random and no drift."""
    circuit, results = Circuit(), {}
    nets = circuit.include(netlist)
    for layer in layers:
        x = nets[netlist.drivers[layer.name].inputs[0]]
        readings = [_add_strip(circuit, x, layer, number, technology, schedule) for number in range(len(layer.strips))]
        gains = sparse.hstack([sparse.diags_array(strip.gain * adc_step(technology)) for strip in layer.strips])
        results[layer.name] = circuit.mac(readings, gains, layer.bias)
    cells = circuit.build(*results.values()).cells
    joined = [Join(name=c.name, inputs=[results[c.name].name]) if c.name in results else c for c in cells]
    return netlist.replace(name=f"{netlist.name or 'network'} as a crossbar", cells=joined).pruned()


def energy(layers: tuple[Layer, ...], technology: Technology, schedule: Schedule) -> dict[str, float]:
    """Joules for one sample. The rows stay driven and the op-amps stay on for the whole period."""
    assert technology.parts
    strips: list[tuple[Strip, Array]] = [(strip, layer.mean_squares) for layer in layers for strip in layer.strips]
    in_arrays = sum(squares[strip.inputs] @ strip.transfer(technology.wire).sum(axis=1) for strip, squares in strips)
    columns = sum(strip.conductances.shape[1] for strip, _ in strips)
    dacs = sum(len(strip.inputs) * (len(strip.edges) - 1) for strip, _ in strips)
    steps = dacs * 2 ** (technology.dac_bits or 16) + columns / 2 * 2 ** (technology.adc_bits or 16)
    return {
        "arrays": float(in_arrays) * schedule.period,
        "op-amps": columns * technology.parts.op_amp.supply * 2 * RAIL * schedule.period,
        "converters": steps * _JOULES_PER_STEP,
    }
