"""Writing waveforms as a value change dump, which GTKWave and Surfer show."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurohw.formats.identifiers import identifiers
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array


class Trace(NamedTuple):
    """One signal. A `stepped` one holds each value until the next time."""

    name: str
    times: Array
    values: Array
    stepped: bool = False
    unit: str = ""


def write_vcd(path: Path, traces: Sequence[Trace], end: float) -> None:
    """Write traces whose times, and `end`, are in seconds. Stepped whole numbers become wires, and the rest reals."""
    from vcd import VCDWriter

    # A billion ticks or more resolve any run, and fit 64 bits.
    exponent = min(max(3 * math.floor(math.log10(end) / 3) - 9, -15), 0)
    unit = {0: "s", -3: "ms", -6: "us", -9: "ns", -12: "ps", -15: "fs"}[exponent]
    with (
        path.open("w", encoding="ascii", newline="\n") as file,
        VCDWriter(file, timescale=f"1 {unit}", date="") as writer,
    ):
        variables, ticks, owners, values = [], [], [], []
        for trace, name in zip(traces, identifiers([trace.name for trace in traces]), strict=True):
            is_whole = (
                trace.stepped and (trace.values == np.rint(trace.values)).all() and (abs(trace.values) < 2**62).all()
            )
            low, high = trace.values.min(initial=0), trace.values.max(initial=1)
            kind, size = ("integer" if low < 0 else "wire", width_of(low, high)) if is_whole else ("real", None)
            variables.append(writer.register_var("top", name, kind, size))
            changes = np.flatnonzero(np.diff(trace.values, prepend=np.nan) != 0)
            ticks.append(np.rint(trace.times[changes] / 10.0**exponent).astype(np.int64))
            owners += [variables[-1]] * len(changes)
            values += trace.values[changes].astype(np.int64 if is_whole else float).tolist()
        every = np.concatenate(ticks)
        for change in np.argsort(every, kind="stable").tolist():
            writer.change(owners[change], int(every[change]), values[change])
        writer.flush(max(round(end / 10.0**exponent), int(every.max(initial=0))))
