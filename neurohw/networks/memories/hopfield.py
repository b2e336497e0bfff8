"""Hopfield memories in discrete time."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from neurohw.errors import CheckError, InputError
from neurohw.netlist import BIPOLAR, Builder, Net, Netlist
from neurohw.netlist.iterate import MAX_ITERATIONS
from neurohw.netlist.values import Array
from neurohw.networks.memories.layers import (
    DEFAULT_PASSES,
    as_square,
    changes,
    feedback_layer,
    none_of,
    numbered,
    sign_neurons,
)
from neurohw.networks.memories.patterns import (
    DEFAULT_WEIGHT_BITS,
    Rule,
    as_bipolar,
    as_matrix,
    check_rule,
    correlate,
    round_weights,
)
from neurohw.progress import task

_FLIPS_PER_NEURON = 10
_MAX_SUM = 1 << 50
_VALUES_PER_CHUNK = 1 << 17


class Recall(NamedTuple):
    """A row for each probe: where it ended, whether that is stable, and the passes that the core would take."""

    states: Array
    settled: Array
    passes: Array


def _whole(values: Array, what: str) -> Array:
    if (values != np.rint(values)).any() or np.abs(values, dtype=float).sum(axis=-1).max() > _MAX_SUM:
        raise InputError(f"the {what} must be whole numbers that add up to less than 2**50. Scale and round them.")
    integers = values.astype(np.int64)
    integers.flags.writeable = False
    return integers


class Hopfield:
    """Bipolar neurons, `sign(weights @ s - thresholds)`, that keep their state at zero. The weights are integers.

    If `synchronous`, a pass updates all neurons at once. Otherwise they take turns, in `order`, round and round; a
    turn that changes nothing costs nothing, so a pass flips the next neuron that is unstable. The pass that finds
    nothing to change settles the memory, and after `limit` passes it gives up.
    """

    def __init__(
        self,
        weights: ArrayLike,
        thresholds: ArrayLike = 0,
        *,
        synchronous: bool = False,
        order: ArrayLike | None = None,
        limit: int | None = None,
    ) -> None:
        self.weights = _whole(as_square(weights), "weights")
        self.size = size = len(self.weights)
        per_neuron = np.full(size, thresholds) if np.ndim(thresholds) == 0 else np.ravel(thresholds)
        self.thresholds = _whole(as_matrix(per_neuron, "thresholds", size)[0], "thresholds")
        if order is not None and (synchronous or not np.array_equal(np.sort(np.ravel(order)), np.arange(size))):
            raise InputError(f"an order lists each of the {size} neurons once, and is for asynchronous updates only.")
        self.order = np.arange(size) if order is None else np.ravel(order).astype(np.int64)
        self.synchronous = synchronous
        # Recall gets a probe's sums from those of the nearest of these states. Any will do; near ones are quicker.
        self._anchors = np.outer([1, -1], np.ones(size)).astype(np.int8)
        self.limit = (DEFAULT_PASSES if synchronous else _FLIPS_PER_NEURON * size) if limit is None else limit
        if not 1 <= self.limit <= MAX_ITERATIONS:
            raise InputError(f"the limit cannot be {limit} passes. Give from 1 to {MAX_ITERATIONS:,}.")

    @staticmethod
    def store(
        patterns: ArrayLike,
        rule: Rule = "hebb",
        *,
        bits: int = DEFAULT_WEIGHT_BITS,
        synchronous: bool = False,
        order: ArrayLike | None = None,
        limit: int | None = None,
    ) -> "Hopfield":
        """A memory of bipolar `patterns`, with no self weights.

        Hebb's rule suits up to about 0.14 N unrelated patterns. The pseudo-inverse keeps every pattern stable, however
        alike they are; its weights are rounded to `bits`.
        """
        check_rule(rule)
        rows = as_bipolar(patterns, "patterns")
        if rule == "hebb":
            weights = correlate(rows, rows) - len(rows) * np.eye(rows.shape[1])
        else:
            projection = linalg.pinv(rows.astype(float)) @ rows
            np.fill_diagonal(projection, 0)
            weights, _ = round_weights((projection + projection.T) / 2, bits)
        memory = Hopfield(weights, synchronous=synchronous, order=order, limit=limit)
        memory._anchors = rows
        lost = 0 if rule == "hebb" else int((memory.margins(rows) * rows < 0).any(axis=1).sum())
        if lost:
            raise CheckError(f"weights of {bits} bits leave {lost} of the patterns unstable. Give more bits.")
        return memory

    @cached_property
    def _largest_sum(self) -> int:
        return int((np.abs(self.weights).sum(axis=1) + np.abs(self.thresholds)).max())

    @cached_property
    def _float_columns(self) -> Array:
        """BLAS multiplies floats only, and they are exact on integers that fit the mantissa."""
        return self.weights.T.astype(np.float32 if self._largest_sum < 1 << 24 else np.float64)

    @cached_property
    def _columns(self) -> Array:
        """In the narrowest type, as the speed of recall is the speed at which these are read."""
        return self.weights.T.astype(np.min_scalar_type(-1 - np.abs(self.weights).max()), order="C")

    @cached_property
    def _anchor_margins(self) -> Array:
        return self.margins(self._anchors).astype(
            np.promote_types(np.int16, np.min_scalar_type(-1 - self._largest_sum))
        )

    def margins(self, states: Array) -> Array:
        """`weights @ s - thresholds` for each row `s`."""
        columns = self._float_columns
        return states.astype(columns.dtype) @ columns - self.thresholds.astype(columns.dtype)

    def energy(self, states: ArrayLike) -> Array:
        """`-s @ weights @ s / 2 + thresholds @ s` for each state."""
        rows = as_bipolar(states, "states", self.size)
        return (rows * (self.thresholds - self.margins(rows))).sum(axis=1).reshape(np.shape(states)[:-1]) / 2

    def sweep(self, states: ArrayLike) -> Array:
        """The states after every neuron has had one turn."""
        rows = as_bipolar(states, "states", self.size).astype(self._float_columns.dtype)
        for turn in [slice(None)] if self.synchronous else self.order.tolist():
            margins = rows @ self._float_columns[:, turn] - self.thresholds[turn]
            rows[:, turn] = np.where(margins == 0, rows[:, turn], np.sign(margins))
        return rows.astype(np.int8).reshape(np.shape(states))

    def recall(self, probes: ArrayLike) -> Recall:
        """What the netlist gives for each probe, but at a cost that follows the number of flips."""
        from neurohw.networks.memories.flips import move, settle_in_turn, settle_together

        states = as_bipolar(probes, "probes", self.size)
        passes: Array = np.empty(len(states), np.int64)
        anchors = self._anchors.T.astype(np.float32)
        chunk = max(1, _VALUES_PER_CHUNK // self.size)
        with task("Recalling", len(states)) as advance:
            for start in range(0, len(states), chunk):
                part = states[start : start + chunk]
                nearest = (part.astype(np.float32) @ anchors).argmax(axis=1)
                margins = self._anchor_margins[nearest]
                move(self._columns, self._anchors[nearest], margins, part)
                if self.synchronous:
                    passes[start : start + chunk] = settle_together(self._columns, part, margins, self.limit)
                else:
                    passes[start : start + chunk] = settle_in_turn(self._columns, part, margins, self.limit, self.order)
                advance(len(part))
        passes = passes.reshape(np.shape(probes)[:-1])
        return Recall(states.reshape(np.shape(probes)), passes <= self.limit, np.minimum(passes, self.limit))

    def _flip_next(self, builder: Builder, state: Net) -> tuple[Net, Net]:
        """The state holds the neurons in their order of update, then a mark on each whose turn is yet to come."""
        size = self.size
        order = self.order
        neurons = state[:size]
        waiting = state[size:]
        wanted = sign_neurons(neurons, self.weights[np.ix_(order, order)], self.thresholds[order], neurons)
        unstable = changes(wanted, neurons)
        priority = sparse.kron([[4, 4, 1]], sparse.eye_array(size, dtype=np.int64))
        turn = builder.argmax(builder.mac([unstable, waiting], priority, name="priority"), name="turn")
        places = np.arange(size + 1)
        later = builder.gate(turn, np.full((size + 1, 1), -1), 1 - places, delay=False, bipolar=True, name="later")
        following = builder.choose(later[1:] - later[:size], wanted, neurons, name="flip")
        return builder.join(following, later[:size]), none_of(unstable)

    def netlist(self, name: str = "hopfield") -> Netlist:
        """Takes a probe in each row, and gives the recalled pattern and `settled`."""
        if self.synchronous:
            return feedback_layer(self.weights, -self.thresholds, limit=self.limit, name=name)
        builder = Builder(name)
        x = builder.input("x", self.size, format=BIPOLAR)
        start = builder.join(x[self.order], builder.constant(np.ones(self.size, np.int64), name="all_waiting"))
        state, settled = builder.iterate(self._flip_next, start, limit=self.limit, name="settle")
        return builder.build(state[np.argsort(self.order)], settled, columns=[*numbered("y", self.size), "settled"])
