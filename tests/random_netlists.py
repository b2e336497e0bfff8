"""Seeded random integer netlists over every kind of cell, and input codes for them."""

import numpy as np
from scipy import sparse

from neurohw.integer.cells import Exponentials, Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.ranges import Range, cell_range
from neurohw.integer.rescale import Rescale
from neurohw.integer.segments import Mirror, Segments
from neurohw.netlist import (
    Add,
    Builder,
    Extremum,
    Format,
    Iterate,
    Join,
    Mac,
    MatMul,
    Product,
    Reduce,
    Rounding,
    Scan,
    Select,
    View,
    Window,
)

PLAIN_KINDS = (
    "mac", "sparse_mac", "windowed_mac", "narrow", "threshold", "lookup", "product", "square", "extremum",
    "pooling", "argmax", "select", "join", "choose", "constant",
)  # fmt: skip
TENSOR_KINDS = ("view", "add", "reduce", "matmul", "exponentials", "segments")
STATE_KINDS = ("delay", "loop")


class _Grower:
    """Adds random cells to a builder. `pool` holds the nets that later cells may read."""

    def __init__(self, rng, builder):
        self.rng, self.builder, self.pool, self.ranges = rng, builder, [], {}

    def integers(self, low, high, size=None):
        return self.rng.integers(low, high, size, endpoint=True)

    def size(self):
        return int(self.integers(1, 4))

    def range_of(self, net):
        return self._range(net.name)

    def _range(self, name):
        if name not in self.ranges:
            cell = self.builder._cells[name]
            self.ranges[name] = cell_range(cell, [self._range(net) for net in cell.inputs])
        return self.ranges[name]

    def offer(self, net, bounds=None):
        if bounds is not None:
            self.ranges[net.name] = bounds
        if np.abs(self.range_of(net)).max() >= 1 << 14:
            net = self.narrow(net)
        self.pool.append(net)
        return net

    def grow(self, kinds, count):
        return [self.offer(getattr(self, self.rng.choice(kinds))()) for _ in range(count)]

    def pick(self, size=None):
        """A net from the pool, more often a recent one."""
        net = self.pool[self.integers(0, len(self.pool) - 1, 2).max()]
        return net if size in (None, net.size) else self.select(net, size)

    def mac(self, x=None, units=None):
        x, units, most = x or self.join(), units or self.size(), self.rng.choice([1, 3, 20])
        return self.builder.mac(x, self.integers(-most, most, (units, x.size)), self.integers(-9, 9, units))

    def sparse_mac(self):
        x = self.join()
        shape = self.size(), x.size
        weights = self.integers(-9, 9, shape) * (self.rng.random(shape) < 0.4)
        return self.builder.mac(x, sparse.csr_array(weights), self.integers(-3, 3))

    def _window(self, groups):
        pads, strides = self.integers(0, 1, 2).tolist(), self.integers(1, 2, 1).tolist()
        return Window(input_shape=(2, 3), kernel=(2,), pads=pads, strides=strides, groups=groups)

    def windowed_mac(self):
        window = self._window(int(self.integers(1, 2)))
        fields = {"weights": self.integers(-4, 4, (2, window.fan_in)), "bias": self.integers(-4, 4, 2)}
        return self.builder.add(Mac, self.pick(6), window=window, padding=int(self.integers(-1, 1)), **fields)

    def narrow(self, x=None, bits=None):
        x = x or self.pick()
        bounds = self.range_of(x)
        bits = bits or self.integers(1, 6, x.size)
        shift = np.maximum(0, bounds.widths() - bits + self.integers(-2, 1, x.size))
        spans = self.integers(0, (1 << bits) - 1, x.size)
        centred = ((bounds.low + bounds.high) >> (shift + 1)) - spans // 2
        unsigned, signed = (0 * spans, (1 << bits) - 1), (0 * spans - (1 << bits - 1), (1 << bits) - 1)
        low, span = [unsigned, signed, (centred, spans), (centred, spans)][self.integers(0, 3)]
        rounding = list(Rounding)[self.integers(0, len(Rounding) - 1)]
        return self.builder.add(Narrow, x, shift=shift, low=low, high=low + span, rounding=rounding)

    def rescale(self):
        inputs = [self.pick()]
        inputs += [self.pick(inputs[0].size) for _ in range(self.integers(0, 2) // 2)]
        rows = self.rng.choice([1, inputs[0].size])
        gain = self.integers(0, 1 << self.integers(2, 30), (rows, len(inputs)))
        reach = max(np.abs(self.range_of(x)).max() for x in inputs) * gain.sum(axis=1)
        shift = np.maximum(np.log2(reach + 1).astype(int) - self.integers(4, 8, rows), 0)
        drop = self.integers(0, 1) * self.integers(0, (1 << shift) // 2)
        limits = {"zero": self.integers(-40, 40), "low": self.integers(-128, -20), "high": self.integers(20, 127)}
        bias = self.integers(-(1 << shift), 1 << shift)
        return self.builder.add(Rescale, *inputs, gain=gain, bias=bias, drop=drop, shift=shift, **limits)

    def threshold(self, x=None):
        x = x or self.pick()
        low, high = self.range_of(x)
        levels = self.integers(low[:, None], high[:, None] + 1, (x.size, self.rng.choice([1, 1, 2, 5])))
        return self.builder.add(Threshold, x, levels=np.sort(levels))

    def lookup(self):
        x = self.pick()
        if self.range_of(x).widths().max() > 7:
            x = self.narrow(x)
        low, high = self.range_of(x)
        # In a loop a narrowing counts as reaching its limits, so the table's input gets limits of its own.
        x = self.builder.add(Narrow, x, low=low, high=high)
        table = self.integers(-10, 20, (self.rng.choice([1, x.size]), (high - low).max() + 2))
        return self.builder.add(Lookup, x, table=np.sort(table) if self.integers(0, 1) else table, first=low - 1)

    def truth_table(self):
        x, units, count = self.join(), self.size(), int(self.integers(1, 8))
        low, high = [(0, 1), (0, 1), (-5, 9)][self.integers(0, 2)]
        table = self.integers(low, high, (self.rng.choice([1, units]), 1 << count))
        return self.builder.truth_table(x, table, self.integers(0, x.size - 1, (units, count)))

    def product(self):
        a = self.pick()
        return self.builder.add(Product, a, self.pick(a.size))

    def square(self):
        x = self.pick()
        return self.builder.add(Product, x, x)

    def extremum(self):
        span = self.size()
        return self.builder.add(Extremum, self.pick(2 * span), span=span, largest=bool(self.integers(0, 1)))

    def pooling(self):
        return self.builder.add(Extremum, self.pick(6), window=self._window(2), largest=bool(self.integers(0, 1)))

    def argmax(self):
        return self.builder.argmax(self.pick())

    def select(self, x=None, size=None):
        x = x or self.pick()
        return self.builder.add(Select, x, indices=self.integers(0, x.size - 1, size or self.size()))

    def join(self):
        return self.builder.add(Join, self.pick(self.size()), self.pick(self.size()))

    def choose(self):
        a = self.pick()
        return self.builder.choose(self.pick(self.rng.choice([1, a.size])), a, self.pick(a.size))

    def constant(self):
        return self.builder.constant(self.integers(-9, 9, self.size()))

    def _shape(self, axes):
        return tuple(self.integers(1, 3, axes).tolist())

    def view(self):
        x = self.pick(6)
        shape, strides, start = [((3, 2), (1, 3), 0), ((2, 2), (0, 2), 1), ((3,), (-2,), 5)][self.integers(0, 2)]
        return self.builder.add(View, x, shape=shape, strides=strides, start=start)

    def _bias(self, shape):
        return self.integers(-9, 9, self.rng.choice([1, shape[0], np.prod(shape)]))

    def add(self):
        shape = self._shape(2)
        repeated = [tuple(np.where(self.rng.random(2) < 0.3, 1, shape).tolist()) for _ in range(self.integers(0, 2))]
        shapes = [shape, *repeated]
        gains = self.integers(-5, 5, (self.rng.choice([1, shape[0]]), len(shapes)))
        terms = [self.pick(np.prod(each)) for each in shapes]
        return self.builder.add(Add, *terms, shapes=shapes, gains=gains, bias=self._bias(shape))

    def reduce(self):
        if self.rng.random() < 0.3:
            fields = {"window": self._window(2), "padding": int(self.integers(-1, 1)), "bias": self.integers(-4, 4, 2)}
            return self.builder.add(Reduce, self.pick(6), **fields)
        shape = self._shape(3)
        axis = int(self.integers(0, 2))
        bias = self._bias((*shape[:axis], 1, *shape[axis + 1 :]))
        return self.builder.add(Reduce, self.pick(np.prod(shape)), input_shape=shape, axis=axis, bias=bias)

    def matmul(self):
        batch, rows, columns, depth = self._shape(4)
        if self.rng.random() < 0.2:
            x = self.pick(batch * depth)
            return self.builder.add(MatMul, x, x, shape=(batch, 1, 1), depth=depth)
        factors = self.pick(batch * rows * depth), self.pick(batch * depth * columns)
        shape = batch, rows, columns
        return self.builder.add(MatMul, *factors, shape=shape, depth=depth, bias=self._bias(shape))

    def exponentials(self):
        span = int(self.integers(2, 4))
        table = np.sort(self.integers(0, 30, self.integers(2, 12)))[::-1]
        return self.builder.add(Exponentials, self.pick(span * self.size()), span=span, table=table)

    def segments(self):
        """The lines may cover all of the input's range or only a part, and may be shared or not."""
        x = self.narrow(bits=6)
        if self.rng.random() < 0.3:
            return self._octaves(x)
        rows = self.rng.choice([1, 1, x.size])
        reach = int(np.abs(self.range_of(x)).max()) // int(self.rng.choice([1, 1, 2]))
        bits = max(reach.bit_length() - 2, 1)
        mirror = Mirror(top=reach, total=self.integers(-3, 3, rows)) if self.integers(0, 1) else None
        first = 0 if mirror else -reach >> bits
        shape = rows, (reach >> bits) - first + 1
        lines = {"base": self.integers(-60, 60, shape), "slope": self.integers(-9, 9, shape), "mirror": mirror}
        places = {"first": first, "last": reach >> bits, "along_bits": bits, "guard_bits": int(self.integers(1, 2))}
        return self.builder.add(Segments, x, low=-20, high=self.integers(10, 20, rows), **lines, **places)

    def _octaves(self, x):
        """Lines on a floating code. Inputs below 1 or beyond the mantissa stop a folded core's stage from taking it."""
        mantissa_bits = int(self.integers(1, 5))
        if self.rng.random() < 0.7:
            x = self.builder.add(Narrow, x, low=1, high=(2 << mantissa_bits) - 1)
        bits = int(self.integers(1, mantissa_bits))
        shape = 1, mantissa_bits + 1 << mantissa_bits - bits
        lines = {"base": self.integers(-60, 60, shape), "slope": self.integers(-9, 9, shape)}
        places = {"first": 0, "last": shape[1] - 1, "along_bits": bits, "mantissa_bits": mantissa_bits}
        return self.builder.add(Segments, x, low=-20, high=20, guard_bits=1, **lines, **places)

    def _enable(self, size):
        return self.pick(self.rng.choice([1, size])) if self.integers(0, 1) else None

    def delay(self):
        x = self.pick()
        return self.builder.delay(x, self.integers(-3, 3, x.shape), enable=self._enable(x.size))

    def _following(self, state, limits, size=None):
        """A function of `state` and the pool that stays within `limits`."""
        x = self.builder.join(state, self.offer(getattr(self, self.rng.choice(PLAIN_KINDS))()))
        total = self.mac(x, size or state.size)
        shift = np.maximum(0, self.range_of(total).widths() - 6)
        return self.builder.add(Narrow, total, shift=shift, low=limits.low, high=limits.high)

    def _limits(self, size):
        return Range(self.integers(-8, 0, size), self.integers(1, 7, size))

    def loop(self):
        limits = self._limits(self.size())
        state = self.offer(self.builder.state(self.integers(*limits)), limits)
        following = self._following(state, limits)
        enable = self._enable(state.size)
        if enable is not None:
            enable = self.threshold(enable)
        self.builder.feed(state, following, enable=enable)
        return following

    def iterate(self):
        start, fixed = self.pick(self.size()), self.pick()
        limits, inner = self._limits(start.size), _Grower(self.rng, Builder())
        state = inner.offer(inner.builder.input("state", start.size), limits | self.range_of(start))
        inner.offer(inner.builder.input("fixed", fixed.size), self.range_of(fixed))
        following = inner._following(state, limits)
        body = inner.builder.build(following, inner.mac(following, 1))
        return self.builder.add(Iterate, start, fixed, body=body, limit=int(self.integers(1, 5)))

    def scan(self):
        start, steps, width = self.pick(self.size()), int(self.integers(1, 4)), self.size()
        sequence = self.offer(self.select(size=steps * width))
        limits, inner = self._limits(start.size), _Grower(self.rng, Builder())
        state = inner.offer(inner.builder.input("state", start.size), limits | self.range_of(start))
        low, high = (end.reshape(steps, width) for end in self.range_of(sequence))
        step = inner.offer(inner.builder.input("slice", width), Range(low.min(axis=0), high.max(axis=0)))
        fixed = [self.pick() for _ in range(self.integers(0, 1))]
        for x in fixed:
            inner.offer(inner.builder.input("fixed", x.size), self.range_of(x))
        mixed = inner.offer(inner.mac(inner.builder.join(state, step)))
        following = inner._following(mixed if self.integers(0, 1) else state, limits, start.size)
        collected = [[], [following], [mixed], [state]][self.integers(0, 3)]
        return self.builder.add(
            Scan, start, sequence, *fixed, body=inner.builder.build(following, *collected), limit=steps
        )


def random_design(seed, *, state=False, iterate=False, kinds=PLAIN_KINDS, cells=8):
    """About `cells` random steps from `kinds`; with `state` some delays and loops, with `iterate` an iterate cell."""
    grower = _Grower(np.random.default_rng(seed), Builder(f"random_{seed}"))
    formats = []
    for name in "ab":
        size = grower.size()
        own = [Format.fixed(int(grower.integers(1, 6)), signed=bool(grower.integers(0, 1))) for _ in range(size)]
        bounds = Range(np.array([each.low for each in own]), np.array([each.high for each in own]))
        grower.offer(grower.builder.input(name, size), bounds)
        formats += own
    nets = grower.grow(kinds, cells // 2)
    nets += grower.grow(STATE_KINDS, 2 * state) + grower.grow(["iterate"], int(iterate))
    nets += grower.grow((*kinds, *STATE_KINDS * state, *["iterate"] * iterate), cells - cells // 2)
    # Each net that nothing reads is an output, so that no cell is dead.
    read = {name for cell in grower.builder._cells.values() for name in cell.inputs}
    outputs = [net for net in nets if net.name not in read or net is nets[-1]]
    return IntegerNetlist.assemble(grower.builder.build(*outputs), formats)


def random_classifier(sizes, bits, spread=3.0, density=0.7, seed=0):
    """A ReLU network that gives scores: Laplacian weights, a share `density` of them kept, on values of `bits`."""
    rng, builder = np.random.default_rng(seed), Builder(f"{'-'.join(map(str, sizes))}, {bits} bits")
    x = builder.input("x", sizes[0])
    for layer, units in enumerate(sizes[1:], 2):
        shape = units, x.size
        weights = np.rint(rng.laplace(0, spread, shape)).astype(int) * (rng.random(shape) < density)
        deviations = np.linalg.norm(weights, axis=1) + 1
        middle = weights.sum(axis=1) * (2**bits - 1) / 2
        x = builder.mac(x, weights, np.rint(rng.normal(-middle, deviations)).astype(int))
        if layer < len(sizes):
            x = builder.add(Narrow, x, shift=np.log2(deviations).astype(int), low=0, high=2**bits - 1)
    return IntegerNetlist.assemble(builder.build(x), [Format.fixed(bits, signed=False)] * sizes[0])


def random_lut_network(luts, inputs=200, layers=4, seed=0):
    """Layers of four-input truth tables wired at random, as learned ones are, and a tree down to a few bits."""
    rng, builder = np.random.default_rng(seed), Builder(f"{luts} LUTs")
    x = builder.input("x", inputs)
    for _ in range(layers):
        # Every value is read, so that no LUT is dead.
        pins = rng.permutation(np.arange(4 * (luts // layers)) % x.size).reshape(-1, 4)
        x = builder.truth_table(x, rng.integers(2, size=(len(pins), 16)), pins)
    while x.size > 16:
        pins = np.resize(np.arange(x.size), (-(-x.size // 4), 4))
        x = builder.truth_table(x, rng.integers(2, size=(len(pins), 16)), pins)
    return IntegerNetlist.assemble(builder.build(x), [Format.fixed(1, signed=False)] * inputs)


def random_codes(design, count, seed=0):
    """Rows of input codes; a quarter of the values are the least or the greatest of their port."""
    rng, (low, high) = np.random.default_rng(seed), port_range(design.inputs)
    codes = rng.integers(low, high, (count, len(low)), endpoint=True)
    kind = rng.integers(8, size=codes.shape)
    return np.where(kind == 0, low, np.where(kind == 1, high, codes))
