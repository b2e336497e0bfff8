"""The C header of a build: sizes, class names, packing and unpacking, and known answers for a self-test."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from neurohw.fixed.integer import IntegerNetlist, Port, port_range
from neurohw.fixed.simulate import BitExact
from neurohw.flow.folder import Interface
from neurohw.hdl.bus.layout import ArrayLayout
from neurohw.netlist import Rounding
from neurohw.netlist.number_format import code_range
from neurohw.netlist.values import Array

_WORD_BYTES = 4
"""A packed word is padded to whole beats of the AXI wrapper's default width."""
_FEWEST_ANSWERS, _MOST_ANSWERS, _ANSWER_BYTES = 2, 16, 4096
_CANDIDATES = 256


class _Field(NamedTuple):
    lsb: int
    width: int


class _Packing:
    """Where the ports lie in the bytes of a sample or a result."""

    def __init__(self, ports: Sequence[Port], array: ArrayLayout | None, bus_width: int) -> None:
        self.ports = ports
        if array is None:
            self.fields = [_Field(port.lsb, port.width) for port in ports]
            self.size = _WORD_BYTES * max(-(-sum(port.width for port in ports) // (8 * _WORD_BYTES)), 1)
        else:
            self.fields = [_Field(index * array.bits, array.bits) for index in range(len(ports))]
            self.size = array.beats * bus_width // 8

    def runs(self) -> list[str]:
        """A C initialiser for each run of ports with one format, which keeps an image's table to one line."""
        lines = []
        pairs = zip(self.ports, self.fields, strict=True)
        for format, run in groupby(pairs, lambda pair: pair[0].model_dump(exclude={"name", "lsb"})):
            (port, field), *others = run
            low, high = code_range(port.width, port.signed)
            rounding = list(Rounding).index(format["rounding"])
            lines.append(
                f"{{{port.scale!r}, {port.offset!r}, {low}, {high}, {1 + len(others)}, {field.lsb}, {field.width}, "
                f"{rounding}}}"
            )
        return lines or ["{1.0, 0.0, 0, 0, 0, 0, 0, 0}"]

    def initialiser(self, codes: Array) -> str:
        word = sum(code % (1 << width) << lsb for code, (lsb, width) in zip(codes.tolist(), self.fields, strict=True))
        numbers = [str(byte) for byte in word.to_bytes(self.size, "little")]
        return "{" + ",\n         ".join(", ".join(numbers[at : at + 20]) for at in range(0, len(numbers), 20)) + "}"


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
    import jinja2

    bus = interface.bus
    x = _Packing(design.inputs, bus.x if bus else None, bus.width if bus else 0)
    y = _Packing(design.outputs, bus.y if bus else None, bus.width if bus else 0)
    count = int(np.clip(_ANSWER_BYTES // (x.size + y.size), _FEWEST_ANSWERS, _MOST_ANSWERS))
    samples, results = _known_answers(design, codes, count, seed)
    classes: Sequence[Any] = ()
    if design.gives_class or gives_scores:
        indices = (
            int(design.ranges[design.netlist.outputs[0]].high[0]) + 1 if design.gives_class else len(design.outputs)
        )
        classes = design.classes or range(max(indices, 2))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurohw.flow", "."),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["literal"] = _literal
    return environment.get_template("header.h.jinja").render(
        name=interface.name,
        NAME=interface.name.upper(),
        interface=interface,
        design=design,
        bus=bus,
        x=x,
        y=y,
        classes=classes,
        roundings=[each.name for each in Rounding],
        samples=list(map(x.initialiser, samples)),
        results=list(map(y.initialiser, results)),
    )
