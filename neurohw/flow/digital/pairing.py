"""Which of the hardware's outputs stand for which of the file's, by the manual's rules and the runtime's values alone.

The build says what kind each of its ports is. It does not say which output a port belongs to: that follows from their
order, so an output that was dropped or moved cannot be paired, or is compared with the wrong port.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice
from typing import Literal

import numpy as np

from neurohw.formats.onnx.reference import Output
from neurohw.netlist.values import Array

_INDEXERS = ("ArgMax", "ArgMin")
_NEARLY_ALL = 0.99
_MOST_CHOICES = 256

Tables = dict[str, Array]
"""The runtime's tensors by name, each with a row for each row of the data."""


@dataclass(frozen=True)
class Group:
    """Neighbouring outputs of the hardware that have one meaning. `size` counts its values, or the scores behind it."""

    kind: Literal["class", "labels", "values"]
    size: int
    ports: slice
    gives_scores: bool = False
    levels: Array | None = None
    """For labels, a row of the values that stand for no, and one for yes."""


@dataclass(frozen=True)
class OutputSpan:
    """Neighbouring columns of one of the file's outputs."""

    output: Output
    columns: slice

    def of(self, tables: Tables) -> Array:
        return tables[self.output.name][:, self.columns]


@dataclass(frozen=True)
class Pair:
    """A group of ports, and the columns that it stands for. These hold a class itself if `is_index`."""

    group: Group
    spans: tuple[OutputSpan, ...]
    is_index: bool = False

    @property
    def name(self) -> str:
        return " + ".join(span.output.name for span in self.spans)

    def of(self, tables: Tables) -> Array:
        return np.hstack([span.of(tables) for span in self.spans])


def pairings(outputs: Sequence[Output], tables: Tables, groups: Sequence[Group]) -> Iterator[list[Pair]]:
    """Each way in which the groups, in order, account for the outputs, in order.

    An output may go without a port only if it holds the scores or the probabilities of a decision that has one.
    """
    witnesses = {output: [each for each in outputs if _restates(output, each, tables)] for output in outputs}
    optional = [output for output in outputs if witnesses[output]]
    subsets = chain.from_iterable(combinations(optional, count) for count in range(len(optional), 0, -1))
    for dropped in [*islice(subsets, _MOST_CHOICES), ()]:
        pairs = _in_order([output for output in outputs if output not in dropped], tables, groups)
        if pairs is None:
            continue
        decided = {span.output for pair in pairs if pair.group.kind != "values" for span in pair.spans}
        if all(decided.intersection(witnesses[output]) for output in dropped):
            yield pairs


def _in_order(outputs: Sequence[Output], tables: Tables, groups: Sequence[Group]) -> list[Pair] | None:
    """None if columns are left over, or are lacking."""
    rest = [OutputSpan(output, slice(0, tables[output.name].shape[1])) for output in outputs]
    pairs = []
    for group in groups:
        if not rest:
            return None
        is_index = _holds_class(rest[0], tables, group, is_alone=len(groups) == 1 and len(rest) == 1)
        spans, rest = _split(rest, 1 if is_index else group.size)
        if not spans:
            return None
        pairs += _apart(Pair(group, spans, is_index))
    return None if rest else pairs


def _holds_class(span: OutputSpan, tables: Tables, group: Group, *, is_alone: bool) -> bool:
    """Whether the first column of `span` is a class or its label, and no score."""
    if group.kind == "values":
        return False
    table = span.of(tables)
    is_label = table.dtype.kind not in "fb" and table.shape[1] == 1 and span.output.made_by != "QuantizeLinear"
    if span.output.made_by in _INDEXERS:
        return True
    if group.kind == "labels":
        return is_label and (group.size > 1 or span.output.made_by.endswith(("Classifier", "Extractor")))
    is_joined = span.output.made_by == "Concat" and not (is_alone and table.shape[1] == group.size)
    return is_label or (is_joined and not (table[:, 0] % 1).any())


def _split(spans: list[OutputSpan], count: int) -> tuple[tuple[OutputSpan, ...], list[OutputSpan]]:
    """The first `count` columns, or none if there are fewer; and the others."""
    taken = []
    rest = list(spans)
    while count and rest:
        span = rest.pop(0)
        end = min(span.columns.start + count, span.columns.stop)
        taken.append(replace(span, columns=slice(span.columns.start, end)))
        count -= end - span.columns.start
        if end < span.columns.stop:
            rest.insert(0, replace(span, columns=slice(end, span.columns.stop)))
    return () if count else tuple(taken), rest


def _apart(pair: Pair) -> list[Pair]:
    """Values that run over several outputs as a pair for each, so that each output has its own figure."""
    if pair.group.kind != "values":
        return [pair]
    pairs = []
    first = pair.group.ports.start
    for span in pair.spans:
        size = span.columns.stop - span.columns.start
        pairs.append(Pair(Group("values", size, slice(first, first + size)), (span,)))
        first += size
    return pairs


