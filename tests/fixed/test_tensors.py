"""The quantiser on cells that keep their axes: what it stores, and that the result follows the model."""

import numpy as np
import pytest

from neurohw.fixed.budget import Budget
from neurohw.fixed.quantise import quantise
from neurohw.hdl.folded import FOLDED_COST
from neurohw.netlist import Builder, Format, Window
from neurohw.sim.golden import simulate


def stored(netlist, rows, error=0.01):
    return quantise(netlist, rows, cost=FOLDED_COST, budget=Budget(error=error)).design


def error_of(design, netlist, rows):
    expected = simulate(netlist, rows)
    found = design.decode(design.reference(design.encode(rows)))
    return (np.sqrt(((found - expected) ** 2).mean(axis=0)) / np.ptp(expected, axis=0)).max()


def cells_of(design, kind):
    return [cell for cell in design.netlist.cells if cell.kind == kind]


def by_token(b, x, weights):
    return b.mac(x, weights, window=Window(input_shape=x.shape, kernel=(1,)))


def head(rng, tokens, mask=None):
    """Attention with one projection for all three, a residual sum, a layer norm and a mean over the tokens."""
    b = Builder()
    x = b.input("x", (4, tokens))
    projected = by_token(b, x, rng.normal(size=(12, 4)) / 2)
    scores = b.matmul(projected[:4].transpose(), projected[4:8])
    weights = b.softmax(scores, by_row=True, mask=None if mask is None else b.constant(mask))
    total = x + b.matmul(weights, projected[8:].transpose()).transpose()
    centred = total - b.sum(total, 0, mean=True)
    by_row = centred.transpose()
    variance = b.matmul(by_row.reshape(tokens, 1, 4), by_row.reshape(tokens, 4, 1))
    normalised = centred * b.activation(variance / 4 + 0.1, "rsqrt").reshape(1, tokens)
    return b.build(b.sum(normalised, 1, mean=True))


@pytest.mark.slow
@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_stores_its_parameters_and_nothing_for_each_token(is_causal, rng):
    netlist = head(rng, 7, np.tri(7) if is_causal else None)
    design = stored(netlist, rng.uniform(-1, 1, (500, 28)), error=0.04)
    assert error_of(design, netlist, rng.uniform(-1, 1, (300, 28))) < 0.044
    assert [cell.weights.shape for cell in cells_of(design, "mac")] == [(4, 4)] * 3
    assert len(cells_of(design, "exponentials")) == 1
    assert max(map(design.netlist.size, design.netlist.drivers)) == 7 * 7
    assert max(len(cell.shift) for cell in cells_of(design, "narrow")) <= 4


@pytest.mark.slow
def test_a_residual_sum_has_gains_for_each_channel_even_at_the_borders(rng):
    b = Builder()
    x = b.input("x", (2, 4, 4))
    window = Window(input_shape=x.shape, kernel=(3, 3), pads=(1, 1, 1, 1))
    first = b.activation(b.mac(x, rng.normal(size=(2, 18)), window=window), "relu")
    netlist = b.build(b.activation(first + b.mac(first, rng.normal(size=(2, 18)) / 3, window=window), "relu"))
    design = stored(netlist, rng.uniform(-1, 1, (400, 32)))
    assert error_of(design, netlist, rng.uniform(-1, 1, (300, 32))) < 0.011
    (total,) = (cell for cell in cells_of(design, "add") if len(cell.inputs) == 2)
    assert max(len(total.gains), len(total.bias)) <= 2
    assert all(max(len(cell.shift), len(cell.low), len(cell.high)) <= 2 for cell in cells_of(design, "narrow"))


def test_exact_tensors_stay_exact_and_need_no_data(rng):
    b = Builder()
    left = b.input("a", (2, 3), format="s4.1")
    right = b.input("b", (3, 2), format=Format(low=0, high=7, scale=0.25, offset=1))
    netlist = b.build(b.matmul(left, right) - b.sum(left, 1))
    design = quantise(netlist, cost=FOLDED_COST).design
    rows = rng.uniform(-4, 4, (200, 12))
    assert np.array_equal(design.decode(design.reference(design.encode(rows))), simulate(netlist, rows))


@pytest.mark.slow
def test_a_masked_mean_is_not_sized_for_a_row_with_nothing_in_it(rng):
    b = Builder()
    indices = b.input("x", 3, format=Format(low=0, high=4))
    is_token = b.activation(indices - 0.5, "step").reshape(1, 3)
    sums = b.sum(b.embedding(indices, rng.normal(size=(5, 2))) * is_token, 1)
    netlist = b.build(sums * b.activation(b.sum(is_token, 1) + 1e-9, "reciprocal"))
    rows = np.indices((5, 5, 5)).reshape(3, -1).T
    design = quantise(netlist, rows, cost=FOLDED_COST).design
    assert error_of(design, netlist, rows) < 0.0011
    assert max(codes.widths().max() for codes in design.ranges.values()) < 36
