"""The C header of a build: sizes, class names, packing and unpacking, and known answers for a self-test."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from neurohw.flow.digital.folder import Interface
from neurohw.hdl.front_ends.axi import DEFAULT_WIDTH
from neurohw.hdl.front_ends.registers import COMMAND_MEANINGS, FLAG_MEANINGS, MEANINGS
from neurohw.hdl.layout import Layout
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Rounding
from neurohw.netlist.number_format import code_range
from neurohw.netlist.values import Array
from neurohw.templates import render
from neurohw.verify.contract import Contract

_FEWEST_ANSWERS = 2
_MOST_ANSWERS = 16
_ANSWER_BYTES = 4096
_CANDIDATES = 256
_BYTES_PER_LINE = 20
_MOST_WAITS = (1 << 32) - 1


def _format_runs(layout: Layout) -> list[str]:
    """A C initialiser for each run of ports with one format, which keeps an image's table to one line."""
    lines = []
    pairs = zip(layout.ports, layout.slots, strict=True)
    for _, run in groupby(pairs, lambda pair: pair[0].model_dump(exclude={"name", "lsb"})):
        (port, slot), *others = run
        low, high = code_range(port.width, port.signed)
        rounding = list(Rounding).index(port.rounding)
        fields = [repr(port.scale), repr(port.offset), low, high, 1 + len(others), slot.lsb, slot.width, rounding]
        lines.append("{" + ", ".join(map(str, fields)) + "}")
    return lines or ["{1.0, 0.0, 0, 0, 0, 0, 0, 0}"]


def _initialiser(layout: Layout, codes: Array) -> str:
    numbers = [str(byte) for byte in layout.to_bytes(codes)]
    lines = [", ".join(numbers[at : at + _BYTES_PER_LINE]) for at in range(0, len(numbers), _BYTES_PER_LINE)]
    return "{" + ",\n         ".join(lines) + "}"


def _literal(text: object) -> str:
    """A C string of the text's UTF-8 bytes. Nothing in it can end it, start a comment or spell a trigraph."""
    plain = set(range(32, 127)) - set(b'"\\?*')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in str(text).encode()) + '"'


def _known_answers(design: IntegerNetlist, codes: Array | None, count: int, seed: int) -> tuple[Array, Array]:
    """Samples and their results, which differ where they can, so that a core stuck at one result fails."""
    low, high = port_range(design.inputs)
    drawn = np.random.default_rng(seed).integers(low, high + 1, (_CANDIDATES, len(low)))
    if design.netlist.has_state:
        samples = drawn[:count]
        return samples, BitExact(design).run(samples)
    samples = drawn if codes is None else np.concatenate([codes[:: -(-len(codes) // _CANDIDATES)], drawn])
    results = BitExact(design).run(samples)
    firsts = np.sort(np.unique(results, axis=0, return_index=True)[1])
    chosen = np.concatenate([firsts, np.setdiff1d(np.arange(len(samples)), firsts)])[:count]
    return samples[chosen], results[chosen]


def c_header(
    design: IntegerNetlist, interface: Interface, codes: Array | None, seed: int, *, gives_scores: bool
) -> str:
    """The text of `name`.h. The known answers come from the rows of `codes`, then from random ones."""
    bus = interface.bus
    if bus is None:
        # A packed word is padded to whole beats of the AXI wrapper.
        x = Layout.packed(design.inputs, DEFAULT_WIDTH)
        y = Layout.packed(design.outputs, DEFAULT_WIDTH)
    else:
        x, y = bus.layouts(design)
    count = int(np.clip(_ANSWER_BYTES // (x.byte_count + y.byte_count), _FEWEST_ANSWERS, _MOST_ANSWERS))
    samples, results = _known_answers(design, codes, count, seed)
    return render(
        "flow/digital/header.h.jinja",
        name=interface.name,
        NAME=interface.name.upper(),
        interface=interface,
        design=design,
        bus=bus,
        x=x,
        y=y,
        format_runs=_format_runs,
        literal=_literal,
        classes=_classes(design) if design.gives_class or gives_scores else (),
        peripheral=interface.peripheral,
        registers=MEANINGS,
        flags=FLAG_MEANINGS,
        commands=COMMAND_MEANINGS,
        patience=_patience(design, interface),
        image_bytes=0,
        roundings=[each.name for each in Rounding],
        samples=[_initialiser(x, row) for row in samples],
        results=[_initialiser(y, row) for row in results],
    )


def _patience(design: IntegerNetlist, interface: Interface) -> int:
    """The driver gives a core as many cycles to answer as its check does."""
    contract = Contract.of_core(design, interface.name, max(interface.latency, 1), interface.interval)
    return min(contract.patience, _MOST_WAITS)


def _classes(design: IntegerNetlist) -> Sequence[Any]:
    """The labels of a classifier, or else the indices that it can give."""
    count = len(design.outputs)
    if design.gives_class:
        count = int(design.ranges[design.netlist.outputs[0]].high[0]) + 1
    return design.classes or range(max(count, 2))
