"""Rewrites a float netlist into the few forms that the quantiser lowers, without changing its values."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from scipy import sparse

from neurohw.fixed.lowering.channels import uniform_nets
from neurohw.netlist import (
    Activation,
    Builder,
    Cell,
    Distance,
    Format,
    Gate,
    Iterate,
    Mac,
    MatMul,
    Net,
    Netlist,
    Product,
    Quantise,
    Reduce,
    Scale,
    Select,
    Softmax,
    View,
)
from neurohw.netlist.netlist import readers_of
from neurohw.netlist.tensors import picking
from neurohw.netlist.values import dense, per_unit

_MOST_TABLE_BITS = 9
"""An int8 format takes nine bits once its zero point is taken away."""


def prepare(netlist: Netlist, pinned: Collection[str] = ()) -> Netlist:
    """Expand compound cells, and fold each scaling into the MAC before it unless that MAC is `pinned`."""
    cells = [part for cell in netlist.pruned().cells for part in _expand(cell, netlist, pinned)]
    return _split_projections(_fold_scales(netlist.replace(cells=cells), pinned), pinned)


def without_output_formats(netlist: Netlist) -> tuple[Netlist, tuple[Format | None, ...]]:
    """The netlist that ends before any rounding of its outputs, and the format of each output that had one."""
    cells = [netlist.drivers[net] for net in netlist.outputs]
    formats = [cell.format if isinstance(cell, Quantise) else None for cell in cells]
    outputs = [cell.inputs[0] if format else cell.name for cell, format in zip(cells, formats, strict=True)]
    by_column = tuple(format for net, format in zip(outputs, formats, strict=True) for _ in range(netlist.size(net)))
    return netlist.replace(outputs=outputs, scores=netlist.scores and outputs[0]).pruned(), by_column


def sum_name(gate: Gate) -> str:
    """The name of the MAC that holds the gate's weights in a prepared netlist."""
    return f"{gate.name}.sum"


def pinned_within(cell: Cell, pinned: Collection[str]) -> frozenset[str]:
    """The pinned cells of this cell's body, by their own names."""
    return frozenset(path.removeprefix(f"{cell.name}/") for path in pinned if path.startswith(f"{cell.name}/"))


def _expand(cell: Cell, netlist: Netlist, pinned: Collection[str]) -> list[Cell]:
    if isinstance(cell, Iterate):
        return [cell.replace(body=prepare(cell.body, pinned_within(cell, pinned)))]
    if isinstance(cell, Gate):
        sums = Mac(name=sum_name(cell), inputs=cell.inputs[:1], weights=cell.weights, bias=-cell.threshold)
        identity = sparse.eye_array(netlist.size(cell.name), dtype=np.int64)
        return [sums, cell.replace(inputs=[sums.name, *cell.inputs[1:]], weights=identity, threshold=0)]
    if isinstance(cell, Softmax) and not cell.gives_class_shares:
        return _softmax_by_row(cell, netlist)
    if isinstance(cell, MatMul):
        return _normalised_last(cell, netlist)
    kind = cell.function if isinstance(cell, Activation) else cell.kind
    if kind not in ("distance", "softmax", "square", "abs", "leaky_relu") or _is_small_table(cell, netlist):
        return [cell]
    builder = Builder()
    x = builder.input("x", netlist.shapes[cell.inputs[0]])
    if isinstance(cell, Distance):
        result = _distance(builder, x, cell)
    elif isinstance(cell, Softmax):
        x = x.reshape(-1)
        powers = builder.activation(x - builder.max(x), "exp")
        result = powers * builder.activation(builder.sum(powers), "reciprocal")
    elif kind == "square":
        result = x * x
    else:
        slope = cell.arguments[0] if isinstance(cell, Activation) and kind == "leaky_relu" else -1.0
        result = builder.activation(x, "relu") - slope * builder.activation(-x, "relu")
    parts = builder.build(result).cells[1:]
    names = {part.name: f"{cell.name}.{part.name}" for part in parts} | {"x": cell.inputs[0], result.name: cell.name}
    return [part.replace(name=names[part.name], inputs=[names[net] for net in part.inputs]) for part in parts]


