"""Running ONNX graphs: single nodes while a model is read, and the whole model to check the result."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from neurohw.errors import InputError
from neurohw.netlist.values import MAX_NET_SIZE, Array

_MAX_TENSOR_SIZE = 8 * MAX_NET_SIZE
_FATAL_ONLY = 4


def make_model(graph: onnx.GraphProto, opsets: Mapping[str, int]) -> onnx.ModelProto:
    imports = [helper.make_opsetid(domain, opsets[domain]) for domain in ("", "ai.onnx.ml") if domain in opsets]
    # From version 4 on, an initialiser need not be listed as an input.
    version = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    return helper.make_model(graph, opset_imports=imports, ir_version=version)


def _complaint(error: Exception) -> InputError:
    """The runtime's own words, without its status codes and C++ source lines."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ .*?\)(?: const)? ", "", str(error))
    return InputError(f"onnxruntime cannot run it ({' '.join(text.split())[:300]}). Export the model again.")


class Session:
    """A function from a model's inputs to its outputs."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        options = onnxruntime.SessionOptions()
        # Fused operators round differently from the ones in the file.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        onnxruntime.disable_telemetry_events()
        # Neither runtime has a base class for its errors.
        try:
            self._runtime = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as refusal:
            # onnxruntime lags behind the newest opset, and lacks many kernels for float64.
            self._runtime = _evaluator(model, refusal)

    @property
    def _is_onnxruntime(self) -> bool:
        return isinstance(self._runtime, onnxruntime.InferenceSession)

    @property
    def name(self) -> str:
        if self._is_onnxruntime:
            return f"onnxruntime {onnxruntime.__version__}"
        return f"the reference evaluator of onnx {onnx.__version__}"

    def __call__(self, feeds: dict[str, Array]) -> list[Any]:
        try:
            return self._runtime.run(None, feeds)
        except Exception as error:
            # Some gaps show only in a run, such as dilations with SAME padding, or a mask that all queries share.
            if not self._is_onnxruntime or not re.search("not supported|attn_mask", str(error)):
                raise _complaint(error) from None
            self._runtime = _evaluator(self._model, error)
        return self(feeds)


def _evaluator(model: onnx.ModelProto, refusal: Exception) -> Any:
    from onnx.reference import ReferenceEvaluator

    try:
        return ReferenceEvaluator(model)
    except Exception:
        raise _complaint(refusal) from None


def run_node(node: onnx.NodeProto, inputs: Sequence[Array | None], opsets: Mapping[str, int]) -> list[Array]:
    """The outputs of one node for the given inputs."""
    given = {f"input{place}": np.asarray(x) for place, x in enumerate(inputs) if x is not None}
    if any(x.dtype == np.float64 for x in given.values()):
        # Dequantised weights are kept in float64, whatever the type of the constants beside them.
        given = {name: x.astype(np.float64) if x.dtype.kind == "f" else x for name, x in given.items()}
    names = ["" if x is None else f"input{place}" for place, x in enumerate(inputs)]
    outputs = [f"output{place}" for place in range(len(node.output))]
    alone = helper.make_node(node.op_type, names, outputs, domain=node.domain)
    alone.attribute.extend(node.attribute)
    constants = [numpy_helper.from_array(x, name) for name, x in given.items()]
    graph = helper.make_graph([alone], "node", [], [onnx.ValueInfoProto(name=name) for name in outputs], constants)
    model = make_model(graph, opsets)
    try:
        inferred = onnx.shape_inference.infer_shapes(model).graph
    except onnx.shape_inference.InferenceError as error:
        raise InputError(f"has inputs or attributes that do not fit ({error}). Export the model again.") from None
    for output in (*inferred.output, *inferred.value_info):
        size = prod(axis.dim_value for axis in output.type.tensor_type.shape.dim)
        if size > _MAX_TENSOR_SIZE:
            raise InputError(f"gives {size:,} values, and the limit is {_MAX_TENSOR_SIZE:,}. Use a smaller model.")
    return [np.asarray(x) for x in Session(model)({})]
