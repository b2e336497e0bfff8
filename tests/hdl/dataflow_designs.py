"""Integer netlists on maps, for the tests of the dataflow core."""

import numpy as np

from neurohw.integer.cells import Narrow
from neurohw.integer.design import IntegerNetlist
from neurohw.integer.ranges import find_ranges
from neurohw.netlist import Add, ArgMax, Builder, Extremum, Format, Mac, Product, Reduce, Select, Window


class Maps:
    """Adds layers with random parameters, each narrowed to about six bits."""

    def __init__(self, seed, shape, format="s4"):
        self.rng = np.random.default_rng(seed)
        self.builder = Builder("maps")
        self.format = Format.parse(format)
        self.x = self.builder.input("x", shape)

    def narrowed(self, x):
        ends = np.array([[self.format.low], [self.format.high]]).repeat(self.x.size, axis=1)
        bits = find_ranges(self.builder.build(x), ends)[x.name].widths().max()
        shifts = max(bits - 8, 0) + self.rng.integers(2, size=x.shape[0])
        return self.builder.add(Narrow, x, shift=shifts, low=int(self.rng.choice([0, -32])), high=31)

    def convolved(self, x, rows, kernel=(3, 3), most=7, **window):
        window.setdefault("pads", [length // 2 for length in kernel] * 2)
        window = Window(input_shape=x.shape, kernel=kernel, **window)
        weights = self.rng.integers(-most, most + 1, (rows, window.fan_in))
        fields = {"bias": self.rng.integers(-40, 40, rows), "padding": int(self.rng.integers(2))}
        return self.narrowed(self.builder.add(Mac, x, weights=weights, window=window, **fields))

    def added(self, a, b):
        gains = self.rng.integers(1, 4, (self.rng.choice([1, a.shape[0]]), 2))
        return self.narrowed(self.builder.add(Add, a, b, shapes=[a.shape] * 2, gains=gains))

    def pooled(self, x, kernel, **window):
        window = Window(input_shape=x.shape, kernel=kernel, groups=x.shape[0], **window)
        return self.builder.add(Extremum, x, window=window, largest=bool(self.rng.integers(2)))

    def averaged(self, x):
        return self.narrowed(self.builder.add(Reduce, x, input_shape=(x.shape[0], x.size // x.shape[0]), axis=1))

    def dense(self, x, rows):
        return self.builder.mac(x, self.rng.integers(-3, 4, (rows, x.size)))

    def picked(self, x, pick):
        return self.builder.add(Select, x, indices=pick(np.arange(x.size).reshape(x.shape)))

    def design(self, *outputs):
        return IntegerNetlist.assemble(self.builder.build(*outputs), [self.format] * self.x.size)

    def random_window(self, x):
        kernel = self.rng.integers(1, np.minimum(x.shape[1:], 3) + 1)
        dilations = np.where(2 * kernel - 1 <= x.shape[1:], self.rng.choice([1, 1, 2], len(kernel)), 1)
        strides = self.rng.choice([1, 1, 1, 2, 3], len(kernel))
        pads = self.rng.integers(0, np.tile(kernel, 2) + (self.rng.random() < 0.2))
        steps = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
        return {"kernel": kernel.tolist(), **steps}

    def random_layer(self, x):
        channels = x.shape[0]
        same = (3,) * (len(x.shape) - 1)
        match self.rng.integers(9):
            case 0:
                return self.convolved(
                    x, channels * int(self.rng.integers(1, 3)), groups=channels, **self.random_window(x)
                )
            case 1:
                return self.added(x, self.convolved(x, channels, same))
            case 2:
                kernel = np.minimum(x.shape[1:], 2).tolist()
                return self.pooled(
                    x, kernel, strides=kernel, pads=[length - 1 for length in kernel] + [0] * len(kernel)
                )
            case 3:
                joined = self.builder.join(self.convolved(x, 2, same), x)
                return self.picked(joined, lambda units: units.reshape(-1, *x.shape[1:])[::-1])
            case 4:
                return self.narrowed(self.builder.add(Product, x, self.convolved(x, channels, (1,) * len(same))))
            case 5 if x.size < 100:
                return self.picked(x, lambda units: units[..., ::-1].repeat(2, axis=1))
        return self.convolved(x, int(self.rng.choice([1, 2, 3, 4, 6])), **self.random_window(x))


def random_maps(seed):
    """Up to three layers on an image or a signal, with its channels first or last, and at times a classifier's end."""
    rng = np.random.default_rng([seed, 1])
    shape = int(rng.integers(1, 5)), *rng.integers(3, 9, rng.choice([1, 2, 2, 2])).tolist()
    is_last = rng.random() < 0.3
    maps = Maps(seed, (*shape[1:], shape[0]) if is_last else shape, rng.choice(["s4", "u8", "u10"]))
    x = maps.picked(maps.x, lambda units: np.moveaxis(units, -1, 0)) if is_last else maps.x
    for _ in range(rng.integers(1, 4)):
        x = maps.random_layer(x)
    match rng.integers(6):
        case 0:
            return maps.design(maps.builder.add(ArgMax, maps.dense(x, 6)))
        case 1:
            return maps.design(maps.dense(maps.averaged(x), 3))
        case 2:
            return maps.design(maps.builder.add(Extremum, x, span=x.size // x.shape[0]))
    return maps.design(maps.picked(x, lambda units: np.moveaxis(units, 0, -1)) if is_last else x)


def residual_network(height=24):
    """A strided convolution, a depthwise block with a branch around it, pooling and a dense layer."""
    maps = Maps(0, (2, height, 8))
    first = maps.convolved(maps.x, 8, strides=(1, 2))
    block = maps.convolved(maps.convolved(first, 8, groups=8), 8, (1, 1))
    pooled = maps.pooled(maps.added(first, block), (3, 2), strides=(2, 2), pads=(1, 0, 0, 0))
    return maps.design(maps.dense(pooled, 3))


def image_filter(height, width, channels=1):
    """Two convolutions and a skip."""
    maps = Maps(0, (channels, height, width), "u8")
    return maps.design(maps.added(maps.x, maps.convolved(maps.convolved(maps.x, 2), channels)))
