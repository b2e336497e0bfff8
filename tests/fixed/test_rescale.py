"""The cell that requantises an int8 model."""

from fractions import Fraction
from math import floor

import numpy as np
import pytest

from neurohw.integer.rescale import Rescale
from neurohw.integer.simulate import BitExact
from tests.random_netlists import random_codes, random_design


def rounded_twice(x, multiplier, shift):
    """As TFLite specifies it: to a whole number with ties upwards, and after the shift with ties away from zero."""
    first = floor(Fraction(x * multiplier, 1 << 31) + Fraction(1, 2))
    return int(np.sign(first)) * floor(Fraction(abs(first), 1 << shift) + Fraction(1, 2))


@pytest.mark.parametrize("multiplier", [1 << 30, 1_518_500_250, (1 << 31) - 1])
@pytest.mark.parametrize("shift", [1, 4])
def test_a_bias_and_a_drop_give_double_rounding(multiplier, shift):
    fields = {"gain": [[multiplier]], "bias": 1 << 30, "drop": 1 << 31, "shift": 31 + shift}
    cell = Rescale(name="y", inputs=["x"], zero=5, low=-20, high=30, **fields)
    x = np.arange(-1000, 1000)
    wanted = np.clip([5 + rounded_twice(int(each), multiplier, shift) for each in x], -20, 30)
    assert (cell.evaluate(x[:, None]).ravel() == wanted).all()
    assert (cell.evaluate(np.clip(x, *cell.window())[:, None]).ravel() == wanted).all()
    assert np.ptp(cell.window()) < 1.1 * np.isin(wanted, range(-19, 30)).sum() + 3


@pytest.mark.parametrize("seed", range(12))
def test_the_expansion_and_the_simulator_follow_the_definition(seed):
    design = random_design(seed, kinds=("rescale", "mac"), state=seed % 3 == 0, cells=6)
    codes = random_codes(design, 200)
    assert "rescale" not in {cell.kind for cell in design.expanded.netlist.cells}
    assert (design.expanded.reference(codes) == design.reference(codes)).all()
    assert (BitExact(design).run(codes) == design.reference(codes)).all()
