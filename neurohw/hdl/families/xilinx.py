"""AMD (Xilinx) 7-series and UltraScale+: LUTs of six inputs, or of five with two outputs, before a carry chain.

No open tool that neurohw installs places these parts, so a build ends with a script for Vivado.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from amaranth.hdl import Instance, Module, Signal, Value

from neurohw.hdl.family import Family
from neurohw.hdl.primitives import NO_PRIMITIVES, Primitives
from neurohw.hdl.resources import Resources

_SLICE_LUTS = 4
_SLICE_REGISTERS = 8
"""Of a 7-series slice, which also has one `CARRY4`."""

_WRAPPER = """\
module {name}({ports});
{common}`ifdef {switch}
  {model}
`elsif SYNTHESIS
  {cells}
`else
  {model}
`endif
endmodule
"""
"""Simulators get a model, so they need no library. With no parameters, the small build of Yosys can read it too."""

_SCRIPT = """\
# Synthesises, places and routes the core {name} by itself (out of context), and reports its size and timing:
#   vivado -mode batch -source {name}_vivado.tcl -tclargs PART
set part [expr {{$argc > 0 ? [lindex $argv 0] : "xc7a100tcsg324-1"}}]
cd [file dirname [file normalize [info script]]]

read_verilog {name}.v
read_xdc -mode out_of_context {name}.xdc
synth_design -mode out_of_context -top {name} -part $part
opt_design
place_design
route_design
report_utilization -file {name}_utilization.txt
report_timing_summary -file {name}_timing.txt
write_checkpoint -force {name}_routed.dcp

