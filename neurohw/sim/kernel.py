"""The compiled integrator: an exponential form of the Bogacki-Shampine Runge-Kutta method, with a step for each run.

The equations are `dx/dt = -decay * x + forcing(x, t)`. The decay is integrated exactly, so closed switches and
widely spread time constants cost no extra steps. Runs lie side by side on the last axis of each work array, and
every inner loop goes along that axis without a branch, so that it becomes vector instructions.
"""

import math

import numpy as np

from neurohw.netlist.analog import SWITCH_THRESHOLD
from neurohw.netlist.values import Array
from neurohw.sim import kernel_active, kernel_floating, kernel_latches
from neurohw.sim.kernel_data import AIM, ELAPSED, ERROR, RUN, TRIED, Stages, Values, Wiring, Work
from neurohw.sim.kernel_math import compiled, exp, helper, sigmoid
from neurohw.sim.timeline import TimeSegments

MAX_STEPS_PER_SEGMENT = 1_000_000
"""Beyond those that the sines call for."""
VECTOR = 32
"""The lanes that one pass of an unrolled vector loop takes."""
_LEAST_ERROR = 1e-6

# Bogacki and Shampine's 3(2) pair. Its stages lie at these shares of a step; the last is the next step's first.
_C2 = 1 / 2
_C3 = 3 / 4
_C4 = 1.0
# Its third-order weights are 2/9, 1/3 and 4/9, to which `_last_stage` reduces without decay. These are their
# differences from the second-order weights.
_E1 = -5 / 72
_E2 = 1 / 12
_E3 = 1 / 9
_E4 = -1 / 8


@helper
def _gather(rows: Array, chosen: Array, runs: Array, block: Array) -> None:
    for lane in range(len(runs)):
        row = min(chosen[int(runs[lane])], len(rows) - 1)
        for unit in range(len(block)):
            block[unit, lane] = rows[row, unit]


@helper
def _scatter(block: Array, runs: Array, rows: Array) -> None:
    for lane in range(len(runs)):
        for unit in range(len(block)):
            rows[int(runs[lane]), unit] = block[unit, lane]


@helper
def _set_sources(wiring: Wiring, work: Work, segments: TimeSegments, segment: int, held: Array) -> None:
    lanes = work.state.shape[1]
    first_source = len(work.signals) - len(work.level)
    values = work.values
    level = work.level
    for source in range(len(level)):
        row = segments.held_row[segment, source]
        line = segments.level[segment, source]
        for lane in range(lanes):
            level[source, lane] = values.level[source, lane] + line
        for lane in range(lanes if wiring.is_driven[source] else 0):
            level[source, lane] += held[row, source, int(work.clock[RUN, lane])]
        for lane in range(lanes):
            work.signals[first_source + source, lane] = level[source, lane]


@helper
def _set_switches(wiring: Wiring, work: Work, segments: TimeSegments, segment: int, noise: Array) -> None:
    """Also folds all that stands still into `decay` and `steady`."""
    states, lanes = work.state.shape
    first_source = len(work.signals) - len(work.level)
    values = work.values
    level = work.level
    slope = segments.slope[segment]
    kernel_latches.set_latches(wiring, work)
    for state in range(states):
        for lane in range(lanes):
            work.decay[state, lane] = values.inner_decay[state, lane]
            work.steady[state, lane] = values.bias[state, lane]
    for amplifier in range(len(wiring.low)):
        for lane in range(lanes):
            work.offset[amplifier, lane] = values.offset[amplifier, lane]
    half = (segments.edges[segment + 1] - segments.edges[segment]) / 2
    moving = 0
    kernel_active.begin_segment(wiring, work, slope, half)
    for unit in range(noise.shape[2]):
        noisy = work.steady[unit] if unit < states else work.offset[unit - states]
        for lane in range(lanes):
            noisy[lane] += noise[int(work.clock[RUN, lane]), segment, unit]
    for branch in range(len(wiring.outer_node)):
        node = wiring.outer_node[branch]
        signal = wiring.outer_signal[branch]
        switch = wiring.outer_switch[branch]
        source = signal - first_source
        moves = source < 0 or slope[source] != 0 or wiring.amplitude[source] != 0
        work.moving[moving] = branch
        is_grounding = wiring.outer_is_grounding[branch]
        moving += moves
        threshold = SWITCH_THRESHOLD - slope[switch] * half
        still = 0.0 if moves else 1.0
        for lane in range(lanes):
            weight = values.outer_weight[branch, lane] * ((level[switch, lane] > threshold) != is_grounding)
            work.closed_weight[branch, lane] = weight
            work.decay[node, lane] += abs(weight)
            work.steady[node, lane] += still * weight * work.signals[signal, lane]
    work.moving[moving] = -1
    kernel_floating.link_decays(wiring, work)


