"""One step of Euler's method on a circuit's equations, written as clocked cells that are exact in fixed point."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.errors import InputError
from neurohw.netlist import Builder, Format, Net, Rounding, Scale
from neurohw.netlist.analog import SWITCH_THRESHOLD
from neurohw.netlist.quantity import format_quantity
from neurohw.netlist.values import Array
from neurohw.sim.active import Coefficients
from neurohw.sim.equations import UNITY, Equations
from neurohw.sim.timeline import check_fits

_STEPS_PER_TIME_CONSTANT = 4
_INSTANT = 5
"""A switch that is this many times faster than a step acts at once."""
_SIGNIFICANT_BITS = 16
_HEADROOM = 4
"""Terms that cancel may each be larger than their sum."""
_ARGUMENT_STEP = 1 / 32
_ARGUMENT_LIMIT = 8
_OUTPUT_BITS = 10


def on_grid(values: Array, step: Array | float) -> Array:
    return np.rint(np.asarray(values) / step) * step


def shortened(values: Array) -> Array:
    """`values` with few enough significant bits to be exact weights."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(on_grid(mantissa, 2.0**-_SIGNIFICANT_BITS), exponent)


def _short_rows(weights: sparse.csr_array) -> sparse.csr_array:
    """Each row on a grid that gives its largest weight the significant bits."""
    exponent = np.frexp(abs(weights).max(axis=1).toarray().ravel())[1]
    short = weights.copy()
    short.data = on_grid(short.data, np.repeat(2.0 ** (exponent - _SIGNIFICANT_BITS), np.diff(short.indptr)))
    return short


def covering(bound: float, step: float, rounding: Rounding = Rounding.HALF_UP) -> Format:
    """The narrowest signed format with this step that holds `bound`."""
    top = 2 ** max(1, math.ceil(math.log2(bound / step + 1)))
    return Format(low=-top, high=top - 1, scale=step, rounding=rounding)


def _with_active_parts(equations: Equations, coupling: Array, slopes: Array, share: float) -> Array:
    """The Jacobian, with the op-amps and comparators saturated for a `share` of 0, and linear for 1."""
    active = equations.active
    coupling = coupling.copy()
    rows = np.arange(active.states.start, active.states.stop)
    gains = share * equations.parts.bandwidth[0] / active.boost
    coupling[rows, active.plus] += gains
    coupling[rows, active.minus] -= gains
    coupling[:, active.states] += coupling[:, active.outputs] * active.boost
    return equations.jacobian(coupling, slopes)


def _clamped(builder: Builder, x: Net, low: Array, high: Array, format: Format) -> Net:
    low_net, high_net = (builder.quantise(builder.constant(format.snap(ends)), format) for ends in (low, high))
    return builder.min(builder.max(builder.quantise(x, format), low_net), high_net)


