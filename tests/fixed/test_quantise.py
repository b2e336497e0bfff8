"""Budgets are checked here on fresh samples, against the golden simulator."""

import json

import numpy as np
import pytest

from neurohw.errors import BudgetError, InputError
from neurohw.netlist import Builder, Extremum, Mac, Reduce, Window, pick_class
from neurohw.sim.golden import probe, simulate
from tests.fixed.costs import STORED, UNROLLED, quantise

both_costs = pytest.mark.parametrize("cost", [UNROLLED, STORED], ids=["unrolled", "stored"])


def dense(b, x, size, rng, name=None):
    return b.mac(x, rng.normal(size=(size, x.size)) / np.sqrt(x.size), rng.normal(size=size) / 4, name=name)


def perceptron(rng, function="relu", classify=False):
    b = Builder()
    hidden = b.activation(dense(b, b.input("x", 4), 6, rng, "dense1"), function, name="hidden")
    sums = dense(b, hidden, 3, rng, "dense2")
    return b.build(b.softmax(sums) if classify else sums)


def run(design, rows):
    return design.decode(design.reference(design.encode(rows)))


def error_of(design, netlist, rows):
    expected = simulate(netlist, rows)
    return (np.sqrt(((run(design, rows) - expected) ** 2).mean(axis=0)) / np.ptp(expected, axis=0)).max()


def agreement_of(design, netlist, rows):
    classes = run(design, rows)[:, 0] if design.gives_class else pick_class(run(design, rows))
    return np.mean(classes == pick_class(probe(netlist, rows, [netlist.scores])[netlist.scores]))


@pytest.mark.parametrize("function", ["relu", "leaky_relu", "tanh", "gelu", "sin"])
@pytest.mark.parametrize(("cost", "error"), [(STORED, 0.01), (UNROLLED, 0.0005)], ids=["stored", "unrolled"])
def test_the_error_budget_holds_on_new_data(rng, function, cost, error):
    netlist = perceptron(rng, function)
    design = quantise(netlist, rng.uniform(-2, 2, (600, 4)), cost=cost, error=error).design
    assert error / 5 < error_of(design, netlist, rng.uniform(-2, 2, (600, 4))) <= error * 1.1


@both_costs
@pytest.mark.parametrize("output", ["class", "scores"])
def test_the_agreement_budget_holds_on_new_data(rng, cost, output):
    netlist = perceptron(rng, classify=True)
    result = quantise(netlist, rng.normal(size=(800, 4)), cost=cost, agreement=0.97, output=output)
    assert result.fidelity.agreement.bound >= 0.97
    assert 0.96 <= agreement_of(result.design, netlist, rng.normal(size=(5000, 4))) < 0.998
    assert len({(port.scale, port.offset) for port in result.design.outputs}) == 1


@both_costs
def test_radial_basis_network(rng, cost):
    b = Builder()
    kernels = b.activation(b.distance(b.input("x", 2), rng.uniform(9, 11, (8, 2))) * -rng.uniform(1, 2, 8), "exp")
    netlist = b.build(dense(b, kernels, 1, rng))
    design = quantise(netlist, rng.uniform(9, 11, (400, 2)), cost=cost).design
    assert error_of(design, netlist, rng.uniform(9, 11, (2000, 2))) <= 0.011


def test_nearest_centre_needs_no_squares(rng):
    b = Builder()
    netlist = b.build(b.argmax(-b.distance(b.input("x", 3), rng.normal(size=(4, 3)))))
    design = quantise(netlist, rng.normal(size=(500, 3)), cost=UNROLLED).design
    assert agreement_of(design, netlist, rng.normal(size=(5000, 3))) >= 0.985
    assert "product" not in {cell.kind for cell in design.netlist.cells}


