"""One call that checks any Verilog module against a netlist, for a user's own test suite."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.fixed.integer import IntegerNetlist
from neurohw.fixed.quantise import quantise
from neurohw.hdl.parallel import PARALLEL_COST
from neurohw.netlist import Netlist
from neurohw.tools.run import work_folder
from neurohw.verify.adapter import connect, find_controls
from neurohw.verify.bench import Bench
from neurohw.verify.campaign import DEFAULT_SECONDS
from neurohw.verify.check import check_contract
from neurohw.verify.circuit import Sources, Wire, read_verilog, source_paths
from neurohw.verify.contract import Contract, Verification
from neurohw.verify.formal.prove import DEFAULT_TIME_LIMIT, Proof, prove_contract
from neurohw.verify.framing import packed_width
from neurohw.verify.lower import lower
from neurohw.verify.specification import Exact
from neurohw.verify.templates import render
from neurohw.verify.vectors import make_vectors

_TIMED_SAMPLES = 32


def assert_equivalent(
    model: IntegerNetlist | Netlist,
    verilog: Sources,
    *,
    top: str | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    controls: Mapping[str, str] | None = None,
    tied: Mapping[str, int] | None = None,
    unchecked: Sequence[str] = (),
    latency: int | None = None,
    interval: int | None = None,
    codes: ArrayLike | None = None,
    vectors: int | None = None,
    seconds: float = DEFAULT_SECONDS,
    simulator: str = "builtin",
    formal: bool = False,
    time_limit: float = DEFAULT_TIME_LIMIT,
    seed: int = 0,
) -> Verification | Proof:
    """Raise `CheckError` unless the module `top` gives the codes of `model`, an integer or an exact netlist.

    Parameters
    ----------
    inputs, outputs
        The module's ports: one for each net, one for each number, or one for all, with the first number in the
        lowest bits. By default they are found by the netlist's names, or as `x` and `y`.
    controls
        The module's names for `clk`, `rst`, `x_valid`, `x_ready`, `y_valid` and `y_ready`, where they differ.
        `{"rst": "!rst_n"}` is an active-low reset.
    tied
        Constant values for any other inputs.
    latency, interval
        In clock cycles. A clocked module with no handshake takes a sample in every cycle, and needs `latency`.
        With a handshake they are checked if given.
    formal
        Also prove it, within `time_limit` seconds. The other options are those of `check_verilog`.
    """
    __tracebackhide__ = True
    design = _integer_netlist(model)
    circuit = read_verilog(verilog, top)
    controls = dict(controls or {})
    if simulator == "builtin" and (clock := lower(circuit, ()).clock):
        controls.setdefault("clk", clock)
    controls = find_controls(circuit, controls)
    wiring = connect(design, circuit, inputs, outputs, controls, tied or {})
    for port in circuit.outputs:
        if port not in wiring.connections and port not in unchecked:
            raise InputError(f"nothing checks the output {port}. List it in `outputs` or `unchecked`.")
    is_core = (
        not unchecked
        and wiring.design.outputs == design.outputs
        and _is_core(wiring.connections, controls, design, circuit.inputs)
    )
    name = circuit.name if is_core else re.sub(r"\W|^(?=\d)", "_", circuit.name, flags=re.ASCII) + "_adapted"
    contract = _contract(wiring.design, name, controls, latency, interval)
    contract = replace(contract, caveats=tuple(f"{port} is not checked" for port in unchecked))
    adapter = render(
        "adapter",
        **wiring._asdict(),
        name=name,
        top=circuit.name,
        is_clocked=contract.is_clocked,
        has_handshake=contract.can_wait,
        latency=contract.latency,
        x_width=packed_width(design.inputs),
        y_width=packed_width(wiring.design.outputs),
    )
    with work_folder({"adapter.v": adapter}) as folder:
        sources = source_paths(verilog) + [folder / "adapter.v"] * (not is_core)
        if not is_core and (simulator == "builtin" or formal):
            circuit = read_verilog(sources, name)
        if not contract.checks_latency and (simulator == "builtin" or formal):
            contract = _with_measured_timing(Bench(contract, circuit, seed))
        found = check_contract(
            contract, circuit if simulator == "builtin" else sources, codes, simulator, vectors, seconds, seed
        )
    if not formal:
        return found
    if not contract.checks_latency and found.latency and found.interval:
        contract = replace(contract, latency=found.latency, interval=found.interval)
    return prove_contract(contract, circuit, time_limit, seed)


def _integer_netlist(model: IntegerNetlist | Netlist) -> IntegerNetlist:
    if isinstance(model, IntegerNetlist):
        return model
    if not isinstance(model, Netlist):
        raise InputError(f"the model is a {type(model).__name__}. Give a Netlist or an IntegerNetlist.")
    if all(cell.format for cell in model.inputs):
        quantised = quantise(model, cost=PARALLEL_COST)
        if quantised.fidelity.exact:
            return quantised.design
    raise InputError(
        "the netlist does not fix every bit of its results. Give its inputs formats and quantise its fractions, "
        "or pass the IntegerNetlist of a build."
    )


def _is_core(
    connections: Mapping[str, str],
    controls: Mapping[str, str],
    design: IntegerNetlist,
    inputs: Mapping[str, list[Wire]],
) -> bool:
    """Whether the module needs no adapter, as one that neurohw wrote."""
    has_own_names = all(name == own for name, own in controls.items()) and len(controls) in (0, 6)
    return (
        has_own_names
        and connections.keys() - controls == {"x", "y"}
        and len(inputs["x"]) == packed_width(design.inputs)
    )


def _contract(
    design: IntegerNetlist, name: str, controls: Mapping[str, str], latency: int | None, interval: int | None
) -> Contract:
    if "clk" not in controls:
        if latency or (interval or 1) != 1:
            raise InputError("the module has no clock, so it has no latency or interval. Name its clock in `controls`.")
        return Contract.of_core(design, name, 0, 1)
    can_wait = "x_valid" in controls
    if not can_wait and (latency is None or (interval or 1) != 1):
        raise InputError(
            "the module has a clock but no handshake, so it takes a sample in every cycle. Give its `latency`, the "
            "cycles from a sample to its result, and no interval; or name its handshake in `controls`."
        )
    if can_wait and (latency is None) != (interval is None):
        raise InputError("the latency and the interval of a handshake go together. Give both, or neither.")
    if (latency or 0) < 0:
        raise InputError(f"a module cannot have the latency {latency}. Give zero or more.")
    return Contract(
        Exact(design), name, latency or 0, max(interval or 1, 1),
        is_clocked=True, can_wait=can_wait, has_reset="rst" in controls, can_stall=can_wait,
        checks_latency=latency is not None, checks_interval=latency is not None,
    )  # fmt: skip


def _with_measured_timing(bench: Bench) -> Contract:
    """The number of vectors and the length of the waits follow from the timing, so a short run estimates it."""
    bench.run(make_vectors(bench.spec, _TIMED_SAMPLES, np.random.default_rng(0)))
    return replace(bench.contract, latency=max(bench.latencies), interval=max(bench.intervals))
