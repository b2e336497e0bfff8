"""Simulating a model into a waveform file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike, output_file, output_suffix
from neurohw.flow.analog.stimulus import choose_stimulus
from neurohw.flow.sources import Header, InputShape, Model, Samples, is_path, load_model, with_layout
from neurohw.formats.table import write_table
from neurohw.formats.vcd import Trace, write_vcd
from neurohw.netlist import Input, Netlist, RcNode, Sample, Source
from neurohw.netlist.analog import unit_name
from neurohw.netlist.quantity import Quantity, format_quantity
from neurohw.netlist.values import Array
from neurohw.progress import task
from neurohw.report.text import labelled, listed
from neurohw.sim.golden import probe
from neurohw.sim.timeline import check_fits
from neurohw.sim.transient import transient
from neurohw.sim.waveforms import Waveforms

_SUFFIXES = (".csv", ".npy", ".vcd", ".png", ".svg", ".pdf")
_MOST_UNITS_BY_DEFAULT = 256
_VCD_STEP = 1e-9


@dataclass(frozen=True, eq=False)
class Recording:
    """The traces of each net, at `times` in seconds, or in steps if the netlist is not analog."""

    nets: dict[str, list[Trace]]
    times: Array
    in_steps: bool
    facts: dict[str, str]

    def __str__(self) -> str:
        return labelled(self.facts)

    def save(self, path: PathLike, *, sources: Sequence[PathLike] = ()) -> None:
        """Write a table, a VCD file (in which a step lasts 1 ns) or a plot, by the suffix of `path`."""
        suffix = output_suffix(path, _SUFFIXES, "waveforms")
        traces = [trace for net in self.nets.values() for trace in net]
        end = len(self.times) if self.in_steps else self.times[-1]
        if suffix in (".csv", ".npy"):
            names = ["step" if self.in_steps else "time", *(trace.name for trace in traces)]
            columns = [np.column_stack([self._at_all_times(trace) for trace in net]) for net in self.nets.values()]
            write_table(path, names, [[self.times, *columns]], sources=sources)
            return
        with output_file(path, sources=sources) as scratch:
            if suffix == ".vcd":
                scale = _VCD_STEP if self.in_steps else 1
                write_vcd(scratch, [trace._replace(times=trace.times * scale) for trace in traces], end * scale)
            else:
                from neurohw.report.plots import render
                from neurohw.report.waves import plot_waves

                scratch.write_bytes(render(plot_waves(self.nets, end, in_steps=self.in_steps), suffix))

    def _at_all_times(self, trace: Trace) -> Array:
        """A clocked net is 0 until it has its first value."""
        if not trace.stepped:
            return trace.values
        values = np.append(0, trace.values)[np.searchsorted(trace.times, self.times * (1 + 1e-12), "right")]
        is_whole = (values == np.rint(values)).all() and (np.abs(values) < 2**53).all()
        return values.astype(np.int64) if is_whole else values


def record_waves(
    model: Model,
    output: PathLike | None = None,
    *,
    time: Quantity | None = None,
    steps: int | None = None,
    data: Samples | None = None,
    header: Header = None,
    decimal: str | None = None,
    probes: Sequence[str] = (),
    input_shape: InputShape | None = None,
    seed: int = 0,
) -> Recording:
    """Simulate any model, and write its waveforms to `output` if that is given. The options are `neurohw sim`'s."""
    data = with_layout(data, header, decimal)
    if output is not None:
        output_suffix(output, _SUFFIXES, "waveforms")
    netlist = load_model(model, input_shape=input_shape)
    probes = list(map(netlist.net_called, probes))
    for net in probes:
        if net not in netlist.drivers:
            raise InputError(f"no net is called {net!r}. Use one of {listed(list(netlist.drivers), 40)}.")
    nets = list(dict.fromkeys(probes or _default_nets(netlist)))
    duration, rows, facts = choose_stimulus(netlist, time, steps, data, seed)
    if netlist.is_analog:
        recording = _record_in_time(transient(netlist, duration, rows, seed=seed), nets, bool(probes), facts)
    else:
        assert rows is not None
        recording = _record_in_steps(netlist, rows, nets, facts)
    if output is not None:
        with task(f"Writing {output}"):
            recording.save(output, sources=[source for source in (model, data) if is_path(source)])
        facts["wrote"] = f"{output}: {listed(list(recording.nets))}"
    return recording