set slack [get_property SLACK [get_timing_paths -setup -max_paths 1]]
puts "The worst slack is $slack ns."
if {{$slack ne "" && $slack < 0}} {{
  error "{name} misses its clock. Build it again with more --stages, or lengthen the period in {name}.xdc."
}}
"""
_CLOCKED = """\
# For the out-of-context run of {name}_vivado.tcl. In a larger design, its own clock constraint is all that is needed.
create_clock -name clk -period {period:.3f} [get_ports clk]
# The ports are taken to meet registers, and have a tenth of the period for that.
set_input_delay -clock clk {margin:.3f} [get_ports -filter {{DIRECTION == IN && NAME != clk}}]
set_output_delay -clock clk {margin:.3f} [all_outputs]
"""
_COMBINATIONAL = """\
# For the out-of-context run of {name}_vivado.tcl.
set_max_delay {period:.3f} -from [all_inputs] -to [all_outputs]
"""


class _SlicePrimitives(Primitives):
    """`LUT6_2` and `CARRY4`, each within a small module that `platform` collects."""

    def __init__(self, platform: Any) -> None:
        self._platform = platform
        self._prefix = getattr(platform, "module_prefix", "neurohw")
        self._named: set[str] = set()

    def _place(self, m: Module, label: str, kind: str, texts: dict[str, str], **ports: Value) -> None:
        name = f"{self._prefix}_{kind}"
        self._platform.add_file(f"{name}.v", _WRAPPER.format(name=name, switch=NO_PRIMITIVES, **texts))
        while label in self._named:
            label += "_"
        self._named.add(label)
        m.submodules[label] = Instance(name, **ports)

    def dual_lut(self, m: Module, outputs: Signal, tables: tuple[int, int], inputs: Value) -> None:
        count = len(inputs)
        if not count:
            super().dual_lut(m, outputs, tables, inputs)
            return
        # With I5 high, O6 reads the upper half of INIT, and O5 always reads the lower.
        upper, lower = (sum(table << row for row in range(0, 32, 1 << count)) for table in tables)
        pins = ", ".join(f".I{pin}(i[{pin}])" if pin < count else f".I{pin}(1'b1)" for pin in range(6))
        row = f"{{{5 - count}'d0, i}}" if count < 5 else "i"
        texts = {
            "ports": f"input [{count - 1}:0] i, output [1:0] o",
            "common": f"  localparam [31:0] O6 = 32'h{upper:08x}, O5 = 32'h{lower:08x};\n",
            "model": f"assign o = {{O5[{row}], O6[{row}]}};",
            "cells": f"LUT6_2 #(.INIT({{O6, O5}})) lut({pins}, .O6(o[0]), .O5(o[1]));",
        }
        kind = f"lut{count}_{tables[0]:x}_{tables[1]:x}"
        self._place(m, f"{outputs.name}_lut", kind, texts, i_i=inputs, o_o=outputs)

    def carry_chain(self, m: Module, sums: Signal, propagate: Value, generate: Value, carry: Value) -> None:
        top = len(sums) - 1
        padded = len(sums) + -len(sums) % 4
        cells = [f"wire [{padded - 1}:0] s, di, o, co;", f"assign s = p, di = g, sum = o[{top}:0];"]
        for low in range(0, padded, 4):
            carries = f".CYINIT(1'b0), .CI(co[{low - 1}])" if low else ".CYINIT(c), .CI(1'b0)"
            pins = ", ".join(f".{pin.upper()}({pin}[{low + 3}:{low}])" for pin in ("s", "di", "o", "co"))
            cells.append(f"CARRY4 carry{low}({carries}, {pins});")
        widened_carry = f"{{{top}'d0, c}}" if top else "c"
        texts = {
            "ports": f"input c, input [{top}:0] p, input [{top}:0] g, output [{top}:0] sum",
            "common": "",
            "model": f"assign sum = (p | g) + (~p & g) + {widened_carry};",
            "cells": "\n  ".join(cells),
        }
        ports = {"i_c": carry, "i_p": propagate, "i_g": generate, "o_sum": sums}
        self._place(m, f"{sums.name}_chain", f"chain{len(sums)}", texts, **ports)


def _constant_columns(cells: Sequence[Mapping[str, Any]]) -> int:
    """The carry columns in use whose `S` is a constant, as where a carry leaves its chain. A LUT has to give it."""
    pins_on = Counter(bit for cell in cells for bits in cell["connections"].values() for bit in bits)
    chains = [cell["connections"] for cell in cells if cell["type"] == "CARRY4"]
    columns = [column for pins in chains for column in zip(pins["S"], pins.get("O", ()), strict=False)]
    return sum(isinstance(select, str) and pins_on[total] > 1 for select, total in columns)


class Xilinx(Family):
    name = "xilinx"
    title = "AMD"
    cell_names = (
        r"(CFG)?LUT\d(_2)?|CARRY[48]|MUXF\d|(MUX|XOR|OR)CY|AND2B1L|OR2L|MULT_AND|INV|GND|VCC|[FL]D(CP?|P|RS?|S)E(_1)?"
        r"|(DSP48|MULT18X18|RAMB\d|R[AO]M\d+[XM]|SRLC?\d\d|BUF[GH]|(I|O|IO)BUF)[A-Z0-9_]*"
    )
    lut_inputs = 6
    has_dual_luts = True
    stage_delays = 7, 4, 3
    pipelined_clock = 100e6

    dsp_widths, least_dsp_product = (24, 17), 9
    """Without their sign bits, which an unsigned factor cannot use."""
    dsp_sign_bits = 1
    dsp_price = 64
    dsp_accumulates = True
    prices = {
        "flop": 0, "bare": 0, "add": 0.92, "compare": 0, "mux": 1.01, "gate": 0.13, "table": 0.3, "bank": 0.4,
        "product": 1.5,
    }  # fmt: skip

    def synthesis(self, top: str, *, dsp: bool = True) -> list[str]:
        """For the 7-series, of whose DSP block Yosys has a model. Every LUT is counted as logic."""
        options = "-flatten -noiopad -noclkbuf -nolutram -nosrl -abc9 -nowidelut"
        if not dsp:
            options += " -nodsp"
        return [f"synth_xilinx -family xc7 {options} -top {top} -run :check"]

    def primitives(self, platform: Any) -> Primitives:
        return Primitives() if platform is None else _SlicePrimitives(platform)

    def count_cells(self, cells: Sequence[Mapping[str, Any]]) -> Resources:
        """A carry column that no LUT of its own feeds needs one as a wire. Block RAM is counted in halves of 18 Kb."""
        kinds = Counter(cell["type"] for cell in cells)
        luts = [cell["connections"] for cell in cells if cell["type"].startswith(("LUT", "INV"))]
        columns = [bit for cell in cells if cell["type"] == "CARRY4" for bit in cell["connections"]["S"]]
        fed = {pins["O6" if "O6" in pins else "O"][0] for pins in luts}.intersection(columns)
        logic = len(luts) + sum(isinstance(bit, int) for bit in columns) - len(fed)
        registers = kinds["FDRE"] + kinds["FDSE"]
        lut_sites = logic + _constant_columns(cells)
        return Resources(
            logic=logic,
            registers=registers,
            slices=max(kinds["CARRY4"], -(-lut_sites // _SLICE_LUTS), -(-registers // _SLICE_REGISTERS)),
            block_ram=kinds["RAMB18E1"] + 2 * kinds["RAMB36E1"],
            dsp=kinds["DSP48E1"],
        )

    def project_files(self, name: str, clock: float, *, is_clocked: bool) -> dict[str, str]:
        period = 1e9 / clock
        constraints = (_CLOCKED if is_clocked else _COMBINATIONAL).format(name=name, period=period, margin=period / 10)
        return {f"{name}_vivado.tcl": _SCRIPT.format(name=name), f"{name}.xdc": constraints}


FAMILY = Xilinx()
