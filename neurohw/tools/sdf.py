"""Static timing analysis of the SDF file that nextpnr writes, for the paths that nextpnr itself leaves out."""

import re
from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from math import inf

_PICOSECOND = 1e-12
_ARC = r"\({} (\S+) (\S+) \(\d+:\d+:(\d+)\)"
_SETUP = r"\(SETUPHOLD \(posedge (\S+)\) \(\w+ (\S+)\) \(\d+:\d+:(\d+)\)"
_CLOCK_PINS = "CLK", "RCLK", "WCLK", "CLOCK"
_EDGE = "the clock's edge"


def longest_path(sdf: str, combinational: Mapping[str, float]) -> float:
    """Seconds from a register to a register, in a design with one ideal clock.

    The file shows the kinds of cell in `combinational` as registers. They get that delay from any input to any output.
    """
    feeders: dict[str, list[tuple[str, float]]] = defaultdict(list)
    setups = []
    for source, sink, delay in re.findall(_ARC.format("INTERCONNECT"), sdf):
        feeders[sink].append((source, int(delay) * _PICOSECOND))
    for kind, cell, text in re.findall(r'CELLTYPE "(\w+)"\)\s+\(INSTANCE (\S+)\)\n(.*?)(?=\(CELL\n|\Z)', sdf, re.S):
        for source, sink, delay in re.findall(_ARC.format("IOPATH"), text):
            if kind in combinational:
                feeders[f"{cell}/{sink}"].append((cell, combinational[kind]))
            else:
                start = _EDGE if source in _CLOCK_PINS else f"{cell}/{source}"
                feeders[f"{cell}/{sink}"].append((start, int(delay) * _PICOSECOND))
        for pin, _, delay in re.findall(_SETUP, text):
            if kind in combinational:
                feeders[cell].append((f"{cell}/{pin}", 0))
            else:
                setups.append((f"{cell}/{pin}", int(delay) * _PICOSECOND))
    arrival = {_EDGE: 0.0}
    for pin in TopologicalSorter({pin: [source for source, _ in arcs] for pin, arcs in feeders.items()}).static_order():
        arrival.setdefault(pin, max((arrival[source] + delay for source, delay in feeders[pin]), default=-inf))
    return max(arrival.get(pin, -inf) + setup for pin, setup in setups)
