"""Any Amaranth design as Verilog-2005 that a person can read.

Amaranth elaborates the design. `reading` takes its statements apart into words and operations, `linking` settles
which of those need a wire and a port, and `text` writes the modules. Amaranth's own back end goes through single
bits and Yosys, which loses the names, the order and the expressions, and takes several times as long.
"""

from neurohw.hdl.printer.text import convert

__all__ = ["convert"]