def _softmax_by_row(cell: Softmax, netlist: Netlist) -> list[Cell]:
    """The terms, and the reciprocal of each row's sum that they are multiplied by."""
    if not cell.normalises:
        return [cell]
    size = netlist.size(cell.name)
    span = cell.span or size
    terms = cell.replace(name=f"{cell.name}.terms", span=span, normalises=False)
    total = Reduce(name=f"{cell.name}.total", inputs=[terms.name], input_shape=(1, size // span, span), axis=2)
    reciprocal = Activation(name=f"{cell.name}.reciprocal", inputs=[total.name], function="reciprocal")
    return [terms, total, reciprocal, *_times_rows(cell.name, terms.name, reciprocal.name, size // span, span)]


def _normalised_last(cell: MatMul, netlist: Netlist) -> list[Cell]:
    """Attention divides its weighted sums by the softmax's total, since they are far fewer than the weights."""
    weights = netlist.drivers[cell.inputs[0]]
    is_attention = isinstance(weights, Softmax) and weights.normalises and weights.span == cell.depth
    if not is_attention or cell.bias.any():
        return [cell]
    batch, rows, columns = cell.shape
    sums = cell.replace(name=f"{cell.name}.sums", inputs=[f"{weights.name}.terms", cell.inputs[1]])
    return [sums, *_times_rows(cell.name, sums.name, f"{weights.name}.reciprocal", batch * rows, columns)]


def _times_rows(name: str, net: str, factors: str, rows: int, columns: int) -> list[Cell]:
    spread = View(name=f"{name}.factors", inputs=[factors], shape=(rows, columns), strides=(1, 0))
    return [spread, Product(name=name, inputs=[net, spread.name])]


def _split_projections(netlist: Netlist, pinned: Collection[str]) -> Netlist:
    """One layer often makes the queries, the keys and the values. Each needs a format, and so a MAC, of its own."""
    uniform = uniform_nets(netlist)
    readers = readers_of(netlist.cells)
    cells = dict(netlist.drivers)
    for mac in netlist.cells:
        views = readers[mac.name]
        is_projection = isinstance(mac, Mac) and mac.name in uniform and mac.window and mac.window.groups == 1
        is_free = mac.name not in pinned and mac.name not in netlist.outputs
        if not (is_projection and is_free and all(isinstance(view, Select) for view in views)):
            continue
        assert isinstance(mac, Mac)
        rows = mac.weights.shape[0]
        places = netlist.size(mac.name) // rows
        parts = [np.unique(view.indices // places) for view in views]
        if len(parts) < 2 or sum(map(len, parts)) > len(np.unique(np.concatenate(parts))):
            continue
        del cells[mac.name]
        for number, (view, own) in enumerate(zip(views, parts, strict=True), 1):
            part = mac.replace(
                name=f"{mac.name}.{number}", weights=mac.weights[own], bias=per_unit(mac.bias, rows)[own]
            )
            row, place = np.divmod(view.indices, places)
            kind, fields = picking(np.searchsorted(own, row) * places + place)
            cells[part.name] = part
            cells[view.name] = kind(name=view.name, inputs=[part.name], **fields)
    return netlist if cells.keys() == netlist.drivers.keys() else netlist.replace(cells=list(cells.values()))


def _is_small_table(cell: Cell, netlist: Netlist) -> bool:
    """Whether it is an activation between two quantisers, which a table of few entries gives exactly."""
    if not isinstance(cell, Activation) or cell.name in netlist.outputs:
        return False
    source = netlist.drivers[cell.inputs[0]]
    readers = [each for each in netlist.cells if cell.name in each.inputs]
    has_few_codes = isinstance(source, Quantise) and source.format.width <= _MOST_TABLE_BITS
    return has_few_codes and all(isinstance(reader, Quantise) for reader in readers)


def _distance(builder: Builder, x: Net, cell: Distance) -> Net:
    """|x - c|² as |x|² - 2 c·x + |c|², so that all the centres share one set of squarers."""
    centres = dense(cell.centres)
    # Squaring about the middle keeps the terms small. A round origin keeps exact inputs exact.
    grain = 2.0 ** np.floor(np.log2(np.where(np.ptp(centres, axis=0) > 0, np.ptp(centres, axis=0), 8) / 8))
    origin = np.rint((centres.min(axis=0) + centres.max(axis=0)) / 2 / grain) * grain
    x = x.reshape(-1) - origin
    centres = centres - origin
    radius = builder.mac(x * x, np.ones((1, x.size)), name="radius")
    return builder.mac([x, radius], np.column_stack([-2 * centres, np.ones(len(centres))]), (centres**2).sum(axis=1))


def _fold_scales(netlist: Netlist, pinned: Collection[str]) -> Netlist:
    readers = Counter([*netlist.outputs, netlist.scores, *(net for cell in netlist.cells for net in cell.inputs)])
    cells = dict(netlist.drivers)
    for cell in netlist.order:
        mac = cells[cell.inputs[0]] if isinstance(cell, Scale) else None
        if isinstance(cell, Scale) and isinstance(mac, Mac) and readers[mac.name] == 1 and mac.name not in pinned:
            rows = mac.weights.shape[0]
            gain, offset = (
                per_unit(each, netlist.size(mac.name)).reshape(rows, -1) for each in (cell.gain, cell.offset)
            )
            if (gain == gain[:, :1]).all() and (offset == offset[:, :1]).all():
                weights = sparse.diags_array(gain[:, 0].astype(float)) @ mac.weights
                bias = gain[:, 0] * per_unit(mac.bias, rows) + offset[:, 0]
                cells[cell.name] = mac.replace(name=cell.name, weights=weights, bias=bias)
    return netlist.replace(cells=list(cells.values())).pruned()
