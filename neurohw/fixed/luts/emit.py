"""A student made of LUTs, written as an integer netlist."""

import numpy as np
from scipy import sparse

from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.design import Lowered, add_ports, finish, in_set_format
from neurohw.fixed.search.task import Task
from neurohw.integer.cells import Threshold
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.tables import TableSum
from neurohw.learning.luts.voting import Ballot
from neurohw.netlist import Net, Select
from neurohw.netlist.values import Array


def emit(task: Task, student: Ballot | TableSum) -> Lowered:
    circuit = IntegerBuilder()
    netlist = task.netlist
    features = student.features
    has_port = np.isin(np.arange(netlist.input_size), features.sources[student.inputs]) | task.policy.is_set
    codes, formats = add_ports(circuit, netlist, features.formats, has_port)
    outputs = student.connect(circuit.add, *_bits(circuit, codes, features, student.inputs))
    if isinstance(student, Ballot) and outputs.size < task.settings.heads[0].size:
        outputs = circuit.join([circuit.constant(np.zeros(1, np.int64), "zero"), outputs], "scores")
    scales = student.steps if isinstance(student, TableSum) else np.ones(outputs.size)
    sources = []
    for head, units in zip(task.settings.heads, task.goal.columns, strict=True):
        own = np.arange(outputs.size)[units]
        net = outputs if len(own) == outputs.size else circuit.add(Select, outputs, name="output", indices=own)
        # A single count means the second class above zero, and some models take zero for that class too.
        is_tie_taken = head.kind == "class" and head.size == 1 and head.inclusive is not None and head.inclusive.any()
        offsets = np.full(len(own), -0.5 if is_tie_taken else 0.0)
        sources.append(in_set_format(circuit, netlist, head, Coded(net, scales[units], offsets, False)))
    return finish(circuit, netlist, task.settings, formats, sources)


def _bits(circuit: IntegerBuilder, codes: Net, features: Features, used: Array) -> tuple[Net, Array]:
    """A net of the features in use, and which feature each of its units is."""
    compared = used[features.is_comparison[used]]
    raw = used[~features.is_comparison[used]]
    parts = []
    if len(compared):
        own = circuit.add(Select, codes, name="compared", indices=features.sources[compared])
        levels = features.levels[compared] + features.origins[features.sources[compared]]
        parts.append(circuit.add(Threshold, own, name="reaches", levels=levels[:, None]))
    if len(raw):
        # A bit of a code is what is lost between rounding it down to that place and to the next.
        own = circuit.add(Select, codes, name="sliced", indices=features.sources[raw])
        places = np.log2(features.levels[raw]).astype(int)
        fine = circuit.narrow(own, places, None, None, "shifted")
        coarse = circuit.narrow(own, places + 1, None, None, "shifted")
        weights = sparse.hstack([factor * sparse.eye_array(len(raw), dtype=np.int64) for factor in (1, -2)], "csr")
        parts.append(circuit.mac(circuit.join([fine, coarse], "slices"), weights, "bits"))
    return circuit.join(parts, "features"), np.concatenate([compared, raw])