@both_costs
def test_convolutions_stay_whole(rng, cost):
    b = Builder()
    image = (b.input("x", (1, 6, 6)) - 0.3) / 0.7
    window = Window(input_shape=image.shape, kernel=(3, 3), pads=(1, 1, 1, 1))
    maps = b.activation(b.mac(image, rng.normal(size=(3, 9)), rng.normal(size=3), window=window), "relu")
    pooled = b.add(Extremum, maps, window=Window(input_shape=maps.shape, kernel=(2, 2), strides=(2, 2), groups=3))
    netlist = b.build(dense(b, pooled, 2, rng))
    design = quantise(netlist, rng.random((300, 36)), cost=cost).design
    assert error_of(design, netlist, rng.random((300, 36))) <= 0.011
    assert [cell.weights.shape for cell in design.netlist.cells if isinstance(cell, Mac) and cell.window] == [(3, 9)]


@both_costs
def test_residuals_products_extrema_and_softmax(rng, cost):
    b = Builder()
    x = b.input("x", 3)
    mixed = b.min(x + b.activation(dense(b, x, 3, rng), "relu"), 2 * x[::-1] + 1) * b.softmax(dense(b, x, 3, rng))
    netlist = b.build(mixed)
    design = quantise(netlist, rng.uniform(-1, 1, (500, 3)), cost=cost).design
    assert error_of(design, netlist, rng.uniform(-1, 1, (500, 3))) <= 0.011


@pytest.mark.parametrize("function", ["tanh", None])
def test_feedback_is_judged_in_closed_loop(rng, function):
    b = Builder()
    state = b.state([0.1, -0.2, 0])
    sums = b.mac(
        [state, b.input("x")], np.column_stack([0.9 * np.linalg.qr(rng.normal(size=(3, 3)))[0], [0.5, 0.2, -0.3]])
    )
    b.feed(state, b.activation(sums, function) if function else sums)
    netlist = b.build(dense(b, state, 1, rng))
    result = quantise(netlist, rng.normal(size=(600, 1)), cost=UNROLLED)
    assert result.fidelity.method == "later steps"
    assert error_of(result.design, netlist, rng.normal(size=(600, 1))) <= 0.012


def test_iterate_on_real_values(rng):
    def approach(b, state, goal):
        following = 0.6 * state + 0.4 * goal
        return following, 0.01 - b.max(b.activation(following - goal, "abs"))

    b = Builder()
    x = b.input("x", 2)
    netlist = b.build(b.iterate(approach, x * 0.1, b.activation(x, "tanh"), limit=8)[0])
    design = quantise(netlist, rng.uniform(-2, 2, (300, 2)), cost=UNROLLED).design
    assert error_of(design, netlist, rng.uniform(-2, 2, (300, 2))) <= 0.011


@both_costs
def test_inputs_are_ordinary_numbers_with_headroom(rng, cost):
    rows = np.column_stack([rng.integers(0, 4, 300), rng.uniform(-1, 1, (300, 3))])
    design = quantise(perceptron(rng), rows, cost=cost).design
    assert design.inputs[0].scale == 1
    assert all(port.offset == 0 and np.log2(port.scale) % 1 == 0 for port in design.inputs)
    assert not design.clipped(rows * [1, 1.3, 1.3, 1.3]).any()


def test_free_ports_meet_a_tight_budget_on_data_that_crowds_the_end_of_its_range(rng):
    b = Builder()
    netlist, rows = b.build(dense(b, b.input("x", 12), 3, rng)), np.maximum(rng.normal(size=(600, 12)) - 1, 0)
    design = quantise(netlist, rows, cost=STORED, error=0.001, input_format="free").design
    assert error_of(design, netlist, rows) <= 0.001


def test_an_input_range_is_held(rng):
    design = quantise(perceptron(rng), rng.random((200, 4)), cost=STORED, input_range=(-50, 50)).design
    assert not design.clipped([[-50] * 4, [50] * 4]).any()
    with pytest.raises(InputError, match="outside the input range 0:0.5"):
        quantise(perceptron(rng), rng.random((200, 4)), cost=STORED, input_range=(0, 0.5))


