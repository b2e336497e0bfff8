import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurohw.errors import InputError
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Builder, Netlist
from neurohw.sim.golden import simulate
from tests.random_models import random_model

STORED = Path(__file__).parent / "stored"


@given(st.integers(0, 10_000))
def test_a_saved_netlist_loads_unchanged(tmp_path_factory, seed):
    path, netlist = tmp_path_factory.mktemp("netlist") / "net.json", random_model(seed, exact=False, stateful=True)
    netlist.save(path)
    assert Netlist.load(path) == netlist


def test_version_1_files_still_open():
    """These files are never written again: a later version must read them as they are."""
    rows = [[1.0], [2.0], [-0.5], [0.0]]
    assert simulate(Netlist.load(STORED / "netlist_v1.json"), rows).ravel().tolist() == [1, 2.5, 0.75, 0.375]
    design = IntegerNetlist.load(STORED / "integer_v1.json")
    assert design.decode(design.reference(design.encode(rows))).ravel().tolist() == [1, 2.5, 0.75, 0.375]


def load(tmp_path, cells, **changes):
    content = {"format": "neurohw-netlist", "version": 1, "cells": cells, "outputs": [cells[-1]["name"]]} | changes
    (tmp_path / "net.json").write_text(json.dumps(content))
    return Netlist.load(tmp_path / "net.json")


X = {"kind": "input", "name": "x", "shape": [2]}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            [X, {"kind": "join", "name": "a", "inputs": ["x", "b"]}, {"kind": "scale", "name": "b", "inputs": ["a"]}],
            "the loop a -> b -> a has no delay",
        ),
        ([X, {"kind": "scale", "name": "x", "inputs": ["x"]}], "2 cells are called 'x'"),
        ([X, {"kind": "scale", "name": "a", "inputs": ["z"]}], "reads 'z', which no cell drives"),
        ([X, {"kind": "mac", "name": "a", "inputs": ["x"], "weights": [[1, 2, 3]]}], "needs 3 values from 'x'"),
        ([X, {"kind": "mac", "name": "a", "inputs": ["x"], "weights": [[1, "2"]]}], "'a': weights: must hold numbers"),
        ([X, {"kind": "mac", "name": "a", "inputs": ["x"], "weights": [[1, float("nan")]]}], "NaN"),
        ([X, {"kind": "neuron", "name": "a"}], "'neuron' is not a kind of cell"),
        ([X, {"kind": "product", "name": "a", "inputs": ["x"]}], "has 1 input nets. Connect 2"),
        ([{"kind": "input", "name": "x", "shape": [10**6, 10**6]}], "1,000,000,000,000 units"),
    ],
)
def test_bad_files_name_the_file_and_the_cell(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"net.json: .*{message}"):
        load(tmp_path, cells)


def test_a_newer_version_is_refused(tmp_path):
    with pytest.raises(InputError, match="version 3.*Upgrade"):
        load(tmp_path, [X], version=3)


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "net.json").write_text("[" * 100_000)
    with pytest.raises(InputError, match="not valid JSON"):
        Netlist.load(tmp_path / "net.json")


def places(value, path=()):
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value[:30]) if isinstance(value, list) else ()
    for key, item in items:
        yield from places(item, (*path, key))


@settings(max_examples=300)
@given(
    st.integers(0, 20),
    st.integers(1, 10**6),
    st.sampled_from([None, -1, 0, 3, 2.5, 1e300, 10**30, "x", [], [[]], [0], {}, True]),
)
def test_a_damaged_file_loads_and_runs_or_gives_an_input_error(tmp_path_factory, seed, place, value):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    random_model(seed, exact=True, stateful=True).save(path)
    content = parent = json.loads(path.read_text())
    options = list(places(content))[1:]
    *route, last = options[place % len(options)]
    for key in route:
        parent = parent[key]
    parent[last] = value
    path.write_text(json.dumps(content))
    try:
        netlist = Netlist.load(path)
    except InputError as error:
        assert "damaged.json" in str(error)
    else:
        with np.errstate(all="ignore"):
            assert simulate(netlist, np.ones((3, netlist.input_size))).shape == (3, netlist.output_size)


def test_operators_follow_numpy(rng):
    b = Builder()
    x, w = b.input("x", (2, 3)), b.input("w", (4, 3))
    matrix = rng.normal(size=(2, 6))
    netlist = b.build(1 - x / [1, 2, 4], x * x[0] - x[:, :1], matrix @ x, w @ x[1], b.max(x), b.min(x[0], x[1]))
    row = rng.normal(size=18)
    x, w = row[:6].reshape(2, 3), row[6:].reshape(4, 3)
    parts = 1 - x / [1, 2, 4], x * x[0] - x[:, :1], matrix @ x.ravel(), w @ x[1], x.max(axis=1), x.min(axis=0)
    np.testing.assert_allclose(simulate(netlist, row), np.concatenate([part.ravel() for part in parts]))


def test_a_state_that_is_never_fed_is_named():
    b = Builder()
    with pytest.raises(InputError, match="delay 'memory' has 0 input nets"):
        b.build(b.state([0], name="memory"))