def _restates(output: Output, decision: Output, tables: Tables) -> bool:
    """Whether `decision` follows from `output` on these rows, as a class or labels do from their probabilities."""
    if output is decision or tables[output.name].dtype.kind not in "fiu":
        return False
    scores = tables[output.name].astype(float)
    decided = tables[decision.name]
    if scores.shape[1] == decided.shape[1]:
        if _are_thresholds(scores, decided):
            return True
        if decided.dtype.kind not in "fiu" or scores.shape[1] == 1 or _are_thresholds(decided, scores):
            return False
        winners = decided.argmax(axis=1)
    elif decided.shape[1] == 1:
        winners = _likeliest_columns(scores, decided[:, 0])
    else:
        return False
    return bool(np.mean(scores[np.arange(len(scores)), winners] >= scores.max(axis=1)) >= _NEARLY_ALL)


def _likeliest_columns(scores: Array, labels: Array) -> Array:
    """For each row, the column that most often wins among the rows of its label."""
    _, classes = np.unique(labels, return_inverse=True)
    wins = np.zeros((classes.max() + 1, scores.shape[1]))
    np.add.at(wins, classes, scores >= scores.max(axis=1, keepdims=True))
    return wins.argmax(axis=1)[classes]


def _are_thresholds(scores: Array, decided: Array) -> bool:
    """Whether each column of `decided` has at most two values, on either side of some level of its score."""
    for score, column in zip(scores.T, decided.T, strict=True):
        levels = np.unique(column)
        if len(levels) > 2:
            return False
        first = score[column == levels[0]]
        last = score[column == levels[-1]]
        if len(levels) == 2 and first.max() > last.min() and last.max() > first.min():
            return False
    return True


@dataclass(frozen=True)
class Reading:
    """One way to compare a pair: as values, as a yes or no for each label, or as a mark on each winning class."""

    pair: Pair
    kind: Literal["class", "labels", "values"]
    source: str | None = None
    """The tensor that holds the scores, if it is not the output itself."""
    classes: Sequence[object] | None = None
    """The label of each class, where the output gives labels."""

    def expected(self, tables: Tables) -> Array:
        """The runtime's side."""
        table = self.pair.of(tables) if self.source is None else tables[self.source]
        group = self.pair.group
        if self.kind == "values":
            return table
        if self.source is None and self.pair.is_index:
            return table == np.array(self.classes or range(max(group.size, 2)))
        says_yes = table > self._border(table)
        if self.kind == "labels":
            return says_yes
        return table >= table.max(axis=1, keepdims=True) if group.size > 1 else np.hstack([~says_yes, says_yes])

    def _border(self, table: Array) -> Array | float:
        """The value of the runtime's above which it says yes."""
        if self.source is not None:
            return 0.0
        if self.pair.spans[0].output.made_by == "Sigmoid":
            return 0.5
        levels = self.pair.group.levels
        if levels is not None and (np.isclose(table, levels[0]) | np.isclose(table, levels[1])).all():
            return levels.mean(axis=0)
        return 0.0

    def given(self, hardware: Array) -> Array:
        """The hardware's side, from all its outputs."""
        group = self.pair.group
        ports = hardware[:, group.ports]
        if self.kind == "values":
            return ports
        if self.kind == "labels":
            return ports > (0 if group.gives_scores or group.levels is None else group.levels.mean(axis=0))
        if group.gives_scores:
            ports = ports.argmax(axis=1, keepdims=True) if group.size > 1 else ports > 0
        return ports == np.arange(max(group.size, 2))


def ways_to_read(
    pair: Pair, tables: Tables, classes: Sequence[object] | None, *, holds_scores: bool
) -> Iterator[list[Reading]]:
    """For each comparison that a pair calls for, the readings that could serve. Scores are values if `holds_scores`.

    The manual puts scores before any final softmax or sigmoid, so they may be in any tensor on the way to the output.
    """
    group = pair.group
    output = pair.spans[0].output
    is_whole_output = len(pair.spans) == 1 and pair.of(tables).shape == tables[output.name].shape
    shape = len(tables[output.name]), group.size
    sources = [name for name in output.sources if is_whole_output and name in tables and tables[name].shape == shape]
    is_ranked = pair.is_index or output.made_by in ("Softmax", "LogSoftmax")
    if group.kind == "labels" and is_ranked:
        yield [Reading(pair, "labels", name) for name in sources]
    elif group.kind != "values" and output.is_rounded_sigmoid and sources:
        yield [Reading(pair, group.kind, name) for name in sources]
    else:
        has_labels = output.made_by not in (*_INDEXERS, "Concat")
        yield [Reading(pair, group.kind, classes=classes if has_labels else None)]
    if group.gives_scores and holds_scores:
        is_squashed = is_ranked or output.made_by in ("Sigmoid", "LinearClassifier")
        yield [Reading(pair, "values", name) for name in sources] or ([] if is_squashed else [Reading(pair, "values")])