class EulerMethod:
    """Decides which switches act at once, and how long a step may be. `peaks` bounds each source."""

    def __init__(self, equations: Equations, peaks: Array, longest: float) -> None:
        if not equations.state_count:
            raise InputError("the netlist has no capacitor nodes, so there is nothing to discretise. Add some.")
        cause = (
            f"the stable step of {equations.state_count:,} nodes from {equations.names[0]!r} on takes a dense matrix"
        )
        check_fits(8 * equations.state_count * equations.signal_count, cause, "Use fewer nodes.")
        self.equations = equations
        self.peaks = peaks
        node, signal, switch, _ = equations.branches
        self.rate = equations.parts.conductance[0] / equations.factors.pivot[0, node]
        self.mixing = None
        """With capacitors between nodes: from the currents, each over its node's pivot, to the voltages' rates."""
        if equations.floating.count:
            from_states, _, spread = equations.floating.matrices(equations.factors, equations.source_count)
            self.mixing = from_states @ spread
        rough = min(self._limits(switch == UNITY)[0], longest)
        is_bare_switch = (switch != UNITY) & (np.append(equations.switch_ohms, 0)[equations.branches.resistor] == 0)
        is_bare_switch &= ~np.isin(node, [equations.floating.node, equations.floating.signal])
        self.is_instant = is_bare_switch & (signal >= equations.state_count) & (abs(self.rate) * rough > _INSTANT)
        accurate, self.unstable_step, self.fastest = self._limits(~self.is_instant)
        self.best_step = min(accurate, longest)

    def _limits(self, closed: Array) -> tuple[float, float, str]:
        """A step that is accurate, the least that is unstable, and the node that sets them.

        The modes are found with the amplifiers saturated and at their peak gain. Those that grow are the circuit's
        own decisions, and limit nothing.
        """
        equations = self.equations
        count = self.equations.state_count
        node = equations.branches.node
        signal = equations.branches.signal
        coupling = sparse.coo_array((self.rate * closed, (node, signal)), (count, equations.signal_count)).toarray()
        decay = np.bincount(node, abs(self.rate) * closed, count)
        coupling[np.diag_indices(count)] -= decay
        if self.mixing is not None:
            coupling = self.mixing @ coupling
        peak = equations.parts.gain[0] * self.peaks[equations.schedule]
        jacobians = (_with_active_parts(equations, coupling, share * peak, share) for share in (0, 1))
        modes, shapes = zip(*map(np.linalg.eig, jacobians), strict=True)
        rates = np.concatenate(modes)
        dying = np.flatnonzero(rates.real < -1e-6 * abs(rates))
        if not dying.size:
            return math.inf, math.inf, equations.names[0]
        unstable = -2 * rates[dying].real / abs(rates[dying]) ** 2
        fastest = abs(np.hstack(shapes)[:, dying[unstable.argmin()]]).argmax()
        quickest = max(decay.max(), abs(rates[dying]).max() if equations.active.count else 0)
        accurate = min(unstable.min() / 2, 1 / (_STEPS_PER_TIME_CONSTANT * quickest))
        return float(accurate), float(unstable.min()), equations.names[fastest]

    def check_stable(self, step: float) -> None:
        if not 0 < step < self.unstable_step:
            raise InputError(
                f"a step of {format_quantity(step, 's')} would be unstable at {self.fastest!r}. Give one above zero "
                f"and under {format_quantity(min(self.unstable_step, 1e9), 's')}, or leave it out."
            )


