"""The loop that clears a memory, `for (i = a; i < b; i = i + 1) words[i] = 0`, which is too long to unroll."""

from typing import Any, NamedTuple, Self

from pyslang import ast

from neurohw.verify.rtl.expressions import NAMES, symbol_of

_COMPARISONS = ast.BinaryOperator.LessThan, ast.BinaryOperator.LessThanEqual
_LITERALS = ast.IntegerLiteral, ast.UnbasedUnsizedIntegerLiteral


class Fill(NamedTuple):
    """The expressions of such a loop. The `counter` is a signed integer of 32 bits, which no memory's size wraps."""

    counter: Any
    limit: Any
    includes_limit: bool
    target: Any

    @classmethod
    def of(cls, loop: Any) -> Self | None:
        """None if the loop does anything else."""
        test = loop.stopExpr
        store = getattr(loop.body, "expr", None)
        if type(test) is not ast.BinaryExpression or test.op not in _COMPARISONS or type(test.left) not in NAMES:
            return None
        if type(store) is not ast.AssignmentExpression or type(store.left) is not ast.ElementSelectExpression:
            return None
        counter = symbol_of(test.left)
        target = store.left
        is_integer = counter.type.isSigned and counter.type.bitWidth == 32
        is_by_counter = type(target.selector) in NAMES and symbol_of(target.selector) is counter
        is_plain = not (store.isCompound or store.isNonBlocking or store.timingControl) and type(target.value) in NAMES
        is_constant = _is_constant(store.right) and _is_constant(test.right)
        if is_integer and is_by_counter and is_plain and is_constant and _counts_up(loop, counter.name):
            return cls(test.left, test.right, test.op == ast.BinaryOperator.LessThanEqual, target)
        return None


def _is_constant(expression: Any) -> bool:
    """Whether it is a literal or a parameter."""
    while type(expression) is ast.ConversionExpression:
        expression = expression.operand
    is_parameter = type(expression) in NAMES and symbol_of(expression).kind == ast.SymbolKind.Parameter
    return is_parameter or type(expression) in _LITERALS


def _counts_up(loop: Any, name: str) -> bool:
    steps = ["".join(str(step.syntax).split()) for step in loop.steps]
    return steps in ([f"{name}={name}+1"], [f"{name}+=1"], [f"{name}++"], [f"++{name}"])
