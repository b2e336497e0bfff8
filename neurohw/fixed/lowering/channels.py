"""Which nets of a prepared netlist have one format for all their units, and not one for each channel."""

from collections.abc import Container, Iterable

from neurohw.netlist import Activation, Add, Choose, Join, MatMul, Netlist, Product, Reduce, Scale, Select, Softmax

_PASSING_ON = Select, Scale, Activation, Choose


def uniform_nets(netlist: Netlist, gated: Container[str] = ()) -> set[str]:
    """The factors of a matrix product and the scores of a softmax, whose units meet; and all that follows from them.

    The axes of those results count heads and tokens, which are alike. The adds and products that are `gated`, as
    in a recurrent layer, have such operands too, since one shift for all units then lines their terms up.
    """
    sources = [net for cell in netlist.cells if isinstance(cell, MatMul) for net in cell.inputs]
    sources += [cell.inputs[0] for cell in netlist.cells if isinstance(cell, Softmax)]
    gates = [cell for cell in netlist.cells if cell.name in gated and isinstance(cell, Add | Product)]
    sources += [net for cell in gates for net in cell.inputs]
    states = [netlist.drivers[net] for net in netlist.outputs[:1] if net in gated]
    sources += [net for cell in states if isinstance(cell, Join) for net in cell.inputs]
    results = set[str]()
    for cell in netlist.order:
        follows = isinstance(cell, (*_PASSING_ON, Reduce, Product)) and results.issuperset(cell.inputs)
        if follows or isinstance(cell, MatMul | Softmax):
            results.add(cell.name)
    return results | _with_their_makers(netlist, sources)


def score_nets(netlist: Netlist) -> set[str]:
    """Those whose step is that of a table of exponentials."""
    return _with_their_makers(netlist, [cell.inputs[0] for cell in netlist.cells if isinstance(cell, Softmax)])


def weight_like_nets(netlist: Netlist) -> set[str]:
    """The second factors of matrix products, which lanes read in place of weights."""
    products = [cell for cell in netlist.cells if isinstance(cell, MatMul)]
    return _with_their_makers(netlist, [cell.inputs[1] for cell in products if cell.shape[2] > 1])


def _with_their_makers(netlist: Netlist, nets: Iterable[str]) -> set[str]:
    """The nets, and those before them whose format they take on."""
    found = set[str]()
    pending = list(nets)
    while pending:
        cell = netlist.drivers[pending.pop()]
        found.add(cell.name)
        is_clamp = isinstance(cell, Activation) and cell.function in ("relu", "clip")
        is_even_scaling = isinstance(cell, Scale) and len(cell.gain) == 1
        if is_clamp or is_even_scaling or isinstance(cell, Select) or isinstance(cell, Add) and _centres(netlist, cell):
            pending.append(cell.inputs[0])
    return found


def _centres(netlist: Netlist, cell: Add) -> bool:
    """Whether the cell takes a net's own means off it. With one format those are plain sums, and the gains shifts."""
    mean = netlist.drivers[cell.inputs[-1]]
    return len(cell.inputs) == 2 and isinstance(mean, Reduce) and mean.inputs == cell.inputs[:1]
