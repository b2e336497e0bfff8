"""The digital twin of an analog netlist: a clocked netlist that follows it by Euler's method."""

import math
from functools import partial

import numpy as np

from neurohw.errors import InputError
from neurohw.netlist import (
    BIT,
    Builder,
    Cell,
    ClockedGates,
    Dc,
    Drive,
    FlipFlop,
    Format,
    Gate,
    Input,
    Join,
    Net,
    Netlist,
    Register,
    Sample,
    Scale,
    Sine,
    Source,
)
from neurohw.netlist.analog import SWITCH_THRESHOLD, Crossing
from neurohw.netlist.quantity import Quantity, format_quantity, parse_quantity
from neurohw.netlist.values import Array, per_unit
from neurohw.sim.equations import Equations
from neurohw.sim.euler import EulerCells, EulerMethod, covering, on_grid, shortened
from neurohw.sim.mixed import clock_period
from neurohw.sim.stimulus import example_rows, input_span, natural_duration
from neurohw.sim.timeline import Timeline
from neurohw.sim.transient import transient

MAX_STEPS_PER_PERIOD = 1 << 16
_TRIAL_PERIODS = 8
_STEPS_PER_CYCLE = 32


def digital_twin(netlist: Netlist, step: Quantity | None = None, *, bits: int = 20) -> Netlist:
    """The netlist of the `Twin`. Its analog part is exact in fixed point, so hardware gives the same bits."""
    return Twin(netlist, step, bits=bits).netlist


