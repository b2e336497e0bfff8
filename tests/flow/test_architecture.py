from types import SimpleNamespace

import pytest

from neurohw.errors import BudgetError, InputError
from neurohw.flow.architecture import FitError, Request, choose_architecture, fold_for
from neurohw.hdl.boards.catalogue import find_board
from neurohw.hdl.folded import FOLDED_COST, FoldedCore
from neurohw.hdl.parallel import ParallelCore
from tests.folded_designs import perceptron

ICEBREAKER = find_board("icebreaker")


def chosen(design, **options):
    return choose_architecture(design.netlist, lambda cost: SimpleNamespace(design=design), Request(**options))


def test_with_no_board_only_a_very_large_network_is_folded():
    assert isinstance(chosen(perceptron(4, 3, 2)).core, ParallelCore)
    assert isinstance(chosen(perceptron(784, 64, 10)).core, FoldedCore)
    assert chosen(perceptron(9, 6, 2), lanes=3).core.lanes == 3


def test_a_board_gets_a_parallel_core_if_one_fits():
    assert isinstance(chosen(perceptron(4, 3, 2), board=ICEBREAKER).core, ParallelCore)
    assert isinstance(chosen(perceptron(20, 12, 4), board=ICEBREAKER).core, FoldedCore)


def test_a_faster_clock_gets_a_deeper_pipeline_that_can_be_made_again():
    design = perceptron(4, 3, 2)
    cores = [chosen(design, board=find_board("ulx3s"), clock=clock).core for clock in (None, 100e6, 150e6)]
    assert cores[0].latency == ParallelCore(design).latency < cores[1].latency < cores[2].latency
    assert [ParallelCore(design, core.set_stages).latency for core in cores] == [core.latency for core in cores]
    assert chosen(design, board=find_board("ulx3s"), clock=150e6, stages=3).core.latency == 3


def test_flip_flops_count_where_the_part_has_them_apart():
    with pytest.raises(FitError, match=r"about [\d,]+ flip-flops where the part has 6,480.*slower --clock"):
        chosen(perceptron(16, 10, 3), board=find_board("tang-nano-9k"), arch="parallel", clock=135e6)


def test_a_part_whose_placer_stalls_is_filled_less():
    tang, design = find_board("tang-nano-9k"), perceptron(19, 11, 3)
    assert isinstance(chosen(design, board=tang).core, FoldedCore)
    with pytest.raises(FitError, match="logic cells where the part has 8,640 and can be filled to 65%"):
        chosen(design, board=tang, arch="parallel")


def test_weights_go_to_spram_only_if_block_ram_is_too_small():
    (small, _), (large, needs) = (fold_for(perceptron(inputs, 64, 10), ICEBREAKER) for inputs in (50, 784))
    assert (small.loads_weights, large.loads_weights) == (False, True)
    assert (large.core.lanes, needs.spram, needs.dsp) == (8, 4, 8)


def test_a_parallel_core_that_does_not_fit_is_told_to_fold():
    with pytest.raises(FitError, match=r"about [\d,]+ logic cells where the part has 5,280\. Use --arch folded"):
        chosen(perceptron(20, 12, 4), board=ICEBREAKER, arch="parallel")


def test_weights_that_fit_nowhere_name_a_board_that_holds_them():
    with pytest.raises(FitError, match=r"SPRAMs where the part has 4\..*use --board ulx3s-45f"):
        fold_for(perceptron(1400, 100, 10), ICEBREAKER, lanes=8)


def test_wider_formats_are_tried_when_bytes_miss_the_budget():
    design = perceptron(4, 3, 2)

    def quantise(cost):
        if cost is FOLDED_COST:
            raise BudgetError("missed")
        return SimpleNamespace(design=design, bits=cost.max_weight_bits)

    assert choose_architecture(design.netlist, quantise, Request("folded")).quantised.bits == 16


@pytest.mark.parametrize(
    "options", [{"arch": "serial"}, {"arch": "folded", "stages": 2}, {"arch": "parallel", "lanes": 2}, {"lanes": 0}]
)
def test_options_that_contradict_each_other_are_refused(options):
    with pytest.raises(InputError):
        Request(**options)
