import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import neurohw
from neurohw.errors import InputError
from neurohw.fixed.quantise import quantise
from neurohw.formats.onnx.names import layer_path
from neurohw.hdl.parallel import PARALLEL_COST, ParallelCore
from neurohw.hdl.verilog import emit_verilog

ROWS = np.random.default_rng(0).uniform(-1, 1, (200, 3))


def named_model(folder, first, second, activation="/Relu"):
    rng = np.random.default_rng(1)
    weights = [numpy_helper.from_array(rng.normal(size=(3, 3)).astype(np.float32), name) for name in ("a", "b")]
    nodes = [
        helper.make_node("MatMul", ["x", "a"], ["sums"], name=first),
        helper.make_node("Relu", ["sums"], ["hidden"], name=activation),
        helper.make_node("MatMul", ["hidden", "b"], ["y"], name=second),
    ]
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 3])] for name in "xy"]
    graph = helper.make_graph(nodes, "net", *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), folder / "m.onnx")
    return neurohw.read_model(folder / "m.onnx")


@pytest.mark.parametrize(
    ("name", "weights", "path"),
    [
        ("/fc1/Gemm", "w", "fc1"),
        ("/body/body.1/fc/MatMul", "w", "body.1.fc"),
        ("/0/0.2/Gemm", "0.2.weight", None),
        ("/Gemm_1", "w", None),
        ("Gemm_3", "encoder.fc.weight", "encoder.fc"),
        ("sequential_1/dense_2/MatMul", "w", "dense_2"),
        ("model/act/Relu;model/conv2d/Conv2D", "w", "conv2d"),
        ("fc1", "w", "fc1"),
        *((made_up, "w", None) for made_up in ("", "node_linear", "Gemm1", "Times212", "LSTM__9", "n4", "a\nb")),
    ],
)
def test_the_layer_of_a_node(name, weights, path):
    assert layer_path(helper.make_node("Gemm", ["x", weights], ["y"], name=name)) == path


def test_the_scopes_of_torch_s_newer_exporter():
    node = helper.make_node("Gemm", ["x", "w"], ["y"], name="node_linear")
    node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'head', 'head.fc', 'linear']")
    assert layer_path(node) == "head.fc"


def test_cells_have_the_model_s_names_and_answer_to_their_numbered_ones(tmp_path):
    netlist = named_model(tmp_path, "/fc1/MatMul", "/fc2/MatMul", "/act/Relu")
    assert list(netlist.drivers) == ["x", "fc1", "act", "fc2"]
    netlist.save(tmp_path / "m.json")
    netlist = neurohw.read_model(tmp_path / "m.json")
    probed = neurohw.probe(netlist, ROWS, ["relu1", "act"])
    assert np.array_equal(probed["relu1"], probed["act"])

    def design(layers, activation):
        formats = {"x": "s6.4", layers: {"weights": "s5.2"}, activation: "u5.2"}
        return quantise(netlist, formats=formats, cost=PARALLEL_COST).design

    assert design("dense*", "relu1") == design("fc?", "act")
    with pytest.raises(InputError, match="Use x, fc1, act, fc2"):
        design("fc3", "act")


def test_a_node_s_name_that_is_not_utf_8_is_passed_over(tmp_path):
    named_model(tmp_path, "/fc1/MatMul", "/fc2/MatMul")
    path = tmp_path / "m.onnx"
    path.write_bytes(path.read_bytes().replace(b"fc1", b"f\xff1"))
    assert list(neurohw.read_model(path).drivers) == ["x", "dense1", "relu1", "fc2"]


def test_a_numbered_name_keeps_its_meaning_where_the_model_gives_it_to_another_layer(tmp_path):
    netlist = named_model(tmp_path, "/dense0/MatMul", "/dense1/MatMul")
    assert list(netlist.drivers) == ["x", "dense0", "relu1", "model.dense1"]
    assert netlist.net_called("dense1") == "dense0"


@pytest.mark.parametrize(("first", "second"), [("module", "x"), ("verilator lint_off */ `é", "a.b"), ("a-b", "a.b")])
def test_any_name_is_only_text_in_the_verilog(first, second, tmp_path):
    design = quantise(named_model(tmp_path, first, second), ROWS, precision=6, cost=PARALLEL_COST).design
    text = emit_verilog(ParallelCore(design))
    assert text.isascii()
    assert "`" not in text
    assert text.count("\nmodule top__") == 2
    (tmp_path / "top.v").write_text(text)
    neurohw.assert_equivalent(design, tmp_path / "top.v", seconds=0)
