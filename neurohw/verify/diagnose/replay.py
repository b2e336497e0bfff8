"""The files that come with a failure: a waveform of the module's nets, and a test bench that repeats it."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from neurohw.files import output_file
from neurohw.formats.vcd import write_cycles
from neurohw.netlist.values import Array
from neurohw.templates import render
from neurohw.verify.bench import Bench, Fault, Stimulus
from neurohw.verify.contract import Contract
from neurohw.verify.coverage import INNER
from neurohw.verify.diagnose.shrink import POWER_UP_SEED
from neurohw.verify.machine import Machine, from_words

_MOST_CYCLES = 4096
_MOST_WORDS = 1 << 20
_CYCLES_AFTER = 3


def _last_cycle(bench: Bench, fault: Fault) -> int:
    """Counted from the last reset."""
    contract = bench.contract
    machine = bench.start(len(fault.stimulus.rows), POWER_UP_SEED)
    try:
        traffic = bench.stream(machine, fault.stimulus)
    except Fault as again:
        return again.cycle
    return int(traffic.shown_at[fault.lane, (fault.step + 1) * contract.y.beats - 1])


def write_waveform(bench: Bench, fault: Fault, folder: Path) -> Path:
    """The cycles up to the fault, or the last few thousand of them. `fault` is one that a `Shrinker` has repeated."""
    contract = bench.contract
    circuit = bench.circuit
    stimulus = fault.stimulus
    prefix = INNER if contract.inner else ""
    nets = [
        name
        for name, wires in circuit.nets.items()
        if name.startswith(prefix) and "$" not in name and wires
        if all(wire in bench.logic.bit_of or isinstance(wire, str) for wire in wires)
    ]
    machine = Machine(circuit, len(stimulus.rows), watch=nets, seed=POWER_UP_SEED)
    sizes = [len(machine.output_rows(name)) for name in nets]
    room = max(min(_MOST_CYCLES, _MOST_WORDS // sum(sizes)), 2 * _CYCLES_AFTER)
    ring = machine.record(nets, room, fault.lane)
    if contract.is_clocked:
        with suppress(Fault):
            bench.stream(machine, stimulus, cycles=_last_cycle(bench, fault) + _CYCLES_AFTER)
    else:
        bench.apply(stimulus, machine)
    first = max(machine.cycles - room, 0)
    words = np.split(ring[np.arange(first, machine.cycles) % room, 0], np.cumsum(sizes)[:-1], axis=1)
    signals = {
        name.removeprefix(prefix): (len(circuit.nets[name]), from_words(part))
        for name, part in zip(nets, words, strict=True)
    }
    clocks = [name.removeprefix(prefix) for name in nets if circuit.nets[name] == circuit.inputs.get("clk")]
    with output_file(path := folder / f"{_stem(contract)}.vcd") as scratch:
        write_cycles(scratch, contract.name, signals, clocks, first)
    return path


def _stem(contract: Contract) -> str:
    return f"{contract.top.removesuffix('_adapted')}_failure"


def write_replay(contract: Contract, stimulus: Stimulus, step: int, folder: Path) -> Path:
    """A test bench in one file that applies the first lane of `stimulus`, and judges the result numbered `step`."""
    phases = [each for each in (stimulus.earlier, stimulus) if each]
    x = contract.x
    y = contract.y

    def waits(name: str, beats: int) -> Array:
        parts = [(getattr(phase, name), phase.rows.shape[1] * beats) for phase in phases]
        return np.concatenate([np.zeros(size, int) if part is None else part[0] for part, size in parts])

    words = np.vstack([x.to_beats(phase.rows[0]) for phase in phases])
    arrays = {"gaps": waits("gaps", x.beats), "stalls": waits("stalls", y.beats)}
    beats = from_words(words[:, : words.shape[1] - len(x.marks)]).tolist()
    results = [f"number{index}" for index in range(len(y.slots))]
    suffix = ".sv" if any(path.suffix.lower() == ".sv" for path in contract.sources) else ".v"
    text = render(
        "verify/diagnose/replay.v.jinja",
        name=_stem(contract),
        file=_stem(contract) + suffix,
        contract=contract,
        sources=" ".join(json.dumps(str(path.absolute())) for path in contract.sources),
        steps=[phase.rows.shape[1] for phase in phases],
        cut=stimulus.cut,
        are_rough=[phase.is_rough for phase in phases],
        step=step,
        beats={index: f"{beat:x}" for index, beat in enumerate(beats) if beat},
        waits={name: {index: each[index] for index in np.flatnonzero(each)} for name, each in arrays.items()},
        results=dict(zip(results, y.slots, strict=True)),
        condition=contract.spec.condition(contract.spec.expected(stimulus.rows[0, : step + 1])[-1], results),
    )
    with output_file(path := folder / f"{_stem(contract)}{suffix}", sources=contract.sources) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
    return path
