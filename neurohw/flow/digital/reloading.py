"""What a build does differently for a reloadable core, and for one whose hardware an earlier build has settled."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from neurohw.errors import InputError
from neurohw.fixed.cost import CostModel
from neurohw.fixed.quantise import Quantised
from neurohw.flow.digital.architecture import CoreChoice
from neurohw.flow.digital.folder import Build
from neurohw.hdl.families import find_family
from neurohw.hdl.folded import FOLDED_COST, FoldedCore
from neurohw.hdl.folded.reloadable import FormatError, first_difference
from neurohw.integer.layers import Layers
from neurohw.netlist import Cell, Iterate, Netlist, Select
from neurohw.netlist.layers import layer_names

_SAME_SHAPE = "An update needs a model of the same shape; for another, build a new core."


def stored_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those keywords of `build` that an update can take from a file. It has the ports' formats from the design."""
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
    kinds = str, int, float, tuple, list, dict
    return {key: value for key, value in plain.items() if isinstance(value, kinds) and key != "reloadable"}


def _outline(netlist: Netlist, within: str | None = None) -> Iterator[tuple[str, str]]:
    """For each cell, its layer and what it is, in words that hold no parameter's value."""
    pruned = netlist.pruned()
    layers = layer_names(pruned)
    for cell in pruned.order:
        layer = within or layers.get(cell.name, cell.name)
        if not isinstance(cell, Select):
            yield layer, _described(cell, pruned)
        if isinstance(cell, Iterate):
            yield from _outline(cell.body, layer)


def _described(cell: Cell, netlist: Netlist) -> str:
    kind = getattr(cell, "function", cell.kind)
    shape = " x ".join(map(str, netlist.shapes[cell.name]))
    weights = getattr(cell, "weights", None)
    if weights is None:
        return f"{kind} of {shape}"
    window = getattr(cell, "window", None)
    kernel = f" with kernel {window.kernel}, strides {window.strides} and pads {window.pads}" if window else ""
    return f"{weights.shape[0]} x {weights.shape[1]} weights{kernel}"


def check_same_shape(netlist: Netlist, earlier: Build) -> None:
    """Name the first layer in which the model differs from the one that was built."""
    new = list(_outline(netlist))
    old = list(_outline(earlier.netlist))
    # An exporter leaves out a scaling by one or a bias of zero, which the core may well not notice.
    new, old = ([each for each in cells if not each[1].startswith("scale")] for cells in (new, old))
    for (layer, own), (_, built) in zip(new, old, strict=False):
        if own != built:
            raise InputError(f"the layer {layer!r} has {own}, where the core has {built}. {_SAME_SHAPE}")
    if len(new) > len(old):
        raise InputError(f"the layer {new[len(old)][0]!r} goes beyond the core's last. {_SAME_SHAPE}")
    if len(new) < len(old):
        raise InputError(f"the model lacks the core's layer {old[len(new)][0]!r}. {_SAME_SHAPE}")


def core_as_built(earlier: Build, quantise: Callable[[CostModel], Quantised]) -> CoreChoice:
    """The earlier build's core with the new model's parameters."""
    quantised = quantise(FOLDED_COST)
    design = quantised.design
    built = FoldedCore.restore(earlier.design, find_family(earlier.interface.family), dict(earlier.interface))

    def layer_of(cell: str | None) -> str:
        return f"the layer {Layers(design).of(cell).name!r}" if cell in design.netlist.drivers else "the model"

    for own, port in zip(
        (*design.inputs, *design.outputs), (*built.design.inputs, *built.design.outputs), strict=False
    ):
        if (own.width, own.signed) != (port.width, port.signed):
            raise InputError(
                f"the port {own.name!r} needs {own.width} bits, where the core has {port.width}. {_SAME_SHAPE}"
            )
        if (own.scale, own.offset) != (port.scale, port.offset):
            raise InputError(
                f"the port {own.name!r} has the scale {own.scale:g} and the offset {own.offset:g}, where the core has "
                f"{port.scale:g} and {port.offset:g}. Quantise the model with the first one's ranges at its ports, "
                "or build a new core from it."
            )
    try:
        core = FoldedCore.restore(design, built.family, dict(earlier.interface))
    except FormatError as error:
        raise InputError(
            f"{layer_of(error.cell)} has {error.what} that the core's formats do not hold. "
            "Quantise the model as the first one was, or build a new core from it."
        ) from None
    if core.identity != built.identity:
        differing = layer_of(first_difference(core.program, built.program))
        raise InputError(f"{differing} needs other hardware than the core has. {_SAME_SHAPE}")
    return CoreChoice(quantised, core)
