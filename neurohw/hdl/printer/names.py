"""Any text as a Verilog identifier or comment."""

import re
import textwrap
from collections.abc import Iterable

LINE_WIDTH = 120

_KEYWORD_TEXT = """
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind
    bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config
    const constraint context continue cover covergroup coverpoint cross deassign default defparam design disable
    dist do edge else end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup
    endinterface endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask
    enum event eventually expect export extends extern final first_match for force foreach forever fork forkjoin
    function generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import
    incdir include initial inout input inside instance int integer interconnect interface intersect join join_any
    join_none large let liblist library local localparam logic longint macromodule matches medium modport module
    nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed
    parameter pmos posedge primitive priority program property protected pull0 pull1 pulldown pullup
    pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg
    reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime
    s_until s_until_with scalared sequence shortint shortreal showcancelled signed small soft solve specify
    specparam static string strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on
    table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior
    trireg type typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void
    wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
    bool wone wreal
"""
KEYWORDS = frozenset(_KEYWORD_TEXT.split())
"""The reserved words of SystemVerilog, which include Verilog's, and three more that Icarus reserves."""

_LONGEST_IDENTIFIER = 80
_PLAIN_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
_UNSAFE_IN_COMMENTS = re.compile(r"[^ -~]|`|\\$|(?<=/)[/*]|\*(?=/)")
_DIRECTIVE = re.compile(r"\s*(verilator|synopsys|synthesis|pragma|cadence|ambit|altera|xilinx|exemplar|surefire)", re.I)


def identifier(text: str) -> str:
    """The letters and digits of `text`, joined by single underscores. The result may still be a keyword."""
    if len(text) <= _LONGEST_IDENTIFIER and _PLAIN_IDENTIFIER.fullmatch(text):
        return text
    word = "_".join(re.findall(r"[A-Za-z0-9]+", text))[:_LONGEST_IDENTIFIER].rstrip("_")
    return word if word[:1].isalpha() else f"n{word}"


class Namespace:
    """Gives out names that are all different."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._last_numbers: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        """`wanted`, or that with a number after it."""
        name = wanted
        while name in self._taken:
            number = self._last_numbers.get(wanted, 1) + 1
            self._last_numbers[wanted] = number
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name


def comment_lines(text: str, indent: str = "") -> list[str]:
    """The lines of `text` as comments in ASCII, none of which a tool can take for code or for a directive."""
    lines = []
    for paragraph in text.split("\n"):
        safe = _UNSAFE_IN_COMMENTS.sub(lambda found: rf"\u{ord(found[0]):04x}", paragraph)
        wrapped = textwrap.wrap(safe, LINE_WIDTH - len(indent) - 5, break_long_words=False, break_on_hyphens=False)
        for line in wrapped or [""]:
            guard = "- " if _DIRECTIVE.match(line) else ""
            lines.append(f"{indent}// {guard}{line}".rstrip())
    return lines
