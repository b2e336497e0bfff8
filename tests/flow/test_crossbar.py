import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import linalg
from typer.testing import CliRunner

import neurohw
from neurohw.cli import app
from neurohw.formats.spice_tile import tile_deck
from neurohw.learning.mismatch import fine_tune
from neurohw.measure.crossbar_circuit import ngspice_currents
from neurohw.netlist import Builder, Window
from neurohw.networks.crossbar.chip import make_chip
from neurohw.networks.crossbar.mapping import find_layers, layer_inputs, map_layers
from neurohw.networks.crossbar.technology import Technology
from neurohw.report.crossbar import CrossbarReport
from neurohw.sim.wires import transfer_matrix

IDEAL = Technology().with_only(None)


def by_nodal_analysis(cells, ohms):
    rows, columns = cells.shape

    def line(count, open_end):
        matrix = (
            sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(count, count)).tolil()
            if count > 1
            else sparse.lil_array([[2.0]])
        )
        matrix[open_end, open_end] = 1
        return matrix / ohms

    g = sparse.diags_array(cells.ravel())
    along, down = sparse.kron(sparse.eye(rows), line(columns, -1)), sparse.kron(line(rows, 0), sparse.eye(columns))
    drives = np.zeros((2 * cells.size, rows))
    drives[np.arange(rows) * columns, np.arange(rows)] = 1 / ohms
    return linalg.splu(sparse.bmat([[along + g, -g], [-g, down + g]], "csc")).solve(drives)[-columns:].T / ohms


@given(st.integers(1, 60), st.integers(1, 20), st.floats(-3, 3))
def test_the_transfer_matrix_is_that_of_nodal_analysis(rows, columns, decades):
    cells = np.random.default_rng(rows).uniform(-2e-4, 1e-3, (rows, columns)).clip(min=0)
    expected = by_nodal_analysis(cells, 10**decades)
    assert transfer_matrix(cells, 10**decades) == pytest.approx(expected, abs=1e-8 * expected.max() + 1e-18)


@pytest.mark.parametrize("ohms", [0, 2.5])
def test_ngspice_gives_the_same_currents(need_tool, rng, ohms):
    need_tool("ngspice")
    cells, volts = rng.uniform(10e-6, 100e-6, (32, 32)), rng.uniform(0, 0.2, 32)
    assert volts @ transfer_matrix(cells, ohms) == pytest.approx(
        ngspice_currents(tile_deck(cells, ohms, volts)), rel=1e-9
    )


def network(rng, classes=True, sizes=(11, 7, 3)):
    builder = Builder("small")
    x = builder.input("x", sizes[0])
    hidden = builder.activation(builder.mac(x, rng.normal(size=sizes[1::-1]) / 3, 0.3, name="first"), "tanh")
    out = builder.mac(hidden + x[: sizes[1]], rng.normal(size=sizes[:0:-1]), -0.1, name="second")
    return builder.build(builder.softmax(out) if classes else out)


def one_layer(weights):
    builder = Builder()
    return builder.build(builder.mac(builder.input("x", weights.shape[1]), weights))


def chip_outputs(netlist, rows, technology, seed=0):
    layers = map_layers(netlist, layer_inputs(netlist, rows), technology)
    return neurohw.simulate(make_chip(netlist, layers, technology, seed), rows)


def test_an_ideal_chip_is_the_model_whatever_its_tiles_and_units(rng):
    netlist, rows = network(rng, False), rng.normal(size=(300, 11)) * np.geomspace(0.01, 10, 11) + 3
    rows[:, 4] = 7
    assert [cell.name for cell in find_layers(netlist)[0]] == ["first", "second"]
    got = chip_outputs(netlist, rows, IDEAL.replace(rows=4, columns=5))
    assert got == pytest.approx(neurohw.simulate(netlist, rows), abs=1e-4)


def test_the_wires_are_made_up_for(rng):
    netlist, rows = one_layer(rng.normal(size=(16, 64))), rng.normal(size=(200, 64))
    errors = [
        (chip_outputs(netlist, rows, IDEAL.replace(wire=10, compensate=on)) - neurohw.simulate(netlist, rows)).std()
        for on in (False, True)
    ]
    assert errors[0] > 1 and errors[1] < 0.01


@pytest.mark.parametrize("cause", ["programming_error", "read_noise", "drift", "stuck", "levels"])
def test_each_cause_has_the_size_of_its_closed_form(rng, cause):
    weights, rows = rng.uniform(-1, 1, (400, 100)), rng.choice([-1.0, 1.0], (400, 100))
    made = Technology(stuck=0.02).with_only(cause)
    step = 90 * np.abs(weights)
    squares = np.mean((10 + step) ** 2 + 100)
    variance = {
        "programming_error": 0.05**2 * squares,
        "read_noise": 0.01**2 * squares,
        "drift": (0.005 / 3 * np.log(86_400)) ** 2 * squares,
        "stuck": 0.01 * np.mean(step**2 + (90 - step) ** 2 + 90**2),
        "levels": (90 / 63) ** 2 / 12,
    }[cause]
    error = chip_outputs(one_layer(weights), rows, made) - rows @ weights.T
    assert error.std() == pytest.approx(10 * np.sqrt(variance) / 90, rel=0.1)


