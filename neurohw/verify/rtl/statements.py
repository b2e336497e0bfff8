"""Statements, run once on wires: both ways of a branch are taken and then joined, and loops are unrolled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pyslang import ast

from neurohw.errors import InputError
from neurohw.verify.rtl.assignments import JUMPED, Assigned, Assigner
from neurohw.verify.rtl.constants import default_bit, from_int, is_constant, to_int
from neurohw.verify.rtl.expressions import NAMES, symbol_of
from neurohw.verify.rtl.flat import Hazard, Wire, Wires
from neurohw.verify.rtl.signals import Signals

_MOST_ITERATIONS = 1 << 20
_MOST_EXITS = 2048
_MOST_NESTED_CALLS = 128
_MOST_TABULATED_BITS = 16
_LEAST_ROM_ITEMS = 17
_WILDCARDS = {
    ast.CaseStatementCondition.Normal: "",
    ast.CaseStatementCondition.WildcardJustZ: "z",
    ast.CaseStatementCondition.WildcardXOrZ: "xz",
}
_PROMISED_FULL = (ast.UniquePriorityCheck.Unique, ast.UniquePriorityCheck.Priority)
_COPIED_IN = (ast.ArgumentDirection.In, ast.ArgumentDirection.InOut)
_ENDINGS = ("$finish", "$stop", "$fatal")


def assigned_symbols(node: Any) -> set[Any]:
    """The variables that a statement or an expression assigns, itself or in the subroutines that it calls."""
    symbols: set[Any] = set()
    subroutines = set()

    def note_target(left: Any) -> None:
        while hasattr(left, "value") and type(left) not in NAMES:
            left = left.value
        symbols.update(named_symbols(left))

    def note_step(expression: Any) -> None:
        if "crement" in expression.op.name:
            note_target(expression.operand)

    def note_call(call: Any) -> None:
        if not call.isSystemCall and call.subroutine not in subroutines:
            subroutines.add(call.subroutine)
            call.subroutine.body.visit(lookup_table=handlers)

    handlers = {
        ast.ExpressionKind.Assignment: lambda assignment: note_target(assignment.left),
        ast.ExpressionKind.UnaryOp: note_step,
        ast.ExpressionKind.Call: note_call,
    }
    node.visit(lookup_table=handlers)
    return symbols


def named_symbols(node: Any) -> set[Any]:
    """The nets and variables that the text of a statement or an expression names."""
    symbols = set()
    kinds = ast.ExpressionKind.NamedValue, ast.ExpressionKind.HierarchicalValue
    node.visit(lookup_table=dict.fromkeys(kinds, lambda name: symbols.add(symbol_of(name))))
    return {symbol for symbol in symbols if isinstance(symbol, ast.NetSymbol | ast.VariableSymbol)}


class Arm(NamedTuple):
    """Of an `if` or a `case`. The first whose condition holds is taken."""

    condition: Wire
    statement: Any


@dataclass
class Landing:
    """Where the jumps to any of `labels` arrive, each with its condition and what it had assigned."""

    labels: set[Any]
    exits: list[tuple[Wire, Assigned]] = field(default_factory=list)
    has_jumped: Wire = "0"


class Process(Assigner):
    def __init__(self, signals: Signals, scope: Any) -> None:
        super().__init__(signals, scope)
        self.landings: list[Landing] = []
        self.subroutines: list[Any] = []
        """Those that are running."""

    def load_memory(self, call: Any) -> None:
        raise self.cells.unsupported(call, f"{call.subroutineName} outside an initial block. Move it into one")

    def fill_memory(self, loop: Any) -> None:
        """Run at once any rounds of a `for` loop that only give words of a memory their initial value."""

    def unspecified(self, ways: list[Assigned]) -> Assigned:
        """The values if no arm of a `unique` or `priority` statement is taken, which it promises will not happen."""
        return {}

    def execute(self, statement: Any) -> None:
        if statement is None or self.assigned is JUMPED:
            return
        action = _ACTIONS.get(statement.kind)
        if action is None:
            construct = f"this statement ({statement.kind.name}). Use assignments, if, case and loops"
            raise self.cells.unsupported(statement, construct)
        action(self, statement)

    def is_reached(self) -> Wire:
        """Whether the present statement runs."""
        no_jumps = tuple((landing.has_jumped, False) for landing in self.landings)
        return self.cells.all_hold(self.path + no_jumps)

    def _skip(self, _: Any) -> None:
        pass

    def _timed(self, statement: Any) -> None:
        raise self.cells.unsupported(statement, "a delay or an event within a block. Use one event for the whole block")

    def _list(self, statement: Any) -> None:
        for each in statement.list:
            self.execute(each)

    def _block(self, block: Any) -> None:
        if block.blockKind != ast.StatementBlockKind.Sequential:
            raise self.cells.unsupported(block, "fork. Use begin and end")
        with self._landing(block.blockSymbol):
            self.execute(block.body)

    def _expression(self, statement: Any) -> None:
        expression = statement.expr
        is_system_call = type(expression) is ast.CallExpression and expression.isSystemCall
        if is_system_call and expression.type.isVoid:
            self._system_task(expression)
        else:
            self.evaluate(expression)

    def _system_task(self, call: Any) -> None:
        """Those that only print or report are left out."""
        name = call.subroutineName
        self.cells.source = call
        if name in ("$readmemh", "$readmemb"):
            self.load_memory(call)
        elif name in _ENDINGS and self.is_reached() == "1":
            raise InputError(f"{self.cells.place(call)}: the module calls {name}. Check its parameters, or remove it.")
        elif any(type(argument) is ast.AssignmentExpression for argument in call.arguments):
            raise self.cells.unsupported(call, f"{name}. Write it with operators")

    def _declare(self, symbol: Any, value: Wires | None = None) -> None:
        wires = self.cells.fresh(self.signals.check_size(symbol))
        is_automatic = symbol.lifetime == ast.VariableLifetime.Automatic
        # A static variable of a subroutine holds what some earlier call has left, which may be anything.
        fill = default_bit(symbol.type) if is_automatic else "x"
        self.locals[symbol] = wires
        self.local_wires.update(wires)
        self.assigned.update(zip(wires, value or fill * len(wires), strict=True))

    def _declaration(self, statement: Any) -> None:
        symbol = statement.symbol
        is_static = symbol.lifetime == ast.VariableLifetime.Static
        if is_static and not self.subroutines:
            return
        value = self.evaluate(symbol.initializer) if symbol.initializer else None
        if value and is_static and symbol in assigned_symbols(self.subroutines[-1].body):
            cause = f"{self.cells.place(symbol)}: {symbol.name} is static, so it gets its initial value only once"
            value = self.signals.defective(Hazard(f"{cause}, and not in each call. Make it automatic."), len(value))
        self._declare(symbol, value)

    def call(self, call: Any) -> Wires:
        subroutine = call.subroutine
        formals = list(subroutine.arguments)
        if len(self.subroutines) > _MOST_NESTED_CALLS:
            raise self.cells.unsupported(call, "a recursion whose end depends on a signal. Write it as a loop")
        if subroutine.flags & ast.MethodFlags.DPIImport or call.thisClass:
            raise self.cells.unsupported(call, f"the call of {subroutine.name}. Use a function of the module")
        if any(formal.direction == ast.ArgumentDirection.Ref for formal in formals):
            raise self.cells.unsupported(call, "an argument by reference. Use input, output or inout")
        given = []
        for formal, actual in zip(formals, call.arguments, strict=True):
            source = actual if formal.direction == ast.ArgumentDirection.In else actual.left
            given.append(self.evaluate(source) if formal.direction in _COPIED_IN else None)

        outer_locals = self.locals
        self.locals = {}
        self.subroutines.append(subroutine)
        for formal, value in zip(formals, given, strict=True):
            if value and len(value) != self.signals.check_size(formal):
                raise self.cells.unsupported(call, "an inout argument of another width. Give it the same type")
            self._declare(formal, value)
        has_result = not subroutine.returnType.isVoid
        if has_result:
            self._declare(subroutine.returnValVar)
        with self._landing("return", subroutine):
            self.execute(subroutine.body)
        result = self.read(self.locals[subroutine.returnValVar]) if has_result else []
        returned = [self.read(self.locals[formal]) for formal in formals]
        for wires in self.locals.values():
            for wire in wires:
                self.assigned.pop(wire, None)
        self.subroutines.pop()
        self.locals = outer_locals

        for formal, actual, value in zip(formals, call.arguments, returned, strict=True):
            if formal.direction != ast.ArgumentDirection.In:
                self.assign(actual.left, self.with_implied(value, actual.right))
        return result

    @contextmanager
    def _landing(self, *labels: Any) -> Iterator[Landing]:
        landing = Landing(set(labels))
        self.landings.append(landing)
        yield landing
        self.landings.pop()
        for condition, assigned in reversed(landing.exits):
            self.assigned = self.merged(condition, assigned, self.assigned)

    def _jump(self, node: Any, label: Any, condition: Wire = "1") -> None:
        landing = next((each for each in reversed(self.landings) if label in each.labels), None)
        if landing is None:
            raise self.cells.unsupported(node, "disabling another block. Disable only one that holds the statement")
        self.cells.source = node
        is_taken = self.cells.both(self.is_reached(), condition)
        landing.exits.append((is_taken, dict(self.assigned)))
        landing.has_jumped = self.cells.either(landing.has_jumped, is_taken)
        if condition == "1":
            self.assigned = JUMPED

    def _return(self, statement: Any) -> None:
        if statement.expr:
            value = self.evaluate(statement.expr)
            self.assigned.update(zip(self.locals[self.subroutines[-1].returnValVar], value, strict=True))
        self._jump(statement, "return")

    def _break(self, statement: Any) -> None:
        self._jump(statement, "break")

    def _continue(self, statement: Any) -> None:
        self._jump(statement, "continue")

    def _disable(self, statement: Any) -> None:
        self._jump(statement, statement.target.symbol)

    def _unroll(self, loop: Any, conditions: Iterator[Wire]) -> None:
        """`conditions` readies each round, and gives whether it runs."""
        with self._landing("break") as end:
            for rounds, goes_on in enumerate(conditions):
                if goes_on in ("0", "x", "z"):
                    break
                if rounds > _MOST_ITERATIONS or len(end.exits) > _MOST_EXITS:
                    raise self.cells.unsupported(loop, "a loop with no constant limit. Give it one")
                if goes_on != "1":
                    self._jump(loop, "break", self.cells.opposite(goes_on))
                with self._landing("continue"):
                    self.execute(loop.body)
                if self.assigned is JUMPED:
                    break

    def _for(self, loop: Any) -> None:
        for start in loop.initializers:
            self.evaluate(start)
        self.fill_memory(loop)

        def conditions() -> Iterator[Wire]:
            while True:
                yield self.condition(loop.stopExpr) if loop.stopExpr else "1"
                for step in loop.steps:
                    self.evaluate(step)

        self._unroll(loop, conditions())

    def _while(self, loop: Any) -> None:
        def conditions() -> Iterator[Wire]:
            if loop.kind == ast.StatementKind.DoWhileLoop:
                yield "1"
            while True:
                yield "1" if loop.kind == ast.StatementKind.ForeverLoop else self.condition(loop.cond)

        self._unroll(loop, conditions())

    def _repeat(self, loop: Any) -> None:
        count = self.whole_number(loop.count, "a count of repeats")
        self._unroll(loop, ("1" for _ in range(count)))

    def _foreach(self, loop: Any) -> None:
        dimensions = [each for each in loop.loopDims if each.loopVar is not None]
        if any(each.range is None for each in dimensions):
            raise self.cells.unsupported(loop, "an array whose size can change. Fix its size")

        def indices(declared: Any) -> range:
            step = -1 if declared.left > declared.right else 1
            return range(declared.left, declared.right + step, step)

        def conditions() -> Iterator[Wire]:
            for values in product(*(indices(each.range) for each in dimensions)):
                for dimension, value in zip(dimensions, values, strict=True):
                    self._declare(dimension.loopVar, from_int(value, dimension.loopVar.type.bitWidth))
                yield "1"

        self._unroll(loop, conditions())

    def _if(self, statement: Any) -> None:
        """A chain of `else if` is one choice, so that a long one needs no deep recursion."""
        arms: list[Arm] = []
        earlier: Wire = "0"
        rest = statement
        while rest is not None and rest.kind == ast.StatementKind.Conditional:
            if arms:
                with self.guarded(((earlier, False),)):
                    condition = self.condition(self.only_condition(rest))
            else:
                condition = self.condition(self.only_condition(rest))
            if condition == "1":
                rest = rest.ifTrue
                break
            if condition not in ("0", "x", "z"):
                self.note_condition(rest, condition, ((earlier, False),))
                arms.append(Arm(condition, rest.ifTrue))
                earlier = self.cells.either(earlier, condition)
            rest = rest.ifFalse
        if arms:
            self._join(statement, arms, self._ways(statement, arms, rest))
        else:
            self.execute(rest)

    def _ways(self, choice: Any, arms: list[Arm], otherwise: Any) -> list[Assigned]:
        """What has been assigned after each arm, and last of all if none is taken."""
        before = self.assigned
        path = self.path
        ways = []
        earlier: Wire = "0"
        for condition, statement in (*arms, Arm("1", otherwise)):
            self.assigned = dict(before)
            self.path = (*path, (earlier, False), (condition, True))
            self.execute(statement)
            ways.append(self.assigned)
            self.cells.source = choice
            earlier = self.cells.either(earlier, condition)
        self.assigned = before
        self.path = path
        if otherwise is None and choice.check in _PROMISED_FULL:
            ways[-1] = self.unspecified(ways) | ways[-1]
        return ways

    def _join(self, choice: Any, arms: list[Arm], ways: list[Assigned]) -> None:
        self.cells.source = choice
        self.assigned = ways[-1]
        for arm, way in reversed(list(zip(arms, ways[:-1], strict=False))):
            self.assigned = self.merged(arm.condition, way, self.assigned)

    def _case(self, case: Any) -> None:
        if not case.expr.type.isIntegral:
            raise self.cells.unsupported(case, "a case on a value that is no integer. Use if")
        selector = self.evaluate(case.expr)
        arms = []
        items = []
        otherwise = case.defaultCase
        patterns: list[list[Wires | None]] = []
        for item in case.items:
            with self.guarded():
                tests = [self._test_label(case, selector, label) for label in item.expressions]
            condition: Wire = "0"
            for match, _ in tests:
                condition = self.cells.either(condition, match)
            if condition == "1":
                otherwise = item.stmt
                break
            if condition != "0":
                arms.append(Arm(condition, item.stmt))
                items.append(item)
                patterns.append([pattern for match, pattern in tests if match != "0"])
        if not arms:
            self.execute(otherwise)
            return
        address: Wires = [wire for wire in dict.fromkeys(selector) if isinstance(wire, int)]
        rows = _arm_of_each_value(selector, address, patterns)
        is_full = rows is not None and max(rows) < len(arms)
        ways = self._ways(case, arms, None if is_full else otherwise)
        if is_full:
            ways.pop()
        if rows and len(arms) >= _LEAST_ROM_ITEMS and self.tabulated(address, rows, ways, self.assigned) is not None:
            return
        self._note_items(case, arms, items, has_default=otherwise is not None and not is_full)
        self._join(case, arms, ways)

    def _test_label(self, case: Any, selector: Wires, label: Any) -> tuple[Wire, Wires | None]:
        """Whether the selector matches, and the label's bits if they are constants."""
        self.cells.source = label
        if case.condition == ast.CaseStatementCondition.Inside:
            match = self.is_inside(selector, case.expr.type.isSigned, label)
            is_value = label.type.isIntegral
            return match, self.evaluate(label) if is_value else None
        wires = self.evaluate(label)
        return self.cells.matches(selector, wires, _WILDCARDS[case.condition]), wires

    def _note_items(self, case: Any, arms: list[Arm], items: list[Any], has_default: bool) -> None:
        if not self.records_branches:
            return
        deciders = [arm.condition for arm in arms]
        earlier: Wire = "0"
        for arm, item in zip(arms, items, strict=True):
            labels = ", ".join(" ".join(str(each.syntax or self._shown(each)).split()) for each in item.expressions)
            conditions = (earlier, False), (arm.condition, True)
            self.note_branch(item.expressions[0], conditions, deciders, f"the case {labels} is never taken")
            earlier = self.cells.either(earlier, arm.condition)
        if has_default:
            self.note_branch(case, ((earlier, False),), deciders, "the default case is never taken")

    def _shown(self, label: Any) -> str:
        value = to_int(self.evaluate(label), label.type.isSigned)
        return "with a variable" if value is None else str(value)


