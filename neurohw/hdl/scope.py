"""The parts of a circuit: each is a module of the Verilog, and a row in the table of costs."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from amaranth.hdl import Elaboratable, Module


class BlockMemory(NamedTuple):
    """A memory that belongs in block RAM, or in single-port RAM if `huge`."""

    depth: int
    width: int
    writable: bool = False
    huge: bool = False
    spare_bits: int = 0
    """The part of the width that nothing reads."""


class Tally:
    """What a circuit, or a part of one, is made of.

    `logic` counts bits by what they cost: `flop`, `bare` (a flop with no logic before it), `add`, `compare`,
    `mux`, `gate` and `table` (LUTs of a ROM). `memory_bits` goes by the name of each ROM, and has all RAMs as
    `activations`.
    """

    def __init__(self) -> None:
        self.logic: Counter[str] = Counter()
        self.blocks: list[BlockMemory] = []
        self.multipliers: list[tuple[int, int]] = []
        self.memory_bits: Counter[str] = Counter()

    def add_growth(self, whole: "Tally", earlier: "Tally") -> None:
        """Add what `whole` has gained since it stood at `earlier`."""
        for own, now, before in (
            (self.logic, whole.logic, earlier.logic),
            (self.memory_bits, whole.memory_bits, earlier.memory_bits),
        ):
            own.update(now)
            own.subtract(before)
        self.blocks += whole.blocks[len(earlier.blocks) :]
        self.multipliers += whole.multipliers[len(earlier.multipliers) :]

    def snapshot(self) -> "Tally":
        copy = Tally()
        copy.logic = self.logic.copy()
        copy.blocks = self.blocks.copy()
        copy.multipliers = self.multipliers.copy()
        copy.memory_bits = self.memory_bits.copy()
        return copy


class Commented(Elaboratable):
    """A module, or another elaboratable, under a comment. The Verilog takes the `comment` of any that has one."""

    _MustUse__silence = True

    def __init__(self, module: Any, comment: str) -> None:
        self.module = module
        self.comment = comment

    def elaborate(self, platform: Any) -> Any:
        return self.module


class Scope(Elaboratable):
    """A part of a circuit, made by `RtlBuilder.scope`. Logic that is written inside `with scope:` goes into it.

    It may be entered any number of times, and its `comment` may be changed until the circuit is complete.
    `cell` names a cell of the layer that pays for it; with none, all layers share it.
    """

    _MustUse__silence = True

    def __init__(
        self, name: str, parent: "Scope | None", cell: str | None, switch: Callable[["Scope"], "Scope"]
    ) -> None:
        self.name = name
        self.parent = parent
        self.cell: str | None = parent.cell if cell is None and parent else cell
        self.comment = ""
        self.module: Module | None = None
        self.tally = Tally()
        """Its own, without the scopes inside it."""
        self._switch = switch
        self._entered_from: list[Scope] = []
        self._taken: set[str] = set()

    def add_submodule(self, name: str, submodule: Any) -> None:
        """Add it to the module, with a number after its name if that is taken."""
        assert self.module is not None
        unique = name
        number = 1
        while unique in self._taken:
            number += 1
            unique = f"{name}_{number}"
        self._taken.add(unique)
        self.module.submodules[unique] = submodule

    def elaborate(self, platform: Any) -> Module | None:
        return self.module

    def __enter__(self) -> Self:
        self._entered_from.append(self._switch(self))
        return self

    def __exit__(self, *exception: object) -> None:
        self._switch(self._entered_from.pop())


class Charge(NamedTuple):
    """What a layer takes of hardware that all layers share."""

    cell: str
    cycles: int = 0
    memory_bits: int = 0