def _default_nets(netlist: Netlist) -> list[str]:
    ports = [cell.name for cell in netlist.inputs]
    analog = [cell.name for cell in netlist.cells if cell.drives_analog and cell.kind != "dc"]
    return [*ports, *(analog if sum(map(netlist.size, analog)) <= _MOST_UNITS_BY_DEFAULT else []), *netlist.outputs]


def _traces(netlist: Netlist, net: str, times: Array, values: Array) -> list[Trace]:
    cell = netlist.drivers[net]
    size = netlist.size(net)
    names: Sequence[str] = [unit_name(net, unit, size) for unit in range(size)]
    if isinstance(cell, Input):
        names = cell.columns or names
    elif netlist.output_columns and net in netlist.outputs:
        first = sum(map(netlist.size, netlist.outputs[: netlist.outputs.index(net)]))
        names = netlist.output_columns[first : first + size]
    stepped = not cell.drives_analog
    unit = "V" if cell.drives_analog else ""
    return [Trace(name, times, column, stepped, unit) for name, column in zip(names, values.T, strict=True)]


def _record_in_steps(netlist: Netlist, rows: Array, nets: list[str], facts: dict[str, str]) -> Recording:
    cause = f"{len(rows):,} steps keep {max(nets, key=netlist.size)!r} and the other nets"
    check_fits(len(rows) * sum(map(netlist.size, nets)), cause, "Probe fewer nets, or take fewer steps.")
    with task("Simulating"):
        values = probe(netlist, rows, nets)
        steps = np.arange(len(rows))
    return Recording({net: _traces(netlist, net, steps, values[net]) for net in nets}, steps, True, facts)


def _record_in_time(waves: Waveforms, nets: list[str], are_chosen: bool, facts: dict[str, str]) -> Recording:
    netlist = waves.equations.netlist
    traces = {}
    for net in nets:
        values = waves[net]
        times = waves.times
        if net in waves.clocked:
            # A clocked value shows from the moment when the last sample behind it is taken.
            cells = (netlist.drivers[name] for name in netlist.cone([net]))
            phase = max((cell.phase for cell in cells if isinstance(cell, Sample)), default=0.0)
            times = np.arange(len(values)) * (waves.period or 0) + phase
        traces[net] = _traces(netlist, net, times, values)
    # A closed switch would dwarf the rest of the energy.
    is_wanted = not are_chosen and "energy" not in traces and not len(waves.equations.controls)
    if is_wanted and waves.energy is not None and np.isfinite(waves.energy).all():
        traces["energy"] = [Trace("energy", waves.times, waves.energy, unit="W")]
    is_driven = waves.period or any(isinstance(c, Source) and (c.cycle or c.kind == "sine") for c in netlist.cells)
    if not is_driven and (nodes := [cell.name for cell in netlist.cells if isinstance(cell, RcNode)]):
        facts["settling"] = "\n".join(_settling(waves, net) for net in nodes)
    return Recording(traces, waves.times, False, facts)


def _settling(waves: Waveforms, net: str) -> str:
    time = float(waves.settling_time(net))
    if np.isinf(time):
        return f"{net!r} has not settled by the end: it needs longer, or it oscillates"
    if 0 < time <= waves.times[1]:
        return f"{net!r} settles before the first point, at {format_quantity(waves.times[1], 's', 3)}; shorten the run"
    return f"{net!r} stays within 1% of its final value after {format_quantity(time, 's', 3)}"
