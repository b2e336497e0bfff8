"""What the folded engine runs: a list of passes, each a nest of loops over memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from math import prod
from typing import NamedTuple

import numpy as np

from neurohw.integer.ranges import Range
from neurohw.integer.segments import Segments
from neurohw.netlist import ArgMax, Extremum, Reduce
from neurohw.netlist.number_format import width_of
from neurohw.netlist.values import Array

PACKED_BITS = 8
"""The operands of a binary layer that share one word of memory."""


class Span(NamedTuple):
    """The least and the greatest value on a wire."""

    low: int
    high: int

    @classmethod
    def of(cls, values: Range | Array) -> "Span":
        return cls(int(np.min(values)), int(np.max(values)))

    @classmethod
    def covering(cls, spans: Iterable["Span"]) -> "Span":
        ends = [end for span in spans for end in span]
        return cls(min(ends, default=0), max(ends, default=0))

    @property
    def bits(self) -> int:
        return width_of(*self)

    @property
    def signed_bits(self) -> int:
        return width_of(min(self.low, -1), self.high)

    def covers(self, other: "Span") -> bool:
        return self.low <= other.low and other.high <= self.high

    def plus(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def times(self, other: "Span") -> "Span":
        corners = [own * factor for own in self for factor in other]
        return Span(min(corners), max(corners))


PACKED_SPAN = Span(0, (1 << PACKED_BITS) - 1)
ZERO_SPAN = Span(0, 0)


class Store(Enum):
    """The memories to which a pass can write. Each has a read port of its own, so all are read in the same cycle."""

    SCRATCH = auto()
    WIDE = auto()
    """A few values that would widen all of a large scratch memory. They are read as if they lay in it."""
    FACTORS = auto()
    """Signals that take the place of weights, a word for all the lanes."""
    GAINS = auto()
    """Signals by which results are multiplied."""
    ADDENDS = auto()
    """Signals that are added to results."""
    OUTPUTS = auto()


SIDE_TRACKS = {Store.GAINS: "gain", Store.ADDENDS: "addend"}
"""The memories that are read once for each result, and the tracks that address them."""


class Operation(Enum):
    """How a pass combines the taps that make one result. Only the first two use the lanes."""

    MAC = auto()
    XNOR = auto()
    COPY = auto()
    OFFSET = auto()
    """Adds its weight to its operand."""
    CHOOSE = auto()
    ZERO = auto()


class Factor(Enum):
    """What a multiplier takes as its second factor."""

    PARAMETER = auto()
    SIGNAL = auto()
    SAME = auto()
    """The first one again, which gives its square."""


class Reduction(Enum):
    NONE = auto()
    MAX = auto()
    MIN = auto()
    SUM = auto()
    ARGMAX = auto()

    @classmethod
    def of(cls, cell: Extremum | ArgMax | Reduce) -> "Reduction":
        if isinstance(cell, Extremum):
            return cls.MAX if cell.largest else cls.MIN
        return cls.ARGMAX if isinstance(cell, ArgMax) else cls.SUM


class Loop(NamedTuple):
    """`count` turns, each of which moves every track in `strides` on.

    The tracks of a tap are `source`, `weight`, `factor`, and `axis0`, `axis1`, ... of a padded window. Those of a
    result are `row` (of the requantisation), `gain`, `addend`, `target`, `tally`, `block` (of lanes), and `pool0`,
    `pool1`, ... of a padded pooling.
    """

    count: int  # type: ignore[assignment]
    strides: Mapping[str, int]


STAGES = (
    "raw", "bias", "early_addend", "early_round", "early_narrow",
    "gain", "late_bias", "addend", "round", "narrow", "threshold", "lookup", "segments",
)  # fmt: skip
"""In the order of the pipeline. The early ones serve only passes that narrow or add before they multiply or add."""


@dataclass(frozen=True)
class Requantisation:
    """What becomes of a raw result, in those of the `STAGES` for which `spans` gives the values that follow.

    Each array in `columns` has a row for every channel. The `segments` are the same for all channels.
    """

    columns: Mapping[str, Array]
    spans: Mapping[str, Span]
    table: Array | None = None
    segments: Segments | None = None
    gain: Factor | None = None
    multiplicand: Span = ZERO_SPAN
    """What enters the multiplier may be saturated to this, or to any wider span."""
    addend_gains: Mapping[str, int] = field(default_factory=dict)
    """For each stage that adds a signal, the power of two, of either sign, by which that is multiplied."""
    formats: Mapping[str, Span] = field(default_factory=dict)
    """The columns, and the `table`, that are loaded at run time, with the values that each must be able to hold."""

    @property
    def rows(self) -> int:
        return len(self.columns["bias"])

    def span_after(self, stage: str) -> Span:
        reached = STAGES[: STAGES.index(stage) + 1]
        return [self.spans[name] for name in reached if name in self.spans][-1]

    def span_before(self, stage: str) -> Span:
        return self.span_after(STAGES[STAGES.index(stage) - 1])

    def with_rows(self, rows: Array) -> "Requantisation":
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()})

    @property
    def varying_columns(self) -> list[str]:
        """Those that differ from row to row."""
        return [name for name, column in self.columns.items() if (column != column[0]).any()]

    @property
    def lines(self) -> Array | None:
        """The base and the slope of each segment."""
        return None if self.segments is None else np.column_stack([self.segments.base[0], self.segments.slope[0]])  # type: ignore[index]

    @property
    def result(self) -> Span:
        return self.span_after(STAGES[-1])


def unchanged(span: Span) -> Requantisation:
    return Requantisation({"bias": np.zeros(1, np.int64)}, {"raw": span, "bias": span})


def stacked(tables: Sequence[Array | None], *, shares: bool = True) -> tuple[Array, list[int | None]]:
    """One memory that holds the tables, equal ones once if it `shares`, and where each of them starts in it."""
    kept: list[Array] = []
    known: dict[bytes, int] = {}
    starts: list[int | None] = []
    for table in tables:
        if table is not None and not (shares and table.tobytes() in known):
            known[table.tobytes()] = sum(map(len, kept))
            kept.append(table)
        starts.append(None if table is None else known[table.tobytes()])
    return np.concatenate(kept) if kept else np.zeros(0, np.int64), starts


def shares_levels(requantisations: Iterable[Requantisation]) -> bool:
    """Whether, in each pass, all the channels have the same thresholds."""
    return not any("levels" in each.varying_columns or "levels" in each.formats for each in requantisations)


class Repeat(NamedTuple):
    """Go back by `passes` while the last result is zero, for at most `limit` rounds in all.

    One that does not `test` the result always takes them all.
    """

    passes: int
    limit: int
    tests: bool = True


class LastBlock(NamedTuple):
    """Where the track `block` reaches `number`, only so many `lanes` have a result."""

    number: int
    lanes: int


class Tally(NamedTuple):
    """A reduction of a pass's results that goes to the addends, while the results themselves go to their target."""

    reduction: Reduction
    result: Span


