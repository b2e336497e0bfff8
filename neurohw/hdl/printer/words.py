"""A design as words of bits. A word is wiring: runs of bits from nets, operations and constants."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple


class Driver(Enum):
    NONE = auto()
    OUTSIDE = auto()
    """An input of the top module."""
    WIRE = auto()
    REGISTER = auto()
    INSTANCE = auto()
    CONSTANT = auto()
    """A `localparam`."""


@dataclass(eq=False, slots=True)
class Net:
    """Something with a name. A register with no `initial` value powers up unknown."""

    name: str
    width: int
    signed: bool = False
    initial: int | None = None
    resets: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)
    comment: str = ""
    driver: Driver = Driver.NONE
    unit: "Unit | None" = None
    """The module that drives it."""
    serial: int = 0
    """It rises with each signal that the design makes."""


@dataclass(eq=False, slots=True)
class Array:
    """A memory."""

    name: str
    width: int
    contents: Sequence[int]
    attributes: Mapping[str, Any]
    is_written: bool


@dataclass(eq=False, slots=True)
class Operation:
    """A Verilog operator, `?:`, or `[]` for an entry of `table`.

    Operands are extended to the width at which the operator works, so the text leaves nothing to Verilog's rules
    for widths. Only factors and shift amounts keep their own. `signed` matters to `*`, `>>` and comparisons.
    """

    operator: str
    operands: list["Word"]
    width: int
    signed: bool = False
    table: Array | Net | None = None
    net: Net | None = None
    """The wire that holds it, if it is not written in place."""


class Run(NamedTuple):
    """`width` bits of `source`, from bit `start`. A source that is a number is the bits themselves."""

    source: Net | Operation | int
    start: int
    width: int
    inverted: bool = False


Word = tuple[Run, ...]
"""The lowest bits first."""


def literal(value: int, width: int) -> Word:
    return (Run(value & (1 << width) - 1, 0, width),) if width else ()


def whole(source: Net | Operation) -> Word:
    return (Run(source, 0, source.width),) if source.width else ()


def width_of(word: Word) -> int:
    return sum(run.width for run in word)


def constant_of(word: Word) -> int | None:
    """The word's value as an unsigned number, if it has a fixed one."""
    if not word:
        return 0
    source = word[0].source
    return source if len(word) == 1 and isinstance(source, int) else None


def joined(runs: Iterable[Run]) -> Word:
    """The runs end to end, with neighbours merged."""
    merged: list[Run] = []
    for run in runs:
        if not merged:
            merged.append(run)
            continue
        last = merged[-1]
        if isinstance(last.source, int):
            if isinstance(run.source, int):
                merged[-1] = Run(last.source | run.source << last.width, 0, last.width + run.width)
                continue
        elif run.source is last.source and run.start == last.start + last.width and run.inverted == last.inverted:
            merged[-1] = Run(last.source, last.start, last.width + run.width, last.inverted)
            continue
        merged.append(run)
    return tuple(merged)


def cut(word: Word, start: int, stop: int) -> Word:
    """The bits from `start` up to `stop`, as far as the word has them."""
    runs: list[Run] = []
    position = 0
    for run in word:
        low = max(start - position, 0)
        high = min(stop - position, run.width)
        if low < high and isinstance(run.source, int):
            runs += literal(run.source >> low, high - low)
        elif low < high:
            runs.append(Run(run.source, run.start + low, high - low, run.inverted))
        position += run.width
        if position >= stop:
            break
    return tuple(runs)


def resized(word: Word, width: int, signed: bool) -> Word:
    own = width_of(word)
    if own == width:
        return word
    if own > width:
        return cut(word, 0, width)
    fill = cut(word, own - 1, own) * (width - own) if signed and own else literal(0, width - own)
    return joined((*word, *fill))


def inverted(word: Word) -> Word:
    return tuple(
        literal(~run.source, run.width)[0] if isinstance(run.source, int) else run._replace(inverted=not run.inverted)
        for run in word
    )


class Assignment(NamedTuple):
    """`value` goes into `target` from bit `start`. An array is written at an `address`."""

    target: Net | Array
    start: int
    value: Word
    address: Word = ()


class Choice(NamedTuple):
    """The statements of the first branch whose condition holds. A last condition of `None` always does."""

    branches: list[tuple[Word | None, list["Statement"]]]


Statement = Assignment | Choice


class Clocked(NamedTuple):
    """Statements that run on the rising edge of `clock`."""

    clock: Net
    reset: Net | None
    statements: list[Statement]


class Foreign(NamedTuple):
    """An instance of a module that the design does not hold."""

    module: str
    name: str
    parameters: Mapping[str, Any]
    inputs: dict[str, Word]
    outputs: dict[str, Net]


@dataclass(eq=False)
class Unit:
    """A module. `items` are in the order of the text, and an `Assignment` among them is continuous."""

    name: str
    parent: "Unit | None"
    comment: str
    items: "list[Assignment | Clocked | Array | Foreign | Unit]" = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    """Each after its operands."""
    nets: list[Net] = field(default_factory=list)
    """Those that it drives."""
    arrays: list[Array] = field(default_factory=list)
    read: dict[Net, int] = field(default_factory=dict)
    """A mask of the bits that it reads of each net."""
    inputs: dict[Net, None] = field(default_factory=dict)
    outputs: dict[Net, None] = field(default_factory=dict)

    @property
    def children(self) -> "list[Unit]":
        return [item for item in self.items if isinstance(item, Unit)]

    @property
    def lineage(self) -> "list[Unit]":
        """The modules from the top one down to this."""
        return [*self.parent.lineage, self] if self.parent else [self]

    def with_descendants(self) -> "list[Unit]":
        return [self, *(unit for child in self.children for unit in child.with_descendants())]
