"""Random models on tokens: attention with its masks, and networks on sets."""

import numpy as np

from tests.random_builds.layers import activation, add_heads, dense


def attention(g):
    tokens = g.between(2, 4)
    heads = g.between(1, 2)
    width = heads * g.between(2, 4 // heads)
    x = _tokens(g, tokens, width)
    queries, keys, values = (_by_head(g, each, heads, width) for each in _projections(g, x, width))
    if g.chance(0.5):
        scores = g.op("Einsum", queries, keys, equation="bhid,bhjd->bhij")
    else:
        scores = g.op("MatMul", queries, g.op("Transpose", keys, perm=[0, 1, 3, 2]))
    scores = _masked(g, g.op("Mul", scores, g.constant(g.pick(0.5, 0.7, 2))), x, tokens)
    mixed = g.op("MatMul", g.op("Softmax", scores, axis=-1), values)
    y = g.op("Reshape", g.op("Transpose", mixed, perm=[0, 2, 1, 3]), g.ints(0, tokens, width))
    if g.chance(0.6):
        y = g.op("Add", x, dense(g, y, width, width))
    if width > 2 and g.chance(0.6):
        gain = g.constant(g.rng.uniform(0.5, 1.5, width))
        y = g.op("LayerNormalization", y, gain, g.weights(width, fan_in=9), epsilon=0.1)
    add_heads(g, _pooled(g, y), width)


def sets(g):
    width = g.between(1, 3)
    x = activation(g, _tokens(g, g.between(2, 5), width))
    if g.chance(0.5):
        # An equivariant layer: each member also sees the whole set.
        whole = g.op(g.pick("ReduceMean", "ReduceMax"), x, g.ints(1))
        x = activation(g, g.op(g.pick("Sub", "Add", "Mul"), dense(g, x, width, width), whole))
    add_heads(g, _pooled(g, x), width)


def _tokens(g, tokens, width):
    """(batch, token, value), from an embedding or a dense layer, perhaps with a code for each place."""
    if g.chance(0.25):
        g.style = "small integers"
        g.has_jumps = True
        indices = g.op("Cast", g.input("N", tokens, normalised=False), to=7)
        x = g.op("Gather", g.weights(5, width, fan_in=1), indices)
    else:
        inputs = g.between(1, 3)
        x = dense(g, g.input("N", tokens, inputs), width, inputs)
    return g.op("Add", x, g.weights(tokens, width, fan_in=4)) if g.chance(0.4) else x


def _projections(g, x, width):
    if g.chance(0.5):
        return [dense(g, x, width, width) for _ in range(3)]
    return g.op("Split", dense(g, x, 3 * width, width), results=3, axis=-1, num_outputs=3)


def _by_head(g, x, heads, width):
    return g.op("Transpose", g.op("Reshape", x, g.ints(0, 0, heads, width // heads)), perm=[0, 2, 1, 3])


def _masked(g, scores, x, tokens):
    is_earlier = np.tri(tokens, dtype=bool)
    match g.pick("none", "none", "added", "chosen", "by data"):
        case "added":
            return g.op("Add", scores, g.constant(np.where(is_earlier, 0, g.pick(-np.inf, -1e9, -1e4))))
        case "chosen":
            return g.op("Where", g.constant(is_earlier, bool), scores, g.constant(-np.inf))
        case "by data":
            g.has_jumps = True
            first = g.op("Gather", x, g.constant(0, np.int64), axis=2)
            is_kept = g.op("Unsqueeze", g.op("Greater", first, g.constant(-0.25)), g.ints(1, 2))
            return g.op("Where", is_kept, scores, g.constant(-1e9))
    return scores


def _pooled(g, x):
    kind = g.pick("ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "Gather")
    if kind == "Gather":
        return g.op(kind, x, g.constant(-1, np.int64), axis=1)
    return g.op(kind, x, g.ints(1), keepdims=0)


TOKEN_KINDS = {attention: 3, sets: 1}
