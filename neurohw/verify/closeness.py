"""One call that checks any Verilog module against a float model, within a tolerance."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.errors import InputError
from neurohw.files import PathLike
from neurohw.formats.model import read_model
from neurohw.netlist import Format, Netlist, Quantise
from neurohw.netlist.values import Array
from neurohw.verify.campaign import DEFAULT_SECONDS
from neurohw.verify.check import check_contract
from neurohw.verify.harness.adapter import checked_beats, slot_width
from neurohw.verify.harness.controls import Setup
from neurohw.verify.harness.dut import Harness, adapted_sources, check_port_names
from neurohw.verify.rtl.sources import Sources
from neurohw.verify.tolerance import Close, FloatModel, Function, SameClass
from neurohw.verify.verification import Verification

Formats = Mapping[str, str | Format | Sequence[str | Format]]
_MOST_COLUMNS = 4096


class DataPort(NamedTuple):
    """A port of the module. It `repeats` its one format for as many numbers as it turns out to carry."""

    name: str
    width: int
    formats: list[Format]
    repeats: bool

    @property
    def side_by_side(self) -> int:
        """How many numbers it carries at once, unless the reference says otherwise."""
        return self.width // slot_width(self.width, self.formats[0].width) if self.repeats else len(self.formats)


def assert_close(
    reference: Function | Netlist | PathLike,
    verilog: Sources,
    *,
    inputs: Formats | None = None,
    outputs: Formats | None = None,
    atol: ArrayLike | None = None,
    rtol: float = 0,
    by_class: bool | None = None,
    saturate: bool = False,
    stateful: bool = False,
    top: str | None = None,
    controls: Mapping[str, str] | None = None,
    tied: Mapping[str, int] | None = None,
    unchecked: Collection[str] = (),
    setup: Setup | None = None,
    beats: Mapping[str, int] | None = None,
    latency: int | None = None,
    interval: int | None = None,
    data: ArrayLike | None = None,
    vectors: int | None = None,
    seconds: float = DEFAULT_SECONDS,
    simulator: str = "builtin",
    debug: PathLike | None = None,
    seed: int = 0,
) -> Verification:
    """Raise `CheckError` unless the module `top` is within `atol + rtol * |wanted|` of `reference`.

    Parameters
    ----------
    reference
        A model file, a netlist, or a function from an array of rows to an array of rows, in real units.
    inputs, outputs
        A format for each data port, in column order: `"s8.7"`, or for a stated number of values `"4*s8.7"` or a list.
        The only data port on its side may also be called `x` or `y`.
    atol, rtol
        `atol` is one number, or one for each output. With neither, one step of the output's format is allowed.
    by_class
        Compare classes: the module's may score up to `atol` below the best. By default that is done if the reference
        is a classifier and the module gives one whole number.
    saturate
        Expect the nearest value that the output's format can hold, where the reference goes beyond it.
    stateful
        The function's rows are the time steps of one run from a reset, as for a filter.
    data
        Rows in real units to include. The other options are those of `assert_equivalent`.
    """
    __tracebackhide__ = True
    for side, formats in (("inputs", inputs), ("outputs", outputs)):
        if not isinstance(formats, Mapping | None):
            raise InputError(f"`{side}` gives no formats. Map each port to its format, as in {{'x': 's8.7'}}.")
    source = _source(reference, stateful)
    named = [*(inputs or ()), *(outputs or ())]
    harness = Harness(verilog, top, controls, tied, unchecked, setup, named, is_builtin=simulator == "builtin")
    netlist = source if isinstance(source, Netlist) else None
    if netlist and not harness.controls.is_clocked:
        source = netlist = netlist.without_gate_delays()
    given = _data_ports(harness, "input", _own_formats(netlist, "input") if inputs is None else inputs)
    taken = _data_ports(harness, "output", _own_formats(netlist, "output") if outputs is None else outputs)
    # One whole number with no room for a second may be the index of a class.
    first = taken[0]
    gives_one_number = len(taken) == 1 and first.formats[0].scale == 1 and first.width < 2 * first.formats[0].width
    gives_one_beat = "y_last" not in harness.controls.roles
    scores = netlist.scores if netlist else None
    if by_class is None:
        by_class = bool(scores) and gives_one_number and gives_one_beat
    nets: Sequence[str] = netlist.outputs if netlist else ()
    if scores and by_class:
        nets = [scores]
    model = FloatModel(source, nets, stateful)
    if model.has_state and not harness.controls.is_clocked:
        raise InputError("the reference has state, which a combinational module cannot hold. Give a clocked one.")

    beats = checked_beats(beats)
    is_stream = {"x_valid", "y_valid"} <= harness.controls.roles.keys()
    columns = netlist.input_size if netlist else _count_columns(model, given, beats, is_stream)
    input_sizes = [netlist.size(cell.name) for cell in netlist.inputs] if netlist else []
    input_counts = _share_out(given, columns, input_sizes, "takes")
    seen = model(_ordinary_rows(_numbers(given, input_counts)))
    model.size = seen.shape[1]
    if by_class and gives_one_number and not scores and _are_indices(seen, first.formats[0]):
        # The reference gives the class itself, so the two must be equal.
        by_class = False
        atol = 0
    has_stated_beats = "y" in beats or first.name in beats
    if by_class and gives_one_number and gives_one_beat and not has_stated_beats:
        output_counts = [1]
    else:
        output_sizes = [netlist.size(net) for net in nets] if netlist else []
        output_counts = _share_out(taken, model.size, output_sizes, "gives")
    spec = _specification(
        model, _numbers(given, input_counts), _numbers(taken, output_counts), atol, rtol, by_class, saturate
    )
    contract, circuit = harness.attach(
        spec,
        [(port.name, count) for port, count in zip(given, input_counts, strict=True)],
        [(port.name, count) for port, count in zip(taken, output_counts, strict=True)],
        beats,
        latency,
        interval,
        debug,
    )
    with adapted_sources(contract) as sources:
        codes = None if data is None else spec.encode(_checked_rows(data, columns))
        return check_contract(contract, circuit or sources, codes, simulator, vectors, seconds, seed)


def _are_indices(results: Array, format: Format) -> bool:
    is_one_whole_number = results.shape[1] == 1 and (results % 1 == 0).all()
    return bool(is_one_whole_number and results.min() >= 0 and results.max() <= format.high)


def _source(reference: Function | Netlist | PathLike, stateful: bool) -> Function | Netlist:
    source = read_model(reference) if isinstance(reference, str | os.PathLike) else reference
    if not isinstance(source, Netlist) and not callable(source):
        raise InputError(f"the reference is a {type(source).__name__}. Give a model file, a Netlist or a function.")
    if stateful and isinstance(source, Netlist):
        raise InputError("`stateful` is for a function, as a netlist knows its own state. Leave it out.")
    return source


def _own_formats(netlist: Netlist | None, side: str) -> Formats:
    """Those that the netlist itself gives, by the names of its nets."""
    if netlist is None:
        return {}
    if side == "input":
        return {cell.name: cell.format for cell in netlist.inputs if cell.format}
    drivers = [netlist.drivers[net] for net in netlist.outputs]
    return {cell.name: cell.format for cell in drivers if isinstance(cell, Quantise)}


def _data_ports(harness: Harness, side: str, formats: Formats) -> list[DataPort]:
    own = harness.inputs if side == "input" else harness.outputs
    alias = "x" if side == "input" else "y"
    module = harness.module.name
    names = list(own) if list(formats) == [alias] and len(own) == 1 else list(formats)
    check_port_names(names, own, side, module)
    missing = [name for name in own if name not in names]
    if missing:
        other = "name it in `controls` or `tied`" if side == "input" else "waive it in `unchecked`"
        raise InputError(
            f"the {side} {missing[0]} of {module} has no format. Give it one in `{side}s`, "
            f"such as {f's{min(own[missing[0]], 16)}.4'!r}, or {other}."
        )
    if not names:
        raise InputError(f"{module} has no {side} for data. Check `controls`, and which module is the top.")
    return [_data_port(name, own[name], each) for name, each in zip(names, formats.values(), strict=True)]


def _data_port(name: str, width: int, given: str | Format | Sequence[str | Format]) -> DataPort:
    counted = re.fullmatch(r"\s*(\d{1,6})\s*\*(.*)", given) if isinstance(given, str) else None
    if counted:
        given = [counted[2]] * int(counted[1])
    repeats = isinstance(given, str | Format)
    entries = [given] if isinstance(given, str | Format) or not isinstance(given, Sequence) else given
    if not entries or not all(isinstance(each, str | Format) for each in entries):
        raise InputError(f"the port {name} has no format. Give one such as 's8.7'.")
    try:
        formats = [Format.parse(each) if isinstance(each, str) else each for each in entries]
    except InputError as error:
        raise InputError(f"the port {name}: {error}") from None
    widest = max(each.width for each in formats)
    if widest > width:
        raise InputError(f"the format of {name} has {widest} bits, but the port has {width}. Narrow the format.")
    return DataPort(name, width, formats, repeats)


def _numbers(ports: Sequence[DataPort], counts: Sequence[int]) -> list[tuple[str, Format]]:
    return [
        (port.name if count == 1 else f"{port.name}[{index}]", port.formats[0 if port.repeats else index])
        for port, count in zip(ports, counts, strict=True)
        for index in range(count)
    ]


def _ordinary_rows(numbers: Sequence[tuple[str, Format]]) -> Array:
    """Seven rows, as few functions have that many columns by chance."""
    shares = np.linspace(0.55, 0.9, 7)
    return np.column_stack([f.snap((f.low + shares * (f.high - f.low)) * f.scale + f.offset) for _, f in numbers])


def _count_columns(model: FloatModel, ports: Sequence[DataPort], beats: Mapping[str, int], is_stream: bool) -> int:
    """A function does not say how many columns it takes, so it is offered what the ports can carry."""
    first = ports[0]
    usual = sum(port.side_by_side for port in ports)
    stated = beats.get(first.name, beats.get("x"))
    if stated:
        candidates = [usual * stated, stated] if first.repeats else [usual]
    elif is_stream and len(ports) == 1 and first.repeats:
        candidates = [usual, *(count for count in range(1, _MOST_COLUMNS + 1) if count != usual)]
    else:
        candidates = [usual, sum(1 if port.repeats else len(port.formats) for port in ports)]

    def accepts(count: int) -> bool:
        try:
            model(np.full((7, count), _ordinary_rows([("", first.formats[0])])[3, 0]))
        except InputError as error:
            return error.__cause__ is None
        return True

    accepted = (count for count in candidates if accepts(count))
    found = next(accepted, usual)
    may_be_broadcast = found == 1 and len(candidates) > 2
    if may_be_broadcast and not (accepts(2) and accepts(3)):
        # One column is broadcast against any weights.
        return next(accepted, 1)
    return found


def _share_out(ports: Sequence[DataPort], total: int, nets: Sequence[int], verb: str) -> list[int]:
    """How many of the reference's `total` columns each port carries."""
    stated = sum(len(port.formats) for port in ports if not port.repeats)
    free = sum(port.repeats for port in ports)
    options = [
        [total - stated] * len(ports) if free == 1 else [],
        nets,
        [port.side_by_side for port in ports],
        [1] * len(ports),
    ]
    for option in (each for each in options if len(each) == len(ports)):
        counts = [count if port.repeats else len(port.formats) for port, count in zip(ports, option, strict=True)]
        if sum(counts) == total and min(counts) > 0:
            return counts
    carried = ", ".join(f"{port.side_by_side} on {port.name}" for port in ports)
    raise InputError(
        f"the reference {verb} {total} values in a row, but the ports carry {carried}. "
        "Correct the reference, or give each port its count, as in '4*s8.7'."
    )


