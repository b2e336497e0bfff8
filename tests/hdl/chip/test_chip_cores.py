import numpy as np
import pytest

from neurohw.fixed.quantise import quantise
from neurohw.flow.digital.folder import framing
from neurohw.hdl.parallel import PARALLEL_COST, ParallelCore
from neurohw.hdl.parallel.graph import CarryChain, FullAdder
from neurohw.hdl.verilog import emit_verilog
from neurohw.netlist import BIT, Builder
from neurohw.verify.check import check_verilog
from tests.random_netlists import random_design


def check(core, folder):
    (folder / "top.v").write_text(emit_verilog(core))
    bus = core.bus and framing(core.bus, core.design)
    check_verilog(core.design, folder / "top.v", latency=core.latency, interval=core.interval, bus=bus, vectors=200)


def exact(builder, output):
    return quantise(builder.build(output), cost=PARALLEL_COST).design


@pytest.mark.parametrize("seed", range(8))
def test_random_designs_are_right_from_any_power_up_state(seed, tmp_path):
    design = random_design(seed, state=seed % 2 == 1, iterate=seed % 4 == 2, cells=6)
    core = ParallelCore(design, family="asic", period=[None, 20][seed // 4])
    assert not any(isinstance(node, CarryChain) for node in core.plan.live.nodes)
    check(core if seed % 3 == 0 else core.on_bus(8 << seed % 4), tmp_path)


def test_a_count_takes_the_fewest_full_adders_in_a_shallow_tree():
    builder = Builder()
    core = ParallelCore(
        exact(builder, builder.mac(builder.input("x", 63, format=BIT), np.ones((1, 63)))), family="asic"
    )
    assert sum(isinstance(node, FullAdder) for node in core.plan.live.nodes) == 63 - 6
    assert core.plan.longest_delay <= 9 * 5


@pytest.mark.parametrize(("format", "levels"), [("u8", [37, 128, 200]), ("s8", [-37, 0, 99]), ("s12", [-900, 5, 77])])
def test_an_input_that_is_only_compared_is_stored_as_one_bit(format, levels, tmp_path):
    builder = Builder()
    x = builder.input("x", 40, format=format)
    reached = builder.gate(x[[3, 17, 38]], np.eye(3), levels, delay=False)
    core = ParallelCore(exact(builder, builder.mac(reached, [[1, 2, 4]])), family="asic").on_bus(8)
    check(core, tmp_path)
    control = core.bus.x.beats.bit_length() + 2 + (8 if format == "s12" else 0)
    assert core.resources.registers - core.core.resources.registers == 3 + control
