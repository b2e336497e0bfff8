"""The nets, variables and memories of a design, and what drives each of their wires."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from pyslang import ast

from neurohw.errors import InputError
from neurohw.verify.rtl.cells import CellMaker, ReadPort, WritePort
from neurohw.verify.rtl.constants import default_bit, from_slang, type_width, unpacked_dimensions
from neurohw.verify.rtl.flat import Branch, Defect, Hazard, Wire, Wires

_LEAST_MEMORY_WORDS = 17
_MOST_WIRES = 1 << 22
_MOST_MEMORY_BITS = 1 << 28
_PULLED_NETS = {"supply0": "0", "tri0": "0", "supply1": "1", "tri1": "1"}


class Memory:
    """An unpacked array that is read and written a word at a time. Word 0 has the lowest index in every dimension."""

    def __init__(self, symbol: Any) -> None:
        self.symbol = symbol
        self.ranges, word_type = unpacked_dimensions(symbol.type)
        self.width = type_width(word_type)
        self.fill = default_bit(word_type)
        self.words = [self.fill * self.width] * math.prod(each.width for each in self.ranges)
        """The initial contents, in binary digits."""
        self.reads: list[ReadPort] = []
        self.writes: list[WritePort] = []
        self.has_signal_address = False
        self.defect: Defect | None = None


def _is_marked_as_rom(symbol: Any) -> bool:
    """However short such a table is, one read simulates faster than a tree of multiplexers."""
    return any(each.name == "romstyle" for each in symbol.parentScope.compilation.getAttributes(symbol))


class Signals:
    """Each net and variable gets wires of its own at its first use, since its driver may come later in the text.

    A large array is taken for a `Memory` unless it is in `flat_arrays`. Any use that a memory cannot have adds it to
    those, and the design must then be read again.
    """

    def __init__(self, cells: CellMaker, flat_arrays: set[Any]) -> None:
        self.cells = cells
        self.flat_arrays = flat_arrays
        self.known: dict[Any, Wires] = {}
        self.memories: dict[Any, Memory] = {}
        self.drivers: dict[Wire, Wire] = {}
        self.initial: dict[Wire, Wire] = {}
        self.defects: dict[Wire, Defect] = {}
        self.branches: list[Branch] = []
        self.initialisers: deque[tuple[Wires, Any]] = deque()
        """The initial values in declarations that are still to be computed, each with its variable's wires."""
        self._parameters: dict[Any, Wires | None] = {}
        self._owners: list[Any] = []
        self._first_wires: list[int] = []

    def parameter(self, symbol: Any) -> Wires | None:
        if symbol not in self._parameters:
            self._parameters[symbol] = from_slang(symbol.value, symbol.type)
        return self._parameters[symbol]

    def memory(self, symbol: Any) -> Memory | None:
        if symbol in self.memories:
            return self.memories[symbol]
        if symbol.kind != ast.SymbolKind.Variable or symbol in self.flat_arrays or symbol in self.known:
            return None
        ranges, _ = unpacked_dimensions(symbol.type)
        is_large = math.prod(each.width for each in ranges) >= _LEAST_MEMORY_WORDS
        is_table = bool(ranges) and _is_marked_as_rom(symbol)
        if not (is_large or is_table) or symbol.initializer:
            return None
        self.check_size(symbol, _MOST_MEMORY_BITS)
        self.memories[symbol] = Memory(symbol)
        return self.memories[symbol]

    def check_size(self, symbol: Any, most: int = _MOST_WIRES) -> int:
        width = type_width(symbol.type)
        if not width:
            raise self.cells.unsupported(symbol, f"the type of {symbol.name}. Give it a fixed number of bits")
        if width > most:
            raise self.cells.unsupported(symbol, f"the {width:,} bits of {symbol.name}. Keep it within {most:,}")
        return width

    def wires(self, symbol: Any) -> Wires:
        if symbol in self.known:
            return self.known[symbol]
        width = self.check_size(symbol)
        if symbol in self.memories:
            self.flat_arrays.add(symbol)
        self._owners.append(symbol)
        self._first_wires.append(self.cells.next_wire)
        wires = self.known[symbol] = self.cells.fresh(width)
        if symbol.kind != ast.SymbolKind.Net:
            if not symbol.type.isFourState:
                self.initial.update(dict.fromkeys(wires, "0"))
            if symbol.initializer:
                self.initialisers.append((wires, symbol.initializer))
        return wires

    def owner(self, wire: Wire) -> Any:
        """The net or variable that `wire` belongs to, or None if it is the output of a cell."""
        index = bisect_right(self._first_wires, wire) - 1
        if index >= 0 and wire in self.known[self._owners[index]]:
            return self._owners[index]
        return None

    def name(self, wire: Wire) -> str:
        owner = self.owner(wire)
        return "an input" if owner is None else owner.name

    def defective(self, defect: Defect, width: int = 1) -> Wires:
        (wire,) = self.cells.fresh(1)
        self.defects[wire] = defect
        return [wire] * width

    def drive(self, targets: Sequence[Wire], values: Sequence[Wire]) -> None:
        if self.drivers.keys().isdisjoint(targets):
            self.drivers.update(zip(targets, values, strict=True))
            return
        name = self.name(next(wire for wire in targets if wire in self.drivers))
        place = self.cells.place(self.cells.source)
        (conflict,) = self.defective(InputError(f"{place}: {name} has two drivers. Keep one of them."))
        for wire, value in zip(targets, values, strict=True):
            self.drivers[wire] = conflict if wire in self.drivers else value

    def spoil(self, wires: Iterable[Wire], defect: Defect) -> None:
        """Whatever drives them, they have no value to rely on."""
        self.drivers.update(dict.fromkeys(wires, self.defective(defect)[0]))

    def follow(self, wire: Wire) -> Wire:
        """The constant, the input or the cell's output that `wire` stands for."""
        drivers = self.drivers
        passed = set()
        while wire in drivers and wire not in passed:
            passed.add(wire)
            wire = drivers[wire]
        if wire in passed:
            owner = next(filter(None, map(self.owner, passed)))
            cause = f"{self.cells.place(owner)}: {owner.name} is on a combinational loop. Put a register in the loop."
            (wire,) = self.defective(InputError(cause))
        drivers.update(dict.fromkeys(passed, wire))
        return wire

    def initial_bit(self, wire: Wire) -> Wire:
        """A constant, or a defect if the initial value follows a signal."""
        value = self.initial.get(wire, "x")
        if isinstance(value, str) or value in self.defects:
            return value
        owner = self.owner(wire)
        construct = f"an initial value for {owner.name} that is no constant. Set it in a reset"
        return self.defective(self.cells.unsupported(owner, construct))[0]

    def drive_the_rest(self) -> None:
        """A variable that nothing else assigns keeps its initial value. Any other wire with no driver is a defect."""
        for symbol in self._owners:
            wires = self.known[symbol]
            if all(map(self.drivers.__contains__, wires)):
                continue
            self.drivers.update({w: self.initial_bit(w) for w in wires if w in self.initial and w not in self.drivers})
            loose = [wire for wire in wires if wire not in self.drivers]
            if not loose:
                continue
            if symbol.kind == ast.SymbolKind.Net and symbol.netType.name in _PULLED_NETS:
                self.drive(loose, _PULLED_NETS[symbol.netType.name] * len(loose))
            elif symbol.type.isUnpackedArray and len(loose) < len(wires):
                # A table may leave out the entries that are never read.
                self.drive(loose, "x" * len(loose))
            else:
                what = symbol.name if len(loose) == len(wires) else f"a part of {symbol.name}"
                cause = f"{self.cells.place(symbol)}: nothing drives {what}, and an output depends on it."
                self.spoil(loose, Hazard(f"{cause} Assign it, or connect its port."))
