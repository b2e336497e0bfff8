"""A user's module, made ready for a check: read, with its controls found, and behind the ports of a core."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.integer.cells import MAX_WIDTH
from neurohw.tools.run import work_folder
from neurohw.verify.bench import Bench, Stimulus
from neurohw.verify.contract import Contract
from neurohw.verify.diagnose.failure import explained
from neurohw.verify.harness.adapter import Adapter, Groups, checked_beats
from neurohw.verify.harness.controls import Setup, find_controls
from neurohw.verify.rtl.design import SourceDesign
from neurohw.verify.rtl.flat import FlatModule, Hazard
from neurohw.verify.rtl.hazards import defects_behind
from neurohw.verify.rtl.sources import Sources, source_paths
from neurohw.verify.specification import Exact, Specification
from neurohw.verify.stimulus.vectors import make_vectors

_TIMED_SAMPLES = 32


class Harness:
    """The ports in `data` hold numbers, whatever their names suggest."""

    def __init__(
        self,
        verilog: Sources,
        top: str | None,
        controls: Mapping[str, str] | None,
        tied: Mapping[str, int] | None,
        unchecked: Collection[str],
        setup: Setup | None,
        data: Collection[str],
        *,
        is_builtin: bool,
    ) -> None:
        self.sources = source_paths(verilog)
        self.design = SourceDesign(verilog, top)
        self.is_builtin = is_builtin
        self.module = module = self.design.flatten()
        named = dict(controls or {})
        if len(module.clocks) == 1 and module.clocks[0] not in (tied or ()):
            named.setdefault("clk", module.clocks[0])
        unchecked = [unchecked] if isinstance(unchecked, str) else unchecked
        self.controls = find_controls(module, named, tied or {}, unchecked, {} if setup is None else setup, data)
        self.inputs, self.outputs = (
            {name: len(wires) for name, wires in ports.items() if name not in self.controls.ports}
            for ports in (module.inputs, module.outputs)
        )
        """The width of each port that is left for data."""

    def attach(
        self,
        spec: Specification,
        inputs: Groups,
        outputs: Groups,
        beats: Mapping[str, int] | None,
        latency: int | None,
        interval: int | None,
        debug: PathLike | None,
    ) -> tuple[Contract, FlatModule | None]:
        """The contract of the adapted module, and that module if the built-in simulator is to run it."""
        self._check_timing(latency, interval)
        controls = self.controls
        roles = self.controls.roles
        adapter = Adapter(self.module, controls, checked_beats(beats), isinstance(spec, Exact))
        bus = adapter.connect(spec.inputs, inputs, spec.outputs, outputs)
        name = re.sub(r"\W|^(?=\d)", "_", self.module.name, flags=re.ASCII) + "_adapted"
        is_one_transfer = all(side.beats == 1 and not side.has_last for side in (bus.x, bus.y))
        is_plain = False
        if isinstance(spec, Exact) and is_one_transfer and max(slot.width for slot in bus.y.slots) <= MAX_WIDTH:
            # The netlist can then describe the ports itself, which a proof needs.
            is_plain = True
            pairs = zip(spec.outputs, bus.y.slots, strict=True)
            spec = Exact(spec.design.replace(outputs=[p.replace(lsb=s.lsb, width=s.width) for p, s in pairs]))
        contract = Contract(
            spec,
            name,
            latency or 0,
            max(interval or 1, bus.x.beats, bus.y.beats) if interval is None else max(interval, 1),
            controls.is_clocked,
            None if is_plain else bus,
            can_wait=controls.has_handshake,
            can_stall="y_ready" in roles,
            has_reset="rst" in roles,
            clock_enable=roles["ce"].removeprefix("!") if "ce" in roles else None,
            setup_cycles=controls.setup_cycles,
            checks_latency=latency is not None,
            checks_interval=interval is not None,
            rule=adapter.rule,
            caveats=tuple(adapter.caveats),
            inner=self.module.name,
            adapter=adapter.verilog(name, bus, latency or 0, can_stream=False),
            sources=tuple(self.sources),
            debug=None if debug is None else Path(debug),
        )
        circuit = self.design.flatten_within(adapter.verilog(name, bus, latency or 0, can_stream=True), name)
        if not self.is_builtin:
            # Another simulator may run what the built-in one cannot, but would settle a race by its own order.
            for defect in defects_behind(circuit, [wire for wires in circuit.outputs.values() for wire in wires]):
                if isinstance(defect, Hazard):
                    raise defect
            return contract, None
        return _with_measured_timing(Bench(contract, circuit)) if controls.has_handshake else contract, circuit

    def _check_timing(self, latency: int | None, interval: int | None) -> None:
        roles = self.controls.roles
        if not all(isinstance(cycles, Integral) and cycles >= 0 for cycles in (latency or 0, interval or 0)):
            raise InputError(
                f"a module cannot have the latency {latency} and the interval {interval}. Give counts of cycles."
            )
        if not self.controls.is_clocked:
            if latency or (interval or 1) != 1:
                raise InputError(
                    "the module has no clock, so it has no latency or interval. Name its clock in `controls`."
                )
        elif not roles.keys() & {"y_valid", "done"} and (latency is None or (interval or 1) != 1):
            raise InputError(
                "the module has a clock but no handshake, so it takes a sample in every cycle. Give its `latency`, the "
                "cycles from a sample to its result, and no interval; or name its handshake in `controls`."
            )


@contextmanager
def adapted_sources(contract: Contract) -> Iterator[list[Path]]:
    """The files that an external simulator needs."""
    name = f"adapter{'.sv' if any(path.suffix.lower() == '.sv' for path in contract.sources) else '.v'}"
    with work_folder({name: contract.adapter}) as folder:
        yield [*contract.sources, folder / name]


def _with_measured_timing(bench: Bench) -> Contract:
    """The number of vectors and the length of the waits follow from the timing, so a short run estimates it."""
    contract = bench.contract
    rows = make_vectors(bench.spec, _TIMED_SAMPLES, np.random.default_rng(0))
    with explained(bench, thorough=True):
        bench.apply(Stimulus(rows.reshape(4, _TIMED_SAMPLES // 4, rows.shape[1])))
    return replace(
        contract,
        latency=contract.latency if contract.checks_latency else max(bench.latencies),
        interval=contract.interval if contract.checks_interval else max(bench.intervals),
    )


def check_port_names(names: Sequence[str], own: Mapping[str, int], side: str, module: str) -> None:
    for name in names:
        if name not in own:
            raise InputError(f"{module} has no {side} {name!r} for data. Its {side}s are {', '.join(own) or 'none'}.")
    if len(set(names)) < len(names):
        raise InputError(f"a port is listed twice in `{side}s`. List each once.")
