from dataclasses import replace
from types import SimpleNamespace

import pytest

from neurohw.errors import CheckError, InputError
from neurohw.fixed.budget import Budget
from neurohw.flow.digital.architecture import choose_architecture
from neurohw.flow.digital.board_fit import FitError, fold_for
from neurohw.flow.digital.target import HardwareTarget
from neurohw.hdl.boards.catalogue import find_board
from neurohw.hdl.families import FAMILY_NAMES
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.parallel import ParallelCore
from neurohw.hdl.verilog import emit_verilog
from tests.folded_designs import perceptron
from tests.random_netlists import random_lut_network

ICEBREAKER = find_board("icebreaker")


def chosen(design, budget=None, costs=None, **options):
    def quantise(cost):
        ([] if costs is None else costs).append(cost)
        return SimpleNamespace(design=design)

    goal = SimpleNamespace(netlist=design.netlist, budget=budget or Budget(error=0.01), value_columns=[0])
    return choose_architecture(goal, quantise, HardwareTarget.of(**options))


def with_comfort(board, cells):
    """The same board, which routes with comfort only up to so many logic cells."""
    fill = board.part.fill._replace(comfortable=cells / board.part.resources.logic)
    return replace(board, part=replace(board.part, fill=fill))


def test_with_no_board_only_a_very_large_network_is_folded():
    assert isinstance(chosen(perceptron(4, 3, 2)).core, ParallelCore)
    assert isinstance(chosen(perceptron(784, 64, 10)).core, FoldedCore)
    assert chosen(perceptron(9, 6, 2), lanes=3).core.lanes == 3


def test_a_board_gets_a_parallel_core_if_one_fits():
    assert isinstance(chosen(perceptron(4, 3, 2), board="icebreaker").core, ParallelCore)
    assert isinstance(chosen(perceptron(20, 12, 4), board="icebreaker").core, FoldedCore)


def test_a_faster_clock_gets_a_deeper_pipeline_that_can_be_made_again():
    design = perceptron(4, 3, 2)
    cores = [chosen(design, board="ulx3s", clock=clock).core for clock in (None, 100e6, 150e6)]
    assert cores[0].latency == ParallelCore(design).latency < cores[1].latency < cores[2].latency
    assert [ParallelCore(design, core.set_stages).latency for core in cores] == [core.latency for core in cores]
    assert chosen(design, board="ulx3s", clock=150e6, stages=3).core.latency == 3


def test_flip_flops_count_where_the_part_has_them_apart():
    with pytest.raises(FitError, match=r"about [\d,]+ flip-flops where the part has 6,480.*slower --clock"):
        chosen(perceptron(16, 10, 3), board="tang-nano-9k", arch="parallel", clock=135e6)


def test_a_part_whose_placer_stalls_is_filled_less():
    tang, design = "tang-nano-9k", perceptron(19, 11, 3)
    assert isinstance(chosen(design, board=tang).core, FoldedCore)
    with pytest.raises(FitError, match="LUTs where the part has 8,640 and can be filled to 65%"):
        chosen(design, board=tang, arch="parallel")


def test_weights_go_to_spram_only_if_block_ram_is_too_small():
    (small, _, _), (large, needs, _) = (fold_for(perceptron(inputs, 64, 10), ICEBREAKER) for inputs in (50, 784))
    assert (small.loads_weights, large.loads_weights) == (False, True)
    assert (large.core.lanes, needs.spram, needs.dsp) == (8, 4, 8)


def test_a_crowded_design_is_chosen_only_if_it_is_much_faster_and_comes_with_a_slower_one():
    design = perceptron(784, 64, 10)
    roomy = fold_for(design, ICEBREAKER)
    assert roomy.fallback is None
    crowded = fold_for(design, with_comfort(ICEBREAKER, 0.85 * roomy.needs.logic))
    assert crowded.device.core.interval == roomy.device.core.interval
    assert crowded.fallback.needs.logic <= 0.85 * roomy.needs.logic
    assert crowded.fallback.device.core.interval >= 1.4 * crowded.device.core.interval


