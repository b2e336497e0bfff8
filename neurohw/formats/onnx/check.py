"""Checking an imported netlist against an ONNX runtime, layer by layer.

The runtime rounds to float32, and a quantiser can turn that into a whole step, which grows from layer to layer. So
each net is compared within a bound on its own rounding error, and then replaced by the runtime's values.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np
import onnx

from neurohw.errors import InputError
from neurohw.formats.onnx.assemble import Assembly
from neurohw.formats.onnx.load import GraphPort
from neurohw.formats.onnx.probes import probe_rows
from neurohw.formats.onnx.runtime import Session, make_model
from neurohw.formats.onnx.standard import standard_graph
from neurohw.formats.onnx.trace import describe
from neurohw.formats.onnx.tracer import FAINTEST_MASK, ZERO
from neurohw.netlist import (
    Activation,
    Add,
    Cell,
    Choose,
    Constant,
    Embedding,
    Gate,
    Input,
    Join,
    Mac,
    MatMul,
    Product,
    Reduce,
    Scale,
    Scan,
    Select,
    Softmax,
    pick_class,
)
from neurohw.netlist.values import Array, Shape
from neurohw.sim.golden import Simulator

_MOST_ROWS = 96
_FEWEST_ROWS = 4
_MOST_VALUES = 1 << 22
_NOISY_COPIES = 2
_PRECISION = 1e-5
_HALF_PRECISION = 4e-3
"""About a hundred rounding errors of float32, and four of float16."""


def check_netlist(
    assembly: Assembly, graph: onnx.GraphProto, ports: list[GraphPort], opsets: Mapping[str, int], batch: int
) -> None:
    """Raise `InputError` unless the netlist computes what the graph does."""
    netlist = assembly.netlist
    makers = {name: node for node in graph.node for name in node.output}
    # Codes narrower than a byte cannot be fetched, and are compared once they are dequantised.
    hidden = {name for name, node in makers.items() if node.op_type == "QuantizeLinear"}
    hidden -= {output.name for output in graph.output}
    shapes = {name: place[1].shape for name, place in assembly.places.items() if name in makers and name not in hidden}
    if assembly.label:
        shapes[assembly.label] = (1,)
    if not shapes:
        return
    size = sum(map(netlist.size, netlist.drivers))
    rows = probe_rows(netlist, int(np.clip(_MOST_VALUES // size, _FEWEST_ROWS, _MOST_ROWS)))
    feeds = [_as_type(x, port.dtype) for port, x in zip(ports, netlist.split_inputs(rows).values(), strict=True)]
    run = Session(make_model(standard_graph(graph, shapes), opsets))
    expected = _run_reference(run, ports, feeds, batch, shapes)
    inputs = {cell.name: x.astype(float) for cell, x in zip(netlist.inputs, feeds, strict=True)}
    tensor = _first_difference(assembly, inputs, expected)
    if tensor is not None:
        raise InputError(
            f"{describe(makers[tensor])}: gives other values in onnxruntime than as neurohw reads it, so the model is "
            "refused. Check that it treats each sample of a batch alone and computes in floating point."
        )


def _as_type(values: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind in "iu":
        return np.clip(np.rint(values), np.iinfo(dtype).min // 2, np.iinfo(dtype).max // 2).astype(dtype)
    return values > 0.5 if dtype.kind == "b" else values.astype(dtype)


def _run_reference(
    run: Callable[..., list[Any]], ports: list[GraphPort], feeds: list[Array], batch: int, shapes: dict[str, Shape]
) -> dict[str, Array]:
    """Each tensor's values, with a row for each sample."""

    def in_batches(size: int, count: int, alone: Mapping[str, Array]) -> dict[str, Array]:
        parts = defaultdict(list)
        for first in range(0, count, size):
            samples = np.arange(first, first + size) % count
            tensors = {
                port.name: x[samples].reshape((-1, *port.shape[1:]) if port.shape else ())
                for port, x in zip(ports, feeds, strict=True)
            }
            for (name, shape), result in zip(shapes.items(), run(tensors), strict=True):
                parts[name].append(_by_sample(np.asarray(result), shape, size, alone.get(name)))
        return {name: np.concatenate(results)[:count] for name, results in parts.items()}

    count = len(feeds[0])
    if not all(port.is_open for port in ports):
        return in_batches(batch, count, {})
    try:
        return in_batches(count, count, in_batches(1, 1, {}))
    except InputError:
        # Some models declare an open batch and yet reshape to a batch of one.
        return in_batches(1, count, {})


