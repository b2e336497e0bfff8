"""The builder that an import writes into. It cancels what exporters add and fuses what they take apart."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import lcm
from typing import Any

import numpy as np

from neurohw.formats.onnx.operators.curves import GRID, recognise
from neurohw.netlist import (
    Activation,
    Add,
    Builder,
    Cell,
    Choose,
    Constant,
    Embedding,
    Extremum,
    Format,
    Input,
    Join,
    Net,
    Product,
    Quantise,
    Scale,
    Select,
    Window,
)
from neurohw.netlist.cell import ElementwiseCell
from neurohw.netlist.functions import FUNCTIONS
from neurohw.netlist.tensors import picking
from neurohw.netlist.values import Array, Shape, per_unit, run_length

ZERO = -1
"""An index that stands for the value zero."""
FAINTEST_MASK = 5e3
"""Adding less than minus this masks a score before a softmax. Early BERT models add -10,000."""


def per_channel(values: Array) -> Array:
    """The shortest parameter that `per_unit` turns back into `values`."""
    return values[:: run_length(values)]


def compose(first: Scale, gain: Array, offset: Array) -> tuple[Array, Array]:
    """The gain and the offset of `first` followed by another scaling."""
    size = np.lcm.reduce([len(gain), len(offset), len(first.gain), len(first.offset)])
    gain = per_unit(gain, size)
    offset = per_unit(offset, size)
    total_gain = gain * per_unit(first.gain, size)
    total_offset = gain * per_unit(first.offset, size) + offset
    # A constant and its reciprocal, each rounded to float32, are meant to cancel.
    total_gain[np.abs(total_gain - 1) < np.finfo(np.float32).eps] = 1
    total_offset[np.abs(total_offset) < 1e-14 * np.abs(offset)] = 0
    return per_channel(total_gain), per_channel(total_offset)


def _is_identity(gain: Array, offset: Array) -> bool:
    return bool((gain == 1).all() and not offset.any())


class Tracer(Builder):
    """A builder for tensors. A cell's name is a stem such as `dense`, which is numbered at the end."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.nets: dict[str, Net] = {}
        self.logits: list[Net] = []
        """The nets that feed a softmax or a log-softmax."""
        self.whole: set[str] = set()
        """The nets that are known to hold whole numbers."""
        self.bits: set[str] = set()
        """The nets that are known to hold only 0 and 1."""
        self.maps: set[str] = set()
        """The nets whose first axis is known to count the channels of a layer."""
        self.masked: set[str] = set()
        """The nets that may hold the huge negative numbers of a mask."""
        self.layer_paths: dict[str, str] = {}
        """For each net that a named layer of the model has made, that name."""
        self._layer_path: str | None = None
        self.dequantised: dict[Any, tuple[Format, Any]] = {}
        """For each tensor of codes whose real values were on their grid already: that grid, and those values."""
        self.as_outputs: dict[str, Net] = {}
        """For some nets, one with the same values that takes their place as an output."""
        self.is_double = False
        """Whether the model computes in float64, and not float32."""
        self._selections: dict[tuple[str, bytes], Net] = {}
        self._curves: dict[str, dict[str, Array]] = {}

    def add(self, kind: type[Cell], *inputs: Net, name: str | None = None, **fields: Any) -> Net:
        net = super().add(kind, *inputs, name=self.fresh_name(name or kind.kind), **fields)
        self.nets[net.name] = net
        if self._layer_path:
            self.layer_paths[net.name] = self._layer_path
        if _gives_whole_numbers(self.driver(net), all(x.name in self.whole for x in inputs)):
            self.whole.add(net.name)
        if _gives_bits(self.driver(net), [x.name in self.bits for x in inputs]):
            self.bits.add(net.name)
        if _has_channels(self.driver(net), any(x.name in self.maps for x in inputs)):
            self.maps.add(net.name)
        if _may_hold_mask(self.driver(net), any(x.name in self.masked for x in inputs)):
            self.masked.add(net.name)
        return net

    def restrict(self, net: Net, format: Format) -> None:
        """Give an input that has no format the one that its use shows."""
        cell = self.driver(net)
        if isinstance(cell, Input) and cell.format is None:
            self._cells[net.name] = cell.replace(format=format)

    @contextmanager
    def within(self, layer_path: str | None) -> Iterator[None]:
        """The cells that are added here belong to that layer of the model, if it has a name."""
        outer = self._layer_path
        self._layer_path = layer_path or outer
        try:
            yield
        finally:
            self._layer_path = outer

    def source(self, net: Net) -> Net:
        return self.nets[self.driver(net).inputs[0]]

    def behind_views(self, net: Net) -> tuple[Net, Array]:
        """The net that computes the units of this one, and their indices there."""
        units = np.arange(net.size)
        cell = self.driver(net)
        while isinstance(cell, Select):
            units = cell.indices.ravel()[units]
            net = self.source(net)
            cell = self.driver(net)
        return net, units

    def constant_values(self, net: Net) -> Array | None:
        source, units = self.behind_views(net)
        cell = self.driver(source)
        return cell.values.ravel()[units] if isinstance(cell, Constant) else None

    def select(self, net: Net, indices: Array) -> Net:
        if indices.size == net.size and np.array_equal(indices.ravel(), np.arange(net.size)):
            return net
        key = net.name, indices.tobytes()
        if key not in self._selections:
            padded = self.join(net, self.constant([0.0])) if (indices == ZERO).any() else net
            shape = indices.shape[1:] if indices.ndim > 1 and len(indices) == 1 else indices.shape
            kind, fields = picking(indices.reshape(shape) % padded.size)
            self._selections[key] = self.add(kind, padded, name="select", **fields)
        return self._selections[key]

    def layer(self, stem: str, x: Net, weights: Array, bias: Any = 0.0, window: Window | None = None) -> Net:
        return self.mac(x, np.asarray(weights, float), np.asarray(bias, float), window=window, name=stem)

    def scale(self, x: Net, gain: Array, offset: Array) -> Net:
        gain = per_channel(gain)
        offset = per_channel(offset)
        if _is_identity(gain, offset):
            return x
        before = self.driver(x)
        if isinstance(before, Scale) and _is_identity(*compose(before, gain, offset)):
            return self.source(x)
        net = self.add(Scale, x, gain=gain, offset=offset)
        return self._follow(net, lambda v: v * gain + offset, x) if len(gain) == len(offset) == 1 else net

    def apply(self, x: Net, function: str, parameters: tuple[float, ...] = ()) -> Net:
        if parameters == FUNCTIONS[function].defaults:
            parameters = ()
        net = self.add(Activation, x, name=function, function=function, parameters=parameters)
        self._follow(net, self.driver(net).evaluate, x)
        return self._fused(net) if function == "reciprocal" else net

    def round_to(self, x: Net, format: Format) -> Net:
        return self.add(Quantise, x, name="quant", format=format)

    def plus(self, a: Net, b: Net, shapes: Sequence[Shape], sign: int = 1) -> Net:
        """`a + sign * b`, laid out and broadcast as their `shapes` say."""
        net = self.add(Add, a, b, shapes=shapes, gains=[[1, sign]])
        return self._fused(self._follow(net, lambda u, v: u + sign * v, a, b))

    def times(self, a: Net, b: Net) -> Net:
        return self._fused(self._follow(self.add(Product, a, b), np.multiply, a, b))

    def larger(self, a: Net, b: Net) -> Net:
        return self._fused(self._follow(self.max(a, b, name="max"), np.maximum, a, b))

    def smaller(self, a: Net, b: Net) -> Net:
        return self._fused(self._follow(self.min(a, b, name="min"), np.minimum, a, b))

    def where(self, condition: Net, a: Net, b: Net) -> Net:
        net = self._follow(self.add(Choose, condition, a, b), np.where, condition, a, b)
        # PyTorch guards softplus against overflow with a branch that changes nothing.
        for root, curve in self._curves[net.name].items():
            if np.allclose(curve, self._curves_of(b)[root], rtol=1e-8, atol=0):
                return b
        return self._fused(net)

    def _curves_of(self, net: Net) -> dict[str, Array]:
        """For each net of which this one is one function, unit by unit, that function's values on `GRID`."""
        return self._curves.get(net.name, {}) | {net.name: GRID}

    def _follow(self, net: Net, function: Callable[..., Array], *operands: Net) -> Net:
        known = [self._curves_of(x) for x in operands]
        roots = [root for root in known[0] if all(root in curves for curves in known)]
        # No activation is written as more steps than this, and a long chain would cost quadratic time.
        self._curves[net.name] = {root: function(*(curves[root] for curves in known)) for root in roots[-16:]}
        return net

    def _fused(self, net: Net) -> Net:
        """One activation and a scale in place of `net`, if they give the same."""
        for root, curve in self._curves[net.name].items():
            match = recognise(curve)
            if match:
                shaped = self.apply(self.nets[root], match.function, match.parameters)
                return self.scale(shaped, np.array([match.gain]), np.array([match.offset]))
        return net