def test_fine_tuning_lessens_the_error_on_new_rows(rng):
    """Large weights that cancel on correlated inputs are exact in software, and poor on a chip."""
    rows = rng.normal(size=(1200, 1)) + 0.01 * rng.normal(size=(1200, 8))
    netlist, made = one_layer(np.array([[5.0, -4.9, 4, -3.9, 3, -2.9, 0.1, 0.1]] * 4)), Technology()
    tuned = fine_tune(netlist, list(netlist.outputs), rows[:1000], made, 0)
    expected = neurohw.simulate(netlist, rows[1000:])
    before, after = (
        np.std([chip_outputs(each, rows[1000:], made, seed) - expected for seed in range(8)])
        for each in (netlist, tuned)
    )
    assert after < 0.7 * before


def table(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {key: np.array([row[key] for row in rows], str if key == "layer" else float) for key in rows[0]}


def test_the_folder_holds_a_circuit_that_can_be_built_from_its_tables(tmp_path, rng, need_tool):
    need_tool("ngspice")
    netlist, rows = network(rng), rng.normal(size=(400, 11))
    labels = neurohw.simulate(netlist, rows).argmax(axis=1)
    labels[:40] = (labels[:40] + 1) % 3
    report = neurohw.design_crossbar(
        netlist, tmp_path, data=rows, labels=labels, tile="6x8", wire=20, chips=6, levels=0
    )
    assert report == CrossbarReport.load(tmp_path / "report.json") and report.model_accuracy == 0.9
    assert sum(c.rows * c.agreement for c in report.classes) / 400 == pytest.approx(report.agreement.mean)
    assert 0.8 < report.agreement.mean < 1 and report.check.ngspice_volts < 1e-4 and report.check.ngspice_tile < 1e-9
    assert all(layer.slot / 4 < layer.settling < layer.slot for layer in report.layers)

    cells, inputs, neurons = (table(tmp_path / f"{name}.csv") for name in ("conductances", "inputs", "neurons"))
    volts = (rows - inputs["zero"][:11]) * inputs["volts_per_unit"][:11]
    sums = np.tile(neurons["bias"][:7], (400, 1))
    for tile in range(report.layers[0].tiles):
        own = {key: values[(cells["layer"] == "first") & (cells["tile"] == tile)] for key, values in cells.items()}
        shape, used, driven = (
            (int(own["row"].max()) + 1, -1),
            *(np.unique(own[key]).astype(int) for key in ("neuron", "input")),
        )
        currents = volts[:, driven] @ by_nodal_analysis(own["siemens"].reshape(shape), 20)
        gains = (neurons["feedback_ohms"] * neurons["gain"])[neurons["first_input"] == driven[0]][used]
        sums[:, used] += (currents[:, 0::2] - currents[:, 1::2]) * gains
    assert sums == pytest.approx(netlist.drivers["first"].evaluate(rows), abs=2e-3)
    waves = neurohw.transient(neurohw.read_model(tmp_path / "netlist.json"), rows=rows[:2], rtol=1e-5, atol=1e-7)
    assert waves[netlist.outputs[0]] == pytest.approx(neurohw.simulate(netlist, rows[:2]), abs=0.03)


def test_a_recurrent_model_is_mapped_and_its_convolution_is_named(tmp_path, rng):
    builder = Builder()
    x, state = builder.input("x", (1, 4)), builder.state(np.zeros(3))
    filtered = builder.mac(x, [[0.5, -0.3]], window=Window(input_shape=(1, 4), kernel=(2,)), name="filter")
    new = builder.activation(builder.mac([filtered, state], rng.normal(size=(3, 6)) / 2, name="cell"), "tanh")
    builder.feed(state, new)
    report = neurohw.design_crossbar(builder.build(new), tmp_path, data=rng.normal(size=(60, 4)), chips=2, stuck=0)
    assert "not mapped: 'filter' (a convolution)" in str(report)
    assert 0.01 < report.error.mean < 0.2 and report.check.transient_error < 0.05 and len(report.outputs) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--conductance 100uS:10uS", "Put the least first"),
        ("--conductance 10uS", "Give both ends"),
        ("--conductance 10:100", "nearest that can be is 100 mS"),
        ("--conductance 10uF:1mF", "does not fit S"),
        ("--tile 1", "a tile cannot be 1"),
        ("--tile 5000", "from 2 to 1,024"),
        ("--tile big", "such as 128"),
        ("--wire 500", "starve the far cells"),
        ("--programming-error 5", "nearest that can be is 50%"),
        ("--levels 1", "--levels cannot be 1"),
        ("--rate 500MHz", "nearest that can be built"),
        ("--rate -1", "--rate cannot be"),
        ("--chips 0", "0 chips"),
        ("--parts 741", "not a set of parts"),
        ("--fine-tune", "too few to fine-tune"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(tmp_path, monkeypatch, rng, options, message):
    monkeypatch.chdir(tmp_path)
    network(rng).save("net.json")
    np.save("x.npy", rng.normal(size=(10, 11)))
    result = CliRunner().invoke(app, f"crossbar net.json --data x.npy -o out {options}".split())
    assert result.exit_code == 2 and message in result.output, result.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.json", "x.npy"]


def test_a_model_without_a_dense_layer_names_what_it_has(tmp_path):
    builder = Builder()
    netlist = builder.build(builder.distance(builder.input("x", 2), [[0, 1]], name="near"))
    with pytest.raises(neurohw.InputError, match="'near' .distances."):
        neurohw.design_crossbar(netlist, tmp_path, data=[[0, 0]])
