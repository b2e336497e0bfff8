"""Cost and error by layer, and `neurohw.trace`."""

import numpy as np
import pytest

import neurohw
from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist
from neurohw.report.digital.layers import LayerFigures, layer_facts

RNG = np.random.default_rng(5)
FIRST = RNG.normal(size=(4, 3))
SECOND = RNG.normal(size=(3, 4))
ROWS = RNG.uniform(-1, 1, (300, 3))
FINE = {"*": "s16.12", "fc?": {"output": "s16.12", "weights": "s10.7"}}


def two_layers(*, gives_class=False):
    builder = neurohw.Builder()
    sums = builder.mac(builder.input("x", 3), FIRST, 0.25, name="fc1")
    scores = builder.mac(builder.activation(sums, "relu", name="act"), SECOND, [0.5, 0, -1], name="fc2")
    return builder.build(builder.argmax(scores) if gives_class else scores)


def by_name(built):
    return {each.name: each for each in built.report.layers}


@pytest.fixture(scope="module")
def coarse(tmp_path_factory):
    """Only the hidden values are coarse, and they clip."""
    return neurohw.build(two_layers(), tmp_path_factory.mktemp("coarse"), data=ROWS, formats=FINE | {"act": "u3.2"})


def test_a_trace_has_the_values_that_the_formats_prescribe(coarse):
    traced = neurohw.trace(coarse.folder, ROWS)
    hidden = np.maximum(ROWS @ FIRST.T + 0.25, 0)
    assert list(traced) == ["inputs", "fc1", "fc2"]
    assert np.allclose(traced["fc1"].float, hidden)
    rounded = np.minimum(np.floor(4 * hidden + 0.5), 7) / 4
    assert (traced["fc1"].fixed == rounded).mean() > 0.97
    assert traced["fc1"].format == "u3.2"
    assert np.array_equal(traced["fc2"].fixed, neurohw.run(coarse, ROWS, engine="verilog").values)
    assert "u3.2" in str(traced)
    with pytest.raises(KeyError, match="Use one of inputs, fc1, fc2"):
        traced["fc3"]
    with pytest.raises(InputError, match="3"):
        neurohw.trace(coarse, ROWS[:, :2])


def test_the_coarse_layer_gets_the_error_and_the_clipping(coarse):
    layers = by_name(coarse)
    assert layers["fc1"].error_share > 0.99
    assert layers["fc1"].clipped == pytest.approx((ROWS @ FIRST.T + 0.25 >= 7.5 / 4).mean(), abs=0.005)
    assert layers["fc2"].clipped == 0
    assert sum(each.resources.logic for each in layers.values()) == coarse.report.size.logic_cells
    assert all(name in coarse.summary for name in ("share of error", "fc1", "u3.2"))
    assert "Layer by layer" in (coarse.folder / "report.html").read_text()
    assert "// Layer fc1: weighted sums" in coarse.verilog.read_text()


@pytest.mark.parametrize(("coarse_part", "layer"), [({"x": "s3.2"}, "inputs"), ({"fc2": {"weights": "s3.1"}}, "fc2")])
def test_the_error_follows_its_cause(coarse_part, layer, tmp_path):
    built = neurohw.build(two_layers(), tmp_path, data=ROWS, formats=FINE | coarse_part, arch="folded")
    assert by_name(built)[layer].error_share > 0.95


def test_the_scores_behind_a_class_are_traced_in_real_units(tmp_path):
    built = neurohw.build(two_layers(gives_class=True), tmp_path, data=ROWS)
    traced = neurohw.trace(built, ROWS)
    for layer in traced.values():
        assert np.abs(layer.fixed - layer.float).max() < 0.03 * np.ptp(layer.float)
    assert np.array_equal(traced["fc2"].fixed.argmax(axis=1), neurohw.run(built, ROWS).classes)


def test_a_stream_is_traced_step_by_step(tmp_path):
    builder = neurohw.Builder()
    x = builder.input("x", 1, format="s6.4")
    held = builder.state([0])
    smooth = builder.quantise(builder.mac([x, held], [[0.25, 0.75]], name="filter"), "s10.8")
    builder.feed(held, smooth)
    steps = np.rint(16 * ROWS[:50, :1]) / 16
    built = neurohw.build(builder.build(builder.mac(smooth, [[2]], name="gain")), tmp_path, data=steps)
    traced = neurohw.trace(built, np.stack([steps, steps]))
    assert traced["filter"].fixed.shape == (2, 50, 1)
    assert np.array_equal(traced["filter"].fixed, traced["filter"].float)
    assert all(each.error_share is None for each in built.report.layers)


def test_a_build_from_before_layers_were_recorded_is_traced_at_its_ports(coarse, tmp_path):
    old = neurohw.open_build(coarse.folder)
    vars(old)["design"] = IntegerNetlist.load(coarse.folder / "integer.json").replace(meanings=(), layer_names=())
    assert list(neurohw.trace(old, ROWS)) == ["inputs", "fc2"]


def test_the_summary_keeps_the_layers_that_weigh_most():
    layers = [LayerFigures(name=f"layer{place}", cycles=place) for place in range(20)]
    layers[0] = layers[0].replace(error_share=0.9)
    lines = layer_facts(layers)["layers"].split("\n")
    assert [line.split()[0] for line in lines[1:3]] == ["layer0", "layer5"]
    assert lines[-1] == "and 4 more in report.html"


def test_a_board_s_table_says_that_the_link_replaces_the_ports():
    layers = [LayerFigures(name=name, cycles=1) for name in ("dense1", "dense2")]
    assert "link" in layer_facts(layers, has_link=True)["layers"]
    assert "link" not in layer_facts(layers)["layers"]
