"""The least and the greatest value of each net of a float netlist, on sample runs."""

from dataclasses import dataclass, field

import numpy as np

from neurohw.netlist import Cell, Netlist, Scan
from neurohw.netlist.values import Array
from neurohw.sim.golden import Simulator


@dataclass
class Extents:
    """`ends` has a row of lows and one of highs for each net, and `bodies` the same for the body of each scan cell."""

    netlist: Netlist
    ends: dict[str, Array] = field(default_factory=dict)
    means: dict[str, Array] = field(default_factory=dict)
    """Those of the first samples, which are the most usual."""
    bodies: dict[str, "Extents"] = field(default_factory=dict)

    def widen(self, runs: Array) -> dict[str, Array]:
        """Take in these runs, and return the netlist's outputs for them, each with a row for every sample."""
        scans = [cell for cell in self.netlist.cells if isinstance(cell, Scan)]
        wanted = list({*self.netlist.outputs, *(net for cell in scans for net in cell.inputs)})
        nets = Simulator(self.netlist, len(runs), watcher=self._note).advance(runs.swapaxes(0, 1), wanted)
        rows = {net: values.reshape(-1, values.shape[-1]) for net, values in nets.items()}
        for cell in scans:
            body = self.bodies.setdefault(cell.name, Extents(cell.body))
            state, sequence, *fixed = (rows[net] for net in cell.inputs)
            for part in np.split(sequence, cell.limit, axis=1):
                state = body.widen(np.hstack([state, part, *fixed])[:, None])[cell.body.outputs[0]]
        return rows

    def _note(self, cell: Cell, values: Array) -> None:
        # The cells in a scan's body are shown too, and have names of their own.
        if self.netlist.drivers.get(cell.name) is not cell:
            return
        self.means.setdefault(cell.name, values.mean(axis=0))
        low, high = self.ends.get(cell.name, (np.inf, -np.inf))
        self.ends[cell.name] = np.stack([np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))])

    def span(self, *nets: str) -> tuple[float, float]:
        """Of all the units of some nets."""
        return min(float(self.ends[net].min()) for net in nets), max(float(self.ends[net].max()) for net in nets)
