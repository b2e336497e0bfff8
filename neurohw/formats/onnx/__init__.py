"""Reading ONNX models as their exporters write them."""

from pathlib import Path

import numpy as np
import onnx

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.onnx.assemble import assemble_netlist
from neurohw.formats.onnx.check import check_netlist
from neurohw.formats.onnx.legacy import upgraded
from neurohw.formats.onnx.load import fixed_batch, load_model, opsets_of, ports_of
from neurohw.formats.onnx.trace import trace_graph
from neurohw.formats.onnx.tracer import Tracer
from neurohw.netlist import Netlist
from neurohw.progress import task

__all__ = ["convert_onnx", "read_onnx"]


def read_onnx(path: PathLike) -> Netlist:
    """The netlist of an ONNX file, checked layer by layer against onnxruntime."""
    try:
        with task("Reading the model"):
            return convert_onnx(load_model(Path(path)), name=Path(path).stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def convert_onnx(model: onnx.ModelProto, *, name: str = "", batched: bool | None = None) -> Netlist:
    """The checked netlist of a model in memory.

    `batched` says whether a first axis of fixed length counts samples. By default it does, unless the model turns
    out to mix values along it; then all of the input is one sample.
    """
    model = upgraded(model)
    graph, opsets, ports = model.graph, opsets_of(model), ports_of(model.graph)
    batch = 1 if batched is False else fixed_batch(ports)
    try:
        # Probes may overflow or leave a function's domain; the check sets those rows aside.
        with np.errstate(all="ignore"):
            tracer = Tracer(name)
            tensors = trace_graph(graph, ports, opsets, batch, tracer)
            assembly = assemble_netlist(tracer, tensors, [output.name for output in graph.output])
            check_netlist(assembly, graph, ports, opsets, batch)
    except InputError:
        if batch == 1 or batched:
            raise
        return convert_onnx(model, name=name, batched=False)
    return assembly.netlist.pruned()
