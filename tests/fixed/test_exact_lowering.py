"""Exact parts stay exact: the integer netlist gives the golden simulator's very values, with no data."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurohw.errors import InputError
from neurohw.fixed.lowering.grids import SMALL_MULTIPLE, common_steps
from neurohw.fixed.quantise import quantise
from neurohw.netlist import BIPOLAR, BIT, Builder, Extremum, Format, Rounding, Window
from neurohw.sim.golden import simulate
from tests.fixed.costs import UNROLLED


def assert_exact(netlist, rows):
    result = quantise(netlist, cost=UNROLLED)
    design = result.design
    assert result.fidelity.exact
    values = design.decode(design.reference(design.encode(rows)))
    np.testing.assert_allclose(values, simulate(netlist, rows), rtol=0, atol=1e-9)
    return design


def every_value(format, columns):
    format = Format.parse(format)
    return np.array(list(itertools.product(np.arange(format.low, format.high + 1) * format.scale, repeat=columns)))


@pytest.mark.parametrize("rounding", list(Rounding))
def test_ties_of_both_signs_round_once_after_the_bias(rounding):
    b = Builder()
    sums = b.mac(b.input("x", 2, format="s5.2"), [[0.75, -1.5], [-0.25, 2]], [0.125, -0.5])
    design = assert_exact(b.build(b.quantise(sums, f"s5.1:{rounding}")), every_value("s5.2", 2))
    assert [(port.width, port.signed, port.scale, port.offset) for port in design.outputs] == [(5, True, 0.5, 0)] * 2


@pytest.mark.parametrize("rounding", list(Rounding))
def test_an_input_format_keeps_its_rounding(rounding):
    b = Builder()
    assert_exact(b.build(b.input("x", format=f"s4.1:{rounding}") * 3), np.arange(-6, 6, 0.125)[:, None])


@pytest.mark.parametrize("function", ["relu", "tanh", "sin", "gelu", "abs", "square", "sigmoid"])
@pytest.mark.parametrize("format", ["s3.1", "s8.5", "u6.4:floor"])
def test_a_function_between_two_formats(function, format):
    b = Builder()
    x = b.input("x", 2, format="s6.3")
    assert_exact(b.build(b.quantise(b.activation(x * [0.75, -1.25] + 0.375, function), format)), every_value("s6.3", 2))


@given(st.integers(0, 1000), st.sampled_from([1, 3, 255, 4095]))
def test_quantised_layers_with_batch_normalisation(seed, top):
    rng = np.random.default_rng(seed)
    b = Builder()
    x = b.input("x", 12, format=Format(low=-8, high=7, scale=0.173))
    for size in (6, 4):
        sums = b.mac(x, rng.integers(-7, 8, (size, x.size)) * rng.uniform(0.01, 0.1, (size, 1)), rng.normal(size=size))
        normalised = b.activation(sums * rng.normal(size=size) + rng.normal(size=size), "relu")
        x = b.quantise(normalised, Format(low=0, high=top, scale=2.1 / top, rounding="half_even"))
    assert_exact(b.build(x), rng.uniform(-2, 2, (500, 12)))


def test_a_model_that_quantises_its_input_gets_that_format(rng):
    b = Builder()
    signs = b.activation(b.input("x", 9) * 2 - 1, "sign")
    design = assert_exact(b.build(b.mac(signs, rng.choice([-1, 1], (3, 9)))), rng.random((200, 9)))
    assert design.input_width == 9


def test_padded_convolution_and_pooling_of_bipolar_values(rng):
    b = Builder()
    image = b.input("x", (2, 5, 5), format=BIPOLAR)
    window = Window(input_shape=image.shape, kernel=(3, 3), pads=(1, 1, 1, 1))
    maps = b.mac(image, rng.integers(-3, 4, (3, 18)) * 0.3, rng.normal(size=3), window=window)
    pool = Window(input_shape=maps.shape, kernel=(2, 2), strides=(2, 2), groups=3)
    pooled = b.add(Extremum, maps, window=pool)
    assert_exact(b.build(b.quantise(pooled, "s3")), rng.choice([-1, 1], (100, 50)))


def test_gates_that_always_or_never_fire():
    b = Builder()
    gates = b.gate(b.input("x", 3, format=BIT), [[1, 1, 1]] * 4 + [[0, 0, 0]], [-5, 0, 2.5, 4, 0], delay=False)
    assert_exact(b.build(gates), every_value("u1", 3))


def test_a_bipolar_loop_holds_its_state_on_a_tie(rng):
    b = Builder()
    state = b.state([1, -1, 1])
    following = b.gate(
        [state, b.input("x", 3, format=BIPOLAR)],
        rng.integers(-1, 2, (3, 6)),
        0,
        bipolar=True,
        on_tie=state,
        delay=False,
    )
    b.feed(state, following)
    assert_exact(b.build(state), rng.choice([-1, 1], (200, 3)))


def test_an_accumulator_a_shift_register_and_an_enable(rng):
    b = Builder()
    x, enable = b.input("x", format="s6.2"), b.input("enable", format=BIT)
    taps, total = b.state(np.zeros(5)), b.state([0.5])
    b.feed(taps, b.join(x, taps[:-1]), enable=enable)
    b.feed(total, b.quantise(0.875 * total + np.array([[1, -2, 0.5, 3, 1]]) @ taps, "s12.4:half_even"))
    chosen = b.choose(x, b.max(x, total), b.delay(x * x, 1.5))
    assert_exact(b.build(total, chosen), np.column_stack([rng.normal(0, 4, 300), rng.integers(0, 2, 300)]))


def test_iterate_halves_until_small(rng):
    def halve(b, state, goal):
        following = b.quantise(state / 2, "u8:floor")
        return following, goal - b.max(following)

    b = Builder()
    netlist = b.build(*b.iterate(halve, b.input("x", 2, format="u8"), b.input("goal", format="u3"), limit=6))
    assert_exact(netlist, np.column_stack([rng.integers(0, 256, (200, 2)), rng.integers(0, 8, 200)]))


def test_distances_to_integer_centres(rng):
    b = Builder()
    assert_exact(b.build(b.distance(b.input("x", 2, format="u4"), rng.integers(0, 16, (5, 2)))), every_value("u4", 2))


def test_a_loop_that_is_never_narrowed_asks_for_data():
    b = Builder()
    total = b.state([0], name="total")
    b.feed(total, total + b.input("x", format="u4"))
    with pytest.raises(InputError, match="'total' has no exact integer form.*--data"):
        quantise(b.build(total), cost=UNROLLED)


@given(st.lists(st.integers(-500, 500), min_size=1, max_size=8), st.floats(1e-6, 1e6))
def test_common_steps_recovers_the_grid(multiples, step):
    (found,) = common_steps(np.array([multiples]) * step, SMALL_MULTIPLE)
    assert found == pytest.approx(float(Fraction(step) * int(np.gcd.reduce(np.abs(multiples)))), rel=1e-12)


def test_trained_weights_are_on_no_grid(rng):
    assert common_steps(rng.normal(size=(3, 8)).astype(np.float32), SMALL_MULTIPLE) is None


@pytest.mark.parametrize("format", ["s16", "s16.12", Format(low=-100, high=100, scale=0.173)])
def test_a_large_whole_weight_is_exact(format, rng):
    b = Builder()
    netlist = b.build(b.mac(b.input("x", 2, format=format), [[314573.0, 1.0], [-3.0, 200001.0]]))
    assert_exact(netlist, rng.uniform(-7, 7, (50, 2)))
