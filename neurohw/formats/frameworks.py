"""Models in memory, which the exporter of their own framework writes as ONNX.

No framework is imported here: whoever holds such a model has imported it already.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from math import prod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.input_shape import InputShape, as_text, given_lengths
from neurohw.netlist.values import Array, Shape

Example = Callable[[], Array | None]
"""Gives the first samples of the data in their own shape, if there is any data."""


class InMemory(ABC):
    """A model of some framework. The subclasses are tried in order, as a Keras model may be a PyTorch module too."""

    module: ClassVar[str]
    base: ClassVar[str]
    """The class of all the framework's models, in that `module`."""
    exporter: str

    def __init__(self, model: Any) -> None:
        self.model = model
        self.name = type(model).__name__
        self.columns: list[str] | None = None
        """The names of its inputs, if it was trained on named ones."""

    @staticmethod
    def of(model: Any) -> "InMemory | None":
        for kind in InMemory.__subclasses__():
            if kind.module in sys.modules and isinstance(model, getattr(sys.modules[kind.module], kind.base)):
                return kind(model)
        return None

    def export(self, path: Path, input_shape: InputShape | None, example: Example) -> None:
        try:
            self._export(path, input_shape, example)
        except InputError:
            raise
        except ModuleNotFoundError as error:
            raise InputError(
                f"the exporter of this {self.name} needs the package {error.name}. Install it with: pip install "
                f"{error.name}"
            ) from error
        except Exception as error:
            # An exporter runs the user's own code, which may raise anything.
            raise InputError(
                f"{self.exporter} cannot export this {self.name} ({_first_cause(error)}). Check that it is trained "
                "and takes data of this shape, or export it yourself and give the .onnx file."
            ) from error

    @abstractmethod
    def _export(self, path: Path, input_shape: InputShape | None, example: Example) -> None: ...

    @abstractmethod
    def results(self, rows: Array, shapes: list[Shape]) -> list[Array]:
        """The first outputs of the exported model, as the framework computes them for inputs of these shapes."""


class _Keras(InMemory):
    module = "keras"
    base = "Model"
    exporter = "Keras's exporter"

    def _export(self, path: Path, input_shape: InputShape | None, example: Example) -> None:
        # The exporter refuses a model that has not run, as one that was just loaded has not.
        if getattr(self.model, "inputs", None):
            zeros = [np.zeros([length or 1 for length in each.shape], each.dtype) for each in self.model.inputs]
            self.model(zeros if len(zeros) > 1 else zeros[0])
        self.model.export(str(path), format="onnx", verbose=False)

    def results(self, rows: Array, shapes: list[Shape]) -> list[Array]:
        inputs = [part.reshape(-1, *shape[1:]) for part, shape in zip(_split(rows, shapes), shapes, strict=True)]
        outputs = self.model.predict(inputs if len(inputs) > 1 else inputs[0], verbose=0)
        return list(sys.modules["keras"].tree.flatten(outputs))


