"""Printed Verilog against Amaranth's own simulator, in Icarus, and under Verilator's lint."""

import operator
import random
import re
import subprocess

import pytest
from amaranth.hdl import (
    Array,
    Cat,
    ClockDomain,
    ClockSignal,
    Const,
    Instance,
    Module,
    Mux,
    ResetInserter,
    Shape,
    Signal,
)
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

from neurohw.hdl.printer import convert
from neurohw.hdl.printer.names import comment_lines
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder

BINARY = [getattr(operator, name) for name in "add sub mul and_ or_ xor lt le gt ge eq ne".split()]  # noqa: SIM905
AWKWARD_NAMES = ["a", "a", "wire", "", "top", "unused", "index", "u_part", "9 é`", "clk"]
CYCLES = 40


class RandomDesign:
    """Expressions of every kind, in wires, registers, branches and memories, over three levels of modules."""

    def __init__(self, seed, steps=120):
        self.random = random.Random(seed)
        self.inputs = [Signal(self.shape(), name=f"in{index}") for index in range(6)]
        self.values = list(self.inputs)
        self.signals = []
        self.top = Module()
        self.modules = [self.top, Module(), Module(), Module()]
        self.top.submodules.part = self.modules[1]
        self.top.submodules["module"] = ResetInserter(self.inputs[0][:3].all())(self.modules[2])
        self.modules[1].submodules.part = self.modules[3]
        for _ in range(steps):
            add = self.random.choices([self.plain, self.branches, self.memory, self.machine], [12, 4, 1, 0.5])[0]
            add(self.random.choice(self.modules))
        self.outputs = [Signal(len(each), name=f"out{index}") for index, each in enumerate(self.signals)]
        self.top.d.comb += [port.eq(each) for port, each in zip(self.outputs, self.signals, strict=True)]
        self.top.domains.sync = self.domain = ClockDomain()

    def shape(self):
        return Shape(self.random.randint(1, 9), self.random.random() < 0.5)

    def signal(self):
        name = self.random.choice(AWKWARD_NAMES)
        shape = self.shape()
        initial = Const(self.random.getrandbits(9), shape).value
        return Signal(shape, name=name, init=initial, reset_less=self.random.random() < 0.3)

    def publish(self, signal):
        self.signals.append(signal)
        self.values.append(signal)

    def expression(self, depth=3):
        pick = self.random.choice
        if not depth or self.random.random() < 0.15:
            return pick(self.values) if self.random.random() < 0.85 else Const(self.random.randint(-9, 9))
        a = self.expression(depth - 1)
        b = self.expression(depth - 1)
        start = self.random.randrange(len(a))
        small = b.as_unsigned()[:3]
        forms = [
            *(lambda apply=apply: apply(a, b) for apply in BINARY),
            lambda: pick([operator.neg, operator.invert, abs])(a),
            lambda: ~a,
            lambda: pick([a.any, a.all, a.xor, a.bool, a.as_signed, a.as_unsigned])(),
            lambda: a[start : self.random.randint(start + 1, len(a))],
            lambda: Cat(a, b, a[-1].replicate(2)),
            lambda: Mux(self.expression(1), a, b),
            lambda: pick([operator.lshift, operator.rshift])(a, small),
            # Without the `Cat`, Amaranth's simulator reads ones beyond the end of an inverted value.
            lambda: pick([Cat(a).bit_select, Cat(a).word_select])(small, self.random.randint(1, 3)),
            lambda: Const(self.random.getrandbits(1 << len(b[:5])), 1 << len(b[:5])).bit_select(b[:5], 1),
            lambda: Array([a, b, a + 1, Const(3)])[small[:2]] + 0,
        ]
        value = pick(forms)()
        value = value if len(value) <= 24 else value[:24]
        if self.random.random() < 0.2:
            self.values.append(value)
        return value

    def plain(self, m):
        signal = self.signal()
        if self.random.random() < 0.5:
            m.d.comb += signal.eq(self.expression())
        else:
            m.d.sync += signal.eq(Mux(self.expression(1), self.expression(), self.random.choice([signal, signal + 1])))
        self.publish(signal)

    def branches(self, m):
        domain = self.random.choice(["comb", "sync"])
        first = Signal(6, init=5)
        second = self.signal()
        with m.If(self.expression(2)):
            m.d[domain] += Cat(first[2:5], second).eq(self.expression(2))
        with m.Elif(self.expression(2)), m.Switch(Cat(self.expression(1), Const(0, 3))[:3]):
            with m.Case(1, "1-0"):
                m.d[domain] += first.eq(self.expression(2))
            with m.Default():
                m.d[domain] += second.eq(1)
        with m.If(self.expression(1)):
            m.d[domain] += first[0].eq(self.expression(1))
        self.publish(first)
        self.publish(second)

    def memory(self, m):
        contents = [self.random.randrange(64) for _ in range(self.random.choice([0, 4]))]
        memory = Memory(shape=6, depth=4, init=contents)
        m.submodules += memory
        writers = [memory.write_port(granularity=3) for _ in range(self.random.randrange(2))]
        for writer in writers:
            m.d.comb += [each.eq(self.expression(2)) for each in (writer.addr, writer.data, writer.en)]
        is_clocked = self.random.random() < 0.5
        reader = memory.read_port(transparent_for=writers) if is_clocked else memory.read_port(domain="comb")
        m.d.comb += reader.addr.eq(self.expression(2))
        # A clocked port powers up unknown.
        is_known = Signal()
        word = Signal(6)
        m.d.sync += is_known.eq(1)
        m.d.comb += word.eq(Mux(is_known, reader.data, 0))
        self.publish(word)

    def machine(self, m):
        is_busy = Signal()
        with m.FSM():
            with m.State("idle"), m.If(self.expression(1)):
                m.next = "wait"
            with m.State("wait"):
                m.d.comb += is_busy.eq(1)
                m.next = "end"
            with m.State("end"):
                m.next = "idle"
        self.publish(is_busy)


