"""Seeded random integer networks of whole layers. They are large enough for tiles, tallies, banks and maps in place."""

import numpy as np

from neurohw.integer.cells import Exponentials, Lookup, Narrow
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.rescale import Rescale
from neurohw.netlist import (
    Add,
    Builder,
    Extremum,
    Format,
    Mac,
    MatMul,
    Product,
    Reduce,
    Rounding,
    Scan,
    Select,
    Window,
)

CODES = Format.parse("s6")


class Layers:
    """Adds layers to a builder. Each narrowing spreads the values that random inputs give over its codes."""

    def __init__(self, seed, mixes_widths=False):
        self.mixes_widths = mixes_widths
        self.rng = np.random.default_rng(seed)
        self.builder = Builder(f"layers_{seed}")
        self.samples = {}

    def integers(self, low, high, size=None):
        return self.rng.integers(low, high, size, endpoint=True)

    def most_weight(self):
        return (1 << int(self.integers(2, 13))) - 1 if self.mixes_widths else 7

    def given(self, net):
        self.samples[net.name] = self.integers(CODES.low, CODES.high, (8, net.size))
        return net

    def input(self, shape, name="x"):
        return self.given(self.builder.input(name, shape))

    def add(self, kind, *inputs, **fields):
        net = self.builder.add(kind, *inputs, **fields)
        self.samples[net.name] = self.builder.driver(net).evaluate(*(self.samples[x.name] for x in inputs))
        return net

    def view(self, x, arrange):
        return self.add(Select, x, indices=arrange(np.arange(x.size).reshape(x.shape)))

    def _spare_bits(self, x):
        return max(int(np.abs(self.samples[x.name]).max()).bit_length() - 5, 0)

    def narrow(self, x, channels=1, low=CODES.low, high=CODES.high):
        shift = np.maximum(self._spare_bits(x) - self.integers(0, 1, channels), 0)
        rounding = [Rounding.FLOOR, Rounding.HALF_UP, Rounding.HALF_EVEN][self.integers(0, 2)]
        return self.add(Narrow, x, shift=shift, low=low, high=high, rounding=rounding)

    def rescale(self, x, channels):
        """As an int8 model does."""
        gain = self.integers(1 << 28, 1 << 30, (channels, 1))
        shift = 29 + self._spare_bits(x) + self.integers(-3, 2, channels)
        limits = {"zero": self.integers(-9, 9), "low": CODES.low, "high": CODES.high}
        return self.add(Rescale, x, gain=gain, shift=shift, drop=self.integers(0, 1) << 27, shape=x.shape, **limits)

    def curve(self, x):
        return self.add(Lookup, self.narrow(x), table=[self.integers(0, 31, 64)], first=CODES.low)

    def sum(self, *terms, gains, shapes=None):
        return self.add(Add, *terms, shapes=shapes or [terms[0].shape] * len(terms), gains=[gains])

    def dense(self, x, units):
        return self.add(Mac, x, weights=self.integers(-7, 7, (units, x.size)), bias=self.integers(-30, 30, units))

    def convolve(self, x, channels, kernel, groups=1, stride=1):
        pads = tuple(size // 2 for size in kernel) * 2
        window = Window(input_shape=x.shape, kernel=kernel, pads=pads, groups=groups, strides=(stride,) * len(kernel))
        most = self.most_weight()
        weights = self.integers(-most, most, (channels, window.fan_in))
        return self.add(Mac, x, weights=weights, bias=self.integers(-30, 30, channels), window=window, padding=-3)

    def attend(self, x, heads):
        """Self-attention and a layer norm on a map of the shape (channel, token)."""
        width, tokens = x.shape
        depth = width // heads
        q, k, v = (self.narrow(self.convolve(x, width, (1,))) for _ in range(3))
        q, v = (self.view(each, lambda units: units.reshape(heads, depth, tokens).swapaxes(1, 2)) for each in (q, v))
        scores = self.narrow(self.add(MatMul, q, k, shape=(heads, tokens, tokens), depth=depth))
        terms = self.add(Exponentials, scores, span=tokens, table=np.rint(31 * 0.8 ** np.arange(18)))
        mixed = self.narrow(self.add(MatMul, terms, v, shape=(heads, tokens, depth), depth=tokens))
        inverse = self.curve(self.add(Reduce, terms, input_shape=(heads, tokens, tokens), axis=2))
        inverse = self.view(inverse, lambda units: units.reshape(heads, tokens, 1).repeat(depth, axis=2))
        mixed = self.narrow(self.add(Product, mixed, inverse))
        mixed = self.view(mixed, lambda units: units.reshape(heads, tokens, depth).swapaxes(1, 2).reshape(x.shape))
        x = self.narrow(self.sum(x, mixed, gains=[3, 2]))
        mean = self.narrow(self.add(Reduce, x, input_shape=x.shape, axis=0))
        centred = self.narrow(self.sum(x, mean, gains=[self.integers(1, 3), -2], shapes=[x.shape, (1, tokens)]))
        by_token = self.view(centred, np.transpose)
        spread = self.curve(self.add(MatMul, by_token, by_token, shape=(tokens, 1, 1), depth=width))
        spread = self.view(spread, lambda units: units.reshape(1, tokens).repeat(width, axis=0))
        return self.narrow(self.add(Product, centred, spread))

    def design(self, *outputs):
        netlist = self.builder.build(*outputs)
        return IntegerNetlist.assemble(netlist, [CODES] * netlist.input_size)


def separable_network(seed, channels=8, shape=(5, 4), blocks=2, is_int8=True):
    """Depthwise and pointwise convolutions in turn, then an average and a dense layer."""
    layers = Layers(seed)
    finish = layers.rescale if is_int8 else layers.narrow
    x = finish(layers.convolve(layers.input((1, *shape)), channels, (3, 3)), channels)
    for _ in range(blocks):
        x = finish(layers.convolve(x, channels, (3, 3), groups=channels), channels)
        x = finish(layers.convolve(x, channels, (1, 1)), channels)
    pooled = finish(layers.add(Reduce, x, input_shape=(channels, x.size // channels), axis=1), 1)
    return layers.design(finish(layers.dense(pooled, 3), 1))


def attention_network(seed, tokens=24, width=8, heads=2, mixes_widths=False):
    layers = Layers(seed, mixes_widths)
    x = layers.narrow(layers.convolve(layers.input((2, tokens)), width, (1,)))
    x = layers.narrow(layers.add(Add, x, shapes=[x.shape], gains=[[1]], bias=layers.integers(-9, 9, x.size)))
    x = layers.attend(x, heads)
    return layers.design(layers.dense(layers.narrow(layers.add(Reduce, x, input_shape=x.shape, axis=1)), 3))


def gated_network(seed, units=16, inputs=9, steps=3, narrows_terms=False, collects=False):
    """A GRU over a sequence."""
    step = Layers(seed)
    term = step.narrow if narrows_terms else lambda x: x
    state = step.input(units, "state")
    x = step.input(inputs, "slice")
    joined = step.builder.join(x, state)
    step.samples[joined.name] = np.hstack([step.samples[x.name], step.samples[state.name]])
    gates = step.curve(step.dense(joined, 2 * units))
    reset, update = (step.view(gates, lambda all, half=half: all.reshape(2, -1)[half]) for half in range(2))
    recalled = term(step.add(Product, reset, step.narrow(step.dense(state, units))))
    candidate = step.curve(step.sum(step.narrow(step.dense(x, units)), recalled, gains=[4, 1]))
    change = term(step.add(Product, update, step.narrow(step.sum(state, candidate, gains=[1, -1]))))
    following = step.narrow(step.sum(candidate, change, gains=[8, 1]))
    body = step.builder.build(following, *[following] * collects)
    layers = Layers(seed)
    start = layers.builder.constant(np.zeros(units, np.int64))
    return layers.design(layers.builder.add(Scan, start, layers.input(steps * inputs), body=body, limit=steps))


def streaming_network(seed, channels=16, history=17):
    """Each sample is one frame, which a depthwise layer sees behind those in its state."""
    layers = Layers(seed)
    frame = layers.rescale(layers.dense(layers.input(4), channels), channels)
    state = layers.given(layers.builder.state(np.full(history * channels, 3)))
    frames = layers.given(layers.builder.join(state, frame))
    layers.builder.feed(state, layers.view(frames, lambda units: units[channels:]))
    by_channel = layers.view(frames, lambda units: units.reshape(-1, channels).T)
    window = Window(input_shape=by_channel.shape, kernel=(history + 1,), groups=channels)
    sums = layers.add(Mac, by_channel, weights=layers.integers(-7, 7, (channels, history + 1)), window=window)
    return layers.design(layers.rescale(sums, channels))


def random_maps(seed):
    """A few random layers on a map: convolutions of every kind, poolings, residual sums, gates and long biases."""
    layers = Layers(seed, mixes_widths=seed % 8 == 6)
    rng = layers.rng
    x = layers.input((int(layers.integers(1, 4)), *layers.integers(4, 7, 2).tolist()))
    for _ in range(layers.integers(2, 5)):
        channels = x.shape[0]
        finish = [layers.narrow, layers.rescale][seed % 2]
        kind = rng.choice(["plain", "pointwise", "depthwise", "pooling", "residual", "gate"])
        if kind == "pooling":
            window = Window(
                input_shape=x.shape, kernel=(3, 3), pads=(1,) * 4, strides=(layers.integers(1, 2),) * 2, groups=channels
            )
            is_average = layers.integers(0, 1)
            x = (
                layers.narrow(layers.add(Reduce, x, window=window, padding=2))
                if is_average
                else layers.add(Extremum, x, window=window)
            )
        elif kind == "residual":
            inner = finish(layers.convolve(x, channels, (3, 3)), channels)
            x = layers.narrow(layers.sum(x, inner, gains=layers.integers(1, 4, 2).tolist()))
        elif kind == "gate":
            gate = layers.curve(layers.add(Reduce, x, input_shape=(channels, x.size // channels), axis=1))
            gate = layers.view(gate, lambda units, shape=x.shape: np.broadcast_to(units.reshape(-1, 1, 1), shape))
            x = layers.narrow(layers.add(Product, x, gate))
        else:
            rows = channels if kind == "depthwise" else int(rng.choice([3, 4, 8, 12]))
            kernel = (1, 1) if kind == "pointwise" else (3, 3)
            groups = channels if kind == "depthwise" else 1
            x = finish(layers.convolve(x, rows, kernel, groups, stride=int(rng.choice([1, 1, 2]))), rows)
    if seed % 8 == 7:
        x = layers.narrow(layers.convolve(x, 256 // x.size * x.shape[0] + x.shape[0], (1, 1)))
        x = layers.narrow(layers.add(Add, x, shapes=[x.shape], gains=[[1]], bias=layers.integers(-99, 99, x.size)))
    return layers.design(x if layers.integers(0, 1) else layers.dense(x, 3))


def random_layered_design(seed):
    """One of the kinds above, in a random size."""
    rng = np.random.default_rng(seed)
    kind = seed % 8
    if kind == 0:
        sizes = [int(rng.choice(each)) for each in ([5, 17, 18, 24, 36], [4, 6, 8], [1, 2])]
        return attention_network(seed, *sizes, mixes_widths=bool(rng.integers(2)))
    if kind == 1:
        sizes = [int(rng.integers(16, 21)), int(rng.integers(1, 10)), int(rng.integers(1, 4))]
        return gated_network(seed, *sizes, narrows_terms=bool(rng.integers(2)), collects=bool(rng.integers(2)))
    if kind == 2:
        shape = tuple(rng.integers(2, 6, 2).tolist())
        return separable_network(seed, int(rng.choice([4, 6, 8, 16])), shape, is_int8=bool(rng.integers(2)))
    if kind == 3:
        return streaming_network(seed, int(rng.choice([4, 12, 16])), int(rng.choice([2, 9, 17])))
    return random_maps(seed)
