"""What the students made of LUTs share: their samples, their ports, and their form as an integer netlist."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurohw.fixed.cells import Threshold
from neurohw.fixed.goal import Limits
from neurohw.fixed.judge import Judge
from neurohw.fixed.lowering.chains import Chain
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.design import Lowered, add_input, finish
from neurohw.fixed.lowering.exact_functions import lower_formatted
from neurohw.fixed.lowering.grids import power_of_two
from neurohw.fixed.sampling import Sampler
from neurohw.fixed.search import Task
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.tables import TableSum
from neurohw.learning.luts.voting import Prices, VotingNetwork
from neurohw.netlist import Format, Net, Quantise, Select
from neurohw.netlist.values import Array


class Trained(NamedTuple):
    """A student that has not been judged."""

    lowered: Lowered
    description: str


def with_limits(job: Task, limits: Limits) -> Task:
    """The task with a judge of other limits, on the same parts of the same rows."""
    data = copy(job.judge.data)
    data.goal = replace(data.goal, set_limits=limits)
    return replace(job, judge=Judge(data, job.policy, job.rng))


def sampler_of(job: Task, chances: Array, rng: np.random.Generator) -> Sampler:
    """The judge's sampler with other chances, whose draws leave the judge's as they would have been."""
    sampler = Sampler(job.judge.sampler.rows, chances, job.policy, rng)
    sampler.remember(job.judge.data.rows[job.judge.data.is_stray])
    return sampler


def prices_of(job: Task) -> Prices:
    return Prices(job.settings.cost.lut_inputs, job.settings.cost.adder_bit)


def features_of(job: Task, rows: Array, bits: int, most_raw_bits: int) -> Features:
    """On ports that give the bulk of each column about that many `bits`, unless the user or the data sets them."""
    policy, sampler = job.policy, job.judge.sampler
    spans = np.minimum(sampler.high - sampler.low, 6 * sampler.spread)
    steps = power_of_two(np.where(spans > 0, spans, 1) / 2**bits)

    def format_of(column: int) -> Format:
        if (own := policy.set_formats[column]) is not None:
            return own
        if policy.format != "free":
            return policy.plain_format(column, steps[column])
        low, high = policy.low[column], policy.high[column]
        return Format(low=0, high=2**bits - 1, scale=(high - low or 1) / (2**bits - 1), offset=low)

    return Features.of(rows, [format_of(column) for column in range(len(steps))], most_raw_bits)


def emit(job: Task, student: VotingNetwork | TableSum) -> Lowered:
    circuit, features, used, netlist = IntegerBuilder(), student.features, student.inputs, job.netlist
    is_kept = np.isin(np.arange(netlist.input_size), features.sources[used]) | job.policy.is_set
    formats = [each if kept else Format(low=0, high=0) for each, kept in zip(features.formats, is_kept, strict=True)]
    columns = netlist.split_inputs(np.arange(netlist.input_size))
    ports = [add_input(circuit, cell, [formats[i] for i in columns[cell.name]], False).net for cell in netlist.inputs]
    outputs = student.connect(circuit.add, *_bits(circuit, circuit.join(ports, "inputs"), features, used))
    scales = student.steps if isinstance(student, TableSum) else np.ones(outputs.size)
    if isinstance(student, VotingNetwork) and outputs.size < job.settings.heads[0].size:
        outputs, scales = circuit.join([circuit.constant(np.zeros(1, np.int64), "zero"), outputs], "scores"), np.ones(2)
    sources = []
    for head, units in zip(job.settings.heads, job.judge.goal.columns, strict=True):
        own = np.arange(outputs.size)[units]
        net = outputs if len(own) == outputs.size else circuit.add(Select, outputs, name="output", indices=own)
        # A single count means the second class above zero, and some models take zero for that class too.
        is_tie_taken = head.kind == "class" and head.size == 1 and head.inclusive is not None and head.inclusive.any()
        x = Coded(net, scales[units], np.full(len(own), -0.5 * is_tie_taken), False)
        if isinstance(cell := netlist.drivers[head.source], Quantise):
            x = lower_formatted(circuit, Chain(cell.inputs[0], (cell,)), x, cell.format)
        sources.append(x)
    return finish(circuit, netlist, job.settings, formats, sources)


def _bits(circuit: IntegerBuilder, codes: Net, features: Features, used: Array) -> tuple[Net, Array]:
    """A net of the features in use, and which feature each of its units is."""
    compared, raw = used[features.is_comparison[used]], used[~features.is_comparison[used]]
    parts = []
    if len(compared):
        own = circuit.add(Select, codes, name="compared", indices=features.sources[compared])
        levels = features.levels[compared] + features.origins[features.sources[compared]]
        parts.append(circuit.add(Threshold, own, name="reaches", levels=levels[:, None]))
    if len(raw):
        # A bit of a code is what is lost between rounding it down to that place and to the next.
        own, places = (
            circuit.add(Select, codes, name="sliced", indices=features.sources[raw]),
            np.log2(features.levels[raw]),
        )
        fine, coarse = (circuit.narrow(own, places.astype(int) + more, None, None, "shifted") for more in (0, 1))
        weights = sparse.hstack([factor * sparse.eye_array(len(raw), dtype=np.int64) for factor in (1, -2)], "csr")
        parts.append(circuit.mac(circuit.join([fine, coarse], "slices"), weights, "bits"))
    return circuit.join(parts, "features"), np.concatenate([compared, raw])
