"""The ONNX package's own test cases, for every operator that has any."""

import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as onnx_cases

from neurohw.errors import InputError
from neurohw.formats.onnx import convert_onnx
from neurohw.formats.onnx.load import opsets_of, ports_of
from neurohw.formats.onnx.node import OPERATORS
from neurohw.formats.onnx.trace import trace_graph
from neurohw.formats.onnx.tracer import Tracer
from neurohw.sim.golden import simulate

WITHOUT_CASES = {
    "BipolarQuant", "Erfc", "Imputer", "IntQuant", "LinearClassifier", "LinearRegressor", "Normalizer", "Quant",
    "OneHotEncoder", "Scaler", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "Trunc", "ZipMap",
}  # fmt: skip

ALL_INPUTS_MAY_VARY = {
    "Add", "And", "Concat", "Div", "Einsum", "Equal", "Gemm", "Greater", "GreaterOrEqual", "Less",
    "LessOrEqual", "MatMul", "Max", "Mean", "Min", "Mul", "Or", "Sub", "Sum", "Where",
}  # fmt: skip

REFUSED = re.compile(
    "|".join(
        [
            "training_mode|training_dropout(_default)?(_mask)?$",
            "_empty|zero_size|tri[lu]_zero|allowzero|start_out_of_bounds",  # Tensors with no values.
            "(?i:bfloat|bf16|float[48]|int[24](_|$))|e[245]m[123]|string|sequence|_opt$",  # Unusual element types.
            r"div_u?int|mul_u?int8|mul_int16|sub_uint",  # Integers that are truncated or wrap round.
            "maxpool_with_argmax|pow(_example|_bcast_array|_types.*)?$",  # Indices; an exponent for each value.
            "tf_crop_and_resize",
            "scatter.*(add|mul|max|min|mean|reduction|duplicate)",  # Updates that are combined, and not assigned.
            "attention.*qk_matmul_bias|attention.*mode2",  # An output of masked scores, which may be minus infinity.
            "averagepool_1d_dilations_same",  # onnxruntime gives another shape than these cases do.
        ]
    )
)
"""The cases that may be refused with a message. None may give a wrong result."""

DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
"""This case counts the padding that ceil_mode adds. onnxruntime does not, and the import follows it."""


@pytest.fixture(scope="module")
def cases():
    # The package makes its cases as their modules are imported, and making all of them is slow.
    wanted = {op.lower() for op in OPERATORS}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.walk_packages(onnx_cases.__path__, f"{onnx_cases.__name__}."):
            if module.name.rpartition(".")[2].replace("_", "") in wanted:
                importlib.import_module(module.name)
    return [case for case in onnx_cases._NodeTestCases if "_expanded" not in case.name]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def run_case(case, varying):
    """Compare with the case's outputs, with its first `varying` inputs as data and the others as weights."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs, outputs = case.data_sets[0]
    for port, value in list(zip(model.graph.input, inputs, strict=True))[varying:]:
        model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
    netlist = convert_onnx(model, batched=False)
    row = np.concatenate([as_array(value).astype(float).ravel() for value in inputs[:varying]])
    # Constant outputs, such as the mask of a dropout, are not part of a netlist.
    expected = np.concatenate([as_array(value).astype(float).ravel() for value in outputs[: len(netlist.outputs)]])
    is_missing = np.isnan(row)
    found = simulate(netlist, np.where(is_missing, 0, row))
    if is_missing.any():
        # NaN is refused, so the results of a tree's sample or a cast's value that holds it are left out.
        found, expected = (values.reshape(len(row), -1)[~is_missing] for values in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=case.rtol, atol=1e-5, err_msg=case.name)


@pytest.mark.parametrize("op", sorted(OPERATORS.keys() - WITHOUT_CASES - {"Shape", "ReverseSequence", "IsNaN"}))
def test_operator(op, cases):
    """The cases of ReverseSequence have sequences of several lengths, which are refused. So is IsNaN of the data."""
    passed = 0
    for case in cases:
        if case.model.graph.node[0].op_type != op or case.name == DISPUTED:
            continue
        for varying in {1, len(case.data_sets[0][0]) if op in ALL_INPUTS_MAY_VARY else 1}:
            try:
                run_case(case, varying)
                passed += 1
            except InputError as error:
                assert REFUSED.search(case.name), f"{case.name}: {error}"
    assert passed


def test_shape_folds_to_a_constant(cases):
    own = [case for case in cases if case.model.graph.node[0].op_type == "Shape"]
    assert own
    for case in own:
        graph = case.model.graph
        tensors = trace_graph(graph, ports_of(graph), opsets_of(case.model), 1, Tracer(""))
        np.testing.assert_array_equal(tensors[graph.output[0].name], case.data_sets[0][1][0])


def test_no_cases_are_left_out(cases):
    assert not WITHOUT_CASES & {case.model.graph.node[0].op_type for case in cases}
