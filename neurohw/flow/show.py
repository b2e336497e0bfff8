"""A model as a table of its cells, or as a schematic."""

from neurohw.files import PathLike
from neurohw.flow.digital.folder import Build, as_build
from neurohw.flow.sources import InputShape, Model, State, load_model
from neurohw.report.cells import cell_table, describe_netlist
from neurohw.report.text import aligned, labelled, listed


def show(
    model: Model | Build,
    output: PathLike | None = None,
    *,
    fan_in: int | None = None,
    max_weight: int | None = None,
    state: State | None = None,
    input_shape: InputShape | None = None,
) -> str:
    """The cells of a model as a text table; for a build, the integer cells with their widths.

    `output` is an SVG file to draw the schematic in.
    """
    source = as_build(model)
    model = source.design.netlist if isinstance(source, Build) else source
    netlist = load_model(model, fan_in=fan_in, max_weight=max_weight, state=state, input_shape=input_shape)
    if output is not None:
        from neurohw.report.schematic import draw_schematic

        draw_schematic(netlist, output)
    header, rows = cell_table(netlist, source.design.ranges if isinstance(source, Build) else None)
    facts = {"netlist": describe_netlist(netlist), "outputs": listed(netlist.outputs, 12)}
    return f"{aligned([header, *rows])}\n\n{labelled(facts)}"
