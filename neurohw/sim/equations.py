"""The analog cells of a netlist as one system of equations, which every solver and exporter shares."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from neurohw.errors import InputError
from neurohw.netlist import (
    Amplifier,
    Cell,
    ClockedGates,
    Comparator,
    Dc,
    Drive,
    Netlist,
    RcNode,
    Register,
    Sine,
    Source,
)
from neurohw.netlist.analog import SWITCH_THRESHOLD, Resistors, unit_name
from neurohw.netlist.analog_parts import ActivePart
from neurohw.netlist.analog_values import reciprocal
from neurohw.netlist.values import Array, per_unit
from neurohw.sim.active import ActiveParts, Coefficients
from neurohw.sim.floating import Factors, FloatingCapacitors
from neurohw.sim.parts import Parts as Parts

# The first two sources are always 0 V and 1 V.
GROUND = 0
UNITY = 1
LEAST_OUTPUT_OHMS = 1e-3
_USUAL_TIME = 1e-6
_OUTPUT_FARADS = 1e-15
"""To ground, of an output that has become a node."""


class Branches(NamedTuple):
    """Branch b feeds the state `node[b]` from `signal[b]` while the source `switch[b]` is high.

    A resistor between two nodes is two branches with the same number in `resistor`. So is one behind a changeover:
    its second branch is in `Equations.grounding`, and conducts while the source is low. A pole has -1 there, and so
    has each of `Equations.outlets`: the resistance of an output that is a node.
    """

    node: Array
    signal: Array
    switch: Array
    resistor: Array


class Equations:
    """`C dx/dt = sum(G * signal - |G| * x) + bias`, summed over the closed branches of each state x.

    The signals are the states, the amplifiers' sigmoids, the outputs of op-amps and comparators, and the sources.
    The states are the capacitor nodes; the outputs of amplifiers with a pole, which is a node with C = tau and
    G = 1; and last those of the op-amps and comparators, which follow the equations of `sim.active`.
    An output that has a capacitor on it is a node too. With capacitors between nets, see `sim.floating`.
    """

    def __init__(self, netlist: Netlist) -> None:
        if not netlist.is_analog:
            raise InputError("the netlist has no analog cells. Simulate it in steps instead.")
        self.netlist = netlist
        active = [cell for cell in netlist.cells if isinstance(cell, ActivePart)]
        self.nodes = [cell for cell in netlist.cells if isinstance(cell, RcNode)]
        self.own_node_count = sum(cell.size for cell in self.nodes)
        """The nodes after these are outputs."""
        self._with_output_nodes = _parts_with_output_nodes(netlist, active)
        self.nodes += [RcNode(name=c.name, size=c.size, capacitance=_OUTPUT_FARADS) for c in self._with_output_nodes]
        self.amplifiers = [cell for cell in netlist.cells if isinstance(cell, Amplifier)]
        self.sources = [cell for cell in netlist.cells if isinstance(cell, Source | Drive | Register)]
        self.lagging = [cell for cell in self.amplifiers if cell.pole is not None]
        self._number_signals(active)
        self._describe_active_parts(active)
        self._describe_amplifiers()
        self.amplitude, self.frequency, self.phase = (
            self._per_source(field, Sine) for field in ("amplitude", "frequency", "phase")
        )
        self.branches, conductance = self._wire()
        self.active.find_loads(self.branches.node, self.branches.signal, conductance, self.outlets)
        self.floating, farads = self._link(conductance)
        self.parts = self._nominal_parts(conductance, farads)
        self.factors = self.floating.factors(self.parts)
        self._check_grounded()

    def _number_signals(self, active: list[ActivePart]) -> None:
        self.signal_count = 0

        def number(cells: list) -> dict[str, Array]:
            places = {}
            for cell in cells:
                places[cell.name] = self.signal_count + np.arange(self.netlist.size(cell.name))
                self.signal_count += len(places[cell.name])
            return places

        nodes = number(self.nodes)
        self.node_count = self.signal_count
        poles = number(self.lagging)
        self.passive_count = self.signal_count
        self._inner = number(active)
        self.state_count = self.signal_count
        self.sigmoids = number(self.amplifiers)
        self._outputs = number(active)
        self.first_source = self.signal_count
        self.signal_count += 2
        self.places = nodes | self.sigmoids | poles | self._outputs | nodes | number(self.sources)
        """The signal numbers of each analog net."""

    def _describe_active_parts(self, cells: list[ActivePart]) -> None:
        """Their latches are the last sources."""
        count = sum(cell.size for cell in cells)
        self.active = ActiveParts(
            cells,
            self.places,
            {bank.switch for cell in self.nodes for bank in cell.resistors},
            states=slice(self.passive_count, self.state_count),
            outputs=slice(self.first_source - count, self.first_source),
            ground=self.first_source + GROUND,
        )
        self.latches = self.signal_count - self.first_source + np.arange(len(self.active.latched))
        """The source numbers of the latches."""
        self.signal_count += len(self.latches)
        self.source_count = self.signal_count - self.first_source
        self.pins = np.concatenate([np.empty(0, int), *(self.places[cell.name] for cell in cells)])
        """The signal at each part's output pin."""

    def _units(self, cell: Cell) -> Array:
        """The numbers of a cell's op-amps or comparators."""
        return self._outputs[cell.name] - self.active.outputs.start

    def gather(self, cells: list, field: str) -> Array:
        """One field of several cells, with an entry for each unit."""
        values = [per_unit(np.atleast_1d(getattr(cell, field)), self.netlist.size(cell.name)) for cell in cells]
        return np.concatenate([np.empty(0), *values])

    def columns(self, net: str) -> Array:
        """The source numbers of a net that a source or a drive holds."""
        return self.places[net] - self.first_source

    def _per_source(self, field: str, kind: type | tuple[type, ...]) -> Array:
        values = np.zeros(self.source_count)
        for cell in self.sources:
            if isinstance(cell, kind):
                values[self.columns(cell.name)] = self.gather([cell], field)
        return values

    def _controls(self, cell: Cell, net: str | None) -> Array:
        """For each unit of `cell`, the source that controls it."""
        if net is None:
            return np.full(self.netlist.size(cell.name), UNITY)
        driver = self.netlist.drivers[net]
        if isinstance(driver, Comparator) and isinstance(cell, RcNode):
            columns = self.latches[np.searchsorted(self.active.latched, self._units(driver))]
        elif isinstance(driver, Source | Drive | Register) and not isinstance(driver, Sine):
            columns = self.columns(net)
        else:
            raise cell.fault(
                f"is controlled by {net!r}. Use a constant, pulse or piecewise source, a drive or a flip-flop; "
                "or, for a switch, a comparator."
            )
        return columns if len(columns) > 1 else per_unit(columns, self.netlist.size(cell.name))

    def _describe_amplifiers(self) -> None:
        nodes = [np.empty(0, int)]
        schedules = [np.empty(0, int)]
        for cell in self.amplifiers:
            if not isinstance(self.netlist.drivers[cell.inputs[0]], RcNode):
                raise cell.fault(f"reads {cell.inputs[0]!r}, which has no capacitor. Put it on capacitor nodes.")
            nodes.append(self.places[cell.inputs[0]])
            schedules.append(self._controls(cell, cell.inputs[1] if len(cell.inputs) == 2 else None))
        self.amplifier_node = np.concatenate(nodes)
        self.schedule = np.concatenate(schedules)
        self.low = self.gather(self.amplifiers, "low")
        self.swing = self.gather(self.amplifiers, "high") - self.low

    def _resistors(self) -> Iterator[tuple[Array, ...]]:
        """Bank by bank: each resistor's node, signal, switch and conductance, and the figures of its switch."""
        ground = np.array([self.first_source + GROUND])
        yield *np.empty((3, 0), int), *np.empty((5, 0))
        for cell in self.nodes:
            for bank in [*cell.resistors, Resistors(source=None, ohms=per_unit(cell.leak, cell.size)[:, None])]:
                entries = sparse.coo_array(bank.ohms)
                node = self.places[cell.name][entries.row]
                places = ground if bank.source is None else self.places[bank.source]
                has_control_columns = entries.shape[1] > len(places)
                signal = places[entries.col * (not has_control_columns)]
                if ((signal < self.own_node_count) & ((entries.data < 0) | (signal == node))).any():
                    raise cell.fault(
                        f"has a resistor from {bank.source!r} that is negative or has both ends on one node. "
                        "Take it from an amplifier."
                    )
                switch = self._controls(cell, bank.switch)[entries.col if has_control_columns else entries.row]
                conductance = reciprocal(entries.data + np.sign(entries.data) * (bank.switch_ohms + bank.source_ohms))
                figures = bank.switch_ohms, bank.source_ohms, bank.charge * (not bank.changeover), bank.changeover
                yield node, signal, switch, conductance, *(np.full(len(node), float(value)) for value in figures)

    def _wire(self) -> tuple[Branches, Array]:
        columns = list(map(np.concatenate, zip(*self._resistors(), strict=True)))
        node, signal, switch, conductance, self.switch_ohms, self.source_ohms, charge, is_changeover = columns
        self.resistor_count = len(node)
        """Branches up to this number are the resistors, each once."""
        self.injecting = np.flatnonzero(charge)
        self._charge = charge[charge != 0]
        back = np.flatnonzero((signal < self.node_count) & (conductance > 0))
        thrown = np.flatnonzero(is_changeover)
        self.grounding = len(node) + len(back) + np.arange(len(thrown))
        self.outlet_unit = np.concatenate([np.empty(0, int), *map(self._units, self._with_output_nodes)])
        self.outlets = len(node) + len(back) + len(thrown) + np.arange(len(self.outlet_unit))
        followers = np.arange(self.own_node_count, self.passive_count)
        followed = [self.active.outputs.start + self.outlet_unit, *(self.sigmoids[cell.name] for cell in self.lagging)]
        ground = np.full(len(thrown), self.first_source + GROUND)
        branches = Branches(
            node=np.concatenate([node, signal[back], node[thrown], followers]),
            signal=np.concatenate([signal, node[back], ground, *followed]),
            switch=np.concatenate([switch, switch[back], switch[thrown], np.full(len(followers), UNITY)]),
            resistor=np.concatenate([np.arange(len(node)), back, thrown, np.full(len(followers), -1)]),
        )
        self.is_grounding = np.isin(np.arange(len(branches.node)), self.grounding)
        siemens = np.concatenate([conductance, conductance[back], abs(conductance[thrown]), np.ones(len(followers))])
        siemens[self.outlets] = self.outlet_siemens(self.active.nominal["output_ohms"])
        return branches, siemens

    def outlet_siemens(self, output_ohms: Array) -> Array:
        return 1 / np.maximum(output_ohms[..., self.outlet_unit], LEAST_OUTPUT_OHMS)

    def _capacitors(self) -> Iterator[tuple[Array, Array, Array]]:
        """Bank by bank: the signals at both ends of each capacitor between nets, and its farads."""
        yield np.empty(0, int), np.empty(0, int), np.empty(0)
        holders: list[RcNode | ActivePart] = [*self.nodes, *self.active.cells]
        for cell in holders:
            for bank in cell.capacitors:
                entries = sparse.coo_array(bank.farads)
                near = self.places[cell.name][entries.row]
                far = self.places[bank.source] if bank.source else np.array([self.first_source + GROUND])
                if (near == far[entries.col]).any():
                    raise cell.fault("has a capacitor with both ends on one net. Take it from another.")
                yield near, far[entries.col], entries.data
        farads = self.active.each("input_capacitance")
        near = np.minimum(self.active.plus, self.active.minus)
        far = np.maximum(self.active.plus, self.active.minus)
        counts = (farads > 0) & (near < self.node_count) & (near != far)
        self.input_capacitor_count = int(counts.sum())
        """The last capacitors are inside of op-amps and comparators."""
        yield near[counts], far[counts], farads[counts]

    def _link(self, conductance: Array) -> tuple[FloatingCapacitors, Array]:
        node, signal, farads = map(np.concatenate, zip(*self._capacitors(), strict=True))
        for instant in signal[(signal >= self.state_count) & (signal < self.first_source)][:1]:
            raise InputError(
                f"a capacitor hangs on the amplifier {self.names[instant]!r}, which would have to charge it in no "
                "time. Give the amplifier a pole, or use an op-amp."
            )
        # The fastest nodes go last, where a state is a plain voltage and its decay is integrated exactly.
        load = np.bincount(self.branches.node, np.abs(conductance), self.state_count)
        order = np.argsort(load[: self.node_count], kind="stable")
        return FloatingCapacitors(node, signal, order, self.state_count, self.first_source), farads

    def _nominal_parts(self, conductance: Array, floating: Array) -> Parts:
        poles = np.append(self.gather(self.lagging, "pole"), np.ones(self.active.count))
        level = self._per_source("level", (Dc, Sine))
        level[UNITY] = 1
        input_bias = self.active.each("input_bias")[None]
        parts = Parts(
            conductance=conductance[None],
            capacitance=np.append(self.gather(self.nodes, "capacitance"), poles)[None],
            floating=floating[None].astype(float),
            bias=np.append(self.gather(self.nodes, "bias"), 0 * poles) - self.drawn_by_inputs(input_bias, input_bias),
            initial=np.append(self.gather(self.nodes, "initial"), 0 * poles)[None],
            gain=self.gather(self.amplifiers, "gain")[None],
            offset=self.gather(self.amplifiers, "offset")[None],
            level=level[None],
            charge=self._charge[None],
            **{field: values[None] for field, values in self.active.nominal.items()},
        )
        parts.initial[0, self.active.states] = self.active.initial
        parts.initial[0, self.own_node_count : self.node_count] = self.active.initial_volts[self.outlet_unit]
        outputs = self.amplify(parts.initial[0], level + self.at_start(), parts.gain[0], parts.offset[0])
        for cell in self.lagging:
            settled = outputs[self.sigmoids[cell.name] - self.state_count]
            parts.initial[0, self.places[cell.name]] = (
                settled if cell.initial is None else self.gather([cell], "initial")
            )
        return parts

    def drawn_by_inputs(self, at_plus: Array, at_minus: Array) -> Array:
        """The current out of each state (copy, state) for that into each input pin (copy, unit)."""
        currents = np.zeros((len(at_plus), self.state_count))
        for pins, amperes in ((self.active.plus, at_plus), (self.active.minus, at_minus)):
            is_node = pins < self.node_count
            np.add.at(currents.T, pins[is_node], amperes[:, is_node].T)
        return currents

    def at_start(self) -> Array:
        """The sources, without their constant levels, before any drive or flip-flop has acted."""
        return self._per_source("initial", (Drive, ClockedGates)) + self.lines(np.zeros(1))[0] + self.sines(0.0)

    def _check_grounded(self) -> None:
        far = np.append(self.branches.signal, self.floating.signal)
        ends = np.append(self.branches.node, self.floating.node), np.minimum(far, self.node_count)
        size = self.state_count + 1
        graph = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))
        island = csgraph.connected_components(graph, directed=False)[1]
        for node in np.flatnonzero(island[: self.node_count] != island[self.node_count])[:1]:
            raise InputError(
                f"the node {self.names[node]!r} floats: no resistor leads from it to a source, an amplifier or "
                "ground. Connect it, or give it a leak."
            )

    @cached_property
    def names(self) -> list[str]:
        """The name of each signal."""
        names = [""] * self.signal_count
        names[self.first_source : self.first_source + 2] = "ground", "1 V"
        inner = ((f"inside {net}", places) for net, places in self._inner.items())
        for net, places in [*inner, *self.sigmoids.items(), *self._outputs.items(), *self.places.items()]:
            for index, place in enumerate(places):
                names[place] = unit_name(net, index, len(places))
        for latch, unit in zip(self.latches, self.active.latched, strict=True):
            names[self.first_source + latch] = f"{names[self.pins[unit]]} high"
        return names

    @cached_property
    def controls(self) -> Array:
        """The sources that work a switch."""
        return np.setdiff1d(np.flatnonzero(np.bincount(self.branches.switch)), UNITY)

    @property
    def has_real_parts(self) -> bool:
        has_flip_flops = any(isinstance(cell, Register) for cell in self.sources)
        return bool(self.active.count or self.switch_ohms.any() or len(self.injecting) or has_flip_flops)

    @cached_property
    def has_rivals(self) -> bool:
        """Whether some nodes feed each other, so that they can race."""
        node = self.branches.node
        signal = self.branches.signal
        behind_poles = (self.places[cell.inputs[0]] for cell in self.lagging)
        read = np.where(self.active.minus < self.node_count, self.active.minus, self.active.plus)
        behind = np.concatenate([np.arange(self.node_count), *behind_poles, read, self.amplifier_node, read])
        inner = np.flatnonzero(signal < self.first_source)
        inner = inner[behind[signal[inner]] < self.node_count]
        ends = behind[node[inner]], behind[signal[inner]]
        graph = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(self.node_count,) * 2)
        return csgraph.connected_components(graph, connection="strong")[0] < self.node_count

    def resistor_ends(self, resistor: int) -> tuple[str, str]:
        """Where a resistor comes from, and the node that it goes to."""
        sign = "inverted " if self.parts.conductance[0, resistor] < 0 else ""
        return sign + self.names[self.branches.signal[resistor]], self.names[self.branches.node[resistor]]

    def lines(self, times: Array) -> Array:
        """The straight-line part of each source, with the shape (time, source)."""
        values = np.zeros((len(times), self.source_count))
        for cell in self.sources:
            if isinstance(cell, Source):
                values[:, self.columns(cell.name)] = cell.lines(times)
        return values

    def sines(self, times: Array | float) -> Array:
        return self.amplitude * np.sin(2 * np.pi * np.multiply.outer(times, self.frequency) + self.phase)

    def amplify(self, states: Array, sources: Array, gain: Array, offset: Array) -> Array:
        """The sigmoid of each amplifier. The last axis of each array counts units."""
        steepness = 4 * gain * sources[..., self.schedule] / self.swing
        return self.low + self.swing * special.expit(steepness * (states[..., self.amplifier_node] - offset))

    def signals(self, states: Array, sources: Array, parts: Parts) -> Array:
        """All the signals, from states and sources of the shape (run, time, unit)."""
        sigmoids = self.amplify(states, sources, parts.gain[:, None], parts.offset[:, None])
        return np.concatenate([states, sigmoids, self._active_outputs(states, sources, parts), sources], axis=-1)

    def read(self, net: str, states: Array, sources: Array, parts: Parts) -> Array:
        """The voltages of one net, likewise."""
        places = self.places[net]
        if places[0] < self.state_count:
            return states[..., places]
        if places[0] >= self.first_source:
            return sources[..., places - self.first_source]
        if places[0] >= self.active.outputs.start:
            return self._active_outputs(states, sources, parts)[..., places - self.active.outputs.start]
        return self.amplify(states, sources, parts.gain[:, None], parts.offset[:, None])[..., places - self.state_count]

    def _active_outputs(self, states: Array, sources: Array, parts: Parts) -> Array:
        coefficients = Coefficients(*(values[:, None] for values in self.active.coefficients(parts)))
        ratios = self.active.load_ratios(parts)[:, None] * self.is_closed(sources, self.active.loads)
        return self.active.output_volts(states, coefficients, ratios)

    def with_latches(self, sources: Array, states: Array) -> Array:
        """`sources`, whose latches are set in place from the states."""
        sources[..., self.latches] = self.active.latches(states)
        return sources

    def kicks(self, parts: Parts, opened: Array, factors: Factors) -> Array:
        """How the states jump (run, time, state). `opened` is 1 for each `injecting` switch that opens; -1 to close."""
        nodes = self.branches.node[self.injecting]
        volts = opened * (parts.charge / factors.pivot[:, nodes])[:, None]
        jumps = np.zeros((*volts.shape[:2], self.state_count))
        for switch, node in enumerate(nodes):
            jumps[..., node] += volts[..., switch]
        return self.floating.spread(jumps, factors)

    def latch_kicks(self, parts: Parts, factors: Factors) -> Array:
        """How the states jump (copy, latch, state) as each latch goes high."""
        closes = self.branches.switch[self.injecting] == self.latches[:, None]
        return self.kicks(parts, -1.0 * closes[None], factors)

    def is_closed(self, sources: Array, branches: Array | slice = slice(None)) -> Array:
        return (sources[..., self.branches.switch[branches]] > SWITCH_THRESHOLD) != self.is_grounding[branches]

    def conductances(self, sources: Array) -> tuple[Array, Array]:
        """With the switches as `sources` sets them: the conductance of each branch, and the load on each state."""
        closed = self.parts.conductance[0] * self.is_closed(sources)
        return closed, np.bincount(self.branches.node, np.abs(closed), self.state_count)

    def coupling(self, sources: Array) -> Array:
        """From the signals to each state's current over its pivot, apart from the bias, for these switches."""
        closed, load = self.conductances(sources)
        shape = self.state_count, self.signal_count
        matrix = sparse.coo_array((closed, (self.branches.node, self.branches.signal)), shape=shape).toarray()
        matrix[np.diag_indices(self.state_count)] -= load
        return matrix / self.factors.pivot[0, :, None]

    def jacobian(self, coupling: Array, slopes: Array) -> Array:
        """d(dx/dt)/dx, given the slope of each amplifier."""
        jacobian = coupling[:, : self.state_count].copy()
        for cell in self.amplifiers:
            # The places of a net are consecutive, and slices are much faster than lists of them.
            nodes = self.places[cell.inputs[0]]
            sigmoids = self.sigmoids[cell.name]
            through = coupling[:, sigmoids[0] : sigmoids[-1] + 1] * slopes[sigmoids - self.state_count]
            jacobian[:, nodes[0] : nodes[-1] + 1] += through
        return jacobian

    @cached_property
    def time_constants(self) -> Array:
        """The time constant of each node and pole with its switches open; closed, if it has nothing but switches.

        Outputs and nodes without resistors set no pace of their own, and count as the slowest of the others.
        """
        all_open = self.conductances(np.arange(self.source_count) == UNITY)[1]
        all_closed = self.conductances(np.ones(self.source_count))[1]
        load = np.where(all_open > 0, all_open, all_closed)[: self.passive_count]
        load[self.own_node_count : self.node_count] = 0
        times = self.factors.pivot[0, : self.passive_count] * reciprocal(load)
        return np.where(load > 0, times, times.max(initial=0) or _USUAL_TIME)


def _parts_with_output_nodes(netlist: Netlist, parts: list[ActivePart]) -> list[ActivePart]:
    """Those with a capacitor on their output, whose voltage therefore no longer follows from the others at once."""
    nets = {bank.source for cell in netlist.cells for bank in getattr(cell, "capacitors", ())}
    nets |= {net for cell in parts if cell.input_capacitance.any() for net in (cell.plus, cell.minus)}
    return [cell for cell in parts if cell.capacitors or cell.name in nets]