@helper
def _move_sources(wiring: Wiring, work: Work, slope: Array, start: float, share: float, lanes: int) -> None:
    clock = work.clock
    first_source = len(work.signals) - len(slope)
    for source in range(len(slope)):
        signal = work.signals[first_source + source]
        rate = slope[source]
        amplitude = wiring.amplitude[source]
        if rate != 0 or amplitude != 0:
            for lane in range(lanes):
                signal[lane] = work.level[source, lane] + rate * (clock[ELAPSED, lane] + share * clock[TRIED, lane])
        for lane in range(lanes if amplitude != 0 else 0):
            time = start + clock[ELAPSED, lane] + share * clock[TRIED, lane]
            signal[lane] += amplitude * math.sin(wiring.angular_frequency[source] * time + wiring.phase[source])


@helper
def _amplify(wiring: Wiring, work: Work, lanes: int) -> None:
    signals = work.signals
    states = len(work.state)
    first_source = len(work.signals) - len(work.level)
    for amplifier in range(len(wiring.low)):
        node = signals[wiring.amplifier_node[amplifier]]
        schedule = signals[first_source + wiring.schedule[amplifier]]
        steepness = work.values.steepness[amplifier]
        offset = work.offset[amplifier]
        output = signals[states + amplifier]
        low = wiring.low[amplifier]
        swing = wiring.swing[amplifier]
        for lane in range(lanes):
            output[lane] = low + swing * sigmoid(steepness[lane] * schedule[lane] * (offset[lane] - node[lane]))


@helper
def _amplify_single(wiring: Wiring, work: Work) -> None:
    """The same for one run, with the loop that vectorises across its amplifiers."""
    states = len(work.state)
    count = len(wiring.low)
    first_source = len(work.signals) - len(work.level)
    signals = work.single_signals
    outputs = work.single_signals[states : states + count]
    for amplifier in range(count):
        steepness = work.values.steepness[amplifier, 0] * signals[first_source + wiring.schedule[amplifier]]
        outputs[amplifier] = steepness * (work.offset[amplifier, 0] - signals[wiring.amplifier_node[amplifier]])
    for amplifier in range(count):
        outputs[amplifier] = wiring.low[amplifier] + wiring.swing[amplifier] * sigmoid(outputs[amplifier])


@helper
def _add_changed_columns(wiring: Wiring, work: Work) -> None:
    """Update a dense product for one run. Most amplifiers are saturated, and their columns need no second look.

    A node is a weighted mean of its signals, so a change that waits moves it by no more than its own size.
    """
    product = work.product
    changes = work.changes
    rows = work.changed_rows
    count = 0
    for row, signal in enumerate(wiring.matrix_signal):
        rows[count] = row
        changes[count] = work.single_signals[signal] - work.applied[row]
        if abs(changes[count]) > 0.25 * wiring.atol:
            work.applied[row] = work.single_signals[signal]
            count += 1
    for spare in range(count, count + 3):
        changes[spare] = 0
    for first in range(0, count, 4):
        a = changes[first]
        b = changes[first + 1]
        c = changes[first + 2]
        d = changes[first + 3]
        wa = wiring.matrix[rows[first]]
        wb = wiring.matrix[rows[first + 1]]
        wc = wiring.matrix[rows[first + 2]]
        wd = wiring.matrix[rows[first + 3]]
        for state in range(len(product)):
            product[state] += a * wa[state] + b * wb[state] + c * wc[state] + d * wd[state]