def _specification(
    model: FloatModel,
    inputs: Sequence[tuple[str, Format]],
    outputs: Sequence[tuple[str, Format]],
    atol: ArrayLike | None,
    rtol: float,
    by_class: bool,
    saturate: bool,
) -> Close:
    default = [each.scale for _, each in outputs] if not (by_class or rtol) else 0
    limits = np.atleast_1d(np.asarray(default if atol is None else atol, float))
    if limits.shape not in {(1,), (1 if by_class else len(outputs),)} or not np.isfinite([*limits, rtol]).all():
        raise InputError(
            f"{atol!r} and {rtol} are no tolerances. Give finite numbers, and one `atol` or one for each output."
        )
    if min(*limits, rtol) < 0:
        raise InputError("a tolerance cannot be negative. Give zero or more.")
    if by_class and (rtol or saturate):
        raise InputError("a class has neither a relative error nor a limit. Leave out `rtol` and `saturate`.")
    return (
        SameClass(model, inputs, outputs, limits)
        if by_class
        else Close(model, inputs, outputs, np.resize(limits, len(outputs)), rtol, saturate)
    )


def _checked_rows(data: ArrayLike, columns: int) -> Array:
    try:
        rows = np.asarray(data, float)
    except (TypeError, ValueError):
        raise InputError("`data` is not an array of numbers. Read a file with `neurohw.read_data` first.") from None
    if rows.ndim == 0 or rows.size != len(rows) * columns or not np.isfinite(rows).all():
        raise InputError(f"`data` has the shape {rows.shape}. Give rows of {columns} finite numbers.")
    return rows.reshape(len(rows), columns)
