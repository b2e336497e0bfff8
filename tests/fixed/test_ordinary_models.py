"""Jobs that must build as asked, and refusals whose advice works."""

import re

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

import neurohw
from neurohw.errors import BudgetError, InputError
from neurohw.formats.onnx import convert_onnx
from neurohw.hdl.folded import FOLDED_COST
from neurohw.report.digital.fidelity import fidelity_facts
from neurohw.sim.golden import simulate
from tests.fixed.costs import UNROLLED, quantise

both_back_ends = pytest.mark.parametrize("cost", [UNROLLED, FOLDED_COST], ids=["parallel", "folded"])


def run(design, rows):
    return design.decode(neurohw.BitExact(design).run(design.encode(rows)))


def small_network(rng, inputs=3, outputs=1):
    builder = neurohw.Builder()
    x = builder.input("x", inputs)
    hidden = builder.activation(builder.mac(x, rng.normal(size=(6, inputs)), rng.normal(size=6)), "relu")
    return builder, builder.mac(hidden, rng.normal(size=(outputs, 6)), name="last")


@both_back_ends
def test_thresholds_that_are_values_of_the_data_decide_every_row(rng, cost):
    rows = rng.normal(size=(500, 3)).round(1)
    thresholds = np.array([0.3, -0.7, 0.1, 1.1])
    builder = neurohw.Builder()
    # The last two are "above", as LightGBM's and scikit-learn's are.
    edges = np.r_[thresholds[:2], np.nextafter(thresholds[2:], 9)]
    splits = builder.gate(builder.input("x", 3), np.eye(3, dtype=int)[[0, 1, 2, 0]], edges, delay=False)
    votes = rng.normal(size=(3, 4))
    design = quantise(builder.build(builder.softmax(votes @ splits)), rows, cost=cost).design
    passed = np.c_[rows[:, :2] >= thresholds[:2], rows[:, [2, 0]] > thresholds[2:]]
    assert (run(design, rows)[:, 0] == (passed @ votes.T).argmax(axis=1)).all()


def test_boosted_trees_decide_every_given_row_as_scikit_learn_does(rng):
    rows = rng.normal(size=(1500, 4)).astype(np.float32)
    labels = np.digitize(rows[:, 0] * rows[:, 1] + rng.normal(size=1500), [-0.5, 0.5])
    trees = GradientBoostingClassifier(n_estimators=6, random_state=0).fit(rows, labels)
    model = convert_onnx(to_onnx(trees, rows[:1], options={"zipmap": False}))
    assert (run(quantise(model, rows, cost=UNROLLED).design, rows)[:, 0] == trees.predict(rows)).all()


@pytest.mark.parametrize("budget", [{}, {"error": 0.005, "keep_network": True}])
def test_the_stated_rms_of_a_tree_counts_its_rare_jumps(rng, budget):
    rows, fresh = (rng.lognormal(size=(count, 2)).astype(np.float32) for count in (1500, 400_000))
    tree = DecisionTreeRegressor(max_depth=4, random_state=0).fit(rows, np.log(rows).sum(axis=1))
    result = quantise(convert_onnx(to_onnx(tree, rows[:1])), rows, cost=UNROLLED, **budget)
    rms = np.sqrt(np.mean((run(result.design, fresh)[:, 0] - tree.predict(fresh)) ** 2)) / np.ptp(tree.predict(rows))
    assert rms <= 1.2 * result.fidelity.error.bound
    assert rms <= budget.get("error", 0.001)


def test_a_test_for_zero_masks_exact_zeros(rng):
    builder = neurohw.Builder()
    x = builder.input("x", 4)
    sizes = np.kron(np.eye(2), [0.7, 0.7]) @ builder.activation(x, "abs")
    is_used = 1 - builder.activation(-sizes, "step")
    model = builder.build(np.ones((1, 2)) @ (is_used * (rng.normal(size=(2, 4)) @ x + 3)))
    rows = rng.normal(size=(400, 4)) * (rng.random((400, 2)) < 0.6).repeat(2, axis=1)
    expected = simulate(model, rows)
    assert np.abs(run(quantise(model, rows, cost=UNROLLED).design, rows) - expected).max() < 0.01 * np.ptp(expected)


