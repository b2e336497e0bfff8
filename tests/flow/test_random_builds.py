"""Random models with random options, judged by onnxruntime, Icarus and gcc. sims/bench/random_builds.py runs more."""

from functools import partial

import pytest

import neurohw
from tests.random_builds.case import (
    FIRST_CHIP_SEED,
    FIRST_IMAGE_SEED,
    FIRST_TFLITE_SEED,
    FIRST_TOKEN_SEED,
    FIRST_UPDATE_SEED,
    Case,
)
from tests.random_builds.fidelity import WrongResult
from tests.random_builds.models import KINDS, teacher

SEEDS = range(28)
TFLITE_SEEDS = range(FIRST_TFLITE_SEED, FIRST_TFLITE_SEED + 6)
CHIP_SEEDS = FIRST_CHIP_SEED, FIRST_CHIP_SEED + 22, FIRST_CHIP_SEED + 37
"""A parallel, a folded and a dataflow core."""
UPDATE_SEEDS = [FIRST_UPDATE_SEED + each for each in (2030, 1021, 1043, 1117)]
"""Set formats after a class; bytes beside a state; a scan that repeats a net's name; tied scores."""
IMAGE_SEEDS = range(FIRST_IMAGE_SEED, FIRST_IMAGE_SEED + 2)
TOKEN_SEEDS = FIRST_TOKEN_SEED + 1, FIRST_TOKEN_SEED + 2, FIRST_TOKEN_SEED + 1000
"""The last has few distinct inputs, and one of its classes lies near no boundary."""
HARD_SEEDS = 11613, 11650, 32688, 34052, 34096, 256151, 500613
"""A student whose terms diverge, a product too wide for its multiplier, trees on whole numbers with free ports and with
uneven votes, a signal that is too short to show its peaks, an input format that takes most of the
budget, and a silent output under a budget in decibels."""


@pytest.fixture(autouse=True)
def judges(need_tool):
    need_tool("iverilog")
    need_tool("gcc")


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [*SEEDS, *TOKEN_SEEDS, *IMAGE_SEEDS, *CHIP_SEEDS, *TFLITE_SEEDS, *UPDATE_SEEDS, *HARD_SEEDS]
)
def test_a_random_build_is_right(seed, tmp_path):
    case = Case.of(seed)
    try:
        verdict = case.build_and_judge(tmp_path)
    except neurohw.NeurohwError as error:
        assert case.is_rightly_refused(error), f"{case}: {error}"
    else:
        assert verdict.startswith("replaced") or not case.graph.needs_student


def test_the_seeds_reach_every_kind_of_model_and_core():
    cases = [Case.of(seed) for seed in SEEDS]
    assert {case.kind for case in cases} == {kind.__name__ for kind in (*KINDS, teacher)}
    assert {case.options.get("arch") for case in cases} == {None, "parallel", "folded", "dataflow"}
    assert {name for case in cases for name in case.options} >= {"state", "formats", "precision", "agreement", "axi"}
    assert {case.options.get("peripheral") for case in cases} == {None, "axi-lite", "wishbone"}
    assert any("packets" in case.options for case in cases)


def test_a_core_that_is_ten_times_too_coarse_is_caught(tmp_path, monkeypatch):
    def is_plain(case):
        is_small = case.kind == "perceptron" and [head.kind for head in case.graph.heads] == ["values"]
        return is_small and case.options.keys() <= {"arch", "stages", "lanes", "family", "bus_width", "axi"}

    case = next(filter(is_plain, map(Case.of, range(1000))))
    monkeypatch.setattr(neurohw, "build", partial(neurohw.build, error=0.01, keep_network=True))
    with pytest.raises(WrongResult, match="RMS error"):
        case.build_and_judge(tmp_path)
