"""The board's end of the serial protocol, from bytes in to bytes out."""

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, ResetInserter, Signal, Value, unsigned
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from neurohw.hdl.boards import protocol
from neurohw.hdl.boards.device import BUFFER_BYTES, Device
from neurohw.hdl.boards.protocol import CRC_BYTES, END, ESCAPE, IDENTITY_BYTES, SEQUENCE_BITS, Command
from neurohw.hdl.datapath import Datapath
from neurohw.hdl.loader import ImagePort
from neurohw.hdl.rtl_builder import Delayed, RtlBuilder, Write, resized
from neurohw.hdl.scope import Commented


class Link(wiring.Component):
    """A device behind the frames of `protocol`. It deals with one frame at a time, and buffers what comes meanwhile.

    Ports
    -----
    x : In(stream of 8 bits)
    y : Out(stream of 8 bits)
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.layout = device.layout()
        super().__init__({"x": In(stream.Signature(8)), "y": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        device = self.device
        crc = CRC32_ISO_HDLC(data_width=8).create()
        m.submodules.crc = Commented(crc, "The CRC-32 of a frame, a byte in each cycle.")
        received = _buffered(m, self.x) if device.buffered else self.x
        request = _Receiver(m, device, self.layout, received, crc)
        reply = Module()
        start = Signal()
        restart = Signal()
        inside = Module()
        datapath, loader = device.build(RtlBuilder(inside), request.inputs, start, request.image, device.identity)
        # Until its weights are whole and right, the datapath is held in reset.
        halts = Signal(init=1)
        m.d.comb += request.has_weights.eq(1 if loader is None else loader.loaded)
        m.d.sync += halts.eq(restart | ~request.has_weights)
        m.submodules.datapath = Commented(ResetInserter(halts)(inside), "The core, which the host can reset alone.")
        m.submodules.reply = Commented(reply, "Sends the frame that answers a request, a byte at a time.")
        answer = _Responder(reply, device, self.layout, self.y, crc, datapath, request)

        # Requests and replies take turns, so they share the CRC unit.
        m.d.sync += [
            crc.start.eq(request.opens | answer.opens),
            crc.valid.eq(request.takes | answer.gives),
            crc.data.eq(Mux(answer.gives, answer.byte, request.byte)),
            start.eq(0),
            restart.eq(0),
            answer.begin.eq(0),
        ]
        last_header = Signal(8)
        ready = Delayed(RtlBuilder(m), "accepted", request.accepted, reset=0)[datapath.intake_cycles + 1]
        with m.FSM():
            with m.State("listen"):
                m.d.comb += request.listening.eq(~request.accepted)
                with m.If(request.accepted):
                    m.next = "settle"
            with m.State("settle"), m.If(ready):
                m.next = "decide"
            with m.State("decide"):
                m.d.sync += restart.eq(request.is_reset)
                with m.If(request.is_run & request.has_weights & (request.header != last_header)):
                    m.next = "start"
                with m.Else():
                    m.d.sync += answer.begin.eq(1)
                    m.next = "answer"
                with m.If(request.is_reset):
                    m.d.sync += last_header.eq(0)
            with m.State("start"), m.If(datapath.idle):
                m.d.sync += [start.eq(1), last_header.eq(request.header)]
                m.next = "run"
            with m.State("run"), m.If(datapath.done):
                m.d.sync += answer.begin.eq(1)
                m.next = "answer"
            with m.State("answer"), m.If(answer.finished):
                m.next = "listen"
        return m


def _buffered(m: Module, x: Any) -> Any:
    """The same bytes through a FIFO. It keeps one of several `END`s in a row, since the host pads with those."""
    circuit = RtlBuilder(m)
    y = stream.Signature(8).create(path=("buffered",))
    head = Signal(range(BUFFER_BYTES))
    tail = Signal(range(BUFFER_BYTES))
    was_filling = Signal()
    was_end = Signal()
    settled = Signal()
    writes = Signal()
    is_end = x.payload == END
    is_level = head == tail
    takes = y.valid & y.ready
    # A byte is looked at in one cycle and taken in the next, which keeps both comparisons off the long paths.
    has_room = x.valid & ~x.ready & ~(is_level & was_filling)
    m.d.sync += [x.ready.eq(has_room), writes.eq(has_room & ~(is_end & was_end))]
    read = circuit.ram("received", BUFFER_BYTES, unsigned(8), head, Write(writes, tail, x.payload))
    m.d.comb += y.payload.eq(circuit.register("received", read))
    # A byte shows two cycles after `head` has reached it.
    m.d.sync += [settled.eq((~is_level | was_filling) & ~takes), y.valid.eq(settled & ~takes)]
    with m.If(takes):
        m.d.sync += head.eq(head + 1)
    with m.If(writes):
        m.d.sync += [tail.eq(tail + 1), was_end.eq(is_end)]
    with m.If(writes != takes):
        m.d.sync += was_filling.eq(writes)
    return y


class _Receiver:
    """Reads frames while `listening`, and writes their payloads as they come. `accepted` follows a sound frame."""

    def __init__(self, m: Module, device: Device, layout: protocol.FrameLayout, x: Any, crc: Any) -> None:
        self.listening = Signal()
        self.accepted = Signal()
        self.header = Signal(8)
        self.byte = Signal(8)
        self.takes = Signal()
        self.opens = Signal()
        self.is_reset = Signal()
        self.is_run = Signal()
        self._is_load = Signal()
        self._closes = Signal()
        self._in_header = Signal(init=1)
        self._complete = Signal()
        self.has_weights = Signal()
        self._unescape(m, x)
        m.d.comb += self.opens.eq(self.takes & self._in_header)
        self._gather(m, device, layout)
        self._judge(m, crc)

    def _unescape(self, m: Module, x: Any) -> None:
        escaped = Signal()
        pausing = Signal()
        judging = Signal(3)
        moves = x.valid & x.ready
        is_end = x.payload == END
        is_escape = x.payload == ESCAPE
        m.d.comb += [x.ready.eq(self.listening & ~pausing), self._closes.eq(judging[-1])]
        m.d.sync += [
            self.byte.eq(Mux(escaped, Mux(x.payload[0], ESCAPE, END), x.payload)),
            self.takes.eq(moves & ~is_end & ~is_escape),
            # The CRC of the last byte needs a few cycles.
            judging.eq(Cat(moves & is_end, judging)),
            pausing.eq(moves | judging[:-1].any()),
        ]
        with m.If(moves):
            m.d.sync += escaped.eq(is_escape)

    def _gather(self, m: Module, device: Device, layout: protocol.FrameLayout) -> None:
        """Count the payload's bytes into values, and the values up to the number that the command takes."""
        inputs = len(device.design.inputs)
        image_bytes = len(device.weights)
        word = Signal(max(device.input_shape.width, 8 if image_bytes else 0), reset_less=True)
        part = Signal(range(max(layout.input_bytes, 2)))
        index = Signal(range(max(inputs, image_bytes, 2)))
        writes = Signal()
        is_last = Signal()
        command = self.byte[SEQUENCE_BITS:]
        ends_value = self._is_load | (part == layout.input_bytes - 1)
        m.d.sync += [
            writes.eq(0),
            is_last.eq(index == Mux(self._is_load, max(image_bytes - 1, 0), max(inputs - 1, 0))),
        ]
        is_load = (command == Command.LOAD) & device.loads_weights
        with m.If(self.opens):
            m.d.sync += [
                self.header.eq(self.byte),
                self.is_reset.eq(command == Command.RESET),
                self.is_run.eq(command == Command.RUN),
                self._is_load.eq(is_load),
                self._in_header.eq(0),
                self._complete.eq(~is_load & ((command != Command.RUN) | (inputs == 0))),
                part.eq(0),
            ]
        with m.Elif(self.takes & ~self._complete):
            m.d.sync += [word.eq(Cat(self.byte, word)), part.eq(Mux(ends_value, 0, part + 1)), writes.eq(ends_value)]
        with m.If(self._in_header):
            m.d.sync += index.eq(0)
        with m.Elif(writes):
            m.d.sync += [index.eq(index + 1), self._complete.eq(is_last)]
        address = index[: max(inputs - 1, 1).bit_length()]
        self.inputs = Write(writes & ~self._is_load, address, resized(word, device.input_shape))
        forgets = Signal(init=1)
        m.d.sync += forgets.eq(self.opens & is_load)
        self.image = ImagePort(forgets, writes & self._is_load, resized(word, unsigned(8)))

    def _judge(self, m: Module, crc: Any) -> None:
        is_sound = Signal()
        m.d.sync += [
            is_sound.eq(crc.match_detected),
            self.accepted.eq(self._closes & is_sound & self._complete & ~self._in_header),
        ]
        with m.If(self._closes):
            m.d.sync += self._in_header.eq(1)


