import numpy as np
import pytest

from neurohw.errors import InputError
from neurohw.tools.run import work_folder
from neurohw.tools.simulators import run_icarus
from neurohw.verify.circuit import read_verilog
from neurohw.verify.machine import Machine
from neurohw.verify.sim import kernel
from neurohw.verify.sim.words import WordOp

ARITHMETIC, SHIFTS = ["+", "-", "*", "/", "%", "&", "|", "^", "~^"], ["<<", ">>", "<<<", ">>>"]
OPERATORS = [*ARITHMETIC, *SHIFTS, "<", "<=", ">", ">=", "==", "!=", "&&", "||"]
UNARY = ["-", "~", "!", "&", "|", "^", "~^"]


def test_the_kernel_numbers_operations_as_the_graph_does():
    assert all(getattr(kernel, op.name) == op for op in WordOp if op < WordOp.CONSTANT)


def random_expression(rng, widths):
    def operand():
        width = int(rng.choice(widths))
        low = int(rng.integers(200 - width))
        bits = f"x[{low + width - 1}:{low}]"
        return f"$signed({bits})" if signed or rng.random() < 0.2 else bits

    signed, operator = rng.random() < 0.5, rng.choice(OPERATORS + UNARY + ["?", "part"])
    if operator == "?":
        return f"{operand()} ? {operand()} : {operand()}"
    if operator == "part":
        return f"x[x[{rng.integers(3, 7)}:0] +: {rng.integers(1, 70)}]"
    if operator in ("/", "%"):
        return f"{operand()} {operator} $signed({{x[{rng.integers(3, 9)}:0], 2'b10}})"
    if operator in SHIFTS:
        return f"{operand()} {operator} x[{rng.integers(190, 199)} -: {rng.integers(1, 9)}]"
    return f"{operand()} {operator} {operand()}" if operator in OPERATORS else f"{operator}{operand()}"


def test_every_operator_at_every_width_agrees_with_icarus(need_tool, rng):
    need_tool("iverilog")
    widths = [1, 2, 7, 31, 62, 63, 64, 65, 130]
    outputs = {f"y{i}": (int(rng.choice(widths)), random_expression(rng, widths)) for i in range(400)}
    body = "".join(f"wire [{width - 1}:0] {name} = {value};\n" for name, (width, value) in outputs.items())
    values = [0, (1 << 200) - 1, *(int.from_bytes(rng.bytes(25)) for _ in range(14))]
    shows = "".join(f'$display("%h", core.{name});' for name in outputs)
    cases = "".join(f"x = 200'd{value}; #1 {shows}\n" for value in values)
    bench = f"module bench; reg [199:0] x; top core(x); initial begin {cases} end endmodule"
    with work_folder({"top.v": f"module top(input [199:0] x);\n{body}endmodule", "bench.v": bench}) as folder:
        printed = np.array(run_icarus(["top.v", "bench.v"], "bench", folder).split()).reshape(len(values), -1)
        machine = Machine(read_verilog(folder / "top.v"), len(values), watch=list(outputs))
    machine.poke("x", values)
    for name, column in zip(outputs, printed.T, strict=True):
        assert machine.peek(name).tolist() == [int(text, 16) for text in column], outputs[name]


MEMORY = """
module top(input clock, input clear_n, input [1:0] write, input [3:0] at, input [79:0] data,
           output reg [79:0] read, output reg [3:0] count, output reg [3:0] p, q);
  reg [79:0] words [2:17];
  initial {p, q} = 8'h12;
  always @(posedge clock) begin
    if (write[0]) words[at + 2][39:0] <= data[39:0];
    if (write[1]) words[at + 2][79:40] <= data[79:40];
    read <= words[at + 2];
    {p, q} <= {q, p};
  end
  always @(posedge clock, negedge clear_n) if (!clear_n) count <= 9; else count <= count + 1;
endmodule
"""


def test_memories_and_registers_step_as_verilog_says(verilog_file):
    machine = Machine(read_verilog(verilog_file(MEMORY)), 2)
    assert machine.peek("count").tolist() == [9, 9]
    assert len(set(machine.peek("read"))) == 2, "a register with no initial value is random"
    machine.tick()
    big = (0xAB << 72) + 5
    seen = machine.play(
        {"clear_n": [1] * 5, "write": [3, 1, 0, 0, 0], "at": [15] * 5, "data": [[big, 1], [7, 2], *[[0, 0]] * 3]},
        ["read", "count", "p"],
    )
    assert seen["read"][2:4].tolist() == [[big, 1], [big + 2, 2]]
    assert seen["count"][:, 0].tolist() == [9, 10, 11, 12, 13]
    assert seen["p"][:, 1].tolist() == [2, 1, 2, 1, 2]
    machine.tick(4)
    assert machine.peek("count")[0] == 2
    with pytest.raises(InputError, match="4 bits"):
        machine.poke("at", 16)
    with pytest.raises(InputError, match="can be set"):
        machine.poke("clock", 1)