@helper
def _add_inner_branches(wiring: Wiring, work: Work, forcing: Array, lanes: int) -> None:
    weights = work.values.inner_weight
    signals = work.signals
    sources = wiring.inner_signal
    for group in range(len(wiring.inner_node)):
        total = forcing[wiring.inner_node[group]]
        first = 4 * group
        a = signals[sources[first]]
        b = signals[sources[first + 1]]
        c = signals[sources[first + 2]]
        d = signals[sources[first + 3]]
        wa = weights[first]
        wb = weights[first + 1]
        wc = weights[first + 2]
        wd = weights[first + 3]
        if weights.shape[1] == 1:
            sa = wa[0]
            sb = wb[0]
            sc = wc[0]
            sd = wd[0]
            for lane in range(lanes):
                total[lane] += sa * a[lane] + sb * b[lane] + sc * c[lane] + sd * d[lane]
        else:
            for lane in range(lanes):
                total[lane] += wa[lane] * a[lane] + wb[lane] * b[lane] + wc[lane] * c[lane] + wd[lane] * d[lane]


@helper
def _force(wiring: Wiring, work: Work, slope: Array, start: float, share: float, forcing: Array, lanes: int) -> None:
    """The forcing for the states in `signals`, at a `share` of the step being tried."""
    _move_sources(wiring, work, slope, start, share, lanes)
    # A call copies all of `wiring` and `work`, which is worth sparing a circuit that has no use for it.
    if len(wiring.linked):
        kernel_floating.to_volts(wiring, work, lanes)
    kernel_active.set_outputs(wiring, work, lanes)
    if forcing.shape[1] == 1:
        _amplify_single(wiring, work)
        _add_changed_columns(wiring, work)
        for state in range(len(forcing)):
            forcing[state, 0] = work.steady[state, 0] + work.product[state]
    else:
        _amplify(wiring, work, lanes)
        for state in range(len(forcing)):
            for lane in range(lanes):
                forcing[state, lane] = work.steady[state, lane]
    _add_inner_branches(wiring, work, forcing, lanes)
    kernel_active.force(wiring, work, forcing, lanes)
    for branch in work.moving:
        if branch < 0:
            break
        total = forcing[wiring.outer_node[branch]]
        signal = work.signals[wiring.outer_signal[branch]]
        for lane in range(lanes):
            total[lane] += work.closed_weight[branch, lane] * signal[lane]
    if len(wiring.adapted):
        kernel_active.force_diodes(wiring, work, forcing, lanes)
        kernel_active.weigh_followers(wiring, work, forcing, lanes)
        kernel_active.make_up_for_decays(wiring, work, forcing, lanes)
    if len(wiring.linked):
        kernel_floating.to_states(wiring, work, forcing, lanes)


@helper
def _second_stage(stages: Stages, width: int) -> None:
    """Also leaves the integrals over a quarter of the step."""
    for row in range(len(stages.state)):
        decay = stages.decay[row]
        first = stages.first[row]
        second = stages.second[row]
        for lane in range(width):
            quarter = stages.tried[lane] / 4
            z = decay[lane] * quarter
            inverse = 1 / max(z, 0.01)
            closed_form = (1 - exp(-min(z, 700.0))) * inverse
            series = 1 / 2 - z * (1 / 6 - z * (1 / 24 - z * (1 / 120 - z * (1 / 720))))
            first[lane] = quarter * (closed_form if z > 0.01 else 1 - z * series)
            second[lane] = quarter * ((1 - closed_form) * inverse if z > 0.01 else series)
        x = stages.state[row]
        k1 = stages.k1[row]
        trial = stages.trial[row]
        for lane in range(width):
            trial[lane] = x[lane] + first[lane] * (2 - decay[lane] * first[lane]) * (k1[lane] - decay[lane] * x[lane])


@helper
def _third_stage(stages: Stages, width: int) -> None:
    """Longer integrals follow from the quarter's by addition, which cancels nothing. It leaves the whole step's."""
    for row in range(len(stages.state)):
        x = stages.state[row]
        decay = stages.decay[row]
        trial = stages.trial[row]
        k1 = stages.k1[row]
        k2 = stages.k2[row]
        first = stages.first[row]
        second = stages.second[row]
        for lane in range(width):
            left = 1 - decay[lane] * first[lane]
            first_2 = first[lane] * (1 + left)
            second_2 = second[lane] * (1 + left) + first[lane]
            first_3 = first[lane] + left * first_2
            second_3 = second[lane] + 2 * first[lane] + left * second_2
            change = (second_3 / 2 + second_2 * (3 / 8)) * (k2[lane] - k1[lane])
            trial[lane] = x[lane] + first_3 * (k1[lane] - decay[lane] * x[lane]) + change
            first[lane] = first_2 * (1 + left * left)
            second[lane] = (second_2 * (1 + left * left) + 2 * first_2) / 4