class _Responder:
    """Sends one frame after `begin`. It keeps the last results, so that a lost reply can be asked for again."""

    def __init__(
        self,
        m: Module,
        device: Device,
        layout: protocol.FrameLayout,
        y: Any,
        crc: Any,
        datapath: Datapath,
        request: _Receiver,
    ) -> None:
        self.begin = Signal()
        self.finished = Signal()
        self.byte = Signal(8, reset_less=True)
        self.gives = Signal()
        self.opens = Signal()
        count = len(device.design.outputs)
        size = layout.output_bytes
        index = Signal(range(max(count, 2)))
        part = Signal(range(max(size, 2 + IDENTITY_BYTES)))
        circuit = RtlBuilder(m)
        result = circuit.register("result", circuit.ram("results", count, device.output_shape, index, datapath.outputs))
        opening = Cat(
            request.header,
            request.has_weights,
            Const(0, 7),
            _reversed_bytes(Const(layout.identity, 8 * IDENTITY_BYTES)),
        )
        value = _reversed_bytes(resized(result, unsigned(8 * size)))
        # One-hot: the opening bytes, the results, the CRC.
        section = Signal(3)
        needs_escape = Signal()
        ends_section = Signal()
        is_last = Signal()
        pause = Signal(2)
        m.d.sync += [
            self.byte.eq(
                Mux(
                    section[0],
                    opening.word_select(part, 8),
                    Mux(section[1], value.word_select(part, 8), crc.crc.word_select(part[:2], 8)),
                )
            ),
            needs_escape.eq((self.byte == END) | (self.byte == ESCAPE)),
            ends_section.eq(part == Mux(section[0], 1 + IDENTITY_BYTES, Mux(section[1], size - 1, CRC_BYTES - 1))),
            is_last.eq(index == count - 1),
            self.finished.eq(0),
        ]

        def send(byte: Any, then: str) -> None:
            with m.If(~y.valid):
                m.d.sync += [y.payload.eq(byte), y.valid.eq(1)]
                m.next = then

        with m.If(y.ready):
            m.d.sync += y.valid.eq(0)
        with m.FSM():
            with m.State("idle"):
                m.d.sync += [section.eq(1), part.eq(0), index.eq(0)]
                with m.If(self.begin):
                    m.next = "open"
            with m.State("open"):
                m.d.comb += self.opens.eq(1)
                send(END, "fetch")
            with m.State("fetch"):
                m.d.sync += pause.eq(pause + 1)
                with m.If(pause.all()):
                    m.next = "byte"
            with m.State("byte"):
                send(Mux(needs_escape, ESCAPE, self.byte), "escape")
            with m.State("escape"):
                with m.If(needs_escape):
                    send(Mux(self.byte[0], protocol.ESCAPED_ESCAPE, protocol.ESCAPED_END), "next")
                with m.Else():
                    m.next = "next"
            with m.State("next"):
                m.d.comb += self.gives.eq(~section[2])
                m.d.sync += part.eq(Mux(ends_section, 0, part + 1))
                m.next = "fetch"
                with m.If(ends_section & section[0]):
                    m.d.sync += section.eq(Mux(request.is_run & request.has_weights, 2, 4))
                with m.If(ends_section & section[1]):
                    m.d.sync += [index.eq(index + 1), section.eq(Mux(is_last, 4, 2))]
                with m.If(ends_section & section[2]):
                    m.next = "close"
            with m.State("close"):
                m.d.sync += self.finished.eq(~y.valid)
                send(END, "idle")


def _reversed_bytes(word: Value) -> Value:
    return Cat(word[start : start + 8] for start in reversed(range(0, len(word), 8)))