class EulerCells:
    """Writes the equations with a `Builder`. The sources numbered in `varying` come from a net; the rest are constant.

    Each state counts in a `unit` of its own, the step that 1 V makes through its strongest resistor. Its weights
    are then ratios of resistors, which for binary-weighted circuits are exact and cost no adders. The input stage
    of an op-amp or a comparator is linear up to its slew rate.
    """

    def __init__(self, method: EulerMethod, step: float, varying: Array, bound: float, bits: int) -> None:
        self.equations = equations = method.equations
        self.varying = varying
        self.is_instant = method.is_instant
        self.bits = bits
        self._step = step
        self._active = Coefficients(*(values[0] for values in equations.active.coefficients(equations.parts)))
        if (equations.branches.switch[equations.active.loads] != UNITY).any():
            raise InputError("a twin cannot switch the load of an op-amp or a comparator. Put a node between them.")
        self.grid = 2.0 ** (math.ceil(math.log2(bound)) - bits)
        """The resolution of voltages."""
        node = equations.branches.node
        count = equations.state_count
        self.shares = step * method.rate * ~self.is_instant
        self.bias = step * equations.parts.bias[0] / equations.factors.pivot[0]
        self.unit = np.zeros(count)
        np.maximum.at(self.unit, node, abs(self.shares))
        self.unit[self.unit == 0] = 1
        self._mixing = None if method.mixing is None else method.mixing * self.unit / self.unit[:, None]
        self.volts_format = covering(bound, self.grid)
        if bound / self.unit.min() / self.grid > 2**42:
            raise InputError(
                f"{equations.names[self.unit.argmin()]!r} is far slower than {method.fastest!r}, which sets the "
                "step. Bring their time constants closer, or lower the gain."
            )
        self.format = covering(1.25 * max(bound / self.unit.min(), self._active.reach.max(initial=0)), self.grid / 4)
        self.initial = self.format.snap(equations.parts.initial[0] / self.unit)
        # Each signal is `scale * value + constant`, where the value is one column of the joined nets.
        outputs = np.ones(equations.active.count)
        self._constant = np.concatenate([np.zeros(count), equations.low, 0 * outputs, equations.parts.level[0]])
        self._constant[equations.first_source + varying] = 0
        live = np.append(np.arange(equations.first_source), equations.first_source + varying)
        scale = np.concatenate([self.unit, equations.swing, outputs, np.ones(len(varying))])
        self._scale = sparse.csr_array((scale, (live, np.arange(len(live)))), (equations.signal_count, len(live)))

    def _sum(self, builder: Builder, values: Net, of_signals: Any, format: Format, bias: Any = 0.0) -> Net:
        """`of_signals @ signals + bias` in a format. Values of different resolution are summed apart, each with short
        weights, since that is what the quantiser keeps exact.
        """
        weights = sparse.csr_array(of_signals @ self._scale)
        rows = of_signals.shape[0]
        constant = on_grid(of_signals @ self._constant + bias, format.scale)
        wide = format.replace(low=_HEADROOM * format.low, high=_HEADROOM * format.high)
        outputs = [self.equations.active.outputs.start] if self.equations.active.count else []
        cuts = [0, self.equations.state_count, *outputs, *range(self.equations.first_source, values.size + 1)]
        terms = [
            builder.quantise(builder.mac(values[first:last], _short_rows(weights[:, first:last])), wide)
            for first, last in pairwise(cuts)
            if weights[:, first:last].count_nonzero()
        ]
        if not terms:
            return builder.quantise(builder.constant(constant), format)
        return builder.quantise(
            builder.mac(terms, sparse.hstack([sparse.eye_array(rows)] * len(terms)), constant), format
        )

    def _rows(self, signals: Array, factors: Array | float = 1.0) -> sparse.csr_array:
        entries = np.broadcast_to(factors, len(signals)), (np.arange(len(signals)), signals)
        return sparse.csr_array(entries, (len(signals), self.equations.signal_count))

    def _of_sources(self, sources: Array) -> tuple[sparse.csr_array, Array]:
        """Weights on the net of varying sources, and a constant, that give these sources."""
        signals = self.equations.first_source + sources
        return self._rows(signals) @ self._scale[:, self.equations.first_source :], self._constant[signals]

    def values(self, builder: Builder, state: Net, sources: Net) -> Net:
        """The states, each amplifier's output as a share of its swing, the active parts' and the varying sources."""
        sigmoids = [self._sigmoids(builder, state, sources)] if len(self.equations.low) else []
        outputs = [self._outputs(builder, state)] if self.equations.active.count else []
        return builder.join(state, *sigmoids, *outputs, sources)

    def _outputs(self, builder: Builder, state: Net) -> Net:
        active = self.equations.active
        of = self._active
        inner = self._rows(np.arange(active.states.start, active.states.stop), of.boost)
        unloaded = self._sum(builder, state, inner, self.volts_format, (of.low + of.high) / 2)
        unloaded = _clamped(builder, unloaded, of.low, of.high, self.volts_format)
        ratios = active.load_ratios(self.equations.parts)[0]
        if not ratios.any():
            return unloaded
        divider = 1 / (1 + active.per_output(ratios))
        entries = ratios * divider[active.load_unit], (active.load_unit, active.load_node)
        pulled = self._sum(builder, state, sparse.csr_array(entries, inner.shape), self.volts_format)
        dropped = builder.quantise(unloaded * shortened(divider - 1), self.volts_format)
        return builder.quantise(unloaded + dropped + pulled, self.volts_format)

    def _active_states(self, builder: Builder, state: Net, values: Net) -> Net:
        """Those of the op-amps and comparators, one step later."""
        active = self.equations.active
        of = self._active
        step = self._step
        fine = covering(2 * self.volts_format.high * self.grid, self.format.scale)
        difference = self._sum(builder, values, self._rows(active.plus) - self._rows(active.minus), fine, -of.offset)
        most = np.minimum(step * of.slew, 2 * of.reach)
        wide = covering(4 * of.reach.max(), self.format.scale)
        change = _clamped(builder, difference * shortened(step * of.slew * of.steepness), -most, most, wide)
        x = state[active.states]
        leaked = builder.quantise(x * shortened(on_grid(np.minimum(step * of.leak, 1), 2.0**-30)), wide)
        return _clamped(builder, x + change - leaked, -of.reach, of.reach, wide)

    def _sigmoids(self, builder: Builder, state: Net, sources: Net) -> Net:
        equations = self.equations
        steepness = 4 * equations.parts.gain[0] / equations.swing
        gain = shortened(steepness * self.unit[equations.amplifier_node])
        offset = on_grid(equations.parts.offset[0] / self.unit[equations.amplifier_node], self.format.scale)
        argument = builder.add(Scale, state[equations.amplifier_node], gain=gain, offset=-gain * offset)
        if (equations.schedule != UNITY).any():
            weights, constant = self._of_sources(equations.schedule)
            shrunk = builder.quantise(argument, covering(2.0**20, 2.0**-8, Rounding.CEILING))
            argument = shrunk * builder.mac(sources, weights, on_grid(constant, self.grid))
        # Floor plus ceiling is zero only at zero. With no dead band, the least imbalance starts a decision.
        bound = _ARGUMENT_LIMIT - _ARGUMENT_STEP
        below, above = (covering(bound, _ARGUMENT_STEP, mode) for mode in (Rounding.FLOOR, Rounding.CEILING))
        middle = (builder.quantise(argument, below) + builder.quantise(argument, above)) * 0.5
        share = Format(low=0, high=2**_OUTPUT_BITS, scale=2.0**-_OUTPUT_BITS)
        return builder.quantise(builder.activation(middle, "sigmoid"), share)

    def read(self, builder: Builder, values: Net, net: str) -> Net:
        """The voltages of an analog net."""
        return self._sum(builder, values, self._rows(self.equations.places[net]), self.volts_format)

    def _closed(self, builder: Builder, sources: Net, controls: Array) -> Net:
        weights, constant = self._of_sources(controls)
        return builder.gate(sources, weights, on_grid(SWITCH_THRESHOLD - constant, self.grid) + self.grid, delay=False)

    def injectors(self, builder: Builder, sources: Net) -> Net:
        """Whether each switch that has a charge is closed."""
        return self._closed(builder, sources, self.equations.branches.switch[self.equations.injecting])

    def step(self, builder: Builder, state: Net, values: Net, sources: Net, opened: Net | None = None) -> Net:
        """The state one step later. `opened` is 1 for each of the `injectors` that has just opened; -1 if closed."""
        equations = self.equations
        node, signal, switch, _ = equations.branches
        weight = self.shares / self.unit[node]
        currents = self._rows(signal, weight) - self._rows(node, abs(weight))
        onto_nodes = sparse.csr_array((np.ones(len(node)), (node, np.arange(len(node)))), (state.size, len(node)))
        fixed = np.flatnonzero(switch == UNITY)
        gradual = np.flatnonzero((switch != UNITY) & ~self.is_instant)
        # One least step tips an exact balance, as noise would.
        bias = self.bias / self.unit + self.format.scale
        change = self._sum(builder, values, onto_nodes[:, fixed] @ currents[fixed], self.format, bias)
        terms = [state, change]
        if len(gradual):
            flowing = self._sum(builder, values, currents[gradual], self.format)
            closed = self._closed(builder, sources, switch[gradual])
            is_grounding = equations.is_grounding[gradual].astype(int)
            if is_grounding.any():
                closed = builder.gate(closed, np.diag(1 - 2 * is_grounding), 1 - is_grounding, delay=False)
            terms.append(builder.mac(flowing * closed, onto_nodes[:, gradual]))
        if opened:
            charged = node[equations.injecting]
            jumps = equations.parts.charge[0] / equations.factors.pivot[0, charged] / self.unit[charged]
            kicks = builder.quantise(opened * shortened(jumps), self.format)
            terms.append(builder.mac(kicks, onto_nodes[:, equations.injecting]))
        if self._mixing is not None:
            changes = builder.mac(terms[1:], sparse.hstack([sparse.eye_array(state.size)] * (len(terms) - 1)))
            mixed = builder.mac(builder.quantise(changes, self.format), _short_rows(sparse.csr_array(self._mixing)))
            terms = [state, builder.quantise(mixed, self.format)]
        total = builder.mac(terms, sparse.hstack([sparse.eye_array(state.size)] * len(terms)))
        total = self._force_switched(builder, total, values, sources)
        if equations.active.count:
            passive = [total[: equations.passive_count]] if equations.passive_count else []
            total = builder.join(*passive, self._active_states(builder, state, values))
        return builder.quantise(total, self.format)

    def _force_switched(self, builder: Builder, state: Net, values: Net, sources: Net) -> Net:
        """Put each node behind a closed instant switch at that switch's voltage."""
        node, signal, switch, _ = self.equations.branches
        pending = np.flatnonzero(self.is_instant)
        while len(pending):
            nodes, first = np.unique(node[pending], return_index=True)
            controls = np.zeros(state.size, int)
            signals = np.zeros(state.size, int)
            factors = np.zeros(state.size)
            controls[nodes] = switch[pending[first]]
            signals[nodes] = signal[pending[first]]
            factors[nodes] = np.sign(self.equations.parts.conductance[0, pending[first]]) / self.unit[nodes]
            target = self._sum(builder, values, self._rows(signals, factors), self.format)
            state = builder.choose(self._closed(builder, sources, controls), target, state)
            pending = np.delete(pending, first)
        return state