def test_hand_set_formats_are_built_exactly(rng, tmp_path):
    netlist, rows = perceptron(rng), rng.normal(size=(300, 4))
    formats = {"x": "s6.3", "dense*": {"weights": "s5.3", "bias": "s8.6"}, "hidden": "u3.2:floor", "dense2": "s9.4"}
    (tmp_path / "formats.json").write_text(json.dumps(formats))
    result = quantise(netlist, rows, cost=UNROLLED, formats=tmp_path / "formats.json")

    def snap(values, fraction, low, high, nudge=0.5):
        return np.clip(np.floor(values * 2**fraction + nudge), low, high) / 2**fraction

    def layer(x, name):
        cell = netlist.drivers[name]
        return x @ snap(cell.weights, 3, -16, 15).T + snap(cell.bias, 6, -128, 127)

    sums = layer(snap(rows, 3, -32, 31), "dense1")
    np.testing.assert_array_equal(run(result.design, rows), snap(layer(snap(sums, 2, 0, 7, 0), "dense2"), 4, -256, 255))
    assert {each.net: each.clipped for each in result.fidelity.clipping}["hidden"] == (sums >= 2).sum() > 0


def test_some_formats_by_hand_and_the_rest_chosen(rng):
    netlist, rows = perceptron(rng, "tanh"), rng.normal(size=(300, 4))
    design = quantise(netlist, rows, cost=UNROLLED, formats={"dense2": {"weights": 8, "output": 12}}).design
    assert [port.width for port in design.outputs] == [12] * 3
    assert error_of(design, netlist, rows) < 0.015


def test_bare_widths_for_every_cell(rng):
    netlist, rows = perceptron(rng, "tanh"), rng.normal(size=(300, 4))
    design = quantise(netlist, rows, cost=UNROLLED, formats={"*": {"weights": 16, "output": 16}}).design
    assert {port.width for port in design.inputs + design.outputs} == {16}
    assert error_of(design, netlist, rows) < 2e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formats": {"nothing": "u8"}}, "'nothing', which is no cell"),
        ({"formats": {"hidden": {"weights": "u8"}}}, "'hidden' has no 'weights'"),
        ({"formats": {"hidden": "u8:up"}}, "format of 'hidden'.*rounding mode"),
        ({"agreement": 99}, "not a share"),
        ({"output": "class", "error": 0.1}, "a class has no RMS error"),
        ({"input_format": "u8", "input_range": (0, 1)}, "not both"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(InputError, match=message):
        quantise(perceptron(rng), rng.random((50, 4)), cost=STORED, **options)


def test_a_missed_budget_says_what_was_reached(rng):
    with pytest.raises(BudgetError, match=r"RMS error of y. may be .* limit of 1%.*Use --input-format s\d+\.\d+"):
        quantise(perceptron(rng), rng.normal(size=(200, 4)), cost=STORED, input_format="s2")


@both_costs
@pytest.mark.slow
def test_the_same_seed_gives_the_same_design(rng, cost):
    netlist, rows = perceptron(rng, classify=True), rng.normal(size=(200, 4))
    assert quantise(netlist, rows, cost=cost, agreement=0.9) == quantise(netlist, rows, cost=cost, agreement=0.9)


def test_values_stay_close_in_the_headroom_and_over_a_set_range(rng):
    netlist, rows = perceptron(rng), rng.uniform(-1, 1, (400, 4))
    assert error_of(quantise(netlist, rows, cost=UNROLLED).design, netlist, 1.3 * rows) < 0.02
    assert error_of(quantise(netlist, rows, cost=STORED, input_range=(-8, 8)).design, netlist, 8 * rows) < 0.02


def test_stored_weights_cope_with_coarse_and_fine_inputs_together(rng):
    netlist, rows = perceptron(rng, "tanh"), np.column_stack([rng.integers(0, 2, 600), rng.uniform(-1, 1, (600, 3))])
    design = quantise(netlist, rows[:300], cost=STORED, error=0.001).design
    assert error_of(design, netlist, rows[300:]) <= 0.0012


@both_costs
def test_an_average_keeps_equal_weights(rng, cost):
    b = Builder()
    image = b.activation(b.input("x", (2, 6, 6)) - 0.3, "relu")
    window = Window(input_shape=image.shape, kernel=(3, 3), strides=(3, 3), groups=2)
    netlist = b.build(b.add(Reduce, image, window=window, mean=True, name="average"))
    design = quantise(netlist, rng.random((300, 72)), cost=cost).design
    assert (design.expanded.netlist.drivers["average"].weights == 1).all()
    assert error_of(design, netlist, rng.random((300, 72))) <= 0.011