def test_each_bit_of_a_wide_precision_is_used(rng):
    builder, output = small_network(rng)
    model, rows = builder.build(output), rng.normal(size=(200, 3))
    errors = [
        np.abs(run(quantise(model, rows, cost=UNROLLED, precision=bits).design, rows) - simulate(model, rows)).max()
        for bits in (16, 26)
    ]
    assert errors[1] < errors[0] / 300


def test_set_formats_answer_to_no_budget_that_was_not_named(rng):
    builder = neurohw.Builder()
    hidden = builder.activation(rng.normal(size=(5, 3)) @ builder.input("x", 3), "silu")
    model = builder.build(8 * rng.normal(size=(1, 5)) @ builder.softmax(hidden))
    design = quantise(model, rng.normal(size=(300, 3)), cost=UNROLLED, precision="s16.7:floor").design
    assert [(port.width, port.scale) for port in design.outputs] == [(16, 2**-7)]


def test_an_output_format_serves_values_beside_a_class(rng):
    builder, output = small_network(rng, inputs=1, outputs=2)
    model, rows = builder.build(output, builder.argmax(output[::-1] * 2)), rng.normal(size=(200, 1))
    design = quantise(model, rows, cost=UNROLLED, output_format="s40.24").design
    assert [port.width for port in design.outputs] == [40, 40, 1]


def decades():
    builder = neurohw.Builder()
    return builder.build(builder.activation(np.array([[3.0, -2.0]]) @ builder.input("x", 2), "exp"))


def test_a_relative_budget_holds_every_value_to_its_own_size(rng):
    rows, fresh = rng.uniform(-1, 1, (2, 2000, 2))
    result = quantise(decades(), rows, cost=UNROLLED, relative_error="2%")
    assert np.abs(run(result.design, fresh)[:, 0] / np.exp(fresh @ [3, -2]) - 1).max() < 0.02
    assert "of its own size" in fidelity_facts(result.fidelity, result.design)["worst error"]


def test_small_values_that_are_lost_are_pointed_out(rng):
    rows = rng.uniform(-1, 1, (1000, 2))
    result = quantise(decades(), rows, cost=UNROLLED)
    expected = simulate(decades(), rows)
    given = run(result.design, rows)
    # The curve may level off at zero, or a little above it.
    is_lost = given == 0 if (given == 0).any() else np.abs(given - expected) >= expected
    assert is_lost.mean() > 0.01
    (note,) = result.fidelity.notes
    assert f" on {100 * is_lost.mean():.3g}% of the given rows" in note
    assert note.endswith("if small values matter, name --relative-error")


def test_small_values_that_become_zero_are_pointed_out(rng):
    rows = rng.uniform(-1, 1, (1000, 2))
    result = quantise(decades(), rows, cost=UNROLLED, output_format="u16.2")
    lost = np.mean(run(result.design, rows) == 0)
    assert lost > 0.01
    assert result.fidelity.notes == (
        f"y0 is zero on {100 * lost:.3g}% of the given rows where the model's is not; if small values matter, name "
        "--relative-error",
    )


def test_ports_for_whole_numbers_are_pointed_out(rng):
    builder, output = small_network(rng)
    result = quantise(builder.build(output), np.c_[rng.integers(30, size=300), rng.random((300, 2))], cost=UNROLLED)
    assert fidelity_facts(result.fidelity, result.design)["whole numbers"].startswith("only, at x0, since")


def test_an_offered_input_format_works(rng):
    builder, output = small_network(rng)
    model, rows = builder.build(output), rng.normal(size=(200, 3))
    with pytest.raises(BudgetError, match="Use --input-format") as refusal:
        quantise(model, rows, cost=UNROLLED, input_format="s4.1")
    offered = re.search(r"--input-format (s\d+\.\d+)", str(refusal.value))[1]
    assert quantise(model, rows, cost=UNROLLED, input_format=offered).fidelity.error.given < 0.01


def test_a_stray_cell_is_built_or_named_and_never_an_overflow(rng):
    builder, output = small_network(rng)
    model, rows = builder.build(output), rng.uniform(-1, 1, (900, 3))
    rows[17, 2] = 1e13
    with pytest.raises(BudgetError, match="nput 3 of the data's row 18 is 1e[+]13.*correct or drop that row"):
        quantise(model, rows, cost=UNROLLED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": 1e-300}, "finer than any core"),
        ({"relative_error": "2units"}, "a share of each value"),
        ({"relative_error": 0.01, "accuracy_drop": 0.01}, "a budget of its own"),
        ({"input_range": "-1e308:1e308"}, "Give a narrower one"),
    ],
)
def test_absurd_options(rng, options, message):
    with pytest.raises(InputError, match=message):
        quantise(decades(), rng.random((50, 2)), cost=UNROLLED, **options)


