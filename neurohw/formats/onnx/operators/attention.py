"""The Attention and Einsum operators, and what exporters put around a softmax."""

import re
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.onnx.masks import both
from neurohw.formats.onnx.node import Node, operator
from neurohw.formats.onnx.operators.layers import Labels, contract, matrix_product
from neurohw.formats.onnx.operators.reductions import extremum, softmax, total
from neurohw.formats.onnx.signal import Signal, as_signal, concatenate
from neurohw.netlist import Softmax

Operand = tuple[Any, Labels]
"""A signal or a constant, and a label for each of its axes."""


def _rearranged(x: Any, function: Any) -> Any:
    return x.view(function(x.indices)) if isinstance(x, Signal) else function(x)


def _by_head(x: Any, heads: int | None) -> Any:
    """As (batch, head, token, value). A tensor of three axes has its heads side by side in the last."""
    if x.ndim == 4:
        return x
    if not heads:
        raise InputError("has inputs of three axes, and no number of heads. Export the model again.")
    return x.reshape((*x.shape[:2], heads, -1)).swapaxes(1, 2)


@operator("Attention")
def _attention(node: Node) -> list[Any]:
    tracer = next(x.tracer for x in node.inputs if isinstance(x, Signal))
    queries = _by_head(as_signal(tracer, node.inputs[0]), node.get("q_num_heads"))
    keys, values = (_by_head(as_signal(tracer, x), node.get("kv_num_heads")) for x in node.inputs[1:3])
    past = node.optional(4)
    if past is not None:
        keys = concatenate([past, keys], axis=2)
        values = concatenate([node.inputs[5], values], axis=2)
    # In grouped-query attention, neighbouring heads of queries share one of keys and values.
    sharing = np.arange(queries.shape[1]) // (queries.shape[1] // keys.shape[1])
    products = matrix_product(queries, keys[:, sharing].swapaxes(2, 3)) * node.get("scale", queries.shape[3] ** -0.5)
    cap = node.get("softcap", 0)
    scores = (products / cap).apply("tanh") * cap if cap else products

    allowed = _within_reach(node, queries.shape[2], keys.shape[2], 0 if past is None else past.shape[2])
    capped = scores
    mask = node.optional(3)
    if mask is not None:
        is_boolean = _is_boolean(mask)
        missing = keys.shape[2] - mask.shape[-1]
        if missing > 0:
            filler = np.full((*mask.shape[:-1], missing), 0.0 if is_boolean else -np.inf)
            join = concatenate if isinstance(mask, Signal) else np.concatenate
            mask = join([mask, filler], -1)
        allowed = both(allowed, mask) if is_boolean else allowed
        scores = scores if is_boolean else scores + mask
    weights = softmax(scores, (3,), allowed=allowed)
    results = matrix_product(weights, values[:, sharing])
    is_empty = _empty_rows(weights)[..., :1]
    if isinstance(is_empty, Signal) or is_empty.any():
        results = results * (1 - is_empty)
        weights = weights * (1 - is_empty)
    if node.inputs[0].ndim == 3:
        results = results.swapaxes(1, 2).reshape((results.shape[0], results.shape[2], -1))
    # Scores with their mask would hold minus infinity.
    stages = {0: [products], 1: [capped], 3: [weights]}
    return [results, keys, values, *stages.get(node.get("qk_matmul_output_mode", 0), [])]


def _within_reach(node: Node, queries: int, keys: int, past: int) -> Any:
    """Which keys each query may see by their places: in a causal layer, a sliding window or a padded sequence."""
    lengths = node.constant(6)
    is_seen = np.ones((1, 1, queries, keys), bool)
    ahead = np.arange(keys) - np.arange(queries)[:, None] - past
    if lengths is not None:
        lengths = lengths.reshape(-1, 1, 1, 1)
        is_seen = is_seen & (np.arange(keys) < lengths)
        ahead = ahead if past else ahead - (lengths - queries)
    most_ahead = 0 if node.get("is_causal") else node.get("right_window_size", -1)
    most_behind = node.get("left_window_size", -1)
    is_seen = is_seen & ((most_ahead < 0) | (ahead <= most_ahead)) & ((most_behind < 0) | (-ahead <= most_behind))
    return True if is_seen.all() else 1.0 * is_seen


