"""Saying where Verilog and netlist part."""

from collections.abc import Mapping, Sequence

import numpy as np

from neurohw.errors import CheckError, NeurohwError
from neurohw.fixed.integer import Port
from neurohw.hdl.parallel import ParallelCore, Probe
from neurohw.netlist.values import Array
from neurohw.sim.golden import probe
from neurohw.verify.circuit import FlatModule
from neurohw.verify.contract import Contract
from neurohw.verify.framing import pack
from neurohw.verify.machine import Machine

_MOST_SHOWN = 64
_STEPS_TRACED = 256


class Mismatch(CheckError):
    """`history` holds the input codes since reset, or the one row of a design without state.

    `expected` and `actual` are the output codes for its last row; `actual` is None if some bits were unknown.
    `net` is the first net and unit that differ, if that could be found.
    """

    def __init__(
        self, contract: Contract, history: Array, actual: Array | None, circuit: FlatModule | None, when: str = ""
    ) -> None:
        design = contract.design
        self.history = history = history if design.netlist.has_state else history[-1:]
        self.expected, self.actual = contract.spec.expected(history)[-1], actual
        step = f" at step {len(history) - 1:,} after reset" if design.netlist.has_state else ""
        lines = [
            f"{contract.top} differs from the netlist{step}{when}.",
            f"  input codes: {_listed(history[-1])}",
            f"  netlist:     {_listed(self.expected)}",
            f"  Verilog:     {'unknown bits (x or z)' if actual is None else _listed(actual)}",
        ]
        if actual is not None:
            lines += _first_output(design.outputs, self.expected, actual)
        self.net, found = _first_net(contract, circuit, history) if circuit else (None, [])
        super().__init__("\n".join(lines + found))


def _listed(codes: Array) -> str:
    more = f" and {len(codes) - _MOST_SHOWN:,} more" if len(codes) > _MOST_SHOWN else ""
    return " ".join(map(str, codes[:_MOST_SHOWN].tolist())) + more


def _first_output(ports: Sequence[Port], expected: Array, actual: Array) -> list[str]:
    return [
        f"  first output that differs: {ports[index].name} is {actual[index]}, not {expected[index]}"
        for index in np.flatnonzero(expected != actual)[:1]
    ]


def _find_probes(contract: Contract, circuit: FlatModule) -> Mapping[tuple[str, int], Probe]:
    """Those of the parallel core that the circuit was written from. No other module has nets to compare."""
    is_parallel = "advance" in circuit.nets if contract.is_clocked else len(circuit.nets) > 2
    is_parallel &= contract.bus is None
    for stages in (None, contract.latency) if is_parallel else ():
        try:
            core = ParallelCore(contract.design, stages if contract.is_clocked else 0)
        except NeurohwError:
            continue
        is_whole = all(len(circuit.nets.get(each.name, ())) == each.width for each in core.probes.values())
        if is_whole and (core.latency, core.interval) == (contract.latency, contract.interval):
            return core.probes
    return {}


def _first_net(contract: Contract, circuit: FlatModule, history: Array) -> tuple[tuple[str, int] | None, list[str]]:
    netlist = contract.design.netlist
    order = {cell.name: place for place, cell in enumerate(netlist.order)}
    probes = {key: each for key, each in _find_probes(contract, circuit).items() if key[0] in order}
    if not probes:
        return None, []
    seen = _trace(contract, circuit, history, list(probes.values()))
    wanted = probe(netlist, history, list({net for net, _ in probes}), dtype=np.int64)
    faults = []
    for (net, unit), each in probes.items():
        actual, expected = seen[each.name] + each.offset, wanted[net][-_STEPS_TRACED:, unit]
        for step in np.flatnonzero(actual != expected)[:1]:
            faults.append((step, order[net], unit, net, each.name, actual[step], expected[step]))
    if not faults:
        return None, ["  every named net is right when samples come alone: look after the last, or at the handshake"]
    step, _, unit, net, signal, actual, expected = min(faults)
    when = f" at step {step + max(len(history) - _STEPS_TRACED, 0):,}" if netlist.has_state else ""
    return (net, unit), [f"  first net that differs{when}: {net}[{unit}] (signal {signal}) is {actual}, not {expected}"]


def _trace(contract: Contract, circuit: FlatModule, history: Array, probes: list[Probe]) -> dict[str, Array]:
    """Each probe's signal for the last steps of `history`, with the samples sent one at a time."""
    watch = [each.name for each in probes] + ["advance"] * contract.is_clocked
    machine, x = Machine(circuit, watch=watch), pack(history, contract.design.inputs)[:, None]
    if not contract.is_clocked:
        return {
            name: part[:, 0, 0] for name, part in zip(watch, machine.play_words({"x": x}, watch, len(x)), strict=True)
        }
    machine.reset()
    machine.poke("y_ready", 1)
    period = max(contract.latency, contract.interval) + 1
    pulse = (np.arange(period) == 0).astype(np.int64)[:, None, None]
    seen: dict[str, list[int]] = {each.name: [] for each in probes}
    for step, sample in enumerate(x):
        is_traced = step >= len(x) - _STEPS_TRACED
        waves = machine.play_words({"x": sample, "x_valid": pulse}, watch if is_traced else [], period)
        if is_traced:
            # A sample leaves a stage each time the pipeline advances.
            leaves = np.append(np.flatnonzero(waves[-1]), [period - 1] * period)
            for each, wave in zip(probes, waves, strict=False):
                seen[each.name].append(wave[leaves[each.stage], 0, 0])
    return {name: np.array(values) for name, values in seen.items()}
