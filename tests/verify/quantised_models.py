"""Small networks from onnxruntime's static quantiser, and a core's distance from onnxruntime on them."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import quantize_static

from tests.onnx_graphs import graph, runtime_outputs


def statically_quantised(seed, folder, sizes):
    """The model's file and its calibration rows. `sizes` are the numbers of inputs and of hidden units."""
    rng = np.random.default_rng(seed)
    inputs, hidden = sizes
    weights = {"a": (inputs, hidden), "b": (hidden,), "c": (hidden, 2), "d": (2,)}
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in weights.items()}
    nodes = f"s = Gemm(x, a, b) h = {['Relu', 'Sigmoid'][seed % 2]}(s) y = Gemm(h, c, d)"
    onnx.save(graph(f"float[N, {inputs}] x", nodes, outputs="float[N, 2] y", **weights), folder / "float.onnx")
    rows = rng.uniform(-2, 2, (200, inputs)).astype(np.float32)
    batches = iter([{"x": rows}])
    reader = SimpleNamespace(get_next=lambda: next(batches, None))
    quantize_static(folder / "float.onnx", folder / "model.onnx", reader)
    return folder / "model.onnx", rows


def runtime_errors(model, built, codes):
    """The hardware's distance from onnxruntime, with its fused integer kernels and without."""
    ports = built.design.inputs
    x = (codes * [port.scale for port in ports] + [port.offset for port in ports]).astype(np.float32)
    options = onnxruntime.SessionOptions()
    # On x86 without VNNI, the default kernels saturate the sum of each two products at 16 bits.
    options.add_session_config_entry("session.x64quantprecision", "1")
    fused = onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]
    outputs = [fused, runtime_outputs(onnx.load(model), x)[0]]
    return np.abs(built.design.decode(built.design.reference(codes)) - outputs).max(axis=(0, 1))