def _is_boolean(mask: Any) -> bool:
    return mask.net.name in mask.tracer.bits if isinstance(mask, Signal) else mask.dtype == bool


def _empty_rows(weights: Signal) -> Any:
    """1 at each result of a softmax whose mask allows nothing in its row."""
    tracer = weights.tracer
    cell = tracer.driver(weights.net)
    assert isinstance(cell, Softmax)
    if len(cell.inputs) == 1:
        return np.zeros(weights.shape, bool)
    span = cell.span or weights.net.size
    mask = tracer.nets[cell.inputs[1]]
    rows = weights.indices // span
    constants = tracer.constant_values(mask)
    if constants is not None:
        return constants.reshape(-1, span).max(axis=1)[rows] <= 0
    # Most rows of a mask repeat another, as all the heads do.
    source, units = tracer.behind_views(mask)
    distinct, row_of = np.unique(units.reshape(-1, span), axis=0, return_inverse=True)
    is_empty = 1 - extremum(Signal(source, distinct), (1,))
    return is_empty.reshape([-1])[row_of.ravel()[rows]]


@operator("IsNaN")
def _is_nan(node: Node) -> Any:
    """PyTorch finds the rows that a mask leaves empty by the NaN that their softmax gives."""
    if not isinstance(node.x.tracer.driver(node.x.net), Softmax):
        raise InputError(
            "this operator is not supported. Hardware has no NaN. Fill in missing values outside the model."
        )
    return _empty_rows(node.x)


@operator("Einsum")
def _einsum(node: Node) -> Signal:
    """The operands are multiplied in turn, and each axis is summed as soon as no later operand has it."""
    operands, result_labels = _parsed(node.attributes["equation"], list(node.inputs))
    operands.sort(key=lambda operand: not isinstance(operand[0], Signal))
    x, labels = operands[0]
    for place, (other, other_labels) in enumerate(operands[1:], 2):
        later = [*result_labels, *(label for _, own in operands[place:] for label in own)]
        x, labels = _summed((x, labels), [*later, *other_labels])
        other, other_labels = _summed((other, other_labels), [*later, *labels])
        kept = [label for label in dict.fromkeys([*labels, *other_labels]) if label in later]
        x = contract(x, labels, other, other_labels, kept)
        labels = kept
    x, labels = _summed((x, labels), result_labels)
    return x.view(x.indices.transpose([labels.index(label) for label in result_labels]))


def _parsed(equation: str, tensors: list[Any]) -> tuple[list[Operand], Labels]:
    """An ellipsis stands for numbered axes, counted from its end. A repeated label takes a diagonal."""
    terms, arrow, result = equation.replace(" ", "").partition("->")

    def labelled(term: str, axes: int) -> list[Any]:
        before, _, after = term.partition("...")
        return [*before, *range(len(before) + len(after) - axes, 0), *after]

    operands = [(x, labelled(term, x.ndim)) for x, term in zip(tensors, terms.split(","), strict=True)]
    numbered = sorted({label for _, own in operands for label in own if isinstance(label, int)})
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in re.findall(r"\w", terms) if terms.count(letter) == 1))
    letters = len(result.replace("...", ""))
    result_labels = labelled(result, letters + (len(numbered) if "..." in result else 0))
    return [_diagonal(x, own) for x, own in operands], result_labels


def _diagonal(x: Any, labels: Labels) -> Operand:
    distinct = list(dict.fromkeys(labels))
    axes = [distinct.index(label) for label in labels]
    return _rearranged(x, lambda values: np.einsum(values, axes, list(range(len(distinct))))), distinct


def _summed(operand: Operand, wanted: Labels) -> Operand:
    x, labels = operand
    axes = tuple(axis for axis, label in enumerate(labels) if label not in wanted)
    if not axes:
        return operand
    sums = total(x, axes) if isinstance(x, Signal) else x.sum(axis=axes, keepdims=True)
    return _rearranged(sums, lambda values: values.squeeze(axes)), [label for label in labels if label in wanted]