def _by_sample(tensor: Array, shape: Shape, samples: int, first: Array | None) -> Array:
    """Split a tensor along the axis that holds the batch. It has no columns if it is not a batch of `shape`.

    That axis may count something else too, before the batch or after it. The `first` sample, run alone, shows which.
    """
    if tensor.size != samples * np.prod(shape):
        return np.empty((samples, 0))
    longer = np.flatnonzero(tensor.ndim == len(shape) and np.not_equal(tensor.shape, shape))
    if len(longer) != 1:
        return tensor.reshape(samples, -1)
    axis = longer[0]

    def split(outer: int) -> Array:
        return tensor.reshape(prod(shape[:axis]) * outer, samples, -1).swapaxes(0, 1)

    if first is None or first.size != prod(shape) or tensor.dtype.kind not in "biuf":
        return split(1).reshape(samples, -1)
    outers = [outer for outer in range(1, shape[axis] + 1) if shape[axis] % outer == 0]
    matches = [np.isclose(split(outer)[0].ravel(), first[0], 1e-3, 0, equal_nan=True).sum() for outer in outers]
    return split(outers[np.argmax(matches)]).reshape(samples, -1)


def _first_difference(assembly: Assembly, inputs: dict[str, Array], expected: dict[str, Array]) -> str | None:
    """The first tensor in which the netlist differs from the runtime's `expected` values, if there is one."""
    has_half_floats = any(x.dtype == np.float16 for x in expected.values())
    precision = _HALF_PRECISION if has_half_floats else _PRECISION
    tensors_of = defaultdict(list)
    for name in expected:
        if name != assembly.label:
            net, _ = assembly.places[name]
            tensors_of[net].append(name)

    values: dict[str, Array] = {}
    errors: dict[str, Array] = {}
    is_usable = np.ones(len(next(iter(inputs.values()))), bool)
    for cell in assembly.netlist.cells:
        value, error = _evaluate(cell, inputs, values, errors, precision)
        is_usable &= _is_in_domain(cell, values)
        values[cell.name] = value.copy()
        errors[cell.name] = error.copy()
        for name in tensors_of[cell.name]:
            indices = assembly.places[name][1].ravel()
            if expected[name].shape[1] != len(indices):
                return name
            wanted = expected[name].astype(float)
            is_usable &= np.isfinite(wanted).all(axis=1)
            is_padding = indices == ZERO
            found = np.where(is_padding, 0, value[:, indices])
            slack = np.where(is_padding, 0, error[:, indices]) + precision * np.abs(wanted).mean(axis=1, keepdims=True)
            is_close = np.abs(found - wanted) <= slack
            if not is_close[is_usable].all():
                return name
            # Later cells go on from the runtime's own values, so no error is carried on.
            units = indices[~is_padding]
            values[cell.name][:, units] = wanted[:, ~is_padding]
            errors[cell.name][:, units] = 0

    if not is_usable.any():
        raise InputError("gives NaN or infinity for every input tried, so it cannot be checked. Check its weights.")
    if assembly.label and not _labels_agree(assembly, values, errors, expected[assembly.label], is_usable):
        return assembly.label
    return None


def _is_in_domain(cell: Cell, values: dict[str, Array]) -> Array | bool:
    """The rows on which a function with a pole is not held back from it, and no score outweighs its mask."""
    if isinstance(cell, Activation) and cell.function in ("log", "rsqrt", "reciprocal"):
        x = np.abs(values[cell.inputs[0]])
        return ((x == 0) | (x > 1e-30)).all(axis=1)
    if isinstance(cell, Softmax) and len(cell.inputs) == 2:
        return np.abs(values[cell.inputs[0]]).max(axis=1) < FAINTEST_MASK / 2
    return True


