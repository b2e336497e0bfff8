"""Cores for AMD parts: ternary adders and counters, their primitives, and DSP blocks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurohw.hdl.families import find_family
from neurohw.hdl.parallel import ParallelCore
from neurohw.hdl.parallel.graph import Graph, Source, TernaryAdder
from neurohw.hdl.parallel.heap import add_modulo
from neurohw.hdl.parallel.sums import Sum
from tests.hdl.streams import assert_matches
from tests.hdl.test_parallel_cells import design_of
from tests.random_netlists import random_codes, random_design

XILINX = find_family("xilinx")


@pytest.mark.parametrize("seed", range(12))
def test_the_component_runs_in_amaranth_with_stalls_and_state(seed):
    design = random_design(seed, state=seed > 3, iterate=seed > 9, cells=5)
    core = ParallelCore(design, None if seed > 1 else 0, family="xilinx")
    assert_matches(core, random_codes(design, 12, seed), stalls=0.3, reset_after=7, seed=seed)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=7), st.integers(0, 127))
@settings(max_examples=150, deadline=None)
def test_any_heap_comes_down_to_one_bit_a_column_in_chains_that_a_slice_can_hold(heights, constant):
    graph = Graph(XILINX)
    columns = [graph.add(Source("x", []), height).outputs for height in heights]
    value = Sum.of(((bit ^ bit // 2 % 2, 1 << place) for place, bits in enumerate(columns) for bit in bits), constant)
    assert len(add_modulo(graph, value, 12)) == 12
    for node in graph.nodes:
        if isinstance(node, TernaryAdder):
            assert len(node.inputs) == node.inputs_for(len(node.adders))
            assert not node.is_counter or node.adders[1] == 1


def test_a_count_of_ones_takes_two_thirds_of_a_lut_for_each_bit():
    core = ParallelCore(design_of(["u1"] * 64, lambda b, x: b.mac(x, np.ones((1, 64), int))), 0, family="xilinx")
    assert core.resources.logic <= 43
    assert_matches(core, random_codes(core.design, 20))


@pytest.mark.parametrize(("formats", "blocks"), [(["s5", "u5"], 0), (["s14", "u12"], 1), (["s20", "s20"], 2)])
def test_only_wide_products_take_dsp_blocks(formats, blocks):
    design = design_of(formats, lambda b, x: b.mac([x[0] * x[1], x], [[1, 3, -1]], 5))
    core = ParallelCore(design, family="xilinx")
    assert (core.resources.dsp, ParallelCore(design).resources.dsp) == (blocks, 0)
    assert_matches(core, random_codes(design, 30))