@dataclass(frozen=True)
class Pass:
    """One sweep of a loop nest, for the `cell` of that name. Loops are listed from the innermost.

    The `taps` loops make one result in each lane, and the `pool` loops around them one reduced result. A track has
    its first value in `starts`, and moves on from lane to lane by its entry in `lane_strides`. It is an address, or
    an index into its table of addresses in `gathers`. The addresses of the inputs are negative.

    `sizes` bounds the axes of a padded window; outside them the operand is `padding`. `pool_sizes` and `pool_padding`
    do the same for the results that are pooled. `weights` has a row for each word. The lanes of a pass that
    `is_banked` read neighbouring operands, and those of any other the same one. One that `packs` writes single bits.
    """

    operation: Operation
    operands: Span
    cell: str = ""
    taps: tuple[Loop, ...] = ()
    pool: tuple[Loop, ...] = ()
    outer: tuple[Loop, ...] = ()
    rounds: Loop | None = None
    """How far the tracks start further on in each round of the nearest repeat that is around the pass."""
    starts: Mapping[str, int] = field(default_factory=dict)
    lane_strides: Mapping[str, int] = field(default_factory=dict)
    gathers: Mapping[str, Array] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    padding: int = 0
    lanes: int = 1
    last_block: LastBlock | None = None
    is_banked: bool = False
    factor: Factor = Factor.PARAMETER
    weights: Array | None = None
    weight_bits: int = 0
    useful_macs: int = 0
    requantisation: Requantisation = field(default_factory=lambda: unchanged(ZERO_SPAN))
    reduction: Reduction = Reduction.NONE
    pool_sizes: Mapping[str, int] = field(default_factory=dict)
    pool_padding: int = 0
    result: Span = ZERO_SPAN
    store: Store = Store.SCRATCH
    packs: bool = False
    tally: Tally | None = None
    repeat: Repeat | None = None

    @property
    def loops(self) -> tuple[Loop, ...]:
        return self.taps + self.pool + self.outer

    @property
    def cycles(self) -> int:
        return prod(loop.count for loop in self.loops)

    @property
    def taps_per_result(self) -> int:
        return prod(loop.count for loop in self.taps)

    @property
    def uses_lanes(self) -> bool:
        return self.operation in (Operation.MAC, Operation.XNOR)

    @property
    def word_bits(self) -> int:
        """The bits of weights that it reads in a cycle."""
        return self.lanes * self.weight_bits

    def moved(self, track: str, distance: int) -> "Pass":
        """The same pass with all the addresses of a track so much further on."""
        if track in self.gathers:
            return replace(self, gathers={**self.gathers, track: self.gathers[track] + distance})
        return replace(self, starts={**self.starts, track: self.starts[track] + distance})