@helper
def _last_stage(stages: Stages, width: int) -> None:
    for row in range(len(stages.state)):
        x = stages.state[row]
        decay = stages.decay[row]
        trial = stages.trial[row]
        k1 = stages.k1[row]
        k2 = stages.k2[row]
        k3 = stages.k3[row]
        first = stages.first[row]
        second = stages.second[row]
        for lane in range(width):
            slopes = k1[lane] - decay[lane] * x[lane] + (k2[lane] - k1[lane]) * (1 / 3)
            change = (second[lane] * (4 / 3) - first[lane] * (2 / 9)) * (k3[lane] - k1[lane])
            trial[lane] = x[lane] + first[lane] * slopes + change


@helper
def _estimate_error(stages: Stages, rtol: float, state_atol: Array, width: int) -> None:
    """The largest error in each lane, as a share of what is allowed."""
    error = stages.error
    tightest = state_atol[-1]
    for lane in range(width):
        error[lane] = _LEAST_ERROR
    for row in range(len(stages.state)):
        k1 = stages.k1[row]
        k2 = stages.k2[row]
        k3 = stages.k3[row]
        k4 = stages.k4[row]
        x = stages.state[row]
        trial = stages.trial[row]
        first = stages.first[row]
        atol = state_atol[row] if len(stages.state) > 1 else tightest
        for lane in range(width):
            estimate = first[lane] * (k2[lane] * _E2 + k3[lane] * _E3 + k1[lane] * _E1 + k4[lane] * _E4)
            error[lane] = max(error[lane], abs(estimate) / (atol + rtol * min(abs(x[lane]), abs(trial[lane]))))


@helper
def _keep_accurate(stages: Stages, width: int) -> None:
    for row in range(len(stages.state)):
        x = stages.state[row]
        trial = stages.trial[row]
        k1 = stages.k1[row]
        k4 = stages.k4[row]
        for lane in range(width):
            keep = np.float64((stages.error[lane] <= 1) & (stages.tried[lane] > 0))
            x[lane] = keep * trial[lane] + (1 - keep) * x[lane]
            k1[lane] = keep * k4[lane] + (1 - keep) * k1[lane]


@helper
def _choose_steps(clock: Array, length: float, longest: float, lanes: int) -> int:
    """Move the clocks on, and count the runs that have further to go."""
    elapsed = clock[ELAPSED]
    tried = clock[TRIED]
    error = clock[ERROR]
    going = 0
    aim = clock[AIM]
    for lane in range(lanes):
        reached = length if tried[lane] >= length - elapsed[lane] else elapsed[lane] + tried[lane]
        elapsed[lane] = reached if error[lane] <= 1 else elapsed[lane]
        # Square roots vectorise; their 3/8 power is near enough to the cube root that the order calls for.
        eighth = math.sqrt(math.sqrt(math.sqrt(error[lane])))
        step = max(tried[lane] * min(max(0.85 / (eighth * eighth * eighth), 0.1), 8.0), 1e-300)
        tried[lane] = min(step, longest, length - elapsed[lane], aim[lane])
        going += tried[lane] > 0
    return going


@helper
def _try_step(wiring: Wiring, work: Work, slope: Array, start: float, lanes: int) -> None:
    stages = work.stages
    is_single = work.state.shape[1] == 1
    width = len(work.state) if is_single else lanes
    for state in range(width if is_single else 0):
        stages.tried[state] = work.clock[TRIED, 0]
    _second_stage(stages, width)
    _force(wiring, work, slope, start, _C2, work.later_stages[0], lanes)
    _third_stage(stages, width)
    _force(wiring, work, slope, start, _C3, work.later_stages[1], lanes)
    _last_stage(stages, width)
    _force(wiring, work, slope, start, _C4, work.later_stages[2], lanes)
    _estimate_error(stages, wiring.rtol, wiring.state_atol, width)
    kernel_active.count_overshoot(wiring, work, stages.error, lanes)
    if len(wiring.latched):
        kernel_latches.aim_at_flips(wiring, work, stages.error, lanes)
    if is_single:
        worst = _LEAST_ERROR
        for state in range(width):
            worst = max(worst, stages.error[state])
        for state in range(width):
            stages.error[state] = worst
        work.clock[ERROR, 0] = worst
    _keep_accurate(stages, width)
    if len(wiring.adapted):
        kernel_active.shift_decays(wiring, work, -1.0, lanes)
    kernel_active.project(wiring, work, lanes)
    if len(wiring.adapted):
        kernel_active.adapt_decays(wiring, work, lanes)