def test_sub_modules_includes_case_and_vectors_that_feed_themselves(verilog_file):
    verilog_file("`define WIDTH 4", "width.vh")
    ripple = """\ufeff`include "width.vh"\r
    module ripple(input [`WIDTH-1:0] a, b, output [`WIDTH:0] sum);\r
      wire [4:0] carry = {a & b | (a ^ b) & carry[3:0], 1'b0};
      assign sum = {1'b0, a ^ b} ^ carry;
    endmodule"""
    top = """module top(input [3:0] a, b, output reg [4:0] y);
      wire [4:0] sum;
      ripple adder(a, b, sum);
      always @* casez (a) 4'b11??: y = 0; 4'b1???, 4'd0: y = ~sum; default: y = sum; endcase
    endmodule"""
    machine = Machine(read_verilog([verilog_file(top), verilog_file(ripple, "a b;.v")]), 256, watch=["adder.carry"])
    a, b = np.divmod(np.arange(256), 16)
    machine.poke("a", a)
    machine.poke("b", b)
    assert (machine.peek("y") == np.where(a >= 12, 0, np.where((a >= 8) | (a == 0), 31 - a - b, a + b))).all()
    assert (machine.peek("adder.carry") == (a + b) ^ a ^ b).all()


def test_instances_with_parameters(verilog_file):
    text = """module plus #(parameter N = 1)(input [7:0] a, output [7:0] b); assign b = a + N; endmodule
    module top(input [7:0] x, output [7:0] y); plus #(.N(5)) inner(x, y); endmodule"""
    assert Machine(read_verilog(verilog_file(text))).peek("y") == 5


def test_long_tables_keep_their_contents(verilog_file, rng):
    words = rng.integers(1 << 32, size=300)
    entries = "".join(f"    rom[{i}] = 32'{f'd{w}' if i % 2 else f'h{w:x}'};\n" for i, w in enumerate(words))
    text = f"module top(input [8:0] x, output [31:0] y);\n  reg [31:0] rom [299:0];\n  initial begin\n{entries}  end\n"
    machine = Machine(read_verilog(verilog_file(text + "assign y = rom[x]; endmodule")))
    assert (machine.play({"x": np.arange(300)}, ["y"])["y"][:, 0] == words).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("reg r; always @* if (a) r = b; assign y = r;", r"top.v:2: .* a latch"),
        ("reg r; always @(negedge a) r <= b; assign y = r;", "falling clock edge"),
        ("reg r, s; always @(posedge a) r <= s; always @(posedge b) s <= r; assign y = r;", "second clock"),
        ("wire w = y ^ a; assign y = w & b;", "combinational loop"),
        ("assign y = a & b; assign y = a | b;", "two drivers"),
        ("absent inner(a, y);", "absent has no definition"),
        ("assign y = ;", r"top.v:2: is not valid Verilog: expected"),
    ],
)
def test_what_cannot_be_simulated_is_named(verilog_file, body, message):
    with pytest.raises(InputError, match=message):
        Machine(read_verilog(verilog_file(f"module top(input a, b, output y);\n{body}\nendmodule"), "top"))


@pytest.mark.parametrize("seed", range(12))
def test_registers_that_rest_or_pass_values_round_step_as_a_plain_model_does(seed, verilog_file):
    """The enables are inputs and bits of other registers, and most cycles find one low in every lane."""
    rng = np.random.default_rng(seed)
    count = 14
    lanes = 2
    enables = ["", "", "go[0]", "go[0]", "go[1]", "r0[0]", "r1[3]"]
    rules = []
    for _ in range(count):
        a, b, c = rng.integers(count, size=3)
        mixed = f"((r{a} + 3 * r{b}) ^ (r{c} + x) ^ (r{a} * r{c} + 1)) + (r{b} | 5) * (x + 7)"
        rules.append((rng.choice(enables), rng.choice([f"r{a}", mixed])))
    starts = rng.integers(256, size=count)
    names = [f"r{number}" for number in range(count)]
    ports = ", ".join(f"output reg [7:0] {name} = {start}" for name, start in zip(names, starts, strict=True))
    body = "".join(f"if ({when or 1}) {name} <= {value};\n" for name, (when, value) in zip(names, rules, strict=True))
    text = f"module top(input clk, input [1:0] go, input [7:0] x, {ports});\nalways @(posedge clk) begin\n{body}end\n"
    machine = Machine(read_verilog(verilog_file(f"{text}endmodule")), lanes)
    go = (rng.random((60, lanes, 2)) < 0.2) @ [1, 2]
    x = rng.integers(256, size=(60, lanes))
    seen = machine.play({"go": go, "x": x}, names)
    state = {name: np.full(lanes, start) for name, start in zip(names, starts, strict=True)}
    for cycle in range(60):
        assert all(np.array_equal(seen[name][cycle], state[name]) for name in names)
        known = state | {"go": go[cycle], "x": x[cycle]}
        for name, (when, value) in zip(names, rules, strict=True):
            is_enabled = known[when[:2]] >> int(when[3]) & 1 if when else 1
            state[name] = np.where(is_enabled, eval(value, {}, known) % 256, known[name])
    assert WordOp.SKIP in machine.settle_code[:, 0]
