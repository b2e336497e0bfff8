"""Reloadable cores: another model in the same Verilog, and what is refused."""

import numpy as np
import pytest

import neurohw
from neurohw.errors import BudgetError, CheckError, InputError
from neurohw.fixed.budget import Budget
from neurohw.fixed.ports import Ports
from neurohw.fixed.reloadable.search import quantise_reloadable
from neurohw.hdl.folded import FOLDED_COST, FoldedCore, Folding
from neurohw.hdl.verilog import emit_verilog
from neurohw.netlist import Extremum, MatMul, Reduce, Scan, Softmax, Window
from neurohw.verify.check import check_verilog


def dense(builder, x, units, rng, name, gain=1.0):
    weights = gain * rng.normal(size=(units, x.size)) / np.sqrt(x.size)
    return builder.mac(x, weights, gain * rng.normal(size=units) / 4, name=name)


def regressor(seed, hidden=6, gain=1.0, inner_gain=1.0):
    rng = np.random.default_rng(seed)
    builder = neurohw.Builder("regressor")
    x = builder.activation(dense(builder, builder.input("x", 4), hidden, rng, "fc1", inner_gain), "relu")
    return builder.build(dense(builder, x, 2, rng, "fc2", gain / inner_gain))


def convolutional(seed):
    rng = np.random.default_rng(seed)
    builder = neurohw.Builder()
    x = builder.input("x", (1, 4, 4))
    window = Window(input_shape=x.shape, kernel=(3, 3), pads=(1, 1, 1, 1))
    x = builder.activation(builder.mac(x, rng.normal(size=(4, 9)) / 3, rng.normal(size=4) / 4, window=window), "relu")
    window = window.replace(input_shape=x.shape, groups=4)
    x = x + builder.mac(x, rng.normal(size=(4, 9)) / 3, window=window)
    x = builder.add(Extremum, x, window=Window(input_shape=x.shape, kernel=(2, 2), strides=(2, 2), groups=4))
    scores = dense(builder, builder.add(Reduce, x, input_shape=(4, 4), axis=1, mean=True), 3, rng, "head")
    return builder.build(scores, scores=scores)


def recurrent(seed):
    rng = np.random.default_rng(seed)
    step = neurohw.Builder()
    state = step.input("state", 3)
    both = step.join(step.input("slice", 2), state)
    gate = step.activation(dense(step, both, 3, rng, "gate"), "sigmoid")
    candidate = step.activation(dense(step, both, 3, rng, "candidate"), "tanh")
    body = step.build(candidate + gate * (state - candidate))
    builder = neurohw.Builder()
    last = builder.add(Scan, builder.constant(np.zeros(3)), builder.input("x", 8), body=body, limit=4)
    return builder.build(dense(builder, last, 1, rng, "head"))


def streaming(seed):
    rng = np.random.default_rng(seed)
    builder = neurohw.Builder()
    state = builder.state(np.zeros(3))
    following = builder.activation(
        dense(builder, builder.join(builder.input("x", 2), state), 3, rng, "cell", 0.5), "tanh"
    )
    builder.feed(state, following)
    return builder.build(dense(builder, following, 1, rng, "head"))


def attending(seed):
    rng = np.random.default_rng(seed)
    builder = neurohw.Builder()
    x = builder.input("x", 6)
    q, k, v = (dense(builder, x, 6, rng, name) for name in "qkv")
    shares = builder.add(Softmax, builder.add(MatMul, q, k, shape=(1, 3, 3), depth=2), span=3)
    return builder.build(builder.add(MatMul, shares, v, shape=(1, 3, 2), depth=3))


def rows(seed, columns=4, count=400):
    return np.random.default_rng(seed).uniform(-1, 1, (count, columns))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return neurohw.build(
        regressor(0), tmp_path_factory.mktemp("v1"), data=rows(0), reloadable=True, error=0.01, lanes=2
    )


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    return neurohw.update(first.folder, regressor(1, inner_gain=50), tmp_path_factory.mktemp("v2"), data=rows(1))


