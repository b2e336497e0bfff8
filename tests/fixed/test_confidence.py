"""Which rows count as independent, what a look at the held-back rows costs, and what happens with too few."""

import re

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.datasets import make_blobs

from neurohw.fixed.budget import Budget
from neurohw.fixed.goal import Goal
from neurohw.fixed.judging.confidence import CLEAR_MISS, RISK, Estimate, Looks
from neurohw.fixed.judging.dataset import Dataset
from neurohw.fixed.judging.groups import dependent_groups
from neurohw.fixed.judging.judge import Judge
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.ports import Ports
from neurohw.netlist import Builder
from neurohw.sim.golden import classify
from tests.fixed.costs import UNROLLED, quantise


def classifier(rng, inputs):
    builder = Builder()
    hidden = builder.activation(rng.normal(size=(6, inputs)) @ builder.input("x", inputs), "relu")
    return builder.build(builder.softmax(rng.normal(size=(3, 6)) @ hidden))


def count_groups(rows, rng, classes=1):
    return len(np.unique(dependent_groups(rows, classes, rng)))


@pytest.mark.parametrize(("columns", "repeats", "noise"), [(12, 10, 0.07), (4, 3, 0.002), (80, 2, 0.1), (6, 200, 0)])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_repeats_of_a_situation_stay_on_one_side(rng, columns, repeats, noise, is_shuffled):
    situation = np.arange(150).repeat(repeats)
    situation = rng.permutation(situation) if is_shuffled else situation
    units = 10 ** rng.uniform(-3, 3, columns)
    rows = (rng.normal(size=(150, columns))[situation] + noise * rng.normal(size=(len(situation), columns))) * units
    data = Dataset(Goal.of(classifier(rng, columns)), rows[None], None, rng)
    assert 140 <= data.independent_rows <= 150
    assert not set(situation[data.fitting]) & set(situation[data.held])


def test_a_slow_drift_is_held_back_in_blocks(rng):
    rows = signal.lfilter([1], [1, -0.99], rng.normal(size=(8000, 10)), axis=0)
    groups = dependent_groups(rows, 1, rng)
    # The rows' correlation falls to 1/e in 100 steps.
    assert 20 <= groups.max() <= 130
    assert (np.diff(groups) >= 0).all()


def sorted_blobs(rng):
    rows, labels = make_blobs(2000, 10, centers=10, random_state=0)
    return rows[np.argsort(labels, kind="stable")]


INDEPENDENT = {
    "one column": lambda rng: rng.normal(size=(2000, 1)),
    "two skewed columns": lambda rng: rng.lognormal(size=(2000, 2)),
    "wide": lambda rng: rng.normal(size=(2000, 100)),
    "sweep": lambda rng: np.linspace(0, 1, 2000)[:, None],
    "grid": lambda rng: np.stack(np.meshgrid(np.arange(40.0), np.arange(50.0)), axis=-1).reshape(-1, 2),
    "sorted by class": sorted_blobs,
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_dense_or_sorted_rows_are_not_taken_for_repeats(rng, kind):
    assert count_groups(INDEPENDENT[kind](rng), rng, 10 if kind == "sorted by class" else 1) > 1900


def test_all_looks_together_risk_no_more_than_is_stated():
    looks, risks = Looks(1e9), []
    for _ in range(30):
        risks.append(stats.norm.sf(looks.standard_errors))
        looks.pay(is_clear_miss=False)
    assert sum(risks) == pytest.approx(RISK, rel=1e-3)


@pytest.mark.parametrize("shared_noise", [0.0, 0.8])
@pytest.mark.parametrize("excess", [0.0, 1.0, 3.0])
def test_designs_that_miss_pass_by_luck_no_more_often_than_is_stated(rng, excess, shared_noise):
    """Twenty designs in turn lie `excess` standard errors beyond the limit, and then twenty lie on it."""
    searches = 600
    lucky = 0
    for _ in range(searches):
        noise = shared_noise * rng.normal() + np.sqrt(1 - shared_noise**2) * rng.normal(size=40)
        looks = Looks(1e9)
        for estimate in np.repeat([excess, 0], 20) + noise:
            if estimate + looks.standard_errors <= 0:
                lucky += 1
                break
            looks.pay(is_clear_miss=estimate > CLEAR_MISS)
    assert stats.binomtest(lucky, searches, RISK, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize("losses", [0, 1, 7])
def test_the_bound_on_a_count_is_wilsons(losses):
    share = losses / 200
    bound = Estimate(np.array(share), np.sqrt(share * (1 - share) / 200)).score_bound(stats.norm.ppf(0.95), 200)
    wilson = stats.binomtest(losses, 200, alternative="less").proportion_ci(0.95, method="wilson").high
    assert wilson <= bound <= 1.02 * wilson


def test_the_steps_before_a_late_models_first_result_set_no_range(rng):
    builder = Builder()
    x = builder.input("x", 1)
    model = builder.build(builder.delay(x, [-1000.0])).replace(late=1)
    runs = rng.random((2, 50, 1))
    goal = Goal.of(model, Budget(), Ports())
    policy = InputPolicy.of(model, runs[0], Ports(), may_cut=False)
    judge = Judge(Dataset(goal, runs, None, rng), policy, rng)
    assert judge.scales.spans == pytest.approx(np.ptp(runs[:, :-1]))


def test_each_confirmation_widens_the_next_bound_and_screening_does_not(rng):
    model, rows = classifier(rng, 4), rng.normal(size=(400, 4))
    design = quantise(model, rows, cost=UNROLLED, agreement=0.97, keep_network=True).design
    data = Dataset(Goal.of(model, Budget(agreement=0.97)), rows[None], None, rng)
    judge = Judge(data, InputPolicy.of(model, rows, Ports(), may_cut=False), rng)
    assert judge.screen(design).share == judge.screen(design).share
    first, second, third = (judge.confirm(design, is_thorough=False).smooth_share for _ in range(3))
    assert first < second < third


@pytest.mark.parametrize(
    ("situations", "repeats", "budget", "reason"),
    [
        (36, 1, {"agreement": 0.97}, "36 independent rows, and it takes 40"),
        (30, 50, {"agreement": 0.97}, r"30 independent rows \(the other 1,470 repeat"),
        (150, 10, {"accuracy_drop": 0.02}, r"150 independent rows .* it takes about \d\d0 to show a drop"),
    ],
)
def test_too_few_rows_keep_the_network_and_say_why(rng, situations, repeats, budget, reason):
    model, fresh = classifier(rng, 12), rng.normal(size=(20_000, 12))
    rows = rng.normal(size=(situations, 12)).repeat(repeats, axis=0)
    rows += 0.02 * rng.normal(size=rows.shape)
    result = quantise(model, rows, cost=UNROLLED, labels=classify(model, rows), **budget)
    assert result.fidelity.network.fate == "kept"
    assert re.match(f"your network was kept, and only rounded: the data has {reason}", result.fidelity.notes[0])
    given = result.design.reference(result.design.encode(fresh))[:, 0]
    assert np.mean(given == classify(model, fresh)) >= result.fidelity.agreement.asked
