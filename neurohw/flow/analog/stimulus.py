"""How long a simulation lasts and what its inputs are, from the options of `sim` and `spice`."""

import math

import numpy as np

from neurohw.errors import InputError
from neurohw.flow.sources import Samples, load_samples
from neurohw.netlist import Netlist
from neurohw.netlist.quantity import Quantity, format_quantity, parse_quantity
from neurohw.netlist.values import Array
from neurohw.report.text import counted
from neurohw.sim.equations import Equations
from neurohw.sim.mixed import clock_period
from neurohw.sim.stimulus import example_rows, natural_duration
from neurohw.sim.timeline import check_fits

_DEFAULT_PERIODS = 8
_DEFAULT_STEPS = 32


def choose_stimulus(
    netlist: Netlist, time: Quantity | None, steps: int | None, data: Samples | None, seed: int
) -> tuple[float | None, Array | None, dict[str, str]]:
    """The duration and the rows of a run, and words for them."""
    period = clock_period(netlist)
    if time is not None and (steps is not None or not netlist.is_analog):
        raise InputError("a time goes with an analog netlist, and not with a number of steps. Give --steps alone.")
    duration = None if time is None else parse_quantity(time, "s")
    has_no_time = duration is not None and duration <= 0
    has_no_steps = steps is not None and steps < 1
    if has_no_time or has_no_steps:
        raise InputError(f"a run cannot last {time if steps is None else counted(steps, 'step')}. Make it longer.")
    if netlist.is_analog and period is None:
        if steps is not None or data is not None:
            raise InputError("the netlist has no clock, so it has neither steps nor data. Give --time alone.")
        duration = duration or natural_duration(Equations(netlist))
        return duration, None, {"run": format_quantity(duration, "s")}
    if duration and period:
        steps = math.ceil(duration / period * (1 - 1e-13))
    rows, source = _rows(netlist, steps, data, seed)
    duration = duration or (period and period * len(rows))
    lasting = f" in {format_quantity(duration, 's')}" if duration else ""
    return duration, rows, {"run": counted(len(rows), "step") + lasting + source}


def _rows(netlist: Netlist, steps: int | None, data: Samples | None, seed: int) -> tuple[Array, str]:
    if data is None:
        steps = steps or (_DEFAULT_PERIODS if netlist.is_analog else _DEFAULT_STEPS)
        check_fits(steps * max(netlist.input_size, 1), f"the run has {steps:,} steps", "Make it shorter.")
        source = ", on random inputs; give your own with --data" if netlist.input_size else ""
        return example_rows(netlist, steps, seed), source
    rows = load_samples(data, netlist).rows
    if steps is None or steps <= len(rows):
        return rows[:steps], ""
    check_fits(steps * netlist.input_size, f"the run has {steps:,} steps", "Make it shorter.")
    return np.pad(rows, [(0, steps - len(rows)), (0, 0)], "edge"), f"; the last of the {len(rows):,} rows holds"
