"""One transient at high accuracy, on SciPy's `solve_ivp` with the exact Jacobian."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import CheckError, InputError
from neurohw.netlist import Netlist
from neurohw.netlist.quantity import Quantity, format_quantity
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.sim.active import Coefficients
from neurohw.sim.equations import Equations
from neurohw.sim.mixed import ClockedPart, MixedRun, Stretch, plan_run
from neurohw.sim.timeline import Timeline, check_fits, output_times
from neurohw.sim.waveforms import Waveforms

_IMPLICIT_METHODS = ("LSODA", "Radau", "BDF")
METHODS = (*_IMPLICIT_METHODS, "RK45", "DOP853")
_MOST_VOLTS = 1e100


def transient(
    netlist: Netlist,
    time: Quantity | None = None,
    rows: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    rtol: float = 1e-8,
    atol: float = 1e-11,
    method: str = "LSODA",
    seed: int = 0,
) -> Waveforms:
    """Simulate an analog or mixed netlist for `time`, or for as many clock steps as there are `rows` of data.

    The waveforms are kept at `times`, at each sample and at both ends; by default at every edge and on a fine
    grid. `atol` is in volts, and `seed` sets the noise.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method. Use one of {', '.join(METHODS)}.")
    equations, clocked = Equations(netlist), ClockedPart(netlist)
    duration, data = plan_run(netlist, time, rows)
    if len(data) != 1:
        raise InputError(f"the data holds {len(data)} runs, but a transient is one. Use a BatchSimulator.")
    for cell in sorted(equations.nodes, key=lambda cell: -cell.size)[:1]:
        cause = f"{cell.kind} {cell.name!r} and the rest have a Jacobian of {equations.state_count:,} rows"
        check_fits(equations.state_count * equations.signal_count, cause, "Use a BatchSimulator, which needs none.")
    timeline = Timeline(equations, duration)
    kept = timeline.fine_grid() if times is None else output_times(times, duration)
    run = MixedRun(equations, clocked, timeline, equations.parts, data, kept)
    with task("Simulating", len(timeline)) as advance, np.errstate(over="ignore", invalid="ignore"):
        solver = _Solver(equations, advance, {"method": method, "rtol": rtol, "atol": atol})
        return run.solve(solver, seed).single()


class SegmentEquations:
    """The derivative and its Jacobian within one segment, as functions of the time since its start."""

    def __init__(self, equations: Equations, stretch: Stretch, segment: int) -> None:
        edges, level, slope, held_row = stretch.segments
        parts, count = equations.parts, equations.state_count
        held = stretch.held[0, held_row[segment], np.arange(equations.source_count)]
        noise = stretch.noise[0, segment] if stretch.noise.size else np.zeros(equations.first_source)
        self.equations, self.start, self.length = equations, edges[segment], edges[segment + 1] - edges[segment]
        self.level, self.slope = level[segment] + held + parts.level[0], slope[segment]
        midway, active = self.level + self.slope * self.length / 2, equations.active
        self.coupling = equations.coupling(midway)
        self.forcing = parts.bias[0] / parts.capacitance[0] + noise[:count]
        self.gain, self.offset = parts.gain[0], parts.offset[0] + noise[count : active.outputs.start]
        nominal = Coefficients(*(values[0] for values in active.coefficients(parts)))
        self.active = nominal._replace(offset=nominal.offset + noise[active.outputs])
        self.ratios = active.load_ratios(parts)[0] * equations.is_closed(midway, active.loads)
        self.has_sines = equations.amplitude.any()

    def _sources(self, elapsed: float) -> Array:
        lines = self.level + self.slope * elapsed
        return lines + self.equations.sines(self.start + elapsed) if self.has_sines else lines

    def _signals(self, elapsed: float, states: Array) -> Array:
        sources, active = self._sources(elapsed), self.equations.active
        sigmoids = self.equations.amplify(states, sources, self.gain, self.offset)
        outputs = active.output_volts(states, self.active, self.ratios) if active.count else ()
        return np.concatenate([states, sigmoids, outputs, sources])

    def derivative(self, elapsed: float, states: Array) -> Array:
        signals, active = self._signals(elapsed, states), self.equations.active
        derivative = self.coupling @ signals + self.forcing
        if active.count:
            derivative[active.states] = active.rates(signals, self.active)[0]
        return derivative

    def jacobian(self, elapsed: float, states: Array) -> Array:
        equations, active, signals = self.equations, self.equations.active, self._signals(elapsed, states)
        share = (signals[equations.state_count : active.outputs.start] - equations.low) / equations.swing
        slopes = 4 * self.gain * signals[equations.first_source + equations.schedule] * share * (1 - share)
        if not active.count:
            return equations.jacobian(self.coupling, slopes)
        _, by_input, by_state = active.rates(signals, self.active)
        coupling, rows = self.coupling.copy(), np.arange(active.states.start, active.states.stop)
        coupling[rows, active.plus] += by_input
        coupling[rows, active.minus] -= by_input
        coupling[rows, rows] += by_state
        through_outputs = coupling[:, active.outputs] @ active.output_slopes(states, self.active, self.ratios)
        return equations.jacobian(coupling, slopes) + through_outputs


class _Solver:
    def __init__(self, equations: Equations, advance: Callable[[float], None], options: dict) -> None:
        self.equations, self.advance = equations, advance
        # A solver that starts at rest could otherwise step over whole cycles of a sine.
        highest = equations.frequency.max()
        self.options = options | {"max_step": 1 / (8 * highest) if highest else np.inf}

    def __call__(self, stretch: Stretch) -> None:
        if not self.equations.state_count:
            return
        bounds = np.searchsorted(stretch.time_edge, np.arange(len(stretch.segments.edges)), "right")
        for segment in range(len(bounds) - 1):
            at = slice(bounds[segment], bounds[segment + 1])
            system = SegmentEquations(self.equations, stretch, segment)
            states = self._solve(system, stretch.state[0], np.append(stretch.times[at] - system.start, system.length))
            stretch.recorded[0, at], stretch.state[0] = states[:-1], states[-1]
            self.advance(1)

    def _solve(self, system: SegmentEquations, initial: Array, elapsed: Array) -> Array:
        from scipy.integrate import solve_ivp  # Slow to import, and clocked runs and decks do without it.

        # Once its norms overflow, LSODA neither moves on nor gives up.
        is_sane = np.abs(system.derivative(0, initial)) * system.length < _MOST_VOLTS
        if not is_sane.all():
            raise InputError(
                f"{self.equations.names[is_sane.argmin()]!r} changes too fast to compute at "
                f"{format_quantity(system.start, 's')}. Check the sizes and the units of the values that feed it."
            )
        distinct, places = np.unique(np.clip(elapsed, 0, system.length), return_inverse=True)
        jacobian = {"jac": system.jacobian} if self.options["method"] in _IMPLICIT_METHODS else {}
        result = solve_ivp(system.derivative, (0, system.length), initial, t_eval=distinct, **jacobian, **self.options)
        if not result.success or not np.isfinite(result.y).all():
            raise CheckError(
                f"the solver failed after {format_quantity(system.start, 's')}: {result.message} "
                "Lower the gain, loosen rtol, or try the method Radau."
            )
        return result.y.T[places]
