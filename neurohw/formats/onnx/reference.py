"""What onnxruntime makes of the user's own file on the user's own rows.

Nothing here asks the importer what an axis or an output means. The rows go along an open axis all together, so a model
that remembers shows it, whatever that axis was taken for.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.input_shape import InputShape
from neurohw.formats.onnx.axes import Axes, loosened, same_axis, with_lengths
from neurohw.formats.onnx.input_shapes import with_input_shapes
from neurohw.formats.onnx.load import NUMBER_TYPES, data_inputs, lengths_of, load_model, open_axes, opsets_of
from neurohw.formats.onnx.operators.legacy import upgraded
from neurohw.formats.onnx.runtime import Session, make_model
from neurohw.formats.onnx.standard import standard_graph
from neurohw.formats.onnx.state import starting_states, state_pairs
from neurohw.formats.state import State
from neurohw.netlist.values import Array

_VALUES_PER_CALL = 1 << 18
_TRIAL_ROWS = 512

_RESHAPES = frozenset({"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze", "ZipMap"})
_SUMS = frozenset({"Conv", "Gemm", "MatMul"})
_CLASSICAL_MODELS = frozenset({"LinearClassifier", "LinearRegressor", "TreeEnsembleClassifier"})
_JUMPS = frozenset({
    "Ceil", "Floor", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "QuantizeLinear", "Round", "Sign",
})  # fmt: skip
_INPUT_ULPS = 2
_JUMP_SHARE = 2e-6
"""How far a nudge moves each input, in units of its last place, and each value before a jump, as a share."""

Results = dict[str, Array]
"""Tensors by name, each with the shape (run, row, value). One that has no row for each row of the data is left out."""


@dataclass(frozen=True)
class Output:
    """An output of the file."""

    name: str
    made_by: str
    """The last operator that does more than reshape it."""
    sources: tuple[str, ...]
    """The tensors that may hold its scores: it and those before it, from any arg max back to the last weighted sum."""
    is_rounded_sigmoid: bool = False
    """Whether it is a quantised probability, whose decision is then in the sign of a source."""


class RuntimeReference:
    """An ONNX file, ready to run on rows of `width` values. `state` is the user's own pairing, if any."""

    def __init__(
        self, path: PathLike, width: int, state: State | None = None, input_shape: InputShape | None = None
    ) -> None:
        self._model = upgraded(with_input_shapes(load_model(Path(path)), input_shape))
        self._model = _with_length_of_rows(self._model, width)
        graph = self._model.graph
        self._pairs = state_pairs(state, graph)
        self._inputs = data_inputs(graph)
        self._data = [value for value in self._inputs if value.name not in self._pairs]
        if sum(map(_size, self._data)) > width and any(map(open_axes, self._data)):
            # The rows have no columns for the state, so they are a whole signal from rest.
            self._data = _without_state(self._data, starting_states(graph))
        self._width = width
        varying = _varying(graph)
        self.outputs = [_describe(graph, value.name, varying) for value in graph.output if value.name in varying]
        self.output_names = [value.name for value in graph.output]
        self.sample_shapes = [_shape(value) for value in self._data]
        self.constant_outputs = [value.name for value in graph.output if value.name not in varying]
        self.fed_back = set(self._pairs.values())
        self.runtime = ""
        """The name of the program that gave the last results."""

    def held_steady(self, runs: Array) -> Array:
        """The runs as the file can take them: an input with no time axis keeps its first value through each."""
        most_open = max(len(open_axes(value)) for value in self._data)
        steady = np.repeat([len(open_axes(value)) < most_open for value in self._data], list(map(_size, self._data)))
        return np.where(steady, runs[:, :1], runs) if steady.any() else runs

    def run(self, runs: Array, *, is_signal: bool, with_sources: bool = False, nudge: int = 0) -> Results:
        """The outputs for data of the shape (run, row, column). Rows that are no signal may be taken in parts.

        A `nudge` of 1 or -1 moves the inputs, and the values before each jump, by about their rounding error.
        """
        names = [output.name for output in self.outputs]
        if with_sources:
            names += [name for output in self.outputs for name in output.sources]
        names = list(dict.fromkeys(names))
        try:
            return self._run(self._model, names, runs, is_signal, nudge)
        except InputError:
            # Some exporters write the example's length into a Reshape, so that the file runs on no other.
            return self._run(loosened(self._model), names, runs, is_signal, nudge)

    def _run(self, model: onnx.ModelProto, names: list[str], runs: Array, is_signal: bool, nudge: int) -> Results:
        standard = make_model(standard_graph(model.graph, names), opsets_of(model))
        if nudge:
            _nudge_jumps(standard, nudge)
        session = Session(standard)
        open_counts = {len(open_axes(value)) for value in self._data}
        fixed_batch = sum(map(_size, self._data)) // self._width
        if open_counts == {0} and not self._pairs:
            feeder = _Feeder(session, names, self._inputs, self._data, nudge)
            results = [feeder.in_batches(rows, fixed_batch, {}) for rows in runs]
        else:
            # The rows follow each other, so a batch of a fixed size is filled with copies of each.
            feeder = _Feeder(session, names, self._inputs, self._data, nudge, copies=fixed_batch)
            has_axis_for_rows = max(open_counts) > 0 and (is_signal or min(open_counts) == max(open_counts))
            together = self._along_open_axis(feeder, runs, is_signal) if has_axis_for_rows else None
            results = together or [feeder.in_batches(rows, 1, self._pairs) for rows in runs]
        self.runtime = session.name
        return {name: np.stack([each[name] for each in results]) for name in results[0]}

    def _along_open_axis(self, feeder: "_Feeder", runs: Array, is_signal: bool) -> list[Results] | None:
        """None if the model takes only one row at a time."""
        lead = max(self._data, key=lambda value: len(open_axes(value)))
        choices = [same_axis(lead, axis, self._data) for axis in open_axes(lead)]
        first_rows = runs[0][:_TRIAL_ROWS]
        at_once = runs.shape[1] if is_signal else max(_VALUES_PER_CALL // self._width, 2)
        try:
            axes = feeder.axis_for_rows(first_rows, choices)
            if self.fed_back and self.fed_back & feeder.along(first_rows, axes, _TRIAL_ROWS).keys():
                # It gives a state for each row, so it is one step, and its open axis is a batch.
                return None
            return [feeder.along(rows, axes, at_once) for rows in runs]
        except InputError:
            return None


class _Feeder:
    """Turns rows into a session's input tensors, and its output tensors into rows. Inputs beyond `data` are zero."""

    def __init__(
        self,
        session: Session,
        names: list[str],
        inputs: list[onnx.ValueInfoProto],
        data: list[onnx.ValueInfoProto],
        nudge: int,
        copies: int = 1,
    ) -> None:
        self._session = session
        self._names = names
        self._data = data
        self._nudge = nudge
        self._copies = copies
        self._zeros = {value.name: np.zeros(_shape(value), _type(value)) for value in inputs}

    def _call(self, feeds: dict[str, Array]) -> dict[str, Array]:
        return dict(zip(self._names, map(np.asarray, self._session(self._zeros | feeds)), strict=True))

    def _columns(self, rows: Array) -> Iterator[tuple[onnx.ValueInfoProto, Array]]:
        """Each input with its part of the rows, in its own type."""
        sizes = np.array([_size(value) for value in self._data])
        ends = np.cumsum(sizes) * rows.shape[1] // sizes.sum()
        for value, part in zip(self._data, np.split(rows, ends[:-1], axis=1), strict=True):
            yield value, np.tile(as_type(part, _type(value), self._nudge), self._copies)

    def _call_along(self, rows: Array, axes: Axes) -> dict[str, Array]:
        feeds = {}
        for value, part in self._columns(rows):
            samples = part.reshape(len(part), *_shape(value))
            if value.name in axes:
                axis = axes[value.name]
                feeds[value.name] = np.ascontiguousarray(np.moveaxis(samples.squeeze(axis + 1), 0, axis))
            else:
                feeds[value.name] = samples[0]
        return self._one_copy(self._call(feeds))

    def _one_copy(self, tensors: dict[str, Array]) -> dict[str, Array]:
        return {name: _without_copies(tensor, self._copies) for name, tensor in tensors.items()}

    def along(self, rows: Array, axes: Axes, at_once: int) -> dict[str, Array]:
        """A table for each tensor, with the rows fed along `axes`, so many at a time."""
        parts = [self._call_along(rows[start : start + at_once], axes) for start in range(0, len(rows), at_once)]
        # One more row shows along which axis of each result the rows come out.
        first = rows[:at_once]
        longer = self._call_along(np.concatenate([first, first[-1:]]), axes)
        tables = {}
        for name, tensor in longer.items():
            growth = np.subtract(tensor.shape, parts[0][name].shape) if tensor.ndim == parts[0][name].ndim else None
            if growth is None:
                raise InputError("drops the axis of a single row")
            if growth.any():
                axis = int(growth.argmax())
                tables[name] = np.concatenate([_by_row(part[name], axis, growth[axis]) for part in parts])
        if not tables:
            raise InputError("gives one result for any number of rows")
        return tables

    def effect_of_order(self, rows: Array, axes: Axes) -> float:
        """The share of the results along `axes` that change when these rows come in the opposite order."""
        forward = self.along(rows, axes, len(rows))
        backward = self.along(rows[::-1], axes, len(rows))
        has_row_for_row = all(len(table) == len(rows) for table in forward.values())
        if len(forward) < len(self._names) or not has_row_for_row:
            return 1.0
        return max(_share_that_differs(table, backward[name][::-1]) for name, table in forward.items())

    def axis_for_rows(self, rows: Array, choices: Sequence[Axes]) -> Axes:
        """Of two open axes, the one along which the rows affect each other more; or else the last."""
        if len(choices) == 1:
            return choices[0]
        best = choices[-1]
        most_effect = 0.0
        for axes in choices:
            try:
                effect = self.effect_of_order(rows, axes)
            except InputError:
                continue
            if effect > most_effect or not most_effect:
                best = axes
                most_effect = effect
        return best

    def in_batches(self, rows: Array, batch: int, pairs: dict[str, str]) -> dict[str, Array]:
        """A table for each tensor of a model that takes just `batch` rows. Each of `pairs` feeds the next call."""
        filled = np.resize(rows, (-(-len(rows) // batch) * batch, rows.shape[1]))
        tensors = {value.name: part.reshape(-1, *_shape(value)) for value, part in self._columns(filled)}
        state: dict[str, Array] = {}
        parts = []
        for call in range(len(filled) // batch):
            results = self._call({name: np.asarray(each[call]) for name, each in tensors.items()} | state)
            state = {held: results[given].reshape(self._zeros[held].shape) for held, given in pairs.items()}
            parts.append(self._one_copy(results))
        tables = {name: np.concatenate([_by_sample(part[name], batch) for part in parts]) for name in self._names}
        return {name: table[: len(rows)] for name, table in tables.items()}


def _with_length_of_rows(model: onnx.ModelProto, width: int) -> onnx.ModelProto:
    """Where a row holds many steps of a lone input with a batch and a time axis, the model with that many."""
    inputs = data_inputs(model.graph)
    if len(inputs) > 1 or len(open_axes(inputs[0])) != 2 or width <= _size(inputs[0]) or width % _size(inputs[0]):
        return model
    return with_lengths(model, {inputs[0].name: open_axes(inputs[0])[1]}, width // _size(inputs[0]))


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """With each open axis counted as 1."""
    return tuple(length or 1 for length in lengths_of(value))


def _size(value: onnx.ValueInfoProto) -> int:
    return prod(_shape(value))


def _type(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    return NUMBER_TYPES[value.type.tensor_type.elem_type]


def _without_state(inputs: list[onnx.ValueInfoProto], starts: list[str]) -> list[onnx.ValueInfoProto]:
    """Where no recurrent layer names the state, it is whatever lacks the time axis."""
    most_open = max(len(open_axes(value)) for value in inputs)
    if starts:
        return [value for value in inputs if value.name not in starts]
    return [value for value in inputs if len(open_axes(value)) == most_open]


def as_type(values: Array, dtype: np.dtype[Any], nudge: int = 0) -> Array:
    if dtype.kind == "f":
        return (values * (1 + nudge * _INPUT_ULPS * float(np.finfo(dtype).eps))).astype(dtype)
    whole = np.floor(values + 0.5)
    return whole > 0 if dtype.kind == "b" else whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def _without_copies(tensor: Array, copies: int) -> Array:
    """The first sample of a batch of equal ones. Their axis is the one of that length along which least changes."""
    axes = [axis for axis, length in enumerate(tensor.shape) if length == copies > 1]
    if len(axes) > 1 and tensor.dtype.kind in "fiub":
        axes.sort(key=lambda axis: np.nan_to_num(np.ptp(tensor.astype(float), axis=axis)).max())
    return tensor.take([0], axes[0]) if axes else tensor


def _by_row(tensor: Array, axis: int, places_per_row: int) -> Array:
    moved = np.moveaxis(tensor, axis, 0)
    return moved.reshape(-1, places_per_row * prod(moved.shape[1:]))


def _by_sample(tensor: Array, batch: int) -> Array:
    if batch > 1 and batch in tensor.shape:
        tensor = np.moveaxis(tensor, tensor.shape.index(batch), 0)
    return tensor.reshape(batch, -1) if tensor.size % batch == 0 else np.empty((batch, 0))


def _share_that_differs(a: Array, b: Array) -> float:
    """Of two tables, by more than a runtime's rounding, which depends on a row's place in its batch."""
    if a.dtype.kind != "f":
        return float((a != b).mean())
    slack = 1e-3 * np.ptp(a, axis=0) + 16 * np.finfo(a.dtype).eps * np.abs(a).max()
    return float((np.abs(a - b) > slack).mean())


def _lineage(graph: onnx.GraphProto, name: str, varying: set[str]) -> Iterator[tuple[str, str]]:
    """A tensor and those that it follows from, each with the operator that makes it, back to a weighted sum."""
    makers = {output: node for node in graph.node for output in node.output}
    while name in makers:
        node = makers[name]
        yield name, node.op_type
        if node.op_type in _SUMS | _CLASSICAL_MODELS:
            return
        name = next((each for each in node.input if each in varying), "")
    if name:
        yield name, "Input"


def _describe(graph: onnx.GraphProto, name: str, varying: set[str]) -> Output:
    lineage = list(_lineage(graph, name, varying))
    made_by = next((operator for _, operator in lineage if operator not in _RESHAPES), "Identity")
    sources: list[str] = []
    for tensor, operator in lineage:
        if operator in ("ArgMax", "ArgMin", *_CLASSICAL_MODELS):
            # What comes after these holds a class, or probabilities that were made within the node.
            sources.clear()
        elif operator != "QuantizeLinear" or tensor == name:
            # Codes narrower than a byte cannot be fetched.
            sources.append(tensor)
    operators = [operator for _, operator in lineage if operator not in _RESHAPES]
    before_rounding = next((operator for operator in operators if not operator.endswith("uantizeLinear")), "")
    return Output(name, made_by, tuple(sources), before_rounding == "Sigmoid" and made_by != "Sigmoid")


def _varying(graph: onnx.GraphProto) -> set[str]:
    varying = {value.name for value in data_inputs(graph)}
    for node in graph.node:
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        if node.op_type != "Shape" and (has_body or varying.intersection(node.input)):
            varying.update(node.output)
    return varying


def _nudge_jumps(model: onnx.ModelProto, nudge: int) -> None:
    """Change the model to move each value a little before it is rounded or compared, so that near ties flip."""
    graph = model.graph
    typed = onnx.shape_inference.infer_shapes(model).graph
    floats = {
        value.name
        for value in (*typed.input, *typed.value_info, *typed.output)
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    }
    floats &= _varying(graph)
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        if node.op_type in _JUMPS and node.input[0] in floats:
            moved = f"{node.output[0]}/nudged"
            nodes += _nudging(node.input[0], moved, nudge * _JUMP_SHARE)
            node.input[0] = moved
        nodes.append(node)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


def _nudging(x: str, result: str, share: float) -> Iterable[onnx.NodeProto]:
    """`x + share * (|x| + mean(|x|))`. A sum that cancels is as uncertain as its neighbours are large."""
    size, mean, both, factor, shift = (f"{result}/{part}" for part in ("size", "mean", "both", "factor", "shift"))
    return [
        helper.make_node("Abs", [x], [size]),
        helper.make_node("ReduceMean", [size], [mean]),
        helper.make_node("Add", [size, mean], [both]),
        helper.make_node("Constant", [], [factor], value=helper.make_tensor("", onnx.TensorProto.FLOAT, [], [share])),
        helper.make_node("Mul", [both, factor], [shift]),
        helper.make_node("Add", [x, shift], [result]),
    ]
