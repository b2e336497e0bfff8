"""A core as a board holds it, and what that needs of the FPGA."""

import hashlib
import json
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from amaranth.hdl import Value, unsigned

from neurohw.hdl.boards.catalogue import Part
from neurohw.hdl.boards.protocol import IDENTITY_BYTES, FrameLayout, bytes_for
from neurohw.hdl.core import Core
from neurohw.hdl.datapath import Datapath, code_shape
from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.loader import ImagePort, Loader
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder, Write

BUFFER_BYTES = 512
"""The link's receive buffer: one block RAM in any family."""

_LINK_REGISTERS = 200
_BUFFER_REGISTERS = 30
_BUFFER_LOGIC = 50


class _Counted(NamedTuple):
    circuit: RtlBuilder
    datapath: Datapath
    loader: Loader | None


class Device:
    """If the core `uses_spram`, its weights lie there. They then come over the link, as those of a reloadable one do.

    If `buffered`, the link goes on receiving while it computes and answers, which costs a block RAM.
    """

    def __init__(self, core: Core, *, uses_spram: bool = False, buffered: bool = True) -> None:
        self.core = core
        self.design = core.design
        self.uses_spram = uses_spram
        self.loads_weights = uses_spram or core.is_reloadable
        self.buffered = buffered
        self.input_shape = code_shape(self.design.inputs)
        self.output_shape = code_shape(self.design.outputs)

    @cached_property
    def identity(self) -> int:
        """Of the structure of a reloadable core, whose bitstream serves many designs, and else of the design."""
        described = str(self.core.identity) if self.core.is_reloadable else self.design.model_dump_json()
        # The layout of an image follows from the core's options, and from the memory that takes the weights.
        if self.loads_weights:
            described += f"{json.dumps(self.core.options, sort_keys=True)} {self.uses_spram}"
        return int.from_bytes(hashlib.sha256(described.encode()).digest()[:IDENTITY_BYTES])

    def build(
        self, circuit: RtlBuilder, inputs: Write, start: Value, port: ImagePort, identity: int
    ) -> tuple[Datapath, Loader | None]:
        loader = Loader(circuit, port, identity, has_spram=self.uses_spram) if self.loads_weights else None
        datapath = self.core.attach(circuit, inputs, start, loader)
        if loader is not None:
            loader.close()
        return datapath, loader

    @cached_property
    def _counted(self) -> _Counted:
        circuit = RtlBuilder(None)
        inputs = Write(
            circuit.signal("enable"),
            circuit.signal("address", range(max(len(self.design.inputs), 2))),
            circuit.signal("value", self.input_shape),
        )
        port = ImagePort(circuit.signal("restart"), circuit.signal("valid"), circuit.signal("byte", 8))
        datapath, loader = self.build(circuit, inputs, inputs.enable, port, identity=0)
        circuit.ram("results", len(self.design.outputs), self.output_shape, datapath.outputs.address, datapath.outputs)
        if self.buffered:
            circuit.ram("received", BUFFER_BYTES, unsigned(8), inputs.address, inputs)
        circuit.wire("idle", datapath.idle)  # The link reads it, and a datapath may build it only then.
        return _Counted(circuit, datapath, loader)

    @cached_property
    def weights(self) -> bytes:
        """The image that the host must load, if any."""
        loader = self._counted.loader
        return b"" if loader is None else loader.image(self.identity)

    def count_parts(self, part: Part) -> tuple[Counter[str], Resources]:
        """The things that cost logic, by their names in the family's prices, and the other resources."""
        logic, others = count_parts(self._counted.circuit, part.family, has_dsp=bool(part.resources.dsp))
        attached = self.core.attached_resources
        logic.update(link=1, word=self.input_shape.width + self.output_shape.width, parallel=attached.logic)
        registers = _LINK_REGISTERS + _BUFFER_REGISTERS if self.buffered else _LINK_REGISTERS
        return logic, others + attached + Resources(registers=registers)

    def estimate(self, part: Part) -> Resources:
        """The whole board design, link included."""
        return priced(*self.count_parts(part), part.family) + Resources(logic=_BUFFER_LOGIC if self.buffered else 0)

    def layout(self) -> FrameLayout:
        datapath = self._counted.datapath
        return FrameLayout(
            identity=self.identity,
            input_bytes=bytes_for(self.input_shape.width),
            output_bytes=bytes_for(self.output_shape.width),
            signed_outputs=self.output_shape.signed,
            run_cycles=max(datapath.run_cycles, datapath.interval - 1),
            buffer_bytes=BUFFER_BYTES if self.buffered else 0,
        )
