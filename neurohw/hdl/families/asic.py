"""Standard cells: those of a Liberty file, or else of a small table for sky130. Sizes are in gate equivalents."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from amaranth.hdl import Instance, Module, Signal, Value

from neurohw.errors import InputError
from neurohw.hdl.chip.library import Library, sky130_table
from neurohw.hdl.chip.prices import CellPrices
from neurohw.hdl.family import Family
from neurohw.hdl.primitives import Primitives

PORT_SHARE = 0.1
"""The share of the clock period that is left to whatever drives an input, and to whatever reads an output."""

_WIRE_SHARE = 0.15
"""The share of the period that is left for wires and for the buffers of large fan-outs."""
_XOR = 0b0110
_FULL_ADDER = """\
// One module, so that a flow can put the library's full adder in its place.
module {name} (input a, input b, input c, output [1:0] total);
  wire either = a ^ b;
  assign total = {{a & b | either & c, either ^ c}};
endmodule
"""


def full_adder_module(core_name: str) -> str:
    return f"{core_name}_full_adder"


class _CellPrimitives(Primitives):
    def __init__(self, platform: Any) -> None:
        self._platform = platform
        self._name = full_adder_module(getattr(platform, "module_prefix", "neurohw"))
        self._labels: set[str] = set()

    def full_adder(self, m: Module, total: Signal, bits: Value) -> None:
        self._platform.add_file(f"{self._name}.v", _FULL_ADDER.format(name=self._name))
        label = f"{total.name}_adder"
        while label in self._labels:
            label += "_"
        self._labels.add(label)
        m.submodules[label] = Instance(self._name, i_a=bits[0], i_b=bits[1], i_c=bits[2], o_total=total)


class Asic(Family):
    """A core's structure depends on the library only through the delay that a stage may have."""

    name = "asic"
    is_chip = True
    logic_name = "gate equivalents"
    lut_inputs = 2
    registers_take_logic = True
    stage_delays = (134,)
    """That of the sky130 table at 50 MHz. `stage_delay_at` gives any other."""
    pipelined_clock = 50e6

    def __init__(self, library: Library | None = None) -> None:
        self._library = library

    @property
    def library(self) -> Library:
        return self._library or sky130_table()

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.library.name

    @property
    def cell_names(self) -> str:  # type: ignore[override]
        return "|".join(map(re.escape, self.library.cells))

    @cached_property
    def cells(self) -> CellPrices:
        return CellPrices(self.library)

    @property
    def lut_size(self) -> float:  # type: ignore[override]
        return self.cells.adder

    @cached_property
    def prices(self) -> Mapping[str, float]:  # type: ignore[override]
        cells = self.cells
        return {
            "flop": cells.flip_flop,
            "enable": cells.mux,
            "reset": cells.gate,
            "bare": 0,
            "add": 0.9 * cells.adder,
            "compare": 2.5 * cells.gate,
            "mux": 0.9 * cells.mux,
            "gate": cells.gate,
            "table": 4 * cells.gate,
            "product": cells.adder + cells.gate,
            "rom_bit": 0.3 * cells.gate,
            "ram_bit": cells.flip_flop + 1.8 * cells.mux,
        }

    def lut_delay(self, table: int, inputs: int) -> int:
        if inputs > 2:
            return 3
        return 2 if table == _XOR else 1

    def stage_delay_at(self, clock: float) -> int:
        """The longest delay of a stage that meets `clock`, after its ports, its wires and its register."""
        register = self.library.flip_flop
        overhead = 0.0 if register is None else self.library.usual_delay(register) + register.setup
        usable = (1 - PORT_SHARE - _WIRE_SHARE) / clock - overhead
        return max(int(usable / (self.cells.delay_unit or 1e-12)) - self.lut_delay(0, 3), 1)

    def primitives(self, platform: Any) -> Primitives:
        return Primitives() if platform is None else _CellPrimitives(platform)

    def cell_models(self) -> str:
        raise InputError("a chip's cells come from its build. Check them with `neurohw verify DIR --synthesized`.")

    def synthesis(self, top: str, *, dsp: bool = True) -> list[str]:
        """As far as plain gates, with the modules kept. `flow/digital/standard_cells.py` goes on to the cells."""
        return [f"synth -top {top} -noabc -nofsm -noshare -run :fine", "opt -fast -full", "memory_map", "opt -full"]


FAMILY = Asic()
