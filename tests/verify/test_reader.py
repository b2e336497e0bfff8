"""The reading of Verilog, held against Icarus, and for SystemVerilog that Icarus lacks, against NumPy."""

import numpy as np
import pytest

from neurohw.errors import InputError
from neurohw.verify.circuit import read_verilog
from neurohw.verify.machine import Machine
from neurohw.verify.rtl import cells
from neurohw.verify.rtl.processes import InitialProcess
from tests.verify.random_modules import differences

X = np.arange(256)
SIGNED = X.astype(np.int8).astype(int)
ONES = np.bitwise_count(X).astype(int)


@pytest.mark.parametrize("seed", range(8))
def test_random_modules_agree_with_icarus(need_tool, seed):
    need_tool("iverilog")
    assert differences(seed) == []


def test_the_comparison_with_icarus_catches_a_misreading(need_tool, monkeypatch):
    need_tool("iverilog")
    monkeypatch.setattr(cells, "_SIGNED", {})
    assert any(differences(seed) for seed in range(8))


def results(path):
    machine = Machine(read_verilog(path, "m"), len(X))
    machine.poke("x", X)
    return machine.peek("y")


def module(body, before=""):
    return f"{before}\nmodule m(input logic [7:0] x, output logic [7:0] y);\n{body}\nendmodule"


def lowest_one(x):
    return np.where(x, np.log2(np.maximum(x & -x, 1)), 8)


CONSTRUCTS = {
    "reports": ('always_comb begin y = x; $display(x); if (x > 9) $error("big"); assert (y == x); end', X),
    "break": ("always_comb begin y = 8; for (int i = 0; i < 8; i++) if (x[i]) begin y = i; break; end end",
              lowest_one(X)),
    "continue": ("always_comb begin y = 0; foreach (x[i]) begin if (!x[i]) continue; y += 1; end end", ONES),
    "return": (
        "function automatic int f(logic [7:0] v); for (int i = 0; i < 8; i++) if (v[i]) return i; return 8; endfunction"
        " assign y = f(x);",
        lowest_one(X),
    ),
    "continue before return": (
        "function automatic int f(logic [7:0] v); for (int i = 0; i < 8; i++) begin if (!v[i]) continue; return i; end"
        " return 8; endfunction assign y = f(x);",
        lowest_one(X),
    ),
    "a limit that is a signal": (
        "always_comb begin y = 0; for (int i = 0; i < 8 && !x[i]; i++) y++; end",
        lowest_one(X),
    ),
    "recursion": (
        "function automatic int f(logic [7:0] v, int n); return n == 0 ? 0 : v[0] + f(v >> 1, n - 1); endfunction"
        " assign y = f(x, 8);",
        ONES,
    ),
    "task": ("task t(input [7:0] a, inout [7:0] b, output [3:0] c); b += a; c = a; endtask"
             " logic [7:0] s, n; always_comb begin s = 3; t(x, s, n); y = s + n; end", X + 3 + X % 16),
    "repeat and do": ("always_comb begin y = x; repeat (3) y++; do y *= 2; while (0); end", 2 * (X + 3)),
    "inside": ("assign y = x inside {3, [10:20], 8'b1111????, [230:$]};",
               (X == 3) | (X >= 10) & (X <= 20) | (X >= 230)),
    "case inside": ("always_comb case (x) inside [0:9]: y = 1; 8'b1???????: y = 2; default: y = 3; endcase",
                    np.select([X < 10, X > 127], [1, 2], 3)),
    "a case as a table": ("always_comb case (signed'(x)) "
                          + "".join(f"{i}: y = {i * i % 251}; " for i in range(-128, 128)) + "endcase",
                          SIGNED**2 % 251),
    "streaming": ("assign y = {<<3{x}};", (X & 7) << 5 | (X >> 3 & 7) << 2 | X >> 6),
    "unpacking": ("logic [7:0] t; assign t = {<<3{x}}; assign {<<3{y}} = t;", X),
    "structs": ("struct {logic [2:0] a; logic signed [4:0] b;} s; assign s = '{b: x[4:0], a: x[7:5]};"
                " assign y = s.b * signed'({1'b0, s.a});", ((X & 31 ^ 16) - 16) * (X >> 5)),
    "union": ("union packed {logic [7:0] all; logic [1:0][3:0] half;} u; assign u.all = x; assign y = u.half[x[0]];",
              np.where(X % 2, X >> 4, X & 15)),
    "patterns": ("localparam int T[3:0] = '{0: 5, 1: 6, default: 7}; int u[2][2]; assign u = '{2{'{1, 2}}};"
                 " assign y = T[x[1:0]] + 10 * u[x[2]][x[3]];", np.minimum(5 + X % 4, 7) + 10 * (1 + (X >> 3 & 1))),
    "a two-state index out of range": ("bit [7:0] t[3] = '{1, 2, 3}; assign y = t[x];", np.where(X < 3, X + 1, 0)),
    "a table of two dimensions": ("bit [7:0] t[1:5][6]; initial foreach (t[i, j]) t[i][j] = 10 * i + j;"
                                  " assign y = t[x[7:4]][x[3:0]];",
                                  np.where((X >> 4 >= 1) & (X >> 4 <= 5) & (X % 16 < 6), 10 * (X >> 4) + X % 16, 0)),
    "a table from reals": ("logic [7:0] t[256]; initial for (int i = 0; i < 256; i++)"
                           " t[i] = 255 / (1 + $exp(-i / 50.0)); assign y = t[x];",
                           np.floor(255 / (1 + np.exp(-X / 50)) + 0.5)),
    "powers": ("assign y = 3 ** x[2:0] + (-1) ** signed'(x) + 2 ** signed'(x[7:5]);",
               3 ** (X % 8) + 1 - 2 * (X % 2) + np.where(X < 128, 1 << (X >> 5), 0)),
    "system functions": ("assign y = $clog2(x) + 16 * $onehot(x) + 32 * $onehot0(x) + $bits(x);",
                         np.ceil(np.log2(np.maximum(X, 1))) + 16 * (ONES == 1) + 32 * (ONES <= 1) + 8),
    "gates": ("wire w; nand (w, x[0], x[1], x[2]); not (y[0], w); supply1 one; assign y[7:1] = one;", (X % 8 == 7) + 2),
    "a long sum": ("assign y = " + " + ".join(["x"] * 900) + ";", 900 * X),
}  # fmt: skip


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_constructs(verilog_file, name):
    body, expected = CONSTRUCTS[name]
    assert results(verilog_file(module(body), "m.sv")).tolist() == (expected.astype(int) % 256).tolist()