def test_another_model_runs_in_the_same_verilog_within_the_same_budget(first, second):
    assert second.verilog.read_bytes() == first.verilog.read_bytes()
    assert second.weights.read_bytes() != first.weights.read_bytes()
    assert (second.interface.inputs, second.interface.outputs) == (first.interface.inputs, first.interface.outputs)
    fresh = rows(2, count=400)
    expected = neurohw.simulate(regressor(1, inner_gain=50), fresh)
    errors = neurohw.run(second, fresh, engine="verilog").values - expected
    assert (np.sqrt(np.mean(errors**2, axis=0)) < 0.012 * np.ptp(expected, axis=0)).all()
    assert "top_weights.bin" in second.summary


@pytest.mark.slow
def test_the_test_bench_loads_the_weights_in_icarus(second, need_tool):
    need_tool("iverilog")
    check_verilog(second.design, second.verilog, simulator="icarus", vectors=4, **second.module)


def test_the_old_weights_do_not_pass_for_the_new(first, second):
    with pytest.raises(CheckError, match="differs|gave|wrong"):
        check_verilog(second.design, second.verilog, vectors=16, **first.module)


def test_the_image_of_another_structure_is_refused(first):
    ports = [port.replace(scale=2 * port.scale) for port in first.design.inputs]
    other = FoldedCore(first.design.replace(inputs=ports), Folding(2))
    assert other.image[:-4] == first.weights.read_bytes()[:-4]
    with pytest.raises(CheckError, match="refuses its image"):
        check_verilog(first.design, first.verilog, **first.module | {"image": other.image})


def test_a_core_that_took_a_damaged_image_would_be_caught(first, tmp_path, monkeypatch):
    monkeypatch.setattr("neurohw.hdl.loader.Loader._checksum", lambda loader: loader._port.valid)
    (tmp_path / "top.v").write_text(emit_verilog(FoldedCore(first.design, Folding(2))))
    with pytest.raises(CheckError, match="w_loaded after a wrong image"):
        check_verilog(first.design, tmp_path / "top.v", **first.module)


@pytest.mark.parametrize(
    ("model", "scale", "error", "message"),
    [
        (regressor(1, hidden=7), 1, InputError, "layer 'fc1' has 7 x 4 weights, where the core has 6 x 4"),
        (regressor(1, gain=30), 1, BudgetError, r"layer 'fc2' gives .* --output-format s\d+"),
        (regressor(1), 9, BudgetError, "input 'x0' runs from .* --input-range -9:9"),
        (regressor(1, gain=0.02), 1, BudgetError, r"layer 'fc2' loses most .* --precision \d+ has room"),
    ],
    ids=["shape", "outputs", "inputs", "precision"],
)
def test_a_model_that_does_not_fit_is_told_where_and_what_would_help(model, scale, error, message, first, tmp_path):
    with pytest.raises(error, match=message):
        neurohw.update(first, model, tmp_path / "v2", data=scale * rows(1))
    assert not (tmp_path / "v2").exists()


def test_bad_options_are_refused_before_any_work(first, tmp_path):
    with pytest.raises(InputError, match="parallel core, which has no memory of weights"):
        neurohw.build(regressor(0), tmp_path, data=rows(0), reloadable=True, arch="parallel")
    with pytest.raises(InputError, match="takes only a width"):
        neurohw.build(regressor(0), tmp_path, data=rows(0), reloadable=True, precision="s8.4")
    with pytest.raises(InputError, match="would replace it"):
        neurohw.update(first, regressor(1), first.folder, data=rows(1))
    fixed = neurohw.Build(first.folder, first.interface.replace(reloadable=None))
    with pytest.raises(InputError, match="Build it again with --reloadable"):
        neurohw.update(fixed, regressor(1), tmp_path, data=rows(1))


@pytest.mark.slow
@pytest.mark.parametrize("make", [convolutional, recurrent, streaming, attending])
def test_each_kind_of_layer_keeps_its_hardware_from_model_to_model(make, tmp_path):
    budget = Budget(agreement=0.95) if make is convolutional else Budget(error=0.02)
    options = {"cost": FOLDED_COST, "budget": budget, "ports": Ports()}
    data = rows(0, make(0).input_size)
    built = quantise_reloadable(make(0), data, precision=12, **options).design
    (tmp_path / "top.v").write_text(emit_verilog(FoldedCore(built)))
    core = FoldedCore(quantise_reloadable(make(1), data, earlier=built, **options).design)
    timing = {"latency": core.latency, "interval": core.interval}
    check_verilog(core.design, tmp_path / "top.v", image=core.image, vectors=32, **timing)
