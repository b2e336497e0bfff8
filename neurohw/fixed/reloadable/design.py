"""A whole reloadable design: its ports, which every later model must keep, and the cells between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neurohw.fixed.goal import Goal
from neurohw.fixed.heads import Head
from neurohw.fixed.lowering.circuit import IntegerBuilder
from neurohw.fixed.lowering.design import Lowered, output_columns
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.reloadable.extents import Extents
from neurohw.fixed.reloadable.grid import Grid, OnGrid
from neurohw.fixed.reloadable.lowering import Lowering
from neurohw.integer.cells import Threshold
from neurohw.integer.design import IntegerNetlist, Port
from neurohw.integer.loadable import LoadableFormats
from neurohw.integer.ranges import Range
from neurohw.netlist import ArgMax, Format, Input, Mac, Netlist, Scan
from neurohw.netlist.number_format import code_range

_OUTPUT_HEADROOM = 2
"""A model that is trained again may give larger outputs, and the ports cannot change."""


class PortFormats(NamedTuple):
    """An output has None if it is a decision, or if its format is still to be chosen."""

    inputs: Sequence[Format]
    outputs: Sequence[Format | None]

    @classmethod
    def of(cls, design: IntegerNetlist) -> "PortFormats":
        return cls([_format_of(port) for port in design.inputs], [_format_of(port) for port in design.outputs])


def _format_of(port: Port) -> Format:
    low, high = code_range(port.width, port.signed)
    return Format(low=low, high=high, scale=port.scale, offset=port.offset, rounding=port.rounding)


def input_formats(netlist: Netlist, policy: InputPolicy, bits: int) -> list[Format]:
    """Fixed-point ports whose codes fit a signed word of `bits`, unless they take whole numbers or were set."""
    low, high = policy.reach
    if any(isinstance(cell, Scan) or getattr(cell, "window", None) for cell in netlist.cells):
        # A window or a scan reads many columns with one weight.
        is_alike = np.maximum(-low, high).min() * 16 >= np.maximum(-low, high).max()
        if is_alike and not policy.is_set.any() and not policy.whole.any():
            low = np.full_like(low, low.min())
            high = np.full_like(high, high.max())
    formats = []
    for column, given in enumerate(policy.set_formats):
        top = 2.0 ** np.ceil(np.log2(max(-low[column], high[column], 1e-300)))
        most = 1 << bits - 1
        fixed_point = Format(low=-most if low[column] < 0 else 0, high=most - 1, scale=top / most)
        formats.append(given or (policy.plain_format(column, 1.0) if policy.whole[column] else fixed_point))
    return formats


def _grid_of(formats: Sequence[Format]) -> Grid:
    kept = formats[:1] if len(set(map(repr, formats))) == 1 else formats
    return Grid(*(np.array([getattr(each, field) for each in kept]) for field in ("scale", "offset", "low", "high")))


def _gives_numbers(goal: Goal, head: Head) -> bool:
    return head.kind == "values" or goal.output in ("scores", "ranking")


def by_port(goal: Goal, by_column: Sequence[Format | None]) -> list[Format | None]:
    """The formats of the model's output columns as those of the ports, of which a class takes only one."""
    formats: list[Format | None] = []
    for head, columns in zip(goal.heads, goal.columns, strict=True):
        is_one_port = head.kind == "class" and not _gives_numbers(goal, head)
        formats += [None] if is_one_port else by_column[columns]
    return formats


def _chosen_formats(extents: Extents, head: Head, bits: int) -> list[Format]:
    """Fixed point. The values of a dense layer may each have a scale of their own, but scores are compared."""
    sizes = np.abs(extents.ends[head.source]).max(axis=0)
    source = extents.netlist.drivers[head.source]
    is_dense = isinstance(source, Mac) and source.window is None
    sizes = sizes if head.kind == "values" and is_dense else np.full_like(sizes, sizes.max())
    tops = 2.0 ** np.ceil(np.log2(_OUTPUT_HEADROOM * np.where(sizes > 0, sizes, 1)))
    low, high = code_range(bits, signed=True)
    return [Format(low=low, high=high, scale=top / -low) for top in tops]