@pytest.mark.parametrize(
    ("loop", "filled", "end", "is_at_once"),
    [
        ("for (i = 20; i < 40; i = i + 1) words[i] = 7;", range(20, 40), 40, True),
        ("for (i = 20; i <= LAST; i++) words[i] = SEVEN;", range(20, 41), 41, True),
        ("for (i = 250; i < 300; ++i) words[i] = 8'h07;", range(250, 256), 300, True),
        ("for (i = 0; i < 20; i += 1) words[i] = 7;", range(10, 20), 20, False),
        ("for (i = 50; i < 20; i++) words[i] = 7;", [], 50, False),
        ("for (i = 20; i < 40; i = i + 2) words[i] = 7;", range(20, 40, 2), 40, False),
        ("for (i = 20; i < 40; i++) words[i + 1] = 7;", range(21, 41), 40, False),
    ],
)
def test_a_loop_that_fills_a_memory_does_what_its_rounds_would(
    verilog_file, monkeypatch, loop, filled, end, is_at_once
):
    writes = []
    write_word = InitialProcess.write_word
    monkeypatch.setattr(InitialProcess, "write_word", lambda *given: writes.append(write_word(*given)))
    body = f"""
        localparam LAST = 40, SEVEN = 7;
        reg [7:0] words [10:255];
        integer i;
        initial begin
            for (i = 10; i < 256; i++) words[i] = 1;
            {loop}
        end
        assign y = x < 10 ? i / 2 : words[x];
    """
    expected = np.where(X < 10, end // 2, np.where(np.isin(X, filled), 7, 1))
    assert np.array_equal(results(verilog_file(module(body))), expected)
    if is_at_once:
        assert len(writes) == 2 + max(end - 256, 0)


def test_interfaces_and_arrays_of_instances(verilog_file):
    before = """interface link; logic [7:0] data; modport from(input data); modport to(output data); endinterface
    module source(link.to port, input [7:0] a); assign port.data = a + 1; endmodule
    module turn(input [3:0] a, output [3:0] b); assign b = -a; endmodule
    module sink(link.from port, output [7:0] b); turn halves[1:0](port.data, b); endmodule"""
    path = verilog_file(module("link bus(); sink last(bus, y); source first(bus, x);", before), "m.sv")
    assert (results(path) == (-((X + 1) >> 4) % 16 << 4 | -(X + 1) % 16)).all()


def test_errors_that_touch_no_logic_of_the_top_are_passed_over(verilog_file):
    other = "module other(output y); assign y = missing + 1; endmodule"
    timing = "specify (x[0] => y) = 1; endspecify assign y = x;"
    assert (results(verilog_file(module(timing, other))) == X).all()
    with pytest.raises(InputError, match="top.v:1: is not valid Verilog: .*'missing'"):
        results(verilog_file(module("other inner(y[0]);", other)))


@pytest.mark.parametrize("words", [8, 256])
@pytest.mark.parametrize("declared", ["0:{}", "{}:0"])
def test_a_memory_is_loaded_from_a_file_beside_it(verilog_file, words, declared):
    verilog_file("// a table\n0a /* two */ 1_b\n@5 FF\t3\n", "table.hex")
    body = f'bit [7:0] t[{declared.format(words - 1)}]; initial $readmemh("table.hex", t); assign y = t[x];'
    assert results(verilog_file(module(body), "m.sv"))[:8].tolist() == [10, 27, 0, 0, 0, 255, 3, 0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('logic [7:0] t[4]; initial $readmemh("none.hex", t); assign y = t[x];', "there is no file 'none.hex'"),
        ('logic [7:0] t[4]; initial $readmemb("m.sv", t); assign y = t[x];', "no number in base 2"),
        ("always_comb begin y = x; while (y > 3) y -= 3; end", "a loop with no constant limit"),
        ("always @(posedge x[0]) #1 y <= x;", "a delay or an event within a block"),
        ("logic [7:0] t; always_comb begin t = 0; y = x[0] ? t++ : t; end", "an operand that may be skipped"),
        ("logic [7:0] t = x; assign y = t;", "an initial value for t that is no constant"),
        ("wire a = x[0]; wire a = x[1]; assign y = a;", "redefinition of 'a'"),
        ("assign y = x; endmodule module m(input [7:0] x, output [7:0] y); assign y = ~x;", "duplicate definition"),
        ("assign y = x[0:3];", "m.sv:3: is not valid Verilog"),
        ("initial y = 0; always @(posedge x[0]) y <= $made_up(x);", "unknown system name"),
        ("assign y = $random;", r"\$random"),
        ("wire [7:0] a, b; assign a = b, b = a, y = a;", "combinational loop"),
        ("initial if (1) $fatal(1); assign y = x;", r"calls \$fatal"),
    ],
)
def test_what_cannot_be_read_is_named(verilog_file, body, message):
    with pytest.raises(InputError, match=message):
        results(verilog_file(module(body), "m.sv"))
