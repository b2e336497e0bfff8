from dataclasses import replace

import numpy as np
import pytest

from neurohw.fixed.budget import Budget
from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.lowering.tables import Curve, changing_part, tabulate, tabulate_by_octave
from neurohw.fixed.lowering.whole_function import as_one_function
from neurohw.fixed.quantise import quantise
from neurohw.hdl.folded import FOLDED_COST, FoldedCore, Folding
from neurohw.hdl.parallel import PARALLEL_COST
from neurohw.hdl.verilog import emit_verilog
from neurohw.integer.cells import Lookup, Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import Range
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Builder, Format, Input
from neurohw.sim.golden import simulate
from neurohw.verify.check import check_verilog

FUNCTIONS = {
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sine": np.sin,
    "leaky": lambda x: np.maximum(x, 0.1 * x) / 8,
    "bell": lambda x: np.exp(-((x - 1) ** 2)),
}


def curve_design(function, bits, *, stored, gains=(1.0,), offsets=(0.0,)):
    """The design, and the exact codes for rows of its input codes."""
    circuit, port, size, top = IntegerBuilder(), Format.parse("s18.14"), len(gains), 2 ** (bits - 1)
    codes = Range(np.full(size, port.low), np.full(size, port.high))
    x = Coded(
        circuit.add(Input, name="x", codes=codes, shape=(size,)), port.scale * np.array(gains), np.array(offsets), False
    )
    columns = np.ones(1 if stored else size)
    low, high = changing_part(lambda values: top * function(values), -9 * columns, 9 * columns)
    limits = Range(*(end * columns.astype(int) for end in (-2 * top, 2 * top - 1)))
    curve = Curve(lambda values: top * function(values), low, high, columns / top, limits)
    net = tabulate(circuit, x, curve, "y", stored=stored)
    design = IntegerNetlist.assemble(circuit.finish([net])[0], [port] * size)
    return design, lambda rows: curve.at(rows * x.scale + x.offset)


@pytest.mark.parametrize(("power", "low", "offset"), [(-1, 1.0, 0), (-0.5, 0.01, 0), (-0.5, 1e-3, 1e-3), (0.5, 0.1, 0)])
def test_a_power_over_decades_has_few_lines_and_is_right_in_hardware(power, low, offset, tmp_path):
    circuit = IntegerBuilder()
    port = Format.parse("u14.8")
    codes = np.arange(port.high + 1)[:, None]
    net = circuit.add(Input, name="x", codes=Range(codes[0], codes[-1]), shape=(1,))
    x = Coded(net, np.array([port.scale]), np.array([offset]), False)
    gain = 1000 / max(low**power, 64**power)
    limits = Range(np.array([0]), np.array([1023]))
    curve = Curve(lambda values: gain * values**power, np.array([low]), np.array([64.0]), np.zeros(1), limits)
    design = IntegerNetlist.assemble(circuit.finish([tabulate_by_octave(circuit, x, curve, "y")])[0], [port])
    values = codes * port.scale + offset
    is_inside = values[:, 0] >= low
    found = design.reference(codes)
    assert np.abs(found[is_inside] - gain * values[is_inside] ** power).max() < 1.5
    assert np.array_equal(design.expanded.reference(codes), found)
    assert design.netlist.drivers["y"].base.size < 16 * np.log2(64 / low) + 16
    assert len(FoldedCore(design).program.passes) == 1
    checked(design, tmp_path)


def checked(design, path, lanes=8):
    core = FoldedCore(design, Folding(lanes))
    (path / "top.v").write_text(emit_verilog(core))
    check_verilog(design, path / "top.v", latency=core.latency, interval=core.interval, vectors=200)
    return core


def controller(rng, first="tanh", second="tanh"):
    b = Builder()
    x = b.input("x", 4)
    for index, (size, function) in enumerate([(32, first), (32, second)]):
        x = b.mac(x, rng.normal(size=(size, x.size)) / np.sqrt(x.size), rng.normal(size=size) / 4, name=f"dense{index}")
        x = b.activation(x, function, name=f"bent{index}")
    return b.build(b.mac(x, rng.normal(size=(1, 32)) / 4, name="dense2"))


def by_hand(netlist, activations, **others):
    formats = {"x": "s16.12", "dense*": {"weights": "s16.12", "bias": "s16.12"}, "bent*": activations, **others}
    return quantise(netlist, cost=FOLDED_COST, formats=formats).design


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("bits", [5, 9, 13])
@pytest.mark.parametrize("stored", [False, True])
def test_a_curve_is_right_to_two_codes_whatever_the_scales(name, bits, stored):
    design, exact = curve_design(FUNCTIONS[name], bits, stored=stored, gains=(1, -0.5, 0.83), offsets=(0, 0.3, -1.7))
    rows = np.repeat(np.arange(-(2**17), 2**17, 23)[:, None], 3, axis=1)
    errors = design.reference(rows) - exact(rows)
    assert (BitExact(design).run(rows) == design.reference(rows)).all()
    assert np.abs(errors).max() < 2 and np.sqrt(np.mean(errors**2)) < 0.55
    assert not stored or all(len(cell.table) == 1 for cell in design.netlist.cells if isinstance(cell, Lookup))


