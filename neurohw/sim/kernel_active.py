"""The compiled integrator's part for op-amps and comparators, whose equations are in `sim.active`.

Their limits are kept by projection: a step may pass one, and is then clipped. That is exact unless the state would
also have turned back within the step, so only then does the overshoot count as an error.
"""

from neurohw.netlist.analog import SWITCH_THRESHOLD
from neurohw.netlist.values import Array
from neurohw.sim.kernel_data import Wiring, Work
from neurohw.sim.kernel_math import helper, sigmoid

_SLEW, _STEEPNESS, _OFFSET, _LEAK, _REACH, _BOOST, _LOW, _HIGH = range(8)
"""The rows of `Values.active` for each unit: the fields of `Coefficients`."""
_ROWS = 8
_AT_LIMIT = 1 - 1e-9


@helper
def begin_segment(wiring: Wiring, work: Work, slope: Array, half: float) -> None:
    """Switch the loads on the outputs in or out."""
    lanes, count = work.state.shape[1], len(wiring.plus)
    first_state = len(work.state) - count
    for unit in range(count):
        for lane in range(lanes):
            work.divider[unit, lane] = 1.0
            work.decay[first_state + unit, lane] = work.values.active[_ROWS * unit + _LEAK, lane]
            work.offset[len(wiring.low) + unit, lane] = work.values.active[_ROWS * unit + _OFFSET, lane]
    for load in range(len(wiring.load_unit)):
        switch = wiring.load_switch[load]
        threshold = SWITCH_THRESHOLD - slope[switch] * half
        for lane in range(lanes):
            work.closed_load[load, lane] = work.values.load[load, lane] * (work.level[switch, lane] > threshold)
            work.divider[wiring.load_unit[load], lane] += work.closed_load[load, lane]
    for unit in range(count):
        for lane in range(lanes):
            work.divider[unit, lane] = 1 / work.divider[unit, lane]


@helper
def set_outputs(wiring: Wiring, work: Work, lanes: int) -> None:
    count, figures, signals = len(wiring.plus), work.values.active, work.signals
    first_state, first_output = len(work.state) - count, len(work.state) + len(wiring.low)
    for unit in range(count):
        boost, low, high = figures[_ROWS * unit + _BOOST], figures[_ROWS * unit + _LOW], figures[_ROWS * unit + _HIGH]
        x, output, divider = signals[first_state + unit], signals[first_output + unit], work.divider[unit]
        for lane in range(lanes):
            unloaded = (low[lane] + high[lane]) / 2 + boost[lane] * x[lane]
            output[lane] = divider[lane] * min(max(unloaded, low[lane]), high[lane])
    for load in range(len(wiring.load_unit)):
        unit, node, ratio = wiring.load_unit[load], signals[wiring.load_node[load]], work.closed_load[load]
        output, divider = signals[first_output + unit], work.divider[unit]
        for lane in range(lanes):
            output[lane] += divider[lane] * ratio[lane] * node[lane]


@helper
def _held(forcing: float, x: float, reach: float, leak: float) -> float:
    """At a limit, no more than it takes to stay there."""
    most = leak * reach if x >= _AT_LIMIT * reach else 1e300
    least = -leak * reach if x <= -_AT_LIMIT * reach else -1e300
    return min(max(forcing, least), most)


@helper
def force(wiring: Wiring, work: Work, forcing: Array, lanes: int) -> None:
    count, figures, signals = len(wiring.plus), work.values.active, work.signals
    for unit in range(count):
        state, row = len(work.state) - count + unit, _ROWS * unit
        slew, steepness = figures[row + _SLEW], figures[row + _STEEPNESS]
        leak, reach = figures[row + _LEAK], figures[row + _REACH]
        plus, minus, offset = (
            signals[wiring.plus[unit]],
            signals[wiring.minus[unit]],
            work.offset[len(wiring.low) + unit],
        )
        total, start, trial, overshoot = forcing[state], work.state[state], signals[state], work.overshoot[unit]
        for lane in range(lanes):
            total[lane] = slew[lane] * (
                2 * sigmoid(2 * steepness[lane] * (offset[lane] + minus[lane] - plus[lane])) - 1
            )
        for lane in range(lanes):
            total[lane] = _held(total[lane], start[lane], reach[lane], leak[lane])
        for lane in range(lanes):
            beyond = trial[lane] - min(max(trial[lane], -reach[lane]), reach[lane])
            overshoot[lane] = beyond if abs(beyond) > abs(overshoot[lane]) else overshoot[lane]


@helper
def count_overshoot(wiring: Wiring, work: Work, error: Array, lanes: int) -> None:
    count = len(wiring.plus)
    for unit in range(count):
        state, overshoot = len(work.state) - count + unit, work.overshoot[unit]
        last, decay, trial = work.later_stages[2, state], work.decay[state], work.signals[state]
        reach = work.values.active[_ROWS * unit + _REACH]
        for lane in range(lanes):
            rate = last[lane] - decay[lane] * min(max(trial[lane], -reach[lane]), reach[lane])
            share = abs(overshoot[lane]) / (wiring.atol + wiring.rtol * reach[lane])
            error[lane] = max(error[lane], share if rate * overshoot[lane] < 0 else 0.0)


@helper
def project(wiring: Wiring, work: Work, lanes: int) -> None:
    count, figures = len(wiring.plus), work.values.active
    for unit in range(count):
        x, k1 = work.state[len(work.state) - count + unit], work.first_stage[len(work.state) - count + unit]
        leak, reach, overshoot = figures[_ROWS * unit + _LEAK], figures[_ROWS * unit + _REACH], work.overshoot[unit]
        for lane in range(lanes):
            x[lane] = min(max(x[lane], -reach[lane]), reach[lane])
            overshoot[lane] = 0.0
        for lane in range(lanes):
            k1[lane] = _held(k1[lane], x[lane], reach[lane], leak[lane])