@dataclass(frozen=True)
class Microprogram:
    """The passes before `entry` set the initial state after a reset; the others run once for each sample.

    On its way into memory an input goes through `intake`, which has a row for every `inputs_per_row` of them.
    `words` has the size of each store in values. A pass begins before the last has ended if the program `overlaps`.
    """

    passes: tuple[Pass, ...]
    entry: int
    intake: Requantisation
    inputs_per_row: int
    packs_inputs: bool
    input_words: int
    input_bits: int
    """Of the inputs' addresses, which begin at `-2 ** input_bits`. Those of the wide store begin at twice that."""
    words: Mapping[Store, int]
    overlaps: bool = False
    is_reloadable: bool = False

    @property
    def lane_passes(self) -> list[Pass]:
        return [each for each in self.passes if each.uses_lanes]

    @property
    def lanes(self) -> int:
        return max((each.lanes for each in self.lane_passes), default=0)

    @property
    def word_bits(self) -> int:
        return max(each.word_bits for each in self.passes)

    @property
    def scratch_words(self) -> int:
        return self.words[Store.SCRATCH]

    @property
    def scratch_banks(self) -> int:
        return max((each.lanes for each in self.passes if each.is_banked), default=1)

    @property
    def factor_banks(self) -> int:
        return max((each.lanes for each in self.lane_passes if each.factor is Factor.SIGNAL), default=1)

    @property
    def factor_depth(self) -> int:
        """The words of each bank of factors."""
        return -(-self.words[Store.FACTORS] // self.factor_banks)

    @property
    def parameter_bits(self) -> int:
        """The bits of the weights themselves, however they lie in memory."""
        return sum(each.weights.size * each.weight_bits for each in self.passes if each.weights is not None)

    @property
    def table_bits(self) -> int:
        """The bits of activation tables: lookups, line segments, and thresholds with several levels."""
        return _table_bits([self.intake]) + _table_bits([each.requantisation for each in self.passes])

    def _written(self, store: Store) -> list[Span]:
        spans = [PACKED_SPAN if each.packs else each.result for each in self.passes if each.store is store]
        if store is Store.ADDENDS:
            spans += [each.tally.result for each in self.passes if each.tally]
        return spans

    def stored(self, store: Store) -> Span:
        """The span of the values in a store."""
        return Span.covering(self._written(store))

    @property
    def scratch_bits(self) -> int:
        """Signed and unsigned values share their top bit, unless one pass reads both."""
        stored = self.stored(Store.SCRATCH)
        read = [Span.of(np.clip(each.operands, *stored)) for each in self.passes]
        return max(1, *(span.bits for span in [*self._written(Store.SCRATCH), *read]))

    @property
    def value_bits(self) -> int:
        """The bits of all the stores, and of both banks of inputs."""
        inputs = PACKED_SPAN if self.packs_inputs else self.intake.result
        widths = {store: self.stored(store).bits for store in self.words} | {Store.SCRATCH: self.scratch_bits}
        return 2 * self.input_words * inputs.bits + sum(words * widths[store] for store, words in self.words.items())


def _bits(tables: Iterable[Array | None]) -> int:
    """Of one memory that holds all the tables. A constant needs none."""
    entries = np.concatenate([np.zeros(0, np.int64), *(table.ravel() for table in tables if table is not None)])
    return entries.size * Span.of(entries).bits if entries.size and np.ptp(entries) else 0


def _table_bits(requantisations: Sequence[Requantisation]) -> int:
    levels = [each.columns["levels"] for each in requantisations if "levels" in each.columns]
    levels = [each for each in levels if each.shape[1] > 1]
    if shares_levels(requantisations):
        levels = [stacked([each[0] for each in levels])[0]]
    lines = stacked([each.lines for each in requantisations])[0].reshape(-1, 2)
    return (
        _bits(levels)
        + _bits([stacked([each.table for each in requantisations])[0]])
        + sum(_bits([part]) for part in lines.T)
    )


def address_bits(words: int) -> int:
    return max(words - 1, 0).bit_length()
