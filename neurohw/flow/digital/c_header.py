"""The C header of a build: sizes, class names, packing and unpacking, and known answers for a self-test."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neurohw.flow.digital.folder import Interface
from neurohw.hdl.front_ends.axi import DEFAULT_WIDTH
from neurohw.hdl.front_ends.registers import COMMAND_MEANINGS, FLAG_MEANINGS, MEANINGS
from neurohw.hdl.layout import ArrayLayout, BusLayout, Layout
from neurohw.integer.design import IntegerNetlist, Port, port_range
from neurohw.integer.frames import FrameDesign, format_of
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
_SCRAMBLER = 2654435761
"""Near 2**32 over the golden ratio, so that its multiples spread evenly."""
_MOST_WAITS = (1 << 32) - 1


class _Run(NamedTuple):
    """`size` values of one format, from `first` in the user's array on by `pitch`, and from bit `lsb` on by `step`."""

    port: Port
    width: int
    size: int
    first: int
    pitch: int
    lsb: int
    step: int

    def __str__(self) -> str:
        port = self.port
        low, high = code_range(port.width, port.signed)
        places = self.size, self.first, self.pitch, self.lsb, self.step
        fields = (
            repr(port.scale),
            repr(port.offset),
            low,
            high,
            *places,
            self.width,
            list(Rounding).index(port.rounding),
        )
        return "{" + ", ".join(map(str, fields)) + "}"


class _Side(NamedTuple):
    """A sample or a result."""

    size: int
    byte_count: int
    beat_bits: int
    runs: Sequence[_Run]

    @classmethod
    def of_layout(cls, layout: Layout) -> "_Side":
        """Ports of one format at even steps make one run, which keeps an image's table to a few lines."""
        runs: list[_Run] = []
        for index, (port, slot) in enumerate(zip(layout.ports, layout.slots, strict=True)):
            last = runs[-1] if runs and format_of(runs[-1].port) == format_of(port) else None
            if last and last.size == 1 and slot.lsb >= last.lsb:
                runs[-1] = last._replace(size=2, step=slot.lsb - last.lsb)
            elif last and slot.lsb == last.lsb + last.size * last.step:
                runs[-1] = last._replace(size=last.size + 1)
            else:
                runs.append(_Run(port, slot.width, 1, index, 1, slot.lsb, 0))
        return cls(len(layout.ports), layout.byte_count, layout.beat_bits, runs)

    @classmethod
    def of_frame(cls, pixel: Sequence[Port], array: ArrayLayout, beat_bits: int) -> "_Side":
        """A run for each channel."""
        raster = array.raster
        assert raster is not None
        channel_pitch, pitch = (raster.pixels, 1) if raster.channels_first else (1, raster.channels)
        runs = [
            _Run(
                port, array.bits, raster.pixels, channel * channel_pitch, pitch, channel * array.bits, array.pixel_pitch
            )
            for channel, port in enumerate(pixel)
        ]
        return cls(raster.size, array.beats * beat_bits // 8, beat_bits, runs)


def _scrambled(count: int) -> Array:
    """What the header makes of each index, in 32 bits."""
    return (np.arange(count, dtype=np.uint32) * np.uint32(_SCRAMBLER)) ^ np.uint32(_SCRAMBLER)


def _frame_checksum(frames: FrameDesign, bus: BusLayout, x: _Side, y: _Side) -> int:
    """That of the result for a frame of scrambled bytes. Neither frame would fit in a header."""
    x_type, y_type = (np.dtype(f"<{'i' if each.signed else 'u'}{each.bits // 8}") for each in (bus.x, bus.y))
    sample = (_scrambled(x.byte_count) >> 24).astype(np.uint8).view(x_type)[bus.x.lsbs(x.size) // bus.x.bits]
    low, high = (end[:, None, None] for end in port_range(frames.inputs))
    codes = frames.x.as_rows(np.clip(frames.x.as_maps(sample.astype(np.int64)), low, high))
    result = np.zeros(y.byte_count // y_type.itemsize, y_type)
    result[bus.y.lsbs(y.size) // bus.y.bits] = frames.run(codes[None])[0]
    return int((result.view(np.uint8) * (_scrambled(y.byte_count) | 1)).sum(dtype=np.uint32))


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
    frame = bus and bus.frame(len(design.inputs))
    answers: dict[str, Any]
    if bus and frame:
        frames = FrameDesign(design, frame)
        x = _Side.of_frame(frames.inputs, bus.x, bus.beat_bits(bus.x))
        y = _Side.of_frame(frames.outputs, bus.y, bus.beat_bits(bus.y))
        answers = {"checksum": _frame_checksum(frames, bus, x, y), "scrambler": _SCRAMBLER, "samples": []}
    else:
        # A packed word is padded to whole beats of the AXI wrapper.
        packed = (Layout.packed(ports, DEFAULT_WIDTH) for ports in (design.inputs, design.outputs))
        layouts = bus.layouts(design) if bus else tuple(packed)
        x, y = map(_Side.of_layout, layouts)
        count = int(np.clip(_ANSWER_BYTES // (x.byte_count + y.byte_count), _FEWEST_ANSWERS, _MOST_ANSWERS))
        rows = zip(("samples", "results"), layouts, _known_answers(design, codes, count, seed), strict=True)
        answers = {kind: [_initialiser(layout, row) for row in own] for kind, layout, own in rows}
    return render(
        "flow/digital/header.h.jinja",
        name=interface.name,
        NAME=interface.name.upper(),
        interface=interface,
        design=design,
        bus=bus,
        x=x,
        y=y,
        literal=_literal,
        classes=_classes(design) if design.gives_class or gives_scores else (),
        peripheral=interface.peripheral,
        registers=MEANINGS,
        flags=FLAG_MEANINGS,
        commands=COMMAND_MEANINGS,
        patience=_patience(design, interface),
        reloadable=interface.reloadable,
        roundings=[each.name for each in Rounding],
        **answers,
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