def _evaluate(
    cell: Cell, inputs: dict[str, Array], values: dict[str, Array], errors: dict[str, Array], precision: float
) -> tuple[Array, Array]:
    """A cell's values, and how far from them a correct runtime may be."""
    if isinstance(cell, Input | Constant):
        count = len(next(iter(inputs.values())))
        value = inputs[cell.name] if isinstance(cell, Input) else np.tile(cell.values.ravel(), (count, 1))
        return value, precision * np.abs(value) * isinstance(cell, Constant)
    x = [values[net] for net in cell.inputs]
    slack = [errors[net] + precision * np.abs(values[net]) for net in cell.inputs]
    if isinstance(cell, Scan):
        return _evaluate_scan(cell, x, slack, precision)
    value = cell.evaluate(*x)
    match cell:
        case Select() | Join():
            return value, cell.evaluate(*(errors[net] for net in cell.inputs))
        case Gate():
            # A tree compares without rounding, so an input that is exactly on a threshold must take the same branch.
            sums = x[0] @ cell.weights.T
            reach = errors[cell.inputs[0]] @ abs(cell.weights).T
            return value, ((sums + reach >= cell.threshold) != (sums - reach >= cell.threshold)).astype(float)
        case Mac():
            return value, cell.replace(weights=abs(cell.weights), bias=precision * abs(cell.bias)).evaluate(*slack)
        case Add():
            return value, cell.replace(gains=abs(cell.gains), bias=precision * abs(cell.bias)).evaluate(*slack)
        case Reduce():
            return value, cell.replace(bias=precision * abs(cell.bias), padding=0).evaluate(*slack)
        case MatMul():
            sizes = [np.abs(each) for each in x]
            return value, cell.evaluate(sizes[0] + slack[0], sizes[1] + slack[1]) - cell.evaluate(*sizes)
        case Embedding():
            return value, precision * np.abs(value)
        case Scale():
            return value, cell.replace(gain=abs(cell.gain), offset=precision * abs(cell.offset)).evaluate(*slack)
        case Product():
            return value, (np.abs(x[0]) + slack[0]) * (np.abs(x[1]) + slack[1]) - np.abs(value)
        case Softmax():
            reach = cell.runs(slack[0]).max(axis=2, keepdims=True)
            if len(x) == 2:
                # A runtime adds the mask in float32, which takes low bits off the scores of a wholly masked row.
                reach = reach + 4 * FAINTEST_MASK * np.finfo(np.float32).eps
                # With a mask that swamps them, what it gives for such a row is an accident of that rounding.
                reach = np.where(cell.runs(x[1]).any(axis=2, keepdims=True), reach, 2)
            error = cell.runs(value) * np.expm1(np.minimum(2 * reach, 700))
            # Scores so large that rounding can reorder them may give anything.
            return value, (error + (reach > 1)).reshape(value.shape) + precision
        case Choose():
            # The condition is exactly 0 or 1, unless its comparison was too close to call.
            return value, np.maximum(slack[1], slack[2]) + (slack[0] > 0.5) * np.abs(x[1] - x[2])
    # Runtimes approximate the smooth functions, to an absolute error.
    is_smooth = isinstance(cell, Activation) and cell.function not in ("step", "sign")
    floor = precision * (1 + np.abs(value) + np.abs(x[0])) if is_smooth else 0
    ends = (cell.evaluate(*(a + sign * b for a, b in zip(x, slack, strict=True))) for sign in (-1, 1))
    return value, np.maximum(*(np.abs(end - value) for end in ends)) + floor


def _evaluate_scan(cell: Scan, x: list[Array], slack: list[Array], precision: float) -> tuple[Array, Array]:
    """A bound on the error would grow with every pass, so it is measured on copies that get noise in every net."""
    rng = np.random.default_rng(0)
    count = len(x[0])
    is_noisy = (np.arange(_NOISY_COPIES + 1) > 0).repeat(count)[:, None]

    def disturb(inner: Cell, value: Array) -> Array:
        size = precision * (np.abs(value).max(axis=1, keepdims=True) + isinstance(inner, Activation))
        return value + is_noisy * size * rng.uniform(-1, 1, value.shape)

    copies = [np.tile(each, (_NOISY_COPIES + 1, 1)) for each in (*x, *slack)]
    inputs = [a + is_noisy * b * rng.uniform(-1, 1, a.shape) for a, b in zip(copies, copies[len(x) :], strict=False)]
    values = Simulator(cell.body, observer=disturb).scan(cell, *inputs).reshape(_NOISY_COPIES + 1, count, -1)
    spread = np.abs(values[1:] - values[0]).max(axis=0)
    final = spread[:, : cell.state_size]
    collected = spread[:, cell.state_size :].reshape(count, cell.limit, -1)
    by_pass = np.maximum.accumulate(collected.max(axis=2, initial=0), axis=1).repeat(collected.shape[2], axis=1)
    last = np.maximum(final.max(axis=1), by_pass.max(axis=1, initial=0))[:, None]
    return values[0], 4 * np.hstack([np.broadcast_to(last, final.shape), by_pass])


def _labels_agree(
    assembly: Assembly, values: dict[str, Array], errors: dict[str, Array], labels: Array, usable: Array
) -> bool:
    """Whether the netlist's scores and classes give the runtime's label, on the rows that are not ties."""
    netlist = assembly.netlist
    assert assembly.ranked and netlist.scores
    ranked = values[assembly.ranked]
    slack = errors[assembly.ranked] + _PRECISION * np.abs(ranked)
    rivals = (ranked + slack >= (ranked - slack).max(axis=1, keepdims=True)).sum(axis=1)
    picked = pick_class(values[netlist.scores])
    found = np.asarray(netlist.classes)[picked] if netlist.classes else picked
    return labels.shape[1] == 1 and bool((found == labels[:, 0])[usable & (rivals == 1)].all())
