"""Writing the analog part of a netlist as a deck that `ngspice -b` runs."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from neurohw.formats.identifiers import identifiers
from neurohw.netlist import Cell, Dc, Drive, Netlist, Pulse, Sine
from neurohw.netlist.analog import SWITCH_THRESHOLD
from neurohw.netlist.quantity import Quantity
from neurohw.netlist.values import Array
from neurohw.sim.equations import GROUND, UNITY, Equations
from neurohw.sim.mixed import ClockedPart, MixedRun, plan_run
from neurohw.sim.timeline import Timeline, is_noisy
from neurohw.sim.transient import transient

_EDGE_SHARE = 1e-6
"""SPICE has no jumps, so a jump takes this share of a typical segment."""
_PRINTED = 32


def _number(value: float) -> str:
    return f"{value:.15g}"


def _comment(text: str) -> str:
    """One line that ngspice takes no command from."""
    return "* " + re.sub(r"[^\w .,:()\[\]+=-]", "_", text, flags=re.ASCII)[:200]


class Deck:
    """The elements of a netlist for one run, given as for `transient`.

    SPICE has no clocked cells. Each drive replays the voltages that it had in neurohw's own transient.
    """

    def __init__(
        self, netlist: Netlist, time: Quantity | None = None, rows: ArrayLike | None = None, *, reltol: float = 1e-6
    ) -> None:
        self.equations = equations = Equations(netlist)
        self.duration, data = plan_run(netlist, time, rows)
        self.timeline, self.reltol = Timeline(equations, self.duration, with_noise=False), reltol
        edges, clocked = self.timeline.segments.edges, ClockedPart(netlist)
        self.edge = min(_EDGE_SHARE * float(np.median(np.diff(edges))), np.diff(edges).min() / 4)
        if clocked.is_closed_loop:
            self._replayed = transient(netlist, time, rows, times=edges)
        else:
            # These drives do not depend on the circuit, so it need not be solved.
            run = MixedRun(equations, clocked, self.timeline, equations.parts, data[:1], edges)
            self._replayed = run.solve(lambda stretch: None, seed=0).single()
        # Simulators keep many words for themselves, but none with this prefix.
        words = [f"n_{name}" for name in equations.names]
        names = [name.lower() for name in identifiers([*words, *(f"{word.rstrip(']')}_neg" for word in words)])]
        self.nodes, self._inverted = names[: len(words)], names[len(words) :]
        """The SPICE node of each signal."""
        self.nodes[equations.first_source + GROUND] = "0"

    def nodes_of(self, net: str) -> list[str]:
        return [self.nodes[place] for place in self.equations.places[net]]

    def text(self, commands: Sequence[str] | None = None) -> str:
        """The deck. It measures the final voltages, unless ngspice is given `commands` to follow the transient."""
        equations = self.equations
        if commands is None:
            shown = [node for net in equations.places for node in self.nodes_of(net)][:_PRINTED]
            end = _number(self.duration - self.edge)
            results = [f".meas tran final_{node} FIND v({node}) AT={end}" for node in shown]
        else:
            results = [".control", "run", *commands, "quit", ".endc"]
        lines = [
            _comment(f"{equations.netlist.name or 'circuit'}, written by neurohw"),
            *([_comment("Noise is left out.")] if is_noisy(equations) else []),
            *("", "* Sources", *self._sources()),
            *("", "* Capacitors", *self._capacitors()),
            *("", "* Amplifiers", *self._amplifiers()),
            *("", "* Resistors and switches, and the inverters that they need", *self._resistors()),
            "",
            *self._analysis(),
            *results,
            ".end",
        ]
        return "\n".join(lines) + "\n"

    def _analysis(self) -> Iterator[str]:
        equations, parts = self.equations, self.equations.parts
        # Voltages matter down to the width of an amplifier's linear region, and no further.
        finest = min((equations.swing / (4 * parts.gain[0])).min(initial=1), 1e-3)
        charge = finest * parts.capacitance[0, : equations.node_count].min(initial=1)
        # A step of many time constants could land in another of the circuit's stable states.
        longest = np.clip(equations.time_constants.max(initial=0), self.duration / 20_000, self.duration / 200)
        longest = min(longest, 1 / (50 * equations.frequency.max())) if equations.frequency.any() else longest
        yield f".options reltol={self.reltol:g} vntol={self.reltol * 1e-3:g} abstol=1e-10 chgtol={charge:.3g} trtol=1"
        yield f"+ method=gear gmin=1e-18 minbreak={self.edge / 100:.3g}"
        yield "* ngspice does not check the error of its first step, which must therefore be tiny."
        yield f".tran {self.edge:.3g} {_number(self.duration)} 0 {longest:.3g} uic"

    def _sources(self) -> Iterator[str]:
        for cell in self.equations.sources:
            for unit, node in enumerate(self.nodes_of(cell.name)):
                yield f"V{node} {node} 0 {self._waveform(cell, unit)}"

    def _waveform(self, cell: Cell, unit: int) -> str:
        if isinstance(cell, Dc):
            return f"DC {_number(cell.level[unit])}"
        if isinstance(cell, Sine):
            level, amplitude, frequency, phase = (cell.each(field)[unit] for field in cell.per_unit_fields)
            return f"SIN({' '.join(map(_number, (level, amplitude, frequency, 0, 0, math.degrees(phase))))})"
        if isinstance(cell, Pulse):
            low, high, delay, rise, width, fall = (cell.each(field)[unit] for field in cell.per_unit_fields)
            period = cell.period or 2 * (self.duration + rise + width + fall)
            # PULSE reads a zero as its own default, and has no room for edges in a full period.
            if width > self.edge and rise + width + fall + 2 * self.edge < period:
                timing = delay, rise or self.edge, fall or self.edge, width - (0 if rise else self.edge), period
                return f"PULSE({' '.join(map(_number, (low, high, *timing)))})"
        points = "".join(f"\n+ {_number(time)} {_number(volts)}" for time, volts in self._corners(cell, unit))
        return f"PWL({points})"

    def _corners(self, cell: Cell, unit: int) -> Iterator[tuple[float, float]]:
        edges, levels, slopes, _ = self.timeline.segments
        column = self.equations.columns(cell.name)[unit]
        starts, slope = levels[:, column], slopes[:, column]
        if isinstance(cell, Drive):
            waves = self._replayed
            starts = waves[cell.name][np.searchsorted(waves.times, edges[1:] - 2 * self.timeline.resolution), unit]
        ends: Array = starts + slope * np.diff(edges)
        jumps = ~np.isclose(starts[1:], ends[:-1], rtol=1e-12, atol=1e-13)
        yield 0.0, starts[0]
        for edge in 1 + np.flatnonzero(jumps | ~np.isclose(slope[1:], slope[:-1], rtol=1e-9, atol=0)):
            yield edges[edge], ends[edge - 1]
            if jumps[edge - 1]:
                yield edges[edge] + self.edge, starts[edge] + slope[edge] * self.edge
        yield edges[-1], ends[-1]

    def _capacitors(self) -> Iterator[str]:
        parts = self.equations.parts
        for state, node in enumerate(self.nodes[: self.equations.node_count]):
            yield f"C{node} {node} 0 {_number(parts.capacitance[0, state])} IC={_number(parts.initial[0, state])}"
            if parts.bias[0, state]:
                yield f"I{node} 0 {node} DC {_number(parts.bias[0, state])}"

    def _amplifiers(self) -> Iterator[str]:
        equations, parts = self.equations, self.equations.parts
        for cell in equations.amplifiers:
            for sigmoid, output in zip(equations.sigmoids[cell.name], equations.places[cell.name], strict=True):
                unit, node = sigmoid - equations.state_count, self.nodes[output]
                half, control = equations.swing[unit] / 2, equations.schedule[unit]
                gain = _number(parts.gain[0, unit] / half)
                gain += "" if control == UNITY else f"*v({self.nodes[equations.first_source + control]})"
                argument = f"{gain}*(v({self.nodes[equations.amplifier_node[unit]]}){-parts.offset[0, unit] + 0:+.15g})"
                curve = f"{_number(equations.low[unit] + half)}+{_number(half)}*tanh({argument})"
                if cell.pole is None:
                    yield f"B{node} {node} 0 V={curve}"
                    continue
                # The pole is an RC section of 1 Mohm between two buffers. No net's node starts with _.
                yield f"B{node} _{node}_fast 0 V={curve}"
                yield f"R_{node} _{node}_fast _{node}_slow 1e6"
                farads, volts = parts.capacitance[0, output] / 1e6, parts.initial[0, output]
                yield f"C_{node} _{node}_slow 0 {_number(farads)} IC={_number(volts)}"
                yield f"E{node} {node} 0 _{node}_slow 0 1"

    def _resistors(self) -> Iterator[str]:
        equations = self.equations
        node, signal, switch, _ = (values[: equations.resistor_count] for values in equations.branches)
        conductance = equations.parts.conductance[0, : equations.resistor_count]
        for inverted in np.unique(signal[conductance < 0]):
            yield f"E{self._inverted[inverted]} {self._inverted[inverted]} 0 {self.nodes[inverted]} 0 -1"
        models: dict[str, str] = {}
        for number, siemens in enumerate(conductance):
            ends = f"{(self.nodes if siemens > 0 else self._inverted)[signal[number]]} {self.nodes[node[number]]}"
            ohms = _number(1 / abs(siemens))
            if switch[number] == UNITY:
                yield f"R{number + 1} {ends} {ohms}"
            else:
                model = models.setdefault(ohms, f"sw_{len(models) + 1}")
                yield f"S{number + 1} {ends} {self.nodes[equations.first_source + switch[number]]} 0 {model}"
        for ohms, model in models.items():
            yield f".model {model} sw(vt={SWITCH_THRESHOLD} vh=0 ron={ohms} roff=1e18)"


def spice_deck(netlist: Netlist, time: Quantity | None = None, rows: ArrayLike | None = None) -> str:
    """A deck that simulates the netlist for `time`, or for its `rows` of data, and prints the final voltages."""
    return Deck(netlist, time, rows).text()
