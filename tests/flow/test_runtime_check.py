"""The runtime has the last word: a planted misreading must fail the build, and a faithful core must not."""

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

import neurohw
from neurohw.fixed import goal
from neurohw.fixed.budget import Budget
from neurohw.fixed.goal import Goal
from neurohw.fixed.heads import find_roles
from neurohw.fixed.ports import Ports
from neurohw.fixed.quantise import quantise
from neurohw.flow.digital.runtime_check import check_against_runtime
from neurohw.formats.onnx import axes, convert_onnx
from neurohw.formats.onnx.reference import RuntimeReference
from tests.fixed.costs import STORED
from tests.onnx_graphs import graph, runtime_outputs

ROWS = np.random.default_rng(0).uniform(-1, 1, (200, 2))
SCORES = "z = MatMul(x, a) "
CLASS = "c = ArgMax<axis = 1, keepdims = 0>(z) "


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def checked(model, folder, rows=ROWS, *, netlist=None, state=None, output=None, **budget):
    """The figures of the check, for the model as it is read or for another `netlist` in its place."""
    netlist = netlist or convert_onnx(model, state=state)
    options = {"budget": Budget(**budget, keep_network=True), "ports": Ports(output)}
    quantised = quantise(netlist, rows, cost=STORED, **options)
    return check_against_runtime(saved(model, folder), quantised, Goal.of(netlist, **options), rows, state=state)


def heads(nodes, outputs):
    return graph("float[N, 2] x", SCORES + nodes, outputs=outputs, a=(2, 3), b=(2, 3), w=(3, 1), half=0.5)


def smoother(shape="1, T, 1", perm="1, 0, 2", memory=0.7):
    """A recurrent filter of air pressure. Near zero hPa it is saturated, and forgets everything."""
    nodes = f"""centred = Sub(x, mean)  steps = Transpose<perm = [{perm}]>(centred)
        y = RNN<hidden_size = 1>(steps, w, r)"""
    weights = {"w": np.float32([[[0.05]]]), "r": np.float32([[[memory]]])}
    return graph(f"float[{shape}] x", nodes, mean=1013.0, **weights)


PRESSURES = 1013 + 10 * ROWS[:, :1]


def test_time_is_found_where_the_memory_shows_only_at_the_start(tmp_path):
    steady = np.full((1, 500, 1), 1023.0)
    model = smoother("T, N, 1", "0, 1, 2", memory=0.1)
    (found,) = RuntimeReference(saved(model, tmp_path), 1, None, None).run(steady, is_signal=True).values()
    np.testing.assert_allclose(found.ravel(), runtime_outputs(model, np.float32(steady[0, :, None]))[0].ravel())


def test_a_sensor_in_its_own_units_keeps_its_memory_and_the_figure_leads(tmp_path):
    built = neurohw.build(saved(smoother(), tmp_path), tmp_path / "out", data=PRESSURES, arch="folded")
    expected = runtime_outputs(smoother(), np.float32(PRESSURES[None]))[0].ravel()
    errors = (neurohw.run(built, PRESSURES).values.ravel() - expected) / np.ptp(expected)
    (figures,) = built.report.runtime.outputs
    assert figures.error == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.01)
    assert figures.worst == pytest.approx(np.abs(errors).max(), rel=0.01)
    assert figures.error < 0.001
    assert built.summary.splitlines()[2].startswith("runtime")
    assert "Runtime RMS error" in (built.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("shape", "perm"), [("1, T, 1", "1, 0, 2"), ("N, T, 1", "1, 0, 2"), ("T, N, 1", "0, 1, 2")])
def test_time_taken_for_a_batch_fails_the_build(shape, perm, tmp_path, monkeypatch):
    assert checked(smoother(shape, perm), tmp_path, PRESSURES).data == "signal"
    monkeypatch.setattr(axes, "find_time", lambda model: {})
    monkeypatch.setattr("neurohw.formats.onnx.check_netlist", lambda *_: None)
    with pytest.raises(neurohw.CheckError, match="the hardware is not this model.*'y' has"):
        neurohw.build(saved(smoother(shape, perm), tmp_path), tmp_path / "out", data=PRESSURES, arch="folded")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("nodes", "outputs", "options", "expected", "left_out"),
    [
        (CLASS + "v = MatMul(z, w)", "int64[] c, float[] v", {}, "c:class v:values", ()),
        (CLASS + "v = MatMul(x, b)", "float[] v, int64[] c", {}, "v:values c:class", ()),
        (CLASS + "v = Relu(z)", "float[] v, int64[] c", {}, "v:values c:class", ()),
        (CLASS + "p = Softmax(z)", "float[] p, int64[] c", {}, "c:class", ("p",)),
        (CLASS + "p = Softmax(z)", "float[] p, int64[] c", {"error": 0.01}, "p:values c:class", ()),
        (CLASS + "p = Softmax(z)", "int64[] c, float[] p", {"output": "scores"}, "c:class z:values", ("p",)),
        (CLASS + "u = MatMul(x, b) p = Softmax(u)", "float[] p, int64[] c", {}, "p:class c:class", ()),
        ("p = Sigmoid(z) y = Greater(p, half)", "float[] p, bool[] y", {}, "y:labels", ("p",)),
        ("p = Sigmoid(z)", "float[] p", {"output": "labels"}, "p:labels", ()),
        ("p = Softmax(z) u = MatMul(z, w) y = Concat<axis = 1>(u, p)", "float[] y", {}, "y:values y:class", ()),
    ],
)
def test_every_output_is_built_in_the_files_order(nodes, outputs, options, expected, left_out, tmp_path):
    figures = checked(heads(nodes, outputs), tmp_path, **options)
    assert " ".join(f"{output.name}:{output.kind}" for output in figures.outputs) == expected
    assert figures.left_out == left_out
    assert max(output.error for output in figures.outputs) <= 0.01