@pytest.mark.parametrize(("name", "cells"), [("tanh", 330), ("leaky", 180)])
def test_twelve_bits_take_few_cells(name, cells):
    assert PARALLEL_COST.size(curve_design(FUNCTIONS[name], 12, stored=False)[0]) < cells


@pytest.mark.slow
def test_sixteen_bit_layers_share_one_small_table_and_take_no_pass_for_it(rng, tmp_path):
    core = checked(by_hand(controller(rng), "s16.14"), tmp_path)
    assert len(core.program.passes) == 3 and core.interval < 300
    assert 0 < core.program.table_bits < 10_000


def test_layers_with_different_segments_share_the_stage(rng, tmp_path):
    design = by_hand(controller(rng, "sigmoid", "softplus"), "s12.7", bent0="u15.15:floor")
    design.save(tmp_path / "design.json")
    assert len(checked(IntegerNetlist.load(tmp_path / "design.json"), tmp_path, lanes=3).program.passes) == 3


@pytest.mark.parametrize("name", ["tanh", "bell"])
def test_segments_of_an_input_need_no_mac_before_them(name, tmp_path):
    assert len(checked(curve_design(FUNCTIONS[name], 12, stored=True)[0], tmp_path).program.passes) <= 2


@pytest.mark.parametrize(
    ("formats", "kind"), [(("s6.3", "s5.3", "s10.8"), Lookup), (("s16.12", "s16.12", "s7.5"), Threshold)]
)
def test_exact_layers_share_their_table_and_stay_exact(formats, kind, rng, tmp_path):
    b, (inputs, weights, results) = Builder(), map(Format.parse, formats)
    sums = b.mac(
        b.input("x", 3, format=inputs), weights.snap(rng.normal(size=(9, 3))), weights.snap(rng.normal(size=9))
    )
    netlist, rows = b.build(b.quantise(b.activation(sums, "tanh"), results)), rng.normal(size=(2000, 3))
    design = quantise(netlist, cost=FOLDED_COST).design
    np.testing.assert_array_equal(design.decode(design.reference(design.encode(rows))), simulate(netlist, rows))
    (cell,) = (cell for cell in design.netlist.cells if isinstance(cell, kind))
    (table,) = cell.table if kind is Lookup else cell.levels
    assert checked(design, tmp_path).program.table_bits <= len(table) * (10 if kind is Lookup else 32)


@pytest.mark.parametrize(("formats", "count"), [(["u12"], 2), (["s16"], 1), (["s4", "u3", "s2"], 1), (["s8", "s8"], 0)])
def test_a_function_of_few_bits_becomes_one_table_that_is_no_worse(formats, count, rng, monkeypatch):
    monkeypatch.setattr("neurohw.fixed.quantise.tabulated", lambda task, best: best)
    b, ports = Builder(), [Format.parse(each) for each in formats]
    x = b.input("x", len(ports)) * [2 / port.high for port in ports]
    hidden = b.activation(b.mac(x, rng.normal(size=(8, x.size)), rng.normal(size=8)), "tanh")
    netlist = b.build(b.mac(hidden, rng.normal(size=(2, 8))))
    rows = np.column_stack([rng.integers(port.low, port.high + 1, 3000) for port in ports])
    design = quantise(netlist, rows, cost=replace(PARALLEL_COST, unrolled=False), budget=Budget(error=0.003)).design
    found = [each.design for each in as_one_function(netlist, Lowered(design, {}), rows)]

    def error(each):
        return np.sqrt(np.mean((each.decode(each.reference(each.encode(rows))) - simulate(netlist, rows)) ** 2))

    assert len(found) == count
    assert all((each.inputs, each.outputs) == (design.inputs, design.outputs) for each in found)
    assert all(error(each) <= error(design) for each in found)
    assert len(ports) > 1 or min(map(PARALLEL_COST.size, found)) < PARALLEL_COST.size(design) / 3


def test_a_classifier_of_few_bits_becomes_a_table_of_its_classes(rng):
    b = Builder()
    scores = b.mac(
        b.activation(b.mac(b.input("x", 2, format="s4.2"), rng.normal(size=(6, 2))), "tanh"), rng.normal(size=(3, 6))
    )
    netlist, rows = b.build(scores, scores=scores), Format.parse("s4.2").snap(rng.uniform(-2, 2, (2000, 2)))
    design = quantise(netlist, rows, cost=FOLDED_COST, budget=Budget(agreement=0.9)).design
    (found,) = as_one_function(netlist, Lowered(design, {}), rows)
    np.testing.assert_array_equal(
        found.design.reference(design.encode(rows))[:, 0], simulate(netlist, rows).argmax(axis=1)
    )


@pytest.mark.parametrize("precision", ["s16.12", "s8.5"])
def test_one_precision_takes_a_pass_for_each_layer(precision, rng):
    design = quantise(controller(rng), cost=FOLDED_COST, precision=precision).design
    assert len(FoldedCore(design).program.passes) == 3