class _Torch(InMemory):
    module = "torch.nn"
    base = "Module"
    exporter = "torch.onnx.export"

    def _export(self, path: Path, input_shape: InputShape | None, example: Example) -> None:
        torch = sys.modules["torch"]
        samples = None if input_shape is not None else example()
        if samples is not None:
            shapes = {"input": (1, *samples.shape[1:])}
        else:
            shapes = {name or "input": _one_sample(lengths) for name, lengths in given_lengths(input_shape)}
        if not shapes:
            raise InputError("a PyTorch module does not know the shape of its input. Give `data`, or `input_shape`.")
        inputs = tuple(self._tensor(np.zeros(shape)) for shape in shapes.values())
        with self._evaluating():
            torch.onnx.export(self.model, inputs, path, input_names=list(shapes), verbose=False)

    def results(self, rows: Array, shapes: list[Shape]) -> list[Array]:
        torch = sys.modules["torch"]
        by_row = []
        with self._evaluating(), torch.no_grad():
            for parts in zip(*_split(rows, shapes), strict=True):
                inputs = [self._tensor(part.reshape(shape)) for part, shape in zip(parts, shapes, strict=True)]
                by_row.append([output.cpu().numpy() for output in _leaves(self.model(*inputs))])
        return [np.stack(outputs) for outputs in zip(*by_row, strict=True)]

    def _tensor(self, values: Array) -> Any:
        """An input in the type of the module's weights, or of indices if its first layer is an embedding."""
        torch = sys.modules["torch"]
        weights = next(self.model.parameters(), torch.zeros(()))
        layers = (layer for layer in self.model.modules() if list(layer.parameters(recurse=False)))
        takes_indices = isinstance(next(layers, None), torch.nn.Embedding)
        return torch.tensor(values).to(weights.device, torch.int64 if takes_indices else weights.dtype)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Dropout is off for the export, and the user's module is left as it was."""
        modes = {layer: layer.training for layer in self.model.modules()}
        self.model.eval()
        try:
            yield
        finally:
            for layer, mode in modes.items():
                layer.training = mode


class _ScikitLearn(InMemory):
    module = "sklearn.base"
    base = "BaseEstimator"
    exporter = "skl2onnx"

    def _export(self, path: Path, input_shape: InputShape | None, example: Example) -> None:
        model = self.model
        import_module("sklearn.utils.validation").check_is_fitted(model)
        self.columns = list(map(str, getattr(model, "feature_names_in_", ()))) or None
        package = type(model).__module__.partition(".")[0]
        if package in ("xgboost", "lightgbm"):
            self.exporter = "onnxmltools"
            floats = import_module("onnxmltools.convert.common.data_types").FloatTensorType
            convert = getattr(import_module("onnxmltools"), f"convert_{package}")
            exported = convert(self._without_names(), initial_types=[("input", floats([None, model.n_features_in_]))])
        else:
            floats = import_module("skl2onnx.common.data_types").FloatTensorType
            first = model.steps[0][1] if hasattr(model, "steps") else model
            picks_by_name = self.columns is not None and hasattr(first, "transformers_")
            widths = dict.fromkeys(self.columns or (), 1) if picks_by_name else {"input": model.n_features_in_}
            types = [(name, floats([None, width])) for name, width in widths.items()]
            exported = import_module("skl2onnx").convert_sklearn(model, self.name, types)
        path.write_bytes(exported.SerializeToString())

    def _without_names(self) -> Any:
        """The exporter takes XGBoost's features only by their numbers."""
        if not hasattr(self.model, "get_booster"):
            return self.model
        model = deepcopy(self.model)
        model.get_booster().feature_names = None
        return model

    def results(self, rows: Array, shapes: list[Shape]) -> list[Array]:
        table = rows if self.columns is None else sys.modules["pandas"].DataFrame(rows, columns=self.columns)
        return [
            np.asarray(self.model.predict(table) if hasattr(self.model, "predict") else self.model.transform(table))
        ]


def _one_sample(lengths: tuple[int | None, ...]) -> Shape:
    if None in lengths[1:]:
        raise InputError(
            f"a PyTorch module is exported for one size, and {as_text(lengths)} leaves that open. Give every axis; "
            "or, for a stream, export it with dynamic_shapes and give the .onnx file."
        )
    return tuple(length or 1 for length in lengths)


def _split(rows: Array, shapes: list[Shape]) -> list[Array]:
    return np.split(rows, np.cumsum([prod(shape) for shape in shapes])[:-1], axis=1)


def _leaves(outputs: Any) -> Iterator[Any]:
    """The tensors among nested tuples, lists and dictionaries, in the order in which they are exported."""
    if isinstance(outputs, dict | list | tuple):
        for each in outputs.values() if isinstance(outputs, dict) else outputs:
            yield from _leaves(each)
    elif outputs is not None:
        yield outputs


def _first_cause(error: BaseException) -> str:
    """An exporter wraps the fault in pages of its own advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
