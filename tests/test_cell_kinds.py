"""Every kind of cell through every table of kinds: each must know the cell, or refuse it by name."""

import numpy as np
import pytest

from neurohw.errors import InputError
from neurohw.hdl.dataflow import DataflowCore
from neurohw.hdl.families import find_family
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.parallel.lower import lower
from neurohw.hdl.parallel.rough import rough_cells
from neurohw.integer import ranges
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Activation, Builder, Cell, Distance, Embedding, Format, Gate, Quantise, Scale, Softmax
from neurohw.netlist.cell import KINDS
from neurohw.verify.bound.graph import PairedGraph, Unsupported
from neurohw.verify.formal.aig import Aig
from neurohw.verify.formal.reference import Reference
from neurohw.verify.formal.solver import Solver
from tests.random_netlists import PLAIN_KINDS, TENSOR_KINDS, random_codes, random_design

INTEGER_KINDS = (
    "constant", "mac", "narrow", "threshold", "lookup", "truth_table", "product", "extremum", "argmax", "select",
    "join", "choose", "delay", "iterate", "scan", "rescale", *TENSOR_KINDS,
)  # fmt: skip
WITH_STATE = ("delay", "iterate", "scan")


class Stranger(Cell):
    """A kind that was added after all the tables were written."""

    def evaluate(self, *values):
        return -values[0]


Stranger.kind = "stranger"  # Set late, so that it stays out of `KINDS`.

OTHER_CELLS = {
    Gate: {"weights": np.eye(3), "threshold": 1},
    Scale: {"gain": [2, -3, 1]},
    Activation: {"function": "tanh"},
    Quantise: {"format": Format.parse("s3")},
    Distance: {"centres": np.eye(3)},
    Softmax: {},
    Embedding: {"table": np.arange(20.0)[:, None]},
    Stranger: {},
}


def proof_gates(design):
    reference = Reference(design, Solver(Aig(), 60, 0))
    return reference.step(reference.aig.variables(design.input_width), reference.initial)


def bound_graph(design):
    model = Builder()
    return PairedGraph(design, model.build(model.input("x", len(design.inputs))), random_codes(design, 4), {})


TABLES = {
    "ranges": lambda design: ranges.find_ranges(design.netlist, ranges.Range(*np.zeros((2, len(design.inputs)), int))),
    "simulator": lambda design: BitExact(design).run(random_codes(design, 4)),
    "rough size": lambda design: rough_cells(design.netlist, design.ranges),
    "parallel": lambda design: lower(design, find_family("ice40")),
    "folded": FoldedCore,
    "dataflow": lambda design: DataflowCore(design, 100),
    "proof": proof_gates,
    "bound": bound_graph,
}


def design_with(kind):
    """A small design in which a cell of that kind reaches an output."""
    design = random_design(0, kinds=[kind], cells=1)
    assert kind in {cell.kind for cell in design.netlist.pruned().cells}
    return design


def test_no_kind_is_left_out():
    ours = [cell for cell in KINDS.values() if cell.__module__.startswith("neurohw.")]
    digital = {cell.kind for cell in ours if not (cell.reads_analog or cell.drives_analog)}
    assert digital == {"input", *INTEGER_KINDS, *(cell.kind for cell in OTHER_CELLS)} - {"stranger"}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_takes_each_integer_kind_or_names_it(table):
    refused = set()
    for kind in INTEGER_KINDS:
        try:
            TABLES[table](design_with(kind))
        except (InputError, Unsupported) as error:
            assert kind in str(error)
            refused.add(kind)
    assert refused <= {"dataflow": set(WITH_STATE), "bound": {*WITH_STATE, "truth_table", "choose"}}.get(table, set())


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("cell", OTHER_CELLS)
def test_a_table_refuses_a_kind_that_it_lacks(table, cell, monkeypatch):
    builder = Builder()
    netlist = builder.build(builder.add(cell, builder.input("x", 3), **OTHER_CELLS[cell]))
    # The ranges guard all the other tables, so they are made to let the cell by, as they would once they knew it.
    monkeypatch.setattr(ranges, "cell_range", lambda _, inputs: inputs[0])
    design = IntegerNetlist.assemble(netlist, [Format.parse("s4")] * 3)
    if table == "ranges":
        monkeypatch.undo()
    with pytest.raises((InputError, Unsupported), match=cell.kind):
        TABLES[table](design)


def plain_cells(seeds):
    """Cells that have an `evaluate`, each with the sizes of its inputs."""
    for seed in seeds:
        netlist = random_design(seed, kinds=(*PLAIN_KINDS, *TENSOR_KINDS, "truth_table"), cells=14).netlist
        for cell in netlist.cells:
            if cell.inputs and cell.kind != "lookup":
                yield cell, [netlist.size(net) for net in cell.inputs]
    yield from ((cell(name="y", inputs=["x"], **fields), [3]) for cell, fields in OTHER_CELLS.items())


def test_no_unit_changes_with_an_input_that_it_is_said_not_to_read(rng):
    unread = 0
    for cell, sizes in plain_cells(range(8)):
        before, after = ([rng.integers(-9, 9, (20, size)) for size in sizes] for _ in range(2))
        given = cell.evaluate(*before)
        wanted = rng.random(given.shape[1]) < 0.4
        reads = cell.reads(wanted, sizes)
        mixed = [np.where(*each) for each in zip(reads, before, after, strict=True)]
        assert np.array_equal(cell.evaluate(*mixed)[:, wanted], given[:, wanted]), cell
        unread += sum((~each).sum() for each in reads) if wanted.any() else 0
    assert unread > 50


def test_a_gradient_is_that_of_finite_differences_or_is_refused(rng):
    passed = set()
    for cell, sizes in plain_cells(range(8)):
        inputs, steps = ([rng.normal(size=(5, size)) for size in sizes] for _ in range(2))
        if not cell.has_gradient and cell.kind != "mac":
            with pytest.raises(InputError, match="passes no gradient"):
                cell.backward(inputs[0], inputs)
            continue
        above, below = (cell.evaluate(*(x + h * d for x, d in zip(inputs, steps, strict=True))) for h in (1e-5, -1e-5))
        gradient = rng.normal(size=above.shape)
        along = sum((part * step).sum() for part, step in zip(cell.backward(gradient, inputs), steps, strict=True))
        assert along == pytest.approx((gradient * (above - below)).sum() / 2e-5, rel=1e-4, abs=1e-6), cell
        passed.add(cell.kind)
    assert passed == {
        "mac",
        "scale",
        "activation",
        "product",
        "select",
        "join",
        "view",
        "add",
        "reduce",
        "matmul",
        "softmax",
    }
