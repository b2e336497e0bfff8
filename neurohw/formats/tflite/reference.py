"""What LiteRT makes of the user's own file on the user's own rows."""

from collections.abc import Iterator
from importlib.metadata import version
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.input_shape import InputShape
from neurohw.formats.onnx.reference import Output, Results, as_type
from neurohw.formats.tflite.file import Graph, Tensor, load_graphs
from neurohw.formats.tflite.translate import Translation, input_shapes
from neurohw.netlist.values import Array

_RESHAPES = frozenset({"CAST", "DEQUANTIZE", "EXPAND_DIMS", "QUANTIZE", "RESHAPE", "SQUEEZE", "TRANSPOSE"})
_SQUASHERS = {"SOFTMAX": "Softmax", "LOG_SOFTMAX": "LogSoftmax", "LOGISTIC": "Sigmoid"}
_AS_IN_ONNX = {"ARG_MAX": "ArgMax", "ARG_MIN": "ArgMin", "CONCATENATION": "Concat", **_SQUASHERS}
_BEFORE_SCORES = frozenset({*_RESHAPES, *_SQUASHERS, "ARG_MAX", "ARG_MIN", "ADD", "MUL", "SUB", "DIV", "TANH"})
_LSTM_STATE = slice(18, 20)


class LiteRtReference:
    """A TFLite file, ready to run on rows. It gives what `RuntimeReference` gives for an ONNX file."""

    def __init__(self, path: PathLike, input_shape: InputShape | None = None) -> None:
        self._path = Path(path)
        self._input_shape = input_shape
        self._graphs = load_graphs(self._path)
        self._graph = self._graphs[0]
        self._shapes = input_shapes(self._graph, input_shape)
        self._places: dict[str, int] = {}
        self._sources: dict[str, int] = {}
        tensors = self._graph.tensors
        self.outputs = [self._describe(place) for place in self._graph.outputs if tensors[place].data is None]
        self.constant_outputs = [
            tensors[place].name for place in self._graph.outputs if tensors[place].data is not None
        ]
        self.fed_back = set[str]()
        self.runtime = f"the reference kernels of LiteRT {version('ai-edge-litert')}"

    def _describe(self, place: int) -> Output:
        tensor = self._graph.tensors[place]
        name = tensor.name if tensor.name not in self._places else f"{tensor.name}:{place}"
        self._places[name] = place
        lineage = list(_lineage(self._graph, place))
        made_by = next((kind for _, kind in lineage if kind not in _RESHAPES), "")
        is_rounded = any(self._graph.tensors[each].is_quantised for each, _ in lineage[:2])
        is_rounded_sigmoid = is_rounded and made_by == "LOGISTIC"
        if is_rounded and made_by not in ("ARG_MAX", "ARG_MIN"):
            made_by = "QuantizeLinear"
        sources = {f"{self._graph.tensors[each].name or each}, as real numbers": each for each, _ in lineage}
        self._sources |= sources
        return Output(name, _AS_IN_ONNX.get(made_by, made_by), (name, *sources), is_rounded_sigmoid)

    def held_steady(self, runs: Array) -> Array:
        return runs

    def run(self, runs: Array, *, is_signal: bool, with_sources: bool = False, nudge: int = 0) -> Results:
        """The outputs for data of the shape (run, row, column).

        A `nudge` of 1 takes the optimised kernels, which round in another way than the reference ones.
        """
        kernels = OpResolverType.BUILTIN_REF
        if nudge > 0:
            # A delegate shows no tensors but the outputs.
            kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if with_sources else OpResolverType.AUTO
            runs = self._dithered(runs)
        try:
            results = [self._one_run(rows, kernels, with_sources) for rows in runs]
        except (RuntimeError, ValueError) as error:
            complaint = " ".join(str(error).split())[:300]
            raise InputError(f"{self._path}: LiteRT cannot run it ({complaint}). Convert the model again.") from None
        return {name: np.stack([each[name] for each in results]) for name in results[0]}

    def _one_run(self, rows: Array, kernels: OpResolverType, with_sources: bool) -> dict[str, Array]:
        interpreter = Interpreter(
            model_content=self._path.read_bytes(),
            num_threads=1,
            experimental_op_resolver_type=kernels,
            experimental_preserve_all_tensors=with_sources,
        )
        for place, shape in self._shapes.items():
            interpreter.resize_tensor_input(place, shape)
        interpreter.allocate_tensors()
        fetched = self._places | self._sources if with_sources else self._places
        tables: dict[str, list[Array]] = {name: [] for name in fetched}
        feeds = {place: as_type(part, np.dtype(self._graph.tensors[place].type)) for place, part in self._parts(rows)}
        states = list(self._states_within_a_sample(interpreter))
        for row in range(len(rows)):
            for place, feed in feeds.items():
                interpreter.set_tensor(place, feed[row].reshape(self._shapes[place]))
            for place, rest in states:
                interpreter.set_tensor(place, rest)
            interpreter.invoke()
            for name, place in fetched.items():
                tables[name].append(interpreter.get_tensor(place).ravel())
        results = {name: np.stack(table) for name, table in tables.items()}
        for name in results.keys() & self._sources.keys():
            results[name] = _real(self._graph.tensors[self._sources[name]], results[name])
        return results

    def _parts(self, rows: Array) -> Iterator[tuple[int, Array]]:
        ends = np.cumsum([prod(shape) for shape in self._shapes.values()])
        return zip(self._shapes, np.split(rows, ends[:-1], axis=-1), strict=True)

    def _states_within_a_sample(self, interpreter: Any) -> Iterator[tuple[int, Array]]:
        """The variables of each LSTM that takes several steps, with the values from which it starts."""
        for operator in self._graph.operators:
            if operator.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM":
                steps = interpreter.get_tensor(operator.inputs[0]).shape[0 if operator.options["TimeMajor"] else 1]
                if steps > 1:
                    yield from ((place, interpreter.get_tensor(place)) for place in operator.inputs[_LSTM_STATE])

    def _dithered(self, runs: Array) -> Array:
        """Both sets of kernels may share arithmetic that the netlist does not copy. A code's noise shows its size."""
        translation = Translation(self._graphs, "")
        translation.netlist(self._input_shape)
        if not translation.approximated:
            return runs
        rng = np.random.default_rng(0)
        parts = []
        for place, part in self._parts(runs):
            is_coded = self._graph.tensors[place].is_quantised
            step = 1.5 if is_coded else np.ptp(part, axis=-1, keepdims=True) / 255
            parts.append(part + step * rng.uniform(-0.5, 0.5, part.shape))
        return np.concatenate(parts, axis=-1)


def _lineage(graph: Graph, place: int) -> Iterator[tuple[int, str]]:
    """A tensor and those that it follows from, each with the operator that makes it, back to the last layer."""
    for operator in reversed(graph.operators):
        if place in operator.outputs:
            yield place, operator.kind
            varying = [each for each in operator.inputs if each >= 0 and graph.tensors[each].data is None]
            if operator.kind not in _BEFORE_SCORES or len(varying) != 1:
                return
            (place,) = varying
    yield place, ""


def _real(tensor: Tensor, values: Array) -> Array:
    return (values - tensor.zeros[0]) * float(tensor.scales[0]) if tensor.is_quantised else values