@pytest.mark.parametrize("options", [{"error": "1e300units"}, {"error": "1e-300units"}, {"input_range": "-1e99:1e99"}])
def test_extreme_options_build_or_are_refused(rng, options):
    rows = rng.random((100, 2))
    try:
        design = quantise(decades(), rows, cost=UNROLLED, keep_network=True, **options).design
    except neurohw.NeurohwError as error:
        assert "error" not in options or options["error"] == "1e-300units", error
    else:
        assert np.isfinite(run(design, rows)).all()


def test_free_ports_take_a_sensors_offset_away_from_a_stream(rng):
    builder = neurohw.Builder()
    held = builder.state([0.0])
    smoothed = builder.activation(0.6 * held + (builder.input("hPa") - 1013.0) * 0.11, "tanh")
    builder.feed(held, smoothed)
    model, signal = builder.build(smoothed), 1013 + 4 * rng.normal(size=(600, 1))
    design = quantise(model, signal, cost=UNROLLED, input_format="free").design
    assert design.inputs[0].offset > 950
    assert np.abs(run(design, signal) - simulate(model, signal)).max() < 0.02


def test_samples_stay_within_an_input_format_that_holds_the_data(rng):
    rows = rng.integers(0, 200, (300, 3)).astype(float)
    rows[0] = 250
    builder, y = small_network(rng)
    found = quantise(builder.build(y), rows, cost=UNROLLED, input_format="u8", error=0.002, keep_network=True)
    assert found.fidelity.error.bound <= 0.002


def test_a_bare_width_leaves_a_small_sensor_no_room_for_the_range_of_a_large_one(rng):
    rows = rng.random((300, 3)) * [3000, 1, 40] + [46_000, 7, -90]
    builder = neurohw.Builder()
    scaled = (builder.input("x", 3) - rows.mean(axis=0)) * (1 / rows.std(axis=0))
    model = builder.build(builder.mac(scaled, rng.normal(size=(1, 3))))
    design = quantise(model, rows, cost=UNROLLED, precision=24).design
    expected = simulate(model, rows)
    assert np.abs(run(design, rows) - expected).max() < 0.005 * np.ptp(expected)


@pytest.mark.slow
def test_scores_that_fade_to_a_tie_far_from_the_data_refuse_no_stream(rng):
    signal = rng.uniform(1000, 1020, (400, 1))
    builder = neurohw.Builder()
    x = (builder.input("x", 1) - 1010) * 0.05
    held = builder.state([0.0, 0.0])
    following = builder.activation(builder.mac([x, held], [[1, 0.3, 0], [0.1, 0, 0.3]], [0, 3]), "tanh")
    builder.feed(held, following)
    gate = builder.activation(builder.mac(x, [[1], [1]], [2, 2]), "sigmoid")
    model = builder.build(builder.softmax(builder.mac(gate * following, [[1, 1], [-1, 0.9], [0, -1]])))
    design = quantise(model, signal, cost=FOLDED_COST).design
    assert np.mean(run(design, signal)[:, 0] == neurohw.classify(model, signal)) >= 0.99


@both_back_ends
@pytest.mark.parametrize("rounding", ["floor", "toward_zero"])
def test_a_model_that_casts_its_fractions_to_integers_gets_short_ports(rng, cost, rounding):
    builder = neurohw.Builder()
    whole = builder.quantise(builder.input("x", 3), neurohw.Format.fixed(32, rounding=rounding))
    hidden = builder.activation(builder.mac(whole, rng.normal(size=(6, 3))), "tanh")
    model = builder.build(builder.mac(hidden, rng.normal(size=(1, 6))))
    rows, fresh = rng.uniform(-3, 3, (2, 500, 3))
    design = quantise(model, rows, cost=cost).design
    expected = simulate(model, fresh)
    assert max(port.width for port in design.inputs) <= 5
    assert np.abs(run(design, fresh) - expected).max() < 0.01 * np.ptp(expected)