@pytest.mark.parametrize("fault", [lambda roles: roles[:1], lambda roles: roles[1:], lambda roles: roles[::-1]])
def test_a_dropped_or_moved_output_fails(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(goal, "find_roles", lambda *given, **options: fault(find_roles(*given, **options)))
    with pytest.raises(neurohw.CheckError, match="misreads the file"):
        checked(heads(CLASS + "v = MatMul(z, w)", "float[] v, int64[] c"), tmp_path)


@pytest.mark.parametrize(("gain", "budget", "passes"), [(1.02, {}, False), (1.02, {"error": 0.03}, True)])
def test_only_the_budget_excuses_a_difference(gain, budget, passes, tmp_path):
    model = heads("y = Tanh(z)", "float[] y")
    netlist = convert_onnx(model)
    cells = [cell.replace(weights=gain * cell.weights) if cell.kind == "mac" else cell for cell in netlist.cells]
    try:
        checked(model, tmp_path, netlist=netlist.replace(cells=cells), **budget)
    except neurohw.CheckError:
        assert not passes
    else:
        assert passes


def test_one_wrong_row_among_many_fails(tmp_path):
    nodes = "big = Greater(x, limit) spike = Cast<to = 1>(big) small = Mul(spike, size) y = Add(x, small)"
    model, blind = (graph("float[N, 1] x", nodes, limit=0.9995, size=size) for size in (0.05, 1e-9))
    with pytest.raises(neurohw.CheckError, match="at worst"):
        checked(model, tmp_path, np.linspace(-1, 1, 2001)[:, None], netlist=convert_onnx(blind))


def test_the_runtimes_own_rounding_at_a_quantiser_is_no_miss(tmp_path):
    """The mean of six codes is a tie on many rows, which float32 and float64 break differently."""
    nodes = """q = QuantizeLinear(x, step, zero)  d = DequantizeLinear(q, step, zero)  mean = MatMul(d, sixths)
        r = QuantizeLinear(mean, step, zero)  y = DequantizeLinear(r, step, zero)"""
    model = graph("float[N, 6] x", nodes, step=0.037, zero=np.int8(0), sixths=np.full((6, 1), 1 / 6, np.float32))
    figures = checked(model, tmp_path, np.random.default_rng(0).uniform(-1, 1, (200, 6)))
    assert figures.outputs[0].worst > 0.0125
    assert "own rounding" in figures.notes[0]


@pytest.mark.parametrize("batch", ["1", "N", "2"])
def test_state_is_fed_back_and_each_run_starts_afresh(batch, tmp_path):
    nodes = "kept = Mul(h, half)  next = Add(kept, x)  y = Neg(h)"
    model = graph(f"float[{batch}, 2] x, float[{batch}, 2] h", nodes, outputs="float[] next, float[] y", half=0.5)
    figures = checked(model, tmp_path, ROWS.reshape(2, 100, 2), state="h=next")
    assert (figures.rows, figures.left_out) == (200, ("next",))


@pytest.mark.parametrize(("shape", "width"), [("7, 2", 2), ("N, 2, 1", 2), ("2", 2)])
def test_rows_are_fed_in_the_files_own_shape(shape, width, tmp_path):
    nodes = "y = Softplus(x)" if shape != "2" else "y = MatMul(x, a)"
    figures = checked(graph(f"float[{shape}] x", nodes, a=(2, 3)), tmp_path, ROWS[:, :width])
    assert figures.outputs[0].error < 0.001


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("estimator", "labels", "output", "kinds"),
    [
        (LinearSVC(), np.where(ROWS[:, 0] > 0, "yes", "no"), None, ["class"]),
        (MLPClassifier((3,), max_iter=20, random_state=0), ROWS[:, 0] > 0, "scores", ["class", "values"]),
        (MLPClassifier((3,), max_iter=20, random_state=0), ROWS[:, [0, 1, 0]] > [0, 0, 0.5], None, ["labels"]),
    ],
)
def test_scikit_learns_probabilities_are_left_out_and_its_labels_compared(estimator, labels, output, kinds, tmp_path):
    model = to_onnx(estimator.fit(ROWS, labels), np.float32(ROWS[:1]))
    figures = checked(model, tmp_path, output=output)
    assert [each.kind for each in figures.outputs] == kinds
    assert figures.left_out == (model.graph.output[1].name,)


def test_a_convolution_without_padding_is_compared_where_it_has_results(tmp_path):
    model = graph("float[N, 2, T] x", "y = Conv(x, w) c = Identity(w)", outputs="float[] y, float[] c", w=(1, 2, 5))
    figures = checked(model, tmp_path, ROWS.reshape(4, 50, 2))
    assert (figures.outputs[0].error < 0.001, figures.left_out) == (True, ("c",))


def test_a_stream_with_a_fixed_batch_is_fed_copies(tmp_path):
    assert checked(smoother("3, T, 1"), tmp_path, PRESSURES).outputs[0].error < 0.001


def test_an_input_without_the_open_axis_still_varies_from_row_to_row(tmp_path):
    model = graph("float[N, 1] x, float[1, 1] gain", "y = Mul(x, gain)")
    (figures,) = checked(model, tmp_path).outputs
    assert figures.error < 0.001
    blind = convert_onnx(graph("float[N, 1] x, float[1, 1] gain", "y = Mul(x, first)", first=float(ROWS[0, 1])))
    with pytest.raises(neurohw.CheckError):
        checked(model, tmp_path, netlist=blind)
