"""Attention, gates, depthwise layers and streams: what they cost, with each core's Verilog checked bit for bit."""

import numpy as np
import pytest

from neurohw.errors import CheckError
from neurohw.hdl.folded import FoldedCore, Folding, timing
from neurohw.hdl.folded.microprogram import Factor, Operation, Reduction, Store
from neurohw.hdl.verilog import emit_verilog
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Add, Choose, Format, Mac, MatMul
from tests.layered_netlists import (
    Layers,
    attention_network,
    gated_network,
    random_layered_design,
    separable_network,
    streaming_network,
)
from tests.random_netlists import PLAIN_KINDS, TENSOR_KINDS, random_design


@pytest.mark.parametrize("seed", range(4))
def test_random_tensor_cells(seed, checked):
    design = random_design(seed, state=seed % 2, kinds=(*PLAIN_KINDS, *TENSOR_KINDS * 2, "rescale", "scan"))
    checked(design, Folding(lanes=1 + seed, multipliers=seed % 2 * 4))


@pytest.mark.parametrize("seed", [4, 5, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 16))])
def test_random_layers(seed, checked):
    checked(random_layered_design(seed), Folding(lanes=[8, 3, 4][seed % 3]), vectors=4)


def test_attention_runs_on_the_lanes_and_keeps_only_a_few_rows_of_scores(checked):
    program = checked(attention_network(0, tokens=24), Folding(lanes=4), vectors=4).program
    assert [each.lanes for each in program.passes if each.factor is Factor.SIGNAL] == [4, 4]
    assert {each.tally.reduction for each in program.passes if each.tally} == {Reduction.MAX, Reduction.SUM}
    assert not any(each.gathers for each in program.passes)
    assert program.scratch_words < 2 * 24 * 24
    twice_as_long = FoldedCore(attention_network(0, tokens=48), Folding(lanes=4)).program
    assert twice_as_long.scratch_words <= 2 * program.scratch_words


def test_the_results_of_attention_take_the_place_of_its_queries_and_positions_lie_among_the_weights(checked):
    program = checked(attention_network(0, tokens=36), Folding(lanes=4), vectors=2).program
    scores, mixed = (each for each in program.passes if each.factor is Factor.SIGNAL)
    last_of_round = next(each for each in program.passes if each.repeat)
    assert mixed.rounds.count > 1
    assert last_of_round.starts["target"] == scores.starts["source"]
    assert [each.weights.shape for each in program.passes if each.operation is Operation.OFFSET] == [(36 * 8, 1)]
    assert max(each.requantisation.rows for each in program.passes) <= 8


def test_a_long_bias_works_within_a_tile_and_beside_a_choice_on_a_wide_condition(checked):
    layers = Layers(0)
    x = layers.narrow(layers.convolve(layers.input((2, 24)), 8, (1,)))
    by_token = layers.view(x, np.transpose)
    scores = layers.narrow(layers.add(MatMul, by_token, x, shape=(1, 24, 24), depth=8))
    biased = layers.add(Add, scores, shapes=[scores.shape], gains=[[1]], bias=layers.integers(-9, 9, scores.size))
    mixed = layers.narrow(layers.add(MatMul, biased, by_token, shape=(1, 24, 8), depth=24))
    wide = layers.dense(mixed, 4)
    chosen = layers.add(Choose, wide, *(layers.narrow(layers.dense(mixed, 4)) for _ in range(2)))
    program = checked(layers.design(chosen), Folding(lanes=4), vectors=8).program
    assert next(each for each in program.passes if each.operation is Operation.OFFSET).rounds


def test_queries_that_are_needed_again_are_not_overwritten(checked):
    layers = Layers(0)
    x = layers.narrow(layers.convolve(layers.input((2, 24)), 8, (1,)))
    by_token = layers.view(x, np.transpose)
    scores = layers.narrow(layers.add(MatMul, by_token, x, shape=(1, 24, 24), depth=8))
    mixed = layers.narrow(layers.add(MatMul, scores, by_token, shape=(1, 24, 8), depth=24))
    core = checked(layers.design(layers.dense(mixed, 2), layers.dense(x, 2)), Folding(lanes=4), vectors=2)
    assert any(each.repeat for each in core.program.passes)


@pytest.mark.parametrize(("family", "rests"), [("ice40", True), ("asic", False)])
def test_a_long_input_queue_has_an_enable_only_where_that_is_free(family, rests):
    layers = Layers(0)
    core = FoldedCore(layers.design(layers.dense(layers.input(64), 2)), family=family)
    assert ("queue_moves" in emit_verilog(core)) == rests