def by_amaranth(design, stimulus):
    rows = []

    async def bench(ctx):
        for row in stimulus:
            for signal, value in zip([design.domain.rst, *design.inputs], row, strict=True):
                ctx.set(signal, Const(value, signal.shape()).value)
            rows.append([ctx.get(each) for each in design.outputs])
            await ctx.tick()

    simulator = Simulator(design.top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return rows


def by_icarus(design, stimulus, folder):
    driven = [design.domain.rst, *design.inputs]
    lines = ["module bench; reg clk = 0;", *(f"reg [{len(each) - 1}:0] {each.name};" for each in driven)]
    lines.append(f"top core(.clk(clk), {', '.join(f'.{each.name}({each.name})' for each in driven)}); initial begin")
    shown = ', " ", '.join(f"core.{each.name}" for each in design.outputs)
    for row in stimulus:
        lines += [f"{each.name} = {value};" for each, value in zip(driven, row, strict=True)]
        lines.append(f"#1 $display({shown}); clk = 1; #1 clk = 0;")
    (folder / "bench.v").write_text("\n".join([*lines, "end endmodule"]))
    subprocess.run(["iverilog", "-g2005", "-o", "bench", "bench.v", "top.v"], cwd=folder, check=True)
    printed = subprocess.run(["vvp", "-n", "bench"], cwd=folder, check=True, capture_output=True, text=True).stdout
    return [[int(word) for word in line.split()] for line in printed.splitlines()]


def lint(folder, *options):
    command = ["verilator", "--lint-only", "-Wall", "--default-language", "1364-2005", *options, "top.v"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


@pytest.mark.filterwarnings("ignore:Signed values in If")
@pytest.mark.parametrize("seed", range(3))
def test_random_designs_mean_the_same_and_are_lint_clean(seed, need_tool, tmp_path):
    need_tool("iverilog")
    need_tool("verilator")
    design = RandomDesign(seed)
    ports = [design.domain.clk, design.domain.rst, *design.inputs, *design.outputs]
    (tmp_path / "top.v").write_text(convert(design.top, "top", {each.name: each for each in ports}))
    draw = random.Random(seed)
    stimulus = [[int(cycle == 25), *(draw.getrandbits(len(each)) for each in design.inputs)] for cycle in range(CYCLES)]
    assert by_icarus(design, stimulus, tmp_path) == by_amaranth(RandomDesign(seed), stimulus)
    # Verilator finds more of the comparisons that a random design's own constants settle.
    assert lint(tmp_path, "-Wno-UNSIGNED", "-Wno-CMPCONST") == ""


def test_scopes_become_commented_modules_with_named_ports():
    m = Module()
    circuit = RtlBuilder(m)
    x = Signal(4)
    with circuit.scope("fc 1", "Adds.\nLatency: 1 cycle.", cell="a") as scope:
        circuit.note("Why it adds.")
        total = circuit.register("total", x + 3, when=x[0])
        past = Delayed(circuit, "past", total)
    y = circuit.wire("y", past[1] ^ total)
    text = convert(m, "net", {"x": x, "y": y})
    assert "// Adds.\n// Latency: 1 cycle.\nmodule net__fc_1 (" in text
    assert "// Why it adds.\n" in text
    assert "total <= {1'b0, x} + 5'd3;" in text
    assert "assign y = past_1 ^ total;" in text
    assert [each.tally.logic["flop"] for each in circuit.scopes] == [0, 10]
    assert scope.cell == "a"


def test_a_design_with_its_own_clock_and_a_foreign_instance(need_tool, tmp_path):
    need_tool("verilator")
    aclk = Signal()
    aresetn = Signal()
    count = Signal(3)
    unread = Signal(2)
    m = Module()
    m.domains.sync = domain = ClockDomain()
    m.d.comb += [domain.clk.eq(aclk), domain.rst.eq(~aresetn)]
    m.d.sync += count.eq(count + 1)
    m.submodules.core = Instance("other", p_WIDTH=2, i_clk=ClockSignal(), o_y=unread)
    text = convert(m, "top", {"aclk": aclk, "aresetn": aresetn, "count": count})
    assert re.findall(r"input wire (\w+)", text) == ["aclk", "aresetn"]
    (tmp_path / "top.v").write_text(text)
    other = "module other #(parameter WIDTH = 1) (input clk, output [WIDTH-1:0] y); assign y = {2{clk}}; endmodule\n"
    (tmp_path / "other.v").write_text(other)
    assert lint(tmp_path) == ""


def test_a_signal_with_two_drivers_is_refused():
    shared = Signal()
    m = Module()
    m.submodules.inner = inner = Module()
    m.d.comb += shared.eq(1)
    inner.d.comb += shared.eq(0)
    with pytest.raises(ValueError, match="y is driven from two modules"):
        convert(m, "top", {"y": shared})


def test_a_comment_holds_no_directive_and_no_code():
    lines = comment_lines("verilator lint_off\n  Synopsys translate_off */ `define é // pragma \\\rendmodule\\")
    assert lines[0] == "// - verilator lint_off"
    assert lines[1].startswith("// -   Synopsys")
    assert not re.search(r"\*/|`|é|\r|.//|\\$", lines[1])
