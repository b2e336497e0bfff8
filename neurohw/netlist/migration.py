"""Version 1 of the netlist file had no add or reduce cells, and wrote those sums as weights."""

from typing import Any

import numpy as np
from scipy import sparse

from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import Mac
from neurohw.netlist.glue import Join
from neurohw.netlist.tensors import Add, Reduce
from neurohw.netlist.values import dense


def cells_from_version_1(netlist: Any) -> list[Cell]:
    """The netlist's cells, with each MAC that only adds two nets or averages as the cell that says so."""
    cells = []
    for cell in netlist.cells:
        body = getattr(cell, "body", None)
        if body is not None:
            cells.append(cell.replace(body=body.replace(cells=cells_from_version_1(body))))
        elif isinstance(cell, Mac):
            cells.append(_as_add(cell, netlist) or _as_reduce(cell) or cell)
        else:
            cells.append(cell)
    return _without_orphans(cells, netlist)


def _as_add(cell: Mac, netlist: Any) -> Add | None:
    join = netlist.drivers[cell.inputs[0]]
    size = netlist.size(cell.name)
    if not isinstance(join, Join) or not sparse.issparse(cell.weights) or cell.window is not None:
        return None
    if [netlist.size(net) for net in join.inputs] != [size, size]:
        return None
    for sign in (1, -1):
        weights = sparse.hstack([sparse.eye_array(size), sign * sparse.eye_array(size)])
        if not (cell.weights - weights).count_nonzero():
            shapes = [netlist.shapes[cell.name]] * 2
            return Add(name=cell.name, inputs=join.inputs, shapes=shapes, gains=[[1, sign]], bias=cell.bias)
    return None


def _as_reduce(cell: Mac) -> Reduce | None:
    window = cell.window
    if window is None or cell.weights.shape[0] != window.groups:
        return None
    for mean, weight in ((False, 1), (True, 1 / window.fan_in)):
        if np.all(dense(cell.weights) == weight):
            return Reduce(
                name=cell.name, inputs=cell.inputs, window=window, padding=cell.padding, mean=mean, bias=cell.bias
            )
    return None


def _without_orphans(cells: list[Cell], netlist: Any) -> list[Cell]:
    """Without the joins that only fed the sums."""
    read_before = {net for cell in netlist.cells for net in cell.inputs}
    read_now = {*netlist.outputs, netlist.scores, *(net for cell in cells for net in cell.inputs)}
    return [cell for cell in cells if cell.name in read_now or cell.name not in read_before]
