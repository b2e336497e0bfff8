"""What `run` can put rows through: the float model, the bit-exact model, the Verilog or a board."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.goal import Goal
from neurohw.flow.digital.folder import Build
from neurohw.integer.design import IntegerNetlist, Port
from neurohw.integer.frames import FrameDesign
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Netlist, pick_class
from neurohw.netlist.pixels.patches import frame_netlist
from neurohw.netlist.values import Array
from neurohw.sim.golden import Simulator, simulate


class Results(NamedTuple):
    values: Array
    classes: Array | None
    """For a classifier, the index of each row's class."""


class RunEngine:
    """Takes rows a chunk at a time, and keeps any state between them. `reference` has the classes and input names."""

    design: IntegerNetlist | None = None
    """The design whose ports the rows pass through, if they do."""
    takes_whole_runs = False
    """Whether each call starts from reset."""

    def __init__(self, reference: Netlist, value_count: int, *, gives_class: bool) -> None:
        self.reference = reference
        self.value_count = value_count
        self.gives_class = gives_class

    def evaluate(self, rows: Array) -> Results:
        raise NotImplementedError

    def reset(self) -> None:
        raise NotImplementedError

    @property
    def clipped(self) -> dict[str, int]:
        """The rows so far in which each input was saturated, for an engine that has no `design` to tell that by."""
        return {}

    @property
    def saturated(self) -> dict[str, int] | None:
        """The rows so far in which each net inside the core has saturated, or None if that is not counted."""
        return None


class FloatEngine(RunEngine):
    def __init__(self, netlist: Netlist, reference: Netlist, value_count: int, *, gives_class: bool) -> None:
        super().__init__(reference, value_count, gives_class=gives_class)
        self._simulator = Simulator(netlist)

    @classmethod
    def of_model(cls, netlist: Netlist) -> "FloatEngine":
        if netlist.is_analog:
            raise InputError(
                "the netlist has analog cells, which have no steps. Run it with `neurohw sim`, or build it."
            )
        reference = Goal.with_roles(netlist, (), "class" if netlist.scores else "values").netlist
        return cls(netlist, reference, netlist.output_size, gives_class=netlist.scores is not None)

    @classmethod
    def of_build(cls, build: Build) -> "FloatEngine":
        """It gives the same columns as the hardware."""
        return cls(build.reference, build.reference, _value_count(build.design), gives_class=build.design.gives_class)

    def evaluate(self, rows: Array) -> Results:
        netlist = self._simulator.netlist
        nets = self._simulator.advance(rows[:, None], [*netlist.outputs, netlist.scores or netlist.outputs[0]])
        values = np.concatenate([nets[net][:, 0] for net in netlist.outputs], axis=1)
        return Results(values, pick_class(nets[netlist.scores][:, 0]) if netlist.scores else None)

    def reset(self) -> None:
        self._simulator = Simulator(self._simulator.netlist)


class _CodeEngine(RunEngine):
    """One that works on the codes of a build's ports."""

    design: IntegerNetlist

    def __init__(self, build: Build) -> None:
        super().__init__(build.reference, _value_count(build.design), gives_class=build.design.gives_class)
        self.design = build.design

    def compute(self, codes: Array) -> Array:
        raise NotImplementedError

    def evaluate(self, rows: Array) -> Results:
        codes = self.compute(self.design.encode(rows))
        values = self.design.decode(codes)
        if all(map(is_whole, self.design.outputs)):
            values = values.astype(np.int64)
        return Results(values, self.design.class_of(codes) if self.reference.scores else None)


class BitExactEngine(_CodeEngine):
    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self._simulator = BitExact(build.design, counts_saturation=True)

    def compute(self, codes: Array) -> Array:
        return self._simulator.run(codes)

    def reset(self) -> None:
        self._simulator.reset()

    @property
    def saturated(self) -> dict[str, int] | None:
        counts = self._simulator.saturated
        # No net is watched where none can saturate, and in a build from before narrowings said so.
        return dict(+Counter(counts)) if counts else None


class VerilogEngine(BitExactEngine):
    """The bit-exact model runs beside the Verilog, to count saturation."""

    def __init__(self, build: Build) -> None:
        from neurohw.verify.circuit import read_verilog

        super().__init__(build)
        self.takes_whole_runs = build.reference.has_state
        self._module = build.module
        self._circuit = read_verilog(build.verilog, build.interface.name)

    def compute(self, codes: Array) -> Array:
        from neurohw.verify.check import run_verilog

        super().compute(codes)
        return run_verilog(self.design, self._circuit, codes, **self._module)


class BoardEngine(_CodeEngine):
    def __init__(self, build: Build, run_on_board: Callable[[Array], Array]) -> None:
        super().__init__(build)
        self._run_on_board = run_on_board

    def compute(self, codes: Array) -> Array:
        return self._run_on_board(codes)


class FrameEngine(RunEngine):
    """Any of the three engines on whole frames, for a build whose netlists are patches."""

    def __init__(self, build: Build, frames: FrameDesign, name: str) -> None:
        super().__init__(frame_netlist(build.netlist, frames.x), frames.y.size, gives_class=False)
        self._build = build
        self._frames = frames
        self._name = name
        self._clipped: Counter[str] = Counter()

    @cached_property
    def _compute(self) -> Callable[[Array], Array]:
        if self._name == "fixed":
            return self._frames.run
        from neurohw.verify.check import run_verilog
        from neurohw.verify.circuit import read_verilog

        build = self._build
        return partial(run_verilog, build.design, read_verilog(build.verilog, build.interface.name), **build.module)

    def evaluate(self, rows: Array) -> Results:
        frames = self._frames
        if self._name == "golden":
            return Results(frames.tiling.apply(partial(simulate, self._build.reference), rows), None)
        for channel, count in enumerate(frames.x.as_maps(frames.clipped(rows)).any(axis=(2, 3)).sum(axis=0).tolist()):
            self._clipped[f"channel {channel}"] += count
        values = frames.decode(self._compute(frames.encode(rows)))
        return Results(values.astype(np.int64) if all(map(is_whole, frames.outputs)) else values, None)

    @property
    def clipped(self) -> dict[str, int]:
        return dict(+self._clipped)


def _value_count(design: IntegerNetlist) -> int:
    return 0 if design.gives_class else len(design.outputs)


def is_whole(port: Port) -> bool:
    """Whether every code of the port stands for a whole number."""
    return port.scale % 1 == 0 and port.offset % 1 == 0
