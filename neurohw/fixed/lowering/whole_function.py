"""A whole design of few input bits as one table, or, for one input, as one set of line segments."""

from collections.abc import Iterator

import numpy as np

from neurohw.fixed.lowering.circuit import Coded, IntegerBuilder
from neurohw.fixed.lowering.design import Lowered
from neurohw.fixed.lowering.grids import integers
from neurohw.fixed.lowering.tables import Curve, lookup, tabulate
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.ranges import Range
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Input, Net, Netlist
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate

_MOST_TABLE_BITS, _MOST_CURVE_BITS = 14, 18
"""Every input is tried, so that the result is known to be no worse anywhere."""
_MOST_ENTRIES = 1 << 19
_MOST_CURVES = 8


def as_one_function(netlist: Netlist, lowered: Lowered, rows: Array, *, stored: bool = False) -> Iterator[Lowered]:
    """Designs with the ports of `lowered` that read its results from a table. There are none for many input bits.

    `netlist` is the float model, with an output for each port, or with its scores if the design gives a class. Over
    all the inputs, and over the data `rows`, no design is further from it than `lowered`, at worst or in RMS.
    `stored` is for a folded core.
    """
    design = lowered.design
    used = [index for index, port in enumerate(design.inputs) if port.width]
    is_curve = len(used) == 1 and not design.gives_class and len(design.outputs) <= _MOST_CURVES
    if not _has_few_inputs(design, _MOST_CURVE_BITS if is_curve else _MOST_TABLE_BITS):
        return
    codes = _every_input(design)
    wanted = _wanted_codes(netlist, design, codes)
    if wanted is None:
        return
    if design.input_width <= _MOST_TABLE_BITS:
        yield _tabulated(design, wanted)
    if is_curve:
        seen = (design.encode(rows) - codes[0]) @ _places(design)
        errors = BitExact(design).run(codes) - wanted
        circuit, address = _with_address(design)
        curves = [_curve(circuit, address, *pair, seen, stored) for pair in zip(wanted.T, errors.T, strict=True)]
        if None not in curves:
            yield _finished(circuit, [net for net in curves if net is not None], design)


def as_exact_table(design: IntegerNetlist) -> Lowered | None:
    """The design with the very same results from a table, if it has few input bits."""
    if not _has_few_inputs(design, _MOST_TABLE_BITS):
        return None
    return _tabulated(design, BitExact(design).run(_every_input(design)))


def _has_few_inputs(design: IntegerNetlist, most_bits: int) -> bool:
    if design.netlist.has_state or not 0 < design.input_width <= most_bits:
        return False
    return len(design.outputs) << design.input_width <= _MOST_ENTRIES


def _tabulated(design: IntegerNetlist, results: Array) -> Lowered:
    circuit, address = _with_address(design)
    tables = [lookup(circuit, address, column[:, None], "table", np.zeros(1, np.int64)) for column in results.T]
    return _finished(circuit, tables, design)


def _places(design: IntegerNetlist) -> Array:
    """The weight of each input in the table's address."""
    widths = np.array([port.width for port in design.inputs])
    return (widths > 0) << np.cumsum(widths) - widths


def _every_input(design: IntegerNetlist) -> Array:
    low, high = port_range(design.inputs)
    return np.arange(1 << design.input_width)[:, None] // np.maximum(_places(design), 1) % (high - low + 1) + low


def _wanted_codes(netlist: Netlist, design: IntegerNetlist, codes: Array) -> Array | None:
    """The model's results in unrounded output codes, or None if they are not those of the ports."""
    scale, offset = np.array([(port.scale, port.offset) for port in design.inputs]).T
    if design.gives_class and netlist.scores is not None:
        scores = simulate(netlist.replace(outputs=[netlist.scores], output_columns=None), codes * scale + offset)
        return (scores > 0 if scores.shape[1] == 1 else scores.argmax(axis=1, keepdims=True)).astype(float)
    if netlist.output_size != len(design.outputs):
        return None
    values = simulate(netlist, codes * scale + offset)
    scale, offset = np.array([(port.scale, port.offset) for port in design.outputs]).T
    steps = np.divide(values - offset, scale, out=np.zeros(values.shape), where=scale != 0)
    return np.clip(steps, *port_range(design.outputs)) if np.isfinite(steps).all() else None


def _with_address(design: IntegerNetlist) -> tuple[IntegerBuilder, Net]:
    """A circuit with the design's inputs, and the row of `_every_input` that they spell."""
    circuit = IntegerBuilder()
    places = _places(design)
    low = port_range(design.inputs).low
    inputs = [
        circuit.add(Input, name=cell.name, codes=design.ranges[cell.name], shape=cell.shape, columns=cell.columns)
        for cell in design.netlist.inputs
    ]
    return circuit, circuit.mac(circuit.join(inputs, "inputs"), places[None], "address", bias=-places @ low)


def _curve(
    circuit: IntegerBuilder, address: Net, wanted: Array, errors: Array, seen: Array, stored: bool
) -> Net | None:
    """The coarsest curve through the `wanted` codes that is no worse than a design with these `errors`."""

    def measures(errors: Array) -> Array:
        """A design that is poor only far from its data must not excuse errors near it."""
        return np.array([[np.abs(part).max(), np.sqrt(np.mean(part**2))] for part in (errors, errors[seen])])

    allowed = measures(errors)
    worst, rms = allowed.min(axis=0)
    addresses = np.arange(len(wanted))
    steepest = max(np.abs(np.diff(wanted)).max(), 1e-9)
    circuit.samples[address.name] = addresses[:, None]
    x = Coded(address, np.ones(1), np.zeros(1), True)
    before = circuit.snapshot()
    # Low bits that hold only the design's own errors are left at zero.
    coarsest = int(np.log2(max(min(worst, 3 * rms), 1)))
    for spare_bits, guard_bits in [*((bits, 1) for bits in range(coarsest, -1, -1)), (0, 2), (0, 3)]:
        step = 1 << spare_bits
        low, high = np.array([[np.ceil(np.rint(wanted.min()) / step)], [np.floor(np.rint(wanted.max()) / step)]])
        curve = Curve(
            lambda inputs, step=step: np.interp(inputs, addresses, wanted) / step,  # type: ignore[misc]
            np.zeros(1),
            np.full(1, float(addresses[-1])),
            np.full(1, min(2 * step / 2**guard_bits / steepest, len(wanted))),
            Range(integers(np.minimum(low, high)), integers(high)),
            guard_bits,
        )
        circuit.restore(before)
        net = circuit.affine(tabulate(circuit, x, curve, "curve", stored=stored), step, 0, "curve")
        misses = circuit.samples[net.name][:, 0] - wanted
        reach = circuit.range(net)
        is_in_range = np.rint(wanted.min()) <= reach.low[0] and reach.high[0] <= np.rint(wanted.max())
        if is_in_range and (measures(misses) <= allowed).all():
            return net
    return None


def _finished(circuit: IntegerBuilder, outputs: list[Net], design: IntegerNetlist) -> Lowered:
    old = design.netlist
    netlist = circuit.finish(
        [circuit.join(outputs, "outputs")], name=old.name, output_columns=old.output_columns
    ).netlist
    return Lowered(design.replace(netlist=netlist))
