"""The three kinds of process: combinational, clocked and initial."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pyslang import ast

from neurohw.errors import InputError
from neurohw.files import read_text
from neurohw.verify.rtl.assignments import Assigned, runs
from neurohw.verify.rtl.cells import ReadPort, WritePort
from neurohw.verify.rtl.constants import from_int, is_constant, resized, to_int, type_width, unpacked_dimensions
from neurohw.verify.rtl.expressions import NAMES, Word, symbol_of
from neurohw.verify.rtl.fills import Fill
from neurohw.verify.rtl.flat import Hazard, Wire, Wires
from neurohw.verify.rtl.signals import Memory, Signals
from neurohw.verify.rtl.statements import Process, assigned_symbols, named_symbols


class LogicProcess(Process):
    """A process that becomes hardware. It notes the wires and the memories that it reads."""

    def __init__(self, signals: Signals, scope: Any) -> None:
        super().__init__(signals, scope)
        self.reads: dict[Wire, Wire] = {}
        """What the process got from each wire."""
        self.memories_read: set[Memory] = set()

    def read_word(self, word: Word) -> Wires:
        memory, address = word
        data = self.cells.fresh(memory.width)
        memory.reads.append(ReadPort(address, data))
        self.memories_read.add(memory)
        if memory.fill == "x":
            return data
        return self.cells.mux(self.cells.is_beyond(address, len(memory.words)), data, from_int(0, memory.width))


class CombinationalProcess(LogicProcess):
    """A continuous assignment, or an `always` block with no edge.

    It reads a variable through wires of its own, which `connect_reads` spoils if the process would miss a change.
    """

    def __init__(self, signals: Signals, scope: Any, node: Any, is_block: bool = False) -> None:
        super().__init__(signals, scope)
        self.node = node
        self.is_block = is_block
        self.events: list[Any] | None = None
        """The sensitivity list, if one is written out."""
        self.sees_into_functions = False
        self._operands: Wires = []
        """What a continuous assignment reads outside of functions. It sees every change of those."""
        self._latches: dict[Wire, Wire] = {}

    def read(self, variable: Wires) -> Wires:
        if self.is_block or self.subroutines:
            return super().read(variable)
        self._operands += variable
        return variable

    def outside(self, wire: Wire) -> Wire:
        if isinstance(wire, str):
            return wire
        if wire not in self.reads:
            (self.reads[wire],) = self.cells.fresh(1)
        return self.reads[wire]

    def kept(self, wire: int) -> Wire:
        if wire not in self._latches:
            owner = self.signals.owner(wire)
            construct = f"a latch. Assign {self.signals.name(wire)} in every branch of its always block"
            (latch,) = self.signals.defective(self.cells.unsupported(self.node, construct))
            self._latches.update(dict.fromkeys(self.signals.known.get(owner, [wire]), latch))
        return self._latches[wire]

    def unspecified(self, ways: list[Assigned]) -> Assigned:
        return {key: "x" for way in ways for key in way}

    def drive(self) -> None:
        results = self.results()
        self.cells.source = self.node
        self.signals.drive(list(results), list(results.values()))

    def connect_reads(self) -> None:
        """Once every driver is known, since a wire that turns out to be a constant need not be listened to."""
        signals = self.signals
        place = self.cells.place(self.node)
        heard, heard_symbols = self._sensitivity()
        if self.events is None:
            deaf = "is read only within a function, so a change in it does not run this again. Make it an argument"
        else:
            deaf = "is missing from the sensitivity list, so simulation and hardware differ. Write always @*"
        stale = "is read before this block assigns it, so it has the value of the run before. Assign it first"
        for wire, proxy in self.reads.items():
            is_heard = self.sees_into_functions or wire in heard
            if wire in self.assigned:
                listed = "" if is_heard else " is missing from the sensitivity list, and"
                signals.defects[proxy] = Hazard(f"{place}: {signals.name(wire)}{listed} {stale}.")
            elif is_heard or isinstance(signals.follow(wire), str):
                signals.drivers[proxy] = wire
            else:
                signals.defects[proxy] = Hazard(f"{place}: {signals.name(wire)} {deaf}.")
        for memory in self.memories_read:
            if memory.writes and not self.sees_into_functions and memory.symbol not in heard_symbols:
                signals.spoil(self.results(), Hazard(f"{place}: {memory.symbol.name} {deaf}."))
        is_implicit = self.is_block and self.events is None and not self.sees_into_functions
        if is_implicit and heard_symbols <= assigned_symbols(self.node.body):
            cause = "this always @* reads no signal, so it never runs. Use assign or always_comb"
            signals.spoil(self.results(), Hazard(f"{place}: {cause}."))

    def _sensitivity(self) -> tuple[set[Wire], set[Any]]:
        """The wires whose changes run the process, and the nets and variables that they belong to."""
        if not self.is_block:
            return set(self._operands), named_symbols(self.node)
        if self.events is None:
            symbols = named_symbols(self.node.body)
            return {wire for symbol in symbols for wire in self.signals.known.get(symbol, ())}, symbols
        listener = ClockedProcess(self.signals, self.scope, self.node)
        symbols = set().union(*map(named_symbols, self.events))
        for event in self.events:
            if type(event) not in NAMES or symbol_of(event) not in self.signals.memories:
                listener.evaluate(event)
        return set(listener.reads), symbols


class Edge(NamedTuple):
    wire: Wire
    is_rising: bool

    @property
    def level(self) -> str:
        """Just after the edge."""
        return "1" if self.is_rising else "0"


class ClockedProcess(LogicProcess):
    """An `always` block on edges. The wires in `forced` have those levels whenever it runs."""

    def __init__(self, signals: Signals, scope: Any, node: Any, forced: dict[Wire, Wire] | None = None) -> None:
        super().__init__(signals, scope)
        self.node = node
        self.is_inner = self.cells.is_inner
        self.forced = forced or {}
        self.word_writes: list[tuple[Word, Wires, Wires]] = []
        self.registers: dict[Wire, Wire] = {}
        """The output of the flip-flop for each wire that the block assigns."""
        self.late_reads: list[tuple[Wires, Assigned, int]] = []
        """What was read after some assignment, with how many entries of which `assigned` had been made by then."""

    def read(self, variable: Wires) -> Wires:
        if self.assigned:
            self.late_reads.append((variable, self.assigned, len(self.assigned)))
        return super().read(variable)

    def outside(self, wire: Wire) -> Wire:
        self.reads[wire] = self.forced.get(wire, wire)
        return self.reads[wire]

    def kept(self, wire: int) -> Wire:
        return wire

    def write_word(self, word: Word, condition: Wire, bits: dict[Wire, Wire], is_blocking: bool) -> None:
        if is_blocking:
            super().write_word(word, condition, bits, is_blocking)
            return
        enable = self.cells.both(self.is_reached(), condition)
        places = range(word.memory.width)
        data = [bits.get(place, "0") for place in places]
        self.word_writes.append((word, data, [enable if place in bits else "0" for place in places]))

    def run(self, events: list[Any], body: Any) -> None:
        listener = ClockedProcess(self.signals, self.scope, self.node)
        edges = [Edge(listener.evaluate(event.expr)[0], event.edge == ast.EdgeKind.PosEdge) for event in events]
        edges = [edge for edge in edges if isinstance(edge.wire, int)] or edges[:1]
        if len(edges) == 1:
            self.forced = {edges[0].wire: edges[0].level}
        self.execute(body)
        # Of several edges, the clock is the one that the block does not test.
        resets = [edge for edge in edges if len(edges) > 1 and edge.wire in self.reads]
        clocks = [edge for edge in edges if edge not in resets]
        if len(clocks) != 1:
            raise self.cells.unsupported(self.node, "a block with no clock, or with a second clock. Give it one")
        if len(resets) > 1:
            construct = "a register with two asynchronous controls. Make one of them synchronous"
            raise self.cells.unsupported(self.node, construct)
        self._add_registers(clocks[0], resets[0] if resets else None, body)
        for (memory, address), data, mask in self.word_writes:
            memory.writes.append(WritePort(address, data, mask, *clocks[0]))

    def _add_registers(self, clock: Edge, reset: Edge | None, body: Any) -> None:
        following = self.results()
        cleared: dict[int, Wire] = {}
        if reset:
            in_reset = ClockedProcess(self.signals, self.scope, self.node, {reset.wire: reset.level})
            in_reset.records_branches = False
            in_reset.execute(body)
            cleared = {wire: value for wire, value in in_reset.results().items() if value != wire}
        self.cells.source = self.node
        for wires in (*runs(following.keys() - cleared.keys()), *runs(following.keys() & cleared.keys())):
            inputs = {"CLK": [clock.wire], "D": [following[wire] for wire in wires]}
            parameters = {"CLK_POLARITY": clock.level}
            if reset and wires[0] in cleared:
                inputs |= {"ALOAD": [reset.wire], "AD": [cleared[wire] for wire in wires]}
                parameters["ALOAD_POLARITY"] = reset.level
            held = self.cells.add("$aldff" if "AD" in inputs else "$dff", inputs, len(wires), parameters)
            self.signals.drive(wires, held)
            self.registers.update(zip(wires, held, strict=True))


class InitialProcess(Process):
    """An `initial` block, or the initial value in a declaration. `folders` are where its files are looked for."""

    def __init__(self, signals: Signals, scope: Any, folders: list[Path]) -> None:
        super().__init__(signals, scope)
        self.folders = folders
        self.records_branches = False

    def outside(self, wire: Wire) -> Wire:
        return self.signals.initial.get(wire, wire)

    def kept(self, wire: int) -> Wire:
        return self.signals.initial.get(wire, "x")

    def commit(self) -> None:
        self.signals.initial.update(self.results().items())

    def read_word(self, word: Word) -> Wires:
        memory = word.memory
        address = to_int(word.address)
        if address is None:
            self.signals.flat_arrays.add(memory.symbol)
        is_inside = address is not None and address < len(memory.words)
        return list(reversed(memory.words[address or 0] if is_inside else memory.fill * memory.width))

    def write_word(self, word: Word, condition: Wire, bits: dict[Wire, Wire], is_blocking: bool) -> None:
        memory = word.memory
        address = to_int(word.address)
        if address is None or self.cells.both(self.is_reached(), condition) != "1":
            self.signals.flat_arrays.add(memory.symbol)
        elif address < len(memory.words):
            if len(bits) < memory.width:
                bits = dict(enumerate(self.read_word(word))) | bits
            self._set_word(memory, address, list(bits.values()))

    def _set_word(self, memory: Memory, address: int, value: Wires) -> None:
        if is_constant(value):
            memory.words[address] = "".join(value)[::-1].replace("z", "x")  # type: ignore[arg-type]
        else:
            self.signals.flat_arrays.add(memory.symbol)

    def fill_memory(self, loop: Any) -> None:
        fill = Fill.of(loop)
        if fill is None or self.is_reached() != "1":
            return
        first = to_int(self.evaluate(fill.counter), True)
        last = to_int(self.evaluate(fill.limit), fill.limit.type.isSigned)
        word = self.word(fill.target)
        address = word and to_int(word.address)
        if first is None or last is None or word is None or address is None:
            return
        words = word.memory.words
        count = min(last + fill.includes_limit - first, len(words) - address)
        if first >= 0 and count > 0:
            self.execute(loop.body)
            words[address : address + count] = [words[address]] * count
            self.assign(fill.counter, from_int(first + count, type_width(fill.counter.type)))

    def load_memory(self, call: Any) -> None:
        """`$readmemh` and `$readmemb` (IEEE 1800, 21.4)."""
        name, target, *limits = call.arguments
        array = target.left
        ranges, word_type = unpacked_dimensions(array.type)
        if type(array) not in NAMES or not ranges or self.is_reached() != "1":
            raise self.cells.unsupported(call, f"this {call.subroutineName}. Load a whole array, with no condition")
        width = type_width(word_type)
        positions = _positions(ranges)
        # An address in the call or in the file is an index of the first dimension.
        rows = ranges[0]
        row_size = len(positions) // rows.width
        first = self.whole_number(limits[0], "an address") if limits else rows.lower
        last = self.whole_number(limits[1], "an address") if len(limits) > 1 else rows.upper
        start = (min(first, last) - rows.lower) * row_size
        stop = (max(first, last) + 1 - rows.lower) * row_size
        loaded = range(max(start, 0), min(stop, len(positions)))
        step = 1 if first <= last else -1
        address = start if step > 0 else stop - 1
        memory = self.signals.memory(symbol_of(array))
        digit_bits = 4 if call.subroutineName == "$readmemh" else 1
        for entry in _entries(self._find(call, name), digit_bits):
            if isinstance(entry, int):
                address = (entry - rows.lower) * row_size
                continue
            value = resized(entry, width, is_signed=entry[-1] == "x")
            if address in loaded and memory:
                self._set_word(memory, address, value)
            elif address in loaded:
                lowest = positions[address] * width
                self.assigned.update(zip(self.variable(array)[lowest : lowest + width], value, strict=True))
            address += step

    def _find(self, call: Any, name: Any) -> Path:
        text = name.eval(ast.EvalContext(self.scope)).convertToStr().value
        if not isinstance(text, str):
            raise self.cells.unsupported(call, "a file's name that is no constant. Make it a parameter")
        for folder in self.folders:
            if (folder / text).is_file():
                return folder / text
        raise InputError(f"{self.cells.place(call)}: there is no file {text!r}. Put it beside the Verilog.")


def _positions(ranges: list[Any]) -> list[int]:
    """Where each word lies among an array's wires, from the lowest index up."""
    steps: list[range] = []
    stride = 1
    for declared in reversed(ranges):
        offsets = range(0, declared.width * stride, stride)
        steps.insert(0, offsets if declared.left >= declared.right else offsets[::-1])
        stride *= declared.width
    return [sum(offsets) for offsets in product(*steps)]


def _entries(path: Path, digit_bits: int) -> Iterator[int | Wires]:
    """The addresses and the words of a memory's file."""
    text = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", read_text(path))
    digits = "0123456789abcdef"[: 1 << digit_bits]
    bits_of = {digit: from_int(value, digit_bits) for value, digit in enumerate(digits)}
    bits_of |= {unknown: ["x"] * digit_bits for unknown in "xz?"}
    for token in text.lower().replace("_", "").split():
        if re.fullmatch("@[0-9a-f]+", token):
            yield int(token[1:], 16)
        elif bits_of.keys() >= set(token):
            yield [bit for digit in reversed(token) for bit in bits_of[digit]]
        else:
            raise InputError(f"{path}: holds {token[:20]!r}, which is no number in base {len(digits)}. Correct it.")