@helper
def _close_ranks(work: Work, going: int, lanes: int) -> int:
    """Move the runs that are still going forward, in exchange for finished ones. Gives the lanes still needed."""
    kept = min((going + VECTOR - 1) // VECTOR * VECTOR, lanes)
    carried = work.carried
    tried = work.clock[TRIED]
    vacant = 0
    for lane in range(kept, lanes):
        if tried[lane] > 0:
            while tried[vacant] > 0:
                vacant += 1
            for row in range(len(carried)):
                carried[row, vacant], carried[row, lane] = carried[row, lane], carried[row, vacant]
    return kept


@helper
def _start(wiring: Wiring, work: Work, segments: TimeSegments, segment: int, noise: Array) -> None:
    """Make ready for a step, at the start of a segment or after a latch has flipped."""
    states, lanes = work.state.shape
    _set_switches(wiring, work, segments, segment, noise)
    for state in range(states):
        for lane in range(lanes):
            work.signals[state, lane] = work.state[state, lane]
    _force(wiring, work, segments.slope[segment], segments.edges[segment], 0.0, work.first_stage, lanes)
    for lane in range(lanes):
        work.clock[ERROR, lane] = 0.0
    kernel_active.adapt_decays(wiring, work, lanes)


@helper
def _cross_segment(wiring: Wiring, work: Work, segments: TimeSegments, segment: int, noise: Array) -> bool:
    lanes = work.state.shape[1]
    start = segments.edges[segment]
    length = segments.edges[segment + 1] - start
    for lane in range(lanes):
        work.clock[ELAPSED, lane] = 0.0
        work.clock[TRIED, lane] = min(wiring.first_step, length)
    kernel_latches.forget_flips(wiring, work)
    have_switches_moved = True
    for _ in range(MAX_STEPS_PER_SEGMENT + int(1000 * length / wiring.longest_step)):
        if have_switches_moved:
            _start(wiring, work, segments, segment, noise)
        _try_step(wiring, work, segments.slope[segment], start, lanes)
        going = _choose_steps(work.clock, length, wiring.longest_step, lanes)
        have_switches_moved = len(wiring.latched) > 0 and kernel_latches.flip(wiring, work, start, lanes)
        if work.chatter[0] >= 0:
            return False
        if not going:
            return True
        lanes = _close_ranks(work, going, lanes)
    return False


@compiled
def integrate(
    wiring: Wiring,
    values: Values,
    work: Work,
    copy_of_run: Array,
    segments: TimeSegments,
    held: Array,
    noise: Array,
    state: Array,
    time_edge: Array,
    recorded: Array,
) -> int:
    """Move `state` across the segments, as `Stretch` describes. Gives the segment that failed, or -1.

    Here `held` has the shape (row, source, run).
    """
    work.chatter[0] = -1
    runs = work.clock[RUN]
    block = work.values
    themselves = np.arange(len(state))
    for first in range(0, len(state), len(runs)):
        for lane in range(len(runs)):
            # Spare lanes repeat the last run.
            runs[lane] = min(first + lane, len(state) - 1)
        for field in range(0 if len(values.inner_weight) > 1 else 1, len(values)):
            _gather(values[field], copy_of_run, runs, block[field])
        _gather(state, themselves, runs, work.state)
        time = 0
        for segment in range(len(segments.level)):
            _set_sources(wiring, work, segments, segment, held)
            if not _cross_segment(wiring, work, segments, segment, noise):
                return segment
            while time < len(time_edge) and time_edge[time] == segment + 1:
                _scatter(work.state, runs, recorded[:, time])
                time += 1
        _scatter(work.state, runs, state)
    return -1
