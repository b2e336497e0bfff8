"""Writing into a finished design what its cells and nets stand for in the user's model."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from neurohw.fixed.lowering.design import Lowered
from neurohw.integer.design import IntegerNetlist, Meaning
from neurohw.netlist import Netlist
from neurohw.netlist.layers import layer_names
from neurohw.netlist.values import Array, run_length


def with_meanings(lowered: Lowered, model: Netlist) -> IntegerNetlist:
    """The design with the layer of each cell, and the coding of each net of the `model` that it holds."""
    design = lowered.design
    layers = layer_names(model.pruned())
    found = {cell.name: _layer_of(lowered.wishes.get(cell.name, cell.name), layers) for cell in design.netlist.cells}
    meanings = [
        Meaning(source=source, net=coding.net, scale=_shortest(coding.scale), offset=_shortest(coding.offset))
        for source, coding in lowered.held.items()
        if source in layers and design.netlist.size(coding.net) == model.size(source)
    ]
    named = tuple((cell, layer) for cell, layer in found.items() if layer is not None)
    # A copy keeps the ranges, which take long to find.
    return design.model_copy(update={"layer_names": named, "meanings": tuple(meanings)})


def _layer_of(wish: str, layers: Mapping[str, str]) -> str | None:
    """The quantiser names a cell after the model's cell that it serves: `fc1`, `fc1.full` or `fc1_terms`."""
    return next((layers[start] for start in _starts(wish) if start in layers), None)


def _starts(name: str) -> Iterator[str]:
    yield name
    for separator in reversed(list(re.finditer(r"[._]", name))):
        yield name[: separator.start()]


def _shortest(values: Array) -> Array:
    """One value for each run of equal length, as for each channel, where that says the same."""
    return np.asarray(values[:: run_length(values)], float)