class Twin:
    """A clocked `netlist` that follows an analog one, with voltages of `bits` bits and a stable `step`.

    With a clock, a row of the twin is one period, and the twin has the same inputs and outputs. Sources that do
    not repeat with the clock become further inputs, which hold for a period. Without a clock, a row is one step of
    Euler's method, and the inputs are the sources that vary, or else the constant ones.
    """

    def __init__(self, analog: Netlist, step: Quantity | None = None, *, bits: int = 20) -> None:
        if not 8 <= bits <= 24:
            raise InputError(f"a twin cannot have {bits} bits. Give from 8 to 24.")
        self.analog = analog
        self.equations = Equations(analog)
        self.period = clock_period(analog)
        _check_has_twin(self.equations)
        sources = self.equations.sources
        self._tabled = [cell for cell in sources if isinstance(cell, Source) and self._repeats_with_clock(cell)]
        self._fed = [c for c in sources if isinstance(c, Source) and not isinstance(c, Dc) and c not in self._tabled]
        if not self._fed and not self.period:
            self._fed = [cell for cell in sources if isinstance(cell, Source)]
        self._drives = [cell for cell in sources if isinstance(cell, Drive)]
        self._flip_flops = [cell for cell in sources if isinstance(cell, Register)]
        for cell in self._flip_flops:
            ticks = max(1, round((self.period or 0) / cell.period)) if isinstance(cell, ClockedGates) else 1
            if not math.isclose(ticks * cell.period, self.period or 0):
                raise cell.fault(
                    "can be in a twin only with the netlist's clock. Add a sample of the same period; "
                    "for gates, of a whole number of theirs."
                )
        varying = [*self._drives, *self._fed, *self._tabled]
        if not varying:
            raise InputError("the circuit has no source or drive to be its twin's input. Add one.")
        peaks, bound = self._voltage_ranges()
        self._method = EulerMethod(self.equations, peaks, self._longest_step())
        self.step = self._choose_step(step)
        columns = np.concatenate([self.equations.columns(cell.name) for cell in [*varying, *self._flip_flops]])
        self._cells = EulerCells(self._method, self.step, columns, bound, bits)
        self.netlist = self._build()

    @property
    def description(self) -> str:
        count = f"{self._steps(self.period):,} steps" if self.period else "one step"
        fed = "".join(f"; the source {cell.name!r} is an input" for cell in self._fed)
        return f"one sample is {count} of Euler's method, of {format_quantity(self.step, 's')}{fed}"

    def rows(self, count: int, seed: int = 0) -> Array:
        """Data for the twin: random inputs, followed by what the sources that became inputs give."""
        times = (np.arange(count) + 0.5) * (self.period or self.step)
        return np.hstack([example_rows(self.analog, count, seed), *(self._volts(cell, times) for cell in self._fed)])

    def _volts(self, cell: Source, times: Array) -> Array:
        equations = self.equations
        return (equations.lines(times) + equations.sines(times) + equations.parts.level)[
            :, equations.columns(cell.name)
        ]

    def _repeats_with_clock(self, cell: Source) -> bool:
        if not self.period or not (cell.cycle or isinstance(cell, Sine)):
            return False
        times = self.period * np.linspace(0.000123, 0.999877, 997)
        later = (self._volts(cell, times + k * self.period) for k in (1, math.ceil(cell.extent / self.period) + 1))
        return all(np.allclose(self._volts(cell, times), volts, rtol=0, atol=1e-7) for volts in later)

    def _voltage_ranges(self) -> tuple[Array, float]:
        """The largest magnitude of each source, and of any voltage, from the spans and from a short transient."""
        analog = self.analog
        equations = self.equations
        duration = _TRIAL_PERIODS * self.period if self.period else natural_duration(equations)
        waves = transient(analog, duration, example_rows(analog, _TRIAL_PERIODS) if self.period else None, rtol=1e-4)
        peaks = np.abs(equations.parts.level[0]) + np.abs(equations.amplitude)
        for cell in equations.sources:
            columns = equations.columns(cell.name)
            peaks[columns] = np.maximum(np.abs(waves[cell.name]).max(axis=0), self._declared_peak(cell))
        ends = equations.low, equations.low + equations.swing, equations.parts.low, equations.parts.high
        rails = np.abs(np.concatenate(ends, axis=None)).max(initial=0)
        return peaks, max(peaks[2:].max(), rails, np.abs(waves.states).max(initial=0)) or 1.0

    def _declared_peak(self, cell: Cell) -> float:
        if isinstance(cell, Source):
            times = np.append(cell.first_corners(), np.linspace(0, cell.extent, 999))
            return float(np.abs(self._volts(cell, times)).max())
        if isinstance(cell, Register):
            return 1.0
        assert isinstance(cell, Drive)
        if cell.span:
            return float(np.abs(cell.gain).max() * np.abs(cell.span).max() + np.abs(cell.offset).max())
        if any(not port.format and port.name == cell.inputs[0] for port in self.analog.inputs):
            raise cell.fault("takes an input of unknown range. Give the drive a span, or the input a format.")
        return 0.0

    def _longest_step(self) -> float:
        """Short enough to follow each sine and, with a clock, to fit between any two edges."""
        highest = self.equations.frequency.max()
        longest = 1 / (_STEPS_PER_CYCLE * highest) if highest else math.inf
        if self.period:
            return min(longest, max(np.diff(self._edges()).min(), self.period / 1024))
        return min(longest, natural_duration(self.equations) / _STEPS_PER_CYCLE)

    def _edges(self) -> Array:
        return Timeline(self.equations, self.period or 0, with_noise=False).segments.edges

    def _choose_step(self, asked: Quantity | None) -> float:
        step = self._method.best_step if asked is None else parse_quantity(asked, "s")
        self._method.check_stable(step)
        if not self.period:
            return step
        least = math.ceil(self.period / step * (1 - 1e-9))
        if least > MAX_STEPS_PER_PERIOD:
            raise InputError(
                f"{self._method.fastest!r} needs {least:,} steps of Euler's method in each period; the limit is "
                f"{MAX_STEPS_PER_PERIOD:,}. Lower the gain, or shorten the period."
            )
        # A few more steps may put every edge on one.
        counts = np.arange(least, least + (min(least, 256) if asked is None else 1))
        places = counts[:, None] * self._edges()[:256] / self.period
        return self.period / counts[np.abs(places - np.rint(places)).max(axis=1).round(6).argmin()]

    def _steps(self, time: float) -> int:
        return round(time / self.step)

    def _build(self) -> Netlist:
        """Every net of the analog netlist starts as a stand-in, which keeps its name for the cell that replaces it."""
        analog = self.analog
        builder = Builder()
        self._nets = {cell.name: builder.input(cell.name, analog.shapes[cell.name]) for cell in analog.cells}
        self._final = {cell.name: cell for cell in analog.cells if not cell.reads_analog and not cell.drives_analog}
        for port in analog.inputs:
            span = None if port.format else input_span(analog, port)
            if span:
                top = max(map(abs, span))
                grid = 2.0 ** (math.ceil(math.log2(top)) - self._cells.bits)
                self._final[port.name] = port.replace(format=covering(top, grid))
        for cell in self._fed:
            names = [self.equations.names[place] for place in self.equations.places[cell.name]]
            self._final[cell.name] = Input(
                name=cell.name, shape=[cell.size], format=self._cells.volts_format, columns=names
            )
        last = self._run_period(builder) if self.period else self._run_step(builder)
        for net in analog.outputs:
            if net not in self._final:
                self._final[net] = Join(name=net, inputs=[self._cells.read(builder, last, net).name])
        added = [cell for cell in builder.build(last).cells if cell.name not in self._nets]
        return analog.replace(cells=[*self._final.values(), *added]).pruned()

    @property
    def _initial(self) -> Array:
        """The twin's state: the circuit's, then the flip-flops, then whether each switch with a charge was closed."""
        equations = self.equations
        at_start = equations.lines(np.array([self.step / 2]))[0] + equations.parts.level[0]
        columns = np.concatenate([np.empty(0, int), *(equations.columns(cell.name) for cell in self._flip_flops)])
        at_start[columns] = equations.at_start()[columns]
        is_closed = equations.is_closed(at_start, equations.injecting)
        return np.concatenate([self._cells.initial, at_start[columns], is_closed])

    def _values(self, builder: Builder, state: Net, others: list[Net]) -> tuple[Net, Net, Net]:
        """The circuit's own state, all its values, and its sources: the `others`, and the flip-flops."""
        count = self.equations.state_count
        end = state.size - len(self.equations.injecting)
        sources = builder.join(*others, *([state[count:end]] if self._flip_flops else []))
        own = state if state.size == count else state[:count]
        return own, self._cells.values(builder, own, sources), sources

    def _stepped(self, builder: Builder, state: Net, others: list[Net], count: Net | None = None) -> Net:
        own, values, sources = self._values(builder, state, others)
        first = own.size
        bits = []
        opened = None
        for cell in self._flip_flops:
            assert count
            held = state[first : first + self.analog.size(cell.name)]
            if isinstance(cell, FlipFlop):
                bits.append(self._clock(builder, cell, held, values, count))
            else:
                assert isinstance(cell, ClockedGates)
                bits.append(self._clock_gates(builder, cell, held, values, count))
            first += held.size
        if len(self.equations.injecting):
            bits.append(self._cells.injectors(builder, sources))
            opened = state[first:] - bits[-1]
        return builder.join(self._cells.step(builder, own, values, sources, opened), *bits)

    def _clock(self, builder: Builder, cell: FlipFlop, held: Net, values: Net, count: Net) -> Net:
        volts = self._cells.read(builder, values, cell.inputs[0])
        size = cell.phase.size
        each = np.eye(size, dtype=int)
        threshold = on_grid(np.array(cell.threshold), self._cells.grid)
        taken = {"phase": builder.gate(volts.broadcast_to((size,)), each, threshold, delay=False)}
        taken |= {"clear": builder.constant(np.zeros(size, int)), "preset": builder.constant(np.ones(size, int))}
        for field, times in cell.actions.items():
            steps = np.minimum(np.rint(times / self.step).astype(int), self._steps(cell.period) - 1)
            bounds = builder.gate(count, np.repeat([[1], [-1]], size, axis=0), [*steps, *-steps], delay=False)
            held = builder.choose(builder.gate(bounds, np.hstack([each, each]), 2, delay=False), taken[field], held)
        return builder.quantise(held, BIT)

    def _clock_gates(self, builder: Builder, cell: ClockedGates, held: Net, values: Net, count: Net) -> Net:
        bits = []
        for net, level in zip(cell.inputs, per_unit(cell.level, len(cell.inputs)), strict=True):
            volts = self._cells.read(builder, values, net)
            each = np.eye(volts.size, dtype=int)
            bits.append(builder.gate(volts, each, on_grid(level, self._cells.grid), delay=False))
        fires = builder.gate(bits, cell.weights, per_unit(cell.threshold, cell.size), delay=False)
        ticks = np.arange(1, round((self.period or 0) / cell.period) + 1)
        last_steps = np.rint(ticks * cell.period / self.step).astype(int) - 1
        signs = np.repeat([[1], [-1]], len(ticks), axis=0)
        bounds = builder.gate(count, signs, [*last_steps, *-last_steps], delay=False)
        # Each pair of bounds has one true, and both only in its own step.
        is_edge = builder.gate(bounds, np.ones((1, bounds.size), int), len(ticks) + 1, delay=False)
        return builder.quantise(builder.choose(is_edge.broadcast_to((cell.size,)), fires, held), BIT)

    def _run_step(self, builder: Builder) -> Net:
        state = builder.state(self._initial)
        fed = [self._nets[cell.name] for cell in self._fed]
        builder.feed(state, self._stepped(builder, state, fed))
        return self._values(builder, state, fed)[1]

    def _run_period(self, builder: Builder) -> Net:
        """Iterate from each sample or drive to the next."""
        crossings = [cell for cell in self.analog.cells if isinstance(cell, Crossing)]
        marks = sorted({0, self._steps(self.period or 0), *(self._steps(cell.phase) for cell in crossings)})
        is_stateless = self._forgets_its_past()
        state = start = builder.constant(self._initial) if is_stateless else builder.state(self._initial)
        fresh = {cell.name: self._drive_volts(builder, cell) for cell in self._drives}
        held = {
            cell.name: builder.delay(
                fresh[cell.name], on_grid(self.equations.gather([cell], "initial"), self._cells.grid)
            )
            for cell in self._drives
        }
        fed = [self._nets[cell.name] for cell in self._fed]
        for mark, following in zip(marks, [*marks[1:], None], strict=True):
            tables = self._tables(builder, builder.constant(max(mark - 1, 0)))
            values = self._values(builder, state, [*held.values(), *fed, *tables])[1]
            for cell in (cell for cell in crossings if self._steps(cell.phase) == mark):
                if isinstance(cell, Sample):
                    self._sample(builder, cell, values)
                else:
                    held[cell.name] = fresh[cell.name]
            if following is not None:
                counted = builder.join(state, builder.constant(mark))
                body = partial(self._pass, following)
                state = builder.iterate(body, counted, *held.values(), *fed, limit=following - mark)[0][:-1]
        if not is_stateless:
            builder.feed(start, state)
        return values

    def _forgets_its_past(self) -> bool:
        """Whether each period begins by resetting every node, so that the twin needs no memory between rows."""
        equations = self.equations
        node, signal, switch, _ = equations.branches
        controls = np.zeros(equations.source_count)
        for cell in self._tabled:
            controls[equations.columns(cell.name)] = self._volts(cell, np.array([self.step / 2]))[0]
        is_reset = self._method.is_instant & (controls[switch] > SWITCH_THRESHOLD) & (signal >= equations.first_source)
        looks_back = any(isinstance(cell, Sample) and not self._steps(cell.phase) for cell in self.analog.cells)
        return (
            len(np.unique(node[is_reset])) == equations.state_count and not looks_back and not equations.has_real_parts
        )

    def _drive_volts(self, builder: Builder, cell: Drive) -> Net:
        gain = shortened(cell.gain)
        offset = on_grid(cell.offset, self._cells.grid)
        volts = builder.add(Scale, self._nets[cell.inputs[0]], gain=gain, offset=offset)
        return builder.quantise(volts, self._cells.volts_format).reshape(-1)

    def _sample(self, builder: Builder, cell: Sample, values: Net) -> None:
        volts = self._cells.read(builder, values, cell.inputs[0])
        if cell.threshold is None:
            self._final[cell.name] = Join(name=cell.name, inputs=[volts.name])
        else:
            weights = np.eye(volts.size, dtype=int)
            threshold = on_grid(np.array(cell.threshold), self._cells.grid)
            self._final[cell.name] = Gate(name=cell.name, inputs=[volts.name], weights=weights, threshold=threshold)

    def _pass(self, end: int, builder: Builder, counted: Net, *fixed: Net) -> tuple[Net, Net]:
        """One step of Euler's method on a state whose last unit counts the steps."""
        state = counted[:-1]
        count = counted[-1:]
        following = self._stepped(builder, state, [*fixed, *self._tables(builder, count)], count)
        count = builder.quantise(count + 1, Format(low=0, high=end))
        return builder.join(following, count), builder.gate(count, [[1]], end, delay=False)

    def _tables(self, builder: Builder, count: Net) -> list[Net]:
        """Each source that repeats with the clock, looked up by the number of the step."""
        steps = np.arange(self._steps(self.period or 0) + 1)
        tables = []
        for cell in self._tabled:
            for volts in on_grid(self._volts(cell, (steps + 0.5) * self.step), self._cells.grid).T:
                bends = np.append(0, np.append(1 + np.flatnonzero(np.diff(volts, 2)), steps[-1]))
                curve = builder.activation(count, "piecewise", *np.column_stack([bends, volts[bends]]).ravel())
                tables.append(builder.quantise(curve, _format_of(volts, self._cells.grid)))
        return tables


def _check_has_twin(equations: Equations) -> None:
    for unit in equations.active.latched[:1]:
        raise InputError(
            f"the comparator {equations.names[equations.pins[unit]]!r} works a switch or has hysteresis, which a twin "
            "cannot follow between its steps. Put a flip-flop after it."
        )
    ends = np.append(equations.floating.node, equations.floating.signal)
    for end in ends[ends >= equations.own_node_count][:1]:
        raise InputError(
            f"a twin takes capacitors between nodes only, but one hangs on {equations.names[end]!r}. "
            "Put a resistor and a node between them."
        )


def _format_of(volts: Array, grid: float) -> Format:
    """The narrowest format for values on a grid: one bit, for a control."""
    codes = np.rint(volts / grid).astype(np.int64)
    common = int(np.bitwise_or.reduce(codes))
    coarser = common & -common or 1
    return Format(low=int(codes.min()) // coarser, high=int(codes.max()) // coarser, scale=grid * coarser)
