"""New weights for a reloadable core: a build folder of another model, with the same Verilog."""

from typing import Any

from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.flow.digital.build import build as build_folder
from neurohw.flow.digital.folder import Build, open_build
from neurohw.flow.sources import Header, Model, Samples, Target


def update(
    build: Build | PathLike,
    model: Model,
    folder: PathLike,
    *,
    data: Samples | None = None,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    labels: ArrayLike | None = None,
    seed: int = 0,
) -> Build:
    """Fit `model` to the formats of the reloadable `build`, under its budget, and check it in its unchanged Verilog.

    The model must have the shape of the one that was built. `folder` gets all that a build folder holds, with the
    same `top.v` and bitstream, and a new `top_weights.bin`. If anything fails, it stays as it was.
    """
    earlier = open_build(build)
    reloadable = earlier.interface.reloadable
    if reloadable is None:
        raise InputError(f"{earlier.folder}: has its weights fixed in the Verilog. Build it again with --reloadable.")
    given: dict[str, Any] = {"data": data, "target": target, "header": header, "decimal": decimal, "labels": labels}
    return build_folder(
        model, folder, **given, **reloadable.options, name=earlier.interface.name, seed=seed, reloadable=earlier
    )
