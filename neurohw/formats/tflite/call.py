"""An operator of the file with its inputs at hand, and the table of translations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import tflite
from onnx import helper

from neurohw.errors import InputError
from neurohw.formats.onnx.node import OPERATORS, Node
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.tflite.file import Graph, Operator, Tensor, names_of
from neurohw.formats.tflite.rounding import TIES_AWAY, Grid
from neurohw.netlist.values import Array

if TYPE_CHECKING:
    from neurohw.formats.tflite.translate import Translation

Translator = Callable[["Call"], Any]
"""Gives an operator's output, or a list of them. Each is a `Signal` or a constant array, of real values."""

TRANSLATORS: dict[str, Translator] = {}

LIMITS = {
    "NONE": (-np.inf, np.inf),
    "RELU": (0, np.inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
    "RELU_0_TO_1": (0, 1),
}
"""Those of each activation that only clips."""

_ACTIVATIONS = names_of(tflite.ActivationFunctionType)
_OPSETS = {"": 20}


def translates(*kinds: str) -> Callable[[Translator], Translator]:
    def register(translator: Translator) -> Translator:
        TRANSLATORS.update(dict.fromkeys(kinds, translator))
        return translator

    return register


def onnx(op: str, *inputs: Any, **attributes: Any) -> Any:
    """What the importer makes of one ONNX node. Lists among the inputs are constants."""
    values = [np.asarray(x) if isinstance(x, list | tuple | int | float) else x for x in inputs]
    names = ["" if x is None else f"input{place}" for place, x in enumerate(values)]
    node = Node(helper.make_node(op, names, ["output"], **attributes), values, _OPSETS, 1)
    results = OPERATORS[op](node) if any(isinstance(x, Signal) for x in values) else node.run(*values)
    return results[0] if isinstance(results, list) else results


def moved(x: Any, move: Callable[[Array], Array]) -> Any:
    """A signal or a constant, rearranged as `move` rearranges an array."""
    return x.view(move(x.indices)) if isinstance(x, Signal) else np.asarray(move(x))


def activated(x: Any, activation: str) -> Any:
    if activation == "NONE":
        return x
    if activation in ("RELU", "TANH"):
        return onnx(activation.title(), x)
    if activation not in LIMITS:
        raise InputError(f"has the fused activation {activation}, which is not supported. Use a ReLU, or none.")
    return onnx("Clip", x, *map(float, LIMITS[activation]))


@dataclass(frozen=True)
class Call:
    operator: Operator
    graph: Graph
    inputs: Sequence[Any]
    """Each is a `Signal`, a constant array, or None where it is left out. Quantised ones hold their real values."""
    translation: "Translation"

    @property
    def kind(self) -> str:
        return self.operator.kind

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def optional(self, place: int) -> Any:
        return self.inputs[place] if place < len(self.inputs) else None

    def constant(self, place: int) -> Array:
        if isinstance(self.inputs[place], Signal):
            raise InputError(f"reads {self.tensor(place).name!r}, which varies with the data. Make it a constant.")
        return self.inputs[place]

    def integers(self, place: int) -> list[int]:
        return self.constant(place).astype(np.int64).ravel().tolist()

    def codes(self, place: int) -> Array:
        """A quantised constant in its own steps, which is its codes less their zero point."""
        tensor = self.tensor(place)
        if tensor.data is None:
            return np.rint(self.constant(place) / along_its_axis(tensor, tensor.scales))
        return tensor.data.astype(float) - (along_its_axis(tensor, tensor.zeros) if tensor.is_quantised else 0)

    def tensor(self, place: int) -> Tensor:
        """That of an input."""
        return self.graph.tensors[self.operator.inputs[place]]

    def grid(self, place: int) -> Grid:
        """That of an input."""
        return Grid.of(self.tensor(place))

    @property
    def output(self) -> Tensor:
        return self.graph.tensors[self.operator.outputs[0]]

    @property
    def is_quantised(self) -> bool:
        return self.output.is_quantised

    @property
    def activation(self) -> str:
        return _ACTIVATIONS[self.option("FusedActivationFunction")]

    @property
    def output_grid(self) -> Grid:
        """As far as any fused activation lets the output reach. The integer kernels ignore one that does not clip."""
        return Grid.of(self.output).within(*LIMITS.get(self.activation, LIMITS["NONE"]))

    def finished(self, x: Any, lean: float = TIES_AWAY) -> Any:
        """The output for the exact result `x`: after any fused activation, and rounded if it is quantised."""
        return self.output_grid.snapped(x, lean) if self.is_quantised else activated(x, self.activation)

    def approximated(self, x: Any) -> Any:
        """The same, where the integer kernel has arithmetic of its own that the netlist does not copy."""
        if self.is_quantised and isinstance(x, Signal):
            self.translation.approximated.append(self.kind)
        return self.finished(x)

    def copied(self, x: Any, output: int = 0) -> Any:
        """The output of an operator that passes its input's codes on, whatever their scale is then said to be."""
        tensor = self.graph.tensors[self.operator.outputs[output]]
        source = next((self.tensor(k) for k, x in enumerate(self.inputs) if isinstance(x, Signal)), None)
        if source is None or not (tensor.is_quantised and source.is_quantised):
            return x
        before = Grid.of(source)
        after = self.output_grid if output == 0 else Grid.of(tensor)
        if (before.scale, before.zero) != (after.scale, after.zero):
            x = after.from_codes(before.to_codes(x))
        is_clipped = after.low > before.low or after.high < before.high
        return after.snapped(x) if is_clipped else x


def along_its_axis(tensor: Tensor, parameter: Array) -> Array:
    """The tensor's scales or zero points, shaped to broadcast."""
    trailing = len(tensor.shape) - 1 - tensor.axis
    return parameter.astype(float).reshape((-1, *(1,) * trailing) if len(parameter) > 1 else ())
