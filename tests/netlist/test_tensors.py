"""The cells that keep their axes, against NumPy and against their own expansions."""

from pathlib import Path

import numpy as np
import pytest

from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Add, Builder, MatMul, Netlist, Reduce, View, Window
from neurohw.netlist.expand import expanded
from neurohw.netlist.ranking import ranked_alike
from neurohw.sim.golden import probe, simulate
from tests.random_netlists import TENSOR_KINDS, random_codes, random_design

PADDED = Window(input_shape=(2, 3), kernel=(2,), pads=(1, 0), groups=2)
CASES = [
    (View, [(2, 3)], {"shape": (3, 2), "strides": (1, 3)}, lambda x: x.T),
    (View, [(6,)], {"shape": (2, 3), "strides": (0, -2), "start": 5}, lambda x: np.tile(x[::-2], (2, 1))),
    (Add, [(2, 3), (3,)], {"shapes": [(2, 3), (3,)], "gains": [[1, -2], [3, 4]], "bias": 5},
     lambda a, b: [[1], [3]] * a + [[-2], [4]] * b + 5),
    (Reduce, [(2, 3, 4)], {"input_shape": (2, 3, 4), "axis": 1, "mean": True}, lambda x: x.mean(axis=1)),
    (Reduce, [(2, 3)], {"window": PADDED, "padding": 7}, lambda x: x + np.column_stack([[7, 7], x[:, :2]])),
    (MatMul, [(2, 3, 4), (2, 4, 5)], {"shape": (2, 3, 5), "depth": 4}, np.matmul),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "shapes", "fields", "function"), CASES)
def test_a_cell_and_its_expansion_compute_what_numpy_does(kind, shapes, fields, function, rng):
    builder = Builder()
    inputs = [builder.input(f"x{place}", shape) for place, shape in enumerate(shapes)]
    netlist = builder.build(builder.add(kind, *inputs, **fields))
    tensors = [rng.normal(size=shape) for shape in shapes]
    row = np.concatenate([each.ravel() for each in tensors])
    for each in (netlist, expanded(netlist)):
        assert simulate(each, row) == pytest.approx(function(*tensors).ravel())


@pytest.mark.parametrize("seed", range(12))
def test_an_integer_design_equals_its_expansion_within_its_ranges(seed, tmp_path):
    design = random_design(seed, kinds=(*TENSOR_KINDS, "narrow"), state=seed % 3 == 0)
    codes = random_codes(design, 100)
    nets = list(design.netlist.drivers)
    whole, plain = (probe(each.netlist, codes, nets, dtype=np.int64) for each in (design, design.expanded))
    assert {cell.kind for cell in design.expanded.netlist.cells} & set(TENSOR_KINDS) <= {"view"}
    for net, bounds in design.ranges.items():
        assert np.array_equal(whole[net], plain[net]), net
        assert (bounds.low <= whole[net]).all() and (whole[net] <= bounds.high).all(), net
        assert bounds.covers(design.expanded.ranges[net]), net
    assert np.array_equal(BitExact(design).run(codes), design.reference(codes))
    design.save(tmp_path / "design.json")
    assert IntegerNetlist.load(tmp_path / "design.json") == design


@pytest.mark.parametrize(
    ("kind", "count", "fields", "message"),
    [
        (View, 1, {"shape": (4,), "strides": (2,)}, "indices from 0 to 5"),
        (View, 1, {"shape": (4,), "strides": (1, 1)}, "an entry for each axis"),
        (View, 1, {"shape": (1 << 20, 1 << 20), "strides": (0, 0)}, "at most"),
        (Add, 2, {"shapes": [(2, 3), (3, 2)], "gains": [[1, 1]]}, "do not broadcast"),
        (Add, 2, {"shapes": [(6,)], "gains": [[1, 1]]}, "a shape and a column of gains for each"),
        (Reduce, 1, {"input_shape": (2, 3), "axis": 2}, "one of its axes"),
        (MatMul, 2, {"shape": (1, 2, 3), "depth": 3}, "needs 9 values"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(kind, count, fields, message):
    builder = Builder()
    with pytest.raises(InputError, match=message):
        builder.add(kind, *[builder.input("x", 6)] * count, **fields)


def test_sums_that_version_1_stored_as_weights_become_cells_and_give_the_same(tmp_path):
    """The file, and the values, are what version 0.1.0 made of a residual convolution and two averages."""
    netlist = Netlist.load(Path(__file__).with_name("residual_v1.json"))
    assert simulate(netlist, np.arange(8) / 4) == pytest.approx([-2.7125475350346213, -0.06867240597938966], rel=1e-12)
    kinds = [cell.kind for cell in netlist.cells]
    assert (kinds.count("add"), kinds.count("reduce"), kinds.count("join")) == (3, 2, 0)
    assert netlist.scores in ranked_alike(netlist, netlist.outputs[0])
    netlist.save(tmp_path / "again.json")
    assert Netlist.load(tmp_path / "again.json") == netlist
