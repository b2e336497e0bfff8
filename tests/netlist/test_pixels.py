"""A netlist by pixel, and whole frames from patches, against the same layers at the true size."""

import numpy as np
import pytest

from neurohw.netlist import Add, Builder, Extremum, Select, Window
from neurohw.netlist.pixels import Frame, Raster, by_pixel
from neurohw.netlist.pixels.patches import Tiling, as_netlist, patch_of, patch_raster
from neurohw.sim.golden import simulate


def local_network(seed, height, width):
    """Random windows with a skip and a join, on channels that come first or last."""
    rng = np.random.default_rng(seed)
    builder = Builder()
    is_last = seed % 3 == 0

    def convolved(x, rows, kernel, **window):
        window = Window(input_shape=x.shape, kernel=kernel, **window)
        return builder.activation(builder.mac(x, rng.normal(size=(rows, window.fan_in)), window=window), "tanh")

    def picked(x, pick):
        return builder.add(Select, x, indices=pick(np.arange(x.size)))

    x = builder.input("x", (height, width, 2) if is_last else (2, height, width))
    if is_last:
        x = picked(x, lambda units: units.reshape(height, width, 2).transpose(2, 0, 1))
    for _ in range(2):
        kernel = rng.integers(1, 4, 2)
        steps = {"strides": rng.choice([1, 1, 2, 3], 2).tolist(), "dilations": rng.integers(1, 3, 2).tolist()}
        x = convolved(x, 2, kernel.tolist(), pads=rng.integers(0, [*kernel, *kernel]).tolist(), **steps)
    branch = convolved(x, 2, (3, 3), pads=(1, 1, 1, 1), groups=2)
    total = builder.add(Add, x, branch, shapes=[x.shape] * 2, gains=rng.normal(size=(2, 2)))
    joined = picked(builder.join(total, x), lambda units: units.reshape(4, *x.shape[1:])[1:])
    y = builder.add(
        Extremum, joined, window=Window(input_shape=joined.shape, kernel=(2, 2), pads=(1, 0, 0, 1), groups=3)
    )
    return builder.build(picked(y, lambda units: units.reshape(y.shape).transpose(1, 2, 0)) if is_last else y)


@pytest.mark.parametrize("seed", range(9))
def test_patches_give_the_frame(seed, rng):
    netlist = local_network(seed, 71, 94)
    whole = by_pixel(netlist)
    assert whole.is_local and (whole.x.grid, whole.x.channels_first) == ((71, 94), seed % 3 > 0)
    patch = as_netlist(patch_of(whole))
    assert patch.input_size < netlist.input_size
    tiling = Tiling(by_pixel(patch, x=patch_raster(patch)), Frame(whole.x, whole.y))
    rows = rng.normal(size=(2, netlist.input_size))
    np.testing.assert_allclose(
        tiling.apply(lambda each: simulate(patch, each), rows), simulate(netlist, rows), atol=1e-9
    )


def test_a_layer_that_differs_from_pixel_to_pixel_is_not_local():
    builder = Builder()
    x = builder.input("x", (1, 6, 6))
    x = builder.mac(x, np.ones((1, 9)), window=Window(input_shape=x.shape, kernel=(3, 3), pads=(1,) * 4))
    assert by_pixel(builder.build(x)).is_local
    assert not by_pixel(builder.build(x + np.arange(36.0).reshape(x.shape))).is_local


def test_a_raster_has_its_channels_innermost():
    assert Raster(channels=2, height=1, width=3, channels_first=True).order.tolist() == [0, 3, 1, 4, 2, 5]
    assert Raster(channels=2, height=1, width=3).order.tolist() == [0, 1, 2, 3, 4, 5]
