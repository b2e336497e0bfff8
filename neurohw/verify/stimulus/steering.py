"""Steering the stimulus toward what the module has not done yet, by solving for its own inner values."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from neurohw.integer.ranges import Range
from neurohw.netlist.values import Array
from neurohw.verify.bench import Bench, ScoredResults, Stimulus
from neurohw.verify.coverage import EQUALITIES, INNER, ORDERINGS, CoverageMonitor
from neurohw.verify.machine import Machine
from neurohw.verify.rtl.flat import RtlCell, Wire
from neurohw.verify.stimulus.aim import FORBIDDEN, Measure, aim
from neurohw.verify.stimulus.vectors import as_runs, make_vectors, mutate

_WIDEST = 60
_LEAST_SUM_WIDTH = 6
_MOST_SIGNALS = 2048
_MOST_TERMS = 8
_BATCH = 24
_POOL = 128
_STEPS_WITH_STATE = 16
_MOST_TRACED = 1 << 21
_NEGATIONS = ("$not", "$logic_not")
_AND = ("$and", "$logic_and")
_OR = ("$or", "$logic_or")


class CoverageTarget(NamedTuple):
    """The watched net `signal`, read as a signed number, is to equal `value`."""

    signal: str
    value: int


class Steering:
    """A goal is some targets that are to be met in one cycle. Every case tried on the way is checked too."""

    def __init__(self, bench: Bench, monitor: CoverageMonitor, check: Callable[..., ScoredResults]) -> None:
        self.bench = bench
        self.monitor = monitor
        self.check = check
        self.rng = bench.rng
        contract = bench.contract
        spec = bench.spec
        self.steps = 2 if contract.is_clocked else 1
        if spec.has_state:
            self.steps = _STEPS_WITH_STATE
        self.cycles = contract.setup_cycles + self.steps * contract.interval + contract.latency
        self.cycles += 2 if contract.is_clocked else 0
        self.box = Range(*(np.tile(end, self.steps) for end in spec.box))
        self.signals: dict[tuple[Wire, ...], str] = {}
        self._differences: dict[int, str | None] = {}
        self._driver = {cell.outputs["Y"][0]: cell for cell in monitor.circuit.parts if cell.outputs.get("Y")}
        goals: list[tuple[CoverageTarget, ...]] = [
            (target,) for cell in monitor.cells for target in self._targets_of(cell)
        ]
        goals += [tuple(self._terms(wire, level))[:_MOST_TERMS] for wire, level in monitor.conditions for _ in range(2)]
        goals += [(target,) for target in self._stuck_bits()]
        self.goals = [goal for goal in dict.fromkeys(goals) if goal]
        self.tries = self.rng.random(len(self.goals))
        self.priority = np.array([_priority(goal) for goal in self.goals])
        self.solved = np.zeros((0, self.steps * len(spec.inputs)), np.int64)

    def has_untried(self) -> bool:
        return bool(self.tries.min() < 1)

    def _watched(self, wires: list[Wire]) -> str | None:
        has_room = tuple(wires) in self.signals or len(self.signals) < _MOST_SIGNALS
        if len(wires) > _WIDEST or not has_room:
            return None
        name = self.signals.setdefault(tuple(wires), f"$signal{len(self.signals)}")
        self.monitor.circuit.nets[name] = wires
        return name

    def _difference(self, cell: RtlCell) -> str | None:
        """Of the two sides of a comparison. A test for zero or for all ones is a comparison too."""
        if id(cell) not in self._differences:
            a = cell.inputs["A"]
            b = cell.inputs.get("B", ["1" if cell.kind == "$reduce_and" else "0"] * len(a))
            width = max(len(a), len(b)) + (cell.kind in ORDERINGS)
            wires = self.monitor.add("$sub", a, b, min(width, _WIDEST), cell.is_signed) if width > 2 else None
            self._differences[id(cell)] = self._watched(wires) if wires else None
        return self._differences[id(cell)]

    def _targets_of(self, cell: RtlCell) -> list[CoverageTarget]:
        if _is_comparison(cell):
            return _targets(self._difference(cell), [-1, 0, 1] if cell.kind in ORDERINGS else [0])
        if cell.kind in ("$shr", "$sshr"):
            return self._rounding_targets(cell)
        if cell.kind in ("$add", "$sub", "$mul", "$neg"):
            return self._overflow_targets(cell.outputs["Y"])
        return []

    def _rounding_targets(self, shift: RtlCell) -> list[CoverageTarget]:
        """A rounding decides where the bits that it drops wrap round, or pass a half."""
        amount = shift.inputs["B"]
        is_constant = set(amount) <= {"0", "1"}
        if not is_constant:
            return []
        places = int("".join(map(str, reversed(amount))), 2)
        dropped = shift.inputs["A"][:places]
        if len(dropped) < _LEAST_SUM_WIDTH:
            return []
        half = 1 << (len(dropped) - 1)
        return _targets(self._watched(dropped), [-1, 0, half - 1, -half])

    def _overflow_targets(self, total: list[Wire]) -> list[CoverageTarget]:
        """Just past its ends a sum overflows, if it can get there; if not, this finds its extremes."""
        if len(total) < _LEAST_SUM_WIDTH:
            return []
        sign = 1 << (len(total) - 1)
        return _targets(self._watched(total), [sign, -sign - 1])

    def _terms(self, wire: Wire, level: int) -> Iterator[CoverageTarget]:
        """Targets that together give a one-bit wire the level, as far as comparisons decide it."""
        pending = [(wire, level)]
        while pending and len(pending) < 8 * _MOST_TERMS:
            wire, level = pending.pop()
            cell = self._driver.get(wire)
            if cell is None:
                continue
            operands = [wires[0] for wires in cell.inputs.values() if set(wires[1:]) <= {"0"}]
            if _is_comparison(cell):
                difference = _nearest_difference(cell, level)
                signal = self._difference(cell) if difference == 0 or cell.kind in ORDERINGS else None
                yield from _targets(signal, [difference])
            elif cell.kind in (*_NEGATIONS, "$pos", "$buf"):
                pending += [(each, level ^ (cell.kind in _NEGATIONS)) for each in operands]
            elif cell.kind in _AND + _OR and operands:
                needs_all = (cell.kind in _AND) == level
                chosen = operands if needs_all else [operands[self.rng.integers(len(operands))]]
                pending += [(each, level) for each in chosen]

    def _stuck_bits(self) -> Iterator[CoverageTarget]:
        for point, ((_, level), *_) in self.monitor.open.items():
            net, bit = point.key
            if point.kind == "toggle":
                signal = self._watched(self.monitor.circuit.nets[INNER + net])
                yield from _targets(signal, [1 << bit, -1 << bit] if level else [~(1 << bit)])

    def _trace(self, cases: Array, signals: list[str]) -> Array:
        """Check the cases, and give the signals with the shape (case, cycle, signal)."""
        lanes = max(min(self.bench.most_lanes * 4, _MOST_TRACED // (self.cycles * len(signals))), 1)
        runs = cases.reshape(len(cases), self.steps, -1)
        parts = []
        for start in range(0, len(runs), lanes):
            part = runs[start : start + lanes]
            machine: Machine = self.monitor.start(len(part), start, watch=tuple(self.signals.values()))
            trace = machine.record(signals, self.cycles)
            self.check(Stimulus(part), machine)
            # Cycles after the last result were not run, and their zeros would seem to meet every goal.
            trace[machine.cycles :] = trace[min(machine.cycles, self.cycles) - 1]
            parts.append(trace.swapaxes(0, 1))
        signs = np.array([1 << len(self.monitor.circuit.nets[name]) - 1 for name in signals])
        return (np.concatenate(parts) ^ signs) - signs

    def _measure(self, goals: list[list[CoverageTarget]], cycles: Array, signals: list[str]) -> Measure:
        """Of each goal's last target, among the cases that still meet its earlier ones."""
        columns = np.array([[signals.index(target.signal) for target in goal] for goal in goals])
        values = np.array([[target.value for target in goal] for goal in goals])

        def measure(numbers: Array, cases: Array) -> Array:
            traces = self._trace(cases.reshape(-1, cases.shape[2]), signals).reshape(*cases.shape[:2], self.cycles, -1)
            seen = traces[np.arange(len(numbers)), :, cycles[numbers]]
            misses = np.take_along_axis(seen, columns[numbers, None], axis=2) - values[numbers, None]
            return np.where(misses[..., :-1].any(axis=2), FORBIDDEN, misses[..., -1])

        return measure

    def _pool(self) -> Array:
        spec = self.bench.spec
        rng = self.rng
        rows = make_vectors(spec, _POOL * self.steps, rng)
        fresh = (as_runs(rows, _POOL, rng) if spec.has_state else rng.permutation(rows)).reshape(_POOL, -1)
        if not len(self.solved):
            return fresh
        old = self.solved[rng.integers(len(self.solved), size=_POOL // 2)].reshape(-1, len(spec.inputs))
        is_changed = rng.random((len(old), 1)) < 0.5
        return np.vstack([fresh, np.where(is_changed, mutate(spec, old, rng), old).reshape(_POOL // 2, -1)])

    def pursue(self, is_late: Callable[[], bool]) -> Array:
        """Work on the goals that have been tried least. Gives their cases, with the shape (case, step, column)."""
        rng = self.rng
        chosen = np.argsort(np.where(self.tries < 1, -1, self.tries / self.priority))[:_BATCH]
        # In a small module a call costs more than its cases, so each goal gets several starts.
        chosen = np.resize(chosen, max(len(chosen), int(np.clip(self.bench.affordable >> 12, _BATCH // 2, 8 * _BATCH))))
        goals = [[goal[index] for index in rng.permutation(len(goal))] for goal in (self.goals[n] for n in chosen)]
        signals = list(dict.fromkeys(target.signal for goal in goals for target in goal))
        pool = self._pool()
        traces = self._trace(pool, signals)
        cases = np.empty((len(goals), pool.shape[1]), np.int64)
        cycles = np.empty(len(goals), int)
        for number, goal in enumerate(goals):
            misses = np.stack([np.abs(traces[:, :, signals.index(each.signal)] - each.value) for each in goal])
            # A term that the samples cannot move, such as a count of beats, rules out the cycles in which it fails.
            is_hopeless = ((misses == misses[:, :1]) & (misses > 0)).all(axis=1).any(axis=0)
            cost = np.log2(1 + misses).sum(axis=0) + 1e6 * is_hopeless
            # The nearest cycle is often an idle one, in which the goal has no effect, so at times any cycle will do.
            cost += rng.gumbel(size=cost.shape) * rng.choice([0.1, 1, 8])
            cost += rng.gumbel(size=cost.shape[1]) * rng.choice([4, 64])
            start, cycles[number] = np.unravel_index(cost.argmin(), cost.shape)
            cases[number] = pool[start]
        is_met = np.ones(len(goals), bool)
        for stage in range(max(map(len, goals))):
            active = np.array([number for number, goal in enumerate(goals) if stage < len(goal) and is_met[number]])
            if len(active):
                measure = self._measure([goals[number][: stage + 1] for number in active], cycles[active], signals)
                cases[active], is_met[active] = aim(measure, cases[active], self.box, rng, is_late)
        self.tries[chosen] += 1
        self.solved = np.vstack([cases, self.solved])[: 16 * _POOL]
        return cases.reshape(len(cases), self.steps, -1)


def _targets(signal: str | None, values: list[int]) -> list[CoverageTarget]:
    """A net that could not be watched gets none."""
    return [CoverageTarget(signal, value) for value in values] if signal else []


def _priority(goal: tuple[CoverageTarget, ...]) -> int:
    """Meeting a condition is not enough, as its effect may be masked, so those are met again and again."""
    is_condition = abs(goal[0].value) <= 1
    if not is_condition:
        return 1
    return 2 if len(goal) == 1 else 4


def _nearest_difference(comparison: RtlCell, level: int) -> int:
    """The difference of the two sides, nearest to zero, at which the comparison gives that level."""
    is_true_if_equal = comparison.kind in ("$le", "$ge", "$eq", "$logic_not", "$reduce_and")
    if is_true_if_equal == level:
        return 0
    return -1 if comparison.kind in ("$lt", "$ge") else 1


def _is_comparison(cell: RtlCell) -> bool:
    is_test = cell.kind in ("$logic_not", "$reduce_or", "$reduce_bool", "$reduce_and") and len(cell.inputs["A"]) > 2
    return (is_test and cell.is_inner) or cell.kind in ORDERINGS or cell.kind in EQUALITIES