def _decision(lowering: Lowering, head: Head, name: str) -> OnGrid:
    x = lowering.uniform(head.source)
    if head.kind == "class" and head.size > 1:
        return OnGrid(lowering.circuit.add(ArgMax, x.net, name=name), Grid(np.ones(1), np.zeros(1)))
    zero = -x.offsets / x.scales
    levels = np.where(False if head.inclusive is None else head.inclusive, np.ceil(zero), np.floor(zero) + 1)
    no, yes = np.array([[0.0], [1.0]]) if head.levels is None else head.levels
    net = lowering.circuit.add(Threshold, x.net, name=name, levels=levels.astype(np.int64)[:, None])
    return OnGrid(net, Grid(yes - no, no))


def lower(extents: Extents, goal: Goal, formats: LoadableFormats, ports: PortFormats, headroom: float) -> Lowered:
    """The integer form of the prepared netlist of `extents`, whose outputs are the sources of the goal's heads."""
    netlist = extents.netlist
    circuit = IntegerBuilder(in_loop=bool(netlist.looped))
    lowering = Lowering(extents, formats, headroom, circuit)
    for name, columns in netlist.split_inputs(np.arange(netlist.input_size)).items():
        own = [ports.inputs[column] for column in columns]
        cell = netlist.drivers[name]
        assert isinstance(cell, Input)
        codes = Range(*np.array([code_range(each.width, each.low < 0) for each in own]).T)
        net = circuit.add(Input, name=name, codes=codes, shape=cell.shape, columns=cell.columns)
        lowering.values[name] = OnGrid(net, _grid_of(own))

    # A head's source may have lost the rounding that ended it.
    heads = [replace(head, source=source) for head, source in zip(goal.heads, netlist.outputs, strict=True)]
    output_formats: list[Format | None] = []
    grids: dict[int, Grid] = {}
    for number, head in enumerate(heads):
        source = head.source
        if _gives_numbers(goal, head):
            given = [each for each in ports.outputs[len(output_formats) :][: head.size] if each is not None]
            own = given or _chosen_formats(extents, head, formats.value_bits)
            output_formats += own
            grids[number] = _grid_of(own)
            # The steps of a wider port may be finer than any that a layer's weights can reach in one go.
            if max(each.width for each in own) <= formats.value_bits:
                lowering.targets.setdefault(source, grids[number])
        else:
            output_formats += [None] * (1 if head.kind == "class" else head.size)
            is_last_layer = not any(source in cell.inputs for cell in netlist.cells)
            if isinstance(netlist.drivers[source], Mac) and is_last_layer and netlist.outputs.count(source) == 1:
                # Sums that are only compared keep all their bits.
                lowering.targets[source] = Grid(np.ones(1), np.zeros(1))
    lowering.lower_cells()

    outputs = []
    for number, head in enumerate(heads):
        if number in grids:
            outputs.append(lowering.onto(lowering.values[head.source], grids[number], f"{head.source}_out"))
        else:
            outputs.append(_decision(lowering, head, "class" if goal.output == "class" else head.role.net))
    names = output_columns(netlist, goal.heads, goal.output, [x.net.size for x in outputs])
    values = {name: x.coded for name, x in lowering.values.items()}
    finished = circuit.finish([x.net for x in outputs], values, name=netlist.name, output_columns=names)
    design = IntegerNetlist.assemble(
        finished.netlist,
        ports.inputs,
        output_scales=np.concatenate([x.scales for x in outputs]),
        output_offsets=np.concatenate([x.offsets for x in outputs]),
        output_formats=output_formats,
        gives_class=goal.output == "class",
        classes=netlist.classes,
    )
    return Lowered(design, finished.layers, wishes=finished.wishes, held=finished.held)