def test_a_parallel_core_that_does_not_fit_is_told_to_fold():
    with pytest.raises(FitError, match=r"about [\d,]+ logic cells where the part has 5,280\. Use --arch folded"):
        chosen(perceptron(20, 12, 4), board="icebreaker", arch="parallel")


def test_weights_that_fit_nowhere_name_a_board_that_holds_them():
    with pytest.raises(FitError, match=r"SPRAMs where the part has 4\..*use --board ulx3s-45f"):
        fold_for(perceptron(1400, 100, 10), ICEBREAKER, lanes=8)


def test_a_network_that_is_kept_is_folded_sooner_and_without_quantising_it_twice():
    costs = []
    assert isinstance(chosen(perceptron(100, 30, 4), Budget(), costs).core, FoldedCore)
    assert [cost.unrolled for cost in costs] == [False]


def test_auto_folds_what_the_parallel_back_end_refuses(monkeypatch):
    monkeypatch.setattr("neurohw.hdl.parallel.core.MAX_CELLS", 10)
    assert isinstance(chosen(perceptron(4, 3, 2)).core, FoldedCore)
    with pytest.raises(CheckError, match="Use the folded architecture"):
        chosen(perceptron(4, 3, 2), arch="parallel")


def test_a_clock_sets_the_pipeline_without_a_board():
    for family in set(FAMILY_NAMES) - {"asic"}:
        clocks = "5MHz", None, "300MHz"
        slow, usual, fast = (chosen(perceptron(8, 3, 2), family=family, clock=each).core.latency for each in clocks)
        assert slow < usual < fast


def test_the_advice_on_a_budget_fits_whether_one_was_named():
    with pytest.raises(FitError, match="or name a budget: --agreement"):
        chosen(perceptron(20, 12, 4), Budget(), board="icebreaker", arch="parallel")


@pytest.mark.parametrize(
    "options", [{"arch": "serial"}, {"arch": "folded", "stages": 2}, {"arch": "parallel", "lanes": 2}, {"lanes": 0}]
)
def test_options_that_contradict_each_other_are_refused(options):
    with pytest.raises(InputError):
        HardwareTarget(**options)


@pytest.mark.parametrize(
    "options", [{"board": "ulx3s"}, {"board": "ulx3s", "clock": "150MHz"}, {"family": "gowin", "stages": 0}, {}]
)
def test_a_core_is_made_again_from_its_saved_options(options):
    core = chosen(perceptron(4, 3, 2), **options).core
    assert core.plan.has_joined_chains == (options in ({"board": "ulx3s"}, {"family": "gowin", "stages": 0}))
    assert emit_verilog(ParallelCore.restore(core.design, core.family, core.options)) == emit_verilog(core)


def test_max_logic_on_a_board_leaves_a_network_of_luts_room_to_route():
    """nextpnr does not route the larger, though it fills only two fifths of the part."""
    designs = [random_lut_network(luts) for luts in (1200, 600)]

    def largest_allowed(cost):
        return SimpleNamespace(design=next(each for each in designs if cost.size(each) <= min(9000, cost.capacity)))

    goal = SimpleNamespace(netlist=designs[0].netlist, budget=Budget(max_logic=9000))
    assert choose_architecture(goal, largest_allowed, HardwareTarget()).core.design is designs[0]
    choice = choose_architecture(goal, largest_allowed, HardwareTarget.of(board="icebreaker"))
    assert choice.core.design is designs[1]
    assert "to leave room to route" in choice.note


def test_a_network_of_luts_may_fill_less_of_a_part_than_adders():
    with pytest.raises(FitError, match=r"where the part has 1,280 and can be filled to 61%"):
        chosen(random_lut_network(240, inputs=20), board="icestick", arch="parallel")


@pytest.mark.parametrize("clock", ["1e-300", 1e-300, "1mHz"])
def test_a_clock_that_is_hardly_above_zero_is_refused(clock):
    with pytest.raises(InputError, match="is below 1 Hz"):
        HardwareTarget.of(clock=clock)
