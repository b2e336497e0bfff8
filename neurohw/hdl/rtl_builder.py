"""Registers, tables and memories written as expressions, and counted as they are written.

The same code fills an Amaranth module or, with no module, only takes the count that an estimate needs.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value, signed, unsigned
from amaranth.lib.memory import Memory

from neurohw.hdl.chip.memories import ReplaceableMemory
from neurohw.hdl.scope import BlockMemory, Charge, Scope, Tally
from neurohw.netlist.number_format import code_range

_LOGIC_ROM_WORDS = 128
_LOGIC_ROM_BITS = 1024
_MOST_VALUES_IN_A_NOTE = 64
_LOGIC_RAM_BITS = 48
_ROW_BITS, _ROW_WORDS = 16, 8
"""A row of an iCE40 block RAM, and the most words that it is cut into."""
_FREE_OPERATORS = "u", "s", "~"
"""Changes of signedness, and the inversion that any LUT takes in."""
MULTIPLY_LATENCY = 2
BLOCK_ROM_LATENCY = 2
"""Block RAM answers late in its cycle, so a register always follows it."""


def shape_of(low: int, high: int) -> Shape:
    """The narrowest shape, of at least one bit, for the values from `low` to `high`."""
    bits = max(int(high), ~int(low), 0).bit_length()
    return signed(bits + 1) if low < 0 else unsigned(max(bits, 1))


def resized(value: Value, shape: Shape) -> Value:
    """`value` cut or extended to `shape`."""
    spare = shape.width - len(value)
    fill = value[-1].replicate(max(spare, 0)) if value.shape().signed else Const(0, max(spare, 0))
    bits = value[: shape.width] if spare <= 0 else Cat(value, fill)
    return bits.as_signed() if shape.signed else bits


def _with_every_bit_defined(words: Sequence[int], varying: int, block: BlockMemory) -> list[int]:
    """The contents of a ROM, of whose words only the bits in `varying` are read.

    Yosys 0.71 corrupts an iCE40 block RAM's contents beside any bit that is left undefined, and it drops a constant
    column. So the words fill whole rows of the block, and the lowest varying column stands in for all constant ones.
    """
    lowest_varying = varying & -varying
    others = (1 << block.width) - 1 & ~varying
    padded = [*words, *[words[0]] * (block.depth - len(words))]
    return [word & varying | (others if word & lowest_varying else 0) for word in padded]


class RtlBuilder(Tally):
    """A circuit under construction in the `sync` domain. Only registers made with `reset` obey the reset.

    Logic goes into the `current` scope. Signals cross freely between scopes, and become ports in the Verilog.
    """

    def __init__(self, module: Module | None) -> None:
        super().__init__()
        self.current = Scope("", None, None, self._switch)
        self.current.module = module
        self.charges: list[Charge] = []
        self._scopes = [self.current]
        self._booked = Tally()
        self._note = ""

    @classmethod
    def counting(cls, build: Callable[[Self], object]) -> Self:
        """The count of what `build` makes, with no module."""
        circuit = cls(None)
        build(circuit)
        return circuit

    @property
    def module(self) -> Module | None:
        """That of the current scope."""
        return self.current.module

    @property
    def scopes(self) -> list[Scope]:
        """Every scope, from the outermost, with its tally up to date."""
        self._book()
        return self._scopes

    def scope(self, name: str, comment: str = "", *, cell: str | None = None) -> Scope:
        """A new module within the current one, under a `comment` that gives its job, formats and latency.

        The layer that holds `cell` pays for it, and for the scopes within it. Any text will do as a name or comment.
        """
        scope = Scope(name, self.current, cell, self._switch)
        scope.comment = comment
        if self.module is not None:
            scope.module = Module()
            self.current.add_submodule(name, scope)
        self._scopes.append(scope)
        return scope

    def _switch(self, scope: Scope) -> Scope:
        """Make `scope` the current one, and return the one that was."""
        previous = self.current
        if scope is not previous:
            self._book()
            self.current = scope
        return previous

    def _book(self) -> None:
        self.current.tally.add_growth(self, self._booked)
        self._booked = self.snapshot()

    def charge(self, cell: str, *, cycles: int = 0, memory_bits: int = 0) -> None:
        """Book cycles of each sample, and bits of a shared memory, to the layer that holds `cell`."""
        self.charges.append(Charge(cell, cycles, memory_bits))

    def note(self, text: str) -> None:
        """A comment in the Verilog, above the logic of the next signal that is driven."""
        self._note = text

    def _assign(self, domain: str, target: Value, value: Any) -> None:
        if self.module is None:
            return
        if self._note and isinstance(target, Signal):
            target.attrs["comment"] = self._note
            self._note = ""
        self.module.d[domain] += target.eq(value)

    def signal(self, name: str, shape: Any = 1, *, reset: int | None = None) -> Signal:
        """A register that `drive` feeds later."""
        return Signal(shape, name=name, init=reset or 0, reset_less=reset is None)

    def drive(self, register: Signal, value: Any, *, when: Any = None) -> Signal:
        value = Value.cast(value)
        self.logic["flop"] += len(register)
        if not self._count(value, len(register)):
            self.logic["bare"] += len(register)
        if isinstance(register, Signal) and not register.reset_less:
            self.logic["reset"] += len(register)
        if when is not None:
            self.logic["enable"] += len(register)
            self._count(Value.cast(when), 1)
            value = Mux(when, value, register)
        self._assign("sync", register, value)
        return register

    def drive_through_luts(self, register: Signal, value: Value, when: Value) -> None:
        """As `drive` with `when`, but in a form from which synthesis infers no clock enable."""
        self.logic["mux"] += len(register)
        mask = when.replicate(len(register))
        self.drive(register, mask & value | ~mask & register)

    def register(
        self, name: str, value: Any, shape: Any = None, *, when: Any = None, reset: int | None = None
    ) -> Signal:
        shape = Value.cast(value).shape() if shape is None else shape
        return self.drive(self.signal(name, shape, reset=reset), value, when=when)

    def multiply(self, name: str, a: Value, b: Value) -> Value:
        """The product, `MULTIPLY_LATENCY` cycles later, in a form that synthesis gives to a DSP block."""
        product = self.register(name, a * b)
        # Yosys 0.71 drops an iCE40 DSP block into which it has moved two registers, and a reset keeps the second out.
        return self.register(f"{name}_held", product, reset=0)

    @contextmanager
    def within_dsp_block(self) -> Iterator[None]:
        """The adders and registers that are made here will lie in a DSP block, and cost no logic."""
        counted = self.logic.copy()
        yield
        self.logic = counted

    def connect(self, wire: Value, value: Any) -> None:
        self._count(Value.cast(value), len(wire))
        self._assign("comb", wire, value)

    def wire(self, name: str, value: Any, shape: Any = None) -> Signal:
        wire = Signal(Value.cast(value).shape() if shape is None else shape, name=name)
        self.connect(wire, value)
        return wire

    def table(self, name: str, values: Sequence[int], address: Value, shape: Any = None, *, latency: int = 1) -> Value:
        """`values[address]`, `latency` cycles later. A large table with time enough goes into block RAM."""
        shape = shape_of(min(values), max(values)) if shape is None else Shape.cast(shape)
        values = [Const(value, shape).value for value in values]
        if len(set(values)) == 1:
            return Const(values[0], shape)
        is_large = len(values) > _LOGIC_ROM_WORDS or len(values) * shape.width > _LOGIC_ROM_BITS
        if is_large and latency >= BLOCK_ROM_LATENCY:
            read = self.block_rom(name, len(values), shape, lambda: values, address)
            return Delayed(self, name, read)[latency - BLOCK_ROM_LATENCY]
        return self._logic_rom(name, values, address, shape, latency)

    def _logic_rom(self, name: str, values: Sequence[int], address: Value, shape: Shape, latency: int) -> Value:
        # Synthesis keeps one copy of each column that varies, and the count must not see the others.
        columns = [tuple(value >> bit & 1 for value in values) for bit in range(shape.width)]
        kept = list(dict.fromkeys(column for column in columns if 0 < sum(column) < len(values)))
        luts_per_column = 1 if len(values) <= 16 else len(values) // 8
        self.logic["table"] += len(kept) * luts_per_column
        self.logic["flop"] += len(kept)
        self.memory_bits[name] += len(values) * shape.width
        is_whole = kept == columns and not shape.signed and latency == 1
        read = self.signal(name if is_whole else f"{name}_bits", len(kept))
        if self.module is not None:
            words = [sum(bit << place for place, bit in enumerate(row)) for row in zip(*kept, strict=True)]
            depth = 1 << (len(words) - 1).bit_length()
            port = self._memory(name, len(kept), depth, words, romstyle="logic").read_port(domain="comb")
            # With no name it needs no wire.
            port.data.name = ""
            self.module.d.comb += port.addr.eq(address)
            self.module.d.sync += read.eq(port.data)
        self._count(address, len(address))
        if is_whole:
            return read
        bits = Delayed(self, f"{name}_bits", read)[latency - 1]
        word = Cat(bits[kept.index(column)] if column in kept else Const(column[0], 1) for column in columns)
        table = self.wire(name, word, shape)
        if kept != columns and len(values) <= _MOST_VALUES_IN_A_NOTE:
            table.attrs["comment"] = f"By address: {', '.join(map(str, values))}. Only bits that differ are stored."
        return table

    def block_rom(
        self, name: str, depth: int, shape: Shape, words: Callable[[], Sequence[int]], address: Value
    ) -> Value:
        """The word at `address`, `BLOCK_ROM_LATENCY` cycles later. `words` is called only to fill a module."""
        spare_bits = -shape.width % _ROW_BITS
        block = BlockMemory(depth + -depth % _ROW_WORDS, shape.width + spare_bits, spare_bits=spare_bits)
        self.blocks.append(block)
        self.memory_bits[name] += depth * shape.width
        data = Signal(shape, name=f"{name}_read")
        if self.module is not None:
            given = [word % (1 << shape.width) for word in words()]
            varying = reduce(or_, (word ^ given[0] for word in given))
            contents = _with_every_bit_defined(given, varying, block)
            port = self._memory(name, block.width, block.depth, contents, rom_style="block").read_port()
            first = Const(given[0], shape.width)
            bits = (port.data[bit] if varying >> bit & 1 else first[bit] for bit in range(shape.width))
            self.module.d.comb += [port.addr.eq(address), data.eq(Cat(bits))]
        self._count(address, len(address))
        return self.register(name, data)

    def ram(self, name: str, depth: int, shape: Shape, address: Value, write: "Write", *, huge: bool = False) -> Value:
        """The word at `address`, one cycle later. It is undefined while that word is being written.

        A `huge` memory has one port, and reads nothing in a cycle in which it writes.
        """
        depth = max(depth, 2)  # Verilog has no address of no bits.
        self.memory_bits["activations"] += depth * shape.width
        in_logic = depth * shape.width <= _LOGIC_RAM_BITS and not huge
        if in_logic:
            self.logic.update(flop=(depth + 1) * shape.width, bare=depth * shape.width, mux=(depth - 1) * shape.width)
        else:
            self.blocks.append(BlockMemory(depth, shape.width, writable=True, huge=huge))
        for value in (address, *write):
            self._count(value, len(value))
        data = Signal(shape, name=f"{name}_read")
        if self.module is not None:
            style = "registers" if in_logic else "block"
            memory = self._memory(name, shape, depth, [], ram_style="huge" if huge else style, no_rw_check=1)
            writer = memory.write_port()
            reader = memory.read_port()
            data = reader.data
            data.name = f"{name}_read"
            self.module.d.comb += [writer.en.eq(write.enable), writer.data.eq(write.value)]
            self.module.d.comb += [writer.addr.eq(write.address), reader.addr.eq(writer.addr if huge else address)]
            if huge:
                self.module.d.comb += reader.en.eq(~write.enable)
        return data

    def _memory(self, name: str, shape: Any, depth: int, words: Sequence[int], **attributes: str | int) -> Memory:
        memory = Memory(shape=shape, depth=depth, init=words, attrs=attributes)
        is_block = bool({"block", "huge"} & set(attributes.values()))
        self.current.add_submodule(f"{name}_memory", ReplaceableMemory(memory) if is_block else memory)
        return memory

    def _count(self, value: Any, width: int) -> int:
        """Count the logic in an expression whose lowest `width` bits are used; returns how much there is.

        Amaranth does not export the classes of its expressions, so they are told apart by their attributes.
        """
        width = min(width, len(value))
        if hasattr(value, "parts"):  # A concatenation.
            return sum(self._count(part, width) for part in value.parts)
        if hasattr(value, "start"):  # A slice.
            return self._count(value.value, value.start + width)
        if hasattr(value, "cases"):  # A multiplexer.
            choices = [choice for _, choice in value.cases]
            has_constant = any(isinstance(choice, Const) for choice in choices)
            self.logic["gate" if has_constant else "mux"] += width
            return width + self._count(value.test, 1) + sum(self._count(choice, width) for choice in choices)
        if hasattr(value, "operands"):
            return self._count_operator(value, width)
        return 0

    def _count_operator(self, value: Any, width: int) -> int:
        operands = value.operands
        if value.operator in _FREE_OPERATORS:
            return self._count(operands[0], width)
        if value.operator == "*":
            self.multipliers.append((len(operands[0]), len(operands[1])))
        elif value.operator in ("+", "-"):
            self.logic["add"] += width
        else:
            if len(value) == 1:
                # A comparison or a reduction reads all of its operands.
                width = max(map(len, operands))
            self.logic["compare" if value.operator in ("<", "<=", ">", ">=") else "gate"] += width
        return width + sum(self._count(operand, width) for operand in operands)


class Write(NamedTuple):
    """`value` goes to `address` in each cycle in which `enable` is high."""

    enable: Value
    address: Value
    value: Value


class Delayed:
    """A value and its past: `line[n]` is what it was `n` cycles ago.

    Registers are made as they are asked for, and all in the scope in which the line was made.
    """

    def __init__(self, circuit: RtlBuilder, name: str, value: Value, *, reset: int | None = None) -> None:
        self._circuit = circuit
        self._scope = circuit.current
        self._name = name
        self._reset = reset
        self._past = [value]

    def __getitem__(self, cycles: int) -> Value:
        assert cycles >= 0
        if isinstance(self._past[0], Const):
            return self._past[0]
        while len(self._past) <= cycles:
            name = f"{self._name}_{len(self._past)}"
            with self._scope:
                self._past.append(self._circuit.register(name, self._past[-1], reset=self._reset))
        return self._past[cycles]


def is_below(a: Value, b: Value) -> Value:
    """`a < b`. Where a constant alone settles it, so is the result, since lint tools warn of such a comparison."""
    a_low, a_high = _bounds(a)
    b_low, b_high = _bounds(b)
    if a_high < b_low:
        return Const(1, 1)
    if a_low >= b_high:
        return Const(0, 1)
    return a < b


def _bounds(value: Value) -> tuple[int, int]:
    if isinstance(value, Const):
        return value.value, value.value
    return code_range(len(value), value.shape().signed)


def first_of(*cases: tuple[Any, Any], otherwise: Any) -> Value:
    """The value of the first (condition, value) whose condition holds. Constant conditions leave no logic."""
    result = Value.cast(otherwise)
    for condition, value in reversed(cases):
        condition = Value.cast(condition)
        if not isinstance(condition, Const):
            result = Mux(condition, value, result)
        elif condition.value:
            result = Value.cast(value)
    return result


def mux_tree(choices: Sequence[Value], index: Value) -> Value:
    """`choices[index]`, as a tree of two-way multiplexers. An index beyond the choices gives any of them."""
    for place in range((len(choices) - 1).bit_length()):
        pairs = [choices[start : start + 2] for start in range(0, len(choices), 2)]
        choices = [Mux(index[place], pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return choices[0]
