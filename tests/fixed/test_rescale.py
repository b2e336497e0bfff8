"""The cell that requantises an int8 model, and the simulator's way with such a model's layers."""

from fractions import Fraction
from math import floor

import numpy as np
import pytest

from neurohw.integer.design import IntegerNetlist
from neurohw.integer.kernel import Op
from neurohw.integer.rescale import Rescale
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Builder, Format, Mac, Window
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


@pytest.mark.parametrize("seed", range(10))
def test_the_simulator_packs_short_operands_in_pairs(seed):
    rng = np.random.default_rng(seed)
    groups, channels, units, bits, weight_bits = rng.integers([1, 2, 8, 6, 8], [3, 6, 12, 17, 17])
    weight_bits = min(weight_bits, 26 - bits)
    format = Format.fixed(int(bits), signed=bool(seed % 2))
    builder = Builder()
    x = builder.input("x", (groups * channels, 4))
    window = Window(input_shape=x.shape, kernel=(3,), pads=(2, 1), groups=int(groups)) if seed % 3 else None
    shape = groups * units, window.fan_in if window else x.size
    weights = rng.integers(-1 << weight_bits - 1, 1 << weight_bits - 1, shape)
    fields = {"bias": rng.integers(-99, 99, shape[0]), "padding": int(rng.integers(-40, 40)), "window": window}
    design = IntegerNetlist.assemble(builder.build(builder.add(Mac, x, weights=weights, **fields)), [format] * x.size)
    simulator = BitExact(design)
    codes = random_codes(design, 100)
    assert (Op.PAIRED_LAYER in simulator._program.banks[:, 0]) == (bits < 16 and simulator.dtype == np.int32)
    assert (simulator.run(codes) == design.reference(codes)).all()


def test_a_long_shift_and_wide_limits_clamp_no_input_that_matters():
    cell = Rescale(name="y", inputs=["x"], gain=[[2**52 // 100]], shift=[52], low=[-32768], high=[32767])
    assert np.ravel(cell.window()) == pytest.approx([-3276800, 3276700], abs=1)
