"""Netlists in words: a row for each cell."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.integer.cells import Exponentials, Lookup, Narrow, Threshold
from neurohw.integer.ranges import Range, body_ranges
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Segments
from neurohw.netlist import (
    Activation,
    Add,
    Cell,
    Delay,
    Distance,
    Embedding,
    Extremum,
    Format,
    Gate,
    Input,
    Iterate,
    Mac,
    MatMul,
    Netlist,
    Quantise,
    Reduce,
    Scan,
    Softmax,
    TruthTable,
    Window,
)
from neurohw.report.text import counted, listed, span


def _nonzero(matrix: Any) -> int:
    return int(matrix.count_nonzero() if sparse.issparse(matrix) else np.count_nonzero(matrix))


def weight_count(netlist: Netlist) -> int:
    """The weights and centre coordinates that are not zero. A shared weight counts once."""
    count = 0
    for cell in netlist.cells:
        if isinstance(cell, Iterate):
            count += weight_count(cell.body)
        elif isinstance(cell, Embedding):
            count += _nonzero(cell.table)
        elif isinstance(cell, Mac | Gate | Distance):
            count += _nonzero(cell.centres if isinstance(cell, Distance) else cell.weights)
    return count


def describe_netlist(netlist: Netlist) -> str:
    """Its size and its nature, in one line."""
    parts = [counted(netlist.input_size, "input"), counted(netlist.output_size, "output")]
    parts.append(counted(len(netlist.cells), "cell"))
    weights = weight_count(netlist)
    if weights:
        parts.append(counted(weights, "weight"))
    if netlist.scores:
        parts.append(counted(max(2, netlist.size(netlist.scores)), "class", "classes"))
    if netlist.is_analog:
        parts.append("analog")
    elif netlist.has_state:
        parts.append("with feedback" if netlist.looped else "with delays")
    if netlist.late:
        parts.append(f"results {counted(netlist.late, 'step')} late")
    return ", ".join(parts)


def _times(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def _window(window: Window) -> str:
    return f"kernel {_times(window.kernel)}, stride {_times(window.strides)}"


def _format(format: Format) -> str:
    step = "" if format.scale == 1 else f" in steps of {format.scale:.6g}"
    low, high = (code * format.scale + format.offset for code in (format.low, format.high))
    return f"{counted(format.width, 'bit')}, {low:.6g} to {high:.6g}{step}"


def _details(cell: Cell) -> str:
    match cell:
        case Input() if cell.format:
            return _format(cell.format)
        case Quantise() if cell.lean is not None:
            return f"{_format(cell.format)}, rounded as in TFLite"
        case Quantise():
            return f"{_format(cell.format)}, {cell.format.rounding}"
        case Mac():
            return counted(_nonzero(cell.weights), "weight") + (f", {_window(cell.window)}" if cell.window else "")
        case Gate():
            return f"{counted(_nonzero(cell.weights), 'weight')}, threshold {span(cell.threshold.round(6))}"
        case Activation() if cell.function == "piecewise":
            return f"piecewise, {len(cell.parameters) // 2} points"
        case Activation():
            return ", ".join([cell.function, *(f"{each:g}" for each in cell.parameters)])
        case Extremum():
            return f"{'max' if cell.largest else 'min'} of {_window(cell.window) if cell.window else cell.span}"
        case Add():
            return "" if (cell.gains == 1).all() else f"gains {span(cell.gains.round(6))}"
        case Reduce():
            return f"{'mean' if cell.mean else 'sum'} of {_window(cell.window) if cell.window else cell.fan_in}"
        case MatMul():
            return " by ".join(map(_times, cell.shapes))
        case Softmax() if cell.span:
            return f"rows of {cell.span}" + (", masked" if len(cell.inputs) == 2 else "")
        case Embedding():
            return counted(len(cell.table), "row")
        case Exponentials():
            return f"rows of {cell.span}, a table of {len(cell.table):,}"
        case Segments():
            return counted(cell.base.shape[1], "line" if cell.slope is not None else "value")
        case Delay():
            return f"starts at {span(cell.initial)}"
        case Scan():
            return counted(cell.limit, "step")
        case Iterate():
            return f"at most {counted(cell.limit, 'pass', 'passes')}"
        case Narrow():
            return f"shift {span(cell.shift)}, {cell.rounding}, saturating"
        case Rescale():
            return f"gains of {int(cell.gain.max()).bit_length()} bits, shift {span(cell.shift)}, saturating"
        case Threshold():
            return counted(cell.levels.shape[1], "level")
        case TruthTable():
            return f"{counted(cell.pins.shape[1], 'pin')}, gives {span(cell.table)}"
        case Lookup():
            return f"{counted(len(cell.table), 'table')} of {cell.table.shape[1]:,}"
    return ""


def _rows(netlist: Netlist, ranges: Mapping[str, Range] | None, prefix: str) -> Iterator[list[str]]:
    for cell in netlist.cells:
        bits = [] if ranges is None else [span(ranges[cell.name].widths())]
        shape = _times(netlist.shapes[cell.name])
        yield [prefix + cell.name, cell.kind, shape, *bits, listed(cell.inputs), _details(cell)]
        if isinstance(cell, Iterate):
            inner = None if ranges is None else body_ranges(cell, [ranges[net] for net in cell.inputs])
            yield from _rows(cell.body, inner, f"{prefix}{cell.name}/")


def cell_table(netlist: Netlist, ranges: Mapping[str, Range] | None = None) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each cell. The `ranges` of an integer netlist add the width of each net."""
    header = ["cell", "kind", "shape", *([] if ranges is None else ["bits"]), "reads", "details"]
    return header, list(_rows(netlist, ranges, ""))
