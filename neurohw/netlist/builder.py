"""Writing netlists by hand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import (
    Activation,
    Constant,
    Delay,
    Distance,
    Embedding,
    Gate,
    Input,
    Mac,
    Quantise,
    Scale,
    Softmax,
)
from neurohw.netlist.glue import ArgMax, Choose, Extremum, Join, Product, TruthTable
from neurohw.netlist.iterate import Iterate
from neurohw.netlist.netlist import Netlist
from neurohw.netlist.number_format import Format
from neurohw.netlist.tensors import Add, MatMul, Reduce, picking
from neurohw.netlist.values import Array, Shape
from neurohw.netlist.window import Window


@dataclass(frozen=True, eq=False)
class Net:
    """A net under construction. It takes `+`, `-`, `*`, `/`, `matrix @ net` and NumPy indexing."""

    builder: "Builder"
    name: str
    shape: Shape

    # Makes NumPy hand `array @ net` and `array * net` over to this class.
    __array_ufunc__ = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def _units(self) -> Array:
        return np.arange(self.size).reshape(self.shape)

    def _picked(self, indices: Array) -> "Net":
        kind, fields = picking(indices)
        return self.builder.add(kind, self, **fields)

    def __getitem__(self, index: Any) -> "Net":
        return self._picked(self._units[index])

    def reshape(self, *shape: int) -> "Net":
        return self._picked(self._units.reshape(shape))

    def transpose(self, *axes: int) -> "Net":
        return self._picked(self._units.transpose(*axes))

    def broadcast_to(self, shape: Shape) -> "Net":
        return self if shape == self.shape else self._picked(np.broadcast_to(self._units, shape))

    def _common_shape(self, shape: Shape) -> Shape:
        try:
            return np.broadcast_shapes(self.shape, shape)
        except ValueError:
            raise InputError(
                f"{self.name!r} has the shape {self.shape}, which does not go with {shape}. Make the shapes agree."
            ) from None

    def _scaled(self, field: str, constant: Any) -> "Net":
        shape = self._common_shape(np.shape(constant))
        values: Any = np.broadcast_to(constant, shape).ravel() if np.ndim(constant) else constant
        return self.builder.add(Scale, self.broadcast_to(shape), **{field: values})

    def _plus(self, other: "Net", sign: int) -> "Net":
        self._common_shape(other.shape)
        return self.builder.add(Add, self, other, shapes=[self.shape, other.shape], gains=[[1, sign]])

    def __add__(self, other: "Net | ArrayLike") -> "Net":
        return self._plus(other, 1) if isinstance(other, Net) else self._scaled("offset", other)

    def __sub__(self, other: "Net | ArrayLike") -> "Net":
        return self._plus(other, -1) if isinstance(other, Net) else self + np.negative(other)

    def __rsub__(self, other: ArrayLike) -> "Net":
        return -self + other

    def __neg__(self) -> "Net":
        return self * -1

    def __mul__(self, other: "Net | ArrayLike") -> "Net":
        if not isinstance(other, Net):
            return self._scaled("gain", other)
        shape = self._common_shape(other.shape)
        return self.builder.add(Product, self.broadcast_to(shape), other.broadcast_to(shape))

    def __truediv__(self, other: ArrayLike) -> "Net":
        return self * (1 / np.asarray(other))

    def __rmatmul__(self, weights: Any) -> "Net":
        return self.builder.mac(self, weights)

    def __matmul__(self, x: "Net") -> "Net":
        return self.builder.mac(x, self)

    __radd__ = __add__
    __rmul__ = __mul__


def _axis_of(net: Net, axis: int) -> int:
    if not -len(net.shape) <= axis < len(net.shape):
        raise InputError(f"{net.name!r} has the shape {net.shape}, and so no axis {axis}. Name one of its axes.")
    return axis % len(net.shape)


Nets = Net | Sequence[Net]
"""One net, or several that are joined in order."""


class Builder:
    """Collects cells, checking each as it is added, and gives a `Netlist`.

    Every method that adds a cell returns its `Net` and takes an optional `name`.
    """

    def __init__(self, name: str = "") -> None:
        self.name = name
        self._cells: dict[str, Cell] = {}
        self._last_number: dict[str, int] = {}

    def fresh_name(self, stem: str) -> str:
        """`stem` if no cell has that name, else `stem` with a number."""
        name = stem
        while name in self._cells:
            self._last_number[stem] = self._last_number.get(stem, 1) + 1
            name = f"{stem}_{self._last_number[stem]}"
        return name

    def driver(self, net: Net) -> Cell:
        return self._cells[net.name]

    def add(self, kind: type[Cell], *inputs: Net, name: str | None = None, **fields: Any) -> Net:
        """Add a cell of any kind. One that holds state may get its inputs later, from `feed`."""
        if name in self._cells:
            raise InputError(f"a cell is already called {name!r}. Give each its own name.")
        cell = kind(name=name or self.fresh_name(kind.kind), inputs=self._names(inputs), **fields)
        is_open = cell.holds_state and not inputs
        shape = cell.state_shape() if is_open else cell.output_shape(*(net.shape for net in inputs))
        self._cells[cell.name] = cell
        return Net(self, cell.name, shape)

    def _names(self, nets: Sequence[Net]) -> list[str]:
        for net in nets:
            if not isinstance(net, Net) or net.builder is not self:
                raise InputError(f"{getattr(net, 'name', net)!r} is not a net of this builder. Create it here.")
        return [net.name for net in nets]

    def _one(self, nets: Nets) -> Net:
        return nets if isinstance(nets, Net) else self.join(*nets)

    def input(
        self,
        name: str,
        shape: int | Sequence[int] = 1,
        *,
        format: Format | str | None = None,
        columns: Sequence[str] | None = None,
    ) -> Net:
        return self.add(Input, name=name, shape=np.ravel(shape).tolist(), format=format, columns=columns)

    def constant(self, values: ArrayLike, *, name: str | None = None) -> Net:
        return self.add(Constant, name=name, values=values)

    def mac(
        self,
        x: Nets,
        weights: Any,
        bias: ArrayLike = 0,
        *,
        window: Window | None = None,
        name: str | None = None,
    ) -> Net:
        """`weights @ x + bias`. The weights are a dense or sparse matrix, or a net that changes as it runs."""
        x = self._one(x)
        if isinstance(weights, Net):
            if window is not None or weights.size % x.size:
                raise InputError(f"the weights {weights.name!r} must form rows of {x.size} values, with no window.")
            terms = weights.reshape(-1, x.size) * x.reshape(x.size)
            return self.add(Reduce, terms, name=name, input_shape=terms.shape, axis=1, bias=bias).reshape(-1)
        return self.add(Mac, x, name=name, weights=weights, bias=bias, window=window)

    def gate(
        self,
        x: Nets,
        weights: Any,
        threshold: ArrayLike,
        *,
        delay: bool = True,
        initial: ArrayLike | None = None,
        bipolar: bool = False,
        on_tie: Net | None = None,
        name: str | None = None,
    ) -> Net:
        """McCulloch-Pitts gates, `weights @ x >= threshold`, with their unit delay unless `delay` is off."""
        inputs = [self._one(x), *([on_tie] if on_tie else [])]
        fields = {"weights": weights, "threshold": threshold, "bipolar": bipolar}
        if not delay:
            return self.add(Gate, *inputs, name=name, **fields)
        fires = self.add(Gate, *inputs, name=name and self.fresh_name(f"{name}_fires"), **fields)
        at_rest = np.broadcast_to(-int(bipolar) if initial is None else initial, fires.shape)
        return self.add(Delay, fires, name=name, initial=at_rest, of_gate=True)

    def truth_table(self, x: Nets, table: ArrayLike, pins: ArrayLike | None = None, *, name: str | None = None) -> Net:
        """A LUT for each row of `table` or of `pins`. With no `pins`, each reads all of `x`, its first value lowest."""
        x = self._one(x)
        table = np.atleast_2d(table)
        pins = np.tile(np.arange(x.size), (len(table), 1)) if pins is None else np.atleast_2d(pins)
        return self.add(TruthTable, x, name=name, pins=pins, table=table)

    def activation(self, x: Net, function: str, *parameters: float, name: str | None = None) -> Net:
        return self.add(Activation, x, name=name or self.fresh_name(function), function=function, parameters=parameters)

    def function(
        self,
        x: Net,
        function: Callable[[Any], Any],
        low: float,
        high: float,
        *,
        points: int = 1025,
        name: str | None = None,
    ) -> Net:
        """Any Python function of an array, stored as straight lines from `low` to `high` and level beyond."""
        grid = np.linspace(low, high, points)
        return self.activation(x, "piecewise", *np.column_stack([grid, function(grid)]).ravel(), name=name)

    def quantise(self, x: Net, format: Format | str, *, name: str | None = None) -> Net:
        return self.add(Quantise, x, name=name, format=format)

    def distance(self, x: Nets, centres: ArrayLike, *, name: str | None = None) -> Net:
        return self.add(Distance, self._one(x), name=name, centres=centres)

    def sum(self, x: Net, axis: int = -1, *, mean: bool = False, name: str | None = None) -> Net:
        """The sums or the means along an axis, which stays with length one."""
        return self.add(Reduce, x, name=name, input_shape=x.shape, axis=_axis_of(x, axis), mean=mean)

    def matmul(self, a: Net, b: Net, *, name: str | None = None) -> Net:
        """The product of two matrices, or of each pair in two stacks of the same shape."""
        fits = len(a.shape) == len(b.shape) > 1 and a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
        if not fits:
            raise InputError(
                f"{a.name!r} and {b.name!r} have the shapes {a.shape} and {b.shape}. "
                "Give (..., rows, depth) and (..., depth, columns)."
            )
        shape = prod(a.shape[:-2]), a.shape[-2], b.shape[-1]
        product = self.add(MatMul, a, b, name=name, shape=shape, depth=a.shape[-1])
        return replace(product, shape=(*a.shape[:-1], b.shape[-1]))

    def softmax(self, x: Net, *, by_row: bool = False, mask: Net | None = None, name: str | None = None) -> Net:
        """Of all the units, or along the last axis. Units where the `mask` is not above zero get no share."""
        masks = [mask.broadcast_to(mask._common_shape(x.shape))] if mask else []
        return self.add(Softmax, x, *masks, name=name, span=x.shape[-1] if by_row else None)

    def embedding(self, indices: Net, table: ArrayLike, *, name: str | None = None) -> Net:
        """The rows of `table` that the `indices` name, with the shape (column, index)."""
        return self.add(Embedding, indices, name=name, table=table)

    def argmax(self, x: Nets, *, name: str | None = None) -> Net:
        return self.add(ArgMax, self._one(x), name=name)

    def max(self, *nets: Net, name: str | None = None) -> Net:
        """Of one net, the largest value along its last axis; of several, the largest for each unit."""
        return self._extremum(nets, True, name)

    def min(self, *nets: Net, name: str | None = None) -> Net:
        """Of one net, the smallest value along its last axis; of several, the smallest for each unit."""
        return self._extremum(nets, False, name)

    def _extremum(self, nets: Sequence[Net], largest: bool, name: str | None) -> Net:
        x = nets[0]
        if len(nets) > 1:
            shape = np.broadcast_shapes(*(x._common_shape(net.shape) for net in nets))
            rivals = self.join(*(net.broadcast_to(shape) for net in nets))
            x = rivals[np.arange(rivals.size).reshape(len(nets), -1).T]
        return self.add(Extremum, x, name=name, largest=largest, span=x.shape[-1])

    def join(self, *nets: Net, name: str | None = None) -> Net:
        return nets[0] if len(nets) == 1 and name is None else self.add(Join, *nets, name=name)

    def choose(self, condition: Net, if_true: Net, if_false: Net, *, name: str | None = None) -> Net:
        return self.add(Choose, condition, if_true, if_false, name=name)

    def delay(self, x: Net, initial: ArrayLike = 0, *, enable: Net | None = None, name: str | None = None) -> Net:
        inputs = [x, *([enable] if enable else [])]
        return self.add(Delay, *inputs, name=name, initial=np.broadcast_to(initial, x.shape))

    def replace_driver(self, net: Net, **fields: Any) -> None:
        """Change fields of the cell that drives `net`, which must leave its shape as it is."""
        self._cells[net.name] = self.driver(net).replace(**fields)

    def state(self, initial: ArrayLike, *, name: str | None = None) -> Net:
        """A delay that can be read before its input exists. Close the loop with `feed`."""
        return self.add(Delay, name=name, initial=initial)

    def feed(self, state: Net, *inputs: Net, enable: Net | None = None) -> None:
        """Connect the inputs of a cell that holds state."""
        cell = self.driver(state)
        if not cell.holds_state or cell.inputs:
            raise cell.fault("already has its input. Feed a net from `state`, once.")
        inputs += (enable,) if enable else ()
        cell = cell.replace(inputs=self._names(inputs))
        cell.output_shape(*(net.shape for net in inputs))
        self._cells[cell.name] = cell

    def iterate(
        self,
        step: Callable[..., tuple[Net, Net]],
        initial: Net,
        *fixed: Net,
        limit: int,
        name: str | None = None,
    ) -> tuple[Net, Net]:
        """Repeat `step(builder, state, *fixed) -> (next state, stop)`; gives the final state and `settled`."""
        inner = Builder()
        ports = [inner.input(inner.fresh_name(net.name), net.shape) for net in (initial, *fixed)]
        body = inner.build(*step(inner, *ports))
        result = self.add(Iterate, initial, *fixed, name=name, body=body, limit=limit)
        return result[np.arange(initial.size).reshape(initial.shape)], result[-1]

    def build(
        self,
        *outputs: Net,
        columns: Sequence[str] | None = None,
        scores: Net | None = None,
        classes: Sequence[Any] | None = None,
    ) -> Netlist:
        """The finished netlist. It is a classifier if it has `scores` or `classes`, or ends in a softmax or arg max."""
        names = self._names(outputs)
        score_net = scores.name if scores else None
        if score_net is None and len(outputs) == 1:
            last = self.driver(outputs[0])
            ends_in_class = isinstance(last, ArgMax) or (isinstance(last, Softmax) and last.gives_class_shares)
            score_net = last.inputs[0] if ends_in_class else None
            if score_net is None and classes is not None:
                score_net = last.name
        return Netlist(
            name=self.name,
            cells=list(self._cells.values()),
            outputs=names,
            output_columns=columns,
            scores=score_net,
            classes=None if classes is None else np.asarray(classes).tolist(),
        )
