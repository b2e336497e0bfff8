"""The memories of signals, and how the operands of each tap are read from them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Shape, Value, signed, unsigned

from neurohw.hdl.folded.microprogram import Factor, Microprogram, Span, Store, address_bits
from neurohw.hdl.folded.reductions import packed
from neurohw.hdl.folded.requantise import ROW_LEAD, RequantisationPipeline
from neurohw.hdl.folded.sequencer import GATHER_LATENCY, Sequencer, Track
from neurohw.hdl.folded.settings import PassSettings
from neurohw.hdl.loader import Loader
from neurohw.hdl.rtl_builder import BLOCK_ROM_LATENCY, Delayed, RtlBuilder, Write, first_of, resized, shape_of

READ_LATENCY = 2
"""Block RAM answers late in its cycle, so a register always follows it."""


class Operands(NamedTuple):
    """The operands of each tap, `time` cycles after it: one that all lanes can share, then those of further banks."""

    values: Sequence[Value]
    time: int


def is_outside(sequencer: Sequencer, bounds: Sequence[Mapping[str, int]], time: int) -> Value:
    """High if the tap of time `time` lies beyond the sizes that `bounds` gives the axes of its pass."""
    flags = []
    for axis in sorted({axis for each in bounds for axis in each}):
        track = Track(axis, [each.starts.get(axis, 0) for each in sequencer.passes])
        sizes = [each.get(axis, 1) for each in bounds]
        # A negative place wraps to one that is too large.
        reach = track.reach(sequencer.passes)
        place = sequencer.follow(track, time - 1, shape_of(0, max(reach.high, *sizes) - min(reach.low, 0)))
        size = sequencer.settings.at(time - 1).value(f"{axis}_size", sizes)
        flags.append(sequencer.circuit.register(f"{axis}_outside", place >= size))
    return Cat(*flags).any() if flags else Const(0)


def _aligned(circuit: RtlBuilder, name: str, words: Sequence[Value], address: Value, fewest: int) -> list[Value]:
    """The words of the banks, moved down so that the one at `address` is first. That is a multiple of `fewest`.

    A pass that reads several words has an address that is a multiple of their number, so they are all in place.
    """
    words = list(words)
    for bit in reversed(range(address_bits(fewest), address_bits(len(words)))):
        for bank in range(1 << bit):
            words[bank] = circuit.wire(
                f"{name}{bank}_level{bit}", Mux(address[bit], words[bank + (1 << bit)], words[bank])
            )
    return words


class Stores:
    """Two banks of inputs, which `start` swaps, and the stores. `writes` has the wires by which each is written.

    `inputs` reach the bank that is not being read after `intake_cycles`. `read_times` says, for each store that has
    been read, how long after its tap.
    """

    def __init__(
        self, circuit: RtlBuilder, program: Microprogram, inputs: Write, start: Value, loader: Loader | None
    ) -> None:
        self._circuit = circuit
        self._program = program
        self._start = start
        self._loader = loader
        self.read_times: dict[Store, int] = {}
        self.writes = {store: self._wires(store) for store, words in program.words.items() if words}
        with circuit.scope("intake") as scope:
            self._intake, self.intake_cycles = self._requantised(inputs)
        scope.comment = f"Brings each input into the form in which it is stored. Latency: {self.intake_cycles} cycles."

    def address_shape(self, store: Store) -> Shape:
        return unsigned(max(address_bits(self._program.words[store]), 1))

    def _wires(self, store: Store) -> Write:
        program = self._program
        name = store.name.lower()
        shape = shape_of(*program.stored(store))
        if store is Store.SCRATCH and program.scratch_bits < shape.width:
            shape = unsigned(program.scratch_bits)
        return Write(
            self._circuit.signal(f"{name}_enable"),
            self._circuit.signal(f"{name}_address", self.address_shape(store)),
            self._circuit.signal(f"{name}_value", shape),
        )

    def _requantised(self, inputs: Write) -> tuple[Write, int]:
        """The inputs as they are stored, and the cycles that this takes."""
        circuit = self._circuit
        program = self._program
        row = inputs.address
        lead = ROW_LEAD
        if program.intake.rows == 1 and not program.intake.formats:
            row = Const(0, 0)
            lead = 0
        elif program.inputs_per_row > 1:
            rows = np.arange(program.intake.rows).repeat(program.inputs_per_row).tolist()
            row = circuit.table("intake_row", rows, inputs.address, latency=BLOCK_ROM_LATENCY)
            lead += BLOCK_ROM_LATENCY
        raw = Delayed(circuit, "intake_raw", inputs.value)[lead]
        settings = PassSettings(circuit, Const(0, 0))
        pipeline = RequantisationPipeline(settings, "intake", [program.intake], row, raw, loader=self._loader)
        cycles = lead + pipeline.time
        write = Write(
            Delayed(circuit, "intake_enable", inputs.enable, reset=0)[cycles],
            Delayed(circuit, "intake_address", inputs.address)[cycles],
            resized(pipeline.value, shape_of(*program.intake.result)),
        )
        if program.packs_inputs:
            return packed(circuit, "intake", write, Const(1)), cycles + 1
        return write, cycles

    def read(self, store: Store, address: Value, time: int) -> Value:
        """The value at the `address` of that `time`, `READ_LATENCY` cycles later."""
        self.read_times.setdefault(store, time)
        name = store.name.lower()
        write = self.writes[store]
        place = resized(address, write.address.shape())
        word = self._circuit.ram(name, self._program.words[store], write.value.shape(), place, write)
        return self._circuit.register(f"{name}_word", word)

    def fetch(self, sequencer: Sequencer) -> Operands:
        circuit = self._circuit
        program = self._program
        address, time = self._source_address(sequencer)
        self.read_times[Store.SCRATCH] = time
        late = Delayed(circuit, "is_below_scratch", address[-1])
        words = [self._read_input(address)]
        if program.words[Store.WIDE]:
            is_input = Delayed(circuit, "is_input", address[program.input_bits])[READ_LATENCY]
            words = [Mux(is_input, words[0], self.read(Store.WIDE, address, time))]
        if program.scratch_words:
            first, *others = self._read_scratch(sequencer.settings.at(time + READ_LATENCY), address)
            words = [Mux(late[READ_LATENCY], words[0], first), *others]
        time += READ_LATENCY
        outside = is_outside(sequencer, [each.sizes for each in program.passes], time)
        padding = self._padding(sequencer, time)
        values = []
        for bank, word in enumerate(words):
            users = [each for each in program.passes if bank == 0 or (each.is_banked and bank < each.lanes)]
            shape = shape_of(*Span.covering(each.operands for each in users))
            values.append(circuit.register(f"operand{bank or ''}", first_of((outside, padding), otherwise=word), shape))
        return Operands(values, time + 1)

    def _padding(self, sequencer: Sequencer, time: int) -> Value:
        passes = self._program.passes
        padded = [each for each in passes if each.sizes]
        if self._loader is None or not self._program.is_reloadable or not padded:
            return sequencer.settings.at(time).value(
                "padding", [each.padding if each.sizes else None for each in passes]
            )
        shape = shape_of(*Span.covering(each.operands for each in padded))
        paddings = np.array([each.padding for each in passes])
        return self._loader.table("padding", paddings, shape, sequencer.settings.at(time - 1).counter)

    def _source_address(self, sequencer: Sequencer) -> tuple[Value, int]:
        """The address of each tap's operand, and its time."""
        program = self._program
        below_scratch = program.input_bits + bool(program.words[Store.WIDE])
        shape = signed(1 + max(below_scratch, address_bits(program.scratch_words)))
        index = sequencer.follow(Track.of("source", program.passes), 1, sequencer.index_shape("source", shape))
        if not sequencer.table_of("source"):
            return index, 1
        return sequencer.gathered("source", index, sequencer.settings.at(1), shape), 1 + GATHER_LATENCY

    def _read_input(self, address: Value) -> Value:
        circuit = self._circuit
        words = self._program.input_words
        bank = circuit.signal("input_bank", reset=0)
        circuit.drive(bank, ~bank, when=self._start)
        place = unsigned(address_bits(words))
        write = self._intake._replace(address=Cat(~bank, resized(self._intake.address, place)))
        read = circuit.ram("inputs", 2 * max(words, 1), write.value.shape(), Cat(bank, resized(address, place)), write)
        return circuit.register("input_word", read)

    def _read_scratch(self, settings: PassSettings, address: Value) -> list[Value]:
        """The value at `address`, and for a banked pass those after it. Neighbours lie in different banks."""
        circuit = self._circuit
        program = self._program
        banks = program.scratch_banks
        bank_bits = address_bits(banks)
        depth = -(-program.scratch_words // banks)
        place = shape_of(0, depth - 1)
        write = self.writes[Store.SCRATCH]
        words: list[Value] = []
        for bank in range(banks):
            name = f"scratch{bank}" if banks > 1 else "scratch"
            is_written = (
                write.enable & (resized(write.address, unsigned(bank_bits)) == bank) if bank_bits else write.enable
            )
            own = Write(is_written, resized(write.address.shift_right(bank_bits), place), write.value)
            read = circuit.ram(name, depth, write.value.shape(), resized(address.shift_right(bank_bits), place), own)
            words.append(circuit.register(f"{name}_word", read))
        if bank_bits:
            bank_of = Delayed(circuit, "scratch_bank", resized(address, unsigned(bank_bits)))[READ_LATENCY]
            words = _aligned(circuit, "scratch", words, bank_of, 1)
        if write.value.shape().signed or program.stored(Store.SCRATCH).low >= 0:
            return words
        is_signed = settings.value("is_signed", [each.operands.low < 0 for each in program.passes])
        return [Cat(word, word[-1] & is_signed).as_signed() for word in words]

    def factor_writes(self, time: int) -> Write:
        """The writes of the factors, for a memory that gives them `time` cycles after their tap."""
        # A word is written a cycle after its value, which comes to the same as reading it a cycle sooner.
        self.read_times[Store.FACTORS] = time - READ_LATENCY - 1
        return self.writes[Store.FACTORS]

    def factors(self, sequencer: Sequencer, time: int) -> list[Value]:
        """The factor of each lane, `time` cycles after its tap. They are written in order, and a word as it grows."""
        circuit = self._circuit
        program = self._program
        banks = program.factor_banks
        bank_bits = address_bits(banks)
        depth = program.factor_depth
        place = shape_of(0, depth - 1)
        write = self.factor_writes(time)
        bank_of = resized(write.address, unsigned(bank_bits))
        gathering = [
            circuit.register(
                f"factor{bank}_new", write.value, when=write.enable & (bank_of == bank) if bank_bits else None
            )
            for bank in range(banks)
        ]
        whole = Write(
            circuit.register("factor_word_enable", write.enable, reset=0),
            circuit.register("factor_word_address", write.address.shift_right(bank_bits), place),
            Cat(gathering),
        )
        shape = unsigned(place.width + bank_bits)
        address = sequencer.follow(Track.of("factor", program.passes), time - READ_LATENCY, shape)
        word = circuit.register(
            "factor_word", circuit.ram("factors", depth, whole.value.shape(), address[bank_bits:], whole)
        )
        bits = len(write.value)
        words = [resized(word[bank * bits :], write.value.shape()) for bank in range(banks)]
        fewest = min(each.lanes for each in program.lane_passes if each.factor is Factor.SIGNAL)
        if fewest == banks:
            return words
        return _aligned(
            circuit, "factor", words, Delayed(circuit, "factor_bank", address[:bank_bits])[READ_LATENCY], fewest
        )