def test_passes_that_wait_for_each_other_take_less_logic(checked):
    design = gated_network(0)
    waiting = checked(design, Folding(overlaps=False), vectors=4)
    overlapping = FoldedCore(design)
    assert waiting.interval > overlapping.interval
    assert waiting.resources.logic < overlapping.resources.logic


def test_the_gates_of_a_recurrent_layer_take_no_passes_of_their_own(checked):
    core = checked(gated_network(0, units=32, inputs=10, steps=2), vectors=4)
    assert len([each for each in core.program.passes if each.cell.startswith("scan")]) <= 6
    assert FoldedCore(gated_network(0, units=32, inputs=10, steps=49)).utilisation > 0.8


def test_a_pass_that_began_too_soon_would_be_caught(checked, monkeypatch):
    """So the pauses are no longer than they need be, and the check can tell."""
    distance = timing._least_distance
    monkeypatch.setattr(timing, "_least_distance", lambda *accesses: distance(*accesses) - 2)
    with pytest.raises(CheckError):
        checked(gated_network(0), vectors=16)


def test_depthwise_layers_use_all_lanes_and_every_map_lies_over_the_last(checked):
    design = separable_network(0, channels=16, shape=(8, 3))
    core = checked(design, vectors=4)
    assert [each.lanes for each in core.program.passes if each.is_banked] == [8, 8]
    assert core.program.scratch_words < 1.25 * 16 * 8 * 3
    assert core.resources.dsp <= core.lanes + 2
    unbanked = FoldedCore(design, Folding(banks=1))
    assert unbanked.program.scratch_banks == 1 and unbanked.interval > 2 * core.interval


def test_a_stream_shifts_its_state_in_place_with_no_table_of_addresses(checked):
    program = checked(streaming_network(0), vectors=24).program
    assert not any(each.gathers for each in program.passes)
    assert program.scratch_words < 2.2 * 17 * 16


def test_narrow_passes_are_not_padded_to_the_widest(checked):
    layers = Layers(0)
    x = layers.narrow(layers.convolve(layers.input((1, 20, 12)), 8, (3, 3)))
    design = layers.design(layers.dense(x, 2))
    weights = sum(cell.weights.size for cell in design.netlist.cells if isinstance(cell, Mac))
    core = checked(design, vectors=2)
    assert [each.lanes for each in core.program.passes] == [8, 2]
    assert core.memory_bits["weights"] < 1.1 * 4 * weights


def test_a_few_wide_values_do_not_widen_a_large_scratch_memory(checked):
    layers = Layers(0)
    x = layers.narrow(layers.convolve(layers.input((1, 12, 12)), 8, (1, 1)))
    wide = layers.dense(x, 3)
    program = checked(layers.design(layers.dense(wide, 2)), vectors=2).program
    assert program.scratch_bits == 6 and program.stored(Store.WIDE).bits > 12


def test_signed_and_unsigned_values_share_their_top_bit(checked):
    layers = Layers(0)
    x = layers.narrow(layers.dense(layers.input(5), 9), low=0, high=63)
    x = layers.narrow(layers.dense(x, 9))
    design = layers.design(layers.dense(x, 2))
    assert checked(design).program.scratch_bits == 6
    assert np.ptp(design.ranges[x.name]) == 63


def test_a_residual_sum_stores_its_gains_once_for_each_channel():
    layers = Layers(0)
    x = layers.narrow(layers.convolve(layers.input((1, 12, 12)), 4, (3, 3)))
    inner = layers.narrow(layers.convolve(x, 4, (3, 3)))
    total = layers.add(Add, x, inner, shapes=[x.shape] * 2, gains=layers.integers(1, 9, (4, 2)))
    assert FoldedCore(layers.design(total)).program.passes[-1].weights.shape == (4 * 2, 1)


@pytest.mark.parametrize(("text", "bits"), [("s20", 13), ("u19", 9), ("s9", 19)])
def test_a_factor_that_is_a_little_too_wide_takes_adders_and_no_second_dsp_block(text, bits, checked, rng):
    layers = Layers(0)
    weights = rng.choice([-(1 << bits - 1), (1 << bits - 1) - 1, 1, -77], (2, 3))
    netlist = layers.builder.build(layers.builder.mac(layers.builder.input("x", 3), weights))
    assert checked(IntegerNetlist.assemble(netlist, [Format.parse(text)] * 3)).resources.dsp == 2
