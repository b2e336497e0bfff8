"""The energy of an inference in a netlist of cells, from how often each net changes on the user's rows."""

from dataclasses import replace

import numpy as np

from neurohw.hdl.chip.cell_netlist import CellNetlist, Net
from neurohw.netlist.values import Array
from neurohw.report.digital.chip import Energy
from neurohw.verify.bench import Bench, Stimulus
from neurohw.verify.contract import Contract
from neurohw.verify.harness.framing import Bus
from neurohw.verify.machine import Machine
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.sim.streams import run_streams
from neurohw.verify.sim.words import WORD

_WATCHED = "every net"
_MOST_ROWS = 256
_MOST_NET_CYCLES = 200_000_000
_MOST_TRACED_WORDS = 30_000_000
_CYCLES_AT_ONCE = 4096
_ROUNDS_BEFORE_COUNTING = 2
"""The first samples after a reset flush the state in which the circuit powered up."""


def measure_energy(
    netlist: CellNetlist, circuit: FlatModule, contract: Contract, codes: Array, clock: float
) -> Energy | None:
    """For the first of `codes`, back to back. None if that would take too long. `circuit` is the netlist, read."""
    names = netlist.net_names()
    readers = netlist.readers()
    inputs = {
        net: wire for port, bits in netlist.inputs.items() for net, wire in zip(bits, circuit.inputs[port], strict=True)
    }
    wires = {net: wire for net, wire in inputs.items() if net in readers}
    wires |= {net: circuit.nets[names[net]][0] for each in netlist.instances for net in each.driven}
    cycles = contract.interval
    count = min(_MOST_ROWS, len(codes), max(_MOST_NET_CYCLES // (cycles * max(len(wires), 1)), 1))
    if not wires or (count + _ROUNDS_BEFORE_COUNTING) * cycles * len(wires) > _MOST_TRACED_WORDS * WORD:
        return None
    watched = replace(circuit, nets=circuit.nets | {_WATCHED: list(wires.values())})
    changes, cycles_taken = _count_changes(watched, contract, codes[:count])

    voltage = netlist.library.voltage
    costs: dict[Net, float] = {net: netlist.load(readers.get(net, [])) * voltage**2 / 2 for net in wires}
    for instance in netlist.instances:
        for net in instance.driven:
            costs[net] += instance.cell.energy
    cells = [instance.cell for instance in netlist.instances]
    per_cycle = sum(cell.clock_energy + cell.inputs[cell.clock] * voltage**2 for cell in cells if cell.clock)
    return Energy(
        rows=count,
        switching=float(changes @ list(costs.values())) / count,
        clocking=per_cycle * cycles_taken / count,
        leakage=sum(cell.leakage for cell in cells) * cycles_taken / count / clock,
    )


def _count_changes(circuit: FlatModule, contract: Contract, codes: Array) -> tuple[Array, int]:
    """How often each watched net changes from one cycle to the next, and in how many cycles.

    The last rows run before the first too, so that the circuit is as busy at the start as at the end.
    """
    machine = Machine(circuit, watch=[_WATCHED])
    if contract.is_clocked:
        lead = _ROUNDS_BEFORE_COUNTING + contract.latency // contract.interval
        rows = codes[np.arange(-lead, len(codes)) % len(codes)]
        ring = machine.record([_WATCHED], (len(rows) + 1) * contract.interval + 2 * contract.latency + 8)
        # This resets the circuit, and loads its weights if it needs any.
        Bench(contract, circuit).stream(machine, Stimulus(rows[None, :1]))
        start = machine.cycles
        bus = Bus(contract.x, contract.y)
        traffic = run_streams(machine, contract.x.to_beats(rows[None]), bus=bus, patience=contract.patience)
        ends = start + traffic.taken_at[0, contract.x.beats - 1 :: contract.x.beats]
        trace = ring[np.arange(ends[lead - 1], ends[-1] + 1) % len(ring), 0]
    else:
        x = contract.x.to_beats(codes[np.arange(-1, len(codes))])
        trace = machine.play_words({"x": x[:, None]}, [_WATCHED], len(x))[0][:, 0]
    changes = np.zeros((trace.shape[1], WORD))
    for start in range(0, len(trace) - 1, _CYCLES_AT_ONCE):
        part = trace[start : start + _CYCLES_AT_ONCE + 1]
        changed = (part[1:] ^ part[:-1]).astype("<i8")
        bits = np.unpackbits(changed.view(np.uint8), axis=1, bitorder="little")
        changes += bits.sum(axis=0, dtype=np.uint16).reshape(-1, 64)[:, :WORD]
    return changes.ravel()[: len(circuit.nets[_WATCHED])], len(trace) - 1
