import numpy as np
import pytest

from neurohw.learning.luts.descent import Effort, Pool
from neurohw.learning.luts.features import Features
from neurohw.learning.luts.gate_descent import GateDescent
from neurohw.learning.luts.gate_prices import GatePrices
from neurohw.netlist import BIT, Builder
from neurohw.sim.golden import simulate

EFFORT = Effort(20, 8192, 16384)


def trained(label_of, classes, size, stored_bit=0.0):
    rng = np.random.default_rng(0)

    def draw(count):
        rows = rng.integers(2, size=(count, 40))
        return rows, np.eye(classes)[label_of(rows)]

    pool = Pool(Features.of(draw(100)[0], [BIT] * 40), draw)
    pool.fill(EFFORT.samples)
    return GateDescent(pool, GatePrices(0.8, 5.3, stored_bit), size, rng).run(EFFORT)


def majorities(rows):
    return rows[:, :30].reshape(-1, 3, 10).sum(axis=2).argmax(axis=1)


@pytest.mark.slow
def test_a_formula_of_six_bits_among_forty_is_found(rng):
    def formula(rows):
        return (rows[:, 3] & ~rows[:, 17] | rows[:, 21] & (rows[:, 38] | rows[:, 5] & ~rows[:, 9])) & 1

    network = trained(formula, 2, 40)
    rows = rng.integers(2, size=(2000, 40))
    assert (network.scores(rows).argmax(axis=1) == formula(rows)).all()


@pytest.mark.slow
def test_the_netlist_is_the_network_and_the_lists_of_readers_stay_true(rng):
    network = trained(majorities, 3, 300)
    rows = rng.integers(2, size=(1000, 40))
    builder = Builder()
    bits = builder.input("x", 40, format=BIT)[network.features.sources[network.inputs]]
    netlist = builder.build(network.connect(builder.add, bits, network.inputs))
    scores = network.scores(rows)
    assert (simulate(netlist, rows) == scores - network.bias.min()).all()
    assert (scores.argmax(axis=1) == majorities(rows)).mean() > 0.75
    assert 250 < network.size <= 300
    pins = network.wiring.pins
    assert (np.bincount(pins[pins >= 0] >> 1, minlength=len(network.wiring.readers)) == network.wiring.readers).all()


@pytest.mark.slow
def test_fewer_inputs_are_read_when_each_must_be_stored():
    free, stored = (trained(majorities, 3, 250, price) for price in (0, 8))
    assert len(stored.inputs) < 0.7 * len(free.inputs)
    assert stored.size <= 250
