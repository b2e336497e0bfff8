from itertools import product
from math import comb

import numpy as np
import pytest

from neurohw.errors import InputError
from neurohw.netlist.truth_rows import pack
from neurohw.networks.logic import find_gate
from neurohw.networks.logic.catalogue import catalogue
from neurohw.networks.logic.threshold import gate_for
from neurohw.networks.logic.truth import Table, rows_of
from tests.reference_logic import all_rows


@pytest.mark.parametrize(("inputs", "count"), [(1, 4), (2, 14), (3, 104), (4, 1882)])
def test_the_number_of_threshold_functions(inputs, count):
    points, found = all_rows(inputs)[:, ::-1], 0
    for on in range(1 << (1 << inputs)):
        if gate := gate_for(Table.complete(inputs, on)):
            assert pack(points @ gate.weights >= gate.threshold) == on
            found += 1
    assert found == count


def test_the_catalogue_holds_every_threshold_function():
    """With each choice of inputs and signs, it must come to the 15,028,134 functions of six inputs."""
    tables, _, starts = catalogue(6, None)
    counts = [len(set(tables[start:end].tolist())) for start, end in zip(starts, starts[1:], strict=False)]
    assert sum(comb(6, inputs) * 2**inputs * count for inputs, count in enumerate(counts)) == 15_028_134


def test_the_catalogue_and_the_solver_agree_on_the_smallest_weights(rng):
    tables, gates, starts = catalogue(6, None)
    for entry in rng.integers(starts[6], starts[7], 20):
        assert gate_for(Table.complete(6, int(tables[entry]) % 2**64)).weights == tuple(gates[entry, :6])


def test_weights_are_the_smallest_with_dont_cares(rng):
    points = all_rows(3)
    candidates = np.array(list(product(range(-3, 4), repeat=3)))
    sums = candidates @ points.T
    for _ in range(60):
        table = rng.choice([0, 1, None], 8)
        fits = sums[:, table == 1].min(axis=1, initial=99) > sums[:, table == 0].max(axis=1, initial=-99)
        gate = find_gate(table)
        assert (gate is not None) == fits.any()
        if gate:
            assert np.abs(gate.weights).sum() == np.abs(candidates[fits]).sum(axis=1).min()
            assert not (table == 1 - (points @ gate.weights >= gate.threshold)).any()


def test_known_gates():
    assert find_gate(lambda a, b, c: a and (b or not c)) == ((2, 1, -1), 2)
    assert find_gate("0010") == ((1, -1), 1)
    assert find_gate(lambda a, b: a ^ b) is None
    assert find_gate(lambda a, b, c, d: a & b | c & d) is None
    assert find_gate(lambda *x: sum(x) >= 6, 11) == ((1,) * 11, 6)
    assert find_gate(lambda *x: x[:4] > x[4:], 8) == ((8, 4, 2, 1, -8, -4, -2, -1), 1)
    assert find_gate(lambda a, b, c: a and (b or c), max_weight=1) is None


def test_a_cover_holds_the_ones_and_avoids_the_zeros(rng):
    for inputs in range(1, 9):
        levels = rng.integers(3, size=1 << inputs)
        table = Table(inputs, pack(levels == 1), pack(levels == 0))
        rows = rows_of(table.cover(), inputs)
        assert (rows & table.on, rows & table.off) == (table.on, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda *x: 0, 40), "40 inputs is too large"),
        ((lambda *x: 0,), "has no inputs"),
        (([0, 1, 1],), "3 rows. Give 4"),
        (([0, 1, 2, 1],), "row 2 of the truth table is 2"),
        (([0, (1, 0)],), "row 0 of the truth table has 1 outputs"),
        ((lambda a: (a, a),), "2 outputs"),
    ],
)
def test_bad_functions(arguments, message):
    with pytest.raises(InputError, match=message):
        find_gate(*arguments)
