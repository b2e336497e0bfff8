import numpy as np
import pytest

import neurohw
from neurohw.netlist import Builder


def small_layer():
    """Seven bytes in and three 16-bit values out, so both take two words and have padding."""
    builder = Builder()
    weights = np.random.default_rng(0).integers(-9, 9, (3, 7))
    return builder.build(builder.mac(builder.input("x", 7, format="s8"), weights))


@pytest.fixture(scope="session")
def built_for(tmp_path_factory):
    """The build of that layer for a bus and some options. Each is made once, and must not be changed."""
    builds = {}

    def built(bus, **options):
        key = bus, *options.items()
        if key not in builds:
            folder = tmp_path_factory.mktemp("peripheral") / "out"
            builds[key] = neurohw.build(small_layer(), folder, peripheral=bus, name="net", **options)
        return builds[key]

    return built
