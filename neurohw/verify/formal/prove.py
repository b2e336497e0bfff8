"""From a core to a proof, a counterexample that the simulator confirms, or "unknown"."""

from collections.abc import Sequence

import numpy as np

from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Iterate
from neurohw.netlist.values import Value
from neurohw.progress import task
from neurohw.tools.run import require_package
from neurohw.verify.bench import Bench, Stimulus
from neurohw.verify.campaign import Campaign
from neurohw.verify.check import as_circuit
from neurohw.verify.contract import Contract
from neurohw.verify.diagnose.failure import explained
from neurohw.verify.formal.aig import FALSE, TRUE, Aig, Vector
from neurohw.verify.formal.design import Cycle, Frames, to_gates
from neurohw.verify.formal.induction import ENUMERABLE_BITS, Argument, OneSampleInduction, PipelineInduction, Unproved
from neurohw.verify.formal.reference import Reference
from neurohw.verify.formal.solver import Solver, Undecided
from neurohw.verify.formal.sweep import Sweeper
from neurohw.verify.harness.framing import Bus, unpack
from neurohw.verify.machine import to_words
from neurohw.verify.rtl.flat import FlatModule
from neurohw.verify.rtl.sources import Sources
from neurohw.verify.sim.lower import lower

DEFAULT_TIME_LIMIT = 120.0
_TRIAL_VECTORS = 4096
_POWER_UP_STATES = 16
_CORE_INPUTS = ("x", "rst", "x_valid", "y_ready")


class Proof(Value):
    """The Verilog equals the integer netlist. With `induction`, that holds for all traffic after any reset."""

    methods: tuple[str, ...]
    induction: bool

    def __str__(self) -> str:
        scope = "every sequence of inputs after a reset" if self.induction else "every input"
        methods = [*["induction"] * self.induction, *(self.methods or ["equal structure"])]
        return f"proved that the Verilog equals the integer netlist for {scope} ({', '.join(methods)})"


def prove_verilog(
    design: IntegerNetlist,
    verilog_path: Sources | FlatModule,
    *,
    top: str = "top",
    latency: int,
    interval: int,
    bus: Bus | None = None,
    image: bytes = b"",
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
) -> Proof:
    """Prove a core's results, handshake, reset, `latency` and `interval`.

    Raises `Mismatch` with a counterexample, or `Undecided`, at the latest soon after `time_limit` seconds.
    """
    contract = Contract.of_core(design, top, latency, interval, bus, image)
    return prove_contract(contract, as_circuit(verilog_path, top), time_limit, seed)


def prove_contract(contract: Contract, circuit: FlatModule, time_limit: float, seed: int) -> Proof:
    if not time_limit > 0:
        raise InputError(f"nothing can be proved in {time_limit} s. Give a time limit above zero.")
    require_package("pysat", "pip install python-sat")
    # Simulation finds most faults sooner, and says more about them.
    bench = Bench(contract, circuit, seed)
    Campaign(bench).run(None, min(_TRIAL_VECTORS, bench.affordable))
    if contract.bus is not None:
        raise Undecided(f"{contract.top} moves its samples in beats, and proofs do not cover those")
    if contract.clock_enable or contract.setup_cycles:
        raise Undecided(f"{contract.name} has a clock enable or a set-up, and proofs do not cover those")
    with task("Proving"):
        solver = Solver(Aig(), time_limit, seed)
        cycle = to_gates(lower(circuit, ()), solver)
        reference = Reference(contract.design, solver)
        used = _CORE_INPUTS if contract.is_clocked else ("x",)
        cycle = cycle.given(
            solver.aig, {b: FALSE for name, bits in cycle.inputs.items() if name not in used for b in bits}
        )
        if contract.is_clocked:
            _prove_clocked(bench, cycle, reference)
        elif (sample := _find_difference(cycle, reference)) is not None:
            _replay(bench, [sample])
            raise Undecided(f"{contract.top} gives an x or z for some input, or holds a value without a clock")
    return Proof(methods=sorted(solver.methods), induction=contract.is_clocked)


def _find_difference(cycle: Cycle, reference: Reference) -> list[int] | None:
    solver = reference.solver
    x = cycle.inputs["x"]
    y = cycle.outputs["y"]
    match = Sweeper(solver, y).match if len(x) > ENUMERABLE_BITS else None
    expected, _ = reference.step(x, [], match)
    case = solver.satisfy(solver.aig.differ(y, expected), {b >> 1 for b in x})
    return None if case is None else [case.get(bit >> 1, 0) for bit in x]


def _prove_clocked(bench: Bench, cycle: Cycle, reference: Reference) -> None:
    contract = bench.contract
    iterates = any(isinstance(cell, Iterate) for cell in reference.netlist.cells)
    kinds = (
        [PipelineInduction, OneSampleInduction]
        if contract.can_wait and contract.latency <= contract.interval
        else [PipelineInduction]
    )
    causes = []
    for kind in kinds[::-1] if iterates else kinds:
        argument = kind(contract, cycle, reference)
        try:
            return argument.prove()
        except Unproved as failure:
            causes.append(str(failure))
            if failure.sample is not None:
                _replay(bench, [failure.sample])
    if reference.initial:
        try:
            _replay(bench, _search_from_reset(argument))
        except Undecided:
            causes[0] += ", and a search from reset found no wrong result in the time left"
    raise Undecided(f"the proof does not fit {contract.top}: {causes[0]}")


def _search_from_reset(argument: Argument) -> list[list[int]]:
    """Samples, sent one at a time, whose last result is wrong. Only the time limit ends a search that finds none."""
    contract = argument.contract
    reference = argument.reference
    aig = argument.aig
    period = max(contract.latency, contract.interval) + 1 if contract.can_wait else 1
    samples: dict[int, Vector] = {}

    def sample(step: int) -> Vector:
        return samples.get(step) or samples.setdefault(step, aig.variables(len(argument.x)))

    def drive(frame: int) -> dict[str, Vector]:
        return {"x": sample(frame // period), "x_valid": [FALSE if frame % period else TRUE]}

    frames = Frames(argument.solver, argument.flowing, drive, argument.after_reset())
    state = reference.initial
    faults = FALSE
    case = None
    step = -1
    while case is None:
        step += 1
        y, state = reference.step(sample(step), state)
        last = step * period + contract.latency
        for frame in range(step * period if contract.can_wait else last, last + 1):
            is_shown = frames.flag("y_valid", frame)
            if is_shown:
                faults = aig.either(faults, aig.both(is_shown, aig.differ(frames.output("y", frame), y)))
        # Asking at ever wider spacing keeps the total work near that of the last question.
        case = None if step & step + 1 else argument.solver.satisfy(faults)
    return [[case.get(bit >> 1, 0) for bit in samples[earlier]] for earlier in range(step + 1)]


def _replay(bench: Bench, samples: Sequence[list[int]]) -> None:
    """Raises `Mismatch` if the simulator confirms that these values of `x` give a wrong result."""
    packed = np.array([sum(bit << place for place, bit in enumerate(bits)) for bits in samples], object)
    rows = unpack(to_words(packed, len(samples[0])), bench.spec.inputs)
    with explained(bench):
        bench.check(Stimulus(rows[None]).repeated(_POWER_UP_STATES))