def _arm_of_each_value(selector: Wires, address: Wires, patterns: list[list[Wires | None]]) -> list[int] | None:
    """For each value of `address`, the selector's signals, the first arm that matches; or the number of arms.

    None if the values are too many, or a label is no constant. Any x or z that is left in a label is a wildcard.
    """
    labels = [(arm, label) for arm, each in enumerate(patterns) for label in each]
    if len(address) > _MOST_TABULATED_BITS or not all(label and is_constant(label) for _, label in labels):
        return None
    place_of = {wire: place for place, wire in enumerate(address)}
    values = np.arange(1 << len(address))
    rows = np.full(len(values), len(patterns))
    for arm, label in reversed(labels):
        levels = {(wire, bit) for wire, bit in zip(selector, label or (), strict=True) if bit in ("0", "1")}
        if any(wire in ("0", "1") and wire != bit for wire, bit in levels):
            continue
        ones = sum(1 << place_of[wire] for wire, bit in levels if bit == "1" and wire in place_of)
        zeros = sum(1 << place_of[wire] for wire, bit in levels if bit == "0" and wire in place_of)
        rows[(values & ones == ones) & (values & zeros == 0)] = arm
    return rows.tolist()


_ACTIONS: dict[Any, Callable[[Process, Any], None]] = {
    ast.StatementKind.Empty: Process._skip,
    ast.StatementKind.ImmediateAssertion: Process._skip,
    ast.StatementKind.ConcurrentAssertion: Process._skip,
    ast.StatementKind.ProceduralChecker: Process._skip,
    ast.StatementKind.Timed: Process._timed,
    ast.StatementKind.List: Process._list,
    ast.StatementKind.Block: Process._block,
    ast.StatementKind.ExpressionStatement: Process._expression,
    ast.StatementKind.VariableDeclaration: Process._declaration,
    ast.StatementKind.Return: Process._return,
    ast.StatementKind.Break: Process._break,
    ast.StatementKind.Continue: Process._continue,
    ast.StatementKind.Disable: Process._disable,
    ast.StatementKind.Conditional: Process._if,
    ast.StatementKind.Case: Process._case,
    ast.StatementKind.ForLoop: Process._for,
    ast.StatementKind.WhileLoop: Process._while,
    ast.StatementKind.DoWhileLoop: Process._while,
    ast.StatementKind.ForeverLoop: Process._while,
    ast.StatementKind.RepeatLoop: Process._repeat,
    ast.StatementKind.ForeachLoop: Process._foreach,
}