def _gives_bits(cell: Cell, reads_bits: list[bool]) -> bool:
    match cell:
        case Constant():
            return bool(np.isin(cell.values, [0, 1]).all())
        case Activation():
            return cell.function == "step"
        case Scale() if all(reads_bits):
            ends = cell.evaluate(np.outer([0, 1], np.ones(lcm(len(cell.gain), len(cell.offset)))))
            return bool(np.isin(ends, [0, 1]).all())
        case Choose():
            return all(reads_bits[1:])
    return all(reads_bits) and isinstance(cell, Select | Join | Product | Extremum)


def _may_hold_mask(cell: Cell, reads_mask: bool) -> bool:
    match cell:
        case Constant():
            return bool(cell.values.min() < -FAINTEST_MASK)
        case Scale():
            return reads_mask or bool(max(-cell.offset.min(), np.abs(cell.gain).max()) > FAINTEST_MASK)
    return reads_mask and isinstance(cell, Select | Add | Choose)


def _has_channels(cell: Cell, reads_channels: bool) -> bool:
    if isinstance(cell, Embedding) or getattr(cell, "window", None):
        return True
    return reads_channels and isinstance(cell, ElementwiseCell | Add)


def _gives_whole_numbers(cell: Cell, reads_whole_numbers: bool) -> bool:
    match cell:
        case Activation():
            return cell.function in ("step", "sign")
        case Quantise():
            return cell.format.scale.is_integer() and cell.format.offset.is_integer()
        case Scale():
            return reads_whole_numbers and not (cell.gain % 1).any() and not (cell.offset % 1).any()
    return cell.kind in ("argmax", "gate") or (
        reads_whole_numbers and cell.kind in ("select", "view", "join", "extremum", "product", "add")
    )
