"""Following samples through a build, layer by layer."""

import numpy as np

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.fixed.goal import Goal
from neurohw.fixed.tracing import LayerTrace, trace_layers
from neurohw.flow.digital.folder import Build, open_build
from neurohw.flow.sources import Header, Samples, Target, load_samples, with_layout
from neurohw.report.text import aligned, percent
from neurohw.sim.timeline import check_fits


class Trace(dict[str, LayerTrace]):
    """Each layer's values by the layer's name, in order. `print` gives a table."""

    def __missing__(self, name: str) -> LayerTrace:
        raise KeyError(f"no layer is called {name!r}. Use one of {', '.join(self)}.")

    def __str__(self) -> str:
        header = ["layer", "net", "units", "format", "least", "greatest", "RMS error", "of the range"]
        return aligned([header, *map(_row, self.values())])

    def __repr__(self) -> str:
        return f"<Trace of {', '.join(self)}>"


def _row(layer: LayerTrace) -> list[str]:
    """Of the units that the hardware computes."""
    used = layer.is_used if layer.is_used.any() else ~layer.is_used
    values = layer.float[..., used]
    error = np.sqrt(np.mean((layer.fixed[..., used] - values) ** 2))
    span = np.ptp(values)
    units = f"{len(used):,}" if used.all() else f"{used.sum():,} of {len(used):,}"
    figures = [f"{each:.4g}" for each in (values.min(), values.max(), error)]
    net = layer.nets[0] if len(layer.nets) == 1 else ""
    return [layer.name, net, units, layer.format, *figures, percent(error / span) if span else ""]


def trace(
    build: Build | PathLike, data: Samples, *, target: Target = None, header: Header = None, decimal: str | None = None
) -> Trace:
    """Each layer's values on `data` in the float model and in the hardware, as `float` and `fixed`.

    The rows are time steps if the model has state. A network that was retrained or tabulated has other layers than
    the model, so its trace holds only its ports.
    """
    built = open_build(build)
    rows = load_samples(with_layout(data, header, decimal), built.netlist, target).rows
    if not rows.size:
        raise InputError("the data has no rows. Give at least one sample.")
    fidelity = built.report.fidelity
    goal = Goal.with_roles(built.netlist, fidelity.roles, fidelity.output)
    count = rows[..., 0].size
    values = sum(map(goal.netlist.size, goal.netlist.drivers))
    check_fits(count * values, f"{count:,} rows keep the values of every layer", "Trace fewer rows.")
    return Trace((layer.name, layer) for layer in trace_layers(built.design, goal, rows))
