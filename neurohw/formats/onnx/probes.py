"""Inputs that exercise a network whose data is not at hand."""

import numpy as np
from scipy import sparse

from neurohw.netlist import BIT, Embedding, Gate, Join, Mac, Netlist, Scale, Select
from neurohw.netlist.values import Array, per_unit


def probe_rows(netlist: Netlist, count: int) -> Array:
    """Rows of many sizes and both signs. Every other one is in the units that the model's scaler expects."""
    rng = np.random.default_rng(0)
    shape = count, netlist.input_size
    kinds = np.arange(count)[:, None] // 2
    # Logarithms and roots are defined only on the rows that are all positive.
    rows = np.where(kinds % 2, rng.normal(size=shape), rng.uniform(size=shape))
    rows *= np.array([1, 1, 255, 4, 16, 0.05])[kinds % 6]
    columns = _input_columns(netlist)
    gain, offset = _input_scaling(netlist, columns)
    rows[::2] = (rows[::2] - offset) / gain
    for cell in netlist.cells:
        if isinstance(cell, Gate) and cell.inputs[0] in columns:
            _put_on_thresholds(rows[count // 4 :], cell, columns[cell.inputs[0]][0], rng)
    for net, values in netlist.split_inputs(rows).items():
        entries = _entries_indexed(netlist, net)
        if entries:
            values[:] = rng.integers(entries, size=values.shape)
        elif getattr(netlist.drivers[net], "format", None) == BIT:
            values[:] = values > np.median(values)
    return rows


def _entries_indexed(netlist: Netlist, net: str) -> int:
    """The rows of the shortest embedding that this input indexes with no layer between, or 0 if there is none."""
    lengths = []
    for cell in netlist.cells:
        if isinstance(cell, Embedding):
            before = netlist.cone(cell.inputs)
            if net in before and not any(isinstance(netlist.drivers[each], Mac) for each in before):
                lengths.append(len(cell.table))
    return min(lengths, default=0)


def _put_on_thresholds(rows: Array, split: Gate, columns: Array, rng: np.random.Generator) -> None:
    """Give the features of trees values just on either side of their thresholds, so that all leaves can be reached."""
    features = columns[sparse.csr_array(split.weights).indices]
    for column in np.unique(features):
        edges = rng.choice(split.threshold[features == column], len(rows))
        rows[:, column] = np.where(rng.random(len(rows)) < 0.5, edges, np.nextafter(edges, -np.inf))


def _input_columns(netlist: Netlist) -> dict[str, Array]:
    """For each net that only repeats inputs, their columns."""
    columns = netlist.split_inputs(np.arange(netlist.input_size)[None])
    for cell in netlist.cells:
        if isinstance(cell, Select | Join) and all(net in columns for net in cell.inputs):
            columns[cell.name] = cell.evaluate(*(columns[net] for net in cell.inputs))
    return columns


def _input_scaling(netlist: Netlist, columns: dict[str, Array]) -> tuple[Array, Array]:
    """The gain and the offset that each input meets first."""
    gain = np.ones(netlist.input_size)
    offset = np.zeros(netlist.input_size)
    for cell in netlist.cells:
        if isinstance(cell, Scale) and cell.inputs[0] in columns:
            (scaled,) = columns[cell.inputs[0]]
            gain[scaled] = per_unit(cell.gain, len(scaled))
            offset[scaled] = per_unit(cell.offset, len(scaled))
    return np.where(gain == 0, 1, gain), offset
